;;; neomacs-mcp-hook.el --- Answer the hooks of coding clients  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp hook' passes a client's event here, and prints the answer.  An
;; event is first noted: turns begin and end, buffers take what was written, and
;; text is queued for the agent.  Then it is answered, with that text or with a
;; denial.  A tool is never approved.
;;
;; With several editors, the relay has each of them note the event and say how
;; much it has to do with it.  Only the one with the highest rank answers.

;;; Code:

(require 'neomacs-mcp-absorb)
(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-author)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-client-files)
(require 'neomacs-mcp-event)
(require 'neomacs-mcp-fallout)
(require 'neomacs-mcp-follow)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-printout)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-unseen)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-watch)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-hook--wait 2
  "Seconds after an event until which its answer waits for checkers or Git.")

(defconst neomacs-mcp-hook--too-late 2.6
  "Seconds after an event at which the relay may have stopped listening.")

(defvar neomacs-mcp-hook--announced nil
  "An alist of our tools that are about to be called, and their callers.")

;;;; Which connection is whose

(defun neomacs-mcp-hook--move-client (author)
  "Have the connection of AUTHOR follow it, if it works in another checkout."
  (when-let* ((client (neomacs-mcp-author-client author))
              (old (neomacs-mcp-agent-directory client))
              (new (neomacs-mcp-author-directory author))
              ((not (equal old new)))
              (root (neomacs-mcp-watch-checkout new))
              ((not (equal root (neomacs-mcp-watch-checkout old)))))
    (neomacs-mcp-agent-move client new)))

(defun neomacs-mcp-hook--find-client (author)
  "Give AUTHOR the one free connection of its client in its directory, if any."
  (pcase (seq-filter
          (lambda (client)
            (and (equal (neomacs-mcp-agent-directory client)
                        (neomacs-mcp-author-directory author))
                 (not (neomacs-mcp-agent-fact client "command"))
                 (string-search (neomacs-mcp-author-name author)
                                (downcase (or (neomacs-mcp-client-name client)
                                              (neomacs-mcp-author-name
                                               author))))
                 (not (when-let* ((owner (neomacs-mcp-author-of-client client)))
                        (and (neomacs-mcp-author-session owner)
                             (not (eq (neomacs-mcp-author-state owner)
                                      'gone)))))))
          neomacs-mcp-session-clients)
    (`(,client) (neomacs-mcp-author-connect author client))))

(defun neomacs-mcp-hook--note-call (request tool)
  "Connect the client of REQUEST with the author who has announced TOOL."
  (when-let* ((neomacs-mcp-hook--announced)
              (client (neomacs-mcp-request-client request))
              (calls (seq-filter
                      (lambda (call)
                        (string-suffix-p (neomacs-mcp-tool-name tool)
                                         (car call)))
                      neomacs-mcp-hook--announced))
              ((not (neomacs-mcp-agent-fact client "command")))
              (call (or (rassq (neomacs-mcp-author-of-client client) calls)
                        (car calls))))
    (setq neomacs-mcp-hook--announced (delq call neomacs-mcp-hook--announced))
    (neomacs-mcp-author-connect (cdr call) client)
    (neomacs-mcp-hook--move-client (cdr call))))

(add-hook 'neomacs-mcp-call-before-functions #'neomacs-mcp-hook--note-call -50)

(defun neomacs-mcp-hook--author (event)
  "Return the author of EVENT, with its directory and connection up to date."
  (let ((author (neomacs-mcp-author-of-session
                 (neomacs-mcp-event-session event)
                 (neomacs-mcp-event-client event)))
        (directory (neomacs-mcp-event-directory event)))
    (unless (neomacs-mcp-author-directory author)
      (setf (neomacs-mcp-author-directory author) directory))
    (unless (neomacs-mcp-author-client author)
      (neomacs-mcp-hook--find-client author))
    (unless (or (neomacs-mcp-event-subagent event)
                (equal directory (neomacs-mcp-author-directory author)))
      (setf (neomacs-mcp-author-directory author) directory)
      (neomacs-mcp-hook--move-client author))
    author))

;;;; Noting an event

(defun neomacs-mcp-hook--turn (event author)
  "Return the running turn of AUTHOR, in which EVENT takes place."
  (let ((turn (or (neomacs-mcp-author-running-turn author)
                  (neomacs-mcp-author-begin-turn
                   author (when-let* ((prompt (neomacs-mcp-event-prompt event)))
                            (neomacs-mcp-print-shorten prompt 200))))))
    (neomacs-mcp-watch-include turn (neomacs-mcp-event-directory event))
    (unless (or (neomacs-mcp-event-subagent event)
                (eq (neomacs-mcp-event-kind event) 'after))
      (setf (neomacs-mcp-author-stopped author) nil))
    (neomacs-mcp-author-set-state author 'working)
    turn))

(defun neomacs-mcp-hook--writes (event)
  "Return the user's files that the tool of EVENT may write, or t for any."
  (let ((files (neomacs-mcp-event-writes event)))
    (if (eq files t)
        t
      (seq-filter (lambda (file)
                    (or (not (neomacs-mcp-client-files-scratch-p file))
                        (get-file-buffer file)))
                  files))))

(defun neomacs-mcp-hook--end-turn (author time state)
  "End the turn of AUTHOR at TIME.  Once its record is whole, go to STATE."
  (setq neomacs-mcp-hook--announced
        (rassq-delete-all author neomacs-mcp-hook--announced))
  (setf (neomacs-mcp-author-stopped author) t)
  (let ((then (lambda ()
                (unless (neomacs-mcp-author-running-turn author)
                  (neomacs-mcp-author-set-state author state)))))
    (if-let* ((turn (neomacs-mcp-author-running-turn author)))
        (progn (neomacs-mcp-absorb-note-jobs turn)
               (neomacs-mcp-watch-finish turn time then))
      (funcall then))))

(defun neomacs-mcp-hook--note-departures ()
  "End the turn of each author whose client has left without a last hook."
  (dolist (author neomacs-mcp-author-all)
    (when-let* (((neomacs-mcp-author-session author))
                (client (neomacs-mcp-author-client author))
                ((not (memq client neomacs-mcp-session-clients))))
      (setf (neomacs-mcp-author-client author) nil)
      (when (neomacs-mcp-client-name client)
        (neomacs-mcp-hook--end-turn author (float-time) 'gone)))))

(defun neomacs-mcp-hook--forget (author)
  "End the turn of AUTHOR, who has not been heard of for long."
  (neomacs-mcp-hook--end-turn author (float-time) 'gone))

(add-hook 'neomacs-mcp-session-clients-hook #'neomacs-mcp-hook--note-departures)
(add-hook 'neomacs-mcp-author-forget-functions #'neomacs-mcp-hook--forget)

(defun neomacs-mcp-hook--note-prompt (event author)
  "Note EVENT, a prompt to AUTHOR."
  (when (neomacs-mcp-author-running-turn author) ; It was interrupted.
    (neomacs-mcp-hook--end-turn author (neomacs-mcp-event-time event) 'working))
  (neomacs-mcp-hook--turn event author)
  (neomacs-mcp-fallout-tell author)
  (neomacs-mcp-fallout-forget author))

(defun neomacs-mcp-hook--note-before (event author)
  "Note EVENT, before a tool of AUTHOR."
  (let ((turn (neomacs-mcp-hook--turn event author))
        (tool (or (neomacs-mcp-event-tool event) "")))
    (neomacs-mcp-watch-question-runs turn (neomacs-mcp-event-time event))
    (when (string-search "neomacs" tool)
      (setq neomacs-mcp-hook--announced
            (nconc neomacs-mcp-hook--announced (list (cons tool author)))))
    ;; The edit is judged against the file as it is now.
    (pcase-dolist (`(,file . ,_) (neomacs-mcp-event-edits event))
      (when-let* ((buffer (neomacs-mcp-unseen-buffer file)))
        (with-current-buffer buffer (neomacs-mcp-absorb-buffer nil))))
    (when-let* ((files (neomacs-mcp-hook--writes event)))
      (neomacs-mcp-watch-begin-run turn (neomacs-mcp-event-key event) files
                                   (neomacs-mcp-event-time event))
      (neomacs-mcp-absorb-keep-looking))))

(defun neomacs-mcp-hook--note-after (event author)
  "Note EVENT, after a tool of AUTHOR."
  (let* ((late (neomacs-mcp-author-stopped author))
         (turn (if late
                   (neomacs-mcp-author-running-turn author)
                 (neomacs-mcp-hook--turn event author)))
         (time (neomacs-mcp-event-time event))
         (key (neomacs-mcp-event-key event))
         (files (neomacs-mcp-hook--writes event)))
    (setq neomacs-mcp-hook--announced
          (delq (seq-find (lambda (call)
                            (and (eq (cdr call) author)
                                 (equal (car call)
                                        (neomacs-mcp-event-tool event))))
                          neomacs-mcp-hook--announced)
                neomacs-mcp-hook--announced))
    (when (and files (not (neomacs-mcp-watch-end-run
                           turn key time (neomacs-mcp-event-seconds event)))
               (not late))
      ;; The editor was not there, or was paused, when the tool started.
      (neomacs-mcp-watch-begin-run turn key files (- time 60))
      (neomacs-mcp-watch-end-run turn key time))
    (when (and turn (neomacs-mcp-event-background event))
      (neomacs-mcp-watch-begin-run turn 'background t time)) ; Until the end.
    ;; No other last word need follow a tool that has outlasted one.
    (when (and late turn)
      (neomacs-mcp-author-set-state author 'done))
    (dolist (buffer (neomacs-mcp-unseen-read-buffers event))
      (with-current-buffer buffer (neomacs-mcp-absorb-buffer nil))
      (when-let* ((notice (neomacs-mcp-unseen-notice event buffer)))
        (neomacs-mcp-author-tell author notice)))
    (mapc #'neomacs-mcp-watch-look (and (listp files) files))))

(defun neomacs-mcp-hook--look-here ()
  "Look at the current buffer's file, which a command may be about to write.
Neither its buffer nor Git can be relied on to tell what it had."
  (when-let* ((file (and (not (file-remote-p buffer-file-name))
                         (neomacs-mcp-turn-buffer-file)))
              ((or (neomacs-mcp-watch-active-p file)
                   (not (verify-visited-file-modtime)))))
    (neomacs-mcp-watch-look file)))

(defun neomacs-mcp-hook--note (event author then)
  "Note EVENT of AUTHOR, and go on with THEN."
  (let ((kind (neomacs-mcp-event-kind event))
        (time (neomacs-mcp-event-time event)))
    (pcase kind
      ('prompt (neomacs-mcp-hook--note-prompt event author))
      ('before (neomacs-mcp-hook--note-before event author))
      ('permission (neomacs-mcp-watch-question-runs
                    (neomacs-mcp-author-running-turn author) time)
                   (neomacs-mcp-author-set-state author 'waiting))
      ('after (neomacs-mcp-hook--note-after event author))
      ;; An agent that goes on to its last word was denied what it asked for.
      ((and 'stop (guard (eq (neomacs-mcp-author-state author) 'waiting))
            (guard (not (equal (neomacs-mcp-event-name event) "Interrupt"))))
       (neomacs-mcp-author-set-state author 'working)))
    (neomacs-mcp-slice-each
     (lambda (buffer)
       (when (and (buffer-live-p buffer) (buffer-file-name buffer))
         (with-current-buffer buffer
           (if (eq kind 'before)
               (neomacs-mcp-hook--look-here)
             (neomacs-mcp-absorb-now)))))
     (and (pcase kind
            ('before (eq (neomacs-mcp-event-writes event) t))
            ('after (neomacs-mcp-event-writes event))
            ((or 'stop 'leave) t))
          (buffer-list))
     (lambda (_left)
       (pcase kind
         ('stop (neomacs-mcp-hook--end-turn author time 'done))
         ('leave (neomacs-mcp-hook--end-turn author time 'gone)))
       (funcall then)))))

;;;; Answering

(defun neomacs-mcp-hook--seconds-left (event limit)
  "Return how much is left of LIMIT seconds after EVENT."
  (- (+ (neomacs-mcp-event-time event) limit) (float-time)))

(defun neomacs-mcp-hook--rank (event author)
  "Return a number for how much this editor has to do with EVENT of AUTHOR."
  (let ((files (cons (neomacs-mcp-event-file event)
                     (mapcar #'car (neomacs-mcp-event-edits event)))))
    (cond ((and (eq (neomacs-mcp-event-kind event) 'before)
                (neomacs-mcp-unseen-objection event))
           4)
          ((neomacs-mcp-author-messages author) 3)
          ((or (neomacs-mcp-fallout-due-p author)
               (seq-some #'neomacs-mcp-buffer-visiting (remq nil files)))
           2)
          (t 1))))

(defun neomacs-mcp-hook--deliver (event author)
  "Return the answer to EVENT that has what waits for AUTHOR, or nil."
  (when (> (neomacs-mcp-hook--seconds-left event neomacs-mcp-hook--too-late) 0)
    (neomacs-mcp-fallout-tell author)
    (when-let* ((text (neomacs-mcp-author-take-messages
                       author neomacs-mcp-event-max-bytes
                       (neomacs-mcp-event-subagent event))))
      (neomacs-mcp-event-context event (neomacs-mcp-redact text)))))

(defun neomacs-mcp-hook--await-git (event author then)
  "Answer EVENT with THEN, once the record of AUTHOR's turn waits for no Git."
  (let ((turn (car (neomacs-mcp-author-turns author))))
    (neomacs-mcp-wait-until
     (lambda () (neomacs-mcp-watch-ready-p turn)) then
     (neomacs-mcp-hook--seconds-left event neomacs-mcp-hook--wait) then)))

(defun neomacs-mcp-hook--answer (event author)
  "Return the answer to EVENT of AUTHOR, as a plist or nil, or defer it."
  (cl-flet ((deliver () (neomacs-mcp-hook--deliver event author)))
    (pcase (neomacs-mcp-event-kind event)
      ('prompt
       (run-hook-wrapped 'neomacs-mcp-author-prompt-functions
                         (lambda (function)
                           (when-let* ((text (funcall function author)))
                             (neomacs-mcp-author-tell author text))
                           nil))
       (neomacs-mcp-hook--await-git event author #'deliver))
      ;; Not every client takes text before a tool, so that waits for its end.
      ('before
       (if-let* ((reason (neomacs-mcp-unseen-objection event)))
           (progn (neomacs-mcp-watch-end-run
                   (neomacs-mcp-author-running-turn author)
                   (neomacs-mcp-event-key event) (neomacs-mcp-event-time event))
                  (neomacs-mcp-event-denial event (neomacs-mcp-redact reason)))
         (and (neomacs-mcp-event-writes event)
              (neomacs-mcp-hook--await-git event author #'ignore))))
      ('after
       (let ((files (mapcar #'car (neomacs-mcp-event-edits event))))
         (dolist (file files)
           (neomacs-mcp-fallout-check-balance author file))
         (neomacs-mcp-follow-show
          files
          (lambda ()
            (neomacs-mcp-fallout-check
             author
             (neomacs-mcp-hook--seconds-left event neomacs-mcp-hook--wait)
             #'deliver)))))
      ('stop (neomacs-mcp-hook--await-git event author #'ignore)))))

(defun neomacs-mcp-hook--print (result _message)
  "Return (RANK . TEXT) for the parsed RESULT.  An error prints nothing."
  (let ((rank (neomacs-mcp-json-get result "rank")))
    (cons (or rank 0)
          (if (or rank (not result) (zerop (hash-table-count result)))
              ""
            (concat (neomacs-mcp-json-text result) "\n")))))

(defun neomacs-mcp-hook--serve (request)
  "Answer REQUEST, which carries a client's event.
Its \"step\" is \"note\" or \"answer\" if only that is wanted."
  (neomacs-mcp-printout-use request #'neomacs-mcp-hook--print)
  (neomacs-mcp-guard
   (lambda ()
     (when-let* ((client (neomacs-mcp-request-client request))
                 (event (neomacs-mcp-event-read
                         (neomacs-mcp-json-parse
                          (neomacs-mcp-protocol-param request "event"))
                         (string-to-number
                          (neomacs-mcp-protocol-param request "time"))
                         (neomacs-mcp-agent-directory client)))
                 (author (neomacs-mcp-hook--author event)))
       (neomacs-mcp-agent-move client (neomacs-mcp-event-directory event))
       ;; The project is remembered for this very string.
       (when (equal (neomacs-mcp-agent-directory client)
                    (neomacs-mcp-author-directory author))
         (setf (neomacs-mcp-client-directory client)
               (neomacs-mcp-author-directory author)))
       (let* ((step (neomacs-mcp-protocol-param request "step"))
              (then (lambda ()
                      (cond ((bound-and-true-p neomacs-mcp-pause) nil)
                            ((equal step "note")
                             (list :rank (neomacs-mcp-hook--rank event author)))
                            (t (neomacs-mcp-hook--answer event author))))))
         (if (equal step "answer")
             (funcall then)
           (neomacs-mcp-hook--note event author then)))))))

(neomacs-mcp-protocol-define-method "neomacs/hook" #'neomacs-mcp-hook--serve)

(provide 'neomacs-mcp-hook)
;;; neomacs-mcp-hook.el ends here
