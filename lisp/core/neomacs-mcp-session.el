;;; neomacs-mcp-session.el --- Serve each client in turn  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Keeps the queue of each connection, and decides when it is read.
;;
;; A connection is not read while it has work to do or replies unsent.  That
;; bounds its memory, and keeps Emacs from seeing an end-of-file that would
;; lose those replies.  While a call waits or works in slices, the connection is
;; read if the client has ever written after a reply, since it may cancel that.
;; Otherwise it may be a shell pipe that is about to close, and is not read.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-jsonrpc)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-wire)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-session--max-clients 64
  "The most connections that are served at once.")

(defconst neomacs-mcp-session--max-deferred 64
  "The number of deferred replies at which a client's next request waits.")

(defconst neomacs-mcp-session--lookahead 64
  "How many requests are parsed ahead, so that a cancellation can overtake.")

(defvar neomacs-mcp-session-clients nil
  "The connected clients.")

(defvar neomacs-mcp-session-clients-hook nil
  "Hook run when `neomacs-mcp-session-clients' has changed.")

;;;; What a client is owed

(defun neomacs-mcp-session--on-stop (request)
  "Return the function that ends REQUEST if it is held open, or else nil."
  (let ((wait (neomacs-mcp-request-wait request)))
    (and (neomacs-mcp-wait-p wait) (neomacs-mcp-wait-on-stop wait))))

(defun neomacs-mcp-session--deferred (client)
  "Return how many deferred replies CLIENT is owed."
  (let ((count 0))
    (dolist (request (neomacs-mcp-client-pending client) count)
      (unless (neomacs-mcp-session--on-stop request)
        (setq count (1+ count))))))

(defsubst neomacs-mcp-session--full-p (client)
  "Return non-nil if CLIENT is owed as many deferred replies as it may be."
  (and (neomacs-mcp-client-pending client)
       (>= (neomacs-mcp-session--deferred client)
           neomacs-mcp-session--max-deferred)))

;;;; Taking requests in

(defun neomacs-mcp-session--ping-p (request)
  "Return non-nil if REQUEST is a ping, which must not wait for other replies."
  (equal (neomacs-mcp-request-method request) "ping"))

(defun neomacs-mcp-session--cancel (client params)
  "Cancel the request of CLIENT that PARAMS name, if it is not over."
  (when-let* ((id (neomacs-mcp-json-get params "requestId")))
    (dolist (request (append (neomacs-mcp-client-pending client)
                             (neomacs-mcp-client-queue client) nil))
      (when (equal id (neomacs-mcp-request-id request))
        (neomacs-mcp-request-cancel request)))))

(defun neomacs-mcp-session--admit (client)
  "Queue the requests in the next line of CLIENT, and act on its notifications."
  (dolist (request (neomacs-mcp-jsonrpc-requests
                    client (pop (neomacs-mcp-client-lines client))))
    (cond ((neomacs-mcp-jsonrpc-notification-p request)
           (when (equal (neomacs-mcp-request-method request)
                        "notifications/cancelled")
             (neomacs-mcp-session--cancel
              client (neomacs-mcp-request-params request))))
          ((and (neomacs-mcp-session--full-p client)
                (neomacs-mcp-session--ping-p request))
           (push request (neomacs-mcp-client-queue client)))
          (t (setf (neomacs-mcp-client-queue client)
                   (nconc (neomacs-mcp-client-queue client) (list request)))))))

(defun neomacs-mcp-session-queue (client lines)
  "Queue LINES, which CLIENT has sent."
  (when (eq (neomacs-mcp-client-facts client) t)
    (when (neomacs-mcp-agent-take-introduction client (car lines))
      (pop lines)))
  (let ((wire (neomacs-mcp-client-wire client)))
    ;; The rest of a long piped input also arrives after a reply, although
    ;; it was written before.
    (when (and (neomacs-mcp-client-answered client)
               (neomacs-mcp-wire-caught-up wire))
      (setf (neomacs-mcp-client-conversing client) t))
    (setf (neomacs-mcp-client-lines client)
          (nconc (neomacs-mcp-client-lines client) lines))
    ;; An introduction alone needs no turn, which would delay the handshake.
    (when (or lines (neomacs-mcp-client-queue client))
      (neomacs-mcp-wire-pause wire t)
      (neomacs-mcp-scheduler-add (neomacs-mcp-client-worker client)))))

;;;; Working

(defsubst neomacs-mcp-session--admit-p (client)
  "Return non-nil if CLIENT has a line to parse before anything runs."
  (and (neomacs-mcp-client-lines client)
       (not (nthcdr neomacs-mcp-session--lookahead
                    (neomacs-mcp-client-queue client)))))

(defsubst neomacs-mcp-session--start-p (client)
  "Return non-nil if CLIENT has a request that may start."
  (and (neomacs-mcp-client-queue client)
       (or (not (neomacs-mcp-session--full-p client))
           (neomacs-mcp-session--ping-p
            (car (neomacs-mcp-client-queue client))))))

(defun neomacs-mcp-session--ready-p (client wire)
  "Return non-nil if CLIENT, on WIRE, has work that can be done now."
  (and (or (neomacs-mcp-session--admit-p client)
           (neomacs-mcp-client-resumed client)
           (neomacs-mcp-session--start-p client))
       (neomacs-mcp-wire-process wire)
       (not (neomacs-mcp-wire-blocked wire))))

(defsubst neomacs-mcp-session--pipeline-p (client)
  "Return non-nil if CLIENT has many requests queued."
  (nthcdr 8 (neomacs-mcp-client-queue client)))

(defun neomacs-mcp-session--start (client)
  "Return the next request in the queue of CLIENT, or nil if it must not run."
  (let ((request (pop (neomacs-mcp-client-queue client))))
    (cond ((neomacs-mcp-request-outcome request) nil)
          ((neomacs-mcp-request-refusal request)
           (ignore (apply #'neomacs-mcp-request-refuse request
                          (neomacs-mcp-request-refusal request))))
          ((neomacs-mcp-client-refusal client)
           (ignore (neomacs-mcp-request-refuse
                    request -32603 (neomacs-mcp-client-refusal client))))
          (t (car (push request (neomacs-mcp-client-pending client)))))))

(defun neomacs-mcp-session-begin-turn (client)
  "Return non-nil if CLIENT has work to do, and then stop reading from it."
  (let ((wire (neomacs-mcp-client-wire client)))
    (when (neomacs-mcp-session--ready-p client wire)
      (neomacs-mcp-wire-pause wire t)
      t)))

(defun neomacs-mcp-session-next (client)
  "Parse a line of CLIENT, and return what is to run next, or nil.
The value is (REQUEST . RESUME).  RESUME is nil for a new request, and
for one that has waited, the function to go on with."
  (when (neomacs-mcp-session--admit-p client)
    (neomacs-mcp-session--admit client))
  (cond ((neomacs-mcp-session--admit-p client) nil)
        ((neomacs-mcp-client-resumed client)
         (let ((next (pop (neomacs-mcp-client-resumed client))))
           (unless (neomacs-mcp-request-outcome (car next))
             (setf (neomacs-mcp-request-wait (car next)) nil)
             next)))
        ((neomacs-mcp-session--start-p client)
         (when (and (not neomacs-mcp-scheduler-pipelining)
                    (neomacs-mcp-session--pipeline-p client))
           (neomacs-mcp-scheduler-begin-pipeline))
         (let ((request (neomacs-mcp-session--start client)))
           (and request (list request))))))

(defun neomacs-mcp-session-go-on-p (client)
  "Return non-nil if CLIENT has another request to run in this turn."
  (let ((wire (neomacs-mcp-client-wire client)))
    (and (neomacs-mcp-session--ready-p client wire)
         (neomacs-mcp-scheduler-time-left-p)
         ;; With many requests queued, collect their replies for one write.
         (or (neomacs-mcp-session--pipeline-p client)
             (neomacs-mcp-wire-flush wire)))))

(defun neomacs-mcp-session--forget (client)
  "Cancel the work of CLIENT, whose connection is closed."
  (setf (neomacs-mcp-client-lines client) nil
        (neomacs-mcp-client-queue client) nil
        (neomacs-mcp-client-resumed client) nil)
  (mapc #'neomacs-mcp-request-cancel
        (copy-sequence (neomacs-mcp-client-pending client)))
  (neomacs-mcp-scheduler-remove (neomacs-mcp-client-worker client))
  (when (memq client neomacs-mcp-session-clients)
    (setq neomacs-mcp-session-clients (delq client neomacs-mcp-session-clients))
    (neomacs-mcp-footprint-release client)
    (run-hooks 'neomacs-mcp-session-clients-hook)))

(defun neomacs-mcp-session--listen (client wire)
  "Read from CLIENT, on WIRE, unless that could lose replies or pile up lines."
  (neomacs-mcp-wire-pause
   wire (and (or (neomacs-mcp-wire-blocked wire)
                 (neomacs-mcp-client-lines client)
                 (and (not (neomacs-mcp-client-conversing client))
                      (> (neomacs-mcp-session--deferred client) 0)))
             t)))

(defun neomacs-mcp-session-end-turn (client)
  "Send what CLIENT is owed, and decide what it waits for next."
  (let ((wire (neomacs-mcp-client-wire client)))
    (neomacs-mcp-wire-flush wire)
    (cond ((not (neomacs-mcp-wire-process wire))
           (neomacs-mcp-session--forget client))
          ((neomacs-mcp-session--ready-p client wire)
           ;; Work in slices is ready until it ends, and may be cancelled.
           (when (neomacs-mcp-client-resumed client)
             (neomacs-mcp-session--listen client wire))
           (neomacs-mcp-scheduler-add (neomacs-mcp-client-worker client)))
          (t (neomacs-mcp-session--listen client wire)
             (when (neomacs-mcp-wire-hurry wire)
               (neomacs-mcp-scheduler-add
                (neomacs-mcp-client-worker client)))))))

;;;; Arriving and leaving

(defun neomacs-mcp-session--count-connected ()
  "Return how many clients are connected, and close the wires of the others.
Emacs runs no sentinel for as long as any process has output to read."
  (seq-count (lambda (wire)
               (or (process-live-p (neomacs-mcp-wire-process wire))
                   (ignore (neomacs-mcp-wire-close wire))))
             (mapcar #'neomacs-mcp-client-wire neomacs-mcp-session-clients)))

(defun neomacs-mcp-session-add (client)
  "Add CLIENT, which has just connected, or turn it away if there is no room."
  (if (>= (neomacs-mcp-session--count-connected)
          neomacs-mcp-session--max-clients)
      (progn
        (setf (neomacs-mcp-client-refusal client)
              (format "This editor has %d connections already; close one and \
connect again" neomacs-mcp-session--max-clients))
        (run-at-time 1 nil #'neomacs-mcp-wire-close
                     (neomacs-mcp-client-wire client)))
    (push client neomacs-mcp-session-clients)
    (neomacs-mcp-footprint-hold client)
    (run-hooks 'neomacs-mcp-session-clients-hook)))

(defun neomacs-mcp-session--answer-all (client fail)
  "Answer each request of CLIENT that is known, saying that Emacs stops.
The function FAIL answers one that has started."
  (dolist (request (reverse (neomacs-mcp-client-pending client)))
    (funcall (or (neomacs-mcp-session--on-stop request) fail) request))
  (setf (neomacs-mcp-client-refusal client) "The editor stopped serving, and \
did not run this request.  Send it again once an editor is back.")
  (while (or (neomacs-mcp-client-lines client)
             (neomacs-mcp-client-queue client))
    (if (neomacs-mcp-session--admit-p client)
        (neomacs-mcp-session--admit client)
      (neomacs-mcp-session--start client))))

(defun neomacs-mcp-session--drain (fail)
  "Answer each client, and read once.  Return non-nil if more may come.
The function FAIL answers a request that has started."
  (dolist (client neomacs-mcp-session-clients)
    (let ((wire (neomacs-mcp-client-wire client)))
      (neomacs-mcp-session--answer-all client fail)
      (neomacs-mcp-wire-flush wire)
      (neomacs-mcp-wire-pause wire (and (neomacs-mcp-wire-blocked wire) t))))
  ;; Emacs reads one process at a time, so another may have used up the wait.
  (or (and neomacs-mcp-session-clients (neomacs-mcp-poll 0.005))
      (seq-some (lambda (client)
                  (let ((wire (neomacs-mcp-client-wire client)))
                    (and (neomacs-mcp-wire-process wire)
                         (or (neomacs-mcp-client-lines client)
                             (neomacs-mcp-wire-blocked wire)
                             (> (neomacs-mcp-wire-size wire) 0)))))
                neomacs-mcp-session-clients)))

(defun neomacs-mcp-session-end-all (fail)
  "Answer what each client has sent, and close the connections.
The function FAIL answers a request that has started.
A client that does not read, or does not stop writing, is given a second."
  (let ((give-up (+ (float-time) 1)))
    (neomacs-mcp-scheduler-call-without-turns
     (lambda ()
       (while (and (neomacs-mcp-session--drain fail)
                   (< (float-time) give-up))))))
  (dolist (client (copy-sequence neomacs-mcp-session-clients))
    (neomacs-mcp-session--answer-all client fail)
    (neomacs-mcp-wire-flush (neomacs-mcp-client-wire client))
    (neomacs-mcp-wire-close (neomacs-mcp-client-wire client))
    (neomacs-mcp-session--forget client)))

(provide 'neomacs-mcp-session)
;;; neomacs-mcp-session.el ends here
