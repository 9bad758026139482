;;; neomacs-mcp-grep.el --- Find the files that may match  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; One shell command lists the files of a project and runs a search program on
;; them.  That only names the files that may match.  Emacs then decodes and
;; searches those as it does buffers, so a pattern has one meaning everywhere.
;;
;; On a remote host the same command also sends the contents of those files, so
;; that reading them with `neomacs-mcp-grep-insert' costs no round trips.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-git)
(require 'neomacs-mcp-grep-regexp)
(require 'neomacs-mcp-project)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-remote-process)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-slice)
(require 'neomacs-mcp-wait)
(require 'project)
(require 'xref)
(eval-when-compile (require 'subr-x))

;;;; Listing files

(defun neomacs-mcp-grep--words (&rest words)
  "Return the strings WORDS as a piece of a shell command."
  (mapconcat #'shell-quote-argument words " "))

(defun neomacs-mcp-grep--ignored-paths (ignores)
  "Return patterns for whole paths from \"./\" that cover the globs IGNORES."
  (mapcan (lambda (ignore)
            (let ((path (directory-file-name ignore)))
              (if (string-prefix-p "./" path)
                  (list path)
                (list (concat "./" path) (concat "./*/" path)))))
          ignores))

(defconst neomacs-mcp-grep--submodule-list
  (concat
   "{ [ ! -f .gitmodules ] || "
   (neomacs-mcp-grep--words
    "git" "submodule" "--quiet" "foreach" "--recursive"
    "git ls-files -z --others --exclude-standard | xargs -0 sh -c \
'for name; do printf \"%s/%s\\0\" \"$0\" \"$name\"; done' \"$displaypath\"")
   "; }")
  "The command that lists the untracked files of all submodules.")

(defun neomacs-mcp-grep--git-list (&rest options)
  "Return the command for Git's list with OPTIONS, less `project-vc-ignores'."
  (apply #'neomacs-mcp-grep--words
         `("git" "ls-files" "-z" ,@options "--"
           ,@(mapcan (lambda (path)
                       (let ((spec (concat ":!" (substring path 2))))
                         (list spec (concat spec "/*"))))
                     (neomacs-mcp-grep--ignored-paths project-vc-ignores)))))

(defun neomacs-mcp-grep--find-list (project)
  "Return the command that lists the files of PROJECT without Git."
  (apply #'neomacs-mcp-grep--words
         `(,(if (file-remote-p default-directory) "find" find-program)
           "." "(" "-name" ".git"
           ,@(mapcan (lambda (path) (list "-o" "-path" path))
                     (neomacs-mcp-grep--ignored-paths
                      (project-ignores project default-directory)))
           ")" "-prune" "-o" "-type" "f" "-print0")))

;;;; Picking files

;; Each of these commands prints names that end in NUL.

(defconst neomacs-mcp-grep--utf-16 "-e \"$(printf '^\\377\\376|^\\376\\377')\""
  "The option by which grep picks the files in UTF-16, which it cannot read.")

(defun neomacs-mcp-grep--plain-filter (options regexp)
  "Return the command by which any grep, with OPTIONS, finds REGEXP in a list.
BusyBox has no options to skip a FIFO or to end names in NUL.  So grep gets
only regular files, and a file with a newline in its name always counts."
  (format "{ xargs -0 sh -c 'for name; do
  [ -f \"$name\" ] && [ ! -h \"$name\" ] && case $name in
    *\"\n\"*) printf \"%%s\\0\" \"$name\" >&4 ;;
    *) printf \"./%%s\\0\" \"$name\" ;;
  esac
done' sh | xargs -0 grep %s -sE %s -e %s /dev/null | tr '\\n' '\\000'; } 4>&1"
          options neomacs-mcp-grep--utf-16 (shell-quote-argument regexp)))

(defun neomacs-mcp-grep--xref-filter (program options regexp)
  "Return the command by which PROGRAM, with OPTIONS, finds REGEXP in a list.
PROGRAM is a key of `xref-search-program-alist'."
  (replace-regexp-in-string
   "<[CR]>"
   (lambda (field)
     (cond ((equal field "<R>")
            (neomacs-mcp-grep--words regexp "--" "/dev/null"))
           ;; It would search all below a link to a directory.
           ((eq program 'ripgrep) (concat options " --no-ignore --max-depth 0"))
           (t (concat options " -a -D skip " neomacs-mcp-grep--utf-16))))
   ;; With -r, an empty list runs nothing.  On macOS that is the default.
   (string-replace "xargs -0 "
                   (if (eq system-type 'darwin) "xargs -0 " "xargs -0 -r ")
                   (or (alist-get program xref-search-program-alist)
                       (neomacs-mcp-fail "The user's xref-search-program, %s, \
is not in xref-search-program-alist." program)))
   t t))

(defun neomacs-mcp-grep--walk (options regexp)
  "Return the command by which ripgrep, with OPTIONS, finds REGEXP in a tree."
  (concat "rg " options " --null --no-messages --no-ignore-messages"
          " --no-ignore-dot --hidden "
          (apply #'neomacs-mcp-grep--words
                 `(,@(mapcar (lambda (ignore)
                               (if (string-prefix-p "./" ignore)
                                   (concat "--glob=!" (substring ignore 1))
                                 (concat "--glob=!**/" ignore)))
                             (cons ".git" project-vc-ignores))
                   "-e" ,regexp "."))))

(defun neomacs-mcp-grep--program ()
  "Return the search program for `default-directory', as xref names it."
  (cond ((file-remote-p default-directory) 'grep)
        ((not (memq xref-search-program '(grep ripgrep))) xref-search-program)
        ((executable-find "rg") 'ripgrep)
        (t 'grep)))

(defun neomacs-mcp-grep--pick (regexp ignore-case)
  "Return the command that picks the files which match the extended REGEXP.
It runs in `default-directory', the root of their project.  If IGNORE-CASE
is non-nil, case does not matter."
  (let* ((project (or (project-current nil default-directory)
                      (cons 'transient default-directory)))
         (program (neomacs-mcp-grep--program))
         (options (concat "-l" (and ignore-case " -i")
                          (and (eq program 'ripgrep)
                               " -a --no-config --no-unicode")))
         (filter (if (eq program 'grep)
                     (neomacs-mcp-grep--plain-filter options regexp)
                   (neomacs-mcp-grep--xref-filter program options regexp))))
    (cond ((not (or (file-exists-p ".git")
                    (and (eq (car-safe project) 'vc)
                         (locate-dominating-file "." ".git"))))
           (format "%s | %s" (neomacs-mcp-grep--find-list project) filter))
          ;; Its own walk is faster than Git's, but skips files added by force.
          ((eq program 'ripgrep)
           (format "%s; %s | %s" (neomacs-mcp-grep--walk options regexp)
                   (neomacs-mcp-grep--git-list "--cached" "--ignored"
                                               "--exclude-standard")
                   filter))
          (t (format "{ %s && %s && %s; } | %s"
                     (neomacs-mcp-grep--git-list "--recurse-submodules")
                     (neomacs-mcp-grep--git-list "--others"
                                                 "--exclude-standard")
                     neomacs-mcp-grep--submodule-list filter)))))

;;;; The whole command

(defconst neomacs-mcp-grep--send-script "{
root=$(pwd -P) room=16000000 last= break=$(printf '\\001')
while IFS= read -r name; do
  path=./$name
  case $path in (*$break*)
    path=$(printf %s. \"$path\" | tr '\\001' '\\n')
    path=${path%.}
  esac
  if [ \"${path%/*}\" != \"$last\" ]; then
    last=${path%/*}
    true=$(cd -P \"$last\" 2>/dev/null && pwd)
  fi
  [ \"${true%/}\" = \"${root%/}${last#.}\" ] || continue
  printf '%s\\n' \"$name\"
  [ $room -gt 0 ] && [ -r \"$path\" ] || continue
  text=$(head -c 3000000 \"$path\" | base64) || continue
  room=$((room - ${#text} - 2000))
  [ ${#text} -ge 4000000 ] || printf '/%s.' \"$text\"
done; }"
  "The shell command that adds the contents of a file to the line of its name.
They come in base64, between a slash and a period.  Large files, and those
past a total size, are left for Tramp to fetch if they are needed.  A file
below a link to a directory is left out, since it may be outside the project.")

(defun neomacs-mcp-grep--command (regexp ignore-case)
  "Return the command that names the files which may match the Emacs REGEXP.
It prints them in order, one on a line, with the byte 1 for a line break.
An empty line follows, and then any errors.  IGNORE-CASE is as for
`neomacs-mcp-grep--pick'."
  (format "export LC_ALL=C; unset GREP_OPTIONS; exec 3>&1
printf '\\n%%s' \"$( ( {\n%s\n} | tr '\\000\\n' '\\n\\001' | sed 's,^\\./,,' |
sort -u %s ) 2>&1 >&3)\""
          (neomacs-mcp-grep--pick (neomacs-mcp-grep-regexp regexp) ignore-case)
          (if (file-remote-p default-directory)
              (concat "| " neomacs-mcp-grep--send-script)
            "")))

(defun neomacs-mcp-grep--start (command buffer then)
  "Start the shell COMMAND in `default-directory', with its output in BUFFER.
Call THEN with its exit status, or with nil if a remote link was lost."
  (let ((process-environment (neomacs-mcp-git-environment))
        (process-adaptive-read-buffering nil))
    (if (file-remote-p default-directory)
        (let ((process (neomacs-mcp-remote-process
                        command
                        (lambda (bytes)
                          (when (buffer-live-p buffer)
                            (with-current-buffer buffer (insert bytes))))
                        then)))
          (neomacs-mcp-at-end
           (lambda (_outcome) (neomacs-mcp-remote-process-stop process))))
      (make-process :name "neomacs-mcp-search" :buffer buffer :noquery t
                    :command (list "/bin/sh" "-c" command)
                    :connection-type 'pipe :coding 'binary
                    :sentinel (lambda (process _event)
                                (unless (process-live-p process)
                                  (funcall then
                                           (process-exit-status process))))))))

;;;; Its output

(defvar neomacs-mcp-grep--sent (neomacs-mcp-weak-table)
  "For each request, a table of remote files and their contents in base64.")

(defun neomacs-mcp-grep--read-name (root sent)
  "Return the name at point, of a file under ROOT, and move past it.
If its contents follow, put them in the table SENT."
  (let* ((start (point))
         (name (decode-coding-string
                (string-replace "\1" "\n" (buffer-substring
                                           start (1- (search-forward "\n"))))
                (or (neomacs-mcp-file-name-coding) 'utf-8))))
    (when (eq (char-after) ?/)
      (puthash (concat root name)
               (buffer-substring (1+ (point)) (1- (search-forward ".")))
               sent))
    name))

(defun neomacs-mcp-grep--read (root buffer then)
  "Read the output in BUFFER, about the files under ROOT, and then call THEN.
See `neomacs-mcp-grep-files'."
  (let ((member-p (if (file-remote-p root)
                      #'always          ; Git has left nested checkouts out.
                    (neomacs-mcp-project-member-predicate root)))
        (reached-p (neomacs-mcp-reach-predicate root))
        (sent (puthash neomacs-mcp-request-current
                       (make-hash-table :test #'equal) neomacs-mcp-grep--sent))
        (names nil))
    (with-current-buffer buffer (goto-char (point-min)))
    (neomacs-mcp-slice-while
     (lambda ()
       (with-current-buffer buffer
         (dotimes (_ 50)
           (unless (eolp)
             (let ((name (neomacs-mcp-grep--read-name root sent)))
               (when (and (not (string-match-p
                                "~\\'\\|\\(?:\\`\\|/\\)#[^/]*#\\'"
                                name))
                          (funcall member-p name) (funcall reached-p name))
                 (push name names)))))
         (not (eolp))))
     (lambda (unfinished)
       (funcall then (nreverse names)
                (if unfinished
                    "There was no time to read the list of files"
                  (with-current-buffer buffer
                    (string-trim (decode-coding-region (point) (point-max)
                                                       'utf-8 t)))))))))

(defun neomacs-mcp-grep-files (root regexp ignore-case then)
  "Defer the call until the files under ROOT that may match REGEXP are known.
If IGNORE-CASE is non-nil, case does not matter.  Resume with THEN, which
gets their names from ROOT, in order, and the text of any errors.  Left out
are nested checkouts, backups, auto-saves and what the call may not read."
  (let* ((default-directory root)
         (command (neomacs-mcp-grep--command regexp ignore-case))
         (buffer (generate-new-buffer " *neomacs-mcp-search*" t))
         (wait (neomacs-mcp-defer)))
    (neomacs-mcp-at-end
     (lambda (_outcome)
       (when-let* ((process (get-buffer-process buffer)))
         (delete-process process))
       (kill-buffer buffer)))
    (with-current-buffer buffer
      (set-buffer-multibyte nil)
      (setq default-directory "/"))
    (neomacs-mcp-grep--start
     command buffer
     (lambda (status)
       (neomacs-mcp-resume
        wait (lambda ()
               (if (eql status 0)
                   (neomacs-mcp-grep--read root buffer then)
                 (neomacs-mcp-fail "The search of %s did not finish: %s." root
                                   (if status
                                       "its program was killed"
                                     "the link was lost")))))))))

(defun neomacs-mcp-grep-insert (file)
  "Insert the text of FILE, if that came with its name from a remote host.
Return non-nil if it did.  FILE is the root and a name that
`neomacs-mcp-grep-files' has given in this call.  It is no link."
  (when-let* ((sent (gethash neomacs-mcp-request-current
                             neomacs-mcp-grep--sent))
              (text (gethash file sent)))
    (save-excursion
      (let ((start (point)) (file-name-handler-alist nil))
        (insert (string-to-multibyte (base64-decode-string text)))
        (decode-coding-inserted-region start (point) file)))
    t))

(provide 'neomacs-mcp-grep)
;;; neomacs-mcp-grep.el ends here
