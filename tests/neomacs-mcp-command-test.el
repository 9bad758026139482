;;; neomacs-mcp-command-test.el --- Commands, keys and their prompts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_command' answers from its list or aborts, beside a person
;; who goes on typing.

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-command-test--run (&rest arguments)
  "Run a command in the buffer \"work\" with ARGUMENTS, and return the reply."
  (apply #'neomacs-mcp-test-call 'command :buffer "work" arguments))

(defun neomacs-mcp-command-test--fails (&rest arguments)
  "Run a command in the buffer \"work\" with ARGUMENTS, and return its error."
  (apply #'neomacs-mcp-test-call-error 'command :buffer "work" arguments))

(defun neomacs-mcp-command-test--fill (text)
  "Make TEXT the contents of the buffer \"work\", with point at its start."
  (neomacs-mcp-test-person
   `(with-current-buffer (get-buffer-create "work")
      (buffer-enable-undo) (erase-buffer) (insert ,text) (goto-char 1) (undo-boundary))))

(defun neomacs-mcp-command-test--text ()
  "Return the contents of the buffer \"work\"."
  (neomacs-mcp-test-person
   '(with-current-buffer "work" (buffer-substring-no-properties 1 (point-max)))))

(defun neomacs-mcp-command-test--ask (spec)
  "Define the command `ask', which keeps in `got' what the interactive SPEC read."
  (neomacs-mcp-test-person
   '(setq got 'nothing)
   `(defun ask (&rest values) (interactive ,spec) (setq got values))))

(defconst neomacs-mcp-command-test--prompts
  '(("sName: " "Name: " ["a $b %s"] ("a $b %s"))
    ("nSize: \nsUnit: " "Size: " ["3" "é"] (3 "é"))
    ("cChar: " "Char: " ["é"] (?é))
    ("cOne: \ncTwo: " "One: " ["a" "SPC"] (?a ?\s))
    ("*p\ncChar: " "Char: " ["z"] (1 ?z))
    ("kKey: " "Key: " ["C-x C-f"] ("\C-x\C-f"))
    ("bBuffer: " "Buffer" ["*scratch*"] ("*scratch*"))
    ("xForm: " "Form: " ["(a 1)"] ((a 1)))
    ((list (file-name-nondirectory (read-file-name "File: "))) "File: " ["$HOME x"]
     ("$HOME x"))
    ((list (completing-read "Pick: " '("redder" "red") nil t nil nil "redder"))
     "Choices: redder, red" ["red"] ("red"))
    ((list (completing-read "Pick: " '("redder"))) "Pick: " ["red"] ("red"))
    ((list (completing-read-multiple "Some: " '("a" "ab" "c"))) "Some: " ["a,c"]
     (("a" "c")))
    ((list (read-string "Name: " "initial" nil "Ann")) "Default: Ann" [""] ("Ann"))
    ((list (y-or-n-p "Go?") (y-or-n-p "On?")) "Go? (y or n)" ["yes" "n"] (t nil))
    ((let ((y-or-n-p-use-read-key t)) (list (y-or-n-p "Go?"))) "Go?" ["yes"] (t))
    ((list (yes-or-no-p "Sure? ") (yes-or-no-p "Really? ")) "Sure? " ["y" "no"] (t nil))
    ((list (read-key "Key: ") (read-char "Char: ")) "Key: " ["<f5>" "RET"] (f5 ?\r))
    ((list (read-char-choice "Which? " '(?a ?b))) "Which? " ["b"] (?b))
    ((list (read-multiple-choice "How" '((?a "all") (?n "none")))
           (read-multiple-choice "How" '((?a "all") (?n "none"))))
     "a: all, n: none" ["none" "a"] ((?n "none") (?a "all")))
    ((list (map-y-or-n-p "Take %s? " #'ignore '("a" "b" "c"))) "Take a? " ["y" "n" "y"]
     (2))
    ((list (read-passwd "Password: ")) "Password: " ["hunter2"] ("hunter2")))
  "Rows of an interactive spec, its prompt, answers, and the values they give.")

(ert-deftest neomacs-mcp-command-answers-or-returns-each-kind-of-prompt ()
  (pcase-dolist (`(,terminal ,mode) '((nil ignore) (t icomplete-mode) (t fido-mode)))
    (neomacs-mcp-test-with-editor (:terminal terminal)
      (neomacs-mcp-command-test--fill "")
      (neomacs-mcp-test-person `(,mode 1))
      (pcase-dolist (`(,spec ,prompt ,answers ,values) neomacs-mcp-command-test--prompts)
        (ert-info ((format "%s %S" mode spec))
          (neomacs-mcp-command-test--ask spec)
          (neomacs-mcp-test-expect (neomacs-mcp-command-test--fails :name "ask") prompt)
          (neomacs-mcp-command-test--fails :keys "M-x" :answers ["ask"])
          (should (eq (neomacs-mcp-test-person 'got) 'nothing))
          (should-not (string-search "unused" (neomacs-mcp-command-test--run
                                               :name "ask" :answers answers)))
          (should (equal (neomacs-mcp-test-person 'got) values))))
      (should (equal (neomacs-mcp-command-test--text) "")))))

(ert-deftest neomacs-mcp-command-refuses-an-answer-that-does-not-fit ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-command-test--fill "")
    (dolist (spec '((list (y-or-n-p "Go?")) (list (yes-or-no-p "Go? ")) "cChar: " "bBuffer: "
                    (list (completing-read "Pick: " '("maybe so") nil t))
                    (list (read-char-choice "Which? " '(?m ?n)))
                    (list (read-multiple-choice "How" '((?m "more"))))))
      (neomacs-mcp-command-test--ask spec)
      (neomacs-mcp-test-expect (neomacs-mcp-command-test--fails :name "ask" :answers ["maybe"])
                               "cannot take the answer \"maybe\"")
      (should (eq (neomacs-mcp-test-person 'got) 'nothing)))
    (neomacs-mcp-command-test--ask "cChar: ")
    (neomacs-mcp-test-expect
     (neomacs-mcp-command-test--run :name "ask" :answers ["C-x k" "more"])
     "unused answers: 1")
    (should (equal (neomacs-mcp-command-test--text) ""))))

(ert-deftest neomacs-mcp-command-that-prompts-twice-takes-two-calls ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-command-test--fill "a cat\na cat\n")
    (let ((context (neomacs-mcp-test-call "neomacs_context")))
      (string-match "instance: \\(.+\\)" context)
      (should (string-prefix-p
               "change "
               (neomacs-mcp-test-expect
                (neomacs-mcp-command-test--run :instance (match-string 1 context)
                                               :name "replace-string" :answers ["cat" "dog"])
                "-a cat" "+a dog" "point: work:2:6" "mark: 1:1" "Replaced 2"))))
    (neomacs-mcp-command-test--run :name "undo")
    (should (equal (neomacs-mcp-command-test--text) "a cat\na cat\n"))))

(ert-deftest neomacs-mcp-command-never-takes-a-default-when-keys-run-out ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-command-test--fill "a a a")
    (neomacs-mcp-test-person '(fset 'killer (kbd "x C-x k"))
                             '(setq last-kbd-macro (kbd "M-% a RET b RET y")))
    (pcase-dolist (`(,arguments ,prompt)
                   '(((:keys "C-x k") "Kill buffer") ((:keys "x C-x k wo") "Kill buffer")
                     ((:keys "C-x k C-x") "Kill buffer") ((:name "killer") "Kill buffer")
                     ((:keys "x C-x") "within the sequence C-x")
                     ((:keys "C-x r") "within the sequence C-x r")
                     ((:keys "x C-c z") "C-c z is undefined")
                     ((:keys "x C-q") "prompt") ((:keys "C-x r SPC") "register")
                     ((:keys "M-% a RET b RET y") "replac")
                     ((:name "call-last-kbd-macro") "replac")
                     ((:keys "x M-> C-f") "End of buffer")))
      (ert-info ((format "%S" arguments))
        (neomacs-mcp-command-test--fill "a a a")
        (neomacs-mcp-test-expect (apply #'neomacs-mcp-command-test--fails arguments) prompt)
        (should (equal (neomacs-mcp-command-test--text) "a a a"))))
    (neomacs-mcp-command-test--fill "a a a")
    (neomacs-mcp-command-test--run :name "call-last-kbd-macro" :answers ["n" "y"])
    (should (equal (neomacs-mcp-command-test--text) "b a b"))
    (neomacs-mcp-test-expect (neomacs-mcp-command-test--run :keys "C-x k" :answers ["work"])
                             "was killed")
    (neomacs-mcp-test-type "mine")
    (neomacs-mcp-test-await-screen "mine")))

(ert-deftest neomacs-mcp-command-takes-a-prefix-a-count-and-macros ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(require 'kmacro)
                             '(setq last-kbd-macro (kbd "M-u C-f"))
                             '(kmacro-name-last-macro 'shout))
    (pcase-dolist (`(,arguments ,text)
                   '(((:name "delete-char" :prefix 2) "b c d")
                     ((:name "delete-char" :prefix 2 :count 2) "c d")
                     ((:keys "x y" :prefix 4) "xxxxya b c d")
                     ((:keys "é C-u 2 日 C-f" :count 2) "é日日aé日日 b c d")
                     ((:keys "C-s c RET !") "a b c! d")
                     ((:keys "C-SPC C-e M-x upcase-region RET") "A B C D")
                     ((:name "shout" :count 3) "A B C d")))
      (ert-info ((format "%S" arguments))
        (neomacs-mcp-command-test--fill "a b c d")
        (apply #'neomacs-mcp-command-test--run arguments)
        (should (equal (neomacs-mcp-command-test--text) text))))
    (pcase-dolist (`(,arguments ,error)
                   '((() "either") ((:name "a" :keys "a") "either") ((:keys " ") "no keys")
                     ((:name "car") "not a command") ((:name "no-such") "no command")
                     ((:keys "C-nope") "cannot be read")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-command-test--fails arguments) error))))

(ert-deftest neomacs-mcp-command-makes-one-change-of-all-files ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-command-test--fill "")
    (neomacs-mcp-test-write-file "other.txt" "old\n")
    (neomacs-mcp-command-test--fails :keys "a C-x C-f ~/other.txt RET b C-x k")
    (should (equal (neomacs-mcp-test-person '(buffer-size (get-buffer "other.txt"))) 4))
    (neomacs-mcp-test-expect
     (neomacs-mcp-command-test--run :keys "a C-x b other.txt RET C-a b") "+a" "+bold")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'command :name "mark-whole-buffer"
                                  :buffer (neomacs-mcp-test-write-file ".netrc" "x"))
     "private")
    (neomacs-mcp-command-test--ask '(let ((buffer-undo-list t)) (insert "x") (error "Late")))
    (neomacs-mcp-test-expect (neomacs-mcp-command-test--fails :name "ask") "and stays so")
    (should-not (neomacs-mcp-test-person '(default-value 'before-change-functions)))))

(ert-deftest neomacs-mcp-command-leaves-the-persons-input-going-on ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((meddle
           (lambda (form state)
             (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person form) state))
             (neomacs-mcp-command-test--fill "a b")
             (neomacs-mcp-command-test--run :name "replace-string" :answers ["a" "c"])
             (neomacs-mcp-command-test--run :keys "C-s b RET C-u 2 !")
             (neomacs-mcp-command-test--fails :keys "C-x k")
             (neomacs-mcp-test-call 'command :buffer "*scratch*" :name "what-line")
             (neomacs-mcp-test-call-error 'eval :code "(read-string \"No: \")")
             (should (equal (neomacs-mcp-command-test--text) "c b!!"))
             (should (equal (neomacs-mcp-test-person form) state)))))
      (neomacs-mcp-test-person '(erase-buffer) '(set-register ?r "A")
                               '(fido-mode) '(global-eldoc-mode -1))
      (neomacs-mcp-test-type "first RET M-x insert-reg")
      (funcall meddle '(minibuffer-contents-no-properties) "insert-reg")
      (neomacs-mcp-test-type "ister RET r C-r fi")
      (funcall meddle '(list (current-message) (point)) '("I-search backward: fi" 1))
      (neomacs-mcp-test-type "rst")
      (neomacs-mcp-test-await-screen "I-search backward: first")
      (neomacs-mcp-test-type "RET C-u 3 C-x")
      (funcall meddle '(list prefix-arg (this-single-command-keys)) '(3 [?\C-x]))
      (neomacs-mcp-test-type "TAB M-< M-% first RET last RET")
      (funcall meddle '(string-prefix-p "Query replacing first" (or (current-message) "")) t)
      (neomacs-mcp-test-type "y")
      (neomacs-mcp-test-await-screen "   last")
      (neomacs-mcp-test-type "C-u 1")
      (funcall meddle 'prefix-arg 1)
      (neomacs-mcp-test-type "2 z")
      (neomacs-mcp-test-await-screen "lastzzzzzzzzzzzz")
      (should (equal (neomacs-mcp-test-person '(buffer-substring-no-properties 1 (point-max)))
                     "   lastzzzzzzzzzzzz\n   A")))))

(ert-deftest neomacs-mcp-command-at-a-line-leaves-the-persons-place ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-visit "work" "a\nb c\nd\ne f\n")
    (neomacs-mcp-test-person '(set-mark 9) '(goto-char 10) '(narrow-to-region 9 12))
    (neomacs-mcp-command-test--run :name "upcase-word" :line 2 :column 3)
    (neomacs-mcp-command-test--run :name "kill-region" :line 3 :end_line 3)
    (neomacs-mcp-command-test--fails :name "kill-region" :line 1)
    (neomacs-mcp-test-expect (neomacs-mcp-command-test--fails :keys "x" :end_line 1) "Pass line")
    (should (equal (neomacs-mcp-test-contents "work") "a\nb C\ne f\n"))
    (should (equal (neomacs-mcp-test-person
                    '(list (buffer-string) (region-active-p) (buffer-substring (mark) (point))))
                   '("e f" t "e")))))

(ert-deftest neomacs-mcp-command-at-a-line-leaves-the-persons-state-of-evil ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (neomacs-mcp-test-visit "work" "a\nb\nc\nd\n")
    (neomacs-mcp-test-type "A c u r")
    (neomacs-mcp-test-await-screen "acur")
    (neomacs-mcp-command-test--run :name "indent-rigidly" :prefix 1 :line 1 :end_line 2)
    (neomacs-mcp-command-test--run :keys "A !" :line 4)
    (neomacs-mcp-test-type "rent")
    (neomacs-mcp-test-await-screen "acurrent")
    (neomacs-mcp-test-person '(evil-normal-state))
    (neomacs-mcp-test-type "j V j")
    (neomacs-mcp-test-wait (eql (neomacs-mcp-test-person '(line-number-at-pos)) 3))
    (neomacs-mcp-command-test--run :keys "v e U v" :line 1)
    (neomacs-mcp-test-type "d")
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents "work") " ACURRENT\nd!\n"))
    (dolist (text '(" ACURRENT\n b\nc\nd!\n" " acurrent\n b\nc\nd!\n" " acur\n b\nc\nd!\n"
                    " acur\n b\nc\nd\n" "acur\nb\nc\nd\n" "a\nb\nc\nd\n"))
      (neomacs-mcp-test-type "u")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents "work") text)))))

(ert-deftest neomacs-mcp-command-elsewhere-leaves-the-persons-window ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-command-test--fill "")
    (neomacs-mcp-test-person '(set-window-buffer (split-window) "work"))
    (dolist (keys '("C-x 4 b other RET" "C-x 1"))
      (neomacs-mcp-test-expect (neomacs-mcp-command-test--run :keys keys) "put back")
      (should (equal (neomacs-mcp-test-person
                      '(mapcar (lambda (window) (buffer-name (window-buffer window)))
                               (window-list)))
                     '("*scratch*" "work"))))))

(ert-deftest neomacs-mcp-command-has-kills-and-repeats-of-its-own ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (neomacs-mcp-test-visit "mine" "a\nb\nc b\n")
    (neomacs-mcp-command-test--fill "1\n2\n3\n")
    (neomacs-mcp-test-type "y y > > / b RET")
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person '(car regexp-search-ring)) "b"))
    (neomacs-mcp-test-call 'show :buffer "work" :line 1 :end_line 2)
    (neomacs-mcp-command-test--run :keys "/ 2 RET d d")
    (neomacs-mcp-test-expect (neomacs-mcp-command-test--run :keys "p i") "Evil insert state")
    (should (equal (neomacs-mcp-command-test--text) "1\n3\n2\n"))
    (neomacs-mcp-test-type "n . p")
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents "mine") "    a\nb\n    c b\na\n"))
    (neomacs-mcp-test-type "M-x neomacs-mcp-log RET P")
    (neomacs-mcp-test-await-screen "Agents are paused")))

(ert-deftest neomacs-mcp-command-outlasts-an-error-in-a-sentinel ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-command-test--fill "")
    (neomacs-mcp-command-test--ask
     '(let ((process (start-process "true" nil "true")))
        (set-process-sentinel process (lambda (&rest _) (setq ended t) (error "Not mine")))
        (while (not (boundp 'ended)) (sleep-for 0.01))))
    (neomacs-mcp-test-expect (neomacs-mcp-command-test--run :name "ask") "No text changed")))

(ert-deftest neomacs-mcp-command-waits-for-d-bus-and-keeps-the-persons-keys ()
  (neomacs-mcp-test-with-editor (:terminal t)
    ;; This polls as dbus.el does, with no bus to depend on.
    (neomacs-mcp-test-person
     '(defun dbus-call-method (&rest _)
        (make-directory "~/waiting")
        (while (not unread-command-events)
          (setq unread-command-events (delq nil (list (read-event nil nil 0.001)))))))
    (neomacs-mcp-command-test--fill "")
    (neomacs-mcp-command-test--ask '(list (dbus-call-method)))
    (let ((id (neomacs-mcp-test-begin-call 'command :buffer "work" :name "ask")))
      (neomacs-mcp-test-wait (file-exists-p "waiting"))
      (neomacs-mcp-test-type "mine")
      (neomacs-mcp-test-text (neomacs-mcp-test-receive id)))
    (neomacs-mcp-test-await-screen "mine")
    (should (equal (neomacs-mcp-command-test--text) ""))))

(provide 'neomacs-mcp-command-test)
;;; neomacs-mcp-command-test.el ends here
