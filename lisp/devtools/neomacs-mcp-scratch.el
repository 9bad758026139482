;;; neomacs-mcp-scratch.el --- Prepare a separate Emacs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The launching side of probes and spawned editors.  What the other Emacs is
;; to do goes into a file, since other users can read a command line.

;;; Code:

(defvar neomacs-mcp-load-path)

(defun neomacs-mcp-scratch-write (file value &optional append)
  "Write VALUE to FILE, or with APPEND to its end, for `neomacs-mcp-scratch-read'."
  (let ((coding-system-for-write 'utf-8-emacs-unix)
        (write-region-inhibit-fsync t)
        (create-lockfiles nil)
        (print-length nil)
        (print-level nil)
        (print-escape-newlines t))
    (write-region (concat (prin1-to-string value) "\n") nil file append 'silent)))

(defun neomacs-mcp-scratch-read (file)
  "Return the text that has been written to FILE so far.
Each value that is whole ends in a newline, and has no other."
  (if (not (file-exists-p file))
      ""
    (with-temp-buffer
      (let ((coding-system-for-read 'utf-8-emacs-unix)
            (last-coding-system-used last-coding-system-used))
        (insert-file-contents file))
      (buffer-string))))

(defun neomacs-mcp-scratch-task (file feature function &rest arguments)
  "Return a form, as text, that has another Emacs call FUNCTION with ARGUMENTS.
FEATURE is the part of this package that has it.  FILE gets the details."
  (let ((print-circle t))
    (neomacs-mcp-scratch-write
     file `(progn (setq load-path (append load-path ',neomacs-mcp-load-path))
                  (require ',feature)
                  (apply ',function ',arguments))))
  (prin1-to-string
   `(eval (with-temp-buffer
            (let ((coding-system-for-read 'utf-8-emacs-unix))
              (insert-file-contents ,file))
            (read (current-buffer)))
          t)))

(defun neomacs-mcp-scratch-command (flags task)
  "Return the command that runs this editor's executable with FLAGS and TASK.
TASK is from `neomacs-mcp-scratch-task'.  That Emacs will not live long
enough to gain from native compilation, which writes to the person's cache."
  `(,(expand-file-name invocation-name invocation-directory) ,@flags
    "--eval" "(setq native-comp-deferred-compilation nil native-comp-jit-compilation nil)"
    "--eval" ,task))

(provide 'neomacs-mcp-scratch)
;;; neomacs-mcp-scratch.el ends here
