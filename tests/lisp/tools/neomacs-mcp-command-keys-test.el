;;; neomacs-mcp-command-keys-test.el --- An agent's keys leave nothing behind  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Input methods, keyboard macros, menus, workspaces and generated buffers
;; under the tool `neomacs_command'.

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-command-keys-test--run (&rest arguments)
  "Run a command in the buffer \"work\" with ARGUMENTS, and return the reply."
  (apply #'neomacs-mcp-test-call 'command :buffer "work" arguments))

(defun neomacs-mcp-command-keys-test--fails (&rest arguments)
  "Run a command in the buffer \"work\" with ARGUMENTS, and return its error."
  (apply #'neomacs-mcp-test-call-error 'command :buffer "work" arguments))

(defun neomacs-mcp-command-keys-test--gives (text &rest arguments)
  "Check that a command with ARGUMENTS turns an empty \"work\" into TEXT."
  (ert-info ((format "%S" arguments))
    (neomacs-mcp-test-person
     '(with-current-buffer (get-buffer-create "work") (erase-buffer)))
    (prog1 (apply #'neomacs-mcp-command-keys-test--run arguments)
      (should (equal (neomacs-mcp-test-contents "work") text)))))

(defun neomacs-mcp-command-keys-test--types (keys text)
  "Have the user type KEYS, and wait until the buffer \"mine\" has TEXT."
  (neomacs-mcp-test-type keys)
  (neomacs-mcp-test-await
   (lambda () (equal (neomacs-mcp-test-contents "mine") text)) text))

(defun neomacs-mcp-command-keys-test--require (&rest features)
  "Have the user load FEATURES, which are built in or from Debian."
  (neomacs-mcp-test-person
   '(setq load-path (append load-path (file-expand-wildcards
                                       "/usr/share/emacs/site-lisp/elpa-src/*")))
   `(mapc #'require ',features)))

(ert-deftest neomacs-mcp-keys-bypass-the-input-method ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-visit "mine" "")
    (neomacs-mcp-test-fill "work" "" '(set-input-method "german-postfix"))
    (neomacs-mcp-test-person '(set-input-method "german-postfix"))
    (pcase-dolist (`(,keys ,text)
                   '(("value SPC" "value ") ("blue C-a C-s ue RET !" "blue!")
                     ("ae C-a M-x replace-string RET ae RET oe RET" "oe")
                     ("C-x b mine RET ue C-x b work RET oe" "oe")
                     ("C-\\ ue C-\\ ue" "ueue")))
      (neomacs-mcp-command-keys-test--gives text :keys keys))
    (neomacs-mcp-test-call 'command :buffer "mine" :keys "C-e ae")
    (neomacs-mcp-command-keys-test--types "C-e ue SPC" "ueaeü ")
    (neomacs-mcp-test-type "C-x b work RET C-e ae SPC")
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-contents "work") "ueueä "))))

(ert-deftest neomacs-mcp-keys-have-macros-of-their-own ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-visit "mine" "")
    (neomacs-mcp-command-keys-test--types "C-x ( USER C-x ) ." "USER.")
    (neomacs-mcp-command-keys-test--gives "USER" :name "call-last-kbd-macro")
    (neomacs-mcp-command-keys-test--gives "yy" :keys "C-x ( y C-x ) C-x e")
    (neomacs-mcp-command-keys-test--types "e C-x e ." "USER.eUSER.")
    (neomacs-mcp-command-keys-test--types "C-a C-k C-x ( a" "a")
    (pcase-dolist (`(,keys ,text)
                   '(("C-x e e" "yy") ("<f3> <f3> , <f4> <f4> <f4>" "0,1,2,")
                     ("C-x ( C-u 2 z C-u 3 C-x )" "zzzzzz")
                     ("C-x ( M-x newline RET x C-x e" "\nx\nx")))
      (neomacs-mcp-command-keys-test--gives text :keys keys))
    (neomacs-mcp-test-expect (neomacs-mcp-command-keys-test--fails :keys "C-x ( x") "one call")
    (neomacs-mcp-command-keys-test--types "b C-x ) C-x e ." "abab.")
    (should (equal (neomacs-mcp-test-person '(mapcar #'length (list kmacro-ring)))
                   '(1)))
    (neomacs-mcp-test-use-evil)
    (neomacs-mcp-command-keys-test--types "0 q a x q x" "ab.")
    (neomacs-mcp-command-keys-test--gives "nn" :keys "q a A n <escape> q @ a")
    (neomacs-mcp-command-keys-test--gives "n" :keys "@ a")
    (neomacs-mcp-command-keys-test--types "@ a" "b.")))

(defconst neomacs-mcp-command-keys-test--traces
  '(list (default-value 'pre-command-hook)
         (remq 'global-font-lock-mode-check-buffers
               (default-value 'post-command-hook))
         minibuffer-setup-hook minibuffer-exit-hook
         (copy-sequence (cdr overriding-terminal-local-map))
         transient--prefix transient--stack transient--exitp hydra-curr-map
         (bound-and-true-p repeat-in-progress) (length (window-list)))
  "A form for what a menu might leave behind.")

(ert-deftest neomacs-mcp-keys-answer-menus-and-close-them ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-command-keys-test--require 'transient 'hydra)
    (neomacs-mcp-test-visit "mine" "")
    (neomacs-mcp-test-fill "work" "")
    (neomacs-mcp-test-person
     '(global-eldoc-mode -1) '(repeat-mode) '(setq exits 0)
     '(defun put-args ()
        (interactive)
        (insert (format "%s" (transient-args 'menu))))
     '(defun put-text (text) (interactive "sText: ") (insert text))
     '(defun put-x () (interactive) (insert "x"))
     '(defun sticky ()
        (interactive)
        (set-transient-map '(keymap (?k . put-x)) #'always
                           (lambda () (setq exits (1+ exits)))))
     '(eval '(transient-define-prefix inner () [("x" "Cross" put-x)]) t)
     '(eval '(transient-define-prefix menu ()
               [("-a" "All" "--all") ("-n" "Name" "--name=")
                ("p" "Put" put-args) ("t" "Text" put-text) ("i" "Inner" inner)])
            t)
     '(eval '(defhydra heads (:foreign-keys warn) "Heads" ("h" put-x "cross")
                        ("q" nil)) t)
     '(define-key mode-specific-map "m" 'menu)
     '(define-key mode-specific-map "h" 'heads/body))
    (neomacs-mcp-command-keys-test--gives "a" :keys "a")
    (let* ((traces `(format "%S" ,neomacs-mcp-command-keys-test--traces))
           (meddle
            (lambda ()
              (let ((before (neomacs-mcp-test-person traces)))
                (pcase-dolist (`(,arguments . ,parts)
                               '(((:name "menu") "a prompt" "-a: All" "p: Put")
                                 ((:keys "C-c m - a") "All [--all]")
                                 ((:keys "C-c m i") "x: Cross")
                                 ((:keys "C-c m t") "Text: ")
                                 ((:keys "C-c m - n") "--name=")
                                 ((:name "menu" :answers ["z"]) "cannot take")
                                 ((:keys "C-c h") "a prompt" "h: heads/put-x")))
                  (ert-info ((format "%S" arguments))
                    (apply #'neomacs-mcp-test-expect
                           (apply #'neomacs-mcp-command-keys-test--fails arguments) parts)
                    (should (equal (neomacs-mcp-test-person traces) before))))
                (pcase-dolist (`(,text . ,arguments)
                               '(("(--all)" :keys "C-c m - a p")
                                 ("(--name=b)" :name "menu" :answers ["-n" "b" "p"])
                                 ("x" :name "menu" :answers ["i" "x"])
                                 ("é" :keys "C-c m t" :answers ["é"])
                                 ("xx" :keys "C-c h h" :answers ["h"])
                                 ("xx" :name "sticky" :answers ["k" "k"])
                                 ("" :keys "a C-x u" :answers ["spare"])
                                 ("" :keys "C-u")))
                  (apply #'neomacs-mcp-command-keys-test--gives text arguments)
                  (should (equal (neomacs-mcp-test-person traces) before)))
                (neomacs-mcp-test-expect
                 (neomacs-mcp-test-call-error 'eval :code "(menu)") "p: Put")
                (neomacs-mcp-test-call 'eval :code "(sticky) nil")
                (should (equal (neomacs-mcp-test-person traces) before))))))
      (funcall meddle)
      (should (= (neomacs-mcp-test-person 'exits) 2))
      (neomacs-mcp-test-expect (neomacs-mcp-command-keys-test--run :name "sticky") "k: put-x")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'eval :code "(heads/body)") "h: heads/put-x")
      (neomacs-mcp-command-keys-test--types "p h k u" "phku")
      (neomacs-mcp-test-type "C-c m - a")
      (neomacs-mcp-test-wait
       (neomacs-mcp-test-person '(seq-some (lambda (suffix)
                                             (ignore-errors (slot-value suffix 'value)))
                                           transient--suffixes)))
      (funcall meddle)
      (neomacs-mcp-command-keys-test--types "p ." "phku(--all)."))))

(ert-deftest neomacs-mcp-keys-drive-magit ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-command-keys-test--require 'magit)
    (neomacs-mcp-test-write-file "repo/a.txt" "a\n")
    (should (zerop (call-process-shell-command
                    "cd repo && git init -q && git add . && \
git -c user.name=A -c user.email=a@example.org commit -qm First && echo b >a.txt")))
    (neomacs-mcp-test-person '(magit-status-setup-buffer "~/repo/") nil)
    (neomacs-mcp-test-visit "mine" "")
    (neomacs-mcp-test-person '(delete-other-windows))
    (let* ((status "magit: repo")
           (tick (neomacs-mcp-test-tick status))
           (stage (list 'command :buffer status :keys "s" :expected_tick tick :line
                        (neomacs-mcp-test-person
                         `(with-current-buffer ,status
                            (goto-char 1) (search-forward "modified")
                            (line-number-at-pos))))))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'command :buffer status :keys "l")
       "Menu of magit-log" "l: current" "b: all branches")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'command :buffer status :keys "l" :answers ["l"])
       "magit-log: repo, tick" "First" "put back")
      (should-not (string-search
                   "@@ -1," (neomacs-mcp-test-expect
                             (apply #'neomacs-mcp-test-call stage)
                             "magit: repo, tick" "Staged changes")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error stage)
                               "Nothing was run"))
    (neomacs-mcp-command-keys-test--types "hello" "hello")))

(ert-deftest neomacs-mcp-keys-move-no-buffer-into-a-workspace ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-command-keys-test--require 'perspective 'org-agenda)
    (neomacs-mcp-test-person
     '(persp-mode) '(persp-switch "other") '(switch-to-buffer "work")
     '(switch-to-buffer "more") '(persp-switch "main") '(tab-new)
     '(switch-to-buffer "mine")
     '(set-frame-parameter nil 'buffer-list (list (current-buffer))))
    (let* ((members '(format "%S" (list (persp-buffers (persp-curr))
                                        (frame-parameter nil 'buffer-list)
                                        (mapcar #'car (window-prev-buffers)))))
           (before (neomacs-mcp-test-person members)))
      (neomacs-mcp-command-keys-test--run :keys "a C-x b more RET b")
      (neomacs-mcp-command-keys-test--fails :keys "C-x 4 b more RET C-x k")
      (neomacs-mcp-test-call 'command :buffer "mine" :line 1 :keys "C-x b more RET")
      (neomacs-mcp-test-expect (neomacs-mcp-command-keys-test--run :name "org-agenda-list")
                               "put back, so the user does not see *Org Agenda*"
                               "now shows")
      (should (equal (neomacs-mcp-test-person members) before))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'command :buffer "mine" :line 1 :keys "C-x 4 C-o more RET")
       "displayed: more")
      (should (neomacs-mcp-test-person
               '(and (memq (get-buffer "more") (persp-buffers (persp-curr))) t))))))

(ert-deftest neomacs-mcp-keys-leave-persp-mode-to-the-user ()
  "NEOMACS_MCP_TEST_PERSP names the folder of a package that Debian 12 lacks."
  (let ((folder (getenv "NEOMACS_MCP_TEST_PERSP"))
        (members '(mapcar #'buffer-name (persp-buffers (get-current-persp)))))
    (skip-unless folder)
    (neomacs-mcp-test-with-editor (:terminal t)
      (neomacs-mcp-test-person `(push ,folder load-path) '(setq persp-auto-resume-time -1)
                               '(require 'persp-mode) '(persp-mode) '(persp-switch "work") nil)
      (neomacs-mcp-test-edit (neomacs-mcp-test-write-file "a" "") '(:new "text"))
      (neomacs-mcp-test-call 'command :buffer (neomacs-mcp-test-write-file "b" "") :line 1 :keys "x")
      (should-not (neomacs-mcp-test-person members))
      (neomacs-mcp-test-type "C-x C-f ~/a RET")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person members) '("a"))))))

(ert-deftest neomacs-mcp-keys-make-whole-changes-in-change-groups ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-fill "work" "")
    (let ((count 0))
      (dolist (group `((let ((group (prepare-change-group)))
                         (activate-change-group group) (edit)
                         (accept-change-group group)
                         (undo-amalgamate-change-group group))
                       ,@(and (>= emacs-major-version 29)
                              '((with-undo-amalgamate (edit))))
                       (combine-change-calls 1 4 (edit))
                       (progn (ignore-errors (atomic-change-group (edit) (error "No")))
                              (edit))))
        (dolist (open '(nil t))
          (ert-info ((format "%S %s" group open))
            (let ((file (neomacs-mcp-test-write-file
                         (format "%d.txt" (cl-incf count)) "old\n")))
              (neomacs-mcp-test-person
               `(when ,open (find-file-noselect ,file))
               '(defun edit () (delete-region 1 4) (insert "new"))
               `(defun change ()
                  (interactive)
                  (with-current-buffer (find-file-noselect ,file) ,group)))
              (neomacs-mcp-test-undo
               (neomacs-mcp-test-expect (neomacs-mcp-command-keys-test--run :name "change")
                                        "-old" "+new"))
              (should (equal (neomacs-mcp-test-contents file) "old\n")))))))))

(ert-deftest neomacs-mcp-keys-undone-leave-the-buffer-unmodified ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-visit "work" "a cat and a cat\n")
    (dolist (arguments '((:name "query-replace" :answers ["cat" "dog" "y" "y"])
                         (:name "query-replace" :answers ["cat" "dog" "!"])
                         (:keys "M-% cat RET dog RET y n")
                         (:name "replace-regexp" :answers ["c.t" "dog"])))
      (dolist (undo (list #'neomacs-mcp-test-undo
                          (lambda (_) (neomacs-mcp-command-keys-test--run :name "undo"))))
        (ert-info ((format "%S %S" arguments undo))
          (funcall undo (apply #'neomacs-mcp-command-keys-test--run :line 1 arguments))
          (should (equal (neomacs-mcp-test-person
                          '(list (buffer-string) (buffer-modified-p)))
                         '("a cat and a cat\n" nil))))))))

(ert-deftest neomacs-mcp-keys-leave-the-users-run-of-undos-going-on ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-visit "mine" "")
    (neomacs-mcp-test-fill "work" "")
    (neomacs-mcp-command-keys-test--types "a RET b RET c" "a\nb\nc")
    (neomacs-mcp-command-keys-test--types "C-x u" "a\nb\n")
    (neomacs-mcp-command-keys-test--run :keys "x y z RET C-x u")
    (neomacs-mcp-command-keys-test--types "C-x u" "a\nb")
    (neomacs-mcp-test-call 'eval :buffer "work" :code "(undo)")
    (neomacs-mcp-command-keys-test--types "C-x u" "a\n")))

(provide 'neomacs-mcp-command-keys-test)
;;; neomacs-mcp-command-keys-test.el ends here
