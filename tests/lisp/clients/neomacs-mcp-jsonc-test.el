;;; neomacs-mcp-jsonc-test.el --- Tests of editing JSON as text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What is added must fit in, and taking it out must restore the text.

;;; Code:

(require 'ert)
(require 'neomacs-mcp-jsonc)

(defun neomacs-mcp-jsonc-test--add (text)
  "Return TEXT with the string \"new\" added to the array at a.b."
  (with-temp-buffer
    (insert text)
    (neomacs-mcp-jsonc-add '("a" "b") "new")
    (buffer-string)))

(defun neomacs-mcp-jsonc-test--remove (text)
  "Return TEXT without the string \"new\" in the array at a.b."
  (with-temp-buffer
    (insert text)
    (neomacs-mcp-jsonc-remove '("a" "b") (lambda (it) (equal it "new")))
    (buffer-string)))

(ert-deftest neomacs-mcp-jsonc-test-adding-follows-the-layout ()
  (pcase-dolist
      (`(,before ,after)
       '(("{}" "{\n  \"a\": {\n    \"b\": [\n      \"new\"\n    ]\n  }\n}")
         ("{\"x\":1.50}" "{\"x\":1.50,\"a\":{\"b\":[\"new\"]}}")
         ("{\n\t\"a\": {\n\t\t\"x\": null\n\t}\n}\n"
          "{\n\t\"a\": {\n\t\t\"x\": null,\n\t\t\"b\": [\n\t\t\t\"new\"
\t\t]\n\t}\n}\n")
         ("{\"a\": {\"b\": [\n    \"]\\\"\" // why\n]}}"
          "{\"a\": {\"b\": [\n    \"]\\\"\",\n    \"new\" // why\n]}}")
         ("{\"a\":0,\"a\":{\"b\":[\"\\u0000\",123456789012345678901]}}"
          "{\"a\":0,\"a\":{\"b\":[\"\\u0000\",123456789012345678901,\
\"new\"]}}")))
    (should (equal (neomacs-mcp-jsonc-test--add before) after))
    (should (equal (neomacs-mcp-jsonc-test--remove after) before))))

(ert-deftest neomacs-mcp-jsonc-test-removing-takes-the-right-comma ()
  (should (equal (neomacs-mcp-jsonc-test--remove
                  "{\"a\":{\"b\":[\"new\", 1, \"new\", 2, \"new\"]}}")
                 "{\"a\":{\"b\":[1, 2]}}"))
  (should (equal (neomacs-mcp-jsonc-test--remove
                  "{\"a\":{\"b\":[\"new\"]}, \"x\":[]}")
                 "{\"x\":[]}")))

(ert-deftest neomacs-mcp-jsonc-test-removing-keeps-every-comment ()
  (dolist (text '("{\n  // off\n}" "{\n  \"a\": {\n    // \"x\": 1\n  }\n}"))
    (should (equal (neomacs-mcp-jsonc-test--remove (neomacs-mcp-jsonc-test--add text))
                   text)))
  (pcase-dolist (`(,before ,after)
                 '(("1, // one, really\n \"new\"\n" "1 // one, really\n")
                   ("1, // one\n \"new\", 2" "1, // one\n 2")
                   ("1, // one\n \"new\"" "1 // one\n ")
                   ("\n \"new\",\n // one\n 1" "\n // one\n 1")
                   ("\"new\" /* a, b */, 1" "/* a, b */ 1")
                   ("// none\n \"new\"\n" "// none\n")))
    (should (equal (neomacs-mcp-jsonc-test--remove (format "{\"a\":{\"b\":[%s]}}" before))
                   (format "{\"a\":{\"b\":[%s]}}" after)))))

(ert-deftest neomacs-mcp-jsonc-test-bad-text-is-refused-with-its-line ()
  (pcase-dolist (`(,text ,complaint)
                 '(("[]" "line 1") ("{\n\"x\": 1,\n}" "line 3")
                   ("{\"x\":[1,]}" "line 1") ("{\"x\":1\n\"y\":2}" "line 2")
                   ("{}\n{}" "line 2") ("{\"x\":\"open}" "line 1")
                   ("{x:1}" "line 1") ("{" "line 1")
                   ("{\n\"a\": []}" "\"a\" on line 2 is not an object")
                   ("{\"a\":{\"b\":null}}" "\"b\" on line 1 is not an array")))
    (should (string-search complaint
                           (cadr (should-error
                                  (neomacs-mcp-jsonc-test--add text)))))))

(provide 'neomacs-mcp-jsonc-test)
;;; neomacs-mcp-jsonc-test.el ends here
