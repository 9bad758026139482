;;; neomacs-mcp-org-read-test.el --- Reading Org files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-org)

(ert-deftest neomacs-mcp-org-reads-headings-entries-and-tables ()
  (neomacs-mcp-test-org-with neomacs-mcp-test-org-tasks
    (should (equal (neomacs-mcp-test-org-read "headings") "tasks.org
2: * Work [0/2] :work:
3: ** TODO [#A] Write résumé DEADLINE: <2090-01-02 Mon>
9: ** NEXT Notes
10: * Home
11: ** Notes
20: ** [[https://example.org/a][TCP/IP]] book"))
    (should (equal (neomacs-mcp-test-org-read "headings" :match "work+TODO=\"NEXT\"")
                   "tasks.org\n9: ** NEXT Notes"))
    (should (equal (neomacs-mcp-test-org-read "headings" :heading "Home" :match "LEVEL=2")
                   "tasks.org\n11: ** Notes\n20: ** [[https://example.org/a][TCP/IP]] book"))
    (should (equal (neomacs-mcp-test-org-read "entry" :heading "Work/Notes")
                   "tasks.org:9: Work/Notes\n** NEXT Notes"))
    (should (equal (neomacs-mcp-test-org-read "table")
                   "tasks.org\n13: table costs\n[\"item\",\"cost\"]\n-\n[\"tea\",\"3\"]"))
    (should (equal (neomacs-mcp-test-org-read "table" :heading "Work")
                   "tasks.org\nNo tables."))
    (dolist (match '("+work-home/NEXT" "/!NEXT" "ITEM={^No}&work|none" ":work:LEVEL>1/-TODO"
                     "work+LEVEL/=1+TODO/=\"TODO\"" "work+LEVEL!=1+TODO!={^T}"))
      (should (equal (neomacs-mcp-test-org-read "headings" :match match)
                     "tasks.org\n9: ** NEXT Notes")))
    (dolist (match `("" "work and home" "(work|home)" "TODO=NEXT" "work+" ,(make-string 2001 ?a)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'org_read :buffer "~/tasks.org" :match match)
       "no tags match"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'org_read :buffer "~/tasks.org" :match "LEVEL<1e1")
     "whole number")
    (should (equal (neomacs-mcp-test-org-read "headings" :heading "Work/Notes" :match "work")
                   "tasks.org\n9: ** NEXT Notes"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :buffer "*scratch*")
                             "not in Org mode")
    (should-not (neomacs-mcp-test-person '(get-buffer "tasks.org")))))

(ert-deftest neomacs-mcp-org-reads-the-agenda-files-from-outside-org ()
  (neomacs-mcp-test-org-with neomacs-mcp-test-org-tasks
    (neomacs-mcp-test-write-file "org/inbox.org" "* Call :work:\n")
    (neomacs-mcp-test-person '(push "~/org" org-agenda-files))
    (pcase-dolist (`(,arguments ,text)
                   '(((:match "work+LEVEL=1")
                      "org/inbox.org\n1: * Call :work:\ntasks.org\n2: * Work [0/2] :work:")
                     ((:match "play") "No heading matches in the agenda files.")
                     ((:what "entry" :heading "Call") "org/inbox.org:1: Call\n* Call :work:")
                     ((:buffer "inbox.org") "org/inbox.org\n1: * Call :work:")))
      (should (equal (neomacs-mcp-test-org-relative
                      (apply #'neomacs-mcp-test-call 'org_read arguments))
                     text)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :heading "None")
                             "No agenda file has")
    (neomacs-mcp-test-person '(find-file "~/unsaved.org") '(insert "* New :work:\n"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :match "work") "1: * New")))

(ert-deftest neomacs-mcp-org-makes-the-agenda-of-a-long-file-as-of-a-short-one ()
  (let ((date (format "<%s>" (neomacs-mcp-test-org-day 0)))
        (agendas nil))
    (dolist (filler (list "" (make-string 30000 ?.)))
      (neomacs-mcp-test-org-with
          (mapconcat (lambda (heading) (format "%s\nSCHEDULED: %s\n%s\n" heading date filler))
                     '("* A :work:" "** TODO [#C] B" "* C :ARCHIVE:" "** D" "* COMMENT E" "** F"
                       "* TODO [#A] G" "** H")
                     "")
        (push (neomacs-mcp-test-org-read "agenda") agendas)))
    (should (equal (car agendas) (cadr agendas)))
    (should (equal (mapcar (lambda (row) (car (last (split-string row "Scheduled: "))))
                           (cdr (split-string (car agendas) "\n")))
                   '("TODO [#A] G" "A :work:" "H" "TODO [#C] B :work::")))))

(ert-deftest neomacs-mcp-org-reads-on-when-the-person-kills-another-buffer ()
  (neomacs-mcp-test-org-with (format "* Pay\n<%s>\n" (neomacs-mcp-test-org-day 0))
    (neomacs-mcp-test-person '(add-hook 'org-mode-hook (lambda () (kill-buffer "brief"))))
    (dolist (what '("agenda" "headings"))
      (neomacs-mcp-test-person '(ignore (switch-to-buffer "brief")))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what what) "Pay"))))

(ert-deftest neomacs-mcp-org-finds-a-heading-by-title-path-or-id ()
  (neomacs-mcp-test-org-with neomacs-mcp-test-org-tasks
    (pcase-dolist (`(,heading ,line) '(("Work" 2) ("Work [1/2]" 2) ("/Work" 2) ("abc-1" 3)
                                       ("Write résumé" 3) ("id:abc-1" 3) ("Home/Notes" 11)
                                       ("TCP/IP book" 20) ("Home/TCP/IP book" 20) ("#book" 20)
                                       ("[[https://example.org/a][TCP/IP]] book" 20)))
      (should (string-prefix-p (format "tasks.org:%d: " line)
                               (neomacs-mcp-test-org-read "entry" :heading heading))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "todo" "Notes" "DONE")
                             "ambiguous" "line 9: /Work/Notes" "line 11: /Home/Notes")
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "entry" :heading "Notes" :line 11)
                             "Home/Notes")
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "todo" "Notes" "DONE" :line 10)
                             "not on line 10")
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "todo" "write" "DONE")
                             "no heading" "line 3: /Work/Write résumé")
    (dolist (heading '("IP book" "/Notes" "W.rk" "\\(" "/"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-org-refusal "todo" heading "DONE")
                               "no heading"))))

(ert-deftest neomacs-mcp-org-reads-the-agenda-without-private-files ()
  (let ((today (neomacs-mcp-test-org-day 0)) (later (neomacs-mcp-test-org-day 20)))
    (neomacs-mcp-test-org-with
        (format "* TODO Call :work:\nSCHEDULED: <%s>\n* Lunch\n<%s 12:00>\n* Trip\n<%s>
* Old :ARCHIVE:\n<%s>\n" today today later today)
      (neomacs-mcp-test-write-file "private/p.org" (format "* Hidden\n<%s>\n" today))
      (neomacs-mcp-test-person
       '(setq org-agenda-files '("~/tasks.org" "~/private" "~/gone.org")
              neomacs-mcp-private-files '("~/private/")))
      (should (equal (neomacs-mcp-test-org-relative
                      (neomacs-mcp-test-call 'org_read :what "agenda" :days 21))
                     (format "[A private file is left out.]
[gone.org is left out: not found.]\n%s\ntasks.org:3: 12:00 Lunch
tasks.org:1: Scheduled: TODO Call :work:\n%s\ntasks.org:5: Trip" today later)))
      (should (equal (neomacs-mcp-test-org-read "agenda" :match "work")
                     (concat today "\ntasks.org:1: Scheduled: TODO Call :work:")))
      (should-not (string-search "p.org" (neomacs-mcp-test-call 'org_read :what "config")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'org_read :buffer "~/private/p.org") "private"))))

(ert-deftest neomacs-mcp-org-runs-diary-lisp-only-in-agenda-files ()
  (neomacs-mcp-test-org-with "* A\n%%(setq evaluated t) Daily\n<%%(setq evaluated t)>\n"
    (neomacs-mcp-test-person '(setq org-agenda-files nil) '(find-file "~/tasks.org") nil)
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "agenda") "Nothing")
    (should-not (neomacs-mcp-test-person '(boundp 'evaluated)))
    (neomacs-mcp-test-person '(setq org-agenda-files '("~/tasks.org")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "agenda") "tasks.org:2: Daily")))

(ert-deftest neomacs-mcp-org-reads-the-configuration ()
  (neomacs-mcp-test-org-with neomacs-mcp-test-org-tasks
    (neomacs-mcp-test-person
     '(setq org-todo-keywords '((sequence "OPEN(o)" "|" "SHUT(s!)"))
            org-capture-templates '(("w" "Work") ("wt" "Task" entry (file "in.org") "* %?"))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what "config")
                             "Keywords: OPEN | SHUT" "tasks.org"
                             "templates:\n  wt: Task, entry to (file \"in.org\"), \"* %?\"")
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "config") "TODO NEXT | DONE")))

(defconst neomacs-mcp-org-read-test--state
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
  (neomacs-mcp-test-org-with
      (format "* Work\nSome text.\n* TODO Other\nSCHEDULED: <%s>\n* End\n"
              (neomacs-mcp-test-org-day 0))
    (neomacs-mcp-test-person
     '(setq org-log-done 'note org-log-refile 'time org-id-link-to-org-use-id t
            org-capture-templates '(("t" "T" entry (file "tasks.org") "* %?\n%a%c%x")))
     '(require 'org-id) '(org-agenda-list) '(switch-to-buffer (find-file "~/tasks.org"))
     '(org-overview) '(split-window-right) '(narrow-to-region 1 19) '(goto-char 19)
     '(transient-mark-mode) '(push-mark 3 t t) '(kill-new "my kill"))
    (let ((before (neomacs-mcp-test-person neomacs-mcp-org-read-test--state)))
      (dolist (what '("headings" "entry" "table" "agenda" "config"))
        (neomacs-mcp-test-org-read what :heading "Work" :match "LEVEL=1"))
      (should-not (neomacs-mcp-test-person '(buffer-modified-p)))
      (should (equal (neomacs-mcp-test-person neomacs-mcp-org-read-test--state) before))
      (pcase-dolist (`(,action ,value) '(("todo" "DONE") ("schedule" "+1d") ("tags" "a")
                                         ("capture" "New") ("refile" "End")))
        (neomacs-mcp-test-org-edit action "Other" value)
        (should (equal (neomacs-mcp-test-person neomacs-mcp-org-read-test--state) before)))
      (should (string-suffix-p "\n* Idea\n[[file:~/tasks.org::*End][End]]"
                               (neomacs-mcp-test-org-edit "capture" nil "Idea" :template "t")))
      (should (equal (neomacs-mcp-test-person neomacs-mcp-org-read-test--state) before))
      (should-not (string-search ":ID:" (neomacs-mcp-test-org-text))))))

(ert-deftest neomacs-mcp-org-reads-custom-views ()
  (neomacs-mcp-test-org-with
      (format "* Work\nSome text.\n* TODO Call :work:\nSCHEDULED: <%s>\n* TODO Cook\n"
              (neomacs-mcp-test-org-day 0))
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
    (let ((before (neomacs-mcp-test-person neomacs-mcp-org-read-test--state))
          (day (neomacs-mcp-test-call 'org_read :view "d")))
      (neomacs-mcp-test-expect day "private file is left out" "tasks.org:3: " "\nMore\n"
                               "other.org:1: other: TODO Elsewhere")
      (should-not (string-search "Hidden" day))
      (should (string-suffix-p "tasks.org:3: tasks: TODO Call :work:"
                               (neomacs-mcp-test-call 'org_read :view "w")))
      (should (equal (neomacs-mcp-test-person neomacs-mcp-org-read-test--state) before)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what "config") "  d: Day")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :view "g") "w t d")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'org_read :view "t") "folds")))

(ert-deftest neomacs-mcp-org-matches-as-org-does ()
  (random "match")
  (neomacs-mcp-test-org-with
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
                                   (neomacs-mcp-test-org-read "headings" :match match) "\n")))
                     (neomacs-mcp-test-person `(org-map-entries 'line-number-at-pos ,match)))))))

(ert-deftest neomacs-mcp-org-skips-a-setup-file-that-is-a-fifo ()
  (neomacs-mcp-test-org-with "#+SETUPFILE: pipe\n* A\n"
    (should (zerop (call-process "mkfifo" nil nil nil "pipe")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "headings" :match "-a") "2: * A")
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-read "agenda") "Nothing")
    (neomacs-mcp-test-expect (neomacs-mcp-test-org-edit "todo" "A" "TODO") "* TODO A")))

(provide 'neomacs-mcp-org-read-test)
;;; neomacs-mcp-org-read-test.el ends here
