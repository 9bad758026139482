;;; neomacs-mcp-hunk.el --- Find and apply differences between texts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A hunk is a list (POSITION FROM TO): the string FROM, which is at POSITION,
;; becomes the string TO.  A list of hunks is in ascending order, and all its
;; positions are those before any of them is applied.

;;; Code:

(require 'neomacs-mcp-base)
(eval-when-compile (require 'cl-lib))

(defsubst neomacs-mcp-hunk-end (hunk)
  "Return where the text that HUNK replaces ends."
  (+ (car hunk) (length (nth 1 hunk))))

(defun neomacs-mcp-hunk--growth (hunk)
  "Return how many characters HUNK adds."
  (- (length (nth 2 hunk)) (length (nth 1 hunk))))

(defun neomacs-mcp-hunk-invert (hunks)
  "Return the hunks that take HUNKS back."
  (let ((shift 0))
    (mapcar (lambda (hunk)
              (prog1 (list (+ (car hunk) shift) (nth 2 hunk) (nth 1 hunk))
                (cl-incf shift (neomacs-mcp-hunk--growth hunk))))
            hunks)))

(defun neomacs-mcp-hunk-rebase (hunks others)
  "Return HUNKS as they apply after OTHERS, which are for the same text.
A hunk that both have is left out.  If one of HUNKS overlaps one of OTHERS,
return instead the position of the overlap, as it is after OTHERS."
  (let ((shift 0))
    (catch 'overlap
      (mapcan
       (lambda (hunk)
         (let ((start (car hunk)) (end (neomacs-mcp-hunk-end hunk)))
           ;; Two insertions in one place have no right order.
           (while (and others (<= (neomacs-mcp-hunk-end (car others)) start)
                       (< (caar others) end))
             (cl-incf shift (neomacs-mcp-hunk--growth (pop others))))
           (cond ((equal hunk (car others))
                  (ignore (cl-incf shift
                                   (neomacs-mcp-hunk--growth (pop others)))))
                 ((and others
                       (or (< (caar others) end)
                           (= (neomacs-mcp-hunk-end (car others)) start)))
                  (throw 'overlap (+ (caar others) shift)))
                 (t (list (cons (+ start shift) (cdr hunk)))))))
       hunks))))

(defmacro neomacs-mcp-hunk-with-many (&rest body)
  "Run BODY, and collect garbage only when the heap has doubled.
At fixed steps, the collections for very many hunks take quadratic time."
  (declare (indent 0) (debug t))
  `(let ((gc-cons-percentage 1.0))
     ,@body))

;;;; Comparing strings

;; `replace-buffer-contents' takes quadratic time, and matches stray letters.
;; This matches blocks of lines, then lines, then words, in linear time.

(defconst neomacs-mcp-hunk--large 20000
  "The size of a text that is compared in blocks first, and never by words.")

(defun neomacs-mcp-hunk--prefix-length (a b)
  "Return how many characters at the start of the strings A and B agree."
  (let ((result (compare-strings a nil nil b nil nil)))
    (if (eq result t) (length a) (1- (abs result)))))

(defun neomacs-mcp-hunk--suffix-length (a b)
  "Return how many characters at the end of the strings A and B agree."
  (if (and (length> a 1000) (length> b 1000)
           (not (equal (substring a -1000) (substring b -1000))))
      (neomacs-mcp-hunk--suffix-length (substring a -1000) (substring b -1000))
    (neomacs-mcp-hunk--prefix-length (reverse a) (reverse b))))

(defun neomacs-mcp-hunk--trim (hunk)
  "Return HUNK, less the ends that agree."
  (pcase-let* ((`(,position ,from ,to) hunk)
               (head (neomacs-mcp-hunk--prefix-length from to))
               (from (substring from head))
               (to (substring to head))
               (tail (neomacs-mcp-hunk--suffix-length from to)))
    (list (+ position head)
          (substring from 0 (- (length from) tail))
          (substring to 0 (- (length to) tail)))))

(defun neomacs-mcp-hunk--split-blocks (text)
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

(defun neomacs-mcp-hunk-split-lines (text &optional count)
  "Return the lines of TEXT, with their newlines, or runs of COUNT lines."
  (let ((start 0) (end 0) (size (length text)) (left (or count 1)) (lines nil))
    (while (< end size)
      (setq end (1+ (or (string-search "\n" text end) (1- size))))
      (when (or (eq (cl-decf left) 0) (eq end size))
        (push (substring text start end) lines)
        (setq start end left (or count 1))))
    (nreverse lines)))

(defun neomacs-mcp-hunk--split-words (text)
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

(define-hash-table-test 'neomacs-mcp-hunk--every-byte #'equal
  (lambda (text) (sxhash-equal (md5 text nil nil 'utf-8-emacs-unix t))))

(defun neomacs-mcp-hunk--table-test (pieces)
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
        'neomacs-mcp-hunk--every-byte
      'equal)))

(defun neomacs-mcp-hunk--anchors (old new)
  "Return a table for the pieces that the lists OLD and NEW each have once.
Each value is (OLD-TAIL NEW-TAIL MARK).  The tails start with the piece, and
`neomacs-mcp-hunk--next-anchor' uses MARK to note that it has seen the piece.
Return nil if they have no such piece."
  (let ((table (make-hash-table :test (neomacs-mcp-hunk--table-test old)
                                :size (length old)))
        (count 0))
    (while old
      (let ((entry (gethash (car old) table)))
        (unless (eq entry t)
          (puthash (car old) (if entry t (list old nil nil)) table)))
      (pop old))
    (while new
      (let ((entry (gethash (car new) table)))
        (cond ((atom entry))
              ((nth 1 entry) (cl-decf count) (remhash (car new) table))
              (t (cl-incf count) (setf (nth 1 entry) new))))
      (pop new))
    (and (> count 0) table)))

(defun neomacs-mcp-hunk--next-anchor (old new anchors)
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

(defun neomacs-mcp-hunk--zip (position old new)
  "Return a hunk for each of the strings OLD, from POSITION on, and of NEW."
  (let ((hunks nil))
    (dolist (from old (nreverse hunks))
      (unless (equal from (car new))
        (push (list position from (car new)) hunks))
      (setq position (+ position (length from)) new (cdr new)))))

(defun neomacs-mcp-hunk--compare-gap (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, reversed lists of UNIT."
  (while (and old new (equal (car old) (car new)) (not (eq unit 'block)))
    (setq old (cdr old) new (cdr new)))
  (setq old (nreverse old) new (nreverse new))
  (cond ((and (eq unit 'line) (= (length old) (length new)))
         (neomacs-mcp-hunk--zip position old new))
        ;; A line that the text has often, such as a brace, may be unique here.
        ((and (eq unit 'line) old new (length< old 50) (length< new 50)
              (neomacs-mcp-hunk--anchors old new))
         (neomacs-mcp-hunk--compare-pieces position old new unit))
        (t (list (list position (apply #'concat old) (apply #'concat new))))))

(defun neomacs-mcp-hunk--compare-pieces (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, which are lists of UNIT."
  (let ((anchors (neomacs-mcp-hunk--anchors old new))
        ;; The first line that differs decides where lines are added or taken
        ;; out, so a hunk keeps the blocks that have it.
        (kept (if (eq unit 'block) 1 0))
        (hunks nil))
    (while (or old new)
      (if (equal (car old) (car new))
          (setq position (+ position (length (pop old))) new (cdr new))
        (let ((anchor (neomacs-mcp-hunk--next-anchor
                       (nthcdr kept old) (nthcdr kept new) anchors))
              (start position) (from nil) (to nil))
          (while (not (eq old (car anchor)))
            (cl-incf position (length (car (push (pop old) from)))))
          (while (not (eq new (nth 1 anchor)))
            (push (pop new) to))
          (push (neomacs-mcp-hunk--compare-gap start from to unit) hunks))))
    (apply #'nconc (nreverse hunks))))

(defun neomacs-mcp-hunk--compare (hunk unit)
  "Return hunks of whole units that together have the effect of HUNK.
UNIT is `block', `line' or `word'."
  (pcase-let ((`(,position ,from ,to) hunk)
              (split (pcase unit
                       ('block #'neomacs-mcp-hunk--split-blocks)
                       ('line #'neomacs-mcp-hunk-split-lines)
                       ('word #'neomacs-mcp-hunk--split-words))))
    (cond ((equal from to) nil)
          ((or (equal from "") (equal to "")) (list hunk))
          (t (neomacs-mcp-hunk--compare-pieces position (funcall split from)
                                               (funcall split to) unit)))))

(defun neomacs-mcp-hunk--large-p (hunk)
  "Return non-nil if HUNK has much text."
  (> (+ (length (nth 1 hunk)) (length (nth 2 hunk))) neomacs-mcp-hunk--large))

(defun neomacs-mcp-hunk--in-step (hunk)
  "Return HUNK as runs of lines, if each line seems to keep its number.
That is tried on a sample, which spares a rewrite the matching of all lines."
  (pcase-let* ((`(,position ,from ,to) hunk)
               (old (neomacs-mcp-hunk-split-lines from 50))
               (new (neomacs-mcp-hunk-split-lines to 50))
               (step (1+ (/ (length old) 32))))
    (and (cddr old) (= (length old) (length new))
         (= (length (neomacs-mcp-hunk-split-lines (car (last old))))
            (length (neomacs-mcp-hunk-split-lines (car (last new)))))
         (cl-loop for olds = old then (nthcdr step olds) while olds
                  for news = new then (nthcdr step news)
                  for line = (car (neomacs-mcp-hunk-split-lines (car olds)))
                  always (or (string-prefix-p line (car news))
                             (not (string-search (concat "\n" line) to))))
         (neomacs-mcp-hunk--zip position old new))))

(defun neomacs-mcp-hunk-blocks (hunk)
  "Return hunks of whole lines that together have the effect of HUNK.
This is quick.  Small ones may include lines that stay."
  (cl-flet ((if-large (function hunks)
              (mapcan (lambda (hunk)
                        (if (neomacs-mcp-hunk--large-p hunk)
                            (funcall function hunk)
                          (list hunk)))
                      hunks)))
    (if (neomacs-mcp-hunk--large-p hunk)
        (if-large (lambda (run) (neomacs-mcp-hunk--compare run 'line))
                  (if-large (lambda (block)
                              (or (neomacs-mcp-hunk--in-step block)
                                  (list block)))
                            (neomacs-mcp-hunk--compare hunk 'block)))
      (list hunk))))

(defun neomacs-mcp-hunk-lines (block)
  "Return hunks of the changed lines of BLOCK, from `neomacs-mcp-hunk-blocks'."
  (cl-flet ((one-line-p (text)
              (>= (or (string-search "\n" text) (length text))
                  (1- (length text)))))
    (cond ((equal (nth 1 block) (nth 2 block)) nil)
          ((or (neomacs-mcp-hunk--large-p block)
               (and (one-line-p (nth 1 block)) (one-line-p (nth 2 block))))
           (list block))
          (t (neomacs-mcp-hunk--compare block 'line)))))

(defun neomacs-mcp-hunk-wide-p (hunk)
  "Return non-nil if HUNK may include words that stay, and that can be found."
  (and (not (neomacs-mcp-hunk--large-p hunk))
       (string-match-p "[^[:alnum:]_]" (nth 1 hunk))
       (string-match-p "[^[:alnum:]_]" (nth 2 hunk))))

(defun neomacs-mcp-hunk--words (hunk)
  "Return the smallest hunks for HUNK, which is trimmed and keeps no line."
  (if (neomacs-mcp-hunk-wide-p hunk)
      (mapcar #'neomacs-mcp-hunk--trim (neomacs-mcp-hunk--compare hunk 'word))
    (list hunk)))

(defun neomacs-mcp-hunk--refine (block)
  "Return the smallest hunks for BLOCK, from `neomacs-mcp-hunk-blocks'."
  (mapcan (lambda (line)
            (neomacs-mcp-hunk--words (neomacs-mcp-hunk--trim line)))
          (neomacs-mcp-hunk-lines block)))

(defun neomacs-mcp-hunk-differing-lines (from to)
  "Return the hunk that turns FROM, at position 1, into TO.
It leaves out the lines that agree at either end, which is quick."
  (pcase-let* ((`(,start ,middle ,_) (neomacs-mcp-hunk--trim (list 0 from to)))
               (newline (string-search "\n" from (+ start (length middle))))
               (tail (if newline (- (length from) newline 1) 0)))
    (while (and (> start 0) (/= (aref from (1- start)) ?\n))
      (setq start (1- start)))
    (list (1+ start) (substring from start (- (length from) tail))
          (substring to start (- (length to) tail)))))

(defun neomacs-mcp-hunk-whole-differences (from to unit)
  "Return the hunks that turn FROM, at position 1, into TO.
They consist of whole units.  UNIT is `line' or `word'."
  (let ((hunk (neomacs-mcp-hunk-differing-lines from to)))
    (cond ((eq unit 'line)
           (mapcan #'neomacs-mcp-hunk-lines (neomacs-mcp-hunk-blocks hunk)))
          ((neomacs-mcp-hunk--large-p hunk)
           (list (neomacs-mcp-hunk--trim hunk)))
          (t (neomacs-mcp-hunk--compare hunk 'word)))))

;;;; Wide hunks

;; Comparing words, and making and recording each hunk, takes so long that keys
;; would wait for a change in very many places.  Therefore such a change has
;; wide hunks, which include text that stays.  One is refined only where that
;; matters: if something is attached to its text, or another change touches it.

(defconst neomacs-mcp-hunk--max-lines 250
  "How many changed lines get a hunk each.  Later ones are joined.")

(defun neomacs-mcp-hunk-many-p (hunks)
  "Return non-nil if HUNKS replace so much that some may be wide."
  (or (nthcdr 200 hunks)
      (> (cl-loop for (_ from to) in hunks
                  unless (or (equal from "") (equal to ""))
                  sum (+ (length from) (length to)))
         6000)))

(defun neomacs-mcp-hunk-joined-p (hunks)
  "Return non-nil if some of HUNKS may include whole lines that stay."
  (cl-loop for (_ from) in (nthcdr neomacs-mcp-hunk--max-lines hunks)
           thereis (string-search "\n" from)))

(defun neomacs-mcp-hunk--join (hunks text-between)
  "Return HUNKS, with those that are near joined.
The function TEXT-BETWEEN gives the old text between two positions."
  (cl-loop
   while hunks collect
   (let* ((start (caar hunks)) (end start) (size 0) (parts nil))
     (while (and hunks (< (- (caar hunks) end) 1000)
                 (pcase-let ((`(,position ,from ,to) (car hunks)))
                   (setq size (+ size (* 2 (- position end))
                                 (length from) (length to)))
                   (when (or (not parts) (< size (/ neomacs-mcp-hunk--large 2)))
                     (when (< end position)
                       (push (funcall text-between end position) parts))
                     (push to parts)
                     (setq end (+ position (length from))))))
       (pop hunks))
     (list start (funcall text-between start end)
           (apply #'concat (nreverse parts))))))

(defsubst neomacs-mcp-hunk--shorter (hunk)
  "Return the length of the shorter of the two texts of HUNK."
  (min (length (nth 1 hunk)) (length (nth 2 hunk))))

(defun neomacs-mcp-hunk--cut (text count)
  "Return TEXT in COUNT pieces of whole lines, and of about the same size."
  (cl-loop with size = (length text)
           for part from 1 to count
           for start = 0 then end
           for share = (max start (/ (* part size) count))
           for end = (1+ (or (string-search "\n" text share) (1- size)))
           collect (substring text start end)))

(defun neomacs-mcp-hunk--divide (block)
  "Return BLOCK as a list of hunks, which are several if it is large.
No line of it stays then, and this keeps each place near where it was."
  (let ((count (/ (neomacs-mcp-hunk--shorter block) 4000)))
    (if (and (> count 1) (neomacs-mcp-hunk--large-p block))
        (neomacs-mcp-hunk--zip (car block)
                               (neomacs-mcp-hunk--cut (nth 1 block) count)
                               (neomacs-mcp-hunk--cut (nth 2 block) count))
      (list block))))

(defun neomacs-mcp-hunk-tighten (blocks &optional text-between made)
  "Return hunks that do as BLOCKS, from `neomacs-mcp-hunk-blocks', do.
They touch little else, but if they are many, some may be wide.  Those are
joined if TEXT-BETWEEN is a function that gives the old text between two
positions.  MADE is the number of hunks that the change has before them."
  (let ((room (- neomacs-mcp-hunk--max-lines (or made 0)))
        (lines nil) (hunks nil))
    (when text-between
      (setq blocks (mapcan #'neomacs-mcp-hunk--divide blocks)))
    (while (and (> room 0) (or lines blocks))
      (if (not lines)
          (setq lines (neomacs-mcp-hunk-lines (pop blocks)))
        (push (neomacs-mcp-hunk--trim (pop lines)) hunks)
        (cl-decf room (1+ (/ (neomacs-mcp-hunk--shorter (car hunks)) 200)))))
    (setq hunks (nreverse hunks) blocks (nconc lines blocks))
    (cond ((and (> room 0) (not (neomacs-mcp-hunk-many-p hunks)))
           (mapcan #'neomacs-mcp-hunk--words hunks))
          (t (nconc hunks
                    (cl-loop for block in (if text-between
                                              (neomacs-mcp-hunk--join
                                               blocks text-between)
                                            blocks)
                             unless (equal (nth 1 block) (nth 2 block))
                             collect (neomacs-mcp-hunk--trim block)))))))

(defun neomacs-mcp-hunk-differences (position from to)
  "Return the hunks that turn FROM, at POSITION, into TO.
They are as from `neomacs-mcp-hunk-tighten'."
  (neomacs-mcp-hunk-tighten (neomacs-mcp-hunk-blocks (list position from to))
                            (lambda (start end)
                              (substring from (- start position)
                                         (- end position)))))

(defun neomacs-mcp-hunk-from-replacements (replacements &optional made)
  "Return the hunks for REPLACEMENTS in this buffer: (START END TEXT) in order.
MADE is as for `neomacs-mcp-hunk-tighten'."
  (neomacs-mcp-hunk-with-many
    (neomacs-mcp-hunk-tighten
     (mapcan (pcase-lambda (`(,start ,end ,text))
               (neomacs-mcp-hunk-blocks
                (list start (buffer-substring-no-properties start end) text)))
             replacements)
     #'buffer-substring-no-properties made)))

(defun neomacs-mcp-hunk-map-near (function hunks others)
  "Return HUNKS, with FUNCTION's hunks for each that one of OTHERS touches."
  (mapcan (lambda (hunk)
            (while (and others
                        (< (neomacs-mcp-hunk-end (car others)) (car hunk)))
              (pop others))
            (if (and others (<= (caar others) (neomacs-mcp-hunk-end hunk)))
                (funcall function hunk)
              (list hunk)))
          hunks))

(defun neomacs-mcp-hunk-refine-near (hunks others)
  "Return HUNKS, with the wide ones refined that one of OTHERS touches."
  (if (and others (neomacs-mcp-hunk-many-p hunks))
      (neomacs-mcp-hunk-map-near #'neomacs-mcp-hunk--refine hunks others)
    hunks))

;;;; Applying

(defun neomacs-mcp-hunk-patch (text position hunks)
  "Return TEXT, which starts at POSITION, with HUNKS applied."
  (let ((index 0))
    (apply #'concat
           (nconc (mapcan (lambda (hunk)
                            (prog1 (list (substring text index
                                                    (- (car hunk) position))
                                         (nth 2 hunk))
                              (setq index (- (neomacs-mcp-hunk-end hunk)
                                             position))))
                          hunks)
                  (list (substring text index))))))

(defun neomacs-mcp-hunk-text-at-p (position text)
  "Return non-nil if the current buffer has TEXT at POSITION."
  (let ((end (+ position (length text))))
    (and (<= (point-min) position end (point-max))
         (equal text (buffer-substring-no-properties position end)))))

(defconst neomacs-mcp-hunk--max-announced 20
  "The most hunks for which the change hooks run one by one.")

(defun neomacs-mcp-hunk--apply-one (hunk)
  "Apply HUNK to the current, widened buffer."
  (pcase-let ((`(,position ,from ,to) hunk))
    (goto-char (+ position (length from)))
    ;; In this order, markers at either end of FROM stay on their side.
    (if (equal from "") (insert to) (insert-before-markers to))
    (unless (neomacs-mcp-hunk-text-at-p position from)
      (neomacs-mcp-fail "A change hook of %s moved the text that was being \
edited.  Make one edit at a time." (buffer-name)))
    (delete-region position (+ position (length from)))))

(defun neomacs-mcp-hunk--bare-p (start end)
  "Return non-nil if START to END has no text property and no overlay's end.
The properties that Font Lock will put back do not count."
  (and (>= (next-overlay-change start) end)
       (cl-loop with cached = (and font-lock-mode font-lock-defaults
                                   '(fontified face syntax-table))
                for at = start then (next-property-change at nil end)
                while (< at end)
                always (cl-loop for (name) on (text-properties-at at) by #'cddr
                                always (memq name (or cached '(fontified)))))))

(defun neomacs-mcp-hunk--try-wide (hunk)
  "Apply HUNK and return t, unless that disturbs markers or properties."
  (when (and (listp buffer-undo-list)
             (neomacs-mcp-hunk--bare-p (car hunk) (neomacs-mcp-hunk-end hunk)))
    (let ((tail buffer-undo-list))
      (neomacs-mcp-hunk--apply-one hunk)
      ;; Only the undo list tells which markers some text had.
      (let ((entries (remq nil (cl-loop for cell on buffer-undo-list
                                        until (eq cell tail)
                                        collect (car cell)))))
        (or (cl-loop for entry in entries
                     ;; One at an end is in place.  Emacs itself leaves one
                     ;; there, when it counts the bytes of non-ASCII text.
                     never (and (markerp (car-safe entry))
                                (< (abs (cdr entry)) (length (nth 1 hunk)))))
            (ignore (primitive-undo 1 entries)
                    (setq buffer-undo-list tail)))))))

(defun neomacs-mcp-hunk--apply-each (hunks)
  "Apply HUNKS to the current, widened buffer, last first."
  (let ((many (neomacs-mcp-hunk-many-p hunks)))
    (dolist (hunk (reverse hunks))
      (cond ((not (and many (neomacs-mcp-hunk-wide-p hunk)))
             (neomacs-mcp-hunk--apply-one hunk))
            ((not (neomacs-mcp-hunk--try-wide hunk))
             (mapc #'neomacs-mcp-hunk--apply-one
                   (nreverse (neomacs-mcp-hunk--refine hunk))))))))

(defun neomacs-mcp-hunk--apply-together (hunks)
  "Apply HUNKS to the current, widened buffer, and run the change hooks once."
  (let ((failure nil))
    (combine-change-calls (caar hunks) (neomacs-mcp-hunk-end (car (last hunks)))
      ;; The hooks must learn of the part that was done.
      (condition-case err
          (neomacs-mcp-hunk--apply-each hunks)
        (error (setq failure err))))
    (when failure
      (signal (car failure) (cdr failure)))))

(defun neomacs-mcp-hunk-apply (hunks)
  "Apply HUNKS to the current buffer, keeping point, region and narrowing."
  (let ((deactivate-mark nil))
    (neomacs-mcp-widened
      ;; The hooks of some modes take milliseconds.  But Org would take one wide
      ;; change among its folds for new text, and fold it.
      (if (and (nthcdr neomacs-mcp-hunk--max-announced hunks)
               (or (derived-mode-p 'prog-mode)
                   (and (derived-mode-p 'text-mode)
                        (not (get-char-property 1 'invisible))
                        (= (next-single-char-property-change 1 'invisible)
                           (point-max)))))
          (neomacs-mcp-hunk--apply-together hunks)
        (neomacs-mcp-hunk--apply-each hunks)))))

(provide 'neomacs-mcp-hunk)
;;; neomacs-mcp-hunk.el ends here
