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
  "Non-nil in Neomacs.
This selects workarounds for faults that cannot safely be tested for.  All
workarounds for Neomacs in this package were written for its version 0.0.15.")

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
  ;; Disarm the deadline's signal first, since it would clear `inhibit-quit'.
  `(let ((debug-on-event nil) (inhibit-quit t))
     ,@body))

(defmacro neomacs-mcp-widened (&rest body)
  "Run BODY in the widened current buffer, and restore point and narrowing."
  (declare (indent 0) (debug t))
  `(save-excursion (save-restriction (widen) ,@body)))

(defun neomacs-mcp-base-buffer (&optional buffer)
  "Return the base buffer of BUFFER if that is indirect, or else BUFFER.
BUFFER defaults to the current buffer."
  (or (buffer-base-buffer buffer) buffer (current-buffer)))

(defun neomacs-mcp-whole-text ()
  "Return the text of the widened current buffer, without properties."
  (neomacs-mcp-widened
    (buffer-substring-no-properties (point-min) (point-max))))

(defun neomacs-mcp-current-message ()
  "Return the text in the echo area, or nil.
Use this instead of `current-message'.  Neomacs 0.0.15 frees the text
properties of that string, and then crashes in garbage collection.  So there
the properties are dropped before any variable holds the string."
  (if neomacs-mcp-in-neomacs
      (when (current-message) (substring-no-properties (current-message)))
    (current-message)))

(defun neomacs-mcp-weak-table (&optional weakness)
  "Return a table of objects, with WEAKNESS or else with weak keys.
Neomacs 0.0.15 frees values that such a table holds, and then crashes.  So
there it is an ordinary table."
  (make-hash-table :test #'eq :weakness (and (not neomacs-mcp-in-neomacs)
                                             (or weakness 'key))))

(defun neomacs-mcp-file-name-coding ()
  "Return the coding system of file names."
  (or file-name-coding-system default-file-name-coding-system))

(defun neomacs-mcp-file-size (file)
  "Return the number of bytes in FILE, following links, or nil if it is gone."
  (file-attribute-size (file-attributes (file-chase-links file))))

(defun neomacs-mcp-regular-file-p (file)
  "Return non-nil if FILE is a regular file.
Up to Emacs 30.2 at least, `file-regular-p' does not encode the name, and
so misses any whose bytes are not UTF-8."
  (or (file-regular-p file)
      (and (not (file-remote-p file))
           (file-regular-p
            (encode-coding-string (expand-file-name file)
                                  (neomacs-mcp-file-name-coding))))))

(defun neomacs-mcp-bare-handlers (file)
  "Return a `file-name-handler-alist' that gives the raw bytes of FILE.
It has only Tramp's handler, so nothing is uncompressed or decrypted."
  (and (file-remote-p file)
       (list (rassq 'tramp-file-name-handler file-name-handler-alist))))

(defun neomacs-mcp-poll (seconds)
  "Read output from processes, waiting at most SECONDS, which must be above 0.
If `accept-process-output' is given a process or no timeout, it continues
while anything is readable, and a paused connection stays readable for ever."
  (accept-process-output nil seconds))

(provide 'neomacs-mcp-base)
;;; neomacs-mcp-base.el ends here
