;;; neomacs-mcp-subscribe.el --- Subscribe in either era  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The legacy methods `resources/subscribe' and `resources/unsubscribe', and
;; the modern `subscriptions/listen'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-subscription)
(require 'neomacs-mcp-wait)
(require 'seq)

(defun neomacs-mcp-subscribe--known-p (uri)
  "Return non-nil if there can be a resource at URI."
  ;; A stand-in cannot know what the next editor will have.
  (or neomacs-mcp-stand-in (neomacs-mcp-resource-resolve uri)))

;;;; Legacy

(defun neomacs-mcp-subscribe--add (request)
  "Subscribe the client of REQUEST to its resource."
  (let* ((uri (neomacs-mcp-resource-check-uri
               (neomacs-mcp-protocol-param request "uri")))
         (client (neomacs-mcp-request-client request))
         (listener (neomacs-mcp-subscription-legacy-listener client))
         (topics (neomacs-mcp-subscription-listener-topics listener)))
    (unless (neomacs-mcp-subscribe--known-p uri)
      (neomacs-mcp-resource-refuse request uri))
    (unless (member uri topics)
      (neomacs-mcp-subscription-check-room client 1)
      (neomacs-mcp-subscription-listen-for listener (cons uri topics)))
    nil))

(defun neomacs-mcp-subscribe--remove (request)
  "End the subscription that REQUEST names, if there is one."
  (let ((uri (neomacs-mcp-resource-check-uri
              (neomacs-mcp-protocol-param request "uri")))
        (listener (neomacs-mcp-subscription-legacy-listener
                   (neomacs-mcp-request-client request))))
    (neomacs-mcp-subscription-listen-for
     listener (remove uri (neomacs-mcp-subscription-listener-topics listener)))
    nil))

;;;; Modern

(defun neomacs-mcp-subscribe--uris (request wanted)
  "Return the URIs that REQUEST gets of those in its parsed filter WANTED."
  (let ((uris (or (neomacs-mcp-json-get wanted "resourceSubscriptions") [])))
    (unless (and (hash-table-p wanted) (vectorp uris))
      (neomacs-mcp-refuse -32602 "The notifications must be an object, and its \
resourceSubscriptions an array"))
    (neomacs-mcp-subscription-check-room (neomacs-mcp-request-client request)
                                         (1+ (length uris)))
    (seq-filter #'neomacs-mcp-subscribe--known-p
                (delete-dups (mapcar #'neomacs-mcp-resource-check-uri uris)))))

(defun neomacs-mcp-subscribe--end (listener)
  "Tell LISTENER that the server ends its subscription."
  (let* ((request (neomacs-mcp-subscription-listener-request listener))
         (extra (copy-sequence (neomacs-mcp-request-extra request)))
         (tag (neomacs-mcp-subscription-listener-tag listener)))
    ;; The tag joins the usual `_meta'.
    (setf (neomacs-mcp-request-extra request)
          (plist-put extra :_meta (append (plist-get tag :_meta)
                                          (plist-get extra :_meta))))
    (neomacs-mcp-request-answer request nil)
    (neomacs-mcp-subscription-listener-notify
     listener "notifications/cancelled"
     (list :requestId (neomacs-mcp-request-id request)
           :reason "The editor stopped serving"))))

(defvar neomacs-mcp-subscribe-acknowledged nil
  "The requests to listen that an editor before this one has acknowledged.")

(defun neomacs-mcp-subscribe--listen (request)
  "Hold REQUEST open, and send the notifications that it selects."
  (let* ((wanted (neomacs-mcp-protocol-param request "notifications"))
         (uris (neomacs-mcp-subscribe--uris request wanted))
         (lists (seq-filter (lambda (list)
                              (eq (gethash (format "%sListChanged" list) wanted)
                                  t))
                            '(tools prompts resources)))
         (listener (neomacs-mcp-subscription-add-listener
                    (neomacs-mcp-request-client request)
                    request)))
    (neomacs-mcp-at-end (lambda (_outcome)
                          (neomacs-mcp-subscription-remove-listener listener)))
    (unless (memq request neomacs-mcp-subscribe-acknowledged)
      (neomacs-mcp-subscription-listener-notify
       listener "notifications/subscriptions/acknowledged"
       (list :notifications
             (append (mapcan (lambda (list)
                               (list (intern (format ":%sListChanged" list)) t))
                             lists)
                     (and uris (list :resourceSubscriptions (vconcat uris)))))))
    (neomacs-mcp-subscription-listen-for listener (append lists uris))
    (neomacs-mcp-wait-hold-open
     (lambda (_request) (neomacs-mcp-subscribe--end listener)))))

(neomacs-mcp-protocol-define-method "resources/subscribe"
                                    #'neomacs-mcp-subscribe--add :era 'legacy)
(neomacs-mcp-protocol-define-method "resources/unsubscribe"
                                    #'neomacs-mcp-subscribe--remove
                                    :era 'legacy)
(neomacs-mcp-protocol-define-method "subscriptions/listen"
                                    #'neomacs-mcp-subscribe--listen
                                    :era 'modern)

(provide 'neomacs-mcp-subscribe)
;;; neomacs-mcp-subscribe.el ends here
