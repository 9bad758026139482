;;; neomacs-mcp-reject.el --- Take an agent's edits back, or restore them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Rejecting and restoring are one operation: a three-way merge from the text
;; that a revision expects to the text that is wanted.  It is done apart for the
;; buffer and for the disk, so the user's unsaved text stays, and stays unsaved.
;; What cannot be merged, such as a binary or a created file, is replaced whole,
;; and only while it is just as the agent or the last rejection left it.
;;
;; Who wrote a file is judged by time, so a turn may have another program's
;; work.  Before a file is first changed, a copy therefore goes to the trash.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-atomic)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-merge)
(require 'neomacs-mcp-note)
(require 'neomacs-mcp-revision)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-sync)
(require 'neomacs-mcp-trail)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-watch)
(require 'seq)
(eval-when-compile (require 'subr-x))

;;;; The disk

(defun neomacs-mcp-reject--borrowed-p (revision)
  "Return non-nil if the file of REVISION may be the agent's link to another."
  (and (neomacs-mcp-turn-file-borrowed (neomacs-mcp-revision-file revision))
       (> (or (file-nlinks (neomacs-mcp-revision-name revision)) 1) 1)))

(defun neomacs-mcp-reject--detach (revision)
  "Replace the file of REVISION by a copy, if a write would change another."
  (when (neomacs-mcp-reject--borrowed-p revision)
    (let* ((name (neomacs-mcp-revision-name revision))
           (file-name-handler-alist nil)
           (copy (make-temp-file (concat (file-name-directory name)
                                         ".neomacs-mcp-"))))
      (unwind-protect (progn (copy-file name copy t t t t)
                             (rename-file copy name t))
        (delete-file copy)))))

(defun neomacs-mcp-reject--write-bytes (name snapshot)
  "Give the file NAME just the contents of SNAPSHOT, which are known."
  (let ((file-name-handler-alist nil)
        (bytes (neomacs-mcp-snapshot-bytes snapshot))
        (modes (neomacs-mcp-snapshot-modes snapshot))
        (new (or (file-symlink-p name) (not (file-regular-p name)))))
    (make-directory (file-name-directory name) t)
    ;; This fails unless the directory that took the file's place is empty.
    (when (eq (file-attribute-type (file-attributes name)) t)
      (delete-directory name))
    (if (neomacs-mcp-snapshot-link snapshot)
        (make-symbolic-link (decode-coding-string bytes 'utf-8-unix) name t)
      (when new (delete-file name))
      (with-file-modes (if (and new modes) #o700 (default-file-modes))
        (neomacs-mcp-atomic-write name bytes 'no-conversion))
      (when (and new modes)
        (set-file-modes name modes)))))

(defun neomacs-mcp-reject--chmod (revision)
  "Give the file of REVISION its old mode if all is rejected, or else its new.
Do so only if the agent has changed the mode."
  (let* ((name (neomacs-mcp-revision-name revision))
         (before (neomacs-mcp-revision-before revision))
         (after (neomacs-mcp-revision-after revision))
         (side (if (neomacs-mcp-revision-undone-p revision) before after)))
    (when-let* (((neomacs-mcp-snapshot-chmod-p before after))
                (modes (file-modes name)))
      (neomacs-mcp-watch-look name)
      (neomacs-mcp-reject--detach revision)
      (set-file-modes name (if (neomacs-mcp-snapshot-stamp side)
                               (neomacs-mcp-snapshot-modes side)
                             (logior (logand modes (lognot #o111))
                                     (logand (neomacs-mcp-snapshot-modes side)
                                             (ash modes -2) #o111))))
      (neomacs-mcp-watch-note-write name))))

(defun neomacs-mcp-reject--trash-copy (revision)
  "Put a copy of the file of REVISION in the trash, unless that has one."
  (unless (neomacs-mcp-revision-trashed revision)
    (let* ((name (neomacs-mcp-revision-name revision))
           (directory (make-temp-file "neomacs-mcp" t))
           (copy (concat directory "/" (file-name-nondirectory name))))
      (unwind-protect (progn (copy-file name copy) (move-file-to-trash copy))
        (delete-directory directory t)))
    (setf (neomacs-mcp-revision-trashed revision) t)))

(defun neomacs-mcp-reject-directories (revisions)
  "Delete the empty directories that were made for rejected files of REVISIONS."
  (let ((made nil))
    (dolist (revision (seq-filter #'neomacs-mcp-revision-rejected revisions))
      (when-let* ((before (neomacs-mcp-revision-before revision))
                  ((neomacs-mcp-snapshot-absent before))
                  (parent (neomacs-mcp-snapshot-parent before))
                  (name (neomacs-mcp-revision-name revision)))
        (while (length> (setq name (file-name-directory
                                    (directory-file-name name)))
                        (length parent))
          (push name made))))
    (dolist (directory (sort (delete-dups made) #'string>))
      (ignore-error file-error (delete-directory directory)))))

(defun neomacs-mcp-reject--coding (snapshot others)
  "Return the coding system of SNAPSHOT, or of OTHERS where it leaves a choice.
Plain ASCII does that, but does not admit a byte order mark."
  (seq-reduce (lambda (coding other)
                (merge-coding-systems
                 coding (if (coding-system-get other :bom)
                            (coding-system-change-text-conversion other 'utf-8)
                          other)))
              (append (remq nil (mapcar #'neomacs-mcp-snapshot-form others))
                      '(utf-8-unix))
              (or (neomacs-mcp-snapshot-form snapshot) 'undecided)))

(defun neomacs-mcp-reject--write (revision present target)
  "Make the file of REVISION, now the snapshot PRESENT, as TARGET is."
  (let ((name (neomacs-mcp-snapshot-file present)))
    (neomacs-mcp-watch-look name)
    (cond ((not (neomacs-mcp-snapshot-absent target))
           (cond ((or (not (neomacs-mcp-snapshot-stamp present))
                      (neomacs-mcp-snapshot-link present)))
                 ((neomacs-mcp-snapshot-bytes present)
                  (neomacs-mcp-reject--trash-copy revision))
                 (t (move-file-to-trash name))) ; It is too large to copy.
           (neomacs-mcp-reject--detach revision)
           (if (neomacs-mcp-snapshot-bytes target)
               (neomacs-mcp-reject--write-bytes name target)
             (make-directory (file-name-directory name) t)
             (neomacs-mcp-atomic-write
              name (neomacs-mcp-snapshot-text target)
              (and (neomacs-mcp-snapshot-form target)
                   ;; The agent may have removed all that showed the encoding.
                   (neomacs-mcp-reject--coding
                    target
                    (list present (neomacs-mcp-revision-before revision)))))
             (when-let* (((neomacs-mcp-snapshot-absent present))
                         (modes (neomacs-mcp-snapshot-modes target)))
               (set-file-modes name modes))))
          ((neomacs-mcp-snapshot-absent present))
          ((or (neomacs-mcp-snapshot-link present) (file-remote-p name))
           (delete-file name))
          (t (move-file-to-trash name)))
    (neomacs-mcp-watch-note-write name)))

(defun neomacs-mcp-reject--write-text (revision present text)
  "Write TEXT to the file of REVISION, of which PRESENT is a snapshot.
If that is all the text of one side, the file gets that side's bytes."
  (let ((side (cond ((equal text (neomacs-mcp-revision-old revision))
                     (neomacs-mcp-revision-before revision))
                    ((equal text (neomacs-mcp-revision-new revision))
                     (neomacs-mcp-revision-after revision)))))
    (neomacs-mcp-reject--write
     revision present (if (and side (neomacs-mcp-snapshot-bytes side))
                          side
                        (neomacs-mcp-snapshot-with-text present text)))))

;;;; Merging

(defun neomacs-mcp-reject--plan (revision snapshot edits reject)
  "Return (HUNKS . OVERLAPS) that REJECT or restore EDITS of REVISION.
They apply to the text of SNAPSHOT."
  (let* ((missing (neomacs-mcp-revision-missing revision snapshot))
         (text (or (neomacs-mcp-snapshot-text snapshot)
                   (user-error "The file is gone, or is too large now")))
         (from (neomacs-mcp-revision-text revision missing))
         (to (neomacs-mcp-revision-text
              revision (if reject
                           (append edits missing)
                         (neomacs-mcp-revision-without missing edits))))
         (plan (neomacs-mcp-merge-hunks from text to)))
    ;; A save may have ended the last line, which is no change of the user's.
    (when (and (cdr plan) (string-suffix-p "\n" text)
               (not (string-suffix-p "\n" from)))
      (cl-flet ((end (text)
                  (if (or (equal text "") (string-suffix-p "\n" text))
                      text
                    (concat text "\n"))))
        (setq plan (neomacs-mcp-merge-hunks (end from) text (end to)))))
    ;; Only the text from before the rejection has the order of restored lines
    ;; and of those that the user had typed next to them.
    (if-let* (((and (cdr plan) (not reject)))
              (seen (neomacs-mcp-revision-seen revision))
              (new (neomacs-mcp-revision-new revision))
              (from (neomacs-mcp-merge new seen from))
              (to (neomacs-mcp-merge new seen to)))
        (neomacs-mcp-merge-hunks from text to)
      plan)))

(defun neomacs-mcp-reject--hunks (revision snapshot edits reject)
  "Return the hunks that REJECT or restore EDITS of REVISION in SNAPSHOT.
Signal an error if they overlap with a later change."
  (unless (neomacs-mcp-revision-rejected revision)
    (setf (neomacs-mcp-revision-seen revision)
          (neomacs-mcp-snapshot-text snapshot)))
  (pcase (neomacs-mcp-reject--plan revision snapshot edits reject)
    (`(,hunks) hunks)
    (`(,_ (,position . ,_) . ,_)
     (user-error "A later change overlaps it at line %d"
                 (1+ (cl-count ?\n (neomacs-mcp-snapshot-text snapshot)
                               :end (1- position)))))))

(defun neomacs-mcp-reject--patch-disk (revision disk hunks)
  "Apply HUNKS to the file of REVISION, whose snapshot is DISK.
Return its new text, or nil if there are no HUNKS."
  (when hunks
    (let ((text (neomacs-mcp-hunk-patch (neomacs-mcp-snapshot-text disk) 1
                                        hunks)))
      (neomacs-mcp-reject--write-text revision disk text)
      text)))

(defun neomacs-mcp-reject--unsaved-p (edit saved)
  "Return non-nil if EDIT replaced lines that only the current buffer had.
SAVED is the text of its file.  Such lines are not ours to write there."
  (let* ((lines (neomacs-mcp-compare-split-lines
                 (nth 1 (neomacs-mcp-revision-edit-hunk edit))))
         (replaced (seq-filter #'neomacs-mcp-trail-replaced-p lines)))
    (and replaced
         (or (equal replaced lines)
             (seq-some (lambda (line) (not (string-search line saved)))
                       replaced)))))

(defun neomacs-mcp-reject--lines (edits side)
  "Return a table of the lines of EDITS.  SIDE is 1 for the old, 2 for the new."
  (let ((table (make-hash-table :test #'equal)))
    (dolist (edit edits table)
      (dolist (line (neomacs-mcp-compare-split-lines
                     (nth side (neomacs-mcp-revision-edit-hunk edit))))
        (puthash line t table)))))

(defun neomacs-mcp-reject--leftovers (revision text edits written)
  "Return hunks that take from TEXT what it has of EDITS of REVISION.
That is where the agent wrote to disk, and then went on in the current buffer.
Only the agent's lines go, and only the old lines of the edits WRITTEN come."
  (pcase-let* ((missing (neomacs-mcp-revision-missing
                         revision (neomacs-mcp-snapshot-make :decoded text)))
               (base (neomacs-mcp-revision-text revision missing))
               ;; A merge would align the two, and keep those lines as added.
               (`(,hunks . ,overlaps)
                (neomacs-mcp-merge-walk
                 (neomacs-mcp-compare-texts base text 'line)
                 (neomacs-mcp-compare-texts
                  base
                  (neomacs-mcp-revision-text revision (append edits missing))
                  'line)
                 'line))
               (wanted (neomacs-mcp-hunk-patch
                        text 1 (sort (append hunks overlaps)
                                     #'car-less-than-car)))
               (olds (neomacs-mcp-reject--lines written 1))
               (news (neomacs-mcp-reject--lines edits 2)))
    (seq-filter (pcase-lambda (`(,_ ,from ,to))
                  (and (not (equal from ""))
                       (seq-every-p (lambda (line)
                                      (or (gethash line news)
                                          (neomacs-mcp-trail-replaced-p line)))
                                    (neomacs-mcp-compare-split-lines from))
                       (seq-every-p (lambda (line) (gethash line olds))
                                    (neomacs-mcp-compare-split-lines to))))
                (neomacs-mcp-compare-texts text wanted 'line))))

(defun neomacs-mcp-reject--disk-hunks (revision disk edits written reject)
  "Return the hunks that REJECT or restore EDITS of REVISION in DISK.
That is a snapshot of the current buffer's file, which may lack parts of them.
Only those in WRITTEN may bring lines to it."
  (pcase-let* ((`(,hunks . ,overlaps)
                (neomacs-mcp-reject--plan revision disk written reject))
               (saved (neomacs-mcp-snapshot-text disk)))
    (if-let* (((and reject (or overlaps (length< written (length edits)))))
              (text (neomacs-mcp-hunk-patch saved 1 hunks))
              (rest (neomacs-mcp-reject--leftovers revision text edits
                                                   written)))
        (list (list 1 saved (neomacs-mcp-hunk-patch text 1 rest)))
      hunks)))

(defun neomacs-mcp-reject--merge-unsaved (revision edits reject)
  "REJECT or restore EDITS of REVISION in the current buffer, and on disk.
The two have different texts."
  (let* ((hunks (neomacs-mcp-reject--hunks
                 revision (neomacs-mcp-snapshot-make
                           :decoded (neomacs-mcp-whole-text))
                 edits reject))
         (disk (neomacs-mcp-revision-on-disk revision))
         (saved (neomacs-mcp-snapshot-text disk))
         (missing (neomacs-mcp-revision-missing revision disk))
         (there (and saved (neomacs-mcp-revision-without
                            edits (and reject missing))))
         (written (seq-remove
                   (lambda (edit)
                     (if reject
                         (neomacs-mcp-reject--unsaved-p edit saved)
                       (neomacs-mcp-revision-edit-unwritten edit)))
                   there))
         (inhibit-read-only t))
    (neomacs-mcp-hunk-apply hunks)
    (let ((text (neomacs-mcp-reject--patch-disk
                 revision disk
                 (and there (neomacs-mcp-reject--disk-hunks
                             revision disk there written reject)))))
      (when text
        (neomacs-mcp-sync-note-write text))
      (when (equal (or text saved) (neomacs-mcp-whole-text))
        (set-buffer-modified-p nil))
      (dolist (edit edits)
        (setf (neomacs-mcp-revision-edit-unwritten edit) reject))
      (dolist (edit (and text written))
        (setf (neomacs-mcp-revision-edit-unwritten edit) nil)))))

(defun neomacs-mcp-reject--merge (revision edits reject buffer)
  "REJECT or restore EDITS of REVISION, whose file is closed or is in BUFFER."
  (if (and buffer (or (buffer-modified-p buffer)
                      (seq-some #'neomacs-mcp-revision-edit-unwritten edits))
           ;; A buffer that hides the CRs of the edits gets them from the disk.
           (not (and (neomacs-mcp-revision-mixed revision)
                     (eql 1 (coding-system-eol-type
                             (buffer-local-value 'buffer-file-coding-system
                                                 buffer))))))
      (with-current-buffer buffer
        (neomacs-mcp-reject--merge-unsaved revision edits reject))
    (when (and buffer (buffer-modified-p buffer))
      (neomacs-mcp-reject--hunks
       revision (neomacs-mcp-revision-present revision) edits reject))
    (let ((disk (neomacs-mcp-revision-on-disk revision)))
      (when (and (neomacs-mcp-reject--patch-disk
                  revision disk
                  (neomacs-mcp-reject--hunks revision disk edits reject))
                 buffer)
        (with-current-buffer buffer
          (if (buffer-modified-p)
              (neomacs-mcp-sync-merge)
            (neomacs-mcp-disk-revert)))))))

(defun neomacs-mcp-reject--merge-apart (revision edits reject)
  "REJECT or restore EDITS of REVISION where they are, on disk or unsaved.
The current buffer could not take in its file."
  (let* ((missing (neomacs-mcp-revision-missing
                   revision (neomacs-mcp-revision-on-disk revision)))
         (unwritten (seq-filter
                     (lambda (edit)
                       (if (neomacs-mcp-revision-edit-rejected edit)
                           (neomacs-mcp-revision-edit-unwritten edit)
                         (memq edit missing)))
                     edits)))
    (when unwritten
      (neomacs-mcp-reject--merge-unsaved revision unwritten reject))
    (neomacs-mcp-reject--merge
     revision (neomacs-mcp-revision-without edits unwritten) reject nil)))

;;;; Whole files

(defun neomacs-mcp-reject--replace (revision reject buffer)
  "REJECT or restore all of REVISION, whose file is closed or is in BUFFER."
  (pcase-let* ((sides (list (neomacs-mcp-revision-after revision)
                            (neomacs-mcp-revision-before revision)))
               (`(,from ,to) (if reject sides (reverse sides)))
               (disk (neomacs-mcp-revision-on-disk revision))
               (deleting (neomacs-mcp-snapshot-absent to))
               (unsaved (and buffer (buffer-modified-p buffer))))
    (cl-flet ((same-p (a b) (neomacs-mcp-snapshot-same-p a b)))
      (unless (or deleting (neomacs-mcp-snapshot-bytes to)
                  (neomacs-mcp-snapshot-decoded to))
        (user-error "Its %s contents were not kept" (if reject "old" "new")))
      (unless (cond ((or (not unsaved) (neomacs-mcp-snapshot-absent from))
                     (or (same-p disk from) (same-p disk to)))
                    (deleting
                     (same-p (with-current-buffer buffer
                               (neomacs-mcp-snapshot-make
                                :decoded (neomacs-mcp-whole-text)))
                             from))
                    ;; Unsaved text is merged with what comes back.
                    (t (and (same-p disk from)
                            (seq-some #'neomacs-mcp-snapshot-mergeable sides))))
        (user-error "The file has been changed since"))
      (when (and deleting reject
                 (neomacs-mcp-turn-file-shared
                  (neomacs-mcp-revision-file revision)))
        (user-error "It also has lines that are not the agent's"))
      (unless (same-p disk to)
        (when-let* ((link (neomacs-mcp-revision-link-above revision)))
          (user-error "The link %s is in its way" (abbreviate-file-name link)))
        (neomacs-mcp-reject--write revision disk to)))
    (when buffer
      (with-current-buffer buffer
        (cond (deleting (set-buffer-modified-p nil) (kill-buffer))
              (t (neomacs-mcp-sync-buffer)))))))

;;;; The whole

(defun neomacs-mcp-reject--buffer (revision)
  "Return the buffer of the file of REVISION, but not of one that it links to."
  (let ((name (neomacs-mcp-revision-name revision)))
    (if (and (not (file-remote-p name))
             (or (file-symlink-p name)
                 (neomacs-mcp-reject--borrowed-p revision)))
        (get-file-buffer name)
      (neomacs-mcp-buffer-visiting name))))

(defun neomacs-mcp-reject--recode (revision reject)
  "Give the file of REVISION its old form if REJECT is non-nil, or else its new.
That is its encoding and line ends.  Do so only if the agent has changed them."
  (pcase-let* ((sides (list (neomacs-mcp-revision-after revision)
                            (neomacs-mcp-revision-before revision)))
               (`(,from ,to) (if reject sides (reverse sides))))
    (when (and (seq-every-p #'neomacs-mcp-snapshot-form sides)
               (not (eq (neomacs-mcp-snapshot-form from)
                        (neomacs-mcp-snapshot-form to))))
      (let* ((disk (neomacs-mcp-revision-on-disk revision))
             (text (or (neomacs-mcp-snapshot-mergeable disk)
                       (user-error "The file is gone, or is too large now"))))
        (cl-flet ((bytes (side)
                    (encode-coding-string
                     text (neomacs-mcp-reject--coding side (list disk)))))
          (unless (member (bytes to) (list (bytes from) (bytes disk)))
            (neomacs-mcp-reject--write revision disk
                                       (neomacs-mcp-snapshot-with-text to text))
            (when-let* ((buffer (neomacs-mcp-reject--buffer revision)))
              (with-current-buffer buffer (neomacs-mcp-sync-buffer)))))))))

(defun neomacs-mcp-reject--apply (revision edits reject author)
  "REJECT or restore EDITS of REVISION, which AUTHOR has made."
  (let ((buffer (neomacs-mcp-reject--buffer revision)))
    (when-let* ((doing (and buffer (neomacs-mcp-busy-p buffer))))
      (user-error "You are %s there" doing))
    (cond ((eq (neomacs-mcp-revision-kind revision) 'mode))
          ((eq (neomacs-mcp-revision-kind revision) 'encoding)
           (neomacs-mcp-reject--recode revision reject))
          ((not (neomacs-mcp-revision-old revision))
           (neomacs-mcp-reject--replace revision reject buffer))
          ((not buffer) (neomacs-mcp-reject--merge revision edits reject nil))
          (t (with-current-buffer buffer
               (let ((apart (eq (neomacs-mcp-sync-buffer) 'conflict)))
                 (when-let* ((change (neomacs-mcp-with-change buffer
                                       (if apart
                                           (neomacs-mcp-reject--merge-apart
                                            revision edits reject)
                                         (neomacs-mcp-reject--merge
                                          revision edits reject buffer)))))
                   (neomacs-mcp-trail-add change author reject))
                 (when apart (neomacs-mcp-sync-buffer))))))))

(defun neomacs-mcp-reject--stranded (revision author)
  "Take from the buffer of REVISION what AUTHOR has left only there."
  (when-let* ((stranded (neomacs-mcp-turn-file-stranded
                         (neomacs-mcp-revision-file revision)))
              (buffer (neomacs-mcp-reject--buffer revision))
              ((buffer-modified-p buffer)))
    (with-current-buffer buffer
      (when-let* ((change
                   (neomacs-mcp-with-change buffer
                     (pcase-dolist (`(,old . ,new) stranded)
                       (let ((inhibit-read-only t))
                         (neomacs-mcp-hunk-apply
                          (car (neomacs-mcp-merge-hunks
                                new (neomacs-mcp-whole-text) old))))))))
        (neomacs-mcp-trail-add change author t)
        (unless (neomacs-mcp-sync-unsaved-hunks)
          (set-buffer-modified-p nil))))))

(defun neomacs-mcp-reject--tell (revision edits reject author)
  "Tell AUTHOR that the user did REJECT or restore EDITS of REVISION."
  (let* ((name (neomacs-mcp-revision-name revision))
         (runs (neomacs-mcp-revision-groups edits 0))
         ;; More than an agent would be told of get one note for the file.
         (many (length> runs 200))
         (shown (and (eq (neomacs-mcp-revision-kind revision) 'text)
                     (not (neomacs-mcp-revision-twin revision)) (not many)))
         (find-line (and shown (neomacs-mcp-revision-line-finder revision)))
         (sides (if reject '(new old) '(old new))))
    (dolist (run (if many (list edits) runs))
      (neomacs-mcp-note-verdict
       (neomacs-mcp-note-make
        :author author :kind (if reject 'rejected 'restored)
        :subject (if many run (car run)) :place name
        :line (when-let* ((shown)
                          (line (neomacs-mcp-revision-edit-new-line (car run))))
                ;; Deleted lines that are back come before that line.
                (cond ((> (neomacs-mcp-revision-edit-added (car run)) 0)
                       (funcall find-line line))
                      ((= line 1) 1)
                      (t (1+ (funcall find-line (1- line))))))
        :words (pcase (cons (neomacs-mcp-revision-status revision) reject)
                 ((guard many)
                  (format "in %d places; read it again" (length runs)))
                 ((guard (eq (neomacs-mcp-revision-kind revision) 'mode))
                  "the file's mode")
                 ((or '(created . t) '(deleted)) "the file is gone")
                 ((or '(deleted . t) '(created)) "the file is back"))
        :quote (and shown
                    (neomacs-mcp-note-quoter
                     (concat (neomacs-mcp-revision-side "-" (car sides) run)
                             (neomacs-mcp-revision-side "+" (cadr sides) run))
                     name)))))))

(defun neomacs-mcp-reject (revision edits reject author)
  "Take back EDITS of REVISION if REJECT is t, or restore them if it is nil.
Queue a note for AUTHOR, who made them.  If that cannot be done, change
nothing, and return the reason.  The revision keeps that as its problem."
  (let ((news (seq-remove (lambda (edit)
                            (eq (neomacs-mcp-revision-edit-rejected edit)
                                reject))
                          edits)))
    (setf (neomacs-mcp-revision-problem revision)
          (condition-case err
              (progn (neomacs-mcp-reject--apply revision edits reject author)
                     (dolist (edit news)
                       (setf (neomacs-mcp-revision-edit-rejected edit) reject))
                     (when (neomacs-mcp-revision-undone-p revision)
                       (neomacs-mcp-reject--stranded revision author))
                     (neomacs-mcp-reject--chmod revision)
                     (neomacs-mcp-reject--tell revision news reject author)
                     (when (and (neomacs-mcp-revision-old revision)
                                (eq reject
                                    (neomacs-mcp-revision-undone-p revision)))
                       (neomacs-mcp-reject--recode revision reject))
                     nil)
            (neomacs-mcp-error (cadr err))
            (error (error-message-string err))))))

(provide 'neomacs-mcp-reject)
;;; neomacs-mcp-reject.el ends here
