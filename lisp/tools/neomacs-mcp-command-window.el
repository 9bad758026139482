;;; neomacs-mcp-command-window.el --- Lend a window to an agent's command  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A command loop works in the selected window, so an agent's keys need one.
;; This file selects a window for them, and then restores the layout.  A buffer
;; that was shown only meanwhile joins none of the user's tabs or perspectives.

;;; Code:

(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-footprint)
(require 'seq)

(declare-function persp-add-buffer "ext:perspective")

(defvar neomacs-mcp-command-window--joiners 'none
  "The buffers that would have joined the user's perspective by being shown.
It is `none' outside `neomacs-mcp-command-window-sparing-layout'.")

(defun neomacs-mcp-command-window--hold-back (buffer &rest _)
  "Return non-nil if BUFFER must wait to join the perspective, and note it."
  (and (listp neomacs-mcp-command-window--joiners)
       (not (string-prefix-p "persp-" (format "%s" this-command)))
       (push buffer neomacs-mcp-command-window--joiners)))

(neomacs-mcp-footprint "An agent's buffers join no perspective."
  :before-until #'neomacs-mcp-command-window--hold-back '(persp-add-buffer)
  :package 'perspective)

(defun neomacs-mcp-command-window--history (window)
  "Return a function that restores the buffer history of WINDOW and its frame.
Tabs, tab lines and `previous-buffer' go by that."
  (let* ((frame (window-frame window))
         (earlier (copy-tree (window-prev-buffers window)))
         (later (copy-sequence (window-next-buffers window)))
         (lists (mapcar (lambda (name)
                          (cons name
                                (copy-sequence (frame-parameter frame name))))
                        '(buffer-list buried-buffer-list))))
    (lambda ()
      (when (window-live-p window)
        (set-window-prev-buffers window earlier)
        (set-window-next-buffers window later)
        (modify-frame-parameters frame lists)))))

(defun neomacs-mcp-command-window-call-in (buffer function)
  "Call FUNCTION with BUFFER in the selected window.
If no window shows it, the layout is put back afterwards.  The focus
moves only if FUNCTION moves it from the user's window."
  (let* ((own (neomacs-mcp-buffer-current-window))
         (window (if (eq (window-buffer own) buffer)
                     own
                   (get-buffer-window buffer (window-frame own)))))
    (cond ((eq window (selected-window)) (set-buffer buffer) (funcall function))
          (window (with-selected-window window (funcall function)))
          (t (let ((restore (neomacs-mcp-command-window--history own)))
               (unwind-protect
                   (with-selected-window own
                     (save-window-excursion
                       (set-window-dedicated-p own nil)
                       (set-window-buffer own buffer)
                       (set-buffer buffer)
                       (funcall function)))
                 (funcall restore)))))))

(defun neomacs-mcp-command-window-sparing-layout (function)
  "Call FUNCTION, and put the layout back if it takes the user's window."
  (let* ((window (neomacs-mcp-buffer-current-window))
         (buffer (window-buffer window))
         (layout (current-window-configuration (window-frame window)))
         (restore (neomacs-mcp-command-window--history window))
         (neomacs-mcp-command-window--joiners nil))
    (unwind-protect (funcall function)
      (unless (or (eq (window-buffer window) buffer)
                  (not (buffer-live-p buffer)))
        (set-window-configuration layout)
        (funcall restore)
        (message
         "The command took the user's window; the layout was put back."))
      (let ((shown (seq-filter #'get-buffer-window
                               neomacs-mcp-command-window--joiners))
            (neomacs-mcp-command-window--joiners 'none))
        (dolist (joiner shown)
          (persp-add-buffer joiner))))))

(provide 'neomacs-mcp-command-window)
;;; neomacs-mcp-command-window.el ends here
