;;; neomacs-mcp-outline.el --- The definitions in a buffer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Lists a buffer's definitions, and finds one by a name such as "K.f".  They
;; come from the language server, or else from tree-sitter, or else from imenu,
;; which tells where each starts; the major mode's motion then finds its end.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-extent)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'seq)
(require 'subr-x)

(defvar imenu-create-index-function)
(defvar imenu-extract-index-name-function)
(defvar org-complex-heading-regexp)
(defvar org-imenu-depth)
(declare-function org-link-display-format "ol")
(declare-function treesit-buffer-root-node "ext:treesit")
(declare-function treesit-defun-name "ext:treesit")
(declare-function treesit-induce-sparse-tree "ext:treesit")
(declare-function treesit-node-end "ext:treesit")
(declare-function treesit-node-start "ext:treesit")

(defconst neomacs-mcp-outline--kinds
  [nil "File" "Module" "Namespace" "Package" "Class" "Method" "Property" "Field"
       "Constructor" "Enum" "Interface" "Function" "Variable" "Constant"
       "String" "Number" "Boolean" "Array" "Object" "Key" "Null" "EnumMember"
       "Struct" "Event" "Operator" "TypeParameter"]
  "The name of each of LSP's kinds of symbol.")

(cl-defstruct (neomacs-mcp-outline
               (:constructor neomacs-mcp-outline--make
                             (names start &optional end kind (focus start)))
               (:copier nil))
  "One definition."
  (names nil :documentation "Its name, and then those of its parents.")
  start
  (end nil :documentation "Where it ends, or nil if that is not known.")
  (kind nil :documentation "What a server calls it, such as \"Class\".")
  (focus nil :documentation "Where its name is, or else its start."))

(defun neomacs-mcp-outline-function-p (entry)
  "Return non-nil if a server calls ENTRY a function of some kind."
  (member (neomacs-mcp-outline-kind entry)
          '("Function" "Method" "Constructor")))

(defun neomacs-mcp-outline-contains-p (entry position)
  "Return non-nil if ENTRY is known to contain POSITION."
  (when-let* ((end (neomacs-mcp-outline-end entry)))
    (<= (neomacs-mcp-outline-start entry) position (1- end))))

;;;; From a server

(defun neomacs-mcp-outline--of-symbols (symbols parents locate)
  "Return the entries for the LSP SYMBOLS and their children, below PARENTS.
LOCATE is from `neomacs-mcp-lsp-text-locator'."
  (seq-mapcat
   (lambda (symbol)
     (let* ((range (or (plist-get symbol :range)
                       (plist-get (plist-get symbol :location) :range)))
            (start (funcall locate (plist-get range :start)))
            (focus (plist-get (plist-get symbol :selectionRange) :start))
            (container (plist-get symbol :containerName))
            (names (cons (plist-get symbol :name)
                         (or parents (remove "" (ensure-list container))))))
       (cons (neomacs-mcp-outline--make
              names start (funcall locate (plist-get range :end))
              (ignore-errors (aref neomacs-mcp-outline--kinds
                                   (plist-get symbol :kind)))
              (if focus (funcall locate focus) start))
             (neomacs-mcp-outline--of-symbols (plist-get symbol :children)
                                              names locate))))
   symbols))

(defun neomacs-mcp-outline--nest (entries)
  "Return ENTRIES in the order of the text, without the variables of functions.
Some servers name only the nearest parent of each, so add the others."
  (let ((open nil))
    (seq-filter
     (lambda (entry)
       (while (and open (not (neomacs-mcp-outline-contains-p
                              (car open) (neomacs-mcp-outline-start entry))))
         (pop open))
       (let ((parent (car open)) (names (neomacs-mcp-outline-names entry)))
         (push entry open)
         (when (and parent (equal (cadr names)
                                  (car (neomacs-mcp-outline-names parent))))
           (setcdr names (neomacs-mcp-outline-names parent)))
         (not (and parent (neomacs-mcp-outline-function-p parent)
                   (member (neomacs-mcp-outline-kind entry)
                           '("Variable" "Constant"))))))
     (seq-sort-by #'neomacs-mcp-outline-start #'< entries))))

(defun neomacs-mcp-outline-from-server ()
  "Return the entries that a server has for this buffer, or `unavailable'.
This is for use inside `neomacs-mcp-lsp-call'."
  (if-let* ((server (neomacs-mcp-lsp-server-for "textDocument/documentSymbol")))
      (save-excursion
        (neomacs-mcp-outline--nest
         (neomacs-mcp-outline--of-symbols
          (neomacs-mcp-lsp-ask server "textDocument/documentSymbol"
                               (neomacs-mcp-lsp-params server))
          nil
          (neomacs-mcp-lsp-text-locator
           (neomacs-mcp-lsp-server-encoding server)))))
    'unavailable))

;;;; From the major mode

(defun neomacs-mcp-outline--of-tree (tree parents)
  "Return the entries for the sparse TREE of syntax nodes, below PARENTS."
  (let* ((node (car tree))
         (name (and node (treesit-defun-name node)))
         (names (if name (cons name parents) parents)))
    (nconc (and name (list (neomacs-mcp-outline--make
                            names (treesit-node-start node)
                            (treesit-node-end node))))
           (mapcan (lambda (child) (neomacs-mcp-outline--of-tree child names))
                   (cdr tree)))))

(defun neomacs-mcp-outline--from-tree-sitter ()
  "Return the entries that tree-sitter has for the current buffer, if any."
  (when-let* (((bound-and-true-p treesit-defun-name-function))
              (types (bound-and-true-p treesit-defun-type-regexp)))
    (neomacs-mcp-outline--of-tree
     (treesit-induce-sparse-tree (treesit-buffer-root-node)
                                 (or (car-safe types) types))
     nil)))

(defun neomacs-mcp-outline--of-index (index parents)
  "Return the entries for the imenu INDEX, below PARENTS."
  (mapcan
   (lambda (item)
     (when (stringp (car-safe item))
       (let* ((name (car item))
              ;; With these names, modes mark where the parent itself is.
              (names (if (string-match-p
                          "\\`\\(?:[ .]\\|\\*.* definition\\*\\)\\'" name)
                         parents
                       (cons name parents)))
              (target (if (consp (cdr item)) (cadr item) (cdr item)))
              (start (cond ((overlayp target) (overlay-start target))
                           ((number-or-marker-p target) (+ target 0)))))
         (nconc (and start names (list (neomacs-mcp-outline--make names start)))
                (and (listp target) (listp (cdr item))
                     (neomacs-mcp-outline--of-index (cdr item) names))))))
   index))

(defun neomacs-mcp-outline--of-org ()
  "Return the entries that Org's imenu function would, in a tenth of its time."
  (let ((case-fold-search nil) (open nil) (entries nil)
        (regexp (format "^\\*\\{1,%d\\} " org-imenu-depth)))
    (goto-char (point-min))
    (while (re-search-forward regexp nil t)
      (goto-char (match-beginning 0))
      (looking-at org-complex-heading-regexp)
      (let ((level (- (match-end 1) (point)))
            (name (string-remove-prefix
                   "COMMENT " (or (match-string-no-properties 4) ""))))
        (when (string-search "[[" name)
          (setq name (org-link-display-format name)))
        (while (and open (>= (caar open) level)) (pop open))
        (unless (equal name "")
          (push (cons level (cons name (cdar open))) open)
          (push (neomacs-mcp-outline--make (cdar open) (point)) entries)))
      (forward-line))
    (nreverse entries)))

(defun neomacs-mcp-outline--of-python ()
  "Return the entries for Python, with the names that its imenu function gives.
That one loses a definition under an \"if\", or gives it the wrong parent."
  (let ((case-fold-search nil) (open nil) (entries nil))
    (goto-char (point-min))
    (while (re-search-forward
            (rx bol (* (any " \t")) (group)
                (or (seq (group (or "class" (seq (? "async ") "def")))
                         (+ (any " \t")) (group (+ (any alnum "_"))))
                    (not (any " \t\n\f#"))))
            nil t)
      (let* ((line (match-beginning 0))
             (indent (- (match-end 1) line))
             (name (and (match-end 3)
                        (format "%s (%s)" (match-string-no-properties 3)
                                (match-string-no-properties 2)))))
        (when-let* (((or name (and open (<= indent (caar open)))))
                    (state (save-excursion (syntax-ppss line)))
                    ((not (nth 3 state)))
                    ((or name (not (or (nth 1 state)
                                       (eq (char-before (1- line)) ?\\))))))
          (while (and open (<= indent (caar open))) (pop open))
          (when name
            (push (cons indent (cons name (cdar open))) open)
            (push (neomacs-mcp-outline--make (cdar open) line) entries)))))
    (nreverse entries)))

(defun neomacs-mcp-outline--of-js-members (class)
  "Return the entries for the methods of CLASS, whose body opens before point."
  (let ((open (1- (point))) (entries nil))
    (while (progn
             (forward-comment (buffer-size))
             (when (looking-at
                    (rx (* (or "static" "async" "get" "set") (+ " "))
                        (? "*" (* " ")) (group (+ (any alnum "_$#"))) (* " ")
                        (or "(" (seq "=" (* nonl) "=>"))))
               (push (neomacs-mcp-outline--make
                      (list (match-string-no-properties 1) class) (point))
                     entries))
             ;; On to the next line that is directly in the body.
             (let ((state (syntax-ppss (neomacs-mcp-line-end (point)))))
               (and (not (eobp)) (memq open (nth 9 state))
                    (if-let* ((inner (or (cadr (memq open (nth 9 state)))
                                         (and (nth 3 state) (nth 8 state)))))
                        (ignore-error scan-error
                          (goto-char (scan-sexps inner 1)))
                      (zerop (forward-line)))))))
    (nreverse entries)))

(defun neomacs-mcp-outline--of-js ()
  "Return the entries that `js-mode' omits: classes and arrow functions."
  (let ((case-fold-search nil) (entries nil))
    (goto-char (point-min))
    (while (re-search-forward
            (rx-let ((name (group-n 1 (+ (any alnum "_$")))))
              (rx bol (or (seq (* (any " \t")) (* (or "export " "default "))
                               "class " name (* (not (any "{;")))
                               (group-n 2 "{"))
                          (seq (? "export ") (or "const " "let " "var ") name
                               " = " (? "async ")
                               (or (+ (any alnum "_$"))
                                   (seq "(" (* (not (any "();"))) ")"))
                               " =>"))))
            nil t)
      (let ((name (match-string-no-properties 1))
            (start (match-beginning 0))
            (class (match-end 2)))
        (unless (nth 8 (save-excursion (syntax-ppss start)))
          (push (list (neomacs-mcp-outline--make (list name) start)) entries)
          (when class
            (push (save-excursion (neomacs-mcp-outline--of-js-members name))
                  entries)))))
    (apply #'nconc (nreverse entries))))

(defun neomacs-mcp-outline--index ()
  "Return the entries that imenu has for the accessible text."
  (save-excursion
    (pcase imenu-create-index-function
      ('org-imenu-get-tree (neomacs-mcp-outline--of-org))
      ('python-imenu-create-index (neomacs-mcp-outline--of-python))
      (index
       ;; Past its time, imenu returns a part of the index as if it were all.
       (dlet ((imenu-use-markers nil)
              (imenu-max-index-time most-positive-fixnum))
         (nconc (neomacs-mcp-outline--of-index (funcall index) nil)
                (and (memq major-mode '(js-mode js-jsx-mode))
                     (neomacs-mcp-outline--of-js))))))))

;; Imenu takes up to a millisecond for each definition.  So code is indexed in
;; parts, between the user's keys.  The text itself decides where a part ends,
;; so what the user types meanwhile leaves the other parts as they were.

(defvar-local neomacs-mcp-outline--parts nil
  "During a call, a table from the text of a part to its start and entries.")

(defun neomacs-mcp-outline--divisible-p ()
  "Return non-nil if imenu is known to find the same definitions in parts."
  (and (derived-mode-p 'prog-mode)
       (memq imenu-create-index-function
             '(imenu-default-create-index-function
               python-imenu-create-index python-imenu-create-flat-index))))

(defun neomacs-mcp-outline--cut-p (start)
  "Return non-nil if the part at START ends at point, between two statements.
An index that is made by regexps is flat, so there these may be nested."
  (and (zerop (% (sxhash-equal (buffer-substring-no-properties
                                (max start (- (point) 20))
                                (min (point-max) (+ (point) 40))))
                 7))
       (or (and neomacs-mcp-outline--parts
                (gethash (buffer-substring-no-properties start (point))
                         neomacs-mcp-outline--parts))
           (if (and (eq imenu-create-index-function
                        'imenu-default-create-index-function)
                    (not imenu-extract-index-name-function))
               (not (nth 8 (syntax-ppss)))
             (and (looking-at-p "[[:alpha:]@]")
                  (not (syntax-ppss-toplevel-pos (syntax-ppss))))))))

(defun neomacs-mcp-outline--part-end (start)
  "Return where the part at START ends."
  (save-excursion
    (goto-char start)
    (while (and (re-search-forward "[\n}]\n\\|\n(?def" nil 'move)
                (save-excursion
                  (forward-line 0)
                  (not (neomacs-mcp-outline--cut-p start)))))
    (unless (eobp) (forward-line 0))
    (point)))

(defun neomacs-mcp-outline--part (start end)
  "Return new entries for the part from START to END."
  (pcase-let* ((text (buffer-substring-no-properties start end))
               (table (or neomacs-mcp-outline--parts (make-hash-table)))
               (`(,then . ,entries)
                (or (gethash text table)
                    (puthash text
                             (save-restriction
                               (narrow-to-region start end)
                               (cons start (neomacs-mcp-outline--index)))
                             table))))
    (mapcar (lambda (entry)
              (neomacs-mcp-outline--make
               (neomacs-mcp-outline-names entry)
               (+ (neomacs-mcp-outline-start entry) (- start then))))
            entries)))

(defun neomacs-mcp-outline-from-imenu ()
  "Return the entries that imenu has for the current buffer, or `unavailable'."
  (require 'imenu)
  (condition-case nil
      (sort (if (and neomacs-mcp-outline--parts (> (buffer-size) 0))
                (cl-loop for start = (point-min) then end
                         while (< start (point-max))
                         for end = (neomacs-mcp-outline--part-end start)
                         nconc (neomacs-mcp-outline--part start end))
              (neomacs-mcp-outline--index))
            (lambda (a b)
              (< (neomacs-mcp-outline-start a) (neomacs-mcp-outline-start b))))
    (imenu-unavailable 'unavailable)))

(defun neomacs-mcp-outline-next-part (text)
  "Move past a part of this buffer.  If it has TEXT, return imenu's entries."
  (require 'imenu)
  (let* ((start (point))
         (end (if (neomacs-mcp-outline--divisible-p)
                  (neomacs-mcp-outline--part-end start)
                (point-max))))
    (prog1 (and (let ((case-fold-search t)) (search-forward text end t))
                (ignore-error imenu-unavailable
                  (neomacs-mcp-outline--part start end)))
      (goto-char end))))

(defun neomacs-mcp-outline-prepare (then)
  "Go on with THEN at point, once imenu can answer without holding up a key."
  (require 'imenu)
  (if (or (< (buffer-size) 2000) (not (neomacs-mcp-outline--divisible-p))
          (neomacs-mcp-lsp-server-for "textDocument/documentSymbol"))
      (funcall then)
    (let ((buffer (current-buffer))
          (start (neomacs-mcp-code-marker (point-min)))
          (table (make-hash-table :test #'equal)))
      (setq neomacs-mcp-outline--parts table)
      (neomacs-mcp-at-end
       (lambda (_outcome)
         (when (eq table
                   (buffer-local-value 'neomacs-mcp-outline--parts buffer))
           (with-current-buffer buffer
             (kill-local-variable 'neomacs-mcp-outline--parts)))))
      (neomacs-mcp-slice-while
       (neomacs-mcp-code-here
        (lambda ()
          (let ((end (neomacs-mcp-outline--part-end (+ start 0))))
            (ignore-error imenu-unavailable
              (neomacs-mcp-outline--part (+ start 0) end)
              (< (set-marker start end) (point-max))))))
       (neomacs-mcp-code-here (lambda (_unfinished) (funcall then)))))))

;;;; Extents

(defun neomacs-mcp-outline--within-p (entry other)
  "Return non-nil if OTHER is ENTRY, or is defined in it.
Outside code, a deeper entry is: imenu lists a section's keys apart from it."
  (let ((names (neomacs-mcp-outline-names entry))
        (others (neomacs-mcp-outline-names other)))
    (or (eq entry other)
        (and (length> others (length names))
             (or (not (derived-mode-p 'prog-mode))
                 (equal (last others (length names)) names))))))

(defun neomacs-mcp-outline--extent (entry entries)
  "Return (START . END) for ENTRY, one of ENTRIES, or fail the call.
It starts with its line and its decorators, unless another is on that line."
  (let* ((start (neomacs-mcp-outline-start entry))
         (before 0)
         (after (point-max)))
    (dolist (other entries)
      (unless (neomacs-mcp-outline--within-p entry other)
        (let ((from (neomacs-mcp-outline-start other))
              (to (1- (or (neomacs-mcp-outline-end other) 0))))
          (cond ((< start from after)
                 (unless (neomacs-mcp-extent-below-p start from)
                   (setq after from)))
                ((< from start)
                 (setq before (max before from (if (< to start) to 0))))))))
    (pcase (if (neomacs-mcp-outline-end entry)
               (cons start (neomacs-mcp-outline-end entry))
             (neomacs-mcp-extent-measure start before after))
      (`(,from . ,to)
       (goto-char to)
       (skip-chars-backward " \t\n" from)
       (unless (derived-mode-p 'lisp-data-mode) (skip-chars-forward ";"))
       (let ((to (point)) (line (neomacs-mcp-line-start from)))
         (cons (if (< before line)
                   (neomacs-mcp-extent-with-decorators line)
                 from)
               to)))
      (_ (neomacs-mcp-fail "%s cannot tell where that definition ends.  It \
starts on line %d; use lines instead."
                           major-mode (neomacs-mcp-line-at start))))))

;;;; Names

(defun neomacs-mcp-outline--normalize (name)
  "Return NAME with dots between its parts, and no parameters or other markup."
  (pcase-dolist (`(,regexp . ,replacement)
                 '(("\\`impl\\(?:<.*?>\\)? \\(?:.* for \\)?" . "") ; Rust.
                   ("\\`(\\*?\\([^)]+\\))\\." . "\\1.")            ; Go.
                   ("\\(.\\) ?\\(?:(.*)\\|<.+>\\)\\'" . "\\1")
                   ("\\`\\(?:\\*+ \\|\\(?:\\. \\)+\\)" . "") ; Headings.
                   ("::\\| > \\|\\>#\\<" . ".")))
    (setq name (replace-regexp-in-string regexp replacement name t)))
  name)

(defun neomacs-mcp-outline-path (entry)
  "Return the full name of ENTRY, such as \"K.f\"."
  (mapconcat #'neomacs-mcp-outline--normalize
             (reverse (neomacs-mcp-outline-names entry)) "."))

(defun neomacs-mcp-outline--matches (name entries)
  "Return those of ENTRIES whose full name is NAME, or else ends in it."
  (let* ((wanted (neomacs-mcp-outline--normalize name))
         (tail (car (last (split-string wanted "\\."))))
         (ending (seq-filter
                  (lambda (entry)
                    (and (string-search tail
                                        (car (neomacs-mcp-outline-names entry)))
                         (string-suffix-p
                          (concat "." wanted)
                          (concat "." (neomacs-mcp-outline-path entry)))))
                  entries))
         (full (seq-filter (lambda (entry)
                             (equal (neomacs-mcp-outline-path entry) wanted))
                           ending)))
    (or (seq-filter (lambda (entry)
                      (equal (neomacs-mcp-outline-names entry) (list name)))
                    full)
        full ending)))

(defun neomacs-mcp-outline--find (name line)
  "Return (START . END) for the definition of NAME, at LINE if that is non-nil."
  (let* ((entries (neomacs-mcp-outline-from-server))
         (matches (and (listp entries)
                       (neomacs-mcp-outline--matches name entries))))
    (when (eq entries 'unavailable)
      (dolist (source '(neomacs-mcp-outline--from-tree-sitter
                        neomacs-mcp-outline-from-imenu))
        (unless matches
          (setq entries (funcall source)
                matches (and (listp entries)
                             (neomacs-mcp-outline--matches name entries))))))
    (cl-flet ((line-of (entry)
                (neomacs-mcp-line-at (neomacs-mcp-outline-focus entry))))
      (pcase (seq-filter (lambda (entry)
                           (and (not (neomacs-mcp-privacy-withheld-p
                                      (neomacs-mcp-outline-focus entry)))
                                (or (not line) (= (line-of entry) line))))
                         matches)
        (`(,entry) (neomacs-mcp-outline--extent entry entries))
        ('nil (neomacs-mcp-fail "%s has no definition of %s%s in its \
outline.  neomacs_symbols lists that; neomacs_search finds what it misses."
                                (neomacs-mcp-buffer-label)
                                (neomacs-mcp-print name 200)
                                (if line (format " on line %d" line) "")))
        (several
         (neomacs-mcp-fail
          "%s is ambiguous.  Pass a full name, or line as well: %s."
          (neomacs-mcp-print name 200)
          (mapconcat (lambda (entry)
                       (format "%s (line %d)" (neomacs-mcp-outline-path entry)
                               (line-of entry)))
                     (seq-take several 30) ", ")))))))

(defun neomacs-mcp-outline-with-definition (buffer name line then)
  "Find the definition of NAME, and resume the call with THEN on its bounds.
THEN runs in BUFFER, a buffer or its name or file, widened.  LINE, if not
nil, tells which of several is meant."
  (neomacs-mcp-lsp-with-server buffer
    (neomacs-mcp-outline-prepare
     (lambda ()
       (neomacs-mcp-lsp-call (lambda () (neomacs-mcp-outline--find name line))
                             (pcase-lambda (`(,start . ,end))
                               (funcall then start end)))))))

(provide 'neomacs-mcp-outline)
;;; neomacs-mcp-outline.el ends here
