;;; neomacs-mcp-search.el --- Search buffers and projects  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_search'.  Its sources are buffers, and in a project the
;; files that `neomacs-mcp-grep-files' has picked.  It searches them one by one,
;; between the user's keys.  A source that fails is named, and the rest go on.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-glob)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'rx))
(eval-when-compile (require 'subr-x))

(declare-function neomacs-mcp-grep-files "neomacs-mcp-grep")
(declare-function neomacs-mcp-grep-insert "neomacs-mcp-grep")

(defconst neomacs-mcp-search--max-file-bytes (* 32 1024 1024)
  "The largest file on disk that is searched.")

(defconst neomacs-mcp-search--width 200
  "The most characters of a line that are shown.")

(defconst neomacs-mcp-search--long-line 20000
  "How much of a line is searched for a regexp that has a part like \".*\".
The time for that grows with the square of the length.")

(defconst neomacs-mcp-search--syntax
  (let ((table (make-syntax-table)))
    (mapc (lambda (char) (modify-syntax-entry char "." table)) "$%&*+-/<=>|")
    (modify-syntax-entry ?_ "w" table)
    table)
  "The syntax for every search: words are letters, digits and underscores.")

(cl-defstruct (neomacs-mcp-search--state
               (:constructor neomacs-mcp-search--make-state) (:copier nil)
               (:conc-name neomacs-mcp-search--))
  "One search."
  regexp ignore-case context limit glob
  (foreign-p nil :documentation "Whether REGEXP looks like another dialect.")
  (slow-p nil :documentation "Whether REGEXP is too slow for a long line.")
  (private-p (neomacs-mcp-private-file-predicate))
  (root nil :documentation "The root of the project, if one is searched.")
  (true-root nil :documentation "Its true name.")
  (count 0)
  (lines nil :documentation "The lines of the result, last first.")
  (notes nil :documentation "What follows them, last first."))

;;;; One text

(defvar neomacs-mcp-search--open 'unknown
  "Whether the text that is being searched needs no redaction, or `unknown'.")

(defvar neomacs-mcp-search--cuts nil
  "The positions from which the rest of a line is not searched, in order.")

(defun neomacs-mcp-search--note (search template &rest objects)
  "End the result of SEARCH with the line that TEMPLATE makes of OBJECTS."
  (push (apply #'format template objects) (neomacs-mcp-search--notes search)))

(defun neomacs-mcp-search--find-cuts (search)
  "Return the value of `neomacs-mcp-search--cuts' for SEARCH in this buffer."
  (when (neomacs-mcp-search--slow-p search)
    (let ((cuts nil) (start (point-min)))
      (while (< (+ start neomacs-mcp-search--long-line) (point-max))
        (goto-char (+ start neomacs-mcp-search--long-line))
        (if (search-backward "\n" start t)
            (setq start (match-end 0))
          (push (point) cuts)
          (setq start (line-beginning-position 2))))
      (nreverse cuts))))

(defun neomacs-mcp-search--forward (regexp)
  "Search forward for REGEXP, except where lines are cut."
  (let ((found nil))
    (while (and neomacs-mcp-search--cuts (not found))
      (let ((cut (car neomacs-mcp-search--cuts)))
        (unless (and (<= (point) cut)
                     (or (setq found (re-search-forward regexp cut 'move))
                         (ignore (forward-line))))
          (pop neomacs-mcp-search--cuts))))
    (or found (re-search-forward regexp nil t))))

(defun neomacs-mcp-search--secrets ()
  "Return the spans of the secrets in the current line."
  (when (eq neomacs-mcp-search--open 'unknown)
    (setq neomacs-mcp-search--open
          (save-match-data (neomacs-mcp-privacy-open-p))))
  (unless neomacs-mcp-search--open
    (neomacs-mcp-redact-spans (line-beginning-position) (line-end-position))))

(defun neomacs-mcp-search--between (regexp spans end)
  "Search for REGEXP between SPANS, in the current line, which ends at END.
SPANS are secrets, which repeated searches could otherwise spell out."
  (beginning-of-line)
  (cl-loop for (from . to) in (append spans (list (cons end end)))
           thereis (and (< (point) from)
                        (re-search-forward regexp (min from end) t))
           do (goto-char (min to end))))

(defun neomacs-mcp-search--folding (fold function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, with `case-fold-search' bound to FOLD.
The binding is local, since a global one takes a step for each buffer."
  (let ((local (local-variable-p 'case-fold-search)))
    (make-local-variable 'case-fold-search)
    (unwind-protect (let ((case-fold-search fold))
                      (apply function arguments))
      (unless local (kill-local-variable 'case-fold-search)))))

(defun neomacs-mcp-search--matching (search function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, with the rules of SEARCH for case and syntax."
  (let ((parse-sexp-lookup-properties nil)
        (search-spaces-regexp nil)
        (inhibit-field-text-motion t))
    (with-case-table (standard-case-table)
      (with-syntax-table neomacs-mcp-search--syntax
        (apply #'neomacs-mcp-search--folding
               (neomacs-mcp-search--ignore-case search) function arguments)))))

(defun neomacs-mcp-search--next (regexp)
  "Move to the next match of REGEXP within one line, and return non-nil if any."
  (let ((found nil))
    (while (and (not found) (not (eobp)) (neomacs-mcp-search--forward regexp))
      (goto-char (match-beginning 0))
      (let ((end (min (line-end-position)
                      (or (car neomacs-mcp-search--cuts) (point-max)))))
        (if (and (not (and (eobp) (bolp)))
                 (if-let* ((spans (save-match-data
                                    (neomacs-mcp-search--secrets))))
                     (neomacs-mcp-search--between regexp spans end)
                   (or (<= (match-end 0) end) (re-search-forward regexp end t))))
            (setq found (goto-char (match-beginning 0)))
          (forward-line))))
    found))

(defun neomacs-mcp-search--excerpt ()
  "Return the current line, or if it is long, the part around point."
  (let* ((start (line-beginning-position))
         (end (line-end-position))
         (width neomacs-mcp-search--width)
         (from (max start (min (- (point) (/ width 4)) (- end width))))
         (to (min end (+ from width))))
    (concat (and (> from start) "…")
            (neomacs-mcp-redact-substring
             from to (neomacs-mcp-search--secrets))
            (and (< to end) "…"))))

(defun neomacs-mcp-search--add-context (search line count)
  "Add to SEARCH up to COUNT lines from point on, whose first is LINE."
  (dotimes (offset count)
    (unless (eobp)
      (push (format "  %d- %s" (+ line offset) (neomacs-mcp-search--excerpt))
            (neomacs-mcp-search--lines search))
      (forward-line))))

(defun neomacs-mcp-search--scan (search label)
  "Add the matches in the current buffer to SEARCH, under LABEL."
  (let ((context (neomacs-mcp-search--context search))
        (neomacs-mcp-search--open 'unknown)
        (neomacs-mcp-search--cuts (neomacs-mcp-search--find-cuts search))
        (label (neomacs-mcp-path-short label))
        (line 0)                        ; The last line that had a match.
        (after (point-min)))            ; The start of the line after that.
    (when neomacs-mcp-search--cuts
      (neomacs-mcp-search--note
       search "Not searched: %s past column %d, which is too slow for this \
regexp." label neomacs-mcp-search--long-line))
    (goto-char (point-min))
    (while (and (neomacs-mcp-search--next (neomacs-mcp-search--regexp search))
                (<= (cl-incf (neomacs-mcp-search--count search))
                    (neomacs-mcp-search--limit search)))
      (let* ((start (line-beginning-position))
             (gap (neomacs-mcp-line-count-newlines after start))
             (trailing (if (zerop line) 0 (min gap context)))
             (leading (min (- gap trailing) context)))
        (save-excursion
          (goto-char after)
          (neomacs-mcp-search--add-context search (1+ line) trailing)
          (setq line (+ line gap 1))
          (goto-char start)
          (forward-line (- leading))
          (neomacs-mcp-search--add-context search (- line leading) leading))
        (push (format "%s:%d:%d: %s" label line
                      (- (point) start -1) (neomacs-mcp-search--excerpt))
              (neomacs-mcp-search--lines search))
        (forward-line)
        (setq after (point))))
    (unless (zerop line)
      (goto-char after)
      (neomacs-mcp-search--add-context search (1+ line) context))))

;;;; Sources

(defun neomacs-mcp-search--text (search name)
  "Add the matches in NAME, as for `neomacs-mcp-with-text', to SEARCH."
  (neomacs-mcp-with-text name
    (when (eq (neomacs-mcp-disk-state) 'newer)
      (neomacs-mcp-search--note
       search "CONFLICT: %s changed on disk too; its buffer was searched."
       (neomacs-mcp-buffer-label)))
    (neomacs-mcp-search--matching search #'neomacs-mcp-search--scan
                                  search (neomacs-mcp-buffer-label))))

(defun neomacs-mcp-search--may-match-p (search)
  "Return nil if the current buffer plainly has no match for SEARCH.
Most have none, which is cheaper to find out than whether they are private."
  (or (neomacs-mcp-disk-state)
      (and buffer-file-name (file-remote-p buffer-file-name))
      (neomacs-mcp-widened
        (or (neomacs-mcp-search--find-cuts search)
            (progn (goto-char (point-min))
                   (neomacs-mcp-search--matching
                    search #'re-search-forward
                    (neomacs-mcp-search--regexp search) nil t))))))

(defun neomacs-mcp-search--buffer (search buffer)
  "Add the matches in BUFFER to SEARCH, unless it is private."
  (when (and (buffer-live-p buffer)
             (with-current-buffer buffer
               (neomacs-mcp-search--may-match-p search))
             (not (neomacs-mcp-privacy-private-buffer-p
                   buffer (neomacs-mcp-search--private-p search))))
    (neomacs-mcp-search--text search buffer)))

(defun neomacs-mcp-search--insert (file true-name)
  "Insert the text of FILE, unless it is gone, or its true name is not TRUE-NAME."
  (let* ((file-name-handler-alist (neomacs-mcp-bare-handlers file))
         (format-alist nil)
         (size (file-attribute-size (file-attributes file))))
    (cond ((or (not size) (not (equal (file-truename file) true-name))))
          ((> size neomacs-mcp-search--max-file-bytes)
           (neomacs-mcp-fail "It is larger than 32 MiB"))
          (t (insert-file-contents file)))))

(defun neomacs-mcp-search--file (search name)
  "Add the matches in the file NAME, of the project of SEARCH, to SEARCH.
Leave out a file that is private, binary or reached through a link."
  (let ((file (concat (neomacs-mcp-search--root search) name))
        (true-name (concat (neomacs-mcp-search--true-root search) name)))
    (unless (funcall (neomacs-mcp-search--private-p search) file true-name)
      (with-temp-buffer
        (unless (neomacs-mcp-grep-insert file)
          (neomacs-mcp-search--insert file true-name))
        (setq neomacs-mcp-privacy-original file)
        (unless (search-forward "\0" nil t)
          (neomacs-mcp-search--matching
           search #'neomacs-mcp-search--scan search file))))))

(defun neomacs-mcp-search--source (search source)
  "Add the matches in SOURCE to SEARCH, or a note on why that failed.
SOURCE is a buffer, or the name of a file from the root of the project."
  (let ((name (if (stringp source) source (buffer-name source))))
    (condition-case err
        (cond ((bufferp source) (neomacs-mcp-search--buffer search source))
              ((neomacs-mcp-search--wanted-p search name)
               (neomacs-mcp-search--file search name)))
      (error (neomacs-mcp-search--note
              search "Not searched: %s: %s" (neomacs-mcp-buffer-one-line name)
              (if (eq (car err) 'neomacs-mcp-error)
                  (cadr err)
                (error-message-string err)))))))

(defun neomacs-mcp-search--valid (regexp template)
  "Return REGEXP if it is valid, or else fail with TEMPLATE and the reason."
  (condition-case err
      (progn (ignore (string-match-p regexp "")) regexp)
    (invalid-regexp (neomacs-mcp-fail template (cadr err)))))

(defun neomacs-mcp-search--glob-regexp (glob)
  "Return the regexp for the paths in which GLOB matches whole components."
  (neomacs-mcp-search--valid
   (neomacs-mcp-glob-regexp glob)
   "The glob cannot be used: %s.  Write one like src/**/*.{c,h}."))

(defun neomacs-mcp-search--wanted-p (search name)
  "Return non-nil unless SEARCH has a glob that NAME does not match."
  (let ((glob (neomacs-mcp-search--glob search)))
    (or (not glob)
        (neomacs-mcp-search--folding nil #'string-match-p glob name))))

(defun neomacs-mcp-search--open-sources (search)
  "Return the open buffers that SEARCH covers."
  (seq-filter (lambda (buffer)
                (and (not (buffer-base-buffer buffer))
                     (not (string-prefix-p " " (buffer-name buffer)))
                     (or (not (neomacs-mcp-search--glob search))
                         (neomacs-mcp-search--wanted-p
                          search (neomacs-mcp-buffer-label buffer)))))
              (buffer-list)))

(defun neomacs-mcp-search--project-sources (search names)
  "Return the sources of SEARCH in its project, in order.
NAMES are the files that may match, in order, and are changed to make the
result.  Buffers take the place of their files, and unsaved ones are added."
  (let* ((root (neomacs-mcp-search--true-root search))
         (remote (file-remote-p root))
         (sources (cons nil names))
         (tail sources))
    (pcase-dolist (`(,name . ,buffer)
                   (sort (neomacs-mcp-project-buffers root)
                         (lambda (a b) (string< (car a) (car b)))))
      (while (and (cdr tail) (string< (cadr tail) name))
        (pop tail))
      (when (and (neomacs-mcp-search--wanted-p search name)
                 (or (buffer-modified-p buffer)
                     ;; Checking a remote buffer would take a round trip.
                     (and (not remote)
                          (or (equal (cadr tail) name)
                              (not (file-exists-p (concat root name)))))))
        (setq tail (setcdr tail (cons buffer (if (equal (cadr tail) name)
                                                 (cddr tail)
                                               (cdr tail)))))))
    (cdr sources)))

;;;; The whole

(defun neomacs-mcp-search--report (search)
  "Return the result of SEARCH."
  (let ((limit (neomacs-mcp-search--limit search))
        (count (neomacs-mcp-search--count search))
        (notes (neomacs-mcp-search--notes search))
        (where (if-let* ((root (neomacs-mcp-search--root search)))
                   (concat " in " (neomacs-mcp-buffer-one-line root))
                 "")))
    (string-join
     `(,@(mapcar #'neomacs-mcp-redact-exempt
                 (reverse (neomacs-mcp-search--lines search)))
       ,@(reverse (last notes 20))
       ,@(and (length> notes 20)
              (list (format "[Cut: %d more notes]" (- (length notes) 20))))
       ,(cond ((> count limit)
               (format "[Cut after %d matching lines%s. Raise limit, or narrow \
the search.]" limit where))
              ((and (zerop count) (neomacs-mcp-search--foreign-p search))
               (concat "No match" where ". " neomacs-mcp-match-dialect-hint))
              ((zerop count) (concat "No match" where "."))
              (t (concat (neomacs-mcp-print-count count "matching line")
                         where "."))))
     "\n")))

(defun neomacs-mcp-search--run (search sources)
  "Run SEARCH on SOURCES, as for `neomacs-mcp-search--source', and answer."
  (neomacs-mcp-slice-each
   (lambda (source)
     (neomacs-mcp-search--source search source)
     (when (> (neomacs-mcp-search--count search)
              (neomacs-mcp-search--limit search))
       (throw 'neomacs-mcp-slice-done nil)))
   sources
   (lambda (left)
     (when left
       (neomacs-mcp-search--note
        search "Not searched: the rest, for lack of time. Narrow the search."))
     (neomacs-mcp-search--report search))))

(defun neomacs-mcp-search--project (search root)
  "Run SEARCH on the project at ROOT."
  (require 'neomacs-mcp-grep)
  (setf (neomacs-mcp-search--root search) root
        (neomacs-mcp-search--true-root search)
        (file-name-as-directory (file-truename root)))
  (neomacs-mcp-grep-files
   root (neomacs-mcp-search--regexp search)
   (neomacs-mcp-search--ignore-case search)
   (lambda (names errors)
     (unless (equal errors "")
       (let ((note (concat "Not all files were searched: "
                           (neomacs-mcp-print-shorten errors 500))))
         (unless names
           (neomacs-mcp-fail "%s\nMend that, or use scope buffers." note))
         (neomacs-mcp-search--note search "%s" note)))
     (neomacs-mcp-search--run
      search (neomacs-mcp-search--project-sources search names)))))

(defun neomacs-mcp-search--root-of (name)
  "Return the root of the project of NAME, a buffer, file or directory, or nil.
Make the buffer current, since its variables may say what to ignore."
  (if-let* ((buffer (neomacs-mcp-buffer-find name)))
      (progn (set-buffer buffer)
             (neomacs-mcp-remote-check default-directory)
             (neomacs-mcp-reach-project-root default-directory))
    (let ((file (neomacs-mcp-buffer-expand-name name)))
      (neomacs-mcp-remote-check file)
      (if (and (file-directory-p file)
               (neomacs-mcp-reach-p (file-name-as-directory file)))
          (setq file (file-name-as-directory file))
        (neomacs-mcp-buffer-check-file file))
      (when-let* ((root (neomacs-mcp-reach-project-root (file-name-directory file))))
        ;; A reachable file, such as the init file, may be in a project that is not.
        (and (neomacs-mcp-reach-p root) root)))))

(defun neomacs-mcp-search--configuration (name)
  "Return `user-emacs-directory' if the buffer or file NAME is in it."
  (let ((place (if-let* ((buffer (neomacs-mcp-buffer-find name)))
                   (buffer-local-value 'default-directory buffer)
                 (neomacs-mcp-buffer-expand-name name))))
    (and (not (file-remote-p place)) (file-in-directory-p place user-emacs-directory)
         (file-name-as-directory (expand-file-name user-emacs-directory)))))

(defun neomacs-mcp-search--check (pattern regexp)
  "Return a regexp for PATTERN, or fail the call if it is not valid.
PATTERN is a regexp if REGEXP is non-nil, and otherwise plain text."
  (when (or (equal pattern "") (> (length pattern) 1000) (string-search "\n" pattern))
    (neomacs-mcp-fail "The pattern must be one line of 1 to 1000 characters."))
  (when (and regexp (neomacs-mcp-match-foreign-digit-p pattern))
    (neomacs-mcp-fail "The pattern has \\d.  %s" neomacs-mcp-match-dialect-hint))
  (neomacs-mcp-search--valid
   (if regexp pattern (regexp-quote pattern))
   "The pattern is no Emacs regexp: %s.  Mend it, or leave out regexp."))

(neomacs-mcp-define-tool "neomacs_search" (read-only "Search")
  "Find lines; unsaved text wins over the file. Default scope: the buffer if \
given, else your project."
  ((pattern string :required t)
   (regexp boolean "Emacs dialect: \\| \\( \\) \\b, no \\d")
   (scope (enum buffer buffers project))
   (buffer string) (glob string) (ignore-case boolean)
   (context integer :minimum 0 :maximum 99 :absent 1)
   (limit integer :minimum 1 :absent 100))
  (let ((search (neomacs-mcp-search--make-state
                 :regexp (neomacs-mcp-search--check pattern regexp)
                 :foreign-p (and regexp (string-match-p "\\(?:^\\|[^\\]\\)[(|{]\\|\\\\s" pattern))
                 :slow-p (and regexp (string-match-p
                                      (rx (or "." (seq "[^" (+? nonl) "]"))
                                          (any "*+"))
                                      pattern))
                 :ignore-case ignore-case :context context :limit limit
                 :glob (and glob (not (equal glob ""))
                            (neomacs-mcp-search--glob-regexp glob))))
        (root (and (if scope (eq scope 'project) (not buffer))
                   (or (and (not buffer) (neomacs-mcp-project-default))
                       (neomacs-mcp-search--root-of buffer)
                       (and scope (neomacs-mcp-search--configuration buffer))))))
    (cond (root (neomacs-mcp-search--project search root))
          ((eq scope 'project)
           (neomacs-mcp-fail "%s is in no open project.  Name a file of one as \
buffer, or use scope buffers." (or buffer (buffer-name))))
          ((if scope (eq scope 'buffer) buffer)
           (neomacs-mcp-search--text search buffer)
           (neomacs-mcp-search--report search))
          (t (unless scope
               (neomacs-mcp-search--note
                search "Searched the open buffers: the user's is in no project."))
             (neomacs-mcp-search--run
              search (neomacs-mcp-search--open-sources search))))))

(provide 'neomacs-mcp-search)
;;; neomacs-mcp-search.el ends here
