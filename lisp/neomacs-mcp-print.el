;;; neomacs-mcp-print.el --- Bounded text for any Lisp value  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Printing whose time and memory depend on the limit that the caller gives,
;; however huge, deep or circular the value is.

;;; Code:

(defconst neomacs-mcp-page-bytes (* 32 1024)
  "The bytes of text in a result, unless the call asks otherwise.")

(defconst neomacs-mcp-max-page-bytes (* 2 1024 1024)
  "The most bytes of text that a call may ask for.")

(defconst neomacs-mcp-print--max-depth 100
  "The most levels of a value that are printed.  Emacs gives up at 200.")

(defun neomacs-mcp-string-head (string bytes)
  "Return the longest start of STRING that fits in BYTES bytes."
  (if (<= (string-bytes string) bytes)
      string
    (with-temp-buffer
      (insert (substring string 0 (min bytes (length string))))
      (buffer-substring (point-min)
                        (or (byte-to-position (1+ bytes)) (point-max))))))

(defun neomacs-mcp-shorten (string bytes)
  "Return STRING, cut after BYTES bytes with an ellipsis."
  (let ((head (neomacs-mcp-string-head string bytes)))
    (if (eq head string) string (concat head "…"))))

(defun neomacs-mcp-print--chars (value count)
  "Return at most COUNT characters of the printed form of VALUE."
  (let ((print-circle nil)              ; It would walk the whole value first.
        (print-length count)            ; Neomacs prints all before the throw.
        (print-level neomacs-mcp-print--max-depth)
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

(defun neomacs-mcp-print--elided-p (value depth)
  "Return non-nil if VALUE is circular, or has more than DEPTH levels."
  (cond ((not (or (consp value) (vectorp value) (recordp value))) nil)
        ((zerop depth) t)
        ((consp value)
         (let ((conses (safe-length value)) (elided nil))
           (while (and (not elided) (>= (setq conses (1- conses)) 0))
             (setq elided (neomacs-mcp-print--elided-p (pop value) (1- depth))))
           (or elided (consp value))))
        (t (let ((index (length value)) (elided nil))
             (while (and (not elided) (>= (setq index (1- index)) 0))
               (setq elided (neomacs-mcp-print--elided-p (aref value index) (1- depth))))
             elided))))

(defun neomacs-mcp-print (value bytes &optional cut-note)
  "Return VALUE as `prin1' prints it, in at most BYTES bytes.
If it is too long or deep, or circular, CUT-NOTE follows, or else an ellipsis."
  (if (fixnump value)
      (number-to-string value)
    (let* ((printed (neomacs-mcp-print--chars value (1+ bytes)))
           (head (neomacs-mcp-string-head printed bytes)))
      (if (and (eq head printed)
               (not (neomacs-mcp-print--elided-p value neomacs-mcp-print--max-depth)))
          printed
        (concat head (or cut-note "…"))))))

(defun neomacs-mcp-error-text (err)
  "Return a bounded description of the error ERR, with its symbol."
  (let ((bytes 2000))
    (pcase err
      (`(,(or 'error 'user-error 'neomacs-mcp-error) ,(and (pred stringp) text))
       (neomacs-mcp-shorten text bytes))
      ((guard (and (proper-list-p err)
                   (< (length (neomacs-mcp-print--chars err bytes)) bytes)))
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
                                            backtrace-frames mapbacktrace handler-bind-1))))))
        (when (and named (car frame))
          (setq ours (string-prefix-p "neomacs-mcp-" (symbol-name function))))
        (when (and (not ours) (or named (not (car frame))))
          (push frame kept))))))

(defun neomacs-mcp-backtrace-text (frames)
  "Return FRAMES, a list from `backtrace-frames', as bounded text.
This package's own frames are left out.  Return nil if none is left."
  (let* ((shown (neomacs-mcp-print--foreign-frames frames))
         (excess (- (length shown) neomacs-mcp-print--max-frames)))
    (when shown
      (concat (mapconcat (lambda (frame)
                           (string-replace "\n" "\\n"
                                           (neomacs-mcp-print--frame frame)))
                         (butlast shown excess) "\n")
              (when (> excess 0) (format "\n  … %d more frames" excess))))))

(provide 'neomacs-mcp-print)
;;; neomacs-mcp-print.el ends here
