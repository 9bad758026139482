;;; neomacs-mcp-stale.el --- Ask before a command uses stale positions  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The local variables of compiled code cannot be inspected.  So a command that
;; waits may hold positions in a buffer that does not count as busy, and an
;; agent may change that buffer.  If the same command then goes on to change it,
;; the user is asked first, as Emacs asks about a file that has changed on disk.

;;; Code:

(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(eval-when-compile (require 'cl-lib))

(defvar neomacs-mcp-stale--buffers nil
  "An alist of the buffers that agents have changed while commands waited.
Each has the `recursion-depth' of the innermost that may still be running.")

(defun neomacs-mcp-stale--note ()
  "Note that an agent has changed the current buffer while a command waits."
  (unless (or (and (eq buffer-undo-list t) (not buffer-file-name))
              (get-buffer-process (current-buffer)))
    (setf (alist-get (current-buffer) neomacs-mcp-stale--buffers)
          (recursion-depth))
    (add-hook 'before-change-functions #'neomacs-mcp-stale--ask -100 t)
    (neomacs-mcp-footprint-hold 'neomacs-mcp-stale)))

(add-hook 'neomacs-mcp-busy-overtaken-hook #'neomacs-mcp-stale--note)

(defun neomacs-mcp-stale--forget (buffer)
  "Let commands change BUFFER without a question."
  (when (buffer-live-p buffer)
    (with-current-buffer buffer
      (remove-hook 'before-change-functions #'neomacs-mcp-stale--ask t)))
  (unless (cl-callf2 assq-delete-all buffer neomacs-mcp-stale--buffers)
    (neomacs-mcp-footprint-release 'neomacs-mcp-stale)))

(defun neomacs-mcp-stale--note-boundary ()
  "Note that no earlier command is running at this depth of recursion."
  (unless (neomacs-mcp-input-barred-p)
    (dolist (entry (copy-sequence neomacs-mcp-stale--buffers))
      (when (< (cl-callf min (cdr entry) (1- (recursion-depth))) 0)
        (neomacs-mcp-stale--forget (car entry))))))

(neomacs-mcp-footprint "Asks before your command edits what changed as it waited."
  :hook #'neomacs-mcp-stale--note-boundary '(pre-command-hook post-command-hook))

(defun neomacs-mcp-stale--command-p ()
  "Return non-nil if the running code is a command's, and not run as it waits."
  (cl-loop for (_ function) in (backtrace-frames)
           until (memq function
                       '(accept-process-output read-char read-char-exclusive
                         read-event read-from-minibuffer read-key-sequence
                         read-key-sequence-vector read-string recursive-edit
                         sleep-for timer-event-handler
                         ;; These look at the text anew.
                         basic-save-buffer fileloop-continue revert-buffer))
           thereis (eq function 'command-execute)))

(defun neomacs-mcp-stale--ask (&rest _)
  "Quit the command that is about to change this buffer, unless the user agrees."
  (when (and (<= (recursion-depth)
                 (alist-get (current-buffer) neomacs-mcp-stale--buffers -1))
             (not (neomacs-mcp-input-barred-p))
             (neomacs-mcp-stale--command-p))
    (neomacs-mcp-stale--forget (current-buffer))
    (unless (let ((last-command-event last-command-event))
              (save-match-data
                (save-current-buffer
                  (condition-case nil
                      (y-or-n-p (format "An agent changed %s during this \
command; edit it anyway? " (buffer-name)))
                    (quit nil)))))
      ;; A signal from a change hook clears that hook in the current buffer.
      (set-buffer (generate-new-buffer " *neomacs-mcp-stale*" t))
      (setq-local before-change-functions nil)
      (run-at-time 0 nil #'kill-buffer (current-buffer))
      (signal 'quit nil))))

(provide 'neomacs-mcp-stale)
;;; neomacs-mcp-stale.el ends here
