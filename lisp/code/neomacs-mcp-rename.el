;;; neomacs-mcp-rename.el --- Rename a symbol across files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Renames through a language server, or else by text.
;;
;; A server may leave out files that it has not indexed, or stop after so many,
;; and not say so.  So the project is searched for the name.  If the server
;; leaves out files that have it, some are opened and it is asked what the name
;; there refers to.  If that is the symbol being renamed, all of them are.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-edit)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-places)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-overlooked)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-visit)
(require 'seq)
(require 'subr-x)

(cl-defstruct (neomacs-mcp-rename--job
               (:constructor neomacs-mcp-rename--make-job (server name report moved))
               (:conc-name neomacs-mcp-rename--) (:copier nil))
  "The renaming by SERVER of the symbol at point to NAME."
  server name
  (symbol (neomacs-mcp-code-symbol-at-point))
  (report nil :documentation "Makes the reply of a change and notes.")
  (moved nil :documentation "Whether it has gone to the definition.")
  (home nil :documentation "The locations of the symbol's definition.")
  (uses nil :documentation "A place of the name in each file that has it.")
  (probed nil :documentation "Whether files left out were looked into.")
  (missed nil :documentation "Their buffers, if it left out some by mistake."))

;;;; Asking

(defun neomacs-mcp-rename--plan (job buffer homes)
  "Return the plan that renames JOB's symbol where in BUFFER it is from HOMES.
Fail if that cannot be told, since the server may have read a stale file."
  (with-current-buffer buffer
    (let* ((symbol (neomacs-mcp-rename--symbol job))
           (starts (neomacs-mcp-overlooked-candidates symbol))
           (file (caar homes))
           (source (and file (neomacs-mcp-buffer-visiting file))))
      (cons buffer
            (cl-loop for start in starts
                     for found in (neomacs-mcp-lsp-definitions starts)
                     if (seq-intersection found homes)
                     collect (list start symbol (neomacs-mcp-rename--name job))
                     else if (and source (not (eq source buffer))
                                  (buffer-modified-p source) (assoc file found))
                     do (neomacs-mcp-lsp-edit-refuse-unsaved source))))))

(defun neomacs-mcp-rename--homes (job parts)
  "Return the locations that stand for JOB's symbol, which PARTS rename."
  (append (neomacs-mcp-rename--home job)
          (seq-mapcat (lambda (part)
                        (mapcar (lambda (edit)
                                  (neomacs-mcp-lsp-text-location
                                   (car part) (plist-get edit :range)))
                                (cdr part)))
                      (seq-remove #'neomacs-mcp-lsp-edit-wholesale-p parts))))

(defun neomacs-mcp-rename--alias-p (job parts)
  "Return non-nil if PARTS keep the old name of JOB's symbol as an alias."
  (let ((regexp (neomacs-mcp-code-symbol-regexp (neomacs-mcp-rename--symbol job)))
        (case-fold-search nil))
    (seq-some (lambda (edit) (string-match-p regexp (plist-get edit :newText)))
              (seq-mapcat #'cdr (seq-remove #'neomacs-mcp-lsp-edit-wholesale-p
                                            parts)))))

(defun neomacs-mcp-rename--ask (job)
  "Return a list of the work and the plans that do JOB."
  (let* ((server (neomacs-mcp-rename--server job))
         (work (neomacs-mcp-lsp-edit-read
                server (neomacs-mcp-lsp-ask-at
                        "textDocument/rename" :newName (neomacs-mcp-rename--name job))))
         (parts (car work))
         (buffers (mapcar (lambda (part) (neomacs-mcp-buffer-visiting (car part))) parts))
         (modified (seq-filter (lambda (buffer)
                                 (with-current-buffer buffer
                                   (neomacs-mcp-places-occurrences
                                    (neomacs-mcp-rename--symbol job))))
                               (neomacs-mcp-overlooked-unsaved server)))
         ;; A whole file, made from the disk, would wipe out unsaved text.
         (unsaved (and (seq-some #'neomacs-mcp-lsp-edit-wholesale-p parts)
                       (neomacs-mcp-overlooked-unsaved server)))
         (missed (and (not (neomacs-mcp-rename--alias-p job parts))
                      (seq-difference (seq-filter #'buffer-live-p
                                                  (neomacs-mcp-rename--missed job))
                                      buffers #'eq))))
    (mapc #'neomacs-mcp-lsp-rely-on modified)
    (setf (neomacs-mcp-rename--home job)
          (car (neomacs-mcp-lsp-definitions (list (point)))))
    (let* ((homes (and (or unsaved missed) (neomacs-mcp-rename--homes job parts)))
           (plans (seq-filter #'cdr (mapcar (lambda (buffer)
                                              (neomacs-mcp-rename--plan job buffer homes))
                                            (seq-uniq (append unsaved missed) #'eq)))))
      (when-let* ((doubt (neomacs-mcp-overlooked-doubt
                          server (mapcar #'car (append parts plans)))))
        (neomacs-mcp-fail "Nothing was changed: %s" doubt))
      (unless (or parts (cdr work))
        (neomacs-mcp-fail "The language server finds nothing to rename there.  \
Pass the line and column of a symbol."))
      (list (cons (cl-loop for part in parts for buffer in buffers
                           unless (memq buffer unsaved) collect part)
                  (cdr work))
            plans))))

;;;; What the server leaves out

(defun neomacs-mcp-rename--left-out (job work plans)
  "Return the places of JOB's name in the files that WORK and PLANS leave alone."
  (let ((changed (make-hash-table :test #'equal)))
    (dolist (file (append (mapcar #'car (car work)) (mapcar #'cadr (cdr work))))
      (puthash (or (neomacs-mcp-buffer-visiting file) file) t changed))
    (seq-remove (lambda (place)
                  (let ((buffer (neomacs-mcp-buffer-visiting (car place))))
                    (or (gethash (or buffer (car place)) changed)
                        (assq buffer plans))))
                (neomacs-mcp-rename--uses job))))

(defun neomacs-mcp-rename--probe (job parts places)
  "Go on with JOB, once it is known if its PARTS should have changed PLACES."
  (setf (neomacs-mcp-rename--probed job) t)
  (let ((homes (neomacs-mcp-rename--homes job parts))
        (again (lambda () (neomacs-mcp-rename--run job))))
    (neomacs-mcp-overlooked-open
     (seq-take places neomacs-mcp-overlooked-sample)
     (lambda (sample)
       (neomacs-mcp-lsp-call
        (lambda ()
          (seq-some #'cdr (mapcar (lambda (buffer)
                                    (neomacs-mcp-rename--plan job buffer homes))
                                  sample)))
        (lambda (missed)
          (if (not missed)
              (funcall again)
            (neomacs-mcp-overlooked-open
             places (lambda (buffers)
                      (setf (neomacs-mcp-rename--missed job) buffers)
                      (funcall again)))))
        nil again)))))

(defun neomacs-mcp-rename--definition (job places)
  "Return a marker at the definition of JOB's symbol, if it is in one of PLACES.
Asked at an import, TypeScript only gives the name an alias."
  (when-let* (((not (neomacs-mcp-rename--moved job)))
              (home (car (neomacs-mcp-rename--home job)))
              (buffer (neomacs-mcp-buffer-visiting (car home)))
              ((seq-some (lambda (place)
                           (eq (neomacs-mcp-buffer-visiting (car place)) buffer))
                         places)))
    (neomacs-mcp-code-in buffer
      (funcall (neomacs-mcp-lsp-text-locator
                (neomacs-mcp-lsp-server-encoding (neomacs-mcp-rename--server job)))
               (cdr home))
      (and (equal (thing-at-point 'symbol t) (neomacs-mcp-rename--symbol job))
           (neomacs-mcp-lsp-server-for "textDocument/rename")
           (neomacs-mcp-code-marker)))))

;;;; Doing it

(defun neomacs-mcp-rename--note (template symbol noun places)
  "Return a list of TEMPLATE for SYMBOL and PLACES, each a NOUN, if there are any."
  (when places
    (list (format template symbol (neomacs-mcp-print-count (length places) noun)
                  (concat (mapconcat (pcase-lambda (`(,label ,line ,column))
                                       (format "%s:%d:%d" (neomacs-mcp-path-short label)
                                               line column))
                                     (seq-take places 10) ", ")
                          (and (nthcdr 10 places) ", …"))))))

(defun neomacs-mcp-rename--finish (job change others)
  "Reply with JOB's CHANGE, and with where the name is left, as in OTHERS."
  (let ((symbol (neomacs-mcp-rename--symbol job)))
    (funcall
     (neomacs-mcp-rename--report job) change
     (append
      (neomacs-mcp-rename--note
       "[%s is also in %s that the server left alone: %s.  Check that it \
is another symbol there.]" symbol "file" others)
      (neomacs-mcp-rename--note
       "[%s is left in %s of these files, as another symbol or in a \
string or comment: %s.  To rename one, pass its line and column.]"
       symbol "place"
       (mapcan (lambda (buffer)
                        (with-current-buffer buffer
                          (neomacs-mcp-places-at
                           (neomacs-mcp-buffer-label)
                           (neomacs-mcp-places-occurrences symbol))))
                      (and change (neomacs-mcp-change-buffers change))))))))

(defun neomacs-mcp-rename--run (job)
  "Do JOB, unless there are first files to look into."
  (neomacs-mcp-lsp-edit-call
   (lambda () (neomacs-mcp-rename--ask job))
   (pcase-lambda (`(,work ,plans))
     (let ((others (neomacs-mcp-rename--left-out job work plans)))
       (if (and others (not (neomacs-mcp-rename--probed job)))
           (neomacs-mcp-rename--probe job (car work) others)
         (if-let* ((marker (neomacs-mcp-rename--definition job others)))
             (neomacs-mcp-code-in (marker-buffer marker)
               (goto-char marker)
               (neomacs-mcp-rename--by-server (neomacs-mcp-rename--name job)
                                              (neomacs-mcp-rename--report job) t))
           (neomacs-mcp-rename--finish
            job (neomacs-mcp-lsp-edit-apply (neomacs-mcp-rename--server job)
                                            work plans)
            others)))))))

(defun neomacs-mcp-rename--by-server (name report &optional moved)
  "Have the server give NAME to the symbol at point, and reply through REPORT.
MOVED says that point was taken to the definition."
  (let ((job (neomacs-mcp-rename--make-job
              (neomacs-mcp-lsp-server-for "textDocument/rename") name report moved)))
    (neomacs-mcp-lsp-call
     (lambda ()
       (setf (neomacs-mcp-rename--home job)
             (car (neomacs-mcp-lsp-definitions (list (point)))))
       (neomacs-mcp-overlooked-local-p (neomacs-mcp-rename--home job)))
     (lambda (local)
       (if local
           (neomacs-mcp-rename--run job)
         (neomacs-mcp-places-first-uses
          (neomacs-mcp-rename--symbol job) 1000
          (lambda (places)
            (setf (neomacs-mcp-rename--uses job) places)
            (neomacs-mcp-rename--run job))))))))

;;;; Without a server

(defun neomacs-mcp-rename--hunks (symbol name syntax &optional count made)
  "Return the hunks that give NAME to each SYMBOL after point, in SYNTAX.
With COUNT, stop after so many.  MADE is the number of hunks before them."
  (neomacs-mcp-buffer-check-writable)
  (neomacs-mcp-hunk-from-replacements
   (mapcar (lambda (start) (list start (+ start (length symbol)) name))
           (with-syntax-table syntax
             (neomacs-mcp-places-next-occurrences symbol count)))
   made))

(defun neomacs-mcp-rename--fresh-plan (draft symbol name syntax)
  "Return (BUFFER . HUNKS) for DRAFT, which is (LABEL BUFFER TICK . HUNKS).
If its text has changed, plan again to give NAME to SYMBOL, in SYNTAX."
  (pcase-let ((`(,label ,buffer ,tick . ,hunks) draft))
    (if (and (buffer-live-p buffer) (= tick (buffer-chars-modified-tick buffer))
             (verify-visited-file-modtime buffer))
        (cons buffer hunks)
      (neomacs-mcp-code-in (if (buffer-live-p buffer) buffer label)
        (goto-char (point-min))
        (cons (current-buffer)
              (neomacs-mcp-rename--hunks symbol name syntax))))))

(defun neomacs-mcp-rename--in-texts (symbol name labels then)
  "Give NAME to each SYMBOL in the files LABELS, and THEN the change."
  (let ((syntax (syntax-table)) (drafts nil) (from nil))
    (neomacs-mcp-code-each-file
     (lambda (label)
       (unless from
         (let ((buffer (neomacs-mcp-visit label)))
           (push (list label buffer (buffer-chars-modified-tick buffer))
                 drafts)))
       (pcase-let (((and draft `(,_ ,buffer ,tick . ,hunks)) (car drafts)))
         (setq from
               (when (and (buffer-live-p buffer)
                          (= tick (buffer-chars-modified-tick buffer)))
                 (with-current-buffer buffer
                   (neomacs-mcp-widened
                     (goto-char (or from (point-min)))
                     (nconc draft (neomacs-mcp-rename--hunks
                                   symbol name syntax 200 (length hunks)))
                     (and (not (eobp)) (point))))))
         (and from :again)))
     labels
     (lambda ()
       (neomacs-mcp-slice-yield
        (lambda ()
          (funcall then (neomacs-mcp-change-apply-plans
                         (mapcar (lambda (draft)
                                   (neomacs-mcp-rename--fresh-plan
                                    draft symbol name syntax))
                                 (reverse drafts))))))))))

(defun neomacs-mcp-rename--by-text (symbol name report)
  "Give each reference to SYMBOL the NAME, and reply through REPORT."
  (neomacs-mcp-code-check-symbol name)
  (neomacs-mcp-places-labels
   symbol
   (lambda (labels)
     (unless labels
       (neomacs-mcp-fail "The project has no symbol %s.  Check its spelling."
                         symbol))
     (neomacs-mcp-rename--in-texts
      symbol name labels
      (lambda (change)
        (funcall report change
                 '("[No language server: renamed the references that \
neomacs_xref finds by text, in comments, strings and other scopes too.  Check \
the diff.]")))))))

(defun neomacs-mcp-rename (symbol name report)
  "Give NAME to SYMBOL, or if that is nil to the symbol at point.
Reply with the value of REPORT for the change and a list of notes."
  (cond ((not (neomacs-mcp-lsp-server-for "textDocument/rename"))
         (neomacs-mcp-rename--by-text
          (or symbol (neomacs-mcp-code-symbol-at-point)) name report))
        (symbol (neomacs-mcp-places-go-to-symbol
                 symbol (lambda () (neomacs-mcp-rename nil name report))))
        (t
         ;; Some servers take anything.  Which signs are allowed is left to them.
         (when (and (derived-mode-p 'prog-mode)
                    (string-match-p "\\`[[:alnum:]_]*[ \t\n]" name))
           (neomacs-mcp-code-check-symbol name))
         (neomacs-mcp-rename--by-server name report))))

(provide 'neomacs-mcp-rename)
;;; neomacs-mcp-rename.el ends here
