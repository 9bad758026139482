;;; neomacs-mcp-peer.el --- Be a client of another editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Sends requests to another editor's endpoint, and never waits for it.
;;
;; Each of our clients gets its own link to that editor, which lasts until
;; either leaves.  The link opens with the agent's directory, and a handshake in
;; the client's name and version.  Requests wait for the reply to that: only a
;; client that has written after a reply has its cancellations read at once.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-socket)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-wire)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(cl-defstruct (neomacs-mcp-peer-link (:constructor neomacs-mcp-peer--make-link)
                                     (:copier nil))
  "The connection to another editor for one client."
  client directory instance socket process wire
  (lines nil :documentation "Lines that are not parsed yet.")
  (greeted nil :documentation "Whether the handshake has been answered.")
  (unsent nil :documentation "Messages that wait for that, last first.")
  (calls nil :documentation "Unanswered requests, as (ID WAIT THEN TOKEN)."))

(defvar neomacs-mcp-peer-patience (+ neomacs-mcp-max-timeout 5)
  "Seconds that another editor has to answer.")

(defvar neomacs-mcp-peer-notification-functions nil
  "Abnormal hook, run with the method and params of a peer's notification.")

(defvar neomacs-mcp-peer--links nil
  "The open links.")

(defvar neomacs-mcp-peer--last-uses (make-hash-table :test #'equal)
  "For each instance, when it was last in use.")

(defvar neomacs-mcp-peer--last-id 0
  "The id of the last request that was sent.  That of a handshake is 0.")

;;;; Connecting

(defun neomacs-mcp-peer--connect (socket)
  "Return a process that connects to SOCKET, or nil if nothing listens there."
  (when-let* ((process (ignore-error file-error
                         (neomacs-mcp-socket-connect socket))))
    (if (process-live-p process) process (ignore (delete-process process)))))

(defun neomacs-mcp-peer--links-to (instance)
  "Return the links to the editor INSTANCE."
  (cl-loop for link in neomacs-mcp-peer--links
           when (equal (neomacs-mcp-peer-link-instance link) instance)
           collect link))

(defun neomacs-mcp-peer-find-link (client instance)
  "Return the open link for CLIENT to the editor INSTANCE, or nil.
A client that has moved to another directory needs a new link."
  (cl-loop for link in (neomacs-mcp-peer--links-to instance)
           when (and (eq (neomacs-mcp-peer-link-client link) client)
                     (equal (neomacs-mcp-peer-link-directory link)
                            (neomacs-mcp-client-directory client))
                     (process-live-p (neomacs-mcp-peer-link-process link)))
           return link))

(defun neomacs-mcp-peer-live-p (socket)
  "Return non-nil if an editor listens at SOCKET."
  ;; One that is suspended may have no room for another connection.
  (or (cl-loop for link in neomacs-mcp-peer--links
               for process = (neomacs-mcp-peer-link-process link)
               thereis (and (equal (neomacs-mcp-peer-link-socket link) socket)
                            (process-live-p process)))
      (when-let* ((process (neomacs-mcp-peer--connect socket)))
        (delete-process process)
        t)))

(defun neomacs-mcp-peer--write (link message)
  "Write MESSAGE, a plist without the member jsonrpc, to LINK."
  (neomacs-mcp-wire-write (neomacs-mcp-peer-link-wire link)
                          (list (neomacs-mcp-json-serialize
                                 `(:jsonrpc "2.0" ,@message))
                                "\n"))
  (neomacs-mcp-wire-flush (neomacs-mcp-peer-link-wire link)))

(defun neomacs-mcp-peer--send (link message)
  "Write MESSAGE to LINK, once its handshake has been answered."
  (if (neomacs-mcp-peer-link-greeted link)
      (neomacs-mcp-peer--write link message)
    (push message (neomacs-mcp-peer-link-unsent link))))

(defun neomacs-mcp-peer--greet (link)
  "Start to use the connection that LINK has just made."
  (let ((client (neomacs-mcp-peer-link-client link))
        (worker (lambda () (neomacs-mcp-peer--work link))))
    (setf (neomacs-mcp-peer-link-wire link)
          (neomacs-mcp-wire-open
           (neomacs-mcp-peer-link-process link)
           (lambda (lines)
             (cl-callf nconc (neomacs-mcp-peer-link-lines link) lines)
             (neomacs-mcp-scheduler-add worker))
           (lambda () (neomacs-mcp-scheduler-add worker))))
    (when-let* ((directory (neomacs-mcp-peer-link-directory link))
                ((neomacs-mcp-socket-invites-p
                  (neomacs-mcp-peer-link-socket link))))
      (neomacs-mcp-wire-write (neomacs-mcp-peer-link-wire link)
                              (list (neomacs-mcp-agent-introduction
                                     directory))))
    (neomacs-mcp-peer--write
     link
     (list :id 0 :method "initialize"
           :params
           (list :protocolVersion
                 (or (neomacs-mcp-client-version client)
                     (car neomacs-mcp-protocol-legacy-versions))
                 :capabilities nil
                 :clientInfo (list :name (or (neomacs-mcp-client-name client)
                                             "neomacs-mcp")
                                   :version neomacs-mcp-version))))))

(defun neomacs-mcp-peer-open (client instance socket)
  "Return a new link for CLIENT to INSTANCE, or nil if it is not at SOCKET."
  (neomacs-mcp-uninterrupted
    (when-let* ((process (neomacs-mcp-peer--connect socket))
                (link (neomacs-mcp-peer--make-link
                       :client client :instance instance :socket socket
                       :directory (neomacs-mcp-client-directory client)
                       :process process)))
      (push link neomacs-mcp-peer--links)
      (if (eq (process-status process) 'open)
          (neomacs-mcp-peer--greet link)
        (set-process-sentinel process (lambda (_process _event)
                                        (if (process-live-p process)
                                            (neomacs-mcp-peer--greet link)
                                          (neomacs-mcp-peer--close link)))))
      link)))

(defun neomacs-mcp-peer--close (link)
  "Close LINK, and tell the requests that still wait for it."
  (setq neomacs-mcp-peer--links (remq link neomacs-mcp-peer--links))
  (if (neomacs-mcp-peer-link-wire link)
      (neomacs-mcp-wire-close (neomacs-mcp-peer-link-wire link))
    (set-process-sentinel (neomacs-mcp-peer-link-process link) #'ignore)
    (delete-process (neomacs-mcp-peer-link-process link)))
  (dolist (call (neomacs-mcp-peer-link-calls link))
    (neomacs-mcp-peer--take-reply link (car call) 'gone)))

(defun neomacs-mcp-peer-disconnect (instance)
  "Close the links to the editor INSTANCE."
  (mapc #'neomacs-mcp-peer--close (neomacs-mcp-peer--links-to instance)))

(defun neomacs-mcp-peer--close-orphans ()
  "Close the links of clients that have left."
  (dolist (link neomacs-mcp-peer--links)
    (unless (memq (neomacs-mcp-peer-link-client link)
                  neomacs-mcp-session-clients)
      (neomacs-mcp-peer--close link))))

(add-hook 'neomacs-mcp-session-clients-hook #'neomacs-mcp-peer--close-orphans)

;;;; Idleness

(defun neomacs-mcp-peer-note-use (instance)
  "Note that the editor INSTANCE is in use now."
  (puthash instance (float-time) neomacs-mcp-peer--last-uses))

(defun neomacs-mcp-peer-instance-idle (instance)
  "Return the seconds since the editor INSTANCE was last in use from here.
Return 0 while it has a call, and nil if it never was."
  (if (seq-some #'neomacs-mcp-peer-link-calls
                (neomacs-mcp-peer--links-to instance))
      0
    (when-let* ((time (gethash instance neomacs-mcp-peer--last-uses)))
      (- (float-time) time))))

;;;; Receiving

(defun neomacs-mcp-peer--take-notification (link method params)
  "Act on the notification METHOD with PARAMS, which came over LINK."
  (if (equal method "notifications/progress")
      (pcase-dolist (`(,_id ,wait ,_then ,token)
                     (neomacs-mcp-peer-link-calls link))
        (when (equal token (gethash "progressToken" params))
          (neomacs-mcp-progress wait (gethash "progress" params)
                                (gethash "total" params)
                                (gethash "message" params))))
    (run-hook-with-args 'neomacs-mcp-peer-notification-functions
                        method params)))

(defun neomacs-mcp-peer--take-reply (link id reply)
  "Act on REPLY to the request ID on LINK."
  (if (eql id 0)
      (progn
        (setf (neomacs-mcp-peer-link-greeted link) t)
        (dolist (unsent (nreverse (cl-shiftf (neomacs-mcp-peer-link-unsent link)
                                             nil)))
          (neomacs-mcp-peer--write link unsent)))
    (when-let* ((call (assq id (neomacs-mcp-peer-link-calls link))))
      (neomacs-mcp-peer--forget link call)
      (neomacs-mcp-resume (nth 1 call)
                          (lambda () (funcall (nth 2 call) reply))))))

(defun neomacs-mcp-peer--forget (link call)
  "Take CALL off LINK."
  (cl-callf2 remq call (neomacs-mcp-peer-link-calls link))
  (neomacs-mcp-peer-note-use (neomacs-mcp-peer-link-instance link)))

(defun neomacs-mcp-peer--cut-success (line)
  "Return (ID . RESULT-JSON) if LINE is the reply to a request that succeeded.
That JSON is passed on unparsed, which saves a quarter of a large call."
  (let* ((opening "{\"jsonrpc\":\"2.0\",\"id\":")
         (key ",\"result\":")
         (end (and (string-prefix-p opening line) (string-search key line))))
    (when (and end (eql end (string-search "," line (length opening)))
               (not (string-search "\"isError\":true" line)))
      (cons (string-to-number (substring line (length opening) end))
            (substring line (+ end (length key)) -1)))))

(defun neomacs-mcp-peer--take (link line)
  "Act on LINE, which came over LINK."
  (if-let* ((success (neomacs-mcp-peer--cut-success line)))
      (neomacs-mcp-peer--take-reply link (car success) (cdr success))
    (let ((message (neomacs-mcp-json-parse line)))
      (if (gethash "id" message)
          (neomacs-mcp-peer--take-reply link (gethash "id" message) message)
        (neomacs-mcp-peer--take-notification link (gethash "method" message)
                                             (gethash "params" message))))))

(defun neomacs-mcp-peer--work (link)
  "Act on what has come over LINK.  What cannot be read closes it."
  (unless (ignore-errors
            (while (neomacs-mcp-peer-link-lines link)
              (neomacs-mcp-peer--take link
                                      (pop (neomacs-mcp-peer-link-lines link))))
            (neomacs-mcp-wire-process (neomacs-mcp-peer-link-wire link)))
    (neomacs-mcp-peer--close link)))

;;;; Asking

(defun neomacs-mcp-peer-tell (link method params)
  "Send the request METHOD with PARAMS over LINK, and ignore its reply."
  (neomacs-mcp-peer--send link (list :id (cl-incf neomacs-mcp-peer--last-id)
                                     :method method :params params)))

(defun neomacs-mcp-peer--withdraw (link id)
  "Take back the request ID on LINK, unless it has been answered."
  (when-let* ((call (assq id (neomacs-mcp-peer-link-calls link))))
    (neomacs-mcp-peer--forget link call)
    (cond
     ((not (neomacs-mcp-peer-link-greeted link))
      (cl-callf2 seq-remove (lambda (message) (eql (plist-get message :id) id))
                 (neomacs-mcp-peer-link-unsent link)))
     ;; Nothing may pile up for an editor that does not read.
     ((and (neomacs-mcp-wire-blocked (neomacs-mcp-peer-link-wire link))
           (not (neomacs-mcp-peer-link-calls link)))
      (neomacs-mcp-peer--close link))
     (t (neomacs-mcp-peer--write link (list :method "notifications/cancelled"
                                            :params (list :requestId id)))))))

(defun neomacs-mcp-peer-ask (link method params then seconds)
  "Defer the current request, and send METHOD with PARAMS over LINK.
Progress and cancellation are passed on.  The request resumes with THEN,
which gets the JSON of a plain success, or else the parsed reply; or
`gone' if the editor ends first; or `silent' if it takes longer than
`neomacs-mcp-peer-patience', or than SECONDS, if non-nil, when no other
request is ahead on LINK."
  (let* ((id (cl-incf neomacs-mcp-peer--last-id))
         (wait (neomacs-mcp-defer
                (or (and (not (neomacs-mcp-peer-link-calls link)) seconds)
                    neomacs-mcp-peer-patience)
                (lambda () (funcall then 'silent)))))
    (neomacs-mcp-at-end (lambda (_outcome)
                          (neomacs-mcp-peer--withdraw link id)))
    (push (list id wait then
                (neomacs-mcp-json-get (neomacs-mcp-json-get params "_meta")
                                      "progressToken"))
          (neomacs-mcp-peer-link-calls link))
    (neomacs-mcp-peer--send link (list :id id :method method :params params))))

(provide 'neomacs-mcp-peer)
;;; neomacs-mcp-peer.el ends here
