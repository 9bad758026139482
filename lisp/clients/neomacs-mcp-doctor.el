;;; neomacs-mcp-doctor.el --- The doctor subcommand  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp doctor' checks each link between a client and the editor, and
;; prints the fix for each one that fails.

;;; Code:

(require 'neomacs-mcp)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-cli)
(require 'neomacs-mcp-client-config)
(require 'neomacs-mcp-client-hooks)
(require 'neomacs-mcp-install)
(require 'neomacs-mcp-json)

(defun neomacs-mcp-doctor--report (verdict format &rest arguments)
  "Print VERDICT, which is `ok', `note' or `FAIL', with FORMAT and ARGUMENTS."
  (when (eq verdict 'FAIL)
    (setq neomacs-mcp-cli-status 1))
  (neomacs-mcp-cli-say "%-4s  %s" verdict (apply #'format format arguments)))

(defun neomacs-mcp-doctor--check (function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, and report an error in it as a failure."
  (condition-case error (apply function arguments)
    (error
     (neomacs-mcp-doctor--report 'FAIL "%s" (error-message-string error)))))

(defun neomacs-mcp-doctor--emacs ()
  "Check that this Emacs can serve, as it must while no editor is running."
  (let ((directory (make-temp-file "neomacs-mcp-" t)))
    (unwind-protect
        (progn (neomacs-mcp-start (expand-file-name "editor.sock" directory))
               (neomacs-mcp-load)
               (neomacs-mcp-stop))
      (delete-directory directory t)))
  (neomacs-mcp-doctor--report 'ok "%s is Emacs %s, and can serve"
                              neomacs-mcp-cli-emacs emacs-version))

(defun neomacs-mcp-doctor--lisp ()
  "Check the installed Lisp and the init file, which a package may replace."
  (let ((directory neomacs-mcp-install-directory)
        (init (abbreviate-file-name (neomacs-mcp-install-init-file))))
    (pcase (neomacs-mcp-install-state)
      ('current (neomacs-mcp-doctor--report
                 'ok "The Lisp in %s is current" directory))
      ('stale (neomacs-mcp-doctor--report
               'note "The Lisp in %s is from another version or Emacs; \
run `neomacs-mcp setup'"
               directory))
      (_ (neomacs-mcp-doctor--report
          'note "No Lisp is in %s; unless you use the package, \
run `neomacs-mcp setup'"
          directory)))
    (if (neomacs-mcp-install-starts-p init)
        (neomacs-mcp-doctor--report 'ok "%s starts the endpoint" init)
      (neomacs-mcp-doctor--report
       'note "%s does not start the endpoint itself; \
`neomacs-mcp setup --init' adds that"
       init))
    (when-let* ((rival (neomacs-mcp-install-rival init)))
      (neomacs-mcp-doctor--report
       'note "%s loads the editor's own %s, which serves in place of this \
package; run `neomacs-mcp setup --init'" init rival))))

(defun neomacs-mcp-doctor--editor (socket)
  "Make a real call to the editor at SOCKET, and compare its version with ours."
  (let* ((identity
          (condition-case error
              (neomacs-mcp-json-parse
               (neomacs-mcp-cli-call socket "neomacs_identity"))
            (error
             (error "The editor at %s may be busy, paused or suspended: %s"
                    socket (error-message-string error)))))
         (version (gethash "version" identity))
         (name (format "Editor %s (pid %s)"
                       (gethash "instance" identity) (gethash "pid" identity))))
    (unless version
      (error "%s serves its own neomacs-mcp library at %s, not this package; \
run `neomacs-mcp setup --init' and restart it" name socket))
    (neomacs-mcp-doctor--report 'ok "%s answers at %s" name socket)
    ;; Builds from Git differ within one version.
    (when (and (equal version neomacs-mcp-version)
               (file-newer-than-file-p neomacs-mcp-install-stamp socket))
      (neomacs-mcp-doctor--report
       'note "%s started before setup last installed the Lisp; \
restart it to use that" name))
    (unless (equal version neomacs-mcp-version)
      (neomacs-mcp-doctor--report
       'note "%s runs the %s Lisp %s, which keeps working; %s" name
       (if (version< version neomacs-mcp-version) "older" "newer") version
       (if (version< version neomacs-mcp-version)
           "to update it, run `neomacs-mcp setup' and restart Emacs"
         "update this program to match")))))

(defun neomacs-mcp-doctor--how-to-load ()
  "Return the advice for an editor that has not loaded the package."
  (if (and (neomacs-mcp-install-state)
           (neomacs-mcp-install-starts-p (neomacs-mcp-install-init-file)))
      (format "restart it.  If an error stops the init file before its \
last lines, start it as: %s -L %s -l neomacs-mcp -f neomacs-mcp-start"
              (neomacs-mcp-client-config-shell-command
               (list neomacs-mcp-cli-emacs))
              neomacs-mcp-install-directory)
    "run `neomacs-mcp setup --init' and restart it"))

(defun neomacs-mcp-doctor--editors ()
  "Check the directory of sockets, and each live editor."
  (let ((directory (neomacs-mcp-directory))
        (live (mapcar #'cdr (neomacs-mcp-cli-editors))))
    (when (file-directory-p directory)
      (neomacs-mcp-doctor--report 'ok "%s is private"
                                  (abbreviate-file-name directory))
      (dolist (socket (directory-files directory t "\\.sock\\'"))
        (unless (cl-member socket live :test #'file-equal-p)
          (neomacs-mcp-doctor--report
           'note "%s is dead and ignored; you may delete it" socket))))
    (unless live
      (error "No editor is running; run M-x neomacs-mcp-start in Emacs.  If \
it lacks that command, %s" (neomacs-mcp-doctor--how-to-load)))
    (dolist (socket live)
      (neomacs-mcp-doctor--check #'neomacs-mcp-doctor--editor socket))))

(defun neomacs-mcp-doctor--hooks (client fix)
  "Check the hooks of CLIENT.  FIX says how to install them."
  (let ((name (neomacs-mcp-client-config-name client)))
    (pcase (neomacs-mcp-client-hooks-state client)
      ('current (neomacs-mcp-doctor--report 'ok "%s has the hooks" name))
      ('off (neomacs-mcp-doctor--report
             'note "%s has the hooks, but its settings turn all hooks off"
             name))
      (_ (neomacs-mcp-doctor--report
          'note "%s lacks the hooks that keep its own tools safe beside \
unsaved text, or has older ones; %s" name fix)))
    (when (equal name "codex")
      (neomacs-mcp-doctor--report 'note "%s" neomacs-mcp-client-hooks-trust))))

(defun neomacs-mcp-doctor--client (client)
  "Check the entry that CLIENT has for us, if it is installed or has one."
  (let* ((name (neomacs-mcp-client-config-name client))
         (entry (neomacs-mcp-client-config-entry client))
         (command (plist-get entry :command))
         (emacs (cdr (assoc "EMACS" (plist-get entry :env))))
         (missing (car (seq-remove #'executable-find
                                   (seq-filter #'stringp
                                               (list command emacs)))))
         (fix (format "run `neomacs-mcp setup --client %s'" name)))
    (cond ((plist-get entry :custom)
           (neomacs-mcp-doctor--report
            'note "%s has an entry of your own, not checked" name))
          (missing (error "The entry in %s needs %s, which is gone; %s"
                          name missing fix))
          ((neomacs-mcp-client-config-current-p entry)
           (neomacs-mcp-doctor--report 'ok "%s launches %s" name command))
          (entry (neomacs-mcp-doctor--report
                  'note "%s launches %s, but not as setup would; %s"
                  name command fix))
          ((neomacs-mcp-client-config-installed-p client)
           (neomacs-mcp-doctor--report
            'note "%s has no entry for neomacs; %s" name fix)))
    (when (neomacs-mcp-client-config-installed-p client)
      (neomacs-mcp-doctor--hooks client fix))))

(defun neomacs-mcp-doctor ()
  "Check the installation, and print a line for each finding."
  (neomacs-mcp-doctor--report 'ok "%s is version %s"
                              neomacs-mcp-cli-program neomacs-mcp-version)
  (neomacs-mcp-doctor--check #'neomacs-mcp-doctor--emacs)
  (neomacs-mcp-doctor--check #'neomacs-mcp-doctor--lisp)
  (neomacs-mcp-doctor--check #'neomacs-mcp-doctor--editors)
  (dolist (client (neomacs-mcp-client-config-all))
    (neomacs-mcp-doctor--check #'neomacs-mcp-doctor--client client)))

(provide 'neomacs-mcp-doctor)
;;; neomacs-mcp-doctor.el ends here
