;;; neomacs-mcp-hook-test.el --- Tests of the clients' hooks  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each client's payloads go through the built relay to a real editor, while a
;; shell stands in for the client's own tools.

;;; Code:

(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-turns)

(defconst neomacs-mcp-hook-test--text "one\ntwo\nthree\nfour\nfive\n"
  "The text of most files here.")

(defun neomacs-mcp-hook-test--open (name &optional typed)
  "Write the file NAME and visit it.  If TYPED, add \" mine\" to its second line."
  (let ((file (neomacs-mcp-test-write-file name neomacs-mcp-hook-test--text)))
    (neomacs-mcp-test-person `(find-file ,file) '(end-of-line 2)
                             (and typed '(insert " mine")))
    file))

(defun neomacs-mcp-hook-test--buffer (name)
  "Return the text of the buffer NAME, followed by * if it is modified."
  (neomacs-mcp-test-person
   `(with-current-buffer ,name
      (concat (buffer-substring-no-properties (point-min) (point-max))
              (and (buffer-modified-p) "*")))))

(defun neomacs-mcp-hook-test--read (file)
  "Return the tool by which the client reads FILE, and its input."
  (pcase neomacs-mcp-test-hook-client
    ('claude (list "Read" (list :file_path file)))
    ('codex (list "Bash" (list :command (format "sed -n 1,9p '%s'"
                                                (file-relative-name file)))))
    ('gemini (list "read_file" (list :file_path (file-relative-name file))))
    ('pi (list "read" (list :path (file-relative-name file))))))

(defun neomacs-mcp-hook-test--edit (file old new)
  "Return the tool and input by which the client makes the line OLD of FILE NEW."
  (pcase neomacs-mcp-test-hook-client
    ('claude (list "Edit" (list :file_path file :old_string old :new_string new)))
    ('codex (list "apply_patch"
                  (list :command (format "*** Begin Patch\n*** Update File: %s
@@\n-%s\n+%s\n*** End Patch\n" (file-relative-name file) old new))))
    ('gemini (list "replace" (list :file_path file :old_string old :new_string new)))
    ('pi (list "edit" (list :path file :edits `[(:oldText ,old :newText ,new)])))))

(defun neomacs-mcp-hook-test--replace (file old new)
  "Have the client make the line OLD of FILE NEW.  Return what it is told."
  (neomacs-mcp-test-tool (neomacs-mcp-hook-test--edit file old new)
                         (format "sed -i 's/^%s/%s/' '%s'" old new file)))

(ert-deftest neomacs-mcp-hook-keeps-each-clients-tools-safe ()
  (neomacs-mcp-test-with-editor ()
    (dolist (neomacs-mcp-test-hook-client '(claude codex gemini pi))
      (let* ((name (format "é %s.txt" neomacs-mcp-test-hook-client))
             (file (neomacs-mcp-hook-test--open name t)))
        (should-not (neomacs-mcp-test-hook 'prompt))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-tool (neomacs-mcp-hook-test--read file))
         "unsaved text" "-two\n+two mine")
        (dolist (old '("two" "two mine"))
          (neomacs-mcp-test-expect (neomacs-mcp-hook-test--replace file old "2")
                                   "DENIED" "+two mine" "neomacs_edit"))
        (should-not (neomacs-mcp-hook-test--replace file "three" "3"))
        (should-not (neomacs-mcp-test-run (format "sed -i s/one/1/ é*%s.txt"
                                                  neomacs-mcp-test-hook-client)))
        (should (equal (neomacs-mcp-hook-test--buffer name)
                       "1\ntwo mine\n3\nfour\nfive\n*"))
        (should (equal (neomacs-mcp-test-read-file name) "1\ntwo\n3\nfour\nfive\n"))
        (should (equal (neomacs-mcp-test-person
                        '(list (point) (length (overlays-in 1 (point-max)))))
                       '(11 2)))
        (should-not (neomacs-mcp-test-hook 'stop))
        (should (equal (neomacs-mcp-test-turn)
                       `((,name changed text ,neomacs-mcp-hook-test--text
                                "1\ntwo\n3\nfour\nfive\n"))))
        (should (equal (neomacs-mcp-test-person
                        '(neomacs-mcp-author-name (car neomacs-mcp-author-all)))
                       (symbol-name neomacs-mcp-test-hook-client)))))))

(ert-deftest neomacs-mcp-hook-judges-whole-files-and-patches ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-hook-test--open "a.txt" t)))
      (cl-flet ((write (text)
                  (neomacs-mcp-test-tool
                   (list "Write" (list :file_path file :content text))))
                (patch (text)
                  (neomacs-mcp-test-tool
                   (list "apply_patch"
                         (list :command (format "*** Begin Patch\n%s\n*** End Patch"
                                                text))))))
        (should-not (write "1\r\ntwo\r\nthree\r\n"))
        (should-not (write "one\ntwo mine\n3\nfour\nfive\n"))
        (should-not (patch "*** Update File: a.txt\n@@ one\n two\n-three\n+3"))
        (should-not (patch "*** Update File: a.txt\n@@\n+six\n*** End of File"))
        (should-not (patch "*** Update File: a.txt\n@@\n-nowhere"))
        (dolist (answer (list (write "other\n") (patch "*** Delete File: a.txt")
                              (patch "*** Add File: b\n+b\n*** Update File: ./a.txt
@@\n-one\n+1\n@@\n-  two\n three")))
          (neomacs-mcp-test-expect answer "DENIED"))))))

(ert-deftest neomacs-mcp-hook-tells-of-an-overlap-once-and-keeps-both ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-hook-test--open "a.txt" t)
    (neomacs-mcp-test-expect (neomacs-mcp-test-run "sed -i '2d;s/five/5/' a*")
                             "Both versions are intact" "+two mine")
    (should-not (neomacs-mcp-test-run "true"))
    (should (equal (neomacs-mcp-hook-test--buffer "a.txt")
                   "one\ntwo mine\nthree\nfour\nfive\n*"))
    (should-not (neomacs-mcp-test-run "sed -i '1a two' a*"))
    (should (equal (neomacs-mcp-hook-test--buffer "a.txt")
                   "one\ntwo mine\nthree\nfour\n5\n*"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-run "rm a*") "You deleted")))

(ert-deftest neomacs-mcp-hook-lets-the-user-save-over-an-overlap ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-hook-test--open "é a.txt" t)
    (neomacs-mcp-test-run "sed -i '2d;s/five/5/' é*")
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-hook-output
     "{\"hook_event_name\":\"SessionEnd\",\"session_id\":\"claude\"}")
    (neomacs-mcp-test-person '(find-file "~/é a.txt") nil)
    (neomacs-mcp-test-type "! C-x C-s")
    (neomacs-mcp-test-await-screen "Saved your side")
    (should (equal (neomacs-mcp-test-shell "cat é*txt é*.~agent-*~")
                   "one\ntwo mine!\nthree\nfour\n5\none\nthree\nfour\n5\n"))
    (neomacs-mcp-test-wait
     (not (neomacs-mcp-test-person 'neomacs-mcp-footprint-installed)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt)
                             "with their own lines" ".~agent-")))

(ert-deftest neomacs-mcp-hook-leaves-the-users-programs-out-of-a-turn ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-shell "mkdir p; cd p; git init -q
      for f in a b c d e; do echo $f >$f; done
      git add .; git commit -qm one; echo dirty | tee -a c >>d")
    (let ((default-directory (expand-file-name "p/"))
          (tool '("Bash" (:command "make"))))
      (cl-flet ((settle ()
                  (let ((now (float-time)))
                    (neomacs-mcp-test-run "true")
                    (neomacs-mcp-test-wait
                     (neomacs-mcp-test-person
                      `(> (neomacs-mcp-watch--scanned
                           (car neomacs-mcp-watch--all))
                          ,now))))))
        (neomacs-mcp-test-hook 'prompt)
        (neomacs-mcp-test-hook 'before tool)
        (neomacs-mcp-test-person
         '(let ((this-command 'magit-discard) (default-directory "~/p/"))
            (process-file "git" nil nil nil "checkout" "c")
            (shell-command "echo mine >>e")))
        (neomacs-mcp-test-shell "sleep 0.05; echo agent >>a")
        (neomacs-mcp-test-hook 'after tool)
        (settle)
        ;; In a shell outside the editor, while the model thinks.
        (neomacs-mcp-test-shell "echo mine | tee -a a >>d; rm b; sleep 0.05")
        (neomacs-mcp-test-run "echo agent >>d")
        (neomacs-mcp-test-hook 'stop)
        (should (equal (neomacs-mcp-test-turn)
                       '(("a" changed text "a\n" "a\nagent\n")
                         ("d" changed text "d\ndirty\nmine\n"
                          "d\ndirty\nmine\nagent\n"))))))))

(ert-deftest neomacs-mcp-hook-gives-no-secret-and-keeps-to-the-limit ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-hook-test--open ".env" t)))
      (dolist (answer (list (neomacs-mcp-test-tool (neomacs-mcp-hook-test--read file))
                            (neomacs-mcp-hook-test--replace file "two" "2")
                            (neomacs-mcp-test-run "sed -i 2d .en*")))
        (neomacs-mcp-test-expect answer "private")
        (should-not (string-search "mine" answer))))
    (let ((file (neomacs-mcp-hook-test--open "long.txt")))
      (neomacs-mcp-test-person '(dotimes (i 3000) (insert "日本語\n")))
      (let ((answer (neomacs-mcp-test-tool (neomacs-mcp-hook-test--read file))))
        (neomacs-mcp-test-expect answer "Cut here")
        (should (<= (string-bytes answer) 8000))))))

(ert-deftest neomacs-mcp-hook-asks-the-user-nothing-during-a-long-command ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((tool '("Bash" (:command "make")))
          (text "1\ntwoab\nthree\n4\nfive\n"))
      (neomacs-mcp-hook-test--open "a.txt")
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-shell "sed -i s/one/1/ a.txt")
      (neomacs-mcp-test-type "ab")
      (neomacs-mcp-test-wait (string-prefix-p
                              "1\ntwoab" (neomacs-mcp-hook-test--buffer "a.txt")))
      (neomacs-mcp-test-shell "sed -i s/four/4/ a.txt")
      (neomacs-mcp-test-type "C-x C-s")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-read-file "a.txt") text))
      ;; A merge waits for the command, which holds positions.
      (neomacs-mcp-test-type "M-% f RET F RET")
      (neomacs-mcp-test-await-screen "Query replacing")
      (neomacs-mcp-test-shell "sed -i '1i zero' a.txt")
      (neomacs-mcp-test-hook 'after tool)
      (neomacs-mcp-test-hook 'stop)
      (should (equal (neomacs-mcp-hook-test--buffer "a.txt") text))
      (neomacs-mcp-test-type "y")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-hook-test--buffer "a.txt")
                                    "zero\n1\ntwoab\nthree\n4\nFive\n*"))
      (should (equal (neomacs-mcp-test-turn)
                     `(("a.txt" changed text ,neomacs-mcp-hook-test--text
                        "zero\n1\ntwo\nthree\n4\nfive\n")))))))

(ert-deftest neomacs-mcp-hook-loses-no-key-and-no-edit ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((lines (mapcar (lambda (n) (format "line %d:" n)) (number-sequence 0 9)))
          (tool '("Bash" (:command "work"))))
      (neomacs-mcp-test-person
       `(find-file ,(neomacs-mcp-test-write-file
                     "a.txt" (concat (string-join lines "\n") "\n")))
       '(end-of-line 5))
      (random "hooks")
      (neomacs-mcp-test-hook 'before tool)
      (dotimes (step 60)
        (pcase (random 6)
          ((or 0 1 2) (neomacs-mcp-test-type "x")
           (cl-callf concat (nth 4 lines) "x"))
          ((or 3 4) (let ((n (nth (random 4) '(0 3 5 9))))
                      (neomacs-mcp-test-shell
                       (format "sed -i '%ds/$/ %d/' a.txt" (1+ n) step))
                      (cl-callf concat (nth n lines) (format " %d" step))))
          (5 (should-not (neomacs-mcp-test-hook 'after tool))
             (neomacs-mcp-test-hook 'before tool))))
      (should-not (neomacs-mcp-test-hook 'after tool))
      (neomacs-mcp-test-wait (equal (neomacs-mcp-hook-test--buffer "a.txt")
                                    (concat (string-join lines "\n") "\n*"))))))

(ert-deftest neomacs-mcp-hook-tells-of-new-errors-only ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((file (neomacs-mcp-hook-test--open "a.txt")))
      (neomacs-mcp-test-person
       '(require 'flymake) '(setq held nil hold nil)
       '(defun check (report &rest _)
          (let ((found (save-excursion
                         (goto-char 1)
                         (cl-loop while (re-search-forward "one\\|bad." nil t)
                                  collect (flymake-make-diagnostic
                                           (current-buffer) (match-beginning 0)
                                           (point) :error (match-string 0))))))
            (if hold (setq held (list report found)) (funcall report found))))
       '(setq-local flymake-diagnostic-functions '(check)) '(flymake-mode)
       '(flymake-start))
      (should-not (neomacs-mcp-hook-test--replace file "two" "2"))
      (should (equal (neomacs-mcp-hook-test--replace file "three" "badA")
                     (format "New errors in the user's editor since your edit:
%s:3:1: error: badA" (file-name-nondirectory file))))
      (should-not (neomacs-mcp-test-run "sed -i '1i zero' a*"))
      (neomacs-mcp-test-person '(setq hold t))
      (should-not (neomacs-mcp-hook-test--replace file "four" "badB"))
      (neomacs-mcp-test-person '(apply #'funcall held))
      (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt) "5:1: error: badB")
      (should-not (neomacs-mcp-test-run "true"))
      ;; The user's half-typed line is not the agent's fault.
      (neomacs-mcp-test-person '(setq hold nil) '(goto-char (point-max))
                               '(insert "badU\n"))
      (let ((told (neomacs-mcp-hook-test--replace file "zero" "badC")))
        (neomacs-mcp-test-expect told "error: badC")
        (should-not (string-search "error: badU" told)))
      ;; Nor is the line after it.
      (neomacs-mcp-test-person '(goto-char 1) '(insert "half\n"))
      (should-not (string-search
                   "error: badD"
                   (or (neomacs-mcp-test-run "sed -i 's/badC/badD/' a*") ""))))
    (let ((file (neomacs-mcp-test-write-file "b.el" "a\n(b ?\\()\n")))
      (should-not (neomacs-mcp-hook-test--replace file "a" "c"))
      (neomacs-mcp-test-expect (neomacs-mcp-hook-test--replace file "c" "(c")
                               "b.el is unbalanced, from line 1"))))

(ert-deftest neomacs-mcp-hook-keeps-two-agents-and-the-user-apart ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-shell "mkdir p; cd p; git init -q; echo a >a; echo b >b
      echo c >c; echo d >d; git add .; git commit -qm one; git worktree add -q ../w")
    (let ((default-directory (expand-file-name "p/"))
          (call '("mcp__neomacs__neomacs_edit" nil)))
      (neomacs-mcp-test-person
       '(setq states nil)
       '(add-hook 'neomacs-mcp-author-state-functions
                  (lambda (author) (push (neomacs-mcp-author-state author) states))))
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'permission)
      (let ((neomacs-mcp-test-hook-client 'codex))
        (neomacs-mcp-test-hook 'prompt)
        (neomacs-mcp-test-run "echo codex >a; echo new >new"))
      ;; The times of files come from a clock that lags by up to a tick.
      (neomacs-mcp-test-run "sleep 0.03; echo claude >b")
      (neomacs-mcp-test-shell "sleep 0.03; echo user >c")
      (neomacs-mcp-test-person '(delete-file "~/p/d"))
      (neomacs-mcp-test-call 'identity)
      (let ((default-directory (expand-file-name "../w/")))
        (neomacs-mcp-test-hook 'before call)
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call 'edit :buffer "c" :edits [(:old "c" :new "d")])
         "/w/c")
        (neomacs-mcp-test-hook 'after call))
      (dolist (neomacs-mcp-test-hook-client '(claude codex))
        (neomacs-mcp-test-hook 'stop))
      (neomacs-mcp-test-wait
       (equal (neomacs-mcp-test-person '(reverse states))
              '(working waiting working working done done)))
      (should (equal (neomacs-mcp-test-turn "claude")
                     '(("b" changed text "b\n" "claude\n")
                       ("c" changed text "c\n" "d\n"))))
      (should (equal (neomacs-mcp-test-turn "codex")
                     '(("a" changed text "a\n" "codex\n")
                       ("new" created text nil "new\n")))))))

(ert-deftest neomacs-mcp-hook-sees-a-checkout-a-background-job-and-auto-revert ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-hook-test--open "a.txt")
    (neomacs-mcp-test-shell "git init -q; echo .* | tr ' ' '\\n' >.git/info/exclude
      git add a.txt; git commit -qm one; git branch old
      sed -i s/five/5/ a.txt; git commit -qam two")
    (neomacs-mcp-test-person '(revert-buffer t t) '(insert " mine"))
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "git checkout -q old")
    (should (equal (neomacs-mcp-hook-test--buffer "a.txt")
                   "one\ntwo mine\nthree\nfour\nfive\n*"))
    ;; A prompt ends a turn that was interrupted.
    (neomacs-mcp-test-hook 'prompt)
    (should (equal (neomacs-mcp-test-turn)
                   `(("a.txt" changed text "one\ntwo\nthree\nfour\n5\n"
                      ,neomacs-mcp-hook-test--text))))
    (neomacs-mcp-test-person '(revert-buffer t t) '(auto-revert-mode))
    (neomacs-mcp-test-tool '("Bash" (:command "make" :run_in_background t)))
    (dolist (word '("one" "four"))
      (neomacs-mcp-test-shell (format "sed -i s/%s/X/ a.txt" word))
      (neomacs-mcp-test-person '(auto-revert-handler)))
    (should (= (neomacs-mcp-test-person '(length (overlays-in 1 (point-max)))) 2))
    ;; The job outlasts the turn.
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-person '(auto-revert-mode -1))
    (neomacs-mcp-test-shell "sed -i s/five/X/ a.txt")
    (neomacs-mcp-test-person '(goto-char 1) '(insert "mine\n") '(save-buffer))
    (should (equal (neomacs-mcp-test-read-file "a.txt")
                   "mine\nX\ntwo\nthree\nX\nX\n"))))

(ert-deftest neomacs-mcp-hook-ends-the-turn-of-a-client-that-died ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-request
     "initialize" '(:protocolVersion "2025-11-25" :clientInfo (:name "claude-code")))
    (neomacs-mcp-test-hook 'before '("Bash" (:command "make")))
    (should (neomacs-mcp-test-person '(neomacs-mcp-watch-writing-p)))
    (delete-process neomacs-mcp-test-client)
    (neomacs-mcp-test-wait
     (eq 'gone (neomacs-mcp-test-person
                '(neomacs-mcp-author-state (car neomacs-mcp-author-all)))))
    (should-not (neomacs-mcp-test-person '(neomacs-mcp-watch-writing-p)))))

(ert-deftest neomacs-mcp-hook-goes-to-the-editor-that-has-the-file ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-hook-test--open "a.txt" t))
          (newer (neomacs-mcp-test-start-editor)))
      (let ((neomacs-mcp-test-editor newer))
        (neomacs-mcp-test-call 'settings :follow t))
      (neomacs-mcp-test-call 'identity)
      (neomacs-mcp-test-expect (neomacs-mcp-hook-test--replace file "two" "2")
                               "DENIED")
      (let ((process (neomacs-mcp-test-editor-process newer)))
        (should-not (neomacs-mcp-hook-test--replace file "one" "1"))
        (let ((neomacs-mcp-test-editor newer))
          (should-not (neomacs-mcp-test-person '(get-buffer "a.txt"))))
        (signal-process process 'STOP)
        (should-not (neomacs-mcp-hook-test--replace file "five" "5")))
      (should (equal (neomacs-mcp-hook-test--buffer "a.txt")
                     "1\ntwo mine\nthree\nfour\n5\n*")))))

(ert-deftest neomacs-mcp-hook-is-silent-when-it-cannot-help ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-hook-test--open "a.txt" t))
          (process (neomacs-mcp-test-editor-process neomacs-mcp-test-editor)))
      (dolist (payload '("" "{" "[]" "\xff" "{\"hook_event_name\":\"New\"}"
                         "{\"hook_event_name\":\"PreToolUse\",\"tool_name\":\"Edit\",
\"cwd\":7,\"tool_input\":{\"file_path\":\"a.txt\",\"edits\":[1]}}"))
        (should (equal (neomacs-mcp-test-hook-output payload) "")))
      (neomacs-mcp-test-person '(neomacs-mcp-pause))
      (should-not (neomacs-mcp-test-tool (neomacs-mcp-hook-test--read file)))
      (should-not (neomacs-mcp-test-hook
                   'before (neomacs-mcp-hook-test--edit file "two" "2")))
      (neomacs-mcp-test-person '(neomacs-mcp-pause -1))
      ;; What a suspended editor could not say is not lost.
      (neomacs-mcp-test-call 'identity)
      (signal-process process 'STOP)
      (should-not (neomacs-mcp-test-hook 'prompt))
      (signal-process process 'CONT)
      (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt) "+two mine"))))

(ert-deftest neomacs-mcp-hook-follows-all-but-scratch-files-and-state ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'settings :follow t)
    (let* ((process-environment `("CODEX_HOME=~/moved" ,@process-environment))
           (wanted '(".claude/CLAUDE.md" ".claude/skills/a/SKILL.md"
                     "p/.claude/worktrees/a/b.c" "moved/AGENTS.md"))
           (all `(,@wanted ".claude/plans/a.md" ".claude.json" "moved/sessions/a"
                           "p/.git/COMMIT_EDITMSG" "a.c~" "a.tmp"
                           ,(file-relative-name
                             (expand-file-name "t.c" (getenv "TMPDIR"))))))
      (dolist (name all)
        (neomacs-mcp-test-hook
         'after `("Write" (:file_path ,(neomacs-mcp-test-write-file name "")))))
      (should (equal (neomacs-mcp-test-person
                      `(seq-filter (lambda (name)
                                     (get-file-buffer (concat "~/" name)))
                                   ',all))
                     wanted)))))

(provide 'neomacs-mcp-hook-test)
;;; neomacs-mcp-hook-test.el ends here
