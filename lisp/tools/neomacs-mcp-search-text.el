;;; neomacs-mcp-search-text.el --- Find the matching lines of one text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The part of `neomacs_search' that works in one buffer.  Case and word syntax
;; are the same in every major mode, and nothing matches inside a secret.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-search-text--width 200
  "The most characters of a line that are shown.")

(defconst neomacs-mcp-search-text--long-line 5000
  "How much of a line is searched for a regexp that has a part like \".*\".
The time for that grows with the square of the length.")

(defconst neomacs-mcp-search-text--syntax
  (let ((table (make-syntax-table)))
    (mapc (lambda (char) (modify-syntax-entry char "." table)) "$%&*+-/<=>|")
    (modify-syntax-entry ?_ "w" table)
    table)
  "The syntax for every search: words are letters, digits and underscores.")

(cl-defstruct (neomacs-mcp-search-text (:constructor nil) (:copier nil))
  "What a search looks for, and what it has found."
  regexp ignore-case context limit
  (slow-p nil :documentation "Whether REGEXP is too slow for a long line.")
  (count 0 :documentation "How many lines have matched.")
  (lines nil :documentation "The lines of the result, last first.
Each line of context is in a list of its own.")
  (notes nil :documentation "What follows them, last first."))

(defvar neomacs-mcp-search-text--open 'unknown
  "Whether the current text needs no redaction, or `unknown'.")

(defvar neomacs-mcp-search-text--cuts nil
  "The positions from which the rest of a line is not searched, in order.")

(defun neomacs-mcp-search-text-note (search template &rest objects)
  "End the result of SEARCH with the line that TEMPLATE makes of OBJECTS."
  (push (apply #'format template objects)
        (neomacs-mcp-search-text-notes search)))

(defun neomacs-mcp-search-text--find-cuts (search)
  "Return the positions at which SEARCH cuts the lines of this buffer."
  (when (neomacs-mcp-search-text-slow-p search)
    (let ((cuts nil) (start (point-min)))
      (while (< (+ start neomacs-mcp-search-text--long-line) (point-max))
        (goto-char (+ start neomacs-mcp-search-text--long-line))
        (if (search-backward "\n" start t)
            (setq start (match-end 0))
          (push (point) cuts)
          (setq start (line-beginning-position 2))))
      (nreverse cuts))))

(defun neomacs-mcp-search-text--forward (regexp)
  "Search forward for REGEXP, except where lines are cut."
  (let ((found nil))
    (while (and neomacs-mcp-search-text--cuts (not found))
      (let ((cut (car neomacs-mcp-search-text--cuts)))
        (unless (and (<= (point) cut)
                     (or (setq found (re-search-forward regexp cut 'move))
                         (ignore (forward-line))))
          (pop neomacs-mcp-search-text--cuts))))
    (or found (re-search-forward regexp nil t))))

(defun neomacs-mcp-search-text--secrets ()
  "Return the spans of the secrets in the current line."
  (when (eq neomacs-mcp-search-text--open 'unknown)
    (setq neomacs-mcp-search-text--open
          (save-match-data (neomacs-mcp-privacy-open-p))))
  (unless neomacs-mcp-search-text--open
    (neomacs-mcp-redact-spans (line-beginning-position) (line-end-position))))

(defun neomacs-mcp-search-text--between (regexp spans end)
  "Search for REGEXP between SPANS, in the current line, which ends at END.
SPANS are secrets, which repeated searches could otherwise spell out."
  (beginning-of-line)
  (cl-loop for (from . to) in (append spans (list (cons end end)))
           thereis (and (< (point) from)
                        (re-search-forward regexp (min from end) t))
           do (goto-char (min to end))))

(defun neomacs-mcp-search-text-folding (fold function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, with `case-fold-search' bound to FOLD.
The binding is buffer-local: before Emacs 30, a global one takes time in
proportion to the number of buffers."
  (let ((local (local-variable-p 'case-fold-search)))
    (make-local-variable 'case-fold-search)
    (unwind-protect (let ((case-fold-search fold))
                      (apply function arguments))
      (unless local (kill-local-variable 'case-fold-search)))))

(defun neomacs-mcp-search-text--matching (search function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, with the rules of SEARCH for case and syntax."
  (let ((parse-sexp-lookup-properties nil)
        (search-spaces-regexp nil)
        (inhibit-field-text-motion t))
    (with-case-table (standard-case-table)
      (with-syntax-table neomacs-mcp-search-text--syntax
        (apply #'neomacs-mcp-search-text-folding
               (neomacs-mcp-search-text-ignore-case search)
               function arguments)))))

(defun neomacs-mcp-search-text--next (regexp)
  "Move to the next match of REGEXP within one line, and return non-nil if any."
  (let ((found nil))
    (while (and (not found) (not (eobp))
                (neomacs-mcp-search-text--forward regexp))
      (goto-char (match-beginning 0))
      (let ((end (min (line-end-position)
                      (or (car neomacs-mcp-search-text--cuts) (point-max)))))
        (if (and (not (and (eobp) (bolp)))
                 (if-let* ((spans (save-match-data
                                    (neomacs-mcp-search-text--secrets))))
                     (neomacs-mcp-search-text--between regexp spans end)
                   (or (<= (match-end 0) end)
                       (re-search-forward regexp end t))))
            (setq found (goto-char (match-beginning 0)))
          (forward-line))))
    found))

(defun neomacs-mcp-search-text--excerpt ()
  "Return the current line, or if it is long, the part around point."
  (let* ((start (line-beginning-position))
         (end (line-end-position))
         (width neomacs-mcp-search-text--width)
         (from (max start (min (- (point) (/ width 4)) (- end width))))
         (to (min end (+ from width))))
    (concat (and (> from start) "…")
            (neomacs-mcp-redact-substring
             from to (neomacs-mcp-search-text--secrets))
            (and (< to end) "…"))))

(defun neomacs-mcp-search-text--add-context (search line count)
  "Add to SEARCH up to COUNT lines from point on, whose first is LINE."
  (dotimes (offset count)
    (unless (eobp)
      (push (list (format "  %d- %s" (+ line offset)
                          (neomacs-mcp-search-text--excerpt)))
            (neomacs-mcp-search-text-lines search))
      (forward-line))))

(defun neomacs-mcp-search-text--scan (search label)
  "Do the work of `neomacs-mcp-search-text-scan' for SEARCH and LABEL."
  (let ((context (neomacs-mcp-search-text-context search))
        (neomacs-mcp-search-text--open 'unknown)
        (neomacs-mcp-search-text--cuts
         (neomacs-mcp-search-text--find-cuts search))
        (label (neomacs-mcp-path-short label))
        (line 0)                        ; The last line that had a match.
        (after (point-min)))            ; The start of the line after that.
    (when neomacs-mcp-search-text--cuts
      (neomacs-mcp-search-text-note
       search "Not searched: %s past column %d, which is too slow for this \
regexp." label neomacs-mcp-search-text--long-line))
    (goto-char (point-min))
    (while (and (neomacs-mcp-search-text--next
                 (neomacs-mcp-search-text-regexp search))
                (<= (cl-incf (neomacs-mcp-search-text-count search))
                    (neomacs-mcp-search-text-limit search)))
      (let* ((start (line-beginning-position))
             (gap (neomacs-mcp-line-count-newlines after start))
             (trailing (if (zerop line) 0 (min gap context)))
             (leading (min (- gap trailing) context)))
        (save-excursion
          (goto-char after)
          (neomacs-mcp-search-text--add-context search (1+ line) trailing)
          (setq line (+ line gap 1))
          (goto-char start)
          (forward-line (- leading))
          (neomacs-mcp-search-text--add-context
           search (- line leading) leading))
        (push (format "%s:%d:%d: %s" label line
                      (- (point) start -1) (neomacs-mcp-search-text--excerpt))
              (neomacs-mcp-search-text-lines search))
        (forward-line)
        (setq after (point))))
    (unless (zerop line)
      (goto-char after)
      (neomacs-mcp-search-text--add-context search (1+ line) context))))

(defun neomacs-mcp-search-text-scan (search label)
  "Add the matches in the current buffer to SEARCH.  LABEL is its file or name."
  (neomacs-mcp-search-text--matching search #'neomacs-mcp-search-text--scan
                                     search label))

(defun neomacs-mcp-search-text-may-match-p (search)
  "Return nil if the current buffer plainly has no match for SEARCH."
  (neomacs-mcp-widened
    (or (neomacs-mcp-search-text--find-cuts search)
        (progn (goto-char (point-min))
               (neomacs-mcp-search-text--matching
                search #'re-search-forward
                (neomacs-mcp-search-text-regexp search) nil t)))))

(provide 'neomacs-mcp-search-text)
;;; neomacs-mcp-search-text.el ends here
