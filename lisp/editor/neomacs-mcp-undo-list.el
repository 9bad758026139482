;;; neomacs-mcp-undo-list.el --- Read earlier text from the undo list  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Finds the hunks that lead back to an earlier text of a buffer.  They come
;; from its undo list, which Emacs keeps anyway: following a buffer needs no
;; hook, marker or copy.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-hunk)
(eval-when-compile (require 'cl-lib))

(declare-function evil-refresh-undo-step "ext:evil-common")
(defvar evil-undo-list-pointer)

(defun neomacs-mcp-undo-list-hold-evil ()
  "Keep an insertion of Evil from removing the undo boundaries made so far."
  (when (bound-and-true-p evil-undo-list-pointer)
    (setq evil-undo-list-pointer (or buffer-undo-list t))))

(defun neomacs-mcp-undo-list-boundary ()
  "End the undo step, also within an insertion of Evil, which would join them."
  (undo-boundary)
  (when (and (bound-and-true-p evil-undo-list-pointer) (consp buffer-undo-list))
    (evil-refresh-undo-step)
    (undo-boundary)
    (neomacs-mcp-undo-list-hold-evil)))

(defun neomacs-mcp-undo-list-newest-entry ()
  "Return the undo list of the current buffer, from its newest real entry."
  (let ((tail buffer-undo-list))
    (while (and (cdr-safe tail) (not (car tail)))
      (setq tail (cdr tail)))
    tail))

(defun neomacs-mcp-undo-list-combined-entries (entry)
  "Return the undo entries that `combine-change-calls' has wrapped in ENTRY."
  (pcase entry
    (`(apply ,(pred integerp) ,_ ,_ ,_ ,_ ,_ ,(and (pred consp) inner)) inner)))

;; An earlier text is modelled as a list of pieces: strings, and ranges
;; (BEGINNING . END) of the present text.  The list is split at one position,
;; like the gap of a buffer, since each change is usually near the one before.

(cl-defstruct (neomacs-mcp-undo-list--text
               (:constructor neomacs-mcp-undo-list--text (after))
               (:copier nil))
  "An earlier text: the pieces BEFORE position AT, nearest first, and AFTER it."
  before after (at 1))

(defsubst neomacs-mcp-undo-list--size (piece)
  "Return the number of characters in PIECE."
  (if (stringp piece) (length piece) (- (cdr piece) (car piece))))

(defun neomacs-mcp-undo-list--limit-first (pieces limit)
  "Split the first of PIECES in place, if it has more than LIMIT characters."
  (let ((piece (or (car pieces)
                   (throw 'neomacs-mcp-undo-list--unknown 'unknown))))
    (cond ((<= (neomacs-mcp-undo-list--size piece) limit))
          ((stringp piece)
           (push (substring piece limit) (cdr pieces))
           (setcar pieces (substring piece 0 limit)))
          (t (push (cons (+ (car piece) limit) (cdr piece)) (cdr pieces))
             (setcdr piece (+ (car piece) limit))))))

(defun neomacs-mcp-undo-list--seek (past position)
  "Move the split in the earlier text PAST to POSITION."
  (let ((at (neomacs-mcp-undo-list--text-at past))
        (before (neomacs-mcp-undo-list--text-before past))
        (after (neomacs-mcp-undo-list--text-after past)))
    ;; Moving the cells themselves makes no garbage.
    (while (> at position)
      (cl-rotatef after before (cdr before))
      (cl-decf at (neomacs-mcp-undo-list--size (car after))))
    (while (< at position)
      (unless (and after (<= (neomacs-mcp-undo-list--size (car after))
                             (- position at)))
        (neomacs-mcp-undo-list--limit-first after (- position at)))
      (cl-rotatef before after (cdr after))
      (cl-incf at (neomacs-mcp-undo-list--size (car before))))
    (setf (neomacs-mcp-undo-list--text-at past) at
          (neomacs-mcp-undo-list--text-before past) before
          (neomacs-mcp-undo-list--text-after past) after)))

(defun neomacs-mcp-undo-list--rewind (past entries tail)
  "Take PAST back through the undo ENTRIES, as far as their TAIL."
  (while (not (eq entries tail))
    (pcase (if (consp entries)
               (pop entries)
             (throw 'neomacs-mcp-undo-list--unknown 'unknown))
      (`(,(and (pred integerp) beginning) . ,end)
       (neomacs-mcp-undo-list--seek past beginning)
       (while (< beginning end)
         (neomacs-mcp-undo-list--limit-first
          (neomacs-mcp-undo-list--text-after past) (- end beginning))
         (cl-decf end (neomacs-mcp-undo-list--size
                       (pop (neomacs-mcp-undo-list--text-after past))))))
      (`(,(and (pred stringp) text) . ,position)
       (neomacs-mcp-undo-list--seek past (abs position))
       (push (substring-no-properties text)
             (neomacs-mcp-undo-list--text-after past)))
      (entry (neomacs-mcp-undo-list--rewind
              past (neomacs-mcp-undo-list-combined-entries entry) nil)))))

(defun neomacs-mcp-undo-list--hunks (pieces)
  "Return the hunks that turn the current, widened buffer into PIECES."
  (let ((position 1) (strings nil))
    (mapcan (lambda (piece)
              (if (stringp piece)
                  (ignore (push piece strings))
                (prog1 (and (or strings (< position (car piece)))
                            (list (list position
                                        (buffer-substring-no-properties
                                         position (car piece))
                                        (apply #'concat (nreverse strings)))))
                  (setq position (cdr piece) strings nil))))
            (append pieces (list (cons (point-max) (point-max)))))))

(defun neomacs-mcp-undo-list-refine (hunks)
  "Return the rough HUNKS as `neomacs-mcp-hunk-tighten' would make them."
  (neomacs-mcp-hunk-tighten (mapcan #'neomacs-mcp-compare-blocks hunks)))

(defun neomacs-mcp-undo-list-hunks-back-to (tail size &optional rough)
  "Return the hunks that take the current buffer back to an earlier text.
At that time its undo list was TAIL, and it had SIZE characters, if that
is not nil.  Return `unknown' if the undo list does not tell.  ROUGH hunks
cover all that was touched, even if it came out the same."
  (catch 'neomacs-mcp-undo-list--unknown
    (neomacs-mcp-widened
      (let ((past (neomacs-mcp-undo-list--text (list (cons 1 (point-max))))))
        (neomacs-mcp-undo-list--rewind past buffer-undo-list tail)
        (let ((pieces
               (nconc (nreverse (neomacs-mcp-undo-list--text-before past))
                      (neomacs-mcp-undo-list--text-after past))))
          (cond ((and size
                      (/= size (apply #'+ (mapcar #'neomacs-mcp-undo-list--size
                                                  pieces))))
                 'unknown)
                (rough (neomacs-mcp-undo-list--hunks pieces))
                (t (neomacs-mcp-undo-list-refine
                    (neomacs-mcp-undo-list--hunks pieces)))))))))

(defun neomacs-mcp-undo-list-hunks-back-to-saved ()
  "Return the hunks that take the current buffer back to its saved text.
As for `undo', an entry of the undo list tells when it last had that.
Without one, return `unknown'."
  (cl-loop with saved = (cons t (visited-file-modtime))
           for (entry . older) on buffer-undo-list
           when (and (member saved
                             (or (neomacs-mcp-undo-list-combined-entries entry)
                                 (list entry)))
                     ;; `replace-match' adds one before each of its two entries.
                     (not (and (integerp (car-safe (car older)))
                               (equal saved
                                      (nth (if (integerp (cadr older)) 2 1)
                                           older)))))
           return (neomacs-mcp-undo-list-hunks-back-to older nil)
           finally return 'unknown))

(defun neomacs-mcp-undo-list-carry-hunks (hunks tail size)
  "Return HUNKS, which are for an earlier text, as they apply to the text now.
TAIL and SIZE are as for `neomacs-mcp-undo-list-hunks-back-to'.  Return
instead the position of a later change that overlaps, or `unknown'."
  (let* ((since (if (listp tail)
                    (neomacs-mcp-undo-list-hunks-back-to tail size 'rough)
                  'unknown))
         (carried (if (listp since)
                      (let ((others (neomacs-mcp-undo-list-refine
                                     (neomacs-mcp-hunk-invert since))))
                        (neomacs-mcp-hunk-rebase
                         (neomacs-mcp-hunk-refine-near hunks others)
                         (neomacs-mcp-hunk-refine-near others hunks)))
                    since)))
    (if (and (consp carried)
             (neomacs-mcp-widened
               (cl-loop for (position text) in carried
                        thereis (not (neomacs-mcp-hunk-text-at-p
                                      position text)))))
        'unknown
      carried)))

(provide 'neomacs-mcp-undo-list)
;;; neomacs-mcp-undo-list.el ends here
