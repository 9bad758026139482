;;; neomacs-mcp-search.el --- Search buffers and projects  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_search'.  It goes through its sources, buffers and files,
;; for a slice of time each turn, so that typing goes on.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-glob)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'rx))
(eval-when-compile (require 'subr-x))

(declare-function neomacs-mcp-grep-files "neomacs-mcp-grep")

(defconst neomacs-mcp-search--max-file-bytes (* 32 1024 1024)
  "The largest file on disk that is searched.")

(defconst neomacs-mcp-search--width 200
  "The most characters of a line that are shown.")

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
  (foreign-p nil :documentation "Whether REGEXP looks like one of another dialect.")
  (private-p (neomacs-mcp-private-file-predicate))
  (give-up (+ (float-time) (- neomacs-mcp-max-timeout 5)))
  (root nil :documentation "The root of the project, if one is searched.")
  (count 0)
  (lines nil :documentation "The lines of the result, last first.")
  (notes nil :documentation "What follows them, last first."))

;;;; One text

(defvar neomacs-mcp-search--open 'unknown
  "Whether the text that is being searched needs no redaction, or `unknown'.")

(defun neomacs-mcp-search--secrets ()
  "Return the spans of the secrets in the current line."
  (when (eq neomacs-mcp-search--open 'unknown)
    (setq neomacs-mcp-search--open
          (save-match-data (neomacs-mcp-privacy-open-p))))
  (unless neomacs-mcp-search--open
    (neomacs-mcp-redact-spans (line-beginning-position) (line-end-position))))

(defun neomacs-mcp-search--between (regexp spans end)
  "Search for REGEXP between SPANS, in the current line, which ends at END.
If a match could take in part of a secret, searches could spell it out."
  (beginning-of-line)
  (cl-loop for (from . to) in (append spans (list (cons end end)))
           thereis (and (< (point) from) (re-search-forward regexp from t))
           do (goto-char (min to end))))

(defun neomacs-mcp-search--matching (search function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, with the rules of SEARCH for case and syntax."
  (let ((fold (neomacs-mcp-search--ignore-case search))
        (parse-sexp-lookup-properties nil)
        (search-spaces-regexp nil)
        (inhibit-field-text-motion t))
    (with-case-table (standard-case-table)
      (with-syntax-table neomacs-mcp-search--syntax
        ;; Binding this variable takes a step for each buffer there is.
        (if (eq case-fold-search fold)
            (apply function arguments)
          (let ((case-fold-search fold))
            (apply function arguments)))))))

(defun neomacs-mcp-search--next (regexp)
  "Move to the next match of REGEXP within one line, and return non-nil if any."
  (let ((found nil))
    (while (and (not found) (not (eobp)) (re-search-forward regexp nil t))
      (goto-char (match-beginning 0))
      (let ((end (line-end-position)))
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
        (line 0)                        ; The last that had a match,
        (after (point-min)))            ; and where the next one starts.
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
        (push (format "%s:%d:%d: %s" (neomacs-mcp-buffer-one-line label) line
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
      (push (format "CONFLICT: %s changed on disk too; its buffer was searched."
                    (neomacs-mcp-buffer-label))
            (neomacs-mcp-search--notes search)))
    (neomacs-mcp-search--matching search #'neomacs-mcp-search--scan
                                  search (neomacs-mcp-buffer-label))))

(defun neomacs-mcp-search--buffer (search buffer)
  "Add the matches in BUFFER to SEARCH, unless it is private."
  (when (and (buffer-live-p buffer)
             ;; Most buffers have no match, which is cheaper to know than privacy.
             (with-current-buffer buffer
               (or (neomacs-mcp-disk-state)
                   (neomacs-mcp-widened
                     (goto-char (point-min))
                     (neomacs-mcp-search--matching
                      search #'re-search-forward
                      (neomacs-mcp-search--regexp search) nil t))))
             (not (neomacs-mcp-privacy-private-buffer-p
                   buffer (neomacs-mcp-search--private-p search))))
    (neomacs-mcp-search--text search buffer)))

(defun neomacs-mcp-search--file (search file true-name)
  "Add the matches in FILE to SEARCH, unless it is private, binary or a link.
TRUE-NAME is its true name, unless it is reached through a link."
  (let* ((file-name-handler-alist nil)  ; Nothing is unpacked or decrypted.
         (format-alist nil)
         (size (file-attribute-size (file-attributes file))))
    (cond ((or (not size) (not (equal (file-truename file) true-name))
               (funcall (neomacs-mcp-search--private-p search) file true-name)))
          ((> size neomacs-mcp-search--max-file-bytes)
           (push (format "Not searched: %s is larger than 32 MiB." file)
                 (neomacs-mcp-search--notes search)))
          (t (with-temp-buffer
               (ignore-error file-error (insert-file-contents file))
               (setq neomacs-mcp-privacy-original file)
               (unless (search-forward "\0" nil t)
                 (neomacs-mcp-search--matching
                  search #'neomacs-mcp-search--scan search file)))))))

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

(defun neomacs-mcp-search--wanted (search items name)
  "Return those ITEMS whose NAME, a function, the glob of SEARCH lets through."
  (if-let* ((glob (neomacs-mcp-search--glob search)))
      (let ((case-fold-search nil))
        (seq-filter (lambda (item) (string-match-p glob (funcall name item))) items))
    items))

(defun neomacs-mcp-search--open-sources (search)
  "Return the open buffers that SEARCH covers."
  (neomacs-mcp-search--wanted
   search (seq-remove (lambda (buffer)
                        (or (buffer-base-buffer buffer)
                            (string-prefix-p " " (buffer-name buffer))))
                      (buffer-list))
   #'neomacs-mcp-buffer-label))

(defun neomacs-mcp-search--project-sources (search root names)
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
            (sort (neomacs-mcp-search--wanted search (hash-table-keys sources)
                                              #'identity)
                  #'string<))))

;;;; The whole

(defun neomacs-mcp-search--report (search)
  "Return the result of SEARCH."
  (let ((limit (neomacs-mcp-search--limit search))
        (count (neomacs-mcp-search--count search))
        (where (if-let* ((root (neomacs-mcp-search--root search)))
                   (concat " in " (neomacs-mcp-buffer-one-line root))
                 "")))
    (string-join
     `(,@(mapcar #'neomacs-mcp-redact-exempt
                 (reverse (neomacs-mcp-search--lines search)))
       ,@(reverse (neomacs-mcp-search--notes search))
       ,(cond ((> count limit)
               (format "[Cut after %d matching lines%s. Raise limit, or narrow \
the search.]" limit where))
              ((and (zerop count) (neomacs-mcp-search--foreign-p search))
               (concat "No match" where ". " neomacs-mcp-match-dialect-hint))
              ((zerop count) (concat "No match" where "."))
              (t (format "%d matching line%s%s." count (if (= count 1) "" "s")
                         where))))
     "\n")))

(defun neomacs-mcp-search--run (search sources)
  "Go on with SEARCH through SOURCES, and return its result or defer.
A source is a buffer, or a cons of a file and its true name."
  (cl-letf (((default-value 'case-fold-search) ; Once, for all that share it.
             (neomacs-mcp-search--ignore-case search))
            (turn t))
    (while (and sources turn)
      (pcase (pop sources)
        (`(,file . ,true-name) (neomacs-mcp-search--file search file true-name))
        (buffer (neomacs-mcp-search--buffer search buffer)))
      (when (> (neomacs-mcp-search--count search)
               (neomacs-mcp-search--limit search))
        (setq sources nil))
      (setq turn (neomacs-mcp-scheduler-time-left-p))))
  (cond ((not sources) (neomacs-mcp-search--report search))
        ((> (float-time) (neomacs-mcp-search--give-up search))
         (push "Not searched: the rest, for lack of time. Narrow the search."
               (neomacs-mcp-search--notes search))
         (neomacs-mcp-search--report search))
        (t (neomacs-mcp-resume (neomacs-mcp-defer)
                               (lambda () (neomacs-mcp-search--run search sources))))))

(defun neomacs-mcp-search--project (search root)
  "Run SEARCH on the project at ROOT."
  (require 'neomacs-mcp-grep)
  (setf (neomacs-mcp-search--root search) root)
  (neomacs-mcp-grep-files
   root (neomacs-mcp-search--regexp search)
   (neomacs-mcp-search--ignore-case search)
   (lambda (names errors)
     (unless (equal errors "")
       (let ((note (concat "Not all files were searched: " (neomacs-mcp-print-shorten errors 500))))
         (unless names (neomacs-mcp-fail "%s\nMend that, or use scope buffers." note))
         (push note (neomacs-mcp-search--notes search))))
     (neomacs-mcp-search--run
      search (neomacs-mcp-search--project-sources search root names)))))

(defun neomacs-mcp-search--root-of (name)
  "Return the root of the project of NAME, a buffer, file or directory, or nil.
Make the buffer current, since its variables may say what to ignore."
  (if-let* ((buffer (neomacs-mcp-buffer-find name)))
      (progn (set-buffer buffer) (neomacs-mcp-reach-project-root default-directory))
    (let ((file (neomacs-mcp-buffer-expand-name name)))
      (if (and (not (file-remote-p file)) (file-directory-p file)
               (neomacs-mcp-reach-p (file-name-as-directory file)))
          (setq file (file-name-as-directory file))
        (neomacs-mcp-buffer-check-file file))
      (when-let* ((root (neomacs-mcp-reach-project-root (file-name-directory file))))
        ;; A reachable file, such as the init file, may be in a project that is not.
        (and (neomacs-mcp-reach-p root) root)))))

(defun neomacs-mcp-search--configuration (name)
  "Return `user-emacs-directory' if NAME, as for the root, is in it."
  (let ((place (if-let* ((buffer (neomacs-mcp-buffer-find name)))
                   (buffer-local-value 'default-directory buffer)
                 (neomacs-mcp-buffer-expand-name name))))
    (and (not (file-remote-p place)) (file-in-directory-p place user-emacs-directory)
         (file-name-as-directory (expand-file-name user-emacs-directory)))))

(defun neomacs-mcp-search--check (pattern regexp)
  "Return the regexp for PATTERN, which is one if REGEXP, or fail the call."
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
                 :ignore-case ignore-case :context context :limit limit
                 :glob (and glob (not (equal glob ""))
                            (neomacs-mcp-search--glob-regexp glob))))
        (root (and (if scope (eq scope 'project) (not buffer))
                   (or (and (not buffer) (neomacs-mcp-project-default))
                       (neomacs-mcp-search--root-of buffer)
                       (and scope (neomacs-mcp-search--configuration buffer))))))
    (cond (root (neomacs-mcp-search--project search root))
          ((eq scope 'project)
           (neomacs-mcp-fail "%s is in no open, local project.  Name a file of one as \
buffer, or use scope buffers." (or buffer (buffer-name))))
          ((if scope (eq scope 'buffer) buffer)
           (neomacs-mcp-search--text search buffer)
           (neomacs-mcp-search--report search))
          (t (unless scope
               (push "Searched the open buffers: the user's is in no project."
                     (neomacs-mcp-search--notes search)))
             (neomacs-mcp-search--run
              search (neomacs-mcp-search--open-sources search))))))

(provide 'neomacs-mcp-search)
;;; neomacs-mcp-search.el ends here
