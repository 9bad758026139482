;;; neomacs-mcp-footprint-test.el --- Tests of advice and hooks  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What serving adds to the editor is listed, and gone when clients are.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-footprint-test--present
  '(let ((found nil))
     (cl-flet ((ours-p (function)
                 (and (symbolp function)
                      (string-prefix-p "neomacs-mcp-" (symbol-name function)))))
       (mapatoms
        (lambda (symbol)
          (unless (or (ours-p symbol) (eq symbol 'kill-emacs-hook))
            (advice-mapc (lambda (advice _) (when (ours-p advice) (push symbol found)))
                         symbol)
            (when (and (string-match-p "-\\(hook\\|functions\\)\\'" (symbol-name symbol))
                       (default-boundp symbol) (proper-list-p (default-value symbol))
                       (seq-some #'ours-p (default-value symbol)))
              (push symbol found))))))
     found)
  "A form for the functions and hooks that have something of this package.")

(ert-deftest neomacs-mcp-footprint-is-listed-and-goes-with-the-last-client ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(require 'seq))
    (neomacs-mcp-test-write-file "a.el" "(defun a ())\n")
    (neomacs-mcp-test-write-file "a.org" "* TODO A\n")
    (let ((page (neomacs-mcp-test-read-file
                 (concat neomacs-mcp-test-root "docs/footprint.md")))
          (form (macroexpand-all neomacs-mcp-footprint-test--present)))
      (dotimes (_ 2)
        (let ((neomacs-mcp-test-client nil))
          (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer "a.el")
          (neomacs-mcp-test-call 'symbols :buffer "a.el")
          (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer "a.org")
          (neomacs-mcp-test-call-error 'diagnostics :buffer "a.el")
          (neomacs-mcp-test-call 'org_read :what "headings" :buffer "a.org")
          (neomacs-mcp-test-call 'command :keys "C-f" :buffer "a.el")
          (let ((present (neomacs-mcp-test-person form)))
            (should (memq 'write-region present))
            (should-not (memq 'edebug-default-enter present))
            (dolist (symbol present)
              (neomacs-mcp-test-expect page (format "`%s`" symbol))))
          (process-send-eof (neomacs-mcp-test-relay-process))
          (neomacs-mcp-test-wait (not (neomacs-mcp-test-person form))))))))

(ert-deftest neomacs-mcp-footprint-waits-for-another-package ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-call 'eval :code "1")
    (should-not (neomacs-mcp-test-person '(get 'edebug-default-enter 'advice--pending)))
    (should (neomacs-mcp-test-person
             '(require 'edebug) '(advice--p (symbol-function 'edebug-default-enter))))))

(ert-deftest neomacs-mcp-footprint-page-is-up-to-date ()
  (neomacs-mcp-test-with-editor ()
    (should (equal (neomacs-mcp-test-person
                    `(load ,(concat neomacs-mcp-test-directory "neomacs-mcp-reference"))
                    '(neomacs-mcp-reference-footprint))
                   (neomacs-mcp-test-read-file
                    (concat neomacs-mcp-test-root "docs/footprint.md"))))))

(provide 'neomacs-mcp-footprint-test)
;;; neomacs-mcp-footprint-test.el ends here
