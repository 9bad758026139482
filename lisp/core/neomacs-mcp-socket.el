;;; neomacs-mcp-socket.el --- Owner-private Unix sockets  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Makes, finds and removes socket files.  Whoever can connect to one can run
;; code, so the directory must be the user's and closed to others.  Only a
;; socket that refuses connections, or that this editor made, is ever removed.
;;
;; Beside each socket is the invitation, a file with the editor's process id.
;; It tells a relay that the server is ours, and takes the line that
;; neomacs-mcp-agent.el describes.

;;; Code:

(require 'neomacs-mcp-base)

(defvar neomacs-mcp-socket nil
  "The path that this editor listens on, or nil if it does not.")

(defvar neomacs-mcp-socket--listener nil
  "The server process.")

(defvar neomacs-mcp-socket--inode nil
  "The inode of the socket file that this editor made.")

(defun neomacs-mcp-socket-ensure-private-directory (directory)
  "Make DIRECTORY if need be, and fail unless it is the user's alone."
  (with-file-modes #o700 (make-directory directory t))
  (let ((owner (file-attribute-user-id
                (file-attributes (file-truename directory)))))
    (unless (eql owner (user-uid))
      (user-error "%s belongs to another user; choose a directory of your own"
                  directory)))
  (unless (zerop (logand (file-modes directory) #o077))
    (user-error "%s is open to other users; run chmod 700 on it, or choose \
another directory" directory)))

(defun neomacs-mcp-socket-connect (path)
  "Return a new process for the socket at PATH, which is live if it connected."
  ;; Without `:nowait', the full backlog of a suspended editor would block.
  (make-network-process :name "neomacs-mcp-peer" :family 'local :service path
                        :nowait t :coding 'binary :noquery t
                        :sentinel #'ignore))

(defun neomacs-mcp-socket--refuses-p (path)
  "Return non-nil if the socket at PATH refuses connections."
  (let* ((system-messages-locale "C")
         (process (neomacs-mcp-socket-connect path))
         (failure (unless (process-live-p process)
                    (process-exit-status process))))
    (delete-process process)
    ;; Neomacs 0.0.15 gives ECONNREFUSED as a number: 111, or 61 on macOS.
    (if (listp failure)
        (member "Connection refused" (flatten-tree failure))
      (memq failure '(111 61)))))

(defun neomacs-mcp-socket--state (path)
  "Return what is at PATH: nil, `live' or `dead' for a socket, or `other'."
  (let ((attributes (file-attributes path)))
    (cond ((null attributes) nil)
          ;; Neomacs 0.0.15 shows a socket as "-".
          ((or (file-regular-p path)
               (not (memq (aref (file-attribute-modes attributes) 0) '(?s ?-))))
           'other)
          ((and (neomacs-mcp-socket--refuses-p path)
                ;; Elsewhere a socket also refuses when its backlog is full.
                (or (eq system-type 'gnu/linux)
                    (not (neomacs-mcp-socket-owner path))))
           'dead)
          (t 'live))))

(defun neomacs-mcp-socket-files ()
  "Return the socket files in `neomacs-mcp-directory', newest first.
The base name of each is the instance id of an editor, live or dead."
  (let ((directory (neomacs-mcp-directory)))
    (when (file-directory-p directory)
      (sort (directory-files directory t "\\.sock\\'" t)
            #'file-newer-than-file-p))))

(defun neomacs-mcp-socket--invitation (path)
  "Return the name of the invitation for the socket at PATH."
  (concat (file-truename path) ".intro"))

(defun neomacs-mcp-socket-invites-p (path)
  "Return non-nil if the server at PATH takes an introduction.
An invitation that is older than the socket is left from a crash."
  (not (file-newer-than-file-p path (neomacs-mcp-socket--invitation path))))

(defun neomacs-mcp-socket-owner (path)
  "Return the `process-attributes' of the other editor that made PATH, or nil."
  (let* ((default-directory "/")
         (pid (with-temp-buffer
                (ignore-error file-error
                  (insert-file-contents-literally
                   (neomacs-mcp-socket--invitation path)))
                (string-to-number (buffer-string)))))
    (unless (memq pid (list 0 (emacs-pid)))
      (process-attributes pid))))

(defun neomacs-mcp-socket--call-inviting (path bind)
  "Return the value of BIND, which makes a socket at PATH, and invite relays."
  (let ((invitation (neomacs-mcp-socket--invitation path)))
    (with-file-modes #o600
      (let ((create-lockfiles nil) (coding-system-for-write 'binary))
        (write-region (number-to-string (emacs-pid)) nil invitation
                      nil 'silent)))
    ;; A relay may connect at once, so the invitation is never the older file.
    (set-file-times invitation (time-add nil 3600))
    (unwind-protect (funcall bind)
      (if (file-exists-p path)
          (set-file-times invitation)
        (delete-file invitation)))))

(defun neomacs-mcp-socket-delete (path)
  "Delete the socket at PATH and the files beside it."
  (delete-file (concat (file-truename path) ".silent")) ; See src/hook.rs.
  (delete-file (neomacs-mcp-socket--invitation path))
  (delete-file path))

(defun neomacs-mcp-socket--clear (path)
  "Delete a dead socket at PATH, and signal an error if anything else is there."
  (pcase (neomacs-mcp-socket--state path)
    ('dead (neomacs-mcp-socket-delete path))
    ('live
     (user-error "Another program listens on %s; choose another path" path))
    ('other (user-error "%s exists already; choose another path" path))))

(defun neomacs-mcp-socket--bind (path accept)
  "Listen at PATH, and call ACCEPT with the process of each new client."
  (condition-case err
      (with-file-modes #o600
        (make-network-process
         :name "neomacs-mcp" :server 128 :family 'local :service path
         :coding 'binary :noquery t
         :filter #'ignore               ; Or each client would get a buffer.
         :sentinel #'ignore
         :log (lambda (_server process _message) (funcall accept process))))
    (error (user-error "Cannot listen on %s: %s" path (cadr err)))))

(defun neomacs-mcp-socket--bind-default (path accept)
  "Listen at PATH in the default directory, and clear the dead sockets there.
ACCEPT is called with the process of each new client."
  (dolist (file (neomacs-mcp-socket-files))
    (when (eq (neomacs-mcp-socket--state file) 'dead)
      (neomacs-mcp-socket-delete file)))
  ;; Between binding and listening a socket looks dead, and another editor
  ;; that starts just then would clear it.
  (let ((draft (concat (file-name-sans-extension path) ".init")))
    (neomacs-mcp-socket--clear draft)
    (prog1 (neomacs-mcp-socket--bind draft accept)
      (rename-file draft path))))

(defvar neomacs-mcp-socket-generation 0
  "How many times this editor has started to listen.")

(defun neomacs-mcp-socket-listen (path accept)
  "Listen at PATH, or at this editor's default path if that is nil.
ACCEPT is called with the process of each new client."
  (let ((file (expand-file-name (or path (concat neomacs-mcp-instance ".sock"))
                                (unless path (neomacs-mcp-directory)))))
    (when (file-remote-p file)
      (user-error "The socket must be a local file, not %s" file))
    (neomacs-mcp-socket-ensure-private-directory (file-name-directory file))
    (neomacs-mcp-socket--clear file)
    (setq neomacs-mcp-socket--listener
          (neomacs-mcp-socket--call-inviting
           file (lambda ()
                  (if path
                      (neomacs-mcp-socket--bind file accept)
                    (neomacs-mcp-socket--bind-default file accept))))
          neomacs-mcp-socket--inode
          (file-attribute-inode-number (file-attributes file))
          neomacs-mcp-socket-generation (1+ neomacs-mcp-socket-generation)
          neomacs-mcp-socket file)))

(defun neomacs-mcp-socket--ours-p ()
  "Return non-nil if the socket file that this editor made is still there."
  (equal neomacs-mcp-socket--inode
         (file-attribute-inode-number (file-attributes neomacs-mcp-socket))))

(defun neomacs-mcp-socket-mend (accept)
  "Listen again, with ACCEPT, if the socket's file or process has been deleted."
  (unless (and (neomacs-mcp-socket--ours-p)
               (process-live-p neomacs-mcp-socket--listener))
    (delete-process neomacs-mcp-socket--listener)
    (neomacs-mcp-socket-listen neomacs-mcp-socket accept)))

(defun neomacs-mcp-socket-close ()
  "Remove this editor's socket and stop listening."
  (when (neomacs-mcp-socket--ours-p)
    (neomacs-mcp-socket-delete neomacs-mcp-socket))
  ;; Accept pending connections first, or those clients would see a reset.
  (neomacs-mcp-poll 0.001)
  (delete-process neomacs-mcp-socket--listener)
  (setq neomacs-mcp-socket nil
        neomacs-mcp-socket--listener nil))

(provide 'neomacs-mcp-socket)
;;; neomacs-mcp-socket.el ends here
