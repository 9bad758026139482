;;; neomacs-mcp-follow.el --- Show the files that agents edit on disk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; While `neomacs-mcp-follow' is on, each file that an agent edits on disk is
;; shown beside the window that the user is in.  Hooks name those files, and so
;; does the method `neomacs/filesChanged', which `neomacs-mcp open' sends.

;;; Code:

(require 'neomacs-mcp-absorb)
(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-client-files)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-settings)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-follow--shown nil
  "The window in which a file was last shown, and its buffer: a cons.")

;;;; Showing

(defun neomacs-mcp-follow--take-window (window buffer alist)
  "Show BUFFER in WINDOW, with the action ALIST, if it is a spare one."
  (when (and (eq (window-frame window) (selected-frame))
             (not (eq window (selected-window)))
             (not (window-dedicated-p window)))
    (display-buffer-in-previous-window buffer
                                       `((previous-window . ,window) ,@alist))))

(defun neomacs-mcp-follow--display-as-before (buffer alist)
  "Show BUFFER, with the action ALIST, in place of the file followed before."
  (pcase-let ((`(,window . ,shown) neomacs-mcp-follow--shown))
    (and (window-live-p window)
         (eq (window-buffer window) shown)
         (neomacs-mcp-follow--take-window window buffer alist))))

(defun neomacs-mcp-follow--display-over-file (buffer alist)
  "Show BUFFER, with the action ALIST, in place of another file.
Any other window may be the terminal of the agent itself."
  (seq-some (lambda (window)
              (and (buffer-file-name (window-buffer window))
                   (neomacs-mcp-follow--take-window window buffer alist)))
            (window-list)))

(defun neomacs-mcp-follow--display (buffer position)
  "Show BUFFER beside the user's window, at POSITION if that is non-nil."
  (let ((own (neomacs-mcp-buffer-current-window)))
    (unless (eq buffer (window-buffer own))
      (with-selected-window own
        (let* ((visible (get-buffer-window buffer))
               (window (or visible
                           (display-buffer
                            buffer '((neomacs-mcp-follow--display-as-before
                                      display-buffer-pop-up-window
                                      neomacs-mcp-follow--display-over-file
                                      display-buffer-no-window)
                                     (inhibit-same-window . t)
                                     (inhibit-switch-frame . t)
                                     (allow-no-window . t))))))
          (when (and window (not visible))
            (setq neomacs-mcp-follow--shown (cons window buffer)))
          ;; In a window of their own, the user keeps their place.
          (when (and position
                     (equal neomacs-mcp-follow--shown (cons window buffer)))
            (set-window-point window position)))))))

;;;; Following

(defun neomacs-mcp-follow--last-change (buffer)
  "Return where BUFFER last took in a change of its file, or nil."
  (when-let* ((change (neomacs-mcp-change-find
                       (buffer-local-value 'neomacs-mcp-absorb-change buffer))))
    (nth 1 (car (neomacs-mcp-change-regions change)))))

(defun neomacs-mcp-follow--may-open-p (file)
  "Return non-nil if FILE may be opened unasked."
  (and (not (neomacs-mcp-disk-larger-p
             file (min neomacs-mcp-disk-max-bytes
                       (or large-file-warning-threshold
                           neomacs-mcp-disk-max-bytes))))
       ;; Once it is open, read-only tools reach it.
       (or (default-value 'neomacs-mcp-full-access)
           (neomacs-mcp-reach-p file))))

(defun neomacs-mcp-follow--wanted-p (file)
  "Return non-nil if the user may want to see FILE."
  (and (file-regular-p file) (not (neomacs-mcp-private-file-p file))
       ;; Other programs that name a file mean it.
       (not (and (neomacs-mcp-agent-fact
                  (neomacs-mcp-request-client neomacs-mcp-request-current)
                  "command")
                 (neomacs-mcp-client-files-scratch-p (file-truename file))))))

(defun neomacs-mcp-follow--file (file)
  "Show FILE, after opening it if need be."
  (when (neomacs-mcp-follow--wanted-p file)
    (if-let* ((buffer (neomacs-mcp-buffer-visiting file)))
        (neomacs-mcp-follow--display
         buffer (neomacs-mcp-follow--last-change buffer))
      (when (neomacs-mcp-follow--may-open-p file)
        (neomacs-mcp-follow--display (neomacs-mcp-visit-open file) nil)))))

(defun neomacs-mcp-follow-show (files then)
  "Show the local FILES if `neomacs-mcp-follow' is on, and answer with THEN."
  (neomacs-mcp-slice-each
   (lambda (file)
     (condition-case err
         (neomacs-mcp-guard (lambda () (neomacs-mcp-follow--file file)))
       (neomacs-mcp-error
        (message "neomacs-mcp: %s was not followed: %s" file (cadr err)))))
   (and (default-value 'neomacs-mcp-follow)
        (not (bound-and-true-p neomacs-mcp-pause))
        files)
   (lambda (_left) (funcall then))))

(defun neomacs-mcp-follow--answer (request)
  "Answer REQUEST, which names files that have changed on disk."
  (let ((files (neomacs-mcp-protocol-param request "files")))
    (unless (and (vectorp files)
                 (seq-every-p (lambda (file)
                                (and (stringp file)
                                     (file-name-absolute-p file)))
                              files))
      (neomacs-mcp-refuse -32602 "The files must be a list of absolute paths"))
    (setq files (seq-remove #'file-remote-p files))
    (neomacs-mcp-slice-each
     (lambda (file)
       (when-let* ((buffer (neomacs-mcp-buffer-visiting file)))
         (with-current-buffer buffer (neomacs-mcp-absorb-buffer nil))))
     files (lambda (_left) (neomacs-mcp-follow-show files #'ignore)))))

(neomacs-mcp-protocol-define-method "neomacs/filesChanged"
                                    #'neomacs-mcp-follow--answer)

(provide 'neomacs-mcp-follow)
;;; neomacs-mcp-follow.el ends here
