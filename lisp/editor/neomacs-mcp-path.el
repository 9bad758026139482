;;; neomacs-mcp-path.el --- Short file names for replies  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A list of matches, references or findings repeats its file names on every
;; line.  Naming them from the agent's directory saves much of its context,
;; and every tool takes such a name back.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-buffer)

(defun neomacs-mcp-path-short (label)
  "Return LABEL, a file's or buffer's name, as it starts a line of results.
A file below the agent's directory is named from there."
  (neomacs-mcp-buffer-one-line
   (let ((directory (neomacs-mcp-agent-directory)))
     (if (and directory (string-prefix-p directory label)
              (length> label (length directory)))
         (let ((name (substring label (length directory))))
           ;; By itself, that would be a home directory.
           (if (string-prefix-p "~" name) (concat "./" name) name))
       label))))

(provide 'neomacs-mcp-path)
;;; neomacs-mcp-path.el ends here
