;;; neomacs-mcp-cli-follow.el --- The open and hook subcommands  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp open' and `neomacs-mcp hook' tell an editor which files an agent
;; changed on disk.  The editor decides whether to show them.

;;; Code:

(require 'neomacs-mcp-cli-base)
(require 'neomacs-mcp-clients)
(require 'neomacs-mcp-jsonc)
(require 'seq)

(defconst neomacs-mcp-cli-follow--timeout 2
  "Seconds to wait for the editor, while the agent waits for us.")

(defconst neomacs-mcp-cli-follow--scratch-name
  (rx (or "/.git/" "/.#" (seq (or "~" "#" ".tmp" ".swp") eos)))
  "Matches the names of files that no person edits.")

(defun neomacs-mcp-cli-follow--temporary-p (file)
  "Return non-nil if FILE is in a temporary directory.
A home or working directory that lies within one holds real work."
  (seq-some
   (lambda (temporary)
     (and (file-in-directory-p file temporary)
          (not (seq-some (lambda (place)
                           (and (file-in-directory-p file place)
                                (not (file-in-directory-p temporary place))))
                         (list "~" default-directory)))))
   (list (or (neomacs-mcp-cli-getenv "TMPDIR") temporary-file-directory)
         "/tmp" "/var/tmp")))

(defun neomacs-mcp-cli-follow-wanted-p (file)
  "Return non-nil if the person may want to see FILE."
  (and (file-regular-p file)
       (not (string-match-p neomacs-mcp-cli-follow--scratch-name file))
       (not (neomacs-mcp-cli-follow--temporary-p file))
       (not (neomacs-mcp-clients-internal-p file))))

(defun neomacs-mcp-cli-follow--send (socket files)
  "Tell the editor at SOCKET about those of FILES that are wanted."
  (when-let* ((absolute (mapcar #'expand-file-name files))
              (wanted (seq-filter #'neomacs-mcp-cli-follow-wanted-p absolute)))
    (neomacs-mcp-cli-request socket neomacs-mcp-cli-follow--timeout
                             "neomacs/filesChanged"
                             (list :files (vconcat (delete-dups wanted))))))

(defun neomacs-mcp-cli-follow-open (socket input)
  "Tell the editor at SOCKET about the files named in INPUT, a file.
Null bytes separate the names."
  (with-temp-buffer
    (let ((coding-system-for-read 'utf-8-unix))
      (insert-file-contents input))
    (neomacs-mcp-cli-follow--send socket
                                  (split-string (buffer-string) "\0" t))))

(defun neomacs-mcp-cli-follow-hook (socket input)
  "Tell the editor at SOCKET about the file in the hook event in INPUT, a file."
  (let* ((event (neomacs-mcp-jsonc-read-file input))
         (cwd (neomacs-mcp-cli-get event "cwd"))
         (default-directory (if (and (stringp cwd) (file-directory-p cwd))
                                (file-name-as-directory (expand-file-name cwd))
                              default-directory))
         (file (neomacs-mcp-cli-get event "tool_input" "file_path")))
    (when (stringp file)
      (neomacs-mcp-cli-follow--send socket (list file)))))

(provide 'neomacs-mcp-cli-follow)
;;; neomacs-mcp-cli-follow.el ends here
