;;; neomacs-mcp-command-macro.el --- An agent's own keyboard macros  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent's keys run as a keyboard macro, and Emacs records nothing while a
;; macro runs.  Its one recorder may also be in use by the user.  So an agent's
;; macro is instead cut out of the keys that it sent.
;;
;; Until an agent has defined a macro, it sees a copy of the user's last one.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-swap)
(eval-when-compile (require 'cl-lib))

(defvar kmacro-counter)
(defvar kmacro-initial-counter-value)
(defvar register-alist)
(declare-function kmacro-push-ring "kmacro")

(defconst neomacs-mcp-command-macro--variables
  '(last-kbd-macro
    kmacro-ring kmacro-counter kmacro-counter-format kmacro-last-counter
    kmacro-counter-format-start kmacro-counter-value-start
    kmacro-initial-counter-value evil-last-register evil-last-recorded-register)
  "The variables that hold the macros which have been defined.")

(defvar neomacs-mcp-command-macro--own (neomacs-mcp-weak-table)
  "For each client that has defined a macro, a cons of two alists.
They have its values of `neomacs-mcp-command-macro--variables', and
its registers.")

(defvar neomacs-mcp-command-macro--registers nil
  "The registers in which the running agent has macros, as Evil keeps them.")

(defvar neomacs-mcp-command-macro--recording nil
  "The macro that the running agent is defining, as (KEYS START END BEFORE).
It is BEFORE, followed by the part of KEYS from START to END.")

;;;; Recording

(defun neomacs-mcp-command-macro--note-command ()
  "Add the command that has just ended to the macro being defined."
  (when (and (eq executing-kbd-macro (car neomacs-mcp-command-macro--recording))
             (not prefix-arg) (not (minibufferp)))
    (setf (nth 2 neomacs-mcp-command-macro--recording)
          executing-kbd-macro-index)))

(defun neomacs-mcp-command-macro--start (start &optional argument &rest more)
  "Start an agent's macro, or else apply START to ARGUMENT and MORE.
A list as ARGUMENT appends to the last macro, and a number sets the counter."
  (if (or (not (neomacs-mcp-input-outermost-p)) defining-kbd-macro)
      (apply start argument more)
    (unless (consp argument)
      (kmacro-push-ring)
      (setq kmacro-counter (if (numberp argument) argument
                             (or kmacro-initial-counter-value 0))
            kmacro-initial-counter-value nil))
    (when-let* ((register (bound-and-true-p evil-this-macro)))
      (cl-pushnew (downcase register) neomacs-mcp-command-macro--registers))
    (setq defining-kbd-macro t
          neomacs-mcp-command-macro--recording
          (list executing-kbd-macro executing-kbd-macro-index
                executing-kbd-macro-index
                (and (consp argument) (listify-key-sequence last-kbd-macro))))))

(defun neomacs-mcp-command-macro--end (end &rest arguments)
  "End an agent's macro and return it, or else apply END to ARGUMENTS.
The first of them says how often the macro is to have run."
  (if (not (and neomacs-mcp-command-macro--recording
                (neomacs-mcp-input-barred-p)))
      (apply end arguments)
    (pcase-let ((`(,keys ,from ,to ,before)
                 neomacs-mcp-command-macro--recording))
      (setq defining-kbd-macro nil
            neomacs-mcp-command-macro--recording nil
            last-kbd-macro (vconcat before (substring keys from to))))
    (unless (memq (car arguments) '(nil 1))
      (call-last-kbd-macro (max 0 (1- (car arguments)))))
    last-kbd-macro))

;; Natively compiled code bypasses the advice on the two primitives.
(neomacs-mcp-footprint "An agent records keyboard macros of its own."
  :around #'neomacs-mcp-command-macro--start
  '(start-kbd-macro kmacro-start-macro kmacro-start-macro-or-insert-counter)
  :package 'kmacro)
(neomacs-mcp-footprint "An agent records keyboard macros of its own."
  :around #'neomacs-mcp-command-macro--end '(end-kbd-macro kmacro-end-macro)
  :package 'kmacro)
(neomacs-mcp-footprint "An agent records keyboard macros of its own."
  :around #'neomacs-mcp-command-macro--end '(evil-end-and-return-macro)
  :package 'evil)

;;;; Keeping them apart

(defun neomacs-mcp-command-macro--swap-registers (names contents)
  "Give the registers NAMES their CONTENTS, an alist, and return what they had."
  (mapcar (lambda (name)
            (prog1 (cons name (alist-get name register-alist))
              (setf (alist-get name register-alist nil t)
                    (alist-get name contents))))
          names))

(defun neomacs-mcp-command-macro--call-recording (function)
  "Call FUNCTION, which runs keys, and let those define macros."
  (dlet (neomacs-mcp-command-macro--recording evil-this-macro evil-macro-buffer)
    (add-hook 'post-command-hook #'neomacs-mcp-command-macro--note-command 90)
    (unwind-protect (funcall function)
      (remove-hook 'post-command-hook
                   #'neomacs-mcp-command-macro--note-command))
    (when neomacs-mcp-command-macro--recording
      (neomacs-mcp-fail "The keys end while a keyboard macro is being \
defined.  Start and end it in one call."))))

(defun neomacs-mcp-command-macro-call (function)
  "Call FUNCTION, which runs keys, with the current agent's keyboard macros."
  (require 'kmacro)
  (let* ((client (neomacs-mcp-request-client neomacs-mcp-request-current))
         (own (gethash client neomacs-mcp-command-macro--own))
         (values (or (car own)
                     (cl-loop for name in neomacs-mcp-command-macro--variables
                              collect (cons name (and (boundp name)
                                                      (copy-tree
                                                       (symbol-value name)))))))
         (users-registers (copy-alist register-alist))
         (neomacs-mcp-command-macro--registers (mapcar #'car (cdr own))))
    (unwind-protect
        (progn
          (neomacs-mcp-command-macro--swap-registers
           neomacs-mcp-command-macro--registers (cdr own))
          (neomacs-mcp-swap-call
           values (lambda ()
                    (neomacs-mcp-command-macro--call-recording function))))
      (neomacs-mcp-uninterrupted
        (let ((registers (neomacs-mcp-command-macro--swap-registers
                          neomacs-mcp-command-macro--registers
                          users-registers)))
          (when (or own (not (eq (alist-get 'last-kbd-macro values)
                                 last-kbd-macro)))
            (puthash client (cons values registers)
                     neomacs-mcp-command-macro--own)))))))

(provide 'neomacs-mcp-command-macro)
;;; neomacs-mcp-command-macro.el ends here
