;;; neomacs-mcp-ui-follow.el --- Show the files that agents edit on disk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The method `neomacs/filesChanged', which `neomacs-mcp open' and
;; `neomacs-mcp hook' send.  While `neomacs-mcp-follow' is on, each file is
;; opened or refreshed, and shown beside the window that the person is in.

;;; Code:

(require 'neomacs-mcp-buffers)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-position)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-settings)
(require 'neomacs-mcp-ui-pause)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-ui-follow--shown nil
  "The window in which a file was last shown, and its buffer: a cons.")

;;;; Showing

(defun neomacs-mcp-ui-follow--take-window (window buffer alist)
  "Show BUFFER in WINDOW, with the action ALIST, if it is a spare one."
  (when (and (eq (window-frame window) (selected-frame))
             (not (eq window (selected-window)))
             (not (window-dedicated-p window)))
    (display-buffer-in-previous-window buffer `((previous-window . ,window) ,@alist))))

(defun neomacs-mcp-ui-follow--display-as-before (buffer alist)
  "Show BUFFER, with the action ALIST, in place of the file followed before."
  (pcase-let ((`(,window . ,shown) neomacs-mcp-ui-follow--shown))
    (and (window-live-p window)
         (eq (window-buffer window) shown)
         (neomacs-mcp-ui-follow--take-window window buffer alist))))

(defun neomacs-mcp-ui-follow--display-over-file (buffer alist)
  "Show BUFFER, with the action ALIST, in place of another file.
Any other window may be the terminal of the agent itself."
  (seq-some (lambda (window)
              (and (buffer-file-name (window-buffer window))
                   (neomacs-mcp-ui-follow--take-window window buffer alist)))
            (window-list)))

(defun neomacs-mcp-ui-follow--show (buffer position)
  "Show BUFFER beside the person's window, at POSITION if that is non-nil."
  (let ((own (neomacs-mcp-current-window)))
    (unless (eq buffer (window-buffer own))
      (with-selected-window own
        (let* ((visible (get-buffer-window buffer))
               (window (or visible
                           (display-buffer
                            buffer '((neomacs-mcp-ui-follow--display-as-before
                                      display-buffer-pop-up-window
                                      neomacs-mcp-ui-follow--display-over-file
                                      display-buffer-no-window)
                                     (inhibit-same-window . t)
                                     (inhibit-switch-frame . t)
                                     (allow-no-window . t))))))
          (when (and window (not visible))
            (setq neomacs-mcp-ui-follow--shown (cons window buffer)))
          ;; In a window of their own, the person keeps their place.
          (when (and position (equal neomacs-mcp-ui-follow--shown (cons window buffer)))
            (set-window-point window position)))))))

;;;; Following

(defun neomacs-mcp-ui-follow--refresh (buffer)
  "Bring BUFFER up to date with its file, and show the first difference."
  (with-current-buffer buffer
    (let ((before (neomacs-mcp-whole-text)))
      (if (neomacs-mcp-refresh)
          (message "neomacs-mcp: %s changed on disk; its buffer was left alone"
                   buffer-file-name)
        (let ((same (compare-strings before nil nil (neomacs-mcp-whole-text) nil nil)))
          (neomacs-mcp-ui-follow--show buffer (and (integerp same) (abs same))))))))

(defun neomacs-mcp-ui-follow--may-open-p (file)
  "Return non-nil if FILE may be opened unasked."
  (and (not (neomacs-mcp-file-larger-p
             file (min neomacs-mcp-max-file-bytes
                       (or large-file-warning-threshold neomacs-mcp-max-file-bytes))))
       ;; Once it is open, read-only tools reach it.
       (or (default-value 'neomacs-mcp-full-access) (neomacs-mcp-reachable-p file))))

(defun neomacs-mcp-ui-follow--file (file)
  "Open or refresh FILE, and show it."
  (when (and (not (file-remote-p file)) (file-regular-p file)
             (not (neomacs-mcp-private-file-p file)))
    (if-let* ((buffer (neomacs-mcp-file-buffer file)))
        (neomacs-mcp-ui-follow--refresh buffer)
      (when (neomacs-mcp-ui-follow--may-open-p file)
        (neomacs-mcp-ui-follow--show (neomacs-mcp-open-file file) nil)))))

(defun neomacs-mcp-ui-follow--files (files)
  "Follow FILES one in a turn, so that typing goes on.  Return nil."
  (when (and files (default-value 'neomacs-mcp-follow)
             (not (default-value 'neomacs-mcp-pause)))
    (neomacs-mcp-resume
     (neomacs-mcp-defer)
     (lambda ()
       (condition-case err
           (neomacs-mcp-guard (lambda () (neomacs-mcp-ui-follow--file (car files))))
         (neomacs-mcp-error
          (message "neomacs-mcp: %s was not followed: %s" (car files) (cadr err))))
       (neomacs-mcp-ui-follow--files (cdr files)))))
  nil)

(defun neomacs-mcp-ui-follow--answer (request)
  "Answer REQUEST, which names files that have changed on disk."
  (let ((files (neomacs-mcp-param request "files")))
    (unless (and (vectorp files)
                 (seq-every-p (lambda (file)
                                (and (stringp file) (file-name-absolute-p file)))
                              files))
      (neomacs-mcp-refuse -32602 "The files must be a list of absolute paths"))
    (neomacs-mcp-ui-follow--files (append files nil))))

(neomacs-mcp-define-method "neomacs/filesChanged" #'neomacs-mcp-ui-follow--answer)

(provide 'neomacs-mcp-ui-follow)
;;; neomacs-mcp-ui-follow.el ends here
