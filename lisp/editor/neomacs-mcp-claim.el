;;; neomacs-mcp-claim.el --- Who may have written a file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A file does not tell who wrote it, only when.  So each run of an agent's tool
;; or of the user's program claims what is written while it lasts, and the
;; strongest claim wins.
;;
;; No client tells whether the user has allowed or denied a tool.  A claim is
;; therefore in doubt from when its agent asks for permission or starts another
;; tool, until the end of the run is reported.

;;; Code:

(require 'neomacs-mcp-snapshot)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(cl-defstruct (neomacs-mcp-claim (:constructor neomacs-mcp-claim-make)
                                 (:copier nil))
  "One run of a tool, which may write FILES, or any file if that is t.
If KEY is `user', it is a program of the user's.  If it is `background', it is
a command that has outlasted its tool."
  key files start end
  (doubt nil :documentation "From when it may not have been running."))

(defun neomacs-mcp-claim-user-p (claim)
  "Return non-nil if CLAIM is that of a program of the user's."
  (eq (neomacs-mcp-claim-key claim) 'user))

(defun neomacs-mcp-claim-any-p (claim)
  "Return non-nil if CLAIM is to any file, as that of a shell is."
  (eq (neomacs-mcp-claim-files claim) t))

(defun neomacs-mcp-claim-sure-p (claim time)
  "Return non-nil if CLAIM is an agent's, and is not in doubt at TIME."
  (and (not (neomacs-mcp-claim-user-p claim))
       (< time (or (neomacs-mcp-claim-doubt claim) 1.0e+INF))))

(defun neomacs-mcp-claim-question (claim time)
  "Put CLAIM in doubt from TIME on, if its end has yet to be reported."
  (unless (or (neomacs-mcp-claim-end claim)
              (eq (neomacs-mcp-claim-key claim) 'background))
    (cl-callf or (neomacs-mcp-claim-doubt claim) time)))

(defun neomacs-mcp-claim-trust-latest (claims)
  "Take the newest run of an agent among CLAIMS, newest first, to be running."
  (when-let* ((claim (seq-find (lambda (claim)
                                 (not (neomacs-mcp-claim-user-p claim)))
                               claims)))
    (setf (neomacs-mcp-claim-doubt claim) nil)))

(defun neomacs-mcp-claim-confirm (claim time seconds)
  "Note that the run of CLAIM has taken place, and has ended at TIME.
SECONDS, if non-nil, is how long it took without its wait for permission."
  (when (and seconds (neomacs-mcp-claim-doubt claim))
    ;; The hook that reports the end may have been slow to start.
    (cl-callf max (neomacs-mcp-claim-start claim) (- time seconds 1)))
  (setf (neomacs-mcp-claim-doubt claim) nil
        (neomacs-mcp-claim-end claim) time))

(defun neomacs-mcp-claim-time (file)
  "Return when FILE was last written, or its directory if it is gone."
  (if-let* ((attributes (ignore-error file-error (file-attributes file))))
      (float-time (file-attribute-status-change-time attributes))
    (neomacs-mcp-claim-time (directory-file-name (file-name-directory file)))))

(defun neomacs-mcp-claim-strength (claim file time gone)
  "Return how likely it is that the run of CLAIM wrote FILE at TIME, or nil.
If FILE is gone, then TIME is only the latest at which it went, and GONE
is a time at which it was still there."
  (let ((files (neomacs-mcp-claim-files claim))
        (start (neomacs-mcp-claim-start claim))
        (end (neomacs-mcp-claim-end claim)))
    (cond ((< time (- start neomacs-mcp-snapshot-clock-tick)) nil)
          ((and (listp files) (not (member file files))) nil)
          ((and end (> time end)) (and gone (> end gone) (- start time 1)))
          ;; An edit that began a second before this waits for permission.
          ((and (neomacs-mcp-claim-user-p claim) (eq files t)) (+ start 2e9 -1))
          ((and (listp files) (not (neomacs-mcp-claim-user-p claim)))
           (+ start 2e9))
          ;; A write just before the start may be that of another tool.
          ((< time start) (- time start))
          (t start))))

(provide 'neomacs-mcp-claim)
;;; neomacs-mcp-claim.el ends here
