;;; neomacs-mcp-cli-call.el --- The call subcommand  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp call TOOL [JSON]' makes one tool call and prints the result.

;;; Code:

(require 'neomacs-mcp-cli-base)
(require 'seq)

(defun neomacs-mcp-cli-call--arguments (json)
  "Parse JSON, which must be an object."
  (let ((arguments (condition-case error (neomacs-mcp-json-parse json)
                     (error (error "The arguments are not JSON: %s"
                                   (error-message-string error))))))
    (unless (hash-table-p arguments)
      (error "The arguments must be a JSON object, such as %s"
             "{\"code\": \"(+ 1 2)\"}"))
    arguments))

(defun neomacs-mcp-cli-call--tools (socket seconds &optional cursor)
  "List the tools of the editor at SOCKET, waiting up to SECONDS for each page.
CURSOR names the first page."
  (let* ((page (neomacs-mcp-cli-request socket seconds "tools/list"
                                        (and cursor (list :cursor cursor))))
         (next (gethash "nextCursor" page)))
    (append (gethash "tools" page)
            (and next (neomacs-mcp-cli-call--tools socket seconds next)))))

(defun neomacs-mcp-cli-call--find (name tools)
  "Return the one of TOOLS called NAME, which may lack the usual prefix."
  (seq-some (lambda (name)
              (seq-find (lambda (tool) (equal (gethash "name" tool) name))
                        tools))
            (list name (concat "neomacs_" name))))

(defun neomacs-mcp-cli-call--print (content)
  "Print CONTENT, a block of a result: text as it is, and the rest as JSON."
  (let ((text (or (gethash "text" content)
                  (neomacs-mcp-json-text content))))
    (princ text)
    (unless (string-suffix-p "\n" text)
      (terpri))))

(defun neomacs-mcp-cli-call (socket timeout name &optional json)
  "Call the tool NAME on the arguments in JSON, in the editor at SOCKET.
TIMEOUT is a string that gives the seconds to wait for an answer."
  (let* ((arguments (neomacs-mcp-cli-call--arguments (or json "{}")))
         (seconds (string-to-number timeout))
         (tools (neomacs-mcp-cli-call--tools socket seconds))
         (tool (neomacs-mcp-cli-call--find name tools)))
    (when (and (seq-contains-p
                (neomacs-mcp-cli-get tool "inputSchema" "required") "instance")
               (not (neomacs-mcp-cli-get arguments "instance")))
      (puthash "instance"
               (gethash "instance" (neomacs-mcp-cli-identity socket seconds))
               arguments))
    (let ((result (neomacs-mcp-cli-request
                   socket seconds "tools/call"
                   (list :name (or (neomacs-mcp-cli-get tool "name") name)
                         :arguments arguments))))
      (mapc #'neomacs-mcp-cli-call--print (gethash "content" result))
      (when (eq (gethash "isError" result) t)
        (setq neomacs-mcp-cli-status 1)))))

(provide 'neomacs-mcp-cli-call)
;;; neomacs-mcp-cli-call.el ends here
