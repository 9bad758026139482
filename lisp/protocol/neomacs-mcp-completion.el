;;; neomacs-mcp-completion.el --- Complete arguments  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The method `completion/complete', for the arguments of prompts and the
;; variables of resource templates.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-prompt)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-resource)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-completion--max 100
  "The most values in a result.")

(defconst neomacs-mcp-completion--max-chars 4096
  "The most characters in a value.")

(defun neomacs-mcp-completion--source (reference name)
  "Return the function that makes the table for NAME in the parsed REFERENCE."
  (pcase (neomacs-mcp-json-get reference "type")
    ("ref/prompt"
     (let ((prompt (neomacs-mcp-prompt-find
                    (neomacs-mcp-json-get reference "name"))))
       (plist-get (cddr (assoc name (neomacs-mcp-prompt-arguments prompt)))
                  :complete)))
    ("ref/resource"
     (let* ((uri (neomacs-mcp-resource-check-uri
                  (neomacs-mcp-json-get reference "uri")))
            (resource (or (neomacs-mcp-resource-find uri)
                          (neomacs-mcp-refuse
                           -32602 (concat "Unknown template: " uri)))))
       (when-let* ((complete (neomacs-mcp-resource-complete resource))
                   ((string-search (concat "{" name "}") uri)))
         (apply-partially complete name))))
    (_ (neomacs-mcp-refuse -32602 "The ref must have the type ref/prompt or \
ref/resource"))))

(defun neomacs-mcp-completion--result (_request values)
  "Return the result that offers VALUES."
  (list :completion
        (list :values (vconcat (mapcar
                                (lambda (value)
                                  (neomacs-mcp-print-shorten
                                   value neomacs-mcp-completion--max-chars))
                                (seq-take values neomacs-mcp-completion--max)))
              :total (length values)
              :hasMore (neomacs-mcp-json-boolean
                        (nthcdr neomacs-mcp-completion--max values)))))

(defun neomacs-mcp-completion--matches (text table)
  "Return the values in TABLE that start with TEXT, then those that contain it."
  (let* ((completion-ignore-case t)
         (completion-regexp-list nil)
         (starting (all-completions text table)))
    (setq completion-regexp-list (list (regexp-quote text)))
    (delete-dups (append starting (all-completions "" table) nil))))

(defun neomacs-mcp-completion--complete (request)
  "Return the values that fit the argument of REQUEST."
  (let* ((argument (neomacs-mcp-protocol-param request "argument"))
         (name (neomacs-mcp-json-get argument "name"))
         (start (neomacs-mcp-json-get argument "value")))
    (unless (and (stringp name) (stringp start)
                 (<= (length start) neomacs-mcp-completion--max-chars))
      (neomacs-mcp-refuse -32602 (format "The argument needs a name, and a \
value of at most %d characters" neomacs-mcp-completion--max-chars)))
    (let ((source (neomacs-mcp-completion--source
                   (neomacs-mcp-protocol-param request "ref")
                   name)))
      (and source (neomacs-mcp-completion--matches start (funcall source))))))

(neomacs-mcp-protocol-define-method "completion/complete"
                                    #'neomacs-mcp-completion--complete
                                    :result #'neomacs-mcp-completion--result)

(provide 'neomacs-mcp-completion)
;;; neomacs-mcp-completion.el ends here
