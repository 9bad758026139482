;;; neomacs-mcp-written.el --- The files that a call writes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A tool, a command, a package or the agent's own Lisp may save a buffer.  All
;; those saves pass here.  The file is replaced whole and keeps its form, a
;; rollback stops at the text that was saved, and a failure names the file.

;;; Code:

(require 'neomacs-mcp-atomic)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-transaction)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-written--files (neomacs-mcp-weak-table)
  "For each request, the files that it has written, last first.")

(defun neomacs-mcp-written--note (file)
  "Have a failure of the current request say that it has written FILE."
  (when-let* ((request neomacs-mcp-request-current))
    (unless (gethash request neomacs-mcp-written--files)
      (neomacs-mcp-request-add-to-failure
       (lambda ()
         (mapconcat (lambda (file)
                      ;; A temporary file is of no interest.
                      (and (or (file-remote-p file) (file-exists-p file))
                           (format "\nSaved %s before that." file)))
                    (reverse (gethash request neomacs-mcp-written--files))
                    ""))))
    (cl-pushnew file (gethash request neomacs-mcp-written--files)
                :test #'equal)))

(defun neomacs-mcp-written--saved (&rest _)
  "Note that the current buffer has just been written to its file."
  (when (neomacs-mcp-input-barred-p)
    (neomacs-mcp-written--note buffer-file-name)
    (neomacs-mcp-transaction-keep)))

(defun neomacs-mcp-written--stray-bytes-p ()
  "Return non-nil if the current buffer has bytes that could not be decoded.
Fail the call if it has a character that the encoding cannot write."
  (unless (eq (coding-system-type buffer-file-coding-system) 'undecided)
    (neomacs-mcp-widened
      (cl-loop for from = 1 then (1+ at)
               for at = (unencodable-char-position
                         from (point-max) buffer-file-coding-system)
               while at
               unless (eq (char-charset (char-after at)) 'eight-bit)
               do (neomacs-mcp-fail "%s was not saved: %s cannot hold %c, on \
line %d.  Replace that, or ask the user to change the encoding."
                                    buffer-file-name buffer-file-coding-system
                                    (char-after at) (neomacs-mcp-line-at at))
               finally return (> from 1)))))

(defun neomacs-mcp-written--save-whole (save arguments)
  "Apply SAVE to ARGUMENTS, so that the file stays whole and linked."
  (let ((write-region-inhibit-fsync nil)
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

(defun neomacs-mcp-written--save (save &rest arguments)
  "Apply SAVE, which is `basic-save-buffer', to ARGUMENTS.
In a call, first merge what has changed on disk, and keep the file's encoding,
line ends and links."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (if (not (and (neomacs-mcp-input-barred-p) buffer-file-name))
        (apply save arguments)
      (when (buffer-modified-p)
        (neomacs-mcp-disk-refresh))
      (let ((require-final-newline nil)
            (select-safe-coding-system-function
             (and (not coding-system-for-write)
                  (not (neomacs-mcp-written--stray-bytes-p))
                  select-safe-coding-system-function)))
        (if (and (file-remote-p buffer-file-name)
                 (not (neomacs-mcp-remote-shell-p buffer-file-name)))
            (apply save arguments)
          (neomacs-mcp-written--save-whole save arguments))))))

(defun neomacs-mcp-written--write-region (write start end file &rest options)
  "Apply WRITE, which is `write-region', to START, END, FILE and OPTIONS.
In a call, a file that has contents to lose is replaced whole."
  (if (or (not (neomacs-mcp-input-barred-p)) neomacs-mcp-atomic-drafting
          (not (stringp file)))
      (apply write start end file options)
    (if (and (not (car options)) (not (file-remote-p file))
             (neomacs-mcp-regular-file-p file)
             (> (neomacs-mcp-file-size file) 0))
        (apply #'neomacs-mcp-atomic-call file write start end file options)
      (apply write start end file options))
    (neomacs-mcp-written--note (expand-file-name file))
    (when (eq (nth 1 options) t)
      (neomacs-mcp-written--saved))))

(neomacs-mcp-footprint "A call's write leaves the file whole and in its form."
  :around #'neomacs-mcp-written--save '(basic-save-buffer))
(neomacs-mcp-footprint "A call that fails keeps, and names, what it has saved."
  :after #'neomacs-mcp-written--saved '(basic-save-buffer-2))
(neomacs-mcp-footprint "A call's write leaves the file whole and in its form."
  :around #'neomacs-mcp-written--write-region '(write-region) :depth 50)

(provide 'neomacs-mcp-written)
;;; neomacs-mcp-written.el ends here
