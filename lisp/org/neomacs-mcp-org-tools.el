;;; neomacs-mcp-org-tools.el --- Read and change Org files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_org_read' and `neomacs_org_edit'.  The files that do their
;; work need Org, so they are loaded on first use.

;;; Code:

(require 'neomacs-mcp-input)
(require 'neomacs-mcp-tool)

(declare-function neomacs-mcp-org-agenda "neomacs-mcp-org-agenda")
(declare-function neomacs-mcp-org-capture "neomacs-mcp-org-capture")
(declare-function neomacs-mcp-org-edit "neomacs-mcp-org-edit")
(declare-function neomacs-mcp-org-read "neomacs-mcp-org-read")

(neomacs-mcp-define-tool "neomacs_org_read" (read-only "Read Org")
  "Read Org headings, a subtree, tables, the agenda from today, or config \
(keywords, capture templates)."
  ((what (enum headings entry table agenda config) :default headings)
   (buffer string "Default outside Org: agenda files")
   (heading string "Title, path (A/B) or id")
   (line integer)
   (match string "Tags match: work+TODO=\"NEXT\"")
   (days integer :default 7 :minimum 1 :maximum 366))
  (if (eq what 'agenda)
      (progn (require 'neomacs-mcp-org-agenda)
             (neomacs-mcp-org-agenda buffer days match))
    (require 'neomacs-mcp-org-read)
    (neomacs-mcp-org-read what buffer heading line match)))

(neomacs-mcp-define-tool "neomacs_org_edit" (destructive "Edit Org")
  "Change an Org entry. value: keyword, date (2030-01-31 9:00 +1w), tags (a b, or \
+a -b), new parent heading, or text to capture under heading or by template key; \
\"\" clears."
  ((action (enum todo capture schedule deadline tags refile) :required t)
   (buffer string)
   (heading string "Title, path (A/B) or id")
   (line integer)
   (value string :required t)
   (template string)
   (target string "Buffer to refile to")
   (note string)
   (answers (array string))
   (save boolean))
  (require (if (eq action 'capture) 'neomacs-mcp-org-capture 'neomacs-mcp-org-edit))
  (neomacs-mcp-input-call-with-script
   (neomacs-mcp-input-make-script :answers answers)
   (lambda ()
     (if (eq action 'capture)
         (neomacs-mcp-org-capture value :buffer buffer :heading heading :line line
                                  :template template :note note :save save)
       (neomacs-mcp-org-edit action value :buffer buffer :heading heading :line line
                             :target target :note note :save save)))))

(provide 'neomacs-mcp-org-tools)
;;; neomacs-mcp-org-tools.el ends here
