;;; neomacs-mcp-install.el --- Installing the Lisp for the user's Emacs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Copies the Lisp that the program carries to a fixed place, compiled, and
;; adds or removes the lines in the init file that load it from there.

;;; Code:

(require 'neomacs-mcp-cli)
(require 'neomacs-mcp-dotfile)
(require 'neomacs-mcp-socket)
(require 'seq)

(defconst neomacs-mcp-install-directory "~/.local/share/neomacs-mcp/lisp"
  "Where setup puts the Lisp.")

(defconst neomacs-mcp-install-stamp
  (concat neomacs-mcp-install-directory "/compiled-by")
  "The file that dates the installed Lisp, and names its compiler's version.")

(defconst neomacs-mcp-install-lines
  (format "(add-to-list 'load-path %S)
(require 'neomacs-mcp nil t)
(when (fboundp 'neomacs-mcp-mode) (neomacs-mcp-mode 1))"
          neomacs-mcp-install-directory)
  "The lines for the init file.
They do no harm once the Lisp is gone, and draw no compiler warning.")

;; Neomacs may come with an endpoint whose library has the same name.
(defconst neomacs-mcp-install-precedence-line
  (format "(add-to-list 'load-path %S) ; Before the editor's.\n"
          neomacs-mcp-install-directory)
  "The line that makes an init file load this package, not the editor's own.")

;;;; The Lisp

(defun neomacs-mcp-install--sources (directory)
  "Return the Lisp source files in DIRECTORY."
  (directory-files directory t "\\`neomacs-mcp.*\\.el\\'"))

(defun neomacs-mcp-install--texts (directory)
  "Return the name and text of each Lisp source file in DIRECTORY."
  (mapcar (lambda (file)
            (cons (file-name-nondirectory file)
                  (neomacs-mcp-dotfile-text file)))
          (neomacs-mcp-install--sources directory)))

(defun neomacs-mcp-install-state ()
  "Return nil, `current' or `stale', for the Lisp that setup installed.
It is stale if it differs from the program's, or another Emacs compiled it."
  (let ((directory neomacs-mcp-install-directory))
    (cond ((not (file-directory-p directory)) nil)
          ((and (equal (neomacs-mcp-dotfile-text neomacs-mcp-install-stamp)
                       emacs-version)
                (equal (neomacs-mcp-install--texts directory)
                       (neomacs-mcp-install--texts neomacs-mcp-cli-bundle)))
           'current)
          (t 'stale))))

(defun neomacs-mcp-install--build (directory)
  "Make DIRECTORY, and fill it with the bundled Lisp and its byte code."
  (make-directory directory)
  (dolist (source (neomacs-mcp-install--sources neomacs-mcp-cli-bundle))
    (copy-file source (file-name-as-directory directory)))
  (neomacs-mcp-cli-run
   (append (list neomacs-mcp-cli-emacs "-Q" "--batch" "-L" directory
                 "-f" "batch-byte-compile")
           (neomacs-mcp-install--sources directory)))
  (write-region emacs-version nil
                (expand-file-name
                 (file-name-nondirectory neomacs-mcp-install-stamp) directory)
                nil 'silent))

;; It is text, since it runs in editors of other versions.
(defconst neomacs-mcp-install--keep "\
(let ((directory (file-name-directory (locate-library \"neomacs-mcp-base\"))))
  (when (file-equal-p directory %S)
    (let ((copy (make-temp-file \"neomacs-mcp-lisp\" t)))
      (copy-directory directory copy t t t)
      (push copy load-path)
      (setq neomacs-mcp-load-path (list copy))
      (set (intern \"neomacs-mcp-scratch--lisp-directory\") copy) ; Of 0.2.0.
      (add-hook 'kill-emacs-hook (lambda () (delete-directory copy t)) 90))))"
  "Code by which an editor keeps the Lisp in a directory until it exits.")

(defun neomacs-mcp-install--spare-editors ()
  "Have each running editor copy the installed Lisp, which is about to go.
It loads features on first use, and those of another version would not fit."
  (pcase-dolist (`(,instance . ,socket)
                 (and (neomacs-mcp-socket-files) (neomacs-mcp-cli-editors)))
    (condition-case error
        (neomacs-mcp-cli-call
         socket "neomacs_eval" :instance instance
         :code (format neomacs-mcp-install--keep
                       (expand-file-name neomacs-mcp-install-directory)))
      (error (neomacs-mcp-cli-say "Editor %s could not keep its Lisp, so some \
tools may fail until you restart it: %s"
                                  instance
                                  (car (split-string
                                        (error-message-string error)
                                        "\n")))))))

(defun neomacs-mcp-install-lisp ()
  "Install the bundled Lisp, unless it is there already.
If it does not compile, the old Lisp stays."
  (unless (eq (neomacs-mcp-install-state) 'current)
    (neomacs-mcp-dotfile-change (format "install the Lisp in %s"
                                        neomacs-mcp-install-directory)
      (let* ((target (expand-file-name neomacs-mcp-install-directory))
             (staging (progn (make-directory (file-name-directory target) t)
                             (make-temp-file (concat target ".") t)))
             (new (expand-file-name "new" staging)))
        (unwind-protect
            (progn (neomacs-mcp-install--build new)
                   (when (file-exists-p target)
                     (neomacs-mcp-install--spare-editors)
                     (rename-file target (expand-file-name "old" staging)))
                   (rename-file new target))
          (delete-directory staging t))))))

(defun neomacs-mcp-install-remove-lisp ()
  "Delete the Lisp that setup installed, or the link that is in its place."
  (let ((directory neomacs-mcp-install-directory))
    (when (file-directory-p directory)
      (neomacs-mcp-dotfile-change (format "delete %s" directory)
        (neomacs-mcp-install--spare-editors)
        (if (file-symlink-p directory)
            (delete-file directory)
          (delete-directory directory t))
        (ignore-error file-error        ; The user may keep something there.
          (delete-directory (file-name-directory directory)))))))

;;;; The init file

(defun neomacs-mcp-install-init-file ()
  "Return the user's init file, or where Emacs would look for a new one."
  (let ((usual (expand-file-name "init.el" user-emacs-directory)))
    (expand-file-name
     (seq-find #'file-exists-p
               ;; Doom has no init.el of the usual kind, and would not load one.
               (list "~/.emacs.el" "~/.emacs" usual
                     "~/.config/doom/config.el" "~/.doom.d/config.el")
               usual))))

(defun neomacs-mcp-install--forms ()
  "Return (START . FORM) for each top-level form in this buffer, as Emacs reads.
The list ends in nil if one cannot be read.  A syntax table would not do:
it takes the character ?( for a parenthesis."
  (goto-char (point-min))
  (let ((read-circle nil) (forms nil))
    (condition-case nil
        (while (progn (while (looking-at "[\0- ]+\\|\\(?:;\\|#!\\).*")
                        (goto-char (match-end 0)))
                      (not (eobp)))
          (push (cons (point) (read (current-buffer))) forms))
      (error (push nil forms)))
    (nreverse forms)))

(defun neomacs-mcp-install--find (names)
  "Return where the first top-level form with one of NAMES starts, or nil."
  (car (seq-find (lambda (entry)
                   (seq-intersection (mapcar #'intern names)
                                     (flatten-tree (cdr entry))))
                 (neomacs-mcp-install--forms))))

(defun neomacs-mcp-install-mentions-p (file &rest names)
  "Return non-nil if the code in the init file FILE has one of the NAMES."
  (with-temp-buffer
    (neomacs-mcp-dotfile-insert file)
    (neomacs-mcp-install--find names)))

(defun neomacs-mcp-install-starts-p (file)
  "Return non-nil if the init file FILE seems to start the endpoint."
  (neomacs-mcp-install-mentions-p file "neomacs-mcp-mode" "neomacs-mcp-start"))

(defun neomacs-mcp-install--first-use ()
  "Return where this buffer first loads the library, unless surely ours."
  (let ((use (neomacs-mcp-install--find
              '("neomacs-mcp" "neomacs-mcp-start" "neomacs-mcp-mode"))))
    (goto-char (point-min))
    (and use
         (not (re-search-forward
               (concat "^[^;\n]*" (regexp-quote neomacs-mcp-install-directory))
               use t))
         use)))

(defun neomacs-mcp-install-rival (file)
  "Return the editor's own library of our name, if the init FILE would load it."
  (and (with-temp-buffer
         (neomacs-mcp-dotfile-insert file)
         (neomacs-mcp-install--first-use))
       (locate-library
        "neomacs-mcp" nil
        (seq-remove (lambda (directory)
                      (locate-file "neomacs-mcp-base"
                                   (list directory
                                         (expand-file-name "core" directory))
                                   '(".el" ".elc")))
                    load-path))))

(defun neomacs-mcp-install-take-precedence ()
  "Have the init file in this buffer find this package before it loads any."
  (goto-char (neomacs-mcp-install--first-use))
  (insert (if (bolp) "" "\n") neomacs-mcp-install-precedence-line))

(defun neomacs-mcp-install-append-lines ()
  "Add the lines to the init file in this buffer, if it can take them.
They go last, so that no agent is served before access and privacy are set."
  (when (search-forward "\0" nil t)
    (error "It holds null bytes, as UTF-16 does"))
  (when (memq nil (neomacs-mcp-install--forms))
    (error "Its parentheses or quotes are unbalanced"))
  (cond ((bobp) (insert ";;; -*- lexical-binding: t; -*-\n"
                        neomacs-mcp-install-lines "\n"))
        ((bolp) (insert neomacs-mcp-install-lines "\n"))
        (t (insert "\n" neomacs-mcp-install-lines))))

(defun neomacs-mcp-install-remove-lines (file)
  "Take the lines that start the endpoint out of FILE."
  (neomacs-mcp-dotfile-edit
   file "remove the lines that start the endpoint"
   (lambda ()
     (let ((lines neomacs-mcp-install-lines)
           (first neomacs-mcp-install-precedence-line))
       (while (re-search-forward (rx (or (seq bol (literal lines) "\n")
                                         (seq "\n" (literal lines) eos)
                                         (literal first)))
                                 nil t)
         (replace-match ""))))))

(provide 'neomacs-mcp-install)
;;; neomacs-mcp-install.el ends here
