;;; neomacs-mcp-org-agenda.el --- Read the Org agenda  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Makes the agenda with the functions that fill Org's own, but without a
;; window, and without touching an agenda that the user has open.  Org scans
;; every file once for each day.  It is given a piece of a file at a time, so
;; that the user can type in between.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-org-match)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-slice)
(require 'org-agenda)

(defconst neomacs-mcp-org-agenda--piece-chars 3000
  "About how much text Org scans at a time.")

(defun neomacs-mcp-org-agenda-call-sparing-keywords (function)
  "Call FUNCTION, and leave the user's agenda its keywords and tags."
  (dlet ((org-agenda-file-menu-enabled nil)
         (org-todo-keywords-for-agenda nil) (org-done-keywords-for-agenda nil)
         (org-todo-keyword-alist-for-agenda nil)
         (org-tag-alist-for-agenda nil) (org-tag-groups-alist-for-agenda nil))
    ;; Org 9.5 would ask about a file that is not saved yet.
    (cl-letf (((symbol-function 'org-check-agenda-file) #'ignore))
      (funcall function))))

(defun neomacs-mcp-org-agenda--call-apart (function)
  "Call FUNCTION with a temporary agenda buffer and Org's agenda state bound."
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
      (neomacs-mcp-org-agenda-call-sparing-keywords function))))

;;;; Collecting

(defun neomacs-mcp-org-agenda--marker (item)
  "Return the marker of the heading of ITEM, or else of its own line."
  (or (get-text-property 0 'org-hd-marker item)
      (get-text-property 0 'org-marker item)))

(defun neomacs-mcp-org-agenda--pieces (buffer)
  "Return BUFFER in pieces, each a cons of two markers at headings."
  ;; Only then does Org 9.5 skip archived and commented trees.
  (when (version< (org-version) "9.6")
    (neomacs-mcp-org-in buffer
      (neomacs-mcp-org-agenda-call-sparing-keywords
       (lambda () (org-agenda-prepare-buffers (list buffer))))))
  (neomacs-mcp-org-in buffer
    (goto-char (point-min))
    (cl-loop for start = (neomacs-mcp-code-marker) then end
             for end = (progn (goto-char
                               (+ (point) neomacs-mcp-org-agenda--piece-chars))
                              (outline-next-heading)
                              (neomacs-mcp-code-marker))
             collect (cons start end)
             until (eobp))))

(defun neomacs-mcp-org-agenda--items (piece day trusted)
  "Return the items of PIECE on DAY.
Diary expressions, which are Lisp, count only if its buffer is TRUSTED."
  (dlet ((org-agenda-restrict
          (neomacs-mcp-org-live (marker-buffer (car piece))))
         (org-agenda-restrict-begin (car piece))
         (org-agenda-restrict-end (cdr piece)))
    (cl-letf (((symbol-function 'org-diary-sexp-entry)
               (if trusted (symbol-function 'org-diary-sexp-entry) #'ignore)))
      (apply #'org-agenda-get-day-entries (buffer-file-name org-agenda-restrict)
             (calendar-gregorian-from-absolute day)
             (seq-difference org-agenda-entry-types
                             (and (not org-agenda-include-deadlines)
                                  '(:deadline :deadline*)))))))

(defun neomacs-mcp-org-agenda--filter (match)
  "Return a function that tells whether an agenda item satisfies MATCH."
  (let ((predicates nil))
    (lambda (item)
      (let ((marker (neomacs-mcp-org-agenda--marker item)))
        (or (not match)
            (neomacs-mcp-org-in (marker-buffer marker)
              (goto-char marker)
              (and (org-at-heading-p)
                   (funcall (or (alist-get (current-buffer) predicates)
                                (setf (alist-get (current-buffer) predicates)
                                      (neomacs-mcp-org-match-predicate match)))
                            (org-get-tags)))))))))

(defun neomacs-mcp-org-agenda--collect (pieces days match trusted notes)
  "Reply with NOTES and the agenda of PIECES for DAYS, as filtered by MATCH.
TRUSTED is as for `neomacs-mcp-org-agenda--items'."
  (let ((today (org-today)) (done 0) (items nil) (rows nil)
        (wanted-p (neomacs-mcp-org-agenda--filter match)))
    (neomacs-mcp-slice-each
     (lambda (piece)
       (neomacs-mcp-org-agenda--call-apart
        (lambda ()
          (if piece
              (push (seq-filter wanted-p (neomacs-mcp-org-agenda--items
                                          piece (+ today done) trusted))
                    items)
            (when-let* ((found (apply #'nconc (nreverse items))))
              (push (cons (format-time-string
                           "%F %a" (org-time-from-absolute (+ today done)))
                          (neomacs-mcp-org-agenda-rows
                           (sort found #'org-entries-lessp)))
                    rows))
            (setq items nil done (1+ done))))))
     (cl-loop repeat days append pieces collect nil) ; A nil ends each day.
     (lambda (_left)
       (when (zerop done)
         (neomacs-mcp-fail "Time ran out before Org had scanned all files for \
today.  Ask for one buffer, or for headings with a match."))
       (string-join
        (append notes
                (or (apply #'nconc (nreverse rows))
                    (list (format "Nothing in the %s from today."
                                  (neomacs-mcp-print-count done "day"))))
                (and (< done days)
                     (list (format
                            "[Cut: there was time for %s. Ask for one buffer.]"
                            (neomacs-mcp-print-count done "day")))))
        "\n")))))

;;;; Reporting

(defun neomacs-mcp-org-agenda-rows (items)
  "Return ITEMS, which are lines of an agenda, each after its file and line."
  (let ((places (make-hash-table :test #'eq))
        (markers (remq nil (mapcar #'neomacs-mcp-org-agenda--marker items))))
    (pcase-dolist (`(,buffer . ,markers) (seq-group-by #'marker-buffer markers))
      (neomacs-mcp-org-in buffer
        (let ((label (neomacs-mcp-org-label)))
          (neomacs-mcp-code-map-positions
           (lambda (marker line _column)
             (puthash marker (format "%s:%d: " label line) places))
           (cl-pairlis markers markers)))))
    (mapcar (lambda (item)
              (concat (gethash (neomacs-mcp-org-agenda--marker item) places)
                      (string-clean-whitespace (substring-no-properties item))))
            items)))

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
       (neomacs-mcp-org-agenda--collect pieces days match trusted notes)))))

(defun neomacs-mcp-org-agenda (buffer days match)
  "Reply with the agenda for DAYS from today, of the entries that MATCH finds.
It covers BUFFER, or else the agenda files."
  (neomacs-mcp-org-match-check match)
  (pcase-let ((`(,files . ,notes) (neomacs-mcp-org-agenda-files)))
    (cond (buffer
           (let* ((own (neomacs-mcp-org-buffer buffer))
                  (file (buffer-file-name own)))
             (unless (and file (file-exists-p file))
               (neomacs-mcp-fail
                "Org makes an agenda only of files.  Save %s first." buffer))
             (neomacs-mcp-org-agenda--report
              (list own) days match
              (seq-contains-p files file #'file-equal-p) nil)))
          ((or files notes)
           (neomacs-mcp-org-agenda--report files days match t notes))
          (t (neomacs-mcp-fail "The user has no org-agenda-files.  Pass buffer \
to get the agenda of one file.")))))

(provide 'neomacs-mcp-org-agenda)
;;; neomacs-mcp-org-agenda.el ends here
