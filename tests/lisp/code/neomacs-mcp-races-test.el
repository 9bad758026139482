;;; neomacs-mcp-races-test.el --- Servers that are late, silent or wrong  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each race that real servers show now and then, every time: from the scripted
;; server in tests/lsp/, under each client.

;;; Code:

(require 'neomacs-mcp-test-code)

(defun neomacs-mcp-races-test--serve (habits &optional text)
  "Open a.fake, with TEXT, in a new project whose server has HABITS."
  (setq neomacs-mcp-test-code-directory (string-replace " " "-" habits))
  (neomacs-mcp-test-code-project
   (list "script" habits "a.fake" (or text "name name\n") "b.fake" "bad\n"))
  (neomacs-mcp-test-call 'buffer_manage :action "open"
                         :buffer (neomacs-mcp-test-code-file "a.fake")))

(defun neomacs-mcp-races-test--set-up (client)
  "Have a mode hook start the scripted server under CLIENT."
  (neomacs-mcp-test-person
   '(define-derived-mode fake-mode prog-mode "Fake")
   '(ignore (push '("\\.fake\\'" . fake-mode) auto-mode-alist))
   `(add-hook 'fake-mode-hook #',(if (eq client 'eglot) 'eglot-ensure 'lsp-deferred)))
  (neomacs-mcp-test-code-set-up
   client 'fake-mode "fake"
   (list "python3" (expand-file-name "tests/lsp/scripted.py" neomacs-mcp-test-root))))

(defun neomacs-mcp-races-test--each (function)
  "Call FUNCTION for each client, in an editor whose mode hook starts that."
  (dolist (client '(eglot lsp-mode))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-races-test--set-up client)
      (let ((neomacs-mcp-test-code-directory nil))
        (ert-info ((symbol-name client)) (funcall function))))))

(defun neomacs-mcp-races-test--call (tool name &rest arguments)
  "Return the text of a call of TOOL on the file NAME with ARGUMENTS."
  (apply #'neomacs-mcp-test-code-call tool (neomacs-mcp-test-code-file name) arguments))

(defun neomacs-mcp-races-test--fails (part tool &rest arguments)
  "Check for an error with PART from TOOL on a.fake with ARGUMENTS."
  (neomacs-mcp-test-expect
   (apply #'neomacs-mcp-test-call-error tool :buffer (neomacs-mcp-test-code-file "a.fake")
          arguments)
   part))

(defun neomacs-mcp-races-test--edit (old new &optional save)
  "Replace OLD with NEW in a.fake, and SAVE it or not."
  (neomacs-mcp-test-call 'edit :buffer (neomacs-mcp-test-code-file "a.fake")
                         :edits `[(:old ,old :new ,new)] :save (or save :false)))

(defun neomacs-mcp-races-test--finds (name part)
  "Check that the diagnostics of the file NAME have PART."
  (neomacs-mcp-test-expect (neomacs-mcp-races-test--call 'diagnostics name) part))

(defun neomacs-mcp-races-test--files ()
  "Return the project's files and their buffers' text, as a plist."
  (mapcan (lambda (file)
            (let ((reply (neomacs-mcp-test-call 'buffer_read :buffer file)))
              (list (file-relative-name file (neomacs-mcp-test-code-file ""))
                    (substring reply (1+ (string-search "\n" reply))))))
          (sort (directory-files-recursively (neomacs-mcp-test-code-file "")
                                             "\\`[a-z]+\\.fake\\'")
                #'string<)))

(ert-deftest neomacs-mcp-races-give-the-findings-of-the-present-text ()
  (neomacs-mcp-races-test--each
   (lambda ()
     (let ((all '("mute" "staged" "echo" "late-clear" "reorder" "pull-modified" "boasts")))
       (cl-labels
           ((each (function)
              (mapcar (lambda (habits)
                        (let ((neomacs-mcp-test-code-directory habits))
                          (funcall function habits)))
                      all))
            ;; The servers are asked at once, since the time goes in waiting.
            (finds (name part)
              (pcase-dolist (`(,habits ,id)
                             (each (lambda (habits)
                                     (list habits
                                           (neomacs-mcp-test-begin-call
                                            'diagnostics :timeout 25
                                            :buffer (neomacs-mcp-test-code-file name))))))
                (neomacs-mcp-test-expect
                 (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                 (if (equal (list habits part) '("mute" ": clean"))
                     ": 0 findings, but"
                   part)))))
         (each (lambda (habits)
                 (neomacs-mcp-races-test--serve (string-replace "l-m" "l m" habits)
                                                "name bad\n")))
         (finds "a.fake" "a.fake:1:6: error: bad word")
         (dolist (change '(("bad" "good") ("good" "fine")))
           (each (lambda (_) (apply #'neomacs-mcp-races-test--edit change)))
           (finds "a.fake" ": clean"))
         (dotimes (_ 2) (finds "b.fake" "b.fake:1:1: error")))))))

(ert-deftest neomacs-mcp-races-say-clean-only-on-evidence ()
  (neomacs-mcp-races-test--each
   (lambda ()
     (neomacs-mcp-races-test--serve "shy" "name bad\n")
     (neomacs-mcp-races-test--finds "a.fake" "error: bad word")
     (neomacs-mcp-races-test--edit "bad" "good")
     (neomacs-mcp-races-test--finds "a.fake" "has said nothing of this text")
     (neomacs-mcp-races-test--serve "boasts" "name\n")
     (neomacs-mcp-races-test--finds "a.fake" "has never reported anything")
     (neomacs-mcp-races-test--serve "includes" "name\n")
     (neomacs-mcp-races-test--finds "a.fake" "error: bad word")
     (pcase-dolist (`(,included ,verdict) '(("" ": clean") ("bad" "error: bad word")))
       (neomacs-mcp-races-test--edit "name" "name x")
       ;; The server answers in order, so after this it has checked the edit.
       (neomacs-mcp-races-test--call 'xref "a.fake" :what "references" :symbol "name")
       (neomacs-mcp-test-code-write "b.fake" included)
       (neomacs-mcp-races-test--finds "a.fake" verdict))
     ;; Among many buffers, none is checked again.
     (neomacs-mcp-test-code-write "b.fake" "")
     (dotimes (index 20)
       (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer
                              (neomacs-mcp-test-code-write (format "%d.fake" index) "")))
     (neomacs-mcp-races-test--call 'diagnostics "a.fake" :scope "project")
     (neomacs-mcp-test-code-write "b.fake" "bad")
     (should-not (string-search
                  ": clean"
                  (neomacs-mcp-test-expect
                   (neomacs-mcp-races-test--call 'diagnostics "a.fake" :scope "project")
                   "when last checked by"))))))

(ert-deftest neomacs-mcp-races-ask-the-server-of-an-indirect-buffer-s-base ()
  (neomacs-mcp-races-test--each
   (lambda ()
     (neomacs-mcp-races-test--serve "plain" "name bad\n")
     (neomacs-mcp-test-code-in "a.fake" '(ignore (clone-indirect-buffer "twin" nil)))
     (pcase-dolist (`(,part ,tool . ,arguments)
                    '(("a.fake:1:6: error: bad word" diagnostics)
                      ("Timely" refactor :action "code_action" :line 1)
                      ("+word bad" refactor :action "rename" :symbol "name" :value "word")))
       (let ((reply (apply #'neomacs-mcp-test-code-call tool "twin" arguments)))
         (neomacs-mcp-test-expect reply part)
         (should-not (string-search "No language server" reply)))))))

(ert-deftest neomacs-mcp-races-wait-for-a-server-at-work ()
  (neomacs-mcp-races-test--each
   (lambda ()
     (neomacs-mcp-races-test--serve "loading modified")
     (neomacs-mcp-test-wait
      (string-search "still loading (Indexing)"
                     (neomacs-mcp-test-call-error
                      'xref :what "references" :symbol "name" :timeout 1
                      :buffer (neomacs-mcp-test-code-file "a.fake"))))
     (neomacs-mcp-races-test--fails "still loading" 'diagnostics :timeout 0.2)
     (let ((id (neomacs-mcp-test-begin-call
                'refactor :action "rename" :symbol "name" :value "new" :timeout 25
                :buffer (neomacs-mcp-test-code-file "a.fake"))))
       (neomacs-mcp-test-call 'buffer_list)
       (neomacs-mcp-test-code-write "go" "")
       (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                                "+new new"))
     (neomacs-mcp-races-test--serve "pull compiles")
     (neomacs-mcp-test-code-write "go" "")
     (neomacs-mcp-races-test--finds "a.fake" ": clean")
     (delete-file (neomacs-mcp-test-code-file "go"))
     (neomacs-mcp-races-test--edit "\n" " moved\n" t)
     (neomacs-mcp-races-test--fails "still checking" 'diagnostics :timeout 0.5)
     (neomacs-mcp-test-code-write "go" "")
     (neomacs-mcp-races-test--finds "a.fake" "error: moved word")
     (neomacs-mcp-races-test--edit "name name" "\nname name")
     (neomacs-mcp-races-test--finds "a.fake" "0 findings, but checked only by")
     (neomacs-mcp-races-test--edit "moved" "kept")
     (neomacs-mcp-races-test--finds "a.fake" "Not included: cargo check")
     ;; More text than a pipe holds does not block the editor.
     (delete-file (neomacs-mcp-test-code-file "go"))
     (neomacs-mcp-races-test--edit "kept" "deaf")
     (neomacs-mcp-races-test--fails "Stale" 'diagnostics :timeout 0.3)
     (neomacs-mcp-races-test--edit "deaf" (concat "bad" (make-string 200000 ?\n)))
     (neomacs-mcp-races-test--fails "Stale" 'diagnostics :timeout 0.3)
     (neomacs-mcp-test-code-write "go" "")
     (neomacs-mcp-races-test--finds "a.fake" "error: bad word")
     (neomacs-mcp-races-test--serve "exits")
     (neomacs-mcp-races-test--fails "cannot find the toolchain" 'symbols))))

(ert-deftest neomacs-mcp-races-apply-an-edit-whole-or-not-at-all ()
  (neomacs-mcp-races-test--each
   (lambda ()
     (neomacs-mcp-races-test--serve "pull")
     (let ((before (neomacs-mcp-races-test--files))
           (after '("c.fake" "moved moved\n" "sub/new.fake" "made\n"))
           (applied (lambda ()
                      (neomacs-mcp-test-wait
                       (file-exists-p (neomacs-mcp-test-code-file "applied")))
                      (neomacs-mcp-test-read-file (neomacs-mcp-test-code-file "applied"))))
           (undo (lambda (reply)
                   (should (string-match "\\`change \\(\\S-+\\)" reply))
                   (neomacs-mcp-test-call 'undo :change (match-string 1 reply)))))
       (cl-flet ((act (title &rest more)
                      (apply #'neomacs-mcp-races-test--call 'refactor "a.fake"
                             :action "code_action" :line 1 :value title more)))
         (neomacs-mcp-races-test--fails "is for version" 'refactor :action "rename"
                                        :symbol "name" :value "late")
         (neomacs-mcp-races-test--fails "is for version" 'refactor :action "code_action"
                                        :line 1 :value "Late")
         (neomacs-mcp-test-wait (equal (funcall applied) "false"))
         (neomacs-mcp-races-test--fails "none.fake" 'refactor :action "code_action"
                                        :line 1 :value "Broken")
         (should (equal (neomacs-mcp-races-test--files) before))
         (funcall undo (neomacs-mcp-test-expect (act "Timely") "+commanded commanded"))
         (should (equal (funcall applied) "true"))
         (neomacs-mcp-test-expect (act "Both") "+made" "+commanded commanded")
         (neomacs-mcp-races-test--edit "made\ncommanded commanded" "name name")
         (let ((reply (neomacs-mcp-test-expect (act "Files" :save t)
                                               "Created " "Moved " "Deleted ")))
           (dolist (state (list after before after))
             (should (equal (neomacs-mcp-races-test--files) state))
             (setq reply (funcall undo reply)))))
       (neomacs-mcp-test-expect
        (neomacs-mcp-races-test--call 'xref "a.fake" :what "references" :symbol "name")
        "a.fake:1:6: name name")
       (neomacs-mcp-test-code-write "inner/d.fake" "")
       (call-process "git" nil nil nil "init" "-q" (neomacs-mcp-test-code-file "inner"))
       (let ((reply (neomacs-mcp-test-receive
                     (neomacs-mcp-test-begin-call
                      'refactor :action "code_action" :line 1 :value "Nested" :timeout 25
                      :buffer (neomacs-mcp-test-code-file "a.fake")))))
         (should (string-suffix-p "+outer outer" (neomacs-mcp-test-text reply)))
         (neomacs-mcp-test-expect (neomacs-mcp-test-get reply :result :content 1 :text)
                                  "[Left out: " "1 file" "inner/d.fake]"))))))

(ert-deftest neomacs-mcp-races-send-a-command-once-while-the-user-is-busy ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-races-test--set-up 'eglot)
    (let ((neomacs-mcp-test-code-directory nil))
      (neomacs-mcp-races-test--serve "pull")
      (neomacs-mcp-test-person
       `(ignore (switch-to-buffer (find-file-noselect
                                   ,(neomacs-mcp-test-code-write "b.fake" "name x\n")))))
      (neomacs-mcp-races-test--finds "b.fake" ": clean")
      (neomacs-mcp-test-type "M-% x RET y RET")
      (neomacs-mcp-test-await-screen "Query replacing")
      (let ((id (neomacs-mcp-test-begin-call
                 'refactor :action "code_action" :line 1 :value "Other" :timeout 25
                 :buffer (neomacs-mcp-test-code-file "a.fake"))))
        (neomacs-mcp-test-wait (neomacs-mcp-test-person '(consp neomacs-mcp-postpone--calls)))
        (neomacs-mcp-test-type "q")
        (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                                 "+commanded x"))
      (should (equal (neomacs-mcp-test-read-file (neomacs-mcp-test-code-file "commands"))
                     "edit\n")))))

(provide 'neomacs-mcp-races-test)
;;; neomacs-mcp-races-test.el ends here
