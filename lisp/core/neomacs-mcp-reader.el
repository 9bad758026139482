;;; neomacs-mcp-reader.el --- Read an agent's Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns text from an agent into forms, all of them before any runs.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-print)

(defun neomacs-mcp-reader--deep-p (code)
  "Return non-nil if CODE may nest more than 10,000 levels, counting quotes.
At some 30,000 the reader of Emacs 28 overflows its stack, and ends the editor."
  (with-temp-buffer
    (insert code)
    (set-syntax-table emacs-lisp-mode-syntax-table)
    (parse-partial-sexp (point-min) (point-max) 1001)
    (let ((deep (not (eobp))) (state nil) (from (goto-char (point-min))))
      (while (and (not deep)
                  (re-search-forward "\\(?:['`,][#@ \t\n]*\\)\\{10\\}" nil t))
        (setq state (parse-partial-sexp from (setq from (point)) nil nil state)
              deep (not (nth 8 state))))
      deep)))

(defun neomacs-mcp-reader--blank-p (code start)
  "Return non-nil if CODE has only space and comments from START on."
  ;; Append a 0, which is the first form read only if the rest is blank.
  (equal (ignore-errors
           (read-from-string (concat (substring code start) "\n0")))
         (cons 0 (+ (- (length code) start) 2))))

(defun neomacs-mcp-reader-forms (code)
  "Return the forms in the string CODE, or fail the call if it is malformed."
  (when (and (> (length code) 10000) (neomacs-mcp-reader--deep-p code))
    (neomacs-mcp-fail "Nothing was run: the code nests more than 1,000 levels, \
or has ten quotes in a row.  Flatten it."))
  (let ((start 0) (forms nil))
    (while (and start (< start (length code)))
      (condition-case err
          (pcase-let ((`(,form . ,end) (read-from-string code start)))
            (push form forms)
            (setq start end))
        (error
         (unless (neomacs-mcp-reader--blank-p code start)
           (neomacs-mcp-fail
            "Nothing was run: form %d cannot be read.  %s"
            (1+ (length forms))
            (if (eq (car err) 'end-of-file)
                "It lacks a closing parenthesis or quote."
              (neomacs-mcp-print-error err))))
         (setq start nil))))
    (or (nreverse forms)
        (neomacs-mcp-fail "The code has no form to evaluate."))))

(provide 'neomacs-mcp-reader)
;;; neomacs-mcp-reader.el ends here
