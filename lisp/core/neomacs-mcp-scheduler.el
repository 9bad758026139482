;;; neomacs-mcp-scheduler.el --- Take turns with the user  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Agents' work runs from a timer, while no input is pending.  One run of the
;; timer is a slice, in which each worker function gets a short turn.
;;
;; Timers fire during any wait, but no worker ever runs inside another, or with
;; the bindings of the user's command.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-busy)

(defconst neomacs-mcp-scheduler--turn 0.002
  "Seconds after which a worker lets the next one go.")

(defconst neomacs-mcp-scheduler--slice 0.025
  "Seconds after which other timers and processes are served.
A key ends the slice sooner.")

(defconst neomacs-mcp-scheduler--pipeline-slice 0.1
  "The same for a pipeline, in which a collection would follow each slice.")

(defconst neomacs-mcp-scheduler--rest 0.06
  "Seconds between the slices of a pipeline while the user is typing.
Without this pause, garbage collection would delay most keys.")

(defconst neomacs-mcp-scheduler--gc-room (1+ (* 32 1024 1024))
  "The bytes that a slice may allocate before garbage is collected.
A collection costs as much as hundreds of calls.  The number is odd so
that it can be told from any `gc-cons-threshold' that an agent sets.")

(defvar neomacs-mcp-scheduler--gc-threshold nil
  "In a slice, the user's value of `gc-cons-threshold'.")

(defvar neomacs-mcp-scheduler-pipelining nil
  "Non-nil once this slice serves many requests that came at once.")

(defvar neomacs-mcp-scheduler--ready nil
  "The workers that wait for a turn, in order.")

(defvar neomacs-mcp-scheduler--turn-end nil
  "When the running turn ends, or nil outside a slice.")

(defconst neomacs-mcp-scheduler--due
  (let ((timer-list nil))
    (run-at-time '(0 0) nil #'neomacs-mcp-scheduler--run))
  "A timer that is due before any other.  Copying is faster than making one.")

(defvar neomacs-mcp-scheduler--timer nil
  "The timer of the next or running slice.")

(defun neomacs-mcp-scheduler--wake (delay)
  "Have the timer that is running run again, after DELAY seconds if non-nil.
A `sleep-for' that is under way would not notice a newly made timer."
  (unless (memq neomacs-mcp-scheduler--timer timer-list)
    (timer-set-time neomacs-mcp-scheduler--timer
                    (if delay (time-add nil delay) '(0 0)))
    (timer-activate neomacs-mcp-scheduler--timer)))

(defun neomacs-mcp-scheduler-add (worker)
  "Give the function WORKER a turn, unless it is waiting for one already.
It should go on while `neomacs-mcp-scheduler-time-left-p', and schedule itself
again if work is left."
  (unless (memq worker neomacs-mcp-scheduler--ready)
    (setq neomacs-mcp-scheduler--ready
          (nconc neomacs-mcp-scheduler--ready (list worker))))
  (unless (or neomacs-mcp-scheduler--turn-end
              (memq neomacs-mcp-scheduler--timer timer-list))
    (push (setq neomacs-mcp-scheduler--timer
                (copy-sequence neomacs-mcp-scheduler--due))
          timer-list)))

(defun neomacs-mcp-scheduler-remove (worker)
  "Remove WORKER from those that wait for a turn."
  (setq neomacs-mcp-scheduler--ready (delq worker
                                           neomacs-mcp-scheduler--ready)))

(defun neomacs-mcp-scheduler-call-without-turns (function)
  "Call FUNCTION, and give no worker a turn during its waits."
  (let ((neomacs-mcp-scheduler--turn-end 0))
    (funcall function)))

(defsubst neomacs-mcp-scheduler-typing-p ()
  "Return non-nil if the user's input is waiting to be handled."
  ;; In batch nobody would ever take an event off the queue.
  (and (not noninteractive) (input-pending-p)))

(defun neomacs-mcp-scheduler--rest-p ()
  "Return non-nil in a pipeline, within a second of the user's last command."
  (let ((idle (and neomacs-mcp-scheduler-pipelining (> num-input-keys 0)
                   (current-idle-time))))
    (and idle (< (float-time idle) 1))))

(defun neomacs-mcp-scheduler-time-left-p ()
  "Return non-nil if the running worker may start on more work."
  (and (< (float-time) neomacs-mcp-scheduler--turn-end)
       (not (neomacs-mcp-scheduler-typing-p))))

(defun neomacs-mcp-scheduler-allow-gc ()
  "Give `gc-cons-threshold' the user's value for the rest of the slice.
Call this before running code that may read the variable.  During a pipeline,
do nothing."
  (when (and (eql gc-cons-threshold neomacs-mcp-scheduler--gc-room)
             (not neomacs-mcp-scheduler-pipelining))
    (setq gc-cons-threshold neomacs-mcp-scheduler--gc-threshold)))

(defun neomacs-mcp-scheduler-begin-pipeline ()
  "Note that this slice serves many requests, and put its collections off again."
  (setq neomacs-mcp-scheduler-pipelining t)
  (when (eql gc-cons-threshold neomacs-mcp-scheduler--gc-threshold)
    (setq gc-cons-threshold
          (max gc-cons-threshold neomacs-mcp-scheduler--gc-room))))

(defun neomacs-mcp-scheduler--take-turns ()
  "Give workers their turns until the slice ends."
  (let* ((now (float-time))
         (start now))
    (while (progn
             (setq neomacs-mcp-scheduler--turn-end
                   (+ now neomacs-mcp-scheduler--turn))
             (funcall (pop neomacs-mcp-scheduler--ready))
             (and neomacs-mcp-scheduler--ready
                  (< (- (setq now (float-time)) start)
                     (if neomacs-mcp-scheduler-pipelining
                         neomacs-mcp-scheduler--pipeline-slice
                       neomacs-mcp-scheduler--slice))
                  (not (neomacs-mcp-scheduler-typing-p))
                  (not (neomacs-mcp-scheduler--rest-p)))))
    ;; While a timer is due Emacs reads no process, so others would starve.
    (when (and neomacs-mcp-scheduler--ready
               (not (neomacs-mcp-scheduler-typing-p)))
      (neomacs-mcp-poll 0.001))))

(defun neomacs-mcp-scheduler--run-slice ()
  "Run one slice, and collect its garbage only once its replies are out."
  (let ((threshold gc-cons-threshold))
    (let ((neomacs-mcp-scheduler--gc-threshold threshold)
          (gc-cons-threshold (max threshold neomacs-mcp-scheduler--gc-room))
          (neomacs-mcp-scheduler--turn-end 0)
          (inhibit-debugger t))
      (neomacs-mcp-scheduler--take-turns)
      (unless (eql gc-cons-threshold neomacs-mcp-scheduler--gc-room)
        (setq threshold gc-cons-threshold)))
    ;; An agent may have set it on purpose.
    (unless (eql threshold gc-cons-threshold)
      (setq gc-cons-threshold threshold))))

(defun neomacs-mcp-scheduler--run ()
  "Run a slice, unless one is running or input is pending."
  (cond
   ((or neomacs-mcp-scheduler--turn-end (not neomacs-mcp-scheduler--ready)))
   ((neomacs-mcp-scheduler-typing-p) (neomacs-mcp-scheduler--wake 0.001))
   (t (unwind-protect
          (neomacs-mcp-busy-call-outside #'neomacs-mcp-scheduler--run-slice)
        (when neomacs-mcp-scheduler--ready
          (neomacs-mcp-scheduler--wake
           (and (neomacs-mcp-scheduler--rest-p) neomacs-mcp-scheduler--rest)))
        (setq neomacs-mcp-scheduler-pipelining nil)))))

(provide 'neomacs-mcp-scheduler)
;;; neomacs-mcp-scheduler.el ends here
