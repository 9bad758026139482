;;; neomacs-mcp-disk.el --- Keep buffers up to date with files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; How much text a file has, whether it has changed behind its buffer, and a
;; revert that asks nothing and keeps the user's places.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-undo-list)

(defconst neomacs-mcp-disk-max-bytes (* 128 1024 1024)
  "The largest file that a tool reads or opens.")

(defconst neomacs-mcp-disk--max-compared (* 1024 1024)
  "The largest text of which a revert changes only the lines that differ.")

(defmacro neomacs-mcp-disk-without-windows (&rest body)
  "Run BODY, which reads or writes a file, and let it display no buffer.
A failed decompression or a hook may try to."
  (declare (indent 0) (debug t))
  `(let ((display-buffer-overriding-action '(display-buffer-no-window
                                             (allow-no-window . t))))
     ,@body))

;;;; Sizes

(defun neomacs-mcp-disk--unpacks-larger-p (file bytes)
  "Return non-nil if the compressed FILE unpacks to more than BYTES bytes.
They are skipped in a pipe, since Emacs would take them all in."
  (let ((info (jka-compr-get-compression-info file)))
    (with-temp-buffer
      (setq default-directory (file-name-directory file))
      (apply #'process-file "sh" nil '(t nil) nil "-c"
             (format "\"$@\" <\"$0\" | tail -c +%d | dd bs=1 count=1 | wc -c"
                     (1+ bytes))
             (file-local-name file)
             (jka-compr-info-uncompress-program info)
             (jka-compr-info-uncompress-args info))
      (> (string-to-number (buffer-string)) 0))))

(defun neomacs-mcp-disk-larger-p (file bytes)
  "Return non-nil if Emacs would read more than BYTES bytes from FILE."
  (or (> (neomacs-mcp-file-size file) bytes)
      (and auto-compression-mode (jka-compr-get-compression-info file)
           (neomacs-mcp-disk--unpacks-larger-p file bytes))))

(defun neomacs-mcp-disk-check-size (file)
  "Fail the call if FILE is too large to read."
  (when (neomacs-mcp-disk-larger-p file neomacs-mcp-disk-max-bytes)
    (neomacs-mcp-fail "%s holds more than 128 MiB.  Use a shell command on it."
                      file)))

;;;; Reverting

(defun neomacs-mcp-disk-state ()
  "Return how the file of the current buffer has changed behind it.
That is nil, `newer', or `gone'.  For a remote file, it is what
`neomacs-mcp-disk-refresh' last found, which costs no round trip."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (cond ((not buffer-file-name) nil)
          ((file-remote-p buffer-file-name) (neomacs-mcp-remote-state))
          ((verify-visited-file-modtime) nil)
          ((neomacs-mcp-regular-file-p buffer-file-name) 'newer)
          (t 'gone))))

(defun neomacs-mcp-disk-read ()
  "Return (TEXT . CODING) for the current buffer's file, as a revert reads it."
  (let ((file buffer-file-name)
        (coding-system-for-read (car buffer-file-coding-system-explicit))
        (last-coding-system-used nil)
        (inhibit-message t)
        (deactivate-mark nil))
    (with-temp-buffer
      (neomacs-mcp-disk-without-windows (insert-file-contents file))
      (cons (buffer-substring-no-properties (point-min) (point-max))
            last-coding-system-used))))

(defun neomacs-mcp-disk--differences (file)
  "Return the hunks that give the current buffer the text of FILE.
Return nil if they are too large to compare."
  (when (and enable-multibyte-characters
             (<= (buffer-size) neomacs-mcp-disk--max-compared)
             (not (neomacs-mcp-disk-larger-p file
                                             neomacs-mcp-disk--max-compared)))
    (neomacs-mcp-hunk-differences 1 (neomacs-mcp-whole-text)
                                  (with-current-buffer (neomacs-mcp-base-buffer)
                                    (car (neomacs-mcp-disk-read))))))

(defun neomacs-mcp-disk-plan-revert ()
  "Compare the current buffer with its file, ahead of `neomacs-mcp-disk-revert'.
Return a cons of the buffer's tick and the hunks, or nil."
  (unless (local-variable-p 'revert-buffer-function) ; A hex dump or an archive.
    (ignore-error file-error
      (cons (buffer-chars-modified-tick)
            (neomacs-mcp-disk--differences buffer-file-name)))))

(defun neomacs-mcp-disk--reread (plan reread file &rest arguments)
  "Edit the buffer to match FILE, and then apply REREAD to FILE and ARGUMENTS.
Emacs would replace all from the first difference to the last, and so
lose point, marks and folds between them.  PLAN is nil, or from
`neomacs-mcp-disk-plan-revert'."
  (unwind-protect
      (let ((buffer-file-truename nil)  ; No lock, and no question.
            (inhibit-read-only t))
        (neomacs-mcp-hunk-apply
         (if (eql (car plan) (buffer-chars-modified-tick))
             (cdr plan)
           (neomacs-mcp-disk--differences file))))
    (apply reread file arguments)))

(defun neomacs-mcp-disk--revert-hexl ()
  "Revert the current buffer, which is in `hexl-mode', without a question.
That mode ignores the argument NOCONFIRM of `revert-buffer'."
  (let ((revert-without-query '("")) (buffer-auto-save-file-name nil)
        (position (point)))
    (set-buffer-modified-p nil)
    (let ((buffer-undo-list t))
      (revert-buffer))
    (setq buffer-undo-list nil)         ; As hexl leaves it.
    (goto-char position)))

(defun neomacs-mcp-disk-revert (&optional plan)
  "Give the current buffer the text of its file, keeping its mode and places.
A PLAN from `neomacs-mcp-disk-plan-revert' saves time, and may be out of date."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (save-restriction
      (let ((buffer-read-only buffer-read-only) (deactivate-mark nil))
        (if (derived-mode-p 'hexl-mode)
            (neomacs-mcp-disk--revert-hexl)
          (let ((revert-buffer-insert-file-contents-function
                 (apply-partially #'neomacs-mcp-disk--reread plan
                                  revert-buffer-insert-file-contents-function)))
            (neomacs-mcp-disk-without-windows (revert-buffer t t t))))))))

(defvar neomacs-mcp-disk-merge-functions nil
  "Abnormal hook, run in a modified buffer whose file has changed.
A function returns non-nil if it has merged the file into the buffer.")

(defun neomacs-mcp-disk--same-text-p ()
  "Return nil if the current buffer's text is known to differ from its file's."
  (or (not enable-multibyte-characters) buffer-file-format
      (local-variable-p 'revert-buffer-function) ; A hex dump or an archive.
      (> (buffer-size) neomacs-mcp-disk--max-compared)
      (and (not (neomacs-mcp-disk-larger-p
                 buffer-file-name (* 4 neomacs-mcp-disk--max-compared)))
           (equal (neomacs-mcp-whole-text) (car (neomacs-mcp-disk-read))))))

(defun neomacs-mcp-disk--look-remotely ()
  "If the current buffer's file is remote, bring its state up to date."
  (with-current-buffer (neomacs-mcp-base-buffer)
    (cond ((not (and buffer-file-name (file-remote-p buffer-file-name))))
          ((neomacs-mcp-remote-shell-p buffer-file-name)
           (neomacs-mcp-remote-look #'neomacs-mcp-disk--same-text-p))
          (t (neomacs-mcp-request-note
              (format "[Not checked against its file, for lack of a \
connection with a shell: %s]" buffer-file-name))))))

(defun neomacs-mcp-disk-refresh ()
  "Bring the current buffer up to date with its file, keeping unsaved text.
Return `conflict' if both have changed in one place, `gone' if the file
is, or nil.  A read-only call does not wait for a busy buffer: it gets
`stale', and its result says so."
  (neomacs-mcp-disk--look-remotely)
  (pcase (neomacs-mcp-disk-state)
    ('gone 'gone)
    ((and 'newer (guard (neomacs-mcp-busy-p))
          (guard (neomacs-mcp-reach-read-only-call-p)))
     (neomacs-mcp-request-note
      (format "[STALE: this is about the old text of %s.  The file is newer, \
and comes in once the user is no longer %s.  Ask again then.]"
              (buffer-file-name (buffer-base-buffer)) (neomacs-mcp-busy-p)))
     'stale)
    ('newer
     (neomacs-mcp-busy-check)
     (if (buffer-modified-p)
         (with-current-buffer (neomacs-mcp-base-buffer)
           (unless (run-hook-with-args-until-success
                    'neomacs-mcp-disk-merge-functions)
             'conflict))
       (neomacs-mcp-disk-check-size (buffer-file-name (buffer-base-buffer)))
       (neomacs-mcp-undo-list-boundary)
       (neomacs-mcp-disk-revert)
       (neomacs-mcp-undo-list-boundary)
       nil))))

(defun neomacs-mcp-disk-refuse-conflict ()
  "Fail the call, because the current buffer and its file have both changed."
  (let* ((file (buffer-file-name (buffer-base-buffer)))
         (hunks (ignore-error file-error (neomacs-mcp-disk--differences file))))
    (neomacs-mcp-fail "Conflict: %s changed on disk, and its buffer has \
unsaved changes that cannot be merged with that.  Both are intact.  Ask the \
user which to keep; neomacs_buffer_manage can save or revert with force.%s"
                      file
                      (if hunks
                          (concat "\n--- on disk\n+++ in the buffer\n"
                                  (neomacs-mcp-print-shorten
                                   (neomacs-mcp-privacy-diff hunks) 4000))
                        ""))))

(provide 'neomacs-mcp-disk)
;;; neomacs-mcp-disk.el ends here
