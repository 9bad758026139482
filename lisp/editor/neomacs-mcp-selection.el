;;; neomacs-mcp-selection.el --- What the user is pointing at  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The selection and the things at point, as `neomacs_context', each prompt and
;; `neomacs-mcp-send' tell an agent of them.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-findings)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function dired-get-marked-files "dired")
(declare-function evil-visual-range "ext:evil-states")
(declare-function extract-rectangle-bounds "rect")

(defun neomacs-mcp-selection-at-subject (function)
  "Call FUNCTION in the user's buffer, with point where the user has it.
That is the buffer of `neomacs-mcp-buffer-subject'.  FUNCTION gets its
window, or nil if no window shows it."
  (let* ((subject (neomacs-mcp-buffer-subject-window))
         (window (and (windowp subject) subject)))
    (with-current-buffer (if window (window-buffer window) subject)
      (save-excursion
        (when window (goto-char (window-point window)))
        (funcall function window)))))

(defun neomacs-mcp-selection--evil-bounds ()
  "Return the visual selection of Evil, as `region-bounds' would."
  (pcase-let ((`(,start ,end ,type) (evil-visual-range)))
    (if (not (eq type 'block))
        (list (cons start end))
      (require 'rect)
      (mapcar (lambda (bounds)
                ;; After `$', a block reaches the end of each line.
                (if (eql temporary-goal-column most-positive-fixnum)
                    (cons (car bounds) (neomacs-mcp-line-end (car bounds)))
                  bounds))
              (extract-rectangle-bounds start end)))))

(defun neomacs-mcp-selection-bounds ()
  "Return the current buffer's selection as a list of (START . END), or nil."
  (cond ((eq (bound-and-true-p evil-state) 'visual)
         (neomacs-mcp-selection--evil-bounds))
        ((use-region-p) (region-bounds))))

(defun neomacs-mcp-selection-describe (bounds)
  "Return where the selection with BOUNDS is, and how many lines it has."
  (let ((start (caar bounds)) (end (cdar (last bounds))))
    (format "%s%s to %s, %s" (if (cdr bounds) "rectangle, " "")
            (neomacs-mcp-line-and-column start)
            (neomacs-mcp-line-and-column end)
            (neomacs-mcp-print-count (- (neomacs-mcp-line-at (max start
                                                                  (1- end)))
                                        (neomacs-mcp-line-at start) -1)
                                     "line"))))

(defun neomacs-mcp-selection-text (bounds bytes &optional quote)
  "Return the text within BOUNDS, cut after BYTES bytes.
QUOTE returns that of one range; by default `neomacs-mcp-privacy-quote'."
  (let* ((text (neomacs-mcp-widened
                 (mapconcat (pcase-lambda (`(,start . ,end))
                              (funcall (or quote #'neomacs-mcp-privacy-quote)
                                       start (min end (+ start bytes 1))))
                            (seq-take bounds (1+ bytes)) "\n")))
         (head (neomacs-mcp-print-head text bytes)))
    (if (eq head text)
        text
      (concat head "\n[Cut. Read the rest with neomacs_buffer_read.]"))))

(defun neomacs-mcp-selection-diagnostics ()
  "Return a row for each thing that the checkers say about the line of point."
  (when-let* ((findings (neomacs-mcp-findings-last))
              (line (neomacs-mcp-line-at (point)))
              (label (neomacs-mcp-buffer-label)))
    (neomacs-mcp-findings-rows
     (seq-filter (lambda (finding)
                   (and (= (neomacs-mcp-findings-item-line finding) line)
                        (equal (neomacs-mcp-findings-item-label finding)
                               label)))
                 findings)
     nil)))

(defun neomacs-mcp-selection-files (&optional or-at-point)
  "Return the names of the files that are marked, if this is a Dired buffer.
With OR-AT-POINT, return the file at point if none is marked."
  (when (derived-mode-p 'dired-mode)
    (mapcar #'neomacs-mcp-buffer-one-line
            (pcase (dired-get-marked-files nil nil nil t)
              (`(t . ,marked) marked)
              ((and files (guard (or (cdr files) or-at-point))) files)))))

(provide 'neomacs-mcp-selection)
;;; neomacs-mcp-selection.el ends here
