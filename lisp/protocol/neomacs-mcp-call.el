;;; neomacs-mcp-call.el --- List and call tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The method `tools/list', and the steps of `tools/call' that MCP defines:
;; checking the tool and its arguments, and making the result.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-result)
(require 'neomacs-mcp-tool)

(defvar neomacs-mcp-call-before-functions nil
  "Abnormal hook, run with the request and the tool before each call.
A function may call `neomacs-mcp-fail'.  It runs outside the guard, so it
must be short and safe.")

(defvar neomacs-mcp-call-note-functions nil
  "Abnormal hook for text to add to the result of a call, failed or not.
A function gets the request, and returns a string or nil.")

(defvar neomacs-mcp-call--listed nil
  "(INPUTS . JSON) for the last list of tools that was sent.")

(defun neomacs-mcp-call--describe (annotated tool)
  "Return the entry of TOOL in the list, with its annotations if ANNOTATED."
  `(:name ,(neomacs-mcp-tool-name tool)
          :description ,(neomacs-mcp-tool-description tool)
          :inputSchema ,(neomacs-mcp-tool-schema tool)
          ,@(and annotated
                 (list :annotations (neomacs-mcp-tool-annotations tool)))))

(defun neomacs-mcp-call--list (request)
  "Answer REQUEST with the tools.  Every client asks, so the JSON is cached."
  (let* ((annotated (neomacs-mcp-protocol-since-p request "2025-03-26"))
         (source (list annotated (neomacs-mcp-request-modern request)
                       (neomacs-mcp-protocol-param request "cursor")
                       (default-value 'neomacs-mcp-full-access)
                       (neomacs-mcp-tool-known))))
    (unless (equal source (car neomacs-mcp-call--listed))
      (setq neomacs-mcp-call--listed
            (cons source
                  (neomacs-mcp-request-result-json
                   request (neomacs-mcp-protocol-list-page
                            request :tools (neomacs-mcp-tool-all)
                            (apply-partially #'neomacs-mcp-call--describe
                                             annotated))))))
    (cdr neomacs-mcp-call--listed)))

(defsubst neomacs-mcp-call-p (request)
  "Return non-nil if REQUEST calls a tool."
  (equal (neomacs-mcp-request-method request) "tools/call"))

(defun neomacs-mcp-call-check-tool (request)
  "Return the tool that REQUEST calls, or refuse it."
  (let* ((name (neomacs-mcp-protocol-param request "name"))
         (tool (neomacs-mcp-tool-find name)))
    (cond
     ((not (stringp name))
      (neomacs-mcp-refuse -32602 "The name of the tool must be a string"))
     ((not tool)
      (neomacs-mcp-refuse
       -32602 (concat "Unknown tool: " (neomacs-mcp-print-shorten name 200))))
     ((not (neomacs-mcp-tool-allowed-p tool))
      (neomacs-mcp-refuse
       -32602 (format "%s is not available: the user allows only read-only \
tools (neomacs-mcp-full-access is nil)" name)))
     (t (setf (neomacs-mcp-request-tool request) tool)))))

(defun neomacs-mcp-call-arguments (request)
  "Return the arguments of the call REQUEST as a hash table, or refuse it."
  (let ((arguments (neomacs-mcp-protocol-param request "arguments")))
    (cond ((hash-table-p arguments) arguments)
          (arguments (neomacs-mcp-refuse -32602
                                         "The arguments must be an object"))
          (t (make-hash-table :test #'equal :size 1)))))

(defun neomacs-mcp-call-max-bytes ()
  "Return how many bytes of text the result of the current call may have."
  (or (let ((request neomacs-mcp-request-current))
        (and request (neomacs-mcp-request-page-bytes request)))
      neomacs-mcp-print-page-bytes))

(defun neomacs-mcp-call--apply-limits (request arguments)
  "Give REQUEST the limits that its checked ARGUMENTS ask for."
  (let ((bytes (gethash "max_bytes" arguments))
        (timeout (gethash "timeout" arguments)))
    (when bytes
      (unless (<= 4 bytes neomacs-mcp-print-max-page-bytes)
        (neomacs-mcp-fail "Argument max_bytes must be from 4 to %d."
                          neomacs-mcp-print-max-page-bytes))
      (setf (neomacs-mcp-request-page-bytes request) bytes))
    (when (numberp timeout)
      (unless (and (> timeout 0) (<= timeout neomacs-mcp-max-timeout))
        (neomacs-mcp-fail
         "Argument timeout must be above 0 and at most %d seconds."
         neomacs-mcp-max-timeout))
      (setf (neomacs-mcp-request-timeout request) timeout))))

(defun neomacs-mcp-call-check-arguments (request tool arguments)
  "Fail REQUEST unless TOOL takes ARGUMENTS."
  (funcall (neomacs-mcp-tool-check tool) arguments nil)
  (when (neomacs-mcp-tool-declared tool)
    (neomacs-mcp-call--apply-limits request arguments)))

(defun neomacs-mcp-call--for-gemini (parts)
  "Return PARTS, of MCP content, in a form that Gemini CLI accepts.
It takes JSON at their start for structured content, which must be an object."
  (let* ((text (plist-get (car parts) :text))
         (json (and text (ignore-errors (neomacs-mcp-json-parse text)))))
    (if (and json (not (hash-table-p json)))
        (cons (neomacs-mcp-result-part (concat "=> " text)) (cdr parts))
      parts)))

(defun neomacs-mcp-call--content (request parts)
  "Return the content of a result for REQUEST: PARTS, and then any notes."
  (when-let* ((notes (neomacs-mcp-request-notes request)))
    (setq parts `(,@parts
                  ,(mapconcat #'neomacs-mcp-redact (reverse notes) "\n"))))
  (dolist (function neomacs-mcp-call-note-functions)
    (when-let* ((note (funcall function request)))
      (setq parts (append parts (list (neomacs-mcp-redact note))))))
  (setq parts (mapcar (lambda (part)
                        (if (stringp part)
                            (neomacs-mcp-result-part part)
                          (neomacs-mcp-protocol-fit-content request part)))
                      parts))
  (vconcat
   (if (equal (neomacs-mcp-client-name (neomacs-mcp-request-client request))
              "gemini-cli-mcp-client")
       (neomacs-mcp-call--for-gemini parts)
     parts)))

(defun neomacs-mcp-call-result (request value)
  "Return the result of the call REQUEST, whose handler returned VALUE."
  (list :content (neomacs-mcp-call--content
                  request
                  (neomacs-mcp-result-parts value (neomacs-mcp-call-max-bytes)))
        :isError :false))

(defun neomacs-mcp-call-failure (request text)
  "Return the result of the call REQUEST, which has failed as TEXT says."
  (list :content (neomacs-mcp-call--content
                  request
                  (neomacs-mcp-result-parts text neomacs-mcp-print-page-bytes))
        :isError t))

(neomacs-mcp-protocol-define-method "tools/list" #'neomacs-mcp-call--list
                                    :cacheable t)
(neomacs-mcp-protocol-define-method "tools/call" nil) ; The endpoint runs it.

(provide 'neomacs-mcp-call)
;;; neomacs-mcp-call.el ends here
