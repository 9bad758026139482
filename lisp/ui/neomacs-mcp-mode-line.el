;;; neomacs-mcp-mode-line.el --- Show agents in the mode line  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The sign says how many agents are connected, which call is under way, whether
;; they are paused, and which agent needs the user.  It follows a moment later,
;; so that a short call or a one-shot connection costs no redisplay.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-presence)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-tool)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(autoload 'neomacs-mcp-review "neomacs-mcp-review" nil t)

(defcustom neomacs-mcp-status-functions nil
  "Abnormal hook, run when an agent's status changes.
A function gets the name of the agent, the status, and its directory or
nil.  The status is `working', `waiting' for permission, `review' if it is
done and has changes that you have not seen, or else `idle'."
  :type 'hook
  :group 'neomacs-mcp)

(defface neomacs-mcp-attention '((t :inherit neomacs-mcp-paused))
  "Face of an agent in the mode line while it needs the user."
  :group 'neomacs-mcp)

(defface neomacs-mcp-working '((t :inherit mode-line-emphasis))
  "Face of the mode-line sign while a call is under way."
  :group 'neomacs-mcp)

(defface neomacs-mcp-paused
  '((((class color)) :foreground "black" :background "yellow"
     :inverse-video nil)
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

(defvar neomacs-mcp-mode-line--statuses nil
  "An alist of the authors and the status that the sign last had for each.")

(defun neomacs-mcp-mode-line--click (event)
  "Open the review of the agent on which EVENT, a click, has come."
  (interactive "e")
  (pcase-let ((`(,text . ,index) (posn-string (event-start event))))
    (select-window (posn-window (event-start event)))
    (neomacs-mcp-review nil
                        (get-text-property index 'neomacs-mcp-author text))))

(defun neomacs-mcp-mode-line--agent (author status)
  "Return the part of the sign for AUTHOR, who has STATUS."
  (concat " " (propertize
               (format "%s:%s" (string-replace "%" "%%"
                                               (neomacs-mcp-presence-name
                                                author))
                       status)
               'face (if (eq status 'working)
                         'neomacs-mcp-working
                       'neomacs-mcp-attention)
               'help-echo (format "%s\nmouse-1: Review its changes"
                                  (or (neomacs-mcp-author-directory author) ""))
               'mouse-face 'mode-line-highlight
               'neomacs-mcp-author author
               'local-map (make-mode-line-mouse-map
                           'mouse-1 #'neomacs-mcp-mode-line--click))))

(defun neomacs-mcp-mode-line--agents ()
  "Return the part of the sign for the agents, those that need the user first."
  (let ((parts (cl-loop for wanted in '(waiting review working)
                        nconc (cl-loop for (author . status)
                                       in neomacs-mcp-mode-line--statuses
                                       when (eq status wanted)
                                       collect (neomacs-mcp-mode-line--agent
                                                author status)))))
    (concat (apply #'concat (seq-take parts 3))
            (and (nthcdr 3 parts) (format " +%d" (- (length parts) 3))))))

(defun neomacs-mcp-mode-line--note-statuses ()
  "Note the status of each author, and run the hook for those that are new."
  (let ((old neomacs-mcp-mode-line--statuses))
    (setq neomacs-mcp-mode-line--statuses
          (mapcar (lambda (author)
                    (cons author (neomacs-mcp-presence-status author)))
                  ;; The order of activity would make the names jump about.
                  (seq-sort-by #'neomacs-mcp-author-name #'string<
                               neomacs-mcp-author-all)))
    (pcase-dolist (`(,author . ,status) neomacs-mcp-mode-line--statuses)
      (unless (eq status (alist-get author old 'idle))
        ;; The user's functions must not run inside a call.
        (run-at-time 0 nil #'run-hook-with-args 'neomacs-mcp-status-functions
                     (neomacs-mcp-author-name author) status
                     (neomacs-mcp-author-directory author))))))

(defun neomacs-mcp-mode-line-calls-under-way ()
  "Return the requests that call a tool and have not ended."
  (mapcan (lambda (client)
            (seq-filter #'neomacs-mcp-request-tool
                        (neomacs-mcp-client-pending client)))
          neomacs-mcp-session-clients))

(defun neomacs-mcp-mode-line--make (call)
  "Return the sign, with the request CALL under way, or nil for no sign."
  (let ((paused (bound-and-true-p neomacs-mcp-pause))
        (agents (neomacs-mcp-mode-line--agents))
        (count (length (neomacs-mcp-presence-clients))))
    (when (or paused call (> count 0) (not (equal agents "")))
      (concat
       (propertize
        (format "MCP:%d%s" count
                (cond (paused " paused")
                      (call (format " %s..."
                                    (string-remove-prefix
                                     "neomacs_" (neomacs-mcp-tool-name
                                                 (neomacs-mcp-request-tool
                                                  call)))))
                      (t "")))
        'face (cond (paused 'neomacs-mcp-paused) (call 'neomacs-mcp-working))
        'help-echo "Connected agents\nmouse-1: Show their calls"
        'mouse-face 'mode-line-highlight
        'local-map neomacs-mcp-mode-line--map)
       agents))))

(defun neomacs-mcp-mode-line-update ()
  "Bring the sign in the mode line up to date."
  (when neomacs-mcp-mode-line--timer
    (cancel-timer neomacs-mcp-mode-line--timer))
  (setq neomacs-mcp-mode-line--timer nil
        neomacs-mcp-mode-line--shown-call
        (car (neomacs-mcp-mode-line-calls-under-way)))
  (neomacs-mcp-mode-line--note-statuses)
  (let ((old neomacs-mcp-mode-line--text)
        (text (neomacs-mcp-mode-line--make neomacs-mcp-mode-line--shown-call)))
    (setq neomacs-mcp-mode-line--text text)
    (unless (equal text old)
      (setq-default mode-line-misc-info
                    (append (remove neomacs-mcp-mode-line--construct
                                    (default-value 'mode-line-misc-info))
                            (and text (list neomacs-mcp-mode-line--construct))))
      (force-mode-line-update t))))

(defun neomacs-mcp-mode-line--update-soon (&optional _subject _tool)
  "Update the sign in a moment."
  (unless neomacs-mcp-mode-line--timer
    (setq neomacs-mcp-mode-line--timer
          (run-at-time neomacs-mcp-mode-line--delay nil
                       #'neomacs-mcp-mode-line-update))))

(defun neomacs-mcp-mode-line--note-end (request)
  "Take REQUEST, which has ended, off the sign."
  (when (eq request neomacs-mcp-mode-line--shown-call)
    (neomacs-mcp-mode-line-update)))

(add-hook 'neomacs-mcp-session-clients-hook
          #'neomacs-mcp-mode-line--update-soon)
(add-hook 'neomacs-mcp-call-before-functions
          #'neomacs-mcp-mode-line--update-soon)
(add-hook 'neomacs-mcp-request-end-functions #'neomacs-mcp-mode-line--note-end)
(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-mode-line--update-soon)
(add-hook 'neomacs-mcp-author-state-functions
          #'neomacs-mcp-mode-line--update-soon)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-mode-line-update 10)

(provide 'neomacs-mcp-mode-line)
;;; neomacs-mcp-mode-line.el ends here
