;;; neomacs-mcp-introspect.el --- Facts about symbols  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the tools that look into Emacs share: finding a symbol by its name
;; without making one, and its value, arguments, advice and file.

;;; Code:

(require 'neomacs-mcp-atoms)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-slice)
(require 'seq)
(require 'subr-x)

(declare-function find-library-name "find-func")

(defun neomacs-mcp-introspect-lines (&rest lines)
  "Return the strings in LINES, which may be nil or nested lists, as one text."
  (string-join (flatten-tree lines) "\n"))

(defun neomacs-mcp-introspect-symbol (name predicate noun)
  "Return the existing symbol called NAME, which must satisfy PREDICATE.
Otherwise fail the call, with NOUN as the word for such a symbol."
  (let ((symbol (and name (intern-soft name))))
    (cond ((not name) (neomacs-mcp-fail "Pass the name of the %s." noun))
          ((and symbol (funcall predicate symbol)) symbol)
          (t (neomacs-mcp-fail "There is no %s named %s; its library may not \
be loaded.  neomacs_apropos finds names."
                               noun (neomacs-mcp-print-shorten name 200))))))

(defun neomacs-mcp-introspect-inspected-buffer (name)
  "Return the open buffer NAME, or the user's if NAME is nil.
It may be private: check that before showing its text or local values."
  (or (neomacs-mcp-buffer-find name)
      (neomacs-mcp-fail "No open buffer is %s.  Open it with \
neomacs_buffer_manage, or see neomacs_buffer_list."
                        (neomacs-mcp-print-shorten name 200))))

(defun neomacs-mcp-introspect-scan (function then)
  "Call FUNCTION with all symbols, a short list at a time, and go on with THEN."
  (let ((symbols (neomacs-mcp-atoms)))
    (neomacs-mcp-slice-while
     (lambda ()
       (funcall function (seq-take symbols 1000))
       (setq symbols (nthcdr 1000 symbols)))
     (lambda (unfinished)
       (when unfinished
         (neomacs-mcp-fail "Time ran out in a search of all symbols."))
       (funcall then)))))

(defun neomacs-mcp-introspect-brief (value)
  "Return VALUE on one short line.  It is not redacted."
  (string-replace "\n" "\\n" (neomacs-mcp-print value 300)))

;;;; Variables

(defun neomacs-mcp-introspect-variable-p (symbol)
  "Return non-nil if SYMBOL is a variable in the current buffer."
  (and (not (keywordp symbol))
       (or (boundp symbol) (default-boundp symbol)
           (get symbol 'variable-documentation))))

(defun neomacs-mcp-introspect-bound-value (symbol)
  "Return the value of SYMBOL, or nil if it has none."
  (and (boundp symbol) (symbol-value symbol)))

(defun neomacs-mcp-introspect-global-value (variable)
  "Return (VALUE) for the global value of VARIABLE, or nil if it has none.
Ignore `let' bindings, such as those around an agent's call."
  (ignore-error void-variable
    (list (default-toplevel-value (indirect-variable variable)))))

;;;; Functions

(defun neomacs-mcp-introspect-advice (function)
  "Return the functions that advise the symbol FUNCTION, outermost first."
  (let ((advice nil))
    (advice-mapc (lambda (piece _properties) (push piece advice)) function)
    (nreverse advice)))

(defun neomacs-mcp-introspect-unadvised (function)
  "Return the definition of the symbol FUNCTION, without its advice."
  (let ((definition (symbol-function function)))
    (when (eq (car-safe definition) 'macro)
      (pop definition))
    (dolist (advice (neomacs-mcp-introspect-advice function) definition)
      (remove-function (var definition) advice))))

(defun neomacs-mcp-introspect-raw-documentation (function)
  "Return the docstring of FUNCTION with no keys substituted, or nil."
  (ignore-errors (documentation function t)))

(defun neomacs-mcp-introspect-summary (doc)
  "Return the first line of the documentation DOC, or nil."
  (when-let* (((stringp doc))
              (line (seq-find (lambda (line)
                                (not (string-match-p "\\`This .* advice" line)))
                              (split-string (or (help-split-fundoc doc nil 'doc)
                                                "")
                                            "\n" t))))
    (neomacs-mcp-print-shorten line 120)))

(defun neomacs-mcp-introspect-arglist (function)
  "Return the arguments of the symbol FUNCTION, or t if they are unknown."
  (let* ((usage (car (help-split-fundoc
                      (neomacs-mcp-introspect-raw-documentation function) 'fn)))
         (arguments (ignore-errors
                      (if usage
                          (cdr (read usage))
                        (help-function-arglist function t)))))
    (if (listp arguments) arguments t)))

(defun neomacs-mcp-introspect-signature (function)
  "Return how the symbol FUNCTION is called, as text."
  (let ((arguments (neomacs-mcp-introspect-arglist function)))
    (if (listp arguments)
        (format "(%s%s" function
                (if arguments
                    (concat " "
                            (downcase (substring (format "%s" arguments) 1)))
                  ")"))
      (format "(%s ...)" function))))

;;;; Files

(defun neomacs-mcp-introspect-source-file (symbol type)
  "Return the source file that defines SYMBOL, or nil.
TYPE is as for `symbol-file'."
  (when-let* ((file (symbol-file symbol type)))
    (require 'find-func)
    (if (and (file-name-absolute-p file) (not (string-suffix-p ".elc" file)))
        file
      (or (and (not (file-remote-p file))
               (ignore-errors (find-library-name file)))
          file))))

(defun neomacs-mcp-introspect-function-place (function)
  "Return where the symbol FUNCTION is defined, as text."
  (cond ((not (fboundp function)) "UNDEFINED")
        ((neomacs-mcp-introspect-source-file function 'defun))
        ((subrp (neomacs-mcp-introspect-unadvised function)) "built in")
        (t "no file")))

(provide 'neomacs-mcp-introspect)
;;; neomacs-mcp-introspect.el ends here
