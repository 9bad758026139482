;;; neomacs-mcp-snapshot.el --- A file's contents at one moment  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The record of turns consists of snapshots.  One comes from the disk, from a
;; buffer, or from a Git commit.  The last kind costs nothing until
;; `neomacs-mcp-snapshot-fetch' asks Git for it.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-git)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-snapshot-max-bytes (* 4 1024 1024)
  "The size of the largest file whose contents are kept.")

(defconst neomacs-mcp-snapshot-clock-tick 0.02
  "Seconds by which the time of a file can lag behind the clock.")

(cl-defstruct (neomacs-mcp-snapshot (:constructor neomacs-mcp-snapshot-make)
                                    (:copier nil))
  "The contents of FILE.  With neither BYTES nor TEXT, they are unknown."
  file
  (absent nil :documentation "Non-nil if the file did not exist.")
  (parent nil :documentation "If so, the deepest directory above it that did.")
  (bytes nil :documentation "What was on disk, or the target of a link.")
  (link nil :documentation "Non-nil for a symbolic link.")
  (modes nil :documentation "The mode bits, if known.")
  (length nil :documentation "The size of the contents, if known.")
  (decoded nil :documentation "See `neomacs-mcp-snapshot-text'.")
  (stamp nil :documentation "What changes whenever the file is written.")
  (settled nil :documentation "Non-nil if STAMP was old enough to rely on.")
  (commit nil :documentation "(ROOT COMMIT), until Git has been asked."))

(defun neomacs-mcp-snapshot--stamp (attributes)
  "Return the stamp of a file that has ATTRIBUTES."
  (list (file-attribute-status-change-time attributes)
        (file-attribute-size attributes)
        (file-attribute-inode-number attributes)))

(defun neomacs-mcp-snapshot-parents (file root)
  "Return the directories that lie between ROOT and FILE, deepest first."
  (cl-loop do (setq file (file-name-directory (directory-file-name file)))
           while (length> file (length root))
           collect file))

(defun neomacs-mcp-snapshot-link-above (file root)
  "Return a link that stands in place of a directory between ROOT and FILE.
FILE is gone then, whatever its name leads to.  If ROOT is nil, return nil."
  (and root (seq-find #'file-symlink-p
                      (mapcar #'directory-file-name
                              (nreverse (neomacs-mcp-snapshot-parents file
                                                                      root))))))

(defun neomacs-mcp-snapshot-missing (file)
  "Return a snapshot of FILE, which does not exist."
  (neomacs-mcp-snapshot-make
   :file file :absent t
   :parent (cl-loop for parent = (file-name-directory file)
                    then (file-name-directory (directory-file-name parent))
                    until (or (file-remote-p parent) (file-directory-p parent))
                    finally return parent)))

(defun neomacs-mcp-snapshot-read (file &optional limit)
  "Return a snapshot of FILE as it is on disk.
Its contents stay unknown if it cannot be read or has more bytes than
LIMIT or `neomacs-mcp-snapshot-max-bytes'."
  (let* ((file-name-handler-alist nil)
         (attributes (ignore-error file-error (file-attributes file)))
         (link (and (stringp (car attributes)) (car attributes))))
    (if (or (not attributes) (eq (car attributes) t))
        (neomacs-mcp-snapshot-missing file)
      (neomacs-mcp-snapshot-make
       :file file :link (and link t) :modes (file-modes file 'nofollow)
       :stamp (neomacs-mcp-snapshot--stamp attributes)
       :length (file-attribute-size attributes)
       :settled (< (float-time (file-attribute-status-change-time attributes))
                   (- (float-time) neomacs-mcp-snapshot-clock-tick))
       :bytes (cond (link (encode-coding-string link 'utf-8-unix))
                    ((and (<= (file-attribute-size attributes)
                              (min (or limit most-positive-fixnum)
                                   neomacs-mcp-snapshot-max-bytes))
                          (neomacs-mcp-regular-file-p file))
                     (with-temp-buffer
                       (set-buffer-multibyte nil)
                       (ignore-error file-error
                         (insert-file-contents-literally file)
                         (buffer-string)))))))))

(defun neomacs-mcp-snapshot-current-p (snapshot)
  "Return non-nil if the file of SNAPSHOT has surely not changed since."
  (and (neomacs-mcp-snapshot-settled snapshot)
       (equal (neomacs-mcp-snapshot-stamp snapshot)
              (neomacs-mcp-snapshot--stamp
               (ignore-error file-error
                 (file-attributes (neomacs-mcp-snapshot-file snapshot)))))))

(defun neomacs-mcp-snapshot-known-p (snapshot)
  "Return non-nil if SNAPSHOT has anything to compare its file with."
  (or (neomacs-mcp-snapshot-absent snapshot)
      (neomacs-mcp-snapshot-stamp snapshot)
      (neomacs-mcp-snapshot-commit snapshot)
      (neomacs-mcp-snapshot-decoded snapshot)))

(defun neomacs-mcp-snapshot-size (snapshot)
  "Return about how many bytes of memory SNAPSHOT takes."
  (+ 200 (length (neomacs-mcp-snapshot-bytes snapshot))
     (length (neomacs-mcp-snapshot-decoded snapshot))))

(defun neomacs-mcp-snapshot-text (snapshot)
  "Return the text of SNAPSHOT, decoded as a buffer would have it.
Return nil if the file was absent or its contents are unknown."
  (or (neomacs-mcp-snapshot-decoded snapshot)
      (when-let* ((bytes (neomacs-mcp-snapshot-bytes snapshot)))
        (with-temp-buffer
          (insert bytes)
          (let ((last-coding-system-used nil))
            (decode-coding-inserted-region
             (point-min) (point-max) (neomacs-mcp-snapshot-file snapshot)))
          (setf (neomacs-mcp-snapshot-decoded snapshot)
                (buffer-substring-no-properties (point-min) (point-max)))))))

(defun neomacs-mcp-snapshot-mergeable (snapshot)
  "Return the text of SNAPSHOT, unless it is unknown, binary or a link."
  (when-let* (((not (neomacs-mcp-snapshot-link snapshot)))
              (text (neomacs-mcp-snapshot-text snapshot)))
    (and (not (string-search "\0" text)) text)))

(defun neomacs-mcp-snapshot-same-p (a b)
  "Return non-nil if the snapshots A and B are known to have equal contents."
  (cond ((eq a b))
        ((or (neomacs-mcp-snapshot-commit a) (neomacs-mcp-snapshot-commit b))
         nil)
        ((or (neomacs-mcp-snapshot-absent a) (neomacs-mcp-snapshot-absent b))
         (and (neomacs-mcp-snapshot-absent a) (neomacs-mcp-snapshot-absent b)))
        ((and (neomacs-mcp-snapshot-bytes a) (neomacs-mcp-snapshot-bytes b))
         (equal (neomacs-mcp-snapshot-bytes a) (neomacs-mcp-snapshot-bytes b)))
        ((and (neomacs-mcp-snapshot-stamp a) (neomacs-mcp-snapshot-stamp b))
         (equal (neomacs-mcp-snapshot-stamp a) (neomacs-mcp-snapshot-stamp b)))
        (t (when-let* ((text (neomacs-mcp-snapshot-text a)))
             (equal text (neomacs-mcp-snapshot-text b))))))

(defun neomacs-mcp-snapshot-chmod-p (a b)
  "Return non-nil if the snapshots A and B are known to differ in mode.
Git records only whether a file is executable."
  (and (neomacs-mcp-snapshot-modes a) (not (neomacs-mcp-snapshot-link a))
       (neomacs-mcp-snapshot-modes b) (not (neomacs-mcp-snapshot-link b))
       (/= 0 (logand (logxor (neomacs-mcp-snapshot-modes a)
                             (neomacs-mcp-snapshot-modes b))
                     (if (and (neomacs-mcp-snapshot-stamp a)
                              (neomacs-mcp-snapshot-stamp b))
                         #o777
                       #o100)))))

(defun neomacs-mcp-snapshot-differ-p (a b)
  "Return non-nil if the snapshots A and B may differ in contents or mode."
  (or (not (neomacs-mcp-snapshot-same-p a b))
      (neomacs-mcp-snapshot-chmod-p a b)))

;;;; From Git

(defun neomacs-mcp-snapshot--fields (root &rest arguments)
  "Run Git with ARGUMENTS in ROOT.  Return what null bytes separate, or t.
The value is t if Git fails."
  (if-let* ((output (apply #'neomacs-mcp-git-output root arguments)))
      (split-string output "\0" t)
    t))

(defun neomacs-mcp-snapshot--literal (name)
  "Return the relative NAME for Git, to which a colon at its start is magic."
  (concat "./" name))

(defun neomacs-mcp-snapshot--setting-p (root name value)
  "Return non-nil if the boolean NAME has the string VALUE for Git in ROOT."
  (equal (neomacs-mcp-git-output root "config" "--type=bool" name)
         (concat value "\n")))

(defun neomacs-mcp-snapshot--forms (root names)
  "Return an alist of those NAMES in ROOT that differ from their objects.
Each has `filtered', as with Git LFS, or `converted' to an encoding or CRLF.
Git allows a file to have LF all the same, so only one that is gone is taken
to have had CRLF."
  (let ((crlf (neomacs-mcp-snapshot--setting-p root "core.autocrlf" "true")))
    (cl-loop for (name _ filter _ _ encoding _ _ eol)
             on (apply #'neomacs-mcp-snapshot--fields root "check-attr" "-z"
                       "filter" "working-tree-encoding" "eol" "--" names)
             by (apply-partially #'nthcdr 9)
             if (not (equal filter "unspecified")) collect (cons name 'filtered)
             else if (or (not (equal encoding "unspecified"))
                         (and (or crlf (equal eol "crlf"))
                              (not (file-exists-p (concat root name)))))
             collect (cons name 'converted))))

(defun neomacs-mcp-snapshot--entries (root commit names)
  "Return an alist of those NAMES that COMMIT in ROOT has, or t on failure.
Each has the list (MODES OBJECT SIZE FORM).  FORM is nil, or as in
`neomacs-mcp-snapshot--forms'."
  (let ((rows (and commit (apply #'neomacs-mcp-snapshot--fields
                                 root "ls-tree" "-lz" commit "--"
                                 (mapcar #'neomacs-mcp-snapshot--literal
                                         names)))))
    (if (atom rows)
        rows
      (let ((forms (neomacs-mcp-snapshot--forms root names)))
        (cl-loop for row in rows
                 for tab = (string-search "\t" row)
                 for name = (substring row (1+ tab))
                 for (modes type object size) = (split-string
                                                 (substring row 0 tab))
                 when (equal type "blob")
                 collect (list name (string-to-number modes 8) object
                               (string-to-number size)
                               (cdr (assoc name forms))))))))

(defun neomacs-mcp-snapshot--bytes (root &rest arguments)
  "Return the bytes that Git prints for ARGUMENTS in ROOT, or nil."
  (when-let* ((output (let ((coding-system-for-read 'binary))
                        (apply #'neomacs-mcp-git-output root arguments))))
    (string-to-unibyte output)))

(defun neomacs-mcp-snapshot--fill (root wanted)
  "Give snapshots their bytes from the repository at ROOT.
WANTED is a list of (SNAPSHOT OBJECT SIZE)."
  (when-let* ((bytes (apply #'neomacs-mcp-snapshot--bytes root "show"
                            (mapcar #'cadr wanted)))
              (end 0))
    (pcase-dolist (`(,snapshot ,_ ,size) wanted)
      (setf (neomacs-mcp-snapshot-decoded snapshot) nil
            (neomacs-mcp-snapshot-bytes snapshot)
            (substring bytes end (cl-incf end size))))))

(defun neomacs-mcp-snapshot--fetch (root commit snapshots room)
  "Fetch SNAPSHOTS from COMMIT in ROOT.  Return what is left of ROOM bytes."
  (let* ((names (mapcar (lambda (snapshot)
                          (substring (neomacs-mcp-snapshot-file snapshot)
                                     (length root)))
                        snapshots))
         (entries (neomacs-mcp-snapshot--entries root commit names))
         (modeless (neomacs-mcp-snapshot--setting-p root "core.fileMode"
                                                    "false"))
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
             (if (or (not form) (= modes #o120000))
                 (push (list snapshot object size) wanted)
               (setf (neomacs-mcp-snapshot-decoded snapshot) nil
                     (neomacs-mcp-snapshot-bytes snapshot)
                     (neomacs-mcp-snapshot--bytes
                      root "cat-file" "--filters" (concat "--path=" name)
                      object)))))
          ('nil (setf (neomacs-mcp-snapshot-decoded snapshot) nil
                      (neomacs-mcp-snapshot-absent snapshot) t)))))
    (when wanted
      (neomacs-mcp-snapshot--fill root wanted))
    room))

(defun neomacs-mcp-snapshot-fetch (snapshots room)
  "Get the contents of those SNAPSHOTS that refer to a commit.
Past ROOM bytes in all, they stay unknown.  Return what is left of ROOM.
The names of all SNAPSHOTS must fit on one command line."
  (pcase-dolist (`((,root ,commit) . ,group)
                 (seq-group-by
                  #'neomacs-mcp-snapshot-commit
                  (seq-filter #'neomacs-mcp-snapshot-commit snapshots)))
    (setq room (neomacs-mcp-snapshot--fetch root commit group room)))
  room)

(provide 'neomacs-mcp-snapshot)
;;; neomacs-mcp-snapshot.el ends here
