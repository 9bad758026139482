;;; neomacs-mcp-buffer-test.el --- Finding buffers, the disk, and reach  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-buffer-test--unread (name expected)
  "Check that reading NAME fails with the text EXPECTED."
  (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_read :buffer name) expected))

;;;; Names

(ert-deftest neomacs-mcp-buffers-take-any-spelling-of-a-path ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "p/src/é $x.txt" "saved")))
      (neomacs-mcp-test-person '(insert "un") '(find-file "new.txt") '(insert "unsaved"))
      (neomacs-mcp-test-project "p")
      (neomacs-mcp-test-start-agent "p")
      (neomacs-mcp-test-visit "p/doc/other" "")
      (make-symbolic-link "p/src" "link")
      (make-symbolic-link file "soft")
      (add-name-to-file file "hard")
      (dolist (name (list file (concat "/:" file) "é $x.txt" "~/p/doc/../src//é $x.txt"
                          "../p/src/é $x.txt" "src/é $x.txt" "~/link/é $x.txt" "~/soft" "~/hard"
                          "~/link/new.txt"))
        (should (equal (cons name (neomacs-mcp-test-read name)) (cons name "unsaved")))))
    (pcase-dolist (`(,name ,expected) '(("" "cannot be") ("a\0b" "cannot be")
                                        ("missing" "no file")))
      (neomacs-mcp-buffer-test--unread name expected))))

(ert-deftest neomacs-mcp-buffers-see-through-indirect-buffers ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.txt" "one\ntwo\n")))
      (neomacs-mcp-test-person '(switch-to-buffer (make-indirect-buffer "f.txt" "view" t))
                               '(narrow-to-region 5 9))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) file "one\ntwo")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'edit :save t :edits
                              `[(:buffer "view" :old "one" :new "1")
                                (:buffer ,file :line 2 :new "2"
                                         :expected_tick ,(neomacs-mcp-test-tick "view"))])
       "Saved")
      (should (equal (neomacs-mcp-test-read-file file) "1\n2\n"))
      (should (equal (neomacs-mcp-test-person '(buffer-string)) "2\n")))))

;;;; The disk

(ert-deftest neomacs-mcp-buffers-refresh-or-report-a-conflict ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.txt" "one\n")))
      (neomacs-mcp-test-rewrite file "two\n")
      (should (equal (neomacs-mcp-test-read file) "two\n"))
      (neomacs-mcp-test-rewrite file "three\n")
      (neomacs-mcp-test-edit file '(:old "three" :new "mine"))
      (neomacs-mcp-test-rewrite file "theirs\n")
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error file '(:new "x"))
                               "Conflict" "-theirs\n+mine")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_list) "modified\tCONFLICT")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) "CONFLICT" "mine\n")
      (should (equal (neomacs-mcp-test-read-file file) "theirs\n"))
      (delete-file file)
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) "gone" "mine\n"))))

(ert-deftest neomacs-mcp-buffers-keep-their-places-through-a-refresh ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.txt" "* one\n* two\nfolded\n* three\n* four\n")))
      (neomacs-mcp-test-person '(outline-mode) '(goto-char 9) '(outline-hide-subtree)
                               '(set-mark 22) '(goto-char 27))
      (neomacs-mcp-test-rewrite file "* zero\n* one\n* two\nfolded\n* three\n* 4\n")
      (neomacs-mcp-test-expect (neomacs-mcp-test-read file) "zero")
      (should (equal (neomacs-mcp-test-person
                      '(list (buffer-substring (mark) (point)) (invisible-p 22)
                             (buffer-modified-p) (file-locked-p buffer-file-name)))
                     '("three" 2 nil nil))))))

(ert-deftest neomacs-mcp-buffers-refresh-a-hex-dump-without-a-question ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-visit "f.bin" "one")))
      (neomacs-mcp-test-person '(hexl-mode))
      (neomacs-mcp-test-rewrite file "two")
      (neomacs-mcp-test-expect (neomacs-mcp-test-read file) "7477 6f")
      (neomacs-mcp-test-person '(hexl-insert-hex-string "41" 1) '(do-auto-save t))
      (neomacs-mcp-test-call 'buffer_manage :action "revert" :buffer file :force t)
      (neomacs-mcp-test-expect (neomacs-mcp-test-read file) "7477 6f")
      (should (equal (neomacs-mcp-test-person '(list major-mode (buffer-modified-p)))
                     '(hexl-mode nil))))))

(ert-deftest neomacs-mcp-buffers-measure-a-compressed-file-unpacked ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-project "p")
    (neomacs-mcp-test-start-agent "p")
    (call-process-shell-command "echo small | gzip > 'p/a b.gz'")
    (should (equal (neomacs-mcp-test-read "a b.gz") "small\n"))
    (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer "a b.gz")
    ;; Members of a gzip file add up.
    (call-process-shell-command "head -c 1048576 /dev/zero | gzip > part
cat $(yes part | head -n 129) > p/large.gz; cp p/large.gz 'p/a b.gz'")
    (set-file-times "p/a b.gz" (time-add nil 5))
    (neomacs-mcp-buffer-test--unread "large.gz" "more than 128 MiB")
    (neomacs-mcp-buffer-test--unread "a b.gz" "more than 128 MiB")))

(ert-deftest neomacs-mcp-buffers-spare-work-that-awaits-recovery ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "f" "saved")
    (neomacs-mcp-test-rewrite (neomacs-mcp-test-write-file "#f#" "") "lost in a crash")
    (neomacs-mcp-test-edit "~/f" '(:new " and edited"))
    (neomacs-mcp-test-person '(do-auto-save t))
    (should (equal (neomacs-mcp-test-read-file "#f.~agent~#") "saved and edited"))
    (neomacs-mcp-test-call 'buffer_manage :action "save" :buffer "f")
    (should (equal (neomacs-mcp-test-read-file "#f#") "lost in a crash"))))

(ert-deftest neomacs-mcp-buffers-know-a-tick-from-a-file-that-changed ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-project "p")
    (let* ((file (neomacs-mcp-test-write-file "p/f" "a\n"))
           (tick (neomacs-mcp-test-tick file)))
      (neomacs-mcp-test-rewrite file "b\n")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-edit-error file `(:line 1 :new "" :expected_tick ,tick)) "stale"))))

;;;; Traces

(ert-deftest neomacs-mcp-buffers-leave-no-trace-of-unopened-files ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-project "p")
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-write-file "p/f.txt" "text\n")
    (neomacs-mcp-test-write-file "p/g.el" "")
    (neomacs-mcp-test-write-file "p/cut.gz" "\037\213" 'binary)
    (neomacs-mcp-test-person
     '(recentf-mode) '(save-place-mode) '(setq modes 0)
     '(add-hook 'text-mode-hook (lambda () (setq modes (1+ modes)) (goto-char 3)))
     '(add-hook 'emacs-lisp-mode-hook (lambda () (y-or-n-p "Trust?"))))
    (let* ((state '(list recentf-list save-place-alist file-name-history (count-windows)
                         (seq-remove (lambda (name) (string-prefix-p " " name))
                                     (mapcar #'buffer-name (buffer-list)))))
           (before (neomacs-mcp-test-person state)))
      (should (equal (neomacs-mcp-test-read "f.txt") "text\n"))
      (should (eql (neomacs-mcp-test-person 'modes) 0))
      (neomacs-mcp-test-edit-error "f.txt" '(:old "miss" :new ""))
      (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "g.el" '(:old "x" :new ""))
                               "not found")
      (neomacs-mcp-buffer-test--unread "cut.gz" "uncompressing")
      (neomacs-mcp-test-edit-error "~/p/cut.gz" '(:new "x"))
      (should (equal (neomacs-mcp-test-person state) before)))))

(ert-deftest neomacs-mcp-buffers-open-without-unsafe-locals-whatever-hooks-do ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "p/.git/HEAD" "ref: refs/heads/main\n")
    (neomacs-mcp-test-write-file
     "p/.dir-locals.el" "((nil (eval . (setq unsafe t)) (eval . (setq approved t))))")
    (neomacs-mcp-test-person '(require 'project) '(push '(setq approved t) safe-local-eval-forms)
                             '(add-hook 'text-mode-hook #'project-current))
    (neomacs-mcp-test-call 'buffer_manage :action "open"
                           :buffer (neomacs-mcp-test-write-file "p/f.txt" ""))
    (should (equal (neomacs-mcp-test-person '(mapcar #'boundp '(unsafe approved))) '(nil t)))))

(ert-deftest neomacs-mcp-buffers-open-no-remote-connection ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-buffer-test--unread "/mock:localhost:/f" "")
    (should (neomacs-mcp-test-person '(file-remote-p "/mock:localhost:/f")))
    ;; The method's program only leaves a file, to show that it ran.
    (neomacs-mcp-test-person
     '(require 'tramp)
     `(push '("mock" (tramp-login-program ,(format "touch %sran; exit" default-directory))
              (tramp-remote-shell "/bin/sh") (tramp-remote-shell-args ("-c")))
            tramp-methods)
     '(setq org-agenda-files '("/mock:localhost:~/org/")))
    (dolist (name '("/mock:localhost:/f" "/mock:localhost:~/f" "/mock:localhost:f" "~/f"))
      (neomacs-mcp-buffer-test--unread
       name (if (equal name "~/f") "open it first" "no open connection")))
    (neomacs-mcp-test-fill "far" "text" '(switch-to-buffer "far")
                           '(setq default-directory "/mock:localhost:~/"
                                  buffer-file-name "/mock:localhost:/f"))
    (should (equal (neomacs-mcp-test-read "/mock:localhost:/f") "text"))
    (neomacs-mcp-buffer-test--unread "relative" "open it first")
    (neomacs-mcp-buffer-test--unread "~/f" "open it first")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_list) "/mock:localhost:/f")
    (should-not (file-exists-p "ran"))))

;;;; Reach and privacy

(ert-deftest neomacs-mcp-buffers-reach-only-what-the-person-works-on ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("p/sub/f" "p/nested/.git/HEAD" "p/nested/f" "p2/f" "q/.git/HEAD" "q/f"
                    "org/a.org" "org/notes.txt" "config/init.el" "loose"))
      (neomacs-mcp-test-write-file name "text"))
    (neomacs-mcp-test-write-file "q/.dir-locals.el" "((nil (eval . (setq unsafe t))))")
    (make-symbolic-link "../loose" "p/out")
    (neomacs-mcp-test-project "p")
    (neomacs-mcp-test-person '(setq org-agenda-files '("~/org") user-emacs-directory "~/config/"))
    (dolist (name '("~/p/sub/f" "~/p/nested/f" "~/org/a.org" "~/config/init.el"))
      (should (equal (neomacs-mcp-test-read name) "text")))
    (dolist (name '("~/p2/f" "~/q/f" "~/loose" "~/p/out" "../loose" "~/org/notes.txt"))
      (neomacs-mcp-buffer-test--unread name "open it first"))
    (should-not (neomacs-mcp-test-person '(boundp 'unsafe)))
    (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer "~/loose")
    (should (equal (neomacs-mcp-test-read "~/loose") "text"))))

(ert-deftest neomacs-mcp-buffers-refuse-private-files-by-any-path ()
  (neomacs-mcp-test-with-editor ()
    (let* ((file (neomacs-mcp-test-write-file "private/diary" "secret"))
           (names (list file (concat "/:" file) "~/private/diary" "~/p/link" "~/p/dir/diary"
                        "../private/diary")))
      (neomacs-mcp-test-project "p")
      (neomacs-mcp-test-start-agent "p")
      (make-symbolic-link file "p/link")
      (make-symbolic-link "../private" "p/dir")
      (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("~/private/")))
      (dolist (open '(nil t))
        (when open
          (neomacs-mcp-test-person `(make-indirect-buffer (find-file-noselect ,file) "view") nil)
          (setq names `("diary" "view" ,@names)))
        (dolist (name names)
          (dolist (text (list (neomacs-mcp-test-call-error 'buffer_read :buffer name)
                              (neomacs-mcp-test-edit-error name '(:old "secre!" :new ""))
                              (neomacs-mcp-test-call-error 'buffer_manage :action "open"
                                                           :buffer name)))
            (neomacs-mcp-test-expect text "is private")))))))

(provide 'neomacs-mcp-buffer-test)
;;; neomacs-mcp-buffer-test.el ends here
