;;; neomacs-mcp-init-trial.el --- Lint, profile and bisect a configuration  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The jobs behind the tools in neomacs-mcp-init.el.  Each runs a series of
;; probes, and writes a report.  Nothing waits for a probe: when it ends, a
;; callback gets its last state, which is called a trial here.  See
;; neomacs-mcp-init-probe.el for what a state and a step hold.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-init-org)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-scratch)
(require 'neomacs-mcp-subprocess)
(require 'seq)
(eval-when-compile (require 'subr-x))
(eval-when-compile (require 'cl-lib))

(defvar neomacs-mcp-init-trial-series nil
  "The series of probes that is being worked on.
It is a plist of the `:job', the `:config', the `:environment', the
`:seconds' that a probe may take, and the number of `:probes' so far.
A `:note' ends the report.  A bisection adds its own settings.")

(defun neomacs-mcp-init-trial--get (key)
  "Return the value of KEY in the current series."
  (plist-get neomacs-mcp-init-trial-series key))

(gv-define-setter neomacs-mcp-init-trial--get (value key)
  `(plist-put neomacs-mcp-init-trial-series ,key ,value))

;;;; Probes

(defun neomacs-mcp-init-trial--later (series function)
  "Call FUNCTION for SERIES soon, under the guard, unless its job has ended."
  (neomacs-mcp-scheduler-add
   (lambda ()
     (let ((neomacs-mcp-init-trial-series series)
           (job (plist-get series :job)))
       (condition-case err
           (unless (neomacs-mcp-job-ended job) (neomacs-mcp-guard function))
         (neomacs-mcp-error (neomacs-mcp-job-say job (cadr err))
                            (neomacs-mcp-job-end job "failed")))))))

(defun neomacs-mcp-init-trial--read (process ending)
  "Return the trial of the probe PROCESS.  If it broke off, ENDING says why."
  (let ((trial (neomacs-mcp-scratch-read
                (neomacs-mcp-subprocess-file process "record"))))
    (if (or (plist-get trial :done) (plist-get trial :failure))
        trial
      `(:failure (,(plist-get trial :step) ,ending ,(plist-get trial :count))
                 ,@trial :count 0 :forms 0))))

(defun neomacs-mcp-init-trial--probe (call then)
  "Start a probe for CALL, and later call THEN with the trial.
CALL is a list of a feature, one of its functions, and the arguments."
  (let* ((series neomacs-mcp-init-trial-series)
         (seconds (plist-get series :seconds))
         (default-directory (expand-file-name "~/"))
         (process-environment (plist-get series :environment))
         (timer nil)
         (command
          (lambda (directory)
            ;; What it prints is dropped, but the pipe stays open until it ends.
            `("/bin/sh" "-c" "exec \"$@\" 9>&1 >/dev/null 2>&1" "neomacs-mcp"
              ,@(neomacs-mcp-scratch-command
                 '("--batch" "--no-site-file")
                 (apply #'neomacs-mcp-scratch-task (concat directory "task")
                        'neomacs-mcp-init-probe 'neomacs-mcp-init-probe-main
                        (concat directory "record") call)))))
         (end (lambda (ending process)
                (when timer
                  (cancel-timer (cl-shiftf timer nil))
                  (neomacs-mcp-init-trial--later
                   series (apply-partially
                           then (neomacs-mcp-init-trial--read process ending)))
                  (neomacs-mcp-subprocess-cut process)))))
    (neomacs-mcp-uninterrupted
      (let ((process (neomacs-mcp-subprocess
                      command
                      (apply-partially end "ends Emacs: it exits or crashes"))))
        (setf (neomacs-mcp-job-process (plist-get series :job)) process
              timer (run-at-time seconds nil end (format "hangs: it was still \
running at the probe_timeout of %s s" seconds)
                                 process))))))

(defun neomacs-mcp-init-trial--start (feature function arguments then)
  "Start up in a probe, and later call THEN with the trial.
There, FUNCTION of FEATURE gets the configuration and ARGUMENTS.  A module
is tried within the configuration around it, unless that does not load it."
  (let* ((config (neomacs-mcp-init-trial--get :config))
         (outer (plist-get config :outer)))
    (cl-incf (neomacs-mcp-init-trial--get :probes))
    (neomacs-mcp-init-trial--probe
     `(,feature ,function ,(or outer config) ,@arguments)
     (lambda (trial)
       (when outer
         (setf (neomacs-mcp-init-trial--get :config)
               (if (plist-get trial :reached) outer `(:outer nil ,@config))))
       (if (or (not outer) (plist-get trial :reached))
           (funcall then trial)
         (setf (neomacs-mcp-init-trial--get :note)
               (format "The file was tried alone: a start with %s does not get \
to it." (plist-get outer :file)))
         (neomacs-mcp-init-trial--start feature function arguments then))))))

;;;; Reports

(defun neomacs-mcp-init-trial--place (step)
  "Return the name of STEP, or its file and lines."
  (cl-destructuring-bind (&key name file line last column origin
                               &allow-other-keys)
      step
    (cond (origin (format "%s (tangled to %s:%d)" origin file line))
          (file (format "%s:%d%s%d" file line (if last "-" ":")
                        (or last column)))
          (t (or name "the start of Emacs")))))

(defun neomacs-mcp-init-trial--quote (step text &optional bytes)
  "Return TEXT, which comes from STEP, without secrets and cut to BYTES."
  (cond ((not text) nil)
        ((and (plist-get step :file)
              (neomacs-mcp-private-file-p (plist-get step :file)))
         neomacs-mcp-redact-placeholder)
        ;; Once cut, a secret may no longer look like one.
        (bytes (neomacs-mcp-print-shorten (neomacs-mcp-redact text) bytes))
        (t text)))

(defun neomacs-mcp-init-trial--failure (trial)
  "Return where and how TRIAL first went wrong, as text, or nil."
  (pcase (plist-get trial :failure)
    (`(,step ,text ,_) (concat (neomacs-mcp-init-trial--place step) " "
                               (neomacs-mcp-init-trial--quote step text)))))

(defun neomacs-mcp-init-trial--org-files (steps)
  "Return the Org files from which the forms STEPS may have been tangled."
  (let ((config (neomacs-mcp-init-trial--get :config)))
    (mapcan (lambda (directory)
              (unless (or (not directory) (file-remote-p directory))
                (seq-filter #'neomacs-mcp-regular-file-p
                            (ignore-error file-error
                              (directory-files directory t "\\.org\\'")))))
            (delete-dups
             `(,@(mapcan (lambda (file)
                           (let ((true
                                  (file-name-directory (file-truename file))))
                             (list (file-name-directory file) true
                                   (expand-file-name "../" true))))
                         (delete-dups
                          (mapcar (lambda (step) (plist-get step :file))
                                  steps)))
               ,(plist-get config :directory) ,(plist-get config :project))))))

(defun neomacs-mcp-init-trial--conclude (steps report)
  "End the job with the lines that the function REPORT returns.
First give an `:origin' to those of STEPS that come from an Org file.
The lines may be nil, or in nested lists."
  (let* ((job (neomacs-mcp-init-trial--get :job))
         (forms (seq-filter (lambda (step) (plist-get step :file)) steps))
         (orgs (and forms (neomacs-mcp-init-trial--org-files forms)))
         (end (lambda (trial)
                (seq-mapn (lambda (form origin) (plist-put form :origin origin))
                          forms (plist-get trial :origins))
                (let ((text (neomacs-mcp-redact
                             (neomacs-mcp-introspect-lines
                              (funcall report)
                              (neomacs-mcp-init-trial--get :note)))))
                  (setf (neomacs-mcp-job-summary job) (lambda () text)))
                (neomacs-mcp-job-end job "exit 0"))))
    (if (not orgs)
        (funcall end nil)
      ;; The call's own limit may be too short for loading Org.
      (setf (neomacs-mcp-init-trial--get :seconds) 30)
      (neomacs-mcp-init-trial--probe
       `(neomacs-mcp-init-org neomacs-mcp-init-org ,forms ,orgs) end))))

;;;; Lint and profile

(defun neomacs-mcp-init-trial--lint-report (trial)
  "Return the lines about the findings in TRIAL."
  (cl-destructuring-bind (&key failure findings total left-out
                               &allow-other-keys)
      trial
    (list (and failure (concat "The check is incomplete: "
                               (neomacs-mcp-init-trial--failure trial)))
          (and total (format "Findings: %d%s" total
                             (if (> total (length findings))
                                 (format ", of which %d follow"
                                         (length findings))
                               "")))
          (mapcar (lambda (finding)
                    (concat (neomacs-mcp-init-trial--place finding) ": "
                            (neomacs-mcp-init-trial--quote
                             finding (plist-get finding :message))))
                  findings)
          (and left-out (> left-out 0)
               (format "Left out: %d about code that is not loaded."
                       left-out)))))

(defun neomacs-mcp-init-trial-lint ()
  "Report the compiler's findings.  It also searches this editor's `load-path'."
  (neomacs-mcp-init-trial--start
   'neomacs-mcp-init-lint 'neomacs-mcp-init-lint (list load-path)
   (lambda (trial)
     (neomacs-mcp-init-trial--conclude
      (cons (car (plist-get trial :failure)) (plist-get trial :findings))
      (lambda () (neomacs-mcp-init-trial--lint-report trial))))))

(defun neomacs-mcp-init-trial--profile-report (trial)
  "Return the lines about where the time of TRIAL went."
  (cl-destructuring-bind (&key failure total forms slowest files collected hot
                               &allow-other-keys)
      trial
    (list
     (and failure (concat "The start is incomplete: "
                          (neomacs-mcp-init-trial--failure trial)))
     (when total
       (list
        (format "Total: %.3f s for %s. Slowest:" (+ total (cadr collected))
                (neomacs-mcp-print-count forms "form"))
        (cl-loop for (step seconds) in slowest
                 for text = (neomacs-mcp-init-trial--quote
                             step (plist-get step :text) 100)
                 collect (concat (format "%.3f s " seconds)
                                 (neomacs-mcp-init-trial--place step)
                                 (and text ": ")
                                 (and text (car (split-string text "\n")))))
        (when (cdr files)
          (cons "Slowest files:" (cl-loop for (file seconds) in files
                                          collect (format "%.3f s %s" seconds
                                                          file))))
        (apply #'format "Garbage collections: %d, in %.3f s of the total"
               collected)
        "CPU hot spots:"
        (or (cl-loop for (name _ share) in hot
                     collect (format "%3d%% %s" share name))
            "not sampled"))))))

(defun neomacs-mcp-init-trial-profile (count)
  "Report where the time of a start goes, with COUNT hot spots."
  (neomacs-mcp-init-trial--start
   'neomacs-mcp-init-probe 'neomacs-mcp-init-probe-profile (list count)
   (lambda (trial)
     (neomacs-mcp-init-trial--conclude
      (mapcar #'car
              (cons (plist-get trial :failure) (plist-get trial :slowest)))
      (lambda () (neomacs-mcp-init-trial--profile-report trial))))))

;;;; Bisecting

(defun neomacs-mcp-init-trial--symptom (trial)
  "Return what is wrong with TRIAL, as text, or nil."
  (if (plist-get trial :holds)
      "the predicate holds"
    (neomacs-mcp-init-trial--failure trial)))

(defun neomacs-mcp-init-trial--test (stop then)
  "Start up as far as the stopping point STOP, or wholly if that is nil.
Try the predicate, and later call THEN with the trial."
  (neomacs-mcp-init-trial--start
   'neomacs-mcp-init-probe 'neomacs-mcp-init-probe-test
   (list stop (neomacs-mcp-init-trial--get :predicate)
         (neomacs-mcp-init-trial--get :from-source))
   (lambda (trial)
     (neomacs-mcp-job-say
      (neomacs-mcp-init-trial--get :job)
      (neomacs-mcp-redact
       (format "Probe %d, %s: %s" (neomacs-mcp-init-trial--get :probes)
               (if stop (neomacs-mcp-print-count stop "step") "all forms")
               (or (neomacs-mcp-init-trial--symptom trial) "good"))))
     (funcall then trial))))

(defun neomacs-mcp-init-trial--decide (&rest parts)
  "End with the verdict that PARTS make: strings, and steps for their places."
  (neomacs-mcp-init-trial--conclude
   (seq-filter #'consp parts)
   (lambda ()
     (list (mapconcat (lambda (part)
                        (if (consp part)
                            (neomacs-mcp-init-trial--place part)
                          part))
                      parts "")
           (format "Probes used: %d" (neomacs-mcp-init-trial--get :probes))))))

(defun neomacs-mcp-init-trial--blame (trial step symptom)
  "End with the verdict that STEP of TRIAL has the text SYMPTOM."
  (apply #'neomacs-mcp-init-trial--decide
         (if-let* ((number (plist-get step :number)))
             (format "First bad form: number %d, at " number)
           "First bad step: ")
         step "\n"
         (neomacs-mcp-init-trial--quote step (plist-get step :text) 600)
         (pcase (plist-get trial :caught)
           (`(,(pred (equal step)) ,text)
            (unless (string-search text symptom)
              (concat "\nA form that loads it catches its error: "
                      (neomacs-mcp-init-trial--quote step text)))))
         "\n" symptom
         (cl-loop while (setq step (plist-get step :parent))
                  nconc (list "\nLoaded by " step))))

(defun neomacs-mcp-init-trial--narrow (symptom good bad trial)
  "Find the step that brings SYMPTOM, between the stopping points GOOD and BAD.
TRIAL stopped at BAD.  Part of a configuration may well fail in other
ways, which do not count."
  (let ((middle (/ (+ good bad 1) 2)) (step (plist-get trial :passed)))
    (cond ((zerop bad)
           (neomacs-mcp-init-trial--decide
            "No form is to blame. Even without any, " symptom))
          ((= middle bad)
           (neomacs-mcp-init-trial--blame trial step
                                          (concat "After it, " symptom)))
          ((>= (neomacs-mcp-init-trial--get :probes)
               (neomacs-mcp-init-trial--get :max-probes))
           (neomacs-mcp-init-trial--decide
            "Stopped at max_probes. The bad form is after "
            (or (neomacs-mcp-init-trial--get :good) "the start")
            ", and no later than " step))
          (t (neomacs-mcp-init-trial--test
              middle
              (lambda (part)
                (if (equal (neomacs-mcp-init-trial--symptom part) symptom)
                    (neomacs-mcp-init-trial--narrow symptom good middle part)
                  (setf (neomacs-mcp-init-trial--get :good)
                        (plist-get part :passed))
                  (neomacs-mcp-init-trial--narrow
                   symptom middle bad trial))))))))

(defun neomacs-mcp-init-trial--search (trial)
  "Find the form behind what is wrong with TRIAL, which was not stopped early."
  (pcase-let* ((`(,step ,text ,count) (plist-get trial :failure))
               (symptom (neomacs-mcp-init-trial--symptom trial))
               (caught (plist-get trial :caught))
               (blame (lambda (before)
                        (if (plist-get before :holds)
                            (neomacs-mcp-init-trial--search
                             `(:failure nil ,@before))
                          (neomacs-mcp-init-trial--blame
                           trial step
                           (concat "It " (neomacs-mcp-init-trial--quote
                                          step text)))))))
    (cond ((plist-get step :file)
           (if (neomacs-mcp-init-trial--get :predicate)
               (neomacs-mcp-init-trial--test (1- count) blame)
             (funcall blame nil)))
          ((equal (plist-get step :name) "the predicate")
           (neomacs-mcp-init-trial--decide
            "Not bisected: after the whole file, " symptom))
          (symptom
           (neomacs-mcp-init-trial--narrow symptom -1 (plist-get trial :count)
                                           trial))
          (t (neomacs-mcp-init-trial--decide
              (concat "Nothing is bad: "
                      (neomacs-mcp-print-count (plist-get trial :forms)
                                               "form loads" "forms load"))
              (and (neomacs-mcp-init-trial--get :predicate)
                   ", and after them the predicate is nil")
              "."
              (and caught "\nAn error is caught in ") (car caught)
              (and caught ": ")
              (neomacs-mcp-init-trial--quote (car caught) (cadr caught)))))))

(defun neomacs-mcp-init-trial-bisect (predicate max-probes)
  "Find the first form that fails, hangs or makes the form PREDICATE true.
Use at most MAX-PROBES."
  (setf (neomacs-mcp-init-trial--get :predicate) predicate
        (neomacs-mcp-init-trial--get :max-probes) max-probes)
  (neomacs-mcp-init-trial--test
   nil
   (lambda (trial)
     (if (not (and (plist-get trial :compiled)
                   (neomacs-mcp-init-trial--symptom trial)))
         (neomacs-mcp-init-trial--search trial)
       ;; Only source has forms, but it may not have the fault.
       (setf (neomacs-mcp-init-trial--get :from-source) t)
       (neomacs-mcp-init-trial--test
        nil
        (lambda (source)
          (if (if (plist-get trial :holds)
                  (plist-get source :holds)
                (equal (cadr (plist-get trial :failure))
                       (cadr (plist-get source :failure))))
              (neomacs-mcp-init-trial--search source)
            (setf (neomacs-mcp-init-trial--get :from-source) nil
                  (neomacs-mcp-init-trial--get :note)
                  "This does not happen when the configuration's \
.elc files are ignored.  Delete them, or compile them again.")
            (neomacs-mcp-init-trial--search trial))))))))

(provide 'neomacs-mcp-init-trial)
;;; neomacs-mcp-init-trial.el ends here
