;;; neomacs-mcp-structure-test.el --- The shape of the package  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Requires point one way, private names stay in their file, and what is
;; generated or repeated is up to date.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-structure-test--layers
  '("base\\|json\\|print\\|reader\\|glob\\|private-files\\|secret\\|redact"
    "socket\\|wire\\|scheduler\\|watchdog\\|question\\|input\\|guard\\|footprint\\|busy\\|slice\\|request\\|agent\\|message\\|session\
\\|schema\\|registry\\|result"
    services
    "\\(tools\\|methods\\|ui\\)-.*"
    "\\|endpoint\\|child\\|probe\\|cli\\(-.*\\)?\\|client-hooks\\|setup\\|doctor\\|install\\|clients\\|dotfile\\|jsonc\\|toml")
  "Regexps for the files of each layer, lowest first.  The rest are services.")

(defun neomacs-mcp-structure-test--files ()
  "Return an alist of the feature and the text of each file of the package."
  (mapcar (lambda (file) (cons (file-name-base file) (neomacs-mcp-test-read-file file)))
          (directory-files (expand-file-name "lisp" neomacs-mcp-test-root) t "\\.el\\'")))

(defun neomacs-mcp-structure-test--matches (regexp text)
  "Return group 1 of each match of REGEXP in TEXT."
  (let ((start 0) (found nil))
    (while (string-match regexp text start)
      (push (match-string 1 text) found)
      (setq start (match-end 0)))
    (delete-dups found)))

(defun neomacs-mcp-structure-test--requires (text)
  "Return the features of this package that TEXT requires."
  (neomacs-mcp-structure-test--matches "(require '\\(neomacs-mcp[a-z-]*\\))" text))

(defun neomacs-mcp-structure-test--layer (feature)
  "Return the number of the layer of FEATURE."
  (or (cl-position-if
       (lambda (layer)
         (and (stringp layer)
              (string-match-p (format "\\`neomacs-mcp-?\\(?:%s\\)\\'" layer) feature)))
       neomacs-mcp-structure-test--layers)
      (cl-position 'services neomacs-mcp-structure-test--layers)))

(ert-deftest neomacs-mcp-structure-requires-point-one-way ()
  (let ((left (mapcar (pcase-lambda (`(,feature . ,text))
                        (cons feature (neomacs-mcp-structure-test--requires text)))
                      (neomacs-mcp-structure-test--files))))
    (pcase-dolist (`(,feature . ,required) left)
      (dolist (other required)
        (ert-info ((format "%s requires %s" feature other))
          (should (>= (neomacs-mcp-structure-test--layer feature)
                      (neomacs-mcp-structure-test--layer other)))
          (should-not (and (string-prefix-p "neomacs-mcp-tools-" other)
                           (string-prefix-p "neomacs-mcp-tools-" feature))))))
    ;; Without a cycle, some file always requires none of those that are left.
    (while left
      (let ((leaf (seq-find (lambda (file)
                              (not (seq-some (lambda (other) (assoc other left)) (cdr file))))
                            left)))
        (should leaf)
        (setq left (delq leaf left))))))

(ert-deftest neomacs-mcp-structure-keeps-private-names-private ()
  ;; Transient and Repeat mode have no public way to close a menu.
  (pcase-dolist (`(,feature . ,text)
                 (assoc-delete-all "neomacs-mcp-menus"
                                   (neomacs-mcp-structure-test--files)))
    (should (equal (cons feature
                         (delete feature (neomacs-mcp-structure-test--matches
                                          "[(#' ]\\([a-z]+\\(?:-[a-z]+\\)*\\)--[a-z]" text)))
                   (list feature)))))

(ert-deftest neomacs-mcp-structure-reads-the-echo-area-in-one-place ()
  (should (equal (mapcar #'car (seq-filter (lambda (file)
                                             (string-search "(current-message)" (cdr file)))
                                           (neomacs-mcp-structure-test--files)))
                 '("neomacs-mcp-base"))))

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
      (should (equal (length tools) 35))
      (should (< (string-bytes line) 24000)))))

(provide 'neomacs-mcp-structure-test)
;;; neomacs-mcp-structure-test.el ends here
