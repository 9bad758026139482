;;; neomacs-mcp-inspect.el --- What Emacs knows about a place  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_inspect'.

;;; Code:

(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-extent)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-trust)
(require 'neomacs-mcp-wait)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function flymake-diagnostic-text "flymake")
(declare-function treesit-node-at "ext:treesit")
(declare-function treesit-node-end "ext:treesit")
(declare-function treesit-node-field-name "ext:treesit")
(declare-function treesit-node-parent "ext:treesit")
(declare-function treesit-node-start "ext:treesit")
(declare-function treesit-node-type "ext:treesit")

(defconst neomacs-mcp-inspect--eldoc-patience 1
  "Seconds to wait for ElDoc functions, which need not ever call back.")

(defun neomacs-mcp-inspect--range (start end)
  "Return the range from START to END, as text."
  (concat (neomacs-mcp-line-and-column start) "-"
          (neomacs-mcp-line-and-column end)))

;;;; Hover

(defun neomacs-mcp-inspect--server-hover ()
  "Return the strings of the language server's hover text at point.
Return none if that would quote a private file, which has the definition."
  (when-let* ((contents (plist-get (neomacs-mcp-lsp-ask-at "textDocument/hover")
                                   :contents))
              ((not (seq-some (lambda (location)
                                (neomacs-mcp-private-file-p (car location)))
                              (car (neomacs-mcp-lsp-definitions (list (point))))))))
    (remq nil (append (mapcar (lambda (part)
                                (if (stringp part) part (plist-get part :value)))
                              (if (vectorp contents) contents (list contents)))
                      (list (neomacs-mcp-lsp-caveat))))))

(defun neomacs-mcp-inspect--eldoc (then)
  "Go on with the call by giving THEN the strings that ElDoc has for point."
  (let ((docs nil) (awaited nil)
        (symbol (intern-soft (thing-at-point 'symbol t))))
    (run-hook-wrapped
     'eldoc-documentation-functions
     (lambda (function)
       (let ((take (lambda (doc &rest options)
                     (setq awaited (delq function awaited))
                     (when (stringp doc)
                       (push (if-let* ((thing (plist-get options :thing)))
                                 (format "%s: %s" thing doc)
                               doc)
                             docs)))))
         (unless (or (neomacs-mcp-lsp-client-function-p function)
                     ;; This one shows the value.
                     (and (eq function 'elisp-eldoc-var-docstring-with-value)
                          (boundp symbol)
                          (neomacs-mcp-secret-private-variable-p symbol (symbol-value symbol))))
           (push function awaited)
           (let ((value (save-excursion (funcall function take))))
             (when (or (not value) (stringp value))
               (funcall take value)))))
       nil))
    (let ((finish (lambda () (funcall then (reverse docs)))))
      (neomacs-mcp-wait-until (lambda () (not awaited)) finish
                              neomacs-mcp-inspect--eldoc-patience finish))))

;;;; Structure

(defun neomacs-mcp-inspect--bounds (name)
  "Return (START . END) of the definition around point, which is called NAME.
For a method, the defun at point is often its class."
  (let ((position (point))
        (outer (ignore-errors (bounds-of-thing-at-point 'defun)))
        (regexp (neomacs-mcp-code-symbol-regexp
                 (or (car (last (split-string name "\\.\\|::" t))) name)))
        (case-fold-search nil)
        (inner nil))
    (save-excursion
      (end-of-line)
      (while (and outer (not inner) (re-search-backward regexp (car outer) t))
        (let ((bounds (neomacs-mcp-extent-defun-at (point))))
          (when (and bounds (<= position (cdr bounds))
                     (= (neomacs-mcp-line-start (car bounds))
                        (neomacs-mcp-line-start (point))))
            (setq inner bounds)))))
    (or inner outer)))

(defun neomacs-mcp-inspect--definition ()
  "Return the name and range of the definition around point, or nil."
  (when-let* ((name (save-excursion (add-log-current-defun))))
    (pcase (neomacs-mcp-inspect--bounds name)
      (`(,start . ,end) (concat name " " (neomacs-mcp-inspect--range start end)))
      (_ name))))

(defun neomacs-mcp-inspect--nodes ()
  "Return the tree-sitter nodes around point, innermost first, or nil."
  (when (and (fboundp 'treesit-parser-list) (featurep 'treesit) (treesit-parser-list))
    (let ((node (treesit-node-at (point))) (rows nil))
      (while node
        (push (concat (when-let* ((field (treesit-node-field-name node))) (concat field ": "))
                      (treesit-node-type node) " "
                      (neomacs-mcp-inspect--range (treesit-node-start node)
                                                  (treesit-node-end node)))
              rows)
        (setq node (treesit-node-parent node)))
      (nreverse rows))))

(defun neomacs-mcp-inspect--brackets ()
  "Return the string or comment and the brackets around point, innermost first."
  (let ((state (syntax-ppss)))
    (append (when (nth 8 state)
              (list (format "%s from %s" (if (nth 3 state) "string" "comment")
                            (neomacs-mcp-line-and-column (nth 8 state)))))
            (mapcar (lambda (start)
                      (format "%c %s" (char-after start)
                              (if-let* ((end (ignore-errors (scan-lists start 1 0))))
                                  (neomacs-mcp-inspect--range start end)
                                (concat (neomacs-mcp-line-and-column start)
                                        " unclosed"))))
                    (reverse (nth 9 state))))))

;;;; Looks

(defun neomacs-mcp-inspect--value (value)
  "Return the VALUE of a property as short text, without the insides of objects."
  (cond ((symbolp value) (symbol-name value))
        ((functionp value) "#<function>")
        ((keymapp value) "#<keymap>")
        ((recordp value) (format "#<%s>" (type-of value)))
        (t (neomacs-mcp-print (if (stringp value) (substring-no-properties value) value) 120))))

(defun neomacs-mcp-inspect--properties (plist)
  "Return the properties in PLIST as text.  Those of Flymake stand for a finding."
  (if-let* ((diagnostic (plist-get plist 'flymake-diagnostic)))
      (concat "Flymake: " (neomacs-mcp-buffer-one-line (flymake-diagnostic-text diagnostic)))
    (mapconcat (pcase-lambda (`(,name ,value))
                 (format "%s=%s" name (neomacs-mcp-inspect--value value)))
               (seq-partition plist 2) " ")))

(defun neomacs-mcp-inspect--faces (overlays)
  "Return the faces that OVERLAYS and the text give the character at point."
  (when-let* ((faces (mapcan (lambda (property)
                               (cons (get-text-property (point) property)
                                     (mapcar (lambda (overlay) (overlay-get overlay property))
                                             overlays)))
                             '(face font-lock-face)))
              (faces (delete-dups (delq nil faces))))
    (mapconcat (lambda (face) (neomacs-mcp-print face 200)) faces ", ")))

(defun neomacs-mcp-inspect--approach (then)
  "Go on with THEN at point, once its line can be fontified at little cost.
CC Mode parses all the text before a line, and remembers its state.  So
lines on the way are fontified first, between the user's keys."
  (let ((position (point-min)))
    (neomacs-mcp-slice-while
     (neomacs-mcp-code-here
      (lambda ()
        (when (and (bound-and-true-p c-buffer-is-cc-mode)
                   (< (setq position (+ position 10000)) (point)))
          (font-lock-ensure position (1+ position))
          t)))
     (neomacs-mcp-code-here (lambda (_unfinished) (funcall then)))
     1)))

(defun neomacs-mcp-inspect--sections ()
  "Return what Emacs itself knows about point, as an alist of title and text."
  (font-lock-ensure (neomacs-mcp-line-start (point)) (neomacs-mcp-line-end (point)))
  (let ((overlays (overlays-at (point) t)))
    `(("definition" . ,(neomacs-mcp-inspect--definition))
      ,(if-let* ((nodes (neomacs-mcp-inspect--nodes)))
           (cons "syntax nodes" (string-join nodes " < "))
         (cons "syntax (no tree-sitter parser)"
               (string-join (or (neomacs-mcp-inspect--brackets) '("top level")) " < ")))
      ("faces" . ,(neomacs-mcp-inspect--faces overlays))
      ,@(mapcar (lambda (overlay)
                  (cons (concat "overlay " (neomacs-mcp-inspect--range
                                            (overlay-start overlay) (overlay-end overlay)))
                        (neomacs-mcp-inspect--properties (overlay-properties overlay))))
                overlays)
      ("text properties" . ,(neomacs-mcp-inspect--properties
                             (text-properties-at (point)))))))

(defun neomacs-mcp-inspect--report (hover)
  "Reply with all about point, where the language server has the strings HOVER."
  (let ((head (format "%s:%s in %s"
                      (neomacs-mcp-path-short (neomacs-mcp-buffer-label))
                      (neomacs-mcp-line-and-column (point)) major-mode))
        (sections (save-excursion (neomacs-mcp-inspect--sections)))
        (none (if (neomacs-mcp-lsp-servers) "none"
                (format "none from ElDoc, and no language server (%s)"
                        neomacs-mcp-lsp-how-to-start)))
        (note (neomacs-mcp-trust-note)))
    (setq hover (mapcar (lambda (text) (neomacs-mcp-privacy-from text (current-buffer)))
                        hover))
    (neomacs-mcp-inspect--eldoc
     (lambda (docs)
       (let ((text (string-trim (string-join (append hover docs)
                                             "\n"))))
         (concat head
                 (mapconcat (pcase-lambda (`(,title . ,body))
                              (unless (member body '(nil ""))
                                (format "\n%s: %s" title body)))
                            `(("hover" . ,(if (equal text "") none text))
                              ,@sections ("note" . ,note))
                            "")))))))

(neomacs-mcp-define-tool "neomacs_inspect" (read-only "Inspect a place")
  "What Emacs knows about a place (default: point): hover text, enclosing \
definition, syntax nodes, faces, overlays and text properties."
  ((buffer string "Buffer name or path")
   (line integer :minimum 1)
   (column integer :minimum 1)
   (timeout number))
  (ignore timeout)
  (neomacs-mcp-code-in buffer           ; A clone has overlays of its own.
    (neomacs-mcp-lsp-ensure
     (lambda ()
       (neomacs-mcp-code-go line column)
       (neomacs-mcp-inspect--approach
        (lambda ()
          (neomacs-mcp-lsp-call #'neomacs-mcp-inspect--server-hover
                                #'neomacs-mcp-inspect--report)))))))

(provide 'neomacs-mcp-inspect)
;;; neomacs-mcp-inspect.el ends here
