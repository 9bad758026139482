;;; neomacs-mcp-file-steps.el --- Create, move and delete files, reversibly  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A refactoring may create, move and delete files besides changing text.  Each
;; of those is a step, and taking one gives the step that takes it back:
;;
;;   (create FILE BYTES MODES)   BYTES and MODES may be nil
;;   (move FROM TO)              of a file or a directory; buffers follow
;;   (delete FILE)               and kill its buffer
;;   (discard FILE)              the same, unless it has unsaved text

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-disk)
(require 'seq)
(require 'subr-x)

(defvar neomacs-mcp-file-steps-record-function
  (lambda (_files take) (funcall take))
  "Function that gets the files of a step and a function that takes it.
It calls that function and returns its value.")

(defvar neomacs-mcp-file-steps-visit-function
  (lambda (file)
    (let ((change-major-mode-with-file-name nil))
      (set-visited-file-name file t t)))
  "Function that makes the current buffer visit its file after a move.")

(defun neomacs-mcp-file-steps-files (step)
  "Return the files that STEP changes."
  (if (eq (car step) 'move) (cdr step) (list (cadr step))))

(defun neomacs-mcp-file-steps-moved (file from to)
  "Return the name of FILE once FROM has moved to TO, or nil if that stays."
  (cond ((equal file from) to)
        ((string-prefix-p (file-name-as-directory from) file)
         (concat (directory-file-name to)
                 (substring file (length (directory-file-name from)))))))

(defun neomacs-mcp-file-steps--followers (from to)
  "Return an alist of the buffers that follow FROM to TO, and their new files."
  (let ((own (neomacs-mcp-buffer-visiting from)))
    (mapcan (lambda (buffer)
              (when-let* ((file (buffer-file-name buffer))
                          (new (if (eq buffer own)
                                   to
                                 (neomacs-mcp-file-steps-moved file from to))))
                (list (cons buffer new))))
            (buffer-list))))

(defun neomacs-mcp-file-steps--make-room (file)
  "Fail the call if FILE exists, and otherwise make its directory."
  (when (or (file-exists-p file) (file-symlink-p file)
            (neomacs-mcp-buffer-visiting file))
    (neomacs-mcp-fail "Nothing was changed: %s exists already, on disk or as a \
buffer.  Use another name." file))
  (make-directory (file-name-directory file) t))

(defun neomacs-mcp-file-steps--move (from to)
  "Move the file or directory FROM to TO, with its buffers."
  (let ((followers (neomacs-mcp-file-steps--followers from to)))
    (dolist (follower followers)
      (with-current-buffer (car follower)
        (when (eq (neomacs-mcp-disk-refresh) 'conflict)
          (neomacs-mcp-disk-refuse-conflict))
        (neomacs-mcp-buffer-check-writable)))
    (neomacs-mcp-file-steps--make-room to)
    (rename-file from to)
    (pcase-dolist (`(,buffer . ,file) followers)
      (with-current-buffer buffer
        (let ((modified (buffer-modified-p)))
          (with-demoted-errors "neomacs-mcp: %S"
            (funcall neomacs-mcp-file-steps-visit-function file))
          (set-visited-file-modtime)
          (restore-buffer-modified-p modified))))))

(defun neomacs-mcp-file-steps--delete (file)
  "Delete FILE and kill its buffer.  Return the step that creates it again."
  (neomacs-mcp-buffer-check-file file)
  (when (file-symlink-p file)
    (neomacs-mcp-fail "Nothing was changed: %s is a link, whose deletion \
cannot be undone.  Delete it by other means." file))
  (let ((buffer (neomacs-mcp-buffer-visiting file))
        (back (list 'create file
                    (with-temp-buffer
                      (set-buffer-multibyte nil)
                      (insert-file-contents-literally file)
                      (buffer-string))
                    (file-modes file))))
    (when buffer (neomacs-mcp-busy-check buffer))
    (delete-file file)
    (when buffer
      (with-current-buffer buffer
        (set-buffer-modified-p nil)
        (let ((kill-buffer-query-functions nil)) (kill-buffer))))
    back))

(defun neomacs-mcp-file-steps--take-1 (step)
  "Take STEP, and return the step that takes it back, or nil if it did nothing."
  (let* ((file (cadr step))
         (buffer (neomacs-mcp-buffer-visiting file))
         (unsaved (and buffer (buffer-modified-p buffer))))
    (pcase step
      (`(create ,_ ,bytes ,modes)
       (neomacs-mcp-file-steps--make-room file)
       (let ((coding-system-for-write 'no-conversion))
         (dlet ((jka-compr-inhibit t))
           (write-region (or bytes "") nil file nil 'silent nil 'excl)))
       (when modes (set-file-modes file modes))
       (list 'discard file))
      (`(move ,_ ,to)
       (neomacs-mcp-file-steps--move file to)
       (list 'move to file))
      ((and `(delete ,_) (guard unsaved))
       (neomacs-mcp-fail "Nothing was changed: %s is to be deleted, and has \
unsaved changes.  Save it first." file))
      ((guard (or (not (file-exists-p file))
                  (and unsaved (> (buffer-size buffer) 0))))
       nil)
      (_ (let ((back (neomacs-mcp-file-steps--delete file)))
           ;; Its text was taken out, and is put back in, as a change.
           (when unsaved (setf (nth 2 back) nil))
           back)))))

(defun neomacs-mcp-file-steps--take (step)
  "Do as `neomacs-mcp-file-steps--take-1' with STEP, if that is allowed."
  (let ((files (neomacs-mcp-file-steps-files step)))
    (mapc #'neomacs-mcp-buffer-check-access files)
    (neomacs-mcp-uninterrupted
      (funcall neomacs-mcp-file-steps-record-function files
               (lambda () (neomacs-mcp-file-steps--take-1 step))))))

(defun neomacs-mcp-file-steps-around (steps function)
  "Take STEPS and call FUNCTION.  Return the steps that take them back.
Files are discarded last, once FUNCTION has emptied them.  Unless all goes
well, the steps are taken back at once."
  (let ((back nil) (done nil))
    (cl-flet ((take (discards)
                    (dolist (step steps)
                      (when (eq (eq (car step) 'discard) discards)
                        (push (neomacs-mcp-file-steps--take step) back)))))
      (unwind-protect
          (progn (take nil) (funcall function) (take t) (setq done t))
        (unless done
          (mapc #'neomacs-mcp-file-steps--take (remq nil back)))))
    (remq nil back)))

(defun neomacs-mcp-file-steps-describe (back)
  "Return lines that describe the steps which the steps BACK would undo."
  (mapcar (lambda (step)
            (pcase step
              (`(move ,to ,from) (format "Moved %s to %s." from to))
              (`(create ,file . ,_) (format "Deleted %s." file))
              (`(,_ ,file) (format "Created %s." file))))
          (reverse back)))

(provide 'neomacs-mcp-file-steps)
;;; neomacs-mcp-file-steps.el ends here
