;;; neomacs-mcp-change.el --- Whole changes that can be taken back  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every tool that changes text does so inside `neomacs-mcp-with-change':
;;
;;   (neomacs-mcp-change-report
;;    (neomacs-mcp-with-change (list buffer)
;;      (with-current-buffer buffer (insert "new"))))
;;
;; What the body did is read back from the undo lists, and is remembered as
;; plain text.  So an old change leaves no marker or hook to slow typing down.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-diff)
(require 'neomacs-mcp-file-steps)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-transaction)
(require 'neomacs-mcp-undo-list)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-change--max-count 200
  "How many changes are remembered.")

(defconst neomacs-mcp-change--max-bytes (* 32 1024 1024)
  "How much memory the changes before the newest may hold.")

(defconst neomacs-mcp-change--max-diffs 50
  "How many buffers of a change get a diff.")

(defconst neomacs-mcp-change--first-diffs 10
  "How many of those get it at once.  Keys wait while these are made.")

(defconst neomacs-mcp-change--context-chars 40
  "How much text on each side of a hunk is kept, to find it again.")

(defvar neomacs-mcp-change-reading nil
  "Non-nil while a buffer takes in what has changed in its file.")

(cl-defstruct (neomacs-mcp-change (:constructor neomacs-mcp-change--make)
                                  (:copier nil))
  "What one call did to text.  Store its ID and not itself, so it can be freed."
  (id nil :documentation "A string.")
  (undiffed nil :documentation "The parts that have yet to get their diff.")
  (undone-by nil :documentation "The id of the change that took it back.")
  (from-disk neomacs-mcp-change-reading
             :documentation "Whether it only brought a buffer up to date.")
  (by-user (not (or neomacs-mcp-request-current neomacs-mcp-change-reading))
           :documentation "Whether a command of the user made it.")
  (steps nil :documentation "The steps on files that take it back.")
  parts bytes)

;; A list, so that `assq' finds the part of a buffer.
(cl-defstruct (neomacs-mcp-change--part
               (:constructor neomacs-mcp-change--make-part)
               (:copier nil) (:type list))
  "What a change did to one buffer, which then had SIZE characters."
  buffer file label size tick
  (diff neomacs-mcp-diff-cut :documentation "Its diff, without secrets.")
  (hunks nil :documentation "The hunks that take it back, or `unknown'.")
  (contexts nil :documentation "For each hunk, the text before and after it."))

(defvar neomacs-mcp-change-functions nil
  "Abnormal hook, run with each change when it has been made.")

(defvar neomacs-mcp-change--all nil
  "The changes that are remembered, newest first.")

(defvar neomacs-mcp-change--serial 0
  "The number of changes that have been made.")

(defvar neomacs-mcp-change--undo-tails (neomacs-mcp-weak-table 'key-and-value)
  "For each part, the undo list just after it, while Emacs keeps that.")

;;;; Recording

(defun neomacs-mcp-change--context (hunk)
  "Return a cons of the text before and after HUNK in the current buffer."
  (let ((start (car hunk)) (end (neomacs-mcp-hunk-end hunk))
        (chars neomacs-mcp-change--context-chars))
    (cons
     (buffer-substring-no-properties (max (point-min) (- start chars)) start)
     (buffer-substring-no-properties end (min (point-max) (+ end chars))))))

(defun neomacs-mcp-change--record-part (outcome)
  "Return the part for OUTCOME, from `neomacs-mcp-transaction-run'."
  (pcase-let ((`(,buffer ,hunks ,undo-tail) outcome))
    (with-current-buffer buffer
      (let ((part (neomacs-mcp-change--make-part
                   :buffer buffer :file buffer-file-name :size (buffer-size)
                   :label (neomacs-mcp-buffer-label) :hunks hunks
                   :tick (neomacs-mcp-buffer-tick)
                   :contexts (and (consp hunks)
                                  (neomacs-mcp-widened
                                    (mapcar #'neomacs-mcp-change--context
                                            hunks))))))
        (puthash part undo-tail neomacs-mcp-change--undo-tails)
        part))))

(defun neomacs-mcp-change--make-diff (hunks)
  "Return the diff for HUNKS, which take a change of the current buffer back."
  (cond ((eq hunks 'unknown)
         "[The text changed without undo records. Read the buffer.]")
        ((neomacs-mcp-privacy-private-buffer-p (current-buffer))
         "[Not shown: the text may hold secrets.]")
        (t (neomacs-mcp-privacy-diff hunks))))

(defun neomacs-mcp-change-diff-next (change)
  "Make the diff for one more buffer of CHANGE.  Return nil if none is left.
A buffer that has changed again gets none."
  (when-let* ((part (pop (neomacs-mcp-change-undiffed change))))
    (when (buffer-live-p (neomacs-mcp-change--part-buffer part))
      (with-current-buffer (neomacs-mcp-change--part-buffer part)
        (when (eql (neomacs-mcp-change--part-tick part)
                   (neomacs-mcp-buffer-tick))
          (let ((diff (neomacs-mcp-change--make-diff
                       (neomacs-mcp-change--part-hunks part))))
            (setf (neomacs-mcp-change--part-diff part) diff)
            (cl-incf (neomacs-mcp-change-bytes change) (string-bytes diff))))))
    t))

(defun neomacs-mcp-change--part-bytes (part)
  "Return about how much memory PART has."
  (let ((hunks (neomacs-mcp-change--part-hunks part)))
    (cl-loop for (_ now before) in (and (consp hunks) hunks)
             sum (+ (string-bytes now) (string-bytes before) 400))))

(defun neomacs-mcp-change--forget ()
  "Forget all changes."
  (setq neomacs-mcp-change--all nil))

(defun neomacs-mcp-change--remember (outcomes)
  "Return a new change for OUTCOMES, and forget those that no longer fit."
  (let* ((parts (mapcar #'neomacs-mcp-change--record-part outcomes))
         (change (neomacs-mcp-change--make
                  :id (format "c%d" (cl-incf neomacs-mcp-change--serial))
                  :parts parts
                  :undiffed (seq-take parts neomacs-mcp-change--max-diffs)
                  :bytes (apply #'+ (mapcar #'neomacs-mcp-change--part-bytes
                                            parts)))))
    (neomacs-mcp-secret-with-fixed-values
      (dotimes (_ neomacs-mcp-change--first-diffs)
        (neomacs-mcp-change-diff-next change)))
    (when neomacs-mcp-request-current
      (neomacs-mcp-request-add-to-failure
       (lambda ()
         (concat "\nThis was done, and stays: "
                 (neomacs-mcp-change-report change)))))
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-change--forget)
    (setq neomacs-mcp-change--all
          (cons change (cl-loop for old in neomacs-mcp-change--all
                                repeat (1- neomacs-mcp-change--max-count)
                                sum (neomacs-mcp-change-bytes old) into bytes
                                while (<= bytes neomacs-mcp-change--max-bytes)
                                collect old)))
    change))

(defun neomacs-mcp-call-with-change (buffers function)
  "Call FUNCTION as `neomacs-mcp-with-change' runs its body for BUFFERS.

This is part of the API."
  (when-let* ((change (neomacs-mcp-transaction-run
                       (ensure-list buffers) function
                       #'neomacs-mcp-privacy-check-placeholder
                       #'neomacs-mcp-change--remember)))
    (run-hook-wrapped 'neomacs-mcp-change-functions
                      (lambda (observer)
                        (with-demoted-errors "neomacs-mcp: %S"
                          (funcall observer change))
                        nil))
    change))

(defmacro neomacs-mcp-with-change (buffers &rest body)
  "Run BODY, which modifies BUFFERS, as one undo step in each.
If BODY does not return, their text is put back.  Return the change, or
nil if no text changed.

This is part of the API."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-call-with-change ,buffers (lambda () ,@body)))

(defun neomacs-mcp-change-with-steps (steps function)
  "Return the change that takes STEPS on files and calls FUNCTION, or nil.
FUNCTION makes the change to the text and returns it, or nil for none."
  (let* ((change nil)
         (back (neomacs-mcp-file-steps-around
                steps (lambda () (setq change (funcall function))))))
    (when back
      (unless change (setq change (neomacs-mcp-change--remember nil)))
      (setf (neomacs-mcp-change-steps change) back))
    change))

;;;; Looking at changes

(defun neomacs-mcp-change-diff (change &optional buffer)
  "Return the diff of CHANGE as far as it is made, or only its part for BUFFER."
  (mapconcat
   (lambda (part)
     (let ((label (neomacs-mcp-buffer-one-line
                   (neomacs-mcp-change--part-label part))))
       (concat (format "--- %s\n+++ %s\ttick %d\n"
                       label label (neomacs-mcp-change--part-tick part))
               (neomacs-mcp-change--part-diff part))))
   (let ((parts (neomacs-mcp-change-parts change)))
     (if buffer (remq nil (list (assq buffer parts))) parts))
   "\n"))

(defun neomacs-mcp-change-report (change &optional notes)
  "Return the text that tells an agent of CHANGE, which may be nil.
The lines NOTES come before the diff, which a page may cut.

This is part of the API."
  (while (and change (neomacs-mcp-change-diff-next change)))
  (mapconcat #'identity
             (if change
                 `(,(concat "change " (neomacs-mcp-change-id change))
                   ,@notes
                   ,@(neomacs-mcp-file-steps-describe
                      (neomacs-mcp-change-steps change))
                   ,(neomacs-mcp-change-diff change))
               (cons "No text changed." notes))
             "\n"))

(defun neomacs-mcp-change-find (id)
  "Return the change with ID, or nil if it is not remembered."
  (seq-find (lambda (change) (equal (neomacs-mcp-change-id change) id))
            neomacs-mcp-change--all))

(defun neomacs-mcp-change-rejected ()
  "Return the ids of the changes that the user has taken back, newest first."
  (cl-loop for change in neomacs-mcp-change--all
           for undoing = (neomacs-mcp-change-undone-by change)
           when (and undoing (neomacs-mcp-change-by-user
                              (neomacs-mcp-change-find undoing)))
           collect (neomacs-mcp-change-id change)))

(defun neomacs-mcp-change--open-buffer (part)
  "Return the live buffer that has the text of PART, or nil."
  (let ((buffer (neomacs-mcp-change--part-buffer part))
        (file (neomacs-mcp-change--part-file part)))
    (if (buffer-live-p buffer)
        buffer
      (and file (neomacs-mcp-buffer-visiting file)))))

(defun neomacs-mcp-change-buffers (change)
  "Return those buffers of CHANGE that are open."
  (delq nil (mapcar #'neomacs-mcp-change--open-buffer
                    (neomacs-mcp-change-parts change))))

(defun neomacs-mcp-change-hunks (change buffer)
  "Return the hunks that took CHANGE back in BUFFER when it was made.
Return `unknown' if it left no undo records."
  (neomacs-mcp-change--part-hunks
   (assq buffer (neomacs-mcp-change-parts change))))

(defun neomacs-mcp-change--find-hunk (hunk context in-place)
  "Return HUNK, moved to the one place that has its CONTEXT, or nil.
If IN-PLACE, its old position counts even if there are others."
  (let ((text (concat (car context) (nth 1 hunk) (cdr context)))
        (offset (length (car context)))
        (case-fold-search nil))
    (goto-char (point-min))
    (cond ((and in-place
                (neomacs-mcp-hunk-text-at-p (- (car hunk) offset) text))
           hunk)
          ((and (not (equal text "")) (search-forward text nil t))
           (let ((start (match-beginning 0)))
             (goto-char (1+ start))
             (unless (search-forward text nil t)
               (cons (+ start offset) (cdr hunk))))))))

(defun neomacs-mcp-change--search (part)
  "Do as `neomacs-mcp-change--locate' for PART, by the text around its hunks."
  (cl-loop
   with in-place = (= (buffer-size) (neomacs-mcp-change--part-size part))
   for hunk in (neomacs-mcp-change--part-hunks part)
   for context in (neomacs-mcp-change--part-contexts part)
   for end = 1 then (neomacs-mcp-hunk-end found)
   for found = (neomacs-mcp-change--find-hunk hunk context in-place)
   unless (and found (>= (car found) end)) return (min (car hunk) (point-max))
   collect found))

(defun neomacs-mcp-change--locate (part)
  "Return the hunks that take PART back in the current buffer as it is now.
Omit those that have been undone already.  If a later change overlaps PART,
return its position instead."
  (let ((hunks (neomacs-mcp-undo-list-carry-hunks
                (neomacs-mcp-change--part-hunks part)
                (or (gethash part neomacs-mcp-change--undo-tails) t)
                (neomacs-mcp-change--part-size part))))
    (if (eq hunks 'unknown)
        (neomacs-mcp-widened
          (save-match-data (neomacs-mcp-change--search part)))
      hunks)))

(defun neomacs-mcp-change--part-regions (part)
  "Do as `neomacs-mcp-change-regions' for PART."
  (when-let* ((buffer (neomacs-mcp-change--open-buffer part))
              ((consp (neomacs-mcp-change--part-hunks part)))
              (hunks (with-current-buffer buffer
                       (neomacs-mcp-change--locate part))))
    (if (integerp hunks)
        (list (list buffer hunks hunks))
      (mapcar (lambda (hunk)
                (list buffer (car hunk) (neomacs-mcp-hunk-end hunk)))
              hunks))))

(defun neomacs-mcp-change-regions-by-buffer (change)
  "Return the `neomacs-mcp-change-regions' of CHANGE, in a list for each buffer."
  (delq nil (mapcar #'neomacs-mcp-change--part-regions
                    (neomacs-mcp-change-parts change))))

(defun neomacs-mcp-change-regions (change)
  "Return where the text of CHANGE is now, as a list of (BUFFER BEGINNING END).
A deletion has an empty region.  So has a buffer in which that text was
changed again, at about the place."
  (mapcan #'neomacs-mcp-change--part-regions (neomacs-mcp-change-parts change)))

;;;; Taking back

(defun neomacs-mcp-change--plan-undo (part)
  "Return (BUFFER . HUNKS) for undoing PART, or fail the call."
  (let ((label (neomacs-mcp-change--part-label part)))
    (when (eq (neomacs-mcp-change--part-hunks part) 'unknown)
      (neomacs-mcp-fail "Nothing was undone: %s was changed without undo \
records.  Edit it instead." label))
    (with-current-buffer
        (neomacs-mcp-visit
         (or (neomacs-mcp-change--open-buffer part)
             (neomacs-mcp-change--part-file part)
             (neomacs-mcp-fail
              "Nothing was undone: the buffer %s has been killed."
              label)))
      (neomacs-mcp-buffer-check-writable)
      (let ((hunks (neomacs-mcp-change--locate part)))
        (when (integerp hunks)
          (neomacs-mcp-fail "Nothing was undone: a later change overlaps this \
one near %s:%d.  Undo that first, or read the text and edit it."
                            label (neomacs-mcp-line-at hunks)))
        (cons (current-buffer) hunks)))))

(defun neomacs-mcp-change--notice-saved-text ()
  "Mark the current buffer unmodified if it has its saved text again."
  (unless (neomacs-mcp-undo-list-hunks-back-to-saved)
    (set-buffer-modified-p nil)))

(defun neomacs-mcp-change-undo (change)
  "Take CHANGE back in all its buffers, and return the change that does so.
What has changed elsewhere since is kept.  If some of that overlaps, do
nothing and signal `neomacs-mcp-error'.  This needs no request."
  (when (neomacs-mcp-change-undone-by change)
    (neomacs-mcp-fail "Change %s is undone already.  Undo %s to make it again."
                      (neomacs-mcp-change-id change)
                      (neomacs-mcp-change-undone-by change)))
  ;; A buffer follows its file when that moves back.
  (dolist (part (and (neomacs-mcp-change-steps change)
                     (neomacs-mcp-change-parts change)))
    (when-let* (((not (neomacs-mcp-change--open-buffer part)))
                (file (neomacs-mcp-change--part-file part))
                ((file-exists-p file)))
      (setf (neomacs-mcp-change--part-buffer part) (neomacs-mcp-visit file))))
  (let ((undoing (neomacs-mcp-change-with-steps
                  (neomacs-mcp-change-steps change)
                  (lambda ()
                    (neomacs-mcp-change-apply-plans
                     (mapcar #'neomacs-mcp-change--plan-undo
                             (neomacs-mcp-change-parts change))
                     #'neomacs-mcp-change--notice-saved-text)))))
    (dolist (other neomacs-mcp-change--all)
      (when (equal (neomacs-mcp-change-undone-by other)
                   (neomacs-mcp-change-id change))
        (setf (neomacs-mcp-change-undone-by other) nil)))
    (setf (neomacs-mcp-change-undone-by change)
          (and undoing (neomacs-mcp-change-id undoing)))
    undoing))

(defun neomacs-mcp-change-apply-plans (plans &optional then)
  "Return the change that PLANS make.  Each is a cons of a buffer and hunks.
The function THEN is called in each buffer when it has its new text."
  (neomacs-mcp-hunk-with-many
    (neomacs-mcp-with-change (mapcar #'car plans)
      (pcase-dolist (`(,buffer . ,hunks) plans)
        (with-current-buffer buffer
          (condition-case err
              (neomacs-mcp-hunk-apply hunks)
            (user-error
             (neomacs-mcp-fail "Nothing was changed: %s refused.  %s.  Leave \
that text out, or ask the user." (buffer-name) (error-message-string err)))
            (text-read-only
             (neomacs-mcp-fail "Nothing was changed: that text of %s is \
read-only.  Leave it out." (neomacs-mcp-buffer-label))))
          (when then (funcall then)))))))

(provide 'neomacs-mcp-change)
;;; neomacs-mcp-change.el ends here
