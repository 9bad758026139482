;;; neomacs-mcp-subprocess.el --- Processes that end with this editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Jobs and spawned editors must not outlive the editor that started them, even
;; if that is killed.  So each has a second process, the watcher, whose standard
;; input only the editor holds open.  At the end of that, it ends the child with
;; its descendants, and removes its temporary directory.  If the watcher is
;; killed along with the editor, a later editor removes that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'seq)

(defconst neomacs-mcp-subprocess-watcher "
watcher() {
  trap '' HUP TERM
  PATH=$PATH:/usr/bin:/bin
  read -r _
  kill -0 -$1 || exec rm -rf -- \"$2\"
  groups=$(ps -A -o pid= -o ppid= -o pgid= | awk -v own=$1 '
    { parent[$1] = $2; group[$1] = $3 }
    END {
      for (pid in group)
        for (up = pid; up in group && up + 0 > 1; up = parent[up])
          if (group[up] == own) { found[group[pid]]; break }
      for (id in found) if (id != own) print \"-\" id
    }')
  kill -TERM $groups -$1
  sleep 1
  kill -KILL $groups -$1
  rm -rf -- \"$2\"
} >/dev/null 2>&1
"
  "Shell code that defines `watcher', a function of a group and a directory.
At a line of input, or at the end of the input, it ends that process group
and removes the directory.  Emacs gives each child a group.  Descendants
that have made groups of their own are found through their parents.
It ignores the SIGHUP of an editor that exits.  The `kill' of BusyBox takes
no \"--\".")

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
  "Forget PROCESS, and remove its directory in case its watcher was killed."
  (setq neomacs-mcp-subprocess--processes
        (remq process neomacs-mcp-subprocess--processes))
  (neomacs-mcp-subprocess--remove (process-get process 'directory)))

(defun neomacs-mcp-subprocess--release (process)
  "Have the watcher clean up after PROCESS, which has ended, and then forget it."
  (let ((watcher (process-get process 'watcher))
        (forget (lambda (watcher &optional _event)
                  (unless (process-live-p watcher)
                    (neomacs-mcp-subprocess--forget process)))))
    (set-process-sentinel watcher forget)
    (neomacs-mcp-subprocess-cut process)
    (funcall forget watcher)))

(defun neomacs-mcp-subprocess--shell (name script arguments)
  "Return the process NAME, which runs the shell SCRIPT with ARGUMENTS."
  (make-process :name name :noquery t :connection-type 'pipe
                :coding 'utf-8-unix :filter #'ignore :sentinel #'ignore
                :command `("/bin/sh" "-c" ,script "neomacs-mcp" ,@arguments)))

(defun neomacs-mcp-subprocess--start (command script)
  "Return a process with a directory and a watcher.
COMMAND and SCRIPT are as for `neomacs-mcp-subprocess'."
  (let ((directory (neomacs-mcp-subprocess--make-directory))
        (last-coding-system-used last-coding-system-used)
        (process nil) (watcher nil))
    (unwind-protect
        (setq process (neomacs-mcp-subprocess--shell
                       "neomacs-mcp-child" (concat "read -r _ || exit\n" script)
                       (funcall command directory))
              watcher (neomacs-mcp-subprocess--shell
                       "neomacs-mcp-watcher"
                       (concat neomacs-mcp-subprocess-watcher "watcher \"$@\"")
                       (list (format "%d" (process-id process)) directory)))
      (unless watcher
        (when process (delete-process process))
        (neomacs-mcp-subprocess--remove directory)))
    (process-put process 'directory directory)
    (process-put process 'watcher watcher)
    (ignore-errors (process-send-string process "\n")) ; It may run now.
    process))

(defun neomacs-mcp-subprocess (command on-exit &optional script)
  "Start a process that ends with this editor, and return it.
COMMAND is called with a private directory, and returns a list of strings:
a program with its arguments, which gets no input, or else the arguments
of the shell SCRIPT.  ON-EXIT gets the process when it has ended.  Whatever
that leaves running is then ended too, and the directory is removed."
  (neomacs-mcp-uninterrupted
    (let ((process (neomacs-mcp-subprocess--start
                    command (or script "exec \"$@\" </dev/null"))))
      (set-process-sentinel
       process (lambda (process _event)
                 (unless (process-live-p process)
                   (unwind-protect (funcall on-exit process)
                     (neomacs-mcp-subprocess--release process)))))
      (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-subprocess--cut-all 50)
      (push process neomacs-mcp-subprocess--processes)
      process)))

(defun neomacs-mcp-subprocess-end-input (process)
  "Close the input of PROCESS, unless it has ended."
  (let ((last-coding-system-used last-coding-system-used))
    (ignore-errors (process-send-eof process))))

(defun neomacs-mcp-subprocess-cut (process)
  "End PROCESS with its descendants: by SIGTERM, and a second later SIGKILL."
  (neomacs-mcp-subprocess-end-input (process-get process 'watcher)))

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
