;;; neomacs-mcp-lsp.el --- Ask a language server without blocking  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A tool asks in straight-line code, which `neomacs-mcp-lsp-call' runs:
;;
;;   (neomacs-mcp-lsp-call
;;    (lambda () (neomacs-mcp-lsp-ask-at "textDocument/hover"))
;;    (lambda (hover) ...))
;;
;; A question whose answer is not at hand leaves the function.  It is sent when
;; the server is ready, the user types meanwhile, and the function then runs
;; again from the start.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-lsp-traffic)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-wait)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-lsp-how-to-start "M-x eglot or M-x lsp starts one"
  "What a result says where a language server is missing.")

;;;; Servers

(defun neomacs-mcp-lsp-servers ()
  "Return the language servers of the current buffer.
Fail the call if one is starting, stopped or dead."
  (let* ((connections (neomacs-mcp-lsp-client-connections))
         (servers (neomacs-mcp-lsp-server-last connections)))
    (dolist (server servers)
      (unless (or (neomacs-mcp-lsp-server-retired server)
                  (neomacs-mcp-lsp-client-dismissed-p
                   (neomacs-mcp-lsp-server-connection server)))
        (neomacs-mcp-lsp-server-check-alive server))
      (when (and connections
                 (not (neomacs-mcp-lsp-server-initialized-p server)))
        (neomacs-mcp-fail "No answer: the language server %s is slow to \
start.  Try again in a while."
                          (neomacs-mcp-lsp-server-name server))))
    (and connections servers)))

(defun neomacs-mcp-lsp-server-for (method)
  "Return the server of the current buffer that takes METHOD, or nil."
  (seq-find (lambda (server) (neomacs-mcp-lsp-server-offers-p server method))
            (neomacs-mcp-lsp-servers)))

(defun neomacs-mcp-lsp--starting-p (connection)
  "Return non-nil if the server at CONNECTION runs, and is not initialized."
  (and (not (neomacs-mcp-lsp-client-initialized-p connection))
       (process-live-p (neomacs-mcp-lsp-client-process connection))))

(defun neomacs-mcp-lsp--introduce ()
  "Have a young server report on this buffer, if its first report went unseen.
That is the sign that it has read the project.  Likewise give any server a
text anew that unseen changes may have garbled."
  (dolist (server (neomacs-mcp-lsp-servers))
    (unless (or (and (neomacs-mcp-lsp-server-loaded server)
                     (not (neomacs-mcp-lsp-traffic-wide-p)))
                (neomacs-mcp-lsp-traffic-version
                 (neomacs-mcp-lsp-traffic-of
                  server (neomacs-mcp-lsp-server-document server))))
      (neomacs-mcp-lsp-traffic-reopen server))))

(defun neomacs-mcp-lsp-ensure (then)
  "Go on by running THEN at point, once this buffer's server is up.
That is the one that the user's setup asks for, if any."
  (run-hooks 'neomacs-mcp-lsp-client-start-hook)
  (let ((connections (neomacs-mcp-lsp-client-connections)))
    (if (not connections)
        (funcall then)
      (neomacs-mcp-lsp-server-last connections)
      (let ((go-on (neomacs-mcp-code-here
                    (lambda () (neomacs-mcp-lsp--introduce) (funcall then)))))
        (neomacs-mcp-wait-until
         (lambda () (not (seq-some #'neomacs-mcp-lsp--starting-p connections)))
         go-on (neomacs-mcp-code-patience) go-on)))))

(defun neomacs-mcp-lsp-call-in-base (function)
  "Call FUNCTION at point, in the base buffer if this is a clone of one.
Only the base has a file, and with that a server and checkers."
  (let ((base (buffer-base-buffer)) (position (point)))
    (if (and base (eq major-mode (buffer-local-value 'major-mode base)))
        (neomacs-mcp-code-in base (goto-char position) (funcall function))
      (funcall function))))

(defmacro neomacs-mcp-lsp-in (name &rest body)
  "Run BODY as `neomacs-mcp-code-in' does for NAME, but where its server is."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-code-in ,name
     (neomacs-mcp-lsp-call-in-base (lambda () ,@body))))

(defmacro neomacs-mcp-lsp-with-server (name &rest body)
  "Run BODY as `neomacs-mcp-lsp-in' does for NAME, once its server is up."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-lsp-in ,name (neomacs-mcp-lsp-ensure (lambda () ,@body))))

(defun neomacs-mcp-lsp-sync (server)
  "Give SERVER the present text of all its buffers.
Return an alist of each buffer and its `buffer-chars-modified-tick'."
  (mapcar (lambda (buffer)
            (with-current-buffer buffer
              (neomacs-mcp-disk-refresh)
              (neomacs-mcp-lsp-client-flush
               (neomacs-mcp-lsp-server-connection server))
              (cons buffer (buffer-chars-modified-tick))))
          (neomacs-mcp-lsp-server-buffers server)))

(defun neomacs-mcp-lsp--send-change (change)
  "Give the servers the text of CHANGE in the next turns, if a call has made it.
The client's timers would send that of all its buffers between two keys."
  (when-let* ((request neomacs-mcp-request-current)
              (buffers (neomacs-mcp-change-buffers change)))
    (neomacs-mcp-slice-later
     (lambda ()
       (when (buffer-live-p (car buffers))
         (set-buffer (car buffers))
         (dolist (connection (neomacs-mcp-lsp-client-connections))
           (when (neomacs-mcp-lsp-client-initialized-p connection)
             (with-demoted-errors "neomacs-mcp: %S"
               (let ((neomacs-mcp-request-current request))
                 (neomacs-mcp-lsp-client-flush connection))))))
       (setq buffers (cdr buffers))))))

(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-lsp--send-change 90)

;;;; Questions

(cl-defstruct (neomacs-mcp-lsp--exchange
               (:constructor neomacs-mcp-lsp--make-exchange
                             (server method params))
               (:conc-name neomacs-mcp-lsp--) (:copier nil))
  "One request, and what has come of it."
  server method params result err
  (state nil :documentation "nil, `sent', `done' or when to send it again.")
  (doubted nil :documentation "Whether an answer to it was not believed.")
  (busy nil :documentation "What the server was doing when it was sent."))

(defvar neomacs-mcp-lsp--exchanges nil
  "While a function asks, the table of its exchanges.")

(defvar neomacs-mcp-lsp--texts nil
  "While a function asks, `neomacs-mcp-lsp-sync' for its answers.")

(defconst neomacs-mcp-lsp--local-methods
  '("textDocument/documentSymbol" "textDocument/formatting"
    "textDocument/rangeFormatting")
  "The requests about one file's syntax, which a busy server may answer.")

(defun neomacs-mcp-lsp-rely-on (buffer)
  "Ask everything again if BUFFER, which may be nil, has changed meanwhile."
  (when-let* ((tick (alist-get buffer neomacs-mcp-lsp--texts))
              ((not (eql tick (buffer-chars-modified-tick buffer)))))
    (throw 'neomacs-mcp-lsp--wait 'stale)))

(defun neomacs-mcp-lsp-ask-all (server method all-params)
  "Return the answer of SERVER to METHOD with each of ALL-PARAMS."
  (let* ((table neomacs-mcp-lsp--exchanges)
         (exchanges
          (mapcar (lambda (params)
                    (let ((key (prin1-to-string
                                (list (sxhash-eq server) method params))))
                      (or (gethash key table)
                          (puthash key (neomacs-mcp-lsp--make-exchange
                                        server method params)
                                   table))))
                  all-params)))
    (unless (seq-every-p #'neomacs-mcp-lsp--done-p exchanges)
      (throw 'neomacs-mcp-lsp--wait exchanges))
    (mapcar (lambda (exchange)
              (when-let* ((err (neomacs-mcp-lsp--err exchange)))
                (neomacs-mcp-lsp-server-check-alive server)
                (neomacs-mcp-fail "Refused by the language server %s: %s"
                                  (neomacs-mcp-lsp-server-name server)
                                  (plist-get err :message)))
              (neomacs-mcp-lsp--result exchange))
            exchanges)))

(defun neomacs-mcp-lsp-ask (server method params)
  "Return the answer of SERVER to METHOD with PARAMS."
  (car (neomacs-mcp-lsp-ask-all server method (list params))))

(defun neomacs-mcp-lsp-params (server &optional position)
  "Return the params that name the current buffer and POSITION for SERVER."
  (neomacs-mcp-lsp-rely-on (current-buffer))
  `(:textDocument
    (:uri ,(plist-get (neomacs-mcp-lsp-server-document server) :uri))
    ,@(and position
           (list :position (neomacs-mcp-lsp-text-position
                            position
                            (neomacs-mcp-lsp-server-encoding server))))))

(defun neomacs-mcp-lsp-ask-at (method &rest params)
  "Return the answer to METHOD about point with PARAMS, if there is a server."
  (when-let* ((server (neomacs-mcp-lsp-server-for method)))
    (neomacs-mcp-lsp-ask server method
                         (append (neomacs-mcp-lsp-params server (point))
                                 params))))

(defun neomacs-mcp-lsp-definitions (positions)
  "Return `neomacs-mcp-lsp-text-locations' of the definition at POSITIONS.
The value has one such list for each."
  (when-let* ((server (neomacs-mcp-lsp-server-for "textDocument/definition")))
    (mapcar #'neomacs-mcp-lsp-text-locations
            (neomacs-mcp-lsp-ask-all
             server "textDocument/definition"
             (mapcar (lambda (position)
                       (neomacs-mcp-lsp-params server position))
                     positions)))))

(defun neomacs-mcp-lsp-caveat ()
  "Return a note if one of the answers came from a server that was not ready."
  (cl-loop for exchange being the hash-values of neomacs-mcp-lsp--exchanges
           when (neomacs-mcp-lsp--busy exchange)
           return (format "[Incomplete: %s is %s.]"
                          (neomacs-mcp-lsp-server-name
                           (neomacs-mcp-lsp--server exchange))
                          it)))

;;;; Waiting

(defun neomacs-mcp-lsp--done-p (exchange)
  "Return non-nil if EXCHANGE has an answer to go by."
  (eq (neomacs-mcp-lsp--state exchange) 'done))

(defun neomacs-mcp-lsp--take (exchange result err hurried)
  "Take RESULT or ERR as the answer in EXCHANGE, or have it sent again.
If HURRIED, an answer that is not empty counts even from a busy server."
  (if (cond ((neomacs-mcp-lsp-server-retry-p err) nil)
            ((neomacs-mcp-lsp--busy exchange)
             (and hurried (not (member result '(nil [])))))
            ;; A task has begun since.  Twice, it is the request's own.
            ((neomacs-mcp-lsp-server-task (neomacs-mcp-lsp--server exchange))
             (prog1 (neomacs-mcp-lsp--doubted exchange)
               (setf (neomacs-mcp-lsp--doubted exchange) t)))
            (t t))
      (setf (neomacs-mcp-lsp--result exchange) result
            (neomacs-mcp-lsp--err exchange) err
            (neomacs-mcp-lsp--state exchange) 'done)
    (setf (neomacs-mcp-lsp--state exchange)
          (+ (float-time) (if err 0.05 0.2)))))

(defun neomacs-mcp-lsp--send (exchange deadline wake)
  "Send EXCHANGE if it is due, and call WAKE when the server answers.
Shortly before DEADLINE, a read-only call takes what it can get."
  (let ((server (neomacs-mcp-lsp--server exchange))
        (method (neomacs-mcp-lsp--method exchange))
        (state (or (neomacs-mcp-lsp--state exchange) 0)))
    (when (numberp state)
      (let ((busy (neomacs-mcp-lsp-server-busy server))
            (hurried (or (member method neomacs-mcp-lsp--local-methods)
                         (and (neomacs-mcp-reach-read-only-call-p)
                              (> (float-time) (- deadline 0.5))))))
        (when (and (>= (float-time) state)
                   (or (not busy) hurried
                       (not (neomacs-mcp-lsp-server-answered server))))
          (setf (neomacs-mcp-lsp--state exchange) 'sent
                (neomacs-mcp-lsp--busy exchange) busy)
          (neomacs-mcp-lsp-server-request
           server method (neomacs-mcp-lsp--params exchange)
           (lambda (result err)
             (neomacs-mcp-lsp--take exchange result err hurried)
             (funcall wake))))))))

(defun neomacs-mcp-lsp--fail-late (exchange)
  "Fail the call, because EXCHANGE has no answer in time."
  (let ((server (neomacs-mcp-lsp--server exchange)))
    (neomacs-mcp-fail
     "No answer in time: the language server %s is %s, and gave no %s for the \
present text.  Try again, with a longer timeout if the tool has one."
     (neomacs-mcp-lsp-server-name server)
     (or (and (neomacs-mcp-lsp-server-answered server)
              (not (eq (neomacs-mcp-lsp--state exchange) 'sent))
              (neomacs-mcp-lsp-server-busy server))
         (neomacs-mcp-lsp--busy exchange)
         "slow or stuck")
     (neomacs-mcp-lsp--method exchange))))

(defun neomacs-mcp-lsp--await (exchanges deadline then on-timeout)
  "Go on with the call by running THEN when EXCHANGES are done.
At DEADLINE, run ON-TIMEOUT instead, or fail if that is nil."
  (letrec ((wait nil)
           (wake (lambda ()
                   (when (and wait
                              (seq-every-p #'neomacs-mcp-lsp--done-p exchanges))
                     (neomacs-mcp-resume wait step))))
           (step
            (lambda ()
              (cl-callf2 seq-remove #'neomacs-mcp-lsp--done-p exchanges)
              (when exchanges
                (neomacs-mcp-lsp-server-check-alive
                 (neomacs-mcp-lsp--server (car exchanges))))
              (cond ((not exchanges) (funcall then))
                    ((< (float-time) deadline)
                     (setq wait (neomacs-mcp-defer 0.03 step))
                     (dolist (exchange exchanges)
                       (neomacs-mcp-lsp--send exchange deadline wake)))
                    (on-timeout (funcall on-timeout))
                    (t (neomacs-mcp-lsp--fail-late (car exchanges)))))))
    (funcall step)))

(defun neomacs-mcp-lsp-call (function then &optional seconds on-timeout)
  "Go on with the call by giving THEN the value of FUNCTION.
Both run at point in the widened current buffer.  FUNCTION may ask servers,
and may run several times, so it must change nothing.  After SECONDS, by
default the call's timeout, run ON-TIMEOUT there instead, or fail."
  (letrec ((deadline (+ (float-time) (or seconds (neomacs-mcp-code-patience))))
           (late (and on-timeout (neomacs-mcp-code-here on-timeout)))
           (exchanges nil)
           (texts nil)
           (run
            (neomacs-mcp-code-here
             (lambda ()
               (unless exchanges
                 (setq exchanges (make-hash-table :test #'equal)
                       texts (mapcan #'neomacs-mcp-lsp-sync
                                     (neomacs-mcp-lsp-servers))))
               (pcase (let ((neomacs-mcp-lsp--exchanges exchanges)
                            (neomacs-mcp-lsp--texts texts)
                            (print-length nil)
                            (print-level nil))
                        (catch 'neomacs-mcp-lsp--wait
                          (vector (save-excursion (funcall function)))))
                 (`[,value] (funcall then value))
                 ('stale (setq exchanges nil) (funcall run))
                 (missing (neomacs-mcp-lsp--await missing deadline
                                                  run late)))))))
    (funcall run)))

(provide 'neomacs-mcp-lsp)
;;; neomacs-mcp-lsp.el ends here
