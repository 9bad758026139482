;;; neomacs-mcp-context-test.el --- What the person sees  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_context' and the resource neomacs://session.

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-context-test--after (keys ending)
  "Type KEYS, and wait until the context has the ENDING."
  (neomacs-mcp-test-type keys)
  (neomacs-mcp-test-await
   (lambda () (string-suffix-p ending (neomacs-mcp-test-call "neomacs_context")))
   ending))

(defun neomacs-mcp-context-test--open ()
  "Have the person open a file of three lines in a project."
  (should (zerop (call-process "git" nil nil nil "init" "p")))
  (neomacs-mcp-test-person
   `(find-file ,(neomacs-mcp-test-write-file "p/a.txt" "one é\ntwo long\nthree\n"))))

(ert-deftest neomacs-mcp-context-says-what-is-selected-in-one-call ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-context-test--open)
    (neomacs-mcp-context-test--after "C-f C-@ C-n C-f" "1:2 to 2:3, 2 lines:\nne é\ntw")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call "neomacs_context")
     (concat "instance: " (neomacs-mcp-test-editor-instance neomacs-mcp-test-editor))
     "buffer: a.txt, 3 lines" (format "file: %sp/a.txt\n" neomacs-mcp-test-home)
     (format "project: %sp/\n" neomacs-mcp-test-home) "mode: text-mode" "point: 2:3"
     "visible: lines 1-3")
    (neomacs-mcp-context-test--after "C-x SPC C-f" "rectangle, 1:2 to 2:4, 2 lines:\nne\nwo")
    (neomacs-mcp-test-person '(deactivate-mark) '(narrow-to-region 7 15))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context)
                             "point: 2:4" "narrowed: 2:1 to 2:9" "selection: none")
    (neomacs-mcp-test-person '(insert (make-string 100000 ?x)) '(mark-whole-buffer))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "xxx\n[Cut.")))

(ert-deftest neomacs-mcp-context-reads-the-selections-of-evil ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-use-evil)
    (neomacs-mcp-context-test--open)
    (neomacs-mcp-context-test--after "j l V" "1 line:\ntwo long\n")
    (neomacs-mcp-context-test--after "j" "2 lines:\ntwo long\nthree\n")
    (neomacs-mcp-context-test--after "V k V k" "2 lines:\none é\ntwo long\n")
    (neomacs-mcp-context-test--after "V v l" "1 line:\nne")
    (neomacs-mcp-context-test--after "C-v j" "2 lines:\nne\nwo")
    (neomacs-mcp-context-test--after "j $" "3 lines:\nne é\nwo long\nhree")
    (neomacs-mcp-context-test--after "C-v m a" "selection: none")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context :include ["marks"])
                             "Evil normal state" "Evil a: ")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'command :buffer "a.txt" :keys "x d")
                             "prompt")
    (neomacs-mcp-test-call 'command :buffer "a.txt" :keys "g g 0 c w 1 <escape> j d d")
    (should (equal (neomacs-mcp-test-person '(buffer-string)) "1 é\nthree\n"))))

(ert-deftest neomacs-mcp-context-gives-a-prompt-but-never-a-secret ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-context-test--open)
    (neomacs-mcp-context-test--after "C-s tw" "prompt: isearch for \"tw\"\nselection: none")
    (neomacs-mcp-context-test--after "RET M-x ver" "\"M-x \", typed so far: \"ver\"
selection: none")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "buffer: a.txt" "point: 2:3")
    (neomacs-mcp-test-type "sion RET M-: (ignore SPC (read-passwd SPC \"Word:\")) RET hunter2")
    (neomacs-mcp-test-await-screen "Word:*******")
    (neomacs-mcp-context-test--after "" "prompt: open, private\nselection: none")
    (neomacs-mcp-test-write-file "p/.env" "hunter2")
    (neomacs-mcp-context-test--after "RET C-x C-f .env RET C-x h" "1 line, private")
    (neomacs-mcp-test-person '(message "password=hunter2") '(switch-to-buffer "*Messages*")
                             '(goto-char (point-max)) '(push-mark (- (point) 8) t t))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "password=[redacted]")
    (should-not (string-search "hunter2" (neomacs-mcp-test-call 'context)))))

(ert-deftest neomacs-mcp-context-includes-more-on-request ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-context-test--open)
    (neomacs-mcp-test-person
     '(goto-char 8) '(push-mark) '(point-to-register ?p) '(set-register ?t "a\nb")
     '(set-register ?n 4) '(window-configuration-to-register ?w)
     '(bookmark-set "spot") '(bookmark-save) '(setq bookmark-alist nil)
     '(tab-bar-new-tab) '(tab-bar-rename-tab "second")
     '(set-window-buffer (split-window-right) "*scratch*") '(split-window-below))
    (neomacs-mcp-test-expect
     (string-replace neomacs-mcp-test-home "~/"
                     (neomacs-mcp-test-call
                      'context :include ["windows" "marks" "registers" "bookmarks" "jumps"]))
     "tab 2: second, current" "side by side:\n      stacked:\n        window 1: a.txt"
     "point 2:2, selected" "\n      window 3: *scratch*" "marks:\n  ~/p/a.txt:2:2"
     "p: ~/p/a.txt:2:2" "t: \"a\\nb\"" "n: 4" "w: window configuration"
     "spot: ~/p/a.txt, character 8" "jumps:\n  ~/p/a.txt:2:2")))

(ert-deftest neomacs-mcp-context-has-the-echo-area-after-an-agents-message ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person '(message "Mine"))
    (neomacs-mcp-test-call 'eval :code "(message \"Theirs\")")
    (neomacs-mcp-test-call-error 'eval :code "(message \"Theirs\") (car 1)")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "echo area: \"Mine\"")))

(ert-deftest neomacs-mcp-context-tells-of-a-stop-in-edebug ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (should-not (string-search "recursive" (neomacs-mcp-test-call 'context)))
    (neomacs-mcp-test-person '(insert "(defun f () (interactive) (ignore))") '(edebug-defun))
    (neomacs-mcp-test-type "M-x f RET")
    (neomacs-mcp-test-wait (string-search "stopped in Edebug" (neomacs-mcp-test-call 'context)))))

(ert-deftest neomacs-mcp-context-is-a-resource-that-follows-the-person ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-context-test--open)
    (let ((params '(:uri "neomacs://session")))
      (should (plist-member (neomacs-mcp-test-request "resources/subscribe" params) :result))
      (neomacs-mcp-test-type "C-n")
      (neomacs-mcp-test-wait (equal (plist-get (neomacs-mcp-test-receive) :params) params))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-get (neomacs-mcp-test-request "resources/read" params)
                             :result :contents 0 :text)
       "buffer: a.txt" "point: 2:1"))))

(ert-deftest neomacs-mcp-context-of-a-named-buffer ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(with-current-buffer (get-buffer-create "other")
        (insert "one\ntwo\nthree\n")
        (set-marker (mark-marker) 2)
        (narrow-to-region 5 8)))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'context :buffer "other")
     "buffer: other, 3 lines" "point: 2:4" "mark: 1:2" "narrowed: 2:1 to 2:4"
     "in no window")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'context :buffer "none")
                             "not open")))

(ert-deftest neomacs-mcp-identity-counts-starts ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(setq server-name "work")
     '(let ((socket neomacs-mcp-socket))
        (neomacs-mcp-stop)
        (neomacs-mcp-start socket)
        (neomacs-mcp-start)))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'identity)
     "\"endpointGeneration\":2" "\"serverName\":\"work\"" "\"runtime\":\"")))

(ert-deftest neomacs-mcp-context-withholds-a-register-from-a-private-file ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-visit ".env" "HOST=plum\nPORT=pear\n")
    (neomacs-mcp-test-person '(copy-to-register ?a 6 10) '(set-register ?c "fig")
                             '(copy-rectangle-to-register ?b 6 20))
    (let ((text (neomacs-mcp-test-call 'context :include ["registers"])))
      (neomacs-mcp-test-expect text "a: text of a private" "c: \"fig\"")
      (should-not (string-match-p "plum\\|pear" text)))))

(provide 'neomacs-mcp-context-test)
;;; neomacs-mcp-context-test.el ends here
