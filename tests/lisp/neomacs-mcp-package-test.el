;;; neomacs-mcp-package-test.el --- Tests of the ways to load the package  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The other tests run on a flat, compiled copy, such as setup installs.
;; These run on the folders of a checkout.

;;; Code:

(require 'neomacs-mcp-test-process)

(defun neomacs-mcp-package-test--serves (&rest arguments)
  "Check that an Emacs that is started with ARGUMENTS serves tools.
One of them starts another Emacs, which has to find the package too."
  (let* ((socket (expand-file-name (make-temp-name "s")))
         (neomacs-mcp-test-editor
          (make-neomacs-mcp-test-editor :socket socket :instance "e1"))
         (neomacs-mcp-test-client nil)
         (neomacs-mcp-test-patience 240)) ; Compiling takes a while.
    (neomacs-mcp-test-own
     (apply #'start-process "editor" (generate-new-buffer "editor")
            neomacs-mcp-test-emacs "-Q" "--batch"
            "--eval" "(setq native-comp-deferred-compilation nil
                            native-comp-jit-compilation nil)"
            `(,@arguments
              "--eval" ,(format "%S" `(progn (neomacs-mcp-start ,socket)
                                             (setq neomacs-mcp-instance "e1")
                                             (make-empty-file ,(concat socket ".ready"))
                                             (while t (accept-process-output nil 1)))))))
    ;; The socket's file is there a moment before Emacs listens.
    (neomacs-mcp-test-wait (file-exists-p (concat socket ".ready")))
    (neomacs-mcp-test-write-file "a.org" "* TODO Heading\n")
    (neomacs-mcp-test-call 'buffer_manage :action "open" :buffer "a.org")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'org_read :what "headings" :buffer "a.org") "Heading")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'init_lint :file (neomacs-mcp-test-write-config
                                              "init.el" "(no-such-function)\n"))
     "no-such-function")))

(ert-deftest neomacs-mcp-package-runs-from-a-checkout ()
  (neomacs-mcp-test-with-home
    (let ((lisp (concat neomacs-mcp-test-root "lisp")))
      (neomacs-mcp-package-test--serves "-l" (concat lisp "/neomacs-mcp.el"))
      (neomacs-mcp-package-test--serves "-L" lisp "--eval" "(require 'neomacs-mcp-endpoint)"))))

(ert-deftest neomacs-mcp-package-installs-through-package-vc ()
  (skip-unless (fboundp 'package-vc-install)) ; Emacs 29 added it.
  (neomacs-mcp-test-with-home
    (copy-directory (concat neomacs-mcp-test-root "lisp") "origin/lisp" nil t t)
    (let ((default-directory (expand-file-name "origin/")))
      (dolist (command '(("init") ("add" ".") ("commit" "-m" "First")))
        (should (eql 0 (apply #'call-process "git" nil nil nil "-c" "user.name=t"
                              "-c" "user.email=t@example.org" command)))))
    (neomacs-mcp-package-test--serves
     "--eval" (format "%S" `(progn (setq package-archives nil)
                                   (package-vc-install
                                    '(neomacs-mcp :url ,(expand-file-name "origin")
                                                  :vc-backend Git :lisp-dir "lisp")))))
    (let ((installed (concat user-emacs-directory "elpa/neomacs-mcp/lisp")))
      (dolist (file (directory-files-recursively installed "\\.el\\'"))
        (unless (string-match-p "-\\(autoloads\\|pkg\\)\\.el\\'" file)
          (should (file-exists-p (concat file "c"))))))))

(provide 'neomacs-mcp-package-test)
;;; neomacs-mcp-package-test.el ends here
