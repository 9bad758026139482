;;; neomacs-mcp-wire.el --- Lines in and out of a socket  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A wire cuts the bytes of one connection into lines, in linear time, and
;; writes to it without ever blocking the editor.  It knows nothing of JSON.

;;; Code:

(require 'neomacs-mcp-base)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-wire-max-line-bytes (* 16 1024 1024)
  "The longest line that a wire takes.")

(defconst neomacs-mcp-wire-line-end-bytes 2048
  "How much of each end of an over-long line is kept.")

(cl-defstruct (neomacs-mcp-wire (:constructor neomacs-mcp-wire--make)
                                (:copier nil) (:type vector))
  "One connection."
  process filter on-lines on-change
  (pieces nil :documentation "The unfinished line, last piece first.")
  (size 0 :documentation "The length of the unfinished line.")
  (caught-up t :documentation "Whether the last read emptied the socket.")
  (paused nil :documentation "Whether input is left unread.")
  (outbox nil :documentation "Strings not yet given to Emacs, last first.")
  (blocked nil :documentation "When the socket filled up, if it is full.")
  (retry nil :documentation "The timer that goes on with a blocked write."))

(defun neomacs-mcp-wire-open (process on-lines on-change)
  "Return a wire on the network PROCESS.
ON-LINES is called with a list of the lines that have arrived, as
bytes; an over-long line is a cons of its start and its end.  ON-CHANGE
is called when the wire has closed, is no longer blocked, or is amid a
long line.  Both may be called during any wait, so they should only
queue work."
  (let ((wire (neomacs-mcp-wire--make :process process :on-lines on-lines
                                      :on-change on-change)))
    (setf (neomacs-mcp-wire-filter wire)
          (lambda (_process chunk)
            (neomacs-mcp-uninterrupted (neomacs-mcp-wire--receive wire chunk))))
    (set-process-query-on-exit-flag process nil)
    (set-process-filter process (neomacs-mcp-wire-filter wire))
    (set-process-sentinel process
                          (lambda (_process _event)
                            (unless (process-live-p process)
                              (neomacs-mcp-wire-close wire))))
    wire))

(defun neomacs-mcp-wire-close (wire)
  "Close WIRE, and drop what it has not sent."
  (neomacs-mcp-uninterrupted
    (when-let* ((process (neomacs-mcp-wire-process wire)))
      (when (neomacs-mcp-wire-retry wire)
        (cancel-timer (neomacs-mcp-wire-retry wire)))
      (setf (neomacs-mcp-wire-process wire) nil
            (neomacs-mcp-wire-pieces wire) nil
            (neomacs-mcp-wire-outbox wire) nil
            (neomacs-mcp-wire-blocked wire) nil)
      ;; Deleting runs the pending sentinels of other processes.  From within
      ;; a sentinel that would nest for each, until Emacs 28 aborts.
      (if (process-live-p process)
          (delete-process process)
        (run-at-time 0 nil #'delete-process process))
      (funcall (neomacs-mcp-wire-on-change wire)))))

;;;; Reading

(defun neomacs-mcp-wire--keep (wire piece)
  "Add PIECE to the unfinished line of WIRE.
Past the limit only the ends of the line are kept, as two pieces."
  (push piece (neomacs-mcp-wire-pieces wire))
  (when (> (cl-incf (neomacs-mcp-wire-size wire) (length piece))
           neomacs-mcp-wire-max-line-bytes)
    (let ((text (apply #'concat (nreverse (neomacs-mcp-wire-pieces wire)))))
      (setf (neomacs-mcp-wire-pieces wire)
            (list (substring text (- neomacs-mcp-wire-line-end-bytes))
                  (substring text 0 neomacs-mcp-wire-line-end-bytes))))))

(defun neomacs-mcp-wire--finish-line (wire piece)
  "Return the line of WIRE that PIECE completes."
  (neomacs-mcp-wire--keep wire piece)
  (let ((pieces (nreverse (neomacs-mcp-wire-pieces wire)))
        (size (neomacs-mcp-wire-size wire)))
    (setf (neomacs-mcp-wire-pieces wire) nil
          (neomacs-mcp-wire-size wire) 0)
    (if (> size neomacs-mcp-wire-max-line-bytes)
        (cons (car pieces) (cadr pieces))
      (apply #'concat pieces))))

(defun neomacs-mcp-wire--receive (wire chunk)
  "Take CHUNK, the next bytes that WIRE has read."
  (let ((start 0) end lines)
    (while (setq end (string-search "\n" chunk start))
      (push (if (neomacs-mcp-wire-pieces wire)
                (neomacs-mcp-wire--finish-line wire (substring chunk start end))
              (substring chunk start end))
            lines)
      (setq start (1+ end)))
    (when (< start (length chunk))
      (neomacs-mcp-wire--keep wire (if lines (substring chunk start) chunk)))
    ;; No Emacs reads less than this at a time.
    (let ((caught-up (< (length chunk) 4096)))
      (cond (lines (funcall (neomacs-mcp-wire-on-lines wire) (nreverse lines)))
            ((not caught-up) (funcall (neomacs-mcp-wire-on-change wire))))
      (setf (neomacs-mcp-wire-caught-up wire) caught-up))))

(defun neomacs-mcp-wire-hurry (wire)
  "If WIRE is amid a long read or write, give its peer a moment to go on.
That saves a trip through the editor's main loop for each chunk.  Return
non-nil if a write is worth trying again at once."
  (let ((blocked (neomacs-mcp-wire-blocked wire)))
    (cond (blocked
           (when (< (- (float-time) blocked) 0.02)
             (neomacs-mcp-poll 0.00005)
             t))
          ((not (or (neomacs-mcp-wire-paused wire)
                    (neomacs-mcp-wire-caught-up wire)))
           (let ((read-process-output-max 65536))
             (neomacs-mcp-poll 0.0005)
             nil)))))

(defsubst neomacs-mcp-wire-pause (wire pause)
  "Leave the input of WIRE unread if PAUSE is t, and read it if nil.
On reading end-of-file Emacs closes both directions, so a wire must be
paused while replies are owed."
  (unless (eq pause (neomacs-mcp-wire-paused wire))
    (setf (neomacs-mcp-wire-paused wire) pause)
    (when (neomacs-mcp-wire-process wire)
      (set-process-filter (neomacs-mcp-wire-process wire)
                          (or pause (neomacs-mcp-wire-filter wire))))))

;;;; Writing

(defvar neomacs-mcp-wire--escape nil
  "A list of one overdue timer that throws out of a blocked write.")

(defun neomacs-mcp-wire--restore-timers ()
  "Put the real timers back, since Emacs exits in the middle of a send.
A fatal signal runs `kill-emacs-hook' wherever Lisp is.  If a function
there waited, the send's timer would throw out of `kill-emacs'."
  (setq timer-list (default-toplevel-value 'timer-list)
        timer-idle-list (default-toplevel-value 'timer-idle-list)))

(defun neomacs-mcp-wire-try-send (send &rest arguments)
  "Apply SEND, which writes to a process, to ARGUMENTS, and return t.
Return nil instead of waiting for room.  Emacs then keeps the rest, and
any later write goes on with it."
  ;; No other timer may run in the wait: the throw would unwind through it.
  (let ((kill-emacs-hook (cons #'neomacs-mcp-wire--restore-timers
                               kill-emacs-hook))
        (timer-list neomacs-mcp-wire--escape)
        (timer-idle-list nil)
        (last-coding-system-used last-coding-system-used))
    (unless timer-list
      (run-at-time '(0 0) nil (lambda ()
                                (setq neomacs-mcp-wire--escape nil)
                                (throw 'neomacs-mcp-wire--full nil)))
      (setq neomacs-mcp-wire--escape timer-list))
    (catch 'neomacs-mcp-wire--full
      (apply send arguments)
      t)))

(defun neomacs-mcp-wire--retry-later (wire)
  "Mark WIRE as blocked, and retry after a delay that grows while it stays so."
  (let* ((now (float-time))
         (since (or (neomacs-mcp-wire-blocked wire) now)))
    (setf (neomacs-mcp-wire-blocked wire) since)
    (unless (neomacs-mcp-wire-retry wire)
      (setf (neomacs-mcp-wire-retry wire)
            (run-at-time (min 0.25 (+ 0.0001 (/ (- now since) 20))) nil
                         (lambda ()
                           (setf (neomacs-mcp-wire-retry wire) nil)
                           (neomacs-mcp-wire-flush wire)))))))

(defun neomacs-mcp-wire-write (wire strings)
  "Add the list STRINGS to the output of WIRE, modifying that list.
They hold JSON as `neomacs-mcp-json-serialize' returns it, and are sent
by `neomacs-mcp-wire-flush'."
  (when (neomacs-mcp-wire-process wire)
    (setf (neomacs-mcp-wire-outbox wire)
          (nconc (nreverse strings) (neomacs-mcp-wire-outbox wire)))))

(defun neomacs-mcp-wire--send-outbox (wire)
  "Send the output of WIRE, and return nil if the socket fills up."
  (let ((texts (nreverse (neomacs-mcp-wire-outbox wire))) sent)
    ;; One write is cheaper than several, but not than a large copy.
    (when (<= (apply #'max 0 (mapcar #'string-bytes texts)) 32768)
      (setq texts (list (apply #'concat texts))))
    (while (and (setq sent
                      (neomacs-mcp-wire-try-send #'process-send-string
                                                 (neomacs-mcp-wire-process wire)
                                                 (pop texts)))
                texts))
    (setf (neomacs-mcp-wire-outbox wire) (nreverse texts))
    sent))

(defun neomacs-mcp-wire-flush (wire)
  "Send the output of WIRE: what fits now, and the rest from a timer.
Return non-nil unless that finds the wire full or closed."
  (or (not (or (neomacs-mcp-wire-outbox wire) (neomacs-mcp-wire-blocked wire)))
      (neomacs-mcp-uninterrupted
        (let ((sent (condition-case nil (neomacs-mcp-wire--send-outbox wire)
                      (error 'gone))))
          (cond ((eq sent 'gone) (neomacs-mcp-wire-close wire))
                ((not sent) (neomacs-mcp-wire--retry-later wire))
                ((neomacs-mcp-wire-blocked wire)
                 (setf (neomacs-mcp-wire-blocked wire) nil)
                 (funcall (neomacs-mcp-wire-on-change wire))))
          (eq sent t)))))

(provide 'neomacs-mcp-wire)
;;; neomacs-mcp-wire.el ends here
