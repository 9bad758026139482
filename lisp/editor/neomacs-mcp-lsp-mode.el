;;; neomacs-mcp-lsp-mode.el --- Work through lsp-mode  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Implements `neomacs-mcp-lsp-client' for lsp-mode, whose connections are
;; called workspaces.  The internal names here are the same in 8.0 and 10.0.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-backlog)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-traffic)
(require 'neomacs-mcp-trust)
(require 'seq)
(require 'subr-x)

(declare-function lsp "ext:lsp-mode")
(declare-function lsp--buffer-uri "ext:lsp-mode")
(declare-function lsp--client-server-id "ext:lsp-mode")
(declare-function lsp--find-clients "ext:lsp-mode")
(declare-function lsp--flush-delayed-changes "ext:lsp-mode")
(declare-function lsp--get-indent-width "ext:lsp-mode")
(declare-function lsp--init-if-visible "ext:lsp-mode")
(declare-function lsp--registered-capability "ext:lsp-mode")
(declare-function lsp--require-packages "ext:lsp-mode")
(declare-function lsp--send-notification "ext:lsp-mode")
(declare-function lsp--workspace-buffers "ext:lsp-mode")
(declare-function lsp--workspace-client "ext:lsp-mode")
(declare-function lsp--workspace-cmd-proc "ext:lsp-mode")
(declare-function lsp--workspace-server-capabilities "ext:lsp-mode")
(declare-function lsp--workspace-status "ext:lsp-mode")
(declare-function lsp--workspace-work-done-tokens "ext:lsp-mode")
(declare-function lsp-buffer-language "ext:lsp-mode")
(declare-function lsp-find-session-folder "ext:lsp-mode")
(declare-function lsp-get "ext:lsp-protocol")
(declare-function lsp-request-async "ext:lsp-mode")
(declare-function lsp-session "ext:lsp-mode")
(declare-function lsp-session-folder->servers "ext:lsp-mode")
(declare-function lsp-workspaces "ext:lsp-mode")
(defvar lsp--buffer-deferred)
(defvar lsp--buffer-workspaces)
(defvar lsp--cur-version)
(defvar lsp--cur-workspace)
(defvar lsp-auto-guess-root)

(defun neomacs-mcp-lsp-mode--plists (json)
  "Return JSON with plists for its hash tables, except for empty ones."
  (cond ((vectorp json) (vconcat (mapcar #'neomacs-mcp-lsp-mode--plists json)))
        ((and (hash-table-p json) (> (hash-table-count json) 0))
         (cl-loop for key being the hash-keys of json using (hash-values value)
                  collect (intern (concat ":" key))
                  collect (neomacs-mcp-lsp-mode--plists value)))
        (t json)))

;;;; Connections

(defun neomacs-mcp-lsp-mode--connections ()
  "Return the workspaces of the current buffer, the main one first."
  (and buffer-file-name (not (bound-and-true-p lsp--virtual-buffer))
       lsp--buffer-workspaces))

(add-hook 'neomacs-mcp-lsp-client-connection-functions
          #'neomacs-mcp-lsp-mode--connections)
(cl-pushnew "lsp-" neomacs-mcp-lsp-client-prefixes :test #'equal)
(cl-pushnew 'lsp neomacs-mcp-lsp-client-bridges)
(cl-pushnew 'lsp-diagnostics--flymake-backend neomacs-mcp-lsp-client-bridges)

(cl-defmethod neomacs-mcp-lsp-client-kind ((_workspace lsp--workspace))
  "Return `lsp'."
  'lsp)

(cl-defmethod neomacs-mcp-lsp-client-name ((workspace lsp--workspace))
  "Return the id of WORKSPACE's server."
  (symbol-name (lsp--client-server-id (lsp--workspace-client workspace))))

(cl-defmethod neomacs-mcp-lsp-client-process ((workspace lsp--workspace))
  "Return the process of WORKSPACE's server."
  (lsp--workspace-cmd-proc workspace))

(cl-defmethod neomacs-mcp-lsp-client-stderr ((workspace lsp--workspace))
  "Return the buffer with the standard error of WORKSPACE's server."
  (get-buffer (format "*%s::stderr*" (neomacs-mcp-lsp-client-name workspace))))

(cl-defmethod neomacs-mcp-lsp-client-initialized-p ((workspace lsp--workspace))
  "Return non-nil if WORKSPACE is initialized."
  (eq (lsp--workspace-status workspace) 'initialized))

(cl-defmethod neomacs-mcp-lsp-client-capability
  ((workspace lsp--workspace) key &optional method)
  "Return WORKSPACE's capability KEY, or t if it has registered METHOD."
  (let ((lsp--cur-workspace workspace)
        (all (lsp--workspace-server-capabilities workspace)))
    (or (neomacs-mcp-lsp-mode--plists (and all (lsp-get all key)))
        (and method (lsp--registered-capability method) t))))

(cl-defmethod neomacs-mcp-lsp-client-tasks ((workspace lsp--workspace))
  "Return the work for which lsp-mode shows the progress of WORKSPACE."
  (cl-loop for token being the hash-keys
           of (lsp--workspace-work-done-tokens workspace)
           using (hash-values value)
           collect (cons token
                         (format "%s" (or (and (or (hash-table-p value)
                                                   (keywordp (car-safe value)))
                                               (lsp-get value :title))
                                          token)))))

(cl-defmethod neomacs-mcp-lsp-client-buffers ((workspace lsp--workspace))
  "Return the buffers of WORKSPACE."
  (seq-filter #'bufferp (lsp--workspace-buffers workspace)))

(cl-defmethod neomacs-mcp-lsp-client-flush ((_workspace lsp--workspace))
  "Send the changes that lsp-mode keeps until the user is idle."
  (lsp--flush-delayed-changes))

(cl-defmethod neomacs-mcp-lsp-client-document ((_workspace lsp--workspace))
  "Return the current buffer's document."
  (list :uri (lsp--buffer-uri) :version lsp--cur-version))

(cl-defmethod neomacs-mcp-lsp-client-language ((_workspace lsp--workspace))
  "Return the current buffer's language."
  (lsp-buffer-language))

(cl-defmethod neomacs-mcp-lsp-client-indent-width ((_workspace lsp--workspace))
  "Return the width that the major mode indents by."
  (let* ((variable (lsp--get-indent-width major-mode))
         (width (and (boundp variable) (symbol-value variable))))
    (if (natnump width) width tab-width)))

(cl-defmethod neomacs-mcp-lsp-client-send ((workspace lsp--workspace) message)
  "Send MESSAGE to WORKSPACE."
  (let ((lsp--cur-workspace workspace))
    (lsp--send-notification `(:jsonrpc "2.0" ,@message))))

(cl-defmethod neomacs-mcp-lsp-client-request
  ((workspace lsp--workspace) method params then)
  "Send METHOD with PARAMS to WORKSPACE, and give THEN the answer."
  (let ((lsp--cur-workspace workspace))
    (dlet ((lsp-method-requirements nil))
      (lsp-request-async
       method params
       (lambda (results)
         (funcall then (neomacs-mcp-lsp-mode--plists (cdar results)) nil))
       :error-handler (lambda (err)
                        (funcall then nil (neomacs-mcp-lsp-mode--plists err)))
       :mode 'detached :no-merge t))))

;;;; Messages

(defun neomacs-mcp-lsp-mode--send (send message process)
  "Have SEND write MESSAGE to PROCESS, without blocking for an agent."
  (neomacs-mcp-backlog-send process send message process))

(defun neomacs-mcp-lsp-mode--notify (notify body)
  "Have NOTIFY send the notification BODY, and take note of it."
  (let ((method (plist-get body :method)) (params (plist-get body :params)))
    (when (neomacs-mcp-lsp-mode--connections)
      (neomacs-mcp-lsp-traffic-mend method params))
    (prog1 (funcall notify body)
      (dolist (workspace (lsp-workspaces))
        (neomacs-mcp-lsp-traffic-note-sent workspace method params)))))

(defun neomacs-mcp-lsp-mode--receive (message workspace)
  "Take note of MESSAGE from WORKSPACE.  Return non-nil if it is an agent's."
  (and (member (if (hash-table-p message)
                   (gethash "method" message)
                 (plist-get message :method))
               neomacs-mcp-lsp-traffic-methods)
       (neomacs-mcp-lsp-traffic-note-received
        workspace (neomacs-mcp-lsp-mode--plists message))))

(neomacs-mcp-footprint "Follows a language server's traffic, without blocking."
  :around #'neomacs-mcp-lsp-mode--send '(lsp--send-no-wait) :package 'lsp-mode)

(neomacs-mcp-footprint "Follows a language server's traffic, without blocking."
  :around #'neomacs-mcp-lsp-mode--notify '(lsp--send-notification)
  :package 'lsp-mode)

(neomacs-mcp-footprint "Follows a language server's traffic, without blocking."
  :before-until #'neomacs-mcp-lsp-mode--receive '(lsp--parser-on-message)
  :package 'lsp-mode)

;;;; Starting

(defun neomacs-mcp-lsp-mode--connected-p ()
  "Return non-nil if this buffer has a workspace, and stop waiting for one."
  (when lsp--buffer-workspaces
    (remove-hook 'window-configuration-change-hook #'lsp--init-if-visible t)
    t))

(neomacs-mcp-footprint "Keeps `lsp-deferred' from connecting a buffer twice."
  :before-until #'neomacs-mcp-lsp-mode--connected-p '(lsp--init-if-visible)
  :package 'lsp-mode)

(defun neomacs-mcp-lsp-mode--connect ()
  "Connect the current buffer, if that is wanted and needs no question.
It is wanted after `lsp-deferred', and in a file that the user has not
seen if its project has a server for it."
  (when-let* (((buffer-file-name)) ((not lsp--buffer-workspaces))
              ((or lsp--buffer-deferred (not buffer-display-time)))
              (folder
               (or (lsp-find-session-folder (lsp-session) buffer-file-name)
                   lsp-auto-guess-root)))
    (let ((running (gethash folder
                            (lsp-session-folder->servers (lsp-session)))))
      (when-let* (((or running lsp--buffer-deferred))
                  (clients (progn (lsp--require-packages) (lsp--find-clients)))
                  ((or (member
                        (symbol-name (lsp--client-server-id (car clients)))
                        (mapcar #'neomacs-mcp-lsp-client-name running))
                       lsp--buffer-deferred))
                  ((neomacs-mcp-trust-wake-p 'lsp)))
        (lsp)
        (neomacs-mcp-lsp-mode--connected-p)
        ;; If such a server exits, lsp-mode must not ask whether to restart it.
        (dolist (workspace (seq-difference lsp--buffer-workspaces running #'eq))
          (aset workspace (cl-struct-slot-offset (type-of workspace)
                                                 'shutdown-action)
                'shutdown))))))

(defun neomacs-mcp-lsp-mode--start ()
  "Connect the current buffer, and the others of its mode, as Eglot would."
  (neomacs-mcp-lsp-mode--connect)
  (when lsp--buffer-workspaces
    (let ((mode major-mode))
      (dolist (buffer (buffer-list))
        (when (and (eq (buffer-local-value 'major-mode buffer) mode)
                   (or (buffer-modified-p buffer)
                       (buffer-local-value 'neomacs-mcp-trust-opened buffer)))
          (with-current-buffer buffer (neomacs-mcp-lsp-mode--connect)))))))

(add-hook 'neomacs-mcp-lsp-client-start-hook #'neomacs-mcp-lsp-mode--start)

(provide 'neomacs-mcp-lsp-mode)
;;; neomacs-mcp-lsp-mode.el ends here
