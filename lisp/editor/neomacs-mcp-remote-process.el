;;; neomacs-mcp-remote-process.el --- Run a script on a remote host  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Slow work on a remote host runs as an asynchronous process of Tramp, beside
;; the user's connection, as that of `compile' does.
;;
;; All that Emacs has of such a process is a terminal, and the exit status of
;; the local client, such as ssh.  So the script sends two things of its own
;; along with its output: the byte 036 every second, which shows that the link
;; is alive, and at the end the byte 037 with its exit status.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-guard)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-subprocess)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-remote-process--script "\
exec 3<&0 </dev/null
watcher $$ <&3 &
exec 3<&-
stty -opost </dev/tty 2>/dev/null
while sleep 1; do printf '\\036'; done &
script=$(printf %b \"$(printf %s \"$1\" | tr -d '\\n')\")
{ /bin/sh -c \"$script\"; printf '\\037exit %d;' $?; } 2>&1 | cat"
  "The shell script that runs its argument, which is encoded, and a watcher.")

(defun neomacs-mcp-remote-process--encode (script)
  "Return SCRIPT as short lines of escapes for printf.
Tramp types it on a terminal, which acts on control characters and cuts
long lines."
  (replace-regexp-in-string
   ".\\{100\\}" "\\&\n"
   (mapconcat (lambda (byte)
                (if (and (<= ?\s byte ?~) (not (memq byte '(?\\ ?!))))
                    (string byte)
                  (format "\\0%03o" byte)))
              (encode-coding-string script 'utf-8-unix) "")
   t))

(defun neomacs-mcp-remote-process--end (process status)
  "Report that PROCESS has ended with STATUS, unless that was done."
  (when-let* ((then (process-get process 'then)))
    (process-put process 'then nil)
    (neomacs-mcp-remote-process-stop process)
    (funcall then status)))

(defun neomacs-mcp-remote-process--filter (output process bytes)
  "Give the function OUTPUT what the script of PROCESS has written in BYTES."
  (process-put process 'silence 0)
  (when (process-get process 'then)
    (let* ((bytes (concat (process-get process 'held)
                          (string-replace "\036" "" bytes)))
           ;; The report of the status may come in pieces.
           (end (string-match "\037\\(?:exit \\([0-9]+\\);\\|[exit 0-9]*\\'\\)"
                              bytes))
           (status (and end (match-string 1 bytes))))
      (process-put process 'held (and end (substring bytes end)))
      (funcall output (substring bytes 0 end))
      (when status
        (neomacs-mcp-remote-process--end process (string-to-number status))))))

(defun neomacs-mcp-remote-process--watch (process)
  "End PROCESS once it has been silent for too long.
Count the timer's runs, not seconds, since Emacs itself may have been busy."
  (when (process-get process 'then)
    (process-put process 'silence (1+ (or (process-get process 'silence) 0)))
    (if (> (process-get process 'silence) neomacs-mcp-remote-patience)
        (neomacs-mcp-remote-process--end process nil)
      (run-at-time 1 nil #'neomacs-mcp-remote-process--watch process))))

(defun neomacs-mcp-remote-process-stop (process)
  "End PROCESS, and whatever it has started on its host."
  (when (process-live-p process)
    (ignore-errors (process-send-string process "\n"))
    (run-at-time 2 nil #'delete-process process)))

(defun neomacs-mcp-remote-process--start (script)
  "Return a process that runs SCRIPT in the remote `default-directory'."
  (let ((command (list "/bin/sh" "-c"
                       (concat neomacs-mcp-subprocess-watcher
                               neomacs-mcp-remote-process--script)
                       "sh" (neomacs-mcp-remote-process--encode script)))
        (host (file-remote-p default-directory))
        (others (process-list))
        (process-adaptive-read-buffering nil)
        (inhibit-message t))
    (unless (neomacs-mcp-remote-shell-p default-directory)
      (neomacs-mcp-fail "The connection to %s has no shell." host))
    (condition-case nil
        (neomacs-mcp-guard
         (lambda ()
           (make-process :name "neomacs-mcp-remote" :command command
                         :file-handler t :connection-type 'pty :noquery t)))
      (neomacs-mcp-prompt
       (dolist (process (process-list))
         (when (and (string-prefix-p "neomacs-mcp-remote"
                                     (process-name process))
                    (not (memq process others)))
           (delete-process process)))
       (neomacs-mcp-fail "%s asks for a password or a confirmation for each \
process, and tools give none.  Ask the user to share one login, as with ssh's \
ControlMaster." host)))))

(defun neomacs-mcp-remote-process (script output then)
  "Start the shell SCRIPT in the remote `default-directory', without input.
Call OUTPUT with each piece of its output, as bytes.  Then call THEN with
its exit status, or with nil if the link was lost.  Return the process."
  (neomacs-mcp-remote-check default-directory)
  (let ((process (neomacs-mcp-remote-process--start script)))
    (process-put process 'then then)
    (set-process-coding-system process 'binary 'binary)
    (set-process-filter
     process (apply-partially #'neomacs-mcp-remote-process--filter output))
    (set-process-sentinel process
                          (lambda (process _event)
                            (unless (process-live-p process)
                              (neomacs-mcp-remote-process--end process nil))))
    (neomacs-mcp-remote-process--watch process)
    process))

(provide 'neomacs-mcp-remote-process)
;;; neomacs-mcp-remote-process.el ends here
