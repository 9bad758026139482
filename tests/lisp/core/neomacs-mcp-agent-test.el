;;; neomacs-mcp-agent-test.el --- Tests of the agent's directory  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The agent works where it was started, while the user is somewhere else.

;;; Code:

(require 'neomacs-mcp-test-code)
(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-agent-test--sh (&rest commands)
  "Run the shell COMMANDS in the test's home, and return their output."
  (with-temp-buffer
    (let* ((default-directory neomacs-mcp-test-home)
           (status (call-process "sh" nil t nil "-ec"
                                 (string-join commands "\n"))))
      (should (equal (list status (buffer-string)) (list 0 (buffer-string)))))
    (buffer-string)))

(defun neomacs-mcp-agent-test--projects (&rest names)
  "Make a Git project for each of NAMES, with a README and some code."
  (dolist (name names)
    (neomacs-mcp-test-write-file (concat name "/README.md")
                                 (format "read %s\n" name))
    (neomacs-mcp-test-write-file (concat name "/todo.org")
                                 (format "* Task of %s\n" name))
    (neomacs-mcp-test-write-file (concat name "/src/cart.py")
                                 (format "def total():\n    return '%s'\n" name))
    (neomacs-mcp-test-write-file (concat name "/src/use.py") "total()\n")
    (neomacs-mcp-agent-test--sh
     (concat "cd " name) "git init -q" "git add ."
     "git -c user.name=t -c user.email=t@example.com commit -qm first")))

(defun neomacs-mcp-agent-test--start (directory &rest arguments)
  "Start the test's agent in DIRECTORY, with ARGUMENTS for its relay."
  (let ((default-directory (concat neomacs-mcp-test-home directory "/")))
    (setq neomacs-mcp-test-client
          (apply #'neomacs-mcp-test-start-relay arguments))
    (neomacs-mcp-test-request "ping")))

(defun neomacs-mcp-agent-test--visit (&rest files)
  "Have the user visit FILES, and stay in the last."
  (dolist (file files)
    (neomacs-mcp-test-person `(ignore (find-file ,(concat "~/" file))))))

(defun neomacs-mcp-agent-test--path (name)
  "Return the absolute name of NAME in the test's home."
  (concat neomacs-mcp-test-home name))

(defun neomacs-mcp-agent-test--replace (buffer old new &optional call)
  "Replace OLD by NEW in BUFFER and save it, with the function CALL."
  (funcall (or call #'neomacs-mcp-test-call) 'edit :buffer buffer :save t
           :edits (vector (list :old old :new new))))

(defun neomacs-mcp-agent-test--has (file text)
  "Check that FILE has TEXT."
  (neomacs-mcp-test-expect (neomacs-mcp-test-read-file file) text))

(defun neomacs-mcp-agent-test--only (text wanted unwanted &optional from)
  "Check that TEXT names the path WANTED, and none that starts as UNWANTED.
The paths of its rows are relative to the directory FROM."
  (setq text (replace-regexp-in-string
              "^[^:\n]+:[0-9]+:"
              (lambda (row)
                (expand-file-name row (neomacs-mcp-agent-test--path from)))
              text t t))
  (neomacs-mcp-test-expect text (neomacs-mcp-agent-test--path wanted))
  (should-not (string-search (neomacs-mcp-agent-test--path unwanted) text)))

(ert-deftest neomacs-mcp-agent-paths-start-in-its-worktree ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-agent-test--projects "shop")
    (neomacs-mcp-agent-test--sh "git -C shop worktree add -q ../shop-f")
    (neomacs-mcp-test-write-file "shop/new.py" "")
    (neomacs-mcp-agent-test--visit "shop/new.py" "shop/README.md" "shop/src"
                                   "shop/todo.org" "shop/src/use.py"
                                   "shop/src/cart.py")
    (neomacs-mcp-test-start-agent "shop-f")
    (dolist (name '("src/cart.py" "./src/../README.md" "README.md" "src" "."))
      (neomacs-mcp-agent-test--only
       (neomacs-mcp-test-call 'buffer_read :buffer name) "shop-f/" "shop/"))
    (neomacs-mcp-agent-test--replace "src/cart.py" "total" "amount")
    (neomacs-mcp-agent-test--replace "README.md" "read" "written")
    (neomacs-mcp-test-call 'command :buffer "README.md" :line 1 :keys "M-u")
    (neomacs-mcp-test-call 'buffer_manage :action "save" :buffer "README.md")
    (neomacs-mcp-agent-test--has "shop-f/src/cart.py" "amount")
    (neomacs-mcp-agent-test--has "shop-f/README.md" "WRITTEN")
    (neomacs-mcp-agent-test--only
     (neomacs-mcp-test-call 'buffer_manage :action "create" :buffer "new.py")
     "shop-f/new.py" "shop/")
    (neomacs-mcp-agent-test--only
     (neomacs-mcp-test-call-error 'buffer_manage :action "kill"
                                  :buffer "todo.org")
     "shop-f/todo.org" "shop/")
    (neomacs-mcp-test-write-file "shop-f/todo.org" "* Its own task\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :buffer "todo.org")
                             "Its own task")
    (should (equal (neomacs-mcp-agent-test--sh "git -C shop diff") ""))
    (should-not (neomacs-mcp-test-person '(buffer-modified-p
                                           (get-file-buffer "~/shop/README.md"))))
    ;; A name that is no file there is a buffer's, and no name is the user's.
    (dolist (arguments '((:buffer "use.py") nil))
      (neomacs-mcp-agent-test--only
       (apply #'neomacs-mcp-test-call 'buffer_read arguments) "shop/" "shop-f/"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'context)
     (concat "your directory: " (neomacs-mcp-agent-test--path "shop-f/")))))

(ert-deftest neomacs-mcp-agent-default-project-is-its-own ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-agent-test--projects "a" "b")
    (neomacs-mcp-agent-test--visit "b/src/cart.py")
    (neomacs-mcp-test-person
     '(ignore (neomacs-mcp-register-tool "where" "Where." '(:type "object")
                                         (lambda (_) (expand-file-name "y")))))
    (neomacs-mcp-test-start-agent "a/src")
    (dolist (open '(nil t))
      (when open (neomacs-mcp-agent-test--visit "a/src/use.py" "b/src/cart.py"))
      (pcase-dolist (`(,wanted . ,call)
                     '(("a/README.md" search :pattern "read")
                       ("a/" search :pattern "nowhere")
                       ("a/" search :pattern "nowhere" :scope "project")
                       ("a/src/" run :command "pwd")
                       ("a/src/use.py" xref :what "references" :symbol "total")
                       ("a/src/cart.py" xref :what "definitions" :symbol "total")
                       ("a/src/cart.py" symbols :query "tot")
                       ("a/" diagnostics :scope "project")
                       ("a/src/y" "where")
                       ("a/src/x" eval :code "(expand-file-name \"x\")")))
        (ert-info ((format "%S" call))
          (neomacs-mcp-agent-test--only (apply #'neomacs-mcp-test-call call)
                                        wanted "b/" "a/src"))))
    (neomacs-mcp-agent-test--only
     (neomacs-mcp-test-call 'search :pattern "read" :scope "project"
                            :buffer "../../b/README.md")
     "b/README.md" "a/")
    (neomacs-mcp-test-call-error 'eval :code "(error \"Stop\")")
    (should (equal (neomacs-mcp-test-person '(expand-file-name default-directory))
                   (neomacs-mcp-agent-test--path "b/src/")))
    (neomacs-mcp-agent-test--only
     (neomacs-mcp-test-call 'eval :buffer "~/b/README.md"
                            :code "(expand-file-name \"x\")")
     "b/x" "a/")
    ;; A plain directory serves as a project, but the home does not.
    (neomacs-mcp-test-write-file "plain/notes.txt" "read me\n")
    (neomacs-mcp-test-start-agent "plain")
    (neomacs-mcp-agent-test--only (neomacs-mcp-test-call 'search :pattern "read")
                                  "plain/notes.txt" "b/" "plain")
    (dolist (wide '("." "/"))
      (neomacs-mcp-test-start-agent wide)
      (dolist (call '((search :pattern "read") (symbols :query "tot")
                      (xref :what "references" :symbol "total")
                      (diagnostics :scope "project")))
        (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error call)
                                 "which is no project")))))

(ert-deftest neomacs-mcp-agent-job-has-the-environment-of-its-directory ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-agent-test--projects "a" "b" "c" "d")
    (neomacs-mcp-test-write-file "a/part/.envrc" "")
    (neomacs-mcp-test-write-file
     "d/.dir-locals.el" "((nil (compilation-environment \"WHO=local\")))")
    (neomacs-mcp-test-person
     '(require 'compile)
     '(put 'compilation-environment 'safe-local-variable #'listp)
     '(defun own (who)
        (setq-local process-environment
                    (cons (concat "WHO=" who) process-environment))))
    (pcase-dolist (`(,file ,who) '(("b/src/cart.py" "b") ("a/part/x.py" "part")
                                   ("a/src/cart.py" "a")))
      (neomacs-mcp-agent-test--visit file)
      (neomacs-mcp-test-person `(ignore (own ,who))))
    (neomacs-mcp-test-start-agent "b")
    (cl-flet ((check (directory who)
                (neomacs-mcp-test-expect
                 (apply #'neomacs-mcp-test-call 'run :command "echo \"<$WHO>\""
                        (and directory (list :directory directory)))
                 (format "<%s>" who))))
      (check nil "b")
      (check "src" "b")
      (check "../a" "a")
      (check "../a/part" "part")
      (check "../c" "")
      (check "../d" "local")
      (check "~" "")
      ;; A global mode sets up a directory that has no buffer yet.
      (neomacs-mcp-test-person
       '(add-hook 'after-change-major-mode-hook
                  (lambda ()
                    (when (string-suffix-p "/c/" default-directory) (own "c")))))
      (check "../c" "c"))))

(ert-deftest neomacs-mcp-agent-leaves-nested-checkouts-and-moved-files-alone ()
  (dolist (ripgrep '(t nil))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-agent-test--projects "a" "a/vendor" "lib")
      (neomacs-mcp-test-write-file "a/b.py" "total()\n")
      (neomacs-mcp-agent-test--sh
       "cd a" "git worktree add -q .claude/worktrees/f" "git add b.py"
       "git -c protocol.file.allow=always submodule add -q ../lib 'sub module'")
      (unless ripgrep
        (neomacs-mcp-test-person
         '(advice-add 'executable-find :before-while
                      (lambda (name &rest _) (not (equal name "rg"))))))
      (neomacs-mcp-agent-test--visit "a/.claude/worktrees/f/src/use.py")
      (neomacs-mcp-test-person '(insert "total # unsaved\n"))
      (neomacs-mcp-agent-test--visit "a/b.py")
      (neomacs-mcp-agent-test--sh "git -C a mv b.py c.py")
      (neomacs-mcp-test-start-agent "a")
      (dolist (call '((search :pattern "total")
                      (xref :what "references" :symbol "total")
                      (refactor :action "rename" :buffer "src/cart.py"
                                :symbol "total" :value "amount" :save t)))
        (let ((text (apply #'neomacs-mcp-test-call call)))
          (ert-info (text)
            (dolist (other '("a/.claude" "a/vendor" "a/b.py"))
              (neomacs-mcp-agent-test--only text "a/c.py" other "a"))
            (neomacs-mcp-test-expect text "sub module/src/use.py"))))
      (should-not (file-exists-p "a/b.py"))
      (neomacs-mcp-agent-test--has "a/c.py" "amount")
      (neomacs-mcp-agent-test--has "a/vendor/src/use.py" "total")
      (neomacs-mcp-agent-test--has "a/.claude/worktrees/f/src/cart.py" "total")
      ;; Nor does the buffer that the file has left bring it back.
      (neomacs-mcp-test-receive
       (neomacs-mcp-test-begin-call 'refactor :action "rename" :buffer "b.py"
                                    :symbol "total" :value "other" :save t))
      (should-not (file-exists-p "a/b.py"))
      (neomacs-mcp-test-start-agent "a/.claude/worktrees/f")
      (neomacs-mcp-agent-test--only
       (neomacs-mcp-test-call 'search :pattern "total")
       "a/.claude/worktrees/f/src/use.py:1:1: total # unsaved" "a/src"
       "a/.claude/worktrees/f"))))

(ert-deftest neomacs-mcp-agent-server-brings-no-moved-file-back ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project neomacs-mcp-test-code-c
                                   "main.c" "lib.c" "lib.h")
    (neomacs-mcp-test-code-serve "main.c")
    (neomacs-mcp-test-code-call 'diagnostics "main.c" :scope "project")
    (rename-file (neomacs-mcp-test-code-file "lib.c")
                 (neomacs-mcp-test-code-file "moved.c"))
    (should-not (string-search "lib.c" (neomacs-mcp-test-code-call
                                        'xref "main.c" :what "references"
                                        :symbol "add")))
    (neomacs-mcp-test-code-call 'refactor "main.c" :action "rename"
                                :symbol "add" :value "sum" :save t)
    (neomacs-mcp-agent-test--has (neomacs-mcp-test-code-file "main.c") "sum(")
    (should-not (file-exists-p (neomacs-mcp-test-code-file "lib.c")))))

(ert-deftest neomacs-mcp-agent-server-changes-no-nested-checkout ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-python
       "trees/f/other.py" "from lib import greet\ngreet(1)\n")
     "main.py")
    (neomacs-mcp-agent-test--sh "git init -q m*/trees/f")
    (neomacs-mcp-test-code-serve "main.py")
    (neomacs-mcp-test-code-call 'refactor "main.py" :action "rename"
                                :symbol "greet" :value "hail" :save t)
    (neomacs-mcp-agent-test--has (neomacs-mcp-test-code-file "lib.py") "hail")
    (neomacs-mcp-agent-test--has (neomacs-mcp-test-code-file "trees/f/other.py")
                                 "greet(1)")))

(ert-deftest neomacs-mcp-agent-shares-buffers-that-are-open-through-a-link ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-agent-test--projects "a" "b")
    (make-symbolic-link "a" "link")
    (neomacs-mcp-agent-test--visit "link/src/use.py")
    (neomacs-mcp-test-person '(insert "unsaved = total\n")
                             '(setq-local process-environment
                                          (cons "WHO=a" process-environment)))
    (neomacs-mcp-agent-test--visit "b/README.md")
    (dolist (directory '("a" "link"))
      (neomacs-mcp-test-start-agent directory)
      (dolist (call '((buffer_read :buffer "src/use.py")
                      (search :pattern "unsaved")
                      (xref :what "references" :symbol "total")))
        (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call call)
                                 "unsaved = total"))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'run :command "echo \"<$WHO>\"") "<a>"))))

(ert-deftest neomacs-mcp-agent-directory-may-have-any-name ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-agent-test--sh "mkdir real" "ln -s real link")
    (random "directories")
    (dolist (name `("with space" "café 日本" "100%41=x" "line\nbreak" "$HOME"
                    "~" "link" ,(decode-coding-string "caf\351" 'utf-8)
                    ,@(cl-loop repeat 8 collect
                               (decode-coding-string
                                (apply #'unibyte-string ?x
                                       (cl-loop repeat 9 collect
                                                (+ 48 (random 208))))
                                'utf-8-unix))))
      (ert-info ((format "%S" name))
        (let* ((directory (neomacs-mcp-agent-test--path name))
               (file (neomacs-mcp-test-write-file (concat directory "/f.txt")
                                                  "old\n")))
          (neomacs-mcp-test-start-agent directory)
          (neomacs-mcp-agent-test--replace "f.txt" "old" "new")
          (neomacs-mcp-agent-test--has file "new")
          (neomacs-mcp-test-expect
           (neomacs-mcp-test-call 'search :pattern "new") "f.txt:1:1: new")
          (neomacs-mcp-test-call 'run :command "echo ran >f.txt")
          (neomacs-mcp-agent-test--has file "ran"))))))

(ert-deftest neomacs-mcp-agent-directory-may-be-gone-or-unknown ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-agent-test--projects "a" "b")
    (neomacs-mcp-agent-test--visit "b/README.md")
    (cl-flet ((refuses (reason)
                (dolist (call '((run :command "touch ran")
                                (run :command "touch ran" :directory "src")
                                (buffer_manage :action "create" :buffer "n.py")
                                (buffer_manage :action "save" :buffer "todo.org")
                                (command :buffer "todo.org" :keys "x")
                                (edit :buffer "src/cart.py"
                                      :edits [(:old "total" :new "x")])))
                  (neomacs-mcp-test-expect
                   (apply #'neomacs-mcp-test-call-error call)
                   reason "absolute path"))
                (neomacs-mcp-test-call 'run :command "true" :directory "~/b")
                (neomacs-mcp-test-call 'buffer_read :buffer "*Messages*")))
      (neomacs-mcp-test-start-agent "a")
      (neomacs-mcp-test-request "ping")
      (delete-directory "a" t)
      (refuses "does not exist")
      (neomacs-mcp-test-call-error 'search :pattern "read")
      (neomacs-mcp-agent-test--replace "README.md" "read" "x"
                                       #'neomacs-mcp-test-call-error)
      ;; A socket that is forwarded has no invitation, or one from a crash.
      (let ((invitation (concat (neomacs-mcp-test-editor-socket
                                 neomacs-mcp-test-editor)
                                ".intro")))
        (dolist (spoil (list (lambda (file) (set-file-times file 0))
                             #'delete-file))
          (funcall spoil invitation)
          (neomacs-mcp-test-start-agent "b")
          (refuses "unknown"))))
    ;; Only the first line can be an introduction.
    (neomacs-mcp-test-send "neomacs-mcp directory=/tmp\n")
    (should (equal (neomacs-mcp-test-get (neomacs-mcp-test-receive) :error :code)
                   -32700))
    (neomacs-mcp-test-call 'buffer_manage :action "create" :buffer "notes")
    (neomacs-mcp-agent-test--replace "README.md" "read" "named")
    (neomacs-mcp-agent-test--replace "~/b/src/cart.py" "total" "absolute")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'buffer_read :buffer "src/use.py") "total")))

(ert-deftest neomacs-mcp-agent-directory-comes-by-every-route ()
  (neomacs-mcp-test-with-home
    (let ((name (concat "zoë " (decode-coding-string "\351" 'utf-8)))
          (count 0))
      (make-directory name)
      (cl-flet ((check ()
                  (let ((file (format "f%d" (cl-incf count))))
                    (neomacs-mcp-test-call 'run :command (concat "touch " file))
                    (should (file-exists-p (concat name "/" file))))))
        ;; With no editor yet, a stand-in answers, and then forwards.
        (neomacs-mcp-agent-test--start name)
        (setq neomacs-mcp-test-editor (neomacs-mcp-test-start-editor))
        (check)
        (neomacs-mcp-agent-test--start name)
        (check)
        (make-symbolic-link
         (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor) "link.sock")
        (neomacs-mcp-agent-test--start
         name "--socket" (neomacs-mcp-agent-test--path "link.sock"))
        (check)
        (let ((neomacs-mcp-test-editor (neomacs-mcp-test-start-editor)))
          (check)))
      (dolist (prefix '("" "LC_ALL=C"))
        (dolist (options '("" "--headless"))
          (neomacs-mcp-agent-test--sh
           "cd zo*"
           (format "%s timeout 60 %s call %s run '{\"command\":\"touch called\"}'"
                   prefix (shell-quote-argument neomacs-mcp-test-relay) options)
           "rm called")))
      ;; Emacs would take the home for a directory that is gone.
      (neomacs-mcp-agent-test--sh
       "mkdir gone; cd gone; rmdir ../gone"
       (format "if timeout 60 %s call run '{\"command\":\"true\"}'; then false; fi"
               (shell-quote-argument neomacs-mcp-test-relay))))))

(provide 'neomacs-mcp-agent-test)
;;; neomacs-mcp-agent-test.el ends here
