;;; neomacs-mcp-supply.el --- What resources and prompts share  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The functions behind resources, prompts and completion are anyone's code.
;; Here they get the guard, and their text gets a size limit.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-result)
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-before-supply-hook nil
  "Hook run before a resource, prompt or completion is supplied.
A function may call `neomacs-mcp-fail'.")

(defun neomacs-mcp-sorted-values (table)
  "Return the values of the hash TABLE, in the order of its string keys."
  (mapcar (lambda (key) (gethash key table))
          (sort (hash-table-keys table) #'string<)))

(defun neomacs-mcp-supply (request function finish)
  "Return the result for REQUEST that FINISH makes of the value of FUNCTION.
FUNCTION runs as a tool's handler does, and may defer."
  (run-hooks 'neomacs-mcp-before-supply-hook)
  (setf (neomacs-mcp-request-finish request) finish)
  (neomacs-mcp-request-guard request (lambda ()
                                       (set-buffer (neomacs-mcp-buffer-current))
                                       (funcall function))))

(defun neomacs-mcp-supply-parts (value)
  "Return a list of MCP content for VALUE, a string or `neomacs-mcp-content'."
  (let ((parts (mapcar #'neomacs-mcp-result-part
                       (neomacs-mcp-result-parts
                        (if (or (stringp value) (neomacs-mcp-content-p value))
                            value
                          (neomacs-mcp-fail "The function behind this returned \
a %s, not a string." (type-of value)))
                        neomacs-mcp-print-page-bytes))))
    (dolist (part parts parts)
      (when (> (string-bytes (or (plist-get part :text) "")) neomacs-mcp-print-max-page-bytes)
        (neomacs-mcp-fail "The text is past the limit of 2 MiB.")))))

(provide 'neomacs-mcp-supply)
;;; neomacs-mcp-supply.el ends here
