;;; neomacs-mcp-note.el --- Queue the user's words for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A note is something that the user has done or said, and that one agent is to
;; hear once: a rejection, a comment, or a thing sent.  It goes with the agent's
;; next prompt or hook event, or else with its next tool result.  Its text is
;; made only then, since what must be redacted depends on who reads it.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-presence)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-note--max-quote 2000
  "How many bytes of one diff a note quotes.")

(defconst neomacs-mcp-note--max-quotes 6000
  "After how many bytes of diffs one delivery only names the files.")

(cl-defstruct (neomacs-mcp-note (:constructor neomacs-mcp-note-make)
                                (:copier nil))
  "One thing that AUTHOR has yet to hear."
  author
  (directory nil :documentation "\
If non-nil, any agent that works there will do once AUTHOR is gone.")
  (kind nil :documentation "`rejected', `restored', `comment' or `sent'.")
  (place nil :documentation "The file or buffer that it is about.")
  (line nil :documentation "The line there, or nil.")
  (words nil :documentation "What the user wrote, or nil.")
  (quote nil :documentation "A function that returns the text to quote.")
  (subject nil :documentation "Any object by which its maker knows it."))

(defvar neomacs-mcp-note-queue nil
  "The notes that wait, newest first.")

(defvar neomacs-mcp-note--verdicts (make-hash-table :test #'eq)
  "For each subject, the last note that it was rejected or restored.")

(defvar neomacs-mcp-note-queue-hook nil
  "Hook run when notes have been sent or dropped.")

;;;; Wording

(defun neomacs-mcp-note-where (note)
  "Return the place and line of NOTE, as text."
  (format "%s%s" (neomacs-mcp-buffer-one-line (neomacs-mcp-note-place note))
          (if-let* ((line (neomacs-mcp-note-line note))) (format ":%d" line)
            "")))

(defun neomacs-mcp-note--verb (kind)
  "Return what the user has done for a note of KIND, as a sentence's start."
  (pcase-exhaustive kind
    ('rejected "The user took back your change")
    ('restored "The user restored your change")
    ('comment "The user comments on your change")
    ('sent "The user points you")))

(defun neomacs-mcp-note-text (note)
  "Return NOTE as the agent of the current request may read it."
  (let ((words (neomacs-mcp-note-words note)))
    (neomacs-mcp-redact
     (concat (neomacs-mcp-note--verb (neomacs-mcp-note-kind note)) " at "
             (neomacs-mcp-note-where note)
             ;; The user has chosen to say this, whatever it looks like.
             (and words (neomacs-mcp-redact-exempt (concat ": " words)))
             (when-let* ((quote (neomacs-mcp-note-quote note)))
               (concat "\n" (funcall quote)))))))

(defun neomacs-mcp-note-quoter (text file)
  "Return a function that quotes the start of TEXT, or nil if that is private.
TEXT is from FILE, or from the current buffer if FILE is nil."
  (let ((buffer (if file (get-file-buffer file) (current-buffer)))
        (text (string-remove-suffix "\n" text)))
    (unless (and buffer (neomacs-mcp-privacy-private-buffer-p buffer))
      (lambda ()
        (neomacs-mcp-print-shorten
         (if file (neomacs-mcp-privacy-from text file)
           (neomacs-mcp-redact text))
         neomacs-mcp-note--max-quote)))))

(defun neomacs-mcp-note--digest (notes)
  "Return the text for NOTES.  Past a limit, it only names rejected files."
  (let ((room neomacs-mcp-note--max-quotes) (texts nil) (rest nil))
    (dolist (note notes)
      (cond ((memq (neomacs-mcp-note-kind note) '(comment sent))
             (push (neomacs-mcp-note-text note) texts))
            ((> room 0)
             (push (neomacs-mcp-note-text note) texts)
             (cl-decf room (string-bytes (car texts))))
            (t (push note rest))))
    (pcase-dolist (`(,kind . ,group)
                   (seq-group-by #'neomacs-mcp-note-kind (nreverse rest)))
      (push (format "%ss in these files too; read them again: %s"
                    (neomacs-mcp-note--verb kind)
                    (string-join
                     (delete-dups (mapcar #'neomacs-mcp-note-place group))
                     ", "))
            texts))
    (string-join (nreverse texts) "\n\n")))

;;;; The queue

(defun neomacs-mcp-note-drop (notes)
  "Take NOTES out of the queue."
  (let ((gone (make-hash-table :test #'eq)))
    (dolist (note notes) (puthash note t gone))
    (setq neomacs-mcp-note-queue
          (seq-remove (lambda (note) (gethash note gone))
                      neomacs-mcp-note-queue)))
  (unless neomacs-mcp-note-queue
    (clrhash neomacs-mcp-note--verdicts)
    (remove-hook 'neomacs-mcp-call-note-functions
                 #'neomacs-mcp-note--for-result))
  (run-hooks 'neomacs-mcp-note-queue-hook))

(defun neomacs-mcp-note--for-p (note author)
  "Return non-nil if NOTE is meant for AUTHOR."
  (let ((meant (neomacs-mcp-note-author note))
        (directory (neomacs-mcp-note-directory note)))
    (or (eq meant author)
        (and directory (not (and meant (neomacs-mcp-presence-here-p meant)))
             (neomacs-mcp-presence-project author directory)))))

(defun neomacs-mcp-note--take (author)
  "Remove the notes for AUTHOR from the queue.  Return their text, or nil."
  (when-let* ((notes (seq-filter (lambda (note)
                                   (neomacs-mcp-note--for-p note author))
                                 (reverse neomacs-mcp-note-queue))))
    (prog1 (neomacs-mcp-note--digest notes)
      (neomacs-mcp-note-drop notes))))

(defun neomacs-mcp-note--for-result (request)
  "Return the notes that go with the result of REQUEST, or nil.
An agent with hooks gets them from those."
  (let* ((client (neomacs-mcp-request-client request))
         (script (neomacs-mcp-agent-fact client "command"))
         (author (neomacs-mcp-author-of-client client (not script))))
    (and author (not (neomacs-mcp-author-session author))
         (not (bound-and-true-p neomacs-mcp-pause))
         (neomacs-mcp-note--take author))))

(defun neomacs-mcp-note-add (note)
  "Put NOTE in the queue."
  (let ((author (neomacs-mcp-note-author note)))
    (when (and author (neomacs-mcp-author-session author)
               (not (seq-some #'symbolp (neomacs-mcp-author-messages author))))
      (let ((message (make-symbol "notes")))
        (fset message (lambda () (neomacs-mcp-note--take author)))
        (put message 'neomacs-mcp-author-main-only t)
        (neomacs-mcp-author-tell author message))))
  (add-hook 'neomacs-mcp-call-note-functions #'neomacs-mcp-note--for-result)
  (push note neomacs-mcp-note-queue))

(defun neomacs-mcp-note-verdict (note)
  "Queue NOTE, which tells that its subject was rejected or restored.
If the opposite note still waits, the agent hears of neither."
  (let* ((subject (neomacs-mcp-note-subject note))
         (last (gethash subject neomacs-mcp-note--verdicts)))
    (cond ((not (and last (memq last neomacs-mcp-note-queue)))
           (neomacs-mcp-note-add
            (puthash subject note neomacs-mcp-note--verdicts)))
          ((not (eq (neomacs-mcp-note-kind last) (neomacs-mcp-note-kind note)))
           (cl-callf2 delq last neomacs-mcp-note-queue)))))

(defun neomacs-mcp-note--drop-all ()
  "Empty the queue."
  (neomacs-mcp-note-drop neomacs-mcp-note-queue))

(defun neomacs-mcp-note--forget (author)
  "Drop the notes that only AUTHOR could have heard."
  (neomacs-mcp-note-drop
   (seq-filter (lambda (note)
                 (and (eq (neomacs-mcp-note-author note) author)
                      (not (neomacs-mcp-note-directory note))))
               neomacs-mcp-note-queue)))

(add-hook 'neomacs-mcp-author-forget-functions #'neomacs-mcp-note--forget)
(add-hook 'neomacs-mcp-author-prompt-functions #'neomacs-mcp-note--take)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-note--drop-all)

(provide 'neomacs-mcp-note)
;;; neomacs-mcp-note.el ends here
