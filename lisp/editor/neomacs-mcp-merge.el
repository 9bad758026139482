;;; neomacs-mcp-merge.el --- Three-way merge of strings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Two texts, "mine" and "theirs", both come from one base.  Each is compared
;; with the base line by line.  Where both have changed the same lines, those
;; are compared word by word.  What collides even then is an overlap.

;;; Code:

(require 'neomacs-mcp-hunk)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-merge--apart-p (first second unit)
  "Return non-nil if the hunks FIRST and SECOND, which touch, can both apply.
UNIT, `line' or `word', is what they consist of."
  (pcase-let ((`(,_ ,from ,to) first) (`(,_ ,next-from ,next-to) second))
    (if (eq unit 'line)
        ;; Two insertions in one place have no right order.
        (and (not (and (equal from "") (equal next-from "")))
             (or (equal to "") (string-suffix-p "\n" to)))
      ;; One side replaced a word, and the other wrote on after it.
      (and (not (equal from "")) (not (equal to ""))
           (not (string-search "\n" from))
           (equal next-from "") (memq (aref next-to 0) '(?\s ?\t ?\n))))))

(defun neomacs-mcp-merge--groups (mine theirs unit)
  "Group those of the hunks MINE and THEIRS, of UNIT, that collide.
Return a list of (START OLD MINE THEIRS), with the hunks of each side and
the text that they cover."
  (let ((groups nil) (furthest nil))
    (while (or mine theirs)
      (let* ((mine-p (and mine
                          (or (not theirs)
                              (< (caar mine) (caar theirs))
                              (and (= (caar mine) (caar theirs))
                                   (equal (cadar mine) "")))))
             (hunk (if mine-p (pop mine) (pop theirs)))
             (start (car hunk))
             (limit (if furthest (neomacs-mcp-hunk-end furthest) 0)))
        (when (or (> start limit)
                  (and (= start limit)
                       (neomacs-mcp-merge--apart-p furthest hunk unit)))
          (push (list start nil nil nil) groups))
        (when (>= (neomacs-mcp-hunk-end hunk) limit)
          ;; Not from the base: finding an index in a long string is slow.
          (push (if (> limit start)
                    (substring (nth 1 hunk) (- limit start))
                  (nth 1 hunk))
                (nth 1 (car groups)))
          (setq furthest hunk))
        (push hunk (nth (if mine-p 2 3) (car groups)))))
    (mapcar (pcase-lambda (`(,start ,old ,mine ,theirs))
              (list start
                    (if (cdr old) (apply #'concat (nreverse old)) (car old))
                    (nreverse mine) (nreverse theirs)))
            (nreverse groups))))

(defun neomacs-mcp-merge--extends-p (hunks others)
  "Return non-nil if HUNKS do what OTHERS do, and add lines next to that."
  (pcase (append hunks others)
    (`((,start ,from ,longer) (,start ,from ,shorter))
     (and (string-suffix-p "\n" shorter)
          (or (string-prefix-p shorter longer)
              (string-suffix-p (concat "\n" shorter) longer))))))

(defun neomacs-mcp-merge--side (old start hunks)
  "Do as `neomacs-mcp-hunk-patch' for OLD, START and HUNKS, avoiding a copy."
  (cond ((not hunks) old)
        ((and (not (cdr hunks)) (eq (cadar hunks) old)) (nth 2 (car hunks)))
        (t (neomacs-mcp-hunk-patch old start hunks))))

(defun neomacs-mcp-merge--walk (base mine theirs unit)
  "Do as `neomacs-mcp-merge-hunks' for BASE, MINE and THEIRS, by UNIT.
Each hunk covers whole units."
  (let ((shift 0) (hunks nil) (overlaps nil))
    (pcase-dolist (`(,start ,old ,my-hunks ,their-hunks)
                   (neomacs-mcp-merge--groups
                    (neomacs-mcp-hunk-whole-differences base mine unit)
                    (neomacs-mcp-hunk-whole-differences base theirs unit) unit))
      (let* ((my (neomacs-mcp-merge--side old start my-hunks))
             (their (neomacs-mcp-merge--side old start their-hunks))
             (merged
              (cond ((or (equal their old) (equal their my)) my)
                    ((equal my old) their)
                    ((eq unit 'word) nil)
                    ((neomacs-mcp-merge--extends-p my-hunks their-hunks) my)
                    ((neomacs-mcp-merge--extends-p their-hunks my-hunks) their)
                    ;; A line that was added or deleted has no words to match.
                    ((seq-some (lambda (hunk) (member "" hunk))
                               (append my-hunks their-hunks))
                     nil)
                    (t (neomacs-mcp-merge--text old my their 'word)))))
        (cond ((not merged) (push (list (+ start shift) my their) overlaps))
              ((not (equal merged my))
               (push (list (+ start shift) my merged) hunks)))
        (cl-incf shift (- (length my) (length old)))))
    (cons (nreverse hunks) (nreverse overlaps))))

(defun neomacs-mcp-merge--text (base mine theirs unit)
  "Do as `neomacs-mcp-merge' for BASE, MINE and THEIRS, by UNIT."
  (let ((outcome (neomacs-mcp-merge--walk base mine theirs unit)))
    (unless (cdr outcome)
      (neomacs-mcp-hunk-patch mine 1 (car outcome)))))

(defun neomacs-mcp-merge-hunks (base mine theirs)
  "Return (HUNKS . OVERLAPS) for merging what THEIRS did to BASE into MINE.
All three are strings.  HUNKS apply to MINE, which starts at position 1,
and are as from `neomacs-mcp-hunk-differences'.  OVERLAPS are the hunks
that would replace the lines of MINE that collide by those of THEIRS."
  (neomacs-mcp-hunk-with-many
     (let ((outcome (neomacs-mcp-merge--walk base mine theirs 'line)))
       (cons (neomacs-mcp-hunk-tighten
              mine 1 (car outcome)
              (lambda (hunk) (apply #'neomacs-mcp-hunk-differences hunk)))
             (cdr outcome)))))

(defun neomacs-mcp-merge (base mine theirs)
  "Return the string that has both what MINE and what THEIRS did to BASE.
Return nil if they overlap."
  (neomacs-mcp-hunk-with-many
     (neomacs-mcp-merge--text base mine theirs 'line)))

(provide 'neomacs-mcp-merge)
;;; neomacs-mcp-merge.el ends here
