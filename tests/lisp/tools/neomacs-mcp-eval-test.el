;;; neomacs-mcp-eval-test.el --- The tool that evaluates Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Values, messages and output of `neomacs_eval'.  Its limits on time and
;; prompts are the guard's.

;;; Code:

(require 'neomacs-mcp-test-helper)

(ert-deftest neomacs-mcp-eval-returns-value-messages-and-output ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist
        (`(,code ,text)
         '(("(setq a 1) (setq b 2) (list a b)" "(1 2)")
           ("; First.\n(funcall (let ((x 4)) (lambda () x))) ; Last (." "4")
           ("\"a\\nb %s\"" "\"a\nb %s\"")
           ("(defmacro five () 5) (five)" "5")
           ("(message \"hi\") (princ \"out\") 'done" "done\nMessages:\nhi\nOutput:\nout")
           ("\"\\377\"" "\"\\377\"")
           ("gc-cons-threshold" "32000000")
           ("(setq gc-cons-threshold 900000)" "900000")))
      (should (equal (neomacs-mcp-test-call 'eval :code code) text)))
    (should (equal (neomacs-mcp-test-person '(default-toplevel-value 'gc-cons-threshold))
                   900000))))

(ert-deftest neomacs-mcp-eval-returns-warnings-and-opens-no-window ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call
      'eval :code "(lwarn '(mine sub) :emergency \"100%%\") (byte-compile '(lambda () unbound))")
     "Warning (mine): 100%" "free variable")
    (should (neomacs-mcp-test-person '(one-window-p)))
    (neomacs-mcp-test-person '(display-warning 'mine "The person's") nil)
    (neomacs-mcp-test-await-screen "The person's")))

(ert-deftest neomacs-mcp-eval-runs-nothing-of-malformed-code ()
  (neomacs-mcp-test-with-editor ()
    (dolist (code '("(setq ran t) (list" "(setq ran t))" "(setq ran t) \"open" "(setq ran t) '"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code code)
                               "Nothing was run" "form 2"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code " ; Empty") "no form")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'eval :code "(setq ran t)" :timeout 51) "at most 50")
    (dolist (instance '(:null "e00000"))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'eval :code "(setq ran t)" :instance instance)
       (neomacs-mcp-test-editor-instance neomacs-mcp-test-editor)))
    (should-not (neomacs-mcp-test-person '(boundp 'ran)))))

(ert-deftest neomacs-mcp-eval-refuses-what-would-overflow-the-reader ()
  (neomacs-mcp-test-with-editor ()
    (dolist (opening '("(" "[" "'" "`," "#' " "'''''''''("))
      (let ((deep (apply #'concat (make-list 50000 opening))))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code deep) "nests")
        (should (equal (neomacs-mcp-test-call 'eval :code (format "(length %S) ;%s" deep deep))
                       (number-to-string (length deep))))))))

(ert-deftest neomacs-mcp-eval-reports-an-error-once ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(setq count 0))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error
      'eval :code "(defun inner (x) (car x)) (setq count (1+ count)) (princ 'so-far) (inner 7)")
     "listp, 7" "\n  car(7)\n" "inner(7)" "Output:\nso-far")
    (should (equal (neomacs-mcp-test-person 'count) 1))))

(ert-deftest neomacs-mcp-eval-bounds-what-it-prints ()
  (neomacs-mcp-test-with-editor ()
    (dolist (code '("(make-string 20000000 ?日)" "(make-list 5000000 1)"
                    "(let ((tree 1)) (dotimes (_ 80) (setq tree (list tree tree))) tree)"
                    "(dotimes (_ 100000) (princ \"again\"))"))
      (let ((text (neomacs-mcp-test-call 'eval :code code)))
        (should (< 30000 (string-bytes text) 33000))
        (neomacs-mcp-test-expect text "[Cut")))
    (dolist (code '("'#1=(1 2 . #1#)" "'#1=(1 #1#)"
                    "(let ((deep nil)) (dotimes (_ 5000) (setq deep (list deep))) deep)"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'eval :code code) "[Cut"))
    (should (equal (length (neomacs-mcp-test-call 'eval :code "(make-string 999998 ?x)"
                                                  :max_bytes 1000000))
                   1000000))
    (should (< (length (neomacs-mcp-test-call-error
                        'eval :code "(error \"%s\" (make-string 20000000 ?x))"))
               5000))))

(ert-deftest neomacs-mcp-eval-chooses-its-buffer ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(switch-to-buffer "shown") '(set-buffer "*scratch*"))
    (should (equal (neomacs-mcp-test-call 'eval :code "(buffer-name)") "\"shown\""))
    (should (equal (neomacs-mcp-test-call 'eval :code "(buffer-name)" :buffer "*scratch*")
                   "\"*scratch*\""))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "1" :buffer "absent")
                             "No buffer")))

(provide 'neomacs-mcp-eval-test)
;;; neomacs-mcp-eval-test.el ends here
