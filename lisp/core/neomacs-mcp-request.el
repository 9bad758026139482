;;; neomacs-mcp-request.el --- One request, one answer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The life of a request, from the moment it runs to its single answer.
;;
;; A handler that has to wait calls `neomacs-mcp-defer' and returns.  Later,
;; from any filter, sentinel or timer, `neomacs-mcp-resume' has the scheduler
;; go on with the request, under the guard again:
;;
;;   (let ((wait (neomacs-mcp-defer)))
;;     (run-at-time 1 nil #'neomacs-mcp-resume wait (lambda () "A second on")))

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-wire)
(eval-when-compile (require 'cl-lib))

;; These are plain vectors: checking types at each access would be a tenth of a call.
(cl-defstruct (neomacs-mcp-client (:constructor neomacs-mcp-make-client)
                                  (:copier nil) (:type vector))
  "The state of one connection."
  wire
  (worker nil :documentation "The function that the scheduler calls.")
  (lines nil :documentation "Lines that are not parsed yet.")
  (queue nil :documentation "Requests that have not started.")
  (pending nil :documentation "Requests that have started and not ended.")
  (resumed nil :documentation "A list of (REQUEST . FUNCTION) to go on with.")
  (version nil :documentation "The protocol version of the handshake, if any.")
  (name nil :documentation "The name that the client last gave itself.")
  (facts t :documentation "An alist of what its relay said; t before any line.")
  (directory nil :documentation "The directory that its agent works in, if known.")
  (refusal nil :documentation "If non-nil, why all its requests are refused.")
  (answered nil :documentation "Whether it has been sent anything.")
  (conversing nil :documentation "Whether it has written after that."))

(cl-defstruct (neomacs-mcp-request
               (:constructor nil) (:copier nil) (:type vector)
               (:constructor neomacs-mcp-request-make
                             (client id method params &optional refusal)))
  "One request of a client."
  client id method params
  (refusal nil :documentation "The code and message for a malformed one.")
  (batch nil :documentation "A cons of how many replies are owed, and the rest.")
  (modern nil :documentation "Whether it is of the stateless era.")
  (extra nil :documentation "A plist that is added to its result.")
  (tool nil :documentation "The tool that it calls, if any.")
  (page-bytes nil :documentation "The size of result that it asks for.")
  (timeout nil :documentation "The seconds that each run of its Lisp has.")
  (forwarded nil :documentation "Whether another editor makes its result.")
  (printer nil :documentation "\
If non-nil, makes the strings to send in place of a JSON-RPC reply.
It gets the JSON, and whether that is an error.")
  (postscripts nil :documentation "Functions for text to add to a failure's.")
  (notes nil :documentation "Strings to add to its result, failed or not.")
  (on-busy nil :documentation "Makes it wait for a buffer, or returns nil.")
  (wait nil :documentation "What it waits for, or t once that has come.")
  (progress nil :documentation "The last progress that was sent.")
  (progress-due 0 :documentation "The time before which no more is sent.")
  (cleanups nil :documentation "Functions to call at its end.")
  (outcome nil :documentation "At its end: `ok', `error' or `cancelled'."))

(cl-defstruct (neomacs-mcp-wait (:constructor neomacs-mcp-request--make-wait)
                                (:copier nil))
  "One stretch of waiting by a request."
  request timers on-stop)

(defvar neomacs-mcp-request-current nil
  "The request whose handler is running.")

(defvar neomacs-mcp-request-end-functions nil
  "Abnormal hook, run with each request that has started, when it has ended.
The functions run outside the guard, so they must be short and safe.")

;;;; Ending

(defun neomacs-mcp-at-end (function)
  "Call FUNCTION when the current request ends, in whatever way.
It gets the outcome: `ok', `error' or `cancelled'.  Later functions run
first.  This is the place to end a process or remove a hook."
  (push function (neomacs-mcp-request-cleanups neomacs-mcp-request-current)))

(defun neomacs-mcp-request--set-wait (request wait)
  "Make WAIT what REQUEST waits for, and cancel the timers of its last one."
  (when (neomacs-mcp-wait-p (neomacs-mcp-request-wait request))
    (mapc #'cancel-timer (neomacs-mcp-wait-timers (neomacs-mcp-request-wait request))))
  (setf (neomacs-mcp-request-wait request) wait))

(defun neomacs-mcp-request--opening (request key)
  "Return the text of a reply to REQUEST, up to the value of its member KEY."
  (let ((id (neomacs-mcp-request-id request)))
    (if id
        (concat "{\"jsonrpc\":\"2.0\",\"id\":"
                (if (integerp id) (number-to-string id) (neomacs-mcp-json-serialize id))
                "," key)
      (let ((version (neomacs-mcp-client-version (neomacs-mcp-request-client request))))
        (concat "{\"jsonrpc\":\"2.0\","
                (and version (string< version "2025-11-25") "\"id\":null,")
                key)))))

(defun neomacs-mcp-request--join-batch (batch reply)
  "Add REPLY, a list of strings or nil, to BATCH.  Return all, if that is the last."
  (when reply
    (push (apply #'concat reply) (cdr batch)))
  (when (and (zerop (cl-decf (car batch))) (cdr batch))
    (list "[" (mapconcat #'identity (reverse (cdr batch)) ",") "]\n")))

(defun neomacs-mcp-request--write (client request key json)
  "Send CLIENT the reply to REQUEST: JSON, if any, under KEY."
  (let* ((batch (neomacs-mcp-request-batch request))
         (printer (neomacs-mcp-request-printer request))
         (reply (cond ((not json) nil)
                      (printer (funcall printer json (equal key "\"error\":")))
                      (t (list (neomacs-mcp-request--opening request key) json
                               (if batch "}" "}\n"))))))
    (when batch
      (setq reply (neomacs-mcp-request--join-batch batch reply)))
    (when reply
      (setf (neomacs-mcp-client-answered client) t)
      (neomacs-mcp-wire-write (neomacs-mcp-client-wire client) reply))))

(defun neomacs-mcp-request--clean-up (request)
  "Call the functions that were to run at the end of REQUEST."
  (dolist (cleanup (neomacs-mcp-request-cleanups request))
    (condition-case err
        (neomacs-mcp-guard (lambda () (funcall cleanup (neomacs-mcp-request-outcome request))))
      (error (let ((inhibit-message t))
               (message "neomacs-mcp: a cleanup failed: %s" (cadr err)))))))

(defun neomacs-mcp-request--end (request outcome &optional key json)
  "End REQUEST in OUTCOME, unless it has ended.  Reply with JSON under KEY."
  (unless (neomacs-mcp-request-outcome request)
    (let* ((client (neomacs-mcp-request-client request))
           (pending (neomacs-mcp-client-pending client))
           (started (memq request pending)))
      (neomacs-mcp-uninterrupted
        (when (neomacs-mcp-request-wait request)
          (neomacs-mcp-request--set-wait request nil))
        (setf (neomacs-mcp-request-outcome request) outcome
              (neomacs-mcp-client-pending client) (delq request pending))
        (neomacs-mcp-request--write client request key json))
      (when (neomacs-mcp-request-cleanups request)
        (neomacs-mcp-request--clean-up request))
      (when started
        (run-hook-with-args 'neomacs-mcp-request-end-functions request)))))

(defun neomacs-mcp-request-result-json (request result)
  "Return the JSON for RESULT, a plist, in a reply to REQUEST."
  (let ((extra (neomacs-mcp-request-extra request)))
    (neomacs-mcp-json-serialize (if extra (append result extra) result))))

(defun neomacs-mcp-request-answer (request result)
  "Answer REQUEST with RESULT, a plist or its JSON."
  (neomacs-mcp-request--end
   request (if (and (consp result) (eq (plist-get result :isError) t)) 'error 'ok)
   "\"result\":"
   (if (stringp result) result (neomacs-mcp-request-result-json request result))))

(defun neomacs-mcp-request-refuse (request code message &optional data)
  "Answer REQUEST with the JSON-RPC error CODE, MESSAGE and DATA."
  (neomacs-mcp-request--end
   request 'error "\"error\":"
   (neomacs-mcp-json-serialize
    `(:code ,code :message ,(neomacs-mcp-print-shorten message 2000)
            ,@(and data (list :data data))))))

(defun neomacs-mcp-request-cancel (request)
  "End REQUEST without an answer."
  (neomacs-mcp-request--end request 'cancelled))

(defun neomacs-mcp-request-note (text)
  "If a tool is running, add TEXT to its result, whether it fails or not."
  (when neomacs-mcp-request-current
    (cl-pushnew text (neomacs-mcp-request-notes neomacs-mcp-request-current)
                :test #'equal)))

(defun neomacs-mcp-add-to-failure (function)
  "If the current request fails, append the text that FUNCTION returns."
  (push function (neomacs-mcp-request-postscripts neomacs-mcp-request-current)))

(defun neomacs-mcp-request-guard (_request function)
  "Return the value of FUNCTION, under the guard."
  (neomacs-mcp-guard function))

;;;; Waiting

(defun neomacs-mcp-wait-live-p (wait)
  "Return non-nil if the request of WAIT still waits for it."
  (eq wait (neomacs-mcp-request-wait (neomacs-mcp-wait-request wait))))

(defun neomacs-mcp-resume (wait function)
  "End WAIT, and have FUNCTION go on with its request as a handler would.
FUNCTION runs soon, without arguments; its value is the reply, unless it
fails or defers again.  If WAIT is over, do nothing."
  (when (neomacs-mcp-wait-live-p wait)
    (neomacs-mcp-uninterrupted
      (let* ((request (neomacs-mcp-wait-request wait))
             (client (neomacs-mcp-request-client request)))
        (neomacs-mcp-request--set-wait request t)
        (setf (neomacs-mcp-client-resumed client)
              (nconc (neomacs-mcp-client-resumed client)
                     (list (cons request function))))
        (neomacs-mcp-scheduler-add (neomacs-mcp-client-worker client))))))

(defun neomacs-mcp-request--begin-wait ()
  "Make the current request wait, and return the wait."
  (let* ((request neomacs-mcp-request-current)
         (wait (neomacs-mcp-request--make-wait :request request)))
    (unless (neomacs-mcp-request-outcome request)
      (neomacs-mcp-request--set-wait request wait))
    wait))

(defun neomacs-mcp-defer (&optional seconds on-timeout)
  "Put off the reply to the current request, and return a wait.
The handler's value is then ignored; pass the wait to
`neomacs-mcp-resume'.  After SECONDS, by default 50, the request resumes
with the function ON-TIMEOUT, or else fails."
  (let ((wait (neomacs-mcp-request--begin-wait))
        (seconds (or seconds neomacs-mcp-max-timeout)))
    (push (run-at-time seconds nil #'neomacs-mcp-resume wait
                       (or on-timeout
                           (lambda ()
                             (neomacs-mcp-fail "No result within %s s.  Try \
again, or ask for less." seconds))))
          (neomacs-mcp-wait-timers wait))
    wait))

(defun neomacs-mcp-defer-until (predicate then &optional seconds on-timeout)
  "Put off the reply until PREDICATE holds, and then resume with THEN.
PREDICATE is polled outside the guard, so it must be quick and only look.
SECONDS and ON-TIMEOUT are as for `neomacs-mcp-defer'.  If it holds
already, return the value of THEN."
  (if (funcall predicate)
      (funcall then)
    (let ((wait (neomacs-mcp-defer seconds on-timeout)))
      (push (run-at-time 0.005 0.005
                         (lambda ()
                           (condition-case err
                               (when (funcall predicate)
                                 (neomacs-mcp-resume wait then))
                             (error (neomacs-mcp-resume
                                     wait (lambda ()
                                            (signal (car err) (cdr err))))))))
            (neomacs-mcp-wait-timers wait))
      wait)))

(defun neomacs-mcp-hold-open (on-stop)
  "Leave the current request unanswered for as long as the client wants.
This is for subscriptions.  When the endpoint stops, ON-STOP is called
with the request, and should answer it.  Return the wait."
  (let ((wait (neomacs-mcp-request--begin-wait)))
    (setf (neomacs-mcp-wait-on-stop wait) on-stop)
    wait))

;;;; Speaking first

(defun neomacs-mcp-notify (client method &optional params)
  "Send CLIENT the notification METHOD with PARAMS.
Nothing limits what piles up for a client that does not read, so callers
hold back while its wire is blocked."
  (let ((wire (neomacs-mcp-client-wire client)))
    (neomacs-mcp-uninterrupted
      (setf (neomacs-mcp-client-answered client) t)
      (neomacs-mcp-wire-write
       wire (list (neomacs-mcp-json-serialize
                   `(:jsonrpc "2.0" :method ,method
                              ,@(and params (list :params params))))
                  "\n"))
      (neomacs-mcp-wire-flush wire))))

(defun neomacs-mcp-progress (wait progress &optional total message)
  "Tell the client that its request has reached PROGRESS of TOTAL, with MESSAGE.
WAIT is from `neomacs-mcp-defer', or nil for the running request.  Nothing
is sent unless the client asked for it and reads, and PROGRESS has risen.
Past a burst of twenty, twenty are sent in a second."
  (let* ((request (if wait (neomacs-mcp-wait-request wait)
                    neomacs-mcp-request-current))
         (client (neomacs-mcp-request-client request))
         (last (neomacs-mcp-request-progress request))
         (now (float-time))
         (due (neomacs-mcp-request-progress-due request))
         (token (neomacs-mcp-json-get
                 (neomacs-mcp-json-get (neomacs-mcp-request-params request) "_meta")
                 "progressToken")))
    (when (and (or (stringp token) (fixnump token))
               (not (neomacs-mcp-request-outcome request))
               (or (not last) (> progress last))
               (>= now due)
               (not (neomacs-mcp-wire-blocked (neomacs-mcp-client-wire client))))
      (setf (neomacs-mcp-request-progress request) progress
            (neomacs-mcp-request-progress-due request) (+ 0.05 (max due (1- now))))
      (neomacs-mcp-notify client "notifications/progress"
                          `(:progressToken ,token :progress ,progress
                                           ,@(and total (list :total total))
                                           ,@(and message
                                                  (list :message
                                                        (neomacs-mcp-redact message))))))))

(provide 'neomacs-mcp-request)
;;; neomacs-mcp-request.el ends here
