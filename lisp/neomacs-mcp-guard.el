;;; neomacs-mcp-guard.el --- Run an agent's Lisp safely  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; All Lisp that runs for an agent goes through `neomacs-mcp-guard'.  However
;; that Lisp ends, the guard returns its value or signals an error with a
;; report, by the deadline, without asking the person anything.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-watchdog)

(defvar neomacs-mcp-backtrace-filter #'identity
  "The function that takes secrets out of the text of an error report.")

(defvar neomacs-mcp-guard--signalled nil
  "The data of the last signal in the running call, and its frames: a cons.")

(defvar neomacs-mcp-guard--stopped-at nil
  "The frames at which the running call was first stopped.")

;;;; Stopping

(defun neomacs-mcp-guard--stop ()
  "Leave the running call from wherever it is."
  (neomacs-mcp-uninterrupted
    (setq quit-flag nil debug-on-next-call nil)
    (unless neomacs-mcp-guard--stopped-at
      (setq neomacs-mcp-guard--stopped-at (backtrace-frames))))
  (throw 'neomacs-mcp-guard--stopped 'stopped))

(defun neomacs-mcp-guard--debugger (cause &rest arguments)
  "Stand in for the debugger, which Emacs calls with CAUSE and ARGUMENTS.
The watchdog's signal makes Emacs call it before the next function.  Any
other call comes from the user's debug settings, and has no effect."
  (if (memq cause '(t lambda))
      (neomacs-mcp-guard--stop)
    (car arguments)))

(defun neomacs-mcp-guard--notice-signal (symbol data)
  "Keep the frames of the signal SYMBOL with DATA, in case nothing handles it."
  ;; The watchdog's quit can overtake its call of the debugger.
  (when (and (eq symbol 'quit) debug-on-event (>= (float-time) neomacs-mcp-deadline))
    (neomacs-mcp-guard--stop))
  (neomacs-mcp-input-notice-signal data)
  (unless (or (eq symbol 'neomacs-mcp-error)
              ;; A handler that signals again hides where it started.
              (and data (eq data (car neomacs-mcp-guard--signalled))))
    (setq neomacs-mcp-guard--signalled (cons data (backtrace-frames)))))

(defmacro neomacs-mcp-guard--noticing-signals (form)
  "Evaluate FORM, and pass its signals to `neomacs-mcp-guard--notice-signal'.
The hook also sees those that FORM handles, such as the deadline's quit.
But it overflows the stack of Neomacs at the limit of nesting, so an
editor has to pass the probe first, if there is another way."
  (let ((hooked `(let ((signal-hook-function #'neomacs-mcp-guard--notice-signal))
                   ,form)))
    (if (fboundp 'handler-bind)
        `(if (eq neomacs-mcp-survives-signals t)
             ,hooked
           (handler-bind ((t (lambda (err)
                               (neomacs-mcp-guard--notice-signal (car err) (cdr err)))))
             ,form))
      hooked)))

(defun neomacs-mcp-guard--finish-first (function &rest arguments)
  "Call FUNCTION with ARGUMENTS, and let no deadline stop it half-way."
  (if neomacs-mcp-deadline
      (neomacs-mcp-uninterrupted (apply function arguments))
    (apply function arguments)))

(defvar neomacs-mcp-guard--installed nil
  "Whether writing and reverting files is shielded.")

(defun neomacs-mcp-guard--uninstall ()
  "Remove the shield from reverting."
  (setq neomacs-mcp-guard--installed nil)
  (remove-function (default-value 'revert-buffer-insert-file-contents-function)
                   #'neomacs-mcp-guard--finish-first))

(defun neomacs-mcp-guard--install ()
  "Shield writing and reverting files, but not the hooks around them."
  (setq neomacs-mcp-guard--installed t)
  ;; The two Lisp functions call `write-region' natively, past its advice.
  (neomacs-mcp-advise-while-serving
   '((:around neomacs-mcp-guard--finish-first
              write-region copy-file basic-save-buffer-1 append-to-file)))
  (add-function :around
                (default-value 'revert-buffer-insert-file-contents-function)
                #'neomacs-mcp-guard--finish-first)
  (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-guard--uninstall))

(defun neomacs-mcp-guard--end-children (spared)
  "End the child processes that are not in the list SPARED."
  (dolist (process (process-list))
    (when (and (eq (process-type process) 'real) (not (memq process spared)))
      (delete-process process))))

;;;; Reporting

(defun neomacs-mcp-guard--fail (text frames)
  "Fail the call with TEXT and a backtrace of those FRAMES that it made."
  (let ((inner nil))
    (while (and frames (not (eq (cadar frames) 'neomacs-mcp-guard--call)))
      (push (pop frames) inner))
    (let ((backtrace (neomacs-mcp-backtrace-text (nreverse inner))))
      (neomacs-mcp-fail
       "%s" (funcall neomacs-mcp-backtrace-filter
                     (concat text (and backtrace "\nBacktrace:\n") backtrace))))))

(defun neomacs-mcp-guard--report (outcome timeout)
  "Fail the call, which ended in OUTCOME and had TIMEOUT seconds.
OUTCOME is an error, `stopped' or `escaped'."
  (pcase outcome
    ('escaped
     (neomacs-mcp-fail "The code tried to leave to top level or out of a \
recursive edit, and was ended there.  What it had done stays done."))
    ('stopped
     (neomacs-mcp-guard--fail
      (format "Stopped at the deadline of %s s.  What it had done stays done.  \
Do less in one call, or pass a timeout of up to %d s where the tool takes one."
              timeout neomacs-mcp-max-timeout)
      neomacs-mcp-guard--stopped-at))
    (_
     (neomacs-mcp-guard--fail
      (if (memq 'quit (get (car outcome) 'error-conditions))
          "Quit: the person pressed C-g, or the code itself quit.  What it had \
done stays done.  Ask before you try again."
        (concat "Error: " (neomacs-mcp-error-text outcome)))
      (cdr neomacs-mcp-guard--signalled)))))

;;;; Running

(defun neomacs-mcp-guard--call (function event)
  "Return the value of FUNCTION, which a quit or the signal EVENT can stop."
  (let ((debugger #'neomacs-mcp-guard--debugger)
        (throw-on-input nil)
        (standard-output #'ignore)
        ;; A kill or a prefix of the person's must not run into the agent's.
        (this-command nil) (last-command nil)
        (prefix-arg nil) (current-prefix-arg nil)
        ;; The signal sets these four, so they are bound before it is armed.
        (internal-when-entered-debugger -1)
        (debug-on-quit nil)
        (debug-on-next-call nil)
        (inhibit-quit nil))
    (let ((inhibit-debugger nil)
          (debug-on-event event))
      (neomacs-mcp-guard--noticing-signals (funcall function)))))

(defun neomacs-mcp-guard--attempt (function event)
  "Call FUNCTION, which the signal EVENT can stop.
Return a vector of its value, or an outcome for `neomacs-mcp-guard--report'."
  (let ((outcome 'escaped))
    (catch 'top-level
      (catch 'exit
        (setq outcome
              (condition-case err
                  (vector (neomacs-mcp-call-without-input
                           (lambda () (neomacs-mcp-guard--call function event))))
                (t err)))))
    outcome))

(defun neomacs-mcp-guard--attempt-in-time (function timeout)
  "Do as `neomacs-mcp-guard--attempt' with FUNCTION, for TIMEOUT seconds."
  (let* ((now (float-time))
         (event (neomacs-mcp-watchdog-watch now (+ now timeout)))
         (processes (process-list))
         (outcome (catch 'neomacs-mcp-guard--stopped
                    (let ((neomacs-mcp-deadline (+ now timeout))
                          (neomacs-mcp-expire-function
                           #'neomacs-mcp-guard--stop))
                      (neomacs-mcp-guard--attempt function event)))))
    ;; A signal in the last instant leaves only its flag.
    (setq quit-flag nil)
    ;; A cleanup form may have replaced the stop with an error.
    (when (and neomacs-mcp-guard--stopped-at (not (vectorp outcome)))
      (setq outcome 'stopped))
    (when (or (eq outcome 'stopped) (eq (car-safe outcome) 'quit))
      (neomacs-mcp-guard--end-children processes))
    outcome))

(defun neomacs-mcp-guard (function &optional timeout)
  "Return the value of FUNCTION, which runs for an agent.
It has TIMEOUT seconds, by default `neomacs-mcp-timeout'; inside another
guard, that one's deadline holds.  If it does not return, signal a
`neomacs-mcp-error' that says why, or let a `neomacs-mcp-rpc-error' pass."
  (unless neomacs-mcp-guard--installed
    (neomacs-mcp-guard--install))
  (let* ((timeout (or timeout (default-value 'neomacs-mcp-timeout)))
         (neomacs-mcp-guard--signalled nil)
         (outcome
          (save-current-buffer
            (save-match-data
              (if neomacs-mcp-deadline
                  (neomacs-mcp-guard--attempt function debug-on-event)
                (setq neomacs-mcp-guard--stopped-at nil)
                (let ((inhibit-quit t))
                  (neomacs-mcp-guard--attempt-in-time function timeout)))))))
    (pcase outcome
      ((pred vectorp) (aref outcome 0))
      ((or `(,(or 'neomacs-mcp-error 'neomacs-mcp-prompt) ,(pred stringp))
           `(neomacs-mcp-rpc-error ,(pred integerp) ,(pred stringp) ,_))
       (signal (car outcome) (cdr outcome)))
      (_ (neomacs-mcp-guard--report outcome timeout)))))

(provide 'neomacs-mcp-guard)
;;; neomacs-mcp-guard.el ends here
