;;; neomacs-mcp-secret.el --- Know which variables hold secrets  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Tells from its name whether a variable is private, and collects the secrets
;; that this Emacs holds, so that they can be found in other text.
;;
;; Names are matched in lower case, and not under `case-fold-search': before
;; Emacs 30, binding that takes time in proportion to the number of buffers.

;;; Code:

(require 'neomacs-mcp-atoms)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-scheduler)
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
          "killed-rectangle" "search-ring" "regexp-search-ring"
          "isearch-string" "isearch-message" "isearch-cmds"
          "query-replace-defaults" "comint-input-ring" "eshell-history-ring"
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
            ;; Our records of changes, turns and requests hold any file's text,
            ;; and so do the histories of prompts.
            (and (or (string-prefix-p "neomacs-mcp-" name)
                     (and (string-suffix-p "-history" name)
                          (not (equal name "load-history"))))
                 (not (custom-variable-p symbol)))))))

;;;; Values

;; Every reply is searched for these values, so the work of finding them is
;; kept for as long as nothing that it depends on has changed.

(defconst neomacs-mcp-secret-shortest 6
  "The length below which a known secret is too like other text to look for.")

(defvar neomacs-mcp-secret--suspects nil
  "An alist of the symbols that may hold secrets, each with its verdict.
That is from `neomacs-mcp-secret--judge'.")

(defvar neomacs-mcp-secret--unjudged nil
  "The symbols that the search for suspects has yet to look at.")

(defvar neomacs-mcp-secret--search nil
  "The last search for suspects, as (REGEXPS SAME-SYMBOLS-P . SYMBOLS).
SYMBOLS are in the order of `mapatoms', which so tells the new ones.")

(defvar neomacs-mcp-secret--last-values nil
  "A cons of what the last list of secrets was made from, and that list.")

(defun neomacs-mcp-secret--begin-search ()
  "Note the new symbols as unjudged, or all of them if there is a new regexp."
  (let ((regexps (default-value 'neomacs-mcp-private-regexps)))
    (unless (and neomacs-mcp-secret--search
                 (equal regexps (car neomacs-mcp-secret--search)))
      (setq neomacs-mcp-secret--search (list (copy-sequence regexps) #'ignore)
            neomacs-mcp-secret--suspects nil)))
  (unless (funcall (cadr neomacs-mcp-secret--search))
    (let ((same-symbols-p (neomacs-mcp-atoms-watch))
          (cell (cdr neomacs-mcp-secret--search)))
      ;; In place, since a new list each time would cause collections.
      (mapatoms (lambda (symbol)
                  (unless (and (cdr cell) (eq symbol (cadr cell)))
                    (push symbol neomacs-mcp-secret--unjudged)
                    (push symbol (cdr cell)))
                  (setq cell (cdr cell))))
      (setcdr cell nil)
      (setcar (cdr neomacs-mcp-secret--search) same-symbols-p))))

(defun neomacs-mcp-secret--search-some ()
  "Judge some of the unjudged symbols.  Return non-nil if more are left."
  (when neomacs-mcp-secret--unjudged
    (let ((case-fold-search t) (room 500))
      (while (and neomacs-mcp-secret--unjudged (> (setq room (1- room)) 0))
        (when-let* ((symbol (car neomacs-mcp-secret--unjudged))
                    (name (symbol-name symbol))
                    ((or (string-match-p neomacs-mcp-secret--hint-regexp name)
                         (neomacs-mcp-secret-user-match-p name)))
                    (verdict (neomacs-mcp-secret--judge symbol)))
          (setf (alist-get symbol neomacs-mcp-secret--suspects) verdict))
        (pop neomacs-mcp-secret--unjudged)))
    neomacs-mcp-secret--unjudged))

(defun neomacs-mcp-secret-catch-up ()
  "Look among new symbols for secret variables, while this turn lasts.
Return non-nil if none is left.  This only spares a reply that work, which
it would do all at once."
  (or noninteractive neomacs-mcp-scheduler-pipelining (zerop symbols-consed)
      (not (ignore-errors               ; The reply will tell of a bad regexp.
             (unless neomacs-mcp-secret--unjudged
               (neomacs-mcp-secret--begin-search))
             (while (and (neomacs-mcp-secret--search-some)
                         (neomacs-mcp-scheduler-time-left-p)))
             neomacs-mcp-secret--unjudged))))

(defun neomacs-mcp-secret--held ()
  "Return the strings in secret variables and in the password cache."
  (let ((secrets nil))
    (neomacs-mcp-secret--begin-search)
    (while (neomacs-mcp-secret--search-some))
    (pcase-dolist (`(,symbol . ,verdict) neomacs-mcp-secret--suspects)
      (when (and (boundp symbol) (stringp (symbol-value symbol))
                 (neomacs-mcp-secret--value-p verdict (symbol-value symbol)))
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
