;;; neomacs-mcp-manual.el --- Read definitions and manuals  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The source of a definition and the nodes of Info manuals, read into
;; temporary buffers: no file is visited and no mode hook runs.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-secret)
(require 'seq)
(require 'subr-x)

(declare-function Info-find-file "info")
(declare-function info-initialize "info")
(declare-function info-insert-file-contents "info")

;;;; Source

(defun neomacs-mcp-manual-find-definition (symbol type)
  "Return (START . END) of the definition of SYMBOL in this buffer, or nil.
TYPE is as for `symbol-file'."
  (let ((name (regexp-quote
               (prin1-to-string (or (get symbol 'definition-name) symbol))))
        (case-fold-search nil)
        (parse-sexp-ignore-comments t))
    (with-syntax-table emacs-lisp-mode-syntax-table
      (seq-some
       (lambda (definer)
         (goto-char (point-min))
         (when (re-search-forward
                (concat "^[ \t]*(" definer "[ \t\n]+['(]?" name "\\_>") nil t)
           (cons (match-beginning 0)
                 (or (ignore-errors (scan-sexps (match-beginning 0) 1))
                     (point-max)))))
       (list
        (pcase type
          ('defun "\\(?:cl-\\)?def\\(?:un\\|macro\\|subst\\|generic\\|alias\\)")
          ('defvar "def\\(?:var\\|custom\\|const\\)[-a-z]*")
          (_ "defface"))
        "[-a-z/]*def[^ \t\n()]*")))))

(defun neomacs-mcp-manual--source-in (file symbol type)
  "Return the place and text of the definition of SYMBOL in FILE.
TYPE is as for `symbol-file'."
  (dlet ((jka-compr-verbose nil))
    (neomacs-mcp-with-text file
      (pcase (neomacs-mcp-manual-find-definition symbol type)
        (`(,start . ,end)
         (format "%s:%d\n%s" file (neomacs-mcp-line-at start)
                 (neomacs-mcp-privacy-quote start end)))
        (_ (format "%s defines it, but no form there names it: a macro may \
make it, or the source is not installed." file))))))

(defun neomacs-mcp-manual-source (symbol)
  "Return the source of SYMBOL as a function, a variable and a face."
  (string-join
   (delete-dups
    (mapcan
     (pcase-lambda (`(,type ,defined))
       (when defined
         (let ((file (neomacs-mcp-introspect-source-file symbol type))
               (definition (and (eq type 'defun)
                                (neomacs-mcp-introspect-unadvised symbol))))
           (list (cond ((and (eq type 'defvar)
                             (neomacs-mcp-secret-private-variable-p
                              symbol (car (neomacs-mcp-introspect-global-value
                                           symbol))))
                        (format "The variable is private: %s"
                                neomacs-mcp-redact-placeholder))
                       (file (neomacs-mcp-manual--source-in file symbol type))
                       ((and definition (not (subrp definition)))
                        (concat "No file defines the function.  It is:\n"
                                (neomacs-mcp-print definition 20000)))
                       (t (format "No Lisp file defines the %s: it is built \
in, or was made by hand."
                                  (pcase type ('defun
                                                  "function")
                                         ('defvar "variable") (_ "face")))))))))
     `((defun ,(fboundp symbol))
       (defvar ,(neomacs-mcp-introspect-variable-p symbol))
       (defface ,(facep symbol)))))
   "\n\n"))

;;;; Info

(defun neomacs-mcp-manual--insert (manual)
  "Insert all of MANUAL in the current buffer.  Return nil if there is none."
  (require 'info)
  (info-initialize)
  (when-let* ((file (Info-find-file manual t)))
    (dlet ((jka-compr-verbose nil))
      (info-insert-file-contents file)
      (when (search-forward "\^_\nIndirect:\n" nil t)
        (dolist (line (split-string
                       (buffer-substring (point) (1- (search-forward "\^_")))
                       "\n" t))
          (goto-char (point-max))
          (info-insert-file-contents
           (expand-file-name (car (split-string line ":"))
                             (file-name-directory file))))))
    t))

(defun neomacs-mcp-manual--node (node)
  "Return the text of NODE in the manual in the current buffer, or nil."
  (goto-char (point-min))
  (when (re-search-forward (concat "\^_\nFile: [^,\n]*, +Node: "
                                   (regexp-quote node) "[,\n]")
                           nil t)
    (let ((start (+ (match-beginning 0) 2)))
      (skip-chars-forward "^\^_")
      (string-replace "\0\b[index\0\b]" ""
                      (string-trim-right
                       (buffer-substring-no-properties start (point)))))))

(defun neomacs-mcp-manual--topic (manual topic)
  "Return the node of MANUAL for TOPIC, a node name or index entry, or nil."
  (with-temp-buffer
    (when (neomacs-mcp-manual--insert manual)
      (let ((case-fold-search t))
        (or (neomacs-mcp-manual--node topic)
            (and (re-search-forward (concat "\n\\* " (regexp-quote topic)
                                            ": +\\(.+\\)\\.[ \n]*(line ")
                                    nil t)
                 (neomacs-mcp-manual--node (match-string 1))))))))

(defun neomacs-mcp-manual-info-node (name)
  "Return the Info node NAME: \"(MANUAL)TOPIC\", or a topic of Emacs's manuals."
  (setq name (neomacs-mcp-print-shorten name 200))
  (pcase-let ((`(,manuals . ,topic)
               ;; A manual is never a path, so only installed ones are read.
               (if (string-match "\\`(\\([[:alnum:]][-+._[:alnum:]]*\\)) *"
                                 name)
                   (cons (list (match-string 1 name))
                         (substring name (match-end 0)))
                 (cons '("elisp" "emacs") name))))
    (or (seq-some (lambda (manual)
                    (neomacs-mcp-manual--topic
                     manual (if (equal topic "") "Top" topic)))
                  manuals)
        (if-let* ((installed (seq-filter (lambda (manual)
                                           (Info-find-file manual t))
                                         manuals)))
            (neomacs-mcp-fail
             "No node or index entry is called %s.  (%s)Top has the menu."
             name (car installed))
          (neomacs-mcp-fail "The manual %s is not installed.  Name another, as \
in (org)Top, or describe a function or variable." (car manuals))))))

(provide 'neomacs-mcp-manual)
;;; neomacs-mcp-manual.el ends here
