;;; neomacs-mcp-input.el --- Turn prompts into data  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Code that runs for an agent must never open a prompt or take the person's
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
;; `unread-command-events', may read until that runs out.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-print)
(eval-when-compile (require 'subr-x))

(define-error 'neomacs-mcp-prompt "Emacs asked for input" 'neomacs-mcp-error)

(defconst neomacs-mcp-input--max-choices 40
  "The most choices that are reported with a prompt.")

(defvar neomacs-mcp-input--barred nil
  "Non-nil while the person must not be asked.")

(defvar neomacs-mcp-input--messages-start (make-marker)
  "Where the messages of the running call start in the log.")

(defun neomacs-mcp-call-messages ()
  "Return what the running call has logged with `message', or nil."
  (when-let* ((log (marker-buffer neomacs-mcp-input--messages-start)))
    (with-current-buffer log
      (when (< neomacs-mcp-input--messages-start (point-max))
        (buffer-substring-no-properties neomacs-mcp-input--messages-start
                                        (1- (point-max)))))))

(defun neomacs-mcp-input--abandon (prompt &optional choices default)
  "Leave the code that asks PROMPT, offering the strings CHOICES and DEFAULT."
  (throw 'neomacs-mcp-input--question
         (list (if (stringp prompt)
                   (substring-no-properties prompt)
                 ;; Some readers of keys ask with `message'.
                 (car (last (split-string (or (neomacs-mcp-call-messages) "")
                                          "\n"))))
               choices default)))

(defun neomacs-mcp-input--starved-p ()
  "Return non-nil if a read now would have to come from the person."
  (and neomacs-mcp-input--barred
       (not unread-command-events)
       (not (and (arrayp executing-kbd-macro)
                 (< executing-kbd-macro-index (length executing-kbd-macro))))))

;;;; The minibuffer

(defun neomacs-mcp-input--abandon-minibuffer ()
  "Leave the current minibuffer, and report what it asks."
  (neomacs-mcp-input--abandon
   (minibuffer-prompt)
   (when (and minibuffer-completion-table (not minibuffer-completing-file-name))
     (ignore-errors (all-completions "" minibuffer-completion-table
                                     minibuffer-completion-predicate)))
   (if (consp minibuffer-default) (car minibuffer-default) minibuffer-default)))

(defun neomacs-mcp-input--check-minibuffer ()
  "Leave the minibuffer if no input is left for it."
  (when (neomacs-mcp-input--starved-p)
    (neomacs-mcp-input--abandon-minibuffer)))

(defun neomacs-mcp-input--check-exit ()
  "Leave the minibuffer for good if a macro ran out within a key sequence.
Emacs would accept its contents."
  (unless this-command
    (neomacs-mcp-input--check-minibuffer)))

(defun neomacs-mcp-input--enter-minibuffer ()
  "Let the minibuffer run only for as long as the code itself feeds it."
  (when neomacs-mcp-input--barred
    (neomacs-mcp-input--check-minibuffer)
    (add-hook 'post-command-hook #'neomacs-mcp-input--check-minibuffer nil t)
    (add-hook 'minibuffer-exit-hook #'neomacs-mcp-input--check-exit nil t)))

(defun neomacs-mcp-input--command-error (err &rest _)
  "Report ERR, after which a command loop would read the person's keys."
  (throw 'neomacs-mcp-input--question (neomacs-mcp-error-text err)))

;;;; Keys, dialogs and waits

(defun neomacs-mcp-input--read-key (&optional prompt &rest _)
  "Abandon a read of keys with PROMPT, if no input is left for it."
  (when (neomacs-mcp-input--starved-p)
    (neomacs-mcp-input--abandon prompt)))

(defun neomacs-mcp-input--read-choice (prompt choices &rest _)
  "Abandon `read-multiple-choice' with PROMPT and CHOICES, if unanswered."
  (when (neomacs-mcp-input--starved-p)
    (neomacs-mcp-input--abandon
     prompt (mapcar (lambda (choice)
                      (format "%s: %s" (single-key-description (car choice))
                              (cadr choice)))
                    choices))))

(defun neomacs-mcp-input--pop-up (position menu &rest _)
  "Abandon the dialog or MENU that would be shown at POSITION."
  (when (and neomacs-mcp-input--barred position)
    (let ((labels (delq nil (mapcar (lambda (item) (and (stringp item) item))
                                    (flatten-tree menu)))))
      (neomacs-mcp-input--abandon (car labels) (cdr labels)))))

(defun neomacs-mcp-input--recursive-edit ()
  "Abandon a recursive edit, which would run the person's keys for the agent."
  (when (neomacs-mcp-input--starved-p)
    (neomacs-mcp-input--abandon "[a recursive edit]")))

(defun neomacs-mcp-input--sit-for (sit-for seconds &rest arguments)
  "Wait for SECONDS or for input, as SIT-FOR does with ARGUMENTS.
For an agent, do so without reading the input."
  (cond ((not neomacs-mcp-input--barred) (apply sit-for seconds arguments))
        ((arrayp executing-kbd-macro) nil)
        (t (let ((end (+ (float-time) seconds)) (typing nil))
             (while (progn
                      (accept-process-output
                       nil (max 0 (min 0.01 (- end (float-time)))))
                      (setq typing (and (not noninteractive) (input-pending-p)))
                      (and (not typing) (< (float-time) end))))
             (not typing)))))

(defun neomacs-mcp-input--bell-allowed-p (&rest _)
  "Return nil if `ding' would take an agent's code for a keyboard macro."
  (not (eq executing-kbd-macro 'neomacs-mcp-input--no-keys)))

(defun neomacs-mcp-input-notice-signal (data)
  "Abandon a read of an event, if that is what signals an error with DATA."
  (when (and (eq (car-safe (cdr-safe data)) 'neomacs-mcp-input--no-keys)
             neomacs-mcp-input--barred)
    (if (minibufferp nil t)
        (neomacs-mcp-input--abandon-minibuffer)
      (neomacs-mcp-input--abandon nil))))

;;;; Setting the traps

(defconst neomacs-mcp-input--advice
  '((:before neomacs-mcp-input--read-key
             read-event read-char read-char-exclusive read-key
             read-key-sequence read-key-sequence-vector x-file-dialog)
    (:before neomacs-mcp-input--read-choice read-multiple-choice)
    (:before neomacs-mcp-input--pop-up x-popup-dialog x-popup-menu)
    (:before neomacs-mcp-input--recursive-edit recursive-edit)
    (:around neomacs-mcp-input--sit-for sit-for)
    (:before-while neomacs-mcp-input--bell-allowed-p ding))
  "Rows for `neomacs-mcp-advise-while-serving'.")

(defvar neomacs-mcp-input--installed nil
  "Whether the hook and the advice are in place.")

(defun neomacs-mcp-input--uninstall ()
  "Remove the hook."
  (setq neomacs-mcp-input--installed nil)
  (remove-hook 'minibuffer-setup-hook #'neomacs-mcp-input--enter-minibuffer))

(defun neomacs-mcp-input--install ()
  "Set the traps until the endpoint stops.  They ignore the person's reads."
  (setq neomacs-mcp-input--installed t)
  (neomacs-mcp-advise-while-serving neomacs-mcp-input--advice)
  ;; Late, since `completing-read' sets its table from this hook too.
  (add-hook 'minibuffer-setup-hook #'neomacs-mcp-input--enter-minibuffer 95)
  (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-input--uninstall))

(defun neomacs-mcp-input--question-text (prompt choices default)
  "Return the report of PROMPT, with its CHOICES and DEFAULT."
  (let ((excess (- (length choices) neomacs-mcp-input--max-choices)))
    (concat
     "Stopped at a prompt, which was not shown or answered: "
     (if (equal prompt "") "[a key]" (neomacs-mcp-print prompt 2000))
     (when choices
       (concat "\nChoices: "
               (mapconcat (lambda (choice) (neomacs-mcp-shorten choice 200))
                          (butlast choices excess) ", ")
               (when (> excess 0) (format ", and %d more" excess))))
     (when (stringp default)
       (concat "\nDefault: " (neomacs-mcp-shorten default 200)))
     "\nPass the value as an argument, or use neomacs_command with answers.")))

(defun neomacs-mcp-call-without-input (function)
  "Return the value of FUNCTION, which must not ask the person anything.
If it does, abandon it and signal `neomacs-mcp-prompt' with a report."
  (unless neomacs-mcp-input--installed
    (neomacs-mcp-input--install))
  (unless neomacs-mcp-input--barred
    (with-current-buffer (messages-buffer)
      (set-marker neomacs-mcp-input--messages-start (point-max))))
  (let* ((value nil)
         (question
          (catch 'neomacs-mcp-input--question
            (let ((neomacs-mcp-input--barred t)
                  (executing-kbd-macro 'neomacs-mcp-input--no-keys)
                  (unread-command-events nil)
                  (command-error-function #'neomacs-mcp-input--command-error)
                  (last-nonmenu-event t)) ; After a click, Emacs uses dialogs.
              (setq value (if (zerop (minibuffer-depth))
                              (funcall function)
                            (let ((enable-recursive-minibuffers t))
                              (funcall function))))
              nil))))
    (cond ((null question) value)
          ((stringp question) (neomacs-mcp-fail "%s" question))
          (t (signal 'neomacs-mcp-prompt
                     (list (apply #'neomacs-mcp-input--question-text
                                  question)))))))

(provide 'neomacs-mcp-input)
;;; neomacs-mcp-input.el ends here
