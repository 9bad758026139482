;;; neomacs-mcp-lsp.el --- Wait for Eglot's servers without blocking  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Eglot's functions for xref, imenu and refactoring wait in `jsonrpc-request',
;; and nobody can type meanwhile.  `neomacs-mcp-lsp-call' leaves such a function
;; at its request, sends that asynchronously, defers the reply, and then runs
;; the function again with the answer at hand.
;;
;; Eglot also hands Flymake the last diagnostics that it got, whichever text
;; they were for.  So the notifications are watched, to tell when the server has
;; checked the text that a buffer has now.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-backlog)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffers)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-request)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function eglot-client-capabilities "ext:eglot")
(declare-function eglot-current-server "ext:eglot")
(declare-function eglot-execute "ext:eglot")
(declare-function eglot-managed-p "ext:eglot")
(declare-function eglot-server-capable "ext:eglot")
(declare-function eglot-uri-to-path "ext:eglot")
(declare-function jsonrpc-async-request "jsonrpc")
(declare-function jsonrpc-name "jsonrpc")
(declare-function jsonrpc-running-p "jsonrpc")
(declare-function url-unhex-string "url-util")

(defvar neomacs-mcp-lsp-published-hook nil
  "Hook run when a server has published diagnostics.")

;;;; Servers

(defvar neomacs-mcp-lsp--dismissed (make-hash-table :test #'eq :weakness 'key)
  "The servers that were told to exit.")

(defvar-local neomacs-mcp-lsp--lost nil
  "The server that died while it managed this buffer.")

(defun neomacs-mcp-lsp-managing-server ()
  "Return the server with which Eglot manages the current buffer, or nil."
  (and (featurep 'eglot) (eglot-managed-p) (eglot-current-server)))

(defun neomacs-mcp-lsp-serves-p (server)
  "Return non-nil if SERVER manages the current buffer."
  (eq (neomacs-mcp-lsp-managing-server) server))

(defun neomacs-mcp-lsp-buffers (server)
  "Return the buffers that SERVER manages, in the order of their names."
  (seq-sort-by #'buffer-name #'string<
               (seq-filter (lambda (buffer)
                             (with-current-buffer buffer (neomacs-mcp-lsp-serves-p server)))
                           (buffer-list))))

(defun neomacs-mcp-lsp-files (locations)
  "Return the files of LOCATIONS, a server's answer that has one or several."
  (mapcar (lambda (place)
            (eglot-uri-to-path (or (plist-get place :uri) (plist-get place :targetUri))))
          (if (consp locations) (list locations) locations)))

(defun neomacs-mcp-lsp-fail-dead (server)
  "Fail the call, because SERVER has died."
  (neomacs-mcp-fail "No answer: %s has died.  Unless Eglot has started it again, \
use M-x eglot." (neomacs-mcp-lsp-name server)))

(defun neomacs-mcp-lsp--notice-shutdown (server &rest _)
  "Remember that SERVER is told to exit."
  (puthash server t neomacs-mcp-lsp--dismissed))

(defun neomacs-mcp-lsp--notice-death ()
  "Remember whether Eglot lets go of the current buffer as its server has died."
  (let ((server (eglot-current-server)))
    (setq neomacs-mcp-lsp--lost
          (and server (not (jsonrpc-running-p server))
               (not (gethash server neomacs-mcp-lsp--dismissed))
               server))))

(defun neomacs-mcp-lsp--stopped-p (server)
  "Return non-nil if a signal has stopped SERVER.  Emacs then sends it nothing."
  (when-let* ((process (neomacs-mcp-backlog-process server)))
    (eq (process-status process) 'stop)))

(defun neomacs-mcp-lsp-starting-process ()
  "Return the process of a server for this buffer that does not manage it yet."
  (and buffer-file-name (not (neomacs-mcp-lsp-managing-server))
       (seq-find (lambda (process)
                   (and (process-get process 'jsonrpc-connection)
                        (string-match-p (format "\\`EGLOT .*[( ]%s[ )]" major-mode)
                                        (process-name process))
                        (equal (expand-file-name (buffer-local-value 'default-directory
                                                                     (process-buffer process)))
                               (or (neomacs-mcp-project-root default-directory)
                                   (expand-file-name default-directory)))))
                 (process-list))))

(defun neomacs-mcp-lsp-server ()
  "Return the Eglot server of the current buffer, or nil if it has none.
Fail the call if that is starting, stopped or dead."
  (neomacs-mcp-lsp-watch)
  (let ((server (neomacs-mcp-lsp-managing-server)))
    (cond ((neomacs-mcp-lsp-starting-process)
           (neomacs-mcp-fail "No answer: the language server is slow to start.  Try \
again in a while."))
          ((and (not server) neomacs-mcp-lsp--lost)
           (neomacs-mcp-lsp-fail-dead neomacs-mcp-lsp--lost))
          ((and server (neomacs-mcp-lsp--stopped-p server))
           (neomacs-mcp-fail "No answer: %s is stopped.  Restart it with M-x \
eglot-reconnect." (neomacs-mcp-lsp-name server)))
          ((and server (not (fboundp 'eglot-execute)))
           (neomacs-mcp-fail "This needs the Eglot of Emacs 30 or later.  Ask the \
user to run M-x eglot-upgrade-eglot."))
          (t server))))

(defun neomacs-mcp-lsp-name (server)
  "Return what a result calls SERVER."
  (concat "the language server " (jsonrpc-name server)))

;;;; Catching requests

(defvar neomacs-mcp-lsp--answers 'wait
  "The answers at hand, as an alist of request and result, or `wait' for none.")

(defun neomacs-mcp-lsp-answers (requests)
  "Return the answers to REQUESTS, each from `neomacs-mcp-lsp-request-of'.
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
    (catch 'neomacs-mcp-lsp--missing (vector (funcall function)))))

(defun neomacs-mcp-lsp-request-of (function)
  "Return the arguments with which FUNCTION would call `jsonrpc-request'."
  (car (neomacs-mcp-lsp--try function nil)))

(defun neomacs-mcp-lsp-sync (server)
  "Give SERVER the present text of all its buffers.
Return a value that stays `equal' for as long as that text does."
  (mapcar
   (lambda (buffer)
     (with-current-buffer buffer
       (neomacs-mcp-refresh)
       ;; Eglot sends a buffer's changes ahead of any request from it.
       (neomacs-mcp-lsp-request-of (lambda () (eglot-execute server (list :command ""))))
       (cons buffer (buffer-chars-modified-tick))))
   (neomacs-mcp-lsp-buffers server)))

;;;; Calling

(cl-defstruct (neomacs-mcp-lsp--job (:constructor neomacs-mcp-lsp--make-job)
                                    (:copier nil))
  "One use of `neomacs-mcp-lsp-call'."
  marker function then deadline
  (texts nil :documentation "What `neomacs-mcp-lsp-sync' last returned.")
  (answers nil :documentation "The server's answers about those texts."))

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
       :error-fn (lambda (err) (end) (funcall take (cons 'refused err)))
       ;; This outlasts the call, so that a late edit is turned down.
       :timeout (* 2 neomacs-mcp-max-timeout) :timeout-fn #'end))))

(defun neomacs-mcp-lsp--await (job requests)
  "Send REQUESTS, and go on with JOB once all are answered."
  (pcase-let* ((`(,server ,method ,_) (car requests))
               (owed (length requests))
               (wait (neomacs-mcp-defer
                      (max 0 (- (neomacs-mcp-lsp--job-deadline job) (float-time)))
                      (lambda () (neomacs-mcp-lsp--fail-slow server method)))))
    (dolist (request requests)
      (neomacs-mcp-lsp--send
       request wait
       (lambda (answer)
         (push (cons request answer) (neomacs-mcp-lsp--job-answers job))
         (when (zerop (cl-decf owed))
           (neomacs-mcp-resume
            wait (lambda () (neomacs-mcp-lsp--run job (eq method :workspace/executeCommand))))))))))

(defun neomacs-mcp-lsp--drop-old-answers (job commanded)
  "Forget the answers of JOB if they are about text that has changed since.
If the server was COMMANDED, which must not happen twice, fail instead."
  (let* ((server (neomacs-mcp-lsp-server))
         (texts (and server (neomacs-mcp-lsp-sync server))))
    (unless (equal texts (neomacs-mcp-lsp--job-texts job))
      (when commanded
        (neomacs-mcp-fail "The text changed while the server worked, so its \
edits were not applied.  Try again."))
      (setf (neomacs-mcp-lsp--job-texts job) texts
            (neomacs-mcp-lsp--job-answers job) nil))))

(defun neomacs-mcp-lsp--run (job &optional commanded)
  "Run the function of JOB, and then finish it or wait for an answer.
COMMANDED is non-nil if the server has just run a command."
  (neomacs-mcp-code-at (neomacs-mcp-lsp--job-marker job)
    (neomacs-mcp-lsp--drop-old-answers job commanded)
    (pcase (save-excursion
             (neomacs-mcp-lsp--try (neomacs-mcp-lsp--job-function job)
                                   (neomacs-mcp-lsp--job-answers job)))
      (`[,value] (funcall (neomacs-mcp-lsp--job-then job) value))
      (requests (neomacs-mcp-lsp--await job requests)))))

(defun neomacs-mcp-lsp-call (function then)
  "Go on with the call by giving THEN the value of FUNCTION.
Both run at point in the widened current buffer.  FUNCTION may run several
times, so it must change nothing.  Its uses of `jsonrpc-request' block
nobody, and their answers are about the text as it is when THEN runs.  The
answer to a command is the list of the workspace edits that it asked for."
  (neomacs-mcp-lsp--run
   (neomacs-mcp-lsp--make-job
    :marker (neomacs-mcp-code-marker) :function function :then then
    :deadline (+ (float-time) (neomacs-mcp-code-patience)))))

;;;; Which text the diagnostics are for

(cl-defstruct (neomacs-mcp-lsp--document
               (:constructor neomacs-mcp-lsp--make-document) (:copier nil))
  "What a server has been told, and has said, about one file."
  server
  (sent nil :documentation "The hash of the text that was sent last.")
  (versions nil :documentation "The latest versions that had that text.")
  (checked nil :documentation "The hash of the text that the diagnostics are for."))

(defvar neomacs-mcp-lsp--documents (make-hash-table :test #'equal)
  "The open documents, by their decoded URI.")

(defvar neomacs-mcp-lsp--closing nil
  "The documents that a server may still be closing.
Each is a cons of its decoded URI and whether a check of it was under way.")

(defvar neomacs-mcp-lsp--versioning (make-hash-table :test #'eq :weakness 'key)
  "The servers that put a version on the diagnostics of a check.")

(defvar-local neomacs-mcp-lsp--uri nil
  "The decoded URI under which this buffer was last sent.")

(defun neomacs-mcp-lsp--decode-path (path)
  "Return PATH with the UTF-8 bytes in it decoded."
  (decode-coding-string (encode-coding-string path 'utf-8-unix) 'utf-8-unix))

(defun neomacs-mcp-lsp--key (object)
  "Return the decoded URI of the LSP OBJECT, which servers spell in their own way."
  (neomacs-mcp-lsp--decode-path (url-unhex-string (plist-get object :uri))))

(defun neomacs-mcp-lsp--notice-close (server uri)
  "Ignore the diagnostics for URI until SERVER has closed it.
Servers clear them then, which must not pass for a check of the next text."
  (let* ((document (gethash uri neomacs-mcp-lsp--documents))
         (entry (cons uri (and document (not (equal (neomacs-mcp-lsp--document-checked document)
                                                    (neomacs-mcp-lsp--document-sent document))))))
         (closed (lambda (_) (cl-callf2 delq entry neomacs-mcp-lsp--closing))))
    (remhash uri neomacs-mcp-lsp--documents)
    (push entry neomacs-mcp-lsp--closing)
    ;; A server must answer an unknown request of this form, with an error.
    (jsonrpc-async-request server :$/neomacs-mcp/ping (make-hash-table)
                           :success-fn closed :error-fn closed :timeout nil)))

(defun neomacs-mcp-lsp--from-closing-p (uri diagnostics)
  "Return non-nil if DIAGNOSTICS for URI come before the end of its closing."
  (when-let* ((entry (assoc uri (reverse neomacs-mcp-lsp--closing))))
    ;; The next check can overtake the ping, so the clearing ends it too.
    (when (and (seq-empty-p diagnostics) (not (cdr entry)))
      (cl-callf2 delq entry neomacs-mcp-lsp--closing))
    t))

(defun neomacs-mcp-lsp--notice-text (server uri version)
  "Record that SERVER has the current buffer as VERSION of URI."
  (let ((document (gethash uri neomacs-mcp-lsp--documents))
        (hash (buffer-hash)))
    (unless (and document (eq (neomacs-mcp-lsp--document-server document) server))
      (setq document (puthash uri (neomacs-mcp-lsp--make-document :server server)
                              neomacs-mcp-lsp--documents)))
    ;; clangd does not speak again about a version with the same text.
    (unless (equal (neomacs-mcp-lsp--document-sent document) hash)
      (setf (neomacs-mcp-lsp--document-sent document) hash
            (neomacs-mcp-lsp--document-versions document) nil))
    (push version (neomacs-mcp-lsp--document-versions document))
    (setq neomacs-mcp-lsp--uri uri)))

(defun neomacs-mcp-lsp--notice-save (server uri)
  "Forget the checks that SERVER made of other files before URI was saved.
Nothing would tell when it has checked those that depend on it again."
  (maphash (lambda (other document)
             (when (and (eq (neomacs-mcp-lsp--document-server document) server)
                        (not (equal other uri)))
               (remhash other neomacs-mcp-lsp--documents)))
           neomacs-mcp-lsp--documents))

(defun neomacs-mcp-lsp--notice-notify (server method params)
  "Take note of the notification METHOD with PARAMS, which was sent to SERVER."
  (let ((document (and (consp params) (plist-get params :textDocument))))
    (pcase method
      (:textDocument/didClose
       (neomacs-mcp-lsp--notice-close server (neomacs-mcp-lsp--key document)))
      (:textDocument/didSave
       (neomacs-mcp-lsp--notice-save server (neomacs-mcp-lsp--key document)))
      ((or :textDocument/didOpen :textDocument/didChange)
       (neomacs-mcp-lsp--notice-text server (neomacs-mcp-lsp--key document)
                                     (plist-get document :version))))))

(defun neomacs-mcp-lsp--notice-published (server method &rest params)
  "Take note if the notification METHOD of SERVER has diagnostics in PARAMS."
  (when (eq method 'textDocument/publishDiagnostics)
    (when (plist-get params :version)
      (puthash server t neomacs-mcp-lsp--versioning))
    (when-let* ((uri (neomacs-mcp-lsp--key params))
                ((not (neomacs-mcp-lsp--from-closing-p uri (plist-get params :diagnostics))))
                (document (gethash uri neomacs-mcp-lsp--documents))
                ((eq server (neomacs-mcp-lsp--document-server document))))
      (setf (neomacs-mcp-lsp--document-checked document)
            (and (or (not (gethash server neomacs-mcp-lsp--versioning))
                     (memql (plist-get params :version)
                            (neomacs-mcp-lsp--document-versions document)))
                 (neomacs-mcp-lsp--document-sent document))))
    (run-hooks 'neomacs-mcp-lsp-published-hook)))

(defun neomacs-mcp-lsp--current-document ()
  "Return the document for the current buffer and its server, if there is one."
  (when-let* ((document (gethash neomacs-mcp-lsp--uri neomacs-mcp-lsp--documents)))
    (and (neomacs-mcp-lsp-serves-p (neomacs-mcp-lsp--document-server document))
         document)))

(defun neomacs-mcp-lsp-checked-hash ()
  "Return the `buffer-hash' of the text that the server has last checked, or nil."
  (when-let* ((document (neomacs-mcp-lsp--current-document)))
    (neomacs-mcp-lsp--document-checked document)))

(defun neomacs-mcp-lsp-pulls-p (server)
  "Return non-nil if Flymake asks SERVER for diagnostics, as newer Eglots can.
Then it is Flymake that knows when they have come."
  (and (eglot-server-capable :diagnosticProvider)
       (plist-get (plist-get (eglot-client-capabilities server) :textDocument) :diagnostic)))

(defun neomacs-mcp-lsp-have-checked (server)
  "See to it that SERVER checks the current buffer, unless it has."
  (unless (neomacs-mcp-lsp--current-document)
    ;; It was sent before anyone watched.  Only opening it again makes every
    ;; server speak, and Eglot does that around a revert.
    (dlet ((revert-buffer-preserve-modes t))
      (dolist (function (append before-revert-hook after-revert-hook))
        (when (neomacs-mcp-lsp-own-function-p function)
          (funcall function)))))
  (neomacs-mcp-lsp-sync server))

(defun neomacs-mcp-lsp-own-function-p (function)
  "Return non-nil if FUNCTION, a member of a hook, is Eglot's."
  (and (symbolp function) (string-prefix-p "eglot-" (symbol-name function))))

;;;; Watching

(defun neomacs-mcp-lsp--drop-lengths (_server method params)
  "If METHOD reports changes, take their optional lengths out of PARAMS.
Eglot 1.17 miscounts an emoji there, and clangd then drops the file."
  (when (eq method :textDocument/didChange)
    (seq-doseq (change (plist-get params :contentChanges))
      (cl-remf change :rangeLength))))

(defun neomacs-mcp-lsp--unwatch ()
  "Forget what watching has shown."
  (remove-hook 'eglot-managed-mode-hook #'neomacs-mcp-lsp--notice-death)
  (clrhash neomacs-mcp-lsp--documents))

(defun neomacs-mcp-lsp-watch ()
  "Watch Eglot, whether or not it is loaded, until the endpoint stops."
  (neomacs-mcp-advise-while-serving
   '((:around neomacs-mcp-lsp--request jsonrpc-request)
     (:around neomacs-mcp-backlog-send jsonrpc-connection-send)
     (:before neomacs-mcp-lsp--drop-lengths jsonrpc-notify)
     (:after neomacs-mcp-lsp--notice-notify jsonrpc-notify)
     ;; Eglot 1.17 leaves paths in bytes, and so loses the diagnostics of a
     ;; file with an accent in its path.
     (:filter-return neomacs-mcp-lsp--decode-path eglot-uri-to-path)
     (:before neomacs-mcp-lsp--notice-shutdown eglot-shutdown)
     (:around neomacs-mcp-lsp--handle-request eglot-handle-request)
     (:after neomacs-mcp-lsp--notice-published eglot-handle-notification)))
  (add-hook 'eglot-managed-mode-hook #'neomacs-mcp-lsp--notice-death)
  (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-lsp--unwatch))

(provide 'neomacs-mcp-lsp)
;;; neomacs-mcp-lsp.el ends here
