;;; neomacs-mcp-methods-editor.el --- The editor's own resources  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The resources for buffers and messages.
;;
;; Changes are found by polling ticks.  No hook runs when a message is logged,
;; or for a change made under `inhibit-modification-hooks'; and this way a
;; subscription adds nothing to a keystroke.

;;; Code:

(require 'neomacs-mcp-buffers)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-resources)
(require 'neomacs-mcp-tools-read)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-methods-editor--buffers ()
  "Return the buffers that are not internal, last used first."
  (seq-filter (lambda (buffer)
                (or (buffer-file-name buffer)
                    (not (string-prefix-p " " (buffer-name buffer)))))
              (buffer-list)))

(defun neomacs-mcp-methods-editor--list-stamp ()
  "Return a value that changes when the list of buffers does."
  (mapcar (lambda (buffer)
            (list (buffer-name buffer) (buffer-file-name buffer)
                  (buffer-chars-modified-tick buffer) (buffer-modified-p buffer)
                  (buffer-local-value 'major-mode buffer)
                  (buffer-local-value 'buffer-read-only buffer)))
          (neomacs-mcp-methods-editor--buffers)))

(defun neomacs-mcp-methods-editor--text-stamp (name)
  "Return a value that changes with the text of the buffer NAME."
  (when-let* ((buffer (get-buffer name))
              ((not (minibufferp buffer)))) ; It would show a password being typed.
    (cons buffer (buffer-chars-modified-tick buffer))))

(defun neomacs-mcp-methods-editor--text (buffer &optional tail)
  "Return a page of BUFFER, from its start or of its last TAIL lines."
  (neomacs-mcp-with-text buffer
    (neomacs-mcp-content (neomacs-mcp-read-text nil nil nil tail))))

(defun neomacs-mcp-methods-editor--names (_variable)
  "Return the names of the buffers that can be read."
  (let ((private-file-p (neomacs-mcp-private-file-predicate)))
    (mapcar #'buffer-name
            (seq-remove (lambda (buffer)
                          (neomacs-mcp-private-buffer-p buffer private-file-p))
                        (neomacs-mcp-methods-editor--buffers)))))

(neomacs-mcp-register-resource
 "neomacs://buffers" "buffers" "The open buffers: name, file, mode, size, tick and state"
 #'neomacs-mcp-buffer-table
 :stamp #'neomacs-mcp-methods-editor--list-stamp)

(neomacs-mcp-register-resource
 "neomacs://messages" "messages" "The end of the editor's message log"
 (lambda () (neomacs-mcp-methods-editor--text (messages-buffer) 1000))
 :stamp (lambda () (neomacs-mcp-methods-editor--text-stamp (messages-buffer))))

(neomacs-mcp-register-resource
 "neomacs://buffer/{name}" "buffer" "The text of an open buffer, unsaved changes included"
 (lambda (name)
   (when-let* ((buffer (get-buffer name)))
     (neomacs-mcp-methods-editor--text buffer)))
 :complete #'neomacs-mcp-methods-editor--names
 :stamp #'neomacs-mcp-methods-editor--text-stamp)

(provide 'neomacs-mcp-methods-editor)
;;; neomacs-mcp-methods-editor.el ends here
