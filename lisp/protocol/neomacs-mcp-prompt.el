;;; neomacs-mcp-prompt.el --- Offer prompts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Prompts, which clients show as commands: how they are registered, listed
;; and filled in.
;;
;;   (neomacs-mcp-register-prompt
;;    "review" "Review a buffer" '(("buffer" "Its name" :required t))
;;    (lambda (buffer) (format "Review the buffer %s." buffer)))

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-result)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(cl-defstruct (neomacs-mcp-prompt (:constructor neomacs-mcp-prompt--make)
                                  (:copier nil))
  "A prompt.  See `neomacs-mcp-register-prompt'."
  name description arguments function)

(defvar neomacs-mcp-prompt--table (make-hash-table :test #'equal)
  "The prompts, by name.")

(defvar neomacs-mcp-prompt-changed-hook nil
  "Hook run when a prompt has been registered or unregistered.")

(defun neomacs-mcp-prompt--argument-p (argument)
  "Return non-nil if ARGUMENT declares an argument of a prompt."
  (pcase argument
    (`(,(pred stringp) ,(pred stringp) . ,(and (pred proper-list-p) options))
     (functionp (or (plist-get options :complete) #'ignore)))))

(defun neomacs-mcp-register-prompt (name description arguments function)
  "Offer the prompt NAME with DESCRIPTION, in place of any other of that name.
Each of ARGUMENTS is a list (NAME DESCRIPTION [KEY VALUE]...).  The KEYs
are `:required', and `:complete' for a function without arguments that
returns a completion table.

FUNCTION runs under the guard, in the user's buffer, with a string or
nil for each of ARGUMENTS.  It must change nothing.  It returns the
user's message as a string, which is redacted and cut to a page, or
`neomacs-mcp-content', whose parts are not cut, a message each.

Signal an error if any of this is invalid.

This is part of the API."
  (unless (and (stringp name) (not (equal name "")) (stringp description))
    (error "A prompt needs a name and a description, as strings: %S" name))
  (unless (and (proper-list-p arguments)
               (seq-every-p #'neomacs-mcp-prompt--argument-p arguments))
    (error "Each argument of %s must be a list (NAME DESCRIPTION [KEY \
VALUE]...)" name))
  (unless (functionp function)
    (error "The prompt %s needs a function" name))
  (puthash name (neomacs-mcp-prompt--make :name name :description description
                                          :arguments arguments
                                          :function function)
           neomacs-mcp-prompt--table)
  (run-hooks 'neomacs-mcp-prompt-changed-hook))

(defun neomacs-mcp-unregister-prompt (name)
  "Stop offering the prompt NAME.

This is part of the API."
  (when (gethash name neomacs-mcp-prompt--table)
    (remhash name neomacs-mcp-prompt--table)
    (run-hooks 'neomacs-mcp-prompt-changed-hook)))

(defun neomacs-mcp-prompt-find (name)
  "Return the prompt NAME, or refuse the request."
  (or (gethash name neomacs-mcp-prompt--table)
      (neomacs-mcp-refuse -32602 (concat "Unknown prompt: "
                                         (neomacs-mcp-print name 200)))))

;;;; Methods

(defun neomacs-mcp-prompt--describe (prompt)
  "Return the entry of PROMPT in the list."
  (list :name (neomacs-mcp-prompt-name prompt)
        :description (neomacs-mcp-prompt-description prompt)
        :arguments
        (vconcat (mapcar (pcase-lambda (`(,name ,description . ,options))
                           (list :name name :description description
                                 :required (neomacs-mcp-json-boolean
                                            (plist-get options :required))))
                         (neomacs-mcp-prompt-arguments prompt)))))

(defun neomacs-mcp-prompt--list (request)
  "Answer REQUEST with the prompts."
  (neomacs-mcp-protocol-list-page request :prompts
                                  (neomacs-mcp-protocol-sorted-values
                                   neomacs-mcp-prompt--table)
                                  #'neomacs-mcp-prompt--describe))

(defun neomacs-mcp-prompt--values (prompt given)
  "Return the value of each argument of PROMPT in the parsed object GIVEN."
  (when (and given (not (hash-table-p given)))
    (neomacs-mcp-refuse -32602 "The arguments must be an object"))
  (mapcar (pcase-lambda (`(,name ,_description . ,options))
            (let ((value (neomacs-mcp-json-get given name)))
              (cond ((stringp value) value)
                    ((or value (plist-get options :required))
                     (neomacs-mcp-refuse
                      -32602
                      (format "The prompt needs a string for the argument %s"
                              name))))))
          (neomacs-mcp-prompt-arguments prompt)))

(defun neomacs-mcp-prompt--get (request)
  "Return the value of the function of the prompt that REQUEST names."
  (let ((prompt (neomacs-mcp-prompt-find
                 (neomacs-mcp-protocol-param request "name"))))
    (apply (neomacs-mcp-prompt-function prompt)
           (neomacs-mcp-prompt--values
            prompt (neomacs-mcp-protocol-param request "arguments")))))

(defun neomacs-mcp-prompt--result (request value)
  "Return the result for REQUEST, whose prompt's function returned VALUE."
  (list :description
        (neomacs-mcp-prompt-description
         (neomacs-mcp-prompt-find (neomacs-mcp-protocol-param request "name")))
        :messages
        (vconcat
         (mapcar (lambda (part)
                   (list :role "user"
                         :content (neomacs-mcp-protocol-fit-content
                                   request part)))
                 (neomacs-mcp-result-content value)))))

(neomacs-mcp-protocol-define-method "prompts/list" #'neomacs-mcp-prompt--list
                                    :cacheable t)
(neomacs-mcp-protocol-define-method "prompts/get" #'neomacs-mcp-prompt--get
                                    :result #'neomacs-mcp-prompt--result)

(provide 'neomacs-mcp-prompt)
;;; neomacs-mcp-prompt.el ends here
