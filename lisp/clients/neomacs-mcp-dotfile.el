;;; neomacs-mcp-dotfile.el --- Careful changes to the user's files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every change that `neomacs-mcp setup' makes passes through here, so that it
;; is reported, left out of a dry run, and written whole or not at all.

;;; Code:

(require 'neomacs-mcp-atomic)
(require 'neomacs-mcp-cli)

(defvar neomacs-mcp-dotfile-dry-run nil
  "Non-nil means that changes are only described.")

(defvar neomacs-mcp-dotfile-changed nil
  "Non-nil once a change has been made or described.")

(defmacro neomacs-mcp-dotfile-change (description &rest body)
  "Run BODY and print DESCRIPTION, which begins with a verb.
In a dry run, only print."
  (declare (indent 1) (debug t))
  `(progn
     (setq neomacs-mcp-dotfile-changed t)
     (neomacs-mcp-cli-say (if neomacs-mcp-dotfile-dry-run "Would %s" "* %s")
                          ,description)
     (unless neomacs-mcp-dotfile-dry-run ,@body)))

(defun neomacs-mcp-dotfile-insert (file)
  "Insert FILE, if it exists, and return a coding system that writes it back.
Bytes that are not UTF-8, such as Latin-1 text, stay as they are."
  (if (not (file-exists-p file))
      'utf-8-unix
    (let ((coding-system-for-read 'utf-8))
      (insert-file-contents file))
    (let ((line-ends (coding-system-eol-type last-coding-system-used))
          (marked (eql (char-after (point-min)) #xfeff)))
      (when marked
        (delete-char 1))
      (coding-system-change-eol-conversion
       (if marked 'utf-8-with-signature 'utf-8)
       ;; A file of one line has no kind of its own.
       (if (integerp line-ends) line-ends 'unix)))))

(defun neomacs-mcp-dotfile-text (file)
  "Return the text of FILE, which is empty if there is no such file."
  (with-temp-buffer
    (neomacs-mcp-dotfile-insert file)
    (buffer-string)))

(defun neomacs-mcp-dotfile--write (file coding)
  "Atomically replace FILE, or what it links to, with this buffer in CODING."
  (setq file (file-truename file))
  (make-directory (file-name-directory file) t)
  (unless (file-writable-p file)
    (error "%s is read-only, so it was left alone" file))
  (neomacs-mcp-atomic-write file (buffer-string) coding))

(defun neomacs-mcp-dotfile-edit (file purpose edit)
  "Call EDIT in a buffer with the text of FILE, and save any change.
PURPOSE describes the change.  FILE keeps its encoding and line ends."
  (with-temp-buffer
    (let ((coding (neomacs-mcp-dotfile-insert file))
          (before (buffer-string))
          (case-fold-search nil))
      (condition-case error (funcall edit)
        (error (error "%s was left alone: %s"
                      file (error-message-string error))))
      (unless (equal (buffer-string) before)
        (neomacs-mcp-dotfile-change
            (format "%s in %s" purpose (abbreviate-file-name file))
          (neomacs-mcp-dotfile--write file coding))))))

(defun neomacs-mcp-dotfile-set (file purpose text)
  "Make TEXT the whole of FILE, for PURPOSE.  If TEXT is nil, delete FILE."
  (cond (text
         (neomacs-mcp-dotfile-edit file purpose
                                   (lambda () (erase-buffer) (insert text))))
        ((file-exists-p file)
         (neomacs-mcp-dotfile-change
             (format "delete %s" (abbreviate-file-name file))
           (delete-file file)))))

(defun neomacs-mcp-dotfile-keeping-form (file function)
  "Call FUNCTION, and give FILE back the line ends and byte order mark it had."
  (let ((coding (with-temp-buffer (neomacs-mcp-dotfile-insert file))))
    (unwind-protect (funcall function)
      (with-temp-buffer
        (unless (eq (neomacs-mcp-dotfile-insert file) coding)
          (neomacs-mcp-dotfile--write file coding))))))

(provide 'neomacs-mcp-dotfile)
;;; neomacs-mcp-dotfile.el ends here
