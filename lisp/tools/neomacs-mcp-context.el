;;; neomacs-mcp-context.el --- Say what the person sees  -*- lexical-binding: t; -*-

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
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-window)
(eval-when-compile (require 'subr-x))

(declare-function bookmark-alist-from-buffer "bookmark")
(declare-function evil-visual-range "ext:evil-states")
(declare-function extract-rectangle-bounds "rect")

(defvar bookmark-alist)
(defvar bookmark-default-file)

(defun neomacs-mcp-context--quote (text)
  "Return the start of TEXT in quotes, on one line and without secrets."
  (neomacs-mcp-buffer-one-line
   (neomacs-mcp-print (neomacs-mcp-redact (neomacs-mcp-print-shorten text 4000)) 500)))

;;;; The selection

(defun neomacs-mcp-context--evil-bounds ()
  "Return the visual selection of Evil, as `region-bounds' would."
  (pcase-let ((`(,start ,end ,type) (evil-visual-range)))
    (if (not (eq type 'block))
        (list (cons start end))
      (require 'rect)
      (mapcar (lambda (bounds)
                ;; After `$', a block reaches the end of each line.
                (if (eql temporary-goal-column most-positive-fixnum)
                    (cons (car bounds) (neomacs-mcp-line-end (car bounds)))
                  bounds))
              (extract-rectangle-bounds start end)))))

(defun neomacs-mcp-context--selected-text (bounds)
  "Return the text within BOUNDS, as far as it fits in the result."
  (let* ((bytes (/ (neomacs-mcp-max-bytes) 2))
         (text (mapconcat
                (pcase-lambda (`(,start . ,end))
                  (neomacs-mcp-privacy-quote start (min end (+ start bytes 1))))
                (seq-take bounds (1+ bytes)) "\n"))
         (head (neomacs-mcp-print-head text bytes)))
    (if (eq head text)
        text
      (concat head "\n[Cut. Read the rest with neomacs_buffer_read.]"))))

(defun neomacs-mcp-context--selection (private)
  "Return the description of the selection, without its text if PRIVATE."
  (if-let* ((bounds (cond ((eq (bound-and-true-p evil-state) 'visual)
                           (neomacs-mcp-context--evil-bounds))
                          ((use-region-p) (region-bounds))))
            (start (caar bounds))
            (end (cdar (last bounds))))
      (let ((lines (- (neomacs-mcp-line-at (max start (1- end)))
                      (neomacs-mcp-line-at start) -1)))
        (format "selection: %s%s to %s, %d line%s%s"
                (if (cdr bounds) "rectangle, " "")
                (neomacs-mcp-line-and-column start) (neomacs-mcp-line-and-column end)
                lines (if (= lines 1) "" "s")
                (if private ", private"
                  (concat ":\n" (neomacs-mcp-widened
                                  (neomacs-mcp-context--selected-text bounds))))))
    "selection: none"))

;;;; The buffer and the prompt

(defun neomacs-mcp-context--prompt (private)
  "Return the line for what the person is asked or told, or nil.
If their buffer is PRIVATE, what they type may be taken from it."
  (cond ((active-minibuffer-window)
         (with-current-buffer (window-buffer (active-minibuffer-window))
           (if (or private (neomacs-mcp-privacy-private-buffer-p (current-buffer)))
               "prompt: open, private"
             (format "prompt: %s, typed so far: %s"
                     (neomacs-mcp-context--quote (minibuffer-prompt))
                     (neomacs-mcp-context--quote (minibuffer-contents))))))
        (private nil)
        (isearch-mode
         (concat "prompt: isearch for " (neomacs-mcp-context--quote isearch-string)))
        ((neomacs-mcp-current-message)
         (concat "echo area: " (neomacs-mcp-context--quote (neomacs-mcp-current-message))))))

(defun neomacs-mcp-context--recursion ()
  "Return the line for a recursive edit that the person is in, or nil."
  (when (> (recursion-depth) (minibuffer-depth))
    (if (bound-and-true-p edebug-mode)
        "recursive edit: stopped in Edebug"
      "recursive edit: a command or a debugger waits for the user")))

(defun neomacs-mcp-context--buffer-lines (window private)
  "Return the lines, or nils, that describe the current buffer in WINDOW.
PRIVATE says whether it is."
  (list (format "buffer: %s, %d lines, tick %d%s%s%s" (buffer-name)
                (neomacs-mcp-line-count) (neomacs-mcp-buffer-tick)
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
        (concat "visible: lines " (neomacs-mcp-window-visible-lines window))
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

(defun neomacs-mcp-context--register (register)
  "Return the line for REGISTER, an element of `register-alist'."
  (format "%s: %s" (single-key-description (car register))
          (pcase (cdr register)
            ((and (pred markerp) marker)
             (or (car (neomacs-mcp-context--places (list marker))) "nowhere"))
            ((and (pred numberp) number) number)
            ((and (pred stringp) text) (neomacs-mcp-context--quote text))
            ((and `(,(pred stringp) . ,_) lines)
             (concat "rectangle " (neomacs-mcp-context--quote
                                   (mapconcat #'identity lines "\n"))))
            (`(,(or 'file 'file-query) . ,file) (car (ensure-list file)))
            (`(,(pred window-configuration-p) . ,_) "window configuration")
            (value (type-of value)))))

(defun neomacs-mcp-context--bookmarks ()
  "Return the lines for the bookmarks."
  (require 'bookmark)
  (mapcar (pcase-lambda (`(,name . ,record))
            (format "%s: %s%s" name
                    (or (alist-get 'filename record) (alist-get 'location record) "-")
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
                 ('registers (mapcar #'neomacs-mcp-context--register register-alist))
                 ('bookmarks (neomacs-mcp-context--bookmarks))
                 ('jumps (neomacs-mcp-context--places global-mark-ring)))))
    (cons (format "%s:%s" name (if lines "" " none"))
          (mapcar (lambda (line) (concat "  " line)) lines))))

;;;; The whole

(defun neomacs-mcp-context--describe (&optional sections)
  "Return what the person sees in the current buffer, with SECTIONS."
  (let ((window (neomacs-mcp-buffer-current-window))
        (private (neomacs-mcp-privacy-private-buffer-p (current-buffer))))
    (save-excursion
      (goto-char (window-point window))
      (string-join
       (delq nil `(,(concat "instance: " neomacs-mcp-instance)
                   ,(concat "your directory: "
                            (neomacs-mcp-buffer-one-line
                             (or (neomacs-mcp-agent-directory)
                                 "unknown, so pass absolute paths")))
                   ,(unless (default-value 'neomacs-mcp-full-access)
                      "access: read-only tools only")
                   ,(when-let* ((ids (seq-take (neomacs-mcp-change-rejected) 5)))
                      (concat "taken back by the user: " (string-join ids ", ")))
                   ,@(neomacs-mcp-context--buffer-lines window private)
                   ,(neomacs-mcp-context--recursion)
                   ,(neomacs-mcp-context--prompt private)
                   ,@(mapcan #'neomacs-mcp-context--section (delete-dups sections))
                   ,(neomacs-mcp-context--selection private)))
       "\n"))))

(defun neomacs-mcp-context--stamp ()
  "Return a value that changes with what the person sees."
  (let ((window (neomacs-mcp-buffer-current-window))
        (prompt (and (active-minibuffer-window)
                     (window-buffer (active-minibuffer-window)))))
    (with-current-buffer (window-buffer window)
      (list (current-buffer) (buffer-name) major-mode (buffer-chars-modified-tick)
            (buffer-modified-p) (point-min) (point-max) (recursion-depth)
            (window-point window) (window-start window)
            (and mark-active (mark t)) (bound-and-true-p evil-state)
            (and isearch-mode isearch-string) prompt
            (and prompt (not (neomacs-mcp-privacy-private-buffer-p prompt))
                 (buffer-chars-modified-tick prompt))))))

(neomacs-mcp-define-tool "neomacs_context" (read-only "See the editor's state")
  "Start here. The instance id and what the user sees: buffer, file, project, \
mode, point (line:column), visible lines, open prompt, selection with its text."
  ((include (array (enum windows marks registers bookmarks jumps))))
  (neomacs-mcp-context--describe include))

(neomacs-mcp-register-resource
 "neomacs://session" "session"
 "What the user sees: buffer, project, point, selection and open prompt"
 #'neomacs-mcp-context--describe :stamp #'neomacs-mcp-context--stamp)

(provide 'neomacs-mcp-context)
;;; neomacs-mcp-context.el ends here
