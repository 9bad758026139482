;;; neomacs-mcp-xref.el --- Outlines, definitions and references  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_symbols' and `neomacs_xref'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-ensure)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-trust)
(require 'neomacs-mcp-unsaved)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function xref-backend-apropos "xref")
(declare-function xref-backend-definitions "xref")
(declare-function xref-backend-identifier-at-point "xref")
(declare-function xref-backend-references "xref")
(declare-function xref-find-backend "xref")

(defun neomacs-mcp-xref--by-imenu ()
  "Return the note on definitions that no back end has found."
  (if (neomacs-mcp-eglot-server)
      "[From imenu: the language server does not answer this.]"
    "[From imenu: there is no language server here (M-x eglot starts one).]"))

(defun neomacs-mcp-xref--backend ()
  "Return the xref back end of the current buffer, or nil if it has no data."
  (require 'xref)
  (neomacs-mcp-lsp-server)
  (let ((backend (xref-find-backend)))
    (and (or (not (eq backend 'etags)) tags-file-name tags-table-list)
         backend)))

(defun neomacs-mcp-xref--withheld ()
  "Return a further line if no server was allowed in this buffer, or nil."
  (when-let* ((note (neomacs-mcp-trust-note)))
    (format "\n[%s]" note)))

(defun neomacs-mcp-xref--list (places what &optional note)
  "Return the lines for PLACES, which are WHAT, and then NOTE."
  (concat (if places
              (mapconcat
               (pcase-lambda (`(,label ,line ,column ,text))
                 (concat label (and line (format ":%d:%d" line column)) ": "
                         (string-trim (if (> (length text) 200)
                                          (concat (substring text 0 200) "…")
                                        text))))
               places "\n")
            (format "No %s found in %s." what
                    (or (neomacs-mcp-reach-project-root default-directory)
                        default-directory)))
          (and (seq-some (lambda (place) (equal (nth 3 place) "")) places)
               "\n[A place without text is outside the open projects.  To read it, open it with \
neomacs_buffer_manage.]")
          (and note "\n") note (neomacs-mcp-xref--withheld)))

(defun neomacs-mcp-xref--in-project (name text function)
  "Reply with FUNCTION, run in the buffer NAME once its server is up.
Without NAME, a question about TEXT goes to the agent's project."
  (let ((ask (lambda (name) (neomacs-mcp-ensure-with-server name (funcall function)))))
    (if (or name (not text))
        (funcall ask name)
      (neomacs-mcp-project-find-code text ask))))

;;;; Symbols

(defun neomacs-mcp-xref--kind (name)
  "Return the kind that a language server has given to NAME, or nil."
  (and name (get-text-property 0 'breadcrumb-kind name)))

(defun neomacs-mcp-xref--without-locals (outline)
  "Return OUTLINE without the variables of functions, which some servers list."
  (let ((functions (make-hash-table :test #'equal)))
    (pcase-dolist (`(,_ ,name) outline)
      (when (member (neomacs-mcp-xref--kind name) '("Function" "Method"))
        (puthash name t functions)))
    (seq-remove (pcase-lambda (`(,_ ,name ,parent))
                  (and (equal (neomacs-mcp-xref--kind name) "Variable")
                       (gethash parent functions)))
                outline)))

(defun neomacs-mcp-xref--outline-row (names line column)
  "Return the row for the imenu entry with NAMES, at LINE and COLUMN."
  (let ((kind (neomacs-mcp-xref--kind (car names)))
        (path (reverse names)))
    ;; Eglot groups the flat list of some servers by kind.
    (when (and (cdr path) (equal (car path) kind))
      (pop path))
    (format "%d:%d: %s%s" line column (string-join path " > ")
            (if kind (concat " (" kind ")") ""))))

(defun neomacs-mcp-xref--outline (outline)
  "Return the text for OUTLINE, which is the current buffer's."
  (when (eq outline 'unavailable)
    (neomacs-mcp-fail "%s gives no outline: it has no imenu support and no language \
server.  Start one with M-x eglot, or use neomacs_search.%s"
                      major-mode (or (neomacs-mcp-xref--withheld) "")))
  (setq outline (neomacs-mcp-xref--without-locals outline))
  (concat
   (string-join
    (cons (format "%s: %d symbols" (neomacs-mcp-buffer-label) (length outline))
          (neomacs-mcp-code-map-positions #'neomacs-mcp-xref--outline-row
                                          outline))
    "\n")
   (neomacs-mcp-xref--withheld)))

(defun neomacs-mcp-xref--project-symbols (query)
  "Reply with the symbols of the project that match QUERY."
  (let ((backend (neomacs-mcp-xref--backend)))
    ;; The back end for Emacs Lisp would search what is loaded instead.
    (if (pcase backend
          ((or 'nil 'elisp) nil)
          ('eglot (neomacs-mcp-lsp-capable-p :workspaceSymbolProvider))
          (_ t))
        (neomacs-mcp-lsp-call
         (lambda () (neomacs-mcp-places-of-xrefs (xref-backend-apropos backend query)))
         (lambda (places) (neomacs-mcp-xref--list places "symbols")))
      (neomacs-mcp-places-definitions
       query (lambda (name) (string-search (downcase query) (downcase name)))
       (lambda (places)
         (neomacs-mcp-xref--list places "symbols" (neomacs-mcp-xref--by-imenu)))))))

(neomacs-mcp-define-tool "neomacs_symbols" (read-only "List symbols")
  "Outline of a buffer or file; with query, matching definitions across its project."
  ((buffer string "Buffer name or path")
   (query string "Part of a name")
   (timeout number))
  (ignore timeout)
  (if (member query '(nil ""))
      (neomacs-mcp-ensure-with-server buffer
(neomacs-mcp-lsp-call #'neomacs-mcp-places-outline
       #'neomacs-mcp-xref--outline))
    (neomacs-mcp-xref--in-project
     buffer query (lambda () (neomacs-mcp-xref--project-symbols query)))))

;;;; Definitions and references

(defun neomacs-mcp-xref--imenu-definitions (symbol unplaced)
  "Reply with the definitions of SYMBOL that imenu finds, or else with UNPLACED."
  (let ((regexp (concat "\\`" (regexp-quote symbol) "\\(?:\\'\\|[ (]\\)")))
    (neomacs-mcp-places-definitions
     symbol (lambda (name) (let ((case-fold-search nil)) (string-match-p regexp name)))
     (lambda (places)
       (if (and unplaced (not places))
           (neomacs-mcp-xref--list unplaced "definitions")
         (neomacs-mcp-xref--list places "definitions"
                                 (neomacs-mcp-xref--by-imenu)))))))

(defun neomacs-mcp-xref--loaded-definitions (symbol places)
  "Reply with PLACES, where Emacs has loaded SYMBOL from, if it is still there."
  ;; For a definition that has left its file, xref gives the first line.
  (let ((moved-p (pcase-lambda (`(,_ ,line ,_ ,text))
                   (and (eql line 1) (not (string-search symbol text))))))
    (if (and places (not (seq-some moved-p places)))
        (neomacs-mcp-xref--list places "definitions")
      (neomacs-mcp-xref--imenu-definitions symbol (seq-remove moved-p places)))))

(defun neomacs-mcp-xref--ask (backend what identifier)
  "Return a cons of a note, or nil, and what BACKEND has as WHAT of IDENTIFIER."
  (let ((places (neomacs-mcp-places-of-xrefs
                 (if (eq what 'definitions)
                     (xref-backend-definitions backend identifier)
                   (xref-backend-references backend identifier)))))
    (if (not (and (eq what 'references) (eq backend 'eglot)))
        (cons nil places)
      (setq places (neomacs-mcp-unsaved-references places))
      (cons (when-let* ((doubt (neomacs-mcp-unsaved-doubt (delete-dups (mapcar #'car places)))))
              (format "[Incomplete: %s]" doubt))
            places))))

(defun neomacs-mcp-xref--find (what &optional symbol)
  "Reply with WHAT, `definitions' or `references', of SYMBOL or else of point."
  (let* ((backend (neomacs-mcp-xref--backend))
         (name (lambda () (or symbol (neomacs-mcp-code-symbol-at-point)))))
    (cond
     ((and (eq what 'references) (memq backend '(nil elisp etags)))
      (neomacs-mcp-places-references
       (funcall name)
       (lambda (places)
         (neomacs-mcp-xref--list places what "[No language server (M-x eglot starts one): \
a search of the project's text.]"))))
     ((not backend) (neomacs-mcp-xref--imenu-definitions (funcall name) nil))
     ((and symbol (not (memq backend '(elisp etags)))) ; Servers go by position.
      (neomacs-mcp-places-go-to-symbol symbol (lambda () (neomacs-mcp-xref--find what))))
     (t (neomacs-mcp-lsp-call
         (lambda ()
           (neomacs-mcp-xref--ask
            backend what (or symbol (xref-backend-identifier-at-point backend) (funcall name))))
         (pcase-lambda (`(,note . ,places))
           (if (eq backend 'elisp)
               (neomacs-mcp-xref--loaded-definitions (funcall name) places)
             (neomacs-mcp-xref--list places what note))))))))

(neomacs-mcp-define-tool "neomacs_xref" (read-only "Find definitions or uses")
  "Definitions or references of a symbol, or of what is at line and column, \
unsaved text included. Uses the buffer's language server if it has one."
  ((what (enum definitions references) :required t)
   (buffer string "Buffer name or path")
   (symbol string)
   (line integer :minimum 1)
   (column integer :minimum 1)
   (timeout number))
  (ignore timeout)
  (neomacs-mcp-xref--in-project
   buffer
   ;; A line is one of the user's buffer, and loaded Lisp is in no project.
   (unless (or line (and symbol (eq what 'definitions)
                         (derived-mode-p 'emacs-lisp-mode)
                         (when-let* ((known (intern-soft symbol)))
                           (or (fboundp known) (boundp known)))))
     symbol)
   (lambda ()
     (neomacs-mcp-code-go line column symbol)
     (neomacs-mcp-xref--find what (and (not line) symbol)))))

(provide 'neomacs-mcp-xref)
;;; neomacs-mcp-xref.el ends here
