;;; neomacs-mcp-init-trial.el --- Run probes of an init file, as a job  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The person's side of neomacs-mcp-init-probe.el.  A job runs a series of probes.
;; Nothing waits for one: when it has ended or its time is over, its record is
;; read into a trial, in turns with the person, and the series goes on with that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-scratch)
(require 'neomacs-mcp-subprocess)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(cl-defstruct (neomacs-mcp-init-trial-series (:constructor neomacs-mcp-init-trial--make-series) (:copier nil))
  "The probes of one job."
  job config environment
  (seconds nil :documentation "The time limit of a probe.")
  (probes 0 :documentation "How many have been started."))

(cl-defstruct (neomacs-mcp-init-trial-step (:constructor neomacs-mcp-init-trial--make-step) (:copier nil))
  "One top-level form, or another step of a start."
  (name nil :documentation "What it is, or the file of a form.")
  (source nil :documentation "For a form, the text of that file.")
  start end seconds failure
  (loads nil :documentation "The first source file that it loads."))

(cl-defstruct (neomacs-mcp-init-trial (:constructor neomacs-mcp-init-trial--make) (:copier nil))
  "What one probe has shown."
  (steps (list (neomacs-mcp-init-trial--make-step :name "the start of Emacs")))
  (file nil :documentation "The name and text of the last file that was begun.")
  (collected nil :documentation "The count and seconds of garbage collections.")
  lines holds done)

(defvar neomacs-mcp-init-trial--series nil
  "The series that is being worked on.")

;;;; The series

(defun neomacs-mcp-init-trial-begin (job config seconds function)
  "Call FUNCTION, which has JOB try CONFIG in probes of at most SECONDS each."
  (let ((neomacs-mcp-init-trial--series
         (neomacs-mcp-init-trial--make-series :job job :config config :seconds seconds
                                              :environment process-environment)))
    (funcall function)))

(defun neomacs-mcp-init-trial-count ()
  "Return how many probes the series has started."
  (neomacs-mcp-init-trial-series-probes neomacs-mcp-init-trial--series))

(defun neomacs-mcp-init-trial-say (text)
  "Add the line TEXT, without its secrets, to the output of the series."
  (neomacs-mcp-job-say (neomacs-mcp-init-trial-series-job neomacs-mcp-init-trial--series)
                       (neomacs-mcp-redact text)))

(defun neomacs-mcp-init-trial-conclude (&rest lines)
  "End the series with the result LINES, which are strings, nil or lists of them."
  (let ((job (neomacs-mcp-init-trial-series-job neomacs-mcp-init-trial--series))
        (text (neomacs-mcp-redact (string-join (flatten-tree lines) "\n"))))
    (setf (neomacs-mcp-job-summary job) (lambda () text))
    (neomacs-mcp-job-end job "exit 0")))

(defun neomacs-mcp-init-trial--go-on (series function)
  "Have FUNCTION go on with SERIES soon, under the guard, unless its job ends."
  (let ((job (neomacs-mcp-init-trial-series-job series)))
    (neomacs-mcp-scheduler-add
     (lambda ()
       (unless (neomacs-mcp-job-ended job)
         (condition-case err
             (let ((neomacs-mcp-init-trial--series series))
               (neomacs-mcp-guard function))
           (neomacs-mcp-error (neomacs-mcp-job-say job (cadr err))
                              (neomacs-mcp-job-end job "failed"))))))))

;;;; The record

(defun neomacs-mcp-init-trial--add (trial entry)
  "Add ENTRY of the record to TRIAL, whose lists have the last one first."
  (let ((step (car (neomacs-mcp-init-trial-steps trial))))
    (pcase-exhaustive entry
      (`(step ,seconds ,name)
       (setf (neomacs-mcp-init-trial-step-seconds step) seconds)
       (push (neomacs-mcp-init-trial--make-step :name name) (neomacs-mcp-init-trial-steps trial)))
      (`(source . ,file) (setf (neomacs-mcp-init-trial-file trial) file))
      (`(form ,seconds ,start ,end)
       (setf (neomacs-mcp-init-trial-step-seconds step) seconds)
       (pcase-let ((`(,name ,source) (neomacs-mcp-init-trial-file trial)))
         (push (neomacs-mcp-init-trial--make-step :name name :source source :start (1- start)
                                                  :end (1- end))
               (neomacs-mcp-init-trial-steps trial))))
      (`(collected . ,figures) (setf (neomacs-mcp-init-trial-collected trial) figures))
      (`(failed ,text)
       (setf (neomacs-mcp-init-trial-step-failure step) (concat "fails: " text)))
      (`(loads ,file) (setf (neomacs-mcp-init-trial-step-loads step) file))
      (`(line ,text) (push text (neomacs-mcp-init-trial-lines trial)))
      ('(holds) (setf (neomacs-mcp-init-trial-holds trial) t))
      (`(done ,seconds) (setf (neomacs-mcp-init-trial-step-seconds step) seconds
                              (neomacs-mcp-init-trial-done trial) t)))))

(defun neomacs-mcp-init-trial--close (trial ending)
  "Return TRIAL with its lists in order.  If it has broken off, ENDING says why."
  (unless (neomacs-mcp-init-trial-done trial)
    (setf (neomacs-mcp-init-trial-step-failure (car (neomacs-mcp-init-trial-steps trial))) ending))
  (cl-callf nreverse (neomacs-mcp-init-trial-steps trial))
  (cl-callf nreverse (neomacs-mcp-init-trial-lines trial))
  trial)

(defun neomacs-mcp-init-trial--read (series process ending then)
  "Go on with SERIES by calling THEN with the trial in the record of PROCESS.
If that breaks off, ENDING says why."
  (let ((record (neomacs-mcp-scratch-read (neomacs-mcp-subprocess-file process "record")))
        (trial (neomacs-mcp-init-trial--make))
        (start 0))
    (cl-labels ((read-entry ()
                  (when-let* ((end (string-search "\n" record start)))
                    (neomacs-mcp-init-trial--add trial (car (read-from-string record start end)))
                    (setq start (1+ end))))
                (take-turn ()
                  (while (and (read-entry) (neomacs-mcp-scheduler-time-left-p)))
                  (if (string-search "\n" record start)
                      (neomacs-mcp-init-trial--go-on series #'take-turn)
                    (funcall then (neomacs-mcp-init-trial--close trial ending)))))
      (neomacs-mcp-init-trial--go-on series #'take-turn))))

;;;; Probes

(defun neomacs-mcp-init-trial--command (call directory)
  "Return the command for a probe that makes CALL, and has DIRECTORY."
  ;; What it prints is dropped, but the pipe stays open until it ends.
  `("/bin/sh" "-c" "exec \"$@\" 9>&1 >/dev/null 2>&1" "neomacs-mcp"
    ,@(neomacs-mcp-scratch-command
       '("--batch" "--no-site-file")
       (apply #'neomacs-mcp-scratch-task (concat directory "task")
              'neomacs-mcp-init-probe 'neomacs-mcp-init-probe-main (concat directory "record") call))))

(defun neomacs-mcp-init-trial-run (function arguments then)
  "Start a probe in which FUNCTION gets the configuration and ARGUMENTS.
The series goes on with THEN, which gets the trial."
  (let* ((series neomacs-mcp-init-trial--series)
         (seconds (neomacs-mcp-init-trial-series-seconds series))
         (call `(,function ,(neomacs-mcp-init-trial-series-config series) ,@arguments))
         (default-directory (expand-file-name "~/"))
         (process-environment (neomacs-mcp-init-trial-series-environment series))
         (timer nil)
         (end (lambda (ending process)
                (when timer
                  (cancel-timer (cl-shiftf timer nil))
                  (neomacs-mcp-init-trial--read series process ending then)
                  (neomacs-mcp-subprocess-cut process)))))
    (cl-incf (neomacs-mcp-init-trial-series-probes series))
    (neomacs-mcp-uninterrupted
      (let ((process (neomacs-mcp-subprocess (apply-partially #'neomacs-mcp-init-trial--command call)
                                             (apply-partially end "ends Emacs: it exits or crashes"))))
        (setf (neomacs-mcp-job-process (neomacs-mcp-init-trial-series-job series)) process
              timer (run-at-time seconds nil end
                                 (format "hangs: it was still running at the probe_timeout \
of %s s" seconds)
                                 process))))))

;;;; What a trial shows

(defun neomacs-mcp-init-trial-step-text (step)
  "Return the start of the text of STEP if it is a form, or else nil."
  (when-let* ((source (neomacs-mcp-init-trial-step-source step)))
    (let ((form (substring source (neomacs-mcp-init-trial-step-start step) (neomacs-mcp-init-trial-step-end step))))
      ;; Once cut, a secret may no longer look like one.
      (neomacs-mcp-print-shorten (neomacs-mcp-redact (neomacs-mcp-print-shorten form 10000)) 600))))

(defun neomacs-mcp-init-trial-step-place (step)
  "Return the name of STEP, or the file and lines of a form."
  (if-let* ((source (neomacs-mcp-init-trial-step-source step)))
      (with-temp-buffer
        (insert (substring source 0 (neomacs-mcp-init-trial-step-end step)))
        (format "%s:%d-%d" (neomacs-mcp-init-trial-step-name step)
                (line-number-at-pos (1+ (neomacs-mcp-init-trial-step-start step)))
                (line-number-at-pos (1- (point)))))
    (neomacs-mcp-init-trial-step-name step)))

(defun neomacs-mcp-init-trial-forms (trial)
  "Return the steps of TRIAL that are forms."
  (seq-filter #'neomacs-mcp-init-trial-step-source (neomacs-mcp-init-trial-steps trial)))

(defun neomacs-mcp-init-trial-failed-step (trial)
  "Return the first step of TRIAL that went wrong, or nil."
  (seq-find #'neomacs-mcp-init-trial-step-failure (neomacs-mcp-init-trial-steps trial)))

(defun neomacs-mcp-init-trial-failure (trial)
  "Return where and how TRIAL first went wrong, as text, or nil."
  (when-let* ((step (neomacs-mcp-init-trial-failed-step trial)))
    (concat (neomacs-mcp-init-trial-step-place step) " " (neomacs-mcp-init-trial-step-failure step))))

(provide 'neomacs-mcp-init-trial)
;;; neomacs-mcp-init-trial.el ends here
