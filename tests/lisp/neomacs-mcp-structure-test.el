;;; neomacs-mcp-structure-test.el --- The shape of the package  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Requires point one way, a name leads to its file, advice is declared in
;; one form, and what is generated or repeated is up to date.

;;; Code:

(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-source)

(defconst neomacs-mcp-structure-test--layers '("core" "protocol" "editor")
  "The folders that others may require, lowest first.  The rest are features.")

(defun neomacs-mcp-structure-test--may-require-p (file other)
  "Return non-nil if FILE may require the file OTHER."
  (let ((folder (neomacs-mcp-test-source-folder file))
        (wanted (neomacs-mcp-test-source-folder other))
        (layers neomacs-mcp-structure-test--layers))
    (or (member folder (list wanted "lisp"))
        (and (member wanted layers)
             (not (member wanted (member folder layers))))
        ;; What runs in a separate Emacs starts the endpoint as a user would.
        (and (equal (neomacs-mcp-test-source-feature other) 'neomacs-mcp)
             (not (member folder layers))))))

(ert-deftest neomacs-mcp-structure-requires-point-one-way ()
  (let ((left (neomacs-mcp-test-source-all)))
    (dolist (file left)
      (dolist (other (neomacs-mcp-test-source-required file))
        (ert-info ((format "%s requires %s"
                           (neomacs-mcp-test-source-feature file)
                           (neomacs-mcp-test-source-feature other)))
          (should (neomacs-mcp-structure-test--may-require-p file other)))))
    ;; Without a cycle, some file always requires none of those that are left.
    (while left
      (let ((leaves (seq-remove
                     (lambda (file)
                       (seq-intersection (neomacs-mcp-test-source-required file)
                                         left #'eq))
                     left)))
        (unless leaves
          (ert-fail (mapcar #'neomacs-mcp-test-source-feature left)))
        (setq left (seq-difference left leaves #'eq))))))

(ert-deftest neomacs-mcp-structure-files-require-what-they-use ()
  (should-not
   (cl-loop for file in (neomacs-mcp-test-source-all)
            for missing = (seq-difference (neomacs-mcp-test-source-used file)
                                          (neomacs-mcp-test-source-required file t)
                                          #'eq)
            when missing
            collect (mapcar #'neomacs-mcp-test-source-feature (cons file missing)))))

(ert-deftest neomacs-mcp-structure-names-lead-to-their-files ()
  "Only the API, options, faces, commands and base.el go by shorter names."
  (should-not
   (cl-loop for file in (neomacs-mcp-test-source-all)
            for feature = (neomacs-mcp-test-source-feature file)
            unless (eq feature 'neomacs-mcp-base)
            nconc (cl-loop for (name . form) in (neomacs-mcp-test-source-names file)
                           unless (or (string-prefix-p (format "%s-" feature)
                                                       (format "%s-" name))
                                      (neomacs-mcp-test-source-public-p form))
                           collect name))))

(ert-deftest neomacs-mcp-structure-advice-and-hooks-are-declared ()
  (dolist (file (neomacs-mcp-test-source-all))
    (ert-info ((symbol-name (neomacs-mcp-test-source-feature file)))
      ;; These two advise at an agent's request, and in a separate Emacs.
      (unless (memq (neomacs-mcp-test-source-feature file)
                    '(neomacs-mcp-footprint neomacs-mcp-instrument
                                            neomacs-mcp-scratch))
        (should-not (string-search "(advice-add " (neomacs-mcp-test-source-text file))))
      (dolist (form (neomacs-mcp-test-source-forms file))
        (pcase form
          (`(add-hook ',hook . ,_)
           (should (string-prefix-p "neomacs-mcp-" (symbol-name hook)))))))))

(defun neomacs-mcp-structure-test--files ()
  "Return an alist of the feature and the text of each file of the package."
  (mapcar (lambda (file)
            (cons (symbol-name (neomacs-mcp-test-source-feature file))
                  (neomacs-mcp-test-source-text file)))
          (neomacs-mcp-test-source-all)))

(defun neomacs-mcp-structure-test--matches (regexp text)
  "Return group 1 of each match of REGEXP in TEXT."
  (let ((start 0) (found nil))
    (while (string-match regexp text start)
      (push (match-string 1 text) found)
      (setq start (match-end 0)))
    (delete-dups found)))

(ert-deftest neomacs-mcp-structure-keeps-private-names-private ()
  (pcase-dolist (`(,feature . ,text) (neomacs-mcp-structure-test--files))
    (ert-info (feature)
      (should-not
       (seq-remove
        (lambda (owner)
          (or (equal owner feature)
              ;; These work with packages that have no public way to do it.
              (and (string-match-p (rx "-" (or "command-menu" "terminal" "privacy" "checkup"
                                               "sequel" (seq "lsp-" (* nonl)))
                                       eos)
                                   feature)
                   (not (string-prefix-p "neomacs-mcp" owner)))))
        (neomacs-mcp-structure-test--matches
         "[(#' ]\\([a-z]+\\(?:-[a-z]+\\)*\\)--[a-z]" text))))))

(ert-deftest neomacs-mcp-structure-has-what-crashes-neomacs-in-one-place ()
  (dolist (code '("(current-message)" ":weakness"))
    (should (equal (mapcar #'car (seq-filter (lambda (file) (string-search code (cdr file)))
                                             (neomacs-mcp-structure-test--files)))
                   '("neomacs-mcp-base")))))

(ert-deftest neomacs-mcp-structure-has-one-version ()
  (let ((version (car (neomacs-mcp-structure-test--matches
                       "^version = \"\\(.*\\)\""
                       (neomacs-mcp-test-read-file (concat neomacs-mcp-test-root "Cargo.toml")))))
        (files (neomacs-mcp-structure-test--files)))
    (neomacs-mcp-test-expect (cdr (assoc "neomacs-mcp" files)) (concat "Version: " version "\n"))
    (neomacs-mcp-test-expect (cdr (assoc "neomacs-mcp-base" files))
                             (format "neomacs-mcp-version %S" version))))

(ert-deftest neomacs-mcp-structure-reference-is-up-to-date ()
  (neomacs-mcp-test-with-editor ()
    (should (equal (neomacs-mcp-test-person
                    `(load ,(concat neomacs-mcp-test-directory "neomacs-mcp-reference"))
                    '(neomacs-mcp-reference))
                   (neomacs-mcp-test-read-file (concat neomacs-mcp-test-root "docs/tools.md"))))))

(ert-deftest neomacs-mcp-structure-tool-list-is-small ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-begin-request "tools/list" (list :_meta neomacs-mcp-test-modern-meta))
    (let* ((line (neomacs-mcp-test-next-line neomacs-mcp-test-client))
           (tools (neomacs-mcp-test-get (neomacs-mcp-test-parse line) :result :tools)))
      (should (> (length tools) 0))
      (should (< (string-bytes line) 26000)))))

(provide 'neomacs-mcp-structure-test)
;;; neomacs-mcp-structure-test.el ends here
