;;; neomacs-mcp-reach.el --- Which files read-only tools may read  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Clients run read-only tools without asking.  So these reach only what is
;; being worked on: open buffers, the files of their projects and of the
;; agent's, the Org agenda files, and Emacs's Lisp, manuals and configuration.
;;
;; Two places are limited further.  In a project that contains the home
;; directory, only what Git tracks is in reach.  In `user-emacs-directory', only
;; configuration and Lisp are.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-git)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function org-agenda-files "org")

(defun neomacs-mcp-reach--with-safe-locals (function)
  "Call FUNCTION, which applies directory variables, without the unsafe ones.
Before Emacs 30, project.el trusts them all, whoever asks for a project.
Eglot also does that from timers, for a file that an agent has opened."
  (let ((enable-local-variables
         (if (and (eq enable-local-variables :all)
                  (or neomacs-mcp-request-current
                      (not (eq (default-toplevel-value 'enable-local-variables)
                               :all))))
             :safe
           enable-local-variables)))
    (funcall function)))

(when (< emacs-major-version 30)
  (neomacs-mcp-footprint
      "Keeps the code in a project's directory variables from running unasked."
    :around #'neomacs-mcp-reach--with-safe-locals
    '(hack-dir-local-variables-non-file-buffer)))

(defun neomacs-mcp-reach-project-root (directory)
  "Return the root of the project that has DIRECTORY, or nil.
A remote directory has none unless a connection to it is open."
  (if (file-remote-p directory)
      (neomacs-mcp-remote-remember
       directory 'neomacs-mcp-root
       (lambda () (neomacs-mcp-agent-find-root directory)))
    (neomacs-mcp-agent-find-root directory)))

(defun neomacs-mcp-reach--under-p (file place)
  "Return non-nil if the true name FILE is the local PLACE or is below it."
  (and (stringp place) (not (file-remote-p place))
       (string-prefix-p (file-name-as-directory (file-truename place))
                        (file-name-as-directory file))))

;;;; The agent's project

(defun neomacs-mcp-reach-own-p (file)
  "Return non-nil if the true name FILE is a file of the agent's project.
The files of Git itself, and those of a nested checkout, are not."
  (when-let* ((root (neomacs-mcp-agent-project))
              ((string-prefix-p root file))
              ((not (string-match-p "/\\.\\(?:git\\|hg\\|svn\\|jj\\)/" file
                                    (1- (length root))))))
    (let ((file-name-handler-alist nil)
          (directory (file-name-directory file)))
      (while (not (or (equal directory root)
                      (file-exists-p (concat directory ".git"))))
        (setq directory (file-name-directory (directory-file-name directory))))
      (equal directory root))))

;;;; Emacs's own files

(defconst neomacs-mcp-reach--lisp-regexp "\\.el\\(?:\\.gz\\)?\\'"
  "Regexp for the name of a Lisp file.")

(defconst neomacs-mcp-reach--state-regexp
  (rx (or (seq "/" (? ".")
               (or "var" "cache" "state" "tmp" "transient" "eshell" "url"
                   "backup" "backups" "auto-save" "auto-saves" "auto-save-list"
                   "undo" "desktop" "sessions" "persp-confs" "workspaces")
               "/")
          (seq (or "hist" "history" "save" "saved" "cache" "desktop" "session"
                   "places" "recentf" "scratch" "state" "cookies" "ring"
                   "persist" "persistency" "bookmarks" "tramp")
               (or ".el" ".org") eos)))
  "Regexp for names below `user-emacs-directory' in which packages keep state.")

(defun neomacs-mcp-reach--same-p (file other)
  "Return non-nil if OTHER is a local file name whose true name is FILE."
  (and (stringp other) (not (file-remote-p other))
       (equal file (file-truename other))))

(defun neomacs-mcp-reach--state-p (file)
  "Return non-nil if an option names the true name FILE as a place for state."
  (seq-some (lambda (option)
              (and (boundp option)
                   (neomacs-mcp-reach--same-p file (symbol-value option))))
            '(savehist-file recentf-save-file save-place-file project-list-file
                            bookmark-default-file transient-history-file
                            tramp-persistency-file-name org-clock-persist-file
                            persistent-scratch-save-file)))

(defun neomacs-mcp-reach--configuration-name-p (name)
  "Return non-nil if NAME, below `user-emacs-directory', is for configuration.
NAME starts with a slash."
  (and (string-match-p "\\.\\(?:el\\|org\\|md\\)\\'\\|/snippets/" name)
       (or (not (string-match-p neomacs-mcp-reach--state-regexp name))
           (string-match-p "/\\(?:init\\|setup\\|config\\)-[^/]*\\'" name))))

(defun neomacs-mcp-reach--configuration-p (file)
  "Return non-nil if the true name FILE is part of the user's configuration.
That may be a link in `user-emacs-directory' which keeps the end of the
name, as those of Stow do."
  (or (seq-some (apply-partially #'neomacs-mcp-reach--same-p file)
                (list user-init-file early-init-file custom-file))
      (let ((directory (directory-file-name user-emacs-directory))
            (start 0) (found nil))
        (while (and (not found) (setq start (string-search "/" file start)))
          (let ((name (substring file start)))
            (setq found (and (neomacs-mcp-reach--configuration-name-p name)
                             (file-exists-p (concat directory name))
                             (neomacs-mcp-reach--same-p
                              file (concat directory name)))
                  start (1+ start))))
        found)))

(defun neomacs-mcp-reach--library-p (file)
  "Return non-nil if the true name FILE is Lisp that `load-path' leads to."
  (and (string-match-p neomacs-mcp-reach--lisp-regexp file)
       (seq-some
        (lambda (directory)
          (when-let* (((stringp directory))
                      ((not (file-remote-p directory)))
                      (name (expand-file-name (file-name-nondirectory file)
                                              directory)))
            (and (file-exists-p name) (neomacs-mcp-reach--same-p file name)
                 (not (file-equal-p directory user-emacs-directory)))))
        load-path)))

(defun neomacs-mcp-reach--emacs-source-p (file)
  "Return non-nil if the true name FILE is configuration or a Lisp library."
  (and (or (neomacs-mcp-reach--configuration-p file)
           (neomacs-mcp-reach--library-p file))
       (not (neomacs-mcp-reach--state-p file))))

(defun neomacs-mcp-reach--linked-source-p (file true-name)
  "Return non-nil if FILE is in the configuration or on `load-path'.
Its TRUE-NAME, which may be anywhere, must be that of a Lisp file."
  (when (string-match-p neomacs-mcp-reach--lisp-regexp true-name)
    (let ((directory (expand-file-name user-emacs-directory)))
      (if (string-prefix-p directory file)
          (neomacs-mcp-reach--configuration-name-p
           (substring file (1- (length directory))))
        (member (directory-file-name (file-name-directory file)) load-path)))))

(defun neomacs-mcp-reach--emacs-file-p (file true-name)
  "Return non-nil if FILE, with TRUE-NAME, is Lisp, a manual or configuration."
  (let ((under-p (apply-partially #'neomacs-mcp-reach--under-p true-name)))
    (cond ((neomacs-mcp-reach--state-p true-name) nil)
          ((or (neomacs-mcp-reach--emacs-source-p true-name)
               (neomacs-mcp-reach--linked-source-p file true-name)
               (seq-some under-p (list data-directory doc-directory))))
          ((string-match-p "\\.info\\(?:-[0-9]+\\)?\\(?:\\.gz\\)?\\'" true-name)
           (seq-some under-p (append (bound-and-true-p Info-directory-list)
                                     Info-default-directory-list)))
          ((funcall under-p user-emacs-directory) (file-directory-p true-name))
          ((string-match-p neomacs-mcp-reach--lisp-regexp true-name)
           ;; Doom and Spacemacs load their configuration from elsewhere.
           (or (assoc file load-history) (seq-some under-p load-path))))))

;;;; Projects

(defun neomacs-mcp-reach--tracked (root file)
  "Return the files at or below FILE that Git tracks, named from ROOT."
  (split-string (or (neomacs-mcp-git-output root "ls-files" "-z" "--"
                                            (concat ":(literal)" file))
                    "")
                "\0" t))

(defun neomacs-mcp-reach--filter (root &optional only)
  "Return a function that tells which files of the project at ROOT are in reach.
It takes a true name.  If ONLY is non-nil, it is the only name to be tested."
  (let* ((root (file-name-as-directory (file-truename root)))
         (emacs (file-name-as-directory (file-truename user-emacs-directory)))
         (tracked (and (neomacs-mcp-agent-wide-p root)
                       (make-hash-table :test #'equal))))
    (when tracked
      (dolist (name (neomacs-mcp-reach--tracked root (or only root)))
        (puthash (concat root name) t tracked)))
    (lambda (file)
      ;; A package that is checked out in there is a project like any other.
      (cond ((and (string-prefix-p emacs file) (string-prefix-p root emacs))
             (neomacs-mcp-reach--emacs-source-p file))
            ((not tracked))
            ((directory-name-p file) (> (hash-table-count tracked) 0))
            (t (gethash file tracked))))))

(defun neomacs-mcp-reach-predicate (root)
  "Return a function that tells which files of a project the call may read.
It takes a name that is relative to ROOT, the root of that project."
  (cond ((not (neomacs-mcp-reach-read-only-call-p)) #'always)
        ((not (file-remote-p root))
         (let ((reached-p (neomacs-mcp-reach--filter root))
               (root (file-name-as-directory (file-truename root))))
           (lambda (name) (funcall reached-p (concat root name)))))
        ((neomacs-mcp-reach--remote-p root) #'always)
        (t (neomacs-mcp-fail "%s is out of reach: it holds the home directory \
of its host.  Search a buffer instead." root))))

(defun neomacs-mcp-reach--open-directories ()
  "Return the directories of the buffers that the user can see."
  (delete-dups
   (mapcan (lambda (buffer)
             (let ((directory (buffer-local-value 'default-directory buffer)))
               (and directory (not (string-prefix-p " " (buffer-name buffer)))
                    (list directory))))
           (buffer-list))))

(defun neomacs-mcp-reach--open-root (file)
  "Return the root of an open buffer's project that has the true name FILE."
  (let ((directories (neomacs-mcp-reach--open-directories))
        (root (neomacs-mcp-reach-project-root (file-name-directory file)))
        (found nil))
    ;; FILE may be in a repository that is nested in the open project.
    (while (and root (not found))
      (setq found
            (seq-some
             (lambda (directory)
               (when-let* (((not (file-remote-p directory)))
                           ((neomacs-mcp-reach--under-p
                             (file-truename directory) root))
                           (open (neomacs-mcp-reach-project-root directory)))
                 (and (neomacs-mcp-reach--under-p file open) open)))
             directories)
            root
            (let ((parent (file-name-directory (directory-file-name root))))
              (unless (equal parent root)
                (neomacs-mcp-reach-project-root parent)))))
    found))

(defun neomacs-mcp-reach--root (file)
  "Return the root of the agent's or an open project with the true name FILE."
  (let ((own (neomacs-mcp-agent-project)))
    (if (neomacs-mcp-reach--under-p file own)
        own
      (neomacs-mcp-reach--open-root file))))

(defun neomacs-mcp-reach--project-file-p (file)
  "Return non-nil if a project puts the true name FILE in reach."
  (when-let* ((root (neomacs-mcp-reach--root file)))
    (funcall (neomacs-mcp-reach--filter root file) file)))

(defun neomacs-mcp-reach-entries (directory)
  "Return the names in DIRECTORY, which is in reach, that a call may see.
Those of directories end in a slash."
  (let* ((names (seq-difference (file-name-all-completions "" directory)
                                '("./" "../")))
         (directory (file-truename directory))
         (root (and (not (file-remote-p directory))
                    (neomacs-mcp-reach--root directory))))
    (if (and root (neomacs-mcp-agent-wide-p root)
             (not (neomacs-mcp-reach--under-p directory user-emacs-directory)))
        (seq-intersection
         names (mapcar (lambda (name)
                         (string-match "[^/]*/?" name)
                         (match-string 0 name))
                       (neomacs-mcp-reach--tracked directory ".")))
      names)))

(defun neomacs-mcp-reach--remote-p (file)
  "Return non-nil if the remote FILE is in the project of an open buffer.
A project as wide as the home directory of its host does not count."
  (when (neomacs-mcp-remote-connection file)
    (let* ((host (file-remote-p file))
           (true-name (file-truename file))
           (home (file-name-as-directory (file-truename (concat host "~")))))
      (seq-some (lambda (directory)
                  (when-let* (((equal (file-remote-p directory) host))
                              (root (neomacs-mcp-reach-project-root directory))
                              (true-root (file-truename root)))
                    (and (string-prefix-p true-root true-name)
                         (not (string-prefix-p true-root home)))))
                (neomacs-mcp-reach--open-directories)))))

;;;; Putting it together

(defun neomacs-mcp-reach--agenda-file-p (file)
  "Return non-nil if the true name FILE is one of the Org agenda files."
  (when-let* ((places (bound-and-true-p org-agenda-files)))
    (require 'org)
    ;; Org looks at each place, which would connect to a remote one.
    (dlet ((org-agenda-files (if (listp places)
                                 (seq-remove #'file-remote-p places)
                               places)))
      (seq-some (lambda (agenda-file)
                  (neomacs-mcp-reach--under-p file agenda-file))
                (org-agenda-files t)))))

(defun neomacs-mcp-reach-p (file)
  "Return non-nil if a read-only tool may read FILE although it is not open."
  (if (file-remote-p file)
      (neomacs-mcp-reach--remote-p file)
    (let ((true-name (file-truename file)))
      (or (neomacs-mcp-reach--project-file-p true-name)
          (neomacs-mcp-reach--emacs-file-p file true-name)
          (neomacs-mcp-reach--agenda-file-p true-name)))))

(defun neomacs-mcp-reach-read-only-call-p ()
  "Return non-nil during a request, unless it calls a tool that changes things."
  (when neomacs-mcp-request-current
    (let ((tool (neomacs-mcp-request-tool neomacs-mcp-request-current)))
      (or (not tool) (neomacs-mcp-tool-read-only-p tool)))))

(provide 'neomacs-mcp-reach)
;;; neomacs-mcp-reach.el ends here
