;;; neomacs-mcp-unsaved.el --- Unsaved text that a server overlooks  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A language server is given the text of every buffer, but may still read files
;; from the disk.  This finds the uses of a symbol that it misses that way.
;; The functions that ask a server are for use inside `neomacs-mcp-lsp-call'.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-privacy)
(require 'seq)
(require 'subr-x)

(defun neomacs-mcp-unsaved-buffers (server)
  "Return the modified buffers of SERVER, other than the current one."
  (seq-filter #'buffer-modified-p
              (remq (current-buffer) (neomacs-mcp-lsp-server-buffers server))))

(defun neomacs-mcp-unsaved-candidates (symbol)
  "Return where SYMBOL, a string, is in this buffer's code."
  (neomacs-mcp-widened
    (seq-remove (lambda (start) (nth 8 (syntax-ppss start)))
                (neomacs-mcp-places-occurrences symbol))))

;;;; Uses that are overlooked

;; Some servers, such as python-lsp-server, read every file but the one that
;; they are asked about from the disk.

(defun neomacs-mcp-unsaved--overlooked (server symbol home listed)
  "Return all uses of SYMBOL in this buffer, if SERVER has not LISTED one.
They are those that it defines at HOME.  All three are lists of locations."
  (let* ((starts (neomacs-mcp-unsaved-candidates symbol))
         (encoding (neomacs-mcp-lsp-server-encoding server))
         (file (if listed (caar listed) buffer-file-name))
         (candidates (mapcar (lambda (start)
                               (cons file (neomacs-mcp-lsp-text-position
                                           start encoding)))
                             starts)))
    (when-let* (((seq-difference candidates listed))
                (uses (cl-loop for candidate in candidates
                               for found in (neomacs-mcp-lsp-definitions starts)
                               when (or (member candidate listed)
                                        (equal found home))
                               collect candidate)))
      (and (seq-difference uses listed) uses))))

(defun neomacs-mcp-unsaved-references (server locations)
  "Return LOCATIONS, SERVER's references to point, with those it overlooked."
  (when-let* ((symbol (thing-at-point 'symbol t))
              (buffers (seq-remove #'neomacs-mcp-privacy-private-buffer-p
                                   (neomacs-mcp-unsaved-buffers server)))
              (home (car (neomacs-mcp-lsp-definitions (list (point))))))
    (dolist (buffer buffers)
      (let* ((names (list (buffer-file-name buffer)
                          (file-truename (buffer-file-name buffer))))
             (listed (seq-filter (lambda (location) (member (car location) names))
                                 locations)))
        (when-let* ((uses (with-current-buffer buffer
                            (neomacs-mcp-unsaved--overlooked server symbol home
                                                             listed))))
          (setq locations (append (seq-difference locations listed #'eq) uses))))))
  locations)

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
    (seq-some (lambda (locations)
                (or (not locations)
                    (seq-some (lambda (location)
                                (memq (neomacs-mcp-buffer-visiting (car location))
                                      found))
                              locations)))
              (neomacs-mcp-lsp-definitions
               (neomacs-mcp-unsaved-candidates symbol)))))

(defun neomacs-mcp-unsaved-doubt (server files)
  "Return why SERVER may have missed uses of what is at point, or nil.
FILES are those in which it has found that, as names or buffers."
  (when-let* ((symbol (thing-at-point 'symbol t))
              (served (neomacs-mcp-lsp-server-buffers server))
              (fresh (seq-filter (lambda (buffer)
                                   (neomacs-mcp-unsaved--only-p buffer symbol))
                                 served))
              (found (mapcar (lambda (file)
                               (if (bufferp file) file
                                 (neomacs-mcp-buffer-visiting file)))
                             files))
              (unsaved (seq-intersection fresh found))
              (missed (seq-find (lambda (buffer)
                                  (and (not (neomacs-mcp-privacy-private-buffer-p buffer))
                                       (neomacs-mcp-unsaved--adrift-p
                                        buffer symbol (remq nil found))))
                                (seq-difference served found))))
    (format "the server misses %s in %s, and may be reading %s from the disk.  \
Save first." symbol (neomacs-mcp-buffer-label missed)
            (mapconcat #'neomacs-mcp-buffer-label unsaved ", "))))

(provide 'neomacs-mcp-unsaved)
;;; neomacs-mcp-unsaved.el ends here
