;;; neomacs-mcp-printout.el --- Replies that the relay prints  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The relay parses no JSON, and a batch Emacs would take 50 ms to start.  So
;; for `neomacs-mcp call' and `neomacs-mcp hook' the relay sends one request
;; whose parameters are strings, and gets a "printout" in place of JSON:
;;
;;   STATUS LENGTH, a newline, and LENGTH bytes of text
;;
;; The other end is in src/printout.rs.  The method of `call' is here too.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-tool)
(require 'seq)

(defun neomacs-mcp-printout-use (request function)
  "Have the reply to REQUEST sent as a printout.
FUNCTION gets the parsed result, or else nil and the message of the
error.  It returns (STATUS . TEXT)."
  (setf (neomacs-mcp-request-printer request)
        (lambda (json failed)
          (pcase-let* ((value (neomacs-mcp-json-parse json))
                       (`(,status . ,text)
                        (if failed
                            (funcall function nil (gethash "message" value))
                          (funcall function value nil)))
                       (bytes (encode-coding-string text 'utf-8-unix)))
            (list (format "%d %d\n" status (length bytes)) bytes)))))

;;;; neomacs-mcp call

(defun neomacs-mcp-printout--content (content)
  "Return CONTENT, a block of a result, as lines: text as it is, or else JSON."
  (let ((text (or (gethash "text" content) (neomacs-mcp-json-text content))))
    (if (string-suffix-p "\n" text) text (concat text "\n"))))

(defun neomacs-mcp-printout--call-result (result message)
  "Return (STATUS . TEXT) for the RESULT of a tool, or else an error's MESSAGE.
The status is 1 if the tool failed, and 2 if it was not called."
  (if message
      (cons 2 message)
    (cons (if (eq (gethash "isError" result) t) 1 0)
          (mapconcat #'neomacs-mcp-printout--content
                     (gethash "content" result) ""))))

(defun neomacs-mcp-printout--arguments (json)
  "Return the object in the string JSON, or refuse the request."
  (let ((arguments
         (condition-case err (neomacs-mcp-json-parse json)
           (error (neomacs-mcp-refuse
                   -32602 (concat "The arguments are not JSON: "
                                  (error-message-string err)))))))
    (unless (hash-table-p arguments)
      (neomacs-mcp-refuse -32602 "The arguments must be a JSON object, such as \
{\"code\": \"(+ 1 2)\"}"))
    arguments))

(defun neomacs-mcp-printout--call (request)
  "Answer REQUEST, from `neomacs-mcp call', as the call of a tool."
  (neomacs-mcp-printout-use request #'neomacs-mcp-printout--call-result)
  (let* ((name (format "%s" (neomacs-mcp-protocol-param request "name")))
         (tool (seq-some #'neomacs-mcp-tool-find
                         (list name (concat "neomacs_" name))))
         (arguments (neomacs-mcp-printout--arguments
                     (or (neomacs-mcp-protocol-param request "json") "{}")))
         (params (make-hash-table :test #'equal)))
    (when (and tool (neomacs-mcp-tool-declared tool)
               (not (neomacs-mcp-json-get arguments "instance")))
      (puthash "instance" neomacs-mcp-instance arguments))
    (puthash "name" (if tool (neomacs-mcp-tool-name tool) name) params)
    (puthash "arguments" arguments params)
    (setf (neomacs-mcp-request-method request) "tools/call"
          (neomacs-mcp-request-params request) params)
    'again))

(neomacs-mcp-protocol-define-method "neomacs/call" #'neomacs-mcp-printout--call)

(provide 'neomacs-mcp-printout)
;;; neomacs-mcp-printout.el ends here
