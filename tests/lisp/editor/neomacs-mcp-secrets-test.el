;;; neomacs-mcp-secrets-test.el --- Tests that no secret leaves  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Made-up secrets, each with "Zq7" in it, are planted all over an editor.  No
;; reply of a read-only tool, a resource or a prompt may have one.

;;; Code:

(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-turns)

(defconst neomacs-mcp-secrets-test--key "sk-Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7"
  "A key that is known by its shape.")

(defconst neomacs-mcp-secrets-test--files
  `(("own/a.py" "token = \"own-value\"\n")
    ("own/.env" "DB=Zq7one\n")
    ("own/vault1.txt" "Zq7two\n")
    ("own/nested/b.py" "password = 'Zq7three'\n")
    ("other/c.py" ,(format "def f(key=\"%s\"):\n    return 1\nplain = 1\n"
                           neomacs-mcp-secrets-test--key))
    ("other/d.txt" "plain\n-----BEGIN PRIVATE KEY-----\nZq7A\nZq7B
-----END PRIVATE KEY-----\nplain\n")
    ("other/e.org" "* TODO Login token=Zq7four\npassword: Zq7five\n| secret=Zq7six |\n")
    ("own/crypt.org" "* TODO Login :crypt:\n** TODO Zq7crypt plain\n| Zq7table |\n")
    ("conf/init.el" ";; plain\n(setq my-api-key\n      \"Zq7seven\")
(defun my-login () (list :password \"Zq7eight\"))\n")
    ("conf/history" "(setq minibuffer-history '(\"plain Zq7nine\"))\n")
    ("conf/var/saved.el" "(setq kill-ring '(\"plain Zq7ten\"))\n")
    ("conf/.emacs.desktop" "plain Zq7eleven\n")
    (".profile" "plain\n")
    (".gitignore" "*\n")
    ("diary.txt" "plain Zq7twelve\n"))
  "The files to plant, as (NAME TEXT).  HOME tracks only .profile.")

(defun neomacs-mcp-secrets-test--git (directory &rest arguments)
  "Run Git with ARGUMENTS in DIRECTORY, below HOME."
  (let ((default-directory (expand-file-name directory neomacs-mcp-test-home)))
    (should (zerop (apply #'call-process "git" nil nil nil arguments)))))

(defun neomacs-mcp-secrets-test--start-in (directory)
  "Make the agent one that was started in DIRECTORY."
  (let ((default-directory (expand-file-name directory neomacs-mcp-test-home)))
    (setq neomacs-mcp-test-client (neomacs-mcp-test-connect))))

(defun neomacs-mcp-secrets-test--plant ()
  "Plant the secrets, and start the agent in the project \"own\"."
  (dolist (file neomacs-mcp-secrets-test--files)
    (apply #'neomacs-mcp-test-write-file file))
  (dolist (directory '("./" "own/" "own/nested/" "other/"))
    (neomacs-mcp-secrets-test--git directory "init"))
  (neomacs-mcp-secrets-test--git "./" "add" "-f" ".profile")
  (neomacs-mcp-secrets-test--git "own/" "remote" "add" "origin"
                                 "https://me:Zq7url@example.org/a.git")
  (neomacs-mcp-secrets-test--git "own/" "add" ".env")
  (neomacs-mcp-secrets-test--git "own/" "-c" "user.name=A" "-c" "user.email=a@b"
                                 "commit" "-m" "Start")
  (neomacs-mcp-test-write-file "own/.env" "DB=Zq7changed\n")
  (neomacs-mcp-test-person
   '(setq neomacs-mcp-private-files '("vault[0-9].txt")
          user-emacs-directory "~/conf/"
          org-agenda-files '("~/other/e.org" "~/own/crypt.org")
          org-agenda-custom-commands '(("v" "All" ((alltodo) (search "plain")))))
   '(require 'org-crypt)
   '(load "~/conf/init.el" nil t)
   '(mapc #'find-file-noselect '("~/other/c.py" "~/.profile" "~/own/crypt.org"))
   '(with-current-buffer (find-file-noselect "~/own/.env")
      (save-window-excursion (occur "DB") (vc-diff)))
   `(with-current-buffer (get-buffer-create "*shell*")
      (insert "$ env\nplain\nA=" ,neomacs-mcp-secrets-test--key
              "\n$ grep -rn DB .\n./.env:1:DB=Zq7grep\n"))
   '(with-current-buffer (get-buffer-create "magit: own")
      (insert "modified   .env\n@@ -1 +1 @@ A=Zq7a\n-DB=Zq7b\n+DB=Zq7c\n"
              "modified   a.py\n@@ -1 +1 @@\n+plain\n"))
   `(with-current-buffer (get-buffer-create "*term*")
      (insert "plain " ,(substring neomacs-mcp-secrets-test--key 0 8)
              (propertize "\n" 'term-line-wrap t)
              ,(substring neomacs-mcp-secrets-test--key 8) "\nplain\n")
      (setq major-mode 'term-mode))
   '(with-current-buffer (get-buffer-create "*grep*")
      (insert "vault1.txt:1:Zq7two\na.py:1:plain\n")
      (grep-mode))
   '(with-current-buffer (get-buffer-create "*sh*")
      (comint-mode)
      (insert (make-string 500000 ?x) "\n" (make-string 900 ?y) "/z:1:\n~a~:1:\n#:1:\n"
              "$ grep -rn . .\n./.pgpass:1:Zq7a\n./.pgpass:2:Zq7b\n./a.py:1:plain\n"))
   '(set-register ?a "token=Zq7register")
   '(set-register ?0 (progn (kill-new "Zq7yank") (car kill-ring))) ; As Evil does.
   '(message "Sent %s" my-api-key)
   '(neomacs-mcp-register-tool
     "forgetful" "Knows nothing of privacy" '(:type "object")
     (lambda (_) (neomacs-mcp-content (format "<%s>" my-api-key)))
     '(:readOnlyHint t))
   nil)
  (neomacs-mcp-test-wait
   (neomacs-mcp-test-person '(with-current-buffer "*vc-diff*"
                               (and (string-search "+DB" (buffer-string)) t))))
  (neomacs-mcp-secrets-test--start-in "own/"))

(defconst neomacs-mcp-secrets-test--buffers
  '("*shell*" "*term*" "*vc-diff*" "magit: own" "*Occur*" "*Messages*" "c.py"
    "crypt.org")
  "The open buffers that have secrets.")

(defun neomacs-mcp-secrets-test--clean (method &optional params)
  "Return the reply to METHOD with PARAMS, which must have no secret."
  (let ((reply (neomacs-mcp-test-request method params)))
    (when (string-search "Zq7" (format "%S" reply))
      (ert-fail (list "A secret left" (format "%S" params) (format "%S" reply))))
    reply))

(defun neomacs-mcp-secrets-test--samples (name schema)
  "Return values to try for the argument NAME, which has SCHEMA."
  (pcase (plist-get schema :type)
    ((guard (plist-get schema :enum)) (append (plist-get schema :enum) nil))
    ("boolean" '(t))
    ((or "integer" "number") (if (memq name '(:line :start :end)) '(1 3 20) '(1)))
    ("array" (list (or (neomacs-mcp-test-get schema :items :enum) [])))
    (_ (pcase name
         ((or :pattern :query) '("plain" "key"))
         (:keys '("C-f"))
         (:heading '("Login"))
         (:symbol '("f" "my-login"))
         (:view '("v"))
         (:face '("error"))
         ((or :foreground :background) '("red"))
         (_ '("my-api-key" "my-login"))))))

(defun neomacs-mcp-secrets-test--calls (schema)
  "Return lists of arguments that cover SCHEMA, apart from `buffer'."
  (let ((bases '(nil)) (options '(nil)))
    (cl-loop
     for (name property) on (plist-get schema :properties) by #'cddr
     for samples = (mapcar (lambda (value) (list name value))
                           (neomacs-mcp-secrets-test--samples name property))
     do (cond ((memq name '(:buffer :instance :max_bytes :timeout :limit :days
                                    :expected_tick :ignore_case :prefix)))
              ((seq-contains-p (plist-get schema :required)
                               (substring (symbol-name name) 1))
               (setq bases (cl-loop for base in bases append
                                    (cl-loop for sample in samples
                                             collect (append base sample)))))
              (t (setq options (append options samples)))))
    (cl-loop for base in bases
             append (cl-loop for option in options
                             collect (append base option)))))

(defconst neomacs-mcp-secrets-test--combinations
  '(("neomacs_buffer_read" (:start 18 :end 24))
    ("neomacs_org_read" (:what "entry" :line 1) (:what "agenda" :view "v"))
    ("neomacs_search" (:pattern "=.+" :regexp t :scope "project" :context 3))
    ("neomacs_xref" (:what "callers" :line 1 :column 5)))
  "For some tools, the arguments that have an effect only together.")

(defun neomacs-mcp-secrets-test--call-all (tool targets)
  "Call TOOL, an entry of the list, in many ways on each of TARGETS.
If it takes no buffer, the user selects each open one instead."
  (let* ((schema (plist-get tool :inputSchema))
         (named (neomacs-mcp-test-get schema :properties :buffer)))
    (dolist (target (cond ((member (plist-get tool :name) ; They quote no buffer.
                                   '("neomacs_describe" "neomacs_key_lookup"))
                           '("c.py" "crypt.org" "~/conf/init.el"))
                          (named targets)
                          ((> (length (plist-get schema :required)) 0) '("c.py"))
                          (t neomacs-mcp-secrets-test--buffers)))
      (when (member target neomacs-mcp-secrets-test--buffers)
        (neomacs-mcp-test-person
         `(switch-to-buffer ,target)
         '(progn (transient-mark-mode) (goto-char (point-min))
                 (push-mark (point-max) t t))))
      (dolist (arguments (append (cdr (assoc (plist-get tool :name)
                                             neomacs-mcp-secrets-test--combinations))
                                 (neomacs-mcp-secrets-test--calls schema)))
        (neomacs-mcp-secrets-test--clean
         "tools/call"
         (list :name (plist-get tool :name)
               :arguments (append (and named (list :buffer target))
                                  arguments)))))))

(defun neomacs-mcp-secrets-test--list (method key)
  "Return the list under KEY in the result of METHOD.  It must not be empty."
  (let ((entries (neomacs-mcp-test-get (neomacs-mcp-secrets-test--clean method)
                                       :result key)))
    (should (> (length entries) 0))
    (append entries nil)))

(ert-deftest neomacs-mcp-secrets-are-in-no-reply ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-secrets-test--plant)
    (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
    (dolist (tool (neomacs-mcp-secrets-test--list "tools/list" :tools))
      (neomacs-mcp-secrets-test--call-all
       tool `(,@neomacs-mcp-secrets-test--buffers
              "~/own/.env" "~/own/.git/config" "~/own/nested/b.py"
              "~/other/d.txt" "~/other/e.org" "~/conf/init.el"
              "~/conf/history" "~/diary.txt")))
    (dolist (resource (neomacs-mcp-secrets-test--list "resources/list" :resources))
      (neomacs-mcp-secrets-test--clean "resources/read"
                                       (list :uri (plist-get resource :uri))))
    (dolist (template (neomacs-mcp-secrets-test--list "resources/templates/list"
                                                      :resourceTemplates))
      (dolist (name neomacs-mcp-secrets-test--buffers)
        (neomacs-mcp-secrets-test--clean
         "resources/read"
         (list :uri (replace-regexp-in-string
                     "{.*}" name (plist-get template :uriTemplate))))))
    (dolist (prompt (neomacs-mcp-secrets-test--list "prompts/list" :prompts))
      (neomacs-mcp-secrets-test--clean "prompts/get"
                                       (list :name (plist-get prompt :name))))))

(ert-deftest neomacs-mcp-secrets-are-in-no-answer-to-a-hook ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-secrets-test--plant)
    (let ((default-directory (expand-file-name "own/"))
          (answers (list (neomacs-mcp-test-hook 'prompt))))
      (dolist (name '(".env" "vault1.txt" "nested/b.py" "../other/c.py"
                      "../other/d.txt" "../conf/init.el"))
        (let* ((file (expand-file-name name))
               (write `("Write" (:file_path ,file :content ""))))
          (neomacs-mcp-test-person
           `(with-current-buffer (find-file-noselect ,file)
              (while (search-forward "Zq7" nil t) (insert "x"))))
          (push (list (neomacs-mcp-test-tool `("Read" (:file_path ,file)))
                      (neomacs-mcp-test-hook 'before write)
                      (neomacs-mcp-test-hook 'permission write)
                      (neomacs-mcp-test-run (concat "sed -i s/Zq/Zq7y/ " name))
                      (neomacs-mcp-test-run (concat "rm " name)))
                answers)))
      (setq answers (format "%S" (list (neomacs-mcp-test-hook 'stop)
                                       (neomacs-mcp-test-hook 'prompt) answers)))
      (neomacs-mcp-test-expect answers "DENIED" "[redacted]")
      (should-not (seq-filter (lambda (line) (string-search "Zq7" line))
                              (split-string answers "\n"))))
    (ert-info ("Nor does a variable that has kept such text")
      (neomacs-mcp-test-shell "echo DB=Zq7new >own/.env")
      (neomacs-mcp-test-person
       '(with-current-buffer ".env" (neomacs-mcp-with-change (current-buffer)
                                      (neomacs-mcp-disk-revert)))
       ;; As encrypting does, this leaves the text in the undo list.
       '(with-current-buffer "crypt.org" (erase-buffer)))
      (dolist (name (neomacs-mcp-test-person
                     '(append '("buffer-undo-list" "register-alist" "timer-list")
                              (all-completions
                               "neomacs-mcp-" obarray
                               (lambda (symbol)
                                 (and (boundp symbol) (symbol-value symbol)
                                      (not (get symbol 'risky-local-variable))))))))
        (neomacs-mcp-secrets-test--clean
         "tools/call" (neomacs-mcp-test-call-params
                       'describe :kind "variable" :name name :buffer "crypt.org"))))))

(defun neomacs-mcp-secrets-test--read (name &rest parts)
  "Check that a read of NAME has PARTS, and no secret."
  (should-not (string-search
               "Zq7" (apply #'neomacs-mcp-test-expect
                            (neomacs-mcp-test-call 'buffer_read :buffer name)
                            parts))))

(defun neomacs-mcp-secrets-test--refused (name reason)
  "Check that a read of NAME is refused for REASON."
  (neomacs-mcp-test-expect
   (neomacs-mcp-test-call-error 'buffer_read :buffer name) reason))

(ert-deftest neomacs-mcp-secrets-leave-the-rest-readable ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-secrets-test--plant)
    (pcase-dolist (`(,name . ,parts)
                   '(("~/own/a.py" "token = \"own-value\"")
                     ("~/own/.git/config" "https://me:[redacted]@example.org")
                     ("~/own/nested/b.py" "password = '[redacted]'")
                     ("~/conf/init.el" "my-api-key\n      \"[redacted]\"")
                     ("~/.profile" "plain")
                     ("*vc-diff*" "+++ b/.env\n@@ -1 +1 @@\n-[redacted]\n")
                     ("magit: own" "a.py\n@@ -1 +1 @@\n+plain")
                     ("*term*" "plain [redacted]\n\nplain")
                     ("*grep*" "vault1.txt:1:[redacted]\na.py:1:plain")
                     ("*shell*" "A=[redacted]\n")))
      (apply #'neomacs-mcp-secrets-test--read name parts))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read :buffer "*sh*" :tail 9)
                             "./.pgpass:1:[redacted]\n./.pgpass:2:[redacted]\n./a.py:1:plain")
    (dolist (name '("~/conf/history" "~/conf/var/saved.el"
                    "~/conf/.emacs.desktop" "~/diary.txt"))
      (neomacs-mcp-secrets-test--refused name "out of reach"))
    (should (equal (neomacs-mcp-test-call 'buffer_read :buffer "~")
                   (concat neomacs-mcp-test-home " is a directory:\n.profile")))
    (neomacs-mcp-secrets-test--refused "~/own/vault1.txt" "is private")
    (should (equal (neomacs-mcp-test-call "forgetful") "<[redacted]>"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'search :pattern "own-v"
                                                    :buffer "~/own/a.py")
                             "token = \"own-value\"")
    ;; Neither a page nor a selection cuts a secret loose from its label.
    (dolist (start (number-sequence 1 40 3))
      (dolist (name '("c.py" "~/other/d.txt" "*vc-diff*" "*term*"))
        (should-not (string-match-p
                     "\n.*\\(Zq\\|q7\\)" ; The header has a random name.
                     (neomacs-mcp-test-call 'buffer_read :buffer name
                                            :start start :max_bytes 8)))))
    (ert-info ("A large file, in which a block ends within a key")
      (neomacs-mcp-test-write-file
       "other/large.txt"
       (concat (make-string (- (* 4 256 1024) 40) ?\n)
               (cadr (assoc "other/d.txt" neomacs-mcp-secrets-test--files))
               (make-string 2000000 ?\n)))
      (dolist (offset '(0 34 35 40))
        (should (string-match-p
                 "\\`[^Z]*\\[redacted][^Z]*\\'"
                 (neomacs-mcp-test-read "~/other/large.txt" :max_bytes 50
                                        :start (+ (* 4 256 1024) -40 offset))))))
    (neomacs-mcp-test-person '(switch-to-buffer "c.py") '(transient-mark-mode)
                             '(goto-char 18) '(push-mark 24 t t))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) ":\n[redacted]")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'org_read :match "PASSWORD={^Z}") "a secret")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'run :command "printf 'token=%0900d' 0 | tr 0 q"
                            :max_bytes 800)
     "all=true]\n[redacted]")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'xref :buffer "~/own/a.py" :what "references" :line 1)
     "token = \"own-value\"")
    ;; A right guess gets the same answer as a wrong one.
    (should-not (string-search "Similar" (neomacs-mcp-test-call-error
                                          'org_read :buffer "~/other/e.org"
                                          :what "entry" :heading "Zq7f")))
    (dolist (scope '("buffer" "buffers" "project"))
      (dolist (form '("sk-%s" "key=\"sk-%s\\|key=\"\\[red" "key=\"sk-[^%s]"
                      "key=\"\\(sk-%s\\)?"))
        (should (apply #'equal
                       (mapcar (lambda (guess)
                                 (neomacs-mcp-test-call
                                  'search :buffer "c.py" :scope scope :regexp t
                                  :pattern (format form guess)))
                               '("Z" "Y"))))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'search :buffer "c.py" :regexp t :pattern "key=.*")
     "c.py:1:7: def f(key=\"[redacted]\"):")))

(ert-deftest neomacs-mcp-secrets-survive-edits ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-secrets-test--plant)
    (dolist (edits '([(:old "def f.*" :regexp t :new "def g(key=\"[redacted]\"):")]
                     [(:old "key=\"[redacted]\"" :new "k=1")]
                     [(:old "plain" :new "a") (:new "k = \"[redacted]\"")]
                     [(:symbol "f" :new "def f(key=\"[redacted]\"):\n    pass")]
                     ;; Moves, within the file and to another.
                     [(:old "^def.*" :regexp t :new "") (:new "k = '[redacted]'")]
                     [(:symbol "f" :new "") (:buffer "a.py" :new "[redacted]")]
                     [(:buffer "~/own/a.py" :old "own-value" :new "[redacted]")]))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'edit :buffer "c.py" :edits edits)
       "only stands for a secret"))
    (dolist (call '((org_edit :action "property" :property "A" :value "[redacted]")
                    (command :keys "C-k [redacted]")))
      (neomacs-mcp-test-expect
       (apply #'neomacs-mcp-test-call-error
              `(,@call :buffer "~/other/e.org" :line 1))
       "only stands for a secret"))
    (neomacs-mcp-test-call 'edit :buffer "~/own/a.py" :edits [(:new "# [redacted]")])
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'edit :buffer "c.py"
                                  :edits [(:old "def f(kee=" :new "")])
     "nearest match" "key=\"[redacted]\"")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'edit :buffer "c.py" :edits [(:old "f(" :new "g(")])
     "+def g(key=\"[redacted]\"):")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-person '(with-current-buffer "c.py"
                                 (substring-no-properties (buffer-string))))
     neomacs-mcp-secrets-test--key)
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'edit :buffer "~/other/d.txt"
                            :edits [(:old "^.+B$" :regexp t :new "Zq7C")])
     "\n-[redacted]\n+[redacted]")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'edit :buffer "~/own/a.py"
                            :edits [(:old "own-" :new "new-")])
     "+token = \"new-value\"")))

(ert-deftest neomacs-mcp-secrets-reach-follows-links-but-not-home ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,file ,link)
                   '(("stow/emacs/conf/init.el" "conf/init.el")
                     ("stow/emacs/conf/lisp/mine.el" "conf/lisp/mine.el")
                     ("nix/hash-config.el" "conf/config.el")
                     ("src/pkg/pkg-history.el" "conf/build/pkg/pkg-history.el")))
      (make-directory (file-name-directory link) t)
      (make-symbolic-link (neomacs-mcp-test-write-file file "plain") link))
    (neomacs-mcp-test-write-file "stow/bash/notes.txt" "Zq7")
    (neomacs-mcp-test-write-file "loose/a.txt" "plain")
    (neomacs-mcp-test-person
     '(setq user-emacs-directory "~/conf/")
     '(push (expand-file-name "~/conf/build/pkg") load-path) nil)
    (dolist (directory '("./" "/"))
      (neomacs-mcp-secrets-test--start-in directory)
      (dolist (name '("~/conf/init.el" "~/stow/emacs/conf/lisp/mine.el"
                      "~/conf/config.el" "~/src/pkg/pkg-history.el"
                      "~/conf/build/pkg/pkg-history.el"))
        (neomacs-mcp-secrets-test--read name "plain"))
      (dolist (name '("~/stow/bash/notes.txt" "~/loose/a.txt"))
        (neomacs-mcp-secrets-test--refused name "out of reach")))
    (neomacs-mcp-secrets-test--start-in "loose/")
    (neomacs-mcp-secrets-test--read "~/loose/a.txt" "plain")))

(ert-deftest neomacs-mcp-secrets-are-in-no-cut-of-random-text ()
  (random "secrets")
  (let ((pieces ["plain " "\n" "é " "key " "token=~~~ " "(:secret \"~ ~\") "
                 "\n--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-~\n+~\nplain\n"
                 "a://b:~~@c "]))
    (dotimes (_ 100)
      (with-temp-buffer
        (dotimes (_ 30) (insert (seq-random-elt pieces)))
        (let* ((start (1+ (random (buffer-size))))
               (end (+ start (random (- (point-max) start -1))))
               (text (neomacs-mcp-redact-substring
                      start end (neomacs-mcp-redact-spans start end))))
          (should-not (string-search "~" text))
          (should (= (cl-count ?\n text)
                     (cl-count ?\n (buffer-substring start end)))))))))

(provide 'neomacs-mcp-secrets-test)
;;; neomacs-mcp-secrets-test.el ends here
