;;; neomacs-mcp-spawn.el --- Scratch editors and attached daemons  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Starts a scratch editor, or has a daemon of the user's listen, and makes it
;; an instance that calls are routed to.  Either writes a file when it is ready.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-peer)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-scratch)
(require 'neomacs-mcp-tether)
(require 'neomacs-mcp-watchdog)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-spawn--max-editors 4
  "The most editors that are spawned or attached at once.")

(defvar neomacs-mcp-spawn-idle-seconds (* 30 60)
  "For how long an editor may go without a call.")

(defconst neomacs-mcp-spawn--xvfb-script "
XAUTHORITY=$1; shift
{ printf '\\377\\377\\0\\0\\0\\0\\0\\22MIT-MAGIC-COOKIE-1\\0\\20'
  PATH=$PATH:/usr/bin:/bin dd if=/dev/urandom bs=16 count=1 2>/dev/null
} >\"$XAUTHORITY\" || exit
number=$(Xvfb -displayfd 3 -auth \"$XAUTHORITY\" -nolisten tcp -noreset \\
  -screen 0 1280x1024x24 3>&1 >&2 &)
[ -n \"$number\" ] || { echo Xvfb has not started.; exit 1; }
unset WAYLAND_DISPLAY
export XAUTHORITY DISPLAY=\":$number\" GDK_BACKEND=x11 NO_AT_BRIDGE=1
exec \"$@\""
  "The script that becomes a command, with an Xvfb of its own in its group.
Without the key that it writes, for any host and display, every user of this
machine could type into the editor.")

(defvar neomacs-mcp-spawn--editors nil
  "The editors that are spawned or attached, or on their way.")

(cl-defstruct (neomacs-mcp-spawn (:constructor neomacs-mcp-spawn--make) (:copier nil))
  "One editor."
  id socket timer
  (server nil :documentation "The name of its server, if it is attached.")
  (process nil :documentation "The editor, or the `emacsclient' that attaches it.")
  (output "" :documentation "The end of what that has printed.")
  (failure nil :documentation "The error of its init file."))

;;;; Ending

(defun neomacs-mcp-spawn--client (server)
  "Return the command that has the daemon SERVER evaluate a further argument."
  (list (or (let ((exec-path (cons invocation-directory exec-path)))
              (executable-find "emacsclient"))
            (neomacs-mcp-fail "Attaching needs emacsclient.  Put it on PATH."))
        (concat "--socket-name=" server) "--alternate-editor=false" "--eval"))

(defun neomacs-mcp-spawn--let-go (editor)
  "Stop the endpoint of the attached EDITOR, if that was started for attaching."
  (when (string-suffix-p "/attached/" (file-name-directory (neomacs-mcp-spawn-socket editor)))
    (let ((command (neomacs-mcp-spawn--client (neomacs-mcp-spawn-server editor)))
          (default-directory "/"))
      (apply #'call-process (car command) nil 0 nil `(,@(cdr command) "(neomacs-mcp-stop)")))))

(defun neomacs-mcp-spawn-end (editor)
  "End the spawned EDITOR, or let go of an attached one."
  (when (memq editor neomacs-mcp-spawn--editors)
    (setq neomacs-mcp-spawn--editors (remq editor neomacs-mcp-spawn--editors))
    (neomacs-mcp-tether-cut (neomacs-mcp-spawn-process editor))
    (when (neomacs-mcp-spawn-timer editor)
      (cancel-timer (neomacs-mcp-spawn-timer editor))
      (neomacs-mcp-remove-instance (neomacs-mcp-spawn-id editor))
      (when (neomacs-mcp-spawn-server editor)
        (neomacs-mcp-spawn--let-go editor)))))

(defun neomacs-mcp-spawn--end-all ()
  "End or let go of every editor."
  (mapc #'neomacs-mcp-spawn-end neomacs-mcp-spawn--editors))

(defun neomacs-mcp-spawn--expire (editor)
  "End EDITOR if it has been idle for too long, or else look again then."
  (let ((left (- neomacs-mcp-spawn-idle-seconds
                 (neomacs-mcp-instance-idle (neomacs-mcp-spawn-id editor)))))
    (if (<= left 0)
        (neomacs-mcp-spawn-end editor)
      (setf (neomacs-mcp-spawn-timer editor)
            (run-at-time left nil #'neomacs-mcp-spawn--expire editor)))))

(defun neomacs-mcp-spawn-find (id)
  "Return the spawned or attached editor whose instance is ID, or nil."
  (seq-find (lambda (editor)
              (and (neomacs-mcp-spawn-timer editor) (equal (neomacs-mcp-spawn-id editor) id)))
            neomacs-mcp-spawn--editors))

(defun neomacs-mcp-spawn-ids ()
  "Return the instances of the spawned and attached editors, as text."
  (string-join (or (delq nil (mapcar #'neomacs-mcp-spawn-id neomacs-mcp-spawn--editors))
                   '("none"))
               ", "))

;;;; Starting

(defun neomacs-mcp-spawn--make-room ()
  "Drop the daemons that have gone.  Fail the call if too many editors are left."
  (dolist (editor neomacs-mcp-spawn--editors)
    (when (and (neomacs-mcp-spawn-server editor) (neomacs-mcp-spawn-socket editor)
               (not (neomacs-mcp-peer-live-p (neomacs-mcp-spawn-socket editor))))
      (neomacs-mcp-spawn-end editor)))
  (when (>= (length neomacs-mcp-spawn--editors) neomacs-mcp-spawn--max-editors)
    (neomacs-mcp-fail "%d editors are spawned or attached, which is the limit: %s.  \
End one with neomacs_spawn_kill." neomacs-mcp-spawn--max-editors (neomacs-mcp-spawn-ids))))

(defun neomacs-mcp-spawn--task (ready function &rest arguments)
  "Return the task that has FUNCTION write the file READY.
It also gets this editor's privacy options, and ARGUMENTS."
  (apply #'neomacs-mcp-scratch-task (concat ready ".task") 'neomacs-mcp-child function ready
         `((neomacs-mcp-private-files
            ,@(default-value 'neomacs-mcp-private-files)
            ,@(seq-filter #'stringp (bound-and-true-p auth-sources)))
           (neomacs-mcp-private-regexps ,@(default-value 'neomacs-mcp-private-regexps)))
         arguments))

(defun neomacs-mcp-spawn--ready-p (editor)
  "Return non-nil if EDITOR has written that it is ready, and take in the rest."
  (or (neomacs-mcp-spawn-id editor)
      (pcase (neomacs-mcp-scratch-read
              (neomacs-mcp-tether-file (neomacs-mcp-spawn-process editor) "ready"))
        ((and (pred (string-suffix-p "\n")) (app read `(,id ,socket ,failure)))
         (setf (neomacs-mcp-spawn-socket editor) socket
               (neomacs-mcp-spawn-failure editor) failure
               (neomacs-mcp-spawn-id editor) id)))))

(defun neomacs-mcp-spawn--fail (editor cause)
  "Fail the call with CAUSE, and what EDITOR has printed."
  (neomacs-mcp-fail "%s\n%s" cause (neomacs-mcp-spawn-output editor)))

(defun neomacs-mcp-spawn--identity (editor identity)
  "Return the parsed IDENTITY of EDITOR, with what only its host knows."
  (puthash "kind" (if (neomacs-mcp-spawn-server editor) "attached" "spawned") identity)
  (puthash "expires_in_seconds" neomacs-mcp-spawn-idle-seconds identity)
  (when-let* ((failure (neomacs-mcp-spawn-failure editor)))
    (puthash "init_error" failure identity))
  identity)

(defun neomacs-mcp-spawn--admit (editor)
  "Make EDITOR an instance, and reply with its identity.  Fail unless it is ready."
  (let ((id (neomacs-mcp-spawn-id editor)) (server (neomacs-mcp-spawn-server editor)))
    (cond ((not (and id (memq editor neomacs-mcp-spawn--editors)))
           (neomacs-mcp-spawn--fail
            editor (if server
                       (format "Cannot attach to the server %s.  Check its name." server)
                     (format "The editor ended as it started (%s).  If an init file is \
the cause, neomacs_init_bisect finds the form."
                             (neomacs-mcp-tether-status (neomacs-mcp-spawn-process editor))))))
          ((equal id neomacs-mcp-instance)
           (neomacs-mcp-fail "The server %s is this editor.  Use instance %s." server id))
          ((neomacs-mcp-spawn-find id)
           (neomacs-mcp-fail "The server %s is attached already.  Use instance %s." server id)))
    (neomacs-mcp-add-instance id (neomacs-mcp-spawn-socket editor)
                              (if server 'attached 'spawned) neomacs-mcp-spawn-idle-seconds)
    (neomacs-mcp-spawn--expire editor)
    (neomacs-mcp-ask-identity id (apply-partially #'neomacs-mcp-spawn--identity editor))))

(defun neomacs-mcp-spawn--run (editor command)
  "Start the process of EDITOR.  COMMAND is as for `neomacs-mcp-spawn--launch'."
  (neomacs-mcp-uninterrupted
    (setf (neomacs-mcp-spawn-process editor)
          (neomacs-mcp-tether
           (lambda (directory) (funcall command (concat directory "ready")))
           (lambda (_process)
             (if (neomacs-mcp-spawn-server editor)
                 (neomacs-mcp-spawn--ready-p editor) ; Before the file is removed.
               (neomacs-mcp-spawn-end editor)))))
    (set-process-filter (neomacs-mcp-spawn-process editor)
                        (lambda (_process text)
                          (let ((output (concat (neomacs-mcp-spawn-output editor) text)))
                            (setf (neomacs-mcp-spawn-output editor)
                                  (substring output (max 0 (- (length output) 1000)))))))
    (push editor neomacs-mcp-spawn--editors)
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-spawn--end-all)
    (neomacs-mcp-at-end (lambda (outcome)
                          (unless (eq outcome 'ok) (neomacs-mcp-spawn-end editor))))))

(defun neomacs-mcp-spawn--launch (server command seconds &optional instead)
  "Start an editor, or attach the daemon SERVER, and reply within SECONDS.
COMMAND gets the file that the editor is to write, and returns the command.
If that exits before it gets to its task, the function INSTEAD takes over."
  (neomacs-mcp-spawn--make-room)
  (let ((editor (neomacs-mcp-spawn--make :server server))
        (default-directory (let ((directory (neomacs-mcp-agent-directory)))
                             (if (and directory
                                      (file-accessible-directory-p directory))
                                 directory
                               "~/"))))
    (neomacs-mcp-spawn--run editor command)
    (neomacs-mcp-defer-until
     (lambda ()                         ; It may write and end between two looks.
       (let ((ended (not (process-live-p (neomacs-mcp-spawn-process editor)))))
         (or (neomacs-mcp-spawn--ready-p editor) ended)))
     (lambda ()
       ;; Once it has its task, an editor ends by a signal.
       (if (and instead (eq (process-status (neomacs-mcp-spawn-process editor)) 'exit))
           (funcall instead)
         (neomacs-mcp-spawn--admit editor)))
     seconds
     (lambda ()
       (neomacs-mcp-spawn--fail
        editor (format "The editor was not ready within %s s: it hangs or asks a \
question.  With init, neomacs_init_bisect finds the form." seconds))))))

(defun neomacs-mcp-spawn-attach (server seconds)
  "Attach the daemon SERVER, and reply with its identity within SECONDS."
  (let ((client (neomacs-mcp-spawn--client server)))
    (neomacs-mcp-spawn--launch
     server (lambda (ready)
              `(,@client ,(neomacs-mcp-spawn--task ready 'neomacs-mcp-child-attach)))
     seconds)))

(defun neomacs-mcp-spawn-editor (config display seconds)
  "Start an editor, and reply with its identity within SECONDS.
CONFIG is nil or from `neomacs-mcp-config'.  DISPLAY is `none', `inherit',
`xvfb', or `batch', since Neomacs cannot be a daemon without a display."
  (neomacs-mcp-spawn--launch
   nil
   (lambda (ready)
     (let* ((directory (file-name-directory ready))
            (command (neomacs-mcp-scratch-command
                      `(,@(if config '("-q" "--no-site-file" "--no-splash") '("-Q"))
                        ,@(pcase display
                            ('none (list (concat "--fg-daemon=" directory "server")))
                            ('batch '("--batch"))))
                      (neomacs-mcp-spawn--task ready 'neomacs-mcp-child-serve config
                                               neomacs-mcp-survives-signals))))
       (if (eq display 'xvfb)
           `("/bin/sh" "-c" ,neomacs-mcp-spawn--xvfb-script "neomacs-mcp"
             ,(concat directory "Xauthority") ,@command)
         command)))
   seconds
   (and (eq display 'none) (lambda () (neomacs-mcp-spawn-editor config 'batch seconds)))))

(provide 'neomacs-mcp-spawn)
;;; neomacs-mcp-spawn.el ends here
