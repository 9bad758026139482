;;; neomacs-mcp-review-test.el --- Tests of reviewing a turn  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The user types in a terminal, and the agent works through its hooks or tools.

;;; Code:

(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-review)

(defun neomacs-mcp-review-test--lines (&rest changes)
  "Return the numbers up to 30 as lines, with the plist CHANGES made."
  (mapconcat (lambda (number)
               (format "%s\n" (or (plist-get changes number) number)))
             (number-sequence 1 30) ""))

(defun neomacs-mcp-review-test--check (name disk &optional buffer)
  "Check that the file NAME has the changes DISK, and its buffer BUFFER."
  (should (equal (neomacs-mcp-test-read-file (concat "p/" name))
                 (apply #'neomacs-mcp-review-test--lines disk)))
  (when buffer
    (should (equal (neomacs-mcp-test-contents name)
                   (apply #'neomacs-mcp-review-test--lines buffer)))))

(ert-deftest neomacs-mcp-review-takes-hunks-back-beside-typing ()
  (neomacs-mcp-test-with-checkout "seq 30 >a; seq 30 >closed"
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET top")
    (neomacs-mcp-test-shell-turn
     "sed -i 's/^5$/five/; s/^15$/fifteen/; s/^25$/many/' a closed")
    (should-not (neomacs-mcp-test-person '(get-buffer "*MCP review*")))
    (neomacs-mcp-test-await-screen "claude:review")
    (neomacs-mcp-test-press "RET")
    (let ((text (neomacs-mcp-test-review)))
      (neomacs-mcp-test-expect text "2 files in ~/p/, +6 -6"
                               "  changed a  +3 -3\n"
                               "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n")
      (should-not (string-search "top" text)))
    (neomacs-mcp-test-press "n n u")
    (neomacs-mcp-test-await-screen "taken back")
    (neomacs-mcp-review-test--check "a" '(5 five 25 many)
                                    '(1 "top\n1" 5 five 25 many))
    (should (equal (neomacs-mcp-test-person
                    '(with-current-buffer "a"
                       (list (buffer-modified-p) (length (overlays-in 1 99)))))
                   '(t 2)))
    (neomacs-mcp-test-press-at "+many" "c why? RET")
    (neomacs-mcp-test-await-screen "^ why?")
    (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt)
                             "took back your change at" "/p/a:16\n-fifteen\n+15"
                             "/p/a:26: why?\n+many")
    (should-not (neomacs-mcp-test-heard))
    ;; What is restored before the agent has heard is no news.
    (neomacs-mcp-test-press-at "+five" "u u")
    (should-not (neomacs-mcp-test-heard))
    (neomacs-mcp-test-press-at "+fifteen" "u")
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "restored"
                             "-15\n+fifteen")
    (neomacs-mcp-test-press-at "+five" "C-@ n C-n u")
    (neomacs-mcp-review-test--check "a" '(25 many) '(1 "top\n1" 25 many))
    (neomacs-mcp-test-press-at "+++ closed" "u")
    (neomacs-mcp-review-test--check "closed" nil)
    (should-not (neomacs-mcp-test-person '(get-buffer "closed")))
    ;; The user rewrites one of the agent's lines.
    (neomacs-mcp-test-press-at "+many" "RET C-k mine C-x o")
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "u") "Not taken back"
                             "line 26")
    (neomacs-mcp-review-test--check "a" '(25 many) '(1 "top\n1" 25 mine))
    (neomacs-mcp-test-press-at "+many" "RET C-x C-s")
    (neomacs-mcp-review-test--check "a" '(1 "top\n1" 25 mine))))

(ert-deftest neomacs-mcp-review-takes-back-part-of-a-hunk ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-shell-turn
     "sed -i 's/^5$/five/; s/^6$/six/; s/^9$/nine/' a")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press-at "+six" "C-@ C-b u")
    (should (equal (neomacs-mcp-test-person
                    '(mapcar (lambda (line)
                               (goto-char 1) (search-forward line)
                               (eq (get-char-property (point) 'face)
                                   'neomacs-mcp-rejected))
                             '("\n-5" "\n-6" "+five" "+six")))
                   '(nil t nil t)))
    (neomacs-mcp-review-test--check "a" '(5 five 9 nine))
    (neomacs-mcp-test-press-at "-9" "C-a C-@ C-n u")
    (neomacs-mcp-review-test--check "a" '(5 five))
    (neomacs-mcp-test-press-at "+six" "C-@ C-b u")
    (neomacs-mcp-review-test--check "a" '(5 five 6 six))
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "/p/a:9\n-nine\n+9")
    (neomacs-mcp-test-press "u")
    (neomacs-mcp-review-test--check "a" nil)
    (neomacs-mcp-test-press "u")
    (neomacs-mcp-test-press-at "+six" "C-@ C-b u")
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "/p/a:6\n-six\n+6"
                             "/p/a:9\n-9\n+nine")
    ;; Nothing is kept for an agent that has made room for others.
    (neomacs-mcp-test-press "u")
    (neomacs-mcp-test-person '(dotimes (number 32)
                                (neomacs-mcp-author-of-session number "other")))
    (should-not (neomacs-mcp-test-person '(or neomacs-mcp-note-queue
                                              neomacs-mcp-watch--all)))))

(ert-deftest neomacs-mcp-review-takes-back-every-kind-of-file ()
  (neomacs-mcp-test-with-checkout
      "seq 30 | sed 's/$/\\r/' >crlf; (printf 'caf\\351\\n'; seq 30) >latin
       (printf '\\357\\273\\277'; seq 30) >bom; (seq 30; printf end) >'é x'
       printf 'a\\0b' >binary; echo TOKEN=hunter2hunter2 >.env; echo moved >from
       mkdir d; echo gone >d/run; chmod +x d/run; ln -s crlf link; seq 3 >ends
       seq 300000 >large; seq 800000 >huge; seq 3 >open; echo ignored >.gitignore"
    (neomacs-mcp-test-shell "seq 2 | sed 's/$/\\r/' >ends; cp -a . ../before")
    (neomacs-mcp-test-press "C-x C-f ~/p/open RET C-x C-f crlf RET")
    (neomacs-mcp-test-shell-turn
     "LC_ALL=C sed -i 's/^2\\b/two/; s/^20/twenty/; s/^caf.*/cafe/' crlf latin bom 'é x'
      echo >>binary; echo TOKEN=other >.env; mv from to; rm -r d open; : >empty
      ln -sf bom link; seq 2 >ends; echo >>large; echo >>huge; echo new >new")
    (neomacs-mcp-test-shell "cp -a . ../after")
    (let ((text (neomacs-mcp-test-review)))
      (neomacs-mcp-test-expect
       text "changed .env  (private" "changed binary  (binary"
       "changed large  (large"
       "created new  +1 -0" "deleted d/run  +0 -1"
       "(only its encoding or line ends)"
       "renamed from -> to")
      (should-not (string-search "TOKEN" text)))
    (dolist (name '("crlf" "latin" "bom" "é x"))
      (neomacs-mcp-test-press-at (concat "+++ " name) "n u"))
    (should (equal (neomacs-mcp-test-shell
                    "for f in crlf latin bom 'é x'; do
                       LC_ALL=C sed 's/^20/twenty/' \"../before/$f\" | cmp - \"$f\"
                     done")
                   ""))
    (neomacs-mcp-test-press-at "renamed" "u")
    (should (equal (mapcar #'file-exists-p '("from" "to")) '(t nil)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y")
                             "Not taken back: huge (Its old contents were not kept)")
    (cl-flet ((same (other)
                (let ((list "find . -name .git -prune -o -name d -prune -o -name huge \
-o -type l -print -exec readlink {} \\; -o -type f -exec cksum {} \\; -o -print | sort"))
                  (should (equal (neomacs-mcp-test-shell list)
                                 (neomacs-mcp-test-shell
                                  (format "cd %s && %s" other list)))))))
      (same "../before")
      (should (file-executable-p "d/run"))
      (should-not
       (neomacs-mcp-test-person '(buffer-modified-p (get-buffer "crlf"))))
      (let ((heard (neomacs-mcp-test-heard)))
        (neomacs-mcp-test-expect heard "/p/.env" "/p/new:1: the file is gone")
        (should-not (string-search "TOKEN" heard)))
      (neomacs-mcp-test-hook 'stop)
      (neomacs-mcp-test-review "g")
      (neomacs-mcp-test-press-at "changed huge" "C-a C-@ M-< u")
      (neomacs-mcp-test-press-at "changed large" "C-@ M-} u")
      (same "../after"))))

(ert-deftest neomacs-mcp-review-takes-back-modes-and-needs-no-git ()
  (neomacs-mcp-test-with-checkout
      "for f in a b c d :e '[f]*' -g; do seq 3 >./\"$f\"; done; chmod +x b"
    (neomacs-mcp-test-shell-turn
     "chmod +x a; chmod -x b; echo 4 >>b; rm c; mkdir c; echo x >c/x; : >d
      echo 4 | tee -a -- :e '[f]*' -g")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review)
                             "changed a  (only its mode), now 7"
                             "changed b  +1 -0, now 6")
    (neomacs-mcp-test-press "SPC DEL U y")
    (should (equal (neomacs-mcp-test-shell "git status --short") ""))
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "/p/a: the file's mode"
                             "/p/d:1\n+1")
    (neomacs-mcp-test-press-at "changed a" "C-@ C-n u")
    (should (equal (mapcar #'file-executable-p '("a" "b")) '(t nil)))
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-shell "rm -rf .git")
    (neomacs-mcp-test-run "true")
    (neomacs-mcp-test-tool '("Write" (:file_path "new" :content "x"))
                           "printf x >new")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "created new  +1 -0")
    (neomacs-mcp-test-press "U y")
    (should-not (file-exists-p "new"))))

(ert-deftest neomacs-mcp-review-keeps-copies-and-says-what-it-missed ()
  (neomacs-mcp-test-with-checkout "echo old >a; mkdir -p empty src; echo >src/b"
    (neomacs-mcp-test-shell-turn
     "echo outsider >>a; mkdir -p 'né w/deep' src/sub; echo made >'né w/deep/c'
      echo >'né w/d'; echo >empty/e; mv src/b src/sub")
    (should-not (string-search "Incomplete" (neomacs-mcp-test-review)))
    (neomacs-mcp-test-press "U y")
    (should (equal (neomacs-mcp-test-shell
                    "find . -name .git -prune -o -print | sort
                     cd ~/.local/share/Trash/files; cat a c")
                   ".\n./a\n./empty\n./src\n./src/b\nold\noutsider\nmade\n"))
    (neomacs-mcp-test-heard)
    (neomacs-mcp-test-shell-turn "seq 3000 >a")
    (neomacs-mcp-test-shell-turn "sed -i s/0$/x/ a")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "/p/a: in 300 places")
    (neomacs-mcp-test-shell "seq 3000 | cmp - a")
    (neomacs-mcp-test-shell "mkdir -p ~/q/empty; echo old >~/q/closed")
    (let ((default-directory (expand-file-name "../q/")))
      (neomacs-mcp-test-shell-turn "echo new >closed")
      (neomacs-mcp-test-expect (neomacs-mcp-test-review) "0 files" "Incomplete" "in ~/q/")
      (neomacs-mcp-test-hook 'prompt)
      (dolist (name '("empty/one/f" "empty/one/two/g"))
        (neomacs-mcp-test-tool `("Write" (:file_path ,(expand-file-name name) :content ""))
                               (format "mkdir -p $(dirname %s); echo >%s" name name)))
      (neomacs-mcp-test-hook 'stop)
      (neomacs-mcp-test-shell-turn "ls") ; This does not hide the turn before.
      (should-not (string-search "Incomplete" (neomacs-mcp-test-review)))
      (neomacs-mcp-test-press "U y")
      (neomacs-mcp-test-start-agent "q")
      (neomacs-mcp-test-call 'buffer_manage :action "create" :buffer "by/tool")
      (neomacs-mcp-test-call 'edit :buffer "by/tool" :edits [(:new "x")] :save t)
      (neomacs-mcp-test-expect (neomacs-mcp-test-review) "created by/tool")
      (neomacs-mcp-test-press "U y")
      (should (equal (neomacs-mcp-test-shell "find . | sort") ".\n./closed\n./empty\n")))))

(ert-deftest neomacs-mcp-review-without-hooks-saves-nothing ()
  (neomacs-mcp-test-with-checkout "seq 30 >a; seq 30 >b"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET mine RET")
    (neomacs-mcp-test-edit "a" '(:old "mine\n" :new "")
                           '(:old "\n20\n" :new "\nXX\n"))
    (neomacs-mcp-test-call 'edit :buffer "b" :save t
                           :edits [(:old "\n20\n" :new "\nYY\n")])
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "-mine" "+XX" "+YY")
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-review-test--check "a" nil '(1 "mine\n1"))
    (neomacs-mcp-review-test--check "b" nil)
    (let ((other (neomacs-mcp-test-connect)))
      (let ((neomacs-mcp-test-client other))
        (should-not (neomacs-mcp-test-call-notes 'context))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-notes 'buffer_read
                                                          :buffer "no")
                             "took back" "/p/a:21\n-XX\n+20" "/p/b:20")
    (should-not (neomacs-mcp-test-call-notes 'context))
    (neomacs-mcp-test-press-at "+XX" "u")
    (neomacs-mcp-review-test--check "a" nil '(1 "mine\n1" 20 XX))
    ;; The review has ended the turn.
    (neomacs-mcp-test-edit "a" '(:old "\n9\n" :new "\nnine\n"))
    (let ((text (neomacs-mcp-test-review "g")))
      (neomacs-mcp-test-expect text "+nine" "turn 2 of 2")
      (should-not (string-search "+XX" text)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-review "[") "+XX")
    (neomacs-mcp-test-call 'buffer_manage :action "create" :buffer "./made")
    (neomacs-mcp-test-call 'edit :buffer "made" :edits [(:new "new\n")])
    (neomacs-mcp-test-expect (neomacs-mcp-test-review "C-u 2 ]") "created made")
    (neomacs-mcp-test-press-at "+new" "u")
    (should-not (or (file-exists-p "made")
                    (neomacs-mcp-test-person '(get-buffer "made"))))))

(ert-deftest neomacs-mcp-review-of-running-turns-of-two-agents-under-evil ()
  (neomacs-mcp-test-with-checkout "seq 30 >a; seq 30 >b"
    (neomacs-mcp-test-use-evil)
    (neomacs-mcp-test-person
     '(setq statuses nil)
     '(add-hook 'neomacs-mcp-status-functions
                (lambda (name status _) (push (list name status) statuses))))
    (let ((neomacs-mcp-test-hook-client 'codex))
      (neomacs-mcp-test-shell-turn "sed -i s/^9/codex/ b; echo new >new"))
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i 's/^5$/five/; s/^25$/many/' a")
    (neomacs-mcp-test-await-screen "codex:review claude:working")
    (neomacs-mcp-test-hook 'permission)
    (neomacs-mcp-test-await-screen "claude:waiting codex:review")
    (neomacs-mcp-test-wait
     (neomacs-mcp-test-person '(and (member '("codex" review) statuses)
                                    (equal (car statuses)
                                           '("claude" waiting)))))
    ;; A click on the second agent, after "*scratch* MCP:0 claude:waiting ".
    (neomacs-mcp-test-person '(xterm-mouse-mode))
    (let ((place (format "[<0;35;%d"
                         (neomacs-mcp-test-person '(1- (frame-total-lines))))))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-review (format "ESC %sM ESC %sm" place place))
       "Turn of codex"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "Turn of claude"
                             "still running")
    (neomacs-mcp-test-press "n j V u")
    (neomacs-mcp-review-test--check "a" '(25 many))
    (neomacs-mcp-test-expect (neomacs-mcp-test-run "sed -i s/^15/more/ a")
                             "-five")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review "g") "+five" "+more")
    ;; The agent makes the rejected change again.
    (neomacs-mcp-test-run "sed -i 's/^5$/five/' a")
    (neomacs-mcp-test-review "g")
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-review-test--check "a" nil)
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "-five" "-more" "-many")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review "[") "Turn of codex"
                             "+codex")
    (neomacs-mcp-test-shell "echo mine >>new")
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y")
                             "new (The file has been changed since)")
    (should-not (neomacs-mcp-test-heard))
    (let ((neomacs-mcp-test-hook-client 'codex))
      (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt) "/p/b:9"))
    (should (neomacs-mcp-test-person
             '(keymapp (lookup-key (current-local-map) [menu-bar review]))))
    (neomacs-mcp-test-press-at "+codex" "e")
    (neomacs-mcp-test-await-screen "*b before*")
    (neomacs-mcp-test-person '(ediff-really-quit nil))
    (should (equal (neomacs-mcp-test-person '(list (buffer-name)
                                                   (get-buffer "*b before*")))
                   '("*MCP review*" nil)))
    (neomacs-mcp-test-press "q")
    (should-not (neomacs-mcp-test-person '(get-buffer-window "*MCP review*")))))

(ert-deftest neomacs-mcp-review-reports-the-users-own-undo ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET")
    (neomacs-mcp-test-shell-turn "sed -i 's/^5$/five and more/' a")
    (neomacs-mcp-test-press "typo C-_")
    (should-not (neomacs-mcp-test-heard))
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-press "C-u 3 C-_")
    (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt)
                             "took back your change" "/p/a:5\n"
                             "-five and more\n+5")
    (should-not (neomacs-mcp-test-heard))
    ;; The disk still has the change.
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-await-screen "taken back")
    (neomacs-mcp-test-press "U y q")
    (neomacs-mcp-review-test--check "a" nil '(1 1))
    (should-not (neomacs-mcp-test-heard))))

(ert-deftest neomacs-mcp-review-tells-work-on-disk-from-work-in-the-buffer ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET mine RET M-> end RET")
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i s/^15/disk/ a")
    (neomacs-mcp-test-edit "a" '(:old "mine\n" :new "")
                           '(:old "end" :new "END"))
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-review-test--check "a" nil '(1 "mine\n1" 30 "30\nend"))
    (should-not (neomacs-mcp-test-call-notes 'identity))
    (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt) "+mine" "-disk"
                             "-END")
    (neomacs-mcp-test-press-at "changed a" "u")
    (neomacs-mcp-review-test--check "a" '(15 disk) '(15 disk 30 "30\nEND"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "restored")
    (neomacs-mcp-test-edit "a" '(:old "disk" :new "again"))
    (neomacs-mcp-test-press "M-x neomacs-mcp-log RET u")
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "/p/a:15\n"
                             "-again\n+disk")
    (neomacs-mcp-test-press "C-x b a RET C-x C-s")
    (neomacs-mcp-review-test--check "a" '(15 disk 30 "30\nEND"))
    ;; One line changes on disk, and then again in the buffer.
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i s/^7/first/ a")
    (neomacs-mcp-test-edit "a" '(:old "first" :new "second"))
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (let ((changes '(15 disk 30 "30\nEND")))
      (neomacs-mcp-review-test--check "a" changes changes))))

(ert-deftest neomacs-mcp-review-of-many-files-marks-the-changed-words ()
  (neomacs-mcp-test-with-checkout
      "for n in $(seq 100 220); do printf 'é one two\\n-x\\nstays\\nlost\\n' >f$n; done"
    (neomacs-mcp-test-shell-turn "sed -i 's/one/1/; s/x/x y/; /lost/d' f*")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "121 files in ~/p/, +242 -363")
    (neomacs-mcp-test-press "M->")
    (neomacs-mcp-test-await-screen "-lost")
    (should (equal (neomacs-mcp-test-person
                    '(with-current-buffer "*MCP review*"
                       (mapcar (lambda (overlay)
                                 (list (overlay-get overlay 'face)
                                       (buffer-substring-no-properties
                                        (overlay-start overlay) (overlay-end overlay))))
                               (seq-sort-by #'overlay-start #'<
                                            (overlays-in (search-backward "+++") (point-max))))))
                   '((diff-refine-removed "one") (diff-refine-added "1")
                     (diff-refine-added " y"))))))

(ert-deftest neomacs-mcp-review-saves-no-typing-that-a-cut-diff-left-out ()
  (neomacs-mcp-test-with-checkout "seq 900 | sed 's/.*/old & of the lines/' >a"
    (let ((saved (neomacs-mcp-test-read-file "p/a")))
      (neomacs-mcp-test-start-agent "p")
      (neomacs-mcp-test-press "C-x C-f ~/p/a RET M-> C-p C-e SPC mine")
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit "a" '(:old "old" :new "new" :all t))
                               "The diff is cut")
      (neomacs-mcp-test-review)
      (neomacs-mcp-test-press "U y")
      (should (equal (neomacs-mcp-test-read-file "p/a") saved))
      (should (equal (neomacs-mcp-test-contents "a")
                     (concat (substring saved 0 -1) " mine\n")))
      (should (neomacs-mcp-test-person
               '(with-current-buffer "a"
                  (neomacs-mcp-trail-replaced-p "old 900 of the lines mine\n")))))))

(ert-deftest neomacs-mcp-review-rejects-any-edits-in-any-order ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (should-not
     (neomacs-mcp-test-person
      '(require 'neomacs-mcp-reject) '(require 'cl-lib) '(random "review")
      '(cl-loop
        with name = (file-truename "~/f")
        with author = (neomacs-mcp-author-of-session "s" "claude")
        repeat 25
        for old
        = (cl-loop repeat (random 30) concat (format "%d\n" (random 12)))
        for new = (cl-loop for line in (neomacs-mcp-compare-split-lines old)
                           concat (pcase (random 9)
                                    (0 "") (1 (concat line line)) (2 "é\n")
                                    (_ line)))
        for turn = (neomacs-mcp-turn-make :author author)
        do (write-region new nil name nil 'silent)
        do (neomacs-mcp-turn-record
            turn (neomacs-mcp-snapshot-make :file name :decoded old)
            (neomacs-mcp-snapshot-read name))
        thereis
        (cl-loop
         for file in (neomacs-mcp-turn-files turn)
         for revision = (neomacs-mcp-scheduler-call-without-turns
                         (lambda () (neomacs-mcp-revision-of file)))
         thereis
         (cl-loop with rejected = nil
                  repeat 8
                  for edit
                  = (seq-random-elt (neomacs-mcp-revision-edits revision))
                  for reject = (not (memq edit rejected))
                  do (setq rejected (if reject (cons edit rejected)
                                      (remq edit rejected)))
                  when (or (neomacs-mcp-reject revision (list edit) reject
                                               author)
                           (not (equal (neomacs-mcp-snapshot-text
                                        (neomacs-mcp-snapshot-read name))
                                       (neomacs-mcp-revision-text revision
                                                                  rejected))))
                  return (list old new))))))))

(ert-deftest neomacs-mcp-review-keeps-rejections-while-a-long-turn-goes-on ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (should
     (equal
      (neomacs-mcp-test-person
       '(require 'neomacs-mcp-revision) '(require 'cl-lib)
       '(let* ((name (file-truename "~/f"))
               (turn (neomacs-mcp-turn-make
                      :author (neomacs-mcp-author-of-session "s" "claude"))))
          (cl-labels
              ((snapshot (changed)
                 (neomacs-mcp-snapshot-make
                  :file name
                  :decoded (cl-loop for n below 6000 concat
                                    (format "%s line %d\n"
                                            (if (and (< n changed) (= (% n 2) 0))
                                                "new" "old")
                                            n))))
               (change (from to)
                 (neomacs-mcp-turn-record turn (snapshot from) (snapshot to)))
               (some ()
                 (neomacs-mcp-scheduler-call-without-turns
                  (lambda ()
                    (neomacs-mcp-revision-of
                     (car (neomacs-mcp-turn-files turn)))))))
            (change 0 4000)
            (let* ((edit (nth 7 (neomacs-mcp-revision-edits
                                 (cl-loop thereis (some)))))
                   (midway (progn
                             (setf (neomacs-mcp-revision-edit-rejected edit) t)
                             (change 4000 5000)
                             (some)))
                   (final (progn (change 5000 6000) (cl-loop thereis (some)))))
              (list midway (length (neomacs-mcp-revision-edits final))
                    (mapcar (lambda (other) (eq other edit))
                            (neomacs-mcp-revision-rejected final)))))))
      '(nil 3000 (t))))))

(ert-deftest neomacs-mcp-review-takes-back-what-overlaps-unsaved-text ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET C-k mine")
    (neomacs-mcp-test-shell-turn "sed -i 's/^1$/one/; s/^15$/fifteen/; s/^25$/many/' a")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-expect (neomacs-mcp-test-press-at "+many" "u") "Taken back")
    (neomacs-mcp-review-test--check "a" '(1 one 15 fifteen) '(1 mine))
    (neomacs-mcp-test-press-at "+one" "u")
    (neomacs-mcp-review-test--check "a" '(15 fifteen) '(1 mine 15 fifteen))
    (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt) "-many\n+25" "-one\n+1")
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-edit "a" '(:old "\n8\n" :new "\nunsaved\n"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-run "sed -i 's/^1$/one/; s/^25$/many/' a")
                             "Both versions are intact")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y") "Taken back")
    (neomacs-mcp-test-expect (neomacs-mcp-test-heard) "-one" "-unsaved" "-many")
    (neomacs-mcp-review-test--check "a" '(15 fifteen) '(1 mine 15 fifteen))
    (neomacs-mcp-test-press "C-x b a RET C-x C-s")
    (neomacs-mcp-review-test--check "a" '(1 mine 15 fifteen))
    ;; The user and the agent begin the same new file.
    (neomacs-mcp-test-press "C-x C-f ~/p/new RET mine")
    (neomacs-mcp-test-shell-turn "echo agent >new")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y") "Not taken back")
    (should (equal (neomacs-mcp-test-contents "new") "mine"))))

(ert-deftest neomacs-mcp-review-gives-an-unsaved-buffer-its-form-back ()
  (neomacs-mcp-test-with-checkout "printf 'caf\\351\\r\\n1\\r\\n2\\r\\n' >a"
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET mine RET")
    (neomacs-mcp-test-shell-turn "printf 'caf\\303\\251\\n1\\ntwo\\n' >a")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y C-x b a RET C-x C-s")
    (should (equal (neomacs-mcp-test-read-file "p/a" 'latin-1-unix)
                   "mine\r\ncafé\r\n1\r\n2\r\n"))))

(ert-deftest neomacs-mcp-review-leaves-nothing-on-disk-of-lines-edited-twice ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET mine RET")
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i -e 's/^7$/7 one/' -e '/^14$/a two' -e '/^21$/a three' a")
    (neomacs-mcp-test-edit "a" '(:old "7 one" :new "7 one more")
                           '(:old "two" :new "two\nmore") '(:old "21" :new "21 more"))
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-review-test--check "a" nil '(1 "mine\n1"))))

(ert-deftest neomacs-mcp-review-restores-lines-beside-those-typed-next-to-them ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-shell-turn "sed -i -e '/^7$/a one' -e '/^21$/a two' a")
    (neomacs-mcp-test-press "C-x C-f ~/p/a RET C-s one RET RET below C-s two RET C-a above RET")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-review-test--check "a" nil '(7 "7\nbelow" 21 "21\nabove"))
    (neomacs-mcp-test-press-at "+two" "u")
    (neomacs-mcp-test-press-at "+one" "u")
    (neomacs-mcp-review-test--check "a" '(7 "7\none" 21 "21\ntwo")
                                    '(7 "7\none\nbelow" 21 "21\nabove\ntwo"))
    (should-not (neomacs-mcp-test-heard))))

(ert-deftest neomacs-mcp-review-takes-back-a-last-line-that-a-save-has-ended ()
  (neomacs-mcp-test-with-checkout "seq 3 >a.py"
    (neomacs-mcp-test-shell-turn "printf agent >>a.py")
    (neomacs-mcp-test-press "C-x C-f ~/p/a.py RET mine RET C-x C-s")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-press "U y")
    (should (equal (neomacs-mcp-test-read-file "p/a.py") "mine\n1\n2\n3\n"))))

(ert-deftest neomacs-mcp-review-shows-what-is-left-of-a-turn-that-went-on ()
  (neomacs-mcp-test-with-checkout "seq 30 >a"
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-run "sed -i s/^7/first/ a")
    (neomacs-mcp-test-review)
    (neomacs-mcp-test-run "sed -i s/^21/second/ a")
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-wait (not (neomacs-mcp-test-person 'neomacs-mcp-watch--all)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y") "changed more")
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(string-search "+second" (buffer-string))))
    (neomacs-mcp-test-press "U y")
    (neomacs-mcp-test-shell "seq 30 | cmp - a")))

(provide 'neomacs-mcp-review-test)
;;; neomacs-mcp-review-test.el ends here
