;;; neomacs-mcp-start-test.el --- Starting and stopping the endpoint  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The socket is private, and nothing but the user starts it.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-start-test--refusal (path)
  "Return the message with which the editor refuses to listen at PATH."
  (neomacs-mcp-test-person
   `(condition-case err (progn (neomacs-mcp-start ,path) "It listens")
      (user-error (cadr err)))))

(ert-deftest neomacs-mcp-start-and-stop-leave-no-trace ()
  (neomacs-mcp-test-with-editor (:start nil)
    (let* ((state '(list (length (process-list)) (getenv "NEOMACS_MCP_SOCKET")
                         neomacs-mcp-mode minibuffer-setup-hook
                         (memq 'neomacs-mcp-stop kill-emacs-hook)
                         (lookup-key special-event-map [sigusr1])
                         (mapcar (lambda (name) (sxhash-eq (symbol-function name)))
                                 '(read-key read-event sit-for write-region))
                         (string-search "neomacs" (format "%S" (list timer-list timer-idle-list
                                                                     global-mode-string)))))
           (before (neomacs-mcp-test-person state)))
      (should-not (file-exists-p ".local"))
      (dotimes (_ 2)
        (let ((socket (neomacs-mcp-test-person '(neomacs-mcp-mode) 'neomacs-mcp-socket))
              (neomacs-mcp-test-client nil))
          (should (equal (file-name-directory socket)
                         (expand-file-name ".local/state/neomacs-mcp/")))
          (should (equal (file-modes (file-name-directory socket)) #o700))
          (should (zerop (logand (file-modes socket) #o077)))
          (should (equal (neomacs-mcp-test-person '(neomacs-mcp-start)) socket))
          (setf (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor) socket)
          (should (equal (neomacs-mcp-test-call 'eval :code "(getenv \"NEOMACS_MCP_SOCKET\")")
                         (format "%S" socket)))
          (neomacs-mcp-test-person '(neomacs-mcp-mode -1))
          (should-not (file-exists-p socket))
          (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person state) before)))))))

(ert-deftest neomacs-mcp-start-touches-only-dead-sockets ()
  (neomacs-mcp-test-with-editor (:start nil)
    (let ((path (expand-file-name "é socket"))
          (file (neomacs-mcp-test-write-file "notes" "precious"))
          (other (neomacs-mcp-test-start-editor :start nil)))
      (neomacs-mcp-test-expect (neomacs-mcp-start-test--refusal file) "exists already")
      (should (equal (neomacs-mcp-test-read-file file) "precious"))
      (neomacs-mcp-test-expect (neomacs-mcp-start-test--refusal (make-string 200 ?x))
                               "Cannot listen")
      (let ((neomacs-mcp-test-editor other))
        (should (equal (neomacs-mcp-test-person `(neomacs-mcp-start ,path)) path)))
      (neomacs-mcp-test-expect (neomacs-mcp-start-test--refusal path) "Another program")
      (signal-process (neomacs-mcp-test-editor-process other) 'sigkill)
      (neomacs-mcp-test-wait (not (process-live-p (neomacs-mcp-test-editor-process other))))
      ;; On macOS a socket that refuses may have a live owner and a full backlog.
      (dolist (owner (list (emacs-pid)
                           (process-id (neomacs-mcp-test-editor-process other))))
        (neomacs-mcp-test-write-file (concat path ".intro") (format "%d" owner))
        (should (eq (neomacs-mcp-test-person
                     `(let ((system-type 'darwin))
                        (neomacs-mcp-socket--state ,path)))
                    (if (= owner (emacs-pid)) 'live 'dead))))
      (should (equal (neomacs-mcp-start-test--refusal path) "It listens"))
      (neomacs-mcp-test-expect (neomacs-mcp-start-test--refusal "elsewhere") "Already")
      (rename-file file path t)
      (neomacs-mcp-test-person '(neomacs-mcp-stop))
      (should (equal (neomacs-mcp-test-read-file path) "precious")))))

(ert-deftest neomacs-mcp-start-refuses-an-open-directory ()
  (neomacs-mcp-test-with-editor (:start nil :environment '("NEOMACS_MCP_DIR=~/open"))
    (with-file-modes #o755 (make-directory "open"))
    (dolist (path '(nil "~/open/socket"))
      (neomacs-mcp-test-expect (neomacs-mcp-start-test--refusal path) "chmod 700"))
    (should-not (neomacs-mcp-test-person '(ignore-errors (neomacs-mcp-mode)) 'neomacs-mcp-mode))
    (should-not (directory-files "open" nil "[a-z]"))))

(ert-deftest neomacs-mcp-start-again-mends-a-lost-socket ()
  (neomacs-mcp-test-with-editor ()
    (dolist (loss '((delete-directory (neomacs-mcp-directory) t) (delete-process "neomacs-mcp")))
      (neomacs-mcp-test-person loss '(neomacs-mcp-start))
      (let ((neomacs-mcp-test-client nil))
        (should (equal (neomacs-mcp-test-call 'eval :code "1") "1"))))))

(ert-deftest neomacs-mcp-start-leaves-no-client-waiting-if-loading-fails ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-write-file "broken/neomacs-mcp-endpoint.el" "(error \"Broken\")")
    (neomacs-mcp-test-person '(push "~/broken" neomacs-mcp-load-path))
    (neomacs-mcp-test-wait (not (process-live-p (neomacs-mcp-test-relay-process))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-person '(with-current-buffer (messages-buffer) (buffer-string)))
     "cannot serve" "Broken")))

(ert-deftest neomacs-mcp-start-ignores-local-variables ()
  (neomacs-mcp-test-with-editor (:start nil)
    (neomacs-mcp-test-write-file "d/.dir-locals.el" "((nil (mode . neomacs-mcp)))")
    (neomacs-mcp-test-person '(setq enable-local-variables :all neomacs-mcp-full-access nil))
    (pcase-dolist (`(,name ,text) '(("a" "-*- mode: neomacs-mcp -*-")
                                    ("b" "-*- eval: (neomacs-mcp-mode 1) -*-")
                                    ("c" "-*- eval: (neomacs-mcp-start) -*-")
                                    ("d/e" "")
                                    ("f" "-*- neomacs-mcp-full-access: t -*-")))
      (should (equal (neomacs-mcp-test-person
                      `(find-file ,(neomacs-mcp-test-write-file name text))
                      '(list neomacs-mcp-mode neomacs-mcp-socket))
                     '(nil nil))))
    (setf (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor)
          (neomacs-mcp-test-person '(neomacs-mcp-start)))
    (should (equal (neomacs-mcp-test-get
                    (neomacs-mcp-test-receive (neomacs-mcp-test-begin-call 'eval :code "1"))
                    :error :code)
                   -32602))))

(provide 'neomacs-mcp-start-test)
;;; neomacs-mcp-start-test.el ends here
