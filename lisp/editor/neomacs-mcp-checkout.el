;;; neomacs-mcp-checkout.el --- Ask Git which files have changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Lists the files of a checkout that differ from a commit, without holding the
;; editor.  A root is a true name that ends in a slash.

;;; Code:

(require 'neomacs-mcp-git)
(require 'neomacs-mcp-scheduler)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-checkout-litter
  (rx "/" (or (seq (or ".#" "flycheck_") (* (not "/")))
              (seq "#" (* (not "/")) "#")
              (seq (* (not "/")) (or "~" (seq "_flymake." (+ alnum)))))
      eos)
  "Matches the locks, backups and copies that Emacs leaves beside a file.")

(defun neomacs-mcp-checkout-status (root function then &optional ignored)
  "Call FUNCTION, between keys, on each file that Git lists as changed in ROOT.
An untracked repository counts as one file, whose name ends in a slash.
Then call THEN with the commit, nil if there is none, or t if Git failed.
If IGNORED is a table, put in it what Git ignores."
  (let ((output (generate-new-buffer " *neomacs-mcp-git*" t))
        (commit t))
    (cl-labels
        ((parse ()
           (with-current-buffer output
             (when (re-search-forward
                    (rx point
                        (or (seq "# branch.oid " (group-n 1 (* (not "\0"))))
                            (seq (or "? "
                                     (seq "1" (= 7 " " (+ (not " "))) " ")
                                     (seq "u" (= 9 " " (+ (not " "))) " "))
                                 (group-n 2 (* (not "\0"))))
                            (seq "! " (group-n 3 (* (not "\0"))))
                            (* (not "\0")))
                        "\0")
                    nil t)
               (when-let* ((id (match-string 1)))
                 (setq commit (and (not (equal id "(initial)")) id)))
               (when-let* ((name (match-string 3)))
                 (puthash (concat root name) t ignored))
               (or (match-string 2) t))))
         (visit (name)
           (when-let* (((stringp name)) (file (concat root name)))
             (unless (string-match-p neomacs-mcp-checkout-litter file)
               (funcall function file))))
         (work ()
           (let (name)
             (while (and (setq name (parse))
                         (progn (visit name)
                                (neomacs-mcp-scheduler-time-left-p))))
             (if name
                 (neomacs-mcp-scheduler-add #'work)
               (kill-buffer output)
               (funcall then commit)))))
      (neomacs-mcp-git-start
       root output
       (lambda ()
         (with-current-buffer output (goto-char (point-min)))
         (neomacs-mcp-scheduler-add #'work))
       "status" "--porcelain=v2" "-z" "--branch" "--no-ahead-behind"
       "--no-renames" "--untracked-files=all"
       (if ignored "--ignored=matching" "--ignored=no")))))

(defun neomacs-mcp-checkout-untracked (root table then)
  "Put the untracked directories at ROOT in TABLE, and then call THEN.
`git status' leaves out the empty ones."
  (let ((output (generate-new-buffer " *neomacs-mcp-git*" t)))
    (neomacs-mcp-git-start
     root output
     (lambda ()
       (with-current-buffer output
         (goto-char (point-max))
         (while (search-backward "/\0" nil t)
           (let ((end (1+ (point))))
             (skip-chars-backward "^\0")
             (puthash (concat root (buffer-substring (point) end)) t table))))
       (kill-buffer output)
       (funcall then))
     "ls-files" "-z" "--others" "--directory" "--exclude-standard")))

(defun neomacs-mcp-checkout-committed (root old new)
  "Return the files that differ between the commits OLD and NEW in ROOT."
  (when (and (stringp new) (not (member old (list t new))))
    (mapcar (apply-partially #'concat root)
            (split-string
             (or (apply #'neomacs-mcp-git-output root
                        (if old "diff-tree" "ls-tree") "-r" "-z" "--name-only"
                        (remq nil (list old new)))
                 "")
             "\0" t))))

(provide 'neomacs-mcp-checkout)
;;; neomacs-mcp-checkout.el ends here
