;;; neomacs-mcp-refactor.el --- Rename, move, format and fix code  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_refactor'.  Each action replies through a function REPORT,
;; which takes the change, a list of notes and optionally a function to go on
;; with the text.  It may defer the call.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-checkup)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-indent)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-edit)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-rename)
(require 'neomacs-mcp-save)
(require 'neomacs-mcp-tool)
(require 'seq)
(require 'subr-x)

(defun neomacs-mcp-refactor--range (server start end)
  "Return the LSP range from START to END for SERVER."
  (let ((encoding (neomacs-mcp-lsp-server-encoding server)))
    (list :start (neomacs-mcp-lsp-text-position start encoding)
          :end (neomacs-mcp-lsp-text-position end encoding))))

;;;; Moving

(defun neomacs-mcp-refactor--takes-p (server operation)
  "Return non-nil if SERVER wants to hear of the file OPERATION, a keyword."
  (plist-get (plist-get (neomacs-mcp-lsp-server-capability server :workspace)
                        :fileOperations)
             operation))

(defun neomacs-mcp-refactor--move (path report)
  "Move the current buffer's file to PATH, and reply through REPORT."
  (unless (and buffer-file-name (file-exists-p buffer-file-name))
    (neomacs-mcp-fail "%s has no file on disk.  Save it first." (buffer-name)))
  (let* ((from buffer-file-name)
         (to (neomacs-mcp-buffer-expand-name path))
         (to (if (or (directory-name-p to) (file-directory-p to))
                 (expand-file-name (file-name-nondirectory from) to)
               to))
         (step (list 'move from to))
         (servers (neomacs-mcp-lsp-servers))
         (server (seq-find (lambda (server)
                             (neomacs-mcp-refactor--takes-p server :willRename))
                           servers))
         (params
          `(:files [(:oldUri ,(neomacs-mcp-lsp-text-uri (file-truename from))
                             :newUri ,(neomacs-mcp-lsp-text-uri
                                       (file-truename to)))])))
    (neomacs-mcp-buffer-check-access to)
    (neomacs-mcp-lsp-edit-call
     (lambda ()
       (list (neomacs-mcp-lsp-edit-add-step
              (and server (neomacs-mcp-lsp-edit-read
                           server (neomacs-mcp-lsp-ask
                                   server "workspace/willRenameFiles" params)))
              step)))
     (pcase-lambda (`(,work))
       (let ((change (if servers
                         (neomacs-mcp-lsp-edit-apply
                          (or server (car servers)) work)
                       (neomacs-mcp-change-with-steps (list step) #'ignore))))
         (dolist (server servers)
           (when (neomacs-mcp-refactor--takes-p server :didRename)
             (neomacs-mcp-lsp-server-notify server
                                            "workspace/didRenameFiles" params)))
         (funcall report change
                  (unless server
                    '("[No language server updates imports here.  Search for \
the old name, and edit them.]"))))))))

;;;; Formatting

(defun neomacs-mcp-refactor--ask-format (server method start end)
  "Return SERVER's edits for METHOD, which formats START to END if non-nil."
  (neomacs-mcp-lsp-ask
   server method
   `(,@(neomacs-mcp-lsp-params server)
     :options (:tabSize ,(neomacs-mcp-lsp-client-indent-width
                          (neomacs-mcp-lsp-server-connection server))
                        :insertSpaces ,(if indent-tabs-mode :json-false t))
     ,@(and start
            (list :range (neomacs-mcp-refactor--range server start end))))))

(defun neomacs-mcp-refactor--format (start end report)
  "Format from START to END, or if nil the buffer.  Reply through REPORT."
  (let* ((method (if start
                     "textDocument/rangeFormatting"
                   "textDocument/formatting"))
         (server (neomacs-mcp-lsp-server-for method)))
    (cond
     (server
      (neomacs-mcp-lsp-call
       (lambda () (neomacs-mcp-refactor--ask-format server method start end))
       (lambda (edits)
         (funcall
          report
          (neomacs-mcp-lsp-edit-apply server `(((,(current-buffer) . ,edits))))
          (and (seq-empty-p edits)
               '("[The server has no edits: all is formatted, or it has \
no formatter.]"))))))
     ((neomacs-mcp-indent-safe-p end)
      (neomacs-mcp-indent
       (or start (point-min)) (or end (point-max))
       (lambda (change)
         (funcall report change
                  (list (format
                         "[No language server formats this: indented by %s.]"
                         major-mode))))))
     (t (neomacs-mcp-fail "No language server formats this, and %s cannot \
indent it safely.  Save, and run a formatter with neomacs_run." major-mode)))))

;;;; Code actions

(defun neomacs-mcp-refactor--actions (start end check)
  "Return (ACTION . SERVER) for each code action from START to END.
CHECK has the diagnostics that they may fix."
  (seq-mapcat
   (lambda (server)
     (when (neomacs-mcp-lsp-server-offers-p server "textDocument/codeAction")
       (let* ((locate (neomacs-mcp-lsp-text-locator
                       (neomacs-mcp-lsp-server-encoding server)))
              (here (lambda (diagnostic)
                      (let ((range (plist-get diagnostic :range)))
                        (and (<= (funcall locate (plist-get range :start)) end)
                             (>= (funcall locate (plist-get range :end))
                                 start)))))
              (found (seq-filter here (alist-get server
                                                 (neomacs-mcp-checkup-reports
                                                  check)))))
         (seq-mapcat
          (lambda (action)
            (and (not (plist-get action :disabled))
                 (list (cons action server))))
          (neomacs-mcp-lsp-ask
           server "textDocument/codeAction"
           `(,@(neomacs-mcp-lsp-params server)
             :range ,(neomacs-mcp-refactor--range server start end)
             :context (:diagnostics ,(vconcat found))))))))
   (neomacs-mcp-lsp-servers)))

(defun neomacs-mcp-refactor--titles (actions check)
  "Return the text that lists the code ACTIONS, which were found after CHECK."
  (string-join
   `(,(if actions
          "Code actions; pass one as value:"
        "The language server has no code actions there.")
     ,@(mapcar (lambda (action) (plist-get (car action) :title)) actions)
     ,@(mapcar (lambda (gap) (format "[Fixes may be missing.  %s]" gap))
               (neomacs-mcp-checkup-gaps check)))
   "\n"))

(defun neomacs-mcp-refactor--choose (actions title check)
  "Return the work, server and command of the one of ACTIONS with TITLE.
A part of its title will do.  CHECK is as for the list of them."
  (pcase-let* ((close (seq-filter (lambda (action)
                                    (string-search
                                     title (plist-get (car action) :title)))
                                  actions))
               (`(,action . ,server)
                (or (seq-find (lambda (action)
                                (equal (plist-get (car action) :title) title))
                              close)
                    (and (not (cdr close)) (car close))
                    (neomacs-mcp-fail
                     "%S names no single code action.  %s" title
                     (neomacs-mcp-refactor--titles actions check)))))
    (when (and (not (plist-get action :edit))
               (or (plist-get action :data) (not (plist-get action :command)))
               (eq (plist-get (neomacs-mcp-lsp-server-capability
                               server :codeActionProvider)
                              :resolveProvider)
                   t))
      (setq action (neomacs-mcp-lsp-ask server "codeAction/resolve" action)))
    (list (neomacs-mcp-lsp-edit-read server (plist-get action :edit)) server
          (if (stringp (plist-get action :command))
              action
            (plist-get action :command)))))

(defun neomacs-mcp-refactor--perform (report work server command)
  "Do the WORK of a code action of SERVER, and then its COMMAND if any.
Reply through REPORT."
  (let ((change (neomacs-mcp-lsp-edit-apply server work))
        (name (plist-get command :command))
        (offered (plist-get (neomacs-mcp-lsp-server-capability
                             server :executeCommandProvider)
                            :commands)))
    (if (and command (or (not change) (seq-contains-p offered name)))
        (neomacs-mcp-lsp-edit-execute
         server command
         (lambda (changes)
           (named-let next ((left (remq nil (cons change changes))) (texts nil))
             (if (and texts (not left))
                 (string-join (reverse texts) "\n")
               (funcall report (car left) nil
                        (lambda (text) (next (cdr left) (cons text texts))))))))
      (funcall report change
               (and command (list (format "[Not run: %s, which the server \
leaves to an editor.]" name)))))))

(defun neomacs-mcp-refactor--code-action (start end title report)
  "Reply with the code actions from START to END.
If TITLE is non-nil, apply that one instead, and reply through REPORT."
  (unless (neomacs-mcp-lsp-server-for "textDocument/codeAction")
    (neomacs-mcp-fail
     "No language server offers code actions in this buffer (%s)."
     neomacs-mcp-lsp-how-to-start))
  (neomacs-mcp-checkup-buffers
   (list (current-buffer))
   (neomacs-mcp-code-here
    (pcase-lambda (`(,check))
      (let ((actions (lambda ()
                       (neomacs-mcp-refactor--actions start end check))))
        (if (not title)
            (neomacs-mcp-lsp-call
             actions (lambda (found)
                       (neomacs-mcp-refactor--titles found check)))
          (neomacs-mcp-lsp-edit-call
           (lambda ()
             (neomacs-mcp-refactor--choose (funcall actions) title check))
           (lambda (choice)
             (apply #'neomacs-mcp-refactor--perform report choice)))))))))

;;;; Comments

(defun neomacs-mcp-refactor--todo (text)
  "Return the change that puts a comment with TEXT above the line at point."
  (forward-line 0)
  (unless comment-start
    (neomacs-mcp-fail "%s has no comments.  Use neomacs_edit." major-mode))
  (when (or (nth 8 (syntax-ppss)) (eq (char-before (1- (point))) ?\\))
    (neomacs-mcp-fail "That line starts inside a string, a comment or a \
continued line.  Choose another."))
  (neomacs-mcp-buffer-check-writable)
  (let ((start (point))
        (indent (buffer-substring-no-properties
                 (point) (save-excursion (skip-chars-forward " \t") (point))))
        (deactivate-mark nil))
    (neomacs-mcp-with-change (current-buffer)
      (dolist (line (split-string (concat "TODO: " text) "[\r\n]+" t))
        ;; In C, a final backslash would take the next line into the comment.
        (insert-before-markers indent line
                               (if (string-suffix-p "\\" line) "." "") "\n"))
      (comment-region start (point)))))

;;;; The tool

(defun neomacs-mcp-refactor--on-lines (action line last value report)
  "Do ACTION with VALUE from point, if LINE is non-nil, to the end of line LAST.
Reply through REPORT."
  (when (eq action 'format) (forward-line 0))
  (let ((start (and line (neomacs-mcp-code-marker)))
        (end (and line (neomacs-mcp-code-marker
                        (cadr (neomacs-mcp-line-range line nil last))))))
    (neomacs-mcp-lsp-ensure
     (lambda ()
       (if (eq action 'format)
           (neomacs-mcp-refactor--format start end report)
         (neomacs-mcp-refactor--code-action start end value report))))))

(neomacs-mcp-define-tool "neomacs_refactor" (destructive "Refactor")
  "Through the language server if there is one; whole or not at all. \
rename: symbol, or that at line/column, to value, across files. move: the file \
to the path value, with imports. format: the buffer, or line to end_line. \
code_action: lists those at line, or applies the one titled value. todo: \
comment value above line."
  ((action (enum rename move format code-action todo) :required t)
   (buffer string :required t)
   (symbol string)
   (line integer :minimum 1)
   (column integer :minimum 1)
   (end-line integer)
   (value string)
   (save boolean)
   (timeout number))
  (ignore timeout)
  (when (and (memq action '(rename move todo)) (member value '(nil "")))
    (neomacs-mcp-fail "Pass value: the new name, or the text of the comment."))
  (unless (or line (pcase action ('rename symbol) ('move t) ('format
                                                             (not end-line))))
    (neomacs-mcp-fail "Pass line%s."
                      (if (eq action 'rename) " and column, or symbol" "")))
  (let ((report (lambda (change &optional notes then)
                  (neomacs-mcp-save-and-reply
                   (and save change (neomacs-mcp-change-buffers change))
                   change notes then))))
    (neomacs-mcp-lsp-in buffer
      (pcase action
        ('rename (neomacs-mcp-places-go
                  line column symbol
                  (lambda (symbol) (neomacs-mcp-rename symbol value report))))
        ('move (neomacs-mcp-lsp-ensure
                (lambda () (neomacs-mcp-refactor--move value report))))
        (_ (neomacs-mcp-code-go line column symbol)
           (if (eq action 'todo)
               (funcall report (neomacs-mcp-refactor--todo value))
             ;; A column names one place.
             (neomacs-mcp-refactor--on-lines
              action line (or end-line (and (not column) line))
              value report)))))))

(provide 'neomacs-mcp-refactor)
;;; neomacs-mcp-refactor.el ends here
