;;; neomacs-mcp-instrument.el --- Trace and step functions  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_instrument'.  Tracing and Edebug are both advice, so the
;; definition itself is never replaced and taking them off restores it exactly.
;; Traces end when the last client leaves.  Edebug, which is for the user,
;; stays.
;;
;; The package trace.el does not fit: it prints values of any size, keeps every
;; call, and cannot look beneath other advice.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-manual)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-visit)
(require 'neomacs-mcp-watchdog)
(require 'seq)
(require 'subr-x)

(declare-function edebug-read-top-level-form "edebug")

(defconst neomacs-mcp-instrument-trace-buffer "*neomacs-mcp-trace*"
  "The name of the buffer that has the calls of traced functions.")

(defconst neomacs-mcp-instrument--trace-size 200000
  "The number of characters past which the older half of the trace is dropped.")

(defvar neomacs-mcp-instrument--installed nil
  "A list of ((FUNCTION . KIND) UNDO...) for each instrumented function.
KIND is `trace' or `edebug'.  Each UNDO is a function that takes it off.")

;;;; Tracing

(defvar neomacs-mcp-instrument--depth 0
  "How many traced calls are running.")

(defvar neomacs-mcp-instrument--writing nil
  "Non-nil while the trace is being written.  Calls are then not traced.")

(defvar neomacs-mcp-instrument--error nil
  "The last error that was signalled within a traced call.")

(defvar neomacs-mcp-instrument--outer-hook nil
  "The value that `signal-hook-function' has outside the traced calls.")

(defun neomacs-mcp-instrument--notice (symbol data)
  "Remember the error SYMBOL with DATA.  This is a `signal-hook-function'."
  (setq neomacs-mcp-instrument--error (if symbol (cons symbol data) data))
  (when neomacs-mcp-instrument--outer-hook
    (funcall neomacs-mcp-instrument--outer-hook symbol data)))

(defun neomacs-mcp-instrument--write (make-line)
  "Add to the trace the line that the function MAKE-LINE returns."
  (let ((neomacs-mcp-instrument--writing t)
        (neomacs-mcp-instrument--error neomacs-mcp-instrument--error)
        (deactivate-mark nil)
        (inhibit-read-only t))
    (save-match-data
      (let ((line (funcall make-line)))
        (with-current-buffer (get-buffer-create
                              neomacs-mcp-instrument-trace-buffer t)
          (setq buffer-undo-list t)
          (when (> (buffer-size) neomacs-mcp-instrument--trace-size)
            (delete-region (point-min) (progn (goto-char (/ (point-max) 2))
                                              (line-beginning-position 2)))
            (goto-char (point-min))
            (insert "[Older calls were dropped.]\n"))
          (goto-char (point-max))
          (insert (make-string (* 2 (min 20 neomacs-mcp-instrument--depth)) ?\s)
                  line "\n"))))))

(defun neomacs-mcp-instrument--show (value secret)
  "Return VALUE as text for the trace, or a placeholder if SECRET is non-nil."
  (if (and secret (not (booleanp value)))
      neomacs-mcp-redact-placeholder
    (neomacs-mcp-introspect-brief value)))

(defvar neomacs-mcp-instrument--verdicts nil
  "A cons of the privacy options and a table of what is private under them.")

(defun neomacs-mcp-instrument--private-p (name)
  "Return non-nil if NAME, a file name or a function's symbol, has secrets."
  (let* ((table (cdr neomacs-mcp-instrument--verdicts))
         (verdict (gethash name table 'new)))
    (cond ((not (eq verdict 'new)) verdict)
          ((stringp name)
           (puthash name (neomacs-mcp-private-file-p name) table))
          (t (puthash name (or (neomacs-mcp-secret-name-p (symbol-name name))
                               (string-match-p "\\`\\(?:auth-source\\|ep[ag]-\
\\|plstore-\\|[gs]etenv\\|kill-\\(?:new\\|append\\)\\|current-kill\
\\|insert-for-yank\\|gui-\\)" (symbol-name name)))
                      table)))))

(defun neomacs-mcp-instrument--private-call-p (arguments)
  "Return non-nil if the running call, which has ARGUMENTS, handles secrets.
It does if any function on the stack seems to, such as `read-passwd'."
  (let ((options (list (default-value 'neomacs-mcp-private-files)
                       (default-value 'neomacs-mcp-private-regexps)))
        (prompt (car arguments)))
    (unless (equal options (car neomacs-mcp-instrument--verdicts))
      (setq neomacs-mcp-instrument--verdicts
            (cons (copy-tree options)
                  (neomacs-mcp-weak-table))))
    (or (neomacs-mcp-privacy-private-buffer-p
         (current-buffer) #'neomacs-mcp-instrument--private-p)
        (and (stringp prompt) (string-suffix-p ": " prompt)
             (neomacs-mcp-privacy-secret-prompt-p prompt))
        (catch 'private
          (mapbacktrace (lambda (_evaluated function _arguments _flags)
                          (and (symbolp function)
                               (neomacs-mcp-instrument--private-p function)
                               (throw 'private t))))))))

(defun neomacs-mcp-instrument--call (label secrets function arguments)
  "Call FUNCTION with ARGUMENTS, and trace that under LABEL.
SECRETS is a list that tells for each argument if it is secret."
  (let ((all nil) (result nil))
    (neomacs-mcp-instrument--write
     (lambda ()
       (setq all (neomacs-mcp-instrument--private-call-p arguments))
       (format "-> %s (%s)" label
               (mapconcat (lambda (argument)
                            (neomacs-mcp-instrument--show
                             argument (or all (pop secrets))))
                          (if (nthcdr 20 arguments)
                              (seq-take arguments 20)
                            arguments)
                          " "))))
    (setq neomacs-mcp-instrument--error nil)
    (unwind-protect
        (let ((neomacs-mcp-instrument--depth (1+ neomacs-mcp-instrument--depth))
              (neomacs-mcp-instrument--outer-hook
               (if (eq signal-hook-function #'neomacs-mcp-instrument--notice)
                   neomacs-mcp-instrument--outer-hook
                 signal-hook-function))
              (signal-hook-function #'neomacs-mcp-instrument--notice))
          (car (setq result (list (apply function arguments)))))
      (neomacs-mcp-instrument--write
       (lambda ()
         (let ((outcome (if result (car result) neomacs-mcp-instrument--error)))
           (format "<- %s %s %s" label
                   (cond (result "returned") (outcome "left after the error")
                         (t "left by"))
                   (if (or result outcome)
                       (neomacs-mcp-instrument--show outcome all)
                     "a throw"))))))))

(defun neomacs-mcp-instrument--secrets (function)
  "Return a list that tells for each argument of FUNCTION if it is a secret."
  (let ((arguments (neomacs-mcp-introspect-arglist function)))
    (mapcar (lambda (argument)
              (neomacs-mcp-secret-name-p (format "%s" argument)))
            (and (proper-list-p arguments)
                 (seq-difference arguments '(&optional &rest))))))

(defun neomacs-mcp-instrument--advise (function depth advice)
  "Put ADVICE around FUNCTION at DEPTH.  Return a function to take it off."
  (neomacs-mcp-footprint-call-without-trampolines
   (lambda ()
     (advice-add function :around advice `((depth . ,depth)))))
  (lambda ()
    (neomacs-mcp-footprint-call-without-trampolines
     (lambda () (advice-remove function advice)))))

(defun neomacs-mcp-instrument--trace (function)
  "Trace FUNCTION, and return a list of functions that undo that.
If it has advice, trace the calls beneath that too."
  (let ((secrets (neomacs-mcp-instrument--secrets function)))
    (get-buffer-create neomacs-mcp-instrument-trace-buffer t)
    (mapcar (pcase-lambda (`(,depth ,label))
              (neomacs-mcp-instrument--advise
               function depth
               (lambda (original &rest arguments)
                 "Trace for neomacs_instrument."
                 (if neomacs-mcp-instrument--writing
                     (apply original arguments)
                   (neomacs-mcp-instrument--call label secrets original
                                                 arguments)))))
            `((-100 ,function)
              ,@(and (neomacs-mcp-introspect-advice function)
                     `((99 ,(format "%s beneath its advice" function))))))))

;;;; Edebug

(defun neomacs-mcp-instrument--enter (enter function arguments body)
  "Call BODY without stopping, if an agent's call is running.
Otherwise call ENTER, Edebug's entry, with FUNCTION, ARGUMENTS and BODY."
  (if (or neomacs-mcp-watchdog-deadline neomacs-mcp-request-current)
      (cl-letf (((symbol-function 'edebug-before) #'ignore)
                ((symbol-function 'edebug-after)
                 (lambda (_before _after value) value)))
        (funcall body))
    (funcall enter function arguments body)))

(neomacs-mcp-footprint "Keeps Edebug from stopping an agent's call."
  :around #'neomacs-mcp-instrument--enter '(edebug-default-enter)
  :package 'edebug)

(defun neomacs-mcp-instrument--stepper (function)
  "Return a copy of FUNCTION that is instrumented for Edebug.
Read it from the current buffer, and leave its definition as it is."
  (neomacs-mcp-widened
    (let ((start (car (neomacs-mcp-manual-find-definition function 'defun))))
      (pcase (when (and start (goto-char start)
                        (looking-at-p "(\\(?:cl-\\)?def\\(?:un\\|subst\\)\\_>"))
               (dlet ((edebug-all-defs t) (edebug-all-forms nil))
                 (edebug-read-top-level-form)))
        (`(,(or 'defun 'defsubst 'cl-defun)
           ,(pred (eq function)) ,arguments . ,body)
         (eval (eval-sexp-add-defvars
                `(cl-function (lambda ,arguments
                                (cl-block ,function
                                  ,@(cdr (macroexp-parse-body body)))))
                start)
               lexical-binding))
        (_ (neomacs-mcp-fail
            "No top-level defun in %s defines %s.  Trace it instead."
            (buffer-name) function))))))

(defun neomacs-mcp-instrument--edebug (function)
  "Instrument FUNCTION for Edebug.  Return a list of functions to undo that."
  (require 'edebug)
  (let* ((source (neomacs-mcp-visit
                  (or (neomacs-mcp-introspect-source-file function 'defun)
                      (neomacs-mcp-fail "Edebug needs the source, but no Lisp \
file defines %s.  Trace it instead." function))))
         (definition (neomacs-mcp-introspect-unadvised function))
         (properties (mapcar (lambda (name) (cons name (get function name)))
                             '(edebug edebug-behavior edebug-coverage
                                      edebug-freq-count)))
         (stepper (with-current-buffer source
                    (neomacs-mcp-instrument--stepper function))))
    (neomacs-mcp-visit-keep-open source)
    (list
     (neomacs-mcp-instrument--advise
      function 100
      (lambda (original &rest arguments)
        "Edebug for neomacs_instrument, until the function is defined anew."
        (apply (if (and (eq original definition) (buffer-live-p source))
                   stepper
                 original)
               arguments)))
     (lambda ()
       (pcase-dolist (`(,name . ,value) properties)
         (put function name value))))))

;;;; The tool

(defun neomacs-mcp-instrument--remove (&optional kind function)
  "Take the instrumentation of KIND off FUNCTION, where nil stands for any.
Return the functions that were restored."
  (mapcan (lambda (entry)
            (pcase-let ((`((,symbol . ,its-kind) . ,undoers) entry))
              (when (and (memq kind (list nil its-kind))
                         (memq function (list nil symbol)))
                (mapc #'funcall undoers)
                (setq neomacs-mcp-instrument--installed
                      (remq entry neomacs-mcp-instrument--installed))
                (list symbol))))
          neomacs-mcp-instrument--installed))

(defun neomacs-mcp-instrument--untrace ()
  "Remove all traces, since no client is left to read them."
  (neomacs-mcp-instrument--remove 'trace))

(add-hook 'neomacs-mcp-footprint-removed-hook #'neomacs-mcp-instrument--untrace)

(defun neomacs-mcp-instrument--add (kind name)
  "Put instrumentation of KIND, `trace' or `edebug', on the function NAME."
  (let ((function (neomacs-mcp-introspect-symbol name #'fboundp "function")))
    (cond ((not (functionp function))
           (neomacs-mcp-fail "%s is a macro or special form.  Pick a function."
                             name))
          ((or (memq function
                     '(apply funcall make-closure make-interpreted-closure))
               (string-prefix-p "neomacs-mcp-" name))
           (neomacs-mcp-fail
            "Instrumenting relies on %s itself.  Pick a caller of it." name)))
    (autoload-do-load (indirect-function function) function)
    (neomacs-mcp-instrument--remove kind function)
    (push (cons (cons function kind)
                (if (eq kind 'trace)
                    (neomacs-mcp-instrument--trace function)
                  (neomacs-mcp-instrument--edebug function)))
          neomacs-mcp-instrument--installed)
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-instrument--remove)
    function))

(neomacs-mcp-define-tool "neomacs_instrument"
    (destructive idempotent open-world "Trace a function")
  "Trace a function's calls, also beneath its advice, into the buffer \
*neomacs-mcp-trace*; or have Edebug stop in it when the user calls it (never \
for you)."
  ((action (enum trace untrace edebug unedebug) :required t)
   (function string "Omit to undo all"))
  (pcase action
    ('trace
     (let ((symbol (neomacs-mcp-instrument--add 'trace function)))
       (format "Tracing %s while a client is connected.  Read the calls with \
neomacs_buffer_read buffer=%s.%s"
               symbol neomacs-mcp-instrument-trace-buffer
               (if (subrp (neomacs-mcp-introspect-unadvised symbol))
                   "  Calls from C or compiled code may not be seen." ""))))
    ('edebug
     (format "Edebug will stop in %s when the user calls it; your own calls \
run through."
             (neomacs-mcp-instrument--add 'edebug function)))
    (_ (if-let* ((restored (neomacs-mcp-instrument--remove
                            (if (eq action 'untrace) 'trace 'edebug)
                            (and function (neomacs-mcp-introspect-symbol
                                           function #'always "function")))))
           (format "Restored %s." (mapconcat #'symbol-name restored ", "))
         "Nothing was instrumented in that way."))))

(provide 'neomacs-mcp-instrument)
;;; neomacs-mcp-instrument.el ends here
