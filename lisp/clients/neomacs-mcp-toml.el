;;; neomacs-mcp-toml.el --- Reading and editing a TOML table  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; As much TOML as Codex's entry for a server needs: tables that have a header,
;; and in them one key to a line.  A table is named by a list of its keys.

;;; Code:

(require 'json)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-toml--name (keys)
  "Return a regexp for the dotted name of KEYS, in any of its spellings."
  (mapconcat (lambda (key)
               (concat "[ \t]*[\"']?" (regexp-quote key) "[\"']?[ \t]*"))
             keys "\\."))

(defun neomacs-mcp-toml--enter (table)
  "Move past the header of TABLE in this buffer, and return its end or nil."
  (goto-char (point-min))
  (when (re-search-forward (concat "^[ \t]*\\[" (neomacs-mcp-toml--name table)
                                   "\\].*")
                           nil t)
    (save-excursion
      (if (re-search-forward "^[ \t]*\\[" nil t)
          (match-beginning 0)
        (point-max)))))

(defun neomacs-mcp-toml--read ()
  "Return the string at point and move over it.
For any other value return t, or nil for an empty array."
  (cond ((looking-at "'\\([^'\n]*\\)'")
         (goto-char (match-end 0))
         (match-string 1))
        ((looking-at-p "\"") (json-read-string))
        (t (not (looking-at-p "\\[[ \t\n]*\\]")))))

(defun neomacs-mcp-toml-values (table)
  "Return an alist of the keys in TABLE in this buffer.
A value is a string, nil for an empty array, or else t."
  (cl-loop with end = (neomacs-mcp-toml--enter table)
           while (and end (< (point) end)
                      (re-search-forward
                       "^[ \t]*[\"']?\\([-[:alnum:]_]+\\)[^=\n]*=[ \t]*" end t))
           collect (cons (match-string 1) (neomacs-mcp-toml--read))))

(defun neomacs-mcp-toml-inline-p (table)
  "Return non-nil if TABLE, of two keys, may be defined here without a header."
  (goto-char (point-min))
  (re-search-forward (format "^\\(?:%s\\|%s\\)[.=]"
                             (neomacs-mcp-toml--name table)
                             (neomacs-mcp-toml--name (cdr table)))
                     nil t))

(defun neomacs-mcp-toml-set (table key value)
  "Give KEY in TABLE in this buffer the string VALUE, adding either if need be."
  (let ((end (neomacs-mcp-toml--enter table))
        (line (format "%s = %s" key (json-encode value))))
    (cond ((not end)
           (goto-char (point-max))
           (skip-chars-backward "\n")
           (insert (if (bobp) "" "\n\n") "[" (string-join table ".") "]\n" line
                   (if (eobp) "\n" "")))
          ((re-search-forward (concat "^" (neomacs-mcp-toml--name (list key))
                                      "=[ \t]*")
                              end t)
           (let ((start (point)))
             (unless (and (stringp (neomacs-mcp-toml--read))
                          (looking-at-p "[ \t]*\\(#\\|$\\)"))
               (error "The value of %s is not a plain string" key))
             (delete-region start (point))
             (insert (json-encode value))))
          (t (insert "\n" line)))))

(defun neomacs-mcp-toml-add (table key element)
  "Have the array at KEY in TABLE in this buffer hold the string ELEMENT."
  (let ((end (neomacs-mcp-toml--enter table))
        (case-fold-search nil))
    (cond ((not (and end (re-search-forward
                          (concat "^" (neomacs-mcp-toml--name (list key))
                                  "=[ \t]*\\[")
                          end t)))
           (neomacs-mcp-toml-set table key (vector element)))
          ((not (looking-at-p (format "[^]]*[\"']%s[\"']"
                                      (regexp-quote element))))
           (insert (json-encode element)
                   (if (looking-at-p "[ \t]*\\]") "" ", "))))))

(defun neomacs-mcp-toml-delete (table)
  "Delete TABLE, and the tables within it, from this buffer.
Comments at the end of one stay, since they belong to what follows."
  (goto-char (point-min))
  (while (re-search-forward
          (concat "^\n?[ \t]*\\[" (neomacs-mcp-toml--name table) "[].].*\n?"
                  "\\(?:\\(?:[ \t]*\\(?:#.*\\)?\n\\)*[ \t]*[^[# \t\n].*\n?\\)*")
          nil t)
    (replace-match "")))

(provide 'neomacs-mcp-toml)
;;; neomacs-mcp-toml.el ends here
