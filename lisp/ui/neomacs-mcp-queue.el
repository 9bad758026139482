;;; neomacs-mcp-queue.el --- Show what waits to be sent to agents  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The command `neomacs-mcp-queue', a table of the notes that wait.

;;; Code:

(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-note)
(require 'neomacs-mcp-presence)
(require 'tabulated-list)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-queue--rows ()
  "Return the rows of the table."
  (mapcar (lambda (note)
            (list note
                  (vector (if-let* ((author (neomacs-mcp-note-author note)))
                              (neomacs-mcp-presence-name author)
                            "next agent")
                          (symbol-name (neomacs-mcp-note-kind note))
                          (concat
                           (abbreviate-file-name (neomacs-mcp-note-where note))
                           "  "
                           (neomacs-mcp-buffer-one-line
                            (or (neomacs-mcp-note-words note) ""))))))
          (reverse neomacs-mcp-note-queue)))

(defun neomacs-mcp-queue--redraw ()
  "Bring the table up to date, if there is one."
  (when-let* ((buffer (get-buffer "*MCP queue*")))
    (with-current-buffer buffer (tabulated-list-print t))))

(defun neomacs-mcp-queue--note ()
  "Return the note at point."
  (or (tabulated-list-get-id) (user-error "No note on this line")))

(defun neomacs-mcp-queue-drop ()
  "Drop the note at point, so that no agent hears it."
  (interactive nil neomacs-mcp-queue-mode)
  (let ((line (line-number-at-pos)))
    (neomacs-mcp-note-drop (list (neomacs-mcp-queue--note)))
    (goto-char (point-min))
    (forward-line (1- line))))

(defun neomacs-mcp-queue-show ()
  "Show all the text of the note at point."
  (interactive nil neomacs-mcp-queue-mode)
  (display-message-or-buffer (neomacs-mcp-note-text (neomacs-mcp-queue--note))))

(defvar neomacs-mcp-queue-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map "d" #'neomacs-mcp-queue-drop)
    (define-key map (kbd "RET") #'neomacs-mcp-queue-show)
    (define-key map [override-state] 'all) ; Evil then lets these keys through.
    map)
  "Keymap of the queue.")

(define-derived-mode neomacs-mcp-queue-mode tabulated-list-mode "MCP queue"
  "Major mode for the table of the notes that agents have yet to hear."
  :interactive nil
  :group 'neomacs-mcp
  (setq tabulated-list-format [("For" 12) ("Kind" 9) ("About" 0)]
        tabulated-list-entries #'neomacs-mcp-queue--rows)
  (tabulated-list-init-header))

;;;###autoload
(defun neomacs-mcp-queue ()
  "Show the rejections, comments and notes that agents have yet to hear."
  (interactive)
  (pop-to-buffer (get-buffer-create "*MCP queue*"))
  (neomacs-mcp-queue-mode)
  (tabulated-list-print)
  (message "%s" (substitute-command-keys "\\[neomacs-mcp-queue-drop]: drop, \
\\[neomacs-mcp-queue-show]: show")))

(add-hook 'neomacs-mcp-note-queue-hook #'neomacs-mcp-queue--redraw)

(provide 'neomacs-mcp-queue)
;;; neomacs-mcp-queue.el ends here
