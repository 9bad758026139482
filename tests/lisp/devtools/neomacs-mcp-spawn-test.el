;;; neomacs-mcp-spawn-test.el --- Tests of spawned editors  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_spawn' and `neomacs_spawn_kill'.

;;; Code:

(require 'neomacs-mcp-test-process)

(defun neomacs-mcp-spawn-test--spawn (&rest arguments)
  "Spawn an editor with ARGUMENTS, and return its parsed identity."
  (neomacs-mcp-test-parse (apply #'neomacs-mcp-test-call 'spawn arguments)))

(defun neomacs-mcp-spawn-test--eval (editor code)
  "Return the text of evaluating CODE in EDITOR, an identity."
  (neomacs-mcp-test-call 'eval :instance (plist-get editor :instance) :code code))

(defun neomacs-mcp-spawn-test--kill (editor)
  "Call `neomacs_spawn_kill' on EDITOR, an identity, and return its text."
  (neomacs-mcp-test-call 'spawn_kill :target (plist-get editor :instance)))

(ert-deftest neomacs-mcp-spawned-gives-an-instance-that-discovery-never-picks ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("*.diary")
                                    neomacs-mcp-watchdog-survives-signals nil))
    (let* ((editor (neomacs-mcp-spawn-test--spawn))
           (id (plist-get editor :instance)))
      (should (equal (neomacs-mcp-spawn-test--eval editor "(setq only-there (emacs-pid))")
                     (number-to-string (plist-get editor :pid))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-get editor :features :deadline) "waits only")
      (should-not (neomacs-mcp-test-person '(boundp 'only-there)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'buffer_read :instance id
                                    :buffer (neomacs-mcp-test-write-file "a.diary" "dear"))
       "is private")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'run :instance id :command "echo $((6*7))")
                               id "42")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :instance id) "could not reach")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'identity) id "spawned")
      (should (equal (process-lines neomacs-mcp-test-relay "--print-socket")
                     (list (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor))))
      (neomacs-mcp-test-expect (neomacs-mcp-spawn-test--kill editor) "Ended")
      (should-not (neomacs-mcp-test-running-p (plist-get editor :pid)))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :instance id :code "1")
                               "No live editor")
      (neomacs-mcp-test-wait (not (file-exists-p (plist-get editor :socket)))))))

(defconst neomacs-mcp-spawn-test--tour
  '((buffer_manage :action "open" :buffer init)
    (show :buffer "init.el") (identity) (context) (buffer_list) (buffer_read) (settings)
    (search :pattern "pet" :buffer init) (layout :action "split_below")
    (command :name "forward-char" :buffer "init.el")
    (edit :edits [(:buffer "init.el" :old "1" :new "2")]) (undo :change "c1")
    (eval :code "(setq-local flymake-diagnostic-functions
                             (list (lambda (report &rest _) (funcall report nil))))
                 (flymake-mode)")
    (diagnostics) (symbols) (inspect)
    (xref :what "references" :symbol "pet" :buffer init)
    (refactor :action "rename" :buffer "init.el" :symbol "pet" :value "cat")
    (run :command "true") (job) (job_cancel :job job)
    (buffer_manage :action "open" :buffer "~/plan.org")
    (org_read :what "headings" :buffer "plan.org")
    (org_edit :action "todo" :buffer "plan.org" :heading "Task" :value "DONE")
    (describe :kind "function" :name "pet") (apropos :pattern "^pet$") (key_lookup :keys "C-f")
    (screenshot) (contrast :foreground "red" :background "tan")
    (instrument :action "trace" :function "pet") (ert)
    (command :name "ielm" :buffer "init.el") (repl :buffer "*ielm*" :input "1")
    (init_lint) (init_profile) (init_bisect))
  "Calls that succeed in this order, of every tool that a spawned editor serves.")

(ert-deftest neomacs-mcp-spawned-serves-every-tool ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "plan.org" "* TODO Task\n")
    (let* ((init (neomacs-mcp-test-write-config
                  "init.el" "(require 'ert) (defun pet () 1) (ert-deftest pets () (pet))"))
           (id (plist-get (neomacs-mcp-spawn-test--spawn :init init) :instance)))
      (pcase-dolist (`(,tool . ,arguments) neomacs-mcp-spawn-test--tour)
        (ert-info ((symbol-name tool))
          (apply #'neomacs-mcp-test-call tool :instance id
                 (cl-sublis `((init . ,init) (job . ,(concat "j1-" id))) arguments)))))
    (should-not (neomacs-mcp-test-person '(seq-some #'buffer-file-name (buffer-list))))
    (seq-doseq (tool (neomacs-mcp-test-get (neomacs-mcp-test-request "tools/list") :result :tools))
      (should (assq (intern (string-remove-prefix "neomacs_" (plist-get tool :name)))
                    `((spawn) (spawn_kill) ,@neomacs-mcp-spawn-test--tour))))))

(ert-deftest neomacs-mcp-spawned-leaves-the-persons-state-alone ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call-with-state
     (lambda (file)
       (let ((editor (neomacs-mcp-spawn-test--spawn :init file)))
         (should (equal (neomacs-mcp-spawn-test--eval
                         editor "(insert \"x\") (do-auto-save t) (and loaded savehist-mode)")
                        "t"))
         (should (= 1 (length (directory-files ".local/state/neomacs-mcp" nil "sock$"))))
         (neomacs-mcp-spawn-test--kill editor))))))

(ert-deftest neomacs-mcp-spawned-reports-an-init-file-that-goes-wrong ()
  (neomacs-mcp-test-with-editor ()
    (cl-flet ((init (text) (neomacs-mcp-test-write-config "init.el" text)))
      (neomacs-mcp-test-write-config "early-init.el" "(setq early \"Early\")")
      (should (equal (plist-get (neomacs-mcp-spawn-test--spawn :init (init "(error early)"))
                                :init_error)
                     "Early"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :init (init "(kill-emacs)"))
                               "ended as it started")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'spawn :init (init "(while t)") :timeout 1.5) "not ready")
      (neomacs-mcp-test-wait
       (= 1 (neomacs-mcp-test-person '(length neomacs-mcp-subprocess--processes)))))))

(ert-deftest neomacs-mcp-spawned-that-hangs-or-crashes-fails-its-calls ()
  (neomacs-mcp-test-with-editor ()
    (let ((crashing (neomacs-mcp-spawn-test--spawn))
          (hanging (neomacs-mcp-spawn-test--spawn)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'eval :instance (plist-get crashing :instance)
                                    :code "(signal-process (emacs-pid) 'kill)")
       "ended before it answered")
      (signal-process (plist-get hanging :pid) 'stop)
      (neomacs-mcp-test-person '(setq neomacs-mcp-peer-patience 0.1))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'eval :instance (plist-get hanging :instance) :code "1")
       "did not answer")
      (neomacs-mcp-spawn-test--kill hanging)
      (should-not (neomacs-mcp-test-running-p (plist-get hanging :pid))))))

(ert-deftest neomacs-mcp-spawned-keeps-to-four-that-end-with-the-host ()
  (neomacs-mcp-test-with-editor ()
    (let ((editors (mapcar (lambda (_) (neomacs-mcp-spawn-test--spawn)) '(1 2 3 4))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn) "limit is 4")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'spawn_kill :target (neomacs-mcp-test-editor-instance
                                                         neomacs-mcp-test-editor))
       "no other is ever ended")
      (neomacs-mcp-test-kill-editor)
      (neomacs-mcp-test-await-end (mapcar (lambda (editor) (plist-get editor :pid)) editors)))))

(ert-deftest neomacs-mcp-spawned-and-probes-leave-no-temporary-file ()
  (neomacs-mcp-test-with-home
    (make-directory "tmp")
    (setq neomacs-mcp-test-editor
          (neomacs-mcp-test-start-editor
           :environment (list (concat "TMPDIR=" (expand-file-name "tmp")))))
    (let ((init (neomacs-mcp-test-write-config
                 "init.el" "(make-temp-file \"own\") (call-process \"mktemp\")")))
      (neomacs-mcp-test-call 'init_profile)
      (neomacs-mcp-test-call 'run :command "sleep 600" :wait 0 :instance
                             (plist-get (neomacs-mcp-spawn-test--spawn :init init) :instance)))
    (neomacs-mcp-test-kill-editor)
    (neomacs-mcp-test-wait (not (directory-files "tmp" nil "neomacs\\|own\\|tmp")))))

(ert-deftest neomacs-mcp-spawned-says-at-once-that-it-cannot-listen ()
  (neomacs-mcp-test-with-editor ()
    (let ((long (expand-file-name (make-string 110 ?x))))
      (make-directory long)
      (neomacs-mcp-test-person `(setq temporary-file-directory ,long))
      (let ((text (neomacs-mcp-test-call-error 'spawn)))
        (neomacs-mcp-test-expect text "ended as it started" "too long")
        (should-not (string-search "Saved" text))))))

(ert-deftest neomacs-mcp-spawned-ends-when-idle ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(neomacs-mcp-load) '(setq neomacs-mcp-spawned-idle-seconds 1))
    (neomacs-mcp-test-await-end (list (plist-get (neomacs-mcp-spawn-test--spawn) :pid)))))

(ert-deftest neomacs-mcp-spawned-attaches-a-daemon-and-never-ends-it ()
  (neomacs-mcp-test-with-editor ()
    (let* ((server (expand-file-name "my server"))
           (daemon (neomacs-mcp-test-own
                    (start-process "daemon" nil neomacs-mcp-test-emacs "-Q"
                                   (concat "--fg-daemon=" server)))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :attach (concat server "x"))
                               "Cannot attach")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :attach server :display "none")
                               "attach alone")
      (neomacs-mcp-test-wait (ignore-error file-error
                               (always (delete-process (make-network-process
                                                        :name "probe" :family 'local
                                                        :service server)))))
      (let ((editor (neomacs-mcp-spawn-test--spawn :attach server)))
        (should (= (plist-get editor :pid) (process-id daemon)))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :attach server)
                                 "attached already")
        (neomacs-mcp-spawn-test--eval editor "(setq kept 42)")
        (should (= 1 (length (process-lines neomacs-mcp-test-relay "--print-socket"))))
        (neomacs-mcp-test-expect (neomacs-mcp-spawn-test--kill editor) "Let go")
        (neomacs-mcp-test-wait (not (file-exists-p (plist-get editor :socket)))))
      (let ((editor (neomacs-mcp-spawn-test--spawn :attach server)))
        (should (equal (neomacs-mcp-spawn-test--eval editor "kept") "42"))
        (neomacs-mcp-test-person '(neomacs-mcp-stop))
        (neomacs-mcp-test-wait (not (file-exists-p (plist-get editor :socket))))
        (should (process-live-p daemon))))))

(ert-deftest neomacs-mcp-spawned-runs-in-batch-what-cannot-be-a-daemon ()
  (neomacs-mcp-test-with-editor ()
    (set-file-modes (neomacs-mcp-test-write-file
                     "editor" "#!/bin/sh\ncase $2 in --fg-daemon*) exit 1; esac
exec \"$EMACS\" \"$@\"")
                    #o700)
    (neomacs-mcp-test-person `(setq invocation-name ,(expand-file-name "editor")))
    (should (equal (neomacs-mcp-spawn-test--eval (neomacs-mcp-spawn-test--spawn)
                                                 "noninteractive")
                   "t"))))

(ert-deftest neomacs-mcp-spawned-says-why-it-has-no-display ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn :display "inherit")
                             "Use display")))

(ert-deftest neomacs-mcp-spawned-reproduces-a-bug-under-xvfb ()
  (skip-unless (fboundp 'x-export-frames))
  (neomacs-mcp-test-with-editor ()
    (let* ((look '(list (mapcar #'buffer-name (mapcar #'window-buffer (window-list)))
                        (length (frame-list)) (face-background 'mode-line)))
           (before (neomacs-mcp-test-person look))
           (editor (neomacs-mcp-spawn-test--spawn :display "xvfb"))
           (pid (plist-get editor :pid)))
      (neomacs-mcp-spawn-test--eval
       editor "(switch-to-buffer \"bug\") (set-face-background 'mode-line \"red\")")
      (let* ((reply (neomacs-mcp-test-receive
                     (neomacs-mcp-test-begin-call 'screenshot :format "png"
                                                  :instance (plist-get editor :instance))))
             (image (seq-find (lambda (part) (plist-get part :data))
                              (neomacs-mcp-test-get reply :result :content))))
        (should (string-prefix-p "\211PNG" (base64-decode-string (plist-get image :data)))))
      (should (equal (neomacs-mcp-test-person look) before))
      (let ((group (seq-filter (lambda (other) (eql (alist-get 'pgrp (process-attributes other))
                                                    pid))
                               (list-system-processes))))
        (should (member "Xvfb" (mapcar (lambda (other)
                                         (alist-get 'comm (process-attributes other)))
                                       group)))
        (neomacs-mcp-test-kill-editor)
        (neomacs-mcp-test-await-end group)))))

(ert-deftest neomacs-mcp-spawned-follows-its-options ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(setq neomacs-mcp-spawned-max-editors 1))
    (neomacs-mcp-spawn-test--spawn)
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'spawn) "is 1 editor,")
    (let ((server (neomacs-mcp-test-write-file
                   "my X" "#!/bin/sh\n: >\"$0 has run\"\n")))
      (set-file-modes server #o755)
      (neomacs-mcp-test-person `(setq neomacs-mcp-spawned-max-editors 2
                                      neomacs-mcp-spawned-display 'xvfb
                                      neomacs-mcp-spawned-xvfb-program ,server))
      (should (or (string-search "without graphics"
                                 (neomacs-mcp-test-call-error 'spawn))
                  (file-exists-p "my X has run"))))))

(provide 'neomacs-mcp-spawn-test)
;;; neomacs-mcp-spawn-test.el ends here
