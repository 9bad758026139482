;;; neomacs-mcp-send-test.el --- Tests of pointing an agent at things  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp-send', the queue, and what "this" means.

;;; Code:

(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-review)

(defun neomacs-mcp-send-test--send (&optional keys)
  "Send the thing at point, typing KEYS at its prompts.  Return the message."
  (neomacs-mcp-test-press (format "M-x neomacs-mcp-send RET %s RET"
                                  (or keys ""))))

(defun neomacs-mcp-send-test--heard (&rest forms)
  "Evaluate FORMS, send the thing at point, and return what the agent hears."
  (apply #'neomacs-mcp-test-person (append forms '(nil)))
  (neomacs-mcp-send-test--send)
  (neomacs-mcp-test-heard))

(ert-deftest neomacs-mcp-send-finds-the-thing-at-point ()
  (neomacs-mcp-test-with-checkout
      "printf '(defun a ()\\n  \"token = abcdef123456\")\\n\\n(defun b ())\\n' >a.el
       echo K=1 >.env; printf '* TODO Pay\\nsoon\\n* Other\\n' >t.org"
    (neomacs-mcp-test-press "C-x C-f ~/p/a.el RET C-n")
    (neomacs-mcp-test-expect (neomacs-mcp-send-test--send "why SPC 100%?")
                             "next agent")
    (let ((heard (neomacs-mcp-test-hook 'prompt)))
      (neomacs-mcp-test-expect heard "/p/a.el:1: why 100%?\n(defun a"
                               "abcdef123456")
      (should-not (string-search "defun b" heard)))
    (should-not (neomacs-mcp-test-heard))
    (neomacs-mcp-test-press "M-> C-p C-@ M-f")
    (should (string-suffix-p "a.el:4\n(defun" (neomacs-mcp-send-test--heard)))
    (neomacs-mcp-test-expect
     (neomacs-mcp-send-test--heard
      '(setq flymake-diagnostic-functions
             (list (lambda (report &rest _)
                     (funcall report (list (flymake-make-diagnostic
                                            (current-buffer) 41 44
                                            :error "Bad b"))))))
      '(flymake-mode) '(flymake-start))
     "a.el:4:" "error: Bad b\n(defun b ())")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "diagnostic: "
                             "Bad b")
    (should-not (neomacs-mcp-test-heard))
    (let ((heard (neomacs-mcp-send-test--heard
                  '(switch-to-buffer "build")
                  '(insert "make\na.c:3:1: error: one\n password=abcdef123456\n"
                           "a.c:9:1: error: two\n")
                  '(compilation-mode) '(goto-char 30))))
      (neomacs-mcp-test-expect heard "a.c:3:1: error: one\n password=")
      (should-not (string-match-p "two\\|abcdef" heard)))
    (neomacs-mcp-test-expect
     (neomacs-mcp-send-test--heard
      '(switch-to-buffer "trace") '(require 'backtrace) '(backtrace-mode)
      '(setq backtrace-frames (list (backtrace-make-frame :evald t :fun 'inner)
                                    (backtrace-make-frame :evald t
                                                          :fun 'outer)))
      '(backtrace-print))
     "inner()" "outer()")
    (neomacs-mcp-test-expect
     (neomacs-mcp-send-test--heard '(dired "~/p")
                                   '(dired-mark-files-regexp "^[at]\\."))
     "/p/a.el\n" "/p/t.org")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "marked: 2 files")
    (should (string-suffix-p
             "t.org:1\n* TODO Pay\nsoon\n"
             (neomacs-mcp-send-test--heard
              '(setq org-agenda-files '("~/p/t.org")) '(org-todo-list)
              '(search-forward "Pay"))))
    (neomacs-mcp-test-person '(org-agenda-clock-in))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context)
                             "clock: \"Pay\" at")
    (neomacs-mcp-test-person '(find-file "~/p/.env"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "M-x neomacs-mcp-send RET")
                             "is private")
    (neomacs-mcp-test-person '(find-file "~/p/a.el"))
    (neomacs-mcp-send-test--send "first")
    (neomacs-mcp-send-test--send "second")
    (neomacs-mcp-test-press "M-x neomacs-mcp-queue RET d")
    (neomacs-mcp-test-await-screen "second")
    (let ((heard (neomacs-mcp-test-heard)))
      (neomacs-mcp-test-expect heard "second")
      (should-not (string-search "first" heard)))
    (should (eql (neomacs-mcp-test-person '(buffer-size)) 0))))

(ert-deftest neomacs-mcp-send-goes-to-the-agent-of-the-project ()
  (neomacs-mcp-test-with-checkout
   "echo héllo >a; mkdir ../q ../bin; echo other >../q/b"
   (let ((codex (neomacs-mcp-test-write-file
                 "bin/codex" "#!/bin/sh
[ ! -e ~/fail ] || { echo no such thread; exit 1; }
printf '<%s>' \"$@\" >~/arguments\n"))
         (neomacs-mcp-test-hook-client 'codex))
     (set-file-modes codex #o700)
     (neomacs-mcp-test-start-agent "q")
     (neomacs-mcp-test-call 'identity)
     (neomacs-mcp-test-hook 'prompt)
     (neomacs-mcp-test-press "C-x C-f ~/q/b RET")
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-press "C-u M-x neomacs-mcp-send RET RET") "Only Codex")
     (should-not (neomacs-mcp-test-heard))
     (neomacs-mcp-test-expect (neomacs-mcp-test-call-notes 'identity)
                              "/q/b:1\nother")
     (should-not (neomacs-mcp-test-call-notes 'identity))
     (neomacs-mcp-test-press "C-x C-f ~/p/a RET")
     ;; Only the mock can be found.
     (neomacs-mcp-test-person `(setq-local exec-path
                                           '(,(file-name-directory codex))))
     (neomacs-mcp-test-press "C-u M-x neomacs-mcp-send RET $(x) RET")
     (neomacs-mcp-test-wait
      (neomacs-mcp-test-person '(with-current-buffer "*Messages*"
                                  (string-search "Sent to codex"
                                                 (buffer-string)))))
     (neomacs-mcp-test-expect (neomacs-mcp-test-read-file "arguments")
                              "<queue><--thread><codex><--message><The user"
                              "/p/a:1: $(x)\nhéllo\n>")
     (should-not (neomacs-mcp-test-heard))
     (neomacs-mcp-test-write-file "fail" "")
     (neomacs-mcp-test-press "C-u M-x neomacs-mcp-send RET again RET")
     (neomacs-mcp-test-expect (neomacs-mcp-test-wait (neomacs-mcp-test-heard))
                              "again"))))

(ert-deftest neomacs-mcp-send-this-goes-with-each-prompt ()
  (neomacs-mcp-test-with-checkout
   "seq 999 >a; echo K=1 >.env; echo x >../outside"
   (neomacs-mcp-test-press "C-x C-f ~/outside RET")
   (should-not (neomacs-mcp-test-hook 'prompt))
   (neomacs-mcp-test-press "C-x C-f ~/p/.env RET C-x h")
   (should-not (neomacs-mcp-test-hook 'prompt))
   (neomacs-mcp-test-press "C-x C-f ~/p/a RET C-x h")
   (should (< (length (neomacs-mcp-test-hook 'prompt)) 1000))
   (neomacs-mcp-test-press "C-n C-@ C-n C-n C-x 4 b terminal RET")
   (neomacs-mcp-test-person '(require 'term) '(setq major-mode 'term-mode))
   (neomacs-mcp-test-expect (neomacs-mcp-test-hook 'prompt)
                            "/p/a:4" "2:1 to 4:1, 2 lines:\n2\n3\n")
   (neomacs-mcp-test-start-agent "p")
   (dotimes (_ 2)
     (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context)
                              "buffer: a," "point: 4:1" "focus: the terminal"
                              "2 lines:\n2\n3\n")
     (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read) "998")
     (neomacs-mcp-test-expect (neomacs-mcp-test-call 'eval
                                                     :code "(buffer-name)")
                              "\"a\"")
     (neomacs-mcp-test-person '(delete-other-windows)))
   (neomacs-mcp-test-person '(setq neomacs-mcp-share-place nil))
   (should-not (neomacs-mcp-test-hook 'prompt))))

(provide 'neomacs-mcp-send-test)
;;; neomacs-mcp-send-test.el ends here
