;;; neomacs-mcp-tools-command.el --- Run commands and keys  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_command'.  A command that is named runs as a key would, so
;; that the hooks of the command loop see no difference.

;;; Code:

(require 'neomacs-mcp-buffers)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-keys)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-registry)
(require 'neomacs-mcp-windows)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-tools-command--command (name)
  "Return the command called NAME, or fail the call."
  (let ((command (intern-soft name)))
    (unless (commandp command)
      (neomacs-mcp-fail "%s is %s" (neomacs-mcp-shorten name 200)
                        (if (functionp command)
                            "a function, not a command.  Call it with neomacs_eval."
                          "no command.  Look for one with neomacs_apropos.")))
    command))

(defun neomacs-mcp-tools-command--keys (text)
  "Return the keys that TEXT describes, or fail the call."
  (let ((keys (condition-case err (kbd text)
                (error (neomacs-mcp-fail "The keys cannot be read: %s.  Write them as \
for kbd." (error-message-string err))))))
    (when (zerop (length keys))
      (neomacs-mcp-fail "There are no keys.  Write a space as SPC."))
    keys))

(defun neomacs-mcp-tools-command--run (command keys prefix script)
  "Run COMMAND, or else KEYS, once, with the numeric PREFIX.
SCRIPT has the answers."
  (let* ((overriding-terminal-local-map `(keymap (neomacs-mcp-command . ,command)))
         (first t)
         (start (lambda ()
                  (when first
                    (setq first nil prefix-arg prefix overriding-terminal-local-map nil)
                    (when command       ; As for M-x, no keymap remaps it.
                      (setq this-command command real-this-command command))))))
    (add-hook 'pre-command-hook start -100)
    (unwind-protect (neomacs-mcp-run-keys (or keys [neomacs-mcp-command]) script)
      (remove-hook 'pre-command-hook start))))

(defun neomacs-mcp-tools-command--include (&rest _)
  "Make the current buffer, which is about to change, part of the change."
  (when (buffer-file-name (buffer-base-buffer))
    (neomacs-mcp-change-include (current-buffer))))

(defun neomacs-mcp-tools-command--change (buffer function)
  "Return the change that FUNCTION makes to BUFFER and to any file's buffer."
  (add-hook 'before-change-functions #'neomacs-mcp-tools-command--include -100)
  (unwind-protect (neomacs-mcp-with-change (list buffer) (funcall function))
    (remove-hook 'before-change-functions #'neomacs-mcp-tools-command--include)))

(defun neomacs-mcp-tools-command--state (buffer shown)
  "Return where a command in BUFFER has left off.
SHOWN are the buffers that were in windows before it."
  (with-current-buffer (window-buffer)
    (concat "\npoint: " (neomacs-mcp-place (current-buffer) (window-point))
            (when (mark t)
              (format "\nmark: %s%s" (neomacs-mcp-line-and-column (mark t))
                      (if mark-active ", active" "")))
            (when (bound-and-true-p evil-state)
              (format "\nEvil %s state" (symbol-value 'evil-state)))
            (unless (buffer-live-p buffer) "\nThe buffer was killed.")
            (when-let* ((new (seq-difference (mapcar #'window-buffer (window-list))
                                             (cons (current-buffer) shown))))
              (concat "\ndisplayed: " (mapconcat #'buffer-name new ", "))))))

(defun neomacs-mcp-tools-command--transcript (script)
  "Return the messages, and how the answers of SCRIPT were used."
  (let ((text (concat
               (when-let* ((prompts (neomacs-mcp-script-prompts script)))
                 (concat "\nanswered: "
                         (mapconcat (lambda (prompt) (neomacs-mcp-print prompt 200))
                                    (reverse prompts) ", ")))
               (when-let* ((unused (neomacs-mcp-script-answers script)))
                 (format "\nunused answers: %d" (length unused)))
               (when-let* ((messages (neomacs-mcp-call-messages)))
                 (concat "\nMessages:\n" (neomacs-mcp-shorten messages 8000))))))
    (if (equal text "") text (neomacs-mcp-redact text))))

(neomacs-mcp-define-tool "neomacs_command" (destructive open-world)
  "Run a command, keys or a keyboard macro. Prompts take answers in order; an \
unanswered one aborts and comes back. Returns diff, point, mark and messages."
  ((name string "Command or named macro") (keys string "As for kbd: C-u M-q")
   (buffer string :required t)
   (prefix integer) (count integer :minimum 1 :absent 1)
   (answers (array string)))
  (unless (xor name keys)
    (neomacs-mcp-fail "Pass either name or keys."))
  (let* ((run (apply-partially #'neomacs-mcp-tools-command--run
                               (and name (neomacs-mcp-tools-command--command name))
                               (and keys (neomacs-mcp-tools-command--keys keys))
                               prefix))
         (target (neomacs-mcp-visit buffer))
         (script (neomacs-mcp-make-script :answers answers))
         (state nil))
    (neomacs-mcp-add-to-failure (lambda () (neomacs-mcp-tools-command--transcript script)))
    (concat
     (neomacs-mcp-change-report
      (neomacs-mcp-tools-command--change
       target
       (lambda ()
         (neomacs-mcp-call-as-typist
          target
          (lambda ()
            (let ((shown (mapcar #'window-buffer (window-list))))
              (dotimes (_ count) (funcall run script))
              (setq state (neomacs-mcp-tools-command--state target shown))))))))
     state (neomacs-mcp-tools-command--transcript script))))

(provide 'neomacs-mcp-tools-command)
;;; neomacs-mcp-tools-command.el ends here
