;;; neomacs-mcp-test-eras.el --- Requests and notifications in both eras  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the tests of the protocol's methods share.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-test-modern (&rest params)
  "Return the plist PARAMS with the metadata of a modern request."
  `(:_meta ,neomacs-mcp-test-modern-meta ,@params))

(defun neomacs-mcp-test-result (method &optional params)
  "Return the result of METHOD with PARAMS, which must not be refused."
  (let ((reply (neomacs-mcp-test-request method params)))
    (should (plist-member reply :result))
    (plist-get reply :result)))

(defun neomacs-mcp-test-refusal (code method &optional params)
  "Check that METHOD with PARAMS gets the error CODE, and return its message."
  (let ((reply (neomacs-mcp-test-request method params)))
    (should (equal (neomacs-mcp-test-get reply :error :code) code))
    (neomacs-mcp-test-get reply :error :message)))

(defun neomacs-mcp-test-initialize (&optional version)
  "Return the result of a handshake that asks for VERSION, or the newest."
  (neomacs-mcp-test-result "initialize"
                           `(:protocolVersion ,(or version "2025-11-25") :capabilities nil
                                              :clientInfo (:name "tester" :version "1"))))

(defun neomacs-mcp-test-column (items key)
  "Return a list of the value of KEY in each of ITEMS."
  (mapcar (lambda (item) (plist-get item key)) items))

(defun neomacs-mcp-test-tool-names ()
  "Return the names of the listed tools."
  (neomacs-mcp-test-column (plist-get (neomacs-mcp-test-result "tools/list") :tools) :name))

(defun neomacs-mcp-test-resource (uri)
  "Return the text of the resource URI."
  (neomacs-mcp-test-get (neomacs-mcp-test-result "resources/read" (list :uri uri))
                        :contents 0 :text))

(defun neomacs-mcp-test-notification (method)
  "Skip to the next notification METHOD, less its prefix, and return its params."
  (let (message)
    (while (not (equal (plist-get message :method) (concat "notifications/" method)))
      (setq message (neomacs-mcp-test-receive)))
    (plist-get message :params)))

(defun neomacs-mcp-test-cancel (id)
  "Cancel the request ID."
  (neomacs-mcp-test-send (neomacs-mcp-test-line nil "notifications/cancelled"
                                                (list :requestId id))))

(provide 'neomacs-mcp-test-eras)
;;; neomacs-mcp-test-eras.el ends here
