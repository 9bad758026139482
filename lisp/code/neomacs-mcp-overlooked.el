;;; neomacs-mcp-overlooked.el --- Text that a server overlooks  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A language server is given the text of every buffer, but may still read files
;; from the disk, or know only those that are open.  This finds the uses of a
;; symbol that it misses that way.
;; The functions that ask a server are for use inside `neomacs-mcp-lsp-call'.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-visit)
(require 'seq)
(require 'subr-x)

(defun neomacs-mcp-overlooked-unsaved (server)
  "Return the modified buffers of SERVER, other than the current one."
  (seq-filter #'buffer-modified-p
              (remq (current-buffer) (neomacs-mcp-lsp-server-buffers server))))

(defun neomacs-mcp-overlooked-candidates (symbol)
  "Return where SYMBOL, a string, is in this buffer's code."
  (neomacs-mcp-widened
    (seq-remove (lambda (start) (nth 8 (syntax-ppss start)))
                (neomacs-mcp-places-occurrences symbol))))

;;;; Uses that are overlooked

;; Some servers, such as python-lsp-server, read every file but the one that
;; they are asked about from the disk.

(defun neomacs-mcp-overlooked--uses (server symbol home listed)
  "Return all uses of SYMBOL in this buffer, if SERVER has not LISTED one.
They are those that it defines at HOME.  All three are lists of locations."
  (let* ((starts (neomacs-mcp-overlooked-candidates symbol))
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

(defun neomacs-mcp-overlooked-references (server locations)
  "Return LOCATIONS, SERVER's references to point, with those it overlooked."
  (when-let* ((symbol (thing-at-point 'symbol t))
              (buffers (seq-remove #'neomacs-mcp-privacy-private-buffer-p
                                   (neomacs-mcp-overlooked-unsaved server)))
              (home (car (neomacs-mcp-lsp-definitions (list (point))))))
    (dolist (buffer buffers)
      (let* ((names (list (buffer-file-name buffer)
                          (file-truename (buffer-file-name buffer))))
             (listed (seq-filter (lambda (location)
                                   (member (car location) names))
                                 locations)))
        (when-let* ((uses (with-current-buffer buffer
                            (neomacs-mcp-overlooked--uses server symbol home
                                                          listed))))
          (setq locations
                (append (seq-difference locations listed #'eq) uses))))))
  locations)

;;;; Definitions that are overlooked

;; Others, such as clangd, read a file from the disk when another includes it.

(defun neomacs-mcp-overlooked--only-p (buffer symbol)
  "Return non-nil if BUFFER has SYMBOL, and its local file does not."
  (with-current-buffer buffer
    (and (buffer-modified-p) (not (file-remote-p buffer-file-name))
         (neomacs-mcp-places-occurrences symbol)
         (let ((syntax (syntax-table)) (file buffer-file-name))
           (with-temp-buffer
             (set-syntax-table syntax)
             (ignore-error file-missing (insert-file-contents file))
             (not (neomacs-mcp-places-occurrences symbol)))))))

(defun neomacs-mcp-overlooked--adrift-p (buffer symbol found)
  "Return non-nil if BUFFER's SYMBOL is undefined, or from a buffer in FOUND."
  (with-current-buffer buffer
    (seq-some (lambda (locations)
                (or (not locations)
                    (seq-some (lambda (location)
                                (memq (neomacs-mcp-buffer-visiting
                                       (car location))
                                      found))
                              locations)))
              (neomacs-mcp-lsp-definitions
               (neomacs-mcp-overlooked-candidates symbol)))))

(defun neomacs-mcp-overlooked-doubt (server files)
  "Return why SERVER may have missed uses of what is at point, or nil.
FILES are those in which it has found that, as names or buffers."
  (when-let* ((symbol (thing-at-point 'symbol t))
              (served (neomacs-mcp-lsp-server-buffers server))
              (fresh (seq-filter (lambda (buffer)
                                   (neomacs-mcp-overlooked--only-p
                                    buffer symbol))
                                 served))
              (found (mapcar (lambda (file)
                               (if (bufferp file) file
                                 (neomacs-mcp-buffer-visiting file)))
                             files))
              (unsaved (seq-intersection fresh found))
              (missed (seq-find
                       (lambda (buffer)
                         (and (not (neomacs-mcp-privacy-private-buffer-p
                                    buffer))
                              (neomacs-mcp-overlooked--adrift-p
                               buffer symbol (remq nil found))))
                       (seq-difference served found))))
    (format "the server misses %s in %s, and may be reading %s from the disk.  \
Save first." symbol (neomacs-mcp-buffer-label missed)
(mapconcat #'neomacs-mcp-buffer-label unsaved ", "))))

;;;; Files that are not indexed

;; Without a compilation database, clangd knows only the files that are open.

(defconst neomacs-mcp-overlooked-sample 8
  "How many of the files that a server has left out are looked into at first.")

(defun neomacs-mcp-overlooked-local-p (home)
  "Return non-nil if the symbol at point is defined in a function here.
HOME has the locations of its definition."
  (when-let* (((length= home 1))
              ((eq (neomacs-mcp-buffer-visiting (caar home)) (current-buffer)))
              (symbol (neomacs-mcp-code-symbol-at-point))
              (position (save-excursion
                          (funcall (neomacs-mcp-lsp-text-locator nil)
                                   (cdar home))))
              ;; Top-level code needs no outline.
              ((save-excursion (or (> (car (syntax-ppss position)) 0)
                                   (> (current-indentation) 0))))
              (entries (neomacs-mcp-outline-from-server)))
    (seq-some (lambda (entry)
                (and (neomacs-mcp-outline-function-p entry)
                     (neomacs-mcp-outline-contains-p entry position)
                     (not (string-search
                           symbol (car (neomacs-mcp-outline-names entry))))))
              (and (listp entries) entries))))

(defun neomacs-mcp-overlooked-open (places then)
  "Open the files of PLACES in their server, and give THEN their buffers."
  (let ((buffers nil))
    (neomacs-mcp-code-each-file
     (lambda (place)
       (with-current-buffer (neomacs-mcp-visit (car place))
         (run-hooks 'neomacs-mcp-lsp-client-start-hook)
         (push (current-buffer) buffers)))
     places (neomacs-mcp-code-here (lambda () (funcall then buffers))))))

(defun neomacs-mcp-overlooked-unindexed-p (server locations)
  "Return non-nil if SERVER may have looked only at open files for LOCATIONS.
They are uses of the symbol at point."
  (let ((home (car (neomacs-mcp-lsp-definitions (list (point)))))
        (open (neomacs-mcp-lsp-server-buffers server)))
    (and home (thing-at-point 'symbol)
         (seq-every-p (lambda (file)
                        (or (assoc file home)
                            (memq (neomacs-mcp-buffer-visiting file) open)))
                      (delete-dups (mapcar #'car locations)))
         (not (neomacs-mcp-overlooked-local-p home)))))

(defun neomacs-mcp-overlooked-unknown (server places locations)
  "Return the PLACES in files that SERVER has not opened, and not in LOCATIONS."
  (let ((open (neomacs-mcp-lsp-server-buffers server)))
    (seq-remove (lambda (place)
                  (or (assoc (car place) locations)
                      (memq (neomacs-mcp-buffer-visiting (car place)) open)))
                places)))

(defun neomacs-mcp-overlooked-await-parsing (buffers)
  "Wait until the server has read the name at point in each of BUFFERS."
  (let ((symbol (neomacs-mcp-code-symbol-at-point)))
    (dolist (buffer (seq-filter #'buffer-live-p buffers))
      (with-current-buffer buffer
        (neomacs-mcp-lsp-definitions
         (seq-take (neomacs-mcp-overlooked-candidates symbol) 1))))))

(provide 'neomacs-mcp-overlooked)
;;; neomacs-mcp-overlooked.el ends here
