;;; neomacs-mcp-committed.el --- Fill snapshots from a commit  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Gives a snapshot that names only a commit the bytes and the mode that its
;; file had when it was checked out.

;;; Code:

(require 'neomacs-mcp-git)
(require 'neomacs-mcp-snapshot)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-committed--fields (root &rest arguments)
  "Run Git with ARGUMENTS in ROOT.  Return what null bytes separate, or t.
The value is t if Git fails."
  (if-let* ((output (apply #'neomacs-mcp-git-output root arguments)))
      (butlast (split-string output "\0"))
    t))

(defun neomacs-mcp-committed--literal (name)
  "Return the relative NAME for Git, to which a colon at its start is magic."
  (concat "./" name))

(defun neomacs-mcp-committed--setting (root name)
  "Return Git's setting NAME in ROOT: t, nil, `other', or `unset'."
  (let ((value (neomacs-mcp-git-output root "config" name)))
    (pcase (and value (downcase (string-trim value)))
      ('nil 'unset)
      ((or "true" "yes" "on" "1" "") t)
      ((or "false" "no" "off" "0") nil)
      (_ 'other))))

(defun neomacs-mcp-committed--crlf-p (file default)
  "Return non-nil if the first line of FILE ends in CRLF, or DEFAULT if none."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (let ((file-name-handler-alist nil))
      (when (file-regular-p file)
        (ignore-error file-error
          (insert-file-contents-literally file nil 0 4096))))
    (if (search-forward "\n" nil t)
        (eq (char-before (1- (point))) ?\r)
      default)))

(defun neomacs-mcp-committed--forms (root names)
  "Return an alist of those NAMES in ROOT that differ from their objects.
Each has `filtered', as with Git LFS, `converted' to an encoding, or `crlf'.
Where Git normalizes line ends, it allows a file to have either, so a file is
taken to have had those that it has now."
  (let ((auto (neomacs-mcp-committed--setting root "core.autocrlf")))
    (cl-loop for (name _ filter _ _ encoding _ _ eol _ _ text)
             on (apply #'neomacs-mcp-committed--fields root "check-attr" "-z"
                       "filter" "working-tree-encoding" "eol" "text" "--" names)
             by (apply-partially #'nthcdr 12)
             for form
             = (cond ((not (equal filter "unspecified")) 'filtered)
                     ((not (equal encoding "unspecified")) 'converted)
                     ((equal text "unset") nil)
                     ((and (equal text "unspecified") (equal eol "unspecified")
                           (memq auto '(nil unset)))
                      nil)
                     ((neomacs-mcp-committed--crlf-p
                       (concat root name)
                       (or (equal eol "crlf")
                           (and (eq auto t) (not (equal eol "lf")))))
                      'crlf))
             when form collect (cons name form))))

(defun neomacs-mcp-committed--entries (root commit names)
  "Return an alist of those NAMES that COMMIT in ROOT has, or t on failure.
Each has the list (MODES OBJECT SIZE FORM).  FORM is nil, or as in
`neomacs-mcp-committed--forms'."
  (let ((rows (and commit (apply #'neomacs-mcp-committed--fields
                                 root "ls-tree" "-lz" commit "--"
                                 (mapcar #'neomacs-mcp-committed--literal
                                         names)))))
    (if (atom rows)
        rows
      (let ((forms (neomacs-mcp-committed--forms root names)))
        (cl-loop for row in rows
                 for tab = (string-search "\t" row)
                 for name = (substring row (1+ tab))
                 for (modes type object size) = (split-string
                                                 (substring row 0 tab))
                 when (equal type "blob")
                 collect (list name (string-to-number modes 8) object
                               (string-to-number size)
                               (cdr (assoc name forms))))))))

(defun neomacs-mcp-committed--bytes (root &rest arguments)
  "Return the bytes that Git prints for ARGUMENTS in ROOT, or nil."
  (when-let* ((output (let ((coding-system-for-read 'binary))
                        (apply #'neomacs-mcp-git-output root arguments))))
    (string-to-unibyte output)))

(defun neomacs-mcp-committed--fill (root wanted)
  "Give snapshots their bytes from the repository at ROOT.
WANTED is a list of (SNAPSHOT OBJECT SIZE CRLF)."
  (when-let* ((bytes (apply #'neomacs-mcp-committed--bytes root "show"
                            (mapcar #'cadr wanted)))
              (end 0))
    (pcase-dolist (`(,snapshot ,_ ,size ,crlf) wanted)
      (let ((own (substring bytes end (cl-incf end size))))
        (setf (neomacs-mcp-snapshot-decoded snapshot) nil
              (neomacs-mcp-snapshot-bytes snapshot)
              ;; Git would take a process for each file to do this.
              (if (and crlf (not (string-match-p "[\0\r]" own)))
                  (string-replace "\n" "\r\n" own)
                own))))))

(defun neomacs-mcp-committed--fetch (root commit snapshots room)
  "Fetch SNAPSHOTS from COMMIT in ROOT.  Return what is left of ROOM bytes."
  (let* ((names (mapcar (lambda (snapshot)
                          (substring (neomacs-mcp-snapshot-file snapshot)
                                     (length root)))
                        snapshots))
         (entries (neomacs-mcp-committed--entries root commit names))
         (modeless (not (neomacs-mcp-committed--setting root "core.fileMode")))
         (wanted nil))
    (dolist (snapshot snapshots)
      (let ((name (pop names)))
        (setf (neomacs-mcp-snapshot-commit snapshot) nil)
        (pcase (if (listp entries) (assoc name entries) t)
          (`(,_ ,modes ,object ,size ,form)
           (when (eq form 'filtered) (setq size nil))
           (setf (neomacs-mcp-snapshot-link snapshot) (= modes #o120000)
                 (neomacs-mcp-snapshot-length snapshot) size
                 (neomacs-mcp-snapshot-modes snapshot)
                 (and (not modeless) (logand modes #o777)))
           (when (and size (<= size (min room neomacs-mcp-snapshot-max-bytes)))
             (cl-decf room size)
             (if (or (not (eq form 'converted)) (= modes #o120000))
                 (push (list snapshot object size form) wanted)
               (setf (neomacs-mcp-snapshot-decoded snapshot) nil
                     (neomacs-mcp-snapshot-bytes snapshot)
                     (neomacs-mcp-committed--bytes
                      root "cat-file" "--filters" (concat "--path=" name)
                      object)))))
          ('nil (setf (neomacs-mcp-snapshot-decoded snapshot) nil
                      (neomacs-mcp-snapshot-absent snapshot) t)))))
    (when wanted
      (neomacs-mcp-committed--fill root wanted))
    room))

(defun neomacs-mcp-committed-fetch (snapshots room)
  "Get the contents of those SNAPSHOTS that refer to a commit.
Past ROOM bytes in all, they stay unknown.  Return what is left of ROOM.
The names of all SNAPSHOTS must fit on one command line."
  (pcase-dolist (`((,root ,commit) . ,group)
                 (seq-group-by
                  #'neomacs-mcp-snapshot-commit
                  (seq-filter #'neomacs-mcp-snapshot-commit snapshots)))
    (setq room (neomacs-mcp-committed--fetch root commit group room)))
  room)

(provide 'neomacs-mcp-committed)
;;; neomacs-mcp-committed.el ends here
