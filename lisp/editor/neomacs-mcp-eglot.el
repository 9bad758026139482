;;; neomacs-mcp-eglot.el --- One face for the versions of Eglot  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Eglot got much of its public interface with version 1.16, and Emacs 29 has
;; 1.12.  The functions here work with any version from 1.9.

;;; Code:

(require 'cl-lib)

(declare-function eglot-clear-status "ext:eglot")
(declare-function eglot-client-capabilities "ext:eglot")
(declare-function eglot-current-server "ext:eglot")
(declare-function eglot-managed-p "ext:eglot")
(declare-function jsonrpc-last-error "jsonrpc")
(declare-function slot-value "eieio")
(declare-function url-unhex-string "url-util")
(defvar eglot-ignored-server-capabilities)

(defun neomacs-mcp-eglot-server ()
  "Return the server with which Eglot manages the current buffer, or nil."
  (and (featurep 'eglot) (eglot-managed-p) (eglot-current-server)))

(defun neomacs-mcp-eglot-serves-p (server)
  "Return non-nil if SERVER manages the current buffer."
  (eq (neomacs-mcp-eglot-server) server))

(defun neomacs-mcp-eglot-capable-p (capability)
  "Return non-nil if the server of the current buffer has CAPABILITY."
  (if (fboundp 'eglot-server-capable)
      (eglot-server-capable capability)
    (let* ((slot (intern "capabilities")) ; The compiler does not know the class.
           (entry (plist-member (slot-value (eglot-current-server) slot) capability)))
      (and entry (not (eq (cadr entry) :json-false))
           (not (memq capability eglot-ignored-server-capabilities))))))

(defun neomacs-mcp-eglot-pulls-p ()
  "Return non-nil if Flymake asks this buffer's server for diagnostics.
Newer Eglots can, and then it is Flymake that knows when they have come."
  (and (neomacs-mcp-eglot-capable-p :diagnosticProvider)
       (plist-get (plist-get (eglot-client-capabilities (eglot-current-server)) :textDocument)
                  :diagnostic)))

;;;; Files and columns

(defun neomacs-mcp-eglot-decode (name)
  "Return NAME with the UTF-8 bytes in it decoded.
Up to version 1.17, Eglot leaves the names of files in bytes."
  (if (string-match-p "[^[:ascii:]]" name)
      (decode-coding-string (encode-coding-string name 'utf-8-unix) 'utf-8-unix)
    name))

(defun neomacs-mcp-eglot-file (uri)
  "Return the file for URI, a string or keyword from this buffer's server.
A URI of another scheme stays as it is, for `file-name-handler-alist'."
  (let ((uri (if (keywordp uri) (substring (symbol-name uri) 1) uri)))
    (if (string-match "\\`file:\\(?://[^/]*\\)?" uri)
        (let ((path (substring uri (match-end 0))))
          (concat (file-remote-p default-directory)
                  (neomacs-mcp-eglot-decode (url-unhex-string path t))))
      uri)))

(defun neomacs-mcp-eglot-column-mover ()
  "Return the function that goes to a column as this buffer's server counts."
  (or (bound-and-true-p eglot-move-to-linepos-function)
      (bound-and-true-p eglot-move-to-column-function)))

;;;; Messages

(defun neomacs-mcp-eglot-function-p (function)
  "Return non-nil if FUNCTION, a member of a hook, is Eglot's."
  (and (symbolp function) (string-prefix-p "eglot-" (symbol-name function))))

(defun neomacs-mcp-eglot--run-part (hook)
  "Run Eglot's functions in HOOK, and no others."
  (run-hook-wrapped hook (lambda (function)
                           (when (neomacs-mcp-eglot-function-p function) (funcall function))
                           nil)))

(defun neomacs-mcp-eglot-request-of (function &optional sender)
  "Return the server, method and params that FUNCTION would give to SENDER.
That is `jsonrpc-request' by default."
  (catch 'neomacs-mcp-eglot--request
    (cl-letf (((symbol-function (or sender 'jsonrpc-request))
               (lambda (server method params &rest _)
                 (throw 'neomacs-mcp-eglot--request (list server method params)))))
      (funcall function)
      nil)))

(defun neomacs-mcp-eglot-forget-error (server err)
  "Keep ERR, with which SERVER has answered an agent, out of the mode line."
  (when (equal (jsonrpc-last-error server) err)
    (eglot-clear-status server)))

(defun neomacs-mcp-eglot-send-changes ()
  "Have Eglot send the changes of the current buffer that it still holds back.
It does so ahead of a request, and in older versions only ahead of a save."
  (if (fboundp 'eglot-execute)
      (neomacs-mcp-eglot-request-of
       (lambda () (eglot-execute (eglot-current-server) (list :command ""))))
    (cl-letf* ((notify (symbol-function 'jsonrpc-notify))
               ((symbol-function 'jsonrpc-notify)
                (lambda (server method params)
                  (unless (eq method :textDocument/didSave)
                    (funcall notify server method params)))))
      (neomacs-mcp-eglot--run-part 'after-save-hook))))

(defun neomacs-mcp-eglot-reopen ()
  "Have Eglot close the current buffer's file and open it again, as for a revert."
  (dlet ((revert-buffer-preserve-modes t))
    (neomacs-mcp-eglot--run-part 'before-revert-hook)
    (neomacs-mcp-eglot--run-part 'after-revert-hook)))

(provide 'neomacs-mcp-eglot)
;;; neomacs-mcp-eglot.el ends here
