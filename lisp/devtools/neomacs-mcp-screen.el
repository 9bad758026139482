;;; neomacs-mcp-screen.el --- Render a frame as text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs does not let Lisp read its screen, so this lays the windows out again,
;; on a grid of characters and as a terminal would.  Text becomes logical lines,
;; with what is invisible dropped and what overlays and `display' properties add
;; put in; those are then wrapped or truncated into rows.
;;
;; The work depends on the size of the window, not on that of its buffer.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'seq)
(require 'subr-x)

(defvar neomacs-mcp-screen--withheld nil
  "A list of phrases, one for each thing that the rendering has left out.")

(defun neomacs-mcp-screen--redact (text place)
  "Return TEXT, which is shown in PLACE, without secrets."
  (let ((safe (neomacs-mcp-redact text)))
    (if (equal safe text)
        text
      (push (concat "a secret in " place) neomacs-mcp-screen--withheld)
      safe)))

;;;; What is shown

(defun neomacs-mcp-screen--redact-shown (text)
  "Return TEXT, which is shown over the current buffer, without secrets."
  (if (or (equal text "") (neomacs-mcp-privacy-open-p))
      text
    (neomacs-mcp-screen--redact text (string-trim (buffer-name)))))

(defun neomacs-mcp-screen--replacement (spec)
  "Return the string that the `display' property SPEC shows instead, or nil.
For a stretch of white space, that is one space with SPEC as its property."
  (pcase spec
    ((pred stringp) (substring-no-properties spec))
    (`(space . ,_) (propertize " " 'display spec))
    (`(image . ,_) "[image]")
    ((or `(,(or 'left-fringe 'right-fringe) . ,_)
         `((margin ,(pred identity)) . ,_))
     "")
    ((or (pred vectorp) `(,(or (pred consp) (pred stringp)) . ,_))
     (seq-some #'neomacs-mcp-screen--replacement spec))))

(defun neomacs-mcp-screen--string (string)
  "Return what is shown of STRING, which may be nil or a `display' property."
  (if (not (stringp string))
      (or (neomacs-mcp-screen--replacement string) "")
    (let ((start 0) (parts nil))
      (while (< start (length string))
        (let ((end (next-single-property-change start 'display string
                                                (length string))))
          (push (or (neomacs-mcp-screen--replacement
                     (get-text-property start 'display string))
                    (substring-no-properties string start end))
                parts)
          (setq start end)))
      (apply #'concat (nreverse parts)))))

(defun neomacs-mcp-screen--overlay-strings (window)
  "Return what overlays add at point in WINDOW."
  (let ((before nil) (after nil))
    (dolist (overlay (overlays-in (max (point-min) (1- (point)))
                                  (min (point-max) (1+ (point)))))
      (when (memq (overlay-get overlay 'window) (list nil window))
        (when (= (overlay-start overlay) (point))
          (push (overlay-get overlay 'before-string) before))
        (when (= (overlay-end overlay) (point))
          (push (overlay-get overlay 'after-string) after))))
    (let ((text (mapconcat #'neomacs-mcp-screen--string
                           (nconc after before) "")))
      ;; During a prompt, messages and completions are shown in this way.
      (neomacs-mcp-screen--redact-shown text))))

(defun neomacs-mcp-screen--next-piece (window)
  "Move over a run of text with the same properties.  Return what WINDOW shows."
  (let ((start (point))
        (shown (neomacs-mcp-screen--replacement
                (get-char-property (point) 'display window)))
        (ellipsis nil))
    (cond ((invisible-p start)
           (while (and (not (eobp)) (invisible-p (point)))
             (setq ellipsis (or ellipsis (not (eq (invisible-p (point)) t))))
             (goto-char (next-single-char-property-change (point) 'invisible)))
           (if ellipsis "..." ""))
          (shown (goto-char (next-single-char-property-change start 'display))
                 (neomacs-mcp-screen--redact-shown shown))
          (t (let ((limit (next-char-property-change
                           start (min (point-max) (+ start 200)))))
               (search-forward "\n" limit 'move)
               (buffer-substring-no-properties start (point)))))))

(defun neomacs-mcp-screen--next-line (window most)
  "Move over a line that WINDOW shows, and return (TEXT . LAST).
TEXT is cut after about MOST characters.  LAST is non-nil for the buffer's
last line, which may still end in a newline from an overlay."
  (let ((parts nil) (count 0) (done nil))
    (while (not done)
      (push (neomacs-mcp-screen--overlay-strings window) parts)
      (if (eobp)
          (setq done 'last)
        (push (neomacs-mcp-screen--next-piece window) parts)
        (setq count (+ count (length (car parts)))
              done (string-suffix-p "\n" (car parts)))
        (when (and (not done) (> count most))
          (forward-line)
          (push "\n" parts)
          (setq done t))))
    (cons (apply #'concat (nreverse parts)) (eq done 'last))))

;;;; Columns

(defun neomacs-mcp-screen--columns (spec width)
  "Return the columns that the size SPEC stands for, on a line of WIDTH."
  (pcase spec
    ((pred numberp) spec)
    ((or 'right 'text 'right-fringe 'right-margin) width)
    ('center (/ width 2))
    (`(,(and operator (or '+ '-)) . ,terms)
     (apply operator (mapcar (lambda (term)
                               (neomacs-mcp-screen--columns term width))
                             terms)))
    (`(,(and (pred numberp) pixels)) (/ pixels (frame-char-width)))
    (_ 0)))

(defun neomacs-mcp-screen--expand (line width)
  "Return LINE with its tabs, stretches and control characters spelled out.
WIDTH is that of the window."
  (let ((column 0) (index -1) (tab (string-width "\t")))
    (mapconcat
     (lambda (char)
       (let* ((stretch (cdr (get-text-property (setq index (1+ index))
                                               'display line)))
              (target (plist-get stretch :align-to))
              (text
               (cond
                (stretch
                 (make-string
                  (max 0 (round (if target
                                    (- (neomacs-mcp-screen--columns
                                        target width)
                                       column)
                                  (neomacs-mcp-screen--columns
                                   (or (plist-get stretch :width) 1) width))))
                  ?\s))
                ((eq char ?\t) (make-string (- tab (% column tab)) ?\s))
                ((or (< char ?\s) (eq char ?\d)) (string ?^ (logxor char 64)))
                ((>= char #x3fff80) (format "\\%o" (logand char 255)))
                (t (string char)))))
         (setq column (+ column (string-width text)))
         text))
     line "")))

(defun neomacs-mcp-screen--pad (text width &optional filler)
  "Return TEXT, cut or filled with FILLER or spaces to WIDTH columns."
  (truncate-string-to-width text (max 0 width) 0 (or filler ?\s)))

(defun neomacs-mcp-screen--truncate (line width scroll)
  "Return the row for LINE, in WIDTH columns and scrolled by SCROLL."
  (concat (if (and (> scroll 0) (not (equal line "")))
              (concat
               "$" (truncate-string-to-width line (+ scroll width) (1+ scroll)))
            (truncate-string-to-width line width))
          (and (> (string-width line) (+ scroll width)) "$")))

(defun neomacs-mcp-screen--wrap (line width prefix most)
  "Return at most MOST rows of WIDTH columns for LINE; later ones have PREFIX."
  (let ((rows nil)
        (prefix (truncate-string-to-width prefix (/ width 2))))
    (while (and (> (string-width line) width) (< (length rows) most))
      (let ((head (truncate-string-to-width line width)))
        (when (and word-wrap (string-match "\\`.*[^ ] +" head))
          (setq head (match-string 0 head)))
        (push (if word-wrap head (neomacs-mcp-screen--pad head (1+ width) ?\\))
              rows)
        (setq line (concat prefix (substring line (length head))))))
    (nreverse (cons line rows))))

;;;; Windows

(defun neomacs-mcp-screen--width (window)
  "Return the columns of WINDOW, without the border at its right."
  (- (window-total-width window) (if (window-at-side-p window 'right) 0 1)))

(defun neomacs-mcp-screen--truncated-p (window)
  "Return non-nil if WINDOW, which shows the current buffer, truncates lines."
  (or truncate-lines (> (window-hscroll window) 0)
      (and (not (window-full-width-p window))
           (truncated-partial-width-window-p window))))

(defun neomacs-mcp-screen--rows (text window gutter most)
  "Return the rows for TEXT in WINDOW, with the string GUTTER at their left.
Stop wrapping a line after MOST rows."
  (let ((width (max 2 (- (min (window-body-width window)
                              (neomacs-mcp-screen--width window))
                         (length gutter)
                         (if (display-graphic-p (window-frame window)) 0 1))))
        (blank (make-string (length gutter) ?\s))
        (prefix (neomacs-mcp-screen--string
                 (or (get-char-property (max (point-min) (1- (point)))
                                        'wrap-prefix)
                     wrap-prefix))))
    (seq-map-indexed
     (lambda (row index) (concat (if (zerop index) gutter blank) row))
     (mapcan (lambda (line)
               (let ((line (neomacs-mcp-screen--expand line width)))
                 (if (neomacs-mcp-screen--truncated-p window)
                     (list (neomacs-mcp-screen--truncate
                            line width (window-hscroll window)))
                   (neomacs-mcp-screen--wrap
                    line width
                    (neomacs-mcp-screen--expand prefix width) most))))
             (split-string (string-remove-suffix "\n" text) "\n")))))

(defun neomacs-mcp-screen--gutter (window digits)
  "Return the line number at point in WINDOW, in DIGITS columns, or \"\"."
  (cond ((zerop digits) "")
        ((or (not (bolp)) (eobp)) (make-string (+ digits 2) ?\s))
        (t (let* ((line (line-number-at-pos))
                  (offset (if (eq display-line-numbers t)
                              0
                            (abs (- line (line-number-at-pos
                                          (window-point window)))))))
             (format (format " %%%dd " digits)
                     (if (zerop offset) line offset))))))

(defun neomacs-mcp-screen--text-rows (window height)
  "Return about HEIGHT rows for the current buffer in WINDOW."
  (let ((digits (if display-line-numbers
                    (with-selected-window window (line-number-display-width))
                  0))
        (most (+ (window-hscroll window)
                 (* (window-total-width window)
                    (if (neomacs-mcp-screen--truncated-p window) 1 height))))
        (rows nil)
        (more t))
    (save-excursion
      (goto-char (window-start window))
      (while (and more (< (length rows) height))
        (let* ((gutter (neomacs-mcp-screen--gutter window digits))
               (prefix (neomacs-mcp-screen--string
                        (or (get-char-property (point) 'line-prefix)
                            line-prefix)))
               (line (neomacs-mcp-screen--next-line window most)))
          (setq more (not (cdr line))
                rows (nconc rows (neomacs-mcp-screen--rows
                                  (concat prefix (car line))
                                  window gutter height))))))
    rows))

(defun neomacs-mcp-screen--redacted-text (window height)
  "Return the HEIGHT lines that WINDOW shows, redacted, or nil if none need it."
  (let* ((start (window-start window))
         (end (save-excursion
                (goto-char start)
                (forward-line height)
                (min (point-max) (max (point) (or (window-end window) start)))))
         (spans (neomacs-mcp-privacy-spans start end)))
    (when spans
      (push (concat "a secret in " (string-trim (buffer-name)))
            neomacs-mcp-screen--withheld)
      (mapconcat (lambda (line) (neomacs-mcp-print-shorten line 5000))
                 (seq-take (split-string
                            (neomacs-mcp-redact-substring start end spans) "\n")
                           height)
                 "\n"))))

(defun neomacs-mcp-screen--body (window height private)
  "Return about HEIGHT rows for the text area of WINDOW.
If PRIVATE is non-nil, return only a placeholder."
  (let* ((echo (and (window-minibuffer-p window)
                    (eq (window-frame window)
                        (window-frame (minibuffer-window)))
                    (neomacs-mcp-current-message)))
         (text (cond (private
                      (push (concat "the private buffer "
                                    (string-trim (buffer-name)))
                            neomacs-mcp-screen--withheld)
                      "[private]")
                     (echo (neomacs-mcp-screen--redact
                            (neomacs-mcp-screen--string echo)
                            "the echo area"))
                     (t (neomacs-mcp-screen--redacted-text window height)))))
    (if text
        (neomacs-mcp-screen--rows text window "" height)
      (neomacs-mcp-screen--text-rows window height))))

(defun neomacs-mcp-screen--bar (format window width private)
  "Return the row of WIDTH for the mode line FORMAT of WINDOW.
If its buffer is PRIVATE, FORMAT could quote it, so give only its name."
  (let ((text (neomacs-mcp-screen--expand
               (neomacs-mcp-screen--redact
                (neomacs-mcp-screen--string
                 (if private
                     (buffer-name)
                   (format-mode-line format nil window)))
                "a mode line")
               width)))
    (neomacs-mcp-screen--pad text width (and (string-suffix-p "--" text) ?-))))

(defun neomacs-mcp-screen--private-p (window)
  "Return non-nil if what WINDOW shows is private.
Searches, completions and hints quote the user's buffer in the minibuffer."
  (or (neomacs-mcp-privacy-private-buffer-p (window-buffer window))
      (and (window-minibuffer-p window)
           (or (neomacs-mcp-current-message) (active-minibuffer-window))
           (neomacs-mcp-privacy-private-buffer-p
            (neomacs-mcp-buffer-current)))))

(defun neomacs-mcp-screen--window (window)
  "Return the rows of WINDOW, each as wide as it is."
  (with-current-buffer (window-buffer window)
    (let* ((private (neomacs-mcp-screen--private-p window))
           (width (neomacs-mcp-screen--width window))
           (bar (lambda (variable pixels)
                  (when (> pixels 0)
                    (list (neomacs-mcp-screen--bar
                           (or (window-parameter window variable)
                               (symbol-value variable))
                           window width private)))))
           (above (nconc (funcall bar 'tab-line-format
                                  (window-tab-line-height window))
                         (funcall bar 'header-line-format
                                  (window-header-line-height window))))
           (below (funcall bar 'mode-line-format
                           (window-mode-line-height window)))
           (height (max 0 (- (window-total-height window) (length above)
                             (length below))))
           (margin (make-string (or (car (window-margins window)) 0) ?\s))
           (body (seq-take
                  (nconc (neomacs-mcp-screen--body window height private)
                         (make-list height ""))
                  height)))
      (mapcar (lambda (row)
                (neomacs-mcp-screen--pad row (window-total-width window) ?|))
              (nconc above
                     (mapcar (lambda (row) (neomacs-mcp-screen--pad
                                            (concat margin row) width))
                             body)
                     below)))))

(defun neomacs-mcp-screen-render (frame)
  "Return (TEXT . WITHHELD), where TEXT shows FRAME.
WITHHELD has a phrase for each secret or private buffer that is left out."
  (let ((neomacs-mcp-screen--withheld nil)
        (lines nil))
    (dolist (window (seq-sort-by #'window-left-column #'<
                                 (seq-filter (lambda (window)
                                               (eq (window-frame window) frame))
                                             (window-list frame t))))
      (let ((line (window-top-line window)))
        (dolist (row (neomacs-mcp-screen--window window))
          (setf (alist-get line lines) (concat (alist-get line lines) row))
          (setq line (1+ line)))))
    (cons (neomacs-mcp-redact-exempt
           (mapconcat (lambda (line) (string-trim-right (cdr line)))
                      (sort lines #'car-less-than-car) "\n"))
          neomacs-mcp-screen--withheld)))

(provide 'neomacs-mcp-screen)
;;; neomacs-mcp-screen.el ends here
