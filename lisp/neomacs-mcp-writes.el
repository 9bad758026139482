;;; neomacs-mcp-writes.el --- The files that a call writes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A tool, a command, a package or the agent's own Lisp may save a buffer.  All
;; those saves pass here.  The file is replaced whole and keeps its form, a
;; rollback stops at the text that was saved, and a failure names the file.

;;; Code:

(require 'neomacs-mcp-atomic)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-transaction)
(require 'neomacs-mcp-watchdog)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-writes--files (make-hash-table :test #'eq :weakness 'key)
  "For each request, the files that it has written, last first.")

(defun neomacs-mcp-writes--note (file)
  "Have a failure of the current request say that it has written FILE."
  (when-let* ((request neomacs-mcp-current-request))
    (unless (gethash request neomacs-mcp-writes--files)
      (neomacs-mcp-add-to-failure
       (lambda ()
         (mapconcat (lambda (file) (format "\nSaved %s before that." file))
                    (reverse (gethash request neomacs-mcp-writes--files)) ""))))
    (cl-pushnew file (gethash request neomacs-mcp-writes--files) :test #'equal)))

(defun neomacs-mcp-writes--saved (&rest _)
  "Note that the current buffer has just been written to its file."
  (when neomacs-mcp-deadline
    (neomacs-mcp-writes--note buffer-file-name)
    (neomacs-mcp-transaction-keep)))

(defun neomacs-mcp-writes--save-whole (save arguments)
  "Apply SAVE to ARGUMENTS, so that it keeps the local file whole and in form."
  (when (buffer-modified-p)
    (neomacs-mcp-refresh))
  (let ((require-final-newline nil)
        (write-region-inhibit-fsync nil)
        ;; Otherwise Emacs renames files, and so breaks their links.
        (backup-by-copying t)
        (file-precious-flag nil)
        ;; Otherwise it sleeps for a second, and makes the backup elsewhere.
        (make-backup-files
         (and make-backup-files
              (or backup-inhibited buffer-backed-up
                  (file-writable-p (make-backup-file-name
                                    (file-chase-links buffer-file-name)))))))
    (apply #'neomacs-mcp-atomic-call buffer-file-name save arguments)))

(defun neomacs-mcp-writes--save (save &rest arguments)
  "Apply SAVE, which is `basic-save-buffer', to ARGUMENTS.  Take care in a call."
  (with-current-buffer (or (buffer-base-buffer) (current-buffer))
    (if (and neomacs-mcp-deadline buffer-file-name
             (not (file-remote-p buffer-file-name)))
        (neomacs-mcp-writes--save-whole save arguments)
      (apply save arguments))))

(defun neomacs-mcp-writes--write-region (write start end file &rest options)
  "Apply WRITE, which is `write-region', to START, END, FILE and OPTIONS.
In a call, a file that has contents to lose is replaced whole."
  (if (not (and neomacs-mcp-deadline (not neomacs-mcp-atomic-drafting)
                (not (car options)) (stringp file) (not (file-remote-p file))
                (file-regular-p file)
                (> (file-attribute-size (file-attributes (file-chase-links file)))
                   0)))
      (apply write start end file options)
    (apply #'neomacs-mcp-atomic-call file write start end file options)
    (neomacs-mcp-writes--note (expand-file-name file))
    (when (eq (nth 1 options) t)
      (neomacs-mcp-writes--saved))))

(neomacs-mcp-footprint "A call's save leaves the file whole and in its form."
  :around #'neomacs-mcp-writes--save '(basic-save-buffer))
(neomacs-mcp-footprint "A call that fails keeps, and names, what it has saved."
  :after #'neomacs-mcp-writes--saved '(basic-save-buffer-2))
(neomacs-mcp-footprint "A file that a call overwrites stays whole."
  :around #'neomacs-mcp-writes--write-region '(write-region) :depth 50)

(provide 'neomacs-mcp-writes)
;;; neomacs-mcp-writes.el ends here
