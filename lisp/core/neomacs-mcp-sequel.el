;;; neomacs-mcp-sequel.el --- Commands that continue the last one  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Some commands leave positions behind for the next one, as plain numbers.
;; If an agent changes the text between the two, those numbers are moved along
;; with it, or the next command is made to start afresh.

;;; Code:

(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-sequel-forget ()
  "Keep the user's next command from using positions that an agent made stale.
Commands such as `unexpand-abbrev' and `cycle-spacing' revise what the last
command did.  Agents cannot wait for them, since they may never come."
  (setq last-abbrev-location 0)
  (when (memq last-command '(cycle-spacing evil-paste-after evil-paste-before
                                           evil-visual-paste))
    (setq last-command nil)))

(defun neomacs-mcp-sequel--track (variable holder buffer)
  "Return nil, or a function that brings the positions in VARIABLE up to date.
Its value in the buffer HOLDER is a position in BUFFER, a list (START END),
or (START . LENGTH)."
  (when-let* (((boundp variable))
              (old (buffer-local-value variable holder))
              (start (or (car-safe old) old))
              ((and (integerp start) (buffer-live-p buffer))))
    (let* ((length (and (integerp (cdr-safe old)) (cdr old)))
           (end (if length (+ start length) (car-safe (cdr-safe old))))
           (from (set-marker (make-marker) start buffer))
           (to (set-marker (make-marker) end buffer))
           (tick (buffer-chars-modified-tick buffer)))
      ;; What is inserted at an edge stays outside.
      (set-marker-insertion-type from (not (eql start end)))
      (lambda ()
        (when (and (buffer-live-p holder) (buffer-live-p buffer)
                   (/= tick (buffer-chars-modified-tick buffer))
                   (eq old (buffer-local-value variable holder)))
          (let* ((end (marker-position to))
                 (start (marker-position (if (and end (< to from)) to from))))
            (with-current-buffer holder
              (set variable (cond (length (cons start (- end start)))
                                  ((consp old) (list start end))
                                  (t start))))))
        (set-marker from nil)
        (set-marker to nil)))))

(defun neomacs-mcp-sequel-track ()
  "Return functions that move the positions kept for the user's next command.
Completion and spelling keep numbers, which do not follow the text."
  (let ((here (window-buffer))
        (choices (get-buffer "*Completions*"))
        (abbrev (bound-and-true-p dabbrev--last-abbrev-location)))
    (delq nil
          `(,(and choices
                  (neomacs-mcp-sequel--track
                   'completion-base-position choices
                   (buffer-local-value 'completion-reference-buffer choices)))
            ,(and (markerp abbrev)
                  (neomacs-mcp-sequel--track
                   'dabbrev--last-expansion-location here
                   (or (bound-and-true-p dabbrev--last-buffer)
                       (marker-buffer abbrev))))
            ,@(and (boundp 'flyspell-auto-correct-pos)
                   (mapcar (lambda (variable)
                             (neomacs-mcp-sequel--track variable here here))
                           '(flyspell-auto-correct-pos
                             flyspell-auto-correct-previous-pos
                             flyspell-auto-correct-region)))))))

(provide 'neomacs-mcp-sequel)
;;; neomacs-mcp-sequel.el ends here
