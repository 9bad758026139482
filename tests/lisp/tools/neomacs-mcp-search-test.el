;;; neomacs-mcp-search-test.el --- Search buffers and projects  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_search', with ripgrep, the grep of BusyBox, and a program
;; of the user's.

;;; Code:

(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-process)

(defun neomacs-mcp-search-test--git (&rest arguments)
  "Run Git with ARGUMENTS in the project."
  (make-directory "p" t)
  (should (zerop (apply #'call-process "git" nil nil nil "-C" "p" arguments))))

(defun neomacs-mcp-search-test--in-project (function)
  "Call FUNCTION with the person in a new project, once with each program."
  (should (executable-find "rg"))
  (dolist (program '(ripgrep grep plain))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-search-test--git "init")
      (neomacs-mcp-test-person
       `(find-file ,(neomacs-mcp-test-write-file "p/start" ""))
       '(require 'xref)
       ;; It stands for ugrep and the like, so it must not be BusyBox's.
       '(push (cons 'plain (string-replace
                            " grep " " /usr/bin/grep "
                            (alist-get 'grep xref-search-program-alist)))
              xref-search-program-alist)
       `(setq xref-search-program ',program))
      (when (eq program 'grep) (neomacs-mcp-test-use-busybox))
      (neomacs-mcp-test-start-agent "p")
      (ert-info ((symbol-name program))
        (funcall function)))))

(defun neomacs-mcp-search-test--lines (pattern &rest arguments)
  "Return the lines that a search for PATTERN with ARGUMENTS gives, from the root."
  (split-string
   (string-replace (concat neomacs-mcp-test-home "p/") ""
                   (apply #'neomacs-mcp-test-call 'search :pattern pattern arguments))
   "\n"))

(defun neomacs-mcp-search-test--hits (pattern &rest arguments)
  "Return only the matches of a search for PATTERN with ARGUMENTS."
  (butlast (seq-remove (apply-partially #'string-prefix-p "[U+FFFD replaces")
                       (apply #'neomacs-mcp-search-test--lines pattern :context 0
                              arguments))))

(ert-deftest neomacs-mcp-search-sees-unsaved-text-and-follows-ignores ()
  (neomacs-mcp-search-test--in-project
   (lambda ()
     (dolist (name '("tracked" "src/new.c" "build/out" "build/forced" "vendor/lib" ".env" "keys/id_rsa"
                     "mine/note" "edited" "stale" "gone" "../outside"
                     "#edited#" "src/#new.c#" "src/new.c~"))
       (neomacs-mcp-test-write-file (concat "p/" name) "a needle\n"))
     (neomacs-mcp-test-write-file "p/.gitignore" "build/\n")
     (neomacs-mcp-test-write-file "p/blob" "needle\0")
     (make-symbolic-link "../outside" "p/out-link")
     (make-symbolic-link ".env" "p/env-link")
     (make-symbolic-link "p" "alias")
     (neomacs-mcp-search-test--git "add" "-f" "tracked" "vendor" ".env" "build/forced")
     (neomacs-mcp-test-write-file "p/.ignore" "tracked\n")
     (neomacs-mcp-test-write-file "p/.git/note" "needle")
     (neomacs-mcp-test-person
      '(setq neomacs-mcp-private-files '("~/p/mine/"))
      '(setq-local project-vc-ignores '("vendor/"))
      '(mapc #'find-file-noselect '("stale" "gone"))
      '(with-current-buffer (find-file-noselect "edited") (erase-buffer) (insert "no"))
      '(with-current-buffer (find-file-noselect ".env") (insert "needle"))
      '(with-current-buffer (find-file-noselect "unborn")
         (insert "\nneedle\n") (narrow-to-region 1 1))
      '(add-hook 'find-file-hook (lambda () (error "A file was opened"))))
     (neomacs-mcp-test-write-file "p/stale" "a fresh needle\n")
     (delete-file "p/gone")
     (let* ((buffers '(seq-remove (lambda (name) (string-prefix-p " " name))
                                  (sort (mapcar #'buffer-name (buffer-list)) #'string<)))
            (before (neomacs-mcp-test-person buffers)))
       (should (equal (neomacs-mcp-search-test--hits "needle")
                      '("build/forced:1:3: a needle"
                        "src/new.c:1:3: a needle"
                        "stale:1:9: a fresh needle" "tracked:1:3: a needle"
                        "unborn:2:1: needle")))
       (should (equal (neomacs-mcp-test-person buffers) before)))
     (should (equal (sort (neomacs-mcp-search-test--hits "needle" :scope "buffers") #'string<)
                    '("gone:1:3: a needle" "stale:1:9: a fresh needle" "unborn:2:1: needle")))
     (dolist (glob '("*.c" "src" "src/**" "**/*.{c,h}" "./src/ne[vw].?"))
       (should (equal (neomacs-mcp-search-test--hits "needle" :glob glob)
                      '("src/new.c:1:3: a needle"))))
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-call 'search :pattern "needle" :scope "project" :buffer "~/alias")
      "unborn:2:1")
     (dolist (name '(".env" "~/p/env-link" "~/p/mine/note"))
       (neomacs-mcp-test-expect
        (neomacs-mcp-test-call-error 'search :pattern "needle" :buffer name) "private"))
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-call-error 'search :pattern "needle" :buffer "~/outside")
      "open it first"))))

(ert-deftest neomacs-mcp-search-keeps-to-a-directory-or-a-path ()
  (neomacs-mcp-search-test--in-project
   (lambda ()
     (dolist (name '("a.c" "src/b.c" "src2/c.c" "lib/src/d.c"))
       (neomacs-mcp-test-write-file (concat "p/" name) "needle\n"))
     (neomacs-mcp-test-person
      '(with-current-buffer (find-file-noselect "~/p/a.c") (insert "typed ")))
     (dolist (where `((:buffer "src") (:buffer "~/p/src/") (:glob "/src")
                      (:glob "~/p/src/b.c") (:glob "../p/src")
                      (:glob ,(concat neomacs-mcp-test-home "p/src/*.c"))))
       (should (equal (apply #'neomacs-mcp-search-test--hits "needle" where)
                      '("src/b.c:1:1: needle"))))
     (dolist (where '((:buffer ".") (:buffer "src" :scope "project") (:glob "~/p")))
       (should (length= (apply #'neomacs-mcp-search-test--hits "needle" where) 4)))
     (dolist (glob '("a.c b.c" "a.c,b.c" "~/q/a.c" "*/a.c"))
       (neomacs-mcp-test-expect (neomacs-mcp-test-call 'search :pattern "needle" :glob glob)
                                "The glob left out every file" "{a.c,"))
     (neomacs-mcp-test-person '(with-current-buffer "a.c" (save-buffer)))
     (neomacs-mcp-test-expect (neomacs-mcp-test-call 'search :pattern "hay" :glob "*.h")
                              "No match")
     (dolist (glob '("!*.h" "*.c,*.h" "*.c *.h"))
       (neomacs-mcp-test-expect
        (neomacs-mcp-test-call-error 'search :pattern "needle" :glob glob) "{c,h}")))))

(ert-deftest neomacs-mcp-search-covers-submodules ()
  (neomacs-mcp-search-test--in-project
   (lambda ()
     (dolist (name '("tracked" "new 'file'" "ignored"))
       (neomacs-mcp-test-write-file (concat "p/my lib/" name) "needle"))
     (neomacs-mcp-test-write-file "p/my lib/.gitignore" "ignored")
     (dolist (command '(("init") ("add" "tracked")
                        ("-c" "user.name=A" "-c" "user.email=a@example.org" "commit" "-mA")))
       (apply #'neomacs-mcp-search-test--git "-C" "my lib" command))
     (neomacs-mcp-search-test--git "submodule" "add" "./my lib" "my lib")
     (neomacs-mcp-test-expect (car (neomacs-mcp-search-test--lines "(x|y)" :regexp t)) "\\|")
     (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'search :pattern "x" :glob "[[:a:]]")
                              "glob cannot")
     (should (equal (neomacs-mcp-search-test--hits "needle")
                    '("my lib/new 'file':1:1: needle" "my lib/tracked:1:1: needle"))))))

(ert-deftest neomacs-mcp-search-reads-files-in-every-form ()
  (neomacs-mcp-search-test--in-project
   (lambda ()
     (let ((files '(("-e dash" . utf-8-unix) ("a b:1:'$(x)'" . utf-8-dos)
                    ("bom" . utf-8-with-signature-dos) ("latin" . latin-1-unix)
                    ("mac" . utf-8-mac) ("new\nline" . utf-8-unix)
                    ("wide" . utf-16le-with-signature-dos) ("é日" . utf-8-unix))))
       (pcase-dolist (`(,name . ,coding) files)
         (let ((file-name-coding-system 'utf-8))
           (neomacs-mcp-test-write-file (concat "p/" name) "café crème\nthe 'end' $x" coding)))
       (pcase-dolist (`(,arguments ,hit)
                      '((("é crè") ":1:4: café crème")
                        (("CAFÉ" :ignore_case t) ":1:1: café crème")
                        (("^caf. \\w+$" :regexp t) ":1:1: café crème")
                        (("'end' $x") ":2:5: the 'end' $x")
                        (("\\(?:none\\|\\<x\\)\\'" :regexp t) ":2:12: the 'end' $x")))
         (should (equal (apply #'neomacs-mcp-search-test--hits arguments)
                        (mapcar (lambda (file)
                                  (concat (string-replace "\n" "\\n" (car file)) hit))
                                files))))
       (should-not (neomacs-mcp-search-test--hits "CAFÉ"))
       (should-not (neomacs-mcp-search-test--hits "me[^x]the" :regexp t))))))

(ert-deftest neomacs-mcp-search-means-the-same-in-files-and-buffers ()
  (neomacs-mcp-search-test--in-project
   (lambda ()
     (random (symbol-name (neomacs-mcp-test-person 'xref-search-program)))
     (let ((some (lambda (parts most)
                   (mapconcat (lambda (_) (seq-random-elt parts))
                              (number-sequence 0 (random most)) "")))
           (found 0))
       (dotimes (index 20)
         (neomacs-mcp-test-write-file
          (format "p/%02d.%s" index (seq-random-elt '("el" "txt")))
          (funcall some (split-string "a,b,ab,B,é,_,-, ,\t,*,+,(,),|,{,^,$,[,],\\,1,\n" ",") 12)
          (seq-random-elt '(utf-8-unix utf-8-dos latin-1-unix utf-8-with-signature))))
       (neomacs-mcp-test-person '(find-file-noselect "[0-9]*" t nil t))
       (dotimes (_ 15)
         (let ((pattern (funcall some '("a" "b" "é" " " "." "*" "+" "?" "^" "$" "(" "|" "{" "]"
                                        "\\|" "\\(a\\|\\)" "\\(?:b\\|é\\)" "\\(.\\)\\1" "\\w"
                                        "\\b" "\\_<" "\\s-" "[^a]" "[a-z]" "[]\\]" "\\\\" "\\["
                                        "[[:digit:]]" "a\\{2\\}" "b\\{,2\\}" "\\*" "\\`")
                                 3))
               (fold (seq-random-elt '(t :false))))
           (ert-info (pattern)
             (pcase-let ((`(,in-files ,in-buffers)
                          (mapcar (lambda (where)
                                    (sort (apply #'neomacs-mcp-search-test--hits pattern
                                                 :regexp t :ignore_case fold where)
                                          #'string<))
                                  '((:scope "project") (:scope "buffers" :glob "[0-9]*")))))
               (when in-files (cl-incf found))
               (should (equal in-files in-buffers))))))
       (should (> found 3))))))

(ert-deftest neomacs-mcp-search-names-a-bad-file-and-goes-on ()
  (neomacs-mcp-search-test--in-project
   (lambda ()
     (neomacs-mcp-test-write-file
      "p/min.js" (concat (apply #'concat (make-list 30000 "function()"))
                         "foo\nfunction foo\n"))
     (neomacs-mcp-test-write-file
      "p/deep" (concat "x" (make-string 2000000 ?a) "y\n"))
     (neomacs-mcp-test-write-file "p/~z" "xay function foo")
     (neomacs-mcp-test-write-file "p/pipe" "")
     (neomacs-mcp-search-test--git "add" "pipe")
     (delete-file "p/pipe")
     (should (zerop (call-process "mkfifo" nil nil nil "p/pipe")))
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-call 'search :pattern "function.*foo" :regexp t :context 0)
      "min.js:2:1: function foo\n./~z:1:5: " "Not searched: min.js past column")
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-call 'search :pattern ".*)foo" :regexp t :context 0)
      "min.js:1:300000: " "1 matching line")
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-call 'search :pattern "x\\(a\\|ab\\)+y" :regexp t)
      "./~z:1:1: " "Not searched: deep: "))))

(ert-deftest neomacs-mcp-search-gives-context-and-says-what-is-cut ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(erase-buffer) '(insert "1\n2\nx\n4\nx\n6\n7\n8\nxx\n10\n11")
                             '(message "password=hunter2"))
    (should (equal (neomacs-mcp-search-test--lines "x" :scope "buffer")
                   '("  2- 2" "*scratch*:3:1: x" "  4- 4" "*scratch*:5:1: x" "  6- 6"
                     "  8- 8" "*scratch*:9:1: xx" "  10- 10" "3 matching lines.")))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'search :pattern "x" :limit 2 :scope "buffers")
     "Cut after 2")
    (neomacs-mcp-test-write-file "many" (string-join (make-list 21 "x\n-\n")))
    (neomacs-mcp-test-person '(find-file-noselect "~/many") nil)
    (pcase-dolist (`(,lines . ,arguments) '((22) (43 :context 1) (41 :limit 20)))
      (should (length= (apply #'neomacs-mcp-search-test--lines "x" :buffer "many"
                              arguments)
                       lines)))
    (should-not (neomacs-mcp-search-test--hits "hunter" :scope "buffers"))
    (neomacs-mcp-test-person '(set-buffer (get-buffer-create "long"))
                             '(insert (make-string 100000 ?a) "y" (make-string 100000 ?a)))
    (let ((hit (car (neomacs-mcp-search-test--hits "y" :buffer "long"))))
      (should (< (length (neomacs-mcp-test-expect hit ":1:100001: …a" "aya")) 300)))
    (pcase-dolist (`(,arguments ,error)
                   '(((:pattern "") "one line") ((:pattern "a\nb") "one line")
                     ((:pattern "\\(" :regexp t) "no Emacs regexp")
                     ((:pattern "\\d+" :regexp t) "a digit is [0-9]")
                     ((:pattern "a" :scope "project" :buffer "long") "in no open project")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error 'search arguments)
                               error))))

(ert-deftest neomacs-mcp-search-lists-a-project-without-git ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("p/a" "p/a~" "p/sub/b" "p/sub/b.elc" "p/.hg/c"))
      (neomacs-mcp-test-write-file name "needle"))
    (neomacs-mcp-test-person
     '(require 'project) '(find-file "p/a")
     '(add-hook 'project-find-functions (lambda (_) '(transient . "~/p/"))))
    (neomacs-mcp-test-start-agent "p")
    (should (equal (neomacs-mcp-search-test--hits "needle")
                   '("a:1:1: needle" "sub/b:1:1: needle")))))

(ert-deftest neomacs-mcp-search-takes-the-configuration-for-a-project ()
  (neomacs-mcp-test-with-editor ()
    (dolist (name '("p/init.el" "p/lisp/mine.el" "p/.authinfo" "other"))
      (neomacs-mcp-test-write-file name "needle"))
    (neomacs-mcp-test-person '(setq user-emacs-directory "~/p/"))
    (dolist (name '("~/p" "~/p/init.el"))
      (should (equal (neomacs-mcp-search-test--hits "needle" :scope "project" :buffer name)
                     '("p/init.el:1:1: needle" "p/lisp/mine.el:1:1: needle"))))))

(ert-deftest neomacs-mcp-search-lets-the-person-type-and-reports-a-failure ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-search-test--git "init")
    (neomacs-mcp-test-person
     `(find-file ,(neomacs-mcp-test-write-file "p/a" ""))
     '(require 'xref)
     '(setq xref-search-program 'slow
            xref-search-program-alist
            '((slow . "{ mkdir ~/started; until [ -d ~/go ]; do sleep 0.02; done; }")
              (missing . "xargs -0 no-such-grep <C> -e <R>"))))
    (neomacs-mcp-test-start-agent "p")
    (let ((id (neomacs-mcp-test-begin-call 'search :pattern "typed")))
      (neomacs-mcp-test-wait (file-exists-p "started"))
      (neomacs-mcp-test-type "typed")
      (neomacs-mcp-test-await-screen "typed")
      (make-directory "go")
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                               "a:1:1: typed"))
    (neomacs-mcp-test-person '(setq xref-search-program 'missing))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'search :pattern "x")
                             "no-such-grep")))

(provide 'neomacs-mcp-search-test)
;;; neomacs-mcp-search-test.el ends here
