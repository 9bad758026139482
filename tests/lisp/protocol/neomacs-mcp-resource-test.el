;;; neomacs-mcp-resource-test.el --- Resources and prompts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Reading resources, filling in prompts, and completing their arguments.

;;; Code:

(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-test-eras)
(require 'url-util)

(defun neomacs-mcp-resource-test--complete (reference name start)
  "Return the completion of START for the argument NAME of REFERENCE."
  (plist-get (neomacs-mcp-test-result "completion/complete"
                                      `(:ref ,reference :argument (:name ,name :value ,start)))
             :completion))

(defconst neomacs-mcp-resource-test--template
  '(:type "ref/resource" :uri "neomacs://buffer/{name}")
  "The reference to the template for buffers.")

(ert-deftest neomacs-mcp-resources-show-the-live-editor ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person `(find-file ,(neomacs-mcp-test-write-file "a.txt" "saved\n"))
                             '(insert "text = unsaved\n") '(narrow-to-region 1 3)
                             '(get-buffer-create "token=a name")
                             '(message "Hello, password=hunter2xyz"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-resource "neomacs://buffer/a.txt")
                             "\ntext = unsaved\nsaved\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-resource "neomacs://buffers")
                             "a.txt" "modified" "token=a name")
    (dolist (uri '("neomacs://messages" "neomacs://buffer/%2AMessages%2A"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-resource uri) "Hello, password=[redacted]"))
    (should (equal (neomacs-mcp-test-person '(point-max)) 3))))

(ert-deftest neomacs-mcp-resources-name-any-buffer ()
  (neomacs-mcp-test-with-editor ()
    (random "resources")
    (dotimes (index 30)
      (let ((name (format "%d%s" index (concat (cl-loop repeat 6 collect
                                                        (seq-random-elt "a /%2F+{}#?é日😀\n"))))))
        (neomacs-mcp-test-person `(with-current-buffer (get-buffer-create ,name)
                                    (insert ,(format "text %d." index))))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-resource (concat "neomacs://buffer/" (url-hexify-string name)))
         (format "text %d." index))))))

(ert-deftest neomacs-mcp-resources-keep-to-open-buffers-that-are-not-private ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     `(ignore (find-file-noselect ,(neomacs-mcp-test-write-file ".env" "A=secret\n"))))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-refusal -32603 "resources/read" '(:uri "neomacs://buffer/.env"))
     "private")
    (should (equal (plist-get (neomacs-mcp-resource-test--complete
                               neomacs-mcp-resource-test--template "name" ".")
                              :values)
                   []))
    (dolist (name (list "" "none" (neomacs-mcp-test-write-file "closed.txt" "text")))
      (neomacs-mcp-test-refusal -32002 "resources/read"
                                (list :uri (concat "neomacs://buffer/" name))))
    (neomacs-mcp-test-refusal -32602 "resources/read"
                              (list :uri (concat "neomacs://buffer/" (make-string 5000 ?a))))))

(ert-deftest neomacs-mcp-resources-and-prompts-are-guarded-redacted-and-bounded ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(let ((run (lambda (code) (eval (read code) t))))
        (neomacs-mcp-register-resource "run:{code}" "run" "" run)
        (neomacs-mcp-register-prompt "run" "" '(("code" "")) run)))
    (pcase-dolist (`(,code ,expected)
                   '(("(read-string \"Name: \")" "Name: ") ("(error \"Broken\")" "Broken")
                     ("(top-level)" "top level") ("7" "not a string")
                     ("(sleep-for 600)" "deadline")
                     ("(neomacs-mcp-content (make-string 3000000 ?a))" "2 MiB")
                     ("\"api_key=abcdef123\"" "api_key=[redacted]")
                     ("(make-string 100000 ?-)" "[Cut: 100000 bytes")))
      (pcase-dolist (`(,method . ,params)
                     `(("resources/read" :uri ,(concat "run:" (url-hexify-string code)))
                       ("prompts/get" :name "run" :arguments (:code ,code))))
        (neomacs-mcp-test-person
         `(setq neomacs-mcp-timeout ,(if (equal expected "deadline") 0.2 30)))
        (let ((reply (format "%S" (neomacs-mcp-test-request method params))))
          (neomacs-mcp-test-expect reply expected)
          (should (< (length reply) 34000)))))))

(ert-deftest neomacs-mcp-resources-and-prompts-can-be-registered-and-withdrawn ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-resource "x://{a}/and/{b}" "pair" "Two" #'concat)
     '(neomacs-mcp-register-resource "x://1/and/2" "exact" "One" (lambda () "exact"))
     '(neomacs-mcp-register-prompt "greet" "Greet" '(("who" "Whom" :required t) ("how" "How"))
                                   (lambda (who how) (format "%s %s" (or how "Hi") who))))
    (dolist (form '((neomacs-mcp-register-resource "no scheme" "n" "d" #'ignore)
                    (neomacs-mcp-register-resource "x:{?query}" "n" "d" #'ignore)
                    (neomacs-mcp-register-resource "x:y" nil "d" #'ignore)
                    (neomacs-mcp-register-resource "x:y" "n" "d" #'ignore :watch 1)
                    (neomacs-mcp-register-prompt "" "d" nil #'ignore)
                    (neomacs-mcp-register-prompt "p" "d" '(name) #'ignore)
                    (neomacs-mcp-register-prompt "p" "d" nil nil)))
      (should (neomacs-mcp-test-person `(condition-case nil (ignore ,form) (error t)))))
    (should (equal (neomacs-mcp-test-resource "x://1/and/2") "exact"))
    (should (equal (neomacs-mcp-test-resource "x://%C3%A9/and/b") "éb"))
    (should (equal (neomacs-mcp-test-get
                    (neomacs-mcp-test-result "prompts/get"
                                             '(:name "greet" :arguments (:who "%s")))
                    :messages)
                   [(:role "user" :content (:type "text" :text "Hi %s"))]))
    (dolist (arguments '(nil (:who 1) (:who "a" :how []) "who"))
      (neomacs-mcp-test-refusal -32602 "prompts/get" `(:name "greet" :arguments ,arguments)))
    (neomacs-mcp-test-person '(neomacs-mcp-unregister-resource "x://1/and/2")
                             '(neomacs-mcp-unregister-prompt "greet"))
    (should (equal (neomacs-mcp-test-resource "x://1/and/2") "12"))
    (neomacs-mcp-test-refusal -32602 "prompts/get" '(:name "greet" :arguments (:who "a")))))

(ert-deftest neomacs-mcp-resources-templates-match-as-a-regexp-would ()
  (random "templates")
  (cl-flet ((word (most) (concat (cl-loop repeat (random (1+ most))
                                          collect (seq-random-elt "a/")))))
    (dotimes (_ 2000)
      (let* ((literals (list (concat "x:" (word 1)) (word 2) (word 2) (word 1)))
             (uri (concat "x:" (word 10)))
             (neomacs-mcp-resource--table (make-hash-table :test #'equal))
             (neomacs-mcp-resource-list-changed-hook nil))
        (neomacs-mcp-register-resource (string-join literals "{v}") "" "" #'list)
        (should (equal (cdr (neomacs-mcp-resource-resolve uri))
                       (and (string-match (format "\\`%s\\'" (string-join literals "\\(.+\\)")) uri)
                            (mapcar (lambda (group) (match-string group uri)) '(1 2 3)))))))))

(ert-deftest neomacs-mcp-resources-refuse-a-long-uri-and-carry-images ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-resource "x:{a}/{b}/{c}/{d}.png" "" ""
                                     (lambda (&rest _) (neomacs-mcp-content
                                                        (neomacs-mcp-image "abc")))))
    (neomacs-mcp-test-refusal -32002 "resources/read"
                              (list :uri (concat "x:" (make-string 4000 ?/))))
    (should (equal (neomacs-mcp-test-result "resources/read" '(:uri "x:a/b/c/d.png"))
                   '(:contents [(:uri "x:a/b/c/d.png" :mimeType "image/png" :blob "YWJj")])))))

(ert-deftest neomacs-mcp-resources-the-manuals-example-works ()
  (neomacs-mcp-test-with-editor ()
    (let* ((page (neomacs-mcp-test-read-file (concat neomacs-mcp-test-root "docs/protocol.md")))
           (code (car (split-string (cadr (split-string page "```elisp")) "```"))))
      (neomacs-mcp-test-person (read (format "(progn %s)" code)) nil))
    (should (equal (neomacs-mcp-test-resource "notes://cats") "Feed them at six."))
    (should (equal (neomacs-mcp-test-get
                    (neomacs-mcp-test-result "prompts/get" '(:name "review" :arguments (:buffer "b")))
                    :messages 0 :content :text)
                   "Review the buffer b."))))

(ert-deftest neomacs-mcp-resources-prompts-tell-of-read-only-access ()
  (neomacs-mcp-test-with-editor ()
    (dolist (full '(t nil))
      (neomacs-mcp-test-person `(setq neomacs-mcp-full-access ,full))
      (dolist (name '("workflow" "debug_init"))
        (should (xor full (string-search
                           "only the read-only tools"
                           (neomacs-mcp-test-get
                            (neomacs-mcp-test-result "prompts/get" (list :name name))
                            :messages 0 :content :text))))))))

(ert-deftest neomacs-mcp-resources-completion-gives-at-most-100-values ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(dotimes (index 150) (get-buffer-create (format "Many %03d" index)))
     '(neomacs-mcp-register-prompt
       "paint" "" (list (list "colour" "" :complete (lambda () '("green" "red" "rose" "blue"))))
       #'identity))
    (let ((found (neomacs-mcp-resource-test--complete neomacs-mcp-resource-test--template
                                                      "name" "many")))
      (should (equal (list (length (plist-get found :values)) (plist-get found :total)
                           (plist-get found :hasMore))
                     '(100 150 t))))
    (let ((prompt '(:type "ref/prompt" :name "paint")))
      (should (equal (neomacs-mcp-resource-test--complete prompt "colour" "r")
                     '(:values ["red" "rose" "green"] :total 3 :hasMore :false)))
      (dolist (reference (list prompt neomacs-mcp-resource-test--template))
        (should (equal (neomacs-mcp-resource-test--complete reference "other" "")
                       '(:values [] :total 0 :hasMore :false)))))
    (dolist (reference '((:type "ref/prompt" :name "none") (:type "ref/resource" :uri "x:{y}")
                         (:type "ref/tool" :name "neomacs_eval")))
      (neomacs-mcp-test-refusal -32602 "completion/complete"
                                `(:ref ,reference :argument (:name "a" :value ""))))))

(provide 'neomacs-mcp-resource-test)
;;; neomacs-mcp-resource-test.el ends here
