;;; neomacs-mcp-test-code.el --- Projects and servers for tests  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the tests of the tools for code share.  The editor under test starts the
;; servers, through Eglot or lsp-mode.  NEOMACS_MCP_TEST_LOAD_PATH may list
;; directories with other versions of those.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-test-code-tools
  (expand-file-name "python-code/" (getenv "NEOMACS_MCP_TEST_TOOLS"))
  "Where tests/install/python-code.sh has put its programs.")

(defconst neomacs-mcp-test-code-c
  '("compile_flags.txt" "-xc\n"
    "lib.h" "int add(int a, int b);\n"
    "lib.c" "#include \"lib.h\"\n/* é日😀 */ int add(int a, int b) { return a + b; }\n"
    "main.c" "#include \"lib.h\"\nint main(void) {\n  /* é日😀 */ return add(1, 2);\n}\n")
  "The files of a project in C, as a plist of name and text.")

(defconst neomacs-mcp-test-code-python
  '("lib.py" "class Box:\n    def size(self):\n        return 1\n\n
def greet(name):\n    \"\"\"Say hello.\"\"\"\n    return name\n"
    "main.py" "from lib import greet\n\nprint(\"é日\", greet(\"x\"))\n")
  "The files of a project in Python.")

(defconst neomacs-mcp-test-code-lisp
  '("lib.el" "(defvar pet-count 0)\n(defun pet-feed (pet)\n  \"Feed PET.\"\n  pet)\n"
    "use.el" "(list \"é日😀\" (pet-feed 1) (pet-feed-all))\n")
  "The files of a project in Emacs Lisp.")

(defvar neomacs-mcp-test-code-directory "mön projet"
  "The directory of the project, in HOME.")

(defun neomacs-mcp-test-code-tool (name)
  "Return the path of NAME among what tests/install/ has installed."
  (expand-file-name (concat "../" name) neomacs-mcp-test-code-tools))

(defun neomacs-mcp-test-code-load (client)
  "Have the user load CLIENT: the editor's own, or else Debian's."
  (neomacs-mcp-test-person
   `(setq load-path
          (append ',(parse-colon-path (getenv-internal "NEOMACS_MCP_TEST_LOAD_PATH"
                                                       initial-environment))
                  load-path
                  '(,(neomacs-mcp-test-code-tool (symbol-name client)))))
   `(require ',client)))

(defun neomacs-mcp-test-code-load-eglot ()
  "Have the user load Eglot."
  (neomacs-mcp-test-code-load 'eglot))

(defun neomacs-mcp-test-code-set-up (client mode language command &optional options)
  "Have CLIENT serve MODE, which is for LANGUAGE, with COMMAND and its OPTIONS.
CLIENT is `eglot' or `lsp-mode'."
  (neomacs-mcp-test-code-load client)
  (neomacs-mcp-test-person
   (if (eq client 'eglot)
       ;; The console answers from a filter, where Eglot must not wait.
       `(setq eglot-sync-connect nil eglot-autoreconnect nil
              eglot-server-programs
              (cons '((,mode :language-id ,language) ,@command
                      ,@(and options (list :initializationOptions options)))
                    eglot-server-programs))
     `(progn
        (require 'lsp-diagnostics)
        (setq lsp-client-packages nil lsp-auto-guess-root t lsp-restart 'ignore
              lsp-enable-snippet nil lsp-completion-enable nil lsp-lens-enable nil
              lsp-headerline-breadcrumb-enable nil lsp-enable-dap-auto-configure nil
              lsp-modeline-code-actions-enable nil lsp-modeline-diagnostics-enable nil
              lsp-modeline-workspace-status-enable nil lsp-configure-hook nil
              lsp-enable-suggest-server-download nil)
        (add-hook 'lsp-configure-hook #'lsp-diagnostics--enable)
        (push '(,mode . ,language) lsp-language-id-configuration)
        (lsp-register-client
         (make-lsp-client :new-connection (lsp-stdio-connection ',command)
                          :major-modes '(,mode) :server-id ',(intern language)
                          :initialization-options ',options))))
   nil))

(defun neomacs-mcp-test-code-start (client buffer)
  "Have the user start CLIENT in BUFFER, and do not wait for its server."
  (neomacs-mcp-test-code-in
   buffer `(ignore (call-interactively #',(if (eq client 'eglot) 'eglot 'lsp)))))

(defun neomacs-mcp-test-code-file (name)
  "Return the path of NAME in the project."
  (expand-file-name name (expand-file-name neomacs-mcp-test-code-directory
                                           neomacs-mcp-test-home)))

(defun neomacs-mcp-test-code-write (name text &optional coding)
  "Write TEXT in CODING to NAME in the project."
  (neomacs-mcp-test-write-file (neomacs-mcp-test-code-file name) text coding))

(defun neomacs-mcp-test-code-project (files &rest open)
  "Make a Git project of the plist FILES, and visit the names OPEN in no window."
  (cl-loop for (name text) on files by #'cddr do (neomacs-mcp-test-code-write name text))
  (should (zerop (call-process "git" nil nil nil "init" "-q" (neomacs-mcp-test-code-file ""))))
  (dolist (name open)
    (neomacs-mcp-test-person `(ignore (find-file-noselect ,(neomacs-mcp-test-code-file name))))))

(defun neomacs-mcp-test-code-in (buffer &rest forms)
  "Evaluate FORMS as the person, in BUFFER."
  (neomacs-mcp-test-person `(with-current-buffer ,buffer ,@forms)))

(defun neomacs-mcp-test-code-text (buffer)
  "Return the text of BUFFER."
  (neomacs-mcp-test-code-in buffer '(buffer-substring-no-properties (point-min) (point-max))))

(defun neomacs-mcp-test-code-append (buffer text)
  "Have the person add TEXT to BUFFER."
  (neomacs-mcp-test-code-in buffer `(save-excursion (goto-char (point-max)) (insert ,text))))

(defun neomacs-mcp-test-code-serve (buffer)
  "Start Eglot in BUFFER, and return the process id of its server.
A shell starts clangd, and clangd's own id is in the file ~/clangd.pid."
  (neomacs-mcp-test-code-load-eglot)
  (neomacs-mcp-test-code-in
   buffer
   ;; The console answers from a filter, where Eglot must not wait.
   `(setq eglot-sync-connect nil eglot-autoreconnect nil
          eglot-server-programs
          '((c-mode "sh" "-c" "sh -c 'echo $$ >~/clangd.pid
exec clangd --background-index=false'; :")
            (python-mode ,(expand-file-name "bin/pylsp" neomacs-mcp-test-code-tools))))
   '(ignore (call-interactively #'eglot)))
  (neomacs-mcp-test-wait (neomacs-mcp-test-code-in buffer '(eglot-managed-p)))
  (neomacs-mcp-test-person
   '(process-id (seq-find (lambda (process)
                            (and (process-id process)
                                 (string-prefix-p "EGLOT" (process-name process))))
                          (process-list)))))

(defun neomacs-mcp-test-code-call (tool buffer &rest arguments)
  "Return the text of a patient call of TOOL on BUFFER with ARGUMENTS.
The project's directory is taken out of it."
  (replace-regexp-in-string
   (concat "\\(?:" (regexp-quote neomacs-mcp-test-home) "\\)?"
           neomacs-mcp-test-code-directory "/")
   ""
   (apply #'neomacs-mcp-test-call tool :buffer buffer
          :timeout (- neomacs-mcp-test-patience 5) arguments)))

(defun neomacs-mcp-test-code-session ()
  "Return what a call must leave as it was."
  (neomacs-mcp-test-person
   '(list (mapcar (lambda (window)
                    (list (buffer-name (window-buffer window)) (window-point window)))
                  (window-list))
          (sort (mapcan (lambda (buffer)
                          (with-current-buffer buffer
                            (and buffer-file-name
                                 (list (format "%s" (list buffer (point) (point-min)
                                                          (mark t) mark-active))))))
                        (buffer-list))
                #'string<))))

(provide 'neomacs-mcp-test-code)
;;; neomacs-mcp-test-code.el ends here
