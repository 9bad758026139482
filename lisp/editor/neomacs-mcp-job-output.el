;;; neomacs-mcp-spool.el --- The output of a job, on disk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A process filter would slow a chatty command down and keep the editor
;; collecting garbage.  So a job writes to a file, of which the editor reads a
;; bounded part: the head, the tail, and those lines in between that `grep'
;; took for errors.  Output is handled as bytes until it is shown.

;;; Code:

(require 'neomacs-mcp-base)

(declare-function comint-carriage-motion "comint")

(defconst neomacs-mcp-spool--head-bytes (* 128 1024)
  "How much of the start of the output is kept.")

(defconst neomacs-mcp-spool--middle-bytes (* 256 1024)
  "How much of the errors between the head and the tail is kept.")

(defconst neomacs-mcp-spool--tail-bytes (* 32 1024)
  "How much of the end of the output is kept.")

(defconst neomacs-mcp-spool-max-bytes (* 512 1024 1024)
  "The output at which the pipe of a job is closed.")

(defconst neomacs-mcp-spool--script "
spool=$1 blocks=$2; shift 2
PATH=$PATH:/usr/bin:/bin mkfifo \"$spool/pipe\" || exit
trap : TERM
{
  trap '' TERM
  exec <\"$spool/pipe\"
  PATH=$PATH:/usr/bin:/bin
  ulimit -c 0; ulimit -f \"$blocks\"
  tee \"$spool/output\" | {
    ulimit -d 65536
    LC_ALL=C grep --line-buffered -abE -A 3 -m 20000 >\"$spool/errors\" \\
      '(rror|ERROR|FAIL|FAILED)[]:[ ]|ing directory '
    cat >/dev/null
  }
} >/dev/null 2>&1 &
drain=$!
\"$@\" >\"$spool/pipe\" 2>&1
status=$?
{ PATH=$PATH:/usr/bin:/bin; sleep 2; kill -s KILL $drain; } >/dev/null 2>&1 &
wait $drain 2>/dev/null
exit $status"
  "The script that runs a command into a spool, and exits as it does.
A child that it leaves behind can hold the pipe open, so that wait is short.
A script that signals its own group must not lose its output, so the pipe
opens only once its reader ignores that signal.
The limit on memory ends `grep' at a line that has no end.
Make's changes of directory count as errors, since file names rest on them.")

(defconst neomacs-mcp-spool--escape-regexp
  "\e\\(?:\\[[0-?]*[ -/]*[@-~]\\|\\][^\a\e\n]*\a?\\|[ -/]*[0-~]\\)"
  "Regexp for an escape sequence of ECMA-48, such as a color or a link.")

(defun neomacs-mcp-spool-command (spool command)
  "Return a command that runs COMMAND with its output in the directory SPOOL."
  `("/bin/sh" "-c" ,neomacs-mcp-spool--script "neomacs-mcp" ,spool
    ,(number-to-string (/ neomacs-mcp-spool-max-bytes 512)) ,@command))

(defun neomacs-mcp-spool-size (spool)
  "Return how many bytes of output SPOOL has."
  (or (file-attribute-size (file-attributes (concat spool "output"))) 0))

(defun neomacs-mcp-spool--insert (file start end)
  "Make the bytes of FILE from START to END the text of the current buffer."
  (set-buffer-multibyte nil)
  (when (and (< start end) (file-exists-p file))
    (let ((last-coding-system-used last-coding-system-used))
      (insert-file-contents-literally file nil start end))))

(defun neomacs-mcp-spool-read (spool start end)
  "Return the bytes of output in SPOOL from START to END."
  (with-temp-buffer
    (neomacs-mcp-spool--insert (concat spool "output") start end)
    (buffer-string)))

(defun neomacs-mcp-spool-whole-lines (bytes)
  "Return BYTES without the unfinished line at their end."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (insert bytes)
    (substring bytes 0 (1- (line-beginning-position)))))

(defun neomacs-mcp-spool-head (spool start)
  "Return the whole lines that the head of SPOOL has from byte START on."
  (neomacs-mcp-spool-whole-lines
   (neomacs-mcp-spool-read spool start neomacs-mcp-spool--head-bytes)))

(defun neomacs-mcp-spool-last (bytes count)
  "Return the end of BYTES, at most COUNT: whole lines, or else characters."
  (let ((start (- (length bytes) count)))
    (substring bytes
               (cond ((<= start 0) 0)
                     ((string-match-p "\n." bytes (1- start))
                      (1+ (string-search "\n" bytes (1- start))))
                     ((string-match-p "[^\200-\277]\\|\\'" bytes start))))))

(defun neomacs-mcp-spool--errors (spool start end)
  "Return the likely errors among the lines of SPOOL from byte START to END."
  (with-temp-buffer
    (neomacs-mcp-spool--insert (concat spool "errors") 0
                               (+ start neomacs-mcp-spool--middle-bytes))
    (let ((lines nil))
      (while (re-search-forward "^\\([0-9]+\\)[-:]" nil t)
        (let ((offset (string-to-number (match-string 1))) (text (point)))
          (when (and (search-forward "\n" nil 'move) (<= start offset) (< offset end))
            (push (buffer-substring text (point)) lines))))
      (apply #'concat (nreverse lines)))))

(defun neomacs-mcp-spool-whole-p (size)
  "Return non-nil if all is kept of output that has SIZE bytes."
  (<= size (+ neomacs-mcp-spool--head-bytes neomacs-mcp-spool--tail-bytes)))

(defun neomacs-mcp-spool-digest (spool size)
  "Return the bytes that are kept of the first SIZE bytes in SPOOL."
  (if (neomacs-mcp-spool-whole-p size)
      (neomacs-mcp-spool-read spool 0 size)
    (let* ((head (neomacs-mcp-spool-head spool 0))
           (tail (neomacs-mcp-spool-last
                  (neomacs-mcp-spool-read
                   spool (- size neomacs-mcp-spool--tail-bytes 1) size)
                  neomacs-mcp-spool--tail-bytes))
           (end (- size (length tail))))
      (concat head
              (format "[Cut. Of the next %d bytes, only the first likely errors \
are kept]\n" (- end (length head)))
              (neomacs-mcp-spool--errors spool (length head) end)
              "[End of the cut]\n" tail))))

(defun neomacs-mcp-spool-text (bytes)
  "Return the text that a terminal would show for BYTES, without its colors."
  (let ((text (decode-coding-string bytes 'utf-8-unix t)))
    (if (not (string-match-p "[\e\r\b]" text))
        text
      (require 'comint)
      (with-temp-buffer
        (save-excursion (insert text))
        (while (re-search-forward neomacs-mcp-spool--escape-regexp nil t)
          (replace-match ""))
        (comint-carriage-motion (point-min) (point-max))
        (buffer-string)))))

(provide 'neomacs-mcp-spool)
;;; neomacs-mcp-spool.el ends here
