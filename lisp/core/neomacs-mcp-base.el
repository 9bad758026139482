;;; neomacs-mcp-base.el --- Options, errors and advice  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What every other file of the package shares.

;;; Code:

(defgroup neomacs-mcp nil
  "Let coding agents work in this editor."
  :group 'external
  :prefix "neomacs-mcp-"
  :load "neomacs-mcp-endpoint")

;; Options are read with `default-value', so that no file-local or
;; directory-local value ever counts.

(defcustom neomacs-mcp-full-access t
  "Whether agents may change things and run code.
When nil, only read-only tools are listed or callable."
  :type 'boolean
  :risky t)

(defcustom neomacs-mcp-timeout 10
  "Seconds that Lisp may run for an agent, unless the call asks otherwise."
  :type 'number
  :risky t)

(defconst neomacs-mcp-version "0.3.0"
  "The version of the package.")

(defconst neomacs-mcp-max-timeout 50
  "The most seconds that a call may ask for.
Clients commonly give up after 60.")

(defconst neomacs-mcp-in-neomacs (fboundp 'neomacs-core-backend)
  "Non-nil in Neomacs.  This is for faults that no safe test would show.")

(defvar neomacs-mcp-instance
  (concat "e" (substring (md5 (format "%s %s" (emacs-pid) (current-time))) 0 5))
  "The short id of this editor process.
It starts with a letter, so that no client takes it for a number.")

(defvar neomacs-mcp-stand-in nil
  "Non-nil in the batch Emacs that serves a client while no editor runs.")

(defvar neomacs-mcp-stop-hook nil
  "Hook run when the endpoint has stopped, to undo what serving set up.")

(defun neomacs-mcp-directory ()
  "Return the directory that has the sockets of the user's editors."
  (let ((override (getenv "NEOMACS_MCP_DIR")))
    (file-name-as-directory
     (expand-file-name (if (member override '(nil ""))
                           "~/.local/state/neomacs-mcp"
                         override)))))

;;;; Errors

(define-error 'neomacs-mcp-error "Tool call failed")
(define-error 'neomacs-mcp-rpc-error "Request refused")

(defun neomacs-mcp-fail (template &rest objects)
  "Fail the current call, with the text that TEMPLATE makes of OBJECTS.
The text should name the cause and give the next step.

This is part of the API."
  (signal 'neomacs-mcp-error (list (apply #'format template objects))))

(defun neomacs-mcp-refuse (code message &optional data)
  "Answer the current request with the JSON-RPC error CODE, MESSAGE and DATA."
  (signal 'neomacs-mcp-rpc-error (list code message data)))

(defmacro neomacs-mcp-uninterrupted (&rest body)
  "Run BODY to its end, in spite of a deadline or a quit.
This is for short work that must not be left half done, and never for
the user's hooks."
  (declare (indent 0) (debug t))
  ;; The deadline's signal clears `inhibit-quit' unless it is disarmed first.
  `(let ((debug-on-event nil) (inhibit-quit t))
     ,@body))

(defmacro neomacs-mcp-widened (&rest body)
  "Run BODY in the widened current buffer, and restore point and narrowing."
  (declare (indent 0) (debug t))
  `(save-excursion (save-restriction (widen) ,@body)))

(defun neomacs-mcp-whole-text ()
  "Return the text of the widened current buffer, without properties."
  (neomacs-mcp-widened (buffer-substring-no-properties (point-min) (point-max))))

(defun neomacs-mcp-current-message ()
  "Return the text in the echo area, or nil.
Use this for `current-message'.  Neomacs frees the text properties of that
string, and crashes if a collection meets it.  So there they are dropped
before even a variable holds it."
  (if neomacs-mcp-in-neomacs
      (when (current-message) (substring-no-properties (current-message)))
    (current-message)))

(defun neomacs-mcp-regular-file-p (file)
  "Return non-nil if FILE is a regular file.
Up to Emacs 30.2 at least, `file-regular-p' does not encode the name, and
so misses any whose bytes are not UTF-8."
  (or (file-regular-p file)
      (and (not (file-remote-p file))
           (file-regular-p
            (encode-coding-string (expand-file-name file)
                                  (or file-name-coding-system
                                      default-file-name-coding-system))))))

(defun neomacs-mcp-bare-handlers (file)
  "Return a `file-name-handler-alist' that can only get at FILE's bytes.
With it, nothing is unpacked or decrypted."
  (and (file-remote-p file)
       (list (rassq 'tramp-file-name-handler file-name-handler-alist))))

(defun neomacs-mcp-poll (seconds)
  "Read what processes have sent, waiting for at most SECONDS, which is above 0.
Given a process or no time, `accept-process-output' goes on for as long
as anything is readable: for ever, if that is a paused connection."
  (accept-process-output nil seconds))

(provide 'neomacs-mcp-base)
;;; neomacs-mcp-base.el ends here
