;;; neomacs-mcp-plain.el --- Open a file without running its project's code  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Visiting a file lets its project choose a great deal: minor modes and forms
;; in local variables, and what version control and checkers run.  A file that
;; is opened during a read-only call, by whatever code, becomes a "plain"
;; buffer instead.  That has its major mode, and the mode's hooks only where
;; `neomacs-mcp-trust-wake-p' allows them.
;;
;; When the user, or a tool that changes things, starts to use a plain buffer,
;; `neomacs-mcp-plain-finish' does the rest of the visit.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-git)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-offer)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-trust)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(declare-function flycheck-mode "ext:flycheck")
(declare-function org-src-get-lang-mode "org-src")

(defvar-local neomacs-mcp-plain-p nil
  "Non-nil in a plain buffer.")
(put 'neomacs-mcp-plain-p 'permanent-local t)

;;;; The major mode

(defconst neomacs-mcp-plain--viewers
  '(archive-mode doc-view-mode doc-view-mode-maybe image-mode pdf-view-mode
                 ses-mode tar-mode)
  "Major modes that evaluate their file, or give it to another program.")

(defun neomacs-mcp-plain--major-mode-p (mode)
  "Return non-nil if MODE is a major mode for editing text.
A file can name any function that ends in \"-mode\"."
  (cond ((memq mode neomacs-mcp-plain--viewers) nil)
        ((seq-some (lambda (alist) (rassq mode alist))
                   (list auto-mode-alist interpreter-mode-alist
                         magic-mode-alist magic-fallback-mode-alist)))
        ((not (and (symbolp mode) (fboundp mode))) nil)
        ((symbolp (symbol-function mode)) ; An alias.
         (neomacs-mcp-plain--major-mode-p (symbol-function mode)))
        (t
         (when (and (autoloadp (indirect-function mode))
                    (string-prefix-p "major mode"
                                     (or (documentation mode t) "") t))
           (autoload-do-load (indirect-function mode)))
         (seq-some (lambda (parent) (provided-mode-derived-p mode parent))
                   '(prog-mode text-mode conf-mode)))))

(defun neomacs-mcp-plain--may-set-mode-p (mode &rest _)
  "Return non-nil if `set-auto-mode' may call MODE in the current buffer."
  (or (not neomacs-mcp-plain-p) (neomacs-mcp-plain--major-mode-p mode)))

(defun neomacs-mcp-plain--set-mode ()
  "Choose the major mode of the current buffer, and delay its hooks."
  ;; Before Emacs 30, this hook has global minor modes catch up later.
  (cl-letf (((default-value 'change-major-mode-hook) nil))
    (with-demoted-errors "File mode specification error: %S"
      (delay-mode-hooks
        (set-auto-mode)
        ;; Before Emacs 30, a mode that was refused ends the search.
        (when (eq major-mode 'fundamental-mode)
          (let ((enable-local-variables nil)) (set-auto-mode)))
        ;; With hooks delayed, this mode does not choose its dialect.
        (when (eq major-mode 'tex-mode) (latex-mode))))))

(defun neomacs-mcp-plain--skip-hooks ()
  "Finish setting the major mode without its hooks or local variables."
  (setq delayed-mode-hooks nil)
  (let ((enable-local-variables nil)
        (enable-dir-local-variables nil)
        (change-major-mode-after-body-hook nil)
        (hack-local-variables-hook nil)
        ;; Eglot's function only joins a server that is running.
        (after-change-major-mode-hook
         (seq-filter #'neomacs-mcp-lsp-client-function-p
                     (default-value 'after-change-major-mode-hook))))
    (run-mode-hooks)))

(defun neomacs-mcp-plain--run-hooks ()
  "Set the major mode again with its hooks, leaving on only allowed checkers."
  (let ((enable-local-variables
         (and (neomacs-mcp-trust-granted-p) enable-local-variables :safe)))
    (with-demoted-errors "File mode specification error: %S"
      (funcall major-mode)))
  (when (and (bound-and-true-p flycheck-mode)
             (not (neomacs-mcp-trust-wake-p 'flycheck)))
    (flycheck-mode -1))
  (when (and (bound-and-true-p flymake-mode)
             (not (neomacs-mcp-trust-wake-p 'flymake)))
    (flymake-mode -1)))

(defun neomacs-mcp-plain--after-find-file
    (function &optional error warn noauto reverting nomodes)
  "Call FUNCTION, `after-find-file', but make a read-only call's buffer plain.
ERROR, WARN, NOAUTO, REVERTING and NOMODES are its arguments."
  (if (or nomodes (not (neomacs-mcp-reach-read-only-call-p)))
      (funcall function error warn noauto reverting nomodes)
    (funcall function error warn noauto reverting t)
    (setq neomacs-mcp-plain-p t neomacs-mcp-trust-opened t)
    (dlet ((org-inhibit-startup t) (org-element-cache-persistent nil))
      (neomacs-mcp-plain--set-mode)
      (if (neomacs-mcp-trust-wake-p)
          (neomacs-mcp-plain--run-hooks)
        (neomacs-mcp-plain--skip-hooks)))
    ;; A code block would call the mode that it names.
    (dolist (option '(markdown-fontify-code-blocks-natively
                      org-src-fontify-natively))
      (set (make-local-variable option) nil))
    (when global-font-lock-mode         ; In case it is displayed.
      (turn-on-font-lock-if-desired))
    ;; Ahead of the function by which `eglot-ensure' starts a server.
    (add-hook 'post-command-hook #'neomacs-mcp-plain-finish -90 t)))

(neomacs-mcp-footprint "A read-only tool's file gets only its major mode."
  :around #'neomacs-mcp-plain--after-find-file '(after-find-file))

(neomacs-mcp-footprint "A read-only tool's file gets only its major mode."
  :before-while #'neomacs-mcp-plain--may-set-mode-p '(set-auto-mode-0))

;;;; Becoming ordinary

(defun neomacs-mcp-plain--set-up ()
  "Do in the current buffer what visiting its file does after reading it."
  (normal-mode t)
  (run-hooks 'find-file-hook))

(defun neomacs-mcp-plain-finish (&optional buffer quietly)
  "Make BUFFER, or the current one, an ordinary buffer if it is plain.
Do nothing in a read-only call.  In another call, or if QUIETLY, ask the
user nothing.  Return BUFFER."
  (when (or (not buffer) (buffer-live-p buffer)) ; Wildcards give a list.
    (with-current-buffer (or buffer (current-buffer))
      (when (and neomacs-mcp-plain-p (not (neomacs-mcp-reach-read-only-call-p)))
        (kill-local-variable 'neomacs-mcp-plain-p)
        (if (or quietly neomacs-mcp-request-current)
            (let ((enable-local-variables (and enable-local-variables :safe)))
              (neomacs-mcp-offer-decline #'neomacs-mcp-plain--set-up))
          (kill-local-variable 'neomacs-mcp-trust-opened)
          (neomacs-mcp-plain--set-up)))))
  buffer)

(neomacs-mcp-footprint "Your visit makes a read-only tool's buffer ordinary."
  :filter-return #'neomacs-mcp-plain-finish '(find-file-noselect))

;;;; Local variables and Git

(defun neomacs-mcp-plain--may-set-variable-p (variable _value)
  "Return non-nil if the local VARIABLE may take effect now.
This also covers the directory variables that project.el and Eglot read."
  (not (and (memq variable '(mode eval))
            (or neomacs-mcp-plain-p (neomacs-mcp-reach-read-only-call-p)
                ;; From a timer, they read them in a temporary buffer.
                (and (eq enable-local-variables :safe)
                     (string-prefix-p " " (buffer-name)))))))

(neomacs-mcp-footprint "A read-only tool's file gets only its major mode."
  :before-while #'neomacs-mcp-plain--may-set-variable-p
  '(hack-one-local-variable))

(defun neomacs-mcp-plain--process-file (function program &rest arguments)
  "Have FUNCTION, `process-file', run PROGRAM with ARGUMENTS.
In a read-only call, Git then only reads, whichever package runs it."
  (let ((process-environment
         (if (neomacs-mcp-reach-read-only-call-p)
             (neomacs-mcp-git-environment
              (equal (file-name-nondirectory program) "git"))
           process-environment)))
    (apply function program arguments)))

(neomacs-mcp-footprint "Has Git only read, for a read-only tool."
  :around #'neomacs-mcp-plain--process-file '(process-file))

;;;; Org

(defun neomacs-mcp-plain--may-read-setup-p (file &rest _)
  "Return non-nil if Org may read the setup FILE now."
  (let ((local (not (or (string-match-p "\\`[a-z]+://" file)
                        (file-remote-p file)))))
    (if (neomacs-mcp-reach-read-only-call-p)
        (and local (neomacs-mcp-regular-file-p file)
             (not (neomacs-mcp-private-file-p file)))
      ;; Reading a FIFO would block.
      (or (not neomacs-mcp-request-current) (not local)
          (neomacs-mcp-regular-file-p file)))))

(defun neomacs-mcp-plain--ordinary-p (&rest _)
  "Return non-nil unless the current buffer is plain."
  (not neomacs-mcp-plain-p))

(defun neomacs-mcp-plain--keep-link (link)
  "Return the Org LINK if its file's abbreviations must not expand it now."
  (and (or neomacs-mcp-plain-p (neomacs-mcp-reach-read-only-call-p))
       (seq-some (lambda (entry) (string-search "%(" (cdr entry)))
                 (bound-and-true-p org-link-abbrev-alist-local))
       link))

(defun neomacs-mcp-plain--may-fontify-p (language &rest _)
  "Return non-nil if Org may call the mode of a code block in LANGUAGE now."
  (or (not (neomacs-mcp-reach-read-only-call-p))
      (neomacs-mcp-plain--major-mode-p (org-src-get-lang-mode language))))

(neomacs-mcp-footprint "Lets an Org code block choose only a major mode."
  :before-while #'neomacs-mcp-plain--may-fontify-p
  '(org-src-font-lock-fontify-block) :package 'org-src)

(neomacs-mcp-footprint "Keeps Org from a private or remote setup file."
  :before-while #'neomacs-mcp-plain--may-read-setup-p '(org-file-contents))

(neomacs-mcp-footprint "Keeps Org before 9.6.23 from running a file's macros."
  :before-while #'neomacs-mcp-plain--ordinary-p ; CVE-2024-30202
  '(org-macro-initialize-templates) :package 'org-macro)

(neomacs-mcp-footprint "Keeps Org before 9.7.5 from running a file's links."
  :before-until #'neomacs-mcp-plain--keep-link ; CVE-2024-39331
  '(org-link-expand-abbrev) :package 'ol)

(provide 'neomacs-mcp-plain)
;;; neomacs-mcp-plain.el ends here
