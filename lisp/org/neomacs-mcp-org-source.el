;;; neomacs-mcp-org-source.el --- Source blocks that the user has open  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; While the user edits a block with `org-edit-special', Org refuses a change
;; to it, and overwrites it at the end.  So if the block changes on disk, its
;; buffer is busy until then.  This file does not load Org.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-disk)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(declare-function org-src-edit-buffer-p "org-src")
(declare-function org-src-source-buffer "org-src")

(defun neomacs-mcp-org-source--text (editor)
  "Return the block of the current buffer that is open in the buffer EDITOR.
It comes with the lines that delimit it."
  (neomacs-mcp-widened
    (cl-loop for overlay in (overlays-in (point-min) (point-max))
             when (eq (overlay-get overlay 'edit-buffer) editor)
             return (buffer-substring-no-properties
                     (progn (goto-char (1- (overlay-start overlay)))
                            (line-beginning-position))
                     (progn (goto-char (overlay-end overlay))
                            (line-end-position))))))

(defun neomacs-mcp-org-source--overtaken (editor)
  "Return the buffer whose block is open in EDITOR, if that changed on disk."
  (when-let* (((org-src-edit-buffer-p editor))
              (source (with-current-buffer editor (org-src-source-buffer))))
    (with-current-buffer source
      ;; This runs outside any call, so it must not connect, ask or fail.
      (when-let* ((file (buffer-file-name (neomacs-mcp-base-buffer)))
                  ((not (find-file-name-handler file 'insert-file-contents)))
                  ((eq (neomacs-mcp-disk-state) 'newer))
                  (block (neomacs-mcp-org-source--text editor))
                  (text (with-current-buffer (neomacs-mcp-base-buffer)
                          (ignore-errors (car (neomacs-mcp-disk-read))))))
        (unless (string-search block text) source)))))

(defun neomacs-mcp-org-source--busy ()
  "Return an alist of the buffers in which an open block has changed on disk."
  (cl-loop for buffer in (and (featurep 'org-src) (buffer-list))
           when (and (buffer-local-value 'org-src-mode buffer)
                     (neomacs-mcp-org-source--overtaken buffer))
           collect (cons it "editing a source block that has changed on disk")))

(add-hook 'neomacs-mcp-busy-functions #'neomacs-mcp-org-source--busy)

(provide 'neomacs-mcp-org-source)
;;; neomacs-mcp-org-source.el ends here
