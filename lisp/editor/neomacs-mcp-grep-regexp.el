;;; neomacs-mcp-grep-regexp.el --- Turn an Emacs regexp into one for grep  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The search program only picks the files that Emacs then searches itself.
;; So its regexp may match too much, but must never match too little.

;;; Code:

(eval-when-compile (require 'rx))

(defconst neomacs-mcp-grep-regexp--token
  (rx (or (seq "[" (? "^") (? "]")
               (* (or (seq "[:" (+ alpha) ":]") (not (any "]")))) "]")
          (seq "\\(" (? "?" (* digit) ":"))
          (seq "\\{" (* (any digit ",")) "\\}")
          (seq "\\" (? (any "sScC_")) anything)
          (+ (any "*+?"))
          anything))
  "Regexp for the next token of an Emacs regexp.")

(defun neomacs-mcp-grep-regexp--translate (token)
  "Return (KIND . TEXT), where the extended regexp TEXT covers TOKEN.
KIND is `atom', `open', `close', `or', `repeat' or `optional'."
  (pcase token
    ((rx bos "\\(") '(open . "("))
    ("\\)" '(close . ")"))
    ("\\|" '(or . "|"))
    ((or "+" "+?" (rx bos "\\{" (any "1-9"))) '(repeat . "+"))
    ((or "?" "??") '(repeat . "?"))
    ((rx bos (or "\\{" (any "*+?"))) '(repeat . "*"))
    ;; An anchor may be literal, and misses at a BOM or a carriage return.
    ((or "^" "$") (cons 'optional (concat "\\" token "?")))
    ((rx bos "\\" (any "`'=bB<>_")) '(optional . " ?"))
    ((rx bos "\\" (any "1-9")) '(atom . "(.*)"))
    ((rx bos "[" (+ (or "a-z" "A-Z" "0-9" (any "a-zA-Z0-9_ "))) "]" eos)
     (cons 'atom token))
    ((or "." (rx bos "[" anything) (rx bos "\\" (any "wWsScC")))
     '(atom . "(.+)"))
    ;; Its bytes depend on the file's encoding.
    ((rx (not (any " -~")) eos) '(atom . "([^ -~].*)"))
    ((rx (any "\\.*+?()[]{}|^$") eos)
     (cons 'atom (concat "\\" (substring token -1))))
    (_ (cons 'atom (substring token -1)))))

(defun neomacs-mcp-grep-regexp (regexp)
  "Return an extended regexp that matches at least the lines that REGEXP does.
REGEXP is an Emacs regexp.  The result matches bytes, in any encoding that
extends ASCII."
  (let ((case-fold-search nil) (start 0) (previous 'open) (parts nil))
    (catch 'anything
      (while (string-match neomacs-mcp-grep-regexp--token regexp start)
        (setq start (match-end 0))
        (pcase-let ((`(,kind . ,text)
                     (neomacs-mcp-grep-regexp--translate
                      (match-string 0 regexp))))
          ;; The programs disagree on empty branches and on odd repetitions.
          (when (pcase kind
                  ('repeat (not (memq previous '(atom close))))
                  ((or 'close 'or) (memq previous '(open or))))
            (throw 'anything "^"))
          (setq previous kind)
          (push text parts)))
      (if (memq previous '(open or)) "^" (apply #'concat (nreverse parts))))))

(provide 'neomacs-mcp-grep-regexp)
;;; neomacs-mcp-grep-regexp.el ends here
