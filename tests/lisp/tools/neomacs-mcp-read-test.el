;;; neomacs-mcp-read-test.el --- Listing and reading buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)

(ert-deftest neomacs-mcp-list-describes-buffers ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-visit ".netrc" "secret")
    (make-symbolic-link (neomacs-mcp-test-write-file "vault/f" "") "link")
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("~/vault")) '(find-file "link"))
    (neomacs-mcp-test-fill " hidden" "")
    (neomacs-mcp-test-fill "two\nlines [" "" '(read-only-mode))
    (let ((file (neomacs-mcp-test-visit "f.el" "日本")))
      (neomacs-mcp-test-person '(insert "x"))
      (should (equal (neomacs-mcp-test-call 'buffer_list :filter "F.EL")
                     (format "f.el\t%s\temacs-lisp-mode\t3\ttick %d\tpoint 2\tmodified"
                             file (neomacs-mcp-test-tick file)))))
    (let ((all (neomacs-mcp-test-call 'buffer_list)))
      (should (string-prefix-p "f.el\t" all))
      (should (string-match-p "^\\.netrc.*\tprivate$" all))
      (should (string-match-p "^link.*\tprivate$" all))
      (should-not (string-search "hidden" all)))
    (should (string-match-p "\\`two\\\\nlines \\[\t-\t.*\tread-only\\'"
                            (neomacs-mcp-test-call 'buffer_list :filter "s [")))
    (should (equal (neomacs-mcp-test-call 'buffer_list :filter "none") "No buffer matches."))))

(ert-deftest neomacs-mcp-read-headers ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,text ,arguments ,expected)
                   '(("" () "no text of 0|")
                     ("" (:tail 2) "no text of 0|")
                     ("\n" () "lines 1-1 of 1|\n")
                     ("a\nb" () "lines 1-2 of 2|a\nb")
                     ("a\rb\n" () "lines 1-1 of 1|a\rb\n")
                     ("a\nb\nc\n" (:line 2 :count 1) "lines 2-2 of 3|b\n")
                     ("a\nb\nc\n" (:line 3 :count 99) "lines 3-3 of 3|c\n")
                     ("a\nb\nc\n" (:line 4) "no text of 3|")
                     ("a\nb\nc\n" (:tail 2) "lines 2-3 of 3|b\nc\n")
                     ("a\nb\nc" (:tail 2 :count 1) "lines 2-2 of 3|b\n")
                     ("a\nb" (:tail 9) "lines 1-2 of 2|a\nb")
                     ("a\nbcd\ne" (:start 4 :count 1) "lines 2-2 of 3|cd\n")
                     ("a\nbcd\ne" (:start 2 :end 5) "lines 1-2 of 3|\nbc")
                     ("a\nb" (:start 2 :end 2) "no text of 2|")
                     ("a\nbcd\ne" (:end 7 :max_bytes 5)
                      "lines 1-1 of 3; cut: go on with start=3|a\n")
                     ("a\nbcd\ne" (:max_bytes 5) "lines 1-1 of 3; cut: go on with line=2|a\n")
                     ("日本語" (:max_bytes 8) "lines 1-1 of 1; cut: go on with start=3|日本")
                     ("aaaaaaa\nb\n" (:tail 2 :max_bytes 6)
                      "lines 2-2 of 2; cut: this starts at character 9|b\n")))
      (neomacs-mcp-test-fill "b" text '(setq selective-display t)
                             '(narrow-to-region (point) (point)))
      (should (equal (replace-regexp-in-string
                      "\\`b \\(.*\\), tick [0-9]+\\(.*\\)\n" "\\1\\2|"
                      (apply #'neomacs-mcp-test-call 'buffer_read :buffer "b" arguments))
                     expected)))
    (pcase-dolist (`(,expected . ,arguments)
                   '(("no line 4" :line 4) ("no position 99" :start 99)
                     ("no position 99" :end 99) ("no end before" :start 3 :end 2)
                     ("has changed since tick 0" :expected_tick 0)
                     ("nearest is buffer," :name "b")
                     ("nearest is max_bytes," :maxChars 1)
                     ("nearest is expected_tick," :expectedTick 1)
                     ("nearest is start," :start_position 1)
                     ("unknown; the names" :zzz 1) ("only one" :line 1 :end 1)
                     ("only one" :line 1 :tail 1) ("line" :line 0)
                     ("no line" :line 4000000000000000000)))
      (neomacs-mcp-test-expect
       (apply #'neomacs-mcp-test-call-error 'buffer_read :buffer "b" arguments) expected))))

(defun neomacs-mcp-read-test--pages (name bytes &rest place)
  "Return the text of NAME from PLACE, by following pages of BYTES."
  (let ((pages nil))
    (while place
      (let* ((reply (apply #'neomacs-mcp-test-call 'buffer_read :buffer name
                           :max_bytes bytes place))
             (page (substring reply (1+ (string-search "\n" reply)))))
        (should (<= 1 (string-bytes page) bytes))
        (push page pages)
        (setq place (and (string-match "\\`.*go on with \\(\\w+\\)=\\([0-9]+\\)" reply)
                         (list (intern (concat ":" (match-string 1 reply)))
                               (string-to-number (match-string 2 reply)))))))
    (apply #'concat (nreverse pages))))

(ert-deftest neomacs-mcp-read-pages-add-up ()
  (neomacs-mcp-test-with-editor ()
    (random "pages")
    (dotimes (_ 25)
      (let ((text (concat (mapcar (lambda (_) (seq-random-elt "aaaé日😀\n"))
                                  (make-list (1+ (random 60)) nil))))
            (bytes (+ 4 (random 30))))
        (neomacs-mcp-test-fill "b" text `(put-text-property 1 ,(1+ (random 2)) 'face 'bold))
        (should (equal (neomacs-mcp-read-test--pages "b" bytes :line 1) text))
        (let ((end (neomacs-mcp-test-read "b" :tail 99 :max_bytes bytes)))
          (should (<= 1 (string-bytes end) bytes))
          (should (string-suffix-p end text)))))))

(ert-deftest neomacs-mcp-read-lists-a-directory-in-reach ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("p/src/a b.c" "p/.ssh/key" "q/f"))
      (neomacs-mcp-test-write-file name ""))
    (neomacs-mcp-test-project "p")
    (neomacs-mcp-test-start-agent "p")
    (should (equal (neomacs-mcp-test-read ".") ".git/\n.ssh/\nREADME\nsrc/"))
    (should (equal (neomacs-mcp-test-read "~/p/src/") "a b.c"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-edit-error "./src" '(:new "")) "is a directory")
    (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "access: read-only")
    (pcase-dolist (`(,name ,expected) '((".ssh" "is private") ("~/q" "ask the user to open")))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_read :buffer name)
                               expected))))

(ert-deftest neomacs-mcp-read-goes-on-with-a-cut-result ()
  (neomacs-mcp-test-with-editor ()
    (let ((whole (neomacs-mcp-test-call 'buffer_list))
          (cut (neomacs-mcp-test-call 'buffer_list :max_bytes 20)))
      (should (string-match "\n\\[Cut.*buffer=\\([^ ]+\\) .*start=\\([0-9]+\\)" cut))
      (should (equal (concat (substring cut 0 (match-beginning 0))
                             (neomacs-mcp-read-test--pages
                              (match-string 1 cut) 30
                              :start (string-to-number (match-string 2 cut))))
                     whole)))
    (neomacs-mcp-test-call-error 'buffer_read :buffer "neomacs://result/99")))

(ert-deftest neomacs-mcp-read-flags-raw-bytes-and-redacts-logs ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "b" "a\0" '(insert #x3fffff))
    (neomacs-mcp-test-expect (neomacs-mcp-test-read "b") "a\0\uFFFD" "replaces 1")
    (neomacs-mcp-test-person '(message "password=hunter2222"))
    (should (equal (neomacs-mcp-test-read "*Messages*" :tail 1) "password=[redacted]\n"))))

(ert-deftest neomacs-mcp-list-pages-and-takes-a-regexp ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("p1" "p2" "p3" "xp4"))
      (neomacs-mcp-test-fill name ""))
    (pcase-dolist (`(,expected . ,arguments)
                   '(("p1|p2|p3")
                     ("p1|p2|[Cut: 3 in all. Go on with offset=2]" :limit 2)
                     ("p3" :offset 2 :limit 2)
                     ("The list ends after 3 buffers." :offset 3)))
      (should (equal (replace-regexp-in-string
                      "\t.*\n?" "|"
                      (apply #'neomacs-mcp-test-call 'buffer_list
                             :filter "^p[0-9]$" :regexp t arguments))
                     (concat expected (and (string-suffix-p "3" expected) "|")))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'buffer_list :filter "[" :regexp t)
     "no Emacs regexp")))

(defun neomacs-mcp-read-test--reply (file arguments)
  "Return the reply, without its tick, to reading FILE with ARGUMENTS."
  (let ((result (plist-get
                 (neomacs-mcp-test-receive
                  (apply #'neomacs-mcp-test-begin-call 'buffer_read :buffer file
                         arguments))
                 :result)))
    (replace-regexp-in-string
     "tick [0-9]+\\|: the text \\(has\\|ends on line\\) .*" ""
     (neomacs-mcp-test-get result :content 0 :text))))

(ert-deftest neomacs-mcp-read-of-an-excerpt-is-that-of-the-whole ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(neomacs-mcp-load))
    (random "excerpt")
    (pcase-dolist (`(,coding ,alphabet)
                   '((utf-8-unix "abé日😀 \n") (utf-8-dos "ab日\n")
                     (utf-8-with-signature-unix "é日") (latin-1-unix "aaé \n")
                     (utf-16le-with-signature-dos "aé\n")))
      (let* ((text (concat (mapcar (lambda (_) (seq-random-elt alphabet))
                                   (make-list 3000 nil))))
             (lines (1+ (seq-count (lambda (char) (eq char ?\n)) text)))
             (file (neomacs-mcp-test-write-file (format "%s/p/log" coding)
                                                text coding))
             (cases `((:line ,lines) (:line ,(1+ lines)) (:line ,(+ lines 9))
                      (:start 3001) (:start 3002) (:tail 9999) ()
                      ,@(mapcan (lambda (_)
                                  (let ((line (1+ (random lines)))
                                        (start (1+ (random 2800))))
                                    `((:line ,line :count ,(1+ (random 60)))
                                      (:start ,start)
                                      (:start ,start :end ,(+ start (random 200)))
                                      (:tail ,(1+ (random 40)))
                                      (:tail ,line :count 2))))
                                (make-list 6 nil))))
             (replies
              (lambda (bytes)
                (neomacs-mcp-test-person
                 `(setq neomacs-mcp-excerpt--block-bytes ,bytes))
                (mapcar (lambda (arguments)
                          (cons arguments
                                (neomacs-mcp-read-test--reply
                                 file `(:max_bytes 120 ,@arguments))))
                        cases))))
        (neomacs-mcp-test-project (format "%s/p" coding))
        (seq-mapn (lambda (whole part) (should (equal part whole)))
                  (funcall replies 99999) (funcall replies 100))
        (should (eq (neomacs-mcp-test-person
                     `(equal (aref neomacs-mcp-excerpt--last-index 1) ,file))
                    (not (eq (coding-system-type coding) 'utf-16))))))))

(provide 'neomacs-mcp-read-test)
;;; neomacs-mcp-read-test.el ends here
