;;; neomacs-mcp-org-capture-test.el --- Capturing into Org  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-test-org)

(defun neomacs-mcp-org-capture-test--capture (template text &rest arguments)
  "Capture TEXT through a template with the list TEMPLATE, and ARGUMENTS.
Return the reply."
  (neomacs-mcp-test-person `(setq org-capture-templates '(("t" "Test" ,@template))))
  (neomacs-mcp-test-receive (apply #'neomacs-mcp-test-begin-call 'org_edit :action "capture"
                                   :template "t" :value text arguments)))

(ert-deftest neomacs-mcp-org-captures-through-templates ()
  (neomacs-mcp-test-org-with "* Inbox\n"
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
                     (neomacs-mcp-org-capture-test--capture
                      `(,type (file+headline "tasks.org" "Inbox") ,form :immediate-finish t)
                      text))))
        (should (string-suffix-p (concat "\n" added)
                                 (string-trim-right (neomacs-mcp-test-org-text))))
        (neomacs-mcp-test-call 'undo :change (cadr (split-string reply)))
        (should (equal (neomacs-mcp-test-org-text) "* Inbox\n"))))
    (should (equal (neomacs-mcp-test-read-file "tasks.org") "* Inbox\n"))))

(ert-deftest neomacs-mcp-org-templates-get-a-link-but-no-kill-or-secret ()
  (neomacs-mcp-test-org-with "* Inbox\n"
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
                    (apply #'neomacs-mcp-org-capture-test--capture `(entry (file "tasks.org") ,form)
                           "Idea" arguments))))
        (should (string-suffix-p (concat "\n" entry) (neomacs-mcp-test-org-entry reply)))))))

(ert-deftest neomacs-mcp-org-templates-keep-their-formats-of-time ()
  (neomacs-mcp-test-org-with "* Inbox\n"
    (neomacs-mcp-test-person '(setq system-time-locale "C") '(ignore (find-file "~/.env")))
    (should (string-match-p
             "\n\\* [A-Z][a-z]+day [-0-9]\\{10\\} [0-9/]\\{8\\} %A\nIdea\\'"
             (neomacs-mcp-test-org-entry
              (neomacs-mcp-test-text
               (neomacs-mcp-org-capture-test--capture
                '(entry (file "tasks.org") "* %<%A %F %x> \\%A") "Idea")))))))

(ert-deftest neomacs-mcp-org-captures-into-new-files-and-by-function ()
  (neomacs-mcp-test-org-with "* Inbox\n"
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text (neomacs-mcp-org-capture-test--capture
                             '(entry (file+olp+datetree "new.org") "* %?" :kill-buffer t) "Day"))
     "change c1" "**** Day")
    (should-not (file-exists-p "new.org"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text
      (neomacs-mcp-org-capture-test--capture '(entry (function (lambda () (find-file "~/tasks.org")))
                                                     (function (lambda () "* By %?")))
                                             "function" :save t))
     "change c2" "+** By function")
    (should (equal (neomacs-mcp-test-read-file "tasks.org") "* Inbox\n** By function\n"))
    (should (equal (neomacs-mcp-test-person '(buffer-name)) "*scratch*"))))

(ert-deftest neomacs-mcp-org-template-prompts-take-answers ()
  (neomacs-mcp-test-org-with "* Inbox\n"
    (neomacs-mcp-test-person '(setq org-tags-column 0))
    (neomacs-mcp-test-text
     (neomacs-mcp-org-capture-test--capture
      '(entry (file "tasks.org") "* %^{Who|me} %^g\nDEADLINE: %^t\n%?") "text"
      :answers ["Plumber" "home" "2090-01-02"]))
    (should (equal (neomacs-mcp-test-org-text)
                   "* Inbox\n* Plumber :home:\nDEADLINE: <2090-01-02 Mon>\ntext\n"))))

(ert-deftest neomacs-mcp-org-edits-while-the-person-is-in-a-prompt ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-write-file "tasks.org" "* TODO A\n* B\n")
    (neomacs-mcp-test-person '(setq org-log-done 'note org-log-refile 'time))
    (neomacs-mcp-test-type "M-: (+ SPC 1")
    (neomacs-mcp-test-await-screen "Eval: (+ 1")
    (pcase-dolist (`(,action ,value) '(("todo" "DONE") ("capture" "New") ("refile" "B")))
      (neomacs-mcp-test-org-edit action "A" value))
    (neomacs-mcp-test-type "SPC 1233) RET")
    (neomacs-mcp-test-await-screen "1234")
    (should (equal (neomacs-mcp-test-person '(cons (buffer-name) (length (window-list))))
                   '("*scratch*" . 1)))))

(ert-deftest neomacs-mcp-org-stays-out-of-the-persons-capture ()
  (neomacs-mcp-test-org-with "* Inbox\n* Other\n"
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
  (neomacs-mcp-test-org-with "* Inbox\n"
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
       (neomacs-mcp-test-text (neomacs-mcp-org-capture-test--capture template "text") t) cause)
      (should (equal (neomacs-mcp-test-org-text) "* Inbox\n"))
      (should-not (neomacs-mcp-test-person
                   '(string-match-p "CAPTURE\\|Capture" (format "%S" (buffer-list))))))
    (should (equal (neomacs-mcp-test-org-text "~/secret/s.org") "* Hidden\n"))))

(ert-deftest neomacs-mcp-org-any-captured-text-is-one-entry ()
  (neomacs-mcp-test-org-with "* Inbox\n* Last"
    (random "org")
    (dotimes (round 25)
      (let* ((pieces ["*" "* " "** " "\n" "\n" "%?" "%i" "%(kill-emacs)" "%[a]" "\\&" "é" "\t"])
             (text (concat (mapconcat (lambda (_) (seq-random-elt pieces)) (make-list 8 nil) "")
                           "x")))
        (neomacs-mcp-test-expect
         (replace-regexp-in-string "[ \t\n]" "" (neomacs-mcp-test-org-edit
                                                 "capture" (and (cl-oddp round) "Inbox") text))
         (replace-regexp-in-string "[ \t\n]" "" text))
        (should (= (length (split-string (neomacs-mcp-test-org-read "headings") "\n"))
                   (+ round 4)))))))

(ert-deftest neomacs-mcp-org-done-capture-and-agenda-take-three-calls ()
  (let ((today (neomacs-mcp-test-org-day 0)))
    (neomacs-mcp-test-org-with (format "* TODO Pay\nSCHEDULED: <%s>\n* Inbox\n" today)
      (neomacs-mcp-test-org-edit "todo" "Pay" "DONE")
      (should (equal (neomacs-mcp-test-org-edit "capture" "Inbox" (format "Call\n<%s>" today))
                     (format "tasks.org:4: Inbox/Call\n** Call\n<%s>" today)))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'org_read :what "agenda")
                               "tasks.org:1: Scheduled: DONE Pay" "tasks.org:4: Call"))))

(provide 'neomacs-mcp-org-capture-test)
;;; neomacs-mcp-org-capture-test.el ends here
