;;; neomacs-mcp-tools-search.el --- Search buffers and projects  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_search'.  It goes through its sources, buffers and files,
;; for a slice of time each turn, so that typing goes on.

;;; Code:

(require 'neomacs-mcp-buffers)
(require 'neomacs-mcp-glob)
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-position)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-registry)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'rx))
(eval-when-compile (require 'subr-x))

(declare-function neomacs-mcp-grep-files "neomacs-mcp-grep")

(defconst neomacs-mcp-tools-search--max-file-bytes (* 32 1024 1024)
  "The largest file on disk that is searched.")

(defconst neomacs-mcp-tools-search--width 200
  "The most characters of a line that are shown.")

(defconst neomacs-mcp-tools-search--syntax
  (let ((table (make-syntax-table)))
    (mapc (lambda (char) (modify-syntax-entry char "." table)) "$%&*+-/<=>|")
    (modify-syntax-entry ?_ "w" table)
    table)
  "The syntax for every search: words are letters, digits and underscores.")

(cl-defstruct (neomacs-mcp-tools-search--state
               (:constructor neomacs-mcp-tools-search--make-state) (:copier nil)
               (:conc-name neomacs-mcp-tools-search--))
  "One search."
  regexp ignore-case context limit glob
  (foreign-p nil :documentation "Whether REGEXP looks like one of another dialect.")
  (private-p (neomacs-mcp-private-file-predicate))
  (give-up (+ (float-time) (- neomacs-mcp-max-timeout 5)))
  (root nil :documentation "The root of the project, if one is searched.")
  (count 0)
  (lines nil :documentation "The lines of the result, last first.")
  (notes nil :documentation "What follows them, last first."))

;;;; One text

(defvar neomacs-mcp-tools-search--open 'unknown
  "Whether the text that is being searched needs no redaction, or `unknown'.")

(defun neomacs-mcp-tools-search--secrets ()
  "Return the spans of the secrets in the current line."
  (when (eq neomacs-mcp-tools-search--open 'unknown)
    (setq neomacs-mcp-tools-search--open
          (save-match-data (neomacs-mcp-privacy-open-p))))
  (unless neomacs-mcp-tools-search--open
    (neomacs-mcp-redact-spans (line-beginning-position) (line-end-position))))

(defun neomacs-mcp-tools-search--between (regexp spans end)
  "Search for REGEXP between SPANS, in the current line, which ends at END.
If a match could take in part of a secret, searches could spell it out."
  (beginning-of-line)
  (cl-loop for (from . to) in (append spans (list (cons end end)))
           thereis (and (< (point) from) (re-search-forward regexp from t))
           do (goto-char (min to end))))

(defun neomacs-mcp-tools-search--matching (search function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, with the rules of SEARCH for case and syntax."
  (let ((fold (neomacs-mcp-tools-search--ignore-case search))
        (parse-sexp-lookup-properties nil)
        (search-spaces-regexp nil)
        (inhibit-field-text-motion t))
    (with-case-table (standard-case-table)
      (with-syntax-table neomacs-mcp-tools-search--syntax
        ;; Binding this variable takes a step for each buffer there is.
        (if (eq case-fold-search fold)
            (apply function arguments)
          (let ((case-fold-search fold))
            (apply function arguments)))))))

(defun neomacs-mcp-tools-search--next (regexp)
  "Move to the next match of REGEXP within one line, and return non-nil if any."
  (let ((found nil))
    (while (and (not found) (not (eobp)) (re-search-forward regexp nil t))
      (goto-char (match-beginning 0))
      (let ((end (line-end-position)))
        (if (and (not (and (eobp) (bolp)))
                 (if-let* ((spans (save-match-data
                                    (neomacs-mcp-tools-search--secrets))))
                     (neomacs-mcp-tools-search--between regexp spans end)
                   (or (<= (match-end 0) end) (re-search-forward regexp end t))))
            (setq found (goto-char (match-beginning 0)))
          (forward-line))))
    found))

(defun neomacs-mcp-tools-search--excerpt ()
  "Return the current line, or if it is long, the part around point."
  (let* ((start (line-beginning-position))
         (end (line-end-position))
         (width neomacs-mcp-tools-search--width)
         (from (max start (min (- (point) (/ width 4)) (- end width))))
         (to (min end (+ from width))))
    (concat (and (> from start) "…")
            (neomacs-mcp-redact-substring
             from to (neomacs-mcp-tools-search--secrets))
            (and (< to end) "…"))))

(defun neomacs-mcp-tools-search--add-context (search line count)
  "Add to SEARCH up to COUNT lines from point on, whose first is LINE."
  (dotimes (offset count)
    (unless (eobp)
      (push (format "  %d- %s" (+ line offset) (neomacs-mcp-tools-search--excerpt))
            (neomacs-mcp-tools-search--lines search))
      (forward-line))))

(defun neomacs-mcp-tools-search--scan (search label)
  "Add the matches in the current buffer to SEARCH, under LABEL."
  (let ((context (neomacs-mcp-tools-search--context search))
        (neomacs-mcp-tools-search--open 'unknown)
        (line 0)                        ; The last that had a match,
        (after (point-min)))            ; and where the next one starts.
    (goto-char (point-min))
    (while (and (neomacs-mcp-tools-search--next (neomacs-mcp-tools-search--regexp search))
                (<= (cl-incf (neomacs-mcp-tools-search--count search))
                    (neomacs-mcp-tools-search--limit search)))
      (let* ((start (line-beginning-position))
             (gap (neomacs-mcp-count-newlines after start))
             (trailing (if (zerop line) 0 (min gap context)))
             (leading (min (- gap trailing) context)))
        (save-excursion
          (goto-char after)
          (neomacs-mcp-tools-search--add-context search (1+ line) trailing)
          (setq line (+ line gap 1))
          (goto-char start)
          (forward-line (- leading))
          (neomacs-mcp-tools-search--add-context search (- line leading) leading))
        (push (format "%s:%d:%d: %s" (neomacs-mcp-one-line label) line
                      (- (point) start -1) (neomacs-mcp-tools-search--excerpt))
              (neomacs-mcp-tools-search--lines search))
        (forward-line)
        (setq after (point))))
    (unless (zerop line)
      (goto-char after)
      (neomacs-mcp-tools-search--add-context search (1+ line) context))))

;;;; Sources

(defun neomacs-mcp-tools-search--text (search name)
  "Add the matches in NAME, as for `neomacs-mcp-with-text', to SEARCH."
  (neomacs-mcp-with-text name
    (when (eq (neomacs-mcp-disk-state) 'newer)
      (push (format "CONFLICT: %s changed on disk too; its buffer was searched."
                    (neomacs-mcp-buffer-label))
            (neomacs-mcp-tools-search--notes search)))
    (neomacs-mcp-tools-search--matching search #'neomacs-mcp-tools-search--scan
                                        search (neomacs-mcp-buffer-label))))

(defun neomacs-mcp-tools-search--buffer (search buffer)
  "Add the matches in BUFFER to SEARCH, unless it is private."
  (when (and (buffer-live-p buffer)
             ;; Most buffers have no match, which is cheaper to know than privacy.
             (with-current-buffer buffer
               (or (neomacs-mcp-disk-state)
                   (neomacs-mcp-widened
                     (goto-char (point-min))
                     (neomacs-mcp-tools-search--matching
                      search #'re-search-forward
                      (neomacs-mcp-tools-search--regexp search) nil t))))
             (not (neomacs-mcp-private-buffer-p
                   buffer (neomacs-mcp-tools-search--private-p search))))
    (neomacs-mcp-tools-search--text search buffer)))

(defun neomacs-mcp-tools-search--file (search file true-name)
  "Add the matches in FILE to SEARCH, unless it is private, binary or a link.
TRUE-NAME is its true name, unless it is reached through a link."
  (let* ((file-name-handler-alist nil)  ; Nothing is unpacked or decrypted.
         (format-alist nil)
         (size (file-attribute-size (file-attributes file))))
    (cond ((or (not size) (not (equal (file-truename file) true-name))
               (funcall (neomacs-mcp-tools-search--private-p search) file true-name)))
          ((> size neomacs-mcp-tools-search--max-file-bytes)
           (push (format "Not searched: %s is larger than 32 MiB." file)
                 (neomacs-mcp-tools-search--notes search)))
          (t (with-temp-buffer
               (ignore-error file-error (insert-file-contents file))
               (setq neomacs-mcp-privacy-original file)
               (unless (search-forward "\0" nil t)
                 (neomacs-mcp-tools-search--matching
                  search #'neomacs-mcp-tools-search--scan search file)))))))

(defun neomacs-mcp-tools-search--valid (regexp template)
  "Return REGEXP if it is valid, or else fail with TEMPLATE and the reason."
  (condition-case err
      (progn (ignore (string-match-p regexp "")) regexp)
    (invalid-regexp (neomacs-mcp-fail template (cadr err)))))

(defun neomacs-mcp-tools-search--glob-regexp (glob)
  "Return the regexp for the paths in which GLOB matches whole components."
  (neomacs-mcp-tools-search--valid
   (neomacs-mcp-glob-regexp glob)
   "The glob cannot be used: %s.  Write one like src/**/*.{c,h}."))

(defun neomacs-mcp-tools-search--wanted (search items name)
  "Return those ITEMS whose NAME, a function, the glob of SEARCH lets through."
  (if-let* ((glob (neomacs-mcp-tools-search--glob search)))
      (let ((case-fold-search nil))
        (seq-filter (lambda (item) (string-match-p glob (funcall name item))) items))
    items))

(defun neomacs-mcp-tools-search--open-sources (search)
  "Return the open buffers that SEARCH covers."
  (neomacs-mcp-tools-search--wanted
   search (seq-remove (lambda (buffer)
                        (or (buffer-base-buffer buffer)
                            (string-prefix-p " " (buffer-name buffer))))
                      (buffer-list))
   #'neomacs-mcp-buffer-label))

(defun neomacs-mcp-tools-search--project-sources (search root names)
  "Return the sources of SEARCH under ROOT, in order.
NAMES are the files that may match, from ROOT."
  (let ((true-root (file-name-as-directory (file-truename root)))
        (sources (make-hash-table :test #'equal)))
    (dolist (name names)
      (setq name (string-remove-prefix "./" name))
      (puthash name (cons (concat root name) (concat true-root name)) sources))
    (pcase-dolist (`(,name . ,buffer) (neomacs-mcp-project-buffers root))
      (when (or (gethash name sources) (buffer-modified-p buffer)
                (not (file-exists-p (concat true-root name))))
        (puthash name buffer sources)))
    (mapcar (lambda (name) (gethash name sources))
            (sort (neomacs-mcp-tools-search--wanted search (hash-table-keys sources)
                                                    #'identity)
                  #'string<))))

;;;; The whole

(defun neomacs-mcp-tools-search--report (search)
  "Return the result of SEARCH."
  (let ((limit (neomacs-mcp-tools-search--limit search))
        (count (neomacs-mcp-tools-search--count search))
        (where (if-let* ((root (neomacs-mcp-tools-search--root search)))
                   (concat " in " (neomacs-mcp-one-line root))
                 "")))
    (string-join
     `(,@(mapcar #'neomacs-mcp-redact-exempt
                 (reverse (neomacs-mcp-tools-search--lines search)))
       ,@(reverse (neomacs-mcp-tools-search--notes search))
       ,(cond ((> count limit)
               (format "[Cut after %d matching lines%s. Raise limit, or narrow \
the search.]" limit where))
              ((and (zerop count) (neomacs-mcp-tools-search--foreign-p search))
               (concat "No match" where ". " neomacs-mcp-dialect-hint))
              ((zerop count) (concat "No match" where "."))
              (t (format "%d matching line%s%s." count (if (= count 1) "" "s")
                         where))))
     "\n")))

(defun neomacs-mcp-tools-search--run (search sources)
  "Go on with SEARCH through SOURCES, and return its result or defer.
A source is a buffer, or a cons of a file and its true name."
  (cl-letf (((default-value 'case-fold-search) ; Once, for all that share it.
             (neomacs-mcp-tools-search--ignore-case search))
            (turn t))
    (while (and sources turn)
      (pcase (pop sources)
        (`(,file . ,true-name) (neomacs-mcp-tools-search--file search file true-name))
        (buffer (neomacs-mcp-tools-search--buffer search buffer)))
      (when (> (neomacs-mcp-tools-search--count search)
               (neomacs-mcp-tools-search--limit search))
        (setq sources nil))
      (setq turn (neomacs-mcp-time-left-p))))
  (cond ((not sources) (neomacs-mcp-tools-search--report search))
        ((> (float-time) (neomacs-mcp-tools-search--give-up search))
         (push "Not searched: the rest, for lack of time. Narrow the search."
               (neomacs-mcp-tools-search--notes search))
         (neomacs-mcp-tools-search--report search))
        (t (neomacs-mcp-resume (neomacs-mcp-defer)
                               (lambda () (neomacs-mcp-tools-search--run search sources))))))

(defun neomacs-mcp-tools-search--project (search root)
  "Run SEARCH on the project at ROOT."
  (require 'neomacs-mcp-grep)
  (setf (neomacs-mcp-tools-search--root search) root)
  (neomacs-mcp-grep-files
   root (neomacs-mcp-tools-search--regexp search)
   (neomacs-mcp-tools-search--ignore-case search)
   (lambda (names errors)
     (unless (equal errors "")
       (let ((note (concat "Not all files were searched: " (neomacs-mcp-shorten errors 500))))
         (unless names (neomacs-mcp-fail "%s\nMend that, or use scope buffers." note))
         (push note (neomacs-mcp-tools-search--notes search))))
     (neomacs-mcp-tools-search--run
      search (neomacs-mcp-tools-search--project-sources search root names)))))

(defun neomacs-mcp-tools-search--root-of (name)
  "Return the root of the project of NAME, a buffer, file or directory, or nil.
Make the buffer current, since its variables may say what to ignore."
  (if-let* ((buffer (neomacs-mcp-find-buffer name)))
      (progn (set-buffer buffer) (neomacs-mcp-project-root default-directory))
    (let ((file (neomacs-mcp-file-name name)))
      (if (and (not (file-remote-p file)) (file-directory-p file)
               (neomacs-mcp-reachable-p (file-name-as-directory file)))
          (setq file (file-name-as-directory file))
        (neomacs-mcp-check-file file))
      (when-let* ((root (neomacs-mcp-project-root (file-name-directory file))))
        ;; A reachable file, such as the init file, may be in a project that is not.
        (and (neomacs-mcp-reachable-p root) root)))))

(defun neomacs-mcp-tools-search--configuration (name)
  "Return `user-emacs-directory' if NAME, as for the root, is in it."
  (let ((place (if-let* ((buffer (neomacs-mcp-find-buffer name)))
                   (buffer-local-value 'default-directory buffer)
                 (neomacs-mcp-file-name name))))
    (and (not (file-remote-p place)) (file-in-directory-p place user-emacs-directory)
         (file-name-as-directory (expand-file-name user-emacs-directory)))))

(defun neomacs-mcp-tools-search--check (pattern regexp)
  "Return the regexp for PATTERN, which is one if REGEXP, or fail the call."
  (when (or (equal pattern "") (> (length pattern) 1000) (string-search "\n" pattern))
    (neomacs-mcp-fail "The pattern must be one line of 1 to 1000 characters."))
  (when (and regexp (neomacs-mcp-foreign-digit-p pattern))
    (neomacs-mcp-fail "The pattern has \\d.  %s" neomacs-mcp-dialect-hint))
  (neomacs-mcp-tools-search--valid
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
  (let ((search (neomacs-mcp-tools-search--make-state
                 :regexp (neomacs-mcp-tools-search--check pattern regexp)
                 :foreign-p (and regexp (string-match-p "\\(?:^\\|[^\\]\\)[(|{]\\|\\\\s" pattern))
                 :ignore-case ignore-case :context context :limit limit
                 :glob (and glob (not (equal glob ""))
                            (neomacs-mcp-tools-search--glob-regexp glob))))
        (root (and (if scope (eq scope 'project) (not buffer))
                   (or (and (not buffer) (neomacs-mcp-project-default))
                       (neomacs-mcp-tools-search--root-of buffer)
                       (and scope (neomacs-mcp-tools-search--configuration buffer))))))
    (cond (root (neomacs-mcp-tools-search--project search root))
          ((eq scope 'project)
           (neomacs-mcp-fail "%s is in no open, local project.  Name a file of one as \
buffer, or use scope buffers." (or buffer (buffer-name))))
          ((if scope (eq scope 'buffer) buffer)
           (neomacs-mcp-tools-search--text search buffer)
           (neomacs-mcp-tools-search--report search))
          (t (unless scope
               (push "Searched the open buffers: the user's is in no project."
                     (neomacs-mcp-tools-search--notes search)))
             (neomacs-mcp-tools-search--run
              search (neomacs-mcp-tools-search--open-sources search))))))

(provide 'neomacs-mcp-tools-search)
;;; neomacs-mcp-tools-search.el ends here
