;;; neomacs-mcp-resource.el --- Offer resources  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Resources and their templates: how they are registered, listed and read.
;;
;;   (neomacs-mcp-register-resource
;;    "notes://{topic}" "notes" "My notes on a topic" #'my-notes-on
;;    :complete (lambda (_variable) (my-topics)))

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-result)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-resource--max-uri 4096
  "The most characters in the URI of a resource.")

(defconst neomacs-mcp-resource--max-blob-bytes (* 8 1024 1024)
  "The largest binary resource.")

(cl-defstruct (neomacs-mcp-resource (:constructor neomacs-mcp-resource--make)
                                    (:copier nil))
  "A resource or a template.  See `neomacs-mcp-register-resource'."
  uri name description reader mime-type complete watch stamp
  (literals nil :documentation "A template's text around its variables."))

(defvar neomacs-mcp-resource--table (make-hash-table :test #'equal)
  "The resources and templates, by URI.")

(defvar neomacs-mcp-resource-list-changed-hook nil
  "Hook run when a resource has been registered or unregistered.")

(defvar neomacs-mcp-resource-changed-functions nil
  "Abnormal hook, run with the URI by `neomacs-mcp-resource-changed'.")

;;;; Registering

(defun neomacs-mcp-resource--literals (uri)
  "Return the text around the variables of URI, or nil if it has none."
  (let ((literals (and (stringp uri) (split-string uri "{[A-Za-z0-9_]+}"))))
    (unless (and literals
                 (string-match-p "\\`[A-Za-z][-A-Za-z0-9+.]*:[^{} \t\n]*\\'"
                                 (apply #'concat literals)))
      (error "A resource needs a URI, in which a variable is written {name}: %S"
             uri))
    (and (cdr literals) literals)))

(cl-defun neomacs-mcp-register-resource (uri name description reader
                                             &key (mime-type "text/plain")
                                             complete watch stamp)
  "Offer agents the resource URI, in place of any other at that URI.
NAME, DESCRIPTION and MIME-TYPE are strings for the list.  A URI with
variables, such as \"notes://{topic}\", is a template.

READER runs under the guard, in the user's buffer, with the decoded
value of each variable.  It must change nothing.  It returns a string,
which is redacted and cut to a page; `neomacs-mcp-content' of strings,
`neomacs-mcp-blob' or `neomacs-mcp-image', which is not cut; or nil
if there is no such resource.

COMPLETE gets the name of a variable and returns a completion table.

There are two ways to tell subscribers of changes.  WATCH is called with
t when the first subscribes, and with nil when the last has left; it
adds and removes hooks that call `neomacs-mcp-resource-changed'.  STAMP
is polled while anyone subscribes, with the arguments of READER, and
returns a value that stays `equal' until the resource changes; it runs
outside the guard, so it must be quick and change nothing.

Signal an error if any of this is invalid.

This is part of the API."
  (let ((literals (neomacs-mcp-resource--literals uri)))
    (unless (seq-every-p #'stringp (list name description mime-type))
      (error "The name, description and MIME type of %s must be strings" uri))
    (unless (seq-every-p #'functionp
                         (cons reader (remq nil (list complete watch stamp))))
      (error "The reader, :complete, :watch and :stamp of %s must be functions"
             uri))
    (puthash uri (neomacs-mcp-resource--make
                  :uri uri :name name :description description :reader reader
                  :mime-type mime-type :complete complete :watch watch
                  :stamp stamp
                  :literals literals)
             neomacs-mcp-resource--table)
    (run-hooks 'neomacs-mcp-resource-list-changed-hook)))

(defun neomacs-mcp-unregister-resource (uri)
  "Stop offering the resource or template URI.

This is part of the API."
  (when (neomacs-mcp-resource-find uri)
    (remhash uri neomacs-mcp-resource--table)
    (run-hooks 'neomacs-mcp-resource-list-changed-hook)))

(defun neomacs-mcp-resource-changed (uri)
  "Tell those who subscribe to URI, if any, that it has changed.
This is cheap and safe in any hook: a burst gives one notification.

This is part of the API."
  (run-hook-with-args 'neomacs-mcp-resource-changed-functions uri))

(defun neomacs-mcp-blob (data)
  "Return a part for `neomacs-mcp-content': the binary resource DATA.

This is part of the API."
  (when (> (length data) neomacs-mcp-resource--max-blob-bytes)
    (neomacs-mcp-fail "The resource is past the limit of 8 MiB."))
  (list :blob (base64-encode-string data t)))

;;;; Finding

(defun neomacs-mcp-resource-find (uri)
  "Return the resource or template that was registered as URI, or nil."
  (gethash uri neomacs-mcp-resource--table))

(defun neomacs-mcp-resource--templates ()
  "Return the templates, in the order of their URIs."
  (seq-filter #'neomacs-mcp-resource-literals
              (neomacs-mcp-protocol-sorted-values neomacs-mcp-resource--table)))

(defun neomacs-mcp-resource--decode (value)
  "Return the percent-encoded VALUE as text."
  (if (string-search "%" value)
      (decode-coding-string
       (save-match-data
         (url-unhex-string (encode-coding-string value 'utf-8-unix) t))
       'utf-8-unix)
    value))

(defun neomacs-mcp-resource--split (text separators)
  "Return the parts of TEXT around SEPARATORS, or nil unless each has some text.
The earlier parts are as long as can be.  A regexp would take ages to
refuse a long TEXT."
  (if (not separators)
      (and (> (length text) 0) (list text))
    (when-let* ((separator (car (last separators)))
                (start (cl-search separator text :from-end t
                                  :end2 (max 0 (1- (length text)))))
                (parts (neomacs-mcp-resource--split (substring text 0 start)
                                                    (butlast separators))))
      (append parts (list (substring text (+ start (length separator))))))))

(defun neomacs-mcp-resource--values (template uri)
  "Return the decoded values that URI gives the variables of TEMPLATE, or nil."
  (pcase-let* ((`(,prefix . ,literals) (neomacs-mcp-resource-literals template))
               (suffix (car (last literals))))
    (and (string-prefix-p prefix uri)
         (string-suffix-p suffix (setq uri (substring uri (length prefix))))
         (mapcar #'neomacs-mcp-resource--decode
                 (neomacs-mcp-resource--split (string-remove-suffix suffix uri)
                                              (butlast literals))))))

(defun neomacs-mcp-resource-resolve (uri)
  "Return (RESOURCE . VALUES) for URI, with its variables' values, or nil."
  (let ((exact (neomacs-mcp-resource-find uri)))
    (if (and exact (not (neomacs-mcp-resource-literals exact)))
        (list exact)
      (seq-some (lambda (template)
                  (when-let* ((values (neomacs-mcp-resource--values
                                       template uri)))
                    (cons template values)))
                (neomacs-mcp-resource--templates)))))

(defun neomacs-mcp-resource-check-uri (uri)
  "Return URI, which a client has sent, or refuse the request."
  (if (and (stringp uri) (<= (length uri) neomacs-mcp-resource--max-uri))
      uri
    (neomacs-mcp-refuse
     -32602 (format "A URI must be a string of at most %d characters"
                    neomacs-mcp-resource--max-uri))))

(defun neomacs-mcp-resource-refuse (request uri)
  "Refuse REQUEST, because there is no resource at URI."
  (neomacs-mcp-refuse (if (neomacs-mcp-request-modern request) -32602 -32002)
                      (concat "Resource not found: " uri) (list :uri uri)))

;;;; Methods

(defun neomacs-mcp-resource--describe (resource)
  "Return the entry of RESOURCE in its list."
  (list (if (neomacs-mcp-resource-literals resource) :uriTemplate :uri)
        (neomacs-mcp-resource-uri resource)
        :name (neomacs-mcp-resource-name resource)
        :description (neomacs-mcp-resource-description resource)
        :mimeType (neomacs-mcp-resource-mime-type resource)))

(defun neomacs-mcp-resource--list (request)
  "Answer REQUEST with the resources."
  (neomacs-mcp-protocol-list-page
   request :resources
   (seq-remove #'neomacs-mcp-resource-literals
               (neomacs-mcp-protocol-sorted-values
                neomacs-mcp-resource--table))
   #'neomacs-mcp-resource--describe))

(defun neomacs-mcp-resource--list-templates (request)
  "Answer REQUEST with the templates."
  (neomacs-mcp-protocol-list-page
   request :resourceTemplates (neomacs-mcp-resource--templates)
   #'neomacs-mcp-resource--describe))

(defun neomacs-mcp-resource--contents (resource uri part)
  "Return the entry for the MCP content PART in a read of RESOURCE at URI."
  `(:uri ,uri :mimeType ,(or (plist-get part :mimeType)
                             (neomacs-mcp-resource-mime-type resource))
         ,@(if-let* ((blob (or (plist-get part :blob) (plist-get part :data))))
               (list :blob blob)
             (list :text (or (plist-get part :text)
                             (neomacs-mcp-fail
                              "The resource gave neither text nor data."))))))

(defun neomacs-mcp-resource--requested (request)
  "Return a list of the resource that REQUEST reads and its variables' values."
  (let ((uri (neomacs-mcp-resource-check-uri
              (neomacs-mcp-protocol-param request "uri"))))
    (or (neomacs-mcp-resource-resolve uri)
        (neomacs-mcp-resource-refuse request uri))))

(defun neomacs-mcp-resource--read (request)
  "Return the value of the reader of the resource that REQUEST names."
  (pcase-let ((`(,resource . ,values)
               (neomacs-mcp-resource--requested request)))
    (apply (neomacs-mcp-resource-reader resource) values)))

(defun neomacs-mcp-resource--result (request value)
  "Return the result for REQUEST, whose resource's reader returned VALUE."
  (let ((uri (neomacs-mcp-protocol-param request "uri"))
        (resource (car (neomacs-mcp-resource--requested request))))
    (list :contents
          (vconcat
           (mapcar (apply-partially #'neomacs-mcp-resource--contents resource
                                    uri)
                   (or (and value (neomacs-mcp-result-content value))
                       (neomacs-mcp-resource-refuse request uri)))))))

(neomacs-mcp-protocol-define-method "resources/list"
                                    #'neomacs-mcp-resource--list :cacheable t)
(neomacs-mcp-protocol-define-method "resources/templates/list"
                                    #'neomacs-mcp-resource--list-templates
                                    :cacheable t)
(neomacs-mcp-protocol-define-method "resources/read"
                                    #'neomacs-mcp-resource--read
                                    :result #'neomacs-mcp-resource--result
                                    :cacheable t)

(provide 'neomacs-mcp-resource)
;;; neomacs-mcp-resource.el ends here
