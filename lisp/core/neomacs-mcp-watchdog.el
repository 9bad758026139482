;;; neomacs-mcp-watchdog.el --- Interrupt Lisp at its deadline  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A timer can end a wait, but only a signal can end a busy loop.  A small
;; shell script sends that signal, again and again until it is told to stop.
;;
;; Telling the script about every call would double the cost of a call.  So
;; the alarm is set a little late, serves each call whose deadline falls just
;; before it, and is turned off by a timer.  It can therefore ring when no
;; call runs, and while it is set such a signal is swallowed.

;;; Code:

(require 'neomacs-mcp-base)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-watchdog--script "
PATH=$PATH:/usr/bin:/bin
ring() {
  sleep \"$2\" &
  trap 'kill $!; exit' TERM
  wait
  trap - TERM
  while echo ring \"$1\"; do sleep 0.025; done
}
hush() { [ -z \"$ringer\" ] || { kill $ringer; wait $ringer; ringer=; }; }
{
  ringer=
  while read -r verb first second; do
    hush
    case $verb in
      set) ring \"$first\" \"$second\" & ringer=$! ;;
      *) echo off \"$first\" ;;
    esac
  done
  hush
} | {
  if [ $# -gt 0 ] && ! \"$@\" </dev/null >&2; then echo unsafe; exit; fi
  echo safe
  while read -r verb first; do
    echo \"$verb\" \"$first\" || exit
    [ \"$verb\" != ring ] || kill -s \"$first\" $PPID
  done
}"
  "The watchdog.  It reads \"set SIGNAL SECONDS\" and \"off SERIAL\".
Its first half keeps time.  Its second half runs the script's arguments
as a probe, sends signals only if that succeeds, and repeats each \"off\"
once no more signals can follow.  It ends when the editor does.")

(defconst neomacs-mcp-watchdog--probe
  "(progn
     (signal-process (emacs-pid) 'sigusr1)
     (sleep-for 0.01)
     (defun deep () (deep))
     (let ((signal-hook-function #'ignore)) (ignore-errors (deep))))"
  "Lisp that a batch copy of this editor must survive before we send signals.
A user signal kills Neomacs 0.0.15.")

(defvar neomacs-mcp-watchdog-survives-signals 'unknown
  "Whether this editor survives a user signal: t, nil or `unknown'.
Where it does not, deadlines end only waits.")

(defvar neomacs-mcp-watchdog--process nil
  "The running script.")

(defvar neomacs-mcp-watchdog--alarm nil
  "When the script will ring, or nil once it is known to be off.")

(defvar neomacs-mcp-watchdog--serial 0
  "The number of the last order to the script.")

(defvar neomacs-mcp-watchdog--reusable nil
  "Whether the last order to the script set the alarm.")

(defvar neomacs-mcp-watchdog--rang nil
  "Whether an alarm has come due since the event was borrowed.")

(defvar neomacs-mcp-watchdog--borrowed nil
  "The event that is bound for the alarm and the user's binding, as a cons.")

(defvar neomacs-mcp-watchdog-timer
  (let ((timer (timer-create)))
    (timer-set-function timer #'neomacs-mcp-watchdog--tick)
    timer)
  "The timer that ends waits and turns the alarm off.
It is reused, since `sleep-for' overlooks a timer that a timer has made.")

(defvar neomacs-mcp-watchdog-deadline nil
  "The `float-time' at which the running call is stopped, or nil.")

(defvar neomacs-mcp-watchdog-expire-function nil
  "The function that stops the running call.")

;;;; Signals that no call takes

(defun neomacs-mcp-watchdog--rang-p ()
  "Return non-nil if a signal may have come from the script."
  (when (and neomacs-mcp-watchdog--alarm
             (>= (float-time) neomacs-mcp-watchdog--alarm))
    (setq neomacs-mcp-watchdog--rang t))
  neomacs-mcp-watchdog--rang)

(defun neomacs-mcp-watchdog--stray-signal ()
  "Run the user's binding of a signal, unless the script sent it."
  (interactive)
  (unless (neomacs-mcp-watchdog--rang-p)
    (when-let* ((command (cdr neomacs-mcp-watchdog--borrowed)))
      (command-execute command nil (vector last-input-event) t))))

(defun neomacs-mcp-watchdog--borrow-event ()
  "Bind the event of a user signal that does not enter the debugger."
  (let ((event (if (eq debug-on-event 'sigusr1) 'sigusr2 'sigusr1)))
    (setq neomacs-mcp-watchdog--borrowed
          (cons event (lookup-key special-event-map (vector event))))
    (define-key special-event-map (vector event)
                #'neomacs-mcp-watchdog--stray-signal)))

(defun neomacs-mcp-watchdog--return-event ()
  "Give the borrowed event its binding back, unless it has a new one."
  (pcase-let ((`(,event . ,binding) neomacs-mcp-watchdog--borrowed))
    (when (eq (lookup-key special-event-map (vector event))
              #'neomacs-mcp-watchdog--stray-signal)
      (define-key special-event-map (vector event) binding)))
  (setq neomacs-mcp-watchdog--borrowed nil
        neomacs-mcp-watchdog--rang nil))

;;;; The script

(defun neomacs-mcp-watchdog--filter (process output)
  "Take OUTPUT, whole short lines, from the script PROCESS."
  (neomacs-mcp-uninterrupted
    (dolist (line (split-string output "\n"))
      (cond ((equal line "safe") (setq neomacs-mcp-watchdog-survives-signals t))
            ((equal line "unsafe")
             (setq neomacs-mcp-watchdog-survives-signals nil)
             (delete-process process))
            ((equal line (format "off %d" neomacs-mcp-watchdog--serial))
             (neomacs-mcp-watchdog--rang-p)
             (setq neomacs-mcp-watchdog--alarm nil))))))

(defun neomacs-mcp-watchdog--start ()
  "Start the script, with a probe unless the editor has passed one."
  (when neomacs-mcp-watchdog--process
    (delete-process neomacs-mcp-watchdog--process))
  (let ((default-directory "/")
        (process-adaptive-read-buffering nil))
    (setq neomacs-mcp-watchdog--reusable nil
          neomacs-mcp-watchdog--process
          (make-process
           :name "neomacs-mcp-watchdog" :noquery t :connection-type 'pipe
           :coding 'binary :filter #'neomacs-mcp-watchdog--filter
           :sentinel #'ignore
           :command
           `("/bin/sh" "-c"
             ,(concat "exec 2>/dev/null" neomacs-mcp-watchdog--script)
             "neomacs-mcp-watchdog"
             ,@(unless (eq neomacs-mcp-watchdog-survives-signals t)
                 (list (expand-file-name invocation-name invocation-directory)
                       "-Q" "--batch" "--eval"
                       neomacs-mcp-watchdog--probe)))))))

(defun neomacs-mcp-watchdog--order (order)
  "Send the line ORDER to the script."
  (let ((last-coding-system-used last-coding-system-used))
    ;; If the script has just died, the next call starts another.
    (ignore-errors (process-send-string neomacs-mcp-watchdog--process order))))

(defun neomacs-mcp-watchdog--turn-off ()
  "Tell the script to turn the alarm off."
  (cond ((not (process-live-p neomacs-mcp-watchdog--process))
         (neomacs-mcp-watchdog--rang-p)
         (setq neomacs-mcp-watchdog--alarm nil))
        (neomacs-mcp-watchdog--reusable
         (neomacs-mcp-watchdog--order
          (format "off %d\n" (setq neomacs-mcp-watchdog--serial
                                   (1+ neomacs-mcp-watchdog--serial))))))
  (setq neomacs-mcp-watchdog--reusable nil))

(defun neomacs-mcp-watchdog--silence ()
  "Turn the alarm off, and wait until no more signals can come."
  (let ((give-up (+ (float-time) 2)))
    (while (progn (neomacs-mcp-watchdog--turn-off)
                  (and neomacs-mcp-watchdog--alarm (< (float-time) give-up)))
      (accept-process-output neomacs-mcp-watchdog--process 0.01 nil 0))))

(defun neomacs-mcp-watchdog--set-alarm (deadline now)
  "Have the script ring soon after DEADLINE.  NOW is the time."
  ;; An alarm that is about to ring could hit this call before the script
  ;; reads the new order.
  (when (and neomacs-mcp-watchdog--alarm
             (< neomacs-mcp-watchdog--alarm (1+ now)))
    (neomacs-mcp-watchdog--silence))
  (unless (process-live-p neomacs-mcp-watchdog--process)
    (neomacs-mcp-watchdog--start))
  (setq neomacs-mcp-watchdog--alarm (+ deadline 0.04)
        neomacs-mcp-watchdog--reusable t
        neomacs-mcp-watchdog--serial (1+ neomacs-mcp-watchdog--serial))
  (neomacs-mcp-watchdog--order
   (format "set %s %.3f\n"
           (if (eq (car neomacs-mcp-watchdog--borrowed) 'sigusr1) "USR1" "USR2")
           (max 0 (- neomacs-mcp-watchdog--alarm (float-time))))))

;;;; Watching a call

(defun neomacs-mcp-watchdog--tick-after (seconds)
  "Look at the running call again after SECONDS, or 50 ms if that is sooner."
  (timer-set-time neomacs-mcp-watchdog-timer
                  (time-add nil (min 0.05 (max 0.001 seconds))))
  (timer-activate neomacs-mcp-watchdog-timer))

(defun neomacs-mcp-watchdog--tick ()
  "Stop a call that waits past its deadline.  If none runs, turn the alarm off."
  (when (neomacs-mcp-uninterrupted
          (cond (neomacs-mcp-watchdog-deadline
                 (let ((left (- neomacs-mcp-watchdog-deadline (float-time))))
                   (neomacs-mcp-watchdog--tick-after (abs left))
                   (<= left 0)))
                ((or neomacs-mcp-watchdog--alarm
                     ;; Events of past signals may still be queued.
                     (and neomacs-mcp-watchdog--rang (not noninteractive)
                          (input-pending-p)))
                 (neomacs-mcp-watchdog--turn-off)
                 (neomacs-mcp-watchdog--tick-after 0.01)
                 nil)
                (t (neomacs-mcp-watchdog--return-event)
                   nil)))
    ;; This is nil within `neomacs-mcp-uninterrupted'.
    (when debug-on-event
      (funcall neomacs-mcp-watchdog-expire-function))))

(defun neomacs-mcp-watchdog-watch (now deadline)
  "Watch a call that starts NOW and must end by DEADLINE.
Return the event that the alarm raises.  While the call runs, bind
`debug-on-event' to it, and bind `neomacs-mcp-watchdog-deadline' and
`neomacs-mcp-watchdog-expire-function'."
  (unless neomacs-mcp-watchdog--borrowed
    (neomacs-mcp-watchdog--borrow-event))
  (unless (memq neomacs-mcp-watchdog-timer timer-list)
    (neomacs-mcp-watchdog--tick-after (- deadline now)))
  (unless (or (not neomacs-mcp-watchdog-survives-signals)
              (and neomacs-mcp-watchdog--reusable
                   ;; Let the timer fire first: it interrupts no filter.
                   (< 0.005 (- neomacs-mcp-watchdog--alarm deadline) 0.045)
                   (eq (process-status neomacs-mcp-watchdog--process) 'run)))
    (neomacs-mcp-watchdog--set-alarm deadline now))
  (car neomacs-mcp-watchdog--borrowed))

(defun neomacs-mcp-watchdog--stop ()
  "End the script.  The timer later restores the binding of the event."
  (when neomacs-mcp-watchdog--process
    (neomacs-mcp-watchdog--silence)
    (delete-process neomacs-mcp-watchdog--process)
    (setq neomacs-mcp-watchdog--process nil)))

(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-watchdog--stop 90)

(provide 'neomacs-mcp-watchdog)
;;; neomacs-mcp-watchdog.el ends here
