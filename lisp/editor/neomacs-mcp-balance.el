;;; neomacs-mcp-balance.el --- Find unbalanced Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent that edits Lisp often loses a parenthesis, and is told at once.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-balance--modes '(lisp-data-mode scheme-mode clojure-mode)
  "The major modes from which those for Lisp derive.")

(defun neomacs-mcp-balance-warning (name)
  "Return a warning if the current buffer, called NAME, has unbalanced Lisp."
  (when (apply #'derived-mode-p neomacs-mcp-balance--modes)
    (neomacs-mcp-widened
      (condition-case err
          (let ((parse-sexp-ignore-comments t))
            (ignore (scan-sexps (point-min) (point-max))))
        (scan-error
         (format "Warning: %s is unbalanced, from line %d." name
                 (neomacs-mcp-line-at (nth 2 err))))))))

(defun neomacs-mcp-balance-file-mode (file)
  "Return the major mode for the name FILE, if that is a mode for Lisp."
  (let* ((case-fold-search nil)
         (mode (assoc-default file auto-mode-alist #'string-match-p)))
    (and (symbolp mode)
         (or (memq mode neomacs-mcp-balance--modes)
             (apply #'provided-mode-derived-p mode neomacs-mcp-balance--modes))
         mode)))

(defun neomacs-mcp-balance-file-warning (file)
  "Return a warning if FILE, as it is on disk, has unbalanced Lisp."
  (when-let* ((mode (neomacs-mcp-balance-file-mode file))
              ((and (file-regular-p file) (file-readable-p file)))
              ((< (file-attribute-size (file-attributes file)) (* 1024 1024))))
    (with-temp-buffer
      (insert-file-contents file)
      (delay-mode-hooks (funcall mode))
      (neomacs-mcp-balance-warning file))))

(provide 'neomacs-mcp-balance)
;;; neomacs-mcp-balance.el ends here
