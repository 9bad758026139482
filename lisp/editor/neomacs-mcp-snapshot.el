;;; neomacs-mcp-snapshot.el --- A file's contents at one moment  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The record of turns consists of snapshots.  One comes from the disk, from a
;; buffer, or from a Git commit.  The last kind costs nothing until
;; `neomacs-mcp-committed-fetch' asks Git for it.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-private-file)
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
  (aliased nil :documentation "\
Non-nil if it has other hard links, and `private' if it is private then.")
  (modes nil :documentation "The mode bits, if known.")
  (length nil :documentation "The size of the contents, if known.")
  (decoded nil :documentation "See `neomacs-mcp-snapshot-text'.")
  (coding nil :documentation "See `neomacs-mcp-snapshot-form'.")
  (stamp nil :documentation "What changes whenever the file is written.")
  (settled nil :documentation "Non-nil if STAMP was old enough to rely on.")
  (commit nil :documentation "(ROOT COMMIT), until Git has been asked."))

(defun neomacs-mcp-snapshot--stamp (attributes)
  "Return the stamp of a file that has ATTRIBUTES."
  (list (file-attribute-status-change-time attributes)
        (file-attribute-size attributes)
        (file-attribute-inode-number attributes)))

(defun neomacs-mcp-snapshot-inode (snapshot)
  "Return the inode number of the file of SNAPSHOT, or nil if it is unknown."
  (nth 2 (neomacs-mcp-snapshot-stamp snapshot)))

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
       :aliased (and (> (file-attribute-link-number attributes) 1)
                     (if (neomacs-mcp-private-file-p file) 'private t))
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
             (point-min) (point-max) (neomacs-mcp-snapshot-file snapshot))
            (setf (neomacs-mcp-snapshot-coding snapshot)
                  last-coding-system-used))
          (setf (neomacs-mcp-snapshot-decoded snapshot)
                (buffer-substring-no-properties (point-min) (point-max)))))))

(defun neomacs-mcp-snapshot-form (snapshot)
  "Return the coding system of the file of SNAPSHOT, or nil if it is unknown."
  (neomacs-mcp-snapshot-text snapshot)
  (neomacs-mcp-snapshot-coding snapshot))

(defun neomacs-mcp-snapshot-with-text (snapshot text)
  "Return a snapshot with TEXT, and the file, mode and form of SNAPSHOT."
  (neomacs-mcp-snapshot-make :file (neomacs-mcp-snapshot-file snapshot)
                             :modes (neomacs-mcp-snapshot-modes snapshot)
                             :coding (neomacs-mcp-snapshot-form snapshot)
                             :decoded text))

(defun neomacs-mcp-snapshot-inherit (snapshot other)
  "Give SNAPSHOT the mode and form of OTHER, where it does not know its own.
One from a buffer knows no mode."
  (cl-callf or (neomacs-mcp-snapshot-modes snapshot)
    (neomacs-mcp-snapshot-modes other))
  (unless (neomacs-mcp-snapshot-bytes snapshot)
    (cl-callf or (neomacs-mcp-snapshot-coding snapshot)
      (neomacs-mcp-snapshot-form other))))

(defun neomacs-mcp-snapshot-with-returns (snapshot)
  "Return SNAPSHOT, or if its lines end in CRLF, a copy whose text has the CRs.
Such is the text of a file with mixed line ends."
  (let ((coding (neomacs-mcp-snapshot-form snapshot)))
    (when (and coding (eql (coding-system-eol-type coding) 1)
               (neomacs-mcp-snapshot-text snapshot))
      (setq snapshot (copy-sequence snapshot))
      (setf (neomacs-mcp-snapshot-decoded snapshot)
            (string-replace "\n" "\r\n" (neomacs-mcp-snapshot-text snapshot))
            (neomacs-mcp-snapshot-coding snapshot)
            (coding-system-change-eol-conversion coding 'unix)))
    snapshot))

(defun neomacs-mcp-snapshot-mergeable (snapshot)
  "Return the text of SNAPSHOT, unless it is unknown, binary or a link."
  (when-let* (((not (neomacs-mcp-snapshot-link snapshot)))
              (text (neomacs-mcp-snapshot-text snapshot)))
    (and (not (string-search "\0" text)) text)))

(defun neomacs-mcp-snapshot-mixed-p (snapshot)
  "Return non-nil if SNAPSHOT has text with mixed line ends."
  (string-search "\r\n" (or (neomacs-mcp-snapshot-mergeable snapshot) "")))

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

(provide 'neomacs-mcp-snapshot)
;;; neomacs-mcp-snapshot.el ends here
