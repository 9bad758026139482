;;; neomacs-mcp-busy.el --- Keep out of the user's command  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A timer runs inside whatever waits: a prompt, `query-replace', an input
;; method, a command that waits for a process.  That code has let-bound
;; variables, and holds positions in buffers.  Such a buffer is "busy", and so
;; is one in which the user searches or completes.
;;
;; `neomacs-mcp-busy-call-outside' runs agents' work without those bindings,
;; and `neomacs-mcp-busy-protect' stops it before it changes a busy buffer.
;; Both rely on `backtrace-eval', which undoes the bindings and changes of
;; buffer that were made since a stack frame, for as long as it evaluates.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-sequel)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(declare-function backtrace-get-frames "backtrace")
(declare-function backtrace-frame-locals "backtrace")

(define-error 'neomacs-mcp-busy "The buffer is busy" 'neomacs-mcp-error)

(defvar neomacs-mcp-busy-buffers nil
  "While agents' work runs, an alist of busy buffers and what the user does.")

(defvar neomacs-mcp-busy-functions nil
  "Functions that each return more of `neomacs-mcp-busy-buffers'.")

(defvar neomacs-mcp-busy-overtaken-hook nil
  "Hook run in each buffer that agents have changed while a command waits.")

(defvar neomacs-mcp-busy--outside nil
  "Non-nil within `neomacs-mcp-busy-call-outside'.")

(defconst neomacs-mcp-busy--max-frames 200
  "How many stack frames are searched for buffers, at each end of the stack.
The time that this takes grows with the square of their number.")

(defun neomacs-mcp-busy--probe ()
  "Return non-nil if `backtrace-eval' undoes bindings, as in GNU Emacs."
  (let ((neomacs-mcp-busy--outside 'bound))
    (ignore-errors
      (backtrace-eval '(not (eq neomacs-mcp-busy--outside 'bound))
                      0 #'neomacs-mcp-busy--probe))))

(defconst neomacs-mcp-busy--can-unwind (neomacs-mcp-busy--probe)
  "Non-nil if `backtrace-eval' undoes bindings.")

;;;; Finding the busy buffers

(defun neomacs-mcp-busy--state ()
  "Return (ACTIVITY . BUFFERS) if the current buffer is busy between commands.
That is so during isearch or completion, for example.  ACTIVITY is a phrase
for what the user is doing, and BUFFERS are other buffers that it involves."
  (cond (isearch-mode '("searching incrementally"))
        ((or (bound-and-true-p company-candidates)
             (bound-and-true-p ac-completing)
             (bound-and-true-p completion-preview-active-mode)
             (and completion-in-region-mode
                  ;; Emacs 28 leaves that on after the last choice is made.
                  ;; Corfu, which has no such window, sets the function.
                  (or (get-buffer-window "*Completions*" t)
                      (local-variable-p 'completion-in-region-function))))
         (list "choosing a completion" completion-reference-buffer))
        ((and (bound-and-true-p evil-insert-vcount)
              (eq (bound-and-true-p evil-state) 'insert))
         '("inserting on several lines with Evil"))
        ((and (bound-and-true-p evil-replace-alist)
              (eq (bound-and-true-p evil-state) 'replace))
         '("overwriting text with Evil"))
        ((bound-and-true-p ediff-buffer-A)
         (cons "in Ediff"
               (mapcar #'symbol-value
                       '(ediff-buffer-A ediff-buffer-B ediff-buffer-C))))))

(defun neomacs-mcp-busy--in-merges ()
  "Return an alist of the buffers whose conflicts `smerge-ediff' is merging.
It overwrites them at the end, wherever the user has gone meanwhile."
  (cl-loop for control in (bound-and-true-p ediff-session-registry)
           when (and (buffer-live-p control)
                     (with-current-buffer control
                       (bound-and-true-p smerge-ediff-buf)))
           collect (cons it "merging its conflicts in Ediff")))

(defun neomacs-mcp-busy--in-states ()
  "Return an alist of the buffers that are busy between the user's commands."
  (nconc (with-current-buffer (window-buffer)
           (when-let* ((state (neomacs-mcp-busy--state)))
             (mapcar (lambda (buffer) (cons buffer (car state)))
                     (cons (current-buffer) (cdr state)))))
         (neomacs-mcp-busy--in-merges)
         (mapcan #'funcall neomacs-mcp-busy-functions)))

(defun neomacs-mcp-busy--doing (frames)
  "Return a phrase for what the user does in FRAMES, the outermost first."
  (let ((functions (seq-filter #'symbolp (mapcar #'cadr frames)))
        (command (cl-loop for (_ function arguments) in frames
                          when (eq function 'command-execute)
                          unless (eq (car arguments) 'execute-extended-command)
                          return (car arguments))))
    (concat (cond ((and command (symbolp command))
                   (format "in the command %s" command))
                  ((memq 'command-execute functions) "in a command")
                  ((string-suffix-p "input-method"
                                    (symbol-name (car functions)))
                   "typing with an input method")
                  (t "running Lisp that waits"))
            (cond ((memq 'debug functions) ", stopped in the debugger")
                  ((memq 'recursive-edit functions) ", in a recursive edit")
                  ((> (minibuffer-depth) 0) ", at a prompt")))))

(defun neomacs-mcp-busy--choosing-command-p (frames)
  "Return non-nil if FRAMES, the outermost first, only read a command's name."
  (and (= (recursion-depth) 1)
       (cl-loop for (_ function) in frames
                until (eq function 'funcall-interactively)
                thereis (eq function 'read-extended-command))))

(defun neomacs-mcp-busy--named (function)
  "Return the buffers and markers that FUNCTION names, if it is byte code.
It may have noted positions there, and its variables cannot be inspected."
  (let ((code (indirect-function function)))
    (and (byte-code-function-p code) (vectorp (aref code 2))
         (mapcar (lambda (constant)
                   (cond ((stringp constant) (get-buffer constant))
                         ((symbolp constant)
                          (and (boundp constant) (symbol-value constant)))
                         (t constant)))
                 (aref code 2)))))

(defun neomacs-mcp-busy--values (frames base)
  "Return the current buffers, arguments and variables of FRAMES.
They are the `backtrace-frames' for BASE."
  (let ((depth (length frames)) (limit neomacs-mcp-busy--max-frames))
    (append
     (cl-loop for (_ function arguments) in frames for index from 0
              nconc (neomacs-mcp-busy--named function)
              append (and (proper-list-p arguments) arguments)
              when (and neomacs-mcp-busy--can-unwind
                        (or (< index limit) (< (- depth index) limit)))
              collect (backtrace-eval '(current-buffer) index base))
     (when (and neomacs-mcp-busy--can-unwind (< depth limit))
       (require 'backtrace)
       (mapcan (lambda (frame) (mapcar #'cdr (backtrace-frame-locals frame)))
               (backtrace-get-frames base))))))

(defun neomacs-mcp-busy--call-keeping-points (buffers function)
  "Call FUNCTION, and put point back in BUFFERS and in all windows on them.
`backtrace-eval' loses it where `set-buffer' follows `save-excursion'."
  (let ((points (save-current-buffer
                  (mapcar (lambda (buffer) (set-buffer buffer) (point))
                          buffers)))
        (windows (cl-loop for window in (window-list-1 nil t t)
                          when (memq (window-buffer window) buffers)
                          collect (list window (window-buffer window)
                                        (window-point window)))))
    (save-current-buffer
      (unwind-protect (funcall function)
        (pcase-dolist (`(,window ,buffer ,point) windows)
          (when (and (window-live-p window) (eq (window-buffer window) buffer)
                     (/= (window-point window) point))
            (set-window-point window point)))
        (dolist (buffer buffers)
          (let ((point (pop points)))
            (when (buffer-live-p buffer)
              (set-buffer buffer)
              (unless (= (point) point) (goto-char point)))))))))

(defun neomacs-mcp-busy--just-changed ()
  "Return the buffers that have changed since their last undo boundary.
The running command may have edited one and then switched away.  If it is
compiled, its local variables cannot be inspected to find that out."
  (cl-loop for buffer in (buffer-list)
           when (and (car-safe (buffer-local-value 'buffer-undo-list buffer))
                     (not (get-buffer-process buffer)))
           collect buffer))

(defun neomacs-mcp-busy--buffers (frames base)
  "Return the buffers used in FRAMES, the `backtrace-frames' for BASE."
  (let ((values (neomacs-mcp-busy--call-keeping-points
                 (buffer-list)
                 (lambda () (neomacs-mcp-busy--values frames base))))
        (buffers (list (current-buffer))))
    ;; In a recursive edit, the user may have gone anywhere.
    (when (= (recursion-depth) (minibuffer-depth))
      (push (window-buffer (minibuffer-selected-window)) values))
    (dolist (value (nconc (neomacs-mcp-busy--just-changed) values) buffers)
      (let ((buffer (if (markerp value) (marker-buffer value) value)))
        (when (and (buffer-live-p buffer) (not (memq buffer buffers))
                   ;; Skip inactive minibuffers: the next prompt reuses them.
                   (eq (minibufferp buffer) (minibufferp buffer t)))
          (push buffer buffers))))))

(defun neomacs-mcp-busy--in-frames (base)
  "Return an alist of the buffers in which the callers of BASE work."
  (let* ((frames (backtrace-frames base))
         (inward (reverse frames))
         (doing (neomacs-mcp-busy--doing inward)))
    (mapcar (lambda (buffer) (cons buffer doing))
            (if (neomacs-mcp-busy--choosing-command-p inward)
                (list (window-buffer (active-minibuffer-window)))
              (neomacs-mcp-busy--buffers frames base)))))

(defun neomacs-mcp-busy--find (base)
  "Return the alist of busy buffers.
BASE is nil, or a function that the user's waiting code has called."
  (let ((busy (nconc (neomacs-mcp-busy--in-states)
                     (and base (neomacs-mcp-busy--in-frames base)))))
    (and busy (seq-filter (lambda (entry) (buffer-live-p (car entry))) busy))))

(defun neomacs-mcp-busy--if-called (function)
  "Return FUNCTION, if its innermost call was made from the user's Lisp."
  (and function (not noninteractive) (backtrace-frame 1 function) function))

(defun neomacs-mcp-busy--base ()
  "Return the function, like `recursive-edit', in which the user's code waits."
  (neomacs-mcp-busy--if-called
   (cl-loop for (_ function) in (backtrace-frames)
            when (memq function
                       '(timer-event-handler recursive-edit
                                             read-from-minibuffer read-string))
            return function)))

(defun neomacs-mcp-busy-p (&optional buffer)
  "Return what the user is doing in BUFFER, if its text must not change now.
The value is nil, or a phrase that can follow \"the user is\".  BUFFER
defaults to the current buffer.  A command or timer that calls this does
not count itself.  A process filter cannot tell, so it must not ask."
  (cl-loop with text = (neomacs-mcp-base-buffer buffer)
           for (busy . doing) in (if neomacs-mcp-busy--outside
                                     neomacs-mcp-busy-buffers
                                   (neomacs-mcp-busy--find
                                    (neomacs-mcp-busy--base)))
           when (eq (neomacs-mcp-base-buffer busy) text) return doing))

;;;; Running outside the user's command

(defun neomacs-mcp-busy--call-keeping-places (buffers function)
  "Call FUNCTION, and put point, mark and narrowing back in BUFFERS."
  (if (not buffers)
      (funcall function)
    (with-current-buffer (car buffers)
      (let ((mark (marker-position (mark-marker))) (active mark-active))
        (unwind-protect
            (save-excursion
              (save-restriction
                (neomacs-mcp-busy--call-keeping-places (cdr buffers) function)))
          (set-marker (mark-marker) mark)
          (setq mark-active active))))))

(defun neomacs-mcp-busy--free-ticks (busy base)
  "Return an alist of the buffers that are not in BUSY, and their ticks.
Return nil unless a command that has started is among the callers of BASE."
  (when-let* ((frames (and base (reverse (backtrace-frames base))))
              ((memq 'command-execute (mapcar #'cadr frames)))
              ((not (neomacs-mcp-busy--choosing-command-p frames))))
    (cl-loop for buffer in (buffer-list) unless (assq buffer busy)
             collect (cons buffer (buffer-chars-modified-tick buffer)))))

(defun neomacs-mcp-busy--call-unwound (base function)
  "Call FUNCTION as `neomacs-mcp-busy-call-outside' does.
BASE is as for `neomacs-mcp-busy--find'."
  (let* ((busy (neomacs-mcp-busy--find base))
         (buffers (mapcar #'car busy))
         (ticks (neomacs-mcp-busy--free-ticks busy base))
         (call (lambda ()
                 (let ((inhibit-quit t)
                       (neomacs-mcp-busy--outside t)
                       (neomacs-mcp-busy-buffers busy))
                   (save-current-buffer
                     (neomacs-mcp-busy--call-keeping-places buffers function)
                     ;; What agents have changed must not pass for busy.
                     (dolist (buffer (neomacs-mcp-busy--just-changed))
                       (unless (neomacs-mcp-busy-p buffer)
                         (set-buffer buffer)
                         (undo-boundary))))))))
    (neomacs-mcp-busy--call-keeping-points
     buffers (if (and base neomacs-mcp-busy--can-unwind)
                 (lambda ()
                   (backtrace-eval `(funcall ',call)
                                   (1- (length (backtrace-frames base))) base))
               call))
    (pcase-dolist (`(,buffer . ,tick) ticks)
      (when (and (buffer-live-p buffer)
                 (/= tick (buffer-chars-modified-tick buffer)))
        (with-current-buffer buffer
          (run-hooks 'neomacs-mcp-busy-overtaken-hook))))))

(defun neomacs-mcp-busy-call-outside (function)
  "Call FUNCTION from a timer, as if no code of the user's were waiting.
Variables have their top-level values meanwhile, and busy buffers keep
their point, mark and narrowing."
  (let* ((base (neomacs-mcp-busy--if-called 'timer-event-handler))
         (buffer (window-buffer))
         (tick (buffer-chars-modified-tick buffer))
         (places (neomacs-mcp-sequel-track)))
    (if (or base (neomacs-mcp-busy--in-states))
        (condition-case nil
            (neomacs-mcp-busy--call-unwound base function)
          ;; The timer's `inhibit-quit' is undone too.  Leave the key that
          ;; has quit to the code that waits for it.
          (quit (setq quit-flag (or (and (input-pending-p) throw-on-input) t))))
      (let ((neomacs-mcp-busy--outside t))
        (funcall function)))
    (mapc #'funcall places)
    (unless (= tick (buffer-chars-modified-tick buffer))
      (neomacs-mcp-sequel-forget))))

;;;; Stopping changes

(defconst neomacs-mcp-busy--hooks
  '(before-change-functions before-revert-hook before-save-hook
                            change-major-mode-hook kill-buffer-query-functions)
  "The hooks that run before a buffer is changed, reverted, saved or killed.")

(defvar neomacs-mcp-busy--decoy nil
  "Within `neomacs-mcp-busy-protect', a buffer whose hooks Emacs may clear.")

(defvar neomacs-mcp-busy--changed-by-user nil
  "Non-nil if the user's timer or filter has changed a busy buffer meanwhile.")

(defun neomacs-mcp-busy--own-code-p ()
  "Return non-nil if the running code was called by `neomacs-mcp-busy-protect'.
Return nil in a timer or process filter that runs while such code waits."
  (cl-loop for (_ function) in (backtrace-frames)
           until (memq function
                       '(timer-event-handler accept-process-output
                                             sleep-for process-send-string))
           thereis (eq function 'neomacs-mcp-busy-protect)))

(defun neomacs-mcp-busy-check (&optional buffer)
  "Leave `neomacs-mcp-busy-protect' if BUFFER is busy.
BUFFER defaults to the current buffer."
  (when (and neomacs-mcp-busy--decoy (neomacs-mcp-busy-p buffer))
    (if (not (neomacs-mcp-busy--own-code-p))
        (setq neomacs-mcp-busy--changed-by-user t)
      (setq buffer (or buffer (current-buffer)))
      ;; A throw from a change hook clears that hook in the current buffer.
      (set-buffer neomacs-mcp-busy--decoy)
      (throw 'neomacs-mcp-busy--stopped buffer))))

(defun neomacs-mcp-busy--trap (&rest _)
  "Stop protected code if the current buffer is busy.  Otherwise return t."
  (neomacs-mcp-busy-check)
  t)

(defun neomacs-mcp-busy--with-trap (functions on)
  "Return FUNCTIONS, a hook's value, with the trap if ON, or else without."
  (let ((others (if (functionp functions)
                    (list functions)
                  (remq #'neomacs-mcp-busy--trap functions))))
    (if on (cons #'neomacs-mcp-busy--trap others) others)))

(defun neomacs-mcp-busy--set-traps (on)
  "Add the trap to the hooks if ON is non-nil, or else remove it.
It comes first in local hooks too, so that no function expects a change."
  (dolist (hook neomacs-mcp-busy--hooks)
    (set-default hook (neomacs-mcp-busy--with-trap (default-value hook) on))
    (pcase-dolist (`(,buffer) neomacs-mcp-busy-buffers)
      (when (and (buffer-live-p buffer) (local-variable-p hook buffer))
        (with-current-buffer buffer
          (set hook (neomacs-mcp-busy--with-trap (symbol-value hook) on)))))))

(defun neomacs-mcp-busy-text (buffer)
  "Return the sentence, without its period, that says why BUFFER is busy."
  (format "%s cannot change now: the user is %s" (buffer-name buffer)
          (neomacs-mcp-busy-p buffer)))

(defun neomacs-mcp-busy-protect (function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, but stop it before it changes a busy buffer.
Then signal `neomacs-mcp-busy', with a report and that buffer.  Saving,
reverting and killing count as changes."
  (if (not neomacs-mcp-busy-buffers)
      (apply function arguments)
    (let* ((neomacs-mcp-busy--decoy
            (generate-new-buffer " *neomacs-mcp-busy*" t))
           (value nil)
           (buffer (unwind-protect
                       (save-current-buffer
                         (with-current-buffer neomacs-mcp-busy--decoy
                           (setq-local before-change-functions nil))
                         (neomacs-mcp-busy--set-traps t)
                         (catch 'neomacs-mcp-busy--stopped
                           (setq value (apply function arguments))
                           nil))
                     (neomacs-mcp-busy--set-traps nil)
                     (kill-buffer neomacs-mcp-busy--decoy))))
      (when buffer
        (signal 'neomacs-mcp-busy
                (list (concat (neomacs-mcp-busy-text buffer) ".  The call was \
stopped there; what it had done stays done.  Try again later, or use \
neomacs_edit, which waits.")
                      buffer)))
      value)))

(defun neomacs-mcp-busy--copy (buffer)
  "Return a function that takes back any later change to BUFFER.
It returns BUFFER if there was one."
  (with-current-buffer buffer
    (let ((text (save-restriction (widen) (buffer-string)))
          (tick (buffer-chars-modified-tick))
          (undo-list buffer-undo-list)
          (modified (buffer-modified-p)))
      (lambda ()
        (unless (or neomacs-mcp-busy--changed-by-user
                    (not (buffer-live-p buffer))
                    (= tick (buffer-chars-modified-tick buffer)))
          (with-current-buffer buffer
            (with-silent-modifications
              (save-restriction
                (widen)
                (replace-region-contents 1 (point-max) (lambda () text) 0.05)))
            (setq buffer-undo-list undo-list)
            (restore-buffer-modified-p modified))
          buffer)))))

(defun neomacs-mcp-busy-call-strictly (function)
  "Call FUNCTION, and stop it even if it changes a busy buffer without hooks.
This costs a copy of the text, so it is for code that is not our own."
  (let* ((neomacs-mcp-busy--changed-by-user nil)
         (checks (cl-loop for (buffer) in neomacs-mcp-busy-buffers
                          ;; Logs and terminals change without hooks anyway.
                          unless (or (eq buffer (messages-buffer))
                                     (get-buffer-process buffer))
                          collect (neomacs-mcp-busy--copy buffer)))
         (changed nil))
    (prog1 (unwind-protect (funcall function)
             (setq changed (delq nil (mapcar #'funcall checks)))
             (mapc #'neomacs-mcp-busy-check changed))
      ;; Neomacs ignores a throw from a compiled cleanup form.
      (mapc #'neomacs-mcp-busy-check changed))))

(provide 'neomacs-mcp-busy)
;;; neomacs-mcp-busy.el ends here
