;;; neomacs-mcp-lsp-edit.el --- Apply a language server's edits  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A workspace edit becomes one change, or none.  The clients' own code would
;; ask the user, and leave some files changed if a later one failed.
;;
;; A "part" is a cons of a file and its LSP text edits.  A "work" is a cons of
;; the parts of a workspace edit and its steps, as in `neomacs-mcp-file-steps'.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-change)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-file-steps)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-lsp)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-path)
(require 'neomacs-mcp-postpone)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-visit)
(require 'neomacs-mcp-wait)
(require 'seq)
(require 'subr-x)

;;;; Reading

(defun neomacs-mcp-lsp-edit--check-version (server file version)
  "Fail the call if SERVER has FILE open, in another than VERSION."
  (when-let* ((version)
              (buffer (neomacs-mcp-buffer-visiting file))
              ((memq buffer (neomacs-mcp-lsp-server-buffers server))))
    (neomacs-mcp-lsp-rely-on buffer)
    (let ((present (with-current-buffer buffer
                     (plist-get (neomacs-mcp-lsp-server-document server)
                                :version))))
      (unless (eql version present)
        (neomacs-mcp-fail "Nothing was changed: the server's edit is for \
version %s of %s, which is at version %s.  Try again." version file present)))))

(defun neomacs-mcp-lsp-edit--steps (operation)
  "Return the steps for the LSP resource OPERATION."
  (let* ((file (neomacs-mcp-lsp-text-file (or (plist-get operation :newUri)
                                              (plist-get operation :uri))))
         (options (plist-get operation :options))
         (step (pcase (plist-get operation :kind)
                 ("create" (list 'create file nil nil))
                 ("rename" (list 'move (neomacs-mcp-lsp-text-file
                                        (plist-get operation :oldUri))
                                 file))
                 ("delete" (list 'delete file))
                 (kind (neomacs-mcp-fail "Nothing was changed: the server \
wants to %s a file, which is not part of LSP." kind)))))
    (cond ((or (eq (car step) 'delete) (not (file-exists-p file))) (list step))
          ((eq (plist-get options :overwrite) t)
           (list (list 'delete file) step))
          ((not (eq (plist-get options :ignoreIfExists) t)) (list step)))))

(defun neomacs-mcp-lsp-edit-add-step (work step)
  "Return WORK and then STEP.  Its parts get their files' future names."
  (cons (mapcan (pcase-lambda (`(,file . ,edits))
                  (pcase step
                    (`(move ,from ,to)
                     (list (cons (or (neomacs-mcp-file-steps-moved
                                      (file-truename file)
                                      (file-truename from) to)
                                     file)
                                 edits)))
                    (`(,_ ,other . ,_)
                     (and (not (equal other file)) (list (cons file edits))))))
                (car work))
        (append (cdr work) (list step))))

(defun neomacs-mcp-lsp-edit--note-nested (files)
  "Have the reply say that FILES, if there are any, were left alone."
  (when files
    (let ((names (seq-remove #'neomacs-mcp-private-file-p files)))
      (neomacs-mcp-request-note
       (format "[Left out: the server's changes to %s of a checkout nested in \
this project.  If that uses this code, edit it too: %s%s]"
               (neomacs-mcp-print-count (length files) "file")
               (mapconcat #'neomacs-mcp-path-short (seq-take names 10) ", ")
               (if (nthcdr 10 names) ", …" ""))))))

(defun neomacs-mcp-lsp-edit-read (server edit)
  "Return the work for the workspace EDIT, which SERVER has made."
  (let ((work (list nil)) (nested nil)
        (stray (neomacs-mcp-project-stray-predicate)))
    (cl-labels
        ((nested-p (file)
           (and (eq (funcall stray file) 'nested) (push file nested)))
         (add (uri edits &optional version)
           (let ((file (neomacs-mcp-lsp-text-file uri)))
             (neomacs-mcp-lsp-rely-on (neomacs-mcp-buffer-visiting file))
             (neomacs-mcp-lsp-edit--check-version server file version)
             (unless (or (nested-p file) (funcall stray file))
               (push (cons file edits) (car work))))))
      (if-let* ((changes (plist-get edit :documentChanges)))
          (seq-doseq (change changes)
            (if-let* ((document (plist-get change :textDocument)))
                (add (plist-get document :uri) (plist-get change :edits)
                     (plist-get document :version))
              (let ((steps (neomacs-mcp-lsp-edit--steps change)))
                (unless (seq-some #'nested-p
                                  (seq-mapcat #'neomacs-mcp-file-steps-files
                                              steps))
                  (setq work (seq-reduce #'neomacs-mcp-lsp-edit-add-step
                                         steps work))))))
        (when (consp (plist-get edit :changes))
          (cl-loop for (uri edits) on (plist-get edit :changes) by #'cddr
                   do (add uri edits)))))
    (neomacs-mcp-lsp-edit--note-nested (delete-dups (nreverse nested)))
    (cons (nreverse (car work)) (cdr work))))

;;;; Applying

(defun neomacs-mcp-lsp-edit--decode (text)
  "Return TEXT, which a server may have taken from the disk, as this buffer's."
  (string-remove-prefix
   "\ufeff" (if (eql (coding-system-eol-type buffer-file-coding-system) 1)
                (string-replace "\r\n" "\n" text)
              text)))

(defun neomacs-mcp-lsp-edit--hunks (edits encoding)
  "Return the hunks for the LSP text EDITS, in ENCODING, to the current buffer."
  (neomacs-mcp-widened
    (let* ((locate (neomacs-mcp-lsp-text-locator encoding))
           (replacements
            ;; The sort is stable, as insertions at one place need.
            (seq-sort-by
             (lambda (replacement) (+ (car replacement) (cadr replacement))) #'<
             (mapcar (lambda (edit)
                       (let ((range (plist-get edit :range)))
                         (list (funcall locate (plist-get range :start))
                               (funcall locate (plist-get range :end))
                               (neomacs-mcp-lsp-edit--decode
                                (plist-get edit :newText)))))
                     edits))))
      (when (cl-loop for ((start end) (next)) on replacements
                     thereis (or (< end start) (and next (< next end))))
        (neomacs-mcp-fail "Nothing was changed: the server's edits to %s \
overlap.  Edit the text instead." (neomacs-mcp-buffer-label)))
      (neomacs-mcp-hunk-from-replacements replacements))))

(defun neomacs-mcp-lsp-edit-wholesale-p (part)
  "Return non-nil if an edit of PART replaces its file from the top."
  (seq-some (lambda (edit)
              (let ((range (plist-get edit :range)))
                (and (eql (plist-get (plist-get range :start) :line) 0)
                     (eql (plist-get (plist-get range :start) :character) 0)
                     (> (plist-get (plist-get range :end) :line) 0))))
            (cdr part)))

(defun neomacs-mcp-lsp-edit-refuse-unsaved (buffer)
  "Fail the call, because the server may have worked from BUFFER's file."
  (neomacs-mcp-fail "Nothing was changed: the server reads %s from the disk, \
and it has unsaved changes.  Save it first." (neomacs-mcp-buffer-label buffer)))

(defun neomacs-mcp-lsp-edit--visit (server origin part)
  "Return the buffer for PART, unless SERVER may have counted in other text.
It was asked about the buffer ORIGIN."
  (let ((buffer (neomacs-mcp-visit (car part))))
    (when (and (buffer-modified-p buffer) (not (eq buffer origin))
               (or (neomacs-mcp-lsp-edit-wholesale-p part)
                   (not (memq buffer (neomacs-mcp-lsp-server-buffers server)))))
      (neomacs-mcp-lsp-edit-refuse-unsaved buffer))
    buffer))

(defun neomacs-mcp-lsp-edit--announce (server steps)
  "Tell SERVER of the files that STEPS have changed."
  (when steps
    (neomacs-mcp-lsp-server-notify
     server "workspace/didChangeWatchedFiles"
     (list :changes
           (vconcat (mapcar (lambda (file)
                              (list :uri (neomacs-mcp-lsp-text-uri file)
                                    :type (if (file-exists-p file) 1 3)))
                            (seq-mapcat #'neomacs-mcp-file-steps-files
                                        steps)))))))

(defun neomacs-mcp-lsp-edit-apply (server work &optional plans)
  "Return the change that SERVER's WORK and PLANS make, or nil for none.
A plan is a cons of a buffer and its hunks."
  (let ((encoding (neomacs-mcp-lsp-server-encoding server))
        (origin (current-buffer))
        (parts (car work)))
    (prog1 (neomacs-mcp-change-with-steps
            (cdr work)
            (lambda ()
              (let ((buffers
                     (append
                      (mapcar (lambda (part)
                                (neomacs-mcp-lsp-edit--visit server origin
                                                             part))
                              parts)
                      (mapcar (lambda (plan) (neomacs-mcp-visit (car plan)))
                              plans))))
                (neomacs-mcp-with-change buffers
                  (seq-mapn (lambda (buffer part)
                              (with-current-buffer buffer
                                (neomacs-mcp-buffer-check-writable)
                                (neomacs-mcp-hunk-apply
                                 (if (memq part plans)
                                     (cdr part)
                                   (neomacs-mcp-lsp-edit--hunks (cdr part)
                                                                encoding)))))
                            buffers (append parts plans))))))
      (neomacs-mcp-lsp-edit--announce server (cdr work)))))

(defun neomacs-mcp-lsp-edit-call (function then)
  "Do as `neomacs-mcp-lsp-call' with FUNCTION and THEN, with its files open.
FUNCTION returns a list that starts with a work.  Files are opened between
the user's keys.  If one has changed meanwhile, or is of a form that the
server may have counted in another way, such as with a BOM, it runs again."
  (neomacs-mcp-lsp-call
   function
   (lambda (value)
     (let* ((files (delete-dups (mapcar #'car (caar value))))
            (closed (seq-filter (lambda (file)
                                  (and (not (neomacs-mcp-buffer-visiting file))
                                       (file-exists-p file)))
                                files))
            (ticks (mapcar (lambda (buffer)
                             (cons buffer (buffer-chars-modified-tick buffer)))
                           (remq nil
                                 (mapcar #'neomacs-mcp-buffer-visiting files))))
            (odd nil))
       (neomacs-mcp-code-each-file
        (lambda (file)
          (with-current-buffer (neomacs-mcp-visit file)
            (push (cons (current-buffer) (buffer-chars-modified-tick)) ticks)
            (unless (memq buffer-file-coding-system
                          '(utf-8-unix undecided-unix prefer-utf-8-unix))
              (run-hooks 'neomacs-mcp-lsp-client-start-hook)
              (setq odd t))))
        closed
        (neomacs-mcp-code-here
         (lambda ()
           (if (or odd
                   (seq-some (pcase-lambda (`(,buffer . ,tick))
                               (not (and (buffer-live-p buffer)
                                         (= (buffer-chars-modified-tick buffer)
                                            tick))))
                             ticks))
               (neomacs-mcp-lsp-edit-call function then)
             (funcall then value)))))))))

;;;; Commands

(defun neomacs-mcp-lsp-edit--reply (server message applied)
  "Tell SERVER whether the edit that it asked for in MESSAGE was APPLIED."
  (neomacs-mcp-lsp-client-send
   (neomacs-mcp-lsp-server-connection server)
   (list :id (plist-get message :id)
         :result (list :applied (if applied t :json-false)))))

(defun neomacs-mcp-lsp-edit--grant (server message texts)
  "Apply the edit that SERVER asks for in MESSAGE, and return the change.
TEXTS is what `neomacs-mcp-lsp-sync' gave before the command."
  (let ((work (neomacs-mcp-lsp-edit-read
               server (plist-get (plist-get message :params) :edit))))
    (pcase-dolist (`(,file) (car work))
      (when-let* ((entry (assq (neomacs-mcp-buffer-visiting file) texts))
                  ((/= (cdr entry) (buffer-chars-modified-tick (car entry)))))
        (neomacs-mcp-fail "%s changed while the server worked, so its edits \
were not applied.  Try again." file)))
    (neomacs-mcp-lsp-edit-apply server work)))

(defun neomacs-mcp-lsp-edit-execute (server command then)
  "Have SERVER run the LSP COMMAND, and apply the edits that it asks for.
Go on with the call by giving THEN the list of those changes.  The server
hears of each edit only when that is known to be applied, or not to be."
  (when (neomacs-mcp-lsp-server-edit-handler server)
    (neomacs-mcp-fail "The language server is still running another command.  \
Try again in a while."))
  (let ((texts (neomacs-mcp-lsp-sync server))
        (asked nil) (changes nil) (answer nil) (over nil))
    (cl-flet ((refuse (message)
                (neomacs-mcp-lsp-edit--reply server message nil)))
      (neomacs-mcp-at-end
       (lambda (_outcome) (setq over t) (mapc #'refuse asked)))
      (setf (neomacs-mcp-lsp-server-edit-handler server)
            (lambda (message)
              (if over
                  (refuse message)
                (cl-callf nconc asked (list message))))))
    (neomacs-mcp-lsp-server-request
     server "workspace/executeCommand"
     (list :command (plist-get command :command)
           :arguments (or (plist-get command :arguments) []))
     (lambda (_result err)
       (setf (neomacs-mcp-lsp-server-edit-handler server) nil)
       (setq answer (or err t))))
    (letrec
        ((step
          (neomacs-mcp-code-here
           (lambda ()
             (neomacs-mcp-lsp-server-check-alive server)
             (while asked
               (push (neomacs-mcp-lsp-edit--grant server (car asked) texts)
                     changes)
               (setq texts (neomacs-mcp-lsp-sync server))
               (neomacs-mcp-lsp-edit--reply server (pop asked) t))
             (pcase answer
               ('t (funcall then (reverse (remq nil changes))))
               ('nil (neomacs-mcp-wait-until (lambda () (or asked answer)) step
                                             (neomacs-mcp-code-patience)))
               (err (neomacs-mcp-fail "Refused by the language server: %s"
                                      (plist-get err :message))))))))
      (neomacs-mcp-postpone-restart-at step)
      (funcall step))))

(provide 'neomacs-mcp-lsp-edit)
;;; neomacs-mcp-lsp-edit.el ends here
