;;; neomacs-mcp-server-edits.el --- Apply a language server's edits  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Eglot makes the requests, but the server's edits are applied here: Eglot
;; would ask the person, and leave some files changed if a later one failed.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-server-edits--locator (move)
  "Return a function from an LSP position to one in the widened current buffer.
The function MOVE goes to a column as the server counts them.  Unlike
Eglot's, it counts lines from the position before, not from the top."
  (let ((line 0) (start (point-min)))
    (lambda (place)
      (goto-char start)
      (if (not (and (zerop (forward-line (- (plist-get place :line) line))) (bolp)))
          (point-max)
        (setq line (plist-get place :line) start (point))
        (funcall move (plist-get place :character))
        (point)))))

(defun neomacs-mcp-server-edits--decode (text)
  "Return TEXT, which a server may have taken from the disk, as this buffer's."
  (string-remove-prefix "\ufeff" (if (eql (coding-system-eol-type buffer-file-coding-system) 1)
                                     (string-replace "\r\n" "\n" text)
                                   text)))

(defun neomacs-mcp-server-edits--hunks (edits move)
  "Return the hunks for the LSP text EDITS to the current buffer.
MOVE is as for `neomacs-mcp-server-edits--locator'."
  (neomacs-mcp-widened
    (let ((locate (neomacs-mcp-server-edits--locator move)))
      (neomacs-mcp-hunk-from-replacements
       ;; The sort is stable, as insertions at one place need.
       (sort (mapcar (lambda (edit)
                       (let ((range (plist-get edit :range)))
                         (list (funcall locate (plist-get range :start))
                               (funcall locate (plist-get range :end))
                               (neomacs-mcp-server-edits--decode (plist-get edit :newText)))))
                     edits)
             #'car-less-than-car)))))

(defun neomacs-mcp-server-edits--parts (edit)
  "Return (FILE . TEXT-EDITS) for each file of the LSP workspace EDIT."
  (if-let* ((changes (plist-get edit :documentChanges)))
      (mapcar (lambda (change)
                (when (plist-get change :kind)
                  (neomacs-mcp-fail "Nothing was changed: the server wants to %s a \
file, which cannot be undone.  Do that by other means." (plist-get change :kind)))
                (cons (neomacs-mcp-eglot-file (plist-get (plist-get change :textDocument) :uri))
                      (plist-get change :edits)))
              changes)
    (mapcar (pcase-lambda (`(,uri ,edits)) (cons (neomacs-mcp-eglot-file uri) edits))
            (seq-partition (plist-get edit :changes) 2))))

(defun neomacs-mcp-server-edits-by-file (edit)
  "Return (FILE . TEXT-EDITS) for the files that the LSP workspace EDIT may change."
  (let ((stray-p (neomacs-mcp-project-stray-predicate)))
    (seq-remove (lambda (part) (funcall stray-p (car part)))
                (neomacs-mcp-server-edits--parts edit))))

(defun neomacs-mcp-server-edits-wholesale-p (part)
  "Return non-nil if an edit of PART, for one file, replaces it from the top."
  (seq-some (lambda (edit)
              (let ((range (plist-get edit :range)))
                (and (zerop (plist-get (plist-get range :start) :line))
                     (> (plist-get (plist-get range :end) :line) 0))))
            (cdr part)))

(defun neomacs-mcp-server-edits-refuse-unsaved (buffer)
  "Fail the call, because the server may have worked from BUFFER's file."
  (neomacs-mcp-fail "Nothing was changed: the server reads %s from the disk, and \
it has unsaved changes.  Save it first." (neomacs-mcp-buffer-label buffer)))

(defun neomacs-mcp-server-edits--visit (part)
  "Return the buffer for PART, unless its edits may be for other text."
  (let ((server (neomacs-mcp-lsp-server))
        (buffer (neomacs-mcp-visit (car part))))
    (when (and (buffer-modified-p buffer) (not (eq buffer (current-buffer)))
               (or (neomacs-mcp-server-edits-wholesale-p part)
                   (not (with-current-buffer buffer (neomacs-mcp-eglot-serves-p server)))))
      (neomacs-mcp-server-edits-refuse-unsaved buffer))
    buffer))

(defun neomacs-mcp-server-edits-apply (parts &optional plans)
  "Return the change that PARTS and PLANS make.
A part is a cons of a buffer or file and its LSP text edits; a plan is a
cons of a buffer and its hunks."
  (let ((move (neomacs-mcp-eglot-column-mover))
        (buffers (append (mapcar #'neomacs-mcp-server-edits--visit parts)
                         (mapcar (lambda (plan) (neomacs-mcp-visit (car plan))) plans))))
    (neomacs-mcp-with-change buffers
      (seq-mapn (lambda (buffer part)
                  (with-current-buffer buffer
                    (neomacs-mcp-buffer-check-writable)
                    (neomacs-mcp-hunk-apply
                     (if (memq part plans)
                         (cdr part)
                       (neomacs-mcp-server-edits--hunks (cdr part) move)))))
                buffers (append parts plans)))))

(defun neomacs-mcp-server-edits-open (parts then)
  "Open the files of PARTS in turns, and go on with the call by running THEN.
It gets non-nil if the server has counted in other text than they have now:
in text that has changed meanwhile, or in bytes such as a BOM."
  (let* ((server (neomacs-mcp-lsp-server))
         (texts (neomacs-mcp-lsp-sync server))
         (codings nil))
    (neomacs-mcp-code-each-file
     (lambda (file)
       (push (buffer-local-value 'buffer-file-coding-system (neomacs-mcp-visit file)) codings))
     (seq-remove #'neomacs-mcp-buffer-visiting (mapcar #'car parts))
     (neomacs-mcp-code-here
      (lambda ()
        (funcall then (or (seq-difference texts (neomacs-mcp-lsp-sync server))
                          (seq-difference codings
                                          '(utf-8-unix undecided-unix prefer-utf-8-unix)))))))))

(provide 'neomacs-mcp-server-edits)
;;; neomacs-mcp-server-edits.el ends here
