;;; neomacs-mcp-privacy.el --- Decide what is secret  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The one place that decides which files, buffers, variables and strings stay
;; out of tools, resources, screenshots and the log.  It does not bind code
;; that an agent runs, such as that of `neomacs_eval'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defcustom neomacs-mcp-private-files nil
  "Files that tools must not read, besides the usual places for secrets.
An entry that starts with \"/\" or \"~\" is a path, such as
\"~/private/\"; any other, such as \"*.kdbx\", matches in every
directory.  Entries may have wildcards, and cover what is below them."
  :type '(repeat string)
  :group 'neomacs-mcp
  :risky t)

(defcustom neomacs-mcp-private-regexps nil
  "Regexps for text to redact in messages, backtraces and values.
They also match the names of private variables and buffers."
  :type '(repeat regexp)
  :group 'neomacs-mcp
  :risky t)

(defconst neomacs-mcp-redacted "[redacted]"
  "What stands in place of a secret.")

;;;; Files

(defconst neomacs-mcp-privacy--files
  '("authinfo" ".authinfo" ".authinfo.*" ".netrc" "_netrc" "netrc" ".netrc.*"
    ".env" ".env.*" "*.env" ".envrc"
    ".git-credentials" "git/credentials" "gh/hosts.yml" ".npmrc" ".pypirc"
    ".pgpass" ".vault-token" ".cargo/credentials*" ".docker/config.json"
    ".aws/credentials" ".aws/sso" ".aws/cli" ".azure" ".config/gcloud"
    ".kube/config" "application_default_credentials.json"
    ".claude/.credentials.json" ".codex/auth.json"
    ".password-store" ".gnupg" ".ssh"
    "id_rsa" "id_dsa" "id_ecdsa*" "id_ed25519*"
    "*.gpg" "*.pgp" "*.asc" "*.age" "*.plstore" "*.kdbx"
    "*.pem" "*.key" "*.p12" "*.pfx")
  "The usual places for secrets, as in `neomacs-mcp-private-files'.")

(defconst neomacs-mcp-privacy--harmless-files
  "/\\.env\\.\\(?:example\\|sample\\|template\\)\\'\\|/\\.ssh/\\(?:config\\|[^/]*\\.pub\\)\\'"
  "Regexp for files that only look like those in `neomacs-mcp-privacy--files'.")

(defun neomacs-mcp-privacy--glob-regexp (glob)
  "Return the regexp for the files that GLOB covers."
  (concat (if (string-prefix-p "/" glob) "\\`" "/")
          (mapconcat (lambda (char)
                       (pcase char
                         (?* "[^/]*")
                         (?? "[^/]")
                         (_ (regexp-quote (string char)))))
                     (directory-file-name glob) "")
          "\\(?:/\\|\\'\\)"))

(defun neomacs-mcp-privacy--files-regexp (entries)
  "Return the regexp for the files that ENTRIES cover, or nil for none."
  (when entries
    (mapconcat #'neomacs-mcp-privacy--glob-regexp
               (mapcan (lambda (entry)
                         (if (file-name-absolute-p entry)
                             (mapcar #'file-local-name
                                     (neomacs-mcp-privacy--spellings entry))
                           (list entry)))
                       entries)
               "\\|")))

(defun neomacs-mcp-privacy--spellings (file)
  "Return the absolute name of FILE and, if it is local, its true name."
  (if (file-remote-p file)
      (list file)
    (let ((name (expand-file-name (file-name-unquote file))))
      (delete-dups (list name (file-truename name))))))

(defun neomacs-mcp-privacy--original (name)
  "Return the name of the file that NAME is a backup or auto-save of, or NAME."
  (if (memq (aref name (1- (length name))) '(?~ ?#))
      ;; In a central directory, such a name has "!" for each slash.
      (string-replace "!" "/" (replace-regexp-in-string
                               "/#\\([^/]+\\)#\\'" "/\\1"
                               (file-name-sans-versions name)))
    name))

(defconst neomacs-mcp-privacy--usual-regexp
  (mapconcat #'neomacs-mcp-privacy--glob-regexp neomacs-mcp-privacy--files "\\|")
  "Regexp for `neomacs-mcp-privacy--files'.")

(defun neomacs-mcp-privacy--configured-files ()
  "Return the user's private files, and those that hold their credentials."
  (append (default-value 'neomacs-mcp-private-files)
          (seq-filter (lambda (file) (and (stringp file) (file-name-absolute-p file)))
                      (append (list (getenv "PASSWORD_STORE_DIR") (getenv "GNUPGHOME")
                                    "~/.password-store" "~/.gnupg")
                              (bound-and-true-p auth-sources)))))

(defun neomacs-mcp-private-file-predicate ()
  "Return a function that does `neomacs-mcp-private-file-p' for many files.
It takes the file, and optionally its true name if that is known."
  (let ((configured (neomacs-mcp-privacy--files-regexp
                     (neomacs-mcp-privacy--configured-files))))
    (lambda (file &optional true-name)
      ;; Some file systems ignore case.
      (let ((case-fold-search t))
        (seq-some
         (lambda (spelling)
           (let ((name (neomacs-mcp-privacy--original (file-local-name spelling))))
             (or (string-match-p configured name)
                 (and (string-match-p neomacs-mcp-privacy--usual-regexp name)
                      (not (string-match-p neomacs-mcp-privacy--harmless-files
                                           name))))))
         (if true-name
             (delete-dups (list file true-name))
           (neomacs-mcp-privacy--spellings file)))))))

(defun neomacs-mcp-private-file-p (file)
  "Return non-nil if FILE is private, by its name or by where that leads."
  (funcall (neomacs-mcp-private-file-predicate) file))

;;;; Buffers

(defconst neomacs-mcp-privacy--buffer-names
  "\\` ?\\*\\(?:epg\\|Keys?\\*\\|Select Keys\\|\\(?:debug \\)?tramp/\\|plstore\\|auth\
\\|Password-Store\\|Kill Ring\\|Echo Area\\|server\\*\\|code-conver\\)\\|\\` plstore"
  "Regexp for the names of buffers through which secrets pass.")

(defun neomacs-mcp-privacy--user-match-p (name)
  "Return non-nil if one of `neomacs-mcp-private-regexps' matches NAME."
  (seq-some (lambda (regexp) (string-match-p regexp name))
            (default-value 'neomacs-mcp-private-regexps)))

(defun neomacs-mcp-privacy--password-prompt-p ()
  "Return non-nil if the current buffer is a minibuffer that reads a secret."
  (and (minibufferp)
       (or (bound-and-true-p read-passwd-mode)
           (eq (current-local-map) (bound-and-true-p read-passwd-map))
           (let ((case-fold-search t))
             (string-match-p "pass\\(?:word\\|phrase\\|code\\)\\|\\<pin\\>\\|token\
\\|secret\\|api.key"
                             (buffer-substring (point-min)
                                               (minibuffer-prompt-end)))))))

(defun neomacs-mcp-private-buffer-p (buffer &optional file-predicate)
  "Return non-nil if the text of BUFFER is private.
For many buffers, pass one `neomacs-mcp-private-file-predicate' as
FILE-PREDICATE."
  (with-current-buffer (or (buffer-base-buffer buffer) buffer)
    (or (let ((case-fold-search nil))
          (or (string-match-p neomacs-mcp-privacy--buffer-names (buffer-name))
              (neomacs-mcp-privacy--user-match-p (buffer-name))))
        (eq major-mode 'authinfo-mode)
        (local-variable-p 'epa-file-encrypt-to)
        (neomacs-mcp-privacy--password-prompt-p)
        (when-let* ((file (or buffer-file-name
                              (and (eq major-mode 'dired-mode) default-directory))))
          (funcall (or file-predicate (neomacs-mcp-private-file-predicate)) file)))))

(defun neomacs-mcp-log-buffer-p (buffer)
  "Return non-nil if BUFFER holds messages or backtraces, to be redacted."
  (let ((base (or (buffer-base-buffer buffer) buffer)))
    (or (member (buffer-name base)
                '("*Messages*" "*Warnings*" "*Backtrace*" "*trace-output*" "*ert*"
                  "*Help*"))
        (memq (buffer-local-value 'major-mode base)
              '(backtrace-mode debugger-mode edebug-backtrace-mode
                               messages-buffer-mode)))))

(defun neomacs-mcp-refuse-private (name)
  "Fail the call, because NAME is private."
  (neomacs-mcp-fail "%s is private: it may hold secrets, so tools leave it alone.  \
Ask the user for what you need from it." name))

;;;; Variables and strings

(defconst neomacs-mcp-privacy--secret-word
  "\\(?:pass\\(?:word\\|wd\\|phrase\\)\\|secret\\|token\\|credential\
\\|\\(?:api\\|access\\|private\\|license\\)[-_]?key\\)s?"
  "Regexp for a word that marks a value as a secret.")

(defconst neomacs-mcp-privacy--variables
  '(process-environment initial-environment kill-ring kill-ring-yank-pointer
                        yank-menu password-data auth-source-netrc-cache
                        epa-file-passphrase-alist gui-last-cut-in-clipboard
                        url-http-real-basic-auth-storage url-digest-auth-storage
                        url-cookie-storage url-cookie-secure-storage)
  "Variables that hold secrets although their names do not say so.")

(defun neomacs-mcp-privacy--secret-name-p (name)
  "Return non-nil if NAME, of a Lisp or environment variable, suggests a secret."
  (let ((case-fold-search t))
    (string-match-p (concat neomacs-mcp-privacy--secret-word "\\(?:[-_]\\|\\'\\)"
                            "\\|[-_]\\(?:pass\\|pat\\|auth\\)\\'\\|_key\\'")
                    name)))

(defun neomacs-mcp-private-variable-p (symbol &optional value)
  "Return non-nil if the value of the variable SYMBOL is private.
Names that end in \"-key\" mostly hold key bindings, so there VALUE decides."
  (let* ((variable (indirect-variable symbol))
         (name (symbol-name variable)))
    (or (memq variable neomacs-mcp-privacy--variables)
        (string-prefix-p "gui--last-selected-text" name)
        (neomacs-mcp-privacy--secret-name-p name)
        (neomacs-mcp-privacy--user-match-p name)
        (and (string-suffix-p "-key" name) (stringp value) (>= (length value) 16)))))

(defconst neomacs-mcp-privacy--secret-regexps
  (list
   "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\\(?1:[A-Za-z0-9+/=\n\\]+\\)"
   "\\_<\\(?1:\\(?:sk-\\|[sr]k_live_\\|gh[pousr]_\\|github_pat_\\|glpat-\\|xox[a-z]-\
\\|hf_\\|npm_\\|AIza\\|A[KS]IA\\|eyJ\\)[-A-Za-z0-9_.]\\{16,\\}\\)"
   "\\(?:Bearer\\|Authorization: Basic\\) \\(?1:[-A-Za-z0-9_.~+/=]\\{8,\\}\\)"
   "://[^/:@ \n]*:\\(?1:[^/@ \n]+\\)@"
   (concat neomacs-mcp-privacy--secret-word
           "\\(?:\\\\?[\"']? ?[=:] ?\\| \\. \\| \\)\\\\?\"\\(?1:[^\"\n]+\\)")
   (concat neomacs-mcp-privacy--secret-word
           "[\"']?\\(?: ?= ?\\|: ?\\)'?\\(?1:[^] \t\n\"'&,;)[]+\\)"))
  "Regexps for secrets in text.  The secret is group 1.")

(defun neomacs-mcp-privacy--known-secrets ()
  "Return the secrets that the environment and the password cache hold."
  (let ((secrets nil))
    (dolist (entry (default-value 'process-environment))
      (when-let* ((equals (string-search "=" entry))
                  ((neomacs-mcp-privacy--secret-name-p (substring entry 0 equals))))
        (push (substring entry (1+ equals)) secrets)))
    (when-let* ((cache (bound-and-true-p password-data)))
      (maphash (lambda (_key secret) (when (stringp secret) (push secret secrets)))
               cache))
    (seq-filter (lambda (secret) (<= 6 (length secret) 1000)) secrets)))

(defun neomacs-mcp-privacy--redact-matches (regexp group)
  "Redact GROUP of each match of REGEXP in the current buffer, keeping lines."
  (goto-char (point-min))
  (while (and (not (eobp)) (re-search-forward regexp nil t))
    (if (= (match-beginning 0) (match-end 0))
        (or (eobp) (forward-char))
      (let ((lines (seq-count (lambda (char) (eq char ?\n)) (match-string group))))
        (replace-match (concat neomacs-mcp-redacted (make-string lines ?\n))
                       t t nil group)))))

(defun neomacs-mcp-redact (text)
  "Return TEXT without the secrets in it.  It keeps its number of lines."
  (with-temp-buffer
    (insert (substring-no-properties text))
    (save-match-data
      (let ((case-fold-search nil))
        (dolist (regexp (append (mapcar #'regexp-quote
                                        (neomacs-mcp-privacy--known-secrets))
                                (default-value 'neomacs-mcp-private-regexps)))
          (neomacs-mcp-privacy--redact-matches regexp 0)))
      (let ((case-fold-search t))
        (dolist (regexp neomacs-mcp-privacy--secret-regexps)
          (neomacs-mcp-privacy--redact-matches regexp 1))))
    (buffer-string)))

(setq neomacs-mcp-backtrace-filter #'neomacs-mcp-redact)

(provide 'neomacs-mcp-privacy)
;;; neomacs-mcp-privacy.el ends here
