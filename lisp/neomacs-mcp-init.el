;;; neomacs-mcp-init.el --- Lint, profile and bisect an init file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This runs in a batch Emacs that is the process of a job.  It starts probes,
;; waits for them, and prints what they show.

;;; Code:

(require 'neomacs-mcp-print)
(require 'neomacs-mcp-scratch)
(require 'neomacs-mcp-tether)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-init--max-steps 15
  "How many of the slowest steps a profile lists.")

(defvar neomacs-mcp-init--directory nil
  "The private directory of the job.")

(defvar neomacs-mcp-init--config nil
  "The configuration on trial, from `neomacs-mcp-config'.")

(defvar neomacs-mcp-init--seconds nil
  "The time limit of a probe.")

(defvar neomacs-mcp-init--probes 0
  "How many probes have been started.")

(cl-defstruct (neomacs-mcp-init-step (:constructor neomacs-mcp-init--make-step (place text))
                                     (:copier nil))
  "One top-level form, which has a text, or another step of a start."
  place text seconds failure)

(cl-defstruct (neomacs-mcp-init-trial (:constructor neomacs-mcp-init--make-trial)
                                      (:copier nil))
  "What one probe has shown."
  steps lines holds done)

(defun neomacs-mcp-init--say (template &rest objects)
  "Print the line that TEMPLATE makes of OBJECTS, at once."
  (let ((locale-coding-system 'utf-8-unix))
    (message "%s" (apply #'format template objects))))

;;;; Probes

(defun neomacs-mcp-init--trial (record ending)
  "Return the trial in the file RECORD.  If it breaks off, ENDING says why."
  (let* ((step (neomacs-mcp-init--make-step "the start of Emacs" nil))
         (trial (neomacs-mcp-init--make-trial :steps (list step))))
    (dolist (entry (neomacs-mcp-scratch-read record))
      (pcase-exhaustive entry
        (`(step ,seconds ,place ,text)
         (setf (neomacs-mcp-init-step-seconds step) seconds
               step (neomacs-mcp-init--make-step place text))
         (push step (neomacs-mcp-init-trial-steps trial)))
        (`(failed ,text) (setf (neomacs-mcp-init-step-failure step)
                               (concat "fails: " (neomacs-mcp-shorten text 1000))))
        (`(line ,text) (push text (neomacs-mcp-init-trial-lines trial)))
        ('(holds) (setf (neomacs-mcp-init-trial-holds trial) t))
        (`(done ,seconds) (setf (neomacs-mcp-init-step-seconds step) seconds
                                (neomacs-mcp-init-trial-done trial) t))))
    (unless (neomacs-mcp-init-trial-done trial)
      (setf (neomacs-mcp-init-step-failure step) ending))
    (cl-callf nreverse (neomacs-mcp-init-trial-steps trial))
    (cl-callf nreverse (neomacs-mcp-init-trial-lines trial))
    trial))

(defun neomacs-mcp-init--probe (function &rest arguments)
  "Return the trial of a probe in which FUNCTION gets the config and ARGUMENTS."
  (let* ((record (format "%sprobe%d" neomacs-mcp-init--directory
                         (cl-incf neomacs-mcp-init--probes)))
         (give-up (+ (float-time) neomacs-mcp-init--seconds))
         (process (neomacs-mcp-tether
                   (neomacs-mcp-scratch-command
                    '("--batch" "--no-site-file")
                    (apply #'neomacs-mcp-scratch-task (concat record ".task")
                           'neomacs-mcp-probe 'neomacs-mcp-probe-main record function
                           neomacs-mcp-init--config arguments))
                   nil #'ignore #'ignore)))
    (while (and (process-live-p process) (< (float-time) give-up))
      (accept-process-output process 0.01))
    (prog1 (neomacs-mcp-init--trial
            record (if (process-live-p process)
                       (format "hangs: it was still running at the probe_timeout of %s s"
                               neomacs-mcp-init--seconds)
                     "ends Emacs: it exits or crashes"))
      (neomacs-mcp-tether-cut process))))

(defun neomacs-mcp-init--forms (trial)
  "Return the steps of TRIAL that are forms."
  (seq-filter #'neomacs-mcp-init-step-text (neomacs-mcp-init-trial-steps trial)))

(defun neomacs-mcp-init--failed-step (trial)
  "Return the first step of TRIAL that went wrong, or nil."
  (seq-find #'neomacs-mcp-init-step-failure (neomacs-mcp-init-trial-steps trial)))

(defun neomacs-mcp-init--failure (trial)
  "Return where and how TRIAL first went wrong, as text, or nil."
  (let ((step (neomacs-mcp-init--failed-step trial)))
    (and step (concat (neomacs-mcp-init-step-place step) " "
                      (neomacs-mcp-init-step-failure step)))))

;;;; Lint and profile

(defun neomacs-mcp-init-lint (directories)
  "Print the compiler's findings, with DIRECTORIES at the end of `load-path'."
  (let* ((trial (neomacs-mcp-init--probe 'neomacs-mcp-probe-lint directories))
         (lines (neomacs-mcp-init-trial-lines trial))
         (failure (neomacs-mcp-init--failure trial)))
    (dolist (line lines) (neomacs-mcp-init--say "%s" line))
    (cond (failure (neomacs-mcp-init--say "The check is incomplete: %s" failure))
          ((seq-some (lambda (line) (string-match-p ":[0-9]+: error: " line)) lines)
           (neomacs-mcp-init--say "Findings: %d. An error can hide others after it."
                                  (length lines)))
          (t (neomacs-mcp-init--say "Findings: %d" (length lines))))))

(defun neomacs-mcp-init--say-time (step)
  "Print the time that STEP took."
  (neomacs-mcp-init--say
   "%.3f s %s%s" (neomacs-mcp-init-step-seconds step) (neomacs-mcp-init-step-place step)
   (let ((text (neomacs-mcp-init-step-text step)))
     (if text (concat ": " (neomacs-mcp-shorten (car (split-string text "\n")) 100)) ""))))

(defun neomacs-mcp-init-profile ()
  "Print where the time of a start goes."
  (let* ((trial (neomacs-mcp-init--probe 'neomacs-mcp-probe-profile))
         (timed (seq-sort-by #'neomacs-mcp-init-step-seconds #'>
                             (seq-filter #'neomacs-mcp-init-step-seconds
                                         (neomacs-mcp-init-trial-steps trial))))
         (failure (neomacs-mcp-init--failure trial)))
    (when failure
      (neomacs-mcp-init--say "The start is incomplete: %s" failure))
    (neomacs-mcp-init--say "Total: %.3f s for %d forms. Slowest:"
                           (apply #'+ (mapcar #'neomacs-mcp-init-step-seconds timed))
                           (length (neomacs-mcp-init--forms trial)))
    (mapc #'neomacs-mcp-init--say-time (seq-take timed neomacs-mcp-init--max-steps))
    (neomacs-mcp-init--say "CPU hot spots:\n%s"
                           (mapconcat #'identity (or (neomacs-mcp-init-trial-lines trial)
                                                     '("not sampled"))
                                      "\n"))))

;;;; Bisecting

(defun neomacs-mcp-init--test (count predicate)
  "Return the trial of COUNT forms, or of all, and PREDICATE.  Print its outcome."
  (let ((trial (neomacs-mcp-init--probe 'neomacs-mcp-probe-test count predicate)))
    (neomacs-mcp-init--say "Probe %d, %s forms: %s" neomacs-mcp-init--probes (or count "all")
                           (cond ((neomacs-mcp-init-trial-holds trial) "the predicate holds")
                                 ((neomacs-mcp-init--failure trial))
                                 (t "good")))
    trial))

(defun neomacs-mcp-init-narrow (bad-p bad probes)
  "Find the least count for which BAD-P holds, as it does for BAD.
Call it at most PROBES times.  Return a cons of the highest count that is
known to be good, or -1, and the lowest that is known to be bad."
  (let ((good -1))
    (while (and (> (- bad good) 1) (>= (cl-decf probes) 0))
      (let ((middle (/ (+ good bad 1) 2)))
        (if (funcall bad-p middle) (setq bad middle) (setq good middle))))
    (cons good bad)))

(defun neomacs-mcp-init--blame (forms count symptom)
  "Return the verdict that SYMPTOM comes with the last of COUNT of the FORMS."
  (let ((form (nth (1- count) forms)))
    (format "First bad form: number %d, at %s\n%s\n%s" count
            (neomacs-mcp-init-step-place form) (neomacs-mcp-init-step-text form) symptom)))

(defun neomacs-mcp-init--search (trial predicate max-probes)
  "Return the verdict on what is wrong with TRIAL, in at most MAX-PROBES in all.
Only its own symptom counts: PREDICATE if that held, or else its failure.
Half an init file may well fail in other ways."
  (let* ((forms (neomacs-mcp-init--forms trial))
         (symptom (lambda (trial)
                    (if (neomacs-mcp-init-trial-holds trial) "the predicate holds"
                      (neomacs-mcp-init--failure trial))))
         (wanted (funcall symptom trial)))
    (pcase-let ((`(,good . ,bad)
                 (neomacs-mcp-init-narrow
                  (lambda (count)
                    (equal (funcall symptom (neomacs-mcp-init--test count predicate)) wanted))
                  (length forms) (- max-probes neomacs-mcp-init--probes))))
      (cond ((zerop bad) (format "No form is to blame. Even without any, %s" wanted))
            ((= (- bad good) 1) (neomacs-mcp-init--blame forms bad (concat "After it, " wanted)))
            (t (format "Stopped at max_probes. The bad form is one from %s to %s"
                       (neomacs-mcp-init-step-place (nth (max good 0) forms))
                       (neomacs-mcp-init-step-place (nth (1- bad) forms))))))))

(defun neomacs-mcp-init--verdict (predicate max-probes)
  "Return what bisecting for PREDICATE finds in at most MAX-PROBES."
  (let* ((trial (neomacs-mcp-init--test nil predicate))
         (forms (neomacs-mcp-init--forms trial))
         (failed (neomacs-mcp-init--failed-step trial)))
    (cond ((memq failed forms)
           ;; The record names the form, but the predicate may hold before it.
           (let ((before (and predicate (neomacs-mcp-init--test (1- (length forms)) predicate))))
             (if (and before (neomacs-mcp-init-trial-holds before))
                 (neomacs-mcp-init--search before predicate max-probes)
               (neomacs-mcp-init--blame forms (length forms)
                                        (concat "It " (neomacs-mcp-init-step-failure failed))))))
          ((and failed (equal (neomacs-mcp-init-step-place failed) "the predicate"))
           (concat "Not bisected: after the whole file, " (neomacs-mcp-init--failure trial)))
          ((or failed (neomacs-mcp-init-trial-holds trial))
           (neomacs-mcp-init--search trial predicate max-probes))
          (t (format "Nothing is bad: all %d forms load%s." (length forms)
                     (if predicate ", and after them the predicate is nil" ""))))))

(defun neomacs-mcp-init-bisect (predicate max-probes)
  "Print the first form that fails, hangs or makes PREDICATE hold.
Use at most MAX-PROBES."
  (let ((verdict (neomacs-mcp-init--verdict predicate max-probes)))
    (neomacs-mcp-init--say "%s\nProbes used: %d" verdict neomacs-mcp-init--probes)))

(defun neomacs-mcp-init-main (directory config seconds function &rest arguments)
  "Call FUNCTION with ARGUMENTS, to try CONFIG in probes of at most SECONDS.
DIRECTORY is the job's own."
  (setq neomacs-mcp-init--directory directory
        neomacs-mcp-init--config config
        neomacs-mcp-init--seconds seconds
        gc-cons-threshold (* 64 1024 1024))
  (apply function arguments))

(provide 'neomacs-mcp-init)
;;; neomacs-mcp-init.el ends here
