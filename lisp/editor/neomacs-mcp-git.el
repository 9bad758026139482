;;; neomacs-mcp-git.el --- Run Git so that it only reads  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A repository's configuration can name programs, and even `git status' runs
;; some of them and rewrites the index.  A clone can bring such a configuration
;; along, in a subdirectory that looks like a bare repository.
;;
;; Use `neomacs-mcp-git-output', or start Git with `process-environment' bound
;; to `neomacs-mcp-git-environment'.

;;; Code:

(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-git--settings
  '("core.fsmonitor=" "core.hooksPath=/dev/null" "safe.bareRepository=explicit"
    "diff.autoRefreshIndex=false" "log.showSignature=false")
  "The settings that override those of every repository.")

(defconst neomacs-mcp-git--variables
  '("GIT_OPTIONAL_LOCKS=0" "GIT_PAGER=cat" "GIT_TERMINAL_PROMPT=0"
    ;; A partial clone would fetch what it lacks, with a program of its choice.
    "GIT_NO_LAZY_FETCH=1" "GIT_ALLOW_PROTOCOL=none")
  "The environment variables that Git gets.")

(defun neomacs-mcp-git--quote (text)
  "Return TEXT as Git quotes it in GIT_CONFIG_PARAMETERS."
  (concat "'" (string-replace "'" "'\\''" text) "'"))

(defun neomacs-mcp-git--run (arguments)
  "Return the output of Git with ARGUMENTS, or nil if it fails or is missing."
  (let ((environment process-environment)
        (coding-system-for-read (or coding-system-for-read 'utf-8-unix)))
    (with-temp-buffer
      (let ((process-environment environment))
        (and (eql 0 (ignore-error file-error
                      (apply #'call-process "git" nil '(t nil) nil arguments)))
             (buffer-string))))))

(defun neomacs-mcp-git--filter-keys ()
  "Return the names of Git's settings for filters in `default-directory'."
  (let ((process-environment (neomacs-mcp-git-environment)))
    (split-string
     (or (neomacs-mcp-git--run
          '("config" "-z" "--name-only" "--get-regexp" "^filter\\."))
         "")
     "\0" t)))

(defun neomacs-mcp-git-environment (&optional contents)
  "Return a `process-environment' in which Git only reads.
That is enough for commands that list names, such as `ls-files'.  For
one that looks into files, such as `status', CONTENTS must be non-nil:
this asks Git for the filters of `default-directory', and turns them off."
  `(,(concat "GIT_CONFIG_PARAMETERS="
             (string-join
              (nconc (mapcar #'neomacs-mcp-git--quote neomacs-mcp-git--settings)
                     (mapcar (lambda (key)
                               (concat (neomacs-mcp-git--quote key) "=''"))
                             (and contents (neomacs-mcp-git--filter-keys))))
              " "))
    ,@neomacs-mcp-git--variables
    ,@process-environment))

(defun neomacs-mcp-git--options (command)
  "Return the options that keep Git's COMMAND from running other programs."
  ;; A submodule has filters of its own.
  (pcase command
    ((or "diff" "log" "show")
     '("--no-ext-diff" "--no-textconv" "--ignore-submodules=dirty"))
    ("status" '("--ignore-submodules=dirty"))
    ("blame" '("--no-textconv"))))

(defun neomacs-mcp-git-output (directory command &rest arguments)
  "Return the output of Git's COMMAND with ARGUMENTS in DIRECTORY.
Return nil if it fails, Git is missing or DIRECTORY is remote.  Git
writes nothing, and runs no program that the repository names."
  (unless (file-remote-p directory)
    (let* ((default-directory (file-name-as-directory directory))
           (process-environment
            (neomacs-mcp-git-environment
             (not (member command '("check-attr" "config" "ls-tree"
                                    "rev-parse"))))))
      (neomacs-mcp-git--run
       `(,command ,@(neomacs-mcp-git--options command) ,@arguments)))))

(defun neomacs-mcp-git-start (directory buffer then command &rest arguments)
  "Start Git's COMMAND with ARGUMENTS in DIRECTORY, with its output in BUFFER.
Call THEN when it has ended.  If it failed, is missing or took more than
a minute, BUFFER is then empty.  It is as safe as `neomacs-mcp-git-output'."
  (let* ((default-directory directory)
         (process-adaptive-read-buffering nil)
         (errors (make-pipe-process :name "neomacs-mcp-git-errors" :noquery t
                                    :buffer buffer :filter #'ignore
                                    :sentinel #'ignore))
         (timer nil))
    (cl-flet ((end (succeeded)
                (delete-process errors)
                (unless succeeded
                  (with-current-buffer buffer (erase-buffer)))
                (funcall then)))
      (condition-case nil
          (let* ((process-environment
                  (neomacs-mcp-git-environment (not (equal command "ls-files"))))
                 (process
                  (make-process
                   :name "neomacs-mcp-git" :buffer buffer :stderr errors
                   :command `("git" ,command
                              ,@(neomacs-mcp-git--options command) ,@arguments)
                   :connection-type 'pipe :coding 'utf-8-unix :noquery t
                   :sentinel (lambda (process _event)
                               (unless (process-live-p process)
                                 (cancel-timer timer)
                                 (end (eql (process-exit-status process)
                                           0)))))))
            (setq timer (run-at-time 60 nil #'delete-process process)))
        (file-error (end nil))))))

(provide 'neomacs-mcp-git)
;;; neomacs-mcp-git.el ends here
