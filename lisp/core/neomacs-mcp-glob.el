;;; neomacs-mcp-glob.el --- Match file names with wildcards  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The one dialect of globs, for searches and for private files.  "*" and "?"
;; stay within a name, "**" crosses directories, "[a-z]" and "[!a-z]" are sets
;; of characters, and "{a,b}" is a choice.

;;; Code:

(require 'rx)
(require 'subr-x)

(defun neomacs-mcp-glob--part (token)
  "Return the regexp for TOKEN, a wildcard or a character of a glob."
  (save-match-data
    (pcase token
      ("**/" "\\(?:.*/\\)?")
      ("**" ".*")
      ("*" "[^/]*")
      ("?" "[^/]")
      ((rx bos "{" anything)
       (format "\\(?:%s\\)"
               (mapconcat #'neomacs-mcp-glob--body
                          (split-string (substring token 1 -1) ",") "\\|")))
      ((rx bos "[" (any "!^") anything anything)
       (concat "[^" (substring token 2)))
      ((rx bos "[" (not (any "^"))) token)
      (_ (regexp-quote token)))))

(defun neomacs-mcp-glob--body (glob)
  "Return the regexp for GLOB, without anchors."
  (replace-regexp-in-string
   (rx (or "**/" "**" (seq "{" (* (not (any "{}"))) "}")
           (seq "[" (+ (not (any "]"))) "]") anything))
   #'neomacs-mcp-glob--part glob t t))

(defun neomacs-mcp-glob-regexp (glob)
  "Return a regexp for the files that GLOB matches, and for all below them.
Unless GLOB starts with a slash, it matches in any directory.  A name
that is spelled just like GLOB matches too, brackets and all."
  (let ((glob (string-remove-prefix "./" (string-remove-suffix "/" glob))))
    (format "%s\\(?:%s\\|%s\\)\\(?:/\\|\\'\\)"
            (if (string-prefix-p "/" glob) "\\`" "\\(?:\\`\\|/\\)")
            (neomacs-mcp-glob--body glob) (regexp-quote glob))))

(provide 'neomacs-mcp-glob)
;;; neomacs-mcp-glob.el ends here
