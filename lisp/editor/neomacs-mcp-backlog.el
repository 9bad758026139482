;;; neomacs-mcp-backlog.el --- Write to a server that does not read  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs blocks while it writes to a full pipe.  What an agent's call sends to a
;; busy language server or REPL is queued instead, and a timer sends it later.

;;; Code:

(require 'neomacs-mcp-request)
(require 'neomacs-mcp-wire)

(defun neomacs-mcp-backlog--flush (process)
  "Send on what is queued for PROCESS, and stop trying once nothing is."
  (when (or (not (process-live-p process))
            ;; It may be stopped, or just ending.
            (ignore-errors
              (neomacs-mcp-wire-try-send #'process-send-string process "")))
    (cancel-timer (process-get process 'neomacs-mcp-backlog))
    (process-put process 'neomacs-mcp-backlog nil)))

(defun neomacs-mcp-backlog-send (process send &rest arguments)
  "Apply SEND, which writes to PROCESS, to ARGUMENTS.
In an agent's call, do not wait for room.  While something is queued, the
user's messages would block behind it, so they do not wait either."
  (let ((timer (and (processp process)
                    (process-get process 'neomacs-mcp-backlog))))
    (cond ((not (and (processp process) (or timer neomacs-mcp-request-current)))
           (apply send arguments))
          ((or (apply #'neomacs-mcp-wire-try-send send arguments) timer))
          (t (process-put process 'neomacs-mcp-backlog
                          (run-at-time 0.001 0.01 #'neomacs-mcp-backlog--flush
                                       process))))))

(provide 'neomacs-mcp-backlog)
;;; neomacs-mcp-backlog.el ends here
