;;; neomacs-mcp-schema.el --- Check arguments against a schema  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Compiles a JSON Schema into a function that checks a value and returns it
;; with harmless mistakes corrected: a number or boolean sent as a string is
;; converted, and a null member counts as absent.
;;
;; It checks `type', `enum', `minimum', `maximum', `items', `minItems',
;; `properties', `required' and `additionalProperties'.  Other keywords are
;; listed for the client, but not checked.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-schema--types
  `(("string" . stringp) ("integer" . integerp) ("number" . numberp)
    ("boolean" . ,(lambda (value) (memq value '(t :false))))
    ("array" . vectorp) ("object" . hash-table-p)
    ("null" . ,(lambda (value) (eq value :null))))
  "The JSON types, each with its predicate.")

(defun neomacs-mcp-schema--invalid (path template &rest objects)
  "Fail because of the argument at PATH, as TEMPLATE and OBJECTS describe.
PATH is a list of member names and indexes, innermost first."
  (neomacs-mcp-fail
   "%s %s."
   (if path
       (concat "Argument "
               (substring (mapconcat (lambda (step)
                                       (if (stringp step)
                                           (concat "."
                                                   (neomacs-mcp-print-shorten
                                                    step 80))
                                         (format "[%d]" step)))
                                     (reverse path) "")
                          1))
     "The arguments")
   (apply #'format template objects)))

(defun neomacs-mcp-schema--keyword (schema keyword predicate)
  "Return the value of KEYWORD in SCHEMA, which must satisfy PREDICATE."
  (let ((value (gethash keyword schema)))
    (when (and value (not (funcall predicate value)))
      (error "The schema has an invalid %s: %s" keyword
             (neomacs-mcp-json-text value)))
    value))

(defun neomacs-mcp-schema--convert (value)
  "Return what VALUE stands for if it was sent as another type, or nil."
  (let ((meant (if (and (stringp value)
                        (not (neomacs-mcp-json-crowded-p value)))
                   (ignore-errors (neomacs-mcp-json-parse value))
                 value)))
    (cond ((stringp meant) nil)
          ((and (floatp meant) (< (abs meant) 1e15) (= meant (ffloor meant)))
           (truncate meant))
          (t meant))))

(defun neomacs-mcp-schema--type-check (schema)
  "Return the function that checks the type of a value under SCHEMA, if any."
  (when-let* ((type (gethash "type" schema)))
    (let* ((names (if (vectorp type) type (list type)))
           (predicates
            (mapcar (lambda (name)
                      (or (cdr (assoc name neomacs-mcp-schema--types))
                          (error "The schema has an invalid type: %s"
                                 (neomacs-mcp-json-text name))))
                    names))
           (fits (if (cdr predicates)
                     (lambda (value)
                       (delq nil (mapcar (lambda (test) (funcall test value))
                                         predicates)))
                   (or (car predicates) (error "The schema has no type")))))
      (lambda (value path)
        (cond ((funcall fits value) value)
              ((let ((meant (neomacs-mcp-schema--convert value)))
                 (and (funcall fits meant) meant)))
              (t (neomacs-mcp-schema--invalid
                  path "must be of type %s, not %s"
                  (mapconcat #'identity names " or ")
                  (neomacs-mcp-print-shorten (neomacs-mcp-json-text value)
                                             80))))))))

(defun neomacs-mcp-schema--enum-check (schema)
  "Return the function that checks a value against the choices of SCHEMA."
  (when-let* ((choices
               (append (neomacs-mcp-schema--keyword schema "enum" #'vectorp)
                       nil)))
    (lambda (value path)
      (unless (or (member value choices) (hash-table-p value))
        (neomacs-mcp-schema--invalid
         path "must be one of %s"
         (mapconcat #'neomacs-mcp-json-text choices ", ")))
      value)))

(defun neomacs-mcp-schema--range-check (schema)
  "Return the function that checks a number against the range of SCHEMA."
  (let ((minimum (neomacs-mcp-schema--keyword schema "minimum" #'numberp))
        (maximum (neomacs-mcp-schema--keyword schema "maximum" #'numberp)))
    (when (or minimum maximum)
      (lambda (value path)
        (cond ((not (numberp value)) value)
              ((and minimum (< value minimum))
               (neomacs-mcp-schema--invalid path "must be at least %s" minimum))
              ((and maximum (> value maximum))
               (neomacs-mcp-schema--invalid path "must be at most %s" maximum))
              (t value))))))

(defun neomacs-mcp-schema--array-check (schema)
  "Return the function that checks the items of an array under SCHEMA."
  (let ((least (neomacs-mcp-schema--keyword schema "minItems" #'natnump))
        (items (gethash "items" schema)))
    (when (or least items)
      (let ((check (neomacs-mcp-schema-compile
                    (if (vectorp items) t (or items t)))))
        (lambda (value path)
          (when (vectorp value)
            (when (and least (< (length value) least))
              (neomacs-mcp-schema--invalid
               path "must have at least %s"
               (neomacs-mcp-print-count least "item")))
            (dotimes (index (length value))
              (aset value index
                    (funcall check (aref value index) (cons index path)))))
          value)))))

(defconst neomacs-mcp-schema--synonyms
  '(("buffer" "name" "file" "path" "filename" "filepath"))
  "Names of arguments, each followed by what other servers call it.")

(defun neomacs-mcp-schema--nearest (unknown names)
  "Return the one of NAMES that is most like UNKNOWN, or nil if none is close."
  (let* ((bare (lambda (name)
                 (downcase (replace-regexp-in-string "[-_]" "" name))))
         (given (funcall bare (neomacs-mcp-print-head unknown 80)))
         (least 0.51)
         (nearest nil))
    (dolist (name names nearest)
      (let* ((known (funcall bare name))
             (gap (/ (string-distance given known)
                     (float (max 1 (length given) (length known))))))
        (cond ((member given (assoc name neomacs-mcp-schema--synonyms))
               (setq gap 0))
              ((or (string-prefix-p known given) (string-prefix-p given known))
               (setq gap (/ gap 2))))
        (when (< gap least)
          (setq least gap nearest name))))))

(defun neomacs-mcp-schema--extra-check (schema names)
  "Return the function for a member that is not among the NAMES of SCHEMA.
It returns nil for a member to drop."
  (let ((extra (gethash "additionalProperties" schema)))
    (cond ((gethash "patternProperties" schema) (neomacs-mcp-schema-compile t))
          ((eq extra :false)
           (lambda (_value path)
             (neomacs-mcp-schema--invalid
              path "is unknown; %sthe names are: %s"
              (if-let* ((name (neomacs-mcp-schema--nearest (car path) names)))
                  (format "the nearest is %s, and " name)
                "")
              (mapconcat #'identity names ", "))))
          ((or extra (not (gethash "properties" schema)))
           (neomacs-mcp-schema-compile (or extra t)))
          (t #'ignore))))

(defun neomacs-mcp-schema--object-check (schema)
  "Return the function that checks the members of an object under SCHEMA."
  (let ((properties (neomacs-mcp-schema--keyword schema "properties"
                                                 #'hash-table-p))
        (required (neomacs-mcp-schema--keyword
                   schema "required"
                   (lambda (names)
                     (and (vectorp names)
                          (not (memq nil (mapcar #'stringp names)))))))
        (checks nil))
    (when properties
      (maphash (lambda (name property)
                 (push (cons name (neomacs-mcp-schema-compile property))
                       checks))
               properties))
    (when (or properties required (gethash "additionalProperties" schema))
      (let ((extra (neomacs-mcp-schema--extra-check
                    schema (mapcar #'car (reverse checks))))
            (required (append required nil)))
        (lambda (object path)
          (when (hash-table-p object)
            (maphash
             (lambda (name value)
               (if-let* (((not (eq value :null)))
                         (checked (funcall (or (cdr (assoc name checks)) extra)
                                           value (cons name path))))
                   (unless (eq checked value) (puthash name checked object))
                 (remhash name object)))
             object)
            (dolist (name required)
              (unless (gethash name object)
                (neomacs-mcp-schema--invalid (cons name path) "is required"))))
          object)))))

(defun neomacs-mcp-schema--chain (checks)
  "Return the function that passes a value through CHECKS in turn."
  (cond
   ((cdr checks)
    (let ((first (car checks)) (rest (neomacs-mcp-schema--chain (cdr checks))))
      (lambda (value path) (funcall rest (funcall first value path) path))))
   ((car checks))
   (t (lambda (value _path) value))))

(defun neomacs-mcp-schema-compile (schema)
  "Return a function that checks values against SCHEMA, which is parsed JSON.
It takes a parsed value, which it may change, and a path that is nil for
the outermost one.  It returns the value to use, or fails the call.
Signal an error if SCHEMA itself is invalid."
  (neomacs-mcp-schema--chain
   (cond ((hash-table-p schema)
          (delq nil (list (neomacs-mcp-schema--type-check schema)
                          (neomacs-mcp-schema--enum-check schema)
                          (neomacs-mcp-schema--range-check schema)
                          (neomacs-mcp-schema--array-check schema)
                          (neomacs-mcp-schema--object-check schema))))
         ((eq schema t) nil)
         (t (error "A schema must be an object, not %s"
                   (neomacs-mcp-json-text schema))))))

(provide 'neomacs-mcp-schema)
;;; neomacs-mcp-schema.el ends here
