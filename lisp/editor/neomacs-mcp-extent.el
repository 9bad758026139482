;;; neomacs-mcp-extent.el --- Where a definition begins and ends  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Imenu tells only where a definition is.  The major mode's motion finds its
;; end, but may be wrong, and an edit would then lose text.  So each answer is
;; checked against the brackets, the indentation and the neighbours.  Where
;; nothing tells the end, there is no answer: the next entry is no proof of it,
;; as imenu leaves out text, and lists a subsection like a section.

;;; Code:

(require 'neomacs-mcp-line)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defvar outline-level)
(defvar outline-regexp)
(declare-function outline-end-of-subtree "outline")
(declare-function python-nav-beginning-of-statement "python")

(defun neomacs-mcp-extent--depth (position)
  "Return a number that grows with the nesting of the entry at POSITION."
  (save-excursion
    (goto-char position)
    (cond ((derived-mode-p 'prog-mode) (current-indentation))
          ((not (derived-mode-p 'tex-mode 'TeX-mode)) 0)
          ((looking-at outline-regexp) (funcall outline-level))
          (t most-positive-fixnum))))   ; An included file.

(defun neomacs-mcp-extent-below-p (position other)
  "Return non-nil if the entry at OTHER is nested deeper than that at POSITION.
The names in a flat index do not tell."
  (> (neomacs-mcp-extent--depth other) (neomacs-mcp-extent--depth position)))

(defun neomacs-mcp-extent-defun-at (position)
  "Return (START . END) of the defun that the line at POSITION begins, or nil."
  (save-excursion
    (ignore-errors
      (goto-char (neomacs-mcp-line-end position))
      ;; Where the brace has a line of its own, the defun is ahead.
      (unless (and (or (beginning-of-defun)
                       ;; Ruby's returns nil in any case, in Emacs 28.
                       (= (point) (neomacs-mcp-line-start position)))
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

(defun neomacs-mcp-extent--whole-p (start end)
  "Return non-nil if the brackets and quotes from START to END are balanced."
  (let ((state (save-excursion (parse-partial-sexp start end))))
    (and (zerop (car state)) (zerop (nth 6 state)) (not (nth 3 state)))))

(defun neomacs-mcp-extent--word-block-p (start limit)
  "Return non-nil if the word \"end\" closes a block between START and LIMIT."
  (save-excursion
    (goto-char start)
    (let ((case-fold-search t) (state nil) (found nil))
      (while (and (not found) (< start limit)
                  (re-search-forward "\\_<end\\_>" limit t))
        (setq state (parse-partial-sexp start (point) nil nil state)
              start (point)
              found (and (zerop (car state)) (not (nth 8 state)))))
      found)))

(defun neomacs-mcp-extent--bracket-end (position)
  "Return the first end of a line after POSITION that is outside its brackets.
Return nil if they do not match."
  (save-excursion
    (goto-char position)
    (let ((state (parse-partial-sexp (point) (neomacs-mcp-line-end (point)))))
      (while (and (not (eobp))
                  (or (> (car state) 0) (nth 3 state)
                      (looking-at-p "\n[ \t]*{")))
        (setq state (parse-partial-sexp (point)
                                        (neomacs-mcp-line-end (1+ (point)))
                                        nil nil state)))
      (and (zerop (car state)) (point)))))

(defun neomacs-mcp-extent--statement-end (position after)
  "Return where the statement at POSITION plainly ends, or else nil.
The next definition is at AFTER."
  (when-let* ((end (neomacs-mcp-extent--bracket-end position)))
    (save-excursion
      (goto-char end)
      (forward-comment (- (buffer-size)))
      (and (or (looking-back "};?" (- (point) 2))
               ;; This may be the header of a body that has no brackets.
               (and (or (eq (char-before) ?\;)
                        (progn (goto-char end) (looking-at-p "\n[ \t]*$")))
                    (not (neomacs-mcp-extent--word-block-p end after)))
               (progn (goto-char end)
                      (forward-comment (buffer-size))
                      (or (>= (neomacs-mcp-line-end (point)) after)
                          (< (current-column)
                             (progn (goto-char position)
                                    (current-indentation))))))
           end))))

(defun neomacs-mcp-extent--goes-on-p (start end)
  "Return non-nil if the code after END is indented more than that at START."
  (save-excursion
    (goto-char end)
    (unless (bolp) (forward-line))
    (forward-comment (buffer-size))
    (and (not (eobp))
         (> (current-column) (progn (goto-char start) (current-indentation))))))

(defun neomacs-mcp-extent--overshoots-p (start end)
  "Return non-nil if the last statement from START to END is left of the first."
  (save-excursion
    (goto-char end)
    (forward-comment (- (buffer-size)))
    (forward-line 0)
    (and (> (point) start)
         (not (eq (char-before (1- (point))) ?\\))
         (let ((state (parse-partial-sexp start (point))))
           (and (zerop (car state)) (not (nth 8 state))))
         (< (current-indentation)
            (progn (goto-char start) (current-indentation))))))

(defun neomacs-mcp-extent--rule-end (after)
  "Return the end of the Make rule or assignment at point, or nil if unclear.
So it is if a conditional interrupts the recipe, which ends before AFTER."
  (rx-let ((line (seq (* (* nonl) "\\\n") (* nonl))))
    (looking-at (rx line))
    (while (progn (goto-char (match-end 0))
                  (looking-at (rx (* "\n" (* " ") (? "#" (* nonl))) "\n\t"
                                  line))))
    (unless (save-excursion (search-forward "\n\t" (max after (point)) t))
      (point))))

(defun neomacs-mcp-extent--section-end (start after)
  "Return the end of the section at START, if the next is at AFTER."
  (goto-char (if (= after (point-max)) after (neomacs-mcp-line-start after)))
  ;; The comments before the next entry are about that.
  (while (and (> (point) (1+ (neomacs-mcp-line-end start)))
              (save-excursion
                (forward-line -1)
                (looking-at-p "[ \t]*\\(?:$\\|\\s<\\)")))
    (forward-line -1))
  (point))

(defun neomacs-mcp-extent--stray-quote-p (start end)
  "Return non-nil if a lone quote leaves a line open between START and END.
It may be an apostrophe, and imenu lists nothing in what it takes for a string."
  (goto-char start)
  (let ((found nil))
    (while (and (not found) (search-forward "\n" (1+ end) t))
      (let* ((state (syntax-ppss)) (open (and (nth 3 state) (nth 8 state))))
        (setq found (and open (not (memq (char-after open)
                                         (list (char-before open)
                                               (char-after (1+ open)))))))))
    found))

(defun neomacs-mcp-extent--setting-end (start after)
  "Return the end of the setting or section at START, or nil if unclear.
Unless it has brackets, it goes on to the next, at AFTER."
  (let ((end (neomacs-mcp-extent--bracket-end start)))
    (when (eql end (neomacs-mcp-line-end start))
      (setq end (neomacs-mcp-extent--section-end start after)))
    (and end (neomacs-mcp-extent--whole-p start end)
         (not (neomacs-mcp-extent--stray-quote-p start end))
         end)))

(defun neomacs-mcp-extent-measure (position before after)
  "Return (START . END) for the definition at POSITION, or nil if unclear.
It lies between those at BEFORE and AFTER."
  (let ((line (neomacs-mcp-line-start position)))
    (cond
     ((derived-mode-p 'outline-mode)
      (goto-char line)
      (outline-end-of-subtree)
      (cons line (point)))
     ((derived-mode-p 'markdown-mode 'tex-mode 'TeX-mode)
      (cons line (neomacs-mcp-extent--section-end line after)))
     ((derived-mode-p 'conf-mode)
      (when-let* ((end (neomacs-mcp-extent--setting-end line after)))
        (cons line end)))
     ((derived-mode-p 'makefile-mode)
      (goto-char line)
      (when-let* ((end (neomacs-mcp-extent--rule-end after)))
        (cons line end)))
     ;; An entry in a comment is a heading of prose, as in Perl's POD.
     ((and (derived-mode-p 'prog-mode)
           (not (nth 4 (save-excursion (syntax-ppss (1+ position))))))
      (seq-find
       (pcase-lambda (`(,start . ,end))
         (and end (< before start) (<= end after)
              (zerop (car (save-excursion (parse-partial-sexp start end))))
              ;; Otherwise this is the form around the definition.
              (zerop (car (save-excursion
                            (parse-partial-sexp start (max start line)))))
              (not (neomacs-mcp-extent--overshoots-p start end))
              (not (neomacs-mcp-extent--goes-on-p start end))))
       ;; Outside a function, JavaScript's motion takes all of the text.
       (list (and (not (derived-mode-p 'js-mode))
                  (neomacs-mcp-extent-defun-at position))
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

(defun neomacs-mcp-extent--back-over-decorator (start)
  "Move from the end of a decorator to its line, or else return nil.
What it may decorate is at START."
  (cond
   ;; There it is any expression, and nothing else starts that way.
   ((derived-mode-p 'python-mode 'python-base-mode)
    (python-nav-beginning-of-statement)
    (prog1 (eq (char-after) ?@) (forward-line 0)))
   ((not (save-excursion (re-search-forward "\n[ \t]*\n" start t)))
    (when (memq (char-before) '(?\) ?\]))
      (ignore-errors (backward-list)))
    (string-match-p
     (rx-let ((name (+ (any alnum "_."))))
       (rx bos (* (any " \t"))
           (or "#" (seq "@" name (? "(" (* nonl) ")" name))) eos))
     (buffer-substring (point) (progn (forward-line 0) (point)))))))

(defun neomacs-mcp-extent-with-decorators (start)
  "Return the start of the decorators above the line at START, or else START."
  (goto-char start)
  (while (and (derived-mode-p 'prog-mode)
              (progn (forward-comment (- (buffer-size))) (not (bobp)))
              (neomacs-mcp-extent--back-over-decorator start)
              (< (point) start))
    (setq start (point)))
  start)

(provide 'neomacs-mcp-extent)
;;; neomacs-mcp-extent.el ends here
