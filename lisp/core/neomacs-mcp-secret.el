;;; neomacs-mcp-secret.el --- Know which variables hold secrets  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Tells from its name whether a variable is private, and collects the secrets
;; that this Emacs holds, so that they can be found in other text.
;;
;; Names are matched in lower case, and not under `case-fold-search': before
;; Emacs 30, binding that takes time in proportion to the number of buffers.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-request)
(require 'seq)
(require 'subr-x)

(defcustom neomacs-mcp-private-regexps nil
  "Regexps for further text to redact in what agents get.
They also match the names of private variables and buffers."
  :type '(repeat regexp)
  :group 'neomacs-mcp
  :risky t)

;;;; Names

(defconst neomacs-mcp-secret--word
  "\\(?:pass-?\\(?:word\\|wd\\|phrase\\)\\|[-_:]pass\\|secret\\|token\
\\|credential\\|authorization\
\\|\\(?:api\\|access\\|private\\|secret\\|license\\)[-_]?key\\)s?"
  "Regexp for a word that marks a value as a secret.")

(defconst neomacs-mcp-secret--name-regexp
  (concat
   neomacs-mcp-secret--word
   "\\(?:[-_0-9]\\|\\'\\)\\|[-_]\\(?:pat\\|auth\\|auth-storage\\)\\'\\|_key\\'")
  "Regexp for the name of something that holds a secret.")

(defconst neomacs-mcp-secret--hint-regexp
  "pass\\|cre[td]\\|ke[ny]\\|auth\\|pat\\'"
  "A quick regexp that matches all that `neomacs-mcp-secret--name-regexp' does.
It also matches the names that end in \"-key\".")

(defconst neomacs-mcp-secret--harmless-name-regexp
  (rx (any "-_")
      (or "re" "regex" "regexp" "function" "hook" "map" "mode" "face" "file"
          "filename" "dir" "directory" "path" "program" "executable" "prompt"
          "format" "name" "equivalent" "expiry" "length" "limit" "type")
      (? "s") eos)
  "Regexp for the name of something that is only about secrets.")

(defconst neomacs-mcp-secret--variables
  '(process-environment
    initial-environment password-data auth-source-netrc-cache url-cookie-storage
    url-cookie-secure-storage)
  "Variables that hold secrets although their names do not say so.")

(defconst neomacs-mcp-secret--typing-regexp
  (rx bos
      (or "last-kbd-macro" "kmacro-ring" "pending-undo-list" "undo-equiv-table"
          "buffer-undo-list" "buffer-undo-tree" "register-alist"
          "kill-ring" "kill-ring-yank-pointer" "yank-menu"
          "killed-rectangle" "read-from-kill-ring-history"
          "saved-region-selection" "gui-last-cut-in-clipboard"
          (seq "gui--last-selected-text" (* nonl))
          "evil-undo-list-pointer" "evil-insert-repeat-info"
          "evil-replace-alist"
          (seq "evil-last-" (or "insertion" "small-deletion" "repeat" "paste"))
          (seq "evil-repeat-" (or "ring" "info" "keys" "changes")))
      eos)
  "Regexp for the variables that record what was typed or cut in any buffer.
They are private, but their text is too ordinary to redact elsewhere.")

(defun neomacs-mcp-secret-user-match-p (name)
  "Return non-nil if one of `neomacs-mcp-private-regexps' matches NAME."
  (when-let* ((regexps (default-value 'neomacs-mcp-private-regexps)))
    (seq-some (lambda (regexp)
                ;; Match once first, to avoid the slow binding for most names.
                (and (string-match-p regexp name)
                     (let ((case-fold-search nil))
                       (string-match-p regexp name))))
              regexps)))

(defun neomacs-mcp-secret--words (name)
  "Return NAME in lower case, with a dash where a capital starts a word."
  (let ((previous 0))
    (mapconcat (lambda (char)
                 (prog1 (if (and (<= ?a previous ?z) (<= ?A char ?Z))
                            (string ?- (downcase char))
                          (string (downcase char)))
                   (setq previous char)))
               name "")))

(defun neomacs-mcp-secret-label-p (name)
  "Return non-nil if NAME marks what follows it as a secret."
  (setq name (neomacs-mcp-secret--words name))
  (and (string-match-p
        (concat neomacs-mcp-secret--word
                "\\(?:[-_0-9]\\|hash\\|\\'\\)\\|_auth\\'\\|[-_]pwd\\'")
        name)
       (not (string-match-p neomacs-mcp-secret--harmless-name-regexp name))))

(defun neomacs-mcp-secret-name-p (name)
  "Return non-nil if NAME, of a variable or function, suggests a secret."
  (let ((lower (downcase name)))
    (or (and (string-match-p neomacs-mcp-secret--name-regexp lower)
             (not (string-match-p neomacs-mcp-secret--harmless-name-regexp
                                  lower)))
        (neomacs-mcp-secret-user-match-p name))))

(defun neomacs-mcp-secret--judge (symbol)
  "Return t if the variable SYMBOL is for secrets, `key' if its value decides.
Names that end in \"-key\" mostly hold key bindings."
  (let* ((variable (indirect-variable symbol))
         (name (symbol-name variable)))
    (cond ((or (memq variable neomacs-mcp-secret--variables)
               (neomacs-mcp-secret-name-p name)
               (and (not (eq variable symbol))
                    (neomacs-mcp-secret-name-p (symbol-name symbol))))
           t)
          ((string-suffix-p "-key" name) 'key))))

(defun neomacs-mcp-secret--value-p (verdict value)
  "Return non-nil if VALUE is secret in a variable that was judged as VERDICT."
  (if (eq verdict 'key)
      (and (stringp value) (>= (length value) 16)
           (not (string-search " " value)))
    verdict))

(defun neomacs-mcp-secret-private-variable-p (symbol &optional value)
  "Return non-nil if the variable SYMBOL, which has VALUE, is private."
  (or (neomacs-mcp-secret--value-p (neomacs-mcp-secret--judge symbol) value)
      (let ((name (symbol-name (indirect-variable symbol))))
        (or (string-match-p neomacs-mcp-secret--typing-regexp name)
            ;; Our records of changes, turns and requests hold any file's text.
            (and (string-prefix-p "neomacs-mcp-" name)
                 (not (custom-variable-p symbol)))))))

;;;; Values

;; Every reply is searched for these values, so the work of finding them is
;; kept for as long as nothing that it depends on has changed.

(defconst neomacs-mcp-secret-shortest 6
  "The length below which a known secret is too like other text to look for.")

(defvar neomacs-mcp-secret--judged (make-hash-table :test #'eq)
  "For each symbol that was looked at, its `neomacs-mcp-secret--judge'.")

(defvar neomacs-mcp-secret--last-search nil
  "The last search for suspects, as (REGEXPS SAME-SYMBOLS-P SUSPECTS).")

(defvar neomacs-mcp-secret--last-values nil
  "A cons of what the last list of secrets was made from, and that list.")

(defun neomacs-mcp-secret--obarray-state ()
  "Return a sequence that changes whenever a symbol is interned.
Before Emacs 30, the obarray is a vector of the newest symbol of each
bucket.  Since then, it prints with its number of symbols."
  (if (vectorp obarray) obarray (prin1-to-string obarray)))

(defun neomacs-mcp-secret--watch-symbols ()
  "Return a function that returns non-nil until a symbol is interned.
Neomacs does not count symbols, so there that lasts for one request."
  (let ((count symbols-consed)
        (request neomacs-mcp-request-current)
        (state (copy-sequence (neomacs-mcp-secret--obarray-state))))
    (lambda ()
      (cond ((zerop count)
             (and request (eq request neomacs-mcp-request-current)))
            ((= count symbols-consed))
            ((equal state (neomacs-mcp-secret--obarray-state))
             (setq count symbols-consed))))))

(defun neomacs-mcp-secret--hint-p (symbol)
  "Return non-nil if the name of SYMBOL is worth judging.
That is so for few names.  The caller binds `case-fold-search' to t."
  (let ((name (symbol-name symbol)))
    (or (string-match-p neomacs-mcp-secret--hint-regexp name)
        (neomacs-mcp-secret-user-match-p name))))

(defun neomacs-mcp-secret--find-suspects ()
  "Return the symbols that would be private if they held a long string."
  (let ((judged neomacs-mcp-secret--judged) (suspects nil) (case-fold-search t))
    (mapatoms (lambda (symbol)
                (when (pcase (gethash symbol judged 'new)
                        ('new (puthash symbol
                                       (and (neomacs-mcp-secret--hint-p symbol)
                                            (neomacs-mcp-secret--judge symbol))
                                       judged))
                        (verdict verdict))
                  (push symbol suspects))))
    suspects))

(defun neomacs-mcp-secret--suspects ()
  "Return the symbols that may hold secrets.
They are searched for again only if there is a new symbol or regexp."
  (pcase-let ((regexps (default-value 'neomacs-mcp-private-regexps))
              (`(,last-regexps ,same-symbols-p ,suspects)
               neomacs-mcp-secret--last-search))
    (unless (equal regexps last-regexps)
      (clrhash neomacs-mcp-secret--judged)
      (setq same-symbols-p nil))
    (unless (and same-symbols-p (funcall same-symbols-p))
      (setq suspects (neomacs-mcp-secret--find-suspects)
            neomacs-mcp-secret--last-search
            (list (copy-sequence regexps) (neomacs-mcp-secret--watch-symbols)
                  suspects)))
    suspects))

(defun neomacs-mcp-secret--held ()
  "Return the strings in secret variables and in the password cache."
  (let ((secrets nil))
    (dolist (symbol (neomacs-mcp-secret--suspects))
      (when (and (boundp symbol) (stringp (symbol-value symbol))
                 (neomacs-mcp-secret--value-p
                  (gethash symbol neomacs-mcp-secret--judged)
                  (symbol-value symbol)))
        (push (symbol-value symbol) secrets)))
    (when-let* ((cache (bound-and-true-p password-data)))
      (maphash (lambda (_key secret)
                 (when (stringp secret) (push secret secrets)))
               cache))
    secrets))

(defun neomacs-mcp-secret--in-environment (environment)
  "Return the values of the secret variables in the list ENVIRONMENT."
  (mapcan (lambda (entry)
            (when-let* ((equals (string-search "=" entry))
                        ((neomacs-mcp-secret-name-p
                          (substring entry 0 equals))))
              (list (substring entry (1+ equals)))))
          environment))

(defun neomacs-mcp-secret--spellings (secret)
  "Return a list of SECRET as it is and as printed, if it is worth looking for."
  (when (<= neomacs-mcp-secret-shortest (length secret) 10000)
    (let ((print-escape-newlines t))
      (list secret
            (substring (prin1-to-string (substring-no-properties secret))
                       1 -1)))))

(defun neomacs-mcp-secret--present-values ()
  "Do as `neomacs-mcp-secret-values', by looking at the variables."
  (let ((source (list (neomacs-mcp-secret--held)
                      (default-value 'neomacs-mcp-private-regexps)
                      (default-toplevel-value 'process-environment)
                      process-environment)))
    (unless (equal source (car neomacs-mcp-secret--last-values))
      (setq neomacs-mcp-secret--last-values
            (cons (copy-tree source)
                  (delete-dups
                   (mapcan #'neomacs-mcp-secret--spellings
                           (append (car source)
                                   (mapcan #'neomacs-mcp-secret--in-environment
                                           (cons initial-environment
                                                 (cddr source)))))))))
    (cdr neomacs-mcp-secret--last-values)))

(defvar neomacs-mcp-secret-fixed-values nil
  "In `neomacs-mcp-secret-with-fixed-values', a list that keeps the secrets.")

(defun neomacs-mcp-secret-values ()
  "Return the secrets that this Emacs holds, as they are and as printed."
  (pcase neomacs-mcp-secret-fixed-values
    ('nil (neomacs-mcp-secret--present-values))
    ('(unknown) (setcar neomacs-mcp-secret-fixed-values
                        (neomacs-mcp-secret--present-values)))
    (`(,values) values)))

(defmacro neomacs-mcp-secret-with-fixed-values (&rest body)
  "Run BODY, which sets no secret, and look for the secrets at most once."
  (declare (indent 0) (debug t))
  `(let ((neomacs-mcp-secret-fixed-values (list 'unknown)))
     ,@body))

(provide 'neomacs-mcp-secret)
;;; neomacs-mcp-secret.el ends here
