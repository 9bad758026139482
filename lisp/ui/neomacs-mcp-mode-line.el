;;; neomacs-mcp-mode-line.el --- Show agents in the mode line  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The sign says how many agents are connected, which call is under way, and
;; whether they are paused.  It follows a moment later, so that a short call or
;; a one-shot connection costs no redisplay.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defface neomacs-mcp-working '((t :inherit mode-line-emphasis))
  "Face of the mode-line sign while a call is under way."
  :group 'neomacs-mcp)

(defface neomacs-mcp-paused
  '((((class color)) :foreground "black" :background "yellow" :inverse-video nil)
    (t :inherit mode-line-emphasis))
  "Face of the mode-line sign while agents are paused."
  :group 'neomacs-mcp)

(defconst neomacs-mcp-mode-line--delay 0.25
  "Seconds by which the sign follows a call or a connection.")

(defconst neomacs-mcp-mode-line--construct
  '(neomacs-mcp-mode-line--text ("" neomacs-mcp-mode-line--text " "))
  "The entry in `mode-line-misc-info'.")

(defvar neomacs-mcp-mode-line--text nil
  "The sign, or nil for none.")
(put 'neomacs-mcp-mode-line--text 'risky-local-variable t) ; Or it has no faces.

(defvar neomacs-mcp-mode-line--map
  (make-mode-line-mouse-map 'mouse-1 'neomacs-mcp-log)
  "Keymap of the sign.")

(defvar neomacs-mcp-mode-line--timer nil
  "The timer of the next update, if one is due.")

(defvar neomacs-mcp-mode-line--shown-call nil
  "The request that the sign shows as under way.")

(defun neomacs-mcp-mode-line-calls-under-way ()
  "Return the requests that call a tool and have not ended."
  (mapcan (lambda (client)
            (seq-filter #'neomacs-mcp-request-tool (neomacs-mcp-client-pending client)))
          neomacs-mcp-session-clients))

(defun neomacs-mcp-mode-line--make (call)
  "Return the sign, with the request CALL under way, or nil for no sign."
  (let ((paused (bound-and-true-p neomacs-mcp-pause)))
    (when (or paused neomacs-mcp-session-clients)
      (propertize
       (concat (format "MCP:%d" (length neomacs-mcp-session-clients))
               (cond (paused " paused")
                     (call (concat " " (string-remove-prefix
                                        "neomacs_" (neomacs-mcp-tool-name
                                                    (neomacs-mcp-request-tool call)))
                                   "..."))))
       'face (cond (paused 'neomacs-mcp-paused) (call 'neomacs-mcp-working))
       'help-echo "Connected agents\nmouse-1: Show their calls"
       'mouse-face 'mode-line-highlight
       'local-map neomacs-mcp-mode-line--map))))

(defun neomacs-mcp-mode-line-update ()
  "Bring the sign in the mode line up to date."
  (when neomacs-mcp-mode-line--timer
    (cancel-timer neomacs-mcp-mode-line--timer))
  (setq neomacs-mcp-mode-line--timer nil
        neomacs-mcp-mode-line--shown-call (car (neomacs-mcp-mode-line-calls-under-way)))
  (let ((text (neomacs-mcp-mode-line--make neomacs-mcp-mode-line--shown-call)))
    (unless (equal text neomacs-mcp-mode-line--text)
      (setq neomacs-mcp-mode-line--text text)
      (setq-default mode-line-misc-info
                    (append (remove neomacs-mcp-mode-line--construct
                                    (default-value 'mode-line-misc-info))
                            (and text (list neomacs-mcp-mode-line--construct))))
      (force-mode-line-update t))))

(defun neomacs-mcp-mode-line--update-soon (&optional _request _tool)
  "Update the sign in a moment."
  (unless neomacs-mcp-mode-line--timer
    (setq neomacs-mcp-mode-line--timer
          (run-at-time neomacs-mcp-mode-line--delay nil #'neomacs-mcp-mode-line-update))))

(defun neomacs-mcp-mode-line--note-end (request)
  "Take REQUEST, which has ended, off the sign."
  (when (eq request neomacs-mcp-mode-line--shown-call)
    (neomacs-mcp-mode-line-update)))

(add-hook 'neomacs-mcp-session-clients-hook #'neomacs-mcp-mode-line--update-soon)
(add-hook 'neomacs-mcp-before-call-functions #'neomacs-mcp-mode-line--update-soon)
(add-hook 'neomacs-mcp-request-end-functions #'neomacs-mcp-mode-line--note-end)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-mode-line-update)

(provide 'neomacs-mcp-mode-line)
;;; neomacs-mcp-mode-line.el ends here
