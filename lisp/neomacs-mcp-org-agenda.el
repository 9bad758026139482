;;; neomacs-mcp-org-agenda.el --- Read the Org agenda  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The agenda, from the functions that fill Org's own.  It needs no window, and
;; an agenda that the person has open keeps its text and its markers.  Org scans
;; every file for every day, so the person's typing gets a turn between days.

;;; Code:

(require 'neomacs-mcp-org)
(require 'org-agenda)

(defconst neomacs-mcp-org-agenda--seconds 40
  "The time after which no more days are started, so that the client still waits.")

(defun neomacs-mcp-org-agenda--call-apart (function)
  "Call FUNCTION in an agenda buffer of its own, and keep Org's state as it is."
  (with-temp-buffer
    (dlet ((org-agenda-buffer (current-buffer))
           (org-agenda-markers nil)
           (org-agenda-restrict nil)
           (org-agenda-current-date nil)
           (org-agenda-contributing-files nil)
           (org-agenda-file-menu-enabled nil)
           (org-agenda-sorting-strategy-selected nil)
           (org-prefix-format-compiled nil)
           (org-todo-keywords-for-agenda nil)
           (org-done-keywords-for-agenda nil)
           (org-todo-keyword-alist-for-agenda nil)
           (org-tag-alist-for-agenda nil)
           (org-tag-groups-alist-for-agenda nil)
           (org-agenda-time-grid nil)
           (org-agenda-prefix-format "%?t %s"))
      (org-compile-prefix-format 'agenda)
      (org-set-sorting-strategy 'agenda)
      (funcall function))))

;;;; Collecting

(defun neomacs-mcp-org-agenda--marker (item)
  "Return the marker of the heading of ITEM, or else of its own line."
  (or (get-text-property 0 'org-hd-marker item) (get-text-property 0 'org-marker item)))

(defun neomacs-mcp-org-agenda--items (buffers day trusted)
  "Return the sorted items of BUFFERS on DAY.
Diary expressions, which are Lisp, count only if the buffers are TRUSTED."
  (let ((date (calendar-gregorian-from-absolute day))
        (types (seq-difference org-agenda-entry-types
                               (and (not org-agenda-include-deadlines)
                                    '(:deadline :deadline*)))))
    (cl-letf (((symbol-function 'org-diary-sexp-entry)
               (if trusted (symbol-function 'org-diary-sexp-entry) #'ignore)))
      (neomacs-mcp-org-agenda--call-apart
       (lambda ()
         (sort (mapcan (lambda (buffer)
                         (apply #'org-agenda-get-day-entries (buffer-file-name buffer)
                                date types))
                       buffers)
               #'org-entries-lessp))))))

(defun neomacs-mcp-org-agenda--collect (buffers count trusted then)
  "Call THEN with the agenda of BUFFERS for COUNT days, or as many as time allows.
That is an alist of day and items.  TRUSTED is as for
`neomacs-mcp-org-agenda--items'."
  (let ((today (org-today))
        (give-up (+ (float-time) neomacs-mcp-org-agenda--seconds))
        (agenda nil))
    (cl-labels ((next ()
                  (unless (seq-every-p #'buffer-live-p buffers)
                    (neomacs-mcp-fail "An agenda file was closed meanwhile.  Try again."))
                  (if (or (= (length agenda) count) (> (float-time) give-up))
                      (funcall then (nreverse agenda))
                    (let ((day (+ today (length agenda))))
                      (push (cons day (neomacs-mcp-org-agenda--items buffers day trusted))
                            agenda))
                    (neomacs-mcp-resume (neomacs-mcp-defer) #'next))))
      (neomacs-mcp-org-agenda--call-apart
       (lambda ()
         (dolist (buffer buffers)       ; Org 9.5 would leave them widened.
           (neomacs-mcp-org-in buffer (org-agenda-prepare-buffers (list buffer))))))
      (next))))

;;;; Reporting

(defun neomacs-mcp-org-agenda--places (items match)
  "Return a table of the file and line for the markers of ITEMS.
With MATCH, it has only those at the headings which that finds."
  (let ((places (make-hash-table :test #'eq)))
    (pcase-dolist (`(,buffer . ,markers)
                   (seq-group-by #'marker-buffer
                                 (mapcar #'neomacs-mcp-org-agenda--marker items)))
      (neomacs-mcp-org-in buffer
        (let ((label (neomacs-mcp-org-label))
              (numbering (neomacs-mcp-org-numbering))
              (found (make-hash-table)))
          (when match
            (neomacs-mcp-org-map (lambda () (puthash (point) t found)) match))
          (dolist (marker (sort markers #'<))
            (goto-char marker)
            (forward-line 0)
            (when (or (not match) (gethash (point) found))
              (puthash marker (format "%s:%d: " label (funcall numbering)) places))))))
    places))

(defun neomacs-mcp-org-agenda--lines (agenda match)
  "Return the lines for AGENDA, an alist of day and items, as filtered by MATCH."
  (cl-loop with places = (neomacs-mcp-org-agenda--places (seq-mapcat #'cdr agenda) match)
           for (day . items) in agenda
           for rows = (cl-loop for item in items
                               when (gethash (neomacs-mcp-org-agenda--marker item) places)
                               collect (concat it (string-clean-whitespace
                                                   (substring-no-properties item))))
           when rows
           nconc (cons (format-time-string "%F %a" (org-time-from-absolute day)) rows)))

(defun neomacs-mcp-org-agenda--text (agenda days match notes)
  "Return NOTES and AGENDA, for which DAYS were asked, as filtered by MATCH."
  (string-join
   (append notes
           (or (neomacs-mcp-org-agenda--lines agenda match)
               (list (format "Nothing in the %d day(s) from today." (length agenda))))
           (and (< (length agenda) days)
                (list (format "[Cut: there was time for %d days. Ask for one buffer.]"
                              (length agenda)))))
   "\n"))

(defun neomacs-mcp-org-agenda (buffer days match)
  "Reply with the agenda for DAYS from today, of the entries that MATCH finds.
It covers BUFFER, or else the agenda files."
  (pcase-let* ((`(,files . ,notes) (neomacs-mcp-org-agenda-files))
               (buffers (delete-dups (mapcar #'neomacs-mcp-org-buffer
                                             (if buffer (list buffer) files))))
               (file (and buffer (buffer-file-name (car buffers)))))
    (cond ((not (or buffers notes))
           (neomacs-mcp-fail "The user has no org-agenda-files.  Pass buffer to get \
the agenda of one file."))
          ((and buffer (not (and file (file-exists-p file))))
           (neomacs-mcp-fail "Org makes an agenda only of files.  Save %s first." buffer)))
    (neomacs-mcp-org-agenda--collect
     buffers days (or (not buffer) (seq-contains-p files file #'file-equal-p))
     (lambda (agenda)
       (neomacs-mcp-org-agenda--text agenda days match (and (not buffer) notes))))))

(provide 'neomacs-mcp-org-agenda)
;;; neomacs-mcp-org-agenda.el ends here
