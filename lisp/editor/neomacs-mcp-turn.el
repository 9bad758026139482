;;; neomacs-mcp-turn.el --- What an agent changed in one turn  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A turn lasts from a prompt to the agent's last word.  For each file it has
;; the steps that the agent made, each a snapshot before and one after.  What
;; differs between one step and the next is the user's work, and is left out
;; when the steps are folded into their net effect:
;;
;;   (dolist (file (neomacs-mcp-turn-files turn))
;;     (when (eq (neomacs-mcp-turn-file-kind file) 'text)
;;       (compare-snapshots (neomacs-mcp-turn-file-before file)
;;                          (neomacs-mcp-turn-file-after file))))
;;
;; To take the work back, merge the differences from "after" to "before" into
;; the present text.

;;; Code:

(require 'neomacs-mcp-committed)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-merge)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-snapshot)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(require 'subr-x)

(defconst neomacs-mcp-turn-max-bytes (* 64 1024 1024)
  "How much memory a turn may take, and also all earlier turns together.")

(defconst neomacs-mcp-turn--max-text (* 1024 1024)
  "The size above which a file counts as large, and is not compared.")

(cl-defstruct (neomacs-mcp-turn (:constructor neomacs-mcp-turn-make)
                                (:copier nil))
  "One turn of AUTHOR."
  author
  (prompt nil :documentation "The start of what the user asked, or nil.")
  (start (float-time))
  (end nil :documentation "When it ended, or nil while it runs.")
  (reviewed nil :documentation "Whether the user has seen all its changes.")
  (unwatched nil :documentation "Where its commands may have changed more.")
  (size 0 :documentation "About how many bytes its snapshots take.")
  (room (* 32 1024 1024) :documentation "How many more may come from Git.")
  (table (make-hash-table :test #'equal) :documentation "Its files by name."))

(cl-defstruct (neomacs-mcp-turn-file (:constructor neomacs-mcp-turn--make-file)
                                     (:copier nil))
  "What a turn did to the file NAME, which is a true name."
  name
  (before nil :documentation "The snapshot without the agent's work.")
  (after nil :documentation "The snapshot with it.")
  (shared nil :documentation "Non-nil if it is new, but has the user's lines.")
  (borrowed nil :documentation "\
Non-nil if the agent may have made it a hard link to another file.")
  (private nil :documentation "Non-nil if it was a link to a private file.")
  (stranded nil :documentation "\
A list of (OLD . NEW) for the agent's work in the buffer that it then overwrote
or deleted on disk.  AFTER lacks that, but the buffer may still have it.")
  (steps nil :documentation "The (BEFORE . AFTER) left to fold, last first.")
  (size 0))

;;;; Folding steps

(defun neomacs-mcp-turn--text (snapshot)
  "Return the text of SNAPSHOT if it can be shown, or else nil."
  (and (<= (length (or (neomacs-mcp-snapshot-bytes snapshot)
                       (neomacs-mcp-snapshot-decoded snapshot)))
           neomacs-mcp-turn--max-text)
       (neomacs-mcp-snapshot-mergeable snapshot)))

(defun neomacs-mcp-turn--leave-out (file last from)
  "Keep out of FILE what the user did before the agent's last step.
The agent had left the snapshot LAST, and then went on FROM another."
  (cl-symbol-macrolet ((before (neomacs-mcp-turn-file-before file))
                       (after (neomacs-mcp-turn-file-after file)))
    ;; Texts with and without CRs would differ in every line.
    (when (seq-some #'neomacs-mcp-snapshot-mixed-p (list after last from))
      (cl-callf neomacs-mcp-snapshot-with-returns before)
      (cl-callf neomacs-mcp-snapshot-with-returns after)
      (cl-callf neomacs-mcp-snapshot-with-returns last)
      (cl-callf neomacs-mcp-snapshot-with-returns from))
    (let* ((old (neomacs-mcp-snapshot-mergeable before))
           (new (neomacs-mcp-snapshot-mergeable after))
           (left (neomacs-mcp-snapshot-text last))
           (found (neomacs-mcp-snapshot-text from))
           (start found))
      (when new
        (pcase-let* ((`(,hunks . ,overlaps)
                      (neomacs-mcp-merge-hunks found new left))
                     (merged (neomacs-mcp-hunk-patch new 1 hunks)))
          (when hunks
            (cl-callf neomacs-mcp-snapshot-with-text after merged))
          (setq start (and (or old overlaps)
                           (or (neomacs-mcp-merge new merged found)
                               (and overlaps found))))))
      ;; START differs from LEFT by the user's work that the step has changed
      ;; or removed.  Taking the turn back must give that back.
      (cond ((member start (list nil left)))
            (old
             (unless (neomacs-mcp-snapshot-bytes last)
               (push (cons old left) (neomacs-mcp-turn-file-stranded file)))
             (when-let* ((hunks (car (neomacs-mcp-merge-hunks left old start))))
               (cl-callf neomacs-mcp-snapshot-with-text before
                 (neomacs-mcp-hunk-patch old 1 hunks))))
            ((not (neomacs-mcp-snapshot-absent before)))
            (new (setf (neomacs-mcp-turn-file-shared file) t))
            (t (setf before from))))))

(defun neomacs-mcp-turn--fold-step (file from to)
  "Add to the net effect on FILE the step FROM one snapshot TO another."
  (let ((before (neomacs-mcp-turn-file-before file))
        (after (neomacs-mcp-turn-file-after file)))
    (setf (neomacs-mcp-turn-file-before file) (or before from)
          (neomacs-mcp-turn-file-after file) to)
    (when before
      (neomacs-mcp-snapshot-inherit before from)
      (neomacs-mcp-snapshot-inherit to after))
    (when (and before (not (neomacs-mcp-snapshot-same-p after from)))
      (cond ((seq-every-p #'neomacs-mcp-snapshot-mergeable (list after from))
             (neomacs-mcp-turn--leave-out file after from))
            ;; What the user did cannot be told apart, so it is the new start.
            ((seq-every-p #'neomacs-mcp-snapshot-known-p (list after from))
             (setf (neomacs-mcp-turn-file-before file) from))))))

(defun neomacs-mcp-turn--measure (turn file)
  "Bring the sizes of TURN and its FILE up to date."
  (let ((size (apply #'+ (mapcar #'neomacs-mcp-snapshot-size
                                 (flatten-tree
                                  (list (neomacs-mcp-turn-file-before file)
                                        (neomacs-mcp-turn-file-after file)
                                        (neomacs-mcp-turn-file-steps file)))))))
    (cl-incf (neomacs-mcp-turn-size turn)
             (- size (neomacs-mcp-turn-file-size file)))
    (setf (neomacs-mcp-turn-file-size file) size)))

(defun neomacs-mcp-turn--fold (turn files)
  "Fold the steps of FILES, which belong to TURN."
  (cl-callf2 neomacs-mcp-committed-fetch
      (mapcan (lambda (file) (mapcar #'car (neomacs-mcp-turn-file-steps file)))
              files)
      (neomacs-mcp-turn-room turn))
  (dolist (file files)
    (pcase-dolist (`(,from . ,to) (reverse (neomacs-mcp-turn-file-steps file)))
      (neomacs-mcp-turn--fold-step file from to))
    (setf (neomacs-mcp-turn-file-steps file) nil)
    (neomacs-mcp-turn--measure turn file)))

;;;; Recording

(defun neomacs-mcp-turn-buffer-file ()
  "Return the name under which turns have the current buffer's file."
  (let ((file (expand-file-name (or buffer-file-truename buffer-file-name))))
    ;; An abbreviation may have put a link back into the name.
    (if (and directory-abbrev-alist (not (file-remote-p file)))
        (file-truename file)
      file)))

(defun neomacs-mcp-turn-record (turn from to)
  "Record that the agent of TURN took a file FROM one snapshot TO another."
  (let* ((name (neomacs-mcp-snapshot-file to))
         (table (neomacs-mcp-turn-table turn))
         (file (or (gethash name table)
                   (puthash name (neomacs-mcp-turn--make-file :name name)
                            table)))
         (last (car (neomacs-mcp-turn-file-steps file))))
    (when (and (neomacs-mcp-snapshot-aliased to)
               (not (equal (neomacs-mcp-snapshot-inode from)
                           (neomacs-mcp-snapshot-inode to))))
      (setf (neomacs-mcp-turn-file-borrowed file) t))
    (when (memq 'private (mapcar #'neomacs-mcp-snapshot-aliased (list from to)))
      (setf (neomacs-mcp-turn-file-private file) t))
    (when (> (neomacs-mcp-turn-size turn) neomacs-mcp-turn-max-bytes)
      (cl-flet ((unknown (snapshot)
                  (neomacs-mcp-snapshot-make
                   :file name :absent (neomacs-mcp-snapshot-absent snapshot)
                   :parent (neomacs-mcp-snapshot-parent snapshot))))
        (setq from (unknown from) to (unknown to))))
    (if (and last (neomacs-mcp-snapshot-same-p (cdr last) from)
             (eql (neomacs-mcp-snapshot-modes (cdr last))
                  (neomacs-mcp-snapshot-modes from)))
        (setcdr last to)
      (push (cons from to) (neomacs-mcp-turn-file-steps file)))
    (setf (neomacs-mcp-turn-reviewed turn) nil)
    (if (nthcdr 4 (neomacs-mcp-turn-file-steps file))
        (neomacs-mcp-turn--fold turn (list file))
      (neomacs-mcp-turn--measure turn file))))

;;;; Reading

(defun neomacs-mcp-turn-changed-p (turn)
  "Return non-nil if TURN has changed a file.  This is quick.
It does not notice changes that cancel out."
  (> (hash-table-count (neomacs-mcp-turn-table turn)) 0))

(defun neomacs-mcp-turn-reviewable-p (turn)
  "Return non-nil if TURN has changed a file, or may have done so unseen."
  (or (neomacs-mcp-turn-changed-p turn) (neomacs-mcp-turn-unwatched turn)))

(defun neomacs-mcp-turn-prepare (turn)
  "Do a short part of what `neomacs-mcp-turn-files' must do for TURN.
Return non-nil if more is left."
  (let ((files (seq-filter #'neomacs-mcp-turn-file-steps
                           (hash-table-values (neomacs-mcp-turn-table turn)))))
    (neomacs-mcp-turn--fold turn (seq-take files 100))
    (nthcdr 100 files)))

(defun neomacs-mcp-turn-files (turn)
  "Return the files on which TURN has a net effect, sorted by name.
While it runs, call `neomacs-mcp-watch-scan' first, to get the closed
files that shell commands have changed."
  (while (neomacs-mcp-turn-prepare turn))
  (seq-sort-by #'neomacs-mcp-turn-file-name #'string<
               (seq-filter (lambda (file)
                             (neomacs-mcp-snapshot-differ-p
                              (neomacs-mcp-turn-file-before file)
                              (neomacs-mcp-turn-file-after file)))
                           (hash-table-values (neomacs-mcp-turn-table turn)))))

(defun neomacs-mcp-turn-file-status (file)
  "Return `created', `deleted' or `changed' for FILE of a turn."
  (cond ((neomacs-mcp-snapshot-absent (neomacs-mcp-turn-file-before file))
         'created)
        ((neomacs-mcp-snapshot-absent (neomacs-mcp-turn-file-after file))
         'deleted)
        (t 'changed)))

(defun neomacs-mcp-turn-file-kind (file)
  "Return `text' if FILE of a turn can be shown as a diff, or else why not.
That is `private', `link', `large', `binary', or `unknown' if its earlier
contents were not kept."
  (let ((name (neomacs-mcp-turn-file-name file))
        (sides (seq-remove #'neomacs-mcp-snapshot-absent
                           (list (neomacs-mcp-turn-file-before file)
                                 (neomacs-mcp-turn-file-after file)))))
    (cond ((or (neomacs-mcp-turn-file-private file)
               (funcall (neomacs-mcp-private-file-predicate) name name))
           'private)
          ((seq-some #'neomacs-mcp-snapshot-link sides) 'link)
          ((seq-every-p #'neomacs-mcp-turn--text sides) 'text)
          ((seq-some (lambda (side)
                       (> (or (neomacs-mcp-snapshot-length side)
                              (length (neomacs-mcp-snapshot-decoded side)))
                          neomacs-mcp-turn--max-text))
                     sides)
           'large)
          ((seq-every-p #'neomacs-mcp-snapshot-text sides) 'binary)
          (t 'unknown))))

(provide 'neomacs-mcp-turn)
;;; neomacs-mcp-turn.el ends here
