;;; neomacs-mcp-spawned.el --- Scratch editors and attached daemons  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Starts a scratch editor, or has a daemon of the user's listen, and makes it
;; an instance that calls are routed to.  Either writes a file when it is ready.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-peer)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-scratch)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-subprocess)
(require 'neomacs-mcp-wait)
(require 'neomacs-mcp-watchdog)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defcustom neomacs-mcp-spawned-max-editors 4
  "The most editors that agents may have spawned or attached at once."
  :type 'natnum
  :group 'neomacs-mcp
  :risky t)

(defcustom neomacs-mcp-spawned-idle-seconds (* 30 60)
  "Seconds without a call after which a spawned editor is ended."
  :type 'number
  :group 'neomacs-mcp
  :risky t)

(defcustom neomacs-mcp-spawned-display 'none
  "The display of a spawned editor, unless the agent names one."
  :type '(choice (const :tag "No display" none)
                 (const :tag "That of this editor" inherit)
                 (const :tag "An Xvfb of its own" xvfb))
  :group 'neomacs-mcp
  :risky t)

(defcustom neomacs-mcp-spawned-xvfb-program "Xvfb"
  "The X server for the display `xvfb'.  It must take the options of Xvfb."
  :type 'string
  :group 'neomacs-mcp
  :risky t)

(defun neomacs-mcp-spawned-find-xvfb ()
  "Return the file name of the X server, or fail the call."
  (let ((program (default-value 'neomacs-mcp-spawned-xvfb-program)))
    (or (executable-find program)
        (neomacs-mcp-fail "%s is not on PATH.  Install it, or use another \
display." program))))

(defconst neomacs-mcp-spawned--xvfb-script "
XAUTHORITY=$1 xvfb=$2; shift 2
{ printf '\\377\\377\\0\\0\\0\\0\\0\\22MIT-MAGIC-COOKIE-1\\0\\20'
  PATH=$PATH:/usr/bin:/bin dd if=/dev/urandom bs=16 count=1 2>/dev/null
} >\"$XAUTHORITY\" || exit
number=$(\"$xvfb\" -displayfd 3 -auth \"$XAUTHORITY\" -nolisten tcp -noreset \\
  -screen 0 1280x1024x24 3>&1 >&2 &)
[ -n \"$number\" ] || { echo Xvfb has not started.; exit 1; }
unset WAYLAND_DISPLAY
export XAUTHORITY DISPLAY=\":$number\" GDK_BACKEND=x11 NO_AT_BRIDGE=1
exec \"$@\""
  "The script that becomes a command, with an Xvfb of its own in its group.
Without the key that it writes, for any host and display, every user of this
machine could type into the editor.")

(defvar neomacs-mcp-spawned--editors nil
  "The editors that are spawned or attached, or on their way.")

(cl-defstruct (neomacs-mcp-spawned (:constructor neomacs-mcp-spawned--make)
                                   (:copier nil))
  "One editor."
  id socket timer
  (server nil :documentation "The name of its server, if it is attached.")
  (process nil
           :documentation "The editor, or the `emacsclient' that attaches it.")
  (output "" :documentation "The end of what that has printed.")
  (failure nil :documentation "The error of its init file."))

;;;; Ending

(defun neomacs-mcp-spawned--client (server)
  "Return the command that has the daemon SERVER evaluate a further argument."
  ;; Emacs.app keeps it in a folder beside the editor.
  (list (or (let ((exec-path `(,invocation-directory
                               ,(expand-file-name "bin" invocation-directory)
                               ,@exec-path)))
              (executable-find "emacsclient"))
            (neomacs-mcp-fail "Attaching needs emacsclient.  Put it on PATH."))
        (concat "--socket-name=" server) "--alternate-editor=false" "--eval"))

(defun neomacs-mcp-spawned--let-go (editor)
  "Stop the endpoint of the attached EDITOR, if that was started for attaching."
  (when (string-suffix-p
         "/attached/" (file-name-directory (neomacs-mcp-spawned-socket editor)))
    (let ((command (neomacs-mcp-spawned--client
                    (neomacs-mcp-spawned-server editor)))
          (default-directory "/"))
      (apply #'call-process (car command) nil 0 nil
             `(,@(cdr command) "(neomacs-mcp-stop)")))))

(defun neomacs-mcp-spawned-end (editor)
  "End the spawned EDITOR, or let go of an attached one."
  (when (memq editor neomacs-mcp-spawned--editors)
    (setq neomacs-mcp-spawned--editors
          (remq editor neomacs-mcp-spawned--editors))
    (neomacs-mcp-subprocess-cut (neomacs-mcp-spawned-process editor))
    (when (neomacs-mcp-spawned-timer editor)
      (cancel-timer (neomacs-mcp-spawned-timer editor))
      (neomacs-mcp-route-remove-instance (neomacs-mcp-spawned-id editor))
      (when (neomacs-mcp-spawned-server editor)
        (neomacs-mcp-spawned--let-go editor)))))

(defun neomacs-mcp-spawned--end-all ()
  "End or let go of every editor."
  (mapc #'neomacs-mcp-spawned-end neomacs-mcp-spawned--editors))

(defun neomacs-mcp-spawned--expire (editor)
  "End EDITOR if it has been idle for too long, or else look again then."
  (let ((left (- (default-value 'neomacs-mcp-spawned-idle-seconds)
                 (neomacs-mcp-peer-instance-idle
                  (neomacs-mcp-spawned-id editor)))))
    (if (<= left 0)
        (neomacs-mcp-spawned-end editor)
      (setf (neomacs-mcp-spawned-timer editor)
            (run-at-time left nil #'neomacs-mcp-spawned--expire editor)))))

(defun neomacs-mcp-spawned-find (id)
  "Return the spawned or attached editor whose instance is ID, or nil."
  (seq-find (lambda (editor)
              (and (neomacs-mcp-spawned-timer editor)
                   (equal (neomacs-mcp-spawned-id editor) id)))
            neomacs-mcp-spawned--editors))

(defun neomacs-mcp-spawned-ids ()
  "Return the instances of the spawned and attached editors, as text."
  (string-join (or (delq nil (mapcar #'neomacs-mcp-spawned-id
                                     neomacs-mcp-spawned--editors))
                   '("none"))
               ", "))

;;;; Starting

(defun neomacs-mcp-spawned--make-room ()
  "Drop the daemons that have gone.  Fail if too many editors are left."
  (dolist (editor neomacs-mcp-spawned--editors)
    (when (and (neomacs-mcp-spawned-server editor)
               (neomacs-mcp-spawned-socket editor)
               (not (neomacs-mcp-peer-live-p
                     (neomacs-mcp-spawned-socket editor))))
      (neomacs-mcp-spawned-end editor)))
  (let ((most (default-value 'neomacs-mcp-spawned-max-editors)))
    (when (>= (length neomacs-mcp-spawned--editors) most)
      (neomacs-mcp-fail "The limit is %s, spawned or attached: %s.  \
End one with neomacs_spawn_kill." (neomacs-mcp-print-count most "editor")
(neomacs-mcp-spawned-ids)))))

(defun neomacs-mcp-spawned--task (ready function &rest arguments)
  "Return the task that has FUNCTION write the file READY.
It also gets this editor's privacy options, and ARGUMENTS."
  (apply #'neomacs-mcp-scratch-task (concat ready ".task") 'neomacs-mcp-scratch
         function ready
         `((neomacs-mcp-private-files
            ,@(default-value 'neomacs-mcp-private-files)
            ,@(seq-filter #'stringp (bound-and-true-p auth-sources)))
           (neomacs-mcp-private-regexps
            ,@(default-value 'neomacs-mcp-private-regexps)))
         arguments))

(defun neomacs-mcp-spawned--ready-p (editor)
  "Return non-nil if EDITOR has written that it is ready, and take in the rest."
  (or (neomacs-mcp-spawned-id editor)
      (pcase (neomacs-mcp-scratch-read
              (neomacs-mcp-subprocess-file (neomacs-mcp-spawned-process editor)
                                           "ready"))
        (`(,id ,socket ,failure)
         (setf (neomacs-mcp-spawned-socket editor) socket
               (neomacs-mcp-spawned-failure editor) failure
               (neomacs-mcp-spawned-id editor) id)))))

(defun neomacs-mcp-spawned--fail (editor cause)
  "Fail the call with CAUSE, and what EDITOR has printed."
  (neomacs-mcp-fail "%s\n%s" cause (neomacs-mcp-spawned-output editor)))

(defun neomacs-mcp-spawned--identity (editor identity)
  "Return the parsed IDENTITY of EDITOR, with what only its host knows."
  (puthash "kind" (if (neomacs-mcp-spawned-server editor) "attached" "spawned")
           identity)
  (puthash "expires_in_seconds"
           (default-value 'neomacs-mcp-spawned-idle-seconds) identity)
  (when-let* ((failure (neomacs-mcp-spawned-failure editor)))
    (puthash "init_error" failure identity))
  identity)

(defun neomacs-mcp-spawned--admit (editor)
  "Make EDITOR an instance, and reply with its identity, or else fail."
  (let ((id (neomacs-mcp-spawned-id editor))
        (server (neomacs-mcp-spawned-server editor)))
    (cond ((not (and id (memq editor neomacs-mcp-spawned--editors)))
           (neomacs-mcp-spawned--fail
            editor
            (if server
                (format "Cannot attach to the server %s.  Check its name."
                        server)
              (format "The editor ended as it started (%s).  If an init file \
is the cause, neomacs_init_bisect finds the form."
                      (neomacs-mcp-subprocess-status
                       (neomacs-mcp-spawned-process editor))))))
          ((equal id neomacs-mcp-instance)
           (neomacs-mcp-fail "The server %s is this editor.  Use instance %s."
                             server id))
          ((neomacs-mcp-spawned-find id)
           (neomacs-mcp-fail
            "The server %s is attached already.  Use instance %s." server id)))
    (neomacs-mcp-route-add-instance id (neomacs-mcp-spawned-socket editor)
                                    (if server 'attached 'spawned)
                                    (default-value
                                     'neomacs-mcp-spawned-idle-seconds))
    (neomacs-mcp-spawned--expire editor)
    (neomacs-mcp-route-ask-identity
     id (apply-partially #'neomacs-mcp-spawned--identity editor))))

(defun neomacs-mcp-spawned--run (editor command)
  "Start EDITOR, with COMMAND as for `neomacs-mcp-spawned--launch'."
  (neomacs-mcp-uninterrupted
    (setf (neomacs-mcp-spawned-process editor)
          (neomacs-mcp-subprocess
           (lambda (directory) (funcall command (concat directory "ready")))
           (lambda (_process)
             (if (neomacs-mcp-spawned-server editor)
                 (neomacs-mcp-spawned--ready-p
                  editor)               ; Before the file is removed.
               (neomacs-mcp-spawned-end editor)))))
    (set-process-filter
     (neomacs-mcp-spawned-process editor)
     (lambda (_process text)
       (let ((output (concat (neomacs-mcp-spawned-output editor) text)))
         (setf (neomacs-mcp-spawned-output editor)
               (substring output (max 0 (- (length output) 1000)))))))
    (push editor neomacs-mcp-spawned--editors)
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-spawned--end-all)
    (neomacs-mcp-at-end (lambda (outcome)
                          (unless (eq outcome 'ok)
                            (neomacs-mcp-spawned-end editor))))))

(defun neomacs-mcp-spawned--launch (server command seconds &optional instead)
  "Start an editor, or attach the daemon SERVER, and reply within SECONDS.
COMMAND gets the file that the editor is to write, and returns the command.
If that exits before it gets to its task, the function INSTEAD takes over."
  (neomacs-mcp-spawned--make-room)
  (let ((editor (neomacs-mcp-spawned--make :server server))
        (default-directory (let ((directory (neomacs-mcp-agent-directory)))
                             (if (and directory
                                      (file-accessible-directory-p directory))
                                 directory
                               "~/"))))
    (neomacs-mcp-spawned--run editor command)
    (neomacs-mcp-wait-until
     (lambda ()                        ; It may write and end between two looks.
       (let ((ended
              (not (process-live-p (neomacs-mcp-spawned-process editor)))))
         (or (neomacs-mcp-spawned--ready-p editor) ended)))
     (lambda ()
       ;; Once it has its task, an editor ends by a signal.
       (if (and instead
                (eq (process-status (neomacs-mcp-spawned-process editor))
                    'exit))
           (funcall instead)
         (neomacs-mcp-spawned--admit editor)))
     seconds
     (lambda ()
       (neomacs-mcp-spawned--fail
        editor (format "The editor was not ready within %s s: it hangs or asks \
a question.  With init, neomacs_init_bisect finds the form." seconds))))))

(defun neomacs-mcp-spawned-attach (server seconds)
  "Attach the daemon SERVER, and reply with its identity within SECONDS."
  (let ((client (neomacs-mcp-spawned--client server)))
    (neomacs-mcp-spawned--launch
     server (lambda (ready)
              `(,@client
                ,(neomacs-mcp-spawned--task ready 'neomacs-mcp-scratch-attach)))
     seconds)))

(defun neomacs-mcp-spawned-editor (config display seconds)
  "Start an editor, and reply with its identity within SECONDS.
CONFIG is nil or from `neomacs-mcp-init-file'.  DISPLAY is `none', `inherit',
`xvfb', or `batch', since Neomacs cannot be a daemon without a display."
  (neomacs-mcp-spawned--launch
   nil
   (lambda (ready)
     (let* ((directory (file-name-directory ready))
            (command
             (neomacs-mcp-scratch-command
              `(,@(if config '("-q" "--no-site-file" "--no-splash") '("-Q"))
                ,@(pcase display
                    ('none (list (concat "--fg-daemon=" directory "server")))
                    ('batch '("--batch"))))
              (neomacs-mcp-spawned--task
               ready 'neomacs-mcp-scratch-serve config
               neomacs-mcp-watchdog-survives-signals))))
       (if (eq display 'xvfb)
           `("/bin/sh" "-c" ,neomacs-mcp-spawned--xvfb-script "neomacs-mcp"
             ,(concat directory "Xauthority") ,(neomacs-mcp-spawned-find-xvfb)
             ,@command)
         command)))
   seconds
   (and (eq display 'none)
        (lambda () (neomacs-mcp-spawned-editor config 'batch seconds)))))

(provide 'neomacs-mcp-spawned)
;;; neomacs-mcp-spawned.el ends here
