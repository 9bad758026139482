;;; neomacs-mcp-tool.el --- Declare and find tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A tool is declared once, with `neomacs-mcp-define-tool' or
;; `neomacs-mcp-register-tool'.  Its schema, the check of its arguments, its
;; entry in the list and its page in the docs all come from that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-schema)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(cl-defstruct (neomacs-mcp-tool (:constructor neomacs-mcp-tool--make-tool)
                                (:copier nil) (:type vector))
  "One tool."
  name description
  (schema nil :documentation "The schema of its arguments, as parsed JSON.")
  (annotations nil :documentation "Its annotations, as parsed JSON.")
  (check nil :documentation "The compiled schema.")
  (handler nil :documentation "The function that takes the arguments.")
  (declared nil :documentation "Whether it takes instance and max_bytes."))

(defvar neomacs-mcp-tool--tools (make-hash-table :test #'equal)
  "The tools, by name.")

(defvar neomacs-mcp-tool-changed-hook nil
  "Hook run when a tool has been registered or unregistered.")

(defvar neomacs-mcp-tool-more-functions nil
  "Abnormal hook that offers tools which are not registered.
A function gets a name, or nil for all.  It returns a list of tools from
`neomacs-mcp-tool-make', which may include more than were asked for.")

;;;; Finding

(defun neomacs-mcp-tool--more (name)
  "Return what `neomacs-mcp-tool-more-functions' offer for NAME."
  (seq-mapcat (lambda (function) (funcall function name))
              neomacs-mcp-tool-more-functions))

(defun neomacs-mcp-tool-read-only-p (tool)
  "Return non-nil if TOOL is annotated as read-only."
  (eq (gethash "readOnlyHint" (neomacs-mcp-tool-annotations tool)) t))

(defun neomacs-mcp-tool-built-in-p (tool)
  "Return non-nil if TOOL is one of this package's own."
  (string-prefix-p "neomacs_" (neomacs-mcp-tool-name tool)))

(defun neomacs-mcp-tool-allowed-p (tool)
  "Return non-nil if `neomacs-mcp-full-access' lets agents use TOOL."
  (or (default-value 'neomacs-mcp-full-access)
      (neomacs-mcp-tool-read-only-p tool)))

(defun neomacs-mcp-tool-find (name)
  "Return the tool called NAME, allowed or not, or nil."
  (or (gethash name neomacs-mcp-tool--tools)
      (and (stringp name)
           (seq-find (lambda (tool) (equal (neomacs-mcp-tool-name tool) name))
                     (neomacs-mcp-tool--more name)))))

(defun neomacs-mcp-tool-known ()
  "Return a new list of all tools, allowed or not, in no order."
  (nconc (hash-table-values neomacs-mcp-tool--tools)
         (seq-remove (lambda (tool)
                       (gethash (neomacs-mcp-tool-name tool)
                                neomacs-mcp-tool--tools))
                     (neomacs-mcp-tool--more nil))))

(defun neomacs-mcp-tool-all ()
  "Return the tools that agents may use, in the order of their names."
  (sort (seq-filter #'neomacs-mcp-tool-allowed-p (neomacs-mcp-tool-known))
        (lambda (a b)
          (string< (neomacs-mcp-tool-name a) (neomacs-mcp-tool-name b)))))

;;;; Registering

(defun neomacs-mcp-tool--object (value what)
  "Return VALUE, a hash table or plist, as parsed JSON.  WHAT names it."
  (let ((object (condition-case nil (json-parse-string (json-serialize value))
                  (error nil))))
    (unless (hash-table-p object)
      (error "The %s must be a JSON object, as a hash table or plist" what))
    object))

(defun neomacs-mcp-tool--check-annotations (annotations)
  "Signal an error unless clients accept ANNOTATIONS, which are parsed JSON."
  (maphash (lambda (name value)
             (unless (cond ((string-suffix-p "Hint" name)
                            (memq value '(t :false)))
                           ((equal name "title") (stringp value))
                           (t t))
               (error "The annotation %s has the wrong type; false is :false"
                      name)))
           annotations))

(defun neomacs-mcp-tool-make (name description schema handler
                                   &optional annotations declared)
  "Return a tool without registering it.
NAME, DESCRIPTION, SCHEMA, HANDLER and ANNOTATIONS are as for
`neomacs-mcp-register-tool'.  If DECLARED, it takes `instance' and
`max_bytes'."
  (unless (and (stringp name)
               (string-match-p "\\`[A-Za-z0-9_.-]\\{1,128\\}\\'" name))
    (error "A tool's name must be 1 to 128 letters, digits, `_', `-' or `.': %S"
           name))
  (unless (stringp description)
    (error "The description of %s must be a string" name))
  (unless (functionp handler)
    (error "The handler of %s must be a function" name))
  (setq schema (neomacs-mcp-tool--object schema "schema")
        annotations (neomacs-mcp-tool--object annotations "annotations"))
  (unless (equal (gethash "type" schema) "object")
    (error "The schema of %s must have the type \"object\"" name))
  (neomacs-mcp-tool--check-annotations annotations)
  (neomacs-mcp-tool--make-tool
   :name name :description description :schema schema :annotations annotations
   :handler handler :check (neomacs-mcp-schema-compile schema)
   :declared declared))

(defun neomacs-mcp-register-tool (name description schema handler
                                       &optional annotations)
  "Offer agents the tool NAME, in place of any other of that name.
DESCRIPTION tells a model what it does.  SCHEMA, the JSON Schema of its
arguments, and ANNOTATIONS are JSON objects, as a hash table or plist.

HANDLER gets the arguments as a hash table with string keys, and values
as `json-parse-string' gives them, so false is `:false'.  It returns a
string, a JSON value or `neomacs-mcp-content'; or it calls
`neomacs-mcp-fail' or `neomacs-mcp-defer'.

Signal an error if any of this is invalid.  Return the tool.

This is part of the API."
  (prog1 (puthash name
                  (neomacs-mcp-tool-make name description schema handler
                                         annotations)
                  neomacs-mcp-tool--tools)
    (run-hooks 'neomacs-mcp-tool-changed-hook)))

(defun neomacs-mcp-unregister-tool (name)
  "Stop offering the tool NAME.

This is part of the API."
  (when (gethash name neomacs-mcp-tool--tools)
    (remhash name neomacs-mcp-tool--tools)
    (run-hooks 'neomacs-mcp-tool-changed-hook)))

;;;; Declaring

(defun neomacs-mcp-tool--json-name (symbol)
  "Return the name in JSON of the argument or choice SYMBOL."
  (string-replace "-" "_" (symbol-name symbol)))

(defun neomacs-mcp-tool--options (argument)
  "Return the plist of options in the declaration ARGUMENT."
  (nthcdr (if (stringp (nth 2 argument)) 3 2) argument))

(defun neomacs-mcp-tool--type-schema (type)
  "Return the schema, as a plist, of the declared TYPE."
  (pcase type
    (`(enum . ,choices)
     `(:type "string"
             :enum ,(vconcat (mapcar #'neomacs-mcp-tool--json-name choices))))
    (`(array ,item)
     `(:type "array" :items ,(neomacs-mcp-tool--type-schema item)))
    (`(object . ,members)
     (let ((required
            (mapcan (lambda (member)
                      (when (plist-get (neomacs-mcp-tool--options member)
                                       :required)
                        (list (neomacs-mcp-tool--json-name (car member)))))
                    members)))
       `(:type "object"
               :properties ,(mapcan #'neomacs-mcp-tool--property members)
               ,@(and required (list :required (vconcat required)))
               :additionalProperties :false)))
    (_ (list :type (symbol-name type)))))

(defun neomacs-mcp-tool--property (argument)
  "Return a list of the key and the schema of the declaration ARGUMENT."
  (let ((options (neomacs-mcp-tool--options argument))
        (type (nth 1 argument)))
    (list (intern (concat ":" (neomacs-mcp-tool--json-name (car argument))))
          (append
           (neomacs-mcp-tool--type-schema type)
           (and (stringp (nth 2 argument)) (list :description (nth 2 argument)))
           (mapcan (lambda (key)
                     (when-let* ((value (plist-get options key)))
                       (list key (if (and (eq key :default)
                                          (eq (car-safe type) 'enum))
                                     (neomacs-mcp-tool--json-name value)
                                   value))))
                   '(:default :minimum :maximum :minItems))))))

(defun neomacs-mcp-tool--value-form (type form)
  "Return a form for the Lisp value of FORM, which is JSON of TYPE."
  (pcase type
    ('boolean `(eq ,form t))
    (`(enum . ,choices)
     `(cdr (assoc ,form ',(mapcar (lambda (choice)
                                    (cons (neomacs-mcp-tool--json-name choice)
                                          choice))
                                  choices))))
    (`(array ,item)
     `(mapcar (lambda (item) ,(neomacs-mcp-tool--value-form item 'item)) ,form))
    (`(object . ,members)
     `(let ((object ,form))
        (list ,@(mapcan (lambda (member)
                          (list (intern (format ":%s" (car member)))
                                (neomacs-mcp-tool--member-form member 'object)))
                        members))))
    (_ form)))

(defun neomacs-mcp-tool--member-form (argument object)
  "Return a form for the Lisp value of the declared ARGUMENT in OBJECT."
  (let ((options (neomacs-mcp-tool--options argument)))
    `(let ((value (gethash ,(neomacs-mcp-tool--json-name (car argument))
                           ,object)))
       (if value
           ,(neomacs-mcp-tool--value-form (nth 1 argument) 'value)
         ',(or (plist-get options :default) (plist-get options :absent))))))

(defun neomacs-mcp-tool--annotations (effects)
  "Return the annotations, as a plist, for the list EFFECTS."
  (dolist (effect (seq-remove #'stringp effects))
    (unless (memq effect
                  '(read-only additive destructive idempotent open-world))
      (error "Unknown effect of a tool: %s" effect)))
  (let ((read-only (memq 'read-only effects)))
    ;; Hints that repeat the protocol's defaults are left out.
    `(:readOnlyHint ,(neomacs-mcp-json-boolean read-only)
                    ,@(when-let* ((title (seq-find #'stringp effects)))
                        (list :title title))
                    ,@(and (memq 'additive effects) '(:destructiveHint :false))
                    ,@(and (memq 'idempotent effects) '(:idempotentHint t))
                    ,@(unless (memq 'open-world effects)
                        '(:openWorldHint :false)))))

(defun neomacs-mcp-declare-tool (&rest registration)
  "Register a tool that takes the arguments `instance' and `max_bytes'.
REGISTRATION is as for `neomacs-mcp-register-tool'.  This is the run-time
part of `neomacs-mcp-define-tool'.

This is part of the API."
  (let* ((tool (apply #'neomacs-mcp-register-tool registration))
         (annotations (neomacs-mcp-tool-annotations tool)))
    (unless (gethash "title" annotations)
      (puthash "title" (capitalize (string-replace "_" " " (car registration)))
               annotations))
    (setf (neomacs-mcp-tool-declared tool) t)))

(defmacro neomacs-mcp-define-tool (name effects description arguments
                                        &rest body)
  "Offer agents the tool NAME, a string, which evaluates BODY.
BODY returns what a handler of `neomacs-mcp-register-tool' does.

EFFECTS is a list of `read-only', `additive' (changes things, but loses
nothing) or `destructive', and optionally `idempotent', `open-world' and
a string, the title that clients show; by default that is made from NAME.
DESCRIPTION is a form for the text that tells a model what the tool does.

Each of ARGUMENTS is (VARIABLE TYPE [DOC] [KEY VALUE]...), and binds
VARIABLE in BODY; in JSON its hyphens are underscores.  TYPE is one of:

  `string', `integer', `number'
  `boolean'               t or nil
  (enum SYMBOL...)        one of the symbols
  (array TYPE)            a list
  (object ARGUMENT...)    a plist, with keys such as `:end-line'

The KEYs are `:required', `:minimum', `:maximum', `:minItems', `:default',
and `:absent' for a default that the schema does not show.

The tool also takes `instance', which it requires unless it is read-only,
and `max_bytes'.  An argument named `timeout' sets its deadline.

This is part of the API."
  (declare (indent 2) (debug (form sexp form sexp def-body)))
  (let ((table (make-symbol "arguments"))
        (common `((instance string :required ,(not (memq 'read-only effects)))
                  (max-bytes integer))))
    `(neomacs-mcp-declare-tool
      ,name ,description
      ',(neomacs-mcp-tool--type-schema `(object ,@arguments ,@common))
      (lambda (,table)
        (ignore ,table)
        (let ,(mapcar (lambda (argument)
                        (list (car argument)
                              (neomacs-mcp-tool--member-form argument table)))
                      arguments)
          ,@body))
      ',(neomacs-mcp-tool--annotations effects))))

(provide 'neomacs-mcp-tool)
;;; neomacs-mcp-tool.el ends here
