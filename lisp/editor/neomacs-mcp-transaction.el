;;; neomacs-mcp-transaction.el --- Modify buffers wholly or not at all  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Like `atomic-change-group', for several buffers, with two differences.  The
;; rollback runs no hook in its midst, so that neither a faulty hook nor the
;; deadline can stop it half-way.  And the caller learns what really changed.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-undo-list)
(eval-when-compile (require 'cl-lib))

(cl-defstruct (neomacs-mcp-transaction--start
               (:constructor neomacs-mcp-transaction--make-start) (:copier nil))
  "The state of a buffer when it joined a transaction."
  size tick undo-list
  (modtime nil :documentation "The time of its file, as the buffer knew it.")
  (tail nil
        :documentation "The cell of the undo list at which new entries end.")
  (hooks nil :documentation "An alist of the change hooks and their values.")
  (kept nil :documentation "A later state, at which a rollback stops."))

(defvar neomacs-mcp-transaction--starts 'none
  "The states of the buffers in the running transaction, last first.")

(defvar neomacs-mcp-transaction--outer nil
  "The states of the buffers in the transactions around the running one.")

(defun neomacs-mcp-transaction--all-starts ()
  "Return the states of the buffers in all running transactions."
  (and (listp neomacs-mcp-transaction--starts)
       (append neomacs-mcp-transaction--starts neomacs-mcp-transaction--outer)))

(defvar neomacs-mcp-transaction--reverted nil
  "The buffers that have been reverted in the running transaction.")

(defun neomacs-mcp-transaction--note-revert ()
  "Note that the current buffer is about to be reverted."
  (push (current-buffer) neomacs-mcp-transaction--reverted))

(defun neomacs-mcp-transaction--begin ()
  "Return the state of the current buffer, and have it record changes for undo."
  (neomacs-mcp-undo-list-boundary)
  (let ((undo-list buffer-undo-list))
    (unless (consp undo-list)
      (setq buffer-undo-list (list nil))
      (neomacs-mcp-undo-list-hold-evil))
    (neomacs-mcp-transaction--make-start
     :size (buffer-size) :tick (buffer-chars-modified-tick)
     :undo-list undo-list :modtime (visited-file-modtime)
     :tail (neomacs-mcp-undo-list-newest-entry)
     :hooks (mapcar (lambda (hook) (cons hook (symbol-value hook)))
                    '(before-change-functions after-change-functions)))))

(defun neomacs-mcp-transaction-include (buffer)
  "Add BUFFER, before it is modified, to the running transaction, if need be."
  (with-current-buffer (or (buffer-base-buffer (get-buffer buffer)) buffer)
    (unless (assq (current-buffer) neomacs-mcp-transaction--starts)
      (neomacs-mcp-uninterrupted
        (push (cons (current-buffer) (neomacs-mcp-transaction--begin))
              neomacs-mcp-transaction--starts)))))

(defun neomacs-mcp-transaction-keep ()
  "Keep any rollback from undoing the current buffer's present text.
Call this once its file has that text too."
  (pcase-dolist (`(,buffer . ,start) (neomacs-mcp-transaction--all-starts))
    (when (and (eq buffer (current-buffer)) (consp buffer-undo-list))
      (setf (neomacs-mcp-transaction--start-kept start)
            (neomacs-mcp-transaction--begin)))))

(defun neomacs-mcp-transaction--map (function)
  "Call FUNCTION in each live buffer of the transaction, with its start.
Return the values that are not nil."
  (cl-loop for (buffer . start) in (reverse neomacs-mcp-transaction--starts)
           when (and (buffer-live-p buffer)
                     (with-current-buffer buffer (funcall function start)))
           collect it))

(defun neomacs-mcp-transaction--hunks (start &optional rough)
  "Return the hunks that take the current buffer back to START, or `unknown'.
ROUGH is as for `neomacs-mcp-undo-list-hunks-back-to'."
  (unless (= (buffer-chars-modified-tick)
             (neomacs-mcp-transaction--start-tick start))
    (let ((tail (neomacs-mcp-transaction--start-tail start)))
      (if (or (atom buffer-undo-list)
              (eq (neomacs-mcp-undo-list-newest-entry) tail))
          'unknown
        (neomacs-mcp-undo-list-hunks-back-to
         tail (neomacs-mcp-transaction--start-size start)
         rough)))))

(defun neomacs-mcp-transaction--entries (start)
  "Return the undo entries since START, without boundaries."
  (cl-loop for cell on buffer-undo-list
           until (eq cell (neomacs-mcp-transaction--start-tail start))
           when (car cell) collect it))

(defun neomacs-mcp-transaction--close (start)
  "Make what the current buffer has recorded since START one undo step."
  (let ((tail (neomacs-mcp-transaction--start-tail start))
        (original (neomacs-mcp-transaction--start-undo-list start)))
    ;; If something has replaced the undo list, leave it alone.
    (cond ((not (cl-loop for cell on buffer-undo-list thereis (eq cell tail))))
          ((eq original t) (setq buffer-undo-list t))
          ((eq (neomacs-mcp-undo-list-newest-entry) tail)
           (unless original (setq buffer-undo-list nil)))
          ;; First, so that Evil points to no boundary that is removed below.
          (t (neomacs-mcp-undo-list-boundary)
             (let ((cell (neomacs-mcp-undo-list-newest-entry)))
               ;; In place, since `undo-equiv-table' knows these cells.
               (while (not (memq (cdr cell) (list tail nil)))
                 (if (or (cadr cell) (eq (cddr cell) tail))
                     (setq cell (cdr cell))
                   (setcdr cell (cddr cell)))))))))

(defun neomacs-mcp-transaction--outcome (start)
  "Return the element of the outcome for the current buffer and START, or nil."
  (let ((hunks (neomacs-mcp-transaction--hunks start)))
    (and hunks
         (list (current-buffer) hunks
               (and (consp buffer-undo-list)
                    (neomacs-mcp-undo-list-newest-entry))))))

;;;; Rolling back

(defun neomacs-mcp-transaction--tell-on-failure (text)
  "If a request is running and fails, append TEXT to its error."
  (when neomacs-mcp-request-current
    (neomacs-mcp-request-add-to-failure (lambda () (concat "\n" text)))))

(defun neomacs-mcp-transaction--restore-hooks (start)
  "Restore the change hooks of START.  Emacs clears one that exits nonlocally."
  (pcase-dolist (`(,hook . ,value) (neomacs-mcp-transaction--start-hooks start))
    (unless (symbol-value hook)
      (set hook value))))

(defun neomacs-mcp-transaction--damage (start)
  "Return what has changed since START, as (BUFFER START BEGINNING END GROWTH)."
  (setq start (or (neomacs-mcp-transaction--start-kept start) start))
  (let ((hunks (neomacs-mcp-transaction--hunks start 'rough)))
    (when (eq hunks 'unknown)
      (neomacs-mcp-transaction--tell-on-failure
       (format "%s changed without undo records, and stays so.  Read it."
               (buffer-name))))
    (when (consp hunks)
      (list (current-buffer) start (caar hunks)
            (neomacs-mcp-hunk-end (car (last hunks)))
            (- (neomacs-mcp-transaction--start-size start) (buffer-size))))))

(defun neomacs-mcp-transaction--announce (damages hook)
  "Run the change HOOK for the repair of DAMAGES, ignoring errors.
Parsers and language servers follow the text that way."
  (pcase-dolist (`(,buffer ,_ ,beginning ,end ,growth) damages)
    (with-current-buffer buffer
      (neomacs-mcp-widened
        (let ((inhibit-modification-hooks t))
          (apply #'run-hook-wrapped hook
                 (lambda (&rest call)
                   (ignore (ignore-errors (apply #'funcall call))))
                 (if (eq hook 'before-change-functions)
                     (list beginning end)
                   (list beginning (+ end growth) (- end beginning)))))))))

(defun neomacs-mcp-transaction--repair (start)
  "Undo what the current buffer has recorded since START, running no hook."
  (let ((inhibit-modification-hooks t) (inhibit-read-only t)
        (deactivate-mark nil))
    ;; The old text must not pass for an edit of a file that was read since.
    (when (memq (current-buffer) neomacs-mcp-transaction--reverted)
      (set-visited-file-modtime (neomacs-mcp-transaction--start-modtime start)))
    (neomacs-mcp-widened
      (primitive-undo 1 (neomacs-mcp-transaction--entries start))))
  (setq buffer-undo-list (neomacs-mcp-transaction--start-tail start))
  (undo-boundary)
  (neomacs-mcp-undo-list-hold-evil))    ; Its cell is gone.

(defun neomacs-mcp-transaction--unlock (_start)
  "Unlock the file of the current buffer, unless that is modified.
Emacs locks a file before it runs the hooks that may refuse a change."
  (when (and buffer-file-truename (not (buffer-modified-p))
             (not (file-remote-p buffer-file-truename)))
    (ignore-error file-error (unlock-file buffer-file-truename))))

(defun neomacs-mcp-transaction--roll-back (interruptibly)
  "Put the text of all buffers back.  Call hooks through INTERRUPTIBLY."
  (neomacs-mcp-transaction--map #'neomacs-mcp-transaction--restore-hooks)
  (let ((damages (neomacs-mcp-transaction--map
                  #'neomacs-mcp-transaction--damage)))
    (when damages
      (neomacs-mcp-transaction--tell-on-failure
       (format "The unfinished change to the text was taken back, in %s."
               (mapconcat (lambda (damage) (buffer-name (car damage)))
                          damages ", "))))
    (unwind-protect
        (funcall interruptibly #'neomacs-mcp-transaction--announce
                 damages 'before-change-functions)
      (pcase-dolist (`(,buffer ,start) damages)
        (with-current-buffer buffer (neomacs-mcp-transaction--repair start)))
      (neomacs-mcp-transaction--map #'neomacs-mcp-transaction--unlock)
      (funcall interruptibly #'neomacs-mcp-transaction--announce
               damages 'after-change-functions))))

;;;; Running

(defun neomacs-mcp-transaction--kept-outcome (start)
  "Do as `neomacs-mcp-transaction--outcome' with START, after a rollback."
  (let ((kept (neomacs-mcp-transaction--start-kept start)))
    (and kept (not (eq (neomacs-mcp-transaction--start-tail kept)
                       (neomacs-mcp-transaction--start-tail start)))
         (neomacs-mcp-transaction--outcome start))))

(defun neomacs-mcp-transaction-run (buffers function check commit)
  "Call FUNCTION, which modifies BUFFERS, and roll back unless it returns.
If text changed, return the value of COMMIT for a list with an element
\(BUFFER HUNKS UNDO-LIST) for each such buffer.  HUNKS take it back, or
are `unknown' if FUNCTION kept its work out of the undo list.  CHECK
gets that list first, and may signal to refuse it.  What has been saved
is not rolled back, and goes to COMMIT in any case."
  (let* ((neomacs-mcp-transaction--outer (neomacs-mcp-transaction--all-starts))
         (neomacs-mcp-transaction--starts nil)
         (neomacs-mcp-transaction--reverted nil)
         (event debug-on-event)
         (quit inhibit-quit)
         (interruptibly (lambda (&rest call)
                          (let ((inhibit-quit quit) (debug-on-event event))
                            (apply #'funcall call))))
         ;; Garbage collection must not shorten the undo lists.
         (undo-limit most-positive-fixnum)
         (undo-strong-limit most-positive-fixnum)
         (undo-outer-limit nil)
         (done nil))
    (neomacs-mcp-uninterrupted
      (unwind-protect
          (progn
            (mapc #'neomacs-mcp-transaction-include buffers)
            (add-hook 'before-revert-hook
                      #'neomacs-mcp-transaction--note-revert)
            (funcall interruptibly function)
            (let ((outcome (funcall interruptibly #'neomacs-mcp-transaction--map
                                    #'neomacs-mcp-transaction--outcome)))
              (funcall interruptibly check outcome)
              (prog1 (and outcome (funcall commit outcome))
                (setq done t))))
        (remove-hook 'before-revert-hook #'neomacs-mcp-transaction--note-revert)
        (unwind-protect
            (unless done
              (neomacs-mcp-transaction--roll-back interruptibly)
              (let ((outcome (neomacs-mcp-transaction--map
                              #'neomacs-mcp-transaction--kept-outcome)))
                (when outcome (funcall commit outcome))))
          (neomacs-mcp-transaction--map #'neomacs-mcp-transaction--close))))))

(provide 'neomacs-mcp-transaction)
;;; neomacs-mcp-transaction.el ends here
