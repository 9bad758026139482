;;; neomacs-mcp-lsp-server.el --- Whether a language server is ready  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A server that is loading a project gives answers that are empty or partial,
;; and look like any other.  This keeps a record of each server, to tell when
;; its answers can be believed: it has read the project, it reports no work in
;; progress, and it has done so for long enough not to be between two tasks.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-print)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-lsp-server--pause 0.4
  "The most seconds that a server is taken to rest between related tasks.")

(defconst neomacs-mcp-lsp-server--youth 30
  "Seconds after its start for which a server may load without saying so.")

(defconst neomacs-mcp-lsp-server--capabilities
  '(("callHierarchy/incomingCalls" . :callHierarchyProvider)
    ("textDocument/codeAction" . :codeActionProvider)
    ("textDocument/definition" . :definitionProvider)
    ("textDocument/diagnostic" . :diagnosticProvider)
    ("textDocument/documentSymbol" . :documentSymbolProvider)
    ("textDocument/formatting" . :documentFormattingProvider)
    ("textDocument/hover" . :hoverProvider)
    ("textDocument/implementation" . :implementationProvider)
    ("textDocument/prepareCallHierarchy" . :callHierarchyProvider)
    ("textDocument/rangeFormatting" . :documentRangeFormattingProvider)
    ("textDocument/references" . :referencesProvider)
    ("textDocument/rename" . :renameProvider)
    ("textDocument/typeDefinition" . :typeDefinitionProvider)
    ("workspace/symbol" . :workspaceSymbolProvider))
  "Alist of a request and the capability with which a server offers it.")

(cl-defstruct (neomacs-mcp-lsp-server
               (:constructor neomacs-mcp-lsp-server--make) (:copier nil))
  "What has been seen of one language server."
  connection
  (documents (make-hash-table :test #'equal)
             :documentation "Its documents, by path.")
  (tasks nil :documentation "Alist of the token and title of its work.")
  (inherited nil :documentation "The tokens of work that began unseen.")
  (busy-since 0 :documentation "When the latest run of tasks began.")
  (calm-at 0 :documentation "When that run can be taken to be over.")
  (loaded nil :documentation "Whether it is known to have read its project.")
  (answered nil :documentation "When it first answered an agent.")
  (checker nil :documentation "The title of the last task that was a check.")
  (check-due 0 :documentation "Until when a check of a saved file may begin.")
  (saved 0 :documentation "When it was told of a save, if nothing followed.")
  (lowest nil :documentation "The lowest version on its diagnostics.")
  (delay 0 :documentation "The seconds that it last took to check a change.")
  (slowest nil :documentation "The most seconds that it took to check a text.")
  (greets nil :documentation "Whether it reports on clean files it opens.")
  (has-found nil :documentation "Whether it has ever published a finding.")
  (never-pulls nil :documentation "Whether it refuses to be asked for those.")
  (edit-handler nil :documentation "Takes its edits during an agent's command.")
  (retired nil :documentation "Whether it was told to exit."))

(defvar neomacs-mcp-lsp-server--all (neomacs-mcp-weak-table)
  "The record of each connection.")

(defvar neomacs-mcp-lsp-server--last (neomacs-mcp-weak-table)
  "For each buffer, the servers that it was last seen to have.")

(defun neomacs-mcp-lsp-server--forget ()
  "Forget all servers, since their messages are no longer seen."
  (clrhash neomacs-mcp-lsp-server--all)
  (clrhash neomacs-mcp-lsp-server--last))

(add-hook 'neomacs-mcp-footprint-removed-hook #'neomacs-mcp-lsp-server--forget)

(defun neomacs-mcp-lsp-server--age (connection)
  "Return for how many seconds CONNECTION's server has run, or 0 if unknown."
  (let* ((pid (process-id (neomacs-mcp-lsp-client-process connection)))
         (default-directory "/"))
    (float-time (alist-get 'etime (and pid (process-attributes pid)) 0))))

(defun neomacs-mcp-lsp-server-of (connection)
  "Return the record of the server at CONNECTION."
  (or (gethash connection neomacs-mcp-lsp-server--all)
      (let* ((reported (neomacs-mcp-lsp-client-tasks connection))
             (tasks (and (listp reported) reported))
             (old (> (neomacs-mcp-lsp-server--age connection)
                     neomacs-mcp-lsp-server--youth)))
        (puthash connection
                 (neomacs-mcp-lsp-server--make
                  :connection connection :loaded old
                  :tasks tasks :inherited (mapcar #'car tasks)
                  :calm-at (if old 0
                             (+ (float-time) neomacs-mcp-lsp-server--pause)))
                 neomacs-mcp-lsp-server--all))))

(defun neomacs-mcp-lsp-server-running ()
  "Return the servers that have been seen, and still run."
  (seq-filter (lambda (server)
                (process-live-p (neomacs-mcp-lsp-client-process
                                 (neomacs-mcp-lsp-server-connection server))))
              (hash-table-values neomacs-mcp-lsp-server--all)))

(defun neomacs-mcp-lsp-server-last (connections)
  "Return the servers of CONNECTIONS, which the current buffer has.
If there are none, return those that it last had."
  (if connections
      (puthash (current-buffer) (mapcar #'neomacs-mcp-lsp-server-of connections)
               neomacs-mcp-lsp-server--last)
    (gethash (current-buffer) neomacs-mcp-lsp-server--last)))

;;;; What it is

(defun neomacs-mcp-lsp-server-name (server)
  "Return the name of SERVER."
  (neomacs-mcp-lsp-client-name (neomacs-mcp-lsp-server-connection server)))

(defun neomacs-mcp-lsp-server-initialized-p (server)
  "Return non-nil if SERVER has answered `initialize'."
  (neomacs-mcp-lsp-client-initialized-p
   (neomacs-mcp-lsp-server-connection server)))

(defun neomacs-mcp-lsp-server-buffers (server)
  "Return the buffers that are open in SERVER."
  (seq-filter #'buffer-live-p (neomacs-mcp-lsp-client-buffers
                               (neomacs-mcp-lsp-server-connection server))))

(defun neomacs-mcp-lsp-server-capability (server key &optional method)
  "Do as `neomacs-mcp-lsp-client-capability' with SERVER, KEY and METHOD."
  (neomacs-mcp-lsp-client-capability (neomacs-mcp-lsp-server-connection server)
                                     key method))

(defun neomacs-mcp-lsp-server-offers-p (server method)
  "Return non-nil if SERVER takes the request METHOD."
  (and (not (and (equal method "textDocument/diagnostic")
                 (neomacs-mcp-lsp-server-never-pulls server)))
       (neomacs-mcp-lsp-server-capability
        server (cdr (assoc method neomacs-mcp-lsp-server--capabilities))
        method)))

(defun neomacs-mcp-lsp-server-encoding (server)
  "Return the encoding in which SERVER counts columns, or nil for UTF-16."
  (neomacs-mcp-lsp-server-capability server :positionEncoding))

(defun neomacs-mcp-lsp-server-document (server)
  "Do as `neomacs-mcp-lsp-client-document' for SERVER, once it has the text."
  (let ((connection (neomacs-mcp-lsp-server-connection server)))
    (neomacs-mcp-lsp-client-flush connection)
    (neomacs-mcp-lsp-client-document connection)))

;;;; Talking to it

(defun neomacs-mcp-lsp-server-notify (server method params)
  "Send SERVER the notification METHOD with PARAMS."
  (neomacs-mcp-lsp-client-send (neomacs-mcp-lsp-server-connection server)
                               (list :method method :params params)))

(defun neomacs-mcp-lsp-server-request (server method params then)
  "Do as `neomacs-mcp-lsp-client-request' with SERVER, METHOD, PARAMS and THEN."
  (neomacs-mcp-lsp-client-request
   (neomacs-mcp-lsp-server-connection server) method params
   (lambda (result err)
     (unless (or (neomacs-mcp-lsp-server-answered server)
                 (string-prefix-p "$/" method))
       (setf (neomacs-mcp-lsp-server-answered server) (float-time)))
     (funcall then result err))))

(defun neomacs-mcp-lsp-server-retry-p (err)
  "Return non-nil if the LSP error ERR means that a request may be sent again."
  ;; RequestCancelled, ContentModified, ServerCancelled, ServerNotInitialized.
  (memql (plist-get err :code) '(-32800 -32801 -32802 -32002)))

(defun neomacs-mcp-lsp-server-check-alive (server)
  "Fail the call if SERVER has died, or if a signal has stopped it."
  (let* ((connection (neomacs-mcp-lsp-server-connection server))
         (process (neomacs-mcp-lsp-client-process connection))
         (stderr (neomacs-mcp-lsp-client-stderr connection)))
    (cond ((not (process-live-p process))
           (neomacs-mcp-fail
            "No answer: the language server %s has died, with status %d.  Ask \
the user to start it again.%s"
            (neomacs-mcp-lsp-server-name server) (process-exit-status process)
            (if (not (buffer-live-p stderr)) ""
              (with-current-buffer stderr
                (when-let* ((pipe (get-buffer-process stderr)))
                  (accept-process-output pipe 0 nil 0))
                (concat "  Its last output:\n"
                        (buffer-substring-no-properties
                         (max (point-min) (- (point-max) 600)) (point-max)))))))
          ((eq (process-status process) 'stop)
           (neomacs-mcp-fail "No answer: the language server %s is stopped.  \
Ask the user to restart it." (neomacs-mcp-lsp-server-name server))))))

;;;; Its work

(defun neomacs-mcp-lsp-server--check-p (title)
  "Return non-nil if a task with TITLE only looks for errors."
  (let ((case-fold-search t))
    (string-match-p "check\\|clippy\\|lint\\|diagnos" title)))

(defun neomacs-mcp-lsp-server-on-save (server)
  "Return the title of a check that SERVER runs only on saving, or nil."
  (and (neomacs-mcp-lsp-server-offers-p server "textDocument/diagnostic")
       (or (neomacs-mcp-lsp-server-checker server)
           ;; It may have run before any agent came.
           (and (equal (neomacs-mcp-lsp-server-name server) "rust-analyzer")
                "cargo check"))))

(defun neomacs-mcp-lsp-server--end-task (server token)
  "Record that SERVER has finished the task with TOKEN.
The longer it has been at work, the longer a pause may yet be part of that.
A check may have been cancelled for another."
  (when-let* ((task (assoc token (neomacs-mcp-lsp-server-tasks server)))
              (now (float-time))
              (pause neomacs-mcp-lsp-server--pause))
    (cl-callf2 remq task (neomacs-mcp-lsp-server-tasks server))
    (cl-callf2 remove token (neomacs-mcp-lsp-server-inherited server))
    (cond ((not (neomacs-mcp-lsp-server--check-p (cdr task)))
           (cl-callf max (neomacs-mcp-lsp-server-calm-at server)
             (min (+ now pause)
                  (- (* 2 now) (neomacs-mcp-lsp-server-busy-since server)))))
          ((neomacs-mcp-lsp-server-on-save server)
           (cl-callf max (neomacs-mcp-lsp-server-check-due server)
             (+ now pause))))))

(defun neomacs-mcp-lsp-server-note-progress (server token value)
  "Record the VALUE of a `$/progress' that SERVER has sent for TOKEN."
  (pcase (plist-get value :kind)
    ("end" (neomacs-mcp-lsp-server--end-task server token))
    ((and kind (or "begin" "report"))
     (let ((title (or (plist-get value :title) (format "%s" token)))
           (task (assoc token (neomacs-mcp-lsp-server-tasks server))))
       (cond ((neomacs-mcp-lsp-server--check-p title)
              (when (equal kind "begin")
                (setf (neomacs-mcp-lsp-server-check-due server) 0
                      (neomacs-mcp-lsp-server-checker server) title)))
             ((not (neomacs-mcp-lsp-server-busy server))
              (setf (neomacs-mcp-lsp-server-busy-since server) (float-time))))
       (unless task
         (push (cons token title) (neomacs-mcp-lsp-server-tasks server)))))))

(defun neomacs-mcp-lsp-server-note-initialized (server)
  "Record that SERVER has just been initialized."
  (setf (neomacs-mcp-lsp-server-calm-at server)
        (+ (float-time) neomacs-mcp-lsp-server--pause)))

(defun neomacs-mcp-lsp-server-note-save (server)
  "Record that SERVER was told of a save, on which it may start a check."
  (setf (neomacs-mcp-lsp-server-saved server) (float-time)
        (neomacs-mcp-lsp-server-check-due server)
        (+ (float-time)
           (if (neomacs-mcp-lsp-server-on-save server)
               1.5
             neomacs-mcp-lsp-server--pause))))

(defun neomacs-mcp-lsp-server--loaded-p (server reports)
  "Return non-nil if SERVER is past the start, at which it may load in silence.
Its first diagnostics show that.  One that gives none gets some seconds
after its first answer: fewer if it REPORTS its work, as it then would have."
  (or (neomacs-mcp-lsp-server-loaded server)
      (and reports
           (neomacs-mcp-lsp-server-offers-p server "textDocument/diagnostic"))
      (when-let* ((answered (neomacs-mcp-lsp-server-answered server)))
        (> (float-time) (+ answered (if reports 2 8))))))

(defun neomacs-mcp-lsp-server-reaction (server)
  "Return the seconds within which SERVER is taken to start checking a text."
  (min 3 (max 0.7 (* 1.5 (neomacs-mcp-lsp-server-delay server)))))

(defun neomacs-mcp-lsp-server-task (server &optional checks)
  "Return the title of a task that SERVER is at, or nil.
Looking for errors, as `cargo check' does, only counts with CHECKS."
  (cl-loop for (_token . title) in (neomacs-mcp-lsp-server-tasks server)
           when (or checks (not (neomacs-mcp-lsp-server--check-p title)))
           return title))

(defun neomacs-mcp-lsp-server-busy (server &optional checks)
  "Return a phrase for what SERVER is doing, or nil if it is ready.
CHECKS is as for `neomacs-mcp-lsp-server-task'."
  (let ((reported (neomacs-mcp-lsp-client-tasks
                   (neomacs-mcp-lsp-server-connection server)))
        (now (float-time)))
    ;; These may have ended unseen: Eglot lists a task for 2 s after its end.
    (dolist (token (neomacs-mcp-lsp-server-inherited server))
      (unless (and (listp reported) (assoc token reported))
        (neomacs-mcp-lsp-server--end-task server token)))
    (let ((task (neomacs-mcp-lsp-server-task server checks)))
      (cond (task (format "still %s (%s)"
                          (if (neomacs-mcp-lsp-server--check-p task)
                              "checking"
                            "loading")
                          (neomacs-mcp-print-shorten task 100)))
            ((or (not (neomacs-mcp-lsp-server--loaded-p
                       server (listp reported)))
                 (< now (neomacs-mcp-lsp-server-calm-at server)))
             "still loading")
            ((and checks (< now (neomacs-mcp-lsp-server-check-due server)))
             "still checking")))))

(provide 'neomacs-mcp-lsp-server)
;;; neomacs-mcp-lsp-server.el ends here
