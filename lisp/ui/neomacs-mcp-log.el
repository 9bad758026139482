;;; neomacs-mcp-ui-log.el --- The table of what agents did  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The command `neomacs-mcp-log'.  Of a call it keeps only the argument `buffer',
;; and no result, so it holds no secret and its size is fixed.  Of a change it
;; keeps the id and the names of the buffers.

;;; Code:

(require 'neomacs-mcp-call)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-ui-highlight)
(require 'neomacs-mcp-ui-pause)
(require 'ring)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-ui-log--size 1000
  "How many calls are kept.")

(cl-defstruct (neomacs-mcp-ui-log--entry
               (:constructor neomacs-mcp-ui-log--make-entry (client tool start places))
               (:copier nil))
  "One call, or one more change of the call before it."
  client tool start end outcome change places
  (shown nil :documentation "The state that its row has."))

(defvar neomacs-mcp-ui-log--entries (make-ring neomacs-mcp-ui-log--size)
  "The entries, newest first.")

(defvar neomacs-mcp-ui-log--open nil
  "An alist of the requests under way and their entries.")

(defvar neomacs-mcp-ui-log--buffer nil
  "The buffer of the log, once there is one.")

(defvar neomacs-mcp-ui-log--timer nil
  "The timer that redraws the table, if that is due.")

;;;; Recording

(defun neomacs-mcp-ui-log--redraw-soon ()
  "Redraw the table in a moment, if a window shows it."
  (when (and (buffer-live-p neomacs-mcp-ui-log--buffer)
             (not neomacs-mcp-ui-log--timer)
             (get-buffer-window neomacs-mcp-ui-log--buffer t))
    (setq neomacs-mcp-ui-log--timer (run-at-time 0.25 nil #'neomacs-mcp-ui-log--redraw))))

(defun neomacs-mcp-ui-log--open-entry (request tool)
  "Add an entry for REQUEST, which calls TOOL, and return it."
  (let* ((buffer (neomacs-mcp-json-get (neomacs-mcp-param request "arguments") "buffer"))
         (entry (neomacs-mcp-ui-log--make-entry
                 (neomacs-mcp-client-name (neomacs-mcp-request-client request))
                 (neomacs-mcp-tool-name tool) (float-time)
                 (if (stringp buffer) (neomacs-mcp-shorten buffer 200) ""))))
    (ring-insert neomacs-mcp-ui-log--entries entry)
    (push (cons request entry) neomacs-mcp-ui-log--open)
    (neomacs-mcp-ui-log--redraw-soon)
    entry))

(defun neomacs-mcp-ui-log--note-end (request)
  "Record how REQUEST has ended."
  (let ((open nil))
    (while (setq open (assq request neomacs-mcp-ui-log--open))
      (setf (neomacs-mcp-ui-log--entry-end (cdr open)) (float-time)
            (neomacs-mcp-ui-log--entry-outcome (cdr open))
            (neomacs-mcp-request-outcome request)
            neomacs-mcp-ui-log--open (delq open neomacs-mcp-ui-log--open))
      (neomacs-mcp-ui-log--redraw-soon))))

(defun neomacs-mcp-ui-log--note-change (change)
  "Record CHANGE in the entry of the call that made it."
  (when-let* ((request neomacs-mcp-current-request)
              (entry (alist-get request neomacs-mcp-ui-log--open)))
    (when (neomacs-mcp-ui-log--entry-change entry)
      (setq entry (neomacs-mcp-ui-log--open-entry
                   request (neomacs-mcp-request-tool request))))
    (setf (neomacs-mcp-ui-log--entry-change entry) (neomacs-mcp-change-id change)
          (neomacs-mcp-ui-log--entry-places entry)
          (neomacs-mcp-shorten
           (mapconcat #'buffer-name (neomacs-mcp-change-buffers change) ", ") 200))))

;;;; The table

(defun neomacs-mcp-ui-log--duration (entry)
  "Return how long the call of ENTRY took, as text."
  (if-let* ((end (neomacs-mcp-ui-log--entry-end entry))
            (seconds (- end (neomacs-mcp-ui-log--entry-start entry))))
      (if (< seconds 1)
          (format "%d ms" (ceiling seconds 0.001))
        (format "%.1f s" seconds))
    ""))

(defun neomacs-mcp-ui-log--state (entry)
  "Return the outcome of ENTRY, or, if it has a change, the state of that.
That is `current', `undone' or `forgotten'.  It is nil while the call runs."
  (let ((outcome (neomacs-mcp-ui-log--entry-outcome entry))
        (id (neomacs-mcp-ui-log--entry-change entry)))
    (cond ((not (and outcome id)) outcome)
          ((eq (neomacs-mcp-ui-log--entry-shown entry) 'forgotten) 'forgotten)
          ((when-let* ((change (neomacs-mcp-find-change id)))
             (if (neomacs-mcp-change-undone-by change) 'undone 'current)))
          (t 'forgotten))))

(defun neomacs-mcp-ui-log--describe-change (entry)
  "Return what the table says of the change of ENTRY, or else of its buffer."
  (if-let* ((id (neomacs-mcp-ui-log--entry-change entry))
            (text (concat id " " (neomacs-mcp-one-line
                                  (neomacs-mcp-ui-log--entry-places entry)))))
      (pcase (neomacs-mcp-ui-log--entry-shown entry)
        ('forgotten (propertize text 'face 'shadow))
        ('undone (propertize (concat text " (undone)") 'face 'shadow))
        (_ (list text 'action #'neomacs-mcp-ui-log--push
                 'follow-link t 'help-echo "mouse-1: Show the diff")))
    (neomacs-mcp-one-line (neomacs-mcp-ui-log--entry-places entry))))

(defun neomacs-mcp-ui-log--row (entry)
  "Return the element of `tabulated-list-entries' for ENTRY."
  (setf (neomacs-mcp-ui-log--entry-shown entry) (neomacs-mcp-ui-log--state entry))
  (list entry
        (vector (format-time-string "%T" (neomacs-mcp-ui-log--entry-start entry))
                (neomacs-mcp-one-line (or (neomacs-mcp-ui-log--entry-client entry) "-"))
                (string-remove-prefix "neomacs_" (neomacs-mcp-ui-log--entry-tool entry))
                (neomacs-mcp-ui-log--duration entry)
                (pcase (neomacs-mcp-ui-log--entry-outcome entry)
                  ('ok "ok")
                  ('error (propertize "error" 'face 'error))
                  ('cancelled (propertize "cancelled" 'face 'shadow))
                  (_ (propertize "running" 'face 'warning)))
                (neomacs-mcp-ui-log--describe-change entry))))

(defun neomacs-mcp-ui-log--rows ()
  "Return the rows of the table."
  (mapcar #'neomacs-mcp-ui-log--row (ring-elements neomacs-mcp-ui-log--entries)))

(defun neomacs-mcp-ui-log--print-news ()
  "Print the rows that are new or have changed.  All would hold typing up."
  (goto-char (point-min))
  (dolist (entry (ring-elements neomacs-mcp-ui-log--entries))
    (let ((printed (eq entry (tabulated-list-get-id))))
      (if (and printed (eq (neomacs-mcp-ui-log--state entry)
                           (neomacs-mcp-ui-log--entry-shown entry)))
          (forward-line)
        (when printed (tabulated-list-delete-entry))
        (apply #'tabulated-list-print-entry (neomacs-mcp-ui-log--row entry)))))
  (delete-region (point) (point-max)))

(defun neomacs-mcp-ui-log--redraw (&optional _window)
  "Bring the table up to date.  While the person is in it, point keeps its call."
  (when neomacs-mcp-ui-log--timer
    (cancel-timer neomacs-mcp-ui-log--timer)
    (setq neomacs-mcp-ui-log--timer nil))
  (when (buffer-live-p neomacs-mcp-ui-log--buffer)
    (with-current-buffer neomacs-mcp-ui-log--buffer
      (let ((entry (and (eq (window-buffer) (current-buffer)) (tabulated-list-get-id))))
        (with-silent-modifications
          (save-excursion (neomacs-mcp-ui-log--print-news)))
        (when-let* ((row (and entry (not (eq entry (tabulated-list-get-id)))
                              (text-property-any (point-min) (point-max)
                                                 'tabulated-list-id entry))))
          (goto-char row))))))

;;;; Commands

(defun neomacs-mcp-ui-log--change-at (position)
  "Return the change of the row at POSITION."
  (let* ((entry (tabulated-list-get-id position))
         (id (or (and entry (neomacs-mcp-ui-log--entry-change entry))
                 (user-error "No change to text on this line"))))
    (or (neomacs-mcp-find-change id)
        (user-error "Change %s is no longer remembered" id))))

(defun neomacs-mcp-log-diff (position)
  "Show the diff of the change at POSITION, which is point for a command."
  (interactive "d" neomacs-mcp-log-mode)
  (let ((change (neomacs-mcp-ui-log--change-at position))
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

(defun neomacs-mcp-ui-log--push (button)
  "Show the diff of the change that has BUTTON."
  (neomacs-mcp-log-diff (button-start button)))

(defun neomacs-mcp-log-visit ()
  "Go to the text of the change at point, in another window."
  (interactive nil neomacs-mcp-log-mode)
  (pcase (neomacs-mcp-change-regions (neomacs-mcp-ui-log--change-at (point)))
    (`((,buffer ,position ,_) . ,_)
     (pop-to-buffer buffer t)
     (push-mark nil t)
     (unless (<= (point-min) position (point-max))
       (widen))
     (goto-char position)
     ;; Modes that fold text reveal it from this hook.
     (run-hooks 'occur-mode-find-occurrence-hook))
    (_ (user-error "The text of this change is closed or taken back"))))

(defun neomacs-mcp-log-undo ()
  "Take back the change at point, keeping what has been typed since."
  (interactive nil neomacs-mcp-log-mode)
  (let ((change (neomacs-mcp-ui-log--change-at (point))))
    (when (neomacs-mcp-change-undone-by change)
      (user-error "Change %s is undone already" (neomacs-mcp-change-id change)))
    (condition-case err
        (neomacs-mcp-change-undo change)
      (neomacs-mcp-error (user-error "%s" (cadr err))))
    (neomacs-mcp-ui-log--redraw)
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
        tabulated-list-entries #'neomacs-mcp-ui-log--rows)
  (add-hook 'window-buffer-change-functions #'neomacs-mcp-ui-log--redraw nil t)
  (tabulated-list-init-header))

;;;###autoload
(defun neomacs-mcp-log ()
  "Show the calls that agents have made, newest first.
\\<neomacs-mcp-log-mode-map>\
On a change, \\[neomacs-mcp-log-diff] shows the diff, \\[neomacs-mcp-log-visit] \
visits it and \\[neomacs-mcp-log-undo] undoes it."
  (interactive)
  (unless (buffer-live-p neomacs-mcp-ui-log--buffer)
    (with-current-buffer (generate-new-buffer "*MCP log*")
      (neomacs-mcp-log-mode)
      (setq neomacs-mcp-ui-log--buffer (current-buffer))))
  (neomacs-mcp-ui-log--redraw)
  (pop-to-buffer neomacs-mcp-ui-log--buffer)
  (goto-char (point-min))
  (message "%s" (substitute-command-keys
                 "\\[neomacs-mcp-log-diff]: diff, \\[neomacs-mcp-log-visit]: visit, \
\\[neomacs-mcp-log-undo]: undo, \\[neomacs-mcp-pause]: pause")))

(add-hook 'neomacs-mcp-before-call-functions #'neomacs-mcp-ui-log--open-entry)
(add-hook 'neomacs-mcp-request-end-functions #'neomacs-mcp-ui-log--note-end)
(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-ui-log--note-change)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-ui-log--redraw 90)

(provide 'neomacs-mcp-ui-log)
;;; neomacs-mcp-ui-log.el ends here
