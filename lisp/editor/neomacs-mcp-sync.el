;;; neomacs-mcp-sync.el --- Merge a changed file into its buffer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; When a file changes behind a modified buffer, the buffer takes that change
;; and keeps its unsaved text.  The merge needs the "base": the text that the
;; file had when the buffer last read or wrote it.  Undo lists get cut short, so
;; a copy is taken when a buffer becomes modified.  The undo list serves only
;; where the file changed before any agent was there.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-merge)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-transaction)
(require 'neomacs-mcp-undo-list)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-sync--max-size (* 16 1024 1024)
  "The size of the largest text that is merged.")

(defconst neomacs-mcp-sync--max-reread (* 256 1024)
  "The size of the largest file that is read again when its buffer changes.")

;;;; The base

(defvar-local neomacs-mcp-sync--base nil
  "(MODTIME . TEXT): a `visited-file-modtime', and the file's text then.")
(put 'neomacs-mcp-sync--base 'permanent-local t)

(defun neomacs-mcp-sync--mergeable-p ()
  "Return non-nil if the current buffer has plain text from a file."
  (and buffer-file-name enable-multibyte-characters (not buffer-file-format)
       (not (local-variable-p 'revert-buffer-function)) ; A hex dump or archive.
       (<= (buffer-size) neomacs-mcp-sync--max-size)))

(defun neomacs-mcp-sync--kept-base ()
  "Return the copy of the current buffer's base, or nil if it has none."
  (and (equal (car neomacs-mcp-sync--base) (visited-file-modtime))
       (cdr neomacs-mcp-sync--base)))

(defun neomacs-mcp-sync-keep-base (&optional text)
  "Keep the base of the current buffer, if it can be had.
TEXT, if non-nil, is what the file had when the buffer last read or wrote it."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (when (and (neomacs-mcp-sync--mergeable-p)
               (or (not (neomacs-mcp-sync--kept-base))
                   ;; Tramp's times are whole seconds, so a copy may be older.
                   (and (not (buffer-modified-p))
                        (file-remote-p buffer-file-name))))
      (setq neomacs-mcp-sync--base
            (cons
             (visited-file-modtime)
             (cond (text)
                   ;; Once edited, an unmodified buffer may differ from its
                   ;; file: ws-butler puts back the space that it did not save.
                   ((and (or (buffer-modified-p)
                             (and (not (member buffer-undo-list '(nil (nil))))
                                  (<= (buffer-size)
                                      neomacs-mcp-sync--max-reread)))
                         (not (find-file-name-handler buffer-file-name
                                                      'insert-file-contents))
                         (not (neomacs-mcp-disk-state))
                         (ignore-error file-error
                           (save-match-data (car (neomacs-mcp-disk-read))))))
                   ((not (buffer-modified-p)) (neomacs-mcp-whole-text))))))))

(defun neomacs-mcp-sync--keep-bases ()
  "Keep the base of each modified buffer."
  (dolist (buffer (buffer-list))
    (when (and (buffer-file-name buffer) (buffer-modified-p buffer))
      (with-current-buffer buffer (neomacs-mcp-sync-keep-base)))))

(neomacs-mcp-footprint "Keeps a file's saved text, to merge changes on disk."
  :hook #'neomacs-mcp-sync-keep-base '(first-change-hook))
(add-hook 'neomacs-mcp-footprint-installed-hook #'neomacs-mcp-sync--keep-bases)

(defun neomacs-mcp-sync-base ()
  "Return the text that the current buffer's file had when last read or written.
Return nil if that is not known."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (when (neomacs-mcp-sync--mergeable-p)
      (neomacs-mcp-sync-keep-base)
      (or (neomacs-mcp-sync--kept-base)
          (let ((hunks (neomacs-mcp-undo-list-hunks-back-to-saved)))
            (and (listp hunks)
                 (neomacs-mcp-hunk-patch (neomacs-mcp-whole-text) 1 hunks)))))))

(defun neomacs-mcp-sync-unsaved-hunks ()
  "Return the hunks that take the current buffer back to its base.
They consist of whole lines; `neomacs-mcp-diff' shows them.  Return
`unknown' if the base is not known."
  (when (buffer-modified-p)
    (if-let* ((base (neomacs-mcp-sync-base)))
        (neomacs-mcp-compare-texts (neomacs-mcp-whole-text) base 'line)
      'unknown)))

;;;; Merging

(defun neomacs-mcp-sync--show-returns (read base)
  "Return READ, from `neomacs-mcp-disk-read', with its CRs if BASE shows them.
It does if the file had mixed line ends."
  (if (and base (eql (coding-system-eol-type (cdr read)) 1)
           (eql (coding-system-eol-type buffer-file-coding-system) 0)
           (string-search "\r\n" base))
      (cons (string-replace "\n" "\r\n" (car read))
            (coding-system-change-eol-conversion (cdr read) 'unix))
    read))

(defun neomacs-mcp-sync--plan (base theirs coding)
  "Return (HUNKS . OVERLAPS) for merging THEIRS, read in CODING, with BASE."
  (let ((mine (neomacs-mcp-whole-text)))
    (cond
     ((equal mine theirs) nil)
     ((not base) '(nil . t))
     ;; Once a CRLF file has a line without CR, Emacs shows those of the others.
     ((and (eql (coding-system-eol-type buffer-file-coding-system) 1)
           (eql (coding-system-eol-type coding) 0)
           (string-search "\r\n" theirs))
      (if-let* ((merged (neomacs-mcp-merge (string-replace "\n" "\r\n" base)
                                           (string-replace "\n" "\r\n" mine)
                                           theirs)))
          (list (neomacs-mcp-hunk-differences 1 mine merged))
        '(nil . t)))
     (t (neomacs-mcp-merge-hunks base mine theirs)))))

(defun neomacs-mcp-sync-preview ()
  "Return the current buffer's text, with what it has yet to take from its file.
Where the two overlap, that has the file's side."
  (let ((mine (neomacs-mcp-whole-text)))
    (if-let* (((eq (neomacs-mcp-disk-state) 'newer))
              ((not (neomacs-mcp-disk-larger-p buffer-file-name
                                               neomacs-mcp-sync--max-size)))
              (base (neomacs-mcp-sync-base))
              (read (ignore-error file-error (neomacs-mcp-disk-read)))
              (outcome (neomacs-mcp-merge-hunks base mine (car read))))
        (neomacs-mcp-hunk-patch
         mine 1 (sort (append (car outcome) (cdr outcome) nil)
                      #'car-less-than-car))
      mine)))

(defun neomacs-mcp-sync-with-copied (old new)
  "Return OLD, with those of the current buffer's unsaved changes that NEW has.
Return nil if there are none, or unless OLD is the buffer's base."
  (when-let* (((equal old (neomacs-mcp-sync-base)))
              (mine (neomacs-mcp-whole-text))
              ;; This spares most writes the two merges.
              ((seq-some (pcase-lambda (`(,_ ,_ ,typed))
                           (and (not (string-blank-p typed))
                                (string-search typed new)))
                         (neomacs-mcp-compare-texts old mine 'line)))
              (both (neomacs-mcp-merge old new mine))
              (text (neomacs-mcp-merge both mine new)))
    (and (not (equal text old)) text)))

(defun neomacs-mcp-sync--stamp ()
  "Return a list of the time and the size of the current buffer's file."
  (let ((attributes (file-attributes (file-chase-links buffer-file-name))))
    (list (file-attribute-modification-time attributes)
          (file-attribute-size attributes))))

(defun neomacs-mcp-sync--accept (text coding stamp)
  "Make TEXT the current buffer's base.  Its file had it, in CODING, at STAMP."
  (neomacs-mcp-uninterrupted
    (set-visited-file-modtime)
    (neomacs-mcp-remote-forget)
    (unless (equal stamp (neomacs-mcp-sync--stamp)) ; It is still being written.
      (set-visited-file-modtime (time-subtract (car stamp) 0.001)))
    (setq neomacs-mcp-sync--base (cons (visited-file-modtime) text)
          buffer-file-number (nthcdr 10 (file-attributes buffer-file-name)))
    (unless (cdr buffer-file-coding-system-explicit) ; The user's own choice.
      (setq buffer-file-coding-system
            (merge-coding-systems coding buffer-file-coding-system)))
    (when (equal text (neomacs-mcp-whole-text))
      (set-buffer-modified-p nil))
    (neomacs-mcp-transaction-keep)))

(defun neomacs-mcp-sync-note-write (text)
  "Make TEXT, just written to its file, the base of the current buffer.
The buffer takes the file's encoding and line ends, which may have changed."
  (neomacs-mcp-sync--accept
   text (cdr (neomacs-mcp-sync--show-returns (neomacs-mcp-disk-read) text))
   (neomacs-mcp-sync--stamp)))

(defun neomacs-mcp-sync-merge (&optional on-overlap)
  "Merge the file of the current, modified buffer into it.
Return the change, t if the text needs none, or nil if nothing was merged.
If the two overlap, call ON-OVERLAP if that is non-nil.  If it returns
non-nil, merge all the same, and keep the buffer's side of each overlap."
  (when-let* (((neomacs-mcp-sync--mergeable-p))
              ((not (neomacs-mcp-disk-larger-p buffer-file-name
                                               neomacs-mcp-sync--max-size)))
              (stamp (neomacs-mcp-sync--stamp))
              (read (ignore-error file-error (neomacs-mcp-disk-read))))
    (pcase-let* ((neomacs-mcp-change-reading t)
                 (base (neomacs-mcp-sync-base))
                 (`(,theirs . ,coding)
                  (neomacs-mcp-sync--show-returns read base))
                 (`(,hunks . ,overlaps)
                  (neomacs-mcp-sync--plan base theirs coding)))
      (when (or (not overlaps) (and on-overlap (funcall on-overlap)))
        (when hunks
          (neomacs-mcp-request-note
           (format
            "[%s had changed on disk, and was first merged into its buffer.]"
            buffer-file-name)))
        (or (neomacs-mcp-with-change (list (current-buffer))
              (let ((inhibit-read-only t))
                (neomacs-mcp-hunk-apply hunks))
              (neomacs-mcp-sync--accept theirs coding stamp))
            t)))))

(add-hook 'neomacs-mcp-disk-merge-functions #'neomacs-mcp-sync-merge)

(defun neomacs-mcp-sync-buffer ()
  "Give the current buffer what has changed in its file, as one change.
Unsaved text stays, and stays unsaved.  Return the change; nil if no text
changed; `gone' if the file is; or `conflict' if both have changed in one
place, and are left as they are.  This needs no request."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (pcase (neomacs-mcp-disk-state)
      ('gone 'gone)
      ('newer (if (buffer-modified-p)
                  (pcase (neomacs-mcp-sync-merge)
                    ('nil 'conflict) ('t nil) (change change))
                (neomacs-mcp-disk-check-size buffer-file-name)
                (let ((neomacs-mcp-change-reading t))
                  (neomacs-mcp-with-change (list (current-buffer))
                    (neomacs-mcp-disk-revert))))))))

(provide 'neomacs-mcp-sync)
;;; neomacs-mcp-sync.el ends here
