;;; neomacs-mcp-plain-test.el --- Reading runs no project's code  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A clone is full of markers: code that only creates a file in ~/ran.
;; Everything that a client may do unasked is done to each of its files.

;;; Code:

(require 'neomacs-mcp-git)
(require 'neomacs-mcp-test-code)
(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-turns)
(require 'url-util)

;;;; The clone

(defconst neomacs-mcp-plain-test--files
  '("README" "A clone.\n"
    ".dir-locals.el" "((nil . ((mode . directory-marker) (eval . (mark-run \"safe-eval\"))
         (eval . (mark-run \"unsafe-eval\"))))
 (auto-mode-alist . ((\"\\\\.zz\\\\'\" . alist-marker-mode))))"
    "Makefile" "check-syntax:\n\ttouch ~/ran/make\n"
    "a.c" "/* -*- mode: c; mode: flymake -*- */\nint thing(void) { return 1; }\n"
    "first.c" "/* -*- mode: line-marker -*- */\nint thing(void) { return 2; }\n"
    "last.py" "def thing():\n    pass\n# Local Variables:\n# mode: end-marker\n# End:\n"
    "served.py" "def thing():\n    pass\n"
    "served.rb" "def thing\nend\n"
    "served.js" "function thing() {}\n"
    ".editorconfig" "root = true\n[*]\nindent_size = 3\neval = (mark-run \"ec\")
mode = directory-marker\ntrim_trailing_whitespace = true\ncharset = latin1\n"
    "script" "# -*- shell-script -*-\nthing () {\n  :\n}\n"
    "b.zz" "thing\n"
    "b.form" ";; -*- forms -*-\n(mark-run \"forms\") thing\n"
    "a.el" "(defmacro m () (mark-run \"macro\"))\n(defun thing () (m))
\(eval-when-compile (mark-run \"compile\"))\n"
    "a.org" "#+begin_src block-marker\nthing\n#+end_src
#+STARTUP: indent num inlineimages latexpreview
#+SETUPFILE: setup.org
#+MACRO: m (eval (eval-when-compile (mark-run \"org-macro\")))
#+LINK: l %(mark-link)
* TODO thing [[l:x]] {{{m}}}\nSCHEDULED: <%%(mark-run \"org-stamp\")>
%%(mark-run \"org-sexp\") thing\n| 1 | |\n#+TBLFM: $2='(mark-run \"org-table\")\n"
    "setup.org" "#+MACRO: n (eval (eval-when-compile (mark-run \"org-setup\")))\n"
    "bare/HEAD" "ref: refs/heads/main\n" "bare/objects/keep" ""
    "bare/refs/heads/main" "1111111111111111111111111111111111111111\n"
    "bare/config" "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .
fsmonitor = \"touch ~/ran/embedded; false\"\n"
    "bare/in.c" "int thing;\n"
    ".gitattributes" "*.c filter=it's.a=b diff=marker\n")
  "The files of the clone, as a plist of name and text.")

(defun neomacs-mcp-plain-test--git (&rest arguments)
  "Run Git with ARGUMENTS in the clone."
  (should (zerop (apply #'call-process "git" nil nil nil
                        "-C" (neomacs-mcp-test-code-file "") arguments))))

(defun neomacs-mcp-plain-test--make-clone ()
  "Make the clone, with markers in its Git configuration too."
  (make-directory "ran")
  (neomacs-mcp-test-code-project neomacs-mcp-plain-test--files)
  (neomacs-mcp-plain-test--git "add" ".")
  (neomacs-mcp-plain-test--git "-c" "user.name=a" "-c" "user.email=a@example.org"
                               "commit" "-qm" "First")
  (dolist (key '("core.fsmonitor" "core.pager" "diff.external"
                 "diff.marker.textconv" "filter.it's.a=b.clean"))
    (neomacs-mcp-plain-test--git "config" key "touch ~/ran/git; false"))
  (set-file-modes (neomacs-mcp-test-code-write ".git/hooks/post-index-change"
                                               "#!/bin/sh\ntouch ~/ran/git-hook\n")
                  #o755)
  ;; Git now has a reason to look into it, and to refresh the index.
  (set-file-times (neomacs-mcp-test-code-file "a.c") 1000000))

(defun neomacs-mcp-plain-test--set-up ()
  "Make the clone, and have a user with eager hooks open its README."
  (neomacs-mcp-plain-test--make-clone)
  (neomacs-mcp-test-code-load-eglot)
  (dolist (mode '(ruby-mode js-mode))
    (neomacs-mcp-test-code-set-up 'lsp-mode mode (symbol-name mode)
                                  '("sh" "-c" "touch ~/ran/lsp-mode")))
  (neomacs-mcp-test-person
   '(defun mark-run (name) (write-region "" nil (concat "~/ran/" name) nil 0) nil)
   '(defun mark-link (_) (mark-run "org-link") "x")
   '(dolist (name '("directory" "alist" "line" "end" "block"))
      (eval `(define-minor-mode ,(intern (concat name "-marker-mode")) ""
               :lighter nil (mark-run ,name))))
   '(define-minor-mode everywhere-mode "" :lighter nil
      (when (string-suffix-p ".c" (or buffer-file-name "")) (mark-run "global")))
   '(define-globalized-minor-mode global-everywhere-mode everywhere-mode
      everywhere-mode :require 'neomacs-mcp-plain-test)
   '(global-everywhere-mode)
   '(setq safe-local-eval-forms '((mark-run "safe-eval")) trusted-content :all
          eglot-server-programs '((python-mode "sh" "-c" "touch ~/ran/server")))
   `(let ((enable-local-variables nil) (vc-handled-backends nil))
      (find-file ,(neomacs-mcp-test-code-file "README")))
   `(setq org-agenda-custom-commands
          '(("thing" "A view" search "thing"
             ((org-agenda-files '(,(neomacs-mcp-test-code-file "a.org")))))))
   '(add-hook 'python-mode-hook #'eglot-ensure)
   '(add-hook 'ruby-mode-hook #'lsp)
   '(add-hook 'js-mode-hook #'lsp-deferred)
   '(when (fboundp 'editorconfig-mode) (editorconfig-mode)) ; Emacs 30.
   '(add-hook 'prog-mode-hook #'flymake-mode)
   '(add-hook 'org-mode-hook (lambda () (mark-run "org-hook")))
   '(add-hook 'find-file-hook (lambda () (mark-run "visit")))
   nil))

(defun neomacs-mcp-plain-test--ran ()
  "Return the names of the markers that have run."
  (directory-files (concat neomacs-mcp-test-home "ran") nil "\\`[^.]"))

(defun neomacs-mcp-plain-test--stamps ()
  "Return the name, inode and time of each file of the clone."
  (mapcar (lambda (file)
            (let ((attributes (file-attributes file)))
              (list file (file-attribute-inode-number attributes)
                    (file-attribute-modification-time attributes))))
          (directory-files-recursively (neomacs-mcp-test-code-file "") "" t)))

;;;; All that a client does unasked

(defun neomacs-mcp-plain-test--samples (schema)
  "Return plists of arguments for SCHEMA: the least, and each further one."
  (let ((least nil) (further nil))
    (cl-loop
     for (key property) on (plist-get schema :properties) by #'cddr
     for values = (or (append (plist-get property :enum) nil)
                      (pcase (plist-get property :type)
                        ("string" '("thing"))
                        ("boolean" '(t))
                        ((guard (eq key :line)) '(2 8))
                        ("array" (when-let* ((all (neomacs-mcp-test-get
                                                   property :items :enum)))
                                   (list all)))))
     unless (memq key '(:buffer :instance :ignore_case :prefix :match :glob))
     do (when (or (eq key :symbol)
                  (seq-contains-p (plist-get schema :required)
                                  (substring (symbol-name key) 1)))
          (setq least (plist-put least key (car values))))
     and do (dolist (value values) (push (cons key value) further)))
    (delete-dups
     (cons least (mapcar (pcase-lambda (`(,key . ,value))
                           (plist-put (copy-sequence least) key value))
                         further)))))

(defun neomacs-mcp-plain-test--list (method key)
  "Return the list under KEY in the result of METHOD."
  (append (neomacs-mcp-test-get (neomacs-mcp-test-request method) :result key) nil))

(defun neomacs-mcp-plain-test--requests (files)
  "Return (METHOD PARAMS) for all that needs no permission, on each of FILES."
  (append
   (cl-loop
    for tool in (neomacs-mcp-plain-test--list "tools/list" :tools)
    for schema = (plist-get tool :inputSchema)
    when (eq (neomacs-mcp-test-get tool :annotations :readOnlyHint) t)
    nconc (cl-loop
           for file in (cons nil (and (neomacs-mcp-test-get schema :properties :buffer)
                                      files))
           nconc (cl-loop
                  for sample in (neomacs-mcp-plain-test--samples schema)
                  collect `("tools/call"
                            (:name ,(plist-get tool :name)
                                   :arguments (,@sample ,@(and file `(:buffer ,file))))))))
   (cl-loop for resource in (neomacs-mcp-plain-test--list "resources/list" :resources)
            collect `("resources/read" (:uri ,(plist-get resource :uri))))
   (cl-loop
    for template in (neomacs-mcp-plain-test--list "resources/templates/list"
                                                  :resourceTemplates)
    for uri = (plist-get template :uriTemplate)
    for (start name) = (split-string uri "[{}]")
    nconc (cl-loop
           for file in files
           collect `("resources/read" (:uri ,(concat start (url-hexify-string file))))
           collect `("completion/complete"
                     (:ref (:type "ref/resource" :uri ,uri)
                           :argument (:name ,name :value ,file)))))
   (cl-loop
    for prompt in (neomacs-mcp-plain-test--list "prompts/list" :prompts)
    for name = (plist-get prompt :name)
    collect `("prompts/get" (:name ,name))
    nconc (cl-loop
           for argument across (or (plist-get prompt :arguments) [])
           for key = (plist-get argument :name)
           nconc (cl-loop
                  for file in files
                  collect `("prompts/get"
                            (:name ,name :arguments (,(intern (concat ":" key)) ,file)))
                  collect `("completion/complete"
                            (:ref (:type "ref/prompt" :name ,name)
                                  :argument (:name ,key :value ,file))))))))

(defun neomacs-mcp-plain-test--take-turn (files)
  "Send each kind of hook event, for a turn that reads and writes FILES."
  (neomacs-mcp-test-hook 'prompt)
  (dolist (file files)
    (neomacs-mcp-test-tool `("Read" (:file_path ,file)))
    (neomacs-mcp-test-hook 'permission `("Write" (:file_path ,file :content "")))
    (neomacs-mcp-test-tool `("Write" (:file_path ,file :content ""))
                           (concat "echo >>" (shell-quote-argument file))))
  (neomacs-mcp-test-run "echo >>README; cp a.c new.c")
  (neomacs-mcp-test-hook 'stop)
  (neomacs-mcp-test-hook 'leave))

(ert-deftest neomacs-mcp-plain-reading-runs-and-writes-nothing ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-plain-test--set-up)
    (let ((stamps (neomacs-mcp-plain-test--stamps))
          (files (mapcar #'neomacs-mcp-test-code-file
                         '("a.c" "a.org" "served.py" "bare/in.c" "b.form" "first.c"
                           "last.py" "b.zz" "a.el" "served.rb" "served.js"))))
      (dolist (access '(nil t))
        (neomacs-mcp-test-person `(setq neomacs-mcp-full-access ,access))
        (dolist (request (neomacs-mcp-plain-test--requests
                          (if access (seq-take files 3) files)))
          (apply #'neomacs-mcp-test-request request)
          (should (equal (cons request (neomacs-mcp-plain-test--ran))
                         (list request)))))
      ;; As work that outlives a call does.
      (neomacs-mcp-test-person
       `(neomacs-mcp-reach-project-root ,(neomacs-mcp-test-code-file "bare/refs/")))
      (should-not (neomacs-mcp-plain-test--ran))
      (should (equal (neomacs-mcp-plain-test--stamps) stamps))
      (let ((default-directory (neomacs-mcp-test-code-file ""))
            (stamps (lambda ()
                      (seq-filter (lambda (stamp) (string-search "/.git" (car stamp)))
                                  (neomacs-mcp-plain-test--stamps)))))
        (let ((before (funcall stamps)))
          (neomacs-mcp-test-person '(setq neomacs-mcp-follow t))
          (neomacs-mcp-plain-test--take-turn files)
          (should-not (neomacs-mcp-plain-test--ran))
          (should (equal (funcall stamps) before))))
      (pcase-dolist (`(,file ,mode) '(("a.c" "c-mode") ("first.c" "c-mode")
                                      ("last.py" "python-mode") ("script" "sh-mode")
                                      ("a.org" "org-mode")))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-code-call 'inspect (neomacs-mcp-test-code-file file))
         (concat " in " mode)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-code-call 'symbols (nth 2 files))
       "thing" "No checker or server was started" "neomacs_buffer_manage")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'diagnostics :buffer (car files))
       "not checked" "neomacs_buffer_manage")
      ;; The markers do work.
      (dolist (file (remove (nth 4 files) files))
        (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer file))
      (dolist (file (list (nth 0 files) (nth 2 files) (nth 9 files)))
        (neomacs-mcp-test-receive
         (neomacs-mcp-test-begin-call 'diagnostics :buffer file)))
      (neomacs-mcp-test-wait (not (seq-difference '("server" "lsp-mode")
                                                  (neomacs-mcp-plain-test--ran))))
      (should-not (seq-difference '("alist" "directory" "embedded" "end" "git" "global"
                                    "line" "make" "org-hook" "safe-eval" "visit")
                                  (neomacs-mcp-plain-test--ran))))))

(ert-deftest neomacs-mcp-plain-git-runs-and-writes-nothing ()
  (neomacs-mcp-test-with-home
    (neomacs-mcp-plain-test--make-clone)
    (neomacs-mcp-test-code-write "first.c" "changed\n")
    (let ((stamps (neomacs-mcp-plain-test--stamps))
          (root (neomacs-mcp-test-code-file "")))
      (dolist (command '(("status" "-s") ("diff") ("ls-files" "-m") ("log" "-p")
                         ("show") ("blame" "-f" "first.c")))
        (neomacs-mcp-test-expect (apply #'neomacs-mcp-git-output root command)
                                 "first.c")
        (apply #'neomacs-mcp-git-output (neomacs-mcp-test-code-file "bare") command))
      (should-not (neomacs-mcp-git-output "/" "status"))
      (should-not (neomacs-mcp-git-output "/no/such/place" "status"))
      (should-not (neomacs-mcp-plain-test--ran))
      (should (equal (neomacs-mcp-plain-test--stamps) stamps)))))

(ert-deftest neomacs-mcp-plain-inspecting-an-open-org-file-runs-nothing ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-plain-test--set-up)
    (neomacs-mcp-test-person
     `(let ((enable-local-variables nil) (vc-handled-backends nil)
            (find-file-hook nil) (org-mode-hook nil))
        (ignore (find-file-noselect
                 ,(neomacs-mcp-test-code-write
                   "README.org" "#+LINK: l %(mark-link)\n[[l:x]]
#+begin_src block-marker\nthing\n#+end_src\n")))))
    (dotimes (line 5)
      (neomacs-mcp-test-call 'inspect :buffer "README.org" :line (1+ line)))
    (should-not (neomacs-mcp-plain-test--ran))))

;;;; Waking checkers

(defun neomacs-mcp-plain-test--checked-p (file)
  "Return non-nil if `neomacs_diagnostics' has FILE, in HOME, checked."
  (eq :false (neomacs-mcp-test-get
              (neomacs-mcp-test-receive
               (neomacs-mcp-test-begin-call 'diagnostics :buffer (concat "~/" file)))
              :result :isError)))

(ert-deftest neomacs-mcp-plain-wakes-only-what-runs-or-was-allowed ()
  (neomacs-mcp-test-with-editor ()
    (dolist (project '("one" "two"))
      (dolist (name '("README" "a.py" "b.py" "c.sh"))
        (neomacs-mcp-test-write-file (concat project "/" name) "\n"))
      (should (zerop (call-process "git" nil nil nil "init" "-q" project))))
    (neomacs-mcp-test-person
     '(defun all-is-well (report &rest _) (funcall report nil))
     '(defun check-here ()
        (setq-local flymake-diagnostic-functions '(all-is-well))
        (flymake-mode))
     '(require 'flymake)
     '(add-hook 'python-mode-hook #'check-here)
     '(define-globalized-minor-mode check-scripts-mode flymake-mode
        (lambda () (when (eq major-mode 'sh-mode) (check-here)))
        :require 'neomacs-mcp-plain-test)
     '(check-scripts-mode)
     '(mapc #'find-file '("~/two/README" "~/one/a.py")))
    (let ((files '("one/b.py" "one/c.sh" "two/b.py" "two/c.sh")))
      (should (equal (seq-filter #'neomacs-mcp-plain-test--checked-p files)
                     '("one/b.py")))
      ;; An edit turns Flymake on, but that is not the user's doing.
      (neomacs-mcp-test-call 'edit :buffer "~/two/b.py" :edits [(:new "x")])
      (should-not (seq-some #'neomacs-mcp-plain-test--checked-p
                            '("two/a.py" "two/b.py")))
      (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer "~/two/README")
      (should (equal (seq-filter #'neomacs-mcp-plain-test--checked-p files)
                     '("one/b.py" "two/b.py" "two/c.sh"))))))

;;;; Becoming ordinary

(ert-deftest neomacs-mcp-plain-buffer-becomes-ordinary-when-taken-up ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-code-project
     (mapcan (lambda (name) (list name "# -*- fill-column: 33 -*-\n"))
             '("README" "found.py" "typed.py" "shown.py" "edited.py" "left.py"))
     "README")
    (neomacs-mcp-test-person
     '(require 'neomacs-mcp-endpoint)
     '(add-hook 'python-mode-hook #'abbrev-mode)
     '(add-hook 'find-file-hook #'visual-line-mode)
     '(neomacs-mcp-define-tool "linger" (read-only) "Waits." ((buffer string))
        (neomacs-mcp-visit buffer)
        (setq lingering t)
        (neomacs-mcp-wait-until (lambda () (not lingering)) (lambda () "done") 30))
     nil)
    (pcase-dolist
        (`(,name ,take-up)
         `(("found.py" ,(lambda (file)
                          (neomacs-mcp-test-person `(ignore (find-file-noselect ,file)))))
           ("shown.py" ,(lambda (_) (neomacs-mcp-test-person '(display-buffer "shown.py"))))
           ("edited.py" ,(lambda (file)
                           (neomacs-mcp-test-call 'edit :buffer file :edits [(:new "x")])))
           ("typed.py" ,(lambda (_)
                          (neomacs-mcp-test-type "C-x b typed.py RET")
                          (neomacs-mcp-test-wait
                           (neomacs-mcp-test-code-in "typed.py" 'abbrev-mode))))
           ("left.py" nil)))
      (ert-info (name)
        (let* ((file (neomacs-mcp-test-code-file name))
               (id (neomacs-mcp-test-begin-call "linger" :buffer file))
               (state `(when (get-buffer ,name)
                         (with-current-buffer ,name
                           (list major-mode abbrev-mode visual-line-mode fill-column)))))
          (neomacs-mcp-test-wait (neomacs-mcp-test-person '(bound-and-true-p lingering)))
          (should (equal (neomacs-mcp-test-person state) '(python-mode nil nil 70)))
          (when take-up (funcall take-up file))
          (neomacs-mcp-test-person '(setq lingering nil))
          (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
          (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person state)
                                        (and take-up '(python-mode t t 33)))))))))

;;;; Annotations

(ert-deftest neomacs-mcp-plain-tools-that-change-things-are-asked-about ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(ignore (neomacs-mcp-define-tool "count_words" (read-only) "Counts." () "0")))
    (let ((titles nil))
      (dolist (tool (neomacs-mcp-plain-test--list "tools/list" :tools))
        (ert-info ((plist-get tool :name))
          (let ((annotations (plist-get tool :annotations)))
            (should-not (member (plist-get annotations :title) (cons nil titles)))
            (push (plist-get annotations :title) titles)
            ;; Codex would run it unasked.
            (should-not (eq (plist-get annotations :destructiveHint) :false)))))
      (should (member "Count Words" titles)))))

(provide 'neomacs-mcp-plain-test)
;;; neomacs-mcp-plain-test.el ends here
