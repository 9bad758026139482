;;; neomacs-mcp-slice.el --- Do long work between the user's keys  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A handler with much to do splits it into short steps, and ends by calling
;; `neomacs-mcp-slice-while' or `neomacs-mcp-slice-each'.  The steps run in
;; slices of time.  A key ends a slice at once, and the request is then
;; deferred, so neither the current buffer nor dynamic bindings last from one
;; step to the next.  Work that fits in one slice is not deferred at all.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-wait)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-slice--seconds 0.02
  "The longest slice.  Each one may be followed by a garbage collection.")

(defun neomacs-mcp-slice--run (step)
  "Call STEP until it returns nil or the slice ends.  Return its last value."
  (let ((end (+ (float-time) neomacs-mcp-slice--seconds)) (more nil))
    (while (and (setq more (funcall step))
                (< (float-time) end)
                (not (neomacs-mcp-scheduler-typing-p))))
    more))

(defun neomacs-mcp-slice-yield (then)
  "Answer with the value of THEN, but first let in any key that is waiting."
  (if (neomacs-mcp-scheduler-typing-p)
      (neomacs-mcp-resume (neomacs-mcp-defer) then)
    (funcall then)))

(defun neomacs-mcp-slice-while (step then &optional seconds)
  "Call STEP until it returns nil, and answer with the value of THEN.
THEN gets one argument, which is non-nil if time ran out first.  That
happens once the steps have taken SECONDS, not counting the time between
slices, and in any case before the client would give up."
  (let ((give-up (+ (float-time) neomacs-mcp-max-timeout -5))
        (left (or seconds neomacs-mcp-max-timeout)))
    (named-let slice ()
      (let* ((start (float-time))
             (more (neomacs-mcp-slice--run step))
             (now (float-time)))
        (setq left (- left (- now start)))
        (if (and more (> left 0) (< now give-up))
            (neomacs-mcp-resume (neomacs-mcp-defer) (lambda () (slice)))
          (funcall then more))))))

(defun neomacs-mcp-slice-each (function items then &optional seconds)
  "Call FUNCTION on each of ITEMS, and answer with the value of THEN.
THEN gets the items that were left when time ran out.  If FUNCTION returns
`:again', it gets the same item once more.  To skip the rest, it throws nil
to `neomacs-mcp-slice-done'.  SECONDS is as for `neomacs-mcp-slice-while'."
  (neomacs-mcp-slice-while
   (lambda ()
     (setq items (catch 'neomacs-mcp-slice-done
                   (if (and items (eq (funcall function (car items)) :again))
                       items
                     (cdr items)))))
   (lambda (_unfinished) (funcall then items))
   seconds))

(defun neomacs-mcp-slice-later (step)
  "Call STEP between the user's keys, until it returns nil.
This is for work that no reply waits for, so an error is only a message."
  (neomacs-mcp-scheduler-add
   (lambda ()
     (when (with-demoted-errors "neomacs-mcp: %S"
             (neomacs-mcp-guard step))
       (neomacs-mcp-slice-later step)))))

(provide 'neomacs-mcp-slice)
;;; neomacs-mcp-slice.el ends here
