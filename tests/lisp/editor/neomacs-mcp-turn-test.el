;;; neomacs-mcp-turn-test.el --- Tests of the record of turns  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What a turn has of an agent's work, and that it has none of the user's.

;;; Code:

(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-review)
(require 'neomacs-mcp-test-turns)

(ert-deftest neomacs-mcp-turn-without-hooks-lasts-until-the-review ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-write-file "a.txt" "one\ntwo\nthree\nfour\n")))
      (neomacs-mcp-test-person `(find-file ,file) '(insert "mine\n"))
      (neomacs-mcp-test-call 'edit :buffer file
                             :edits [(:old "two" :new "TWO")])
      (neomacs-mcp-test-person '(goto-char (point-max)) '(insert "more\n"))
      (neomacs-mcp-test-call 'edit :buffer file
                             :edits [(:old "three" :new "THREE")])
      (should (equal (neomacs-mcp-test-turn)
                     '(("a.txt" changed text "mine\none\ntwo\nthree\nfour\n"
                        "mine\none\nTWO\nTHREE\nfour\n"))))
      (neomacs-mcp-test-person
       '(neomacs-mcp-author-note-review (car (neomacs-mcp-author-all-turns))))
      ;; What is merged from the disk is not the work of the caller.
      (neomacs-mcp-test-shell "sed -i s/one/ONE/ a.txt")
      (neomacs-mcp-test-call 'edit :buffer file
                             :edits [(:old "more" :new "less")])
      (should (equal (neomacs-mcp-test-turn)
                     '(("a.txt" changed text
                        "mine\nONE\nTWO\nTHREE\nfour\nmore\n"
                        "mine\nONE\nTWO\nTHREE\nfour\nless\n")))))))

(ert-deftest neomacs-mcp-turn-has-the-files-that-a-refactoring-moves ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "old" "text\n")
    (neomacs-mcp-test-call
     'eval :code "(neomacs-mcp-file-steps-around
 `((move ,(expand-file-name \"old\") ,(expand-file-name \"new\"))) #'ignore)")
    (should (equal (neomacs-mcp-test-turn)
                   '(("new" created text nil "text\n")
                     ("old" deleted text "text\n" nil))))))

(ert-deftest neomacs-mcp-turn-has-what-lisp-edits ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("open" "saved" "dropped" "read"))
      (neomacs-mcp-test-write-file name "old\n"))
    (neomacs-mcp-test-person '(find-file "~/open") '(insert "mine\n"))
    (neomacs-mcp-test-call-error 'eval :code "
(with-current-buffer \"open\" (insert \"new\\n\"))
(dolist (name '(\"saved\" \"made\"))
  (with-current-buffer (find-file-noselect name)
    (insert \"new\\n\") (save-buffer) (kill-buffer)))
(with-current-buffer (find-file-noselect \"dropped\")
  (insert \"new\") (set-buffer-modified-p nil) (kill-buffer))
(with-current-buffer (find-file-noselect \"read\")
  (put-text-property 1 2 'face 'bold))
(error \"Late\")")
    (should (equal (neomacs-mcp-test-turn)
                   '(("made" created text nil "new\n")
                     ("open" changed text "mine\nold\n" "mine\nnew\nold\n")
                     ("saved" changed text "old\n" "new\nold\n"))))
    (should-not (neomacs-mcp-test-person
                 '(default-value 'before-change-functions)))))

(ert-deftest neomacs-mcp-turn-has-what-a-shell-did-in-a-checkout ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-shell "mkdir p; cd p; git init -q
      for f in clean twin gone dirty saved 'é x' kept; do echo same >\"$f\"; done
      printf 'a\\r\\n' >crlf; printf 'a\\0b' >binary; echo K=1 >.env
      head -c 2000000 /dev/zero >large; echo ignored >.gitignore
      git add .; git commit -qm one; echo mine >>dirty; echo mine >untracked")
    (neomacs-mcp-test-person
     '(setq turn (neomacs-mcp-author-begin-turn
                  (neomacs-mcp-author-of-session "s" "claude")))
     '(neomacs-mcp-watch-include turn (expand-file-name "~/p/")))
    (neomacs-mcp-test-wait
     (neomacs-mcp-test-person '(neomacs-mcp-watch-ready-p turn)))
    (neomacs-mcp-test-shell "echo mine >p/late")
    (neomacs-mcp-test-person '(find-file "~/p/late")
                             '(neomacs-mcp-watch-begin-run turn 1 t (float-time))
                             '(find-file "~/p/saved") '(insert "mine\n")
                             '(copy-file "saved" "saved~") '(save-buffer)
                             '(insert "more") '(do-auto-save))
    (neomacs-mcp-test-shell "cd p; echo new >clean; git commit -qm two clean
      for f in twin 'é x' new untracked ignored .env late
      do echo new >\"$f\"; done
      rm gone; git checkout -q dirty; touch kept; echo >>large; echo >>binary
      printf 'b\\r\\n' >crlf")
    (let ((state "cd p; find .git -type f | sort | xargs cksum"))
      (let ((before (neomacs-mcp-test-shell state)))
        (neomacs-mcp-test-person '(setq over nil)
                                 '(neomacs-mcp-watch-finish
                                   turn (float-time) (lambda () (setq over t))))
        (neomacs-mcp-test-wait (neomacs-mcp-test-person 'over))
        (should (equal (neomacs-mcp-test-turn)
                       '((".env" changed private) ("binary" changed binary)
                         ("clean" changed text "same\n" "new\n")
                         ("crlf" changed text "a\n" "b\n")
                         ("dirty" changed text "same\nmine\n" "same\n")
                         ("gone" deleted text "same\n" nil)
                         ("large" changed large)
                         ("late" changed text "mine\n" "new\n")
                         ("new" created text nil "new\n")
                         ("twin" changed text "same\n" "new\n")
                         ("untracked" changed text "mine\n" "new\n")
                         ("é x" changed text "same\n" "new\n"))))
        (should (equal (neomacs-mcp-test-shell state) before))))))

(defun neomacs-mcp-turn-test--scanned ()
  "Wait until the running turn has looked at its checkout."
  (let ((now (float-time)))
    (neomacs-mcp-test-wait
     (neomacs-mcp-test-person
      `(> (neomacs-mcp-watch--scanned (car neomacs-mcp-watch--all)) ,now)))))

(defun neomacs-mcp-turn-test--age ()
  "Wait until what has been written so far cannot be the next tool's work."
  (let ((later (+ (float-time) 0.05)))
    (neomacs-mcp-test-wait (> (float-time) later))))

(defun neomacs-mcp-turn-test--end ()
  "End the turn, and return its files once its record is whole."
  (neomacs-mcp-test-hook 'stop)
  (neomacs-mcp-test-wait (not (neomacs-mcp-test-person 'neomacs-mcp-watch--all)))
  (neomacs-mcp-test-turn))

(ert-deftest neomacs-mcp-turn-has-nothing-that-the-editor-moves-during-a-command ()
  (neomacs-mcp-test-with-checkout
      "mkdir d e; for f in a b c d/x; do echo $f >$f; done; echo old >.env"
    (let ((tool '("Bash" (:command "make"))))
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-shell "echo agent >>a; echo new >.env")
      ;; Taking this back writes a draft beside it.
      (neomacs-mcp-test-review)
      (neomacs-mcp-test-press-at "changed .env" "u")
      (neomacs-mcp-test-person '(write-region "x" nil "~/p/checked")
                               '(delete-file "~/p/checked")
                               '(write-region "x" nil "~/p/exported")
                               '(copy-file "~/p/a" "~/p/copy")
                               '(copy-file "~/p/a" "~/p/e/")
                               '(make-symbolic-link "a" "~/p/link")
                               '(rename-file "~/p/c" "~/p/e/"))
      (neomacs-mcp-test-press "C-x d ~/p/ RET j b RET R mine RET j d RET R moved RET")
      (neomacs-mcp-test-hook 'after tool)
      (should (equal (neomacs-mcp-turn-test--end)
                     '((".env" changed private) ("a" changed text "a\n" "a\nagent\n")))))))

(ert-deftest neomacs-mcp-turn-calls-no-file-new-that-git-did-not-see ()
  (neomacs-mcp-test-with-checkout "printf '*.local\\nbuild/\\n' >.gitignore"
    (neomacs-mcp-test-shell "mkdir build; echo mine | tee a.local >build/b")
    (neomacs-mcp-test-hook 'prompt)
    ;; With a server in the background, any write may be the agent's.
    (neomacs-mcp-test-tool '("Bash" (:command "serve" :run_in_background t)))
    (neomacs-mcp-turn-test--age)
    (neomacs-mcp-test-run "git remote add origin /x")
    (neomacs-mcp-test-person '(find-file "~/p/.git/config") '(find-file "~/p/mine.local")
                             '(insert "x") '(save-buffer))
    (neomacs-mcp-test-tool '("Write" (:file_path "new.local" :content "x"))
                           "printf x >new.local")
    (neomacs-mcp-test-run "rm .gitignore; echo agent | tee -a a.local >>build/b")
    (should (equal (neomacs-mcp-turn-test--end)
                   '(("config" changed unknown)
                     (".gitignore" deleted text "*.local\nbuild/\n" nil)
                     ("a.local" changed unknown) ("b" changed unknown)
                     ("new.local" created text nil "x"))))))

(ert-deftest neomacs-mcp-turn-starts-from-what-open-files-really-had ()
  (neomacs-mcp-test-with-checkout
      "printf 'crlf eol=crlf\\n' >.gitattributes; printf '1\\r\\n' >crlf
       echo ignored >.gitignore; echo 1 | tee skipped ignored >../outside"
    (neomacs-mcp-test-shell "git update-index --skip-worktree skipped; echo mine >>skipped")
    (neomacs-mcp-test-person
     '(dolist (name '("crlf" "ignored" "skipped" ".git/config" "../outside"))
        (find-file (concat "~/p/" name))))
    (neomacs-mcp-test-shell "echo mine | tee -a ignored >>../outside; cp -a . ../before")
    (neomacs-mcp-turn-test--age)
    (neomacs-mcp-test-shell-turn
     "touch crlf; echo agent | tee -a ignored ../outside >>skipped; git remote add origin /x")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "4 files")
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-test-shell
     "for f in crlf ignored skipped .git/config; do cmp $f ../before/$f; done
      printf '1\\nmine\\n' | cmp - ../outside")))

(ert-deftest neomacs-mcp-turn-has-the-files-of-a-moved-directory ()
  (neomacs-mcp-test-with-checkout
      "mkdir -p src/sub back done; for f in src/a src/b src/sub/c back/d done/e
       do echo $f >$f; done"
    (neomacs-mcp-turn-test--age)
    (neomacs-mcp-test-shell "echo mine >src/untracked; touch src/sub; cp -a . ../before")
    (neomacs-mcp-turn-test--age)
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "mv back away")
    (neomacs-mcp-turn-test--scanned)
    (neomacs-mcp-test-run "mv away back; git mv done kept; git commit -qm two
                           mkdir new; mv src new/lib; sed -i s/b/B/ new/lib/b")
    (should (equal (mapcar (lambda (file) (seq-take file 2)) (neomacs-mcp-turn-test--end))
                   '(("e" deleted) ("e" created) ("a" created) ("b" created) ("c" created)
                     ("untracked" created) ("a" deleted) ("b" deleted) ("c" deleted)
                     ("untracked" deleted))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "renamed src/a -> new/lib/a")
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-test-shell "rm -rf .git ../before/.git; diff -r . ../before")))

(ert-deftest neomacs-mcp-turn-leaves-out-a-save-between-steps-of-any-file ()
  (neomacs-mcp-test-with-checkout "seq 3 >deleted; seq 200000 >large; printf 'a\\0' >binary"
    (neomacs-mcp-test-person '(find-file "~/p/deleted"))
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "rm deleted; echo one | tee -a large >>binary")
    (neomacs-mcp-test-person '(dolist (name '("deleted" "large" "binary"))
                                (with-current-buffer (or (get-buffer name)
                                                         (find-file-noselect name))
                                  (insert "mine\n")
                                  (save-buffer))))
    (neomacs-mcp-test-run "echo two | tee -a deleted large >>binary")
    (neomacs-mcp-turn-test--end)
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-test-shell "(echo mine; seq 3) | cmp - deleted
                             (echo mine; seq 200000) | cmp - large
                             printf 'mine\\na\\0one\\n' | cmp - binary")))

(defun neomacs-mcp-turn-test--take-back (command)
  "Take back a turn of the shell COMMAND, which must leave the files as before."
  (neomacs-mcp-test-shell "cp -a . ../before; rm -rf ../before/.git")
  (neomacs-mcp-turn-test--age)
  (neomacs-mcp-test-shell-turn command)
  (neomacs-mcp-test-review)
  (neomacs-mcp-test-press "U y")
  (should (equal (neomacs-mcp-test-shell
                  "cp -a . ../after; cd ../after; rm -rf .git; diff -r . ../before; find . -type l")
                 "")))

(ert-deftest neomacs-mcp-turn-takes-back-a-link-in-place-of-a-directory ()
  (neomacs-mcp-test-with-checkout
      "mkdir d e f; for f in d/a d/b d/same e/a e/same f/a; do echo ${f#?/same} >$f; done"
    (neomacs-mcp-turn-test--take-back "rm -r d f; ln -s e d; ln -s nowhere f")))

(ert-deftest neomacs-mcp-turn-gives-files-from-git-their-form-back ()
  (neomacs-mcp-test-with-checkout
      "printf 'crlf* eol=crlf\\nwide* working-tree-encoding=UTF-16LE\\n' >.gitattributes
       printf '1\\r\\n2\\r\\n' | tee crlf >crlf2; printf '1\\n2\\n' >crlf3
       printf '1\\0\\n\\0' | tee wide >wide2
       mkdir build; echo 1 >build/kept; git add build; echo build/ >.gitignore; echo 1 >build/not"
    (neomacs-mcp-turn-test--take-back
     "rm crlf wide; sed -i s/2/two/ crlf2 crlf3; printf '2\\0\\n\\0' >>wide2
      echo 2 >>build/kept")))

(ert-deftest neomacs-mcp-turn-keeps-what-the-user-typed-amid-the-agents-lines ()
  (neomacs-mcp-test-with-checkout "seq 9 >old"
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "printf 'a\\nb\\n' | tee edited removed >>old")
    (neomacs-mcp-test-person '(dolist (name '("edited" "removed" "old"))
                                (with-current-buffer (find-file-noselect (concat "~/p/" name))
                                  (insert "mine\n")
                                  (when (search-forward "9\na\n" nil t)
                                    (insert "amid\n"))
                                  (save-buffer))))
    (neomacs-mcp-test-run "sed -i s/mine/MINE/ edited old; rm removed")
    (neomacs-mcp-turn-test--end)
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y") "edited (It also has" "old (A later")
    (neomacs-mcp-test-shell "grep MINE edited; grep mine removed; grep amid old")))

(ert-deftest neomacs-mcp-turn-has-a-file-once-whatever-abbreviates-its-name ()
  (neomacs-mcp-test-with-checkout "seq 3 >a"
    (neomacs-mcp-test-shell "ln -s p ../link")
    (neomacs-mcp-test-person
     `(setq directory-abbrev-alist '((,(concat "\\`" default-directory)
                                      . ,(expand-file-name "../link/"))))
     '(find-file "~/p/a"))
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i s/1/one/ a")
    (neomacs-mcp-test-call 'edit :buffer "a" :edits [(:old "2" :new "two")])
    (neomacs-mcp-test-call 'eval :buffer "a" :code "(goto-char (point-max)) (insert ?4)")
    (should (equal (neomacs-mcp-turn-test--end)
                   '(("a" changed text "1\n2\n3\n" "one\ntwo\n3\n4"))))))

(ert-deftest neomacs-mcp-turn-admits-that-it-cannot-see-into-nested-repositories ()
  (neomacs-mcp-test-with-checkout "echo 1 >a"
    (neomacs-mcp-test-shell "git init -q kept; git init -q opened; echo mine | tee kept/b >opened/c")
    (neomacs-mcp-turn-test--age)
    (neomacs-mcp-test-shell-turn "rm -rf opened/.git; echo agent | tee -a a kept/b >>opened/c")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "other files in ~/p/kept/\n"
                             "changed opened/c  (its contents were not kept)")))

(ert-deftest neomacs-mcp-turn-gives-back-a-save-that-a-later-step-overwrote ()
  (neomacs-mcp-test-with-checkout "seq 9 >a"
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i s/5/five/ a; cp a ../read")
    (neomacs-mcp-test-person '(find-file "~/p/a") '(insert "mine\n") '(save-buffer))
    (neomacs-mcp-test-run "sed s/8/eight/ ../read >a")
    (neomacs-mcp-turn-test--end)
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "\n-mine\n")
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-test-shell "(echo mine; seq 9) | cmp - a")))

(ert-deftest neomacs-mcp-turn-has-no-unsaved-lines-that-the-agent-copies ()
  (neomacs-mcp-test-with-checkout "seq 9 >a"
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET mine RET M-> more RET")
    (neomacs-mcp-test-hook 'prompt)
    (should-not (neomacs-mcp-test-tool
                 '("Write" (:file_path "a" :content "mine\nagent\n1\n2\n3\n4\n5\n6\n7\n8\n9\n"))
                 "(echo mine; echo agent; seq 9) >a"))
    (neomacs-mcp-turn-test--end)
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (should (equal (neomacs-mcp-test-person '(with-current-buffer "a" (buffer-string)))
                   (neomacs-mcp-test-shell "echo mine; seq 9; echo more")))
    (neomacs-mcp-test-shell "(echo mine; seq 9) | cmp - a")))

(ert-deftest neomacs-mcp-turn-has-no-program-of-the-user-while-an-edit-waits ()
  (neomacs-mcp-test-with-checkout "seq 3 >a"
    (let ((tool '("Edit" (:file_path "a" :old_string "2" :new_string "two"))))
      (neomacs-mcp-test-shell "echo discarded >>a")
      (neomacs-mcp-turn-test--age)
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-hook 'permission)
      (let ((later (+ (float-time) 1)))
        (neomacs-mcp-test-wait (> (float-time) later)))
      (neomacs-mcp-test-person '(cd "~/p"))
      (neomacs-mcp-test-press "M-! git SPC checkout SPC -q SPC a RET")
      (neomacs-mcp-turn-test--scanned)
      (neomacs-mcp-test-shell "sed -i s/2/two/ a")
      (neomacs-mcp-test-hook 'after tool)
      (should (equal (neomacs-mcp-turn-test--end)
                     '(("a" changed text "1\n2\n3\n" "1\ntwo\n3\n")))))))

(ert-deftest neomacs-mcp-turn-has-only-the-commands-that-are-known-to-have-run ()
  (neomacs-mcp-test-with-checkout "echo 1 | tee open closed gone denied >allowed"
    (let ((neomacs-mcp-test-hook-client 'gemini)
          (tool '("run_shell_command" (:command "make"))))
      (neomacs-mcp-test-person '(mapc #'find-file '("~/p/open" "~/p/allowed")))
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-hook 'permission)
      (neomacs-mcp-turn-test--age)
      (neomacs-mcp-test-shell "echo agent >>allowed")
      (neomacs-mcp-test-await-screen "agent")
      (neomacs-mcp-test-hook 'after tool)
      (neomacs-mcp-turn-test--scanned)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-hook 'permission)
      (neomacs-mcp-turn-test--age)
      (neomacs-mcp-test-shell "echo mine | tee -a open >>closed; rm gone")
      (should (equal (neomacs-mcp-turn-test--end)
                     '(("allowed" changed text "1\n" "1\nagent\n"))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-review) "Incomplete")
      ;; A rule of the client denies this one, without a question.
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-heard)
      (neomacs-mcp-turn-test--age)
      (neomacs-mcp-test-shell "echo mine >>denied")
      (should-not (neomacs-mcp-turn-test--end)))))

(ert-deftest neomacs-mcp-turn-has-an-approved-command-that-the-user-interrupts ()
  (dolist (next (list #'neomacs-mcp-test-review
                      (lambda () (neomacs-mcp-test-hook 'prompt))))
    (neomacs-mcp-test-with-checkout "echo 1 | tee open >closed"
      (neomacs-mcp-test-person '(find-file "~/p/open") nil)
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before '("Bash" (:command "make")))
      (neomacs-mcp-test-hook 'permission)
      (neomacs-mcp-test-shell "echo agent | tee -a open >>closed")
      (neomacs-mcp-test-await-screen "agent")
      (funcall next)
      (neomacs-mcp-turn-test--end)
      (let ((review (neomacs-mcp-test-review)))
        (should (= (length (split-string review "^\\+agent")) 3))
        (should-not (string-search "Incomplete" review))))))

(ert-deftest neomacs-mcp-turn-leaves-out-the-wait-of-a-command-that-tells-its-time ()
  (neomacs-mcp-test-with-checkout "echo 1 | tee a >b"
    (let ((tool '("Bash" (:command "make"))))
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-hook 'permission)
      (neomacs-mcp-test-shell "echo mine >>a; sleep 1.1; echo agent >>b")
      (neomacs-mcp-test-hook-output
       (json-serialize `( :hook_event_name "PostToolUse" :session_id "claude" :tool_use_id "u"
                          :tool_name "Bash" :tool_input ,(cadr tool) :duration_ms 5)))
      (should (equal (mapcar #'car (neomacs-mcp-turn-test--end)) '("b"))))))

(ert-deftest neomacs-mcp-turn-has-no-formatter-that-a-save-runs ()
  (neomacs-mcp-test-with-checkout "seq 3 | tee waited reverted >started"
    (let ((tool '("Bash" (:command "make"))))
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-test-person
       '(dolist (name '("waited" "reverted" "started"))
          (find-file (concat "~/p/" name))
          (add-hook 'after-save-hook
                    (lambda ()
                      (let ((script (concat "sed -i s/mine/MINE/ " (buffer-name))))
                        (if (equal (buffer-name) "started")
                            (setq formatter (start-process-shell-command
                                             "formatter" nil (concat "sleep 0.05; " script)))
                          (call-process-shell-command script)))
                      (when (equal (buffer-name) "reverted") (revert-buffer t t t)))
                    nil t)
          (insert "mine\n")
          (save-buffer)))
      (neomacs-mcp-test-wait (neomacs-mcp-test-person '(not (memq formatter (process-list)))))
      (neomacs-mcp-turn-test--age)
      (neomacs-mcp-test-shell "echo agent >>started")
      (neomacs-mcp-test-hook 'after tool)
      (should (equal (neomacs-mcp-turn-test--end)
                     '(("started" changed text "MINE\n1\n2\n3\n" "MINE\n1\n2\n3\nagent\n")))))))

(ert-deftest neomacs-mcp-turn-is-not-reopened-by-a-tool-that-ends-late ()
  (neomacs-mcp-test-with-checkout "echo 1 | tee a >b"
    (let ((tool '("Edit" (:file_path "b" :old_string "1" :new_string "late"))))
      (neomacs-mcp-test-person '(find-file "~/p/b"))
      (neomacs-mcp-test-hook 'prompt)
      (neomacs-mcp-test-run "echo agent >>a")
      (neomacs-mcp-test-hook 'before tool)
      (neomacs-mcp-turn-test--end)
      (neomacs-mcp-test-shell "echo late >b")
      (neomacs-mcp-test-hook 'after tool)
      (neomacs-mcp-test-hook 'after '("Bash" (:command "make")))
      (neomacs-mcp-test-await-screen "late")
      (neomacs-mcp-test-await-screen "claude:review")
      (should-not (neomacs-mcp-test-person 'neomacs-mcp-watch--all))
      ;; A subagent goes on in the background.
      (dolist (name '("PreToolUse" "PostToolUse"))
        (neomacs-mcp-test-hook-output
         (json-serialize `( :hook_event_name ,name :session_id "claude" :agent_id "sub"
                            :tool_name "Write" :tool_input (:file_path "new" :content ""))))
        (neomacs-mcp-test-shell "echo >new"))
      (should (eq (neomacs-mcp-test-person '(neomacs-mcp-presence-status
                                             (car neomacs-mcp-author-all)))
                  'review))
      (should (equal (mapcar #'car (neomacs-mcp-test-turn)) '("new"))))))

(ert-deftest neomacs-mcp-turn-has-two-directories-that-were-swapped ()
  (neomacs-mcp-test-with-checkout "mkdir -p d/sub e; for f in d/x d/sub/y e/x; do echo $f >$f; done"
    (neomacs-mcp-test-shell "echo d >d/untracked; echo e >e/untracked")
    (neomacs-mcp-turn-test--take-back "mv d t; mv e d; mv t e")))

(provide 'neomacs-mcp-turn-test)
;;; neomacs-mcp-turn-test.el ends here
