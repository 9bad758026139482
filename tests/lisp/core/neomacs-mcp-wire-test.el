;;; neomacs-mcp-wire-test.el --- Framing, envelopes and bad input  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Bad input gets an error for that request, and the connection goes on.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-wire-test--eval-line (id code)
  "Return the line, as bytes, of the request ID that evaluates CODE."
  (encode-coding-string
   (neomacs-mcp-test-line id "tools/call" (neomacs-mcp-test-call-params 'eval :code code))
   'utf-8-unix))

(defun neomacs-mcp-wire-test--send-bytes (&rest chunks)
  "Write each of CHUNKS, which are bytes, to the relay on its own."
  (set-process-coding-system (neomacs-mcp-test-relay-process) 'utf-8-unix 'binary)
  (dolist (chunk chunks)
    ;; Neomacs would send the raw bytes of a multibyte string as two bytes each.
    (neomacs-mcp-test-send (string-to-unibyte chunk))))

(defun neomacs-mcp-wire-test--refused (line code &optional id)
  "Check that LINE gets the error CODE under ID, and that the next line works."
  (ert-info ((substring line 0 (min 80 (length line))))
    (neomacs-mcp-wire-test--send-bytes (concat line "\n")
                                       (neomacs-mcp-test-line 0 "ping"))
    (let ((reply (neomacs-mcp-test-receive)))
      (should (equal (neomacs-mcp-test-get reply :error :code) code))
      (should (equal (plist-get reply :id) id)))
    (should (equal (neomacs-mcp-test-receive) '(:jsonrpc "2.0" :id 0 :result nil)))))

(defun neomacs-mcp-wire-test--pipe (text)
  "Return the replies that a relay gives when TEXT is all of its input."
  (let ((input (neomacs-mcp-test-write-file "input" text 'binary)))
    (with-temp-buffer
      (should (equal (call-process neomacs-mcp-test-relay input t nil "--socket"
                                   (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor))
                     0))
      (mapcar #'neomacs-mcp-test-parse (split-string (buffer-string) "\n" t)))))

(ert-deftest neomacs-mcp-wire-joins-a-large-request ()
  (neomacs-mcp-test-with-editor ()
    (let ((line (neomacs-mcp-wire-test--eval-line
                 1 (format "(length \"%s\")" (make-string 350000 ?日)))))
      (apply #'neomacs-mcp-wire-test--send-bytes
             (cl-loop for start from 0 below (length line) by 4001
                      collect (substring line start (min (length line) (+ start 4001)))))
      (should (equal (neomacs-mcp-test-text (neomacs-mcp-test-receive 1)) "350000")))))

(ert-deftest neomacs-mcp-wire-gives-the-same-replies-for-any-split ()
  (neomacs-mcp-test-with-editor ()
    (let* ((stream (concat (neomacs-mcp-wire-test--eval-line 1 "\"é日😀\"") "\n \r\n"
                           (string-replace "\n" "\r\n" (neomacs-mcp-test-line "two" "ping"))
                           "{bad\n" (neomacs-mcp-test-line nil "notifications/initialized")
                           (neomacs-mcp-wire-test--eval-line 3 "(car 1)")))
           (expected (neomacs-mcp-wire-test--pipe stream)))
      (should (equal (mapcar (lambda (reply) (plist-get reply :id)) expected)
                     '(1 "two" nil 3)))
      (should (equal (neomacs-mcp-test-text (car expected)) "\"é日😀\""))
      (random "splits")
      (dotimes (_ 25)
        (let ((start 0))
          (while (< start (length stream))
            (let ((end (min (length stream) (+ start 1 (random (expt 3 (random 6)))))))
              (neomacs-mcp-wire-test--send-bytes (substring stream start end))
              ;; A round trip to the editor lets it read this chunk on its own.
              (neomacs-mcp-test-person nil)
              (setq start end))))
        (should (equal (mapcar (lambda (_) (neomacs-mcp-test-receive)) expected)
                       expected))))))

(ert-deftest neomacs-mcp-wire-refuses-malformed-lines ()
  (neomacs-mcp-test-with-editor ()
    (dolist (line (list "{" "nonsense" "{\"a\":1} x" "\0" "{\"id\":\"\377\"}"
                        (concat (make-string 100000 ?\[) (make-string 100000 ?\]))))
      (neomacs-mcp-wire-test--refused line -32700))
    (dolist (line (list "1" "null" "[]" "[{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}]"
                        "{\"jsonrpc\":\"2.0\",\"id\":null,\"method\":\"ping\"}"
                        "{\"jsonrpc\":\"2.0\",\"id\":1.5,\"method\":\"ping\"}"
                        "{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"ping\"}"
                        (string-trim (neomacs-mcp-test-line (make-string 131072 ?i) "ping"))))
      (neomacs-mcp-wire-test--refused line -32600))
    (neomacs-mcp-wire-test--refused "{\"id\":2,\"params\":\"\377\"}" -32700 2)
    (neomacs-mcp-wire-test--refused "{\"params\":nonsense,\"id\":3}" -32700 3)
    (neomacs-mcp-wire-test--refused "{\"id\":4,\"method\":\"ping\"}" -32600 4)
    (neomacs-mcp-wire-test--refused "{\"jsonrpc\":\"2.0\",\"id\":5,\"method\":1}" -32600 5)
    (neomacs-mcp-wire-test--refused
     "{\"jsonrpc\":\"2.0\",\"id\":6,\"method\":\"ping\",\"params\":[]}" -32602 6)))

(ert-deftest neomacs-mcp-wire-refuses-an-over-long-line-by-its-id ()
  (neomacs-mcp-test-with-editor ()
    (let ((params (concat "\"params\":{\"id\":9,\"x\":\"" (make-string (* 17 1024 1024) ?x)
                          "\",\"id\":9}")))
      (should (equal
               (mapcar (lambda (reply)
                         (list (plist-get reply :id)
                               (neomacs-mcp-test-get reply :error :code)))
                       (neomacs-mcp-wire-test--pipe
                        (concat "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"," params "}\n"
                                "{\"method\":\"ping\"," params ",\"jsonrpc\":\"2.0\",\"id\":\"z\"}\n"
                                "{\"method\":\"ping\"," params "}\n"
                                (neomacs-mcp-test-line 4 "ping"))))
               '((1 -32600) ("z" -32600) (nil -32600) (4 nil)))))))

(ert-deftest neomacs-mcp-wire-refuses-too-many-tokens-outside-strings ()
  (neomacs-mcp-test-with-editor ()
    (let ((objects (apply #'concat (make-list 300000 "{},")))
          (ping "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\",\"params\":{\"x\":%s}}"))
      (neomacs-mcp-wire-test--refused (format ping (concat "[" objects "0]")) -32600 1)
      (neomacs-mcp-wire-test--refused (format ping (concat "\"" objects)) -32700 1)
      (neomacs-mcp-test-send (format ping (concat "\"\\\"" objects "\\\\\"")) "\n")
      (should (plist-member (neomacs-mcp-test-receive 1) :result)))))

(ert-deftest neomacs-mcp-wire-echoes-ids-exactly ()
  (neomacs-mcp-test-with-editor ()
    (dolist (id '("0" "-7" "123456789012345678901234567890" "\"\"" "\"é\\\"\\u0000\""))
      (neomacs-mcp-test-send
       "{\"jsonrpc\":\"2.0\",\"id\":8,\"result\":{}}\n"
       "{\"jsonrpc\":\"2.0\",\"method\":\"unknown\"}\n"
       "{\"jsonrpc\":\"2.0\",\"method\":\"ping\",\"id\":" id "}\n")
      (should (equal (neomacs-mcp-test-next-line neomacs-mcp-test-client)
                     (concat "{\"jsonrpc\":\"2.0\",\"id\":" id ",\"result\":{}}"))))))

(ert-deftest neomacs-mcp-wire-takes-batches-in-their-version ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-request "initialize" '(:protocolVersion "2025-03-26"))
    (neomacs-mcp-test-send
     "[" (string-trim (neomacs-mcp-test-line nil "notifications/initialized")) "]\n["
     (mapconcat #'string-trim
                (list (neomacs-mcp-test-line 1 "ping") "7"
                      (neomacs-mcp-test-line nil "notifications/initialized")
                      (neomacs-mcp-test-line 2 "initialize" '(:protocolVersion "2025-03-26"))
                      (neomacs-mcp-wire-test--eval-line 3 "(+ 1 2)"))
                ",")
     "]\n")
    (should (equal (mapcar (lambda (reply)
                             (list (plist-get reply :id)
                                   (neomacs-mcp-test-get reply :error :code)))
                           (neomacs-mcp-test-parse
                            (neomacs-mcp-test-next-line neomacs-mcp-test-client)))
                   '((1 nil) (:null -32600) (2 -32600) (3 nil))))))

(ert-deftest neomacs-mcp-wire-speaks-utf-8-in-any-locale ()
  (neomacs-mcp-test-with-editor (:environment '("LANG=C"))
    (should (equal (neomacs-mcp-test-call 'eval :code "(length \"é日😀\")") "3"))
    (should (equal (neomacs-mcp-test-call 'eval :code "(upcase \"é日😀\")") "\"É日😀\""))))

(ert-deftest neomacs-mcp-wire-flags-what-json-cannot-hold ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'eval :code "(string #xd800)")
                             "\"\ufffd\"" "replaces 1 ")
    (neomacs-mcp-test-person '(erase-buffer) '(insert "é" 0 #x3fffff "b"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read)
                             "\né\0\ufffdb" "replaces 1 ")
    ;; These two bytes would be an é in UTF-8.
    (neomacs-mcp-test-person '(erase-buffer) '(insert "é" #x3fffc3 #x3fffa9))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'buffer_read)
                             "\né\ufffd\ufffd" "replaces 2 ")))

(ert-deftest neomacs-mcp-wire-answers-all-of-a-pipe ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(neomacs-mcp-register-tool
       "later" "Waits." '(:type "object")
       (lambda (_) (neomacs-mcp-defer 0.1 (lambda () "late")))))
    (let ((replies (neomacs-mcp-wire-test--pipe
                    (concat (mapconcat (lambda (id)
                                         (neomacs-mcp-wire-test--eval-line id (format "%d" id)))
                                       (number-sequence 1 3000) "")
                            (neomacs-mcp-wire-test--eval-line 1 "(sleep-for 0.1)")
                            (neomacs-mcp-wire-test--eval-line 2 "(sleep-for 0.1)")
                            (neomacs-mcp-test-line 3 "tools/call" '(:name "later"))))))
      (should (equal (mapcar #'neomacs-mcp-test-text replies)
                     (append (mapcar #'number-to-string (number-sequence 1 3000))
                             '("nil" "nil" "late")))))))

(provide 'neomacs-mcp-wire-test)
;;; neomacs-mcp-wire-test.el ends here
