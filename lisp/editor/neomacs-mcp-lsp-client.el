;;; neomacs-mcp-lsp-client.el --- What the tools need of an LSP client  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools speak LSP themselves, over the connections that a client such as
;; Eglot or lsp-mode has made.  A file for each client implements the generic
;; functions here, and shows each message to `neomacs-mcp-lsp-traffic-note-sent'
;; or `neomacs-mcp-lsp-traffic-note-received'.
;;
;; JSON objects are plists, arrays are vectors, null is nil, and false is nil
;; or `:json-false'.  The name of a method is a string.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-footprint)

(defvar neomacs-mcp-lsp-client-files
  '((eglot eglot-ensure neomacs-mcp-lsp-eglot)
    (lsp-mode lsp-deferred neomacs-mcp-lsp-mode)
    (flycheck flycheck-lsp-mode neomacs-mcp-lsp-flycheck))
  "The clients, each as (FEATURE FUNCTION SUPPORT).
The feature SUPPORT is loaded when FEATURE is, if that defines FUNCTION.")

(defvar neomacs-mcp-lsp-client-connection-functions nil
  "Abnormal hook of functions that list a client's connections.
Each returns those of the current buffer, even if they are starting.")

(defvar neomacs-mcp-lsp-client-start-hook nil
  "Hook run to connect the current buffer as the user's setup would.
Clients put that off until a buffer is displayed, which may never be.")

(defvar neomacs-mcp-lsp-client-bridges nil
  "The Flymake backends and Flycheck checkers that only repeat a server.")

(defvar neomacs-mcp-lsp-client-prefixes nil
  "The prefixes of the names of the clients' own functions.")

(defun neomacs-mcp-lsp-client-function-p (function)
  "Return non-nil if FUNCTION, a member of a hook, belongs to a client."
  (and (symbolp function)
       (cl-some (lambda (prefix)
                  (string-prefix-p prefix (symbol-name function)))
                neomacs-mcp-lsp-client-prefixes)))

(defun neomacs-mcp-lsp-client--load (&optional _file)
  "Load the support for each client that is loaded."
  (pcase-dolist (`(,client ,function ,support) neomacs-mcp-lsp-client-files)
    (when (and (featurep client) (fboundp function) (not (featurep support)))
      (let ((neomacs-mcp-lsp-client-files nil))
        (require support)))))

(neomacs-mcp-footprint "Loads the support for an LSP client along with it."
  :hook #'neomacs-mcp-lsp-client--load '(after-load-functions))
(add-hook 'neomacs-mcp-footprint-installed-hook #'neomacs-mcp-lsp-client--load)

(defun neomacs-mcp-lsp-client-connections ()
  "Return the connections to language servers that the current buffer has."
  (mapcan (lambda (function) (copy-sequence (funcall function)))
          neomacs-mcp-lsp-client-connection-functions))

(cl-defgeneric neomacs-mcp-lsp-client-kind (connection)
  "Return the symbol for CONNECTION's client in `neomacs-mcp-trust-wake-p'.")

(cl-defgeneric neomacs-mcp-lsp-client-name (connection)
  "Return the name of CONNECTION's server.")

(cl-defgeneric neomacs-mcp-lsp-client-process (connection)
  "Return the process of CONNECTION.")

(cl-defgeneric neomacs-mcp-lsp-client-stderr (connection)
  "Return the buffer with the standard error of CONNECTION's server, or nil.")

(cl-defgeneric neomacs-mcp-lsp-client-initialized-p (_connection)
  "Return non-nil if a connection's server has answered `initialize'."
  nil)

(cl-defgeneric neomacs-mcp-lsp-client-dismissed-p (_connection)
  "Return non-nil if the user has ended a connection, perhaps without `exit'."
  nil)

(cl-defgeneric neomacs-mcp-lsp-client-capability
    (_connection _key &optional _method)
  "Return the capability with a key of a connection's server, or nil.
The server may have registered it later, under the name of a method."
  nil)

(cl-defgeneric neomacs-mcp-lsp-client-tasks (_connection)
  "Return the work that a connection's server has reported and not finished.
That is an alist of token and title, or `unknown' if the client does not
ask for such reports."
  'unknown)

(cl-defgeneric neomacs-mcp-lsp-client-buffers (connection)
  "Return the buffers that are open in CONNECTION's server.")

(cl-defgeneric neomacs-mcp-lsp-client-flush (connection)
  "Send CONNECTION the changes to the current buffer that are held back.")

(cl-defgeneric neomacs-mcp-lsp-client-document (connection)
  "Return the `:uri' and `:version' of the current buffer in CONNECTION.")

(cl-defgeneric neomacs-mcp-lsp-client-language (connection)
  "Return the language identifier of the current buffer in CONNECTION.")

(cl-defgeneric neomacs-mcp-lsp-client-indent-width (_connection)
  "Return the `tabSize' with which a connection's client formats this buffer."
  tab-width)

(cl-defgeneric neomacs-mcp-lsp-client-send (connection message)
  "Send CONNECTION the notification or response MESSAGE, a plist.")

(cl-defgeneric neomacs-mcp-lsp-client-request (connection method params then)
  "Send CONNECTION the request METHOD with PARAMS, without waiting.
Call THEN with the result and the error, of which at least one is nil.")

(provide 'neomacs-mcp-lsp-client)
;;; neomacs-mcp-lsp-client.el ends here
