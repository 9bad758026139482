;;; neomacs-mcp-slice-test.el --- Long work while the user types  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Steady typing may slow a call, but never fails it or makes its answer false.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-slice-test--typing (tool &rest arguments)
  "Call TOOL with ARGUMENTS, and type until the reply comes.  Return that."
  (let ((id (apply #'neomacs-mcp-test-begin-call tool arguments)))
    (while (not (process-get (neomacs-mcp-test-relay-process) 'lines))
      (neomacs-mcp-test-type "x")
      (sleep-for 0.02))
    (neomacs-mcp-test-receive id)))

(ert-deftest neomacs-mcp-slice-ends-when-cancelled-or-left ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-request "ping")
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-tool
       "grind" "Grind." '(:type "object")
       (lambda (_)
         (neomacs-mcp-at-end (lambda (outcome) (setq state outcome)))
         (neomacs-mcp-slice-while (lambda () (setq state 'running)) #'ignore)))
     nil)
    (dolist (leave '(nil t))
      (let ((id (progn (neomacs-mcp-test-person '(setq state nil))
                       (neomacs-mcp-test-begin-call "grind"))))
        (neomacs-mcp-test-wait (eq (neomacs-mcp-test-person 'state) 'running))
        (neomacs-mcp-test-send (neomacs-mcp-test-line "queued" "ping"))
        (if leave
            (delete-process neomacs-mcp-test-client)
          (neomacs-mcp-test-send
           (neomacs-mcp-test-line nil "notifications/cancelled" (list :requestId id)))
          (should (equal (plist-get (neomacs-mcp-test-receive) :id) "queued")))
        (neomacs-mcp-test-wait (eq (neomacs-mcp-test-person 'state) 'cancelled))))))

(ert-deftest neomacs-mcp-slice-typing-fails-no-call ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (dotimes (i 100)
      (neomacs-mcp-test-write-file (format "p/f%d.el" i) "(old-name)\n"))
    (neomacs-mcp-test-write-file "p/long.el"
                                 (mapconcat (lambda (i) (format "(defun f%d ())\n\n" i))
                                            (number-sequence 1 500) ""))
    (neomacs-mcp-test-write-file
     "p/a.org" (apply #'concat (make-list 5000 "* TODO A\nSCHEDULED: <2020-01-01>\n")))
    (should (zerop (call-process "git" nil nil nil "init" "-q" "p")))
    (neomacs-mcp-test-person '(ignore (find-file "~/p/f0.el") (find-file "~/p/long.el")))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text
      (neomacs-mcp-slice-test--typing 'refactor :action "rename" :buffer "f0.el"
                                      :symbol "old-name" :value "new-name"
                                      :save t :timeout 50))
     "change c")
    (dotimes (i 100)
      (with-temp-buffer
        (insert-file-contents (format "p/f%d.el" i))
        (should (equal (buffer-string) "(new-name)\n"))))
    ;; The keys go into the very buffer that is being indexed.
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text
      (neomacs-mcp-slice-test--typing 'buffer_read :buffer "long.el" :symbol "f499"))
     "\n(defun f499 ())\n")
    (neomacs-mcp-test-person '(setq neomacs-mcp-max-timeout 5)) ; That leaves none.
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-text
      (neomacs-mcp-slice-test--typing 'org_read :what "agenda" :buffer "~/p/a.org") t)
     "Time ran out before Org had scanned")))

(ert-deftest neomacs-mcp-slice-renames-all-of-a-text-that-gets-keys ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((text (mapconcat (lambda (i) (format "(old é%d old older)\n" i))
                           (number-sequence 1 1000) "")))
      (neomacs-mcp-test-write-file "p/a.el" (concat ";; \n" text))
      (neomacs-mcp-test-write-file "p/b.el" text)
      (should (zerop (call-process "git" nil nil nil "init" "-q" "p")))
      (neomacs-mcp-test-person '(ignore (find-file "~/p/a.el") (end-of-line)))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-text
        (neomacs-mcp-slice-test--typing 'xref :what "references" :buffer "a.el"
                                        :symbol "old"))
       "a.el:102:2: (old é101 old older)\np/a.el:102:11: ")
      (neomacs-mcp-slice-test--typing 'refactor :action "rename" :buffer "a.el"
                                      :symbol "old" :value "newer" :timeout 50)
      (dolist (name '("a.el" "b.el"))
        (should (equal (replace-regexp-in-string
                        "\\`;; x+\n" ""
                        (neomacs-mcp-test-person
                         `(with-current-buffer ,name (neomacs-mcp-whole-text))))
                       (string-replace "old " "newer " text)))))))

(ert-deftest neomacs-mcp-slice-keys-take-nothing-from-an-agenda ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-write-file
     "a.org" (mapconcat (lambda (i)
                          (format "* TODO [#%c] é%d\nSCHEDULED: <2020-01-01>\n"
                                  (+ ?A (% i 3)) i))
                        (number-sequence 1 150) ""))
    (neomacs-mcp-test-person '(ignore (find-file-noselect "~/a.org")))
    (let* ((arguments '(org_read :what "agenda" :buffer "~/a.org" :days 1))
           (idle (apply #'neomacs-mcp-test-call arguments)))
      (should (equal (mapcar (lambda (row) (string-to-number (cadr (split-string row "é"))))
                             (cdr (split-string idle "\n")))
                     (mapcan (lambda (first) (number-sequence first 150 3)) '(3 1 2))))
      (neomacs-mcp-test-person '(setq neomacs-mcp-org-agenda--patience 0.001))
      (should (equal (neomacs-mcp-test-text (apply #'neomacs-mcp-slice-test--typing arguments))
                     idle)))))

(provide 'neomacs-mcp-slice-test)
;;; neomacs-mcp-slice-test.el ends here
