;;; neomacs-mcp-grep.el --- Find the files that may match  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Lists a project's files and runs the search program on them, in a subprocess.
;;
;; The program only sieves: it gets a regexp on bytes that matches at least
;; where the Emacs regexp does, and names the files.  Emacs then decodes and
;; searches those as it does buffers, so a pattern has one meaning everywhere.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-git)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-request)
(require 'project)
(require 'seq)
(require 'xref)
(eval-when-compile (require 'subr-x))

;;;; The sieve

(defconst neomacs-mcp-grep--token
  (rx (or (seq "[" (? "^") (? "]")
               (* (or (seq "[:" (+ alpha) ":]") (not (any "]")))) "]")
          (seq "\\(" (? "?" (* digit) ":"))
          (seq "\\{" (* (any digit ",")) "\\}")
          (seq "\\" (? (any "sScC_")) anything)
          (+ (any "*+?"))
          anything))
  "Regexp for the next token of an Emacs regexp.")

(defun neomacs-mcp-grep--translate (token)
  "Return (KIND . TEXT), where the extended regexp TEXT covers TOKEN.
KIND is `atom', `open', `close', `or', `repeat' or `optional'."
  (pcase token
    ((rx bos "\\(") '(open . "("))
    ("\\)" '(close . ")"))
    ("\\|" '(or . "|"))
    ((or "+" "+?" (rx bos "\\{" (any "1-9"))) '(repeat . "+"))
    ((or "?" "??") '(repeat . "?"))
    ((rx bos (or "\\{" (any "*+?"))) '(repeat . "*"))
    ;; An anchor may be literal, and misses at a BOM or a carriage return.
    ((or "^" "$") (cons 'optional (concat "\\" token "?")))
    ((rx bos "\\" (any "`'=bB<>_")) '(optional . " ?"))
    ((rx bos "\\" (any "1-9")) '(atom . "(.*)"))
    ((rx bos "[" (+ (or "a-z" "A-Z" "0-9" (any "a-zA-Z0-9_ "))) "]" eos)
     (cons 'atom token))
    ((or "." (rx bos "[" anything) (rx bos "\\" (any "wWsScC"))) '(atom . "(.+)"))
    ;; Its bytes depend on the file's encoding.
    ((rx (not (any " -~")) eos) '(atom . "([^ -~].*)"))
    ((rx (any "\\.*+?()[]{}|^$") eos) (cons 'atom (concat "\\" (substring token -1))))
    (_ (cons 'atom (substring token -1)))))

(defun neomacs-mcp-grep--sieve (regexp)
  "Return an extended regexp for the bytes of at least the lines REGEXP matches."
  (let ((case-fold-search nil) (start 0) (previous 'open) (parts nil))
    (catch 'anything
      (while (string-match neomacs-mcp-grep--token regexp start)
        (setq start (match-end 0))
        (pcase-let ((`(,kind . ,text) (neomacs-mcp-grep--translate (match-string 0 regexp))))
          ;; The programs disagree on empty branches and on odd repetitions.
          (when (pcase kind
                  ('repeat (not (memq previous '(atom close))))
                  ((or 'close 'or) (memq previous '(open or))))
            (throw 'anything "^"))
          (setq previous kind)
          (push text parts)))
      (if (memq previous '(open or)) "^" (apply #'concat (nreverse parts))))))

;;;; The command

(defun neomacs-mcp-grep--words (words)
  "Return the strings WORDS as a piece of a shell command."
  (mapconcat #'shell-quote-argument words " "))

(defun neomacs-mcp-grep--ignored-paths (ignores)
  "Return patterns for whole paths from \"./\" that cover the project's IGNORES."
  (mapcan (lambda (ignore)
            (let ((path (directory-file-name ignore)))
              (if (string-prefix-p "./" path)
                  (list path)
                (list (concat "./" path) (concat "./*/" path)))))
          ignores))

(defconst neomacs-mcp-grep--submodule-command
  (neomacs-mcp-grep--words
   '("git" "submodule" "--quiet" "foreach" "--recursive"
     "git ls-files -z --others --exclude-standard | xargs -0 sh -c \
'for name; do printf \"%s/%s\\0\" \"$0\" \"$name\"; done' \"$displaypath\""))
  "The command that lists the untracked files of all submodules.")

(defun neomacs-mcp-grep--git-list (&rest options)
  "Return the command for Git's list with OPTIONS, less `project-vc-ignores'."
  (neomacs-mcp-grep--words
   `("git" "ls-files" "-z" ,@options "--"
     ,@(mapcan (lambda (path)
                 (let ((spec (concat ":!" (substring path 2))))
                   (list spec (concat spec "/*"))))
               (neomacs-mcp-grep--ignored-paths project-vc-ignores)))))

(defun neomacs-mcp-grep--find-list (project)
  "Return the command that lists the files of PROJECT without Git."
  (neomacs-mcp-grep--words
   `(,find-program "." "(" "-name" ".git"
                   ,@(mapcan (lambda (path) (list "-o" "-path" path))
                             (neomacs-mcp-grep--ignored-paths
                              (project-ignores project default-directory)))
                   ")" "-prune" "-o" "-type" "f" "-print0")))

(defun neomacs-mcp-grep--walk (options sieve)
  "Return the command by which ripgrep, with OPTIONS, finds SIEVE in a Git tree."
  (concat "rg " options " --null --no-messages --no-ignore-messages --no-ignore-dot --hidden "
          (neomacs-mcp-grep--words
           `(,@(mapcar (lambda (ignore)
                         (if (string-prefix-p "./" ignore)
                             (concat "--glob=!" (substring ignore 1))
                           (concat "--glob=!**/" ignore)))
                       (cons ".git" project-vc-ignores))
             "-e" ,sieve "."))))

(defun neomacs-mcp-grep--filter (program options sieve)
  "Return the command by which xref's PROGRAM, with OPTIONS, finds SIEVE in a list."
  (replace-regexp-in-string
   "<[CR]>"
   (lambda (field)
     (cond ((equal field "<R>") (neomacs-mcp-grep--words (list sieve "--" null-device)))
           ;; It would search all below a link to a directory.
           ((eq program 'ripgrep) (concat options " --no-ignore --max-depth 0"))
           ;; The others cannot look into UTF-16, so its BOM counts.
           (t (concat options " -D skip -e \"$(printf '^\\377\\376|^\\376\\377')\""))))
   ;; Most lists beside ripgrep's own walk are empty.  macOS skips those anyway.
   (string-replace "xargs -0 " (if (eq system-type 'darwin) "xargs -0 " "xargs -0 -r ")
                   (or (alist-get program xref-search-program-alist)
                       (neomacs-mcp-fail "The user's xref-search-program, %s, is not in \
xref-search-program-alist." program)))
   t t))

(defun neomacs-mcp-grep--command (project sieve ignore-case)
  "Return the command that names the files of PROJECT which match SIEVE.
It runs at the root.  IGNORE-CASE is as it says."
  (let* ((rg (and (memq xref-search-program '(grep ripgrep)) (executable-find "rg")))
         (program (if rg 'ripgrep xref-search-program))
         (options (concat "-l -a" (and ignore-case " -i")
                          (and (eq program 'ripgrep) " --no-config --no-unicode")))
         (filter (neomacs-mcp-grep--filter program options sieve)))
    (cond ((not (or (file-exists-p ".git")
                    (and (eq (car-safe project) 'vc) (locate-dominating-file "." ".git"))))
           (format "%s | %s" (neomacs-mcp-grep--find-list project) filter))
          ;; Its own walk is faster than Git's, but skips files added by force.
          (rg (format "%s; %s | %s" (neomacs-mcp-grep--walk options sieve)
                      (neomacs-mcp-grep--git-list "--cached" "--ignored" "--exclude-standard")
                      filter))
          (t (format "{ %s && %s && %s; } | %s"
                     (neomacs-mcp-grep--git-list "--recurse-submodules")
                     (neomacs-mcp-grep--git-list "--others" "--exclude-standard")
                     (if (file-exists-p ".gitmodules") neomacs-mcp-grep--submodule-command ":")
                     filter)))))

;;;; Running it

(defun neomacs-mcp-grep-files (root regexp ignore-case then)
  "Defer the call until the files under ROOT that may match REGEXP are known.
IGNORE-CASE is as it says.  Resume with THEN, which gets their names
from ROOT, and the text of the errors that came up.  Nested checkouts
are left out, and so are files that the call does not reach."
  (let* ((default-directory root)
         (process-environment `("LC_ALL=C" "GREP_OPTIONS"
                                ,@(neomacs-mcp-git-environment)))
         (process-adaptive-read-buffering nil)
         (coding (or file-name-coding-system default-file-name-coding-system 'utf-8))
         (chunks nil)
         (wait (neomacs-mcp-defer))
         (finish (lambda (status)
                   (let ((fields (split-string (decode-coding-string
                                                (apply #'concat (nreverse chunks)) coding)
                                               "\0")))
                     (funcall then
                              (neomacs-mcp-reach-select
                               root
                               (seq-filter (neomacs-mcp-project-member-predicate root)
                                           (butlast fields)))
                              (if (zerop status) (string-trim (car (last fields)))
                                "The search program was killed")))))
         (process
          (make-process
           :name "neomacs-mcp-search" :noquery t :connection-type 'pipe :coding 'binary
           ;; The errors follow the last name.
           :command (list "/bin/sh" "-c"
                          (format "exec 3>&1; printf %%s \"$( (%s) 2>&1 >&3)\""
                                  (neomacs-mcp-grep--command
                                   (or (project-current nil root) (cons 'transient root))
                                   (neomacs-mcp-grep--sieve regexp) ignore-case)))
           :filter (lambda (_process chunk) (push chunk chunks))
           :sentinel (lambda (process _event)
                       (unless (process-live-p process)
                         (neomacs-mcp-resume
                          wait (apply-partially finish (process-exit-status process))))))))
    (neomacs-mcp-at-end (lambda (_outcome) (delete-process process)))))

(provide 'neomacs-mcp-grep)
;;; neomacs-mcp-grep.el ends here
