;;; neomacs-mcp-atoms.el --- List all interned symbols  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `mapatoms' cannot be left and taken up again, but a list can.  So the walk
;; only makes a list, which is kept until a symbol is interned.

;;; Code:

(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-request)

(defvar neomacs-mcp-atoms--last nil
  "A cons of a function from `neomacs-mcp-atoms-watch' and the symbols then.")

(defvar neomacs-mcp-atoms--removals 0
  "How many symbols have been uninterned.  Each could hide a new one.")

(defun neomacs-mcp-atoms--note-removal (&rest _)
  "Count a symbol that is uninterned, or that may have been unseen."
  (setq neomacs-mcp-atoms--removals (1+ neomacs-mcp-atoms--removals)))

(neomacs-mcp-footprint "A new secret variable is noticed."
  :before #'neomacs-mcp-atoms--note-removal '(unintern))

(add-hook 'neomacs-mcp-footprint-installed-hook
          #'neomacs-mcp-atoms--note-removal)

(defun neomacs-mcp-atoms--state ()
  "Return a sequence that changes whenever a symbol is interned.
Before Emacs 30, the obarray is a vector of the newest symbol of each
bucket.  Since then, it prints with its number of symbols."
  (if (vectorp obarray) obarray (prin1-to-string obarray)))

(defun neomacs-mcp-atoms-watch ()
  "Return a function that returns non-nil until a symbol is interned.
Neomacs does not count symbols, so there that lasts for one request, and
only until a file is loaded."
  (let ((count symbols-consed)
        (request neomacs-mcp-request-current)
        (loaded load-history)
        (removals neomacs-mcp-atoms--removals)
        (state (copy-sequence (neomacs-mcp-atoms--state))))
    (lambda ()
      (cond ((zerop count)
             (and request (eq request neomacs-mcp-request-current)
                  (eq loaded load-history)))
            ((/= removals neomacs-mcp-atoms--removals) nil)
            ((= count symbols-consed))
            ((equal state (neomacs-mcp-atoms--state))
             (setq count symbols-consed))))))

(defun neomacs-mcp-atoms ()
  "Return all interned symbols, in a list that must not be changed.
It is the same list for as long as there is no new symbol."
  (unless (and neomacs-mcp-atoms--last (funcall (car neomacs-mcp-atoms--last)))
    (let ((same-p (neomacs-mcp-atoms-watch)) (symbols nil))
      (mapatoms (lambda (symbol) (push symbol symbols)))
      (setq neomacs-mcp-atoms--last (cons same-p symbols))))
  (cdr neomacs-mcp-atoms--last))

(provide 'neomacs-mcp-atoms)
;;; neomacs-mcp-atoms.el ends here
