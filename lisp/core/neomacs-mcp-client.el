;;; neomacs-mcp-client.el --- One connected client  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What is known of a connection, and how to send it a notification.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-wire)
(eval-when-compile (require 'cl-lib))

;; A plain vector, since a check of its type at each access slows every call.
(cl-defstruct (neomacs-mcp-client (:constructor neomacs-mcp-client-make)
                                  (:copier nil) (:type vector))
  "The state of one connection."
  wire
  (worker nil :documentation "The function that the scheduler calls.")
  (lines nil :documentation "Lines that are not parsed yet.")
  (queue nil :documentation "Requests that have not started.")
  (pending nil :documentation "Requests that have started and not ended.")
  (resumed nil :documentation "A list of (REQUEST . FUNCTION) to go on with.")
  (version nil :documentation "The protocol version of the handshake, if any.")
  (name nil :documentation "The name that the client last gave itself.")
  (facts t :documentation "An alist of what its relay said; t before any line.")
  (directory nil :documentation "Where its agent works, if known.")
  (refusal nil :documentation "If non-nil, why all its requests are refused.")
  (answered nil :documentation "Whether it has been sent anything.")
  (conversing nil :documentation "Whether it has written since then."))

(defun neomacs-mcp-client-notify (client method &optional params)
  "Send CLIENT the notification METHOD with PARAMS.
Nothing limits what piles up for a client that does not read, so callers
hold back while its wire is blocked."
  (let ((wire (neomacs-mcp-client-wire client)))
    (neomacs-mcp-uninterrupted
      (setf (neomacs-mcp-client-answered client) t)
      (neomacs-mcp-wire-write
       wire (list (neomacs-mcp-json-serialize
                   `(:jsonrpc "2.0" :method ,method
                              ,@(and params (list :params params))))
                  "\n"))
      (neomacs-mcp-wire-flush wire))))

(provide 'neomacs-mcp-client)
;;; neomacs-mcp-client.el ends here
