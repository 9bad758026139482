;;; neomacs-mcp-watch-editor.el --- The editor's own writes in a turn  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The editor itself writes, moves and deletes files while a turn runs.  What
;; the user does that way is kept out of the turn, and what a refactoring does
;; for an agent is put in.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-file-steps)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-watch)
(require 'seq)
(eval-when-compile (require 'subr-x))

;;;; For the user

(defun neomacs-mcp-watch-editor--look-here ()
  "Look at the file of the current buffer, which is being saved or read."
  (when-let* ((file (and (neomacs-mcp-watch-active-p)
                         (neomacs-mcp-watch-buffer-file))))
    (neomacs-mcp-watch-look file)))

(defun neomacs-mcp-watch-editor--note-save ()
  "Note that the current buffer has been saved."
  (when-let* ((file (and (neomacs-mcp-watch-active-p)
                         (neomacs-mcp-watch-buffer-file))))
    (neomacs-mcp-watch-note-write file)))

(neomacs-mcp-footprint "Records an agent's change before a save or visit."
  :hook #'neomacs-mcp-watch-editor--look-here
  '(before-save-hook before-revert-hook find-file-hook))
(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :hook #'neomacs-mcp-watch-editor--note-save '(after-save-hook) :depth -90)

(defun neomacs-mcp-watch-editor--remove-file (function file &rest arguments)
  "Apply FUNCTION, which deletes or renames FILE, to it and ARGUMENTS.
A missing file has no time by which to tell who removed it, so if the user
does, note that now."
  (let ((name (and (neomacs-mcp-watch-active-p)
                   (not neomacs-mcp-request-current)
                   (not (file-remote-p file)) (file-regular-p file)
                   (file-truename file))))
    (if (not (and name (neomacs-mcp-watch-active-p name)))
        (apply function file arguments)
      (neomacs-mcp-watch-look name)
      (prog1 (apply function file arguments)
        (neomacs-mcp-watch-note-write name)))))

(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :around #'neomacs-mcp-watch-editor--remove-file
  '(delete-file rename-file dired-delete-file dired-rename-file))

(defun neomacs-mcp-watch-editor--run-program (function &rest arguments)
  "Apply FUNCTION, which waits for a program, to ARGUMENTS.
If that is for the user's command, what is written meanwhile is theirs."
  (let ((start (float-time)))
    (unwind-protect (apply function arguments)
      (when (and this-command (neomacs-mcp-watch-active-p)
                 (not neomacs-mcp-request-current)
                 (not (file-remote-p default-directory)))
        (neomacs-mcp-watch-note-program start)))))

(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :around #'neomacs-mcp-watch-editor--run-program
  '(process-file shell-command-on-region dired-copy-file))

;;;; For a tool

(defun neomacs-mcp-watch-editor--record (files take)
  "Return the value of TAKE, and record what that function does to FILES."
  (let* ((names (mapcar #'file-truename (seq-remove #'file-remote-p files)))
         (snapshots (mapcar #'neomacs-mcp-snapshot-read
                            (mapc #'neomacs-mcp-watch-look names))))
    (prog1 (funcall take)
      (mapc #'neomacs-mcp-watch-note-write names)
      (dolist (before (and neomacs-mcp-request-current snapshots))
        (let ((after (neomacs-mcp-snapshot-read
                      (neomacs-mcp-snapshot-file before))))
          (when (neomacs-mcp-snapshot-differ-p before after)
            (neomacs-mcp-author-record-call
             (lambda (turn) (neomacs-mcp-turn-record turn before after)))))))))

(setq neomacs-mcp-file-steps-record-function
      #'neomacs-mcp-watch-editor--record)

(provide 'neomacs-mcp-watch-editor)
;;; neomacs-mcp-watch-editor.el ends here
