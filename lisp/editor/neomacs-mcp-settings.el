;;; neomacs-mcp-settings.el --- The two settings that are remembered  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Agents may set `neomacs-mcp-highlight' and `neomacs-mcp-follow'.  What they
;; set is kept in a file of JSON, so nothing in it is ever evaluated:
;;
;;   {"version":1,"follow":true}
;;
;; The file gives the options their standard values.  So the user's own
;; configuration wins over it, and is never written to.

;;; Code:

(require 'neomacs-mcp-atomic)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'seq)
(eval-when-compile (require 'subr-x))

(defconst neomacs-mcp-settings--version 1
  "The version of the format that is read and written.")

(defconst neomacs-mcp-settings--options
  '((neomacs-mcp-highlight . "highlight") (neomacs-mcp-follow . "follow"))
  "The options, each with its name in the file.")

(defvar neomacs-mcp-settings--configured
  (seq-filter (lambda (option) (or (boundp option) (get option 'saved-value)))
              (mapcar #'car neomacs-mcp-settings--options))
  "The options that the user had set before this file defined them.")

(defvar neomacs-mcp-settings-hook nil
  "Hook run when an agent or Customize has changed a setting.")

;;;; The file

(defun neomacs-mcp-settings--file ()
  "Return the true name of the file that remembers the settings."
  (file-truename (expand-file-name "settings.json" (neomacs-mcp-directory))))

(defun neomacs-mcp-settings--read (file)
  "Return the JSON object in FILE, or else `newer' or `damaged'."
  (let* ((stored (if (file-exists-p file)
                     (with-temp-buffer
                       (ignore-errors (insert-file-contents file)
                                      (neomacs-mcp-json-parse (buffer-string))))
                   (neomacs-mcp-settings--empty)))
         (version (neomacs-mcp-json-get stored "version")))
    (cond ((not (integerp version)) 'damaged)
          ((> version neomacs-mcp-settings--version) 'newer)
          ((seq-every-p (lambda (option)
                          (memq (gethash (cdr option) stored) '(nil t :false)))
                        neomacs-mcp-settings--options)
           stored)
          (t 'damaged))))

(defun neomacs-mcp-settings--empty ()
  "Return the contents of a file that remembers nothing yet."
  (let ((stored (make-hash-table :test #'equal)))
    (puthash "version" neomacs-mcp-settings--version stored)
    stored))

(defun neomacs-mcp-settings--write (file stored)
  "Replace FILE with the JSON object STORED, in one step."
  (with-file-modes #o700 (make-directory (file-name-directory file) t))
  (with-file-modes #o600
    (neomacs-mcp-atomic-write file (concat (neomacs-mcp-json-text stored) "\n")
                              'utf-8-unix)))

(defun neomacs-mcp-settings--remembered (name default)
  "Return the value that the file has for NAME, or else DEFAULT."
  (let ((stored (neomacs-mcp-settings--read (neomacs-mcp-settings--file))))
    (if-let* ((value (neomacs-mcp-json-get stored name)))
        (eq value t)
      default)))

(defun neomacs-mcp-settings-stored-p (option)
  "Return non-nil if the file has a value for OPTION, or may have one."
  (let ((stored (neomacs-mcp-settings--read (neomacs-mcp-settings--file))))
    (or (symbolp stored)
        (gethash (alist-get option neomacs-mcp-settings--options) stored))))

(defun neomacs-mcp-settings--remember (changes)
  "Add CHANGES, an alist of option and value, to what the file has.
Return a note if a damaged file was set aside."
  (let* ((file (neomacs-mcp-settings--file))
         ;; Another editor may have written it since this one started.
         (stored (neomacs-mcp-settings--read file))
         (note nil))
    (pcase stored
      ('newer (error "%s is from a newer neomacs-mcp, and was left alone; \
update this one" file))
      ('damaged
       (let ((aside (make-temp-file (concat file ".damaged-"))))
         (rename-file file aside t)
         (setq stored (neomacs-mcp-settings--empty)
               note (format "The settings file was damaged; it is kept as %s."
                            aside)))))
    (pcase-dolist (`(,option . ,value) changes)
      (puthash (alist-get option neomacs-mcp-settings--options)
               (neomacs-mcp-json-boolean value) stored))
    (neomacs-mcp-settings--write file stored)
    note))

;;;; The options

(defun neomacs-mcp-settings--set (option value)
  "Give OPTION its VALUE, and tell what depends on it."
  (set-default option value)
  (run-hooks 'neomacs-mcp-settings-hook))

(defcustom neomacs-mcp-highlight
  (neomacs-mcp-settings--remembered "highlight" t)
  "Whether text that an agent has changed is highlighted until it is saved."
  :type 'boolean
  :set #'neomacs-mcp-settings--set
  :group 'neomacs-mcp
  :risky t)

(defcustom neomacs-mcp-follow (neomacs-mcp-settings--remembered "follow" nil)
  "Whether files that an agent edits on disk are opened or refreshed."
  :type 'boolean
  :set #'neomacs-mcp-settings--set
  :group 'neomacs-mcp
  :risky t)

(defun neomacs-mcp-settings ()
  "Return the settings, as a plist of JSON."
  (mapcan (lambda (option)
            (list (intern (concat ":" (cdr option)))
                  (neomacs-mcp-json-boolean (default-value (car option)))))
          neomacs-mcp-settings--options))

(defun neomacs-mcp-settings-change (changes)
  "Make and remember CHANGES, an alist of option and value.
Return a list of notes for the agent.  Fail if they are not remembered."
  (pcase-dolist (`(,option . ,value) changes)
    (neomacs-mcp-settings--set option value))
  (delq nil
        (cons (condition-case err
                  (neomacs-mcp-uninterrupted
                    (neomacs-mcp-settings--remember changes))
                (error (neomacs-mcp-fail "Set until this editor exits, but not \
remembered: %s." (error-message-string err))))
              (mapcar (lambda (change)
                        (when (memq (car change)
                                    neomacs-mcp-settings--configured)
                          (format "The user's configuration sets %s, and wins \
after a restart." (car change))))
                      changes))))

(defun neomacs-mcp-settings-trouble ()
  "Return a sentence on why the settings file is ignored, if it is."
  (let ((file (neomacs-mcp-settings--file)))
    (pcase (neomacs-mcp-settings--read file)
      ('newer (format "%s is from a newer neomacs-mcp, so it is ignored." file))
      ('damaged (format "%s is damaged, so it is ignored." file)))))

(when-let* ((trouble (neomacs-mcp-settings-trouble)))
  (message "neomacs-mcp: %s" trouble))

(provide 'neomacs-mcp-settings)
;;; neomacs-mcp-settings.el ends here
