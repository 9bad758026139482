;;; neomacs-mcp-question.el --- What a prompt asks and takes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Helpers for neomacs-mcp-input.el.  They find the prompt and the choices of a
;; question that Emacs asks, turn an agent's answer into input for it, and
;; describe a question that has no answer.

;;; Code:

(require 'neomacs-mcp-print)

(defconst neomacs-mcp-question--max-choices 40
  "The most choices that are reported with a prompt.")

(defun neomacs-mcp-question-interactive-codes (command)
  "Return the interactive codes of COMMAND with their prompts, if it has codes.
Flags, such as \"*\", come first as a string of their own."
  (let ((spec (and (commandp command t) (cadr (interactive-form command)))))
    (when (stringp spec)
      (save-match-data
        (string-match "[*@^]*" spec)
        (delete "" (cons (match-string 0 spec)
                         (split-string (substring spec (match-end 0))
                                       "\n")))))))

(defun neomacs-mcp-question-key-code-p (code)
  "Return non-nil if the interactive CODE reads keys."
  (memq (aref code 0) '(?c ?k ?K)))

(defun neomacs-mcp-question-read-code (code)
  "Return the list of arguments that the interactive CODE reads."
  (pcase (aref code 0)
    (?c (list (read-char (substring code 1))))
    (?k (list (read-key-sequence (substring code 1))))
    (?K (list (read-key-sequence-vector (substring code 1) nil t)))
    (_ (advice-eval-interactive-spec code))))

(defun neomacs-mcp-question-minibuffer-choices ()
  "Return the choices of the current minibuffer."
  (when (and minibuffer-completion-table (not minibuffer-completing-file-name))
    (ignore-errors (all-completions "" minibuffer-completion-table
                                    minibuffer-completion-predicate))))

(defun neomacs-mcp-question--yes-or-no (answer yes no)
  "Return YES or NO, whichever the string ANSWER means, or nil."
  (pcase (downcase answer)
    ((or "y" "yes") yes)
    ((or "n" "no") no)))

(defun neomacs-mcp-question-events (keys)
  "Return the list of events in KEYS, a string or a vector.
`listify-key-sequence' alone would take an accented letter for a Meta key."
  (if (multibyte-string-p keys) (append keys nil) (listify-key-sequence keys)))

(defun neomacs-mcp-question-answer-keys (answer)
  "Return the events of ANSWER as a list, if it is a key or one key sequence."
  (let ((keys (if (= (length answer) 1)
                  answer
                (or (neomacs-mcp-question--yes-or-no answer "y" "n")
                    (ignore-errors (kbd answer))))))
    (when (or (= (length keys) 1)
              (and (> (length keys) 1)
                   (keymapp (key-binding (substring keys 0 -1)))))
      (neomacs-mcp-question-events keys))))

(defun neomacs-mcp-question-answer-text (answer)
  "Return the contents that give ANSWER in the current minibuffer, or nil."
  (pcase (command-remapping #'self-insert-command)
    ;; `y-or-n-p' would take any other text for a no.
    ('y-or-n-p-insert-other (neomacs-mcp-question--yes-or-no answer "y" "n"))
    ((or 'read-char-from-minibuffer-insert-char
         'read-char-from-minibuffer-insert-other)
     (let ((keys (neomacs-mcp-question-answer-keys answer)))
       (and (characterp (car keys)) (not (cdr keys))
            (not (eq (key-binding (vconcat keys))
                     'read-char-from-minibuffer-insert-other))
            (concat keys))))
    ((guard (string-suffix-p (or (bound-and-true-p yes-or-no-prompt)
                                 "(yes or no) ")
                             (minibuffer-prompt)))
     (neomacs-mcp-question--yes-or-no answer "yes" "no"))
    (_ answer)))

(defun neomacs-mcp-question-text (prompt choices default misfit script)
  "Return the report of PROMPT, with its CHOICES and DEFAULT.
MISFIT is the answer that the prompt rejected, if any.  SCRIPT is non-nil if
the call accepts answers.  A long list of CHOICES is cut, but a vector is not."
  (setq default (car (ensure-list default)))
  (let ((excess (if (vectorp choices) 0
                  (- (length choices) neomacs-mcp-question--max-choices))))
    (concat
     (if misfit
         (format "Stopped at a prompt that cannot take the answer %s: "
                 (neomacs-mcp-print misfit 200))
       "Stopped at a prompt, which was not shown or answered: ")
     (if (equal prompt "") "[a key]" (neomacs-mcp-print prompt 2000))
     (when choices
       (concat "\nChoices: "
               (mapconcat (lambda (choice)
                            (neomacs-mcp-print-shorten choice 200))
                          (butlast choices excess) ", ")
               (when (> excess 0) (format ", and %d more" excess))))
     (when (stringp default)
       (concat "\nDefault: " (neomacs-mcp-print-shorten default 200)))
     (if script
         "\nCall again with answers: one for each prompt, in order."
       "\nPass the value as an argument, or use neomacs_command \
with answers."))))

(provide 'neomacs-mcp-question)
;;; neomacs-mcp-question.el ends here
