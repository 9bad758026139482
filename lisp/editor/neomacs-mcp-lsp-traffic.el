;;; neomacs-mcp-lsp-traffic.el --- Which text a server's findings are for  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A server publishes diagnostics when it likes, often without the version of
;; the text, and clears them when a file is closed.  Clients show the last list
;; that came.  This follows the messages in both directions, to tell which list
;; is about the text that the server has now.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-request)

(cl-defstruct (neomacs-mcp-lsp-traffic
               (:constructor neomacs-mcp-lsp-traffic--make) (:copier nil))
  "What a server has been told, and has said, about one document."
  (version nil :documentation "That of its text, if it was seen to be open.")
  (sent nil :documentation "When that text was sent.")
  (opened nil :documentation "Whether it was sent by opening the document.")
  (heard nil :documentation "When diagnostics for that text last came.")
  (doubt nil :documentation "Seconds in which others may yet replace them.")
  (diagnostics nil :documentation "The list that was last published.")
  (reported 'none :documentation "The last that was about an open text.")
  (pulled 'none :documentation "The list that was asked for, while it holds.")
  (edited nil :documentation "Whether the text has changed since that list.")
  (outdated nil
            :documentation "Whether another file changed after it was sent.")
  (owed nil :documentation "Whether a list for older text may still come.
It is `late' if that is the first list for that text.")
  (closing nil :documentation "Whether the server may not have closed it yet.")
  (clearing nil
            :documentation "Whether an empty list for that may still come."))

(defvar neomacs-mcp-lsp-traffic-published-hook nil
  "Hook run when a server has published diagnostics.")

(defun neomacs-mcp-lsp-traffic-of (server document)
  "Return the record of SERVER for DOCUMENT, a plist with a `:uri'."
  (let ((path (neomacs-mcp-lsp-text-path (plist-get document :uri)))
        (table (neomacs-mcp-lsp-server-documents server)))
    (or (gethash path table)
        (puthash path (neomacs-mcp-lsp-traffic--make) table))))

;;;; What goes out

(defvar-local neomacs-mcp-lsp-traffic--wide 'unknown
  "Whether this buffer has had a character of two UTF-16 units, like emoji.")

(defun neomacs-mcp-lsp-traffic-wide-p (&optional changes)
  "Return non-nil if the current buffer has had an emoji or the like.
CHANGES are the LSP changes to it since this was last asked."
  (let ((regexp "[\U00010000-\U0010ffff]"))
    (setq neomacs-mcp-lsp-traffic--wide
          (if (eq neomacs-mcp-lsp-traffic--wide 'unknown)
              (neomacs-mcp-widened
                (goto-char (point-min))
                (save-match-data (re-search-forward regexp nil t)))
            (or neomacs-mcp-lsp-traffic--wide
                (cl-some (lambda (change)
                           (string-match-p regexp (plist-get change :text)))
                         changes))))))

(defun neomacs-mcp-lsp-traffic-mend (method params)
  "Change the PARAMS of METHOD, which the current buffer sends, if they mislead.
Eglot 1.17, lsp-mode 8 and python-lsp-server each miscount an emoji, after
which a server has other text than the buffer.  So send such text whole."
  (pcase method
    ("textDocument/didOpen"
     (setq neomacs-mcp-lsp-traffic--wide 'unknown)
     (neomacs-mcp-lsp-traffic-wide-p))
    ("textDocument/didChange"
     (let ((changes (plist-get params :contentChanges)))
       (when (and (neomacs-mcp-lsp-traffic-wide-p changes)
                  (cl-some (lambda (change) (plist-get change :range)) changes))
         (plist-put params :contentChanges
                    `[(:text ,(neomacs-mcp-whole-text))]))))))

(defvar neomacs-mcp-lsp-traffic--fresh (neomacs-mcp-weak-table)
  "For each request, the records whose text it has sent.")

(defun neomacs-mcp-lsp-traffic-fresh-p (record)
  "Return non-nil if the current request has sent the text of RECORD.
Findings for text that was sent earlier miss what any program has since
written to a file that it includes.  Nothing tells of such a write."
  (memq record (gethash neomacs-mcp-request-current
                        neomacs-mcp-lsp-traffic--fresh)))

(defun neomacs-mcp-lsp-traffic--note-text (record version opened)
  "Note in RECORD that the text with VERSION was sent, and whether it OPENED."
  (when-let* ((request neomacs-mcp-request-current))
    (cl-pushnew record (gethash request neomacs-mcp-lsp-traffic--fresh)))
  (let ((now (float-time)) (before (neomacs-mcp-lsp-traffic-sent record)))
    (unless opened
      (setf (neomacs-mcp-lsp-traffic-edited record) t
            ;; The parts of one edit are checked together.
            (neomacs-mcp-lsp-traffic-owed record)
            (cond ((or (not before) (< now (+ before 0.05)))
                   (neomacs-mcp-lsp-traffic-owed record))
                  ((not (neomacs-mcp-lsp-traffic-heard record)) 'late)
                  (t (neomacs-mcp-lsp-traffic-outdated record)))))
    (setf (neomacs-mcp-lsp-traffic-version record) version
          (neomacs-mcp-lsp-traffic-sent record) now
          (neomacs-mcp-lsp-traffic-opened record) opened
          (neomacs-mcp-lsp-traffic-heard record) nil
          (neomacs-mcp-lsp-traffic-pulled record) 'none
          (neomacs-mcp-lsp-traffic-outdated record) nil)))

(defun neomacs-mcp-lsp-traffic--note-close (server record)
  "Note that SERVER was told to close the document of RECORD."
  (setf (neomacs-mcp-lsp-traffic-owed record)
        (not (neomacs-mcp-lsp-traffic-heard record))
        (neomacs-mcp-lsp-traffic-version record) nil
        (neomacs-mcp-lsp-traffic-heard record) nil
        (neomacs-mcp-lsp-traffic-clearing record) t)
  (when (neomacs-mcp-lsp-server-initialized-p server)
    (let ((mark (setf (neomacs-mcp-lsp-traffic-closing record) (list t))))
      ;; LSP has a server answer an unknown request of this form, with an error.
      (neomacs-mcp-lsp-server-request
       server "$/neomacs-mcp/ping" (make-hash-table)
       (lambda (_result _error)
         (when (eq (neomacs-mcp-lsp-traffic-closing record) mark)
           (setf (neomacs-mcp-lsp-traffic-closing record) nil)))))))

(defun neomacs-mcp-lsp-traffic--outdate (server &optional except)
  "Note that SERVER's findings may have changed, but not in the record EXCEPT."
  (setf (neomacs-mcp-lsp-server-saved server) 0)
  (maphash (lambda (_path record)
             (unless (eq record except)
               (setf (neomacs-mcp-lsp-traffic-outdated record) t
                     (neomacs-mcp-lsp-traffic-pulled record) 'none)))
           (neomacs-mcp-lsp-server-documents server)))

(defun neomacs-mcp-lsp-traffic--note-write ()
  "Note that this buffer's file was saved, for the servers that are not told."
  (dolist (server (neomacs-mcp-lsp-server-running))
    (unless (memq (neomacs-mcp-lsp-server-connection server)
                  (neomacs-mcp-lsp-client-connections))
      (neomacs-mcp-lsp-traffic--outdate server))))

(neomacs-mcp-footprint "Notes that a file which others may include has changed."
  :hook #'neomacs-mcp-lsp-traffic--note-write '(after-save-hook))

(defun neomacs-mcp-lsp-traffic-note-sent (connection method params)
  "Take note that METHOD with PARAMS has been sent over CONNECTION."
  (let ((document (and (consp params) (plist-get params :textDocument))))
    (cl-symbol-macrolet ((server (neomacs-mcp-lsp-server-of connection))
                         (record (neomacs-mcp-lsp-traffic-of server document)))
      (pcase method
        ("initialized" (neomacs-mcp-lsp-server-note-initialized server))
        ("exit" (setf (neomacs-mcp-lsp-server-retired server) t))
        ("workspace/didChangeWatchedFiles"
         (neomacs-mcp-lsp-traffic--outdate server))
        ((guard (not (stringp (plist-get document :uri)))))
        ("textDocument/didOpen"
         (when (and (buffer-modified-p)
                    (not (neomacs-mcp-lsp-traffic-sent record)))
           (neomacs-mcp-lsp-traffic--outdate server record))
         (neomacs-mcp-lsp-traffic--note-text record
                                             (plist-get document :version) t))
        ("textDocument/didChange"
         (neomacs-mcp-lsp-traffic--note-text record
                                             (plist-get document :version) nil)
         (neomacs-mcp-lsp-traffic--outdate server record))
        ("textDocument/didSave"
         (neomacs-mcp-lsp-traffic--outdate server record)
         (neomacs-mcp-lsp-server-note-save server))
        ("textDocument/didClose"
         (neomacs-mcp-lsp-traffic--note-close server record))))))

(defun neomacs-mcp-lsp-traffic-reopen (server)
  "Close the current buffer's document in SERVER, and open it again.
Nothing else makes every server check a text and say what it found."
  (let* ((document (neomacs-mcp-lsp-server-document server))
         (record (neomacs-mcp-lsp-traffic-of server document))
         ;; Else the caller has waited out the checks of older text.
         (owed (not (neomacs-mcp-lsp-traffic-version record))))
    (neomacs-mcp-lsp-server-notify
     server "textDocument/didClose"
     `(:textDocument (:uri ,(plist-get document :uri))))
    (setf (neomacs-mcp-lsp-traffic-owed record) owed)
    (neomacs-mcp-lsp-server-notify
     server "textDocument/didOpen"
     `(:textDocument
       (,@document :languageId ,(neomacs-mcp-lsp-client-language
                                 (neomacs-mcp-lsp-server-connection server))
                   :text ,(neomacs-mcp-whole-text))))))

;;;; What comes in

(defun neomacs-mcp-lsp-traffic--current-p (server record version)
  "Return non-nil if SERVER's list with VERSION, if any, may fit RECORD's text."
  (let ((lowest (neomacs-mcp-lsp-server-lowest server)))
    (or (not lowest)
        ;; python-lsp-server and gopls give every version but 0.
        (eql (or version (and (> lowest 0) 0))
             (neomacs-mcp-lsp-traffic-version record)))))

(defun neomacs-mcp-lsp-traffic--echo-p (server record diagnostics)
  "Return non-nil if SERVER's DIAGNOSTICS may predate RECORD's last change.
They may if it still owes a list, or if they repeat the last: it checks old
text again when something around that changes."
  (and (not (neomacs-mcp-lsp-traffic-opened record))
       (not (neomacs-mcp-lsp-traffic-heard record))
       (not (neomacs-mcp-lsp-server-offers-p server "textDocument/diagnostic"))
       (or (eq (neomacs-mcp-lsp-traffic-owed record) 'late)
           (equal diagnostics (neomacs-mcp-lsp-traffic-reported record)))))

(defun neomacs-mcp-lsp-traffic--accept (server record version diagnostics)
  "Take DIAGNOSTICS from SERVER, with VERSION or nil, for the text of RECORD."
  (let* ((now (float-time))
         (delay (- now (neomacs-mcp-lsp-traffic-sent record)))
         (reaction (neomacs-mcp-lsp-server-reaction server))
         (clearing (and (neomacs-mcp-lsp-traffic-clearing record)
                        (not (or version diagnostics)))))
    (unless (or clearing (neomacs-mcp-lsp-traffic-heard record))
      (setf (neomacs-mcp-lsp-server-loaded server) t
            (neomacs-mcp-lsp-server-slowest server)
            (max delay (or (neomacs-mcp-lsp-server-slowest server) 0)))
      (cond ((not (neomacs-mcp-lsp-traffic-opened record))
             (setf (neomacs-mcp-lsp-server-delay server) delay))
            ((not diagnostics)
             (setf (neomacs-mcp-lsp-server-greets server) t))))
    (setf (neomacs-mcp-lsp-traffic-doubt record)
          (cond (clearing 1)
                ((and (neomacs-mcp-lsp-traffic-owed record)
                      (or (not version)
                          (neomacs-mcp-lsp-traffic-closing record)))
                 (min 3 (max reaction delay)))
                (version 0)
                ((neomacs-mcp-lsp-server-lowest server) 0.1)
                ;; An early list is what is left of a check that was cut short.
                (t (max 0.1 (- reaction delay))))
          (neomacs-mcp-lsp-traffic-heard record) now
          (neomacs-mcp-lsp-traffic-diagnostics record) diagnostics
          (neomacs-mcp-lsp-traffic-reported record) diagnostics
          (neomacs-mcp-lsp-traffic-edited record) nil
          (neomacs-mcp-lsp-traffic-owed record) nil)))

(defun neomacs-mcp-lsp-traffic--note-published (server params)
  "Take note that SERVER has published the diagnostics in PARAMS."
  (let* ((record (neomacs-mcp-lsp-traffic-of server params))
         (version (plist-get params :version))
         (diagnostics (append (plist-get params :diagnostics) nil))
         (bare (not (or version diagnostics))))
    (when diagnostics
      (setf (neomacs-mcp-lsp-server-has-found server) t))
    (when version
      (setf (neomacs-mcp-lsp-server-lowest server)
            (min version (or (neomacs-mcp-lsp-server-lowest server) version))))
    (cond ((or (not (neomacs-mcp-lsp-traffic-version record))
               (and bare (neomacs-mcp-lsp-traffic-closing record)
                    (neomacs-mcp-lsp-traffic-clearing record)))
           (setf (neomacs-mcp-lsp-traffic-diagnostics record) diagnostics))
          ((and (not version)
                (neomacs-mcp-lsp-traffic--echo-p server record diagnostics))
           (setf (neomacs-mcp-lsp-server-loaded server) t
                 (neomacs-mcp-lsp-traffic-reported record) diagnostics))
          ((neomacs-mcp-lsp-traffic--current-p server record version)
           (neomacs-mcp-lsp-traffic--accept server record version diagnostics)))
    (when bare
      (setf (neomacs-mcp-lsp-traffic-clearing record) nil)))
  (run-hooks 'neomacs-mcp-lsp-traffic-published-hook))

(defconst neomacs-mcp-lsp-traffic-methods
  '("$/progress" "textDocument/publishDiagnostics" "workspace/applyEdit")
  "The methods for which `neomacs-mcp-lsp-traffic-note-received' is called.")

(defun neomacs-mcp-lsp-traffic-note-received (connection message)
  "Take note that MESSAGE has come over CONNECTION.
Return non-nil if it is for an agent, and the client must not see it."
  (let ((server (neomacs-mcp-lsp-server-of connection))
        (params (plist-get message :params)))
    (with-demoted-errors "neomacs-mcp: %S"
      (pcase (plist-get message :method)
        ("$/progress"
         (neomacs-mcp-lsp-server-note-progress
          server (plist-get params :token) (plist-get params :value))
         nil)
        ("textDocument/publishDiagnostics"
         (neomacs-mcp-lsp-traffic--note-published server params))
        ("workspace/applyEdit"
         (when-let* ((handler (neomacs-mcp-lsp-server-edit-handler server)))
           (funcall handler message)
           t))))))

(provide 'neomacs-mcp-lsp-traffic)
;;; neomacs-mcp-lsp-traffic.el ends here
