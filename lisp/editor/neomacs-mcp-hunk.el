;;; neomacs-mcp-hunk.el --- Combine and apply differences between texts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A hunk is a list (POSITION FROM TO): the string FROM, which is at POSITION,
;; becomes the string TO.  A list of hunks is in ascending order, and all its
;; positions are those before any of them is applied.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-compare)
(eval-when-compile (require 'cl-lib))

(defsubst neomacs-mcp-hunk-end (hunk)
  "Return where the text that HUNK replaces ends."
  (+ (car hunk) (length (nth 1 hunk))))

(defun neomacs-mcp-hunk--growth (hunk)
  "Return how many characters HUNK adds."
  (- (length (nth 2 hunk)) (length (nth 1 hunk))))

(defun neomacs-mcp-hunk-move (hunks distance)
  "Return HUNKS, with DISTANCE added to their positions."
  (mapcar (lambda (hunk) (cons (+ (car hunk) distance) (cdr hunk))) hunks))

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
                   (when (or (not parts)
                             (< size (/ neomacs-mcp-compare-large 2)))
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
    (if (and (> count 1) (neomacs-mcp-compare-large-p block))
        (neomacs-mcp-compare-zip (car block)
                                 (neomacs-mcp-hunk--cut (nth 1 block) count)
                                 (neomacs-mcp-hunk--cut (nth 2 block) count))
      (list block))))

(defun neomacs-mcp-hunk-tighten (blocks &optional text-between made)
  "Return hunks that do as BLOCKS, from `neomacs-mcp-compare-blocks', do.
They touch little else, but if they are many, some may be wide.  Those are
joined if TEXT-BETWEEN is a function that gives the old text between two
positions.  MADE is the number of hunks that the change has before them."
  (let ((room (- neomacs-mcp-hunk--max-lines (or made 0)))
        (lines nil) (hunks nil))
    (when text-between
      (setq blocks (mapcan #'neomacs-mcp-hunk--divide blocks)))
    (while (and (> room 0) (or lines blocks))
      (if (not lines)
          (setq lines (neomacs-mcp-compare-lines (pop blocks)))
        (push (neomacs-mcp-compare-trim (pop lines)) hunks)
        (cl-decf room (1+ (/ (neomacs-mcp-hunk--shorter (car hunks)) 200)))))
    (setq hunks (nreverse hunks) blocks (nconc lines blocks))
    (cond ((and (> room 0) (not (neomacs-mcp-hunk-many-p hunks)))
           (mapcan #'neomacs-mcp-compare-words hunks))
          (t (nconc hunks
                    (cl-loop for block in (if text-between
                                              (neomacs-mcp-hunk--join
                                               blocks text-between)
                                            blocks)
                             unless (equal (nth 1 block) (nth 2 block))
                             collect (neomacs-mcp-compare-trim block)))))))

(defun neomacs-mcp-hunk-differences (position from to)
  "Return the hunks that turn FROM, at POSITION, into TO.
They are as from `neomacs-mcp-hunk-tighten'."
  (neomacs-mcp-hunk-tighten (neomacs-mcp-compare-blocks (list position from to))
                            (lambda (start end)
                              (substring from (- start position)
                                         (- end position)))))

(defun neomacs-mcp-hunk-from-replacements (replacements &optional made)
  "Return the hunks for REPLACEMENTS in this buffer: (START END TEXT) in order.
MADE is as for `neomacs-mcp-hunk-tighten'."
  (neomacs-mcp-hunk-with-many
    (neomacs-mcp-hunk-tighten
     (mapcan (pcase-lambda (`(,start ,end ,text))
               (neomacs-mcp-compare-blocks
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
      (neomacs-mcp-hunk-map-near #'neomacs-mcp-compare-refine hunks others)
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
      (cond ((not (and many (neomacs-mcp-compare-wide-p hunk)))
             (neomacs-mcp-hunk--apply-one hunk))
            ((not (neomacs-mcp-hunk--try-wide hunk))
             (mapc #'neomacs-mcp-hunk--apply-one
                   (nreverse (neomacs-mcp-compare-refine hunk))))))))

(defun neomacs-mcp-hunk--apply-together (hunks start)
  "Apply HUNKS to the current, widened buffer, as one change from START on."
  (let ((failure nil))
    (combine-change-calls start (neomacs-mcp-hunk-end (car (last hunks)))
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
      (cond
       ;; After the call, this mode would recount the lines of a hunk, wrongly
       ;; if a signature follows.  It leaves a change that has the header alone.
       ((and hunks (derived-mode-p 'diff-mode))
        (neomacs-mcp-hunk--apply-together hunks (point-min)))
       ;; The hooks of some modes take milliseconds.  But Org would take one
       ;; wide change among its folds for new text, and fold it.
       ((and (nthcdr neomacs-mcp-hunk--max-announced hunks)
             (or (derived-mode-p 'prog-mode)
                 (and (derived-mode-p 'text-mode)
                      (not (get-char-property 1 'invisible))
                      (= (next-single-char-property-change 1 'invisible)
                         (point-max)))))
        (neomacs-mcp-hunk--apply-together hunks (caar hunks)))
       (t (neomacs-mcp-hunk--apply-each hunks))))))

(provide 'neomacs-mcp-hunk)
;;; neomacs-mcp-hunk.el ends here
