;;; neomacs-mcp-client-config.el --- What setup knows about MCP clients  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Where each client keeps its configuration, how a server is registered with
;; it, and how it is told to run tools without asking.

;;; Code:

(require 'cl-lib)
(require 'map)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-cli)
(require 'neomacs-mcp-client-files)
(require 'neomacs-mcp-dotfile)
(require 'neomacs-mcp-jsonc)
(require 'neomacs-mcp-toml)
(require 'seq)

(autoload 'neomacs-mcp-load "neomacs-mcp")
(declare-function neomacs-mcp-tool-name "neomacs-mcp-tool" t t)
(declare-function neomacs-mcp-tool-read-only-p "neomacs-mcp-tool")
(declare-function neomacs-mcp-tool-all "neomacs-mcp-tool")

(defconst neomacs-mcp-client-config--table '("mcp_servers" "neomacs")
  "The table that is our entry in the configuration of Codex.")

(cl-defstruct (neomacs-mcp-client-config--client
               (:constructor neomacs-mcp-client-config--make)
               (:conc-name neomacs-mcp-client-config-)
               (:copier nil))
  "An MCP client."
  (name nil :documentation "Its program, and its name for `--client'.")
  (directory nil :documentation "Where it keeps the user's files.")
  (file nil :documentation "The file that lists its servers.")
  (scope nil :documentation "Options of `mcp add' for every project.")
  (allow nil :documentation "\
Function of the directory and a level, which lets those tools run unasked.
The level is `all', `read-only', or nil for none."))

(defun neomacs-mcp-client-config-all ()
  "Return the clients that setup knows."
  (cl-flet ((client (name file &rest slots)
              (let ((directory (neomacs-mcp-client-files-directory name)))
                (apply #'neomacs-mcp-client-config--make :name name
                       :directory directory
                       :file (expand-file-name file directory) slots))))
    (list (client "claude" (if (neomacs-mcp-cli-getenv "CLAUDE_CONFIG_DIR")
                               ".claude.json"
                             "~/.claude.json")
                  :scope '("-s" "user")
                  :allow #'neomacs-mcp-client-config--allow-claude)
          (client "codex" "config.toml"
                  :allow #'neomacs-mcp-client-config--allow-codex)
          (client "pi" "mcp.json" :allow #'ignore) ; It runs every tool unasked.
          (client "gemini" "settings.json" :scope '("-s" "user")
                  :allow #'neomacs-mcp-client-config--allow-gemini))))

(defun neomacs-mcp-client-config-program (client)
  "Return the program of CLIENT on PATH, or nil."
  (let ((exec-path (seq-filter #'file-name-absolute-p
                               (split-string (or (getenv "PATH") "") ":" t))))
    (executable-find (neomacs-mcp-client-config-name client))))

(defun neomacs-mcp-client-config-installed-p (client)
  "Return non-nil if CLIENT is on PATH, or has a directory of its own."
  (or (neomacs-mcp-client-config-program client)
      (file-directory-p (neomacs-mcp-client-config-directory client))))

;;;; The server's entry

(defun neomacs-mcp-client-config-environment ()
  "Return an alist of the variables that the relay needs and clients strip."
  (cons (cons "EMACS" neomacs-mcp-cli-emacs)
        (when (neomacs-mcp-cli-getenv "NEOMACS_MCP_DIR")
          (list (cons "NEOMACS_MCP_DIR"
                      (neomacs-mcp-cli-decode
                       (directory-file-name (neomacs-mcp-directory))))))))

(defun neomacs-mcp-client-config--toml-p (client)
  "Return non-nil if CLIENT lists its servers in TOML, and nil for JSON."
  (string-suffix-p ".toml" (neomacs-mcp-client-config-file client)))

(defun neomacs-mcp-client-config--toml-entry (file)
  "Do as `neomacs-mcp-client-config-entry' for the TOML FILE."
  (with-temp-buffer
    (neomacs-mcp-dotfile-insert file)
    (let* ((case-fold-search nil)
           (values (condition-case error
                       (neomacs-mcp-toml-values
                        neomacs-mcp-client-config--table)
                     (error (error "Cannot read %s: %s" file
                                   (error-message-string error))))))
      (when (or values
                (neomacs-mcp-toml-inline-p neomacs-mcp-client-config--table))
        (list :command (cdr (assoc "command" values))
              :custom (or (cdr (assoc "args" values)) (assoc "env" values))
              :env (neomacs-mcp-toml-values
                    `(,@neomacs-mcp-client-config--table "env")))))))

(defun neomacs-mcp-client-config--json-entry (file)
  "Do as `neomacs-mcp-client-config-entry' for the JSON FILE."
  (when-let* ((entry (neomacs-mcp-cli-get (neomacs-mcp-jsonc-read-file file)
                                          "mcpServers" "neomacs")))
    (list :command (neomacs-mcp-cli-get entry "command")
          :custom (length> (neomacs-mcp-cli-get entry "args") 0)
          :env (map-pairs (neomacs-mcp-cli-get entry "env")))))

(defun neomacs-mcp-client-config-runs-us-p (command rest)
  "Return non-nil if COMMAND ends in this program and then the regexp REST.
Another version of the program counts too."
  (string-match-p
   (rx (or bos (any "/ '"))
       (or (seq "neomacs-mcp" (? "-" (? "v") digit (* (not (any "/ ")))))
           (literal (file-name-nondirectory neomacs-mcp-cli-program)))
       (regexp rest) eos)
   command))

(defun neomacs-mcp-client-config-entry (client)
  "Return how CLIENT launches the server `neomacs', or nil if it does not.
That is a plist of `:command', the alist `:env', and `:custom', which is
non-nil if it has arguments, a program or a form of the user's choosing."
  (let* ((file (neomacs-mcp-client-config-file client))
         (entry (if (neomacs-mcp-client-config--toml-p client)
                    (neomacs-mcp-client-config--toml-entry file)
                  (neomacs-mcp-client-config--json-entry file)))
         (command (plist-get entry :command)))
    (if (and entry (or (not (stringp command))
                       (and (not (neomacs-mcp-client-config-runs-us-p command
                                                                      ""))
                            (executable-find command))))
        (plist-put entry :custom t)
      entry)))

(defun neomacs-mcp-client-config-current-p (entry)
  "Return non-nil if ENTRY launches this program as setup would have it."
  (and (equal (plist-get entry :command) neomacs-mcp-cli-program)
       (cl-subsetp (neomacs-mcp-client-config-environment)
                   (plist-get entry :env) :test #'equal)))

(defun neomacs-mcp-client-config--set (client keys value)
  "Put the string VALUE at KEYS within our entry, in this buffer of CLIENT's."
  (if (neomacs-mcp-client-config--toml-p client)
      (neomacs-mcp-toml-set (append neomacs-mcp-client-config--table
                                    (butlast keys))
                            (car (last keys)) value)
    (neomacs-mcp-jsonc-set `("mcpServers" "neomacs" ,@keys) value)))

(defun neomacs-mcp-client-config-write-entry (client wanted)
  "Make the entry of CLIENT launch this program if WANTED, or else delete it.
This edits its file, and keeps the user's other settings in the entry."
  (neomacs-mcp-dotfile-edit
   (neomacs-mcp-client-config-file client)
   (if wanted "set the entry" "remove the entry")
   (lambda ()
     (cond (wanted
            (neomacs-mcp-client-config--set client '("command")
                                            neomacs-mcp-cli-program)
            (pcase-dolist (`(,name . ,value)
                           (neomacs-mcp-client-config-environment))
              (neomacs-mcp-client-config--set client (list "env" name) value)))
           ((neomacs-mcp-client-config--toml-p client)
            (neomacs-mcp-toml-delete neomacs-mcp-client-config--table))
           (t (neomacs-mcp-jsonc-delete '("mcpServers" "neomacs")))))))

(defun neomacs-mcp-client-config-arguments (client wanted)
  "Return the arguments by which CLIENT adds our entry if WANTED, or drops it."
  (let ((options (cl-loop for (name . value) in
                          (neomacs-mcp-client-config-environment)
                          append (list "--env" (format "%s=%s" name value)))))
    `("mcp" ,(if wanted "add" "remove")
      ,@(neomacs-mcp-client-config-scope client) "neomacs"
      ,@(cond ((not wanted) nil)
              ((equal (neomacs-mcp-client-config-name client) "gemini")
               (cons neomacs-mcp-cli-program options))
              (t `(,@options "--" ,neomacs-mcp-cli-program))))))

(defun neomacs-mcp-client-config-shell-command (words)
  "Return WORDS as a shell command, quoted only where they need it."
  (mapconcat (lambda (word)
               (if (string-match-p "\\`[-A-Za-z0-9_./=,]+\\'" word)
                   word
                 (concat "'" (string-replace "'" "'\\''" word) "'")))
             words " "))

;;;; Permissions

(defun neomacs-mcp-client-config--claude-rules (level)
  "Return the rules by which Claude Code allows the built-in tools of LEVEL."
  (if (eq level 'all)
      '("mcp__neomacs")
    (neomacs-mcp-load)
    (mapcar (lambda (tool)
              (concat "mcp__neomacs__" (neomacs-mcp-tool-name tool)))
            (seq-filter #'neomacs-mcp-tool-read-only-p
                        (neomacs-mcp-tool-all)))))

(defun neomacs-mcp-client-config--claude-allow (level)
  "Make the Claude Code settings in this buffer allow the tools of LEVEL."
  (let ((keys '("permissions" "allow")))
    (if (not level)
        (neomacs-mcp-jsonc-remove
         keys (lambda (rule)
                (and (stringp rule)
                     (string-match-p "\\`mcp__neomacs\\(__\\|\\'\\)" rule))))
      (let ((rules (neomacs-mcp-jsonc-elements keys)))
        (unless (member "mcp__neomacs" rules)
          (dolist (rule (neomacs-mcp-client-config--claude-rules level))
            (unless (member rule rules)
              (neomacs-mcp-jsonc-add keys rule))))))))

(defun neomacs-mcp-client-config--allow-claude (directory level)
  "Bring the permissions of Claude Code in DIRECTORY to LEVEL."
  (neomacs-mcp-dotfile-edit
   (expand-file-name "settings.json" directory)
   (if level (format "allow %s tools" level) "remove the permissions")
   (lambda () (neomacs-mcp-client-config--claude-allow level))))

(defun neomacs-mcp-client-config--allow-codex (directory level)
  "Bring the permissions of Codex in DIRECTORY to LEVEL.
It runs read-only tools unasked, and drops these settings with the entry."
  ;; Codex gives a server only the variables that its entry names, and its
  ;; command cannot add this one, which leads to the editor that it runs in.
  (let* ((file (expand-file-name "config.toml" directory))
         (entry (and level (neomacs-mcp-client-config--toml-entry file))))
    (when (and (neomacs-mcp-client-config-current-p entry)
               (not (plist-get entry :custom)))
      (neomacs-mcp-dotfile-edit
       file "pass NEOMACS_MCP_SOCKET on"
       (lambda ()
         (neomacs-mcp-toml-add neomacs-mcp-client-config--table
                               "env_vars" "NEOMACS_MCP_SOCKET")))))
  (when (eq level 'all)
    (neomacs-mcp-dotfile-edit
     (expand-file-name "config.toml" directory) "allow all tools"
     (lambda ()
       (when (neomacs-mcp-toml-values neomacs-mcp-client-config--table)
         (neomacs-mcp-toml-set neomacs-mcp-client-config--table
                               "default_tools_approval_mode" "approve"))))))

(defun neomacs-mcp-client-config--allow-gemini (directory level)
  "Bring the policies of Gemini CLI in DIRECTORY to LEVEL."
  (dolist (policy (if level (list level) '(read-only all)))
    (neomacs-mcp-dotfile-set
     (expand-file-name (format "policies/neomacs-%s.toml" policy) directory)
     (format "allow %s tools" policy)
     (and level
          (concat "[[rule]]\nmcpName = \"neomacs\"\ntoolName = \"*\"\n"
                  (and (eq policy 'read-only)
                       "toolAnnotations = { readOnlyHint = true }\n")
                  "decision = \"allow\"\npriority = 100\n")))))

(provide 'neomacs-mcp-client-config)
;;; neomacs-mcp-client-config.el ends here
