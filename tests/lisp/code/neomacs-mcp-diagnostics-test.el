;;; neomacs-mcp-diagnostics-test.el --- Errors and warnings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool and the resource, with Flymake, Flycheck and language servers.

;;; Code:

(require 'neomacs-mcp-test-code)

(defconst neomacs-mcp-diagnostics-test--broken
  ";; -*- lexical-binding: t -*-\n(defun pet () (list \"é日😀\" stray))\n"
  "Emacs Lisp of which the compiler has one thing to say.")

(defun neomacs-mcp-diagnostics-test--enable (buffer &rest modes)
  "Turn on MODES in BUFFER, with the byte compiler as their only checker."
  (neomacs-mcp-test-person
   `(setq load-path (append load-path
                            ',(file-expand-wildcards "/usr/share/emacs/site-lisp/elpa-src/*")))
   '(setq-default trusted-content :all))
  (dolist (mode modes)
    (neomacs-mcp-test-code-in
     buffer
     (if (eq mode 'flycheck-mode)
         '(progn (require 'flycheck) (setq flycheck-disabled-checkers '(emacs-lisp-checkdoc)))
       '(setq-local flymake-diagnostic-functions '(elisp-flymake-byte-compile)))
     `(,mode 1))))

(defun neomacs-mcp-diagnostics-test--backend (buffer &rest body)
  "Give BUFFER one Flymake backend, which runs BODY with `report' bound."
  (neomacs-mcp-test-code-in
   buffer `(defun pet-checker (report &rest _) ,@body)
   '(setq-local flymake-diagnostic-functions '(pet-checker)) '(flymake-mode 1)))

(defun neomacs-mcp-diagnostics-test--fix (buffer old new)
  "Have the agent replace OLD with NEW in BUFFER."
  (neomacs-mcp-test-call 'edit :edits `[(:buffer ,buffer :old ,old :new ,new)]))

(ert-deftest neomacs-mcp-diagnostics-gives-each-finding-once-and-sees-it-fixed ()
  (dolist (modes '((flymake-mode) (flycheck-mode) (flymake-mode flycheck-mode)))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-test-code-project `("a.el" ,neomacs-mcp-diagnostics-test--broken) "a.el")
      (apply #'neomacs-mcp-diagnostics-test--enable "a.el" modes)
      (let* ((session (neomacs-mcp-test-code-session))
             (text (neomacs-mcp-test-code-call 'diagnostics "a.el")))
        (neomacs-mcp-test-expect text "1 finding, checked by" "a.el:2:" "warning: " "stray")
        (should (length= (split-string text "\n") 2))
        (neomacs-mcp-diagnostics-test--fix "a.el" "stray" "nil")
        (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "a.el") "a.el: clean")
        (should (equal (neomacs-mcp-test-code-session) session))))))

(ert-deftest neomacs-mcp-diagnostics-turns-no-checker-on ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project `("a.el" ,neomacs-mcp-diagnostics-test--broken) "a.el")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'diagnostics :buffer "a.el")
                             "not checked" "no checker" "flymake-mode" "neomacs_init_lint")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'diagnostics :scope "buffers")
                             "a.el: not checked: no checker")
    (should-not (neomacs-mcp-test-code-in "a.el" '(bound-and-true-p flymake-mode)))))

(ert-deftest neomacs-mcp-diagnostics-calls-no-silent-or-failed-checker-clean ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("a.txt" "a\n" "b.txt" "b\n") "a.txt" "b.txt")
    (neomacs-mcp-diagnostics-test--backend "a.txt" nil)
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'diagnostics :buffer "a.txt" :timeout 1)
     "not checked" "Stale: Flymake")
    (neomacs-mcp-diagnostics-test--backend "a.txt" '(error "No such program"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'diagnostics :buffer "a.txt")
                             "not checked" "disabled pet-checker")
    (neomacs-mcp-diagnostics-test--enable "b.txt" 'flycheck-mode)
    (pcase-dolist (`(,script ,reason) '(("echo broken; exit 1" "failed without a finding")
                                        ("echo 1: a; echo 2: b" "too many findings")))
      (neomacs-mcp-test-code-in
       "b.txt" `(flycheck-define-command-checker 'pet "" :command '("sh" "-c" ,script)
                  :modes 'text-mode :error-patterns '((error line ": " (message))))
       '(setq flycheck-checkers '(pet) flycheck-checker-error-threshold 1))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'diagnostics :buffer "b.txt")
                               "not checked" reason))))

(ert-deftest neomacs-mcp-diagnostics-starts-over-when-the-person-types ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("a.txt" "a\n") "a.txt")
    (neomacs-mcp-diagnostics-test--backend
     "a.txt" '(if (= (buffer-size) 2)
                  (setq late report)
                (funcall report (list (flymake-make-diagnostic (current-buffer) 3 4 :error "new")))))
    (let ((id (neomacs-mcp-test-begin-call 'diagnostics :buffer "a.txt")))
      (neomacs-mcp-test-wait (neomacs-mcp-test-person '(boundp 'late)))
      (neomacs-mcp-test-code-in "a.txt" '(goto-char 3) '(insert "b\n") '(funcall late nil))
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                               "a.txt:2:1: error: new"))
    (neomacs-mcp-diagnostics-test--backend "a.txt" nil)
    (neomacs-mcp-test-person '(ignore (run-at-time 0 0.05 (lambda () (with-current-buffer "a.txt"
                                                                       (insert "c"))))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'diagnostics :buffer "a.txt" :timeout 1)
                             "not checked" "the text keeps changing")))

(ert-deftest neomacs-mcp-diagnostics-covers-a-project-without-its-secrets ()
  (neomacs-mcp-test-with-editor ()
    (let ((names '("1.txt" "2.txt" "3.txt" "4.txt" "5.txt" "6.txt" ".env")))
      (apply #'neomacs-mcp-test-code-project
             (mapcan (lambda (name) (list name "é日😀 x\ny\n")) names) names)
      (dolist (name names)
        (neomacs-mcp-diagnostics-test--backend
         name '(funcall report
                        (list (flymake-make-diagnostic (current-buffer) 7 8 :note "minor")
                              (flymake-make-diagnostic (current-buffer) 5 6 :error "a\nb"))))))
    (neomacs-mcp-test-code-in "6.txt" '(narrow-to-region 1 2))
    (let ((text (neomacs-mcp-test-code-call 'diagnostics "1.txt" :scope "project"
                                            :severity "warning")))
      (neomacs-mcp-test-expect text "1.txt: 1 finding (1 left out)" "6.txt:1:5: error: a b")
      (should-not (string-match-p "minor\\|\\.env" text)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'diagnostics :buffer ".env") "private")))

(ert-deftest neomacs-mcp-diagnostics-resource-tells-subscribers ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("a.txt" "a\n" ".env" "a\n") "a.txt" ".env")
    (let ((params '(:uri "neomacs://diagnostics")))
      (dolist (name '("a.txt" ".env"))
        (neomacs-mcp-diagnostics-test--backend
         name '(funcall report (list (flymake-make-diagnostic (current-buffer) 1 2 :error "bad")))))
      (neomacs-mcp-test-request "resources/subscribe" params)
      (dolist (name '("a.txt" ".env")) (neomacs-mcp-test-code-in name '(flymake-start)))
      (should (equal (plist-get (neomacs-mcp-test-receive) :params) params))
      (let ((text (neomacs-mcp-test-get (neomacs-mcp-test-request "resources/read" params)
                                        :result :contents 0 :text)))
        (neomacs-mcp-test-expect text "As last reported" "a.txt:1:1: error: bad")
        (should-not (string-search ".env" text))))))

(ert-deftest neomacs-mcp-diagnostics-waits-for-clangd ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     '("a.c" "/* é日😀 */ int a = stray;\n" "b.c" "int b = other;\n") "a.c")
    (neomacs-mcp-test-code-serve "a.c")
    (cl-flet ((check (&rest parts)
                (apply #'neomacs-mcp-test-expect
                       (neomacs-mcp-test-code-call 'diagnostics "a.c") parts)))
      (check "a.c:1:19: error: " "stray")
      (neomacs-mcp-diagnostics-test--fix "a.c" "stray" "1")
      (check "a.c: clean")
      ;; clangd says nothing about text that it has checked before.
      (neomacs-mcp-test-code-in "a.c" '(insert "x") '(delete-char -1))
      (check "a.c: clean")
      (neomacs-mcp-test-code-in "a.c" '(save-buffer))
      (neomacs-mcp-test-code-write "a.c" "int a = 1;\nint c = behind;\n")
      (neomacs-mcp-test-code-in "a.c" '(set-visited-file-modtime '(1 0)))
      (check "a.c:2:9: error: " "behind"))
    ;; Closing a file clears its diagnostics, which is no check of the next text.
    (dotimes (_ 3)
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-code-call 'diagnostics (neomacs-mcp-test-code-file "b.c"))
       "b.c:1:9: error: "))
    (should-not (neomacs-mcp-test-person '(get-buffer "b.c")))))

(ert-deftest neomacs-mcp-diagnostics-follows-edits-outside-the-narrowing ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     '("m.c" "int a = one;\nint b;\nint c = two;\nint d = three;\n") "m.c")
    (neomacs-mcp-test-code-serve "m.c")
    (neomacs-mcp-test-code-in "m.c" '(narrow-to-region 14 21) '(goto-char 19) '(insert "b")
                              '(ignore (eglot--signal-textDocument/didChange)))
    (dolist (old '("two" "three" "one"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "m.c") old)
      (neomacs-mcp-test-call 'edit :buffer "m.c" :edits `[(:old ,old :new "1")]))
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "m.c") ": clean")
    (should (equal (neomacs-mcp-test-code-in "m.c" '(substring-no-properties (buffer-string)))
                   "int bb;\n"))))

(ert-deftest neomacs-mcp-diagnostics-waits-for-pylsp ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("a.py" "import os\n" "b.py" "import sys\n") "a.py")
    (neomacs-mcp-test-code-serve "a.py")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "a.py")
                             "a.py:1:1: warning: " "imported but unused")
    (neomacs-mcp-diagnostics-test--fix "a.py" "import os" "print(1)")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "a.py") "a.py: clean")
    (neomacs-mcp-test-request "resources/subscribe" '(:uri "neomacs://diagnostics"))
    (neomacs-mcp-diagnostics-test--fix "a.py" "1" "stray")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "a.py") "undefined name")
    (should (equal (plist-get (neomacs-mcp-test-receive) :method)
                   "notifications/resources/updated"))
    ;; This server puts a version on its findings, but not on those of a file just opened.
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-code-call 'diagnostics (neomacs-mcp-test-code-file "b.py")) "'sys'")
    (should-not (neomacs-mcp-test-code-in "a.py" '(jsonrpc-last-error (eglot-current-server))))))

(provide 'neomacs-mcp-diagnostics-test)
;;; neomacs-mcp-diagnostics-test.el ends here
