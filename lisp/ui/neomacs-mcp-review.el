;;; neomacs-mcp-review.el --- Review an agent's turn as one diff  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The command `neomacs-mcp-review', its major mode and the commands of that.
;; A turn's files become revisions, neomacs-mcp-report.el writes those as text,
;; and neomacs-mcp-reject.el takes their edits back.

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'easymenu)
(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-log)
(require 'neomacs-mcp-mode-line)
(require 'neomacs-mcp-note)
(require 'neomacs-mcp-presence)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-reject)
(require 'neomacs-mcp-report)
(require 'neomacs-mcp-revision)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-watch)
(require 'seq)
(eval-when-compile (require 'subr-x))

(autoload 'neomacs-mcp-queue "neomacs-mcp-queue" nil t)

(defvar-local neomacs-mcp-review--turn nil
  "The turn that this buffer shows.")

(defvar-local neomacs-mcp-review--revisions nil
  "The revisions of the files of that turn.")

(defvar-local neomacs-mcp-review--job nil
  "The object that stands for the latest request to fill this buffer.")

;;;; Filling the buffer

(defun neomacs-mcp-review--replace (&rest texts)
  "Make TEXTS the contents of the current buffer."
  (with-silent-modifications
    (widen)
    (delete-all-overlays)
    (erase-buffer)
    (save-excursion (apply #'insert texts))))

(defun neomacs-mcp-review--finish (turn revisions diffs)
  "Show TURN, whose files have REVISIONS and DIFFS."
  (let ((line (if (eq turn neomacs-mcp-review--turn) (line-number-at-pos) 1)))
    (setq neomacs-mcp-review--turn turn neomacs-mcp-review--revisions revisions)
    (neomacs-mcp-revision-pair revisions)
    (apply #'neomacs-mcp-review--replace
           (neomacs-mcp-report-summary turn revisions)
           (cl-loop for revision in revisions for diff in diffs
                    when (and diff (not (neomacs-mcp-revision-twin revision)))
                    collect diff))
    (neomacs-mcp-report-decorate)
    (forward-line (1- line))
    (dolist (window (get-buffer-window-list nil nil t))
      (set-window-point window (point)))))

(defun neomacs-mcp-review--put-off-gc ()
  "Collect garbage less often for a second.
One collection after each slice of work would triple its time."
  (let ((usual gc-cons-percentage) (rare 3.0))
    (unless (eql usual rare)
      (setq gc-cons-percentage rare)
      (run-at-time 1 nil (lambda ()
                           (when (eql gc-cons-percentage rare)
                             (setq gc-cons-percentage usual)))))))

(defun neomacs-mcp-review--fill (turn)
  "Compare the files of TURN between the user's keys, and then show it."
  (neomacs-mcp-author-note-review turn)
  (neomacs-mcp-mode-line-update)
  (setq default-directory
        (or (neomacs-mcp-presence-root (neomacs-mcp-turn-author turn))
            default-directory))
  (let ((buffer (current-buffer))
        (job neomacs-mcp-review--job)
        (files 'unknown) (revisions nil) (diffs nil))
    (cl-labels
        ((work ()
           (when (neomacs-mcp-review--wanted-p buffer job)
             (neomacs-mcp-review--put-off-gc)
             (with-current-buffer buffer
               (cond ((eq files 'unknown)
                      (unless (neomacs-mcp-turn-prepare turn)
                        (setq files (neomacs-mcp-turn-files turn)))
                      (neomacs-mcp-scheduler-add #'work))
                     ((length> revisions (length diffs))
                      (neomacs-mcp-revision-update (car revisions))
                      (push (neomacs-mcp-report-diff (car revisions)) diffs)
                      (neomacs-mcp-scheduler-add #'work))
                     (files
                      (when-let* ((done (neomacs-mcp-revision-of (car files))))
                        (pop files)
                        (push done revisions))
                      (neomacs-mcp-scheduler-add #'work))
                     (t (neomacs-mcp-review--finish turn (nreverse revisions)
                                                    (nreverse diffs))))))))
      (neomacs-mcp-scheduler-add #'work))))

(defun neomacs-mcp-review--wanted-p (buffer job)
  "Return non-nil if BUFFER still waits for JOB."
  (and (buffer-live-p buffer)
       (eq job (buffer-local-value 'neomacs-mcp-review--job buffer))))

(defun neomacs-mcp-review--running-turns ()
  "Return the turns that have not ended."
  (delq nil (mapcar #'neomacs-mcp-author-running-turn neomacs-mcp-author-all)))

(defun neomacs-mcp-review--open (choose)
  "Fill the current buffer with the turn that the function CHOOSE returns.
First look for what the shell commands of running turns have changed."
  (let ((buffer (current-buffer))
        (job (setq neomacs-mcp-review--job (list nil)))
        (running (neomacs-mcp-review--running-turns)))
    (cl-labels
        ((next ()
           (cond ((not (neomacs-mcp-review--wanted-p buffer job)))
                 (running (neomacs-mcp-watch-scan (pop running) #'next))
                 (t (with-current-buffer buffer
                      (if-let* ((turn (funcall choose)))
                          (neomacs-mcp-review--fill turn)
                        (neomacs-mcp-review--replace
                         "No file has been changed yet.\n")))))))
      (next))))

(defun neomacs-mcp-review--last-turn (directory)
  "Return the last turn of an agent that works in DIRECTORY, or else of any.
A turn in which no change was seen does not hide one that awaits review."
  (let* ((all (neomacs-mcp-author-all-turns))
         (here (seq-filter (lambda (author)
                             (neomacs-mcp-presence-project author directory))
                           (seq-uniq (mapcar #'neomacs-mcp-turn-author all)
                                     #'eq)))
         (turns (or (seq-filter (lambda (turn)
                                  (memq (neomacs-mcp-turn-author turn) here))
                                all)
                    all))
         (changed (seq-find #'neomacs-mcp-turn-changed-p turns)))
    (if (and changed (not (neomacs-mcp-turn-reviewed changed)))
        changed
      (car turns))))

(defun neomacs-mcp-review--revert (&rest _)
  "Show the turn as it is now.  For a client without hooks, show its newest."
  (let* ((turn neomacs-mcp-review--turn)
         (author (and turn (neomacs-mcp-turn-author turn))))
    (neomacs-mcp-review--open
     (lambda ()
       (cond ((not turn) (neomacs-mcp-review--last-turn default-directory))
             ((neomacs-mcp-author-session author) turn)
             ((neomacs-mcp-author-running-turn author))
             (t turn))))))

;;;###autoload
(defun neomacs-mcp-review (&optional turn author)
  "Show what an agent changed in its last turn, as one diff.
That is AUTHOR, or else an agent of the current project if there is one.
With a prefix argument, ask for the TURN.  For the keys, see
`neomacs-mcp-review-mode'."
  (interactive (list (when-let* ((current-prefix-arg)
                                 (turns (neomacs-mcp-author-all-turns)))
                       (neomacs-mcp-presence-choose
                        "Review turn: " turns #'neomacs-mcp-report-describe))))
  (unless (or turn (neomacs-mcp-author-all-turns)
              (neomacs-mcp-review--running-turns))
    (user-error "No agent has changed a file yet"))
  (let ((directory default-directory))
    (pop-to-buffer (get-buffer-create "*MCP review*"))
    (neomacs-mcp-review-mode)
    (neomacs-mcp-review--replace "Comparing...\n")
    (neomacs-mcp-review--open
     (lambda ()
       (cond (turn)
             (author (neomacs-mcp-presence-last-turn author))
             (t (neomacs-mcp-review--last-turn directory)))))))

;;;; Commands

(defun neomacs-mcp-review--author ()
  "Return the author of the turn that the current buffer shows."
  (neomacs-mcp-turn-author neomacs-mcp-review--turn))

(defun neomacs-mcp-review--part-at-point ()
  "Return the part at point, as (START END REVISION . EDITS)."
  (let ((position (max (point-min) (min (point) (1- (point-max))))))
    (or (car (neomacs-mcp-report-parts
              (previous-single-property-change
               (1+ position) 'neomacs-mcp-report-part nil (point-min))
              (1+ position)))
        (user-error "No file or hunk here"))))

(defun neomacs-mcp-review--change (targets reject)
  "REJECT or restore TARGETS, an alist of revisions and their edits."
  (let ((failed (seq-filter
                 (pcase-lambda (`(,revision . ,edits))
                   (neomacs-mcp-reject revision edits reject
                                       (neomacs-mcp-review--author)))
                 ;; A file that goes may be in the way of one that comes back.
                 (seq-sort-by (lambda (target)
                                (if (eq (neomacs-mcp-revision-status
                                         (car target))
                                        (if reject 'created 'deleted))
                                    0
                                  1))
                              #'< targets))))
    (neomacs-mcp-reject-directories neomacs-mcp-review--revisions)
    (neomacs-mcp-report-decorate)
    (if failed
        (user-error "Not %s: %s" (if reject "taken back" "restored")
                    (mapconcat (pcase-lambda (`(,revision . ,_))
                                 (format "%s (%s)"
                                         (neomacs-mcp-report-name revision)
                                         (neomacs-mcp-revision-problem
                                          revision)))
                               failed ", "))
      (message "%s in %s" (if reject "Taken back" "Restored")
               (neomacs-mcp-print-count (length targets) "file")))))

(defun neomacs-mcp-review--targets (parts)
  "Return an alist of the revisions of PARTS and the edits that they stand for.
A file's header stands for all its edits, unless PARTS have hunks of it."
  (cl-loop for revision in neomacs-mcp-review--revisions
           for own = (seq-filter
                      (lambda (part)
                        (memq (nth 2 part)
                              (list revision
                                    (neomacs-mcp-revision-twin revision))))
                      parts)
           when own
           collect (cons revision (or (seq-mapcat #'cdddr own)
                                      (neomacs-mcp-revision-edits revision)))))

(defun neomacs-mcp-review--parts-in (from to)
  "Return the parts from FROM to TO.
If that is within one hunk, leave out the edits that it does not touch."
  (pcase (neomacs-mcp-report-parts from to)
    (`((,_ ,_ ,_ ,_ . ,_))
     (pcase-let* ((`(,start ,end ,revision . ,edits)
                   (save-excursion (goto-char from)
                                   (neomacs-mcp-review--part-at-point)))
                  (touched (cl-loop for (line . edit)
                                    in (neomacs-mcp-report-lines
                                        start end edits)
                                    when (<= (neomacs-mcp-line-start from) line
                                             (1- to))
                                    collect edit)))
       `((,start ,end ,revision
                 . ,(or (seq-intersection edits touched #'eq) edits)))))
    (parts parts)))

(defun neomacs-mcp-review-reject ()
  "Take back the hunk at point, the hunks in the region, or a file on its name.
A region within a hunk means just the changed lines that it touches.
If all that is taken back already, restore it."
  (interactive nil neomacs-mcp-review-mode)
  (let ((targets (neomacs-mcp-review--targets
                  (or (and (use-region-p)
                           (neomacs-mcp-review--parts-in (region-beginning)
                                                         (region-end)))
                      (list (neomacs-mcp-review--part-at-point))))))
    (deactivate-mark)
    (mapc #'neomacs-mcp-revision-update (mapcar #'car targets))
    (neomacs-mcp-review--change
     targets (not (seq-every-p #'neomacs-mcp-revision-edit-rejected
                               (seq-mapcat #'cdr targets))))))

(defun neomacs-mcp-review-reject-all ()
  "Take back the whole turn, after asking.  Name each file that cannot be."
  (interactive nil neomacs-mcp-review-mode)
  (let ((revisions (or neomacs-mcp-review--revisions
                       (user-error "There is nothing to take back"))))
    (when (y-or-n-p (format "Take back what %s did to %s? "
                            (neomacs-mcp-presence-name
                             (neomacs-mcp-review--author))
                            (neomacs-mcp-print-count (length revisions)
                                                     "file")))
      (mapc #'neomacs-mcp-revision-update revisions)
      (neomacs-mcp-review--change
       (mapcar (lambda (revision)
                 (cons revision (neomacs-mcp-revision-edits revision)))
               revisions)
       t)
      (unless (neomacs-mcp-turn-reviewed neomacs-mcp-review--turn)
        (neomacs-mcp-review--revert)
        (message "Taken back as shown; the turn has changed more since")))))

(defun neomacs-mcp-review--line (part)
  "Return the line that point in PART stands for, in its file as that is now."
  (pcase-let ((`(,start ,_ ,revision . ,edits) part)
              (end (line-beginning-position)))
    (funcall (neomacs-mcp-revision-line-finder revision)
             (if (and edits (> end start))
                 (save-excursion
                   (goto-char start)
                   (looking-at diff-hunk-header-re-unified)
                   (+ (max 1 (string-to-number (match-string 3)))
                      (how-many "^[ +]" start end)))
               (neomacs-mcp-revision-edit-new-line
                (car (or edits (neomacs-mcp-revision-edits revision))))))))

(defun neomacs-mcp-review-comment (words)
  "Attach the note WORDS to the line at point, for the agent to hear."
  (interactive (progn (neomacs-mcp-review--part-at-point)
                      (list (read-string "Comment: ")))
               neomacs-mcp-review-mode)
  (when (string-blank-p words)
    (user-error "The comment is empty"))
  (pcase-let* ((part (neomacs-mcp-review--part-at-point))
               (`(,start ,_ ,revision . ,edits) part)
               (name (neomacs-mcp-revision-name revision))
               (offset (- (line-beginning-position) start)))
    (neomacs-mcp-note-add
     (neomacs-mcp-note-make
      :author (neomacs-mcp-review--author) :kind 'comment :words words
      :subject (cons (or (car edits) revision) offset) :place name
      :line (and edits (neomacs-mcp-review--line part))
      :quote (and edits (> offset 0)
                  (neomacs-mcp-note-quoter
                   (buffer-substring-no-properties (line-beginning-position)
                                                   (line-end-position))
                   name))))
    (neomacs-mcp-report-decorate)))

(defun neomacs-mcp-review--file-buffer (revision)
  "Return a buffer that visits the file of REVISION."
  (let ((name (neomacs-mcp-revision-name revision)))
    (cond ((neomacs-mcp-buffer-visiting name))
          ((file-exists-p name) (find-file-noselect name))
          (t (user-error "%s does not exist"
                         (neomacs-mcp-report-name revision))))))

(defun neomacs-mcp-review-visit ()
  "Go to the line at point in its file, in another window."
  (interactive nil neomacs-mcp-review-mode)
  (let* ((part (neomacs-mcp-review--part-at-point))
         (line (neomacs-mcp-review--line part))
         (buffer (neomacs-mcp-review--file-buffer (nth 2 part))))
    (neomacs-mcp-log-jump buffer (with-current-buffer buffer
                                   (neomacs-mcp-widened
                                     (goto-char (point-min))
                                     (line-beginning-position line))))))

(defun neomacs-mcp-review-ediff ()
  "Compare the file at point with its text before the turn, in Ediff."
  (interactive nil neomacs-mcp-review-mode)
  (let* ((revision (nth 2 (neomacs-mcp-review--part-at-point)))
         (live (if (eq (neomacs-mcp-revision-kind revision) 'text)
                   (neomacs-mcp-review--file-buffer revision)
                 (user-error "The text of this file is not shown")))
         (old (generate-new-buffer (format "*%s before*" (buffer-name live))))
         (windows (current-window-configuration)))
    (with-current-buffer old
      (insert
       (or (neomacs-mcp-snapshot-text (neomacs-mcp-revision-before revision))
           ""))
      (delay-mode-hooks (funcall (buffer-local-value 'major-mode live)))
      (setq buffer-read-only t))
    (ediff-buffers old live
                   (list (lambda ()
                           (add-hook 'ediff-quit-hook
                                     (lambda ()
                                       (kill-buffer old)
                                       (set-window-configuration windows))
                                     90 t))))))

(defun neomacs-mcp-review-earlier (count)
  "Show the turn before this one, of any agent, or that COUNT turns before."
  (interactive "p" neomacs-mcp-review-mode)
  (let* ((turns (neomacs-mcp-author-all-turns))
         (index (+ (or (cl-position neomacs-mcp-review--turn turns)
                       (length turns))
                   count)))
    (unless (< -1 index (length turns))
      (user-error "No %s turn" (if (> count 0) "earlier" "later")))
    (neomacs-mcp-review--open (lambda () (nth index turns)))))

(defun neomacs-mcp-review-later (count)
  "Show the turn after this one, of any agent, or that COUNT turns after."
  (interactive "p" neomacs-mcp-review-mode)
  (neomacs-mcp-review-earlier (- count)))

;;;; The mode

(defconst neomacs-mcp-review--commands
  '(("u" "Take Back or Restore" neomacs-mcp-review-reject)
    ("U" "Take Back the Turn" neomacs-mcp-review-reject-all)
    ("c" "Comment" neomacs-mcp-review-comment)
    ("RET" "Visit" neomacs-mcp-review-visit)
    ("e" "Ediff" neomacs-mcp-review-ediff)
    ("n" "Next Hunk" diff-hunk-next)
    ("p" "Previous Hunk" diff-hunk-prev)
    ("[" "Earlier Turn" neomacs-mcp-review-earlier)
    ("]" "Later Turn" neomacs-mcp-review-later)
    ("Q" "Show the Queue" neomacs-mcp-queue)
    ("g" "Refresh" revert-buffer)
    ("q" "Quit" quit-window))
  "The key, the menu item and the name of each command of a review.")

(defvar neomacs-mcp-review-mode-map
  (let ((map (make-sparse-keymap)))
    ;; The commands of Diff mode would patch files behind the review's back.
    (set-keymap-parent map (make-sparse-keymap))
    (pcase-dolist (`(,key ,_ ,command) neomacs-mcp-review--commands)
      (define-key map (kbd key) command))
    (easy-menu-define nil map nil
      (cons "Review" (mapcar (lambda (row) (vconcat (cdr row)))
                             neomacs-mcp-review--commands)))
    (define-key map [override-state] 'all) ; Evil then lets these keys through.
    map)
  "Keymap of a review.")

(define-derived-mode neomacs-mcp-review-mode diff-mode "MCP review"
  "Major mode for the diff of what an agent changed in one turn.
The agent hears of what you take back, and of your comments.

\\{neomacs-mcp-review-mode-map}"
  :interactive nil
  :group 'neomacs-mcp
  (buffer-disable-undo)
  (setq buffer-read-only t
        header-line-format
        (substitute-command-keys "\\<neomacs-mcp-review-mode-map> \
\\[neomacs-mcp-review-reject] take back or restore   \
\\[neomacs-mcp-review-reject-all] all   \\[neomacs-mcp-review-comment] \
comment   \\[neomacs-mcp-review-visit] visit   \\[neomacs-mcp-review-earlier] \
\\[neomacs-mcp-review-later] other turns"))
  ;; These take the place of the keys that Diff mode has for read-only diffs.
  (setq-local minor-mode-overriding-map-alist
              `((buffer-read-only . ,special-mode-map)
                (diff-mode-read-only . ,(make-sparse-keymap))))
  (setq-local revert-buffer-function #'neomacs-mcp-review--revert
              diff-font-lock-prettify nil
              ;; It would start the major mode of each file, for a whole hunk.
              diff-font-lock-syntax nil)
  (when diff-refine
    (setq-local diff-refine nil)
    (jit-lock-register #'neomacs-mcp-report-refine)))

(provide 'neomacs-mcp-review)
;;; neomacs-mcp-review.el ends here
