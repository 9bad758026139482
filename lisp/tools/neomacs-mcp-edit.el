;;; neomacs-mcp-edit.el --- Edit, undo and manage buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_edit', `neomacs_undo' and `neomacs_buffer_manage'.

;;; Code:

(require 'neomacs-mcp-balance)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-edit-plan)
(require 'neomacs-mcp-edit-symbol)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-save)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-trust)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

;;;; Editing

(defun neomacs-mcp-edit--target (name)
  "Return the buffer in which to edit the text that NAME stands for."
  (let ((buffer (neomacs-mcp-visit name)))
    (with-current-buffer buffer
      (neomacs-mcp-buffer-check-writable)
      ;; The change hooks of language servers are in the base buffer.
      (set-buffer (or (buffer-base-buffer) buffer))
      (neomacs-mcp-buffer-check-writable)
      (current-buffer))))

(defun neomacs-mcp-edit--number (edits default)
  "Return EDITS, each with its number and buffer.  DEFAULT names the usual one."
  (cl-loop for edit in edits
           for number from 1
           do (setf (plist-get edit :buffer)
                    (or (plist-get edit :buffer) default
                        (neomacs-mcp-fail "Nothing was changed.  Edit %d needs \
a buffer: a name or a path." number)))
           collect `(:number ,number ,@edit)))

(defun neomacs-mcp-edit--group (edits then)
  "Answer with the value of THEN for an alist of buffers and their EDITS.
The user's keys get a turn between the opening of two files."
  (let ((targets (make-hash-table :test #'equal)))
    (cl-flet ((target (name)
                (if (buffer-live-p (gethash name targets))
                    (gethash name targets)
                  (puthash name (neomacs-mcp-edit--target name) targets)))
              (name (edit) (plist-get edit :buffer)))
      (neomacs-mcp-slice-each
       #'target (delete-dups (mapcar #'name edits))
       (lambda (_left)
         (let ((groups nil))
           (dolist (edit edits)
             (push edit (alist-get (target (name edit)) groups)))
           (funcall then (mapcar (lambda (group)
                                   (cons (car group) (reverse (cdr group))))
                                 (reverse groups)))))))))

(defun neomacs-mcp-edit--settle-encoding (hunks)
  "Choose UTF-8 if HUNKS gave the current buffer its first need for an encoding.
Otherwise saving it could ask for one."
  (when (and buffer-file-name
             (eq (coding-system-base buffer-file-coding-system) 'undecided)
             (cl-loop for (_ _ text) in hunks
                      thereis (< (length text) (string-bytes text))))
    (setq buffer-file-coding-system
          (coding-system-change-text-conversion
           buffer-file-coding-system 'utf-8))))

(defun neomacs-mcp-edit--apply (save plans)
  "Apply PLANS, then SAVE their buffers or not, and return the report."
  (let ((change (neomacs-mcp-change-apply-plans plans))
        (warnings (mapcar (pcase-lambda (`(,buffer . ,hunks))
                            (with-current-buffer buffer
                              (neomacs-mcp-edit--settle-encoding hunks)
                              (neomacs-mcp-balance-warning
                               (neomacs-mcp-buffer-label))))
                          plans)))
    (neomacs-mcp-save-and-reply (and save (mapcar #'car plans)) change
                                (delq nil warnings))))

(neomacs-mcp-define-tool "neomacs_edit" (destructive "Edit buffers")
  "Edit live buffers or files, all or nothing; returns a change id and a diff. \
Replaces old, which must match once, with new. Without old: replaces lines \
line..end_line (end_line=line-1 inserts; needs expected_tick), or appends. \
Edits with line go first, numbered as read; the others follow in order."
  ((edits (array (object
                  (buffer string) (old string) (new string :required t)
                  (symbol string
                          "Replace this definition (f or K.f), or old in it")
                  (all boolean) (regexp boolean "Emacs syntax; \\1 in new")
                  (ignore-case boolean)
                  (line integer :minimum 1) (end-line integer)
                  (expected-tick integer)))
          :required t :minItems 1)
   (buffer string "Name or path, for edits without one")
   (save boolean))
  (neomacs-mcp-edit-symbol-resolve
   edits buffer
   (lambda (edits)
     (neomacs-mcp-edit--group
      (neomacs-mcp-edit--number edits buffer)
      (lambda (groups)
        (dolist (group (and save groups))
          (with-current-buffer (car group) (neomacs-mcp-save-check-buffer)))
        (neomacs-mcp-edit-plan-edits
         groups (apply-partially #'neomacs-mcp-edit--apply save)))))))

(neomacs-mcp-define-tool "neomacs_undo" (destructive "Take back a change")
  "Take a change back in all its buffers, keeping later typing; refuses on \
overlap."
  ((change string "Its id" :required t))
  (neomacs-mcp-change-report
   (neomacs-mcp-change-undo
    (or (neomacs-mcp-change-find change)
        (neomacs-mcp-fail "There is no change %s, or it is too old to be \
remembered.  Use the id after \"change\" in a reply, or edit the text."
                          (neomacs-mcp-print change 80))))))

;;;; Managing

(defun neomacs-mcp-edit--summary (verb)
  "Return the line that says that VERB was done to the current buffer."
  (format "%s %s (%s), %s, %s, tick %d" verb (buffer-name)
          (or (neomacs-mcp-buffer-file) "no file") major-mode
          (neomacs-mcp-print-count (neomacs-mcp-line-count) "line")
          (neomacs-mcp-buffer-tick)))

(defun neomacs-mcp-edit--create (name)
  "Make an empty buffer for NAME, and return the report.
It is for a file if NAME has a directory or an extension."
  (let ((file (and (string-match-p "\\`[^*]*\\(?:/\\|\\.[[:alnum:]]+\\'\\)"
                                   name)
                   (neomacs-mcp-buffer-expand-name name))))
    (cond ((and file (neomacs-mcp-private-file-p file))
           (neomacs-mcp-privacy-refuse file))
          ((if file
               (or (neomacs-mcp-buffer-visiting file) (file-exists-p file))
             (neomacs-mcp-buffer-find name))
           (neomacs-mcp-fail "%s exists already.  Edit it, or use another name."
                             name))
          ((and file (directory-name-p file))
           (neomacs-mcp-fail "%s names a directory.  Name a file." name)))
    (with-current-buffer (if file
                             (neomacs-mcp-visit-open file)
                           (get-buffer-create name))
      (setq buffer-read-only nil)       ; It is, while its directory is missing.
      (neomacs-mcp-edit--summary "Created"))))

(defun neomacs-mcp-edit--save-checked (force)
  "Save the current buffer, over a newer file only if FORCE.  Return a report."
  (if (not (eq (neomacs-mcp-disk-refresh) 'conflict))
      (neomacs-mcp-save)
    (unless force (neomacs-mcp-disk-refuse-conflict))
    (let ((modtime (visited-file-modtime)))
      (clear-visited-file-modtime)
      (unwind-protect (neomacs-mcp-save)
        (when (eq (visited-file-modtime) 0)
          (set-visited-file-modtime modtime))))))

(defun neomacs-mcp-edit--save-change (change force)
  "Save the files of CHANGE, over newer ones only if FORCE.  Return the report."
  (mapconcat
   (lambda (buffer)
     (neomacs-mcp-buffer-check-private buffer)
     (with-current-buffer buffer (neomacs-mcp-edit--save-checked force)))
   (or (seq-filter #'buffer-file-name (neomacs-mcp-change-buffers change))
       (neomacs-mcp-fail
        "That change is in no open file, so nothing was saved."))
   "\n"))

(defun neomacs-mcp-edit--refuse-loss (reason)
  "Fail the call, since this buffer has REASON, such as \"unsaved text\"."
  (neomacs-mcp-fail "%s has %s.  Ask the user, and pass force to discard that."
                    (neomacs-mcp-buffer-label) reason))

(defun neomacs-mcp-edit--check-revert (force)
  "Fail the call unless this buffer may be reverted: if modified, only by FORCE."
  (neomacs-mcp-save-check-buffer)
  (when (and (buffer-modified-p) (not force))
    (neomacs-mcp-edit--refuse-loss "unsaved changes"))
  (neomacs-mcp-buffer-check-file buffer-file-name))

(defun neomacs-mcp-edit--revert (force)
  "Revert the current buffer, if modified only if FORCE.  Answer with the report.
A key that comes while the texts are compared goes first."
  (neomacs-mcp-edit--check-revert force)
  (let ((buffer (current-buffer)) (plan (neomacs-mcp-disk-plan-revert)))
    (neomacs-mcp-slice-yield
     (lambda ()
       (unless (buffer-live-p buffer)
         (neomacs-mcp-fail "The buffer was killed meanwhile."))
       (with-current-buffer buffer
         (neomacs-mcp-edit--check-revert force)
         (neomacs-mcp-change-report
          (neomacs-mcp-with-change buffer (neomacs-mcp-disk-revert plan))))))))

(defun neomacs-mcp-edit--loss ()
  "Return what killing the current buffer would lose, or nil."
  (cond ((process-live-p (get-buffer-process (current-buffer)))
         "a running process")
        ((buffer-base-buffer) nil)
        ((and (buffer-modified-p)
              (or buffer-file-name
                  (and (> (buffer-size) 0)
                       (not (derived-mode-p 'special-mode 'dired-mode
                                            'compilation-mode)))))
         "unsaved text")
        ((eq (neomacs-mcp-disk-state) 'gone)
         "the only copy of a deleted file")))

(defun neomacs-mcp-edit--kill (force)
  "Kill the current buffer, and return the report.
Unless FORCE is non-nil, fail if that would lose text or end a process."
  (when-let* (((not force)) (loss (neomacs-mcp-edit--loss)))
    (neomacs-mcp-edit--refuse-loss loss))
  (let ((buffer (current-buffer)) (name (buffer-name))
        (modified (and (not (buffer-base-buffer)) (buffer-modified-p)))
        (kill-buffer-query-functions
         (remq #'process-kill-buffer-query-function
               kill-buffer-query-functions)))
    (unwind-protect
        (progn (when modified (set-buffer-modified-p nil))
               (kill-buffer))
      (when (and modified (buffer-live-p buffer))
        (with-current-buffer buffer (restore-buffer-modified-p t))))
    (when (buffer-live-p buffer)
      (neomacs-mcp-fail "Emacs keeps %s alive.  Ask the user to kill it." name))
    (format "Killed %s." name)))

(defun neomacs-mcp-edit--manage (action name force)
  "Do ACTION, `save', `revert' or `kill', to the open buffer NAME.
FORCE allows it to lose text."
  (set-buffer (or (neomacs-mcp-buffer-find name)
                  (neomacs-mcp-fail
                   "%s is not open.  neomacs_buffer_list gives the buffers."
                   (neomacs-mcp-buffer-expand-name name))))
  (neomacs-mcp-buffer-check-private (current-buffer))
  (if (eq action 'kill)
      (neomacs-mcp-edit--kill force)
    (set-buffer (neomacs-mcp-base-buffer))
    (if (eq action 'save)
        (neomacs-mcp-edit--save-checked force)
      (neomacs-mcp-edit--revert force))))

(neomacs-mcp-define-tool "neomacs_buffer_manage" (destructive "Manage a buffer")
  "Open a file without showing it; create an empty buffer (for a file, given a \
path); save, revert or kill one."
  ((action (enum open create save revert kill) :required t)
   (buffer string "Name or path; to save, also a change id" :required t)
   (force boolean "Discard unsaved text, or overwrite a newer file"))
  (let ((change (and (eq action 'save) (neomacs-mcp-change-find buffer))))
    (cond ((eq action 'open)
           (set-buffer (neomacs-mcp-visit buffer))
           (neomacs-mcp-visit-keep-open (current-buffer))
           (neomacs-mcp-trust-grant)
           (neomacs-mcp-edit--summary "Opened"))
          ((eq action 'create) (neomacs-mcp-edit--create buffer))
          ((and change (not (neomacs-mcp-buffer-find buffer)))
           (neomacs-mcp-edit--save-change change force))
          (t (neomacs-mcp-edit--manage action buffer force)))))

(provide 'neomacs-mcp-edit)
;;; neomacs-mcp-edit.el ends here
