;;; neomacs-mcp-endpoint.el --- The path of a call  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every request takes the path in this file, from top to bottom: frame,
;; queue, check, guard, handle, reply.  At the end it loads the features.
;;
;; This file is loaded when the first client connects.  A package that adds
;; tools can require it.

;;; Code:

(require 'neomacs-mcp)                  ; First, since it extends `load-path'.

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-postpone)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-stand-in)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-watchdog)
(require 'neomacs-mcp-wire)

;;;; Frame

(defun neomacs-mcp-endpoint-accept (process)
  "Serve the client at the other end of PROCESS.
Its filter only cuts bytes into lines and queues them.  They are worked
on from a timer, while the user is not typing."
  (let* ((client (neomacs-mcp-client-make))
         (worker (lambda () (neomacs-mcp-endpoint--work client))))
    (setf (neomacs-mcp-client-worker client) worker
          (neomacs-mcp-client-wire client)
          (neomacs-mcp-wire-open
           process
           (lambda (lines) (neomacs-mcp-session-queue client lines))
           (lambda () (neomacs-mcp-scheduler-add worker))))
    (neomacs-mcp-session-add client)))

;;;; Queue

(defun neomacs-mcp-endpoint--work (client)
  "Run the queued requests of CLIENT, for as long as its turn lasts."
  (unwind-protect
      (when (and (neomacs-mcp-secret-catch-up)
                 (neomacs-mcp-session-begin-turn client))
        (while (let ((next (neomacs-mcp-session-next client)))
                 (when next
                   (neomacs-mcp-endpoint--run (car next) (cdr next)))
                 (neomacs-mcp-session-go-on-p client))))
    (neomacs-mcp-session-end-turn client)))

(defun neomacs-mcp-endpoint--run (request resume)
  "Start REQUEST, or if it was deferred, continue it by calling RESUME.
Even after a nonlocal exit, REQUEST is either answered or deferred again."
  (let ((neomacs-mcp-request-current request)
        (outcome (list 'neomacs-mcp-error "The call was ended by a throw to \
code outside it.  What it had done stays done.")))
    (unwind-protect
        (setq outcome
              (condition-case err
                  (neomacs-mcp-endpoint--reply
                   request (if resume
                               (neomacs-mcp-busy-protect
                                #'neomacs-mcp-endpoint--guard request resume)
                             (neomacs-mcp-busy-protect
                              #'neomacs-mcp-endpoint--check request)))
                (error err)))
      (when outcome
        (neomacs-mcp-endpoint--reply-error request outcome)))))

;;;; Check

(defun neomacs-mcp-endpoint--check (request)
  "Check REQUEST, and return its result unless it has to wait."
  (let* ((method (neomacs-mcp-protocol-check request))
         (function (neomacs-mcp-protocol-method-function method))
         (result
          (cond ((and neomacs-mcp-stand-in
                      (neomacs-mcp-stand-in-forward request)))
                ((neomacs-mcp-call-p request)
                 (neomacs-mcp-endpoint--check-call request))
                ((neomacs-mcp-protocol-method-result method)
                 (run-hooks 'neomacs-mcp-protocol-admit-hook)
                 (neomacs-mcp-endpoint--guard
                  request
                  (lambda () (neomacs-mcp-endpoint--handle function request))))
                (t (funcall function request)))))
    (if (eq result 'again) (neomacs-mcp-endpoint--check request) result)))

(defun neomacs-mcp-endpoint--check-call (request)
  "Do as `neomacs-mcp-endpoint--check' for REQUEST, which calls a tool."
  (let ((tool (neomacs-mcp-call-check-tool request))
        (arguments (neomacs-mcp-call-arguments request)))
    (run-hook-with-args 'neomacs-mcp-call-before-functions request tool)
    (run-hooks 'neomacs-mcp-protocol-admit-hook)
    (if (not (neomacs-mcp-route-here-p tool arguments))
        (neomacs-mcp-route request arguments)
      (neomacs-mcp-call-check-arguments request tool arguments)
      (neomacs-mcp-endpoint--guard
       request
       (lambda ()
         ;; This waits if the tool would disturb a command of the user's.
         (neomacs-mcp-postpone-call
          tool arguments
          (lambda ()
            (neomacs-mcp-endpoint--handle (neomacs-mcp-tool-handler tool)
                                          arguments))))))))

;;;; Guard

(defun neomacs-mcp-endpoint--guard (request function)
  "Call FUNCTION, and make its value into the result for REQUEST.
FUNCTION is stopped at the deadline, and cannot prompt the user."
  (neomacs-mcp-guard
   (lambda ()
     (let ((value (funcall function)))
       (unless (neomacs-mcp-request-wait request)
         (neomacs-mcp-endpoint--result request value))))
   (neomacs-mcp-request-timeout request)))

;;;; Handle

(defun neomacs-mcp-endpoint--handle (handler argument)
  "Call HANDLER with ARGUMENT, in the buffer that the user is in.
Another package's tool has the agent's `default-directory' there."
  (set-buffer (neomacs-mcp-buffer-subject))
  (let ((tool (neomacs-mcp-request-tool neomacs-mcp-request-current)))
    (if (and tool (not (neomacs-mcp-tool-built-in-p tool)))
        (neomacs-mcp-agent-call-in-directory handler argument)
      (funcall handler argument))))

;;;; Reply

(defun neomacs-mcp-endpoint--result (request value)
  "Make VALUE, which a handler returned, into the result for REQUEST.
Here its text is redacted and cut to a page."
  (cond ((neomacs-mcp-request-forwarded request) value)
        ((neomacs-mcp-call-p request) (neomacs-mcp-call-result request value))
        ((eq value 'again) (neomacs-mcp-endpoint--check request))
        (t (neomacs-mcp-protocol-result request value))))

(defun neomacs-mcp-endpoint--reply (request result)
  "Answer REQUEST with RESULT, unless it waits.  Return nil."
  (unless (neomacs-mcp-request-wait request)
    (neomacs-mcp-request-answer request result))
  nil)

(defun neomacs-mcp-endpoint--reply-error (request err)
  "Answer REQUEST, whose work has signalled ERR."
  (pcase err
    (`(neomacs-mcp-rpc-error . ,refusal)
     (apply #'neomacs-mcp-request-refuse request refusal))
    ((and `(neomacs-mcp-busy ,_ ,buffer)
          (guard (neomacs-mcp-request-on-busy request))
          (guard (funcall (neomacs-mcp-request-on-busy request) buffer))))
    ((guard (memq 'neomacs-mcp-error (get (car err) 'error-conditions)))
     (neomacs-mcp-endpoint--fail request (cadr err)))
    (_ (neomacs-mcp-endpoint--fail request (neomacs-mcp-print-error err)))))

(defun neomacs-mcp-endpoint--fail (request text)
  "Answer REQUEST with the failure that TEXT describes."
  (let ((neomacs-mcp-input-same-call t))
    (dolist (postscript (reverse (neomacs-mcp-request-postscripts request)))
      (setq text (concat text (ignore-errors (neomacs-mcp-guard postscript))))))
  (if (neomacs-mcp-call-p request)
      (neomacs-mcp-request-answer request
                                  (neomacs-mcp-call-failure request text))
    (neomacs-mcp-request-refuse request -32603 (neomacs-mcp-redact text))))

(defun neomacs-mcp-endpoint-stop ()
  "Fail all open requests, saying that Emacs stops, and disconnect the clients."
  ;; After SIGTERM, a new watchdog would have all signals blocked, and not end.
  (let ((neomacs-mcp-watchdog-survives-signals nil))
    (neomacs-mcp-session-end-all
     (lambda (request)
       (neomacs-mcp-endpoint--fail request "The editor stopped serving before \
this call ended.  Check what it did once an editor is back.")))))

;;;; The features

;; protocol/
(require 'neomacs-mcp-completion)
(require 'neomacs-mcp-subscribe)

;; editor/
(require 'neomacs-mcp-plain)
(require 'neomacs-mcp-watch-editor)

;; tools/
(require 'neomacs-mcp-buffer-resource)
(require 'neomacs-mcp-command)
(require 'neomacs-mcp-configure)
(require 'neomacs-mcp-context)
(require 'neomacs-mcp-edit)
(require 'neomacs-mcp-eval)
(require 'neomacs-mcp-identity)
(require 'neomacs-mcp-read)
(require 'neomacs-mcp-run)
(require 'neomacs-mcp-search)
(require 'neomacs-mcp-view)
(require 'neomacs-mcp-workflow)

;; code/
(require 'neomacs-mcp-diagnostics)
(require 'neomacs-mcp-inspect)
(require 'neomacs-mcp-refactor)
(require 'neomacs-mcp-repl)
(require 'neomacs-mcp-xref)

;; org/
(require 'neomacs-mcp-org-tools)

;; devtools/
(require 'neomacs-mcp-describe)
(require 'neomacs-mcp-ert)
(require 'neomacs-mcp-init)
(require 'neomacs-mcp-instrument)
(require 'neomacs-mcp-key-lookup)
(require 'neomacs-mcp-obarray)
(require 'neomacs-mcp-screenshot)
(require 'neomacs-mcp-spawn)

;; ui/
(require 'neomacs-mcp-highlight)
(require 'neomacs-mcp-log)
(require 'neomacs-mcp-mode-line)
(require 'neomacs-mcp-pause)
(require 'neomacs-mcp-repaint)
(require 'neomacs-mcp-this)
(require 'neomacs-mcp-trail)

;; clients/
(require 'neomacs-mcp-hook)

(provide 'neomacs-mcp-endpoint)
;;; neomacs-mcp-endpoint.el ends here
