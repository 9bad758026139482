;;; neomacs-mcp-guard-test.el --- Deadlines, exits and prompts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Whatever an agent's code does, it gets one answer and the editor goes on.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-guard-test--in-both (function)
  "Call FUNCTION with a daemon, and again with an editor on a terminal."
  (dolist (terminal '(nil t))
    (neomacs-mcp-test-with-editor (:terminal terminal)
      (funcall function))))

(defun neomacs-mcp-guard-test--survives-signals-p ()
  "Return non-nil if a user signal leaves the editor under test alive."
  (eql 0 (call-process neomacs-mcp-test-emacs nil nil nil "-Q" "--batch" "--eval"
                       "(progn (signal-process (emacs-pid) 'sigusr1) (sleep-for 0.01))")))

(defun neomacs-mcp-guard-test--fails (code &rest parts)
  "Check that evaluating CODE fails with PARTS.
Its deadline is short only if that is what should end it."
  (ert-info (code)
    (let ((text (neomacs-mcp-test-call-error
                 'eval :code code :timeout (if (member "deadline" parts) 0.3 25))))
      (should-not (string-search "neomacs-mcp-" text))
      (apply #'neomacs-mcp-test-expect text parts))))

(defun neomacs-mcp-guard-test--unharmed ()
  "Check that the editor works, and that no debugger, quit or child is left."
  (should (equal (neomacs-mcp-test-call 'eval :code "(+ 1 2)") "3"))
  (should (equal (neomacs-mcp-test-person
                  '(list (recursion-depth) (get-buffer "*Backtrace*") quit-flag
                         debug-on-quit debug-on-next-call debug-on-event))
                 '(0 nil nil nil nil sigusr2)))
  (should-not (member "sleep" (neomacs-mcp-test-person
                               '(mapcar (lambda (pid)
                                          (let-alist (process-attributes pid)
                                            (and (eql .ppid (emacs-pid)) .comm)))
                                        (list-system-processes)))))
  (neomacs-mcp-test-wait
   (memq (neomacs-mcp-test-person '(lookup-key special-event-map [sigusr1]))
         '(nil ignore))))

(ert-deftest neomacs-mcp-guard-stops-waits ()
  (neomacs-mcp-guard-test--in-both
   (lambda ()
     (neomacs-mcp-guard-test--fails "(sleep-for 600)" "deadline" "sleep-for(600)")
     (neomacs-mcp-guard-test--fails
      "(let ((p (start-process \"s\" nil \"sleep\" \"600\")))
         (while t (accept-process-output p)))"
      "deadline" "accept-process-output")
     (neomacs-mcp-guard-test--unharmed))))

(ert-deftest neomacs-mcp-guard-stops-busy-code ()
  (skip-unless (neomacs-mcp-guard-test--survives-signals-p))
  (neomacs-mcp-guard-test--in-both
   (lambda ()
     (neomacs-mcp-guard-test--fails "(while t)" "deadline" "(while t)")
     (neomacs-mcp-test-person '(require 'debug))
     (neomacs-mcp-guard-test--fails "(setq debugger 'debug) (while t)" "deadline")
     (neomacs-mcp-guard-test--fails "(call-process \"sleep\" nil nil nil \"600\")"
                                    "deadline" "call-process(\"sleep\"")
     (neomacs-mcp-guard-test--unharmed))))

(ert-deftest neomacs-mcp-guard-stops-stubborn-code ()
  (skip-unless (neomacs-mcp-guard-test--survives-signals-p))
  (neomacs-mcp-test-with-editor (:terminal t)
    (pcase-dolist
        (`(,code ,frame)
         '(("(defun spin () (while t)) (spin)" "spin()")
           ("(let ((inhibit-quit t)) (while t))" "(while t)")
           ("(while t (condition-case nil (while t) (quit nil)))" "(while t)")
           ("(funcall (byte-compile '(lambda () (while t (condition-case nil (while t) (t nil))))))"
            "eval")
           ("(call-process \"sh\" nil nil nil \"-c\" \"trap '' INT; exec sleep 600\")"
            "call-process(\"sh\"")
           ("(string-match \"\\\\(a*\\\\)*\\\\1b\" (make-string 60 ?a))" "string-match")
           ("(let ((text (make-string 9000000 ?x))) (while t (upcase (concat text text))))"
            "(while t")
           ("(unwind-protect (while t) (while t))" "(while t)")
           ("(unwind-protect (sleep-for 9) (while t))" "sleep-for")
           ("(while t (ignore-errors (unwind-protect (while t) (error \"Again\"))))"
            "(while t)")
           ("(run-at-time 0 nil (lambda () (while t))) (sleep-for 600)" "(while t)")
           ("(unwind-protect (while t) (error \"In cleanup\"))" "(while t)")))
      (neomacs-mcp-guard-test--fails code "deadline" frame))
    (neomacs-mcp-guard-test--unharmed)))

(ert-deftest neomacs-mcp-guard-answers-every-exit ()
  (neomacs-mcp-guard-test--in-both
   (lambda ()
     (dolist (debugging '(nil t))
       (neomacs-mcp-test-person `(setq debug-on-error ,debugging
                                       debug-on-signal ,debugging))
       (neomacs-mcp-guard-test--fails "(top-level)" "top level")
       (neomacs-mcp-guard-test--fails "(throw 'exit nil)" "recursive edit")
       (neomacs-mcp-guard-test--fails "(keyboard-quit)" "Quit")
       (neomacs-mcp-guard-test--fails "(debug)" "debugger does not open")
       (neomacs-mcp-guard-test--fails "(throw 'nowhere 1)" "nowhere")
       (neomacs-mcp-guard-test--fails "(error \"100%% x\")" "100% x" "Backtrace")
       (neomacs-mcp-guard-test--fails "(signal 'undeclared '(1))" "undeclared")
       (neomacs-mcp-guard-test--fails
        "(let ((c (list 1))) (setcdr c c) (signal 'wrong-type-argument c))"
        "wrong-type-argument")
       (neomacs-mcp-guard-test--fails "(defun deep () (deep)) (deep)" "more frames")
       (should (equal (neomacs-mcp-test-call 'eval :code "(ignore-errors (car 1))")
                      "nil")))
     (neomacs-mcp-test-person '(setq debug-on-error nil debug-on-signal nil))
     (neomacs-mcp-guard-test--unharmed))))

(ert-deftest neomacs-mcp-guard-takes-few-backtraces-of-handled-errors ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(setq taken 0)
     '(advice-add 'backtrace-frames :before (lambda (&rest _) (setq taken (1+ taken)))))
    (pcase-let ((`(,taken ,seconds)
                 (read (neomacs-mcp-test-call
                        'eval :timeout 25
                        :code "(let ((start (float-time)))
                                 (dotimes (_ 20000) (ignore-errors (car 1)))
                                 (list taken (- (float-time) start)))"))))
      (should (< taken (+ 1100 (* 1000 seconds)))))))

(ert-deftest neomacs-mcp-guard-answers-a-throw-to-the-persons-code ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-load)
     '(run-at-time 0 nil (lambda ()
                           (setq inside t)
                           (catch 'outer (while t (accept-process-output nil 0.01)))
                           (setq inside nil))))
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(bound-and-true-p inside)))
    (neomacs-mcp-guard-test--fails "(throw 'outer 1)" "throw")
    (neomacs-mcp-guard-test--unharmed)))

(ert-deftest neomacs-mcp-guard-leaves-the-persons-timers-alone ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person
     '(setq inside nil answer nil ticks 0)
     '(run-at-time 0 0.01 (lambda ()
                            (setq ticks (1+ ticks))
                            (when (and inside (not answer))
                              (setq child (start-process "mine" nil "cat")
                                    answer (read-string "Mine: ")))))
     nil)
    (let ((id (neomacs-mcp-test-begin-call 'eval :timeout 1
                                           :code "(setq inside t) (sleep-for 600)")))
      (neomacs-mcp-test-await-screen "Mine:")
      (neomacs-mcp-test-wait
       (neomacs-mcp-test-person '(> (float-time) (+ neomacs-mcp-watchdog-deadline 0.1))))
      (neomacs-mcp-test-type "whole RET")
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t)
                               "deadline"))
    (should (equal (neomacs-mcp-test-person '(setq ticks 0) '(list answer (process-status child)))
                   '("whole" run)))
    (neomacs-mcp-test-wait (> (neomacs-mcp-test-person 'ticks) 0))
    (neomacs-mcp-guard-test--unharmed)))

(ert-deftest neomacs-mcp-guard-keeps-what-a-call-sets ()
  (neomacs-mcp-test-with-editor ()
    (dolist (values '((t ignore list) (nil debug command-error-default-function)))
      (let ((variables '(debug-on-quit debugger command-error-function)))
        (neomacs-mcp-test-call
         'eval :code (format "(seq-mapn #'set '%S '%S)" variables values))
        (neomacs-mcp-test-call
         'eval :code "(add-function :before command-error-function #'ignore)")
        (should (equal (neomacs-mcp-test-person `(mapcar #'symbol-value ',variables))
                       values))))))

(ert-deftest neomacs-mcp-guard-outlasts-a-stop-from-inside ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (dolist (code '("(sleep-for 600)" "(read-string \"Name: \")"))
      (neomacs-mcp-test-person '(neomacs-mcp-start) '(setq ended nil))
      (let ((neomacs-mcp-test-client nil))
        (neomacs-mcp-test-call-error
         'eval :timeout 1
         :code (format "(unwind-protect (progn (neomacs-mcp-stop) %s) (setq ended t))" code)))
      (neomacs-mcp-test-wait
       (neomacs-mcp-test-person '(and ended (not (get-process "neomacs-mcp-watchdog"))))))))

(ert-deftest neomacs-mcp-guard-returns-prompts ()
  (neomacs-mcp-guard-test--in-both
   (lambda ()
     (pcase-dolist
         (`(,code . ,parts)
          '(("(y-or-n-p \"Go?\")" "Go? (y or n)")
            ("(yes-or-no-p \"Sure? \")" "Sure? (yes or no)")
            ("(read-string \"Name: \" nil nil \"Ann\")" "Name: " "Default: Ann")
            ("(ignore-errors (read-number \"Size: \" 3))" "Size")
            ("(completing-read \"Pick: \" '(\"red\" \"green\"))" "Choices: red, green")
            ("(read-file-name \"File: \")" "File: ")
            ("(read-passwd \"Password: \")" "Password: ")
            ("(read-key)" "[a key]")
            ("(read-key \"Key: \")" "Key: ")
            ("(read-char \"Char: \")" "Char: ")
            ("(read-key-sequence \"Keys: \")" "Keys: ")
            ("(read-char-choice \"Which? \" '(?a ?b))" "Which? ")
            ("(read-multiple-choice \"How\" '((?a \"all\") (?n \"none\")))"
             "How" "a: all, n: none")
            ("(map-y-or-n-p \"Take %s? \" #'ignore '(\"this\"))" "Take this? ")
            ("(x-popup-dialog t '(\"Dialog\" (\"Yes\" . t) (\"No\")))"
             "Dialog" "Yes, No")
            ("(call-interactively (lambda (k) (interactive \"kKey: \") k))" "prompt")
            ("(call-interactively (lambda (c) (interactive \"cChar: \") c))" "prompt")
            ("(call-interactively (lambda (s) (interactive \"sText: \") s))" "Text: ")
            ("(recursive-edit)" "recursive edit")
            ("(execute-kbd-macro (kbd \"C-x k\"))" "Kill buffer")
            ("(execute-kbd-macro (kbd \"C-x k C-x\"))" "Kill buffer")
            ("(execute-kbd-macro (kbd \"C-x k <f20> RET\"))" "")))
       (ert-info (code)
         (apply #'neomacs-mcp-test-expect
                (neomacs-mcp-test-call-error 'eval :code code) parts)))
     (should (neomacs-mcp-test-person '(buffer-live-p (get-buffer "*scratch*"))))
     (should (equal (neomacs-mcp-test-call 'eval :code "(ding) (sit-for 0.01)") "t"))
     (should (equal (neomacs-mcp-test-call
                     'eval :code "(execute-kbd-macro (kbd \"M-: (setq SPC a SPC 7) RET\"))")
                    "nil\nMessages:\n7 (#o7, #x7, ?\\C-g)"))
     (neomacs-mcp-guard-test--unharmed))))

(ert-deftest neomacs-mcp-guard-returns-prompts-when-headless ()
  (neomacs-mcp-test-with-home
    (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay "--headless"))
    (let ((instance (plist-get (neomacs-mcp-test-parse (neomacs-mcp-test-call 'identity))
                               :instance)))
      (dolist (code '("(y-or-n-p \"Go?\")" "(read-string \"Go?\")" "(read-key \"Go?\")"))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call-error 'eval :code code :instance instance) "Go?")))))

(ert-deftest neomacs-mcp-guard-leaves-the-persons-input-alone ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((meddle (lambda ()
                    (dolist (code '("(read-string \"Name: \")" "(read-key)" "(top-level)"
                                    "(abort-recursive-edit)" "(read-key-sequence nil)"))
                      (neomacs-mcp-test-call-error 'eval :code code))
                    (neomacs-mcp-guard-test--fails "(sleep-for 9)" "deadline")
                    (should (equal (neomacs-mcp-test-call 'eval :code "(buffer-name)")
                                   "\"*scratch*\"")))))
      (funcall meddle)
      (neomacs-mcp-test-type "first RET M-: (insert SPC \"sec")
      (neomacs-mcp-test-await-screen "Eval: (insert \"sec")
      (funcall meddle)
      (neomacs-mcp-test-type "ond\") RET C-r fi")
      (neomacs-mcp-test-await-screen "I-search backward: fi")
      (funcall meddle)
      (neomacs-mcp-test-type "rst")
      (neomacs-mcp-test-await-screen "I-search backward: first")
      (neomacs-mcp-test-type "RET C-u 3 C-x")
      (neomacs-mcp-test-wait
       (equal (neomacs-mcp-test-person '(this-single-command-keys)) [?\C-x]))
      (funcall meddle)
      (neomacs-mcp-test-type "TAB")
      (neomacs-mcp-test-await-screen "   first")
      (should (string-suffix-p "second" (neomacs-mcp-test-person '(buffer-string)))))))

(ert-deftest neomacs-mcp-guard-lets-the-person-quit ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (dolist (debugging '(t nil))
      (neomacs-mcp-test-person `(setq debug-on-quit ,debugging debug-on-signal ,debugging))
      (let ((id (neomacs-mcp-test-begin-call
                 'eval :timeout 50 :code "(make-directory \"~/spinning\") (while t)")))
        (neomacs-mcp-test-wait (file-exists-p "spinning"))
        (neomacs-mcp-test-type "C-g")
        (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t)
                                 "pressed C-g"))
      (delete-directory "spinning"))
    (neomacs-mcp-test-type "after")
    (neomacs-mcp-test-await-screen "after")
    (neomacs-mcp-guard-test--unharmed)))

(ert-deftest neomacs-mcp-guard-finishes-a-save ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     `(find-file ,(neomacs-mcp-test-write-file "slow.txt" "old\n"))
     '(insert "new ")
     ;; This runs inside `write-region', and outlasts the deadline.
     '(add-hook 'write-region-annotate-functions
                (lambda (_start _end)
                  (let ((end (+ (float-time) 1)))
                    (while (< (float-time) end) (sleep-for 0.001))))
                nil t))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'eval :code "(save-buffer) (sleep-for 9)" :timeout 0.8)
     "deadline")
    (should (equal (neomacs-mcp-test-read-file "slow.txt") "new old\n"))
    (neomacs-mcp-guard-test--unharmed)))

(ert-deftest neomacs-mcp-guard-makes-late-signals-harmless ()
  (skip-unless (neomacs-mcp-guard-test--survives-signals-p))
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person
     '(setq runs 0)
     '(defun count-run () (interactive) (setq runs (1+ runs)))
     '(define-key special-event-map [sigusr1] 'count-run))
    (neomacs-mcp-test-call 'identity)
    ;; The editor is busy when the alarm of a call that has ended rings.
    (neomacs-mcp-test-call
     'eval :timeout 0.5
     :code "(run-at-time 0 nil (lambda ()
                                 (let ((end (+ (float-time) 1)))
                                   (while (< (float-time) end))
                                   (setq finished t))))")
    (neomacs-mcp-test-wait
     (equal (neomacs-mcp-test-person '(list (bound-and-true-p finished)
                                            (lookup-key special-event-map [sigusr1])))
            '(t count-run)))
    (neomacs-mcp-test-type "typed")
    (neomacs-mcp-test-await-screen "typed")
    (should (equal (neomacs-mcp-test-person 'runs) 0))
    (signal-process (neomacs-mcp-test-person '(emacs-pid)) 'sigusr1)
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person 'runs) 1))))

(defun neomacs-mcp-guard-test--watchdog ()
  "Return the process id of the editor's watchdog."
  (neomacs-mcp-test-person '(process-id (get-process "neomacs-mcp-watchdog"))))

(ert-deftest neomacs-mcp-guard-watchdog-restarts-and-ends-with-the-editor ()
  (skip-unless (neomacs-mcp-guard-test--survives-signals-p))
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (signal-process (neomacs-mcp-guard-test--watchdog) 'sigkill)
    (neomacs-mcp-test-wait
     (not (neomacs-mcp-test-person
           '(process-live-p (get-process "neomacs-mcp-watchdog")))))
    (neomacs-mcp-guard-test--fails "(while t)" "deadline")
    (let ((group (neomacs-mcp-guard-test--watchdog)))
      (neomacs-mcp-test-begin-call 'eval :timeout 50
                                   :code "(make-directory \"~/busy\") (while t)")
      (neomacs-mcp-test-wait (file-exists-p "busy"))
      (delete-process (neomacs-mcp-test-editor-process neomacs-mcp-test-editor))
      (let ((neomacs-mcp-test-patience 30))
        (neomacs-mcp-test-wait
         (not (seq-some (lambda (pid)
                          (let-alist (process-attributes pid)
                            (and (eql .pgrp group) (not (equal .state "Z")))))
                        (list-system-processes))))))))

(ert-deftest neomacs-mcp-guard-never-signals-an-editor-that-fails-the-probe ()
  (neomacs-mcp-test-with-editor ()
    (set-file-modes (neomacs-mcp-test-write-file
                     "fragile" "#!/bin/sh\nsleep 0.5\nkill -USR1 $$\n")
                    #o700)
    (neomacs-mcp-test-person `(setq invocation-directory ,neomacs-mcp-test-home
                                    invocation-name "fragile"))
    ;; A signal would stop the loop: once while the probe runs, once after it.
    (dotimes (_ 2)
      (should (equal (neomacs-mcp-test-call
                      'eval :timeout 0.05
                      :code "(let ((end (+ (float-time) 0.8)))
                               (while (< (float-time) end))
                               'whole)")
                     "whole"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'identity) "stops waits only"))
    (neomacs-mcp-guard-test--fails "(sleep-for 600)" "deadline")))

(provide 'neomacs-mcp-guard-test)
;;; neomacs-mcp-guard-test.el ends here
