;;; neomacs-mcp-backlog.el --- Write to a server that does not read  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs blocks while it writes to a full pipe.  What an agent's call sends to a
;; busy or stuck language server is left queued instead, and a timer sends it on.

;;; Code:

(require 'neomacs-mcp-request)
(require 'neomacs-mcp-wire)
(require 'seq)

(defun neomacs-mcp-backlog-process (connection)
  "Return the process of the JSON-RPC CONNECTION, or nil."
  (seq-find (lambda (process) (eq (process-get process 'jsonrpc-connection) connection))
            (process-list)))

(defun neomacs-mcp-backlog--flush (process)
  "Send on what is queued for PROCESS, and stop trying once nothing is."
  (when (or (not (process-live-p process))
            ;; It may be stopped, or just ending.
            (ignore-errors (neomacs-mcp-wire-try-send #'process-send-string process "")))
    (cancel-timer (process-get process 'neomacs-mcp-backlog))
    (process-put process 'neomacs-mcp-backlog nil)))

(defun neomacs-mcp-backlog-send (send connection &rest message)
  "Have SEND write MESSAGE to CONNECTION, without blocking if it is for an agent.
While that is queued, the person's messages would block behind it, so they
are queued too."
  (let* ((process (neomacs-mcp-backlog-process connection))
         (timer (and process (process-get process 'neomacs-mcp-backlog))))
    (cond ((not (and process (or timer neomacs-mcp-request-current)))
           (apply send connection message))
          ((or (apply #'neomacs-mcp-wire-try-send send connection message) timer))
          (t (process-put process 'neomacs-mcp-backlog
                          (run-at-time 0.001 0.01 #'neomacs-mcp-backlog--flush process))))))

(provide 'neomacs-mcp-backlog)
;;; neomacs-mcp-backlog.el ends here
