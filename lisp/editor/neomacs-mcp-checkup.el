;;; neomacs-mcp-checkup.el --- Wake Flymake and Flycheck  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Wakes the checkers that are enabled in a buffer, and waits until each has
;; spoken about the text as it is now.
;;
;; A check goes through stages: the language server, Flymake, Flycheck.  A
;; stage is a function that starts the work and returns a step, or nil if it
;; does not apply.  A change to the text starts the check over.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-documents)
(require 'neomacs-mcp-eglot)
(require 'neomacs-mcp-findings)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-trust)
(require 'seq)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(declare-function flycheck-buffer "ext:flycheck")
(declare-function flycheck-disabled-checker-p "ext:flycheck")
(declare-function flycheck-get-checker-for-buffer "ext:flycheck")
(declare-function flycheck-running-p "ext:flycheck")
(declare-function flycheck-stop "ext:flycheck")
(declare-function flymake-disabled-backends "flymake")
(declare-function flymake-reporting-backends "flymake")
(declare-function flymake-start "flymake")
(defvar flycheck-checkers)
(defvar flycheck-last-status-change)
(defvar flymake-no-changes-timeout)

(defconst neomacs-mcp-checkup--at-once 4
  "How many buffers one call checks at the same time.")

(cl-defstruct (neomacs-mcp-checkup
               (:constructor neomacs-mcp-checkup--make
                             (buffer once &aux (label (neomacs-mcp-buffer-label buffer))))
               (:copier nil))
  "The check of one buffer."
  buffer label
  (once nil :documentation "Non-nil if a change to the text does not restart it.")
  (tick nil :documentation "The tick of the text that is being checked.")
  (restarted nil :documentation "When a change to the text last started it over.")
  (stages nil :documentation "The stages that have not started.")
  (step nil :documentation "A list (NAME DONE-P COLLECT) for the stage under way.")
  (checkers nil :documentation "The names of those that have checked that text.")
  (gaps nil :documentation "A sentence for each checker that has not.")
  findings)

(defun neomacs-mcp-checkup-enabled-p (buffer)
  "Return non-nil if the person has a checker on in BUFFER."
  (with-current-buffer buffer
    (or (bound-and-true-p flymake-mode) (bound-and-true-p flycheck-mode))))

(defun neomacs-mcp-checkup--gap (check template &rest objects)
  "Record in CHECK what is unchecked, as TEMPLATE says with OBJECTS."
  (push (apply #'format template objects) (neomacs-mcp-checkup-gaps check)))

;;;; Stages

(defun neomacs-mcp-checkup--backends ()
  "Return the Flymake backends that are on in the current buffer."
  (let ((backends nil))
    (when (and (bound-and-true-p flymake-mode) (neomacs-mcp-trust-wake-p 'flymake))
      (run-hook-wrapped 'flymake-diagnostic-functions
                        (lambda (backend) (push backend backends) nil)))
    (nreverse backends)))

(defun neomacs-mcp-checkup--server (check)
  "Start the stage of CHECK in which the language server gets the text."
  (when (bound-and-true-p lsp-managed-mode)
    (neomacs-mcp-checkup--gap check "lsp-mode does not tell which text its findings \
are for."))
  (when-let* ((server (neomacs-mcp-lsp-server))
              ((or (memq 'eglot-flymake-backend (neomacs-mcp-checkup--backends))
                   (bound-and-true-p flycheck-eglot-mode)))
              (hash (buffer-hash)))
    (neomacs-mcp-documents-follow)
    (neomacs-mcp-lsp-sync server)
    (list (neomacs-mcp-lsp-name server)
          (lambda () (or (not (neomacs-mcp-eglot-serves-p server))
                         (neomacs-mcp-eglot-pulls-p)
                         (equal (neomacs-mcp-documents-checked-hash) hash)))
          (lambda ()
            (unless (neomacs-mcp-eglot-serves-p server)
              (neomacs-mcp-lsp-fail-dead server))))))

(defvar-local neomacs-mcp-checkup--flymake-tick nil
  "The tick at which Flymake was last woken here.")

(defun neomacs-mcp-checkup--wake-flymake (backends)
  "Have Flymake run BACKENDS, unless Eglot alone keeps it up to date."
  (unless (and (equal backends '(eglot-flymake-backend)) flymake-no-changes-timeout
               (not (neomacs-mcp-eglot-pulls-p))
               (memq (car backends) (flymake-reporting-backends))
               (eql neomacs-mcp-checkup--flymake-tick (buffer-chars-modified-tick)))
    (setq neomacs-mcp-checkup--flymake-tick (buffer-chars-modified-tick))
    (neomacs-mcp-widened (flymake-start))))

(defun neomacs-mcp-checkup--collect-flymake (check backends)
  "Record in CHECK what the Flymake BACKENDS have reported."
  (dolist (backend backends)
    (let ((name (if (symbolp backend) (symbol-name backend) "a Flymake backend")))
      (cond ((not (memq backend (flymake-disabled-backends)))
             (push name (neomacs-mcp-checkup-checkers check)))
            ;; Before Emacs 30, this one is in every buffer and fits few.
            ((not (eq backend 'flymake-proc-legacy-flymake))
             (neomacs-mcp-checkup--gap check "Flymake has disabled %s; the buffer \
*Flymake log* says why." name)))))
  (setf (neomacs-mcp-checkup-findings check) (neomacs-mcp-findings-flymake-findings)))

(defun neomacs-mcp-checkup--flymake (check)
  "Start the Flymake stage of CHECK."
  (when-let* ((backends (neomacs-mcp-checkup--backends)))
    (neomacs-mcp-checkup--wake-flymake backends)
    (list "Flymake"
          (lambda ()
            (not (seq-difference backends (append (flymake-reporting-backends)
                                                  (flymake-disabled-backends))
                                 #'eq)))
          (lambda () (neomacs-mcp-checkup--collect-flymake check backends)))))

(defun neomacs-mcp-checkup--watch-flycheck ()
  "Return a function that gives the reasons to doubt Flycheck from now on.
Flycheck calls a check finished although its checker failed or said too much."
  (let* ((buffer (current-buffer))
         (enabled (seq-remove #'flycheck-disabled-checker-p flycheck-checkers))
         (doubts nil)
         (notice (lambda (status)
                   (when (and (eq (current-buffer) buffer) (eq status 'suspicious))
                     (push "failed without a finding" doubts)))))
    (add-hook 'flycheck-status-changed-functions notice)
    (neomacs-mcp-at-end (lambda (_outcome)
                          (remove-hook 'flycheck-status-changed-functions notice)))
    (lambda ()
      (append doubts
              (and (seq-some #'flycheck-disabled-checker-p enabled)
                   '("disabled a checker, perhaps for too many findings"))
              (and (not (eq flycheck-last-status-change 'finished))
                   (list (format "ended as %s" flycheck-last-status-change)))))))

(defun neomacs-mcp-checkup--flycheck (check)
  "Start the Flycheck stage of CHECK."
  (when-let* (((bound-and-true-p flycheck-mode))
              ((neomacs-mcp-trust-wake-p 'flycheck))
              (checker (flycheck-get-checker-for-buffer))
              (name (format "Flycheck (%s)" checker)))
    (flycheck-stop)                     ; A running check may be of older text.
    (let ((doubts (neomacs-mcp-checkup--watch-flycheck)))
      (flycheck-buffer)
      (list name
            (lambda () (not (flycheck-running-p)))
            (lambda ()
              (if-let* ((doubt (car (funcall doubts))))
                  (neomacs-mcp-checkup--gap check "%s %s; see M-x flycheck-verify-setup."
                                            name doubt)
                (push name (neomacs-mcp-checkup-checkers check)))
              (cl-callf neomacs-mcp-findings-merge (neomacs-mcp-checkup-findings check)
                (neomacs-mcp-findings-flycheck-findings)))))))

;;;; Running

(defun neomacs-mcp-checkup--current-p (check)
  "Return non-nil if CHECK has started, and need not start over."
  (when-let* ((tick (neomacs-mcp-checkup-tick check)))
    (or (neomacs-mcp-checkup-once check) (= tick (buffer-chars-modified-tick)))))

(defun neomacs-mcp-checkup--ready-p (check)
  "Return non-nil if CHECK has something to go on with."
  (or (not (buffer-live-p (neomacs-mcp-checkup-buffer check)))
      (with-current-buffer (neomacs-mcp-checkup-buffer check)
        (or (not (neomacs-mcp-checkup--current-p check))
            (funcall (nth 1 (neomacs-mcp-checkup-step check)))))))

(defun neomacs-mcp-checkup--take-step (check)
  "Finish the stage of CHECK, or start over, and start the next that applies."
  (when (eq (neomacs-mcp-disk-refresh) 'conflict)
    (neomacs-mcp-disk-refuse-conflict))
  (if (neomacs-mcp-checkup--current-p check)
      (funcall (nth 2 (neomacs-mcp-checkup-step check)))
    (setf (neomacs-mcp-checkup-restarted check) (and (neomacs-mcp-checkup-tick check) (float-time))
          (neomacs-mcp-checkup-tick check) (buffer-chars-modified-tick)
          (neomacs-mcp-checkup-checkers check) nil
          (neomacs-mcp-checkup-gaps check) nil
          (neomacs-mcp-checkup-findings check) nil
          (neomacs-mcp-checkup-stages check)
          (list #'neomacs-mcp-checkup--server #'neomacs-mcp-checkup--flymake
                #'neomacs-mcp-checkup--flycheck)))
  (setf (neomacs-mcp-checkup-step check) nil)
  (while (and (neomacs-mcp-checkup-stages check) (not (neomacs-mcp-checkup-step check)))
    (setf (neomacs-mcp-checkup-step check)
          (funcall (pop (neomacs-mcp-checkup-stages check)) check))))

(defun neomacs-mcp-checkup--advance (check)
  "Take CHECK as far as it goes without waiting.  Return non-nil if it is over."
  (condition-case err
      (cl-loop with buffer = (neomacs-mcp-checkup-buffer check)
               while (neomacs-mcp-checkup--ready-p check)
               unless (buffer-live-p buffer) do (neomacs-mcp-fail "The buffer was killed.")
               do (with-current-buffer buffer (neomacs-mcp-checkup--take-step check))
               thereis (not (neomacs-mcp-checkup-step check)))
    (neomacs-mcp-error (neomacs-mcp-checkup--gap check "%s" (cadr err)) t)))

(defun neomacs-mcp-checkup-restless-p (check)
  "Return non-nil if the text of CHECK has changed within the last two seconds."
  (> (or (neomacs-mcp-checkup-restarted check) 0) (- (float-time) 2)))

(defun neomacs-mcp-checkup--give-up (check)
  "End CHECK, whose time is up, with the findings of earlier checks."
  (if (neomacs-mcp-checkup-restless-p check)
      (neomacs-mcp-checkup--gap check "Stale: the text keeps changing, as when the user \
types.  Any findings listed are of earlier text.")
    (neomacs-mcp-checkup--gap
     check "Stale: %s has not checked the present text within %s s.  It is slow or \
stuck; try again with a longer timeout."
     (or (car (neomacs-mcp-checkup-step check)) "the checker") (neomacs-mcp-code-patience)))
  (when (buffer-live-p (neomacs-mcp-checkup-buffer check))
    (with-current-buffer (neomacs-mcp-checkup-buffer check)
      (setf (neomacs-mcp-checkup-findings check) (neomacs-mcp-findings-last)))))

(defun neomacs-mcp-checkup--run (open deadline then)
  "Go on with the checks OPEN until DEADLINE, and then call THEN."
  (cl-flet ((under-way () (seq-take open neomacs-mcp-checkup--at-once)))
    (setq open (append (seq-remove #'neomacs-mcp-checkup--advance (under-way))
                       (nthcdr neomacs-mcp-checkup--at-once open)))
    (cond ((not open) (funcall then))
          ((>= (float-time) deadline)
           (mapc #'neomacs-mcp-checkup--give-up open)
           (funcall then))
          (t (let ((again (lambda () (neomacs-mcp-checkup--run open deadline then)))
                   (checks (under-way)))
               (if (seq-some #'neomacs-mcp-checkup--ready-p checks)
                   (neomacs-mcp-resume (neomacs-mcp-defer) again)
                 (neomacs-mcp-defer-until
                  (lambda () (seq-some #'neomacs-mcp-checkup--ready-p checks))
                  again (- deadline (float-time)) again)))))))

(defun neomacs-mcp-checkup-buffers (buffers then &optional seconds once)
  "Check BUFFERS, and go on with the call by giving THEN a check for each.
Wait for SECONDS, if non-nil.  With ONCE, typing starts no check over."
  (let ((checks (mapcar (lambda (buffer) (neomacs-mcp-checkup--make buffer once))
                        buffers)))
    (neomacs-mcp-checkup--run checks (+ (float-time)
                                        (or seconds (neomacs-mcp-code-patience)))
                              (lambda () (funcall then checks)))))

(provide 'neomacs-mcp-checkup)
;;; neomacs-mcp-checkup.el ends here
