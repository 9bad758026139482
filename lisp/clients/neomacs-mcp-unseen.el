;;; neomacs-mcp-unseen.el --- Tell an agent of text that is not on disk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent's own tools see only the disk.  These are the words for one that
;; reads a file with unsaved text, is about to edit those lines, or has done so.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-event)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-merge)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-sync)
(require 'neomacs-mcp-turn)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defvar-local neomacs-mcp-unseen--told nil
  "An alist of sessions, and the tick of the unsaved text that each was told.")

(defun neomacs-mcp-unseen--buffers ()
  "Return the modified buffers that visit local files."
  (seq-filter (lambda (buffer)
                (and (buffer-modified-p buffer) (buffer-file-name buffer)
                     (not (file-remote-p (buffer-file-name buffer)))))
              (buffer-list)))

(defun neomacs-mcp-unseen-buffer (file)
  "Return the modified buffer that visits the true name FILE, or nil."
  (seq-find (lambda (buffer)
              (with-current-buffer buffer
                (or (equal (neomacs-mcp-turn-buffer-file) file)
                    (equal buffer-file-number
                           (or (nthcdr 10 (file-attributes file)) t)))))
            (neomacs-mcp-unseen--buffers)))

(defun neomacs-mcp-unseen--diff (hunks)
  "Return the start of the diff that HUNKS take back in the current buffer."
  (cond ((neomacs-mcp-privacy-private-buffer-p (current-buffer))
         "The file is private, so the text is not shown.")
        ((not (consp hunks)) "Read it with neomacs_buffer_read.")
        (t (let* ((diff (neomacs-mcp-privacy-diff hunks))
                  (head (neomacs-mcp-print-head diff 6000)))
             (concat "--- on disk\n+++ in the editor\n" head
                     (and (< (length head) (length diff))
                          "\n[Cut here; see neomacs_buffer_read.]"))))))

(defun neomacs-mcp-unseen--words (words hunks)
  "Return our WORDS, and then the diff that HUNKS take back."
  ;; The diff is redacted already, and a search for secrets takes 10 ms.
  (neomacs-mcp-redact-exempt
   (concat words "\n" (neomacs-mcp-unseen--diff hunks))))

(defun neomacs-mcp-unseen--advice ()
  "Return how an agent can change unsaved lines of the current buffer."
  (if (and (default-value 'neomacs-mcp-full-access)
           (not (neomacs-mcp-privacy-private-buffer-p (current-buffer))))
      (format "To change those lines, use neomacs_edit with instance %s."
              neomacs-mcp-instance)
    "To change those lines, ask the user to save first."))

;;;; Reading

(defun neomacs-mcp-unseen--mentioned-p (command directory)
  "Return non-nil if the shell COMMAND in DIRECTORY names the current file."
  (let ((text (replace-regexp-in-string "[\\\"']" "" command))
        (file (file-truename buffer-file-name))
        (regexp (rx (or bos (any " \t\n<=(;|&"))
                    (group (? (* (not (any " \t\n<=(;|&"))) "/")
                           (literal (file-name-nondirectory buffer-file-name)))
                    (or eos (any " \t\n;|&)>"))))
        (case-fold-search nil) (start 0) (found nil))
    (while (and (not found) (string-match regexp text start))
      (setq start (match-end 1))
      (let* ((word (match-string 1 text))
             (file-name-handler-alist nil)
             (named (expand-file-name word directory)))
        ;; The command may have changed its directory, or quoted a space.
        (setq found (if (file-exists-p named)
                        (file-equal-p named file)
                      (and (string-prefix-p directory file)
                           (string-suffix-p word file))))))
    found))

(defun neomacs-mcp-unseen-read-buffers (event)
  "Return the modified buffers whose files the tool of EVENT has read.
A shell command that names a file counts once for each state of its text."
  (cond
   ((neomacs-mcp-event-edits event) nil)
   ((neomacs-mcp-event-command event)
    (seq-filter
     (lambda (buffer)
       (with-current-buffer buffer
         (and (not (eql (cdr (assoc (neomacs-mcp-event-session event)
                                    neomacs-mcp-unseen--told))
                        (buffer-chars-modified-tick)))
              (verify-visited-file-modtime)
              (neomacs-mcp-unseen--mentioned-p
               (neomacs-mcp-event-command event)
               (neomacs-mcp-event-directory event)))))
     (neomacs-mcp-unseen--buffers)))
   ((neomacs-mcp-event-file event)
    (remq nil
          (list (neomacs-mcp-unseen-buffer (neomacs-mcp-event-file event)))))))

(defun neomacs-mcp-unseen-notice (event buffer)
  "Return what the agent of EVENT should know of the text in BUFFER, or nil."
  (with-current-buffer buffer
    (when-let* ((hunks (neomacs-mcp-sync-unsaved-hunks)))
      (setf (alist-get (neomacs-mcp-event-session event)
                       neomacs-mcp-unseen--told nil nil #'equal)
            (buffer-chars-modified-tick))
      (neomacs-mcp-unseen--words
       (format "%s has unsaved text in the user's editor, which your own \
tools do not see.  Edits to other lines are merged with it.  %s"
               buffer-file-name (neomacs-mcp-unseen--advice))
       hunks))))

;;;; Editing

(defun neomacs-mcp-unseen--touched (typed edited)
  "Return the inverse of each hunk in TYPED whose lines EDITED changes too.
A hunk that both lists have does not count."
  (cl-loop for hunk in typed
           for inverse in (neomacs-mcp-hunk-invert typed)
           do (while (and edited
                          (<= (neomacs-mcp-hunk-end (car edited)) (car hunk)))
                (pop edited))
           when (and edited (< (caar edited) (neomacs-mcp-hunk-end hunk))
                     (not (equal hunk (car edited))))
           collect inverse))

(defun neomacs-mcp-unseen--collisions (edit)
  "Return the unsaved hunks of the current buffer that EDIT would run into.
EDIT is a function from the text on disk to the new text."
  (when-let* ((base (neomacs-mcp-sync-base))
              (mine (neomacs-mcp-whole-text))
              (typed (neomacs-mcp-compare-texts base mine 'line))
              (all (neomacs-mcp-hunk-invert typed)))
    (pcase (funcall edit base)
      ('gone all)
      ;; Text that only the buffer has must be edited there.
      ('nil (and (funcall edit mine) all))
      (new (pcase-let ((`(,typed ,edited)
                        (neomacs-mcp-merge-compare base new typed)))
             (or (neomacs-mcp-unseen--touched typed edited)
                 (and (cdr (neomacs-mcp-merge-walk typed edited 'line))
                      all)))))))

(defun neomacs-mcp-unseen-objection (event)
  "Return why the tool of EVENT must not run, or nil if it may."
  (seq-some
   (pcase-lambda (`(,file . ,edit))
     (when-let* ((buffer (neomacs-mcp-unseen-buffer file)))
       (with-current-buffer buffer
         ;; After an overlap, an edit on disk is the way to mend it.
         (when-let* (((verify-visited-file-modtime))
                     (hunks (neomacs-mcp-unseen--collisions edit)))
           (neomacs-mcp-unseen--words
            (format "Nothing was changed: the user has changed these lines of \
%s in their editor, and has not saved them.  %s  Edits to other lines work as \
usual." file (neomacs-mcp-unseen--advice))
            hunks)))))
   (neomacs-mcp-event-edits event)))

(defun neomacs-mcp-unseen-overlap ()
  "Return the words for a change on disk that the current buffer cannot take."
  (neomacs-mcp-unseen--words
   (format "You changed %s on disk where the user has unsaved text in their \
editor.  Both versions are intact, and nothing was merged.  Put those lines \
back on disk as they were, and the rest is merged; or ask the user which \
version to keep.  Their text, against the file before your change:"
           buffer-file-name)
   (neomacs-mcp-sync-unsaved-hunks)))

(provide 'neomacs-mcp-unseen)
;;; neomacs-mcp-unseen.el ends here
