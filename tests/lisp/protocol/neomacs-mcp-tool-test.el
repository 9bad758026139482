;;; neomacs-mcp-tool-test.el --- Tools of packages, arguments and access  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What one declaration gives: a listing, a check of arguments, and a result.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-tool-test--tools ()
  "Return the listed tools."
  (append (neomacs-mcp-test-get (neomacs-mcp-test-request "tools/list") :result :tools) nil))

(defun neomacs-mcp-tool-test--names ()
  "Return the names of the listed tools."
  (mapcar (lambda (tool) (plist-get tool :name)) (neomacs-mcp-tool-test--tools)))

(defun neomacs-mcp-tool-test--code (tool &rest arguments)
  "Return the JSON-RPC error code of a call of TOOL with ARGUMENTS."
  (neomacs-mcp-test-get
   (neomacs-mcp-test-receive (apply #'neomacs-mcp-test-begin-call tool arguments))
   :error :code))

(ert-deftest neomacs-mcp-registry-serves-a-packages-tool ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-tool
       "echo" "Echoes." '(:type "object" :required ["n"]
                                :properties (:n (:type "integer" :minimum 0)
                                                :flag (:type "boolean")))
       #'identity)
     nil)
    (should (equal (neomacs-mcp-test-call "echo" :n "7" :flag "false" :instance "x")
                   "{\"n\":7,\"flag\":false}"))
    (should (equal (neomacs-mcp-test-call "echo" :n 2.0 :flag :null) "{\"n\":2}"))
    (pcase-dolist (`(,arguments ,text) '((() "n is required") ((:n :null) "n is required")
                                         ((:n "7 days") "type integer") ((:n 1.5) "type integer")
                                         ((:n -1) "at least 0")
                                         ((:n 1 :flag "no") "type boolean")
                                         ((:n 1 :flag 0) "type boolean")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error "echo" arguments) text))
    (neomacs-mcp-test-person '(neomacs-mcp-unregister-tool "echo"))
    (should (equal (neomacs-mcp-tool-test--code "echo" :n 1) -32602))))

(ert-deftest neomacs-mcp-registry-declares-a-tool ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-define-tool "shapes" (read-only) "Shows its arguments."
        ((kind (enum big-one small) :default small)
         (items (array (object (end-line integer :required t) (all boolean)))))
        (format "%S" (list kind items))))
    (should (equal (neomacs-mcp-test-call "shapes") "(small nil)"))
    (should (equal (neomacs-mcp-test-text
                    (neomacs-mcp-test-request "tools/call" '(:name "shapes" :arguments :null)))
                   "(small nil)"))
    (should (equal (neomacs-mcp-test-call "shapes" :kind "big_one"
                                          :items [(:end_line "3" :all :false)])
                   "(big-one ((:end-line 3 :all nil)))"))
    (pcase-dolist (`(,arguments ,text) '(((:kind "huge") "one of \"big_one\", \"small\"")
                                         ((:items [(:end_line 1) nil]) "items[1].end_line")
                                         ((:knid "small") "knid is unknown")
                                         ((:max_bytes 3000000) "max_bytes")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error "shapes" arguments) text))))

(ert-deftest neomacs-mcp-registry-refuses-a-bad-registration ()
  (neomacs-mcp-test-with-editor ()
    (let ((before (neomacs-mcp-tool-test--names)))
      (dolist (registration
               '(("t" "D." (:type "object" :properties (:a (:type nil))) ignore)
                 ("t" "D." (:type "object" :properties (:a (:type "text"))) ignore)
                 ("t" "D." (:type "object" :required ("a")) ignore)
                 ("t" "D." (:type "array") ignore)
                 ("t" "D." (:type object) ignore)
                 ("t" nil (:type "object") ignore)
                 ("t" "D." (:type "object") no-such-function)
                 ("t" "D." (:type "object") ignore (:readOnlyHint nil))
                 ("two words" "D." (:type "object") ignore)))
        (should (eq (neomacs-mcp-test-person
                     `(condition-case nil (apply #'neomacs-mcp-register-tool ',registration)
                        (t 'refused)))
                    'refused)))
      (should (equal (neomacs-mcp-tool-test--names) before)))))

(ert-deftest neomacs-mcp-registry-bounds-any-result ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-tool "Value" "Evaluates." '(:type "object")
                                 (lambda (arguments) (eval (read (gethash "f" arguments)) t)))
     nil)
    (dolist (form '("(current-buffer)" "'#1=(1 . #1#)" "'#1=(:a #1#)" "#1=[#1#]"
                    "(neomacs-mcp-image (make-string 9000000 0))"))
      (should (neomacs-mcp-test-call-error "Value" :f form)))
    (let ((page (neomacs-mcp-test-call "Value" :f "(concat (make-string 20000 ?é) \"END\")")))
      (should (string-match "\\`\\(é+\\)\n\\[Cut.*buffer=\\([^ ]+\\) start=\\([0-9]+\\)" page))
      (should (equal (length (match-string 1 page)) 16384))
      (should (string-suffix-p
               (concat "\n" (make-string (- 20000 16384) ?é) "END")
               (neomacs-mcp-test-call 'buffer_read :buffer (match-string 2 page)
                                      :start (read (match-string 3 page))))))))

(ert-deftest neomacs-mcp-registry-keeps-to-read-only-access ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-tool "look" "Looks." '(:type "object") (lambda (_) "seen")
                                 '(:readOnlyHint t))
     '(neomacs-mcp-register-tool "touch" "Touches." '(:type "object") (lambda (_) "done"))
     nil)
    (let ((all (neomacs-mcp-tool-test--tools)))
      (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
      (should (equal (neomacs-mcp-tool-test--tools)
                     (seq-filter (lambda (tool)
                                   (eq (neomacs-mcp-test-get tool :annotations :readOnlyHint) t))
                                 all))))
    (should (equal (neomacs-mcp-test-call "look") "seen"))
    (should (equal (neomacs-mcp-tool-test--code "touch") -32602))
    (should (equal (neomacs-mcp-tool-test--code 'eval :code "1") -32602))
    (neomacs-mcp-test-person '(setq neomacs-mcp-full-access t))
    (should (equal (neomacs-mcp-test-call "touch") "done"))))

(provide 'neomacs-mcp-tool-test)
;;; neomacs-mcp-tool-test.el ends here
