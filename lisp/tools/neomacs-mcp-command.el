;;; neomacs-mcp-command.el --- Run commands and keys  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_command'.  A command that is named runs as a key would, so
;; that the hooks of the command loop see no difference.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-command-keys)
(require 'neomacs-mcp-command-menu)
(require 'neomacs-mcp-command-window)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-transaction)
(require 'neomacs-mcp-visit)
(require 'neomacs-mcp-window)
(require 'seq)
(require 'subr-x)

(declare-function evil-change-state "ext:evil-core")
(declare-function evil-visual-make-selection "ext:evil-states")
(declare-function evil-visual-type "ext:evil-states")

;;;; Running

(defun neomacs-mcp-command--command (name)
  "Return the command called NAME, or fail the call."
  (let ((command (intern-soft name)))
    (unless (commandp command)
      (neomacs-mcp-fail
       "%s is %s" (neomacs-mcp-print-shorten name 200)
       (if (functionp command)
           "a function, not a command.  Call it with neomacs_eval."
         "no command.  Look for one with neomacs_apropos.")))
    command))

(defun neomacs-mcp-command--keys (text)
  "Return the keys that TEXT describes, or fail the call."
  ;; `kbd' would drop a C-x ( and a C-x ) at the very ends.
  (let ((keys (condition-case err (substring (kbd (concat "a " text)) 1)
                (error (neomacs-mcp-fail "The keys cannot be read: %s.  Write \
them as for kbd." (error-message-string err))))))
    (when (zerop (length keys))
      (neomacs-mcp-fail "There are no keys.  Write a space as SPC."))
    keys))

(defun neomacs-mcp-command--run (command keys prefix script)
  "Run COMMAND, or else KEYS, once, with the numeric PREFIX.
SCRIPT has the answers."
  (let* ((overriding-terminal-local-map
          `(keymap (neomacs-mcp-command . ,command)))
         (first t)
         (start (lambda ()
                  (when first
                    (setq first nil prefix-arg prefix
                          overriding-terminal-local-map nil)
                    (when command       ; As for M-x, no keymap remaps it.
                      (setq this-command command real-this-command command))))))
    (add-hook 'pre-command-hook start -100)
    (unwind-protect
        (neomacs-mcp-command-menu-call
         (lambda ()
           (neomacs-mcp-input-run-keys (or keys [neomacs-mcp-command]) script)))
      (remove-hook 'pre-command-hook start))))

(defun neomacs-mcp-command--generated-p (buffer)
  "Return non-nil if a program draws the text of BUFFER, as Magit's status."
  (with-current-buffer buffer
    (and buffer-read-only (not (buffer-file-name (buffer-base-buffer)))
         (not (derived-mode-p 'fundamental-mode 'text-mode 'prog-mode)))))

(defvar neomacs-mcp-command--changing nil
  "Non-nil while the files that a command modifies join its change.")

(defun neomacs-mcp-command--include (&optional buffer &rest _)
  "Make BUFFER, if it is one, or else the current buffer, part of the change."
  (when neomacs-mcp-command--changing
    (with-current-buffer (if (bufferp buffer) buffer (current-buffer))
      (when (and (buffer-file-name (buffer-base-buffer))
                 (not (string-prefix-p " " (buffer-name)))) ; A working copy.
        (neomacs-mcp-transaction-include (current-buffer))))))

;; These functions remember the undo list before any change hook runs, and later
;; rewrite the newer entries.  So the buffer must join the change before that.
(neomacs-mcp-footprint "What a command does to several files is one change."
  :before #'neomacs-mcp-command--include
  '(prepare-change-group combine-change-calls-1))

(defun neomacs-mcp-command--change (buffer function)
  "Return the change that FUNCTION makes to BUFFER and to any file's buffer.
A generated BUFFER is no part of it."
  (add-hook 'before-change-functions #'neomacs-mcp-command--include -100)
  (unwind-protect
      (neomacs-mcp-with-change
          (unless (neomacs-mcp-command--generated-p buffer) (list buffer))
        (let ((neomacs-mcp-command--changing t))
          (funcall function)))
    (remove-hook 'before-change-functions #'neomacs-mcp-command--include)))

;;;; Running at a given line

(defun neomacs-mcp-command--suspend-evil ()
  "Leave Evil's insertion or selection, without what ending an insertion does.
Return a function that goes back to its state, given point and mark."
  (let* ((state (bound-and-true-p evil-state))
         (type (and (eq state 'visual) (evil-visual-type))))
    (when (memq state '(insert replace visual))
      (dlet ((evil-insert-state-exit-hook nil) (evil-maybe-remove-spaces nil))
        (evil-change-state 'normal)))
    (lambda ()
      (cond (type (evil-visual-make-selection (mark t) (point) type))
            (state (evil-change-state state))))))

(defun neomacs-mcp-command--select (point mark active)
  "Set point to POINT and the mark to MARK, ACTIVE or not.  Run no hook."
  (goto-char point)
  (set-marker (mark-marker) mark)
  (setq mark-active active))

(defun neomacs-mcp-command--call-at (start end function)
  "Call FUNCTION with point at START.  If END, select through the newline there.
Without START they stay.  Then put back the user's point, mark and Evil state."
  (let ((buffer (current-buffer)) (window (selected-window))
        (point (point-marker)) (mark (copy-marker (mark-marker)))
        (active mark-active))
    (dlet (evil-insert-count evil-insert-vcount evil-insert-lines
                             evil-insert-repeat-info)
      (let ((resume-evil (neomacs-mcp-command--suspend-evil)))
        (unwind-protect
            (save-restriction
              (widen)
              (let ((transient-mark-mode t) (mark-ring nil))
                (when start
                  (neomacs-mcp-command--select start (and end (1+ end))
                                               (and end t)))
                (funcall function)))
          (when (buffer-live-p buffer)
            (with-current-buffer buffer
              (neomacs-mcp-command--suspend-evil)
              (neomacs-mcp-command--select point mark active)
              (when (and (window-live-p window)
                         (eq (window-buffer window) buffer))
                (set-window-point window point))
              (funcall resume-evil))))))))

;;;; Putting it together

(defun neomacs-mcp-command--state (buffer)
  "Return where a command in BUFFER has left off."
  (with-current-buffer (window-buffer)
    (concat "\npoint: "
            (neomacs-mcp-window-place (current-buffer) (window-point))
            (when (mark t)
              (format "\nmark: %s%s" (neomacs-mcp-line-and-column (mark t))
                      (if mark-active ", active" "")))
            (when (bound-and-true-p evil-state)
              (format "\nEvil %s state" (symbol-value 'evil-state)))
            (unless (buffer-live-p buffer) "\nThe buffer was killed."))))

(defun neomacs-mcp-command--excerpt (buffer)
  "Return the lines that the generated BUFFER has around point."
  (with-current-buffer buffer
    (let ((start (line-beginning-position -1)) (end (line-end-position 10)))
      (format "%s, tick %d, now shows from line %d:\n%s" (buffer-name)
              (neomacs-mcp-buffer-tick) (neomacs-mcp-line-at start)
              (neomacs-mcp-print-shorten (neomacs-mcp-privacy-quote start end)
                                         2000)))))

(defun neomacs-mcp-command--displayed (buffers)
  "Return which of BUFFERS, which a command has displayed, the user can see."
  (mapconcat
   (pcase-lambda (`(,seen . ,group))
     (format (if seen "\ndisplayed: %s"
               "\nThe windows were put back, so the user does not see %s.  \
Use neomacs_show for that.")
             (mapconcat #'buffer-name group ", ")))
   (seq-group-by (lambda (buffer) (and (get-buffer-window buffer t) t))
                 (seq-filter #'buffer-live-p buffers))
   ""))

(defun neomacs-mcp-command--transcript (script)
  "Return the messages, and how the answers of SCRIPT were used."
  (concat (when-let* ((prompts (neomacs-mcp-input-script-prompts script)))
            (concat "\nanswered: "
                    (mapconcat (lambda (prompt) (neomacs-mcp-print prompt 200))
                               (reverse prompts) ", ")))
          (when-let* ((unused (neomacs-mcp-input-script-answers script)))
            (format "\nunused answers: %d" (length unused)))
          (when-let* ((messages (neomacs-mcp-input-messages)))
            (concat "\nMessages:\n"
                    (neomacs-mcp-print-shorten messages 8000)))))

(defun neomacs-mcp-command--type (buffer range count run)
  "Call RUN COUNT times in BUFFER, at RANGE, a `neomacs-mcp-line-range'.
Return the report of the change, and of where it has left off."
  (let* ((tick (buffer-chars-modified-tick buffer))
         (own (eq buffer (neomacs-mcp-buffer-current)))
         (borrowed (or (car range) (and own (neomacs-mcp-window-typing-p))))
         (state nil) (displayed nil) (excerpts nil)
         (work
          (lambda ()
            (let ((shown (mapcar #'window-buffer (window-list))))
              (dotimes (_ count) (funcall run))
              (setq state (neomacs-mcp-command--state buffer)
                    displayed
                    (seq-difference (mapcar #'window-buffer (window-list))
                                    shown)
                    excerpts
                    (mapcar #'neomacs-mcp-command--excerpt
                            (seq-filter
                             #'neomacs-mcp-command--generated-p
                             (if (and (buffer-live-p buffer)
                                      (/= tick
                                          (buffer-chars-modified-tick buffer)))
                                 (cons buffer displayed)
                               displayed))))))))
    (when (and borrowed (not (car range)))
      (neomacs-mcp-request-note
       "The user is typing, so their point was put back."))
    (when borrowed
      (setq work (apply-partially #'neomacs-mcp-command--call-at
                                  (car range) (cadr range) work)))
    (setq work (apply-partially #'neomacs-mcp-command-keys-call buffer work))
    (when (or borrowed (not own))
      (setq work
            (apply-partially #'neomacs-mcp-command-window-sparing-layout work)))
    (let ((change (neomacs-mcp-command--change buffer work)))
      (concat (string-join (if (and excerpts (not change))
                               excerpts
                             (cons (neomacs-mcp-change-report change) excerpts))
                           "\n")
              state (neomacs-mcp-command--displayed displayed)))))

(neomacs-mcp-define-tool "neomacs_command"
    (destructive open-world "Run a command")
  "Run a command, keys or a macro: at line (region through end_line), or else \
moving the user's own point. Prompts and menus take answers in order; an \
unanswered one aborts and comes back. Returns diff, point, mark and messages."
  ((name string "Command or named macro") (keys string "As for kbd: C-u M-q")
   (buffer string :required t) (line integer) (column integer)
   (end-line integer) (prefix integer) (count integer :minimum 1 :absent 1)
   (answers (array string)) (expected-tick integer) (timeout number))
  (ignore timeout)
  (unless (xor name keys)
    (neomacs-mcp-fail "Pass either name or keys."))
  (let* ((script (neomacs-mcp-input-make-script :answers answers))
         (run (apply-partially #'neomacs-mcp-command--run
                               (and name (neomacs-mcp-command--command name))
                               (and keys (neomacs-mcp-command--keys keys))
                               prefix script))
         (target (neomacs-mcp-visit buffer))
         (range
          (with-current-buffer target
            (when (and expected-tick
                       (not (neomacs-mcp-buffer-tick-current-p expected-tick)))
              (neomacs-mcp-fail "Nothing was run: the buffer has changed since \
tick %d, and is at tick %d.  Read it again."
                                expected-tick (neomacs-mcp-buffer-tick)))
            (neomacs-mcp-line-range line column end-line))))
    (neomacs-mcp-request-add-to-failure
     (lambda () (neomacs-mcp-command--transcript script)))
    (concat (neomacs-mcp-window-keeping-place
             #'neomacs-mcp-command--type target range count run)
            (neomacs-mcp-command--transcript script))))

(provide 'neomacs-mcp-command)
;;; neomacs-mcp-command.el ends here
