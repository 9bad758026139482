;;; neomacs-mcp-org-read.el --- Read headings, tables and Org's options  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of `neomacs_org_read', apart from the agenda.

;;; Code:

(require 'neomacs-mcp-org)
(require 'org-capture)
(require 'org-element)
(require 'org-table)

;;;; Headings and tables

(defun neomacs-mcp-org-read--heading-row (line)
  "Return the row for the heading at point, which is on LINE, with its dates."
  (let* ((start (point))
         (heading (buffer-substring-no-properties start (line-end-position)))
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
  (let* ((numbering (neomacs-mcp-org-numbering))
         (row (lambda () (neomacs-mcp-org-read--heading-row (funcall numbering))))
         (case-fold-search nil))
    (if match
        (neomacs-mcp-org-map row match)
      (goto-char (point-min))
      (cl-loop while (re-search-forward org-outline-regexp-bol nil t)
               do (forward-line 0)
               collect (funcall row)))))

(defun neomacs-mcp-org-read--table (table line)
  "Return the rows of the element TABLE, at point on LINE, below a title."
  (let ((name (org-element-property :name table)))
    (cons (format "%d: table%s" line (if name (concat " " name) ""))
          (mapcar (lambda (row)
                    (if (eq row 'hline) "-" (neomacs-mcp-json-text (vconcat row))))
                  (org-table-to-lisp)))))

(defun neomacs-mcp-org-read--tables ()
  "Return the rows of each accessible table."
  (goto-char (point-min))
  (cl-loop with numbering = (neomacs-mcp-org-numbering)
           while (re-search-forward org-table-line-regexp nil t)
           for table = (progn (forward-line 0)
                              (org-element-lineage (org-element-at-point) '(table) t))
           when table nconc (neomacs-mcp-org-read--table table (funcall numbering))
           do (goto-char (org-table-end))))

(defun neomacs-mcp-org-read--report (rows noun)
  "Return ROWS under the name of the buffer, or say that there is no NOUN."
  (string-join (cons (neomacs-mcp-org-label) (or rows (list (format "No %s." noun))))
               "\n"))

;;;; The configuration

(defun neomacs-mcp-org-read--template (template)
  "Return the line for the capture TEMPLATE."
  (pcase-let ((`(,key ,name ,type ,target ,text) template))
    (format "  %s: %s, %s to %s, %s" key name (or type 'entry)
            (neomacs-mcp-print target 200)
            (neomacs-mcp-one-line (neomacs-mcp-print text 500)))))

(defun neomacs-mcp-org-read--keywords (sequence)
  "Return the keywords of SEQUENCE, an element of `org-todo-sets', as text."
  (string-join (append (seq-difference sequence org-done-keywords) '("|")
                       (seq-intersection sequence org-done-keywords))
               " "))

(defun neomacs-mcp-org-read--config ()
  "Return the configuration that holds in the current Org buffer."
  (neomacs-mcp-redact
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
    "\n")))

(defun neomacs-mcp-org-read--general-config ()
  "Return the configuration that holds in a file with no options of its own."
  (with-temp-buffer
    (let ((org-inhibit-startup t))
      (delay-mode-hooks (org-mode)))
    (neomacs-mcp-org-read--config)))

(defun neomacs-mcp-org-read (what buffer heading line match)
  "Return WHAT of BUFFER, under HEADING on LINE, and of the headings with MATCH."
  (if (and (eq what 'config) (not buffer) (not (derived-mode-p 'org-mode)))
      (neomacs-mcp-org-read--general-config)
    (neomacs-mcp-org-in (neomacs-mcp-org-buffer buffer)
      (when (or heading (eq what 'entry))
        (neomacs-mcp-org-goto heading line))
      (if (eq what 'entry)
          (neomacs-mcp-org-entry (save-excursion (org-end-of-subtree t)))
        (when heading (org-narrow-to-subtree))
        (pcase what
          ('config (neomacs-mcp-org-read--config))
          ('table (neomacs-mcp-org-read--report (neomacs-mcp-org-read--tables) "tables"))
          ('headings (neomacs-mcp-org-read--report
                      (neomacs-mcp-org-read--headings match)
                      (if match "heading matches" "headings"))))))))

(provide 'neomacs-mcp-org-read)
;;; neomacs-mcp-org-read.el ends here
