;;; neomacs-mcp-session-test.el --- Slow, many and leaving clients  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns, deferred replies, cancellation, and what is left afterwards.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-session-test--register-waiting-tool ()
  "Give the editor the tool \"hold\", which waits until it is released.
Its waits are in `waits', and the outcomes of its calls in `outcomes'."
  (neomacs-mcp-test-person
   '(setq waits nil outcomes nil)
   '(neomacs-mcp-register-tool
     "hold" "Waits." '(:type "object")
     (lambda (_)
       (neomacs-mcp-at-end (lambda (outcome) (push outcome outcomes)))
       (push (neomacs-mcp-defer) waits)))
   nil))

(defun neomacs-mcp-session-test--await-waits (count)
  "Wait until COUNT calls of \"hold\" have started."
  (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person '(length waits)) count)))

(defun neomacs-mcp-session-test--cancel (id)
  "Return the line that cancels the request ID."
  (neomacs-mcp-test-line nil "notifications/cancelled" (list :requestId id)))

(defun neomacs-mcp-session-test--state ()
  "Return what a client could leave behind in the editor."
  (neomacs-mcp-test-person
   '(list (length neomacs-mcp-session-clients)
          (sort (mapcar #'process-name (process-list)) #'string<)
          (length (buffer-list))
          (seq-filter (lambda (timer) (string-search "neomacs-mcp" timer))
                      (mapcar (lambda (timer) (format "%S" timer))
                              (append timer-list timer-idle-list))))))

(ert-deftest neomacs-mcp-session-runs-one-request-at-a-time ()
  (dolist (terminal '(nil t))
    (neomacs-mcp-test-with-editor (:terminal terminal)
      (let ((other (let ((neomacs-mcp-test-client nil))
                     (neomacs-mcp-test-request "ping") ; Its introduction is read.
                     neomacs-mcp-test-client))
            (first (neomacs-mcp-test-begin-call
                    'eval :timeout 50
                    :code "(setq inside t) (while inside (sleep-for 0.01)) (setq ended t)")))
        (neomacs-mcp-test-wait (neomacs-mcp-test-person '(bound-and-true-p inside)))
        (let* ((neomacs-mcp-test-client other)
               (second (neomacs-mcp-test-begin-call 'eval :code "(boundp 'ended)")))
          (neomacs-mcp-test-wait
           (neomacs-mcp-test-person '(seq-some #'neomacs-mcp-client-lines neomacs-mcp-session-clients)))
          (neomacs-mcp-test-person '(setq inside nil))
          (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive second)) "t")))
        (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive first)) "t"))))))

(ert-deftest neomacs-mcp-session-outlasts-a-client-that-does-not-read ()
  (dolist (terminal '(nil t))
    (neomacs-mcp-test-with-editor (:terminal terminal)
      (let* ((relay (neomacs-mcp-test-relay-process))
             (filter (prog1 (process-filter relay) (set-process-filter relay t)))
             (ids (cl-loop for n below 100
                           collect (neomacs-mcp-test-begin-call
                                    'eval :code (format "(setq last %d) (make-string 30000 %d)"
                                                        n (+ ?a (% n 26)))))))
        (neomacs-mcp-test-wait
         (neomacs-mcp-test-person
          '(and (bound-and-true-p neomacs-mcp-session-clients)
                (neomacs-mcp-wire-blocked (neomacs-mcp-client-wire (car neomacs-mcp-session-clients))))))
        (when terminal
          (neomacs-mcp-test-type "still-typing")
          (neomacs-mcp-test-await-screen "still-typing"))
        (let ((neomacs-mcp-test-client nil))
          (should (< (read (neomacs-mcp-test-call 'eval :code "last")) 99)))
        (set-process-filter relay filter)
        (cl-loop for id in ids for n from 0 for reply = (neomacs-mcp-test-receive)
                 do (should (equal (plist-get reply :id) id))
                 do (should (equal (neomacs-mcp-test-text reply)
                                   (format "%S" (make-string 30000 (+ ?a (% n 26)))))))))))

(ert-deftest neomacs-mcp-session-shares-the-editor-with-a-flood ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-own
     (start-process "flood" nil "sh" "-c" "yes \"$1\" | \"$2\" --socket \"$3\" >/dev/null"
                    "flood"
                    (string-trim (neomacs-mcp-test-line
                                  1 "tools/call"
                                  (neomacs-mcp-test-call-params 'eval :code "(setq flooded t)")))
                    neomacs-mcp-test-relay
                    (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor)))
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(boundp 'flooded)))
    (neomacs-mcp-test-type "in-the-flood")
    (neomacs-mcp-test-await-screen "in-the-flood")
    (should (equal (neomacs-mcp-test-call 'eval :code "(+ 1 2)") "3"))
    (should-not (neomacs-mcp-test-person '(neomacs-mcp-stop) 'neomacs-mcp-session-clients))))

(ert-deftest neomacs-mcp-session-puts-off-collections-throughout-a-pipeline ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person '(setq gc-cons-threshold 800000))
    ;; These calls fill several slices.
    (let ((ids (number-sequence 1 200))
          (params (neomacs-mcp-test-call-params
                   'eval :code "(let ((end (+ (float-time) 0.003))) (while (< (float-time) end)))
                                (> gc-cons-threshold 800000)")))
      (apply #'neomacs-mcp-test-send
             (mapcar (lambda (id) (neomacs-mcp-test-line id "tools/call" params)) ids))
      (should (> (seq-count (lambda (id)
                              (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive id)) "t"))
                            ids)
                 100)))
    (should (equal (neomacs-mcp-test-person '(default-toplevel-value 'gc-cons-threshold))
                   800000))))

(ert-deftest neomacs-mcp-session-defers-with-progress ()
  (dolist (meta (list nil neomacs-mcp-test-modern-meta))
    (neomacs-mcp-test-with-editor (:terminal t)
      (neomacs-mcp-session-test--register-waiting-tool)
      (should (equal (neomacs-mcp-test-call 'eval :code "1") "1"))
      (let ((id (neomacs-mcp-test-begin-request
                 "tools/call" `(:name "hold" :_meta (:progressToken "p" ,@meta)))))
        (neomacs-mcp-session-test--await-waits 1)
        (neomacs-mcp-test-type "meanwhile")
        (neomacs-mcp-test-await-screen "meanwhile")
        (should (equal (neomacs-mcp-test-call 'eval :code "2") "2"))
        (neomacs-mcp-test-person
         '(dolist (progress '(1 1 0 2)) (neomacs-mcp-progress (car waits) progress 2 "On"))
         '(dolist (text '("first" "second")) (neomacs-mcp-resume (car waits) (lambda () text))))
        (dolist (progress '(1 2))
          (should (equal (plist-get (neomacs-mcp-test-receive) :params)
                         `(:progressToken "p" :progress ,progress :total 2 :message "On"))))
        (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive id)) "first"))
        (neomacs-mcp-test-person '(neomacs-mcp-progress (car waits) 3))
        (neomacs-mcp-test-send (neomacs-mcp-test-line 1 "ping"))
        (should (equal (plist-get (neomacs-mcp-test-receive) :id) 1))
        (should (equal (neomacs-mcp-test-person 'outcomes) '(ok)))))))

(ert-deftest neomacs-mcp-session-guards-what-resumes ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-session-test--register-waiting-tool)
    (neomacs-mcp-test-person '(setq neomacs-mcp-timeout 0.2))
    (cl-loop for (form text) in '(((sleep-for 600) "deadline") ((read-string "Who? ") "Who? "))
             for count from 1
             for id = (neomacs-mcp-test-begin-call "hold")
             do (neomacs-mcp-session-test--await-waits count)
             do (neomacs-mcp-test-person `(neomacs-mcp-resume (car waits) (lambda () ,form)))
             do (neomacs-mcp-test-expect
                 (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t) text))))

(ert-deftest neomacs-mcp-session-cancels ()
  (dolist (meta (list nil neomacs-mcp-test-modern-meta))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-session-test--register-waiting-tool)
      (neomacs-mcp-test-request "ping")
      (let ((params `(:name "hold" :_meta ,meta)))
        (neomacs-mcp-test-send (neomacs-mcp-test-line 1 "tools/call" params))
        (neomacs-mcp-session-test--await-waits 1)
        ;; The second is cancelled before it starts.
        (neomacs-mcp-test-send (neomacs-mcp-session-test--cancel 1)
                               (neomacs-mcp-test-line 2 "tools/call" params)
                               (neomacs-mcp-session-test--cancel 2)
                               (neomacs-mcp-session-test--cancel "unknown")
                               (neomacs-mcp-test-line nil "notifications/cancelled")))
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person 'outcomes) '(cancelled)))
      (neomacs-mcp-test-person '(neomacs-mcp-resume (car waits) (lambda () "late")))
      (neomacs-mcp-test-send (neomacs-mcp-test-line 3 "ping"))
      (should (equal (plist-get (neomacs-mcp-test-receive) :id) 3))
      (should (equal (neomacs-mcp-test-person '(length waits)) 1)))))

(ert-deftest neomacs-mcp-session-hears-a-client-that-is-owed-the-most ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-session-test--register-waiting-tool)
    (neomacs-mcp-test-request "ping")
    (dotimes (id 66)
      (neomacs-mcp-test-send (neomacs-mcp-test-line id "tools/call" '(:name "hold"))))
    (neomacs-mcp-session-test--await-waits 64)
    (should (plist-member (neomacs-mcp-test-request "ping") :result))
    (should (equal (neomacs-mcp-test-person '(length waits)) 64))
    (neomacs-mcp-test-send (neomacs-mcp-session-test--cancel 0))
    (neomacs-mcp-session-test--await-waits 65)))

(ert-deftest neomacs-mcp-session-thins-out-progress ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-request
     "tools/call" `(:_meta (:progressToken 1)
                           ,@(neomacs-mcp-test-call-params
                              'eval :code "(dotimes (i 1000) (neomacs-mcp-progress nil i))")))
    ;; The deadline leaves time for 200 beyond the burst.
    (should (<= 20 (length (process-get neomacs-mcp-test-client 'messages)) 222))))

(defun neomacs-mcp-session-test--random-step (id)
  "Have the client send something at random, under ID.
Return the id of a request that must be answered, if there is one."
  (pcase (random 6)
    (0 (neomacs-mcp-test-send (neomacs-mcp-test-line id "tools/call" '(:name "hold")))
       nil)
    (1 (neomacs-mcp-test-send (neomacs-mcp-session-test--cancel (- (random 50))))
       nil)
    (2 (neomacs-mcp-test-send "{\"jsonrpc\"\n") nil)
    (kind (neomacs-mcp-test-begin-call
           'eval :code (nth (- kind 3) '("(sleep-for 0.002)" "(car 1)" "(read-key)"))))))

(ert-deftest neomacs-mcp-session-leaves-nothing-behind ()
  (dolist (terminal '(nil t))
    (neomacs-mcp-test-with-editor (:terminal terminal)
      (neomacs-mcp-session-test--register-waiting-tool)
      (neomacs-mcp-test-call 'identity)
      (neomacs-mcp-test-call-error 'eval :code "(car 1)")
      (let ((before (neomacs-mcp-test-wait
                     (let ((state (neomacs-mcp-session-test--state)))
                       (and (not (nth 3 state)) state)))))
        (random "mixes")
        (dotimes (_ 20)
          (let ((neomacs-mcp-test-client nil))
            (neomacs-mcp-test-request "ping")
            (let ((owed (cl-loop for n below (random 50)
                                 when (neomacs-mcp-session-test--random-step (- n))
                                 collect it)))
              ;; Half of the clients are killed in mid-request.
              (when (zerop (random 2))
                (dolist (id owed)
                  (should (plist-get (neomacs-mcp-test-receive id) :result))))
              (neomacs-mcp-test-send "{\"half\":")
              (delete-process neomacs-mcp-test-client))))
        (neomacs-mcp-test-wait (equal (neomacs-mcp-session-test--state) before))
        (should (neomacs-mcp-test-person '(and waits (= (length waits) (length outcomes)))))))))

(ert-deftest neomacs-mcp-session-limits-connections ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-request "ping")
    (let ((others (cl-loop repeat 63 collect (neomacs-mcp-test-connect))))
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person '(length neomacs-mcp-session-clients)) 64))
      (let ((neomacs-mcp-test-client nil))
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-get (neomacs-mcp-test-request "ping") :error :message)
         "64 connections"))
      (should (equal (neomacs-mcp-test-call 'eval :code "1") "1"))
      (delete-process (car others))
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person '(length neomacs-mcp-session-clients)) 63))
      (let ((neomacs-mcp-test-client nil))
        (should (equal (neomacs-mcp-test-call 'eval :code "2") "2"))))))

(ert-deftest neomacs-mcp-session-counts-no-departed-client-under-a-flood ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-request "ping")
    ;; Read a byte at a time, this pipe is never empty, so no sentinel runs.
    (neomacs-mcp-test-person '(setq read-process-output-max 1)
                             '(make-process :name "flood" :command '("cat" "/dev/zero")
                                            :connection-type 'pipe :filter #'ignore)
                             nil)
    (dotimes (_ 70)
      (let ((neomacs-mcp-test-client nil))
        (should-not (plist-get (neomacs-mcp-test-request "ping") :error))
        (delete-process neomacs-mcp-test-client)))))

(ert-deftest neomacs-mcp-session-answers-before-stopping ()
  (dolist (ending '("(neomacs-mcp-stop)" "(kill-emacs)"))
    (neomacs-mcp-test-with-editor ()
      (neomacs-mcp-session-test--register-waiting-tool)
      (neomacs-mcp-test-request "ping")
      (let* ((relay neomacs-mcp-test-client)
             (held (prog1 (neomacs-mcp-test-begin-call "hold")
                     (neomacs-mcp-session-test--await-waits 1)))
             ;; Without a relay, a request is in the socket once it is sent.
             (neomacs-mcp-test-client
              (neomacs-mcp-test-own
               (make-network-process
                :name "direct" :family 'local :sentinel #'ignore :filter (process-filter relay)
                :service (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor))))
             (running (neomacs-mcp-test-begin-call
                       'eval :timeout 50
                       :code (concat "(make-directory \"~/running\")
                                      (while (not (file-exists-p \"~/go\")) (sleep-for 0.01))"
                                     ending)))
             (unread (progn (neomacs-mcp-test-wait (file-exists-p "running"))
                            (neomacs-mcp-test-begin-call
                             'eval :code "(make-directory \"~/too-late\")"))))
        (make-directory "go")
        (neomacs-mcp-test-expect
         (neomacs-mcp-test-get (neomacs-mcp-test-receive unread) :error :message)
         "did not run")
        (pcase-dolist (`(,client ,id) `((,neomacs-mcp-test-client ,running) (,relay ,held)))
          (setq neomacs-mcp-test-client client)
          (neomacs-mcp-test-expect (neomacs-mcp-test-text (neomacs-mcp-test-receive id) t)
                                   "before this call ended"))
        (neomacs-mcp-test-wait (not (process-live-p relay)))
        (should (equal (process-exit-status relay) 0))
        (should-not (file-exists-p "too-late"))
        (should-not (file-exists-p (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor)))))))

(provide 'neomacs-mcp-session-test)
;;; neomacs-mcp-session-test.el ends here
