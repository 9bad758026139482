;;; neomacs-mcp-watch-editor.el --- The editor's own writes in a turn  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The editor itself writes, moves and deletes files while a turn runs.  What
;; the user does that way is kept out of the turn, and what a refactoring or
;; Lisp does for an agent is put in.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-claim)
(require 'neomacs-mcp-file-steps)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-watch)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

;;;; For the user

(defconst neomacs-mcp-watch-editor--max-formatting 5
  "Seconds after a save for which its programs may still rewrite the file.")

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

(defun neomacs-mcp-watch-editor--close (claim processes)
  "End CLAIM, which is to one file, once none of PROCESSES runs."
  (if-let* ((process (seq-find #'process-live-p processes)))
      (add-function :before (process-sentinel process)
                    (lambda (&rest _)
                      (unless (process-live-p process)
                        (neomacs-mcp-watch-editor--close claim processes))))
    (cl-callf min (neomacs-mcp-claim-end claim) (float-time))
    (mapc #'neomacs-mcp-watch-look (neomacs-mcp-claim-files claim))))

(defun neomacs-mcp-watch-editor--save (save &rest arguments)
  "Apply SAVE to ARGUMENTS, for the user, whose hooks may run a formatter.
What the programs that they start write to the file is the user's too."
  (if-let* (((not neomacs-mcp-request-current))
            ((neomacs-mcp-watch-writing-p))
            (buffer (neomacs-mcp-base-buffer))
            (file (with-current-buffer buffer (neomacs-mcp-watch-buffer-file))))
      (let* ((older (process-list))
             (now (float-time))
             (claim (neomacs-mcp-claim-make
                     :key 'user :files (list file)
                     :start (- now neomacs-mcp-snapshot-clock-tick)
                     :end (+ now neomacs-mcp-watch-editor--max-formatting))))
        (neomacs-mcp-watch-look file)
        (neomacs-mcp-watch-add-claim claim)
        (unwind-protect (apply save arguments)
          (let ((started (seq-difference (process-list) older #'eq)))
            (if (or started (not (buffer-live-p buffer))
                    (not (verify-visited-file-modtime buffer)))
                (neomacs-mcp-watch-editor--close claim started)
              ;; The agent may write within the same tick of the clock.
              (neomacs-mcp-watch-look file)
              (setf (neomacs-mcp-claim-files claim) nil)))))
    (apply save arguments)))

(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :around #'neomacs-mcp-watch-editor--save '(basic-save-buffer) :depth 50)

(defun neomacs-mcp-watch-editor--watched (file)
  "Return the true name of FILE, or of that link, if a turn is watched there."
  (when-let* (((stringp file))
              (file (directory-file-name (expand-file-name file)))
              ((not (file-remote-p file)))
              (name (concat (file-truename (file-name-directory file))
                            (file-name-nondirectory file))))
    (and (neomacs-mcp-watch-active-p name) name)))

(defun neomacs-mcp-watch-editor--destination (file new)
  "Return the name that FILE gets when it is moved or copied to NEW."
  (if (and (stringp new) (directory-name-p new))
      (concat new (file-name-nondirectory file))
    new))

(defun neomacs-mcp-watch-editor--remove-file (function file &rest arguments)
  "Apply FUNCTION, which deletes or renames FILE, to it and ARGUMENTS.
If that is not for an agent, keep it out of the turns, under both names."
  (if (or neomacs-mcp-request-current (not (neomacs-mcp-watch-active-p)))
      (apply function file arguments)
    (let* ((start (float-time))
           (old (neomacs-mcp-watch-editor--watched file))
           (tree (and old (eq (file-attribute-type (file-attributes old)) t)))
           (new (neomacs-mcp-watch-editor--destination file (car arguments))))
      (prog1 (apply function file arguments)
        (if tree
            (neomacs-mcp-watch-note-program start old)
          (mapc #'neomacs-mcp-watch-note-write
                (remq nil (list old (neomacs-mcp-watch-editor--watched
                                     new)))))))))

(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :around #'neomacs-mcp-watch-editor--remove-file
  '(delete-file rename-file dired-delete-file dired-rename-file))

(defun neomacs-mcp-watch-editor--note-write (file)
  "Keep FILE, just written, out of the turns, unless that was for an agent."
  (when-let* (((not neomacs-mcp-request-current))
              ((neomacs-mcp-watch-writing-p))
              (name (neomacs-mcp-watch-editor--watched file)))
    (neomacs-mcp-watch-note-write name)))

(defun neomacs-mcp-watch-editor--note-copy (file new &rest _)
  "Note that FILE has been copied or linked to NEW."
  (neomacs-mcp-watch-editor--note-write
   (neomacs-mcp-watch-editor--destination file new)))

(defun neomacs-mcp-watch-editor--note-region (_start _end file &rest _)
  "Note that a region has been written to FILE."
  (neomacs-mcp-watch-editor--note-write file))

(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :after #'neomacs-mcp-watch-editor--note-copy '(copy-file make-symbolic-link))
(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :after #'neomacs-mcp-watch-editor--note-region '(write-region))

(defun neomacs-mcp-watch-editor--run-program (function &rest arguments)
  "Apply FUNCTION, which waits for a program, to ARGUMENTS.
If that is for the user's command, what is written meanwhile is theirs."
  (let ((start (float-time)))
    (unwind-protect (apply function arguments)
      (when (and this-command (neomacs-mcp-watch-active-p)
                 (not neomacs-mcp-request-current)
                 (not (file-remote-p default-directory)))
        (neomacs-mcp-watch-note-program start
                                        (file-truename default-directory))))))

(neomacs-mcp-footprint "Keeps your own writes out of an agent's turn."
  :around #'neomacs-mcp-watch-editor--run-program
  '(process-file shell-command-on-region dired-copy-file))

;;;; For a tool

(defun neomacs-mcp-watch-editor--record-step (before &optional after)
  "Record that the running tool took a file from the snapshot BEFORE to AFTER.
AFTER defaults to the file as it is on disk."
  (unless after
    (setq after (neomacs-mcp-snapshot-read (neomacs-mcp-snapshot-file before))))
  (when (neomacs-mcp-snapshot-differ-p before after)
    (neomacs-mcp-author-record-call
     (lambda (turn) (neomacs-mcp-turn-record turn before after)))))

(defun neomacs-mcp-watch-editor--record (files take)
  "Return the value of TAKE, and record what that function does to FILES."
  (let* ((names (mapcar #'file-truename (seq-remove #'file-remote-p files)))
         (snapshots (mapcar #'neomacs-mcp-snapshot-read
                            (mapc #'neomacs-mcp-watch-look names))))
    (prog1 (funcall take)
      (mapc #'neomacs-mcp-watch-note-write names)
      (dolist (before (and neomacs-mcp-request-current snapshots))
        (neomacs-mcp-watch-editor--record-step before)))))

(setq neomacs-mcp-file-steps-record-function
      #'neomacs-mcp-watch-editor--record)

(defvar neomacs-mcp-watch-editor--edited nil
  "The buffers that an agent's Lisp has edited, each as (BUFFER TICK BEFORE).
BEFORE is a snapshot of its text at TICK, before the first edit.")

(defun neomacs-mcp-watch-editor--snapshot (file)
  "Return a snapshot of FILE with the text of the current buffer."
  (if (and (zerop (buffer-size)) (eql (visited-file-modtime) -1))
      (neomacs-mcp-snapshot-missing file)
    (neomacs-mcp-snapshot-make
     :file file :length (buffer-size) :coding buffer-file-coding-system
     :decoded (and (<= (buffer-size) neomacs-mcp-snapshot-max-bytes)
                   (neomacs-mcp-whole-text)))))

(defun neomacs-mcp-watch-editor--note-edit (&rest _)
  "Keep the text of this buffer, if an agent is about to edit a file in it."
  (let ((buffer (or (buffer-base-buffer) (current-buffer))))
    (when (and (buffer-file-name buffer) (neomacs-mcp-input-barred-p)
               (not (assq buffer neomacs-mcp-watch-editor--edited))
               (not neomacs-mcp-change-reading)
               (not (bound-and-true-p revert-buffer-in-progress-p))
               (not (string-prefix-p " " (buffer-name)))) ; A working copy.
      (with-current-buffer buffer
        (push (list buffer (buffer-chars-modified-tick)
                    (save-match-data
                      (neomacs-mcp-watch-editor--snapshot
                       (neomacs-mcp-turn-buffer-file))))
              neomacs-mcp-watch-editor--edited)))))

(defun neomacs-mcp-watch-editor--record-edits ()
  "Record what has become of each of `neomacs-mcp-watch-editor--edited'."
  (pcase-dolist (`(,buffer ,tick ,before) neomacs-mcp-watch-editor--edited)
    (let ((file (neomacs-mcp-snapshot-file before)))
      (cond ((not (buffer-live-p buffer))
             (unless (file-remote-p file)
               (neomacs-mcp-watch-editor--record-step before)))
            ((/= tick (buffer-chars-modified-tick buffer))
             (neomacs-mcp-watch-editor--record-step
              before (with-current-buffer buffer
                       (neomacs-mcp-watch-editor--snapshot file))))))))

(defsubst neomacs-mcp-watch-editor--other-hooks ()
  "Return the global `before-change-functions' that are not from this file."
  (let ((value (default-value 'before-change-functions)))
    (cond ((not value) nil)
          ((functionp value) (list value))
          (t (remq #'neomacs-mcp-watch-editor--note-edit value)))))

(defun neomacs-mcp-watch-editor-eval (form)
  "Return the value of FORM, and record in the turn its edits to files' buffers."
  (let ((neomacs-mcp-watch-editor--edited nil))
    ;; `add-hook' is slow for a trivial call.
    (unwind-protect
        (progn (setq-default before-change-functions
                             (cons #'neomacs-mcp-watch-editor--note-edit
                                   (neomacs-mcp-watch-editor--other-hooks)))
               (eval form t))
      (setq-default before-change-functions
                    (neomacs-mcp-watch-editor--other-hooks))
      (when neomacs-mcp-watch-editor--edited
        (neomacs-mcp-uninterrupted (neomacs-mcp-watch-editor--record-edits))))))

(provide 'neomacs-mcp-watch-editor)
;;; neomacs-mcp-watch-editor.el ends here
