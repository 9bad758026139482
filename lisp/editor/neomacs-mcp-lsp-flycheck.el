;;; neomacs-mcp-lsp-flycheck.el --- Work through Flycheck's LSP checker  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; From version 38, Flycheck can talk to a language server by itself.  Its
;; checker then reports whatever the server said last, which is about the text
;; before the latest change.  This implements `neomacs-mcp-lsp-client' for it,
;; as far as diagnostics need.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-jsonrpc)
(require 'seq)
(require 'subr-x)

(declare-function flycheck-lsp--buffer-uri "ext:flycheck")
(declare-function flycheck-lsp--command "ext:flycheck")
(declare-function flycheck-lsp--doc-buffer "ext:flycheck")
(declare-function flycheck-lsp--doc-key "ext:flycheck")
(declare-function flycheck-lsp--doc-version "ext:flycheck")
(declare-function flycheck-lsp--document "ext:flycheck")
(declare-function flycheck-lsp--language-id "ext:flycheck")
(declare-function flycheck-lsp--root "ext:flycheck")
(declare-function flycheck-lsp--server-capabilities "ext:flycheck")
(declare-function flycheck-lsp--server-connection "ext:flycheck")
(declare-function flycheck-lsp--server-documents "ext:flycheck")
(declare-function flycheck-lsp--start "ext:flycheck")
(defvar flycheck-lsp--servers)

(defun neomacs-mcp-lsp-flycheck--server (connection)
  "Return Flycheck's record of the server at CONNECTION, or nil."
  (and (boundp 'flycheck-lsp--servers)
       (seq-find (lambda (server)
                   (eq (flycheck-lsp--server-connection server) connection))
                 (hash-table-values flycheck-lsp--servers))))

(defun neomacs-mcp-lsp-flycheck--connections ()
  "Return a list of the connection that checks the current buffer, if any."
  (when-let* (((bound-and-true-p flycheck-lsp-mode)) ((buffer-file-name))
              (server (gethash (cons (flycheck-lsp--root)
                                     (flycheck-lsp--command major-mode))
                               flycheck-lsp--servers)))
    (list (flycheck-lsp--server-connection server))))

(defun neomacs-mcp-lsp-flycheck--start ()
  "Run the checker if it is on, which starts the server or sends it the text."
  (when (bound-and-true-p flycheck-lsp-mode)
    (neomacs-mcp-widened (flycheck-lsp--start 'flycheck-lsp #'ignore))))

(add-hook 'neomacs-mcp-lsp-client-connection-functions
          #'neomacs-mcp-lsp-flycheck--connections 90)
(add-hook 'neomacs-mcp-lsp-client-start-hook #'neomacs-mcp-lsp-flycheck--start)
(cl-pushnew 'flycheck-lsp neomacs-mcp-lsp-client-bridges)

(cl-defmethod neomacs-mcp-lsp-client-kind ((_ jsonrpc-process-connection))
  "Return `flycheck'."
  'flycheck)

(cl-defmethod neomacs-mcp-lsp-client-initialized-p
  ((connection jsonrpc-process-connection))
  "Return non-nil if CONNECTION is Flycheck's, and its server has answered."
  (when-let* ((server (neomacs-mcp-lsp-flycheck--server connection)))
    (flycheck-lsp--server-capabilities server)))

(cl-defmethod neomacs-mcp-lsp-client-capability
  ((connection jsonrpc-process-connection) key &optional _method)
  "Return the capability KEY of CONNECTION's server."
  (neomacs-mcp-lsp-jsonrpc-capability
   (neomacs-mcp-lsp-client-initialized-p connection) key))

(cl-defmethod neomacs-mcp-lsp-client-buffers
  ((connection jsonrpc-process-connection))
  "Return the buffers that CONNECTION checks."
  (mapcar #'flycheck-lsp--doc-buffer
          (hash-table-values (flycheck-lsp--server-documents
                              (neomacs-mcp-lsp-flycheck--server connection)))))

(cl-defmethod neomacs-mcp-lsp-client-flush ((_ jsonrpc-process-connection))
  "Send the current buffer's text, if it has changed."
  (neomacs-mcp-lsp-flycheck--start))

(cl-defmethod neomacs-mcp-lsp-client-document
  ((connection jsonrpc-process-connection))
  "Return the current buffer's document in CONNECTION."
  (let ((uri (flycheck-lsp--buffer-uri)))
    (list :uri uri
          :version (flycheck-lsp--doc-version
                    (flycheck-lsp--document
                     (neomacs-mcp-lsp-flycheck--server connection)
                     (flycheck-lsp--doc-key uri))))))

(cl-defmethod neomacs-mcp-lsp-client-language ((_ jsonrpc-process-connection))
  "Return the current buffer's language."
  (flycheck-lsp--language-id major-mode))

(provide 'neomacs-mcp-lsp-flycheck)
;;; neomacs-mcp-lsp-flycheck.el ends here
