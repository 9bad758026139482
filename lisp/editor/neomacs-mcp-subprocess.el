;;; neomacs-mcp-subprocess.el --- Processes that end with this editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Jobs and spawned editors must not outlive the editor that started them, even
;; if that is killed.  Only the editor holds the other end of a child's standard
;; input, so a shell that reads it, the watcher, learns of any exit.  It then
;; ends the child with its descendants, and removes its temporary directory.  If
;; the watcher is killed along with the editor, a later editor removes that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'seq)

(defconst neomacs-mcp-subprocess--script "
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
    rm -rf -- \"$scratch\"
    kill -s KILL -- -$$
  } >/dev/null 2>&1 &
)
exec \"$@\" 3<&-"
  "The shell script that starts a watcher, and then runs its arguments.
Emacs gives each child a process group.  Descendants that have made
groups of their own are found through their parents.")

(defvar neomacs-mcp-subprocess--processes nil
  "The processes that may still run, or still have a directory.")

(defvar neomacs-mcp-subprocess--swept nil
  "The temporary directory that was last cleared of what dead editors left.")

;;;; Directories

(defun neomacs-mcp-subprocess--remove (directory)
  "Remove DIRECTORY, if it is there."
  (ignore-error file-error (delete-directory directory t)))

(defun neomacs-mcp-subprocess--abandoned-p (directory)
  "Return non-nil if DIRECTORY is the user's, and its editor has gone.
Its age counts too, since a container has process ids of its own."
  (let ((attributes (file-attributes directory))
        (pid (nth 2 (split-string (file-name-nondirectory directory) "-"))))
    (and (eq (file-attribute-type attributes) t)
         (eql (file-attribute-user-id attributes) (user-uid))
         (time-less-p (file-attribute-modification-time attributes)
                      (time-subtract nil (* 24 60 60)))
         (not (process-attributes (string-to-number pid))))))

(defun neomacs-mcp-subprocess--make-directory ()
  "Return a new private directory.  The first time, remove abandoned ones."
  (let ((parent (default-value 'temporary-file-directory)))
    (unless (equal parent neomacs-mcp-subprocess--swept)
      (setq neomacs-mcp-subprocess--swept parent)
      (dolist (old (ignore-error file-error
                     (directory-files
                      parent t
                      "\\`neomacs-mcp-[0-9]\\{1,7\\}-[[:alnum:]]\\{6\\}\\'" t)))
        (when (neomacs-mcp-subprocess--abandoned-p old)
          (neomacs-mcp-subprocess--remove old))))
    (file-name-as-directory
     (make-temp-file
      (expand-file-name (format "neomacs-mcp-%d-" (emacs-pid)) parent) t))))

(defun neomacs-mcp-subprocess-file (process name)
  "Return the file NAME in the directory of PROCESS."
  (concat (process-get process 'directory) name))

;;;; Processes

(defun neomacs-mcp-subprocess--forget (process)
  "Forget PROCESS, and remove its directory in case its watcher was killed too.
`delete-process' kills the whole group, and so does Neomacs 0.0.15 on exit."
  (setq neomacs-mcp-subprocess--processes
        (remq process neomacs-mcp-subprocess--processes))
  (neomacs-mcp-subprocess--remove (process-get process 'directory)))

(defun neomacs-mcp-subprocess-command (directory command)
  "Return a command that runs COMMAND, a list of strings, beside a watcher.
At a line of input, or at the end of the input, the watcher ends COMMAND
with its descendants and removes DIRECTORY."
  `("/bin/sh" "-c" ,neomacs-mcp-subprocess--script "neomacs-mcp" ,directory
    ,@command))

(defun neomacs-mcp-subprocess (command on-exit &optional input)
  "Start a process that ends with this editor, and return it.
COMMAND is called with a private directory, and returns a list of strings.
ON-EXIT gets the process when it has ended.  Whatever that leaves running
is then ended too, and the directory is removed a second later.
If INPUT is non-nil, the process has no watcher.  It reads its standard
input itself, and must exit at the end of that."
  (neomacs-mcp-uninterrupted
    (let ((directory (neomacs-mcp-subprocess--make-directory))
          (process nil))
      (unwind-protect
          (setq process
                (make-process
                 :name "neomacs-mcp-child" :noquery t :connection-type 'pipe
                 :coding 'utf-8-unix :filter #'ignore
                 :command (if input
                              (funcall command directory)
                            (neomacs-mcp-subprocess-command
                             directory (funcall command directory)))
                 :sentinel
                 (lambda (process _event)
                   (unless (process-live-p process)
                     (run-at-time 2 nil
                                  #'neomacs-mcp-subprocess--forget process)
                     (funcall on-exit process)))))
        (unless process (neomacs-mcp-subprocess--remove directory)))
      (process-put process 'directory directory)
      (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-subprocess--cut-all 50)
      (push process neomacs-mcp-subprocess--processes)
      process)))

(defun neomacs-mcp-subprocess-cut (process)
  "End PROCESS with its descendants: by SIGTERM, and a second later SIGKILL."
  (when (eq (process-status process) 'stop)
    (continue-process process))         ; Or Emacs would not close its input.
  (let ((last-coding-system-used last-coding-system-used))
    (ignore-errors (process-send-eof process)))) ; It may have ended.

(defun neomacs-mcp-subprocess-status (process)
  "Return how PROCESS has ended, in words."
  (format (if (eq (process-status process) 'signal)
              "killed by signal %d"
            "exit %d")
          (process-exit-status process)))

(defun neomacs-mcp-subprocess--cut-all ()
  "End all the processes, and wait a moment for that.
On exit, Emacs would send them SIGHUP before their descendants are found."
  (let ((processes (mapc #'neomacs-mcp-subprocess-cut
                         neomacs-mcp-subprocess--processes))
        (give-up (+ (float-time) 1)))
    (while (and (seq-some #'process-live-p processes) (< (float-time) give-up))
      (neomacs-mcp-poll 0.005))
    (mapc #'neomacs-mcp-subprocess--forget processes)))

(provide 'neomacs-mcp-subprocess)
;;; neomacs-mcp-subprocess.el ends here
