;;; neomacs-mcp-tools-obarray.el --- Offer Lisp functions as tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; With `neomacs-mcp-obarray-tools', each function that seems to take text is a
;; tool.  Nothing is registered: the registry asks for them, so the list always
;; follows the live obarray, and nothing is spent while the option is off.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-registry)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'seq)
(require 'subr-x)

(defcustom neomacs-mcp-obarray-tools nil
  "Whether each function that seems to take text is a tool of its own.
That is hundreds of tools, which not every client can cope with."
  :type 'boolean
  :group 'neomacs-mcp
  :risky t)

(defconst neomacs-mcp-tools-obarray--prefix "neomacs_fn_"
  "What the names of these tools start with.")

(defvar neomacs-mcp-tools-obarray--examined (make-hash-table :test #'eq)
  "A table of symbols, each with a cons of its definition and its tool or nil.")

(defvar neomacs-mcp-tools-obarray--symbols (make-hash-table :test #'equal)
  "A table of the names of the tools, each with its symbol.")

(defun neomacs-mcp-tools-obarray--identifier (name)
  "Return NAME with an underscore for each character that some client refuses."
  (replace-regexp-in-string "[^a-z0-9]" "_" (downcase name) t t))

(defun neomacs-mcp-tools-obarray--name (symbol)
  "Return the name of the tool for SYMBOL, in at most 50 characters.
Clients add a prefix, allow 64, and may take a hyphen for an underscore.
A name that loses more than its hyphens gets a hash, to stay distinct."
  (let* ((name (symbol-name symbol))
         (identifier (neomacs-mcp-tools-obarray--identifier name)))
    (concat neomacs-mcp-tools-obarray--prefix
            (if (and (<= (length name) 39) (equal (string-replace "_" "-" identifier) name))
                identifier
              (concat (seq-take identifier 30) "_" (substring (md5 name nil nil 'utf-8) 0 8))))))

(defun neomacs-mcp-tools-obarray--text-p (name)
  "Return non-nil if an argument called NAME seems to be text."
  (string-match-p "\\(?:\\`\\|_\\)\\(?:s\\|str\\|strings?\\|text\\|contents?\\)[0-9]?\\'" name))

(defun neomacs-mcp-tools-obarray--parameters (function)
  "Return the arguments of FUNCTION, or nil unless they are a plain list.
Each is a cons of its name in JSON and nil, `&optional' or `&rest'."
  (let ((arguments (neomacs-mcp-arglist function)) (kind nil) (parameters nil))
    (when (and (proper-list-p arguments) (seq-every-p #'symbolp arguments)
               (not (seq-some (lambda (argument)
                                (string-match-p "[.]\\|&[^or]" (symbol-name argument)))
                              arguments)))
      (dolist (argument arguments (nreverse parameters))
        (if (memq argument '(&optional &rest))
            (setq kind argument)
          (let ((name (seq-take (neomacs-mcp-tools-obarray--identifier (symbol-name argument))
                                50)))
            (while (or (member name '("instance" "max_bytes" "timeout"))
                       (assoc name parameters))
              (setq name (concat name "_")))
            (push (cons name kind) parameters)))))))

(defun neomacs-mcp-tools-obarray--schema (parameters)
  "Return the schema for PARAMETERS."
  `(:type "object"
          :properties
          (,@(mapcan (pcase-lambda (`(,name . ,kind))
                       (let* ((scalar '(:type ["string" "number" "boolean"]))
                              (one (if (neomacs-mcp-tools-obarray--text-p name)
                                       '(:type "string")
                                     `(:type ["string" "number" "boolean" "array"]
                                             :items ,scalar))))
                         (list (make-symbol (concat ":" name))
                               (if (eq kind '&rest) `(:type "array" :items ,one) one))))
                     parameters)
           :instance (:type "string") :max_bytes (:type "integer"))
          :required ,(vconcat (mapcar #'car (seq-remove #'cdr parameters)) ["instance"])
          :additionalProperties :false))

(defun neomacs-mcp-tools-obarray--value (json)
  "Return the Lisp value of the argument JSON.  A string stays a string."
  (cond ((eq json :false) nil)
        ((vectorp json) (mapcar #'neomacs-mcp-tools-obarray--value json))
        (t json)))

(defun neomacs-mcp-tools-obarray--call (function parameters arguments)
  "Return the result of FUNCTION, whose PARAMETERS are in the table ARGUMENTS."
  (let* ((given (seq-drop-while (lambda (parameter) (not (gethash (car parameter) arguments)))
                                (reverse parameters)))
         (value (apply function
                       (mapcan (pcase-lambda (`(,name . ,kind))
                                 (let ((value (neomacs-mcp-tools-obarray--value
                                               (gethash name arguments))))
                                   (if (eq kind '&rest) value (list value))))
                               (reverse given)))))
    (if (stringp value) value (neomacs-mcp-print value (neomacs-mcp-max-bytes)))))

(defun neomacs-mcp-tools-obarray--make (function)
  "Return a new tool for the symbol FUNCTION, or nil if it takes no text."
  (when-let* (((and (functionp function)
                    (not (string-prefix-p "neomacs-mcp-" (symbol-name function)))))
              (parameters (neomacs-mcp-tools-obarray--parameters function))
              ((seq-some #'neomacs-mcp-tools-obarray--text-p (mapcar #'car parameters)))
              (tool (neomacs-mcp-make-tool
                     (neomacs-mcp-tools-obarray--name function)
                     (concat "Call " (neomacs-mcp-signature function) ". "
                             (neomacs-mcp-summary (neomacs-mcp-raw-documentation function)))
                     (neomacs-mcp-tools-obarray--schema parameters)
                     (apply-partially #'neomacs-mcp-tools-obarray--call function parameters)
                     '(:readOnlyHint :false) 'declared)))
    (puthash (neomacs-mcp-tool-name tool) function neomacs-mcp-tools-obarray--symbols)
    tool))

(defun neomacs-mcp-tools-obarray--tool (symbol)
  "Return the tool for SYMBOL as it is defined now, or nil."
  (when-let* ((definition (indirect-function symbol)))
    (let ((known (gethash symbol neomacs-mcp-tools-obarray--examined)))
      (cdr (if (eq (car known) definition)
               known
             (puthash symbol (cons definition (neomacs-mcp-tools-obarray--make symbol))
                      neomacs-mcp-tools-obarray--examined))))))

(defun neomacs-mcp-tools-obarray--announce (&rest _)
  "Say that the tools may have changed, once until they are listed again."
  (remove-hook 'after-load-functions #'neomacs-mcp-tools-obarray--announce)
  (run-hooks 'neomacs-mcp-tools-changed-hook))

(defun neomacs-mcp-tools-obarray--all ()
  "Return the tools for all the functions that take text."
  (let ((tools nil))
    (mapatoms (lambda (symbol)
                (when-let* ((tool (neomacs-mcp-tools-obarray--tool symbol)))
                  (push tool tools))))
    (add-hook 'after-load-functions #'neomacs-mcp-tools-obarray--announce)
    tools))

(defun neomacs-mcp-tools-obarray--examine-in-turns (symbols)
  "Examine SYMBOLS between the person's keys, and then run the request again."
  (neomacs-mcp-resume
   (neomacs-mcp-defer)
   (lambda ()
     (while (and symbols (progn (neomacs-mcp-tools-obarray--tool (pop symbols))
                                (neomacs-mcp-time-left-p))))
     (if symbols
         (neomacs-mcp-tools-obarray--examine-in-turns symbols)
       (neomacs-mcp-dispatch neomacs-mcp-current-request)))))

(defun neomacs-mcp-tools-obarray--offer (name)
  "Return the tools for `neomacs-mcp-more-tools-functions', which asks for NAME."
  (when (and (default-value 'neomacs-mcp-obarray-tools)
             (or (not name) (string-prefix-p neomacs-mcp-tools-obarray--prefix name)))
    (let ((symbol (gethash name neomacs-mcp-tools-obarray--symbols))
          (functions nil))
      (cond (symbol (delq nil (list (neomacs-mcp-tools-obarray--tool symbol))))
            ((or name (not neomacs-mcp-current-request)
                 (not (hash-table-empty-p neomacs-mcp-tools-obarray--examined)))
             (neomacs-mcp-tools-obarray--all))
            ;; The first list reads the documentation of every function.
            (t (mapatoms (lambda (symbol) (when (fboundp symbol) (push symbol functions))))
               (ignore (neomacs-mcp-tools-obarray--examine-in-turns functions)))))))

(add-hook 'neomacs-mcp-more-tools-functions #'neomacs-mcp-tools-obarray--offer)
(add-variable-watcher 'neomacs-mcp-obarray-tools #'neomacs-mcp-tools-obarray--announce)

(provide 'neomacs-mcp-tools-obarray)
;;; neomacs-mcp-tools-obarray.el ends here
