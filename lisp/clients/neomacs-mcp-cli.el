;;; neomacs-mcp-cli.el --- What the subcommands share  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Output, the exit status, the environment, running other programs, and calling
;; an editor.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-cli-bundle
  (file-name-directory (macroexp-file-name))
  "The directory into which the program unpacked this Lisp.")

(defconst neomacs-mcp-cli--timeout 20
  "Seconds to wait for an editor, which may first have to load the package.")

(defvar neomacs-mcp-cli-program nil
  "Absolute file name of the `neomacs-mcp' program that launched this Emacs.")

(defvar neomacs-mcp-cli-emacs nil
  "Absolute file name by which this Emacs was launched.")

(defvar neomacs-mcp-cli-status 0
  "The status with which this Emacs will exit.")

(defvar neomacs-mcp-cli-stderr #'external-debugging-output
  "The stream on which failures are printed.")

(defun neomacs-mcp-cli-decode (string)
  "Decode the bytes in STRING that the C locale left raw."
  (decode-coding-string (encode-coding-string string 'utf-8-unix) 'utf-8-unix))

(defun neomacs-mcp-cli-getenv (name)
  "Return the environment variable NAME, or nil if it is unset or empty."
  (let ((value (getenv name)))
    (and (> (length value) 0) (neomacs-mcp-cli-decode value))))

(defun neomacs-mcp-cli-say (format &rest arguments)
  "Print a line made of FORMAT and ARGUMENTS on stdout."
  (princ (apply #'format format arguments))
  (terpri))

(defun neomacs-mcp-cli-fail (text &optional status)
  "Print TEXT on stderr, and have the program exit with STATUS or 1 in the end."
  (princ (format "neomacs-mcp: %s\n" text) neomacs-mcp-cli-stderr)
  (setq neomacs-mcp-cli-status (or status 1)))

(defmacro neomacs-mcp-cli-attempt (&rest body)
  "Run BODY.  If it signals an error, report that as a failure and go on."
  (declare (indent 0) (debug t))
  `(condition-case error (progn ,@body)
     (error (neomacs-mcp-cli-fail (error-message-string error)))))

(defun neomacs-mcp-cli-run (command &optional input)
  "Run COMMAND, a list of words, with the string INPUT and return its stdout.
If it fails, signal an error with what it said."
  (let ((stderr (make-temp-file "neomacs-mcp"))
        (coding-system-for-read 'utf-8-unix)
        (coding-system-for-write 'utf-8-unix))
    (unwind-protect
        (with-temp-buffer
          (let ((status (apply #'call-process-region (or input "") nil
                               (car command) nil (list t stderr) nil
                               (cdr command))))
            (unless (eql status 0)
              (insert-file-contents stderr)
              (when (zerop (buffer-size))
                (insert (format "%s ended with status %s"
                                (car command) status)))
              (error "%s" (string-trim (buffer-string)
                                       "\\(?:neomacs-mcp:\\)?[ \n]*"))))
          (buffer-string))
      (delete-file stderr))))

(defun neomacs-mcp-cli-get (object &rest keys)
  "Return what KEYS lead to within the parsed OBJECT, or nil."
  (dolist (key keys object)
    (setq object (neomacs-mcp-json-get object key))))

(defun neomacs-mcp-cli-editors ()
  "Return an alist of the instance and the socket of each live editor."
  (mapcar (lambda (line)
            (cons (string-trim-right line "\t.*")
                  (string-trim-left line "[^\t]*\t")))
          (split-string
           (neomacs-mcp-cli-run (list neomacs-mcp-cli-program "list"))
           "\n" t)))

(defun neomacs-mcp-cli-call (socket tool &rest arguments)
  "Call TOOL with the plist ARGUMENTS at SOCKET, and return its text.
That goes through the relay as by any client, so any version answers."
  (let* ((request (mapconcat
                   (lambda (message)
                     (neomacs-mcp-json-text `(:jsonrpc "2.0" ,@message)))
                   `((:id 1 :method "initialize"
                          :params (:protocolVersion
                                   "2025-06-18" :capabilities nil :clientInfo
                                   (:name "neomacs-mcp"
                                          :version ,neomacs-mcp-version)))
                     (:method "notifications/initialized")
                     (:id 2 :method "tools/call"
                          :params (:name ,tool :arguments ,arguments)))
                   "\n"))
         (output (neomacs-mcp-cli-run
                  (list neomacs-mcp-cli-program "--socket" socket
                        "--drain-timeout"
                        (number-to-string neomacs-mcp-cli--timeout))
                  (concat request "\n")))
         (reply (seq-find (lambda (reply) (eql (gethash "id" reply) 2))
                          (mapcar #'neomacs-mcp-json-parse
                                  (split-string output "\n" t))))
         (text (neomacs-mcp-cli-get
                (seq-first (neomacs-mcp-cli-get reply "result" "content"))
                "text")))
    (if (and text (not (eq (neomacs-mcp-cli-get reply "result" "isError") t)))
        text
      (error "%s" (or text (neomacs-mcp-cli-get reply "error" "message"))))))

(provide 'neomacs-mcp-cli)
;;; neomacs-mcp-cli.el ends here
