;;; neomacs-mcp-trail.el --- Notice when the user undoes an agent's change  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each buffer has a trail of the changes that agents have made in it.  An undo
;; step that makes the same replacements as taking one of them back would is
;; reported to its agent.  All commands for undo end in `primitive-undo'.
;;
;; The trail also knows which lines agents have replaced since the last save.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-diff)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-note)
(require 'neomacs-mcp-presence)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-session)
(require 'neomacs-mcp-socket)
(require 'neomacs-mcp-turn)
(require 'neomacs-mcp-undo-list)
(require 'neomacs-mcp-watch)
(require 'seq)
(require 'thunk)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-trail--max 200
  "How many changes the trail of a buffer has.")

(cl-defstruct (neomacs-mcp-trail--step
               (:constructor neomacs-mcp-trail--make-step) (:copier nil))
  "The change with ID, which has to do with the work of AUTHOR."
  id author
  (rejects nil :documentation "Non-nil if the change took that work back.")
  (undone nil :documentation "Non-nil while the change is undone.")
  (unsaved nil :documentation "\
Until the buffer is saved, a thunk for a diff with the lines it replaced."))

(defvar-local neomacs-mcp-trail--steps nil
  "The trail of this buffer, newest first.")
(put 'neomacs-mcp-trail--steps 'permanent-local t)

(defvar neomacs-mcp-trail--undoing nil
  "Non-nil during an undo step, which may contain others.")

;;;; Recording

(defun neomacs-mcp-trail--replaced (change)
  "Return a thunk for a diff with the lines that CHANGE has just replaced."
  (let ((hunks (neomacs-mcp-change-hunks change (current-buffer)))
        (diff (neomacs-mcp-change-diff change (current-buffer))))
    (if (not (and (consp hunks) (neomacs-mcp-diff-cut-p diff)))
        (thunk-delay (concat diff "\n"))
      (let ((text (neomacs-mcp-whole-text)))
        (thunk-delay
          (mapconcat (lambda (line) (concat "\n-" line "\n"))
                     (mapcan (lambda (hunk)
                               (neomacs-mcp-compare-split-lines (nth 1 hunk)))
                             (neomacs-mcp-compare-texts
                              (neomacs-mcp-hunk-patch text 1 hunks) text 'line))
                     ""))))))

(defun neomacs-mcp-trail-add (change author &optional rejects)
  "Add CHANGE, which is the work of AUTHOR, to the current buffer's trail.
REJECTS means instead that CHANGE took such work back."
  ;; Between its turns, an agent with hooks may have no connection.
  (when (and (neomacs-mcp-author-session author)
             (neomacs-mcp-presence-here-p author))
    (neomacs-mcp-footprint-hold author))
  (setq neomacs-mcp-trail--steps
        (cons (neomacs-mcp-trail--make-step
               :id (neomacs-mcp-change-id change) :author author
               :rejects rejects
               :unsaved (and (buffer-modified-p)
                             (not (neomacs-mcp-change-from-disk change))
                             (not (neomacs-mcp-change-by-user change))
                             (neomacs-mcp-trail--replaced change)))
              (seq-take neomacs-mcp-trail--steps (1- neomacs-mcp-trail--max)))))

(defun neomacs-mcp-trail--author (change)
  "Return the author of CHANGE in the current buffer, or nil if no agent is."
  (cond ((neomacs-mcp-change-from-disk change)
         (when-let* ((file (neomacs-mcp-watch-buffer-file))
                     (turn (neomacs-mcp-watch-writer file)))
           (neomacs-mcp-turn-author turn)))
        (neomacs-mcp-request-current
         (neomacs-mcp-author-of-client
          (neomacs-mcp-request-client neomacs-mcp-request-current) t))))

(defun neomacs-mcp-trail--note-change (change)
  "Add CHANGE to the trails of its buffers, if an agent has made it."
  (dolist (buffer (neomacs-mcp-change-buffers change))
    (with-current-buffer buffer
      (when-let* ((author (neomacs-mcp-trail--author change)))
        (neomacs-mcp-trail-add change author)))))

(defun neomacs-mcp-trail--note-save ()
  "Note that all changes in the current buffer are on disk."
  (dolist (step neomacs-mcp-trail--steps)
    (setf (neomacs-mcp-trail--step-unsaved step) nil)))

(defun neomacs-mcp-trail--release (&optional _author)
  "Stop holding the footprint for authors who have left."
  (dolist (author neomacs-mcp-author-all)
    (when (and (neomacs-mcp-author-session author)
               (not (and neomacs-mcp-socket
                         (neomacs-mcp-presence-here-p author))))
      (neomacs-mcp-footprint-release author))))

(defun neomacs-mcp-trail-replaced-p (line)
  "Return non-nil if an agent has replaced LINE in the buffer since its save."
  ;; A diff has only the start of a long line.
  (let* ((whole (concat "\n-" (string-remove-suffix "\n" line) "\n"))
         (text (substring whole 0 (min 80 (length whole)))))
    (seq-some (lambda (step)
                (when-let* ((diff (neomacs-mcp-trail--step-unsaved step)))
                  (string-search text (thunk-force diff))))
              neomacs-mcp-trail--steps)))

;;;; Undoing

(defun neomacs-mcp-trail--report (step hunks)
  "Tell the author of STEP that the user has undone or redone it.
HUNKS would take that back in the current buffer."
  (let ((undone (cl-callf not (neomacs-mcp-trail--step-undone step))))
    (neomacs-mcp-note-verdict
     (neomacs-mcp-note-make
      :author (neomacs-mcp-trail--step-author step) :subject step
      :kind (if (xor undone (neomacs-mcp-trail--step-rejects step))
                'rejected
              'restored)
      :place (neomacs-mcp-buffer-label) :line (neomacs-mcp-line-at (caar hunks))
      :quote (neomacs-mcp-note-quoter (neomacs-mcp-diff hunks)
                                      buffer-file-name)))))

(defun neomacs-mcp-trail--replacements (hunks)
  "Return what a change would record for the rough HUNKS, without positions."
  (mapcar #'cdr (neomacs-mcp-undo-list-refine hunks)))

(defun neomacs-mcp-trail--note-undo (tail)
  "Report the change that was undone or redone since the undo list was TAIL."
  (let ((hunks (neomacs-mcp-undo-list-hunks-back-to tail nil 'rough)))
    (when (consp hunks)
      (cl-loop with back = (neomacs-mcp-trail--replacements hunks)
               with made = (neomacs-mcp-trail--replacements
                            (neomacs-mcp-hunk-invert hunks))
               for step in neomacs-mcp-trail--steps
               for change = (neomacs-mcp-change-find
                             (neomacs-mcp-trail--step-id step))
               for known = (and change (neomacs-mcp-change-hunks
                                        change (current-buffer)))
               when (and (consp known)
                         (equal (mapcar #'cdr known)
                                (if (neomacs-mcp-trail--step-undone step)
                                    back
                                  made)))
               return (neomacs-mcp-trail--report step hunks)))))

(defun neomacs-mcp-trail--undo (undo count list)
  "Have UNDO take back COUNT steps of LIST, and report those of agents."
  (let ((base (or (buffer-base-buffer) (current-buffer))))
    (if (or neomacs-mcp-trail--undoing neomacs-mcp-request-current
            (not (buffer-local-value 'neomacs-mcp-trail--steps base)))
        (funcall undo count list)
      (dotimes (_ count)
        (let ((neomacs-mcp-trail--undoing t)
              (tail buffer-undo-list))
          (setq list (funcall undo 1 list))
          (with-demoted-errors "neomacs-mcp: %S"
            (with-current-buffer base
              (save-match-data (neomacs-mcp-trail--note-undo tail))))))
      list)))

(defun neomacs-mcp-trail-undo (change)
  "Take CHANGE back for the user, and tell the agent that made it."
  (when-let* ((undoing (neomacs-mcp-change-undo change)))
    (dolist (buffer (neomacs-mcp-change-buffers undoing))
      (with-current-buffer buffer
        (when-let* ((step (cl-find (neomacs-mcp-change-id change)
                                   neomacs-mcp-trail--steps
                                   :key #'neomacs-mcp-trail--step-id)))
          (neomacs-mcp-trail--report
           step (neomacs-mcp-change-hunks undoing buffer)))))))

(neomacs-mcp-footprint "Tells an agent that you have undone its change."
  :around #'neomacs-mcp-trail--undo '(primitive-undo))
(neomacs-mcp-footprint "Lets a review tell saved changes from unsaved ones."
  :hook #'neomacs-mcp-trail--note-save '(after-save-hook))
(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-trail--note-change 10)
(add-hook 'neomacs-mcp-author-state-functions #'neomacs-mcp-trail--release)
(add-hook 'neomacs-mcp-author-forget-functions #'neomacs-mcp-footprint-release)
(add-hook 'neomacs-mcp-session-clients-hook #'neomacs-mcp-trail--release)
(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-trail--release -10)

(provide 'neomacs-mcp-trail)
;;; neomacs-mcp-trail.el ends here
