;;; neomacs-mcp-subscription.el --- Tell clients what has changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Keeps who listens for what, and sends them notifications.  A topic is the
;; URI of a resource, or one of the lists `tools', `prompts' and `resources'.
;;
;; A change only marks its topic, and a timer sends the marks.  So a burst is
;; one notification, and a client that does not read is owed at most one for
;; each topic.  Resources are watched only while someone subscribes.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-prompt)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-wire)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-subscription--max 256
  "The most listeners and URIs, counted together, that one client may have.")

(defconst neomacs-mcp-subscription--interval 0.2
  "Seconds between looks for changes.")

(cl-defstruct (neomacs-mcp-subscription-listener
               (:constructor neomacs-mcp-subscription--make)
               (:copier nil))
  "One `subscriptions/listen', or all the subscriptions of a legacy client."
  client
  (request nil :documentation "The request that a modern one holds open.")
  (topics nil :documentation "What it has asked for.")
  (changed nil :documentation "The topics that it has yet to be told of."))

(defvar neomacs-mcp-subscription-hook nil
  "Hook run when `neomacs-mcp-subscription-uris' may have changed.")

(defvar neomacs-mcp-subscription--listeners nil
  "The listeners of all clients.")

(defvar neomacs-mcp-subscription--uris (make-hash-table :test #'equal)
  "For each URI with listeners, a cons of their number and its watch function.")

(defvar neomacs-mcp-subscription--watches nil
  "The watch functions that are turned on, each with the number of its URIs.")

(defvar neomacs-mcp-subscription--stamps (make-hash-table :test #'equal)
  "For each polled URI, a cons of a form and its last value.
The form is a list of the stamp function and its arguments.")

(defvar neomacs-mcp-subscription--timer nil
  "The timer that polls and sends, while there is anything to poll or send.")

;;;; Sending

(defun neomacs-mcp-subscription-listener-notify
    (listener method &optional params)
  "Send LISTENER the notification METHOD with PARAMS."
  (neomacs-mcp-client-notify
   (neomacs-mcp-subscription-listener-client listener) method
   ;; The tag goes first, since a relay's journal keeps only a line's start.
   (append (neomacs-mcp-subscription-listener-tag listener) params)))

(defun neomacs-mcp-subscription-listener-tag (listener)
  "Return the plist that marks a message as for LISTENER, if it is modern."
  (when-let* ((request (neomacs-mcp-subscription-listener-request listener)))
    `(:_meta (:io.modelcontextprotocol/subscriptionId
              ,(neomacs-mcp-request-id request)))))

(defun neomacs-mcp-subscription--send (listener)
  "Tell LISTENER of its changed topics, for as long as its client reads."
  (while (and (neomacs-mcp-subscription-listener-changed listener)
              (not (neomacs-mcp-wire-blocked
                    (neomacs-mcp-client-wire
                     (neomacs-mcp-subscription-listener-client listener)))))
    (let ((topic (pop (neomacs-mcp-subscription-listener-changed listener))))
      (if (stringp topic)
          (neomacs-mcp-subscription-listener-notify
           listener "notifications/resources/updated"
           (list :uri topic))
        (neomacs-mcp-subscription-listener-notify
         listener (format "notifications/%s/list_changed" topic))))))

(defun neomacs-mcp-subscription--stamp (form)
  "Return the value of FORM, a list of a stamp function and its arguments."
  (ignore-errors (save-match-data (save-current-buffer (apply form)))))

(defun neomacs-mcp-subscription--tick ()
  "Poll the stamps, and send what has changed."
  (maphash (lambda (uri stamp)
             (let ((value (neomacs-mcp-subscription--stamp (car stamp))))
               (unless (equal value (cl-shiftf (cdr stamp) value))
                 (neomacs-mcp-subscription-announce uri))))
           neomacs-mcp-subscription--stamps)
  (mapc #'neomacs-mcp-subscription--send neomacs-mcp-subscription--listeners)
  (neomacs-mcp-subscription--keep-time))

(defun neomacs-mcp-subscription--keep-time ()
  "Run the timer if there is anything to poll or send, and stop it if not."
  (if (or (not (hash-table-empty-p neomacs-mcp-subscription--stamps))
          (seq-some #'neomacs-mcp-subscription-listener-changed
                    neomacs-mcp-subscription--listeners))
      (unless neomacs-mcp-subscription--timer
        (setq neomacs-mcp-subscription--timer
              (run-at-time neomacs-mcp-subscription--interval
                           neomacs-mcp-subscription--interval
                           #'neomacs-mcp-subscription--tick)))
    (when neomacs-mcp-subscription--timer
      (cancel-timer (cl-shiftf neomacs-mcp-subscription--timer nil)))))

(defun neomacs-mcp-subscription-announce (topic)
  "Have those who listen for TOPIC told soon that it has changed."
  (when (symbolp topic)
    (dolist (client neomacs-mcp-session-clients)
      (when (neomacs-mcp-protocol-legacy-client-p client)
        (neomacs-mcp-subscription-legacy-listener client))))
  (dolist (listener neomacs-mcp-subscription--listeners)
    (when (and (member topic
                       (neomacs-mcp-subscription-listener-topics listener))
               (not (member topic (neomacs-mcp-subscription-listener-changed
                                   listener))))
      (push topic (neomacs-mcp-subscription-listener-changed listener))
      (neomacs-mcp-subscription--keep-time))))

(defun neomacs-mcp-subscription-announce-all ()
  "Have every listener told soon that all its topics have changed."
  (mapc #'neomacs-mcp-subscription-announce
        `(tools prompts resources ,@(neomacs-mcp-subscription-uris))))

;;;; Watching

(defun neomacs-mcp-subscription-uris ()
  "Return the URIs that any client subscribes to."
  (hash-table-keys neomacs-mcp-subscription--uris))

(defun neomacs-mcp-subscription--count-watch (watch change)
  "Add CHANGE, 1 or -1, to the number of URIs of the function WATCH, if any.
Turn it on for the first, and off after the last."
  (when-let* ((watch)
              (count (cl-incf (alist-get watch neomacs-mcp-subscription--watches
                                         0 t)
                              change))
              ((= count (max change 0))))
    (condition-case err
        (neomacs-mcp-guard (lambda () (funcall watch (> count 0))))
      (error (let ((inhibit-message t))
               (message "neomacs-mcp: a resource's :watch failed: %s"
                        (cadr err)))))))

(defun neomacs-mcp-subscription--watch (uri entry)
  "Watch and poll the resource at URI if its ENTRY has listeners, or else stop."
  ;; A stand-in has no state worth watching.
  (let* ((found (and (> (car entry) 0) (not neomacs-mcp-stand-in)
                     (neomacs-mcp-resource-resolve uri)))
         (watch (and found (neomacs-mcp-resource-watch (car found))))
         (stamp (and found (neomacs-mcp-resource-stamp (car found))))
         (form (cons stamp (cdr found))))
    (cond ((not stamp) (remhash uri neomacs-mcp-subscription--stamps))
          ((not (equal form
                       (car (gethash uri neomacs-mcp-subscription--stamps))))
           (puthash uri (cons form (neomacs-mcp-subscription--stamp form))
                    neomacs-mcp-subscription--stamps)))
    (unless (eq watch (cdr entry))
      (neomacs-mcp-subscription--count-watch (cl-shiftf (cdr entry) watch) -1)
      (neomacs-mcp-subscription--count-watch watch 1))))

(defun neomacs-mcp-subscription--count (topics change)
  "Add CHANGE, 1 or -1, to the number of listeners of each URI in TOPICS."
  (dolist (uri (seq-filter #'stringp topics))
    (let ((entry (or (gethash uri neomacs-mcp-subscription--uris)
                     (puthash uri (list 0) neomacs-mcp-subscription--uris))))
      (when (zerop (cl-incf (car entry) change))
        (remhash uri neomacs-mcp-subscription--uris))
      (when (= (car entry) (max change 0))
        (neomacs-mcp-subscription--watch uri entry)))))

;;;; Listeners

(defun neomacs-mcp-subscription--of (client)
  "Return the listeners of CLIENT."
  (seq-filter (lambda (listener)
                (eq (neomacs-mcp-subscription-listener-client listener) client))
              neomacs-mcp-subscription--listeners))

(defun neomacs-mcp-subscription-check-room (client count)
  "Refuse the request unless CLIENT may have COUNT more listeners and URIs."
  (dolist (listener (neomacs-mcp-subscription--of client))
    (cl-incf count
             (+ (if (neomacs-mcp-subscription-listener-request listener) 1 0)
                (seq-count #'stringp (neomacs-mcp-subscription-listener-topics
                                      listener)))))
  (when (> count neomacs-mcp-subscription--max)
    (neomacs-mcp-refuse -32602
                        (format "A connection may have %d subscriptions; \
end one first" neomacs-mcp-subscription--max))))

(defun neomacs-mcp-subscription-add-listener (client request)
  "Return a new listener for CLIENT, which holds REQUEST open if non-nil."
  (car (push (neomacs-mcp-subscription--make
              :client client :request request
              :topics (unless request '(tools prompts resources)))
             neomacs-mcp-subscription--listeners)))

(defun neomacs-mcp-subscription-legacy-listener (client)
  "Return the listener for the legacy requests of CLIENT."
  (or (seq-find (lambda (listener)
                  (not (neomacs-mcp-subscription-listener-request listener)))
                (neomacs-mcp-subscription--of client))
      (neomacs-mcp-subscription-add-listener client nil)))

(defun neomacs-mcp-subscription-legacy-uris (client)
  "Return the URIs that CLIENT has subscribed to with legacy requests."
  (cl-loop for listener in (neomacs-mcp-subscription--of client)
           unless (neomacs-mcp-subscription-listener-request listener)
           return (seq-filter
                   #'stringp
                   (neomacs-mcp-subscription-listener-topics listener))))

(defun neomacs-mcp-subscription-listen-for (listener topics)
  "Have LISTENER told of TOPICS, and of nothing else."
  (neomacs-mcp-subscription--count topics 1)
  (neomacs-mcp-subscription--count
   (cl-shiftf (neomacs-mcp-subscription-listener-topics listener) topics)
   -1)
  (cl-callf seq-intersection (neomacs-mcp-subscription-listener-changed
                              listener)
    topics)
  (neomacs-mcp-subscription--keep-time)
  (run-hooks 'neomacs-mcp-subscription-hook))

(defun neomacs-mcp-subscription-remove-listener (listener)
  "Tell LISTENER nothing more."
  (cl-callf2 remq listener neomacs-mcp-subscription--listeners)
  (neomacs-mcp-subscription-listen-for listener nil))

;;;; What changes

(defun neomacs-mcp-subscription--remove-orphans ()
  "Remove the listeners of clients that have left."
  (dolist (listener neomacs-mcp-subscription--listeners)
    (unless (memq (neomacs-mcp-subscription-listener-client listener)
                  neomacs-mcp-session-clients)
      (neomacs-mcp-subscription-remove-listener listener))))

(defun neomacs-mcp-subscription--tools-changed ()
  "Announce that the list of tools has changed."
  (neomacs-mcp-subscription-announce 'tools))

(defun neomacs-mcp-subscription--prompts-changed ()
  "Announce that the list of prompts has changed."
  (neomacs-mcp-subscription-announce 'prompts))

(defun neomacs-mcp-subscription--resources-changed ()
  "Announce that the list of resources has changed, and watch the new ones."
  (neomacs-mcp-subscription-announce 'resources)
  (maphash #'neomacs-mcp-subscription--watch neomacs-mcp-subscription--uris)
  (neomacs-mcp-subscription--keep-time))

(defun neomacs-mcp-subscription--access-changed (option value _operation buffer)
  "Announce the tools if setting OPTION to VALUE changes which are allowed.
BUFFER is non-nil for a buffer-local value, which does not count."
  (when (and (not buffer) (xor value (default-value option)))
    (neomacs-mcp-subscription-announce 'tools)))

(add-hook 'neomacs-mcp-session-clients-hook
          #'neomacs-mcp-subscription--remove-orphans)
(add-hook 'neomacs-mcp-tool-changed-hook
          #'neomacs-mcp-subscription--tools-changed)
(add-hook 'neomacs-mcp-prompt-changed-hook
          #'neomacs-mcp-subscription--prompts-changed)
(add-hook 'neomacs-mcp-resource-list-changed-hook
          #'neomacs-mcp-subscription--resources-changed)
(add-hook 'neomacs-mcp-resource-changed-functions
          #'neomacs-mcp-subscription-announce)
(add-variable-watcher 'neomacs-mcp-full-access
                      #'neomacs-mcp-subscription--access-changed)

(provide 'neomacs-mcp-subscription)
;;; neomacs-mcp-subscription.el ends here
