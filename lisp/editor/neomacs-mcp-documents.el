;;; neomacs-mcp-documents.el --- Which text a server has checked  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Eglot hands Flymake the last diagnostics that it got, whichever text they
;; were for.  So the notifications are watched, to tell when the server has
;; checked the text that a buffer has now.
;;
;; Only the buffers that an agent has opened, changed or had checked are
;; followed.  For those, two faults of Eglot up to 1.17 are mended as well.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-request)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function jsonrpc-async-request "jsonrpc")

(cl-defstruct (neomacs-mcp-documents--record
               (:constructor neomacs-mcp-documents--make-record) (:copier nil))
  "What a server has been told, and has said, about one file."
  server
  (sent nil :documentation "The hash of the text that was sent last.")
  (versions nil :documentation "The latest versions that had that text.")
  (checked nil :documentation "The hash of the text that the diagnostics are for."))

(defvar neomacs-mcp-documents-published-hook nil
  "Hook run when a server has published diagnostics.")

(defvar neomacs-mcp-documents--records (make-hash-table :test #'equal)
  "The records of the documents that are followed, by their key.")

(defvar neomacs-mcp-documents--closing nil
  "The documents that a server may still be closing.
Each is a cons of its key and whether a check of it was under way.")

(defvar neomacs-mcp-documents--versioning (make-hash-table :test #'eq :weakness 'key)
  "For each server that puts a version on its diagnostics, the lowest so far.")

(defvar-local neomacs-mcp-documents--followed nil
  "The key of this buffer's document, once an agent's call has sent it whole.
Before that, t if an agent has changed the text.")

(defun neomacs-mcp-documents--key (object)
  "Return the key for the URI of the LSP OBJECT, which servers spell variously."
  (let ((default-directory "/"))
    (neomacs-mcp-eglot-file (plist-get object :uri))))

;;;; What goes out

(defun neomacs-mcp-documents--notice-close (server key)
  "Ignore the diagnostics for the document with KEY until SERVER has closed it.
Servers clear them then, which must not pass for a check of the next text."
  (let* ((record (gethash key neomacs-mcp-documents--records))
         (entry (cons key (and record (not (equal (neomacs-mcp-documents--record-checked record)
                                                  (neomacs-mcp-documents--record-sent record))))))
         (closed (lambda (err)
                   (neomacs-mcp-eglot-forget-error server err)
                   (cl-callf2 delq entry neomacs-mcp-documents--closing))))
    (remhash key neomacs-mcp-documents--records)
    (push entry neomacs-mcp-documents--closing)
    ;; A server must answer an unknown request of this form, with an error.
    (jsonrpc-async-request server :$/neomacs-mcp/ping (make-hash-table)
                           :success-fn closed :error-fn closed :timeout nil)))

(defun neomacs-mcp-documents--notice-text (server version)
  "Record that SERVER has the current buffer as VERSION."
  (let ((record (or (neomacs-mcp-documents--current)
                    (puthash neomacs-mcp-documents--followed
                             (neomacs-mcp-documents--make-record :server server)
                             neomacs-mcp-documents--records)))
        (hash (buffer-hash)))
    ;; clangd does not speak again about a version with the same text.
    (unless (equal (neomacs-mcp-documents--record-sent record) hash)
      (setf (neomacs-mcp-documents--record-sent record) hash
            (neomacs-mcp-documents--record-versions record) nil))
    (push version (neomacs-mcp-documents--record-versions record))))

(defun neomacs-mcp-documents--notice-save (server key)
  "Forget the checks that SERVER made of other files before KEY was saved.
Nothing would tell when it has checked those that depend on it again."
  (maphash (lambda (other record)
             (when (and (eq (neomacs-mcp-documents--record-server record) server)
                        (not (equal other key)))
               (remhash other neomacs-mcp-documents--records)))
           neomacs-mcp-documents--records))

(defun neomacs-mcp-documents--notify (notify server method params)
  "Have NOTIFY send METHOD with PARAMS to SERVER, and take note of it."
  (let ((document (and (consp params) (plist-get params :textDocument)))
        (involved (or neomacs-mcp-request-current neomacs-mcp-documents--followed)))
    ;; Eglot miscounts an emoji in this optional field, and clangd then drops the file.
    (when (and involved (eq method :textDocument/didChange))
      (seq-doseq (change (plist-get params :contentChanges))
        (cl-remf change :rangeLength)))
    (prog1 (funcall notify server method params)
      (pcase method
        ((and :textDocument/didOpen (guard involved))
         (setq neomacs-mcp-documents--followed (neomacs-mcp-documents--key document))
         (neomacs-mcp-documents--notice-text server (plist-get document :version)))
        ((and :textDocument/didChange (guard (stringp neomacs-mcp-documents--followed)))
         (neomacs-mcp-documents--notice-text server (plist-get document :version)))
        ((and :textDocument/didClose (guard involved))
         (neomacs-mcp-documents--notice-close server (neomacs-mcp-documents--key document)))
        (:textDocument/didSave
         (neomacs-mcp-documents--notice-save server (neomacs-mcp-documents--key document)))))))

(defun neomacs-mcp-documents--notice-change (change)
  "Remember that an agent has changed the buffers of CHANGE."
  (dolist (buffer (neomacs-mcp-change-buffers change))
    (with-current-buffer buffer
      (when (and (not neomacs-mcp-documents--followed) (neomacs-mcp-eglot-server))
        (setq neomacs-mcp-documents--followed t)))))

;;;; What comes in

(defun neomacs-mcp-documents--from-closing-p (key params)
  "Return non-nil if the diagnostics in PARAMS come while KEY is being closed."
  (when-let* ((entry (assoc key (reverse neomacs-mcp-documents--closing))))
    ;; The next check can overtake the ping, so the clearing ends it too.
    (when (and (seq-empty-p (plist-get params :diagnostics))
               (not (plist-get params :version)) (not (cdr entry)))
      (cl-callf2 delq entry neomacs-mcp-documents--closing))
    t))

(defun neomacs-mcp-documents--fresh-p (record version)
  "Return non-nil if diagnostics with VERSION, or nil, are for RECORD's text."
  (let ((lowest (gethash (neomacs-mcp-documents--record-server record)
                         neomacs-mcp-documents--versioning)))
    (or (not lowest)
        ;; python-lsp-server gives every version but 0.
        (memql (or version (and (> lowest 0) 0))
               (neomacs-mcp-documents--record-versions record)))))

(defun neomacs-mcp-documents--notice-published (server key params)
  "Take note that SERVER has published PARAMS for the document with KEY."
  (let ((version (plist-get params :version))
        (record (gethash key neomacs-mcp-documents--records)))
    (when version
      (cl-callf min (gethash server neomacs-mcp-documents--versioning version) version))
    (when (and (not (neomacs-mcp-documents--from-closing-p key params))
               record (eq server (neomacs-mcp-documents--record-server record)))
      (setf (neomacs-mcp-documents--record-checked record)
            (and (neomacs-mcp-documents--fresh-p record version)
                 (neomacs-mcp-documents--record-sent record)))))
  (run-hooks 'neomacs-mcp-documents-published-hook))

(defun neomacs-mcp-documents--findable (key params)
  "Return PARAMS, about the document with KEY, so that Eglot finds its buffer.
It would not decode the name of a file that has an accent."
  (if (and (string-match-p "[^[:ascii:]]" key)
           (seq-some (lambda (buffer)
                       (equal (buffer-local-value 'neomacs-mcp-documents--followed buffer) key))
                     (buffer-list)))
      (plist-put (copy-sequence params) :uri
                 (concat "file://" (replace-regexp-in-string
                                    "[%#?\n\r]" (lambda (sign) (format "%%%02X" (aref sign 0)))
                                    key t t)))
    params))

(defun neomacs-mcp-documents--handle (handle server method &rest params)
  "Have HANDLE take the notification METHOD with PARAMS from SERVER, and note it."
  (if (not (eq method 'textDocument/publishDiagnostics))
      (apply handle server method params)
    (let ((key (neomacs-mcp-documents--key params)))
      (apply handle server method (neomacs-mcp-documents--findable key params))
      (neomacs-mcp-documents--notice-published server key params))))

;;;; Asking

(defun neomacs-mcp-documents--current ()
  "Return the record for the current buffer and its server, if there is one."
  (when-let* ((record (gethash neomacs-mcp-documents--followed neomacs-mcp-documents--records)))
    (and (neomacs-mcp-eglot-serves-p (neomacs-mcp-documents--record-server record))
         record)))

(defun neomacs-mcp-documents-follow ()
  "See to it that the checks of the current buffer by its server are known."
  ;; Only opening it again makes every server speak.
  (unless (neomacs-mcp-documents--current)
    (neomacs-mcp-eglot-reopen)))

(defun neomacs-mcp-documents-checked-hash ()
  "Return the `buffer-hash' of the text that the server has last checked, or nil."
  (when-let* ((record (neomacs-mcp-documents--current)))
    (neomacs-mcp-documents--record-checked record)))

(defun neomacs-mcp-documents--unwatch ()
  "Forget what watching has shown."
  (remove-hook 'neomacs-mcp-change-functions #'neomacs-mcp-documents--notice-change)
  (clrhash neomacs-mcp-documents--records)
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer (kill-local-variable 'neomacs-mcp-documents--followed))))

(defun neomacs-mcp-documents-watch ()
  "Watch Eglot's notifications, whether or not it is loaded, while serving."
  (add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-documents--notice-change)
  (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-documents--unwatch)
  (neomacs-mcp-advise-while-serving
   '((:around neomacs-mcp-documents--notify jsonrpc-notify)
     (:around neomacs-mcp-documents--handle eglot-handle-notification))))

(provide 'neomacs-mcp-documents)
;;; neomacs-mcp-documents.el ends here
