;;; neomacs-mcp-code.el --- What the tools for code share  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Helpers for tools that work on code: finding the place that a call asks
;; about, returning to it after a wait, going through files without blocking
;; the user, and computing the lines and columns of many positions at once.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-visit)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-code-patience ()
  "Return the seconds that the current call may wait for a server or checker."
  (or (neomacs-mcp-request-timeout neomacs-mcp-request-current)
      (default-value 'neomacs-mcp-timeout)))

(defmacro neomacs-mcp-code-in (name &rest body)
  "Run BODY in the widened buffer that `neomacs-mcp-visit' gives for NAME."
  (declare (indent 1) (debug t))
  `(with-current-buffer (neomacs-mcp-visit ,name)
     (neomacs-mcp-widened ,@body)))

(defun neomacs-mcp-code-marker (&optional position)
  "Return a marker at POSITION or point, which is cleared when the call ends."
  (let ((marker (copy-marker (or position (point)))))
    (neomacs-mcp-at-end (lambda (_outcome) (set-marker marker nil)))
    marker))

(defun neomacs-mcp-code-here (function)
  "Return a function that calls FUNCTION at the present point, in this buffer.
The buffer is widened during that call."
  (let ((marker (neomacs-mcp-code-marker)))
    (lambda (&rest arguments)
      (with-current-buffer
          (or (marker-buffer marker)
              (neomacs-mcp-fail
               "The buffer was killed meanwhile.  Call again."))
        (neomacs-mcp-widened (goto-char marker) (apply function arguments))))))

(defun neomacs-mcp-code-each-file (function files then &optional cut)
  "Call FUNCTION on each of FILES in slices, then THEN.
If time is up first, call CUT with the files that are left, or else fail."
  (neomacs-mcp-slice-each
   function files
   (lambda (left)
     (cond ((not left) (funcall then))
           (cut (funcall cut left))
           (t (neomacs-mcp-fail "Nothing was done: after %s s it had %s to \
go.  Ask for less, or pass a longer timeout if the tool has one."
                                (neomacs-mcp-code-patience)
                                (neomacs-mcp-print-count (length left)
                                                         "file")))))
   (neomacs-mcp-code-patience)))

(defun neomacs-mcp-code-symbol-regexp (symbol)
  "Return the regexp for the string SYMBOL as a whole symbol."
  (concat "\\_<" (regexp-quote symbol) "\\_>"))

(defun neomacs-mcp-code-symbol-p (name)
  "Return non-nil if the string NAME is one symbol in this buffer's syntax."
  (string-match-p (concat "\\`\\(?:\\sw\\|\\s_\\)\\{1,1000\\}"
                          (and (derived-mode-p 'ruby-mode 'ruby-base-mode)
                               "[?!]?")
                          "\\'")
                  name))

(defun neomacs-mcp-code-check-symbol (name)
  "Fail the call unless the string NAME is one symbol in this buffer's syntax."
  (unless (neomacs-mcp-code-symbol-p name)
    (neomacs-mcp-fail "%s is not a symbol in %s.  Pass a plain name."
                      (neomacs-mcp-print name 200) major-mode)))

(defun neomacs-mcp-code-find-symbol (symbol &optional bound)
  "Move to the next SYMBOL before BOUND that is in no string or comment.
Return nil, and stay, if there is none."
  (let ((case-fold-search nil)
        (regexp (neomacs-mcp-code-symbol-regexp symbol))
        (found nil))
    (save-excursion
      (while (and (not found) (re-search-forward regexp bound t))
        (let ((start (match-beginning 0)))
          (unless (nth 8 (save-excursion (syntax-ppss start)))
            (setq found start)))))
    (and found (goto-char found))))

(defun neomacs-mcp-code-go (line column &optional symbol)
  "Move to LINE and COLUMN, or to SYMBOL on LINE, or to the text of LINE.
Without LINE, stay."
  (when symbol (neomacs-mcp-code-check-symbol symbol))
  (when (and column (not line))
    (neomacs-mcp-fail "Pass line together with column."))
  (when line
    (goto-char (neomacs-mcp-line-position line column))
    (cond ((and symbol (not column))
           (unless (neomacs-mcp-code-find-symbol symbol
                                                 (neomacs-mcp-line-end (point)))
             (neomacs-mcp-fail
              "The code on line %d has no symbol %s.  Read it again."
              line symbol)))
          ((not column) (skip-chars-forward " \t"))))
  (when (neomacs-mcp-privacy-withheld-p (point))
    (neomacs-mcp-fail "The text at that place is redacted.  Pass another."))
  (when (and column symbol (not (equal symbol (thing-at-point 'symbol t))))
    (neomacs-mcp-fail "The symbol at %d:%d is not %s.  Read the line again."
                      line column symbol)))

(defun neomacs-mcp-code-symbol-at-point ()
  "Return the symbol at point as a string, or fail the call."
  (or (thing-at-point 'symbol t)
      (neomacs-mcp-fail "There is no symbol at %d:%d.  Pass symbol, or the \
line and column of one."
                        (neomacs-mcp-line-at (point))
                        (neomacs-mcp-line-column-at (point)))))

(defun neomacs-mcp-code-map-positions (function items)
  "Map FUNCTION over ITEMS, each (POSITION . DATUM), in the order of the text.
It gets the datum, its line and its column, with point at the start of that
line.  The text is gone through once."
  (neomacs-mcp-widened
    (goto-char (point-min))
    (let ((line 1) (start (point)) (previous (point)))
      (mapcar (lambda (item)
                (let ((position (min (car item) (point-max))))
                  (goto-char position)
                  (when (search-backward "\n" previous t)
                    (setq line (+ line (neomacs-mcp-line-count-newlines
                                        start position))
                          start (1+ (point))))
                  (setq previous position)
                  (goto-char start)
                  (funcall function (cdr item) line (- position start -1))))
              (sort items #'car-less-than-car)))))

(provide 'neomacs-mcp-code)
;;; neomacs-mcp-code.el ends here
