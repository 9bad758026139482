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
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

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

(defvar neomacs-mcp-subscriptions--watches nil
  "The watch functions that are turned on.")

(defvar neomacs-mcp-subscriptions--stamps nil
  "The polled resources, as a list of (URI FORM LAST-VALUE).
FORM is a list of the stamp function and its arguments.")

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
  (dolist (stamp neomacs-mcp-subscriptions--stamps)
    (let ((value (neomacs-mcp-subscriptions--stamp (nth 1 stamp))))
      (unless (equal value (cl-shiftf (nth 2 stamp) value))
        (neomacs-mcp-announce (car stamp)))))
  (mapc #'neomacs-mcp-subscriptions--send neomacs-mcp-subscriptions--listeners)
  (neomacs-mcp-subscriptions--keep-time))

(defun neomacs-mcp-subscriptions--keep-time ()
  "Run the timer if there is anything to poll or send, and stop it if not."
  (if (or neomacs-mcp-subscriptions--stamps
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
  (delete-dups (mapcan (lambda (listener)
                         (seq-filter #'stringp (neomacs-mcp-listener-topics listener)))
                       neomacs-mcp-subscriptions--listeners)))

(defun neomacs-mcp-subscriptions--switch (watches on)
  "Call each of the functions WATCHES with ON, under the guard."
  (dolist (watch watches)
    (condition-case err
        (neomacs-mcp-guard (lambda () (funcall watch on)))
      (error (let ((inhibit-message t))
               (message "neomacs-mcp: a resource's :watch failed: %s" (cadr err)))))))

(defun neomacs-mcp-subscriptions--rewatch ()
  "Watch and poll the resources that have subscribers, and no others."
  (let ((old neomacs-mcp-subscriptions--watches) watches stamps)
    ;; A stand-in has no state worth watching.
    (dolist (uri (unless neomacs-mcp-stand-in (neomacs-mcp-subscribed-uris)))
      (when-let* ((found (neomacs-mcp-resolve-resource uri)))
        (when-let* ((watch (neomacs-mcp-resource-watch (car found))))
          (cl-pushnew watch watches))
        (when-let* ((stamp (neomacs-mcp-resource-stamp (car found)))
                    (form (cons stamp (cdr found))))
          (push (list uri form
                      (pcase (assoc uri neomacs-mcp-subscriptions--stamps)
                        (`(,_ ,_ ,value) value)
                        (_ (neomacs-mcp-subscriptions--stamp form))))
                stamps))))
    (setq neomacs-mcp-subscriptions--watches watches
          neomacs-mcp-subscriptions--stamps stamps)
    (neomacs-mcp-subscriptions--switch (seq-difference old watches #'eq) nil)
    (neomacs-mcp-subscriptions--switch (seq-difference watches old #'eq) t))
  (neomacs-mcp-subscriptions--keep-time)
  (run-hooks 'neomacs-mcp-subscriptions-hook))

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
  (setf (neomacs-mcp-listener-topics listener) topics)
  (cl-callf seq-intersection (neomacs-mcp-listener-changed listener) topics)
  (neomacs-mcp-subscriptions--rewatch))

(defun neomacs-mcp-remove-listener (listener)
  "Tell LISTENER nothing more."
  (cl-callf2 remq listener neomacs-mcp-subscriptions--listeners)
  (neomacs-mcp-subscriptions--rewatch))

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
  (neomacs-mcp-subscriptions--rewatch))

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
