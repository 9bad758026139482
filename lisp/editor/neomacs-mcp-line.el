;;; neomacs-mcp-line.el --- Lines and columns  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The one frame of reference for places in text: lines and columns count from
;; 1, in characters, over the widened buffer.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-print)

(defun neomacs-mcp-line-count-newlines (beginning end)
  "Return the number of newlines from BEGINNING to END."
  (let ((selective-display nil))        ; Or a carriage return ends a line.
    (save-excursion
      (save-restriction
        (narrow-to-region beginning end)
        (1- (line-number-at-pos end))))))

(defun neomacs-mcp-line-forward (count)
  "Do as `forward-line' with COUNT, which may be large."
  ;; Over many lines, the cache of newlines costs ten times the search.
  (let ((cache-long-scans (and cache-long-scans (< (abs count) 1000))))
    (forward-line count)))

(defun neomacs-mcp-line-at (position)
  "Return the number of the line that has POSITION."
  (1+ (neomacs-mcp-line-count-newlines 1 (min position (1+ (buffer-size))))))

(defvar neomacs-mcp-line--line-counts (neomacs-mcp-weak-table)
  "For each buffer that was counted, a cons of its tick then and its lines.")

(defun neomacs-mcp-line-count ()
  "Return the number of lines in the current buffer."
  (let ((known (gethash (current-buffer) neomacs-mcp-line--line-counts))
        (tick (buffer-chars-modified-tick)))
    (cdr (if (eql (car known) tick)
             known
           (puthash (current-buffer)
                    (cons tick (if (zerop (buffer-size))
                                   0
                                 (neomacs-mcp-line-at (buffer-size))))
                    neomacs-mcp-line--line-counts)))))

(defun neomacs-mcp-line-start (position)
  "Return where the line that has POSITION starts, whatever its fields."
  (neomacs-mcp-widened (goto-char position) (forward-line 0) (point)))

(defun neomacs-mcp-line-end (position)
  "Return where the line that has POSITION ends, whatever its fields."
  (neomacs-mcp-widened
    (goto-char position)
    (let ((inhibit-field-text-motion t)) (line-end-position))))

(defun neomacs-mcp-line-column-at (position)
  "Return the column of POSITION."
  (1+ (- position (neomacs-mcp-line-start position))))

(defun neomacs-mcp-line-and-column (position)
  "Return POSITION in the current buffer as \"LINE:COLUMN\"."
  (format "%d:%d" (neomacs-mcp-line-at position)
          (neomacs-mcp-line-column-at position)))

(defun neomacs-mcp-line-position (line &optional column)
  "Return the position of LINE and COLUMN, by default 1, in the current buffer.
The empty line after a final newline counts, and so does the column
after the end of a line.  Fail the call for a place past those."
  (neomacs-mcp-widened
    (goto-char (point-min))
    (unless (and (>= line 1)
                 (zerop (neomacs-mcp-line-forward (1- line)))
                 (bolp))
      (neomacs-mcp-fail "There is no line %d: the text ends on line %d."
                        line (neomacs-mcp-line-at (point-max))))
    (let ((position (+ (point) (1- (or column 1)))))
      (when (and column
                 (not (<= (point) position (neomacs-mcp-line-end (point)))))
        (neomacs-mcp-fail "There is no column %d: line %d has %s." column line
                          (neomacs-mcp-print-count
                           (- (neomacs-mcp-line-end (point)) (point))
                           "character")))
      position)))

(defun neomacs-mcp-line-range (line column end-line)
  "Return a list of the position of LINE and COLUMN, and of the end of END-LINE.
Each is nil if its line is.  Fail the call unless the three go together."
  (when (or (and (or column end-line) (not line))
            (and end-line (< end-line line)))
    (neomacs-mcp-fail
     "Pass line with column or end_line, and no end_line before it."))
  (list (and line (neomacs-mcp-line-position line column))
        (and end-line
             (neomacs-mcp-line-end (neomacs-mcp-line-position end-line)))))

(provide 'neomacs-mcp-line)
;;; neomacs-mcp-line.el ends here
