;;; neomacs-mcp-init-org.el --- Find tangled Lisp in its Org file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This runs in a probe of its own, which loads no configuration.  Tangling
;; usually leaves no links behind, and may have happened long ago, so a form is
;; found by its text.  Org then tells whether that block goes to the same file.

;;; Code:

(require 'neomacs-mcp-init-probe)
(require 'seq)

(defvar org-modules)
(declare-function org-babel-get-src-block-info "ob-core")
(declare-function org-in-commented-heading-p "org")

(defun neomacs-mcp-init-org--buffer (file)
  "Return a buffer with the text of FILE."
  (or (get-buffer file)
      (with-current-buffer (get-buffer-create file)
        (insert-file-contents file)
        (current-buffer))))

(defun neomacs-mcp-init-org--search (lines)
  "Return the positions in the current buffer where the strings LINES follow.
Their indentation may differ, and Org may have escaped them with a comma."
  (let ((regexp (mapconcat #'regexp-quote lines "[ \t]*\n[ \t,]*"))
        (case-fold-search nil)
        (found nil))
    (goto-char (point-min))
    (while (re-search-forward regexp nil t)
      (push (match-beginning 0) found))
    (nreverse found)))

(defun neomacs-mcp-init-org--role (position org file)
  "Return how the text at POSITION, in the buffer of ORG, gets into FILE.
That is `tangled', `noweb' if another block may include it, or nil."
  (unless (derived-mode-p 'org-mode)
    (setq org-modules nil)              ; They would take most of the time.
    (delay-mode-hooks (org-mode)))
  (goto-char position)
  (let ((namesake (equal (file-name-base org) (file-name-base file))))
    ;; `org-babel-load-file' tangles the blocks that do not say otherwise.
    (pcase (dlet ((org-babel-default-header-args
                   `((:tangle . ,(if namesake "yes" "no")))))
             (org-babel-get-src-block-info t))
      ((guard (org-in-commented-heading-p)) nil)
      (`(,(or "emacs-lisp" "elisp") ,_ ,arguments ,_ ,name . ,_)
       (let ((target (format "%s" (alist-get :tangle arguments))))
         (cond ((cond ((equal target "yes") namesake)
                      ((string-prefix-p "(" target)) ; Lisp, which is not run.
                      (t (equal (file-name-nondirectory target)
                                (file-name-nondirectory file))))
                'tangled)
               ((and (or namesake (neomacs-mcp-init-org--search
                                   (list (file-name-nondirectory file))))
                     (setq name (alist-get :noweb-ref arguments name))
                     (neomacs-mcp-init-org--search
                      (list (format "<<%s>>" name))))
                'noweb)))))))

(defun neomacs-mcp-init-org--find (step lines org)
  "Return the place in the file ORG of STEP, which starts with LINES, or nil."
  (let* ((file (plist-get step :file))
         ;; The same text may be there several times.
         (earlier (with-current-buffer (neomacs-mcp-init-org--buffer file)
                    (seq-count (lambda (position)
                                 (< (line-number-at-pos position)
                                    (plist-get step :line)))
                               (neomacs-mcp-init-org--search lines)))))
    (with-current-buffer (neomacs-mcp-init-org--buffer org)
      (let* ((roles (seq-group-by
                     (lambda (position)
                       (neomacs-mcp-init-org--role position org file))
                     (neomacs-mcp-init-org--search lines)))
             (found (or (alist-get 'tangled roles) (alist-get 'noweb roles))))
        (when found
          (goto-char (or (nth earlier found) (car found)))
          (concat (format "%s:%d" org (line-number-at-pos))
                  (when (plist-get step :last)
                    (with-syntax-table emacs-lisp-mode-syntax-table
                      (let ((parse-sexp-ignore-comments t)
                            (parse-sexp-lookup-properties nil))
                        (ignore-errors
                          (format "-%d" (line-number-at-pos
                                         (scan-sexps (point) 1)))))))))))))

(defun neomacs-mcp-init-org (steps orgs)
  "Note in `:origins' the place of each of STEPS in the Org files ORGS, or nil."
  (setq gc-cons-threshold (* 64 1024 1024))
  (neomacs-mcp-init-probe-put
   :origins
   (mapcar (lambda (step)
             (let ((lines (split-string (plist-get step :text) "\n" nil
                                        "[ \t]+")))
               ;; Noweb may have put text into the form, so try less of it too.
               (seq-some (lambda (count)
                           (seq-some
                            (apply-partially #'neomacs-mcp-init-org--find
                                             step (seq-take lines count))
                            orgs))
                         (and (> (length (car lines)) 0) '(20 1)))))
           steps)))

(provide 'neomacs-mcp-init-org)
;;; neomacs-mcp-init-org.el ends here
