;;; neomacs-mcp-repl.el --- Talk to shells, REPLs and debuggers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_repl'.  Its work needs Comint, so that is done in
;; neomacs-mcp-repl-call.el, which is loaded on first use.

;;; Code:

(require 'neomacs-mcp-tool)

(declare-function neomacs-mcp-repl-call "neomacs-mcp-repl-call")

(neomacs-mcp-define-tool "neomacs_repl"
    (destructive open-world "Type in a REPL")
  "Send input to a live shell, REPL, debugger or terminal, wait for its prompt \
and return the new output. Without input, waits on."
  ((buffer string :required t)
   (input string "Literal lines")
   (until string "Emacs regexp to wait for instead")
   (wait number :default 30 :minimum 0 :maximum 50)
   (interrupt boolean "C-c first"))
  (require 'neomacs-mcp-repl-call)
  (neomacs-mcp-repl-call buffer input until wait interrupt))

(provide 'neomacs-mcp-repl)
;;; neomacs-mcp-repl.el ends here
