;;; neomacs-mcp-ui-test.el --- Tests of what the person sees  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The sign, the pause, the log, highlights and following.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-ui-test--open (name text)
  "Have the person open a new file NAME with TEXT, and return its path."
  (let ((file (neomacs-mcp-test-write-file name text)))
    (neomacs-mcp-test-person `(find-file ,file) nil)
    file))

(defun neomacs-mcp-ui-test--edit (buffer old new &rest arguments)
  "Have the agent replace each OLD by NEW in BUFFER, with further ARGUMENTS."
  (apply #'neomacs-mcp-test-call 'edit
         :edits (vector (list :buffer buffer :old old :new new :all t)) arguments))

(defun neomacs-mcp-ui-test--text (buffer)
  "Return the text of BUFFER."
  (neomacs-mcp-test-person
   `(with-current-buffer ,buffer (buffer-substring-no-properties 1 (point-max)))))

(defun neomacs-mcp-ui-test--begin-waiting-call ()
  "Start a call of a tool that waits until `held' is resumed, and return its id."
  (neomacs-mcp-test-person
   '(neomacs-mcp-register-tool "hold" "Waits." '(:type "object")
                               (lambda (_) (set 'held (neomacs-mcp-defer))))
   nil)
  (prog1 (neomacs-mcp-test-begin-call "hold")
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(boundp 'held)))))

(defun neomacs-mcp-ui-test--await-absence (text)
  "Wait until the screen no longer has TEXT."
  (neomacs-mcp-test-wait (not (string-search text (neomacs-mcp-test-screen)))))

;;;; The sign and the pause

(ert-deftest neomacs-mcp-ui-sign-shows-agents-and-work ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person '(setq-default mode-line-format '("" mode-line-misc-info)))
    (let ((id (neomacs-mcp-ui-test--begin-waiting-call))
          (second (neomacs-mcp-test-connect)))
      (neomacs-mcp-test-await-screen "MCP:2 hold...")
      (neomacs-mcp-test-person '(neomacs-mcp-resume held (lambda () "Done")) nil)
      (neomacs-mcp-test-receive id)
      (neomacs-mcp-ui-test--await-absence "hold...")
      (delete-process second)
      (neomacs-mcp-test-await-screen "MCP:1")
      (delete-process neomacs-mcp-test-client)
      (neomacs-mcp-ui-test--await-absence "MCP:"))))

(ert-deftest neomacs-mcp-ui-short-calls-force-no-redisplay-and-leave-no-timer ()
  (neomacs-mcp-test-with-editor ()
    (let ((idle '(not (memq 'neomacs-mcp-mode-line-update
                            (mapcar (lambda (timer) (aref timer 5)) timer-list)))))
      (neomacs-mcp-test-call 'eval :code "1")
      (neomacs-mcp-test-wait (neomacs-mcp-test-person idle))
      (neomacs-mcp-test-person
       '(add-variable-watcher 'mode-line-misc-info (lambda (&rest _) (set 'redrawn t))))
      (dotimes (_ 20) (neomacs-mcp-test-call 'eval :code "1"))
      (neomacs-mcp-test-wait (neomacs-mcp-test-person idle))
      (should-not (neomacs-mcp-test-person '(boundp 'redrawn))))))

(ert-deftest neomacs-mcp-ui-pause-works-before-any-client ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person '(setq-default mode-line-format '("" mode-line-misc-info)))
    (neomacs-mcp-test-type "M-x neomacs-mcp-pause RET")
    (neomacs-mcp-test-await-screen "MCP:0 paused")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "(setq ran t)")
                             "paused")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_list) "paused")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-get (neomacs-mcp-test-request "resources/read"
                                                     '(:uri "neomacs://buffers"))
                           :error :message)
     "paused")
    (should-not (neomacs-mcp-test-person '(boundp 'ran)))
    (neomacs-mcp-test-type "M-x neomacs-mcp-pause RET")
    (neomacs-mcp-test-await-screen "Agents may go on")
    (should (equal (neomacs-mcp-test-call 'eval :code "1") "1"))))

(ert-deftest neomacs-mcp-ui-pause-ends-a-call-that-waits ()
  (neomacs-mcp-test-with-editor ()
    (let ((id (neomacs-mcp-ui-test--begin-waiting-call)))
      (neomacs-mcp-test-person '(neomacs-mcp-pause))
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t)
                               "paused agents while"))))

(ert-deftest neomacs-mcp-ui-stopping-undoes-everything ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-ui-test--open "a.txt" "one\n")
    (let* ((state '(list mode-line-misc-info (overlays-in 1 (point-max))
                         (default-value 'after-save-hook) (default-value 'after-revert-hook)
                         (bound-and-true-p neomacs-mcp-pause)
                         (string-match-p "neomacs-mcp-\\(ui\\|update\\)"
                                         (format "%S" timer-list))))
           (before (neomacs-mcp-test-person state)))
      (neomacs-mcp-test-person '(save-selected-window (neomacs-mcp-log)) nil)
      (neomacs-mcp-ui-test--edit "a.txt" "one" "two")
      (neomacs-mcp-test-person '(neomacs-mcp-pause))
      (should-not (equal (neomacs-mcp-test-person state) before))
      (should (equal (neomacs-mcp-test-person '(neomacs-mcp-stop) state) before)))))

;;;; The log

(ert-deftest neomacs-mcp-ui-log-shows-diffs-visits-and-undoes ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-ui-test--open "a.txt" "one\ntwo\n")
    (neomacs-mcp-test-request "initialize" '(:protocolVersion "2025-06-18"
                                                              :clientInfo (:name "robo\nt")))
    (neomacs-mcp-ui-test--edit "a.txt" "two" "three")
    (neomacs-mcp-test-type "zero RET M-x neomacs-mcp-log RET d")
    (neomacs-mcp-test-await-screen "+three")
    (should (string-match-p "\\`[0-9:]\\{8\\} robo\\\\nt +edit +[0-9.]+ m?s +ok +c1 a.txt\n"
                            (neomacs-mcp-ui-test--text "*MCP log*")))
    (neomacs-mcp-test-type "RET")
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(looking-at "t?hree")))
    (neomacs-mcp-test-type "M-x neomacs-mcp-log RET u")
    (neomacs-mcp-test-await-screen "(undone)")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "taken back by the user: c1\n")
    (should (equal (neomacs-mcp-ui-test--text "a.txt") "zero\none\ntwo\n"))
    (neomacs-mcp-test-call-error 'buffer_read :buffer "missing")
    (neomacs-mcp-test-await-screen "buffer_read")
    (neomacs-mcp-test-await-screen "error     missing")
    ;; The new row has not moved point off its call.
    (neomacs-mcp-test-type "u")
    (neomacs-mcp-test-await-screen "c1 is undone already")))

(ert-deftest neomacs-mcp-ui-log-refuses-an-overlapping-undo ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-ui-test--open "a.txt" "one\n")
    (neomacs-mcp-ui-test--edit "a.txt" "one" "abc")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-person '(goto-char 2) '(insert "X") '(neomacs-mcp-log)
                              '(condition-case err (neomacs-mcp-log-undo)
                                 (user-error (cadr err))))
     "overlaps")
    (should (equal (neomacs-mcp-ui-test--text "a.txt") "aXbc\n"))))

(ert-deftest neomacs-mcp-ui-log-is-bounded-and-has-no-secrets ()
  (neomacs-mcp-test-with-editor ()
    (dotimes (_ 11)
      (mapc #'neomacs-mcp-test-receive
            (cl-loop repeat 100
                     collect (neomacs-mcp-test-begin-call 'eval :code "\"hunter2\""))))
    (neomacs-mcp-test-person '(neomacs-mcp-log) nil)
    (should (= (neomacs-mcp-test-person '(count-lines 1 (point-max))) 1000))
    (should-not (neomacs-mcp-test-person
                 '(string-search "hunter2" (format "%S" (funcall tabulated-list-entries)))))))

;;;; Highlights

(defun neomacs-mcp-ui-test--highlights ()
  "Return the highlighted texts of the person's buffer."
  (neomacs-mcp-test-person
   '(mapcan (lambda (overlay)
              (and (eq (overlay-get overlay 'face) 'neomacs-mcp-changed)
                   (list (buffer-substring-no-properties (overlay-start overlay)
                                                         (overlay-end overlay)))))
            (overlays-in 1 (point-max)))))

(ert-deftest neomacs-mcp-ui-highlights-last-until-a-save ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-ui-test--open "a.txt" "1 aa 2\n")
    (neomacs-mcp-ui-test--edit "a.txt" "aa" "bb")
    (neomacs-mcp-test-person '(goto-char 5) '(insert "+") '(goto-char 3) '(insert "+")
                             '(fundamental-mode))
    (should (equal (neomacs-mcp-ui-test--highlights) '("bb")))
    (neomacs-mcp-test-person '(save-buffer))
    (should-not (neomacs-mcp-ui-test--highlights))
    (neomacs-mcp-ui-test--edit "a.txt" "bb" "cc" :save t)
    (should-not (neomacs-mcp-ui-test--highlights))
    (neomacs-mcp-ui-test--edit "a.txt" "cc" "dd")
    (neomacs-mcp-test-person '(revert-buffer t t t))
    (should-not (neomacs-mcp-ui-test--highlights))))

(ert-deftest neomacs-mcp-ui-highlights-mark-a-deletion ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-ui-test--open "a.txt" "one gone two gone ")
    (neomacs-mcp-ui-test--edit "a.txt" "gone " "")
    (should (equal (neomacs-mcp-test-person
                    '(mapcar (lambda (position) (get-char-property position 'face)) '(4 5 6 8)))
                   '(nil neomacs-mcp-deleted nil neomacs-mcp-deleted)))
    (neomacs-mcp-ui-test--edit "a.txt" "one two " "")
    (should-not (neomacs-mcp-test-person '(overlays-in 1 1)))))

(ert-deftest neomacs-mcp-ui-highlights-are-bounded-and-can-be-turned-off ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-ui-test--open "a.txt" (apply #'concat (make-list 200 "a e f g h i\n")))
    (dolist (old '("a" "e" "f" "g" "h" "i"))
      (neomacs-mcp-ui-test--edit "a.txt" old "b"))
    (should (= (length (neomacs-mcp-ui-test--highlights)) 1000))
    (neomacs-mcp-test-call 'settings :highlight :false)
    (neomacs-mcp-ui-test--edit "a.txt" "b" "c")
    (should-not (neomacs-mcp-ui-test--highlights))))

;;;; Following

(defun neomacs-mcp-ui-test--changed (&rest files)
  "Tell the editor that FILES have changed, and check the answer."
  (should (equal (cddr (cddr (neomacs-mcp-test-request
                              "neomacs/filesChanged" (list :files (vconcat files)))))
                 '(:result nil))))

(defun neomacs-mcp-ui-test--rewrite (name text)
  "Write TEXT to the file NAME with a later time, and return its path."
  (let* ((create-lockfiles nil)
         (file (neomacs-mcp-test-write-file name text)))
    (set-file-times file (time-add nil 10))
    file))

(defun neomacs-mcp-ui-test--windows ()
  "Return the names of the buffers in the windows, the selected one first."
  (neomacs-mcp-test-person
   '(mapcar (lambda (window) (buffer-name (window-buffer window))) (window-list nil 0))))

(ert-deftest neomacs-mcp-ui-follow-shows-files-in-one-other-window ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-ui-test--open "mine.txt" "mine\n")
    (let ((a (neomacs-mcp-test-write-file "é a.txt" "one\ntwo\n"))
          (b (neomacs-mcp-test-write-file "b.txt" "b\n")))
      (neomacs-mcp-ui-test--changed a)
      (should (equal (neomacs-mcp-ui-test--windows) '("mine.txt")))
      (neomacs-mcp-test-call 'settings :follow t)
      (should (zerop (call-process neomacs-mcp-test-relay nil nil nil "open" a b)))
      (neomacs-mcp-test-wait (equal (neomacs-mcp-ui-test--windows) '("mine.txt" "b.txt")))
      (neomacs-mcp-test-type "M-: (+ SPC 1")
      (neomacs-mcp-test-await-screen "Eval: (+ 1")
      (neomacs-mcp-ui-test--changed (neomacs-mcp-ui-test--rewrite a "one\nthree\n"))
      (neomacs-mcp-test-await-screen "three")
      (should (= (neomacs-mcp-test-person '(window-point (get-buffer-window "é a.txt"))) 6))
      (neomacs-mcp-test-type "SPC 41) RET")
      (neomacs-mcp-test-await-screen "42"))))

(ert-deftest neomacs-mcp-ui-follow-takes-no-text-and-no-terminal ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-ui-test--open "mine.txt" "mine\n")
    (neomacs-mcp-test-person '(setq neomacs-mcp-follow t) '(insert "typed ")
                             '(set-window-buffer (split-window) (get-buffer-create "agent")))
    (neomacs-mcp-ui-test--changed (neomacs-mcp-ui-test--rewrite "mine.txt" "theirs\n")
                                  (neomacs-mcp-test-write-file "b.txt" "b\n"))
    (should (equal (neomacs-mcp-ui-test--text "mine.txt") "typed mine\n"))
    (should (equal (neomacs-mcp-test-read-file "mine.txt") "theirs\n"))
    (should (equal (neomacs-mcp-ui-test--text "b.txt") "b\n"))
    (should (equal (neomacs-mcp-ui-test--windows) '("mine.txt" "agent")))))

(ert-deftest neomacs-mcp-ui-follow-leaves-out-what-it-must ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(setq neomacs-mcp-follow t large-file-warning-threshold 100)
                             '(add-hook 'sh-mode-hook (lambda () (read-string "Why? "))))
    (neomacs-mcp-ui-test--changed
     (neomacs-mcp-test-write-file ".env" "KEY=1\n") (expand-file-name "missing")
     (neomacs-mcp-test-write-file "large.txt" (make-string 200 ?a)) neomacs-mcp-test-home
     (neomacs-mcp-test-write-file "asks.sh" "")
     (neomacs-mcp-test-write-file "local.txt" "-*- eval: (setq evaluated t) -*-\n"))
    (neomacs-mcp-test-person '(neomacs-mcp-pause))
    (neomacs-mcp-ui-test--changed (neomacs-mcp-test-write-file "paused.txt" ""))
    (neomacs-mcp-test-person '(neomacs-mcp-pause -1) '(setq neomacs-mcp-full-access nil))
    (neomacs-mcp-ui-test--changed (neomacs-mcp-test-write-file "far.txt" ""))
    (should (equal (neomacs-mcp-test-person
                    '(cons (boundp 'evaluated)
                           (seq-filter #'get-buffer '(".env" "missing" "large.txt" "local.txt"
                                                      "paused.txt" "far.txt"))))
                   '(nil "local.txt")))
    (dolist (files '(["relative"] [1] "/a" :null))
      (should (= (neomacs-mcp-test-get
                  (neomacs-mcp-test-request "neomacs/filesChanged" (list :files files))
                  :error :code)
                 -32602)))))

(provide 'neomacs-mcp-ui-test)
;;; neomacs-mcp-ui-test.el ends here
