;;; neomacs-mcp-org-edit.el --- Change an Org entry  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The actions of `neomacs_org_edit', apart from capture.  Each checks its value
;; first, since Org accepts almost any input without an error.

;;; Code:

(require 'calendar)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-org-change)
(require 'neomacs-mcp-org-clock)
(require 'neomacs-mcp-print)
(require 'org-clock)
(require 'org-refile)

(defun neomacs-mcp-org-edit--todo (keyword)
  "Give the entry at point the state KEYWORD, or none if that is empty."
  (unless (member keyword (cons "" org-todo-keywords-1))
    (neomacs-mcp-fail "%s is no keyword in this file.  Pass one of: %s."
                      (neomacs-mcp-print keyword 80)
                      (string-join org-todo-keywords-1 " ")))
  (unless (equal keyword (or (org-get-todo-state) ""))
    (let* ((blocked t)
           (org-after-todo-state-change-hook
            (cons (lambda () (setq blocked nil))
                  org-after-todo-state-change-hook)))
      (org-todo keyword)
      ;; Called from Lisp, Org refuses with a mere message.
      (when blocked
        (neomacs-mcp-fail
         "Org refused: %s.  Finish that first."
         (car (last (split-string (or (neomacs-mcp-input-messages)
                                      "the entry is blocked")
                                  "\n"))))))))

(defconst neomacs-mcp-org-edit--date-regexp
  (rx-let ((time (seq (or (seq (? (any "01")) digit) (seq "2" (any "0-3")))
                      ":" (any "0-5") digit))
           (span (seq (+ digit) (any "hdwmy"))))
    (rx bos (? "<")
        (group-n 1 (or (seq (group-n 2 (= 4 digit)) "-" (group-n 3 (= 2 digit))
                            "-" (group-n 4 (= 2 digit)))
                       "today" "tomorrow"
                       (seq (any "+-") (or (seq (** 1 4 digit) (any "dwm"))
                                           (seq (** 1 3 digit) "y")))))
        (? " " (+ alpha) (? "."))
        (group-n 5 (? " " time (? "-" time)))
        (group-n 6 (? " " (or "+" "++" ".+") span (? "/" span)) (? " -" span))
        (? ">") eos))
  "Regexp for a date: 1 is the day, 2 to 4 its parts, 5 the time, 6 the rest.")

(defun neomacs-mcp-org-edit--timestamp (date)
  "Return the timestamp for DATE, or fail the call.
Org itself would read an invalid date as today."
  (let* ((parts (and (string-match neomacs-mcp-org-edit--date-regexp date)
                     (mapcar (lambda (group) (match-string group date))
                             '(1 5 6 3 4 2))))
         (day
          (pcase (car parts) ("today" "+0d") ("tomorrow" "+1d") (other other))))
    (unless (and parts (or (not (nth 3 parts))
                           (calendar-date-is-valid-p
                            (mapcar #'string-to-number (nthcdr 3 parts)))))
      (neomacs-mcp-fail "%s is no date.  Pass YYYY-MM-DD, today, tomorrow or \
an offset such as +3d, and after it any of a time (9:00-10:30), a \
repeater (+1w) and a warning (-2d)."
                        (neomacs-mcp-print date 80)))
    (format "<%s%s%s>" (format-time-string "%F %a" (org-read-date nil t day))
            (nth 1 parts) (nth 2 parts))))

(defun neomacs-mcp-org-edit--plan (command date)
  "Have COMMAND give the entry at point DATE, or no date if that is empty."
  (if (equal date "")
      (funcall command '(4))
    (let ((timestamp (neomacs-mcp-org-edit--timestamp (string-trim date))))
      (save-excursion (funcall command nil timestamp))
      ;; Org 9.5 drops a warning that follows a repeater.
      (when-let* (((string-match " -[0-9]+.>" timestamp))
                  (warning (match-string 0 timestamp))
                  ((not (string-suffix-p warning org-last-inserted-timestamp)))
                  ((re-search-forward (if (eq command #'org-deadline)
                                          org-deadline-time-regexp
                                        org-scheduled-time-regexp)
                                      (line-end-position 2) t)))
        (delete-char -1)
        (insert warning)))))

(defun neomacs-mcp-org-edit--tags (value)
  "Give the entry at point the tags in VALUE.
If any has a plus or minus sign, add to and remove from its present tags."
  (let* ((words (split-string value "[ \t,:]+" t))
         (tags (and (seq-some (lambda (word) (memq (aref word 0) '(?+ ?-)))
                              words)
                    (org-get-tags nil t))))
    (dolist (word words)
      (let ((tag (string-trim-left word "[-+]")))
        (unless (string-match-p (concat "\\`" org-tag-re "\\'") tag)
          (neomacs-mcp-fail
           "%s cannot be a tag.  Use letters, digits and _@#%%."
           (neomacs-mcp-print tag 80)))
        (setq tags (if (string-prefix-p "-" word)
                       (remove tag tags)
                     (append tags (list tag))))))
    (org-set-tags (delete-dups tags))))

(defun neomacs-mcp-org-edit--refile (parent target)
  "Move the entry at point under PARENT in the buffer TARGET; return its marker.
If PARENT is empty, it goes to the top level."
  (let ((source (current-buffer))
        (start (point))
        (end (save-excursion (org-end-of-subtree t t)))
        (moved nil))
    (neomacs-mcp-org-in target
      (neomacs-mcp-buffer-check-writable)
      (unless buffer-file-name
        (neomacs-mcp-fail "Org refiles only to files.  Save %s first."
                          (buffer-name)))
      (let ((location (list parent buffer-file-name nil
                            (unless (equal parent "")
                              (neomacs-mcp-org-goto parent))))
            (org-refile-keep nil)
            (org-after-refile-insert-hook
             (cons (lambda () (setq moved (point-marker)))
                   org-after-refile-insert-hook)))
        (when (and (eq source target) (nth 3 location)
                   (<= start (point) (1- end)))
          (neomacs-mcp-fail
           "An entry cannot move into itself.  Pass another parent."))
        (set-buffer source)
        (goto-char start)
        (org-refile nil nil location)))
    moved))

(defun neomacs-mcp-org-edit--priority (value)
  "Give the entry at point the priority VALUE, or none if that is empty."
  (let* ((name (upcase (string-trim value "\\[?#?" "]")))
         (numeric (< org-priority-lowest ?A))
         (names (mapcar (if numeric #'number-to-string #'char-to-string)
                        (number-sequence org-priority-highest
                                         org-priority-lowest))))
    (cond ((equal value "")
           ;; `org-heading-components' misses one of two digits.
           (when (looking-at-p org-priority-regexp) (org-priority 'remove)))
          ((member name names)
           (org-priority (+ org-priority-highest (seq-position names name))))
          (t (neomacs-mcp-fail
              "%s is no priority in this file.  Pass one of: %s."
              (neomacs-mcp-print value 80) (string-join names " "))))))

(defun neomacs-mcp-org-edit--property (name value)
  "Set the property NAME of the entry at point to VALUE, or remove it if empty."
  (cond ((string-match-p "\\`:\\|[[:space:][:cntrl:]]\\|\\(?:\\`\\|:\\)\\'"
                         (or name ""))
         (neomacs-mcp-fail "Pass property: a name without spaces, and with no \
colons around it."))
        ((member (upcase name) (cons "END" org-special-properties))
         (neomacs-mcp-fail "Org reserves the name %s.  Use the action for it."
                           name))
        ((string-match-p "[\n\r]" value)
         (neomacs-mcp-fail "A property's value must be one line."))
        ((equal value "") (org-entry-delete nil name))
        (t (org-entry-put nil name value))))

(defun neomacs-mcp-org-edit--clock-out ()
  "Stop the clock, which must be running at the entry at point."
  (unless (equal org-clock-hd-marker (point-marker))
    (neomacs-mcp-fail
     "The clock runs at another entry.  To stop it, name none."))
  (org-clock-out))

(cl-defun neomacs-mcp-org-edit
    (action value &key buffer heading line property target note save script)
  "Do ACTION with VALUE to the entry at BUFFER, HEADING and LINE, and reply.
PROPERTY is the name of the property to set, and TARGET the buffer to
refile to.  NOTE, SAVE and SCRIPT are as for `neomacs-mcp-org-change'."
  (when (> (length value) 2000)
    (neomacs-mcp-fail "Pass a value of at most 2,000 characters."))
  (when (memq action '(clock_in clock_out))
    (neomacs-mcp-org-clock-mend))
  (when (eq action 'clock_out)
    (unless (org-clocking-p) (neomacs-mcp-fail "No clock is running."))
    (unless (or heading line)
      (neomacs-mcp-org-in (setq buffer (org-clocking-buffer))
        (setq line (neomacs-mcp-line-at org-clock-hd-marker)))))
  (neomacs-mcp-org-call-at-entry
   buffer heading line
   (lambda ()
     (neomacs-mcp-buffer-check-writable)
     (let ((entry (point-marker))
           (target (if target
                       (neomacs-mcp-org-buffer target)
                     (current-buffer)))
           (org-clock-out-hook (cons #'neomacs-mcp-org-clock-note-stop
                                     org-clock-out-hook)))
       (neomacs-mcp-org-change
        (lambda ()
          (pcase action
            ('todo (neomacs-mcp-org-edit--todo value))
            ('schedule (neomacs-mcp-org-edit--plan #'org-schedule value))
            ('deadline (neomacs-mcp-org-edit--plan #'org-deadline value))
            ('tags (neomacs-mcp-org-edit--tags value))
            ('priority (neomacs-mcp-org-edit--priority value))
            ('property (neomacs-mcp-org-edit--property property value))
            ('clock_in (neomacs-mcp-org-clock-in))
            ('clock_out (neomacs-mcp-org-edit--clock-out))
            ('refile (setq entry (neomacs-mcp-org-edit--refile value target))))
          entry)
        note save script)))))

(provide 'neomacs-mcp-org-edit)
;;; neomacs-mcp-org-edit.el ends here
