;;; neomacs-mcp-subscription-test.el --- Change notifications  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; To show that nothing was sent, a test provokes a later notification.

;;; Code:

(require 'neomacs-mcp-test-eras)

(defun neomacs-mcp-subscription-test--listen (&rest wanted)
  "Listen for the plist WANTED, and return the id and the accepted part."
  (let* ((id (neomacs-mcp-test-begin-request
              "subscriptions/listen" (neomacs-mcp-test-modern :notifications wanted)))
         (first (neomacs-mcp-test-receive)))
    (should (equal (neomacs-mcp-subscription-test--summary first)
                   (list "subscriptions/acknowledged" nil id)))
    (cons id (neomacs-mcp-test-get first :params :notifications))))

(defun neomacs-mcp-subscription-test--summary (message)
  "Return the method, URI and subscription of the notification MESSAGE."
  (list (string-remove-prefix "notifications/" (plist-get message :method))
        (neomacs-mcp-test-get message :params :uri)
        (neomacs-mcp-test-get message :params :_meta :io.modelcontextprotocol/subscriptionId)))

(defun neomacs-mcp-subscription-test--next (method &optional uri id)
  "Check that the next message is the notification METHOD, for URI and under ID."
  (should (equal (neomacs-mcp-subscription-test--summary (neomacs-mcp-test-receive))
                 (list method uri id))))

(defconst neomacs-mcp-subscription-test--watched
  '(progn (defvar switches nil)
          (neomacs-mcp-register-resource "x:{any}" "any" "" #'identity
                                         :watch (lambda (on) (push on switches))))
  "A form that registers a template, and records how it is watched.")

(defconst neomacs-mcp-subscription-test--new-prompt
  '(neomacs-mcp-register-prompt "new" "" nil #'string)
  "A form that changes the list of prompts.")

(ert-deftest neomacs-mcp-subscriptions-legacy-clients-hear-of-lists ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-initialize)
    (pcase-dolist (`(,list ,form)
                   `(("tools" (dotimes (index 50)
                                (neomacs-mcp-register-tool (format "t%d" index) ""
                                                           '(:type "object") #'ignore)))
                     ("prompts" ,neomacs-mcp-subscription-test--new-prompt)
                     ("resources" (neomacs-mcp-register-resource "x:y" "" "" #'string))
                     ("tools" (neomacs-mcp-unregister-tool "t1"))
                     ("prompts" (progn (setq neomacs-mcp-full-access 'still)
                                       (neomacs-mcp-unregister-prompt "new")))
                     ("tools" (customize-set-variable 'neomacs-mcp-full-access nil))
                     ("resources" (neomacs-mcp-unregister-resource "x:y"))
                     ("tools" (setq neomacs-mcp-full-access t))))
      (neomacs-mcp-test-person form)
      (neomacs-mcp-subscription-test--next (concat list "/list_changed")))))

(ert-deftest neomacs-mcp-subscriptions-need-no-handshake-after-a-restart ()
  (neomacs-mcp-test-with-editor ()
    (dotimes (_ 2) (neomacs-mcp-test-result "ping"))
    (neomacs-mcp-test-person neomacs-mcp-subscription-test--new-prompt)
    (neomacs-mcp-subscription-test--next "prompts/list_changed")))

(ert-deftest neomacs-mcp-subscriptions-follow-buffers-and-messages ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-refusal -32002 "resources/subscribe" '(:uri "x:none"))
    (pcase-dolist (`(,uri . ,changes)
                   '(("neomacs://buffer/a%20b"
                      (ignore (get-buffer-create "a b"))
                      (with-current-buffer "a b"
                        (with-silent-modifications (dotimes (_ 1000) (insert "x"))))
                      (kill-buffer "a b"))
                     ("neomacs://buffers" (ignore (get-buffer-create "c"))
                      (with-current-buffer "c" (rename-buffer "d")))
                     ("neomacs://messages" (message "Hello"))))
      (dotimes (_ 2) (neomacs-mcp-test-result "resources/subscribe" (list :uri uri)))
      (dolist (change changes)
        (neomacs-mcp-test-person change)
        (neomacs-mcp-subscription-test--next "resources/updated" uri))
      (neomacs-mcp-test-result "resources/unsubscribe" (list :uri uri))
      (should-not (neomacs-mcp-test-person 'neomacs-mcp-subscription--timer))
      (neomacs-mcp-test-person (car changes) neomacs-mcp-subscription-test--new-prompt)
      (neomacs-mcp-subscription-test--next "prompts/list_changed"))))

(ert-deftest neomacs-mcp-subscriptions-modern-ones-get-only-what-they-select ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person neomacs-mcp-subscription-test--watched)
    (pcase-let ((`(,first . ,accepted)
                 (neomacs-mcp-subscription-test--listen
                  :toolsListChanged :false :resourceSubscriptions ["x:a" "y:none" "x:a"]))
                (`(,second . ,_) (neomacs-mcp-subscription-test--listen
                                  :promptsListChanged t)))
      (should (equal accepted '(:resourceSubscriptions ["x:a"])))
      (dotimes (_ 2)
        (neomacs-mcp-test-result "tools/call" (neomacs-mcp-test-modern
                                               :name "neomacs_buffer_list")))
      (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil)
                               '(mapc #'neomacs-mcp-resource-changed '("x:a" "x:b" "x:a")))
      (neomacs-mcp-subscription-test--next "resources/updated" "x:a" first)
      (neomacs-mcp-test-cancel first)
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person 'switches) '(nil t)))
      (neomacs-mcp-test-person '(neomacs-mcp-resource-changed "x:a")
                               neomacs-mcp-subscription-test--new-prompt)
      (neomacs-mcp-subscription-test--next "prompts/list_changed" nil second)
      (neomacs-mcp-test-person '(neomacs-mcp-stop))
      (let ((reply (neomacs-mcp-test-receive)))
        (should (equal (plist-get reply :id) second))
        (should (equal (neomacs-mcp-test-get reply :result :resultType) "complete"))
        (should (pcase (neomacs-mcp-test-get reply :result :_meta)
                  (`(:io.modelcontextprotocol/subscriptionId
                     ,id :io.modelcontextprotocol/serverInfo ,_)
                   (equal id second)))))
      (should (equal (plist-get (neomacs-mcp-test-notification "cancelled") :requestId)
                     second)))))

(ert-deftest neomacs-mcp-subscriptions-watch-only-while-someone-subscribes ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person neomacs-mcp-subscription-test--watched)
    (neomacs-mcp-test-resource "x:a")
    (should-not (neomacs-mcp-test-person 'switches))
    (neomacs-mcp-test-result "resources/subscribe" '(:uri "x:a"))
    (let ((neomacs-mcp-test-client nil))
      (neomacs-mcp-subscription-test--listen :resourceSubscriptions ["x:b"])
      (delete-process neomacs-mcp-test-client))
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(length= neomacs-mcp-session-clients 1)))
    (should (equal (neomacs-mcp-test-person 'switches) '(t)))
    (neomacs-mcp-test-person '(neomacs-mcp-unregister-resource "x:{any}")
                             neomacs-mcp-subscription-test--watched)
    (should (equal (neomacs-mcp-test-person 'switches) '(t nil t)))
    (neomacs-mcp-test-person '(neomacs-mcp-stop))
    (should (equal (neomacs-mcp-test-person '(list switches neomacs-mcp-subscription--timer))
                   '((nil t nil t) nil)))))

(ert-deftest neomacs-mcp-subscriptions-leave-those-of-others-alone ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-load) '(defvar resolved nil)
     '(advice-add 'neomacs-mcp-resource-resolve :before (lambda (uri) (push uri resolved)))
     neomacs-mcp-subscription-test--watched)
    (neomacs-mcp-test-result "resources/subscribe" '(:uri "x:a"))
    (neomacs-mcp-test-person '(setq resolved nil))
    (dolist (method '("resources/subscribe" "resources/unsubscribe"))
      (neomacs-mcp-test-result method '(:uri "x:b")))
    (should (equal (neomacs-mcp-test-person '(list (delete-dups resolved) switches))
                   '(("x:b") (t))))))

(ert-deftest neomacs-mcp-subscriptions-are-limited-in-number ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person neomacs-mcp-subscription-test--watched)
    (dolist (wanted `(:null (:resourceSubscriptions "x:a") (:resourceSubscriptions [1])
                            (:resourceSubscriptions ,(make-vector 300 "x:a"))))
      (neomacs-mcp-test-refusal -32602 "subscriptions/listen"
                                (neomacs-mcp-test-modern :notifications wanted)))
    (let ((id (car (neomacs-mcp-subscription-test--listen
                    :resourceSubscriptions
                    (vconcat (cl-loop for index below 255 collect (format "x:%d" index)))))))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-refusal -32602 "resources/subscribe" '(:uri "x:a")) "256")
      (neomacs-mcp-test-refusal -32602 "subscriptions/listen"
                                (neomacs-mcp-test-modern :notifications nil))
      (neomacs-mcp-test-cancel id)
      (neomacs-mcp-test-result "resources/subscribe" '(:uri "x:a")))))

(ert-deftest neomacs-mcp-subscriptions-do-not-pile-up-for-a-client-that-does-not-read ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person neomacs-mcp-subscription-test--watched)
    (neomacs-mcp-test-result "resources/subscribe" '(:uri "x:a"))
    (signal-process neomacs-mcp-test-client 'STOP)
    (neomacs-mcp-test-person
     '(neomacs-mcp-client-notify (car neomacs-mcp-session-clients) "notifications/filler"
                                 (list :text (make-string 2000000 ?a)))
     '(dotimes (_ 50) (neomacs-mcp-resource-changed "x:a") (neomacs-mcp-subscription--tick)))
    (signal-process neomacs-mcp-test-client 'CONT)
    (neomacs-mcp-subscription-test--next "filler")
    (neomacs-mcp-subscription-test--next "resources/updated" "x:a")
    (neomacs-mcp-test-person neomacs-mcp-subscription-test--new-prompt)
    (neomacs-mcp-subscription-test--next "prompts/list_changed")))

(provide 'neomacs-mcp-subscription-test)
;;; neomacs-mcp-subscription-test.el ends here
