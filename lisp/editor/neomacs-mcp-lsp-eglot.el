;;; neomacs-mcp-lsp-eglot.el --- Work through Eglot  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Implements `neomacs-mcp-lsp-client' for Eglot, which has no public interface
;; for most of it.  The internal names here are the same in 1.9 and 1.24.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-file-steps)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-jsonrpc)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-trust)
(require 'seq)

(declare-function eglot--TextDocumentItem "ext:eglot")
(declare-function eglot--VersionedTextDocumentIdentifier "ext:eglot")
(declare-function eglot--capabilities "ext:eglot")
(declare-function eglot--current-project "ext:eglot")
(declare-function eglot--major-modes "ext:eglot")
(declare-function eglot--managed-buffers "ext:eglot")
(declare-function eglot--progress-reporters "ext:eglot")
(declare-function eglot--project "ext:eglot")
(declare-function eglot--server-info "ext:eglot")
(declare-function eglot--shutdown-requested "ext:eglot")
(declare-function eglot--signal-textDocument/didChange "ext:eglot")
(declare-function eglot--signal-textDocument/didClose "ext:eglot")
(declare-function eglot--signal-textDocument/didOpen "ext:eglot")
(declare-function eglot-current-server "ext:eglot")
(declare-function eglot-managed-p "ext:eglot")
(defvar eglot-ignored-server-capabilities)

;;;; Connections

(defun neomacs-mcp-lsp-eglot--starting-here-p (server)
  "Return non-nil if SERVER is Eglot's, and will manage the current buffer."
  (and server (object-of-class-p server 'eglot-lsp-server)
       (not (eglot--capabilities server))
       (seq-some #'derived-mode-p (eglot--major-modes server))
       (equal (eglot--project server) (eglot--current-project))))

(defun neomacs-mcp-lsp-eglot--connections ()
  "Return a list of the current buffer's server, if it has one."
  (cond ((eglot-managed-p) (list (eglot-current-server)))
        (buffer-file-name
         (seq-filter #'neomacs-mcp-lsp-eglot--starting-here-p
                     (mapcar (lambda (process)
                               (process-get process 'jsonrpc-connection))
                             (process-list))))))

(add-hook 'neomacs-mcp-lsp-client-connection-functions
          #'neomacs-mcp-lsp-eglot--connections)
(cl-pushnew 'eglot-flymake-backend neomacs-mcp-lsp-client-bridges)
(cl-pushnew "eglot-" neomacs-mcp-lsp-client-prefixes :test #'equal)
(cl-pushnew 'eglot-check neomacs-mcp-lsp-client-bridges)

(cl-defmethod neomacs-mcp-lsp-client-kind ((_server eglot-lsp-server))
  "Return `eglot'."
  'eglot)

(cl-defmethod neomacs-mcp-lsp-client-name ((server eglot-lsp-server))
  "Return the name that SERVER gives itself, or else that of its program."
  (or (plist-get (eglot--server-info server) :name) (cl-call-next-method)))

(cl-defmethod neomacs-mcp-lsp-client-initialized-p ((server eglot-lsp-server))
  "Return non-nil if SERVER has told its capabilities."
  (eglot--capabilities server))

(cl-defmethod neomacs-mcp-lsp-client-dismissed-p ((server eglot-lsp-server))
  "Return non-nil if SERVER was shut down."
  (eglot--shutdown-requested server))

(cl-defmethod neomacs-mcp-lsp-client-capability
  ((server eglot-lsp-server) key &optional _method)
  "Return the capability KEY of SERVER, unless the user ignores it."
  (and (not (memq key eglot-ignored-server-capabilities))
       (neomacs-mcp-lsp-jsonrpc-capability (eglot--capabilities server) key)))

(cl-defmethod neomacs-mcp-lsp-client-tasks ((server eglot-lsp-server))
  "Return the work for which Eglot shows the progress of SERVER."
  (if (not (bound-and-true-p eglot-report-progress))
      'unknown
    (cl-loop for token being the hash-keys of (eglot--progress-reporters server)
             using (hash-values reporter)
             collect (cons token
                           (format "%s" (or (car-safe (cdr-safe (cdr reporter)))
                                            token))))))

(cl-defmethod neomacs-mcp-lsp-client-buffers ((server eglot-lsp-server))
  "Return the buffers that SERVER manages."
  (eglot--managed-buffers server))

(cl-defmethod neomacs-mcp-lsp-client-flush ((_server eglot-lsp-server))
  "Send the changes that Eglot keeps until the user is idle."
  (when (eglot-managed-p)
    (eglot--signal-textDocument/didChange)))

(cl-defmethod neomacs-mcp-lsp-client-document ((_server eglot-lsp-server))
  "Return the current buffer's document."
  (eglot--VersionedTextDocumentIdentifier))

(cl-defmethod neomacs-mcp-lsp-client-language ((_server eglot-lsp-server))
  "Return the current buffer's language."
  (plist-get (eglot--TextDocumentItem) :languageId))

(defun neomacs-mcp-lsp-eglot--follow-move (visit file)
  "Call VISIT, which has the current buffer visit FILE, and tell the server.
Up to version 1.17, Eglot does not notice that."
  (let ((unnoticed
         (and (eglot-managed-p)
              (not (fboundp 'eglot--after-set-visited-file-name-hook)))))
    (when unnoticed (eglot--signal-textDocument/didClose))
    (funcall visit file)
    (when (and unnoticed (eglot-managed-p))
      (eglot--signal-textDocument/didOpen))))

(add-function :around neomacs-mcp-file-steps-visit-function
              #'neomacs-mcp-lsp-eglot--follow-move)

;;;; Narrowing

(defun neomacs-mcp-lsp-eglot--track-widened (function &rest arguments)
  "Apply FUNCTION, of Track Changes, to ARGUMENTS as if nothing were narrowed.
In Emacs 30 it takes the narrowing for the buffer's bounds.  An agent's edit
outside those would make it, and so Eglot, fail from then on."
  (save-restriction
    (widen)
    ;; A record without a change is inside out, and may predate this advice.
    (when-let* (((bound-and-true-p track-changes--before-clean))
                (state (bound-and-true-p track-changes--state)))
      (ignore-error cl-struct-unknown-slot
        (aset state (cl-struct-slot-offset (type-of state) 'beg) (point-max))
        (aset state (cl-struct-slot-offset (type-of state) 'end) (point-min))))
    (apply function arguments)))

(neomacs-mcp-footprint "Lets Eglot follow edits outside your narrowing."
  :around #'neomacs-mcp-lsp-eglot--track-widened
  '(track-changes--before track-changes-fetch) :package 'track-changes)

;;;; Starting

(defvar-local neomacs-mcp-lsp-eglot--starters nil
  "What `eglot-ensure' has added to `post-command-hook' for this buffer.")

(defvar neomacs-mcp-lsp-eglot--for-agent nil
  "Non-nil while a server is started for an agent, or replaces one that was.")

(defvar neomacs-mcp-lsp-eglot--adopted (neomacs-mcp-weak-table)
  "The servers that were started so.")

(defun neomacs-mcp-lsp-eglot--pending ()
  "Return the functions that run after the next command in this buffer."
  (append post-command-hook (default-value 'post-command-hook) nil))

(defun neomacs-mcp-lsp-eglot--note-ensure (ensure)
  "Call ENSURE, and remember what it leaves for the next command."
  (let ((before (cons t (neomacs-mcp-lsp-eglot--pending))))
    (funcall ensure)
    (setq neomacs-mcp-lsp-eglot--starters
          (or (seq-difference (neomacs-mcp-lsp-eglot--pending) before #'eq)
              neomacs-mcp-lsp-eglot--starters))))

(defun neomacs-mcp-lsp-eglot--start ()
  "Start the server that a mode hook has asked for in this buffer, if any."
  (when-let* ((starter (car (seq-intersection neomacs-mcp-lsp-eglot--starters
                                              (neomacs-mcp-lsp-eglot--pending)
                                              #'eq)))
              ((not (neomacs-mcp-lsp-eglot--connections)))
              ((neomacs-mcp-trust-wake-p 'eglot)))
    (let ((neomacs-mcp-lsp-eglot--for-agent t)
          (enable-local-variables (and enable-local-variables :safe)))
      (dlet ((eglot-sync-connect nil))
        (funcall starter)))))

(add-hook 'neomacs-mcp-lsp-client-start-hook #'neomacs-mcp-lsp-eglot--start)

(defun neomacs-mcp-lsp-eglot--adopt (server)
  "Expect the new SERVER in this buffer, and mark it if it is an agent's."
  (neomacs-mcp-lsp-server-last (list server))
  (when neomacs-mcp-lsp-eglot--for-agent
    (let ((process (neomacs-mcp-lsp-client-process server)))
      (puthash server t neomacs-mcp-lsp-eglot--adopted)
      (neomacs-mcp-footprint-hold server)
      (add-function :around (process-sentinel process)
                    (lambda (sentinel &rest arguments)
                      (unless (process-live-p process)
                        (neomacs-mcp-footprint-release server))
                      ;; Eglot may start it again.
                      (let ((neomacs-mcp-lsp-eglot--for-agent t))
                        (dlet ((eglot-sync-connect nil))
                          (apply sentinel arguments))))))))

(defun neomacs-mcp-lsp-eglot--with-safe-locals (function server &rest arguments)
  "Apply FUNCTION to SERVER and ARGUMENTS, asking nothing if it is an agent's.
Eglot reads directory variables whenever it configures a server."
  (let ((enable-local-variables
         (if (gethash server neomacs-mcp-lsp-eglot--adopted)
             (and enable-local-variables :safe)
           enable-local-variables)))
    (apply function server arguments)))

(neomacs-mcp-footprint "Lets a call start the server that a mode hook asks for."
  :around #'neomacs-mcp-lsp-eglot--note-ensure '(eglot-ensure) :package 'eglot)

(neomacs-mcp-footprint "Notices a server that starts."
  :hook #'neomacs-mcp-lsp-eglot--adopt '(eglot-server-initialized-hook)
  :package 'eglot)

(neomacs-mcp-footprint "Gives a call's server only safe directory variables."
  :around #'neomacs-mcp-lsp-eglot--with-safe-locals
  '(jsonrpc-connection-receive eglot-signal-didChangeConfiguration)
  :package 'eglot)

(provide 'neomacs-mcp-lsp-eglot)
;;; neomacs-mcp-lsp-eglot.el ends here
