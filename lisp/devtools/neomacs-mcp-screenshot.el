;;; neomacs-mcp-screenshot.el --- Show frames and judge colours  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_screenshot' and `neomacs_contrast'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-face)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-result)
(require 'neomacs-mcp-screen)
(require 'neomacs-mcp-tool)
(require 'seq)
(require 'subr-x)

(defun neomacs-mcp-screenshot--frame (name)
  "Return the frame called NAME, or the user's if NAME is nil."
  (let ((names (mapcar (lambda (frame)
                         (cons (frame-parameter frame 'name) frame))
                       (frame-list))))
    (cond ((not name) (window-frame (neomacs-mcp-buffer-current-window)))
          ((cdr (assoc name names)))
          ((and (string-match-p "\\`[1-9][0-9]?\\'" name)
                (nth (1- (string-to-number name)) (frame-list))))
          (t (neomacs-mcp-fail
              "There is no such frame.  Pass a number or name: %s."
              (string-join (seq-map-indexed
                            (lambda (entry index)
                              (format "%d %S" (1+ index) (car entry)))
                            names)
                           ", "))))))

(defun neomacs-mcp-screenshot--mode-line-faces (window)
  "Return a line for each stretch of the mode line of WINDOW that has a face."
  (let ((text (format-mode-line mode-line-format nil window))
        (start 0) (lines nil))
    ;; The stretches could cut a secret apart.
    (unless (equal text (neomacs-mcp-redact text)) (setq text ""))
    (while (< start (length text))
      (let ((end (next-single-property-change start 'face text (length text))))
        (when-let* ((face (get-text-property start 'face text)))
          (push (format "  %S has the face %s"
                        (string-trim (substring-no-properties text start end))
                        (neomacs-mcp-introspect-brief face))
                lines))
        (setq start end)))
    (nreverse lines)))

(defun neomacs-mcp-screenshot--legend (window)
  "Return the lines that say what WINDOW shows, and the faces of its mode line."
  (with-current-buffer (window-buffer window)
    (let* ((selected (eq window (neomacs-mcp-buffer-current-window)))
           (face (cond ((not selected) 'mode-line-inactive)
                       ((facep 'mode-line-active) 'mode-line-active)
                       (t 'mode-line))))
      (list
       (format "Window at row %d, column %d%s: %s from line %d, point on \
line %d; mode line face %s"
               (1+ (- (window-top-line window)
                      (window-top-line (frame-root-window window))))
               (1+ (window-left-column window)) (if selected ", selected" "")
               (buffer-name) (neomacs-mcp-line-at (window-start window))
               (neomacs-mcp-line-at (window-point window)) face)
       (mapcar (lambda (face)
                 (when-let* ((remapping (cdr (assq face face-remapping-alist))))
                   (format "  %s is remapped to %s" face
                           (neomacs-mcp-introspect-brief remapping))))
               (delete-dups (list face 'mode-line)))
       (unless (neomacs-mcp-privacy-private-buffer-p (current-buffer))
         (neomacs-mcp-screenshot--mode-line-faces window))))))

(defun neomacs-mcp-screenshot--export (frame)
  "Return the bytes of a PNG of FRAME, or nil if this editor cannot make one."
  (and (fboundp 'x-export-frames) (display-graphic-p frame)
       (eq (frame-visible-p frame) t)
       (ignore-errors (x-export-frames frame 'png)))) ; In Neomacs it is a stub.

(neomacs-mcp-define-tool "neomacs_screenshot" (read-only "Take a screenshot")
  "See a frame: a PNG (the default if it is graphical), or its windows, mode \
lines and echo area as text. Both name each window's buffer and mode line \
faces."
  ((format (enum png text))
   (frame string "Name or number; default: the user's"))
  (let ((frame (neomacs-mcp-screenshot--frame frame))
        (executing-kbd-macro nil))
    (redisplay t)
    (pcase-let ((`(,text . ,withheld) (neomacs-mcp-screen-render frame))
                (png (and (not (eq format 'text))
                          (neomacs-mcp-screenshot--export frame)))
                (legend (neomacs-mcp-introspect-lines
                         (mapcar #'neomacs-mcp-screenshot--legend
                                 (window-list frame 'no-minibuffer
                                              (frame-first-window frame))))))
      (cond ((and png withheld)
             (neomacs-mcp-fail "The frame shows %s, and a PNG cannot be \
redacted.  Use format text."
                               (string-join (delete-dups withheld) " and ")))
            (png (neomacs-mcp-content (neomacs-mcp-image png) legend))
            ((eq format 'png)
             (neomacs-mcp-fail "A PNG needs a visible, graphical frame of a \
GNU Emacs that was built with Cairo.  Use format text, or neomacs_spawn with \
display xvfb."))
            (t (concat text "\n\n" legend))))))

;;;; Contrast

(defun neomacs-mcp-screenshot--color (role given faces attribute frame)
  "Return (RGB . NAME) for the colour GIVEN, or ATTRIBUTE of FACES on FRAME.
ROLE is the word for this colour in an error."
  (pcase-let* ((`(,color . ,origin)
                (if given
                    (list given)
                  (neomacs-mcp-face-attribute faces attribute frame)))
               (rgb (and (stringp color)
                         (neomacs-mcp-face-color-values color frame))))
    (cond (rgb (cons rgb (if origin (format "%s (%s)" color origin) color)))
          (given (neomacs-mcp-fail "%s is not a colour.  Use #rrggbb or a name \
such as \"dark red\"."
                                   (neomacs-mcp-print given 80)))
          (t (neomacs-mcp-fail "The %s is %s, the terminal's own, which Emacs \
does not know.  Pass it as %s." role color role)))))

(neomacs-mcp-define-tool "neomacs_contrast" (read-only "Measure contrast")
  "WCAG contrast ratio and level of two colours, or of a face as a buffer \
shows it."
  ((foreground string "#rrggbb or a name; overrides the face's")
   (background string)
   (face string "Or several, topmost first: warning mode-line")
   (buffer string))
  (unless (or face foreground background)
    (neomacs-mcp-fail "Pass face, or foreground and background."))
  (set-buffer (neomacs-mcp-introspect-inspected-buffer buffer))
  (let* ((frame (window-frame (neomacs-mcp-buffer-current-window)))
         (faces (mapcar (lambda (name)
                          (neomacs-mcp-introspect-symbol name #'facep "face"))
                        (split-string (or face ""))))
         (inverse (car (neomacs-mcp-face-attribute faces :inverse-video frame)))
         (front (neomacs-mcp-screenshot--color
                 "foreground" foreground faces
                 (if inverse :background :foreground) frame))
         (back (neomacs-mcp-screenshot--color
                "background" background faces
                (if inverse :foreground :background) frame)))
    (format "%s: %s on %s"
            (neomacs-mcp-face-contrast-text (car front) (car back))
            (cdr front) (cdr back))))

(provide 'neomacs-mcp-screenshot)
;;; neomacs-mcp-screenshot.el ends here
