;;; neomacs-mcp-init-file.el --- Which init files a separate Emacs may load  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns the file that an agent names into a configuration: the init file, its
;; early init file and its Emacs directory.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-reach)
(require 'seq)

(defcustom neomacs-mcp-init-files nil
  "Further files and directories whose Lisp agents may load as an init file.
Your Emacs directories and the current project need not be listed."
  :type '(repeat file)
  :group 'neomacs-mcp
  :risky t)

(defun neomacs-mcp-init-file--start-directory ()
  "Return the Emacs directory that the user's Emacs starts with.
An init file may have moved `user-emacs-directory' since."
  (if (and user-init-file (equal (file-name-nondirectory user-init-file) "init.el"))
      (file-name-directory user-init-file)
    (expand-file-name user-emacs-directory)))

(defun neomacs-mcp-init-file--directories ()
  "Return the user's Emacs directories."
  (list (neomacs-mcp-init-file--start-directory) user-emacs-directory
        (expand-file-name "emacs/" (or (getenv "XDG_CONFIG_HOME") "~/.config"))))

(defun neomacs-mcp-init-file--init-files ()
  "Return those of the user's init files that exist, as Emacs prefers them."
  (seq-filter (lambda (file) (and (stringp file) (neomacs-mcp-regular-file-p file)))
              `(,user-init-file "~/.emacs.el" "~/.emacs"
                                ,@(mapcar (lambda (directory)
                                            (expand-file-name "init.el" directory))
                                          (neomacs-mcp-init-file--directories)))))

(defun neomacs-mcp-init-file--allowed-p (file)
  "Return non-nil if the local FILE may be loaded as an init file."
  (seq-some (lambda (place)
              (and (stringp place) (not (file-remote-p place))
                   (or (file-equal-p file place) (file-in-directory-p file place))))
            ;; The init files may be links to anywhere.
            `(,early-init-file ,@(neomacs-mcp-init-file--init-files)
                               ,@(neomacs-mcp-init-file--directories)
                               ,(neomacs-mcp-agent-project)
                               ,(neomacs-mcp-reach-project-root default-directory)
                               ,@(default-value 'neomacs-mcp-init-files))))

(defun neomacs-mcp-init-file--file (path)
  "Return the init file at PATH, by default the user's, or fail the call."
  (let ((file (neomacs-mcp-buffer-expand-name
               (or path (car (neomacs-mcp-init-file--init-files))
                   (neomacs-mcp-fail "The user has no init file.  Name a file.")))))
    (when (file-remote-p file)
      (neomacs-mcp-fail "%s is remote.  Name a local file." file))
    (neomacs-mcp-buffer-check-file file)
    (unless (neomacs-mcp-init-file--allowed-p file)
      (neomacs-mcp-fail "%s is not in the user's Emacs directories or the current \
project.  Copy it there, or ask the user to add it to neomacs-mcp-init-files." file))
    (when (member (file-name-extension file) '("elc" "eln"))
      (neomacs-mcp-fail "%s is compiled.  Name its source." file))
    file))

(defun neomacs-mcp-init-file (path)
  "Return the configuration whose init file is at PATH, by default the user's.
That is a plist of `:file', `:early', which may be nil, and `:directory'."
  (let* ((file (neomacs-mcp-init-file--file path))
         (name (file-name-nondirectory file))
         (own (neomacs-mcp-init-file--start-directory))
         (beside (if (member name '(".emacs" ".emacs.el")) own (file-name-directory file)))
         (early (expand-file-name "early-init.el" beside)))
    (if (and (neomacs-mcp-regular-file-p early) (not (equal early file)))
        (neomacs-mcp-buffer-check-file early)
      (setq early nil))
    (list :file file :early early
          :directory (if (member name '("init.el" "early-init.el")) beside own))))

(provide 'neomacs-mcp-init-file)
;;; neomacs-mcp-init-file.el ends here
