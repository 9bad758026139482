;;; neomacs-mcp-presence.el --- Which agents are here, and what they are doing  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the user's commands and the mode line need to know about an author.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-author)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-turn)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-presence-clients ()
  "Return the connections of agents, without those of hooks and scripts."
  (seq-remove (lambda (client) (neomacs-mcp-agent-fact client "command"))
              neomacs-mcp-session-clients))

(defun neomacs-mcp-presence-here-p (author)
  "Return non-nil unless AUTHOR is known to have left."
  (and (not (eq (neomacs-mcp-author-state author) 'gone))
       (if-let* ((client (neomacs-mcp-author-client author)))
           (memq client neomacs-mcp-session-clients)
         (neomacs-mcp-author-session author))))

(defun neomacs-mcp-presence--note-state (author)
  "Forget the closed connection of AUTHOR, if its hooks show that it works on."
  (when (and (eq (neomacs-mcp-author-state author) 'working)
             (not (neomacs-mcp-presence-here-p author)))
    (setf (neomacs-mcp-author-client author) nil)))

(add-hook 'neomacs-mcp-author-state-functions
          #'neomacs-mcp-presence--note-state -10)

(defun neomacs-mcp-presence-root (author)
  "Return the true name of the project or directory of AUTHOR, if known."
  (when-let* ((own (neomacs-mcp-author-directory author)))
    (file-truename (or (neomacs-mcp-reach-project-root own) own))))

(defun neomacs-mcp-presence-project (author directory)
  "Return the root of the project of AUTHOR, if that has DIRECTORY."
  (when-let* (((not (file-remote-p directory)))
              (root (neomacs-mcp-presence-root author)))
    (and (string-prefix-p root (file-truename directory)) root)))

(defun neomacs-mcp-presence-last-turn (author)
  "Return the newest turn in which AUTHOR has changed files, or nil."
  (seq-find #'neomacs-mcp-turn-changed-p (neomacs-mcp-author-turns author)))

(defun neomacs-mcp-presence-status (author)
  "Return `working', `waiting', `review' or `idle' for AUTHOR.
The value is `review' if it has changes that the user has not seen."
  (let ((here (neomacs-mcp-presence-here-p author))
        (turn (neomacs-mcp-presence-last-turn author)))
    (cond ((and here (car (memq (neomacs-mcp-author-state author)
                                '(working waiting)))))
          ((and turn (not (neomacs-mcp-turn-reviewed turn))) 'review)
          (t 'idle))))

(defun neomacs-mcp-presence-name (author)
  "Return the name of AUTHOR, short and on one line."
  (neomacs-mcp-print-shorten
   (neomacs-mcp-buffer-one-line (neomacs-mcp-author-name author)) 20))

(defun neomacs-mcp-presence-choose (prompt items describe)
  "Ask with PROMPT for one of ITEMS, each shown as DESCRIBE returns it."
  (let ((choices (seq-map-indexed
                  (lambda (item index)
                    (cons (format "%d %s" (1+ index) (funcall describe item))
                          item))
                  items)))
    (cdr (assoc (completing-read prompt choices nil t nil nil (caar choices))
                choices))))

(provide 'neomacs-mcp-presence)
;;; neomacs-mcp-presence.el ends here
