;;; neomacs-mcp-environment.el --- The environment of a directory  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Packages such as envrc give each buffer the `process-environment' and
;; `exec-path' of its directory.  So a program that is to run in a directory
;; is started from a buffer there, wherever the user is.

;;; Code:

(require 'neomacs-mcp-reach)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-environment--top (directory)
  "Return the top of the tree that shares an environment with DIRECTORY.
That is its project, or a part with a direnv file of its own, or nil."
  (let ((root (neomacs-mcp-reach-project-root directory))
        (part (when-let* ((found (locate-dominating-file directory ".envrc")))
                (expand-file-name found))))
    (if (> (length part) (length root)) part root)))

(defun neomacs-mcp-environment--place (buffer)
  "Return the true name of the local directory of BUFFER's file or listing."
  (with-current-buffer buffer
    (cond ((file-remote-p default-directory) nil)
          (buffer-file-truename
           (file-name-directory (expand-file-name buffer-file-truename)))
          ((derived-mode-p 'dired-mode) (file-truename default-directory)))))

(defun neomacs-mcp-environment--distance (from to)
  "Return how many steps lead from the directory FROM to the directory TO."
  (let ((up (split-string from "/" t)) (down (split-string to "/" t)))
    (while (and up (equal (car up) (car down)))
      (pop up)
      (pop down))
    (+ (length up) (length down))))

(defun neomacs-mcp-environment--buffer (directory)
  "Return the nearest buffer that has the environment of DIRECTORY, or nil.
DIRECTORY is a true name.  Buffers with an environment of their own go first."
  (let ((top (neomacs-mcp-environment--top directory))
        (near nil))
    (dolist (buffer (reverse (buffer-list)))
      (when-let* ((place (neomacs-mcp-environment--place buffer))
                  ((or (string-prefix-p (or top directory) place)
                       (and (not top) (string-prefix-p place directory)))))
        (push (list (- (neomacs-mcp-environment--distance directory place)
                       (if (local-variable-p 'process-environment buffer)
                           0.5
                         0))
                    place buffer)
              near)))
    (nth 2 (seq-find (lambda (entry)
                       (equal (neomacs-mcp-environment--top (nth 1 entry)) top))
                     (sort near #'car-less-than-car)))))

(defun neomacs-mcp-environment-call (directory function)
  "Call FUNCTION in DIRECTORY, in a buffer that has the environment there."
  (if-let* (((not (file-remote-p directory)))
            (buffer (neomacs-mcp-environment--buffer
                     (file-truename directory))))
      (with-current-buffer buffer
        (let ((default-directory directory))
          (funcall function)))
    (with-temp-buffer
      (setq default-directory directory)
      ;; Global modes, such as that of envrc, set a new buffer up now.
      (unless (file-remote-p directory)
        (fundamental-mode)
        (let ((enable-local-variables (and enable-local-variables :safe)))
          (hack-dir-local-variables-non-file-buffer)))
      (funcall function))))

(provide 'neomacs-mcp-environment)
;;; neomacs-mcp-environment.el ends here
