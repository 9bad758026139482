;;; neomacs-mcp-match.el --- Find the text that an edit names  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Exact searches, whatever the user's settings, and for text that is not
;; there, the place that is most like it.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-privacy)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-match-dialect-hint
  "In an Emacs regexp, groups are \\( \\), choice is \\|, and a digit is [0-9]."
  "What to tell an agent that seems to have written another dialect.")

(defconst neomacs-mcp-match--compared-chars 400
  "How much of a missing text is compared with the candidates for it.")

(defconst neomacs-mcp-match--shown-chars 2000
  "How much of the nearest match is shown.")

(defun neomacs-mcp-match-foreign-digit-p (regexp)
  "Return non-nil if REGEXP has \\d, which Emacs would take for the letter."
  (string-search "\\d" (string-replace "\\\\" "" regexp)))

(defun neomacs-mcp-match-check-regexp (regexp template)
  "Return REGEXP if it is valid, or else fail with TEMPLATE and the reason."
  (condition-case err
      (progn (ignore (string-match-p regexp "")) regexp)
    (invalid-regexp (neomacs-mcp-fail template (cadr err)))))

(defun neomacs-mcp-match-all (old new regexp overlapping beginning end limit
                                  &optional ignore-case)
  "Return the matches of OLD from BEGINNING to END, as (START END REPLACEMENT).
The replacement is NEW, with its references filled in if OLD is a REGEXP.
Matches may be OVERLAPPING.  Stop after LIMIT of them.
Case counts, unless IGNORE-CASE."
  (let ((case-fold-search ignore-case) (search-spaces-regexp nil)
        (search (if regexp #'re-search-forward #'search-forward))
        (from beginning) (count 0) (matches nil))
    (while (and (<= from end) (not (eql count limit))
                (progn (goto-char from) (funcall search old end t))
                ;; To ^ and $, nothing after the final newline is a line.
                (not (and matches (= (match-beginning 0) (point-max)) (bolp))))
      (let ((start (match-beginning 0)))
        (push (list start (point)
                    (if regexp (match-substitute-replacement new t) new))
              matches)
        (setq count (1+ count)
              from (if (or overlapping (= start (point))) (1+ start) (point)))))
    (nreverse matches)))

(defun neomacs-mcp-match--longest-found (length part)
  "Return the greatest N up to LENGTH for which the buffer has (PART N)."
  (let ((low 0) (high length) (case-fold-search nil))
    (while (< low high)
      (let ((middle (/ (+ low high 1) 2)))
        (goto-char (point-min))
        (if (search-forward (funcall part middle) nil t)
            (setq low middle)
          (setq high (1- middle)))))
    low))

(defun neomacs-mcp-match--probes (text)
  "Return parts of TEXT that are likely to be in the buffer."
  (let* ((size (length text))
         (head (lambda (n) (substring text 0 n)))
         (tail (lambda (n) (substring text (- size n))))
         (longest (lambda (parts)
                    (seq-take (seq-sort-by #'length #'> parts) 3))))
    (seq-filter
     (lambda (probe) (>= (length (string-trim probe)) (min 3 size)))
     (delete-dups
      `(,(funcall head (neomacs-mcp-match--longest-found size head))
        ,(funcall tail (neomacs-mcp-match--longest-found size tail))
        ,@(funcall longest (split-string text "\n" t "[ \t\r]+"))
        ,@(funcall longest (split-string text "[^[:alnum:]_]+" t)))))))

(defun neomacs-mcp-match--nearest-start (text)
  "Return where the text that is most like TEXT starts, or nil."
  (let ((best nil) (least (length text)) (case-fold-search t))
    (dolist (probe (neomacs-mcp-match--probes text) best)
      (goto-char (point-min))
      (cl-loop
       repeat 20
       while (search-forward probe nil t)
       for start = (max (point-min)
                        (- (match-beginning 0) (string-search probe text)))
       for end = (min (point-max) (+ start (length text)))
       for distance = (string-distance
                       (downcase text)
                       (downcase (buffer-substring-no-properties start end)))
       when (< distance least) do (setq best start least distance)))))

(defconst neomacs-mcp-match--odd-char "[^\n -~]"
  "A regexp for a character that may look like another, or like none.")

(defun neomacs-mcp-match--lookalike-start (text)
  "Return where the buffer has TEXT, allowing for lookalike characters, or nil."
  (goto-char (point-min))
  (let ((case-fold-search nil))
    (and (re-search-forward
          (mapconcat (lambda (char)
                       (cond ((> char ?~) ".")
                             ((string-match-p "[[:alnum:]\n]" (string char))
                              (string char))
                             (t (format "\\(?:%s\\|%s\\)"
                                        (regexp-quote (string char))
                                        neomacs-mcp-match--odd-char))))
                     text "")
          nil t)
         (match-beginning 0))))

(defun neomacs-mcp-match--surplus (subject text other)
  "Return a line that names the odd characters that TEXT has more of than OTHER.
SUBJECT is what it calls TEXT.  Return nil if there are none."
  (when-let* ((chars (seq-filter
                      (lambda (char)
                        (> (cl-count char text) (cl-count char other)))
                      (delete-dups
                       (seq-filter (lambda (char)
                                     (string-match-p neomacs-mcp-match--odd-char
                                                     (string char)))
                                   text)))))
    (format "\nThey differ in that %s has %s." subject
            (mapconcat (lambda (char)
                         (format "U+%04X %s" char
                                 (or (get-char-code-property char 'name)
                                     (get-char-code-property char 'old-name)
                                     "(no name)")))
                       (seq-take chars 5) ", "))))

(defun neomacs-mcp-match-nearest (text)
  "Return a description of the lines that are most like TEXT, or nil."
  (when-let* ((head (seq-take text neomacs-mcp-match--compared-chars))
              (start (or (neomacs-mcp-match--nearest-start head)
                         (and (length< head 40)
                              (neomacs-mcp-match--lookalike-start head))))
              (end (min (point-max)
                        (+ start
                           (min (length text) neomacs-mcp-match--shown-chars))))
              (from (max (neomacs-mcp-line-start start) (- start 100)))
              (to (min (neomacs-mcp-line-end (max start (1- end))) (+ end 100)))
              (wanted (seq-take text neomacs-mcp-match--shown-chars))
              ;; A character without width shifts the text.
              (found (neomacs-mcp-privacy-quote (max from (- start 2))
                                                (min to (+ end 2)))))
    (concat (format "The nearest match is at line %d:\n%s"
                    (neomacs-mcp-line-at from)
                    (neomacs-mcp-privacy-quote from to))
            (neomacs-mcp-match--surplus "the buffer" found wanted)
            (neomacs-mcp-match--surplus "old" wanted found))))

(provide 'neomacs-mcp-match)
;;; neomacs-mcp-match.el ends here
