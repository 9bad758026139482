;;; neomacs-mcp-command-menu.el --- Menus and other transient keymaps  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Some commands return at once, and leave a keymap that takes the next keys.
;; Those would be the user's.  So such a keymap takes the agent's answers, and
;; is closed when the call ends.
;;
;; A menu of Transient or Hydra does nothing until it gets a key, so without an
;; answer it is reported as a prompt.  Other keymaps, such as those of
;; `repeat-mode', follow a command that is complete, and are simply closed.

;;; Code:

(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-input)
(require 'neomacs-mcp-question)
(require 'neomacs-mcp-swap)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defvar hydra-curr-body-fn)
(defvar transient--exitp)
(defvar transient--prefix)
(defvar transient--stack)
(defvar transient--suffixes)
(declare-function eieio-oref "eieio-core")
(declare-function hydra-keyboard-quit "ext:hydra")
(declare-function repeat-post-hook "repeat")
(declare-function transient--emergency-exit "transient")
(declare-function transient--post-command "transient")
(declare-function transient-format-description "transient")
(declare-function transient-infix-value "transient")

(defconst neomacs-mcp-command-menu--state
  '(transient--prefix
    transient--layout transient--suffixes transient--stack transient--exitp
    transient--showp transient--helpp transient--editp transient--timer
    transient--window transient--buffer transient--original-window
    transient--original-buffer transient--transient-map transient--predicate-map
    transient--redisplay-map transient--redisplay-key transient-current-prefix
    transient-current-command transient-current-suffixes transient-history
    hydra-curr-map hydra-curr-on-exit hydra-curr-foreign-keys hydra-curr-body-fn
    hydra-deactivate repeat-in-progress repeat-exit-timer
    repeat--transient-exitfun set-transient-map-timer
    transient-show-popup hydra-is-helpful)
  "The variables that describe an open menu, which may be the user's.
The last two make it show in a window.")

(defvar neomacs-mcp-command-menu--exits 'none
  "An alist of the agent's transient keymaps and their exit functions.
It is `none' outside `neomacs-mcp-command-menu-call'.")

;;;; Asking

(defun neomacs-mcp-command-menu--slot (object name)
  "Return the slot NAME of Transient's OBJECT, or nil."
  (ignore-errors (eieio-oref object name)))

(defun neomacs-mcp-command-menu--transient-choices ()
  "Return the keys of the open Transient, except those common to all menus."
  (cl-loop for suffix in transient--suffixes
           for command = (neomacs-mcp-command-menu--slot suffix 'command)
           for value = (ignore-errors (transient-infix-value suffix))
           unless (and (symbolp command)
                       (string-prefix-p "transient-" (symbol-name command)))
           collect (format
                    "%s: %s%s" (neomacs-mcp-command-menu--slot suffix 'key)
                    (or (ignore-errors (transient-format-description suffix))
                        command)
                    (if value (format " [%s]" value) ""))))

(defun neomacs-mcp-command-menu--keymap-choices ()
  "Return the keys of the transient keymaps, each with its command."
  (let ((choices nil))
    (map-keymap (lambda (key command)
                  ;; Hydra adds the keys for a prefix argument to each menu.
                  (unless (or (not command) (consp key) (eq key 'switch-frame)
                              (and (symbolp command)
                                   (string-prefix-p "hydra--"
                                                    (symbol-name command))))
                    (push (concat (single-key-description key)
                                  (and (symbolp command)
                                       (format ": %s" command)))
                          choices)))
                overriding-terminal-local-map)
    choices))

(defun neomacs-mcp-command-menu--keys (answer)
  "Return the events of ANSWER, if the transient keymap has a command for them."
  (when-let* ((keys (if (= (length answer) 1)
                        answer
                      (ignore-errors (kbd answer))))
              (command
               (lookup-key (or (bound-and-true-p transient--transient-map)
                               overriding-terminal-local-map)
                           keys))
              ((not (or (numberp command) (keymapp command)))))
    (vconcat (neomacs-mcp-question-events keys))))

(defun neomacs-mcp-command-menu--ask ()
  "Return the keys of the next answer, if a transient keymap is to take them."
  (cl-flet ((ask (name choices)
              (neomacs-mcp-input-answer #'neomacs-mcp-command-menu--keys
                                        (format "Menu of %s" name)
                                        (lambda ()
                                          (vconcat (funcall choices))))))
    (cond
     ((or (not (cdr overriding-terminal-local-map)) isearch-mode prefix-arg)
      nil)
     ((bound-and-true-p transient--prefix)
      (ask (neomacs-mcp-command-menu--slot transient--prefix 'command)
           #'neomacs-mcp-command-menu--transient-choices))
     ((or (when-let* ((answer (neomacs-mcp-input-next-answer)))
            (neomacs-mcp-command-menu--keys answer))
          (when-let* ((body (bound-and-true-p hydra-curr-body-fn)))
            (memq real-this-command (list nil body))))
      (ask (or (bound-and-true-p hydra-curr-body-fn) "further keys")
           #'neomacs-mcp-command-menu--keymap-choices))
     (t (message "These further keys were offered, and are closed again: %s"
                 (string-join (neomacs-mcp-command-menu--keymap-choices) ", "))
        nil))))

;;;; Closing

(defun neomacs-mcp-command-menu--close ()
  "Close the agent's menus and transient keymaps."
  (let ((this-command #'ignore) (real-this-command #'ignore)
        (message-log-max nil))
    (cond ((bound-and-true-p transient--prefix) (transient--emergency-exit))
          ;; A command of the menu has been left half-way.
          ((bound-and-true-p transient--exitp)
           (setq transient--stack nil transient--exitp t)
           (transient--post-command)))
    (when (bound-and-true-p hydra-curr-map)
      (hydra-keyboard-quit))
    (when (bound-and-true-p repeat-in-progress)
      (repeat-post-hook))
    (pcase-dolist (`(,map . ,exit) neomacs-mcp-command-menu--exits)
      (when (memq map overriding-terminal-local-map)
        (funcall exit)))))

(defun neomacs-mcp-command-menu--beside-transient ()
  "Return an alist of values to keep a menu apart from the user's Transient."
  (when (bound-and-true-p transient--prefix)
    (list (cons 'transient--buffer-name " *neomacs-mcp-transient*")
          ;; The Transient of Emacs 28 is on these hooks while a menu is open.
          (cons 'minibuffer-setup-hook
                (remq 'transient--minibuffer-setup
                      (default-value 'minibuffer-setup-hook)))
          (cons 'minibuffer-exit-hook
                (remq 'transient--minibuffer-exit
                      (default-value 'minibuffer-exit-hook))))))

(defun neomacs-mcp-command-menu-call (function)
  "Call FUNCTION, and close the menus and transient keymaps that it leaves.
The caller must bind `overriding-terminal-local-map'."
  (let ((neomacs-mcp-command-menu--exits nil)
        (neomacs-mcp-input-out-of-keys-function
         #'neomacs-mcp-command-menu--ask))
    (neomacs-mcp-swap-call
     (nconc (neomacs-mcp-command-menu--beside-transient)
            (mapcar #'list neomacs-mcp-command-menu--state))
     (lambda ()
       (unwind-protect (funcall function)
         (neomacs-mcp-command-menu--close))))))

;;;; Lisp that opens one

(defun neomacs-mcp-command-menu--keyless-p ()
  "Return non-nil if an agent's Lisp is running, with no keys to follow."
  (and (neomacs-mcp-input-barred-p) (not (arrayp executing-kbd-macro))))

(defun neomacs-mcp-command-menu--set-transient-map (set map &rest arguments)
  "Apply SET, `set-transient-map', to MAP and ARGUMENTS, and note how to exit."
  (let ((exit (apply set map arguments)))
    (cond ((neomacs-mcp-command-menu--keyless-p) (funcall exit))
          ((and (neomacs-mcp-input-barred-p)
                (listp neomacs-mcp-command-menu--exits))
           (push (cons map exit) neomacs-mcp-command-menu--exits)))
    exit))

(defun neomacs-mcp-command-menu--open (open &rest arguments)
  "Apply OPEN, which opens a menu, to ARGUMENTS.  Report one that gets no keys."
  (if (not (neomacs-mcp-command-menu--keyless-p))
      (apply open arguments)
    (let ((overriding-terminal-local-map nil) (real-this-command nil)
          (pre-command-hook nil) (post-command-hook nil))
      (neomacs-mcp-command-menu-call
       (lambda ()
         (apply open arguments)
         (when (bound-and-true-p hydra-curr-map)
           (setq hydra-curr-body-fn 'Hydra))
         (neomacs-mcp-command-menu--ask))))))

(neomacs-mcp-footprint "An agent's transient keymap does not take your keys."
  :around #'neomacs-mcp-command-menu--set-transient-map '(set-transient-map))
(neomacs-mcp-footprint "A menu comes back to the agent as a prompt."
  :around #'neomacs-mcp-command-menu--open '(transient-setup)
  :package 'transient)
(neomacs-mcp-footprint "A menu comes back to the agent as a prompt."
  :around #'neomacs-mcp-command-menu--open '(hydra-set-transient-map)
  :package 'hydra)

(provide 'neomacs-mcp-command-menu)
;;; neomacs-mcp-command-menu.el ends here
