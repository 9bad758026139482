;;; neomacs-mcp-xref.el --- Outlines, definitions and references  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_symbols' and `neomacs_xref'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-trust)
(require 'neomacs-mcp-overlooked)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function neomacs-mcp-grep-files "neomacs-mcp-grep")
(declare-function xref-backend-apropos "xref")
(declare-function xref-backend-definitions "xref")
(declare-function xref-backend-identifier-at-point "xref")
(declare-function xref-backend-references "xref")

(defconst neomacs-mcp-xref--methods
  '((definitions . "textDocument/definition")
    (references . "textDocument/references")
    (implementations . "textDocument/implementation")
    (callers . "textDocument/prepareCallHierarchy")
    (type . "textDocument/typeDefinition"))
  "Alist of what `neomacs_xref' finds, and the LSP request for that.")

(defconst neomacs-mcp-xref--max-places 5000
  "The most places in an answer.  Sending more would hold up the user's keys.")

(defun neomacs-mcp-xref--no-server ()
  "Return the phrase for why no language server has answered."
  (if (neomacs-mcp-lsp-servers)
      "the language server does not answer this"
    (format "there is no language server here (%s)" neomacs-mcp-lsp-how-to-start)))

(defun neomacs-mcp-xref--by-imenu ()
  "Return the note on definitions that no back end has found."
  (format "[From imenu: %s.]" (neomacs-mcp-xref--no-server)))

(defun neomacs-mcp-xref--backend ()
  "Return this buffer's xref back end, if it has data and is no LSP client."
  (require 'xref)
  (let ((backend (run-hook-wrapped
                  'xref-backend-functions
                  (lambda (function)
                    (unless (neomacs-mcp-lsp-client-function-p function)
                      (funcall function))))))
    (and (or (not (eq backend 'etags)) tags-file-name tags-table-list)
         backend)))

(defun neomacs-mcp-xref--withheld ()
  "Return a further line if no server was allowed in this buffer, or nil."
  (when-let* ((note (neomacs-mcp-trust-note)))
    (format "\n[%s]" note)))

(defun neomacs-mcp-xref--row (place)
  "Return the line for PLACE."
  (pcase-let ((`(,label ,line ,column ,text ,caller) place))
    (concat (neomacs-mcp-path-short label)
            (and line (format ":%d:%d" line column)) ": "
            (and caller (format "in %s: " caller))
            (string-trim (if (> (length text) 200)
                             (concat (substring text 0 200) "…")
                           text)))))

(defun neomacs-mcp-xref--list (places what &optional note left)
  "Answer with the lines for PLACES, which are WHAT, and then NOTE.
LEFT is the number of files that there was no time to search, or nil."
  (let ((rows nil)
        (room neomacs-mcp-xref--max-places)
        (total (length places))
        (ending
         (concat
          (unless places
            (format "No %s found in %s." what
                    (or (neomacs-mcp-reach-project-root default-directory)
                        default-directory)))
          (and (seq-some (lambda (place) (equal (nth 3 place) ""))
                         (seq-take places neomacs-mcp-xref--max-places))
               "\n[A place without text is outside the open projects.  To read \
it, open it with neomacs_buffer_manage.]")
          (and note "\n") note (neomacs-mcp-xref--withheld))))
    (neomacs-mcp-slice-while
     (neomacs-mcp-code-here
      (lambda ()
        ;; One run of properties is copied much faster than two for each row.
        (push (neomacs-mcp-redact-exempt
               (substring-no-properties
                (neomacs-mcp-redact
                 (concat (and rows "\n")
                         (mapconcat #'neomacs-mcp-xref--row (seq-take places 50)
                                    "\n")))))
              rows)
        (and (setq places (nthcdr 50 places)) (> (setq room (- room 50)) 0))))
     (lambda (_unfinished)
       ;; These notes come first, to be on the first page.
       (concat (and left (format "[Incomplete: time ran out with %s to search.  \
Pass a longer timeout.]\n" (neomacs-mcp-print-count left "more file")))
               (and places (format "[Cut: these are %d of %d places.  \
neomacs_search can look in fewer files.]\n" (- total (length places)) total))
               (apply #'concat (nreverse rows))
               ending)))))

(defun neomacs-mcp-xref--code-file-p (file)
  "Return non-nil if the name of FILE calls for a programming mode."
  (let ((mode (assoc-default file auto-mode-alist #'string-match-p)))
    (when (and (symbolp mode) (fboundp mode))
      (autoload-do-load (symbol-function mode) mode)
      (provided-mode-derived-p mode 'prog-mode))))

(defun neomacs-mcp-xref--find-code (text then)
  "Go on with a call that asks the default project about TEXT, by running THEN.
THEN gets a buffer or file of that project, whose language and server are
to answer.  That is the user's buffer if it is in the project, or if the
agent has none."
  (let* ((root (neomacs-mcp-project-default))
         (user (neomacs-mcp-buffer-subject))
         (buffers (and root (mapcar #'cdr (neomacs-mcp-project-buffers root)))))
    (if-let* ((buffer (if (or (not root) (memq user buffers))
                          user
                        (seq-find
                         (lambda (buffer)
                           (and (with-current-buffer buffer
                                  (derived-mode-p 'prog-mode))
                                (not (neomacs-mcp-privacy-private-buffer-p buffer))))
                         buffers))))
        (funcall then buffer)
      (require 'neomacs-mcp-grep)
      (neomacs-mcp-grep-files
       root (regexp-quote (seq-take text 200)) t
       (lambda (names _errors)
         (funcall then
                  (or (seq-some
                       (lambda (name)
                         (let ((file (expand-file-name name root)))
                           (and (neomacs-mcp-xref--code-file-p file)
                                (not (neomacs-mcp-private-file-p file))
                                file)))
                       (sort names #'string<))
                      (neomacs-mcp-fail "No code in %s has %s.  To ask about \
another project, pass one of its files as buffer." root
                                        (neomacs-mcp-print-shorten text 200)))))))))

(defun neomacs-mcp-xref--in-project (name text function)
  "Reply with FUNCTION, run in the buffer NAME.
Without NAME, a question about TEXT goes to the agent's project."
  (let ((ask (lambda (name) (neomacs-mcp-lsp-in name (funcall function)))))
    (if (or name (not text))
        (funcall ask name)
      (neomacs-mcp-xref--find-code text ask))))

(defun neomacs-mcp-xref--believe (answer)
  "Return ANSWER, a note and locations, if it is about the present text.
Its note gives way to one on a server that was not ready."
  (dolist (file (delete-dups (mapcar #'car (cdr answer))))
    (neomacs-mcp-lsp-rely-on (get-file-buffer file)))
  (cons (or (neomacs-mcp-lsp-caveat) (car answer)) (cdr answer)))

(defun neomacs-mcp-xref--reply (server what answer)
  "Reply with the ANSWER of SERVER: a note or nil, and the locations of WHAT."
  (neomacs-mcp-places-of-locations
   server (cdr answer)
   (lambda (places) (neomacs-mcp-xref--list places what (car answer)))))

;;;; Symbols

(defun neomacs-mcp-xref--outline-row (entry line column)
  "Return the row for the outline's ENTRY, at LINE and COLUMN."
  (format "%d:%d: %s%s" line column
          (string-join (reverse (neomacs-mcp-outline-names entry)) " > ")
          (if-let* ((kind (neomacs-mcp-outline-kind entry))) (format " (%s)" kind) "")))

(defun neomacs-mcp-xref--outline (entries)
  "Return the text for a server's ENTRIES, or for imenu's if `unavailable'."
  (when (eq entries 'unavailable)
    (setq entries (neomacs-mcp-outline-from-imenu)))
  (when (eq entries 'unavailable)
    (neomacs-mcp-fail "%s gives no outline: it has no imenu support, and %s.  Use \
neomacs_search.%s" major-mode (neomacs-mcp-xref--no-server)
                      (or (neomacs-mcp-xref--withheld) "")))
  (concat
   (format "%s: %s" (neomacs-mcp-path-short (neomacs-mcp-buffer-label))
           (neomacs-mcp-print-count (length entries) "symbol"))
   (and entries "\n")
   (neomacs-mcp-privacy-from
    (string-join (neomacs-mcp-code-map-positions
                  #'neomacs-mcp-xref--outline-row
                  (mapcar (lambda (entry) (cons (neomacs-mcp-outline-focus entry) entry))
                          entries))
                 "\n")
    (current-buffer))
   (neomacs-mcp-xref--withheld)))

(defun neomacs-mcp-xref--project-symbols (query)
  "Reply with the symbols of the project that match QUERY."
  (let ((server (neomacs-mcp-lsp-server-for "workspace/symbol"))
        (backend (neomacs-mcp-xref--backend)))
    (cond (server
           (neomacs-mcp-lsp-call
            (lambda ()
              (neomacs-mcp-xref--believe
               (cons nil (neomacs-mcp-lsp-text-locations
                          (mapcar (lambda (symbol) (plist-get symbol :location))
                                  (neomacs-mcp-lsp-ask server "workspace/symbol"
                                                       (list :query query)))))))
            (apply-partially #'neomacs-mcp-xref--reply server "symbols")))
          ;; The back end for Emacs Lisp would search what is loaded instead.
          ((not (memq backend '(nil elisp)))
           (neomacs-mcp-xref--list
            (neomacs-mcp-places-of-xrefs (xref-backend-apropos backend query))
            "symbols"))
          (t (neomacs-mcp-places-definitions
              query (lambda (name) (string-search (downcase query) (downcase name)))
              (lambda (places &optional left)
                (neomacs-mcp-xref--list
                 places "symbols" (neomacs-mcp-xref--by-imenu) left)))))))

(neomacs-mcp-define-tool "neomacs_symbols" (read-only "List symbols")
  "Outline of a buffer or file; with query, matching definitions across its project."
  ((buffer string "Buffer name or path")
   (query string "Part of a name")
   (timeout number))
  (ignore timeout)
  (if (member query '(nil ""))
      (neomacs-mcp-lsp-with-server buffer
        (neomacs-mcp-outline-prepare
         (lambda ()
           (neomacs-mcp-lsp-call #'neomacs-mcp-outline-from-server
                                 #'neomacs-mcp-xref--outline))))
    (neomacs-mcp-xref--in-project
     buffer query
     (lambda ()
       (neomacs-mcp-lsp-ensure
        (lambda () (neomacs-mcp-xref--project-symbols query)))))))

;;;; Definitions and references

(defun neomacs-mcp-xref--imenu-definitions (symbol unplaced)
  "Reply with the definitions of SYMBOL that imenu finds, or else with UNPLACED."
  ;; A flat index has names such as "K#f" and "K::f".
  (let ((regexp (concat "\\(?:\\`\\|[#.:]\\_<\\)" (regexp-quote symbol)
                        "\\(?:\\'\\|[ (;]\\)")))
    (neomacs-mcp-places-definitions
     symbol (lambda (name) (let ((case-fold-search nil)) (string-match-p regexp name)))
     (lambda (places &optional left)
       (if (and unplaced (not places))
           (neomacs-mcp-xref--list unplaced "definitions" nil left)
         (neomacs-mcp-xref--list places "definitions"
                                 (neomacs-mcp-xref--by-imenu) left))))))

(defun neomacs-mcp-xref--loaded-definitions (symbol places)
  "Reply with PLACES, where Emacs has loaded SYMBOL from, if it is still there."
  ;; For a definition that has left its file, xref gives the first line.
  (let ((moved-p (pcase-lambda (`(,_ ,line ,_ ,text))
                   (and (eql line 1) (not (string-search symbol text))))))
    (if (and places (not (seq-some moved-p places)))
        (neomacs-mcp-xref--list places "definitions")
      (neomacs-mcp-xref--imenu-definitions symbol (seq-remove moved-p places)))))

(defun neomacs-mcp-xref--callers (server items)
  "Return the locations at which SERVER finds calls of the hierarchy's ITEMS."
  (seq-mapcat
   (lambda (call)
     (let ((from (plist-get call :from)))
       (mapcar (lambda (range)
                 (append (neomacs-mcp-lsp-text-location
                          (neomacs-mcp-lsp-text-file (plist-get from :uri)) range)
                         (list :note (file-name-nondirectory (plist-get from :name)))))
               (let ((ranges (plist-get call :fromRanges)))
                 (if (seq-empty-p ranges)
                     (list (plist-get from :selectionRange))
                   ranges)))))
   (apply #'vconcat (neomacs-mcp-lsp-ask-all
                     server "callHierarchy/incomingCalls"
                     (mapcar (lambda (item) (list :item item)) items)))))

(defun neomacs-mcp-xref--ask (server what)
  "Return a note or nil, followed by the locations of WHAT of point in SERVER."
  (let ((method (alist-get what neomacs-mcp-xref--methods)))
    (pcase what
      ('callers (cons nil (neomacs-mcp-xref--callers
                           server (neomacs-mcp-lsp-ask-at method))))
      ('references
       (let* ((locations (neomacs-mcp-overlooked-references
                          server (neomacs-mcp-lsp-text-locations
                                  (neomacs-mcp-lsp-ask-at
                                   method :context '(:includeDeclaration t)))))
              (doubt (neomacs-mcp-overlooked-doubt
                      server (delete-dups (mapcar #'car locations)))))
         (cons (and doubt (format "[Incomplete: %s]" doubt)) locations)))
      (_ (cons nil (neomacs-mcp-lsp-text-locations
                    (neomacs-mcp-lsp-ask-at method)))))))

(defun neomacs-mcp-xref--widen (ask answer places count then)
  "Open COUNT of the files of PLACES, and give THEN what ASK returns after that.
If that has more than ANSWER, the server lacks an index: open the rest too."
  (neomacs-mcp-overlooked-open
   (seq-take places count)
   (lambda (buffers)
     (neomacs-mcp-lsp-call
      (lambda () (neomacs-mcp-overlooked-await-parsing buffers) (funcall ask))
      (lambda (wider)
        (if (and (nthcdr count places) (length> wider (length answer)))
            (neomacs-mcp-xref--widen ask wider (nthcdr count places)
                                     (length places) then)
          (funcall then wider)))
      nil
      (lambda ()
        (funcall then (cons (format "[Incomplete: the server was too slow for \
%s with that name.  neomacs_search lists them.]"
                                    (neomacs-mcp-print-count (length places)
                                                             "more file"))
                            (cdr answer))))))))

(defun neomacs-mcp-xref--from-server (server what note)
  "Reply with SERVER's WHAT of point, and with NOTE if that is non-nil."
  (let ((ask (lambda ()
               (let ((answer (neomacs-mcp-xref--ask server what)))
                 (neomacs-mcp-xref--believe
                  (cons (or (car answer) note) (cdr answer))))))
        (reply (apply-partially #'neomacs-mcp-xref--reply server what)))
    (neomacs-mcp-lsp-call
     (lambda ()
       (let ((answer (funcall ask)))
         (cons (and (memq what '(references callers implementations))
                    (neomacs-mcp-overlooked-unindexed-p server (cdr answer)))
               answer)))
     (pcase-lambda (`(,unindexed . ,answer))
       (if (not unindexed)
           (funcall reply answer)
         (neomacs-mcp-places-first-uses
          (neomacs-mcp-code-symbol-at-point) 1000
          (lambda (places)
            (if-let* ((closed (neomacs-mcp-overlooked-unknown server places
                                                           (cdr answer))))
                (neomacs-mcp-xref--widen ask answer closed
                                         neomacs-mcp-overlooked-sample reply)
              (funcall reply answer)))))))))

(defun neomacs-mcp-xref--without-server (what symbol note)
  "Reply with WHAT of SYMBOL, or else of point, and with NOTE if that is non-nil."
  (let ((backend (neomacs-mcp-xref--backend))
        (name (or symbol (neomacs-mcp-code-symbol-at-point))))
    (cond
     ((and (eq what 'references) (memq backend '(nil elisp etags)))
      (neomacs-mcp-places-references
       name
       (lambda (places &optional left)
         (neomacs-mcp-xref--list
          places what (format "[No language server answers (%s): a search of the \
project's text.]%s" neomacs-mcp-lsp-how-to-start (or note ""))
          left))))
     ((not backend) (neomacs-mcp-xref--imenu-definitions name nil))
     ((and symbol (not (memq backend '(elisp etags)))) ; Others go by position.
      (neomacs-mcp-places-go-to-symbol
       symbol (lambda () (neomacs-mcp-xref--without-server what nil note))))
     (t (let ((places (neomacs-mcp-places-of-xrefs
                       (funcall (if (eq what 'definitions)
                                    #'xref-backend-definitions
                                  #'xref-backend-references)
                                backend
                                (or symbol (xref-backend-identifier-at-point backend)
                                    name)))))
          (if (eq backend 'elisp)
              (neomacs-mcp-xref--loaded-definitions name places)
            (neomacs-mcp-xref--list places what note)))))))

(defun neomacs-mcp-xref--find (what symbol &optional note)
  "Reply with WHAT of SYMBOL, or else of point, and with NOTE if that is non-nil."
  (let ((server (neomacs-mcp-lsp-server-for
                 (alist-get what neomacs-mcp-xref--methods))))
    (cond ((and server symbol)
           (neomacs-mcp-places-go-to-symbol
            symbol (lambda () (neomacs-mcp-xref--find what nil note))))
          (server (neomacs-mcp-xref--from-server server what note))
          ((eq what 'callers)
           (neomacs-mcp-xref--find
            'references symbol "[All references: nothing here tells calls apart.]"))
          ((memq what '(definitions references))
           (neomacs-mcp-xref--without-server what symbol note))
          (t (neomacs-mcp-fail "Cannot find the %s: %s.  Ask for references or \
definitions." what (neomacs-mcp-xref--no-server))))))

(neomacs-mcp-define-tool "neomacs_xref" (read-only "Find definitions or uses")
  "For a symbol (f or K.f), or what is at line and column; \
unsaved text included. Uses the buffer's language server if it has one."
  ((what (enum definitions references implementations callers type) :required t)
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
     (neomacs-mcp-places-go line column symbol
                            (apply-partially #'neomacs-mcp-xref--find what)))))

(provide 'neomacs-mcp-xref)
;;; neomacs-mcp-xref.el ends here
