;;; neomacs-mcp-indent.el --- Indent code between the user's keys  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Formatting without a language server is indenting, which for some modes takes
;; a millisecond a line.  So a long text is indented in a copy, a few lines at a
;; time, and the differences then go into the buffer as one change.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-undo-list)

(defconst neomacs-mcp-indent--lines 8
  "How many lines are indented at a time.")

(defun neomacs-mcp-indent--verbatim-p (end)
  "Return non-nil if literal text that the mode would indent starts before END."
  (when-let* ((regexp
               (cond ((derived-mode-p 'sgml-mode 'nxml-mode)
                      (rx (or (seq "<" (or "pre" "textarea") (any " \t\n>"))
                              "<![CDATA[" (seq "xml:space=" nonl "preserve"))))
                     ((derived-mode-p 'ruby-mode 'ruby-base-mode)
                      "^__END__$")
                     ;; One word on two lines.
                     ((derived-mode-p 'sh-mode 'sh-base-mode)
                      "[^ \t\n|&;]\\\\\n[^ \t\n]"))))
    (save-excursion
      (goto-char (point-min))
      (let ((case-fold-search t)) (re-search-forward regexp end t)))))

(defun neomacs-mcp-indent-safe-p (end)
  "Return non-nil if the mode works out indentation from the code alone.
Only the text before END matters, or all if that is nil."
  (and (derived-mode-p 'prog-mode 'sgml-mode 'nxml-mode)
       ;; Modes set this where indentation has meaning, and so does CC Mode.
       (or (not electric-indent-inhibit) (bound-and-true-p c-buffer-is-cc-mode))
       ;; These know no language, and would take the tabs out of a makefile.
       (not (memq indent-line-function
                  '(indent-relative indent-relative-maybe
                                    indent-relative-first-indent-point
                                    indent-to-left-margin insert-tab)))
       (not (neomacs-mcp-indent--verbatim-p end))))

(defun neomacs-mcp-indent--copy ()
  "Return a copy of this buffer for this call, with its mode and options."
  (let ((source (current-buffer))
        (copy (generate-new-buffer " *neomacs-mcp-indent*" t)))
    (neomacs-mcp-at-end (lambda (_outcome) (kill-buffer copy)))
    (with-current-buffer copy
      (insert (with-current-buffer source (neomacs-mcp-whole-text)))
      (delay-mode-hooks (funcall (buffer-local-value 'major-mode source)))
      (dolist (local (buffer-local-variables source))
        (when (and (consp local)
                   (or (custom-variable-p (car local))
                       (memq (car local) '(indent-line-function
                                           indent-region-function)))
                   (not (string-suffix-p "-hook" (symbol-name (car local))))
                   (not (eq (car local) 'enable-multibyte-characters)))
          (set (make-local-variable (car local)) (cdr local)))))
    copy))

(defun neomacs-mcp-indent--some (from to)
  "Indent a few lines from the marker FROM, up to TO, and move FROM past them.
Return non-nil if some are left."
  (with-current-buffer (marker-buffer from)
    (goto-char from)
    (forward-line neomacs-mcp-indent--lines)
    (let ((start (marker-position from)) (inhibit-message t)
          (message-log-max nil))
      (set-marker from (min (point) to))
      (indent-region start from)
      (goto-char from)
      (when (< from to) (set-marker from (line-beginning-position))))
    (< from to)))

(defun neomacs-mcp-indent (start end then)
  "Indent from START to END.  Go on with the call by giving THEN the change."
  (neomacs-mcp-buffer-check-writable)
  (if (<= (count-lines start end) neomacs-mcp-indent--lines)
      (funcall then (neomacs-mcp-with-change (current-buffer)
                      (let ((deactivate-mark nil)) (indent-region start end))))
    (neomacs-mcp-undo-list-boundary)
    (let* ((size (buffer-size))
           (old (neomacs-mcp-whole-text))
           (tick (buffer-chars-modified-tick))
           (tail (neomacs-mcp-undo-list-newest-entry))
           (copy (neomacs-mcp-indent--copy))
           (from (set-marker (make-marker) (+ start 0) copy))
           (to (set-marker (make-marker) (+ end 0) copy))
           (new nil))
      (neomacs-mcp-slice-while
       (lambda ()                       ; One more step lets a waiting key in.
         (unless new
           (or (neomacs-mcp-indent--some from to)
               (setq new (with-current-buffer copy (neomacs-mcp-whole-text))))))
       (neomacs-mcp-code-here
        (lambda (unfinished)
          (let ((hunks (and new (neomacs-mcp-hunk-differences 1 old new))))
            (unless (= tick (buffer-chars-modified-tick))
              (setq hunks (neomacs-mcp-undo-list-carry-hunks hunks tail size)))
            (when (or unfinished (not (listp hunks)))
              (neomacs-mcp-fail "Nothing was changed: %s.  Pass fewer lines."
                                (if unfinished "indenting took too long"
                                  "the user has changed the same lines")))
            (funcall then (neomacs-mcp-change-apply-plans
                           (list (cons (current-buffer) hunks)))))))
       (neomacs-mcp-code-patience)))))

(provide 'neomacs-mcp-indent)
;;; neomacs-mcp-indent.el ends here
