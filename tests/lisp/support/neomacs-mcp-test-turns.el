;;; neomacs-mcp-test-turns.el --- Helpers for tests of turns  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent's shell, its client's hooks, and a plain view of what a turn has recorded.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-test-shell (script)
  "Run the shell SCRIPT, which must succeed, and return its output."
  (let ((process-environment
         `("GIT_AUTHOR_NAME=test" "GIT_AUTHOR_EMAIL=test@example.org"
           "GIT_COMMITTER_NAME=test" "GIT_COMMITTER_EMAIL=test@example.org"
           ,@process-environment))
        (coding-system-for-write 'utf-8-unix))
    (with-temp-buffer
      (should (equal (list (call-process "timeout" nil t nil "60" "sh" "-ec"
                                         script)
                           (buffer-string))
                     (list 0 (buffer-string))))
      (buffer-string))))

(defvar neomacs-mcp-test-hook-client 'claude
  "The client whose hooks run: `claude', `codex', `gemini' or `pi'.
Its name is also the id of its session.")

(defun neomacs-mcp-test-hook-output (payload)
  "Return all that the hook prints for the string PAYLOAD.  It must succeed."
  (with-temp-buffer
    (let ((coding-system-for-read 'utf-8-unix)
          (coding-system-for-write 'utf-8-unix))
      (should (eql 0 (call-process-region payload nil neomacs-mcp-test-relay
                                          nil t nil "hook"))))
    (buffer-string)))

(defun neomacs-mcp-test-hook (kind &optional tool)
  "Run the hook of KIND, for TOOL, a list of its name and its input.
Return the text for the model, after \"DENIED \" if it is a denial, or nil."
  (let* ((client neomacs-mcp-test-hook-client)
         (gemini (eq client 'gemini))
         (name (nth (if gemini 2 1)
                    (assq kind '((prompt "UserPromptSubmit" "BeforeAgent")
                                 (before "PreToolUse" "BeforeTool")
                                 (permission "PermissionRequest" "Notification")
                                 (after "PostToolUse" "AfterTool")
                                 (stop "Stop" "AfterAgent")
                                 (leave "SessionEnd" "SessionEnd")))))
         (output
          (neomacs-mcp-test-hook-output
           (json-serialize
            `(:hook_event_name
              ,name :session_id ,(symbol-name client)
              :cwd ,(directory-file-name default-directory)
              ,@(pcase client
                  ('claude '(:prompt_id "p" :tool_use_id "u"))
                  ('codex '(:turn_id "t" :tool_use_id "u"))
                  ('gemini '(:timestamp "2027-01-01T00:00:00.000Z"))
                  ('pi '(:client "pi" :tool_use_id "u")))
              ,@(and tool (list :tool_name (car tool) :tool_input (cadr tool))))))))
    (pcase-exhaustive (and (length> output 0) (neomacs-mcp-test-parse output))
      ('nil nil)
      ((and (guard gemini) `(:decision "deny" :reason ,reason))
       (concat "DENIED " reason))
      (`(:hookSpecificOutput ,fields)
       (should (equal (plist-get fields :hookEventName) name))
       (pcase-exhaustive (sort (seq-partition fields 2)
                               (lambda (a b) (string< (car a) (car b))))
         (`((:additionalContext ,text) ,_) text)
         ((and (guard (not gemini))
               `(,_ (:permissionDecision "deny") (:permissionDecisionReason ,reason)))
          (concat "DENIED " reason)))))))

(defun neomacs-mcp-test-await-file-clock ()
  "Wait until the clock that stamps files, which lags, has reached the present."
  (let ((now (current-time)) (file (make-temp-file "clock")))
    (neomacs-mcp-test-wait
     (progn (write-region "x" nil file nil 'silent)
            (time-less-p now (file-attribute-modification-time (file-attributes file)))))
    (delete-file file)))

(defun neomacs-mcp-test-tool (tool &optional script)
  "Run TOOL between its hooks, and return what they tell the model, or nil.
The shell SCRIPT does the tool's work, unless that is denied."
  (or (neomacs-mcp-test-hook 'before tool)
      (progn (when script
               (neomacs-mcp-test-await-file-clock)
               (neomacs-mcp-test-shell script))
             (neomacs-mcp-test-hook 'after tool))))

(defun neomacs-mcp-test-run (script)
  "Have the client's shell tool run SCRIPT, as `neomacs-mcp-test-tool' does."
  (neomacs-mcp-test-tool (list (pcase neomacs-mcp-test-hook-client
                                 ('gemini "run_shell_command")
                                 ('pi "bash")
                                 (_ "Bash"))
                               (list :command script))
                         script))

(defun neomacs-mcp-test-turn (&optional session)
  "Return the newest turn that changed files, in SESSION if that is non-nil.
Each file is (NAME STATUS KIND), followed for text by the old and the new."
  (neomacs-mcp-test-person
   `(when-let* ((turn (seq-find
                       (lambda (turn)
                         (member ,session
                                 (list nil (neomacs-mcp-author-session
                                            (neomacs-mcp-turn-author turn)))))
                       (neomacs-mcp-author-all-turns))))
      (mapcar (lambda (file)
                (let ((kind (neomacs-mcp-turn-file-kind file)))
                  (append
                   (list (file-name-nondirectory
                          (neomacs-mcp-turn-file-name file))
                         (neomacs-mcp-turn-file-status file) kind)
                   (and (eq kind 'text)
                        (mapcar #'neomacs-mcp-snapshot-text
                                (list (neomacs-mcp-turn-file-before file)
                                      (neomacs-mcp-turn-file-after file)))))))
              (neomacs-mcp-turn-files turn)))))

(provide 'neomacs-mcp-test-turns)
;;; neomacs-mcp-test-turns.el ends here
