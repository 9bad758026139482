;;; neomacs-mcp-visit.el --- Open files for a call  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp-visit' is for work that needs a file's mode, or changes the
;; file.  It opens the file without a question or a trace in any history, and
;; closes it again when the call ends.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-offer)
(require 'neomacs-mcp-plain)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-trust)
(require 'subr-x)

(defvar-local neomacs-mcp-visit--borrowers 0
  "In a buffer that was opened for calls, how many of them still use it.")
(put 'neomacs-mcp-visit--borrowers 'permanent-local t)

(defmacro neomacs-mcp-visit--unrecorded (&rest body)
  "Run BODY, which opens or kills a buffer, outside histories and windows."
  (declare (indent 0) (debug t))
  `(dlet ((recentf-list (copy-sequence (bound-and-true-p recentf-list)))
          (save-place-alist (copy-sequence (bound-and-true-p save-place-alist)))
          (save-place-loaded (bound-and-true-p save-place-loaded))
          (file-name-history file-name-history))
     (neomacs-mcp-disk-without-windows ,@body)))

(defun neomacs-mcp-visit--join-later (join)
  "Call JOIN, by which `persp-mode' adds this buffer to a perspective.
For an agent, put that off until the user's first command in the buffer."
  (if (not (neomacs-mcp-input-barred-p))
      (funcall join)
    (dlet ((persp-add-buffer-on-find-file nil)
           (persp-add-buffer-on-after-change-major-mode nil))
      (funcall join))
    (letrec ((later (lambda ()
                      (unless (neomacs-mcp-input-barred-p)
                        (remove-hook 'post-command-hook later t)
                        (funcall join)))))
      (add-hook 'post-command-hook later nil t))))

(neomacs-mcp-footprint "An agent's buffers join no perspective."
  :around #'neomacs-mcp-visit--join-later
  '(persp-add-or-not-on-find-file persp-after-change-major-mode-h)
  :package 'persp-mode)

(defun neomacs-mcp-visit--spare-auto-save ()
  "Keep the newly opened, current buffer from overwriting auto-save data.
The user has not seen Emacs's warning that there is work to recover."
  (when (and buffer-auto-save-file-name
             (file-newer-than-file-p buffer-auto-save-file-name
                                     buffer-file-name))
    (message "%s has auto-save data; consider M-x recover-file"
             buffer-file-name)
    (setq buffer-auto-save-file-name
          (concat (string-remove-suffix "#" buffer-auto-save-file-name)
                  ".~agent~#"))))

(defun neomacs-mcp-visit-open (file)
  "Return a buffer that visits FILE, opened without a question.
Its unsafe local variables are ignored.  The caller checks FILE."
  (let ((enable-local-variables (and enable-local-variables :safe))
        (large-file-warning-threshold nil)
        (open (neomacs-mcp-buffer-visiting file))
        (buffer nil))
    (dlet ((vc-follow-symlinks t))
      (neomacs-mcp-visit--unrecorded
        (setq buffer (or open (neomacs-mcp-offer-find-file file)))))
    (unless open
      (with-current-buffer buffer
        (setq neomacs-mcp-trust-opened t)
        (neomacs-mcp-visit--spare-auto-save)))
    buffer))

(defun neomacs-mcp-visit-keep-open (buffer)
  "Leave BUFFER open after the calls that it was opened for."
  (with-current-buffer buffer
    (kill-local-variable 'neomacs-mcp-visit--borrowers)))

(defun neomacs-mcp-visit--borrow (buffer)
  "Close BUFFER after the current call, unless it is changed, shown or in use."
  (with-current-buffer buffer
    (setq neomacs-mcp-visit--borrowers (1+ neomacs-mcp-visit--borrowers))
    (let ((tick (buffer-chars-modified-tick))
          (plain neomacs-mcp-plain-p))
      (neomacs-mcp-at-end
       (lambda (_outcome)
         (when (buffer-live-p buffer)
           (with-current-buffer buffer
             (cond ((or (buffer-modified-p) (get-buffer-window buffer t)
                        (and plain (not neomacs-mcp-plain-p))
                        (and (/= tick (buffer-chars-modified-tick))
                             (consp buffer-undo-list)))
                    (neomacs-mcp-visit-keep-open buffer)
                    (when plain         ; Outside this read-only call.
                      (run-at-time 0 nil #'neomacs-mcp-plain-finish buffer t)))
                   ((= neomacs-mcp-visit--borrowers 1)
                    (neomacs-mcp-visit--unrecorded (kill-buffer)))
                   ((> neomacs-mcp-visit--borrowers 1)
                    (setq neomacs-mcp-visit--borrowers
                          (1- neomacs-mcp-visit--borrowers)))))))))))

(defun neomacs-mcp-visit (name &optional tolerate-conflict)
  "Return the buffer for NAME, in its mode and up to date with its file.
NAME is a buffer, its name, a path, or nil for the user's buffer.  A
file that is not open is opened, and closed again when the call ends
unless it was changed or is shown.  Fail if it is private or out of
reach, or, without TOLERATE-CONFLICT, if buffer and file have both changed.

This is part of the API."
  (let* ((open (neomacs-mcp-buffer-find name))
         (buffer (or open
                     (let ((file (neomacs-mcp-buffer-expand-name name)))
                       (neomacs-mcp-buffer-check-file file)
                       (neomacs-mcp-visit-open file)))))
    (when (and neomacs-mcp-request-current
               (or (not open)
                   (> (buffer-local-value 'neomacs-mcp-visit--borrowers buffer)
                      0)))
      (neomacs-mcp-visit--borrow buffer))
    (neomacs-mcp-buffer-check-private buffer)
    (with-current-buffer buffer
      (neomacs-mcp-plain-finish)
      (when (and (eq (neomacs-mcp-disk-refresh) 'conflict)
                 (not tolerate-conflict))
        (neomacs-mcp-disk-refuse-conflict)))
    buffer))

(provide 'neomacs-mcp-visit)
;;; neomacs-mcp-visit.el ends here
