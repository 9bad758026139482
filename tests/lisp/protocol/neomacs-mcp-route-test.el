;;; neomacs-mcp-route-test.el --- Calls for another editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The client is connected to one editor, the host, and names another.

;;; Code:

(require 'neomacs-mcp-test-eras)

(defvar neomacs-mcp-route-test--other nil
  "The editor that the client is not connected to.")

(defmacro neomacs-mcp-route-test--with-two (&rest body)
  "Run BODY with a client of the host, and another editor."
  (declare (indent 0) (debug t))
  `(neomacs-mcp-test-with-editor ()
     (let ((neomacs-mcp-route-test--other (neomacs-mcp-test-start-editor)))
       (neomacs-mcp-test-initialize)
       ,@body)))

(defmacro neomacs-mcp-route-test--there (&rest body)
  "Run BODY, in which calls name the other editor, and the person is in it."
  (declare (indent 0) (debug t))
  `(let ((neomacs-mcp-test-editor neomacs-mcp-route-test--other))
     ,@body))

(defun neomacs-mcp-route-test--id ()
  "Return the instance of the editor that is addressed."
  (neomacs-mcp-test-editor-instance neomacs-mcp-test-editor))

(defun neomacs-mcp-route-test--signal (signal)
  "Send SIGNAL to the other editor."
  (signal-process (neomacs-mcp-test-editor-process neomacs-mcp-route-test--other) signal))

(defun neomacs-mcp-route-test--begin-waiting ()
  "Start a call that reports progress and then waits.  Return its id."
  (prog1 (neomacs-mcp-test-begin-request
          "tools/call"
          `(:_meta (:progressToken "mine")
                   ,@(neomacs-mcp-test-call-params
                      'eval :code "(defvar outcome nil)
                                   (neomacs-mcp-at-end (lambda (how) (setq outcome how)))
                                   (neomacs-mcp-progress (neomacs-mcp-defer) 1 2 \"Half\")")))
    (should (equal (neomacs-mcp-test-notification "progress")
                   '(:progressToken "mine" :progress 1 :total 2 :message "Half")))))

(defun neomacs-mcp-route-test--editors ()
  "Return the other editors that the addressed one reports."
  (plist-get (neomacs-mcp-test-parse (neomacs-mcp-test-call 'identity)) :editors))

(ert-deftest neomacs-mcp-route-passes-on-results-images-and-errors ()
  (neomacs-mcp-route-test--with-two
    (neomacs-mcp-route-test--there
      (should (equal (neomacs-mcp-test-call 'eval :code "(list neomacs-mcp-instance \"é😀\")")
                     (format "(%S \"é😀\")" (neomacs-mcp-route-test--id))))
      (should (equal (neomacs-mcp-test-person
                      '(mapcar #'neomacs-mcp-client-name neomacs-mcp-session-clients))
                     '("tester")))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "(car 1)") "Backtrace")
      (let ((code (prin1-to-string "é,\"result\":{\"isError\":true}")))
        (neomacs-mcp-test-send (neomacs-mcp-test-line
                                "日" "tools/call" (neomacs-mcp-test-call-params 'eval :code code)))
        (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive "日")) code)))
      (neomacs-mcp-test-person
       '(neomacs-mcp-declare-tool "neomacs_buffer_list" "" '(:type "object")
                                  (lambda (_) (neomacs-mcp-content
                                               (neomacs-mcp-image (make-string 3000000 0))))))
      (let ((result (neomacs-mcp-test-result
                     "tools/call" (apply #'neomacs-mcp-test-modern
                                         (neomacs-mcp-test-call-params 'buffer_list)))))
        (should (= (length (neomacs-mcp-test-get result :content 0 :data)) 4000000))
        (should (= (seq-count (lambda (key) (eq key :resultType)) result) 1)))
      (let ((ids (cl-loop for number below 100 collect
                          (neomacs-mcp-test-begin-call 'eval :code (format "%d" number)))))
        (should (equal (mapcar (lambda (id)
                                 (read (neomacs-mcp-test-text (neomacs-mcp-test-receive id))))
                               ids)
                       (number-sequence 0 99)))))))

(ert-deftest neomacs-mcp-route-cut-results-go-on-in-their-own-editor ()
  (neomacs-mcp-route-test--with-two
    (let ((text (neomacs-mcp-route-test--there
                  (neomacs-mcp-test-person '(get-buffer-create "only there") nil)
                  (neomacs-mcp-test-call 'buffer_list :max_bytes 4))))
      (should (string-match "buffer=\\([^ ]+\\) .*instance=\\([^]]+\\)" text))
      (let ((name (match-string 1 text)) (instance (match-string 2 text)))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-call 'buffer_read :buffer name :instance instance) "only there")
        (neomacs-mcp-test-call 'buffer_list :max_bytes 4)
        (neomacs-mcp-test-call-error 'buffer_read :buffer name)))))

(ert-deftest neomacs-mcp-route-errors-name-the-live-editors ()
  (neomacs-mcp-route-test--with-two
    (let ((other (neomacs-mcp-route-test--there (neomacs-mcp-route-test--id))))
      (dolist (instance '(:null "e00000" "../x" 7 ""))
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'eval :code "1" :instance instance)
                                 (if (eq instance :null) "requires" "No live editor")
                                 (neomacs-mcp-route-test--id) other))
      (neomacs-mcp-route-test--there
        (let ((id (neomacs-mcp-route-test--begin-waiting)))
          (neomacs-mcp-route-test--signal 'KILL)
          (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t)
                                   other "ended before it answered")))
      (neomacs-mcp-test-wait (not (process-live-p (neomacs-mcp-test-editor-process
                                                   neomacs-mcp-route-test--other))))
      (should (string-suffix-p (format "Live instances: %s (this editor)."
                                       (neomacs-mcp-route-test--id))
                               (neomacs-mcp-test-call-error 'identity :instance other)))
      (should (equal (neomacs-mcp-route-test--editors) [])))))

(ert-deftest neomacs-mcp-route-keeps-to-the-access-of-both ()
  (neomacs-mcp-route-test--with-two
    (dolist (editor (list neomacs-mcp-test-editor neomacs-mcp-route-test--other))
      (let ((neomacs-mcp-test-editor editor))
        (neomacs-mcp-test-person '(setq neomacs-mcp-full-access nil))
        (neomacs-mcp-route-test--there
          (neomacs-mcp-test-refusal -32602 "tools/call"
                                    (neomacs-mcp-test-call-params 'eval :code "(setq ran t)"))
          (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_list) "*scratch*")
          (should-not (neomacs-mcp-test-person '(boundp 'ran))))
        (neomacs-mcp-test-person '(setq neomacs-mcp-full-access t))))))

(ert-deftest neomacs-mcp-route-passes-on-progress-and-cancellation ()
  (neomacs-mcp-route-test--with-two
    (neomacs-mcp-route-test--there
      (dolist (leave (list #'neomacs-mcp-test-cancel
                           (lambda (_id) (delete-process neomacs-mcp-test-client))))
        (neomacs-mcp-test-person '(setq outcome nil))
        (funcall leave (neomacs-mcp-route-test--begin-waiting))
        (neomacs-mcp-test-wait (eq (neomacs-mcp-test-person 'outcome) 'cancelled)))
      (neomacs-mcp-test-wait (not (neomacs-mcp-test-person 'neomacs-mcp-session-clients))))
    (should-not (neomacs-mcp-test-person 'neomacs-mcp-peer--links))))

(ert-deftest neomacs-mcp-route-is-not-held-up-by-a-suspended-editor ()
  (neomacs-mcp-route-test--with-two
    (neomacs-mcp-route-test--signal 'STOP)
    (let ((id (neomacs-mcp-route-test--there (neomacs-mcp-test-begin-call 'eval :code "1"))))
      (should (equal (neomacs-mcp-test-call 'eval :code "(setq neomacs-mcp-peer-patience 0.1)")
                     "0.1"))
      (neomacs-mcp-test-expect
       (neomacs-mcp-route-test--there (neomacs-mcp-test-call-error 'eval :code "(setq ran t)"))
       "did not answer in time")
      ;; This is more than its backlog holds.
      (neomacs-mcp-test-person `(dotimes (_ 300)
                                  (let ((neomacs-mcp-peer--links nil))
                                    (neomacs-mcp-route-describe-instances))))
      (neomacs-mcp-route-test--signal 'CONT)
      (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive id)) "1"))
      (should-not (neomacs-mcp-route-test--there (neomacs-mcp-test-person '(boundp 'ran)))))))

(ert-deftest neomacs-mcp-route-recovers-from-an-editor-that-stops-reading ()
  (neomacs-mcp-route-test--with-two
    (neomacs-mcp-route-test--there (neomacs-mcp-test-call 'buffer_list))
    (neomacs-mcp-route-test--signal 'STOP)
    (neomacs-mcp-test-person '(setq neomacs-mcp-peer-patience 0.1))
    (dolist (size '(1 1000000))
      (neomacs-mcp-test-expect
       (neomacs-mcp-route-test--there
         (neomacs-mcp-test-call-error 'eval :code (concat "1" (make-string size ?\s))))
       "did not answer in time"))
    (should-not (neomacs-mcp-test-person '(setq neomacs-mcp-peer-patience 55)
                                         'neomacs-mcp-peer--links))
    (neomacs-mcp-route-test--signal 'CONT)
    (should (equal (neomacs-mcp-route-test--there (neomacs-mcp-test-call 'eval :code "2"))
                   "2"))))

(ert-deftest neomacs-mcp-route-makes-one-hop ()
  (neomacs-mcp-route-test--with-two
    (cl-flet ((point-at (editor)
                        (neomacs-mcp-test-person
                         '(neomacs-mcp-load)
                         `(neomacs-mcp-route-add-instance
                           "loop" ,(neomacs-mcp-test-editor-socket editor) 'attached))))
      (point-at neomacs-mcp-route-test--other)
      (let ((host neomacs-mcp-test-editor))
        (neomacs-mcp-route-test--there (point-at host))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'identity :instance "loop")
                             "No live editor has the instance \"loop\"")))

(ert-deftest neomacs-mcp-route-reaches-added-editors-and-reports-them ()
  (neomacs-mcp-route-test--with-two
    (pcase-let ((`(,id ,socket) (neomacs-mcp-route-test--there
                                  (neomacs-mcp-test-person
                                   '(list neomacs-mcp-instance neomacs-mcp-socket)))))
      (should (equal (neomacs-mcp-route-test--editors)
                     `[(:instance ,id :kind "live" :socket ,socket
                                  :idle_seconds :null :expires_in_seconds :null)]))
      (setq socket (neomacs-mcp-route-test--there
                     (neomacs-mcp-test-person '(neomacs-mcp-stop)
                                              '(neomacs-mcp-start "~/own/socket"))))
      (neomacs-mcp-test-person `(neomacs-mcp-route-add-instance ,id ,socket 'spawned 1800))
      (let ((call (neomacs-mcp-route-test--there (neomacs-mcp-route-test--begin-waiting))))
        (should (equal (neomacs-mcp-route-test--editors)
                       `[(:instance ,id :kind "spawned" :socket ,socket
                                    :idle_seconds 0 :expires_in_seconds 1800)]))
        (neomacs-mcp-test-cancel call))
      (neomacs-mcp-test-wait (> (neomacs-mcp-test-person `(neomacs-mcp-peer-instance-idle ,id)) 0))
      (neomacs-mcp-test-person `(neomacs-mcp-route-remove-instance ,id))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'identity :instance id)
                               "No live editor"))))

(ert-deftest neomacs-mcp-route-distrusts-a-directory-that-is-open-to-others ()
  (neomacs-mcp-route-test--with-two
    (set-file-modes ".local/state/neomacs-mcp" #o755)
    (neomacs-mcp-test-expect (neomacs-mcp-route-test--there
                               (neomacs-mcp-test-call-error 'identity))
                             "No live editor")))

(ert-deftest neomacs-mcp-route-identity-describes-this-editor ()
  (neomacs-mcp-test-with-editor ()
    (let ((identity (neomacs-mcp-test-parse (neomacs-mcp-test-call "neomacs_identity"))))
      (should (equal (plist-get identity :instance) (neomacs-mcp-route-test--id)))
      (should (equal (plist-get identity :pid) (neomacs-mcp-test-person '(emacs-pid))))
      (should (equal (plist-get identity :settings)
                     '(:timeout 10 :highlight t :follow :false))))))

(provide 'neomacs-mcp-route-test)
;;; neomacs-mcp-route-test.el ends here
