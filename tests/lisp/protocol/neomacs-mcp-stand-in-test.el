;;; neomacs-mcp-stand-in-test.el --- A client that starts before the editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The stand-in runs the Lisp that the relay was built with.

;;; Code:

(require 'neomacs-mcp-test-eras)

(defmacro neomacs-mcp-stand-in-test--with-relay (&rest body)
  "Run BODY with a relay that has found no editor."
  (declare (indent 0) (debug t))
  `(neomacs-mcp-test-with-home
     (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
     ,@body))

(defun neomacs-mcp-stand-in-test--start-editor ()
  "Start an editor that has a tool, a resource and a prompt of a package."
  (setq neomacs-mcp-test-editor (neomacs-mcp-test-start-editor :start nil))
  (neomacs-mcp-test-person
   '(neomacs-mcp-register-tool "Extra" "" '(:type "object") (lambda (_) neomacs-mcp-instance))
   '(neomacs-mcp-register-resource "x:extra" "extra" "" (lambda () "Read"))
   '(neomacs-mcp-register-prompt "extra" "" nil (lambda () "Filled"))
   '(neomacs-mcp-start))
  (neomacs-mcp-test-editor-instance neomacs-mcp-test-editor))

(defun neomacs-mcp-stand-in-test--kill (editor)
  "Kill EDITOR, and wait until the stand-in has noticed."
  (let ((process (neomacs-mcp-test-editor-process editor)))
    (signal-process process 'KILL)
    (neomacs-mcp-test-wait (not (process-live-p process)))
    ;; Until it has read the end of its link, it sends requests there.
    (neomacs-mcp-test-wait (plist-member (neomacs-mcp-test-request "prompts/list") :result))))

(ert-deftest neomacs-mcp-stand-in-lists-but-runs-nothing ()
  (neomacs-mcp-stand-in-test--with-relay
    (neomacs-mcp-test-expect
     (substring (plist-get (neomacs-mcp-test-initialize) :instructions) 0 250)
     "get it from neomacs_identity.\n")
    (should (member "neomacs_eval" (neomacs-mcp-test-tool-names)))
    (dolist (method '("prompts/list" "resources/list" "resources/templates/list"))
      (should (> (length (cadr (neomacs-mcp-test-result method (neomacs-mcp-test-modern)))) 0)))
    (dolist (tool '(identity buffer_list eval))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error tool)
                               "No editor is running" "neomacs-mcp-start"))
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-refusal -32603 "resources/read" '(:uri "neomacs://buffers"))
     "No editor is running")))

(ert-deftest neomacs-mcp-stand-in-forwards-to-an-editor-that-starts-later ()
  (neomacs-mcp-stand-in-test--with-relay
    (neomacs-mcp-test-initialize)
    (neomacs-mcp-test-result "resources/subscribe" '(:uri "x:extra"))
    (let ((id (neomacs-mcp-stand-in-test--start-editor)))
      (neomacs-mcp-test-notification "tools/list_changed")
      (should (member "Extra" (neomacs-mcp-test-tool-names)))
      (should (equal (neomacs-mcp-test-call "Extra") id))
      (should (equal (neomacs-mcp-test-call 'eval :code "(+ 1 2)") "3"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "1" :instance :null) id))
    (should (equal (neomacs-mcp-test-resource "x:extra") "Read"))
    (should (equal (neomacs-mcp-test-get (neomacs-mcp-test-result "prompts/get" '(:name "extra"))
                                         :messages 0 :content :text)
                   "Filled"))
    (neomacs-mcp-test-refusal -32002 "resources/read" '(:uri "x:none"))
    (neomacs-mcp-test-refusal -32602 "resources/read" (neomacs-mcp-test-modern :uri "x:none"))
    (process-put neomacs-mcp-test-client 'messages nil)
    (neomacs-mcp-test-person '(neomacs-mcp-resource-changed "x:extra"))
    (should (equal (neomacs-mcp-test-notification "resources/updated") '(:uri "x:extra")))
    (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
    (neomacs-mcp-test-notification "tools/list_changed")
    (should-not (member "neomacs_eval" (neomacs-mcp-test-tool-names)))
    (neomacs-mcp-test-refusal -32602 "tools/call"
                              (neomacs-mcp-test-call-params 'eval :code "1"))))

(ert-deftest neomacs-mcp-stand-in-follows-the-newest-editor ()
  (neomacs-mcp-stand-in-test--with-relay
    (let ((listen (neomacs-mcp-test-begin-request
                   "subscriptions/listen"
                   (neomacs-mcp-test-modern :notifications '(:toolsListChanged t)))))
      (neomacs-mcp-test-notification "subscriptions/acknowledged")
      (let ((older-id (neomacs-mcp-stand-in-test--start-editor))
            (older neomacs-mcp-test-editor))
        (should (equal (neomacs-mcp-test-notification "tools/list_changed")
                       `(:_meta (:io.modelcontextprotocol/subscriptionId ,listen))))
        (should (equal (neomacs-mcp-stand-in-test--start-editor)
                       (neomacs-mcp-test-call "Extra")))
        ;; The access of the newest has no say in a call that names another.
        (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
        (should (equal (neomacs-mcp-test-call 'eval :code "neomacs-mcp-instance"
                                              :instance older-id)
                       (prin1-to-string older-id)))
        (neomacs-mcp-stand-in-test--kill neomacs-mcp-test-editor)
        (should (equal (neomacs-mcp-test-call "Extra") older-id))
        (neomacs-mcp-stand-in-test--kill older)
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error "Extra") "No editor is running")
        (should-not (member "Extra" (neomacs-mcp-test-tool-names)))))))

(ert-deftest neomacs-mcp-stand-in-serves-while-the-editor-is-suspended ()
  (neomacs-mcp-test-with-home
    (let* ((id (neomacs-mcp-stand-in-test--start-editor))
           (editor neomacs-mcp-test-editor)
           (process (neomacs-mcp-test-editor-process editor))
           (process-environment
            (cons (concat "NEOMACS_MCP_SOCKET="
                          (neomacs-mcp-test-person 'neomacs-mcp-socket))
                  process-environment)))
      (signal-process process 'STOP)
      (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
      (neomacs-mcp-test-initialize)
      (should (member "neomacs_eval" (neomacs-mcp-test-tool-names)))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error "Extra")
                               id "is suspended")
      (should (equal (neomacs-mcp-stand-in-test--start-editor)
                     (neomacs-mcp-test-call "Extra")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call-error 'eval :code "(setq ran t)" :instance id)
       id "is suspended")
      ;; The editor that the client runs in is preferred to the newer one.
      (signal-process process 'CONT)
      (setq neomacs-mcp-test-editor editor)
      (should-not (neomacs-mcp-test-person '(boundp 'ran)))
      (should (equal (neomacs-mcp-test-call "Extra") id)))))

(provide 'neomacs-mcp-stand-in-test)
;;; neomacs-mcp-stand-in-test.el ends here
