;;; neomacs-mcp-places.el --- Find where symbols are defined and used  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Gets places from language servers, xref and imenu.  A place is a list
;; (LABEL LINE COLUMN TEXT), where LINE and COLUMN may be nil.
;;
;; Where no back end knows better, xref finds references with a search for the
;; symbol in the project's files of the same language.  Its own search blocks,
;; and reads only the disk.  `neomacs-mcp-places--scan' does the same search
;; while the person types, and sees unsaved text.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-secret)
(require 'neomacs-mcp-token)
(require 'neomacs-mcp-visit)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function find-library-name "find-func")
(declare-function neomacs-mcp-grep-files "neomacs-mcp-grep")
(declare-function neomacs-mcp-grep-insert "neomacs-mcp-grep")
(declare-function xref-file-location-column "xref")
(declare-function xref-file-location-p "xref")
(declare-function xref-item-location "xref")
(declare-function xref-item-summary "xref")
(declare-function xref-location-group "xref")
(declare-function xref-location-line "xref")
(declare-function xref-location-marker "xref")

(defconst neomacs-mcp-places--no-file-regexp
  "No such file\\|Is a directory\\|Permission denied\\|symbolic links"
  "Regexp for a search program's complaint about a name that gives no text.")

(defun neomacs-mcp-places--line-text (open)
  "Return the line that starts at point, or the start of a long one.
OPEN says that the current buffer needs no redaction."
  (let ((start (point)))
    (skip-chars-forward "^\n" (+ start 400))
    (neomacs-mcp-redact-exempt
     (neomacs-mcp-redact-substring
      start (point) (unless open (neomacs-mcp-redact-spans start (point)))))))

(defun neomacs-mcp-places-at (label positions)
  "Return the places at POSITIONS of the current buffer, whose text is LABEL's.
Leave out those in secrets.  A position may be in a list (POSITION NOTE), and
NOTE then becomes the fifth element of its place."
  (let ((open (and positions
                   (neomacs-mcp-privacy-open-p (or (get-buffer label) label)))))
    (neomacs-mcp-secret-with-fixed-values
      (neomacs-mcp-code-map-positions
       (lambda (more line column)
         `(,label ,line ,column ,(neomacs-mcp-places--line-text open) ,@more))
       (cl-loop for item in (mapcar #'ensure-list positions)
                when (or open (not (neomacs-mcp-privacy-withheld-p (car item))))
                collect item)))))

(defconst neomacs-mcp-places--batch 200
  "How many places of one text are made at a time.")

(defun neomacs-mcp-places--make-copier ()
  "Return a function that returns a new buffer, and kills the one before.
The last one is killed when the call ends."
  (let ((copy nil))
    (neomacs-mcp-at-end (lambda (_outcome) (when copy (kill-buffer copy))))
    (lambda ()
      (when copy (kill-buffer copy))
      (setq copy (generate-new-buffer " *neomacs-mcp-places*" t)))))

;;;; From xref

(defun neomacs-mcp-places--judge ()
  "Return a function that says of a file: `private', `readable' or nil.
A file that was moved away from its buffer is left out like a private one."
  (let ((private-p (neomacs-mcp-private-file-predicate))
        (root (neomacs-mcp-reach-project-root default-directory))
        (verdicts (make-hash-table :test #'equal)))
    (lambda (file)
      (car (or (gethash file verdicts)
               (puthash
                file
                (list (cond ((if-let* ((buffer (get-file-buffer file)))
                                 (or (neomacs-mcp-privacy-private-buffer-p buffer private-p)
                                     (neomacs-mcp-project-leftover-p buffer))
                               (funcall private-p file))
                             'private)
                            ((or (get-file-buffer file)
                                 (and root (not (file-remote-p file))
                                      (string-prefix-p root (file-truename file)))
                                 (neomacs-mcp-reach-p file))
                             'readable)))
                verdicts))))))

(defun neomacs-mcp-places--source (group)
  "Return the file that the xref group GROUP stands for, or nil."
  (when (and (stringp group) (file-name-absolute-p group))
    (if (string-match-p "\\.elc?\\'" group)
        (progn (require 'find-func) (ignore-errors (find-library-name group)))
      (expand-file-name group))))

(defun neomacs-mcp-places--of-marker (marker)
  "Return the place of MARKER, unless it is private."
  (unless (neomacs-mcp-privacy-private-buffer-p (marker-buffer marker))
    (with-current-buffer (marker-buffer marker)
      (car (neomacs-mcp-places-at (neomacs-mcp-buffer-label) (list marker))))))

(defun neomacs-mcp-places--of-xref (xref judge)
  "Return the place of XREF, or nil if the function JUDGE calls it private."
  (let* ((location (xref-item-location xref))
         (group (xref-location-group location))
         (listed (xref-file-location-p location))
         (file (if listed group (neomacs-mcp-places--source group)))
         (verdict (and file (funcall judge file))))
    (cond ((eq verdict 'private) nil)
          (listed (list file (xref-location-line location)
                        (1+ (or (xref-file-location-column location) 0))
                        (if verdict
                            (neomacs-mcp-privacy-from (xref-item-summary xref) file)
                          "")))
          ((or verdict (eq (type-of location) 'xref-buffer-location))
           ;; Otherwise xref would open the file and leave it open.
           (when file (neomacs-mcp-visit file t))
           (neomacs-mcp-places--of-marker (xref-location-marker location)))
          (t (list (format "%s" group) nil nil (if file "" (xref-item-summary xref)))))))

(defun neomacs-mcp-places-of-xrefs (xrefs)
  "Return the places of XREFS that are not private.
Those in files that read-only tools do not reach have no text."
  (let ((judge (neomacs-mcp-places--judge)))
    (delq nil (mapcar (lambda (xref) (neomacs-mcp-places--of-xref xref judge)) xrefs))))

;;;; From a language server

(defun neomacs-mcp-places--locate (file locations encoding)
  "Insert the text of FILE, and return its label and the positions of LOCATIONS.
Those count in ENCODING.  The positions are for `neomacs-mcp-places-at'."
  (let ((buffer (neomacs-mcp-buffer-visiting file))
        (locate (neomacs-mcp-lsp-text-locator encoding)))
    (if buffer
        (insert (with-current-buffer buffer (neomacs-mcp-whole-text)))
      (insert-file-contents file))
    (cons (or (and buffer (buffer-file-name buffer)) file)
          (delete-consecutive-dups
           (sort (mapcar (pcase-lambda (`(,_ . ,place))
                           (cons (funcall locate place)
                                 (ensure-list (plist-get place :note))))
                         locations)
                 #'car-less-than-car)))))

(defun neomacs-mcp-places--legible-p (file)
  "Return non-nil if FILE is open, or can be read in a short time."
  (or (neomacs-mcp-buffer-visiting file)
      (and (file-regular-p file) (file-readable-p file)
           (not (neomacs-mcp-disk-larger-p file (* 16 1024 1024))))))

(defun neomacs-mcp-places-of-locations (server locations then)
  "Go on with the call by giving THEN the places of SERVER's LOCATIONS.
Private ones are left out, and those out of reach have no text.  The
`:note' of a location's position becomes a fifth element."
  (let ((judge (neomacs-mcp-places--judge))
        (encoding (neomacs-mcp-lsp-server-encoding server))
        (groups (make-hash-table :test #'equal))
        (new-copy (neomacs-mcp-places--make-copier))
        (files nil) (places nil) (copy nil) (left nil))
    (dolist (location locations)
      (unless (cdr (push location (gethash (car location) groups)))
        (push (car location) files)))
    (neomacs-mcp-code-each-file
     (lambda (file)
       (if (cdr left)
           (with-current-buffer copy
             (push (neomacs-mcp-places-at
                    (car left) (seq-take (cdr left) neomacs-mcp-places--batch))
                   places)
             (cl-callf2 nthcdr neomacs-mcp-places--batch (cdr left)))
         (let ((verdict (and (file-name-absolute-p file) (funcall judge file)))
               (group (reverse (gethash file groups))))
           (cond ((eq verdict 'private))
                 ((and verdict (neomacs-mcp-places--legible-p file))
                  (with-current-buffer (setq copy (funcall new-copy))
                    (setq left
                          (neomacs-mcp-places--locate file group encoding))))
                 (t (push (mapcar (pcase-lambda (`(,_ . ,place))
                                    (list file (1+ (plist-get place :line))
                                          (1+ (plist-get place :character)) ""))
                                  group)
                          places)))))
       (and (cdr left) :again))
     (nreverse files)
     (neomacs-mcp-code-here
      (lambda () (funcall then (apply #'nconc (nreverse places))))))))

;;;; From the text of the project

(defun neomacs-mcp-places--script-mode (source)
  "Return the mode for the interpreter that SOURCE, a buffer or file, names."
  (with-temp-buffer
    (cond ((bufferp source)
           (insert (with-current-buffer source
                     (neomacs-mcp-widened
                       (buffer-substring 1 (min 200 (point-max)))))))
          ((neomacs-mcp-grep-insert source))
          ((file-regular-p source)
           (ignore-error file-error
             (insert-file-contents-literally source nil 0 200))))
    (goto-char 1)
    (when (looking-at auto-mode-interpreter-regexp)
      (assoc-default (file-name-nondirectory (match-string 2))
                     interpreter-mode-alist
                     (lambda (regexp name)
                       (string-match-p (format "\\`%s\\'" regexp) name))))))

(defun neomacs-mcp-places--kin-predicate ()
  "Return a function that tells whether a file is in this buffer's language.
It gets the file's name, and its buffer or else its absolute name."
  (let* ((kinds (make-hash-table :test #'equal))
         (by-name
          (lambda (file)
            (let ((key (or (file-name-extension file)
                           (file-name-nondirectory file))))
              (or (gethash key kinds)
                  (puthash
                   key
                   ;; A header serves any language of the family.
                   (cond ((string-match-p "\\`[ch]\\(?:[ch]\\|pp\\|xx\\)?\\'"
                                          key)
                          'c-mode)
                         ;; These import each other.
                         ((string-match-p "\\`[cm]?[jt]sx?\\'" key) 'js-mode)
                         ((assoc-default file auto-mode-alist #'string-match-p))
                         (t key))
                   kinds)))))
         (kind (lambda (file source)
                 (or (and (not (file-name-extension file))
                          (neomacs-mcp-places--script-mode source))
                     (funcall by-name file))))
         (own (list major-mode
                    (and buffer-file-name
                         (funcall kind buffer-file-name (current-buffer))))))
    (lambda (file source)
      (and (not (string-suffix-p "~" file)) ; A backup.
           (member (funcall kind file source) own)))))

(defun neomacs-mcp-places--sources (home project names then)
  "Go on with the call by giving THEN the sources in this language under HOME.
HOME is a true name: the root of this buffer's PROJECT, or else its directory.
The sources are buffers, and those files among NAMES that are not open."
  (let ((kin-p (neomacs-mcp-places--kin-predicate))
        (open (make-hash-table :test #'equal))
        (members (and project (neomacs-mcp-project-buffers home)))
        (buffers (list (or (buffer-base-buffer) (current-buffer)))))
    (dolist (buffer (buffer-list))
      (when-let* ((name (buffer-local-value 'buffer-file-truename buffer))
                  ((equal (file-remote-p name) (file-remote-p home)))
                  (file (expand-file-name name)))
        (puthash file t open)
        (when (and (if project
                       (rassq buffer members)
                     (equal home (file-name-directory file)))
                   (not (memq buffer buffers)) (funcall kin-p file buffer))
          (push buffer buffers))))
    (let ((sources (seq-remove #'neomacs-mcp-project-leftover-p buffers)))
      (neomacs-mcp-code-each-file
       (lambda (name)
         (let ((file (concat home name)))
           (when (and (not (gethash file open)) (funcall kin-p name file))
             (push file sources))))
       names (lambda () (funcall then (nreverse sources)))))))

(defun neomacs-mcp-places--find-sources (text then)
  "Go on with the call by giving THEN the buffers and files that may have TEXT."
  ;; Such a mode, a terminal's for one, must not be started on a copy.
  (when (or (eq (get major-mode 'mode-class) 'special)
            (not (or (neomacs-mcp-buffer-file) (derived-mode-p 'prog-mode))))
    (neomacs-mcp-fail "%s holds no code.  Pass a file of the project as buffer."
                      (buffer-name)))
  (neomacs-mcp-remote-check default-directory)
  (let* ((root (neomacs-mcp-reach-project-root default-directory))
         (home (file-truename (or root default-directory)))
         (go-on (neomacs-mcp-code-here
                 (lambda (files errors)
                   (dolist (line (split-string errors "\n" t))
                     (unless (string-match-p neomacs-mcp-places--no-file-regexp line)
                       (neomacs-mcp-fail "The project's files could not be searched: %s"
                                         (neomacs-mcp-print-shorten line 500))))
                   (neomacs-mcp-places--sources home root files then)))))
    (if (not root)
        (funcall go-on nil "")
      (require 'neomacs-mcp-grep)
      (neomacs-mcp-grep-files home (regexp-quote (seq-take text 200)) t go-on))))

(defun neomacs-mcp-places--insert (source private-p)
  "Insert the text of SOURCE, a buffer or file, and return its label.
Return nil if it is gone or satisfies PRIVATE-P."
  (if (bufferp source)
      (when (and (buffer-live-p source) (not (neomacs-mcp-privacy-private-buffer-p source private-p)))
        (insert (with-current-buffer source
                  (neomacs-mcp-disk-refresh)
                  (neomacs-mcp-whole-text)))
        (neomacs-mcp-buffer-label source))
    (cond ((funcall private-p source source) nil)
          ((neomacs-mcp-grep-insert source) source)
          ;; A link is a lock, leads out of the project, or repeats a file.
          ((when-let* ((attributes (file-attributes source)))
             (not (file-attribute-type attributes)))
           (when (neomacs-mcp-disk-larger-p source (* 1024 1024))
             (neomacs-mcp-buffer-check-file source))
           (insert-file-contents source)
           source))))

(defun neomacs-mcp-places--filler (text)
  "Return a function that puts a source in the current buffer if it has TEXT.
It returns the label then.  The copy gets the syntax of this buffer."
  (let ((private-p (neomacs-mcp-private-file-predicate))
        (syntax (syntax-table)))
    (lambda (source)
      (when-let* ((label (neomacs-mcp-places--insert source private-p)))
        (set-syntax-table syntax)
        (goto-char (point-min))
        (and (let ((case-fold-search t))
               (save-excursion (search-forward text nil t)))
             label)))))

(defun neomacs-mcp-places--scan (text function then &optional limit partial)
  "Call FUNCTION for each file of this project and language that has TEXT.
It runs in a copy of the file, with this buffer's syntax, gets its label
and returns a list.  It moves point, and is called until that is at the end.
Go on with the call by giving THEN the members of all lists.  With LIMIT,
stop when that many lists have had one.  If time runs out, fail, or with
PARTIAL give THEN the number of files left as a second argument."
  (let* ((fill (neomacs-mcp-places--filler text))
         (new-copy (neomacs-mcp-places--make-copier))
         (copy nil) (label nil) (found nil)
         (scan (lambda (source)
                 (when (and limit (length= found limit))
                   (throw 'neomacs-mcp-slice-done nil))
                 (unless label (setq copy (funcall new-copy)))
                 (with-current-buffer copy
                   (when (or label (setq label (funcall fill source)))
                     (when-let* ((members (funcall function label)))
                       (push members found))
                     (if (eobp) (setq label nil) :again)))))
         (finish (neomacs-mcp-code-here
                  (lambda (&optional left)
                    (apply then (apply #'nconc (nreverse found))
                           (and left (list (length left))))))))
    (neomacs-mcp-places--find-sources
     text (lambda (sources)
            (neomacs-mcp-code-each-file scan sources finish
                                        (and partial finish))))))

(defun neomacs-mcp-places-next-occurrences (symbol &optional count)
  "Return where the string SYMBOL starts as a whole symbol, after point.
Move past the first COUNT of those, or else to the end."
  (let ((case-fold-search nil)
        (regexp (neomacs-mcp-code-symbol-regexp symbol)))
    (cl-loop with syntax = (neomacs-mcp-token-syntax symbol)
             while (and (not (eql count 0))
                        (with-syntax-table syntax
                          (re-search-forward regexp nil 'move)))
             for start = (match-beginning 0)
             when (neomacs-mcp-token-name-p start (point))
             collect start and do (when count (cl-decf count)))))

(defun neomacs-mcp-places-occurrences (symbol)
  "Return where the string SYMBOL starts as a whole symbol in this buffer."
  (neomacs-mcp-widened
    (goto-char (point-min))
    (neomacs-mcp-places-next-occurrences symbol)))

(defun neomacs-mcp-places-references (symbol then)
  "Go on with the call by giving THEN the places of SYMBOL in the project's text.
If time runs out, THEN also gets the number of files left."
  (neomacs-mcp-places--scan
   symbol
   (lambda (label)
     (neomacs-mcp-places-at label (neomacs-mcp-places-next-occurrences
                                   symbol neomacs-mcp-places--batch)))
   then nil t))

(defun neomacs-mcp-places-labels (symbol then)
  "Go on with the call by giving THEN the label of each text that has SYMBOL.
Those are the labels of `neomacs-mcp-places-references'."
  (neomacs-mcp-places--scan
   symbol
   (lambda (label)
     (when (neomacs-mcp-places-at
            label (neomacs-mcp-places-next-occurrences symbol 1))
       (goto-char (point-max))
       (list label)))
   then))

(defun neomacs-mcp-places-definitions (text name-p then)
  "Go on with the call by giving THEN the places of the project's definitions.
They are the imenu entries whose names satisfy NAME-P, in files that have TEXT.
If time runs out, THEN also gets the number of files left."
  (let ((mode major-mode))
    (neomacs-mcp-places--scan
     text
     (lambda (label)
       (when (bobp) (save-excursion (delay-mode-hooks (funcall mode))))
       (neomacs-mcp-places-at
        label (cl-loop for entry in (neomacs-mcp-outline-next-part text)
                       when (funcall name-p
                                     (car (neomacs-mcp-outline-names entry)))
                       collect (neomacs-mcp-outline-start entry))))
     then nil t)))

(defun neomacs-mcp-places-first-uses (symbol limit then)
  "Go on with the call by giving THEN a place of SYMBOL in up to LIMIT files.
It is the first in the file that is in no string or comment."
  (neomacs-mcp-places--scan
   symbol
   (lambda (label)
     (prog1 (and (neomacs-mcp-code-find-symbol symbol)
                 (neomacs-mcp-places-at label (list (point))))
       (goto-char (point-max))))
   then limit))

(defun neomacs-mcp-places-go-to-symbol (symbol then)
  "Go on with the call by running THEN at SYMBOL, in this buffer or its project."
  (goto-char (point-min))
  (if (neomacs-mcp-code-find-symbol symbol)
      (funcall then)
    (neomacs-mcp-places-first-uses
     symbol 1
     (lambda (places)
       (unless places
         (neomacs-mcp-fail "The project's code has no symbol %s.  neomacs_symbols \
finds similar ones." (neomacs-mcp-print-shorten symbol 200)))
       (neomacs-mcp-lsp-with-server (caar places)
         (goto-char (point-min))
         (neomacs-mcp-code-find-symbol symbol)
         (funcall then))))))

(defun neomacs-mcp-places-go (line column symbol then)
  "Go to the place that LINE, COLUMN and SYMBOL name, and wait for its server.
Go on with the call by giving THEN the SYMBOL, if it is yet to be looked
for, or else nil.  A name such as \"K.f\" is that of a definition here."
  (if-let* (((and symbol (not line) (not (neomacs-mcp-code-symbol-p symbol))))
            (parts (cdr (split-string symbol "\\.\\|::"))))
      (neomacs-mcp-outline-with-definition
       (current-buffer) symbol nil
       (lambda (start end)
         (goto-char start)
         (neomacs-mcp-code-find-symbol (car (last parts)) end)
         (funcall then nil)))
    (neomacs-mcp-code-go line column symbol)
    (neomacs-mcp-lsp-ensure (lambda () (funcall then (and (not line) symbol))))))

(provide 'neomacs-mcp-places)
;;; neomacs-mcp-places.el ends here
