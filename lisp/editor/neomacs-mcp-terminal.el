;;; neomacs-mcp-terminal.el --- Read terminal emulators  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Support for Term, vterm and Eat.  Their buffers show a screen, which is
;; padded, wrapped and redrawn, so a marker cannot tell which output is new.
;; `neomacs-mcp-terminal-start-log' therefore copies what the process prints
;; into a hidden buffer, as plain lines.

;;; Code:

(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-job-output)
(require 'seq)
(require 'subr-x)

(defvar eat-terminal)
(declare-function eat-term-display-cursor "ext:eat")
(declare-function vterm--delayed-redraw "ext:vterm")
(declare-function vterm-reset-cursor-point "ext:vterm")

(defun neomacs-mcp-terminal-p ()
  "Return non-nil if the current buffer is a terminal emulator."
  (derived-mode-p 'term-mode 'vterm-mode 'eat-mode))

;;;; The screen

(defun neomacs-mcp-terminal--wrap-p (position)
  "Return non-nil if the newline at POSITION only wraps a long line."
  (seq-some (lambda (property) (get-text-property position property))
            '(term-line-wrap vterm-line-wrap eat--t-wrap-line)))

(defun neomacs-mcp-terminal-text-end ()
  "Return the end of this buffer, without the blank rows of a terminal."
  (save-excursion
    (goto-char (point-max))
    (when (neomacs-mcp-terminal-p)
      (skip-chars-backward " \n")
      (forward-line))
    (point)))

(defun neomacs-mcp-terminal--rows (direction)
  "Return the text from point to one end of its line, which may be wrapped.
DIRECTION is -1 for the start of the line and 1 for its end."
  (save-excursion
    (let ((start (point))
          (skip (if (< direction 0)
                    #'skip-chars-backward
                  #'skip-chars-forward)))
      (while (progn (funcall skip "^\n")
                    (and (not (if (< direction 0) (bobp) (eobp)))
                         (neomacs-mcp-terminal--wrap-p
                          (+ (point) (min direction 0)))))
        (forward-char direction))
      (string-replace "\n" "" (buffer-substring-no-properties start (point))))))

(defun neomacs-mcp-terminal-line ()
  "Return (BEFORE . AFTER), the text on either side of the terminal's cursor."
  (save-excursion
    (cond ((derived-mode-p 'vterm-mode)
           (when (bound-and-true-p vterm--redraw-timer)
             (vterm--delayed-redraw (current-buffer)))
           (vterm-reset-cursor-point))
          ((derived-mode-p 'eat-mode)
           (goto-char (eat-term-display-cursor eat-terminal)))
          (t (goto-char (process-mark (get-buffer-process (current-buffer))))))
    (cons (neomacs-mcp-terminal--rows -1)
          (string-trim-right (neomacs-mcp-terminal--rows 1)))))

;;;; The log

(defconst neomacs-mcp-terminal--log-size 200000
  "How many characters are kept when a log is shortened.")

(defvar-local neomacs-mcp-terminal--log nil
  "In a terminal, the buffer that logs its output.")

(defvar-local neomacs-mcp-terminal--rest ""
  "In a log, the bytes of the line that is not finished yet.")

(defvar-local neomacs-mcp-terminal-count 0
  "In a log, how many pieces of output have arrived.")

(defvar-local neomacs-mcp-terminal-program nil
  "In a log, what the running program has declared itself to be.
The value is `line-editor', `full-screen' or nil.")

(defvar-local neomacs-mcp-terminal-output-hook nil
  "In a log, a hook that is run after each piece of output.")

(defun neomacs-mcp-terminal--plain (bytes)
  "Return the text that a terminal would show for BYTES."
  (thread-last
    (neomacs-mcp-job-output-text
     ;; Zsh ends an unfinished line with a mark and a row of spaces.
     (replace-regexp-in-string "[%#]\\(?:\e\\[[0-9;]*m\\)* +\r \r"
                               "\C-^\n" bytes))
    ;; After a C-z, Bash tells Term its directory.
    (replace-regexp-in-string "^\C-^\n\\|\C-z.*\n\\|[\0-\10\13-\37]" "")))

(defun neomacs-mcp-terminal-last-line ()
  "Return the unfinished line that follows the current log."
  (neomacs-mcp-terminal--plain neomacs-mcp-terminal--rest))

(defun neomacs-mcp-terminal--record (output)
  "Add OUTPUT of a terminal's process to the current log."
  (let* ((bytes (concat neomacs-mcp-terminal--rest
                        (encode-coding-string output 'utf-8-unix)))
         (end (if (length> bytes 20000)
                  (length bytes)
                (length (neomacs-mcp-job-output-whole-lines bytes))))
         (from 0))
    ;; Line editors turn on bracketed paste for as long as they read.
    (while (string-match "\e\\[\\?\\(?:\\(2004\\)\\|1049\\|47\\)\\([hl]\\)"
                         bytes from)
      (setq from (match-end 0))
      (unless (and (match-beginning 1)
                   (eq neomacs-mcp-terminal-program 'full-screen))
        (setq neomacs-mcp-terminal-program
              (and (equal (match-string 2 bytes) "h")
                   (if (match-beginning 1) 'line-editor 'full-screen)))))
    (setq neomacs-mcp-terminal--rest (substring bytes end)
          neomacs-mcp-terminal-count (1+ neomacs-mcp-terminal-count))
    (goto-char (point-max))
    (insert (neomacs-mcp-terminal--plain (substring bytes 0 end)))
    (when (> (buffer-size) (* 2 neomacs-mcp-terminal--log-size))
      (delete-region 1 (- (point) neomacs-mcp-terminal--log-size)))
    (run-hooks 'neomacs-mcp-terminal-output-hook)))

(defun neomacs-mcp-terminal--filter (filter process output)
  "Call FILTER with PROCESS and OUTPUT, and log OUTPUT if a log is kept."
  (let* ((buffer (process-buffer process))
         (log (and (buffer-live-p buffer)
                   (buffer-local-value 'neomacs-mcp-terminal--log buffer))))
    (when (buffer-live-p log)
      (with-current-buffer log
        (save-match-data (neomacs-mcp-terminal--record output))))
    (if (and (buffer-live-p log) (length< output 1000))
        ;; Draw at once, so that `neomacs-mcp-terminal-line' is up to date.
        (dlet ((vterm-timer-delay nil) (eat-maximum-latency 0))
          (funcall filter process output))
      (funcall filter process output))))

(pcase-dolist (`(,package . ,filter) '((term . term-emulate-terminal)
                                       (vterm . vterm--filter)
                                       (eat . eat--filter)))
  (neomacs-mcp-footprint "Copies the output of a terminal that an agent uses."
    :around #'neomacs-mcp-terminal--filter (list filter) :package package))

(defun neomacs-mcp-terminal-start-log ()
  "Return a new buffer that logs the output of the current terminal.
The log starts with the cursor's line.  Kill the buffer to stop logging."
  (let ((line (car (neomacs-mcp-terminal-line))))
    (with-current-buffer (setq neomacs-mcp-terminal--log
                               (generate-new-buffer
                                " *neomacs-mcp terminal*" t))
      (setq neomacs-mcp-terminal--rest (encode-coding-string line 'utf-8-unix))
      (current-buffer))))

(provide 'neomacs-mcp-terminal)
;;; neomacs-mcp-terminal.el ends here
