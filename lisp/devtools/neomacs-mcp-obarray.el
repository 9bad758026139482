;;; neomacs-mcp-obarray.el --- Offer Lisp functions as tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; With `neomacs-mcp-obarray-tools', each function that seems to take text, a
;; buffer or any object is a tool.  Nothing is registered: the registry asks for
;; them, so the list always follows the live obarray, and nothing is spent while
;; the option is off.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-wait)
(require 'seq)
(require 'subr-x)

(defcustom neomacs-mcp-obarray-tools nil
  "Whether each function that seems to take text or a buffer is a tool.
That is hundreds of tools, which not every client can cope with."
  :type 'boolean
  :group 'neomacs-mcp
  :risky t)

(defconst neomacs-mcp-obarray--prefix "neomacs_fn_"
  "What the names of these tools start with.")

(defvar neomacs-mcp-obarray--examined (make-hash-table :test #'eq)
  "A table that maps a symbol to (DEFINITION . TOOL).  TOOL may be nil.")

(defvar neomacs-mcp-obarray--symbols (make-hash-table :test #'equal)
  "A table that maps the name of a tool to its function's symbol.")

(defvar neomacs-mcp-obarray--listed nil
  "The tools that were last listed.")

(defun neomacs-mcp-obarray--identifier (name)
  "Return NAME with an underscore for each character that some client refuses."
  (replace-regexp-in-string "[^a-z0-9]" "_" (downcase name) t t))

(defun neomacs-mcp-obarray--name (symbol)
  "Return the name of the tool for SYMBOL, in at most 50 characters.
Clients add a prefix, allow 64, and may take a hyphen for an underscore.
A name that loses more than its hyphens gets a hash, to stay distinct."
  (let* ((name (symbol-name symbol))
         (identifier (neomacs-mcp-obarray--identifier name)))
    (concat neomacs-mcp-obarray--prefix
            (if (and (<= (length name) 39)
                     (equal (string-replace "_" "-" identifier) name))
                identifier
              (concat (seq-take identifier 30) "_"
                      (substring (md5 name nil nil 'utf-8) 0 8))))))

(defun neomacs-mcp-obarray--text-p (name)
  "Return non-nil if an argument called NAME seems to be text."
  (string-match-p
   "\\(?:\\`\\|_\\)\\(?:s\\|str\\|strings?\\|text\\|contents?\\)[0-9]?\\'"
   name))

(defun neomacs-mcp-obarray--buffer-p (name)
  "Return non-nil if an argument called NAME seems to be a buffer."
  (string-match-p "\\(?:\\`\\|_\\)buf\\(?:fer\\)?[0-9]?\\'" name))

(defun neomacs-mcp-obarray--suitable-p (name)
  "Return non-nil if an argument called NAME makes its function a tool."
  (or (neomacs-mcp-obarray--text-p name) (neomacs-mcp-obarray--buffer-p name)
      (string-match-p
       "\\`\\(?:buffer_or_\\|\\(?:obj\\|object\\|sequence\\)[s0-9]?\\'\\)"
       name)))

(defun neomacs-mcp-obarray--parameters (function)
  "Return the arguments of FUNCTION, or nil unless they are a plain list.
Each is a cons of its name in JSON and nil, `&optional' or `&rest'."
  (let ((arguments (neomacs-mcp-introspect-arglist function))
        (kind nil) (parameters nil))
    (when (and (proper-list-p arguments) (seq-every-p #'symbolp arguments)
               (not (seq-some (lambda (argument)
                                (string-match-p "[.]\\|&[^or]"
                                                (symbol-name argument)))
                              arguments)))
      (dolist (argument arguments (nreverse parameters))
        (if (memq argument '(&optional &rest))
            (setq kind argument)
          (let ((name (seq-take (neomacs-mcp-obarray--identifier
                                 (symbol-name argument))
                                50)))
            (while (or (member name '("instance" "max_bytes" "timeout"))
                       (assoc name parameters))
              (setq name (concat name "_")))
            (push (cons name kind) parameters)))))))

(defun neomacs-mcp-obarray--schema (parameters)
  "Return the schema for PARAMETERS."
  `(:type "object"
          :properties
          (,@(mapcan (pcase-lambda (`(,name . ,kind))
                       (let* ((scalar '(:type ["string" "number" "boolean"]))
                              (one (if (neomacs-mcp-obarray--text-p name)
                                       '(:type "string")
                                     `(:type ["string"
                                              "number" "boolean" "array"]
                                             :items ,scalar))))
                         (list (make-symbol (concat ":" name))
                               (if (eq kind '&rest)
                                   `(:type "array" :items ,one)
                                 one))))
                     parameters)
           :instance (:type "string") :max_bytes (:type "integer"))
          :required ,(vconcat (mapcar #'car (seq-remove #'cdr parameters))
                              ["instance"])
          :additionalProperties :false))

(defun neomacs-mcp-obarray--value (name json)
  "Return the Lisp value of JSON, for the argument NAME.
A string stays a string, unless it names a buffer where one is expected."
  (cond ((eq json :false) nil)
        ((vectorp json)
         (mapcar (apply-partially #'neomacs-mcp-obarray--value name) json))
        ((and (stringp json) (neomacs-mcp-obarray--buffer-p name)
              (get-buffer json)))
        (t json)))

(defun neomacs-mcp-obarray--call (function parameters arguments)
  "Return the result of FUNCTION, whose PARAMETERS are in the table ARGUMENTS."
  (let* ((given (seq-drop-while (lambda (parameter)
                                  (not (gethash (car parameter) arguments)))
                                (reverse parameters)))
         (value (apply function
                       (mapcan (pcase-lambda (`(,name . ,kind))
                                 (let ((value (neomacs-mcp-obarray--value
                                               name (gethash name arguments))))
                                   (if (eq kind '&rest) value (list value))))
                               (reverse given)))))
    (if (stringp value)
        value
      (neomacs-mcp-print value (neomacs-mcp-call-max-bytes)))))

(defun neomacs-mcp-obarray--likely-p (function)
  "Return nil if a quick look shows that the symbol FUNCTION is unsuitable."
  (unless (and (not (autoloadp (indirect-function function)))
               (eql (cdr (ignore-errors (func-arity function))) 0))
    (let* ((doc (neomacs-mcp-introspect-raw-documentation function))
           (usage (and (stringp doc) (string-search "\n\n(fn" doc)))
           (case-fold-search t))
      (or (not usage)
          (string-match-p
           "[^a-z]\\(?:s[^a-z]\\|str\\|text\\|content\\|buf\\|obj\\|seq\\)"
           doc usage)))))

(defun neomacs-mcp-obarray--make (function)
  "Return a new tool for the symbol FUNCTION, or nil if it is unsuitable."
  (when-let*
      (((and (functionp function) (neomacs-mcp-obarray--likely-p function)
             (not (string-prefix-p "neomacs-mcp-" (symbol-name function)))))
       (parameters (neomacs-mcp-obarray--parameters function))
       ((seq-some #'neomacs-mcp-obarray--suitable-p
                  (mapcar #'car parameters)))
       (tool (neomacs-mcp-tool-make
              (neomacs-mcp-obarray--name function)
              (concat "Call " (neomacs-mcp-introspect-signature function) ". "
                      (neomacs-mcp-introspect-summary
                       (neomacs-mcp-introspect-raw-documentation function)))
              (neomacs-mcp-obarray--schema parameters)
              (apply-partially #'neomacs-mcp-obarray--call function parameters)
              '(:readOnlyHint :false) 'declared)))
    (puthash (neomacs-mcp-tool-name tool) function neomacs-mcp-obarray--symbols)
    tool))

(defun neomacs-mcp-obarray--known (symbol)
  "Return the entry for SYMBOL if it has been examined as it is defined now."
  (let ((entry (gethash symbol neomacs-mcp-obarray--examined)))
    (and (eq (car entry) (indirect-function symbol)) entry)))

(defun neomacs-mcp-obarray--tool (symbol)
  "Return the tool for SYMBOL as it is defined now, or nil."
  (cdr (or (neomacs-mcp-obarray--known symbol)
           (puthash symbol (cons (indirect-function symbol)
                                 (neomacs-mcp-obarray--make symbol))
                    neomacs-mcp-obarray--examined))))

(defvar neomacs-mcp-obarray--fresh nil
  "Non-nil if the tools were listed, and no file has been loaded since.")

(defun neomacs-mcp-obarray--announce (&rest _)
  "Tell clients that the tools may have changed."
  (setq neomacs-mcp-obarray--fresh nil)
  (run-hooks 'neomacs-mcp-tool-changed-hook))

(defun neomacs-mcp-obarray--after-load (_file)
  "Announce that there may be new functions, unless clients have been told."
  (when neomacs-mcp-obarray--fresh (neomacs-mcp-obarray--announce)))

(neomacs-mcp-footprint "Notices new functions, if they are offered as tools."
  :hook #'neomacs-mcp-obarray--after-load '(after-load-functions))

(defun neomacs-mcp-obarray--all (may-defer)
  "Return the tools for all the suitable functions.
Reading the documentation of many new functions is slow.  If MAY-DEFER is
non-nil, return nil in that case, and run the request again afterwards."
  (let ((tools nil) (new nil))
    (mapatoms (lambda (symbol)
                (when (fboundp symbol)
                  (let ((entry (neomacs-mcp-obarray--known symbol)))
                    (cond ((not entry) (push symbol new))
                          ((cdr entry) (push (cdr entry) tools)))))))
    (if (and may-defer (nthcdr 200 new))
        (ignore (neomacs-mcp-resume
                 (neomacs-mcp-defer)
                 (lambda ()
                   (neomacs-mcp-slice-each #'neomacs-mcp-obarray--tool new
                                           (lambda (_left) 'again)))))
      (unless neomacs-mcp-footprint-installed (neomacs-mcp-footprint-install))
      (setq neomacs-mcp-obarray--fresh t
            neomacs-mcp-obarray--listed
            (nconc (delq nil (mapcar #'neomacs-mcp-obarray--tool new))
                   tools)))))

(defun neomacs-mcp-obarray--list ()
  "Return the tools.  For a later page of a list, return the same ones."
  (let* ((request neomacs-mcp-request-current)
         (listing (and request (equal (neomacs-mcp-request-method request)
                                      "tools/list"))))
    (or (and listing (neomacs-mcp-protocol-param request "cursor")
             neomacs-mcp-obarray--listed)
        (neomacs-mcp-obarray--all listing))))

(defun neomacs-mcp-obarray--candidates (name)
  "Return the functions that could be behind the tool NAME."
  (if-let* ((symbol (gethash name neomacs-mcp-obarray--symbols)))
      (list symbol)
    (let* ((stem (replace-regexp-in-string
                  "_[0-9a-f]\\{8\\}\\'" ""
                  (string-remove-prefix neomacs-mcp-obarray--prefix name)))
           (case-fold-search t))
      (and (<= 1 (length stem) 39)
           (seq-filter
            (lambda (symbol) (equal (neomacs-mcp-obarray--name symbol) name))
            (apropos-internal
             (concat "\\`" (string-replace "_" "." (regexp-quote stem)))
             #'fboundp))))))

(defun neomacs-mcp-obarray--offer (name)
  "Return a list of the tool called NAME, or of all tools if NAME is nil."
  (cond ((not (default-value 'neomacs-mcp-obarray-tools)) nil)
        ((not name) (neomacs-mcp-obarray--list))
        ((string-prefix-p neomacs-mcp-obarray--prefix name)
         (delq nil (mapcar #'neomacs-mcp-obarray--tool
                           (neomacs-mcp-obarray--candidates name))))))

(add-hook 'neomacs-mcp-tool-more-functions #'neomacs-mcp-obarray--offer)
(add-variable-watcher 'neomacs-mcp-obarray-tools
                      #'neomacs-mcp-obarray--announce)

(provide 'neomacs-mcp-obarray)
;;; neomacs-mcp-obarray.el ends here
