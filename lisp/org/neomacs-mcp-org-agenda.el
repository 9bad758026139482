;;; neomacs-mcp-org-agenda.el --- Read the Org agenda  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The agenda, from the functions that fill Org's own.  It needs no window, and
;; an agenda that the person has open keeps its text and its markers.  Org scans
;; every file for every day.  It is given a piece of a file at a time, so that
;; the person can type in between.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-slice)
(require 'org-agenda)

(defconst neomacs-mcp-org-agenda--seconds 40
  "The time after which no more is collected, so that the client still waits.")

(defconst neomacs-mcp-org-agenda--piece-chars 20000
  "About how much text Org scans at a time.")

(defun neomacs-mcp-org-agenda--call-apart (function)
  "Call FUNCTION in an agenda buffer of its own, and keep Org's state as it is."
  (with-temp-buffer
    (dlet ((org-agenda-buffer (current-buffer))
           (org-agenda-markers nil)
           (org-agenda-current-date nil)
           (org-agenda-contributing-files nil)
           (org-agenda-sorting-strategy-selected nil)
           (org-prefix-format-compiled nil)
           (org-agenda-time-grid nil)
           (org-agenda-prefix-format "%?t %s"))
      (org-compile-prefix-format 'agenda)
      (org-set-sorting-strategy 'agenda)
      (neomacs-mcp-org-prepare function))))

;;;; Collecting

(defun neomacs-mcp-org-agenda--marker (item)
  "Return the marker of the heading of ITEM, or else of its own line."
  (or (get-text-property 0 'org-hd-marker item) (get-text-property 0 'org-marker item)))

(defun neomacs-mcp-org-agenda--pieces (buffer)
  "Prepare BUFFER, and return its pieces, each a cons of two markers at headings."
  (neomacs-mcp-org-in buffer            ; Org 9.5 would leave it widened.
    (neomacs-mcp-org-prepare (lambda () (org-agenda-prepare-buffers (list buffer))))
    (goto-char (point-min))
    (cl-loop for start = (neomacs-mcp-code-marker) then end
             for end = (progn (goto-char (+ (point) neomacs-mcp-org-agenda--piece-chars))
                              (outline-next-heading)
                              (neomacs-mcp-code-marker))
             collect (cons start end)
             until (eobp))))

(defun neomacs-mcp-org-agenda--items (piece day trusted)
  "Return the items of PIECE on DAY.
Diary expressions, which are Lisp, count only if its buffer is TRUSTED."
  (dlet ((org-agenda-restrict (neomacs-mcp-org-live (marker-buffer (car piece))))
         (org-agenda-restrict-begin (car piece))
         (org-agenda-restrict-end (cdr piece)))
    (cl-letf (((symbol-function 'org-diary-sexp-entry)
               (if trusted (symbol-function 'org-diary-sexp-entry) #'ignore)))
      (apply #'org-agenda-get-day-entries (buffer-file-name org-agenda-restrict)
             (calendar-gregorian-from-absolute day)
             (seq-difference org-agenda-entry-types
                             (and (not org-agenda-include-deadlines)
                                  '(:deadline :deadline*)))))))

(defun neomacs-mcp-org-agenda--collect (pieces count trusted then)
  "Call THEN with the agenda of PIECES for COUNT days, or as many as time allows.
That is an alist of day and sorted items.  TRUSTED is as for
`neomacs-mcp-org-agenda--items'."
  (let ((today (org-today)) (agenda nil) (items nil))
    (neomacs-mcp-slice-each
     (lambda (piece)
       (neomacs-mcp-org-agenda--call-apart
        (lambda ()
          (let ((day (+ today (length agenda))))
            (if piece
                (push (neomacs-mcp-org-agenda--items piece day trusted) items)
              (push (cons day (sort (apply #'nconc (nreverse items)) #'org-entries-lessp))
                    agenda)
              (setq items nil))))))
     (cl-loop repeat count append pieces collect nil) ; Which ends a day.
     (lambda (_left) (funcall then (nreverse agenda)))
     neomacs-mcp-org-agenda--seconds)))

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
              (found (make-hash-table)))
          (dolist (start (and match (neomacs-mcp-org-matches match)))
            (puthash start t found))
          (neomacs-mcp-code-map-positions
           (lambda (marker line _column)
             (when (or (not match) (gethash (point) found))
               (puthash marker (format "%s:%d: " label line) places)))
           (cl-pairlis markers markers)))))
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

(defun neomacs-mcp-org-agenda--report (files days match trusted notes)
  "Reply with NOTES and the agenda of FILES for DAYS, as filtered by MATCH.
TRUSTED is as for `neomacs-mcp-org-agenda--items'."
  (let ((buffers nil) (pieces nil))
    (neomacs-mcp-code-each-file
     (lambda (file)
       (let ((buffer (neomacs-mcp-org-buffer file)))
         (unless (memq buffer buffers)  ; A file may be listed twice.
           (push buffer buffers)
           (cl-callf nconc pieces (neomacs-mcp-org-agenda--pieces buffer)))))
     files
     (lambda ()
       (neomacs-mcp-org-agenda--collect
        pieces days trusted
        (lambda (agenda) (neomacs-mcp-org-agenda--text agenda days match notes)))))))

(defun neomacs-mcp-org-agenda (buffer days match)
  "Reply with the agenda for DAYS from today, of the entries that MATCH finds.
It covers BUFFER, or else the agenda files."
  (neomacs-mcp-org-check-match match)
  (pcase-let ((`(,files . ,notes) (neomacs-mcp-org-agenda-files)))
    (cond (buffer
           (let* ((own (neomacs-mcp-org-buffer buffer))
                  (file (buffer-file-name own)))
             (unless (and file (file-exists-p file))
               (neomacs-mcp-fail "Org makes an agenda only of files.  Save %s first." buffer))
             (neomacs-mcp-org-agenda--report
              (list own) days match (seq-contains-p files file #'file-equal-p) nil)))
          ((or files notes) (neomacs-mcp-org-agenda--report files days match t notes))
          (t (neomacs-mcp-fail "The user has no org-agenda-files.  Pass buffer to get \
the agenda of one file.")))))

(provide 'neomacs-mcp-org-agenda)
;;; neomacs-mcp-org-agenda.el ends here
