;;; neomacs-mcp-eval.el --- Evaluate Lisp for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_eval'.

;;; Code:

(require 'neomacs-mcp-agent)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-busy)
(require 'neomacs-mcp-call)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-reader)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-result)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-visit)
(require 'neomacs-mcp-watch-editor)
(require 'neomacs-mcp-window)

(defconst neomacs-mcp-eval--cut-note
  "\n[Cut: too long, too deep or circular. Raise max_bytes, or return a part.]"
  "What follows a value that does not fit.")

(defun neomacs-mcp-eval--section (title text bytes)
  "Return TEXT under TITLE, in at most BYTES bytes, or nil if there is none."
  (unless (member text '(nil ""))
    (let ((head (neomacs-mcp-print-head text bytes)))
      (concat "\n" title ":\n" head (unless (eq head text) "\n[Cut.]")))))

(defun neomacs-mcp-eval--sections (output)
  "Return the messages of the call, and the characters OUTPUT, last first."
  (let ((messages (neomacs-mcp-input-messages)))
    (when (or messages output)
      (let ((bytes (neomacs-mcp-call-max-bytes)))
        (concat (neomacs-mcp-eval--section "Messages" messages (/ bytes 4))
                (neomacs-mcp-eval--section "Output" (concat (reverse output))
                                           bytes))))))

(neomacs-mcp-define-tool "neomacs_eval" (destructive open-world "Evaluate Lisp")
  "Run Emacs Lisp forms with lexical binding. Returns the last value, then \
messages and output, or an error with a backtrace. Holds the editor while it \
runs; prompts come back as errors."
  ((code string :required t)
   (buffer string "Current buffer; default: the user's, in your directory")
   (timeout number "Seconds; default 10, at most 50"))
  (ignore timeout)
  (let* ((forms (neomacs-mcp-reader-forms code))
         (bytes (neomacs-mcp-call-max-bytes))
         (output (list (1+ bytes)))     ; The room that is left, and the output.
         (standard-output (lambda (char)
                            (when (>= (setcar output (1- (car output))) 0)
                              (push char (cdr output))))))
    (when buffer
      (set-buffer (or (neomacs-mcp-buffer-find buffer)
                      (neomacs-mcp-visit buffer)))
      (unless (neomacs-mcp-busy-p) (neomacs-mcp-disk-refresh)))
    (neomacs-mcp-request-add-to-failure
     (lambda () (neomacs-mcp-eval--sections (cdr output))))
    (neomacs-mcp-scheduler-allow-gc)
    (let ((text (neomacs-mcp-print
                 (neomacs-mcp-window-keeping-place
                  (if buffer #'funcall #'neomacs-mcp-agent-call-in-directory)
                  #'neomacs-mcp-watch-editor-eval (macroexp-progn forms))
                 bytes neomacs-mcp-eval--cut-note))
          (sections (neomacs-mcp-eval--sections (cdr output))))
      ;; Code can give its value in any form, so redaction would guard nothing.
      (neomacs-mcp-content
       (neomacs-mcp-redact-exempt (if sections (concat text sections) text))))))

(provide 'neomacs-mcp-eval)
;;; neomacs-mcp-eval.el ends here
