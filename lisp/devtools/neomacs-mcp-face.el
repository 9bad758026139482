;;; neomacs-mcp-face.el --- Resolve faces and colours  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What a face looks like in the current buffer, once remapping and inheritance
;; are followed, and how well its colours can be told apart.

;;; Code:

(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defun neomacs-mcp-face--lookup (spec attribute frame path)
  "Return (VALUE . PATH) for ATTRIBUTE of the face SPEC on FRAME, or nil.
PATH lists the faces that were followed to get there, last first, with
the symbol `remapped' beside each one that the buffer remaps."
  (cl-flet ((lookup (spec path)
              (neomacs-mcp-face--lookup spec attribute frame path))
            (found (value path)
              (unless (eq value 'unspecified) (cons value path))))
    (pcase spec
      ((guard (> (length path) 40)) nil) ; A cycle.
      (`(:filtered ,_ ,inner) (lookup inner path))
      (`(,(pred keywordp) . ,_)
       (or (and (plist-member spec attribute)
                (found (plist-get spec attribute) path))
           (lookup (plist-get spec :inherit) path)))
      ((pred proper-list-p) (seq-some (lambda (part) (lookup part path)) spec))
      ((and (pred facep) (let remapping (cdr (assq spec face-remapping-alist))))
       (if (and remapping (not (memq spec path)))
           (lookup remapping `(remapped ,spec ,@path))
         (let ((path (cons spec (if (eq (cadr path) spec) (cddr path) path))))
           (or (found (face-attribute spec attribute frame) path)
               (lookup (face-attribute spec :inherit frame) path))))))))

(defun neomacs-mcp-face-attribute (faces attribute frame)
  "Return (VALUE . ORIGIN) for ATTRIBUTE of FACES in this buffer on FRAME.
Fall back on the face `default'.  ORIGIN is a text that names the faces
that the value comes through."
  (let ((found (neomacs-mcp-face--lookup faces attribute frame nil)))
    (when (or (not found) (eq (car found) 'reset))
      (setq found (neomacs-mcp-face--lookup 'default attribute frame nil)))
    (cons (car found)
          (string-replace "> remapped" "remapped in this buffer"
                          (mapconcat (lambda (face) (format "%s" face))
                                     (reverse (cdr found)) " > ")))))

(defun neomacs-mcp-face-color-values (color frame)
  "Return the red, green and blue of COLOR on FRAME, from 0 to 65535, or nil."
  ;; On a terminal `color-values' gives the nearest colour that it has.
  (cond ((color-values-from-color-spec color))
        ((display-graphic-p frame) (color-values color frame))
        (t (let ((name (tty-color-canonicalize color)))
             (or (cdr (assoc name color-name-rgb-alist))
                 (cddr (assoc name (tty-color-alist frame))))))))

(defun neomacs-mcp-face--luminance (rgb)
  "Return the relative luminance of RGB, as WCAG 2 defines it."
  (apply #'+ (seq-mapn (lambda (value weight)
                         (let ((part (/ value 65535.0)))
                           (* weight (if (<= part 0.04045)
                                         (/ part 12.92)
                                       (expt (/ (+ part 0.055) 1.055) 2.4)))))
                       rgb '(0.2126 0.7152 0.0722))))

(defun neomacs-mcp-face-contrast-text (foreground background)
  "Return the WCAG ratio and level of FOREGROUND on BACKGROUND, two RGB lists."
  (let* ((a (+ (neomacs-mcp-face--luminance foreground) 0.05))
         (b (+ (neomacs-mcp-face--luminance background) 0.05))
         (ratio (/ (max a b) (min a b))))
    ;; Rounding up would show a failing ratio as one that passes.
    (format "%.2f:1, %s" (/ (floor (+ (* ratio 100) 1e-6)) 100.0)
            (cond ((>= ratio 7) "AAA")
                  ((>= ratio 4.5) "AA (AAA for large text)")
                  ((>= ratio 3) "AA for large text only")
                  (t "fails WCAG (AA needs 4.5:1)")))))

(provide 'neomacs-mcp-face)
;;; neomacs-mcp-face.el ends here
