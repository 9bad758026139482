;;; neomacs-mcp-servers-test.el --- Real servers under each client  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The code tools must give true answers with each client and server.  With
;; NEOMACS_MCP_TEST_SERVERS set to a list of servers, those play 50 rounds each,
;; from five cold starts, and the times are printed.

;;; Code:

(require 'neomacs-mcp-test-rounds)

(defun neomacs-mcp-servers-test--at-length (client server)
  "Play 50 rounds with CLIENT and SERVER, and print how long some took."
  (let* ((neomacs-mcp-test-patience 55)
         (times (cl-loop for seed below 5
                         append (neomacs-mcp-test-with-editor ()
                                  (cdr (neomacs-mcp-test-rounds-run client server seed))))))
    (dolist (kind '(break harmless))
      (let ((seconds (sort (cl-loop for (other . time) in times
                                    when (eq other kind) collect time)
                           #'<)))
        (message "%s, %s, %s: median %.2f s, at most %.2f s" client server kind
                 (nth (/ (length seconds) 2) seconds) (car (last seconds)))))))

(defun neomacs-mcp-servers-test--rounds (client &rest kinds)
  "Play rounds with CLIENT and each server: those of KINDS, or else many."
  (if-let* ((servers (getenv "NEOMACS_MCP_TEST_SERVERS")))
      (dolist (server (split-string servers))
        (neomacs-mcp-servers-test--at-length client (intern server)))
    (dolist (server '(clangd pylsp basedpyright typescript))
      (neomacs-mcp-test-with-editor ()
        (should (neomacs-mcp-test-rounds-run client server 0 kinds))))))

(ert-deftest neomacs-mcp-servers-play-rounds-under-eglot ()
  (neomacs-mcp-servers-test--rounds 'eglot 'break 'references 'elsewhere 'harmless))

(ert-deftest neomacs-mcp-servers-play-rounds-under-lsp-mode ()
  (neomacs-mcp-servers-test--rounds 'lsp-mode 'rename 'harmless 'hook))

(provide 'neomacs-mcp-servers-test)
;;; neomacs-mcp-servers-test.el ends here
