;;; neomacs-mcp-revision.el --- One file of a turn, as edits to keep or reject  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A revision splits what a turn did to one file into edits, each a run of whole
;; lines, and remembers which of them the user has rejected.  A file that was
;; created or deleted, or whose text is not shown, has one edit for all of it.
;;
;; The old text with the edits that stand is what the file would have if nobody
;; else had touched it.  That is the base of the merge that rejects an edit.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-diff)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-sync)
(require 'neomacs-mcp-turn)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-revision--context 3
  "How many unchanged lines a diff has on each side of an edit.")

(cl-defstruct (neomacs-mcp-revision (:constructor neomacs-mcp-revision--make)
                                    (:copier nil))
  "What a turn did to the file NAME, between the snapshots BEFORE and AFTER."
  name before after
  (edits nil :documentation "At least one, or nil while it is being compared.")
  (blocks nil :documentation "Meanwhile, the hunks yet to be split by lines.")
  (split nil :documentation "Meanwhile, the hunks so split, last first.")
  (earlier nil :documentation "Meanwhile, the revision that it replaces.")
  (status nil :documentation "`created', `deleted' or `changed'.")
  (kind nil :documentation "\
As for `neomacs-mcp-turn-file-kind', or `encoding' or `mode' if only that
has changed.")
  (old nil :documentation "The text before, if the texts can be merged.")
  (new nil :documentation "The text after, likewise.")
  (seen nil :documentation "\
NEW with the user's later lines, as it was before a rejection.")
  (file nil :documentation "The file of the turn.")
  (sides nil :documentation "The snapshots that FILE had, as a list.")
  (mixed nil :documentation "\
Non-nil if a side has mixed line ends.  Then all texts have their CRs.")
  (twin nil :documentation "If it was renamed, the other name's revision.")
  (trashed nil :documentation "Whether the trash has a copy of the file.")
  (problem nil :documentation "Why the last attempt to reject it failed."))

(cl-defstruct (neomacs-mcp-revision-edit
               (:constructor neomacs-mcp-revision--make-edit) (:copier nil))
  "HUNK of the old text.  It REMOVED and ADDED so many lines."
  hunk (old-line 1) (new-line 1) (removed 0) (added 0) rejected
  (unwritten nil :documentation "Non-nil if rejecting it left the disk alone."))

(defvar neomacs-mcp-revision--table (neomacs-mcp-weak-table)
  "The revision of each file of a turn that has been reviewed.")

;;;; Edits

(defun neomacs-mcp-revision--count-lines (text)
  "Return how many lines TEXT has."
  (cl-loop with index = 0
           while (< index (length text))
           count t
           do (setq index
                    (1+ (or (string-search "\n" text index) (length text))))))

(defun neomacs-mcp-revision--number (old hunks)
  "Return the edits for HUNKS of whole lines of the text OLD."
  ;; In a long string that is not ASCII, finding each index would be slow.
  (with-temp-buffer
    (insert old)
    (let ((position 1) (line 1) (shift 0))
      (mapcar
       (lambda (hunk)
         (let ((removed (neomacs-mcp-revision--count-lines (nth 1 hunk)))
               (added (neomacs-mcp-revision--count-lines (nth 2 hunk))))
           (cl-incf line (neomacs-mcp-revision--count-lines
                          (buffer-substring position (car hunk))))
           (setq position (car hunk))
           (prog1 (neomacs-mcp-revision--make-edit
                   :hunk hunk :old-line line :new-line (+ line shift)
                   :removed removed :added added)
             (cl-incf shift (- added removed)))))
       hunks))))

(defun neomacs-mcp-revision--view (mixed snapshot)
  "Return SNAPSHOT, with the CRs of its line ends as text if MIXED is non-nil."
  (if mixed (neomacs-mcp-snapshot-with-returns snapshot) snapshot))

(defun neomacs-mcp-revision--begin (file earlier)
  "Return a revision without edits for FILE of a turn, to replace EARLIER."
  (let* ((sides (list (neomacs-mcp-turn-file-before file)
                      (neomacs-mcp-turn-file-after file)))
         (mixed (seq-some #'neomacs-mcp-snapshot-mixed-p sides))
         (before (neomacs-mcp-revision--view mixed (car sides)))
         (after (neomacs-mcp-revision--view mixed (cadr sides)))
         (kind (neomacs-mcp-turn-file-kind file))
         (status (neomacs-mcp-turn-file-status file))
         (old (neomacs-mcp-snapshot-mergeable before))
         (new (neomacs-mcp-snapshot-mergeable after))
         (mergeable (and old new (not (equal old new)))))
    (neomacs-mcp-revision--make
     :name (neomacs-mcp-turn-file-name file) :file file
     :sides sides :mixed mixed :before before :after after
     :status status :old (and mergeable old) :new (and mergeable new)
     :kind (cond ((neomacs-mcp-snapshot-same-p before after) 'mode)
                 ((and (eq kind 'text) (equal old new)) 'encoding)
                 (t kind))
     :earlier (and earlier (if (neomacs-mcp-revision-edits earlier)
                               earlier
                             (neomacs-mcp-revision-earlier earlier)))
     :blocks (and (eq kind 'text)
                  (neomacs-mcp-compare-blocks
                   (neomacs-mcp-compare-differing-lines (or old "")
                                                        (or new "")))))))

(defun neomacs-mcp-revision--finish (revision)
  "Give REVISION its edits.  Those that its earlier one has keep their state."
  (let* ((old (or (neomacs-mcp-snapshot-mergeable
                   (neomacs-mcp-revision-before revision))
                  ""))
         (new (or (neomacs-mcp-snapshot-mergeable
                   (neomacs-mcp-revision-after revision))
                  ""))
         (hunks (reverse (neomacs-mcp-revision-split revision)))
         (edits (if hunks
                    (neomacs-mcp-revision--number old hunks)
                  (list (neomacs-mcp-revision--make-edit
                         :hunk (list 1 old new)))))
         (earlier (neomacs-mcp-revision-earlier revision)))
    (dolist (edit (and earlier (neomacs-mcp-revision-rejected earlier)))
      (when-let* ((cell (cl-member (neomacs-mcp-revision-edit-hunk edit) edits
                                   :key #'neomacs-mcp-revision-edit-hunk
                                   :test #'equal)))
        (setf (neomacs-mcp-revision-edit-new-line edit)
              (neomacs-mcp-revision-edit-new-line (car cell)))
        (setcar cell edit)))
    (setf (neomacs-mcp-revision-edits revision) edits
          (neomacs-mcp-revision-split revision) nil
          (neomacs-mcp-revision-earlier revision) nil)))

(defun neomacs-mcp-revision-of (file)
  "Compare FILE of a turn for as long as the scheduler has time.
Return its revision, or nil if that takes another call."
  (let ((revision (gethash file neomacs-mcp-revision--table)))
    (unless (and revision
                 (eq (car (neomacs-mcp-revision-sides revision))
                     (neomacs-mcp-turn-file-before file))
                 (eq (cadr (neomacs-mcp-revision-sides revision))
                     (neomacs-mcp-turn-file-after file)))
      (setq revision (puthash file (neomacs-mcp-revision--begin file revision)
                              neomacs-mcp-revision--table)))
    (cl-symbol-macrolet ((blocks (neomacs-mcp-revision-blocks revision)))
      (cl-loop while blocks
               do (dolist (hunk (neomacs-mcp-compare-lines (car blocks)))
                    (push hunk (neomacs-mcp-revision-split revision)))
               (setf blocks (cdr blocks))
               while (neomacs-mcp-scheduler-time-left-p))
      (unless blocks
        (unless (neomacs-mcp-revision-edits revision)
          (neomacs-mcp-revision--finish revision))
        revision))))

(defun neomacs-mcp-revision-pair (revisions)
  "Make twins of those REVISIONS that are the two names of a renamed file."
  (let ((deleted (make-hash-table :test #'equal)))
    (dolist (old (reverse revisions))
      (setf (neomacs-mcp-revision-twin old) nil)
      (when-let* (((eq (neomacs-mcp-revision-status old) 'deleted))
                  (before (neomacs-mcp-revision-before old))
                  (contents (neomacs-mcp-snapshot-text before)))
        (push old (gethash contents deleted))))
    (dolist (new revisions)
      (when-let* (((eq (neomacs-mcp-revision-status new) 'created))
                  (after (neomacs-mcp-revision-after new))
                  (contents (neomacs-mcp-snapshot-text after))
                  (old (seq-find (lambda (old)
                                   (neomacs-mcp-snapshot-same-p
                                    (neomacs-mcp-revision-before old) after))
                                 (gethash contents deleted))))
        (cl-callf2 delq old (gethash contents deleted))
        (setf (neomacs-mcp-revision-twin old) new
              (neomacs-mcp-revision-twin new) old)))))

(defun neomacs-mcp-revision-rejected (revision)
  "Return the edits of REVISION that are rejected."
  (seq-filter #'neomacs-mcp-revision-edit-rejected
              (neomacs-mcp-revision-edits revision)))

(defun neomacs-mcp-revision-undone-p (revision)
  "Return non-nil if all edits of REVISION are rejected."
  (seq-every-p #'neomacs-mcp-revision-edit-rejected
               (neomacs-mcp-revision-edits revision)))

(defun neomacs-mcp-revision-without (edits others)
  "Return the EDITS that are not among OTHERS, in linear time."
  (let ((table (make-hash-table :test #'eq)))
    (dolist (edit others) (puthash edit t table))
    (seq-remove (lambda (edit) (gethash edit table)) edits)))

(defun neomacs-mcp-revision-text (revision rejected)
  "Return the new text of REVISION, less the edits in the list REJECTED."
  (if rejected
      (neomacs-mcp-hunk-patch
       (neomacs-mcp-revision-old revision) 1
       (mapcar #'neomacs-mcp-revision-edit-hunk
               (neomacs-mcp-revision-without (neomacs-mcp-revision-edits revision)
                                             rejected)))
    (neomacs-mcp-revision-new revision)))

;;;; The file as it is now

(defun neomacs-mcp-revision-link-above (revision)
  "Return the link that has replaced a directory of REVISION's deleted file."
  (neomacs-mcp-snapshot-link-above
   (neomacs-mcp-revision-name revision)
   (neomacs-mcp-snapshot-parent (neomacs-mcp-revision-after revision))))

(defun neomacs-mcp-revision-on-disk (revision)
  "Return a snapshot of the file of REVISION as it is on disk."
  (let* ((name (neomacs-mcp-revision-name revision))
         (after (neomacs-mcp-revision-after revision)))
    (cond ((or (neomacs-mcp-snapshot-current-p after)
               (neomacs-mcp-revision-link-above revision))
           after)
          ;; The text came from the buffer of a remote or compressed file.
          ((and (find-file-name-handler name 'insert-file-contents)
                (not (neomacs-mcp-snapshot-stamp after))
                (not (neomacs-mcp-snapshot-absent after))
                (file-exists-p name))
           (with-temp-buffer
             (insert-file-contents name)
             (neomacs-mcp-snapshot-make :file name :decoded (buffer-string))))
          (t (let ((now (neomacs-mcp-snapshot-read name)))
               (when (and (neomacs-mcp-snapshot-bytes after)
                          (neomacs-mcp-snapshot-same-p now after))
                 (setf (neomacs-mcp-snapshot-decoded now)
                       (neomacs-mcp-snapshot-decoded after)
                       (neomacs-mcp-snapshot-coding now)
                       (neomacs-mcp-snapshot-coding after)))
               (neomacs-mcp-revision--view (neomacs-mcp-revision-mixed revision)
                                           now))))))

(defun neomacs-mcp-revision-present (revision)
  "Return a snapshot of the file of REVISION, with any unsaved text."
  (let* ((name (neomacs-mcp-revision-name revision))
         (buffer (or (get-file-buffer name)
                     (neomacs-mcp-revision--unsaved-buffer name))))
    (if (and buffer (or (buffer-modified-p buffer) (file-remote-p name))
             (not (memq (neomacs-mcp-revision-kind revision) '(encoding link))))
        (with-current-buffer buffer
          (neomacs-mcp-revision--view
           (neomacs-mcp-revision-mixed revision)
           (neomacs-mcp-snapshot-make
            :file name :coding buffer-file-coding-system
            ;; What goes back whole must be compared as it is.
            :decoded (if (neomacs-mcp-revision-old revision)
                         (neomacs-mcp-sync-preview)
                       (neomacs-mcp-whole-text)))))
      (neomacs-mcp-revision-on-disk revision))))

(defun neomacs-mcp-revision--unsaved-buffer (name)
  "Return the modified buffer whose file has the true name NAME, or nil.
For many files, `find-buffer-visiting' would be slow."
  (cl-loop for buffer in (buffer-list)
           when (and (buffer-modified-p buffer) (buffer-file-name buffer)
                     (equal (with-current-buffer buffer
                              (neomacs-mcp-turn-buffer-file))
                            name))
           return buffer))

(defun neomacs-mcp-revision--changes (revision text)
  "Return the hunks by which TEXT differs from what REVISION expects."
  (neomacs-mcp-compare-texts
   (neomacs-mcp-revision-text revision (neomacs-mcp-revision-rejected revision))
   text 'line))

(defun neomacs-mcp-revision-missing (revision snapshot)
  "Return the edits of REVISION that SNAPSHOT of its file lacks.
Those are the rejected ones, unless undo or a program has changed that."
  (let ((edits (neomacs-mcp-revision-edits revision))
        (text (and (neomacs-mcp-revision-old revision)
                   (neomacs-mcp-snapshot-text snapshot))))
    (cl-flet ((has-p (side side-text)
                (if text
                    (equal text side-text)
                  (neomacs-mcp-snapshot-same-p snapshot side))))
      (cond
       ((eq (neomacs-mcp-revision-kind revision) 'mode)
        (and (neomacs-mcp-snapshot-chmod-p
              (neomacs-mcp-revision-on-disk revision)
              (neomacs-mcp-revision-after revision))
             edits))
       ((has-p (neomacs-mcp-revision-after revision)
               (neomacs-mcp-revision-new revision))
        nil)
       ((has-p (neomacs-mcp-revision-before revision)
               (neomacs-mcp-revision-old revision))
        edits)
       ((not text) (neomacs-mcp-revision-rejected revision))
       (t (cl-loop with changes = (neomacs-mcp-revision--changes revision text)
                   with shift = 0
                   for edit in edits
                   for (start from to) = (neomacs-mcp-revision-edit-hunk edit)
                   for rejected = (neomacs-mcp-revision-edit-rejected edit)
                   do (while (and changes (< (caar changes) (+ start shift)))
                        (pop changes))
                   when (xor rejected
                             (equal (and (eql (caar changes) (+ start shift))
                                         (cdar changes))
                                    (if rejected (list from to)
                                      (list to from))))
                   collect edit
                   unless rejected
                   do (cl-incf shift (- (length to) (length from)))))))))

(defun neomacs-mcp-revision-update (revision)
  "Mark as rejected just those edits of REVISION that its file now lacks."
  (let ((missing (neomacs-mcp-revision-missing
                  revision (neomacs-mcp-revision-present revision))))
    (dolist (edit (neomacs-mcp-revision-edits revision))
      (setf (neomacs-mcp-revision-edit-rejected edit)
            (and (eq edit (car missing)) (pop missing) t)))))

(defun neomacs-mcp-revision-line-finder (revision)
  "Return a function from a line of the new text of REVISION to its line now."
  (let ((later (when-let* (((eq (neomacs-mcp-revision-kind revision) 'text))
                           (new (neomacs-mcp-snapshot-text
                                 (neomacs-mcp-revision-after revision)))
                           (now (neomacs-mcp-snapshot-text
                                 (neomacs-mcp-revision-present revision))))
                 (neomacs-mcp-revision--number
                  new (neomacs-mcp-compare-texts new now 'line)))))
    (lambda (line)
      (cl-loop with found = line
               for edit in later
               for past = (- line (neomacs-mcp-revision-edit-old-line edit))
               for removed = (neomacs-mcp-revision-edit-removed edit)
               for added = (neomacs-mcp-revision-edit-added edit)
               while (>= past 0)
               do (setq found (+ (neomacs-mcp-revision-edit-new-line edit)
                                 (if (< past removed)
                                     (min past (max 0 (1- added)))
                                   (+ past added (- removed)))))
               finally return found))))

;;;; As a diff

(defun neomacs-mcp-revision--end (edit)
  "Return the line of the old text that follows EDIT."
  (+ (neomacs-mcp-revision-edit-old-line edit)
     (neomacs-mcp-revision-edit-removed edit)))

(defun neomacs-mcp-revision-groups (edits gap)
  "Return EDITS in lists, within which at most GAP lines lie between two."
  (let ((groups nil))
    (dolist (edit edits)
      (if (and groups (<= (neomacs-mcp-revision-edit-old-line edit)
                          (+ (neomacs-mcp-revision--end (caar groups)) gap)))
          (push edit (car groups))
        (push (list edit) groups)))
    (nreverse (mapcar #'nreverse groups))))

(defun neomacs-mcp-revision--sign (sign text)
  "Return the lines of TEXT, each after SIGN."
  (if (equal text "")
      ""
    (neomacs-mcp-diff-line
     sign (concat (string-replace "\n" (concat "\n" sign) (substring text 0 -1))
                  (substring text -1)))))

(defun neomacs-mcp-revision-side (sign side edits)
  "Return the lines of EDITS, each after SIGN.  SIDE is `old' or `new'."
  (neomacs-mcp-revision--sign
   sign (mapconcat (lambda (edit)
                     (nth (if (eq side 'old) 1 2)
                          (neomacs-mcp-revision-edit-hunk edit)))
                   edits "")))

(defun neomacs-mcp-revision--hunk (edits)
  "Return the hunk of a diff for EDITS of the text in the current buffer."
  (let* ((first (car edits))
         (above (min neomacs-mcp-revision--context
                     (1- (neomacs-mcp-revision-edit-old-line first))))
         (body nil))
    (goto-char (car (neomacs-mcp-revision-edit-hunk first)))
    (forward-line (- above))
    (cl-flet ((context (end)
                (neomacs-mcp-revision--sign " " (buffer-substring (point) end)))
              (hunk (edit) (neomacs-mcp-revision-edit-hunk edit))
              (sum (slot) (apply #'+ (mapcar slot edits))))
      (let ((start (point)))
        (dolist (run (neomacs-mcp-revision-groups edits 0))
          (push (concat (context (car (hunk (car run))))
                        (neomacs-mcp-revision-side "-" 'old run)
                        (neomacs-mcp-revision-side "+" 'new run))
                body)
          (goto-char (neomacs-mcp-hunk-end (hunk (car (last run))))))
        (let* ((end (save-excursion (forward-line neomacs-mcp-revision--context)
                                    (point)))
               (count (count-lines start end)))
          (apply #'concat
                 (neomacs-mcp-diff-header
                  (- (neomacs-mcp-revision-edit-old-line first) above) count
                  (- (neomacs-mcp-revision-edit-new-line first) above)
                  (+ count (sum #'neomacs-mcp-revision-edit-added)
                     (- (sum #'neomacs-mcp-revision-edit-removed))))
                 (nreverse (cons (context end) body))))))))

(defun neomacs-mcp-revision-hunks (revision)
  "Return the diff of REVISION, as an alist of its hunks' texts and edits."
  (with-temp-buffer
    (insert
     (or (neomacs-mcp-snapshot-text (neomacs-mcp-revision-before revision))
         ""))
    (mapcar (lambda (edits) (cons (neomacs-mcp-revision--hunk edits) edits))
            (neomacs-mcp-revision-groups (neomacs-mcp-revision-edits revision)
                                         (* 2 neomacs-mcp-revision--context)))))

(provide 'neomacs-mcp-revision)
;;; neomacs-mcp-revision.el ends here
