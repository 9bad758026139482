;;; neomacs-mcp-fold.el --- Fold and unfold text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Headings and blocks are folded by Org, Outline or Hideshow.  Emacs has
;; nothing that folds any range of lines, so an overlay of ours does that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-slice)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(declare-function hs-hide-all "hideshow")
(declare-function hs-hide-block "hideshow")
(declare-function hs-show-all "hideshow")
(declare-function hs-show-block "hideshow")
(declare-function outline-hide-sublevels "outline")
(declare-function outline-hide-subtree "outline")
(declare-function outline-next-heading "outline")
(declare-function outline-show-all "outline")
(declare-function outline-show-subtree "outline")
(defvar hs-hide-all-non-comment-function)
(defvar hs-set-up-overlay)
(defvar outline-level)

;;;; Ranges of lines

(defun neomacs-mcp-fold--open-ranges (start end)
  "Unfold the ranges that overlap START to END.  Return nil if none does."
  (mapc #'delete-overlay
        (seq-filter (lambda (overlay) (overlay-get overlay 'neomacs-mcp-fold))
                    (overlays-in start (1+ end)))))

(defun neomacs-mcp-fold-open ()
  "Unfold the lines that an agent has folded at point."
  (interactive)
  (neomacs-mcp-fold--open-ranges (point) (point)))

(defvar neomacs-mcp-fold-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "TAB") #'neomacs-mcp-fold-open)
    map)
  "The keys at the ellipsis of a folded range of lines.")

(defun neomacs-mcp-fold--hide-range (start end)
  "Fold the lines after that of START, up to END."
  (unless (< (neomacs-mcp-line-end start) end)
    (neomacs-mcp-fail "The first line stays visible.  Pass a later end_line."))
  (let ((overlay (make-overlay (neomacs-mcp-line-end start) end nil t)))
    (overlay-put overlay 'neomacs-mcp-fold t)
    (overlay-put overlay 'invisible t)
    (overlay-put overlay 'before-string "...")
    (overlay-put overlay 'evaporate t)
    (overlay-put overlay 'keymap neomacs-mcp-fold-map)
    (overlay-put overlay 'isearch-open-invisible #'delete-overlay)))

;;;; Pieces of a buffer

;; Each function that is to fold or unfold everything does so for a piece, from
;; the start of the accessible text.  It returns where that ends, or nil at the
;; end of the buffer.

(defconst neomacs-mcp-fold--piece-chars 2000
  "About how much text is folded at a time.")

(defun neomacs-mcp-fold--outline-piece (function &optional margin)
  "Call FUNCTION on the text up to a later heading of the top level.
Leave out the MARGIN characters before that, and return its position."
  (goto-char (+ (point-min) neomacs-mcp-fold--piece-chars))
  (while (and (outline-next-heading) (> (funcall outline-level) 1)))
  (let ((end (and (not (eobp)) (point))))
    (when end (narrow-to-region (point-min) (- end (or margin 0))))
    (funcall function)
    end))

(defun neomacs-mcp-fold--hide-blocks ()
  "Have Hideshow fold the first few blocks, and return where they end."
  (let* ((set-up (or hs-set-up-overlay #'ignore))
         (limit (+ (point-min) neomacs-mcp-fold--piece-chars))
         (message-log-max nil)
         (hs-set-up-overlay
          (lambda (overlay)
            (funcall set-up overlay)
            ;; The user's function may be in the middle of a block.
            (unless (or hs-hide-all-non-comment-function
                        (and (< (overlay-end overlay) limit)
                             (not (neomacs-mcp-scheduler-typing-p))))
              (throw 'neomacs-mcp-fold--enough (overlay-end overlay))))))
    (catch 'neomacs-mcp-fold--enough (ignore (hs-hide-all)))))

;;;; Headings and blocks

(defun neomacs-mcp-fold--functions ()
  "Return functions that fold and unfold at point, and then in a piece."
  (cl-flet ((piece (&rest arguments)
              (lambda () (apply #'neomacs-mcp-fold--outline-piece arguments))))
    (cond ((and (derived-mode-p 'org-mode) (fboundp 'org-fold-hide-subtree))
           (list 'org-fold-hide-subtree 'org-fold-show-subtree
                 (piece 'org-cycle-overview 1) (piece 'org-fold-show-all)))
          ((or (derived-mode-p 'outline-mode)
               (and (bound-and-true-p outline-minor-mode)
                    (not (bound-and-true-p hs-minor-mode))))
           (list #'outline-hide-subtree #'outline-show-subtree
                 (piece (lambda () (outline-hide-sublevels 1)))
                 (lambda () (ignore (outline-show-all)))))
          ((or (bound-and-true-p hs-minor-mode)
               (and comment-start (hs-minor-mode)))
           (list (lambda () (end-of-line) (hs-hide-block)) #'hs-show-block
                 #'neomacs-mcp-fold--hide-blocks
                 (lambda () (ignore (hs-show-all)))))
          (t (neomacs-mcp-fail "%s has no outline or blocks to fold.  Pass \
line and end_line." major-mode)))))

(defun neomacs-mcp-fold-hide (start end)
  "Fold the lines from START to END in the current buffer.
Without END fold the heading or block at START."
  (neomacs-mcp-widened
    (if end
        (neomacs-mcp-fold--hide-range start end)
      (goto-char start)
      (funcall (car (neomacs-mcp-fold--functions)))
      (let ((limit (neomacs-mcp-line-end start)))
        (unless (or (invisible-p limit)
                    (invisible-p (next-single-char-property-change
                                  start 'invisible nil limit)))
          (neomacs-mcp-fail "No heading or block to fold starts on that \
line.  Pass end_line."))))))

(defun neomacs-mcp-fold-show (start end)
  "Unfold what `neomacs-mcp-fold-hide' folds for START and END."
  (neomacs-mcp-widened
    (unless (neomacs-mcp-fold--open-ranges
             start (or end (neomacs-mcp-line-end start)))
      (goto-char start)
      (funcall (nth 1 (neomacs-mcp-fold--functions))))))

(defun neomacs-mcp-fold-all (hide reply)
  "HIDE, or else unfold, all of the current buffer, and answer with REPLY."
  (let* ((opened (and (not hide)
                      (neomacs-mcp-widened
                        (neomacs-mcp-fold--open-ranges 1 (point-max)))))
         (function (nth (if hide 2 3)
                        (if opened      ; The mode may have no folds of its own.
                            (ignore-errors (neomacs-mcp-fold--functions))
                          (neomacs-mcp-fold--functions))))
         (from (neomacs-mcp-code-marker 1))
         (parsed 1))
    (neomacs-mcp-slice-while
     (neomacs-mcp-code-here
      (lambda ()
        ;; Hideshow would have the mode mark up all the syntax at once.
        (if (and (eq function #'neomacs-mcp-fold--hide-blocks)
                 (< parsed (point-max)))
            (always (syntax-propertize
                     (min (cl-incf parsed neomacs-mcp-fold--piece-chars)
                          (point-max))))
          (narrow-to-region from (point-max))
          (when-let* ((end (and function (funcall function))))
            (set-marker from end)))))
     (lambda (unfinished)
       (when unfinished
         (neomacs-mcp-fail "Time ran out with only a part of it done."))
       reply))))

(provide 'neomacs-mcp-fold)
;;; neomacs-mcp-fold.el ends here
