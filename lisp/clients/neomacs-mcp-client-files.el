;;; neomacs-mcp-client-files.el --- Which files are a client's own  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Where each coding client keeps its files, and which of the files that an
;; agent writes are of no interest to the user.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-request)
(require 'seq)

(defconst neomacs-mcp-client-files--places
  '(("claude" "CLAUDE_CONFIG_DIR" "~/.claude" ".")
    ("codex" "CODEX_HOME" "~/.codex" ".")
    ("pi" "PI_CODING_AGENT_DIR" "~/.pi/agent" ".")
    ("gemini" "GEMINI_CLI_HOME" "~" ".gemini"))
  "A list of (CLIENT VARIABLE DEFAULT WITHIN).
The client's directory is WITHIN the one that the environment VARIABLE
names.  The relay passes these variables on; see src/hook.rs.")

(defconst neomacs-mcp-client-files--state
  (rx bos (or (seq (or "backups" "cache" "debug" "file-history" "history" "log"
                       "memories" "plans" "projects" "session-env" "sessions"
                       "shell-snapshots" "shell_snapshots" "statsig" "tasks"
                       "tmp" "todos")
                   "/")
              (seq (or "history.jsonl" "auth.json" ".credentials.json") eos)))
  "Matches what a client keeps for itself, relative to its directory.")

(defconst neomacs-mcp-client-files--scratch
  (rx (or "/.git/" "/.#"
          (seq (or "~" "#" ".tmp" ".swp" "/.claude.json") eos)))
  "Matches the names of files that nobody edits by hand.")

(defun neomacs-mcp-client-files--getenv (name)
  "Return the agent's environment variable NAME, or nil if it is empty."
  (let ((value (if neomacs-mcp-request-current
                   (neomacs-mcp-agent-fact
                    (neomacs-mcp-request-client neomacs-mcp-request-current)
                    name)
                 (encode-coding-string (or (getenv name) "") 'utf-8-unix))))
    (and (> (length value) 0) (decode-coding-string value 'utf-8-unix))))

(defun neomacs-mcp-client-files-directory (client)
  "Return the directory of the CLIENT with that name."
  (pcase-let ((`(,_ ,variable ,default ,within)
               (assoc client neomacs-mcp-client-files--places)))
    (expand-file-name
     within (or (neomacs-mcp-client-files--getenv variable) default))))

(defun neomacs-mcp-client-files--below (file directory)
  "Return the true name FILE relative to DIRECTORY, or nil if it is not there."
  (let ((prefix (file-name-as-directory (file-truename directory))))
    (and (string-prefix-p prefix file) (substring file (length prefix)))))

(defun neomacs-mcp-client-files--temporary-p (file)
  "Return non-nil if the true name FILE is in a temporary directory.
A home or working directory that lies within one holds real work."
  (seq-some
   (lambda (temporary)
     (and (neomacs-mcp-client-files--below file temporary)
          (not (seq-some (lambda (place)
                           (and (neomacs-mcp-client-files--below file place)
                                (not (file-in-directory-p temporary place))))
                         (list "~" (or (neomacs-mcp-agent-directory) "~"))))))
   (remq nil (list (neomacs-mcp-client-files--getenv "TMPDIR")
                   "/tmp" "/var/tmp"))))

(defun neomacs-mcp-client-files-scratch-p (file)
  "Return non-nil if the true name FILE is temporary, or a client's own state."
  (let ((file-name-handler-alist nil) (case-fold-search nil))
    (or (string-match-p neomacs-mcp-client-files--scratch file)
        (neomacs-mcp-client-files--temporary-p file)
        (seq-some
         (pcase-lambda (`(,client . ,_))
           (string-match-p
            neomacs-mcp-client-files--state
            (or (neomacs-mcp-client-files--below
                 file (neomacs-mcp-client-files-directory client))
                "")))
         neomacs-mcp-client-files--places))))

(provide 'neomacs-mcp-client-files)
;;; neomacs-mcp-client-files.el ends here
