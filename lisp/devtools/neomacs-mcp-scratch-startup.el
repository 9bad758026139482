;;; neomacs-mcp-scratch-startup.el --- Start up as a probe or a spawned editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This runs in the other Emacs, never in the person's.  It cuts that Emacs off
;; from the person's state, and goes through the steps of a real start with a
;; configuration from `neomacs-mcp-init-file'.  So that the configuration meets an
;; Emacs as fresh as can be, it loads next to nothing itself.

;;; Code:

(require 'neomacs-mcp-scratch)

(defvar neomacs-mcp-instance)
(defvar neomacs-mcp-socket)
(defvar neomacs-mcp-watchdog-survives-signals)
(defvar package-quickstart-file)
(defvar server-auth-dir)
(defvar server-socket-dir)
(declare-function neomacs-mcp-directory "neomacs-mcp-base")
(declare-function neomacs-mcp-load "neomacs-mcp")
(declare-function neomacs-mcp-start "neomacs-mcp")

(defconst neomacs-mcp-scratch-startup--savers
  '(recentf-save-list savehist-save save-place-alist-to-file custom-save-all
                      desktop-save desktop-read desktop-remove desktop-claim-lock
                      desktop-release-lock bookmark-write-file write-abbrev-file
                      ido-save-history transient-save-history comint-write-input-ring
                      eshell-write-history org-clock-save org-id-locations-save
                      tramp-dump-connection-properties project-remember-project)
  "Functions that write the person's state, wherever the init file puts it.
Reading the desktop would ask about its lock, and then take it.")

(defun neomacs-mcp-scratch-startup--vanish ()
  "End this Emacs before the rest of `kill-emacs-hook' can save anything."
  (signal-process (emacs-pid) 'kill))

(defun neomacs-mcp-scratch-startup-isolate (directory)
  "Keep this Emacs from the person's state.  DIRECTORY is its own."
  (dolist (saver neomacs-mcp-scratch-startup--savers)
    (advice-add saver :override #'ignore))
  (add-hook 'kill-emacs-hook #'neomacs-mcp-scratch-startup--vanish -100)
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

;;;; The steps of a start

(defun neomacs-mcp-scratch-startup--packages-p ()
  "Return non-nil if a package is installed.  If not, a start skips package.el."
  (catch 'found
    (dolist (directory (cons package-user-dir package-directory-list))
      (dolist (package (ignore-error file-error (directory-files directory t "\\`[^.]")))
        (when (ignore-error file-error (directory-files package nil "-pkg\\.el\\'"))
          (throw 'found t))))))

(defun neomacs-mcp-scratch-startup-prepare (config load stage)
  "Do what Emacs does before it loads the init file of CONFIG.
LOAD loads a file.  STAGE is called with the name of any other step."
  (setq user-emacs-directory (plist-get config :directory)
        package-user-dir (expand-file-name "elpa" user-emacs-directory)
        package-quickstart-file (expand-file-name "package-quickstart.el" user-emacs-directory)
        custom-theme-directory user-emacs-directory
        early-init-file (plist-get config :early)
        user-init-file (plist-get config :file)
        init-file-user ""
        after-init-time nil)
  (when early-init-file
    (funcall load early-init-file))
  (when (and package-enable-at-startup (neomacs-mcp-scratch-startup--packages-p))
    (funcall stage "package-activate-all")
    (package-activate-all))
  (funcall stage "before-init-hook")
  (run-hooks 'before-init-hook)
  (funcall stage "site-start")
  (load "site-start" t t))

(defun neomacs-mcp-scratch-startup-load (file)
  "Load the init file FILE."
  (load file nil t t))

(defun neomacs-mcp-scratch-startup-finish-init ()
  "Do what Emacs does right after it has loaded the init file."
  (setq after-init-time (current-time))
  (run-hooks 'after-init-hook 'delayed-warnings-hook))

(defun neomacs-mcp-scratch-startup-failure (function)
  "Call FUNCTION.  Return nil, or the text of the error that it signals."
  (condition-case err
      (ignore (funcall function))
    ((error quit)
     (let ((print-length 20) (print-level 5))
       (if (equal err '(end-of-file "Error reading from stdin"))
           "It asks a question"
         ;; A property that holds a buffer or marker could not be read back.
         (let ((text (substring-no-properties (error-message-string err))))
           (if (> (length text) 2000) (concat (substring text 0 2000) "…") text)))))))

;;;; Serving

(defun neomacs-mcp-scratch-startup--announce (ready privacy failure)
  "Take on the host's PRIVACY, and tell it how to connect in the file READY.
PRIVACY is an alist of options and entries.  FAILURE is the init file's."
  (pcase-dolist (`(,option . ,entries) privacy)
    (set-default option (delete-dups (append entries (and (boundp option)
                                                          (default-value option))))))
  (neomacs-mcp-scratch-write ready (list neomacs-mcp-instance neomacs-mcp-socket failure)))

(defun neomacs-mcp-scratch-startup--start-up (config)
  "Load CONFIG and run `after-init-hook'.  Return the first error's text, or nil."
  (let* ((in-file (neomacs-mcp-scratch-startup-failure
                   (lambda ()
                     (neomacs-mcp-scratch-startup-prepare config #'neomacs-mcp-scratch-startup-load #'ignore)
                     (neomacs-mcp-scratch-startup-load user-init-file))))
         (in-hook (neomacs-mcp-scratch-startup-failure #'neomacs-mcp-scratch-startup-finish-init)))
    (or in-file in-hook)))

(defun neomacs-mcp-scratch-startup--start-endpoint ()
  "Load and start the endpoint.  Looking for native code would add half the time."
  (dlet ((load-no-native t))
    (require 'neomacs-mcp)
    (neomacs-mcp-load))
  (neomacs-mcp-start))

(defun neomacs-mcp-scratch-startup--listen (&rest announcement)
  "Start the endpoint, or else exit.  ANNOUNCEMENT is for the host."
  (let* ((gc-cons-threshold most-positive-fixnum)
         (failure (neomacs-mcp-scratch-startup-failure #'neomacs-mcp-scratch-startup--start-endpoint)))
    (when failure
      (princ failure #'external-debugging-output)
      (kill-emacs))
    (apply #'neomacs-mcp-scratch-startup--announce announcement)))

(defun neomacs-mcp-scratch-startup-serve (ready privacy config survives-signals)
  "Become a spawned editor with CONFIG, if any, and say so in the file READY.
PRIVACY and SURVIVES-SIGNALS come from the host."
  (setq neomacs-mcp-watchdog-survives-signals survives-signals
        user-emacs-directory (file-name-directory ready))
  (neomacs-mcp-scratch-startup-isolate user-emacs-directory)
  (let ((failure (and config (neomacs-mcp-scratch-startup--start-up config))))
    ;; Emacs itself goes on with the other hooks of a start.
    (run-at-time 0 nil #'neomacs-mcp-scratch-startup--listen ready privacy failure))
  (while noninteractive
    (accept-process-output nil 0.01)))  ; A wait overlooks new timers.

(defun neomacs-mcp-scratch-startup-attach (ready privacy)
  "Have this daemon of the user's listen, and say so in the file READY.
PRIVACY comes from the host."
  (require 'neomacs-mcp)
  ;; In the usual place, it would become the editor that new clients get.
  (neomacs-mcp-start (or neomacs-mcp-socket
                         (expand-file-name (format "attached/%s.sock" neomacs-mcp-instance)
                                           (neomacs-mcp-directory))))
  (neomacs-mcp-scratch-startup--announce ready privacy nil))

(provide 'neomacs-mcp-scratch-startup)
;;; neomacs-mcp-scratch-startup.el ends here
