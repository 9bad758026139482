;;; neomacs-mcp-ert.el --- Run ERT tests  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_ert'.  The tests run in the user's editor, which reads
;; keys between them.  A test that prompts fails.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-reader)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-wait)
(require 'seq)
(require 'subr-x)

(declare-function backtrace-frame-args "backtrace" t t)
(declare-function backtrace-frame-evald "backtrace" t t)
(declare-function backtrace-frame-fun "backtrace" t t)
(declare-function ert-get-test "ert")
(declare-function ert-run-test "ert")
(declare-function ert-select-tests "ert")
(declare-function ert-test-body "ert" t t)
(declare-function ert-test-boundp "ert")
(declare-function ert-test-expected-result-type "ert" t t)
(declare-function ert-test-name "ert" t t)
(declare-function ert-test-result-expected-p "ert")
(declare-function ert-test-result-messages "ert" t t)
(declare-function ert-test-result-with-condition-backtrace "ert" t t)
(declare-function ert-test-result-with-condition-condition "ert" t t)
(declare-function ert-test-result-with-condition-infos "ert" t t)
(declare-function neomacs-mcp-reload "neomacs-mcp-reload")

;;;; Choosing tests

(defun neomacs-mcp-ert--data-p (selector)
  "Return non-nil if SELECTOR is an ERT selector that holds no code."
  (pcase selector
    ((or :new :failed :passed :expected :unexpected 't 'nil (pred stringp)) t)
    ((pred symbolp) (ert-test-boundp selector))
    ((pred (not proper-list-p)) nil)
    (`(tag ,_) t)
    ((or `(not ,inner) `(eql ,(and (pred symbolp) inner)))
     (neomacs-mcp-ert--data-p inner))
    (`(member . ,names)
     (seq-every-p (lambda (name) (and (symbolp name) (ert-test-boundp name)))
                  names))
    (`(,(or 'and 'or) . ,inner) (seq-every-p #'neomacs-mcp-ert--data-p inner))))

(defun neomacs-mcp-ert--selector (text)
  "Return the ERT selector that TEXT stands for."
  (cond ((member text '(nil "t")) t)
        ((ert-test-boundp (intern-soft text)) (intern text))
        ((not (string-match-p "\\`[(:\"]" text))
         (unless (ignore-error invalid-regexp (always (string-match-p text "")))
           (neomacs-mcp-fail "Nothing was run: the selector names no test, and \
is not an Emacs regexp."))
         text)
        (t (pcase (let ((read-circle nil))
                    (ignore-errors (neomacs-mcp-reader-forms text)))
             (`(,(and (pred neomacs-mcp-ert--data-p) selector)) selector)
             (_ (neomacs-mcp-fail "Nothing was run: the selector is malformed \
or names no test.  Use a name, a regexp, :failed, :new, (tag T), or these \
within (and ...), (or ...) and (not ...)."))))))

(defun neomacs-mcp-ert--with-all (then)
  "Go on with the call by giving THEN all tests, by name."
  (let ((names nil))
    (neomacs-mcp-introspect-scan
     (lambda (symbols)
       (dolist (symbol symbols)
         (when (ert-test-boundp symbol) (push symbol names))))
     (lambda () (funcall then (mapcar #'ert-get-test (sort names #'string<)))))))

(defun neomacs-mcp-ert--load (name then)
  "Load the file NAME, and go on with the call by giving THEN three lists.
They are all tests, those that it defines, and the libraries loaded again."
  (require 'neomacs-mcp-reload)
  (neomacs-mcp-ert--with-all
   (lambda (before)
     (let ((known (make-hash-table :test #'eq))
           ;; In batch, ERT refuses to redefine a test.
           (reloaded (let ((noninteractive nil)) (neomacs-mcp-reload name))))
       (dolist (test before)
         (puthash test t known))
       (neomacs-mcp-resume
        (neomacs-mcp-defer)
        (lambda ()
          (neomacs-mcp-ert--with-all
           (lambda (all)
             (funcall then all
                      (seq-remove (lambda (test) (gethash test known)) all)
                      reloaded)))))))))

;;;; Running a test

(defun neomacs-mcp-ert--run-test (test)
  "Run TEST and return its result.  It fails if it prompts."
  (let ((body (ert-test-body test))
        (slot (cl-position 'body (cl-struct-slot-info 'ert-test) :key #'car)))
    (aset test slot (lambda () (neomacs-mcp-input-call-without body)))
    (unwind-protect
        ;; Before Emacs 30, ERT sees only errors that would enter the debugger.
        (condition-case err
            (dlet ((ert-debug-on-error nil)) (ert-run-test test))
          ((debug error quit) (signal (car err) (cdr err))))
      (aset test slot body))))

(defun neomacs-mcp-ert--frames (result)
  "Return the stack at the failure in RESULT, as `backtrace-frames' would."
  (pcase (ert-test-result-with-condition-condition result)
    (`(neomacs-mcp-prompt . ,_) neomacs-mcp-input-prompt-frames)
    ;; `should' catches an error and signals it again, so ERT lacks its origin.
    ((and `(,(pred (not (eq 'ert-test-failed))) . ,data)
          (guard (and data (eq data (car neomacs-mcp-guard-last-signal))
                      (cdr neomacs-mcp-guard-last-signal))))
     (cdr neomacs-mcp-guard-last-signal))
    (_ (mapcar (lambda (frame)
                 (list (backtrace-frame-evald frame) (backtrace-frame-fun frame)
                       (backtrace-frame-args frame)))
               (ert-test-result-with-condition-backtrace result)))))

(defun neomacs-mcp-ert--backtrace (result)
  "Return the backtrace of the failed RESULT within its test, or nil."
  (neomacs-mcp-print-backtrace
   (seq-take-while (lambda (frame)
                     (not (eq (cadr frame) 'neomacs-mcp-input-call-without)))
                   (neomacs-mcp-ert--frames result))))

(defun neomacs-mcp-ert--failure (test result)
  "Return the text about TEST, whose RESULT was not expected."
  (let ((name (ert-test-name test))
        (messages (string-trim (ert-test-result-messages result))))
    (neomacs-mcp-introspect-lines
     (if (eq (type-of result) 'ert-test-failed)
         (list (format "FAILED %s" name)
               (mapcar (pcase-lambda (`(,prefix . ,info))
                         (neomacs-mcp-print-shorten
                          (format "%s%s" prefix info) 500))
                       (ert-test-result-with-condition-infos result))
               (concat "Condition: "
                       (neomacs-mcp-print
                        (ert-test-result-with-condition-condition result) 2000))
               (when-let* ((backtrace (neomacs-mcp-ert--backtrace result)))
                 (list "Backtrace:" backtrace)))
       (format "PASSED %s, but %S was expected" name
               (ert-test-expected-result-type test)))
     (unless (equal messages "")
       (list "Messages:" (neomacs-mcp-print-shorten messages 1000))))))

(defun neomacs-mcp-ert--outcome (test)
  "Run TEST.  Return the text of its failure, or a symbol for how it went."
  (let* ((neomacs-mcp-input-prompt-frames nil)
         (result (neomacs-mcp-ert--run-test test)))
    (pcase (type-of result)
      ('ert-test-quit (signal 'quit nil))
      ('ert-test-skipped 'skipped)
      ((guard (not (ert-test-result-expected-p test result)))
       (neomacs-mcp-ert--failure test result))
      ('ert-test-passed 'passed)
      (_ 'known))))

;;;; Running them all

(defun neomacs-mcp-ert--report (outcomes left reloaded)
  "Return the report on OUTCOMES, each from `neomacs-mcp-ert--outcome'.
That has the last test first.  LEFT are the tests that were not run, and
RELOADED the files that were loaded again."
  (let ((failures (reverse (seq-filter #'stringp outcomes)))
        (count (lambda (kind)
                 (seq-count (lambda (outcome) (eq outcome kind)) outcomes))))
    (string-join
     (cons (concat
            (format "Ran %s: %d passed, %d failed, %d failed as expected, \
%d skipped."
                    (neomacs-mcp-print-count (length outcomes) "test")
                    (funcall count 'passed) (length failures)
                    (funcall count 'known) (funcall count 'skipped))
            (when left
              (format "\n%s not run, from %s on.  Select them in another call."
                      (neomacs-mcp-print-count (length left) "was" "were")
                      (ert-test-name (car left))))
            (when reloaded
              (concat "\nChanged, and so loaded again: "
                      (string-join reloaded ", "))))
           failures)
     "\n\n")))

(defun neomacs-mcp-ert--run (tests reloaded)
  "Run TESTS, and answer with a report on them and on the files RELOADED."
  (let ((directory (or (neomacs-mcp-agent-directory) default-directory))
        (outcomes nil) (count -1))
    (neomacs-mcp-request-add-to-failure
     (lambda ()
       (format "\nThat was in the test %s.  Before it:\n%s"
               (ert-test-name (car tests))
               (neomacs-mcp-ert--report outcomes (cdr tests) reloaded))))
    (neomacs-mcp-slice-while
     (lambda ()
       (neomacs-mcp-progress nil (cl-incf count) nil
                             (symbol-name (ert-test-name (car tests))))
       (let ((default-directory directory))
         (push (neomacs-mcp-ert--outcome (car tests)) outcomes))
       (setq tests (cdr tests)))
     (lambda (_) (neomacs-mcp-ert--report outcomes tests reloaded)))))

(neomacs-mcp-define-tool "neomacs_ert" (destructive open-world "Run ERT tests")
  "Run ERT tests in this editor. Returns a summary, and each failure with its \
condition and backtrace."
  ((selector string "Name, regexp, :failed, (tag T), (not ...); default: those \
of load, or all")
   (load string "File to load first")
   (timeout number "Seconds for each test"))
  (ignore timeout)
  (require 'ert)
  (let ((run (lambda (all &optional loaded reloaded)
               (neomacs-mcp-ert--run
                (or (if (and load (not selector))
                        loaded
                      (ert-select-tests (neomacs-mcp-ert--selector selector)
                                        all))
                    (neomacs-mcp-fail "No test matches.  Pass the file that \
defines the tests as load, or another selector."))
                reloaded))))
    (if load (neomacs-mcp-ert--load load run) (neomacs-mcp-ert--with-all run))))

(provide 'neomacs-mcp-ert)
;;; neomacs-mcp-ert.el ends here
