;;; neomacs-mcp-route.el --- Send a call to the editor that it names  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A call names its editor by `instance', so that an agent cannot act on a
;; restarted editor by mistake.  The id of another editor sends the call there.
;; The user's editors are found by their sockets; spawned and attached ones
;; are made known with `neomacs-mcp-route-add-instance'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-peer)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-socket)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-route--mark "neomacs-mcp/routed"
  "The key in `_meta' of a call that has been routed, and may not be again.")

(defvar neomacs-mcp-route--added nil
  "The added editors, as a list of (ID SOCKET KIND IDLE-LIMIT).")

;;;; The other editors

(defun neomacs-mcp-route-add-instance (id socket kind &optional idle-limit)
  "Route the calls that name the instance ID to the editor at SOCKET.
ID is that editor's `neomacs-mcp-instance'.  KIND is `spawned' or
`attached'.  IDLE-LIMIT is the value of `neomacs-mcp-peer-instance-idle' at
which the caller will end the editor; here it is only reported."
  (setf (alist-get id neomacs-mcp-route--added nil nil #'equal)
        (list socket kind idle-limit))
  (neomacs-mcp-peer-note-use id))

(defun neomacs-mcp-route-remove-instance (id)
  "Undo `neomacs-mcp-route-add-instance' for ID."
  (cl-callf2 assoc-delete-all id neomacs-mcp-route--added)
  (neomacs-mcp-peer-disconnect id))

(defun neomacs-mcp-route-user-sockets ()
  "Return the sockets of the user's other editors, live or dead, newest first."
  (when-let* ((files (remove neomacs-mcp-socket (neomacs-mcp-socket-files))))
    ;; In a directory that is open to others, a socket could be anyone's.
    (ignore-error user-error
      (neomacs-mcp-socket-ensure-private-directory (neomacs-mcp-directory))
      files)))

(defun neomacs-mcp-route--editors ()
  "Return the other editors, live or dead, as in `neomacs-mcp-route--added'."
  (append neomacs-mcp-route--added
          (cl-loop for socket in (neomacs-mcp-route-user-sockets)
                   for id = (file-name-base socket)
                   unless (assoc id neomacs-mcp-route--added)
                   collect (list id socket 'live nil))))

(defun neomacs-mcp-route--live-editors ()
  "Return the live ones of `neomacs-mcp-route--editors'."
  (seq-filter (lambda (editor) (neomacs-mcp-peer-live-p (cadr editor)))
              (neomacs-mcp-route--editors)))

(defun neomacs-mcp-route-describe-instances ()
  "Return the other live editors, as JSON."
  (vconcat
   (mapcar (pcase-lambda (`(,id ,socket ,kind ,limit))
             (let ((idle (neomacs-mcp-peer-instance-idle id)))
               (list :instance id :kind (symbol-name kind) :socket socket
                     :idle_seconds (if idle (floor idle) :null)
                     :expires_in_seconds (if limit
                                             (max 0 (ceiling (- limit idle)))
                                           :null))))
           (neomacs-mcp-route--live-editors))))

(defun neomacs-mcp-route--fail (template &rest objects)
  "Fail with the text that TEMPLATE makes of OBJECTS, and name live editors."
  (let ((ids (append (unless neomacs-mcp-stand-in
                       (list (concat neomacs-mcp-instance " (this editor)")))
                     (mapcar #'car (neomacs-mcp-route--live-editors)))))
    (neomacs-mcp-fail "%s  Live instances: %s."
                      (apply #'format template objects)
                      (if ids (mapconcat #'identity ids ", ") "none"))))

;;;; Asking them

(defun neomacs-mcp-route--result (id reply)
  "Return the result in REPLY of the editor ID, or fail as it did.
REPLY is as `neomacs-mcp-peer-ask' gives it.  The result is JSON, or a
plist for a tool that failed."
  (pcase reply
    ((pred stringp) reply)
    ('gone (neomacs-mcp-route--fail "The editor %s ended before it answered, \
so the outcome is unknown.  The call may have had its effect." id))
    ('silent (neomacs-mcp-route--fail "The editor %s did not answer in time: \
it is busy, suspended or hung.  The call is cancelled, but may have had its \
effect." id))
    ((app (gethash "error") (and (pred hash-table-p) refusal))
     (neomacs-mcp-refuse (gethash "code" refusal) (gethash "message" refusal)
                         (gethash "data" refusal)))
    ((app (gethash "result") result)
     (if (eq (gethash "isError" result) t)
         (list :content (gethash "content" result) :isError t)
       (neomacs-mcp-json-serialize result)))))

(defun neomacs-mcp-route--ask (id method params then)
  "Send METHOD with PARAMS to the other editor ID.
The current request resumes with THEN, which gets the value of
`neomacs-mcp-route--result'."
  (let ((link (or (neomacs-mcp-route-instance-link id)
                  (neomacs-mcp-route--fail-unknown id)))
        (timeout (neomacs-mcp-json-get (neomacs-mcp-json-get params "arguments")
                                       "timeout")))
    (neomacs-mcp-peer-ask
     link method params
     (lambda (reply) (funcall then (neomacs-mcp-route--result id reply)))
     (and (numberp timeout) (< 0 timeout neomacs-mcp-max-timeout)
          (+ timeout 5)))))

(defun neomacs-mcp-route-instance-link (id)
  "Return the link for the current request to the other editor ID, or nil."
  (let ((client (neomacs-mcp-request-client neomacs-mcp-request-current)))
    ;; Listing the directory costs more than a whole call.
    (or (neomacs-mcp-peer-find-link client id)
        (when-let* ((editor (and id (assoc id (neomacs-mcp-route--editors)))))
          (neomacs-mcp-peer-open client id (cadr editor))))))

(defun neomacs-mcp-route--fail-unknown (id)
  "Fail the call, because no editor has the instance ID."
  (neomacs-mcp-route--fail "No live editor has the instance %s; it may have \
been restarted, so look at its state again."
                           (neomacs-mcp-print id 80)))

(defun neomacs-mcp-route-ask-identity (id then)
  "Defer the current request, and resume it by giving THEN the identity of ID.
That is parsed JSON.  If the other editor ID fails, so does the request."
  (neomacs-mcp-route--ask
   id "tools/call" `(:name "neomacs_identity" :arguments (:instance ,id))
   (lambda (result)
     (cl-flet ((text (content) (gethash "text" (aref content 0))))
       (if (stringp result)
           (funcall then (neomacs-mcp-json-parse
                          (text (gethash "content"
                                         (neomacs-mcp-json-parse result)))))
         (neomacs-mcp-fail "%s" (text (plist-get result :content))))))))

(defun neomacs-mcp-route-forward (request id)
  "Have the other editor ID answer REQUEST, which is the current one."
  (setf (neomacs-mcp-request-forwarded request) t)
  (neomacs-mcp-route--ask id (neomacs-mcp-request-method request)
                          (neomacs-mcp-request-params request) #'identity))

;;;; Routing calls

(defun neomacs-mcp-route-arrived-p ()
  "Return non-nil if the current call was routed here by another editor."
  (neomacs-mcp-json-get
   (neomacs-mcp-protocol-param neomacs-mcp-request-current "_meta")
   neomacs-mcp-route--mark))

(defun neomacs-mcp-route-here-p (tool arguments)
  "Return non-nil if a call of TOOL with ARGUMENTS is for this editor."
  (let ((instance (neomacs-mcp-json-get arguments "instance")))
    (or (not (neomacs-mcp-tool-declared tool))
        (equal instance neomacs-mcp-instance)
        (and (not instance) (neomacs-mcp-tool-read-only-p tool)))))

(defun neomacs-mcp-route (request arguments)
  "Send the call REQUEST to the other editor that its ARGUMENTS name, or fail."
  (let ((id (neomacs-mcp-json-get arguments "instance"))
        (meta (neomacs-mcp-protocol-param request "_meta")))
    (cond ((not id)
           (neomacs-mcp-route--fail
            "This tool can change things, so it requires the argument \
instance."))
          ((neomacs-mcp-route-arrived-p) (neomacs-mcp-route--fail-unknown id)))
    (unless (hash-table-p meta)
      (setq meta (puthash "_meta" (make-hash-table :test #'equal :size 1)
                          (neomacs-mcp-request-params request))))
    (puthash neomacs-mcp-route--mark t meta)
    (neomacs-mcp-route-forward request id)))

(provide 'neomacs-mcp-route)
;;; neomacs-mcp-route.el ends here
