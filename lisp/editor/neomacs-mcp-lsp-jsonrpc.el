;;; neomacs-mcp-lsp-jsonrpc.el --- LSP clients that are built on jsonrpc.el  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The part of `neomacs-mcp-lsp-client' that Eglot and Flycheck's own LSP
;; checker have in common.

;;; Code:

(require 'cl-lib)
(require 'jsonrpc)
(require 'neomacs-mcp-backlog)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-traffic)
(require 'seq)

(defun neomacs-mcp-lsp-jsonrpc-capability (capabilities key)
  "Return the value for KEY in CAPABILITIES: t for an empty one, nil for false."
  (pcase (plist-member capabilities key)
    (`(,_ ,value . ,_) (and (not (eq value :json-false)) (or value t)))))

(cl-defmethod neomacs-mcp-lsp-client-process
  ((connection jsonrpc-process-connection))
  "Return the process of CONNECTION."
  (jsonrpc--process connection))

(cl-defmethod neomacs-mcp-lsp-client-name
  ((connection jsonrpc-process-connection))
  "Return the name of the program at CONNECTION."
  (file-name-nondirectory
   (or (car-safe (process-command (jsonrpc--process connection)))
       (jsonrpc-name connection))))

(cl-defmethod neomacs-mcp-lsp-client-stderr
  ((connection jsonrpc-process-connection))
  "Return the buffer with the standard error of CONNECTION."
  (jsonrpc-stderr-buffer connection))

(cl-defmethod neomacs-mcp-lsp-client-send
  ((connection jsonrpc-process-connection) message)
  "Send MESSAGE over CONNECTION."
  (if-let* ((method (plist-get message :method)))
      (jsonrpc-notify connection (intern method) (plist-get message :params))
    (apply #'jsonrpc-connection-send connection message)))

(cl-defmethod neomacs-mcp-lsp-client-request
  ((connection jsonrpc-process-connection) method params then)
  "Send METHOD with PARAMS over CONNECTION, and give THEN the answer."
  (jsonrpc-async-request
   connection (intern method) params :timeout nil
   :success-fn (lambda (result) (funcall then result nil))
   :error-fn (lambda (err)
               ;; Eglot would show it in the mode line.
               (when (eq (jsonrpc-last-error connection) err)
                 (setf (jsonrpc-last-error connection) nil))
               (funcall then nil err))))

(defun neomacs-mcp-lsp-jsonrpc--send (send connection &rest message)
  "Have SEND write MESSAGE to CONNECTION, and take note of it."
  (let ((method (string-remove-prefix
                 ":" (format "%s" (plist-get message :method))))
        (params (plist-get message :params)))
    (when (and (string-prefix-p "textDocument/did" method)
               (memq connection (neomacs-mcp-lsp-client-connections)))
      (neomacs-mcp-lsp-traffic-mend method params))
    (if (not (cl-typep connection 'jsonrpc-process-connection))
        (apply send connection message)
      (prog1 (apply #'neomacs-mcp-backlog-send (jsonrpc--process connection)
                    send connection message)
        (neomacs-mcp-lsp-traffic-note-sent connection method params)))))

(defun neomacs-mcp-lsp-jsonrpc--receive (connection message)
  "Take note of MESSAGE from CONNECTION.  Return non-nil if it is an agent's."
  (and (member (plist-get message :method) neomacs-mcp-lsp-traffic-methods)
       (cl-typep connection 'jsonrpc-process-connection)
       (neomacs-mcp-lsp-traffic-note-received connection message)))

(neomacs-mcp-footprint "Follows a language server's traffic, without blocking."
  :around #'neomacs-mcp-lsp-jsonrpc--send '(jsonrpc-connection-send))

(neomacs-mcp-footprint "Follows a language server's traffic, without blocking."
  :before-until #'neomacs-mcp-lsp-jsonrpc--receive
  '(jsonrpc-connection-receive))

(provide 'neomacs-mcp-lsp-jsonrpc)
;;; neomacs-mcp-lsp-jsonrpc.el ends here
