;;; neomacs-mcp-privacy-test.el --- Tests of what is secret  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Files, buffers, variables and text: what is kept back, and what is not.

;;; Code:

(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-privacy-test--refused (name)
  "Check that reading NAME is refused as private."
  (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_read :buffer name)
                           "is private"))

(ert-deftest neomacs-mcp-privacy-usual-files ()
  (neomacs-mcp-test-with-home
    (dolist (file '("~/.authinfo" "~/.authinfo.gpg" "p/.env" "p/.ENV" "p/.env.local"
                    "p/prod.env" "p/.env~" "p/.env.~3~" "p/#.env#" "p/.env/production"
                    "b/!home!u!.netrc~" "b/#!home!u!.ssh!work#" "~/.ssh/work" "~/.ssh/"
                    "p/id_rsa_old" "~/.aws/credentials" "~/.aws/credentials.bak"
                    "~/.password-store/a/b" "p/tls.pem" "p/../p/./.env" "/:/p/.env"
                    "p/a.tar!id_rsa" "p/a.zip:.netrc" "~/.config/git/credentials"))
      (ert-info (file) (should (neomacs-mcp-private-file-p file))))
    (dolist (file '("p/.env.example" "~/.ssh/config" "p/id_ed25519.pub" "p/env.el" "/"
                    "p/.env/lib/site.py" "p/netrc/netrc.go" "p/talk.key/index.html"
                    "p/keys.el" "p/authinfo-mode.el" "p/notes.org~" "p/#a#" "~"))
      (ert-info (file) (should-not (neomacs-mcp-private-file-p file))))))

(ert-deftest neomacs-mcp-privacy-files-by-any-spelling ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-write-file "private/a b.txt" "hunter2")))
      (neomacs-mcp-test-write-file "dotfiles/logins" "hunter2")
      (neomacs-mcp-test-write-file "work/x/y/deal.nda" "hunter2")
      (make-symbolic-link "private" "door")
      (make-symbolic-link file "link.txt")
      (make-symbolic-link "dotfiles/logins" ".netrc")
      (neomacs-mcp-test-person
       '(setq neomacs-mcp-private-files '("~/private/" "~/work/**/*.nda")))
      (dolist (name `("~/private/a b.txt" ,file "~/door/a b.txt" "~/link.txt"
                      "~/work/../private//a b.txt" ,(concat "/:" file)
                      "~/dotfiles/logins" "~/work/x/y/deal.nda"
                      ,(concat "~/backups/" (string-replace "/" "!" file) "~")))
        (neomacs-mcp-privacy-test--refused name)))))

(ert-deftest neomacs-mcp-privacy-answers-are-never-stale ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "notes/a.txt" "plain")
    (neomacs-mcp-test-write-file ".env" "hunter2")
    (make-symbolic-link ".env" "settings")
    (neomacs-mcp-test-person '(find-file "~/notes/a.txt") '(find-file "~/settings")
                             '(setq neomacs-mcp-private-files '("~/vault")))
    (delete-file "settings")
    (neomacs-mcp-privacy-test--refused "settings")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read :buffer "a.txt") "plain")
    (make-symbolic-link "notes" "vault")
    (neomacs-mcp-privacy-test--refused "a.txt")))

(ert-deftest neomacs-mcp-privacy-buffers ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(with-current-buffer (get-buffer-create "diary")
        (setq buffer-file-name (expand-file-name "~/diary.org.gpg"))
        (make-indirect-buffer (current-buffer) "view"))
     '(with-current-buffer (get-buffer-create "decrypted")
        (setq-local epa-file-encrypt-to nil))
     '(make-indirect-buffer (get-buffer-create "*authors*") "payroll")
     '(get-buffer-create " *diff-syntax:.env*")
     '(setq neomacs-mcp-private-regexps '("payroll"))
     '(kill-new "hunter2") '(describe-variable 'kill-ring) nil)
    (mapc #'neomacs-mcp-privacy-test--refused
          '("diary" "view" "decrypted" "payroll" "*Help*" " *diff-syntax:.env*"))
    (neomacs-mcp-test-person '(describe-variable 'fill-column) nil)
    (dolist (name '("*authors*" "*Help*"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read :buffer name) name))))

(ert-deftest neomacs-mcp-privacy-lists-of-private-lines ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "own/a.org" "* TODO plain\n")
    (neomacs-mcp-test-write-file "own/b.org" "* TODO hunter2\n")
    (neomacs-mcp-test-person
     '(setq org-agenda-files '("~/own/")) '(org-todo-list) '(require 'xref)
     '(xref--show-xref-buffer
       (lambda ()
         (list (xref-make "hunter2" (xref-make-file-location "~/own/b.org" 1 0))))
       nil)
     nil)
    (dolist (name '("*Org Agenda*" "*xref*"))
      (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("c.org")))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read :buffer name)
                               "hunter2")
      (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("b.org")))
      (neomacs-mcp-privacy-test--refused name))))

(ert-deftest neomacs-mcp-privacy-lists-outlive-their-private-buffer ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "own/b.org" "* TODO hunter2\n")
    (neomacs-mcp-test-person
     '(setq org-agenda-files '("~/own/") neomacs-mcp-private-files '("b.org"))
     '(org-todo-list)
     '(with-current-buffer "b.org" (occur "TODO") (kill-buffer)))
    (mapc #'neomacs-mcp-privacy-test--refused '("*Org Agenda*" "*Occur*"))))

(ert-deftest neomacs-mcp-privacy-copies-that-ediff-makes ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((file (neomacs-mcp-test-write-file
                 "a.txt" "<<<<<<< a\nhunter2\n=======\nhunter2!\n>>>>>>> b\n")))
      (neomacs-mcp-test-use-full-diff)
      (neomacs-mcp-test-person
       `(find-file ,file) '(save-excursion (goto-char (point-max)) (insert "x"))
       '(ediff-current-file)
       '(with-current-buffer "*Ediff Control Panel*" (ediff-really-quit nil))
       `(find-file ,file) '(require 'smerge-mode) '(smerge-ediff "A" "B") nil)
      (dolist (name (list (concat "FILE=" file) "A" "B" "*ediff-merge*"))
        (neomacs-mcp-test-person '(setq neomacs-mcp-private-files nil))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read :buffer name)
                                 "hunter2")
        (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("a.txt")))
        (neomacs-mcp-privacy-test--refused name)))))

(ert-deftest neomacs-mcp-privacy-entry-of-org-crypt-in-clear ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "own/a.org" "* Bank :crypt:\n:PROPERTIES:\n:A: b
:END:\n-----BEGIN PGP MESSAGE-----\n\nAAAA\n-----END PGP MESSAGE-----\n")
    (neomacs-mcp-test-start-agent "own")
    (neomacs-mcp-test-person '(require 'org-crypt) '(find-file "~/own/a.org"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) "AAAA")
    (neomacs-mcp-test-person
     '(advice-add 'epg-decrypt-string :override
                  (lambda (&rest _) "#+begin_src text\nhunter2\n#+end_src\n"))
     '(setq org-crypt-disable-auto-save nil) '(org-decrypt-entry) '(require 'diff)
     '(diff-no-select buffer-file-name (current-buffer) nil t)
     '(setq diff-use-labels nil)
     '(diff-no-select buffer-file-name (current-buffer) nil t (get-buffer-create "bare"))
     '(save-window-excursion
        (search-forward "hunter") (org-edit-src-code) (rename-buffer "block")))
    (mapc #'neomacs-mcp-privacy-test--refused '("*Diff*" "bare" "block"))
    (neomacs-mcp-test-person '(with-current-buffer "block" (org-edit-src-abort)))
    (dolist (change '((org-set-tags nil)
                      (progn (erase-buffer) (insert "* New :crypt:\nhunter2\n"))))
      (neomacs-mcp-test-person change)
      (neomacs-mcp-privacy-test--refused "a.org")
      (neomacs-mcp-test-call-error 'org_read :buffer "a.org")
      (should-not (string-search "hunter2" (neomacs-mcp-test-call
                                            'search :pattern "hunt"))))))

(ert-deftest neomacs-mcp-privacy-password-prompt ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person '(run-at-time 0 nil #'read-passwd "Magic word: ") nil)
    (neomacs-mcp-test-await-screen "Magic word:")
    (neomacs-mcp-test-type "hunter2")
    (neomacs-mcp-test-await-screen "*******")
    (neomacs-mcp-privacy-test--refused " *Minibuf-1*")))

(ert-deftest neomacs-mcp-privacy-variables ()
  (dolist (variable '(my-api-key erc-password forge-token-alist kill-ring db-pass
                                 process-environment url-http-proxy-basic-auth-storage
                                 last-kbd-macro evil-last-insertion evil-repeat-ring
                                 search-ring isearch-string query-replace-history
                                 shell-command-history comint-input-ring))
    (should (equal (neomacs-mcp-privacy-print-variable variable '("hunter2") 99) "[redacted]")))
  (let ((last-kbd-macro "ordinary") (saved-region-selection "ordinary")
        (gui--last-selected-text-clipboard "ordinary"))
    (should (equal (neomacs-mcp-redact "ordinary") "ordinary")))
  (should (neomacs-mcp-secret-private-variable-p 'weather-key "0123456789abcdef"))
  (pcase-dolist (`(,variable ,value)
                 '((comint-password-prompt-regexp "Pass") (leader-key "C-c C-x C-a C-b C-d")
                   (password-cache-expiry 16) (llm-max-tokens 4096) (erc-password nil)
                   (smie-forward-token-function car) (compass-bearing "north")
                   (load-history ("a"))))
    (should (equal (neomacs-mcp-privacy-print-variable variable value 99)
                   (prin1-to-string value)))))

(ert-deftest neomacs-mcp-privacy-redacts-text ()
  (dolist (text '("(:host \"h\" :password \"a hunter2\")" "((token . \"hunter2\"))"
                  "(:secret \"a\\\"hunter2\")" "(:pass #(\"hunter2\" 0 1 (face bold)))"
                  "(\"--password\" \"hunter2\")" "run --password hunter2 now"
                  "{\"api_key\": \"hunter2\"}" "\"{\\\"token\\\":\\\"hunter2\\\"}\""
                  "SECRET_KEY=hunter2" "password = 'a hunter2'" "x?token=hunter2&y"
                  "machine m login me password hunter2" "https://me:hunter2@example.org"
                  "Authorization: Basic hunter2hunter2" "(\"Authorization\" . \"x hunter2\")"
                  "https://hunter2hunter2hunter2@host" "https://me:a@hunter2@host"
                  "<password>hunter2</password>" "api_key: str = \"hunter2\""
                  "MYSQL_PWD=a'hunter2" "secret: |\n  hunter2" "WEATHER_KEY=hunter2hunter2hunter2"
                  "mysql -u me -phunter2 -P3306 db" "mysqldump \\\n -p'a hunter2'"
                  "sshpass -p hunter2 ssh h" "docker login -u me -p hunter2"
                  "curl -s -u a:hunter2 h" "curl --user 'a:hunter2'"
                  "redis-cli -a hunter2" "passwordHash=hunter2" "dbPwd: hunter2"
                  "clientSecretValue: hunter2" "PassWord=hunter2"
                  "password=abc(hunter2" "password: a[hunter2" "secret=(hunter2"
                  "self.token = 'hunter2'" "(let ((read-token \"hunter2\")))"
                  "password=%shunter2" "password=')hunter2'"
                  "password=abc(hunter2)" "BEARER hunter2hunter2"
                  "K=sk-hunter2hunter2hunter2" "a/ghp_hunter2hunter2hunter2"
                  "-----BEGIN RSA PRIVATE KEY-----\r\nAA\r\nhunter2\r\n-----END"))
    (let ((redacted (neomacs-mcp-redact text)))
      (should-not (string-search "hunter2" redacted))
      (should (= (length (split-string redacted "\n")) (length (split-string text "\n"))))))
  (dolist (text '("asia-pacific-southeast-region" "task-list-of-many-long-words"
                  "hf_hub_download_with_retry" "read-passwd(\"Password: \" nil \"x\")"
                  "http://localhost:8080/a@b" "The password is wrong" ""
                  "--- PASS: TestLogin" "unexpected token: foo" "max_tokens=4096"
                  "mysql -p db" "mkdir -p a" "mysql\ncp -pr a b" "docker run -u 1:1"
                  "passwordLength=8" "secretary: Ann" "token = read(a, b)"
                  "f(token=get())" "token=[redacted]"
                  "self.token = word" "password = self.password" "'token=%s'"
                  "const secret = process.env.A" "p = getpass('Password: ')"
                  "(read-passwd \"Password for %s: \")"
                  "token = get_token()" "def f(secret: str):" "key = some_long_identifier"))
    (should (equal (neomacs-mcp-redact text) text))))

(ert-deftest neomacs-mcp-privacy-known-secrets-in-messages ()
  (neomacs-mcp-test-with-editor (:environment '("DEPLOY_TOKEN=from-environment"))
    (neomacs-mcp-test-person
     '(require 'password-cache) '(password-cache-add "host" "from-the-cache")
     '(defvar my-api-key "from\"a-variable")
     '(setq neomacs-mcp-private-regexps '("ACME-[0-9]+"))
     '(message "<%s %s %S from\"a-v… ACME-42>" (getenv "DEPLOY_TOKEN") "from-the-cache"
               my-api-key))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'buffer_read :buffer "*Messages*")
     "<[redacted] [redacted] \"[redacted]\" [redacted]… [redacted]>")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'eval :code "(1+ (list my-api-key))")
     "1+((\"[redacted]\"))")))

(ert-deftest neomacs-mcp-privacy-knows-a-secret-as-soon-as-it-is-set ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(require 'neomacs-mcp-privacy) '(defvar my-token nil)
                             '(defvar payroll "third-one"))
    (should (equal (neomacs-mcp-test-person
                    '(mapcar (lambda (form)
                               (eval form t)
                               (neomacs-mcp-redact "first-one second-one third-one"))
                             '(nil (setq my-token "first-one")
                                   (set (intern "new-token") "second-one")
                                   (setq neomacs-mcp-private-regexps '("payroll")))))
                   '("first-one second-one third-one" "[redacted] second-one third-one"
                     "[redacted] [redacted] third-one" "[redacted] [redacted] [redacted]")))))

(ert-deftest neomacs-mcp-privacy-knows-a-secret-whose-name-had-no-value ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(require 'neomacs-mcp-privacy))
    (should (equal (neomacs-mcp-test-person
                    '(list (neomacs-mcp-redact "late-one")
                           (neomacs-mcp-redact (setq late-token "late-one"))))
                   '("late-one" "[redacted]")))))

(ert-deftest neomacs-mcp-privacy-searches-symbols-only-if-there-are-new-ones ()
  (let ((first (progn (neomacs-mcp-atoms) (neomacs-mcp-atoms)))) ; It may load a library.
    (should (make-symbol "uninterned-token"))
    (should (eq (neomacs-mcp-atoms) first))
    (dolist (word '("Passphrase" "pass" "secrets" "TOKEN" "credentials" "pat"
                    "authorization" "auth" "apiKey" "key"))
      (let ((value (md5 word)))
        (cl-progv (list (intern (concat "my-new-" word))) (list value)
          (should (equal (neomacs-mcp-redact value) "[redacted]")))))))

(ert-deftest neomacs-mcp-privacy-knows-secrets-after-the-obarray-changes-shape ()
  (dotimes (round 3)
    (let* ((value (md5 (format "shape%d" round)))
           (fillers (mapcar (lambda (i) (intern (format "shape-%d-%d" round i)))
                            (number-sequence 0 (* round 30000)))))
      (should (equal (neomacs-mcp-redact value) value))
      (dolist (filler (cdr fillers)) (unintern filler obarray))
      (cl-progv (list (intern (format "shape-%d-token" round))) (list value)
        (should (equal (neomacs-mcp-redact value) "[redacted]"))))))

(ert-deftest neomacs-mcp-privacy-knows-a-secret-that-replaces-a-symbol ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(switch-to-buffer "b") '(insert "x abcdefgh12345 y")
                             '(intern "leaves"))
    (dotimes (_ 3) (neomacs-mcp-test-call 'buffer_read))
    (neomacs-mcp-test-person '(unintern "leaves" obarray)
                             '(set (intern "my-api-token") "abcdefgh12345"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) "x [redacted] y")
    ;; As while no client is connected.
    (neomacs-mcp-test-person '(insert " zyxwvu98765")
                             '(progn (neomacs-mcp-footprint-remove)
                                     (unintern "my-api-token" obarray)
                                     (set (intern "my-other-token") "zyxwvu98765")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) "y [redacted]")))

(ert-deftest neomacs-mcp-privacy-knows-secrets-that-come-during-a-search ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    ;; After each step, a symbol comes that the search under way cannot have.
    (neomacs-mcp-test-person
     '(dotimes (i 40000) (intern (format "filler-%d" i)))
     '(defvar steps 0)
     '(advice-add 'neomacs-mcp-secret--search-some :after
                  (lambda ()
                    (when (and (not neomacs-mcp-request-current) (< (cl-incf steps) 40))
                      (let ((value (md5 (number-to-string steps))))
                        (set (intern (format "step-%d-token" steps)) value)
                        (with-current-buffer (get-buffer-create "notes")
                          (insert value "\n"))))))
     nil)
    (let ((text (neomacs-mcp-test-call 'buffer_read :buffer "notes")))
      (should (> (length (split-string text "\\[redacted]")) 20))
      (should-not (string-match-p "[0-9a-f]\\{32\\}" text)))))

(ert-deftest neomacs-mcp-privacy-regexp-that-matches-nothing ()
  (let ((neomacs-mcp-private-regexps '("q*")))
    (should (equal (neomacs-mcp-redact "aqb") "a[redacted]b"))))

(ert-deftest neomacs-mcp-privacy-long-lines ()
  (let ((run (make-string 1000000 ?A)))
    (dolist (start '("sk-" "Bearer " "token=" "token: \"" "token: '" "--password "
                     "-----BEGIN PRIVATE KEY-----" ".env:1:A="
                     "://hooks.slack.com/services/"))
      (should (< (length (neomacs-mcp-redact (concat start run))) 50)))
    (dolist (text (list (concat "://" run) (concat "://a:" run) (concat "login " run)
                        (apply #'concat (make-list 50000 "://a:token user "))))
      (should (equal (neomacs-mcp-redact text) text)))))

(provide 'neomacs-mcp-privacy-test)
;;; neomacs-mcp-privacy-test.el ends here
