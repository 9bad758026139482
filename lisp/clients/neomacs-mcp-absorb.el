;;; neomacs-mcp-absorb.el --- Bring an agent's writes into open buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What an agent's own tool has written is merged into the file's buffer when
;; the tool ends.  A long command is not waited for: the merge also comes before
;; the user's next command in that buffer, before a save or a visit, and every
;; moment for buffers on the screen.  So Emacs has no reason to ask about a file
;; that has changed on disk.
;;
;; An overlap stays unmerged until the user saves.  Then their side of it is
;; written, and the agent's file is kept under the name of a backup.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-fallout)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-postpone)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-sync)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-unseen)
(require 'neomacs-mcp-watch)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-absorb--interval 0.25
  "Seconds between looks at the buffers on the screen, while a tool runs.")

(defconst neomacs-mcp-absorb--quiet 0.05
  "Seconds without a write after which a file is taken to be whole.")

(defvar neomacs-mcp-absorb--timer nil
  "The timer of the next look at the buffers on the screen.")

(defvar neomacs-mcp-absorb--jobs (neomacs-mcp-weak-table)
  "For each author whose command outlasts its turn, when that turn began.")

(defvar-local neomacs-mcp-absorb--owed nil
  "If an agent's write has not been merged yet, (AUTHOR . MODTIME).
MODTIME is the value of `visited-file-modtime' for which that holds.")

(defvar-local neomacs-mcp-absorb--refused nil
  "A list of the time that the file had when a merge last failed.")

(defvar-local neomacs-mcp-absorb--waiting nil
  "Non-nil while a merge waits for the end of the user's command.")

(defvar-local neomacs-mcp-absorb-change nil
  "The id of the change by which this buffer last took in its file.")

(defun neomacs-mcp-absorb--stale-p (buffer)
  "Return non-nil if the local file of BUFFER has changed behind it."
  ;; Looking for a handler takes longer than the look at the file.
  (and (let ((file-name-handler-alist nil))
         (not (verify-visited-file-modtime buffer)))
       (not (file-remote-p (buffer-file-name buffer)))))

(defun neomacs-mcp-absorb-note-jobs (turn)
  "Go on merging for the author of TURN, which ends, if a tool still runs."
  (when (neomacs-mcp-watch-writing-p turn)
    (puthash (neomacs-mcp-turn-author turn) (neomacs-mcp-turn-start turn)
             neomacs-mcp-absorb--jobs)))

(defun neomacs-mcp-absorb--job-owner (file)
  "Return an author whose job may have written FILE, the current buffer's."
  (when-let* ((time (neomacs-mcp-absorb--file-time)))
    (seq-find (lambda (author)
                (when-let* ((start (gethash author neomacs-mcp-absorb--jobs)))
                  (and (not (eq (neomacs-mcp-author-state author) 'gone))
                       (time-less-p start time)
                       (string-prefix-p (neomacs-mcp-author-directory author)
                                        file))))
              neomacs-mcp-author-all)))

(defun neomacs-mcp-absorb--writer ()
  "Return the author whose write the current buffer has yet to take, or nil."
  (when (neomacs-mcp-absorb--stale-p (current-buffer))
    (let ((file (neomacs-mcp-watch-buffer-file)))
      (if-let* ((turn (neomacs-mcp-watch-writer file)))
          (neomacs-mcp-turn-author turn)
        (or (and (equal (cdr neomacs-mcp-absorb--owed) (visited-file-modtime))
                 (car neomacs-mcp-absorb--owed))
            (neomacs-mcp-absorb--job-owner file))))))

(defun neomacs-mcp-absorb--file-time ()
  "Return when the current buffer's file was written, or nil if it is gone."
  (file-attribute-status-change-time
   (file-attributes (file-chase-links buffer-file-name))))

(defun neomacs-mcp-absorb--tell-refusal (author)
  "Tell AUTHOR that the current buffer cannot take its file."
  (let ((buffer (current-buffer))
        (time (list (neomacs-mcp-absorb--file-time))))
    (unless (or (equal time neomacs-mcp-absorb--refused)
                (not (buffer-modified-p)))
      (setq neomacs-mcp-absorb--refused time)
      (neomacs-mcp-author-tell
       author
       ;; By the time that this is sent, a later write may have mended it.
       (lambda ()
         (when (and (buffer-live-p buffer) (neomacs-mcp-absorb--stale-p buffer)
                    (eq time (buffer-local-value 'neomacs-mcp-absorb--refused
                                                 buffer)))
           (with-current-buffer buffer
             (message "%s's change to %s overlaps yours; both are intact"
                      (neomacs-mcp-author-name author) (buffer-name))
             (if (car time)
                 (neomacs-mcp-unseen-overlap)
               (format "You deleted or moved %s, which has unsaved text in \
the user's editor.  The text is still there; tell the user."
                       buffer-file-name)))))))))

(defun neomacs-mcp-absorb--release ()
  "Stop holding the footprint for the current buffer."
  (neomacs-mcp-footprint-release (current-buffer)))

(defun neomacs-mcp-absorb--hold ()
  "Hold the footprint until the current buffer has taken its file.
The user may get to it only after all agents have left."
  (neomacs-mcp-footprint-hold (current-buffer))
  (dolist (hook '(after-save-hook after-revert-hook kill-buffer-hook))
    (add-hook hook #'neomacs-mcp-absorb--release nil t)))

(defun neomacs-mcp-absorb--merge (author)
  "Merge into the current buffer what AUTHOR, or nil, has written to its file."
  (let ((file (neomacs-mcp-watch-buffer-file)))
    (when author
      (neomacs-mcp-fallout-expect author)
      (neomacs-mcp-fallout-check-balance author file))
    (let ((outcome (neomacs-mcp-sync-buffer)))
      (if (eq outcome 'conflict)
          (neomacs-mcp-absorb--hold)
        (neomacs-mcp-absorb--release))
      (cond ((memq outcome '(conflict gone))
             (when author (neomacs-mcp-absorb--tell-refusal author)))
            (outcome
             (setq neomacs-mcp-absorb-change
                   (neomacs-mcp-change-id outcome)))))))

(defun neomacs-mcp-absorb--merge-or-wait (author)
  "Merge AUTHOR's write into the current buffer, or after the user's command."
  (when (neomacs-mcp-absorb--stale-p (current-buffer))
    (neomacs-mcp-watch-look (neomacs-mcp-watch-buffer-file))
    (when author
      (setq neomacs-mcp-absorb--owed (cons author (visited-file-modtime))))
    (cond ((bound-and-true-p neomacs-mcp-pause))
          ((not (neomacs-mcp-busy-p)) (neomacs-mcp-absorb--merge author))
          ((not neomacs-mcp-absorb--waiting)
           (setq neomacs-mcp-absorb--waiting t)
           (neomacs-mcp-absorb--hold)
           (neomacs-mcp-postpone-until-free
            (current-buffer)
            (lambda ()
              (setq neomacs-mcp-absorb--waiting nil)
              (neomacs-mcp-absorb--release)
              (neomacs-mcp-absorb-buffer author)))))))

(defun neomacs-mcp-absorb-buffer (author)
  "Merge into the current buffer what AUTHOR, or nil, has written to its file.
If the user's command works there, wait for its end.  A failure is logged."
  (condition-case err
      (neomacs-mcp-guard (lambda () (neomacs-mcp-absorb--merge-or-wait author)))
    (neomacs-mcp-error
     (let ((inhibit-message t))
       (message "neomacs-mcp: %s was not merged: %s" (buffer-name)
                (cadr err))))))

;;;; While a tool is still running

(defun neomacs-mcp-absorb-now (&rest _)
  "Merge an agent's write into the current buffer, if there is one."
  (with-current-buffer (or (buffer-base-buffer) (current-buffer))
    (when-let* ((author (neomacs-mcp-absorb--writer)))
      (neomacs-mcp-absorb-buffer author))))

(defun neomacs-mcp-absorb--if-whole ()
  "Do as `neomacs-mcp-absorb-now', unless the file seems to be half written."
  (with-current-buffer (or (buffer-base-buffer) (current-buffer))
    (when-let* (((neomacs-mcp-absorb--writer))
                (time (neomacs-mcp-absorb--file-time))
                ((not (equal (list time) neomacs-mcp-absorb--refused)))
                ((> (float-time (time-since time)) neomacs-mcp-absorb--quiet))
                ((> (file-attribute-size (file-attributes buffer-file-name))
                    0)))
      (neomacs-mcp-absorb-now))))

(defun neomacs-mcp-absorb--before-command ()
  "Merge an agent's write before the user's command in the current buffer."
  ;; A click has its position already.
  (when (and (or (neomacs-mcp-watch-writing-p)
                 (> (hash-table-count neomacs-mcp-absorb--jobs) 0))
             (not (consp last-command-event)))
    (with-demoted-errors "neomacs-mcp: %S" (neomacs-mcp-absorb--if-whole))))

(defun neomacs-mcp-absorb--keep-file ()
  "Copy the current buffer's file to a new backup.  Return its name, or nil."
  (let* ((file (file-truename buffer-file-name))
         (copy (format "%s.~agent-%s~" (make-backup-file-name-1 file)
                       (format-time-string "%F-%H%M%S.%3N"))))
    (ignore-error file-error (copy-file file copy) copy)))

(defun neomacs-mcp-absorb--save (save &rest arguments)
  "Merge an agent's write to the current buffer's file, and then SAVE it.
SAVE gets ARGUMENTS.  Where the two overlap, keep a copy of the file."
  (let ((copy nil))
    (neomacs-mcp-absorb-now)
    (with-current-buffer (or (buffer-base-buffer) (current-buffer))
      (when-let* (((not neomacs-mcp-request-current))
                  ((not (bound-and-true-p neomacs-mcp-pause)))
                  ((buffer-modified-p))
                  (author (neomacs-mcp-absorb--writer)))
        (with-demoted-errors "neomacs-mcp: %S"
          (neomacs-mcp-sync-merge
           (lambda () (setq copy (neomacs-mcp-absorb--keep-file)))))
        (when copy
          (neomacs-mcp-author-tell
           author (format "The user has saved %s, with their own lines where \
your change overlapped them.  Read it again.  Your version is in %s."
                          buffer-file-name copy)))))
    (prog1 (apply save arguments)
      (when copy
        (message "Saved your side of an overlap; the agent's is in %s"
                 (abbreviate-file-name copy))))))

(defun neomacs-mcp-absorb--visit (visit file &optional quiet &rest arguments)
  "Merge an agent's write to FILE, and then VISIT it.
VISIT gets FILE, QUIET and ARGUMENTS.  It is quiet about an overlap."
  (when-let* ((buffer (get-file-buffer file)))
    (with-current-buffer buffer
      (neomacs-mcp-absorb-now)
      (when (and (buffer-modified-p) (neomacs-mcp-absorb--writer))
        (setq quiet t))))
  (apply visit file quiet arguments))

(defun neomacs-mcp-absorb--excuse (&rest _)
  "Return non-nil if the current buffer may change although its file has.
The two changes are merged afterwards."
  (and (neomacs-mcp-absorb--writer) (neomacs-mcp-sync-base)))

(neomacs-mcp-footprint "Merges an agent's write before you use the file."
  :hook #'neomacs-mcp-absorb--before-command '(pre-command-hook))
(neomacs-mcp-footprint "Merges an agent's write before you use the file."
  :around #'neomacs-mcp-absorb--save '(basic-save-buffer))
(neomacs-mcp-footprint "Merges an agent's write before you use the file."
  :before #'neomacs-mcp-absorb-now '(auto-revert-handler) :package 'autorevert)
(neomacs-mcp-footprint "Merges an agent's write before you use the file."
  :around #'neomacs-mcp-absorb--visit '(find-file-noselect))
(neomacs-mcp-footprint "Asks nothing when you type after an agent's write."
  :before-until #'neomacs-mcp-absorb--excuse
  '(ask-user-about-supersession-threat))

(defun neomacs-mcp-absorb--look ()
  "Merge agents' writes into the buffers on the screen, and look again soon."
  (dolist (window (window-list-1 nil 'nomini t))
    (with-current-buffer (window-buffer window)
      (with-demoted-errors "neomacs-mcp: %S" (neomacs-mcp-absorb--if-whole))))
  (neomacs-mcp-absorb-keep-looking))

(defun neomacs-mcp-absorb-keep-looking ()
  "Keep the buffers on the screen up to date for as long as a tool runs."
  (when (and (neomacs-mcp-watch-writing-p)
             (not (memq neomacs-mcp-absorb--timer timer-list)))
    (setq neomacs-mcp-absorb--timer
          (run-at-time neomacs-mcp-absorb--interval nil
                       #'neomacs-mcp-scheduler-add
                       #'neomacs-mcp-absorb--look))))

(provide 'neomacs-mcp-absorb)
;;; neomacs-mcp-absorb.el ends here
