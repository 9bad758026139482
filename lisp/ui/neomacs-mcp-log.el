;;; neomacs-mcp-log.el --- The table of what agents did  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The command `neomacs-mcp-log'.  Of a call it keeps only the argument `buffer'
;; and no result, so it holds no secret and its size is fixed.  Of a change it
;; keeps the id and the names of the buffers.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-highlight)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-pause)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-trail)
(require 'ring)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-log--size 1000
  "How many calls are kept.")

(cl-defstruct (neomacs-mcp-log--entry
               (:constructor neomacs-mcp-log--make-entry
                             (client tool start places))
               (:copier nil) (:type vector))
  "A row of the log: a call, or a further change that the same call made."
  client tool start end outcome change places
  (shown nil :documentation "The state that its row has."))

(defvar neomacs-mcp-log--entries (make-ring neomacs-mcp-log--size)
  "The entries, newest first.")

(defvar neomacs-mcp-log--open nil
  "An alist of the requests under way and their entries.")

(defvar neomacs-mcp-log--buffer nil
  "The buffer of the log, once there is one.")

(defvar neomacs-mcp-log--timer nil
  "The timer that redraws the table, if that is due.")

;;;; Recording

(defun neomacs-mcp-log--redraw-soon ()
  "Redraw the table in a moment, if a window shows it."
  (when (and (buffer-live-p neomacs-mcp-log--buffer)
             (not neomacs-mcp-log--timer)
             (get-buffer-window neomacs-mcp-log--buffer t))
    (setq neomacs-mcp-log--timer
          (run-at-time 0.25 nil #'neomacs-mcp-log--redraw))))

(defun neomacs-mcp-log--open-entry (request tool)
  "Add an entry for REQUEST, which calls TOOL, and return it."
  (let* ((buffer (neomacs-mcp-json-get
                  (neomacs-mcp-protocol-param request "arguments") "buffer"))
         (entry (neomacs-mcp-log--make-entry
                 (neomacs-mcp-client-name (neomacs-mcp-request-client request))
                 (neomacs-mcp-tool-name tool) (float-time)
                 (if (stringp buffer) (neomacs-mcp-print-shorten buffer 200)
                   ""))))
    (ring-insert neomacs-mcp-log--entries entry)
    (push (cons request entry) neomacs-mcp-log--open)
    (neomacs-mcp-log--redraw-soon)
    entry))

(defun neomacs-mcp-log--note-end (request)
  "Record how REQUEST has ended."
  (let ((open nil))
    (while (setq open (assq request neomacs-mcp-log--open))
      (setf (neomacs-mcp-log--entry-end (cdr open)) (float-time)
            (neomacs-mcp-log--entry-outcome (cdr open))
            (neomacs-mcp-request-outcome request)
            neomacs-mcp-log--open (delq open neomacs-mcp-log--open))
      (neomacs-mcp-log--redraw-soon))))

(defun neomacs-mcp-log--note-change (change)
  "Record CHANGE in the entry of the call that made it."
  (when-let* ((request neomacs-mcp-request-current)
              (entry (alist-get request neomacs-mcp-log--open)))
    (when (neomacs-mcp-log--entry-change entry)
      (setq entry (neomacs-mcp-log--open-entry
                   request (neomacs-mcp-request-tool request))))
    (setf (neomacs-mcp-log--entry-change entry) (neomacs-mcp-change-id change)
          (neomacs-mcp-log--entry-places entry)
          (neomacs-mcp-print-shorten
           (mapconcat #'buffer-name (neomacs-mcp-change-buffers change) ", ")
           200))))

;;;; The table

(defun neomacs-mcp-log--duration (entry)
  "Return how long the call of ENTRY took, as text."
  (if-let* ((end (neomacs-mcp-log--entry-end entry))
            (seconds (- end (neomacs-mcp-log--entry-start entry))))
      (if (< seconds 1)
          (format "%d ms" (ceiling seconds 0.001))
        (format "%.1f s" seconds))
    ""))

(defun neomacs-mcp-log--state (entry)
  "Return the outcome of ENTRY, or, if it has a change, the state of that.
That is `current', `undone' or `forgotten'.  It is nil while the call runs."
  (let ((outcome (neomacs-mcp-log--entry-outcome entry))
        (id (neomacs-mcp-log--entry-change entry)))
    (cond ((not (and outcome id)) outcome)
          ((eq (neomacs-mcp-log--entry-shown entry) 'forgotten) 'forgotten)
          ((when-let* ((change (neomacs-mcp-change-find id)))
             (if (neomacs-mcp-change-undone-by change) 'undone 'current)))
          (t 'forgotten))))

(defun neomacs-mcp-log--describe-change (entry)
  "Return what the table says of the change of ENTRY, or else of its buffer."
  (if-let* ((id (neomacs-mcp-log--entry-change entry))
            (text (concat id " " (neomacs-mcp-buffer-one-line
                                  (neomacs-mcp-log--entry-places entry)))))
      (pcase (neomacs-mcp-log--entry-shown entry)
        ('forgotten (propertize text 'face 'shadow))
        ('undone (propertize (concat text " (undone)") 'face 'shadow))
        (_ (list text 'action #'neomacs-mcp-log--push
                 'follow-link t 'help-echo "mouse-1: Show the diff")))
    (neomacs-mcp-buffer-one-line (neomacs-mcp-log--entry-places entry))))

(defun neomacs-mcp-log--row (entry)
  "Return the element of `tabulated-list-entries' for ENTRY."
  (setf (neomacs-mcp-log--entry-shown entry) (neomacs-mcp-log--state entry))
  (list entry
        (vector (format-time-string "%T" (neomacs-mcp-log--entry-start entry))
                (neomacs-mcp-buffer-one-line
                 (or (neomacs-mcp-log--entry-client entry) "-"))
                (string-remove-prefix "neomacs_"
                                      (neomacs-mcp-log--entry-tool entry))
                (neomacs-mcp-log--duration entry)
                (pcase (neomacs-mcp-log--entry-outcome entry)
                  ('ok "ok")
                  ('error (propertize "error" 'face 'error))
                  ('cancelled (propertize "cancelled" 'face 'shadow))
                  (_ (propertize "running" 'face 'warning)))
                (neomacs-mcp-log--describe-change entry))))

(defun neomacs-mcp-log--rows ()
  "Return the rows of the table."
  (mapcar #'neomacs-mcp-log--row (ring-elements neomacs-mcp-log--entries)))

(defun neomacs-mcp-log--print-news ()
  "Print the rows that are new or have changed.
Printing all rows would be slow enough to delay the user's keys."
  (goto-char (point-min))
  (dolist (entry (ring-elements neomacs-mcp-log--entries))
    (let ((printed (eq entry (tabulated-list-get-id))))
      (if (and printed (eq (neomacs-mcp-log--state entry)
                           (neomacs-mcp-log--entry-shown entry)))
          (forward-line)
        (when printed (tabulated-list-delete-entry))
        (apply #'tabulated-list-print-entry (neomacs-mcp-log--row entry)))))
  (delete-region (point) (point-max)))

(defun neomacs-mcp-log--redraw (&optional _window)
  "Bring the table up to date.
If the user is in the table, point stays on the row of the same call."
  (when neomacs-mcp-log--timer
    (cancel-timer neomacs-mcp-log--timer)
    (setq neomacs-mcp-log--timer nil))
  (when (buffer-live-p neomacs-mcp-log--buffer)
    (with-current-buffer neomacs-mcp-log--buffer
      (let ((entry (and (eq (window-buffer) (current-buffer))
                        (tabulated-list-get-id))))
        (with-silent-modifications
          (save-excursion (neomacs-mcp-log--print-news)))
        (when-let* ((row (and entry (not (eq entry (tabulated-list-get-id)))
                              (text-property-any (point-min) (point-max)
                                                 'tabulated-list-id entry))))
          (goto-char row))))))

;;;; Commands

(defun neomacs-mcp-log--change-at (position)
  "Return the change of the row at POSITION."
  (let* ((entry (tabulated-list-get-id position))
         (id (or (and entry (neomacs-mcp-log--entry-change entry))
                 (user-error "No change to text on this line"))))
    (or (neomacs-mcp-change-find id)
        (user-error "Change %s is no longer remembered" id))))

(defun neomacs-mcp-log-diff (position)
  "Show the diff of the change at POSITION, which is point for a command."
  (interactive "d" neomacs-mcp-log-mode)
  (let ((change (neomacs-mcp-log--change-at position))
        (inhibit-read-only t))
    (with-current-buffer (get-buffer-create "*MCP diff*")
      (buffer-disable-undo)
      (erase-buffer)
      (insert (neomacs-mcp-change-report change) "\n")
      (goto-char (point-min))
      (setq buffer-read-only t)
      (diff-mode)
      (set-buffer-modified-p nil)
      (display-buffer (current-buffer)))))

(defun neomacs-mcp-log--push (button)
  "Show the diff of the change that has BUTTON."
  (neomacs-mcp-log-diff (button-start button)))

(defun neomacs-mcp-log-jump (buffer position)
  "Select BUFFER in another window, and go to POSITION there."
  (pop-to-buffer buffer t)
  (push-mark nil t)
  (unless (<= (point-min) position (point-max))
    (widen))
  (goto-char position)
  ;; Modes that fold text reveal it from this hook.
  (run-hooks 'occur-mode-find-occurrence-hook))

(defun neomacs-mcp-log-visit ()
  "Go to the text of the change at point, in another window."
  (interactive nil neomacs-mcp-log-mode)
  (pcase (neomacs-mcp-change-regions (neomacs-mcp-log--change-at (point)))
    (`((,buffer ,position ,_) . ,_) (neomacs-mcp-log-jump buffer position))
    (_ (user-error "The text of this change is closed or taken back"))))

(defun neomacs-mcp-log-undo ()
  "Take back the change at point, keeping what has been typed since."
  (interactive nil neomacs-mcp-log-mode)
  (let ((change (neomacs-mcp-log--change-at (point))))
    (when (neomacs-mcp-change-undone-by change)
      (user-error "Change %s is undone already" (neomacs-mcp-change-id change)))
    (condition-case err
        (neomacs-mcp-trail-undo change)
      (neomacs-mcp-error (user-error "%s" (cadr err))))
    (neomacs-mcp-log--redraw)
    (message "Change %s is undone" (neomacs-mcp-change-id change))))

(defvar neomacs-mcp-log-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'neomacs-mcp-log-visit)
    (define-key map "v" #'neomacs-mcp-log-visit)
    (define-key map "d" #'neomacs-mcp-log-diff)
    (define-key map "u" #'neomacs-mcp-log-undo)
    (define-key map "c" #'neomacs-mcp-clear-highlights)
    (define-key map "P" #'neomacs-mcp-pause)
    (define-key map [override-state] 'all) ; Evil then lets these keys through.
    map)
  "Keymap of the log.")

(define-derived-mode neomacs-mcp-log-mode tabulated-list-mode "MCP log"
  "Major mode for the table of the calls that agents have made."
  :interactive nil
  :group 'neomacs-mcp
  (setq tabulated-list-format [("Time" 8) ("Client" 12) ("Tool" 13)
                               ("Took" 6 nil :right-align t :pad-right 2)
                               ("Outcome" 9) ("Change or buffer" 0)]
        tabulated-list-entries #'neomacs-mcp-log--rows)
  (add-hook 'window-buffer-change-functions #'neomacs-mcp-log--redraw nil t)
  (tabulated-list-init-header))

;;;###autoload
(defun neomacs-mcp-log ()
  "Show the calls that agents have made, newest first.
\\<neomacs-mcp-log-mode-map>\
On a change, \\[neomacs-mcp-log-diff] shows the diff, \\[neomacs-mcp-log-visit] \
visits it and \\[neomacs-mcp-log-undo] undoes it."
  (interactive)
  (unless (buffer-live-p neomacs-mcp-log--buffer)
    (with-current-buffer (generate-new-buffer "*MCP log*")
      (neomacs-mcp-log-mode)
      (setq neomacs-mcp-log--buffer (current-buffer))))
  (neomacs-mcp-log--redraw)
  (pop-to-buffer neomacs-mcp-log--buffer)
  (goto-char (point-min))
  (message "%s" (substitute-command-keys
                 "\\[neomacs-mcp-log-diff]: diff, \\[neomacs-mcp-log-visit]: \
visit, \\[neomacs-mcp-log-undo]: undo, \\[neomacs-mcp-pause]: pause")))

(add-hook 'neomacs-mcp-call-before-functions #'neomacs-mcp-log--open-entry)
(add-hook 'neomacs-mcp-request-end-functions #'neomacs-mcp-log--note-end)
(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-log--note-change)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-log--redraw 90)

(provide 'neomacs-mcp-log)
;;; neomacs-mcp-log.el ends here
