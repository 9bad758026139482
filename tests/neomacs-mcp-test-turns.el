;;; neomacs-mcp-test-turns.el --- Helpers for tests of turns  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent's shell, and a plain view of what a turn has recorded.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-test-shell (script)
  "Run the shell SCRIPT, which must succeed, and return its output."
  (let ((process-environment
         `("GIT_AUTHOR_NAME=test" "GIT_AUTHOR_EMAIL=test@example.org"
           "GIT_COMMITTER_NAME=test" "GIT_COMMITTER_EMAIL=test@example.org"
           ,@process-environment))
        (coding-system-for-write 'utf-8-unix))
    (with-temp-buffer
      (should (equal (list (call-process "timeout" nil t nil "60" "sh" "-ec"
                                         script)
                           (buffer-string))
                     (list 0 (buffer-string))))
      (buffer-string))))

(defun neomacs-mcp-test-turn (&optional session)
  "Return the newest turn that changed files, in SESSION if that is non-nil.
Each file is (NAME STATUS KIND), followed for text by the old and the new."
  (neomacs-mcp-test-person
   `(when-let* ((turn (seq-find
                       (lambda (turn)
                         (member ,session
                                 (list nil (neomacs-mcp-author-session
                                            (neomacs-mcp-turn-author turn)))))
                       (neomacs-mcp-author-all-turns))))
      (mapcar (lambda (file)
                (let ((kind (neomacs-mcp-turn-file-kind file)))
                  (append
                   (list (file-name-nondirectory
                          (neomacs-mcp-turn-file-name file))
                         (neomacs-mcp-turn-file-status file) kind)
                   (and (eq kind 'text)
                        (mapcar #'neomacs-mcp-snapshot-text
                                (list (neomacs-mcp-turn-file-before file)
                                      (neomacs-mcp-turn-file-after file)))))))
              (neomacs-mcp-turn-files turn)))))

(provide 'neomacs-mcp-test-turns)
;;; neomacs-mcp-test-turns.el ends here
