;;; neomacs-mcp-swap.el --- Set the user's variables aside  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Like `cl-progv', but the caller gets the final values, and no value appears
;; in a backtrace.  A kill or a keyboard macro may hold a password.

;;; Code:

(require 'neomacs-mcp-base)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-swap-call (values function)
  "Call FUNCTION while variables have the default values in the alist VALUES.
Afterwards VALUES has what FUNCTION left in them.  Void variables are skipped."
  (let ((bound nil))
    (cl-flet ((swap (entry)
                (cl-rotatef (cdr entry) (default-value (car entry)))))
      (unwind-protect
          (progn (neomacs-mcp-uninterrupted
                   (setq bound (seq-filter (lambda (entry) (boundp (car entry)))
                                           values))
                   (mapc #'swap bound))
                 (funcall function))
        (neomacs-mcp-uninterrupted (mapc #'swap bound))))))

(provide 'neomacs-mcp-swap)
;;; neomacs-mcp-swap.el ends here
