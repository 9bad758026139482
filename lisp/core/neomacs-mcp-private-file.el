;;; neomacs-mcp-private-file.el --- Which files hold secrets  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The part of neomacs-mcp-privacy.el that judges a file, by its name and by
;; where that leads.  Names are matched in lower case.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-glob)
(require 'seq)
(require 'subr-x)

(defcustom neomacs-mcp-private-files nil
  "Files that tools must not read, besides the usual places for secrets.
An entry that starts with \"/\" or \"~\" is a path, such as
\"~/private/\"; any other, such as \"*.kdbx\", matches in every
directory.  Entries cover what is below them, and may have the
wildcards of a search: *, **, ?, [a-z], [!a-z] and {a,b}."
  :type '(repeat string)
  :group 'neomacs-mcp
  :risky t)

(eval-and-compile
  (defconst neomacs-mcp-private-file--home-files
    '(".authinfo" ".netrc" ".git-credentials" ".npmrc" ".pypirc" ".pgpass"
      ".vault-token" ".s3cfg" ".boto" ".aws/credentials" ".kube/config"
      ".docker/config.json" ".claude/.credentials.json" ".codex/auth.json"
      ".gemini/oauth_creds.json" ".pi/agent/auth.json")
    "Files of secrets that are usually in the home directory.")

  (defconst neomacs-mcp-private-file--home-directories
    '(".ssh" ".gnupg" ".password-store" ".azure" ".aws/sso" ".aws/cli"
      ".config/gcloud")
    "Directories of secrets that are usually in the home directory."))

(defconst neomacs-mcp-private-file--usual-regexp
  (eval-when-compile
    (rx-to-string
     `(or (seq (any "/:!")              ; ":" and "!" start names in archives.
               (or (seq (or ,@neomacs-mcp-private-file--home-directories)
                        (or "/" eos))
                   (seq (or (or ,@neomacs-mcp-private-file--home-files
                                "authinfo" "netrc" "_netrc" ".envrc"
                                "git/credentials" "gh/hosts.yml"
                                "rclone.conf" "url/cookies"
                                ".cargo/credentials" ".cargo/credentials.toml"
                                "credentials.tfrc.json" ".bash_history"
                                ".zsh_history" "fish_history" ".python_history"
                                ".psql_history" ".mysql_history"
                                "application_default_credentials.json")
                            (seq (or ".env." ".env/" ".authinfo." ".netrc."
                                     "ssh_host_"
                                     "id_rsa" "id_dsa" "id_ecdsa" "id_ed25519")
                                 (* (not "/")))
                            (seq "proc/" (+ (not "/")) "/environ"))
                        (? (or ".gz" ".bak" ".old" ".orig")) eos)))
          (seq "."
               (or "env" "gpg" "pgp" "asc" "age" "plstore" "kdbx" "pem" "key"
                   "p12" "pfx" "ppk" "jks")
               (? (or ".gz" ".bak" ".old" ".orig")) eos))))
  "Regexp for the usual places for secrets.")

(defconst neomacs-mcp-private-file--harmless-regexp
  (rx (or "/.env.example" "/.env.sample" "/.env.template" "/.ssh/config" ".pub")
      eos)
  "Regexp for files that only look like the usual places for secrets.")

(defun neomacs-mcp-private-file--true-name (file known)
  "Return the true name of the local, expanded FILE.
KNOWN is a table of the true names found so far.  With it a file costs
one system call, where `file-truename' makes one for each directory."
  (let ((name (directory-file-name file)))
    (or (gethash name known)
        (puthash name
                 (let ((directory (file-name-directory name)))
                   (cond ((equal directory name) name)
                         ((file-symlink-p name)
                          (or (ignore-errors (file-truename name))
                              name))    ; A cycle.
                         (t (concat (file-name-as-directory
                                     (neomacs-mcp-private-file--true-name
                                      directory known))
                                    (file-name-nondirectory name)))))
                 known))))

(defun neomacs-mcp-private-file--spellings (file known)
  "Return the absolute name of FILE and, if it is local, its true name.
KNOWN is as for `neomacs-mcp-private-file--true-name'."
  (if-let* ((local (file-remote-p file 'localname)))
      ;; Through sudo, a remote name may well be a file of this machine.
      (let ((file-name-handler-alist nil))
        (list (expand-file-name local "~")))
    (let* ((file-name-handler-alist nil)
           (name (expand-file-name (string-remove-prefix "/:" file)))
           (true-name (neomacs-mcp-private-file--true-name name known)))
      (if (equal name true-name) (list name) (list name true-name)))))

(defun neomacs-mcp-private-file--original (name)
  "Return the name of the file that NAME is a backup or auto-save of, or NAME."
  (if (memq (aref name (1- (length name))) '(?~ ?#))
      (let ((base (string-trim (file-name-nondirectory
                                (file-name-sans-versions name))
                               "#" "#")))
        ;; In a central directory, such a name has "!" for each slash.
        (if (string-match-p "\\`\\.?!" base)
            (string-replace "!" "/" (string-remove-prefix "." base))
          (concat (file-name-directory name) base)))
    name))

(defvar neomacs-mcp-private-file--linked nil
  "(SECOND . NAMES), the cache of `neomacs-mcp-private-file--linked-places'.")

(defun neomacs-mcp-private-file--linked-places (known)
  "Return the targets of the usual secret files and directories that are links.
KNOWN is as for `neomacs-mcp-private-file--true-name'.  This takes dozens of
system calls, so it looks only once in a second."
  (let ((file-name-handler-alist nil)
        (now (time-convert nil 'integer)))
    (unless (eql now (car neomacs-mcp-private-file--linked))
      (setq neomacs-mcp-private-file--linked
            (cons now (mapcan
                       (lambda (place)
                         (let ((true-name (neomacs-mcp-private-file--true-name
                                           (expand-file-name place "~") known)))
                           (unless (string-suffix-p place true-name)
                             (list true-name))))
                       (append neomacs-mcp-private-file--home-files
                               neomacs-mcp-private-file--home-directories)))))
    (cdr neomacs-mcp-private-file--linked)))

(defun neomacs-mcp-private-file--configured-globs (known)
  "Return the globs for the user's private files and credentials.
KNOWN is as for `neomacs-mcp-private-file--true-name'."
  (nconc (mapcan (lambda (entry)
                   (cond ((or (not (stringp entry)) (equal entry "")) nil)
                         ((file-name-absolute-p entry)
                          (neomacs-mcp-private-file--spellings entry known))
                         (t (list entry))))
                 (append (default-value 'neomacs-mcp-private-files)
                         (list (getenv "PASSWORD_STORE_DIR")
                               (getenv "GNUPGHOME"))
                         (mapcar (lambda (source)
                                   (if (consp source)
                                       (plist-get source :source)
                                     source))
                                 (bound-and-true-p auth-sources))))
         (neomacs-mcp-private-file--linked-places known)))

(defvar neomacs-mcp-private-file--configured nil
  "(GLOBS . REGEXP) for the configured globs as they last were.")

(defun neomacs-mcp-private-file--configured-regexp (known)
  "Return the regexp for the user's private files and credentials, or nil.
KNOWN is as for `neomacs-mcp-private-file--true-name'."
  (when-let* ((globs (neomacs-mcp-private-file--configured-globs known)))
    (unless (equal globs (car neomacs-mcp-private-file--configured))
      (setq neomacs-mcp-private-file--configured
            (cons globs (mapconcat #'neomacs-mcp-glob-regexp
                                   (mapcar #'downcase globs) "\\|"))))
    (cdr neomacs-mcp-private-file--configured)))

(defun neomacs-mcp-private-file--hard-linked (known)
  "Return an alist of the inodes and names of files that have several links.
They are those in the usual and configured places, and directly below them.
KNOWN is as for `neomacs-mcp-private-file--true-name'."
  (mapcan
   (lambda (place)
     (mapcan (lambda (file)
               (let ((attributes (file-attributes (file-chase-links file 40))))
                 (and attributes (not (car attributes))
                      (> (file-attribute-link-number attributes) 1)
                      (list (cons (nthcdr 10 attributes) file)))))
             (cons place (ignore-error file-error
                           (directory-files place t nil t)))))
   (append (mapcar (lambda (place) (expand-file-name place "~"))
                   (append neomacs-mcp-private-file--home-files
                           neomacs-mcp-private-file--home-directories))
           (seq-filter #'file-name-absolute-p
                       (neomacs-mcp-private-file--configured-globs known)))))

(defun neomacs-mcp-private-file--aliases (file known)
  "Return the names that FILE has in private places, through hard links.
KNOWN is as for `neomacs-mcp-private-file--true-name', and keeps those places."
  (when-let* ((attributes (let ((file-name-handler-alist nil))
                            (ignore-error file-error (file-attributes file))))
              ((not (car attributes)))
              ((> (file-attribute-link-number attributes) 1)))
    (let ((file-name-handler-alist nil))
      (unless (listp (gethash 'linked known t))
        (puthash 'linked (neomacs-mcp-private-file--hard-linked known) known))
      (mapcan (lambda (entry)
                (and (equal (car entry) (nthcdr 10 attributes))
                     (list (cdr entry))))
              (gethash 'linked known)))))

(defun neomacs-mcp-private-file-predicate ()
  "Return a function that does `neomacs-mcp-private-file-p' for many files.
It takes the file, and optionally its true name if that is known.  It
remembers where links lead, so make a new one for each call of a tool."
  (let* ((known (make-hash-table :test #'equal :size 8))
         (configured (neomacs-mcp-private-file--configured-regexp known))
         (private-p
          (lambda (spelling)
            ;; Some file systems ignore case.
            (let ((name (downcase (neomacs-mcp-private-file--original
                                   spelling))))
              (or (and configured (string-match-p configured name))
                  (and (string-match-p neomacs-mcp-private-file--usual-regexp
                                       name)
                       (not (string-match-p
                             neomacs-mcp-private-file--harmless-regexp
                             name))))))))
    (lambda (file &optional true-name)
      (let ((names (cond ((not true-name)
                          (neomacs-mcp-private-file--spellings file known))
                         ((eq file true-name) (list (file-local-name file)))
                         (t (list (file-local-name file)
                                  (file-local-name true-name))))))
        (or (funcall private-p (car names))
            (and (cdr names) (funcall private-p (cadr names)))
            (and (not (file-remote-p file))
                 (seq-some private-p (neomacs-mcp-private-file--aliases
                                      (car (last names)) known))))))))

(defun neomacs-mcp-private-file-p (file)
  "Return non-nil if FILE is private, by its name or by where that leads."
  (funcall (neomacs-mcp-private-file-predicate) file))

(provide 'neomacs-mcp-private-file)
;;; neomacs-mcp-private-file.el ends here
