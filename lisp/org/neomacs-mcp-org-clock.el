;;; neomacs-mcp-org-clock.el --- Keep Org's clock in step with the text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A running clock is an open line in the text, and some variables.  An undo
;; changes only the text.  So after each change, a clock whose line is gone is
;; cancelled, and one that an agent has stopped goes on if its line is back.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'org-clock)

(defvar neomacs-mcp-org-clock--stopped nil
  "Regexps for the open lines of the clocks that agents have stopped lately.")

(defun neomacs-mcp-org-clock-note-stop ()
  "Note that an agent stops the running clock."
  (add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-org-clock-mend)
  (add-to-history 'neomacs-mcp-org-clock--stopped
                  (concat "^[ \t]*" org-clock-string " *\\["
                          (format-time-string "%F [^]\n]*%R]$"
                                              org-clock-start-time))
                  10))

(defun neomacs-mcp-org-clock-in ()
  "Start the clock at the entry at point, and stop it anywhere else."
  (add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-org-clock-mend)
  (let ((org-clock-auto-clock-resolution nil) ; Each would ask the user.
        (org-clock-leftover-time nil))
    (org-clock-in)))

(defun neomacs-mcp-org-clock--cancel ()
  "Cancel the running clock, whose line is gone."
  (neomacs-mcp-org-clock-note-stop)
  (with-temp-buffer
    ;; Org deletes the clock line at its marker, or else pauses.
    (insert "* Lost\n" org-clock-string " \n")
    (let ((org-inhibit-startup t)) (delay-mode-hooks (org-mode)))
    (set-marker org-clock-marker (1- (point)))
    (org-clock-cancel)))

(defun neomacs-mcp-org-clock--resume (regexp)
  "If this buffer has an open clock line that matches REGEXP, let it go on."
  (neomacs-mcp-widened
    (goto-char (point-min))
    (when (re-search-forward regexp nil t)
      (setq neomacs-mcp-org-clock--stopped
            (remove regexp neomacs-mcp-org-clock--stopped))
      (let ((org-clock-in-resume t) (org-clock-in-switch-to-state nil))
        (neomacs-mcp-org-clock-in)))))

(defun neomacs-mcp-org-clock-mend (&optional change)
  "Make the clock agree with the text, after CHANGE or else in any Org file.
Org would count on without a line, and then fail or close another one."
  (let ((inhibit-message t))
    (when (and (org-clocking-p)
               (not (org-with-point-at org-clock-marker
                      (org-match-line
                       (concat "[ \t]*" org-clock-string
                               " *\\[[^]\n]*]\\(?:$\\|[^-]\\)")))))
      (neomacs-mcp-org-clock--cancel))
    (dolist (buffer (if change
                        (neomacs-mcp-change-buffers change)
                      (org-buffer-list 'files)))
      (with-current-buffer buffer
        (dolist (regexp (and (derived-mode-p 'org-mode)
                             neomacs-mcp-org-clock--stopped))
          (unless (org-clocking-p)
            (neomacs-mcp-org-clock--resume regexp)))))))

(provide 'neomacs-mcp-org-clock)
;;; neomacs-mcp-org-clock.el ends here
