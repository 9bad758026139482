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

(defun neomacs-mcp-reject-test--bytes (&rest names)
  "Return the bytes of the files NAMES, as Latin-1 strings."
  (mapcar (lambda (name) (neomacs-mcp-test-read-file (concat "p/" name) 'latin-1-unix))
          names))

(ert-deftest neomacs-mcp-reject-gives-a-file-its-form-back-after-a-save ()
  (neomacs-mcp-test-with-checkout
      "printf '1\\r\\n2\\r\\n' | tee dos gone >typed; printf '\\357\\273\\2771\\n2\\n' >bom
       printf '\\351\\n2\\n' >latin; seq 2 | tee unix >closed; chmod +x gone"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-edit "gone" '(:old "2" :new "two"))
    (neomacs-mcp-test-run "seq 2 | tee dos >typed; seq 3 >bom; printf '\\303\\251\\n2\\n3\\n' >latin
                           printf '1\\r\\n2\\r\\n3\\r\\n' | tee unix >closed; rm gone")
    (neomacs-mcp-test-hook 'stop)
    (neomacs-mcp-test-person '(dolist (name '("dos" "bom" "latin" "unix" "typed"))
                                (find-file (concat "~/p/" name))
                                (insert "x\n")
                                (unless (equal name "typed") (save-buffer))))
    (neomacs-mcp-reject-test--all)
    (neomacs-mcp-test-person '(with-current-buffer "typed" (save-buffer)))
    (should (equal (neomacs-mcp-reject-test--bytes "dos" "typed" "bom" "latin" "unix")
                   '("x\r\n1\r\n2\r\n" "x\r\n1\r\n2\r\n" "ï»¿x\n1\n2\n" "x\né\n2\n" "x\n1\n2\n")))
    (should (equal (neomacs-mcp-test-shell "git status --short closed gone") ""))
    (neomacs-mcp-test-press-at "changed bom" "C-@ M-} u")
    (should (equal (neomacs-mcp-reject-test--bytes "dos" "bom" "unix")
                   '("x\n1\n2\n" "x\n1\n2\n3\n" "x\r\n1\r\n2\r\n3\r\n")))))

(ert-deftest neomacs-mcp-reject-has-only-the-lines-that-mix-or-mend-line-ends ()
  (neomacs-mcp-test-with-checkout
      "printf '1\\r\\n2\\r\\n3\\r\\n' | tee closed auto >open; printf '1\\r\\n2\\r\\n3\\n' >mended
       echo auto text=auto >.gitattributes"
    (neomacs-mcp-test-press "C-x C-f ~/p/open RET x RET")
    (neomacs-mcp-test-shell-turn
     "echo 4 | tee -a closed auto >>open; sed -i s/2/two/ closed; sed -i 's/3/3\\r/' mended")
    (neomacs-mcp-test-press "C-x C-f ~/p/mended RET x RET")
    (neomacs-mcp-test-expect (neomacs-mcp-test-review) "auto  +1 -0" "closed  +2 -1"
                             "mended  +1 -1" "open  +1 -0")
    (neomacs-mcp-test-press-at "+++ closed" "C-s +4 RET C-@ C-b u")
    (should (equal (neomacs-mcp-reject-test--bytes "closed") '("1\r\ntwo\r\n3\r\n")))
    (neomacs-mcp-reject-test--all)
    (neomacs-mcp-test-person '(save-some-buffers t))
    (should (equal (neomacs-mcp-reject-test--bytes "auto" "closed" "mended" "open")
                   '("1\r\n2\r\n3\r\n" "1\r\n2\r\n3\r\n" "x\r\n1\r\n2\r\n3\n"
                     "x\r\n1\r\n2\r\n3\r\n")))))

(ert-deftest neomacs-mcp-reject-keeps-an-edit-in-the-turn-when-line-ends-mix ()
  (neomacs-mcp-test-with-checkout "printf '1\\r\\n2\\r\\n3\\r\\n' >a"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'identity)
    (neomacs-mcp-test-hook 'prompt)
    (neomacs-mcp-test-edit "a" '(:old "1" :new "one"))
    (neomacs-mcp-test-run "echo 4 >>a")
    (neomacs-mcp-test-expect (neomacs-mcp-reject-test--all) "a  +2 -1")
    (neomacs-mcp-test-person '(save-some-buffers t))
    (should (equal (neomacs-mcp-reject-test--bytes "a") '("1\r\n2\r\n3\r\n")))))

(ert-deftest neomacs-mcp-reject-takes-back-a-saved-edit-of-a-compressed-file ()
  (neomacs-mcp-test-with-checkout "seq 3 | gzip >a.gz"
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-call 'edit :buffer "a.gz" :save t :edits [(:old "2" :new "two")])
    (neomacs-mcp-reject-test--all)
    (should (equal (neomacs-mcp-test-shell "gzip -dc a.gz") "1\n2\n3\n"))))

(ert-deftest neomacs-mcp-reject-quotes-no-hard-link-to-a-private-file ()
  (neomacs-mcp-test-with-checkout "seq 3 >a"
    (neomacs-mcp-test-shell "mkdir ~/.ssh; echo zebra | tee ~/.ssh/work >~/.authinfo
                             ln ~/.ssh/work key; ln ~/.ssh/work kept")
    (neomacs-mcp-test-start-agent "p")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_read :buffer "key") "private")
    (should-not (string-search "kept" (neomacs-mcp-test-call 'search :pattern "zebra")))
    (neomacs-mcp-test-shell-turn "ln -f ~/.authinfo a; rm key")
    (neomacs-mcp-test-expect (neomacs-mcp-reject-test--all) "a  (private" "key  (private")
    (should-not (string-search "zebra" (neomacs-mcp-test-heard)))
    (should (equal (neomacs-mcp-test-shell "cat ~/.authinfo a") "zebra\n1\n2\n3\n"))))

(provide 'neomacs-mcp-reject-test)
;;; neomacs-mcp-reject-test.el ends here
