;;; neomacs-mcp-run.el --- Run commands for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_run', `neomacs_job' and `neomacs_job_cancel'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-environment)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-wait)
(eval-when-compile (require 'subr-x))

(defvar compilation-environment)
(declare-function neomacs-mcp-build-error-watch "neomacs-mcp-build-error")

(defun neomacs-mcp-run--directory (path)
  "Return the directory PATH, by default the agent's."
  (let ((directory (neomacs-mcp-buffer-expand-name (or path "."))))
    (neomacs-mcp-remote-check directory)
    (unless (file-accessible-directory-p directory)
      (neomacs-mcp-fail "%s is not a directory that can be entered.  Pass \
another directory." directory))
    (file-name-as-directory (expand-file-name directory))))

(defun neomacs-mcp-run--run (command directory)
  "Start the shell COMMAND in DIRECTORY, and return its job."
  (when (or (string-blank-p command) (string-search "\0" command)
            (> (string-bytes command) 100000))
    (neomacs-mcp-fail "The command must have 1 to 100,000 bytes, and no NUL.  \
Put a long script in a file."))
  (require 'neomacs-mcp-build-error)
  (let ((job (neomacs-mcp-job-start
              (format "%s (in %s)" (neomacs-mcp-print-shorten command 100)
                      directory)
              (list (or (neomacs-mcp-reach-project-root directory)
                        directory)))))
    (neomacs-mcp-environment-call
     directory
     (lambda ()
       (let ((process-environment
              `(,@compilation-environment "TERM=dumb" ,@process-environment)))
         (neomacs-mcp-job-run job command))
       (neomacs-mcp-build-error-watch job command)))
    job))

(neomacs-mcp-define-tool "neomacs_run"
    (destructive open-world "Run a shell command")
  "Run a shell command (build, tests) as a job; saves nothing. Returns status, \
errors as path:line:col (the user can walk them) and output, or after wait \
seconds an id for neomacs_job."
  ((command string :required t)
   (directory string "Default: yours; may be remote")
   (wait number :default 30 :minimum 0 :maximum 50))
  (neomacs-mcp-job-await
   (neomacs-mcp-run--run command (neomacs-mcp-run--directory directory))
   wait))

(neomacs-mcp-define-tool "neomacs_job" (read-only "Check on a job")
  "Status, new output and result of a job, waiting up to wait seconds for its \
end. Without job, lists jobs."
  ((job string)
   (wait number :default 30 :minimum 0 :maximum 50)
   (all boolean "Output from the start"))
  (if job
      (neomacs-mcp-job-await (neomacs-mcp-job-find job) wait all)
    (neomacs-mcp-job-list)))

(neomacs-mcp-define-tool "neomacs_job_cancel"
    (destructive idempotent "Cancel a job")
  "End a job and its children."
  ((job string :required t))
  (let ((job (neomacs-mcp-job-find job)))
    (neomacs-mcp-job-cancel job)
    (neomacs-mcp-wait-until
     (lambda () (not (process-live-p (neomacs-mcp-job-process job))))
     (lambda () (neomacs-mcp-job-await job 10)))))

(provide 'neomacs-mcp-run)
;;; neomacs-mcp-run.el ends here
