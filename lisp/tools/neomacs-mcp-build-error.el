;;; neomacs-mcp-build.el --- Find the errors in a job's output  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Copies the output of a job into a buffer in `compilation-mode', which parses
;; it with the user's own rules.  Parsing is slow, so it goes a few lines at a
;; time, in turns with the person.  The buffer stays if there is something for
;; `next-error' to walk.

;;; Code:

(require 'compile)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-position)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-spool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-build--step-bytes 12000
  "About how much is parsed before the person may have a turn.
Each step compiles all the rules anew, since Emacs caches few regexps.")

(defconst neomacs-mcp-build--step-lines 150
  "The most lines in such a step, since each may be an error.")

(defconst neomacs-mcp-build--line-chars 500
  "Where a line is cut for parsing, since some rules take quadratic time.")

(defconst neomacs-mcp-build--max-listed 20
  "The most errors and warnings that a report lists.")

(cl-defstruct (neomacs-mcp-build (:constructor neomacs-mcp-build--make) (:copier nil))
  "The parsing of one job."
  job buffer worker
  (taken 0 :documentation "How many bytes of output have been queued.")
  (steps nil :documentation "The pieces of output that wait to be parsed.")
  (scanned 1 :documentation "The position before which all is in the findings.")
  (directory nil :documentation "Where the command had gone by then, if anywhere.")
  (errors (list 0) :documentation "Their count, and then the first ones as text.")
  (warnings (list 0) :documentation "Likewise.")
  (failure nil :documentation "Why parsing was given up."))

;;;; Findings

;; What `compilation-mode' has parsed is private, but it marks the file, line
;; and column of each message with faces.

(defun neomacs-mcp-build--part (start end face)
  "Return the first text in FACE from START to END, or nil."
  (when (< start end)
    (let ((next (next-single-property-change start 'font-lock-face nil end)))
      (if (memq face (ensure-list (get-text-property start 'font-lock-face)))
          (buffer-substring-no-properties start next)
        (neomacs-mcp-build--part next end face)))))

(defun neomacs-mcp-build--advance (build position)
  "Mark BUILD as scanned up to POSITION, and note the command's directory there."
  (let* ((limit (neomacs-mcp-build-scanned build))
         (change (previous-single-property-change position 'compilation-directory nil limit)))
    (when (> change limit)
      (setf (neomacs-mcp-build-directory build)
            (car (get-text-property (1- change) 'compilation-directory))))
    (setf (neomacs-mcp-build-scanned build) position)))

(defun neomacs-mcp-build--finding (start end face directory)
  "Return the message on the lines from START to END, whose file is in FACE.
That name starts at DIRECTORY, unless that is nil."
  (let* ((parts (delq nil (mapcar (apply-partially #'neomacs-mcp-build--part start end)
                                  (list face compilation-line-face compilation-column-face))))
         (place (concat (string-join parts ":") ":"))
         (message (string-join (split-string (buffer-substring-no-properties start end)) " ")))
    (concat (string-join (cons (expand-file-name (car parts) directory) (cdr parts)) ":")
            ": " (string-trim-left (string-remove-prefix place message)))))

(defun neomacs-mcp-build--count (build start end)
  "Add the message from START to END to the errors or warnings of BUILD, if any."
  (when-let* ((face (seq-find (apply-partially #'neomacs-mcp-build--part start end)
                              (list compilation-error-face compilation-warning-face)))
              (tally (if (eq face compilation-error-face)
                         (neomacs-mcp-build-errors build)
                       (neomacs-mcp-build-warnings build))))
    (when (<= (cl-incf (car tally)) neomacs-mcp-build--max-listed)
      (neomacs-mcp-build--advance build start)
      (nconc tally (list (neomacs-mcp-build--finding
                          start end face (neomacs-mcp-build-directory build)))))))

(defun neomacs-mcp-build--found-p (build)
  "Return non-nil if BUILD has an error or a warning."
  (or (cdr (neomacs-mcp-build-errors build)) (cdr (neomacs-mcp-build-warnings build))))

(defun neomacs-mcp-build--scan (build)
  "Parse the new text in the buffer of BUILD, and add to its findings."
  (let ((end (point-max))
        (file-name-handler-alist nil))  ; A name in the output may look remote.
    ;; Looking at the end parses all at once, which compiles each rule once.
    (compilation-next-single-property-change (1- end) 'compilation-message nil end)
    (goto-char (neomacs-mcp-build-scanned build))
    (while (< (point) end)
      (goto-char (or (text-property-not-all (point) end 'compilation-message nil) end))
      (unless (eobp)
        (let ((start (line-beginning-position)))
          (goto-char (1- (next-single-property-change (point) 'compilation-message
                                                      nil end)))
          (neomacs-mcp-build--count build start (line-end-position))))
      (forward-line))
    (neomacs-mcp-build--advance build end)))

(defun neomacs-mcp-build--listing (build)
  "Return the lines that count and list the findings of BUILD, errors first."
  (pcase-let* ((`(,errors . ,error-texts) (neomacs-mcp-build-errors build))
               (`(,warnings . ,warning-texts) (neomacs-mcp-build-warnings build))
               (excess (- (+ errors warnings) neomacs-mcp-build--max-listed))
               (name (buffer-name (neomacs-mcp-build-buffer build))))
    `(,(format "Errors: %d, warnings: %d%s" errors warnings
               (if name (format " (buffer %s)" name) ""))
      ,@(seq-take (append error-texts warning-texts) neomacs-mcp-build--max-listed)
      ,@(and (> excess 0) (list (format "[Cut: %d more]" excess))))))

(defun neomacs-mcp-build--summary (build)
  "Return the lines about BUILD for the report of its job."
  `(,@(when-let* ((failure (neomacs-mcp-build-failure build)))
        (list (concat "Not all output was parsed: " failure)))
    ,@(unless (neomacs-mcp-spool-whole-p
               (or (neomacs-mcp-job-size (neomacs-mcp-build-job build)) 0))
        '("The output was too long to parse all of it: there may be more findings."))
    ,@(and (neomacs-mcp-build--found-p build) (neomacs-mcp-build--listing build))))

;;;; Parsing

(defun neomacs-mcp-build--insert (text)
  "Insert TEXT at the end of the current buffer, as whole lines that are not long."
  (goto-char (point-max))
  (with-silent-modifications
    ;; With a NUL in a file name, all parsing would fail.
    (save-excursion (insert (string-replace "\0" " " text)
                            (if (string-suffix-p "\n" text) "" "\n")))
    (while (not (eobp))
      (let ((limit (+ (point) neomacs-mcp-build--line-chars)))
        (skip-chars-forward "^\n")
        (when (> (point) limit)
          (delete-region limit (point))
          (insert "…"))
        (forward-char)))))

(defun neomacs-mcp-build--step (build)
  "Move the next piece of output of BUILD to its buffer, and parse it."
  (with-current-buffer (neomacs-mcp-build-buffer build)
    (neomacs-mcp-widened
      (let ((found (neomacs-mcp-build--found-p build)))
        (neomacs-mcp-build--insert (neomacs-mcp-spool-text (pop (neomacs-mcp-build-steps build))))
        (neomacs-mcp-build--scan build)
        (when (and (not found) (neomacs-mcp-build--found-p build))
          (setq-default next-error-last-buffer (current-buffer)))))))

(defun neomacs-mcp-build--close (build)
  "Kill the buffer of BUILD, unless the person looks at it or has reused it."
  (let ((buffer (neomacs-mcp-build-buffer build)))
    (unless (or (not (buffer-live-p buffer)) (get-buffer-window buffer t)
                (get-buffer-process buffer))
      ;; Killing any compilation buffer would take the arrow off another's.
      (let ((next-error-overlay-arrow-position next-error-overlay-arrow-position))
        (kill-buffer buffer)))))

(defun neomacs-mcp-build--parse (build)
  "Parse the waiting lines of BUILD for one turn."
  (let ((buffer (neomacs-mcp-build-buffer build)))
    (when (or (not (buffer-live-p buffer)) (get-buffer-process buffer))
      (neomacs-mcp-fail "the user has killed or reused its buffer")))
  (while (and (neomacs-mcp-build-steps build)
              (progn (neomacs-mcp-build--step build) (neomacs-mcp-time-left-p)))))

(defun neomacs-mcp-build--work (build)
  "Take a turn at BUILD, and let its job finish if nothing is left."
  (let ((job (neomacs-mcp-build-job build)))
    (unless (neomacs-mcp-build-failure build)
      (condition-case err
          (neomacs-mcp-guard (lambda () (neomacs-mcp-build--parse build)))
        (neomacs-mcp-error (setf (neomacs-mcp-build-failure build) (cadr err)))))
    (if (and (neomacs-mcp-build-steps build) (not (neomacs-mcp-build-failure build)))
        (neomacs-mcp-schedule (neomacs-mcp-build-worker build))
      (setf (neomacs-mcp-build-steps build) nil
            (neomacs-mcp-job-busy job) nil)
      (neomacs-mcp-job-settle job)
      (when (and (neomacs-mcp-job-ended job) (not (neomacs-mcp-build--found-p build)))
        (neomacs-mcp-build--close build)))))

(defun neomacs-mcp-build--split (bytes)
  "Return BYTES as a list of pieces, each the lines for one step."
  (let ((pieces nil) (start 0))
    (while (< start (length bytes))
      (let ((enough (min (length bytes) (+ start neomacs-mcp-build--step-bytes)))
            (room neomacs-mcp-build--step-lines)
            (end start))
        (while (and (< end enough) (>= (cl-decf room) 0))
          (setq end (1+ (or (string-search "\n" bytes end) (1- (length bytes))))))
        (push (substring bytes start end) pieces)
        (setq start end)))
    (nreverse pieces)))

(defun neomacs-mcp-build--take (build job)
  "Queue the new lines of JOB for BUILD."
  (let* ((taken (neomacs-mcp-build-taken build))
         (digest (neomacs-mcp-job-digest job))
         (bytes (if digest
                    (substring digest (min taken (length digest)))
                  (neomacs-mcp-spool-head (neomacs-mcp-job-spool job) taken))))
    (cl-incf (neomacs-mcp-build-taken build) (length bytes))
    (cl-callf nconc (neomacs-mcp-build-steps build) (neomacs-mcp-build--split bytes))
    (when (or digest (neomacs-mcp-build-steps build))
      (setf (neomacs-mcp-job-busy job) t)
      (neomacs-mcp-schedule (neomacs-mcp-build-worker build)))))

;;;; Starting and ending

(defvar neomacs-mcp-build--latest nil
  "An alist of (DIRECTORY . COMMAND) and the build that last ran it.")

(defun neomacs-mcp-build--forget (build)
  "Drop BUILD, whose job is gone."
  (setq neomacs-mcp-build--latest (rassq-delete-all build neomacs-mcp-build--latest))
  (neomacs-mcp-unschedule (neomacs-mcp-build-worker build))
  (neomacs-mcp-build--close build))

(defun neomacs-mcp-build--supersede (build command)
  "Let BUILD take the place of the last one of COMMAND in `default-directory'.
Its errors are stale, and thousands of them slow each garbage collection."
  (let* ((key (cons default-directory command))
         (last (cdr (assoc key neomacs-mcp-build--latest))))
    (when (and last (neomacs-mcp-job-done-p (neomacs-mcp-build-job last)))
      (neomacs-mcp-build--close last))
    (setf (alist-get key neomacs-mcp-build--latest nil nil #'equal) build)))

(defun neomacs-mcp-build-watch (job command)
  "Have the output of JOB parsed, which runs COMMAND in `default-directory'."
  (let* ((buffer (generate-new-buffer (format "*job %s*" (neomacs-mcp-job-id job))))
         (build (neomacs-mcp-build--make :job job :buffer buffer))
         (directory default-directory))
    (setf (neomacs-mcp-job-cleanup job) (lambda () (neomacs-mcp-build--forget build)))
    (neomacs-mcp-build--supersede build command)
    (with-current-buffer buffer
      (setq default-directory directory)
      (let ((next-error-overlay-arrow-position next-error-overlay-arrow-position))
        (compilation-mode))
      ;; With these, `recompile' runs the command again.
      (setq-local compile-command command compilation-directory directory)
      (save-excursion (neomacs-mcp-build--insert "Output of an agent's command\n\n"))
      (setf (neomacs-mcp-build-scanned build) (point-max)))
    (setf (neomacs-mcp-build-worker build) (lambda () (neomacs-mcp-build--work build))
          (neomacs-mcp-job-watch job) (apply-partially #'neomacs-mcp-build--take build)
          (neomacs-mcp-job-summary job) (lambda () (neomacs-mcp-build--summary build)))))

(provide 'neomacs-mcp-build)
;;; neomacs-mcp-build.el ends here
