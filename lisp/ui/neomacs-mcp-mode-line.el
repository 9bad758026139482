;;; neomacs-mcp-ui-sign.el --- Show agents in the mode line  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The sign says how many agents are connected, which call is under way, and
;; whether they are paused.  It follows a moment later, so that a short call or
;; a one-shot connection costs no redisplay.

;;; Code:

(require 'neomacs-mcp-call)
(require 'neomacs-mcp-session)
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

(defconst neomacs-mcp-ui-sign--delay 0.25
  "Seconds by which the sign follows a call or a connection.")

(defconst neomacs-mcp-ui-sign--construct
  '(neomacs-mcp-ui-sign--text ("" neomacs-mcp-ui-sign--text " "))
  "The entry in `mode-line-misc-info'.")

(defvar neomacs-mcp-ui-sign--text nil
  "The sign, or nil for none.")
(put 'neomacs-mcp-ui-sign--text 'risky-local-variable t) ; Or it has no faces.

(defvar neomacs-mcp-ui-sign--map
  (make-mode-line-mouse-map 'mouse-1 'neomacs-mcp-log)
  "Keymap of the sign.")

(defvar neomacs-mcp-ui-sign--timer nil
  "The timer of the next update, if one is due.")

(defvar neomacs-mcp-ui-sign--shown-call nil
  "The request that the sign shows as under way.")

(defun neomacs-mcp-calls-under-way ()
  "Return the requests that call a tool and have not ended."
  (mapcan (lambda (client)
            (seq-filter #'neomacs-mcp-request-tool (neomacs-mcp-client-pending client)))
          neomacs-mcp-clients))

(defun neomacs-mcp-ui-sign--make (call)
  "Return the sign, with the request CALL under way, or nil for no sign."
  (let ((paused (bound-and-true-p neomacs-mcp-pause)))
    (when (or paused neomacs-mcp-clients)
      (propertize
       (concat (format "MCP:%d" (length neomacs-mcp-clients))
               (cond (paused " paused")
                     (call (concat " " (string-remove-prefix
                                        "neomacs_" (neomacs-mcp-tool-name
                                                    (neomacs-mcp-request-tool call)))
                                   "..."))))
       'face (cond (paused 'neomacs-mcp-paused) (call 'neomacs-mcp-working))
       'help-echo "Connected agents\nmouse-1: Show their calls"
       'mouse-face 'mode-line-highlight
       'local-map neomacs-mcp-ui-sign--map))))

(defun neomacs-mcp-update-sign ()
  "Bring the sign in the mode line up to date."
  (when neomacs-mcp-ui-sign--timer
    (cancel-timer neomacs-mcp-ui-sign--timer))
  (setq neomacs-mcp-ui-sign--timer nil
        neomacs-mcp-ui-sign--shown-call (car (neomacs-mcp-calls-under-way)))
  (let ((text (neomacs-mcp-ui-sign--make neomacs-mcp-ui-sign--shown-call)))
    (unless (equal text neomacs-mcp-ui-sign--text)
      (setq neomacs-mcp-ui-sign--text text)
      (setq-default mode-line-misc-info
                    (append (remove neomacs-mcp-ui-sign--construct
                                    (default-value 'mode-line-misc-info))
                            (and text (list neomacs-mcp-ui-sign--construct))))
      (force-mode-line-update t))))

(defun neomacs-mcp-ui-sign--update-soon (&optional _request _tool)
  "Update the sign in a moment."
  (unless neomacs-mcp-ui-sign--timer
    (setq neomacs-mcp-ui-sign--timer
          (run-at-time neomacs-mcp-ui-sign--delay nil #'neomacs-mcp-update-sign))))

(defun neomacs-mcp-ui-sign--note-end (request)
  "Take REQUEST, which has ended, off the sign."
  (when (eq request neomacs-mcp-ui-sign--shown-call)
    (neomacs-mcp-update-sign)))

(add-hook 'neomacs-mcp-clients-hook #'neomacs-mcp-ui-sign--update-soon)
(add-hook 'neomacs-mcp-before-call-functions #'neomacs-mcp-ui-sign--update-soon)
(add-hook 'neomacs-mcp-request-end-functions #'neomacs-mcp-ui-sign--note-end)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-update-sign)

(provide 'neomacs-mcp-ui-sign)
;;; neomacs-mcp-ui-sign.el ends here
