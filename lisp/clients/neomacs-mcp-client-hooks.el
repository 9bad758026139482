;;; neomacs-mcp-client-hooks.el --- Install the hooks in a client  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Claude Code, Codex and Gemini CLI list their hooks in JSON of one shape.  pi
;; has none, and gets an extension that does the same.

;;; Code:

(require 'json)
(require 'neomacs-mcp-cli)
(require 'neomacs-mcp-client-config)
(require 'neomacs-mcp-dotfile)
(require 'neomacs-mcp-jsonc)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-client-hooks--table
  '(("claude" "settings.json" 5
     "UserPromptSubmit" "PreToolUse" "PermissionRequest" "PostToolUse"
     "PostToolUseFailure" "Stop" "StopFailure" "Interrupt" "SessionEnd")
    ("codex" "hooks.json" 3
     "UserPromptSubmit" "PreToolUse" "PermissionRequest" "PostToolUse" "Stop"
     "Interrupt" "SessionEnd")
    ("gemini" "settings.json" 5000
     "BeforeAgent" "BeforeTool" "Notification" "AfterTool" "AfterAgent"
     "SessionEnd")
    ("pi" "extensions/neomacs-mcp.ts"))
  "A list of (CLIENT FILE TIMEOUT EVENT...).
The TIMEOUT is in seconds, but for Gemini CLI in milliseconds.")

(defconst neomacs-mcp-client-hooks-trust
  "Codex runs hooks only once you trust them: start it, and accept them in \
its review, or with /hooks."
  "What the user has to do for the hooks of Codex.")

(defun neomacs-mcp-client-hooks--row (client)
  "Return (FILE TIMEOUT EVENT...) for CLIENT.  FILE is absolute."
  (let ((row (cdr (assoc (neomacs-mcp-client-config-name client)
                         neomacs-mcp-client-hooks--table))))
    (cons (expand-file-name (car row)
                            (neomacs-mcp-client-config-directory client))
          (cdr row))))

(defun neomacs-mcp-client-hooks--relay ()
  "Return a shell command for this program that needs no PATH.
It names no Emacs, since Codex asks anew whenever the command changes."
  (let ((directory (assoc "NEOMACS_MCP_DIR"
                          (neomacs-mcp-client-config-environment))))
    (concat (and directory
                 (format "%s=%s " (car directory)
                         (neomacs-mcp-client-config-shell-command
                          (list (cdr directory)))))
            (neomacs-mcp-client-config-shell-command
             (list neomacs-mcp-cli-program)))))

(defun neomacs-mcp-client-hooks--command (group)
  "Return the command in GROUP, a parsed group of hooks, if it is ours."
  (pcase (neomacs-mcp-cli-get group "hooks")
    (`[,hook] (let ((command (neomacs-mcp-cli-get hook "command")))
                (and (stringp command)
                     (neomacs-mcp-client-config-runs-us-p command "'? hook")
                     command)))))

(defun neomacs-mcp-client-hooks--set (event command timeout)
  "Make COMMAND our only hook for EVENT in this buffer, or with nil have none.
A new one gets TIMEOUT.  It has no matcher, so that it sees every tool."
  (let ((keys (list "hooks" event)))
    (neomacs-mcp-jsonc-remove
     keys (lambda (group)
            (when-let* ((old (neomacs-mcp-client-hooks--command group)))
              (or (not (equal old command))
                  (neomacs-mcp-cli-get group "matcher")))))
    (when (and command (not (seq-some #'neomacs-mcp-client-hooks--command
                                      (neomacs-mcp-jsonc-elements keys))))
      (neomacs-mcp-jsonc-add
       keys
       `(:hooks [(:type "command" :command ,command :timeout ,timeout)])))))

(defun neomacs-mcp-client-hooks--fill (client wanted)
  "Give this buffer, the file of CLIENT's hooks, ours if WANTED, or else none."
  (pcase-let ((`(,_ ,timeout . ,events) (neomacs-mcp-client-hooks--row client))
              (relay (neomacs-mcp-client-hooks--relay)))
    (if events
        (dolist (event events)
          (neomacs-mcp-client-hooks--set
           event (and wanted (concat relay " hook")) timeout))
      (erase-buffer)
      (insert (string-replace
               "= \"neomacs-mcp\"" (concat "= " (json-encode relay))
               (neomacs-mcp-dotfile-text
                (expand-file-name "pi-extension.ts"
                                  neomacs-mcp-cli-bundle)))))))

(defun neomacs-mcp-client-hooks-configure (client wanted)
  "Give CLIENT our hooks if WANTED, or else take them back."
  (pcase-let ((`(,file . ,json) (neomacs-mcp-client-hooks--row client)))
    (if (or json wanted)
        (neomacs-mcp-dotfile-edit
         file (if wanted "set the hooks" "remove the hooks")
         (lambda () (neomacs-mcp-client-hooks--fill client wanted)))
      (neomacs-mcp-dotfile-set file nil nil))))

(defun neomacs-mcp-client-hooks-state (client)
  "Return `current' if CLIENT has our hooks as setup would make them.
Return `off' if it has them but runs no hooks at all, and otherwise nil."
  (pcase-let ((`(,file . ,json) (neomacs-mcp-client-hooks--row client)))
    (with-temp-buffer
      (neomacs-mcp-dotfile-insert file)
      (let ((before (buffer-string))
            (settings (and json (neomacs-mcp-jsonc-read-file file))))
        (neomacs-mcp-client-hooks--fill client t)
        (cond ((not (equal (buffer-string) before)) nil)
              ((or (eq (neomacs-mcp-cli-get settings "disableAllHooks") t)
                   (eq (neomacs-mcp-cli-get settings "hooksConfig" "enabled")
                       :false))
               'off)
              (t 'current))))))

(provide 'neomacs-mcp-client-hooks)
;;; neomacs-mcp-client-hooks.el ends here
