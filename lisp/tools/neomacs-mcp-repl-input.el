;;; neomacs-mcp-repl-input.el --- Type into a REPL beside the user  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; How each kind of buffer takes input for `neomacs_repl'.  No keymap is
;; involved.  The user's draft, which is what they have typed at the prompt but
;; not sent, is taken out first and put back afterwards.
;;
;; In Comint and Eshell the draft is text in the buffer.  In a terminal it
;; belongs to the program, so it is killed with C-u, and is known by what then
;; disappears from the screen.

;;; Code:

(require 'cl-lib)
(require 'comint)
(require 'neomacs-mcp-backlog)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-terminal)
(require 'subr-x)

(defvar eshell-last-input-end)
(defvar eshell-last-output-end)
(defvar ielm-prompt-internal)
(declare-function eshell-interrupt-process "esh-proc")
(declare-function eshell-reset "esh-mode")
(declare-function eshell-send-input "esh-mode")
(declare-function ielm-send-input "ielm")
(declare-function python-shell-send-string "python")

(defun neomacs-mcp-repl-input-start ()
  "Return where output ends and input starts in this Comint or Eshell buffer."
  (if (derived-mode-p 'eshell-mode)
      eshell-last-output-end
    (if-let* ((process (get-buffer-process (current-buffer))))
        (process-mark process)
      (point-max))))

(defun neomacs-mcp-repl-input-lisp-p ()
  "Return non-nil if Emacs itself reads the next input in the current buffer.
That is so in IELM, and in an Eshell that runs no command."
  (or (derived-mode-p 'inferior-emacs-lisp-mode)
      (and (derived-mode-p 'eshell-mode)
           (not (bound-and-true-p eshell-foreground-command))
           (not (bound-and-true-p eshell-current-command))))) ; Before Emacs 30.

(defun neomacs-mcp-repl-input--python-block-p (text prompt)
  "Return non-nil if TEXT is too much to type at PROMPT in a Python shell.
Typed line by line, a block would end at its first empty line, and a
block on one line would wait for more."
  (and (derived-mode-p 'inferior-python-mode)
       (string-match-p "\\(?:>>>\\|In \\[[0-9]+\\]:\\) \\'" prompt)
       (or (length> text 1000)
           (string-match-p "\n\\|\\`\\(?:async\\|class\\|def\\|for\\|if\\|while\
\\|with\\) .*: *[^ ]" text))))

(defun neomacs-mcp-repl-input-whole-p (text prompt)
  "Return non-nil if this buffer takes all lines of TEXT at once at PROMPT."
  (or (neomacs-mcp-repl-input-lisp-p)
      (neomacs-mcp-repl-input--python-block-p text prompt)))

;;;; Comint and Eshell

(defun neomacs-mcp-repl-input--return-draft-later (draft)
  "Put DRAFT back at the next prompt of this Eshell.
Before that, it would keep Eshell from hiding a password as it is typed."
  (letrec ((return (lambda ()
                     (remove-hook 'eshell-post-command-hook return t)
                     (goto-char (point-max))
                     (insert draft))))
    (add-hook 'eshell-post-command-hook return 90 t)))

(defun neomacs-mcp-repl-input--without-draft (function)
  "Call FUNCTION at the prompt, with the user's draft taken out meanwhile."
  (let* ((buffer (current-buffer))
         (start (+ (neomacs-mcp-repl-input-start) 0))
         (place (lambda (position)
                  (if (< position start)
                      position
                    (- position (buffer-size) 1))))
         (point (funcall place (point)))
         (windows (mapcar (lambda (window)
                            (cons window (funcall place (window-point window))))
                          (get-buffer-window-list nil nil t)))
         (deactivate-mark nil))
    (save-restriction
      (widen)
      (let ((draft (delete-and-extract-region start (point-max)))
            (lisp (neomacs-mcp-repl-input-lisp-p)))
        (goto-char (point-max))
        (unwind-protect (save-current-buffer (funcall function))
          (when (buffer-live-p buffer)
            (goto-char (point-max))
            (if (or (not lisp) (neomacs-mcp-repl-input-lisp-p))
                (insert draft)
              (neomacs-mcp-repl-input--return-draft-later draft))
            ;; A place in the draft was noted as a distance from the end.
            (pcase-dolist (`(,window . ,place) (cons (cons nil point) windows))
              (let ((position (if (> place 0) place (+ (point-max) place))))
                (cond ((not window) (goto-char position))
                      ((eq (window-buffer window) buffer)
                       (set-window-point window position)))))))))))

(defun neomacs-mcp-repl-input--evaluate (send)
  "Call SEND, the command of IELM or Eshell.
If its Lisp is stopped, as at a question, give the user a prompt all the same."
  (let ((buffer (current-buffer)) (stopped (neomacs-mcp-repl-input-lisp-p)))
    (unwind-protect (progn (funcall send) (setq stopped nil))
      (when (and stopped (buffer-live-p buffer))
        (with-current-buffer buffer
          (cond ((not (eq (char-before (point-max)) ?\n)))
                ((derived-mode-p 'eshell-mode) (eshell-reset))
                (t (comint-output-filter (get-buffer-process buffer)
                                         ielm-prompt-internal))))))))

(defun neomacs-mcp-repl-input--send-eshell (text)
  "Send TEXT, which is before point, as Eshell's input."
  (let ((buffer (current-buffer))
        (start (+ eshell-last-output-end 0)))
    (neomacs-mcp-repl-input--evaluate #'eshell-send-input)
    (when (and (eq buffer (current-buffer)) (not (string-blank-p text))
               (= start eshell-last-output-end))
      (delete-region start (point-max))
      (neomacs-mcp-fail "Nothing was sent: Eshell finds the input unfinished.  \
Close its quotes and brackets."))))

(defun neomacs-mcp-repl-input--send-comint (text prompt)
  "Send TEXT, which is before point, as Comint's input at PROMPT."
  (let ((comint-input-autoexpand nil)
        (comint-input-sender
         (if (neomacs-mcp-repl-input--python-block-p text prompt)
             (lambda (process input) (python-shell-send-string input process))
           (apply-partially #'neomacs-mcp-backlog-send
                            (get-buffer-process (current-buffer))
                            comint-input-sender))))
    (if (derived-mode-p 'inferior-emacs-lisp-mode)
        (neomacs-mcp-repl-input--evaluate #'ielm-send-input)
      (comint-send-input nil 'without-waiting-for-echo))))

;;;; Any buffer

(defun neomacs-mcp-repl-input-type (keys)
  "Send the string KEYS to the process of the current terminal."
  (let ((process (get-buffer-process (current-buffer))))
    (neomacs-mcp-backlog-send process #'process-send-string process
                              (encode-coding-string keys 'utf-8-unix))))

(defun neomacs-mcp-repl-input-send (text prompt output-start)
  "Send TEXT and a newline to the process of this buffer, which shows PROMPT.
Outside a terminal, move the marker OUTPUT-START to the end of the input."
  (if (neomacs-mcp-terminal-p)
      ;; C-v keeps a tab from completing.
      (neomacs-mcp-repl-input-type
       (concat (string-replace "\t" "\C-v\t" text) "\r"))
    (neomacs-mcp-repl-input--without-draft
     (lambda ()
       (insert text)
       (unwind-protect
           (save-current-buffer
             (if (derived-mode-p 'eshell-mode)
                 (neomacs-mcp-repl-input--send-eshell text)
               (neomacs-mcp-repl-input--send-comint text prompt)))
         (when (marker-buffer output-start)
           (goto-char output-start)
           (forward-line)               ; Eshell does not note an empty input.
           (set-marker output-start
                       (max (point) (if (derived-mode-p 'eshell-mode)
                                        eshell-last-input-end
                                      comint-last-input-end)))))))))

(defun neomacs-mcp-repl-input-interrupt ()
  "Interrupt what runs in the current buffer."
  (cond ((neomacs-mcp-terminal-p) (neomacs-mcp-repl-input-type "\C-c"))
        ((derived-mode-p 'eshell-mode)
         ;; Once the process has died, Eshell would prompt below the draft.
         (let ((buffer (current-buffer))
               (draft (delete-and-extract-region eshell-last-output-end
                                                 (point-max))))
           (neomacs-mcp-at-end
            (lambda (_outcome)
              (when (buffer-live-p buffer)
                (with-current-buffer buffer
                  (goto-char eshell-last-output-end)
                  (insert draft)))))
           (eshell-interrupt-process)))
        (t (interrupt-process nil comint-ptyp))))

;;;; The draft in a terminal

(defun neomacs-mcp-repl-input-kill-draft ()
  "Have the program in the current terminal kill the text after its prompt.
Return a function to call once the program has reacted.  It returns the
draft as (BEFORE . AFTER) the cursor, or nil if there was none.  Its
argument says whether the user has typed after the prompt meanwhile."
  (pcase-let ((`(,before . ,after) (neomacs-mcp-terminal-line)))
    (neomacs-mcp-repl-input-type (if (equal after "") "\C-u" "\C-e\C-u"))
    (lambda (typed)
      (pcase-let* ((`(,line . ,right-prompt) (neomacs-mcp-terminal-line))
                   (prompt (if typed
                               (substring line 0 (cl-mismatch line before))
                             line))
                   (rest (string-trim-right
                          (string-remove-suffix
                           (string-trim right-prompt) after))))
        (and (string-prefix-p prompt before)
             (not (equal prompt (concat before rest)))
             (cons (substring before (length prompt)) rest))))))

(defvar-local neomacs-mcp-repl-input--typed nil
  "Non-nil if the user has been at work here since the draft was set aside.")

(defun neomacs-mcp-repl-input-note-keys ()
  "Note the user's next command in the current terminal."
  (add-hook 'pre-command-hook #'neomacs-mcp-repl-input--note-key nil t))

(defun neomacs-mcp-repl-input--note-key ()
  "Note that the user is at work in the current terminal."
  (setq neomacs-mcp-repl-input--typed t))

(defun neomacs-mcp-repl-input-retype (draft)
  "Type DRAFT into the current terminal again, around any keys typed since.
The program may not have read those yet, so the screen cannot tell of them."
  (remove-hook 'pre-command-hook #'neomacs-mcp-repl-input--note-key t)
  (neomacs-mcp-repl-input-type
   (concat (if neomacs-mcp-repl-input--typed
               ;; A program that inserts C-a and C-e deletes them again, and
               ;; has the draft last.  Any other deletes only the space.
               (concat " \C-a\d" (car draft) "\C-e\d")
             (car draft))
           (cdr draft) (make-string (length (cdr draft)) ?\C-b)))
  (kill-local-variable 'neomacs-mcp-repl-input--typed))

(defun neomacs-mcp-repl-input-shown-p (draft)
  "Return non-nil if the current terminal shows DRAFT around its cursor."
  (pcase-let ((`(,before . ,after) (neomacs-mcp-terminal-line)))
    (and (string-suffix-p (car draft) before)
         (string-prefix-p (cdr draft) after))))

(provide 'neomacs-mcp-repl-input)
;;; neomacs-mcp-repl-input.el ends here
