;;; neomacs-mcp-ensure.el --- Start the server that a mode hook asked for  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `eglot-ensure' puts off the start of a server until the next command in its
;; buffer.  In a file that an agent has opened, none may ever come.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-request)
(require 'seq)

(defvar-local neomacs-mcp-ensure--starters nil
  "What `eglot-ensure' has added to `post-command-hook' here.")

(defun neomacs-mcp-ensure--pending ()
  "Return the functions that run after the next command in this buffer."
  (append post-command-hook (default-value 'post-command-hook) nil))

(defun neomacs-mcp-ensure--notice (ensure)
  "Call ENSURE, and remember what it leaves for the next command."
  (let ((before (cons t (neomacs-mcp-ensure--pending))))
    (funcall ensure)
    (setq neomacs-mcp-ensure--starters
          (or (seq-uniq (seq-difference (neomacs-mcp-ensure--pending) before #'eq) #'eq)
              neomacs-mcp-ensure--starters))))

(defun neomacs-mcp-ensure--watch ()
  "Watch `eglot-ensure', since any call may open a file."
  (neomacs-mcp-advise-while-serving '((:around neomacs-mcp-ensure--notice eglot-ensure))))

(add-hook 'neomacs-mcp-serve-hook #'neomacs-mcp-ensure--watch)

(defun neomacs-mcp-ensure-server (then)
  "Go on with the call by running THEN at point, once this buffer's server is up.
Run it also if none is on its way, or if the call's time is over."
  (neomacs-mcp-lsp-watch)
  (unless (neomacs-mcp-lsp-starting-process)
    (dlet ((eglot-sync-connect nil))
      (mapc #'funcall (seq-intersection neomacs-mcp-ensure--starters
                                        (neomacs-mcp-ensure--pending) #'eq))))
  (let ((process (neomacs-mcp-lsp-starting-process)))
    (if (not process)
        (funcall then)
      (let* ((marker (neomacs-mcp-code-marker))
             (go-on (lambda () (neomacs-mcp-code-at marker (funcall then)))))
        (neomacs-mcp-defer-until
         (lambda ()
           (or (not (process-live-p process)) (not (marker-buffer marker))
               (with-current-buffer (marker-buffer marker) (neomacs-mcp-eglot-server))))
         go-on (neomacs-mcp-code-patience) go-on)))))

(defmacro neomacs-mcp-with-server (name &rest body)
  "Run BODY as `neomacs-mcp-code-in' does for NAME, once its server is up."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-code-in ,name (neomacs-mcp-ensure-server (lambda () ,@body))))

(provide 'neomacs-mcp-ensure)
;;; neomacs-mcp-ensure.el ends here
