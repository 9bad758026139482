;;; neomacs-mcp-symbol-test.el --- Work by symbol  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Reading and replacing a definition by its name, from each source of an
;; outline, and the questions and moves that only a server can answer.

;;; Code:

(require 'neomacs-mcp-test-rounds)

(defconst neomacs-mcp-symbol-test--python
  "import functools\n\n\nclass K:\n    def f(self):\n        return 1\n
    @functools.cache\n    def g(self):\n        x = 2\n        return x\n\n
class L:\n    def f(self):\n        return 3\n\n\ndef top(a,\n        b):\n    return a\n"
  "Python with two methods of one name.")

(defun neomacs-mcp-symbol-test--read (buffer symbol &rest arguments)
  "Return the text of SYMBOL in BUFFER, which is read with ARGUMENTS."
  (let ((reply (apply #'neomacs-mcp-test-call 'buffer_read :buffer buffer :symbol symbol
                      arguments)))
    (substring reply (1+ (string-search "\n" reply)))))

(defun neomacs-mcp-symbol-test--in-python (buffer)
  "Check reading and replacing in BUFFER, and leave it as it was."
  (should (equal (neomacs-mcp-symbol-test--read buffer "K.f")
                 "    def f(self):\n        return 1\n"))
  (should (equal (neomacs-mcp-symbol-test--read buffer "g")
                 "    @functools.cache\n    def g(self):\n        x = 2\n        return x\n"))
  (should (string-suffix-p "return x\n" (neomacs-mcp-symbol-test--read buffer "K")))
  (should (string-suffix-p "return 3\n" (neomacs-mcp-symbol-test--read buffer "f" :line 15)))
  (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_read :buffer buffer :symbol "f")
                           "ambiguous" "K.f (line 5), L.f (line 15)")
  (neomacs-mcp-test-expect
   (neomacs-mcp-test-call-error 'edit :buffer buffer
                                :edits [(:symbol "top" :new "") (:symbol "K.h" :new "")])
   "no definition of \"K.h\"")
  (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect buffer :line 6)
                           "definition: K.f 5:")
  (let ((reply (neomacs-mcp-test-call
                'edit :buffer buffer
                :edits [(:symbol "L.f" :new "def f(self):\n    return 4\n")
                        (:symbol "K.f" :new "def f(self):\n        return 5")
                        (:symbol "K.g" :old "2" :new "6")
                        (:symbol "top" :new "")])))
    (should (equal (neomacs-mcp-test-code-text buffer)
                   "import functools\n\n\nclass K:\n    def f(self):\n        return 5\n
    @functools.cache\n    def g(self):\n        x = 6\n        return x\n\n
class L:\n    def f(self):\n        return 4\n\n\n"))
    (neomacs-mcp-test-call 'undo :change (cadr (split-string reply)))))

(ert-deftest neomacs-mcp-symbol-finds-a-definition-from-each-source ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project (list "a.py" neomacs-mcp-symbol-test--python) "a.py")
    (neomacs-mcp-symbol-test--in-python "a.py")
    (when (neomacs-mcp-test-person '(and (fboundp 'treesit-available-p) (treesit-available-p)))
      (neomacs-mcp-test-code-in
       "a.py" `(setq treesit-extra-load-path
                     '(,(expand-file-name "grammars" neomacs-mcp-test-code-tools)))
       '(python-ts-mode))
      (neomacs-mcp-symbol-test--in-python "a.py")
      (neomacs-mcp-test-code-in "a.py" '(python-mode)))
    (neomacs-mcp-test-code-serve "a.py")
    (neomacs-mcp-symbol-test--in-python "a.py")))

(ert-deftest neomacs-mcp-symbol-finds-the-end-of-a-definition-in-any-mode ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("README" "") "README")
    (pcase-dolist (`(,name ,symbol ,before ,text ,after)
                   '(("a.el" "pet.x" "(defvar a 1)\n;; Pets.\n"
                      "(defun pet.x ()\n  \"(\n\"\n  1)\n" "\n(defun b ())\n")
                     ("b.el" "count" "" "(defvar count\n  0)\n" "(defvar other)\n")
                     ("a.c" "g" "int f(void) { return 1; }\n\n"
                      "static int\ng(int a)\n{\n  if (a) { return 2; }\n}\n" "\nint h;\n")
                     ("a.cc" "K::f" "struct K { int f(); };\n"
                      "int K::f() {\n  return 1;\n}\n" "")
                     ("a.js" "g" "function f() {}\n"
                      "function g() {\n  return () => {};\n}\n" "g();\n")
                     ("a.rb" "g" "class K\n  def f\n  end\n\n"
                      "  def g\n    if a then 1 end\n  end\n" "end\n")
                     ("b.js" "K" "const x = require('x');\n"
                      "export class K extends x.L {\n  f() {}\n}\n" "use(K);\n")
                     ("c.js" "K.g" "class K {\n  f() {\n    g(`\n`);\n  }\n"
                      "  static async g(a,\n    b) {\n  }\n" "}\n")
                     ("d.js" "g" "setUp();\n" "const g = (a) => {\n};\n" "g();\n")
                     ("b.rb" "M::K" "module M\n"
                      "  class K < L\n    def f\n    end\n  end\n" "  X = 1\nend\n")
                     ("Makefile" "all" "CC = cc\n"
                      "all: a \\\n  b\n\tcase a in a) ;; esac\n\n# Too.\n\tb\n" "\ninclude c\n")
                     ("a.tex" "A" "\\documentclass{book}\n\\begin{document}\n"
                      "\\section{A}\n\\input{a}\n\\subsection{B}\n\\partial\n" "\\section{C}\n")
                     ("b.tex" "B" "\\section{A}\n" "\\subsection{B}\nb\n" "\\end{document}\n")
                     ("c.py" "g" "x = (a\n  @ b)\n"
                      "@a['k'].on(1)(2)\n\n@b \\\n  .c\ndef g(): pass\n" "")
                     ("a.sh" "g" "#!/bin/sh\n" "g() {\n  echo\n}\n" "g\n")
                     ("c.el" "g" "(when a\n  (setup)\n" "  (defun g ()\n    1)\n" "  (more))\n")
                     ("a.py" "g" "x = a @ b\n# About g.\n"
                      "@oauth2.need\n@d(1,\n   2)  # noqa\n# Why.\n@e().f()\ndef g():\n    pass\n" "")
                     ("b.py" "K.g" "class K:\n" "    def g(self,\n          a):\n        while 1:
            pass\n" "            # Again.\n    def h(self): pass\n")
                     ("A.java" "g" "class A {\n  @Column(1) int f;\n"
                      "  @Test\n  void g() {\n  }\n" "}\n")
                     ("a.ini" "a" "#[old]\n" "[a]\nx=1\ny=2 ; Two.\n" "\n; About b.\n[b]\nz=3\n")
                     ("a.conf" "b" "a=1\n" "b = {\n  c=2\n}\n" "d=3\n")
                     ("a.toml" "m" "[a]\n"
                      "m = [\n  [1],\n  'x=y'\n]\n" "k = 1\n")
                     ("b.toml" "a" "" "[a]\ns = \"\"\"\n[no]\n\"\"\"\n" "[b]\n")
                     ("a.sql" "a" "" "create table a (\n  x int\n);\n" "drop table b;\n")
                     ("a.org" "B" "* A\n@me\n" "* B\ntext\n** C\nmore\n" "* D\n")))
      (ert-info (name)
        (should (equal (neomacs-mcp-symbol-test--read
                        (neomacs-mcp-test-code-write name (concat before text after)) symbol)
                       text))))
    (pcase-dolist (`(,name . ,text)
                   '(("b.sql" . "create view v as\nselect 1\nfrom a;\n")
                     ("a.mk" . "v:\nifdef A\n\ta\nendif\n")
                     ("a.html" . "<body>\n<h1>v</h1>\n</body>\n")
                     ("a.pas" . "procedure v(a: integer);\nbegin b END;\n")
                     ("a.texi" . "@chapter v\n@node b\n@section b\n@bye\n")
                     ("a.bib" . "@book{v,\n  year = 1\n}\n@string{a = 1}\n")
                     ("a.pl" . "f();\n\n=head1 v\n\nText.\n\n=cut\n")
                     ("c.toml" . "[v]\nm = [\n  [1]\n]\n")
                     ("b.ini" . "[v]\nx = don't\n[b]\ny = won't\n[c]\n")))
      (ert-info (name)
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call-error
          'edit :edits [(:symbol "v" :new "")]
          :buffer (neomacs-mcp-test-code-write name text))
         "cannot tell where" "use lines")))))

(ert-deftest neomacs-mcp-symbol-follows-types-and-moves-a-file ()
  (dolist (client '(eglot lsp-mode))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-test-code-write "shape.ts" "export interface Shape { area(): number }
export class Box implements Shape {\n  area() { return 1; }\n}\n")
      (pcase-let ((`(,main ,lib ,other) (neomacs-mcp-test-rounds-project client 'typescript))
                  (shape (neomacs-mcp-test-code-file "shape.ts")))
        (neomacs-mcp-test-code-append "main.ts" "import { Box } from './shape';
export const box = new Box();\n")
        ;; The server has only just started, and is asked at an import.
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-code-call 'refactor main :action "rename" :symbol "add"
                                     :value "sum" :save t)
         "+import { sum } from" "+export function sum(" "m = sum(2")
        (pcase-dolist (`(,file ,what ,symbol ,part)
                       `((,main "type" "box" "shape.ts:2:14: ")
                         (,shape "implementations" "Shape.area" "shape.ts:3:3: ")
                         (,lib "callers" "sum" "other.ts:2:18: ")))
          (neomacs-mcp-test-expect
           (neomacs-mcp-test-code-call 'xref file :what what :symbol symbol) part))
        (should (equal (neomacs-mcp-symbol-test--read shape "Box.area")
                       "  area() { return 1; }\n"))
        (neomacs-mcp-test-code-append "main.ts" "export   const n2=1;\n")
        (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'refactor main :action "format")
                                 "+export const n2 = 1;")
        (let ((reply (neomacs-mcp-test-code-call
                      'refactor lib :action "move" :save t
                      :value (neomacs-mcp-test-code-file "deep/math.ts"))))
          (neomacs-mcp-test-expect (neomacs-mcp-test-read-file other) "'./deep/math'")
          (should-not (file-exists-p lib))
          (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics main) ": clean")
          (neomacs-mcp-test-call 'undo :change (cadr (split-string reply))))
        (should (file-exists-p lib))
        (neomacs-mcp-test-expect (neomacs-mcp-test-code-text "main.ts") "'./lib'")))))

(ert-deftest neomacs-mcp-symbol-moves-a-file-without-a-server ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("a.el" "a\n" "b.el" "b\n") "a.el")
    (neomacs-mcp-test-code-append "a.el" "typed\n")
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("hush.el")))
    (pcase-dolist (`(,name ,part) '(("b.el" "exists already") ("hush.el" "private")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'refactor :action "move" :buffer "a.el"
                                    :value (neomacs-mcp-test-code-file name))
       part))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-code-call 'refactor "a.el" :action "move"
                                 :value (neomacs-mcp-test-code-file "sub/"))
     "No language server" "Moved a.el to sub/a.el.")
    (should (equal (neomacs-mcp-test-read-file (neomacs-mcp-test-code-file "sub/a.el")) "a\n"))
    (should (equal (neomacs-mcp-test-code-in
                    "a.el" '(list buffer-file-name (buffer-modified-p) (buffer-string)))
                   (list (neomacs-mcp-test-code-file "sub/a.el") t "a\ntyped\n")))))

(provide 'neomacs-mcp-symbol-test)
;;; neomacs-mcp-symbol-test.el ends here
