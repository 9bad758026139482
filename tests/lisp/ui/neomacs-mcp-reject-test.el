;;; neomacs-mcp-reject-test.el --- Tests of taking back links and forms  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A file goes back as what it was, and no other file or buffer goes with it.

;;; Code:

(require 'neomacs-mcp-test-editing)
(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-review)

(defun neomacs-mcp-reject-test--all ()
  "Take back the last turn, which must succeed.  Return the review's text."
  (prog1 (neomacs-mcp-test-review)
    (neomacs-mcp-test-expect (neomacs-mcp-test-press "U y") "Taken back in")))

(ert-deftest neomacs-mcp-reject-changes-nothing-that-a-link-leads-to ()
  (neomacs-mcp-test-with-checkout "seq 3 | tee a kept >t; ln -s t soft; ln kept ../kept"
    (neomacs-mcp-test-shell "echo theirs | tee ../x ../y >../z")
    (neomacs-mcp-test-person '(mapc #'find-file '("~/y" "~/z" "~/p/kept" "~/x")) '(insert "mine"))
    (neomacs-mcp-test-person '(setq vc-follow-symlinks nil)
                             '(find-file "~/p/soft") '(insert "mine\n"))
    (neomacs-mcp-test-shell-turn
     "ln -f ../x a; ln ../y hard; ln -s ../z new; echo 4 >>kept; sed -i s/3/three/ soft")
    (neomacs-mcp-test-expect (neomacs-mcp-reject-test--all) "changed soft  (link")
    (should (equal (neomacs-mcp-test-shell "git status --short -- *; cat ../x ../y ../z ../kept")
                   "theirs\ntheirs\ntheirs\n1\n2\n3\n"))
    (should (equal (mapcar #'neomacs-mcp-test-contents '("x" "y" "z" "soft"))
                   '("minetheirs\n" "theirs\n" "theirs\n" "mine\n1\n2\n3\n")))))

(ert-deftest neomacs-mcp-reject-finds-an-unsaved-edit-that-a-command-overwrote ()
  (neomacs-mcp-test-with-checkout "seq 9 | tee a b >c"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-press "C-x C-f ~/p/c RET C-x C-f a RET mine RET C-x C-f b RET mine RET")
    (neomacs-mcp-test-hook 'prompt)
    (dolist (name '("a" "b" "c"))
      (neomacs-mcp-test-edit name '(:old "5" :new "five") '(:old "7\n" :new "7\n7\n")))
    (neomacs-mcp-test-run "sed -i s/5/V/ a; rm b c")
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-reject-test--all)
    (should (equal (neomacs-mcp-test-shell "git status --short a b c") ""))
    (dolist (name '("a" "b"))
      (should (equal (neomacs-mcp-test-contents name)
                     (neomacs-mcp-test-shell "echo mine; seq 9"))))
    (should-not (neomacs-mcp-test-person '(buffer-modified-p (get-buffer "c"))))))

(provide 'neomacs-mcp-reject-test)
;;; neomacs-mcp-reject-test.el ends here
