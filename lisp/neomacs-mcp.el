;;; neomacs-mcp.el --- Let coding agents work in this editor  -*- lexical-binding: t; -*-

;; Version: 0.3.0
;; Package-Requires: ((emacs "28.1"))
;; Keywords: tools, processes
;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An MCP endpoint.  Through it, coding agents read and edit live buffers,
;; evaluate Lisp, and use the editor's language servers and Org.  Turn it on
;; with
;;
;;   (neomacs-mcp-mode)
;;
;; and give the client the program `neomacs-mcp', which relays its standard
;; input and output to the private socket that this package listens on.
;;
;; Loading this file opens nothing.  Starting only listens: the rest of the
;; package is loaded when the first client connects.
;;
;; neomacs-mcp-endpoint.el has the path of a call.  The other files are in
;; folders.  Each of these three uses only those before it:
;;
;;   core/       sockets, scheduling, deadlines, one reply to each request
;;   protocol/   MCP: versions, tools, resources, prompts, other editors
;;   editor/     what features share: buffers, changes, access, processes
;;
;; The features use those three, but not each other:
;;
;;   tools/      everyday tools        code/       language intelligence
;;   org/        Org                   devtools/   debugging Emacs
;;   ui/         what the user sees    clients/    coding clients and hooks

;;; Code:

(eval-and-compile
  (defun neomacs-mcp--directories (file)
    "Return the directories of the package whose main file is FILE.
Its folders come first, and are absent where it is installed flat."
    (let ((top (file-name-directory file)) (found nil))
      (dolist (name '("" "clients" "ui" "devtools" "org" "code" "tools"
                      "editor" "protocol" "core")
                    found)
        (when (file-directory-p (concat top name))
          (push (directory-file-name (concat top name)) found)))))

  (defconst neomacs-mcp-load-path
    (neomacs-mcp--directories (macroexp-file-name))
    "The directories of this package.")

  (defun neomacs-mcp--extend-load-path ()
    "Add the directories of this package to `load-path'.
Package managers add only the top one, and \"emacs -l\" adds none."
    (dolist (directory (reverse neomacs-mcp-load-path))
      (add-to-list 'load-path directory)))

  (neomacs-mcp--extend-load-path))

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-socket)

(declare-function neomacs-mcp-endpoint-accept "neomacs-mcp-endpoint")
(declare-function neomacs-mcp-endpoint-stop "neomacs-mcp-endpoint")
(declare-function neomacs-mcp-scheduler-add "neomacs-mcp-scheduler")

(autoload 'neomacs-mcp-register-tool "neomacs-mcp-tool")
(autoload 'neomacs-mcp-unregister-tool "neomacs-mcp-tool")
(autoload 'neomacs-mcp-define-tool "neomacs-mcp-tool" nil nil 'macro)
(autoload 'neomacs-mcp-declare-tool "neomacs-mcp-tool")
(autoload 'neomacs-mcp-register-resource "neomacs-mcp-resource")
(autoload 'neomacs-mcp-unregister-resource "neomacs-mcp-resource")
(autoload 'neomacs-mcp-resource-changed "neomacs-mcp-resource")
(autoload 'neomacs-mcp-register-prompt "neomacs-mcp-prompt")
(autoload 'neomacs-mcp-unregister-prompt "neomacs-mcp-prompt")
(autoload 'neomacs-mcp-log "neomacs-mcp-log" nil t)
(autoload 'neomacs-mcp-pause "neomacs-mcp-pause" nil t)
(autoload 'neomacs-mcp-queue "neomacs-mcp-queue" nil t)
(autoload 'neomacs-mcp-review "neomacs-mcp-review" nil t)
(autoload 'neomacs-mcp-send "neomacs-mcp-send" nil t)

(defvar neomacs-mcp--outer-socket nil
  "The value that NEOMACS_MCP_SOCKET had before the endpoint started.")

(defvar neomacs-mcp-mode)

(defun neomacs-mcp-load ()
  "Load the parts that serve clients."
  (unless (featurep 'neomacs-mcp-endpoint)
    ;; Collecting garbage, or a search through the user's packages for each
    ;; file, would double the time.
    (let ((gc-cons-threshold most-positive-fixnum)
          (load-path (append neomacs-mcp-load-path load-path)))
      (save-match-data (require 'neomacs-mcp-endpoint)))))

(defun neomacs-mcp--accept (process)
  "Serve the client at the other end of PROCESS."
  (set-process-filter process t)        ; Loading may wait, and input be read.
  ;; This can run while the user's code waits, and an error would abort that.
  (condition-case err
      (let ((inhibit-quit t))
        (neomacs-mcp-load)
        (neomacs-mcp-endpoint-accept process))
    (error (delete-process process)
           (message
            "neomacs-mcp cannot serve; after an upgrade, restart Emacs: %s"
            (error-message-string err)))))

(defun neomacs-mcp--export (socket)
  "Set NEOMACS_MCP_SOCKET to SOCKET for subprocesses, and return its old value."
  (with-temp-buffer                     ; A buffer may have its own environment.
    (prog1 (getenv "NEOMACS_MCP_SOCKET")
      (setenv "NEOMACS_MCP_SOCKET" socket))))

(defun neomacs-mcp--refuse-local-variables ()
  "Signal an error if called from a file's or directory's local variables.
Emacs considers any call of a mode function from there to be safe."
  (when (or (backtrace-frame 0 'hack-one-local-variable)
            (memq 'neomacs-mcp-mode (backtrace-frame 0 'set-auto-mode-0)))
    (user-error "Local variables cannot start or stop neomacs-mcp")))

;;;###autoload
(defun neomacs-mcp-start (&optional path)
  "Let agents connect to this editor, and return the path of its socket.
Listen at PATH, or else on a socket of its own in `neomacs-mcp-directory'.
The directory must be yours and closed to others."
  (interactive)
  (neomacs-mcp--refuse-local-variables)
  (cond
   ((not neomacs-mcp-socket)
    (unless (json-available-p)
      (user-error "This Emacs was built without JSON, which neomacs-mcp needs"))
    ;; Again, since package.el binds `load-path' when it first loads us.
    (neomacs-mcp--extend-load-path)
    (neomacs-mcp-socket-listen path #'neomacs-mcp--accept)
    (setq neomacs-mcp--outer-socket (neomacs-mcp--export neomacs-mcp-socket)
          neomacs-mcp-mode t)
    (add-hook 'kill-emacs-hook #'neomacs-mcp-stop)
    (add-hook 'kill-emacs-hook #'neomacs-mcp--tidy 10))
   ((and path (not (equal (expand-file-name path) neomacs-mcp-socket)))
    (user-error "Already listening on %s; call `neomacs-mcp-stop' first"
                neomacs-mcp-socket))
   (t (neomacs-mcp-socket-mend #'neomacs-mcp--accept)))
  (when (called-interactively-p 'interactive)
    (message "Agents can connect at %s" neomacs-mcp-socket))
  neomacs-mcp-socket)

(defun neomacs-mcp--tidy ()
  "Undo what serving has set up."
  (neomacs-mcp-uninterrupted
    (unless neomacs-mcp-socket
      (remove-hook 'kill-emacs-hook #'neomacs-mcp--tidy))
    (run-hooks 'neomacs-mcp-stop-hook)))

(defun neomacs-mcp-stop ()
  "Answer what agents have asked, disconnect them, and remove the socket."
  (interactive)
  (neomacs-mcp--refuse-local-variables)
  (when neomacs-mcp-socket
    (neomacs-mcp-uninterrupted
      (remove-hook 'kill-emacs-hook #'neomacs-mcp-stop)
      (neomacs-mcp--export neomacs-mcp--outer-socket)
      (setq neomacs-mcp-mode nil)
      (neomacs-mcp-socket-close)
      (when (featurep 'neomacs-mcp-endpoint)
        (neomacs-mcp-endpoint-stop))
      ;; A call that stops the endpoint needs its guard until it ends.
      (if (bound-and-true-p neomacs-mcp-watchdog-deadline)
          (neomacs-mcp-scheduler-add #'neomacs-mcp--tidy)
        (neomacs-mcp--tidy)))))

;;;###autoload
(define-minor-mode neomacs-mcp-mode
  "Let coding agents connect to this editor.
See `neomacs-mcp-start', and `neomacs-mcp-full-access' for what they can do."
  :global t
  :group 'neomacs-mcp
  (unwind-protect
      (if neomacs-mcp-mode (neomacs-mcp-start) (neomacs-mcp-stop))
    (setq neomacs-mcp-mode (and neomacs-mcp-socket t))))

(provide 'neomacs-mcp)
;;; neomacs-mcp.el ends here
