;;; neomacs-mcp-buffer.el --- Find buffers and places in them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The one place that turns the argument `buffer', a name or any spelling of a
;; path, into text to read or a buffer to work in.  On the way it applies
;; privacy and reach, and deals with files that have changed on disk.
;;
;; `neomacs-mcp-with-text' is for reading: it opens no buffer.
;; `neomacs-mcp-visit' is for work that needs the file's mode, or changes it.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-remote)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-result)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defvar-local neomacs-mcp-buffer--copy-of nil
  "In a temporary copy of some text, a list of its name, file and tick.")

;;;; Where the user is

(defun neomacs-mcp-buffer-own-frame-p (frame)
  "Return non-nil if FRAME is one that the user works in."
  (not (or (and (daemonp) (eq frame terminal-frame)
                (equal (terminal-name frame) "initial_terminal"))
           (frame-parent frame))))

(defun neomacs-mcp-buffer-current-window ()
  "Return the selected window of the frame that the user used last.
While a prompt is open, return the window that it was called from."
  (let ((window (selected-window)))
    (when (and (cdr (frame-list))
               (not (neomacs-mcp-buffer-own-frame-p (window-frame window))))
      (dolist (frame (frame-list))
        (when (and (neomacs-mcp-buffer-own-frame-p frame)
                   (or (eq window (selected-window))
                       (> (window-use-time (frame-selected-window frame))
                          (window-use-time window))))
          (setq window (frame-selected-window frame)))))
    (if (window-minibuffer-p window)
        (let ((caller (minibuffer-selected-window)))
          (if (and (window-live-p caller) (not (window-minibuffer-p caller)))
              caller
            (or (get-mru-window (window-frame window) t) window)))
      window)))

(defun neomacs-mcp-buffer-current ()
  "Return the buffer that the user is in."
  (window-buffer (neomacs-mcp-buffer-current-window)))

(defvar neomacs-mcp-buffer-terminal-modes
  '(term-mode vterm-mode eat-mode ghostel-mode mistty-mode shell-mode
              eshell-mode agent-shell-mode)
  "The major modes of buffers in which the user may talk to an agent.")

(defun neomacs-mcp-buffer--files-p (buffer)
  "Return non-nil if BUFFER shows a file or a directory."
  (or (buffer-file-name (neomacs-mcp-base-buffer buffer))
      (eq (buffer-local-value 'major-mode buffer) 'dired-mode)))

(defun neomacs-mcp-buffer-subject-window ()
  "Return the window that the user means by \"this\".
From a terminal, that is the window with a file that was used last.  If
no window has one, return instead the buffer of the last file."
  (let ((window (neomacs-mcp-buffer-current-window)))
    (or (and (memq (buffer-local-value 'major-mode (window-buffer window))
                   neomacs-mcp-buffer-terminal-modes)
             (or (seq-find (lambda (other)
                             (and (neomacs-mcp-buffer--files-p
                                   (window-buffer other))
                                  (neomacs-mcp-buffer-own-frame-p
                                   (window-frame other))))
                           (seq-sort-by #'window-use-time #'>
                                        (window-list-1 nil 'nomini t)))
                 (seq-find #'buffer-file-name
                           (buffer-list (window-frame window)))))
        window)))

(defun neomacs-mcp-buffer-subject ()
  "Return the buffer that a call means if it names none."
  (let ((subject (neomacs-mcp-buffer-subject-window)))
    (if (windowp subject) (window-buffer subject) subject)))

;;;; Names

(defun neomacs-mcp-buffer--guess-file (path)
  "Return the file that the relative PATH stands for where the user is.
That is in the directory of the user's buffer, or else in its project."
  (let* ((directory (buffer-local-value 'default-directory
                                        (neomacs-mcp-buffer-subject)))
         (near (expand-file-name path directory))
         (exists-p (lambda (file)
                     (or (file-exists-p file) (get-file-buffer file)))))
    (or (when-let* (((not (or (file-remote-p near) (funcall exists-p near))))
                    (root (neomacs-mcp-reach-project-root directory))
                    (far (expand-file-name path root)))
          (and (funcall exists-p far) far))
        near)))

(defun neomacs-mcp-buffer-expand-name (path &optional noerror)
  "Return the absolute name of PATH.
A relative one starts at the agent's directory.  Where that is unknown,
only a call that changes nothing may guess.  If there is nowhere to start,
fail the call, or with NOERROR return nil."
  (when (or (equal path "") (string-search "\0" path) (> (length path) 4096))
    (neomacs-mcp-fail "%s cannot be the name of a buffer or file."
                      (neomacs-mcp-print path 200)))
  (let ((non-essential t)               ; Tramp then opens no connection.
        ;; `file-name-unquote' can autoload Tramp in a way that disables it.
        (plain (if (string-prefix-p "/:/" path) (substring path 2) path))
        (directory (neomacs-mcp-agent-directory)))
    (cond ((file-name-absolute-p path)
           (expand-file-name (if (file-remote-p plain) path plain) "/"))
          ((and directory (file-directory-p directory))
           (expand-file-name path directory))
          ((and (not directory) (or (not neomacs-mcp-request-current)
                                    (neomacs-mcp-reach-read-only-call-p)))
           (neomacs-mcp-buffer--guess-file path))
          ((not noerror) (neomacs-mcp-agent-check-directory)))))

(defun neomacs-mcp-buffer-visiting (file)
  "Return the buffer that visits the absolute FILE, under any name, or nil."
  (let ((non-essential t))
    (or (get-file-buffer file)
        (unless (file-remote-p file)
          (find-buffer-visiting file)))))

(defun neomacs-mcp-buffer--hidden-p (buffer)
  "Return non-nil if the agent's directory has another file with BUFFER's name.
If that directory has been deleted, assume so for any buffer with a file."
  (when-let* ((directory (neomacs-mcp-agent-directory))
              (name (buffer-name buffer))
              ((not (or (file-name-absolute-p name)
                        (string-search "\0" name)))))
    ;; The directory is local, and a search for handlers would triple the cost.
    (let* ((file-name-handler-alist nil)
           (file (expand-file-name name directory)))
      (cond ((equal file (buffer-file-name buffer)) nil)
            ((not (file-exists-p file))
             (and (buffer-file-name buffer)
                  (or (get-file-buffer file)
                      (not (file-directory-p directory)))))
            ((not (file-directory-p file)))
            (t (with-current-buffer buffer
                 (and (derived-mode-p 'dired-mode)
                      (not (file-equal-p file default-directory)))))))))

(defun neomacs-mcp-buffer-named (name)
  "Return the buffer called NAME, unless the agent has a file of that name."
  (when-let* ((buffer (get-buffer name)))
    (and (not (neomacs-mcp-buffer--hidden-p buffer)) buffer)))

(defun neomacs-mcp-buffer-find (name)
  "Return the open buffer for NAME, a buffer, its name or a path, or else nil.
A file in the agent's directory wins over a buffer of the same name.
If NAME is nil, return the user's buffer.  Privacy is not checked."
  (cond ((not name) (neomacs-mcp-buffer-subject))
        ((bufferp name) name)
        ((neomacs-mcp-buffer-named name))
        ((when-let* ((file (neomacs-mcp-buffer-expand-name name 'noerror)))
           (neomacs-mcp-buffer-visiting file)))))

(defun neomacs-mcp-buffer-file ()
  "Return the file whose text the current buffer holds."
  (if neomacs-mcp-buffer--copy-of
      (nth 1 neomacs-mcp-buffer--copy-of)
    (buffer-file-name (buffer-base-buffer))))

(defun neomacs-mcp-buffer-name ()
  "Return the name for the text in the current buffer, also in a copy."
  (or (car neomacs-mcp-buffer--copy-of) (buffer-name)))

(defun neomacs-mcp-buffer-label (&optional buffer)
  "Return the file of BUFFER, or else its name: what a result calls it."
  (with-current-buffer (or buffer (current-buffer))
    (or (neomacs-mcp-buffer-file) (neomacs-mcp-buffer-name))))

(defun neomacs-mcp-buffer-one-line (name)
  "Return NAME, of a buffer or file, in a form that has no line break."
  (string-replace "\n" "\\n" name))

(defun neomacs-mcp-buffer-check-writable ()
  "Fail the call if the current buffer is read-only, or its file is locked.
If it is busy, exit as `neomacs-mcp-busy-check' does."
  (neomacs-mcp-busy-check)
  (when (or (derived-mode-p 'term-mode 'vterm-mode 'eat-mode)
            (and buffer-read-only (derived-mode-p 'comint-mode)))
    (neomacs-mcp-fail "Nothing was changed: %s shows a process.  Send it input \
with neomacs_repl." (buffer-name)))
  (when buffer-read-only
    (neomacs-mcp-fail "Nothing was changed: %s is read-only.  Ask the user to \
make it writable." (neomacs-mcp-buffer-label)))
  (when (and buffer-file-truename create-lockfiles (not (buffer-modified-p))
             (not (file-remote-p buffer-file-truename))
             (stringp (ignore-error file-error
                        (file-locked-p buffer-file-truename))))
    (neomacs-mcp-fail "Nothing was changed: another Emacs has unsaved changes \
to %s.  Ask the user to save or discard them there." buffer-file-name)))

(defun neomacs-mcp-buffer-check-private (buffer)
  "Fail the call if BUFFER is private.
For a read-only call, so are the buffers that packages keep out of sight:
they hold old revisions, replies of servers and the like."
  (when (or (neomacs-mcp-privacy-private-buffer-p buffer)
            (and (string-prefix-p " " (buffer-name buffer))
                 (not (buffer-file-name buffer)) (not (minibufferp buffer))
                 (not (get-buffer-window buffer t))
                 (neomacs-mcp-reach-read-only-call-p)))
    (neomacs-mcp-privacy-refuse (buffer-name buffer))))

(defun neomacs-mcp-buffer-check-access (file)
  "Fail the call if the absolute FILE is private, or out of its tool's reach."
  (neomacs-mcp-remote-check file)
  (cond ((or (neomacs-mcp-private-file-p file)
             (and (file-remote-p file)
                  (neomacs-mcp-private-file-p (file-truename file))))
         (neomacs-mcp-privacy-refuse file))
        ((and (neomacs-mcp-reach-read-only-call-p)
              (not (neomacs-mcp-reach-p file)))
         (neomacs-mcp-fail "No buffer has that name, and %s is out of reach: \
it is not in the project of an open buffer, or is untracked in the home \
directory, or is Emacs's saved state.  If it is a file, %s; \
neomacs_buffer_list gives the buffers."
                           file (if (default-value 'neomacs-mcp-full-access)
                                    "open it first (neomacs_buffer_manage)"
                                  "ask the user to open it first")))))

(defun neomacs-mcp-buffer-check-file (file)
  "Fail the call unless its tool may read FILE, which is absolute and not open."
  (neomacs-mcp-remote-check file)
  (when (file-directory-p file)
    (neomacs-mcp-fail "%s is a directory.  Name a regular file." file))
  (neomacs-mcp-buffer-check-access file)
  (cond ((not (file-exists-p file))
         (neomacs-mcp-fail "No buffer has that name, and there is no file %s.  \
neomacs_buffer_list gives the buffers%s."
                           file (if (default-value 'neomacs-mcp-full-access)
                                    "; neomacs_buffer_manage can create one"
                                  "")))
        ((not (and (neomacs-mcp-regular-file-p file) (file-readable-p file)))
         (neomacs-mcp-fail "%s is not a readable, regular file.  Name a file."
                           file))
        (t (neomacs-mcp-disk-check-size file))))

;;;; Ticks

;; Emacs's own tick starts again in each buffer, so a file that was killed and
;; opened again could have an old tick for new text.  These are never reused.

(defvar neomacs-mcp-buffer--ticks (neomacs-mcp-weak-table)
  "For each buffer, (EMACS-TICK . OUR-TICK) as of the last request for it.")

(defvar neomacs-mcp-buffer--last-tick 0
  "The last tick that a buffer was given.")

(defun neomacs-mcp-buffer-file-tick (file)
  "Return a tick for the present contents of FILE, above that of any buffer."
  (let* ((attributes (file-attributes (file-chase-links file)))
         (stamp (list (file-attribute-modification-time attributes)
                      (file-attribute-size attributes)
                      (file-attribute-inode-number attributes)
                      ;; Tramp gives times in whole seconds.
                      (and (neomacs-mcp-remote-shell-p file)
                           (neomacs-mcp-remote-checksum file)))))
    (string-to-number (concat "4" (substring (md5 (format "%S" stamp)) 0 7))
                      16)))

(defun neomacs-mcp-buffer-tick ()
  "Return a number that changes whenever the text of the current buffer does."
  (or (nth 2 neomacs-mcp-buffer--copy-of)
      (let* ((buffer (neomacs-mcp-base-buffer))
             (known (gethash buffer neomacs-mcp-buffer--ticks))
             (tick (buffer-chars-modified-tick)))
        (cdr (if (eql (car known) tick)
                 known
               (puthash buffer
                        (cons tick (cl-incf neomacs-mcp-buffer--last-tick))
                        neomacs-mcp-buffer--ticks))))))

(defun neomacs-mcp-buffer-tick-current-p (tick)
  "Return non-nil if the current buffer has the text that had TICK.
The text may have been read from its file, before the buffer was open."
  (or (eql tick (neomacs-mcp-buffer-tick))
      (when-let* ((file (neomacs-mcp-buffer-file)))
        (and (not (buffer-modified-p)) (not (neomacs-mcp-remote-closed-p file))
             (file-exists-p file)
             (eql tick (neomacs-mcp-buffer-file-tick file))))))

;;;; Reading

(defun neomacs-mcp-buffer-call-with-copy (origin fill function)
  "Call FUNCTION in a temporary buffer that the function FILL has filled.
ORIGIN is a list of the name, file and tick of the text."
  (with-temp-buffer
    (funcall fill)
    (setq neomacs-mcp-buffer--copy-of origin
          neomacs-mcp-privacy-original (or (nth 1 origin) t))
    (set-buffer-modified-p nil)
    (goto-char (point-min))
    (funcall function)))

(defun neomacs-mcp-buffer--call-with-file-text (name file function)
  "Call FUNCTION with a copy of the text of FILE, which is called NAME."
  (neomacs-mcp-buffer-call-with-copy
   (list name file (neomacs-mcp-buffer-file-tick file))
   (lambda () (neomacs-mcp-disk-without-windows (insert-file-contents file)))
   function))

(defun neomacs-mcp-buffer--call-with-buffer-text (buffer function)
  "Call FUNCTION with the whole text of BUFFER, unless that is private.
If BUFFER is out of date, but busy and so cannot be reverted, read its file."
  (neomacs-mcp-buffer-check-private buffer)
  (with-current-buffer buffer
    (let ((busy (neomacs-mcp-busy-p)) (file (neomacs-mcp-buffer-file)))
      (unless busy (neomacs-mcp-disk-refresh))
      (if (not (and busy (not (buffer-modified-p))
                    (eq (neomacs-mcp-disk-state) 'newer)))
          (neomacs-mcp-widened (funcall function))
        (neomacs-mcp-disk-check-size file)
        (neomacs-mcp-buffer--call-with-file-text
         (buffer-name) file function)))))

(defun neomacs-mcp-call-with-text (name function)
  "Call FUNCTION as `neomacs-mcp-with-text' runs its body for NAME.

This is part of the API."
  (let ((kept (and (stringp name) (neomacs-mcp-result-kept name))))
    (if kept
        (neomacs-mcp-buffer-call-with-copy (list name nil 0)
                                           (lambda () (insert kept)) function)
      (if-let* ((buffer (neomacs-mcp-buffer-find name)))
          (neomacs-mcp-buffer--call-with-buffer-text buffer function)
        (let ((file (neomacs-mcp-buffer-expand-name name)))
          (neomacs-mcp-buffer-check-file file)
          (neomacs-mcp-buffer--call-with-file-text
           (file-name-nondirectory file) file function))))))

(defmacro neomacs-mcp-with-text (name &rest body)
  "Run BODY, which only reads, in a widened buffer with the text of NAME.
NAME is a buffer, its name, a path, or nil for the user's buffer.  A
file that is not open comes as a temporary copy without a mode;
`neomacs-mcp-buffer-label' and `neomacs-mcp-buffer-tick' describe the original.
Point and narrowing are restored.  Take text for a reply with
`neomacs-mcp-privacy-quote'.

This is part of the API."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-call-with-text ,name (lambda () ,@body)))

;;;; Visiting

;; Packages that define tools get these by requiring this file.
(autoload 'neomacs-mcp-visit-keep-open "neomacs-mcp-visit")
(autoload 'neomacs-mcp-visit-open "neomacs-mcp-visit")
(autoload 'neomacs-mcp-visit "neomacs-mcp-visit")

(provide 'neomacs-mcp-buffer)
;;; neomacs-mcp-buffer.el ends here
