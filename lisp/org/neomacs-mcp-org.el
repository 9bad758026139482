;;; neomacs-mcp-org.el --- Find Org buffers and headings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the Org tools share: the buffer for the argument `buffer', the entry for
;; the argument `heading', and the way that an entry is reported.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-visit)
(require 'org)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-org--max-candidates 20
  "The most headings that an error lists.")

;;;; Buffers

(defun neomacs-mcp-org-agenda-files ()
  "Return a cons of the agenda files that may be read, and notes on the others."
  (let ((private-p (neomacs-mcp-private-file-predicate))
        (listed (if (stringp org-agenda-files) (org-read-agenda-file-list) org-agenda-files))
        (files nil)
        (notes nil))
    (dolist (file (let ((org-agenda-files (seq-remove #'file-remote-p listed)))
                    (append (org-agenda-files t) (seq-filter #'file-remote-p listed))))
      (cond ((funcall private-p file) (push "[A private file is left out.]" notes))
            ((file-remote-p file) (push (format "[%s is left out: remote.]" file) notes))
            ((file-readable-p file) (push file files))
            (t (push (format "[%s is left out: not found.]" file) notes))))
    (cons (nreverse files) (nreverse notes))))

(defun neomacs-mcp-org--agenda-file (name)
  "Return the one agenda file called NAME, if no buffer or file nearby is."
  (when (and (stringp name) (not (file-name-directory name))
             (not (neomacs-mcp-buffer-find name)))
    (let ((near (neomacs-mcp-buffer-expand-name name 'noerror))
          (files (seq-filter (lambda (file) (equal (file-name-nondirectory file) name))
                             (car (neomacs-mcp-org-agenda-files)))))
      (and (not (cdr files))
           (or (not near) (file-remote-p near) (not (file-exists-p near)))
           (car files)))))

(defun neomacs-mcp-org-buffer (name)
  "Return the base buffer for NAME, as in `neomacs-mcp-visit'.  It is in Org mode."
  (let ((buffer (neomacs-mcp-visit (or (neomacs-mcp-org--agenda-file name) name)
                                   (neomacs-mcp-reach-read-only-call-p))))
    (with-current-buffer (or (buffer-base-buffer buffer) buffer)
      (unless (derived-mode-p 'org-mode)
        (neomacs-mcp-fail "%s is in %s, not in Org mode.  Pass an Org file as buffer."
                          (neomacs-mcp-buffer-label) major-mode))
      (current-buffer))))

(defun neomacs-mcp-org-live (buffer)
  "Return BUFFER, or fail the call if it has been killed between its turns."
  (if (buffer-live-p buffer) buffer
    (neomacs-mcp-fail "An Org file was closed meanwhile.  Try again.")))

(defmacro neomacs-mcp-org-in (buffer &rest body)
  "Run BODY in the whole of BUFFER, where Org's commands see no region."
  (declare (indent 1) (debug t))
  `(with-current-buffer (neomacs-mcp-org-live ,buffer)
     (let ((mark-active nil) (deactivate-mark nil))
       (neomacs-mcp-widened ,@body))))

(defun neomacs-mcp-org-label ()
  "Return what a result calls the current buffer, with any conflict."
  (concat (neomacs-mcp-buffer-label)
          (and (eq (neomacs-mcp-disk-state) 'newer)
               " (CONFLICT: the file changed on disk too)")))

;;;; Headings

(defun neomacs-mcp-org--plain (title)
  "Return TITLE without statistics cookies, link targets and spare blanks."
  (string-clean-whitespace
   (replace-regexp-in-string "\\[[0-9]*\\(?:%\\|/[0-9]*\\)\\]" ""
                             (org-link-display-format title))))

(defun neomacs-mcp-org--title ()
  "Return the plain title of the heading at point."
  (neomacs-mcp-org--plain (org-no-properties (org-get-heading t t t t))))

(defun neomacs-mcp-org--path (&optional length)
  "Return the outline path of the heading at point.
With LENGTH, return only as many of its last titles as make that long a
text; a slash in front then stands for the top of the file."
  (save-excursion
    (let ((path (neomacs-mcp-org--title)))
      (while (and (< (length path) (or length most-positive-fixnum))
                  (org-up-heading-safe))
        (setq path (concat (neomacs-mcp-org--title) "/" path)))
      (if (< (length path) (or length 0)) (concat "/" path) path))))

(defun neomacs-mcp-org--headings-with (words predicate)
  "Return where the headings start that have WORDS and satisfy PREDICATE."
  (let ((regexp (concat org-outline-regexp-bol ".*"
                        (mapconcat #'regexp-quote words ".*")))
        (found nil))
    (goto-char (point-min))
    ;; A plain search is many times faster than one for the regexp.
    (while (search-forward (or (car (last words)) "* ") nil t)
      (forward-line 0)
      (when (and (looking-at-p regexp) (funcall predicate))
        (push (point) found))
      (forward-line))
    (nreverse found)))

(defun neomacs-mcp-org--last-words (path)
  "Return words that the heading at the end of PATH must have."
  (last (split-string (car (last (split-string path "/"))) "[^[:alnum:]]+" t) 2))

(defun neomacs-mcp-org--with-path (path)
  "Return where the headings start that have the title or outline PATH."
  (let ((case-fold-search nil))
    (neomacs-mcp-org--headings-with
     (neomacs-mcp-org--last-words path)
     (lambda () (and (string-suffix-p (neomacs-mcp-org--title) path)
                     (equal (neomacs-mcp-org--path (length path)) path))))))

(defun neomacs-mcp-org--with-property (property value)
  "Return where the headings start whose own PROPERTY has VALUE."
  (let ((regexp (org-re-property property nil nil value))
        (case-fold-search t)
        (found nil))
    (goto-char (point-min))
    (while (re-search-forward regexp nil t)
      (when (and (equal (org-entry-get nil property) value)
                 (not (org-before-first-heading-p)))
        (cl-pushnew (org-entry-beginning-position) found)))
    (nreverse found)))

(defun neomacs-mcp-org--list (positions)
  "Return a line for each of the headings at POSITIONS, up to a limit."
  (let ((excess (- (length positions) neomacs-mcp-org--max-candidates)))
    (concat (mapconcat (lambda (position)
                         (goto-char position)
                         (format "\nline %d: /%s" (neomacs-mcp-line-at position)
                                 (neomacs-mcp-org--path)))
                       (butlast positions excess) "")
            (and (> excess 0) (format "\nand %d more" excess)))))

(defun neomacs-mcp-org--refuse-missing (heading)
  "Fail the call, because nothing has HEADING."
  (let* ((case-fold-search t)
         (words (neomacs-mcp-org--last-words heading))
         (near (and words (neomacs-mcp-org--headings-with words #'always))))
    (neomacs-mcp-fail "%s has no heading %s.  Pass a title without keyword and tags, \
a path or an id; neomacs_org_read lists the headings.%s"
                      (neomacs-mcp-buffer-label) (neomacs-mcp-print heading 200)
                      (if near (concat "  Similar:" (neomacs-mcp-org--list near)) ""))))

(defun neomacs-mcp-org-find (heading)
  "Return where the headings start that HEADING, a title, path or id, stands for."
  (when (or (not heading) (string-blank-p heading) (> (length heading) 2000))
    (neomacs-mcp-fail "Pass heading: a title, an outline path (A/B) or an id, of at most \
2,000 characters."))
  (or (neomacs-mcp-org--with-path (neomacs-mcp-org--plain heading))
      (neomacs-mcp-org--with-property "ID" (string-remove-prefix "id:" heading))
      (neomacs-mcp-org--with-property "CUSTOM_ID" (string-remove-prefix "#" heading))))

(defun neomacs-mcp-org-goto (heading &optional line)
  "Go to HEADING, a title, path or id, in the widened current buffer.
If there are several, LINE picks one."
  (let* ((found (or (neomacs-mcp-org-find heading) (neomacs-mcp-org--refuse-missing heading)))
         (picked (if line (memq (neomacs-mcp-line-position line) found) found)))
    (when (if line (not picked) (cdr found))
      (neomacs-mcp-fail "%s %s in %s.  Pass a longer path, or a line of these:%s"
                        (neomacs-mcp-print heading 200)
                        (if line (format "is not on line %d" line) "is ambiguous")
                        (neomacs-mcp-buffer-label) (neomacs-mcp-org--list found)))
    (goto-char (car picked))))

(defun neomacs-mcp-org-entry (end)
  "Return the place of the heading at point, and its text up to END."
  (format "%s:%d: %s\n%s" (neomacs-mcp-org-label) (neomacs-mcp-line-at (point))
          (neomacs-mcp-org--path) (neomacs-mcp-privacy-quote (point) end)))

;;;; Matches

(defun neomacs-mcp-org-prepare (function)
  "Call FUNCTION, which prepares buffers for an agenda, beside the person's agenda."
  (dlet ((org-agenda-file-menu-enabled nil)
         (org-todo-keywords-for-agenda nil) (org-done-keywords-for-agenda nil)
         (org-todo-keyword-alist-for-agenda nil)
         (org-tag-alist-for-agenda nil) (org-tag-groups-alist-for-agenda nil))
    ;; Org 9.5 would ask about a file that is not saved yet.
    (cl-letf (((symbol-function 'org-check-agenda-file) #'ignore))
      (funcall function))))

(defconst neomacs-mcp-org--match-regexp
  (rx-let ((braced (seq "{" (+ (not "}")) "}"))
           (name (+ (or (any alnum "_@#%") (seq "\\" nonl))))
           (value (or braced (seq ?\" (* (not ?\")) ?\") (seq (? "-") (+ (any digit ".e")))))
           (term (or braced (seq name (? (** 1 2 (any "<=>!")) (? "*") value))))
           (terms (seq (* (any "-+:")) term (* (+ (any "-+:&|")) term) (? ":"))))
    (rx bos (or terms (seq (? terms) "/" (? "!") (? terms))) eos))
  "Regexp for a tags match.  Org ignores whatever it cannot parse in one.")

(defun neomacs-mcp-org-check-match (match)
  "Fail the call unless MATCH is nil, or a tags and property match of Org."
  (when (and match (or (> (length match) 2000)
                       (not (string-match-p neomacs-mcp-org--match-regexp match))))
    (neomacs-mcp-fail "%s is no tags match of Org.  Write it without spaces and \
parentheses, in at most 2,000 characters, like work+urgent-home|TODO=\"NEXT\"."
                      (neomacs-mcp-print match 200)))
  ;; Matches could spell out the value of such a property.
  (when (and match
             (seq-some #'neomacs-mcp-secret-name-p
                       (butlast (split-string match "[=<>]"))))
    (neomacs-mcp-fail "That property may hold a secret.  Match another.")))

(defun neomacs-mcp-org-matches (match)
  "Return where the accessible headings start that the tags MATCH finds."
  (require 'org-agenda)                 ; It cannot be loaded within the binding.
  (let ((start (point-min)) (end (point-max)))
    (seq-filter (lambda (position) (<= start position (1- end)))
                ;; Org 9.5 would miss the tags that a subtree inherits.
                (neomacs-mcp-widened
                  (dlet ((org-agenda-skip-function-global nil))
                    (neomacs-mcp-org-prepare (lambda () (org-map-entries #'point match))))))))

(provide 'neomacs-mcp-org)
;;; neomacs-mcp-org.el ends here
