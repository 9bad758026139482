;;; neomacs-mcp-atomic.el --- Replace a file whole or not at all  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The new contents go to a draft first, so a full disk or the death of Emacs
;; leaves the old file as it was.  The draft then takes the file's name.  Where
;; that is impossible, or would cost the file a hard link or its owner, a child
;; process copies the draft over the file.  A remote file is overwritten that
;; way too, since the copy continues if the connection drops.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line-ends)
(eval-when-compile (require 'subr-x))

(defvar jka-compr-really-do-compress)

(defconst neomacs-mcp-atomic--overwrite-script "\
trap '' HUP INT TERM PIPE XFSZ
draft=$1 file=$2
old=$(($(wc -c <\"$file\"))) && new=$(($(wc -c <\"$draft\"))) || exit 1
cut() { dd if=/dev/null of=\"$file\" bs=1 seek=\"$1\" 2>/dev/null; }
tail -c \"+$((old + 1))\" \"$draft\" >>\"$file\" || { cut \"$old\"; exit 1; }
cat \"$draft\" 1<>\"$file\" && cut \"$new\" || exit 2
rm -f \"$draft\""
  "A shell script that copies a draft over a file, and outlives Emacs.
It first adds what the file grows by, so that no old byte is overwritten
until there is room for all.")

(defvar neomacs-mcp-atomic-drafting nil
  "Non-nil while a draft is written.")

(defun neomacs-mcp-atomic--owner (file)
  "Return a list of the user and the group that own FILE."
  (let ((attributes (file-attributes file)))
    (list (file-attribute-user-id attributes)
          (file-attribute-group-id attributes))))

(defun neomacs-mcp-atomic--make-draft (file)
  "Return a new, private file for the next contents of FILE.
It has the owner of FILE if that is possible.  Its name ends as that of
FILE does, since Emacs may choose a coding system by that."
  (let* ((name (file-name-nondirectory file))
         (directory (file-name-directory file))
         (draft (make-temp-file
                 (expand-file-name ".neomacs-mcp-"
                                   (if (file-writable-p directory)
                                       directory
                                     (let ((default-directory directory))
                                       (temporary-file-directory))))
                 nil
                 (concat "-" (substring name (max 0 (- (length name) 50)))))))
    (when (and (file-exists-p file) (not (file-remote-p file))
               (not (equal (neomacs-mcp-atomic--owner file)
                           (neomacs-mcp-atomic--owner draft))))
      ;; Emacs has no other way to give a file an owner.
      (ignore-error file-error (copy-file file draft t nil t))
      (set-file-modes draft #o600))
    draft))

(defun neomacs-mcp-atomic--rename (draft file)
  "Rename DRAFT to FILE, and return t.
Return nil instead if FILE is remote, or would lose a hard link or its owner."
  (if (not (file-exists-p file))
      (progn (set-file-modes draft (logand #o666 (default-file-modes)))
             (rename-file draft file t)
             t)
    (when (and (not (file-remote-p file)) (= (file-nlinks file) 1)
               (equal (file-name-directory draft) (file-name-directory file))
               (equal (neomacs-mcp-atomic--owner draft)
                      (neomacs-mcp-atomic--owner file)))
      ;; A file that is a mount point, as in a container, cannot be replaced.
      (ignore-error file-error
        (ignore-error file-error
          (set-file-extended-attributes draft (file-extended-attributes file)))
        (set-file-modes draft (file-modes file))
        (rename-file draft file t)
        t))))

(defun neomacs-mcp-atomic--overwrite (draft file)
  "Copy DRAFT over FILE.  Return nil, or a cons of a status and the reason.
The status is 1 if FILE is as it was."
  (with-temp-buffer
    (let* ((default-directory (concat (file-remote-p file) "/"))
           (modes (file-modes file))
           (status (process-file "/bin/sh" nil t nil
                                 "-c" neomacs-mcp-atomic--overwrite-script "sh"
                                 (file-local-name draft)
                                 (file-local-name file))))
      (unless (eql modes (file-modes file)) ; Writing clears the setuid bit.
        (ignore-error file-error (set-file-modes file modes)))
      (unless (eql status 0)
        (cons status (string-trim (buffer-string)))))))

(defun neomacs-mcp-atomic--replace (file fill)
  "Give FILE new contents, whole or not at all.
FILL is called with the name of a draft, and writes them there."
  (let* ((file-name-handler-alist (neomacs-mcp-bare-handlers file))
         (create-lockfiles nil)
         (neomacs-mcp-atomic-drafting t)
         (file (file-truename file))
         (draft nil))
    (unwind-protect
        (pcase (condition-case err
                   (if (not (file-writable-p file))
                       '(1 . "Permission denied")
                     (setq draft (neomacs-mcp-atomic--make-draft file))
                     (funcall fill draft)
                     (let ((last-coding-system-used nil))
                       (unless (neomacs-mcp-atomic--rename draft file)
                         (neomacs-mcp-atomic--overwrite draft file))))
                 (file-error (cons 1 (or (nth 2 err) (nth 1 err)))))
          (`(1 . ,reason)
           (signal 'file-error
                   (list "Not written, and left as it was" reason file)))
          (`(,_ . ,reason)
           (signal 'file-error
                   (list (format "Written in part; the whole text is in %s"
                                 (prog1 draft (setq draft nil)))
                         reason file))))
      (when draft
        (ignore-errors (delete-file draft))))))

;;;; Through `write-region'

(defun neomacs-mcp-atomic--write-region (start end file visit)
  "Do as `write-region' with START, END, FILE and VISIT, but through a draft."
  (neomacs-mcp-atomic--replace
   file (lambda (draft)
          (write-region start end draft nil 'silent)
          (when (and (eq visit t) (file-exists-p file)
                     (eql (coding-system-eol-type last-coding-system-used) 1)
                     (coding-system-get last-coding-system-used
                                        :ascii-compatible-p)
                     ;; The user's own choice converts the file.
                     (not (cdr buffer-file-coding-system-explicit)))
            (neomacs-mcp-line-ends-restore draft file))))
  (let ((name (if (stringp visit) (expand-file-name visit) file)))
    (when (or (eq visit t) (stringp visit))
      (setq buffer-file-name name)
      (set-visited-file-modtime
       (and (not (equal name file))
            (file-attribute-modification-time (file-attributes file))))
      (set-buffer-modified-p nil))
    (when (and (not noninteractive) (or (booleanp visit) (stringp visit)))
      (message "Wrote %s" name))))

(defun neomacs-mcp-atomic--handler (operation &rest arguments)
  "Handle OPERATION, which is `write-region', with ARGUMENTS."
  (pcase-let ((`(,start ,end ,file ,append ,visit ,_ ,must-be-new) arguments))
    (if (or append must-be-new)
        (let ((file-name-handler-alist (neomacs-mcp-bare-handlers file)))
          (apply operation arguments))
      (neomacs-mcp-uninterrupted
        (neomacs-mcp-atomic--write-region start end file visit)))))

(put 'neomacs-mcp-atomic--handler 'operations '(write-region))

(defun neomacs-mcp-atomic-call (file function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, and let it write FILE whole or not at all.
That holds where FUNCTION replaces FILE with `write-region'.  FILE keeps its
links of both kinds, its owner and its mode.  A failure signals a
`file-error'.  A special file is written in the usual way."
  (if (and (file-exists-p file) (not (neomacs-mcp-regular-file-p file)))
      (apply function arguments)
    ;; Unlike advice, a handler sees calls from natively compiled code, and
    ;; gets the bytes that the handlers for compression and encryption make.
    (let ((entry (cons (concat "\\`"
                               (regexp-quote (expand-file-name file)) "\\'")
                       #'neomacs-mcp-atomic--handler)))
      (unwind-protect
          (progn (setq file-name-handler-alist
                       ;; Of two that match at the start, the first wins.
                       (if (file-remote-p file)
                           (cons entry file-name-handler-alist)
                         (append file-name-handler-alist (list entry))))
                 (apply function arguments))
        (setq file-name-handler-alist (remq entry file-name-handler-alist))))))

(defun neomacs-mcp-atomic--check-encoding (file text coding)
  "Signal an error if CODING cannot write TEXT, which is meant for FILE."
  (let ((index 0))
    (while (setq index (unencodable-char-position index (length text) coding
                                                  nil text))
      (unless (eq (char-charset (aref text index)) 'eight-bit)
        (error "%s was not written: %s cannot hold %c" file coding
               (aref text index)))
      (setq index (1+ index)))))

(defun neomacs-mcp-atomic-write (file text &optional coding)
  "Make the string TEXT the contents of FILE, whole or not at all.
CODING is by default the coding system in which Emacs reads FILE, with its
line ends and byte order mark, or UTF-8 where that leaves a choice."
  (let ((coding-system-for-write
         (or coding
             (with-temp-buffer
               (setq buffer-file-coding-system 'undecided)
               (ignore-error file-missing (insert-file-contents file))
               (merge-coding-systems buffer-file-coding-system 'utf-8-unix))))
        ;; In the file's own buffer, the handler would fail on a string.
        (jka-compr-really-do-compress nil)
        (write-region-inhibit-fsync nil))
    (neomacs-mcp-atomic--check-encoding file text coding-system-for-write)
    (neomacs-mcp-atomic-call file #'write-region text nil file nil 'silent)))

(provide 'neomacs-mcp-atomic)
;;; neomacs-mcp-atomic.el ends here
