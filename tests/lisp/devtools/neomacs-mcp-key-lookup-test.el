;;; neomacs-mcp-key-lookup-test.el --- Tests of key lookup  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What `neomacs_key_lookup' says, against what Emacs would run.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-key-lookup-test--expect (keys &rest parts)
  "Check that the lookup of KEYS has PARTS."
  (apply #'neomacs-mcp-test-expect (neomacs-mcp-test-call 'key_lookup :keys keys) parts))

(ert-deftest neomacs-mcp-key-lookup-minor-mode-shadows ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(switch-to-buffer "work") '(text-mode) '(define-key text-mode-map "\C-c\C-c" #'compile)
     '(define-minor-mode thief-mode "Steal." :keymap '(("\C-c\C-c" . undo))) '(thief-mode))
    (neomacs-mcp-key-lookup-test--expect
     "C-c C-c" "C-c C-c in work runs undo" "Wins: undo in thief-mode-map (minor mode thief-mode)"
     "Shadowed: compile in text-mode-map (major mode text-mode)")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'key_lookup :keys "C-c")
                             "Merged with: a prefix in text-mode-map")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'key_lookup :command "compile")
                             "C-c C-c (shadowed: it runs undo)")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'key_lookup :keys "C-c C-c" :buffer "*scratch*") "is undefined")))

(ert-deftest neomacs-mcp-key-lookup-overlays-parents-and-remaps ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(insert "ab") '(backward-char)
     '(overlay-put (make-overlay 1 (point-max)) 'keymap '(keymap (?\C-f . undo) (?\C-x . yank)))
     '(local-set-key [remap kill-line] #'kill-whole-line))
    (neomacs-mcp-key-lookup-test--expect
     "C-f" "Wins: undo in an unnamed map (overlay at point)" "Shadowed: forward-char in global-map")
    (neomacs-mcp-key-lookup-test--expect "C-x C-f" "cut short" "Wins: yank" "at C-x already")
    (neomacs-mcp-key-lookup-test--expect "DEL" "in lisp-mode-shared-map (inherited, major mode")
    (neomacs-mcp-key-lookup-test--expect "C-k" "runs kill-whole-line" "Remapped to: kill-whole")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'key_lookup :command "kill-whole-line")
                             "\nC-k")
    (neomacs-mcp-test-person '(dotimes (i 600) (local-set-key (vector 'f5 (+ 256 i)) #'yank)))
    (dolist (keymap '(nil (:keymap "lisp-interaction-mode-map")))
      (let ((text (apply #'neomacs-mcp-test-call 'key_lookup :command "yank" keymap)))
        (should (= (length (split-string text "^<f5> ")) 601))
        (should (eq (not keymap) (and (string-search "C-y\tyank" text) t)))
        (should-not (string-search "yank-pop" text))))))

(ert-deftest neomacs-mcp-key-lookup-translations ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(define-key input-decode-map "\e[9z" [f20]) '(define-key local-function-key-map [f20] [f21])
     '(define-key key-translation-map [f21] "\C-f")
     '(define-key key-translation-map [f22] (lambda (_) (defvar was-run t))) nil)
    (neomacs-mcp-key-lookup-test--expect
     "ESC [ 9 z" "runs forward-char" "becomes <f20>" "<f20> becomes <f21>" "<f21> becomes C-f")
    (neomacs-mcp-key-lookup-test--expect "C-x <f21>" "runs find-file")
    (neomacs-mcp-key-lookup-test--expect "C-S-f" "runs forward-char" "shift")
    (neomacs-mcp-key-lookup-test--expect "<f22>" "was not run")
    (should-not (neomacs-mcp-test-person '(boundp 'was-run)))
    (dolist (keys '("" "999999999*a" "C-nonsense"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'key_lookup :keys keys)
                               "not one key sequence"))))

(ert-deftest neomacs-mcp-key-lookup-winner-is-what-emacs-runs ()
  (neomacs-mcp-test-with-editor ()
    (random "keys")
    (dotimes (_ 25)
      (let ((maps (mapcar (lambda (command)
                            `(keymap ,@(and (zerop (random 2)) `((f9 . ,command)))))
                          '(undo yank ignore beep))))
        (neomacs-mcp-test-person
         `(setq one ,(zerop (random 2)) two ,(zerop (random 2))
                minor-mode-map-alist '((one . ,(nth 0 maps)))
                emulation-mode-map-alists '(((two . ,(nth 1 maps)))))
         `(use-local-map ',(append (nth 2 maps) (nth 3 maps))))
        (neomacs-mcp-key-lookup-test--expect
         "<f9>" (if-let* ((command (neomacs-mcp-test-person '(key-binding [f9]))))
                    (format "Wins: %s in" command)
                  "is undefined"))))))

(ert-deftest neomacs-mcp-key-lookup-in-a-named-keymap ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,expected . ,arguments)
                   '(("isearch-repeat-forward in isearch-mode-map"
                      :keymap "isearch-mode-map" :keys "C-s")
                     ("in lisp-mode-shared-map (inherited"
                      :keymap "emacs-lisp-mode-map" :keys "DEL")
                     ("find-file" :keymap "Control-X-prefix" :keys "C-f")
                     ("is undefined" :keymap "emacs-lisp-mode-map" :keys "C-f")
                     ("\nC-f" :keymap "ctl-x-map" :command "find-file")
                     ("on no key" :keymap "help-map" :command "find-file")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call 'key_lookup arguments)
                               expected))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'key_lookup :keymap "fill-column" :keys "a")
     "no keymap named")))

(provide 'neomacs-mcp-key-lookup-test)
;;; neomacs-mcp-key-lookup-test.el ends here
