;;; neomacs-mcp-view.el --- Show places and arrange windows  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_show' and `neomacs_layout'.
;;
;; The history of jumps is Emacs's `global-mark-ring', so the user's own
;; `pop-global-mark' also returns from where an agent took them.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-fold)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-visit)
(require 'neomacs-mcp-window)
(eval-when-compile (require 'subr-x))

(declare-function evil-set-marker "ext:evil-common")
(declare-function neomacs-mcp-location-list-buffer "neomacs-mcp-location-list")

(defvar neomacs-mcp-view--forward nil
  "The markers of the places that jumping back has left, newest first.")

;;;; Showing

(defun neomacs-mcp-view--check-focus ()
  "Fail the call if moving the focus would break into what the user types."
  (when (or (active-minibuffer-window) (neomacs-mcp-window-typing-p)
            (neomacs-mcp-busy-p (neomacs-mcp-buffer-current)))
    (neomacs-mcp-fail "The user is typing, or in a prompt or a command, so the \
focus stays.  Try again later, or use neomacs_show without focus.")))

(defun neomacs-mcp-view--select (window)
  "Give WINDOW the focus."
  (unless (eq (window-frame window) (selected-frame))
    (select-frame-set-input-focus (window-frame window)))
  (select-window window))

(defun neomacs-mcp-view--here ()
  "Return a marker at the user's point."
  (set-marker (make-marker) (window-point (neomacs-mcp-buffer-current-window))
              (neomacs-mcp-buffer-current)))

(defun neomacs-mcp-view--remember ()
  "Add the user's place to the history of jumps."
  (let ((history-delete-duplicates nil))
    (add-to-history 'global-mark-ring (neomacs-mcp-view--here)
                    global-mark-ring-max)))

(defun neomacs-mcp-view--display-buffer (buffer action)
  "Call `display-buffer' with BUFFER and ACTION, but take no terminal's window.
The agent itself may run there, and ask the user for permission."
  (let ((windows
         (seq-filter
          (lambda (window)
            (and (not (window-dedicated-p window))
                 (memq (buffer-local-value 'major-mode (window-buffer window))
                       neomacs-mcp-buffer-terminal-modes)))
          (neomacs-mcp-window-numbered))))
    (dolist (window windows) (set-window-dedicated-p window 'terminal))
    (unwind-protect (display-buffer buffer action)
      (dolist (window (seq-filter #'window-live-p windows))
        (set-window-dedicated-p window nil)))))

(defun neomacs-mcp-view--display (buffer focus)
  "Return a window that shows BUFFER.
If FOCUS is non-nil, select it.  Otherwise, do not use the user's window."
  (let ((window
         (with-selected-window (neomacs-mcp-buffer-current-window)
           (neomacs-mcp-view--display-buffer
            buffer
            `((display-buffer-reuse-window
               ,@(and focus '(display-buffer-same-window))
               display-buffer-pop-up-window display-buffer-use-some-window
               display-buffer-below-selected display-buffer-no-window)
              (inhibit-same-window . ,(not focus))
              (inhibit-switch-frame . ,(not focus))
              (allow-no-window . t))))))
    (unless (and window
                 (or focus
                     (not (eq window (neomacs-mcp-buffer-current-window)))))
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
          (funcall (seq-find #'fboundp
                             '(org-fold-show-context org-show-context)))
        (dolist (overlay (overlays-at start))
          (when-let* ((open (overlay-get overlay 'isearch-open-invisible)))
            (funcall open overlay)))))))

(defun neomacs-mcp-view--go (window start &optional end)
  "Put the point of WINDOW at START, and select the text up to END.
The user's point and mark stay, unless WINDOW is theirs."
  (with-current-buffer (window-buffer window)
    (neomacs-mcp-view--reveal start (or end start))
    (when (or (eq window (neomacs-mcp-buffer-current-window))
              (not (eq (current-buffer) (neomacs-mcp-buffer-current))))
      (deactivate-mark)
      (goto-char start)
      ;; A region that is active out of sight would take the next command.
      (when end
        (push-mark end t (eq window (neomacs-mcp-buffer-current-window)))))
    (set-window-point window start)))

(defun neomacs-mcp-view--range (line column end-line end-column)
  "Do as `neomacs-mcp-line-range' with LINE, COLUMN and END-LINE.
If END-COLUMN is non-nil, the range ends before that column."
  (when end-column
    (setq end-line (or end-line line 1)))
  (pcase-let ((`(,start ,end) (neomacs-mcp-line-range line column end-line)))
    (when end-column
      (setq end (neomacs-mcp-line-position end-line end-column))
      (when (< end start)
        (neomacs-mcp-fail "Pass no end_column before column.")))
    (list start end)))

(defun neomacs-mcp-view--show (buffer line column end-line end-column focus)
  "Show LINE and COLUMN of BUFFER, with FOCUS or not.
Select through END-LINE, or up to END-COLUMN there."
  (with-current-buffer buffer
    (pcase-let* ((`(,start ,end)
                  (neomacs-mcp-view--range line column end-line end-column))
                 (window (if (and (not line)
                                  (eq buffer (neomacs-mcp-buffer-current)))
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
              (cond (end-column (concat " up to "
                                        (neomacs-mcp-line-and-column end)))
                    (end (format " through line %d" end-line))
                    (t ""))
              (1+ (seq-position (neomacs-mcp-window-numbered) window))
              (if (eq window (neomacs-mcp-buffer-current-window))
                  ", which has the focus"
                "")))))

(defun neomacs-mcp-view--list (locations default)
  "Return a buffer that lists LOCATIONS.  Their `:buffer' defaults to DEFAULT."
  (require 'neomacs-mcp-location-list)
  (let ((sources (make-hash-table :test #'equal)))
    (neomacs-mcp-location-list-buffer
     (mapcar
      (lambda (location)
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
   (end-column integer "Exclusive")
   (locations (array (object (buffer string) (line integer :absent 1)
                             (column integer :absent 1) (text string))))
   (focus boolean))
  (when (and focus (neomacs-mcp-window-typing-p))
    (neomacs-mcp-request-note "The user is typing, so the focus stayed.")
    (setq focus nil))
  (when focus (neomacs-mcp-view--check-focus))
  (when (and locations (or line column end-line end-column))
    (neomacs-mcp-fail "Pass either locations or a line."))
  (let ((shown (neomacs-mcp-view--show
                (if locations
                    (neomacs-mcp-view--list locations buffer)
                  (neomacs-mcp-visit buffer t))
                line column end-line end-column focus)))
    (if locations
        (format "%s It lists %s, which next-error (M-g n) walks."
                shown (neomacs-mcp-print-count (length locations) "place"))
      shown)))

;;;; Windows and tabs

(defun neomacs-mcp-view--window (number name)
  "Return the window that has NUMBER, or shows the buffer NAME, or the user's."
  (let* ((windows (neomacs-mcp-window-numbered))
         (buffer (and name (not number) (neomacs-mcp-buffer-find name))))
    (or (cond (number (and (> number 0) (nth (1- number) windows)))
              (name (seq-find
                     (lambda (window) (eq (window-buffer window) buffer))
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
      (1+
       (or (seq-position tabs name (lambda (tab name)
                                     (equal (alist-get 'name tab) name)))
           (and (string-match-p "\\`[1-9][0-9]*\\'" name)
                (<= (string-to-number name) (length tabs))
                (1- (string-to-number name)))
           (neomacs-mcp-fail "There is no tab %s.  These are open:\n%s" name
                             (string-join (neomacs-mcp-window-lines) "\n")))))))

(defun neomacs-mcp-view--arrange (action window name)
  "Do ACTION, which may move the focus, to WINDOW or to the tab NAME."
  (unless (and (eq action 'close)
               (not (eq window (neomacs-mcp-buffer-current-window))))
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

(defun neomacs-mcp-view--explaining (function)
  "Call FUNCTION.  If Emacs refuses it, fail the call with the present layout.
Emacs's numbers for windows are not ours, so they are left out."
  (condition-case err (funcall function)
    (error
     (unless (memq (car err) '(error user-error))
       (signal (car err) (cdr err)))
     (neomacs-mcp-fail "%s.  The layout is:\n%s"
                       (replace-regexp-in-string " #<window .*>" ""
                                                 (error-message-string err))
                       (string-join (neomacs-mcp-window-lines) "\n")))))

;;;; Folds, marks and jumps

(defun neomacs-mcp-view--fold (hide start end)
  "HIDE, or else unfold, the text from START to END.  Either may be nil."
  (let ((verb (if hide "Folded" "Unfolded")))
    (if (not start)
        (neomacs-mcp-fold-all
         hide (format "%s all of %s." verb (neomacs-mcp-buffer-label)))
      (funcall (if hide #'neomacs-mcp-fold-hide #'neomacs-mcp-fold-show)
               start end)
      (format "%s %s%s." verb (neomacs-mcp-window-place (current-buffer) start)
              (if end
                  (format " through line %d" (neomacs-mcp-line-at end))
                "")))))

(defun neomacs-mcp-view--register (name)
  "Return the register that the string NAME stands for."
  (unless (eql (length name) 1)
    (neomacs-mcp-fail "Pass the register's one character as name."))
  (aref name 0))

(defun neomacs-mcp-view--mark (action position name)
  "Set the mark or register NAME to POSITION, as ACTION says.
A named mark is one of Evil's, where that is on, or else a bookmark."
  (format "%s is at %s."
          (cond ((eq action 'set-register)
                 (set-register (neomacs-mcp-view--register name)
                               (copy-marker position))
                 (concat "Register " name))
                ((member name '(nil "")) (push-mark position t) "The mark")
                ((and (bound-and-true-p evil-local-mode)
                      (string-match-p "\\`[a-zA-Z]\\'" name))
                 (evil-set-marker (aref name 0) position)
                 (concat "Evil's mark " name))
                (t (neomacs-mcp-view--bookmark position name)
                   (concat "Bookmark " name)))
          (neomacs-mcp-window-place (current-buffer) position)))

(defun neomacs-mcp-view--bookmark (position name)
  "Set the bookmark NAME to POSITION in the current buffer."
  (require 'bookmark)
  (unless (or (neomacs-mcp-buffer-file)
              (local-variable-p 'bookmark-make-record-function))
    (neomacs-mcp-fail "A named mark needs a file.  Use set_register."))
  (neomacs-mcp-widened (goto-char position) (bookmark-set name)))

(defun neomacs-mcp-view--jump (back)
  "Take the user BACK in the history of jumps, or else forward."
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
    (format "Now at %s."
            (neomacs-mcp-window-place (marker-buffer marker) marker))))

(neomacs-mcp-define-tool "neomacs_layout" (destructive "Arrange windows")
  "Arrange windows (by number or buffer) and tabs; fold a line, a range, or \
else all; set a mark or register; jump."
  ((action (enum split-below split-right close close-others select resize
                 tab-new tab-close tab-select tab-rename fold unfold
                 set-mark set-register back forward)
           :required t)
   (window integer) (buffer string) (line integer) (column integer)
   (end-line integer) (width integer) (height integer)
   (name string "Tab, mark or register") (text string "For the register"))
  (pcase action
    ((and 'set-register (guard text))
     (set-register (neomacs-mcp-view--register name) text)
     (format "Register %s holds %s." name
             (neomacs-mcp-print-count (length text) "character")))
    ((or 'back 'forward) (neomacs-mcp-view--jump (eq action 'back)))
    ((or 'fold 'unfold 'set-mark 'set-register)
     (set-buffer (neomacs-mcp-visit buffer t))
     (pcase-let ((`(,position ,end)
                  (neomacs-mcp-line-range line (and line column) end-line)))
       (neomacs-mcp-visit-keep-open (current-buffer))
       (if (memq action '(fold unfold))
           (neomacs-mcp-view--fold (eq action 'fold) position end)
         (neomacs-mcp-view--mark action (or position (point)) name))))
    (_
     (let* ((side (alist-get action
                             '((split-below . below) (split-right . right))))
            (target (neomacs-mcp-view--window window (and (not side) buffer))))
       (neomacs-mcp-view--explaining
        (lambda ()
          (cond (side (neomacs-mcp-view--split target side buffer))
                ((not (eq action 'resize))
                 (neomacs-mcp-view--arrange action target name))
                ((not (or width height))
                 (neomacs-mcp-fail "Pass width or height."))
                (t (neomacs-mcp-view--resize target width t)
                   (neomacs-mcp-view--resize target height nil))))))
     (string-join (neomacs-mcp-window-lines) "\n"))))

(provide 'neomacs-mcp-view)
;;; neomacs-mcp-view.el ends here
