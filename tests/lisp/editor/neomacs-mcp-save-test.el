;;; neomacs-mcp-save-test.el --- Opening and saving  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-save-test--start (setup)
  "Start the test's editor with SETUP, the shell code before its command.
Like any user's, it has no right to pass over the modes of files."
  (let ((neomacs-mcp-test-emacs
         (neomacs-mcp-test-write-file
          "editor"
          (format "#!/bin/sh\n%s %s %s \"$@\"\n" setup
                  (if (zerop (user-uid))
                      "/usr/bin/setpriv --bounding-set=-dac_override,-chown,-fowner"
                    "")
                  (shell-quote-argument neomacs-mcp-test-emacs)))))
    (set-file-modes neomacs-mcp-test-emacs #o755)
    (setq neomacs-mcp-test-client nil
          neomacs-mcp-test-editor (neomacs-mcp-test-start-editor))))

(defun neomacs-mcp-save-test--begin (way file)
  "Start a call that saves FILE in WAY, and return its id."
  (pcase way
    ('tool (neomacs-mcp-test-begin-call 'buffer_manage :action "save" :buffer file))
    ('command (neomacs-mcp-test-begin-call 'command :name "save-buffer" :buffer file))
    (code (neomacs-mcp-test-begin-call 'eval :code code :buffer file))))

(defun neomacs-mcp-save-test--save (way file &optional failed)
  "Save FILE in WAY, and return the text of the reply, which has FAILED or not."
  (neomacs-mcp-test-text
   (neomacs-mcp-test-receive (neomacs-mcp-save-test--begin way file)) failed))

(defconst neomacs-mcp-save-test--ways
  '(tool command "(save-buffer)" "(write-region nil nil buffer-file-name nil t)")
  "The ways in which an agent saves.")

(defun neomacs-mcp-save-test--files (text)
  "Make a file with TEXT in each kind of place.  Return their names."
  (let* ((default-directory (file-name-as-directory
                             (make-temp-file neomacs-mcp-test-home t)))
         (create-lockfiles nil))
    (dolist (name '("plain é" "target" "linked" "closed/file" "foreign"))
      (set-file-modes (neomacs-mcp-test-write-file (expand-file-name name) text) #o766))
    (make-symbolic-link "target" "symbolic")
    (add-name-to-file "linked" "hard")
    (set-file-modes "closed" #o555)
    (when (zerop (user-uid))            ; Nobody else can give a file away.
      (call-process "chown" nil nil nil "4321:4321" "foreign"))
    (mapcar #'expand-file-name '("plain é" "symbolic" "hard" "closed/file" "foreign"))))

(defun neomacs-mcp-save-test--form (file)
  "Return the links, owner and mode of FILE."
  (let ((attributes (file-attributes (file-truename file))))
    (list (file-symlink-p file) (seq-subseq attributes 1 4) (nth 8 attributes))))

(defmacro neomacs-mcp-save-test--with-home (&rest body)
  "Run BODY in a temporary HOME, in which it may close directories."
  (declare (indent 0) (debug t))
  `(neomacs-mcp-test-with-home
     (unwind-protect (progn ,@body)
       (call-process "chmod" nil nil nil "-R" "u+w" neomacs-mcp-test-home))))

(defun neomacs-mcp-save-test--drafts ()
  "Return the drafts that are left in the test's HOME."
  (directory-files-recursively neomacs-mcp-test-home "\\`\\.neomacs-mcp-"))

;;;; Whole, and in its form

(ert-deftest neomacs-mcp-save-keeps-links-owner-and-mode ()
  (neomacs-mcp-save-test--with-home
    (neomacs-mcp-save-test--start "exec")
    (neomacs-mcp-test-person '(setq backup-enable-predicate #'always))
    (dolist (way neomacs-mcp-save-test--ways)
      (dolist (file (neomacs-mcp-save-test--files "old\n"))
        (let ((form (neomacs-mcp-save-test--form file)))
          (dolist (new '("much longer\n" "s\n"))
            (ert-info ((format "%s %s" way file))
              (neomacs-mcp-test-edit file `(:old ".+\n" :regexp t :new ,new))
              (neomacs-mcp-save-test--save way file)
              (should (equal (neomacs-mcp-test-read-file file) new))
              (should (equal (neomacs-mcp-save-test--form file) form))
              (should (equal (neomacs-mcp-test-person
                              `(with-current-buffer (find-buffer-visiting ,file)
                                 (list (buffer-modified-p) (verify-visited-file-modtime)
                                       (file-locked-p buffer-file-truename))))
                             '(nil t nil)))))))
      (neomacs-mcp-test-person '(setq-default file-precious-flag (not file-precious-flag))))
    (should-not (neomacs-mcp-save-test--drafts))))

(ert-deftest neomacs-mcp-save-keeps-an-owner-that-it-can-give ()
  (neomacs-mcp-test-with-editor ()
    (let* ((file (car (last (neomacs-mcp-save-test--files "old\n"))))
           (form (neomacs-mcp-save-test--form file)))
      (set-file-modes (expand-file-name "../closed" file) #o755)
      (neomacs-mcp-test-call 'edit :buffer file :save t :edits [(:old "old" :new "n")])
      (should (equal (neomacs-mcp-test-read-file file) "n\n"))
      (should (equal (neomacs-mcp-save-test--form file) form)))))

(ert-deftest neomacs-mcp-save-leaves-the-file-whole-on-a-full-disk ()
  (neomacs-mcp-save-test--with-home
    ;; A limit on file size stands for the disk, if its signal does not end Emacs.
    (should (eql 0 (call-process
                    "cc" (neomacs-mcp-test-write-file "shim.c" "\
int __sigaction(int, void *, void *);
int sigaction(int n, void *a, void *b) { return n == 25 ? 0 : __sigaction(n, a, b); }")
                    nil nil "-shared" "-fPIC" "-o" "shim.so" "-xc" "-")))
    (neomacs-mcp-save-test--start
     "trap '' XFSZ; ulimit -f 100; LD_PRELOAD=$HOME/shim.so exec")
    (dolist (file (neomacs-mcp-save-test--files "old\n"))
      (neomacs-mcp-test-edit file `(:old "old" :new ,(make-string 120000 ?x)))
      (dolist (way neomacs-mcp-save-test--ways)
        (ert-info ((format "%s %s" way file))
          (should-not (string-search
                       "Saved" (neomacs-mcp-test-expect
                                (neomacs-mcp-save-test--save way file t)
                                "left as it was" "too large")))
          (should (equal (neomacs-mcp-test-read-file file) "old\n"))
          (should (neomacs-mcp-test-person
                   `(buffer-modified-p (find-buffer-visiting ,file)))))))
    (should-not (neomacs-mcp-save-test--drafts))))

(ert-deftest neomacs-mcp-save-takes-back-an-overwrite-that-finds-no-room ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-write-file "f" "old\n"))
          (draft (neomacs-mcp-test-write-file "draft" (make-string 120000 ?x))))
      (neomacs-mcp-test-call 'buffer_list)
      (should (eql (call-process
                    "sh" nil nil nil "-c"
                    (concat "ulimit -f 100\n" (neomacs-mcp-test-person
                                               'neomacs-mcp-atomic--overwrite-script))
                    "sh" draft file "4" "120000")
                   1))
      (should (equal (neomacs-mcp-test-read-file file) "old\n")))))

(ert-deftest neomacs-mcp-save-leaves-the-file-whole-when-the-editor-dies ()
  (neomacs-mcp-save-test--with-home
    (cl-loop for way in neomacs-mcp-save-test--ways
             for file in (neomacs-mcp-save-test--files "old\n")
             ;; A signal ends the editor in the middle of its write.
             do (neomacs-mcp-save-test--start "ulimit -c 0; ulimit -f 100; exec")
             (neomacs-mcp-test-person '(setq auto-save-default nil))
             (neomacs-mcp-test-edit file `(:old "old" :new ,(make-string 120000 ?x)))
             (neomacs-mcp-save-test--begin way file)
             (neomacs-mcp-test-wait
              (not (process-live-p (neomacs-mcp-test-editor-process
                                    neomacs-mcp-test-editor))))
             (should (equal (neomacs-mcp-test-read-file file) "old\n")))))

(ert-deftest neomacs-mcp-save-keeps-the-bytes-that-were-not-edited ()
  (neomacs-mcp-test-with-editor ()
    (let ((number 0))
      (dolist (coding '(utf-8-unix utf-8-with-signature-unix latin-1-unix
                                   utf-16le-with-signature-unix))
        (dolist (text '("old\r\né\r\n" "old\ré\r" "old\né" "a\r\nb\r\nc\r\nd\r\nold é\ne\r\n"
                        "a\nb\nc\nd\nold é\r\ne\rf" "old\r\né\rx\r\n"))
          (let ((file (neomacs-mcp-test-write-file (format "%d.c" (cl-incf number))
                                                   text coding))
                (way (nth (mod (+ number (/ number 6)) 3) neomacs-mcp-save-test--ways)))
            (ert-info ((format "%s %s %S" way coding text))
              (neomacs-mcp-test-edit file '(:old "old" :new "new"))
              (neomacs-mcp-save-test--save way file)
              (should (equal (encode-coding-string (neomacs-mcp-test-read-file file 'binary)
                                                   'binary)
                             (encode-coding-string (string-replace "old" "new" text)
                                                   coding))))))))
    (let ((file (neomacs-mcp-test-write-file "z" "old\n")))
      (call-process "gzip" nil nil nil file)
      (neomacs-mcp-test-call 'edit :buffer (concat file ".gz") :save t
                             :edits [(:old "old" :new "new")])
      (should-not (file-symlink-p (expand-file-name ".#z.gz" (file-name-directory file))))
      (call-process "gunzip" nil nil nil (concat file ".gz"))
      (should (equal (neomacs-mcp-test-read-file file) "new\n")))))

(ert-deftest neomacs-mcp-save-keeps-line-ends-that-belie-a-declaration ()
  (neomacs-mcp-test-with-editor ()
    (dolist (rest '("\r\nold é\nb\r\nc\n" "\nold\nb\n" "\r\nold\r\n"))
      (let* ((text (concat "-*- coding: utf-8-dos -*-" rest))
             (file (neomacs-mcp-test-visit (md5 rest) text)))
        (dolist (way neomacs-mcp-save-test--ways)
          (neomacs-mcp-test-edit file '(:old "old" :new "older"))
          (neomacs-mcp-save-test--save way file)
          (should (equal (neomacs-mcp-test-read-file file)
                         (setq text (string-replace "old" "older" text)))))
        (neomacs-mcp-save-test--save
         "(set-buffer-file-coding-system 'dos) (save-buffer)" file)
        (should-not (string-match-p "[^\r]\n" (neomacs-mcp-test-read-file file)))))))

(ert-deftest neomacs-mcp-save-keeps-mixed-line-ends-through-an-edit ()
  (neomacs-mcp-test-with-editor ()
    (cl-loop for (edit saved)
             in '(((:old "a\nb\nc" :new "A\nB\nC") "A\r\nB\nC\r\n")
                  ((:old "a\nb\nc" :new "a\nn\\1\nb\nc") "a\r\nn\\1\r\nb\nc\r\n")
                  ((:old "b\nc\n" :line 2 :new "") "a\r\n")
                  ((:old "a" :new "a\nx") "a\r\nx\r\nb\nc\r\n")
                  ((:line 1 :end_line 2 :new "x\ny") "x\r\ny\nc\r\n")
                  ((:old "^a.*" :regexp t :new "x") "x\r\nb\nc\r\n")
                  ((:new "d\n") "a\r\nb\nc\r\nd\r\n")
                  ((:old "\r\n" :all t :new "\n") "a\nb\nc\n")
                  ((:old "\r" :line 1 :new "") "a\nb\nc\r\n")
                  ((:old "b\n" :new "b\r\n") "a\r\nb\r\nc\r\n"))
             for number from 0
             for file = (neomacs-mcp-test-visit (format "%d" number) "a\r\nb\nc\r\n")
             do (ert-info ((format "%S" edit))
                  (neomacs-mcp-test-call
                   'edit :buffer file :save t
                   :edits `[(:expected_tick ,(neomacs-mcp-test-tick file) ,@edit)])
                  (should (equal (neomacs-mcp-test-read-file file) saved))))))

;;;; Failures

(defun neomacs-mcp-save-test--agrees (file text)
  "Check that FILE and its unmodified buffer both have TEXT."
  (should (equal (list (neomacs-mcp-test-read-file file) (neomacs-mcp-test-contents file)
                       (neomacs-mcp-test-person
                        `(buffer-modified-p (get-file-buffer ,file))))
                 (list text text nil))))

(ert-deftest neomacs-mcp-save-stays-when-a-later-hook-fails ()
  (neomacs-mcp-test-with-editor ()
    (cl-loop for form in '((y-or-n-p "Deploy? ") (error "No deploy")
                           (progn (insert "more") (read-string "Deploy to: ")))
             for name from 0
             do (dolist (way (seq-subseq neomacs-mcp-save-test--ways
                                         (if (eq (car form) 'error) 0 1) -1))
                  (let ((file (neomacs-mcp-test-visit (format "%s %s" name way) "a\n")))
                    (neomacs-mcp-test-person
                     '(add-hook 'before-save-hook
                                (lambda () (upcase-region 1 (point-max))) nil t)
                     `(add-hook 'after-save-hook (lambda () ,form) nil t) nil)
                    (neomacs-mcp-test-edit file '(:new "b\n"))
                    (ert-info ((format "%s %s" form way))
                      (let ((reply (neomacs-mcp-save-test--save way file t)))
                        (neomacs-mcp-test-expect reply "eploy" (concat "Saved " file))
                        (if (stringp way) ; Lisp is not rolled back.
                            (should (equal (neomacs-mcp-test-read-file file) "A\nB\n"))
                          (neomacs-mcp-test-expect reply "stays: change c" "+A\n+B")
                          (neomacs-mcp-save-test--agrees file "A\nB\n")))))))))

(ert-deftest neomacs-mcp-save-declines-what-its-hooks-offer ()
  (neomacs-mcp-test-with-editor ()
    (dolist (hook '(before-save-hook after-save-hook))
      (dolist (form '((y-or-n-p "Deploy? ") (read-string "Deploy to: ")))
        (let ((file (neomacs-mcp-test-visit (format "%s %s" hook (car form)) "a\n")))
          (neomacs-mcp-test-person
           `(add-hook ',hook (lambda () (when ,form (error "Deployed"))) nil t) nil)
          (neomacs-mcp-test-expect
           (neomacs-mcp-test-call 'edit :buffer file :save t :edits [(:new "b\n")])
           (concat "Saved " file))
          (neomacs-mcp-save-test--agrees file "a\nb\n")
          (should (neomacs-mcp-test-person `(functionp (car ,hook)))))))))

(ert-deftest neomacs-mcp-save-tells-what-else-befell-a-file ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f" "1\n2\n3\n4\n")))
      (neomacs-mcp-test-edit file '(:old "1" :new "one"))
      (neomacs-mcp-test-rewrite file "1\n2\n3\nfour\n")
      (neomacs-mcp-test-expect
       (format "%S" (neomacs-mcp-test-receive
                     (neomacs-mcp-save-test--begin 'tool file)))
       ":isError :false" "merged into its buffer")
      (rename-file file "g")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'edit :buffer file :save t :edits [(:new "5\n")])
       "CREATED IT AGAIN")
      (let ((reply (neomacs-mcp-test-call-error 'eval :code "\
\(with-temp-file \"new\") (write-region \"more\" nil \"g\" t)
\(delete-file (make-temp-file \"gone\" nil nil \"text\")) (error \"Late\")")))
        (neomacs-mcp-test-expect reply "/new before that" "/g before that")
        (should-not (string-match-p "Saved.*gone" reply))))))

(ert-deftest neomacs-mcp-save-names-the-files-that-a-failed-call-wrote ()
  (neomacs-mcp-save-test--with-home
    (neomacs-mcp-save-test--start "exec")
    ;; The user's buffer is saved first.
    (let ((two (neomacs-mcp-test-visit "two" "2\n"))
          (one (neomacs-mcp-test-visit "one" "1\n")))
      (set-file-modes two #o444)
      (let ((reply (neomacs-mcp-test-call-error
                    'edit :save t
                    :edits `[(:buffer ,one :new "a\n") (:buffer ,two :new "b\n")])))
        (neomacs-mcp-test-expect reply (concat "Saved " one) (concat two " is write-prot"))
        (should-not (string-search (concat "Saved " two) reply)))
      (neomacs-mcp-save-test--agrees one "1\na\n")
      (neomacs-mcp-test-person
       '(defun fail-late ()
          (interactive) (insert "saved\n") (save-buffer) (error "Late")))
      (let ((reply (neomacs-mcp-test-call-error 'command :name "fail-late"
                                                :buffer one :line 1)))
        (neomacs-mcp-test-expect reply (concat "Saved " one) "+saved")
        (should-not (string-search "taken back" reply)))
      (neomacs-mcp-save-test--agrees one "saved\n1\na\n")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error
        'eval :timeout 1 :code (format "(with-temp-file %S (insert \"x\")) (while t)" one))
       "deadline" (concat "Saved " one)))))

;;;; Opening

(ert-deftest neomacs-mcp-save-opens-a-file-without-the-offers-of-hooks ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(auto-insert-mode))
    (dolist (query '(function nil))     ; Without it, the template asks for a text.
      (neomacs-mcp-test-person `(setq auto-insert-query ',query))
      (let ((file (expand-file-name (format "%s.%s" query (if query "h" "el")))))
        (neomacs-mcp-test-call 'buffer_manage :action "create" :buffer file)
        (should (equal (neomacs-mcp-test-contents file) ""))))
    (neomacs-mcp-test-person
     '(auto-insert-mode -1) '(defvar-local ran nil)
     '(defun import () (condition-case nil (read-key "Import? ") (quit nil)))
     '(add-hook 'find-file-hook (lambda () (push 'last ran)) 90) nil)
    (cl-loop for (hook asker)
             in '((find-file-hook (lambda () (when (yes-or-no-p "Erase? ") (erase-buffer))))
                  (find-file-hook (lambda () (completing-read "Which? " '("a"))))
                  (text-mode-hook import)
                  (text-mode-hook (lambda () (read-char-choice "Trust? " '(?a ?b))))
                  (after-change-major-mode-hook
                   (lambda () (when buffer-file-name (read-string "Name: "))))
                  (text-mode-hook
                   (lambda () (add-hook 'hack-local-variables-hook #'import nil t))))
             for number from 0
             for file = (neomacs-mcp-test-write-file (format "%d.txt" number) "a\n")
             do (ert-info ((format "%S" asker))
                  (neomacs-mcp-test-person `(add-hook ',hook #',asker) nil)
                  (let ((before (neomacs-mcp-test-person `(length ,hook))))
                    (neomacs-mcp-test-edit file '(:old "a" :new "b"))
                    (should (equal (neomacs-mcp-test-person
                                    `(with-current-buffer (get-file-buffer ,file)
                                       (list (buffer-string) major-mode ran (length ,hook))))
                                   `("b\n" text-mode (last) ,before))))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "(import)") "Import?")))

(ert-deftest neomacs-mcp-save-names-a-character-that-only-looks-right ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,text ,old ,name)
                   '(("total =\u00a0price;\n" "total = price" "U+00A0 NO-BREAK SPACE")
                     ("a\u00a0b\n" "a b" "U+00A0")
                     ("total = price;\n" "total =\u00a0price" "U+00A0")
                     ("say \u201chello\u201d\n" "say \"hello\"" "U+201C")
                     ("user\u200bname = 1\n" "username = 1" "U+200B")
                     ("the cafe\u0301 menu\n" "the café menu" "U+0301")
                     ("if x:\n\treturn\n" "if x:\n    return" "U+0009")))
      (neomacs-mcp-test-fill "b" text)
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "b" `(:old ,old :new "x"))
                               name))))

(ert-deftest neomacs-mcp-save-waits-for-a-search-begun-between-two-files ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-visit "b.txt" "one\n")
    (neomacs-mcp-test-tick (neomacs-mcp-test-visit "a.txt" "one\n"))
    (neomacs-mcp-test-person
     '(global-set-key "\C-t" (lambda () (interactive)
                               (switch-to-buffer "b.txt")
                               (isearch-forward nil t)))
     '(add-hook 'after-save-hook
                (lambda ()
                  (setq saved t)
                  (while (not (input-pending-p))
                    (accept-process-output nil 0.005)))
                nil t))
    (let ((id (neomacs-mcp-test-begin-call
               'edit :save t :edits [(:buffer "a.txt" :old "one" :new "1")
                                     (:buffer "b.txt" :old "one" :new "2")])))
      (neomacs-mcp-test-wait (neomacs-mcp-test-person '(boundp 'saved)))
      (neomacs-mcp-test-type "C-t")
      (neomacs-mcp-test-await-screen "I-search")
      (neomacs-mcp-test-tick "b.txt")   ; The call has had its turn.
      (should (equal (neomacs-mcp-test-read-file "b.txt") "one\n"))
      (neomacs-mcp-test-type "C-a")
      (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
      (should (equal (neomacs-mcp-test-read-file "b.txt") "2\n")))))

(provide 'neomacs-mcp-save-test)
;;; neomacs-mcp-save-test.el ends here
