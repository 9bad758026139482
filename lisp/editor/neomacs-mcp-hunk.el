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
;; This matches lines, then words, in linear time.

(defconst neomacs-mcp-hunk--max-word-chars 20000
  "The longest run of changed lines that is compared word by word.")

(defvar neomacs-mcp-hunk--finest nil
  "The unit, `line' or `word', that hunks must not divide, or nil.")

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

(defun neomacs-mcp-hunk--trim (position from to)
  "Return the hunk at POSITION for FROM and TO, less the ends that agree."
  (let* ((head (neomacs-mcp-hunk--prefix-length from to))
         (from (substring from head))
         (to (substring to head))
         (tail (neomacs-mcp-hunk--suffix-length from to)))
    (list (+ position head)
          (substring from 0 (- (length from) tail))
          (substring to 0 (- (length to) tail)))))

(defun neomacs-mcp-hunk-split-lines (text)
  "Return the lines of TEXT, with their newlines."
  (let ((start 0) (size (length text)) (lines nil))
    (while (< start size)
      (push (substring text start
                       (setq start (1+ (or (string-search "\n" text start)
                                           (1- size)))))
            lines))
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

(defun neomacs-mcp-hunk--compare-finer (position from to unit)
  "Return the hunks at POSITION for FROM and TO, which have no UNIT in common."
  (cond ((equal from to) nil)
        ((eq unit neomacs-mcp-hunk--finest) (list (list position from to)))
        (t (neomacs-mcp-hunk--compare position from to
                                      (and (eq unit 'line) 'word)))))

(defun neomacs-mcp-hunk--compare-gap (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, reversed lists of UNIT."
  (while (and old new (equal (car old) (car new)))
    (setq old (cdr old) new (cdr new)))
  (setq old (nreverse old) new (nreverse new))
  (cond ((and (eq unit 'line) (= (length old) (length new)))
         (mapcan (lambda (from)
                   (prog1 (neomacs-mcp-hunk--compare-finer position from
                                                           (pop new) unit)
                     (cl-incf position (length from))))
                 old))
        ;; A line that the text has often, such as a brace, may be unique here.
        ((and (eq unit 'line) old new (length< old 50) (length< new 50)
              (neomacs-mcp-hunk--anchors old new))
         (neomacs-mcp-hunk--compare-pieces position old new unit))
        (t (neomacs-mcp-hunk--compare-finer position (apply #'concat old)
                                            (apply #'concat new) unit))))

(defun neomacs-mcp-hunk--compare-pieces (position old new unit)
  "Return the hunks at POSITION for OLD and NEW, which are lists of UNIT."
  (let ((anchors (neomacs-mcp-hunk--anchors old new))
        (hunks nil))
    (while (or old new)
      (if (equal (car old) (car new))
          (setq position (+ position (length (pop old))) new (cdr new))
        (let ((anchor (neomacs-mcp-hunk--next-anchor old new anchors))
              (start position) (from nil) (to nil))
          (while (not (eq old (car anchor)))
            (cl-incf position (length (car (push (pop old) from)))))
          (while (not (eq new (nth 1 anchor)))
            (push (pop new) to))
          (push (neomacs-mcp-hunk--compare-gap start from to unit) hunks))))
    (apply #'nconc (nreverse hunks))))

(defun neomacs-mcp-hunk--compare (position from to unit)
  "Return the hunks that turn FROM, at POSITION, into TO.
UNIT is `line', `word' or nil: the largest pieces to match."
  (cond ((equal from to) nil)
        ((or (equal from "") (equal to "")) (list (list position from to)))
        ((or (eq unit 'line)
             (and unit (< (+ (length from) (length to))
                          neomacs-mcp-hunk--max-word-chars)))
         (let ((split (if (eq unit 'line)
                          #'neomacs-mcp-hunk-split-lines
                        #'neomacs-mcp-hunk--split-words)))
           (neomacs-mcp-hunk--compare-pieces position (funcall split from)
                                             (funcall split to) unit)))
        (t (list (neomacs-mcp-hunk--trim position from to)))))

(defun neomacs-mcp-hunk--compare-words (hunk)
  "Return the hunks for HUNK, word by word."
  (neomacs-mcp-hunk--compare (car hunk) (nth 1 hunk) (nth 2 hunk) 'word))

(defun neomacs-mcp-hunk-refine (hunk)
  "Return smaller hunks that together have the effect of HUNK."
  (pcase-let ((`(,position ,from ,to) hunk))
    (neomacs-mcp-hunk--compare
     position from to
     (cond ((or (string-search "\n" from) (string-search "\n" to)) 'line)
           ((and (string-match-p "[^[:alnum:]_]" from)
                 (string-match-p "[^[:alnum:]_]" to))
            'word)))))

(defun neomacs-mcp-hunk-differences (position from to)
  "Return the hunks that turn FROM, at POSITION, into TO.
They touch little else, but if they are many, some may be wide."
  (if (< (length from) 4000)
      (neomacs-mcp-hunk-refine (list position from to))
    (neomacs-mcp-hunk-tighten
     from position (let ((neomacs-mcp-hunk--finest 'line))
                     (neomacs-mcp-hunk--compare position from to 'line))
     #'neomacs-mcp-hunk--compare-words)))

(defun neomacs-mcp-hunk-whole-differences (from to unit)
  "Return the hunks that turn FROM, at position 1, into TO.
They consist of whole units.  UNIT is `line' or `word'."
  ;; Splitting only what lies between the lines that agree at either end
  ;; makes a small change to a large text cheap.
  (pcase-let* ((neomacs-mcp-hunk--finest unit)
               (`(,start ,middle ,_) (neomacs-mcp-hunk--trim 0 from to))
               (newline (string-search "\n" from (+ start (length middle))))
               (tail (if newline (- (length from) newline 1) 0)))
    (while (and (> start 0) (/= (aref from (1- start)) ?\n))
      (setq start (1- start)))
    (neomacs-mcp-hunk--compare
     (1+ start) (substring from start (- (length from) tail))
     (substring to start (- (length to) tail)) unit)))

(defun neomacs-mcp-hunk-from-replacements (replacements)
  "Return the hunks for REPLACEMENTS in this buffer: (START END TEXT) in order."
  (neomacs-mcp-hunk-with-many
    (mapcan (pcase-lambda (`(,start ,end ,text))
              (neomacs-mcp-hunk-differences
               start (buffer-substring-no-properties start end) text))
            replacements)))

;;;; Wide hunks

;; Making and recording a hunk takes about 10 microseconds, so keys would wait
;; for a change in very many places.  Therefore a long list may have wide hunks,
;; which include text that stays.  Such a hunk is refined only where that
;; matters: if something is attached to its text, or another change touches it.

(defun neomacs-mcp-hunk-many-p (hunks)
  "Return non-nil if the list HUNKS is so long that some may be wide."
  (nthcdr 200 hunks))

(defun neomacs-mcp-hunk-wide-p (hunk)
  "Return non-nil if HUNK, one of many, may include text that stays."
  (> (+ (length (nth 1 hunk)) (length (nth 2 hunk))) 500))

(defun neomacs-mcp-hunk--join (replacements text-between)
  "Return hunks for REPLACEMENTS, with those that are near joined.
The function TEXT-BETWEEN gives the old text between two positions."
  (cl-loop
   while replacements nconc
   (let* ((start (caar replacements))
          (end start)
          (parts (cl-loop for (from to text) = (car replacements)
                          while (and from (< (- from start) 8000)
                                     (< (- from end) 1000))
                          when (< end from)
                          collect (funcall text-between end from)
                          collect text
                          do (setq end to replacements (cdr replacements))))
          (hunk (list start (funcall text-between start end)
                      (apply #'concat parts))))
     (if (and (neomacs-mcp-hunk-wide-p hunk)
              (not (equal (nth 1 hunk) (nth 2 hunk))))
         (list hunk)
       (neomacs-mcp-hunk-refine hunk)))))

(defun neomacs-mcp-hunk-join-replacements (replacements)
  "Do as `neomacs-mcp-hunk-from-replacements', but join near REPLACEMENTS.
The caller puts the result in a list of many hunks."
  (neomacs-mcp-hunk--join replacements #'buffer-substring-no-properties))

(defun neomacs-mcp-hunk-tighten (text position hunks &optional refine)
  "Return hunks that do as HUNKS do to TEXT, which starts at POSITION.
Each goes through REFINE, by default `neomacs-mcp-hunk-refine'.  But once
that has made very many, the rest are joined into wide hunks."
  (let ((room (if (length> hunks 500) 250 2000)))
    (nconc (cl-loop while (and hunks (> room 0))
                    for fine = (funcall (or refine #'neomacs-mcp-hunk-refine)
                                        (pop hunks))
                    do (cl-decf room (length fine))
                    nconc fine)
           (neomacs-mcp-hunk--join
            (mapcar (lambda (hunk)
                      (list (car hunk) (neomacs-mcp-hunk-end hunk)
                            (nth 2 hunk)))
                    hunks)
            (lambda (from to)
              (substring text (- from position) (- to position)))))))

(defun neomacs-mcp-hunk-refine-near (hunks others)
  "Return HUNKS, with the wide ones refined that one of OTHERS touches."
  (if (not (and others (neomacs-mcp-hunk-many-p hunks)))
      hunks
    (mapcan (lambda (hunk)
              (while (and others
                          (< (neomacs-mcp-hunk-end (car others)) (car hunk)))
                (pop others))
              (if (and others (<= (caar others) (neomacs-mcp-hunk-end hunk))
                       (neomacs-mcp-hunk-wide-p hunk)
                       (not (equal hunk (car others))))
                  (neomacs-mcp-hunk-refine hunk)
                (list hunk)))
            hunks)))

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
  "The most hunks in source code for which the change hooks run one by one.")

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
                   (nreverse (neomacs-mcp-hunk-refine hunk))))))))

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
      ;; The hooks of some languages take milliseconds.  But Org would take one
      ;; wide change for new text, and fold it.
      (if (and (nthcdr neomacs-mcp-hunk--max-announced hunks)
               (derived-mode-p 'prog-mode))
          (neomacs-mcp-hunk--apply-together hunks)
        (neomacs-mcp-hunk--apply-each hunks)))))

(provide 'neomacs-mcp-hunk)
;;; neomacs-mcp-hunk.el ends here
