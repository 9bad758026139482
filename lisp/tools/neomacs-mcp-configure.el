;;; neomacs-mcp-configure.el --- Change the remembered settings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_settings'.

;;; Code:

(require 'neomacs-mcp-json)
(require 'neomacs-mcp-settings)
(require 'neomacs-mcp-tool)

(neomacs-mcp-define-tool "neomacs_settings"
    (destructive idempotent "Change settings")
  "Set options that are kept across restarts."
  ((highlight boolean "Highlight your changes until saved" :absent keep)
   (follow boolean "Show files that you edit on disk" :absent keep))
  (let* ((changes (rassq-delete-all
                   'keep (list (cons 'neomacs-mcp-highlight highlight)
                               (cons 'neomacs-mcp-follow follow))))
         (notes (if changes
                    (neomacs-mcp-settings-change changes)
                  (remq nil (list (neomacs-mcp-settings-trouble))))))
    (mapconcat #'identity
               (cons (neomacs-mcp-json-text (neomacs-mcp-settings)) notes)
               "\n")))

(provide 'neomacs-mcp-configure)
;;; neomacs-mcp-configure.el ends here
