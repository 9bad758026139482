;;; neomacs-mcp-methods-debug-init.el --- The prompt for a faulty init file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The prompt `debug_init': which tools find which fault of a configuration.

;;; Code:

(require 'neomacs-mcp-prompts)

(neomacs-mcp-register-prompt
 "debug_init" "Find what in the Emacs configuration is broken or slow"
 '(("symptom" "What goes wrong"))
 (lambda (symptom)
   (format "Find the cause of a fault in my Emacs configuration.
Symptom: %s
Init file: %s
Emacs: %s

1. Look first.  Read *Warnings* and *Messages* with neomacs_buffer_read.  For a key use \
neomacs_key_lookup; for a setting, hook or advice, neomacs_describe; for colours, \
neomacs_screenshot and neomacs_contrast.
2. If startup is slow, neomacs_init_profile gives the time of each form.
3. If it fails, hangs or leaves a wrong setting, neomacs_init_bisect finds the first \
form to blame; its predicate is Lisp that is non-nil when things are bad.  \
neomacs_init_lint gives the compiler's findings.
4. Experiment in a scratch editor from neomacs_spawn, not in mine.  neomacs_instrument \
traces a function there.
5. Tell me the cause, with its file and lines, and propose the smallest fix.  Once I agree, \
make it with neomacs_edit, check it in a new scratch editor, and end the scratch editors \
with neomacs_spawn_kill."
           (or symptom "ask me") (or user-init-file "none was loaded") emacs-version)))

(provide 'neomacs-mcp-methods-debug-init)
;;; neomacs-mcp-methods-debug-init.el ends here
