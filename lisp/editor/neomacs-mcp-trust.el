;;; neomacs-mcp-trust.el --- Where checkers and servers may be woken  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Checkers and language servers run a project's code: its Makefile, its build
;; scripts, its macros.  Clients run read-only tools without asking, so these
;; start one only where the user already has it running, or where
;; `neomacs_buffer_manage', which clients do ask about, has opened a file.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-reach)
(require 'seq)

(defvar neomacs-mcp-trust--granted nil
  "The projects in which `neomacs_buffer_manage' has opened a file.")

(defvar-local neomacs-mcp-trust-opened nil
  "Non-nil if this buffer was opened for an agent.")
(put 'neomacs-mcp-trust-opened 'permanent-local t)

(defvar-local neomacs-mcp-trust--withheld nil
  "Non-nil if a checker or server was not allowed in this buffer.")

(defun neomacs-mcp-trust--project ()
  "Return the true name of this buffer's project, or else of its directory."
  (if (file-remote-p default-directory)
      default-directory
    (let ((directory (file-truename default-directory)))
      (or (neomacs-mcp-reach-project-root directory) directory))))

(defun neomacs-mcp-trust-grant ()
  "Let read-only tools start checkers and servers in this buffer's project."
  (add-to-list 'neomacs-mcp-trust--granted (neomacs-mcp-trust--project)))

(defun neomacs-mcp-trust-granted-p ()
  "Return non-nil if `neomacs-mcp-trust-grant' was called in this project."
  (and neomacs-mcp-trust--granted
       (member (neomacs-mcp-trust--project) neomacs-mcp-trust--granted)))

(defun neomacs-mcp-trust--kinds ()
  "Return the kinds of checker and server that run in the current buffer."
  (let ((served (mapcar #'neomacs-mcp-lsp-client-kind
                        (neomacs-mcp-lsp-client-connections))))
    ;; The checkers' modes run nothing until their buffer is displayed.
    (when (or served (not neomacs-mcp-trust-opened) buffer-display-time)
      (delq nil `(,(and (bound-and-true-p flymake-mode) 'flymake)
                  ,(and (bound-and-true-p flycheck-mode) 'flycheck)
                  ,@served)))))

(defun neomacs-mcp-trust--running-p (kind)
  "Return non-nil if KIND runs in a buffer of this project and major mode.
The major mode decides which programs a checker or server runs."
  (let ((own (current-buffer))
        (mode major-mode))
    (seq-some
     (lambda (buffer)
       (with-current-buffer buffer
         (and (eq major-mode mode)
              (let ((kinds (neomacs-mcp-trust--kinds)))
                (if kind (memq kind kinds) kinds))
              (or (eq buffer own)
                  (and buffer-file-name
                       (equal (neomacs-mcp-trust--project)
                              (with-current-buffer own
                                (neomacs-mcp-trust--project))))))))
     (cons own (buffer-list)))))

(defun neomacs-mcp-trust-wake-p (&optional kind)
  "Return non-nil if the current call may start KIND in this buffer.
KIND is `eglot', `lsp', `flymake' or `flycheck', or nil for any of them."
  (not (setq neomacs-mcp-trust--withheld
             (not (or (not (neomacs-mcp-reach-read-only-call-p))
                      (neomacs-mcp-trust--running-p kind)
                      (neomacs-mcp-trust-granted-p))))))

(defun neomacs-mcp-trust-note ()
  "Return a sentence on what was not allowed in this buffer, or nil."
  (when (and neomacs-mcp-trust--withheld
             (not (neomacs-mcp-lsp-client-connections)))
    (concat "No checker or server was started, since it could run the \
project's code; "
            (if (default-value 'neomacs-mcp-full-access)
                "to allow that, open the file with neomacs_buffer_manage."
              "ask the user to open the file."))))

(provide 'neomacs-mcp-trust)
;;; neomacs-mcp-trust.el ends here
