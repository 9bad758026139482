;;; neomacs-mcp-compare.el --- Find the differences between texts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The differences are hunks, as described in neomacs-mcp-hunk.el.
;; `replace-buffer-contents' takes quadratic time, and matches stray letters.
;; This matches blocks of lines, then lines, then words, in linear time.

;;; Code:

(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-compare-large 20000
  "The size of a text that is compared in blocks first, and never by words.")

(defun neomacs-mcp-compare--prefix-length (a b)
  "Return how many characters at the start of the strings A and B agree."
  (let ((result (compare-strings a nil nil b nil nil)))
    (if (eq result t) (length a) (1- (abs result)))))

(defun neomacs-mcp-compare--suffix-length (a b head)
  "Return how many characters at the end of A and B agree, after their HEAD."
  (let* ((a-end (length a)) (b-end (length b))
         (least 0) (most (- (min a-end b-end) head)))
    ;; Emacs compares only forwards, and reversed copies would be garbage.
    (while (< least most)
      (let ((try (/ (+ least most 1) 2)))
        (if (eq (compare-strings a (- a-end try) (- a-end least)
                                 b (- b-end try) (- b-end least))
                t)
            (setq least try)
          (setq most (1- try)))))
    least))

(defun neomacs-mcp-compare-trim (hunk)
  "Return HUNK, less the ends that agree."
  (pcase-let* ((`(,position ,from ,to) hunk)
               (head (neomacs-mcp-compare--prefix-length from to))
               (tail (neomacs-mcp-compare--suffix-length from to head)))
    (list (+ position head)
          (substring from head (- (length from) tail))
          (substring to head (- (length to) tail)))))

(defun neomacs-mcp-compare--split-blocks (text)
  "Split TEXT into a few single lines, and the text between those.
Only a line's hash decides, so two texts are cut at the same lines, and one
that is chosen once is in the text once."
  (let ((start 0) (line 0) (end 0) (blocks nil))
    (while (setq end (string-search "\n" text line))
      (when (and (> (- end line) 8)
                 (eq (% (sxhash-equal (substring text line end)) 31) 0))
        (when (< start line) (push (substring text start line) blocks))
        (push (substring text line (setq start (1+ end))) blocks))
      (setq line (1+ end)))
    (when (< start (length text)) (push (substring text start) blocks))
    (nreverse blocks)))

(defun neomacs-mcp-compare-split-lines (text &optional count)
  "Return the lines of TEXT, with their newlines, or runs of COUNT lines."
  (let ((start 0) (end 0) (size (length text)) (left (or count 1)) (lines nil))
    (while (< end size)
      (setq end (1+ (or (string-search "\n" text end) (1- size))))
      (when (or (eq (cl-decf left) 0) (eq end size))
        (push (substring text start end) lines)
        (setq start end left (or count 1))))
    (nreverse lines)))

(defun neomacs-mcp-compare--split-words (text)
  "Return the words of TEXT, and each character between them."
  (let ((start 0) (size (length text)) (words nil))
    (while (< start size)
      (push (substring text start
                       (setq start (max (1+ start)
                                        (or (string-match-p "[^[:alnum:]_]"
                                                            text start)
                                            size))))
            words))
    (nreverse words)))

(define-hash-table-test 'neomacs-mcp-compare--every-byte #'equal
  (lambda (text) (sxhash-equal (md5 text nil nil 'utf-8-emacs-unix t))))

(defun neomacs-mcp-compare--table-test (pieces)
  "Return a hash table test that spreads the list PIECES well.
Emacs hashes only some bytes of a string.  Lines that differ in the others,
as those of a table may, would take quadratic time."
  (let* ((step (/ (length pieces) 200))
         (sample (and (> step 2)
                      (delete-dups
                       (cl-loop for tail = pieces then (nthcdr step tail)
                                while tail collect (car tail))))))
    (if (< (length (delete-dups (mapcar #'sxhash-equal sample)))
           (* 0.9 (length sample)))
        'neomacs-mcp-compare--every-byte
      'equal)))

(defun neomacs-mcp-compare--line-key (line)
  "Return LINE without its indentation, or nil if only a few signs are left.
An empty line or a brace may be once in each text, and yet not be the same one."
  (let ((start 0) (size (length line)))
    (while (and (< start size) (memq (aref line start) '(?\s ?\t)))
      (setq start (1+ start)))
    (and (or (> (- size start) 4) (string-match-p "[[:alnum:]]" line))
         (if (eq start 0) line (substring line start)))))

(defun neomacs-mcp-compare--word-key (word)
  "Return WORD, unless it is a small number.
Those pass from line to line in a list."
  (and (not (string-match-p "\\`[0-9]\\{1,3\\}\\'" word)) word))

(defun neomacs-mcp-compare--anchors (old new key)
  "Return a table for the pieces that the lists OLD and NEW each have once.
The function KEY tells pieces apart, and returns nil for one that is left out.
The table has both pieces of a pair, by `eq', with (OLD-TAIL NEW-TAIL MARK).
The tails start with them, and `neomacs-mcp-compare--next-anchor' uses MARK to
note that it has seen one.  Return nil if there is no such piece."
  (let ((seen (make-hash-table :test (neomacs-mcp-compare--table-test old)
                               :size (length old)))
        (pairs nil) (table nil))
    (cl-loop for tail on old
             for name = (funcall key (car tail))
             when name do (puthash name (if (gethash name seen)
                                            t
                                          (list tail nil nil))
                                   seen))
    (cl-loop for tail on new
             for entry = (gethash (funcall key (car tail)) seen)
             when (consp entry) do
             (if (nth 1 entry)
                 (setcar entry nil)
               (setf (nth 1 entry) tail)
               (push entry pairs)))
    (dolist (entry pairs table)
      (when (car entry)
        (unless table
          (setq table (make-hash-table :test #'eq :size (* 2 (length pairs)))))
        (puthash (caar entry) entry table)
        (puthash (caadr entry) entry table)))))

(defun neomacs-mcp-compare--next-anchor (old new anchors)
  "Return the entry of ANCHORS at which OLD and NEW next agree, or nil."
  (let ((visit (list nil)) (found nil))
    (cl-flet ((meet (tail)
                    (let ((entry (and tail (gethash (car tail) anchors))))
                      (cond ((atom entry) nil)
                            ((eq (nth 2 entry) visit) entry)
                            (t (ignore (setf (nth 2 entry) visit)))))))
      (while (and anchors (or old new)
                  (not (setq found (or (meet old) (meet new)))))
        (setq old (cdr old) new (cdr new))))
    found))

(defun neomacs-mcp-compare-zip (position old new)
  "Return a hunk for each of the strings OLD, from POSITION on, and of NEW."
  (let ((hunks nil))
    (dolist (from old (nreverse hunks))
      (unless (equal from (car new))
        (push (list position from (car new)) hunks))
      (setq position (+ position (length from)) new (cdr new)))))

(defun neomacs-mcp-compare--votes (old new)
  "Return a number for each of the lines OLD, which are as many as NEW.
A word that each side has once votes with its length: for its line if that
has the same number on both sides, and otherwise against both lines."
  (let ((places (make-hash-table :test #'equal))
        (votes (make-vector (length old) 0)))
    (cl-loop for lines in (list old new) for side from 0 do
             (cl-loop for line in lines for number from 0 do
                      (dolist (word (split-string (downcase line)
                                                  "[^[:alnum:]_]+" t))
                        (let ((place (or (gethash word places)
                                         (puthash word (vector nil nil)
                                                  places))))
                          (aset place side (or (and (aref place side) t)
                                               number))))))
    (maphash (pcase-lambda (word `[,here ,there])
               (cond ((not (and (numberp here) (numberp there))))
                     ((= here there) (cl-incf (aref votes here) (length word)))
                     (t (cl-decf (aref votes here) (length word))
                        (cl-decf (aref votes there) (length word)))))
             places)
    (append votes nil)))

(defun neomacs-mcp-compare--pair (position old new)
  "Return the hunks at POSITION for the lines OLD, which are as many as NEW.
Each line gets its own, except where words show that lines have moved up or
down, as between one that was added and one that was deleted."
  (let ((votes (and (cdr old) (neomacs-mcp-compare--votes old new))))
    (cond ((cl-loop for vote in votes thereis (> vote 0))
           (cl-loop while old
                    for count = (max 1 (cl-loop for vote in votes
                                                while (<= vote 0) count t))
                    for from = (cl-loop repeat count collect (pop old))
                    nconc (neomacs-mcp-compare--pair
                           position from (cl-loop repeat count
                                                  collect (pop new)))
                    do (cl-incf position (apply #'+ (mapcar #'length from)))
                    (setq votes (nthcdr count votes))))
          ((cl-loop for vote in votes thereis (< vote 0))
           (list (list position (apply #'concat old) (apply #'concat new))))
          (t (neomacs-mcp-compare-zip position old new)))))

(defun neomacs-mcp-compare--gap (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, reversed lists of UNIT."
  (while (and old new (equal (car old) (car new)) (not (eq unit 'block)))
    (setq old (cdr old) new (cdr new)))
  (setq old (nreverse old) new (nreverse new))
  (cond ((and (eq unit 'line) (= (length old) (length new)))
         (neomacs-mcp-compare--pair position old new))
        ;; A line that the text has often, such as a brace, may be unique here.
        ((and (eq unit 'line) old new (length< old 50) (length< new 50)
              (neomacs-mcp-compare--anchors old new #'string-trim-left))
         (neomacs-mcp-compare--pieces position old new unit
                                      #'string-trim-left))
        (t (list (list position (apply #'concat old) (apply #'concat new))))))

(defun neomacs-mcp-compare--pieces (position old new unit key)
  "Return the hunks at POSITION for OLD and NEW, which are lists of UNIT.
KEY is as for `neomacs-mcp-compare--anchors'."
  (let ((anchors (neomacs-mcp-compare--anchors old new key))
        ;; The first line that differs decides where lines are added or taken
        ;; out, so a hunk keeps the blocks that have it.
        (kept (if (eq unit 'block) 1 0))
        (hunks nil))
    (while (or old new)
      (if (equal (car old) (car new))
          (setq position (+ position (length (pop old))) new (cdr new))
        (let ((anchor (neomacs-mcp-compare--next-anchor
                       (nthcdr kept old) (nthcdr kept new) anchors))
              (start position) (from nil) (to nil))
          (while (not (eq old (car anchor)))
            (cl-incf position (length (car (push (pop old) from)))))
          (while (not (eq new (nth 1 anchor)))
            (push (pop new) to))
          (push (if (or from to)
                    (neomacs-mcp-compare--gap start from to unit)
                  ;; The two differ in indentation.
                  (cl-incf position (length (car old)))
                  (list (list start (pop old) (pop new))))
                hunks))))
    (apply #'nconc (nreverse hunks))))

(defun neomacs-mcp-compare--by (hunk unit)
  "Return hunks of whole units that together have the effect of HUNK.
UNIT is `block', `line' or `word'."
  (pcase-let ((`(,position ,from ,to) hunk)
              (split (pcase unit
                       ('block #'neomacs-mcp-compare--split-blocks)
                       ('line #'neomacs-mcp-compare-split-lines)
                       ('word #'neomacs-mcp-compare--split-words))))
    (cond ((equal from to) nil)
          ((or (equal from "") (equal to "")) (list hunk))
          (t (neomacs-mcp-compare--pieces
              position (funcall split from) (funcall split to) unit
              (cond ((eq unit 'line) #'neomacs-mcp-compare--line-key)
                    ((and (eq unit 'word) (string-match-p "\n[^z-a]" from))
                     #'neomacs-mcp-compare--word-key)
                    (t #'identity)))))))

(defun neomacs-mcp-compare-large-p (hunk)
  "Return non-nil if HUNK has much text."
  (> (+ (length (nth 1 hunk)) (length (nth 2 hunk))) neomacs-mcp-compare-large))

(defun neomacs-mcp-compare--in-step (hunk)
  "Return HUNK as runs of lines, if each line seems to keep its number.
That is tried on a sample, which spares a rewrite the matching of all lines."
  (pcase-let* ((`(,position ,from ,to) hunk)
               (old (neomacs-mcp-compare-split-lines from 50))
               (new (neomacs-mcp-compare-split-lines to 50))
               (step (1+ (/ (length old) 32))))
    (and (cddr old) (= (length old) (length new))
         (= (length (neomacs-mcp-compare-split-lines (car (last old))))
            (length (neomacs-mcp-compare-split-lines (car (last new)))))
         (cl-loop for olds = old then (nthcdr step olds) while olds
                  for news = new then (nthcdr step news)
                  for line = (car (neomacs-mcp-compare-split-lines (car olds)))
                  always (or (string-prefix-p line (car news))
                             (not (string-search (concat "\n" line) to))))
         (neomacs-mcp-compare-zip position old new))))

(defun neomacs-mcp-compare-blocks (hunk)
  "Return hunks of whole lines that together have the effect of HUNK.
This is quick.  Small ones may include lines that stay."
  (cl-flet ((if-large (function hunks)
                      (mapcan (lambda (hunk)
                                (if (neomacs-mcp-compare-large-p hunk)
                                    (funcall function hunk)
                                  (list hunk)))
                              hunks)))
    (if (neomacs-mcp-compare-large-p hunk)
        (if-large (lambda (run) (neomacs-mcp-compare--by run 'line))
                  (if-large (lambda (block)
                              (or (neomacs-mcp-compare--in-step block)
                                  (list block)))
                            (neomacs-mcp-compare--by hunk 'block)))
      (list hunk))))

(defun neomacs-mcp-compare-one-line-p (text)
  "Return non-nil if TEXT has no second line."
  (>= (or (string-search "\n" text) (length text)) (1- (length text))))

(defun neomacs-mcp-compare-lines (block)
  "Return hunks of the changed lines of BLOCK.
BLOCK is from `neomacs-mcp-compare-blocks'."
  (cond ((equal (nth 1 block) (nth 2 block)) nil)
        ((or (neomacs-mcp-compare-large-p block)
             (and (neomacs-mcp-compare-one-line-p (nth 1 block))
                  (neomacs-mcp-compare-one-line-p (nth 2 block))))
         (list block))
        (t (neomacs-mcp-compare--by block 'line))))

(defun neomacs-mcp-compare-wide-p (hunk)
  "Return non-nil if HUNK may include words that stay, and that can be found."
  (and (not (neomacs-mcp-compare-large-p hunk))
       (string-match-p "[^[:alnum:]_]" (nth 1 hunk))
       (string-match-p "[^[:alnum:]_]" (nth 2 hunk))))

(defun neomacs-mcp-compare-words (hunk)
  "Return the smallest hunks for HUNK, which is trimmed and keeps no line."
  (if (neomacs-mcp-compare-wide-p hunk)
      (mapcar #'neomacs-mcp-compare-trim (neomacs-mcp-compare--by hunk 'word))
    (list hunk)))

(defun neomacs-mcp-compare-refine (block)
  "Return the smallest hunks for BLOCK, from `neomacs-mcp-compare-blocks'."
  (mapcan (lambda (line)
            (neomacs-mcp-compare-words (neomacs-mcp-compare-trim line)))
          (neomacs-mcp-compare-lines block)))

(defun neomacs-mcp-compare-differing-lines (from to)
  "Return the hunk that turns FROM, at position 1, into TO.
It leaves out the lines that agree at either end, which is quick."
  (pcase-let* ((`(,start ,middle ,_)
                (neomacs-mcp-compare-trim (list 0 from to)))
               (newline (string-search "\n" from (+ start (length middle))))
               (tail (if newline (- (length from) newline 1) 0)))
    (while (and (> start 0) (/= (aref from (1- start)) ?\n))
      (setq start (1- start)))
    (list (1+ start) (substring from start (- (length from) tail))
          (substring to start (- (length to) tail)))))

(defun neomacs-mcp-compare-texts (from to unit)
  "Return the hunks that turn FROM, at position 1, into TO.
They consist of whole units.  UNIT is `line' or `word'."
  (let ((hunk (neomacs-mcp-compare-differing-lines from to)))
    (cond ((eq unit 'line)
           (mapcan #'neomacs-mcp-compare-lines
                   (neomacs-mcp-compare-blocks hunk)))
          ((neomacs-mcp-compare-large-p hunk)
           (list (neomacs-mcp-compare-trim hunk)))
          (t (neomacs-mcp-compare--by hunk 'word)))))

(provide 'neomacs-mcp-compare)
;;; neomacs-mcp-compare.el ends here
