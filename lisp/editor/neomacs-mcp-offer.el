;;; neomacs-mcp-offer.el --- Decline what hooks offer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; When a file is opened, a hook may offer to insert a template or to start a
;; language server; when it is saved, to deploy it.  The agent asked for none
;; of that, and the user is not there to answer.  A yes-or-no question gets a
;; no.  Other questions have no such answer, so the work starts again without
;; the hook function that asked.

;;; Code:

(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(eval-when-compile (require 'cl-lib))
(eval-when-compile (require 'subr-x))

(defvar neomacs-mcp-offer--declining nil
  "Non-nil while the answer to a yes-or-no question is no.")

(defvar neomacs-mcp-offer--locals nil
  "The local variables of the buffer that was being opened when a hook asked.")

(defun neomacs-mcp-offer--ask-p (&rest _)
  "Return nil if a yes-or-no question is to get a no."
  (not (and neomacs-mcp-offer--declining (neomacs-mcp-input-barred-p))))

(neomacs-mcp-footprint "A hook's offer is declined when a call opens or saves."
  :before-while #'neomacs-mcp-offer--ask-p '(y-or-n-p yes-or-no-p) :depth -50)

(defun neomacs-mcp-offer--hooks (variables)
  "Return those of VARIABLES, an alist, that are hooks, with lists for values."
  (cl-loop for variable in variables
           for (name . value) = (ensure-list variable)
           when (or (string-suffix-p "-hook" (symbol-name name))
                    (eq name 'find-file-not-found-functions))
           collect (cons name
                         (if (and (proper-list-p value) (not (functionp value)))
                             value
                           (list value)))))

(defun neomacs-mcp-offer--default-values ()
  "Return an alist of the variables whose default value is not nil."
  (let ((variables nil))
    (mapatoms (lambda (symbol)
                (when (and (default-boundp symbol) (default-value symbol))
                  (push (cons symbol (default-value symbol)) variables))))
    variables))

(defun neomacs-mcp-offer--asker (hooks)
  "Return the innermost function on HOOKS that ran during the last question."
  (cl-loop for (_ function) in neomacs-mcp-input-prompt-frames
           until (eq function 'neomacs-mcp-offer-decline)
           ;; Skip our own hook functions, which catch the question.
           thereis (and (not (and (symbolp function)
                                  (string-prefix-p "neomacs-mcp-"
                                                   (symbol-name function))))
                        (cl-loop for hook in hooks
                                 thereis (car (memq function (cdr hook)))))))

(defun neomacs-mcp-offer--call-without (asker hooks function)
  "Call FUNCTION with the function ASKER, which is on HOOKS, disabled."
  (if (symbolp asker)
      (cl-letf (((symbol-function asker) #'ignore))
        (funcall function))
    (pcase-let ((`(,hook . ,value)
                 (cl-loop for hook in hooks when (memq asker hook)
                          return hook)))
      (if (and (local-variable-p hook) (equal value (symbol-value hook)))
          (cl-progv (list hook) (list (remq asker value)) (funcall function))
        (cl-letf (((default-value hook) (remq asker value)))
          (funcall function))))))

(defun neomacs-mcp-offer-decline (function &optional skipped)
  "Return the value of FUNCTION, and decline whatever its hooks offer.
FUNCTION may be called several times, so it has to clean up if it does not
return.  A question that no hook asks fails the call as usual.  SKIPPED are
the hook functions that have been disabled."
  (let ((neomacs-mcp-input-prompt-frames nil)
        (neomacs-mcp-offer--locals nil))
    (condition-case err
        (let ((neomacs-mcp-offer--declining t))
          (neomacs-mcp-input-call-without function))
      (neomacs-mcp-prompt
       (let* ((hooks (neomacs-mcp-offer--hooks
                      (nconc (neomacs-mcp-offer--default-values)
                             (or neomacs-mcp-offer--locals
                                 (buffer-local-variables)))))
              (asker (neomacs-mcp-offer--asker hooks)))
         (when (or (not asker) (memq asker skipped))
           (signal (car err) (cdr err)))
         (neomacs-mcp-offer--call-without
          asker hooks
          (lambda ()
            (neomacs-mcp-offer-decline function (cons asker skipped)))))))))

(defun neomacs-mcp-offer--find-file (file)
  "Return a new buffer that visits FILE.  Leave none if that fails."
  (let ((buffer nil))
    (unwind-protect (setq buffer (find-file-noselect file t))
      (when-let* (((not buffer)) (remnant (neomacs-mcp-buffer-visiting file)))
        (with-current-buffer remnant
          (setq neomacs-mcp-offer--locals (buffer-local-variables))
          (set-buffer-modified-p nil)
          (kill-buffer))))))

(defun neomacs-mcp-offer-find-file (file)
  "Return a new buffer that visits FILE, and decline whatever hooks offer."
  (neomacs-mcp-offer-decline (lambda () (neomacs-mcp-offer--find-file file))))

(provide 'neomacs-mcp-offer)
;;; neomacs-mcp-offer.el ends here
