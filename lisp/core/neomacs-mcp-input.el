;;; neomacs-mcp-input.el --- Turn prompts into data  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Code that runs for an agent must never open a prompt or take the user's
;; keys.  Whatever asks is abandoned by a throw, so that no handler can carry
;; on with a default, and the question is reported instead.
;;
;; Three traps do it.  A hook catches the minibuffer before its command loop
;; starts.  Advice catches the functions that read keys or show dialogs.  C
;; and natively compiled code bypass advice, so `executing-kbd-macro' is bound
;; to something that is no macro: any read of an event signals an error on it,
;; which `neomacs-mcp-input-notice-signal' recognizes.  That binding also keeps
;; messages out of the echo area.
;;
;; Code that supplies its own input, by a keyboard macro or in
;; `unread-command-events', may read until that runs out.  Under
;; `neomacs-mcp-input-call-with-script', the same traps then hand out the
;; agent's answers, and abandon only a question that has none.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-question)
(require 'neomacs-mcp-scheduler)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(define-error 'neomacs-mcp-prompt "Emacs asked for input" 'neomacs-mcp-error)

(defvar neomacs-mcp-input--barred nil
  "Non-nil while the user must not be asked.")

(defun neomacs-mcp-input-barred-p ()
  "Return non-nil if the running code is an agent's."
  neomacs-mcp-input--barred)

(defvar neomacs-mcp-input-prompt-frames nil
  "The `backtrace-frames' of the last question that was abandoned.
Bind it around a call to learn where that asked.")

(cl-defstruct (neomacs-mcp-input-script
               (:constructor neomacs-mcp-input-make-script) (:copier nil))
  "An agent's side of a dialogue."
  (answers nil :documentation "The strings that are left for prompts.")
  (prompts nil :documentation "The prompts that have taken one, last first."))

(defvar neomacs-mcp-input--script nil
  "The script of the running call, if it has one.")

(defvar neomacs-mcp-input--last-key nil
  "The last cons of the keys that were last given as an answer.")

(defconst neomacs-mcp-input--macro-end
  '(help-echo nil neomacs-mcp-input--run-out nil nil nil)
  "An event that keeps a keyboard macro from running out within a command.
Any read of it, from C too, calls the function and then reads again.")

(defvar neomacs-mcp-input--messages-start (make-marker)
  "Where the messages of the running call start in the log.")

(defvar neomacs-mcp-input-same-call nil
  "Non-nil if guarded code adds to the messages of the last call.")

(defun neomacs-mcp-input-messages ()
  "Return what the running call has logged with `message', or nil."
  (when-let* ((log (marker-buffer neomacs-mcp-input--messages-start))
              ((<= neomacs-mcp-input--messages-start (buffer-size log))))
    (with-current-buffer log
      (when (< neomacs-mcp-input--messages-start (point-max))
        (string-trim (buffer-substring-no-properties
                      neomacs-mcp-input--messages-start
                      (point-max))
                     "\n" "\n")))))

(defun neomacs-mcp-input--prompt-text (prompt)
  "Return the text of PROMPT, or if that is nil, of what seems to be asked."
  (cond ((stringp prompt) (substring-no-properties prompt))
        ((when-let* ((code (seq-find #'neomacs-mcp-question-key-code-p
                                     (neomacs-mcp-question-interactive-codes
                                      this-command))))
           (substring code 1)))
        ;; Some readers of keys ask with `message'.
        ((neomacs-mcp-input-messages)
         (car (last (split-string (neomacs-mcp-input-messages) "\n"))))
        ((and this-command (symbolp this-command))
         (format "[a key for %s]" this-command))
        (t "")))

(defun neomacs-mcp-input--abandon (prompt &optional choices default misfit)
  "Leave the code that asks PROMPT, offering the strings CHOICES and DEFAULT.
MISFIT is the answer that it cannot take, if any."
  (setq neomacs-mcp-input-prompt-frames (backtrace-frames))
  (throw 'neomacs-mcp-input--question
         (list (neomacs-mcp-input--prompt-text prompt) choices default misfit
               neomacs-mcp-input--script)))

(defun neomacs-mcp-input-next-answer ()
  "Return the answer for the next prompt, or nil."
  (and neomacs-mcp-input--script
       (car (neomacs-mcp-input-script-answers neomacs-mcp-input--script))))

(defun neomacs-mcp-input-answer (convert prompt &optional choices default)
  "Return what the function CONVERT makes of the next answer, for PROMPT.
If there is none, or that is nil, abandon PROMPT with CHOICES and DEFAULT.
CHOICES may be a function that returns them."
  (let* ((answer (neomacs-mcp-input-next-answer))
         (value (and answer (save-match-data (funcall convert answer)))))
    (unless value
      (neomacs-mcp-input--abandon
       prompt (if (functionp choices) (funcall choices) choices) default
       answer))
    (pop (neomacs-mcp-input-script-answers neomacs-mcp-input--script))
    (push (save-match-data (neomacs-mcp-input--prompt-text prompt))
          (neomacs-mcp-input-script-prompts neomacs-mcp-input--script))
    value))

(defun neomacs-mcp-input--starved-p ()
  "Return non-nil if an agent's code is running and has no input left to read."
  (and neomacs-mcp-input--barred
       (not unread-command-events)
       (not (and (arrayp executing-kbd-macro)
                 (< executing-kbd-macro-index (length executing-kbd-macro))
                 (not (eq (aref executing-kbd-macro executing-kbd-macro-index)
                          neomacs-mcp-input--macro-end))))))

;;;; The minibuffer

(defun neomacs-mcp-input--abandon-minibuffer ()
  "Leave the current minibuffer, and report what it asks."
  (neomacs-mcp-input--abandon (minibuffer-prompt)
                              (neomacs-mcp-question-minibuffer-choices)
                              minibuffer-default))

(defun neomacs-mcp-input--check-minibuffer ()
  "Answer or abandon the minibuffer if no input is left for it."
  (when (neomacs-mcp-input--starved-p)
    (let ((text (neomacs-mcp-input-answer
                 #'neomacs-mcp-question-answer-text (minibuffer-prompt)
                 #'neomacs-mcp-question-minibuffer-choices minibuffer-default)))
      (remove-hook 'minibuffer-exit-hook #'neomacs-mcp-input--check-exit t)
      (delete-minibuffer-contents)
      (insert text)
      (exit-minibuffer))))

(defun neomacs-mcp-input--check-exit ()
  "Leave the minibuffer for good if a macro ran out within a key sequence.
Emacs would accept its contents."
  (when (and (not this-command) (neomacs-mcp-input--starved-p))
    (neomacs-mcp-input--abandon-minibuffer)))

(defun neomacs-mcp-input--enter-minibuffer ()
  "Let the minibuffer run only for as long as the code itself feeds it."
  (when neomacs-mcp-input--barred
    (when (and (not (neomacs-mcp-input-next-answer))
               (neomacs-mcp-input--starved-p))
      (neomacs-mcp-input--abandon-minibuffer))
    ;; The command loop runs this hook once before it reads any key.
    (add-hook 'post-command-hook #'neomacs-mcp-input--check-minibuffer -100 t)
    (add-hook 'minibuffer-exit-hook #'neomacs-mcp-input--check-exit nil t)))

(defun neomacs-mcp-input--complete (prompt table predicate must-match
                                           _initial _history default &rest _)
  "Return the next answer, as `completing-read' would for PROMPT.
TABLE, PREDICATE, MUST-MATCH and DEFAULT are as there.  The answer is
taken exactly, whatever a completion UI would have picked for it."
  (neomacs-mcp-input-answer
   (lambda (answer)
     (let ((text (if minibuffer-completing-file-name
                     ;; `read-file-name' substitutes variables.
                     (string-replace "$" "$$" (expand-file-name answer))
                   answer)))
       (cond ((equal answer "") (or (car (ensure-list default)) answer))
             ((memq must-match '(nil confirm confirm-after-completion)) text)
             ((functionp must-match) (and (funcall must-match text) text))
             ((test-completion text table predicate) text))))
   prompt
   (lambda ()
     (unless minibuffer-completing-file-name
       (or (all-completions (or (neomacs-mcp-input-next-answer) "") table
                            predicate)
           (all-completions "" table predicate))))
   default))

(defun neomacs-mcp-input--command-error (err context _caller)
  "Report ERR, after which a command loop would read the user's keys.
If CONTEXT says that it is from a filter or a sentinel, only log it."
  (if (string-prefix-p "error in process" context)
      (message "%s%s" context (error-message-string err))
    (throw 'neomacs-mcp-input--question (neomacs-mcp-print-error err))))

;;;; Keys, dialogs and waits

(defun neomacs-mcp-input--read-key (&optional prompt &rest _)
  "Answer or abandon a read of keys with PROMPT, if no input is left for it."
  (when (neomacs-mcp-input--starved-p)
    (setq unread-command-events
          (neomacs-mcp-input-answer #'neomacs-mcp-question-answer-keys prompt)
          neomacs-mcp-input--last-key (last unread-command-events))))

(defun neomacs-mcp-input--call-interactively (call command &rest arguments)
  "Apply CALL to COMMAND and ARGUMENTS, but read an agent's keys from Lisp.
In Neomacs 0.0.15, `call-interactively' would bypass the traps and read the
user's keys."
  (let ((codes (and neomacs-mcp-input--barred
                    (neomacs-mcp-question-interactive-codes command))))
    (if (seq-some #'neomacs-mcp-question-key-code-p codes)
        (apply #'funcall-interactively command
               (mapcan #'neomacs-mcp-question-read-code codes))
      (apply call command arguments))))

(defun neomacs-mcp-input--read-choice (prompt choices &rest _)
  "Answer or abandon `read-multiple-choice' with PROMPT and CHOICES.
Return nil if input is left for it."
  (when (neomacs-mcp-input--starved-p)
    (neomacs-mcp-input-answer
     (lambda (answer)
       (or (cdr (assoc answer
                       (mapcar (lambda (choice) (cons (cadr choice) choice))
                               choices)))
           (assq (car (neomacs-mcp-question-answer-keys answer)) choices)))
     prompt (mapcar (lambda (choice)
                      (format "%s: %s" (single-key-description (car choice))
                              (cadr choice)))
                    choices))))

(defun neomacs-mcp-input--map-by-keys (map &rest arguments)
  "Apply MAP, `map-y-or-n-p', to ARGUMENTS, and have it read an agent's keys.
From Emacs 31 on it would open a minibuffer that takes no text."
  (let ((y-or-n-p-use-read-key (or neomacs-mcp-input--barred
                                   y-or-n-p-use-read-key)))
    (apply map arguments)))

(defun neomacs-mcp-input--pop-up (position menu &rest _)
  "Abandon the dialog or MENU that would be shown at POSITION."
  (when (and neomacs-mcp-input--barred position)
    (let ((labels (seq-filter #'stringp (flatten-tree menu))))
      (neomacs-mcp-input--abandon (car labels) (cdr labels)))))

(defun neomacs-mcp-input--recursive-edit ()
  "Abandon a recursive edit, which would run the user's keys for the agent."
  (when (neomacs-mcp-input--starved-p)
    (neomacs-mcp-input--abandon "[a recursive edit]")))

(defun neomacs-mcp-input--confirm-kill ()
  "Ask before an agent kills a modified file buffer.
Emacs skips that question while `executing-kbd-macro' is non-nil."
  (or (not (and neomacs-mcp-input--barred buffer-file-name (buffer-modified-p)))
      noninteractive
      (string-prefix-p " " (buffer-name)) ; A working copy.
      (yes-or-no-p (format "Buffer %s modified; kill anyway? " (buffer-name)))))

(defun neomacs-mcp-input--sit-for (sit-for seconds &rest arguments)
  "Wait for SECONDS or for input, as SIT-FOR does with ARGUMENTS.
For an agent, do so without reading the input."
  (cond ((not neomacs-mcp-input--barred) (apply sit-for seconds arguments))
        ((arrayp executing-kbd-macro) nil)
        (t (let ((end (+ (float-time) seconds)) (typing nil))
             (while (progn
                      (neomacs-mcp-poll (max 0.0001
                                             (min 0.01 (- end (float-time)))))
                      (setq typing (neomacs-mcp-scheduler-typing-p))
                      (and (not typing) (< (float-time) end))))
             (not typing)))))

(defun neomacs-mcp-input-call-as-user (call &rest arguments)
  "Apply CALL to ARGUMENTS, letting it read events and show messages.
A D-Bus call needs that for its reply.  The keys that CALL puts back go
on to the user's loop."
  (if (not neomacs-mcp-input--barred)
      (apply call arguments)
    (let ((neomacs-mcp-input--barred nil)
          (executing-kbd-macro nil)
          (command-error-function
           (default-toplevel-value 'command-error-function))
          (unread-command-events nil))
      (unwind-protect (apply call arguments)
        (set-default-toplevel-value
         'unread-command-events
         (append (default-toplevel-value 'unread-command-events)
                 unread-command-events))))))

(defun neomacs-mcp-input--bell-allowed-p (&optional go-on)
  "Return nil if `ding' would take an agent's code for a keyboard macro.
If a real macro of the agent is running, end it unless GO-ON is non-nil.
Neomacs 0.0.15 would not do that by itself."
  (when (and neomacs-mcp-input--barred (arrayp executing-kbd-macro) (not go-on))
    (user-error "Keyboard macro terminated by a command ringing the bell"))
  (not (eq executing-kbd-macro 'neomacs-mcp-input--no-keys)))

(defun neomacs-mcp-input-notice-signal (data)
  "If DATA is that of the error from reading an event, abandon the read."
  (when (and (eq (car-safe (cdr-safe data)) 'neomacs-mcp-input--no-keys)
             neomacs-mcp-input--barred)
    (if (minibufferp nil t)
        (neomacs-mcp-input--abandon-minibuffer)
      (neomacs-mcp-input--abandon nil))))

;;;; Keyboard macros

(defvar neomacs-mcp-input--keys nil
  "The keyboard macro that `neomacs-mcp-input-run-keys' is running.")

(defvar neomacs-mcp-input-out-of-keys-function #'ignore
  "The function to call after the last command of `neomacs-mcp-input-run-keys'.
It returns nil, or a vector of further keys.")

(defun neomacs-mcp-input-outermost-p ()
  "Return non-nil if an agent's own keys are running, and no macro within them."
  (and neomacs-mcp-input--keys
       (eq executing-kbd-macro neomacs-mcp-input--keys)))

(defun neomacs-mcp-input--abandon-sequence (keys)
  "Leave a macro that ends with KEYS, which only start a key sequence."
  (if (minibufferp nil t)
      (neomacs-mcp-input--abandon-minibuffer)
    (throw 'neomacs-mcp-input--question
           (format "The keys end within the sequence %s.  Complete it."
                   (key-description keys)))))

(defun neomacs-mcp-input--check-rest (macro index)
  "Leave MACRO if what it has from INDEX on only starts a key sequence.
Neomacs 0.0.15 would wait for the user to complete it."
  (when (< 0 (- (length macro) index) 8)
    (let ((keys (remove neomacs-mcp-input--macro-end (substring macro index))))
      (when (and (> (length keys) 0) (keymapp (key-binding keys)))
        (neomacs-mcp-input--abandon-sequence keys)))))

(defun neomacs-mcp-input--run-out (&rest _)
  "Answer or abandon the read that has reached the end of a keyboard macro."
  (setq executing-kbd-macro-index (1- executing-kbd-macro-index))
  (if real-this-command                 ; Not a command loop.
      (neomacs-mcp-input--read-key)
    (neomacs-mcp-input--abandon-sequence (this-single-command-keys))))

(defun neomacs-mcp-input--extend-macro ()
  "Keep the running macro from running out within a command.  Return t.
Its reads would then get no key at all, or from Emacs 30 on, the user's."
  (let ((macro executing-kbd-macro))
    (when (and (arrayp macro)
               (not (eq (aref macro (1- (length macro)))
                        neomacs-mcp-input--macro-end)))
      (setq executing-kbd-macro
            (vconcat (neomacs-mcp-question-events macro)
                     (list neomacs-mcp-input--macro-end))))
    t))

(defun neomacs-mcp-input--start-command ()
  "Prepare for a command of the running macro, which may be a nested one."
  (when (memq this-command '(nil undefined)) ; Emacs would only ring the bell.
    (throw 'neomacs-mcp-input--question
           (format
            "%s is undefined here.  Look keys up with neomacs_key_lookup."
            (key-description (this-single-command-keys)))))
  (neomacs-mcp-input--extend-macro))

(defun neomacs-mcp-input--finish-macro ()
  "Let the running macro end, now that a command has, if it has no more keys."
  ;; What is left of an answer must not run as commands.
  (when (eq (last unread-command-events) neomacs-mcp-input--last-key)
    (setq unread-command-events nil))
  (when-let* (((neomacs-mcp-input-outermost-p))
              ((neomacs-mcp-input--starved-p))
              (keys (funcall neomacs-mcp-input-out-of-keys-function)))
    (setq executing-kbd-macro
          (vconcat (substring executing-kbd-macro 0 executing-kbd-macro-index)
                   keys (list neomacs-mcp-input--macro-end))
          neomacs-mcp-input--keys executing-kbd-macro))
  (cond ((or unread-command-events (not (arrayp executing-kbd-macro))))
        ((neomacs-mcp-input--starved-p)
         (setq executing-kbd-macro-index (length executing-kbd-macro)))
        (t (neomacs-mcp-input--check-rest executing-kbd-macro
                                          executing-kbd-macro-index))))

(defun neomacs-mcp-input-call-with-script (script function)
  "Call FUNCTION, under the guard, with the answers of SCRIPT for its prompts."
  (let* ((neomacs-mcp-input--script script)
         (complete completing-read-function)
         (completing-read-function
          (lambda (&rest arguments)
            (apply (if (neomacs-mcp-input--starved-p)
                       #'neomacs-mcp-input--complete
                     complete)
                   arguments)))
         (read-file-name-function #'read-file-name-default)
         (read-buffer-function nil)
         (minibuffer-completing-file-name nil))
    (funcall function)))

(defun neomacs-mcp-input--forget-keys ()
  "Drop the last key sequence of a macro that was left half-way.
Neomacs 0.0.15 would continue it at the user's next key."
  (let ((overriding-terminal-local-map '(keymap (neomacs-mcp-nothing . ignore)))
        (pre-command-hook nil) (post-command-hook nil)
        (unread-command-events nil))
    (execute-kbd-macro [neomacs-mcp-nothing])))

(defun neomacs-mcp-input-run-keys (macro script)
  "Run the keyboard MACRO, under the guard.
The prompts that it leaves open take the answers of SCRIPT in order."
  (add-hook 'pre-command-hook #'neomacs-mcp-input--start-command -99)
  (add-hook 'post-command-hook #'neomacs-mcp-input--finish-macro 100)
  (let ((done nil) (neomacs-mcp-input--keys nil))
    (unwind-protect
        (neomacs-mcp-input-call-with-script
         script (lambda ()
                  (neomacs-mcp-input--check-rest macro 0)
                  (execute-kbd-macro
                   macro 1
                   (lambda ()
                     (neomacs-mcp-input--extend-macro)
                     (setq neomacs-mcp-input--keys executing-kbd-macro)))
                  (setq done t)))
      (remove-hook 'pre-command-hook #'neomacs-mcp-input--start-command)
      (remove-hook 'post-command-hook #'neomacs-mcp-input--finish-macro)
      (unless done (neomacs-mcp-input--forget-keys)))))

;;;; Setting the traps

(let ((reason
       "A call's prompt comes back to the agent, and takes no key of yours."))
  (neomacs-mcp-footprint reason
    :before #'neomacs-mcp-input--read-key
    '(read-event read-char read-char-exclusive read-key read-key-sequence
                 read-key-sequence-vector x-file-dialog))
  (neomacs-mcp-footprint reason
    :before-until #'neomacs-mcp-input--read-choice '(read-multiple-choice))
  (neomacs-mcp-footprint reason
    :around #'neomacs-mcp-input--map-by-keys '(map-y-or-n-p))
  (neomacs-mcp-footprint reason
    :before #'neomacs-mcp-input--pop-up '(x-popup-dialog x-popup-menu))
  (neomacs-mcp-footprint reason
    :before #'neomacs-mcp-input--recursive-edit '(recursive-edit))
  ;; Late, since `completing-read' sets its table from this hook too.
  (neomacs-mcp-footprint reason
    :hook #'neomacs-mcp-input--enter-minibuffer '(minibuffer-setup-hook)
    :depth 95)
  (when neomacs-mcp-in-neomacs
    (neomacs-mcp-footprint reason
      :around #'neomacs-mcp-input--call-interactively '(call-interactively))))
(neomacs-mcp-footprint "A call waits without reading your keys."
  :around #'neomacs-mcp-input--sit-for '(sit-for))
(neomacs-mcp-footprint "A call can receive a reply from D-Bus."
  :around #'neomacs-mcp-input-call-as-user '(dbus-call-method))
(neomacs-mcp-footprint "The bell ends an agent's keys, but not its Lisp."
  :before-while #'neomacs-mcp-input--bell-allowed-p '(ding))
(neomacs-mcp-footprint "An agent is asked before it kills unsaved text."
  :hook #'neomacs-mcp-input--confirm-kill '(kill-buffer-query-functions)
  :depth 100)

(defun neomacs-mcp-input-restore-echo-area (text)
  "Put TEXT, from `current-message', back in the echo area."
  (unless (equal text (neomacs-mcp-current-message))
    (let ((executing-kbd-macro nil) (message-log-max nil))
      (message (and text "%s") text))))

(defun neomacs-mcp-input--call-under-echo (text function)
  "Call FUNCTION, and show TEXT in the echo area again if that has been cleared.
Any `message' clears it, even one that is not shown."
  (unwind-protect (funcall function)
    (unless (neomacs-mcp-current-message)
      (neomacs-mcp-input-restore-echo-area text))))

(defun neomacs-mcp-input-call-without (function)
  "Return the value of FUNCTION, which must not ask the user anything.
If it does, abandon it and signal `neomacs-mcp-prompt' with a report."
  (unless (or neomacs-mcp-input--barred neomacs-mcp-input-same-call)
    ;; The position is clipped to the end, with no costly switch of buffers.
    (set-marker neomacs-mcp-input--messages-start most-positive-fixnum
                (messages-buffer)))
  (let* ((value nil)
         (echo (neomacs-mcp-current-message))
         (question
          (catch 'neomacs-mcp-input--question
            (let ((neomacs-mcp-input--barred t)
                  (executing-kbd-macro 'neomacs-mcp-input--no-keys)
                  (unread-command-events nil)
                  (command-error-function #'neomacs-mcp-input--command-error)
                  (last-nonmenu-event t)) ; After a click, Emacs uses dialogs.
              (setq value (cond ((> (minibuffer-depth) 0)
                                 (let ((enable-recursive-minibuffers t))
                                   (funcall function)))
                                (echo (neomacs-mcp-input--call-under-echo
                                       echo function))
                                (t (funcall function))))
              nil))))
    (when question
      (neomacs-mcp-input-restore-echo-area echo))
    (cond ((null question) value)
          ((stringp question) (neomacs-mcp-fail "%s" question))
          (t (signal 'neomacs-mcp-prompt
                     (list (apply #'neomacs-mcp-question-text
                                  question)))))))

(provide 'neomacs-mcp-input)
;;; neomacs-mcp-input.el ends here
