;;; neomacs-mcp-subscriptions.el --- Tell clients what has changed  -*- lexical-binding: t; -*-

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
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-prompts)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-registry)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-resources)
(require 'neomacs-mcp-session)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-subscriptions--max 256
  "The most listeners and URIs, counted together, that one client may have.")

(defconst neomacs-mcp-subscriptions--interval 0.2
  "Seconds between looks for changes.")

(cl-defstruct (neomacs-mcp-listener (:constructor neomacs-mcp-subscriptions--make)
                                    (:copier nil))
  "A modern subscription, or all that a legacy client is told."
  client
  (request nil :documentation "The request that a modern one holds open.")
  (topics nil :documentation "What it has asked for.")
  (changed nil :documentation "The topics that it has yet to be told of."))

(defvar neomacs-mcp-subscriptions-hook nil
  "Hook run when `neomacs-mcp-subscribed-uris' may have changed.")

(defvar neomacs-mcp-subscriptions--listeners nil
  "The listeners of all clients.")

(defvar neomacs-mcp-subscriptions--uris (make-hash-table :test #'equal)
  "For each URI with listeners, a cons of their number and its watch function.")

(defvar neomacs-mcp-subscriptions--watches nil
  "The watch functions that are turned on, each with the number of its URIs.")

(defvar neomacs-mcp-subscriptions--stamps (make-hash-table :test #'equal)
  "For each polled URI, a cons of a form and its last value.
The form is a list of the stamp function and its arguments.")

(defvar neomacs-mcp-subscriptions--timer nil
  "The timer that polls and sends, while there is anything to poll or send.")

;;;; Sending

(defun neomacs-mcp-listener-notify (listener method &optional params)
  "Send LISTENER the notification METHOD with PARAMS."
  (neomacs-mcp-notify (neomacs-mcp-listener-client listener) method
                      (append params (neomacs-mcp-listener-tag listener))))

(defun neomacs-mcp-listener-tag (listener)
  "Return the plist that marks a message as being for LISTENER, if it is modern."
  (when-let* ((request (neomacs-mcp-listener-request listener)))
    `(:_meta (:io.modelcontextprotocol/subscriptionId
              ,(neomacs-mcp-request-id request)))))

(defun neomacs-mcp-subscriptions--send (listener)
  "Tell LISTENER of its changed topics, for as long as its client reads."
  (while (and (neomacs-mcp-listener-changed listener)
              (not (neomacs-mcp-wire-blocked
                    (neomacs-mcp-client-wire (neomacs-mcp-listener-client listener)))))
    (let ((topic (pop (neomacs-mcp-listener-changed listener))))
      (if (stringp topic)
          (neomacs-mcp-listener-notify listener "notifications/resources/updated"
                                       (list :uri topic))
        (neomacs-mcp-listener-notify
         listener (format "notifications/%s/list_changed" topic))))))

(defun neomacs-mcp-subscriptions--stamp (form)
  "Return the value of FORM, a list of a stamp function and its arguments."
  (ignore-errors (save-match-data (save-current-buffer (apply form)))))

(defun neomacs-mcp-subscriptions--tick ()
  "Poll the stamps, and send what has changed."
  (maphash (lambda (uri stamp)
             (let ((value (neomacs-mcp-subscriptions--stamp (car stamp))))
               (unless (equal value (cl-shiftf (cdr stamp) value))
                 (neomacs-mcp-announce uri))))
           neomacs-mcp-subscriptions--stamps)
  (mapc #'neomacs-mcp-subscriptions--send neomacs-mcp-subscriptions--listeners)
  (neomacs-mcp-subscriptions--keep-time))

(defun neomacs-mcp-subscriptions--keep-time ()
  "Run the timer if there is anything to poll or send, and stop it if not."
  (if (or (not (hash-table-empty-p neomacs-mcp-subscriptions--stamps))
          (seq-some #'neomacs-mcp-listener-changed neomacs-mcp-subscriptions--listeners))
      (unless neomacs-mcp-subscriptions--timer
        (setq neomacs-mcp-subscriptions--timer
              (run-at-time neomacs-mcp-subscriptions--interval
                           neomacs-mcp-subscriptions--interval
                           #'neomacs-mcp-subscriptions--tick)))
    (when neomacs-mcp-subscriptions--timer
      (cancel-timer (cl-shiftf neomacs-mcp-subscriptions--timer nil)))))

(defun neomacs-mcp-announce (topic)
  "Have those who listen for TOPIC told soon that it has changed."
  (when (symbolp topic)
    (dolist (client neomacs-mcp-clients)
      (when (neomacs-mcp-legacy-client-p client)
        (neomacs-mcp-legacy-listener client))))
  (dolist (listener neomacs-mcp-subscriptions--listeners)
    (when (and (member topic (neomacs-mcp-listener-topics listener))
               (not (member topic (neomacs-mcp-listener-changed listener))))
      (push topic (neomacs-mcp-listener-changed listener))
      (neomacs-mcp-subscriptions--keep-time))))

;;;; Watching

(defun neomacs-mcp-subscribed-uris ()
  "Return the URIs that any client subscribes to."
  (hash-table-keys neomacs-mcp-subscriptions--uris))

(defun neomacs-mcp-subscriptions--count-watch (watch change)
  "Give the function WATCH, if any, CHANGE more URIs: 1 or -1.
Turn it on for the first, and off after the last."
  (when-let* ((watch)
              (count (cl-incf (alist-get watch neomacs-mcp-subscriptions--watches 0 t) change))
              ((= count (max change 0))))
    (condition-case err
        (neomacs-mcp-guard (lambda () (funcall watch (> count 0))))
      (error (let ((inhibit-message t))
               (message "neomacs-mcp: a resource's :watch failed: %s" (cadr err)))))))

(defun neomacs-mcp-subscriptions--watch (uri entry)
  "Watch and poll what is now at URI, if its ENTRY has listeners, or else nothing."
  ;; A stand-in has no state worth watching.
  (let* ((found (and (> (car entry) 0) (not neomacs-mcp-stand-in)
                     (neomacs-mcp-resolve-resource uri)))
         (watch (and found (neomacs-mcp-resource-watch (car found))))
         (stamp (and found (neomacs-mcp-resource-stamp (car found))))
         (form (cons stamp (cdr found))))
    (cond ((not stamp) (remhash uri neomacs-mcp-subscriptions--stamps))
          ((not (equal form (car (gethash uri neomacs-mcp-subscriptions--stamps))))
           (puthash uri (cons form (neomacs-mcp-subscriptions--stamp form))
                    neomacs-mcp-subscriptions--stamps)))
    (unless (eq watch (cdr entry))
      (neomacs-mcp-subscriptions--count-watch (cl-shiftf (cdr entry) watch) -1)
      (neomacs-mcp-subscriptions--count-watch watch 1))))

(defun neomacs-mcp-subscriptions--count (topics change)
  "Give each URI among TOPICS CHANGE more listeners: 1 or -1."
  (dolist (uri (seq-filter #'stringp topics))
    (let ((entry (or (gethash uri neomacs-mcp-subscriptions--uris)
                     (puthash uri (list 0) neomacs-mcp-subscriptions--uris))))
      (when (zerop (cl-incf (car entry) change))
        (remhash uri neomacs-mcp-subscriptions--uris))
      (when (= (car entry) (max change 0))
        (neomacs-mcp-subscriptions--watch uri entry)))))

;;;; Listeners

(defun neomacs-mcp-subscriptions--of (client)
  "Return the listeners of CLIENT."
  (seq-filter (lambda (listener) (eq (neomacs-mcp-listener-client listener) client))
              neomacs-mcp-subscriptions--listeners))

(defun neomacs-mcp-check-subscription-room (client count)
  "Refuse the request unless CLIENT may have COUNT more listeners and URIs."
  (dolist (listener (neomacs-mcp-subscriptions--of client))
    (cl-incf count (+ (if (neomacs-mcp-listener-request listener) 1 0)
                      (seq-count #'stringp (neomacs-mcp-listener-topics listener)))))
  (when (> count neomacs-mcp-subscriptions--max)
    (neomacs-mcp-refuse -32602 (format "A connection may have %d subscriptions; \
end one first" neomacs-mcp-subscriptions--max))))

(defun neomacs-mcp-add-listener (client request)
  "Return a new listener for CLIENT, which holds REQUEST open unless that is nil."
  (car (push (neomacs-mcp-subscriptions--make
              :client client :request request
              :topics (unless request '(tools prompts resources)))
             neomacs-mcp-subscriptions--listeners)))

(defun neomacs-mcp-legacy-listener (client)
  "Return the listener for the legacy requests of CLIENT."
  (or (seq-find (lambda (listener) (not (neomacs-mcp-listener-request listener)))
                (neomacs-mcp-subscriptions--of client))
      (neomacs-mcp-add-listener client nil)))

(defun neomacs-mcp-listen-for (listener topics)
  "Have LISTENER told of TOPICS, and of nothing else."
  (neomacs-mcp-subscriptions--count topics 1)
  (neomacs-mcp-subscriptions--count (cl-shiftf (neomacs-mcp-listener-topics listener) topics)
                                    -1)
  (cl-callf seq-intersection (neomacs-mcp-listener-changed listener) topics)
  (neomacs-mcp-subscriptions--keep-time)
  (run-hooks 'neomacs-mcp-subscriptions-hook))

(defun neomacs-mcp-remove-listener (listener)
  "Tell LISTENER nothing more."
  (cl-callf2 remq listener neomacs-mcp-subscriptions--listeners)
  (neomacs-mcp-listen-for listener nil))

;;;; What changes

(defun neomacs-mcp-subscriptions--remove-orphans ()
  "Remove the listeners of clients that have left."
  (dolist (listener neomacs-mcp-subscriptions--listeners)
    (unless (memq (neomacs-mcp-listener-client listener) neomacs-mcp-clients)
      (neomacs-mcp-remove-listener listener))))

(defun neomacs-mcp-subscriptions--tools-changed ()
  "Announce that the list of tools has changed."
  (neomacs-mcp-announce 'tools))

(defun neomacs-mcp-subscriptions--prompts-changed ()
  "Announce that the list of prompts has changed."
  (neomacs-mcp-announce 'prompts))

(defun neomacs-mcp-subscriptions--resources-changed ()
  "Announce that the list of resources has changed, and watch the new ones."
  (neomacs-mcp-announce 'resources)
  (maphash #'neomacs-mcp-subscriptions--watch neomacs-mcp-subscriptions--uris)
  (neomacs-mcp-subscriptions--keep-time))

(defun neomacs-mcp-subscriptions--access-changed (option value _operation buffer)
  "Announce the tools if setting OPTION to VALUE, in no BUFFER, changes them."
  (when (and (not buffer) (xor value (default-value option)))
    (neomacs-mcp-announce 'tools)))

(add-hook 'neomacs-mcp-clients-hook #'neomacs-mcp-subscriptions--remove-orphans)
(add-hook 'neomacs-mcp-tools-changed-hook #'neomacs-mcp-subscriptions--tools-changed)
(add-hook 'neomacs-mcp-prompts-changed-hook #'neomacs-mcp-subscriptions--prompts-changed)
(add-hook 'neomacs-mcp-resources-changed-hook
          #'neomacs-mcp-subscriptions--resources-changed)
(add-hook 'neomacs-mcp-resource-changed-functions #'neomacs-mcp-announce)
(add-variable-watcher 'neomacs-mcp-full-access #'neomacs-mcp-subscriptions--access-changed)

(provide 'neomacs-mcp-subscriptions)
;;; neomacs-mcp-subscriptions.el ends here
