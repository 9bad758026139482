;;; neomacs-mcp-edit-symbol.el --- Edits that name a definition  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An edit with `:symbol' replaces that definition, or with `:old' some text in
;; it.  It becomes an ordinary edit, of known old text within `:bounds'.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-wait)
(require 'subr-x)

(defun neomacs-mcp-edit-symbol--margin (text)
  "Return the least indentation of the lines of TEXT after the first, or nil."
  (cl-loop for line in (cdr (split-string text "\n"))
           when (string-match-p "[^ \t\r]" line) minimize it))

(defun neomacs-mcp-edit-symbol--indent (new old)
  "Return the definition NEW, indented to take the place of OLD.
NEW may lack the indentation of its first line, or of all its lines."
  (let ((indent (substring old 0 (string-match-p "[^ \t]" old)))
        (margin (neomacs-mcp-edit-symbol--margin new)))
    (cond ((or (equal indent "") (string-match-p "\\`[ \t\n]" new)) new)
          ((and margin
                (< margin
                   (or (neomacs-mcp-edit-symbol--margin old) (length indent))))
           (replace-regexp-in-string "^." (lambda (first) (concat indent first))
                                     new t t))
          (t (concat indent new)))))

(defun neomacs-mcp-edit-symbol--place (edit start end)
  "Return EDIT, made to apply to the definition from START to END."
  (let ((new (plist-get edit :new))
        (old (buffer-substring-no-properties start end))
        (bounds (mapcar #'neomacs-mcp-code-marker (list start end))))
    (set-marker-insertion-type (car bounds) t)
    `(:bounds ,bounds
              ,@(cond ((not (member (plist-get edit :old) '(nil ""))) nil)
                      ((not (equal new ""))
                       (list :old old :new (neomacs-mcp-edit-symbol--indent
                                            (string-trim-right new "[\r\n]+")
                                            old)))
                      ((and (memq (char-before start) '(nil ?\n))
                            (eq (char-after end) ?\n))
                       (list :old (concat old "\n")))
                      (t (list :old old)))
              ,@edit)))

(defun neomacs-mcp-edit-symbol-resolve (edits default then &optional done)
  "Locate the symbols in EDITS, and resume the call with THEN on the new edits.
DEFAULT is the buffer of those that name none.  DONE are the edits before
them, last first."
  (while (and edits (not (plist-get (car edits) :symbol)))
    (push (pop edits) done))
  (if (not edits)
      (funcall then (nreverse done))
    (let ((edit (car edits)))
      (when (or (plist-get edit :end-line)
                (not (or (plist-get edit :buffer) default)))
        (neomacs-mcp-fail "Nothing was changed.  Edit %d has a symbol, so it \
needs a buffer and takes no end_line." (1+ (length done))))
      (neomacs-mcp-outline-with-definition
       (or (plist-get edit :buffer) default) (plist-get edit :symbol)
       (plist-get edit :line)
       (lambda (start end)
         (let ((done (cons (neomacs-mcp-edit-symbol--place edit start end)
                           done)))
           ;; Deferring lets the user type, and keeps the stack short.
           (neomacs-mcp-resume
            (neomacs-mcp-defer)
            (lambda ()
              (neomacs-mcp-edit-symbol-resolve (cdr edits) default
                                               then done)))))))))

(provide 'neomacs-mcp-edit-symbol)
;;; neomacs-mcp-edit-symbol.el ends here
