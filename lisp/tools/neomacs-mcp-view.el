;;; neomacs-mcp-view.el --- Show places and arrange windows  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_show' and `neomacs_layout'.
;;
;; The history of jumps is Emacs's `global-mark-ring', so the person's own
;; `pop-global-mark' also returns from where an agent took them.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-visit)
(require 'neomacs-mcp-window)
(eval-when-compile (require 'subr-x))

(declare-function hs-hide-all "hideshow")
(declare-function hs-hide-block "hideshow")
(declare-function hs-show-all "hideshow")
(declare-function hs-show-block "hideshow")
(declare-function neomacs-mcp-location-list-buffer "neomacs-mcp-location-list")
(declare-function outline-hide-sublevels "outline")
(declare-function outline-hide-subtree "outline")
(declare-function outline-show-all "outline")
(declare-function outline-show-subtree "outline")

(defvar neomacs-mcp-view--forward nil
  "The markers of the places that jumping back has left, newest first.")

;;;; Showing

(defun neomacs-mcp-view--check-focus ()
  "Fail the call if moving the focus would break into what the person types."
  (when (or (active-minibuffer-window)
            (neomacs-mcp-busy-p (neomacs-mcp-buffer-current)))
    (neomacs-mcp-fail "The user is in a prompt or a command, so the focus stays.  \
Try again later, or use neomacs_show without focus.")))

(defun neomacs-mcp-view--select (window)
  "Give WINDOW the focus."
  (unless (eq (window-frame window) (selected-frame))
    (select-frame-set-input-focus (window-frame window)))
  (select-window window))

(defun neomacs-mcp-view--here ()
  "Return a marker at the person's point."
  (set-marker (make-marker) (window-point (neomacs-mcp-buffer-current-window))
              (neomacs-mcp-buffer-current)))

(defun neomacs-mcp-view--remember ()
  "Add the person's place to the history of jumps."
  (let ((history-delete-duplicates nil))
    (add-to-history 'global-mark-ring (neomacs-mcp-view--here)
                    global-mark-ring-max)))

(defun neomacs-mcp-view--display (buffer focus)
  "Return a window that shows BUFFER: with FOCUS selected, else not the person's."
  (let ((window
         (with-selected-window (neomacs-mcp-buffer-current-window)
           (display-buffer
            buffer
            `((display-buffer-reuse-window
               ,@(and focus '(display-buffer-same-window))
               display-buffer-pop-up-window display-buffer-use-some-window
               display-buffer-below-selected display-buffer-no-window)
              (inhibit-same-window . ,(not focus))
              (inhibit-switch-frame . ,(not focus))
              (allow-no-window . t))))))
    (unless (and window (or focus (not (eq window (neomacs-mcp-buffer-current-window)))))
      (neomacs-mcp-fail "There is no room for another window.  Pass focus."))
    (when focus (neomacs-mcp-view--select window))
    window))

(defun neomacs-mcp-view--reveal (start end)
  "Widen and unfold the current buffer, if that hides START or END."
  (unless (<= (point-min) start end (point-max))
    (widen))
  (when (invisible-p start)
    (save-excursion
      (goto-char start)
      (if (derived-mode-p 'org-mode)
          (funcall (seq-find #'fboundp '(org-fold-show-context org-show-context)))
        (dolist (overlay (overlays-at start))
          (when-let* ((open (overlay-get overlay 'isearch-open-invisible)))
            (funcall open overlay)))))))

(defun neomacs-mcp-view--go (window start &optional end)
  "Put the point of WINDOW at START, and select the text up to END.
The person's point and mark stay, unless WINDOW is theirs."
  (with-current-buffer (window-buffer window)
    (neomacs-mcp-view--reveal start (or end start))
    (when (or (eq window (neomacs-mcp-buffer-current-window))
              (not (eq (current-buffer) (neomacs-mcp-buffer-current))))
      (deactivate-mark)
      (goto-char start)
      ;; A region that is active out of sight would take the next command.
      (when end (push-mark end t (eq window (neomacs-mcp-buffer-current-window)))))
    (set-window-point window start)))

(defun neomacs-mcp-view--show (buffer line column end-line focus)
  "Show LINE and COLUMN of BUFFER, selected through END-LINE, with FOCUS or not."
  (with-current-buffer buffer
    (pcase-let* ((`(,start ,end) (neomacs-mcp-line-range line column end-line))
                 (window (if (and (not line) (eq buffer (neomacs-mcp-buffer-current)))
                             (neomacs-mcp-buffer-current-window)
                           (when focus
                             (setq neomacs-mcp-view--forward nil)
                             (neomacs-mcp-view--remember))
                           (neomacs-mcp-view--display buffer focus))))
      (neomacs-mcp-visit-keep-open buffer)
      (when start
        (neomacs-mcp-view--go window start end))
      (when (and start (not focus))
        ;; Only the selected window shows its region.
        (require 'pulse)
        (dlet ((pulse-flag nil))        ; It stays until the next command.
          (pulse-momentary-highlight-region
           start (or end (neomacs-mcp-line-end start)) 'region)))
      (format "Showing %s%s in window %d%s."
              (neomacs-mcp-window-place buffer (window-point window))
              (if end (format " through line %d" end-line) "")
              (1+ (seq-position (neomacs-mcp-window-numbered) window))
              (if (eq window (neomacs-mcp-buffer-current-window)) ", which has the focus" "")))))

(defun neomacs-mcp-view--list (locations default)
  "Return the buffer that lists LOCATIONS, whose own buffer is DEFAULT if absent."
  (require 'neomacs-mcp-location-list)
  (let ((sources (make-hash-table :test #'equal)))
    (neomacs-mcp-location-list-buffer
     (mapcar (lambda (location)
               (let ((name (or (plist-get location :buffer) default)))
                 (unless (gethash name sources)
                   (puthash name (if-let* ((buffer (neomacs-mcp-buffer-find name)))
                                     (or (buffer-file-name buffer) buffer)
                                   (let ((file (neomacs-mcp-buffer-expand-name name)))
                                     (neomacs-mcp-buffer-check-file file)
                                     file))
                            sources))
                 (list (gethash name sources) (plist-get location :line)
                       (plist-get location :column) (plist-get location :text))))
             locations))))

(neomacs-mcp-define-tool "neomacs_show" (destructive "Show a place")
  "Show the user a place, select through end_line, or list locations for \
next-error. Uses another window unless focus."
  ((buffer string) (line integer) (column integer) (end-line integer)
   (locations (array (object (buffer string) (line integer :absent 1)
                             (column integer :absent 1) (text string))))
   (focus boolean))
  (when focus (neomacs-mcp-view--check-focus))
  (when (and locations (or line column end-line))
    (neomacs-mcp-fail "Pass either locations or a line."))
  (let ((shown (neomacs-mcp-view--show
                (if locations
                    (neomacs-mcp-view--list locations buffer)
                  (neomacs-mcp-visit buffer t))
                line column end-line focus)))
    (if locations
        (format "%s It lists %d places, which next-error (M-g n) walks."
                shown (length locations))
      shown)))

;;;; Windows and tabs

(defun neomacs-mcp-view--window (number name)
  "Return the window that has NUMBER, or shows the buffer NAME, or the person's."
  (let* ((windows (neomacs-mcp-window-numbered))
         (buffer (and name (not number) (neomacs-mcp-buffer-find name))))
    (or (cond (number (and (> number 0) (nth (1- number) windows)))
              (name (seq-find (lambda (window) (eq (window-buffer window) buffer))
                              (cons (neomacs-mcp-buffer-current-window) windows)))
              (t (neomacs-mcp-buffer-current-window)))
        (neomacs-mcp-fail "There is no such window.  These are open:\n%s"
                          (string-join (neomacs-mcp-window-lines) "\n")))))

(defun neomacs-mcp-view--resize (window size horizontal)
  "Make WINDOW SIZE lines high, or if HORIZONTAL, that many columns wide."
  (when size
    (window-resize window (- size (window-size window horizontal)) horizontal)))

(defun neomacs-mcp-view--split (window side name)
  "Split WINDOW, and show the buffer NAME, if any, in the new one on SIDE."
  (let* ((buffer (and name (neomacs-mcp-visit name t)))
         (new (split-window window nil side)))
    (when buffer (set-window-buffer new buffer))))

(defun neomacs-mcp-view--tab (name)
  "Return the number of the tab that NAME names or numbers, or nil for nil."
  (when name
    (let ((tabs (funcall tab-bar-tabs-function)))
      (1+ (or (seq-position tabs name (lambda (tab name) (equal (alist-get 'name tab) name)))
              (and (string-match-p "\\`[1-9][0-9]*\\'" name)
                   (<= (string-to-number name) (length tabs))
                   (1- (string-to-number name)))
              (neomacs-mcp-fail "There is no tab %s.  These are open:\n%s" name
                                (string-join (neomacs-mcp-window-lines) "\n")))))))

(defun neomacs-mcp-view--arrange (action window name)
  "Do ACTION, which may move the focus, to WINDOW or to the tab NAME."
  (unless (and (eq action 'close) (not (eq window (neomacs-mcp-buffer-current-window))))
    (neomacs-mcp-view--check-focus))
  (when (and (memq action '(tab-select tab-rename)) (not name))
    (neomacs-mcp-fail "Pass the tab's name as name."))
  (pcase action
    ('close (delete-window window))
    ('close-others (delete-other-windows window))
    ('select (neomacs-mcp-view--select window))
    (_ (with-selected-frame (window-frame window)
         (pcase action
           ('tab-new (tab-bar-new-tab) (when name (tab-bar-rename-tab name)))
           ('tab-close (tab-bar-close-tab (neomacs-mcp-view--tab name)))
           ('tab-select (tab-bar-select-tab (neomacs-mcp-view--tab name)))
           ('tab-rename (tab-bar-rename-tab name)))))))

;;;; Folds, marks and jumps

(defun neomacs-mcp-view--folders ()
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
        (t (neomacs-mcp-fail "%s has no outline or blocks to fold." major-mode))))

(defun neomacs-mcp-view--fold (hide position)
  "HIDE, or else unfold, what starts on the line of POSITION, or else everything."
  (neomacs-mcp-widened
    (when position (goto-char position))
    (funcall (nth (+ (if hide 0 1) (if position 0 2)) (neomacs-mcp-view--folders)))
    (when position (goto-char position))
    (when (and hide position (not (invisible-p (line-end-position))))
      (let ((next (next-single-char-property-change position 'invisible nil
                                                    (line-end-position))))
        (unless (invisible-p next)
          (neomacs-mcp-fail "No heading or block to fold starts on that line."))))
    (format "%s %s." (if hide "Folded" "Unfolded")
            (if position (neomacs-mcp-window-place (current-buffer) position)
              (concat "all of " (neomacs-mcp-buffer-label))))))

(defun neomacs-mcp-view--mark (action position name)
  "Set the mark, or for that ACTION the register NAME, to POSITION."
  (cond ((eq action 'set-mark) (push-mark position t))
        ((eql (length name) 1) (set-register (aref name 0) (copy-marker position)))
        (t (neomacs-mcp-fail "Pass the register's one character as name.")))
  (format "%s is at %s." (if (eq action 'set-mark) "The mark" (concat "Register " name))
          (neomacs-mcp-window-place (current-buffer) position)))

(defun neomacs-mcp-view--jump (back)
  "Take the person BACK in the history of jumps, or else forward."
  (neomacs-mcp-view--check-focus)
  (let* ((history (if back 'global-mark-ring 'neomacs-mcp-view--forward))
         (places (seq-filter #'marker-buffer (symbol-value history)))
         (marker (or (car places)
                     (neomacs-mcp-fail "The history of jumps has no %s place."
                                       (if back "earlier" "later")))))
    (set history (cdr places))
    (if back
        (push (neomacs-mcp-view--here) neomacs-mcp-view--forward)
      (neomacs-mcp-view--remember))
    (neomacs-mcp-view--go
     (neomacs-mcp-view--display (marker-buffer marker) t) marker)
    (format "Now at %s." (neomacs-mcp-window-place (marker-buffer marker) marker))))

(neomacs-mcp-define-tool "neomacs_layout" (destructive "Arrange windows")
  "Arrange windows (by number or buffer) and tabs; fold a line, or else all; \
set a mark or register; jump."
  ((action (enum split-below split-right close close-others select resize
                 tab-new tab-close tab-select tab-rename fold unfold
                 set-mark set-register back forward)
           :required t)
   (window integer) (buffer string) (line integer) (column integer)
   (width integer) (height integer) (name string "Tab or register"))
  (pcase action
    ((or 'back 'forward) (neomacs-mcp-view--jump (eq action 'back)))
    ((or 'fold 'unfold 'set-mark 'set-register)
     (set-buffer (neomacs-mcp-visit buffer t))
     (let ((position (and line (neomacs-mcp-line-position line column))))
       (neomacs-mcp-visit-keep-open (current-buffer))
       (if (memq action '(fold unfold))
           (neomacs-mcp-view--fold (eq action 'fold) position)
         (neomacs-mcp-view--mark action (or position (point)) name))))
    (_
     (let* ((side (alist-get action '((split-below . below) (split-right . right))))
            (target (neomacs-mcp-view--window window (and (not side) buffer))))
       (cond (side (neomacs-mcp-view--split target side buffer))
             ((not (eq action 'resize)) (neomacs-mcp-view--arrange action target name))
             ((not (or width height)) (neomacs-mcp-fail "Pass width or height."))
             (t (neomacs-mcp-view--resize target width t)
                (neomacs-mcp-view--resize target height nil))))
     (string-join (neomacs-mcp-window-lines) "\n"))))

(provide 'neomacs-mcp-view)
;;; neomacs-mcp-view.el ends here
