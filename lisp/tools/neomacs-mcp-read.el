;;; neomacs-mcp-read.el --- List and read buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_buffer_list' and `neomacs_buffer_read'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-result)
(require 'neomacs-mcp-tool)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-read--row (private-file-p)
  "Return the line of the list for the current buffer.
PRIVATE-FILE-P is as for `neomacs-mcp-privacy-private-buffer-p'."
  (when (and (buffer-modified-p) (eq (neomacs-mcp-disk-state) 'newer)
             (not (neomacs-mcp-busy-p))
             (not (neomacs-mcp-privacy-private-buffer-p (current-buffer) private-file-p)))
    (neomacs-mcp-disk-refresh))              ; What can be merged is no conflict.
  (format "%s\t%s\t%s\t%d\ttick %d%s%s%s"
          (neomacs-mcp-buffer-one-line (buffer-name))
          (neomacs-mcp-buffer-one-line (or (neomacs-mcp-buffer-file) "-")) major-mode
          (buffer-size) (neomacs-mcp-buffer-tick)
          (cond ((not (buffer-modified-p)) "")
                ((eq (neomacs-mcp-disk-state) 'newer) "\tmodified\tCONFLICT")
                (t "\tmodified"))
          (if buffer-read-only "\tread-only" "")
          (if (neomacs-mcp-privacy-private-buffer-p (current-buffer) private-file-p)
              "\tprivate" "")))

(defun neomacs-mcp-read--listed-p (filter)
  "Return non-nil if the current buffer is listed, for the lower-case FILTER."
  (and (or buffer-file-name (not (string-prefix-p " " (buffer-name))))
       (or (not filter)
           (string-search filter (downcase (format "%s\t%s\t%s" (buffer-name)
                                                   (or buffer-file-name "") major-mode))))))

(defun neomacs-mcp-read-buffer-table (&optional filter)
  "Return a line for each buffer whose name, file or mode contains FILTER."
  (let* ((filter (and filter (downcase filter)))
         (private-p (neomacs-mcp-private-file-predicate))
         ;; No text is given, so the true name that Emacs noted will do.
         (by-name (lambda (file)
                    (funcall private-p file (and (eq file buffer-file-name) file))))
         (rows (mapcan (lambda (buffer)
                         (with-current-buffer buffer
                           (when (neomacs-mcp-read--listed-p filter)
                             (list (neomacs-mcp-read--row by-name)))))
                       (buffer-list))))
    (if rows
        (neomacs-mcp-redact-exempt (mapconcat #'identity rows "\n"))
      "No buffer matches.")))

(neomacs-mcp-define-tool "neomacs_buffer_list" (read-only "List buffers")
  "List buffers, last used first: name, file, mode, size, tick, and whether \
modified, read-only or private."
  ((filter string "Text in the name, file or mode"))
  (neomacs-mcp-read-buffer-table filter))

(defun neomacs-mcp-read--after-lines (position count)
  "Return the position that is COUNT line starts after POSITION."
  (goto-char position)
  (neomacs-mcp-line-forward count)
  (point))

(defun neomacs-mcp-read--fit (from to bytes)
  "Return how far text from FROM towards TO can go within BYTES bytes.
Stop at the start of a line, unless none is in reach."
  (if (<= (abs (- (position-bytes to) (position-bytes from))) bytes)
      to
    (let* ((forward (< from to))
           (limit (byte-to-position (+ (position-bytes from)
                                       (if forward bytes (- 3 bytes)))))
           (boundary (if forward
                         (neomacs-mcp-line-start limit)
                       (neomacs-mcp-read--after-lines (1- limit) 1))))
      (if (if forward (> boundary from) (< boundary from)) boundary limit))))

(defun neomacs-mcp-read--header (beginning end cut line)
  "Return the line that describes the text from BEGINNING to END.
CUT is `before' or `after' if text that was asked for is missing there.
LINE is the number of the first line, or nil if that is not known."
  (let* ((total (neomacs-mcp-line-count))
         (first (or line (neomacs-mcp-line-at beginning)))
         (last (if (= end (point-max))
                   total
                 (+ first (neomacs-mcp-line-count-newlines beginning (1- end)))))
         (mid-line (not (eq (char-before end) ?\n))))
    (concat
     (neomacs-mcp-buffer-name)
     (when-let* ((file (neomacs-mcp-buffer-file))) (format " (%s)" file))
     (if (= beginning end) " no text" (format " lines %d-%d" first last))
     (format " of %d, tick %d" total (neomacs-mcp-buffer-tick))
     (and (buffer-modified-p) (neomacs-mcp-buffer-file) ", modified")
     (pcase (neomacs-mcp-disk-state)
       ('newer (if (neomacs-mcp-busy-p)
                   ", STALE: the file is newer, and comes in after the user's command"
                 ", CONFLICT: the file changed on disk too"))
       ('gone ", the file is gone"))
     (pcase cut
       ('before (format "; cut: this starts at character %d" beginning))
       ('after (if mid-line
                   (format "; cut: go on with start=%d" end)
                 (format "; cut: go on with line=%d" (1+ last))))))))

(defun neomacs-mcp-read--page (header beginning end)
  "Return the line HEADER and then the text from BEGINNING to END.
Joining them in a buffer makes half the garbage that `concat' does,
unless it has to copy text properties."
  (let ((source (current-buffer))
        (header (neomacs-mcp-buffer-one-line header))
        (spans (neomacs-mcp-privacy-spans beginning end)))
    (neomacs-mcp-redact-exempt
     (if (or spans (< (next-property-change beginning nil end) end))
         (concat header "\n" (neomacs-mcp-redact-substring beginning end spans))
       (with-temp-buffer
         (insert header "\n")
         (insert-buffer-substring source beginning end)
         (buffer-substring-no-properties (point-min) (point-max)))))))

(defun neomacs-mcp-read-text (&optional line count start tail)
  "Return a header and one page of the text of the current, widened buffer.
It begins at LINE, at the position START or TAIL lines before the end,
and has at most COUNT lines."
  (when (> (length (delq nil (list line start tail))) 1)
    (neomacs-mcp-fail "Pass only one of line, start and tail."))
  (when (and start (> start (point-max)))
    (neomacs-mcp-fail "There is no position %d: the text ends at %d."
                      start (point-max)))
  (let* ((bytes (neomacs-mcp-max-bytes))
         (from (cond (line (neomacs-mcp-line-position line))
                     (tail (neomacs-mcp-read--after-lines
                            (max (point-min) (1- (point-max))) (- 1 tail)))
                     (t (or start (point-min)))))
         (to (if count (neomacs-mcp-read--after-lines from count) (point-max)))
         (backward (and tail (not count)))
         (beginning (if backward (neomacs-mcp-read--fit to from bytes) from))
         (end (if backward to (neomacs-mcp-read--fit from to bytes))))
    (neomacs-mcp-read--page
     (neomacs-mcp-read--header
      beginning end (cond ((> beginning from) 'before) ((< end to) 'after)) line)
     beginning end)))

(defun neomacs-mcp-read--listing (name)
  "Return the entries of the directory NAME, or nil if NAME is none."
  (when-let* (((and name (not (neomacs-mcp-buffer-named name))))
              (file (neomacs-mcp-buffer-expand-name name 'noerror))
              ((not (and (file-remote-p file)
                         (or (get-file-buffer file)
                             (neomacs-mcp-remote-check file)))))
              ((file-directory-p file))
              (directory (file-name-as-directory file)))
    (neomacs-mcp-buffer-check-access directory)
    (mapconcat #'neomacs-mcp-buffer-one-line
               (cons (concat directory " is a directory:")
                     (sort (neomacs-mcp-reach-entries directory) #'string<))
               "\n")))

(defun neomacs-mcp-read--lines-around (start end)
  "Return the result that has the lines from START to END."
  (let ((line (neomacs-mcp-line-at start)))
    (neomacs-mcp-content
     (neomacs-mcp-read-text line (- (neomacs-mcp-line-at end) line -1)))))

(neomacs-mcp-define-tool "neomacs_buffer_read" (read-only "Read a buffer")
  "Read a buffer or file, unsaved text included: a header line (name, range, \
tick), then the text as it is. Also reads *Messages*, terminals, directories and \
cut results."
  ((buffer string "Buffer name or path; default: the user's current one")
   (symbol string "Only its definition: f or K.f")
   (line integer "First line" :minimum 1)
   (count integer "Lines" :minimum 1)
   (start integer "Character position, instead of line" :minimum 1)
   (tail integer "Last N lines" :minimum 1))
  (cond ((and symbol (or count start tail))
         (neomacs-mcp-fail "Pass symbol without count, start and tail."))
        (symbol (neomacs-mcp-outline-with-definition
                 buffer symbol line #'neomacs-mcp-read--lines-around))
        ((neomacs-mcp-read--listing buffer))
        (t (neomacs-mcp-with-text buffer
             (neomacs-mcp-content (neomacs-mcp-read-text line count start tail))))))

(provide 'neomacs-mcp-read)
;;; neomacs-mcp-read.el ends here
