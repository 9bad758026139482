;;; neomacs-mcp-instrument-test.el --- Tests of tracing and Edebug  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Instrumenting functions of a real editor, and restoring them.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-instrument-test--trace (&rest functions)
  "Trace FUNCTIONS, which are names."
  (dolist (function functions)
    (neomacs-mcp-test-call 'instrument :action "trace" :function function)))

(defun neomacs-mcp-instrument-test--read ()
  "Return the trace."
  (neomacs-mcp-test-call 'buffer_read :buffer "*neomacs-mcp-trace*" :max_bytes 2000000))

(ert-deftest neomacs-mcp-instrument-shows-advice-that-swallows-an-error ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(defun share (n) (/ 1 n)) '(defun hush (f &rest a) (ignore-errors (apply f a)))
     '(setq before (symbol-function 'share)) '(advice-add 'share :around #'hush))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'describe :kind "function" :name "share")
                             "Advice, outermost first:\n  hush" ":around")
    (neomacs-mcp-instrument-test--trace "share")
    (should-not (neomacs-mcp-test-person '(share 0)))
    (neomacs-mcp-test-expect (neomacs-mcp-instrument-test--read) "-> share (0)
  -> share beneath its advice (0)
  <- share beneath its advice left after the error (arith-error)
<- share returned nil")
    (neomacs-mcp-test-call 'instrument :action "untrace" :function "share")
    (should-not (neomacs-mcp-test-person '(share 0)))
    (should (neomacs-mcp-test-person '(advice-remove 'share #'hush)
                                     '(eq before (symbol-function 'share))))))

(ert-deftest neomacs-mcp-instrument-restores-exactly ()
  (neomacs-mcp-test-with-editor ()
    (let ((state '(mapcar #'symbol-function '(string-trim nickname format kill-line))))
      (neomacs-mcp-test-person '(require 'subr-x) '(fset 'nickname #'1+)
                               `(setq before ,state) nil)
      (dolist (undo (list (lambda () (neomacs-mcp-test-call 'instrument :action "untrace"))
                          (lambda () (neomacs-mcp-test-person '(neomacs-mcp-stop)))))
        (neomacs-mcp-instrument-test--trace
         "string-trim" "nickname" "nickname" "format" "kill-line")
        (should (equal (neomacs-mcp-test-person '(list (nickname 1) (commandp 'kill-line))) '(2 t)))
        (dolist (name '("apply" "if" "make-closure" "neomacs-mcp-redact"))
          (neomacs-mcp-test-call-error 'instrument :action "trace" :function name))
        (funcall undo)
        (should (equal (neomacs-mcp-test-person `(seq-mapn #'eq before ,state)) '(t t t t)))))))

(ert-deftest neomacs-mcp-instrument-trace-ends-with-the-last-client ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(defun echo (x) x))
    (neomacs-mcp-instrument-test--trace "echo")
    (let ((advised '(and (neomacs-mcp-introspect-advice 'echo) t)))
      (should (neomacs-mcp-test-person advised))
      (delete-process neomacs-mcp-test-client)
      (neomacs-mcp-test-wait (not (neomacs-mcp-test-person advised))))))

(ert-deftest neomacs-mcp-instrument-trace-is-bounded-and-redacted ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(defun echo (x) x) '(defun log-in (user password) (ignore password) user)
                             '(defun get-token () "hunter2"))
    (neomacs-mcp-instrument-test--trace "echo" "log-in" "get-token")
    (neomacs-mcp-test-person
     '(let ((text (make-string 1000000 ?x))) (dotimes (_ 1000) (echo text)))
     '(log-in "me" (get-token)) '(echo '(:secret "hunter2"))
     '(with-current-buffer (find-file-noselect "~/.netrc") (echo "hunter2")))
    (let ((trace (neomacs-mcp-instrument-test--read)))
      (neomacs-mcp-test-expect trace "Older calls were dropped" "-> log-in (\"me\" [redacted])")
      (should (< (length trace) 210000))
      (should-not (string-search "hunter2" trace)))))

(ert-deftest neomacs-mcp-instrument-trace-misses-a-typed-password ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person '(defun ask-for-password () (read-string "Word: "))
                             '(defun sign-in () (interactive)
                                     (ask-for-password) (read-string "PIN: ") (read-string "Name: ")))
    (neomacs-mcp-instrument-test--trace "read-string")
    (neomacs-mcp-test-type "M-x sign-in RET hunter2 RET hunter2 RET me RET")
    (neomacs-mcp-test-wait (string-search "returned \"me\"" (neomacs-mcp-instrument-test--read)))
    (should-not (string-search "hunter2" (neomacs-mcp-instrument-test--read)))))

(ert-deftest neomacs-mcp-instrument-edebug-stops-only-the-person ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person
     `(load ,(neomacs-mcp-test-write-file "twice.el" ";; -*- lexical-binding: t -*-
(defun twice (n)\n  \"Double N.\"\n  (interactive \"p\")\n  (setq result (* 2 n)))\n"))
     '(setq before (symbol-function 'twice) result nil))
    (neomacs-mcp-test-call 'instrument :action "edebug" :function "twice")
    (should (equal (neomacs-mcp-test-call 'eval :code "(twice 4)") "8"))
    (should (equal (neomacs-mcp-test-person '(buffer-name)) "*scratch*"))
    (neomacs-mcp-test-type "M-x twice RET")
    (neomacs-mcp-test-await-screen "=>(setq result")
    (should (equal (neomacs-mcp-test-call 'eval :code "(twice 5)") "10"))
    (neomacs-mcp-test-type "G")
    (neomacs-mcp-test-wait (eql (neomacs-mcp-test-person 'result) 2))
    (neomacs-mcp-test-call 'instrument :action "unedebug" :function "twice")
    (should (neomacs-mcp-test-person '(eq before (symbol-function 'twice))))
    (neomacs-mcp-test-person '(edebug-instrument-function 'twice))
    (should (equal (neomacs-mcp-test-call 'eval :code "(twice 6)") "12"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'instrument :action "edebug" :function "car") "needs the source")))

(provide 'neomacs-mcp-instrument-test)
;;; neomacs-mcp-instrument-test.el ends here
