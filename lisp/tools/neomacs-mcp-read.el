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
(require 'neomacs-mcp-excerpt)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-match)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-result)
(require 'neomacs-mcp-terminal)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-read--row (private-file-p)
  "Return the line of the list for the current buffer.
PRIVATE-FILE-P is as for `neomacs-mcp-privacy-private-buffer-p'."
  (when (and (buffer-modified-p) (eq (neomacs-mcp-disk-state) 'newer)
             (not (neomacs-mcp-busy-p))
             (not (neomacs-mcp-privacy-private-buffer-p
                   (current-buffer) private-file-p)))
    (neomacs-mcp-disk-refresh))         ; What can be merged is no conflict.
  (format
   "%s\t%s\t%s\t%d\ttick %d\tpoint %d%s%s%s"
   (neomacs-mcp-buffer-one-line (buffer-name))
   (neomacs-mcp-buffer-one-line (or (neomacs-mcp-buffer-file) "-")) major-mode
   (buffer-size) (neomacs-mcp-buffer-tick) (point)
   (cond ((not (buffer-modified-p)) "")
         ((eq (neomacs-mcp-disk-state) 'newer) "\tmodified\tCONFLICT")
         (t "\tmodified"))
   (if buffer-read-only "\tread-only" "")
   (if (neomacs-mcp-privacy-private-buffer-p (current-buffer) private-file-p)
       "\tprivate" "")))

(defun neomacs-mcp-read--listed-p (regexp buffer)
  "Return non-nil if BUFFER is listed, for REGEXP, which may be nil."
  (let ((name (buffer-name buffer)) (file (buffer-file-name buffer))
        (case-fold-search t))
    (and (or file (not (string-prefix-p " " name)))
         (or (not regexp) (string-match-p regexp name)
             (and file (string-match-p regexp file))
             (string-match-p
              regexp (symbol-name (buffer-local-value 'major-mode buffer)))))))

(defun neomacs-mcp-read-buffer-table (&optional regexp offset limit)
  "Return a line for each buffer whose name, file or mode matches REGEXP.
Leave out the first OFFSET of them, and those after LIMIT more."
  (let* ((private-p (neomacs-mcp-private-file-predicate))
         ;; No text is given, so the true name that Emacs noted will do.
         (by-name (lambda (file)
                    (funcall private-p file
                             (and (eq file buffer-file-name) file))))
         (all (seq-filter (apply-partially #'neomacs-mcp-read--listed-p regexp)
                          (buffer-list)))
         (end (min (length all) (+ (or offset 0) (or limit (length all)))))
         (rows (mapcar (lambda (buffer)
                         (with-current-buffer buffer
                           (neomacs-mcp-read--row by-name)))
                       (nthcdr (or offset 0) (seq-take all end)))))
    (cond (rows
           (neomacs-mcp-redact-exempt
            (concat (mapconcat #'identity rows "\n")
                    (and (< end (length all))
                         (format "\n[Cut: %d in all. Go on with offset=%d]"
                                 (length all) end)))))
          (all (format "The list ends after %s."
                       (neomacs-mcp-print-count (length all) "buffer")))
          (t "No buffer matches."))))

(neomacs-mcp-define-tool "neomacs_buffer_list" (read-only "List buffers")
  "List buffers, last used first: name, file, mode, size, tick, point, and \
whether modified, read-only or private."
  ((filter string "Text in the name, file or mode")
   (regexp boolean) (offset integer :minimum 0) (limit integer :minimum 1))
  (neomacs-mcp-read-buffer-table
   (and filter (neomacs-mcp-match-check-regexp
                (if regexp filter (regexp-quote filter))
                "filter is no Emacs regexp: %s."))
   offset limit))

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

(defun neomacs-mcp-read--place ()
  "Return `neomacs-mcp-excerpt-place', or the equivalent for a whole buffer."
  (or neomacs-mcp-excerpt-place
      (list 0 0 (neomacs-mcp-line-count) (buffer-size))))

(defun neomacs-mcp-read--header (beginning end cut line)
  "Return the line that describes the text from BEGINNING to END.
If text that was asked for is missing, CUT is `before', or says how to
name what comes after: by `line' or by `position'.
LINE is the number of the first line, or nil if that is not known."
  (pcase-let*
      ((`(,chars ,newlines ,total ,_) (neomacs-mcp-read--place))
       (first (or line (+ newlines (neomacs-mcp-line-at beginning))))
       (last (if (= end (point-max))
                 total
               (+ first (neomacs-mcp-line-count-newlines
                         beginning (max beginning (1- end)))))))
    (concat
     (neomacs-mcp-buffer-name)
     (when-let* ((file (neomacs-mcp-buffer-file))) (format " (%s)" file))
     (if (= beginning end) " no text" (format " lines %d-%d" first last))
     (format " of %d, tick %d" total (neomacs-mcp-buffer-tick))
     (and (buffer-modified-p) (neomacs-mcp-buffer-file) ", modified")
     (pcase (neomacs-mcp-disk-state)
       ('newer
        (if (neomacs-mcp-busy-p)
            ", STALE: the file is newer, and comes in after the user's command"
          ", CONFLICT: the file changed on disk too"))
       ('gone ", the file is gone"))
     (pcase cut
       ('before (format "; cut: this starts at character %d"
                        (+ chars beginning)))
       ('position (format "; cut: go on with start=%d" (+ chars end)))
       ('line (format "; cut: go on with line=%d" (1+ last)))))))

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

(defun neomacs-mcp-read--position (position)
  "Return where the current buffer has POSITION of the whole text, or its end."
  (pcase-let ((`(,chars ,_ ,_ ,size) (neomacs-mcp-read--place)))
    (when (> position (1+ size))
      (neomacs-mcp-fail "There is no position %d: the text ends at %d."
                        position (1+ size)))
    (min (point-max) (- position chars))))

(defun neomacs-mcp-read--line-position (line)
  "Return where the current buffer has LINE of the whole text."
  (pcase-let ((`(,_ ,newlines ,lines ,_) (neomacs-mcp-read--place)))
    (when (and (> newlines 0) (> line lines)
               (> line (+ newlines (neomacs-mcp-line-at (point-max)))))
      (neomacs-mcp-fail "There is no line %d: the text has %d." line lines))
    (neomacs-mcp-line-position (- line newlines))))

(defun neomacs-mcp-read-text (&optional line count start tail stop)
  "Return a header and one page of the text of the current, widened buffer.
It begins at LINE, at the position START or TAIL lines before the end,
has at most COUNT lines, and ends before the position STOP."
  (when (and tail count)
    (setq line (max 1 (- (nth 2 (neomacs-mcp-read--place)) tail -1)) tail nil))
  (let* ((bytes (neomacs-mcp-call-max-bytes))
         (last (if tail (neomacs-mcp-terminal-text-end) (point-max)))
         (from (cond (line (neomacs-mcp-read--line-position line))
                     (tail (neomacs-mcp-read--after-lines
                            (max (point-min) (1- last)) (- 1 tail)))
                     (t (neomacs-mcp-read--position (or start 1)))))
         (to (min (if count
                      (neomacs-mcp-read--after-lines from count)
                    (point-max))
                  (if stop (neomacs-mcp-read--position stop) (point-max))))
         (beginning (if tail (neomacs-mcp-read--fit to from bytes) from))
         (end (if tail to (neomacs-mcp-read--fit from to bytes))))
    (neomacs-mcp-read--page
     (neomacs-mcp-read--header
      beginning end
      (cond ((> beginning from) 'before)
            ((= end to) nil)
            ((or stop (not (eq (char-before end) ?\n))) 'position)
            (t 'line))
      line)
     beginning end)))

(defun neomacs-mcp-read--check-tick (tick)
  "Fail the call if TICK is non-nil, and not that of the current text."
  (when (and tick (not (neomacs-mcp-buffer-tick-current-p tick)))
    (neomacs-mcp-fail "The text has changed since tick %d, and is at tick %d.  \
Read it again from its first page." tick (neomacs-mcp-buffer-tick))))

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
tick), then the text as it is. Also reads *Messages*, terminals, directories \
and cut results."
  ((buffer string "Buffer name or path; default: the user's current one")
   (symbol string "Only its definition: f or K.f")
   (line integer "First line" :minimum 1)
   (count integer "Lines" :minimum 1)
   (start integer "Character position, instead of line" :minimum 1)
   (end integer "Exclusive, with start" :minimum 1)
   (tail integer "Last N lines" :minimum 1)
   (expected-tick integer "Fail if the text has changed"))
  (when (> (length (delq nil (list line (or start end) tail))) 1)
    (neomacs-mcp-fail "Pass only one of line, start (with end) and tail."))
  (when (and start end (< end start))
    (neomacs-mcp-fail "Pass no end before start."))
  (let ((read (lambda ()
                (neomacs-mcp-read--check-tick expected-tick)
                (neomacs-mcp-content
                 (neomacs-mcp-read-text line count start tail end)))))
    (cond ((and symbol (or count start end tail))
           (neomacs-mcp-fail "Pass symbol without count, start, end and tail."))
          (symbol (neomacs-mcp-outline-with-definition
                   buffer symbol line
                   (lambda (from to)
                     (neomacs-mcp-read--check-tick expected-tick)
                     (neomacs-mcp-read--lines-around from to))))
          ((neomacs-mcp-read--listing buffer))
          (t (if-let* ((index (neomacs-mcp-excerpt-index buffer)))
                 (neomacs-mcp-excerpt-read
                  index (if (and tail count) (- tail) line)
                  (if tail most-positive-fixnum (or start 1))
                  (neomacs-mcp-call-max-bytes) read)
               (neomacs-mcp-call-with-text buffer read))))))

(provide 'neomacs-mcp-read)
;;; neomacs-mcp-read.el ends here
