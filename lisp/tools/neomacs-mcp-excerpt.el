;;; neomacs-mcp-excerpt.el --- Read a part of a large file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs needs a third of a second to take in 100 MB.  So of a large file that
;; is not open, only the blocks around the page that is asked for are taken in.
;; Lines and positions still count from the start of the file.  An index gives
;; them: it is made block by block between the user's keys, and is kept until
;; the file changes.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-excerpt--block-bytes (* 256 1024)
  "About how long a block is.  A file of more than eight is large.")

(cl-defstruct (neomacs-mcp-excerpt--index
               (:constructor neomacs-mcp-excerpt--make-index) (:copier nil))
  "Where the blocks of FILE are, which had TICK and SIZE bytes."
  file tick size
  (coding nil
          :documentation "Its coding system, or nil to detect each block's.")
  (lines 0 :documentation "How many lines the blocks have that are known.")
  (edges (list (list 0 0 0))
         :documentation "A list (BYTES CHARS NEWLINES) of what precedes each
edge of a block, last first."))

(defvar neomacs-mcp-excerpt--last-index nil
  "The last index that was completed.")

(defvar-local neomacs-mcp-excerpt-place nil
  "In an excerpt, a list (CHARS NEWLINES LINES SIZE) that places it in its file.
CHARS and NEWLINES precede it.  The file has LINES, and SIZE characters.")

(defun neomacs-mcp-excerpt--insert (file from to coding)
  "Insert the bytes FROM to TO of FILE at the end, decoded by CODING if non-nil.
Return the coding system that was used."
  (let ((coding-system-for-read coding) (last-coding-system-used nil)
        (format-alist nil) (after-insert-file-functions nil))
    (goto-char (point-max))
    (insert-file-contents file nil from to)
    last-coding-system-used))

(defun neomacs-mcp-excerpt--edge (file from size)
  "Return where the block ends that starts at byte FROM of FILE, of SIZE bytes.
That is after a newline if one is near, and never within a character."
  (let ((end (+ from neomacs-mcp-excerpt--block-bytes)))
    (if (>= end size)
        size
      (with-temp-buffer
        (set-buffer-multibyte nil)
        (neomacs-mcp-excerpt--insert file end (min size (+ end 4096)) 'binary)
        (unless (search-forward "\n" nil t)
          (skip-chars-forward "\200-\277" 4))
        (+ end (point) -1)))))

(defun neomacs-mcp-excerpt-index (name)
  "Return an index for NAME if that is a large file that is not open, or nil.
The index may be incomplete.  Fail the call if the file must not be read."
  (when-let* (((and name (not (neomacs-mcp-buffer-named name))))
              (file (neomacs-mcp-buffer-expand-name name 'noerror))
              ((not (find-file-name-handler file 'insert-file-contents)))
              ((file-regular-p file))
              (size (neomacs-mcp-file-size file))
              ((> size (* 8 neomacs-mcp-excerpt--block-bytes)))
              ((not (neomacs-mcp-buffer-visiting file)))
              (tick (progn (neomacs-mcp-buffer-check-file file)
                           (neomacs-mcp-buffer-file-tick file))))
    (let ((last neomacs-mcp-excerpt--last-index))
      (if (and last (equal file (neomacs-mcp-excerpt--index-file last))
               (= tick (neomacs-mcp-excerpt--index-tick last)))
          last
        (let* ((coding (with-temp-buffer
                         (neomacs-mcp-excerpt--insert
                          file 0 (neomacs-mcp-excerpt--edge file 0 size) nil)))
               (type (coding-system-type coding)))
          (unless (eq type 'utf-16)     ; There a newline is not one byte.
            (neomacs-mcp-excerpt--make-index
             :file file :tick tick :size size
             :coding (and (not (memq type '(undecided utf-8))) coding))))))))

(defun neomacs-mcp-excerpt--extend (index)
  "Add the next block to INDEX, by way of the current buffer.
Return nil if there was none."
  (pcase-let* (((cl-struct neomacs-mcp-excerpt--index file size coding edges)
                index)
               (`(,from ,chars ,newlines) (car edges)))
    (when (< from size)
      (let ((to (neomacs-mcp-excerpt--edge file from size)))
        (erase-buffer)
        (neomacs-mcp-excerpt--insert file from to coding)
        (cl-incf newlines (neomacs-mcp-line-count-newlines 1 (point-max)))
        (setf (neomacs-mcp-excerpt--index-lines index)
              (if (eq (char-before (point-max)) ?\n) newlines (1+ newlines)))
        (push (list to (+ chars (buffer-size)) newlines)
              (neomacs-mcp-excerpt--index-edges index))))))

(defun neomacs-mcp-excerpt--edges (index line position bytes)
  "Return the edges of INDEX, in order, for BYTES bytes at LINE or POSITION.
They leave a block to spare on each side, where a secret may start or end."
  (let* ((edges (reverse (neomacs-mcp-excerpt--index-edges index)))
         ;; Decoding CRLF can halve a block.
         (blocks (+ 4 (/ (* 2 bytes) neomacs-mcp-excerpt--block-bytes)))
         (before (seq-count (pcase-lambda (`(,_ ,chars ,newlines))
                              (if line
                                  (< newlines (1- line))
                                (< chars position)))
                            edges)))
    (seq-take (nthcdr (min (- before 2) (- (length edges) blocks 1)) edges)
              (1+ blocks))))

(defun neomacs-mcp-excerpt--call (index edges function)
  "Call FUNCTION in a copy of the text between the EDGES of INDEX."
  (pcase-let (((cl-struct neomacs-mcp-excerpt--index file tick size
                          coding lines)
               index))
    ;; A log may grow meanwhile.
    (unless (or (= tick (neomacs-mcp-buffer-file-tick file))
                (> (or (neomacs-mcp-file-size file) 0) size))
      (neomacs-mcp-fail "%s changed while it was read.  Read it again." file))
    (neomacs-mcp-buffer-call-with-copy
     (list (file-name-nondirectory file) file tick)
     (lambda ()
       (cl-loop for ((from) (to)) on edges while to
                do (neomacs-mcp-excerpt--insert file from to coding))
       (setq neomacs-mcp-excerpt-place
             `(,@(cdar edges) ,lines
               ,(cadar (neomacs-mcp-excerpt--index-edges index)))))
     function)))

(defun neomacs-mcp-excerpt-read (index line position bytes function)
  "Answer with the value of FUNCTION, called in an excerpt of the file of INDEX.
The excerpt has more than BYTES bytes from LINE, or else from POSITION, or
it ends as the file does.  A negative LINE counts from the end."
  (let ((scratch (generate-new-buffer " *neomacs-mcp-excerpt*" t)))
    (neomacs-mcp-at-end (lambda (_outcome) (kill-buffer scratch)))
    (neomacs-mcp-slice-while
     (lambda ()
       (with-current-buffer scratch (neomacs-mcp-excerpt--extend index)))
     (lambda (unfinished)
       (when unfinished
         (neomacs-mcp-fail "The file took too long to read.  Try again."))
       (setq neomacs-mcp-excerpt--last-index index)
       (when (and line (< line 0))
         (setq line (+ (neomacs-mcp-excerpt--index-lines index) line 1)))
       (neomacs-mcp-excerpt--call
        index (neomacs-mcp-excerpt--edges index line position bytes)
        function)))))

(provide 'neomacs-mcp-excerpt)
;;; neomacs-mcp-excerpt.el ends here
