;;; neomacs-mcp-test-helper.el --- A real editor and relay for each test  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The one fixture.  `neomacs-mcp-test-with-editor' makes a temporary HOME and
;; starts an editor in it.  Its body then plays two parts: the agent, through
;; the built relay, and the person, through a console or a terminal.
;;
;; JSON is parsed to plists, vectors, t, `:false' and `:null'.

;;; Code:

(require 'cl-lib)
(require 'ert)
(require 'seq)
(require 'subr-x)
(require 'term)

(defvar term-height)
(defvar term-home-marker)
(defvar term-width)

(defconst neomacs-mcp-test-directory
  (file-name-directory (or load-file-name buffer-file-name))
  "The directory of the tests' support files.")

(defconst neomacs-mcp-test-root
  (expand-file-name "../../../" neomacs-mcp-test-directory)
  "The root of the checkout.")

(defconst neomacs-mcp-test-emacs
  (or (getenv "EMACS") (expand-file-name invocation-name invocation-directory))
  "The editor under test.")

(defconst neomacs-mcp-test-relay
  (or (getenv "NEOMACS_MCP_RELAY")
      (expand-file-name "target/release/neomacs-mcp" neomacs-mcp-test-root))
  "The built relay.")

(defconst neomacs-mcp-test-lisp
  (file-name-directory (locate-library "neomacs-mcp"))
  "The directory of the Lisp under test.")

(defconst neomacs-mcp-test-modern-meta
  '(:io.modelcontextprotocol/protocolVersion
    "2026-07-28" :io.modelcontextprotocol/clientCapabilities nil)
  "The `_meta' of a modern request.")

(defvar neomacs-mcp-test-patience 30
  "Seconds after which a wait fails its test.")

(defvar neomacs-mcp-test-home nil
  "The HOME of the running test.")

(defvar neomacs-mcp-test-editor nil
  "The editor that the person's and the agent's functions address.")

(defvar neomacs-mcp-test-client nil
  "The relay process that the agent's functions use, once one has.")

(defvar neomacs-mcp-test--processes nil
  "The processes that the running test has started.")

(cl-defstruct (neomacs-mcp-test-editor (:copier nil))
  "An editor under test."
  process console socket instance)

;;;; Waiting

(defun neomacs-mcp-test-await (predicate description)
  "Return the value of PREDICATE once it is non-nil, or fail with DESCRIPTION."
  (let ((give-up (+ (float-time) neomacs-mcp-test-patience)) value)
    (while (not (setq value (funcall predicate)))
      (when (> (float-time) give-up)
        (ert-fail (list "Timed out waiting for" description)))
      (accept-process-output nil 0.005))
    value))

(defmacro neomacs-mcp-test-wait (form)
  "Return the value of FORM once it is non-nil."
  (declare (debug t))
  `(neomacs-mcp-test-await (lambda () ,form) ',form))

;;;; Homes and processes

(defun neomacs-mcp-test-own (process)
  "End PROCESS with the running test, and return it."
  (set-process-query-on-exit-flag process nil)
  (push process neomacs-mcp-test--processes)
  process)

(defun neomacs-mcp-test--show-logs ()
  "Print the end of what the processes of the running test have written."
  (dolist (process neomacs-mcp-test--processes)
    (when (buffer-live-p (process-buffer process))
      (with-current-buffer (process-buffer process)
        (unless (zerop (buffer-size))
          (message "--- %s\n%s" process
                   (string-trim (buffer-substring-no-properties
                                 (max (point-min) (- (point-max) 2000))
                                 (point-max)))))))))

(defun neomacs-mcp-test--clean-up ()
  "End the processes of the running test, and delete its HOME."
  (dolist (process neomacs-mcp-test--processes)
    (set-process-sentinel process #'ignore)
    (delete-process process)
    (when (buffer-live-p (process-buffer process))
      (kill-buffer (process-buffer process))))
  ;; A grandchild that is just ending may still write there.
  (neomacs-mcp-test-wait
   (ignore-error file-error (delete-directory neomacs-mcp-test-home t) t)))

(defun neomacs-mcp-test-call-with-home (function)
  "Call FUNCTION in a temporary HOME, with a bare environment."
  ;; A socket's path is short, so this ignores a long TMPDIR.
  (let* ((neomacs-mcp-test-home
          (file-name-as-directory (file-truename (make-temp-file "/tmp/nm" t))))
         (default-directory neomacs-mcp-test-home)
         (process-environment
          (list (concat "HOME=" (directory-file-name neomacs-mcp-test-home))
                (concat "TMPDIR=" (make-temp-file (concat neomacs-mcp-test-home ".t") t))
                (concat "PATH=" (getenv "PATH"))
                (concat "EMACS=" neomacs-mcp-test-emacs)
                "LANG=C.UTF-8" "SHELL=/bin/sh" "DISPLAY"))
         (neomacs-mcp-test--processes nil)
         (neomacs-mcp-test-editor nil)
         (neomacs-mcp-test-client nil)
         (passed nil))
    (unwind-protect
        (prog1 (funcall function) (setq passed t))
      (unless passed (neomacs-mcp-test--show-logs))
      (neomacs-mcp-test--clean-up))))

(defmacro neomacs-mcp-test-with-home (&rest body)
  "Run BODY in a temporary HOME, which is also `default-directory'."
  (declare (indent 0) (debug t))
  `(neomacs-mcp-test-call-with-home (lambda () ,@body)))

(defun neomacs-mcp-test-write-file (name text &optional coding)
  "Write TEXT in CODING, by default UTF-8, to NAME in HOME.  Return its path."
  (let ((file (expand-file-name name neomacs-mcp-test-home))
        (coding-system-for-write (or coding 'utf-8-unix))
        (file-name-handler-alist nil))
    (make-directory (file-name-directory file) t)
    (write-region text nil file nil 'silent)
    file))

(defun neomacs-mcp-test-read-file (name &optional coding)
  "Return the text of NAME in HOME, read in CODING, by default UTF-8."
  (with-temp-buffer
    (let ((coding-system-for-read (or coding 'utf-8-unix)))
      (insert-file-contents (expand-file-name name neomacs-mcp-test-home)))
    (buffer-string)))

;;;; Editors

(defun neomacs-mcp-test--launch (name terminal arguments)
  "Start the editor NAME with ARGUMENTS, on a TERMINAL or else as a daemon."
  (if terminal
      (with-current-buffer (generate-new-buffer name)
        (term-mode)
        (setq term-height 24 term-width 80)
        (term-reset-terminal)
        (term-exec (current-buffer) name neomacs-mcp-test-emacs nil
                   `("-Q" "-nw" ,@arguments))
        (term-char-mode)
        (get-buffer-process (current-buffer)))
    (make-process :name name :buffer (generate-new-buffer name)
                  :connection-type 'pipe
                  :command `(,neomacs-mcp-test-emacs
                             "-Q" ,(concat "--fg-daemon=" neomacs-mcp-test-home
                                           name ".server")
                             ,@arguments))))

(cl-defun neomacs-mcp-test-start-editor (&key terminal (start t) environment)
  "Start an editor in the test's HOME, and return it.
It is a daemon, unless TERMINAL or NEOMACS_MCP_TEST_TERMINAL is set.  With
START, the endpoint listens at its default path.  ENVIRONMENT is a list of
further variables."
  (let* ((name (format "editor%d" (length neomacs-mcp-test--processes)))
         (console (concat neomacs-mcp-test-home "." name))
         (process-environment (append environment process-environment))
         (process
          (neomacs-mcp-test--launch
           name (or terminal (getenv-internal "NEOMACS_MCP_TEST_TERMINAL"
                                              initial-environment))
           `("--eval" "(setq native-comp-deferred-compilation nil
                             native-comp-jit-compilation nil)"
             ;; Or a result would depend on how soon after a key the call comes.
             "--eval" "(setq neomacs-mcp-window-typing-pause 0)"
             ;; With the default, collecting takes a third of the time.
             "--eval" "(setq gc-cons-threshold 32000000)"
             "-L" ,neomacs-mcp-test-lisp "-l" "neomacs-mcp"
             "-l" ,(expand-file-name "neomacs-mcp-test-console"
                                     neomacs-mcp-test-directory)
             "--eval" ,(format "(run-at-time 0 nil 'neomacs-mcp-test-console-start %S)"
                               console))))
         (neomacs-mcp-test-editor
          (make-neomacs-mcp-test-editor :process (neomacs-mcp-test-own process))))
    (setf (neomacs-mcp-test-editor-console neomacs-mcp-test-editor)
          (neomacs-mcp-test-own
           (neomacs-mcp-test-wait
            (ignore-error file-error
              (make-network-process :name "console" :family 'local :service console
                                    :coding 'utf-8-emacs-unix :sentinel #'ignore
                                    :filter #'neomacs-mcp-test--collect-lines))))
          (neomacs-mcp-test-editor-instance neomacs-mcp-test-editor)
          (neomacs-mcp-test-person 'neomacs-mcp-instance)
          (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor)
          (and start (neomacs-mcp-test-person '(neomacs-mcp-start))))
    neomacs-mcp-test-editor))

(defmacro neomacs-mcp-test-with-editor (options &rest body)
  "Run BODY in a temporary HOME, with an editor started with the plist OPTIONS.
See `neomacs-mcp-test-start-editor'."
  (declare (indent 1) (debug (sexp body)))
  `(neomacs-mcp-test-with-home
     (setq neomacs-mcp-test-editor (neomacs-mcp-test-start-editor ,@options))
     ,@body))

(defun neomacs-mcp-test--collect-lines (process text)
  "Add the lines that TEXT completes to those of PROCESS."
  (let ((parts (split-string text "\n")))
    (while (cdr parts)
      (process-put process 'lines
                   (nconc (process-get process 'lines)
                          (list (apply #'concat
                                       (nreverse (cons (pop parts)
                                                       (process-get process 'pieces)))))))
      (process-put process 'pieces nil))
    (process-put process 'pieces (cons (car parts) (process-get process 'pieces)))))

(defun neomacs-mcp-test-next-line (process)
  "Wait for the next line from PROCESS, and return it."
  (let ((lines (neomacs-mcp-test-wait
                (or (process-get process 'lines)
                    (and (not (process-live-p process))
                         (not (accept-process-output process 0))
                         (not (process-get process 'lines))
                         (ert-fail (list "Ended without a line" process)))))))
    (process-put process 'lines (cdr lines))
    (car lines)))

;;;; The person

(defun neomacs-mcp-test-person (&rest forms)
  "Evaluate FORMS in the editor's selected window, outside the endpoint.
Return the last value.  Where that has no read syntax, return its text."
  (let ((console (neomacs-mcp-test-editor-console neomacs-mcp-test-editor))
        (print-length nil)
        (print-level nil)
        (print-escape-newlines t))
    (process-send-string console (concat (prin1-to-string `(progn ,@forms)) "\n"))
    (let ((line (neomacs-mcp-test-next-line console)))
      (pcase (ignore-error invalid-read-syntax (read line))
        (`(value ,value) value)
        (`(error ,message) (ert-fail (list "The person's form failed" message forms)))
        (_ line)))))

(defun neomacs-mcp-test-use-full-diff ()
  "Give Ediff the system's `diff', since it cannot work with that of BusyBox."
  (neomacs-mcp-test-person '(push "/usr/bin" exec-path)
                           '(setenv "PATH" (concat "/usr/bin:" (getenv "PATH")))))

(defun neomacs-mcp-test-type (keys)
  "Type KEYS, written as for `kbd', on the editor's terminal."
  (process-send-string
   (neomacs-mcp-test-editor-process neomacs-mcp-test-editor)
   (mapconcat (lambda (key)
                (if (zerop (logand key ?\M-\0))
                    (string key)
                  (string ?\e (logxor key ?\M-\0))))
              (listify-key-sequence (kbd keys)) "")))

(defun neomacs-mcp-test-screen ()
  "Return the text that the editor's terminal shows."
  (with-current-buffer
      (process-buffer (neomacs-mcp-test-editor-process neomacs-mcp-test-editor))
    (buffer-substring-no-properties term-home-marker (point-max))))

(defun neomacs-mcp-test-await-screen (text)
  "Wait until the editor's terminal has TEXT."
  (neomacs-mcp-test-await (lambda () (string-search text (neomacs-mcp-test-screen)))
                          (list "the screen to show" text)))

;;;; The agent

(defun neomacs-mcp-test-start-relay (&rest arguments)
  "Start the relay with ARGUMENTS, and return its process."
  (let ((stderr (neomacs-mcp-test-own
                 (make-pipe-process :name "relay-stderr" :sentinel #'ignore
                                    :buffer (generate-new-buffer "relay-stderr"))))
        (process-adaptive-read-buffering nil))
    (neomacs-mcp-test-own
     (make-process :name "relay" :command (cons neomacs-mcp-test-relay arguments)
                   :connection-type 'pipe :coding 'utf-8-unix :stderr stderr
                   :sentinel #'ignore :filter #'neomacs-mcp-test--collect-lines))))

(defun neomacs-mcp-test-connect ()
  "Return a new relay to the socket of the editor."
  (neomacs-mcp-test-start-relay
   "--socket" (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor)))

(defun neomacs-mcp-test-start-agent (directory)
  "Have the agent's functions use a new relay, started in DIRECTORY of HOME."
  (let ((default-directory (file-name-as-directory
                            (expand-file-name directory neomacs-mcp-test-home))))
    (setq neomacs-mcp-test-client (neomacs-mcp-test-connect))))

(defun neomacs-mcp-test-relay-process ()
  "Return `neomacs-mcp-test-client', connecting it if need be."
  (or neomacs-mcp-test-client
      (setq neomacs-mcp-test-client (neomacs-mcp-test-connect))))

(defun neomacs-mcp-test-parse (text)
  "Return the JSON value in TEXT."
  (if (string-search "\\u0000" text)
      ;; The parser of Emacs 28 refuses this escape.
      (dlet ((json-object-type 'plist) (json-false :false) (json-null :null))
        (require 'json)
        (funcall (intern "json-read-from-string") text))
    (json-parse-string text :object-type 'plist)))

(defun neomacs-mcp-test-get (json &rest path)
  "Return the part of JSON at PATH, a list of keywords and indexes."
  (dolist (step path json)
    (setq json (if (integerp step) (and json (aref json step)) (plist-get json step)))))

(defun neomacs-mcp-test-line (id method &optional params)
  "Return the line for the request ID, or a notification, of METHOD with PARAMS."
  (concat (decode-coding-string
           (json-serialize `(:jsonrpc "2.0" ,@(and id (list :id id)) :method ,method
                                      ,@(and params (list :params params))))
           'utf-8-unix)
          "\n"))

(defun neomacs-mcp-test-send (&rest texts)
  "Write TEXTS to the relay, in one write."
  (process-send-string (neomacs-mcp-test-relay-process) (apply #'concat texts)))

(defun neomacs-mcp-test-receive (&optional id)
  "Return the next message from the relay, or the reply to the request ID.
Messages that come before that reply stay to be received."
  (let* ((relay (neomacs-mcp-test-relay-process))
         (wanted (lambda (message) (or (not id) (equal (plist-get message :id) id))))
         (message (seq-find wanted (process-get relay 'messages))))
    (while (not message)
      (let ((next (neomacs-mcp-test-parse (neomacs-mcp-test-next-line relay))))
        (process-put relay 'messages
                     (nconc (process-get relay 'messages) (list next)))
        (setq message (and (funcall wanted next) next))))
    (process-put relay 'messages (delq message (process-get relay 'messages)))
    message))

(defvar neomacs-mcp-test--last-id 1000
  "The last request id that was made up.")

(defun neomacs-mcp-test-begin-request (method &optional params)
  "Send a request of METHOD with PARAMS, and return its id."
  (let ((id (cl-incf neomacs-mcp-test--last-id)))
    (neomacs-mcp-test-send (neomacs-mcp-test-line id method params))
    id))

(defun neomacs-mcp-test-request (method &optional params)
  "Return the reply to a request of METHOD with PARAMS."
  (neomacs-mcp-test-receive (neomacs-mcp-test-begin-request method params)))

(defun neomacs-mcp-test-call-params (tool &rest arguments)
  "Return the params that call TOOL with the plist ARGUMENTS.
The prefix \"neomacs_\" is added to a symbol.  So is the editor's instance
to the ARGUMENTS, unless they have one."
  (if (stringp tool)
      (list :name tool :arguments arguments)
    (list :name (format "neomacs_%s" tool)
          :arguments (if (or (plist-member arguments :instance)
                             (not neomacs-mcp-test-editor))
                         arguments
                       `(:instance ,(neomacs-mcp-test-editor-instance
                                     neomacs-mcp-test-editor)
                                   ,@arguments)))))

(defun neomacs-mcp-test-begin-call (tool &rest arguments)
  "Start a call of TOOL with ARGUMENTS, and return its id.
See `neomacs-mcp-test-call-params'."
  (neomacs-mcp-test-begin-request
   "tools/call" (apply #'neomacs-mcp-test-call-params tool arguments)))

(defun neomacs-mcp-test-text (reply &optional failed)
  "Return the text of REPLY to a call, which must have FAILED or must not."
  (unless (eq (neomacs-mcp-test-get reply :result :isError) (if failed t :false))
    (ert-fail (list (if failed "Expected a tool error" "The call failed")
                    (format "%S" reply))))
  (neomacs-mcp-test-get reply :result :content 0 :text))

(defun neomacs-mcp-test-call (tool &rest arguments)
  "Call TOOL with ARGUMENTS, and return its text.  It must succeed."
  (neomacs-mcp-test-text
   (neomacs-mcp-test-receive (apply #'neomacs-mcp-test-begin-call tool arguments))))

(defun neomacs-mcp-test-call-error (tool &rest arguments)
  "Call TOOL with ARGUMENTS, and return its text.  It must be a tool error."
  (neomacs-mcp-test-text
   (neomacs-mcp-test-receive (apply #'neomacs-mcp-test-begin-call tool arguments))
   t))

(defun neomacs-mcp-test-expect (text &rest parts)
  "Check that TEXT contains each of the strings PARTS, and return it."
  (dolist (part parts text)
    (unless (string-search part text)
      (ert-fail (list "Expected" part "in" text)))))

(provide 'neomacs-mcp-test-helper)
;;; neomacs-mcp-test-helper.el ends here
