;;; neomacs-mcp-print.el --- Bounded text for any Lisp value  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Printing whose time and memory depend on the limit that the caller gives,
;; however huge, deep or circular the value is.

;;; Code:

(defconst neomacs-mcp-print-page-bytes (* 32 1024)
  "The bytes of text in a result, unless the call asks otherwise.")

(defconst neomacs-mcp-print-max-page-bytes (* 2 1024 1024)
  "The most bytes of text that a call may ask for.")

(defconst neomacs-mcp-print--max-depth 100
  "The most levels of a value that are printed.  Emacs gives up at 200.")

(defun neomacs-mcp-print-head (string bytes)
  "Return the longest start of STRING that fits in BYTES bytes."
  (if (<= (string-bytes string) bytes)
      string
    (with-temp-buffer
      (insert (substring string 0 (min bytes (length string))))
      (buffer-substring (point-min)
                        (or (byte-to-position (1+ bytes)) (point-max))))))

(defun neomacs-mcp-print-shorten (string bytes)
  "Return STRING, cut after BYTES bytes with an ellipsis."
  (let ((head (neomacs-mcp-print-head string bytes)))
    (if (eq head string) string (concat head "…"))))

(defun neomacs-mcp-print-count (count noun &optional plural)
  "Return the number COUNT and NOUN, as in \"1 line\" or \"2 lines\".
PLURAL is the plural of NOUN, if that is not NOUN with an s."
  (format "%d %s" count (if (= count 1) noun (or plural (concat noun "s")))))

(defvar neomacs-mcp-print--room 0
  "How many more elements may be copied.")

(defvar neomacs-mcp-print--pruned nil
  "Set when a copy leaves something out.")

(defun neomacs-mcp-print--prune (value depth)
  "Return a copy of the lists and vectors in VALUE, to DEPTH levels.
An ellipsis stands for what is deeper, circular, or beyond the element limit."
  (setq neomacs-mcp-print--room (1- neomacs-mcp-print--room))
  (cond ((not (or (consp value) (vectorp value) (recordp value))) value)
        ((or (zerop depth) (< neomacs-mcp-print--room 0))
         (setq neomacs-mcp-print--pruned '…))
        (t (let ((left (if (consp value) (safe-length value) (length value)))
                 (rest value) (items nil))
             (while (and (> left 0) (> neomacs-mcp-print--room 0))
               (push (neomacs-mcp-print--prune
                      (if (consp value)
                          (pop rest)
                        (aref value (- (length value) left)))
                      (1- depth))
                     items)
               (setq left (1- left)))
             (when (or (> left 0) (consp rest))
               (push (setq neomacs-mcp-print--pruned '…) items)
               (setq rest nil))
             (setq items (nreverse items))
             (cond ((consp value)
                    (nconc items (and rest (neomacs-mcp-print--prune
                                            rest (1- depth)))))
                   ((vectorp value) (vconcat items))
                   (t (apply #'record items)))))))

(defun neomacs-mcp-print--chars (value count)
  "Return at most COUNT characters of the printed form of VALUE."
  (let ((print-circle nil)              ; It would walk the whole value first.
        (print-length count)
        (print-level (1+ neomacs-mcp-print--max-depth))
        (print-escape-newlines nil)
        (print-escape-nonascii t)
        (chars nil))
    (if (and (stringp value) (not (object-intervals value)))
        (prin1-to-string (substring value 0 (min count (length value))))
      (catch 'neomacs-mcp-print--full
        (prin1 value (lambda (char)
                       (push char chars)
                       (when (zerop (setq count (1- count)))
                         (throw 'neomacs-mcp-print--full nil)))))
      (concat (nreverse chars)))))

(defun neomacs-mcp-print (value bytes &optional cut-note)
  "Return VALUE as `prin1' prints it, in at most BYTES bytes.
If it is too long or deep, or circular, CUT-NOTE follows, or else an ellipsis."
  (if (and (fixnump value) (>= bytes 20))
      (number-to-string value)
    ;; Prune first: Neomacs 0.0.15 prints all of a value before it gives the
    ;; first character to the output function.
    (let* ((neomacs-mcp-print--room (* 2 (1+ bytes))) ; A quote is two elements.
           (neomacs-mcp-print--pruned nil)
           (copy (neomacs-mcp-print--prune value neomacs-mcp-print--max-depth))
           (printed (neomacs-mcp-print--chars copy (1+ bytes)))
           (head (neomacs-mcp-print-head printed bytes)))
      (if (and (eq head printed) (not neomacs-mcp-print--pruned))
          printed
        (concat head (or cut-note "…"))))))

(defun neomacs-mcp-print-error (err)
  "Return a bounded description of the error ERR, with its symbol."
  (let ((bytes 2000))
    (pcase err
      (`(,(or 'error 'user-error 'neomacs-mcp-error) ,(and (pred stringp) text))
       (neomacs-mcp-print-shorten text bytes))
      ((guard (not (string-suffix-p "…" (neomacs-mcp-print err bytes))))
       (format "%s (%s)" (error-message-string err) (car err)))
      (_ (neomacs-mcp-print err bytes)))))

;;;; Backtraces

(defconst neomacs-mcp-print--max-frames 30
  "The number of innermost frames that a backtrace shows.")

(defun neomacs-mcp-print--frame (frame)
  "Return the line for FRAME, an element of `backtrace-frames'."
  (pcase-let ((`(,evaluated ,function ,arguments) frame))
    (concat "  "
            (cond ((not evaluated)
                   (neomacs-mcp-print (cons function arguments) 160))
                  (arguments (concat (neomacs-mcp-print function 80)
                                     (neomacs-mcp-print arguments 160)))
                  (t (concat (neomacs-mcp-print function 80) "()"))))))

(defun neomacs-mcp-print--foreign-frames (frames)
  "Return those of FRAMES that are not this package's own.
A special form or anonymous function belongs to the function around it."
  (let ((ours t) (kept nil))
    (dolist (frame (reverse frames) kept)
      (let* ((function (cadr frame))
             (named (and (symbolp function)
                         (not (memq function
                                    '(apply funcall timer-event-handler
                                            backtrace-frames mapbacktrace
                                            handler-bind-1))))))
        (when (and named (car frame))
          (setq ours (string-prefix-p "neomacs-mcp-" (symbol-name function))))
        (when (and (not ours) (or named (not (car frame))))
          (push frame kept))))))

(defun neomacs-mcp-print-backtrace (frames)
  "Return FRAMES, a list from `backtrace-frames', as bounded text.
This package's own frames are left out.  Return nil if none is left."
  (let* ((shown (neomacs-mcp-print--foreign-frames frames))
         (excess (- (length shown) neomacs-mcp-print--max-frames)))
    (when shown
      (concat (mapconcat (lambda (frame)
                           (string-replace "\n" "\\n"
                                           (neomacs-mcp-print--frame frame)))
                         (butlast shown excess) "\n")
              (when (> excess 0)
                (concat "\n  … "
                        (neomacs-mcp-print-count excess "more frame")))))))

(provide 'neomacs-mcp-print)
;;; neomacs-mcp-print.el ends here
