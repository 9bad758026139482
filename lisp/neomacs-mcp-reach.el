;;; neomacs-mcp-reach.el --- Which files read-only tools may read  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Clients run read-only tools without asking.  So these reach only what the
;; person is working on: open buffers, the files of their projects, the Org
;; agenda files, and Emacs's own Lisp, manuals and configuration.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-registry)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function org-agenda-files "org")
(declare-function project-root "project")

(defun neomacs-mcp-reach--with-safe-locals (function)
  "Call FUNCTION, which applies directory variables, without the unsafe ones.
Before Emacs 30, project.el trusts them all, whoever asks for a project.
Eglot also does that from timers, for a file that an agent has opened."
  (let ((enable-local-variables
         (if (and (eq enable-local-variables :all)
                  (or neomacs-mcp-current-request
                      (not (eq (default-toplevel-value 'enable-local-variables) :all))))
             :safe
           enable-local-variables)))
    (funcall function)))

(defun neomacs-mcp-reach--distrust-projects ()
  "Keep the code in a project's directory variables from running unasked."
  (neomacs-mcp-advise-while-serving
   '((:around neomacs-mcp-reach--with-safe-locals hack-dir-local-variables-non-file-buffer))))

(when (< emacs-major-version 30)
  (add-hook 'neomacs-mcp-serve-hook #'neomacs-mcp-reach--distrust-projects))

(defun neomacs-mcp-project-root (directory)
  "Return the root of the project that has DIRECTORY, or nil.
A remote directory has none, since looking could open a connection."
  (unless (file-remote-p directory)
    (when-let* ((project (let ((default-directory directory))
                           (project-current nil directory))))
      (file-name-as-directory (expand-file-name (project-root project))))))

(defun neomacs-mcp-reach--under-p (file place)
  "Return non-nil if the true name FILE is the local PLACE or is below it."
  (and (stringp place) (not (file-remote-p place))
       (string-prefix-p (file-name-as-directory (file-truename place))
                        (file-name-as-directory file))))

(defun neomacs-mcp-reach--open-directories ()
  "Return the directories of the buffers that the person can see."
  (delete-dups
   (mapcan (lambda (buffer)
             (let ((directory (buffer-local-value 'default-directory buffer)))
               (and directory (not (string-prefix-p " " (buffer-name buffer)))
                    (list directory))))
           (buffer-list))))

(defun neomacs-mcp-reach--in-open-project-p (file)
  "Return non-nil if the true name FILE is in the project of an open buffer."
  (let ((directories (neomacs-mcp-reach--open-directories))
        (root (neomacs-mcp-project-root (file-name-directory file)))
        (found nil))
    ;; FILE may be in a repository that is nested in the open project.
    (while (and root (not found))
      (setq found (seq-some
                   (lambda (directory)
                     (and (not (file-remote-p directory))
                          (neomacs-mcp-reach--under-p (file-truename directory) root)
                          (neomacs-mcp-reach--under-p
                           file (neomacs-mcp-project-root directory))))
                   directories)
            root (let ((parent (file-name-directory (directory-file-name root))))
                   (unless (equal parent root) (neomacs-mcp-project-root parent)))))
    found))

(defun neomacs-mcp-reach--agenda-file-p (file)
  "Return non-nil if the true name FILE is one of the Org agenda files."
  (when-let* ((places (bound-and-true-p org-agenda-files)))
    (require 'org)
    ;; Org looks at each place, which would connect to a remote one.
    (dlet ((org-agenda-files (if (listp places)
                                 (seq-remove #'file-remote-p places)
                               places)))
      (seq-some (lambda (agenda-file) (neomacs-mcp-reach--under-p file agenda-file))
                (org-agenda-files t)))))

(defun neomacs-mcp-reach--emacs-file-p (file)
  "Return non-nil if the true name FILE is Emacs's Lisp, manuals or configuration."
  (seq-some (lambda (place) (neomacs-mcp-reach--under-p file place))
            (append (list user-emacs-directory user-init-file early-init-file
                          custom-file data-directory doc-directory)
                    ;; These lists may hold a directory as wide as the home.
                    (and (string-match-p "\\.el\\(?:\\.gz\\)?\\'" file) load-path)
                    (and (string-match-p "\\.info\\(?:-[0-9]+\\)?\\(?:\\.gz\\)?\\'" file)
                         (append (bound-and-true-p Info-directory-list)
                                 Info-default-directory-list)))))

(defun neomacs-mcp-reachable-p (file)
  "Return non-nil if a read-only tool may read FILE although it is not open."
  (unless (file-remote-p file)
    (let ((true-name (file-truename file)))
      (or (neomacs-mcp-reach--in-open-project-p true-name)
          (neomacs-mcp-reach--emacs-file-p true-name)
          (neomacs-mcp-reach--agenda-file-p true-name)))))

(defun neomacs-mcp-read-only-call-p ()
  "Return non-nil if a request is running, and not for a tool that changes things."
  (when neomacs-mcp-current-request
    (let ((tool (neomacs-mcp-request-tool neomacs-mcp-current-request)))
      (or (not tool) (neomacs-mcp-tool-read-only-p tool)))))

(provide 'neomacs-mcp-reach)
;;; neomacs-mcp-reach.el ends here
