;;; neomacs-mcp-build-error.el --- Find the errors in a job's output  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Copies the output of a job into a buffer in `compilation-mode', which parses
;; it with the user's own rules.  Parsing is slow, so it goes a few lines at a
;; time, between the user's keys.  The buffer stays if there is something for
;; `next-error' to walk.

;;; Code:

(require 'compile)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-job-output)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-scheduler)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-build-error--step-bytes 12000
  "About how much is parsed before the user's keys are handled.
Each step compiles all the rules anew, since Emacs caches few regexps.")

(defconst neomacs-mcp-build-error--step-lines 150
  "The most lines in such a step, since each may be an error.")

(defconst neomacs-mcp-build-error--line-chars 500
  "Where a line is cut for parsing, since some rules take quadratic time.")

(defconst neomacs-mcp-build-error--max-listed 20
  "The most errors and warnings that a report lists.")

(defconst neomacs-mcp-build-error--rules
  (rx-let ((place (seq (group-n 1 (+? nonl)) ":" (group-n 2 (+ digit))
                       ":" (group-n 3 (+ digit)))))
    `((,(rx bol (or "error" (group-n 4 "warning")) (any "[:") (* nonl)
            "\n" (+ " ") "--> " place eol)
       1 2 3 (4))
      (,(rx bol (+ " ") (or "--> " "::: ") place eol) 1 2 3 0) ; A note.
      (,(rx bol "thread '" (* nonl) " panicked at " place ":" eol) 1 2 3)))
  "Rules for Rust, whose errors Emacs misses and whose panics it misreads.")

(cl-defstruct (neomacs-mcp-build-error
               (:constructor neomacs-mcp-build-error--make) (:copier nil))
  "The parsing of one job."
  job buffer worker
  (taken 0 :documentation "How many bytes of output have been queued.")
  (steps nil :documentation "The pieces of output that wait to be parsed.")
  (scanned 1 :documentation "The position up to which the buffer is parsed.")
  (directory nil :documentation "The directory that Make had entered by then.")
  (errors (list 0) :documentation "Their count, and then the first ones.")
  (warnings (list 0) :documentation "Likewise.")
  (failure nil :documentation "Why parsing was given up."))

;;;; Findings

;; What `compilation-mode' has parsed is private, but it marks the file, line
;; and column of each message with faces.

(defun neomacs-mcp-build-error--part (start end face)
  "Return the first text in FACE from START to END, or nil."
  (when (< start end)
    (let ((next (next-single-property-change start 'font-lock-face nil end)))
      (if (memq face (ensure-list (get-text-property start 'font-lock-face)))
          (buffer-substring-no-properties start next)
        (neomacs-mcp-build-error--part next end face)))))

(defun neomacs-mcp-build-error--advance (build position)
  "Mark BUILD as scanned up to POSITION, and note Make's directory there."
  (let* ((limit (neomacs-mcp-build-error-scanned build))
         (change (previous-single-property-change
                  position 'compilation-directory nil limit)))
    (when (> change limit)
      (setf (neomacs-mcp-build-error-directory build)
            (car (get-text-property (1- change) 'compilation-directory))))
    (setf (neomacs-mcp-build-error-scanned build) position)))

(defun neomacs-mcp-build-error--finding (start end face directory)
  "Return the message on the lines from START to END, whose file is in FACE.
The result is (FILE . REST), where FILE is absolute.  A relative name starts
at DIRECTORY, unless that is nil."
  (let* ((parts (delq nil (mapcar (apply-partially
                                   #'neomacs-mcp-build-error--part start end)
                                  (list face compilation-line-face
                                        compilation-column-face))))
         (place (string-join parts ":"))
         (message (string-join (split-string
                                (buffer-substring-no-properties start end))
                               " ")))
    (cons (concat comint-file-name-prefix
                  (expand-file-name
                   (car parts)
                   (expand-file-name
                    (or directory "")
                    (string-remove-prefix comint-file-name-prefix
                                          default-directory))))
          (concat (string-join (cons "" (cdr parts)) ":") ": "
                  (thread-last message
                               (string-remove-prefix (concat place ":"))
                               (string-remove-suffix (concat "--> " place))
                               (string-trim))))))

(defun neomacs-mcp-build-error--count (build start end)
  "Add the message from START to END to the errors or warnings of BUILD."
  (when-let* ((face (seq-find
                     (apply-partially #'neomacs-mcp-build-error--part start end)
                     (list compilation-error-face compilation-warning-face)))
              ;; Rules also take a time, a URL or "node:fs" for a file.
              ((not (string-match-p
                     "\\`\\(?:[^[:alpha:]]*\\'\\|//\\|node:\\)"
                     (neomacs-mcp-build-error--part start end face))))
              (tally (if (eq face compilation-error-face)
                         (neomacs-mcp-build-error-errors build)
                       (neomacs-mcp-build-error-warnings build))))
    (when (<= (cl-incf (car tally)) neomacs-mcp-build-error--max-listed)
      (neomacs-mcp-build-error--advance build start)
      (nconc tally (list (neomacs-mcp-build-error--finding
                          start end face
                          (neomacs-mcp-build-error-directory build)))))))

(defun neomacs-mcp-build-error--found-p (build)
  "Return non-nil if BUILD has an error or a warning."
  (or (cdr (neomacs-mcp-build-error-errors build))
      (cdr (neomacs-mcp-build-error-warnings build))))

(defun neomacs-mcp-build-error--scan (build)
  "Parse the new text in the buffer of BUILD, and add to its findings."
  (let ((end (point-max))
        (file-name-handler-alist nil))  ; A name in the output may look remote.
    ;; Looking at the end parses all at once, which compiles each rule once.
    (compilation-next-single-property-change (1- end) 'compilation-message
                                             nil end)
    (goto-char (neomacs-mcp-build-error-scanned build))
    (while (< (point) end)
      (goto-char
       (or (text-property-not-all (point) end 'compilation-message nil) end))
      (unless (eobp)
        (let ((start (line-beginning-position)))
          (goto-char (1- (next-single-property-change
                          (point) 'compilation-message nil end)))
          (neomacs-mcp-build-error--count build start (line-end-position))))
      (forward-line))
    (neomacs-mcp-build-error--advance build end)))

(defun neomacs-mcp-build-error--listing (build)
  "Return the lines that count and list the findings of BUILD, errors first."
  (pcase-let* ((`(,errors . ,error-texts)
                (neomacs-mcp-build-error-errors build))
               (`(,warnings . ,warning-texts)
                (neomacs-mcp-build-error-warnings build))
               (excess (- (+ errors warnings)
                          neomacs-mcp-build-error--max-listed))
               (name (buffer-name (neomacs-mcp-build-error-buffer build))))
    `(,(format "Errors: %d, warnings: %d%s" errors warnings
               (if name (format " (buffer %s)" name) ""))
      ,@(mapcar (pcase-lambda (`(,file . ,rest))
                  (concat (neomacs-mcp-path-short file) rest))
                (seq-take (append error-texts warning-texts)
                          neomacs-mcp-build-error--max-listed))
      ,@(and (> excess 0) (list (format "[Cut: %d more]" excess))))))

(defun neomacs-mcp-build-error--summary (build)
  "Return the lines about BUILD for the report of its job."
  `(,@(when-let* ((failure (neomacs-mcp-build-error-failure build)))
        (list (concat "Not all output was parsed: " failure)))
    ,@(unless (neomacs-mcp-job-output-whole-p
               (or (neomacs-mcp-job-size (neomacs-mcp-build-error-job build))
                   0))
        '("The output was too long to parse all of it: there may be more \
findings."))
    ,@(and (neomacs-mcp-build-error--found-p build)
           (neomacs-mcp-build-error--listing build))))

;;;; Parsing

(defun neomacs-mcp-build-error--insert (text)
  "Insert TEXT at the end of the current buffer, cutting long lines."
  (goto-char (point-max))
  (with-silent-modifications
    ;; With a NUL in a file name, all parsing would fail.
    (save-excursion (insert (string-replace "\0" " " text)
                            (if (string-suffix-p "\n" text) "" "\n")))
    (while (not (eobp))
      (let ((limit (+ (point) neomacs-mcp-build-error--line-chars)))
        (skip-chars-forward "^\n")
        (when (> (point) limit)
          (delete-region limit (point))
          (insert "…"))
        (forward-char)))))

(defun neomacs-mcp-build-error--step (build)
  "Move the next piece of output of BUILD to its buffer, and parse it."
  (with-current-buffer (neomacs-mcp-build-error-buffer build)
    (neomacs-mcp-widened
      (let ((found (neomacs-mcp-build-error--found-p build)))
        (neomacs-mcp-build-error--insert
         (neomacs-mcp-job-output-text
          (pop (neomacs-mcp-build-error-steps build))))
        (neomacs-mcp-build-error--scan build)
        (when (and (not found) (neomacs-mcp-build-error--found-p build))
          (setq-default next-error-last-buffer (current-buffer)))))))

(defun neomacs-mcp-build-error--close (build)
  "Kill the buffer of BUILD, unless the user looks at it or has reused it."
  (let ((buffer (neomacs-mcp-build-error-buffer build)))
    (unless (or (not (buffer-live-p buffer)) (get-buffer-window buffer t)
                (get-buffer-process buffer))
      ;; Killing any compilation buffer would take the arrow off another's.
      (let ((next-error-overlay-arrow-position
             next-error-overlay-arrow-position))
        (kill-buffer buffer)))))

(defun neomacs-mcp-build-error--parse (build)
  "Parse the waiting lines of BUILD, for as long as the scheduler allows."
  (let ((buffer (neomacs-mcp-build-error-buffer build)))
    (when (or (not (buffer-live-p buffer)) (get-buffer-process buffer))
      (neomacs-mcp-fail "the user has killed or reused its buffer")))
  (while (and (neomacs-mcp-build-error-steps build)
              (progn (neomacs-mcp-build-error--step build)
                     (neomacs-mcp-scheduler-time-left-p)))))

(defun neomacs-mcp-build-error--work (build)
  "Parse some output of BUILD, and let its job finish if nothing is left."
  (let ((job (neomacs-mcp-build-error-job build)))
    (unless (neomacs-mcp-build-error-failure build)
      (condition-case err
          (neomacs-mcp-guard (lambda () (neomacs-mcp-build-error--parse build)))
        (neomacs-mcp-error (setf (neomacs-mcp-build-error-failure build)
                                 (cadr err)))))
    (if (and (neomacs-mcp-build-error-steps build)
             (not (neomacs-mcp-build-error-failure build)))
        (neomacs-mcp-scheduler-add (neomacs-mcp-build-error-worker build))
      (setf (neomacs-mcp-build-error-steps build) nil
            (neomacs-mcp-job-busy job) nil)
      (neomacs-mcp-job-settle job)
      (when (and (neomacs-mcp-job-ended job)
                 (not (neomacs-mcp-build-error--found-p build)))
        (neomacs-mcp-build-error--close build)))))

(defun neomacs-mcp-build-error--split (bytes)
  "Return BYTES as a list of pieces, each the lines for one step."
  (let ((pieces nil) (start 0))
    (while (< start (length bytes))
      (let ((enough (min (length bytes)
                         (+ start neomacs-mcp-build-error--step-bytes)))
            (room neomacs-mcp-build-error--step-lines)
            (end start))
        (while (or (and (< end enough) (>= (cl-decf room) 0))
                   ;; Rust's place belongs to the line before it.
                   (and (string-match-p
                         "\\`[^\n]*--> "
                         (substring bytes end (min (length bytes) (+ end 40))))
                        (>= (cl-decf room) -2)))
          (setq end (1+ (or (string-search "\n" bytes end)
                            (1- (length bytes))))))
        (push (substring bytes start end) pieces)
        (setq start end)))
    (nreverse pieces)))

(defun neomacs-mcp-build-error--take (build job)
  "Queue the new lines of JOB for BUILD."
  (let* ((taken (neomacs-mcp-build-error-taken build))
         (digest (neomacs-mcp-job-digest job))
         (bytes (if digest
                    (substring digest (min taken (length digest)))
                  (neomacs-mcp-job-output-head
                   (neomacs-mcp-job-spool job) taken))))
    (cl-incf (neomacs-mcp-build-error-taken build) (length bytes))
    (cl-callf nconc (neomacs-mcp-build-error-steps build)
      (neomacs-mcp-build-error--split bytes))
    (when (or digest (neomacs-mcp-build-error-steps build))
      (setf (neomacs-mcp-job-busy job) t)
      (neomacs-mcp-scheduler-add (neomacs-mcp-build-error-worker build)))))

;;;; Starting and ending

(defvar neomacs-mcp-build-error--latest nil
  "An alist of (DIRECTORY . COMMAND) and the build that last ran it.")

(defun neomacs-mcp-build-error--forget (build)
  "Drop BUILD, whose job is gone."
  (setq neomacs-mcp-build-error--latest
        (rassq-delete-all build neomacs-mcp-build-error--latest))
  (neomacs-mcp-scheduler-remove (neomacs-mcp-build-error-worker build))
  (neomacs-mcp-build-error--close build))

(defun neomacs-mcp-build-error--supersede (build command)
  "Let BUILD take the place of the last one of COMMAND in `default-directory'.
Its errors are stale, and thousands of them slow each garbage collection."
  (let* ((key (cons default-directory command))
         (last (cdr (assoc key neomacs-mcp-build-error--latest))))
    (when (and last (neomacs-mcp-job-done-p (neomacs-mcp-build-error-job last)))
      (neomacs-mcp-build-error--close last))
    (setf (alist-get key neomacs-mcp-build-error--latest nil nil #'equal)
          build)))

(defun neomacs-mcp-build-error-watch (job command)
  "Have the output of JOB parsed, which runs COMMAND in `default-directory'."
  (let* ((buffer (generate-new-buffer (format "*job %s*"
                                              (neomacs-mcp-job-id job))))
         (build (neomacs-mcp-build-error--make :job job :buffer buffer))
         (directory default-directory))
    (setf (neomacs-mcp-job-cleanup job)
          (lambda () (neomacs-mcp-build-error--forget build)))
    (neomacs-mcp-build-error--supersede build command)
    (with-current-buffer buffer
      (setq default-directory directory)
      (let ((next-error-overlay-arrow-position
             next-error-overlay-arrow-position))
        (compilation-mode))
      (setq-local compilation-error-regexp-alist
                  (append neomacs-mcp-build-error--rules
                          compilation-error-regexp-alist))
      ;; With these, `recompile' runs the command again.
      (setq-local compile-command command compilation-directory directory)
      ;; With this, an absolute name in the output is one on that host.
      (setq-local comint-file-name-prefix (or (file-remote-p directory) ""))
      (save-excursion
        (neomacs-mcp-build-error--insert "Output of an agent's command\n\n"))
      (setf (neomacs-mcp-build-error-scanned build) (point-max)))
    (setf (neomacs-mcp-build-error-worker build)
          (lambda () (neomacs-mcp-build-error--work build))
          (neomacs-mcp-job-watch job)
          (apply-partially #'neomacs-mcp-build-error--take build)
          (neomacs-mcp-job-summary job)
          (lambda () (neomacs-mcp-build-error--summary build)))))

(provide 'neomacs-mcp-build-error)
;;; neomacs-mcp-build-error.el ends here
