;;; neomacs-mcp-remote-test.el --- Projects behind Tramp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The host is Tramp's mock method, a local shell.  Each login adds its process
;; id to the file "logins", and asks for a password if the file "locked" exists.

;;; Code:

(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-process)

(defconst neomacs-mcp-remote-test--login "#!/bin/sh
echo $$ >>~/logins
[ -e ~/locked ] && { printf 'Password: '; read -r _; }
exec sh -i"
  "The program that logs in to the mock host.")

(defun neomacs-mcp-remote-test--name (name)
  "Return the remote name of NAME in the project."
  (concat "/mock:localhost:" neomacs-mcp-test-home "p/" name))

(defun neomacs-mcp-remote-test--logins ()
  "Return the process ids of the logins so far, oldest first."
  (mapcar #'string-to-number
          (split-string (neomacs-mcp-test-read-file "logins"))))

(defun neomacs-mcp-remote-test--connect (&rest files)
  "Make a project of FILES, each (NAME TEXT [CODING]).  Visit the first remotely."
  (pcase-dolist (`(,name ,text ,coding) files)
    (let ((file-name-coding-system 'utf-8))
      (neomacs-mcp-test-write-file (concat "p/" name) text coding)))
  (should (zerop (call-process "git" nil nil nil "-C" "p" "init")))
  (set-file-modes (neomacs-mcp-test-write-file
                   "login" neomacs-mcp-remote-test--login)
                  #o755)
  (neomacs-mcp-test-person
   '(require 'tramp)
   `(push '("mock" (tramp-login-program ,(expand-file-name "login"))
            (tramp-login-args nil) (tramp-remote-shell "/bin/sh")
            (tramp-remote-shell-args ("-c")) (tramp-connection-timeout 30))
          tramp-methods)
   ;; Otherwise Tramp asks about auto-saving, if the tests run as root.
   '(setq tramp-allow-unsafe-temporary-files t tramp-verbose 0 round-trips 0)
   '(advice-add 'tramp-send-string :before
                (lambda (&rest _) (setq round-trips (1+ round-trips))))
   `(find-file ,(neomacs-mcp-remote-test--name (caar files)))
   nil))

(defun neomacs-mcp-remote-test--search (pattern &rest arguments)
  "Return the matches in the project for PATTERN with ARGUMENTS."
  (let ((root (neomacs-mcp-remote-test--name "")))
    (butlast (split-string
              (string-replace root ""
                              (apply #'neomacs-mcp-test-call 'search
                                     :pattern pattern :buffer root :context 0
                                     arguments))
              "\n"))))

(ert-deftest neomacs-mcp-remote-reads-and-searches-closed-files ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect
     '("open" "saved\n") '("a b'$(x)" "café\n" utf-8-dos) '(".env" "café")
     '("sub/é日" "\nle café\n" latin-1-unix) '("new\nline" "café")
     '("wide" "café" utf-16le-with-signature) '("blob" "café\0")
     '(".gitignore" "ignored") '("ignored" "café") '("../outside" "café")
     '("nested/f" "café"))
    (should (zerop (call-process "git" nil nil nil "-C" "p/nested" "init")))
    (make-symbolic-link "../outside" "p/out")
    (make-symbolic-link ".env" "p/link")
    (neomacs-mcp-test-person '(insert "un café "))
    (should (equal (neomacs-mcp-remote-test--search "café")
                   '("a b'$(x):1:1: café" "new\\nline:1:1: café"
                     "open:1:4: un café saved" "sub/é日:2:4: le café"
                     "wide:1:1: café")))
    (should (equal (neomacs-mcp-test-read (neomacs-mcp-remote-test--name "sub/é日"))
                   "\nle café\n"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'buffer_read :buffer (neomacs-mcp-remote-test--name "sub"))
     "é日")
    (pcase-dolist (`(,name ,cause) '(("out" "out of reach") ("link" "private")
                                     ("../outside" "out of reach")
                                     ("none" "no file")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'buffer_read
                                    :buffer (neomacs-mcp-remote-test--name name))
       cause))
    (let ((trips (lambda (count)
                   (dotimes (index count)
                     (neomacs-mcp-test-write-file (format "p/%d/f" index) "needle"))
                   (neomacs-mcp-test-person '(setq round-trips 0))
                   (should (length= (neomacs-mcp-remote-test--search "needle") count))
                   (neomacs-mcp-test-person 'round-trips))))
      ;; Tramp's cache may expire in between, which costs a few.
      (should (< (- (- (funcall trips 1) (funcall trips 90))) 45)))))

(ert-deftest neomacs-mcp-remote-files-are-refreshed-merged-and-saved-whole ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect '("f" "1\n2\n3\n4\né\n" latin-1-dos))
    (set-file-modes "p/f" #o751)
    (add-name-to-file "p/f" "twin")
    (let ((file (neomacs-mcp-remote-test--name "f"))
          (time (file-attribute-modification-time (file-attributes "p/f"))))
      ;; Neither the time nor the size gives these changes away.
      (dolist (text '("a\n2\n3\n4\né\n" "b\n2\n3\n4\né\n"))
        (neomacs-mcp-test-write-file "p/f" text 'latin-1-dos)
        (set-file-times "p/f" time)
        (should (equal (neomacs-mcp-test-read file) text)))
      (neomacs-mcp-test-edit file '(:old "4" :new "four"))
      (neomacs-mcp-test-write-file "p/f" "c\n2\n3\n4\né\n" 'latin-1-dos)
      (neomacs-mcp-test-call 'edit :buffer file :save t :edits [(:old "3" :new "three")])
      (should (equal (neomacs-mcp-test-read-file "twin" 'latin-1-unix)
                     "c\r\n2\r\nthree\r\nfour\r\né\r\n"))
      (should (= (file-modes "p/f") #o751))
      (should-not (neomacs-mcp-test-person '(buffer-modified-p)))
      ;; A limit on the size of files stands in for a full disk.
      (neomacs-mcp-test-person
       `(tramp-send-command (tramp-dissect-file-name ,file) "ulimit -f 8") nil)
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error
        'edit :buffer file :save t
        :edits (vector (list :old "three" :new (make-string 20000 ?x))))
       "left as it was")
      (neomacs-mcp-test-expect (neomacs-mcp-test-read-file "p/f" 'latin-1) "three")
      (should-not (directory-files "p" nil "neomacs"))
      (delete-file "p/f")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read :buffer file :count 1)
                               "the file is gone"))))

(ert-deftest neomacs-mcp-remote-jobs-give-errors-to-walk-and-can-be-ended ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect '("a.c" "1\n2\n") '("sub/b.c" "1\n2\n"))
    (let* ((root (neomacs-mcp-remote-test--name ""))
           (run (lambda (command &rest arguments)
                  (apply #'neomacs-mcp-test-call 'run :directory root
                         :command command arguments))))
      (neomacs-mcp-test-expect
       (funcall run (format "cat; echo 'sub/b.c:2:1: error: é\t!' >&2
echo \"$PWD/a.c:2:1: error: two\" # \C-c\C-d%s
exit 255" (make-string 6000 ?x)))
       ": exit 255 after" "Errors: 2," (concat root "sub/b.c:2:1: error: é")
       (concat "\n" root "a.c:2:1: error: two") "Output:\nsub/b.c:2:1: error: é\t!\n")
      (dolist (name '("sub/b.c" "a.c"))
        (should (equal (neomacs-mcp-test-person
                        '(next-error)
                        '(with-current-buffer (window-buffer)
                           (list buffer-file-name (line-number-at-pos))))
                       (list (concat root name) 2))))
      (let ((job (neomacs-mcp-test-job-id
                  (funcall run "sleep 600 & echo $! >../pid; wait" :wait 0)))
            (pid (neomacs-mcp-test-await-pid "pid")))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job_cancel :job job)
                                 "cancelled")
        (neomacs-mcp-test-await-end (list pid)))
      (neomacs-mcp-test-expect (funcall run "kill -s KILL 0") "outcome is unknown")
      (neomacs-mcp-test-write-file "locked" "")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'run :directory root :command "true")
       "password")
      (should (equal (neomacs-mcp-test-read (concat root "a.c")) "1\n2\n")))))

(ert-deftest neomacs-mcp-remote-bug-is-fixed-with-closed-files-over-a-slow-link ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect
     '("lib.py" "def total(a, b):\n    return a - b\n")
     '("sub/use.py" "from lib import total\nassert total(1, 2) == 3\n"))
    (neomacs-mcp-test-person
     '(advice-add 'tramp-send-string :before
                  (lambda (&rest _) (call-process "sleep" nil nil nil "0.005"))))
    (let* ((root (neomacs-mcp-remote-test--name ""))
           (lib (concat root "lib.py"))
           (run (lambda ()
                  (neomacs-mcp-test-call 'run :directory root :command
                                         "PYTHONPATH=. python3 -B sub/use.py"))))
      (neomacs-mcp-test-expect (funcall run) "exit 1" (concat root "sub/use.py:2: "))
      (neomacs-mcp-test-call 'edit :buffer lib :save t :edits [(:old "-" :new "+")])
      (should (equal (mapcar (lambda (line) (string-remove-prefix root line))
                             (butlast (split-string
                                       (neomacs-mcp-test-call
                                        'xref :what "references" :symbol "total"
                                        :buffer lib)
                                       "\n")))
                     '("lib.py:1:5: def total(a, b):"
                       "sub/use.py:1:17: from lib import total"
                       "sub/use.py:2:8: assert total(1, 2) == 3")))
      (neomacs-mcp-test-call 'refactor :action "rename" :symbol "total"
                             :value "add" :buffer lib :save t :timeout 50)
      (should (equal (neomacs-mcp-test-read-file "p/sub/use.py")
                     "from lib import add\nassert add(1, 2) == 3\n"))
      (neomacs-mcp-test-expect (funcall run) "exit 0"))))

(ert-deftest neomacs-mcp-remote-calls-wait-for-a-busy-connection ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect '("a" "") '("b" "text"))
    (neomacs-mcp-test-call 'buffer_list)
    (neomacs-mcp-test-person
     '(run-at-time 0 nil
                   (lambda (directory)
                     (let ((default-directory directory))
                       (setq answer (shell-command-to-string "touch started; \
until [ -e go ]; do sleep 0.02; done; echo mine"))))
                   default-directory)
     nil)
    (neomacs-mcp-test-wait (file-exists-p "p/started"))
    (let ((id (neomacs-mcp-test-begin-call
               'buffer_read :buffer (neomacs-mcp-remote-test--name "b"))))
      (neomacs-mcp-test-write-file "p/go" "")
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                               "\ntext"))
    (should (equal (neomacs-mcp-test-person 'answer) "mine\n"))))

(ert-deftest neomacs-mcp-remote-dead-link-is-reported-and-never-reopened ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect '("a.py" "def f(): pass\n") '("b.py" "f()\n"))
    (let* ((root (neomacs-mcp-remote-test--name ""))
           (open (concat root "a.py"))
           (job (neomacs-mcp-test-job-id
                 (neomacs-mcp-test-call 'run :directory root :wait 0
                                        :command "echo $$ >../pid; sleep 600")))
           (pid (neomacs-mcp-test-await-pid "pid"))
           (logins (neomacs-mcp-remote-test--logins)))
      (neomacs-mcp-test-person '(setq neomacs-mcp-remote-patience 1))
      ;; Both logins fall silent.
      (signal-process (- (cadr logins)) 'STOP)
      (neomacs-mcp-test-person
       '(process-send-string (neomacs-mcp-remote-connection default-directory)
                             "exec sleep 600\n"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_read :buffer open)
                               "is dead")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job :job job) "outcome is unknown")
      (neomacs-mcp-test-await-end (list pid))
      (neomacs-mcp-test-expect
       (format "%S" (neomacs-mcp-test-receive
                     (neomacs-mcp-test-begin-call 'buffer_read :buffer open)))
       "def f" "Not checked")
      (neomacs-mcp-test-call 'context)
      (dolist (call `((buffer_read :buffer ,(concat root "b.py"))
                      (buffer_manage :action "open" :buffer ,(concat root "b.py"))
                      (xref :what "references" :symbol "f" :buffer ,open)
                      (refactor :action "rename" :symbol "f" :value "g"
                                :buffer ,open)
                      (search :pattern "f" :scope "project" :buffer ,open)
                      (run :command "true" :directory ,root)
                      (edit :buffer ,open :save t :edits [(:old "pass" :new "1")])))
        (ert-info ((format "%s" (car call)))
          (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error call)
                                   "no open connection")))
      (should (equal (neomacs-mcp-remote-test--logins) logins)))))

(ert-deftest neomacs-mcp-remote-debugger-names-its-host-and-reopens-nothing ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-remote-test--connect '("a" "") '("b.py" "x = 1\ny = 2\nz = 3\n"))
    (neomacs-mcp-test-call 'command :name "pdb" :buffer "a" :timeout 50
                           :answers ["/usr/bin/python3 -m pdb b.py"])
    (let ((step (lambda (line)
                  (neomacs-mcp-test-expect
                   (neomacs-mcp-test-call 'repl :buffer "*gud-pdb*" :input "n")
                   (concat "Stopped at " (neomacs-mcp-remote-test--name line))))))
      (funcall step "b.py:2")
      (neomacs-mcp-test-wait (neomacs-mcp-test-person '(not gud-last-frame)))
      (neomacs-mcp-test-person
       '(delete-process (neomacs-mcp-remote-connection default-directory)))
      (let ((logins (neomacs-mcp-remote-test--logins)))
        (funcall step "b.py:3")
        (should (equal (neomacs-mcp-remote-test--logins) logins))))))

(provide 'neomacs-mcp-remote-test)
;;; neomacs-mcp-remote-test.el ends here
