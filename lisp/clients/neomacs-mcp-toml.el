;;; neomacs-mcp-toml.el --- Reading and editing a TOML table  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; As much TOML as Codex's entry for a server needs.  The buffer is split into
;; statements, so that nothing in a string or an array passes for one, and is
;; edited as text.  A table is named by a list of its keys.

;;; Code:

(require 'cl-lib)
(require 'json)
(require 'seq)
(eval-when-compile (require 'subr-x))

(cl-defstruct (neomacs-mcp-toml--statement
               (:constructor neomacs-mcp-toml--statement (table key start end))
               (:conc-name neomacs-mcp-toml--) (:copier nil))
  "The header of TABLE, or else the value in it of KEY, a list of keys.
That header or value runs from START to END."
  table key start end)

;;;; Reading

(defun neomacs-mcp-toml--skip (regexp)
  "Move over REGEXP and return non-nil, if it comes next."
  (and (looking-at regexp) (goto-char (match-end 0))))

(defun neomacs-mcp-toml--expect (regexp)
  "Move over REGEXP, which must come next."
  (or (neomacs-mcp-toml--skip regexp) (signal 'search-failed nil)))

(defun neomacs-mcp-toml--next ()
  "Move over blanks and comments, and return the character that follows."
  (while (neomacs-mcp-toml--skip "[ \t\r\n]+\\|#.*"))
  (char-after))

(defun neomacs-mcp-toml--skip-value ()
  "Move over the value at point."
  (cond ((neomacs-mcp-toml--skip "'''") (re-search-forward "'\\{3,5\\}"))
        ((neomacs-mcp-toml--skip "'[^'\n]*'"))
        ((neomacs-mcp-toml--skip "\"\"\"")
         (while (progn (re-search-forward "\\(\\\\[\"\\]\\)\\|\"\\{3,5\\}")
                       (match-end 1))))
        ((neomacs-mcp-toml--skip "\"")
         (while (neomacs-mcp-toml--skip "[^\"\\\n]+\\|\\\\."))
         (neomacs-mcp-toml--expect "\""))
        ((neomacs-mcp-toml--skip "[[{]")
         (while (not (memq (neomacs-mcp-toml--next) '(?\] ?\})))
           (or (neomacs-mcp-toml--skip "[,=]") (neomacs-mcp-toml--skip-value)))
         (forward-char))
        (t (neomacs-mcp-toml--expect "[^][{}\"'#,=\n]+"))))

(defun neomacs-mcp-toml--read-keys ()
  "Return the keys of the dotted name at point, and move over it."
  (cl-loop do (skip-chars-forward " \t")
           collect (let ((start (point)))
                     (if (looking-at-p "[\"']")
                         (neomacs-mcp-toml--skip-value)
                       (neomacs-mcp-toml--expect "[-[:alnum:]_]+"))
                     (string-trim (buffer-substring start (point))
                                  "[\"']" "[\"']"))
           while (neomacs-mcp-toml--skip "[ \t]*\\.")))

(defun neomacs-mcp-toml--statements ()
  "Return the statements in this buffer, which must hold TOML."
  (goto-char (point-min))
  (let (table statements)
    (condition-case nil
        (while (neomacs-mcp-toml--next)
          (let ((start (point)) (key nil))
            (if (neomacs-mcp-toml--skip "\\[\\[?")
                (progn (setq table (neomacs-mcp-toml--read-keys))
                       (neomacs-mcp-toml--expect "[ \t]*\\]\\]?"))
              (setq key (neomacs-mcp-toml--read-keys)
                    start (neomacs-mcp-toml--expect "[ \t]*=[ \t]*"))
              (neomacs-mcp-toml--skip-value))
            (push (neomacs-mcp-toml--statement table key start (point))
                  statements)
            (neomacs-mcp-toml--expect "[ \t\r]*\\(?:#.*\\)?$")))
      (search-failed (error "Not TOML: see line %d" (line-number-at-pos))))
    (nreverse statements)))

(defun neomacs-mcp-toml--find (table &optional key)
  "Return the statement of KEY in TABLE, or without KEY its header, or nil."
  (seq-find (lambda (statement)
              (and (equal (neomacs-mcp-toml--table statement) table)
                   (equal (neomacs-mcp-toml--key statement)
                          (and key (list key)))))
            (neomacs-mcp-toml--statements)))

(defun neomacs-mcp-toml--value (statement)
  "Return the string in STATEMENT, nil for an empty array, or else t."
  (goto-char (neomacs-mcp-toml--start statement))
  (cond ((looking-at-p "'''\\|\"\"\"") t)
        ((looking-at "'\\([^']*\\)") (match-string 1))
        ((looking-at-p "\"") (json-read-string))
        (t (not (and (neomacs-mcp-toml--skip "\\[")
                     (eq (neomacs-mcp-toml--next) ?\]))))))

(defun neomacs-mcp-toml-values (table)
  "Return an alist of the keys in TABLE in this buffer.
A value is a string, nil for an empty array, or else t."
  (cl-loop for statement in (neomacs-mcp-toml--statements)
           for key = (neomacs-mcp-toml--key statement)
           when (and key (equal (neomacs-mcp-toml--table statement) table))
           collect (cons (car key) (neomacs-mcp-toml--value statement))))

(defun neomacs-mcp-toml--within-p (inner outer)
  "Return non-nil if the list of keys INNER is OUTER, or starts with it."
  (equal (seq-take inner (length outer)) outer))

(defun neomacs-mcp-toml--name (statement)
  "Return all the keys that lead to STATEMENT."
  (append (neomacs-mcp-toml--table statement)
          (neomacs-mcp-toml--key statement)))

(defun neomacs-mcp-toml--holder (table)
  "Return the statement whose value is, or would have to hold, TABLE, or nil."
  (seq-find (lambda (statement)
              (and (neomacs-mcp-toml--key statement)
                   (neomacs-mcp-toml--within-p
                    table (neomacs-mcp-toml--name statement))))
            (neomacs-mcp-toml--statements)))

(defun neomacs-mcp-toml-inline-p (table)
  "Return non-nil if TABLE may be defined in this buffer without a header."
  (or (seq-some (lambda (statement)
                  (and (length< (neomacs-mcp-toml--table statement)
                                (length table))
                       (neomacs-mcp-toml--within-p
                        (neomacs-mcp-toml--name statement) table)))
                (neomacs-mcp-toml--statements))
      (when-let* ((holder (neomacs-mcp-toml--holder table)))
        (goto-char (neomacs-mcp-toml--start holder))
        (re-search-forward (concat (regexp-quote (car (last table)))
                                   "[\"']?[ \t]*[.=]")
                           (neomacs-mcp-toml--end holder) t))))

;;;; Editing

(defun neomacs-mcp-toml-set (table key value)
  "Give KEY in TABLE in this buffer the string VALUE, adding either if need be."
  (let ((old (neomacs-mcp-toml--find table key))
        (header (neomacs-mcp-toml--find table))
        (line (format "%s = %s" key (json-encode value))))
    (cond (old
           (unless (stringp (neomacs-mcp-toml--value old))
             (error "The value of %s is not a plain string" key))
           (goto-char (neomacs-mcp-toml--start old))
           (delete-region (point) (neomacs-mcp-toml--end old))
           (insert (json-encode value)))
          (header
           (goto-char (neomacs-mcp-toml--end header))
           (end-of-line)
           (insert "\n" line))
          ((neomacs-mcp-toml--holder table)
           (error "%s is inline, so add the entry there yourself" (car table)))
          (t (goto-char (point-max))
             (skip-chars-backward "\n")
             (insert (if (bobp) "" "\n\n") "[" (string-join table ".") "]\n"
                     line (if (zerop (buffer-size)) "\n" ""))))))

(defun neomacs-mcp-toml-add (table key element)
  "Have the array at KEY in TABLE in this buffer hold the string ELEMENT."
  (let ((old (neomacs-mcp-toml--find table key))
        (case-fold-search nil))
    (cond ((not (and old (goto-char (neomacs-mcp-toml--start old))
                     (neomacs-mcp-toml--skip "\\[")))
           (neomacs-mcp-toml-set table key (vector element)))
          ((not (re-search-forward (format "[\"']%s[\"']"
                                           (regexp-quote element))
                                   (neomacs-mcp-toml--end old) t))
           (insert (json-encode element)
                   (if (looking-at-p "[ \t]*\\]") "" ", "))))))

(defun neomacs-mcp-toml-delete (table)
  "Delete TABLE, and the tables within it, from this buffer.
Comments at the end of one stay, since they belong to what follows."
  (let (end)
    (dolist (statement (nreverse (neomacs-mcp-toml--statements)))
      (when (neomacs-mcp-toml--within-p (neomacs-mcp-toml--table statement)
                                        table)
        (unless end
          (goto-char (neomacs-mcp-toml--end statement))
          (setq end (line-end-position)))
        (unless (neomacs-mcp-toml--key statement)
          (goto-char (neomacs-mcp-toml--start statement))
          (forward-line 0)
          (skip-chars-backward "\n" (- (point) 2))
          (delete-region (point) (if (bobp) (min (1+ end) (point-max)) end))
          (setq end nil))))))

(provide 'neomacs-mcp-toml)
;;; neomacs-mcp-toml.el ends here
