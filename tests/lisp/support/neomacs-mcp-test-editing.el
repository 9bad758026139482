;;; neomacs-mcp-test-editing.el --- Steps that tests of editing share  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-test-fill (name text &rest forms)
  "Have the person make a new buffer NAME with TEXT, and evaluate FORMS there."
  (neomacs-mcp-test-person
   `(when (get-buffer ,name) (kill-buffer ,name))
   `(with-current-buffer (get-buffer-create ,name) (insert ,text) ,@forms nil)))

(defun neomacs-mcp-test-visit (name text)
  "Write TEXT to the file NAME, have the person visit it, and return its path."
  (let ((file (neomacs-mcp-test-write-file name text)))
    (neomacs-mcp-test-person `(find-file ,file) nil)
    file))

(defun neomacs-mcp-test-use-evil ()
  "Have the person turn on Evil."
  (neomacs-mcp-test-person
   '(setq package-directory-list '("/usr/share/emacs/site-lisp/elpa")) ; Debian's.
   ;; Its advice on primitives would have Emacs compile for seconds.
   '(setq comp-enable-subr-trampolines nil native-comp-enable-subr-trampolines nil)
   '(package-initialize) '(require 'evil) '(evil-mode)))

(defun neomacs-mcp-test-project (name)
  "Make the directory NAME a project, of which the person has a file open."
  (make-directory (expand-file-name ".git" name) t)
  (neomacs-mcp-test-write-file (concat name "/.git/HEAD") "ref: refs/heads/main\n")
  (neomacs-mcp-test-visit (concat name "/README") "Read me.\n"))

(defun neomacs-mcp-test-rewrite (file text)
  "Write TEXT to FILE, at a time that is plainly later than the last."
  (let ((time (file-attribute-modification-time (file-attributes file)))
        (create-lockfiles nil))
    (set-file-times (neomacs-mcp-test-write-file file text) (time-add time 5))))

(defun neomacs-mcp-test-contents (name)
  "Return the whole text of the buffer or open file NAME, as the person has it."
  (neomacs-mcp-test-person
   `(with-current-buffer (or (get-buffer ,name) (get-file-buffer ,name))
      (save-restriction (widen) (buffer-substring-no-properties 1 (point-max))))))

(defun neomacs-mcp-test-read (name &rest arguments)
  "Return the text, without the header, of reading NAME with ARGUMENTS."
  (let ((text (apply #'neomacs-mcp-test-call 'buffer_read :buffer name arguments)))
    (substring text (1+ (string-search "\n" text)))))

(defun neomacs-mcp-test-tick (name)
  "Return the tick that a read of NAME gives."
  (let ((text (neomacs-mcp-test-call 'buffer_read :buffer name :count 1)))
    (should (string-match "tick \\([0-9]+\\)" text))
    (string-to-number (match-string 1 text))))

(defun neomacs-mcp-test-edit (name &rest edits)
  "Return the report of making EDITS in the buffer NAME."
  (neomacs-mcp-test-call 'edit :buffer name :edits (vconcat edits)))

(defun neomacs-mcp-test-edit-error (name &rest edits)
  "Return the error for making EDITS in the buffer NAME."
  (neomacs-mcp-test-call-error 'edit :buffer name :edits (vconcat edits)))

(defun neomacs-mcp-test-change-id (report)
  "Return the id of the change with which REPORT starts."
  (should (string-match "\\`change \\(\\w+\\)\n" report))
  (match-string 1 report))

(defun neomacs-mcp-test-undo (report)
  "Take back the change that REPORT tells of, and return the report of that."
  (neomacs-mcp-test-call 'undo :change (neomacs-mcp-test-change-id report)))

(provide 'neomacs-mcp-test-editing)
;;; neomacs-mcp-test-editing.el ends here
