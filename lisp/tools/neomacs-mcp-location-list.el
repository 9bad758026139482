;;; neomacs-mcp-location-list.el --- A list of places to walk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The buffer in which an agent hands the user a list of places.  It has a
;; link for each, and `next-error' walks it.  No file is opened until then.

;;; Code:

(defvar-local neomacs-mcp-location-list--started nil
  "Whether a place of the list has been visited.")

(defun neomacs-mcp-location-list--visit (button)
  "Go to the place that BUTTON stands for."
  (pcase-let ((`(,source ,line ,column)
               (button-get button 'neomacs-mcp-window-place)))
    (goto-char button)
    (setq neomacs-mcp-location-list--started t
          next-error-last-buffer (current-buffer))
    (dolist (window (get-buffer-window-list))
      (set-window-point window (point)))
    (pop-to-buffer (cond ((stringp source) (find-file-noselect source))
                         ((buffer-live-p source) source)
                         (t (user-error "That buffer has been killed")))
                   (unless (eq (window-buffer) (current-buffer))
                     '((display-buffer-reuse-window
                        display-buffer-same-window))))
    (widen)
    (goto-char (point-min))
    (forward-line (1- line))
    (goto-char (min (+ (point) (1- column)) (line-end-position)))
    (run-hooks 'next-error-hook)))

(defun neomacs-mcp-location-list--next (steps reset)
  "Visit the place that is STEPS on, from before the first if RESET."
  (let ((line (+ steps (if (or reset (not neomacs-mcp-location-list--started))
                           0
                         (line-number-at-pos)))))
    (unless (<= 1 line (count-lines (point-min) (point-max)))
      (user-error "No more places"))
    (goto-char (point-min))
    (forward-line (1- line))
    (neomacs-mcp-location-list--visit (button-at (point)))))

(define-derived-mode neomacs-mcp-location-list-mode special-mode "Places"
  "Major mode for the places that an agent has listed.
\\[next-error] and \\[previous-error] walk them."
  :interactive nil
  (setq buffer-undo-list t
        next-error-function #'neomacs-mcp-location-list--next))

(defun neomacs-mcp-location-list-buffer (places)
  "Return the buffer that `next-error' walks, filled with PLACES.
Each is (SOURCE LINE COLUMN TEXT), where SOURCE is a buffer or a file."
  (with-current-buffer (get-buffer-create "*Agent places*")
    (neomacs-mcp-location-list-mode)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (pcase-dolist (`(,source ,line ,column ,text) places)
        (insert-text-button
         (string-replace "\n" " " (format "%s:%d:%d"
                                          (if (stringp source)
                                              (abbreviate-file-name source)
                                            source)
                                          line column))
         'neomacs-mcp-window-place (list source line column)
         'action #'neomacs-mcp-location-list--visit 'follow-link t)
        (insert (if text (concat ": " (string-replace "\n" " " text)) "")
                "\n")))
    (goto-char (point-min))
    (set-buffer-modified-p nil)
    (setq next-error-last-buffer (current-buffer))))

(provide 'neomacs-mcp-location-list)
;;; neomacs-mcp-location-list.el ends here
