;;; neomacs-mcp-diff.el --- Show hunks as a diff  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Writes the hunks of a unified diff without context.  The work depends on
;; what changed, and not on the size of the buffer or of its lines.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-line)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-diff--margin 100
  "How many unchanged characters of a line are shown on each side of a change.")

(defvar neomacs-mcp-diff--max-chars (* 64 1024)
  "The size at which a diff is cut.  Keys wait while it is redacted.")

(defconst neomacs-mcp-diff--max-joined 50
  "The most adjacent blocks that are joined.
With more, a page of the diff might show only the removed lines.")

(defun neomacs-mcp-diff--unchanged (beginning end)
  "Return the text from BEGINNING to END, without its middle if it is long."
  (let ((margin neomacs-mcp-diff--margin))
    (if (<= (- end beginning) (* 2 margin))
        (buffer-substring-no-properties beginning end)
      (concat (buffer-substring-no-properties beginning (+ beginning margin))
              "…"
              (buffer-substring-no-properties (- end margin) end)))))

(defun neomacs-mcp-diff--take-lines (hunks)
  "Describe the first of HUNKS and those on the same lines.
Return a list of where the lines start, their old and their new text,
and the remaining hunks."
  (let* ((start (neomacs-mcp-line-start (caar hunks)))
         (position start) (limit start) (old nil) (new nil))
    (while (progn
             (pcase-let* ((`(,at ,now ,before) (pop hunks))
                          (same (neomacs-mcp-diff--unchanged position at)))
               (setq old (cl-list* before same old)
                     new (cl-list* now same new)
                     position (+ at (length now))))
             (when (>= position limit)
               (setq limit (min (point-max)
                                (1+ (neomacs-mcp-line-end position)))))
             (and hunks (or (< (caar hunks) limit) (= limit (point-max))))))
    (let ((rest (neomacs-mcp-diff--unchanged position limit)))
      (list start (apply #'concat (nreverse (cons rest old)))
            (apply #'concat (nreverse (cons rest new))) hunks))))

(defun neomacs-mcp-diff-line (sign line)
  "Return SIGN and LINE as a line of a diff, noting a missing final newline."
  (concat sign line (unless (string-suffix-p "\n" line)
                      "\n\\ No newline at end of file\n")))

(defun neomacs-mcp-diff--side (sign lines)
  "Return LINES, each after SIGN.  Stop once they exceed the size of a diff."
  (apply #'concat
         (cl-loop for line in lines
                  for room = neomacs-mcp-diff--max-chars
                  then (- room (length line))
                  collect (neomacs-mcp-diff-line sign line)
                  while (> room 0))))

(defun neomacs-mcp-diff--range (line count)
  "Return how a diff names COUNT lines from LINE."
  (if (= count 1)
      (number-to-string line)
    (format "%d,%d" (if (zerop count) (1- line) line) count)))

(defun neomacs-mcp-diff-header (old-line old-count new-line new-count)
  "Return the header of a hunk of a diff.
OLD-COUNT lines from OLD-LINE have become NEW-COUNT lines from NEW-LINE."
  (concat "@@ -" (neomacs-mcp-diff--range old-line old-count)
          " +" (neomacs-mcp-diff--range new-line new-count) " @@\n"))

(defun neomacs-mcp-diff--block (old-line new-line old new)
  "Return a block for the lines OLD, at OLD-LINE, and NEW, at NEW-LINE.
It is a list of those four arguments.  Lines that OLD and NEW share at either
end are left out, and the remaining lines are in reverse order."
  (while (and old (equal (car old) (car new)))
    (setq old (cdr old) new (cdr new) old-line (1+ old-line)
          new-line (1+ new-line)))
  (setq old (reverse old) new (reverse new))
  (while (and old (equal (car old) (car new)))
    (setq old (cdr old) new (cdr new)))
  (list old-line new-line old new))

(defun neomacs-mcp-diff--blocks (hunks)
  "Return the blocks for HUNKS.  Stop once they exceed the size of a diff."
  (let ((position 1) (line 1) (added 0) (blocks nil)
        (room neomacs-mcp-diff--max-chars))
    (while (and hunks (>= room 0))
      (pcase-let* ((`(,start ,old ,new ,rest)
                    (neomacs-mcp-diff--take-lines hunks))
                   (old (neomacs-mcp-compare-split-lines old))
                   (new (neomacs-mcp-compare-split-lines new)))
        (cl-incf line (neomacs-mcp-line-count-newlines position start))
        (push (neomacs-mcp-diff--block (- line added) line old new) blocks)
        (cl-incf added (- (length new) (length old)))
        (dolist (lines (cddr (car blocks)))
          (cl-decf room (apply #'+ (mapcar #'length lines))))
        (setq position start hunks rest)))
    (nreverse blocks)))

(defun neomacs-mcp-diff--join (blocks)
  "Return BLOCKS, with those that adjoin made one."
  (let ((joined nil) (next nil) (run 0))
    (dolist (block blocks)
      (pcase-let* ((`(,old-line ,_ ,old ,new) block) (count (length old)))
        (if (and (eql old-line next)
                 (< (cl-incf run) neomacs-mcp-diff--max-joined))
            (setf (nth 2 (car joined)) (nconc old (nth 2 (car joined)))
                  (nth 3 (car joined)) (nconc new (nth 3 (car joined))))
          (push block joined)
          (setq run 0))
        (setq next (+ old-line count))))
    (nreverse joined)))

(defun neomacs-mcp-diff--text (block)
  "Return the text for BLOCK."
  (pcase-let ((`(,old-line ,new-line ,old ,new) block))
    (concat (neomacs-mcp-diff-header old-line (length old) new-line
                                     (length new))
            (neomacs-mcp-diff--side "-" (reverse old))
            (neomacs-mcp-diff--side "+" (reverse new)))))

(defconst neomacs-mcp-diff-cut
  "[The diff is cut here. Read the buffer for the rest.]"
  "The last line of a diff that is not whole.")

(defun neomacs-mcp-diff-cut-p (text)
  "Return non-nil if TEXT has a diff that is cut."
  (string-search neomacs-mcp-diff-cut text))

(defun neomacs-mcp-diff (hunks)
  "Return a diff to the current buffer from the text that HUNKS would give it."
  (let* ((neomacs-mcp-diff--max-chars   ; Nobody reads far into one so large.
          (if (or (neomacs-mcp-hunk-joined-p hunks)
                  (> (cl-loop for (_ now before) in hunks
                              sum (+ (length now) (length before)))
                     neomacs-mcp-diff--max-chars))
              (* 8 1024)
            neomacs-mcp-diff--max-chars))
         (text (mapconcat #'neomacs-mcp-diff--text
                          (neomacs-mcp-diff--join
                           (neomacs-mcp-widened
                             (neomacs-mcp-diff--blocks hunks)))
                          "")))
    (if (> (length text) neomacs-mcp-diff--max-chars)
        (concat (substring text 0 neomacs-mcp-diff--max-chars)
                "\n" neomacs-mcp-diff-cut)
      (substring text 0 -1))))

(provide 'neomacs-mcp-diff)
;;; neomacs-mcp-diff.el ends here
