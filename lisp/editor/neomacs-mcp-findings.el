;;; neomacs-mcp-findings.el --- What checkers have found  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Reads what language servers, Flymake and Flycheck have reported into one
;; form, and lists that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-lsp-check)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-private-file)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(declare-function flycheck-error-checker "ext:flycheck")
(declare-function flycheck-error-column "ext:flycheck")
(declare-function flycheck-error-filename "ext:flycheck")
(declare-function flycheck-error-format-message-and-id "ext:flycheck")
(declare-function flycheck-error-level "ext:flycheck")
(declare-function flycheck-error-level-severity "ext:flycheck")
(declare-function flycheck-error-line "ext:flycheck")
(declare-function flymake-diagnostic-backend "flymake")
(declare-function flymake-diagnostic-beg "flymake")
(declare-function flymake-diagnostic-text "flymake")
(declare-function flymake-diagnostic-type "flymake")
(declare-function flymake-diagnostics "flymake")
(declare-function warning-numeric-level "warnings")
(defvar flycheck-current-errors)

(cl-defstruct (neomacs-mcp-findings-item
               (:constructor neomacs-mcp-findings--make
                             (label line column severity text))
               (:copier nil))
  "What a checker says about one place."
  label line column
  (severity nil :documentation "One of `error', `warning' and `note'.")
  text)

(defun neomacs-mcp-findings-of-lsp (diagnostic label line column)
  "Return the finding for the LSP DIAGNOSTIC, at LABEL, LINE and COLUMN."
  (cl-destructuring-bind (&key severity source code message &allow-other-keys)
      diagnostic
    (neomacs-mcp-findings--make
     label line column
     (pcase severity ((or 'nil 1) 'error) (2 'warning) (_ 'note))
     (concat source (and source code " ") (and code (format "[%s]" code))
             (and (or source code) ": ")
             (if (stringp message) message (plist-get message :value))))))

(defun neomacs-mcp-findings-of-flymake (diagnostic label line column)
  "Return the finding for the Flymake DIAGNOSTIC, at LABEL, LINE and COLUMN."
  (let* ((type (flymake-diagnostic-type diagnostic))
         (level (or (get type 'severity)
                    (get (get type 'flymake-category) 'severity))))
    (neomacs-mcp-findings--make
     label line column
     (cond ((or (not level) (>= level (warning-numeric-level :error))) 'error)
           ((>= level (warning-numeric-level :warning)) 'warning)
           (t 'note))
     (flymake-diagnostic-text diagnostic))))

(defun neomacs-mcp-findings--place (convert position diagnostics)
  "Return the findings that CONVERT makes of the current buffer's DIAGNOSTICS.
The function POSITION tells where each is."
  (let ((label (neomacs-mcp-buffer-label)))
    (neomacs-mcp-code-map-positions
     (lambda (diagnostic line column)
       (funcall convert diagnostic label line column))
     (neomacs-mcp-widened
       (mapcar (lambda (diagnostic)
                 (cons (funcall position diagnostic) diagnostic))
               diagnostics)))))

(defun neomacs-mcp-findings-from-server (server diagnostics)
  "Return the findings for the current buffer in SERVER's DIAGNOSTICS."
  (let ((locate (neomacs-mcp-lsp-text-locator
                 (neomacs-mcp-lsp-server-encoding server))))
    (delete-dups
     (neomacs-mcp-findings--place
      #'neomacs-mcp-findings-of-lsp
      (lambda (diagnostic)
        (funcall locate (plist-get (plist-get diagnostic :range) :start)))
      diagnostics))))

(defun neomacs-mcp-findings-from-flymake (except)
  "Return what Flymake has for this buffer, but from no backend in EXCEPT."
  (when (bound-and-true-p flymake-mode)
    (neomacs-mcp-findings--place
     #'neomacs-mcp-findings-of-flymake #'flymake-diagnostic-beg
     (seq-remove (lambda (diagnostic)
                   (memq (flymake-diagnostic-backend diagnostic) except))
                 (neomacs-mcp-widened (flymake-diagnostics))))))

(defun neomacs-mcp-findings-from-flycheck (except)
  "Return what Flycheck has for this buffer, but from no checker in EXCEPT."
  (when (bound-and-true-p flycheck-mode)
    (mapcar
     (lambda (found)
       (let ((level (flycheck-error-level-severity
                     (flycheck-error-level found))))
         (neomacs-mcp-findings--make
          (or (flycheck-error-filename found) (neomacs-mcp-buffer-label))
          (or (flycheck-error-line found) 1)
          (or (flycheck-error-column found) 1)
          (cond ((>= level (flycheck-error-level-severity 'error)) 'error)
                ((>= level (flycheck-error-level-severity 'warning)) 'warning)
                (t 'note))
          (flycheck-error-format-message-and-id found))))
     (seq-remove (lambda (found) (memq (flycheck-error-checker found) except))
                 flycheck-current-errors))))

(defun neomacs-mcp-findings-message (finding)
  "Return the text of FINDING without its source and code.
Each client puts those in a form of its own."
  (replace-regexp-in-string
   "\\`\\(?:[^][ :]* ?\\(?:\\[[^]]*\\]\\)?: \\)+\\| *\\[[^]]*\\]\\'" ""
   (neomacs-mcp-findings-item-text finding)))

(defun neomacs-mcp-findings--gist (finding)
  "Return the text of FINDING without case, punctuation or a final [code]."
  (downcase (replace-regexp-in-string
             "[^[:alnum:]]+" "" (neomacs-mcp-findings-message finding))))

(defun neomacs-mcp-findings-merge (findings more)
  "Return FINDINGS and those of MORE that say something else about their line."
  (let ((gists (make-hash-table :test #'equal)))
    (cl-flet ((place (finding)
                (cons (neomacs-mcp-findings-item-label finding)
                      (neomacs-mcp-findings-item-line finding))))
      (dolist (finding (and more findings))
        (push (neomacs-mcp-findings--gist finding)
              (gethash (place finding) gists)))
      (append findings
              (seq-remove
               (lambda (finding)
                 (seq-some (lambda (known)
                             (let ((gist (neomacs-mcp-findings--gist finding)))
                               (or (string-search gist known)
                                   (string-search known gist))))
                           (gethash (place finding) gists)))
               more)))))

(defun neomacs-mcp-findings-last ()
  "Return what the checkers last said about this buffer, without repeats."
  (let ((findings nil) (bridges neomacs-mcp-lsp-client-bridges))
    (dolist (connection (neomacs-mcp-lsp-client-connections))
      (pcase-let* ((server (neomacs-mcp-lsp-server-of connection))
                   (`(,whole . ,diagnostics)
                    (and (neomacs-mcp-lsp-server-initialized-p server)
                         (neomacs-mcp-lsp-check-last server))))
        (cl-callf append findings
          (neomacs-mcp-findings-from-server server diagnostics))
        (unless whole (setq bridges nil))))
    (seq-reduce #'neomacs-mcp-findings-merge
                (list (neomacs-mcp-findings-from-flymake bridges)
                      (neomacs-mcp-findings-from-flycheck bridges))
                findings)))

(defun neomacs-mcp-findings--before-p (a b)
  "Return non-nil if the finding A comes before B."
  (cond
   ((not (equal (neomacs-mcp-findings-item-label a)
                (neomacs-mcp-findings-item-label b)))
    (string< (neomacs-mcp-findings-item-label a)
             (neomacs-mcp-findings-item-label b)))
   ((/= (neomacs-mcp-findings-item-line a) (neomacs-mcp-findings-item-line b))
    (< (neomacs-mcp-findings-item-line a) (neomacs-mcp-findings-item-line b)))
   (t (< (neomacs-mcp-findings-item-column a)
         (neomacs-mcp-findings-item-column b)))))

(defun neomacs-mcp-findings--row (finding)
  "Return the line for FINDING."
  (format "%s:%d:%d: %s: %s"
          (neomacs-mcp-path-short (neomacs-mcp-findings-item-label finding))
          (neomacs-mcp-findings-item-line finding)
          (neomacs-mcp-findings-item-column finding)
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
                       private (and (file-name-absolute-p label)
                                    (funcall private-p label))))
               (and (not private)
                    (memq (neomacs-mcp-findings-item-severity finding) wanted)
                    (list (neomacs-mcp-findings--row finding))))
             (sort (copy-sequence findings)
                   #'neomacs-mcp-findings--before-p)))))

(provide 'neomacs-mcp-findings)
;;; neomacs-mcp-findings.el ends here
