;;; neomacs-mcp-org-change.el --- Run Org's commands as one change  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Org's commands are written for interactive use: they use the kill ring, set
;; bookmarks, show windows, and leave their log notes to `post-command-hook'.
;; Here they run without those side effects, the note is stored at once, and
;; all that they edit becomes one change.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-save)
(require 'neomacs-mcp-transaction)

(defun neomacs-mcp-org-change--store-note (text)
  "Store the note that Org has set up, with TEXT, and without a window."
  (with-temp-buffer
    ;; Org drops first lines that look like its own instructions.
    (insert (if (string-prefix-p "# " text) " " "") text)
    (setq org-log-note-window-configuration (current-window-configuration))
    (with-current-buffer (marker-buffer org-log-note-marker)
      (set-marker org-log-note-return-to (point)))
    (org-store-log-note)))

(defun neomacs-mcp-org-change--call-logging (function note)
  "Call FUNCTION, which returns the marker of an entry, and store its log note.
NOTE is the text for it, which the entry gets even if Org asks for none."
  (let ((user-note org-log-setup))      ; The user's last command may await one.
    (dlet ((org-log-setup nil) (org-note-abort nil) (org-log-post-message nil)
           (org-log-note-marker (make-marker))
           (org-log-note-return-to (make-marker))
           (org-log-note-purpose nil) (org-log-note-how nil)
           (org-log-note-extra nil)
           (org-log-note-state nil) (org-log-note-previous-state nil)
           (org-log-note-effective-time nil)
           (org-log-note-window-configuration nil)
           (org-log-note-this-command nil) (org-log-note-recursion-depth nil))
      (unwind-protect
          (let ((entry (funcall function)))
            (when (and note (not org-log-setup))
              (org-with-point-at entry (org-add-log-setup 'note nil nil 'note)))
            (when org-log-setup
              (neomacs-mcp-org-change--store-note (or note "")))
            entry)
        (unless user-note
          (remove-hook 'post-command-hook #'org-add-log-note))))))

(defun neomacs-mcp-org-change--call-unseen (function)
  "Call FUNCTION, without letting it change windows, kills or bookmarks."
  (cl-letf (((symbol-function 'delete-other-windows) #'ignore)
            ((symbol-function 'org-get-x-clipboard) #'ignore))
    (dlet ((display-buffer-overriding-action
            '(display-buffer-no-window (allow-no-window . t)))
           (kill-ring (list "")) (kill-ring-yank-pointer nil)
           (yank-menu (list ""))
           (interprogram-cut-function nil) (interprogram-paste-function nil)
           (org-subtree-clip nil) (org-subtree-clip-folded nil)
           (org-bookmark-names-plist nil)
           (org-read-date-popup-calendar nil)
           (org-read-date-force-compatible-dates nil))
      (setq kill-ring-yank-pointer kill-ring)
      (save-window-excursion (funcall function)))))

(defun neomacs-mcp-org-change--call-widened (buffers function)
  "Call FUNCTION with BUFFERS widened, and restore their narrowing."
  (let ((current (current-buffer))
        (narrowed (seq-filter (lambda (buffer)
                                (with-current-buffer buffer
                                  (buffer-narrowed-p)))
                              buffers)))
    (if (not narrowed)
        (funcall function)
      (neomacs-mcp-org-in (car narrowed)
        (set-buffer current)
        (neomacs-mcp-org-change--call-widened (cdr narrowed) function)))))

(defun neomacs-mcp-org-change--open-captures ()
  "Return the text of each capture that the user is writing, and may abort."
  (mapcan (lambda (buffer)
            (with-current-buffer buffer
              (when-let* ((capture (bound-and-true-p org-capture-current-plist))
                          (beginning (plist-get capture :begin-marker))
                          ((buffer-base-buffer)))
                (list (neomacs-mcp-widened
                        (buffer-substring-no-properties
                         beginning (plist-get capture :end-marker)))))))
          (buffer-list)))

(defun neomacs-mcp-org-change--make (function)
  "Call FUNCTION, and return what it edits as one change.
That covers all Org files, since hooks and capture targets may edit any."
  (let ((buffers (cons (current-buffer) (org-buffer-list 'files))))
    (neomacs-mcp-with-change buffers
      (let ((find-file-hook
             (append find-file-hook
                     (list (lambda () (neomacs-mcp-transaction-include
                                       (current-buffer)))))))
        (condition-case err
            (neomacs-mcp-org-change--call-widened
             buffers (lambda () (neomacs-mcp-org-change--call-unseen function)))
          (user-error (neomacs-mcp-fail "Org refused: %s"
                                        (error-message-string err))))))))

(defun neomacs-mcp-org-change--report (entry)
  "Return the place of the entry that has the marker ENTRY."
  (neomacs-mcp-org-in (marker-buffer entry)
    (goto-char entry)
    (if (and (derived-mode-p 'org-mode) (not (org-before-first-heading-p)))
        (progn (org-back-to-heading t) (neomacs-mcp-org-place))
      (format "%s:%d" (neomacs-mcp-buffer-label) (neomacs-mcp-line-at entry)))))

(defun neomacs-mcp-org-change (function note save script)
  "Return the reply for FUNCTION, which changes an entry and returns its marker.
NOTE is text for the entry's log.  With SAVE, save the buffers that changed.
SCRIPT, from `neomacs-mcp-input-make-script', answers Org's prompts."
  (let* ((entry nil)
         (captures (neomacs-mcp-org-change--open-captures))
         (change (neomacs-mcp-org-change--make
                  (lambda ()
                    (neomacs-mcp-input-call-with-script
                     script
                     (lambda ()
                       (setq entry (neomacs-mcp-org-change--call-logging
                                    function note))))
                    (when (cl-set-exclusive-or
                           captures (neomacs-mcp-org-change--open-captures)
                           :test #'equal)
                      (neomacs-mcp-fail "The user is writing a capture at that \
place.  Try again later, or use another heading."))))))
    (concat (neomacs-mcp-save-and-report
             ;; Save a moved entry in its new file first, lest it be in neither.
             (and save (delete-dups (cons (marker-buffer entry)
                                          (and change
                                               (neomacs-mcp-change-buffers
                                                change)))))
             change)
            "\nEntry at " (neomacs-mcp-org-change--report entry))))

(provide 'neomacs-mcp-org-change)
;;; neomacs-mcp-org-change.el ends here
