;;; neomacs-mcp-window.el --- The user's windows and places  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; How results name a place and show the tree of frames, tabs and windows, and
;; the numbers by which an agent refers to a window.  Also, how the place where
;; the user is typing stays theirs.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-request)
(require 'seq)

;;;; While the user types

(defvar neomacs-mcp-window-typing-pause 2
  "Seconds after a key during which the user counts as typing.")

(defun neomacs-mcp-window-typing-p ()
  "Return non-nil if the user's next key may come before they see a change."
  (when-let* (((or (> num-nonmacro-input-events 0)
                   neomacs-mcp-in-neomacs)) ; It counts no keys.
              (idle (current-idle-time)))
    (< (float-time idle) neomacs-mcp-window-typing-pause)))

(defun neomacs-mcp-window--take-back (window point layout)
  "Select WINDOW again, and have it show the marker POINT.
If it is gone, go back to LAYOUT, a window configuration."
  (let ((buffer (marker-buffer point)))
    (unless (or (not buffer)
                (and (eq window (neomacs-mcp-buffer-current-window))
                     (eq (window-buffer window) buffer)
                     (= (window-point window) point)))
      (neomacs-mcp-request-note "The user is typing, so their focus and point \
were put back.  To show them something, use neomacs_show.")
      (unless (window-live-p window) (set-window-configuration layout))
      (when (window-live-p window)
        (unless (eq (window-buffer window) buffer)
          (set-window-buffer window buffer))
        (set-window-point window point)
        (unless (active-minibuffer-window) (select-window window))))))

(defun neomacs-mcp-window-keeping-place (function &rest arguments)
  "Apply FUNCTION to ARGUMENTS.  If the user is typing, keep where keys go."
  (if (not (neomacs-mcp-window-typing-p))
      (apply function arguments)
    (let* ((window (neomacs-mcp-buffer-current-window))
           (layout (current-window-configuration (window-frame window)))
           (point (with-current-buffer (window-buffer window)
                    (copy-marker (window-point window)))))
      (unwind-protect
          (let ((buffer (current-buffer)))
            (with-current-buffer (marker-buffer point)
              (save-restriction
                (set-buffer buffer)
                (apply function arguments))))
        (neomacs-mcp-window--take-back window point layout)
        (set-marker point nil)))))

;;;; Describing

(defun neomacs-mcp-window-place (buffer position)
  "Return POSITION in BUFFER as \"FILE:LINE:COLUMN\"."
  (with-current-buffer buffer
    (concat (neomacs-mcp-buffer-label) ":"
            (neomacs-mcp-line-and-column position))))

(defun neomacs-mcp-window-visible-lines (window)
  "Return the lines that WINDOW showed last, as \"FIRST-LAST\"."
  (with-current-buffer (window-buffer window)
    ;; An up-to-date end would cost a layout, which long lines make slow.
    (let ((start (min (window-start window) (point-max)))
          (end (min (or (window-end window) (point-max)) (point-max))))
      (format "%d-%d" (neomacs-mcp-line-at start)
              (neomacs-mcp-line-at (max start (1- end)))))))

(defun neomacs-mcp-window--frames ()
  "Return the frames that the user works in, the current one first."
  (let ((current (window-frame (neomacs-mcp-buffer-current-window))))
    (cons current (seq-filter #'neomacs-mcp-buffer-own-frame-p
                              (remq current (frame-list))))))

(defun neomacs-mcp-window-numbered ()
  "Return the user's windows, in the order of their numbers."
  (mapcan (lambda (frame) (window-list frame 'never (frame-first-window frame)))
          (neomacs-mcp-window--frames)))

(defun neomacs-mcp-window--tree-lines (tree indent)
  "Return the lines for TREE, a part of a `window-tree', each after INDENT."
  (if (windowp tree)
      (with-current-buffer (window-buffer tree)
        (list (format "%swindow %d: %s, %dx%d, lines %s, point %s%s" indent
                      (1+ (seq-position (neomacs-mcp-window-numbered) tree))
                      (buffer-name) (window-total-width tree)
                      (window-total-height tree)
                      (neomacs-mcp-window-visible-lines tree)
                      (neomacs-mcp-line-and-column (window-point tree))
                      (if (eq tree (neomacs-mcp-buffer-current-window))
                          ", selected"
                        ""))))
    (cons (concat indent (if (car tree) "stacked:" "side by side:"))
          (mapcan (lambda (child)
                    (neomacs-mcp-window--tree-lines child (concat indent "  ")))
                  (cddr tree)))))

(defun neomacs-mcp-window--tab-name (tab frame)
  "Return the name of TAB in FRAME, and whether it is the current one."
  (cond ((not (eq (car tab) 'current-tab)) (alist-get 'name tab))
        ((alist-get 'explicit-name tab)
         (concat (alist-get 'name tab) ", current"))
        ;; Only a tab bar that is shown keeps this name up to date.
        (t (concat (with-selected-frame frame
                     (funcall tab-bar-tab-name-function))
                   ", current"))))

(defun neomacs-mcp-window--frame-lines (frame)
  "Return the lines for the tabs and windows of FRAME."
  (append (list (format "frame %s" (frame-parameter frame 'name)))
          ;; `tab-bar-tabs' would give the frame its first tab.
          (seq-map-indexed (lambda (tab index)
                             (format "  tab %d: %s" (1+ index)
                                     (neomacs-mcp-window--tab-name tab frame)))
                           (frame-parameter frame 'tabs))
          (neomacs-mcp-window--tree-lines (car (window-tree frame)) "  ")))

(defun neomacs-mcp-window-lines ()
  "Return the tree of the user's frames, tabs and windows, as a list of lines."
  (mapcan #'neomacs-mcp-window--frame-lines (neomacs-mcp-window--frames)))

(provide 'neomacs-mcp-window)
;;; neomacs-mcp-window.el ends here
