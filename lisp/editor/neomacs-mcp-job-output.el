;;; neomacs-mcp-job-output.el --- The output of a job, on disk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A process filter would slow a chatty command down and keep the editor
;; collecting garbage.  So a job writes to a file, of which the editor reads a
;; bounded part: the head, the tail, and those lines in between that `grep'
;; took for errors.  Output is handled as bytes until it is shown.

;;; Code:

(require 'neomacs-mcp-base)

(declare-function comint-carriage-motion "comint")

(defconst neomacs-mcp-job-output--head-bytes (* 128 1024)
  "How much of the start of the output is kept.")

(defconst neomacs-mcp-job-output--middle-bytes (* 256 1024)
  "How much of the errors between the head and the tail is kept.")

(defconst neomacs-mcp-job-output--tail-bytes (* 32 1024)
  "How much of the end of the output is kept.")

(defconst neomacs-mcp-job-output-max-bytes (* 512 1024 1024)
  "The output at which the pipe of a job is closed.")

(defconst neomacs-mcp-job-output-script "
spool=$1 blocks=$2 input=$3; shift 3
[ \"$input\" ] || exec </dev/null
exec 3>&1 >/dev/null 2>&1
trap '' TERM
{ trap : TERM; \"$@\" 2>&1 3>&-; echo $? >&3; } | {
  ulimit -c 0; ulimit -f \"$blocks\"
  PATH=$PATH:/usr/bin:/bin
  exec tee \"$spool/output\"
} | {
  ulimit -c 0; ulimit -f \"$blocks\"; ulimit -d 65536
  export PATH=\"$PATH:/usr/bin:/bin\" LC_ALL=C
  likely='(rror|ERROR|FAIL|FAILED)[]:[ ]|ing directory '
  (
    read -r _ || exit
    exec >\"$spool/errors\"
    grep --line-buffered -anE -A 3 -m 20000 \"$likely\" || [ $? = 1 ] ||
      exec awk \"/$likely/\"' { left = 4; if (++found > 20000) exit }
        left { print NR \":\" $0; fflush(); left-- }'
  )
  [ ! -s \"$spool/output\" ] || exec cat
}"
  "The shell script that runs a command, and prints its status on a line.
The output goes to the file \"output\" of a directory, the spool, and from
its second line on the likely errors also go to \"errors\", with numbers.
Make's changes of directory count as errors, since file names rest on them.
The script ends once all that is written.

It ignores SIGTERM, so that a command that signals its own group loses no
output.  The limit on memory ends `grep' at a line that has no end, and
`cat' takes what is left.  BusyBox needs `awk', since its `grep' holds lines
back.")

(defconst neomacs-mcp-job-output--escape-regexp
  "\e\\(?:\\[[0-?]*[ -/]*[@-~]\\|\\][^\a\e\n]*\a?\\|[ -/]*[0-~]\\)"
  "Regexp for an escape sequence of ECMA-48, such as a color or a link.")

(defun neomacs-mcp-job-output-arguments (command input spool)
  "Return the arguments of `neomacs-mcp-job-output-script' to run COMMAND.
If INPUT is nil, that gets none.  Its output goes to the directory SPOOL."
  `(,spool ,(number-to-string (/ neomacs-mcp-job-output-max-bytes 512))
           ,(if input "input" "") ,@command))

(defun neomacs-mcp-job-output-size (spool)
  "Return how many bytes of output SPOOL has."
  (or (file-attribute-size (file-attributes (concat spool "output"))) 0))

(defun neomacs-mcp-job-output--insert (file start end)
  "Make the bytes of FILE from START to END the text of the current buffer."
  (set-buffer-multibyte nil)
  (when (and (< start end) (file-exists-p file))
    (let ((last-coding-system-used last-coding-system-used))
      (insert-file-contents-literally file nil start end))))

(defun neomacs-mcp-job-output-read (spool start end)
  "Return the bytes of output in SPOOL from START to END."
  (with-temp-buffer
    (neomacs-mcp-job-output--insert (concat spool "output") start end)
    (buffer-string)))

(defun neomacs-mcp-job-output-whole-lines (bytes)
  "Return BYTES without the unfinished line at their end."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (insert bytes)
    (substring bytes 0 (1- (line-beginning-position)))))

(defun neomacs-mcp-job-output-head (spool start)
  "Return the whole lines in SPOOL from byte START, within its kept head."
  (neomacs-mcp-job-output-whole-lines
   (neomacs-mcp-job-output-read spool start
                                neomacs-mcp-job-output--head-bytes)))

(defun neomacs-mcp-job-output-last (bytes count)
  "Return the end of BYTES, at most COUNT: whole lines, or else characters."
  (let ((start (- (length bytes) count)))
    (substring bytes
               (cond ((<= start 0) 0)
                     ((string-match-p "\n." bytes (1- start))
                      (1+ (string-search "\n" bytes (1- start))))
                     ((string-match-p "[^\200-\277]\\|\\'" bytes start))))))

(defun neomacs-mcp-job-output--errors (spool head tail)
  "Return the likely errors in SPOOL between HEAD and TAIL, which are bytes."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (insert head)
    ;; The numbers start at the second line.
    (let ((first (count-lines (point-min) (point-max)))
          (lines nil))
      (erase-buffer)
      (neomacs-mcp-job-output--insert
       (concat spool "errors") 0
       (+ (length head) neomacs-mcp-job-output--middle-bytes))
      (while (re-search-forward "^\\([0-9]+\\)[-:]" nil t)
        (let ((number (string-to-number (match-string 1))) (text (point)))
          (when (and (search-forward "\n" nil 'move) (>= number first))
            (push (buffer-substring text (point)) lines))))
      ;; The last of them are in TAIL too.
      (erase-buffer)
      (insert "\n" tail "\n")
      (let ((case-fold-search nil))
        (while (and lines (search-backward (concat "\n" (car lines)) nil t))
          (forward-char)
          (pop lines)))
      (apply #'concat (nreverse lines)))))

(defun neomacs-mcp-job-output-whole-p (size)
  "Return non-nil if output of SIZE bytes is kept whole."
  (<= size (+ neomacs-mcp-job-output--head-bytes
              neomacs-mcp-job-output--tail-bytes)))

(defun neomacs-mcp-job-output-digest (spool size)
  "Return the bytes that are kept of the first SIZE bytes in SPOOL."
  (if (neomacs-mcp-job-output-whole-p size)
      (neomacs-mcp-job-output-read spool 0 size)
    (let* ((head (neomacs-mcp-job-output-head spool 0))
           (tail (neomacs-mcp-job-output-last
                  (neomacs-mcp-job-output-read
                   spool (- size neomacs-mcp-job-output--tail-bytes 1) size)
                  neomacs-mcp-job-output--tail-bytes))
           (end (- size (length tail))))
      (concat head
              (format "[Cut. Of the next %d bytes, only the first likely \
errors are kept]\n" (- end (length head)))
              (neomacs-mcp-job-output--errors spool head tail)
              "[End of the cut]\n" tail))))

(defun neomacs-mcp-job-output-text (bytes)
  "Return the text that a terminal would show for BYTES, without its colors."
  (let ((text (decode-coding-string bytes 'utf-8-unix t)))
    (if (not (string-match-p "[\e\r\b]" text))
        text
      (require 'comint)
      (with-temp-buffer
        (save-excursion (insert text))
        (while (re-search-forward neomacs-mcp-job-output--escape-regexp nil t)
          (replace-match ""))
        (comint-carriage-motion (point-min) (point-max))
        (buffer-string)))))

(provide 'neomacs-mcp-job-output)
;;; neomacs-mcp-job-output.el ends here
