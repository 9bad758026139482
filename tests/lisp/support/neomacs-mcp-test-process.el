;;; neomacs-mcp-test-process.el --- Helpers for tests of child processes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the tests of jobs, probes and spawned editors share.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-test-job-id (report)
  "Return the id of the job in REPORT."
  (should (string-match "\\`job \\([^:]+\\):" report))
  (match-string 1 report))

(defun neomacs-mcp-test-await-pid (name)
  "Wait for a process id in the file NAME, and return it."
  (neomacs-mcp-test-wait
   (and (file-exists-p name) (string-suffix-p "\n" (neomacs-mcp-test-read-file name))))
  (string-to-number (neomacs-mcp-test-read-file name)))

(defun neomacs-mcp-test-running-p (pid)
  "Return non-nil if the process PID exists, and is no zombie."
  (not (member (alist-get 'state (process-attributes pid)) '(nil "Z"))))

(defun neomacs-mcp-test-await-end (pids)
  "Wait until none of the processes PIDS runs."
  (neomacs-mcp-test-wait (not (seq-some #'neomacs-mcp-test-running-p pids))))

(defun neomacs-mcp-test-kill-editor ()
  "End the editor under test with SIGKILL."
  (signal-process (neomacs-mcp-test-person '(emacs-pid)) 'kill))

(defun neomacs-mcp-test-remote-directory ()
  "Return a directory that is remote for the editor, and leads nowhere."
  (neomacs-mcp-test-person '(require 'tramp)
                           '(push '("mock" (tramp-login-program "false")) tramp-methods))
  "/mock::/")

(defun neomacs-mcp-test-use-busybox ()
  "Leave the editor no programs but those of BusyBox, and Git."
  (let ((bin (concat neomacs-mcp-test-home "busybox/")))
    (make-directory bin)
    (dolist (name (process-lines "busybox" "--list"))
      (make-symbolic-link (executable-find "busybox") (concat bin name)))
    (make-symbolic-link (executable-find "git") (concat bin "git"))
    (neomacs-mcp-test-person `(setenv "PATH" ,bin) `(setq exec-path '(,bin)))))

(defun neomacs-mcp-test-write-config (name text &optional coding)
  "Write TEXT in CODING to NAME in the test's Emacs directory.  Return its path."
  (neomacs-mcp-test-write-file (concat user-emacs-directory name) text coding))

(defun neomacs-mcp-test-call-with-state (function)
  "Call FUNCTION with an init file that keeps state, which must stay as it is."
  (let* ((files `(("recent" . ,(format "(setq recentf-list '%S)"
                                       (mapcar #'number-to-string (number-sequence 1 200))))
                  ("history" . "(setq kill-ring '(\"kept\"))")
                  ("places" . "((\"/gone\" . 2))")
                  (".emacs.desktop" . ";; kept\n")
                  ("custom.el" . ";; kept\n")
                  ("init.el" . "(setq file-name-handler-alist nil)
(defun own (name) (concat user-emacs-directory name))
(setq recentf-save-file (own \"recent\") savehist-file (own \"history\")
      save-place-file (own \"places\") custom-file (own \"custom.el\"))
(recentf-mode) (savehist-mode) (save-place-mode) (desktop-save-mode)
(add-hook 'kill-emacs-hook (lambda () (write-region \"\" nil (own \"other\"))))
(find-file (own \"init.el\"))
(recentf-save-list) (savehist-save) (customize-save-variable 'fill-column 99)
(desktop-save user-emacs-directory)
(require 'neomacs-mcp) (neomacs-mcp-mode) (server-start)
(setq loaded t)")))
         (state (lambda ()
                  (mapcar (lambda (file) (cons file (neomacs-mcp-test-read-file file)))
                          (append (directory-files-recursively user-emacs-directory "")
                                  (directory-files "." nil "desktop")))))
         (before (dolist (file files (funcall state))
                   (neomacs-mcp-test-write-config (car file) (cdr file)))))
    (funcall function (expand-file-name "init.el" user-emacs-directory))
    (should (equal (funcall state) before))))

(provide 'neomacs-mcp-test-process)
;;; neomacs-mcp-test-process.el ends here
