;;; neomacs-mcp-repaint.el --- Fontify a change between the user's keys  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Redisplay fontifies all new text in a window at once, which in some modes
;; takes a millisecond a line.  So the visible part of a change is marked as
;; done, and is then fontified a few lines at a time.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-slice)

(defconst neomacs-mcp-repaint--lines 8
  "How many lines are fontified at a time.")

(defvar neomacs-mcp-repaint--regions nil
  "The text that is only marked as fontified, as conses of two markers.")

(defun neomacs-mcp-repaint--below (position lines)
  "Return the position that is so many LINES below POSITION."
  (neomacs-mcp-widened (goto-char position) (forward-line lines) (point)))

(defun neomacs-mcp-repaint--release (&rest _)
  "Unmark the text that is left, so that a call can have its true faces."
  (remove-hook 'neomacs-mcp-call-before-functions
               #'neomacs-mcp-repaint--release)
  (while neomacs-mcp-repaint--regions
    (pcase-let ((`(,from . ,to) (pop neomacs-mcp-repaint--regions)))
      (when (marker-buffer from)
        (with-current-buffer (marker-buffer from)
          (jit-lock-refontify from to))))))

(defun neomacs-mcp-repaint--some ()
  "Fontify a few of the lines that are left.  Return nil if there were none."
  (pcase (car neomacs-mcp-repaint--regions)
    ('nil (neomacs-mcp-repaint--release))
    ((and `(,from . ,to) (guard (and (marker-buffer from) (< from to))))
     (set-buffer (marker-buffer from))
     (let ((start (marker-position from))
           (end (min (marker-position to)
                     (neomacs-mcp-repaint--below from
                                                 neomacs-mcp-repaint--lines))))
       (jit-lock-refontify start end)
       (when (and jit-lock-mode (<= (point-min) start end (point-max)))
         (jit-lock-fontify-now start end))
       (set-marker from end)))
    (_ (pop neomacs-mcp-repaint--regions))))

(defun neomacs-mcp-repaint--put-off (window)
  "Have the new text in WINDOW fontified later, if that is many short lines."
  (with-current-buffer (window-buffer window)
    (neomacs-mcp-widened
      (when-let* ((jit-lock-mode)
                  (top (window-start window))
                  (rows (window-body-height window))
                  (end (neomacs-mcp-repaint--below top rows))
                  ((<= (- end top) (* rows (window-body-width window))))
                  (start (text-property-not-all top end 'fontified t))
                  (next (neomacs-mcp-repaint--below
                         start neomacs-mcp-repaint--lines))
                  ((text-property-not-all (min next end) end 'fontified t)))
        ;; The fontification for a key would reach this far.
        (setq end (min (point-max) (+ end jit-lock-chunk-size)))
        (with-silent-modifications (put-text-property start end 'fontified t))
        (push (cons (copy-marker start) (copy-marker end t))
              neomacs-mcp-repaint--regions)
        (add-hook 'neomacs-mcp-call-before-functions
                  #'neomacs-mcp-repaint--release)
        (neomacs-mcp-slice-later #'neomacs-mcp-repaint--some)))))

(defun neomacs-mcp-repaint--note-change (change)
  "Keep the next redisplay from fontifying all of CHANGE, if an agent made it."
  (unless (or noninteractive (neomacs-mcp-change-by-user change))
    (let ((buffers (neomacs-mcp-change-buffers change)))
      (dolist (window (window-list-1 nil 'never 'visible))
        (when (and (memq (window-buffer window) buffers)
                   (neomacs-mcp-buffer-own-frame-p (window-frame window)))
          (neomacs-mcp-repaint--put-off window))))))

(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-repaint--note-change)

(provide 'neomacs-mcp-repaint)
;;; neomacs-mcp-repaint.el ends here
