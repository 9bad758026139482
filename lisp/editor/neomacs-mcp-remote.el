;;; neomacs-mcp-remote.el --- Share the user's Tramp connections  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Tools work on remote files through Tramp, but only over a connection that
;; the user has open.  Left alone, Tramp would connect whenever it likes, wait
;; for ever on a dead link, and mix up two commands if a call ran during one
;; of its waits.  The advice here prevents all three, whichever code uses it.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-watchdog)
(eval-when-compile (require 'subr-x))

(defvar tramp-methods)
(declare-function tramp-buffer-name "tramp")
(declare-function tramp-dissect-file-name "tramp")
(declare-function tramp-file-name-host "tramp")
(declare-function tramp-flush-file-properties "tramp-cache")
(declare-function tramp-get-connection-property "tramp-cache")

(defconst neomacs-mcp-remote-patience 6
  "The seconds of silence after which a link counts as dead.")

;;;; The connection

(defun neomacs-mcp-remote--process (host)
  "Return the process of the open connection to HOST, or nil.
HOST is a file name as Tramp has parsed it."
  (let ((process (get-process (tramp-buffer-name host))))
    (and (process-live-p process)
         (tramp-get-connection-property process "connected" nil)
         process)))

(defun neomacs-mcp-remote-connection (file)
  "Return the process of the open connection to the remote FILE, or nil."
  (and (featurep 'tramp) (file-remote-p file)
       (ignore-errors          ; Other packages have remote files too.
         (neomacs-mcp-remote--process (tramp-dissect-file-name file)))))

(defun neomacs-mcp-remote-shell-p (file)
  "Return non-nil if a shell is connected on the host of the remote FILE."
  (and (neomacs-mcp-remote-connection file)
       (assq 'tramp-remote-shell
             (cdr (assoc (file-remote-p file 'method) tramp-methods)))))

(defun neomacs-mcp-remote-closed-p (file)
  "Return non-nil if FILE is remote, and no connection to it is open."
  (and file (file-remote-p file) (not (neomacs-mcp-remote-connection file))))

(defconst neomacs-mcp-remote--closed "There is no open connection to %s, and \
tools open none.  Ask the user to visit a file there."
  "The error for a host without a connection.")

(defvar neomacs-mcp-remote--failure nil
  "Why the link failed during the running file operation of Tramp.")

(defvar neomacs-mcp-remote--operating nil
  "Non-nil during a file operation of Tramp.")

(defun neomacs-mcp-remote--fail (template name)
  "Fail the call, with the text that TEMPLATE makes of NAME, that of a link."
  (neomacs-mcp-fail "%s" (or (and neomacs-mcp-remote--operating
                                  neomacs-mcp-remote--failure)
                             (setq neomacs-mcp-remote--failure
                                   (format template name)))))

(defun neomacs-mcp-remote-check (file)
  "If FILE is remote, fail the call unless a connection to it is open.
Have Tramp forget what it knows of FILE, which may be seconds old."
  (when-let* ((host (file-remote-p file)))
    (unless (neomacs-mcp-remote-connection file)
      (neomacs-mcp-fail neomacs-mcp-remote--closed host))
    (tramp-flush-file-properties (tramp-dissect-file-name file)
                                 (file-local-name file))
    nil))

(defun neomacs-mcp-remote-remember (file key function)
  "Return the value of FUNCTION, which asks about the remote FILE.
For a minute, that value is reused for the same FILE and symbol KEY.
Return nil if no connection is open."
  (when-let* ((process (neomacs-mcp-remote-connection file)))
    (let ((known (assoc file (process-get process key))))
      (unless (and known (< (float-time) (cadr known)))
        (setq known (list file (+ (float-time) 60) (funcall function)))
        (process-put process key
                     (cons known (assoc-delete-all
                                  file (process-get process key)))))
      (nth 2 known))))

;;;; Commands on the connection

(defvar neomacs-mcp-remote--heard nil
  "While a call waits for a remote command, when the host last sent anything.")

(defun neomacs-mcp-remote--free-p ()
  "Return non-nil if the current call runs code that the agent has chosen."
  (when-let* ((request neomacs-mcp-request-current)
              (tool (neomacs-mcp-request-tool request)))
    (member (neomacs-mcp-tool-name tool) '("neomacs_eval" "neomacs_command"))))

(defun neomacs-mcp-remote--give-up (process)
  "Close the connection of PROCESS, whose link is dead, and fail the call."
  (delete-process process)
  (neomacs-mcp-remote--fail "The link of %s is dead, and has been closed.  \
Ask the user to connect again." (process-name process)))

(defun neomacs-mcp-remote--send (send host &rest arguments)
  "Apply SEND, a function of Tramp that talks to HOST, to ARGUMENTS.
In a call, the connection has to be open and free.  The deadline waits for
the answer, which would otherwise be taken for that of the next command."
  (if (or (not (neomacs-mcp-input-barred-p)) (neomacs-mcp-remote--free-p))
      (apply send host arguments)
    (let ((process (neomacs-mcp-remote--process host))
          (name (tramp-file-name-host host)))
      (cond ((not process)
             (unless non-essential      ; Tramp then gives up by itself.
               (neomacs-mcp-remote--fail neomacs-mcp-remote--closed name)))
            ((tramp-get-connection-property process "locked" nil)
             (neomacs-mcp-remote--fail "The connection to %s is busy with a \
command of the user's.  Try again." name))
            ((and debug-on-event neomacs-mcp-watchdog-deadline
                  (> (float-time) neomacs-mcp-watchdog-deadline))
             (neomacs-mcp-remote--fail "The link to %s is too slow to do that \
by the deadline.  Do less in one call." name)))
      (let ((debug-on-event nil)
            (neomacs-mcp-remote--heard (float-time)))
        (condition-case err
            (apply send host arguments)
          (error (if (and process (not (eq (process-status process) 'run)))
                     (neomacs-mcp-remote--give-up process)
                   (signal (car err) (cdr err)))))))))

(defun neomacs-mcp-remote--listen (accept process)
  "Have ACCEPT read from PROCESS for a moment.  Fail the call if that is dead."
  (let ((heard (funcall accept process 0.05))
        (now (float-time)))
    (cond (heard (setq neomacs-mcp-remote--heard now))
          ((or (not (process-live-p process))
               (> (- now neomacs-mcp-remote--heard)
                  (if (> now (or neomacs-mcp-watchdog-deadline now))
                      1
                    neomacs-mcp-remote-patience)))
           (neomacs-mcp-remote--give-up process)))
    heard))

(defun neomacs-mcp-remote--accept (accept process &rest arguments)
  "Apply ACCEPT, by which Tramp waits for PROCESS, to ARGUMENTS.
In a call, give up on a dead link.  Otherwise, start no call during the wait."
  (if (and neomacs-mcp-remote--heard (neomacs-mcp-input-barred-p))
      (neomacs-mcp-remote--listen accept process)
    (unwind-protect
        (neomacs-mcp-scheduler-call-without-turns
         (lambda () (apply accept process arguments)))
      (neomacs-mcp-scheduler-add #'ignore)))) ; Wakes the calls that came.

(defun neomacs-mcp-remote--operate (handler &rest arguments)
  "Apply HANDLER, which does a file operation of Tramp, to ARGUMENTS.
If the link fails, so does the operation.  Tramp ignores many errors, and
would say that a file does not exist."
  (let ((outermost (not neomacs-mcp-remote--operating))
        (neomacs-mcp-remote--operating t))
    (when outermost (setq neomacs-mcp-remote--failure nil))
    (prog1 (apply handler arguments)
      (when neomacs-mcp-remote--failure
        (neomacs-mcp-fail "%s" neomacs-mcp-remote--failure)))))

(neomacs-mcp-footprint "A call does not take a failed link for a missing file."
  :around #'neomacs-mcp-remote--operate '(tramp-sh-file-name-handler)
  :package 'tramp-sh)
(neomacs-mcp-footprint "A call opens no Tramp connection."
  :around #'neomacs-mcp-remote--send
  '(tramp-send-command tramp-maybe-open-connection) :package 'tramp-sh)
(neomacs-mcp-footprint "A call leaves a dead link, and waits for a busy one."
  :around #'neomacs-mcp-remote--accept '(tramp-accept-process-output)
  :package 'tramp)

;;;; Changes on disk

(defvar-local neomacs-mcp-remote--seen nil
  "What was last found out about this buffer's remote file.
This is a list of the value that `visited-file-modtime' had, the checksum
of the file at that time if known, and the state.")
(put 'neomacs-mcp-remote--seen 'permanent-local t)

(defun neomacs-mcp-remote-state ()
  "Return what `neomacs-mcp-remote-look' last found for the current buffer."
  (and (equal (car neomacs-mcp-remote--seen) (visited-file-modtime))
       (nth 2 neomacs-mcp-remote--seen)))

(defun neomacs-mcp-remote-forget ()
  "Note that the current buffer has just read or written its file."
  (kill-local-variable 'neomacs-mcp-remote--seen))

(neomacs-mcp-footprint "Notices when a remote file is saved or reverted."
  :hook #'neomacs-mcp-remote-forget '(after-save-hook after-revert-hook)
  :package 'tramp)

(defun neomacs-mcp-remote-checksum (file)
  "Return a string that changes with the contents of the remote FILE."
  (with-temp-buffer
    (setq default-directory (concat (file-remote-p file) "/"))
    (let ((process-file-side-effects nil))
      (process-file "cksum" nil t nil (file-local-name file)))
    (buffer-string)))

(defun neomacs-mcp-remote-look (same-text-p)
  "Find out whether the current buffer's remote file has changed behind it.
Tramp's own test overlooks changes within two seconds, so this compares
checksums too.  For the first one, SAME-TEXT-P tells whether an unmodified
buffer still has the file's text."
  (neomacs-mcp-remote-check buffer-file-name)
  (let* ((visited (visited-file-modtime))
         (known (and (equal (car neomacs-mcp-remote--seen) visited)
                     (nth 1 neomacs-mcp-remote--seen)))
         (file (file-chase-links buffer-file-name))
         (attributes (progn (unless (equal file buffer-file-name)
                              (neomacs-mcp-remote-check file))
                            (file-attributes file)))
         (sum (and attributes (file-regular-p file)
                   (neomacs-mcp-remote-checksum file)))
         (state
          (cond ((eql visited 0) nil)
                ((not sum) (and (> (float-time visited) 0) 'gone))
                ((not (and (time-equal-p
                            visited
                            (file-attribute-modification-time attributes))
                           (if known
                               (equal known sum)
                             (or (buffer-modified-p) (funcall same-text-p)))))
                 'newer))))
    (setq neomacs-mcp-remote--seen
          (list visited (if state known sum) state))))

(provide 'neomacs-mcp-remote)
;;; neomacs-mcp-remote.el ends here
