;;; neomacs-mcp-org-test.el --- Tests of the Org tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs_org_read' and `neomacs_org_edit'.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-org-test--tasks "\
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

(defmacro neomacs-mcp-org-test--with (text &rest body)
  "Run BODY with an editor, and with TEXT in the agenda file tasks.org."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-test-with-editor ()
     (neomacs-mcp-test-write-file "tasks.org" ,text)
     (neomacs-mcp-test-person '(setq org-agenda-files '("~/tasks.org") org-directory "~"))
     ,@body))

(defun neomacs-mcp-org-test--relative (text)
  "Return TEXT without the path of HOME."
  (string-replace neomacs-mcp-test-home "" text))

(defun neomacs-mcp-org-test--read (what &rest arguments)
  "Return WHAT of tasks.org, read with ARGUMENTS."
  (neomacs-mcp-org-test--relative
   (apply #'neomacs-mcp-test-call 'org_read :what what :buffer "~/tasks.org" arguments)))

(defun neomacs-mcp-org-test--entry (reply)
  "Return the place with which REPLY ends, and the text of the entry there."
  (should (string-match "\nEntry at \\(\\(.*\\):\\([0-9]+\\): .*\\)\\'" reply))
  (let ((place (match-string 1 reply))
        (file (match-string 2 reply))
        (line (string-to-number (match-string 3 reply))))
    (concat (neomacs-mcp-org-test--relative place) "\n"
            (neomacs-mcp-test-person
             `(with-current-buffer (find-file-noselect ,file)
                (org-with-point-at 1
                  (forward-line ,(1- line))
                  (string-trim-right (buffer-substring-no-properties
                                      (point) (org-entry-end-position)))))))))

(defun neomacs-mcp-org-test--edit (action heading value &rest arguments)
  "Return the entry after ACTION with VALUE and ARGUMENTS on HEADING of tasks.org."
  (let ((reply (apply #'neomacs-mcp-test-call 'org_edit :action action :value value
                      :buffer "~/tasks.org" :heading (or heading :null) arguments)))
    (should (string-prefix-p "change " reply))
    (neomacs-mcp-org-test--entry reply)))

(defun neomacs-mcp-org-test--refusal (action heading value &rest arguments)
  "Return the error of ACTION with VALUE and ARGUMENTS on HEADING of tasks.org."
  (apply #'neomacs-mcp-test-call-error 'org_edit :action action :value value
         :buffer "~/tasks.org" :heading (or heading :null) arguments))

(defun neomacs-mcp-org-test--text (&optional file)
  "Return the live text of FILE, by default tasks.org."
  (neomacs-mcp-test-person
   `(with-current-buffer (find-file-noselect ,(or file "~/tasks.org"))
      (org-with-wide-buffer (buffer-substring-no-properties 1 (point-max))))))

(defun neomacs-mcp-org-test--day (offset)
  "Return the date OFFSET days from now, as Org writes it."
  (let ((system-time-locale "C"))
    (format-time-string "%F %a" (time-add nil (days-to-time offset)))))

;;;; Reading

(ert-deftest neomacs-mcp-org-reads-headings-entries-and-tables ()
  (neomacs-mcp-org-test--with neomacs-mcp-org-test--tasks
    (should (equal (neomacs-mcp-org-test--read "headings") "tasks.org
2: * Work [0/2] :work:
3: ** TODO [#A] Write résumé DEADLINE: <2090-01-02 Mon>
9: ** NEXT Notes
10: * Home
11: ** Notes
20: ** [[https://example.org/a][TCP/IP]] book"))
    (should (equal (neomacs-mcp-org-test--read "headings" :match "work+TODO=\"NEXT\"")
                   "tasks.org\n9: ** NEXT Notes"))
    (should (equal (neomacs-mcp-org-test--read "headings" :heading "Home" :match "LEVEL=2")
                   "tasks.org\n11: ** Notes\n20: ** [[https://example.org/a][TCP/IP]] book"))
    (should (equal (neomacs-mcp-org-test--read "entry" :heading "Work/Notes")
                   "tasks.org:9: Work/Notes\n** NEXT Notes"))
    (should (equal (neomacs-mcp-org-test--read "table")
                   "tasks.org\n13: table costs\n[\"item\",\"cost\"]\n-\n[\"tea\",\"3\"]"))
    (should (equal (neomacs-mcp-org-test--read "table" :heading "Work")
                   "tasks.org\nNo tables."))
    (dolist (match '("+work-home/NEXT" "/!NEXT" "ITEM={^No}&work|none" ":work:LEVEL>1/-TODO"
                     "work+LEVEL/=1+TODO/=\"TODO\"" "work+LEVEL!=1+TODO!={^T}"))
      (should (equal (neomacs-mcp-org-test--read "headings" :match match)
                     "tasks.org\n9: ** NEXT Notes")))
    (dolist (match `("" "work and home" "(work|home)" "TODO=NEXT" "work+" ,(make-string 2001 ?a)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'org_read :buffer "~/tasks.org" :match match)
       "no tags match"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'org_read :buffer "~/tasks.org" :match "LEVEL<1e1")
     "whole number")
    (should (equal (neomacs-mcp-org-test--read "headings" :heading "Work/Notes" :match "work")
                   "tasks.org\n9: ** NEXT Notes"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :buffer "*scratch*")
                             "not in Org mode")
    (should-not (neomacs-mcp-test-person '(get-buffer "tasks.org")))))

(ert-deftest neomacs-mcp-org-reads-the-agenda-files-from-outside-org ()
  (neomacs-mcp-org-test--with neomacs-mcp-org-test--tasks
    (neomacs-mcp-test-write-file "org/inbox.org" "* Call :work:\n")
    (neomacs-mcp-test-person '(push "~/org" org-agenda-files))
    (pcase-dolist (`(,arguments ,text)
                   '(((:match "work+LEVEL=1")
                      "org/inbox.org\n1: * Call :work:\ntasks.org\n2: * Work [0/2] :work:")
                     ((:match "play") "No heading matches in the agenda files.")
                     ((:what "entry" :heading "Call") "org/inbox.org:1: Call\n* Call :work:")
                     ((:buffer "inbox.org") "org/inbox.org\n1: * Call :work:")))
      (should (equal (neomacs-mcp-org-test--relative
                      (apply #'neomacs-mcp-test-call 'org_read arguments))
                     text)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :heading "None")
                             "No agenda file has")
    (neomacs-mcp-test-person '(find-file "~/unsaved.org") '(insert "* New :work:\n"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :match "work") "1: * New")))

(ert-deftest neomacs-mcp-org-makes-the-agenda-of-a-long-file-as-of-a-short-one ()
  (let ((date (format "<%s>" (neomacs-mcp-org-test--day 0)))
        (agendas nil))
    (dolist (filler (list "" (make-string 30000 ?.)))
      (neomacs-mcp-org-test--with
          (mapconcat (lambda (heading) (format "%s\nSCHEDULED: %s\n%s\n" heading date filler))
                     '("* A :work:" "** TODO [#C] B" "* C :ARCHIVE:" "** D" "* COMMENT E" "** F"
                       "* TODO [#A] G" "** H")
                     "")
        (push (neomacs-mcp-org-test--read "agenda") agendas)))
    (should (equal (car agendas) (cadr agendas)))
    (should (equal (mapcar (lambda (row) (car (last (split-string row "Scheduled: "))))
                           (cdr (split-string (car agendas) "\n")))
                   '("TODO [#A] G" "A :work:" "H" "TODO [#C] B :work::")))))

(ert-deftest neomacs-mcp-org-reads-on-when-the-person-kills-another-buffer ()
  (neomacs-mcp-org-test--with (format "* Pay\n<%s>\n" (neomacs-mcp-org-test--day 0))
    (neomacs-mcp-test-person '(add-hook 'org-mode-hook (lambda () (kill-buffer "brief"))))
    (dolist (what '("agenda" "headings"))
      (neomacs-mcp-test-person '(ignore (switch-to-buffer "brief")))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what what) "Pay"))))

(ert-deftest neomacs-mcp-org-finds-a-heading-by-title-path-or-id ()
  (neomacs-mcp-org-test--with neomacs-mcp-org-test--tasks
    (pcase-dolist (`(,heading ,line) '(("Work" 2) ("Work [1/2]" 2) ("/Work" 2) ("abc-1" 3)
                                       ("Write résumé" 3) ("id:abc-1" 3) ("Home/Notes" 11)
                                       ("TCP/IP book" 20) ("Home/TCP/IP book" 20) ("#book" 20)
                                       ("[[https://example.org/a][TCP/IP]] book" 20)))
      (should (string-prefix-p (format "tasks.org:%d: " line)
                               (neomacs-mcp-org-test--read "entry" :heading heading))))
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal "todo" "Notes" "DONE")
                             "ambiguous" "line 9: /Work/Notes" "line 11: /Home/Notes")
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--read "entry" :heading "Notes" :line 11)
                             "Home/Notes")
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal "todo" "Notes" "DONE" :line 10)
                             "not on line 10")
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal "todo" "write" "DONE")
                             "no heading" "line 3: /Work/Write résumé")
    (dolist (heading '("IP book" "/Notes" "W.rk" "\\(" "/"))
      (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal "todo" heading "DONE")
                               "no heading"))))

(ert-deftest neomacs-mcp-org-reads-the-agenda-without-private-files ()
  (let ((today (neomacs-mcp-org-test--day 0)) (later (neomacs-mcp-org-test--day 20)))
    (neomacs-mcp-org-test--with
        (format "* TODO Call :work:\nSCHEDULED: <%s>\n* Lunch\n<%s 12:00>\n* Trip\n<%s>
* Old :ARCHIVE:\n<%s>\n" today today later today)
      (neomacs-mcp-test-write-file "private/p.org" (format "* Hidden\n<%s>\n" today))
      (neomacs-mcp-test-person
       '(setq org-agenda-files '("~/tasks.org" "~/private" "~/gone.org")
              neomacs-mcp-private-files '("~/private/")))
      (should (equal (neomacs-mcp-org-test--relative
                      (neomacs-mcp-test-call 'org_read :what "agenda" :days 21))
                     (format "[A private file is left out.]
[gone.org is left out: not found.]\n%s\ntasks.org:3: 12:00 Lunch
tasks.org:1: Scheduled: TODO Call :work:\n%s\ntasks.org:5: Trip" today later)))
      (should (equal (neomacs-mcp-org-test--read "agenda" :match "work")
                     (concat today "\ntasks.org:1: Scheduled: TODO Call :work:")))
      (should-not (string-search "p.org" (neomacs-mcp-test-call 'org_read :what "config")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'org_read :buffer "~/private/p.org") "private"))))

(ert-deftest neomacs-mcp-org-runs-diary-lisp-only-in-agenda-files ()
  (neomacs-mcp-org-test--with "* A\n%%(setq evaluated t) Daily\n<%%(setq evaluated t)>\n"
    (neomacs-mcp-test-person '(setq org-agenda-files nil) '(find-file "~/tasks.org") nil)
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--read "agenda") "Nothing")
    (should-not (neomacs-mcp-test-person '(boundp 'evaluated)))
    (neomacs-mcp-test-person '(setq org-agenda-files '("~/tasks.org")))
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--read "agenda") "tasks.org:2: Daily")))

(ert-deftest neomacs-mcp-org-reads-the-configuration ()
  (neomacs-mcp-org-test--with neomacs-mcp-org-test--tasks
    (neomacs-mcp-test-person
     '(setq org-todo-keywords '((sequence "OPEN(o)" "|" "SHUT(s!)"))
            org-capture-templates '(("w" "Work") ("wt" "Task" entry (file "in.org") "* %?"))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what "config")
                             "Keywords: OPEN | SHUT" "tasks.org"
                             "templates:\n  wt: Task, entry to (file \"in.org\"), \"* %?\"")
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--read "config") "TODO NEXT | DONE")))

(defconst neomacs-mcp-org-test--state
  '(format "%S"
           (list (mapcar (lambda (window) (list window (window-edges window)
                                                (window-prev-buffers window)))
                         (window-list))
                 (seq-remove (lambda (name) (string-prefix-p " " name))
                             (mapcar #'buffer-name (buffer-list)))
                 (buffer-substring-no-properties (point-min) (point)) mark-active
                 (buffer-substring-no-properties (point) (point-max)) (- (mark) (point))
                 (org-invisible-p (save-excursion (search-backward "Some text")))
                 kill-ring (bound-and-true-p bookmark-alist)
                 (memq 'org-add-log-note (default-value 'post-command-hook))
                 (with-current-buffer "*Org Agenda*"
                   (list (buffer-size) (mapcar #'marker-buffer org-agenda-markers)))
                 (directory-files-recursively "~" "\\`[^.#]")))
  "A form for what the person would notice.")

(ert-deftest neomacs-mcp-org-leaves-no-trace ()
  (neomacs-mcp-org-test--with
      (format "* Work\nSome text.\n* TODO Other\nSCHEDULED: <%s>\n* End\n"
              (neomacs-mcp-org-test--day 0))
    (neomacs-mcp-test-person
     '(setq org-log-done 'note org-log-refile 'time org-id-link-to-org-use-id t
            org-capture-templates '(("t" "T" entry (file "tasks.org") "* %?\n%a%c%x")))
     '(require 'org-id) '(org-agenda-list) '(switch-to-buffer (find-file "~/tasks.org"))
     '(org-overview) '(split-window-right) '(narrow-to-region 1 19) '(goto-char 19)
     '(transient-mark-mode) '(push-mark 3 t t) '(kill-new "my kill"))
    (let ((before (neomacs-mcp-test-person neomacs-mcp-org-test--state)))
      (dolist (what '("headings" "entry" "table" "agenda" "config"))
        (neomacs-mcp-org-test--read what :heading "Work" :match "LEVEL=1"))
      (should-not (neomacs-mcp-test-person '(buffer-modified-p)))
      (should (equal (neomacs-mcp-test-person neomacs-mcp-org-test--state) before))
      (pcase-dolist (`(,action ,value) '(("todo" "DONE") ("schedule" "+1d") ("tags" "a")
                                         ("capture" "New") ("refile" "End")))
        (neomacs-mcp-org-test--edit action "Other" value)
        (should (equal (neomacs-mcp-test-person neomacs-mcp-org-test--state) before)))
      (should (string-suffix-p "\n* Idea\n[[file:~/tasks.org::*End][End]]"
                               (neomacs-mcp-org-test--edit "capture" nil "Idea" :template "t")))
      (should (equal (neomacs-mcp-test-person neomacs-mcp-org-test--state) before))
      (should-not (string-search ":ID:" (neomacs-mcp-org-test--text))))))

;;;; Changing

(ert-deftest neomacs-mcp-org-todo-logs-repeats-and-can-be-undone ()
  (let ((text "* P [0/1]\n** TODO Once\n* TODO Weekly\nSCHEDULED: <2090-01-02 Mon +1w>\n"))
    (neomacs-mcp-org-test--with text
      (neomacs-mcp-test-person '(setq org-log-done 'note))
      (neomacs-mcp-test-expect
       (neomacs-mcp-org-test--edit "todo" "Once" "DONE" :note "# 100%s\n* fine")
       "tasks.org:2: P/Once\n** DONE Once\nCLOSED: [" "- CLOSING NOTE" "# 100%s\n  * fine")
      (neomacs-mcp-test-expect (neomacs-mcp-org-test--edit "todo" "Weekly" "DONE")
                               "* TODO Weekly\nSCHEDULED: <2090-01-09 Mon +1w>" "LAST_REPEAT")
      (neomacs-mcp-test-expect (neomacs-mcp-org-test--text) "P [1/1]")
      (should (equal (neomacs-mcp-test-read-file "tasks.org") text))
      (neomacs-mcp-test-call 'undo :change "c1")
      (neomacs-mcp-test-call 'undo :change "c2")
      (should (equal (neomacs-mcp-org-test--text) text))
      (neomacs-mcp-test-expect (neomacs-mcp-org-test--edit "todo" "Once" "" :note "Why")
                               "** Once\n- Note taken" "Why"))))

(ert-deftest neomacs-mcp-org-refusals-are-errors ()
  (let ((text "* TODO Parent\n** TODO Child\n"))
    (neomacs-mcp-org-test--with text
      (neomacs-mcp-test-person '(setq org-enforce-todo-dependencies t))
      (pcase-dolist (`(,action ,value ,cause)
                     `(("tags" ,(make-string 2001 ?a) "2,000") ("schedule" "+999999y" "no date")
                       ("todo" "DONE" "blocked (by \"TODO Child\")")
                       ("todo" "done" "TODO DONE") ("schedule" "soonish" "no date")
                       ("deadline" "2030-02-30" "no date") ("tags" "a-b" "cannot be a tag")
                       ("schedule" "2030-01-01 25:00" "no date")
                       ("refile" "Child" "into itself") ("refile" "Nowhere" "no heading")))
        (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal action "Parent" value) cause))
      (neomacs-mcp-test-person
       '(add-hook 'org-after-todo-state-change-hook (lambda () (error "Broken hook"))))
      (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal "todo" "Child" "DONE")
                               "Broken hook")
      (should (equal (neomacs-mcp-org-test--text) text)))))

(ert-deftest neomacs-mcp-org-sets-dates-and-tags ()
  (neomacs-mcp-org-test--with "* Task\n"
    (neomacs-mcp-test-person '(setq org-tags-column 0 org-log-redeadline 'time))
    (pcase-dolist (`(,action ,value ,entry)
                   `(("schedule" "2090-01-02 9:00-10:30 +1w"
                      "\nSCHEDULED: <2090-01-02 Mon 09:00-10:30 +1w>")
                     ("schedule" "" "") ("tags" ":a:é:" " :a:é:") ("tags" "+c -a" " :é:c:")
                     ("tags" "" "")
                     ("deadline" "tomorrow"
                      ,(format "\nDEADLINE: <%s>" (neomacs-mcp-org-test--day 1)))))
      (should (equal (neomacs-mcp-org-test--edit action "Task" value)
                     (concat "tasks.org:1: Task\n* Task" entry))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-org-test--edit "deadline" "Task" "<2090-01-02 Mon .+1m -2d>")
     "DEADLINE: <2090-01-02 Mon .+1m -2d>" "- New deadline from")))

(ert-deftest neomacs-mcp-org-refiles-and-saves-files-in-their-form ()
  (neomacs-mcp-org-test--with "* A\n** B\ntext\n*** C\n* D"
    (neomacs-mcp-test-write-file "é b.org" "* Café\n" 'latin-1-dos)
    (should (equal (neomacs-mcp-org-test--edit "refile" "B" "D")
                   "tasks.org:3: D/B\n** B\ntext"))
    (should (equal (neomacs-mcp-org-test--edit "refile" "C" "") "tasks.org:5: C\n* C"))
    (should (equal (neomacs-mcp-org-test--edit "refile" "D" "Café" :target "~/é b.org" :save t)
                   "é b.org:2: Café/D\n** D"))
    (should (equal (neomacs-mcp-test-read-file "tasks.org") "* A\n* C\n"))
    (should (equal (neomacs-mcp-test-read-file "é b.org" 'latin-1-unix)
                   "* Café\r\n** D\r\n*** B\r\ntext\r\n"))))

(ert-deftest neomacs-mcp-org-names-an-entry-by-line-heading-or-agenda-line ()
  (neomacs-mcp-org-test--with
      (format "\n* TODO Pay\nSCHEDULED: <%s>\n* Twin\n" (neomacs-mcp-org-test--day 0))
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

(ert-deftest neomacs-mcp-org-clocks-and-sets-priorities-and-properties ()
  (neomacs-mcp-org-test--with "* A\n* B\n"
    (pcase-dolist (`(,value ,title) '(("a" "* [#A] A") ("[#C]" "* [#C] A") ("" "\n* A")))
      (should (string-suffix-p title (neomacs-mcp-org-test--edit "priority" "A" value))))
    (should (string-match-p "\n:Effort: +1:30\n"
                            (neomacs-mcp-org-test--edit "property" "A" "1:30"
                                                        :property "Effort")))
    (neomacs-mcp-org-test--edit "property" "A" "" :property "Effort")
    (neomacs-mcp-test-expect
     (neomacs-mcp-org-test--edit "property" "A" ":eval no" :property "header-args:sh")
     ":header-args:sh: :eval no")
    (neomacs-mcp-org-test--edit "property" "A" "" :property "header-args:sh")
    (should (equal (neomacs-mcp-org-test--text) "* A\n* B\n"))
    (pcase-dolist (`(,cause . ,call) '(("A B C" "priority" "A" "Z")
                                       ("Pass property" "property" "A" "x")
                                       ("one line" "property" "A" "x\n* y" :property "P")
                                       ("reserves" "property" "A" "x" :property "todo")
                                       ("No clock" "clock_out" "A" "")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-org-test--refusal call) cause))
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--edit "clock_in" "A" :null) "CLOCK: [")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_edit :action "clock_in" :heading "B")
                             "=>  0:0")
    (should (equal (neomacs-mcp-test-person '(substring-no-properties org-clock-heading)) "B"))
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--refusal "clock_out" "A" "") "another")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_edit :action "clock_out") "=>  0:0")
    (should-not (neomacs-mcp-test-person '(org-clocking-p)))))

(ert-deftest neomacs-mcp-org-reads-custom-views ()
  (neomacs-mcp-org-test--with
      (format "* Work\nSome text.\n* TODO Call :work:\nSCHEDULED: <%s>\n* TODO Cook\n"
              (neomacs-mcp-org-test--day 0))
    (neomacs-mcp-test-write-file "private/p.org" "* TODO Hidden\n")
    (neomacs-mcp-test-write-file "other.org" "* TODO Elsewhere\n")
    (neomacs-mcp-test-person
     '(setq neomacs-mcp-private-files '("~/private/")
            org-agenda-custom-commands
            '(("g" . "Group") ("w" "Work" tags-todo "work") ("t" "Tree" tags-tree "a")
              ("d" "Day" ((agenda "" ((org-agenda-span 1)))
                          (alltodo "" ((org-agenda-overriding-header "More")
                                       (org-agenda-files '("~/other.org" "~/private"))))))))
     '(org-agenda-list) '(switch-to-buffer (find-file "~/tasks.org"))
     '(goto-char (point-max)) '(push-mark 3 t))
    (let ((before (neomacs-mcp-test-person neomacs-mcp-org-test--state))
          (day (neomacs-mcp-test-call 'org_read :view "d")))
      (neomacs-mcp-test-expect day "private file is left out" "tasks.org:3: " "\nMore\n"
                               "other.org:1: other: TODO Elsewhere")
      (should-not (string-search "Hidden" day))
      (should (string-suffix-p "tasks.org:3: tasks: TODO Call :work:"
                               (neomacs-mcp-test-call 'org_read :view "w")))
      (should (equal (neomacs-mcp-test-person neomacs-mcp-org-test--state) before)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what "config") "  d: Day")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :view "g") "w t d")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :view "t") "folds")))

(ert-deftest neomacs-mcp-org-matches-as-org-does ()
  (random "match")
  (neomacs-mcp-org-test--with
      (concat "#+FILETAGS: :f:\n#+TAGS: [ g : a b ]\n"
              (mapconcat (lambda (number)
                           (format "%s %sT%d %s\n%s" (make-string (1+ (random 4)) ?*)
                                   (seq-random-elt '("" "TODO " "DONE ")) number
                                   (seq-random-elt '("" "" ":a:" ":b:c:" ":own:"))
                                   (seq-random-elt '("" ":PROPERTIES:\n:N: 2\n:END:\n"))))
                         (number-sequence 1 250) ""))
    (neomacs-mcp-test-person '(setq org-tags-exclude-from-inheritance '("own"))
                             '(ignore (find-file "~/tasks.org")))
    (dolist (match '("a" "f-a+b" "g" "own|c/DONE" "a/!" "N>1+LEVEL=2" "{^c}" "TAGS={a}"
                     "ALLTAGS={c}" "CATEGORY=\"tasks\"+TODO=\"\""))
      (should (equal (mapcar #'string-to-number
                             (cdr (split-string
                                   (neomacs-mcp-org-test--read "headings" :match match) "\n")))
                     (neomacs-mcp-test-person `(org-map-entries 'line-number-at-pos ,match)))))))

(ert-deftest neomacs-mcp-org-skips-a-setup-file-that-is-a-fifo ()
  (neomacs-mcp-org-test--with "#+SETUPFILE: pipe\n* A\n"
    (should (zerop (call-process "mkfifo" nil nil nil "pipe")))
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--read "headings" :match "-a") "2: * A")
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--read "agenda") "Nothing")
    (neomacs-mcp-test-expect (neomacs-mcp-org-test--edit "todo" "A" "TODO") "* TODO A")))

;;;; Capturing

(defun neomacs-mcp-org-test--capture (template text &rest arguments)
  "Capture TEXT through a template with the list TEMPLATE, and ARGUMENTS.
Return the reply."
  (neomacs-mcp-test-person `(setq org-capture-templates '(("t" "Test" ,@template))))
  (neomacs-mcp-test-receive (apply #'neomacs-mcp-test-begin-call 'org_edit :action "capture"
                                   :template "t" :value text arguments)))

(ert-deftest neomacs-mcp-org-captures-through-templates ()
  (neomacs-mcp-org-test--with "* Inbox\n"
    (neomacs-mcp-test-person '(setq org-tags-column 0))
    (pcase-dolist (`(,type ,form ,text ,added)
                   '((entry "* TODO %? :x:\n:PROPERTIES:\n:A: 1\n:END:" "%(error) %U\n* b\n%?"
                            "** TODO %(error) %U :x:\n:PROPERTIES:\n:A: 1\n:END:\n  * b\n  %?")
                     (entry "* Note\n  %i" "a\n\\1 %^{b}" "** Note\n  a\n  \\1 %^{b}")
                     (entry "* %?\n%i" "a" "** a")
                     (entry "* No place" "** kept" "** No place\n  ** kept")
                     (plain "%?" "* a\n%%(b)" "  * a\n  %%(b)")
                     (item nil "a\n* b" "- a\n  * b")
                     (checkitem nil "a" "- [ ] a")
                     (table-line nil "a|b\nc" "| a\\vert{}b c |")))
      (let* ((reply (neomacs-mcp-test-text
                     (neomacs-mcp-org-test--capture
                      `(,type (file+headline "tasks.org" "Inbox") ,form :immediate-finish t)
                      text))))
        (should (string-suffix-p (concat "\n" added)
                                 (string-trim-right (neomacs-mcp-org-test--text))))
        (neomacs-mcp-test-call 'undo :change (cadr (split-string reply)))
        (should (equal (neomacs-mcp-org-test--text) "* Inbox\n"))))
    (should (equal (neomacs-mcp-test-read-file "tasks.org") "* Inbox\n"))))

(ert-deftest neomacs-mcp-org-templates-get-a-link-but-no-kill-or-secret ()
  (neomacs-mcp-org-test--with "* Inbox\n"
    (neomacs-mcp-test-write-file "a.txt" "first\n5%? or %^g\n")
    (neomacs-mcp-test-write-file ".env" "hunter2\n")
    (neomacs-mcp-test-person '(kill-new "hunter2"))
    (pcase-dolist (`(,place ,form ,arguments ,entry)
                   '(("a.txt" "* %? in %f\n%A" nil "* Idea in a.txt\n[[file:~/a.txt::first]]")
                     (".env" "* %?\n%a" (:buffer "a.txt" :line 2)
                      "* Idea\n[[file:~/a.txt::5%? or %^g]]")
                     (".env" "* %?\n<%a%F>" nil "* Idea\n<>")
                     ("a.txt" "* %? <%c%x>" nil "* Idea <>")
                     ("a.txt" "* Read %x now" nil "* Read Idea now")))
      (neomacs-mcp-test-person `(ignore (find-file ,(concat "~/" place))))
      (let ((reply (neomacs-mcp-test-text
                    (apply #'neomacs-mcp-org-test--capture `(entry (file "tasks.org") ,form)
                           "Idea" arguments))))
        (should (string-suffix-p (concat "\n" entry) (neomacs-mcp-org-test--entry reply)))))))

(ert-deftest neomacs-mcp-org-templates-keep-their-formats-of-time ()
  (neomacs-mcp-org-test--with "* Inbox\n"
    (neomacs-mcp-test-person '(setq system-time-locale "C") '(ignore (find-file "~/.env")))
    (should (string-match-p
             "\n\\* [A-Z][a-z]+day [-0-9]\\{10\\} [0-9/]\\{8\\} %A\nIdea\\'"
             (neomacs-mcp-org-test--entry
              (neomacs-mcp-test-text
               (neomacs-mcp-org-test--capture
                '(entry (file "tasks.org") "* %<%A %F %x> \\%A") "Idea")))))))

(ert-deftest neomacs-mcp-org-captures-into-new-files-and-by-function ()
  (neomacs-mcp-org-test--with "* Inbox\n"
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text (neomacs-mcp-org-test--capture
                             '(entry (file+olp+datetree "new.org") "* %?" :kill-buffer t) "Day"))
     "change c1" "**** Day")
    (should-not (file-exists-p "new.org"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text
      (neomacs-mcp-org-test--capture '(entry (function (lambda () (find-file "~/tasks.org")))
                                             (function (lambda () "* By %?")))
                                     "function" :save t))
     "change c2" "+** By function")
    (should (equal (neomacs-mcp-test-read-file "tasks.org") "* Inbox\n** By function\n"))
    (should (equal (neomacs-mcp-test-person '(buffer-name)) "*scratch*"))))

(ert-deftest neomacs-mcp-org-template-prompts-take-answers ()
  (neomacs-mcp-org-test--with "* Inbox\n"
    (neomacs-mcp-test-person '(setq org-tags-column 0))
    (neomacs-mcp-test-text
     (neomacs-mcp-org-test--capture
      '(entry (file "tasks.org") "* %^{Who|me} %^g\nDEADLINE: %^t\n%?") "text"
      :answers ["Plumber" "home" "2090-01-02"]))
    (should (equal (neomacs-mcp-org-test--text)
                   "* Inbox\n* Plumber :home:\nDEADLINE: <2090-01-02 Mon>\ntext\n"))))

(ert-deftest neomacs-mcp-org-edits-while-the-person-is-in-a-prompt ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-write-file "tasks.org" "* TODO A\n* B\n")
    (neomacs-mcp-test-person '(setq org-log-done 'note org-log-refile 'time))
    (neomacs-mcp-test-type "M-: (+ SPC 1")
    (neomacs-mcp-test-await-screen "Eval: (+ 1")
    (pcase-dolist (`(,action ,value) '(("todo" "DONE") ("capture" "New") ("refile" "B")))
      (neomacs-mcp-org-test--edit action "A" value))
    (neomacs-mcp-test-type "SPC 1233) RET")
    (neomacs-mcp-test-await-screen "1234")
    (should (equal (neomacs-mcp-test-person '(cons (buffer-name) (length (window-list))))
                   '("*scratch*" . 1)))))

(ert-deftest neomacs-mcp-org-stays-out-of-the-persons-capture ()
  (neomacs-mcp-org-test--with "* Inbox\n* Other\n"
    (neomacs-mcp-test-person
     '(setq org-capture-templates '(("t" "" entry (file+headline "tasks.org" "Inbox") "* %?")))
     '(org-capture nil "t") '(insert "Mine"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'org_edit :action "capture" :template "t" :value "Lost")
     "writing a capture")
    (neomacs-mcp-test-call 'org_edit :action "capture" :buffer "tasks.org" :heading "Other"
                           :value "Kept")
    (should (equal (neomacs-mcp-test-person
                    '(list (buffer-substring-no-properties (point-min) (point-max))
                           (progn (org-capture-kill) (find-file "~/tasks.org")
                                  (buffer-substring-no-properties 1 (point-max)))))
                   '("** Mine" "* Inbox\n* Other\n** Kept\n")))))

(ert-deftest neomacs-mcp-org-a-failed-capture-leaves-nothing ()
  (neomacs-mcp-org-test--with "* Inbox\n"
    (neomacs-mcp-test-write-file "secret/s.org" "* Hidden\n")
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("~/secret"))
                             '(find-file "~/tasks.org") nil)
    (pcase-dolist (`(,template ,cause)
                   '(((item (file+headline "tasks.org" "New") "- fixed") "no place")
                     ((entry (file+headline "tasks.org" "New") "* %^{Who} %?") "Who")
                     ((entry (file "secret/s.org") "* %?") "private")
                     ((entry (function (lambda () (find-file "~/secret/s.org"))) "* %?")
                      "private")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-text (neomacs-mcp-org-test--capture template "text") t) cause)
      (should (equal (neomacs-mcp-org-test--text) "* Inbox\n"))
      (should-not (neomacs-mcp-test-person
                   '(string-match-p "CAPTURE\\|Capture" (format "%S" (buffer-list))))))
    (should (equal (neomacs-mcp-org-test--text "~/secret/s.org") "* Hidden\n"))))

(ert-deftest neomacs-mcp-org-any-captured-text-is-one-entry ()
  (neomacs-mcp-org-test--with "* Inbox\n* Last"
    (random "org")
    (dotimes (round 25)
      (let* ((pieces ["*" "* " "** " "\n" "\n" "%?" "%i" "%(kill-emacs)" "%[a]" "\\&" "é" "\t"])
             (text (concat (mapconcat (lambda (_) (seq-random-elt pieces)) (make-list 8 nil) "")
                           "x")))
        (neomacs-mcp-test-expect
         (replace-regexp-in-string "[ \t\n]" "" (neomacs-mcp-org-test--edit
                                                 "capture" (and (cl-oddp round) "Inbox") text))
         (replace-regexp-in-string "[ \t\n]" "" text))
        (should (= (length (split-string (neomacs-mcp-org-test--read "headings") "\n"))
                   (+ round 4)))))))

(ert-deftest neomacs-mcp-org-done-capture-and-agenda-take-three-calls ()
  (let ((today (neomacs-mcp-org-test--day 0)))
    (neomacs-mcp-org-test--with (format "* TODO Pay\nSCHEDULED: <%s>\n* Inbox\n" today)
      (neomacs-mcp-org-test--edit "todo" "Pay" "DONE")
      (should (equal (neomacs-mcp-org-test--edit "capture" "Inbox" (format "Call\n<%s>" today))
                     (format "tasks.org:4: Inbox/Call\n** Call\n<%s>" today)))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what "agenda")
                               "tasks.org:1: Scheduled: DONE Pay" "tasks.org:4: Call"))))

(provide 'neomacs-mcp-org-test)
;;; neomacs-mcp-org-test.el ends here
