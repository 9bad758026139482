;;; neomacs-mcp-change-test.el --- Whole changes, and taking them back  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-change-test--refusal (report)
  "Return the error for taking back the change that REPORT tells of."
  (neomacs-mcp-test-call-error 'undo :change (neomacs-mcp-test-change-id report)))

;;;; One step

(ert-deftest neomacs-mcp-change-is-one-undo-step-apart-from-typing ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((file (neomacs-mcp-test-visit "f.txt" "\none two three\n")))
      (neomacs-mcp-test-type "abc")
      (neomacs-mcp-test-await-screen "abc")
      (neomacs-mcp-test-edit file '(:old "one" :new "1") '(:old "two" :new "2")
                             '(:old "three" :new "3"))
      (neomacs-mcp-test-type "def")
      (dolist (text '("abcdef\n1 2 3\n" "abc\n1 2 3\n" "abc\none two three\n"))
        (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents file) text))
        (neomacs-mcp-test-type "C-_"))
      (should (equal (neomacs-mcp-test-read-file file) "\none two three\n")))))

(ert-deftest neomacs-mcp-change-is-apart-from-an-insertion-of-evil ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (let ((file (neomacs-mcp-test-visit "f.txt" "\none\n")))
      (neomacs-mcp-test-type "i a SPC b")
      (neomacs-mcp-test-await-screen "a b")
      (neomacs-mcp-test-call-error 'command :buffer file :keys "x C-x k")
      (neomacs-mcp-test-edit file '(:old "one" :new "1"))
      (neomacs-mcp-test-type "c SPC d")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents file) "a bc d\n1\n"))
      (neomacs-mcp-test-person '(evil-normal-state))
      (dolist (text '("a b\n1\n" "a b\none\n" "\none\n"))
        (neomacs-mcp-test-type "u")
        (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents file) text))))))

(ert-deftest neomacs-mcp-change-in-two-buffers-is-taken-back-in-one-call ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("a" "b"))
      (neomacs-mcp-test-visit name "one two\n")
      (neomacs-mcp-test-person '(insert "mine ")))
    (let ((report (neomacs-mcp-test-call
                   'edit :edits [(:buffer "a" :old "one" :new "1")
                                 (:buffer "b" :old "one" :new "I")
                                 (:buffer "~/./a" :old "two" :new "2")])))
      (neomacs-mcp-test-expect report "+mine 1 2" "+mine I two")
      (neomacs-mcp-test-person '(goto-char 1) '(insert "more "))
      (neomacs-mcp-test-undo report))
    (should (equal (mapcar #'neomacs-mcp-test-contents '("a" "b"))
                   '("mine one two\n" "more mine one two\n")))
    (should (equal (neomacs-mcp-test-read-file "a") "one two\n"))))

(ert-deftest neomacs-mcp-change-in-many-files-names-each-and-is-taken-back ()
  (neomacs-mcp-test-with-editor ()
    (let* ((files (mapcar (lambda (i) (neomacs-mcp-test-visit (format "f%d" i) "one\n"))
                          (number-sequence 1 51)))
           (report (neomacs-mcp-test-call
                    'edit :edits (vconcat (mapcar (lambda (file)
                                                    (list :buffer file :old "one" :new "two"))
                                                  files)))))
      (should (= (length (split-string report "^\\+two")) 51))
      (should (string-match-p "f51\ttick [0-9]+\n\\[The diff is cut" report))
      (should (equal (neomacs-mcp-test-contents "f51") "two\n"))
      (neomacs-mcp-test-undo report)
      (should (equal (neomacs-mcp-test-contents "f51") "one\n")))))

(ert-deftest neomacs-mcp-change-that-the-person-half-undid-is-taken-back ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("a" "b"))
      (neomacs-mcp-test-visit name "one two\n"))
    (let ((report (neomacs-mcp-test-call
                   'edit :edits [(:buffer "a" :old "one" :new "1")
                                 (:buffer "b" :old "one two\n" :new "new\none 2\n")])))
      (neomacs-mcp-test-person '(undo))
      (neomacs-mcp-test-undo report))
    (should (equal (mapcar #'neomacs-mcp-test-contents '("a" "b")) '("one two\n" "one two\n")))))

(ert-deftest neomacs-mcp-change-that-ends-in-an-insertion-of-evil-keeps-earlier-steps ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (let ((file (neomacs-mcp-test-visit "f.txt" "abcd\n")))
      (neomacs-mcp-test-type "x x")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents file) "cd\n"))
      (neomacs-mcp-test-call 'command :buffer file :keys "x i 1 2")
      (neomacs-mcp-test-person '(evil-normal-state))
      (dolist (text '("cd\n" "bcd\n" "abcd\n"))
        (neomacs-mcp-test-type "u")
        (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents file) text))))))

;;;; Wholeness

(ert-deftest neomacs-mcp-change-is-whole-when-a-hook-does-not-return ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-visit "a" "one\n")
    (pcase-dolist (`(,hook ,fault ,undo ,expected)
                   '((after-change-functions (error "Broken") nil "Broken")
                     (before-change-functions (error "Broken") t "Broken")
                     (after-change-functions (y-or-n-p "Sure?") t "Sure?")
                     (after-change-functions (sleep-for 60) nil "deadline")))
      (neomacs-mcp-test-fill
       "b" "one two three" `(setq buffer-undo-list ,undo)
       '(setq place (copy-marker 11) calls 0)
       `(add-hook ',hook (lambda (&rest _) (when (> (setq calls (1+ calls)) 2) ,fault))
                  nil t)
       `(setq neomacs-mcp-timeout ,(if (equal expected "deadline") 0.5 10)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'edit :edits [(:buffer "a" :old "one" :new "1")
                                                  (:buffer "b" :old "one" :new "1")
                                                  (:buffer "b" :old "three" :new "3")])
       expected "taken back")
      (should (equal (neomacs-mcp-test-person
                      `(list (buffer-string) (buffer-modified-p) (file-locked-p "~/a")
                             (progn (set-buffer "b") (buffer-string))
                             (marker-position place) (length ,hook) buffer-undo-list))
                     `("one\n" nil nil "one two three" 11 2 ,undo))))))

(ert-deftest neomacs-mcp-change-is-followed-by-hooks-through-a-rollback ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,mode ,calls) '((fundamental-mode 60) (text-mode 1) (prog-mode 1)))
      (let ((text (apply #'concat "a locked" (make-list 30 " b")))
            (state '(progn (set-buffer "b")
                           (list mirror (buffer-substring-no-properties 1 (point-max))))))
        (neomacs-mcp-test-fill
         "b" text `(,mode) '(put-text-property 1 3 'read-only t) '(set-buffer-modified-p nil)
         `(setq mirror ,text)
         '(add-hook 'after-change-functions
                    (lambda (from to length)
                      (setq calls (1+ calls)
                            mirror (concat (substring mirror 0 (1- from))
                                           (buffer-substring-no-properties from to)
                                           (substring mirror (+ from length -1)))))
                    nil t)
         '(setq calls 0))
        (neomacs-mcp-test-edit-error "b" '(:old "[ab]" :new "xyz" :regexp t :all t))
        (should (equal (neomacs-mcp-test-person state) (list text text)))
        (should-not (neomacs-mcp-test-person '(setq calls 0) '(buffer-modified-p (get-buffer "b"))))
        (let ((report (neomacs-mcp-test-edit "b" '(:old "b" :new "xyz" :all t))))
          (should (eql (neomacs-mcp-test-person 'calls) calls))
          (neomacs-mcp-test-undo report))
        (should (equal (neomacs-mcp-test-person state) (list text text)))
        (neomacs-mcp-test-person '(set-buffer "b") '(undo))
        (should (equal (neomacs-mcp-test-person state)
                       (make-list 2 (string-replace "b" "xyz" text))))))))

(ert-deftest neomacs-mcp-change-gives-no-diff-of-text-that-has-changed-again ()
  (neomacs-mcp-test-with-editor ()
    (let ((edits (mapcar (lambda (i)
                           (list :buffer (neomacs-mcp-test-visit (format "f%d" i) "one\n")
                                 :old "one" :new "two"))
                         (number-sequence 1 12))))
      (neomacs-mcp-test-person
       '(add-hook 'neomacs-mcp-change-functions
                  (lambda (_) (with-current-buffer "f11" (insert "typed\n"))))
       nil)
      (let ((report (neomacs-mcp-test-call 'edit :edits (vconcat edits))))
        (should (string-match-p "f11\ttick [0-9]+\n\\[The diff is cut" report))
        (should (string-match-p "f12\ttick [0-9]+\n.*\n-one\n\\+two\\'" report))))))

(ert-deftest neomacs-mcp-change-outlasts-garbage-collection ()
  (neomacs-mcp-test-with-editor ()
    (let ((text (mapconcat #'number-to-string (number-sequence 1 500) " a\n")))
      (neomacs-mcp-test-fill
       "b" text '(setq undo-limit 10 undo-strong-limit 20 undo-outer-limit 30)
       '(add-hook 'after-change-functions
                  (lambda (from &rest _) (when (< from 10) (garbage-collect))) nil t)
       '(setq buffer-undo-list nil undo-outer-limit-function #'ignore))
      (let ((report (neomacs-mcp-test-edit "b" '(:old "a" :new "bb" :all t))))
        (neomacs-mcp-test-expect report "+499 bb")
        (neomacs-mcp-test-undo report))
      (should (equal (neomacs-mcp-test-contents "b") text)))))

(ert-deftest neomacs-mcp-change-is-named-when-the-call-fails-after-it ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "" '(add-hook 'neomacs-mcp-change-functions
                                             (lambda (_) (y-or-n-p "Seen?"))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "b" '(:new "x"))
                             "stays: change c1" "+x")))

(ert-deftest neomacs-mcp-change-spares-an-undo-list-that-was-put-aside ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "a" '(undo-boundary) '(insert "b") '(undo-boundary))
    (let* ((state '(buffer-local-value 'buffer-undo-list (get-buffer "b")))
           (before (neomacs-mcp-test-person state)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-person
        '(require 'neomacs-mcp-change) '(set-buffer "b")
        '(neomacs-mcp-change-report
          (neomacs-mcp-with-change nil
            (let ((buffer-undo-list t))
              (neomacs-mcp-transaction-include (current-buffer))
              (insert "c")))))
       "without undo records")
      (should (equal (neomacs-mcp-test-person state) before))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'undo :change "c1")
                               "without undo records"))))

;;;; Taking back

(ert-deftest neomacs-mcp-undo-refuses-on-overlap ()
  (neomacs-mcp-test-with-editor ()
    (dolist (undo '(nil t))
      (neomacs-mcp-test-fill "a" "one\n")
      (neomacs-mcp-test-fill "b" "\none\n" `(setq buffer-undo-list ,undo))
      (let ((report (neomacs-mcp-test-call
                     'edit :edits [(:buffer "a" :old "one" :new "first")
                                   (:buffer "b" :old "one" :new "first")])))
        (neomacs-mcp-test-person '(set-buffer "b") '(goto-char 4) '(insert "!"))
        (neomacs-mcp-test-expect (neomacs-mcp-change-test--refusal report) "overlaps" "b:2")
        (should (equal (mapcar #'neomacs-mcp-test-contents '("a" "b"))
                       '("first\n" "\nfi!rst\n")))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'undo :change "c99")
                             "no change \"c99\"")))

(ert-deftest neomacs-mcp-undo-goes-back-and-forth-but-never-twice ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "a b c")
    (let* ((first (neomacs-mcp-test-edit "b" '(:old "b " :new "")))
           (second (neomacs-mcp-test-edit "b" '(:old "a c" :new "x"))))
      (neomacs-mcp-change-test--refusal first)
      (neomacs-mcp-test-undo second)
      (let ((undoing (neomacs-mcp-test-undo first)))
        (neomacs-mcp-test-expect (neomacs-mcp-change-test--refusal first) "already")
        (should (equal (neomacs-mcp-test-contents "b") "a b c"))
        (neomacs-mcp-test-undo undoing))
      (should (equal (neomacs-mcp-test-contents "b") "a c"))
      (neomacs-mcp-test-undo first)
      (should (equal (neomacs-mcp-test-contents "b") "a b c")))))

(ert-deftest neomacs-mcp-undo-to-the-saved-text-leaves-the-buffer-unmodified ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.el" (apply #'concat "b" (make-list 30 " a"))))
          (state '(list (buffer-modified-p) (file-locked-p buffer-file-name)
                        (and (overlays-in 1 (point-max)) t))))
      (let ((first (neomacs-mcp-test-edit file '(:old "a" :new "x" :all t)))
            (second (neomacs-mcp-test-edit file '(:old "b" :new "y"))))
        (neomacs-mcp-test-undo first)
        (should (equal (neomacs-mcp-test-person state) '(t t t)))
        (neomacs-mcp-test-undo second)
        (should (equal (neomacs-mcp-test-person state) '(nil nil nil))))
      (neomacs-mcp-test-undo (neomacs-mcp-test-call 'edit :buffer file :save t
                                                    :edits [(:old "b" :new "y")]))
      (should (equal (neomacs-mcp-test-person state) '(t t t))))))

(ert-deftest neomacs-mcp-undo-works-without-the-undo-list ()
  (neomacs-mcp-test-with-editor ()
    (let* ((padding (make-string 50 ?.))
           (file (neomacs-mcp-test-visit "f.txt" (concat padding "old")))
           (report (neomacs-mcp-test-edit file '(:old "old" :new "new"))))
      (neomacs-mcp-test-person '(insert "typed") '(save-buffer) '(kill-buffer))
      (neomacs-mcp-test-undo report)
      (should (equal (neomacs-mcp-test-contents file) (concat "typed" padding "old\n"))))
    (neomacs-mcp-test-fill "b" "old")
    (let ((report (neomacs-mcp-test-edit "b" '(:old "old" :new "new"))))
      (neomacs-mcp-test-fill "b" "new")
      (neomacs-mcp-test-expect (neomacs-mcp-change-test--refusal report) "killed"))))

(ert-deftest neomacs-mcp-change-memory-is-bounded ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "" '(buffer-disable-undo))
    (neomacs-mcp-test-edit "b" '(:new "x"))
    (should (equal (neomacs-mcp-test-person
                    '(set-buffer "b")
                    '(defun grow (size)
                       (neomacs-mcp-with-change (list (current-buffer))
                         (insert (make-string size ?x)))
                       (erase-buffer))
                    '(defun kept (&rest ids)
                       (mapcar (lambda (id) (and (neomacs-mcp-change-find id) t)) ids))
                    '(list (dotimes (_ 200) (grow 1)) (kept "c1" "c2")
                           (dotimes (_ 5) (grow 10000000)) (kept "c202" "c203" "c206")))
                   '(nil (nil t) nil (nil t t))))))

;;;; Against a model

;; The model is a vector of fields.  Anyone may change any field, and a change
;; can be taken back just when its fields are as it left them.

(defun neomacs-mcp-change-test--text (fields)
  "Return the text for FIELDS."
  (apply #'concat (seq-map-indexed (lambda (field index)
                                     (format "<%d %s>%s" index field
                                             (if (cl-evenp index) "" "\n")))
                                   fields)))

(defun neomacs-mcp-change-test--agent-edits (fields word)
  "Put WORD in some FIELDS by an edit.  Return its report and (INDEX OLD NEW)..."
  (let ((steps (mapcar (lambda (index) (list index (aref fields index) word))
                       (delete-dups (list (random 8) (random 8) (random 8))))))
    (cons (apply #'neomacs-mcp-test-edit "b"
                 (mapcar (pcase-lambda (`(,index ,old ,new))
                           (aset fields index new)
                           `(:old ,(format "<%d %s>" index old)
                                  :new ,(format "<%d %s>" index new)
                                  ,@(and (zerop (random 2)) `(:line ,(1+ (/ index 2))))))
                         steps))
          steps)))

(defun neomacs-mcp-change-test--person-types (fields)
  "Have the person type inside one of FIELDS."
  (let* ((index (random 8)) (old (aref fields index)))
    (aset fields index (concat (substring old 0 1) "é" (substring old 1)))
    (neomacs-mcp-test-person '(set-buffer "b") '(goto-char 1)
                             `(search-forward ,(format "<%d " index))
                             '(forward-char) '(insert "é") '(undo-boundary))))

(defun neomacs-mcp-change-test--agent-undoes (fields change)
  "Try to take back CHANGE, from an edit of FIELDS.  Return whether that worked."
  (if (cl-loop for (index _ new) in (cdr change) always (equal (aref fields index) new))
      (progn (pcase-dolist (`(,index ,old) (cdr change)) (aset fields index old))
             (neomacs-mcp-test-undo (car change)))
    (ignore (neomacs-mcp-change-test--refusal (car change)))))

(ert-deftest neomacs-mcp-change-agrees-with-a-string-model ()
  (neomacs-mcp-test-with-editor ()
    (random "edits, typing and undo")
    (let ((fields (make-vector 8 "aa")) (changes nil) (undone 0))
      (neomacs-mcp-test-fill "b" (neomacs-mcp-change-test--text fields))
      (dotimes (step 300)
        (pcase (if changes (random 6) 0)
          ((or 0 1) (push (neomacs-mcp-change-test--agent-edits
                           fields (make-string (+ 2 (random 3)) (+ ?一 step)))
                          changes))
          (2 (neomacs-mcp-change-test--person-types fields))
          (_ (let ((change (seq-random-elt (seq-take changes 3))))
               (when (neomacs-mcp-change-test--agent-undoes fields change)
                 (setq changes (delq change changes) undone (1+ undone))))))
        (should (equal (neomacs-mcp-test-contents "b")
                       (neomacs-mcp-change-test--text fields))))
      (should (> undone 20)))))

(provide 'neomacs-mcp-change-test)
;;; neomacs-mcp-change-test.el ends here
