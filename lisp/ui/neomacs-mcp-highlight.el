;;; neomacs-mcp-highlight.el --- Highlight what agents changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; While `neomacs-mcp-highlight' is on, the text of each change stands out
;; until its buffer is saved or reverted.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-settings)
(require 'seq)

(defface neomacs-mcp-changed
  '((((class color) (min-colors 88) (background light)) :background "#d7ffd7")
    (((class color) (min-colors 257) (background dark)) :background "#1f4428")
    (((class color) (min-colors 88) (background dark)) :background "#005f00")
    (t :underline t))
  "Face of text that an agent has changed and that is not saved yet."
  :group 'neomacs-mcp)

(defface neomacs-mcp-deleted
  '((((class color) (min-colors 88) (background light)) :background "#ffd7d7")
    (((class color) (min-colors 257) (background dark)) :background "#5a2328")
    (((class color) (min-colors 88) (background dark)) :background "#5f0000")
    (t :underline t))
  "Face of the character next to text that an agent has deleted."
  :group 'neomacs-mcp)

(defconst neomacs-mcp-highlight--max 1000
  "The most highlights in a buffer.  Many overlays slow typing down.")

(defconst neomacs-mcp-highlight--hooks '(after-save-hook after-revert-hook)
  "The hooks that end the highlights of a buffer.")

(defvar-local neomacs-mcp-highlight--overlays nil
  "The highlights of this buffer, newest first.")
(put 'neomacs-mcp-highlight--overlays 'permanent-local t)

(defun neomacs-mcp-highlight--clear ()
  "Remove the highlights of the current buffer."
  (mapc #'delete-overlay neomacs-mcp-highlight--overlays)
  (kill-local-variable 'neomacs-mcp-highlight--overlays))

(defun neomacs-mcp-highlight--end ()
  "Remove the highlights of this buffer, unless it takes in an agent's write."
  (unless neomacs-mcp-change-reading
    (neomacs-mcp-highlight--clear)))

(defun neomacs-mcp-clear-highlights ()
  "Remove the highlights of what agents have changed, in all buffers."
  (interactive)
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer (neomacs-mcp-highlight--clear)))
  (dolist (hook neomacs-mcp-highlight--hooks)
    (remove-hook hook #'neomacs-mcp-highlight--end)))

(defun neomacs-mcp-highlight--make (region)
  "Return a highlight of REGION, a list of the current buffer and two positions.
An empty region is a deletion, which shows on the character after it."
  (pcase-let* ((`(,_ ,start ,end) region)
               (deletion (= start end)))
    (when deletion
      (setq start (min start (buffer-size)) end (1+ start)))
    ;; What the user types at either end stays outside.
    (let ((overlay (make-overlay start end nil t nil)))
      (overlay-put overlay 'face
                   (if deletion 'neomacs-mcp-deleted 'neomacs-mcp-changed))
      (overlay-put overlay 'evaporate t)
      (overlay-put overlay 'priority -60) ; Below the region and `hl-line-mode'.
      overlay)))

(defun neomacs-mcp-highlight--add (regions)
  "Highlight REGIONS of the current buffer, and drop the oldest past the limit."
  (let* ((most neomacs-mcp-highlight--max)
         (all (nconc (mapcar #'neomacs-mcp-highlight--make
                             (seq-take regions most))
                     (seq-filter #'overlay-buffer
                                 neomacs-mcp-highlight--overlays))))
    (mapc #'delete-overlay (nthcdr most all))
    (setq neomacs-mcp-highlight--overlays (seq-take all most))))

(defun neomacs-mcp-highlight--remove (region)
  "Remove the highlights that touch REGION, a buffer and two positions."
  (pcase-let ((`(,buffer ,start ,end) region))
    (with-current-buffer buffer
      (dolist (overlay (overlays-in start (1+ end)))
        (when (memq overlay neomacs-mcp-highlight--overlays)
          (delete-overlay overlay))))))

(defun neomacs-mcp-highlight--note-change (change)
  "Highlight the text of CHANGE if an agent made it, and otherwise end that."
  (when (neomacs-mcp-change-by-user change)
    (mapc #'neomacs-mcp-highlight--remove (neomacs-mcp-change-regions change)))
  (when (and (default-value 'neomacs-mcp-highlight)
             (not (neomacs-mcp-change-by-user change)))
    (dolist (hook neomacs-mcp-highlight--hooks)
      (add-hook hook #'neomacs-mcp-highlight--end))
    (dolist (regions (neomacs-mcp-change-regions-by-buffer change))
      (with-current-buffer (caar regions)
        (cond ((not (or (buffer-modified-p)
                        (neomacs-mcp-change-from-disk change)))
               (neomacs-mcp-highlight--clear))
              ((not buffer-read-only) (neomacs-mcp-highlight--add regions)))))))

(defun neomacs-mcp-highlight--note-setting ()
  "Remove the highlights if they have been turned off."
  (unless (default-value 'neomacs-mcp-highlight)
    (neomacs-mcp-clear-highlights)))

(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-highlight--note-change)
(add-hook 'neomacs-mcp-settings-hook #'neomacs-mcp-highlight--note-setting)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-clear-highlights)

(provide 'neomacs-mcp-highlight)
;;; neomacs-mcp-highlight.el ends here
