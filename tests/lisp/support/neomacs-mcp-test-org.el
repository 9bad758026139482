;;; neomacs-mcp-test-org.el --- What the tests of Org share  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs_org_read' and `neomacs_org_edit'.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-test-org-tasks "\
#+TODO: TODO NEXT | DONE
* Work [0/2]                                                          :work:
** TODO [#A] Write résumé
DEADLINE: <2090-01-02 Mon>
:PROPERTIES:
:ID: abc-1
:END:
Some text.
** NEXT Notes
* Home
** Notes
#+NAME: costs
| item | cost |
|------+------|
| tea  |    3 |

#+begin_example
| no table |
#+end_example
** [[https://example.org/a][TCP/IP]] book
:PROPERTIES:
:CUSTOM_ID: book
:END:
"
  "The text of tasks.org.")

(defmacro neomacs-mcp-test-org-with (text &rest body)
  "Run BODY with an editor, and with TEXT in the agenda file tasks.org."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-test-with-editor ()
     (neomacs-mcp-test-write-file "tasks.org" ,text)
     (neomacs-mcp-test-person '(setq org-agenda-files '("~/tasks.org") org-directory "~"))
     ,@body))

(defun neomacs-mcp-test-org-relative (text)
  "Return TEXT without the path of HOME."
  (string-replace neomacs-mcp-test-home "" text))

(defun neomacs-mcp-test-org-read (what &rest arguments)
  "Return WHAT of tasks.org, read with ARGUMENTS."
  (neomacs-mcp-test-org-relative
   (apply #'neomacs-mcp-test-call 'org_read :what what :buffer "~/tasks.org" arguments)))

(defun neomacs-mcp-test-org-entry (reply)
  "Return the place with which REPLY ends, and the text of the entry there."
  (should (string-match "\nEntry at \\(\\(.*\\):\\([0-9]+\\): .*\\)\\'" reply))
  (let ((place (match-string 1 reply))
        (file (match-string 2 reply))
        (line (string-to-number (match-string 3 reply))))
    (concat (neomacs-mcp-test-org-relative place) "\n"
            (neomacs-mcp-test-person
             `(with-current-buffer (find-file-noselect ,file)
                (org-with-point-at 1
                                   (forward-line ,(1- line))
                                   (string-trim-right (buffer-substring-no-properties
                                                       (point) (org-entry-end-position)))))))))

(defun neomacs-mcp-test-org-edit (action heading value &rest arguments)
  "Return the entry after ACTION with VALUE and ARGUMENTS on HEADING of tasks.org."
  (let ((reply (apply #'neomacs-mcp-test-call 'org_edit :action action :value value
                      :buffer "~/tasks.org" :heading (or heading :null) arguments)))
    (should (string-prefix-p "change " reply))
    (neomacs-mcp-test-org-entry reply)))

(defun neomacs-mcp-test-org-refusal (action heading value &rest arguments)
  "Return the error of ACTION with VALUE and ARGUMENTS on HEADING of tasks.org."
  (apply #'neomacs-mcp-test-call-error 'org_edit :action action :value value
         :buffer "~/tasks.org" :heading (or heading :null) arguments))

(defun neomacs-mcp-test-org-text (&optional file)
  "Return the live text of FILE, by default tasks.org."
  (neomacs-mcp-test-person
   `(with-current-buffer (find-file-noselect ,(or file "~/tasks.org"))
      (org-with-wide-buffer (buffer-substring-no-properties 1 (point-max))))))

(defun neomacs-mcp-test-org-day (offset)
  "Return the date OFFSET days from now, as Org writes it."
  (let ((system-time-locale "C"))
    (format-time-string "%F %a" (time-add nil (days-to-time offset)))))

(provide 'neomacs-mcp-test-org)
;;; neomacs-mcp-test-org.el ends here
