;;; neomacs-mcp-repaint-test.el --- Tests of fontifying a change  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A change in a window gets its faces a few lines at a time.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-repaint-test--edit
  '(:edits [(:buffer "a.el" :old "list" :new "when" :all t)])
  "The arguments of an edit that gives each line a keyword.")

(defconst neomacs-mcp-repaint-test--faceless
  '(with-current-buffer "a.el"
     (seq-remove (lambda (line) (get-text-property (+ 2 (* 9 line)) 'face))
                 (number-sequence 0 19)))
  "A form for those lines in the window whose keyword has no face.")

(defun neomacs-mcp-repaint-test--show ()
  "Show a file, and record in `sizes' how much is fontified at once from now on."
  (neomacs-mcp-test-call 'identity)     ; Loading a library refontifies all Lisp.
  (neomacs-mcp-test-person
   `(find-file ,(neomacs-mcp-test-write-file "a.el" (apply #'concat (make-list 99 "(list 1)\n"))))
   '(setq-local jit-lock-context-unfontify-pos nil) '(redisplay t) '(setq sizes nil)
   '(add-hook 'jit-lock-functions
              (lambda (start end) (push (count-lines start end) sizes) nil) nil t)
   nil))

(ert-deftest neomacs-mcp-repaint-fontifies-a-window-in-pieces ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-repaint-test--show)
    (apply #'neomacs-mcp-test-call 'edit neomacs-mcp-repaint-test--edit)
    (neomacs-mcp-test-wait (not (neomacs-mcp-test-person neomacs-mcp-repaint-test--faceless)))
    (should (<= (apply #'max (neomacs-mcp-test-person 'sizes)) 8))))

(ert-deftest neomacs-mcp-repaint-lets-the-next-call-have-true-faces ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-repaint-test--show)
    (neomacs-mcp-test-send
     (neomacs-mcp-test-line
      901 "tools/call"
      (apply #'neomacs-mcp-test-call-params 'edit neomacs-mcp-repaint-test--edit))
     (neomacs-mcp-test-line
      902 "tools/call"
      (neomacs-mcp-test-call-params
       'eval :buffer "a.el"
       :code (format "(font-lock-ensure) %S" neomacs-mcp-repaint-test--faceless))))
    (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive 902)) "nil"))))

(provide 'neomacs-mcp-repaint-test)
;;; neomacs-mcp-repaint-test.el ends here
