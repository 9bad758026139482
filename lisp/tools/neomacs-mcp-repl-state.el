;;; neomacs-mcp-repl-state.el --- What a REPL has printed and is doing  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What `neomacs_repl' remembers about a buffer from one call to the next, and
;; how it reads the output.
;;
;; A process does not say that it waits for input, so that is judged by the
;; unfinished line at the end of its output.  The prompt that it showed last
;; counts at once.  Anything else that looks like a prompt counts once the
;; process has been quiet for a moment.

;;; Code:

(require 'cl-lib)
(require 'comint)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-job-output)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-repl-input)
(require 'neomacs-mcp-terminal)

(defconst neomacs-mcp-repl-state-prompt-regexp
  (rx (or (any "$#>❯»λ") (seq (not digit) "%") (seq bos (or "..." "*"))
          (seq "(" (+ (any alpha "+")) (+ ")")) (seq "[" (+ digit) "]:") "...:")
      " ")
  "Regexp for the way that most prompts end.")

(cl-defstruct (neomacs-mcp-repl-state
               (:constructor neomacs-mcp-repl-state--make)
               (:copier nil))
  "What is known about the process in one buffer."
  buffer
  (process nil :documentation "The process, or nil in Eshell.")
  (log nil :documentation "The buffer with its output: a log, or BUFFER.")
  (start nil :documentation "A marker in LOG, before the unread output.")
  (echo nil :documentation "Whether the first unread line echoes the input.")
  (prompt nil :documentation "The prompt that was seen last.")
  (job nil :documentation "The foreground job that showed PROMPT.")
  (running nil :documentation "Whether no prompt has followed the last input.")
  (unsure t :documentation "Whether a prompt may be about to appear.
That is so at first, and after a password, which may be asked for again.")
  (lines nil :documentation "The lines of input that are still to be sent.")
  (draft nil :documentation "The user's draft, as (BEFORE . AFTER) the cursor.")
  (retyped nil :documentation "(TIME . DRAFT) for the draft last given back.")
  (seen nil :documentation "(SIGNATURE . TIME) of the latest output.")
  (in-use nil :documentation "Whether a call is waiting for the process."))

(defvar neomacs-mcp-repl-state--all nil
  "The states of the buffers that agents have used.")

(defun neomacs-mcp-repl-state-terminal-p (state)
  "Return non-nil if the buffer of STATE is a terminal."
  (not (eq (neomacs-mcp-repl-state-log state)
           (neomacs-mcp-repl-state-buffer state))))

(defun neomacs-mcp-repl-state--forget (&optional ended-only)
  "Forget the states, or with ENDED-ONLY those whose process has ended."
  (dolist (state (copy-sequence neomacs-mcp-repl-state--all))
    (unless (and ended-only (or (neomacs-mcp-repl-state-in-use state)
                                (neomacs-mcp-repl-state-live-p state)))
      (set-marker (neomacs-mcp-repl-state-start state) nil)
      (neomacs-mcp-footprint-release state)
      (when (neomacs-mcp-repl-state-terminal-p state)
        (kill-buffer (neomacs-mcp-repl-state-log state)))
      (cl-callf2 delq state neomacs-mcp-repl-state--all))))

(add-hook 'neomacs-mcp-footprint-removed-hook #'neomacs-mcp-repl-state--forget)

(defun neomacs-mcp-repl-state-live-p (state)
  "Return non-nil if the process of STATE can still take input."
  (and (buffer-live-p (neomacs-mcp-repl-state-buffer state))
       (let ((process (neomacs-mcp-repl-state-process state)))
         (or (not process) (process-live-p process)))))

(defun neomacs-mcp-repl-state-get ()
  "Return the state of the current buffer, or nil if it runs no REPL."
  (let* ((eshell (derived-mode-p 'eshell-mode))
         (process (and (not eshell) (get-buffer-process (current-buffer)))))
    (or (cl-find-if (lambda (state)
                      (and (eq (neomacs-mcp-repl-state-buffer state)
                               (current-buffer))
                           (memq process
                                 (list nil (neomacs-mcp-repl-state-process
                                            state)))))
                    neomacs-mcp-repl-state--all)
        (when (or eshell (and process (or (neomacs-mcp-terminal-p)
                                          (derived-mode-p 'comint-mode))))
          (neomacs-mcp-repl-state--forget 'ended-only)
          (let ((state (neomacs-mcp-repl-state--make
                        :buffer (current-buffer) :process process
                        :start (make-marker)
                        :log (if (neomacs-mcp-terminal-p)
                                 (neomacs-mcp-terminal-start-log)
                               (current-buffer)))))
            (neomacs-mcp-repl-state-skip state)
            (car (push state neomacs-mcp-repl-state--all)))))))

(defun neomacs-mcp-repl-state-awaited ()
  "Return a buffer whose process a call is waiting for, or nil."
  (cl-loop for state in neomacs-mcp-repl-state--all
           for buffer = (neomacs-mcp-repl-state-buffer state)
           thereis (and (neomacs-mcp-repl-state-in-use state)
                        (buffer-live-p buffer)
                        buffer)))

;;;; Output

(defun neomacs-mcp-repl-state--read (state function)
  "Call FUNCTION in the log of STATE, with point after the last whole line.
It gets the position at which the output ends.  If the log has been
killed, return nil."
  (when (buffer-live-p (neomacs-mcp-repl-state-log state))
    (with-current-buffer (neomacs-mcp-repl-state-log state)
      (neomacs-mcp-widened
        (let ((end (goto-char (if (neomacs-mcp-repl-state-terminal-p state)
                                  (point-max)
                                (+ (neomacs-mcp-repl-input-start) 0)))))
          (skip-chars-backward "^\n" (- end 1000))
          (funcall function end))))))

(defun neomacs-mcp-repl-state-skip (state)
  "Count the whole lines of output in STATE as read."
  (neomacs-mcp-repl-state--read
   state (lambda (_end)
           (set-marker (neomacs-mcp-repl-state-start state) (point)))))

(defun neomacs-mcp-repl-state--text (state start end)
  "Return the output of STATE from START to END in its log, the current buffer.
Include a terminal's unfinished line, and leave out escape sequences."
  (concat (neomacs-mcp-job-output-text
           (encode-coding-string (buffer-substring-no-properties start end)
                                 'utf-8-unix))
          (and (neomacs-mcp-repl-state-terminal-p state)
               (neomacs-mcp-terminal-last-line))))

(defun neomacs-mcp-repl-state--unread (state end)
  "Return where the unread output of STATE starts, or nil during the echo.
The log is current, and its output ends at END."
  (save-excursion
    (goto-char (min end (neomacs-mcp-repl-state-start state)))
    (if (neomacs-mcp-repl-state-echo state)
        (search-forward "\n" end t)
      (point))))

(defun neomacs-mcp-repl-state-line (state)
  "Return the unfinished line at the end of the output of STATE."
  (or (neomacs-mcp-repl-state--read
       state (lambda (end)
               (and (neomacs-mcp-repl-state--unread state end)
                    (neomacs-mcp-repl-state--text state (point) end))))
      ""))

(defun neomacs-mcp-repl-state-output (state &optional consume)
  "Return the unread output of STATE, or its end if there is too much.
With CONSUME, redact it, and count its whole lines as read."
  (or (neomacs-mcp-repl-state--read
       state
       (lambda (end)
         (when-let* ((unread (neomacs-mcp-repl-state--unread state end))
                     (start (max unread (- end (neomacs-mcp-call-max-bytes)))))
           (if (not consume)
               (neomacs-mcp-repl-state--text state start end)
             (set-marker (neomacs-mcp-repl-state-start state)
                         (max unread (point)))
             (setf (neomacs-mcp-repl-state-echo state) nil)
             (let ((text (neomacs-mcp-privacy-quote start end))
                   (rest (neomacs-mcp-repl-state--text state end end)))
               (concat (and (> start unread) "[Earlier output is cut.]\n")
                       (neomacs-mcp-job-output-text
                        (encode-coding-string text 'utf-8-unix))
                       rest))))))
      ""))

(defun neomacs-mcp-repl-state-quiet (state)
  "Return for how many seconds STATE has been seen to have no new output."
  (let ((signature (neomacs-mcp-repl-state--read
                    state (lambda (end)
                            (list end neomacs-mcp-terminal-count
                                  (neomacs-mcp-repl-state-live-p state))))))
    (unless (equal signature (car (neomacs-mcp-repl-state-seen state)))
      (setf (neomacs-mcp-repl-state-seen state) (cons signature (float-time))))
    (- (float-time) (or (cdr (neomacs-mcp-repl-state-seen state)) 0))))

;;;; Prompts

(defun neomacs-mcp-repl-state-password-p (line)
  "Return non-nil if LINE asks for a password or another secret."
  (let ((case-fold-search t))
    (or (string-match-p comint-password-prompt-regexp line)
        (and (string-match-p "[:?][ *]*\\'" line)
             (neomacs-mcp-privacy-secret-prompt-p line)))))

(defun neomacs-mcp-repl-state-current-job (state)
  "Return the foreground job of the process of STATE, or nil for that itself."
  (when-let* ((process (neomacs-mcp-repl-state-process state))
              ((eq (process-type process) 'real))
              ((process-live-p process)))
    (process-running-child-p process)))

(defun neomacs-mcp-repl-state-learn-prompt (state line)
  "Note that the process of STATE prompts with LINE, and return the prompt.
LINE may also have output before the prompt, or in a terminal, keys after it."
  (let ((known (neomacs-mcp-repl-state-prompt state)))
    (if (string-blank-p line)
        line
      (setf (neomacs-mcp-repl-state-job state)
            (neomacs-mcp-repl-state-current-job state)
            (neomacs-mcp-repl-state-prompt state)
            (if (and known (or (string-suffix-p known line)
                               (and (neomacs-mcp-repl-state-terminal-p state)
                                    (string-prefix-p known line))))
                known
              line)))))

(defun neomacs-mcp-repl-state--prompt-p (state line quiet)
  "Return non-nil if LINE is a prompt in STATE, after QUIET seconds."
  (let ((known (neomacs-mcp-repl-state-prompt state))
        (terminal (neomacs-mcp-repl-state-terminal-p state))
        (same-job (eq (neomacs-mcp-repl-state-current-job state)
                      (neomacs-mcp-repl-state-job state))))
    (cond ((string-blank-p line) nil)
          ((and known same-job
                ;; In a terminal, the user's typing follows the prompt.
                (or (equal known line)
                    (and terminal (string-prefix-p known line)))))
          ((eq (neomacs-mcp-repl-state--program state) 'line-editor)
           (> quiet 0.008))
          ((or (and known (string-suffix-p known line))
               (string-match-p
                (concat neomacs-mcp-repl-state-prompt-regexp "\\'") line)
               (and (derived-mode-p 'comint-mode)
                    (string-match comint-prompt-regexp line)
                    (= (match-beginning 0) 0) (= (match-end 0) (length line))
                    (string-suffix-p " " line)))
           (> quiet (if same-job 0.008 0.3))))))

(defun neomacs-mcp-repl-state--program (state)
  "Return `neomacs-mcp-terminal-program' for STATE."
  (buffer-local-value 'neomacs-mcp-terminal-program
                      (neomacs-mcp-repl-state-log state)))

(defun neomacs-mcp-repl-state--debugger-busy-p ()
  "Return non-nil if this is GDB's buffer, and its prompt has come too early."
  (and (eq (bound-and-true-p gud-minor-mode) 'gdbmi)
       (or (bound-and-true-p gud-running) (bound-and-true-p gdb-handler-list))))

(defun neomacs-mcp-repl-state-status (state &optional quiet)
  "Return what the process of STATE is doing.
The value is `ready', `busy', `password', `question', `full-screen' or
`ended'.  QUIET overrides for how many seconds it has printed nothing."
  (let ((quiet (or quiet (neomacs-mcp-repl-state-quiet state)))
        (line (neomacs-mcp-repl-state-line state)))
    (if (not (neomacs-mcp-repl-state-live-p state))
        (if (and (< quiet 0.5)  ; Emacs lists it until its output has been read.
                 (memq (neomacs-mcp-repl-state-process state) (process-list)))
            'busy
          'ended)
      (with-current-buffer (neomacs-mcp-repl-state-buffer state)
        (cond ((neomacs-mcp-repl-input-lisp-p) 'ready)
              ((neomacs-mcp-repl-state-password-p line)
               (if (> quiet 0.05) 'password 'busy))
              ((eq (neomacs-mcp-repl-state--program state) 'full-screen)
               (if (> quiet 0.2) 'full-screen 'busy))
              ((neomacs-mcp-repl-state--debugger-busy-p) 'busy)
              ((neomacs-mcp-repl-state--prompt-p state line quiet) 'ready)
              ((and (> quiet 1) (string-match-p "[]:?)>$#] *\\'" line))
               'question)
              (t 'busy))))))

(provide 'neomacs-mcp-repl-state)
;;; neomacs-mcp-repl-state.el ends here
