;;; neomacs-mcp-postpone.el --- Wait until a buffer is free  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A call that would change a busy buffer waits, and then starts afresh, so
;; that it works on the text as it is then.  No tool has to know about that.
;;
;; A call waits before it starts if its arguments name a busy buffer.  If it
;; comes upon one later, its text is rolled back, and it waits only if it can
;; safely start again.  Otherwise it fails: nothing may happen twice.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-stale)
(require 'neomacs-mcp-wait)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defvar neomacs-mcp-postpone-patience 45
  "Seconds for which a call waits for a busy buffer.")

(defconst neomacs-mcp-postpone--interval 0.03
  "Seconds between looks at whether a buffer is free.")

(defvar neomacs-mcp-postpone--queue nil
  "Functions to retry, oldest first.  Each stays until it returns non-nil.")

(defvar neomacs-mcp-postpone--timer nil
  "The timer of the next look at the queue.")

(cl-defstruct (neomacs-mcp-postpone--call
               (:constructor neomacs-mcp-postpone--make-call) (:copier nil)
               (:conc-name neomacs-mcp-postpone--))
  "A REQUEST that has had to wait, and fails at the time DEADLINE."
  request deadline
  (waiting nil :documentation "Whether it has yet to start again.")
  (targets-of nil :documentation "The buffers and files that it names."))

(defvar neomacs-mcp-postpone--calls nil
  "The calls that have had to wait and are not over, oldest first.")

;;;; The queue

(defun neomacs-mcp-postpone--look ()
  "Run what has waited long enough, and arrange to look again at the rest."
  (unwind-protect
      (dolist (attempt (copy-sequence neomacs-mcp-postpone--queue))
        (when (condition-case err (funcall attempt)
                (error (message "neomacs-mcp: %s" (error-message-string err))))
          (setq neomacs-mcp-postpone--queue
                (delq attempt neomacs-mcp-postpone--queue))))
    (neomacs-mcp-postpone--look-later)))

(defun neomacs-mcp-postpone--look-later ()
  "Have the scheduler look at the queue soon, unless that is empty."
  (when (and neomacs-mcp-postpone--queue
             (not (memq neomacs-mcp-postpone--timer timer-list)))
    (setq neomacs-mcp-postpone--timer
          (run-at-time neomacs-mcp-postpone--interval nil
                       #'neomacs-mcp-scheduler-add
                       #'neomacs-mcp-postpone--look))))

(defun neomacs-mcp-postpone--enqueue (attempt)
  "Call the function ATTEMPT from time to time, until it returns non-nil."
  (setq neomacs-mcp-postpone--queue
        (nconc neomacs-mcp-postpone--queue (list attempt)))
  (neomacs-mcp-postpone--look-later))

(defun neomacs-mcp-postpone-until-free (buffer function)
  "Call FUNCTION in BUFFER, from a timer, as soon as BUFFER is not busy.
Functions are called in the order in which they came, with the top-level
values of variables and not under the guard.  If BUFFER is killed first,
FUNCTION is not called."
  (neomacs-mcp-postpone--enqueue
   (lambda ()
     (cond ((not (buffer-live-p buffer)))
           ((not (neomacs-mcp-busy-p buffer))
            (with-current-buffer buffer (funcall function))
            t)))))

;;;; Which calls wait

(defun neomacs-mcp-postpone--at-once-p (tool)
  "Return non-nil if a call of TOOL never waits before it starts."
  (or (neomacs-mcp-tool-read-only-p tool)
      (equal (neomacs-mcp-tool-name tool) "neomacs_eval")))

(defun neomacs-mcp-postpone--repeatable-p (tool)
  "Return non-nil if TOOL can start again after it was stopped at a change.
Built-in tools can, unless they run code that the agent chooses."
  (let ((hints (neomacs-mcp-tool-annotations tool)))
    (or (neomacs-mcp-tool-read-only-p tool)
        (eq (gethash "idempotentHint" hints) t)
        (and (neomacs-mcp-tool-built-in-p tool)
             (eq (gethash "openWorldHint" hints) :false)))))

(defun neomacs-mcp-postpone--names (value &optional wanted)
  "Return the strings in the JSON VALUE that are meant to name buffers.
WANTED means that all its strings may be."
  (cond ((stringp value) (and wanted (list value)))
        ((vectorp value)
         (mapcan (lambda (item) (neomacs-mcp-postpone--names item wanted))
                 value))
        ((hash-table-p value)
         (cl-loop for key being the hash-keys of value using (hash-values item)
                  nconc (neomacs-mcp-postpone--names
                         item (or wanted (equal key "buffer")))))))

(defun neomacs-mcp-postpone--targets (tool arguments)
  "Return the base buffers and the closed files that ARGUMENTS of TOOL name."
  (cl-loop with all = (not (neomacs-mcp-tool-built-in-p tool))
           for name in (delete-dups (neomacs-mcp-postpone--names arguments all))
           when (ignore-error neomacs-mcp-error
                  (if-let* ((buffer (neomacs-mcp-buffer-find name)))
                      (neomacs-mcp-base-buffer buffer)
                    (let ((file (neomacs-mcp-buffer-expand-name name)))
                      (and (or (file-remote-p file)
                               (neomacs-mcp-regular-file-p file))
                           file))))
           collect it))

(defun neomacs-mcp-postpone--busy-target (tool targets)
  "Return the busy buffer that a call of TOOL with TARGETS may change, or nil.
If another package's tool names no buffer and cannot be restarted, assume
that it may change any.  Do so only while Emacs waits for the user: other
waiting code may be waiting for this very call."
  (if (or targets (neomacs-mcp-tool-built-in-p tool)
          (neomacs-mcp-postpone--repeatable-p tool)
          (not (waiting-for-user-input-p)))
      (seq-find #'neomacs-mcp-busy-p (seq-filter #'bufferp targets))
    (seq-find (lambda (buffer) (not (minibufferp buffer)))
              (mapcar #'car neomacs-mcp-busy-buffers))))

(defun neomacs-mcp-postpone--behind-p (request targets)
  "Return non-nil if REQUEST, which names TARGETS, must follow a waiting call.
It may pass its client's earlier call only if both name buffers, and not
the same ones."
  (cl-loop for call in neomacs-mcp-postpone--calls
           for earlier = (neomacs-mcp-postpone--request call)
           for theirs = (neomacs-mcp-postpone--targets-of call)
           until (eq earlier request)
           thereis (and (neomacs-mcp-postpone--waiting call)
                        (eq (neomacs-mcp-request-client earlier)
                            (neomacs-mcp-request-client request))
                        (or (not targets) (not theirs)
                            (seq-intersection targets theirs)))))

;;;; Waiting

(defun neomacs-mcp-postpone--enter (request targets)
  "Return the record of REQUEST, which names TARGETS.  Make one if need be."
  (or (seq-find (lambda (call)
                  (eq (neomacs-mcp-postpone--request call) request))
                neomacs-mcp-postpone--calls)
      (let ((call (neomacs-mcp-postpone--make-call
                   :request request :targets-of targets
                   :deadline (+ (float-time) neomacs-mcp-postpone-patience))))
        (setq neomacs-mcp-postpone--calls
              (nconc neomacs-mcp-postpone--calls (list call)))
        (neomacs-mcp-at-end
         (lambda (_outcome)
           (setq neomacs-mcp-postpone--calls
                 (delq call neomacs-mcp-postpone--calls))))
        call)))

(defun neomacs-mcp-postpone--give-up (buffer)
  "Fail the call, which has waited too long for BUFFER or for an earlier call."
  (neomacs-mcp-fail "Nothing was changed, after a wait of %s s.  %s.  Try \
again later, or ask the user to finish."
                    neomacs-mcp-postpone-patience
                    (if (and (buffer-live-p buffer) (neomacs-mcp-busy-p buffer))
                        (neomacs-mcp-busy-text buffer)
                      "This call or an earlier one had to wait for the user")))

(defun neomacs-mcp-postpone--wait (targets buffer start)
  "Make the current request wait, and then go on with the function START.
It waits for BUFFER, if non-nil, and for earlier calls.  TARGETS are the
buffers and files that it names."
  (let* ((request neomacs-mcp-request-current)
         (call (neomacs-mcp-postpone--enter request targets))
         (wait (neomacs-mcp-defer (+ neomacs-mcp-postpone-patience 5))))
    (setf (neomacs-mcp-postpone--waiting call) t
          (neomacs-mcp-request-postscripts request) nil)
    (neomacs-mcp-postpone--enqueue
     (lambda ()
       (cond ((> (float-time) (neomacs-mcp-postpone--deadline call))
              (neomacs-mcp-resume
               wait (lambda () (neomacs-mcp-postpone--give-up buffer))))
             ((and (buffer-live-p buffer) (neomacs-mcp-busy-p buffer)))
             ((neomacs-mcp-postpone--behind-p request targets))
             (t (neomacs-mcp-resume
                 wait (lambda ()
                        (setf (neomacs-mcp-postpone--waiting call) nil)
                        (funcall start)))))
       (not (neomacs-mcp-wait-live-p wait))))))

(defun neomacs-mcp-postpone-call (tool arguments function)
  "Return the value of FUNCTION, which runs TOOL with ARGUMENTS, or defer it.
The current request waits for as long as it would change a busy buffer."
  (let ((request neomacs-mcp-request-current))
    (cl-flet ((start () (neomacs-mcp-postpone-call tool arguments function)))
      (setf (neomacs-mcp-request-on-busy request)
            (lambda (buffer)
              (when (neomacs-mcp-postpone--repeatable-p tool)
                (neomacs-mcp-postpone--wait nil buffer #'start)
                t)))
      (if (not (or neomacs-mcp-busy-buffers neomacs-mcp-postpone--calls))
          (funcall function)
        (let* ((may-wait (not (neomacs-mcp-postpone--at-once-p tool)))
               (targets (and may-wait
                             (neomacs-mcp-postpone--targets tool arguments)))
               (buffer (neomacs-mcp-postpone--busy-target tool targets)))
          (cond ((and may-wait
                      (or buffer
                          (neomacs-mcp-postpone--behind-p request targets)))
                 (neomacs-mcp-postpone--wait targets buffer #'start))
                ((neomacs-mcp-postpone--repeatable-p tool) (funcall function))
                (t (neomacs-mcp-busy-call-strictly function))))))))

(defun neomacs-mcp-postpone-restart-at (function)
  "If the current request has to start again, have it start with FUNCTION.
That is for a call which has done something that must not happen twice."
  (when (neomacs-mcp-request-on-busy neomacs-mcp-request-current)
    (setf (neomacs-mcp-request-on-busy neomacs-mcp-request-current)
          (lambda (buffer)
            (neomacs-mcp-postpone--wait nil buffer function)
            t))))

(defun neomacs-mcp-postpone--note (request)
  "Return a warning if REQUEST has passed a waiting call."
  (when (and neomacs-mcp-postpone--calls
             (neomacs-mcp-postpone--behind-p request nil))
    "[An earlier call of yours has not run yet: it waits for the user.]"))

(add-hook 'neomacs-mcp-call-note-functions #'neomacs-mcp-postpone--note)

(defun neomacs-mcp-postpone--note-change (_change)
  "Keep the current request from starting again, since it has changed text."
  (when neomacs-mcp-request-current
    (setf (neomacs-mcp-request-on-busy neomacs-mcp-request-current) nil)))

(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-postpone--note-change)

(provide 'neomacs-mcp-postpone)
;;; neomacs-mcp-postpone.el ends here
