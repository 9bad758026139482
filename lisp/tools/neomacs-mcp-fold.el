;;; neomacs-mcp-fold.el --- Fold and unfold text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Headings and blocks are folded by Org, Outline or Hideshow.  Emacs has
;; nothing that folds any range of lines, so an overlay of ours does that.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-line)
(require 'seq)
(eval-when-compile (require 'subr-x))

(declare-function hs-hide-all "hideshow")
(declare-function hs-hide-block "hideshow")
(declare-function hs-show-all "hideshow")
(declare-function hs-show-block "hideshow")
(declare-function outline-hide-sublevels "outline")
(declare-function outline-hide-subtree "outline")
(declare-function outline-show-all "outline")
(declare-function outline-show-subtree "outline")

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

;;;; Headings and blocks

(defun neomacs-mcp-fold--functions ()
  "Return functions that fold and unfold at point, and then everywhere."
  (cond ((and (derived-mode-p 'org-mode) (fboundp 'org-fold-hide-subtree))
         '(org-fold-hide-subtree org-fold-show-subtree org-cycle-overview
                                 org-fold-show-all))
        ((or (derived-mode-p 'outline-mode)
             (and (bound-and-true-p outline-minor-mode)
                  (not (bound-and-true-p hs-minor-mode))))
         (list #'outline-hide-subtree #'outline-show-subtree
               (lambda () (outline-hide-sublevels 1)) #'outline-show-all))
        ((or (bound-and-true-p hs-minor-mode)
             (and comment-start (hs-minor-mode)))
         (list (lambda () (end-of-line) (hs-hide-block)) #'hs-show-block
               #'hs-hide-all #'hs-show-all))
        (t (neomacs-mcp-fail "%s has no outline or blocks to fold.  Pass line \
and end_line." major-mode))))

(defun neomacs-mcp-fold--call (index position)
  "Call the function at INDEX of `neomacs-mcp-fold--functions' at POSITION.
If POSITION is nil, call its counterpart for the whole buffer."
  (when position (goto-char position))
  (funcall (nth (+ index (if position 0 2)) (neomacs-mcp-fold--functions))))

(defun neomacs-mcp-fold-hide (start end)
  "Fold the lines from START to END in the current buffer.
Without END fold the heading or block at START, and without that, all."
  (neomacs-mcp-widened
    (if end
        (neomacs-mcp-fold--hide-range start end)
      (neomacs-mcp-fold--call 0 start)
      (when-let* ((limit (and start (neomacs-mcp-line-end start))))
        (unless (or (invisible-p limit)
                    (invisible-p (next-single-char-property-change
                                  start 'invisible nil limit)))
          (neomacs-mcp-fail "No heading or block to fold starts on that \
line.  Pass end_line."))))))

(defun neomacs-mcp-fold-show (start end)
  "Unfold what `neomacs-mcp-fold-hide' folds for START and END."
  (neomacs-mcp-widened
    (let ((opened (neomacs-mcp-fold--open-ranges
                   (or start (point-min))
                   (or end (neomacs-mcp-line-end (or start (point-max)))))))
      (cond ((not opened) (neomacs-mcp-fold--call 1 start))
            ((not start)                ; The mode may have no folds of its own.
             (ignore-errors (neomacs-mcp-fold--call 1 nil)))))))

(provide 'neomacs-mcp-fold)
;;; neomacs-mcp-fold.el ends here
