;;; neomacs-mcp-request.el --- One request, one answer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The life of a request, from the moment it runs to its single answer.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-wire)
(eval-when-compile (require 'cl-lib))

;; A plain vector, since a check of its type at each access slows every call.
(cl-defstruct (neomacs-mcp-request
               (:constructor nil) (:copier nil) (:type vector)
               (:constructor neomacs-mcp-request-make
                             (client id method params &optional refusal)))
  "One request of a client."
  client id method params
  (refusal nil :documentation "The code and message for a malformed one.")
  (batch nil :documentation "(COUNT-OWED . REPLIES) of its batch, if any.")
  (modern nil :documentation "Whether it uses the stateless protocol.")
  (extra nil :documentation "A plist that is added to its result.")
  (tool nil :documentation "The tool that it calls, if any.")
  (page-bytes nil :documentation "The size of result that it asks for.")
  (timeout nil :documentation "The seconds that each run of its Lisp has.")
  (forwarded nil :documentation "Whether another editor makes its result.")
  (printer nil :documentation "\
If non-nil, makes the strings to send in place of a JSON-RPC reply.
It gets the JSON, and whether that is an error.")
  (postscripts nil :documentation "Functions giving text to add on failure.")
  (notes nil :documentation "Strings to add to its result, failed or not.")
  (on-busy nil :documentation "Gets a busy buffer; non-nil if it defers.")
  (wait nil :documentation "What it waits for, or t once that has come.")
  (timers nil :documentation "The timers of that wait.")
  (progress nil :documentation "The last progress that was sent.")
  (progress-due 0 :documentation "The earliest time for more progress.")
  (cleanups nil :documentation "Functions to call at its end.")
  (outcome nil :documentation "At its end: `ok', `error' or `cancelled'."))

(defvar neomacs-mcp-request-current nil
  "The request whose handler is running.")

(defvar neomacs-mcp-request-end-functions nil
  "Abnormal hook, run with each request that has started, when it has ended.
The functions run outside the guard, so they must be short and safe.")

(defun neomacs-mcp-at-end (function)
  "Call FUNCTION when the current request ends, in whatever way.
It gets the outcome: `ok', `error' or `cancelled'.  Later functions run
first.  This is the place to end a process or remove a hook.

This is part of the API."
  (push function (neomacs-mcp-request-cleanups neomacs-mcp-request-current)))

(defun neomacs-mcp-request-progress-token (request)
  "Return the token by which the client asks for progress of REQUEST, or nil."
  (neomacs-mcp-json-get
   (neomacs-mcp-json-get (neomacs-mcp-request-params request) "_meta")
   "progressToken"))

(defun neomacs-mcp-request-set-wait (request wait)
  "Make WAIT what REQUEST waits for, and cancel the timers of its last one."
  (mapc #'cancel-timer (neomacs-mcp-request-timers request))
  (setf (neomacs-mcp-request-timers request) nil
        (neomacs-mcp-request-wait request) wait))

(defun neomacs-mcp-request--opening (request key)
  "Return the text of a reply to REQUEST, up to the value of its member KEY."
  (let ((id (neomacs-mcp-request-id request)))
    (if id
        (concat "{\"jsonrpc\":\"2.0\",\"id\":"
                (if (integerp id)
                    (number-to-string id)
                  (neomacs-mcp-json-serialize id))
                "," key)
      (let ((version (neomacs-mcp-client-version
                      (neomacs-mcp-request-client request))))
        (concat "{\"jsonrpc\":\"2.0\","
                (and version (string< version "2025-11-25") "\"id\":null,")
                key)))))

(defun neomacs-mcp-request--join-batch (batch reply)
  "Add REPLY, a list of strings or nil, to BATCH.
If it was the last that was owed, return the reply to the whole batch."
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
        (neomacs-mcp-guard
         (lambda () (funcall cleanup (neomacs-mcp-request-outcome request))))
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
          (neomacs-mcp-request-set-wait request nil))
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
   request
   (if (and (consp result) (eq (plist-get result :isError) t)) 'error 'ok)
   "\"result\":"
   (if (stringp result)
       result
     (neomacs-mcp-request-result-json request result))))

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

(defun neomacs-mcp-request-add-to-failure (function)
  "If the current request fails, append the text that FUNCTION returns."
  (push function (neomacs-mcp-request-postscripts neomacs-mcp-request-current)))

(provide 'neomacs-mcp-request)
;;; neomacs-mcp-request.el ends here
