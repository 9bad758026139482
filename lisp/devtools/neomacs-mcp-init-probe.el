;;; neomacs-mcp-init-probe.el --- Load an init file and keep a record  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This runs in a batch Emacs that lives for one trial of an init file.  It
;; writes each entry of its record at once, so that the record also tells where
;; it hung or crashed:
;;
;;   (step SECONDS NAME)        A step begins; the last one took SECONDS.
;;   (source FILE TEXT)         The forms that follow are in this file.
;;   (form SECONDS START END)   Like `step', for the form at these positions.
;;   (loads FILE)               The step loads its first source file.
;;   (failed TEXT)              The step has signalled an error.
;;   (holds)                    The predicate holds.
;;   (line TEXT)                A finding of the compiler or the profiler.
;;   (collected COUNT SECONDS)  Garbage collection, which no step's time has.
;;   (done SECONDS)
;;
;; Files go through `load' itself, so coding, `lexical-binding' and
;; `load-file-name' are as at a real start.  Only its reader is watched.

;;; Code:

(require 'neomacs-mcp-scratch)
(require 'neomacs-mcp-scratch-startup)

(defvar byte-compile-dest-file-function)
(defvar byte-compile-log-warning-function)

(defvar neomacs-mcp-init-probe--record nil
  "The file of the record.")

(defvar neomacs-mcp-init-probe--since nil
  "When the running step began.")

(defvar neomacs-mcp-init-probe--forms-left nil
  "How many more forms are loaded, or nil for all.")

;;;; The record

(defun neomacs-mcp-init-probe--note (&rest entry)
  "Add ENTRY to the record."
  (let ((file-name-handler-alist nil))
    (neomacs-mcp-scratch-write neomacs-mcp-init-probe--record entry t)))

(defun neomacs-mcp-init-probe--clock ()
  "Return the time without garbage collection, which may hit any form."
  (- (float-time) gc-elapsed))

(defun neomacs-mcp-init-probe--seconds ()
  "Return the time that the running step has taken, or nil if there is none."
  (and neomacs-mcp-init-probe--since (- (neomacs-mcp-init-probe--clock) neomacs-mcp-init-probe--since)))

(defun neomacs-mcp-init-probe--begin (kind &rest details)
  "Record that a step of KIND begins, with DETAILS."
  (apply #'neomacs-mcp-init-probe--note kind (neomacs-mcp-init-probe--seconds) details)
  (setq neomacs-mcp-init-probe--since (neomacs-mcp-init-probe--clock)))

(defun neomacs-mcp-init-probe--step (name)
  "Record that the step NAME begins, which is no form."
  (neomacs-mcp-init-probe--begin 'step name))

(defun neomacs-mcp-init-probe--try (function)
  "Call FUNCTION, and record its error, if any.  Return non-nil for none."
  (let ((failure (neomacs-mcp-scratch-startup-failure function)))
    (when failure (neomacs-mcp-init-probe--note 'failed failure))
    (not failure)))

;;;; Loading

(defun neomacs-mcp-init-probe--read (read)
  "Return the next form in the current buffer, from READ, as a step."
  (when (eql neomacs-mcp-init-probe--forms-left 0)
    (throw 'neomacs-mcp-init-probe--enough nil))
  (when neomacs-mcp-init-probe--forms-left
    (setq neomacs-mcp-init-probe--forms-left (1- neomacs-mcp-init-probe--forms-left)))
  (let ((start (point)))
    (unwind-protect (funcall read (current-buffer))
      (neomacs-mcp-init-probe--begin 'form start (point)))))

(defun neomacs-mcp-init-probe--watcher (file)
  "Return advice for `load-read-function' while FILE is loaded.
The first buffer that it reads is the file's; others are of what that loads."
  (let ((source nil) (nested nil))
    (lambda (read &optional stream)
      (when (and (bufferp stream) (not source))
        (with-current-buffer (setq source stream)
          (neomacs-mcp-init-probe--note 'source file (buffer-substring-no-properties 1 (point-max)))))
      (cond ((not (bufferp stream)) (funcall read stream))
            ((eq stream source)
             (setq nested nil)
             (with-current-buffer stream (neomacs-mcp-init-probe--read read)))
            (t (when (and (not nested) load-file-name)
                 (neomacs-mcp-init-probe--note 'loads (setq nested load-file-name)))
               (funcall read stream))))))

(defun neomacs-mcp-init-probe--load (file)
  "Load FILE with each of its forms as a step, for as long as forms are left."
  (let ((watch (neomacs-mcp-init-probe--watcher file)))
    (add-function :around load-read-function watch)
    (catch 'neomacs-mcp-init-probe--enough (neomacs-mcp-scratch-startup-load file))
    (remove-function load-read-function watch)))

(defun neomacs-mcp-init-probe--start-up (config)
  "Go through a start with CONFIG.  Return nil if one of its forms failed."
  ;; Init files, and what they load, often do less in batch.
  (let ((noninteractive nil))
    (when (neomacs-mcp-init-probe--try
           (lambda ()
             (neomacs-mcp-scratch-startup-prepare config #'neomacs-mcp-init-probe--load
                                                  #'neomacs-mcp-init-probe--step)
             (neomacs-mcp-init-probe--load (plist-get config :file))))
      (neomacs-mcp-init-probe--step "after-init-hook")
      (neomacs-mcp-init-probe--try #'neomacs-mcp-scratch-startup-finish-init)
      (dolist (hook '(emacs-startup-hook window-setup-hook) t)
        (neomacs-mcp-init-probe--step (symbol-name hook))
        (neomacs-mcp-init-probe--try (lambda () (run-hooks hook)))))))

(defun neomacs-mcp-init-probe-test (config count predicate)
  "Start up with COUNT forms of CONFIG, or all, and try the form PREDICATE."
  (setq neomacs-mcp-init-probe--forms-left count)
  (when (and (neomacs-mcp-init-probe--start-up config) predicate)
    (neomacs-mcp-init-probe--step "the predicate")
    (neomacs-mcp-init-probe--try
     (lambda () (when (eval predicate t) (neomacs-mcp-init-probe--note 'holds))))))

;;;; Profiling

(defun neomacs-mcp-init-probe--busy-function (backtrace)
  "Return the innermost telling name in BACKTRACE, the vector of a sample.
Return nil for a sample of the probe's own work."
  (let ((names (delq nil (mapcar (lambda (frame) (and (symbolp frame) frame)) backtrace))))
    (unless (or (memq 'neomacs-mcp-init-probe--read names) (memq 'neomacs-mcp-init-probe--note names))
      (while (and (cdr names) (or (special-form-p (car names))
                                 (memq (car names) '(apply funcall eval byte-code))))
        (pop names))
      (car names))))

(defun neomacs-mcp-init-probe--note-hot-spots (log)
  "Record the functions that have the most samples in the profiler's LOG."
  (let ((counts nil) (total 0))
    (maphash (lambda (backtrace count)
               (let ((name (neomacs-mcp-init-probe--busy-function backtrace)))
                 (when name
                   (setq total (+ total count))
                   (setf (alist-get name counts) (+ count (alist-get name counts 0))))))
             log)
    (pcase-dolist (`(,name . ,count)
                   (seq-take (sort counts (lambda (a b) (> (cdr a) (cdr b)))) 10))
      (neomacs-mcp-init-probe--note 'line (format "%3d%% %s" (/ (* 100 count) (max 1 total))
                                                  name)))))

(defun neomacs-mcp-init-probe-profile (config)
  "Start up with CONFIG under the CPU profiler."
  (let ((sampling (ignore-errors (profiler-cpu-start 1000000)))
        (count gcs-done)
        (seconds gc-elapsed))
    (neomacs-mcp-init-probe--start-up config)
    (neomacs-mcp-init-probe--note 'collected (- gcs-done count) (- gc-elapsed seconds))
    (neomacs-mcp-init-probe--step "the profiler")
    (setq neomacs-mcp-init-probe--since nil)
    (when sampling
      (profiler-cpu-stop)
      (neomacs-mcp-init-probe--note-hot-spots (or (profiler-cpu-log) (make-hash-table))))))

;;;; Compiling

(defun neomacs-mcp-init-probe--extend-load-path ()
  "Evaluate those forms in the current buffer that only add to `load-path'."
  (ignore-errors                        ; Reading ends in one.
    (while t
      (pcase (read (current-buffer))
        ((and form (or `(add-to-list 'load-path . ,_) `(push ,_ load-path)))
         (ignore-errors (eval form t)))))))

(defun neomacs-mcp-init-probe--note-warning (file source text position level)
  "Record the compiler's TEXT of LEVEL, at POSITION of FILE in the buffer SOURCE."
  (with-current-buffer source
    (goto-char (or position 1))
    (neomacs-mcp-init-probe--note
     'line (format "%s:%d:%d: %s: %s" file (line-number-at-pos)
                   (1+ (- (point) (line-beginning-position)))
                   (if (eq level :error) "error" "warning")
                   (mapconcat #'identity (split-string (substring-no-properties text)) " ")))))

(defun neomacs-mcp-init-probe-lint (config directories)
  "Compile the init file of CONFIG, with DIRECTORIES at the end of `load-path'."
  (require 'bytecomp)
  (neomacs-mcp-init-probe--try
   (lambda ()
     (neomacs-mcp-scratch-startup-prepare config #'neomacs-mcp-init-probe--load #'neomacs-mcp-init-probe--step)))
  (neomacs-mcp-init-probe--step "the compiler")
  ;; A library finds those beside it.  An init file does not.
  (unless (string-match-p "/\\(?:early-\\)?init\\.el\\'\\|/\\.emacs\\(?:\\.el\\)?\\'"
                          user-init-file)
    (push (file-name-directory user-init-file) directories))
  (setq load-path (delete-dups (append load-path directories)))
  (with-temp-buffer
    (let* ((file (plist-get config :file))
           (source (current-buffer))
           (text-quoting-style 'grave)
           (ignored-local-variables (cons 'no-byte-compile ignored-local-variables))
           (byte-compile-dest-file-function
            (lambda (_) (concat neomacs-mcp-init-probe--record ".elc")))
           (byte-compile-log-warning-function
            (lambda (text position &optional _fill level)
              (neomacs-mcp-init-probe--note-warning file source text position level))))
      (insert-file-contents file)
      (let ((load-file-name file)) (neomacs-mcp-init-probe--extend-load-path))
      (neomacs-mcp-init-probe--try (lambda () (byte-compile-file file))))))

(defun neomacs-mcp-init-probe-main (record function &rest arguments)
  "Call FUNCTION with ARGUMENTS, with the record in the file RECORD, and exit."
  (setq neomacs-mcp-init-probe--record record)
  (neomacs-mcp-scratch-startup-isolate (file-name-directory record))
  (apply function arguments)
  (neomacs-mcp-init-probe--note 'done (neomacs-mcp-init-probe--seconds))
  (kill-emacs))

(provide 'neomacs-mcp-init-probe)
;;; neomacs-mcp-init-probe.el ends here
