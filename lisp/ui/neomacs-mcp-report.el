;;; neomacs-mcp-report.el --- The text of a review  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The summary and the diff that `neomacs-mcp-review' shows.  Each line about a
;; file has the text property `neomacs-mcp-report-part', a list of the revision
;; and the edits that the line stands for.  Rejections and comments are shown
;; with overlays, so the text stays the diff of what the agent did.

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-note)
(require 'neomacs-mcp-presence)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-revision)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-turn)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defface neomacs-mcp-rejected
  '((t :inherit (shadow default) :extend t))
  "Face of the lines of a review that have been taken back."
  :group 'neomacs-mcp)

(defface neomacs-mcp-comment '((t :inherit (warning default)))
  "Face of the comments and marks in a review."
  :group 'neomacs-mcp)

(defconst neomacs-mcp-report--max-refined 10000
  "The size of the longest hunk in which the changed words can stand out.")

;;;; The text

(defun neomacs-mcp-report--part (text revision &optional edits)
  "Return TEXT, marked as standing for EDITS of REVISION, or else for its file."
  (propertize text 'neomacs-mcp-report-part (cons revision edits)))

(defun neomacs-mcp-report-name (revision)
  "Return the name of the file of REVISION, as the review shows it."
  (neomacs-mcp-buffer-one-line
   (string-remove-prefix default-directory
                         (neomacs-mcp-revision-name revision))))

(defun neomacs-mcp-report--counts (revisions)
  "Return how many lines REVISIONS have added and removed, as text."
  (cl-loop for edit in (seq-mapcat #'neomacs-mcp-revision-edits revisions)
           sum (neomacs-mcp-revision-edit-added edit) into added
           sum (neomacs-mcp-revision-edit-removed edit) into removed
           finally return (format "+%d -%d" added removed)))

(defun neomacs-mcp-report--row (revision)
  "Return the line of the summary for REVISION.  A renamed file has just one."
  (let ((twin (neomacs-mcp-revision-twin revision))
        (status (neomacs-mcp-revision-status revision))
        (name (neomacs-mcp-report-name revision)))
    (neomacs-mcp-report--part
     (cond ((not twin)
            (format "  %s %s  %s%s\n" status name
                    (pcase (neomacs-mcp-revision-kind revision)
                      ('text (neomacs-mcp-report--counts (list revision)))
                      ('encoding "(only its encoding or line ends)")
                      ('unknown "(its contents were not kept)")
                      ('mode "(only its mode)")
                      (kind (format "(%s, not shown)" kind)))
                    (let ((after (neomacs-mcp-revision-after revision)))
                      (if (neomacs-mcp-snapshot-chmod-p
                           (neomacs-mcp-revision-before revision) after)
                          (format ", now %o" (neomacs-mcp-snapshot-modes after))
                        ""))))
           ((eq status 'created)
            (format "  renamed %s -> %s\n" (neomacs-mcp-report-name twin) name))
           (t ""))
     revision)))

(defun neomacs-mcp-report-diff (revision)
  "Return the diff of REVISION, or nil if it has none to show."
  (when (and (eq (neomacs-mcp-revision-kind revision) 'text)
             (not (equal (neomacs-mcp-report--counts (list revision)) "+0 -0")))
    (let ((name (neomacs-mcp-report-name revision))
          (status (neomacs-mcp-revision-status revision)))
      (apply #'concat
             (neomacs-mcp-report--part
              (format "--- %s\n+++ %s\n"
                      (if (eq status 'created) null-device name)
                      (if (eq status 'deleted) null-device name))
              revision)
             (mapcar (pcase-lambda (`(,text . ,edits))
                       (neomacs-mcp-report--part text revision edits))
                     (neomacs-mcp-revision-hunks revision))))))

(defun neomacs-mcp-report-describe (turn)
  "Return who made TURN and when, as text."
  (format "%s, %s%s" (neomacs-mcp-presence-name (neomacs-mcp-turn-author turn))
          (format-time-string "%R" (neomacs-mcp-turn-start turn))
          (if-let* ((prompt (neomacs-mcp-turn-prompt turn)))
              (concat ": " (replace-regexp-in-string "[\n\r\t ]+" " " prompt))
            "")))

(defun neomacs-mcp-report-summary (turn revisions)
  "Return the summary of TURN, whose files have REVISIONS."
  (let ((turns (neomacs-mcp-author-all-turns)))
    (concat "Turn of " (neomacs-mcp-report-describe turn) "\n"
            (format "%s in %s, %s; turn %d of %d%s\n"
                    (neomacs-mcp-print-count (length revisions) "file")
                    (abbreviate-file-name default-directory)
                    (neomacs-mcp-report--counts
                     (seq-remove #'neomacs-mcp-revision-twin revisions))
                    (length (memq turn turns)) (length turns)
                    (if (neomacs-mcp-turn-end turn) "" ", still running"))
            (when-let* ((places (neomacs-mcp-turn-unwatched turn)))
              (format "Incomplete: its commands may have changed other files \
in %s\n" (neomacs-mcp-buffer-one-line (string-join places ", "))))
            (mapconcat #'neomacs-mcp-report--row revisions "") "\n")))

;;;; Rejections and comments on top of it

(defun neomacs-mcp-report-parts (start end)
  "Return the parts from START to END, each as (START END REVISION . EDITS)."
  (cl-loop while (< start end)
           for part = (get-text-property start 'neomacs-mcp-report-part)
           for next = (next-single-property-change
                       start 'neomacs-mcp-report-part nil (point-max))
           when part collect (cl-list* start next part)
           do (setq start next)))

(defun neomacs-mcp-report-lines (start end edits)
  "Return an alist of the changed lines of the hunk from START to END.
It has the position of each, and which of the hunk's EDITS it belongs to."
  (save-excursion
    (cl-flet ((side (regexp count)
                (goto-char start)
                (mapcan (lambda (edit)
                          (cl-loop repeat (funcall count edit)
                                   do (re-search-forward regexp end)
                                   collect (cons (match-beginning 0) edit)))
                        edits)))
      (nconc (side "^-" #'neomacs-mcp-revision-edit-removed)
             (side "^\\+" #'neomacs-mcp-revision-edit-added)))))

(defun neomacs-mcp-report--refine-run (old new end)
  "Mark the words in which the lines at OLD differ from those from NEW to END."
  (let ((hunks (neomacs-mcp-hunk-differences
                0 (buffer-substring-no-properties (1+ old) new)
                (string-replace
                 "\n+" "\n-" (buffer-substring-no-properties (1+ new) end)))))
    (pcase-dolist (`(,start ,face . ,side)
                   `((,(1+ old) diff-refine-removed . ,hunks)
                     (,(1+ new) diff-refine-added
                      . ,(neomacs-mcp-hunk-invert hunks))))
      (dolist (hunk side)
        (unless (equal (nth 1 hunk) "")
          (overlay-put (make-overlay (+ start (car hunk))
                                     (+ start (neomacs-mcp-hunk-end hunk)))
                       'face face))))))

(defun neomacs-mcp-report-refine (from to)
  "Make the changed words stand out in the hunks that reach from FROM to TO.
Diff mode would start a process for each run of changed lines."
  (pcase-dolist (`(,start ,end ,_ . ,edits)
                 (neomacs-mcp-report-parts
                  (previous-single-property-change
                   (1+ from) 'neomacs-mcp-report-part nil (point-min))
                  to))
    (when (and edits (< (- end start) neomacs-mcp-report--max-refined)
               (not (get-text-property start 'neomacs-mcp-report-refined)))
      (put-text-property start end 'neomacs-mcp-report-refined t)
      (save-excursion
        (goto-char start)
        (while (re-search-forward
                "^-.*\n\\(?:[-\\].*\n\\)*\\(\\(?:[+\\].*\n\\)*\\)" end t)
          (when (< (match-beginning 1) (point))
            (neomacs-mcp-report--refine-run (match-beginning 0)
                                            (match-beginning 1) (point))))))))

(defun neomacs-mcp-report--overlay (start end property value)
  "Give the text from START to END the PROPERTY VALUE, until the next redraw."
  (let ((overlay (make-overlay start end)))
    (overlay-put overlay 'neomacs-mcp-review t)
    (overlay-put overlay 'priority 1)   ; Above the refinement of Diff mode.
    (overlay-put overlay property value)))

(defun neomacs-mcp-report--annotate (position text &optional below)
  "Show TEXT after the line at POSITION, or BELOW it."
  (let ((end (neomacs-mcp-line-end position)))
    (neomacs-mcp-report--overlay end (1+ end)
                                 (if below 'after-string 'before-string)
                                 (propertize text 'face 'neomacs-mcp-comment))))

(defun neomacs-mcp-report--strike (start end)
  "Show the lines from START to END as taken back."
  (neomacs-mcp-report--overlay start end 'face 'neomacs-mcp-rejected)
  (goto-char start)
  (while (re-search-forward "^\\+.*\\(?:\n\\+.*\\)*" end t)
    (neomacs-mcp-report--overlay (match-beginning 0) (match-end 0)
                                 'face '(:strike-through t))))

(defun neomacs-mcp-report--decorate-part (start end revision &rest edits)
  "Show the state of EDITS of REVISION, or of its file, from START to END."
  (let* ((all (or edits (neomacs-mcp-revision-edits revision)))
         (count (seq-count #'neomacs-mcp-revision-edit-rejected all))
         (whole (= count (length all))))
    (cond ((or (not edits) (zerop count)))
          (whole (neomacs-mcp-report--strike (1+ (neomacs-mcp-line-end start))
                                             end))
          (t (pcase-dolist (`(,line . ,edit)
                            (neomacs-mcp-report-lines start end edits))
               (when (neomacs-mcp-revision-edit-rejected edit)
                 (neomacs-mcp-report--strike
                  line (1+ (neomacs-mcp-line-end line)))))))
    (when (> count 0)
      (neomacs-mcp-report--annotate
       start (if whole "  taken back" "  partly taken back")))
    (when-let* (((not edits)) (problem (neomacs-mcp-revision-problem revision)))
      (neomacs-mcp-report--annotate start (concat "  not done: " problem)))))

(defun neomacs-mcp-report-decorate ()
  "Show in the current review what is rejected, and the comments that wait."
  (remove-overlays nil nil 'neomacs-mcp-review t)
  (neomacs-mcp-widened
    (neomacs-mcp-report--overlay 1 (neomacs-mcp-line-end 1) 'face 'bold)
    (let ((comments (seq-filter (lambda (note)
                                  (eq (neomacs-mcp-note-kind note) 'comment))
                                (reverse neomacs-mcp-note-queue)))
          (seen nil))
      (dolist (part (neomacs-mcp-report-parts (point-min) (point-max)))
        (apply #'neomacs-mcp-report--decorate-part part)
        (dolist (note comments)
          (pcase-let ((`(,subject . ,offset) (neomacs-mcp-note-subject note)))
            (when (and (eq subject (or (nth 3 part) (nth 2 part)))
                       (not (memq note seen)))
              (push note seen)
              (neomacs-mcp-report--annotate
               (min (+ (car part) offset) (1- (cadr part)))
               (format "    ^ %s\n" (neomacs-mcp-note-words note)) t))))))))

(defun neomacs-mcp-report--note-queue ()
  "Remove from the review the comments that no longer wait."
  (when-let* ((buffer (get-buffer "*MCP review*")))
    (with-current-buffer buffer (neomacs-mcp-report-decorate))))

(add-hook 'neomacs-mcp-note-queue-hook #'neomacs-mcp-report--note-queue)

(provide 'neomacs-mcp-report)
;;; neomacs-mcp-report.el ends here
