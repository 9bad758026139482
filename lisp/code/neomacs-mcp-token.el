;;; neomacs-mcp-token.el --- Where a name begins and ends  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What Emacs calls a symbol is not always a name of the language.  A search by
;; text therefore cuts at every operator, with `neomacs-mcp-token-syntax', and
;; then asks `neomacs-mcp-token-name-p' about the characters around each match.
;;
;; Files are searched in copies that have a syntax table but no mode, so only
;; that table tells the kind of language here.

;;; Code:

(require 'seq)

(defun neomacs-mcp-token--loose-p ()
  "Return non-nil if this buffer's symbols are made for file names or prose.
So it is in a shell script, or without a mode.  Only Lisp has \"+\" in names."
  (and (eq (char-syntax ?+) ?_) (not (eq (char-syntax ?\;) ?<))))

(defun neomacs-mcp-token--shell-p ()
  "Return non-nil if file names go without quotes here, as in shell or Make."
  (and (neomacs-mcp-token--loose-p) (eq (char-syntax ?#) ?<)))

(defun neomacs-mcp-token--ruby-p ()
  "Return non-nil if a name may end in \"?\" or \"!\" here, as in Ruby."
  (and (eq (char-syntax ?@) ?') (eq (char-syntax ?$) ?')))

(defun neomacs-mcp-token-syntax (symbol)
  "Return this buffer's syntax, but with no operator as a part of a symbol.
The string SYMBOL is one symbol in it."
  (let ((table (make-syntax-table (syntax-table))))
    (seq-doseq (char (concat "@"        ; As in ",@body".
                             (and (neomacs-mcp-token--loose-p)
                                  "!#$%&*+,./:<=>?^|~")
                             (and (or (neomacs-mcp-token--shell-p)
                                      (eq (syntax-table)
                                          (standard-syntax-table)))
                                  "-")))
      (modify-syntax-entry char "." table))
    (seq-doseq (char symbol)
      (unless (eq (char-syntax char) ?w)
        (modify-syntax-entry char "_" table)))
    table))

(defun neomacs-mcp-token--between-p (before start end after)
  "Return non-nil if the regexp BEFORE ends at START, or AFTER starts at END."
  (save-excursion
    (or (progn (goto-char end) (looking-at-p after))
        (progn (goto-char start)
               (looking-back before (max (point-min) (- start 2)))))))

(defun neomacs-mcp-token--variable-p (start)
  "Return non-nil if a shell takes the name at START for a variable.
It does after a dollar sign, and in arithmetic, as in an array's index."
  (save-excursion
    (goto-char start)
    (or (looking-back "\\$\\(?:{[#!]?\\)?" (max (point-min) (- start 3)))
        (save-excursion
          (skip-chars-backward "^][\n" (- start 40))
          (looking-back "\\sw\\[" (max (point-min) (- (point) 2))))
        (and (re-search-backward "\\(((\\)\\|))\\|\n" (- start 200) t)
             (match-beginning 1)))))

(defun neomacs-mcp-token--joined-p (start end)
  "Return non-nil if START to END is only a part of a name or of a path."
  (cond ((neomacs-mcp-token--shell-p)
         ;; In "${a:-b}" the dash belongs to the operator.
         (and (neomacs-mcp-token--between-p "\\(?:^\\|[^:]\\)-\\|[./]\\|\\sw@"
                                            start end "[-/]\\|[.@]\\sw")
              (not (neomacs-mcp-token--variable-p start))))
        ((neomacs-mcp-token--ruby-p)
         (and (not (memq (char-before start) '(?@ ?$)))
              (neomacs-mcp-token--between-p regexp-unmatchable start end
                                            "[?!]\\(?:[^=~]\\|=[=>]\\|\\'\\)")))
        ((eq (char-syntax ?@) ?_)
         (neomacs-mcp-token--between-p "\\(?:\\sw\\|\\s_\\)@" start end "@"))))

(defun neomacs-mcp-token--literal-p (start end)
  "Return non-nil if START to END is an escape, or the prefix of a string.
Those are the letters in \"\\n\" and f\"{x}\", which name nothing."
  (and (= end (1+ start))
       (not (neomacs-mcp-token--loose-p))
       (or (and (eq (char-before start) ?\\) (eq (char-syntax ?\\) ?\\))
           (and (memq (char-after end) '(?\" ?\'))
                (eq (char-syntax (char-after end)) ?\")
                (not (nth 8 (save-excursion (syntax-ppss start))))))))

(defun neomacs-mcp-token-name-p (start end)
  "Return non-nil if START to END is a whole name in this buffer's language.
It is a symbol in the table from `neomacs-mcp-token-syntax'."
  (not (or (neomacs-mcp-token--joined-p start end)
           (neomacs-mcp-token--literal-p start end))))

(provide 'neomacs-mcp-token)
;;; neomacs-mcp-token.el ends here
