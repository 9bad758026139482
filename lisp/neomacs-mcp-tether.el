;;; neomacs-mcp-tether.el --- Processes that end with this editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Jobs, probes and spawned editors must not outlive the editor that started
;; them, even if it is killed.  Only the editor holds the other end of a
;; child's standard input, so a shell that reads it learns of any exit.  That
;; shell then ends the child with its descendants, and removes its directory.

;;; Code:

(require 'neomacs-mcp-base)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-tether--script "
scratch=$1; shift
exec 3<&0 </dev/null
(
  trap '' HUP TERM
  {
    PATH=$PATH:/usr/bin:/bin
    read -r _ <&3
    groups=$(ps -A -o pid= -o ppid= -o pgid= | awk -v own=$$ '
      { parent[$1] = $2; group[$1] = $3 }
      END {
        for (pid in group)
          for (up = pid; up in group && up + 0 > 1; up = parent[up])
            if (group[up] == own) { found[group[pid]]; break }
        for (id in found) if (id != own) print \"-\" id
      }')
    kill -s TERM -- $groups -$$
    sleep 1
    kill -s KILL -- $groups
    [ -z \"$scratch\" ] || rm -rf -- \"$scratch\"
    kill -s KILL -- -$$
  } >/dev/null 2>&1 &
)
exec \"$@\" 3<&-"
  "The script that becomes a command, and leaves a watcher in its group.
Emacs gives each child a process group.  Descendants that have made
groups of their own are found through their parents.")

(defvar neomacs-mcp-tether--processes nil
  "The tethered processes that may still run.")

(defun neomacs-mcp-tether-directory ()
  "Return a new private directory, for `neomacs-mcp-tether' to remove."
  (file-name-as-directory
   (make-temp-file (expand-file-name "neomacs-mcp-"
                                     (default-value 'temporary-file-directory))
                   t)))

(defun neomacs-mcp-tether--remove-directory (process)
  "Remove the directory of PROCESS, in case its watcher was killed with it.
`delete-process' kills the whole group, and so does Neomacs at any exit."
  (when-let* ((directory (process-get process 'directory)))
    (ignore-error file-error (delete-directory directory t))))

(defun neomacs-mcp-tether--forget (process)
  "Forget PROCESS, which has ended."
  (setq neomacs-mcp-tether--processes (remq process neomacs-mcp-tether--processes))
  (run-at-time 2 nil #'neomacs-mcp-tether--remove-directory process))

(defun neomacs-mcp-tether (command directory filter on-exit)
  "Start COMMAND, a list of strings, without input, and return its process.
FILTER gets each piece of its output.  ON-EXIT gets the process when it
has ended.  Whatever it leaves running is then ended too, and DIRECTORY,
unless nil, is removed a second or two later."
  (let ((process
         (make-process
          :name "neomacs-mcp-child" :noquery t :connection-type 'pipe
          :coding 'utf-8-unix
          :command `("/bin/sh" "-c" ,neomacs-mcp-tether--script "neomacs-mcp"
                     ,(or directory "") ,@command)
          :filter (lambda (_process text) (funcall filter text))
          :sentinel (lambda (process _event)
                      (unless (process-live-p process)
                        (funcall on-exit process)
                        (neomacs-mcp-tether--forget process))))))
    (process-put process 'directory directory)
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-tether--cut-all 50)
    (push process neomacs-mcp-tether--processes)
    process))

(defun neomacs-mcp-tether-cut (process)
  "End PROCESS with its descendants: by SIGTERM, and a second later SIGKILL."
  (when (eq (process-status process) 'stop)
    (continue-process process))         ; Or Emacs would not close its input.
  (let ((last-coding-system-used last-coding-system-used))
    (ignore-errors (process-send-eof process)))) ; It may have ended.

(defun neomacs-mcp-tether-status (process)
  "Return how PROCESS has ended, in words."
  (format (if (eq (process-status process) 'signal) "killed by signal %d" "exit %d")
          (process-exit-status process)))

(defun neomacs-mcp-tether--cut-all ()
  "End the tethered processes, and wait a moment for that.
On leaving, Emacs would hang them up before their descendants are found."
  (let ((processes (mapc #'neomacs-mcp-tether-cut neomacs-mcp-tether--processes))
        (give-up (+ (float-time) 1)))
    (while (and (seq-some #'process-live-p processes) (< (float-time) give-up))
      (neomacs-mcp-poll 0.005))
    (mapc #'neomacs-mcp-tether--remove-directory processes)))

(provide 'neomacs-mcp-tether)
;;; neomacs-mcp-tether.el ends here
