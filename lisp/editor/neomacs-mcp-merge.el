;;; neomacs-mcp-merge.el --- Three-way merge of strings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Two texts, "mine" and "theirs", both come from one base.  Each is compared
;; with the base line by line.  Where both have changed the same lines, those
;; are compared word by word.  What collides even then is an overlap.

;;; Code:

(require 'neomacs-mcp-align)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-hunk)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-merge--apart-p (first second unit)
  "Return non-nil if the hunks FIRST and SECOND, which touch, can both apply.
UNIT, `line' or `word', is what they consist of."
  (pcase-let ((`(,_ ,from ,to) first) (`(,_ ,next-from ,next-to) second))
    (if (eq unit 'line)
        ;; Two insertions in one place have no right order.
        (and (not (and (equal from "") (equal next-from "")))
             (or (equal to "") (string-suffix-p "\n" to))
             (not (neomacs-mcp-align-share-line-p to next-to)))
      ;; One side replaced a word, and the other wrote on after it.
      (and (not (equal from "")) (not (equal to ""))
           (not (string-search "\n" from))
           (equal next-from "") (memq (aref next-to 0) '(?\s ?\t ?\n))))))

(defun neomacs-mcp-merge--group (mine theirs unit)
  "Take the first of the hunks MINE and THEIRS, of UNIT, and all that collide.
Return (START OLD MY-HUNKS THEIR-HUNKS), with the hunks of each side and the
text that they cover."
  (let ((start nil) (old nil) (my-hunks nil) (their-hunks nil) (furthest nil))
    (while (let* ((mine-p (and mine
                               (or (not theirs)
                                   (< (caar mine) (caar theirs))
                                   (and (= (caar mine) (caar theirs))
                                        (equal (cadar mine) "")))))
                  (hunk (car (if mine-p mine theirs)))
                  (limit (if furthest
                             (neomacs-mcp-hunk-end furthest)
                           (setq start (car hunk)))))
             (when (and hunk
                        (or (not furthest) (< (car hunk) limit)
                            (and (= (car hunk) limit)
                                 (not (neomacs-mcp-merge--apart-p furthest hunk
                                                                  unit)))))
               (when (>= (neomacs-mcp-hunk-end hunk) limit)
                 ;; Not from the base: an index in a long string is slow.
                 (push (substring (nth 1 hunk) (- limit (car hunk))) old)
                 (setq furthest hunk))
               (if mine-p
                   (push (pop mine) my-hunks)
                 (push (pop theirs) their-hunks)))))
    (list start (apply #'concat (nreverse old))
          (nreverse my-hunks) (nreverse their-hunks))))

(defun neomacs-mcp-merge--extends-p (hunks others)
  "Return non-nil if HUNKS do what OTHERS do, and add lines next to that."
  (pcase (append hunks others)
    (`((,start ,from ,longer) (,start ,from ,shorter))
     (and (string-suffix-p "\n" shorter)
          (or (string-prefix-p shorter longer)
              (string-suffix-p (concat "\n" shorter) longer))))
    (_ (not (seq-difference others hunks)))))

(defun neomacs-mcp-merge--settle (old my their my-hunks their-hunks)
  "Return the merge of the lines MY and THEIR, or nil if they overlap.
Both come from OLD, by MY-HUNKS and THEIR-HUNKS."
  (cond ((neomacs-mcp-merge--extends-p my-hunks their-hunks) my)
        ((neomacs-mcp-merge--extends-p their-hunks my-hunks) their)
        ;; A line that was added or deleted has no words to match.
        ((seq-some (lambda (hunk) (member "" hunk))
                   (append my-hunks their-hunks))
         nil)
        (t (neomacs-mcp-merge--words old my their))))

(defun neomacs-mcp-merge-walk (mine theirs unit)
  "Do as `neomacs-mcp-merge-hunks', given what each side did to the base.
MINE and THEIRS are hunks of whole units, and so are those of the value.
UNIT is `line' or `word'."
  (let ((shift 0) (hunks nil) (overlaps nil))
    (while theirs
      (if (or (not mine) (< (neomacs-mcp-hunk-end (car theirs)) (caar mine)))
          (push (cons (+ (caar theirs) shift) (cdr (pop theirs))) hunks)
        (pcase-let*
            ((`(,start ,old ,my-hunks ,their-hunks)
              (neomacs-mcp-merge--group mine theirs unit))
             (my (neomacs-mcp-hunk-patch old start my-hunks))
             (their (neomacs-mcp-hunk-patch old start their-hunks))
             (merged (cond ((or (equal their old) (equal their my)) my)
                           ((equal my old) their)
                           ((eq unit 'line)
                            (neomacs-mcp-merge--settle old my their my-hunks
                                                       their-hunks)))))
          (cond ((not merged) (push (list (+ start shift) my their) overlaps))
                ((not (equal merged my))
                 (push (list (+ start shift) my merged) hunks)))
          (setq shift (+ shift (- (length my) (length old)))
                mine (nthcdr (length my-hunks) mine)
                theirs (nthcdr (length their-hunks) theirs)))))
    (cons (nreverse hunks) (nreverse overlaps))))

(defun neomacs-mcp-merge--words (base mine theirs)
  "Do as `neomacs-mcp-merge' for BASE, MINE and THEIRS, word by word."
  (pcase (neomacs-mcp-merge-walk
          (neomacs-mcp-compare-texts base mine 'word)
          (neomacs-mcp-compare-texts base theirs 'word) 'word)
    (`(,hunks) (neomacs-mcp-hunk-patch mine 1 hunks))))

(defun neomacs-mcp-merge-compare (base theirs mine)
  "Return a list of the hunks MINE, and hunks that turn BASE into THEIRS.
They are as from `neomacs-mcp-align'.  The latter may include lines that stay,
unless they touch the former."
  (let* ((blocks (neomacs-mcp-compare-blocks
                  (neomacs-mcp-compare-differing-lines base theirs)))
         ;; Only these two may end among repeated lines, short of one of MINE.
         (outer (append (seq-take blocks 1) (last blocks) nil)))
    (neomacs-mcp-align base mine
                       (neomacs-mcp-hunk-map-near
                        #'neomacs-mcp-compare-lines blocks
                        (sort (append mine outer) #'car-less-than-car)))))

(defun neomacs-mcp-merge--lines (base mine theirs)
  "Do as `neomacs-mcp-merge-walk' for the texts BASE, MINE and THEIRS."
  (pcase-let ((`(,typed ,written)
               (neomacs-mcp-merge-compare
                base theirs (neomacs-mcp-compare-texts base mine 'line))))
    (neomacs-mcp-merge-walk typed written 'line)))

(defun neomacs-mcp-merge-hunks (base mine theirs)
  "Return (HUNKS . OVERLAPS) for merging what THEIRS did to BASE into MINE.
All three are strings.  HUNKS apply to MINE, which starts at position 1,
and are as from `neomacs-mcp-hunk-differences'.  OVERLAPS are the hunks
that would replace the lines of MINE that collide by those of THEIRS."
  (neomacs-mcp-hunk-with-many
    (let ((outcome (neomacs-mcp-merge--lines base mine theirs)))
      (cons (neomacs-mcp-hunk-tighten
             (car outcome)
             (lambda (start end) (substring mine (1- start) (1- end))))
            (cdr outcome)))))

(defun neomacs-mcp-merge (base mine theirs)
  "Return the string that has both what MINE and what THEIRS did to BASE.
Return nil if they overlap."
  (neomacs-mcp-hunk-with-many
    (pcase (neomacs-mcp-merge--lines base mine theirs)
      (`(,hunks) (neomacs-mcp-hunk-patch mine 1 hunks)))))

(provide 'neomacs-mcp-merge)
;;; neomacs-mcp-merge.el ends here
