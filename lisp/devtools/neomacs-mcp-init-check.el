;;; neomacs-mcp-init-check.el --- Lint, profile and bisect an init file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Which probes each of these needs, and what it makes of their trials.  They
;; are started by `neomacs-mcp-init-trial-begin'.

;;; Code:

(require 'neomacs-mcp-init-trial)
(require 'neomacs-mcp-print)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-init-check--max-steps 15
  "How many of the slowest steps a profile lists.")

;;;; Lint and profile

(defun neomacs-mcp-init-check--harmless-p (line)
  "Return non-nil if the finding LINE is about setting a variable that exists.
The compiler has not loaded its library, but this editor has."
  (and (string-match ": assignment to free variable `\\(.+\\)'\\'" line)
       (when-let* ((symbol (intern-soft (match-string 1 line))))
         (special-variable-p symbol))))

(defun neomacs-mcp-init-check--report-lint (trial)
  "End with the compiler's findings in TRIAL."
  (let* ((lines (seq-remove #'neomacs-mcp-init-check--harmless-p (neomacs-mcp-init-trial-lines trial)))
         (harmless (- (length (neomacs-mcp-init-trial-lines trial)) (length lines)))
         (failure (neomacs-mcp-init-trial-failure trial)))
    (neomacs-mcp-init-trial-conclude
     (cond (failure (concat "The check is incomplete: " failure))
           ((seq-some (lambda (line) (string-match-p ":[0-9]+: error: " line)) lines)
            (format "Findings: %d. An error can hide others after it." (length lines)))
           (t (format "Findings: %d" (length lines))))
     lines
     (when (> harmless 0)
       (format "Left out: %d assignments to variables that this editor knows." harmless)))))

(defun neomacs-mcp-init-check-lint ()
  "Find what the compiler has to say.  It also searches this `load-path'."
  (neomacs-mcp-init-trial-run 'neomacs-mcp-init-probe-lint (list load-path)
                              #'neomacs-mcp-init-check--report-lint))

(defun neomacs-mcp-init-check--time-line (step)
  "Return the line about the time that STEP took."
  (concat (format "%.3f s %s" (neomacs-mcp-init-trial-step-seconds step) (neomacs-mcp-init-trial-step-place step))
          (when-let* ((text (neomacs-mcp-init-trial-step-text step)))
            (concat ": " (neomacs-mcp-print-shorten (car (split-string text "\n")) 100)))
          (when-let* ((file (neomacs-mcp-init-trial-step-loads step)))
            (concat " loads " file))))

(defun neomacs-mcp-init-check--report-profile (trial)
  "End with where the time of TRIAL went."
  (pcase-let ((timed (seq-sort-by #'neomacs-mcp-init-trial-step-seconds #'>
                                  (seq-filter #'neomacs-mcp-init-trial-step-seconds
                                              (neomacs-mcp-init-trial-steps trial))))
              (`(,collections ,collecting) (neomacs-mcp-init-trial-collected trial)))
    (neomacs-mcp-init-trial-conclude
     (when-let* ((failure (neomacs-mcp-init-trial-failure trial)))
       (concat "The start is incomplete: " failure))
     (format "Total: %.3f s for %d forms. Slowest:"
             (apply #'+ (or collecting 0) (mapcar #'neomacs-mcp-init-trial-step-seconds timed))
             (length (neomacs-mcp-init-trial-forms trial)))
     (mapcar #'neomacs-mcp-init-check--time-line (seq-take timed neomacs-mcp-init-check--max-steps))
     (and collections (format "Garbage collections: %d, in %.3f s of the total" collections
                              collecting))
     "CPU hot spots:"
     (or (neomacs-mcp-init-trial-lines trial) "not sampled"))))

(defun neomacs-mcp-init-check-profile ()
  "Find where the time of a start goes."
  (neomacs-mcp-init-trial-run 'neomacs-mcp-init-probe-profile nil #'neomacs-mcp-init-check--report-profile))

;;;; Bisecting

(defun neomacs-mcp-init-check--symptom (trial)
  "Return what is wrong with TRIAL, as text, or nil."
  (if (neomacs-mcp-init-trial-holds trial) "the predicate holds" (neomacs-mcp-init-trial-failure trial)))

(defun neomacs-mcp-init-check--test (count predicate then)
  "Try COUNT forms, or all, and PREDICATE.  Then call THEN with the trial."
  (neomacs-mcp-init-trial-run
   'neomacs-mcp-init-probe-test (list count predicate)
   (lambda (trial)
     (neomacs-mcp-init-trial-say (format "Probe %d, %s forms: %s" (neomacs-mcp-init-trial-count)
                                         (or count "all") (or (neomacs-mcp-init-check--symptom trial) "good")))
     (funcall then trial))))

(defun neomacs-mcp-init-check--decide (template &rest objects)
  "End with the verdict that TEMPLATE makes of OBJECTS."
  (neomacs-mcp-init-trial-conclude (apply #'format template objects)
                                   (format "Probes used: %d" (neomacs-mcp-init-trial-count))))

(defun neomacs-mcp-init-check--blame (forms count symptom)
  "End with the verdict that SYMPTOM comes with the last of COUNT of the FORMS."
  (let ((form (nth (1- count) forms)))
    (neomacs-mcp-init-check--decide
     "First bad form: number %d, at %s\n%s\n%s%s" count (neomacs-mcp-init-trial-step-place form)
     (neomacs-mcp-init-trial-step-text form) symptom
     (if-let* ((file (neomacs-mcp-init-trial-step-loads form)))
         (format "\nIt loads %s. To look inside, pass that as file." file)
       ""))))

(defun neomacs-mcp-init-check-narrow (try good bad probes then)
  "Narrow down the least bad count, above GOOD and at most BAD, in PROBES tries.
TRY gets a count, and a function to tell whether that is bad.  In the end
THEN gets the highest count known to be good and the lowest known to be bad."
  (if (or (<= (- bad good) 1) (<= probes 0))
      (funcall then good bad)
    (let ((middle (/ (+ good bad 1) 2)))
      (funcall try middle
               (lambda (is-bad)
                 (neomacs-mcp-init-check-narrow try (if is-bad good middle) (if is-bad middle bad)
                                                (1- probes) then))))))

(defun neomacs-mcp-init-check--search (trial predicate max-probes)
  "Find the form behind what is wrong with TRIAL, in at most MAX-PROBES in all.
Only its own symptom counts: PREDICATE if that held, or else its failure.
Half an init file may well fail in other ways."
  (let ((forms (neomacs-mcp-init-trial-forms trial))
        (symptom (neomacs-mcp-init-check--symptom trial)))
    (neomacs-mcp-init-check-narrow
     (lambda (count tell)
       (neomacs-mcp-init-check--test
        count predicate
        (lambda (part) (funcall tell (equal (neomacs-mcp-init-check--symptom part) symptom)))))
     -1 (length forms) (- max-probes (neomacs-mcp-init-trial-count))
     (lambda (good bad)
       (cond ((zerop bad)
              (neomacs-mcp-init-check--decide "No form is to blame. Even without any, %s" symptom))
             ((= (- bad good) 1) (neomacs-mcp-init-check--blame forms bad (concat "After it, " symptom)))
             (t (neomacs-mcp-init-check--decide
                 "Stopped at max_probes. The bad form is one from %s to %s"
                 (neomacs-mcp-init-trial-step-place (nth (max good 0) forms))
                 (neomacs-mcp-init-trial-step-place (nth (1- bad) forms)))))))))

(defun neomacs-mcp-init-check--blame-last (forms predicate max-probes)
  "Blame the last of FORMS, which has failed, unless PREDICATE holds before it.
Use at most MAX-PROBES in all."
  (let ((count (length forms))
        (symptom (concat "It " (neomacs-mcp-init-trial-step-failure (car (last forms))))))
    (if (not predicate)
        (neomacs-mcp-init-check--blame forms count symptom)
      (neomacs-mcp-init-check--test (1- count) predicate
                                    (lambda (before)
                                      (if (neomacs-mcp-init-trial-holds before)
                                          (neomacs-mcp-init-check--search before predicate max-probes)
                                        (neomacs-mcp-init-check--blame forms count symptom)))))))

(defun neomacs-mcp-init-check-bisect (predicate max-probes)
  "Find the first form that fails, hangs or makes PREDICATE hold.
Use at most MAX-PROBES."
  (neomacs-mcp-init-check--test
   nil predicate
   (lambda (trial)
     (let ((forms (neomacs-mcp-init-trial-forms trial))
           (failed (neomacs-mcp-init-trial-failed-step trial)))
       (cond ((memq failed forms) (neomacs-mcp-init-check--blame-last forms predicate max-probes))
             ((and failed (equal (neomacs-mcp-init-trial-step-name failed) "the predicate"))
              (neomacs-mcp-init-check--decide "Not bisected: after the whole file, %s"
                                              (neomacs-mcp-init-trial-failure trial)))
             ((neomacs-mcp-init-check--symptom trial)
              (neomacs-mcp-init-check--search trial predicate max-probes))
             (t (neomacs-mcp-init-check--decide
                 "Nothing is bad: all %d forms load%s." (length forms)
                 (if predicate ", and after them the predicate is nil" ""))))))))

(provide 'neomacs-mcp-init-check)
;;; neomacs-mcp-init-check.el ends here
