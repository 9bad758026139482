;;; neomacs-mcp-agent.el --- Where an agent works  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent writes paths relative to the directory that it was started in,
;; wherever the user is.  Only its relay knows that directory, and says so in
;; the first line of a connection, its introduction:
;;
;;   neomacs-mcp directory=/home/zo%C3%AB/shop KEY=VALUE...
;;
;; Values are percent-encoded bytes, and unknown keys are ignored.  Over a
;; forwarded socket no such line comes, and the directory is unknown.
;;
;; The key `greet' asks for a sign of life: a line that names this Emacs
;; program.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-wire)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function project-root "project")

;;;; The introduction

(defvar neomacs-mcp-agent-introduced-functions nil
  "Abnormal hook, run with a client whose relay has introduced itself.")

;; Loading url-util for these two would slow the first connection down.

(defun neomacs-mcp-agent--unescape (value)
  "Return the bytes that the percent-encoded VALUE stands for."
  (replace-regexp-in-string
   "%[[:xdigit:]]\\{2\\}"
   (lambda (code) (unibyte-string (string-to-number (substring code 1) 16)))
   value t t))

(defun neomacs-mcp-agent--escape (bytes)
  "Return BYTES, percent-encoded."
  (mapconcat (lambda (byte) (format "%%%02X" byte)) bytes ""))

(defun neomacs-mcp-agent-introduction (directory)
  "Return the line that tells another editor of an agent in DIRECTORY."
  (format "neomacs-mcp directory=%s\n"
          (neomacs-mcp-agent--escape
           (encode-coding-string directory (neomacs-mcp-file-name-coding)))))

(defun neomacs-mcp-agent--greet (wire)
  "Tell the relay on WIRE that this editor is awake, and how to launch another."
  (neomacs-mcp-wire-write
   wire (list (encode-coding-string
               (concat invocation-directory invocation-name "\n")
               (neomacs-mcp-file-name-coding))))
  (neomacs-mcp-wire-flush wire))

(defun neomacs-mcp-agent-take-introduction (client line)
  "If LINE, the first from CLIENT, is an introduction, record it and return t."
  (setf (neomacs-mcp-client-facts client) nil)
  (when (and (stringp line)
             (string-match-p "\\`neomacs-mcp\\(?: \\|\\'\\)" line))
    (save-match-data
      (dolist (pair (split-string line " "))
        (when-let* ((end (string-search "=" pair)))
          (push (cons (substring pair 0 end)
                      (neomacs-mcp-agent--unescape (substring pair (1+ end))))
                (neomacs-mcp-client-facts client)))))
    (when-let* ((directory (neomacs-mcp-agent-file-fact client "directory")))
      (neomacs-mcp-agent-move client directory))
    (when (neomacs-mcp-agent-fact client "greet")
      (neomacs-mcp-agent--greet (neomacs-mcp-client-wire client)))
    (run-hook-with-args 'neomacs-mcp-agent-introduced-functions client)
    t))

(defun neomacs-mcp-agent-fact (client key)
  "Return the bytes that the relay of CLIENT gave for the string KEY, or nil."
  (let ((facts (neomacs-mcp-client-facts client)))
    (and (listp facts) (cdr (assoc key facts)))))

(defun neomacs-mcp-agent-file-fact (client key)
  "Return the file name that the relay of CLIENT gave for KEY, or nil."
  (when-let* ((bytes (neomacs-mcp-agent-fact client key)))
    (decode-coding-string bytes (neomacs-mcp-file-name-coding))))

;;;; The directory

(defun neomacs-mcp-agent-move (client directory)
  "Note that the agent of CLIENT works in DIRECTORY from now on.
Unless that is an absolute, local name, its directory becomes unknown."
  (setf (neomacs-mcp-client-directory client)
        (and (string-prefix-p "/" directory)
             (not (string-search "\0" directory))
             (not (file-remote-p directory))
             (file-name-as-directory (expand-file-name directory)))))

(defun neomacs-mcp-agent-directory (&optional client)
  "Return the directory that the agent of CLIENT works in, or nil if unknown.
CLIENT defaults to that of the current request.  The name is absolute and
ends in a slash.  The directory may have been deleted."
  (cond (client (neomacs-mcp-client-directory client))
        (neomacs-mcp-request-current
         (neomacs-mcp-client-directory
          (neomacs-mcp-request-client neomacs-mcp-request-current)))))

(defun neomacs-mcp-agent-wide-p (directory)
  "Return non-nil if DIRECTORY is the home directory, or above it."
  (string-prefix-p (file-name-as-directory (file-truename directory))
                   (file-truename "~/")))

(defun neomacs-mcp-agent-find-root (directory)
  "Return the root of the project that project.el finds for DIRECTORY, or nil."
  (when-let* ((project (let ((default-directory directory))
                         (project-current nil directory))))
    (file-name-as-directory (expand-file-name (project-root project)))))

(defun neomacs-mcp-agent-root (&optional client)
  "Return the root of the project that the agent of CLIENT works in.
Outside a project that is its directory, which may be as wide as \"/\".
Return nil if the directory is unknown or has been deleted.  CLIENT
defaults to that of the current request."
  (when-let* ((directory (neomacs-mcp-agent-directory client))
              ((file-directory-p directory)))
    (or (neomacs-mcp-agent-find-root directory) directory)))

(defvar neomacs-mcp-agent--projects (neomacs-mcp-weak-table)
  "The project for each directory of an agent.
Finding one costs more than reading a page.")

(defun neomacs-mcp-agent-project (&optional client)
  "Return the true name of `neomacs-mcp-agent-root' for CLIENT, or nil.
The home directory and those above it never count as a project.  If the root
is one of them, as when Git tracks the home, use the agent's directory."
  (when-let* ((directory (neomacs-mcp-agent-directory client)))
    (car (or (gethash directory neomacs-mcp-agent--projects)
             (when-let* ((root (neomacs-mcp-agent-root client)))
               (setq root (seq-find (lambda (place)
                                      (not (neomacs-mcp-agent-wide-p place)))
                                    (list root directory)))
               (puthash directory (list (and root (file-truename root)))
                        neomacs-mcp-agent--projects))))))

(defun neomacs-mcp-agent-call-in-directory (function &rest arguments)
  "Apply FUNCTION to ARGUMENTS in the agent's directory, if that is known.
Then restore the buffer's `default-directory', unless FUNCTION has set it."
  (let ((buffer (current-buffer)) (own default-directory)
        (directory (neomacs-mcp-agent-directory)))
    (unwind-protect
        (progn (setq default-directory (or directory own))
               (apply function arguments))
      (when (and (buffer-live-p buffer)
                 (eq (buffer-local-value 'default-directory buffer) directory))
        (with-current-buffer buffer (setq default-directory own))))))

(defun neomacs-mcp-agent-check-directory ()
  "Return the current agent's directory, and fail if it is unknown or gone."
  (let ((directory (neomacs-mcp-agent-directory)))
    (cond ((not directory)
           (neomacs-mcp-fail "Your directory is unknown on this connection, so \
a call that changes something takes only buffer names and absolute paths."))
          ((not (file-directory-p directory))
           (neomacs-mcp-fail "Your directory, %s, does not exist in the \
editor's file system, or no longer.  Pass an absolute path." directory))
          (t directory))))

(provide 'neomacs-mcp-agent)
;;; neomacs-mcp-agent.el ends here
