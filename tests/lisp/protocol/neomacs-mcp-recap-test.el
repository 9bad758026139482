;;; neomacs-mcp-recap-test.el --- A client that outlasts its editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The relay finds a live editor, which then crashes, exits or is suspended.

;;; Code:

(require 'neomacs-mcp-test-eras)

(defun neomacs-mcp-recap-test--kill ()
  "Kill the editor."
  (signal-process (neomacs-mcp-test-editor-process neomacs-mcp-test-editor)
                  'KILL))

(defun neomacs-mcp-recap-test--job (name)
  "Return the params of a call that adds a line to the file NAME, and waits."
  (neomacs-mcp-test-call-params
   'run :command (format "echo ran >>%s; sleep 50" name) :wait 45))

(defun neomacs-mcp-recap-test--await (name)
  "Wait until the job NAME runs."
  (neomacs-mcp-test-wait
   (file-exists-p (expand-file-name name neomacs-mcp-test-home))))

(defun neomacs-mcp-recap-test--say-much ()
  "Send enough to have the relay ask for summaries."
  (dotimes (_ 3)
    (neomacs-mcp-test-result "ping" `(:padding ,(make-string 700000 ?x)))))

(defun neomacs-mcp-recap-test--expect-no-more ()
  "Check that no reply has come but those that were taken."
  (neomacs-mcp-test-result "ping")
  (should-not (seq-find (lambda (message) (not (plist-get message :method)))
                        (process-get neomacs-mcp-test-client 'messages))))

(defun neomacs-mcp-recap-test--listen (&rest more)
  "Listen for the list of prompts and for MORE, and return the request's id."
  (neomacs-mcp-test-begin-request
   "subscriptions/listen"
   (neomacs-mcp-test-modern :notifications `(:promptsListChanged t ,@more))))

(defun neomacs-mcp-recap-test--signal (signal)
  "Send the editor SIGNAL, which is `STOP' or `CONT', and wait for its effect."
  (let ((pid (process-id (neomacs-mcp-test-editor-process neomacs-mcp-test-editor))))
    (signal-process pid signal)
    (sleep-for 0.03)                    ; For that long, a look at it holds.
    (neomacs-mcp-test-wait (eq (equal (alist-get 'state (process-attributes pid)) "T")
                               (eq signal 'STOP)))))

(ert-deftest neomacs-mcp-recap-acknowledges-each-subscription-once ()
  (neomacs-mcp-test-with-editor ()
    (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
    (neomacs-mcp-recap-test--listen)
    (neomacs-mcp-test-notification "subscriptions/acknowledged")
    (neomacs-mcp-recap-test--say-much)
    (neomacs-mcp-recap-test--listen
     :resourceSubscriptions             ; More than the journal keeps of a line.
     (vconcat (cl-loop for n below 50 collect (format "neomacs://buffer/%0200d" n))))
    (neomacs-mcp-test-notification "subscriptions/acknowledged")
    (neomacs-mcp-test-begin-call
     'eval :code "(write-region \"\" nil \"~/busy\") (while t)" :timeout 50)
    (neomacs-mcp-recap-test--await "busy")
    (let ((unread (neomacs-mcp-recap-test--listen)))
      (neomacs-mcp-recap-test--kill)
      (neomacs-mcp-test-result "ping")
      (should (equal (cl-loop for message in (process-get neomacs-mcp-test-client 'messages)
                              when (string-suffix-p "/acknowledged"
                                                    (or (plist-get message :method) ""))
                              collect (cadr (neomacs-mcp-test-get message :params :_meta)))
                     (list unread))))))

(ert-deftest neomacs-mcp-recap-runs-nothing-that-a-suspended-editor-was-sent ()
  (neomacs-mcp-test-with-editor ()
    (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
    (neomacs-mcp-test-initialize)
    (neomacs-mcp-test-person '(setq runs 0))
    (let ((open (neomacs-mcp-test-begin-request "tools/call" (neomacs-mcp-recap-test--job "job")))
          (line (neomacs-mcp-test-line
                 1 "tools/call" (neomacs-mcp-test-call-params 'eval :code "(setq runs 100)"))))
      (neomacs-mcp-recap-test--await "job")
      (neomacs-mcp-test-send (string-trim line))
      (neomacs-mcp-recap-test--signal 'STOP)
      (neomacs-mcp-test-send "\n")
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive 1) t)
                               "is suspended, so nothing was run")
      (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive open) t)
                               "is unknown"))
    ;; From now on, the stand-in looks.
    (dotimes (runs 2)
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "(setq runs 100)")
                               "is suspended, so nothing was run")
      (neomacs-mcp-recap-test--signal 'CONT)
      (should (equal (neomacs-mcp-test-call 'eval :code "(setq runs (1+ runs))")
                     (number-to-string (1+ runs))))
      (neomacs-mcp-recap-test--signal 'STOP))
    (neomacs-mcp-recap-test--signal 'CONT)
    (should (equal (neomacs-mcp-test-read-file "job") "ran\n"))
    (neomacs-mcp-recap-test--expect-no-more)))

(ert-deftest neomacs-mcp-recap-answers-what-went-down-once ()
  (neomacs-mcp-test-with-editor ()
    (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
    (neomacs-mcp-test-result
     "initialize" '(:protocolVersion "2025-06-18"
                                     :clientInfo (:name "gemini-cli-mcp-client")))
    (neomacs-mcp-test-result "resources/subscribe"
                             '(:uri "neomacs://buffer/%C3%A9"))
    (cl-flet ((begin (id name)
                (neomacs-mcp-test-send
                 (neomacs-mcp-test-line id "tools/call"
                                        (neomacs-mcp-recap-test--job name)))
                (neomacs-mcp-recap-test--await name)))
      (begin "é\"," "early")
      (begin 1 "cancelled-early")
      (neomacs-mcp-recap-test--say-much)
      (begin -2 "late")
      (begin 3 "cancelled-late"))
    (mapc #'neomacs-mcp-test-cancel '(1 3))
    (neomacs-mcp-test-result "ping")
    (neomacs-mcp-recap-test--kill)
    (dolist (id '("é\"," -2))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t) "is unknown"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'buffer_list)
                             "No editor is running")
    (setq neomacs-mcp-test-editor (neomacs-mcp-test-start-editor))
    ;; The new editor knows the client's name, and what it has subscribed to.
    (should (equal (neomacs-mcp-test-call 'eval :code "(+ 1 2)") "=> 3"))
    (neomacs-mcp-recap-test--expect-no-more)
    (should (equal (neomacs-mcp-test-read-file "late") "ran\n"))
    (should (equal (neomacs-mcp-test-notification "resources/updated")
                   '(:uri "neomacs://buffer/%C3%A9")))
    (neomacs-mcp-test-wait
     (equal (neomacs-mcp-test-person '(neomacs-mcp-subscription-uris))
            '("neomacs://buffer/%C3%A9")))))

(ert-deftest neomacs-mcp-recap-keeps-batches-and-modern-subscriptions ()
  (neomacs-mcp-test-with-editor ()
    (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
    (neomacs-mcp-test-initialize "2025-03-26")
    (cl-flet ((send-batch (&rest lines)
                (neomacs-mcp-test-send
                 "[" (mapconcat #'string-trim lines ",") "]\n"))
              (batch-ids ()
                (let ((line nil))
                  (while (not (string-prefix-p "[" (or line "")))
                    (setq line (neomacs-mcp-test-next-line
                                neomacs-mcp-test-client)))
                  (sort (neomacs-mcp-test-column (neomacs-mcp-test-parse line)
                                                 :id)
                        #'<))))
      (let ((listen (neomacs-mcp-recap-test--listen)))
        (send-batch (neomacs-mcp-test-line 1 "ping")
                    (neomacs-mcp-test-line 2 "tools/call"
                                           (neomacs-mcp-recap-test--job "job")))
        (neomacs-mcp-recap-test--await "job")
        (neomacs-mcp-recap-test--say-much)
        (send-batch (neomacs-mcp-test-line 3 "ping")
                    (neomacs-mcp-test-line 4 "ping"))
        (should (equal (batch-ids) '(3 4)))
        (neomacs-mcp-recap-test--kill)
        (should (equal (batch-ids) '(1 2)))
        (setq neomacs-mcp-test-editor (neomacs-mcp-test-start-editor))
        (while (not (equal (neomacs-mcp-test-notification "prompts/list_changed")
                           `(:_meta (:io.modelcontextprotocol/subscriptionId
                                     ,listen)))))
        (neomacs-mcp-recap-test--expect-no-more)))))

(ert-deftest neomacs-mcp-recap-tells-a-subscriber-of-a-restart ()
  (neomacs-mcp-test-with-editor ()
    (setq neomacs-mcp-test-client (neomacs-mcp-test-start-relay))
    (neomacs-mcp-test-initialize)
    (dolist (name '("kept" "dropped"))
      (neomacs-mcp-test-result "resources/subscribe"
                               `(:uri ,(concat "neomacs://buffer/" name))))
    (neomacs-mcp-test-result "resources/unsubscribe"
                             '(:uri "neomacs://buffer/dropped"))
    (neomacs-mcp-test-person '(neomacs-mcp-stop))
    (should (equal (sort (cl-loop repeat 4 collect
                                  (plist-get (neomacs-mcp-test-receive) :method))
                         #'string<)
                   '("notifications/prompts/list_changed"
                     "notifications/resources/list_changed"
                     "notifications/resources/updated"
                     "notifications/tools/list_changed")))
    (neomacs-mcp-test-person '(neomacs-mcp-start))
    (neomacs-mcp-test-notification "tools/list_changed")
    (neomacs-mcp-test-wait
     (equal (neomacs-mcp-test-person '(neomacs-mcp-subscription-uris))
            '("neomacs://buffer/kept")))
    (neomacs-mcp-recap-test--expect-no-more)))

(provide 'neomacs-mcp-recap-test)
;;; neomacs-mcp-recap-test.el ends here
