;;; neomacs-mcp-methods-editor.el --- The editor's own resources  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The resources for buffers and messages, and the prompt `workflow'.
;;
;; Changes are found by polling ticks.  No hook runs when a message is logged,
;; or for a change made under `inhibit-modification-hooks'; and this way a
;; subscription adds nothing to a keystroke.

;;; Code:

(require 'neomacs-mcp-buffers)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-prompts)
(require 'neomacs-mcp-resources)
(require 'neomacs-mcp-supply)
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
 (lambda () (neomacs-mcp-unredacted (neomacs-mcp-buffer-table)))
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

(neomacs-mcp-register-prompt
 "workflow" "How to work in this editor" nil
 (lambda ()
   (neomacs-mcp-content "\
You share this Emacs with me, and I may be typing in it while you work.

1. Start with neomacs_context: it gives what I am looking at, my selection, \
and the instance id that tools which change things require.
2. My buffers may hold unsaved text, so read with neomacs_buffer_read and \
search with neomacs_search instead of going to the disk. Find your way with \
neomacs_symbols, neomacs_xref and neomacs_inspect.
3. Change text with neomacs_edit, with related edits in one call: they apply \
together or not at all, and I can undo them in one step. Read the diff in the \
reply. neomacs_undo takes a change back.
4. Nothing is saved unless you ask. Save before a build or test reads the file. \
If a buffer and its file have both changed, ask me which to keep.
5. Check your work with neomacs_diagnostics, and run builds with neomacs_run.
6. Leave my windows and cursor alone, except to show me something with \
neomacs_show.
7. Keep neomacs_eval for what no other tool does. It holds the editor while it \
runs, and a prompt comes back as an error.")))

(provide 'neomacs-mcp-methods-editor)
;;; neomacs-mcp-methods-editor.el ends here
