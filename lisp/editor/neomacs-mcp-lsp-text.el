;;; neomacs-mcp-lsp-text.el --- Files and positions as LSP writes them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Converts between LSP's URIs and positions, and file names and positions in a
;; buffer.  A server counts columns in the encoding that it has agreed on.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line)
(require 'subr-x)

(declare-function url-hexify-string "url-util")
(declare-function url-unhex-string "url-util")
(defvar url-path-allowed-chars)

(defun neomacs-mcp-lsp-text-decode (name)
  "Return NAME with the UTF-8 bytes in it decoded."
  (decode-coding-string (encode-coding-string name 'utf-8-unix) 'utf-8-unix))

(defun neomacs-mcp-lsp-text-path (uri)
  "Return the file name on the server's host for URI, a string or keyword.
A URI of another scheme stays as it is, for `file-name-handler-alist'."
  (let ((uri (if (keywordp uri) (substring (symbol-name uri) 1) uri)))
    (save-match-data
      (if (string-match "\\`file:\\(?://[^/]*\\)?" uri)
          (neomacs-mcp-lsp-text-decode
           (url-unhex-string (substring uri (match-end 0)) t))
        uri))))

(defvar neomacs-mcp-lsp-text--last nil
  "The last URI and directory that gave a file, and that file.
An answer may name one file thousands of times.")

(defun neomacs-mcp-lsp-text-file (uri)
  "Return the file for URI, which comes from a server of the current buffer."
  (let ((key (cons uri default-directory)))
    (unless (equal key (car neomacs-mcp-lsp-text--last))
      (let ((path (neomacs-mcp-lsp-text-path uri)))
        (setq neomacs-mcp-lsp-text--last
              (cons key (concat (and (string-prefix-p "/" path)
                                     (file-remote-p default-directory))
                                path)))))
    (cdr neomacs-mcp-lsp-text--last)))

(defun neomacs-mcp-lsp-text-uri (file)
  "Return the URI for FILE."
  (require 'url-util)
  (concat "file://"
          ;; The characters that are allowed in a path include "%".
          (url-hexify-string (string-replace "%" "%25" (file-local-name file))
                             url-path-allowed-chars)))

(defun neomacs-mcp-lsp-text-location (file range)
  "Return the location, (FILE . POSITION), at which the LSP RANGE starts.
Two for the same place are `equal'."
  (let ((start (plist-get range :start)))
    (list file :line (or (plist-get start :line) 0)
          :character (or (plist-get start :character) 0))))

(defun neomacs-mcp-lsp-text-locations (answer)
  "Return the locations in ANSWER, which has one or more of LSP's, or links."
  (mapcar (lambda (place)
            (neomacs-mcp-lsp-text-location
             (neomacs-mcp-lsp-text-file
              (or (plist-get place :uri) (plist-get place :targetUri)))
             (or (plist-get place :targetSelectionRange)
                 (plist-get place :range))))
          (if (keywordp (car-safe answer)) (list answer) answer)))

(defun neomacs-mcp-lsp-text--width (char encoding)
  "Return how many columns CHAR takes in the position ENCODING."
  (pcase encoding
    ("utf-32" 1)
    ("utf-8" (string-bytes (string char)))
    (_ (if (<= #x10000 char #x10ffff) 2 1))))

(defun neomacs-mcp-lsp-text-position (position encoding)
  "Return the LSP position for POSITION, with a column in ENCODING."
  (neomacs-mcp-widened
    (list :line (1- (neomacs-mcp-line-at position))
          :character (cl-loop for at from (neomacs-mcp-line-start position)
                              below position
                              sum (neomacs-mcp-lsp-text--width (char-after at)
                                                               encoding)))))

(defun neomacs-mcp-lsp-text-locator (encoding)
  "Return a function from an LSP position to one in the widened buffer.
Its column is in ENCODING.  The function moves point, and counts lines
from its last result, so the text must not change between calls."
  (let ((line 0) (start 1))
    (lambda (place)
      (goto-char start)
      (let ((lines (- (or (plist-get place :line) 0) line))
            (left (or (plist-get place :character) 0)))
        (if (not (and (zerop (neomacs-mcp-line-forward lines)) (bolp)))
            (point-max)
          (setq line (+ line lines) start (point))
          (while (and (> left 0) (not (eolp)))
            (let ((ascii (skip-chars-forward "\0-\t\v-\177" (+ (point) left))))
              (when (zerop ascii)
                (setq ascii (neomacs-mcp-lsp-text--width (char-after) encoding))
                (forward-char))
              (setq left (- left ascii))))
          (point))))))

(provide 'neomacs-mcp-lsp-text)
;;; neomacs-mcp-lsp-text.el ends here
