;;; neomacs-mcp-stand-in.el --- Serve until an editor starts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the batch Emacs does that a relay starts while no editor runs.  It
;; answers the handshake and keeps the subscriptions itself.  All else goes to
;; the newest live editor.  Without one it gives its own lists, and runs nothing.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-peer)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-subscription)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-stand-in--own
  '("initialize" "ping" "server/discover"
    "resources/subscribe" "resources/unsubscribe" "subscriptions/listen")
  "The methods that are never forwarded.")

(defvar neomacs-mcp-stand-in--link nil
  "The link to the newest live editor, if there is one.")

(defvar neomacs-mcp-stand-in--uris nil
  "The URIs that are subscribed to over that link.")

(defun neomacs-mcp-stand-in--subscribe ()
  "Subscribe in the editor to what the client subscribes to here."
  (when-let* ((link neomacs-mcp-stand-in--link))
    (let ((old neomacs-mcp-stand-in--uris)
          (new (neomacs-mcp-subscription-uris)))
      (setq neomacs-mcp-stand-in--uris new)
      (dolist (uri (seq-difference old new))
        (neomacs-mcp-peer-tell link "resources/unsubscribe" (list :uri uri)))
      (dolist (uri (seq-difference new old))
        (neomacs-mcp-peer-tell link "resources/subscribe" (list :uri uri))))))

(defun neomacs-mcp-stand-in--look ()
  "Follow the newest live editor, and return its instance id or nil."
  (let ((link (when-let* ((client (car neomacs-mcp-session-clients)))
                (seq-some (lambda (socket)
                            (let ((id (file-name-base socket)))
                              (or (neomacs-mcp-peer-find-link client id)
                                  (neomacs-mcp-peer-open client id socket))))
                          (neomacs-mcp-route-user-sockets)))))
    (unless (eq link neomacs-mcp-stand-in--link)
      (setq neomacs-mcp-stand-in--link link
            neomacs-mcp-stand-in--uris nil)
      (neomacs-mcp-stand-in--subscribe)
      (mapc #'neomacs-mcp-subscription-announce
            `(tools prompts resources ,@(neomacs-mcp-subscription-uris))))
    (and link (neomacs-mcp-peer-link-instance link))))

(defun neomacs-mcp-stand-in--pass-on (method params)
  "Announce what an editor's notification METHOD with PARAMS says has changed."
  (pcase (split-string method "/")
    (`(,_ "resources" "updated") (neomacs-mcp-subscription-announce (gethash "uri" params)))
    (`(,_ ,list "list_changed")
     (when (equal list "resources")
       ;; The editor may now know a URI that it had refused.
       (setq neomacs-mcp-stand-in--uris nil)
       (neomacs-mcp-stand-in--subscribe))
     (neomacs-mcp-subscription-announce (intern list)))))

(defun neomacs-mcp-stand-in--editor (request)
  "Return the instance of the live editor that REQUEST names, or of the newest."
  (let ((named (neomacs-mcp-json-get (neomacs-mcp-protocol-param request "arguments") "instance")))
    (if (neomacs-mcp-route-instance-link named) named (neomacs-mcp-stand-in--look))))

(defun neomacs-mcp-stand-in-forward (request)
  "Have an editor answer REQUEST.  Return nil if the stand-in is to answer it."
  (let ((method (neomacs-mcp-request-method request)))
    (unless (member method neomacs-mcp-stand-in--own)
      (let ((id (neomacs-mcp-stand-in--editor request)))
        (cond (id (neomacs-mcp-route-forward request id) t)
              ((string-suffix-p "/list" method) nil)
              (t (neomacs-mcp-fail "No editor is running.  Ask the user to start Emacs \
and run M-x neomacs-mcp-start, then try again: this connection finds it.  If Emacs has \
no such command, as after an error in the init file, the shell command \
`neomacs-mcp doctor' gives the fix.")))))))

(when neomacs-mcp-stand-in
  (add-hook 'neomacs-mcp-subscription-hook #'neomacs-mcp-stand-in--subscribe)
  (add-hook 'neomacs-mcp-peer-notification-functions
            #'neomacs-mcp-stand-in--pass-on)
  (run-at-time 0.5 0.5 #'neomacs-mcp-stand-in--look))

(provide 'neomacs-mcp-stand-in)
;;; neomacs-mcp-stand-in.el ends here
