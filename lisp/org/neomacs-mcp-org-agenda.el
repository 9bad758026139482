;;; neomacs-mcp-org-agenda.el --- Read the Org agenda  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Makes the agenda with the functions that fill Org's own, but without a
;; window, and without touching an agenda that the user has open.  Org scans
;; every file once for each day.  It is given a piece of a file at a time, so
;; that the user can type in between.

;;; Code:

(require 'avl-tree)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-org-match)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-slice)
(require 'org-agenda)

(defconst neomacs-mcp-org-agenda--piece-chars 4000
  "About how much text Org scans at a time, unless keys have to wait.")

(defconst neomacs-mcp-org-agenda--patience 0.007
  "The CPU time after which a key interrupts the scan of several entries.
By the clock, a busy machine would make the pieces needlessly small.")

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

(defun neomacs-mcp-org-agenda--prepare (buffer)
  "Have Org 9.5 note the archived and commented trees of BUFFER, to skip them."
  (when (version< (org-version) "9.6")
    (neomacs-mcp-org-in buffer
      (neomacs-mcp-org-agenda-call-sparing-keywords
       (lambda () (org-agenda-prepare-buffers (list buffer)))))))

(defun neomacs-mcp-org-agenda--items (start end day trusted)
  "Return the items on DAY from START to END in the current buffer.
Diary expressions, which are Lisp, count only if the buffer is TRUSTED."
  (dlet ((org-agenda-restrict (current-buffer))
         (org-agenda-restrict-begin start)
         (org-agenda-restrict-end end))
    (cl-letf (((symbol-function 'org-diary-sexp-entry)
               (if trusted (symbol-function 'org-diary-sexp-entry) #'ignore)))
      (apply #'org-agenda-get-day-entries buffer-file-name
             (calendar-gregorian-from-absolute day)
             (seq-difference org-agenda-entry-types
                             (and (not org-agenda-include-deadlines)
                                  '(:deadline :deadline*)))))))

(defun neomacs-mcp-org-agenda--scanner (trusted)
  "Return a function that gives a day's items in the piece after a marker.
It takes the day and the marker, and moves that past the piece.  If a key
has to wait it returns nil instead, and makes the next piece smaller.
TRUSTED is as for `neomacs-mcp-org-agenda--items'."
  (let ((chars neomacs-mcp-org-agenda--piece-chars))
    (lambda (day from)
      (neomacs-mcp-org-in (marker-buffer from)
        (goto-char (+ from chars))
        (outline-next-heading)
        (let ((end (point))
              (limit (time-add (get-internal-run-time)
                               neomacs-mcp-org-agenda--patience)))
          (catch 'neomacs-mcp-org-agenda--interrupt
            (dlet ((org-agenda-skip-function
                    (lambda ()
                      (when (and (> chars 1)
                                 (time-less-p limit (get-internal-run-time))
                                 (neomacs-mcp-scheduler-typing-p))
                        (setq chars (max 1 (/ (min chars (- end from)) 2)))
                        (throw 'neomacs-mcp-org-agenda--interrupt nil)))))
              (prog1 (neomacs-mcp-org-agenda--items from end day trusted)
                (set-marker from end)
                (when (time-less-p (get-internal-run-time) limit)
                  (setq chars (min (+ chars (/ chars 4) 20)
                                   neomacs-mcp-org-agenda--piece-chars)))))))))))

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

(defun neomacs-mcp-org-agenda--make-tree ()
  "Return a tree that keeps entries in Org's order, or else in that of arrival.
An entry is (NUMBER ITEM . ROW).  `sort' would do all the work at once."
  (let ((last nil) (before nil))
    (avl-tree-create
     (lambda (a b)
       (let ((pair (if (> (car a) (car b)) (cons a b) (cons b a))))
         ;; The tree asks both ways, and Org is slow to answer.
         (unless (and (eq (car pair) (car last)) (eq (cdr pair) (cdr last)))
           (setq last pair
                 before (org-entries-lessp (cadar pair) (caddr pair))))
         (if (eq a (car pair)) before (not before)))))))

(defun neomacs-mcp-org-agenda--collect (buffers days match trusted notes)
  "Reply with NOTES and the agenda of BUFFERS for DAYS, as filtered by MATCH.
TRUSTED is as for `neomacs-mcp-org-agenda--items'."
  (let* ((today (org-today)) (done 0) (count 0) (rows nil) (markers nil)
         (left buffers)
         (from (neomacs-mcp-code-marker))
         (scan (neomacs-mcp-org-agenda--scanner trusted))
         (tree (neomacs-mcp-org-agenda--make-tree))
         (wanted-p (neomacs-mcp-org-agenda--filter match))
         (add-piece
          (lambda ()
            (let ((items (seq-filter wanted-p
                                     (funcall scan (+ today done) from))))
              (cl-mapc (lambda (item row)
                         (avl-tree-enter tree `(,(cl-incf count) ,item . ,row)))
                       items (and items (neomacs-mcp-org-agenda-rows items))))
            (setq markers (append org-agenda-markers markers)))))
    (set-marker from nil)
    (neomacs-mcp-slice-while
     (lambda ()
       (cond
        (left (let ((buffer (neomacs-mcp-org-live (car left))))
                (unless (marker-buffer from) (set-marker from 1 buffer))
                (neomacs-mcp-org-agenda--call-apart add-piece)
                (when (> from (buffer-size buffer))
                  (set-marker from nil)
                  (pop left))))
        ;; Until a collection, each would slow down every key in its buffer.
        (markers (cl-loop repeat 100 while markers
                          do (set-marker (pop markers) nil)))
        (t (unless (avl-tree-empty tree)
             (push (cons (format-time-string
                          "%F %a" (org-time-from-absolute (+ today done)))
                         (mapcar #'cddr (avl-tree-flatten tree)))
                   rows))
           (avl-tree-clear tree)
           (setq left buffers done (1+ done))))
       (< done days))
     (lambda (_unfinished)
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
  (let ((buffers nil))
    (neomacs-mcp-code-each-file
     (lambda (file)
       (let ((buffer (neomacs-mcp-org-buffer file)))
         (unless (memq buffer buffers)  ; A file may be listed twice.
           (push buffer buffers)
           (neomacs-mcp-org-agenda--prepare buffer))))
     files
     (lambda ()
       (neomacs-mcp-org-agenda--collect (reverse buffers) days match trusted
                                        notes)))))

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
