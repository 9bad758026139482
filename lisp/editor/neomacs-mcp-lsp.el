;;; neomacs-mcp-lsp.el --- Wait for Eglot's servers without blocking  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Eglot's functions for xref, imenu and refactoring wait in `jsonrpc-request',
;; and nobody can type meanwhile.  `neomacs-mcp-lsp-call' leaves such a function
;; at its request, sends that asynchronously, defers the reply, and then runs
;; the function again with the answer at hand.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-backlog)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-documents)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-request)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function jsonrpc-async-request "jsonrpc")
(declare-function jsonrpc-name "jsonrpc")
(declare-function jsonrpc-running-p "jsonrpc")
(declare-function xref-backend-definitions "xref")

;;;; Servers

(defvar-local neomacs-mcp-lsp--known nil
  "The server that a call last saw here, unless it has been told to exit.")

(defun neomacs-mcp-lsp-buffers (server)
  "Return the buffers that SERVER manages, in the order of their names."
  (seq-sort-by #'buffer-name #'string<
               (seq-filter (lambda (buffer)
                             (with-current-buffer buffer (neomacs-mcp-eglot-serves-p server)))
                           (buffer-list))))

(defun neomacs-mcp-lsp-files (locations)
  "Return the files of LOCATIONS, a server's answer that has one or several."
  (mapcar (lambda (place)
            (neomacs-mcp-eglot-file (or (plist-get place :uri) (plist-get place :targetUri))))
          (if (consp locations) (list locations) locations)))

(defun neomacs-mcp-lsp-fail-dead (server)
  "Fail the call, because SERVER has died."
  (neomacs-mcp-fail "No answer: %s has died.  Unless Eglot has started it again, \
use M-x eglot." (neomacs-mcp-lsp-name server)))

(defun neomacs-mcp-lsp--notice-shutdown (server &rest _)
  "Forget SERVER, which is told to exit, so that it does not count as dead."
  (dolist (buffer (neomacs-mcp-lsp-buffers server))
    (with-current-buffer buffer (kill-local-variable 'neomacs-mcp-lsp--known))))

(defun neomacs-mcp-lsp--stopped-p (server)
  "Return non-nil if a signal has stopped SERVER.  Emacs then sends it nothing."
  (when-let* ((process (neomacs-mcp-backlog-process server)))
    (eq (process-status process) 'stop)))

(defun neomacs-mcp-lsp--for-mode-p (process)
  "Return non-nil if PROCESS is Eglot's, and for the mode of the current buffer."
  (let ((name (process-name process)))
    (and (string-match "\\`EGLOT .*/(\\([^)]*\\))" name)
         (seq-some #'derived-mode-p (mapcar #'intern (split-string (match-string 1 name)))))))

(defun neomacs-mcp-lsp-starting-process ()
  "Return the process of a server for this buffer that does not manage it yet."
  (and buffer-file-name (not (neomacs-mcp-eglot-server))
       (seq-find (lambda (process)
                   (and (process-get process 'jsonrpc-connection)
                        (neomacs-mcp-lsp--for-mode-p process)
                        (equal (expand-file-name (buffer-local-value 'default-directory
                                                                     (process-buffer process)))
                               (or (neomacs-mcp-reach-project-root default-directory)
                                   (expand-file-name default-directory)))))
                 (process-list))))

(defun neomacs-mcp-lsp-server ()
  "Return the Eglot server of the current buffer, or nil if it has none.
Fail the call if that is starting, stopped or dead."
  (neomacs-mcp-lsp-watch)
  (let ((server (neomacs-mcp-eglot-server)))
    (cond ((neomacs-mcp-lsp-starting-process)
           (neomacs-mcp-fail "No answer: the language server is slow to start.  Try \
again in a while."))
          ((not server)
           (when (and neomacs-mcp-lsp--known (not (jsonrpc-running-p neomacs-mcp-lsp--known)))
             (neomacs-mcp-lsp-fail-dead neomacs-mcp-lsp--known)))
          ((neomacs-mcp-lsp--stopped-p server)
           (neomacs-mcp-fail "No answer: %s is stopped.  Restart it with M-x \
eglot-reconnect." (neomacs-mcp-lsp-name server)))
          (t (setq neomacs-mcp-lsp--known server)))))

(defun neomacs-mcp-lsp-capable-p (capability)
  "Return non-nil if the current buffer has a server with CAPABILITY."
  (and (neomacs-mcp-lsp-server) (neomacs-mcp-eglot-capable-p capability)))

(defun neomacs-mcp-lsp-name (server)
  "Return what a result calls SERVER."
  (concat "the language server " (jsonrpc-name server)))

;;;; Catching requests

(defvar neomacs-mcp-lsp--answers 'wait
  "The answers at hand, as an alist of request and result, or `wait' for none.")

(defun neomacs-mcp-lsp-answers (requests)
  "Return the answers to REQUESTS, each from `neomacs-mcp-eglot-request-of'.
This is for use inside `neomacs-mcp-lsp-call'."
  (when-let* ((missing (seq-remove (lambda (request) (assoc request neomacs-mcp-lsp--answers))
                                   requests)))
    (throw 'neomacs-mcp-lsp--missing missing))
  (mapcar (lambda (request)
            (pcase (cdr (assoc request neomacs-mcp-lsp--answers))
              (`(refused . ,err)
               (neomacs-mcp-fail "Refused by %s: %s" (neomacs-mcp-lsp-name (car request))
                                 (plist-get err :message)))
              (result result)))
          requests))

(defun neomacs-mcp-lsp--request (function server method params &rest options)
  "Return the answer at hand of SERVER to METHOD with PARAMS, or throw for it.
For the person, wait for it with FUNCTION and OPTIONS as usual."
  (if (eq neomacs-mcp-lsp--answers 'wait)
      (apply function server method params options)
    (car (neomacs-mcp-lsp-answers (list (list server method params))))))

(defun neomacs-mcp-lsp--try (function answers)
  "Return a vector of the value of FUNCTION, or the requests missing in ANSWERS."
  (let ((neomacs-mcp-lsp--answers answers))
    (catch 'neomacs-mcp-lsp--missing (vector (save-excursion (funcall function))))))

(defvar-local neomacs-mcp-lsp--sent-tick nil
  "The tick of the text that this buffer had when its server was last given it.")

(defun neomacs-mcp-lsp-sync (server)
  "Give SERVER the present text of all its buffers.
Return a value that stays `equal' for as long as that text does."
  (mapcar (lambda (buffer)
            (with-current-buffer buffer
              (neomacs-mcp-disk-refresh)
              (setq neomacs-mcp-lsp--known server)
              (unless (eql neomacs-mcp-lsp--sent-tick (buffer-chars-modified-tick))
                (neomacs-mcp-eglot-send-changes)
                (setq neomacs-mcp-lsp--sent-tick (buffer-chars-modified-tick)))
              (cons buffer neomacs-mcp-lsp--sent-tick)))
          (neomacs-mcp-lsp-buffers server)))

(defun neomacs-mcp-lsp-definition-request ()
  "Return the request to this buffer's server for the definition at point."
  (neomacs-mcp-eglot-request-of (lambda () (xref-backend-definitions 'eglot ""))))

(defun neomacs-mcp-lsp-definitions (positions)
  "Return the server's answer for the definition at each of POSITIONS.
This is for use inside `neomacs-mcp-lsp-call'."
  (neomacs-mcp-lsp-answers
   (neomacs-mcp-widened
     (mapcar (lambda (position)
               (goto-char position)
               (neomacs-mcp-lsp-definition-request))
             positions))))

;;;; Calling

(defvar neomacs-mcp-lsp--commands nil
  "The commands that servers run for agents, each as (SERVER WAIT EDIT...).")

(defun neomacs-mcp-lsp--handle-request (function server method &rest params)
  "Keep an edit that SERVER asks for while it runs an agent's command.
Pass any other METHOD and its PARAMS on to FUNCTION."
  (let ((command (and (eq method 'workspace/applyEdit)
                      (assq server neomacs-mcp-lsp--commands))))
    (if (not command)
        (apply function server method params)
      (nconc command (list (plist-get params :edit)))
      (list :applied (if (neomacs-mcp-wait-live-p (cadr command)) t :json-false)))))

(defun neomacs-mcp-lsp--fail-slow (server method)
  "Fail the call, because SERVER has not answered METHOD in time."
  (neomacs-mcp-fail "No answer in time: %s is slow or stuck, and gave no %s for \
the present text within %s s.  Try again with a longer timeout, or restart it \
with M-x eglot-reconnect."
                    (neomacs-mcp-lsp-name server) (substring (symbol-name method) 1)
                    (neomacs-mcp-code-patience)))

(defun neomacs-mcp-lsp--send (request wait take)
  "Send REQUEST for WAIT, and give its answer to the function TAKE."
  (pcase-let* ((`(,server ,method ,params) request)
               (command (and (eq method :workspace/executeCommand)
                             (car (push (list server wait) neomacs-mcp-lsp--commands)))))
    (cl-flet ((end () (setq neomacs-mcp-lsp--commands (delq command neomacs-mcp-lsp--commands))))
      (jsonrpc-async-request
       server method params
       :success-fn (lambda (result) (end) (funcall take (if command (cddr command) result)))
       :error-fn (lambda (err)
                   (end)
                   (neomacs-mcp-eglot-forget-error server err)
                   (funcall take (cons 'refused err)))
       ;; This outlasts the call, so that a late edit is turned down.
       :timeout (* 2 neomacs-mcp-max-timeout) :timeout-fn #'end))))

(defun neomacs-mcp-lsp--await (requests deadline then)
  "Send REQUESTS, and go on with the call by giving THEN an alist of their answers.
Fail if some are missing at DEADLINE."
  (pcase-let* ((`(,server ,method ,_) (car requests))
               (owed (length requests))
               (answers nil)
               (wait (neomacs-mcp-defer (max 0 (- deadline (float-time)))
                                        (lambda () (neomacs-mcp-lsp--fail-slow server method)))))
    (dolist (request requests)
      (neomacs-mcp-lsp--send request wait
                             (lambda (answer)
                               (push (cons request answer) answers)
                               (when (zerop (cl-decf owed))
                                 (neomacs-mcp-resume wait (apply-partially then answers))))))))

(defun neomacs-mcp-lsp--check-repeatable (answers)
  "Fail the call if one of ANSWERS is to a command, which must not run twice."
  (when (assoc :workspace/executeCommand (mapcar #'cdar answers))
    (neomacs-mcp-fail "The text changed while the server worked, so its \
edits were not applied.  Try again.")))

(defun neomacs-mcp-lsp-call (function then)
  "Go on with the call by giving THEN the value of FUNCTION.
Both run at point in the widened current buffer.  FUNCTION may run several
times, so it must change nothing.  Its uses of `jsonrpc-request' block
nobody, and their answers are about the text as it is when THEN runs.  The
answer to a command is the list of the workspace edits that it asked for."
  (letrec ((deadline (+ (float-time) (neomacs-mcp-code-patience)))
           (run (neomacs-mcp-code-here
                 (lambda (earlier-texts answers)
                   (let ((texts (when-let* ((server (neomacs-mcp-lsp-server)))
                                  (neomacs-mcp-lsp-sync server))))
                     (unless (equal texts earlier-texts)
                       (neomacs-mcp-lsp--check-repeatable answers)
                       (setq answers nil))
                     (pcase (neomacs-mcp-lsp--try function answers)
                       (`[,value] (funcall then value))
                       (requests (neomacs-mcp-lsp--await
                                  requests deadline
                                  (lambda (more) (funcall run texts (append more answers)))))))))))
    (funcall run nil nil)))

;;;; Watching

(defun neomacs-mcp-lsp-watch ()
  "Watch Eglot, whether or not it is loaded, until the endpoint stops."
  (unless (advice-member-p #'neomacs-mcp-lsp--request 'jsonrpc-request)
    (neomacs-mcp-advise-while-serving
     '((:around neomacs-mcp-lsp--request jsonrpc-request)
       (:around neomacs-mcp-backlog-send jsonrpc-connection-send)
       (:before neomacs-mcp-lsp--notice-shutdown eglot-shutdown)
       (:around neomacs-mcp-lsp--handle-request eglot-handle-request)))
    (neomacs-mcp-documents-watch)))

(provide 'neomacs-mcp-lsp)
;;; neomacs-mcp-lsp.el ends here
