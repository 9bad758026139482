;;; neomacs-mcp-author.el --- Agents, their turns and their mail  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An author is an agent as the user sees it: it has a state, turns, and
;; messages that wait for it.  For a client with hooks it stands for one
;; conversation, which outlives the connections of the hooks.  For any other
;; client it stands for the connection, and a turn lasts until it is reviewed.
;;
;; `neomacs-mcp-author-tell' queues text for an agent, and
;; `neomacs-mcp-author-take-messages' is the one way out of that queue.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-turn)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-author--max-authors 32
  "How many authors are remembered.")

(defconst neomacs-mcp-author--max-turns 100
  "How many turns are remembered, for all authors together.")

(defconst neomacs-mcp-author--max-messages 200
  "How many messages wait for one author.")

(cl-defstruct (neomacs-mcp-author (:constructor neomacs-mcp-author--make)
                                  (:copier nil))
  "One agent."
  (name nil :documentation "The name of its client, such as \"claude\".")
  (session nil :documentation "The id of its conversation; nil without hooks.")
  (directory nil :documentation "Where it works, or nil if that is unknown.")
  (client nil :documentation "Its MCP connection, if known.")
  (state nil :documentation "\
`working', `waiting' for permission, `done', or `gone' once it has left.")
  (stopped nil :documentation "\
Non-nil from its last word until its next prompt, or a tool that it starts.")
  (turns nil :documentation "\
Its turns, newest first.  All but the newest may have changed something.")
  (messages nil :documentation "What waits to be sent, oldest first."))

(defvar neomacs-mcp-author-all nil
  "The authors, the most recently active first.")

(defvar neomacs-mcp-author-state-functions nil
  "Abnormal hook, run with an author whose state has changed.")

(defvar neomacs-mcp-author-prompt-functions nil
  "Abnormal hook, run with an author to whom the user has sent a prompt.
A string that a function returns goes to the agent with that prompt.")

(defvar neomacs-mcp-author-forget-functions nil
  "Abnormal hook, run with an author who has made room for a newer one.")

(defun neomacs-mcp-author--forget-all ()
  "Forget all authors."
  (setq neomacs-mcp-author-all nil))

(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-author--forget-all)

;;;; Finding authors

(defun neomacs-mcp-author--activate (author)
  "Put AUTHOR first among the authors, and return it."
  (unless (eq author (car neomacs-mcp-author-all))
    (setq neomacs-mcp-author-all
          (cons author (remq author neomacs-mcp-author-all)))
    (when-let* ((oldest (nth neomacs-mcp-author--max-authors
                             neomacs-mcp-author-all)))
      (cl-callf2 remq oldest neomacs-mcp-author-all)
      (run-hook-with-args 'neomacs-mcp-author-forget-functions oldest)
      (setf (neomacs-mcp-author-turns oldest) nil
            (neomacs-mcp-author-messages oldest) nil)))
  author)

(defun neomacs-mcp-author-of-session (session name)
  "Return the author of the conversation SESSION.
If there is none, make one for the client called NAME."
  (neomacs-mcp-author--activate
   (or (cl-loop for author in neomacs-mcp-author-all
                when (equal (neomacs-mcp-author-session author) session)
                return author)
       (neomacs-mcp-author--make :name name :session session))))

(defun neomacs-mcp-author-of-client (client &optional create)
  "Return the author that has the connection CLIENT.
If there is none, return nil, or with CREATE make one.  The connections
of `neomacs-mcp call' from one directory have one author."
  (let ((directory (neomacs-mcp-agent-directory client)))
    (or (cl-loop for author in neomacs-mcp-author-all
                 when (eq (neomacs-mcp-author-client author) client)
                 return author)
        (and (neomacs-mcp-agent-fact client "command")
             (cl-loop for author in neomacs-mcp-author-all
                      when (and (equal (neomacs-mcp-author-directory author)
                                       directory)
                                (if (neomacs-mcp-author-session author)
                                    (neomacs-mcp-author-running-turn author)
                                  (not (neomacs-mcp-author-client author))))
                      return author))
        (and create
             (neomacs-mcp-author--activate
              (neomacs-mcp-author--make
               :name (or (neomacs-mcp-client-name client) "agent")
               :directory directory
               :client (and (not (neomacs-mcp-agent-fact client "command"))
                            client)))))))

(defun neomacs-mcp-author-connect (author client)
  "Note that CLIENT is the connection of AUTHOR, and of no other."
  (dolist (other neomacs-mcp-author-all)
    (when (eq (neomacs-mcp-author-client other) client)
      (setf (neomacs-mcp-author-client other) nil)))
  (setf (neomacs-mcp-author-client author) client))

(defun neomacs-mcp-author-set-state (author state)
  "Put AUTHOR in STATE, and run the state functions if that is a change."
  (unless (eq state (neomacs-mcp-author-state author))
    (setf (neomacs-mcp-author-state author) state)
    (run-hook-wrapped 'neomacs-mcp-author-state-functions
                      (lambda (function)
                        (with-demoted-errors "neomacs-mcp: %S"
                          (funcall function author))
                        nil))))

;;;; Turns

(defun neomacs-mcp-author-all-turns ()
  "Return all turns that may have changed something, newest first."
  (seq-sort-by #'neomacs-mcp-turn-start #'>
               (seq-filter #'neomacs-mcp-turn-reviewable-p
                           (seq-mapcat #'neomacs-mcp-author-turns
                                       neomacs-mcp-author-all))))

(defun neomacs-mcp-author--forget-old-turns ()
  "Forget the turns that no longer fit in memory."
  (cl-loop for turn in (neomacs-mcp-author-all-turns)
           for count from 1
           for author = (neomacs-mcp-turn-author turn)
           when (and (neomacs-mcp-turn-end turn)
                     (or (> count neomacs-mcp-author--max-turns)
                         (> bytes neomacs-mcp-turn-max-bytes)))
           do (cl-callf2 remq turn (neomacs-mcp-author-turns author))
           sum (neomacs-mcp-turn-size turn) into bytes))

(defun neomacs-mcp-author-running-turn (author)
  "Return the turn of AUTHOR that has not ended, or nil."
  (let ((turn (car (neomacs-mcp-author-turns author))))
    (and turn (not (neomacs-mcp-turn-end turn)) turn)))

(defun neomacs-mcp-author-begin-turn (author &optional prompt)
  "Return a new turn of AUTHOR, who has been asked PROMPT."
  (neomacs-mcp-author--forget-old-turns)
  (let ((turn (neomacs-mcp-turn-make :author author :prompt prompt)))
    (setf (neomacs-mcp-author-turns author)
          (cons turn (seq-filter #'neomacs-mcp-turn-reviewable-p
                                 (neomacs-mcp-author-turns author))))
    turn))

(defun neomacs-mcp-author-note-review (turn)
  "Note that the user has seen TURN.  For a client without hooks, that ends it."
  (setf (neomacs-mcp-turn-reviewed turn) t)
  (unless (or (neomacs-mcp-turn-end turn)
              (neomacs-mcp-author-session (neomacs-mcp-turn-author turn)))
    (setf (neomacs-mcp-turn-end turn) (float-time))))

(defun neomacs-mcp-author--record-buffer (turn change)
  "Record in TURN what CHANGE has just done to the current buffer."
  (let* ((file (neomacs-mcp-turn-buffer-file))
         (hunks (neomacs-mcp-change-hunks change (current-buffer)))
         (after (and (<= (buffer-size) neomacs-mcp-snapshot-max-bytes)
                     (neomacs-mcp-whole-text)))
         (before (and after (listp hunks)
                      (neomacs-mcp-hunk-patch after 1 hunks))))
    (neomacs-mcp-turn-record
     turn
     (if (and (equal before "") (eql (visited-file-modtime) -1))
         (neomacs-mcp-snapshot-missing file)
       (neomacs-mcp-snapshot-make :file file :decoded before
                                  :coding buffer-file-coding-system))
     (neomacs-mcp-snapshot-make :file file :decoded after
                                :coding buffer-file-coding-system
                                :length (buffer-size)))))

(defun neomacs-mcp-author-record-call (function)
  "Call FUNCTION with the turn to which the work of the running tool belongs."
  (let ((author (neomacs-mcp-author-of-client
                 (neomacs-mcp-request-client neomacs-mcp-request-current) t)))
    (funcall function (or (neomacs-mcp-author-running-turn author)
                          (neomacs-mcp-author-begin-turn author)))
    (unless (neomacs-mcp-author-session author)
      (neomacs-mcp-author-set-state (neomacs-mcp-author--activate author)
                                    'done))))

(defun neomacs-mcp-author--note-change (change)
  "Add CHANGE to the turn of its author, if a tool has made it in a file."
  (when-let* ((neomacs-mcp-request-current)
              ((not (neomacs-mcp-change-from-disk change)))
              (buffers (seq-filter #'buffer-file-name
                                   (neomacs-mcp-change-buffers change))))
    (neomacs-mcp-author-record-call
     (lambda (turn)
       (dolist (buffer buffers)
         (with-current-buffer buffer
           (neomacs-mcp-author--record-buffer turn change)))))))

(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-author--note-change)

;;;; Messages

(defun neomacs-mcp-author-tell (author message)
  "Queue MESSAGE for AUTHOR, unless it waits already, and return it.
MESSAGE is a string, or a function that is called when it is sent and
returns a string or nil.  To drop it, delete it from the author's messages."
  (let ((queue (neomacs-mcp-author-messages author)))
    (unless (member message queue)
      (setf (neomacs-mcp-author-messages author)
            (last (append queue (list message))
                  neomacs-mcp-author--max-messages))))
  message)

(defun neomacs-mcp-author-take-messages (author limit &optional subagent)
  "Return what waits for AUTHOR as one string, or nil if nothing does.
Take no more than LIMIT bytes.  The rest waits on.  If the text is for a
SUBAGENT, also leave symbols with the property `neomacs-mcp-author-main-only'."
  (let ((texts nil) (kept nil))
    (while (and (neomacs-mcp-author-messages author) (> limit 0))
      (let* ((message (pop (neomacs-mcp-author-messages author)))
             (text (cond ((and subagent (symbolp message)
                               (get message 'neomacs-mcp-author-main-only))
                          (ignore (push message kept)))
                         ((functionp message) (funcall message))
                         (t message)))
             (note "\n[The rest follows with your next tool call.]"))
        (cond ((not text))
              ((<= (string-bytes text) limit) (push text texts))
              ((or texts (<= limit (length note)))
               (push text (neomacs-mcp-author-messages author)))
              (t (let ((end (length (neomacs-mcp-print-head
                                     text (- limit (length note))))))
                   (push (concat (substring text 0 end) note) texts)
                   (push (substring text end)
                         (neomacs-mcp-author-messages author)))))
        (when text
          (cl-decf limit (+ (string-bytes text) 2)))))
    (cl-callf2 nconc (nreverse kept) (neomacs-mcp-author-messages author))
    (and texts (mapconcat #'identity (nreverse texts) "\n\n"))))

(provide 'neomacs-mcp-author)
;;; neomacs-mcp-author.el ends here
