;;; neomacs-mcp-org-read.el --- Read headings, tables and Org's options  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What `neomacs_org_read' returns, apart from the agenda.  Headings are listed
;; a few at a time, so that the user can type in between.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-org-match)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-slice)
(require 'org-capture)
(require 'org-element)
(require 'org-table)

;;;; Headings and tables

(defun neomacs-mcp-org-read--heading-row (line)
  "Return the row for the heading at point, which is on LINE, with its dates."
  (let* ((start (point))
         (heading (buffer-substring-no-properties
                   start
                   (progn (end-of-line) (skip-chars-backward " \t") (point))))
         (gap (and (string-suffix-p ":" heading)
                   (string-match "[ \t]+:[^ \t]+\\'" heading))))
    (forward-line)
    (concat (number-to-string line) ": "
            (if gap
                (concat (substring heading 0 gap) " "
                        (string-trim-left (substring heading gap)))
              heading)
            (and (looking-at org-planning-line-re)
                 (concat " " (buffer-substring-no-properties
                              (match-beginning 1)
                              (line-end-position)))))))

(defun neomacs-mcp-org-read--heading-lister (start end match add)
  "Return a function that lists the next few headings from START to END.
It passes their rows to ADD, and returns nil after the last.  With MATCH,
it lists only the headings that match."
  (let ((wanted-p (if match (neomacs-mcp-org-match-scanner match) #'always))
        (next (neomacs-mcp-code-marker (if match (point-min) start)))
        (start (neomacs-mcp-code-marker start))
        (end (neomacs-mcp-code-marker end))
        (line nil) (tick nil))
    (lambda ()
      (neomacs-mcp-org-in (marker-buffer next)
        (unless (eql tick (setq tick (buffer-chars-modified-tick)))
          (setq line (neomacs-mcp-line-at next)))
        (goto-char next)
        (let ((case-fold-search nil) (count 0) (rows nil) (counted (point)))
          (cl-flet ((catch-up ()
                      (cl-incf line (neomacs-mcp-line-count-newlines
                                     counted (point)))
                      (setq counted (point))))
            (while (and (< (cl-incf count) 100) (< (point) end)
                        (re-search-forward org-outline-regexp-bol end 'move))
              (forward-line 0)
              (when (and (funcall wanted-p) (>= (point) start))
                (catch-up)
                (push (save-excursion (neomacs-mcp-org-read--heading-row line))
                      rows))
              (forward-line))
            (catch-up))
          (when rows (funcall add (string-join (nreverse rows) "\n")))
          (< (set-marker next (point)) end))))))

(defun neomacs-mcp-org-read--table (table line _column)
  "Return the rows of the element TABLE, at point on LINE, below a title."
  (let ((name (org-element-property :name table)))
    (cons (format "%d: table%s" line (if name (concat " " name) ""))
          (mapcar (lambda (row)
                    (if (eq row 'hline)
                        "-"
                      (neomacs-mcp-json-text (vconcat row))))
                  (org-table-to-lisp)))))

(defun neomacs-mcp-org-read--tables ()
  "Return the rows of each accessible table."
  (goto-char (point-min))
  (cl-loop
   while (re-search-forward org-table-line-regexp nil t)
   for table = (progn (forward-line 0)
                      (org-element-lineage (org-element-at-point) '(table) t))
   when table collect (cons (point) table) into tables
   do (goto-char (org-table-end))
   finally return (apply #'nconc (neomacs-mcp-code-map-positions
                                  #'neomacs-mcp-org-read--table tables))))

;;;; The configuration

(defun neomacs-mcp-org-read--template (template)
  "Return the line for the capture TEMPLATE."
  (pcase-let ((`(,key ,name ,type ,target ,text) template))
    (format "  %s: %s, %s to %s, %s" key name (or type 'entry)
            (neomacs-mcp-print target 200)
            (neomacs-mcp-buffer-one-line (neomacs-mcp-print text 500)))))

(defun neomacs-mcp-org-read--keywords (sequence)
  "Return the keywords of SEQUENCE, an element of `org-todo-sets', as text."
  (string-join (append (seq-difference sequence org-done-keywords) '("|")
                       (seq-intersection sequence org-done-keywords))
               " "))

(defun neomacs-mcp-org-read--config ()
  "Return a summary of Org's options in the current buffer."
  (string-join
   `(,(concat "Org " (org-version))
     ,(concat "Keywords: "
              (mapconcat #'neomacs-mcp-org-read--keywords org-todo-sets "; "))
     ,(concat "Tags: "
              (string-join (seq-filter #'stringp
                                       (mapcar #'car org-current-tag-alist))
                           " "))
     ,(format
       "Logging: done %s, repeat %s, reschedule %s, redeadline %s, refile %s"
       org-log-done org-log-repeat org-log-reschedule org-log-redeadline
       org-log-refile)
     "Agenda files:"
     ,@(mapcar (lambda (file) (concat "  " file))
               (car (neomacs-mcp-org-agenda-files)))
     "Agenda views:"
     ,@(cl-loop for (key . rest)
                in (bound-and-true-p org-agenda-custom-commands)
                when (consp rest)
                collect (format "  %s: %s" key (car rest)))
     "Capture templates:"
     ,@(mapcar #'neomacs-mcp-org-read--template
               (seq-filter #'cddr org-capture-templates)))
   "\n"))

(defun neomacs-mcp-org-read--general-config ()
  "Return a summary of Org's options in a file that sets none itself."
  (with-temp-buffer
    (let ((org-inhibit-startup t))
      (delay-mode-hooks (org-mode)))
    (neomacs-mcp-org-read--config)))

;;;; Replying

(defun neomacs-mcp-org-read--start (what subtree match add)
  "Start to read WHAT of this buffer, or of the SUBTREE at point, with MATCH.
Pass each piece of text to ADD.  If there is more to do, return a function
to call until it returns nil."
  (let* ((start (if subtree (point) (point-min)))
         (end (if subtree (save-excursion (org-end-of-subtree t)) (point-max)))
         (label (list (neomacs-mcp-org-label)))
         (add-rows (lambda (rows)
                     (funcall add (neomacs-mcp-privacy-from
                                   (concat (car label)
                                           (and (pop label) "\n") rows)
                                   (current-buffer))))))
    (pcase what
      ('headings
       (neomacs-mcp-org-read--heading-lister start end match add-rows))
      ('entry (ignore (funcall add
                               (concat (neomacs-mcp-org-place) "\n"
                                       (neomacs-mcp-privacy-quote start end)))))
      ('config (ignore (funcall add (neomacs-mcp-org-read--config))))
      ('table (narrow-to-region start end)
              (when-let* ((rows (neomacs-mcp-org-read--tables)))
                (ignore (funcall add-rows (string-join rows "\n"))))))))

(defun neomacs-mcp-org-read--collect (starters nothing)
  "Reply with the text that STARTERS collect, or else with NOTHING's value.
Each starter takes an ADD function, and returns a value, as described for
`neomacs-mcp-org-read--start'."
  (let ((texts nil) (step nil))
    (neomacs-mcp-slice-while
     (lambda ()
       (setq step (cond (step (and (funcall step) step))
                        (starters (funcall (pop starters)
                                           (lambda (text) (push text texts))))))
       (or step starters))
     (lambda (unfinished)
       (when unfinished (push "[Cut: time ran out. Ask for less.]" texts))
       (if texts (string-join (nreverse texts) "\n") (funcall nothing))))))

(defun neomacs-mcp-org-read--nothing (what match)
  "Return the words for having found no WHAT with MATCH."
  (cond ((eq what 'table) "No tables") (match "No heading matches")
        (t "No headings")))

(defun neomacs-mcp-org-read--here (what subtree match)
  "Reply with WHAT of this buffer, or of the SUBTREE at point, with MATCH."
  (let ((label (neomacs-mcp-org-label)))
    (neomacs-mcp-org-read--collect
     (list (neomacs-mcp-code-here
            (lambda (add)
              (neomacs-mcp-org-read--start what subtree match add))))
     (lambda ()
       (format "%s\n%s." label (neomacs-mcp-org-read--nothing what match))))))

(defun neomacs-mcp-org-read--agenda-files (what match)
  "Reply with WHAT of all the agenda files, with MATCH."
  (pcase-let ((`(,files . ,notes) (neomacs-mcp-org-agenda-files)))
    (neomacs-mcp-org-read--collect
     (append (mapcar (lambda (note) (lambda (add) (ignore (funcall add note))))
                     notes)
             (mapcar (lambda (file)
                       (lambda (add)
                         (neomacs-mcp-org-in (neomacs-mcp-org-buffer file)
                           (neomacs-mcp-org-read--start what nil match add))))
                     files))
     (lambda ()
       (concat (neomacs-mcp-org-read--nothing what match)
               " in the agenda files.")))))

(defun neomacs-mcp-org-read (what buffer heading line match)
  "Reply with WHAT of BUFFER, under HEADING on LINE, and with MATCH.
Without BUFFER, and outside Org, read the agenda files."
  (neomacs-mcp-org-match-check match)
  (let ((buffer (or buffer (and (derived-mode-p 'org-mode) (current-buffer)))))
    (cond ((or heading line (eq what 'entry))
           (neomacs-mcp-org-call-at-entry
            buffer heading line (lambda ()
                                  (neomacs-mcp-org-read--here what t match))))
          ((and (not buffer) (eq what 'config))
           (neomacs-mcp-org-read--general-config))
          ((and (not buffer) org-agenda-files)
           (neomacs-mcp-org-read--agenda-files what match))
          (t (neomacs-mcp-org-in (neomacs-mcp-org-buffer buffer)
               (neomacs-mcp-org-read--here what nil match))))))

(provide 'neomacs-mcp-org-read)
;;; neomacs-mcp-org-read.el ends here
