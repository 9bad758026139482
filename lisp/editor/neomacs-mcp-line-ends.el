;;; neomacs-mcp-line-ends.el --- Edit text with mixed line ends  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Where only some lines of a file end in CRLF, its buffer has their carriage
;; returns as text.  Agents seldom write those.  So a newline in an edit matches
;; either end, and each new line gets the end of the line that it replaces.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-compare)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-line-ends-mixed-p ()
  "Return non-nil if the current buffer visits a file with mixed line ends."
  (and buffer-file-name
       (eql (coding-system-eol-type buffer-file-coding-system) 0)
       (not (eq (coding-system-base buffer-file-coding-system) 'no-conversion))
       (neomacs-mcp-widened
         (goto-char (point-min))
         (let ((case-fold-search nil)) (search-forward "\r\n" nil t)))))

(defun neomacs-mcp-line-ends-regexp (text)
  "Return a regexp that matches TEXT with either end on each line.
Return nil if TEXT has no line end, or is too long for a regexp."
  (and (string-search "\n" text) (< (string-bytes text) 4000)
       (string-replace "\n" "\r?\n" (regexp-quote text))))

(defun neomacs-mcp-line-ends--of (line)
  "Return the end of LINE, or nil if it has none."
  (cond ((string-suffix-p "\r\n" line) "\r\n")
        ((string-suffix-p "\n" line) "\n")))

(defun neomacs-mcp-line-ends--near (position)
  "Return the end of the line at POSITION, or else that of the line before."
  (save-excursion
    (goto-char position)
    (if (and (or (search-forward "\n" nil t) (search-backward "\n" nil t))
             (eq (char-before (match-beginning 0)) ?\r))
        "\r\n"
      "\n")))

(defun neomacs-mcp-line-ends--lend (old new ending)
  "Return NEW with the line ends of OLD, which it replaces.
A line that replaces none ends as the one before it, or else in ENDING."
  (let* ((olds (neomacs-mcp-compare-split-lines old))
         (news (neomacs-mcp-compare-split-lines new))
         (paired (= (length olds) (length news)))
         (known (make-hash-table :test #'equal)))
    (dolist (line (reverse olds))
      (push line (gethash (string-replace "\r\n" "\n" line) known)))
    (mapconcat
     (lambda (line)
       (let ((model (if paired (pop olds) (pop (gethash line known)))))
         (setq ending (or (and model (neomacs-mcp-line-ends--of model))
                          ending))
         (string-replace "\n" ending line)))
     news "")))

(defun neomacs-mcp-line-ends-keep (replacement)
  "Return REPLACEMENT, a list (START END TEXT), so that it keeps line ends.
If TEXT has a carriage return, return REPLACEMENT unchanged."
  (pcase-let ((`(,start ,end ,text) replacement))
    (if (string-search "\r" text)
        replacement
      (when (and (eq (char-before end) ?\r) (eq (char-after end) ?\n))
        (setq end (1- end) start (min start end)))
      (list start end
            (if (string-search "\n" text)
                (neomacs-mcp-line-ends--lend
                 (buffer-substring-no-properties start end)
                 text (neomacs-mcp-line-ends--near start))
              text)))))

(defun neomacs-mcp-line-ends-restore (draft file)
  "Give DRAFT, which was just written with CRLF, the line ends of FILE.
If a file declares CRLF, its buffer does not show which lines lack the CR."
  (cl-flet ((read-as (coding name)
              (erase-buffer)
              (let ((coding-system-for-read coding))
                (insert-file-contents name))
              (buffer-string)))
    (with-temp-buffer
      (let* ((last-coding-system-used nil)
             (old (read-as 'latin-1-unix file)))
        (when (and (string-match-p "\\(?:\\`\\|[^\r]\\)\n" old)
                   (read-as nil file)
                   (eql (coding-system-eol-type last-coding-system-used) 1))
          (let ((coding-system-for-write 'latin-1-unix))
            (write-region (neomacs-mcp-line-ends--lend
                           old (read-as 'latin-1-dos draft) "\r\n")
                          nil draft nil 'silent)))))))

(provide 'neomacs-mcp-line-ends)
;;; neomacs-mcp-line-ends.el ends here
