;;; neomacs-mcp-test-review.el --- Helpers for tests of the review  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The user's keys, each awaited, and a turn of an agent with hooks.

;;; Code:

(require 'neomacs-mcp-test-helper)
(require 'neomacs-mcp-test-turns)

(defun neomacs-mcp-test-press (keys)
  "Type KEYS, wait until their commands are over, and return the last message.
KEYS must not leave a prompt open."
  (neomacs-mcp-test-person
   '(setq pressed nil)
   '(setq command-error-function
          (lambda (data &rest _) (message "%s" (error-message-string data))))
   '(define-key mode-specific-map (vector ?z)
      (lambda () (interactive) (setq pressed t))))
  (neomacs-mcp-test-type (concat keys " C-c z"))
  (neomacs-mcp-test-wait (neomacs-mcp-test-person 'pressed))
  (neomacs-mcp-test-person
   '(with-current-buffer "*Messages*"
      (car (last (split-string (substring-no-properties (buffer-string))
                               "\n" t))))))

(defun neomacs-mcp-test-review (&optional keys)
  "Type KEYS, by default those that open the review, and return its text."
  (neomacs-mcp-test-person
   '(when-let* ((buffer (get-buffer "*MCP review*")))
      (with-current-buffer buffer (setq neomacs-mcp-review--revisions t))))
  (neomacs-mcp-test-press (or keys "M-x neomacs-mcp-review RET"))
  (neomacs-mcp-test-wait
   (neomacs-mcp-test-person
    '(and neomacs-mcp-review--turn (listp neomacs-mcp-review--revisions)
          (substring-no-properties (buffer-string))))))

(defun neomacs-mcp-test-press-at (text keys)
  "Put point on TEXT in the selected window, and press KEYS."
  (neomacs-mcp-test-person '(goto-char (point-min))
                           `(let (case-fold-search) (search-forward ,text))
                           '(backward-char))
  (neomacs-mcp-test-press keys))

(defun neomacs-mcp-test-shell-turn (script)
  "Have the agent run the shell SCRIPT as a whole turn."
  (neomacs-mcp-test-hook 'prompt)
  (neomacs-mcp-test-run script)
  (neomacs-mcp-test-hook 'stop)
  (neomacs-mcp-test-wait
   (neomacs-mcp-test-person
    '(eq (neomacs-mcp-author-state (car neomacs-mcp-author-all)) 'done))))

(defmacro neomacs-mcp-test-with-checkout (script &rest body)
  "Run BODY in a Git checkout that SCRIPT has filled, with a terminal editor."
  (declare (indent 1) (debug t))
  `(neomacs-mcp-test-with-editor (:terminal t)
     (neomacs-mcp-test-shell
      (concat "mkdir p; cd p; git init -q\n" ,script
              "\ngit add .; git commit -qm one"))
     (neomacs-mcp-test-person '(setq make-backup-files nil vc-handled-backends
                                     '(Git)
                                     suggest-key-bindings nil)
                              '(setq-default mode-line-format
                                             '("%b " mode-line-misc-info)))
     (let ((default-directory (expand-file-name "p/")))
       ,@body)))

(defun neomacs-mcp-test-call-notes (tool &rest arguments)
  "Call TOOL with ARGUMENTS, and return the text that follows its own, or nil."
  (plist-get (cadr (append (neomacs-mcp-test-get
                            (neomacs-mcp-test-receive
                             (apply #'neomacs-mcp-test-begin-call tool
                                    arguments))
                            :result :content)
                           nil))
             :text))

(defun neomacs-mcp-test-heard ()
  "Return what the agent hears after a tool that does nothing, or nil."
  (neomacs-mcp-test-tool '("Grep" (:pattern "x"))))

(provide 'neomacs-mcp-test-review)
;;; neomacs-mcp-test-review.el ends here
