;;; neomacs-mcp-init-test.el --- Tests of the init file tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_init_lint', `neomacs_init_profile' and
;; `neomacs_init_bisect'.

;;; Code:

(require 'neomacs-mcp-test-process)

(defun neomacs-mcp-init-test--write (text &optional coding)
  "Make TEXT in CODING the user's init file."
  (neomacs-mcp-test-write-config "init.el" text coding))

(defun neomacs-mcp-init-test--write-300 (&rest special)
  "Write an init file of 300 forms, each on two lines, with the plist SPECIAL."
  (neomacs-mcp-init-test--write
   (mapconcat (lambda (number)
                (format "(progn ; (\n  %s)\n" (or (plist-get special number) "\")\"")))
              (number-sequence 1 300) "")))

(defun neomacs-mcp-init-test--bisect (text &rest arguments)
  "Return the report of bisecting the init file TEXT with ARGUMENTS."
  (neomacs-mcp-init-test--write text)
  (apply #'neomacs-mcp-test-call 'init_bisect arguments))

(ert-deftest neomacs-mcp-init-finds-the-slow-the-bad-and-the-hanging-form ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-init-test--write-300
     120 "(sleep-for 2)" 130 "(defun spin () (dotimes (i 500000) (setq spun i))) (spin)")
    (let ((report (neomacs-mcp-test-call 'init_profile)))
      (should (string-match-p "300 forms. Slowest:\n\\(?:.*-260: .*\n\\)?\
[0-9.]+ s .*/init.el:239-240: (progn" report))
      (neomacs-mcp-test-expect report "\nGarbage collections: ")
      (should (string-match-p "hot spots:\n\\(?:.*\n\\)*.*% spin\n" report)))
    (neomacs-mcp-init-test--write-300 77 "(setq fill-column 7)" 250 "(car 1)")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'init_bisect :predicate "(= fill-column 7)")
     "init.el:499-500 fails" "number 77, at " "init.el:153-154\n(progn ; (\n  (setq fill-column 7))"
     "Probes used: 10")
    (neomacs-mcp-init-test--write-300
     250 "(with-temp-file \"pid\" (insert (format \"%d\\n\" (emacs-pid)))) (while t)")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect :probe_timeout 4)
                             "number 250, at " "init.el:499-500\n" "It hangs" "Probes used: 1")
    (neomacs-mcp-test-await-end (list (neomacs-mcp-test-await-pid "pid")))))

(ert-deftest neomacs-mcp-init-bisect-names-each-kind-of-failure ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist
        (`(,text ,arguments . ,parts)
         '(("(setq a 1)\n(error \"Bad %s\" \"é\")\n(car 1)" nil "init.el:2-2" "It fails: Bad é")
           ("(setq a 1)\n(setq b\n 2\n" nil "number 2," "init.el:2-3" "End of file")
           ("(setq a 1)\n(kill-emacs)" nil "number 2," "It ends Emacs")
           ("(error (propertize \"Odd\" 'in (current-buffer)))" nil "It fails: Odd")
           ("(y-or-n-p \"Go?\")" nil "number 1," "asks a question")
           ("1 (add-hook 'after-init-hook 'late) 3 (defun late () (error \"Late\")) 5" nil
            "number 4," "late in after-init-hook fails: Late")
           ("1 (add-hook 'after-init-hook 'late) 3 (defun late () (setq x t)) 5" (:predicate "x")
            "number 4," "the predicate holds")
           ("1 2" (:predicate "nil ; no") "Nothing is bad: 2 forms load")
           ("1 (warn \"Odd\") 3" (:predicate "(get-buffer \"*Warnings*\")") "number 2,")
           ("1 2" (:predicate "t") "No form is to blame")
           ("1 2" (:predicate "(typo)") "Not bisected" "typo")
           ("1\n2\n3\n4\n(setq x t)\n6\n7\n8" (:predicate "x" :max_probes 2)
            "Stopped at max_probes" "init.el:4-4, and no later than ")
           ("(progn (setq my-password \"hunter2hunter2\") (car 1))" nil "\"[redacted]\"")))
      (apply #'neomacs-mcp-test-expect
             (apply #'neomacs-mcp-init-test--bisect text arguments) parts))
    (dolist (predicate '("(a" "a) (b"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'init_bisect :predicate predicate)
                               "cannot be read"))))

(ert-deftest neomacs-mcp-init-keeps-out-of-a-private-early-init-file ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-config "early-init.el" "(error \"hunter2\")")
    (neomacs-mcp-init-test--write "1")
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("early-init.el")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'init_bisect) "private")))

(ert-deftest neomacs-mcp-init-loads-as-a-real-start-does ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-config "early-init.el" "(setq early t)\n(setq broken t)")
    (neomacs-mcp-test-write-config "part.el" "1 2 3 (setq in-part t)")
    (pcase-dolist (`(,cookie ,lexical ,coding)
                   '(("lexical-binding: t" t utf-8-with-signature-dos)
                     ("lexical-binding: nil; coding: latin-1" nil latin-1)))
      (neomacs-mcp-init-test--write
       (format ";; -*- %s -*-\n(load (locate-user-emacs-file \"part\"))
(or (and early (not noninteractive) (equal load-file-name user-init-file)
         (eq %s (let ((x 1)) (not (boundp 'x)))) (equal \"é\" \"\\u00e9\"))
    (error \"Unlike a real start\"))" cookie lexical)
       coding)
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect) "bad: 8 forms load"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect :predicate "(boundp 'in-part)")
                             "number 7," "/part.el:1-1\n(setq in-part t)")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_profile :max_bytes 300) "Total: ")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect :predicate "broken")
                             "/early-init.el:2-2\n(setq broken t)")))

(ert-deftest neomacs-mcp-init-meets-what-a-real-start-has-set-up ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-config
     "other/early-init.el" "(setq package-directory-list nil)
(add-hook 'before-init-hook (lambda () (setq theme 'own)))")
    (neomacs-mcp-test-write-config "other/own-theme.el" "(deftheme own) (provide-theme 'own)")
    (let ((file (neomacs-mcp-test-write-config
                 "other/init.el" "(load-theme theme t)\n(car package-archives)")))
      ;; Only with a package does a start load package.el.
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect :file file)
                               "init.el:2-2" "package-archives")
      (neomacs-mcp-test-write-config "other/elpa/a-1/a-pkg.el" "(define-package \"a\" \"1\")")
      (neomacs-mcp-test-write-config "other/elpa/a-1/a-autoloads.el" "(setq activated t)")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'init_bisect :file file :predicate "(not activated)")
       "Nothing is bad"))))

(ert-deftest neomacs-mcp-init-lint-reports-and-writes-nothing ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "lisp/own.el" ";; -*- lexical-binding: t -*-
(defun own-function ()) (provide 'own)")
    (neomacs-mcp-init-test--write
     ";; -*- lexical-binding: t; no-byte-compile: t -*-
(add-to-list 'load-path \"~/lisp\")\n(require 'own)\n(own-function)
(setq fill-colum 80 neomacs-mcp-timeout 5)\n(defun later () (no-such-function))")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_lint)
                             "init.el:5:7: warning: assignment to free variable `fill-colum'"
                             "`no-such-function' is not known" "Findings: 2\n" "Left out: 1 ")
    (neomacs-mcp-init-test--write "(setq a\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_lint) "error: End of file")
    (should (equal (directory-files user-emacs-directory nil "\\`[^.]") '("init.el")))))

(ert-deftest neomacs-mcp-init-lint-finds-what-is-beside-a-library-but-not-an-init-file ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-config "pie/crust.el" "(provide 'crust)")
    (pcase-dolist (`(,name ,verdict) '(("pie/pie.el" "Findings: 0") ("pie/init.el" "Cannot open")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call
        'init_lint :file (neomacs-mcp-test-write-config
                          name ";; -*- lexical-binding: t -*-\n(require 'crust)"))
       verdict))))

(ert-deftest neomacs-mcp-init-accepts-only-the-users-places ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'init_lint) "no init file")
    (let ((file (neomacs-mcp-test-write-file "my café/x.el" "1"))
          (listed (neomacs-mcp-test-write-file "listed/y.el" "1")))
      (pcase-dolist (`(,path ,cause)
                     `((,file "neomacs-mcp-init-files")
                       (,(neomacs-mcp-test-write-config "init.elc" "") "compiled")
                       (,(neomacs-mcp-test-write-config "secret.el.gpg" "") "private")
                       (,(concat user-emacs-directory "../listed/y.el") "neomacs-mcp-init-files")
                       ("none.el" "no file")
                       (,(concat (neomacs-mcp-test-remote-directory) "x.el") "remote")))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'init_profile :file path) cause)
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :init path) cause))
      (make-symbolic-link file ".emacs")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect) "/.emacs\n" "1 form loads")
      (delete-file ".emacs")
      (call-process "git" nil nil nil "init" (file-name-directory file))
      (neomacs-mcp-test-person `(find-file ,file) '(setq neomacs-mcp-init-files '("~/listed")))
      (dolist (path (list file listed))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect :file path) "1 form loads")))))

(ert-deftest neomacs-mcp-init-reads-any-name-under-the-c-locale ()
  (neomacs-mcp-test-with-editor (:environment '("LANG=C"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'init_bisect :predicate "(equal word \"日\")"
                            :file (neomacs-mcp-test-write-config "é 日.el" "(setq word \"日\")"))
     "/é 日.el:1-1\n(setq word \"日\")")))

(ert-deftest neomacs-mcp-init-probes-leave-the-persons-state-alone ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call-with-state
     (lambda (file)
       (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_bisect :file file :predicate "loaded")
                                "(setq loaded t)")
       (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_profile :file file) "Total: ")
       (neomacs-mcp-test-expect (neomacs-mcp-test-call 'init_lint :file file) "Findings: ")))
    (should (= 1 (length (directory-files ".local/state/neomacs-mcp" nil "sock$"))))))

(ert-deftest neomacs-mcp-init-probe-ends-with-its-job-or-the-editor ()
  (dolist (cancel '(t nil))
    (neomacs-mcp-test-with-editor ()
      (let* ((job (neomacs-mcp-test-job-id
                   (neomacs-mcp-init-test--bisect
                    "(with-temp-file \"~/pid\" (insert (format \"%d\\n\" (emacs-pid)))) (while t)"
                    :wait 0 :probe_timeout 600 :predicate "t")))
             (pid (neomacs-mcp-test-await-pid "pid")))
        (if (not cancel)
            (neomacs-mcp-test-kill-editor)
          (should-not (string-search "Probe" (neomacs-mcp-test-expect
                                              (neomacs-mcp-test-call 'job_cancel :job job)
                                              ": cancelled"))))
        (neomacs-mcp-test-await-end (list pid))))))

;;;; Modular and literate configurations

(defmacro neomacs-mcp-init-test--without-packages (&rest body)
  "Run BODY with an editor whose probes skip the system's packages, for speed."
  (declare (indent 0))
  `(neomacs-mcp-test-with-editor ()
     (neomacs-mcp-test-write-config "early-init.el" ";; -*- lexical-binding: t -*-
(setq package-enable-at-startup nil org-modules nil gc-cons-threshold 64000000)")
     ,@body))

(defun neomacs-mcp-init-test--write-modules (&optional form)
  "Write a configuration of nested modules, with FORM on line 3 of inner.el."
  (pcase-dolist
      (`(,name ,text)
       `(("init.el" "(defun helper ()) (defmacro mine (name) `(defvar ,name 1))
(dolist (name '(\"lisp\")) (push (locate-user-emacs-file name) load-path))
(progn (require 'outer)
       (outer-setup) (setq after-outer t))")
         ("lisp/outer.el" "(helper)\n(load \"inner\")\n(defun outer-setup ())
(provide 'outer)")
         ("lisp/inner.el" ,(format "(mine inner-option)\n%s\n(helper)" (or form 1)))))
    (neomacs-mcp-test-write-config
     name (concat ";; -*- lexical-binding: t -*-\n" text))))

(defun neomacs-mcp-init-test--expect (tool arguments &rest parts)
  "Check that the report of TOOL with the plist ARGUMENTS has PARTS."
  (apply #'neomacs-mcp-test-expect
         (apply #'neomacs-mcp-test-call tool arguments) parts))

(ert-deftest neomacs-mcp-init-bisect-descends-into-modules ()
  (neomacs-mcp-init-test--without-packages
    (pcase-dolist
        (`(,form ,arguments . ,parts)
         `(("(car 1)" nil "inner.el:3-3\n(car 1)\nIt fails" "outer.el:3-3\nLoaded by "
            "init.el:4-5\nProbes used: 1")
           ("(car 1)" (:file ,(concat user-emacs-directory "lisp/inner.el"))
            "inner.el:3-3\n(car 1)")
           ("(kill-emacs)" nil "inner.el:3-3\n(kill-emacs)\nIt ends Emacs")
           ("(defun forward-page ())"
            (:predicate "(not (commandp 'forward-page))") "inner.el:3-3\n(defun")
           (nil (:predicate "after-outer") "init.el:4-5\n(progn")))
      (neomacs-mcp-init-test--write-modules form)
      (apply #'neomacs-mcp-init-test--expect 'init_bisect arguments parts))
    (neomacs-mcp-test-write-config "bad.el" "1\n(error \"hunter2\")")
    (neomacs-mcp-test-write-config "elpa/a-1/a.el" "(car 1)")
    (pcase-dolist
        (`(,text ,arguments . ,parts)
         `(("(condition-case nil (load (locate-user-emacs-file \"bad\")) (error (setq warned t)))"
            (:predicate "warned") "bad.el:2-2\n" "catches its error: hunter2")
           ("(ignore-errors (load (locate-user-emacs-file \"bad\")))\n(car 1)" nil "init.el:2-2\n")
           ("(ignore-errors (load (locate-user-emacs-file \"bad\")))" nil "Nothing is bad"
            "is caught in " "bad.el:2-2: hunter2")
           ("1" (:file ,(concat user-emacs-directory "bad.el"))
            "bad.el:2-2\n" "tried alone")
           ("(add-hook 'emacs-startup-hook (lambda () (load (locate-user-emacs-file \"bad\"))))" nil
            "bad.el:2-2\n" "Loaded by a lambda in emacs-startup-hook")
           ("(load (locate-user-emacs-file \"elpa/a-1/a\"))" nil "init.el:1-1\n(load")))
      (neomacs-mcp-init-test--write text)
      (apply #'neomacs-mcp-init-test--expect 'init_bisect arguments parts))
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("bad.el")))
    (neomacs-mcp-init-test--write "(load (locate-user-emacs-file \"bad\"))")
    (dolist (tool '(init_bisect init_profile init_lint))
      (should-not (string-search
                   "hunter2" (neomacs-mcp-init-test--expect tool nil "bad.el:2-2"))))))

(ert-deftest neomacs-mcp-init-bisect-finds-any-form-in-a-random-tree ()
  (random "tree")
  (neomacs-mcp-init-test--without-packages
    (let ((places nil))
      (named-let write ((name "init") (depth 0))
        (neomacs-mcp-test-write-config
         (concat name ".el")
         (mapconcat (lambda (line)
                      (let ((place (format "/%s.el:%d-%d" name line line))
                            (child (format "%s%d" name line)))
                        (push place places)
                        (format "(progn %s (put 'seen (intern %S) t))"
                                (if (> (random 4) (- 1 depth))
                                    ""
                                  (write child (1+ depth))
                                  (format "(load (locate-user-emacs-file \"%s\"))" child))
                                place)))
                    (number-sequence 1 5) "\n")))
      (dotimes (_ 2)
        (let ((place (seq-random-elt places)))
          (neomacs-mcp-init-test--expect
           'init_bisect (list :predicate (format "(get 'seen (intern %S))" place))
           (concat place "\n(progn")))))))

(ert-deftest neomacs-mcp-init-bisect-looks-behind-compiled-modules ()
  (neomacs-mcp-init-test--without-packages
    (neomacs-mcp-init-test--write "(load (locate-user-emacs-file \"part\"))")
    (neomacs-mcp-test-person
     `(byte-compile-file ,(neomacs-mcp-test-write-config "part.el" "1\n(error \"No\")")))
    (neomacs-mcp-init-test--expect 'init_bisect nil "part.el:2-2\n(error")
    (neomacs-mcp-test-write-config "part.el" "1")
    (neomacs-mcp-init-test--expect 'init_bisect nil "init.el:1-1\n" "compile them again")))

(ert-deftest neomacs-mcp-init-names-the-lines-of-an-org-file ()
  (neomacs-mcp-init-test--without-packages
    (neomacs-mcp-init-test--write "(org-babel-load-file (locate-user-emacs-file \"config.org\"))")
    (let ((block "#+begin_src emacs-lisp%s\n  (and (cdr (push 'é seen))
       (getenv \"BAD\") (car 1))\n#+end_src\n"))
      (neomacs-mcp-test-write-config
       "config.org"
       (concat "#+begin_src elisp\n(defvar seen nil)\n#+end_src\n"
               (format block " :tangle no") "* COMMENT Old\n" (format block "")
               "* New\n" (format block "") (format block "")
               "#+name: slow\n#+begin_src elisp :tangle no\n(sleep-for 1)\n#+end_src\n"
               "#+begin_src elisp :noweb yes\n(defun typo () (carr 1))
(when (getenv \"SLOW\")\n  <<slow>>)\n#+end_src\n")
       'utf-8-dos))
    (neomacs-mcp-init-test--expect 'init_lint nil "config.org:27 (tangled to " "`carr'")
    (neomacs-mcp-test-person '(setenv "SLOW" "1"))
    (neomacs-mcp-init-test--expect
     'init_profile (list :file (concat user-emacs-directory "config.org"))
     "config.org:28-29 (tangled to ")
    (neomacs-mcp-test-person '(setenv "BAD" "1"))
    (neomacs-mcp-init-test--expect 'init_bisect nil "config.org:19-20 (tangled to ")))

(ert-deftest neomacs-mcp-init-profile-and-lint-look-inside-modules ()
  (neomacs-mcp-init-test--without-packages
    (neomacs-mcp-init-test--write-modules
     "(progn (sleep-for 1) (dotimes (i 200000) (format \"%s\" (list i))))")
    (should (string-match-p
             "Slowest:\n.*inner.el:3-3: (progn\\(?:.*\n\\)*Slowest files:\n.*inner.el
\\(?:.*\n\\)*CPU hot spots:\n.*%.*\\(?:\n[^%]*\\)?\\'"
             (neomacs-mcp-test-call 'init_profile :hot_spots 1)))
    (neomacs-mcp-init-test--write-modules
     "(setq dired-dwim-target t mac-option-modifier nil own inner-option)
(defun uses () (outer-setup) (dired-get-filename own after-outer))
(when (require 'absent nil t) (absent-macro (\"a\" b)))
(add-hook 'text-mode-hook (lambda () (defvar-local a-b 1) (defun late () a-b) (late)))
(with-eval-after-load 'ert (ert-info (\"Macro\") 1))")
    (neomacs-mcp-init-test--expect 'init_lint nil "Findings: 0")
    (neomacs-mcp-init-test--write-modules "(setq dired-dwim-targte t) (lambda () after-outer)")
    (neomacs-mcp-init-test--expect 'init_lint nil "Findings: 1\n" "inner.el:3:7: ")))

(provide 'neomacs-mcp-init-test)
;;; neomacs-mcp-init-test.el ends here
