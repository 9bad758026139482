;;; neomacs-mcp-org-view.el --- Read the user's custom agenda views  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The argument `view' of `neomacs_org_read'.  A command of
;; `org-agenda-custom-commands' can set any of Org's options, so Org itself runs
;; it, in a hidden buffer.  An agenda that the user has open stays as it is.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-org-agenda)
(require 'neomacs-mcp-print)
(require 'org-agenda)

(defun neomacs-mcp-org-view--check (key)
  "Fail the call unless KEY is that of a custom command that makes an agenda."
  (let* ((views (seq-filter (lambda (view) (consp (cdr view)))
                            org-agenda-custom-commands))
         (view (or (assoc key views)
                   (neomacs-mcp-fail "There is no view %s.  The keys are: %s."
                                     (neomacs-mcp-print key 80)
                                     (if views
                                         (mapconcat #'car views " ")
                                       "none"))))
         (type (nth (if (string-or-null-p (nth 1 view)) 2 1) view)))
    (unless (or (memq type '(agenda agenda* alltodo search stuck tags
                                    tags-todo todo))
                (and (consp type) (not (functionp type))))
      (neomacs-mcp-fail "The view %s folds a buffer or calls a function, so it \
cannot just be read.  Run org-agenda with neomacs_command." key))))

(defun neomacs-mcp-org-view--fill (key)
  "Fill the current buffer with the view KEY.  Return notes on files left out."
  (let ((files-function (symbol-function 'org-agenda-files))
        (notes nil))
    (cl-letf (((symbol-function 'org-agenda-prepare-window)
               (lambda (buffer &rest _) (set-buffer buffer)))
              ((symbol-function 'org-agenda-fit-window-to-buffer) #'ignore)
              ;; The view may have its own list of files.
              ((symbol-function 'org-agenda-files)
               (lambda (&rest _)
                 (cl-letf (((symbol-function 'org-agenda-files) files-function))
                   (pcase-let ((`(,files . ,left-out)
                                (neomacs-mcp-org-agenda-files)))
                     (setq notes (seq-union notes left-out))
                     (mapc #'neomacs-mcp-org-buffer files))))))
      (cl-progv org-agenda-local-vars
          (mapcar (lambda (name) (and (boundp name) (default-value name)))
                  org-agenda-local-vars)
        (dlet ((org-agenda-buffer-name (buffer-name))
               (org-agenda-buffer-tmp-name (buffer-name))
               (org-agenda-buffer nil) (org-agenda-markers nil)
               (org-agenda-sticky nil) (org-agenda-persistent-filter nil)
               (org-agenda-restrict nil) (org-agenda-overriding-restriction t)
               (org-agenda-custom-commands-contexts nil)
               (org-agenda-start-with-follow-mode nil))
          (neomacs-mcp-org-agenda-call-sparing-keywords
           (lambda () (save-window-excursion (org-agenda nil key)))))))
    notes))

(defun neomacs-mcp-org-view (key)
  "Return the text of the custom agenda view KEY, with the place of each entry."
  (neomacs-mcp-org-view--check key)
  (with-temp-buffer
    (let ((notes (save-current-buffer (neomacs-mcp-org-view--fill key))))
      (widen)
      (string-join
       (append notes
               (neomacs-mcp-org-agenda-rows
                (seq-filter (lambda (line)
                              (and (string-match-p "[[:alnum:]]" line)
                                   (not (get-text-property 0 'invisible line))))
                            (split-string (buffer-string) "\n"))))
       "\n"))))

(provide 'neomacs-mcp-org-view)
;;; neomacs-mcp-org-view.el ends here
