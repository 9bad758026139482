;;; neomacs-mcp-project.el --- The project that a call works in  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Which project a call means when it names no buffer, and which files and
;; buffers belong to a project.  A checkout that is nested in it, such as a
;; Git worktree, is another project.  A submodule is not.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-reach)
(require 'seq)
(eval-when-compile (require 'subr-x))

;;;; What belongs to a project

(defun neomacs-mcp-project--checkout-p (directory)
  "Return non-nil if DIRECTORY is the top of a checkout."
  (seq-some (lambda (name) (file-exists-p (concat directory name)))
            '(".git" ".hg" ".jj")))

(defun neomacs-mcp-project--submodule-p (directory)
  "Return non-nil if the checkout around DIRECTORY lists it as a submodule."
  (when-let* ((outer (locate-dominating-file
                      (file-name-directory (directory-file-name directory))
                      ".git"))
              (list (expand-file-name ".gitmodules" outer))
              ((neomacs-mcp-regular-file-p list)))
    (with-temp-buffer
      (insert-file-contents list nil 0 (* 1024 1024))
      (re-search-forward
       (format "^[ \t]*path[ \t]*=[ \t]*\"?%s/?\"?[ \t]*$"
               (regexp-quote (directory-file-name
                              (file-relative-name directory outer))))
       nil t))))

(defun neomacs-mcp-project-member-predicate (root)
  "Return a function that tells whether a file belongs to the project at ROOT.
It takes the file's name relative to ROOT, and remembers what it has seen.
A plain directory has all that is below it, checkouts included."
  (let ((known (make-hash-table :test #'equal))
        (handlers (neomacs-mcp-bare-handlers root)))
    (if (not (neomacs-mcp-reach-project-root root))
        #'always
      (lambda (name)
        (let ((file-name-handler-alist handlers))
          (named-let member-p ((directory (file-name-directory name)))
            (pcase (if (member directory '(nil "./")) t
                     (gethash directory known 'unknown))
              ('unknown
               (let ((path (concat root directory)))
                 (puthash directory
                          (and (member-p (file-name-directory
                                          (directory-file-name directory)))
                               (or (not (neomacs-mcp-project--checkout-p path))
                                   (neomacs-mcp-project--submodule-p path)))
                          known)))
              (verdict verdict))))))))

(defun neomacs-mcp-project-leftover-p (buffer)
  "Return non-nil if BUFFER is unmodified, and its file was deleted or moved."
  (with-current-buffer buffer
    (and (not (buffer-modified-p)) (eq (neomacs-mcp-disk-state) 'gone))))

(defun neomacs-mcp-project-buffers (root)
  "Return the buffers of the files of the project at ROOT, last used first.
Each element is (NAME . BUFFER), where NAME is relative to ROOT."
  (let ((true-root (file-name-as-directory (file-truename root)))
        (host (file-remote-p root))
        (member-p (neomacs-mcp-project-member-predicate root)))
    (mapcan (lambda (buffer)
              (when-let* ((true-name (buffer-local-value 'buffer-file-truename
                                                         buffer))
                          ((equal (file-remote-p true-name) host))
                          (file (expand-file-name true-name))
                          ((string-prefix-p true-root file))
                          (name (substring file (length true-root)))
                          ((funcall member-p name))
                          ((not (neomacs-mcp-project-leftover-p buffer))))
                (list (cons name buffer))))
            (buffer-list))))

(defun neomacs-mcp-project-stray-predicate ()
  "Return a function that tells why a server's edits must spare a file, or nil.
Servers go on seeing the buffer of a file that is `gone', and some walk
into the checkouts that are `nested' in the current buffer's project."
  (let* ((root (when-let* ((root (neomacs-mcp-reach-project-root
                                  default-directory)))
                 (file-truename root)))
         (member-p (and root (neomacs-mcp-project-member-predicate root))))
    (lambda (file)
      (or (when-let* ((buffer (get-file-buffer file)))
            (and (neomacs-mcp-project-leftover-p buffer) 'gone))
          (when-let* ((root) (true-name (file-truename file))
                      ((string-prefix-p root true-name))
                      ((not (funcall member-p
                                     (substring true-name (length root))))))
            'nested)))))

;;;; The default project

(defun neomacs-mcp-project-default ()
  "Return the root of the agent's project, or nil if its directory is unknown.
Fail the call if that is gone, or is too wide to be a project."
  (when (neomacs-mcp-agent-directory)
    (let ((directory (neomacs-mcp-agent-check-directory)))
      (or (neomacs-mcp-agent-project)
          (neomacs-mcp-fail "You were started in %s, which is no project.  \
Pass a file of the project that you mean as buffer." directory)))))

(provide 'neomacs-mcp-project)
;;; neomacs-mcp-project.el ends here
