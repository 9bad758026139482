;;; neomacs-mcp-unsaved.el --- Unsaved text that a server overlooks  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A language server is given the text of every buffer, but may still read files
;; from the disk.  This finds the uses of a symbol that it misses that way.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-privacy)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

;;;; Uses that are overlooked

;; Some servers, such as python-lsp-server, read every file but the one that
;; they are asked about from the disk.

(defun neomacs-mcp-unsaved-buffers ()
  "Return the other modified buffers of the current buffer's language server."
  (seq-filter #'buffer-modified-p
              (remq (current-buffer) (neomacs-mcp-lsp-buffers (neomacs-mcp-lsp-server)))))

(defun neomacs-mcp-unsaved-candidates (symbol)
  "Return where the string SYMBOL is in this buffer, outside strings and comments."
  (neomacs-mcp-widened
    (seq-remove (lambda (start) (nth 8 (syntax-ppss start)))
                (neomacs-mcp-places-occurrences symbol))))

(defun neomacs-mcp-unsaved--overlooked (buffer symbol places)
  "Return all uses in BUFFER of the SYMBOL at point, if PLACES lack one of them."
  (let* ((label (file-truename (buffer-file-name buffer)))
         (starts (with-current-buffer buffer (neomacs-mcp-unsaved-candidates symbol)))
         (candidates (with-current-buffer buffer (neomacs-mcp-places-at label starts)))
         (listed (seq-filter (lambda (place) (equal (car place) label)) places)))
    (when-let* (((seq-difference candidates listed))
                (home (car (neomacs-mcp-lsp-definitions (list (point)))))
                (uses (cl-loop for place in candidates
                               for found in (with-current-buffer buffer
                                              (neomacs-mcp-lsp-definitions starts))
                               when (or (member place listed) (equal found home))
                               collect place)))
      (and (seq-difference uses listed) uses))))

(defun neomacs-mcp-unsaved-references (places)
  "Return PLACES, a server's references to point, with those that it overlooked.
This is for use inside `neomacs-mcp-lsp-call'."
  (let ((symbol (thing-at-point 'symbol t)))
    (dolist (buffer (and symbol (neomacs-mcp-unsaved-buffers)) places)
      (when-let* (((not (neomacs-mcp-privacy-private-buffer-p buffer)))
                  (uses (neomacs-mcp-unsaved--overlooked buffer symbol places)))
        (setq places (nconc (seq-remove (lambda (place) (equal (car place) (caar uses))) places)
                            uses))))))

;;;; Definitions that are overlooked

;; Others, such as clangd, read a file from the disk when another includes it.

(defun neomacs-mcp-unsaved--only-p (buffer symbol)
  "Return non-nil if BUFFER has SYMBOL, and its local file does not."
  (with-current-buffer buffer
    (and (buffer-modified-p) (not (file-remote-p buffer-file-name))
         (neomacs-mcp-places-occurrences symbol)
         (let ((syntax (syntax-table)) (file buffer-file-name))
           (with-temp-buffer
             (set-syntax-table syntax)
             (ignore-error file-missing (insert-file-contents file))
             (not (neomacs-mcp-places-occurrences symbol)))))))

(defun neomacs-mcp-unsaved--adrift-p (buffer symbol found)
  "Return non-nil if in BUFFER a SYMBOL is undefined, or from a buffer in FOUND."
  (with-current-buffer buffer
    (seq-some (lambda (answer)
                (or (seq-empty-p answer)
                    (seq-some (lambda (file) (memq (neomacs-mcp-buffer-visiting file) found))
                              (neomacs-mcp-lsp-files answer))))
              (neomacs-mcp-lsp-definitions (neomacs-mcp-unsaved-candidates symbol)))))

(defun neomacs-mcp-unsaved-doubt (files)
  "Return why uses of what is at point may be missing in FILES, or nil.
They are those in which the server has found it, as names or buffers.
This is for use inside `neomacs-mcp-lsp-call'."
  (when-let* ((symbol (thing-at-point 'symbol t))
              (served (seq-remove #'neomacs-mcp-privacy-private-buffer-p
                                  (neomacs-mcp-lsp-buffers (neomacs-mcp-lsp-server))))
              (found (seq-intersection served (mapcar (lambda (file)
                                                        (if (bufferp file) file
                                                          (neomacs-mcp-buffer-visiting file)))
                                                      files)))
              (unsaved (seq-filter (lambda (buffer)
                                     (neomacs-mcp-unsaved--only-p buffer symbol))
                                   found))
              (missed (seq-find (lambda (buffer) (neomacs-mcp-unsaved--adrift-p buffer symbol found))
                                (seq-difference served found))))
    (format "the server misses %s in %s, and may be reading %s from the disk.  Save first."
            symbol (neomacs-mcp-buffer-label missed)
            (mapconcat #'neomacs-mcp-buffer-label unsaved ", "))))

(provide 'neomacs-mcp-unsaved)
;;; neomacs-mcp-unsaved.el ends here
