;;; neomacs-mcp-repl-call.el --- Send input to a REPL and wait  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; One call of `neomacs_repl'.  It looks at the process every few milliseconds,
;; and the user can type in between.  Input is sent a line at a time, each at a
;; prompt.  That way the last prompt is known to be the last, and no line
;; answers a request for a password.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-job-output)
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-repl-input)
(require 'neomacs-mcp-repl-state)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-terminal)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-window)
(require 'subr-x)

(defvar gud-last-frame)
(defvar gud-last-last-frame)

(cl-defstruct (neomacs-mcp-repl-call (:constructor neomacs-mcp-repl-call--make)
                                     (:copier nil))
  "One call of `neomacs_repl'."
  state until deadline
  (output ""
          :documentation "The output of the lines before the last one sent."))

;;;; The user's draft in a terminal

(defun neomacs-mcp-repl-call--restore-draft (state)
  "Give the user back the draft in STATE, if no call is using its prompt."
  (when-let* ((draft (neomacs-mcp-repl-state-draft state))
              ((not (neomacs-mcp-repl-state-in-use state)))
              (status (neomacs-mcp-repl-state-status state 0.5))
              ((memq status '(ready ended))))
    (setf (neomacs-mcp-repl-state-draft state) nil)
    (neomacs-mcp-footprint-release state)
    (when (eq status 'ready)
      (setf (neomacs-mcp-repl-state-retyped state) (cons (float-time) draft))
      (with-current-buffer (neomacs-mcp-repl-state-buffer state)
        (neomacs-mcp-repl-input-retype draft)))))

(defun neomacs-mcp-repl-call--typing-p (state)
  "Return non-nil if the terminal of STATE may have keys that it has not shown.
They would be sent as part of the next input."
  (when (and (neomacs-mcp-repl-state-terminal-p state)
             (neomacs-mcp-repl-state-live-p state))
    (with-current-buffer (neomacs-mcp-repl-state-buffer state)
      (or (and (eq (window-buffer) (current-buffer))
               (neomacs-mcp-window-typing-p))
          (pcase (neomacs-mcp-repl-state-retyped state)
            (`(,time . ,draft)
             (and (< (float-time) (+ time 3))
                  (not (neomacs-mcp-repl-input-shown-p draft)))))))))

(defun neomacs-mcp-repl-call--give-way ()
  "Fail the call, because the user is typing in the current terminal."
  (neomacs-mcp-fail "The user is typing in %s, so no more input was sent.  \
Call again." (buffer-name)))

(defun neomacs-mcp-repl-call--keep-draft (state draft)
  "Keep DRAFT in STATE until its terminal shows a prompt that is free."
  (let ((old (neomacs-mcp-repl-state-draft state)))
    (setf (neomacs-mcp-repl-state-draft state)
          (cons (concat (car old) (car draft)) (concat (cdr draft) (cdr old)))))
  (neomacs-mcp-footprint-hold state)
  (neomacs-mcp-repl-input-note-keys)
  (with-current-buffer (neomacs-mcp-repl-state-log state)
    (setq neomacs-mcp-terminal-output-hook
          (list (lambda () (neomacs-mcp-repl-call--restore-draft state))))))

(defun neomacs-mcp-repl-call--draft-possible-p (state)
  "Return non-nil if the current buffer, with STATE, may have a draft to kill."
  (when (neomacs-mcp-terminal-p)
    (pcase-let ((`(,before . ,after) (neomacs-mcp-terminal-line)))
      (not (and (equal after "")
                (or (member before
                            (list "" (neomacs-mcp-repl-state-prompt state)))
                    (neomacs-mcp-repl-state-password-p before)
                    (and (string-match neomacs-mcp-repl-state-prompt-regexp
                                       before)
                         (= (match-end 0) (length before)))))))))

(defun neomacs-mcp-repl-call--clear-prompt (state then)
  "Set aside any draft in the terminal of STATE, and reply with THEN.
THEN gets the prompt, and runs in the buffer of STATE, which is current."
  (if (not (neomacs-mcp-repl-call--draft-possible-p state))
      (funcall then (if (neomacs-mcp-terminal-p)
                        (car (neomacs-mcp-terminal-line))
                      (neomacs-mcp-repl-state-line state)))
    (neomacs-mcp-repl-state-quiet state)
    (let* ((seen (neomacs-mcp-repl-state-seen state))
           (keys (recent-keys))
           (killed (neomacs-mcp-repl-input-kill-draft))
           (end (+ (float-time) 0.04))
           (echoed (lambda ()
                     (and (> (neomacs-mcp-repl-state-quiet state) 0.008)
                          (not (eq seen (neomacs-mcp-repl-state-seen state))))))
           (go-on
            (lambda ()
              (neomacs-mcp-repl-call--check-live state)
              (with-current-buffer (neomacs-mcp-repl-state-buffer state)
                (let ((typed (and (or (not (equal keys (recent-keys)))
                                      (input-pending-p))
                                  (eq (window-buffer) (current-buffer)))))
                  (when-let* ((draft (funcall killed typed)))
                    (neomacs-mcp-repl-call--keep-draft state draft))
                  (when typed (neomacs-mcp-repl-call--give-way)))
                (funcall then (car (neomacs-mcp-terminal-line)))))))
      ;; Hold keys back for a moment, so that none gets ahead of the draft.
      (while (not (or (funcall echoed) (> (float-time) end)))
        (accept-process-output (neomacs-mcp-repl-state-process state)
                               0.003 nil 1))
      (neomacs-mcp-wait-until echoed go-on 0.5 go-on))))

;;;; The user's place

(defun neomacs-mcp-repl-call--keep-place (function &rest arguments)
  "Apply FUNCTION, by which a debugger shows its line, to ARGUMENTS.
After an agent's input, keep the user's windows and point: they may be
typing in that very file.  Do not connect to its host again either."
  (let ((repl (neomacs-mcp-repl-state-awaited))
        (buffer (current-buffer)))
    (cond ((not repl) (apply function arguments))
          ((neomacs-mcp-remote-closed-p
            (buffer-local-value 'default-directory repl))
           (car arguments))             ; What an output filter returns.
          ((eq repl (window-buffer)) (apply function arguments))
          (t (with-current-buffer (window-buffer)
               (save-excursion
                 (save-window-excursion
                   (set-buffer buffer)
                   (apply function arguments))))))))

(neomacs-mcp-footprint "An agent's step in a debugger does not move you."
  :around #'neomacs-mcp-repl-call--keep-place '(gud-display-line) :package 'gud)
(neomacs-mcp-footprint "An agent's step in a debugger does not move you."
  :around #'neomacs-mcp-repl-call--keep-place
  '(python-pdbtrack-comint-output-filter-function) :package 'python)

;;;; Replying

(defun neomacs-mcp-repl-call--take-output (call status)
  "Add the unread output to CALL, whose process has STATUS.
If the output ends with a prompt, leave that out and return it."
  (let* ((state (neomacs-mcp-repl-call-state call))
         (line (neomacs-mcp-repl-state-line state))
         (text (neomacs-mcp-repl-state-output state 'consume))
         (prompt (and (eq status 'ready)
                      (neomacs-mcp-repl-state-learn-prompt state line))))
    (when prompt
      (setf (neomacs-mcp-repl-state-running state) nil
            text (string-remove-suffix
                  (if (string-suffix-p prompt line) prompt line) text)))
    (cl-callf concat (neomacs-mcp-repl-call-output call) text)
    prompt))

(defun neomacs-mcp-repl-call--place (output)
  "Return FILE:LINE where the debugger in this buffer has stopped, or nil.
OUTPUT is what it has just printed."
  (pcase (cond ((not (derived-mode-p 'gud-mode))
                (and (string-match "^> \\(.+\\)(\\([0-9]+\\)).*\n-> .*\n?\\'"
                                   output)
                     (cons (match-string 1 output)
                           (string-to-number (match-string 2 output)))))
               ((string-match-p "^\\[Inferior .*\\(?:exited\\|killed\\)" output)
                (setq gud-last-last-frame nil))
               (t (or gud-last-frame gud-last-last-frame)))
    ((or `(,file ,line . ,_) `(,file . ,line))
     (let ((host (file-remote-p default-directory)))
       (format "%s:%s"
               (neomacs-mcp-path-short
                (concat host (expand-file-name
                              (file-local-name file)
                              (file-local-name default-directory))))
               line)))))

(defun neomacs-mcp-repl-call--describe (call status prompt)
  "Return the line that tells STATUS and PROMPT of the process in CALL."
  (let* ((state (neomacs-mcp-repl-call-state call))
         (process (neomacs-mcp-repl-state-process state)))
    (pcase status
      ('ready
       (with-current-buffer (neomacs-mcp-repl-state-buffer state)
         (concat "Ready: " (string-trim prompt)
                 (when-let* ((place (neomacs-mcp-repl-call--place
                                     (neomacs-mcp-repl-call-output call))))
                   (concat "\nStopped at " place)))))
      ('busy "Busy. Call without input to wait on, or pass interrupt.")
      ('question "Busy, or waiting for an answer to its last line.")
      ('password "Waiting for a password, which only the user may type.")
      ('full-screen "In a full-screen program; neomacs_buffer_read shows it.")
      (_ (if (and process (memq (process-status process) '(exit signal)))
             (format "Ended: %s %d" (process-status process)
                     (process-exit-status process))
           "Ended.")))))

(defun neomacs-mcp-repl-call--reply (call status &optional note)
  "Return the reply to CALL, whose process has STATUS, with the line NOTE."
  (let* ((state (neomacs-mcp-repl-call-state call))
         (prompt (neomacs-mcp-repl-call--take-output call status))
         (left (length (neomacs-mcp-repl-state-lines state)))
         (dropped (memq status '(password ended)))
         (whole (encode-coding-string
                 (neomacs-mcp-redact
                  (string-trim (neomacs-mcp-repl-call-output call) "\n+" "\n+"))
                 'utf-8-unix))
         (end (neomacs-mcp-job-output-last whole
                                           (/ (neomacs-mcp-call-max-bytes) 2))))
    (when dropped
      (setf (neomacs-mcp-repl-state-lines state) nil
            (neomacs-mcp-repl-state-unsure state) t))
    (string-join
     (remq nil
           (list (neomacs-mcp-repl-call--describe call status prompt)
                 note
                 (and (> left 0)
                      (format "Not sent: the last %s of input.%s"
                              (neomacs-mcp-print-count left "line")
                              (if dropped
                                  ""
                                " A call without input sends on.")))
                 (and (length< end (length whole))
                      "[Cut: this is the end. neomacs_buffer_read has more.]")
                 (and (length> end 0) (decode-coding-string end 'utf-8-unix))))
     "\n")))

;;;; Sending and waiting

(defun neomacs-mcp-repl-call--check-live (state)
  "Fail the call if the process of STATE has ended."
  (unless (neomacs-mcp-repl-state-live-p state)
    (neomacs-mcp-fail "Nothing was sent: the process has ended.")))

(defun neomacs-mcp-repl-call--start (call status function)
  "Call FUNCTION with the prompt, to give the process of CALL work; then wait.
STATUS is what the process is doing now."
  (let ((state (neomacs-mcp-repl-call-state call)))
    (with-current-buffer (neomacs-mcp-repl-state-buffer state)
      (neomacs-mcp-repl-call--clear-prompt
       state
       (lambda (prompt)
         (when (neomacs-mcp-repl-state-running state)
           (neomacs-mcp-repl-call--take-output call status)
           ;; The input ends the line that it answers.
           (unless (string-match-p "^\\'" (neomacs-mcp-repl-call-output call))
             (cl-callf concat (neomacs-mcp-repl-call-output call) "\n")))
         (neomacs-mcp-repl-state-skip state)
         (when (or (eq status 'ready)
                   (not (neomacs-mcp-repl-state-prompt state)))
           (neomacs-mcp-repl-state-learn-prompt state prompt))
         (setf (neomacs-mcp-repl-state-running state) t
               (neomacs-mcp-repl-state-unsure state) nil
               (neomacs-mcp-repl-state-retyped state) nil
               (neomacs-mcp-repl-state-seen state) nil
               (neomacs-mcp-repl-state-echo state)
               (or (neomacs-mcp-terminal-p)
                   (bound-and-true-p comint-process-echoes)
                   (eq status 'password))) ; That line no longer counts.
         (save-current-buffer (funcall function prompt))
         (neomacs-mcp-defer 0.001
                            (lambda () (neomacs-mcp-repl-call--wait call))))))))

(defun neomacs-mcp-repl-call--send-line (call status)
  "Send the next line of CALL to its process, which has STATUS; then wait."
  (let ((state (neomacs-mcp-repl-call-state call)))
    (neomacs-mcp-repl-call--start
     call status
     (lambda (prompt)
       (neomacs-mcp-repl-input-send (pop (neomacs-mcp-repl-state-lines state))
                                    prompt
                                    (neomacs-mcp-repl-state-start state))))))

(defun neomacs-mcp-repl-call--matched-p (call)
  "Return non-nil if the output of CALL matches its argument `until'."
  (let ((case-fold-search nil))
    (string-match-p (neomacs-mcp-repl-call-until call)
                    (concat (neomacs-mcp-repl-call-output call)
                            (neomacs-mcp-repl-state-output
                             (neomacs-mcp-repl-call-state call))))))

(defun neomacs-mcp-repl-call--wait (call &optional checked)
  "Reply to CALL if its wait is over, or else look again soon.
CHECKED identifies the output that `until' is known not to match."
  (let* ((state (neomacs-mcp-repl-call-state call))
         (status (neomacs-mcp-repl-state-status state))
         (seen (neomacs-mcp-repl-state-seen state))
         (until (neomacs-mcp-repl-call-until call))
         (lines (neomacs-mcp-repl-state-lines state))
         (late (> (float-time) (neomacs-mcp-repl-call-deadline call))))
    (cond
     ((and lines (eq status 'ready) (not late)
           (not (neomacs-mcp-repl-call--typing-p state))
           (not (neomacs-mcp-busy-p (neomacs-mcp-repl-state-buffer state))))
      (neomacs-mcp-repl-call--send-line call status))
     ((and until (not lines) (not (eq seen checked))
           (neomacs-mcp-repl-call--matched-p call))
      (neomacs-mcp-repl-call--reply call status "until matched."))
     ((or late (memq status '(ended password))
          (not (or until (eq status 'busy) (and lines (eq status 'ready)))))
      (neomacs-mcp-repl-call--reply call status
                                    (and until "until did not match.")))
     (t (neomacs-mcp-defer
         (if (< (neomacs-mcp-repl-state-quiet state) 0.02) 0.003 0.01)
         (lambda ()
           (neomacs-mcp-repl-call--wait call (and (not lines) seen))))))))

;;;; Beginning

(defun neomacs-mcp-repl-call--lines (input state status)
  "Return the pieces in which to send INPUT, given the STATE and STATUS."
  (let* ((text (string-remove-suffix "\n" (string-replace "\r\n" "\n" input)))
         (lines (split-string text "\n")))
    (cond
     ((or (string-match-p "[\0-\10\13-\37\177]" text) (length> text 100000))
      (neomacs-mcp-fail "Pass at most 100,000 characters of input, and no \
control characters but tabs and newlines.  For C-c, pass interrupt."))
     ((neomacs-mcp-repl-input-whole-p text (neomacs-mcp-repl-state-line state))
      (list text))
     ((cl-some (lambda (line) (> (string-bytes line) 4000)) lines)
      (neomacs-mcp-fail "Nothing was sent: a terminal would cut a line of over \
4,000 bytes.  Put it in a file."))
     ;; A program such as `cat' reads without a prompt.
     ((and (eq status 'busy) (equal (neomacs-mcp-repl-state-line state) "")
           (or (neomacs-mcp-repl-state-running state)
               (neomacs-mcp-repl-state-current-job state)))
      (when (> (string-bytes text) 4000)
        (neomacs-mcp-fail "Nothing was sent: the process shows no prompt, and \
may not be reading.  Send it at most 4,000 bytes at a time, or use a file."))
      (list text))
     (t lines))))

(defun neomacs-mcp-repl-call--state ()
  "Return the state of the current buffer, or fail if the call cannot use it."
  (let ((state (neomacs-mcp-repl-state-get)))
    (cond ((not state)
           (neomacs-mcp-fail "No shell, REPL or terminal is running in %s.  \
Start one with neomacs_command, such as shell, run-python or \
pdb." (buffer-name)))
          ((neomacs-mcp-repl-state-in-use state)
           (neomacs-mcp-fail "Another call is waiting for %s.  Call again once \
it has ended." (buffer-name))))
    state))

(defun neomacs-mcp-repl-call--begin (call input interrupt)
  "Give the process of CALL any INPUT, after any INTERRUPT; then wait."
  (let* ((state (neomacs-mcp-repl-call-state call))
         (status (neomacs-mcp-repl-state-status state 0.5)))
    (when (or input interrupt)
      (neomacs-mcp-repl-call--check-live state)
      (set-buffer (neomacs-mcp-repl-state-buffer state))
      (when (and (eq status 'password) (not interrupt))
        (neomacs-mcp-fail "Nothing was sent: %s asks for a password.  Ask the \
user to type it, or pass interrupt." (buffer-name)))
      (when (neomacs-mcp-repl-call--typing-p state)
        (neomacs-mcp-repl-call--give-way))
      (neomacs-mcp-busy-check)
      (setf (neomacs-mcp-repl-state-lines state)
            (and input (neomacs-mcp-repl-call--lines
                        input state (if interrupt 'ready status)))))
    (cond ((and interrupt (not (neomacs-mcp-repl-input-lisp-p)))
           (neomacs-mcp-repl-call--start
            call status (lambda (_prompt) (neomacs-mcp-repl-input-interrupt))))
          (input (neomacs-mcp-repl-call--send-line call status))
          (t (neomacs-mcp-repl-call--wait call)))))

(defun neomacs-mcp-repl-call--begin-when-free (call input interrupt)
  "Begin CALL with INPUT and INTERRUPT, once its buffer is not busy.
A debugger's filter keeps it busy while it visits a remote file."
  (if (and (or input interrupt)
           (< (float-time) (neomacs-mcp-repl-call-deadline call))
           (neomacs-mcp-busy-p (neomacs-mcp-repl-state-buffer
                                (neomacs-mcp-repl-call-state call))))
      (neomacs-mcp-defer
       0.01 (lambda ()
              (neomacs-mcp-repl-call--begin-when-free call input interrupt)))
    (save-current-buffer (neomacs-mcp-repl-call--begin call input interrupt))))

(defun neomacs-mcp-repl-call--settled-p (state input interrupt)
  "Return non-nil unless any INPUT or INTERRUPT would come too early for STATE."
  (not (or (and (or input interrupt) (neomacs-mcp-repl-call--typing-p state))
           (and input (not interrupt) (neomacs-mcp-repl-state-unsure state)
                (eq (neomacs-mcp-repl-state-status state) 'busy)))))

(defun neomacs-mcp-repl-call (buffer input until seconds interrupt)
  "Reply with what the process in BUFFER prints for INPUT, which may be nil.
Wait up to SECONDS for a prompt, or else for output that matches UNTIL.
With INTERRUPT, first interrupt the process."
  (when until
    (neomacs-mcp-match-check-regexp until "until is no Emacs regexp: %s."))
  (with-current-buffer
      (or (neomacs-mcp-buffer-find buffer)
          (neomacs-mcp-fail "There is no buffer %s.  neomacs_buffer_list names \
them, and neomacs_command starts a shell, run-python or pdb."
                            (neomacs-mcp-print buffer 200)))
    (neomacs-mcp-buffer-check-private (current-buffer))
    (let* ((state (neomacs-mcp-repl-call--state))
           (call (neomacs-mcp-repl-call--make
                  :state state :until until :deadline (+ (float-time) seconds)))
           (begin (apply-partially #'neomacs-mcp-repl-call--begin-when-free
                                   call input interrupt)))
      (setf (neomacs-mcp-repl-state-in-use state) t)
      (neomacs-mcp-at-end
       (lambda (outcome)
         (unless (eq outcome 'ok)
           (setf (neomacs-mcp-repl-state-lines state) nil))
         (setf (neomacs-mcp-repl-state-in-use state) nil)
         (neomacs-mcp-repl-call--restore-draft state)))
      (neomacs-mcp-wait-until
       (lambda () (neomacs-mcp-repl-call--settled-p state input interrupt))
       begin (min 5 (1+ seconds)) begin))))

(provide 'neomacs-mcp-repl-call)
;;; neomacs-mcp-repl-call.el ends here
