;;; neomacs-mcp-org-tools.el --- Read and change Org files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_org_read' and `neomacs_org_edit'.  The files that do their
;; work need Org, so they are loaded on first use.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-org-source)
(require 'neomacs-mcp-tool)

(declare-function neomacs-mcp-org-agenda "neomacs-mcp-org-agenda")
(declare-function neomacs-mcp-org-capture "neomacs-mcp-org-capture")
(declare-function neomacs-mcp-org-edit "neomacs-mcp-org-edit")
(declare-function neomacs-mcp-org-view "neomacs-mcp-org-view")
(declare-function neomacs-mcp-org-read "neomacs-mcp-org-read")

(neomacs-mcp-define-tool "neomacs_org_read" (read-only "Read Org")
  "Read Org headings, a subtree, tables, the agenda from today, or config \
(keywords, templates, views)."
  ((what (enum headings entry table agenda config) :default headings)
   (buffer string "Default outside Org: agenda files")
   (heading string "Title, path (A/B) or id")
   (line integer)
   (match string "Tags match: work+TODO=\"NEXT\"")
   (days integer :default 7 :minimum 1 :maximum 366)
   (view string "Key of a custom agenda"))
  (cond (view (require 'neomacs-mcp-org-view)
              (neomacs-mcp-org-view view))
        ((eq what 'agenda)
         (require 'neomacs-mcp-org-agenda)
         (neomacs-mcp-org-agenda buffer days match))
        (t (require 'neomacs-mcp-org-read)
           (neomacs-mcp-org-read what buffer heading line match))))

(neomacs-mcp-define-tool "neomacs_org_edit" (destructive "Edit Org")
  "Change the Org entry at heading or line (also of an agenda buffer). value: \
keyword, date (2030-01-31 9:00 +1w), tags (a b, or +a -b), new parent heading, \
or text to capture under it or by template key; \"\" clears."
  ((action (enum todo capture schedule deadline tags priority property refile
                 clock_in clock_out)
           :required t)
   (buffer string)
   (heading string "Title, path (A/B) or id")
   (line integer)
   (value string)
   (property string)
   (template string)
   (target string "Buffer to refile to")
   (note string)
   (answers (array string))
   (save boolean))
  (unless (or value (memq action '(clock_in clock_out)))
    (neomacs-mcp-fail "Pass value."))
  (let ((common
         (list :buffer buffer :heading heading :line line :note note :save save
               :script (neomacs-mcp-input-make-script :answers answers))))
    (cond ((eq action 'capture)
           (require 'neomacs-mcp-org-capture)
           (apply #'neomacs-mcp-org-capture value :template template common))
          (t (require 'neomacs-mcp-org-edit)
             (apply #'neomacs-mcp-org-edit action value
                    :property property :target target common)))))

(provide 'neomacs-mcp-org-tools)
;;; neomacs-mcp-org-tools.el ends here
