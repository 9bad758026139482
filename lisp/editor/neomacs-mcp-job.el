;;; neomacs-mcp-job.el --- Work that goes on in the background  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A job is work that outlasts a call: a local or remote command, from
;; `neomacs-mcp-job-run', or Lisp that starts one process after another and
;; reports with `neomacs-mcp-job-say'.  Any call can wait for it with
;; `neomacs-mcp-job-await', which sends progress and replies with a report.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-job-output)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-remote-process)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-subprocess)
(require 'neomacs-mcp-wait)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-job--max-running 8
  "The most jobs that run at once.")

(defconst neomacs-mcp-job--max-kept 16
  "The most jobs that can be read, running or not.")

(defvar neomacs-mcp-job--jobs nil
  "The jobs that can be read, newest first.")

(defvar neomacs-mcp-job--serial 0
  "The number of jobs that have been started.")

(cl-defstruct (neomacs-mcp-job (:constructor neomacs-mcp-job--make)
                               (:copier nil))
  "One job."
  id title process timer started ended
  (remote nil :documentation "The remote process that feeds PROCESS, if any.")
  (spool nil :documentation "The directory of its output, if it is a command.")
  (unsaved nil :documentation "The line about modified buffers at its start.")
  (status nil :documentation "How it has ended, in words.")
  (digest "" :documentation "The output that is kept; nil while in SPOOL.")
  (size 0 :documentation "The bytes of its output; nil while in SPOOL.")
  (seen 0 :documentation "How many bytes of output replies have covered.")
  (waits nil :documentation "A list of (WAIT . FUNCTION) to resume at its end.")
  (watch #'ignore :documentation "Called with it as it runs, and at its end.")
  (busy nil :documentation "Whether WATCH has work left for the report.")
  (summary #'ignore :documentation "Returns lines for the report, or nil.")
  (cleanup #'ignore :documentation "Called when it is forgotten."))

;;;; Output

(defun neomacs-mcp-job--written (job)
  "Return how many bytes of output JOB has written."
  (or (neomacs-mcp-job-size job)
      (neomacs-mcp-job-output-size (neomacs-mcp-job-spool job))))

(defun neomacs-mcp-job-say (job text)
  "Add the line TEXT to the output of JOB, which runs Lisp and not a command."
  (cl-callf concat (neomacs-mcp-job-digest job)
    (encode-coding-string text 'utf-8-unix) "\n")
  (setf (neomacs-mcp-job-size job) (length (neomacs-mcp-job-digest job))))

(defun neomacs-mcp-job--tail (job size count)
  "Return the last COUNT bytes or fewer of JOB, which has written SIZE."
  (neomacs-mcp-job-output-last
   (or (neomacs-mcp-job-digest job)
       (neomacs-mcp-job-output-read (neomacs-mcp-job-spool job)
                                    (max 0 (- size count 1)) size))
   count))

(defun neomacs-mcp-job--tail-text (job size bytes)
  "Return the text of BYTES, the last of the SIZE that JOB has written.
It is redacted here, since a secret may start before them."
  (let ((length (length (neomacs-mcp-job-output-text bytes))))
    (with-temp-buffer
      (insert (neomacs-mcp-job-output-text
               (neomacs-mcp-job--tail job size
                                      (min size (+ (length bytes) 10000)))))
      (neomacs-mcp-privacy-quote (max 1 (- (point-max) length)) (point-max)))))

(defun neomacs-mcp-job--new-output (job)
  "Return the end of the output of JOB that no reply has included yet.
Once JOB has ended, this stays the same."
  (let* ((size (neomacs-mcp-job--written job))
         (unseen (- size (neomacs-mcp-job-seen job)))
         (bytes (neomacs-mcp-job--tail
                 job size
                 (min unseen (/ (neomacs-mcp-call-max-bytes) 2))))
         (skipped (- unseen (length bytes))))
    (unless (neomacs-mcp-job-ended job)
      ;; An unfinished line comes again, since it may end inside a character.
      (cl-incf (neomacs-mcp-job-seen job)
               (+ skipped (length (neomacs-mcp-job-output-whole-lines bytes)))))
    (concat (when (> skipped 0)
              (format
               "[Cut: %d earlier bytes. Read them with neomacs_job all=true]\n"
               skipped))
            (unless (equal bytes "")
              (neomacs-mcp-job--tail-text job size bytes)))))

(defun neomacs-mcp-job--kept (job size)
  "Return the bytes that are kept of the output of JOB, which has written SIZE."
  (or (neomacs-mcp-job-digest job)
      (neomacs-mcp-job-output-digest (neomacs-mcp-job-spool job) size)))

;;;; Reports

(defun neomacs-mcp-job-done-p (job)
  "Return non-nil if the report of JOB is final."
  (and (neomacs-mcp-job-ended job) (not (neomacs-mcp-job-busy job))))

(defun neomacs-mcp-job--seconds (job)
  "Return for how many seconds JOB has run."
  (- (or (neomacs-mcp-job-ended job) (float-time))
     (neomacs-mcp-job-started job)))

(defun neomacs-mcp-job--heading (job)
  "Return the line that says what JOB is and how it stands."
  (format "job %s: %s after %.1f s: %s" (neomacs-mcp-job-id job)
          (if (neomacs-mcp-job-done-p job)
              (neomacs-mcp-job-status job)
            "running")
          (neomacs-mcp-job--seconds job) (neomacs-mcp-job-title job)))

(defun neomacs-mcp-job--among-p (file places)
  "Return non-nil if FILE, which may be nil, is one of PLACES or below one."
  (and file
       (seq-some (lambda (place)
                   (if (or (file-remote-p file) (file-remote-p place))
                       (string-prefix-p place file)
                     (or (file-equal-p file place)
                         (file-in-directory-p file place))))
                 places)))

(defun neomacs-mcp-job--unsaved-line (places)
  "Return a line that names the modified files at or below PLACES, or nil."
  (when-let* ((buffers (seq-filter
                        (lambda (buffer)
                          (and (buffer-modified-p buffer)
                               (neomacs-mcp-job--among-p
                                (buffer-file-name buffer)
                                places)
                               (not (neomacs-mcp-privacy-private-buffer-p
                                     buffer))))
                        (buffer-list))))
    (concat "The job does not see the unsaved changes in: "
            (neomacs-mcp-print-shorten
             (mapconcat #'buffer-file-name buffers ", ") 2000))))

(defun neomacs-mcp-job--report (job all)
  "Return the report of JOB, with its new output or with ALL of it."
  (let ((output (if all
                    (neomacs-mcp-job-output-text
                     (neomacs-mcp-job--kept job (neomacs-mcp-job--written job)))
                  (neomacs-mcp-job--new-output job))))
    (string-join
     (flatten-tree
      (list (neomacs-mcp-job--heading job)
            (unless (neomacs-mcp-job-done-p job)
              "Go on with neomacs_job, or end it with neomacs_job_cancel.")
            (neomacs-mcp-job-unsaved job)
            (funcall (neomacs-mcp-job-summary job))
            (unless (equal output "") (concat "Output:\n" output))))
     "\n")))

(defun neomacs-mcp-job-list ()
  "Return a line for each job that can be read."
  (if neomacs-mcp-job--jobs
      (mapconcat #'neomacs-mcp-job--heading neomacs-mcp-job--jobs "\n")
    "This editor has no jobs."))

(defun neomacs-mcp-job-find (id)
  "Return the job ID, or fail the call."
  (or (seq-find (lambda (job) (equal (neomacs-mcp-job-id job) id))
                neomacs-mcp-job--jobs)
      (neomacs-mcp-fail "There is no job %s.  Pass the instance that started \
it; only the last %d are kept.\n%s"
                        (neomacs-mcp-print id 80) neomacs-mcp-job--max-kept
                        (neomacs-mcp-job-list))))

;;;; Waiting

(defun neomacs-mcp-job-await (job seconds &optional all)
  "Reply with the report of JOB at its end, or after SECONDS.
With ALL, the report has the output that earlier ones had, too."
  (let ((report (lambda () (neomacs-mcp-job--report job all))))
    (if (or (neomacs-mcp-job-done-p job) (zerop seconds))
        (funcall report)
      (push (cons (neomacs-mcp-defer seconds report) report)
            (neomacs-mcp-job-waits job)))))

(defun neomacs-mcp-job-settle (job)
  "Answer the calls that wait for JOB, if it has ended and is not busy."
  (when (neomacs-mcp-job-done-p job)
    (pcase-dolist (`(,wait . ,report) (neomacs-mcp-job-waits job))
      (neomacs-mcp-resume wait report))
    (setf (neomacs-mcp-job-waits job) nil)))

(defmacro neomacs-mcp-job--collecting-once (&rest body)
  "Run BODY, which copies a bounded output, and only then collect garbage."
  (declare (indent 0) (debug t))
  `(let ((gc-cons-threshold most-positive-fixnum)) ,@body))

(defun neomacs-mcp-job--tick (job)
  "Call the watch function of JOB, and send progress to the calls that wait."
  (neomacs-mcp-job--collecting-once (funcall (neomacs-mcp-job-watch job) job))
  (setf (neomacs-mcp-job-waits job)
        (seq-filter (lambda (entry) (neomacs-mcp-wait-live-p (car entry)))
                    (neomacs-mcp-job-waits job)))
  (let ((seconds (floor (neomacs-mcp-job--seconds job))))
    (pcase-dolist (`(,wait . ,_) (neomacs-mcp-job-waits job))
      (let ((request (neomacs-mcp-wait-request wait)))
        ;; Redacting the line is too slow to do for nothing.
        (when (and (> seconds (or (neomacs-mcp-request-progress request) -1))
                   (neomacs-mcp-request-progress-token request))
          (let* ((size (neomacs-mcp-job--written job))
                 (tail (neomacs-mcp-job--tail-text
                        job size (neomacs-mcp-job--tail job size 400))))
            (neomacs-mcp-progress wait seconds nil
                                  (car (last (split-string tail "\n" t))))))))))

;;;; Starting and ending

(defun neomacs-mcp-job-end (job status)
  "Record that JOB has ended as the text STATUS says, unless it has ended."
  (unless (neomacs-mcp-job-ended job)
    (neomacs-mcp-uninterrupted
      (cancel-timer (neomacs-mcp-job-timer job))
      (neomacs-mcp-job--collecting-once
        (let ((size (neomacs-mcp-job--written job)))
          (setf (neomacs-mcp-job-digest job) (neomacs-mcp-job--kept job size)
                (neomacs-mcp-job-size job) size
                (neomacs-mcp-job-ended job) (float-time)
                (neomacs-mcp-job-status job)
                (if (< size neomacs-mcp-job-output-max-bytes)
                    status
                  (format "%s, cut off at the limit of %s of output" status
                          (file-size-human-readable size 'iec " ")))))
        (funcall (neomacs-mcp-job-watch job) job))
      (neomacs-mcp-job-settle job))))

(defun neomacs-mcp-job-cancel (job)
  "End JOB with its children, unless it has ended."
  (neomacs-mcp-job-end job "cancelled")
  (when-let* ((remote (neomacs-mcp-job-remote job)))
    (neomacs-mcp-remote-process-stop remote))
  (when-let* ((process (neomacs-mcp-job-process job)))
    (neomacs-mcp-subprocess-cut process)))

(defun neomacs-mcp-job--forget (job)
  "End JOB, and drop what is kept of it."
  (setq neomacs-mcp-job--jobs (delq job neomacs-mcp-job--jobs))
  (neomacs-mcp-job-cancel job)
  (funcall (neomacs-mcp-job-cleanup job)))

(defun neomacs-mcp-job--forget-all ()
  "End and forget every job."
  (mapc #'neomacs-mcp-job--forget (reverse neomacs-mcp-job--jobs)))

(defun neomacs-mcp-job--make-room ()
  "Forget the oldest job if need be.  Fail the call if too many run."
  (let ((done (seq-filter #'neomacs-mcp-job-done-p neomacs-mcp-job--jobs)))
    (when (>= (- (length neomacs-mcp-job--jobs) (length done))
              neomacs-mcp-job--max-running)
      (neomacs-mcp-fail "%d jobs are running, which is the limit.  Wait for \
one, or end one with neomacs_job_cancel.\n%s"
                        neomacs-mcp-job--max-running (neomacs-mcp-job-list)))
    (when (>= (length neomacs-mcp-job--jobs) neomacs-mcp-job--max-kept)
      (neomacs-mcp-job--forget (car (last done))))))

(defun neomacs-mcp-job-start (title inputs)
  "Return a new job called TITLE, which has no process yet.
INPUTS are the files and directories that it is likely to read.
Unless the current call succeeds, nobody learns the id, so the job is ended."
  (neomacs-mcp-job--make-room)
  (let ((job (neomacs-mcp-job--make
              :id (format "j%d-%s" (cl-incf neomacs-mcp-job--serial)
                          neomacs-mcp-instance)
              :title (neomacs-mcp-print-shorten
                      (string-replace "\n" " " title) 200)
              :started (float-time)
              :unsaved (neomacs-mcp-job--unsaved-line inputs))))
    (neomacs-mcp-uninterrupted
      (setf (neomacs-mcp-job-timer job)
            (run-at-time 0.01 0.25
                         (lambda ()
                           (save-match-data (neomacs-mcp-job--tick job)))))
      (push job neomacs-mcp-job--jobs)
      (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-job--forget-all)
      (neomacs-mcp-at-end (lambda (outcome)
                            (unless (eq outcome 'ok)
                              (neomacs-mcp-job-cancel job)))))
    job))

(defun neomacs-mcp-job--spool (job command status &optional input)
  "Make JOB the run of the local COMMAND, a list of strings.
The function STATUS gets how that has ended, in words, and returns how JOB
has.  If INPUT is non-nil, COMMAND reads what is sent to the process, which
is returned."
  (neomacs-mcp-uninterrupted
    (let* ((exit nil) (timer nil)
           (end (lambda (process)
                  (when timer (cancel-timer timer))
                  (neomacs-mcp-job-end
                   job (funcall status
                                (or exit
                                    (neomacs-mcp-subprocess-status process))))
                  (neomacs-mcp-subprocess-cut process)))
           (process (neomacs-mcp-subprocess
                     (apply-partially #'neomacs-mcp-job-output-arguments
                                      command input)
                     end neomacs-mcp-job-output-script)))
      (set-process-filter
       process (lambda (process line)
                 (setq exit (format "exit %d" (string-to-number line)))
                 ;; A background child can hold the output open.
                 (setq timer (run-at-time 2 nil end process))))
      (setf (neomacs-mcp-job-process job) process
            (neomacs-mcp-job-spool job) (neomacs-mcp-subprocess-file process "")
            (neomacs-mcp-job-digest job) nil
            (neomacs-mcp-job-size job) nil)
      process)))

(defun neomacs-mcp-job--run-remote (job command)
  "Make JOB the run of the shell COMMAND in the remote `default-directory'.
Its output goes through a local `cat', to be kept as that of any job."
  (let* ((status "lost with its link, so its outcome is unknown,")
         (cat (let ((default-directory "/"))
                (neomacs-mcp-job--spool job '("cat") (lambda (_) status) t))))
    (set-process-coding-system cat 'binary 'binary)
    (setf (neomacs-mcp-job-remote job)
          (neomacs-mcp-remote-process
           command
           (lambda (bytes)
             (condition-case nil
                 (process-send-string cat bytes)
               (error (setq status "ended") ; The output is at its limit.
                      (neomacs-mcp-remote-process-stop
                       (neomacs-mcp-job-remote job)))))
           (lambda (code)
             (when code (setq status (format "exit %d" code)))
             (neomacs-mcp-subprocess-end-input cat))))))

(defun neomacs-mcp-job-run (job command)
  "Make JOB the run of the shell COMMAND in `default-directory'."
  (if (file-remote-p default-directory)
      (neomacs-mcp-job--run-remote job command)
    (neomacs-mcp-job--spool job
                            (list shell-file-name shell-command-switch command)
                            #'identity)))

(provide 'neomacs-mcp-job)
;;; neomacs-mcp-job.el ends here
