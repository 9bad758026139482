;;; neomacs-mcp-diagnostics.el --- Report errors and warnings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_diagnostics', which waits for a check, and the resource
;; neomacs://diagnostics, which gives what the checkers last said.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-checkup)
(require 'neomacs-mcp-findings)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-lsp-traffic)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-trust)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function flymake-diagnostic-beg "flymake")

(defconst neomacs-mcp-diagnostics--uri "neomacs://diagnostics"
  "The URI of the resource.")

(defconst neomacs-mcp-diagnostics--no-checker
  "no checker is on.  M-x eglot, lsp, flymake-mode or flycheck-mode turns one \
on."
  "What a result says of text that nothing checks.")

;;;; Text

(defun neomacs-mcp-diagnostics--verdict (check shown)
  "Return how CHECK came out, of whose findings SHOWN are listed."
  (let* ((checkers (string-join (neomacs-mcp-checkup-checkers check) ", "))
         (gaps (string-join (reverse (neomacs-mcp-checkup-gaps check)) "  "))
         (count (length (neomacs-mcp-checkup-findings check)))
         (found (concat (neomacs-mcp-print-count shown "finding")
                        (if (< shown count)
                            (format " (%d left out)" (- count shown))
                          ""))))
    (cond ((and (equal checkers "") (equal gaps ""))
           (concat "not checked: "
                   (or (and (buffer-live-p (neomacs-mcp-checkup-buffer check))
                            (with-current-buffer (neomacs-mcp-checkup-buffer
                                                  check)
                              (neomacs-mcp-trust-note)))
                       neomacs-mcp-diagnostics--no-checker)))
          ((equal checkers "") (concat "not checked.  " gaps))
          ((not (equal gaps ""))
           (format "%s, but checked only by %s.  %s" found checkers gaps))
          ((neomacs-mcp-checkup-earlier check)
           (format "%s when last checked by %s" found checkers))
          (t (format "%s, checked by %s"
                     (if (zerop count) "clean" found) checkers)))))

(defun neomacs-mcp-diagnostics--report (check severity)
  "Return the verdict of CHECK, and its findings down to SEVERITY."
  (let ((rows (neomacs-mcp-findings-rows (neomacs-mcp-checkup-findings check)
                                         severity)))
    (string-join
     `(,(format "%s: %s"
                (neomacs-mcp-path-short (neomacs-mcp-checkup-label check))
                (neomacs-mcp-diagnostics--verdict check (length rows)))
       ,@(neomacs-mcp-checkup-notes check)
       ,@(and rows (list (neomacs-mcp-privacy-from (string-join rows "\n")
                                                   (neomacs-mcp-checkup-label
                                                    check)))))
     "\n")))

(defun neomacs-mcp-diagnostics--unsaved (checks)
  "Return a list of a line on unsaved text that the servers of CHECKS may miss.
Most servers read a file from the disk when another file includes it."
  (when-let* ((checked (seq-filter #'buffer-live-p
                                   (mapcar #'neomacs-mcp-checkup-buffer
                                           checks)))
              (servers
               (mapcar #'car (seq-mapcat #'neomacs-mcp-checkup-reports checks)))
              (unsaved (seq-filter
                        (lambda (buffer)
                          (and (buffer-modified-p buffer)
                               (not (equal checked (list buffer)))
                               (not (neomacs-mcp-privacy-private-buffer-p
                                     buffer))))
                        (delete-dups (mapcan #'neomacs-mcp-lsp-server-buffers
                                             (delete-dups servers))))))
    (list (concat "In checking other files, the server may not see the unsaved \
changes in: "
                  (mapconcat (lambda (buffer)
                               (neomacs-mcp-path-short
                                (neomacs-mcp-buffer-label buffer)))
                             unsaved ", ")))))

;;;; Scopes

(defun neomacs-mcp-diagnostics--under-p (root file)
  "Return non-nil if ROOT is nil, or if the local FILE is of its project."
  (or (not root)
      (and file (not (file-remote-p file)) (file-in-directory-p file root)
           (funcall (neomacs-mcp-project-member-predicate root)
                    (file-relative-name (file-truename file)
                                        (file-truename root))))))

(defun neomacs-mcp-diagnostics--with-buffers (root then)
  "Go on with THEN, for the buffers with a file or a checker, if not private.
It gets those with a checker, and the names of the others.  If ROOT is
non-nil, only the buffers of its project count."
  (let ((private-p (neomacs-mcp-private-file-predicate))
        (enabled nil) (others nil))
    (neomacs-mcp-slice-each
     (lambda (buffer)
       (cond ((or (not (buffer-live-p buffer))
                  (neomacs-mcp-privacy-private-buffer-p buffer private-p)))
             ((neomacs-mcp-checkup-enabled-p buffer) (push buffer enabled))
             ((buffer-file-name buffer) (push (buffer-name buffer) others))))
     (if root (mapcar #'cdr (neomacs-mcp-project-buffers root)) (buffer-list))
     (lambda (_left)
       (funcall then (seq-filter #'buffer-live-p (nreverse enabled))
                (nreverse others))))))

(defun neomacs-mcp-diagnostics--volunteered ()
  "Return the findings that were published or given to Flymake, for any file."
  (let ((table (make-hash-table :test #'equal)))
    (pcase-dolist (`(,name . ,diagnostics)
                   (bound-and-true-p flymake-list-only-diagnostics))
      (let ((file (neomacs-mcp-lsp-text-decode name)))
        (puthash file
                 (mapcar (lambda (diagnostic)
                           (let ((place (flymake-diagnostic-beg diagnostic)))
                             (neomacs-mcp-findings-of-flymake
                              diagnostic file (or (car-safe place) 1)
                              (or (cdr-safe place) 1))))
                         diagnostics)
                 table)))
    (dolist (server (neomacs-mcp-lsp-server-running))
      (maphash
       (lambda (file record)
         (puthash file
                  (mapcar (lambda (diagnostic)
                            (pcase-let ((`(,_ :line ,line :character ,column)
                                         (neomacs-mcp-lsp-text-location
                                          file (plist-get diagnostic :range))))
                              (neomacs-mcp-findings-of-lsp
                               diagnostic file
                               (1+ line) (1+ column))))
                          (neomacs-mcp-lsp-traffic-diagnostics record))
                  table))
       (neomacs-mcp-lsp-server-documents server)))
    (remq nil (hash-table-values table))))

(defun neomacs-mcp-diagnostics--unopened (root severity)
  "Return lines on the findings, down to SEVERITY, of closed files below ROOT.
Language servers volunteer those."
  (when-let* ((rows (neomacs-mcp-findings-rows
                     (mapcan (lambda (findings)
                               (let ((file (neomacs-mcp-findings-item-label
                                            (car findings))))
                                 (and (not (neomacs-mcp-buffer-visiting file))
                                      (file-exists-p file)
                                      (neomacs-mcp-diagnostics--under-p
                                       root file)
                                      (neomacs-mcp-reach-p file)
                                      findings)))
                             (neomacs-mcp-diagnostics--volunteered))
                     severity)))
    (cons "Files that are not open, as last reported:" rows)))

(defun neomacs-mcp-diagnostics--many (root severity)
  "Reply with the findings down to SEVERITY of all buffers or those below ROOT."
  (neomacs-mcp-diagnostics--with-buffers
   root
   (lambda (enabled others)
     (neomacs-mcp-checkup-buffers
      enabled
      (lambda (checks)
        (string-join
         `(,@(mapcar (lambda (check)
                       (neomacs-mcp-diagnostics--report check severity))
                     checks)
           ,@(neomacs-mcp-diagnostics--unopened root severity)
           ,@(neomacs-mcp-diagnostics--unsaved checks)
           ,@(and others
                  (list (format "%s: not checked: %s" (string-join others ", ")
                                neomacs-mcp-diagnostics--no-checker)))
           ,(format "Files%s that are not open were not checked; pass one as \
buffer." (if root (concat " of " root) "")))
         "\n"))))))

(defun neomacs-mcp-diagnostics--answer (check severity)
  "Return the findings of CHECK down to SEVERITY, or fail if it checked nothing."
  (let ((buffer (neomacs-mcp-checkup-buffer check))
        (text (neomacs-mcp-diagnostics--report check severity)))
    (when (and (buffer-live-p buffer) (buffer-file-name buffer)
               (eq (buffer-local-value 'major-mode buffer) 'emacs-lisp-mode)
               (or (neomacs-mcp-checkup-gaps check)
                   (not (neomacs-mcp-checkup-checkers check))))
      (setq text (concat text "\nneomacs_init_lint compiles the saved file.")))
    (unless (or (neomacs-mcp-checkup-checkers check)
                (neomacs-mcp-checkup-restless-p check))
      (neomacs-mcp-fail "%s" text))
    (string-join (cons text (neomacs-mcp-diagnostics--unsaved (list check)))
                 "\n")))

(defun neomacs-mcp-diagnostics--one (buffer severity)
  "Reply with the findings of BUFFER down to SEVERITY, or fail if unchecked."
  (neomacs-mcp-checkup-buffers
   (list buffer)
   (pcase-lambda (`(,check))
     (neomacs-mcp-slice-yield
      (lambda () (neomacs-mcp-diagnostics--answer check severity))))))

(neomacs-mcp-define-tool "neomacs_diagnostics" (read-only "Check for errors")
  "Errors and warnings from Flymake, Flycheck and the language server. Waits \
until the present text, saved or not, is checked; says so if it is not."
  ((buffer string "Buffer name or path")
   (scope (enum buffer project buffers) :absent buffer)
   (severity (enum error warning note) "The lowest to list")
   (timeout number))
  (ignore timeout)
  (pcase scope
    ('buffer (neomacs-mcp-lsp-with-server buffer
               (neomacs-mcp-diagnostics--one (current-buffer) severity)))
    ('buffers (neomacs-mcp-diagnostics--many nil severity))
    ('project
     (let* ((own (and (not buffer) (neomacs-mcp-project-default)))
            (member (and own (cdar (neomacs-mcp-project-buffers own)))))
       (if (and own
                (or (not member) (neomacs-mcp-privacy-private-buffer-p member)))
           (neomacs-mcp-diagnostics--many own severity)
         (set-buffer (neomacs-mcp-visit (or member buffer) t))
         (let ((root (or own (neomacs-mcp-reach-project-root default-directory)
                         (neomacs-mcp-fail "%s is in no project.  Use the \
scope buffers."
                                           (neomacs-mcp-buffer-label)))))
           (neomacs-mcp-lsp-ensure
            (lambda () (neomacs-mcp-diagnostics--many root severity)))))))))

;;;; The resource

(defun neomacs-mcp-diagnostics--last ()
  "Return the text of the resource, without waking any checker."
  (string-join
   `("As last reported: a file that is not listed may be unchecked.  \
neomacs_diagnostics checks the present text."
     ,@(neomacs-mcp-findings-rows
        (mapcan (lambda (buffer)
                  (when-let* ((findings (with-current-buffer buffer
                                          (neomacs-mcp-findings-last))))
                    (unless (neomacs-mcp-privacy-private-buffer-p buffer)
                      findings)))
                (buffer-list))
        nil)
     ,@(neomacs-mcp-diagnostics--unopened nil nil))
   "\n"))

(defvar neomacs-mcp-diagnostics--watched nil
  "Non-nil while a client has subscribed to the resource.")

(defun neomacs-mcp-diagnostics--announce ()
  "Tell subscribers that the resource has changed."
  (when neomacs-mcp-diagnostics--watched
    (neomacs-mcp-resource-changed neomacs-mcp-diagnostics--uri)))

(defun neomacs-mcp-diagnostics--announce-kill ()
  "Tell subscribers of a change, if the current buffer has a checker."
  (when (and neomacs-mcp-diagnostics--watched
             (neomacs-mcp-checkup-enabled-p (current-buffer)))
    (neomacs-mcp-diagnostics--announce)))

(defun neomacs-mcp-diagnostics--announcing (report)
  "Return the Flymake function REPORT, made to tell subscribers."
  (lambda (&rest arguments)
    (prog1 (apply report arguments) (neomacs-mcp-diagnostics--announce))))

(add-hook 'neomacs-mcp-lsp-traffic-published-hook
          #'neomacs-mcp-diagnostics--announce)

(neomacs-mcp-footprint "Tells subscribers when findings change."
  :hook #'neomacs-mcp-diagnostics--announce
  '(flymake-mode-hook flycheck-mode-hook flycheck-after-syntax-check-hook))

(neomacs-mcp-footprint "Tells subscribers when findings change."
  :hook #'neomacs-mcp-diagnostics--announce-kill '(kill-buffer-hook))

(neomacs-mcp-footprint "Tells subscribers when findings change."
  :filter-return #'neomacs-mcp-diagnostics--announcing '(flymake-make-report-fn)
  :package 'flymake)

(neomacs-mcp-register-resource
 neomacs-mcp-diagnostics--uri "diagnostics"
 "What checkers and language servers last reported, for all buffers"
 #'neomacs-mcp-diagnostics--last
 :watch (lambda (on) (setq neomacs-mcp-diagnostics--watched on)))

(provide 'neomacs-mcp-diagnostics)
;;; neomacs-mcp-diagnostics.el ends here
