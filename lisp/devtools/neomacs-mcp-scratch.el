;;; neomacs-mcp-scratch.el --- Start a separate Emacs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Probes of an init file and spawned editors are separate Emacs processes.  The
;; user's editor, called the host, writes a task to a file and makes a command
;; line.  The rest of this file runs in the other Emacs: it keeps that from
;; writing the user's state, and goes through the stages of a real start.
;;
;; This file requires nothing, so that the init file meets a fresh Emacs.

;;; Code:

(defvar neomacs-mcp-load-path)
(defvar neomacs-mcp-instance)
(defvar neomacs-mcp-socket)
(defvar neomacs-mcp-watchdog-survives-signals)
(defvar package-quickstart-file)
(defvar server-auth-dir)
(defvar server-socket-dir)
(declare-function neomacs-mcp-directory "neomacs-mcp-base")
(declare-function neomacs-mcp-load "neomacs-mcp")
(declare-function neomacs-mcp-start "neomacs-mcp")

;;;; Talking through files

(defun neomacs-mcp-scratch-write (file value)
  "Append VALUE to FILE, on one line, for `neomacs-mcp-scratch-read'."
  (let ((coding-system-for-write 'utf-8-emacs-unix)
        (write-region-inhibit-fsync t)
        (create-lockfiles nil)
        (print-length nil)
        (print-level nil)
        (print-escape-newlines t))
    (write-region (concat (prin1-to-string value) "\n") nil file t 'silent)))

(defun neomacs-mcp-scratch-read (file)
  "Return the last value that has been written whole to FILE, or nil."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (let ((last-coding-system-used last-coding-system-used))
      (ignore-error file-missing (insert-file-contents-literally file))
      (goto-char (point-max))
      (when (search-backward "\n" nil t)
        (read (decode-coding-region (line-beginning-position) (point)
                                    'utf-8-emacs-unix t))))))

(defvar neomacs-mcp-request-current)

(defun neomacs-mcp-scratch-task (file feature function &rest arguments)
  "Return a form, as text, that has another Emacs call FUNCTION with ARGUMENTS.
FEATURE defines FUNCTION.  The details go into the new file FILE, since
other users can read a command line."
  ;; A failed call names the files that it wrote, but this one is ours.
  (let ((neomacs-mcp-request-current nil) (print-circle t))
    (neomacs-mcp-scratch-write
     file `(progn (setq load-path (append load-path ',neomacs-mcp-load-path))
                  (require ',feature)
                  (apply ',function ',arguments))))
  (prin1-to-string
   `(eval (with-temp-buffer
            (let ((coding-system-for-read 'utf-8-emacs-unix))
              (insert-file-contents ,file))
            (read (current-buffer)))
          t)))

(defun neomacs-mcp-scratch-command (flags task)
  "Return the command that runs this editor's executable with FLAGS and TASK.
TASK is from `neomacs-mcp-scratch-task'.  That Emacs will not live long
enough to gain from native compilation, which writes to the user's cache."
  `(,(expand-file-name invocation-name invocation-directory) ,@flags
    "--eval" "(setq native-comp-deferred-compilation nil
                    native-comp-jit-compilation nil)"
    "--eval" ,task))

;;;; Leaving the user's state alone

(defconst neomacs-mcp-scratch--savers
  '( recentf-save-list savehist-save save-place-alist-to-file custom-save-all
     desktop-save desktop-read desktop-remove desktop-claim-lock
     desktop-release-lock bookmark-write-file write-abbrev-file ido-save-history
     transient-save-history comint-write-input-ring eshell-write-history
     org-clock-save org-id-locations-save tramp-dump-connection-properties
     project-remember-project)
  "Functions that are disabled, since they would write the user's state.
Reading the desktop would ask about its lock, and then take it.")

(defun neomacs-mcp-scratch--vanish ()
  "End this Emacs before the rest of `kill-emacs-hook' can save anything."
  (signal-process (emacs-pid) 'kill))

(defun neomacs-mcp-scratch-isolate (directory)
  "Keep this Emacs from writing the user's state.  It may write in DIRECTORY."
  (dolist (saver neomacs-mcp-scratch--savers)
    (advice-add saver :override #'ignore))
  (add-hook 'kill-emacs-hook #'neomacs-mcp-scratch--vanish -100)
  ;; An init file that starts the endpoint or a server must not be found.
  (setenv "NEOMACS_MCP_DIR" directory)
  (setenv "NEOMACS_MCP_SOCKET")
  ;; Without `kill-emacs-hook', packages would leave their temporary files.
  (setenv "TMPDIR" directory)
  (setq temporary-file-directory directory
        server-socket-dir (directory-file-name directory)
        server-auth-dir directory
        auto-save-list-file-prefix nil
        auto-save-default nil auto-save-timeout nil auto-save-interval 0
        create-lockfiles nil))

;;;; The stages of a start

(defun neomacs-mcp-scratch-error-text (err)
  "Return the message of the error ERR, cut to a sensible length."
  (let* ((print-length 20) (print-level 5)
         ;; A property that holds a buffer or marker could not be read back.
         (text (substring-no-properties (error-message-string err))))
    (cond ((equal err '(end-of-file "Error reading from stdin"))
           "It asks a question")
          ((> (length text) 2000) (concat (substring text 0 2000) "…"))
          (t text))))

(defun neomacs-mcp-scratch-try (function fail)
  "Call FUNCTION and return t.  On an error, call FAIL with its text instead."
  (condition-case err
      (always (funcall function))
    ((error quit)
     (ignore (funcall fail (neomacs-mcp-scratch-error-text err))))))

(defun neomacs-mcp-scratch--packages-p ()
  "Return non-nil if a package is installed.  If not, a start skips package.el."
  (catch 'found
    (dolist (directory (cons package-user-dir package-directory-list))
      (dolist (package (ignore-errors (directory-files directory t "\\`[^.]")))
        (when (ignore-errors (directory-files package nil "-pkg\\.el\\'"))
          (throw 'found t))))))

(defun neomacs-mcp-scratch--run-hook (hook stage)
  "Run HOOK, with each of its functions passed to STAGE."
  (run-hook-wrapped
   hook (lambda (function)
          (ignore (funcall stage
                           (format "%s in %s"
                                   (if (symbolp function) function "a lambda")
                                   hook)
                           function)))))

(defun neomacs-mcp-scratch--load (config stage)
  "Do what Emacs does up to the end of the init file of CONFIG, through STAGE."
  (let ((load (lambda (file)
                (when file
                  (funcall stage nil (lambda () (load file nil t t)))))))
    (setq user-emacs-directory (plist-get config :directory)
          package-user-dir (expand-file-name "elpa" user-emacs-directory)
          package-quickstart-file (expand-file-name "package-quickstart.el"
                                                    user-emacs-directory)
          custom-theme-directory user-emacs-directory
          early-init-file (plist-get config :early)
          user-init-file (plist-get config :file)
          init-file-user ""
          after-init-time nil)
    (funcall load early-init-file)
    (when (and package-enable-at-startup (neomacs-mcp-scratch--packages-p))
      (funcall stage "package-activate-all" #'package-activate-all))
    (neomacs-mcp-scratch--run-hook 'before-init-hook stage)
    (funcall stage "site-start" (lambda () (load "site-start" t t)))
    (funcall load (plist-get config :file))))

(defun neomacs-mcp-scratch-start-up (config stage fail &optional hooks)
  "Go through a start with CONFIG, which is from `neomacs-mcp-init-file'.
For each stage, call STAGE with its name and a function that does it.  The
name is nil for an init file.  Call FAIL with the text of each error.  End
with `after-init-hook' and HOOKS.  Return non-nil if the files have loaded."
  (prog1 (neomacs-mcp-scratch-try
          (lambda () (neomacs-mcp-scratch--load config stage)) fail)
    (setq after-init-time (current-time))
    (dolist (hook `(after-init-hook delayed-warnings-hook ,@hooks))
      (neomacs-mcp-scratch-try
       (lambda () (neomacs-mcp-scratch--run-hook hook stage)) fail))))

;;;; Serving

(defun neomacs-mcp-scratch--announce (ready privacy failure)
  "Tell the host how to connect, in the file READY.
First add to this editor's options the entries in the alist PRIVACY.
FAILURE is the text of the init file's error, or nil."
  (pcase-dolist (`(,option . ,entries) privacy)
    (set-default option (delete-dups (append entries
                                             (and (boundp option)
                                                  (default-value option))))))
  (neomacs-mcp-scratch-write
   ready (list neomacs-mcp-instance neomacs-mcp-socket failure)))

(defun neomacs-mcp-scratch--listen (&rest announcement)
  "Start the endpoint, or else exit.  ANNOUNCEMENT is for the host."
  (let ((gc-cons-threshold most-positive-fixnum))
    (neomacs-mcp-scratch-try
     (lambda ()
       (dlet ((load-no-native t))       ; Looking for it adds half the time.
         (require 'neomacs-mcp)
         (neomacs-mcp-load))
       (neomacs-mcp-start))
     (lambda (text)
       ;; Without the newline, the end would stay in a buffer.
       (princ (concat text "\n") #'external-debugging-output)
       (kill-emacs)))
    (apply #'neomacs-mcp-scratch--announce announcement)))

(defun neomacs-mcp-scratch-serve (ready privacy config survives-signals)
  "Become a spawned editor with CONFIG, if any, and say so in the file READY.
PRIVACY is an alist of the host's privacy options.  SURVIVES-SIGNALS is its
value of `neomacs-mcp-watchdog-survives-signals'."
  (setq neomacs-mcp-watchdog-survives-signals survives-signals
        user-emacs-directory (file-name-directory ready))
  (neomacs-mcp-scratch-isolate user-emacs-directory)
  (let ((failure nil))
    (when config
      (neomacs-mcp-scratch-start-up
       config (lambda (_name function) (funcall function))
       (lambda (text) (setq failure (or failure text)))))
    ;; Emacs itself goes on with the other hooks of a start.
    (run-at-time 0 nil #'neomacs-mcp-scratch--listen ready privacy failure))
  (while noninteractive
    (accept-process-output nil 0.01)))  ; A long wait would miss new timers.

(defun neomacs-mcp-scratch-attach (ready privacy)
  "Start the endpoint in this daemon, and say so in the file READY.
PRIVACY is an alist of the host's privacy options."
  (require 'neomacs-mcp)
  ;; In the usual place, it would become the editor that new clients get.
  (neomacs-mcp-start (or neomacs-mcp-socket
                         (expand-file-name
                          (format "attached/%s.sock" neomacs-mcp-instance)
                          (neomacs-mcp-directory))))
  (neomacs-mcp-scratch--announce ready privacy nil))

(provide 'neomacs-mcp-scratch)
;;; neomacs-mcp-scratch.el ends here
