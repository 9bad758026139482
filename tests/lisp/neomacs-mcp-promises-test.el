;;; neomacs-mcp-promises-test.el --- What every read-only tool keeps to  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; These tests take their tools from the list, so a new tool is covered as soon
;; as it is declared.  One that needs arguments fails here until it has a row in
;; `neomacs-mcp-promises-test--samples'.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-promises-test--samples
  '(("apropos" (:pattern "api-key"))
    ("contrast" (:face "bold" :foreground "#000000" :background "#ffffff"))
    ("context" (:include ["windows" "marks" "registers" "bookmarks" "jumps"]))
    ("describe" (:kind "function" :name "find-file") (:kind "source" :name "find-file")
     (:kind "variable" :name "my-api-key") (:kind "variable" :name "kill-ring")
     (:kind "variable" :name "process-environment") (:kind "variable" :name "register-alist")
     (:kind "face" :name "bold") (:kind "hook" :name "find-file-hook")
     (:kind "keymap") (:kind "mode"))
    ("inspect" (:line 1 :column 12))
    ("key_lookup" (:keys "C-x C-f") (:command "find-file"))
    ("org_read" (:what "headings") (:what "entry" :heading "Task") (:what "table")
     (:what "agenda") (:what "config"))
    ("screenshot" (:format "text"))
    ("search" (:pattern "thing") (:pattern "h.nter" :regexp t :scope "buffers")
     (:pattern "h.nter" :regexp t :scope "project"))
    ("symbols" () (:query "thing") (:query "hunt"))
    ("xref" (:what "definitions" :symbol "thing") (:what "references" :symbol "thing")))
  "For each tool that needs some, the arguments of its calls, apart from `buffer'.")

(defconst neomacs-mcp-promises-test--state
  '(list (window-state-get (frame-root-window) t) (buffer-name (window-buffer))
         (current-message) (minibuffer-depth) isearch-mode isearch-string kill-ring
         (this-single-command-keys) (length global-mark-ring) file-name-history recentf-list
         (mapcar (lambda (buffer)
                   (with-current-buffer buffer
                     (list (buffer-name) (point) (mark t) mark-active (point-min) (point-max)
                           (buffer-chars-modified-tick) (buffer-modified-p) major-mode
                           (mapcar #'invisible-p (number-sequence (point-min) (point-max))))))
                 (seq-remove (lambda (buffer)
                               (and (not (eq buffer (window-buffer)))
                                    (string-match-p "\\` \\|\\`\\*Messages" (buffer-name buffer))))
                             (buffer-list)))
         (mapcar (lambda (file)
                   (list file (file-attribute-modification-time (file-attributes file))))
                 (directory-files-recursively "~/project" "")))
  "A form for all that the person could miss.")

(defun neomacs-mcp-promises-test--make-project ()
  "Make a project, and have the person open one file of it."
  (pcase-dolist (`(,name ,text)
                 '(("main.el" ";;; main\n(defun main () (thing))\n;; one\n;; two\n;; three\n")
                   ("other.el" "(defun thing () 1)\n")
                   ("plan.org" "* TODO Task\nSCHEDULED: <2020-01-01 Wed>\n| a | thing |\n* More\nx\n")))
    (neomacs-mcp-test-write-file (concat "project/" name) text))
  (should (zerop (call-process "git" nil nil nil "init" "-q" "project")))
  (neomacs-mcp-test-person
   '(progn (require 'org) (recentf-mode) (global-eldoc-mode -1)
           (setq echo-keystrokes 0 org-agenda-files '("~/project/plan.org"))
           (find-file "~/project/main.el")
           nil)))

(defun neomacs-mcp-promises-test--call-all (buffers)
  "Call each read-only tool, on each of BUFFERS if it takes one.
Return a list of (NAME ARGUMENTS RESULT)."
  (cl-loop
   for tool across (neomacs-mcp-test-get (neomacs-mcp-test-request "tools/list") :result :tools)
   for name = (string-remove-prefix "neomacs_" (plist-get tool :name))
   when (eq (neomacs-mcp-test-get tool :annotations :readOnlyHint) t)
   nconc (cl-loop
          for sample in (or (cdr (assoc name neomacs-mcp-promises-test--samples)) '(()))
          nconc (cl-loop
                 for buffer in (if (neomacs-mcp-test-get tool :inputSchema :properties :buffer)
                                   buffers
                                 '(nil))
                 for arguments = (append sample (and buffer (list :buffer buffer)))
                 collect (list name arguments
                               (plist-get (neomacs-mcp-test-receive
                                           (apply #'neomacs-mcp-test-begin-call
                                                  (intern name) arguments))
                                          :result))))))

(defun neomacs-mcp-promises-test--expect-success (calls)
  "Check that CALLS has each tool, and each sample, working at least once."
  (pcase-dolist (`(,name ,arguments ,_) calls)
    (ert-info ((format "%s %S" name arguments))
      (should (seq-some (pcase-lambda (`(,other ,other-arguments ,result))
                          (and (equal other name)
                               (equal (seq-take other-arguments 2)
                                      (seq-take (or arguments other-arguments) 2))
                               (eq (plist-get result :isError) :false)))
                        calls)))))

(ert-deftest neomacs-mcp-promises-reading-leaves-no-trace ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-promises-test--make-project)
    (neomacs-mcp-test-person
     '(progn (require 'flymake)
             (fset 'all-is-well (lambda (report &rest _) (funcall report nil)))
             (setq-local flymake-diagnostic-functions '(all-is-well)
                         flymake-start-on-flymake-mode nil)
             (flymake-mode)
             (with-selected-window (split-window-right)
               (find-file "plan.org")
               (org-overview))
             (narrow-to-region 10 45) (kill-new "killed")
             nil))
    (pcase-dolist (`(,keys ,ready) '(("C-@ C-n" (region-active-p))
                                     ("C-s on" (equal isearch-string "on"))
                                     ("RET C-x" (equal (this-single-command-keys) [?\C-x]))
                                     ("b half" (equal (minibuffer-contents) "half"))))
      (ert-info (keys)
        (neomacs-mcp-test-type keys)
        (neomacs-mcp-test-wait (neomacs-mcp-test-person ready))
        (let* ((form `(let ((print-length nil)) (format "%S" ,neomacs-mcp-promises-test--state)))
               (before (neomacs-mcp-test-person form))
               (calls (neomacs-mcp-promises-test--call-all
                       '(nil "plan.org" "~/project/other.el"))))
          (should (equal (neomacs-mcp-test-person form) before))
          (neomacs-mcp-promises-test--expect-success
           (seq-filter (lambda (call) (not (equal (car (cadr call)) :buffer))) calls)))))))

(ert-deftest neomacs-mcp-promises-reading-shows-no-secret ()
  (neomacs-mcp-test-with-editor (:terminal t :environment '("MY_TOKEN=hunter2-environment"))
    (neomacs-mcp-promises-test--make-project)
    (dolist (name '("project/.env" "project/private/keys.el" "project/private/keys.org"))
      (neomacs-mcp-test-write-file
       name "(defun hunter2-file () (thing))\n* TODO Task hunter2\nSCHEDULED: <2020-01-01 Wed>\n"))
    (make-symbolic-link "private/keys.el" "project/link.el")
    (neomacs-mcp-test-person
     '(progn (setq neomacs-mcp-private-files '("~/project/private/"))
             (push "~/project/private/keys.org" org-agenda-files)
             (setq my-api-key "hunter2-variable")
             (kill-new "hunter2-kill")
             (message "Sent %s and %s with password=hunter2-message" my-api-key (getenv "MY_TOKEN"))
             (split-window-right)
             (find-file "~/project/.env")
             (make-indirect-buffer (current-buffer) "indirect")
             (set-mark (point-max))
             (point-to-register ?a)
             (run-at-time 0 nil #'read-passwd "Password: ")
             nil))
    (neomacs-mcp-test-await-screen "Password: ")
    (neomacs-mcp-test-type "hunter2-typed")
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(equal (minibuffer-contents) "hunter2-typed")))
    (let ((calls (neomacs-mcp-promises-test--call-all
                  '(nil "main.el" "indirect" "*Messages*" " *Minibuf-1*" "~/project/link.el"
                        "~/project/private/keys.org"))))
      (dolist (resource (append (neomacs-mcp-test-get (neomacs-mcp-test-request "resources/list")
                                                      :result :resources)
                                '((:uri "neomacs://buffer/.env") (:uri "neomacs://buffer/indirect"))))
        (push (neomacs-mcp-test-request "resources/read" (list :uri (plist-get resource :uri)))
              calls))
      (should (> (length calls) 100))
      (should-not (seq-filter (lambda (call) (string-search "hunter2" (format "%S" call)))
                              calls)))))

(ert-deftest neomacs-mcp-promises-the-manuals-example-tools-work ()
  (neomacs-mcp-test-with-editor ()
    (let ((page (neomacs-mcp-test-read-file (concat neomacs-mcp-test-root "docs/extending.md"))))
      (dolist (block (cdr (split-string page "```elisp")))
        (neomacs-mcp-test-person (read (format "(progn %s)" (car (split-string block "```"))))
                                 nil)))
    (neomacs-mcp-test-person '(erase-buffer) '(insert "one two"))
    (should (equal (neomacs-mcp-test-call "count_words" :buffer "*scratch*") "2 words"))
    (should (equal (neomacs-mcp-test-call "greet" :name "world") "Hello, world"))
    (should (equal (neomacs-mcp-test-call "nap") "finished\n"))))

(provide 'neomacs-mcp-promises-test)
;;; neomacs-mcp-promises-test.el ends here
