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
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-spool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-build--step-chars 4000
  "About how much is parsed before the person may have a turn.")

(defconst neomacs-mcp-build--step-lines 60
  "The most lines in such a step, since each may be an error.")

(defconst neomacs-mcp-build--line-chars 500
  "Where a line is cut for parsing, since some rules take quadratic time.")

(defconst neomacs-mcp-build--max-listed 20
  "The most errors and warnings that a report lists.")

(cl-defstruct (neomacs-mcp-build (:constructor neomacs-mcp-build--make) (:copier nil))
  "The parsing of one job."
  job buffer worker
  (taken 0 :documentation "How many bytes of output have become lines.")
  (lines nil :documentation "The lines that wait to be parsed.")
  (scanned 1 :documentation "The position before which all is in the findings.")
  (directory nil :documentation "Where the command had gone by then, if anywhere.")
  (findings nil :documentation "A list of (FACE . TEXT), the last one first.")
  (failure nil :documentation "Why parsing was given up."))

;;;; Findings

;; What `compilation-mode' has parsed is private, but it marks the file, line
;; and column of each message with faces.

(defun neomacs-mcp-build--part (start end faces)
  "Return (FACE FROM TO) for the first text from START to END in one of FACES."
  (let ((part nil))
    (while (and (not part) (< start end))
      (let ((next (next-single-property-change start 'font-lock-face nil end))
            (face (seq-find (lambda (face) (memq face faces))
                            (ensure-list (get-text-property start 'font-lock-face)))))
        (setq part (and face (list face start next))
              start next)))
    part))

(defun neomacs-mcp-build--advance (build position)
  "Mark BUILD as scanned up to POSITION, and note the command's directory there."
  (let* ((limit (neomacs-mcp-build-scanned build))
         (change (previous-single-property-change position 'compilation-directory nil limit)))
    (when (> change limit)
      (setf (neomacs-mcp-build-directory build)
            (car (get-text-property (1- change) 'compilation-directory))))
    (setf (neomacs-mcp-build-scanned build) position)))

(defun neomacs-mcp-build--finding (start end directory)
  "Return (FACE . TEXT) for the message on the lines from START to END, or nil.
Its file name starts at DIRECTORY, unless that is nil."
  (when-let* ((file (neomacs-mcp-build--part
                     start end (list compilation-error-face compilation-warning-face))))
    (let* ((parts (delq nil (list file
                                  (neomacs-mcp-build--part
                                   start end (list compilation-line-face))
                                  (neomacs-mcp-build--part
                                   start end (list compilation-column-face)))))
           (texts (mapcar (lambda (part) (apply #'buffer-substring-no-properties (cdr part)))
                          parts))
           (place (concat (mapconcat #'identity texts ":") ":"))
           (message (string-join (split-string (buffer-substring-no-properties start end))
                                 " "))
           (file-name-handler-alist nil))
      (cons (car file)
            (concat (string-join (cons (expand-file-name (car texts) directory) (cdr texts))
                                 ":")
                    ": " (string-trim-left (string-remove-prefix place message)))))))

(defun neomacs-mcp-build--scan (build)
  "Parse the new text in the buffer of BUILD, and add to its findings."
  (let ((end (point-max)))
    ;; Looking at the end parses all at once, which compiles each rule once.
    (compilation-next-single-property-change (1- end) 'compilation-message nil end)
    (goto-char (neomacs-mcp-build-scanned build))
    (while (< (point) end)
      (goto-char (or (text-property-not-all (point) end 'compilation-message nil) end))
      (unless (eobp)
        (let ((start (line-beginning-position)))
          (goto-char (1- (next-single-property-change (point) 'compilation-message
                                                      nil end)))
          (neomacs-mcp-build--advance build start)
          (when-let* ((finding (neomacs-mcp-build--finding
                                start (line-end-position) (neomacs-mcp-build-directory build))))
            (push finding (neomacs-mcp-build-findings build)))))
      (forward-line))
    (neomacs-mcp-build--advance build end)))

(defun neomacs-mcp-build--summary (build)
  "Return the findings of BUILD as text, errors first, or nil for none."
  (let* ((findings (reverse (neomacs-mcp-build-findings build)))
         (error-p (lambda (finding) (eq (car finding) compilation-error-face)))
         (errors (seq-filter error-p findings))
         (excess (- (length findings) neomacs-mcp-build--max-listed))
         (name (buffer-name (neomacs-mcp-build-buffer build))))
    (when-let* ((lines
                 `(,@(when-let* ((failure (neomacs-mcp-build-failure build)))
                       (list (concat "Not all output was parsed: " failure)))
                   ,@(unless (neomacs-mcp-spool-whole-p
                              (or (neomacs-mcp-job-size (neomacs-mcp-build-job build)) 0))
                       '("The output was too long to parse all of it: there may be more \
findings."))
                   ,@(and findings
                          (list (format "Errors: %d, warnings: %d%s" (length errors)
                                        (- (length findings) (length errors))
                                        (if name (format " (buffer %s)" name) ""))))
                   ,@(mapcar #'cdr (butlast (append errors (seq-remove error-p findings))
                                            excess))
                   ,@(and (> excess 0) (list (format "[Cut: %d more]" excess))))))
      (string-join lines "\n"))))

;;;; Parsing

(defun neomacs-mcp-build--step (build)
  "Move a few of the waiting lines of BUILD to its buffer, and parse them."
  (with-current-buffer (neomacs-mcp-build-buffer build)
    (save-excursion
      (save-restriction
        (widen)
        (goto-char (point-max))
        (let ((enough (+ (point) neomacs-mcp-build--step-chars))
              (room neomacs-mcp-build--step-lines)
              (first (null (neomacs-mcp-build-findings build)))
              (inhibit-read-only t))
          (while (and (neomacs-mcp-build-lines build) (< (point) enough)
                      (>= (cl-decf room) 0))
            (insert (neomacs-mcp-shorten (pop (neomacs-mcp-build-lines build))
                                         neomacs-mcp-build--line-chars)
                    "\n"))
          (neomacs-mcp-build--scan build)
          (set-buffer-modified-p nil)
          (when (and first (neomacs-mcp-build-findings build))
            (setq-default next-error-last-buffer (current-buffer))))))))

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
  (while (progn (neomacs-mcp-build--step build)
                (and (neomacs-mcp-build-lines build) (neomacs-mcp-time-left-p)))))

(defun neomacs-mcp-build--work (build)
  "Take a turn at BUILD, and let its job finish if nothing is left."
  (let ((job (neomacs-mcp-build-job build)))
    (unless (neomacs-mcp-build-failure build)
      (condition-case err
          (neomacs-mcp-guard (lambda () (neomacs-mcp-build--parse build)))
        (neomacs-mcp-error (setf (neomacs-mcp-build-failure build) (cadr err)))))
    (if (and (neomacs-mcp-build-lines build) (not (neomacs-mcp-build-failure build)))
        (neomacs-mcp-schedule (neomacs-mcp-build-worker build))
      (setf (neomacs-mcp-build-lines build) nil
            (neomacs-mcp-job-busy job) nil)
      (neomacs-mcp-job-settle job)
      (when (and (neomacs-mcp-job-ended job) (not (neomacs-mcp-build-findings build)))
        (neomacs-mcp-build--close build)))))

(defun neomacs-mcp-build--take (build job)
  "Queue the new lines of JOB for BUILD."
  (let* ((taken (neomacs-mcp-build-taken build))
         (digest (neomacs-mcp-job-digest job))
         (bytes (if digest
                    (substring digest (min taken (length digest)))
                  (neomacs-mcp-spool-head (neomacs-mcp-job-spool job) taken))))
    (unless (equal bytes "")
      (cl-incf (neomacs-mcp-build-taken build) (length bytes))
      (setf (neomacs-mcp-build-lines build)
            (nconc (neomacs-mcp-build-lines build)
                   (split-string (string-remove-suffix "\n" (neomacs-mcp-spool-text bytes))
                                 "\n"))))
    (when (or digest (neomacs-mcp-build-lines build))
      (setf (neomacs-mcp-job-busy job) t)
      (neomacs-mcp-schedule (neomacs-mcp-build-worker build)))))

(defun neomacs-mcp-build-watch (job command)
  "Have the output of JOB parsed, which runs COMMAND in `default-directory'."
  (let ((directory default-directory)
        (build (neomacs-mcp-build--make
                :job job
                :buffer (generate-new-buffer (format "*job %s*" (neomacs-mcp-job-id job))))))
    (setf (neomacs-mcp-job-cleanup job) (lambda () (neomacs-mcp-build--close build)))
    (with-current-buffer (neomacs-mcp-build-buffer build)
      (setq default-directory directory)
      (let ((next-error-overlay-arrow-position next-error-overlay-arrow-position))
        (compilation-mode))
      ;; With these, `recompile' runs the command again.
      (setq-local compile-command command compilation-directory directory)
      (let ((inhibit-read-only t))
        (insert "Output of an agent's command\n\n"))
      (goto-char (point-min))
      (setf (neomacs-mcp-build-scanned build) (point-max)))
    (setf (neomacs-mcp-build-worker build) (lambda () (neomacs-mcp-build--work build))
          (neomacs-mcp-job-watch job) (apply-partially #'neomacs-mcp-build--take build)
          (neomacs-mcp-job-summary job) (lambda () (neomacs-mcp-build--summary build)))))

(provide 'neomacs-mcp-build)
;;; neomacs-mcp-build.el ends here
