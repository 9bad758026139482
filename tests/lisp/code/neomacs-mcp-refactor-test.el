;;; neomacs-mcp-refactor-test.el --- Rename, format and fix code  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `refactor', with and without a server.

;;; Code:

(require 'neomacs-mcp-test-code)

(defun neomacs-mcp-refactor-test--do (action buffer &rest arguments)
  "Return the reply to ACTION on BUFFER with ARGUMENTS."
  (apply #'neomacs-mcp-test-code-call 'refactor buffer :action action arguments))

(defun neomacs-mcp-refactor-test--fails (part action buffer &rest arguments)
  "Check for an error with PART from ACTION on BUFFER with ARGUMENTS."
  (neomacs-mcp-test-expect
   (apply #'neomacs-mcp-test-call-error 'refactor :action action :buffer buffer arguments)
   part))

(defun neomacs-mcp-refactor-test--has (buffer &rest parts)
  "Check that BUFFER has PARTS."
  (apply #'neomacs-mcp-test-expect (neomacs-mcp-test-code-text buffer) parts))

(defun neomacs-mcp-refactor-test--undo (reply)
  "Take back the change that REPLY tells of."
  (should (string-match "\\`change \\(\\S-+\\)" reply))
  (neomacs-mcp-test-call 'undo :change (match-string 1 reply)))

(ert-deftest neomacs-mcp-refactor-renames-by-text ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-lisp "new.el" "" "hush.el" "(pet-feed)") "new.el")
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("hush.el")))
    (neomacs-mcp-test-code-append "new.el" "(pet-feed 'PET-FEED)")
    (should (file-symlink-p (neomacs-mcp-test-code-file ".#new.el")))
    (let ((reply (neomacs-mcp-refactor-test--do "rename" "new.el" :symbol "pet-feed"
                                                :value "pet-dine")))
      (neomacs-mcp-test-expect reply "No language server")
      (neomacs-mcp-refactor-test--has "new.el" "(pet-dine 'PET-FEED)")
      (neomacs-mcp-refactor-test--has "lib.el" "(defun pet-dine ")
      (neomacs-mcp-refactor-test--has "use.el" "(pet-dine 1) (pet-feed-all)")
      (should-not (neomacs-mcp-test-person '(get-buffer "hush.el")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-read-file (neomacs-mcp-test-code-file "lib.el")) "pet-feed")
      (neomacs-mcp-refactor-test--undo reply))
    (neomacs-mcp-test-code-in "use.el" '(read-only-mode 1))
    (neomacs-mcp-refactor-test--fails "read-only" "rename" "lib.el" :line 2 :column 8 :value "x")
    (neomacs-mcp-refactor-test--has "lib.el" "(defun pet-feed ")
    (neomacs-mcp-refactor-test--has "new.el" "(pet-feed ")))

(ert-deftest neomacs-mcp-refactor-renames-in-files-of-any-form ()
  (neomacs-mcp-test-with-editor ()
    (let ((codings '(latin-1-unix utf-8-dos utf-8-with-signature-unix
                                  utf-16le-with-signature-unix)))
      (neomacs-mcp-test-code-project '("a.c" "int old;\n" "empty.h" "") "a.c")
      (dolist (coding codings)
        (neomacs-mcp-test-code-write (format "%s.h" coding) "old; /* é */\nold" coding))
      (neomacs-mcp-refactor-test--do "rename" "a.c" :symbol "old" :value "new")
      (dolist (coding codings)
        (let ((name (format "%s.h" coding)))
          (neomacs-mcp-test-code-in name '(setq require-final-newline nil) '(save-buffer))
          (should (equal (neomacs-mcp-test-read-file (neomacs-mcp-test-code-file name) 'raw-text-unix)
                         (string-to-multibyte
                          (encode-coding-string "new; /* é */\nnew" coding)))))))))

(ert-deftest neomacs-mcp-refactor-renames-by-text-next-to-operators ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("README" "") "README")
    ;; Each X is the symbol, and each "old" only looks like it.
    (dolist (files '((("a.nomode" . "y=X+1; f(&X, -X, a*X, L<X>, X->y, old_y)\n"))
                     (("a.sh" . "X=1\necho ${X:-a} $X.txt $X-$X $((X+1)) old-y --old
X; ./old.sh old/y y/old old@y y@old $X/y $X@y ${#X} $((X-1)) $((1/X)) # X.
${a[X-1]} ${a[1]}/old ${c:-X} ${c:-old/y}\n")
                      ("bin/run" . "#!/usr/bin/env bash\nX\n"))
                     (("Makefile" . "X: old.o\n\t@X $(X)/old\n"))
                     (("bin/tool" . "#!/usr/bin/python3\nX@y\n") ("a.py" . "y.X/2\n"))
                     (("a.rb" . "y.old? && old! && X!=1 && X ? :X : \"#{old?}\"\n"))
                     (("a.el" . "`(,X ,@X old-y old/y old+ old.y old@y y@old)\n"))
                     (("a.js" . "X($old)\n") ("b.mjs" . "X()\n") ("c.tsx" . "<X/>\n"))))
      (pcase-dolist (`(,name . ,text) files)
        (neomacs-mcp-test-code-write name (string-replace "X" "old" text)))
      (neomacs-mcp-refactor-test--do "rename" (neomacs-mcp-test-code-file (caar files))
                                     :symbol "old" :value "new")
      (pcase-dolist (`(,name . ,text) files)
        (should (equal (neomacs-mcp-test-code-text (file-name-nondirectory name))
                       (string-replace "X" "new" text)))))
    (neomacs-mcp-refactor-test--do "rename" "a.rb" :symbol "old?" :value "ok?")
    (neomacs-mcp-refactor-test--has "a.rb" "y.ok? && old! && new!=1 && new ? :new : \"#{ok?}")))

(ert-deftest neomacs-mcp-refactor-renames-no-escape-or-prefix-of-a-string ()
  (neomacs-mcp-test-with-editor ()
    (let ((text "def g(X):\n    print(f\"{X}\\f\", f'a', 'X', X)\n"))
      (neomacs-mcp-test-code-project '("README" "") "README")
      (neomacs-mcp-test-code-write "a.py" (string-replace "X" "f" text))
      (neomacs-mcp-refactor-test--do "rename" (neomacs-mcp-test-code-file "a.py")
                                     :symbol "f" :value "file")
      (should (equal (neomacs-mcp-test-code-text "a.py") (string-replace "X" "file" text))))))

(ert-deftest neomacs-mcp-refactor-refuses-bad-calls ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-lisp "a.py" "x = '''\n'''\n" "a.txt" "a"
       "Makefile" "a:\n\tb\n" "a.sql" "select 1\n  from a;\n")
     "lib.el" "a.py" "a.txt" "Makefile" "a.sql")
    (dolist (call '(("Pass value" "rename" "lib.el" :symbol "pet")
                    ("Pass line" "rename" "lib.el" :value "x")
                    ("not a symbol" "rename" "lib.el" :symbol "pet" :value "a b")
                    ("not a symbol" "rename" "lib.el" :symbol "(defun" :value "a")
                    ("not a symbol" "rename" "lib.el" :symbol "" :value "a")
                    ("has no symbol" "rename" "lib.el" :symbol "cat" :value "dog")
                    ("end_line" "format" "lib.el" :line 2 :end_line 1)
                    ("safely" "format" "a.py") ("safely" "format" "Makefile")
                    ("safely" "format" "a.sql")
                    ("M-x eglot" "code_action" "lib.el" :line 1)
                    ("no comments" "todo" "a.txt" :line 1 :value "x")
                    ("inside a string" "todo" "a.py" :line 2 :value "x")))
      (apply #'neomacs-mcp-refactor-test--fails call))
    (should-not (neomacs-mcp-test-person
                 '(seq-some (lambda (buffer) (and (buffer-file-name buffer)
                                                  (buffer-modified-p buffer)))
                            (buffer-list))))))

(ert-deftest neomacs-mcp-refactor-indents-and-comments-in-the-mode ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     '("a.el" "(list\n1\n2)\n" "a.c" "void f() {\ng();\n}\n" "a.py" "if x:\n    y()")
     "a.el" "a.c" "a.py")
    (neomacs-mcp-refactor-test--do "format" "a.el" :line 2)
    (neomacs-mcp-refactor-test--has "a.el" "(list\n 1\n2)\n")
    (dolist (buffer '("a.el" "a.c"))
      (neomacs-mcp-test-expect (neomacs-mcp-refactor-test--do "format" buffer) "indented by"))
    (dolist (buffer '("a.el" "a.c" "a.py"))
      (neomacs-mcp-refactor-test--do "todo" buffer :line 2 :value "é */ %s\nmore"))
    (neomacs-mcp-refactor-test--has "a.el" "(list\n ;; TODO: é */ %s\n ;; more\n 1\n 2)\n")
    (neomacs-mcp-refactor-test--has "a.c" "{\n  /* TODO: é *\\/ %s */\n  /* more */\n  g();")
    (neomacs-mcp-refactor-test--has "a.py" ":\n    # TODO: é */ %s\n    # more\n    y()")))

(ert-deftest neomacs-mcp-refactor-indents-no-literal-text ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("plain.xml" "<a>\n<prefix/>\n</a>\n") "plain.xml")
    (neomacs-mcp-test-expect (neomacs-mcp-refactor-test--do "format" "plain.xml") "+  <prefix/>")
    (pcase-dolist (`(,name . ,text)
                   '(("a.html" . "<div>\n<pre>\n      a\n b\n</pre>\n</div>\n")
                     ("a.xml" . "<a>\n<b><![CDATA[\n     a\n]]></b>\n</a>\n")
                     ("a.sh" . "echo one\\\nword\n")
                     ("a.rb" . "puts DATA.read\n__END__\n   a\n")))
      (neomacs-mcp-refactor-test--fails
       "cannot indent it safely" "format"
       (neomacs-mcp-test-code-write name text)))
    (neomacs-mcp-test-expect
     (neomacs-mcp-refactor-test--do
      "format" (neomacs-mcp-test-code-write
                "b.xml" "<a>\n<b/>\n<pre>\n</pre>\n</a>\n")
      :line 1 :end_line 2)
     "+  <b/>")))

(ert-deftest neomacs-mcp-refactor-renames-nothing-behind-an-unsaved-header ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project `(,@neomacs-mcp-test-code-c "compile_flags.txt" "-xc++\n")
                                   "main.c" "lib.c" "lib.h")
    (neomacs-mcp-test-code-serve "main.c")
    (neomacs-mcp-test-code-append "lib.h" "int twice(int fresh);\n")
    (neomacs-mcp-test-code-append "main.c" "int more(int fresh) { return twice(fresh); }\n")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "main.c") "'twice'")
    (neomacs-mcp-refactor-test--fails "Save first" "rename" "lib.h" :symbol "twice" :value "dup")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-code-call 'xref "lib.h" :what "references" :symbol "twice")
     "[Incomplete: the server misses twice in main.c")
    (neomacs-mcp-test-code-append "main.c" "int fresh;\n")
    (neomacs-mcp-test-expect
     (neomacs-mcp-refactor-test--do "rename" "main.c" :symbol "fresh" :value "namesake")
     "fresh is left in 1 place" ": main.c:6:5.")
    (neomacs-mcp-test-code-call 'diagnostics "main.c")
    (neomacs-mcp-test-call 'buffer_manage :action "save" :buffer "lib.h")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'diagnostics "main.c") ": clean")
    (neomacs-mcp-test-expect
     (neomacs-mcp-refactor-test--do "rename" "main.c" :symbol "twice" :value "dup" :save t)
     "Saved lib.h" "Saved main.c")
    (neomacs-mcp-test-expect (neomacs-mcp-test-read-file (neomacs-mcp-test-code-file "lib.h"))
                             "int dup(int fresh)")))

(ert-deftest neomacs-mcp-refactor-renames-in-files-that-are-not-indexed ()
  (dolist (buffer '("main.c" "lib.c"))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-test-code-project
       `(,@neomacs-mcp-test-code-c "closed.c" "#include \"lib.h\"\nvoid *f = add;\n"
                                   "prose.c" "/* add */\n" "namesake.c" "static int add;\n")
       "main.c" "lib.c")
      (neomacs-mcp-test-code-serve "main.c")
      (neomacs-mcp-test-code-call 'diagnostics "main.c" :scope "project")
      (neomacs-mcp-test-expect
       (neomacs-mcp-refactor-test--do "rename" buffer :symbol "add" :value "sum")
       "+void *f = sum;" "left alone: namesake.c:1:12.")
      (dolist (name '("lib.h" "lib.c" "main.c"))
        (neomacs-mcp-refactor-test--has name " sum(")))))

(ert-deftest neomacs-mcp-refactor-goes-through-clangd ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project neomacs-mcp-test-code-c "main.c" "lib.c" "lib.h")
    (neomacs-mcp-test-code-serve "main.c")
    (neomacs-mcp-test-code-append "lib.c" "int   twice(int a){return add(a,a)+1}\n")
    (neomacs-mcp-test-expect (neomacs-mcp-refactor-test--do "code_action" "lib.c" :line 3)
                             "\ninsert ';'")
    (neomacs-mcp-refactor-test--fails "insert ';'" "code_action" "lib.c" :line 3 :value "no")
    (neomacs-mcp-refactor-test--do "code_action" "lib.c" :line 3 :value "insert")
    (neomacs-mcp-refactor-test--do "format" "lib.c")
    (neomacs-mcp-refactor-test--has "lib.c" "\nint twice(int a) { return add(a, a) + 1; }\n")
    (neomacs-mcp-test-code-call 'diagnostics "lib.c" :scope "project")
    (neomacs-mcp-refactor-test--fails "Refused by" "rename" "main.c" :symbol "add" :value "int")
    (let ((reply (neomacs-mcp-refactor-test--do "rename" "main.c" :line 3 :column 20
                                                :value "sum")))
      (neomacs-mcp-refactor-test--has "main.c" "😀 */ return sum(1, 2);")
      (neomacs-mcp-refactor-test--has "lib.c" "😀 */ int sum(" "return sum(a, a)")
      (neomacs-mcp-refactor-test--has "lib.h" "int sum(")
      (neomacs-mcp-refactor-test--undo reply)
      (neomacs-mcp-refactor-test--has "lib.h" "int add("))
    ;; This action is a command, for which the server sends its edit as a request.
    (neomacs-mcp-test-code-append "main.c" "#define ONE (2 - 1)\nint one = ONE;\n")
    (let ((reply (neomacs-mcp-refactor-test--do "code_action" "main.c" :line 6 :column 12
                                                :value "Expand macro")))
      (neomacs-mcp-refactor-test--has "main.c" "int one = (2 - 1);")
      (neomacs-mcp-refactor-test--undo reply)
      (neomacs-mcp-refactor-test--has "main.c" "int one = ONE;"))))

(ert-deftest neomacs-mcp-refactor-renames-through-pylsp ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-python "new.py" "import lib\n") "main.py" "new.py")
    (neomacs-mcp-test-code-write "dos.py" "import lib\nlib.greet('é')" 'utf-8-with-signature-dos)
    (neomacs-mcp-test-code-serve "main.py")
    (neomacs-mcp-test-person '(setq eglot-send-changes-idle-time 1000
                                    neomacs-mcp-private-files '("dos.py")))
    (neomacs-mcp-refactor-test--fails "private" "rename" "main.py" :symbol "greet" :value "hail"
                                      :timeout neomacs-mcp-test-patience)
    (should-not (neomacs-mcp-test-person '(setq neomacs-mcp-private-files nil)
                                         '(get-buffer "lib.py")))
    (neomacs-mcp-refactor-test--fails "not a symbol" "rename" "main.py" :line 3 :value "2 big")
    ;; This server would answer with whole files, made from the disk.
    (neomacs-mcp-test-code-in "main.py" '(forward-line 1) '(insert "typed = 1"))
    (neomacs-mcp-test-code-append "main.py" "greet(2)\n")
    (neomacs-mcp-test-code-append "new.py" "lib.greet(3)\ndef f(greet): return greet\n")
    (let ((text (neomacs-mcp-test-code-call 'xref (neomacs-mcp-test-code-file "lib.py")
                                            :what "references" :symbol "greet")))
      (neomacs-mcp-test-expect text "main.py:4:1: greet(2)" "new.py:2:5: ")
      (should-not (string-search "new.py:3" text)))
    (neomacs-mcp-refactor-test--do "rename" (neomacs-mcp-test-code-file "lib.py")
                                   :symbol "greet" :value "hail")
    (neomacs-mcp-refactor-test--has "main.py" "import hail\ntyped = 1\n" "\"é日\", hail(\"x\"))\nhail(2)\n")
    (neomacs-mcp-refactor-test--has "lib.py" "def hail(")
    (neomacs-mcp-refactor-test--has "new.py" "lib.hail(3)\ndef f(greet): return greet\n")
    (should (equal (neomacs-mcp-test-code-text "dos.py") "import lib\nlib.hail('é')"))))

(provide 'neomacs-mcp-refactor-test)
;;; neomacs-mcp-refactor-test.el ends here
