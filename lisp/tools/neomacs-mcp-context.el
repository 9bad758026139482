;;; neomacs-mcp-context.el --- Say what the user sees  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_context' and the resource neomacs://session.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-selection)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-window)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function bookmark-alist-from-buffer "bookmark")

(defvar bookmark-alist)
(defvar bookmark-default-file)
(defvar org-clock-hd-marker)
(defvar org-clock-heading)
(defvar org-clock-start-time)

(defun neomacs-mcp-context--quote (text)
  "Return the start of TEXT in quotes, on one line and without secrets."
  (neomacs-mcp-buffer-one-line
   (neomacs-mcp-print (neomacs-mcp-redact (neomacs-mcp-print-shorten text 4000))
                      500)))

;;;; What the user points at

(defun neomacs-mcp-context--selection (private)
  "Return the description of the selection, without its text if PRIVATE."
  (if-let* ((bounds (neomacs-mcp-selection-bounds)))
      (concat "selection: " (neomacs-mcp-selection-describe bounds)
              (if private ", private"
                (concat ":\n" (neomacs-mcp-selection-text
                               bounds (/ (neomacs-mcp-call-max-bytes) 2)))))
    "selection: none"))

(defun neomacs-mcp-context--at-point ()
  "Return the lines for the diagnostics at point and the marks of Dired."
  (nconc (mapcar (lambda (row) (concat "diagnostic: " row))
                 (seq-take (neomacs-mcp-selection-diagnostics) 5))
         (when-let* ((files (neomacs-mcp-selection-files)))
           (list (format "marked: %s: %s"
                         (neomacs-mcp-print-count (length files) "file")
                         (neomacs-mcp-print-shorten (string-join files ", ")
                                                    4000))))))

(defun neomacs-mcp-context--clock ()
  "Return the line for the running clock of Org, or nil."
  (when-let* (((bound-and-true-p org-clock-marker))
              (buffer (marker-buffer org-clock-hd-marker)))
    (if (neomacs-mcp-privacy-private-buffer-p buffer)
        "clock: running, private"
      (format "clock: %s at %s, since %s"
              (neomacs-mcp-context--quote org-clock-heading)
              (neomacs-mcp-window-place buffer org-clock-hd-marker)
              (format-time-string "%F %R" org-clock-start-time)))))

;;;; The buffer and the prompt

(defun neomacs-mcp-context--prompt (private)
  "Return the line for what the user is asked or told, or nil.
If their buffer is PRIVATE, what they type may be taken from it."
  (cond ((active-minibuffer-window)
         (with-current-buffer (window-buffer (active-minibuffer-window))
           (if (or private
                   (neomacs-mcp-privacy-private-buffer-p (current-buffer)))
               "prompt: open, private"
             (format "prompt: %s, typed so far: %s"
                     (neomacs-mcp-context--quote (minibuffer-prompt))
                     (neomacs-mcp-context--quote (minibuffer-contents))))))
        (private nil)
        (isearch-mode
         (concat "prompt: isearch for "
                 (neomacs-mcp-context--quote isearch-string)))
        ((neomacs-mcp-current-message)
         (concat "echo area: "
                 (neomacs-mcp-context--quote (neomacs-mcp-current-message))))))

(defun neomacs-mcp-context--recursion ()
  "Return the line for a recursive edit that the user is in, or nil."
  (when (> (recursion-depth) (minibuffer-depth))
    (if (bound-and-true-p edebug-mode)
        "recursive edit: stopped in Edebug"
      "recursive edit: a command or a debugger waits for the user")))

(defun neomacs-mcp-context--buffer-lines (window private)
  "Return the lines, or nils, that describe the current buffer in WINDOW.
PRIVATE says whether it is."
  (list (format "buffer: %s, %s, tick %d%s%s%s" (buffer-name)
                (neomacs-mcp-print-count (neomacs-mcp-line-count) "line")
                (neomacs-mcp-buffer-tick)
                (if (buffer-modified-p) ", modified" "")
                (if buffer-read-only ", read-only" "")
                (if private ", private" ""))
        (if-let* ((file (neomacs-mcp-buffer-file)))
            (concat "file: " file (pcase (neomacs-mcp-disk-state)
                                    ('newer ", changed on disk")
                                    ('gone ", gone from disk")))
          (concat "directory: " default-directory))
        (when-let* ((root (neomacs-mcp-reach-project-root default-directory)))
          (concat "project: " root))
        (format "mode: %s%s" major-mode
                (if-let* ((state (bound-and-true-p evil-state)))
                    (format ", Evil %s state" state)
                  ""))
        (concat "point: " (neomacs-mcp-line-and-column (point)))
        (and (mark t) (concat "mark: " (neomacs-mcp-line-and-column (mark t))))
        (if window
            (concat "visible: lines " (neomacs-mcp-window-visible-lines window))
          "visible: in no window")
        (when (and (eq (current-buffer) (neomacs-mcp-buffer-subject))
                   (not (eq (current-buffer) (neomacs-mcp-buffer-current))))
          (format
           "focus: the terminal %s; the rest is about the buffer used last"
           (buffer-name (neomacs-mcp-buffer-current))))
        (when (buffer-narrowed-p)
          (format "narrowed: %s to %s" (neomacs-mcp-line-and-column (point-min))
                  (neomacs-mcp-line-and-column (point-max))))))

;;;; On request

(defun neomacs-mcp-context--places (markers)
  "Return the places of those MARKERS that point somewhere."
  (mapcan (lambda (marker)
            (when (and (markerp marker) (marker-buffer marker))
              (list (neomacs-mcp-window-place (marker-buffer marker) marker))))
          markers))

(defun neomacs-mcp-context--marks ()
  "Return the lines for the marks of the current buffer, newest first."
  (nconc (neomacs-mcp-context--places (cons (mark-marker) mark-ring))
         (mapcan (pcase-lambda (`(,name . ,marker))
                   (mapcar (lambda (place) (format "Evil %c: %s" name place))
                           (neomacs-mcp-context--places (list marker))))
                 (bound-and-true-p evil-markers-alist))))

(defun neomacs-mcp-context--copied-text (lines)
  "Return LINES, the text of a register, unless a private buffer has them."
  (let ((private-p (neomacs-mcp-private-file-predicate))
        (sample (car (seq-sort-by #'length #'> lines))))
    (if (seq-some (lambda (buffer)
                    (and (neomacs-mcp-privacy-private-buffer-p buffer private-p)
                         (with-current-buffer buffer
                           (string-search sample (neomacs-mcp-whole-text)))))
                  (buffer-list))
        "text of a private buffer"
      (neomacs-mcp-context--quote (mapconcat #'identity lines "\n")))))

(defun neomacs-mcp-context--register (register)
  "Return the line for REGISTER, an element of `register-alist'."
  (format "%s: %s" (single-key-description (car register))
          (pcase (cdr register)
            ((and (pred markerp) marker)
             (or (car (neomacs-mcp-context--places (list marker))) "nowhere"))
            ((and (pred numberp) number) number)
            ;; Evil copies each yank to a register, from any buffer.
            ((pred (lambda (text) (member text kill-ring)))
             "text of the kill ring, private")
            ((and (pred stringp) text)
             (neomacs-mcp-context--copied-text (list text)))
            ((and `(,(pred stringp) . ,_) lines)
             (concat "rectangle " (neomacs-mcp-context--copied-text lines)))
            (`(,(or 'file 'file-query) . ,file) (car (ensure-list file)))
            (`(,(pred window-configuration-p) . ,_) "window configuration")
            (value (type-of value)))))

(defun neomacs-mcp-context--bookmarks ()
  "Return the lines for the bookmarks."
  (require 'bookmark)
  (mapcar (pcase-lambda (`(,name . ,record))
            (format "%s: %s%s" name
                    (or (alist-get 'filename record)
                        (alist-get 'location record) "-")
                    (if-let* ((position (alist-get 'position record)))
                        (format ", character %s" position)
                      "")))
          ;; Loading the file as bookmark.el does would visit it.
          (or bookmark-alist
              (and (file-readable-p bookmark-default-file)
                   (with-temp-buffer
                     (insert-file-contents bookmark-default-file)
                     (bookmark-alist-from-buffer))))))

(defun neomacs-mcp-context--section (name)
  "Return the lines of the section NAME, a symbol."
  (let ((lines (pcase name
                 ('windows (neomacs-mcp-window-lines))
                 ('marks (neomacs-mcp-context--marks))
                 ('registers
                  (mapcar #'neomacs-mcp-context--register register-alist))
                 ('bookmarks (neomacs-mcp-context--bookmarks))
                 ('jumps (neomacs-mcp-context--places global-mark-ring)))))
    (cons (format "%s:%s" name (if lines "" " none"))
          (mapcar (lambda (line) (concat "  " line)) lines))))

;;;; Putting it together

(defun neomacs-mcp-context--lines (sections window)
  "Return the lines, or nils, for the current buffer in WINDOW, with SECTIONS."
  (let ((private (neomacs-mcp-privacy-private-buffer-p (current-buffer))))
    `(,(concat "instance: " neomacs-mcp-instance)
      ,(concat "your directory: "
               (neomacs-mcp-buffer-one-line
                (or (neomacs-mcp-agent-directory)
                    "unknown, so pass absolute paths")))
      ,(unless (default-value 'neomacs-mcp-full-access)
         "access: read-only tools only")
      ,(when-let* ((ids (seq-take (neomacs-mcp-change-rejected) 5)))
         (concat "taken back by the user: " (string-join ids ", ")))
      ,@(neomacs-mcp-context--buffer-lines window private)
      ,@(unless private (neomacs-mcp-context--at-point))
      ,(neomacs-mcp-context--clock)
      ,(neomacs-mcp-context--recursion)
      ,(neomacs-mcp-context--prompt
        (or private
            (neomacs-mcp-privacy-private-buffer-p
             (neomacs-mcp-buffer-current))))
      ,@(mapcan #'neomacs-mcp-context--section (delete-dups sections))
      ,(neomacs-mcp-context--selection private))))

(defun neomacs-mcp-context--describe (&optional sections buffer)
  "Return what the user sees, or else the state of BUFFER, with SECTIONS."
  (let ((lines (apply-partially #'neomacs-mcp-context--lines sections)))
    (string-join
     (delq nil (if (memq buffer (list nil (neomacs-mcp-buffer-subject)))
                   (neomacs-mcp-selection-at-subject lines)
                 (with-current-buffer buffer
                   (funcall lines (get-buffer-window nil t)))))
     "\n")))

(defun neomacs-mcp-context--stamp ()
  "Return a value that changes with what the user sees."
  (let ((prompt (and (active-minibuffer-window)
                     (window-buffer (active-minibuffer-window)))))
    (neomacs-mcp-selection-at-subject
     (lambda (window)
       (list (current-buffer) (buffer-name) major-mode
             (buffer-chars-modified-tick)
             (buffer-modified-p) (point-min) (point-max) (recursion-depth)
             (point) (and window (window-start window))
             (and mark-active (mark t)) (bound-and-true-p evil-state)
             (and isearch-mode isearch-string) prompt
             (and prompt (not (neomacs-mcp-privacy-private-buffer-p prompt))
                  (buffer-chars-modified-tick prompt)))))))

(neomacs-mcp-define-tool "neomacs_context" (read-only "See the editor's state")
  "Start here. The instance id and what the user sees: buffer, file, project, \
mode, point (line:column), visible lines, open prompt, selection with its text."
  ((include (array (enum windows marks registers bookmarks jumps)))
   (buffer string "Default: the user's"))
  (neomacs-mcp-context--describe
   include (and buffer
                (or (neomacs-mcp-buffer-find buffer)
                    (neomacs-mcp-fail "%s is not open.  neomacs_buffer_list \
gives the buffers." buffer)))))

(neomacs-mcp-register-resource
 "neomacs://session" "session"
 "What the user sees: buffer, project, point, selection and open prompt"
 #'neomacs-mcp-context--describe :stamp #'neomacs-mcp-context--stamp)

(provide 'neomacs-mcp-context)
;;; neomacs-mcp-context.el ends here
