;;; neomacs-mcp-ert-test.el --- Tests of running ERT  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A small package's suite, run in a real editor.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-ert-test--package ()
  "Write a package, and return the file of its tests."
  (neomacs-mcp-test-write-file "pie/pie.el" "(defun pie-cut (n) (/ 6 n))
(defun pie-ask () (y-or-n-p \"More? \")) (provide 'pie)")
  (neomacs-mcp-test-write-file "pie/test/pie-test.el" "(require 'pie)
(ert-deftest pie-asks () (pie-ask))
(ert-deftest pie-errs () (message \"token=hunter2\") (pie-cut 0))
(ert-deftest pie-fails () (ert-info (\"thirds\") (should (= (pie-cut 3) 3))))
(ert-deftest pie-known () :expected-result :failed (should nil))
(ert-deftest pie-passes () :tags '(quick) (should-error (pie-cut 0)))
(ert-deftest pie-skips () (skip-unless nil))"))

(ert-deftest neomacs-mcp-ert-gives-each-failure ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(require 'ert) '(eval '(ert-deftest other () (should nil))))
    (let ((file (neomacs-mcp-ert-test--package)))
      (dotimes (_ 2)
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call 'ert :load file)
         "Ran 6 tests: 1 passed, 3 failed, 1 failed as expected, 1 skipped."
         "FAILED pie-asks" "More? " "\n  pie-ask()"
         "FAILED pie-errs\nCondition: (arith-error)\nBacktrace:\n  /(6 0)\n  pie-cut(0)\n"
         "token=[redacted]" "FAILED pie-fails\nInfo: thirds" ":form (= 2 3)" "\n  ert-fail(")))
    (should-not (neomacs-mcp-test-person '(get-buffer "*Backtrace*")))))

(ert-deftest neomacs-mcp-ert-shows-where-an-error-within-should-began ()
  (skip-unless (fboundp 'handler-bind)) ; Before it, `should' hides signals.
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'ert :load (neomacs-mcp-test-write-file
                                        "a-test.el" "(defun head (x) (car x))
(ert-deftest a () (should (= (head 1) 1)))"))
     "Backtrace:\n  car(1)\n  head(1)")))

(ert-deftest neomacs-mcp-ert-runs-the-latest-code-of-what-the-tests-require ()
  (neomacs-mcp-test-with-editor ()
    (cl-flet ((write (name text) (neomacs-mcp-test-write-file (concat "pie/" name) text))
              (run () (neomacs-mcp-test-call 'ert :load "~/pie/test/pie-test.el")))
      (let ((crust (write "crust.el" "(defmacro crust () 1) (provide 'crust)")))
        (write "pie.el" "(require 'crust) (require 'seq) (push t loads) (provide 'pie)")
        (write "test/pie-test.el" "(require 'pie) (ert-deftest pie () (should (= (crust) 2)))")
        (neomacs-mcp-test-person '(setq loads nil))
        (should-not (string-search "again" (neomacs-mcp-test-expect (run) "(= 1 2)")))
        (write "crust.el" "(defmacro crust () 3) (provide 'crust)")
        (neomacs-mcp-test-expect (run) "(= 3 2)" (concat "loaded again: " crust "\n"))
        (neomacs-mcp-test-person `(find-file ,crust) '(search-forward "3") '(replace-match "2"))
        (neomacs-mcp-test-expect (run) "1 passed" "loaded again")
        (should-not (string-search "again" (run)))
        (should (equal (neomacs-mcp-test-person 'loads) '(t)))))))

(ert-deftest neomacs-mcp-ert-takes-the-mended-library-after-a-load-has-failed ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "pie/crust.el" "(provide 'crust)")
    (neomacs-mcp-test-write-file "pie/pie.el" "(require 'crust) (setq pie (crust)) (provide 'pie)")
    (let ((file (neomacs-mcp-test-write-file "pie/test/pie-test.el"
                                             "(require 'pie) (ert-deftest pie () (should pie))")))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'ert :load file) "void: crust")
      (neomacs-mcp-test-write-file "pie/crust.el" "(defun crust () t) (provide 'crust)")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'ert :load file) "1 passed"))))

(ert-deftest neomacs-mcp-ert-selector-is-data ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'ert :load (neomacs-mcp-ert-test--package))
    (pcase-dolist (`(,selector ,count) '(("pie-passes" 1) ("^pie-.*s$" 5) ("(tag quick)" 1)
                                         ("(and :unexpected (not pie-asks))" 2) ("t" 6)))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'ert :selector selector)
                               (format "Ran %d test" count)))
    (dolist (selector '("(satisfies (lambda (_) (defvar was-run t)))" "(or (defvar was-run t))"
                        "(tag quick) (defvar was-run t)" "(not" "(or . #1=(t . #1#))" "nothing"))
      (neomacs-mcp-test-call-error 'ert :selector selector))
    (should-not (neomacs-mcp-test-person '(boundp 'was-run)))))

(ert-deftest neomacs-mcp-ert-stops-a-busy-test ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-wait (not (eq (neomacs-mcp-test-person 'neomacs-mcp-watchdog-survives-signals)
                                    'unknown)))
    (skip-unless (neomacs-mcp-test-person 'neomacs-mcp-watchdog-survives-signals))
    (neomacs-mcp-test-person '(require 'ert) '(eval '(ert-deftest busy () (while t))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'ert :timeout 1)
                             "deadline" "in the test busy")))

(ert-deftest neomacs-mcp-ert-unsaved-tests-and-a-hang ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     `(find-file ,(neomacs-mcp-test-write-file "a-test.el" ""))
     '(insert "(ert-deftest a () (car 1)) (ert-deftest b () (sleep-for 600))
(ert-deftest c () t)"))
    (should-not (string-search
                 "in the test a"
                 (neomacs-mcp-test-expect
                  (neomacs-mcp-test-call-error 'ert :load "a-test.el" :timeout 2) "deadline"
                  "sleep-for(600)" "in the test b" "FAILED a" "1 was not run, from c on")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'ert :selector "[") "not an Emacs regexp")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'ert :selector "c") "1 passed")))

(provide 'neomacs-mcp-ert-test)
;;; neomacs-mcp-ert-test.el ends here
