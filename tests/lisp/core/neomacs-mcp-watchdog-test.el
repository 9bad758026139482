;;; neomacs-mcp-watchdog-test.el --- Deadlines, writes and exits  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What happens when a deadline or the end of Emacs falls into a write, a send
;; or a call.

;;; Code:

(require 'neomacs-mcp-test-editing)

(ert-deftest neomacs-mcp-stopping-follows-the-write-that-met-the-deadline ()
  (neomacs-mcp-test-with-editor ()
    (let ((file (neomacs-mcp-test-write-file "run.sh" "text\n")))
      (set-file-modes file #o755)
      (neomacs-mcp-test-person
       `(find-file ,file) '(setq backup-inhibited nil)
       '(setq-local write-region-annotate-functions
                    (list (lambda (&rest _)
                            (setq writes (1+ writes))
                            (while (< (float-time) (+ neomacs-mcp-watchdog-deadline 0.1)))))))
      (dolist (write '("(insert \"new \") (save-buffer)"
                       "(write-region nil nil \"copy\")"
                       "(ignore-errors (write-region nil nil \"no/such/file\"))"))
        (ert-info (write)
          (neomacs-mcp-test-person '(setq writes 0 went-on nil))
          (neomacs-mcp-test-expect
           (neomacs-mcp-test-call-error
            'eval :buffer file :timeout 1
            :code (format "(while t %s (setq went-on t))" write))
           "deadline")
          (should (equal (neomacs-mcp-test-person '(list writes went-on)) '(1 nil)))))
      (should (equal (mapcar #'neomacs-mcp-test-read-file '("run.sh" "copy"))
                     '("new text\n" "new text\n")))
      (should (= (file-modes file) #o755)))))

(ert-deftest neomacs-mcp-stopping-brings-the-messages ()
  (neomacs-mcp-test-with-editor ()
    (dolist (end '((error "Bad") (while t) (read-string "Name: ")))
      (neomacs-mcp-test-person
       `(defun ends () (interactive) (message "%sfore" "be") ,end))
      (dolist (call '((eval :code "(ends)") (command :buffer "*scratch*" :name "ends")))
        (neomacs-mcp-test-expect
         (apply #'neomacs-mcp-test-call-error (append call '(:timeout 0.5)))
         "Messages:\nbefore")))
    (should-not (string-search "before" (neomacs-mcp-test-call-error
                                         'eval :code "(error \"Bad\")")))))

(ert-deftest neomacs-mcp-stopping-emacs-goes-through-a-send-or-a-call ()
  (dolist (code '("(concat \"fa\" \"tal\")" "(signal-process (emacs-pid) 'term)"))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-test-person
       '(add-hook 'kill-emacs-hook
                  (lambda () (sleep-for 0.7) (make-directory "~/ended")) 50)
       '(advice-add 'process-send-string :before
                    (lambda (_process text)
                      (when (string-search "fatal" text)
                        (signal-process (emacs-pid) 'term)))))
      (neomacs-mcp-test-begin-call 'eval :code code :timeout 0.5)
      (neomacs-mcp-test-wait
       (not (process-live-p (neomacs-mcp-test-editor-process neomacs-mcp-test-editor))))
      (should (file-exists-p "ended")))))

(ert-deftest neomacs-mcp-stopping-starts-no-watchdog ()
  (neomacs-mcp-test-with-editor ()
    (let ((id (neomacs-mcp-test-begin-call 'eval :code "(setq held (neomacs-mcp-defer)) nil")))
      (neomacs-mcp-test-wait (neomacs-mcp-test-person '(boundp 'held)))
      (should-not (neomacs-mcp-test-person
                   '(delete-process neomacs-mcp-watchdog--process)
                   '(advice-add 'neomacs-mcp-watchdog--start :before
                                (lambda () (setq started t)))
                   '(neomacs-mcp-stop) '(boundp 'started)))
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t)
                               "stopped serving"))))

(provide 'neomacs-mcp-watchdog-test)
;;; neomacs-mcp-watchdog-test.el ends here
