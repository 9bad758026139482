;;; neomacs-mcp-run-test.el --- Tests of jobs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_run', `neomacs_job' and `neomacs_job_cancel'.

;;; Code:

(require 'neomacs-mcp-job-output)
(require 'neomacs-mcp-test-process)

(defun neomacs-mcp-run-test--start (command)
  "Start COMMAND without waiting, and return the id of its job."
  (neomacs-mcp-test-job-id (neomacs-mcp-test-call 'run :command command :wait 0)))

(defun neomacs-mcp-run-test--family ()
  "Start a job with children that are hard to end.  Return its id and their pids."
  (neomacs-mcp-test-write-file "family.sh" "
sh -c 'trap \"\" TERM HUP; echo $$ >stubborn; exec sleep 600' &
(sleep 600 & echo $! >orphan)
perl -e 'setpgrp; print \"$$\\n\"; close STDOUT; sleep 600' >apart &
echo $$ >parent; echo started; wait")
  (cons (neomacs-mcp-run-test--start "sh family.sh")
        (mapcar #'neomacs-mcp-test-await-pid '("stubborn" "orphan" "apart" "parent"))))

(ert-deftest neomacs-mcp-run-gives-the-first-error-in-one-call ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((source (neomacs-mcp-test-write-file
                   "my café/a.c" "int main(void) {\n  int idle;\n  return nope;\n}\n")))
      (neomacs-mcp-test-person '(find-file "~/elsewhere.c") '(insert "x")
                               `(find-file ,source) '(insert "/* typed */"))
      (neomacs-mcp-test-start-agent "my café")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'run :command "cc -Wall -fdiagnostics-color=always -c a.c")
       ": exit 1 after" "Errors: 1, warnings: "
       "*)\na.c:3:10: error: " (concat "unsaved changes in: " source "\n"))
      (should (equal (neomacs-mcp-test-person
                      '(list (length (window-list)) (buffer-modified-p) (minibuffer-depth)))
                     '(1 t 0)))
      (neomacs-mcp-test-type "M-g n")
      (neomacs-mcp-test-wait
       (equal (neomacs-mcp-test-person '(list (buffer-name) (line-number-at-pos)))
              '("a.c" 3))))))

(ert-deftest neomacs-mcp-run-parses-by-the-rules-of-compilation-mode ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(require 'compile)
     '(push '("^OOPS \\([a-z.]+\\) at \\([0-9]+\\)" 1 2) compilation-error-regexp-alist))
    (make-directory "sub")
    (neomacs-mcp-test-write-file
     "log" (format "w.c:1:1: warning: weak\r
make[1]: Entering directory '%ssub'
\e(B\e[m\e]8;;file:///b.c\e\\b.c\e]8;;\a:2:3: error: below
b.c:2:3: note: no finding
b\0.c:2:3: note: a NUL
make[1]: Leaving directory '%ssub'
  File \"x.py\", line 7, in f
10%%\r100%%
OOPS own.txt at 9" neomacs-mcp-test-home neomacs-mcp-test-home))
    (neomacs-mcp-test-expect
     (string-replace neomacs-mcp-test-home "~/" (neomacs-mcp-test-call 'run :command "cat log"))
     "Errors: 3, warnings: 1" "sub/b.c:2:3: error: below
x.py:7: File \"x.py\", line 7, in f
own.txt:9: OOPS own.txt at 9
w.c:1:1: warning: weak
Output:\nw.c:1:1: warning: weak\nmake" "in f\n100%\n")))

(ert-deftest neomacs-mcp-run-finds-the-errors-of-rust ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file
     "log" (concat "error[E0308]: mismatched types\n  --> src/a.rs:12:21\n   |
note: defined here\n --> src/a.rs:1:1
thread 't' (28637) panicked at src/b.rs:2:16:
error: aborting due to 1 previous error\n"
                   ;; Some of these lie where a step of the parser ends.
                   (apply #'concat (make-list 200 "warning: unused\n --> c.rs:1:5\n"))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'run :command "cat log")
     "Errors: 2, warnings: 200" "src/a.rs:12:21: error[E0308]: mismatched types\n"
     "src/b.rs:2:16: thread 't'" "c.rs:1:5: warning: unused\n")))

(ert-deftest neomacs-mcp-run-takes-no-time-or-url-for-an-error ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "log" "12:30:45: started\nhttp://localhost:8080: up
    at f (n.js:1:20)\n    at Module.load (node:internal/modules/cjs/loader:1266:32)\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :command "cat log")
                             "Errors: 1, warnings: 0" "n.js:1:20: at f")))

(ert-deftest neomacs-mcp-run-counts-thousands-of-errors-in-their-directory ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'run :command "echo \"make: Entering directory '/far'\"
yes 'a.c:1: warning: w' | head -n 3000; echo 'b.c:2: error: e'")
     "Errors: 1, warnings: 3000" "\n/far/b.c:2: error: e\n/far/a.c:1:" "[Cut: 2981 more]")))

(ert-deftest neomacs-mcp-run-again-replaces-the-buffer-of-stale-errors ()
  (neomacs-mcp-test-with-editor ()
    (should (equal (mapcar (lambda (job)
                             (neomacs-mcp-test-person
                              `(buffer-live-p (get-buffer ,(format "*job %s*" job)))))
                           (mapcar (lambda (file)
                                     (neomacs-mcp-test-job-id
                                      (neomacs-mcp-test-call
                                       'run :command (format "echo %s:1: error: e" file))))
                                   '("a.c" "b.c" "a.c")))
                   '(nil t t)))))

(ert-deftest neomacs-mcp-run-connects-to-no-host-that-its-output-names ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call
      'run :command (format "echo \"make: Entering directory '%s'\"; echo a.c:1: error: e"
                            (neomacs-mcp-test-remote-directory)))
     "Errors: 1," "\n/mock::/a.c:1: error: e")
    (should-not (neomacs-mcp-test-person '(tramp-list-connections)))))

(ert-deftest neomacs-mcp-run-without-findings-leaves-no-buffer ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'run :command "cat; echo 'é $0 %s'; echo b >/dev/stderr; exit 7")
     ": exit 7 after" "Output:\né $0 %s\nb\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :command "true") ": exit 0 after")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :command "trap 'kill 0' EXIT; echo last")
                             "Output:\nlast\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :command "printf 'a\\377\\0'")
                             "U+FFFD")
    (should-not (neomacs-mcp-test-person
                 '(seq-some (lambda (buffer) (string-prefix-p "*job" (buffer-name buffer)))
                            (buffer-list))))))

(ert-deftest neomacs-mcp-run-refuses-bad-input ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,cause . ,arguments)
                   `(("no NUL" :command " ") ("100,000" :command ,(make-string 100001 ?x))
                     ("not a directory" :command "true" :directory "nowhere")
                     ("no open connection" :command "true" :directory ,(neomacs-mcp-test-remote-directory))
                     ("wait" :command "true" :wait 51)))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error 'run arguments) cause))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'job :job "j9") "no job \"j9\"")))

(ert-deftest neomacs-mcp-job-gives-progress-new-output-and-the-result-again ()
  (neomacs-mcp-test-with-editor ()
    (let* ((job (neomacs-mcp-run-test--start
                 "printf 'o%se\\n' n; until [ -e go ]; do sleep 0.02; done; printf 't%so\\n' w"))
           (read (lambda () (neomacs-mcp-test-call 'job :job job :wait 0))))
      (neomacs-mcp-test-wait (string-search "Output:\none\n" (funcall read)))
      (should-not (string-search "Output" (neomacs-mcp-test-expect (funcall read) "running")))
      (let ((id (neomacs-mcp-test-begin-request
                 "tools/call" `(:_meta (:progressToken "p")
                                       ,@(neomacs-mcp-test-call-params 'job :job job)))))
        (should (equal (neomacs-mcp-test-get (neomacs-mcp-test-receive) :params :message)
                       "one"))
        (neomacs-mcp-test-write-file "go" "")
        (should (equal (neomacs-mcp-test-expect
                        (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                        "exit 0" "Output:\ntwo\n")
                       (funcall read))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job :job job :all t) "one\ntwo\n")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job) job))))

(ert-deftest neomacs-mcp-run-finds-an-error-in-the-middle-of-100-mb ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((id (neomacs-mcp-test-begin-call
               'run :wait 50 :command
               "flood() { yes 'compiling one more unit' | head -n 2100000; }
echo first; flood; echo 'deep.c:4:2: error: buried'
until [ -e go ]; do sleep 0.02; done; flood; echo 'end.c:1:1: error: last'")))
      (neomacs-mcp-test-type "typed")
      (neomacs-mcp-test-await-screen "typed")
      (neomacs-mcp-test-write-file "go" "")
      (let ((report (neomacs-mcp-test-text (neomacs-mcp-test-receive id))))
        (neomacs-mcp-test-expect report "Errors: 2," "\ndeep.c:4:2: error: buried" "[Cut: 100"
                                 "there may be more")
        (should (string-suffix-p "error: last\n" report))
        (should (< (length (neomacs-mcp-test-expect
                            (neomacs-mcp-test-call 'job :job (neomacs-mcp-test-job-id report)
                                                   :all t :max_bytes 2000000)
                            "Output:\nfirst\n" "[Cut. Of the next 100"))
                   500000))))))

(ert-deftest neomacs-mcp-run-finds-each-error-once-with-busybox-too ()
  (neomacs-mcp-test-with-editor ()
    (dotimes (round 2)
      (when (= round 1) (neomacs-mcp-test-use-busybox))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'run :command "for n in 1 2 3; do
echo a.c:$n: error: e; echo a.c:$n: error: e; [ $n = 3 ] || seq 50000; done")
       "Errors: 6," "\na.c:2: error: e\na.c:2: error: e\na.c:3: "))))

(ert-deftest neomacs-mcp-run-cuts-off-endless-output ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(neomacs-mcp-load) '(setq neomacs-mcp-job-output-max-bytes 1048576))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :command "yes a.b/c | tr -d '\\n'")
                             "cut off at the limit of 1 MiB")))

(ert-deftest neomacs-mcp-job-goes-on-when-the-person-kills-its-buffer ()
  (neomacs-mcp-test-with-editor ()
    (let ((job (neomacs-mcp-run-test--start
                "until [ -e go ]; do sleep 0.02; done; echo done")))
      (neomacs-mcp-test-person `(kill-buffer ,(format "*job %s*" job)))
      (neomacs-mcp-test-write-file "go" "")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job :job job)
                               "exit 0" "Not all output was parsed" "Output:\ndone"))))

(ert-deftest neomacs-mcp-job-cancel-ends-the-children ()
  (neomacs-mcp-test-with-editor ()
    (pcase-let ((`(,job . ,pids) (neomacs-mcp-run-test--family)))
      (should (seq-every-p #'neomacs-mcp-test-running-p pids))
      (dotimes (_ 2)
        (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job_cancel :job job) ": cancelled"))
      (neomacs-mcp-test-await-end pids))))

(ert-deftest neomacs-mcp-job-ends-with-its-command-and-not-its-last-child ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-use-busybox)      ; Its `grep' would hold the error back.
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'run :command "sleep 600 & echo $! >pid
seq 50000; echo a.c:1: error: e; seq 50000; echo last; exit 3")
     ": exit 3 after" "Errors: 1," "\n50000\nlast\n")
    (neomacs-mcp-test-await-end (list (neomacs-mcp-test-await-pid "pid")))
    (neomacs-mcp-test-call 'run :command "sleep 600 >/dev/null 2>&1 & echo $! >quiet")
    (neomacs-mcp-test-await-end (list (neomacs-mcp-test-await-pid "quiet")))))

(ert-deftest neomacs-mcp-job-that-signals-its-whole-group-still-ends ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :command "kill -KILL 0")
                             ": killed by signal 9")
    (let ((job (neomacs-mcp-run-test--start "echo $$ >pid; kill -STOP 0")))
      (neomacs-mcp-test-wait
       (equal (alist-get 'state (process-attributes (neomacs-mcp-test-await-pid "pid"))) "T"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'job_cancel :job job) ": cancelled")
      (neomacs-mcp-test-await-end (list (neomacs-mcp-test-await-pid "pid"))))))

(ert-deftest neomacs-mcp-job-ends-with-the-editor ()
  (dolist (killed '(t nil))
    (neomacs-mcp-test-with-editor ()
      (make-directory "tmp")
      (neomacs-mcp-test-person '(setq temporary-file-directory "~/tmp/"))
      (let ((pids (cdr (neomacs-mcp-run-test--family))))
        (should (directory-files "tmp" nil "neomacs"))
        (if killed
            (neomacs-mcp-test-kill-editor)
          (neomacs-mcp-test-person '(run-at-time 0 nil #'kill-emacs) nil))
        (neomacs-mcp-test-await-end pids)
        (neomacs-mcp-test-wait (not (directory-files "tmp" nil "neomacs")))))))

(ert-deftest neomacs-mcp-job-sets-nothing-up-after-the-endpoint-has-stopped ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-run-test--start "sleep 600")
    (neomacs-mcp-test-person '(neomacs-mcp-stop))
    (neomacs-mcp-test-wait (not (neomacs-mcp-test-person 'neomacs-mcp-scheduler--ready)))
    (should-not (neomacs-mcp-test-person 'neomacs-mcp-footprint-installed))))

(ert-deftest neomacs-mcp-job-removes-only-what-dead-editors-have-left ()
  (neomacs-mcp-test-with-editor ()
    (let* ((dead (string-trim (shell-command-to-string "echo $$")))
           (kept (list (format "neomacs-mcp-%d-living" (emacs-pid))
                       (format "neomacs-mcp-%s-recent" dead)
                       (format "neomacs-mcp-%s-sources" dead))))
      (dolist (name (cons (format "neomacs-mcp-%s-orphan" dead) kept))
        (neomacs-mcp-test-write-file (concat "tmp/" name "/output") "")
        (unless (string-suffix-p "recent" name)
          (set-file-times (concat "tmp/" name) 0)))
      (neomacs-mcp-test-person '(setq temporary-file-directory "~/tmp/"))
      (neomacs-mcp-test-call 'run :command "true")
      (neomacs-mcp-test-person '(neomacs-mcp-stop))
      (should (seq-set-equal-p (directory-files "tmp" nil "neomacs") kept)))))

(ert-deftest neomacs-mcp-job-ends-with-the-cancelled-call-that-started-it ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'job)        ; Until then, it may be a one-shot pipe.
    (let ((id (neomacs-mcp-test-begin-call 'run :command "echo $$ >pid; exec sleep 600")))
      (let ((pid (neomacs-mcp-test-await-pid "pid")))
        (neomacs-mcp-test-send
         (neomacs-mcp-test-line nil "notifications/cancelled" (list :requestId id)))
        (neomacs-mcp-test-await-end (list pid))))))

(ert-deftest neomacs-mcp-run-that-is-stopped-at-its-deadline-leaves-nothing ()
  (neomacs-mcp-test-with-editor ()
    (make-directory "tmp")
    (neomacs-mcp-test-call 'run :command "true")
    (neomacs-mcp-test-person '(setq temporary-file-directory "~/tmp/" neomacs-mcp-timeout 0.5)
                             '(add-hook 'compilation-mode-hook (lambda () (sleep-for 600))) nil)
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'run :command "sleep 600") "deadline")
    (neomacs-mcp-test-wait (not (directory-files "tmp" nil "neomacs")))
    (should-not (string-search "running" (neomacs-mcp-test-call 'job)))))

(ert-deftest neomacs-mcp-jobs-are-bounded ()
  (neomacs-mcp-test-with-editor ()
    (let ((oldest (neomacs-mcp-test-job-id (neomacs-mcp-test-call 'run :command "true"))))
      (dotimes (_ 8) (neomacs-mcp-test-call 'run :command "true"))
      (dotimes (_ 8) (neomacs-mcp-run-test--start "sleep 600"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'run :command "true")
                               "8 jobs are running")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'job :job oldest) "no job"))))

(ert-deftest neomacs-mcp-spool-cuts-between-characters ()
  (random "spool")
  (dotimes (_ 500)
    (let* ((text (concat (mapcar (lambda (_) (seq-random-elt "aé日😀\n"))
                                 (make-list (random 12) nil))))
           (count (random 30))
           (last (neomacs-mcp-job-output-last (encode-coding-string text 'utf-8-unix) count)))
      (should (<= (length last) count))
      (should (string-suffix-p (neomacs-mcp-job-output-text last) text))
      (should (or (< count (string-bytes text)) (= (length last) (string-bytes text)))))))

(provide 'neomacs-mcp-run-test)
;;; neomacs-mcp-run-test.el ends here
