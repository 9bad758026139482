;;; neomacs-mcp-lint.el --- Run the Lisp linters in batch  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The entry points of tests/lint.sh.  Each takes files from the command line.

;;; Code:

(declare-function checkdoc-file "checkdoc")
(declare-function package-lint-buffer "package-lint")

(defvar neomacs-mcp-lint--faults 0
  "The number of findings so far.")

(defun neomacs-mcp-lint--report (file line text)
  "Report the finding TEXT on LINE of FILE."
  (setq neomacs-mcp-lint--faults (1+ neomacs-mcp-lint--faults))
  (message "%s:%d: %s" file line text))

(defun neomacs-mcp-lint-compile ()
  "Compile a file, with warnings as errors, and discard the result."
  (require 'bytecomp)
  (dlet ((byte-compile-error-on-warn t)
         (byte-compile-dest-file-function #'ignore))
    (kill-emacs (if (byte-compile-file (car command-line-args-left)) 0 1))))

(defun neomacs-mcp-lint--checkdoc (file)
  "Check the documentation in FILE."
  (require 'checkdoc)
  ;; That experimental check takes any verb in a sentence for its main one.
  (dlet ((checkdoc-verb-check-experimental-flag nil)
         (checkdoc-create-error-function
          (lambda (text start &rest _)
            (neomacs-mcp-lint--report file (line-number-at-pos start) text)
            nil)))
    (checkdoc-file file)))

(defun neomacs-mcp-lint--package-lint (file)
  "Check FILE as a part of the package."
  (with-current-buffer (find-file-noselect file)
    (dlet ((package-lint-main-file
            (expand-file-name "lisp/neomacs-mcp.el"
                              (locate-dominating-file "." "Cargo.toml"))))
      (pcase-dolist (`(,line ,_column ,_level ,text) (package-lint-buffer))
        ;; The project has no home page, and Debian's linter predates Emacs 28.
        (unless (string-match-p "Homepage or URL\\|in all released Emacs" text)
          (neomacs-mcp-lint--report file line text))))))

(defun neomacs-mcp-lint-style ()
  "Run checkdoc and package-lint on files."
  (dlet ((package-directory-list '("/usr/share/emacs/site-lisp/elpa-src")))
    (package-initialize))
  (require 'package-lint)
  (dolist (file command-line-args-left)
    (neomacs-mcp-lint--checkdoc file)
    (neomacs-mcp-lint--package-lint file))
  (kill-emacs (min 1 neomacs-mcp-lint--faults)))

(provide 'neomacs-mcp-lint)
;;; neomacs-mcp-lint.el ends here
