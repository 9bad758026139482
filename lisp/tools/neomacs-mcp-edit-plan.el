;;; neomacs-mcp-edit-plan.el --- Work out what edits would do  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns the edits of one buffer into hunks without touching the buffer, so an
;; edit that misses leaves its tick, overlays and undo list as they were.
;;
;; An edit is a plist of the tool's arguments, and its `:number' in the call.
;; Edits with a `:line' come first and all at once, so their numbers are those
;; that the agent read.  Each of the others sees what those before it have left,
;; and scans the whole text to prove that it matches once.  So they are made in
;; a draft, and many of them in a large buffer take several slices of time.  So
;; does one edit with very many matches.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-line-ends)
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-undo-list)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-edit-plan--shown-places 10
  "How many places of an ambiguous edit are named.")

(defconst neomacs-mcp-edit-plan--max-new-chars (* 128 1024 1024)
  "The most characters that all replacements of one edit may have.")

(defconst neomacs-mcp-edit-plan--max-matches 500000
  "The most matches that one edit may replace.")

(defconst neomacs-mcp-edit-plan--max-by-text 10000
  "The most edits without a line that one call may make in a buffer.")

(defconst neomacs-mcp-edit-plan--batch 250
  "How many matches are taken in one step, if an edit has very many.")

(defun neomacs-mcp-edit-plan--fail (edit template &rest objects)
  "Fail the call, because of what TEMPLATE and OBJECTS say about EDIT."
  (neomacs-mcp-fail "Nothing was changed.  Edit %d, in %s: %s"
                    (plist-get edit :number)
                    (plist-get edit :buffer) (apply #'format template objects)))

;;;; Checking

(defun neomacs-mcp-edit-plan--check-arguments (edit)
  "Fail the call unless the arguments of EDIT go together."
  (cl-destructuring-bind (&key old line end-line all regexp expected-tick
                               &allow-other-keys)
      edit
    (when-let* ((fault
                 (cond ((and end-line (not line)) "end_line needs line.")
                       ((and end-line (< end-line (if old line (1- line))))
                        "end_line is before line.")
                       ((and (or all regexp) (not old))
                        "all and regexp need old.")
                       ((and regexp (neomacs-mcp-match-foreign-digit-p old))
                        (concat "old has \\d.  "
                                neomacs-mcp-match-dialect-hint))
                       ((and line (not old) (not expected-tick))
                        "an edit by line needs old, or expected_tick from a \
read."))))
      (neomacs-mcp-edit-plan--fail edit "%s" fault))
    (when (and expected-tick
               (not (neomacs-mcp-buffer-tick-current-p expected-tick)))
      (neomacs-mcp-edit-plan--fail edit "it is stale: the text has changed \
since tick %d, and is at tick %d.  Read it again, or pass old, which needs no \
tick."
                                   expected-tick (neomacs-mcp-buffer-tick)))))

(defun neomacs-mcp-edit-plan--check-encoding (edit)
  "Fail the call unless this buffer and its file can hold the text of EDIT."
  (let* ((new (plist-get edit :new))
         (type (and buffer-file-name
                    (coding-system-type buffer-file-coding-system)))
         (coding
          (cond ((or (not enable-multibyte-characters) (eq type 'raw-text))
                 'us-ascii)
                ((not (memq type '(nil undecided))) buffer-file-coding-system)))
         (index (and coding (unencodable-char-position
                             0 (length new) coding nil new))))
    (when index
      (neomacs-mcp-edit-plan--fail edit "its encoding, %s, cannot hold \
%c (U+%04X).  Write that another way, or ask the user to change the encoding."
                                   buffer-file-coding-system (aref new index)
                                   (aref new index)))))

(defun neomacs-mcp-edit-plan--normalize (mixed edit)
  "Return EDIT with an empty `:old' left out, and the buffer's own line ends.
If those are MIXED, and EDIT matches no CR of its own, it gets `:mixed'."
  (let ((edit (copy-sequence edit)))
    (when (and mixed (not (string-search "\r" (or (plist-get edit :old) ""))))
      (setf (plist-get edit :mixed) t))
    (when (equal (plist-get edit :old) "")
      (setf (plist-get edit :old) nil)
      (when (and (plist-get edit :line) (not (plist-get edit :end-line)))
        (setf (plist-get edit :end-line) (1- (plist-get edit :line)))))
    ;; Emacs adds the carriage returns of such a file when it saves.
    (when (eql (coding-system-eol-type buffer-file-coding-system) 1)
      (dolist (key '(:old :new))
        (when (plist-get edit key)
          (setf (plist-get edit key)
                (string-replace "\r\n" "\n" (plist-get edit key))))))
    edit))

;;;; Lines

(defun neomacs-mcp-edit-plan--locate (edit)
  "Return EDIT, with the present lines of its `:bounds' if it has any.
Those are two markers, since the user may type until the edit is made."
  (pcase (mapcar #'marker-position (plist-get edit :bounds))
    ('nil edit)
    ((and `(,start ,end) (guard (and start (< start end))))
     `(:line ,(neomacs-mcp-line-at start) :end-line ,(neomacs-mcp-line-at end)
             ,@edit))
    (_ (neomacs-mcp-edit-plan--fail
        edit "it is stale: the definition is gone.  Read the text again."))))

(defun neomacs-mcp-edit-plan--find-lines (edits)
  "Return a table of where the lines that EDITS name start, if they exist.
One pass finds them all.  The line after the last starts at the end."
  (let ((lines (mapcan (lambda (edit)
                         (when-let* ((line (plist-get edit :line)))
                           (list line
                                 (1+ (or (plist-get edit :end-line) line)))))
                       edits))
        (table (make-hash-table)))
    (goto-char (point-min))
    (cl-loop for at = 1 then line
             for line in (sort lines #'<)
             while (or (= line at)
                       (zerop (neomacs-mcp-line-forward (- line at))))
             do (puthash line (point) table))
    table))

(defun neomacs-mcp-edit-plan--range (edit starts)
  "Return a list of where the lines of EDIT start and end, by the table STARTS."
  (let* ((line (plist-get edit :line))
         (last (or (plist-get edit :end-line) line))
         (start (gethash line starts))
         (end (or (gethash (1+ last) starts)
                  ;; The empty line after a final newline counts.
                  (and (= last line) start
                       (memq (char-before start) '(nil ?\n)) start))))
    (unless end
      (neomacs-mcp-edit-plan--fail
       edit "there is no line %d: the text has %d.  Read it again."
       (max line last) (neomacs-mcp-line-count)))
    (list start end)))

(defun neomacs-mcp-edit-plan--as-lines (new start end)
  "Return NEW as whole lines, to stand from START to END."
  (cond ((equal new "") new)
        ((not (memq (char-before start) '(nil ?\n))) (concat "\n" new))
        ((or (string-suffix-p "\n" new)
             (and (< start end) (not (eq (char-before end) ?\n))))
         new)
        (t (concat new "\n"))))

;;;; Matching

(defun neomacs-mcp-edit-plan--places (matches)
  "Return the lines and columns of the first few MATCHES, as text."
  (concat
   (mapconcat (lambda (match) (neomacs-mcp-line-and-column (car match)))
              (seq-take matches neomacs-mcp-edit-plan--shown-places) ", ")
   (and (nthcdr neomacs-mcp-edit-plan--shown-places matches) " and more")))

(defun neomacs-mcp-edit-plan--check-count (edit count)
  "Fail the call if COUNT matches are too many for EDIT."
  (when (or (> count neomacs-mcp-edit-plan--max-matches)
            (> (* count (length (plist-get edit :new)))
               neomacs-mcp-edit-plan--max-new-chars))
    (neomacs-mcp-edit-plan--fail edit "it is past the limit of 500,000 \
matches, or of 128 MiB of new text.  Match less.")))

(defun neomacs-mcp-edit-plan--search (edit beginning end &optional most)
  "Return the matches for EDIT from BEGINNING to END, up to MOST plus one."
  (cl-destructuring-bind (&key old new all regexp mixed ignore-case
                               &allow-other-keys)
      edit
    (when-let* ((either (and mixed (not regexp)
                             (neomacs-mcp-line-ends-regexp old))))
      (setq old either new (string-replace "\\" "\\\\" new) regexp t))
    (let* ((most (min (cond (most)
                            (all neomacs-mcp-edit-plan--max-matches)
                            (t neomacs-mcp-edit-plan--shown-places))
                      (/ neomacs-mcp-edit-plan--max-new-chars
                         (max 1 (length (plist-get edit :new))))))
           (matches (condition-case err
                        (neomacs-mcp-match-all
                         old new regexp (not (or all regexp))
                         beginning end (1+ most) ignore-case)
                      (error (neomacs-mcp-edit-plan--fail
                              edit "%s.  old is an Emacs regexp, and new may \
use \\1, \\& and \\\\." (error-message-string err))))))
      (when all (neomacs-mcp-edit-plan--check-count edit (length matches)))
      matches)))

(defun neomacs-mcp-edit-plan--refuse-miss (edit)
  "Fail the call, because the old text of EDIT is not where it says."
  (let ((elsewhere (and (plist-get edit :line)
                        (neomacs-mcp-edit-plan--search
                         edit (point-min) (point-max)))))
    (if elsewhere
        (neomacs-mcp-edit-plan--fail edit "it is stale: old is not at line %d, \
but at %s.  Read the text again."
                                     (plist-get edit :line)
                                     (neomacs-mcp-edit-plan--places elsewhere))
      (neomacs-mcp-edit-plan--fail
       edit "old was not found; case and white space count.  %s"
       (cond ((plist-get edit :regexp) neomacs-mcp-match-dialect-hint)
             ((string-search neomacs-mcp-redact-placeholder
                             (plist-get edit :old))
              (format "%s only stands for a secret.  Match the text around it."
                      neomacs-mcp-redact-placeholder))
             ((neomacs-mcp-match-nearest (plist-get edit :old)))
             (t "Read the text again."))))))

(defun neomacs-mcp-edit-plan--matches (edit start end)
  "Return the matches that EDIT replaces.  They begin from START to END."
  (let* ((old (plist-get edit :old))
         ;; Text of several lines may go on past the one line that names it.
         (bound (if (or (plist-get edit :end-line) (plist-get edit :regexp))
                    end
                  (min (point-max) (+ end (* 2 (length old))))))
         (matches (seq-filter
                   (lambda (match) (or (< (car match) end) (= end (point-max))))
                   (neomacs-mcp-edit-plan--search edit start bound))))
    (cond ((not matches) (neomacs-mcp-edit-plan--refuse-miss edit))
          ((and (cdr matches) (not (plist-get edit :all)))
           (neomacs-mcp-edit-plan--fail edit "old is ambiguous: it is at %s.  \
Add text around it, or pass line or all."
                                        (neomacs-mcp-edit-plan--places
                                         matches)))
          (t matches))))

;;;; Planning

(defun neomacs-mcp-edit-plan--adapt (edit replacements)
  "Return the REPLACEMENTS of EDIT, with the buffer's line ends."
  (if (plist-get edit :mixed)
      (mapcar #'neomacs-mcp-line-ends-keep replacements)
    replacements))

(defun neomacs-mcp-edit-plan--replacements (edit start end)
  "Return what EDIT replaces from START to END, like `neomacs-mcp-match-all'."
  (let ((new (plist-get edit :new)))
    (neomacs-mcp-edit-plan--adapt
     edit
     (cond ((plist-get edit :old)
            (neomacs-mcp-edit-plan--matches edit start end))
           ((plist-get edit :line)
            `((,start ,end ,(neomacs-mcp-edit-plan--as-lines new start end))))
           (t `((,end ,end ,new)))))))

(defun neomacs-mcp-edit-plan--by-line (edits)
  "Return the hunks for all EDITS, each of which names lines."
  (let* ((starts (neomacs-mcp-edit-plan--find-lines edits))
         (found (mapcan (lambda (edit)
                          (mapcar (lambda (replacement) (cons edit replacement))
                                  (apply
                                   #'neomacs-mcp-edit-plan--replacements edit
                                   (neomacs-mcp-edit-plan--range edit starts))))
                        edits))
         ;; By the middle, so that an insertion precedes what starts there.
         (sorted (seq-sort-by (lambda (item) (+ (nth 1 item) (nth 2 item)))
                              #'< found)))
    (cl-loop for ((earlier _ end) (later start)) on sorted
             when (and later (< start end))
             do (neomacs-mcp-edit-plan--fail
                 later "it overlaps edit %d.  Make the two one."
                 (plist-get earlier :number)))
    (neomacs-mcp-hunk-from-replacements (mapcar #'cdr sorted))))

(defun neomacs-mcp-edit-plan--by-text (edit)
  "Return the hunks for EDIT, which names no line."
  (neomacs-mcp-hunk-from-replacements
   (neomacs-mcp-edit-plan--replacements edit (point-min) (point-max))))

;;;; Working in slices

(cl-defstruct (neomacs-mcp-edit-plan--work
               (:constructor neomacs-mcp-edit-plan--make-work)
               (:copier nil) (:conc-name neomacs-mcp-edit-plan--))
  "The planning for BUFFER, which had TICK and SIZE when that began."
  (buffer (current-buffer)) (tick (buffer-chars-modified-tick))
  (size (buffer-size))
  (tail t :documentation "Its undo list then, if the user may type meanwhile.")
  (ready nil :documentation "The hunks, unless they are made in the draft.")
  (draft nil :documentation "The copy of its text in which edits are made.")
  (left nil :documentation "The edits that are still to be made there.")
  (from nil :documentation "Where matching goes on for the first of those.")
  (count 0 :documentation "How many matches that has had.")
  (found nil :documentation "Their hunks, last first."))

(defun neomacs-mcp-edit-plan--massive-p (edit)
  "Return non-nil if EDIT has so many matches that it needs several slices."
  (let ((most (* 4 neomacs-mcp-edit-plan--batch)))
    (and (plist-get edit :all)
         (nthcdr most
                 (neomacs-mcp-edit-plan--search edit 1 (point-max) most)))))

(defun neomacs-mcp-edit-plan--copy (hunks)
  "Return a copy of the current buffer, for this call, with HUNKS applied."
  (let ((text (neomacs-mcp-whole-text))
        (syntax (syntax-table))
        (open (neomacs-mcp-privacy-open-p))
        (draft (generate-new-buffer " *neomacs-mcp-draft*" t)))
    (neomacs-mcp-at-end (lambda (_outcome) (kill-buffer draft)))
    (with-current-buffer draft
      (set-buffer-multibyte (multibyte-string-p text))
      (set-syntax-table syntax)
      (setq neomacs-mcp-privacy-original open)
      (insert text)
      (setq-local buffer-undo-list nil undo-limit most-positive-fixnum
                  undo-strong-limit most-positive-fixnum undo-outer-limit nil)
      (neomacs-mcp-hunk-apply hunks))
    draft))

(defun neomacs-mcp-edit-plan--begin (edits)
  "Return the work for EDITS in the current, widened buffer."
  (let* ((edits (mapcar (apply-partially #'neomacs-mcp-edit-plan--normalize
                                         (neomacs-mcp-line-ends-mixed-p))
                        (mapcar #'neomacs-mcp-edit-plan--locate edits)))
         (by-line-p (lambda (edit) (plist-get edit :line)))
         (by-text (seq-remove by-line-p edits)))
    (when-let* ((excess (nth neomacs-mcp-edit-plan--max-by-text by-text)))
      (neomacs-mcp-edit-plan--fail
       excess "it is past the limit of 10,000 edits without line."))
    (mapc #'neomacs-mcp-edit-plan--check-arguments edits)
    (mapc #'neomacs-mcp-edit-plan--check-encoding edits)
    (let ((hunks (neomacs-mcp-edit-plan--by-line (seq-filter by-line-p edits))))
      (if (and by-text (or hunks (cdr by-text)
                           (neomacs-mcp-edit-plan--massive-p (car by-text))))
          (neomacs-mcp-edit-plan--make-work
           :draft (neomacs-mcp-edit-plan--copy hunks) :left by-text)
        (neomacs-mcp-edit-plan--make-work
         :ready (if by-text
                    (neomacs-mcp-edit-plan--by-text (car by-text))
                  hunks))))))

(defun neomacs-mcp-edit-plan--match-batch (work edit)
  "Find the next matches of EDIT for WORK.  After the last, make them all."
  (cl-symbol-macrolet ((from (neomacs-mcp-edit-plan--from work))
                       (count (neomacs-mcp-edit-plan--count work))
                       (found (neomacs-mcp-edit-plan--found work)))
    (let* ((size neomacs-mcp-edit-plan--batch)
           (matches (neomacs-mcp-edit-plan--search
                     edit (or from 1) (point-max) size))
           (batch (neomacs-mcp-edit-plan--adapt edit (seq-take matches size))))
      (neomacs-mcp-edit-plan--check-count edit (cl-incf count (length batch)))
      (setq from (car (nth size matches))
            found (nconc (nreverse (neomacs-mcp-hunk-from-replacements
                                    batch (length found)))
                         found)))
    (unless from
      (pop (neomacs-mcp-edit-plan--left work))
      (if (or buffer-undo-list (neomacs-mcp-edit-plan--left work))
          (neomacs-mcp-hunk-apply (nreverse found))
        (setf (neomacs-mcp-edit-plan--ready work) (nreverse found)))
      (setq count 0 found nil))))

(defun neomacs-mcp-edit-plan--advance (works)
  "Go on with the next edit of WORKS.  Return non-nil if some are left."
  (when-let* ((work (seq-find #'neomacs-mcp-edit-plan--left works)))
    (with-current-buffer (neomacs-mcp-edit-plan--draft work)
      (let ((edit (car (neomacs-mcp-edit-plan--left work))))
        (if (or (neomacs-mcp-edit-plan--from work)
                (neomacs-mcp-edit-plan--massive-p edit))
            (neomacs-mcp-edit-plan--match-batch work edit)
          (pop (neomacs-mcp-edit-plan--left work))
          (neomacs-mcp-hunk-apply (neomacs-mcp-edit-plan--by-text edit)))))
    (seq-some #'neomacs-mcp-edit-plan--left works)))

(defun neomacs-mcp-edit-plan--finish (work)
  "Return (BUFFER . HUNKS) for WORK.
The hunks are shifted past any text typed since it was planned.  Return nil
if that cannot be done."
  (let ((buffer (neomacs-mcp-edit-plan--buffer work))
        (size (neomacs-mcp-edit-plan--size work))
        (hunks (neomacs-mcp-edit-plan--ready work)))
    (unless (buffer-live-p buffer)
      (neomacs-mcp-fail "Nothing was changed: a buffer was killed while the \
edits were being matched."))
    (when (and (neomacs-mcp-edit-plan--draft work) (not hunks))
      (with-current-buffer (neomacs-mcp-edit-plan--draft work)
        (setq hunks (neomacs-mcp-hunk-invert
                     (neomacs-mcp-undo-list-hunks-back-to nil size)))))
    (when (/= (buffer-chars-modified-tick buffer)
              (neomacs-mcp-edit-plan--tick work))
      (with-current-buffer buffer
        (setq hunks (neomacs-mcp-undo-list-carry-hunks
                     hunks (neomacs-mcp-edit-plan--tail work) size))))
    (and (listp hunks) (cons buffer hunks))))

(defun neomacs-mcp-edit-plan--long-p (work)
  "Return non-nil if the user's keys should get a turn before WORK is applied."
  (or (neomacs-mcp-edit-plan--left work)
      (neomacs-mcp-hunk-many-p (neomacs-mcp-edit-plan--ready work))))

(defun neomacs-mcp-edit-plan-edits (groups then &optional retries)
  "Return the value of THEN for the plans of GROUPS, or defer the call to that.
GROUPS is an alist of buffers and their edits, and the plans are an
alist of those buffers and hunks.  If the user types in the way, planning
starts again.  RETRIES counts that: after two, keys wait for the plans."
  (let* ((works (mapcar (pcase-lambda (`(,buffer . ,edits))
                          (with-current-buffer buffer
                            (neomacs-mcp-widened
                              (neomacs-mcp-edit-plan--begin edits))))
                        groups))
         (long (and (not (eql retries 2))
                    (seq-some #'neomacs-mcp-edit-plan--long-p works))))
    (if (not long)
        (while (neomacs-mcp-edit-plan--advance works))
      (dolist (work works)
        (with-current-buffer (neomacs-mcp-edit-plan--buffer work)
          (neomacs-mcp-undo-list-boundary)
          (setf (neomacs-mcp-edit-plan--tail work)
                (neomacs-mcp-undo-list-newest-entry)))))
    (neomacs-mcp-slice-while
     (lambda ()                         ; One more step lets a waiting key in.
       (or (neomacs-mcp-edit-plan--advance works) (cl-shiftf long nil)))
     (lambda (unfinished)
       (when unfinished
         (neomacs-mcp-fail "Nothing was changed: the edits took too long to \
match.  Pass line with each, or make fewer in one call."))
       (let ((plans (mapcar #'neomacs-mcp-edit-plan--finish works)))
         (if (memq nil plans)
             (neomacs-mcp-edit-plan-edits groups then (1+ (or retries 0)))
           (funcall then plans)))))))

(provide 'neomacs-mcp-edit-plan)
;;; neomacs-mcp-edit-plan.el ends here
