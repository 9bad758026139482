;;; neomacs-mcp-call.el --- List and call tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The methods `tools/list' and `tools/call'.  Every call of every tool passes
;; here: access, the instance, the arguments, the guard and the size limit.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-postpone)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-result)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-tool)

(defvar neomacs-mcp-before-call-functions nil
  "Abnormal hook, run with the request and the tool before each call.
A function may call `neomacs-mcp-fail'.  It runs outside the guard, so it
must be short and safe.")

(defvar neomacs-mcp-call--listed nil
  "What the last list of tools was made from, and its JSON: a cons.")

(defun neomacs-mcp-call--describe (annotated tool)
  "Return the entry of TOOL in the list, with its annotations if ANNOTATED."
  `(:name ,(neomacs-mcp-tool-name tool)
          :description ,(neomacs-mcp-tool-description tool)
          :inputSchema ,(neomacs-mcp-tool-schema tool)
          ,@(and annotated (list :annotations (neomacs-mcp-tool-annotations tool)))))

(defun neomacs-mcp-call--list (request)
  "Answer REQUEST with the tools.  Every client starts with this, so it is kept."
  (let* ((tools (neomacs-mcp-tool-all))
         (annotated (neomacs-mcp-protocol-since-p request "2025-03-26"))
         (source (list annotated (neomacs-mcp-request-modern request)
                       (neomacs-mcp-protocol-param request "cursor") tools)))
    (unless (equal source (car neomacs-mcp-call--listed))
      (setq neomacs-mcp-call--listed
            (cons source
                  (neomacs-mcp-request-result-json
                   request (neomacs-mcp-protocol-list-page
                            request :tools tools
                            (apply-partially #'neomacs-mcp-call--describe annotated))))))
    (cdr neomacs-mcp-call--listed)))

(defun neomacs-mcp-call--tool (name)
  "Return the tool NAME, or refuse the request."
  (let ((tool (neomacs-mcp-tool-find name)))
    (cond ((not (stringp name))
           (neomacs-mcp-refuse -32602 "The name of the tool must be a string"))
          ((not tool)
           (neomacs-mcp-refuse
            -32602 (concat "Unknown tool: " (neomacs-mcp-print-shorten name 200))))
          ((not (neomacs-mcp-tool-allowed-p tool))
           (neomacs-mcp-refuse
            -32602 (format "%s is not available: the user allows only read-only \
tools (neomacs-mcp-full-access is nil)" name)))
          (t tool))))

(defun neomacs-mcp-max-bytes ()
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
        (neomacs-mcp-fail "Argument timeout must be above 0 and at most %d seconds."
                          neomacs-mcp-max-timeout))
      (setf (neomacs-mcp-request-timeout request) timeout))))

(defun neomacs-mcp-call--for-gemini (parts)
  "Return PARTS, of MCP content, in a form that Gemini CLI accepts.
It takes JSON at their start for structured content, which must be an object."
  (let* ((text (plist-get (car parts) :text))
         (json (and text (ignore-errors (neomacs-mcp-json-parse text)))))
    (if (and json (not (hash-table-p json)))
        (cons (neomacs-mcp-result-part (concat "=> " text)) (cdr parts))
      parts)))

(defun neomacs-mcp-call--fit (part)
  "Return PART, a string or MCP content, as the current client can take it."
  (if (stringp part)
      (neomacs-mcp-result-part part)
    (neomacs-mcp-protocol-fit-content neomacs-mcp-request-current part)))

(defun neomacs-mcp-call--finish (value)
  "Return the result of the current call, whose handler returned VALUE."
  (let ((parts (mapcar #'neomacs-mcp-call--fit
                       (neomacs-mcp-result-parts value (neomacs-mcp-max-bytes))))
        (client (neomacs-mcp-request-client neomacs-mcp-request-current)))
    (when (equal (neomacs-mcp-client-name client) neomacs-mcp-protocol-gemini-name)
      (setq parts (neomacs-mcp-call--for-gemini parts)))
    (when-let* ((note (neomacs-mcp-postpone-note)))
      (setq parts (append parts (list (neomacs-mcp-result-part note)))))
    (list :content (vconcat parts) :isError :false)))

(defun neomacs-mcp-call--run (request tool arguments)
  "Return the result for REQUEST of running TOOL here, with ARGUMENTS."
  (funcall (neomacs-mcp-tool-check tool) arguments nil)
  (when (neomacs-mcp-tool-declared tool)
    (neomacs-mcp-call--apply-limits request arguments))
  (setf (neomacs-mcp-request-finish request) #'neomacs-mcp-call--finish)
  (neomacs-mcp-request-guard
   request (lambda ()
             (neomacs-mcp-postpone-call
              tool arguments
              (lambda ()
                (set-buffer (neomacs-mcp-buffer-current))
                (funcall (neomacs-mcp-tool-handler tool) arguments))))))

(defun neomacs-mcp-call--call (request)
  "Answer REQUEST with the result of its tool."
  (let ((tool (neomacs-mcp-call--tool (neomacs-mcp-protocol-param request "name")))
        (arguments (or (neomacs-mcp-protocol-param request "arguments")
                       (make-hash-table :test #'equal :size 1))))
    (unless (hash-table-p arguments)
      (neomacs-mcp-refuse -32602 "The arguments must be an object"))
    (setf (neomacs-mcp-request-tool request) tool
          (neomacs-mcp-request-fail-function request) #'neomacs-mcp-result-tool-failure)
    (run-hook-with-args 'neomacs-mcp-before-call-functions request tool)
    (if (neomacs-mcp-route-here-p tool arguments)
        (neomacs-mcp-call--run request tool arguments)
      (neomacs-mcp-route request arguments))))

(neomacs-mcp-protocol-define-method "tools/list" #'neomacs-mcp-call--list 'cacheable)
(neomacs-mcp-protocol-define-method "tools/call" #'neomacs-mcp-call--call)

(provide 'neomacs-mcp-call)
;;; neomacs-mcp-call.el ends here
