;;; neomacs-mcp-extent.el --- Where a definition begins and ends  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Imenu tells only where a definition is.  The major mode's motion finds its
;; end, but may be wrong, and an edit would then lose text.  So each answer is
;; checked against the brackets, the indentation and the neighbours.

;;; Code:

(require 'neomacs-mcp-line)
(require 'seq)

(declare-function outline-end-of-subtree "outline")
(declare-function python-nav-beginning-of-statement "python")

(defun neomacs-mcp-extent-defun-at (position)
  "Return (START . END) of the defun that the line at POSITION begins, or nil."
  (save-excursion
    (ignore-errors
      (goto-char (neomacs-mcp-line-end position))
      ;; Where the brace has a line of its own, the defun is ahead.
      (unless (and (beginning-of-defun)
                   (<= (neomacs-mcp-line-start (point)) position)
                   (> (save-excursion (end-of-defun) (point)) position))
        (goto-char (neomacs-mcp-line-end position))
        (end-of-defun)
        (beginning-of-defun))
      (let ((start (point)))
        (funcall end-of-defun-function)
        (and (<= (neomacs-mcp-line-start start) position (point))
             ;; A mode that knows no defuns moves over one word.
             (save-excursion (skip-syntax-backward "w_") (> (point) start))
             (cons (min start position) (point)))))))

(defun neomacs-mcp-extent--statement-end (position after)
  "Return the first end of a line after POSITION that is outside its brackets.
Return nil unless the statement plainly ends there.  The next is at AFTER."
  (save-excursion
    (goto-char position)
    (let ((state (parse-partial-sexp (point) (neomacs-mcp-line-end (point)))))
      (while (and (not (eobp))
                  (or (> (car state) 0) (nth 3 state)
                      (looking-at-p "\n[ \t]*{")))
        (setq state (parse-partial-sexp (point)
                                        (neomacs-mcp-line-end (1+ (point)))
                                        nil nil state)))
      (let ((end (point)))
        (and (zerop (car state))
             (or (progn (forward-comment (- (buffer-size)))
                        (memq (char-before) '(?\; ?})))
                 (progn (goto-char end) (looking-at-p "\n[ \t]*$"))
                 (progn (forward-comment (buffer-size))
                        (or (>= (neomacs-mcp-line-end (point)) after)
                            (< (current-column)
                               (progn (goto-char position)
                                      (current-indentation))))))
             end)))))

(defun neomacs-mcp-extent--goes-on-p (start end)
  "Return non-nil if the code after END is indented more than that at START."
  (save-excursion
    (goto-char end)
    (unless (bolp) (forward-line))
    (forward-comment (buffer-size))
    (and (not (eobp))
         (> (current-column) (progn (goto-char start) (current-indentation))))))

(defun neomacs-mcp-extent-measure (position before after)
  "Return (START . END) for the definition at POSITION, or nil if unclear.
It lies between those at BEFORE and AFTER."
  (let ((line (neomacs-mcp-line-start position)))
    (cond
     ((derived-mode-p 'outline-mode)
      (goto-char line)
      (outline-end-of-subtree)
      (cons line (point)))
     ((not (derived-mode-p 'prog-mode))
      (goto-char (if (= after (point-max)) after
                   (neomacs-mcp-line-start after)))
      ;; The comments before the next entry are about that.
      (while (and (> (point) (1+ (neomacs-mcp-line-end position)))
                  (save-excursion
                    (forward-line -1)
                    (looking-at-p "[ \t]*\\(?:$\\|\\s<\\)")))
        (forward-line -1))
      (cons line (point)))
     (t
      (seq-find
       (pcase-lambda (`(,start . ,end))
         (and end (< before start) (<= end after)
              (zerop (car (save-excursion (parse-partial-sexp start end))))
              ;; Otherwise this is the form around the definition.
              (zerop (car (save-excursion
                            (parse-partial-sexp start (max start line)))))
              (not (neomacs-mcp-extent--goes-on-p start end))))
       (list (neomacs-mcp-extent-defun-at position)
             (cons line
                   (cond ((derived-mode-p 'lisp-data-mode)
                          (ignore-error scan-error (scan-sexps line 1)))
                         ;; Emacs 28 finds no start from within a long header.
                         ((eq end-of-defun-function 'python-nav-end-of-defun)
                          (goto-char line)
                          (funcall end-of-defun-function)
                          (point))
                         (t (neomacs-mcp-extent--statement-end
                             line after))))))))))

(defun neomacs-mcp-extent-with-decorators (start)
  "Return the start of the decorators above the line at START, or else START."
  (goto-char start)
  (while (and (derived-mode-p 'prog-mode)
              (progn (forward-comment (- (buffer-size))) (not (bobp)))
              (not (save-excursion (re-search-forward "\n[ \t]*\n" start t)))
              (progn
                (when (memq (char-before) '(?\) ?\]))
                  (ignore-errors (backward-list)))
                (string-match-p
                 (rx-let ((name (+ (any alnum "_."))))
                   (rx bos (* (any " \t"))
                       (or "#" (seq "@" name (? "(" (* nonl) ")" name))) eos))
                 (buffer-substring (point) (progn (forward-line 0) (point))))))
    (setq start (point)))
  start)

(provide 'neomacs-mcp-extent)
;;; neomacs-mcp-extent.el ends here
