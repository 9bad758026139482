;;; neomacs-mcp-scheduler.el --- Take turns with the person  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Agents' work runs from a timer, in slices of a few milliseconds, and only
;; while no input is pending.  Workers take turns, and no worker ever runs
;; inside another, although timers fire during any wait.

;;; Code:

(require 'neomacs-mcp-base)

(defconst neomacs-mcp-scheduler--slice 0.003
  "Seconds after which other timers, processes and redisplay get a turn.")

(defvar neomacs-mcp-scheduler--ready nil
  "The workers that wait for a turn, in order.")

(defvar neomacs-mcp-scheduler--slice-end nil
  "When the running slice ends, or nil outside a slice.")

(defvar neomacs-mcp-scheduler--timer
  (let ((timer (timer-create)))
    (timer-set-function timer #'neomacs-mcp-scheduler--run)
    timer)
  "The timer that runs slices.  Reusing it keeps a call cheap.")

(defun neomacs-mcp-scheduler--wake (&optional delay)
  "Arrange for a slice to run at once, or after DELAY seconds."
  (unless (memq neomacs-mcp-scheduler--timer timer-list)
    (timer-set-time neomacs-mcp-scheduler--timer
                    (if delay (time-add nil delay) '(0 0)))
    (timer-activate neomacs-mcp-scheduler--timer)))

(defun neomacs-mcp-schedule (worker)
  "Give the function WORKER a turn, unless it is waiting for one already.
It should go on while `neomacs-mcp-time-left-p', and schedule itself
again if work is left."
  (unless (memq worker neomacs-mcp-scheduler--ready)
    (setq neomacs-mcp-scheduler--ready
          (nconc neomacs-mcp-scheduler--ready (list worker))))
  (unless neomacs-mcp-scheduler--slice-end
    (neomacs-mcp-scheduler--wake)))

(defun neomacs-mcp-unschedule (worker)
  "Take back the turn of WORKER."
  (setq neomacs-mcp-scheduler--ready (delq worker neomacs-mcp-scheduler--ready)))

(defun neomacs-mcp-typing-p ()
  "Return non-nil if the person's input is waiting to be handled."
  ;; In batch nobody would ever take an event off the queue.
  (and (not noninteractive) (input-pending-p)))

(defun neomacs-mcp-time-left-p ()
  "Return non-nil if the running worker may start on more work."
  (and (< (float-time) neomacs-mcp-scheduler--slice-end)
       (not (neomacs-mcp-typing-p))))

(defun neomacs-mcp-scheduler--run ()
  "Run one slice."
  (unless neomacs-mcp-scheduler--slice-end
    (let ((delay 0.001))
      (unwind-protect
          (let ((neomacs-mcp-scheduler--slice-end
                 (+ (float-time) neomacs-mcp-scheduler--slice))
                (inhibit-debugger t))
            (while (and neomacs-mcp-scheduler--ready (neomacs-mcp-time-left-p))
              (setq delay nil)
              (funcall (pop neomacs-mcp-scheduler--ready)))
            ;; While a timer is due Emacs reads no process, so other clients
            ;; would starve.
            (when (and neomacs-mcp-scheduler--ready (not delay))
              (accept-process-output nil 0)))
        (when neomacs-mcp-scheduler--ready
          (neomacs-mcp-scheduler--wake delay))))))

(provide 'neomacs-mcp-scheduler)
;;; neomacs-mcp-scheduler.el ends here
