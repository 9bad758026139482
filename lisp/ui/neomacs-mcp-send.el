;;; neomacs-mcp-send.el --- Point an agent at something  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The command `neomacs-mcp-send'.  It finds the thing at point and the agent of
;; its project, and queues a note or hands it to the agent's client.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-note)
(require 'neomacs-mcp-presence)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-selection)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(declare-function compilation-next-error "compile")
(declare-function org-entry-end-position "org")
(declare-function org-back-to-heading "org")

(defconst neomacs-mcp-send--max-bytes 12000
  "How much text goes with one note.")

;;;; The thing at point

(defun neomacs-mcp-send--thing (bounds &optional remark)
  "Return a note for the text of the current buffer in BOUNDS, after REMARK.
BOUNDS is a list of (START . END).  With none, the note is about point."
  (when (neomacs-mcp-privacy-private-buffer-p (current-buffer))
    (user-error "%s is private, so nothing from it is sent" (buffer-name)))
  (let* ((file (neomacs-mcp-buffer-file))
         (limit neomacs-mcp-send--max-bytes)
         (redacted (neomacs-mcp-selection-text bounds limit))
         (plain (neomacs-mcp-selection-text bounds limit
                                            #'buffer-substring-no-properties)))
    (neomacs-mcp-note-make
     :kind 'sent :place (neomacs-mcp-buffer-label) :directory default-directory
     :line (neomacs-mcp-line-at (or (caar bounds) (point)))
     :quote (lambda ()
              (concat remark (and remark bounds "\n")
                      (if (and file (neomacs-mcp-privacy-open-p file))
                          (neomacs-mcp-redact-exempt plain)
                        redacted))))))

(defun neomacs-mcp-send--lines (count)
  "Return the bounds of COUNT lines from that of point."
  (list (cons (neomacs-mcp-line-start (point))
              (save-excursion (forward-line count) (point)))))

(defun neomacs-mcp-send--compilation-error ()
  "Return a note for the compilation error at or before point, or nil.
It has the lines that follow, up to the next error."
  (when (derived-mode-p 'compilation-mode 'comint-mode)
    (save-excursion
      (when (or (ignore-errors (compilation-next-error 0))
                (and (derived-mode-p 'compilation-mode)
                     (ignore-errors (compilation-next-error -1))))
        (neomacs-mcp-send--thing
         (neomacs-mcp-send--lines
          (min 20 (count-lines (line-beginning-position)
                               (save-excursion
                                 (if (ignore-errors (compilation-next-error 1))
                                     (line-beginning-position)
                                   (point-max))))))
         (concat "Output in " default-directory))))))

(defun neomacs-mcp-send--agenda-entry ()
  "Return a note for the Org entry of the agenda line at point, or nil."
  (when-let* (((derived-mode-p 'org-agenda-mode))
              (marker (get-text-property (line-beginning-position)
                                         'org-hd-marker))
              (buffer (marker-buffer marker)))
    (with-current-buffer buffer
      (neomacs-mcp-widened
        (goto-char marker)
        (org-back-to-heading t)
        (neomacs-mcp-send--thing
         (list (cons (point) (org-entry-end-position))))))))

(defun neomacs-mcp-send--at-point ()
  "Return a note for the region, or else for the thing at point."
  (cond ((when-let* ((bounds (neomacs-mcp-selection-bounds)))
           (neomacs-mcp-send--thing bounds)))
        ((when-let* ((rows (neomacs-mcp-selection-diagnostics)))
           (neomacs-mcp-send--thing (neomacs-mcp-send--lines 1)
                                    (string-join rows "\n"))))
        ((neomacs-mcp-send--compilation-error))
        ((derived-mode-p 'backtrace-mode)
         (neomacs-mcp-send--thing (list (cons (point-min) (point-max)))))
        ((when-let* ((files (neomacs-mcp-selection-files 'or-at-point)))
           (neomacs-mcp-send--thing nil (string-join files "\n"))))
        ((neomacs-mcp-send--agenda-entry))
        ((when-let* ((bounds (bounds-of-thing-at-point
                              (if (derived-mode-p 'prog-mode) 'defun
                                'paragraph)))
                     ((<= (car bounds) (point) (cdr bounds))))
           (neomacs-mcp-send--thing (list bounds))))
        (t (neomacs-mcp-send--thing (neomacs-mcp-send--lines 1)))))

;;;; The agent

(defun neomacs-mcp-send--agents ()
  "Return the authors that are here, the most recently active first."
  (dolist (client (neomacs-mcp-presence-clients))
    (neomacs-mcp-author-of-client client t))
  (seq-filter #'neomacs-mcp-presence-here-p neomacs-mcp-author-all))

(defun neomacs-mcp-send--agent (directory)
  "Return the agent for DIRECTORY, or nil if none is here.
Ask if its innermost project has several agents, or none."
  (let* ((agents (neomacs-mcp-send--agents))
         (depths (mapcar (lambda (agent)
                           (length (neomacs-mcp-presence-project agent
                                                                 directory)))
                         agents))
         (deepest (apply #'max 0 depths))
         (choices (cl-loop for agent in agents for depth in depths
                           when (= depth deepest) collect agent)))
    (if (or (cdr choices) (and choices (zerop deepest)))
        (neomacs-mcp-presence-choose
         "Send to: " choices
         (lambda (agent)
           (format "%s in %s" (neomacs-mcp-presence-name agent)
                   (abbreviate-file-name
                    (or (neomacs-mcp-author-directory agent) "?")))))
      (car choices))))

(defun neomacs-mcp-send--queue (note &optional reason)
  "Queue NOTE, and say so, after the REASON why it was not sent at once."
  (neomacs-mcp-note-add note)
  (run-hooks 'neomacs-mcp-note-queue-hook)
  (message "%sQueued for %s; %s shows the queue" (or reason "")
           (if-let* ((author (neomacs-mcp-note-author note)))
               (neomacs-mcp-presence-name author)
             "the next agent in this project")
           (substitute-command-keys "\\[neomacs-mcp-queue]")))

(defun neomacs-mcp-send--to-codex (note program)
  "Have PROGRAM, which is Codex, take NOTE as a message from the user.
If it fails, queue NOTE."
  (let ((default-directory temporary-file-directory)
        (output ""))
    (make-process
     :name "neomacs-mcp-send" :noquery t :connection-type 'pipe
     :command (list program "queue"
                    "--thread" (neomacs-mcp-author-session
                                (neomacs-mcp-note-author note))
                    "--message"
                    (encode-coding-string
                     (string-replace "\0" "" (neomacs-mcp-note-text note))
                     'utf-8-unix))
     :filter (lambda (_process text) (setq output (concat output text)))
     :sentinel (lambda (process event)
                 (cond ((process-live-p process))
                       ((equal event "finished\n") (message "Sent to codex"))
                       (t (neomacs-mcp-send--queue
                           note (format "Codex failed: %s.  "
                                        (neomacs-mcp-print-shorten
                                         (string-trim (concat output event))
                                         200)))))))))

;;;###autoload
(defun neomacs-mcp-send (&optional now)
  "Point the agent of this project at the region or the thing at point.
That is a diagnostic, a compilation error, a backtrace, the marked files
in Dired, an agenda entry, or else the definition or paragraph.  Ask for
a note to go with it.  The agent hears both with its next prompt or tool.

With a prefix argument NOW, send them at once as a message from the user,
if the agent's client can take one.  Only Codex can."
  (interactive "P")
  (let* ((note (neomacs-mcp-send--at-point))
         (author (neomacs-mcp-send--agent (neomacs-mcp-note-directory note)))
         (words (read-string (format "Note on %s (optional): "
                                     (file-name-nondirectory
                                      (neomacs-mcp-note-where note))))))
    (setf (neomacs-mcp-note-author note) author
          (neomacs-mcp-note-words note)
          (and (not (string-blank-p words)) words))
    (deactivate-mark)
    (cond ((not now) (neomacs-mcp-send--queue note))
          ((not (and author (neomacs-mcp-author-session author)
                     (equal (neomacs-mcp-author-name author) "codex")))
           (neomacs-mcp-send--queue note
                                    "Only Codex takes a message at once.  "))
          ((when-let* ((program (executable-find "codex")))
             (neomacs-mcp-send--to-codex note program)))
          (t (neomacs-mcp-send--queue note
                                      "The program codex is not found.  ")))))

(provide 'neomacs-mcp-send)
;;; neomacs-mcp-send.el ends here
