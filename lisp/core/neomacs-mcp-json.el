;;; neomacs-mcp-json.el --- Parse and write JSON  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; JSON that comes in is what `json-parse-string' gives by default: hash
;; tables with string keys, vectors, t, `:false' and `:null'.  JSON that goes
;; out is written as plists and vectors; nil stands for an empty object.

;;; Code:

(require 'neomacs-mcp-print)

(declare-function json-read-from-string "json")

(defconst neomacs-mcp-json-max-tokens 500000
  "The most strings, commas and opening brackets in the JSON of an agent.
The parser cannot be stopped, and millions would take it seconds.")

(defun neomacs-mcp-json-crowded-p (text)
  "Return non-nil if the JSON in TEXT has too many tokens to be parsed."
  (when (> (length text) neomacs-mcp-json-max-tokens)
    (with-temp-buffer
      (set-buffer-multibyte (multibyte-string-p text))
      (insert text)
      (goto-char (point-min))
      (let ((room neomacs-mcp-json-max-tokens))
        (ignore-error scan-error
          (while (progn (skip-chars-forward "^\",[{")
                        (and (not (eobp)) (>= (setq room (1- room)) 0)))
            (goto-char (if (eq (char-after) ?\")
                           (scan-sexps (point) 1)
                         (1+ (point))))))
        (< room 0)))))

(defun neomacs-mcp-json-parse (text)
  "Return the JSON value in TEXT, a string of characters or of UTF-8 bytes."
  (condition-case err
      (json-parse-string text)
    (json-parse-error
     ;; Before Emacs 30, the parser refuses \u0000 and very large integers.
     (unless (string-match-p "\\`\\(\\\\u0000 is not\\|too big\\)"
                             (format "%s" (cadr err)))
       (signal (car err) (cdr err)))
     (require 'json)
     (dlet ((json-object-type 'hash-table) (json-array-type 'vector)
            (json-key-type 'string) (json-false :false) (json-null :null))
       (json-read-from-string (decode-coding-string text 'utf-8-unix))))))

(defsubst neomacs-mcp-json-get (object key)
  "Return the value of KEY in the parsed OBJECT.
Return nil if it is null or absent, or if OBJECT is no object."
  (let ((value (and (hash-table-p object) (gethash key object))))
    (unless (eq value :null) value)))

(defun neomacs-mcp-json-boolean (value)
  "Return the JSON boolean for the Lisp VALUE."
  (if value t :false))

(defun neomacs-mcp-json--to-unicode (value &optional key)
  "Return the JSON VALUE with U+FFFD for each character that is not Unicode.
A string under the KEY `:text' says how many were replaced."
  (cond
   ((stringp value)
    (with-temp-buffer
      (insert (if (multibyte-string-p value)
                  value
                (decode-coding-string value 'utf-8-unix)))
      (goto-char (point-min))
      (let ((count 0))
        (while (progn (skip-chars-forward "\0-\xd7ff\xe000-\x10ffff")
                      (not (eobp)))
          (delete-char 1)
          (insert #xfffd)
          (setq count (1+ count)))
        (when (and (eq key :text) (> count 0))
          (insert (format "\n[U+FFFD replaces %s outside Unicode]"
                          (neomacs-mcp-print-count
                           count "raw byte or character"
                           "raw bytes or characters")))))
      (buffer-string)))
   ((vectorp value) (vconcat (mapcar #'neomacs-mcp-json--to-unicode value)))
   ((hash-table-p value)
    (let ((copy (make-hash-table :test #'equal)))
      (maphash (lambda (name item)
                 (puthash (neomacs-mcp-json--to-unicode name)
                          (neomacs-mcp-json--to-unicode item) copy))
               value)
      copy))
   ((consp (car-safe value))
    (mapcar (lambda (pair)
              (cons (car pair) (neomacs-mcp-json--to-unicode (cdr pair))))
            value))
   ((consp value)
    (mapcar (lambda (item)
              (prog1 (neomacs-mcp-json--to-unicode item key) (setq key item)))
            value))
   (t value)))

(defun neomacs-mcp-json--extra-bytes (value)
  "Return the bytes minus the characters of all strings in the JSON VALUE."
  (cond ((stringp value) (- (string-bytes value) (length value)))
        ((hash-table-p value)
         (let ((sum 0))
           (maphash (lambda (name item)
                      (setq sum (+ sum (neomacs-mcp-json--extra-bytes
                                        (vector name item)))))
                    value)
           sum))
        ((consp (car-safe value))
         (neomacs-mcp-json--extra-bytes (vconcat (mapcar #'cdr value))))
        ((sequencep value)
         (apply #'+ (mapcar #'neomacs-mcp-json--extra-bytes value)))
        (t 0)))

(defun neomacs-mcp-json-serialize (value)
  "Return VALUE as JSON to send: a unibyte string from Emacs 30 on.
What JSON cannot hold, such as a raw byte, is replaced."
  (let ((json (ignore-error wrong-type-argument (json-serialize value))))
    ;; Before Emacs 30, raw bytes that happen to be UTF-8 become characters.
    (if (and json (or (= (string-bytes json) (length json))
                      (= (neomacs-mcp-json--extra-bytes json)
                         (neomacs-mcp-json--extra-bytes value))))
        json
      (json-serialize (neomacs-mcp-json--to-unicode value)))))

(defun neomacs-mcp-json-text (value)
  "Return VALUE as JSON in a string of characters."
  (decode-coding-string (neomacs-mcp-json-serialize value) 'utf-8-unix))

(provide 'neomacs-mcp-json)
;;; neomacs-mcp-json.el ends here
