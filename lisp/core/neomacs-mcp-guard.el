;;; neomacs-mcp-guard.el --- Run an agent's Lisp safely  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; All Lisp that runs for an agent goes through `neomacs-mcp-guard'.  However
;; that Lisp ends, the guard returns its value or signals an error with a
;; report, by the deadline, without asking the user anything.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-watchdog)

(defvar neomacs-mcp-guard-last-signal nil
  "(DATA . FRAMES) for the last signal in the running call.")

(defvar neomacs-mcp-guard--frames-due 0.0
  "The time before which `neomacs-mcp-guard--frames' records no backtrace.")

(defvar neomacs-mcp-guard--stopped-at nil
  "The frames at which the running call was first stopped.")

(defvar neomacs-mcp-guard--stops 0
  "How often the running call has been stopped.")

(defvar neomacs-mcp-guard--next-stop 0.0
  "The time until which cleanup forms may run after the last stop.")

(defvar neomacs-mcp-guard--spared nil
  "The timers and processes that do not belong to the running call.")

;;;; Stopping

(defun neomacs-mcp-guard--stop ()
  "Leave the running call from wherever it is."
  (neomacs-mcp-uninterrupted
    (setq quit-flag nil debug-on-next-call nil
          neomacs-mcp-guard--next-stop (+ (float-time) 0.025)
          neomacs-mcp-guard--stops (1+ neomacs-mcp-guard--stops))
    (unless neomacs-mcp-guard--stopped-at
      (setq neomacs-mcp-guard--stopped-at (backtrace-frames))))
  (throw 'neomacs-mcp-guard--stopped 'stopped))

(defun neomacs-mcp-guard--debugger (&optional cause value &rest _)
  "Stand in for the debugger, which Emacs calls with CAUSE and VALUE.
The watchdog's signal makes Emacs call it before the next function.  Any
other call comes from the user's debug settings, and has no effect."
  (cond ((memq cause '(t lambda)) (neomacs-mcp-guard--stop))
        ;; Returning would resume the code that the user has quit.
        ((and (eq cause 'error) (equal value '(quit))) (signal 'quit nil))
        (t value)))

(defun neomacs-mcp-guard--leave-debugger (arguments)
  "Leave the real debugger, which has ARGUMENTS, if a call has entered it.
Merely loading it resets `debugger', and without a frame it ends Emacs.
Advice on `debug' itself would upset its count of frames."
  (when (and neomacs-mcp-watchdog-deadline debug-on-event)
    (when (zerop (buffer-size))
      (kill-buffer))
    (apply #'neomacs-mcp-guard--debugger arguments)
    (error "The debugger does not open for an agent")))

(defun neomacs-mcp-guard--frames ()
  "Return the `backtrace-frames', or nil if signals are coming too fast.
Recording them costs fifty times as much as handling a signal.  So after a
burst of a thousand, they are recorded only once per millisecond."
  (let ((now (float-time)))
    ;; The second case is a clock that was set back.
    (unless (< now neomacs-mcp-guard--frames-due (1+ now))
      (setq neomacs-mcp-guard--frames-due
            (+ 0.001 (max (1- now) (min now neomacs-mcp-guard--frames-due))))
      (backtrace-frames))))

(defun neomacs-mcp-guard--notice-signal (symbol data &optional unhandled)
  "Keep the frames of the signal SYMBOL with DATA, in case nothing handles it.
UNHANDLED means that this is known."
  (when (and debug-on-event
             (if (eq symbol 'quit)
                 ;; The watchdog's quit can overtake its call of the debugger.
                 (>= (float-time) neomacs-mcp-watchdog-deadline)
               ;; Stop at any signal from now on: the code catches an error from
               ;; its own cleanup form, and would loop for ever.
               (> neomacs-mcp-guard--stops 2)))
    (neomacs-mcp-guard--stop))
  (neomacs-mcp-input-notice-signal data)
  (unless (or (eq symbol 'neomacs-mcp-error)
              ;; A handler that signals again hides where it started.
              (and data (eq data (car neomacs-mcp-guard-last-signal))))
    (setq neomacs-mcp-guard-last-signal
          (cons data (if unhandled
                         (backtrace-frames)
                       (neomacs-mcp-guard--frames))))))

(defmacro neomacs-mcp-guard--noticing-signals (form)
  "Evaluate FORM, and pass its signals to `neomacs-mcp-guard--notice-signal'.
`signal-hook-function' also sees the signals that FORM handles, such as the
deadline's quit.  But in Neomacs 0.0.15 it overflows the stack at the limit
of nesting.  So until the editor has passed the watchdog's probe, use
`handler-bind' where that exists (Emacs 30)."
  (let ((hooked
         `(let ((signal-hook-function #'neomacs-mcp-guard--notice-signal))
            ,form)))
    (if (fboundp 'handler-bind)
        `(if (eq neomacs-mcp-watchdog-survives-signals t)
             ,hooked
           (handler-bind ((t (lambda (err)
                               (neomacs-mcp-guard--notice-signal
                                (car err) (cdr err) t))))
             ,form))
      hooked)))

(defun neomacs-mcp-guard--finish-first (function &rest arguments)
  "Call FUNCTION with ARGUMENTS, and let no deadline stop it half-way."
  (if neomacs-mcp-watchdog-deadline
      (neomacs-mcp-uninterrupted (apply function arguments))
    (apply function arguments)))

(defun neomacs-mcp-guard--stop-if-late ()
  "Stop the running call if its deadline has passed.
The signals that came during a write were dropped."
  (when (and neomacs-mcp-watchdog-deadline debug-on-event
             (>= (float-time)
                 (if neomacs-mcp-guard--stopped-at
                     neomacs-mcp-guard--next-stop
                   neomacs-mcp-watchdog-deadline)))
    (neomacs-mcp-guard--stop)))

(defun neomacs-mcp-guard--write (write &rest arguments)
  "Apply WRITE to ARGUMENTS, and if a deadline passes, stop right afterwards."
  (unwind-protect (apply #'neomacs-mcp-guard--finish-first write arguments)
    (neomacs-mcp-guard--stop-if-late)))

(defun neomacs-mcp-guard--let-exit ()
  "Keep the running call's deadline from throwing out of `kill-emacs'."
  (when neomacs-mcp-watchdog-deadline
    (setq debug-on-event nil)))

(declare-function warning-numeric-level "warnings")
(defvar warning-minimum-level)

(defun neomacs-mcp-guard--warn (display type text &rest arguments)
  "Call DISPLAY, which is `display-warning', with TYPE, TEXT and ARGUMENTS.
The warning of a call opens no window, and is among its messages."
  (if (not (and neomacs-mcp-watchdog-deadline debug-on-event
                (not noninteractive)))
      (apply display type text arguments)
    (require 'warnings)
    ;; Flymake logs each of its steps as a warning that is not to be shown.
    (when (>= (warning-numeric-level (or (car arguments) :warning))
              (warning-numeric-level warning-minimum-level))
      (message "Warning (%s): %s" (car (ensure-list type)) text))
    (dlet ((warning-suppress-types (list (ensure-list type))))
      (apply display type text arguments))))

(defsubst neomacs-mcp-guard--activities ()
  "Return a new list of all timers and processes."
  (append timer-list timer-idle-list (process-list)))

(defun neomacs-mcp-guard--run-timer (run timer)
  "Call RUN with TIMER.  If that is the user's, keep it out of the running call.
Timers fire in any wait, and a repeating one that is cut short never
fires again."
  (if (or (not (memq timer neomacs-mcp-guard--spared))
          (eq timer neomacs-mcp-watchdog-timer))
      (funcall run timer)
    (neomacs-mcp-uninterrupted
      (let ((before (neomacs-mcp-guard--activities))
            (standard-output t))
        (neomacs-mcp-input-call-as-user run timer)
        (dolist (activity (neomacs-mcp-guard--activities))
          (unless (memq activity before)
            (push activity neomacs-mcp-guard--spared)))))))

;; When natively compiled, `append-to-file' bypasses advice on `write-region'.
(neomacs-mcp-footprint "A deadline cuts no save or revert short."
  :around #'neomacs-mcp-guard--write '(write-region copy-file append-to-file))
(neomacs-mcp-footprint "A deadline cuts no save or revert short."
  :around #'neomacs-mcp-guard--finish-first '(basic-save-buffer-1))
;; Not right after the write, since a save then still sets the file's modes.
(neomacs-mcp-footprint "A deadline cuts no save or revert short."
  :hook #'neomacs-mcp-guard--stop-if-late '(after-save-hook after-revert-hook)
  :depth 100)
(neomacs-mcp-footprint "A deadline does not keep Emacs from exiting."
  :hook #'neomacs-mcp-guard--let-exit '(kill-emacs-hook) :depth -100)
(neomacs-mcp-footprint "A deadline cuts no save or revert short."
  :variable #'neomacs-mcp-guard--finish-first
  '(revert-buffer-insert-file-contents-function))
(neomacs-mcp-footprint "Your timers run outside a call's deadline."
  :around #'neomacs-mcp-guard--run-timer '(timer-event-handler))
(neomacs-mcp-footprint "A call's warning opens no window."
  :around #'neomacs-mcp-guard--warn '(display-warning))
(neomacs-mcp-footprint "A call never opens the debugger."
  :before #'neomacs-mcp-guard--leave-debugger '(debugger-setup-buffer)
  :package 'debug)

(defun neomacs-mcp-guard--end-children ()
  "End the child processes that the running call has started."
  (dolist (process (process-list))
    (when (and (eq (process-type process) 'real)
               (not (memq process neomacs-mcp-guard--spared)))
      (delete-process process))))

;;;; Reporting

(defun neomacs-mcp-guard--fail (text frames)
  "Fail the call with TEXT and a backtrace of those FRAMES that it made."
  (let ((inner nil))
    (while (and frames (not (eq (cadar frames) 'neomacs-mcp-guard--call)))
      (push (pop frames) inner))
    (let ((backtrace (neomacs-mcp-print-backtrace (nreverse inner))))
      (neomacs-mcp-fail
       "%s" (concat text (and backtrace "\nBacktrace:\n") backtrace)))))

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
        (concat "Error: " (neomacs-mcp-print-error outcome)))
      (cdr neomacs-mcp-guard-last-signal)))))

;;;; Running

(defun neomacs-mcp-guard--keep (variable)
  "Make the function that a call has stored in VARIABLE its top-level value.
Advice is dropped, since it wraps the function that was bound."
  (let ((function (default-value variable)) (advised nil))
    (advice-function-mapc (lambda (&rest _) (setq advised t)) function)
    (unless advised
      (set-default-toplevel-value variable function))))

(defun neomacs-mcp-guard--call (function event)
  "Return the value of FUNCTION, which a quit or the signal EVENT can stop."
  (let ((debugger #'neomacs-mcp-guard--debugger)
        (on-error (default-value 'command-error-function))
        (throw-on-input nil)
        (standard-output #'ignore)
        ;; A kill or a prefix of the user's must not run into the agent's.
        (this-command nil) (last-command nil)
        (prefix-arg nil) (current-prefix-arg nil)
        ;; The user's next `undo' would go on with another buffer's records.
        (pending-undo-list nil) (undo-in-region nil)
        ;; The signal sets these three, so they are bound before it is armed.
        (internal-when-entered-debugger -1)
        (debug-on-next-call nil)
        (inhibit-quit nil))
    (unwind-protect
        (let ((inhibit-debugger nil)
              (debug-on-event event))
          (neomacs-mcp-guard--noticing-signals (funcall function)))
      (unless (eq debugger #'neomacs-mcp-guard--debugger)
        (neomacs-mcp-guard--keep 'debugger))
      (unless (eq (default-value 'command-error-function) on-error)
        (neomacs-mcp-guard--keep 'command-error-function)))))

(defun neomacs-mcp-guard--attempt (function event)
  "Call FUNCTION, which the signal EVENT can stop.
Return a vector of its value, or an outcome for `neomacs-mcp-guard--report'."
  (let ((outcome 'escaped))
    (catch 'top-level
      (catch 'exit
        (setq outcome
              (condition-case err
                  (vector (neomacs-mcp-input-call-without
                           (lambda ()
                             (neomacs-mcp-guard--call function event))))
                (t err)))))
    outcome))

(defun neomacs-mcp-guard--attempt-in-time (function timeout)
  "Do as `neomacs-mcp-guard--attempt' with FUNCTION, for TIMEOUT seconds."
  (let* ((now (float-time))
         (event (neomacs-mcp-watchdog-watch now (+ now timeout)))
         (neomacs-mcp-guard--spared (neomacs-mcp-guard--activities))
         (debugging-quits debug-on-quit)
         (outcome (catch 'neomacs-mcp-guard--stopped
                    (let ((neomacs-mcp-watchdog-deadline (+ now timeout))
                          (neomacs-mcp-watchdog-expire-function
                           #'neomacs-mcp-guard--stop))
                      (neomacs-mcp-guard--attempt function event)))))
    ;; A signal that came just as the call ended has only set this flag.
    (setq quit-flag nil)
    ;; The signal sets this too.  A binding would hide it from the agent.
    (when (and debug-on-quit (>= (float-time) (+ now timeout)))
      (setq debug-on-quit debugging-quits))
    ;; A cleanup form may have replaced the stop with an error.
    (when (and neomacs-mcp-guard--stopped-at (not (vectorp outcome)))
      (setq outcome 'stopped))
    (when (or (eq outcome 'stopped) (eq (car-safe outcome) 'quit))
      (neomacs-mcp-guard--end-children))
    outcome))

(defun neomacs-mcp-guard (function &optional timeout)
  "Return the value of FUNCTION, which runs for an agent.
It has TIMEOUT seconds, by default `neomacs-mcp-timeout'; inside another
guard, that one's deadline holds.  If it does not return, signal a
`neomacs-mcp-error' that says why, or let a `neomacs-mcp-rpc-error' pass."
  (unless neomacs-mcp-footprint-installed
    (neomacs-mcp-footprint-install))
  (let* ((timeout (or timeout (default-value 'neomacs-mcp-timeout)))
         (neomacs-mcp-guard-last-signal nil)
         (matches (match-data t))       ; `save-match-data' would make markers.
         (outcome
          (save-current-buffer
            (unwind-protect
                (if neomacs-mcp-watchdog-deadline
                    (neomacs-mcp-guard--attempt function debug-on-event)
                  (setq neomacs-mcp-guard--stopped-at nil
                        neomacs-mcp-guard--stops 0)
                  (let ((inhibit-quit t))
                    (neomacs-mcp-guard--attempt-in-time function timeout)))
              (set-match-data matches)))))
    (pcase outcome
      ((pred vectorp) (aref outcome 0))
      ((or `(,(or 'neomacs-mcp-error 'neomacs-mcp-prompt) ,(pred stringp))
           `(neomacs-mcp-rpc-error ,(pred integerp) ,(pred stringp) ,_))
       (signal (car outcome) (cdr outcome)))
      (_ (neomacs-mcp-guard--report outcome timeout)))))

(provide 'neomacs-mcp-guard)
;;; neomacs-mcp-guard.el ends here
