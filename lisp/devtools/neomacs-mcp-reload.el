;;; neomacs-mcp-reload.el --- Load a file with its latest libraries  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `require' loads a library once, so after an edit its tests would run the old
;; code.  Here a file is loaded along with those libraries of its project that
;; it requires and that have changed, unsaved text included.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-visit)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defvar neomacs-mcp-reload--loaded (make-hash-table :test #'equal)
  "For each file, the `neomacs-mcp-reload--version' that was loaded, if known.")

(defun neomacs-mcp-reload--file-time (file)
  "Return when FILE was last written, in seconds."
  (float-time (file-attribute-modification-time
               (file-attributes (file-truename file)))))

(defun neomacs-mcp-reload--version (file)
  "Return a hash of FILE's buffer if that is modified, or else FILE's time."
  (let ((buffer (neomacs-mcp-buffer-visiting file)))
    (if (and buffer (buffer-modified-p buffer))
        (buffer-hash buffer)
      (neomacs-mcp-reload--file-time file))))

(defun neomacs-mcp-reload--changed-p (file)
  "Return non-nil if FILE may have changed since it was loaded."
  (let ((version (neomacs-mcp-reload--version file)))
    (if-let* ((loaded (gethash file neomacs-mcp-reload--loaded)))
        (not (equal version loaded))
      (or (stringp version) (> version (float-time before-init-time))))))

(defun neomacs-mcp-reload--required (name)
  "Return the features that the text of the buffer or file NAME requires.
`load-history' would lack them after a load that has failed."
  (ignore-error neomacs-mcp-error    ; Loading it says why, if it comes to that.
    (neomacs-mcp-with-text name
      (goto-char (point-min))
      (cl-loop while (re-search-forward "(require[ \t\n]+'\\([^ \t\n()]+\\)"
                                        nil t)
               collect (intern (match-string-no-properties 1))))))

(defun neomacs-mcp-reload--libraries (name root)
  "Return the loaded source files below ROOT that NAME requires, at any depth.
Each comes after those that it requires itself."
  (let ((seen nil) (sources nil))
    (named-let visit ((name name))
      (dolist (feature (neomacs-mcp-reload--required name))
        (when-let* (((not (memq feature seen)))
                    ((push feature seen))
                    (source
                     (if (featurep feature)
                         (neomacs-mcp-introspect-source-file feature 'provide)
                       (locate-file (symbol-name feature) load-path '(".el"))))
                    ((and (not (file-remote-p source))
                          (neomacs-mcp-regular-file-p source)
                          (file-in-directory-p source root))))
          (visit source)
          (when (featurep feature) (push source sources)))))
    (nreverse sources)))

(defun neomacs-mcp-reload--load (name)
  "Load the buffer or file NAME, unsaved text included."
  (if-let* ((buffer (neomacs-mcp-buffer-find name)))
      (with-current-buffer (neomacs-mcp-visit buffer)
        (let ((load-file-name buffer-file-name))
          (neomacs-mcp-widened (eval-buffer))))
    (let ((file (neomacs-mcp-buffer-expand-name name)))
      (neomacs-mcp-buffer-check-file file)
      (load file nil t t))))

(defun neomacs-mcp-reload--refresh (name root)
  "Load the changed libraries below ROOT that NAME requires, and return them."
  (mapc (lambda (source)
          (neomacs-mcp-reload--load source)
          (puthash source (neomacs-mcp-reload--version source)
                   neomacs-mcp-reload--loaded))
        (seq-filter #'neomacs-mcp-reload--changed-p
                    (neomacs-mcp-reload--libraries name root))))

(defun neomacs-mcp-reload--note (file)
  "Remember that FILE has just been loaded from disk."
  (let ((source (string-remove-suffix "c" file)))
    (when (neomacs-mcp-regular-file-p source)
      (puthash source (neomacs-mcp-reload--file-time source)
               neomacs-mcp-reload--loaded))))

(defun neomacs-mcp-reload (name)
  "Load the buffer or file NAME, and the changed libraries that it requires.
Return those libraries' files.  Libraries are also found beside NAME, at
the root of its project and in lisp/ there."
  (let* ((buffer (neomacs-mcp-buffer-find name))
         (file (or (and buffer (buffer-file-name buffer))
                   (neomacs-mcp-buffer-expand-name name)))
         (directory (file-name-directory file))
         (root (or (neomacs-mcp-reach-project-root directory)
                   (expand-file-name ".." directory)))
         (load-path `(,directory ,@load-path ,root
                                 ,(expand-file-name "lisp" root)))
         (load-prefer-newer t)
         (before (neomacs-mcp-reload--refresh name root)))
    (add-hook 'after-load-functions #'neomacs-mcp-reload--note)
    (unwind-protect (neomacs-mcp-reload--load name)
      (remove-hook 'after-load-functions #'neomacs-mcp-reload--note))
    ;; `require' has read the others from disk.  Unsaved text may change their
    ;; macros.
    (let ((after (neomacs-mcp-reload--refresh name root)))
      (when after (neomacs-mcp-reload--load name))
      (append before after))))

(provide 'neomacs-mcp-reload)
;;; neomacs-mcp-reload.el ends here
