;;; neomacs-mcp-recap.el --- Take over a conversation  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The relay keeps a journal of the lines that it passes, without parsing them
;; (src/journal.rs).  When the editor is gone, a stand-in reads that to learn
;; the handshake, the subscriptions, and which requests have had no answer.
;;
;; To keep the journal short, the relay now and then asks the editor for a
;; summary: the few lines that say as much as all the earlier ones.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-jsonrpc)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-subscribe)
(require 'neomacs-mcp-subscription)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-recap--lasting
  '("initialize" "resources/subscribe" "resources/unsubscribe")
  "The methods whose effect outlasts their reply.")

(defvar neomacs-mcp-recap-unanswered nil
  "The requests that went down with the editor.")

(defun neomacs-mcp-recap--id-after (prefix start)
  "Return the id after the regexp PREFIX in the string START, or nil."
  (save-match-data
    (when (string-match (concat prefix "\\(-?[0-9]+\\|\
\"\\(?:[^\"\\]\\|\\\\.\\)*\"\\)[,}]")
                        start)
      (neomacs-mcp-json-parse (match-string 1 start)))))

(defun neomacs-mcp-recap--reply-id (start)
  "Return the id in START, of a reply or a batch, or nil if there is none."
  (neomacs-mcp-recap--id-after "{\"jsonrpc\":\"2\\.0\",\"id\":" start))

;;;; The editor's summary

(defun neomacs-mcp-recap--message (method params &optional id)
  "Return the message for METHOD with PARAMS and ID, as a plist."
  `(:jsonrpc "2.0" :method ,method :params ,params ,@(and id (list :id id))))

(defun neomacs-mcp-recap--lasting-messages (client)
  "Return the messages that repeat the handshake and subscriptions of CLIENT."
  (append
   (when-let* ((version (neomacs-mcp-client-version client)))
     (list (neomacs-mcp-recap--message
            "initialize"
            `(:protocolVersion
              ,version :clientInfo (:name ,(neomacs-mcp-client-name client))))))
   (mapcar (lambda (uri)
             (neomacs-mcp-recap--message "resources/subscribe" (list :uri uri)))
           (neomacs-mcp-subscription-legacy-uris client))))

(defun neomacs-mcp-recap--open-message (request)
  "Return a message for REQUEST, without the arguments of a tool."
  (neomacs-mcp-recap--message
   (neomacs-mcp-request-method request)
   (mapcan (lambda (key)
             (when-let* ((value (neomacs-mcp-protocol-param request key)))
               (list (intern (concat ":" key)) value)))
           '("_meta" "notifications"))
   (neomacs-mcp-request-id request)))

(defun neomacs-mcp-recap--open-messages (requests)
  "Return the messages for REQUESTS, with a vector for those of one batch."
  (let ((batches nil) (messages nil))
    (dolist (request requests)
      (let ((message (neomacs-mcp-recap--open-message request))
            (batch (neomacs-mcp-request-batch request)))
        (if batch
            (push message (alist-get batch batches))
          (push message messages))))
    (pcase-dolist (`((,_owed . ,replies) . ,members) batches)
      ;; The replies of a batch wait for its last one, and so can be lost too.
      ;; Their methods are forgotten; the error of this one suits any.
      (dolist (id (delq nil (mapcar #'neomacs-mcp-recap--reply-id replies)))
        (push (neomacs-mcp-recap--message "resources/read" nil id) members))
      (push (vconcat members) messages))
    messages))

(defun neomacs-mcp-recap--summarize (request)
  "Answer REQUEST, from the relay, with lines that sum its conversation up."
  (let ((client (neomacs-mcp-request-client request)))
    (list :lines (vconcat
                  (mapcar #'neomacs-mcp-json-text
                          (append (neomacs-mcp-recap--lasting-messages client)
                                  (neomacs-mcp-recap--open-messages
                                   (remq request (neomacs-mcp-client-pending
                                                  client)))))))))

(neomacs-mcp-protocol-define-method "neomacs/summary"
                                    #'neomacs-mcp-recap--summarize)

;;;; The stand-in's reading

(defun neomacs-mcp-recap--find (id)
  "Return the unanswered request that has ID, or nil."
  (seq-find (lambda (request) (equal (neomacs-mcp-request-id request) id))
            neomacs-mcp-recap-unanswered))

(defun neomacs-mcp-recap--take-requests (client line)
  "Note what CLIENT has asked in LINE, and repeat what has a lasting effect."
  (dolist (request (neomacs-mcp-jsonrpc-requests client line))
    (let ((name (neomacs-mcp-request-method request)))
      ;; The check also notes the era and the name of the client.
      (ignore-error neomacs-mcp-rpc-error
        (let ((method (and name (neomacs-mcp-protocol-check request))))
          (when (member name neomacs-mcp-recap--lasting)
            (funcall (neomacs-mcp-protocol-method-function method) request))))
      (cond ((neomacs-mcp-request-id request)
             (push request neomacs-mcp-recap-unanswered))
            ((equal name "notifications/cancelled")
             (when-let* ((id (neomacs-mcp-protocol-param request "requestId"))
                         (cancelled (neomacs-mcp-recap--find id)))
               (cl-callf2 delq cancelled neomacs-mcp-recap-unanswered)
               (neomacs-mcp-recap--leave-batch cancelled)))
            ((neomacs-mcp-request-refusal request)
             (neomacs-mcp-recap--leave-batch request))))))

(defun neomacs-mcp-recap--leave-batch (request)
  "Have the batch of REQUEST, if it is in one, not wait for it."
  (when-let* ((batch (neomacs-mcp-request-batch request)))
    (cl-decf (car batch))))

(defun neomacs-mcp-recap--take-reply (start)
  "Forget the request, or the batch, whose reply has the string START."
  (when-let* ((id (neomacs-mcp-recap--reply-id start))
              (request (neomacs-mcp-recap--find id)))
    (cl-callf2 delq request neomacs-mcp-recap-unanswered)
    (when-let* ((batch (neomacs-mcp-request-batch request)))
      (cl-callf2 seq-remove
          (lambda (other) (eq (neomacs-mcp-request-batch other) batch))
          neomacs-mcp-recap-unanswered))))

(defun neomacs-mcp-recap--take-acknowledgement (start)
  "If the string START is that of an acknowledgement, have it not sent again."
  (when-let* ((id (neomacs-mcp-recap--id-after
                   "\\`{[^{]*/acknowledged\",[^{]*{[^{]*{[^{]*/subscriptionId\":"
                   start)))
    (push (neomacs-mcp-recap--find id) neomacs-mcp-subscribe-acknowledged)))

(defun neomacs-mcp-recap--take-summary (client line)
  "Note what the editor has said of CLIENT in LINE, which is its summary."
  (seq-doseq (text (gethash "lines" (gethash "result"
                                             (neomacs-mcp-json-parse line))))
    (neomacs-mcp-recap--take-requests client
                                      (encode-coding-string text 'utf-8-unix)))
  ;; It lists only requests that have started.
  (setq neomacs-mcp-subscribe-acknowledged
        (copy-sequence neomacs-mcp-recap-unanswered)))

(defun neomacs-mcp-recap-take-over (client)
  "Go on where the journal ends, if the relay of CLIENT has left one."
  (when-let* ((file (neomacs-mcp-agent-file-fact client "journal")))
    (dolist (entry (with-temp-buffer
                     (set-buffer-multibyte nil)
                     (insert-file-contents-literally file)
                     (delete-file file)
                     (split-string (buffer-string) "\n" t)))
      (let ((line (substring entry 1)))
        (pcase-exhaustive (aref entry 0)
          (?> (neomacs-mcp-recap--take-requests client line))
          (?< (neomacs-mcp-recap--take-reply line)
              (neomacs-mcp-recap--take-acknowledgement line))
          (?= (neomacs-mcp-recap--take-summary client line)))))
    (setf (neomacs-mcp-client-queue client)
          (reverse neomacs-mcp-recap-unanswered))
    (when (neomacs-mcp-client-version client)
      (setf (neomacs-mcp-client-answered client) t))
    (neomacs-mcp-subscription-announce-all)))

(provide 'neomacs-mcp-recap)
;;; neomacs-mcp-recap.el ends here
