;;; neomacs-mcp-lsp-test.el --- Slow and dead language servers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A server that does not answer holds up neither typing nor other calls.

;;; Code:

(require 'neomacs-mcp-test-code)

(defconst neomacs-mcp-lsp-test--calls
  '((diagnostics) (symbols) (symbols :query "add") (inspect :line 2)
    (xref :what "references" :symbol "add")
    (refactor :action "rename" :symbol "add" :value "sum")
    (refactor :action "format") (refactor :action "code_action" :line 2))
  "One call for each way to wait for a server.")

(defun neomacs-mcp-lsp-test--begin (timeout)
  "Start each of the calls on main.c with TIMEOUT, and return their ids."
  (prog1 (mapcar (lambda (call)
                   (apply #'neomacs-mcp-test-begin-call
                          `(,@call :buffer "main.c" :timeout ,timeout)))
                 neomacs-mcp-lsp-test--calls)
    ;; Calls start in order, so after this one they all wait.
    (neomacs-mcp-test-call 'buffer_list)))

(defun neomacs-mcp-lsp-test--expect-errors (ids part)
  "Check that the calls with IDS fail with PART."
  (dolist (id ids)
    (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t) part)))

(defun neomacs-mcp-lsp-test--with-stopped-server (function)
  "Call FUNCTION with the process id of a stopped clangd, on a terminal.
The editor knows only its shell, so it cannot tell that from a slow one."
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-code-project neomacs-mcp-test-code-c "main.c")
    (let ((shell (neomacs-mcp-test-code-serve "main.c"))
          (pid (string-to-number (neomacs-mcp-test-read-file "clangd.pid"))))
      (neomacs-mcp-test-code-call 'diagnostics "main.c")
      (unwind-protect
          (progn (signal-process pid 'STOP)
                 (neomacs-mcp-test-code-append "main.c" "int more;\n")
                 (funcall function pid))
        ;; Once it runs, it ends with the editor.
        (when (eql (alist-get 'ppid (process-attributes pid)) shell)
          (signal-process pid 'CONT))))))

(ert-deftest neomacs-mcp-lsp-says-when-a-server-is-still-starting ()
  (dolist (mode '(c++-mode prog-mode))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-test-code-project neomacs-mcp-test-code-c "main.c")
      (neomacs-mcp-test-code-load-eglot)
      (neomacs-mcp-test-code-in
       "main.c" '(c++-mode)
       `(setq eglot-sync-connect nil eglot-server-programs '((,mode "sh" "-c" "cat >/dev/null")))
       '(ignore (call-interactively #'eglot)))
      (neomacs-mcp-lsp-test--expect-errors (neomacs-mcp-lsp-test--begin 1) "slow to start"))))

(ert-deftest neomacs-mcp-lsp-starts-the-server-that-a-mode-hook-asks-for ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-c ".dir-locals.el" "((nil . ((eval . (car nil)))))"))
    (neomacs-mcp-test-person '(advice-add 'hack-local-variables-confirm :override
                                          (lambda (&rest _) (setq asked t) nil)))
    (neomacs-mcp-test-code-load-eglot)
    (neomacs-mcp-test-person '(add-hook 'c-mode-hook #'eglot-ensure)
                             '(add-hook 'prog-mode-hook #'eglot-ensure)
                             '(setq eglot-autoreconnect t))
    (dolist (name '("main.c" "lib.h"))
      (neomacs-mcp-test-call 'buffer_manage :action "open"
                             :buffer (neomacs-mcp-test-code-file name)))
    (neomacs-mcp-test-code-append "lib.h" "int more;\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "main.c" :scope "project")
                             "main.c: clean, checked by clangd" "unsaved changes in: lib.h")
    (should-not (string-search "unsaved" (neomacs-mcp-test-code-call 'diagnostics "lib.h")))
    (let* ((servers '(mapcan (lambda (process)
                               (and (process-get process 'jsonrpc-connection)
                                    (list (process-id process))))
                             (process-list)))
           (first (neomacs-mcp-test-person servers)))
      (should (= 1 (length first)))
      ;; Eglot replaces a server that crashes.
      (signal-process (car first) 'KILL)
      (neomacs-mcp-test-wait (remove (car first) (neomacs-mcp-test-person servers))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "main.c") "checked by clangd")
    (should-not (neomacs-mcp-test-person '(boundp 'asked)))))

(ert-deftest neomacs-mcp-lsp-says-when-a-server-is-known-to-be-stopped ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project neomacs-mcp-test-code-c "main.c")
    (let ((pid (neomacs-mcp-test-code-serve "main.c")))
      (signal-process pid 'STOP)
      (unwind-protect
          (progn (neomacs-mcp-test-wait
                  (neomacs-mcp-test-person '(memq 'stop (mapcar #'process-status (process-list)))))
                 (neomacs-mcp-lsp-test--expect-errors (neomacs-mcp-lsp-test--begin 50) "is stopped"))
        (signal-process pid 'CONT)))))

(ert-deftest neomacs-mcp-lsp-lets-the-person-type-and-says-slow-or-dead ()
  (neomacs-mcp-lsp-test--with-stopped-server
   (lambda (pid)
     (neomacs-mcp-lsp-test--expect-errors (neomacs-mcp-lsp-test--begin 1) "slow or stuck")
     (let ((ids (neomacs-mcp-lsp-test--begin 50)))
       (neomacs-mcp-test-type "typing-goes-on")
       (neomacs-mcp-test-await-screen "typing-goes-on")
       (signal-process pid 'KILL)
       (neomacs-mcp-lsp-test--expect-errors ids "has died"))
     (neomacs-mcp-lsp-test--expect-errors (neomacs-mcp-lsp-test--begin 50) "has died")
     (should (string-search "add(1, 2)" (neomacs-mcp-test-code-text "main.c"))))))

(ert-deftest neomacs-mcp-lsp-lets-the-person-type-behind-a-full-pipe ()
  (neomacs-mcp-lsp-test--with-stopped-server
   (lambda (pid)
     (neomacs-mcp-test-code-write
      "big.c" (concat (mapconcat #'identity (make-list 9000 (make-string 60 ?\s)) "\n")
                      "int last;\n"))
     (let ((id (neomacs-mcp-test-begin-call 'symbols :timeout 50
                                            :buffer (neomacs-mcp-test-code-file "big.c"))))
       (neomacs-mcp-test-call 'buffer_list)
       (neomacs-mcp-test-code-in "main.c" '(save-buffer))
       (neomacs-mcp-test-type "typing-goes-on")
       (neomacs-mcp-test-await-screen "typing-goes-on")
       (signal-process pid 'CONT)
       (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id))
                                "\n9000:" "last")))))

(ert-deftest neomacs-mcp-lsp-asks-again-when-the-text-has-changed ()
  (neomacs-mcp-lsp-test--with-stopped-server
   (lambda (pid)
     (let ((id (neomacs-mcp-test-begin-call 'refactor :action "rename" :buffer "main.c"
                                            :symbol "more" :value "less" :timeout 50)))
       (neomacs-mcp-test-call 'buffer_list)
       (neomacs-mcp-test-code-in "main.c" '(goto-char 1) '(insert "// typed\n")
                                 '(goto-char (point-max)) '(insert "int *p = &more;\n"))
       (signal-process pid 'CONT)
       (neomacs-mcp-test-text (neomacs-mcp-test-receive id)))
     (should (string-suffix-p "}\nint less;\nint *p = &less;\n"
                              (neomacs-mcp-test-code-text "main.c")))
     ;; A server that the person ends is missing, not dead.
     (neomacs-mcp-test-code-in "main.c" '(run-at-time 0 nil 'eglot-shutdown
                                                      (eglot-current-server) nil 30)
                               nil)
     (neomacs-mcp-test-wait (not (neomacs-mcp-test-code-in "main.c" '(eglot-managed-p))))
     (neomacs-mcp-test-expect
      (neomacs-mcp-test-code-call 'xref "main.c" :what "references" :symbol "add")
      "lib.h:1:5" "No language server"))))

(ert-deftest neomacs-mcp-lsp-gives-any-file-name-a-uri-that-leads-back ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'identity)
    (dolist (file '("/a%20b/100%.c" "/é #?/a b.c"))
      (should (equal (neomacs-mcp-test-person
                      `(neomacs-mcp-lsp-text-file (neomacs-mcp-lsp-text-uri ,file)))
                     file)))))

(provide 'neomacs-mcp-lsp-test)
;;; neomacs-mcp-lsp-test.el ends here
