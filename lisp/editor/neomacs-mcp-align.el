;;; neomacs-mcp-align.el --- Make two comparisons agree  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Where lines repeat, a comparison has several answers.  A merge that took
;; any of them would make twice a change that both sides made, or put one
;; side's change beside the wrong brace.  All hunks here are of whole lines.

;;; Code:

(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-hunk)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-align--count (text)
  "Return the number of lines in TEXT."
  (length (neomacs-mcp-compare-split-lines text)))

(defun neomacs-mcp-align--cost (hunks join)
  "Return how many lines HUNKS change.
The function JOIN gives that from the old and the new lines of one."
  (cl-loop for (_ from to) in hunks
           sum (funcall join (neomacs-mcp-align--count from)
                        (neomacs-mcp-align--count to))))

(defun neomacs-mcp-align--less-p (rest hunks other)
  "Return non-nil if REST, which is left to do after OTHER, is less than HUNKS.
To change a line does not count as having deleted it."
  (let ((join (if (equal (nth 2 other) "") #'max #'+)))
    (< (neomacs-mcp-align--cost rest join)
       ;; Some may include lines that stay.
       (neomacs-mcp-align--cost (mapcan #'neomacs-mcp-compare-lines hunks)
                                join))))

(defun neomacs-mcp-align--span (base hunks other)
  "Return one hunk that does as HUNKS to BASE, and covers the hunk OTHER."
  (let* ((start (min (car other) (caar hunks)))
         (end (apply #'max (mapcar #'neomacs-mcp-hunk-end (cons other hunks))))
         (old (substring base (1- start) (1- end))))
    (list start old (neomacs-mcp-hunk-patch old start hunks))))

(defun neomacs-mcp-align--followed (hunk rest)
  "Return hunks that do HUNK and then REST, or nil if REST changes its text."
  (pcase-let* ((`(,start ,from ,to) hunk)
               (before (seq-take-while
                        (lambda (hunk) (<= (neomacs-mcp-hunk-end hunk) start))
                        rest))
               (after (nthcdr (length before) rest)))
    (unless (or (and after (< (caar after) (+ start (length to))))
                (and (equal to "") (assq start before))) ; It puts lines back.
      (append before (list hunk)
              (neomacs-mcp-hunk-move after (- (length from) (length to)))))))

(defun neomacs-mcp-align-share-line-p (text other)
  "Return non-nil if a line of TEXT that has a word is also in the text OTHER."
  (seq-some (lambda (line)
              (and (string-match-p "[[:alnum:]]" line)
                   (or (string-prefix-p line other)
                       (string-search (concat "\n" line) other))))
            (neomacs-mcp-compare-split-lines text)))

(defun neomacs-mcp-align--may-include-p (hunks other)
  "Return non-nil if HUNKS have some sign of the change OTHER."
  (pcase-let ((`(,start ,from ,to) other))
    (cl-flet ((any (test) (seq-some (lambda (hunk) (apply test hunk)) hunks)))
      (cond ((equal to "")
             (and (not (any (lambda (at old _)
                              (< (- start (length old)) at
                                 (+ start (length from))))))
                  (any (lambda (_ old _) (string-search from old)))))
            ((string-match-p "[[:alnum:]]" to)
             (any (lambda (_ _ new) (neomacs-mcp-align-share-line-p to new))))
            ;; An empty line or a brace is in most that is written.
            (t (any (lambda (_ _ new)
                      (or (string-prefix-p to new)
                          (string-suffix-p (concat "\n" to) new)))))))))

(defun neomacs-mcp-align--rest (base hunks other)
  "Return a list of the hunks that are left to do of HUNKS after OTHER.
Both are for BASE.  Return nil if HUNKS have no sign of OTHER."
  (when (neomacs-mcp-align--may-include-p hunks other)
    (pcase-let ((`(,start ,old ,new)
                 (neomacs-mcp-align--span base hunks other)))
      (list (neomacs-mcp-compare-lines
             (list start (neomacs-mcp-hunk-patch old start (list other))
                   new))))))

(defun neomacs-mcp-align--single-out (base hunks other)
  "Return HUNKS with OTHER as one of them, if that leaves less to do to BASE."
  (pcase (neomacs-mcp-align--rest base hunks other)
    (`(,rest)
     (and (neomacs-mcp-align--less-p rest hunks other)
          (neomacs-mcp-align--followed other rest)))))

(defun neomacs-mcp-align--join-twin (base hunks other)
  "Return HUNKS as one that covers OTHER, if they make a variant of it in BASE.
They do if they have most of its lines, or all that are new and some in place."
  (pcase (neomacs-mcp-align--rest base hunks other)
    (`(,rest)
     (pcase-let* (((and whole `(,_ ,old ,new))
                   (neomacs-mcp-align--span base hunks other))
                  (added (seq-remove (lambda (line) (string-search line old))
                                     (neomacs-mcp-compare-split-lines
                                      (nth 2 other)))))
       (when (and added (seq-every-p (lambda (line) (string-search line new))
                                     added))
         (push other hunks))
       (and (neomacs-mcp-align--less-p rest hunks other) (list whole))))))

(defun neomacs-mcp-align--join-around (base hunks other)
  "Return HUNKS, with the two around OTHER as one if its place is in doubt.
So it is if the lines of BASE between them have no word, and one of the two
gains lines that the other loses."
  (cl-loop for (first second . later) on hunks
           while second
           for gap = (neomacs-mcp-hunk-end first)
           if (and (<= gap (car other))
                   (<= (neomacs-mcp-hunk-end other) (car second))
                   (< (* (neomacs-mcp-align--cost (list first) #'-)
                         (neomacs-mcp-align--cost (list second) #'-))
                      0)
                   (not (string-match-p "[[:alnum:]]"
                                        (substring base (1- gap)
                                                   (1- (car second))))))
           return `(,@earlier
                    ,(neomacs-mcp-align--span base (list first second) other)
                    ,@later)
           else collect first into earlier))

(defun neomacs-mcp-align--take-near (hunks other)
  "Return the first of HUNKS, for as long as they touch OTHER or are close."
  (cl-loop with start = (car other) and end = (neomacs-mcp-hunk-end other)
           with room = 12
           for hunk in hunks
           while (or (and (<= (car hunk) end)
                          (<= start (neomacs-mcp-hunk-end hunk)))
                     (and (>= (cl-decf room) 0)
                          (< (abs (- (car hunk) start)) 2000)))
           collect hunk))

(defun neomacs-mcp-align--firm-p (hunk)
  "Return non-nil if HUNK puts one line in the place of one that has a word."
  (and (neomacs-mcp-compare-one-line-p (nth 1 hunk))
       (neomacs-mcp-compare-one-line-p (nth 2 hunk))
       (not (equal (nth 2 hunk) ""))
       (string-match-p "[[:alnum:]]" (nth 1 hunk))))

(defun neomacs-mcp-align--map (function base hunks others)
  "Return HUNKS as FUNCTION has them beside each of OTHERS that they lack.
FUNCTION gets BASE, the hunks that are near, and the other.  It returns hunks
to take their place, or nil."
  (let ((settled nil) (passed nil))     ; Both are in reverse.
    (dolist (other (seq-remove #'neomacs-mcp-align--firm-p others))
      (while (and hunks (< (neomacs-mcp-hunk-end (car hunks)) (car other)))
        (push (pop hunks) passed))
      (let* ((before (neomacs-mcp-align--take-near passed other))
             (after (neomacs-mcp-align--take-near hunks other))
             (near (append (reverse before) after)))
        (when-let* ((near)
                    ((not (member other near)))
                    (anew (funcall function base near other)))
          (setq passed (nthcdr (length before) passed)
                hunks (append anew (nthcdr (length after) hunks))
                near anew))
        (when (member other near)
          (while (not (equal (car passed) other))
            (push (pop hunks) passed))
          (setq settled (nconc passed settled) passed nil))))
    (seq-remove (lambda (hunk) (equal (nth 1 hunk) (nth 2 hunk)))
                (nconc (nreverse settled) (nreverse passed) hunks))))

(defun neomacs-mcp-align (base mine theirs)
  "Return a list of the hunks MINE and THEIRS, of BASE, made fit to merge.
A change that both make is the same hunk in both.  One that has no sure place
among the other side's overlaps one of those."
  (dolist (function '(neomacs-mcp-align--single-out
                      neomacs-mcp-align--join-twin
                      neomacs-mcp-align--join-around)
                    (list mine theirs))
    (setq theirs (neomacs-mcp-align--map function base theirs mine)
          mine (neomacs-mcp-align--map function base mine theirs))))

(provide 'neomacs-mcp-align)
;;; neomacs-mcp-align.el ends here
