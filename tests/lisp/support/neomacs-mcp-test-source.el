;;; neomacs-mcp-test-source.el --- Read the package's source  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What each file of lisp/ defines, uses and requires, for the structure test.

;;; Code:

(require 'neomacs-mcp-test-helper)

(cl-defstruct (neomacs-mcp-test-source (:copier nil))
  "One file of the package.  NAMES is an alist of its names and their forms."
  feature folder text forms names)

(defvar neomacs-mcp-test-source--all nil
  "The files, once they have been read.")

(defun neomacs-mcp-test-source--struct-names (name slots)
  "Return the names that `cl-defstruct' defines for NAME and SLOTS."
  (let* ((options (cdr-safe name))
         (name (or (car-safe name) name))
         (prefix (or (cadr (assq :conc-name options)) (format "%s-" name))))
    `(,(intern (format "%s-p" name))
      ,@(cl-loop for (key value) in options
                 when (and (eq key :constructor) value) collect value)
      ,@(cl-loop for slot in slots unless (stringp slot)
                 collect (intern (format "%s%s" prefix (or (car-safe slot) slot)))))))

(defun neomacs-mcp-test-source--definitions (form)
  "Return an alist of the names that FORM defines, each with its own form."
  (pcase form
    (`(,(or 'eval-and-compile 'progn) . ,forms)
     (mapcan #'neomacs-mcp-test-source--definitions forms))
    (`(cl-defstruct ,name . ,slots)
     (mapcar (lambda (name) (cons name form))
             (neomacs-mcp-test-source--struct-names name slots)))
    (`(,(or 'defun 'cl-defun 'defsubst 'defmacro 'cl-defmacro 'cl-defgeneric
            'defvar 'defvar-local 'defconst 'defcustom 'defface
            'define-minor-mode 'define-derived-mode)
       ,name ,_ . ,_)
     (list (cons name form)))))

(defun neomacs-mcp-test-source--read (file)
  "Return the description of FILE."
  (let* ((text (neomacs-mcp-test-read-file file))
         (forms (read (concat "(" text ")"))))
    (make-neomacs-mcp-test-source
     :feature (intern (file-name-base file)) :text text :forms forms
     :folder (file-name-nondirectory (directory-file-name (file-name-directory file)))
     :names (mapcan #'neomacs-mcp-test-source--definitions forms))))

(defun neomacs-mcp-test-source-all ()
  "Return the files of the package."
  (or neomacs-mcp-test-source--all
      (setq neomacs-mcp-test-source--all
            (mapcar #'neomacs-mcp-test-source--read
                    (directory-files-recursively (concat neomacs-mcp-test-root "lisp")
                                                 "\\`neomacs-mcp.*\\.el\\'")))))

(defun neomacs-mcp-test-source-public-p (form)
  "Return non-nil if FORM defines something for users or for other packages."
  (or (memq (car form) '(defcustom defface define-minor-mode))
      (assq 'interactive form)
      (seq-some (lambda (part)
                  (and (stringp part) (string-search "This is part of the API" part)))
                form)))

(defun neomacs-mcp-test-source-required (file &optional lazily)
  "Return the files of the package that FILE requires.
With LAZILY, add those that it names for loading on first use."
  (let ((text (neomacs-mcp-test-source-text file)))
    (seq-filter
     (lambda (other)
       (let ((feature (neomacs-mcp-test-source-feature other)))
         (or (string-search (format "\n(require '%s)" feature) text)
             (and lazily
                  (or (string-search (format "(require '%s)" feature) text)
                      (string-search (format " \"%s\"" feature) text))))))
     (neomacs-mcp-test-source-all))))

(defun neomacs-mcp-test-source--symbols (form)
  "Return the functions and variables that FORM may use."
  (pcase form
    ((pred symbolp) (list form))
    (`(,(or 'default-value 'add-hook 'run-hooks) ',variable . ,rest)
     (cons variable (neomacs-mcp-test-source--symbols rest)))
    (`(,(or 'quote 'bound-and-true-p) ,_) nil)
    ((pred consp)
     (cl-loop for rest on form
              nconc (neomacs-mcp-test-source--symbols (car rest))))))

(defun neomacs-mcp-test-source-used (file)
  "Return the other files whose names FILE uses without declaring them."
  (let ((forms (neomacs-mcp-test-source-forms file))
        (used (make-hash-table)))
    (dolist (symbol (neomacs-mcp-test-source--symbols forms))
      (puthash symbol t used))
    (dolist (form forms)
      (pcase form (`(defvar ,name) (remhash name used))))
    (seq-filter (lambda (other)
                  (seq-some (lambda (entry) (gethash (car entry) used))
                            (neomacs-mcp-test-source-names other)))
                (remq file (neomacs-mcp-test-source-all)))))

(provide 'neomacs-mcp-test-source)
;;; neomacs-mcp-test-source.el ends here
