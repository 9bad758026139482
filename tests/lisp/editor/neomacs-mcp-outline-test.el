;;; neomacs-mcp-outline-test.el --- Outlines of long files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A long file is indexed in parts, which must give what imenu gives for all.

;;; Code:

(require 'imenu)
(require 'neomacs-mcp-outline)
(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-outline-test--rows ()
  "Return the start and the full name of each definition in this buffer."
  (mapcar (lambda (entry)
            (cons (neomacs-mcp-outline-start entry)
                  (neomacs-mcp-outline-path entry)))
          (neomacs-mcp-outline-from-imenu)))

(ert-deftest neomacs-mcp-outline-is-the-same-in-parts ()
  (pcase-dolist (`(,mode ,unit)
                 '((python-mode "class K#:\n    def f(self):\n        '''é\n
def not_#():\n'''\n\n    def g(self): pass\n\n@d\ndef h#(a,\n\nb): pass\n\n")
                   (c-mode "static int\nf#(void)\n{\n\nlabel: return 1;\n}\n
/* x\n\nint not#(void) {}\n*/\n\n")
                   (java-mode "class K# {\n  int f#() {\n  }\n  void g#(int a,\n int b)
  {\n  }\n\n}\n")
                   (python-mode "def f#():\n    def g(): pass\n\n# x\n    def h(): pass\n")
                   (sh-mode "f#() {\n  cat <<E\n\nnot#() {\n}\nE\n}\n")
                   (emacs-lisp-mode "(defun f# ()\n  \"x\n\n(defun not# ())\")\n
(defvar v# 1)\n\n")))
    (with-temp-buffer
      (dotimes (i 60) (insert (string-replace "#" (number-to-string i) unit)))
      (let ((inhibit-message t)) (funcall mode))
      (let ((parts (make-hash-table :test #'equal)))
        (dolist (typed '("" "\n" "\n\n"))
          (goto-char 1)
          (insert typed)
          (let ((whole (neomacs-mcp-outline-test--rows))
                (neomacs-mcp-outline--parts parts))
            (should (>= (length whole) 60))
            (should (equal (neomacs-mcp-outline-test--rows) whole))))
        (should (> (hash-table-count parts) 3))))))

(ert-deftest neomacs-mcp-outline-nests-python-as-python-does ()
  (with-temp-buffer
    (insert "if a:\n    def first(): pass\nclass K:\n    def f(self,\nb):\n        \"\"\"
def no():\n\"\"\"\n        return 1 + \\\n2\n# x\n        async def inner(): pass
    if b:\n        def g(self): pass\ntry:\n    import c\nexcept E:\n    class L: pass\n")
    (let ((inhibit-message t)) (python-mode))
    (should (equal (mapcar #'cdr (neomacs-mcp-outline-test--rows))
                   '("first" "K" "K.f" "K.f.inner" "K.g" "L")))))

(ert-deftest neomacs-mcp-outline-names-org-headings-as-imenu-does ()
  (with-temp-buffer
    (insert "** Orphan\n* TODO [#A] One :a:\n** COMMENT [[https://x][Two]]
*** Deep\n* \n*bold* text\n* Three\n")
    (org-mode)
    (should (equal (mapcar #'cdr (neomacs-mcp-outline-test--rows))
                   '("Orphan" "One" "One.Two" "Three")))))

(provide 'neomacs-mcp-outline-test)
;;; neomacs-mcp-outline-test.el ends here
