;;; neomacs-mcp-findings.el --- What Flymake and Flycheck have found  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Reads what the checkers last reported into one form, and lists that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-private-file)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(declare-function flycheck-error-column "ext:flycheck")
(declare-function flycheck-error-filename "ext:flycheck")
(declare-function flycheck-error-format-message-and-id "ext:flycheck")
(declare-function flycheck-error-level "ext:flycheck")
(declare-function flycheck-error-level-severity "ext:flycheck")
(declare-function flycheck-error-line "ext:flycheck")
(declare-function flymake-diagnostic-beg "flymake")
(declare-function flymake-diagnostic-text "flymake")
(declare-function flymake-diagnostic-type "flymake")
(declare-function flymake-diagnostics "flymake")
(declare-function warning-numeric-level "warnings")
(defvar flycheck-current-errors)

(cl-defstruct (neomacs-mcp-findings-item
               (:constructor neomacs-mcp-findings--make (label line column severity text))
               (:copier nil))
  "What a checker says about one place."
  label line column
  (severity nil :documentation "One of `error', `warning' and `note'.")
  text)

(defun neomacs-mcp-findings-flymake-finding (diagnostic label line column)
  "Return the finding for the Flymake DIAGNOSTIC, at LABEL, LINE and COLUMN."
  (let* ((type (flymake-diagnostic-type diagnostic))
         (level (or (get type 'severity) (get (get type 'flymake-category) 'severity))))
    (neomacs-mcp-findings--make
     label line column
     (cond ((or (not level) (>= level (warning-numeric-level :error))) 'error)
           ((>= level (warning-numeric-level :warning)) 'warning)
           (t 'note))
     (flymake-diagnostic-text diagnostic))))

(defun neomacs-mcp-findings-flymake-findings ()
  "Return what Flymake has for the current buffer."
  (when (bound-and-true-p flymake-mode)
    (let ((label (neomacs-mcp-buffer-label)))
      (neomacs-mcp-code-map-positions
       (lambda (diagnostic line column)
         (neomacs-mcp-findings-flymake-finding diagnostic label line column))
       (mapcar (lambda (diagnostic) (cons (flymake-diagnostic-beg diagnostic) diagnostic))
               (neomacs-mcp-widened (flymake-diagnostics)))))))

(defun neomacs-mcp-findings-flycheck-findings ()
  "Return what Flycheck has for the current buffer."
  (when (bound-and-true-p flycheck-mode)
    (mapcar (lambda (found)
              (let ((level (flycheck-error-level-severity (flycheck-error-level found))))
                (neomacs-mcp-findings--make
                 (or (flycheck-error-filename found) (neomacs-mcp-buffer-label))
                 (or (flycheck-error-line found) 1) (or (flycheck-error-column found) 1)
                 (cond ((>= level (flycheck-error-level-severity 'error)) 'error)
                       ((>= level (flycheck-error-level-severity 'warning)) 'warning)
                       (t 'note))
                 (flycheck-error-format-message-and-id found))))
            flycheck-current-errors)))

(defun neomacs-mcp-findings--gist (finding)
  "Return the text of FINDING without what depends on who quotes it."
  (downcase (replace-regexp-in-string
             "\\[[^]]*\\]\\'\\|[^[:alnum:]]+" "" (neomacs-mcp-findings-item-text finding))))

(defun neomacs-mcp-findings-merge (findings more)
  "Return FINDINGS and those of MORE that say something else about their line."
  (let ((gists (make-hash-table :test #'equal)))
    (cl-flet ((place (finding)
                     (cons (neomacs-mcp-findings-item-label finding)
                           (neomacs-mcp-findings-item-line finding))))
      (dolist (finding (and more findings))
        (push (neomacs-mcp-findings--gist finding) (gethash (place finding) gists)))
      (append findings
              (seq-remove
               (lambda (finding)
                 (seq-some (lambda (known)
                             (let ((gist (neomacs-mcp-findings--gist finding)))
                               (or (string-search gist known) (string-search known gist))))
                           (gethash (place finding) gists)))
               more)))))

(defun neomacs-mcp-findings-last ()
  "Return what the checkers last said about the current buffer, each thing once."
  (neomacs-mcp-findings-merge (neomacs-mcp-findings-flymake-findings) (neomacs-mcp-findings-flycheck-findings)))

(defun neomacs-mcp-findings--before-p (a b)
  "Return non-nil if the finding A comes before B."
  (cond ((not (equal (neomacs-mcp-findings-item-label a) (neomacs-mcp-findings-item-label b)))
         (string< (neomacs-mcp-findings-item-label a) (neomacs-mcp-findings-item-label b)))
        ((/= (neomacs-mcp-findings-item-line a) (neomacs-mcp-findings-item-line b))
         (< (neomacs-mcp-findings-item-line a) (neomacs-mcp-findings-item-line b)))
        (t (< (neomacs-mcp-findings-item-column a) (neomacs-mcp-findings-item-column b)))))

(defun neomacs-mcp-findings--row (finding)
  "Return the line for FINDING."
  (format "%s:%d:%d: %s: %s" (neomacs-mcp-findings-item-label finding)
          (neomacs-mcp-findings-item-line finding) (neomacs-mcp-findings-item-column finding)
          (neomacs-mcp-findings-item-severity finding)
          (string-replace "\n" " " (neomacs-mcp-findings-item-text finding))))

(defun neomacs-mcp-findings-rows (findings severity)
  "Return the lines for those FINDINGS that are not private, down to SEVERITY."
  (let ((wanted (memq (or severity 'note) '(note warning error)))
        (private-p (neomacs-mcp-private-file-predicate))
        (label nil) (private nil))
    (delete-consecutive-dups
     (mapcan (lambda (finding)
               (unless (equal label (neomacs-mcp-findings-item-label finding))
                 (setq label (neomacs-mcp-findings-item-label finding)
                       private (and (file-name-absolute-p label) (funcall private-p label))))
               (and (not private) (memq (neomacs-mcp-findings-item-severity finding) wanted)
                    (list (neomacs-mcp-findings--row finding))))
             (sort (copy-sequence findings) #'neomacs-mcp-findings--before-p)))))

(provide 'neomacs-mcp-findings)
;;; neomacs-mcp-findings.el ends here
