;;; neomacs-mcp-init-lint.el --- Compile a configuration for its warnings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This runs in a probe.  A configuration sets up its own `load-path', macros
;; and variables as it goes, and the byte compiler alone would miss all that.
;; So the probe starts up first, and then compiles the files that it has loaded.
;; Warnings about libraries that load later, or are not installed, are left out.

;;; Code:

(require 'neomacs-mcp-init-probe)

(defvar byte-compile-dest-file-function)
(defvar byte-compile-log-warning-function)

(defvar neomacs-mcp-init-lint--libraries nil
  "An alist of the names and files of the libraries that are not the user's.")

(defvar neomacs-mcp-init-lint--texts (make-hash-table :test #'equal)
  "The text of each library that has been searched.")

(defun neomacs-mcp-init-lint--libraries (own)
  "Return an alist of the name and file of each library that is not in OWN."
  (mapcan (lambda (directory)
            (mapcan (lambda (file)
                      (unless (member (concat (file-name-sans-extension file)
                                              ".el")
                                      own)
                        (list (cons (file-name-base file) file))))
                    (ignore-errors
                      (directory-files directory t "\\.elc?\\'" t))))
          load-path))

(defun neomacs-mcp-init-lint--mentions-p (file name)
  "Return non-nil if the library FILE has the symbol NAME."
  (string-match-p
   (concat "[[ '(]" (regexp-quote name) "[] )\n]")
   (or (gethash file neomacs-mcp-init-lint--texts)
       (with-temp-buffer
         (set-buffer-multibyte nil)
         (ignore-errors (insert-file-contents-literally file))
         (puthash file (buffer-string) neomacs-mcp-init-lint--texts)))))

(defun neomacs-mcp-init-lint--known-p (name)
  "Return non-nil if the symbol NAME belongs to a library or to another system.
Search the libraries that start with the same word, or that have
registered a prefix of NAME, but load none."
  (let ((word (car (split-string name "[-/:]")))
        (registered (mapcan (lambda (end)
                              (copy-sequence (gethash (substring name 0 end)
                                                      definition-prefixes)))
                            (number-sequence 1 (length name))))
        (case-fold-search nil))
    (or (member word '("android" "haiku" "mac" "ns" "pgtk" "w32" "x"))
        (catch 'found
          (pcase-dolist (`(,library . ,file) neomacs-mcp-init-lint--libraries)
            (when (and (or (string-prefix-p word library)
                           (member library registered))
                       (neomacs-mcp-init-lint--mentions-p file name))
              (throw 'found t)))))))

(defun neomacs-mcp-init-lint--false-p (finding started)
  "Return non-nil if FINDING only shows that some code has not run yet.
Unless Emacs has STARTED with its file, that may be a library, which
should require what it calls or reads."
  (let* ((text (plist-get finding :message))
         (name (and (string-match "\\(?:free variable\\|the function\\) \
`\\([^ ]+\\)'\\(?:\\'\\| is not known\\| might not\\)" text)
                    (match-string 1 text))))
    (cond ((not started) (and name (string-search "assignment" text)
                              (neomacs-mcp-init-lint--known-p name)))
          ((plist-get finding :dormant))
          (name (or (get (intern name) 'neomacs-mcp-init-lint--defined)
                    (and (string-search "might not" text)
                         (fboundp (intern name)))
                    (neomacs-mcp-init-lint--known-p name)))
          ;; From a `defvar-local' within `use-package'.
          (t (string-suffix-p "local' not called at toplevel" text)))))

(defun neomacs-mcp-init-lint--absent-p (form)
  "Return non-nil if FORM waits or tests for something that this Emacs lacks."
  (pcase form
    (`(,(or 'when 'if) ,test . ,_) (neomacs-mcp-init-lint--absent-p test))
    (`(and . ,tests)
     (delq nil (mapcar #'neomacs-mcp-init-lint--absent-p tests)))
    ((or `(,(or 'with-eval-after-load 'eval-after-load 'featurep 'require
                'package-installed-p 'locate-library)
           ,(or `',name (and (pred stringp) name)) . ,_)
         (and `(use-package ,name . ,options)
              (guard (not (memq :no-require options)))))
     (let ((name (format "%s" name)))
       (not (or (featurep (intern name)) (locate-library name)))))
    ((or `(,(or 'fboundp 'boundp) ',_) `(eq system-type ',_)
         `(,(or '> '>=) emacs-major-version ,(pred numberp)))
     (not (eval form t)))))

(defun neomacs-mcp-init-lint--dormant-p ()
  "Return non-nil if point is in code for something that this Emacs lacks."
  (with-syntax-table emacs-lisp-mode-syntax-table
    (save-excursion
      (neomacs-mcp-init-lint--absent-p
       (cons 'and (mapcar (lambda (start)
                            (goto-char start)
                            (ignore-errors (read (current-buffer))))
                          (cons (point) (nth 9 (syntax-ppss)))))))))

(defun neomacs-mcp-init-lint--prepare (files)
  "Make this Emacs, which has loaded FILES, fit to compile them."
  (with-temp-buffer
    (set-syntax-table emacs-lisp-mode-syntax-table)
    (mapc #'insert-file-contents files)
    ;; The code that waits for a library may use its macros.
    (while (re-search-forward "^[^;\n]*eval-after-load '\\([^ \n()]+\\)" nil t)
      (save-excursion (ignore-errors (require (intern (match-string 1))))))
    ;; A misspelled option has a value by now, which would hide it.  Unlike a
    ;; variable of the user's own, it is never mentioned again.
    (let ((counts (make-hash-table :test #'eq)))
      (goto-char (point-min))
      (while (re-search-forward "\\_<\\(?:\\sw\\|\\s_\\)+" nil t)
        (let ((symbol (intern (match-string 0))))
          (puthash symbol (1+ (gethash symbol counts 0)) counts)))
      (maphash (lambda (symbol count)
                 (when (and (= count 1) (not (special-variable-p symbol)))
                   (ignore-errors (makunbound symbol))))
               counts)
      ;; The compiler overlooks definitions that are not at top level.
      (goto-char (point-min))
      (while (re-search-forward "(\\(?:setq\\S-*\\|\\(?:cl-\\)?def\\(?:[a-z]+\
\\|var-\\S-+\\|ine-\\S-+-mode\\)\\) '?\\([^ \n()]+\\)" nil t)
        (let ((symbol (intern (match-string 1))))
          (put symbol 'neomacs-mcp-init-lint--defined
               (> (gethash symbol counts 0) 1)))))))

(defun neomacs-mcp-init-lint--compile (file)
  "Return the compiler's findings in FILE.
Each is like the step for one line, with a `:column', a `:message', and
`:dormant' if `neomacs-mcp-init-lint--dormant-p'."
  (with-temp-buffer
    (insert-file-contents file)
    (let* ((findings nil)
           (source (current-buffer))
           (load-file-name file)
           (text-quoting-style 'grave)
           (ignored-local-variables (cons 'no-byte-compile
                                          ignored-local-variables))
           (byte-compile-dest-file-function
            (lambda (_) (make-temp-file "lint" nil ".elc")))
           (byte-compile-log-warning-function
            (lambda (text position &optional _fill level)
              (with-current-buffer source
                (goto-char (or position 1))
                (push (list :file file :line (line-number-at-pos)
                            :column (- (point) (line-beginning-position) -1)
                            :dormant (and (not (eq level :error))
                                          (neomacs-mcp-init-lint--dormant-p))
                            :text (buffer-substring-no-properties
                                   (line-beginning-position)
                                   (min (line-end-position) (+ (point) 200)))
                            :message
                            (format "%s: %s"
                                    (if (eq level :error) "error" "warning")
                                    (mapconcat #'substring-no-properties
                                               (split-string text) " ")))
                      findings)))))
      (ignore-errors                    ; Reading ends in one.
        (while t
          (pcase (read source)
            ((and form (or `(add-to-list 'load-path . ,_) `(push ,_ load-path)))
             (ignore-errors (eval form t))))))
      (byte-compile-file file)
      (nreverse findings))))

(defun neomacs-mcp-init-lint (config directories)
  "Note the findings in CONFIG.  The compiler also searches DIRECTORIES."
  (let* ((file (plist-get config :file))
         (started (plist-get config :init))
         (own (dlet ((load-no-native t))
                (neomacs-mcp-init-probe-start-up
                 (if started config `(:file nil ,@config)) t)
                (delete-dups (reverse neomacs-mcp-init-probe-files))))
         (files (cond ((not started) (list file))
                      ((plist-get config :module)
                       (list (plist-get config :module)))
                      (t (delete-dups (append own (list file))))))
         (findings nil) (left-out 0))
    (require 'bytecomp)
    (setq load-path (delete-dups (append load-path directories)))
    (neomacs-mcp-init-probe-stage
     "the compiler"
     (lambda ()
       (if started
           (neomacs-mcp-init-lint--prepare own)
         (nconc load-path (list (file-name-directory file))))
       (dolist (finding (mapcan #'neomacs-mcp-init-lint--compile files))
         (unless neomacs-mcp-init-lint--libraries
           (setq neomacs-mcp-init-lint--libraries
                 (neomacs-mcp-init-lint--libraries (append files own))))
         (if (neomacs-mcp-init-lint--false-p finding started)
             (setq left-out (1+ left-out))
           (push finding findings)))))
    (neomacs-mcp-init-probe-put :left-out left-out)
    (neomacs-mcp-init-probe-put :total (length findings))
    (neomacs-mcp-init-probe-put :findings (nreverse (last findings 300)))))

(provide 'neomacs-mcp-init-lint)
;;; neomacs-mcp-init-lint.el ends here
