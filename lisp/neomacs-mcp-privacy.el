;;; neomacs-mcp-privacy.el --- Decide what is secret  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The one place that decides which files, buffers, variables and strings stay
;; out of tools, resources, screenshots and the log.  It does not bind code
;; that an agent runs, such as that of `neomacs_eval'.
;;
;; Names are matched in lower case, and not under `case-fold-search': before
;; Emacs 30, binding that takes time in proportion to the number of buffers.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-private-files)
(require 'seq)
(require 'subr-x)

(defcustom neomacs-mcp-private-regexps nil
  "Regexps for text to redact in messages, backtraces and values.
They also match the names of private variables and buffers."
  :type '(repeat regexp)
  :group 'neomacs-mcp
  :risky t)

(defconst neomacs-mcp-redacted "[redacted]"
  "What stands in place of a secret.")

;;;; Variables

(defconst neomacs-mcp-privacy--secret-word
  "\\(?:pass\\(?:word\\|wd\\|phrase\\)\\|[-_:]pass\\|secret\\|token\\|credential\
\\|authorization\\|\\(?:api\\|access\\|private\\|secret\\|license\\)[-_]?key\\)s?"
  "Regexp for a word that marks a value as a secret.")

(defconst neomacs-mcp-privacy--secret-name-regexp
  (concat neomacs-mcp-privacy--secret-word
          "\\(?:[-_0-9]\\|\\'\\)\\|[-_]\\(?:pat\\|auth\\|auth-storage\\)\\'\\|_key\\'")
  "Regexp for the name of something that holds a secret.")

(defconst neomacs-mcp-privacy--harmless-name-regexp
  (rx (any "-_")
      (or "re" "regex" "regexp" "function" "hook" "map" "mode" "face" "file" "filename"
          "dir" "directory" "path" "program" "executable" "prompt" "format" "name"
          "equivalent" "expiry" "length" "limit" "type")
      (? "s") eos)
  "Regexp for the name of something that is only about secrets.")

(defconst neomacs-mcp-privacy--variables
  '(process-environment
    initial-environment kill-ring kill-ring-yank-pointer yank-menu killed-rectangle
    read-from-kill-ring-history saved-region-selection gui-last-cut-in-clipboard
    password-data auth-source-netrc-cache url-cookie-storage url-cookie-secure-storage)
  "Variables that hold secrets although their names do not say so.")

(defconst neomacs-mcp-privacy--typing-regexp
  (rx bos (or "last-kbd-macro" "kmacro-ring" "pending-undo-list" "undo-equiv-table"
              "evil-undo-list-pointer" "evil-insert-repeat-info" "evil-replace-alist"
              (seq "evil-last-" (or "insertion" "small-deletion" "repeat" "paste"))
              (seq "evil-repeat-" (or "ring" "info" "keys" "changes")))
      eos)
  "Regexp for the variables that record what was typed or cut in any buffer.
They are private, but their text is too ordinary to redact elsewhere.")

(defun neomacs-mcp-privacy--user-match-p (name)
  "Return non-nil if one of `neomacs-mcp-private-regexps' matches NAME."
  (when-let* ((regexps (default-value 'neomacs-mcp-private-regexps)))
    (seq-some (lambda (regexp)
                ;; The first match spares most names the binding.
                (and (string-match-p regexp name)
                     (let ((case-fold-search nil)) (string-match-p regexp name))))
              regexps)))

(defun neomacs-mcp-secret-name-p (name)
  "Return non-nil if NAME, of a variable, argument or function, suggests a secret."
  (let ((lower (downcase name)))
    (or (and (string-match-p neomacs-mcp-privacy--secret-name-regexp lower)
             (not (string-match-p neomacs-mcp-privacy--harmless-name-regexp lower)))
        (neomacs-mcp-privacy--user-match-p name))))

(defun neomacs-mcp-privacy--secret-variable-p (symbol value)
  "Return non-nil if the variable SYMBOL is for secrets.
Names that end in \"-key\" mostly hold key bindings, so there VALUE decides."
  (let* ((variable (indirect-variable symbol))
         (name (symbol-name variable)))
    (or (memq variable neomacs-mcp-privacy--variables)
        (string-prefix-p "gui--last-selected-text" name)
        (neomacs-mcp-secret-name-p name)
        (and (not (eq variable symbol)) (neomacs-mcp-secret-name-p (symbol-name symbol)))
        (and (string-suffix-p "-key" name) (stringp value) (>= (length value) 16)
             (not (string-search " " value))))))

(defun neomacs-mcp-private-variable-p (symbol &optional value)
  "Return non-nil if the variable SYMBOL, which has VALUE, is private."
  (or (neomacs-mcp-privacy--secret-variable-p symbol value)
      (string-match-p neomacs-mcp-privacy--typing-regexp
                      (symbol-name (indirect-variable symbol)))))

(defun neomacs-mcp-print-variable (symbol value bytes)
  "Return VALUE of the variable SYMBOL in about BYTES bytes, without secrets."
  (if (and (neomacs-mcp-private-variable-p symbol value)
           (not (or (booleanp value) (and (symbolp value) (fboundp value))
                    (and (numberp value) (string-suffix-p "tokens" (symbol-name symbol))))))
      neomacs-mcp-redacted
    (neomacs-mcp-redact (neomacs-mcp-print value bytes))))

;;;; Buffers

(defconst neomacs-mcp-privacy--buffer-names
  (rx bos (or " plstore"
              (seq (? " ") "*"
                   (or "epg" "key*" "keys*" "select keys" "tramp/" "debug tramp/"
                       "plstore" "auth-source" "password-store" "kill ring" "secrets*"
                       "echo area" "server*" "code-conver" "url-debug*" "url cookies*"))))
  "Regexp for the names of buffers through which secrets pass.")

(defun neomacs-mcp-secret-prompt-p (prompt)
  "Return non-nil if the string PROMPT asks for a secret."
  (let ((case-fold-search t))
    (string-match-p "pass\\(?:word\\| ?phrase\\|code\\)\\|\\<pin\\>\\|token\\|secret\
\\|api.key\\|kill.ring" prompt)))

(defun neomacs-mcp-privacy--password-prompt-p ()
  "Return non-nil if the current buffer, a minibuffer, reads a secret."
  (or (bound-and-true-p read-passwd-mode)
      (and (boundp 'read-passwd-map) (eq (current-local-map) read-passwd-map))
      (neomacs-mcp-secret-prompt-p (buffer-substring (point-min) (minibuffer-prompt-end)))))

(defun neomacs-mcp-privacy--private-help-p ()
  "Return non-nil if the current help buffer describes a private variable."
  (let ((subject (cadr (bound-and-true-p help-xref-stack-item))))
    (and (symbolp subject) (boundp subject) (symbol-value subject)
         (neomacs-mcp-private-variable-p subject (symbol-value subject)))))

(defun neomacs-mcp-privacy--private-visit-p (private-file-p)
  "Return non-nil if the current buffer's file satisfies PRIVATE-FILE-P."
  (or (funcall private-file-p buffer-file-name)
      ;; The text came from there, wherever a link leads by now.
      (and buffer-file-truename
           (not (string-suffix-p (string-remove-prefix "~" buffer-file-truename)
                                 buffer-file-name))
           (funcall private-file-p buffer-file-truename))))

(defun neomacs-mcp-private-buffer-p (buffer &optional file-predicate)
  "Return non-nil if the text of BUFFER is private.
For many buffers, pass one `neomacs-mcp-private-file-predicate' as
FILE-PREDICATE."
  (with-current-buffer buffer
    (cond
     ((neomacs-mcp-privacy--user-match-p (buffer-name)))
     ((buffer-base-buffer)
      (neomacs-mcp-private-buffer-p (buffer-base-buffer) file-predicate))
     ((or (eq major-mode 'authinfo-mode) (local-variable-p 'epa-file-encrypt-to)))
     (buffer-file-name
      (neomacs-mcp-privacy--private-visit-p
       (or file-predicate (neomacs-mcp-private-file-predicate))))
     ((minibufferp) (neomacs-mcp-privacy--password-prompt-p))
     ((memq major-mode '(dired-mode wdired-mode))
      (funcall (or file-predicate #'neomacs-mcp-private-file-p) default-directory))
     ((eq major-mode 'help-mode) (neomacs-mcp-privacy--private-help-p))
     (t (string-match-p neomacs-mcp-privacy--buffer-names (downcase (buffer-name)))))))

(defconst neomacs-mcp-trace-buffer "*neomacs-mcp-trace*"
  "The name of the buffer that has the calls of traced functions.")

(defun neomacs-mcp-log-buffer-p (buffer)
  "Return non-nil if BUFFER holds messages, backtraces or values, to be redacted."
  (let ((base (or (buffer-base-buffer buffer) buffer)))
    (or (member (buffer-name base)
                `("*Warnings*" "*Backtrace*" "*trace-output*" "*Pp Eval Output*"
                  ,neomacs-mcp-trace-buffer))
        (memq (buffer-local-value 'major-mode base)
              '(backtrace-mode debugger-mode edebug-backtrace-mode ert-results-mode
                               help-mode helpful-mode Custom-mode
                               messages-buffer-mode)))))

(defun neomacs-mcp-refuse-private (name)
  "Fail the call, because NAME is private."
  (neomacs-mcp-fail "%s is private: it may hold secrets, so tools leave it alone.  \
Ask the user for what you need from it." name))

;;;; Text

;; Each loop in these regexps is over one set of characters, and what follows
;; is outside that set.  Any other loop overflows the matcher on a long line.

(defconst neomacs-mcp-privacy--shape-regexps
  '("-----BEGIN [A-Z ]\\{0,20\\}PRIVATE KEY[A-Z ]\\{0,9\\}-----\
\\(?1:[A-Za-z0-9+/=\r\n\\]+\\)"
    "\\<\\(?1:\\(?:\\(?:sk-\\|[sr]k_live_\\|github_pat_\\|glpat-\\|xox[a-z]-\\|AIza\
\\|eyJ\\)[-A-Za-z0-9_.]\\{16\\}\\|\\(?:gh[pousr]_\\|hf_\\|npm_\\|A[KS]IA\\)\
[A-Za-z0-9]\\{16\\}\\)[-A-Za-z0-9_.]*\\)"
    "://[^/:@ \n]*:\\(?1:[^/@ \n]+\\)@")
  "Regexps for secrets that their shape gives away.  The secret is group 1.")

(defconst neomacs-mcp-privacy--label-regexps
  (list
   "\\(?:Bearer\\|Authorization: [a-z]\\{1,9\\}\\) \
\\(?1:[-a-z0-9_.~+/=]\\{8\\}[-a-z0-9_.~+/=]*\\)"
   "\\(?:--\\|\\(?:login\\|user\\) [^ \n]+ \\)password \\(?1:[^ \"\n]+\\)"
   (concat neomacs-mcp-privacy--secret-word
           "\\(?:\\\\?[\"']\\)?\\(?: ?\\(?:=>?\\|:\\) ?\\| \\. \\| \\)\
\\(?:#(\\)?\\\\?\"\\(?1:[^ \")\n][^\"\n]*\\)")
   (concat neomacs-mcp-privacy--secret-word "'? ?[=:] ?'\\(?1:[^'\n]+\\)")
   (concat neomacs-mcp-privacy--secret-word
           "[\"']?\\(?: ?= ?\\|: ?\\)\\(?1:[^] \t\n\"'&,;)[]+\\)"))
  "Regexps for secrets that follow a label, in any case.  The secret is group 1.")

(defconst neomacs-mcp-privacy--shortest 6
  "The length below which a known secret is too like other text to look for.")

(defvar neomacs-mcp-privacy--judged (make-hash-table :test #'eq)
  "For each symbol that was looked at, whether its variable may hold a secret.")

(defvar neomacs-mcp-privacy--last-search nil
  "The regexps and `symbols-consed' at the last search, and the suspects found.")

(defun neomacs-mcp-privacy--find-suspects (unbound)
  "Return the variables that are private if they hold a long string.
With UNBOUND, also return the symbols that would be, if they were set."
  (let ((judged neomacs-mcp-privacy--judged) (suspects nil))
    (mapatoms (lambda (symbol)
                (when (and (or unbound (boundp symbol))
                           (pcase (gethash symbol judged 'new)
                             ('new (puthash symbol (neomacs-mcp-privacy--secret-variable-p
                                                    symbol "0123456789abcdef")
                                            judged))
                             (verdict verdict)))
                  (push symbol suspects))))
    suspects))

(defun neomacs-mcp-privacy--suspects ()
  "Return the symbols that may hold secrets.
They are searched for again only if there is a new symbol or regexp."
  (pcase-let ((regexps (default-value 'neomacs-mcp-private-regexps))
              (counted (> symbols-consed 0)) ; Neomacs does not count them.
              (`(,last-regexps ,last-count ,suspects) neomacs-mcp-privacy--last-search))
    (unless (equal regexps last-regexps)
      (clrhash neomacs-mcp-privacy--judged))
    (unless (and counted (equal regexps last-regexps) (eql symbols-consed last-count))
      (setq suspects (neomacs-mcp-privacy--find-suspects counted)
            neomacs-mcp-privacy--last-search
            (list (copy-sequence regexps) symbols-consed suspects)))
    suspects))

(defun neomacs-mcp-privacy--held-secrets ()
  "Return what secret variables, the environment and the password cache hold."
  (let ((secrets nil))
    (dolist (symbol (neomacs-mcp-privacy--suspects))
      (let ((value (and (boundp symbol) (symbol-value symbol))))
        (when (and (stringp value) (neomacs-mcp-privacy--secret-variable-p symbol value))
          (push value secrets))))
    (dolist (entry (delete-dups (append process-environment initial-environment
                                        (default-toplevel-value 'process-environment) nil)))
      (when-let* ((equals (string-search "=" entry))
                  ((neomacs-mcp-secret-name-p (substring entry 0 equals))))
        (push (substring entry (1+ equals)) secrets)))
    (when-let* ((cache (bound-and-true-p password-data)))
      (maphash (lambda (_key secret) (when (stringp secret) (push secret secrets)))
               cache))
    secrets))

(defun neomacs-mcp-privacy--known-secrets ()
  "Return the secrets of this editor, as they are and as printed, longest first."
  (let ((print-escape-newlines t))
    (sort (delete-dups
           (mapcan (lambda (secret)
                     (when (<= neomacs-mcp-privacy--shortest (length secret) 10000)
                       (list secret (substring (prin1-to-string
                                                (substring-no-properties secret))
                                               1 -1))))
                   (neomacs-mcp-privacy--held-secrets)))
          (lambda (a b) (> (length a) (length b))))))

(defun neomacs-mcp-privacy--hide (beginning end)
  "Redact from BEGINNING to END, keeping the lines, and leave point after that."
  (let ((lines (seq-count (lambda (char) (eq char ?\n))
                          (delete-and-extract-region beginning end))))
    (goto-char beginning)
    (insert neomacs-mcp-redacted (make-string lines ?\n))))

(defun neomacs-mcp-privacy--hide-secret (secret)
  "Redact SECRET in the current buffer, also where an ellipsis cuts it short."
  (goto-char (point-min))
  (let ((head (substring secret 0 neomacs-mcp-privacy--shortest)))
    (while (search-forward head nil t)
      (let ((start (match-beginning 0))
            (index (length head)))
        (while (and (< index (length secret)) (eq (char-after) (aref secret index)))
          (forward-char)
          (setq index (1+ index)))
        (if (or (= index (length secret)) (looking-at-p "…\\|\\.\\.\\."))
            (neomacs-mcp-privacy--hide start (point))
          (goto-char (1+ start)))))))

(defun neomacs-mcp-privacy--hide-matches (regexps group)
  "Redact GROUP of each match of each of REGEXPS in the current buffer."
  (dolist (regexp regexps)
    (goto-char (point-min))
    (while (and (not (eobp)) (re-search-forward regexp nil t))
      (if (= (match-beginning 0) (point))
          (or (eobp) (forward-char))
        (goto-char (match-end group))
        (when (eq (char-before (match-beginning group)) ?\")
          (while (and (eq (char-before) ?\\) (eq (char-after) ?\"))
            (forward-char)              ; An escaped quote does not end a string.
            (skip-chars-forward "^\"\n")))
        (neomacs-mcp-privacy--hide (match-beginning group) (point))))))

(defun neomacs-mcp-redactor ()
  "Return a function that does `neomacs-mcp-redact' for many strings.
It knows the secrets of this moment, so make one for each call of a tool."
  (let ((secrets (neomacs-mcp-privacy--known-secrets)))
    (lambda (text)
      (with-temp-buffer
        (insert (substring-no-properties text))
        (save-match-data
          (let ((case-fold-search nil))
            (mapc #'neomacs-mcp-privacy--hide-secret secrets)
            (neomacs-mcp-privacy--hide-matches
             (default-value 'neomacs-mcp-private-regexps) 0)
            (neomacs-mcp-privacy--hide-matches neomacs-mcp-privacy--shape-regexps 1))
          (let ((case-fold-search t))
            (neomacs-mcp-privacy--hide-matches neomacs-mcp-privacy--label-regexps 1)))
        (buffer-string)))))

(defun neomacs-mcp-redact (text)
  "Return TEXT without the secrets in it.  It keeps its number of lines."
  (funcall (neomacs-mcp-redactor) text))

(setq neomacs-mcp-backtrace-filter #'neomacs-mcp-redact)

(provide 'neomacs-mcp-privacy)
;;; neomacs-mcp-privacy.el ends here
