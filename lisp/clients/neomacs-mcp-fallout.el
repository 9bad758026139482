;;; neomacs-mcp-fallout.el --- Errors that an agent's edits have caused  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; When an agent changes a buffer in which a checker runs, the errors that the
;; buffer had are noted.  After the tool the checker is woken, and the agent
;; hears of those that are new.  Slow checkers, and errors in the files around,
;; are looked at again with each event, until the user types there or prompts.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-balance)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-checkup)
(require 'neomacs-mcp-compare)
(require 'neomacs-mcp-diff)
(require 'neomacs-mcp-findings)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-sync)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-fallout--max-neighbors 10
  "How many other buffers of the project are watched for new errors.")

(defconst neomacs-mcp-fallout--max-rows 20
  "How many new errors are listed for one buffer.")

(cl-defstruct (neomacs-mcp-fallout--entry
               (:constructor neomacs-mcp-fallout--make-entry)
               (:conc-name neomacs-mcp-fallout--) (:copier nil))
  "A BUFFER in which AUTHOR may have caused errors."
  author buffer
  (known nil :documentation "The texts of the errors that are no news.")
  (diffs nil :documentation "Those of the author's changes through our tools.")
  (due nil :documentation "Non-nil if its checker is yet to be woken.")
  (tick nil :documentation "The tick of the checked text, once there is one."))

(defvar neomacs-mcp-fallout--entries nil
  "The entries of all authors.")

(defun neomacs-mcp-fallout--errors ()
  "Return the errors that checkers last reported for the current buffer."
  (seq-filter (lambda (finding)
                (eq (neomacs-mcp-findings-item-severity finding) 'error))
              (neomacs-mcp-findings-last)))

(defun neomacs-mcp-fallout--gist (finding)
  "Return the text of FINDING without its numbers, which may be positions."
  (replace-regexp-in-string "\\<[0-9]+\\>" ""
                            (neomacs-mcp-findings-message finding)))

(defun neomacs-mcp-fallout--of (author)
  "Return the entries of AUTHOR.  Forget those in which the user has typed."
  (setq neomacs-mcp-fallout--entries
        (seq-filter (lambda (entry)
                      (let ((buffer (neomacs-mcp-fallout--buffer entry)))
                        (and (buffer-live-p buffer)
                             (memq (neomacs-mcp-fallout--author entry)
                                   neomacs-mcp-author-all)
                             (memql (neomacs-mcp-fallout--tick entry)
                                    (list nil
                                          (buffer-chars-modified-tick
                                           buffer))))))
                    neomacs-mcp-fallout--entries))
  (seq-filter (lambda (entry) (eq (neomacs-mcp-fallout--author entry) author))
              neomacs-mcp-fallout--entries))

(defun neomacs-mcp-fallout--entry (author buffer)
  "Return the entry of AUTHOR for BUFFER.  If there is none, make one."
  (or (seq-find (lambda (entry) (eq (neomacs-mcp-fallout--buffer entry) buffer))
                (neomacs-mcp-fallout--of author))
      (with-current-buffer buffer
        (car (push (neomacs-mcp-fallout--make-entry
                    :author author :buffer buffer
                    :tick (buffer-chars-modified-tick)
                    :known (mapcar #'neomacs-mcp-fallout--gist
                                   (neomacs-mcp-fallout--errors)))
                   neomacs-mcp-fallout--entries)))))

(defun neomacs-mcp-fallout-expect (author)
  "Note the errors in and around the current buffer, which AUTHOR changes."
  (when (neomacs-mcp-checkup-enabled-p (current-buffer))
    (let ((entry (neomacs-mcp-fallout--entry author (current-buffer))))
      (setf (neomacs-mcp-fallout--due entry) t
            (neomacs-mcp-fallout--tick entry) nil))
    (cl-loop with room = neomacs-mcp-fallout--max-neighbors
             for buffer in (buffer-list) while (> room 0)
             when (and (eq (buffer-local-value 'major-mode buffer) major-mode)
                       (string-prefix-p (neomacs-mcp-author-directory author)
                                        (or (buffer-file-name buffer) ""))
                       (neomacs-mcp-checkup-enabled-p buffer))
             do (neomacs-mcp-fallout--entry author buffer) (cl-decf room))))

(defun neomacs-mcp-fallout--note-change (change)
  "Expect errors from CHANGE, if an agent with hooks made it with our tools."
  (when-let* ((request neomacs-mcp-request-current)
              ((not (neomacs-mcp-change-from-disk change)))
              (author (neomacs-mcp-author-of-client
                       (neomacs-mcp-request-client request)))
              ((neomacs-mcp-author-session author)))
    (dolist (buffer (neomacs-mcp-change-buffers change))
      (with-current-buffer buffer
        (neomacs-mcp-fallout-expect author)
        (when-let* (((neomacs-mcp-checkup-enabled-p buffer))
                    (hunks (neomacs-mcp-change-hunks change buffer))
                    ((consp hunks)))
          (push (neomacs-mcp-diff hunks)
                (neomacs-mcp-fallout--diffs
                 (neomacs-mcp-fallout--entry author buffer))))))))

(add-hook 'neomacs-mcp-change-functions #'neomacs-mcp-fallout--note-change)

(defun neomacs-mcp-fallout-check-balance (author file)
  "Tell AUTHOR if FILE, which it has written, is left with unbalanced Lisp."
  (when (and (neomacs-mcp-balance-file-mode file)
             (not (neomacs-mcp-private-file-p file)))
    (neomacs-mcp-author-tell
     author (apply-partially #'neomacs-mcp-balance-file-warning file))))

(defun neomacs-mcp-fallout-due-p (author)
  "Return non-nil if a checker is yet to be woken for a change by AUTHOR."
  (seq-some #'neomacs-mcp-fallout--due (neomacs-mcp-fallout--of author)))

(defun neomacs-mcp-fallout-check (author seconds then)
  "Wake the checkers where AUTHOR has made changes, and answer with THEN.
Wait for them for up to SECONDS."
  (let ((due (seq-filter #'neomacs-mcp-fallout--due
                         (neomacs-mcp-fallout--of author))))
    (dolist (entry due)
      (setf (neomacs-mcp-fallout--due entry) nil))
    (if (not due)
        (funcall then)
      (neomacs-mcp-checkup-buffers
       (mapcar #'neomacs-mcp-fallout--buffer due)
       (lambda (checks)
         (neomacs-mcp-fallout-tell author)
         (seq-mapn (lambda (entry check)
                     (unless (neomacs-mcp-checkup-gaps check)
                       (setf (neomacs-mcp-fallout--tick entry)
                             (buffer-chars-modified-tick
                              (neomacs-mcp-fallout--buffer entry)))))
                   due checks)
         (funcall then))
       (max seconds 0) 'once))))

(defun neomacs-mcp-fallout--without-typing (entry findings)
  "Return FINDINGS, less those in the lines that the user is typing.
Those are the unsaved lines around point, unless ENTRY's author wrote them.
A parser notices an unfinished line only in the next, so that counts too."
  (pcase (seq-find (lambda (hunk)
                     (<= (car hunk) (point) (neomacs-mcp-hunk-end hunk)))
                   (let ((hunks (and findings
                                     (neomacs-mcp-sync-unsaved-hunks))))
                     (and (listp hunks) hunks)))
    (`(,start ,text ,_)
     (let ((first (neomacs-mcp-line-at start))
           (lines (neomacs-mcp-compare-split-lines text))
           (written (string-join (neomacs-mcp-fallout--diffs entry) "\n")))
       (seq-remove
        (lambda (finding)
          (when-let* ((index (- (neomacs-mcp-findings-item-line finding) first))
                      ((<= 0 index (length lines)))
                      (line (or (nth index lines) (car (last lines)))))
            (not (string-search (concat "\n+" (string-trim-right line "\n"))
                                written))))
        findings)))
    (_ findings)))

(defun neomacs-mcp-fallout--news (entry)
  "Return the errors of ENTRY that are new, and count them as known."
  (let* ((errors (neomacs-mcp-fallout--errors))
         (unmatched (make-hash-table :test #'equal))
         (news nil))
    (dolist (gist (neomacs-mcp-fallout--known entry))
      (cl-incf (gethash gist unmatched 0)))
    (dolist (finding errors (nreverse news))
      (let ((gist (neomacs-mcp-fallout--gist finding)))
        (when (< (cl-decf (gethash gist unmatched 0)) 0)
          (push gist (neomacs-mcp-fallout--known entry))
          (push finding news))))))

(defun neomacs-mcp-fallout-tell (author)
  "Queue for AUTHOR the errors that it has caused and not been told."
  (dolist (entry (neomacs-mcp-fallout--of author))
    (with-current-buffer (neomacs-mcp-fallout--buffer entry)
      (when-let* (((not (neomacs-mcp-privacy-private-buffer-p
                         (current-buffer))))
                  (rows (neomacs-mcp-findings-rows
                         (neomacs-mcp-fallout--without-typing
                          entry (neomacs-mcp-fallout--news entry))
                         'error))
                  (more (- (length rows) neomacs-mcp-fallout--max-rows)))
        (neomacs-mcp-author-tell
         author
         (concat "New errors in the user's editor since your edit:\n"
                 (neomacs-mcp-privacy-from
                  (string-join (seq-take rows neomacs-mcp-fallout--max-rows)
                               "\n")
                  (current-buffer))
                 (and (> more 0)
                      (format "\n%d more; see neomacs_diagnostics." more))))))))

(defun neomacs-mcp-fallout-forget (author)
  "Stop looking for errors that AUTHOR has caused."
  (setq neomacs-mcp-fallout--entries
        (seq-difference neomacs-mcp-fallout--entries
                        (neomacs-mcp-fallout--of author) #'eq)))

(provide 'neomacs-mcp-fallout)
;;; neomacs-mcp-fallout.el ends here
