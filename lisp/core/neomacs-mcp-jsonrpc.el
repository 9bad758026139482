;;; neomacs-mcp-jsonrpc.el --- Read JSON-RPC messages  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns a line into requests.  A malformed message becomes a request that
;; carries its refusal, so that it is answered in its turn.

;;; Code:

(require 'neomacs-mcp-client)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-wire)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-jsonrpc--max-id-bytes 1024
  "The longest request id that is echoed.")

(defconst neomacs-mcp-jsonrpc--max-batch 1000
  "The most messages in a batch.")

(defconst neomacs-mcp-jsonrpc--id-regexps
  (let* ((string "\"\\(?:[^\"\\]\\|\\\\.\\)*\"")
         (member (concat " *\"\\(?:jsonrpc\\|method\\)\" *: *" string " *"))
         (id (concat " *\"id\" *: *\\(-?[0-9]+\\|" string "\\) *")))
    (cons (concat "\\` *{\\(?:" member ",\\)*" id ",")
          (concat "," id "\\(?:," member "\\)*}[ \r]*\\'")))
  "Regexps for the id of a request, at the start and at the end of its line.")

(defun neomacs-mcp-jsonrpc--id-p (id)
  "Return non-nil if ID can be the id of a request."
  (cond ((fixnump id))
        ((stringp id) (<= (string-bytes id) neomacs-mcp-jsonrpc--max-id-bytes))
        ((integerp id)
         (< (abs id) (expt 10 (1- neomacs-mcp-jsonrpc--max-id-bytes))))))

(defun neomacs-mcp-jsonrpc--malformed (client id code message)
  "Return a request of CLIENT that gets the error CODE and MESSAGE under ID."
  (neomacs-mcp-request-make client (and (neomacs-mcp-jsonrpc--id-p id) id)
                            nil nil (list code message)))

(defun neomacs-mcp-jsonrpc--unreadable (client start end code message)
  "Return a list of a request of CLIENT that gets the error CODE and MESSAGE.
The line could not be parsed, so search for its id at the beginning of the
string START and at the end of the string END.  Without the id in the reply,
the client would wait for ever."
  (setq start (substring start 0
                         (min (length start) neomacs-mcp-wire-line-end-bytes))
        end (substring end
                       (- (min (length end) neomacs-mcp-wire-line-end-bytes))))
  (list (neomacs-mcp-jsonrpc--malformed
         client
         (save-match-data
           (ignore-errors
             (neomacs-mcp-json-parse
              (cond ((string-match (car neomacs-mcp-jsonrpc--id-regexps) start)
                     (match-string 1 start))
                    ((string-match (cdr neomacs-mcp-jsonrpc--id-regexps) end)
                     (match-string 1 end))))))
         code message)))

(defun neomacs-mcp-jsonrpc--request (client message)
  "Return the request of CLIENT for the parsed MESSAGE, or nil for a response.
The request for a notification has neither an id nor a refusal."
  (if (not (hash-table-p message))
      (neomacs-mcp-jsonrpc--malformed
       client nil -32600
       (if (vectorp message)
           (format
            "A batch needs protocol version 2025-03-26, and 1 to %d messages"
            neomacs-mcp-jsonrpc--max-batch)
         "A message must be an object"))
    (let* ((id (gethash "id" message))
           (method (gethash "method" message))
           (fault (cond ((not (or (neomacs-mcp-jsonrpc--id-p id) (not id)))
                         (format "An id must be an integer or a string, of at \
most %d bytes"
                                 neomacs-mcp-jsonrpc--max-id-bytes))
                        ((not (equal (gethash "jsonrpc" message) "2.0"))
                         "The member jsonrpc must be \"2.0\"")
                        ((not (stringp method))
                         "The member method must be a string"))))
      (cond ((not fault)
             (neomacs-mcp-request-make client id method
                                       (neomacs-mcp-json-get message "params")))
            ;; Answering an answer could go on for ever.
            ((and (not method)
                  (or (gethash "result" message) (gethash "error" message)))
             nil)
            (t (neomacs-mcp-jsonrpc--malformed client id -32600 fault))))))

(defsubst neomacs-mcp-jsonrpc-notification-p (request)
  "Return non-nil if REQUEST expects no answer."
  (not (or (neomacs-mcp-request-id request)
           (neomacs-mcp-request-refusal request))))

(defun neomacs-mcp-jsonrpc--batch (client messages)
  "Return the requests of CLIENT for the vector MESSAGES, to answer as one."
  (let ((batch (list 0)))
    (mapcan (lambda (message)
              (when-let* ((request (neomacs-mcp-jsonrpc--request
                                    client message)))
                (unless (neomacs-mcp-jsonrpc-notification-p request)
                  (cl-incf (car batch))
                  (setf (neomacs-mcp-request-batch request) batch))
                (list request)))
            messages)))

(defun neomacs-mcp-jsonrpc-requests (client line)
  "Return a list of the requests in LINE, as the wire of CLIENT gave it."
  (cond
   ((consp line)
    (neomacs-mcp-jsonrpc--unreadable
     client (car line) (cdr line) -32600
     (format "The request is longer than %d MiB; send it in parts"
             (/ neomacs-mcp-wire-max-line-bytes 1024 1024))))
   ((neomacs-mcp-json-crowded-p line)
    (neomacs-mcp-jsonrpc--unreadable
     client line line -32600
     (format "The request has more than %d JSON tokens; send it in parts"
             neomacs-mcp-json-max-tokens)))
   (t (let ((message (condition-case nil (neomacs-mcp-json-parse line)
                       (error nil))))
        (cond ((and (vectorp message)
                    (<= 1 (length message) neomacs-mcp-jsonrpc--max-batch)
                    (equal (neomacs-mcp-client-version client) "2025-03-26"))
               (neomacs-mcp-jsonrpc--batch client message))
              (message
               (delq nil (list (neomacs-mcp-jsonrpc--request client message))))
              ((string-match-p "\\`[ \t\r]*\\'" line) nil)
              (t (neomacs-mcp-jsonrpc--unreadable
                  client line line -32700 "The line is not JSON in UTF-8, has \
half a surrogate pair, or nests too deeply")))))))

(provide 'neomacs-mcp-jsonrpc)
;;; neomacs-mcp-jsonrpc.el ends here
