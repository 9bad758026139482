;;; neomacs-mcp-test-rounds.el --- Seeded rounds against a language server  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Breaks, fixes and harmlessly edits a small project in seeded ways, and after
;; each round compares what the tools say with what is true of the text.

;;; Code:

(require 'neomacs-mcp-test-code)
(require 'neomacs-mcp-test-turns)

(defun neomacs-mcp-test-rounds--node (script &rest arguments)
  "Return the command that runs the installed SCRIPT with ARGUMENTS."
  `(,(neomacs-mcp-test-code-tool "sdks/node/bin/node")
    ,(neomacs-mcp-test-code-tool (concat "servers/node_modules/.bin/" script))
    ,@arguments))

(defconst neomacs-mcp-test-rounds--python
  '(:mode python-mode :language "python" :files
          ("main.py" "from lib import add\n\nprint(\"é😀\", add(1, 0))\n"
           "lib.py" "def add(a: int, b: int) -> int:\n    return a + b\n"
           "other.py" "from lib import add\n\nprint(add(2, 0))\n"))
  "The project for each server for Python.")

(defconst neomacs-mcp-test-rounds-servers
  `((clangd
     :command ("clangd") :mode c-mode :language "c" :files
     ("main.c" "#include \"lib.h\"\nint main(void) { /* é😀 */ return add(1, 0); }\n"
      "lib.h" "int add(int a, int b);\n"
      "other.c" "#include \"lib.h\"\nint other(void) { return add(2, 0); }\n"
      "compile_flags.txt" "-xc\n-Werror\n"))
    (pylsp :command (,(neomacs-mcp-test-code-tool "python-code/bin/pylsp"))
           :lacks (elsewhere) ,@neomacs-mcp-test-rounds--python)
    (basedpyright
     :command ,(neomacs-mcp-test-rounds--node "basedpyright-langserver" "--stdio")
     :extra ("pyrightconfig.json" "{\"typeCheckingMode\": \"standard\"}")
     ,@neomacs-mcp-test-rounds--python)
    (ruff :command ("ruff" "server") :lacks (elsewhere rename references)
          :extra ("ruff.toml" "lint.select = [\"F\"]\n")
          ,@neomacs-mcp-test-rounds--python)
    (typescript
     :command ,(neomacs-mcp-test-rounds--node "typescript-language-server" "--stdio")
     :options (:disableAutomaticTypingAcquisition t) :language "typescript" :files
     ("main.ts" "import { add } from './lib';\nexport const n = ['é😀', add(1, 0)];\n"
      "lib.ts" "export function add(a: number, b: number) {\n  return a + b;\n}\n"
      "other.ts" "import { add } from './lib';\nexport const m = add(2, 0);\n"
      "tsconfig.json" "{\"compilerOptions\": {\"lib\": [\"es5\"], \"types\": []}}"))
    (rust-analyzer
     :command ("rust-analyzer") :language "rust" :files
     ("src/main.rs" "mod base;\nmod other;\nfn main() {\n    /* é😀 */ let _ = \
base::add(1, 0) + other::m();\n}\n"
      "src/base.rs" "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
      "src/other.rs" "pub fn m() -> i32 {\n    crate::base::add(2, 0)\n}\n"
      "Cargo.toml" "[package]\nname = \"p\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"
      ".gitignore" "target\n"))
    (gopls
     :command ("gopls") :language "go" :files
     ("main.go" "package main\n\nfunc main() { println(\"é😀\", add(1, 0), M()) }\n"
      "lib.go" "package main\n\nfunc add(a int, b int) int { return a + b }\n"
      "other.go" "package main\n\nfunc M() int { return add(2, 0) }\n"
      "go.mod" "module p\n\ngo 1.21\n")))
  "Each server, and a project whose first three files are main, lib and other.
Main and other call the function add of lib.")

(defun neomacs-mcp-test-rounds-project (client server)
  "Make the project of SERVER, and have CLIENT serve it.  Return its three files."
  (cl-destructuring-bind (&key command options mode language files extra
                               &allow-other-keys)
      (alist-get server neomacs-mcp-test-rounds-servers)
    (unless mode
      (setq mode (intern (concat language "-mode")))
      (neomacs-mcp-test-person
       `(define-derived-mode ,mode js-mode ,language)
       `(ignore (push '(,(concat "\\." (file-name-extension (car files)) "\\'") . ,mode)
                      auto-mode-alist))))
    (neomacs-mcp-test-code-project (append files extra) (car files))
    (neomacs-mcp-test-code-set-up client mode language command options)
    (neomacs-mcp-test-code-start client (file-name-nondirectory (car files)))
    (cl-loop for (name) on files by #'cddr repeat 3
             collect (neomacs-mcp-test-code-file name))))

(defun neomacs-mcp-test-rounds--text (file)
  "Return the text of FILE as an agent reads it."
  (let ((reply (neomacs-mcp-test-call 'buffer_read :buffer file)))
    (substring reply (1+ (string-search "\n" reply)))))

(defun neomacs-mcp-test-rounds--put (file way value)
  "Make VALUE the last argument of the call in FILE, in a WAY.
That is `edit', `save', `type' or `disk'."
  (let* ((text (neomacs-mcp-test-rounds--text file))
         (old (and (string-match "([12], [^)]+)" text) (match-string 0 text)))
         (new (format
               ;; In unsaved text, rust-analyzer misses an unknown name.
               (if (and (string-suffix-p ".rs" file) (memq way '(edit type)))
                   "%s%S)"
                 "%s%s)")
               (substring old 0 4) value)))
    (pcase way
      ('type (neomacs-mcp-test-code-in
              `(find-file-noselect ,file) '(goto-char 1) `(search-forward ,old)
              `(replace-match ,new t t)))
      ('disk (when (neomacs-mcp-test-person `(and (get-file-buffer ,file) t))
               (neomacs-mcp-test-call 'buffer_manage :action "save" :buffer file))
             (neomacs-mcp-test-write-file file (string-replace old new text)))
      (_ (neomacs-mcp-test-call 'edit :edits `[(:buffer ,file :old ,old :new ,new)]
                                :save (if (eq way 'save) t :false))))))

(defun neomacs-mcp-test-rounds--check (file &optional missing)
  "Check what `diagnostics' says of FILE.  MISSING is a name that is undefined."
  (let* ((text (neomacs-mcp-test-rounds--text file))
         (broken (or missing (and (string-match "oops[0-9]+" text) (match-string 0 text))))
         (reply (neomacs-mcp-test-code-call 'diagnostics file)))
    (ert-info (reply)
      (should (string-match-p (if broken "findings?, \\(but \\)?checked" ": clean, checked by")
                              reply))
      (when broken
        (should (string-match-p (concat broken "\\>\\|i32\\|mismatched") reply))
        (should-not (string-match-p "oops" (string-replace broken "" reply)))))))

(defun neomacs-mcp-test-rounds--name (lib)
  "Return the present name of the function in LIB."
  (let ((text (neomacs-mcp-test-rounds--text lib)))
    (and (string-match "add[0-9]*" text) (match-string 0 text))))

(defun neomacs-mcp-test-rounds--mend (files)
  "Fix the calls in FILES if they are C: clangd overlooks one that is broken."
  (when (string-suffix-p ".c" (car files))
    (dolist (file (list (car files) (caddr files)))
      (neomacs-mcp-test-rounds--put file 'disk 0))))

(defun neomacs-mcp-test-rounds--hook (file old new)
  "Have the agent's own tool replace the unknown name OLD in FILE with NEW.
Its hooks, or those of a later tool, must tell of that error and no other."
  (let* ((default-directory (neomacs-mcp-test-code-file ""))
         (told (lambda (text) (and text (string-search "New errors" text) text)))
         (text (or (funcall told (neomacs-mcp-test-tool
                                  `("Edit" (:file_path ,file :old_string ,old :new_string ,new))
                                  (format "sed -i s/%s/%s/ %s" old new
                                          (shell-quote-argument file))))
                   (neomacs-mcp-test-wait (funcall told (neomacs-mcp-test-run "true"))))))
    (neomacs-mcp-test-expect text new)
    (should-not (string-search old text))
    (neomacs-mcp-test-hook 'stop)))

(defun neomacs-mcp-test-rounds--play (kind number files)
  "Play round NUMBER, of a KIND, on FILES."
  (pcase-let* ((`(,main ,lib ,other) files)
               (way (seq-random-elt '(edit edit save type disk)))
               (oops (format "oops%d" number))
               (name (neomacs-mcp-test-rounds--name lib)))
    (pcase kind
      ((or 'break 'fix 'twice)
       (when (eq kind 'twice)
         (neomacs-mcp-test-rounds--put main 'edit (concat oops "000"))
         (neomacs-mcp-test-code-call 'symbols main))
       (neomacs-mcp-test-rounds--put main way (if (eq kind 'break) oops number))
       (neomacs-mcp-test-rounds--check main))
      ('harmless
       (neomacs-mcp-test-call 'refactor :action "todo" :buffer main :line 1
                              :value "more")
       (neomacs-mcp-test-rounds--check main))
      ('closed
       (neomacs-mcp-test-rounds--put other 'disk (seq-random-elt (list oops number)))
       (neomacs-mcp-test-rounds--check other))
      ('elsewhere
       (neomacs-mcp-test-rounds--put main 'save number)
       (dolist (change `((,name "gone") ("gone" ,name)))
         (neomacs-mcp-test-call
          'edit :save t :edits `[(:buffer ,lib :old ,(car change) :new ,(cadr change))])
         (neomacs-mcp-test-rounds--check main (and (equal (car change) name) name))))
      ('references
       (neomacs-mcp-test-rounds--mend files)
       (neomacs-mcp-test-expect
        (neomacs-mcp-test-code-call 'xref main :what "references" :symbol name)
        (concat (file-name-nondirectory main) ":")
        (concat (file-name-nondirectory other) ":")))
      ('hook
       (neomacs-mcp-test-rounds--put main 'save (concat oops "000"))
       (neomacs-mcp-test-rounds--check main)
       (neomacs-mcp-test-rounds--hook main (concat oops "000") oops)
       (neomacs-mcp-test-rounds--check main))
      ('rename
       (let ((new (format "add%d" number)) (from (seq-random-elt (list main lib))))
         (neomacs-mcp-test-rounds--mend files)
         (ert-info ((neomacs-mcp-test-code-call 'refactor from :action "rename"
                                                :symbol name :value new :save t))
           (dolist (file files)
             (let ((text (neomacs-mcp-test-rounds--text file)))
               (should (string-search (concat new "(") text))
               (should-not (string-match-p (concat name "\\>") text))))))
       (dolist (file (list lib other))
         (neomacs-mcp-test-person `(kill-buffer (get-file-buffer ,file))))))))

(defun neomacs-mcp-test-rounds-run (client server seed &optional kinds)
  "Play rounds from SEED with CLIENT and SERVER, from a cold start.
They are of KINDS, or else ten of any.  Return an alist of the kind of each
and the seconds that it took."
  (random (format "%s %s %s" client server seed))
  (let* ((lacks (plist-get (alist-get server neomacs-mcp-test-rounds-servers) :lacks))
         (all (seq-difference '(rename break references closed harmless fix twice
                                       elsewhere hook break fix harmless)
                              lacks))
         (neomacs-mcp-test-code-directory (format "%s é" server))
         (files (neomacs-mcp-test-rounds-project client server)))
    (cl-loop for number from 1
             for kind in (or (seq-difference kinds lacks)
                             (cons (nth (% seed 5) all)
                                   (cl-loop repeat 9 collect (seq-random-elt all))))
             for start = (float-time)
             do (ert-info ((format "%s, %s, seed %d, round %d: %s"
                                   client server seed number kind))
                  (neomacs-mcp-test-rounds--play kind number files))
             collect (cons kind (- (float-time) start)))))

(provide 'neomacs-mcp-test-rounds)
;;; neomacs-mcp-test-rounds.el ends here
