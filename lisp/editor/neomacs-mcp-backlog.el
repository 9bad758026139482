;;; neomacs-mcp-backlog.el --- Write to a server that does not read  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs blocks while it writes to a full pipe.  What goes to a busy language
;; server or REPL is queued instead, and a timer sends it later.

;;; Code:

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
Do not wait for room, even outside a call: a client's timer may be the one
to send an agent's text."
  (cond ((not (processp process)) (apply send arguments))
        ((apply #'neomacs-mcp-wire-try-send send arguments))
        ((process-get process 'neomacs-mcp-backlog))
        (t (process-put process 'neomacs-mcp-backlog
                        (run-at-time 0.001 0.01 #'neomacs-mcp-backlog--flush
                                     process)))))

(provide 'neomacs-mcp-backlog)
;;; neomacs-mcp-backlog.el ends here
