;;; neomacs-mcp-ensure.el --- Start the server that a mode hook asked for  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `eglot-ensure' puts off the start of a server until the next command in its
;; buffer.  In a file that an agent has opened, none may ever come.
;;
;; Eglot reads a project's directory variables whenever it configures a server.
;; For one that an agent has started, it ignores the unsafe ones and does not ask.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-trust)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defvar-local neomacs-mcp-ensure--starters nil
  "What `eglot-ensure' has added to `post-command-hook' here.")

(defvar neomacs-mcp-ensure--servers (make-hash-table :test #'eq :weakness 'key)
  "The servers that agents have started, and those that replaced them.")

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

(defun neomacs-mcp-ensure--adopt (function)
  "Call FUNCTION with safe locals only.  A server that it starts is an agent's."
  (let ((before (process-list))
        (enable-local-variables (and enable-local-variables :safe)))
    (unwind-protect (funcall function)
      (dolist (process (seq-difference (process-list) before #'eq))
        (when-let* ((server (process-get process 'jsonrpc-connection)))
          (puthash server t neomacs-mcp-ensure--servers))))))

(defun neomacs-mcp-ensure--without-question (function server &rest arguments)
  "Apply FUNCTION to SERVER and ARGUMENTS.  For an agent's, use safe locals."
  (let ((enable-local-variables (if (gethash server neomacs-mcp-ensure--servers)
                                    (and enable-local-variables :safe)
                                  enable-local-variables)))
    (apply function server arguments)))

(defun neomacs-mcp-ensure--reconnect (reconnect server &optional interactive)
  "Have RECONNECT replace SERVER.  Unless INTERACTIVE, an agent's stays so."
  (if (and (not interactive) (gethash server neomacs-mcp-ensure--servers))
      (neomacs-mcp-ensure--adopt (lambda () (funcall reconnect server)))
    (funcall reconnect server interactive)))

(defun neomacs-mcp-ensure--start ()
  "Start the server that a mode hook has asked for in this buffer, if any."
  (when-let* ((starters (seq-intersection neomacs-mcp-ensure--starters
                                          (neomacs-mcp-ensure--pending) #'eq))
              ((neomacs-mcp-trust-wake-p 'eglot)))
    (neomacs-mcp-advise-while-serving
     '((:around neomacs-mcp-ensure--without-question
                jsonrpc-connection-receive eglot-signal-didChangeConfiguration)
       (:around neomacs-mcp-ensure--reconnect eglot-reconnect)))
    (dlet ((eglot-sync-connect nil))
      (neomacs-mcp-ensure--adopt (lambda () (mapc #'funcall starters))))))

(defun neomacs-mcp-ensure-server (then)
  "Go on with the call by running THEN at point, once this buffer's server is up.
Run it also if none is on its way, or if the call's time is over."
  (neomacs-mcp-lsp-watch)
  (unless (neomacs-mcp-lsp-starting-process)
    (neomacs-mcp-ensure--start))
  (let ((process (neomacs-mcp-lsp-starting-process))
        (buffer (current-buffer))
        (then (neomacs-mcp-code-here then)))
    (neomacs-mcp-defer-until
     (lambda ()
       (or (not (process-live-p process)) (not (buffer-live-p buffer))
           (with-current-buffer buffer (neomacs-mcp-eglot-server))))
     then (neomacs-mcp-code-patience) then)))

(defmacro neomacs-mcp-ensure-with-server (name &rest body)
  "Run BODY as `neomacs-mcp-code-in' does for NAME, once its server is up."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-code-in ,name (neomacs-mcp-ensure-server (lambda () ,@body))))

(provide 'neomacs-mcp-ensure)
;;; neomacs-mcp-ensure.el ends here
