;;; neomacs-mcp-checkup.el --- Wait for the checkers of a buffer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Wakes the checkers that are on in a buffer, and waits until each has spoken
;; about the text as it is now.  They are its language servers, and whatever
;; else Flymake and Flycheck run.
;;
;; Each checker has a "poll", a function that records its findings in the check
;; and returns nil when it is done, and until then says what it waits for.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-findings)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-check)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-trust)
(require 'neomacs-mcp-wait)
(require 'seq)
(require 'subr-x)

(declare-function flycheck-buffer "ext:flycheck")
(declare-function flycheck-checker-get "ext:flycheck")
(declare-function flycheck-disabled-checker-p "ext:flycheck")
(declare-function flycheck-get-checker-for-buffer "ext:flycheck")
(declare-function flycheck-running-p "ext:flycheck")
(declare-function flycheck-stop "ext:flycheck")
(declare-function flymake-disabled-backends "flymake")
(declare-function flymake-reporting-backends "flymake")
(declare-function flymake-start "flymake")
(defvar flycheck-checkers)
(defvar flycheck-last-status-change)

(defconst neomacs-mcp-checkup--at-once 4
  "How many buffers one call checks at the same time.")

(cl-defstruct (neomacs-mcp-checkup
               (:constructor neomacs-mcp-checkup--make
                             (buffer wary &aux (label (neomacs-mcp-buffer-label
                                                       buffer))))
               (:copier nil))
  "The check of one buffer."
  buffer label findings
  (wary nil :documentation "As for `neomacs-mcp-lsp-check-start'.")
  (tick nil :documentation "The tick of the text that is being checked.")
  (restarted 0 :documentation "When a change to the text last started it over.")
  (polls nil :documentation "Those of the checkers that are not done.")
  (awaited nil :documentation "What the first of them last said.")
  (checkers nil
            :documentation "The names of those that have checked that text.")
  (gaps nil :documentation "A sentence for each checker that has not.")
  (earlier nil :documentation "Whether one checked it before this call.")
  (notes nil :documentation "Sentences on what the checkers do not cover.")
  (reports nil :documentation "Alist of each server and its LSP diagnostics."))

(defun neomacs-mcp-checkup-enabled-p (buffer)
  "Return non-nil if BUFFER has a checker or a language server."
  (with-current-buffer buffer
    (or (bound-and-true-p flymake-mode) (bound-and-true-p flycheck-mode)
        (neomacs-mcp-lsp-client-connections))))

(defun neomacs-mcp-checkup--gap (check template &rest objects)
  "Record in CHECK what is unchecked, as TEMPLATE with OBJECTS.  Return nil."
  (push (apply #'format template objects) (neomacs-mcp-checkup-gaps check))
  nil)

(defun neomacs-mcp-checkup--add (check names findings)
  "Record in CHECK that the checkers NAMES have FINDINGS.  Return nil."
  (cl-callf append (neomacs-mcp-checkup-checkers check) names)
  (cl-callf neomacs-mcp-findings-merge (neomacs-mcp-checkup-findings check)
    findings)
  nil)

;;;; Checkers

(defun neomacs-mcp-checkup--server (check server)
  "Have SERVER check the current buffer for CHECK, and return the poll."
  (let ((run (neomacs-mcp-lsp-check-start server
                                          (neomacs-mcp-checkup-wary check)))
        (name (neomacs-mcp-lsp-server-name server)))
    (lambda ()
      (if-let* ((state (neomacs-mcp-lsp-check-advance run)))
          (format "the language server %s is %s" name state)
        (let ((diagnostics (neomacs-mcp-lsp-check-diagnostics run)))
          (push (cons server diagnostics) (neomacs-mcp-checkup-reports check))
          (pcase (neomacs-mcp-lsp-check-caveat run)
            ('earlier (setf (neomacs-mcp-checkup-earlier check) t))
            ('idle (neomacs-mcp-checkup--gap check "%s refuses to be asked, \
and has never reported anything: its settings may not turn validation on." name))
            ('silent (neomacs-mcp-checkup--gap check "%s has said nothing of \
this text: it is slow, or has found nothing.  Any findings listed are of \
earlier text." name)))
          (when-let* (((buffer-modified-p))
                      (title (neomacs-mcp-lsp-server-on-save server)))
            (if-let* ((message (neomacs-mcp-lsp-check-standing run)))
                (neomacs-mcp-checkup--gap check
                                          "%s runs only on saving, and last \
found: %s" title (car (split-string message "\n")))
              (push (format "Not included: %s.  Save to get its errors too."
                            title)
                    (neomacs-mcp-checkup-notes check))))
          (neomacs-mcp-checkup--add
           check (list name)
           (neomacs-mcp-findings-from-server server diagnostics)))))))

(defun neomacs-mcp-checkup--collect-flymake (check backends)
  "Record in CHECK what the Flymake BACKENDS have reported.  Return nil."
  (dolist (backend backends)
    (let ((name (if (symbolp backend)
                    (symbol-name backend)
                  "a Flymake backend")))
      (cond ((not (memq backend (flymake-disabled-backends)))
             (neomacs-mcp-checkup--add check (list name) nil))
            ;; Major modes add these to every buffer, and few can run.
            ((not (or (eq backend 'flymake-proc-legacy-flymake)
                      (and (memq backend '(flymake-cc python-flymake))
                           (neomacs-mcp-lsp-client-connections))))
             (neomacs-mcp-checkup--gap check "Flymake has disabled %s; the \
buffer *Flymake log* says why." name)))))
  (neomacs-mcp-checkup--add
   check nil
   (neomacs-mcp-findings-from-flymake neomacs-mcp-lsp-client-bridges)))

(defun neomacs-mcp-checkup--flymake (check)
  "Start Flymake for CHECK and return the poll, or nil if it has nothing to do."
  (let ((backends nil))
    (when (bound-and-true-p flymake-mode)
      (run-hook-wrapped 'flymake-diagnostic-functions
                        (lambda (backend)
                          (unless (memq backend neomacs-mcp-lsp-client-bridges)
                            (cl-callf nconc backends (list backend)))
                          nil)))
    (when (and backends (neomacs-mcp-trust-wake-p 'flymake))
      (neomacs-mcp-widened (flymake-start))
      (lambda ()
        (if (seq-difference backends (append (flymake-reporting-backends)
                                             (flymake-disabled-backends))
                            #'eq)
            "Flymake is slow or stuck"
          (neomacs-mcp-checkup--collect-flymake check backends))))))

(defun neomacs-mcp-checkup--watch-flycheck ()
  "Return a function that gives a reason to doubt Flycheck from now on, or nil.
Flycheck calls a check finished although its checker failed or said too much."
  (let* ((buffer (current-buffer))
         (enabled (seq-remove #'flycheck-disabled-checker-p flycheck-checkers))
         (failed nil)
         (notice (lambda (status)
                   (when (and (eq (current-buffer) buffer)
                              (eq status 'suspicious))
                     (setq failed t)))))
    (add-hook 'flycheck-status-changed-functions notice)
    (neomacs-mcp-at-end
     (lambda (_outcome)
       (remove-hook 'flycheck-status-changed-functions notice)))
    (lambda ()
      (cond (failed "failed without a finding")
            ((seq-some #'flycheck-disabled-checker-p enabled)
             "disabled a checker, perhaps for too many findings")
            ((not (eq flycheck-last-status-change 'finished))
             (format "ended as %s" flycheck-last-status-change))))))

(defun neomacs-mcp-checkup--collect-flycheck (check name doubt)
  "Record in CHECK what Flycheck, called NAME, has found.  Return nil.
DOUBT, if not nil, is why it has not checked the text."
  (when doubt
    (neomacs-mcp-checkup--gap check "%s %s; see M-x flycheck-verify-setup."
                              name doubt))
  ;; From version 37, it keeps only the worst of very many.
  (when-let* ((count (bound-and-true-p flycheck--suppressed-error-count))
              ((> count 0)))
    (push (format "Flycheck has left out %s."
                  (neomacs-mcp-print-count count "more finding"))
          (neomacs-mcp-checkup-notes check)))
  (neomacs-mcp-checkup--add
   check (and (not doubt) (list name))
   (neomacs-mcp-findings-from-flycheck neomacs-mcp-lsp-client-bridges)))

(defun neomacs-mcp-checkup--flycheck (check served)
  "Start Flycheck for CHECK and return the poll, or nil if it has nothing to do.
SERVED is non-nil if the buffer has a language server."
  (when-let* (((bound-and-true-p flycheck-mode))
              (checker (flycheck-get-checker-for-buffer))
              ((or (not (memq checker neomacs-mcp-lsp-client-bridges))
                   (and served (flycheck-checker-get checker 'next-checkers))))
              ((neomacs-mcp-trust-wake-p 'flycheck)))
    (flycheck-stop)                     ; A running check may be of older text.
    (let ((name (format "Flycheck (%s)" checker))
          (doubt (neomacs-mcp-checkup--watch-flycheck)))
      (flycheck-buffer)
      (lambda ()
        (if (flycheck-running-p)
            (concat name " is slow or stuck")
          (neomacs-mcp-checkup--collect-flycheck check name
                                                 (funcall doubt)))))))

;;;; Running

(defun neomacs-mcp-checkup--start (check synced)
  "Start CHECK on the current buffer's text, forgetting any earlier.
SYNCED is a table of the servers that have all other buffers' text."
  (when (eq (neomacs-mcp-disk-refresh) 'conflict)
    (neomacs-mcp-disk-refuse-conflict))
  (when (neomacs-mcp-checkup-tick check)
    (setf (neomacs-mcp-checkup-restarted check) (float-time)))
  (setf (neomacs-mcp-checkup-tick check) (buffer-chars-modified-tick)
        (neomacs-mcp-checkup-checkers check) nil
        (neomacs-mcp-checkup-gaps check) nil
        (neomacs-mcp-checkup-earlier check) nil
        (neomacs-mcp-checkup-notes check) nil
        (neomacs-mcp-checkup-reports check) nil
        (neomacs-mcp-checkup-findings check) nil)
  (let ((servers (neomacs-mcp-lsp-servers)))
    (dolist (server servers)
      (unless (gethash server synced)
        (puthash server (neomacs-mcp-lsp-sync server) synced)))
    (setf (neomacs-mcp-checkup-polls check)
          (remq nil `(,@(mapcar (lambda (server)
                                  (neomacs-mcp-checkup--server check server))
                                servers)
                      ,(neomacs-mcp-checkup--flymake check)
                      ,(neomacs-mcp-checkup--flycheck check servers))))))

(defun neomacs-mcp-checkup--advance (check synced once)
  "Take CHECK as far as it goes without waiting.  Return non-nil if it is over.
SYNCED is as for `neomacs-mcp-checkup--start'.  Unless ONCE, a change to
the text starts it over."
  (condition-case err
      (with-current-buffer (if (buffer-live-p
                                (neomacs-mcp-checkup-buffer check))
                               (neomacs-mcp-checkup-buffer check)
                             (neomacs-mcp-fail "The buffer was killed."))
        (let ((tick (neomacs-mcp-checkup-tick check)))
          (unless (and tick (or once (= tick (buffer-chars-modified-tick))))
            (neomacs-mcp-checkup--start check synced)))
        (not (cl-callf2 seq-filter
                 (lambda (poll)
                   (when-let* ((awaited (funcall poll)))
                     (setf (neomacs-mcp-checkup-awaited check) awaited)))
                 (neomacs-mcp-checkup-polls check))))
    (neomacs-mcp-error (neomacs-mcp-checkup--gap check "%s" (cadr err)) t)))

(defun neomacs-mcp-checkup-restless-p (check)
  "Return non-nil if the text of CHECK has changed within the last two seconds."
  (> (neomacs-mcp-checkup-restarted check) (- (float-time) 2)))

(defun neomacs-mcp-checkup--give-up (check)
  "End CHECK, whose time is up, with the findings of earlier checks."
  (if (neomacs-mcp-checkup-restless-p check)
      (neomacs-mcp-checkup--gap check "Stale: the text keeps changing, as when \
the user types.  Any findings listed are of earlier text.")
    (neomacs-mcp-checkup--gap check "Stale: %s, so findings may be missing or \
of earlier text.  Try again with a longer timeout."
                              (or (neomacs-mcp-checkup-awaited check)
                                  "time ran out")))
  (when (buffer-live-p (neomacs-mcp-checkup-buffer check))
    (with-current-buffer (neomacs-mcp-checkup-buffer check)
      (neomacs-mcp-checkup--add check nil (neomacs-mcp-findings-last)))))

(defun neomacs-mcp-checkup-buffers (buffers then &optional seconds once)
  "Check BUFFERS, and go on with the call by giving THEN a check for each.
Wait for at most SECONDS, by default the call's timeout.  A change to a
text starts its check over, unless ONCE is non-nil."
  (letrec ((wary (length< buffers 20))
           (checks (mapcar (lambda (buffer)
                             (neomacs-mcp-checkup--make buffer wary))
                           buffers))
           (open checks)
           (synced (make-hash-table :test #'eq))
           (deadline (+ (float-time) (or seconds (neomacs-mcp-code-patience))))
           (step
            (lambda ()
              (let* ((batch (seq-take open neomacs-mcp-checkup--at-once))
                     (left (seq-remove (lambda (check)
                                         (neomacs-mcp-checkup--advance
                                          check synced
                                          once))
                                       batch)))
                (setq open (append left (nthcdr (length batch) open)))
                (cond ((or (not open) (>= (float-time) deadline))
                       (mapc #'neomacs-mcp-checkup--give-up open)
                       (funcall then checks))
                      ((and (length< left (length batch))
                            (nthcdr (length left) open))
                       (neomacs-mcp-resume (neomacs-mcp-defer) step))
                      (t (neomacs-mcp-defer 0.01 step)))))))
    (funcall step)))

(provide 'neomacs-mcp-checkup)
;;; neomacs-mcp-checkup.el ends here
