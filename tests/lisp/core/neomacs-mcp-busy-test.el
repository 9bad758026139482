;;; neomacs-mcp-busy-test.el --- Never inside the user's command  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-busy-test--until (form)
  "Wait until FORM is non-nil in the editor."
  (neomacs-mcp-test-await (lambda () (neomacs-mcp-test-person `(and ,form t))) form))

(defun neomacs-mcp-busy-test--start (text)
  "Have the user go to the start of a new buffer \"a\" with TEXT, beside \"b\"."
  (neomacs-mcp-test-fill "a" text '(goto-char 1))
  (neomacs-mcp-test-fill "b" "other")
  (neomacs-mcp-test-person '(switch-to-buffer "a") nil))

(defun neomacs-mcp-busy-test--postponed (tool &rest arguments)
  "Start a call of TOOL with ARGUMENTS, see that it waits, and return its id."
  (neomacs-mcp-test-request "ping")     ; A one-shot pipe is not read meanwhile.
  (let* ((count '(length neomacs-mcp-postpone--calls))
         (before (neomacs-mcp-test-person count)))
    (prog1 (apply #'neomacs-mcp-test-begin-call tool arguments)
      (neomacs-mcp-busy-test--until `(> ,count ,before)))))

(defun neomacs-mcp-busy-test--edit (name old new)
  "Start an edit of OLD to NEW in the buffer NAME, which must wait.  Return its id."
  (neomacs-mcp-busy-test--postponed 'edit :buffer name :edits `[(:old ,old :new ,new)]))

(defun neomacs-mcp-busy-test--finish (keys id)
  "Type KEYS, and return the text of the reply to the call ID."
  (neomacs-mcp-test-type keys)
  (neomacs-mcp-test-text (neomacs-mcp-test-receive id)))

(defun neomacs-mcp-busy-test--run (&rest body)
  "Have the user run a command with BODY, up to its call of `pause' or `linger'.
The first reads a key, and the second waits for `paused' to be nil."
  (neomacs-mcp-test-person
   '(setq paused nil)
   '(defun pause () (setq paused t) (read-key "Go on?"))
   '(defun linger () (setq paused t) (while paused (sleep-for 0.01)))
   `(defun mine () (interactive) ,@body)
   '(global-set-key "\C-t" 'mine))
  (neomacs-mcp-test-type "C-t")
  (neomacs-mcp-busy-test--until 'paused))

(defun neomacs-mcp-busy-test--holds (name text)
  "Check that the buffer NAME has TEXT."
  (should (equal (neomacs-mcp-test-contents name) text)))

(ert-deftest neomacs-mcp-busy-edit-waits-for-commands-and-states ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person '(defun words () (list 1 (point) '("kept" "keyed"))))
    (pcase-dolist
        (`(,keys ,state ,more ,text)
         '(("M-% cat RET dog RET" (bound-and-true-p replace-overlay) "y y"
            "top\nkeep this text, dog and dog")
           ("C-s cat C-s" (> (point) 25) "RET" "top\nkeep this text, cat and cat")
           ("M-% cat RET dog RET C-r" (and (= (recursion-depth) 1) (not (minibufferp)))
            "C-M-c y y" "top\nkeep this text, dog and dog")
           ("M-z" (minibufferp) "x" nil)
           ("C-e C-q" (eq this-command 'quoted-insert) "x"
            "top\nkeep this text, cat and catx")))
      (ert-info (keys)
        (neomacs-mcp-busy-test--start "keep this text, cat and cat")
        (neomacs-mcp-test-type keys)
        (neomacs-mcp-busy-test--until state)
        (let ((id (neomacs-mcp-busy-test--edit "a" "keep" "top\nkeep")))
          (should (equal (neomacs-mcp-test-read "b") "other"))
          (neomacs-mcp-test-expect (neomacs-mcp-test-read "a") "cat")
          (neomacs-mcp-test-edit "b" '(:new "!"))
          (neomacs-mcp-test-type more)
          (if text
              (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
            ;; It applies to the text as that is afterwards.
            (neomacs-mcp-test-expect
             (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t) "not found"))
          (neomacs-mcp-busy-test--holds "a" (or text "t, cat and cat")))))
    (ert-info ("A search goes on where it was")
      (neomacs-mcp-busy-test--start "cat cab cat cab")
      (neomacs-mcp-test-type "C-s ca C-s C-s")
      (neomacs-mcp-busy-test--until '(= (point) 11))
      (let ((id (neomacs-mcp-busy-test--edit "a" "cat cab c" "a long line\ncat cab c")))
        (neomacs-mcp-busy-test--finish "b RET" id)
        (should (neomacs-mcp-test-person '(eobp)))))
    (ert-info ("Completion")
      (neomacs-mcp-busy-test--start "ke end")
      (neomacs-mcp-test-person '(setq-local completion-at-point-functions '(words)))
      (neomacs-mcp-test-type "M-f C-M-i")
      (neomacs-mcp-busy-test--until 'completion-in-region-mode)
      (neomacs-mcp-test-call 'command :buffer "b" :line 1 :keys "x")
      (neomacs-mcp-busy-test--finish "p C-M-i" (neomacs-mcp-busy-test--edit "a" "end" "END"))
      (neomacs-mcp-busy-test--holds "a" "kept END"))
    (ert-info ("An open M-x stalls nobody")
      (neomacs-mcp-busy-test--start "text")
      (neomacs-mcp-test-type "M-x end-of-l")
      (neomacs-mcp-test-await-screen "M-x end-of-l")
      (neomacs-mcp-test-edit "a" '(:new "!"))
      (neomacs-mcp-test-type "ine RET ?")
      (neomacs-mcp-test-await-screen "text!?"))))

(ert-deftest neomacs-mcp-busy-finds-each-buffer-of-a-command ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (dolist (body '((with-current-buffer "b"
                      (let ((end (point-max))) (linger) (delete-region 3 end)))
                    (with-current-buffer "b"
                      (let ((end (point-max)))
                        (with-temp-buffer (linger))
                        (delete-region 3 end)))
                    (let ((buffer (get-buffer "b")))
                      (linger)
                      (with-current-buffer buffer (delete-region 3 6)))
                    (funcall (byte-compile
                              '(lambda ()
                                 (with-current-buffer "b" (insert "more"))
                                 (linger)
                                 (with-current-buffer "b" (delete-region 3 10)))))
                    (funcall (byte-compile
                              '(lambda ()
                                 (let ((end (with-current-buffer "b" (point-max))))
                                   (linger)
                                   (with-current-buffer "b" (delete-region 3 end))))))
                    (with-current-buffer (make-indirect-buffer "b" "twin")
                      (linger)
                      (delete-region 3 6)
                      (kill-buffer))
                    (with-current-buffer "b"
                      (save-excursion
                        (goto-char 3)
                        (set-buffer "a")
                        (linger)
                        (set-buffer "b")
                        (delete-region (point) 6)))))
      (ert-info ((format "%S" body))
        (neomacs-mcp-busy-test--start "text")
        (neomacs-mcp-test-fill "c" "free")
        (neomacs-mcp-busy-test--run body)
        (let ((id (neomacs-mcp-busy-test--edit "b" "ot" "top\not")))
          (neomacs-mcp-test-call 'eval :buffer "c" :code "(insert \"?\")")
          (neomacs-mcp-test-edit "c" '(:new "!"))
          ;; The user's code may be waiting for the agent.
          (neomacs-mcp-test-call 'eval :code "(setq paused nil)")
          (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
          (neomacs-mcp-busy-test--holds "b" "top\not"))))))

(ert-deftest neomacs-mcp-busy-asks-before-a-command-uses-hidden-positions ()
  (neomacs-mcp-test-with-editor (:terminal t :environment '("B=b"))
    (pcase-dolist (`(,wait ,keys ,answer ,text)
                   '(((pause) "x" "n" "top\nother")
                     ((progn (setq paused t) (read-string "Any: ")) "x RET" "C-g" "top\nother")
                     ((progn (setq paused t) (recursive-edit))
                      "C-x b b RET M-> ! C-M-c" "y" "tother!")))
      (neomacs-mcp-busy-test--start "text")
      (neomacs-mcp-test-person
       '(with-current-buffer "b" (setq-local before-change-functions '(ignore t))))
      (neomacs-mcp-busy-test--run
       `(funcall (byte-compile
                  '(lambda ()
                     (let ((end (with-current-buffer (getenv "B") (point-max))))
                       ,wait
                       (with-current-buffer (getenv "B")
                         (delete-region 3 end)))))))
      (neomacs-mcp-test-edit "b" '(:old "ot" :new "top\not"))
      (neomacs-mcp-test-type keys)
      (neomacs-mcp-test-await-screen "An agent changed b during this command")
      (neomacs-mcp-test-type answer)
      (neomacs-mcp-busy-test--until '(= (recursion-depth) 0))
      (neomacs-mcp-busy-test--holds "b" text)
      (should (equal (neomacs-mcp-test-person
                      '(buffer-local-value 'before-change-functions (get-buffer "b")))
                     '(ignore t))))
    (ert-info ("The next command is not asked")
      (neomacs-mcp-busy-test--start "text")
      (neomacs-mcp-busy-test--run '(pause))
      (neomacs-mcp-test-edit "b" '(:new "!"))
      (neomacs-mcp-test-type "x C-x b b RET M-> ?")
      (neomacs-mcp-test-await-screen "other!?"))
    (ert-info ("Nor is a replacement that comes to the file later")
      (neomacs-mcp-test-visit "two" "cat\n")
      (neomacs-mcp-test-visit "one" "cat\n")
      (neomacs-mcp-test-person
       '(fileloop-initialize-replace "cat" "dog" '("~/one" "~/two") nil) nil)
      (neomacs-mcp-test-type "M-x fileloop-continue RET")
      (neomacs-mcp-test-await-screen "Query replacing")
      (neomacs-mcp-test-edit "two" '(:old "cat" :new "top cat"))
      (neomacs-mcp-test-type "y y")
      (neomacs-mcp-test-await-screen "top dog"))))

(ert-deftest neomacs-mcp-busy-calls-see-top-level-values ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((file (neomacs-mcp-test-visit "utf.txt" "é\n")))
      (neomacs-mcp-busy-test--start "text")
      (neomacs-mcp-test-person '(defvar any 'top) '(defvar void) '(setq-local fill-column 11))
      (neomacs-mcp-busy-test--run
       '(dlet ((any 'bound) (fill-column 22) (void 1))
          (with-current-buffer "b" (make-local-variable 'void))
          (pause)
          (setq seen (list any fill-column void))))
      (should (equal (neomacs-mcp-test-call
                      'eval :code "(prog1 (list any fill-column (boundp 'void)) (setq any 'set))")
                     "(top 11 nil)"))
      (neomacs-mcp-test-type "y")
      (neomacs-mcp-busy-test--until '(boundp 'seen))
      (should (equal (neomacs-mcp-test-person '(cons any seen)) '(set bound 22 1)))
      (neomacs-mcp-test-type "C-x RET c latin-1 RET C-x C-f")
      (neomacs-mcp-test-await-screen "Find file")
      (neomacs-mcp-test-call 'edit :buffer file :edits [(:new "ü")] :save t)
      (should (equal (neomacs-mcp-test-read-file file) "é\nü"))
      (neomacs-mcp-test-type "C-a C-k utf.txt RET")
      (neomacs-mcp-busy-test--until '(not (minibufferp)))
      ;; A C-g that comes during agents' work is left to the command that waits.
      (neomacs-mcp-busy-test--run
       '(let ((inhibit-quit t))
          (pause)
          (neomacs-mcp-scheduler-add (lambda () (setq quit-flag t)))
          (while (not quit-flag) (sleep-for 0.01))
          (setq quit-flag nil seen 'quit)))
      (neomacs-mcp-test-type "y")
      (neomacs-mcp-busy-test--until '(eq seen 'quit)))
    (ert-info ("A pending input method")
      (let ((file (neomacs-mcp-test-visit "german.txt" "text\n")))
        (neomacs-mcp-test-person '(set-input-method "german-postfix")
                                 '(setq changes 0)
                                 '(add-hook 'after-change-functions
                                            (lambda (&rest _) (setq changes (1+ changes)))
                                            nil t)
                                 nil)
        (neomacs-mcp-test-type "a")
        (neomacs-mcp-test-await-screen "atext")
        (let ((report (neomacs-mcp-busy-test--finish
                       "DEL" (neomacs-mcp-busy-test--edit file "text" "top\ntext"))))
          (should (> (neomacs-mcp-test-person 'changes) 0))
          (neomacs-mcp-test-call 'buffer_manage :action "save" :buffer file)
          (should (equal (neomacs-mcp-test-read-file file) "top\ntext\n"))
          (neomacs-mcp-test-undo report)
          (neomacs-mcp-busy-test--holds file "text\n"))))))

(ert-deftest neomacs-mcp-busy-stops-eval-and-gives-up-in-time ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((file (neomacs-mcp-test-visit "a.el" "text\n")))
      (neomacs-mcp-test-type "x")
      (neomacs-mcp-busy-test--run '(pause))
      (let* ((form '(list (point) (point-max) (buffer-modified-p) major-mode
                          (remq t before-change-functions) (length buffer-undo-list)
                          (buffer-substring-no-properties 1 (point-max))))
             (state (neomacs-mcp-test-person form)))
        (dolist (code '("(insert \"y\")" "(ignore-errors (erase-buffer)) (insert \"y\")"
                        "(unwind-protect (insert \"y\") (with-current-buffer \"a.el\" (insert \"z\")))"
                        "(with-current-buffer (make-indirect-buffer \"a.el\" \"twin\") (insert \"y\"))"
                        "(let ((inhibit-modification-hooks t)) (insert \"y\"))"
                        "(with-silent-modifications (delete-region 3 5))"
                        "(revert-buffer t t)" "(save-buffer)" "(text-mode)"
                        "(kill-buffer)"))
          (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code code)
                                   "cannot change now" "in the command mine"))
        (neomacs-mcp-test-call 'eval :code "(narrow-to-region 1 3) (goto-char 3)")
        (neomacs-mcp-test-person '(setq neomacs-mcp-postpone-patience 0.1))
        (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error file '(:new "y"))
                                 "Nothing was changed" "in the command mine")
        (should (equal (neomacs-mcp-test-person form) state))))
    (ert-info ("A large buffer")
      (neomacs-mcp-test-fill "b" "" '(insert-char ?\n 9000000))
      (neomacs-mcp-test-type "y")
      (neomacs-mcp-busy-test--run
       '(with-current-buffer "b" (goto-char 5000000) (linger)))
      (neomacs-mcp-test-call-error
       'eval :buffer "b" :timeout 30
       :code "(with-silent-modifications (goto-char 4000000) (insert \"y\"))")
      (should (equal (neomacs-mcp-test-person
                      '(with-current-buffer "b" (list (point) (buffer-size))))
                     '(5000000 9000000))))))

(ert-deftest neomacs-mcp-busy-covers-each-tool-once-and-in-order ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let* ((file (neomacs-mcp-test-visit "a.org" "* One\n"))
           (other (progn (neomacs-mcp-test-fill "b" "other") "b"))
           (first (neomacs-mcp-test-call
                   'edit :edits `[(:buffer ,other :new "!") (:buffer ,file :new "* Old\n")])))
      (neomacs-mcp-test-person
       '(setq runs 0)
       '(neomacs-mcp-register-tool
         "stamp" "Stamp." '(:type "object")
         (lambda (_) (setq runs (1+ runs)) (goto-char (point-max)) (insert "stamp\n") "Done"))
       nil)
      (neomacs-mcp-busy-test--run '(pause))
      (let ((ids (list (neomacs-mcp-busy-test--postponed
                        'undo :change (neomacs-mcp-test-change-id first))
                       (neomacs-mcp-busy-test--edit other "other" "else")
                       (neomacs-mcp-busy-test--edit file "One" "Two")
                       (neomacs-mcp-busy-test--postponed
                        'org_edit :action "todo" :buffer file :heading "Two" :value "TODO")
                       (neomacs-mcp-busy-test--postponed 'command :buffer file :keys "M-> x")
                       (neomacs-mcp-busy-test--postponed "stamp")
                       (neomacs-mcp-busy-test--postponed
                        'buffer_manage :action "save" :buffer file)
                       (neomacs-mcp-busy-test--postponed 'run :command "cp a.org copy"))))
        (neomacs-mcp-busy-test--holds other "other!")
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-get
          (neomacs-mcp-test-receive (neomacs-mcp-test-begin-call 'buffer_read :buffer file))
          :result :content 1 :text)
         "has not run yet")
        (neomacs-mcp-test-type "y")
        (dolist (id ids) (neomacs-mcp-test-text (neomacs-mcp-test-receive id))))
      (neomacs-mcp-busy-test--holds other "else")
      (should (equal (neomacs-mcp-test-read-file "copy") "* TODO Two\nxstamp\n"))
      (should (equal (neomacs-mcp-test-person 'runs) 1))
      (ert-info ("Keys that come upon the buffer do not run again")
        (neomacs-mcp-test-person
         '(defun stray ()
            (interactive)
            (setq runs (1+ runs))
            (insert "lost")
            (with-current-buffer "a.org" (insert "y"))))
        (neomacs-mcp-busy-test--run '(pause))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call-error 'command :buffer other :name "stray") "cannot change now")
        (neomacs-mcp-busy-test--holds other "else")
        (should (equal (neomacs-mcp-test-person 'runs) 2)))
      (ert-info ("Work outside a request")
        (neomacs-mcp-test-person
         '(neomacs-mcp-postpone-until-free (current-buffer) (lambda () (setq runs (buffer-name))))
         '(neomacs-mcp-postpone-until-free (get-buffer "b") (lambda () (setq looked t))))
        (neomacs-mcp-busy-test--until '(boundp 'looked))
        (should (equal (neomacs-mcp-test-person 'runs) 2))
        (neomacs-mcp-test-type "y")
        (neomacs-mcp-busy-test--until '(equal runs "a.org"))))))

(ert-deftest neomacs-mcp-busy-puts-off-what-changed-on-disk ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((file (neomacs-mcp-test-visit "a.txt" "cat\n")))
      (neomacs-mcp-test-type "C-s c")
      (neomacs-mcp-busy-test--until 'isearch-mode)
      (neomacs-mcp-test-rewrite file "top\ncat\n")
      (should (equal (neomacs-mcp-test-read file) "top\ncat\n"))
      (should (equal (neomacs-mcp-test-call 'eval :buffer file :code "(buffer-size)") "4"))
      (dolist (tool '(symbols inspect diagnostics))
        (neomacs-mcp-test-expect
         (format "%S" (neomacs-mcp-test-receive
                       (neomacs-mcp-test-begin-call tool :buffer file)))
         "STALE" "searching"))
      (let ((id (neomacs-mcp-busy-test--postponed
                 'buffer_manage :action "revert" :buffer file)))
        (neomacs-mcp-busy-test--holds file "cat\n")
        (neomacs-mcp-busy-test--finish "RET" id))
      (neomacs-mcp-busy-test--holds file "top\ncat\n"))))

(ert-deftest neomacs-mcp-busy-rename-starts-afresh ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (call-process "git" nil nil nil "init" "-q" "p")
    (let* ((default-directory (expand-file-name "p/"))
           (home (neomacs-mcp-test-visit "p/b.el" "(defun zork () 1)\n"))
           (use (neomacs-mcp-test-visit "p/a.el" "(cat) (zork)\n")))
      (neomacs-mcp-test-type "M-% cat RET zork RET")
      (neomacs-mcp-test-await-screen "Query replacing")
      (let ((id (neomacs-mcp-busy-test--postponed
                 'refactor :action "rename" :buffer home :symbol "zork" :value "grue")))
        (neomacs-mcp-busy-test--holds home "(defun zork () 1)\n")
        (neomacs-mcp-busy-test--finish "y" id))
      (neomacs-mcp-busy-test--holds home "(defun grue () 1)\n")
      (neomacs-mcp-busy-test--holds use "(grue) (grue)\n"))))

(ert-deftest neomacs-mcp-busy-edit-waits-for-evil ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (pcase-dolist (`(,keys ,state ,more ,text)
                   '(("j d" (evil-operator-state-p) "w" "b\na b\n")
                     (":2,3s/a/c" (minibufferp) "RET" "c b\nc b\n")
                     ("j R x y" (cdr evil-replace-alist) "DEL C-o" "x b\na b\n")
                     ("j C-v j I x" evil-insert-vcount "C-o" "xa b\nxa b\n")))
      (ert-info (keys)
        (neomacs-mcp-busy-test--start "HEAD\na b\na b\n")
        (neomacs-mcp-test-person
         '(text-mode) '(define-key evil-insert-state-map "\C-o" 'evil-normal-state)
         '(define-key evil-replace-state-map "\C-o" 'evil-normal-state))
        (neomacs-mcp-test-type keys)
        (neomacs-mcp-busy-test--until state)
        (neomacs-mcp-busy-test--finish
         more (neomacs-mcp-busy-test--edit "a" "HEAD" "top\nHEAD"))
        (neomacs-mcp-busy-test--holds "a" (concat "top\nHEAD\n" text))))))

(ert-deftest neomacs-mcp-busy-edit-between-commands-spoils-none ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (neomacs-mcp-test-person '(define-abbrev text-mode-abbrev-table "bb" "long")
                             '(global-set-key "\C-c\C-t" 'cycle-spacing)
                             '(global-set-key "\C-c\C-u" 'unexpand-abbrev))
    (pcase-dolist (`(,keys ,before ,more ,text)
                   '(("j i" "a  b" "" "!a  b") ; The undo list is empty.
                     ("j l i C-c C-t" "a b" "C-c C-t" "a !b")
                     ("j A SPC b b SPC" "a  b long " "C-c C-u" "a  b long !")
                     ("j p" "aone  b" "C-p" "aone  b!")))
      (ert-info (keys)
        (neomacs-mcp-busy-test--start "HEAD\na  b")
        (neomacs-mcp-test-person '(text-mode) '(abbrev-mode) '(kill-new "two")
                                 '(kill-new "one") '(setq buffer-undo-list nil))
        (neomacs-mcp-test-type keys)
        (neomacs-mcp-busy-test--until
         `(and (equal (buffer-string) ,(concat "HEAD\n" before))
               (or (evil-insert-state-p) (eq last-command 'evil-paste-after))))
        (neomacs-mcp-test-edit "a" '(:old "HEAD" :new "the top line\nHEAD"))
        (neomacs-mcp-test-type more)
        (when (equal more "C-p")
          (neomacs-mcp-test-await-screen "was not an evil-paste")
          (neomacs-mcp-test-type "A"))
        (neomacs-mcp-test-type "!")
        (neomacs-mcp-busy-test--until '(string-search "!" (buffer-string)))
        (neomacs-mcp-busy-test--holds "a" (concat "the top line\nHEAD\n" text))))))

(ert-deftest neomacs-mcp-busy-next-command-finds-its-place-again ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-write-file "speller" "#!/bin/sh
echo '@(#) International Ispell Version 3.4.00'
while read -r line; do
  case $line in ^thiss) printf '& thiss 3 1: one, two, three\\n\\n';;
                ^*) printf '*\\n\\n';; esac
done\n")
    (set-file-modes "speller" #o755)
    (neomacs-mcp-test-person
     '(defun words () (list (- (point) 2) (point) '("kept" "keyed")))
     '(setq ispell-program-name (expand-file-name "~/speller")
            ispell-local-dictionary-alist '((nil "[a-z]" "[^a-z]" "" nil nil nil utf-8)))
     '(require 'flyspell)
     '(global-set-key "\C-c\C-t" 'flyspell-auto-correct-word))
    (pcase-dolist
        (`(,text ,keys ,state ,more ,result)
         '(("ke" "C-M-i M-x switch-to-completions RET"
            (derived-mode-p 'completion-list-mode) "RET" "kept")
           ("fooa x y foo" "M-/" (eq last-command 'dabbrev-expand)
            "SPC M-/ SPC M-/" "fooa x y fooa x y")
           ("a thiss" "C-c C-t" (eq last-command 'flyspell-auto-correct-word)
            "C-c C-t C-c C-t" "a three")))
      (ert-info (keys)
        (neomacs-mcp-busy-test--start (concat "HEAD\n" text))
        (neomacs-mcp-test-person '(goto-char (point-max))
                                 '(setq-local completion-at-point-functions '(words)))
        (neomacs-mcp-test-type keys)
        (neomacs-mcp-busy-test--until state)
        (neomacs-mcp-test-edit "a" '(:old "HEAD\n" :new "the top line\nHEAD\nmore\n"))
        (neomacs-mcp-test-type (concat more " C-e !"))
        (neomacs-mcp-busy-test--until '(string-search "!" (buffer-string)))
        (neomacs-mcp-busy-test--holds
         "a" (concat "the top line\nHEAD\nmore\n" result "!"))))))

(ert-deftest neomacs-mcp-busy-edit-waits-for-a-merge-of-conflicts ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-busy-test--start "head\n<<<<<<< a\none\n=======\ntwo\n>>>>>>> b\n")
    (neomacs-mcp-test-use-full-diff)
    (neomacs-mcp-test-type "M-x smerge-ediff RET n b C-x o")
    (neomacs-mcp-busy-test--until '(and (eq last-command 'other-window)
                                        (get-buffer "*ediff-merge*")))
    (let ((id (neomacs-mcp-busy-test--edit "a" "head" "HEAD")))
      (neomacs-mcp-busy-test--finish "C-u - 1 C-x o q y" id))
    (neomacs-mcp-busy-test--holds "a" "HEAD\ntwo\n")))

(provide 'neomacs-mcp-busy-test)
;;; neomacs-mcp-busy-test.el ends here
