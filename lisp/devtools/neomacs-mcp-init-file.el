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
  (if (and user-init-file
           (equal (file-name-nondirectory user-init-file) "init.el"))
      (file-name-directory user-init-file)
    (expand-file-name user-emacs-directory)))

(defun neomacs-mcp-init-file--directories ()
  "Return the user's Emacs directories."
  (list (neomacs-mcp-init-file--start-directory) user-emacs-directory
        (expand-file-name "emacs/"
                          (or (getenv "XDG_CONFIG_HOME") "~/.config"))))

(defun neomacs-mcp-init-file--init-files ()
  "Return the user's existing init files, in the order that Emacs tries them."
  (seq-filter
   (lambda (file) (and (stringp file) (neomacs-mcp-regular-file-p file)))
   `(,user-init-file "~/.emacs.el" "~/.emacs"
                     ,@(mapcar (lambda (directory)
                                 (expand-file-name "init.el" directory))
                               (neomacs-mcp-init-file--directories)))))

(defun neomacs-mcp-init-file--allowed-p (file)
  "Return non-nil if the local FILE may be loaded as an init file."
  (seq-some
   (lambda (place)
     (and (stringp place) (not (file-remote-p place))
          (or (file-equal-p file place) (file-in-directory-p file place))))
   ;; The init files may be links to anywhere.
   `(,early-init-file ,@(neomacs-mcp-init-file--init-files)
                      ,@(neomacs-mcp-init-file--directories)
                      ,(neomacs-mcp-agent-project)
                      ,(neomacs-mcp-reach-project-root default-directory)
                      ,@(default-value 'neomacs-mcp-init-files))))

(defun neomacs-mcp-init-file--check (path)
  "Return the full name of PATH, or of the user's init file if PATH is nil.
Fail the call unless agents may load that file."
  (let ((file (neomacs-mcp-buffer-expand-name
               (or path (car (neomacs-mcp-init-file--init-files))
                   (neomacs-mcp-fail
                    "The user has no init file.  Name a file.")))))
    (when (file-remote-p file)
      (neomacs-mcp-fail "%s is remote.  Name a local file." file))
    (neomacs-mcp-buffer-check-file file)
    (unless (neomacs-mcp-init-file--allowed-p file)
      (neomacs-mcp-fail "%s is not in the user's Emacs directories or the \
current project.  Copy it there, or ask the user to add it to \
neomacs-mcp-init-files." file))
    (when (member (file-name-extension file) '("elc" "eln"))
      (neomacs-mcp-fail "%s is compiled.  Name its source." file))
    file))

(defun neomacs-mcp-init-file--config (file)
  "Return the configuration of FILE, as `neomacs-mcp-init-file' describes it."
  (let* ((name (file-name-nondirectory file))
         (own (neomacs-mcp-init-file--start-directory))
         (dotted (member name '(".emacs" ".emacs.el")))
         (usual (member name '("init.el" "early-init.el")))
         (beside (if dotted own (file-name-directory file)))
         (early (expand-file-name "early-init.el" beside)))
    (if (and (neomacs-mcp-regular-file-p early) (not (equal early file)))
        (neomacs-mcp-buffer-check-file early)
      (setq early nil))
    (list :file file :early early :directory (if usual beside own)
          :init (and (or usual dotted (equal file user-init-file)) t)
          :project (neomacs-mcp-agent-project))))

(defun neomacs-mcp-init-file--outer (file)
  "Return the configuration that FILE may be a module of, or nil."
  (when-let* ((init (if-let* ((top (locate-dominating-file file "init.el")))
                        (expand-file-name "init.el" top)
                      (and (file-in-directory-p
                            file (neomacs-mcp-init-file--start-directory))
                           (car (neomacs-mcp-init-file--init-files))))))
    (ignore-error neomacs-mcp-error
      (neomacs-mcp-init-file--config (neomacs-mcp-init-file--check init)))))

(defun neomacs-mcp-init-file (path)
  "Return the configuration whose init file is at PATH, by default the user's.
That is a plist of:

  :file       the file to load as the init file
  :init       non-nil if its name says that it is one
  :early      the early init file, or nil
  :directory  the value for variable `user-emacs-directory'
  :project    the agent's project, or nil
  :outer      the configuration that may load the file as its `:module'"
  (let* ((file (neomacs-mcp-init-file--check path))
         (config (neomacs-mcp-init-file--config file))
         (outer (and (not (plist-get config :init))
                     (neomacs-mcp-init-file--outer file))))
    (cond ((string-suffix-p ".org" file)
           (or outer (neomacs-mcp-fail "%s is an Org file.  Name the init file \
that loads it, or that it tangles to." file)))
          (outer `(:outer (:module ,(file-truename file) ,@outer) ,@config))
          (t config))))

(provide 'neomacs-mcp-init-file)
;;; neomacs-mcp-init-file.el ends here
