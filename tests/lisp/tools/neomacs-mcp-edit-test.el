;;; neomacs-mcp-edit-test.el --- Editing and managing buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)

;;;; What an edit means

(ert-deftest neomacs-mcp-edit-forms ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,before ,after . ,edits)
                   '(("a A" "b A" (:old "a" :new "b"))
                     ("Foo" "bar" (:old "Foo" :new "bar"))
                     ("a.c abc" "\\1 %s abc" (:old "a.c" :new "\\1 %s"))
                     ("a a" "aa aa" (:old "a" :new "aa" :all t))
                     ("x=1 y=2" "1=x 2=y"
                      (:old "\\(\\w\\)=\\(.\\)" :new "\\2=\\1" :regexp t :all t))
                     ("a\nb" "> a\n> b" (:old "^" :new "> " :regexp t :all t))
                     ("a\nb\n" "a;\nb;\n" (:old "$" :new ";" :regexp t :all t))
                     ("a\n" "a\nb" (:old "\\'" :new "b" :regexp t))
                     ("a  b a b" "a  b c" (:old "a b" :new "c" :regexp t))
                     ("a\na\na\n" "a\nb\na\n" (:old "a" :new "b" :line 2))
                     ("a\na\na\n" "a\nb\n" (:old "a\na" :new "b" :line 2))
                     ("a\na\na\n" "b\nb\na\n" (:old "a" :new "b" :line 1 :end_line 2 :all t))
                     ("a\nb\nc\n" "a\nX\nc\n" (:line 2 :new "X"))
                     ("a\nb\nc\n" "X\nc\n" (:line 1 :end_line 2 :new "X\n"))
                     ("a\nb\nc\n" "a\nc\n" (:line 2 :new ""))
                     ("a\nb" "a\nX" (:line 2 :new "X"))
                     ("a\nb\n" "X\na\nb\n" (:line 1 :end_line 0 :new "X"))
                     ("a\nb\n" "a\nX\nb\n" (:line 2 :old "" :new "X"))
                     ("a\n" "a\nX\n" (:line 2 :new "X"))
                     ("a" "a\nX" (:line 2 :end_line 1 :new "X"))
                     ("" "X\n" (:line 1 :new "X"))
                     ("a\n" "a\nb日" (:new "b") (:new "日"))
                     ("a" "c" (:old "a" :new "b") (:old "b" :new "c"))
                     ("a\nb\nc\n" "1\n2\nI\nJ\nB\nZ\n" (:old "c" :new "Z")
                      (:line 1 :new "1\n2") (:line 2 :new "B")
                      (:line 2 :end_line 1 :new "I") (:line 2 :end_line 1 :new "J"))))
      (neomacs-mcp-test-fill "b" before
                             '(setq case-fold-search t search-spaces-regexp " +"))
      (let ((tick (neomacs-mcp-test-tick "b")))
        (apply #'neomacs-mcp-test-edit "b"
               (mapcar (lambda (edit) `(:expected_tick ,tick ,@edit)) edits)))
      (should (equal (list edits (neomacs-mcp-test-contents "b")) (list edits after))))))

(ert-deftest neomacs-mcp-edit-refusals-change-nothing ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "a a\nxxx\n(defun greet (name)\n\t(message name))\n")
    (let ((tick (neomacs-mcp-test-tick "b")))
      (pcase-dolist (`(,expected . ,edits)
                     `(("ambiguous: it is at 1:1, 1:3" (:old "a" :new "b" :all :false :line 1))
                       ("ambiguous: it is at 2:1, 2:2." (:old "xx" :new "b"))
                       ("Edit 2, in b: old was not" (:old "xxx" :new "") (:old "xxx" :new ""))
                       ("line 3:\n(defun greet (name)\n\t(message name))"
                        (:old "(defun greet (name)\n  (message name))" :new ""))
                       ("line 3:\n(defun greet" (:old "DEFUN GREAT" :new ""))
                       ("Read the text again" (:old "ZZZZ" :new ""))
                       ("not at line 1, but at 2:1" (:old "xxx" :new "" :line 1))
                       ("needs old, or expected_tick" (:line 1 :new ""))
                       ("no line 9: the text has 4" (:line 9 :new "" :expected_tick ,tick))
                       ("no line 6" (:line 4 :end_line 6 :old "m" :new ""))
                       ("before line" (:line 3 :end_line 1 :new "" :expected_tick ,tick))
                       ("end_line needs line" (:end_line 1 :old "a" :new ""))
                       ("need old" (:all t :new ""))
                       ("overlaps edit" (:line 1 :end_line 2 :new "" :expected_tick ,tick)
                        (:line 2 :old "xxx" :new ""))
                       ("Emacs regexp" (:old "\\(" :new "" :regexp t))
                       ("Emacs regexp" (:old "xxx" :new "\\q" :regexp t))
                       ("groups are" (:old "(x|y)+" :new "" :regexp t))
                       ("a digit is" (:old "\\d" :new "" :regexp t))
                       ("not found" (:old "\\\\d" :new "" :regexp t))
                       ("new" (:old "xxx"))))
        (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-edit-error "b" edits) expected))
      (should (= (neomacs-mcp-test-tick "b") tick)))
    (neomacs-mcp-test-fill "b" (make-string 20000 ?a))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-edit-error "b" `(:old "a" :new ,(make-string 10000 ?b) :all t))
     "128 MiB")
    (neomacs-mcp-test-expect
     (apply #'neomacs-mcp-test-edit-error "b" (make-list 10001 '(:new "x"))) "limit of 10,000")
    (neomacs-mcp-test-person '(with-current-buffer "b" (insert-char ?a 490000)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "b" '(:old "a" :new "b" :all t))
                             "500,000 matches")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'edit :edits [(:new "x")])
                             "needs a buffer")))

(ert-deftest neomacs-mcp-edit-by-line-is-refused-when-stale ()
  (neomacs-mcp-test-with-editor ()
    (let* ((file (neomacs-mcp-test-visit "f.txt" "a\nb\n"))
           (tick (neomacs-mcp-test-tick file))
           (edit `(:line 2 :new "X" :expected_tick ,tick)))
      (neomacs-mcp-test-person '(insert "new\n"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error file edit) "stale")
      (should (equal (neomacs-mcp-test-contents file) "new\na\nb\n"))
      ;; The same name, opened in the same way, with other text.
      (neomacs-mcp-test-person '(set-buffer-modified-p nil) '(kill-buffer))
      (neomacs-mcp-test-visit "f.txt" "c\nd\n")
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error file edit) "stale" "pass old"))))

(ert-deftest neomacs-mcp-edit-lets-the-person-go-on-during-long-matching ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "")
    (neomacs-mcp-test-tick "b")
    ;; The first edit outlasts the turn, and the person acts before the second.
    (neomacs-mcp-test-person
     '(advice-add 'neomacs-mcp-match-all :after
                  (lambda (old &rest _)
                    (when (equal old "one")
                      (sleep-for 0.06)
                      (neomacs-mcp-scheduler-add
                       (lambda () (with-current-buffer "b" (eval meanwhile t))))))))
    (pcase-dolist (`(,meanwhile ,error ,text)
                   '(((insert "mine ") nil "mine a 1 b 2")
                     ((progn (goto-char 4) (insert "!") (setq meanwhile nil))
                      "not found" "a o!ne b two")
                     ((progn (goto-char 4) (delete-char 1) (insert "n")) nil "a 1 b 2")
                     ;; Nothing tells where this is, so only the third plan holds.
                     ((progn (buffer-disable-undo) (insert "!")) nil "a 1 b 2")
                     ((neomacs-mcp-pause) "paused" "a one b two")))
      (neomacs-mcp-test-fill "b" "a one b two" '(goto-char 1) `(setq meanwhile ',meanwhile))
      (neomacs-mcp-test-expect
       (funcall (if error #'neomacs-mcp-test-edit-error #'neomacs-mcp-test-edit)
                "b" '(:old "one" :new "1") '(:old "two" :new "2"))
       (or error "a 1 b 2"))
      (should (string-match-p (concat "\\`!*" text "\\'") (neomacs-mcp-test-contents "b")))
      (should-not (neomacs-mcp-test-person '(get-buffer " *neomacs-mcp-draft*"))))))

(ert-deftest neomacs-mcp-edit-lets-the-person-go-on-while-files-open ()
  (neomacs-mcp-test-with-editor ()
    (let ((files (mapcar (lambda (name) (neomacs-mcp-test-write-file name "old\n"))
                         '("a" "b" "c" "d"))))
      (neomacs-mcp-test-call 'buffer_list)
      ;; Opening the third outlasts the turn.
      (neomacs-mcp-test-person
       '(add-hook 'find-file-hook
                  (lambda ()
                    (when (equal (buffer-name) "c")
                      (sleep-for 0.06)
                      (neomacs-mcp-scheduler-add
                       (lambda ()
                         (kill-buffer "a")
                         (with-current-buffer "b" (insert "mine "))))))))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call
        'edit :edits (vconcat (mapcar (lambda (file) (list :buffer file :old "old" :new "new"))
                                      files)))
       "+mine new")
      (should (equal (mapcar #'neomacs-mcp-test-contents files)
                     '("new\n" "mine new\n" "new\n" "new\n"))))))

(ert-deftest neomacs-mcp-edit-reports-what-changed ()
  (neomacs-mcp-test-with-editor ()
    (let* ((file (neomacs-mcp-test-visit "f.el" "(a)\n;; (\n(b)\n"))
           (report (neomacs-mcp-test-edit file '(:old "(b)" :new "(c)\n(d)"))))
      (should (equal report (format "change c1\n--- %s\n+++ %s\ttick %d
@@ -3 +3,2 @@\n-(b)\n+(c)\n+(d)" file file (neomacs-mcp-test-tick file))))
      (should (equal (neomacs-mcp-test-edit file '(:old "a" :new "a")) "No text changed."))
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit file '(:old "c)" :new "c"))
                               "unbalanced, from line 3"))
    (neomacs-mcp-test-fill "long" (concat (make-string 50000 ?-) "x" (make-string 50000 ?-))
                           '(add-hook 'after-change-functions
                                      (lambda (from to _) (upcase-region from to)) nil t))
    (let ((report (neomacs-mcp-test-edit "long" '(:old "x" :new "shout"))))
      (neomacs-mcp-test-expect report "--SHOUT--" "…")
      (should (< (length report) 1500)))))

;;;; What an edit keeps

(ert-deftest neomacs-mcp-edit-keeps-places-outside-the-change ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-visit "f.txt" "* one two three\nbody\n* four\nlast\n")
    (neomacs-mcp-test-person
     '(outline-mode) '(outline-hide-subtree) '(transient-mark-mode)
     '(setq place (copy-marker 8) spot (make-overlay 3 6))
     '(set-mark 24) '(goto-char 28) '(narrow-to-region 22 29))
    (neomacs-mcp-test-edit "f.txt" '(:old "one two three\nbody\n* four\nlast"
                                          :new "first two 3\nbody\n* four\nend"))
    (should (equal (neomacs-mcp-test-person
                    '(list (buffer-string) (region-active-p) (buffer-substring (mark) (point))
                           (progn (widen) (char-after place))
                           (buffer-substring (overlay-start spot) (overlay-end spot))
                           (and (invisible-p 16) t)))
                   '("* four\n" t "four" ?w "first" t)))))

(ert-deftest neomacs-mcp-edit-keeps-org-folding ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-visit "f.org" "* A\none\ntwo\n* B\nshown\n* C\nthree\n")
    (neomacs-mcp-test-person '(outline-hide-subtree) '(goto-char (point-max))
                             '(outline-hide-subtree))
    (neomacs-mcp-test-edit "f.org" '(:old "e\n" :new "e more\n" :all t))
    (should (equal (neomacs-mcp-test-person
                    '(mapcar (lambda (word)
                               (goto-char 1)
                               (and (invisible-p (1- (search-forward word))) t))
                             '("one" "one mo" "two" "shown" "three")))
                   '(t t t nil t)))))

(ert-deftest neomacs-mcp-edit-leaves-a-prompt-and-windows-alone ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-write-file "other" "one\n")
    (neomacs-mcp-test-visit "f.txt" "one\n")
    (neomacs-mcp-test-type "C-x 2 C-x 3 M-x forward-c")
    (neomacs-mcp-test-await-screen "forward-c")
    (let* ((state '(format "%S" (list (window-list) (selected-window) (current-message))))
           (before (neomacs-mcp-test-person state)))
      (neomacs-mcp-test-undo
       (neomacs-mcp-test-call 'edit :save t :edits [(:buffer "f.txt" :new "x")
                                                    (:buffer "other" :new "x")]))
      (dolist (action '("save" "revert" "kill" "open"))
        (neomacs-mcp-test-call 'buffer_manage :action action :buffer "other"))
      (should (equal (neomacs-mcp-test-person state) before)))
    (neomacs-mcp-test-type "har RET !")
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents "f.txt") "o!ne\n"))))

(ert-deftest neomacs-mcp-edit-respects-read-only ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "locked free" '(put-text-property 1 7 'read-only t))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-edit-error "b" '(:old "locked" :new "open") '(:old "free" :new "x"))
     "read-only")
    (should (equal (neomacs-mcp-test-contents "b") "locked free"))
    (neomacs-mcp-test-visit "f" "")
    (make-symbolic-link "someone@elsewhere.1" ".#f")
    (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "f" '(:new "x")) "another Emacs")
    (neomacs-mcp-test-edit "b" '(:old "locked free" :new "locked up"))
    (neomacs-mcp-test-person '(with-current-buffer "b" (read-only-mode)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "b" '(:new "x")) "read-only")
    (should (equal (neomacs-mcp-test-contents "b") "locked up"))))

(ert-deftest neomacs-mcp-edit-keeps-the-form-of-files ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(setq-default require-final-newline t))
    (neomacs-mcp-test-project "mes fichiers")
    (dolist (coding '(utf-8-unix utf-8-dos utf-8-mac utf-8-with-signature-dos
                                 utf-16le-with-signature-dos utf-16be-with-signature-unix
                                 latin-1-unix latin-1-dos))
      (dolist (end '("" "\n"))
        (let* ((text (concat "Café déjà\nold" end))
               (name (format "mes fichiers/é %s%d.txt" coding (length end)))
               (file (neomacs-mcp-test-write-file name text coding)))
          (should (equal (neomacs-mcp-test-read file) text))
          (neomacs-mcp-test-call 'edit :buffer file :save t
                                 :edits [(:old "à\nold" :new "à\nnaïve\nnew")])
          (should (equal (neomacs-mcp-test-read-file name 'binary)
                         (neomacs-mcp-test-read-file
                          (neomacs-mcp-test-write-file
                           "expected" (concat "Café déjà\nnaïve\nnew" end) coding)
                          'binary))))))
    (pcase-dolist (`(,name ,before ,after)
                   '(("dos" "a\r\nb\r\n" "a\r\nX\r\nb\r\n") ("mixed" "a\r\nb\n" "a\r\nX\r\nb\n")
                     ("nul" "a\r\n\0" "a\r\nX\r\n\0")))
      (neomacs-mcp-test-call 'edit :buffer (neomacs-mcp-test-write-file name before)
                             :edits [(:old "a\r\n" :new "a\r\nX\r\n")] :save t)
      (should (equal (neomacs-mcp-test-read-file name) after)))))

(ert-deftest neomacs-mcp-edit-minds-what-an-encoding-holds ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "latin" "café\n" 'latin-1)
    (neomacs-mcp-test-write-file "binary" "\0\0a")
    (dolist (file '("~/latin" "~/binary"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error file '(:new "日"))
                               "cannot hold 日")
      (should-not (neomacs-mcp-test-person `(get-file-buffer ,file))))
    (neomacs-mcp-test-person '(find-file "~/latin") '(insert "日"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'buffer_manage :action "save" :buffer "latin")
     "cannot hold 日, on line 1")
    ;; Emacs takes the first for UTF-8 with a stray byte.
    (dolist (bytes '("a caf\351" "a caf\303\251 \377\201\n"))
      (let ((name (format "stray%d" (length bytes))))
        (neomacs-mcp-test-call 'edit :buffer (neomacs-mcp-test-write-file name bytes 'binary)
                               :edits [(:old "a " :new "b ")] :save t)
        (should (equal (encode-coding-string (neomacs-mcp-test-read-file name 'binary) 'binary)
                       (concat "b" (substring bytes 1))))))
    (neomacs-mcp-test-person '(set-language-environment "Latin-1"))
    (dolist (name '("ascii" "ascii.el"))
      (neomacs-mcp-test-call 'edit :buffer (neomacs-mcp-test-write-file name "a\r\n")
                             :edits [(:new "日\n")] :save t)
      (should (equal (neomacs-mcp-test-read-file name) "a\r\n日\r\n")))))

(ert-deftest neomacs-mcp-edit-opens-a-file-and-saves-only-when-asked ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-write-file "p/f.txt" "a\nb\n")))
      (neomacs-mcp-test-project "p")
      (neomacs-mcp-test-edit file `(:line 1 :new "X" :expected_tick
                                          ,(neomacs-mcp-test-tick file)))
      (should (equal (neomacs-mcp-test-contents file) "X\nb\n"))
      (should (equal (neomacs-mcp-test-read-file file) "a\nb\n"))
      (neomacs-mcp-test-person '(add-hook 'before-save-hook #'delete-trailing-whitespace))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'edit :buffer file :edits [(:old "b" :new "c ")] :save t)
       "change c2" "+c \n" "change c3" "-c \n+c" "Saved")
      (should (equal (neomacs-mcp-test-read-file file) "X\nc\n")))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'edit :buffer "*scratch*" :edits [(:new "x")] :save t)
     "visits no file")))

(ert-deftest neomacs-mcp-edit-saves-without-taking-the-space-just-typed ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(add-hook 'before-save-hook #'delete-trailing-whitespace))
    (pcase-dolist (`(,name ,typed ,rest ,saved) '(("a" "todo: " "\nz \n" "y\ntodo:\nz\n")
                                                  ("b" "if:\n\n  " "" "y\nif:\n")))
      (neomacs-mcp-test-visit name (concat "x \n" rest))
      (neomacs-mcp-test-person '(goto-char 4) `(insert ,typed))
      (neomacs-mcp-test-call 'edit :buffer name :edits [(:old "x" :new "y")] :save t)
      (should (equal (neomacs-mcp-test-read-file name) saved))
      (should (equal (neomacs-mcp-test-person '(list (buffer-substring-no-properties 1 (point))
                                                     (buffer-modified-p)))
                     (list (concat "y\n" typed) nil))))))

(ert-deftest neomacs-mcp-edit-survives-the-deadline-during-a-save ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.txt" "old\n")))
      (neomacs-mcp-test-tick file)
      (neomacs-mcp-test-edit file '(:new ""))
      (neomacs-mcp-test-person
       '(setq neomacs-mcp-timeout 0.5)
       '(add-hook 'write-region-annotate-functions
                  (lambda (&rest _) (ignore (sleep-for 0.7))) nil t)
       '(add-hook 'after-save-hook (lambda () (sleep-for 60))))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'edit :buffer file :save t
                                    :edits [(:old "old" :new "new")])
       "deadline" "stays: change c1")
      (should (member (neomacs-mcp-test-read-file file) '("old\n" "new\n")))
      (should (equal (neomacs-mcp-test-contents file) "new\n")))))

;;;; Managing

(defun neomacs-mcp-edit-test--manage (action buffer &rest arguments)
  "Return the text of doing ACTION to BUFFER, with further ARGUMENTS."
  (apply #'neomacs-mcp-test-call 'buffer_manage :action action :buffer buffer arguments))

(defun neomacs-mcp-edit-test--refused (action buffer expected)
  "Check that doing ACTION to BUFFER fails with the text EXPECTED."
  (neomacs-mcp-test-expect
   (neomacs-mcp-test-call-error 'buffer_manage :action action :buffer buffer) expected))

(ert-deftest neomacs-mcp-manage-opens-and-creates ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "f.el" ";; -*- eval: (setq unsafe t) -*-\n")
    (neomacs-mcp-test-expect (neomacs-mcp-edit-test--manage "open" "~/f.el")
                             "Opened f.el" "emacs-lisp-mode")
    (should (equal (neomacs-mcp-test-person
                    '(list (and (get-buffer "f.el") t) (boundp 'unsafe) (buffer-name)))
                   '(t nil "*scratch*")))
    (neomacs-mcp-edit-test--refused "open" "~/none" "no file")
    (neomacs-mcp-edit-test--refused "create" "~/f.el" "exists already")
    (neomacs-mcp-edit-test--refused "create" "~/.netrc" "private")
    (neomacs-mcp-edit-test--refused "create" "" "cannot be the name")
    (neomacs-mcp-test-expect (neomacs-mcp-edit-test--manage "create" "*notes 1.0*")
                             "no file")
    (neomacs-mcp-edit-test--manage "create" "~/new/dir/g.txt")
    (neomacs-mcp-test-edit "g.txt" '(:new "text"))
    (should-not (file-exists-p "new"))
    (neomacs-mcp-edit-test--manage "save" "g.txt")
    (should (equal (neomacs-mcp-test-read-file "new/dir/g.txt") "text"))))

(ert-deftest neomacs-mcp-manage-saves-the-files-of-a-change ()
  (neomacs-mcp-test-with-editor ()
    (mapc (lambda (name) (neomacs-mcp-test-write-file name "")) '("a" "b"))
    (neomacs-mcp-test-call 'edit :edits [(:buffer "~/a" :new "1") (:buffer "~/b" :new "2")
                                         (:buffer "*scratch*" :new "x")])
    (neomacs-mcp-edit-test--manage "save" "c1")
    (should (equal (mapcar #'neomacs-mcp-test-read-file '("a" "b")) '("1" "2")))
    (should (string-prefix-p "change c2\nSaved "
                             (neomacs-mcp-test-call 'edit :buffer "a" :edits [(:new "3")]
                                                    :save t)))))

(ert-deftest neomacs-mcp-manage-reverts-around-a-key-that-goes-first ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.txt" "one\ntwo\n")))
      (neomacs-mcp-test-call 'identity)
      (neomacs-mcp-test-rewrite file "one\nthree\n")
      (neomacs-mcp-test-person
       '(advice-add 'neomacs-mcp-slice-yield :before
                    (lambda (_)
                      (let ((buffer-file-name nil)) (goto-char 1) (insert "typed "))))
       nil)
      (neomacs-mcp-edit-test--refused "revert" file "unsaved")
      (neomacs-mcp-test-expect (neomacs-mcp-edit-test--manage "revert" file :force t)
                               "-typed typed one\n-two\n+one\n+three"))))

(ert-deftest neomacs-mcp-manage-loses-nothing-without-force ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.txt" "one\n")))
      (should (equal (neomacs-mcp-edit-test--manage "revert" file) "No text changed."))
      (neomacs-mcp-test-person '(insert "mine "))
      (neomacs-mcp-test-rewrite file "theirs\n")
      (neomacs-mcp-edit-test--refused "save" file "Conflict")
      (neomacs-mcp-edit-test--refused "revert" file "unsaved")
      (neomacs-mcp-edit-test--refused "kill" file "unsaved")
      (neomacs-mcp-test-person '(add-hook 'after-revert-hook (lambda () (error "Broken"))))
      (neomacs-mcp-test-call-error 'buffer_manage :action "revert" :buffer file :force t)
      (neomacs-mcp-edit-test--refused "save" file "Conflict")
      (neomacs-mcp-test-person '(setq after-revert-hook nil))
      (neomacs-mcp-test-undo (neomacs-mcp-test-expect
                              (neomacs-mcp-edit-test--manage "revert" file :force t)
                              "-mine one\n+theirs"))
      (neomacs-mcp-test-rewrite file "again\n")
      (neomacs-mcp-edit-test--manage "save" file :force t)
      (should (equal (neomacs-mcp-test-read-file file) "mine one\n"))
      (delete-file file)
      (neomacs-mcp-edit-test--refused "kill" file "only copy")
      (neomacs-mcp-test-expect (neomacs-mcp-edit-test--manage "save" file) "deleted or moved")
      (neomacs-mcp-edit-test--manage "kill" file)
      (neomacs-mcp-edit-test--refused "kill" file "not open"))
    (neomacs-mcp-test-fill "draft" "text" '(start-process "cat" (current-buffer) "cat"))
    (neomacs-mcp-test-fill "held" "text"
                           '(add-hook 'kill-buffer-query-functions #'ignore nil t))
    (neomacs-mcp-edit-test--refused "kill" "draft" "running process")
    (neomacs-mcp-edit-test--refused "kill" "held" "unsaved")
    (neomacs-mcp-edit-test--manage "kill" "draft" :force t)
    (neomacs-mcp-test-call-error 'buffer_manage :action "kill" :buffer "held" :force t)
    (should (equal (neomacs-mcp-test-person
                    '(list (get-buffer "draft") (buffer-modified-p (get-buffer "held"))))
                   '(nil t)))))

(ert-deftest neomacs-mcp-edit-can-ignore-case ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "Été ÉTÉ été Cat")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-edit-error "b" '(:old "été" :new "x" :ignore_case t))
     "ambiguous")
    (neomacs-mcp-test-edit "b" '(:old "été" :new "sun" :ignore_case t :all t)
                           '(:old "c\\(A\\)" :new "b\\1" :ignore_case t :regexp t))
    (should (equal (neomacs-mcp-test-person '(with-current-buffer "b" (buffer-string)))
                   "sun sun sun bat"))))

(ert-deftest neomacs-mcp-edit-in-very-many-places-displaces-nothing ()
  (neomacs-mcp-test-with-editor ()
    (let* ((text (mapconcat (lambda (n) (format "é%d = lookup(%d)\n" n n))
                            (number-sequence 1 9000) ""))
           (new (string-replace "lookup(" "find(0, " text))
           (places '(mapcar (lambda (at) (buffer-substring-no-properties at (+ at 5)))
                            (list (point) near far (overlay-start overlay)
                                  (text-property-any 1 (point-max) 'mine t)))))
      (dolist (mode '(text-mode emacs-lisp-mode))
        (neomacs-mcp-test-fill
         "b" text (list mode) '(buffer-enable-undo)
         '(defun at (n) (goto-char 1) (forward-line (1- n)) (point))
         '(defvar near) '(defvar far) '(defvar overlay)
         '(setq near (copy-marker (at 2000)) far (copy-marker (at 3000) t)
                overlay (make-overlay (at 4000) (at 4001)))
         '(put-text-property (at 5000) (1+ (at 5000)) 'mine t) '(at 6000))
        (let* ((look (lambda () (neomacs-mcp-test-person `(with-current-buffer "b" ,places))))
               (before (funcall look))
               (edit (lambda ()
                       (neomacs-mcp-test-edit
                        "b" '(:old "lookup\\((\\)" :new "find\\10, " :regexp t :all t)))))
          (funcall edit)
          (should (equal (neomacs-mcp-test-contents "b") new))
          (should (equal (funcall look) before))
          (neomacs-mcp-test-person
           '(with-current-buffer "b" (undo-boundary) (save-excursion (undo))))
          (should (equal (neomacs-mcp-test-contents "b") text))
          (should (equal (funcall look) before))
          (let ((report (funcall edit)))
            (neomacs-mcp-test-person
             '(with-current-buffer "b" (save-excursion (at 7000) (insert "typed"))))
            (neomacs-mcp-test-undo report))
          (should (equal (neomacs-mcp-test-contents "b")
                         (string-replace "é7000 " "typedé7000 " text)))
          (should (equal (funcall look) before)))))))

(ert-deftest neomacs-mcp-edit-in-very-many-places-keeps-steady-typing ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (cl-flet ((rows (call from to)
                (mapconcat (lambda (n) (format "é%d = %s%d)\n" n call n))
                           (number-sequence from to) "")))
      (let ((file (neomacs-mcp-test-visit "f.txt" (rows "lookup(" 1 2400)))
            (typed ""))
        (neomacs-mcp-test-person '(search-forward "\né2000"))
        (let ((typist (run-at-time 0 0.02
                                   (lambda ()
                                     (let ((key (string (+ ?a (% (length typed) 26)))))
                                       (cl-callf concat typed key)
                                       (neomacs-mcp-test-type key))))))
          (unwind-protect
              (progn (neomacs-mcp-test-edit file '(:old "lookup(" :new "find(0, " :all t))
                     (neomacs-mcp-test-undo
                      (neomacs-mcp-test-edit file '(:old "= find" :new "= x.find" :all t)))
                     (neomacs-mcp-test-edit file `(:old ,(rows "find(0, " 1 1200)
                                                        :new ,(rows "get(" 1 1200))))
            (cancel-timer typist)))
        (neomacs-mcp-test-type "C-q C-j DONE")
        (neomacs-mcp-test-await-screen "DONE")
        (should (equal (neomacs-mcp-test-contents file)
                       (concat (rows "get(" 1 1200)
                               (string-replace "é2000" (format "é2000%s\nDONE" typed)
                                               (rows "find(0, " 1201 2400)))))))))

(ert-deftest neomacs-mcp-edit-follows-a-symbol-that-the-person-moves ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "")
    (neomacs-mcp-test-tick "b")
    (neomacs-mcp-test-person
     '(advice-add 'neomacs-mcp-edit-symbol--place :after
                  (lambda (&rest _) (eval meanwhile t))))
    (let ((f "(defun f ()\n  1)\n") (g "(defun g ()\n  1)\n"))
      (pcase-dolist
          (`(,meanwhile ,error ,text)
           `(((progn (goto-char 1) (insert "\n\n"))
              nil ,(concat "\n\n" f "(defun g ()\n  2)\n" f))
             ((delete-region ,(1+ (length f)) ,(1+ (length (concat f g))))
              t ,(concat f f))))
        (neomacs-mcp-test-fill "b" (concat f g f) '(emacs-lisp-mode)
                               `(setq meanwhile ',meanwhile))
        (funcall (if error #'neomacs-mcp-test-edit-error
                   #'neomacs-mcp-test-edit)
                 "b" '(:symbol "g" :old "1" :new "2"))
        (should (equal (neomacs-mcp-test-contents "b") text))))))

(ert-deftest neomacs-mcp-edit-keeps-the-counts-of-a-patch ()
  (neomacs-mcp-test-with-editor ()
    (let* ((text "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n-- \n2.39\n\n")
           (file (neomacs-mcp-test-visit "x.patch" text))
           (report (neomacs-mcp-test-edit file '(:old "+c" :new "+d"))))
      (cl-flet ((settled ()
                  ;; The mode acts after the next command, or from a timer.
                  (neomacs-mcp-test-person
                   '(with-current-buffer "x.patch" (run-hooks 'post-command-hook))
                   '(setq settled nil) '(run-at-time 0 nil #'set 'settled t) nil)
                  (neomacs-mcp-test-wait (neomacs-mcp-test-person 'settled))
                  (neomacs-mcp-test-contents file)))
        (should (equal (settled) (string-replace "+c" "+d" text)))
        (neomacs-mcp-test-undo report)
        (should (equal (settled) text))))))

(provide 'neomacs-mcp-edit-test)
;;; neomacs-mcp-edit-test.el ends here
