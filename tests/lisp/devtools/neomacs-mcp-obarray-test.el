;;; neomacs-mcp-obarray-test.el --- Tests of functions as tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The option `neomacs-mcp-obarray-tools'.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-obarray-test--list (&optional cursor)
  "Return the tools for functions, on the pages from CURSOR on."
  (let ((page (plist-get (neomacs-mcp-test-request "tools/list" (and cursor (list :cursor cursor)))
                         :result)))
    (should (<= 1 (length (plist-get page :tools)) 100))
    (append (seq-filter (lambda (tool) (string-prefix-p "neomacs_fn_" (plist-get tool :name)))
                        (plist-get page :tools))
            (when-let* ((next (plist-get page :nextCursor)))
              (neomacs-mcp-obarray-test--list next)))))

(ert-deftest neomacs-mcp-obarray-listing ()
  (neomacs-mcp-test-with-editor ()
    (should-not (neomacs-mcp-obarray-test--list))
    (should (plist-get (neomacs-mcp-test-request "tools/call" '(:name "neomacs_fn_string_pad"))
                       :error))
    (neomacs-mcp-test-person
     '(setq neomacs-mcp-obarray-tools t)
     `(dolist (name '("odd-a" "odd_a" "odd/a" "odd-A" "odd-é" ,(make-string 99 ?o)
                      ,(make-string 100 ?o)))
        (defalias (intern name) (lambda (text _ _) "Odd." text))))
    (let* ((tools (neomacs-mcp-obarray-test--list))
           (names (mapcar (lambda (tool) (plist-get tool :name)) tools)))
      (should (> (length tools) 700))
      (should (= (length (delete-dups (copy-sequence names))) (length names)))
      (should (= (seq-count (lambda (tool) (string-suffix-p "Odd." (plist-get tool :description)))
                            tools)
                 7))
      (dolist (tool tools)
        (should (string-match-p "\\`[a-z0-9_]\\{1,50\\}\\'" (plist-get tool :name)))
        (should (eq (neomacs-mcp-test-get tool :annotations :readOnlyHint) :false))))
    (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
    (should-not (neomacs-mcp-obarray-test--list))))

(ert-deftest neomacs-mcp-obarray-arguments-are-data ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(setq neomacs-mcp-obarray-tools t)
                             '(defun show (text &optional timeout flag &rest more)
                                (list text timeout flag more)))
    (should (equal (neomacs-mcp-test-call 'fn_show :text "\") (kill-emacs) %s" :flag "(car x)")
                   "(\"\\\") (kill-emacs) %s\" nil \"(car x)\" nil)"))
    (should (equal (neomacs-mcp-test-call 'fn_show :text "1" :timeout_ 99 :flag :false
                                          :more [t ["a" 2]])
                   "(\"1\" 99 nil (t (\"a\" 2)))"))
    (should (equal (neomacs-mcp-test-call 'fn_string_to_number :string "ff" :base 16) "255"))
    (neomacs-mcp-test-person
     '(with-current-buffer (get-buffer-create "b") (insert "abc")))
    (pcase-dolist (`(,expected . ,call)
                   '(("B" fn_upcase :obj "b") ("ab" fn_concat :sequences ["a" "b"])
                     ("92eb5ffee6ae2fec3ad71c777531578f" fn_md5 :object "b")
                     ("3" fn_buffer_size :buffer "b")))
      (should (equal (apply #'neomacs-mcp-test-call call) expected)))
    (neomacs-mcp-test-person '(defun Odd/é (text) text))
    (should (equal (neomacs-mcp-test-call
                    (intern (concat "fn_odd___" (substring (md5 "Odd/é" nil nil 'utf-8) 0 8)))
                    :text "odd")
                   "odd"))
    (neomacs-mcp-test-call-error 'fn_show :text "x" :instance :null)
    (neomacs-mcp-test-person '(defun show (string) (upcase string)))
    (should (equal (neomacs-mcp-test-call 'fn_show :string "é") "É"))))

(provide 'neomacs-mcp-obarray-test)
;;; neomacs-mcp-obarray-test.el ends here
