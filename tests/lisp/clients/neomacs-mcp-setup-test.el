;;; neomacs-mcp-setup-test.el --- Tests of setup and doctor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; These run the subcommands in this Emacs, in an empty home directory, with
;; only scripts of their own on PATH and a bundle of one small file.
;; commands.rs runs them through the program, on the real bundle.

;;; Code:

(require 'neomacs-mcp-doctor)
(require 'neomacs-mcp-setup)
(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-setup-test--client (name &optional body)
  "Put a client NAME on PATH: a script to log its arguments, then run BODY."
  (neomacs-mcp-test-write-file
   (concat "bin/" name)
   (format "#!/bin/sh\n{ printf '%%s|' %s \"$@\"; echo; } >>log\n%s\n"
           name (or body "")))
  (set-file-modes (concat "bin/" name) #o755))

(defun neomacs-mcp-setup-test--call-at-home (function)
  "Call FUNCTION in an empty home directory."
  (let* ((home (file-name-as-directory (make-temp-file "neomacs-mcp home" t)))
         (neomacs-mcp-test-home home)
         (default-directory home)
         (process-environment (list (concat "HOME=" home)
                                    (concat "PATH=" home "bin")))
         (abbreviated-home-dir nil)
         (user-emacs-directory "~/config/")
         (neomacs-mcp-cli-bundle (concat home "bundle/"))
         (neomacs-mcp-cli-program "/opt/zoë's $bin/neomacs-mcp")
         (neomacs-mcp-cli-emacs
          (expand-file-name invocation-name invocation-directory)))
    (unwind-protect
        (progn
          (neomacs-mcp-test-write-file
           "bundle/neomacs-mcp.el" ";;; -*- lexical-binding: t -*-\n")
          (copy-file (expand-file-name "src/assets/pi-extension.ts"
                                       neomacs-mcp-test-root)
                     "bundle/")
          (funcall function))
      (delete-directory home t))))

(defmacro neomacs-mcp-setup-test--at-home (&rest body)
  "Run BODY in an empty home directory."
  (declare (indent 0) (debug t))
  `(neomacs-mcp-setup-test--call-at-home (lambda () ,@body)))

(defun neomacs-mcp-setup-test--output (status function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, expect the exit STATUS, and return all it said."
  (let* ((neomacs-mcp-cli-status 0)
         (output (with-output-to-string
                   (let ((neomacs-mcp-cli-stderr standard-output))
                     (apply function arguments)))))
    (ert-info (output) (should (= neomacs-mcp-cli-status status)))
    output))

(defun neomacs-mcp-setup-test--run (status &rest words)
  "Run setup with WORDS, expect the exit STATUS, and return all it said."
  (apply #'neomacs-mcp-setup-test--output
         status #'neomacs-mcp-setup "unattended" words))

(defun neomacs-mcp-setup-test--doctor (name)
  "Return what doctor says of the client NAME, whose program is there."
  (cl-letf (((symbol-function 'executable-find)
             (lambda (program) (file-name-absolute-p program))))
    (neomacs-mcp-setup-test--output 0 #'neomacs-mcp-doctor--client
                                    (neomacs-mcp-setup--client name))))

(defun neomacs-mcp-setup-test--entry (&rest properties)
  "Return a configuration in JSON whose entry for us has PROPERTIES."
  (json-encode (list :mcpServers (list :neomacs properties))))

(defun neomacs-mcp-setup-test--settings (&rest keys)
  "Return what KEYS lead to in the settings of Claude Code."
  (apply #'neomacs-mcp-cli-get
         (json-parse-string
          (neomacs-mcp-dotfile-text "~/.claude/settings.json"))
         keys))

;;;; Clients

(ert-deftest neomacs-mcp-setup-test-registers-with-each-client-on-path ()
  (neomacs-mcp-setup-test--at-home
    (mapc #'neomacs-mcp-setup-test--client '("claude" "codex" "pi" "gemini"))
    (neomacs-mcp-setup-test--run 0)
    (should (equal (neomacs-mcp-test-read-file "log")
                   (format "\
claude|mcp|add|-s|user|neomacs|--env|EMACS=%1$s|--|%2$s|
codex|mcp|add|neomacs|--env|EMACS=%1$s|--|%2$s|
pi|mcp|add|neomacs|--env|EMACS=%1$s|--|%2$s|
gemini|mcp|add|-s|user|neomacs|%2$s|--env|EMACS=%1$s|\n"
                           neomacs-mcp-cli-emacs neomacs-mcp-cli-program)))
    (should (string-search "readOnlyHint = true"
                           (neomacs-mcp-test-read-file
                            ".gemini/policies/neomacs-read-only.toml")))
    (should (string-search "'/opt/zoë'\\\\''s $bin/neomacs-mcp'\";"
                           (neomacs-mcp-test-read-file
                            ".pi/agent/extensions/neomacs-mcp.ts")))
    (neomacs-mcp-setup-test--run 0 "--remove")
    (should-not (directory-files-recursively "." "neo.*\\.\\(toml\\|ts\\)"))))

(ert-deftest neomacs-mcp-setup-test-finds-a-client-by-its-directory ()
  (neomacs-mcp-setup-test--at-home
    (should (string-search "\"mcpServers\"" (neomacs-mcp-setup-test--run 0)))
    (let ((files '((".codex/config.toml" . "a = 1\n\n# Mine\n[b]\nc = [\n 1,\n]\n")
                   (".gemini/settings.json" . "{\n  \"a\": 1\n}\n"))))
      (pcase-dolist (`(,file . ,text) files)
        (neomacs-mcp-test-write-file file text))
      (make-directory ".claude")
      (neomacs-mcp-test-expect (neomacs-mcp-setup-test--run 0) "once you trust them")
      (dolist (name '("claude" "codex" "gemini"))
        (neomacs-mcp-test-expect (neomacs-mcp-setup-test--doctor name)
                                 "launches /opt" "has the hooks"))
      (should-not (file-exists-p ".pi"))
      (neomacs-mcp-test-expect (neomacs-mcp-setup-test--run 0) "Nothing to change")
      (neomacs-mcp-setup-test--run 0 "--remove")
      (pcase-dolist (`(,file . ,text) files)
        (should (equal (neomacs-mcp-test-read-file file) text)))
      (neomacs-mcp-test-expect (neomacs-mcp-setup-test--doctor "codex")
                               "has no entry" "lacks the hooks" "trust"))))

(ert-deftest neomacs-mcp-setup-test-upgrades-its-hook-and-keeps-others ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-test-write-file ".claude/settings.json" "{\"hooks\": {\"PostToolUse\": [
{\"matcher\": \"Edit|Write\", \"hooks\": [{\"command\": \"EMACS=e /a/neomacs-mcp hook\"}]},
{\"hooks\": [{\"command\": \"mine\"}]}]}, \"disableAllHooks\": true}")
    (neomacs-mcp-test-expect (neomacs-mcp-setup-test--doctor "claude") "older ones")
    (neomacs-mcp-setup-test--run 0)
    (neomacs-mcp-test-expect (neomacs-mcp-setup-test--doctor "claude") "hooks off")
    (should (length= (neomacs-mcp-setup-test--settings "hooks" "PostToolUse") 2))
    (should-not (string-search "matcher" (neomacs-mcp-test-read-file
                                          ".claude/settings.json")))
    (neomacs-mcp-setup-test--run 0 "--remove")
    (should (equal (json-encode (neomacs-mcp-setup-test--settings "hooks"))
                   "{\"PostToolUse\":[{\"hooks\":[{\"command\":\"mine\"}]}]}"))))

(ert-deftest neomacs-mcp-setup-test-leaves-a-current-or-custom-entry ()
  (neomacs-mcp-setup-test--at-home
    (mapc #'neomacs-mcp-setup-test--client '("claude" "codex" "pi"))
    (dolist (variable '("CLAUDE_CONFIG_DIR" "CODEX_HOME" "PI_CODING_AGENT_DIR"))
      (setenv variable (expand-file-name "moved")))
    (neomacs-mcp-test-write-file
     "moved/.claude.json"
     (neomacs-mcp-setup-test--entry :command neomacs-mcp-cli-program :args []
                                    :env `(:EMACS ,neomacs-mcp-cli-emacs)))
    (neomacs-mcp-test-write-file
     "moved/config.toml"
     (format "[mcp_servers.neomacs]\r\ncommand = %S\r\nargs = []\r
[mcp_servers.neomacs.env]\r\nEMACS = '%s'\r\n"
             neomacs-mcp-cli-program neomacs-mcp-cli-emacs))
    (neomacs-mcp-test-write-file
     "moved/mcp.json"
     (neomacs-mcp-setup-test--entry :command "ssh" :args ["desk"]))
    (should (string-search "Your own entry for neomacs in ~/moved/mcp.json"
                           (neomacs-mcp-setup-test--run 0)))
    (should (string-search "Nothing to change" (neomacs-mcp-setup-test--run 0)))
    (should (file-exists-p "moved/settings.json"))
    (should-not (file-exists-p "log"))
    (neomacs-mcp-setup-test--run 0 "--remove")
    (should (equal (neomacs-mcp-test-read-file "log")
                   "claude|mcp|remove|-s|user|neomacs|
codex|mcp|remove|neomacs|\n"))))

(ert-deftest neomacs-mcp-setup-test-renews-an-entry-and-keeps-the-rest ()
  (neomacs-mcp-setup-test--at-home
    (pcase-dolist (`(,client ,file ,before ,after)
                   '(("pi" ".pi/agent/mcp.json" "\ufeff{\"mcpServers\": {\"neomacs\": {\r
  \"command\": %S,\r\n  \"enabled\": false,\r\n  \"env\": {\"EMACS\": %S, \"MINE\": \"1\"}}}}")
                     ("gemini" ".gemini/settings.json"
                      "{\"mcpServers\":{\"neomacs\":{\"command\":%S,/* Mine */\"args\":null}}}"
                      "{\"mcpServers\":{\"neomacs\":{\"command\":%S,/* Mine */\"args\":null,\
\"env\":{\"EMACS\":%S}}}}")
                     ("codex" ".codex/config.toml" "[mcp_servers.\"neomacs\"]\r
command = %S # Mine\r\nenv_vars = [\r\n'A', 'NEOMACS_MCP_SOCKET']\r\ndefault_tools_approval_mode = \"approve\"\r
[mcp_servers.neomacs.env]\r\nEMACS = %S\r\n[mcp_servers.neomacs.tools.a]\r\nb = 1\r\n")
                     ("codex" ".codex/config.toml" "[mcp_servers.neomacs]\ncommand='%s'\n"
                      "[mcp_servers.neomacs]\nenv_vars = [\"NEOMACS_MCP_SOCKET\"]
command=%S\n\n[mcp_servers.neomacs.env]\nEMACS = %S\n")
                     ("codex" ".codex/config.toml"
                      "[mcp_servers.neomacs]\ncommand='%s'\nenv_vars=['A']\n"
                      "[mcp_servers.neomacs]\ncommand=%S
env_vars=[\"NEOMACS_MCP_SOCKET\", 'A']\n\n[mcp_servers.neomacs.env]\nEMACS = %S\n")))
      (neomacs-mcp-test-write-file file (format before "/gone" "/old"))
      (should (string-search
               (format "needs /gone, which is gone; run `neomacs-mcp setup --client %s'" client)
               (let ((text-quoting-style 'grave))
                 (neomacs-mcp-setup-test--output 1 #'neomacs-mcp-doctor--check
                                                 #'neomacs-mcp-doctor--client
                                                 (neomacs-mcp-setup--client client)))))
      (neomacs-mcp-setup-test--run 0 "--client" client)
      (neomacs-mcp-setup-test--output 0 #'neomacs-mcp-client-hooks-configure
                                      (neomacs-mcp-setup--client client) nil)
      (should (equal (neomacs-mcp-test-read-file file)
                     (format (or after before)
                             neomacs-mcp-cli-program neomacs-mcp-cli-emacs))))))

(ert-deftest neomacs-mcp-setup-test-leaves-a-form-or-a-program-of-the-user ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-setup-test--client "codex")
    (dolist (text '("[mcp_servers]\nneomacs = { command = \"ssh\" }\n"
                    "[mcp_servers.neomacs]\ncommand = \"/bin/sh\"\n"
                    "mcp_servers = { neomacs = { command = \"ssh\" } }\n"
                    "mcp_servers.neomacs.command = \"ssh\"\n"
                    "[mcp_servers.neomacs]\ncommand = \"x\"\nenv = { MINE = \"1\" }\n"
                    "[mcp_servers.neomacs]\ncommand = \"x\"\nenv.MINE = \"1\"\n"
                    "[ mcp_servers . 'neomacs' ]\ncommand = \"ssh\"\nargs = [\n  \"desk\",\n]\n"))
      (neomacs-mcp-test-write-file ".codex/config.toml" text)
      (should (string-search "Your own entry" (neomacs-mcp-setup-test--run 0)))
      (should (equal (neomacs-mcp-test-read-file ".codex/config.toml") text))
      (should-not (file-exists-p "log")))))

(ert-deftest neomacs-mcp-setup-test-tells-toml-from-what-looks-like-it ()
  (neomacs-mcp-setup-test--at-home
    (dolist (text '("a = \"\"\"\\\"\"\"\n[mcp_servers.neomacs]\ncommand = \"x\"\n\"\"\"\nb = 1\n"
                    "a = '''\n[mcp_servers.neomacs]\n'''\n"
                    "[[a]]\nb = [\n  [1, {c = \"]\"}], # ]\n]\n# The end\n\n"
                    "[profiles]\nneomacs.model = 'x'" ""))
      (neomacs-mcp-test-write-file ".codex/config.toml" text)
      (neomacs-mcp-setup-test--run 0)
      (should (string-search "codex launches" (neomacs-mcp-setup-test--doctor "codex")))
      (should (string-prefix-p (string-trim-right text)
                               (neomacs-mcp-test-read-file ".codex/config.toml")))
      (neomacs-mcp-setup-test--run 0 "--remove" "--client" "codex")
      (should (equal (neomacs-mcp-test-read-file ".codex/config.toml") text)))
    (pcase-dolist (`(,text ,complaint)
                   '(("mcp_servers = { a = { command = \"x\" } }\n" "is inline")
                     ("a = 1\nb = \"\n" "line 2") ("a = [\n" "Not TOML")))
      (neomacs-mcp-test-write-file ".codex/config.toml" text)
      (neomacs-mcp-test-expect (neomacs-mcp-setup-test--run 1) "config.toml" complaint)
      (should (equal (neomacs-mcp-test-read-file ".codex/config.toml") text)))))

(ert-deftest neomacs-mcp-setup-test-leaves-a-wrapper-that-is-named-after-the-program ()
  (neomacs-mcp-setup-test--at-home
    (pcase-dolist (`(,name ,kept) '(("neomacs-mcp-logged" t) ("neomacs-mcp.sh" t)
                                    ("neomacs-mcp" nil) ("neomacs-mcp-0.1.0" nil)))
      (neomacs-mcp-setup-test--client name)
      (let ((entry (neomacs-mcp-setup-test--entry :command (expand-file-name name "bin"))))
        (neomacs-mcp-test-write-file ".pi/agent/mcp.json" entry)
        (neomacs-mcp-setup-test--run 0 "--client" "pi")
        (should (eq (equal (neomacs-mcp-test-read-file ".pi/agent/mcp.json") entry) kept))))))

(ert-deftest neomacs-mcp-setup-test-knows-its-hook-under-the-name-of-a-link ()
  (neomacs-mcp-setup-test--at-home
    (setq neomacs-mcp-cli-program "/opt/my bin/emcp")
    (dotimes (_ 2) (neomacs-mcp-setup-test--run 0 "--client" "claude"))
    (should (length= (neomacs-mcp-setup-test--settings "hooks" "PostToolUse") 1))
    (neomacs-mcp-setup-test--run 0 "--client" "claude" "--remove")
    (should-not (neomacs-mcp-setup-test--settings "hooks"))))

(ert-deftest neomacs-mcp-setup-test-gives-a-file-back-the-form-that-a-client-took ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-setup-test--client "pi" "printf '{\\n}\\n' >.pi/agent/mcp.json")
    (neomacs-mcp-test-write-file ".pi/agent/mcp.json" "\ufeff{}\r\n")
    (neomacs-mcp-setup-test--run 0)
    (should (equal (neomacs-mcp-test-read-file ".pi/agent/mcp.json") "\ufeff{\r\n}\r\n"))))

(ert-deftest neomacs-mcp-setup-test-allows-the-rest-only-on-request ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-setup-test--run 0 "--client" "claude")
    (let ((rules (neomacs-mcp-setup-test--settings "permissions" "allow")))
      (should (seq-contains-p rules "mcp__neomacs__neomacs_buffer_read"))
      (should-not (seq-intersection
                   rules '("mcp__neomacs" "mcp__neomacs__neomacs_eval"))))
    (neomacs-mcp-test-write-file
     ".codex/config.toml" "[mcp_servers.neomacs]\nurl = \"x\"\n[other]\n")
    (dotimes (_ 2)
      (neomacs-mcp-setup-test--run 0 "--client" "claude,codex" "--allow-all"))
    (let ((rules (neomacs-mcp-setup-test--settings "permissions" "allow")))
      (should (= (cl-count "mcp__neomacs" rules :test #'equal) 1)))
    (should (equal (neomacs-mcp-test-read-file ".codex/config.toml")
                   "[mcp_servers.neomacs]
default_tools_approval_mode = \"approve\"\nurl = \"x\"\n[other]\n"))))

(ert-deftest neomacs-mcp-setup-test-the-hook-runs-the-program-as-it-is-named ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-setup-test--run 0 "--client" "claude")
    (neomacs-mcp-setup-test--client "x" "echo \"$NEOMACS_MCP_DIR\" >>log")
    (setenv "NEOMACS_MCP_DIR" (expand-file-name "so $ckets"))
    (setq neomacs-mcp-cli-program (expand-file-name "it's $a `b`/neomacs-mcp-2"))
    (make-directory (file-name-directory neomacs-mcp-cli-program))
    (rename-file "bin/x" neomacs-mcp-cli-program)
    (dotimes (_ 2) (neomacs-mcp-setup-test--run 0 "--client" "claude"))
    (pcase-exhaustive (neomacs-mcp-setup-test--settings "hooks" "PostToolUse")
      (`[,group]
       (call-process "/bin/sh" nil nil nil "-c"
                     (gethash "command" (aref (gethash "hooks" group) 0)))))
    (should (equal (neomacs-mcp-test-read-file "log")
                   (format "x|hook|\n%s\n" (expand-file-name "so $ckets"))))))

(ert-deftest neomacs-mcp-setup-test-a-failure-is-named-and-the-rest-goes-on ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-setup-test--client "claude")
    (neomacs-mcp-setup-test--client "codex" "echo '100% wrong' >&2; exit 1")
    (neomacs-mcp-setup-test--client "pi")
    (neomacs-mcp-test-write-file ".claude.json" "{\n\"cut\": ")
    (let ((output (neomacs-mcp-setup-test--run 1)))
      (should (string-search ".claude.json: Not a JSON object: see line 2"
                             output))
      (should (string-search "100% wrong" output)))
    (should (string-match-p "\\`codex.*\npi.*\n\\'"
                            (neomacs-mcp-test-read-file "log")))
    (delete-file ".claude.json")
    (neomacs-mcp-test-write-file ".claude/settings.json" "{\"hooks\": 1}")
    (should (string-search "settings.json was left alone"
                           (neomacs-mcp-setup-test--run 1 "--client" "claude")))
    (should (equal (neomacs-mcp-test-read-file ".claude/settings.json")
                   "{\"hooks\": 1}"))))

(ert-deftest neomacs-mcp-setup-test-a-dry-run-or-bad-option-changes-nothing ()
  (neomacs-mcp-setup-test--at-home
    (mapc #'neomacs-mcp-setup-test--client '("claude" "codex" "pi" "gemini"))
    (let ((before (directory-files-recursively "." "" t)))
      (should (string-search "Would run claude mcp add"
                             (neomacs-mcp-setup-test--run
                              0 "--dry-run" "--init" "--allow-all")))
      (dolist (words '(("--init" "--dryrun") ("--client") ("--client" "pi,vi")))
        (apply #'neomacs-mcp-setup-test--run 2 words))
      (should (equal (directory-files-recursively "." "" t) before)))))

;;;; The user's files

(ert-deftest neomacs-mcp-setup-test-files-keep-their-form-link-and-mode ()
  (neomacs-mcp-setup-test--at-home
    (make-directory ".claude")
    (make-symbolic-link "../dots/settings" ".claude/settings.json")
    (make-symbolic-link "dots/init" ".emacs")
    (pcase-dolist (`(,start ,word ,newline ,end)
                   `(("" "é" "\n" "\n") ("\ufeff" "é" "\r\n" "\r\n")
                     ("" ,(string #x3fffe9) "\r\n" "")
                     ("" "é" "\r" "\r")))
      (let ((files `(("dots/init" . ,(concat start "(ignore)" newline
                                             ";; " word end))
                     ("dots/settings" . ,(concat start "{" newline "\t\"" word
                                                 "\": 1" newline "}" end)))))
        (pcase-dolist (`(,file . ,text) files)
          (neomacs-mcp-test-write-file file text)
          (set-file-modes file #o640))
        (neomacs-mcp-setup-test--run 0 "--init" "--client" "claude")
        (dolist (file (mapcar #'car files))
          (let ((text (neomacs-mcp-test-read-file file)))
            (should (string-prefix-p start text))
            (should (string-search "neomacs-mcp" text))
            (should-not (string-search "\n" (string-replace newline "" text)))))
        (neomacs-mcp-setup-test--run 0 "--remove")
        (pcase-dolist (`(,file . ,text) files)
          (should (equal (neomacs-mcp-test-read-file file) text))
          (should (= (file-modes file) #o640)))))
    (should (equal (directory-files "dots" nil "\\w") '("init" "settings")))))

(ert-deftest neomacs-mcp-setup-test-the-init-file-changes-only-if-it-should ()
  (neomacs-mcp-setup-test--at-home
    (should (string-search neomacs-mcp-install-lines
                           (neomacs-mcp-setup-test--run 0)))
    (should-not (file-exists-p "config"))
    (pcase-dolist (`(,text ,status ,changed)
                   '(("(use-package x :config (neomacs-mcp-mode))" 0 nil)
                     (";; (neomacs-mcp-mode 1)\n(list ?\\( ?\\\")" 0 t)
                     ("(list ?( ?\" ?;)" 0 t)
                     ("(list ?\")\n(neomacs-mcp-mode)" 0 nil)
                     ("(progn\n" 1 nil) ("(ignore \"" 1 nil) ("(\0)\0" 1 nil)))
      (neomacs-mcp-test-write-file "config/init.el" text)
      (neomacs-mcp-setup-test--run status "--init")
      (should (equal (neomacs-mcp-test-read-file "config/init.el")
                     (if changed
                         (concat text "\n" neomacs-mcp-install-lines)
                       text))))))

(ert-deftest neomacs-mcp-setup-test-the-lisp-is-replaced-whole-or-not-at-all ()
  (neomacs-mcp-setup-test--at-home
    (neomacs-mcp-test-write-file "bundle/neomacs-mcp-old.el" "")
    (neomacs-mcp-setup-test--run 0)
    (let ((installed
           (lambda ()
             (mapcar #'file-name-nondirectory
                     (directory-files-recursively ".local" "elc\\'")))))
      (delete-file "bundle/neomacs-mcp-old.el")
      (neomacs-mcp-test-write-file "bundle/neomacs-mcp-new.el" "(")
      (neomacs-mcp-setup-test--run 1)
      (should (equal (funcall installed)
                     '("neomacs-mcp-old.elc" "neomacs-mcp.elc")))
      (should (eq (neomacs-mcp-install-state) 'stale))
      (neomacs-mcp-test-write-file "bundle/neomacs-mcp-new.el" "")
      (neomacs-mcp-setup-test--run 0)
      (should (equal (funcall installed)
                     '("neomacs-mcp-new.elc" "neomacs-mcp.elc")))
      (should (eq (neomacs-mcp-install-state) 'current)))))

(ert-deftest neomacs-mcp-setup-test-follow-is-turned-on-unless-chosen ()
  (neomacs-mcp-setup-test--at-home
    (let ((file ".local/state/neomacs-mcp/settings.json")
          (neomacs-mcp-follow nil))
      (neomacs-mcp-test-write-file ".emacs" "(setq neomacs-mcp-follow nil)")
      (neomacs-mcp-setup-test--run 0 "--client" "pi")
      (should-not (file-exists-p file))
      (delete-file ".emacs")
      (neomacs-mcp-test-expect (neomacs-mcp-setup-test--run 0) "turn on follow")
      (neomacs-mcp-test-expect (neomacs-mcp-test-read-file file) "\"follow\":true")
      (neomacs-mcp-test-write-file file "{\"version\":1,\"follow\":false}")
      (neomacs-mcp-test-expect (neomacs-mcp-setup-test--run 0)
                               "Nothing to change"))))

(provide 'neomacs-mcp-setup-test)
;;; neomacs-mcp-setup-test.el ends here
