;;; neomacs-mcp-org-change-test.el --- Changing Org entries  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-org)

(ert-deftest neomacs-mcp-org-todo-logs-repeats-and-can-be-undone ()
  (let ((text "* P [0/1]\n** TODO Once\n* TODO Weekly\nSCHEDULED: <2090-01-02 Mon +1w>\n"))
    (neomacs-mcp-test-org-with text
      (neomacs-mcp-test-person '(setq org-log-done 'note))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-org-edit "todo" "Once" "DONE" :note "# 100%s\n* fine")
       "tasks.org:2: P/Once\n** DONE Once\nCLOSED: [" "- CLOSING NOTE" "# 100%s\n  * fine")
      (neomacs-mcp-test-expect (neomacs-mcp-test-org-edit "todo" "Weekly" "DONE")
                               "* TODO Weekly\nSCHEDULED: <2090-01-09 Mon +1w>" "LAST_REPEAT")
      (neomacs-mcp-test-expect (neomacs-mcp-test-org-text) "P [1/1]")
      (should (equal (neomacs-mcp-test-read-file "tasks.org") text))
      (neomacs-mcp-test-call 'undo :change "c1")
      (neomacs-mcp-test-call 'undo :change "c2")
      (should (equal (neomacs-mcp-test-org-text) text))
      (neomacs-mcp-test-expect (neomacs-mcp-test-org-edit "todo" "Once" "" :note "Why")
                               "** Once\n- Note taken" "Why"))))

(ert-deftest neomacs-mcp-org-refusals-are-errors ()
  (let ((text "* TODO Parent\n** TODO Child\n"))
    (neomacs-mcp-test-org-with text
      (neomacs-mcp-test-person '(setq org-enforce-todo-dependencies t))
      (pcase-dolist (`(,action ,value ,cause)
                     `(("tags" ,(make-string 2001 ?a) "2,000") ("schedule" "+999999y" "no date")
                       ("todo" "DONE" "blocked (by \"TODO Child\")")
                       ("todo" "done" "TODO DONE") ("schedule" "soonish" "no date")
                       ("deadline" "2030-02-30" "no date") ("tags" "a-b" "cannot be a tag")
                       ("schedule" "2030-01-01 25:00" "no date")
                       ("refile" "Child" "into itself") ("refile" "Nowhere" "no heading")))
        (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal action "Parent" value) cause))
      (neomacs-mcp-test-person
       '(add-hook 'org-after-todo-state-change-hook (lambda () (error "Broken hook"))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "todo" "Child" "DONE")
                               "Broken hook")
      (should (equal (neomacs-mcp-test-org-text) text)))))

(ert-deftest neomacs-mcp-org-sets-dates-and-tags ()
  (neomacs-mcp-test-org-with "* Task\n"
    (neomacs-mcp-test-person '(setq org-tags-column 0 org-log-redeadline 'time))
    (pcase-dolist (`(,action ,value ,entry)
                   `(("schedule" "2090-01-02 9:00-10:30 +1w"
                      "\nSCHEDULED: <2090-01-02 Mon 09:00-10:30 +1w>")
                     ("schedule" "" "") ("tags" ":a:é:" " :a:é:") ("tags" "+c -a" " :é:c:")
                     ("tags" "" "")
                     ("deadline" "tomorrow"
                      ,(format "\nDEADLINE: <%s>" (neomacs-mcp-test-org-day 1)))))
      (should (equal (neomacs-mcp-test-org-edit action "Task" value)
                     (concat "tasks.org:1: Task\n* Task" entry))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-org-edit "deadline" "Task" "<2090-01-02 Mon .+1m -2d>")
     "DEADLINE: <2090-01-02 Mon .+1m -2d>" "- New deadline from")))

(ert-deftest neomacs-mcp-org-refiles-and-saves-files-in-their-form ()
  (neomacs-mcp-test-org-with "* A\n** B\ntext\n*** C\n* D"
    (neomacs-mcp-test-write-file "é b.org" "* Café\n" 'latin-1-dos)
    (should (equal (neomacs-mcp-test-org-edit "refile" "B" "D")
                   "tasks.org:3: D/B\n** B\ntext"))
    (should (equal (neomacs-mcp-test-org-edit "refile" "C" "") "tasks.org:5: C\n* C"))
    (should (equal (neomacs-mcp-test-org-edit "refile" "D" "Café" :target "~/é b.org" :save t)
                   "é b.org:2: Café/D\n** D"))
    (should (equal (neomacs-mcp-test-read-file "tasks.org") "* A\n* C\n"))
    (should (equal (neomacs-mcp-test-read-file "é b.org" 'latin-1-unix)
                   "* Café\r\n** D\r\n*** B\r\ntext\r\n"))))

(ert-deftest neomacs-mcp-org-names-an-entry-by-line-heading-or-agenda-line ()
  (neomacs-mcp-test-org-with
      (format "\n* TODO Pay\nSCHEDULED: <%s>\n* Twin\n" (neomacs-mcp-test-org-day 0))
    (neomacs-mcp-test-write-file "b.org" "* Twin\n")
    (let ((row (neomacs-mcp-test-person
                '(push "~/b.org" org-agenda-files) '(org-agenda-list nil nil 1)
                '(goto-char 1) '(search-forward "Pay") '(line-number-at-pos))))
      (cl-loop for name in `((:buffer "tasks.org" :line 2) (:buffer "tasks.org" :line 3)
                             (:heading "Pay") (:line ,row)
                             (:buffer "*Org Agenda*" :line ,row :heading "Pay"))
               for tag in '("a" "b" "c" "d" "e")
               for reply = (apply #'neomacs-mcp-test-call 'org_edit :action "tags"
                                  :value tag name)
               do (should (string-suffix-p "tasks.org:2: Pay" reply))
               (should (= (length (split-string reply (format ":%s:" tag))) 2))
               (neomacs-mcp-test-expect
                (apply #'neomacs-mcp-test-call 'org_read :what "entry" name) "TODO Pay")))
    (pcase-dolist (`(,cause . ,name)
                   '(("b.org\nline 1: /Twin" :heading "Twin") ("no entry" :line 1)
                     ("No agenda file" :heading "None") ("Pass line")
                     ("before the first" :buffer "tasks.org" :line 1)))
      (neomacs-mcp-test-expect
       (apply #'neomacs-mcp-test-call-error 'org_edit :action "todo" :value "" name)
       cause))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'org_edit :action "capture" :heading "Pay" :value "Rent")
     "tasks.org:4: Pay/Rent")))

(ert-deftest neomacs-mcp-org-finds-a-heading-with-a-priority-of-two-digits ()
  (neomacs-mcp-test-org-with "#+PRIORITIES: 1 15 5\n* A\n"
    (pcase-dolist (`(,value ,title) '(("12" "* [#12] A") ("3" "* [#3] A")
                                      ("10" "* [#10] A") ("" "\n* A")))
      (should (string-suffix-p title (neomacs-mcp-test-org-edit "priority" "A" value))))))

(ert-deftest neomacs-mcp-org-clocks-and-sets-priorities-and-properties ()
  (neomacs-mcp-test-org-with "* A\n* B\n"
    (pcase-dolist (`(,value ,title) '(("a" "* [#A] A") ("[#C]" "* [#C] A") ("" "\n* A")))
      (should (string-suffix-p title (neomacs-mcp-test-org-edit "priority" "A" value))))
    (should (string-match-p "\n:Effort: +1:30\n"
                            (neomacs-mcp-test-org-edit "property" "A" "1:30"
                                                       :property "Effort")))
    (neomacs-mcp-test-org-edit "property" "A" "" :property "Effort")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-org-edit "property" "A" ":eval no" :property "header-args:sh")
     ":header-args:sh: :eval no")
    (neomacs-mcp-test-org-edit "property" "A" "" :property "header-args:sh")
    (should (equal (neomacs-mcp-test-org-text) "* A\n* B\n"))
    (pcase-dolist (`(,cause . ,call) '(("A B C" "priority" "A" "Z")
                                       ("Pass property" "property" "A" "x")
                                       ("one line" "property" "A" "x\n* y" :property "P")
                                       ("reserves" "property" "A" "x" :property "todo")
                                       ("No clock" "clock_out" "A" "")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-org-refusal call) cause))
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-edit "clock_in" "A" :null) "CLOCK: [")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_edit :action "clock_in" :heading "B")
                             "=>  0:0")
    (should (equal (neomacs-mcp-test-person '(substring-no-properties org-clock-heading)) "B"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "clock_out" "A" "") "another")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_edit :action "clock_out") "=>  0:0")
    (should-not (neomacs-mcp-test-person '(org-clocking-p)))))

(ert-deftest neomacs-mcp-org-stops-a-clock-whose-start-is-undone ()
  (dolist (text '("* A\n* B\n" "* A\n:LOGBOOK:
CLOCK: [2020-01-06 Mon 09:00]--[2020-01-06 Mon 10:00] =>  1:00\n:END:\n"))
    (neomacs-mcp-test-org-with text
      (let ((report (neomacs-mcp-test-call 'org_edit :action "clock_in" :heading "A")))
        (neomacs-mcp-test-org-edit "tags" "A" "x")
        (neomacs-mcp-test-org-edit "tags" "A" "")
        (should (neomacs-mcp-test-person '(and (org-clocking-p) t)))
        (neomacs-mcp-test-call 'undo :change (cadr (split-string report))))
      (should-not (neomacs-mcp-test-person
                   '(or (org-clocking-p) (memq 'org-mode-line-string global-mode-string))))
      (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "clock_out" "A" "") "No clock")
      (should (equal (neomacs-mcp-test-org-text) text)))))

(ert-deftest neomacs-mcp-org-keeps-a-clock-whose-move-is-undone ()
  (neomacs-mcp-test-org-with "* A\n* B\n"
    (neomacs-mcp-test-org-edit "clock_in" "A" :null)
    (let ((report (neomacs-mcp-test-call 'org_edit :action "refile" :heading "A" :value "B")))
      (neomacs-mcp-test-call 'undo :change (cadr (split-string report))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_edit :action "clock_out")
                             "=>  0:0" ":1: A")))

(ert-deftest neomacs-mcp-org-restarts-a-clock-whose-stop-is-undone ()
  (neomacs-mcp-test-org-with "* TODO A\n* B\n"
    (neomacs-mcp-test-person
     '(find-file "~/tasks.org") '(org-clock-in nil (encode-time 0 0 9 6 1 2020)))
    (let ((text (neomacs-mcp-test-org-text)))
      (pcase-dolist (`(,action ,heading ,value)
                     '(("clock_out" "A" :null) ("clock_in" "B" :null) ("todo" "A" "DONE")))
        (neomacs-mcp-test-undo
         (neomacs-mcp-test-call 'org_edit :action action :heading heading :value value))
        (should (equal (neomacs-mcp-test-org-text) text))
        (should (equal (neomacs-mcp-test-person
                        '(and (org-clocking-p)
                              (concat org-clock-heading
                                      (format-time-string " %F %R" org-clock-start-time))))
                       "A 2020-01-06 09:00"))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_edit :action "clock_out")
                             "+CLOCK: [2020-01-06 Mon 09:00]--")))

(ert-deftest neomacs-mcp-org-leaves-an-open-source-block-to-the-user ()
  (let ((text "* A\n#+begin_src emacs-lisp\none\n#+end_src\nend\n"))
    (neomacs-mcp-test-org-with text
      (neomacs-mcp-test-person
       '(find-file "~/tasks.org") '(forward-line 2) '(ignore (org-edit-special)))
      (dolist (refusal (list (neomacs-mcp-test-org-refusal "refile" "A" "")
                             (neomacs-mcp-test-edit-error "~/tasks.org" '(:old "one" :new "two"))))
        (neomacs-mcp-test-expect refusal "refused" "dedicated buffer")
        (should-not (string-search "Backtrace" refusal)))
      (should-not (file-symlink-p ".#tasks.org"))
      (neomacs-mcp-test-rewrite "tasks.org" (setq text (concat text "more\n")))
      (should (equal (neomacs-mcp-test-read "tasks.org") text))
      (let ((new (concat (string-replace "one" "one\ntwo" text) "last\n")))
        (neomacs-mcp-test-rewrite "tasks.org" new)
        (should (equal (neomacs-mcp-test-read "tasks.org") new))
        (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "entry" :heading "A") "CONFLICT")
        (should (equal (neomacs-mcp-test-contents "tasks.org") text))
        (neomacs-mcp-test-person '(ignore (org-edit-src-abort)))
        (neomacs-mcp-test-read "tasks.org")
        (should (equal (neomacs-mcp-test-contents "tasks.org") new))))))

(provide 'neomacs-mcp-org-change-test)
;;; neomacs-mcp-org-change-test.el ends here
