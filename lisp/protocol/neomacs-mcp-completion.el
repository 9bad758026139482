;;; neomacs-mcp-methods-complete.el --- Complete arguments  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The method `completion/complete', for the arguments of prompts and the
;; variables of resource templates.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-prompts)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-resources)
(require 'neomacs-mcp-supply)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-methods-complete--max 100
  "The most values in a result.")

(defconst neomacs-mcp-methods-complete--max-chars 4096
  "The most characters in a value.")

(defun neomacs-mcp-methods-complete--source (reference name)
  "Return the function that makes the table for NAME in the parsed REFERENCE."
  (pcase (neomacs-mcp-json-get reference "type")
    ("ref/prompt"
     (let ((prompt (neomacs-mcp-require-prompt (neomacs-mcp-json-get reference "name"))))
       (plist-get (cddr (assoc name (neomacs-mcp-prompt-arguments prompt))) :complete)))
    ("ref/resource"
     (let* ((uri (neomacs-mcp-check-uri (neomacs-mcp-json-get reference "uri")))
            (resource (or (neomacs-mcp-find-resource uri)
                          (neomacs-mcp-refuse -32602 (concat "Unknown template: " uri)))))
       (when-let* ((complete (neomacs-mcp-resource-complete resource))
                   ((string-search (concat "{" name "}") uri)))
         (apply-partially complete name))))
    (_ (neomacs-mcp-refuse -32602 "The ref must have the type ref/prompt or \
ref/resource"))))

(defun neomacs-mcp-methods-complete--result (values)
  "Return the result that offers VALUES."
  (list :completion
        (list :values (vconcat (mapcar (lambda (value)
                                         (neomacs-mcp-shorten
                                          value neomacs-mcp-methods-complete--max-chars))
                                       (seq-take values neomacs-mcp-methods-complete--max)))
              :total (length values)
              :hasMore (neomacs-mcp-json-boolean
                        (nthcdr neomacs-mcp-methods-complete--max values)))))

(defun neomacs-mcp-methods-complete--matches (text table)
  "Return the values in TABLE that start with TEXT, then those that contain it."
  (let* ((completion-ignore-case t)
         (completion-regexp-list nil)
         (starting (all-completions text table)))
    (setq completion-regexp-list (list (regexp-quote text)))
    (delete-dups (append starting (all-completions "" table) nil))))

(defun neomacs-mcp-methods-complete--complete (request)
  "Answer REQUEST with the values that fit its argument."
  (let* ((argument (neomacs-mcp-param request "argument"))
         (name (neomacs-mcp-json-get argument "name"))
         (start (neomacs-mcp-json-get argument "value")))
    (unless (and (stringp name) (stringp start)
                 (<= (length start) neomacs-mcp-methods-complete--max-chars))
      (neomacs-mcp-refuse -32602 (format "The argument needs a name, and a value of at \
most %d characters" neomacs-mcp-methods-complete--max-chars)))
    (let ((source (neomacs-mcp-methods-complete--source (neomacs-mcp-param request "ref")
                                                        name)))
      (neomacs-mcp-supply request
                          (lambda ()
                            (and source (neomacs-mcp-methods-complete--matches
                                         start (funcall source))))
                          #'neomacs-mcp-methods-complete--result))))

(neomacs-mcp-define-method "completion/complete" #'neomacs-mcp-methods-complete--complete)

(provide 'neomacs-mcp-methods-complete)
;;; neomacs-mcp-methods-complete.el ends here
