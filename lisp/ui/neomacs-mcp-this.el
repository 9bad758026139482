;;; neomacs-mcp-this.el --- Tell an agent where the user is  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each prompt carries the user's file, line and selection, so that the agent
;; knows what "this" means.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-selection)
(eval-when-compile (require 'subr-x))

(defcustom neomacs-mcp-share-place t
  "Whether each prompt tells the agent of your file, line and selection.
It does so only for a file that is in the agent's project and not private."
  :type 'boolean
  :group 'neomacs-mcp
  :risky t)

(defconst neomacs-mcp-this--max-bytes 600
  "How much of the selection goes with a prompt.")

(defun neomacs-mcp-this--describe (_author)
  "Return where the user is, if the agent of the current request may know."
  (neomacs-mcp-selection-at-subject
   (lambda (_window)
     (when (and (default-value 'neomacs-mcp-share-place)
                (neomacs-mcp-buffer-file)
                (neomacs-mcp-privacy-open-p)
                (not (neomacs-mcp-privacy-private-buffer-p (current-buffer))))
       (format "In their editor, the user is at %s:%d.  That may or may not \
bear on the prompt.%s"
               (neomacs-mcp-buffer-one-line (neomacs-mcp-buffer-file))
               (neomacs-mcp-line-at (point))
               (if-let* ((bounds (neomacs-mcp-selection-bounds)))
                   (format "\nThey have selected %s:\n%s"
                           (neomacs-mcp-selection-describe bounds)
                           (neomacs-mcp-selection-text
                            bounds neomacs-mcp-this--max-bytes))
                 ""))))))

(add-hook 'neomacs-mcp-author-prompt-functions #'neomacs-mcp-this--describe)

(provide 'neomacs-mcp-this)
;;; neomacs-mcp-this.el ends here
