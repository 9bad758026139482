;;; neomacs-mcp-init-probe.el --- Start up one form at a time  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This runs in a probe: a batch Emacs that starts up once with the user's
;; configuration.  Files go through `load' itself, so all is as in a real start.
;; The probe only watches the reader, in each file that the user edits.
;;
;; A start is a series of steps.  A step is a plist: of `:name', for a hook
;; function and the like, or for a top-level form of `:file', `:line', `:last'
;; (line), `:text', `:number' and `:parent', the step that loads its file.  When
;; that file has been loaded, its parent is the running step again.
;;
;; Before each step, the probe appends its state to a file, so the last line
;; there also tells where it hung or crashed.

;;; Code:

(require 'neomacs-mcp-scratch)

(defvar neomacs-mcp-init-probe--record nil
  "The file that the state is written to.")

(defvar neomacs-mcp-init-probe--state (list :count 0 :forms 0)
  "What the probe has found so far.  It is a plist of:

  :step      the running step
  :forms     how many forms have begun
  :count     how many stopping points have been passed: one before each
             form, and one after each file that a step loads
  :passed    the step that follows the last of those
  :failure   (STEP TEXT COUNT) for the first error that ended a stage
  :caught    (STEP TEXT) for the last error that ended a file
  :compiled  non-nil if one of the user's files was loaded compiled
  :reached   non-nil once the `:module' of the configuration is loaded
  :done      non-nil at the end

Each kind of probe adds its own results.")

(defvar neomacs-mcp-init-probe-files nil
  "The user's files that have been loaded, last first.")

(defvar neomacs-mcp-init-probe--module nil
  "The `:module' of the configuration.  See `neomacs-mcp-init-file'.")

(defvar neomacs-mcp-init-probe--stop nil
  "How many stopping points may be passed, or nil for all.")

(defvar neomacs-mcp-init-probe--times (make-hash-table :test #'eq)
  "The seconds that each step has taken, without those of its children.")

(defvar neomacs-mcp-init-probe--since nil
  "The time at which the running step began.")

;;;; Steps

(defun neomacs-mcp-init-probe--get (key)
  "Return the value of KEY in the state."
  (plist-get neomacs-mcp-init-probe--state key))

(defun neomacs-mcp-init-probe-put (key value)
  "Set KEY to VALUE in the state, and return VALUE."
  (plist-put neomacs-mcp-init-probe--state key value)
  value)

(defun neomacs-mcp-init-probe--begin (step)
  "Make STEP the running one, and write the state."
  (let ((last (neomacs-mcp-init-probe--get :step))
        (times neomacs-mcp-init-probe--times)
        (file-name-handler-alist nil))
    ;; A garbage collection may hit any form, so it is left out.
    (when last
      (puthash last (+ (gethash last times 0)
                       (- (float-time) gc-elapsed
                          neomacs-mcp-init-probe--since))
               times))
    (neomacs-mcp-init-probe-put :step step)
    (neomacs-mcp-scratch-write neomacs-mcp-init-probe--record
                               neomacs-mcp-init-probe--state)
    (setq neomacs-mcp-init-probe--since (- (float-time) gc-elapsed))))

(defun neomacs-mcp-init-probe--pass (step)
  "Pass a stopping point and begin STEP, or else stop loading here."
  (let ((count (neomacs-mcp-init-probe--get :count)) (definitions nil))
    (when (eql count neomacs-mcp-init-probe--stop)
      (mapatoms (lambda (symbol)
                  (when (fboundp symbol)
                    (push (cons symbol (symbol-function symbol)) definitions))))
      (throw 'neomacs-mcp-init-probe--stop definitions))
    (neomacs-mcp-init-probe-put :count (1+ count))
    (neomacs-mcp-init-probe--begin (neomacs-mcp-init-probe-put :passed step))))

(defun neomacs-mcp-init-probe-stage (name function)
  "Call FUNCTION as the step NAME, or as no step if NAME is nil."
  (neomacs-mcp-init-probe--begin (and name (list :name name)))
  ;; Leaving `require' early takes back the definitions that it has made.
  (dolist (entry (catch 'neomacs-mcp-init-probe--stop
                   (ignore (funcall function))))
    (unless (eq (symbol-function (car entry)) (cdr entry))
      (fset (car entry) (cdr entry)))))

(defun neomacs-mcp-init-probe-fail (text)
  "Note TEXT as the error of the running step, unless another has failed."
  (unless (neomacs-mcp-init-probe--get :failure)
    (neomacs-mcp-init-probe-put
     :failure (list (neomacs-mcp-init-probe--get :step) (concat "fails: " text)
                    (neomacs-mcp-init-probe--get :count)))))

;;;; Loading

(defconst neomacs-mcp-init-probe--system (cons data-directory load-path)
  "The directories of Emacs's own Lisp, and of the site's.")

(defun neomacs-mcp-init-probe--own-p (file)
  "Return non-nil if FILE is one that the user edits.
Libraries and generated files are not, and encrypted ones are left alone."
  (or (member file (list user-init-file early-init-file))
      (not (or (string-match-p "/\\(?:elpa\\|elpaca\\|straight\\|el-get\\)/\
\\|\\(?:autoloads\\|loaddefs\\|package-quickstart\\)\\.el\\'" file)
               (find-file-name-handler file 'insert-file-contents)
               (catch 'found
                 (dolist (place `(,package-user-dir ,@package-directory-list
                                  ,@neomacs-mcp-init-probe--system
                                  ,abbrev-file-name
                                  ,(bound-and-true-p savehist-file)
                                  ,(bound-and-true-p recentf-save-file)))
                   (when (and place (string-prefix-p
                                     (expand-file-name "./" place)
                                     (concat file "/")))
                     (throw 'found t))))))))

(defun neomacs-mcp-init-probe--reach (file)
  "Note it if FILE, which is being loaded, is the module that is looked for."
  (when (equal (file-truename file) neomacs-mcp-init-probe--module)
    (neomacs-mcp-init-probe-put :reached t)))

(defun neomacs-mcp-init-probe--reader (file parent)
  "Return a `load-read-function' that makes a step of each form in FILE.
PARENT is the step that loads FILE."
  (let* ((read load-read-function) (source nil) (position 1) (line 1)
         (line-at (lambda (to)
                    (save-excursion
                      (goto-char position)
                      (while (search-forward "\n" (setq position to) t)
                        (setq line (1+ line)))
                      line))))
    (lambda (&optional stream)
      ;; The first buffer is the file's.  Others are of what that evaluates.
      (if (not (and (bufferp stream)
                    (eq stream (or source (setq source stream)))))
          (funcall read stream)
        (with-current-buffer stream
          (let* ((start (point)) (failure nil)
                 (form (condition-case err (funcall read stream)
                         (error (setq failure err)))))
            (neomacs-mcp-init-probe--pass
             (list :file file :parent parent :line (funcall line-at start)
                   :last (funcall line-at (max start (1- (point))))
                   :text (buffer-substring-no-properties
                          start (min (point) (+ start 2000)))
                   :number (neomacs-mcp-init-probe-put
                            :forms (1+ (neomacs-mcp-init-probe--get :forms)))))
            (if failure (signal (car failure) (cdr failure)) form)))))))

(defun neomacs-mcp-init-probe--load (load file &rest arguments)
  "Call LOAD with FILE and ARGUMENTS, step by step if FILE is the user's.
LOAD is the usual `load-source-file-function'."
  (if (not (neomacs-mcp-init-probe--own-p file))
      (apply load file arguments)
    (let* ((parent (neomacs-mcp-init-probe--get :step))
           (load-read-function (neomacs-mcp-init-probe--reader file parent)))
      (push file neomacs-mcp-init-probe-files)
      (neomacs-mcp-init-probe--reach file)
      (prog1 (condition-case err
                 (apply load file arguments)
               (error (neomacs-mcp-init-probe-put
                       :caught (list (neomacs-mcp-init-probe--get :step)
                                     (neomacs-mcp-scratch-error-text err)))
                      (signal (car err) (cdr err))))
        (when parent (neomacs-mcp-init-probe--pass parent))))))

(defun neomacs-mcp-init-probe--compiled-reader (replace)
  "Return a `load-read-function' that notes the user's compiled files.
If REPLACE is non-nil, it has their source loaded instead."
  (let ((read load-read-function) (seen (make-hash-table :test #'eq)))
    (lambda (&optional stream)
      (let ((form (funcall read stream)) (file load-file-name))
        (pcase (and (symbolp stream) file (gethash file seen 'new))
          ('nil form)
          ('replaced nil)
          (_ (let* ((source (substring file 0 -1))
                    (own (and (string-suffix-p ".elc" file)
                              (file-exists-p source)
                              (neomacs-mcp-init-probe--own-p source))))
               (when own
                 (neomacs-mcp-init-probe--reach source)
                 (neomacs-mcp-init-probe-put :compiled t))
               (if (puthash file (and own replace 'replaced) seen)
                   `(load ,source nil t t)
                 form))))))))

(defun neomacs-mcp-init-probe-start-up (config &optional from-source)
  "Go through a start with CONFIG.  Return non-nil if its files have loaded.
If FROM-SOURCE is non-nil, ignore the user's compiled files."
  (let ((neomacs-mcp-init-probe--module (plist-get config :module))
        (load-read-function
         (neomacs-mcp-init-probe--compiled-reader from-source))
        (noninteractive nil)            ; Init files often do less in batch.
        (load-source-file-function
         (apply-partially #'neomacs-mcp-init-probe--load
                          load-source-file-function)))
    (neomacs-mcp-scratch-start-up
     config #'neomacs-mcp-init-probe-stage #'neomacs-mcp-init-probe-fail
     '(emacs-startup-hook window-setup-hook))))

(defun neomacs-mcp-init-probe-test (config stop predicate from-source)
  "Start up with CONFIG, and set `:holds' if the form PREDICATE is then true.
Load nothing after STOP stopping points, unless that is nil.
FROM-SOURCE is as for `neomacs-mcp-init-probe-start-up'."
  (when (and (dlet ((neomacs-mcp-init-probe--stop stop) (load-no-native t))
               (neomacs-mcp-init-probe-start-up config from-source))
             predicate)
    (neomacs-mcp-init-probe-stage
     "the predicate"
     (lambda ()
       (neomacs-mcp-init-probe-put :holds (and (eval predicate t) t))))))

;;;; Profiling

(defun neomacs-mcp-init-probe--largest (table key count)
  "Add up the numbers in the hash TABLE, and return the COUNT largest sums.
The function KEY maps a key of TABLE to what it counts for, or to nil.
Return a list of (WHAT SUM SHARE), where SHARE is a percentage."
  (let ((sums (make-hash-table :test #'eq)) (total 0) (rows nil))
    (maphash (lambda (item number)
               (when (setq item (funcall key item))
                 (setq total (+ total number))
                 (puthash item (+ number (gethash item sums 0)) sums)))
             table)
    (maphash (lambda (item sum)
               (push (list item sum (/ (* 100.0 sum) total)) rows))
             sums)
    (nbutlast (sort rows (lambda (a b) (> (cadr a) (cadr b))))
              (- (hash-table-count sums) count))))

(defun neomacs-mcp-init-probe--busy-function (backtrace)
  "Return the innermost named function in BACKTRACE, the vector of a sample.
Return nil for a sample of the probe's own work."
  (let ((names (delq nil (mapcar (lambda (frame) (and (symbolp frame) frame))
                                 backtrace))))
    (while (and (cdr names)
                (or (special-form-p (car names))
                    (memq (car names) '(apply funcall eval byte-code))))
      (pop names))
    (unless (or (memq 'neomacs-mcp-init-probe--pass names)
                (string-prefix-p "neomacs-mcp-" (symbol-name (car names))))
      (car names))))

(defun neomacs-mcp-init-probe-profile (config count)
  "Start up with CONFIG, and note where the time goes, with COUNT hot spots."
  (let ((sampling (ignore-errors (profiler-cpu-start 1000000)))
        (times neomacs-mcp-init-probe--times)
        (collections gcs-done)
        (seconds gc-elapsed))
    (neomacs-mcp-init-probe-start-up config)
    (neomacs-mcp-init-probe--begin nil)
    (when sampling (profiler-cpu-stop))
    (nconc neomacs-mcp-init-probe--state
           (list :collected (list (- gcs-done collections)
                                  (- gc-elapsed seconds))
                 :total (cadar
                         (neomacs-mcp-init-probe--largest times #'always 1))
                 :slowest (neomacs-mcp-init-probe--largest times #'identity 15)
                 :files (neomacs-mcp-init-probe--largest
                         times (lambda (step) (plist-get step :file)) 10)
                 :hot (neomacs-mcp-init-probe--largest
                       (or (and sampling (profiler-cpu-log)) (make-hash-table))
                       #'neomacs-mcp-init-probe--busy-function count)))))

(defun neomacs-mcp-init-probe-main (record feature function &rest arguments)
  "Call FUNCTION of FEATURE with ARGUMENTS, and exit.
Write the state to the file RECORD."
  (setq neomacs-mcp-init-probe--record record)
  (neomacs-mcp-scratch-isolate (file-name-directory record))
  (require feature)
  (neomacs-mcp-scratch-try (lambda () (apply function arguments))
                           #'neomacs-mcp-init-probe-fail)
  (neomacs-mcp-init-probe-put :done t)
  (neomacs-mcp-init-probe--begin nil)
  (kill-emacs))

(provide 'neomacs-mcp-init-probe)
;;; neomacs-mcp-init-probe.el ends here
