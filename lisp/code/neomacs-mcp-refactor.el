;;; neomacs-mcp-refactor.el --- Rename, format and fix code  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_refactor'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-checkup)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-ensure)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-save)
(require 'neomacs-mcp-server-edits)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-unsaved)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(declare-function eglot-code-actions "ext:eglot")
(declare-function eglot-format "ext:eglot")
(declare-function eglot-rename "ext:eglot")
(declare-function jsonrpc-request "jsonrpc")

(defun neomacs-mcp-refactor--answer (function)
  "Return the server's answer to the request that Eglot's FUNCTION would make."
  (apply #'jsonrpc-request (neomacs-mcp-eglot-request-of function)))

;;;; Renaming

(defun neomacs-mcp-refactor--same-p (found home)
  "Return non-nil if the LSP definitions FOUND are those of HOME.
Fail if that cannot be told, since the server may have read a stale file."
  (or (equal found home)
      (when-let* ((uri (and (vectorp home) (> (length home) 0) (plist-get (aref home 0) :uri)))
                  ((seq-some (lambda (place) (equal (plist-get place :uri) uri)) found))
                  (buffer (neomacs-mcp-buffer-visiting (neomacs-mcp-eglot-file uri)))
                  ((buffer-modified-p buffer)))
        (neomacs-mcp-server-edits-refuse-unsaved buffer))))

(defun neomacs-mcp-refactor--plan-unsaved (buffer name)
  "Return the plan that renames to NAME, in BUFFER, the uses of what is at point."
  (let ((symbol (neomacs-mcp-code-symbol-at-point))
        (home (car (neomacs-mcp-lsp-definitions (list (point))))))
    (with-current-buffer buffer
      (let ((starts (neomacs-mcp-unsaved-candidates symbol)))
        (cons buffer
              (cl-loop for start in starts
                       for found in (neomacs-mcp-lsp-definitions starts)
                       when (and (> (length found) 0)
                                 (neomacs-mcp-refactor--same-p found home))
                       collect (list start symbol name)))))))

(defun neomacs-mcp-refactor--ask-rename (name)
  "Return a cons of the parts and plans that give the symbol at point NAME."
  (let* ((parts (neomacs-mcp-server-edits-by-file
                 (neomacs-mcp-refactor--answer (lambda () (eglot-rename name)))))
         ;; A whole file, made from the disk, would wipe out unsaved text.
         (unsaved (and (seq-some #'neomacs-mcp-server-edits-wholesale-p parts)
                       (neomacs-mcp-unsaved-buffers))))
    (cons (seq-remove (lambda (part) (and unsaved (memq (neomacs-mcp-buffer-visiting (car part))
                                                        unsaved)))
                      parts)
          (seq-filter #'cdr (mapcar (lambda (buffer)
                                      (neomacs-mcp-refactor--plan-unsaved buffer name))
                                    unsaved)))))

(defun neomacs-mcp-refactor--places (places)
  "Return the first few PLACES as text."
  (concat (mapconcat (pcase-lambda (`(,label ,line ,column))
                       (format "%s:%d:%d" (file-name-nondirectory label) line column))
                     (seq-take places 10) ", ")
          (and (nthcdr 10 places) ", …")))

(defun neomacs-mcp-refactor--leftovers (symbol buffers)
  "Return a list of the note on where SYMBOL still is in the changed BUFFERS."
  (when-let* ((places (mapcan (lambda (buffer)
                                (with-current-buffer buffer
                                  (neomacs-mcp-places-at (neomacs-mcp-buffer-label)
                                                         (neomacs-mcp-places-occurrences symbol))))
                              buffers)))
    (list (format "[%s is left in %d place(s) of these files, as another symbol or in a \
string or comment: %s.  To rename one, pass its line and column.]"
                  symbol (length places) (neomacs-mcp-refactor--places places)))))

(defun neomacs-mcp-refactor--report-rename (symbol change report)
  "Reply through REPORT with CHANGE, which has renamed SYMBOL, and what it left.
A name that has changed in one file only is taken for a local one."
  (let* ((buffers (and symbol change (neomacs-mcp-change-buffers change)))
         (changed (mapcar #'neomacs-mcp-buffer-label buffers))
         (notes (neomacs-mcp-refactor--leftovers symbol buffers)))
    (if (not (cdr buffers))
        (funcall report change notes)
      (neomacs-mcp-places-first-uses
       symbol (+ (length buffers) 11)
       (lambda (places)
         (when-let* ((others (seq-remove (lambda (place) (member (car place) changed)) places)))
           (push (format "[%s is also in files that the server left alone: %s.  If that is the \
same symbol, they are not indexed: undo, open them and rename again.]"
                         symbol (neomacs-mcp-refactor--places others))
                 notes))
         (funcall report change notes))))))

(defun neomacs-mcp-refactor--declaring-file ()
  "Return the file that declares the symbol at point, if it is not open."
  (when (neomacs-mcp-eglot-capable-p :declarationProvider)
    (pcase-let ((`(,server ,_ ,params) (neomacs-mcp-lsp-definition-request)))
      (seq-find (lambda (file) (and (file-exists-p file) (not (neomacs-mcp-buffer-visiting file))))
                (neomacs-mcp-lsp-files
                 (jsonrpc-request server :textDocument/declaration params))))))

(defun neomacs-mcp-refactor--open-declaration (then)
  "Go on with the call by running THEN, once the declaration of point is open.
Without an index, clangd would leave a header that is not open as it is."
  (let ((then (neomacs-mcp-code-here then)))
    (neomacs-mcp-lsp-call
     #'neomacs-mcp-refactor--declaring-file
     (lambda (file)
       (if (not file)
           (funcall then)
         (neomacs-mcp-code-in file
           ;; Any answer about it shows that the server has read it.
           (neomacs-mcp-lsp-call
            (lambda () (and (neomacs-mcp-lsp-server) (neomacs-mcp-lsp-definitions '(1))))
            (lambda (_) (funcall then)))))))))

(defun neomacs-mcp-refactor--rename-by-server (name report)
  "Give the symbol at point NAME, and reply with the function REPORT."
  (neomacs-mcp-lsp-call
   (lambda ()
     (let ((edits (neomacs-mcp-refactor--ask-rename name)))
       (when-let* ((doubt (neomacs-mcp-unsaved-doubt
                           (mapcar #'car (append (car edits) (cdr edits))))))
         (neomacs-mcp-fail "Nothing was changed: %s" doubt))
       edits))
   (pcase-lambda (`(,parts . ,plans))
     (unless parts
       (neomacs-mcp-fail "The language server finds nothing to rename there.  Pass the \
line and column of a symbol."))
     (neomacs-mcp-server-edits-open
      parts
      (lambda (stale)
        (if stale
            (neomacs-mcp-refactor--rename-by-server name report)
          (neomacs-mcp-refactor--report-rename
           (thing-at-point 'symbol t) (neomacs-mcp-server-edits-apply parts plans) report)))))))

(defun neomacs-mcp-refactor--plan-by-text (symbol syntax name label)
  "Return the plan that gives each SYMBOL of SYNTAX the NAME, in the text LABEL."
  (with-current-buffer (neomacs-mcp-visit label)
    (neomacs-mcp-buffer-check-writable)
    (cons (current-buffer)
          (mapcar (lambda (start) (list start symbol name))
                  (with-syntax-table syntax (neomacs-mcp-places-occurrences symbol))))))

(defun neomacs-mcp-refactor--rename-by-text (symbol name report)
  "Give each reference to SYMBOL the NAME, and reply with the function REPORT."
  (neomacs-mcp-code-check-symbol name)
  (neomacs-mcp-places-references
   symbol
   (lambda (places)
     (unless places
       (neomacs-mcp-fail "The project has no symbol %s.  Check its spelling." symbol))
     (let ((labels (delete-consecutive-dups (mapcar #'car places)))
           (plan (apply-partially #'neomacs-mcp-refactor--plan-by-text
                                  symbol (syntax-table) name)))
       (neomacs-mcp-code-each-file
        #'neomacs-mcp-visit labels
        (lambda ()
          (funcall report
                   (neomacs-mcp-change-apply-plans (mapcar plan labels))
                   '("[No language server: renamed the references that neomacs_xref finds by \
text, in comments, strings and other scopes too.  Check the diff.]"))))))))

(defun neomacs-mcp-refactor--rename (name symbol report)
  "Give NAME to SYMBOL, or else to that at point.  Reply through REPORT."
  (cond ((neomacs-mcp-lsp-capable-p :renameProvider)
         ;; Some servers take anything.  Which signs a name may have is left to them.
         (when (and (derived-mode-p 'prog-mode) (string-match-p "\\`[[:alnum:]_]*[ \t\n]" name))
           (neomacs-mcp-code-check-symbol name))
         (if symbol
             (neomacs-mcp-places-go-to-symbol
              symbol (lambda () (neomacs-mcp-refactor--rename name nil report)))
           (neomacs-mcp-refactor--open-declaration
            (lambda () (neomacs-mcp-refactor--rename-by-server name report)))))
        ((bound-and-true-p lsp-managed-mode)
         (neomacs-mcp-fail "lsp-mode manages this buffer.  Run lsp-rename with \
neomacs_command."))
        (t (neomacs-mcp-refactor--rename-by-text
            (or symbol (neomacs-mcp-code-symbol-at-point)) name report))))

;;;; Formatting

(defun neomacs-mcp-refactor--indentable-p ()
  "Return non-nil if the mode works out indentation from the code alone."
  (and (derived-mode-p 'prog-mode 'sgml-mode 'nxml-mode)
       ;; Where indentation has meaning, modes set this.  CC Mode has other reasons.
       (or (not electric-indent-inhibit) (bound-and-true-p c-buffer-is-cc-mode))
       ;; These know no language, and would take the tabs out of a makefile.
       (not (memq indent-line-function
                  '(indent-relative indent-relative-maybe indent-relative-first-indent-point
                                    indent-to-left-margin insert-tab)))))

(defun neomacs-mcp-refactor--format (start end report)
  "Format from START to END, or if nil the buffer.  Reply through REPORT."
  (cond ((neomacs-mcp-lsp-capable-p
          (if start :documentRangeFormattingProvider :documentFormattingProvider))
         (neomacs-mcp-lsp-call
          (lambda () (neomacs-mcp-refactor--answer (lambda () (eglot-format start end))))
          (lambda (edits)
            (funcall report (neomacs-mcp-server-edits-apply (list (cons (current-buffer) edits)))
                     (and (seq-empty-p edits)
                          '("[The server has no edits: all is formatted, or it has no formatter.]"))))))
        ((not (neomacs-mcp-refactor--indentable-p))
         (neomacs-mcp-fail "No language server formats this, and %s cannot indent it safely.  %s"
                           major-mode (if (neomacs-mcp-lsp-server)
                                          "Save, and run a formatter with neomacs_run."
                                        "Start one with M-x eglot.")))
        (t (neomacs-mcp-buffer-check-writable)
           (funcall report
                    (neomacs-mcp-with-change (current-buffer)
                      (let ((deactivate-mark nil))
                        (indent-region (or start (point-min)) (or end (point-max)))))
                    (list (format "[No language server formats this: indented by %s.]"
                                  major-mode))))))

;;;; Code actions

(defun neomacs-mcp-refactor--titles (actions)
  "Return the text that lists the code ACTIONS."
  (if actions
      (concat "Code actions; pass one as value:\n"
              (mapconcat (lambda (action) (plist-get action :title)) actions "\n"))
    "The language server has no code actions there."))

(defun neomacs-mcp-refactor--choose (actions title)
  "Return the one of ACTIONS that has TITLE, or that alone contains it."
  (let ((close (seq-filter (lambda (action) (string-search title (plist-get action :title)))
                           actions)))
    (or (seq-find (lambda (action) (equal (plist-get action :title) title)) close)
        (and (not (cdr close)) (car close))
        (neomacs-mcp-fail "%S names no single code action.  %s" title
                          (neomacs-mcp-refactor--titles actions)))))

(defun neomacs-mcp-refactor--outcome (action)
  "Return a cons of the notes on, and the workspace edits of the code ACTION."
  (let ((server (neomacs-mcp-lsp-server)))
    (unless (or (plist-get action :edit) (plist-get action :command))
      (setq action (jsonrpc-request server :codeAction/resolve action)))
    (let ((command (if (stringp (plist-get action :command)) action
                     (plist-get action :command))))
      (cond ((plist-get action :edit)
             (list (and command (list (format "[Its follow-up command %s was not run.]"
                                              (plist-get command :command))))
                   (plist-get action :edit)))
            (command
             (cons nil (jsonrpc-request
                        server :workspace/executeCommand
                        (list :command (plist-get command :command)
                              :arguments (or (plist-get command :arguments) [])))))))))

(defun neomacs-mcp-refactor--code-action (start end title report)
  "Reply with the code actions from START to END, or apply that with TITLE.
Then reply with the function REPORT."
  (unless (neomacs-mcp-lsp-capable-p :codeActionProvider)
    (neomacs-mcp-fail "No language server offers code actions in this buffer.  \
Start one with M-x eglot."))
  (neomacs-mcp-checkup-buffers            ; Fixes come from fresh diagnostics.
   (list (current-buffer))
   (neomacs-mcp-code-here
    (lambda (_checks)
      (if (not title)
          (neomacs-mcp-lsp-call (lambda () (eglot-code-actions start end))
                                #'neomacs-mcp-refactor--titles)
        (neomacs-mcp-lsp-call
         (lambda ()
           (neomacs-mcp-refactor--outcome
            (neomacs-mcp-refactor--choose (eglot-code-actions start end) title)))
         (pcase-lambda (`(,notes . ,edits))
           (funcall report
                    (neomacs-mcp-server-edits-apply (mapcan #'neomacs-mcp-server-edits-by-file edits))
                    notes))))))))

;;;; Comments

(defun neomacs-mcp-refactor--todo (text)
  "Return the change that puts a comment with TEXT above the line at point."
  (forward-line 0)
  (unless comment-start
    (neomacs-mcp-fail "%s has no comments.  Use neomacs_edit." major-mode))
  (when (or (nth 8 (syntax-ppss)) (eq (char-before (1- (point))) ?\\))
    (neomacs-mcp-fail "That line starts inside a string, a comment or a continued \
line.  Choose another."))
  (neomacs-mcp-buffer-check-writable)
  (let ((start (point))
        (indent (buffer-substring-no-properties
                 (point) (save-excursion (skip-chars-forward " \t") (point))))
        (deactivate-mark nil))
    (neomacs-mcp-with-change (current-buffer)
      (dolist (line (split-string (concat "TODO: " text) "[\r\n]+" t))
        ;; In C, a backslash at the end would take the next line into the comment.
        (insert-before-markers indent line (if (string-suffix-p "\\" line) "." "") "\n"))
      (comment-region start (point)))))

;;;; The tool

(neomacs-mcp-define-tool "neomacs_refactor" (destructive "Refactor")
  "Through the language server if there is one; whole or not at all. \
rename: symbol, or that at line/column, to value, across files. format: the \
buffer, or line to end_line. code_action: lists those at line, or applies the \
one titled value. todo: comment value above line."
  ((action (enum rename format code-action todo) :required t)
   (buffer string :required t)
   (symbol string)
   (line integer :minimum 1)
   (column integer :minimum 1)
   (end-line integer)
   (value string)
   (save boolean)
   (timeout number))
  (ignore timeout)
  (when (and (memq action '(rename todo)) (member value '(nil "")))
    (neomacs-mcp-fail "Pass value: the new name, or the text of the comment."))
  (unless (or line (pcase action ('rename symbol) ('format (not end-line))))
    (neomacs-mcp-fail "Pass line%s." (if (eq action 'rename) " and column, or symbol" "")))
  (neomacs-mcp-code-in buffer
    (neomacs-mcp-code-go line column symbol)
    (when (eq action 'format) (forward-line 0))
    (let* ((last (or end-line (and (not column) line))) ; A column names one place.
           (start (and line (neomacs-mcp-code-marker)))
           (end (and line (neomacs-mcp-code-marker (cadr (neomacs-mcp-line-range line nil last)))))
           (report (lambda (change &optional notes)
                     (neomacs-mcp-save-and-report
                      (and save change (neomacs-mcp-change-buffers change)) change notes))))
      (if (eq action 'todo)
          (funcall report (neomacs-mcp-refactor--todo value))
        (neomacs-mcp-ensure-server
         (lambda ()
           (pcase action
             ('rename (neomacs-mcp-refactor--rename value (and (not line) symbol) report))
             ('format (neomacs-mcp-refactor--format start end report))
             ('code-action (neomacs-mcp-refactor--code-action start end value report)))))))))

(provide 'neomacs-mcp-refactor)
;;; neomacs-mcp-refactor.el ends here
