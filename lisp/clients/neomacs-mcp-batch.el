;;; neomacs-mcp-batch.el --- Batch entry of the neomacs-mcp program  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The `neomacs-mcp' program parses no JSON.  For whatever needs it, and for a
;; headless or stand-in editor, it runs
;;
;;   EMACS -Q --batch -l neomacs-mcp-batch -f neomacs-mcp-batch-main \
;;     -- PROGRAM EMACS SUBCOMMAND ARGUMENT...
;;
;; Only the file of that subcommand is loaded, to keep launches quick.

;;; Code:

;; Here no package manager has checked, and the other files would not load.
(when (< emacs-major-version 28)
  (message "neomacs-mcp: Emacs %s is too old; set EMACS to 28.1 or later"
           emacs-version)
  (kill-emacs 1))

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-cli)

(autoload 'neomacs-mcp-start "neomacs-mcp")
(autoload 'neomacs-mcp-doctor "neomacs-mcp-doctor")
(autoload 'neomacs-mcp-setup "neomacs-mcp-setup")

(defvar neomacs-mcp-obarray-tools)

(defun neomacs-mcp-batch--serve (socket)
  "Serve on SOCKET until the relay ends this process."
  (neomacs-mcp-start socket)
  ;; A wait overlooks timers that are made within it, so it ends with each one.
  (while t
    (neomacs-mcp-poll (if timer-list
                          (max 0.0001 (- (timer-until (car timer-list) nil)))
                        3600))))

(defun neomacs-mcp-batch--run (subcommand arguments)
  "Run SUBCOMMAND on ARGUMENTS, strings from the command line."
  ;; A client's configuration is UTF-8 even where the locale is C.
  (let ((locale-coding-system 'utf-8-unix)
        (file-name-handler-alist nil)
        (text-quoting-style 'grave))
    (neomacs-mcp-cli-attempt
      (apply (pcase-exhaustive subcommand
               ("doctor" #'neomacs-mcp-doctor)
               ("setup" #'neomacs-mcp-setup))
             arguments))))

(defun neomacs-mcp-batch-main ()
  "Run the subcommand on the command line, and exit with its status."
  ;; By default, collecting garbage would take most of the time of loading.
  (setq gc-cons-threshold (* 16 1024 1024))
  (pcase-let ((`("--" ,neomacs-mcp-cli-program ,neomacs-mcp-cli-emacs
                 ,subcommand . ,arguments)
               (mapcar #'neomacs-mcp-cli-decode command-line-args-left)))
    (setq command-line-args-left nil
          default-directory (neomacs-mcp-cli-decode default-directory)
          temporary-file-directory
          (neomacs-mcp-cli-decode temporary-file-directory)
          neomacs-mcp-stand-in (equal subcommand "stand-in"))
    (when (equal subcommand "obarray")
      (setq neomacs-mcp-obarray-tools t))
    (if (member subcommand '("headless" "obarray" "stand-in"))
        (neomacs-mcp-cli-attempt (neomacs-mcp-batch--serve (car arguments)))
      (neomacs-mcp-batch--run subcommand arguments))
    (kill-emacs neomacs-mcp-cli-status)))

(provide 'neomacs-mcp-batch)
;;; neomacs-mcp-batch.el ends here
