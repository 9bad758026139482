;;; neomacs-mcp-wait.el --- Requests that wait  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A handler that has to wait calls `neomacs-mcp-defer' and returns.  Later,
;; from any filter, sentinel or timer, `neomacs-mcp-resume' has the scheduler
;; go on with the request, under the guard again:
;;
;;   (let ((wait (neomacs-mcp-defer)))
;;     (run-at-time 1 nil #'neomacs-mcp-resume wait (lambda () "A second on")))

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-wire)
(eval-when-compile (require 'cl-lib))

(cl-defstruct (neomacs-mcp-wait (:constructor neomacs-mcp-wait--make)
                                (:copier nil))
  "One deferral of REQUEST.  For ON-STOP, see `neomacs-mcp-wait-hold-open'."
  request on-stop)

(defun neomacs-mcp-wait-live-p (wait)
  "Return non-nil if the request of WAIT still waits for it."
  (eq wait (neomacs-mcp-request-wait (neomacs-mcp-wait-request wait))))

(defun neomacs-mcp-resume (wait function)
  "End WAIT, and have FUNCTION go on with its request as a handler would.
FUNCTION runs soon, without arguments; its value is the reply, unless it
fails or defers again.  If WAIT is over, do nothing.

This is part of the API."
  (when (neomacs-mcp-wait-live-p wait)
    (neomacs-mcp-uninterrupted
      (let* ((request (neomacs-mcp-wait-request wait))
             (client (neomacs-mcp-request-client request)))
        (neomacs-mcp-request-set-wait request t)
        (setf (neomacs-mcp-client-resumed client)
              (nconc (neomacs-mcp-client-resumed client)
                     (list (cons request function))))
        (neomacs-mcp-scheduler-add (neomacs-mcp-client-worker client))))))

(defun neomacs-mcp-wait--begin ()
  "Make the current request wait, and return the wait."
  (let* ((request neomacs-mcp-request-current)
         (wait (neomacs-mcp-wait--make :request request)))
    (unless (neomacs-mcp-request-outcome request)
      (neomacs-mcp-request-set-wait request wait))
    wait))

(defun neomacs-mcp-wait--start-timer (wait seconds repeat function)
  "While WAIT lasts, call FUNCTION after SECONDS, and then every REPEAT."
  (when (neomacs-mcp-wait-live-p wait)
    (push (run-at-time seconds repeat function)
          (neomacs-mcp-request-timers (neomacs-mcp-wait-request wait)))))

(defun neomacs-mcp-defer (&optional seconds on-timeout)
  "Put off the reply to the current request, and return a wait.
The handler's value is then ignored; pass the wait to
`neomacs-mcp-resume'.  After SECONDS, by default 50, the request resumes
with the function ON-TIMEOUT, or else fails.

This is part of the API."
  (let ((wait (neomacs-mcp-wait--begin))
        (seconds (or seconds neomacs-mcp-max-timeout)))
    (neomacs-mcp-wait--start-timer
     wait seconds nil
     (lambda ()
       (neomacs-mcp-resume
        wait (or on-timeout
                 (lambda ()
                   (neomacs-mcp-fail
                    "No result within %s s.  Try again, or ask for less."
                    seconds))))))
    wait))

(defun neomacs-mcp-wait-until (predicate then &optional seconds on-timeout)
  "Put off the reply until PREDICATE holds, and then resume with THEN.
PREDICATE is polled outside the guard, so it must be quick and change nothing.
SECONDS and ON-TIMEOUT are as for `neomacs-mcp-defer'.  If it holds
already, return the value of THEN."
  (if (funcall predicate)
      (funcall then)
    (let ((wait (neomacs-mcp-defer seconds on-timeout)))
      (neomacs-mcp-wait--start-timer
       wait 0.005 0.005
       (lambda ()
         (condition-case err
             (when (funcall predicate)
               (neomacs-mcp-resume wait then))
           (error (neomacs-mcp-resume
                   wait (lambda () (signal (car err) (cdr err))))))))
      wait)))

(defun neomacs-mcp-wait-hold-open (on-stop)
  "Leave the current request unanswered for as long as the client wants.
This is for subscriptions.  When the endpoint stops, ON-STOP is called
with the request, and should answer it.  Return the wait."
  (let ((wait (neomacs-mcp-wait--begin)))
    (setf (neomacs-mcp-wait-on-stop wait) on-stop)
    wait))

(defun neomacs-mcp-progress (wait progress &optional total message)
  "Tell the client that its request has reached PROGRESS of TOTAL, with MESSAGE.
WAIT is from `neomacs-mcp-defer', or nil for the running request.  Nothing
is sent unless the client asked for it and reads, and PROGRESS has risen.
After a burst of twenty notifications, at most twenty are sent per second.

This is part of the API."
  (let* ((request (if wait (neomacs-mcp-wait-request wait)
                    neomacs-mcp-request-current))
         (client (neomacs-mcp-request-client request))
         (last (neomacs-mcp-request-progress request))
         (now (float-time))
         (due (neomacs-mcp-request-progress-due request))
         (token (neomacs-mcp-request-progress-token request)))
    (when (and (or (stringp token) (fixnump token))
               (not (neomacs-mcp-request-outcome request))
               (or (not last) (> progress last))
               (>= now due)
               (not (neomacs-mcp-wire-blocked
                     (neomacs-mcp-client-wire client))))
      (setf (neomacs-mcp-request-progress request) progress
            (neomacs-mcp-request-progress-due request)
            (+ 0.05 (max due (1- now))))
      (neomacs-mcp-client-notify
       client "notifications/progress"
       `(:progressToken ,token :progress ,progress
                        ,@(and total (list :total total))
                        ,@(and message
                               (list :message
                                     (neomacs-mcp-redact message))))))))

(provide 'neomacs-mcp-wait)
;;; neomacs-mcp-wait.el ends here
