;;; neomacs-mcp-footprint.el --- Advice and hooks, in one table  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each piece of advice and each standing hook that this package puts into
;; the editor is declared with `neomacs-mcp-footprint', beside its function.
;; The manual's list is generated from the same table.
;;
;; They are installed when Lisp first runs for an agent, and removed when the
;; last client has left and no work is under way.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-scheduler)
(eval-when-compile (require 'cl-lib))

(cl-defstruct (neomacs-mcp-footprint-entry
               (:constructor neomacs-mcp-footprint--make-entry) (:copier nil))
  "One declaration.  See `neomacs-mcp-footprint'."
  reason how function targets package depth installed)

(defvar neomacs-mcp-footprint-entries nil
  "The declarations, newest first.")

(defvar neomacs-mcp-footprint-installed nil
  "Non-nil while the advice and hooks are in place.")

(defvar neomacs-mcp-footprint-installed-hook nil
  "Hook run when the advice and hooks have been installed.
Catch up here with what happened without them.")

(defvar neomacs-mcp-footprint-removed-hook nil
  "Hook run when the advice and hooks have been removed.
Forget here whatever they kept up to date.")

(defvar neomacs-mcp-footprint--holders nil
  "The clients and the work that need the advice and hooks.")

(defun neomacs-mcp-footprint-call-without-trampolines (function)
  "Call FUNCTION, which changes advice, without compiling trampolines.
Compiling them for a few primitives would freeze the editor for seconds."
  (with-no-warnings                     ; Emacs 29 renamed the variable.
    (dlet ((comp-enable-subr-trampolines nil)
           (native-comp-enable-subr-trampolines nil))
      (funcall function))))

(defun neomacs-mcp-footprint--switch (entry target on)
  "Add the function of ENTRY to TARGET if ON is non-nil, or else remove it."
  (let ((function (neomacs-mcp-footprint-entry-function entry))
        (depth (neomacs-mcp-footprint-entry-depth entry)))
    (pcase (neomacs-mcp-footprint-entry-how entry)
      (:hook (if on
                 (add-hook target function depth)
               (remove-hook target function)))
      (:variable (if on
                     (add-function :around (default-value target) function)
                   (remove-function (default-value target) function)))
      (how (if on
               (advice-add target how function (and depth `((depth . ,depth))))
             (advice-remove target function))))))

(defun neomacs-mcp-footprint--update (&optional _file)
  "Install the entries that are due, and remove those that are not."
  (dolist (entry neomacs-mcp-footprint-entries)
    (let* ((package (neomacs-mcp-footprint-entry-package entry))
           (due (and neomacs-mcp-footprint-installed
                     (or (not package) (featurep package)))))
      (unless (eq due (neomacs-mcp-footprint-entry-installed entry))
        (neomacs-mcp-uninterrupted
          (setf (neomacs-mcp-footprint-entry-installed entry) due)
          (neomacs-mcp-footprint-call-without-trampolines
           (lambda ()
             (dolist (target (neomacs-mcp-footprint-entry-targets entry))
               (neomacs-mcp-footprint--switch entry target due)))))))))

(cl-defun neomacs-mcp-footprint (reason how function targets &key package depth)
  "Declare that FUNCTION is added to each of TARGETS while agents are served.
REASON is a sentence for the manual.  HOW says what TARGETS, a list, are:

  `:hook'       hooks, as for `add-hook'
  `:variable'   variables that hold a function, for FUNCTION to wrap
  `:around'     functions to advise; likewise the others of `advice-add'

With PACKAGE, a feature, nothing is added before that has been loaded.
DEPTH is as for `add-hook'.  Calls of a primitive from C or from natively
compiled code are not advised."
  (declare (indent 1))
  (unless (cl-loop for entry in neomacs-mcp-footprint-entries
                   thereis (and (eq (neomacs-mcp-footprint-entry-function entry)
                                    function)
                                (equal (neomacs-mcp-footprint-entry-targets
                                        entry)
                                       targets)))
    (push (neomacs-mcp-footprint--make-entry
           :reason reason :how how :function function :targets targets
           :package package :depth depth)
          neomacs-mcp-footprint-entries))
  (when neomacs-mcp-footprint-installed
    (neomacs-mcp-footprint--update)))

(neomacs-mcp-footprint "Notices when an advised package is loaded."
  :hook #'neomacs-mcp-footprint--update '(after-load-functions))

(defun neomacs-mcp-footprint-remove ()
  "Remove the advice and hooks, if they are in place."
  (when neomacs-mcp-footprint-installed
    (setq neomacs-mcp-footprint-installed nil)
    (neomacs-mcp-footprint--update)
    (run-hooks 'neomacs-mcp-footprint-removed-hook)))

(defun neomacs-mcp-footprint--remove-if-idle ()
  "Remove the advice and hooks, unless something holds them."
  (unless neomacs-mcp-footprint--holders
    (neomacs-mcp-footprint-remove)))

(defun neomacs-mcp-footprint-hold (holder)
  "Keep the advice and hooks, once installed, until HOLDER is released.
HOLDER is any object that stands for a client or for work under way."
  (cl-pushnew holder neomacs-mcp-footprint--holders :test #'eq))

(defun neomacs-mcp-footprint-release (holder)
  "Undo `neomacs-mcp-footprint-hold' for HOLDER."
  (unless (cl-callf2 delq holder neomacs-mcp-footprint--holders)
    ;; From the scheduler, so that this never happens during a call.
    (when neomacs-mcp-footprint-installed
      (neomacs-mcp-scheduler-add #'neomacs-mcp-footprint--remove-if-idle))))

(defun neomacs-mcp-footprint-install ()
  "Install the advice and hooks, for as long as something holds them."
  (setq neomacs-mcp-footprint-installed t)
  (neomacs-mcp-footprint--update)
  (run-hooks 'neomacs-mcp-footprint-installed-hook)
  (neomacs-mcp-footprint-release nil))

(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-footprint-remove 80)

(provide 'neomacs-mcp-footprint)
;;; neomacs-mcp-footprint.el ends here
