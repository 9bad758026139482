;;; neomacs-mcp-hunks.el --- Find and apply differences between texts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A hunk is a list (POSITION FROM TO): the string FROM, which is at POSITION,
;; becomes the string TO.  A list of hunks is in ascending order, and all its
;; positions are those before any of them is applied.
;;
;; Hunks come from comparing two strings, or from a buffer's undo list, which
;; Emacs keeps anyway: following a buffer needs no hook, marker or copy.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-position)
(eval-when-compile (require 'cl-lib))

(declare-function evil-refresh-undo-step "ext:evil-common")

(defvar evil-undo-list-pointer)

(defun neomacs-mcp-hunk-end (hunk)
  "Return where the text that HUNK replaces ends."
  (+ (car hunk) (length (nth 1 hunk))))

(defun neomacs-mcp-hunks--growth (hunk)
  "Return how many characters HUNK adds."
  (- (length (nth 2 hunk)) (length (nth 1 hunk))))

(defun neomacs-mcp-invert-hunks (hunks)
  "Return the hunks that take HUNKS back."
  (let ((shift 0))
    (mapcar (lambda (hunk)
              (prog1 (list (+ (car hunk) shift) (nth 2 hunk) (nth 1 hunk))
                (cl-incf shift (neomacs-mcp-hunks--growth hunk))))
            hunks)))

(defmacro neomacs-mcp-with-many-hunks (&rest body)
  "Run BODY, and collect garbage only when the heap has doubled.
At fixed steps, the collections for very many hunks take quadratic time."
  (declare (indent 0) (debug t))
  `(let ((gc-cons-percentage 1.0))
     ,@body))

;;;; Comparing strings

;; `replace-buffer-contents' takes quadratic time, and matches stray letters.
;; This matches lines, then words, in linear time.

(defvar neomacs-mcp-hunks--max-word-chars 20000
  "The longest run of changed lines that is compared word by word.")

(defconst neomacs-mcp-hunks--max-fine-chars (* 256 1024)
  "The longest text in which any lines are compared word by word.")

(defun neomacs-mcp-hunks--prefix-length (a b)
  "Return how many characters at the start of the strings A and B agree."
  (let ((result (compare-strings a nil nil b nil nil)))
    (if (eq result t) (length a) (1- (abs result)))))

(defun neomacs-mcp-hunks--trim (position from to)
  "Return the hunk at POSITION for FROM and TO, less the ends that agree."
  (let* ((head (neomacs-mcp-hunks--prefix-length from to))
         (from (substring from head))
         (to (substring to head))
         (tail (neomacs-mcp-hunks--prefix-length (reverse from) (reverse to))))
    (list (+ position head)
          (substring from 0 (- (length from) tail))
          (substring to 0 (- (length to) tail)))))

(defun neomacs-mcp-hunks--split (text find-end)
  "Return TEXT in pieces.  FIND-END gives the end of the one at an index, or nil."
  (let ((start 0) (pieces nil))
    (while (< start (length text))
      (push (substring text start
                       (setq start (or (funcall find-end start) (length text))))
            pieces))
    (nreverse pieces)))

(defun neomacs-mcp-split-lines (text)
  "Return the lines of TEXT, with their newlines."
  (neomacs-mcp-hunks--split
   text (lambda (start)
          (let ((newline (string-search "\n" text start)))
            (and newline (1+ newline))))))

(defun neomacs-mcp-hunks--split-words (text)
  "Return the words of TEXT, and each character between them."
  (neomacs-mcp-hunks--split
   text (lambda (start)
          (let ((end (string-match-p "[^[:alnum:]_]" text start)))
            (and end (max end (1+ start)))))))

(defun neomacs-mcp-hunks--anchors (old new)
  "Return a table for the pieces that the lists OLD and NEW each have once.
It gives a list of the tails of both that start with the piece, and of
room for `neomacs-mcp-hunks--next-anchor' to note that it has been there."
  (let ((table (make-hash-table :test #'equal :size (length old))))
    (cl-loop for tail on old
             do (puthash (car tail) (if (gethash (car tail) table) t (list tail nil nil))
                         table))
    (cl-loop for tail on new
             for entry = (gethash (car tail) table)
             when (consp entry)
             do (if (nth 1 entry) (remhash (car tail) table) (setf (nth 1 entry) tail)))
    table))

(defun neomacs-mcp-hunks--next-anchor (old new anchors)
  "Return the entry of ANCHORS at which OLD and NEW next agree, or nil."
  (let ((visit (list nil)) (found nil))
    (cl-flet ((meet (tail)
                (let ((entry (and tail (gethash (car tail) anchors))))
                  (cond ((atom entry) nil)
                        ((eq (nth 2 entry) visit) entry)
                        (t (ignore (setf (nth 2 entry) visit)))))))
      (while (and (or old new) (not (setq found (or (meet old) (meet new)))))
        (setq old (cdr old) new (cdr new))))
    found))

(defun neomacs-mcp-hunks--compare-gap (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, reversed lists of UNIT."
  (while (and old new (equal (car old) (car new)))
    (setq old (cdr old) new (cdr new)))
  (cl-flet ((finer (from to)
              (prog1 (neomacs-mcp-hunks--compare position from to
                                                 (and (eq unit 'line) 'word))
                (cl-incf position (length from)))))
    (if (and (eq unit 'line) (= (length old) (length new)))
        (cl-loop for from in (nreverse old) for to in (nreverse new)
                 nconc (finer from to))
      (finer (apply #'concat (nreverse old)) (apply #'concat (nreverse new))))))

(defun neomacs-mcp-hunks--compare-pieces (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, which are lists of UNIT."
  (let ((anchors (neomacs-mcp-hunks--anchors old new))
        (hunks nil))
    (while (or old new)
      (if (equal (car old) (car new))
          (setq position (+ position (length (pop old))) new (cdr new))
        (let ((anchor (neomacs-mcp-hunks--next-anchor old new anchors))
              (start position) (from nil) (to nil))
          (while (not (eq old (car anchor)))
            (cl-incf position (length (car (push (pop old) from)))))
          (while (not (eq new (nth 1 anchor)))
            (push (pop new) to))
          (push (neomacs-mcp-hunks--compare-gap start from to unit) hunks))))
    (apply #'nconc (nreverse hunks))))

(defun neomacs-mcp-hunks--compare (position from to unit)
  "Return the hunks that turn FROM, at POSITION, into TO.
UNIT is `line', `word' or nil: the largest pieces to match."
  (cond ((equal from to) nil)
        ((or (equal from "") (equal to "")) (list (list position from to)))
        ((or (eq unit 'line)
             (and unit (< (+ (length from) (length to))
                          neomacs-mcp-hunks--max-word-chars)))
         (let ((split (if (eq unit 'line)
                          #'neomacs-mcp-split-lines
                        #'neomacs-mcp-hunks--split-words)))
           (neomacs-mcp-hunks--compare-pieces position (funcall split from)
                                              (funcall split to) unit)))
        (t (list (neomacs-mcp-hunks--trim position from to)))))

(defun neomacs-mcp-differences (position from to)
  "Return the hunks that turn FROM, at POSITION, into TO, and touch little else."
  (let ((neomacs-mcp-hunks--max-word-chars
         (if (> (length from) neomacs-mcp-hunks--max-fine-chars)
             0
           neomacs-mcp-hunks--max-word-chars)))
    (neomacs-mcp-hunks--compare
     position from to
     (cond ((or (string-search "\n" from) (string-search "\n" to)) 'line)
           ((and (string-match-p "[^[:alnum:]_]" from) (string-match-p "[^[:alnum:]_]" to))
            'word)))))

;;;; Applying

(defun neomacs-mcp-text-at-p (position text)
  "Return non-nil if the current buffer has TEXT at POSITION."
  (let ((end (+ position (length text))))
    (and (<= (point-min) position end (point-max))
         (equal text (buffer-substring-no-properties position end)))))

(defconst neomacs-mcp-hunks--max-announced 20
  "The most hunks in source code for which the change hooks run one by one.")

(defun neomacs-mcp-hunks--apply-each (hunks)
  "Apply HUNKS to the current, widened buffer, last first."
  (pcase-dolist (`(,position ,from ,to) (reverse hunks))
    (goto-char (+ position (length from)))
    ;; In this order, markers at either end of FROM stay on their side.
    (if (equal from "") (insert to) (insert-before-markers to))
    (unless (neomacs-mcp-text-at-p position from)
      (neomacs-mcp-fail "A change hook of %s moved the text that was being edited.  \
Make one edit at a time." (buffer-name)))
    (delete-region position (+ position (length from)))))

(defun neomacs-mcp-hunks--apply-together (hunks)
  "Apply HUNKS to the current, widened buffer, and run the change hooks once."
  (let ((failure nil))
    (combine-change-calls (caar hunks) (neomacs-mcp-hunk-end (car (last hunks)))
      ;; The hooks must learn of the part that was done.
      (condition-case err
          (neomacs-mcp-hunks--apply-each hunks)
        (error (setq failure err))))
    (when failure
      (signal (car failure) (cdr failure)))))

(defun neomacs-mcp-apply-hunks (hunks)
  "Apply HUNKS to the current buffer, keeping point, region and narrowing."
  (let ((deactivate-mark nil))
    (neomacs-mcp-widened
      ;; The hooks of some languages take milliseconds.  But Org would take one
      ;; wide change for new text, and fold it.
      (if (and (nthcdr neomacs-mcp-hunks--max-announced hunks) (derived-mode-p 'prog-mode))
          (neomacs-mcp-hunks--apply-together hunks)
        (neomacs-mcp-hunks--apply-each hunks)))))

;;;; Reading the undo list

(defmacro neomacs-mcp-keeping-undo (&rest body)
  "Run BODY, during which garbage collection does not shorten undo lists."
  (declare (indent 0) (debug t))
  `(let ((undo-limit most-positive-fixnum)
         (undo-strong-limit most-positive-fixnum)
         (undo-outer-limit nil))
     ,@body))

(defun neomacs-mcp-undo-boundary ()
  "End the undo step, also within an insertion of Evil, which would join them."
  (undo-boundary)
  (when (and (bound-and-true-p evil-undo-list-pointer) (consp buffer-undo-list))
    (evil-refresh-undo-step)
    (undo-boundary)
    (setq evil-undo-list-pointer (or buffer-undo-list t))))

(defun neomacs-mcp-newest-undo-entry ()
  "Return the undo list of the current buffer, from its newest real entry."
  (let ((tail buffer-undo-list))
    (while (and (cdr-safe tail) (not (car tail)))
      (setq tail (cdr tail)))
    tail))

(defun neomacs-mcp-combined-entries (entry)
  "Return the undo entries that `combine-change-calls' has wrapped in ENTRY."
  (pcase entry
    (`(apply ,(pred integerp) ,_ ,_ ,_ ,_ ,_ ,(and (pred consp) inner)) inner)))

;; An earlier text is modelled as a list of pieces: strings, and ranges
;; (BEGINNING . END) of the present text.  It is held open at one place, since
;; one change is mostly near the last.

(cl-defstruct (neomacs-mcp-hunks--past (:constructor neomacs-mcp-hunks--past (after))
                                       (:copier nil))
  "An earlier text: the pieces BEFORE position AT, nearest first, and AFTER it."
  before after (at 1))

(defsubst neomacs-mcp-hunks--size (piece)
  "Return the number of characters in PIECE."
  (if (stringp piece) (length piece) (- (cdr piece) (car piece))))

(defun neomacs-mcp-hunks--limit-first (pieces limit)
  "Split the first of PIECES in place, if it has more than LIMIT characters."
  (let ((piece (or (car pieces) (throw 'neomacs-mcp-hunks--unknown 'unknown))))
    (cond ((<= (neomacs-mcp-hunks--size piece) limit))
          ((stringp piece)
           (push (substring piece limit) (cdr pieces))
           (setcar pieces (substring piece 0 limit)))
          (t (push (cons (+ (car piece) limit) (cdr piece)) (cdr pieces))
             (setcdr piece (+ (car piece) limit))))))

(defun neomacs-mcp-hunks--seek (past position)
  "Open PAST at POSITION."
  (let ((at (neomacs-mcp-hunks--past-at past))
        (before (neomacs-mcp-hunks--past-before past))
        (after (neomacs-mcp-hunks--past-after past)))
    ;; Moving the cells themselves makes no garbage.
    (while (> at position)
      (cl-rotatef after before (cdr before))
      (cl-decf at (neomacs-mcp-hunks--size (car after))))
    (while (< at position)
      (unless (and after (<= (neomacs-mcp-hunks--size (car after)) (- position at)))
        (neomacs-mcp-hunks--limit-first after (- position at)))
      (cl-rotatef before after (cdr after))
      (cl-incf at (neomacs-mcp-hunks--size (car before))))
    (setf (neomacs-mcp-hunks--past-at past) at
          (neomacs-mcp-hunks--past-before past) before
          (neomacs-mcp-hunks--past-after past) after)))

(defun neomacs-mcp-hunks--rewind (past entries tail)
  "Take PAST back through the undo ENTRIES, as far as their TAIL."
  (while (not (eq entries tail))
    (pcase (if (consp entries)
               (pop entries)
             (throw 'neomacs-mcp-hunks--unknown 'unknown))
      (`(,(and (pred integerp) beginning) . ,end)
       (neomacs-mcp-hunks--seek past beginning)
       (while (< beginning end)
         (neomacs-mcp-hunks--limit-first (neomacs-mcp-hunks--past-after past) (- end beginning))
         (cl-decf end (neomacs-mcp-hunks--size
                       (pop (neomacs-mcp-hunks--past-after past))))))
      (`(,(and (pred stringp) text) . ,position)
       (neomacs-mcp-hunks--seek past (abs position))
       (push (substring-no-properties text) (neomacs-mcp-hunks--past-after past)))
      (entry (neomacs-mcp-hunks--rewind past (neomacs-mcp-combined-entries entry) nil)))))

(defun neomacs-mcp-hunks--of-pieces (pieces)
  "Return the hunks that turn the current, widened buffer into PIECES."
  (let ((position 1) (strings nil))
    (mapcan (lambda (piece)
              (if (stringp piece)
                  (ignore (push piece strings))
                (prog1 (and (or strings (< position (car piece)))
                            (list (list position
                                        (buffer-substring-no-properties position (car piece))
                                        (apply #'concat (nreverse strings)))))
                  (setq position (cdr piece) strings nil))))
            (append pieces (list (cons (point-max) (point-max)))))))

(defun neomacs-mcp-hunks--refine (hunks)
  "Return hunks that do as HUNKS, and touch little else."
  (mapcan (lambda (hunk) (apply #'neomacs-mcp-differences hunk)) hunks))

(defun neomacs-mcp-hunks-back-to (tail size &optional rough)
  "Return the hunks that take the current buffer back to an earlier text.
At that time its undo list was TAIL, and it had SIZE characters.  Return
`unknown' if the undo list does not tell.  ROUGH hunks cover all that was
touched, even if it came out the same."
  (catch 'neomacs-mcp-hunks--unknown
    (neomacs-mcp-widened
      (let ((past (neomacs-mcp-hunks--past (list (cons 1 (point-max))))))
        (neomacs-mcp-hunks--rewind past buffer-undo-list tail)
        (let ((pieces (nconc (nreverse (neomacs-mcp-hunks--past-before past))
                             (neomacs-mcp-hunks--past-after past))))
          (cond ((/= size (apply #'+ (mapcar #'neomacs-mcp-hunks--size pieces))) 'unknown)
                (rough (neomacs-mcp-hunks--of-pieces pieces))
                (t (neomacs-mcp-hunks--refine (neomacs-mcp-hunks--of-pieces pieces)))))))))

(defun neomacs-mcp-hunks--rebase (hunks others)
  "Return HUNKS as they apply after OTHERS, which are for the same text.
A hunk that both have is left out.  If two others overlap, return instead
the position of that after OTHERS."
  (let ((shift 0))
    (catch 'overlap
      (mapcan
       (lambda (hunk)
         (let ((start (car hunk)) (end (neomacs-mcp-hunk-end hunk)))
           ;; Two insertions in one place have no right order.
           (while (and others (<= (neomacs-mcp-hunk-end (car others)) start)
                       (< (caar others) end))
             (cl-incf shift (neomacs-mcp-hunks--growth (pop others))))
           (cond ((equal hunk (car others))
                  (ignore (cl-incf shift (neomacs-mcp-hunks--growth (pop others)))))
                 ((and others (or (< (caar others) end)
                                  (= (neomacs-mcp-hunk-end (car others)) start)))
                  (throw 'overlap (+ (caar others) shift)))
                 (t (list (cons (+ start shift) (cdr hunk)))))))
       hunks))))

(defun neomacs-mcp-carry-hunks (hunks tail size)
  "Return HUNKS, which are for an earlier text, as they apply to the present one.
TAIL and SIZE are as for `neomacs-mcp-hunks-back-to'.  Return instead the
position of a later change that overlaps, or `unknown'."
  (let* ((since (if (listp tail) (neomacs-mcp-hunks-back-to tail size 'rough) 'unknown))
         (carried (if (listp since)
                      (neomacs-mcp-hunks--rebase
                       hunks (neomacs-mcp-hunks--refine (neomacs-mcp-invert-hunks since)))
                    since)))
    (if (and (consp carried)
             (neomacs-mcp-widened
               (cl-loop for (position text) in carried
                        thereis (not (neomacs-mcp-text-at-p position text)))))
        'unknown
      carried)))

(provide 'neomacs-mcp-hunks)
;;; neomacs-mcp-hunks.el ends here
