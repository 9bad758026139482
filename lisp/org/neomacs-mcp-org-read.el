;;; neomacs-mcp-org-read.el --- Read headings, tables and Org's options  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of `neomacs_org_read', apart from the agenda.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'org-capture)
(require 'org-element)
(require 'org-table)

;;;; Headings and tables

(defun neomacs-mcp-org-read--heading-row (_datum line _column)
  "Return the row for the heading at point, which is on LINE, with its dates."
  (let* ((start (point))
         (heading (buffer-substring-no-properties
                   start (progn (end-of-line) (skip-chars-backward " \t") (point))))
         (gap (and (string-suffix-p ":" heading) (string-match "[ \t]+:[^ \t]+\\'" heading))))
    (forward-line)
    (concat (number-to-string line) ": "
            (if gap
                (concat (substring heading 0 gap) " " (string-trim-left (substring heading gap)))
              heading)
            (and (looking-at org-planning-line-re)
                 (concat " " (buffer-substring-no-properties (match-beginning 1)
                                                             (line-end-position)))))))

(defun neomacs-mcp-org-read--headings (match)
  "Return a row for each accessible heading, or for those that MATCH finds."
  (goto-char (point-min))
  (let ((case-fold-search nil))
    (neomacs-mcp-code-map-positions
     #'neomacs-mcp-org-read--heading-row
     (if match
         (mapcar #'list (neomacs-mcp-org-matches match))
       (cl-loop while (re-search-forward org-outline-regexp-bol nil t)
                collect (list (match-beginning 0)))))))

(defun neomacs-mcp-org-read--table (table line _column)
  "Return the rows of the element TABLE, at point on LINE, below a title."
  (let ((name (org-element-property :name table)))
    (cons (format "%d: table%s" line (if name (concat " " name) ""))
          (mapcar (lambda (row)
                    (if (eq row 'hline) "-" (neomacs-mcp-json-text (vconcat row))))
                  (org-table-to-lisp)))))

(defun neomacs-mcp-org-read--tables ()
  "Return the rows of each accessible table."
  (goto-char (point-min))
  (cl-loop while (re-search-forward org-table-line-regexp nil t)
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
  "Return the configuration that holds in the current Org buffer."
  (string-join
   `(,(concat "Org " (org-version))
     ,(concat "Keywords: " (mapconcat #'neomacs-mcp-org-read--keywords org-todo-sets "; "))
     ,(concat "Tags: " (string-join (seq-filter #'stringp
                                                (mapcar #'car org-current-tag-alist))
                                    " "))
     ,(format "Logging: done %s, repeat %s, reschedule %s, redeadline %s, refile %s"
              org-log-done org-log-repeat org-log-reschedule org-log-redeadline
              org-log-refile)
     "Agenda files:"
     ,@(mapcar (lambda (file) (concat "  " file)) (car (neomacs-mcp-org-agenda-files)))
     "Capture templates:"
     ,@(mapcar #'neomacs-mcp-org-read--template
               (seq-filter #'cddr org-capture-templates)))
   "\n"))

(defun neomacs-mcp-org-read--general-config ()
  "Return the configuration that holds in a file with no options of its own."
  (with-temp-buffer
    (let ((org-inhibit-startup t))
      (delay-mode-hooks (org-mode)))
    (neomacs-mcp-org-read--config)))

;;;; Replying

(defun neomacs-mcp-org-read--text (what heading line match)
  "Return WHAT of the current buffer, under HEADING on LINE, and with MATCH.
Return nil if there is none."
  (when (or heading (eq what 'entry))
    (neomacs-mcp-org-goto heading line))
  (pcase what
    ('entry (neomacs-mcp-org-entry (save-excursion (org-end-of-subtree t))))
    ('config (neomacs-mcp-org-read--config))
    (_ (when heading (org-narrow-to-subtree))
       (when-let* ((rows (if (eq what 'table)
                             (neomacs-mcp-org-read--tables)
                           (neomacs-mcp-org-read--headings match))))
         (neomacs-mcp-privacy-from
          (string-join (cons (neomacs-mcp-org-label) rows) "\n")
          (current-buffer))))))

(defun neomacs-mcp-org-read--nothing (what match)
  "Return the words for no WHAT with MATCH."
  (cond ((eq what 'table) "No tables") (match "No heading matches") (t "No headings")))

(defun neomacs-mcp-org-read--agenda-files (what heading line match)
  "Reply with WHAT of the agenda files, under HEADING on LINE, and with MATCH."
  (pcase-let ((`(,files . ,notes) (neomacs-mcp-org-agenda-files))
              (texts nil))
    (neomacs-mcp-code-each-file
     (lambda (file)
       (neomacs-mcp-org-in (neomacs-mcp-org-buffer file)
         (when (or (not heading) (neomacs-mcp-org-find heading))
           (push (neomacs-mcp-org-read--text what heading line match) texts))))
     files
     (lambda ()
       (when (and heading (not texts))
         (neomacs-mcp-fail "No agenda file has the heading %s.  Pass buffer, or a title \
without keyword and tags." (neomacs-mcp-print heading 200)))
       (string-join
        (append notes (or (nreverse (delq nil texts))
                          (list (concat (neomacs-mcp-org-read--nothing what match)
                                        " in the agenda files."))))
        "\n")))))

(defun neomacs-mcp-org-read (what buffer heading line match)
  "Reply with WHAT of BUFFER, under HEADING on LINE, and with MATCH.
Without BUFFER, and outside Org, read the agenda files."
  (neomacs-mcp-org-check-match match)
  (let ((outside (not (or buffer (derived-mode-p 'org-mode)))))
    (cond ((and outside (eq what 'config)) (neomacs-mcp-org-read--general-config))
          ((and outside org-agenda-files)
           (neomacs-mcp-org-read--agenda-files what heading line match))
          (t (neomacs-mcp-org-in (neomacs-mcp-org-buffer buffer)
               (or (neomacs-mcp-org-read--text what heading line match)
                   (format "%s\n%s." (neomacs-mcp-org-label)
                           (neomacs-mcp-org-read--nothing what match))))))))

(provide 'neomacs-mcp-org-read)
;;; neomacs-mcp-org-read.el ends here
