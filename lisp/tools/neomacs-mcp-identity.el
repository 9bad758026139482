;;; neomacs-mcp-identity.el --- Say which editor this is  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_identity'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-settings)
(require 'neomacs-mcp-socket)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-watchdog)
(require 'seq)

(defun neomacs-mcp-identity--features ()
  "Return what works in this editor, as JSON."
  (list
   :images (neomacs-mcp-json-boolean
            (and (fboundp 'x-export-frames)
                 (seq-some #'display-graphic-p (frame-list))))
   :tree_sitter (neomacs-mcp-json-boolean
                 (and (fboundp 'treesit-available-p) (treesit-available-p)))
   :language_servers (vconcat (mapcar #'symbol-name
                                      (seq-filter #'fboundp '(eglot lsp))))
   :deadline (if (eq neomacs-mcp-watchdog-survives-signals t)
                 "stops any Lisp"
               "stops waits only: this editor cannot be interrupted safely")))

(defun neomacs-mcp-identity--describe ()
  "Return the identity of this editor, as JSON."
  (list :instance neomacs-mcp-instance
        :pid (emacs-pid)
        :socket (or neomacs-mcp-socket :null)
        :version neomacs-mcp-version
        :emacs emacs-version
        :runtime (concat (if neomacs-mcp-in-neomacs "Neomacs " "GNU Emacs ")
                         emacs-version)
        :serverName (or (bound-and-true-p server-name) "server")
        :endpointGeneration neomacs-mcp-socket-generation
        :access (if (default-value 'neomacs-mcp-full-access) "full" "read-only")
        :settings `(:timeout ,(default-value 'neomacs-mcp-timeout)
                             ,@(neomacs-mcp-settings))
        :features (neomacs-mcp-identity--features)
        :editors (neomacs-mcp-route-describe-instances)))

(neomacs-mcp-define-tool "neomacs_identity" (read-only "Identify the editor")
  "JSON about this editor: its instance id (which tools that change things \
require), access, settings, what works here, and the other live editors."
  ()
  (neomacs-mcp-wait-until
   (lambda () (not (eq neomacs-mcp-watchdog-survives-signals 'unknown)))
   #'neomacs-mcp-identity--describe
   5 #'neomacs-mcp-identity--describe))

(provide 'neomacs-mcp-identity)
;;; neomacs-mcp-identity.el ends here
