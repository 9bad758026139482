;;; neomacs-mcp-xref-test.el --- Outlines, references and hover text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `symbols', `xref' and `inspect', with and without a server.

;;; Code:

(require 'neomacs-mcp-test-code)

(defun neomacs-mcp-xref-test--places (what buffer &rest arguments)
  "Return each \"file:line:column\" that is WHAT of ARGUMENTS in BUFFER, sorted."
  (sort (mapcan (lambda (row) (and (string-match "\\`[^:]+:[0-9]+:[0-9]+" row)
                                   (list (match-string 0 row))))
                (split-string (apply #'neomacs-mcp-test-code-call 'xref buffer
                                     :what what arguments)
                              "\n"))
        #'string<))

(ert-deftest neomacs-mcp-xref-works-in-plain-lisp ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-lisp "hush.el" "(defun pet-feed ())" "notes.md" "pet-feed"
                                    "gone.el" "pet-feed")
     "use.el")
    (should (zerop (call-process "git" nil nil nil "-C" (neomacs-mcp-test-code-file "") "add" ".")))
    (delete-file (neomacs-mcp-test-code-file "gone.el"))
    (neomacs-mcp-test-person '(setq neomacs-mcp-private-files '("hush.el")))
    (neomacs-mcp-test-code-append "use.el" "(defun pet-walk () (pet-feed 2))\n")
    (neomacs-mcp-test-person '(switch-to-buffer "use.el") '(split-window)
                             '(set-mark 2) '(goto-char 4) '(narrow-to-region 2 5))
    (let ((session (neomacs-mcp-test-code-session)))
      (should (equal (neomacs-mcp-xref-test--places "references" "use.el" :line 1 :column 14)
                     '("lib.el:2:8" "use.el:1:14" "use.el:2:21")))
      (should (equal (neomacs-mcp-xref-test--places "definitions" "use.el" :symbol "pet-walk")
                     '("use.el:2:1")))
      (dolist (load '(nil t))
        (when load (neomacs-mcp-test-person `(load ,(neomacs-mcp-test-code-file "lib.el"))))
        (should (string-match-p
                 "\\`lib.el:2:[18]: (defun pet-feed (pet)\\(?:\n\\[.*\\)?\\'"
                 (neomacs-mcp-test-code-call 'xref "use.el" :what "definitions"
                                             :line 1 :column 14))))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-code-call 'xref "use.el" :what "definitions" :symbol "car") "src/data.c")
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-code-call 'xref "use.el" :what "definitions" :symbol "no-*-such")
       "No definitions found")
      (neomacs-mcp-test-person '(setq imenu-max-index-time 0))
      (neomacs-mcp-test-expect (neomacs-mcp-test-code-call
                                'symbols (neomacs-mcp-test-code-file "lib.el"))
                               "lib.el: 2 symbols" "Variables > pet-count" "\n2:")
      (let ((text (neomacs-mcp-test-code-call 'symbols "use.el" :query "PET-")))
        (neomacs-mcp-test-expect text "lib.el:1:" "lib.el:2:" "use.el:2:")
        (should-not (string-search "hush" text)))
      (should (equal (neomacs-mcp-test-code-session) session)))))

(ert-deftest neomacs-mcp-xref-says-what-a-long-search-leaves-out ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `("a.el" "(defun pet ())\n" "b.el" ,(apply #'concat (make-list 5100 "(pet)\n"))) "a.el")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-code-call 'xref "a.el" :what "references" :symbol "pet" :timeout 50)
     "[Cut: these are 5000 of 5101 places." "a.el:1:8")
    ;; Time runs out after the first source, which is the buffer itself.
    (neomacs-mcp-test-person
     '(setq neomacs-mcp-slice--seconds 0)
     '(advice-add 'neomacs-mcp-slice-each :around
                  (lambda (each function items then &optional seconds)
                    (funcall each function items then (if (bufferp (car items)) 0 seconds)))))
    (dolist (call '((xref "a.el" :what "references" :symbol "pet")
                    (xref "a.el" :what "definitions" :symbol "pet")
                    (symbols "a.el" :query "pet")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-code-call call)
                               "[Incomplete: time ran out with 1 more file" "a.el:1:"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'refactor :action "rename" :symbol "pet" :value "cat"
                                  :buffer "a.el")
     "Nothing was done")))

(ert-deftest neomacs-mcp-xref-finds-definitions-all-through-a-long-file ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     (list "a.py" "import b\n"
           "b.py" (mapconcat (lambda (i) (format "def f%d_É():\n    \"\"\"\n
def g7_É():\"\"\"\n" i))
                             (number-sequence 0 299) ""))
     "a.py")
    (should (equal (seq-filter (lambda (row) (string-search "def " row))
                               (split-string (neomacs-mcp-test-code-call
                                              'symbols "a.py" :query "7_")
                                             "\n"))
                   (mapcar (lambda (i) (format "b.py:%d:1: def f%d_É():" (1+ (* 4 i)) i))
                           (number-sequence 7 299 10))))))

(ert-deftest neomacs-mcp-xref-inspects-far-into-c ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `("a.c" ,(mapconcat (lambda (n) (format "int f%d(void) {\n  return 1;\n}\n" n))
                         (number-sequence 1 1000) ""))
     "a.c")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "a.c" :line 2999 :column 4)
                             "a.c:2999:4" "definition: f1000 2998:1" "font-lock-keyword-face")))

(ert-deftest neomacs-mcp-xref-names-what-is-wrong-with-a-call ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project '("a.c" "int a;\n\n" "a.txt" "a\n") "a.c" "a.txt")
    (pcase-dolist (`(,arguments ,part)
                   '(((:line 9) "no line 9") ((:line 1 :column 40) "no column 40")
                     ((:column 2) "Pass line") ((:line 2) "no symbol at 2:1")
                     ((:line 1 :symbol "b") "no symbol b") ((:symbol "a b") "not a symbol")
                     ((:line 1 :column 1 :symbol "a") "is not a")))
      (neomacs-mcp-test-expect
       (apply #'neomacs-mcp-test-call-error 'xref :buffer "a.c" :what "references" arguments)
       part))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call 'xref :buffer "a.c" :what "definitions" :symbol "b") "M-x eglot")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'symbols :buffer "a.txt") "imenu")
    (neomacs-mcp-test-person '(switch-to-buffer "terminal") '(insert "a"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'symbols :query "a" :buffer "terminal")
                             "no code")))

(ert-deftest neomacs-mcp-xref-opens-an-org-file-without-its-startup-or-a-connection ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     '("a.el" "" "a.org" "#+SETUPFILE: mock://host/a.org\n#+STARTUP: align\n* Pets\n|a|\n|bb|\n")
     "a.el")
    (neomacs-mcp-test-person '(defun url-retrieve-synchronously (&rest _) (put 'url 'asked t) nil)
                             '(setq ffap-url-regexp "\\`mock://" org-resource-download-policy t))
    (dolist (arguments '(nil (:query "pet")))
      (neomacs-mcp-test-expect
       (apply #'neomacs-mcp-test-code-call 'symbols (neomacs-mcp-test-code-file "a.org") arguments)
       "3:1: " "Pets"))
    (should-not (neomacs-mcp-test-person '(or (get 'url 'asked) (get-buffer "a.org"))))))

(ert-deftest neomacs-mcp-xref-runs-no-code-of-directory-variables ()
  (dolist (call '((search :pattern "add" :scope "project") (symbols :query "add")
                  (xref :what "references" :symbol "add")))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-test-code-project
       '("sub/a.el" "(defun add ())" ".dir-locals.el" "((nil (eval . (setq unsafe t))))"))
      (neomacs-mcp-test-code-load-eglot)
      (neomacs-mcp-test-call 'buffer_manage :action "open"
                             :buffer (neomacs-mcp-test-code-file "sub/a.el"))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call `(,@call :buffer "a.el")) "a.el:1:")
      (should-not (neomacs-mcp-test-person '(boundp 'unsafe))))))

(ert-deftest neomacs-mcp-xref-numbers-any-positions-as-one-by-one ()
  (require 'neomacs-mcp-code)
  (random "positions")
  (dotimes (_ 200)
    (with-temp-buffer
      (dotimes (_ (random 30)) (insert (seq-random-elt '(?a ?\n ?\r ?\t ?日 ?😀))))
      (let ((positions (cl-loop repeat 8 collect (1+ (random (point-max))))))
        (should (equal (funcall (intern "neomacs-mcp-code-map-positions")
                                #'list (cl-mapcar #'cons positions positions))
                       (mapcar (lambda (position)
                                 (let ((lines (split-string (buffer-substring 1 position) "\n")))
                                   (list position (length lines)
                                         (1+ (length (car (last lines)))))))
                               (sort positions #'<))))))))

(ert-deftest neomacs-mcp-xref-inspects-plain-lisp ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     '("a.el" "(defun pet ()\n  (list \"é日😀\" (nth 1 fill-column)))\n") "a.el")
    (neomacs-mcp-test-code-in
     "a.el" '(let ((overlay (make-overlay 23 27)))
               (overlay-put overlay 'face 'bold)
               (overlay-put overlay 'keymap (make-keymap))
               (overlay-put overlay 'help-echo "password=hunter22")))
    (let ((text (neomacs-mcp-test-code-call 'inspect "a.el" :line 2 :column 10)))
      (neomacs-mcp-test-expect text "a.el:2:10 in emacs-lisp-mode" "definition: pet 1:1-"
                               "string from 2:9 < ( 2:3-2:35" "font-lock-string-face, bold"
                               "overlay 2:9-2:13: " "[redacted]" "keymap=#<keymap>")
      (should-not (string-search "hunter22" text)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "a.el" :line 2 :column 23)
                             "nth: (N LIST)" "fill-column: Column beyond")))

(ert-deftest neomacs-mcp-xref-inspects-tree-sitter-nodes ()
  (skip-unless (and (fboundp 'treesit-available-p) (treesit-available-p)))
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project neomacs-mcp-test-code-python "lib.py" "main.py")
    (dolist (buffer '("lib.py" "main.py"))
      (neomacs-mcp-test-code-in
       buffer `(setq treesit-extra-load-path
                     '(,(expand-file-name "grammars" neomacs-mcp-test-code-tools)))
       '(python-ts-mode)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "main.py" :line 3 :column 14)
                             "function: identifier 3:13-3:18 < call 3:13-3:23 < ")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "lib.py" :line 3)
                             "definition: Box.size" "font-lock-keyword-face")
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'symbols "lib.py")
                             "\n1:1: Box (class)" "> size (def)\n6:1: greet")
    (should (equal (neomacs-mcp-xref-test--places "definitions" "main.py" :symbol "greet")
                   '("lib.py:6:1")))))

(ert-deftest neomacs-mcp-xref-asks-clangd ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     `(,@neomacs-mcp-test-code-c "hush.h" "int hush(void);\n") "main.c" "lib.c")
    (neomacs-mcp-test-code-serve "main.c")
    (neomacs-mcp-test-person '(setq eglot-send-changes-idle-time 1000
                                    neomacs-mcp-private-files '("hush.h")))
    (neomacs-mcp-test-code-append
     "lib.c" "#include \"hush.h\"\nint twice(int a) { return add(a, hush()); }\n")
    (neomacs-mcp-test-code-call 'diagnostics "lib.c")
    (let ((session (neomacs-mcp-test-code-session)))
      (should (equal (neomacs-mcp-xref-test--places "definitions" "main.c" :line 3 :column 20)
                     '("lib.c:2:15")))
      (should (equal (seq-difference
                      '("lib.c:2:15" "lib.c:4:27" "main.c:3:20")
                      (neomacs-mcp-xref-test--places "references" "main.c" :symbol "add"))
                     nil))
      (should (equal (neomacs-mcp-xref-test--places "definitions" "main.c" :symbol "twice")
                     '("lib.c:4:5")))
      (should-not (neomacs-mcp-xref-test--places "definitions" "lib.c" :symbol "hush"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "lib.c" :line 4 :column 35)
                               "hover: none")
      (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'symbols "lib.c")
                               "2:15: add (Function)\n4:5: twice (Function)")
      (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'symbols "main.c" :query "twice")
                               "lib.c:4:5: int twice")
      (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "main.c" :line 3 :column 20)
                               "definition: main" "int add(int a, int b)")
      (should (equal (neomacs-mcp-test-code-session) session)))))

(ert-deftest neomacs-mcp-xref-asks-pylsp ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project neomacs-mcp-test-code-python "main.py")
    (neomacs-mcp-test-code-serve "main.py")
    (should (equal (neomacs-mcp-xref-test--places "references" "main.py" :line 3 :column 13)
                   '("lib.py:6:5" "main.py:1:17" "main.py:3:13")))
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'inspect "main.py" :line 3 :column 13)
                             "Say hello.")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-code-call 'symbols (neomacs-mcp-test-code-file "lib.py")) "Box > size")
    (neomacs-mcp-test-code-append "main.py" "def f():\n    local = 1\nouter = 2\n")
    (let ((outline (neomacs-mcp-test-code-call 'symbols "main.py")))
      (neomacs-mcp-test-expect outline "outer")
      (should-not (string-search "local" outline)))
    ;; This server has no search for symbols.
    (neomacs-mcp-test-expect (neomacs-mcp-test-code-call 'symbols "main.py" :query "size")
                             "lib.py:2:" "imenu")
    (should-not (neomacs-mcp-test-person '(get-buffer "lib.py")))))

(ert-deftest neomacs-mcp-xref-finds-a-method-in-a-flat-index ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-code-project
     '("a.rb" "class K\n  def f?\n  end\n  def self.f?; end\n  def if?\n  end\nend\n"
       "a.cc" "int K::f() {}\n" "a.el" "(defun k:f ())\n(defun f ())\n")
     "a.rb" "a.cc" "a.el")
    (pcase-dolist (`(,name ,symbol . ,places)
                   '(("a.rb" "f?" "a.rb:2:1" "a.rb:4:1") ("a.cc" "f" "a.cc:1:1")
                     ("a.el" "f" "a.el:2:1")))
      (should (equal (neomacs-mcp-xref-test--places "definitions" name :symbol symbol)
                     places)))))

(provide 'neomacs-mcp-xref-test)
;;; neomacs-mcp-xref-test.el ends here
