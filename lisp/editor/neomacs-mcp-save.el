;;; neomacs-mcp-save.el --- Save a buffer for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Saving that keeps the form of the file, and asks the user nothing.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-offer)
(require 'neomacs-mcp-postpone)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-sync)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-written)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-save-check-buffer ()
  "Fail the call unless the current buffer visits a file."
  (unless (neomacs-mcp-buffer-file)
    (neomacs-mcp-fail "%s visits no file.  Create a buffer with a path, and \
put the text there." (buffer-name))))

(defun neomacs-mcp-save--blanks ()
  "Return (CHAR . BLANKS): the white space before point, and what precedes it.
Return nil unless point ends a line.  Empty lines count at the end."
  (when (eolp)
    (save-excursion
      (let ((end (point)))
        (skip-chars-backward (if (eobp) " \t\n" " \t"))
        (cons (char-before) (buffer-substring-no-properties (point) end))))))

(defun neomacs-mcp-save--keeping-blanks ()
  "Save the current buffer, and give back the space that the user just typed.
A hook may take it for trailing white space.  The file stays without it."
  (let ((before (and (eq (current-buffer) (neomacs-mcp-buffer-current))
                     (neomacs-mcp-save--blanks))))
    (condition-case err
        (save-excursion
          (neomacs-mcp-disk-without-windows
            (neomacs-mcp-offer-decline #'save-buffer)))
      (file-error
       (neomacs-mcp-fail "Saving %s failed.  %s.  Its buffer has the text; \
tell the user." (buffer-name) (error-message-string err))))
    (when-let* ((after (and before (not (buffer-modified-p))
                            (neomacs-mcp-save--blanks)))
                ((eq (car before) (car after)))
                ((length< (cdr after) (length (cdr before)))))
      (neomacs-mcp-sync-keep-base (neomacs-mcp-whole-text))
      (delete-char (- (length (cdr after))))
      (insert (cdr before))
      (set-buffer-modified-p nil))))

(defun neomacs-mcp-save--write ()
  "Save the current buffer in the form that it has, without a question."
  (let ((delete-old-versions (or delete-old-versions 'never))
        (deactivate-mark nil))
    (make-directory (file-name-directory buffer-file-name) t)
    (unless (file-writable-p buffer-file-name)
      (neomacs-mcp-fail
       "%s is write-protected, and was not saved.  Ask the user."
       buffer-file-name))
    (neomacs-mcp-save--keeping-blanks)
    ;; The handler for compression leaves the lock to the write that we replace.
    (unless (or (buffer-modified-p) (file-remote-p buffer-file-name))
      (unlock-file (or buffer-file-truename buffer-file-name)))))

(defun neomacs-mcp-save--buffer (buffer)
  "Save BUFFER.  Return (REPORT . CHANGE), with any CHANGE that its hooks made."
  (with-current-buffer (neomacs-mcp-base-buffer buffer)
    (neomacs-mcp-save-check-buffer)
    (let ((gone (eq (neomacs-mcp-disk-state) 'gone))
          (change (neomacs-mcp-with-change (list (current-buffer))
                    (neomacs-mcp-save--write))))
      (cons (concat "Saved " buffer-file-name
                    (and change (concat ", after its save hooks made change "
                                        (neomacs-mcp-change-id change)))
                    "."
                    (and gone "  That file had been deleted or moved, and this \
save has CREATED IT AGAIN.  If it was moved, delete it and edit the new one."))
            change))))

(defun neomacs-mcp-save ()
  "Save the current buffer.  Return a report that includes what hooks changed."
  (pcase-let ((`(,line . ,change) (neomacs-mcp-save--buffer (current-buffer))))
    (if change (neomacs-mcp-change-report change (list line)) line)))

(defun neomacs-mcp-save--report (saves change notes)
  "Return a report of CHANGE, NOTES, and SAVES from `neomacs-mcp-save--buffer'."
  (string-join
   (cons (neomacs-mcp-change-report change (append notes (mapcar #'car saves)))
         (mapcar #'neomacs-mcp-change-report (remq nil (mapcar #'cdr saves))))
   "\n"))

(defun neomacs-mcp-save-and-report (buffers change &optional notes)
  "Save BUFFERS.  Return a report of CHANGE, NOTES, and what hooks changed."
  (neomacs-mcp-save--report (mapcar #'neomacs-mcp-save--buffer buffers)
                            change notes))

(defun neomacs-mcp-save-and-reply (buffers change notes &optional then)
  "Reply as `neomacs-mcp-save-and-report' for BUFFERS, CHANGE and NOTES.
The user's keys get a turn between buffers, and the call waits for one that
they make busy.  If THEN is non-nil, go on by giving it the report."
  (let ((saves nil) (user (neomacs-mcp-buffer-current))
        (give-up (+ (float-time) neomacs-mcp-postpone-patience)))
    ;; The first is saved at once, so no key typed meanwhile is saved with it.
    (when (memq user buffers) (setq buffers (cons user (remq user buffers))))
    (cl-labels
        ((free-p ()
           (not (and (buffer-live-p (car buffers))
                     (neomacs-mcp-busy-p (car buffers)))))
         (save-next ()
           (when (and buffers (free-p))
             (push (if (buffer-live-p (car buffers))
                       (neomacs-mcp-save--buffer (car buffers))
                     '("[A buffer was killed before this call could save it.]"))
                   saves)
             (setq buffers (cdr buffers))))
         (step ()
           (or (and change (or saves (not buffers))
                    (neomacs-mcp-change-diff-next change))
               (save-next)))
         (save-rest () (neomacs-mcp-slice-while #'step #'go-on))
         (fail ()
           (neomacs-mcp-fail "Time ran out.  Not saved: %s."
                             (mapconcat #'buffer-name buffers ", ")))
         (go-on (late)
           (cond (late (fail))
                 (buffers (neomacs-mcp-wait-until
                           #'free-p #'save-rest (- give-up (float-time))
                           #'fail))
                 (t (funcall (or then #'identity)
                             (neomacs-mcp-save--report (reverse saves)
                                                       change notes))))))
      (save-rest))))

(provide 'neomacs-mcp-save)
;;; neomacs-mcp-save.el ends here
