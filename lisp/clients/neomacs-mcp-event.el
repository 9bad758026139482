;;; neomacs-mcp-event.el --- Read the events of clients' hooks  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Claude Code, Codex and Gemini CLI each describe their work to a hook in their
;; own way, and our extension for pi does as Claude Code.  This file reads them
;; all into one form, and shapes the answers.  No other file knows a payload.

;;; Code:

(require 'neomacs-mcp-json)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-event--kinds
  '((prompt "UserPromptSubmit" "BeforeAgent")
    (before "PreToolUse" "BeforeTool")
    (permission "PermissionRequest" "Notification")
    (after "PostToolUse" "PostToolUseFailure" "AfterTool")
    (stop "Stop" "StopFailure" "Interrupt" "AfterAgent")
    (leave "SessionEnd"))
  "The kinds of events, each with the names that clients have for it.")

(defconst neomacs-mcp-event--editors
  '("Edit" "MultiEdit" "Write" "NotebookEdit" "apply_patch" "replace"
    "write_file" "edit" "write")
  "The tools that write just the files which they name.")

(defconst neomacs-mcp-event-max-bytes 8000
  "How much text an answer may have.
Claude Code takes 10,000 characters, and Codex about 2,500 tokens.")

(cl-defstruct (neomacs-mcp-event (:constructor neomacs-mcp-event--make)
                                 (:copier nil))
  "One event.  Its files are true names."
  name kind time
  (client nil :documentation "The name of the client.")
  (session nil :documentation "The id of the conversation.")
  (directory nil :documentation "Where the agent works.")
  (subagent nil :documentation "Non-nil if it comes from a subagent.")
  (prompt nil :documentation "What the user asked.")
  (tool nil :documentation "The name of the tool.")
  (key nil :documentation "What is equal before and after one run of it.")
  (command nil :documentation "The shell command that it runs.")
  (background nil :documentation "Non-nil if that outlasts the call.")
  (seconds nil :documentation "How long it ran, if the client says so.")
  (file nil :documentation "The file that it names.")
  (edits nil :documentation "\
An alist of the files that it edits, and functions from old text to new.
Such a function returns nil if it cannot tell, and `gone' for a deletion."))

(defun neomacs-mcp-event--string (object &rest keys)
  "Return the first string that the parsed OBJECT has under one of KEYS."
  (cl-loop for key in keys
           for value = (neomacs-mcp-json-get object key)
           when (stringp value) return value))

(defun neomacs-mcp-event--local-name (name directory)
  "Return the true name of NAME in DIRECTORY, or nil if it is no local file."
  (when-let* ((name)
              (file (let ((file-name-handler-alist nil))
                      (ignore-errors
                        (file-truename (expand-file-name name directory))))))
    (and (not (file-remote-p file)) file)))

;;;; What an edit would do

(defun neomacs-mcp-event--unix (text)
  "Return TEXT with the line ends that a buffer has."
  (string-replace "\r\n" "\n" text))

(defun neomacs-mcp-event--replace (text edit)
  "Return TEXT after EDIT, a parsed replacement, or nil if it does not apply."
  (when-let* ((text)
              (old (neomacs-mcp-event--string edit "old_string" "oldText"))
              (new (neomacs-mcp-event--string edit "new_string" "newText"))
              (old (neomacs-mcp-event--unix old))
              (new (neomacs-mcp-event--unix new)))
    ;; Unless all are meant, the clients refuse text that occurs twice.
    (cond ((equal old "") (and (equal text "") new))
          ((string-search old text) (string-replace old new text)))))

(defun neomacs-mcp-event--editor (input)
  "Return the function from old text to new for the parsed INPUT of a tool."
  (let ((content (neomacs-mcp-event--string input "content"))
        (edits (neomacs-mcp-json-get input "edits")))
    (lambda (text)
      (if content
          (neomacs-mcp-event--unix content)
        (seq-reduce #'neomacs-mcp-event--replace
                    (if (vectorp edits) edits (list input)) text)))))

(defun neomacs-mcp-event--find-lines (lines)
  "Move to where LINES next stand, and return their end, or nil.
As in Codex, the white space around a line need not agree."
  (when (re-search-forward
         (concat "^" (mapconcat (lambda (line)
                                  (concat "[ \t]*"
                                          (regexp-quote (string-trim line))
                                          "[ \t]*\\(?:\n\\|\\'\\)"))
                                lines ""))
         nil t)
    (goto-char (match-beginning 0))
    (match-end 0)))

(defun neomacs-mcp-event--patch-chunk (heading lines)
  "Apply the LINES of a chunk, after point and after the line HEADING, if any.
Return nil if they do not fit."
  (let ((old (cl-loop for line in lines unless (string-prefix-p "+" line)
                      collect (substring line (min 1 (length line))))))
    (when-let* (((or (string-blank-p heading)
                     (and (neomacs-mcp-event--find-lines (list heading))
                          (forward-line))))
                ((if old
                     (neomacs-mcp-event--find-lines old)
                   (or (not lines) (goto-char (point-max))))))
      (dolist (line lines t)
        (cond ((string-prefix-p "+" line) (insert (substring line 1) "\n"))
              ((string-prefix-p "-" line)
               (delete-region (point) (line-beginning-position 2)))
              (t (forward-line)))))))

(defun neomacs-mcp-event--patch (body text)
  "Return TEXT after BODY, its part of a patch, or nil if that does not fit."
  (with-temp-buffer
    (save-excursion (insert text))
    (let ((case-fold-search nil))
      (and (seq-every-p
            (lambda (chunk)
              (let ((lines (split-string (string-remove-suffix "\n" chunk)
                                         "\n")))
                (neomacs-mcp-event--patch-chunk
                 (car lines)
                 (seq-remove (apply-partially #'string-prefix-p "*** ")
                             (cdr lines)))))
            (split-string body "^@@"))
           (buffer-string)))))

(defun neomacs-mcp-event--patch-edits (patch directory)
  "Return the edits of PATCH, in the format of Codex, to files in DIRECTORY."
  (mapcan
   (lambda (part)
     (when (string-match (rx bos (group (or "Add" "Update" "Delete")) " File: "
                             (group (* nonl))
                             (? "\n*** Move to: " (group (* nonl))))
                         part)
       (let ((action (match-string 1 part))
             (name (match-string 2 part))
             (target (match-string 3 part))
             (body (substring part (match-end 0))))
         (cl-flet ((edit (name function)
                     (when-let* ((file (neomacs-mcp-event--local-name
                                        (string-trim name) directory)))
                       (list (cons file function)))))
           (nconc (edit name
                        (lambda (text)
                          (cond ((or target (equal action "Delete")) 'gone)
                                (t (neomacs-mcp-event--patch
                                    body (if (equal action "Add") "" text))))))
                  (and target (edit target #'ignore)))))))
   (split-string (replace-regexp-in-string
                  (rx bol "*** " (group (or (seq (+ alpha) " File: ")
                                            "End Patch")))
                  "\0\\1" (neomacs-mcp-event--unix patch) t)
                 "\0")))

;;;; Events and answers

(defun neomacs-mcp-event--read-tool (event payload)
  "Fill in EVENT with the tool that the parsed PAYLOAD tells of."
  (when-let* ((tool (neomacs-mcp-event--string payload "tool_name")))
    (let* ((input (neomacs-mcp-json-get payload "tool_input"))
           (directory (neomacs-mcp-event-directory event))
           (editor (member tool neomacs-mcp-event--editors))
           (own (not (string-match-p "\\`mcp_\\|neomacs_" tool)))
           (command (and own (neomacs-mcp-event--string input "command")))
           (file (and own (neomacs-mcp-event--local-name
                           (neomacs-mcp-event--string
                            input "file_path" "notebook_path" "path")
                           directory))))
      (setf (neomacs-mcp-event-tool event) tool
            ;; Gemini CLI gives its calls no id.
            (neomacs-mcp-event-key event)
            (or (neomacs-mcp-event--string payload "tool_use_id")
                (list tool file))
            (neomacs-mcp-event-command event) (and (not editor) command)
            (neomacs-mcp-event-background event)
            (seq-some (lambda (key) (eq (neomacs-mcp-json-get input key) t))
                      '("run_in_background" "is_background"))
            (neomacs-mcp-event-seconds event)
            (let ((duration (neomacs-mcp-json-get payload "duration_ms")))
              (and (numberp duration) (/ duration 1000.0)))
            (neomacs-mcp-event-file event) file
            (neomacs-mcp-event-edits event)
            (cond ((and command (string-search "*** Begin Patch" command))
                   (neomacs-mcp-event--patch-edits command directory))
                  ((and editor file)
                   (list (cons file (neomacs-mcp-event--editor input)))))))))

(defun neomacs-mcp-event-read (payload time directory)
  "Return the event in the parsed PAYLOAD, or nil if it is none that we know.
It happened at TIME, and in DIRECTORY unless it names its own."
  (cl-flet ((field (&rest keys)
              (apply #'neomacs-mcp-event--string payload keys)))
    (when-let* ((name (field "hook_event_name"))
                (kind (car (seq-find (lambda (row) (member name (cdr row)))
                                     neomacs-mcp-event--kinds)))
                ((member (field "notification_type")
                         '(nil "ToolPermission" "permission_prompt")))
                (directory (neomacs-mcp-event--local-name
                            (or (field "cwd") directory) (or directory "/")))
                (event (neomacs-mcp-event--make
                        :name name :kind kind :time time
                        :client (cond ((field "client"))
                                      ((field "turn_id") "codex")
                                      ((or (field "timestamp")
                                           (string-match-p
                                            "\\`Before\\|\\`After"
                                            name))
                                       "gemini")
                                      (t "claude"))
                        :session (or (field "session_id") directory)
                        :directory (file-name-as-directory directory)
                        :subagent (field "agent_id") :prompt (field "prompt"))))
      (neomacs-mcp-event--read-tool event payload)
      event)))

(defun neomacs-mcp-event-writes (event)
  "Return the files that the tool of EVENT may write, or t for any file."
  (let ((tool (or (neomacs-mcp-event-tool event) "")))
    (or (and (neomacs-mcp-event-command event) t)
        (if (string-search "neomacs_" tool)
            (and (string-match-p "_\\(?:run\\|job\\|eval\\|command\\)\\'" tool)
                 t)
          (string-prefix-p "mcp_" tool))
        (mapcar #'car (neomacs-mcp-event-edits event)))))

(defun neomacs-mcp-event-context (event text)
  "Return the answer to EVENT that gives the model TEXT, as a plist."
  (list :hookSpecificOutput (list :hookEventName (neomacs-mcp-event-name event)
                                  :additionalContext text)))

(defun neomacs-mcp-event-denial (event reason)
  "Return the answer to EVENT that denies its tool for REASON, as a plist."
  (if (equal (neomacs-mcp-event-name event) "BeforeTool")
      (list :decision "deny" :reason reason)
    (list :hookSpecificOutput
          (list :hookEventName (neomacs-mcp-event-name event)
                :permissionDecision "deny" :permissionDecisionReason reason))))

(provide 'neomacs-mcp-event)
;;; neomacs-mcp-event.el ends here
