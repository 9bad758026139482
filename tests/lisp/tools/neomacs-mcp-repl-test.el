;;; neomacs-mcp-repl-test.el --- Tests of talking to processes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs_repl', with real shells, interpreters, debuggers and terminals.
;; NEOMACS_MCP_TEST_EAT=FOLDER adds Eat, which Debian 12 lacks.

;;; Code:

(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-helper)

(defvar neomacs-mcp-repl-test--buffer nil
  "The name of the buffer under test.")

(defun neomacs-mcp-repl-test--start (prompt &rest forms)
  "Have the user start a process with FORMS, and wait for PROMPT in its buffer."
  (neomacs-mcp-test-write-file ".bashrc" "PS1='me$ '\n")
  (setq neomacs-mcp-repl-test--buffer
        (apply #'neomacs-mcp-test-person
               '(setq explicit-shell-file-name "/bin/bash" default-directory "~/")
               `(,@forms (buffer-name))))
  (neomacs-mcp-repl-test--await prompt))

(defun neomacs-mcp-repl-test--await (end)
  "Wait until the text of the buffer under test ends with END."
  (neomacs-mcp-test-wait
   (string-suffix-p end (string-trim-right (neomacs-mcp-test-contents
                                            neomacs-mcp-repl-test--buffer)))))

(defun neomacs-mcp-repl-test--user (&rest forms)
  "Have the user evaluate FORMS in the buffer under test."
  (neomacs-mcp-test-person
   `(with-current-buffer ,neomacs-mcp-repl-test--buffer ,@forms)))

(defun neomacs-mcp-repl-test--send (input &rest arguments)
  "Return the reply to INPUT, which may be nil, with ARGUMENTS."
  (apply #'neomacs-mcp-test-call 'repl :buffer neomacs-mcp-repl-test--buffer
         :input (or input :null) arguments))

(defun neomacs-mcp-repl-test--refusal (input &rest arguments)
  "Return the error for INPUT with ARGUMENTS."
  (apply #'neomacs-mcp-test-call-error 'repl :buffer neomacs-mcp-repl-test--buffer
         :input input arguments))

(defun neomacs-mcp-repl-test--check (prompt &rest pairs)
  "Check that each input in PAIRS gives the output after it, and then PROMPT."
  (while pairs
    (should (equal (neomacs-mcp-repl-test--send (pop pairs))
                   (string-trim (format "Ready: %s\n%s" prompt (pop pairs)))))))

(defun neomacs-mcp-repl-test--bash (type)
  "Test the Bash under test.  TYPE is a form with which the user types `text'."
  (neomacs-mcp-repl-test--check
   "me$" "echo é" "é" "true" "" "" "" "printf open" "open"
   "printf '\\033[31mred\\033[0m\\n10%%\\r99%%\\n'" "red\n99%"
   "echo a\nsleep 0.1; echo b\n" "a\nb" "cat <<E\nx\ty\n\nz\nE" "x\ty\n\nz"
   (concat "echo " (make-string 300 ?x)) (make-string 300 ?x))
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "seq 600" :max_bytes 2000)
                           "Ready" "[Cut" "\n599\n600")
  (should-not (string-search "Zq8" (neomacs-mcp-repl-test--send
                                    "echo API_KEY=sk-ant-api03-Zq8Zq8Zq8Zq8Zq8Zq8Zq8Zq8")))
  ;; A draft outlasts a quick command and a slow one.
  (neomacs-mcp-repl-test--user `(let ((text "echo mine > ")) ,type nil))
  (neomacs-mcp-repl-test--await "me$ echo mine >")
  ;; The program has not echoed the draft again when the next call comes.
  (neomacs-mcp-repl-test--check "me$" "echo 3" "3" "echo 2" "2" "echo 1" "1")
  (neomacs-mcp-repl-test--await "1\nme$ echo mine >")
  (should (string-match-p
           "\\`Busy.*\nuntil matched.\nup\\'"
           (neomacs-mcp-repl-test--send
            "echo up; until rm go 2>/dev/null; do sleep 0.02; done; echo down"
            :until "up\n")))
  (should (string-prefix-p "Busy" (neomacs-mcp-repl-test--send nil :wait 0)))
  (neomacs-mcp-test-write-file "go" "")
  (neomacs-mcp-repl-test--await "down\nme$ echo mine >")
  (should (equal (neomacs-mcp-repl-test--send nil) "Ready: me$\ndown"))
  (neomacs-mcp-repl-test--send "sh -c 'echo up; exec sleep 99'" :until "up")
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--refusal (make-string 4002 ?\n))
                           "may not be reading")
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "echo next" :interrupt t)
                           "Ready: me$" "next")
  (neomacs-mcp-repl-test--await "next\nme$ echo mine >")
  (neomacs-mcp-repl-test--user
   '(remove-hook 'comint-output-filter-functions 'comint-watch-for-password-prompt)
   '(advice-add 'term-watch-for-password-prompt :override 'ignore))
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "read -sp 'Password: '\nguess")
                           "Waiting for a password" "Not sent: the last 1 line")
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--refusal "guess") "password")
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send nil :interrupt t) "Ready")
  (neomacs-mcp-repl-test--await "me$ echo mine >")
  (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "echo bye; exit 3")
                           "Ended: exit 3" "bye"))

(ert-deftest neomacs-mcp-repl-talks-to-a-shell ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-repl-test--start "me$" '(shell) '(use-local-map nil))
    (pcase-dolist (`(,cause . ,call) `(("control" "a\C-d") ("regexp" "a" :until "\\(")
                                       ("4,000" ,(make-string 4001 ?a))))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-repl-test--refusal call) cause))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'repl :buffer "*scratch*" :input "a") "No shell")
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "read -p 'Name? ' n")
                             "waiting for an answer" "Name?")
    (neomacs-mcp-repl-test--send "Ann")
    (neomacs-mcp-repl-test--check "me$" "echo $n" "Ann" "printf a\nprintf b" "a\nb")
    (neomacs-mcp-repl-test--bash '(progn (goto-char (point-max)) (insert text)))))

(ert-deftest neomacs-mcp-repl-talks-to-terminals ()
  (dolist (start `((term "/bin/bash")
                   (progn (setq vterm-shell "/bin/bash")
                          (push (car (file-expand-wildcards
                                      "/usr/share/emacs/site-lisp/elpa-src/vterm-*"))
                                load-path)
                          (require 'vterm)
                          (vterm)
                          (switch-to-buffer "*vterm*"))
                   ,@(when-let* ((folder (getenv "NEOMACS_MCP_TEST_EAT")))
                       `((progn (push ,folder load-path)
                                (require 'eat)
                                (setq eat-term-name "xterm")
                                (eat "/bin/bash")
                                (switch-to-buffer "*eat*"))))))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-repl-test--start "me$" start)
      (neomacs-mcp-repl-test--check "me$" "echo top" "top")
      (should (string-match-p
               "\\`top *\nme\\$"
               (neomacs-mcp-test-read neomacs-mcp-repl-test--buffer :tail 2)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-edit-error neomacs-mcp-repl-test--buffer
                                    '(:old "echo top" :new "b"))
       "neomacs_repl")
      (neomacs-mcp-repl-test--bash '(process-send-string nil text)))))

(ert-deftest neomacs-mcp-repl-talks-to-interpreters ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-repl-test--start "(mine)" '(ielm) '(insert "(mine)") '(backward-char))
    (neomacs-mcp-repl-test--check "ELISP>" "(concat \"a\"\n \"b\")" "\"ab\"")
    (should (equal (neomacs-mcp-repl-test--user
                    '(list (buffer-substring-no-properties (- (point) 12) (point))
                           (char-after)))
                   '("ELISP> (mine" ?\))))
    (neomacs-mcp-repl-test--start "$" '(setq eshell-prompt-function (lambda () "e $ "))
                                  '(eshell))
    (neomacs-mcp-repl-test--user '(insert "mine"))
    (neomacs-mcp-repl-test--check "e $" "echo a" "a" "" "" "echo a\necho b" "a\nb"
                                  "sh -c 'sleep 0.1; echo late'" "late")
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--refusal "echo 'a") "unfinished")
    (neomacs-mcp-repl-test--send "sh -c 'echo up; read a; echo got $a; exec sleep 99'"
                                 :until "up")
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "it" :until "got it") "Busy")
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send nil :interrupt t) "Ready")
    (neomacs-mcp-repl-test--await "e $ mine")
    (neomacs-mcp-repl-test--start
     ">>>" '(setq python-shell-completion-native-enable nil)
     '(run-python "/usr/bin/python3 -i") '(switch-to-buffer "*Python*"))
    (neomacs-mcp-repl-test--check
     ">>>" "1" "1" "def f(x):\n\ty = x\n\n\treturn y * 2\nf('é')" "'éé'"
     "import time; time.sleep(0.1); f(2)" "4" "for i in 1, 2: print(i)" "1\n2")
    (neomacs-mcp-repl-test--start
     "sqlite>" '(require 'sql) '(setq sql-database "a.db" sql-sqlite-login-params nil)
     '(sql-sqlite))
    (neomacs-mcp-repl-test--check
     "sqlite>" "create table t(a);\ninsert into t\nvalues (7);" "" "select a\nfrom t;" "7")))

(ert-deftest neomacs-mcp-repl-leaves-a-password-to-the-user ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-write-file
     "ask" "stty -echo; printf 'Password: '; read a; stty echo; echo
echo ${#a}")
    (dolist (start '((shell)
                     (progn (setq eshell-prompt-function (lambda () "me$ "))
                            (eshell))))
      (neomacs-mcp-repl-test--start "me$" start)
      (neomacs-mcp-repl-test--user '(insert "mine"))
      (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "sh ask")
                               "Waiting for a password")
      (neomacs-mcp-test-wait (= (neomacs-mcp-test-person '(minibuffer-depth)) 1))
      (neomacs-mcp-test-type "hunter2 RET")
      (neomacs-mcp-repl-test--await "7\nme$ mine")
      (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send nil) "Ready" "7"))))

(ert-deftest neomacs-mcp-repl-gives-way-to-typing-in-a-terminal ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-repl-test--start "me$" '(term "/bin/bash"))
    (neomacs-mcp-repl-test--check "me$" "echo 1" "1")
    (neomacs-mcp-test-type "mine")
    (neomacs-mcp-repl-test--await "me$ mine")
    (neomacs-mcp-test-person '(setq neomacs-mcp-window-typing-pause 600))
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--refusal "echo 2" :wait 0)
                             "The user is typing")
    (neomacs-mcp-repl-test--await "1\nme$ mine")
    ;; Keys typed during a command go where the cursor was in the draft.
    (neomacs-mcp-test-person '(setq neomacs-mcp-window-typing-pause 0))
    (pcase-dolist (`(,setup ,keys ,line) '(("true" "1 2" "mine12") ("true" "3 DEL" "mine12")
                                           ("bind -r '\\C-y'" "4" "mine124")
                                           ("set -o vi" "5" "5 mine124")))
      (neomacs-mcp-repl-test--send
       (concat setup "; echo up; until rm go 2>/dev/null; do sleep 0.02; done; echo; echo down")
       :until "up\n")
      (let ((count (neomacs-mcp-test-person 'num-input-keys)))
        (neomacs-mcp-test-type keys)
        (neomacs-mcp-test-wait (>= (neomacs-mcp-test-person 'num-input-keys)
                                   (+ count (length (kbd keys))))))
      (neomacs-mcp-test-write-file "go" "")
      (neomacs-mcp-repl-test--await (concat "down\nme$ " line)))))

(ert-deftest neomacs-mcp-repl-tells-where-a-debugger-stopped ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "a.py" "def f(x):\n    return x + 1\n\nf(41)\n")
    (neomacs-mcp-test-person '(find-file "~/a.py"))
    (neomacs-mcp-test-call 'command :name "pdb" :buffer "*scratch*" :answers
                           (vector (concat "/usr/bin/python3 -m pdb "
                                           (expand-file-name "a.py"))))
    (setq neomacs-mcp-repl-test--buffer "*gud-pdb*")
    (neomacs-mcp-repl-test--check "(Pdb)\nStopped at a.py:1" "p 1" "1")
    (neomacs-mcp-test-person '(goto-char 3))
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "b 2\nc")
                             "Ready: (Pdb)\nStopped at a.py:2\n")
    (should (equal (neomacs-mcp-test-person '(list (buffer-name) (point)))
                   '("a.py" 3)))
    (neomacs-mcp-repl-test--check "(Pdb)\nStopped at a.py:2" "p x" "41")
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "q") "Ended")
    (neomacs-mcp-test-write-file
     "b.c" "int usleep();\nint main() {\n  int x = 41;\n  usleep(99999);\n  return 0;\n}\n")
    (should (zerop (call-process "gcc" nil nil nil "-g" "-o" "b" "b.c")))
    (neomacs-mcp-repl-test--start "" '(setq gdb-debuginfod-enable-setting nil)
                                  '(gdb "gdb -i=mi b")
                                  '(switch-to-buffer gud-comint-buffer))
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "break 4\nrun")
                             "Ready: (gdb)\nStopped at b.c:4\n")
    (neomacs-mcp-test-expect (neomacs-mcp-repl-test--send "next") "Stopped at b.c:5")
    (neomacs-mcp-repl-test--check "(gdb)\nStopped at b.c:5" "p x" "$1 = 41")
    (should-not (string-search "Stopped" (neomacs-mcp-test-expect
                                          (neomacs-mcp-repl-test--send "continue")
                                          "exited normally")))))

(ert-deftest neomacs-mcp-repl-goes-on-after-lisp-that-asks ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,command ,buffer) '((ielm "*ielm*") (eshell "*eshell*")))
      (neomacs-mcp-test-person `(,command) '(insert "mine"))
      (let* ((line `(with-current-buffer ,buffer
                      (car (last (split-string (substring-no-properties (buffer-string))
                                               "\n")))))
             (before (neomacs-mcp-test-person line)))
        (neomacs-mcp-test-call-error 'repl :buffer buffer :input "(read-string \"x\")")
        (should (equal (neomacs-mcp-test-person line) before))
        (should (string-match-p
                 "\\`Ready: .*\n\"?ab\"?\n?\\'"
                 (neomacs-mcp-test-call 'repl :buffer buffer
                                        :input "(concat \"a\" \"b\")")))))))

(provide 'neomacs-mcp-repl-test)
;;; neomacs-mcp-repl-test.el ends here
