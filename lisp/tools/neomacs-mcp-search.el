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
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-search-text)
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

(cl-defstruct (neomacs-mcp-search--state
               (:include neomacs-mcp-search-text)
               (:constructor neomacs-mcp-search--make-state) (:copier nil)
               (:conc-name neomacs-mcp-search--))
  "One search, and where it looks."
  (glob nil :documentation "The regexp that file names must match, if any.")
  (left-out nil :documentation "Whether the glob has left out a source.")
  (taken nil :documentation "Whether it has let one in.")
  (brief-p nil :documentation "Whether many matches go without context.")
  (foreign-p nil :documentation "Whether REGEXP looks like another dialect.")
  (private-p (neomacs-mcp-private-file-predicate))
  (root nil :documentation "The root of the project, if one is searched.")
  (true-root nil :documentation "Its true name.")
  (under "" :documentation "The directory to search, from there."))

;;;; Sources

(defun neomacs-mcp-search--text (search name)
  "Add the matches in NAME, as for `neomacs-mcp-with-text', to SEARCH."
  (neomacs-mcp-with-text name
    (when (eq (neomacs-mcp-disk-state) 'newer)
      (neomacs-mcp-search-text-note
       search "CONFLICT: %s changed on disk too; its buffer was searched."
       (neomacs-mcp-buffer-label)))
    (neomacs-mcp-search-text-scan search (neomacs-mcp-buffer-label))))

(defun neomacs-mcp-search--buffer (search buffer)
  "Add the matches in BUFFER to SEARCH, unless it is private."
  (when (and (buffer-live-p buffer)
             (with-current-buffer buffer
               ;; Most have no match, which is cheaper to know than privacy.
               (or (neomacs-mcp-disk-state)
                   (and buffer-file-name (file-remote-p buffer-file-name))
                   (neomacs-mcp-search-text-may-match-p search)))
             (not (neomacs-mcp-privacy-private-buffer-p
                   buffer (neomacs-mcp-search--private-p search))))
    (neomacs-mcp-search--text search buffer)))

(defun neomacs-mcp-search--insert (file true-name)
  "Insert the text of FILE, if it exists and has the true name TRUE-NAME."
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
          (neomacs-mcp-search-text-scan search file))))))

(defun neomacs-mcp-search--source (search source)
  "Add the matches in SOURCE to SEARCH, or a note on why that failed.
SOURCE is a buffer, or the name of a file from the root of the project."
  (let ((name (if (stringp source) source (buffer-name source))))
    (condition-case err
        (cond ((bufferp source) (neomacs-mcp-search--buffer search source))
              ((neomacs-mcp-search--wanted-p search name)
               (neomacs-mcp-search--file search name)))
      (error (neomacs-mcp-search-text-note
              search "Not searched: %s: %s" (neomacs-mcp-buffer-one-line name)
              (if (eq (car err) 'neomacs-mcp-error)
                  (cadr err)
                (error-message-string err)))))))

(defun neomacs-mcp-search--glob-regexp (glob root)
  "Return the regexp for the paths in which GLOB matches whole components.
With ROOT, a directory, those paths start with its last slash."
  (let ((failure "The glob cannot be used: %s.  Write one like \
src/**/*.{c,h}."))
    ;; Other tools take these, and here they would just match nothing.
    (when (string-match-p "\\`!\\|\\`[^{]*[^/][ ,|;]+\\*" glob)
      (neomacs-mcp-fail failure "it is a list, or a negation"))
    (when (string-match-p "\\`\\(?:~\\|\\.\\.\\)/" glob)
      (setq glob (neomacs-mcp-buffer-expand-name glob)))
    (dolist (top (and root (list (expand-file-name root) (file-truename root))))
      (when (string-prefix-p top (file-name-as-directory glob))
        (setq glob (substring (file-name-as-directory glob)
                              (1- (length top))))))
    ;; What precedes the first slash is no directory.
    (setq glob (replace-regexp-in-string "\\`\\(?:\\./\\)?\\*/" "?*/" glob t t))
    (neomacs-mcp-match-check-regexp (neomacs-mcp-glob-regexp glob) failure)))

(defun neomacs-mcp-search--wanted-p (search name)
  "Return non-nil if NAME is in the directory of SEARCH, and matches its glob."
  (let ((glob (neomacs-mcp-search--glob search)))
    (and (string-prefix-p (neomacs-mcp-search--under search) name)
         (or (not glob)
             (if (neomacs-mcp-search-text-folding
                  nil #'string-match-p glob
                  (concat (and (neomacs-mcp-search--root search) "/") name))
                 (setf (neomacs-mcp-search--taken search) t)
               (ignore (setf (neomacs-mcp-search--left-out search) t)))))))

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
      (when (and (or (buffer-modified-p buffer)
                     ;; Checking a remote buffer would take a round trip.
                     (and (not remote)
                          (or (equal (cadr tail) name)
                              (not (file-exists-p (concat root name))))))
                 (neomacs-mcp-search--wanted-p search name))
        (setq tail (setcdr tail (cons buffer (if (equal (cadr tail) name)
                                                 (cddr tail)
                                               (cdr tail)))))))
    (cdr sources)))

;;;; Putting it together

(defun neomacs-mcp-search--report (search)
  "Return the result of SEARCH."
  (let* ((limit (neomacs-mcp-search--limit search))
         (count (neomacs-mcp-search--count search))
         (lines (reverse (neomacs-mcp-search--lines search)))
         (brief (and (neomacs-mcp-search--brief-p search)
                     (> (min count limit) 20)))
         (notes (neomacs-mcp-search--notes search))
         (where (if-let* ((root (neomacs-mcp-search--root search)))
                    (concat " in " (neomacs-mcp-buffer-one-line
                                    (concat root (neomacs-mcp-search--under
                                                  search))))
                  "")))
    (string-join
     `(,@(mapcar #'neomacs-mcp-redact-exempt
                 (if brief (seq-filter #'stringp lines) (flatten-tree lines)))
       ,@(reverse (last notes 20))
       ,@(and (length> notes 20)
              (list (format "[Cut: %s]" (neomacs-mcp-print-count
                                         (- (length notes) 20) "more note"))))
       ,(cond ((> count limit)
               (format "[Cut after %s%s. Raise limit, or narrow the search.]"
                       (neomacs-mcp-print-count limit "matching line") where))
              ((and (neomacs-mcp-search--left-out search)
                    (not (neomacs-mcp-search--taken search)))
               (concat "The glob left out every file" where " that may match. \
It is one pattern for a path: write a list as {a.c,src/**/*.h}."))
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
       (neomacs-mcp-search-text-note
        search "Not searched: the rest, for lack of time. Narrow the search."))
     (neomacs-mcp-search--report search))))

(defun neomacs-mcp-search--project (search root directory)
  "Run SEARCH on the project at ROOT, within DIRECTORY if that is non-nil."
  (require 'neomacs-mcp-grep)
  (setf (neomacs-mcp-search--root search) root
        (neomacs-mcp-search--true-root search)
        (file-name-as-directory (file-truename root)))
  (when directory
    (setf (neomacs-mcp-search--under search)
          (string-remove-prefix
           (neomacs-mcp-search--true-root search)
           (file-name-as-directory
            (file-truename (neomacs-mcp-buffer-expand-name directory))))))
  (neomacs-mcp-grep-files
   root (neomacs-mcp-search--regexp search)
   (neomacs-mcp-search--ignore-case search)
   (lambda (names errors)
     (unless (equal errors "")
       (let ((note (concat "Not all files were searched: "
                           (neomacs-mcp-print-shorten errors 500))))
         (unless names
           (neomacs-mcp-fail "%s\nMend that, or use scope buffers." note))
         (neomacs-mcp-search-text-note search "%s" note)))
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
      (when-let* ((root (neomacs-mcp-reach-project-root
                         (file-name-directory file))))
        ;; The init file is in reach, although its project may not be.
        (and (neomacs-mcp-reach-p root) root)))))

(defun neomacs-mcp-search--directory-p (name)
  "Return non-nil if NAME is a directory's, and no buffer's."
  (and (not (neomacs-mcp-buffer-find name))
       (file-directory-p (neomacs-mcp-buffer-expand-name name))))

(defun neomacs-mcp-search--configuration (name)
  "Return `user-emacs-directory' if the buffer or file NAME is in it."
  (let ((place (if-let* ((buffer (neomacs-mcp-buffer-find name)))
                   (buffer-local-value 'default-directory buffer)
                 (neomacs-mcp-buffer-expand-name name))))
    (and (not (file-remote-p place))
         (file-in-directory-p place user-emacs-directory)
         (file-name-as-directory (expand-file-name user-emacs-directory)))))

(defun neomacs-mcp-search--check (pattern regexp)
  "Return a regexp for PATTERN, or fail the call if it is not valid.
PATTERN is a regexp if REGEXP is non-nil, and otherwise plain text."
  (when (or (equal pattern "") (> (length pattern) 1000)
            (string-search "\n" pattern))
    (neomacs-mcp-fail "The pattern must be one line of 1 to 1000 characters."))
  (when (and regexp (neomacs-mcp-match-foreign-digit-p pattern))
    (neomacs-mcp-fail "The pattern has \\d.  %s"
                      neomacs-mcp-match-dialect-hint))
  (neomacs-mcp-match-check-regexp
   (if regexp pattern (regexp-quote pattern))
   "The pattern is no Emacs regexp: %s.  Mend it, or leave out regexp."))

(neomacs-mcp-define-tool "neomacs_search" (read-only "Search")
  "Find lines; unsaved text wins over the file. Default scope: the buffer if \
given, else your project."
  ((pattern string :required t)
   (regexp boolean "Emacs dialect: \\| \\( \\) \\b, no \\d")
   (scope (enum buffer buffers project))
   (buffer string) (glob string) (ignore-case boolean)
   (context integer "Default: 1, or 0 for over 20 matches"
            :minimum 0 :maximum 99)
   (limit integer :minimum 1 :absent 100))
  ;; The same lines match without a leading ".*", and in far less time.
  (when (and regexp
             (string-match (rx bos ".*" (? "?")
                               (group (or (not (any "*+?^\\"))
                                          (seq "\\" (not "{")))))
                           pattern))
    (setq pattern (substring pattern (match-beginning 1))))
  (let ((search (neomacs-mcp-search--make-state
                 :regexp (neomacs-mcp-search--check pattern regexp)
                 :foreign-p (and regexp (string-match-p
                                         "\\(?:^\\|[^\\]\\)[(|{]\\|\\\\s"
                                         pattern))
                 :slow-p (and regexp (string-match-p
                                      (rx (or "." (seq "[^" (+? nonl) "]"))
                                          (any "*+"))
                                      pattern))
                 :ignore-case ignore-case :limit limit
                 :context (or context 1) :brief-p (not context)))
        (root (and (if scope
                       (eq scope 'project)
                     (or (not buffer)
                         (neomacs-mcp-search--directory-p buffer)))
                   (or (and (not buffer) (neomacs-mcp-project-default))
                       (neomacs-mcp-search--root-of buffer)
                       (and scope
                            (neomacs-mcp-search--configuration buffer))))))
    (unless (member glob '(nil ""))
      (setf (neomacs-mcp-search--glob search)
            (neomacs-mcp-search--glob-regexp glob root)))
    (cond (root (neomacs-mcp-search--project search root
                                             (and (not scope) buffer)))
          ((eq scope 'project)
           (neomacs-mcp-fail "%s is in no open project.  Name a file of one as \
buffer, or use scope buffers." (or buffer (buffer-name))))
          ((if scope (eq scope 'buffer) buffer)
           (neomacs-mcp-search--text search buffer)
           (neomacs-mcp-search--report search))
          (t (unless scope
               (neomacs-mcp-search-text-note
                search
                "Searched the open buffers: the user's is in no project."))
             (neomacs-mcp-search--run
              search (neomacs-mcp-search--open-sources search))))))

(provide 'neomacs-mcp-search)
;;; neomacs-mcp-search.el ends here
