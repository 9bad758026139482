;;; neomacs-mcp-describe.el --- Describe and find symbols  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_describe' and `neomacs_apropos'.  They report what Emacs's
;; help commands do, without a help buffer.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-face)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-keymap)
(require 'neomacs-mcp-manual)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(require 'subr-x)

(defun neomacs-mcp-describe--field (label value)
  "Return the line \"LABEL: VALUE\", or nil if VALUE is nil."
  (and value (format "%s: %s" label value)))

(defun neomacs-mcp-describe--names (label symbols)
  "Return a line of LABEL and the names of SYMBOLS, or nil if there are none."
  (and symbols (concat label ": " (mapconcat #'neomacs-mcp-introspect-brief
                                             symbols ", "))))

(defun neomacs-mcp-describe--doc (raw)
  "Return the lines for the docstring RAW, with this buffer's keys filled in."
  (list ""
        (if (stringp raw)
            (substring-no-properties
             (substitute-command-keys (or (help-split-fundoc raw nil 'doc) "")))
          "Not documented.")))

(defun neomacs-mcp-describe--variable-doc (variable)
  "Return the documentation of VARIABLE, with no keys substituted, or nil."
  (ignore-errors (documentation-property variable 'variable-documentation t)))

(defun neomacs-mcp-describe--functions (label functions)
  "Return LABEL and a line for each of FUNCTIONS, or nil if there are none."
  (when functions
    (neomacs-mcp-introspect-lines
     label
     (mapcar (lambda (function)
               (cond ((eq function t) "  t (the global functions run here)")
                     ((symbolp function)
                      (format "  %s (%s)" function
                              (neomacs-mcp-introspect-function-place function)))
                     (t (concat "  " (neomacs-mcp-introspect-brief function)))))
             functions))))

;;;; Functions, variables and hooks

(defun neomacs-mcp-describe--function (function)
  "Return the lines that describe the symbol FUNCTION."
  (let ((definition (neomacs-mcp-introspect-unadvised function)))
    (list (neomacs-mcp-introspect-signature function)
          (format "%s%s, %s"
                  (cond ((special-form-p function) "Special form")
                        ((macrop function) "Macro")
                        ((commandp function) "Command")
                        (t "Function"))
                  (cond ((autoloadp definition) ", not loaded yet")
                        ((symbolp definition)
                         (format ", an alias of %s" definition))
                        (t ""))
                  (neomacs-mcp-introspect-function-place function))
          (when-let* ((obsolete (get function 'byte-obsolete-info)))
            (format "Obsolete since %s; instead: %s" (nth 2 obsolete)
                    (car obsolete)))
          (when-let* (((commandp function))
                      (keys (where-is-internal function nil t)))
            (unless (seq-some #'stringp keys)
              (concat "Key: " (key-description keys))))
          (neomacs-mcp-describe--functions
           "Advice, outermost first:" (neomacs-mcp-introspect-advice function))
          (neomacs-mcp-describe--doc
           (neomacs-mcp-introspect-raw-documentation function)))))

(defun neomacs-mcp-describe--values (variable describe)
  "Return the lines for the local and the global value of VARIABLE.
DESCRIBE gets a label and a value, and returns the lines for that value."
  (let ((local (and (local-variable-p variable) (boundp variable)))
        (global (neomacs-mcp-introspect-global-value variable))
        (label (format "Local value in %s:" (buffer-name))))
    (list (cond ((not local) nil)
                ((neomacs-mcp-privacy-private-buffer-p (current-buffer))
                 (concat label " " neomacs-mcp-redact-placeholder))
                (t (funcall describe label (symbol-value variable))))
          (if global
              (funcall describe (if local "Global value:" "Value:")
                       (car global))
            "It has no global value."))))

(defun neomacs-mcp-describe--standard-value (option)
  "Return the standard value of OPTION as text, or nil if it has that value."
  (when-let* ((form (get (indirect-variable option) 'standard-value))
              (standard (ignore-errors (list (eval (car form) t))))
              ((not (equal standard
                           (neomacs-mcp-introspect-global-value option)))))
    (neomacs-mcp-privacy-print-variable option (car standard) 1000)))

(defun neomacs-mcp-describe--variable (variable &optional describe)
  "Return the lines that describe VARIABLE.
DESCRIBE, if given, gets a label and a value.  It returns the lines for
that value, or nil to have it printed."
  (list
   (format "%s, a %s%s" variable
           (if (custom-variable-p variable) "user option" "variable")
           (if (eq (indirect-variable variable) variable) ""
             (format ", an alias of %s" (indirect-variable variable))))
   (neomacs-mcp-describe--values
    variable (lambda (label value)
               (or (and describe (funcall describe label value))
                   (concat label " " (neomacs-mcp-privacy-print-variable
                                      variable value
                                      (/ (neomacs-mcp-call-max-bytes) 4))))))
   (neomacs-mcp-describe--field
    "Standard value" (neomacs-mcp-describe--standard-value variable))
   (neomacs-mcp-describe--field
    "File" (neomacs-mcp-introspect-source-file variable 'defvar))
   (neomacs-mcp-describe--names
    "Set by themes" (remq 'changed (mapcar #'car (get variable 'theme-value))))
   (and (assq variable file-local-variables-alist)
        "Set by the file's or directory's local variables.")
   (neomacs-mcp-describe--functions "Watchers:"
                                    (get-variable-watchers variable))
   (neomacs-mcp-describe--doc (neomacs-mcp-describe--variable-doc variable))))

(defun neomacs-mcp-describe--hook (hook)
  "Return the lines that describe HOOK, with its functions in order."
  (neomacs-mcp-describe--variable
   hook (lambda (label value)
          (let ((functions (if (functionp value) (list value) value)))
            (and (proper-list-p functions)
                 (not (neomacs-mcp-secret-private-variable-p hook value))
                 (seq-every-p (lambda (item)
                                (or (symbolp item) (functionp item)))
                              functions)
                 (neomacs-mcp-describe--functions label functions))))))

;;;; Faces, keymaps and modes

(defun neomacs-mcp-describe--face (face)
  "Return the lines that describe FACE as the current buffer shows it."
  (let ((frame (window-frame (neomacs-mcp-buffer-current-window))))
    (list (format "%s, a face, as shown in %s" face (buffer-name))
          (mapcar (pcase-lambda (`(,attribute . ,_))
                    (pcase-let ((`(,value . ,origin)
                                 (neomacs-mcp-face-attribute
                                  face attribute frame)))
                      (and (not (eq attribute :inherit))
                           (or value (not (equal origin "default")))
                           (format "  %s %S (%s)" attribute value origin))))
                  face-attribute-name-alist)
          (let ((parents (face-attribute face :inherit frame)))
            (unless (memq parents '(nil unspecified))
              (format "Inherits: %S" parents)))
          (when-let* ((remapping (assq face face-remapping-alist)))
            (concat "Remapped here to: "
                    (neomacs-mcp-introspect-brief (cdr remapping))))
          (neomacs-mcp-describe--names "Set by themes"
                                       (mapcar #'car (get face 'theme-face)))
          (neomacs-mcp-describe--field
           "File" (neomacs-mcp-introspect-source-file face 'defface))
          (neomacs-mcp-describe--doc (face-documentation face)))))

(defun neomacs-mcp-describe--keymap (name prefix)
  "Answer with the bindings under PREFIX in the keymap NAME, or in active ones."
  (let* ((keys (if prefix (neomacs-mcp-keymap-parse-keys prefix) []))
         (whole (if name
                    (neomacs-mcp-keymap-named name)
                  (make-composed-keymap (current-active-maps t))))
         (map (lookup-key whole keys)))
    (unless (keymapp map)
      (neomacs-mcp-fail
       "%s is not a prefix there.  neomacs_key_lookup says what it runs."
       prefix))
    (neomacs-mcp-keymap-list map keys)))

(defun neomacs-mcp-describe--mode (mode)
  "Return the lines that describe MODE, and its state in the current buffer."
  (list
   (format "%s is %s in %s" mode
           (cond ((eq mode major-mode) "the major mode")
                 ((neomacs-mcp-introspect-bound-value mode) "on")
                 (t "off"))
           (buffer-name))
   (neomacs-mcp-describe--names
    "Derived from" (let ((parents nil) (parent mode))
                     (while (and (setq parent (get parent 'derived-mode-parent))
                                 (not (memq parent parents)))
                       (push parent parents))
                     (nreverse parents)))
   (when (eq mode major-mode)
     (neomacs-mcp-describe--names
      "Minor modes"
      (sort (seq-filter #'neomacs-mcp-introspect-bound-value minor-mode-list)
            #'string<)))
   (when-let* ((hook (intern-soft (format "%s-hook" mode)))
               (functions (car (neomacs-mcp-introspect-global-value hook))))
     (neomacs-mcp-describe--functions
      (format "%s:" hook)
      (if (functionp functions) (list functions) functions)))
   (and (fboundp mode) (neomacs-mcp-describe--function mode))))

(defun neomacs-mcp-describe--defined-p (symbol)
  "Return non-nil if SYMBOL is a function, a variable or a face."
  (or (fboundp symbol) (neomacs-mcp-introspect-variable-p symbol)
      (facep symbol)))

(defconst neomacs-mcp-describe--describers
  '((function "function" fboundp neomacs-mcp-describe--function)
    (variable "variable" neomacs-mcp-introspect-variable-p
              neomacs-mcp-describe--variable)
    (hook "hook" neomacs-mcp-introspect-variable-p neomacs-mcp-describe--hook)
    (face "face" facep neomacs-mcp-describe--face)
    (mode "mode" commandp neomacs-mcp-describe--mode)
    (source "definition" neomacs-mcp-describe--defined-p
            neomacs-mcp-manual-source))
  "For each kind, its noun, a predicate, and what describes such a symbol.")

(neomacs-mcp-define-tool "neomacs_describe" (read-only "Describe a symbol")
  "Docs, value, advice and file of a symbol as a buffer sees it. A face comes \
resolved, a keymap flattened; source gives the definition; info a manual's \
node or index entry, as in (elisp)Hooks."
  ((kind (enum function variable face hook keymap mode source info) :required t)
   (name string "Omit for the buffer's own modes or keys")
   (prefix string "Keys, to narrow a keymap")
   (buffer string))
  (set-buffer (neomacs-mcp-introspect-inspected-buffer buffer))
  (if (eq kind 'keymap)
      (neomacs-mcp-describe--keymap name prefix)
    (neomacs-mcp-introspect-lines
     (pcase (assq kind neomacs-mcp-describe--describers)
       ((guard (eq kind 'info)) (neomacs-mcp-manual-info-node (or name "")))
       ((guard (and (eq kind 'mode) (not name)))
        (neomacs-mcp-describe--mode major-mode))
       (`(,_ ,noun ,predicate ,describe)
        (funcall describe
                 (neomacs-mcp-introspect-symbol name predicate noun)))))))

;;;; Apropos

(defun neomacs-mcp-describe--hook-p (symbol)
  "Return non-nil if SYMBOL is a variable that is named like a hook."
  (and (boundp symbol)
       (string-match-p "-\\(?:hooks?\\|functions\\)\\'" (symbol-name symbol))))

(defconst neomacs-mcp-describe--kinds
  '((command . commandp) (function . fboundp)
    (hook . neomacs-mcp-describe--hook-p)
    (variable . neomacs-mcp-introspect-variable-p) (face . facep))
  "The kinds of symbols, each with its predicate.")

(defun neomacs-mcp-describe--matches (pattern predicate limit then)
  "Find the symbols that satisfy PREDICATE and match each word of PATTERN.
Go on by giving THEN the first LIMIT of them by name, and their number."
  (let ((words (split-string pattern)) (first nil) (count 0))
    (condition-case err
        (dolist (word words) (string-match-p word ""))
      (invalid-regexp
       (neomacs-mcp-fail "The pattern is not an Emacs regexp: %s." (cadr err))))
    (neomacs-mcp-introspect-scan
     (lambda (symbols)
       (let* ((case-fold-search t)
              (found (cl-loop
                      for symbol in symbols
                      when (and (cl-loop for word in words always
                                         (string-match-p word
                                                         (symbol-name symbol)))
                                (funcall predicate symbol))
                      collect symbol)))
         (cl-incf count (length found))
         (setq first (seq-take (sort (nconc first found) #'string<) limit))))
     (lambda () (funcall then first count)))))

(defun neomacs-mcp-describe--row (kind name doc)
  "Return the line for NAME, which is of KIND, with the first line of DOC."
  (let ((summary (neomacs-mcp-introspect-summary doc)))
    (concat (format "%s %s" kind name) (and summary ": ") summary)))

(defun neomacs-mcp-describe--rows (symbol kind)
  "Return a line each for SYMBOL as a function, a variable and a face.
If KIND is non-nil, return only the line of that kind."
  (list
   (when (and (memq kind '(nil function command)) (fboundp symbol))
     (neomacs-mcp-describe--row
      (cond ((commandp symbol) 'command) ((macrop symbol) 'macro) (t 'function))
      (neomacs-mcp-introspect-signature symbol)
      (neomacs-mcp-introspect-raw-documentation symbol)))
   (when (and (memq kind '(nil variable hook))
              (neomacs-mcp-introspect-variable-p symbol))
     (neomacs-mcp-describe--row
      (if (neomacs-mcp-describe--hook-p symbol) 'hook 'variable)
      symbol (neomacs-mcp-describe--variable-doc symbol)))
   (when (and (memq kind '(nil face)) (facep symbol))
     (neomacs-mcp-describe--row 'face symbol (face-documentation symbol)))))

(neomacs-mcp-define-tool "neomacs_apropos" (read-only "Find symbols")
  "Find loaded symbols by name, each with its signature and first line of docs."
  ((pattern string "Emacs regexps, split by spaces; all must match" :required t)
   (kind (enum function command variable hook face))
   (limit integer :default 100 :minimum 1))
  (neomacs-mcp-describe--matches
   pattern (alist-get kind neomacs-mcp-describe--kinds
                      #'neomacs-mcp-describe--defined-p)
   limit
   (lambda (symbols count)
     (let ((rows nil))
       (neomacs-mcp-slice-each
        (lambda (symbol) (push (neomacs-mcp-describe--rows symbol kind) rows))
        symbols
        (lambda (_left)
          (neomacs-mcp-introspect-lines
           (reverse rows)
           (cond ((not symbols) "No loaded symbol matches.")
                 ((> count (length rows))
                  (format "[Cut: %s. Narrow the pattern, or raise limit.]"
                          (neomacs-mcp-print-count (- count (length rows))
                                                   "more symbol")))))))))))

(provide 'neomacs-mcp-describe)
;;; neomacs-mcp-describe.el ends here
