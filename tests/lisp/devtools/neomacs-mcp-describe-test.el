;;; neomacs-mcp-describe-test.el --- Tests of describe and apropos  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Looking into a real editor, which must stay as it was.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-describe-test--expect (kind name &rest parts)
  "Check that the description of NAME as a KIND has PARTS, and return it."
  (apply #'neomacs-mcp-test-expect
         (apply #'neomacs-mcp-test-call 'describe :kind kind (and name (list :name name)))
         parts))

(ert-deftest neomacs-mcp-describe-functions ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-write-file
                 "lisp/café x.el"
                 "\r\n(defvar greet 1)\r\n(defun greet (name) ; )\r\n  \"Say hello.\"\r\n  name)\r\n")))
      (neomacs-mcp-test-person '(add-to-list 'load-path "~/lisp") `(load ,file)
                               '(advice-add 'greet :filter-return #'upcase)
                               '(defun by-hand () 42))
      (neomacs-mcp-describe-test--expect
       "function" "greet" "(greet name)" file "upcase (built in)" ":filter-return" "Say hello.")
      (neomacs-mcp-describe-test--expect
       "source" "greet" (concat file ":3\n(defun greet (name) ; )\n  \"Say hello.\"\n  name)")
       ":2\n(defvar greet 1)"))
    (neomacs-mcp-describe-test--expect "function" "find-file" "Command" "C-x C-f")
    (neomacs-mcp-describe-test--expect "function" "when" "Macro")
    (should-not (string-search "Standard" (neomacs-mcp-describe-test--expect
                                           "variable" "kill-ring-max")))
    (neomacs-mcp-test-person '(setq-default fill-column 40))
    (neomacs-mcp-describe-test--expect "variable" "fill-column" "Standard value: 70\n")
    (neomacs-mcp-describe-test--expect "source" "by-hand" "42")
    (neomacs-mcp-describe-test--expect "source" "car" "built in")
    (neomacs-mcp-describe-test--expect "function" "tetris" "not loaded yet")
    (should-not (neomacs-mcp-test-person '(featurep 'tetris)))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'describe :kind "function" :name "no-such-thing")
     "no function named no-such-thing")
    (should-not (neomacs-mcp-test-person '(intern-soft "no-such-thing")))))

(ert-deftest neomacs-mcp-describe-compressed-files-leave-no-trace ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "info/pets.info" "\^_\nIndirect:\npets.info-1: 1\n\^_\n")
    (neomacs-mcp-test-write-file "info/pets.info-1" "\^_
File: pets.info,  Node: Top,  Next: Cats\n\nAbout pets.\n\^_
File: pets.info,  Node: Cats,  Up: Top\n\nThey purr.\n\^_
File: pets.info,  Node: Index,  Up: Top\n\n* purring:    Cats.   (line 3)\n")
    (should (zerop (call-process "gzip" nil nil nil "info/pets.info-1")))
    (neomacs-mcp-test-person '(setenv "INFOPATH" (expand-file-name "~/info")))
    (neomacs-mcp-test-call 'identity)
    (let* ((state '(list (seq-remove (lambda (name) (string-match-p "\\` \\*\\(code\\|Echo\\)" name))
                                     (mapcar #'buffer-name (buffer-list)))
                         (with-current-buffer "*Messages*" (buffer-string))))
           (before (neomacs-mcp-test-person state)))
      (neomacs-mcp-describe-test--expect "source" "kill-line" "simple.el" "(defun kill-line")
      (neomacs-mcp-describe-test--expect "source" "auto-fill-mode" "(define-minor-mode")
      (neomacs-mcp-describe-test--expect "info" "(pets)" "About pets.")
      (neomacs-mcp-describe-test--expect "info" "(pets)Cats" "They purr.")
      (neomacs-mcp-describe-test--expect "info" "(pets)purring" "They purr.")
      (pcase-dolist (`(,name ,cause) '(("(pets)Dogs" "No node") ("(zoo)Top" "not installed")
                                       ("(~/info/pets)Top" "(")))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call-error 'describe :kind "info" :name name) cause))
      (should (equal (neomacs-mcp-test-person state) before)))))

(ert-deftest neomacs-mcp-describe-the-persons-values ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(switch-to-buffer "work") '(text-mode) '(auto-fill-mode) '(setq-local fill-column 33)
     '(defvar ring (let ((list (list 1))) (setcdr list list)))
     '(add-hook 'before-save-hook #'no-such-function)
     '(add-hook 'before-save-hook #'whitespace-cleanup nil t) nil)
    (neomacs-mcp-describe-test--expect
     "variable" "fill-column" "Local value in work: 33" "Global value: 70")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'describe :kind "variable" :name "fill-column"
                                                    :buffer "*scratch*")
                             "\nValue: 70")
    (neomacs-mcp-describe-test--expect "variable" "executing-kbd-macro" "Value: nil")
    (neomacs-mcp-describe-test--expect "variable" "standard-output" "Value: t")
    (neomacs-mcp-describe-test--expect "variable" "ring" "Value: (1 ")
    (neomacs-mcp-describe-test--expect
     "hook" "before-save-hook" "work:\n  whitespace-cleanup (" "no-such-function (UNDEFINED)")
    (neomacs-mcp-describe-test--expect "mode" nil "text-mode is the major" "auto-fill-")
    (neomacs-mcp-describe-test--expect "mode" "abbrev-mode" "is off in work")))

(ert-deftest neomacs-mcp-describe-keeps-secrets ()
  (neomacs-mcp-test-with-editor (:environment '("DEPLOY_TOKEN=hunter2"))
    (neomacs-mcp-test-person
     `(load ,(neomacs-mcp-test-write-file "a.el" "(defvar my-token \"hunter2\")"))
     '(funcall #'defvaralias 'harmless 'my-token) '(kill-new "hunter2 killed")
     '(menu-bar-update-yank-menu "hunter2 killed" nil)
     '(defvar servers '((:host "h" :password "hunter2b")))
     '(add-hook 'a-hook (lambda () "Log in." (list "hunter2")))
     `(find-file ,(neomacs-mcp-test-write-file ".env" "")) '(setq-local note "hunter 2"))
    (pcase-dolist (`(,kind . ,names)
                   '(("variable" "my-token" "harmless" "servers" "kill-ring" "yank-menu"
                      "process-environment" "note")
                     ("hook" "a-hook" "kill-ring") ("source" "my-token") ("keymap" "yank-menu")))
      (dolist (name names)
        (should-not (string-search "hunter" (neomacs-mcp-describe-test--expect kind name)))))
    (should-not (string-search "hunter" (neomacs-mcp-test-call
                                         'key_lookup :command "menu-bar-select-yank")))))

(ert-deftest neomacs-mcp-describe-faces-and-keymaps ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(defface base '((t :foreground "#112233" :weight bold)) "Base.")
     '(defface child '((t :inherit base :weight light)) "Child.")
     '(face-remap-add-relative 'base :underline t)
     '(defvar toy-map (make-sparse-keymap))
     '(set-keymap-parent toy-map '(keymap (?a . undo) (?b . undo)))
     '(define-key toy-map "a" #'yank) '(define-key toy-map "\C-xx" #'ignore)
     '(define-key toy-map "l" toy-map) nil)
    (neomacs-mcp-describe-test--expect
     "face" "child" ":foreground \"#112233\" (child > base)" ":weight light (child)"
     ":underline t (child > base remapped in this buffer)")
    (should (string-prefix-p "C-x x\tignore\na\tyank\nb\tundo\nl "
                             (neomacs-mcp-describe-test--expect "keymap" "toy-map")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'describe :kind "keymap" :prefix "C-x")
                             "C-x C-f\tfind-file\n" "C-x 4 f\tfind-file-other-window\n")
    (neomacs-mcp-describe-test--expect "keymap" "global-map" "SPC .. ~\tself-insert")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'describe :kind "keymap" :prefix "C-f") "not a prefix")))

(ert-deftest neomacs-mcp-apropos ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(defun zork-add (a &optional b) "Add them.\nMore." (+ a b))
                             '(defun zork-go () (interactive)) '(defvar zork-hook nil "Runs.")
                             '(defface zork-face nil "Looks."))
    (should (equal (neomacs-mcp-test-call 'apropos :pattern "^zork")
                   "function (zork-add a &optional b): Add them.
face zork-face: Looks.\ncommand (zork-go)\nhook zork-hook: Runs."))
    (should (equal (neomacs-mcp-test-call 'apropos :pattern "o zork" :kind "command")
                   "command (zork-go)"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'apropos :pattern "zork" :limit 1) "3 more")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'apropos :pattern "zorkk") "No loaded")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'apropos :pattern "[") "regexp")))

(ert-deftest neomacs-mcp-debug-init-names-real-tools ()
  (neomacs-mcp-test-with-editor ()
    (let ((text (neomacs-mcp-test-get
                 (neomacs-mcp-test-request
                  "prompts/get" '(:name "debug_init" :arguments (:symptom "100%s slow")))
                 :result :messages 0 :content :text))
          (start 0))
      (neomacs-mcp-test-expect text "100%s slow" "neomacs_init_bisect")
      (while (string-match "neomacs_[a-z_]+" text start)
        (setq start (match-end 0))
        (should (neomacs-mcp-test-person
                 `(and (neomacs-mcp-tool-find ,(match-string 0 text)) t)))))))

(ert-deftest neomacs-mcp-describe-says-when-a-keymap-is-cut ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(defvar big (make-sparse-keymap))
     '(dotimes (i 12000) (define-key big (vector (/ i 100) (+ 256 (% i 100))) 'ignore)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'describe :kind "keymap" :name "big")
                             "only some of the keys" "\tignore\n")
    (should (length= (split-string (neomacs-mcp-test-call
                                    'describe :kind "keymap" :name "big" :prefix "a")
                                   "\n")
                     100))))

(provide 'neomacs-mcp-describe-test)
;;; neomacs-mcp-describe-test.el ends here
