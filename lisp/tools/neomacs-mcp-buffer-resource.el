;;; neomacs-mcp-buffer-resource.el --- The editor's own resources  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The resources for buffers and messages.
;;
;; Changes are found by polling ticks.  No hook runs when a message is logged,
;; or for a change made under `inhibit-modification-hooks'; and this way a
;; subscription adds nothing to a keystroke.

;;; Code:

(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-read)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-result)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-buffer-resource--buffers ()
  "Return the buffers that are not internal, last used first."
  (seq-filter (lambda (buffer)
                (or (buffer-file-name buffer)
                    (not (string-prefix-p " " (buffer-name buffer)))))
              (buffer-list)))

(defun neomacs-mcp-buffer-resource--list-stamp ()
  "Return a value that changes when the list of buffers does."
  (mapcar (lambda (buffer)
            (list (buffer-name buffer) (buffer-file-name buffer)
                  (buffer-chars-modified-tick buffer) (buffer-modified-p buffer)
                  (buffer-local-value 'major-mode buffer)
                  (buffer-local-value 'buffer-read-only buffer)))
          (neomacs-mcp-buffer-resource--buffers)))

(defun neomacs-mcp-buffer-resource--text-stamp (name)
  "Return a value that changes with the text of the buffer NAME."
  (when-let* ((buffer (get-buffer name))
              ;; It would show a password being typed.
              ((not (minibufferp buffer))))
    (cons buffer (buffer-chars-modified-tick buffer))))

(defun neomacs-mcp-buffer-resource--text (buffer &optional tail)
  "Return a page of BUFFER, from its start or of its last TAIL lines."
  (neomacs-mcp-with-text buffer
    (neomacs-mcp-content (neomacs-mcp-read-text nil nil nil tail))))

(defun neomacs-mcp-buffer-resource--names (_variable)
  "Return the names of the buffers that can be read."
  (let ((private-file-p (neomacs-mcp-private-file-predicate)))
    (mapcar #'buffer-name
            (seq-remove (lambda (buffer)
                          (neomacs-mcp-privacy-private-buffer-p
                           buffer private-file-p))
                        (neomacs-mcp-buffer-resource--buffers)))))

(neomacs-mcp-register-resource
 "neomacs://buffers" "buffers"
 "The open buffers: name, file, mode, size, tick and state"
 #'neomacs-mcp-read-buffer-table
 :stamp #'neomacs-mcp-buffer-resource--list-stamp)

(neomacs-mcp-register-resource
 "neomacs://messages" "messages" "The end of the editor's message log"
 (lambda () (neomacs-mcp-buffer-resource--text (messages-buffer) 1000))
 :stamp (lambda () (neomacs-mcp-buffer-resource--text-stamp (messages-buffer))))

(neomacs-mcp-register-resource
 "neomacs://buffer/{name}" "buffer"
 "The text of an open buffer, unsaved changes included"
 (lambda (name)
   (when-let* ((buffer (get-buffer name)))
     (neomacs-mcp-buffer-resource--text buffer)))
 :complete #'neomacs-mcp-buffer-resource--names
 :stamp #'neomacs-mcp-buffer-resource--text-stamp)

(provide 'neomacs-mcp-buffer-resource)
;;; neomacs-mcp-buffer-resource.el ends here
