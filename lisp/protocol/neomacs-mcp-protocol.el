;;; neomacs-mcp-protocol.el --- The two eras of MCP  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Finds the method of each request, and decides which of MCP's two "eras" it
;; belongs to.  The legacy versions open with a handshake, which is not
;; enforced: a shell one-liner, or a client whose editor has restarted, comes
;; without one.  The modern version is stateless: every request carries it.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-request)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-protocol-modern-version "2026-07-28"
  "The version of the stateless era.")

(defconst neomacs-mcp-protocol-legacy-versions
  '("2025-11-25" "2025-06-18" "2025-03-26" "2024-11-05")
  "The versions that open with a handshake, newest first.")

(defconst neomacs-mcp-protocol--page-size 100
  "The most items in one page of a list.")

(defconst neomacs-mcp-protocol--server-info
  (list :name "neomacs-mcp" :version neomacs-mcp-version)
  "How the server names itself.")

(defconst neomacs-mcp-protocol--modern-extra
  `(:resultType "complete"
                :_meta (:io.modelcontextprotocol/serverInfo
                        ,neomacs-mcp-protocol--server-info))
  "What every modern result carries.")

(defvar neomacs-mcp-protocol--methods (make-hash-table :test #'equal)
  "The methods, by name.")

(defvar neomacs-mcp-protocol--modern-clients (neomacs-mcp-weak-table)
  "The clients that have sent a modern request.")

(defvar neomacs-mcp-protocol-admit-hook nil
  "Hook run before a tool, resource, prompt or completion does any work.
A function may call `neomacs-mcp-fail'.")

(cl-defstruct (neomacs-mcp-protocol-method
               (:constructor neomacs-mcp-protocol--make-method) (:copier nil)
               (:type vector))
  "One method.  See `neomacs-mcp-protocol-define-method'."
  function era cacheable result)

(defun neomacs-mcp-protocol-define-method (name function &rest options)
  "Answer the method NAME with FUNCTION, which gets the request.
FUNCTION returns the result as a plist, or calls `neomacs-mcp-refuse', or
returns `again' to have the request, as it is now, checked and run anew.
OPTIONS is a plist:

  `:era'        `legacy' or `modern', for a method of that era alone
  `:cacheable'  non-nil if a modern result must say how long it holds
  `:result'     for code that is slow or not ours.  FUNCTION then runs as
                a tool's handler does, and this function makes the result
                from the request and the handler's value"
  (puthash name (apply #'neomacs-mcp-protocol--make-method :function function
                       options)
           neomacs-mcp-protocol--methods))

(defun neomacs-mcp-protocol-result (request value)
  "Make VALUE, from the function of its method, into the result for REQUEST."
  (let ((result (neomacs-mcp-protocol-method-result
                 (gethash (neomacs-mcp-request-method request)
                          neomacs-mcp-protocol--methods))))
    (if result (funcall result request value) value)))

(defsubst neomacs-mcp-protocol-param (request name)
  "Return the parameter NAME of REQUEST, or nil."
  (neomacs-mcp-json-get (neomacs-mcp-request-params request) name))

(defun neomacs-mcp-protocol-since-p (request version)
  "Return non-nil if REQUEST is of protocol VERSION or a later one."
  (let ((agreed (neomacs-mcp-client-version
                 (neomacs-mcp-request-client request))))
    (or (neomacs-mcp-request-modern request)
        (not agreed)
        (not (string< agreed version)))))

(defun neomacs-mcp-protocol-legacy-client-p (client)
  "Return non-nil if CLIENT takes notifications that it has not asked for.
That includes a client that made its handshake before the editor restarted."
  (or (neomacs-mcp-client-version client)
      (and (neomacs-mcp-client-conversing client)
           (not (gethash client neomacs-mcp-protocol--modern-clients)))))

(defun neomacs-mcp-protocol-fit-content (request part)
  "Return PART, a plist of MCP content, or text if REQUEST is too old for it."
  (pcase (plist-get part :type)
    ((and "audio"
          (guard (not (neomacs-mcp-protocol-since-p request "2025-03-26"))))
     '(:type "text" :text "[Audio, which this version of MCP cannot carry]"))
    ((and "resource_link"
          (guard (not (neomacs-mcp-protocol-since-p request "2025-06-18"))))
     (list :type "text" :text (format "[Resource %s]" (plist-get part :uri))))
    (_ part)))

(defun neomacs-mcp-protocol-sorted-values (table)
  "Return the values of the hash TABLE, in the order of its string keys."
  (mapcar (lambda (key) (gethash key table))
          (sort (hash-table-keys table) #'string<)))

(defun neomacs-mcp-protocol-list-page (request key items describe)
  "Return the result for REQUEST that has its page of ITEMS under KEY.
DESCRIBE makes JSON of an item."
  (let* ((cursor (or (neomacs-mcp-protocol-param request "cursor") "0"))
         (start (and (stringp cursor)
                     (string-match-p "\\`[0-9]\\{1,9\\}\\'" cursor)
                     (string-to-number cursor)))
         (end (and start (+ start neomacs-mcp-protocol--page-size))))
    (unless (and start (<= start (length items)))
      (neomacs-mcp-refuse -32602 "Unknown cursor; list again without one"))
    (let ((page (butlast (nthcdr start items) (- (length items) end))))
      `(,key ,(vconcat (mapcar describe page))
             ,@(and (nthcdr end items)
                    (list :nextCursor (number-to-string end)))))))

;;;; Checking a request

(defun neomacs-mcp-protocol--note-client (request info)
  "Keep the name in INFO, the self-description that came with REQUEST."
  (let ((name (neomacs-mcp-json-get info "name")))
    (when (stringp name)
      (setf (neomacs-mcp-client-name (neomacs-mcp-request-client request))
            (neomacs-mcp-print-shorten name 80)))))

(defun neomacs-mcp-protocol--choose-era (request meta)
  "Mark REQUEST as modern if its metadata META says so, and check that."
  (let ((client (neomacs-mcp-request-client request))
        (version (gethash "io.modelcontextprotocol/protocolVersion" meta))
        (capabilities (gethash "io.modelcontextprotocol/clientCapabilities"
                               meta)))
    (cond ((not (or version capabilities)))
          ;; Another version may ask for other metadata, so it is refused first.
          ((and (stringp version)
                (not (equal version neomacs-mcp-protocol-modern-version)))
           (neomacs-mcp-refuse
            -32022 (if (member version neomacs-mcp-protocol-legacy-versions)
                       "This protocol version opens with initialize, and is \
not sent in _meta"
                     "Unsupported protocol version")
            (list :supported (neomacs-mcp-protocol--versions)
                  :requested (neomacs-mcp-print-shorten version 80))))
          ((not (and (stringp version) (hash-table-p capabilities)))
           (neomacs-mcp-protocol--refuse-metadata))
          (t (setf (neomacs-mcp-request-modern request) t)
             (puthash client t neomacs-mcp-protocol--modern-clients)
             (neomacs-mcp-protocol--note-client
              request (gethash "io.modelcontextprotocol/clientInfo" meta))))))

(defun neomacs-mcp-protocol--refuse-metadata ()
  "Refuse a request that lacks the metadata of the modern era."
  (neomacs-mcp-refuse -32602 "The _meta of this request needs both \
io.modelcontextprotocol/protocolVersion and \
io.modelcontextprotocol/clientCapabilities"))

(defun neomacs-mcp-protocol-check (request)
  "Decide the era of REQUEST and return its method, or refuse it."
  (let ((meta (neomacs-mcp-protocol-param request "_meta")))
    (when (hash-table-p meta)
      (neomacs-mcp-protocol--choose-era request meta)))
  (let* ((name (neomacs-mcp-request-method request))
         (method (gethash name neomacs-mcp-protocol--methods))
         (era (and method (neomacs-mcp-protocol-method-era method)))
         (params (neomacs-mcp-request-params request))
         (modern (neomacs-mcp-request-modern request)))
    (cond ((or (not method) (and modern (eq era 'legacy)))
           (neomacs-mcp-refuse
            -32601
            (concat "Unknown method: " (neomacs-mcp-print-shorten name 200))))
          ((and params (not (hash-table-p params)))
           (neomacs-mcp-refuse -32602 "The params must be an object"))
          (modern
           (setf (neomacs-mcp-request-extra request)
                 (append (and (neomacs-mcp-protocol-method-cacheable method)
                              '(:ttlMs 0 :cacheScope "private"))
                         neomacs-mcp-protocol--modern-extra)))
          ((eq era 'modern) (neomacs-mcp-protocol--refuse-metadata)))
    method))

;;;; Handshake and discovery

(defun neomacs-mcp-protocol--versions ()
  "Return the supported versions, newest first, as JSON."
  (vconcat (list neomacs-mcp-protocol-modern-version)
           neomacs-mcp-protocol-legacy-versions))

(defun neomacs-mcp-protocol--instructions ()
  "Return the instructions for a model.
Some clients show only the first 250 characters, and some repeat the
whole for every tool, so the start stands alone and the rest is short."
  (concat
   "Work in the user's live Emacs. Its buffers may hold unsaved text, so read, \
search and edit open files here. neomacs_context shows what the user sees. \
Tools that change things need `instance`: "
   (if neomacs-mcp-stand-in
       "get it from neomacs_identity."
     (format "this editor is %s." neomacs-mcp-instance))
   "\n\nThe user may be typing. Nothing is saved unless you ask. Lines and \
columns count from 1. Relative paths, the default project and jobs start at \
the directory that you were started in; only an omitted `buffer` means the \
user's. Keep neomacs_eval for what no other tool does."))

(defun neomacs-mcp-protocol--introduction (request)
  "Return what both eras tell a new client, in answer to REQUEST."
  (list :capabilities
        `(:tools (:listChanged t) :prompts (:listChanged t)
                 :resources (:listChanged t :subscribe t)
                 ,@(and (neomacs-mcp-protocol-since-p request "2025-03-26")
                        '(:completions nil)))
        :instructions (neomacs-mcp-protocol--instructions)))

(defun neomacs-mcp-protocol--initialize (request)
  "Answer the handshake REQUEST."
  (let ((asked (neomacs-mcp-protocol-param request "protocolVersion")))
    (when (neomacs-mcp-request-batch request)
      (neomacs-mcp-refuse -32600 "The handshake cannot be part of a batch"))
    (unless (stringp asked)
      (neomacs-mcp-refuse -32602 "The protocolVersion must be a string"))
    (let ((version (car (or (member asked neomacs-mcp-protocol-legacy-versions)
                            neomacs-mcp-protocol-legacy-versions))))
      (setf (neomacs-mcp-client-version (neomacs-mcp-request-client request))
            version)
      (neomacs-mcp-protocol--note-client request
                                         (neomacs-mcp-protocol-param
                                          request "clientInfo"))
      `(:protocolVersion ,version :serverInfo ,neomacs-mcp-protocol--server-info
                         ,@(neomacs-mcp-protocol--introduction request)))))

(defun neomacs-mcp-protocol--discover (request)
  "Answer REQUEST, which asks what the server offers."
  `(:supportedVersions ,(neomacs-mcp-protocol--versions)
                       ,@(neomacs-mcp-protocol--introduction request)))

(neomacs-mcp-protocol-define-method
 "initialize" #'neomacs-mcp-protocol--initialize :era 'legacy)
(neomacs-mcp-protocol-define-method "ping" #'ignore :era 'legacy)
(neomacs-mcp-protocol-define-method "server/discover"
                                    #'neomacs-mcp-protocol--discover
                                    :era 'modern :cacheable t)

(provide 'neomacs-mcp-protocol)
;;; neomacs-mcp-protocol.el ends here
