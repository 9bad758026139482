;;; neomacs-mcp-stand-in.el --- Serve while no editor can  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; When its editor is missing, suspended or gone, a relay starts a batch Emacs:
;; the stand-in.  That answers the handshake and keeps subscriptions itself, and
;; forwards all else to the preferred editor that is live and awake.  Without
;; one, it answers only requests for lists.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-peer)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-recap)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-socket)
(require 'neomacs-mcp-subscription)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-stand-in--own
  '("initialize" "ping" "server/discover"
    "resources/subscribe" "resources/unsubscribe" "subscriptions/listen")
  "The methods that are never forwarded.")

(defvar neomacs-mcp-stand-in--link nil
  "The link to the editor that is followed, if there is one.")

(defvar neomacs-mcp-stand-in--announced nil
  "The link whose lists the client was last told of, or nil for our own.")

(defvar neomacs-mcp-stand-in--suspended nil
  "The instances that were suspended at the last look.")

(defvar neomacs-mcp-stand-in--noted 0
  "The time of that look.")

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

(defun neomacs-mcp-stand-in--sockets ()
  "Return the sockets of the user's editors, the preferred one first."
  (let ((enclosing (getenv-internal "NEOMACS_MCP_SOCKET" initial-environment)))
    (sort (neomacs-mcp-route-user-sockets)
          (lambda (socket _other)
            (and (stringp enclosing) (file-equal-p socket enclosing))))))

(defun neomacs-mcp-stand-in--state (socket)
  "Return the state of the editor at SOCKET, as the program ps has it, or nil."
  (alist-get 'state (neomacs-mcp-socket-owner socket)))

(defun neomacs-mcp-stand-in--note-suspended (sockets)
  "Note which of the editors at SOCKETS are suspended."
  (setq neomacs-mcp-stand-in--noted (float-time)
        neomacs-mcp-stand-in--suspended
        (cl-loop for socket in sockets
                 when (equal (neomacs-mcp-stand-in--state socket) "T")
                 collect (file-name-base socket))))

(defun neomacs-mcp-stand-in--link-to (socket)
  "Return a link to the editor at SOCKET, or nil if it is dead or suspended."
  (when-let* ((client (car neomacs-mcp-session-clients))
              (id (file-name-base socket))
              ((not (member id neomacs-mcp-stand-in--suspended))))
    (or (neomacs-mcp-peer-find-link client id)
        (neomacs-mcp-peer-open client id socket))))

(defun neomacs-mcp-stand-in--look ()
  "Follow the preferred editor that can answer, and return its instance or nil."
  (let* ((sockets (neomacs-mcp-stand-in--sockets))
         (link (progn (neomacs-mcp-stand-in--note-suspended sockets)
                      (seq-some #'neomacs-mcp-stand-in--link-to sockets)))
         (greeted (and link (neomacs-mcp-peer-link-greeted link) link)))
    (unless (eq link neomacs-mcp-stand-in--link)
      (setq neomacs-mcp-stand-in--link link
            neomacs-mcp-stand-in--uris nil)
      (neomacs-mcp-stand-in--subscribe))
    (unless (eq greeted neomacs-mcp-stand-in--announced)
      (setq neomacs-mcp-stand-in--announced greeted)
      (neomacs-mcp-subscription-announce-all))
    (and link (neomacs-mcp-peer-link-instance link))))

(defun neomacs-mcp-stand-in--pass-on (method params)
  "Announce what an editor's notification METHOD with PARAMS says has changed."
  (pcase (split-string method "/")
    (`(,_ "resources" "updated")
     (neomacs-mcp-subscription-announce (gethash "uri" params)))
    (`(,_ ,list "list_changed")
     (when (equal list "resources")
       ;; The editor may now know a URI that it had refused.
       (setq neomacs-mcp-stand-in--uris nil)
       (neomacs-mcp-stand-in--subscribe))
     (neomacs-mcp-subscription-announce (intern list)))))

(defun neomacs-mcp-stand-in--fail-suspended (id)
  "Fail the current request, because the editor ID is suspended."
  (neomacs-mcp-fail "The editor %s is suspended, so nothing was run.  Ask the \
user to resume it, as with `fg' in its terminal, then try again." id))

(defun neomacs-mcp-stand-in--editor (request)
  "Return the instance that REQUEST names, or else the followed one, or fail."
  (let ((named (neomacs-mcp-json-get
                (neomacs-mcp-protocol-param request "arguments") "instance")))
    (cond ((and named
                ;; Calls in quick succession share one look.
                (or (member named neomacs-mcp-stand-in--suspended)
                    (> (- (float-time) neomacs-mcp-stand-in--noted) 0.02))
                (member named (neomacs-mcp-stand-in--note-suspended
                               (neomacs-mcp-stand-in--sockets))))
           (neomacs-mcp-stand-in--fail-suspended named))
          ((neomacs-mcp-route-instance-link named) named)
          ((neomacs-mcp-stand-in--look))
          (neomacs-mcp-stand-in--suspended
           (neomacs-mcp-stand-in--fail-suspended
            (car neomacs-mcp-stand-in--suspended)))
          ;; One that has just been resumed works through its backlog first.
          ((seq-some (lambda (socket)
                       (equal (neomacs-mcp-stand-in--state socket) "R"))
                     (neomacs-mcp-stand-in--sockets))
           (neomacs-mcp-fail "The editor is too busy to take a connection, so \
nothing was run.  Try again in a moment."))
          (t (neomacs-mcp-fail "No editor is running.  Ask the user to start \
Emacs and run M-x neomacs-mcp-start, then try again: this connection finds \
it.  If Emacs has no such command, as after an error in the init file, the \
shell command `neomacs-mcp doctor' gives the fix.")))))

(defun neomacs-mcp-stand-in-forward (request)
  "Have an editor answer REQUEST.  Return nil if the stand-in is to answer it."
  (let* ((method (neomacs-mcp-request-method request))
         (lost (memq request neomacs-mcp-recap-unanswered))
         (id (cond ((member method neomacs-mcp-stand-in--own) nil)
                   ;; A client cannot start without these, so they never wait
                   ;; for an editor that has yet to say anything.
                   ((string-suffix-p "/list" method)
                    (let ((id (and (not lost) (neomacs-mcp-stand-in--look))))
                      (and neomacs-mcp-stand-in--announced id)))
                   (lost (neomacs-mcp-fail "The editor ended or was suspended \
before it answered, so the outcome of this request is unknown.  It was not \
sent again.  Check what it did once an editor is back."))
                   (t (neomacs-mcp-stand-in--editor request)))))
    (when id
      (neomacs-mcp-route-forward request id)
      t)))

(when neomacs-mcp-stand-in
  (add-hook 'neomacs-mcp-agent-introduced-functions
            #'neomacs-mcp-recap-take-over)
  (add-hook 'neomacs-mcp-subscription-hook #'neomacs-mcp-stand-in--subscribe)
  (add-hook 'neomacs-mcp-peer-notification-functions
            #'neomacs-mcp-stand-in--pass-on)
  (run-at-time 0.5 0.5 #'neomacs-mcp-stand-in--look))

(provide 'neomacs-mcp-stand-in)
;;; neomacs-mcp-stand-in.el ends here
