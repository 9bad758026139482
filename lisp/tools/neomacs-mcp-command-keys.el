;;; neomacs-mcp-command-keys.el --- Type beside the user  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent's keys go through a command loop of their own, while the user's
;; may be half-way through a prompt, a search or a key sequence.  This file sets
;; that state aside for the time.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-command-macro)
(require 'neomacs-mcp-command-window)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-swap)
(require 'ring)
(require 'seq)
(eval-when-compile (require 'cl-lib))

(defvar neomacs-mcp-command-keys--memory
  `((yank-menu . ,(list "")) (evil-repeat-ring . ,(make-ring 10))
    (temporary-goal-column . 0)
    ,@(mapcar
       #'list
       '(kill-ring
         kill-ring-yank-pointer killed-rectangle search-ring regexp-search-ring
         yank-undo-function yank-window-start recenter-last-op
         isearch-forward query-replace-history query-replace-defaults
         evil-recording-repeat evil-recording-current-command evil-repeat-buffer
         evil-repeat-changes evil-repeat-info evil-repeat-keys evil-repeat-pos
         evil-last-repeat evil-last-find evil-last-insertion evil-last-paste
         evil-last-small-deletion evil-search-forward-history
         evil-search-backward-history evil-ex-history evil-ex-search-history
         evil-ex-search-direction evil-ex-search-offset evil-ex-search-pattern
         evil-ex-substitute-pattern evil-ex-current-buffer evil-called-from-ex-p
         evil-ex-expression evil-ex-tree evil-ex-range evil-ex-command
         evil-ex-bang evil-ex-argument evil-ex-point evil-ex-argument-handler
         evil-operator-range-motion evil-operator-range-type
         evil-inhibit-operator)))
  "An alist of the variables that commands use to yank, search and repeat.
The values are those of the agents, which are kept apart from the user's.")

(defun neomacs-mcp-command-keys--call-with-own-memory (function)
  "Call FUNCTION with the agents' kills, searches and repeats, not the user's."
  (let ((interprogram-cut-function nil)
        (interprogram-paste-function nil)
        (select-active-regions nil))
    (neomacs-mcp-swap-call neomacs-mcp-command-keys--memory function)))

(defun neomacs-mcp-command-keys--call-without-hooks (function)
  "Call FUNCTION without the hooks by which any command ends a search or map.
A completion and Evil's command line are ended in that way too."
  (let ((held (mapcar (lambda (hook) (cons hook (default-value hook)))
                      '(pre-command-hook post-command-hook
                                         kbd-macro-termination-hook
                                         mouse-leave-buffer-hook))))
    (unwind-protect
        (progn (dolist (entry held) (set-default (car entry) nil))
               (funcall function))
      (pcase-dolist (`(,hook . ,functions) held)
        (set-default hook (seq-union functions (default-value hook) #'eq))))))

(defun neomacs-mcp-command-keys--call-beside-isearch (function)
  "Call FUNCTION, which may search and move, and keep the user's isearch."
  (let ((variables (mapcar #'intern
                           (all-completions "isearch-" obarray #'boundp))))
    (save-mark-and-excursion
      (cl-progv variables (mapcar #'symbol-value variables)
        (setq isearch-mode nil isearch-overlay nil isearch-opened-overlays nil
              isearch-lazy-highlight-overlays nil)
        (funcall function)))))

(defun neomacs-mcp-command-keys--retype (keys)
  "Make KEYS, which the user has typed so far, `this-command-keys' again."
  (clear-this-command-keys t)
  (let ((unread-command-events (mapcar (lambda (key) (cons t key)) keys))
        (input-method-function nil))
    (dotimes (_ (length keys))
      (read-event))))

(defun neomacs-mcp-command-keys--resume-prefix (keys)
  "Make Neomacs continue the prefix KEYS, if the user has typed one.
In Neomacs 0.0.15 all reads share one key sequence, which an aborted read
leaves in place."
  (when (and neomacs-mcp-in-neomacs (> (length keys) 0)
             (keymapp (key-binding keys)))
    (let ((unread-command-events (listify-key-sequence keys))
          (input-method-function nil)
          (key-translation-map (make-sparse-keymap)))
      (define-key key-translation-map keys
                  (lambda (_) (throw 'neomacs-mcp-command-keys--read nil)))
      (catch 'neomacs-mcp-command-keys--read (read-key-sequence nil)))))

(defun neomacs-mcp-command-keys--call-beside-input (function)
  "Call FUNCTION, which runs keys, and let the user's input go on as it was.
The user's buffer must be current."
  (let ((keys (this-command-keys-vector))
        (prefix (this-single-command-keys))
        (echo (neomacs-mcp-current-message))
        (map (current-global-map))
        (wrapped (apply-partially
                  #'neomacs-mcp-command-keys--call-with-own-memory function)))
    (when (or overriding-terminal-local-map completion-in-region-mode
              (memq 'evil-ex-abort (default-value 'post-command-hook)))
      (setq wrapped (apply-partially
                     #'neomacs-mcp-command-keys--call-without-hooks wrapped)))
    (when isearch-mode
      (setq wrapped (apply-partially
                     #'neomacs-mcp-command-keys--call-beside-isearch wrapped)))
    ;; What a command loop keeps between keys, besides what the guard binds.
    (let (last-command-event
          last-input-event last-prefix-arg last-repeatable-command
          real-last-command real-this-command this-original-command
          deactivate-mark defining-kbd-macro help-form overriding-local-map
          overriding-terminal-local-map)
      (unwind-protect
          (progn (use-global-map global-map) ; `read-key' swaps it.
                 (funcall wrapped))
        (use-global-map map)
        (neomacs-mcp-command-keys--retype keys)
        (neomacs-mcp-command-keys--resume-prefix prefix)
        (neomacs-mcp-input-restore-echo-area echo)))))

(defun neomacs-mcp-command-keys--call-without-input-method (function)
  "Call FUNCTION, and let no input method translate the keys that it runs.
Each buffer has its own, and a command may turn one on."
  (let* ((held nil)
         (hold (lambda ()
                 (when (and input-method-function
                            (local-variable-p 'input-method-function))
                   (setf (alist-get (current-buffer) held) input-method-function
                         input-method-function nil)))))
    ;; A command loop runs this hook before it reads its first key, too.
    (add-hook 'post-command-hook hold 95)
    (unwind-protect
        (cl-letf (((default-value 'input-method-function) nil))
          (funcall hold)
          (funcall function))
      (neomacs-mcp-uninterrupted
        (remove-hook 'post-command-hook hold)
        (pcase-dolist (`(,buffer . ,method) held)
          (when (buffer-live-p buffer)
            (with-current-buffer buffer
              (when (local-variable-p 'input-method-function)
                (setq input-method-function
                      (or input-method-function method))))))))))

(defun neomacs-mcp-command-keys-call (buffer function)
  "Call FUNCTION, which runs keys, in a window on BUFFER.
The user's own pending input is set aside meanwhile."
  (let ((history-add-new-input nil)
        (command-history command-history)
        (suggest-key-bindings nil)
        ;; Its question is for a novice, and an answer may edit the init file.
        (disabled-command-function nil))
    (with-current-buffer (neomacs-mcp-buffer-current)
      (neomacs-mcp-command-keys--call-beside-input
       (lambda ()
         (neomacs-mcp-command-window-call-in
          buffer (lambda ()
                   (neomacs-mcp-command-keys--call-without-input-method
                    (lambda ()
                      (neomacs-mcp-command-macro-call function))))))))))

(provide 'neomacs-mcp-command-keys)
;;; neomacs-mcp-command-keys.el ends here
