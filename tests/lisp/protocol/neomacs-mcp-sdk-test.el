;;; neomacs-mcp-sdk-test.el --- The official SDKs and conformance suite  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Runs the programs in sdk/, on what install/sdks.sh installs.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-sdk-test--place
  (expand-file-name "sdks/" (getenv "NEOMACS_MCP_TEST_TOOLS"))
  "Where the SDKs are installed.")

(defun neomacs-mcp-sdk-test--file (name)
  "Return the path of NAME in sdk/."
  (concat neomacs-mcp-test-root "tests/sdk/" name))

(defun neomacs-mcp-sdk-test--start (script &rest arguments)
  "Start the Python or JavaScript file SCRIPT with ARGUMENTS."
  (let ((process-environment
         (cons (concat "NODE_PATH=" neomacs-mcp-sdk-test--place "node_modules")
               process-environment)))
    (neomacs-mcp-test-own
     (make-process :name script :buffer (generate-new-buffer script)
                   :connection-type 'pipe :coding 'utf-8-unix :sentinel #'ignore
                   :command `(,(concat neomacs-mcp-sdk-test--place
                                       (if (string-suffix-p ".py" script)
                                           "python/bin/python"
                                         "node/bin/node"))
                              ,script ,@arguments)))))

(defun neomacs-mcp-sdk-test--last-line (process)
  "Return the last whole line that PROCESS has written, or nil."
  (with-current-buffer (process-buffer process)
    (and (eq (char-before (point-max)) ?\n)
         (car (last (split-string (buffer-string) "\n" t))))))

(defun neomacs-mcp-sdk-test--run (script &rest arguments)
  "Run SCRIPT with ARGUMENTS, which must succeed, and return its last line."
  (let ((process (apply #'neomacs-mcp-sdk-test--start script arguments))
        (neomacs-mcp-test-patience 180))
    (neomacs-mcp-test-wait (not (or (process-live-p process)
                                    (accept-process-output process 0))))
    (should (= (process-exit-status process) 0))
    (neomacs-mcp-sdk-test--last-line process)))

;;;; Clients

(defun neomacs-mcp-sdk-test--use (client)
  "Check what the program CLIENT gets from an editor that it finds, in both eras."
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person `(find-file ,(neomacs-mcp-test-write-file "notes.txt" ""))
                             '(insert "unsaved é"))
    (pcase-dolist (`(,era . ,version) '(("legacy" . "2025-11-25") ("modern" . "2026-07-28")))
      (let ((got (neomacs-mcp-test-parse
                  (neomacs-mcp-sdk-test--run (neomacs-mcp-sdk-test--file client)
                                             neomacs-mcp-test-relay era))))
        (should (equal (plist-get got :version) version))
        (should (equal (plist-get got :sum) "3"))
        (should (equal (plist-get got :completions) ["notes.txt"]))
        (neomacs-mcp-test-expect (plist-get got :read) "\nunsaved é")
        (neomacs-mcp-test-expect (plist-get got :resource) "\nunsaved é")
        (neomacs-mcp-test-expect (plist-get got :prompt) "neomacs_edit")
        (should (seq-contains-p (plist-get got :tools) "neomacs_eval"))
        (should (seq-contains-p (plist-get got :resources) "neomacs://buffers"))
        (should (seq-contains-p (plist-get got :templates) "neomacs://buffer/{name}"))
        (should (seq-contains-p (plist-get got :prompts) "workflow"))))))

(ert-deftest neomacs-mcp-sdk-python ()
  (neomacs-mcp-sdk-test--use "client.py"))

(ert-deftest neomacs-mcp-sdk-typescript ()
  (neomacs-mcp-sdk-test--use "client.mjs"))

;;;; The schema

(defconst neomacs-mcp-sdk-test--requests
  `(("tools/list") ("prompts/list") ("resources/list") ("resources/templates/list")
    ,@(mapcar (lambda (tool) (list "tools/call" :name tool))
              '("neomacs_identity" "neomacs_buffer_list" "neomacs_eval" "unknown"
                "test_multiple_content_types" "test_audio_content" "test_resource_link"
                "test_error_handling" "test_tool_with_progress"))
    ,@(mapcar (lambda (uri) (list "resources/read" :uri uri))
              '("neomacs://buffers" "neomacs://messages" "neomacs://buffer/*scratch*"
                "test://static-binary" "test://unknown"))
    ("prompts/get" :name "workflow") ("prompts/get" :name "test_prompt_with_image")
    ("completion/complete" :ref (:type "ref/prompt" :name "workflow")
     :argument (:name "none" :value "")))
  "Requests that are the same in both eras, each a method and its params.")

(defun neomacs-mcp-sdk-test--record (version method until)
  "Insert the server's lines under VERSION and METHOD, up to one that has UNTIL."
  (while (let ((line (neomacs-mcp-test-next-line neomacs-mcp-test-client)))
           (insert version "\t" method "\t" line "\n")
           (not (string-search until line)))))

(defun neomacs-mcp-sdk-test--converse (version)
  "Insert a transcript of every method of protocol VERSION, on a new connection."
  (setq neomacs-mcp-test-client (neomacs-mcp-test-connect))
  (let* ((modern (equal version "2026-07-28"))
         (meta `(:progressToken 1 ,@(and modern neomacs-mcp-test-modern-meta)))
         (send (pcase-lambda (`(,method . ,params) &optional until)
                 (let ((id (neomacs-mcp-test-begin-request method `(:_meta ,meta ,@params))))
                   (neomacs-mcp-sdk-test--record version method
                                                 (or until (format "\"id\":%d," id)))))))
    (funcall send (if modern '("server/discover") `("initialize" :protocolVersion ,version)))
    (mapc send neomacs-mcp-sdk-test--requests)
    (if modern
        (funcall send '("subscriptions/listen"
                        :notifications (:toolsListChanged t :promptsListChanged t
                                                          :resourcesListChanged t
                                                          :resourceSubscriptions
                                                          ["test://static-text"]))
                 "acknowledged")
      (mapc send '(("ping") ("resources/unsubscribe" :uri "test://static-text")
                   ("resources/subscribe" :uri "test://static-text"))))
    (neomacs-mcp-test-person '(neomacs-mcp-resource-changed "test://static-text")
                             '(load "neomacs-mcp-test-fixtures" nil t))
    (dotimes (_ 4) (neomacs-mcp-sdk-test--record version "" "notifications/"))))

(defun neomacs-mcp-sdk-test--load-fixtures ()
  "Register the fixtures in the editor."
  (neomacs-mcp-test-person `(push ,neomacs-mcp-test-directory load-path)
                           '(require 'neomacs-mcp-test-fixtures)))

(ert-deftest neomacs-mcp-sdk-every-reply-fits-the-schema ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-sdk-test--load-fixtures)
    (with-temp-buffer
      (mapc #'neomacs-mcp-sdk-test--converse
            '("2024-11-05" "2025-03-26" "2025-06-18" "2025-11-25" "2026-07-28"))
      (neomacs-mcp-test-person '(neomacs-mcp-stop))
      (neomacs-mcp-sdk-test--record "2026-07-28" "subscriptions/listen" "cancelled")
      (neomacs-mcp-test-write-file "transcript" (buffer-string)))
    (let ((report (neomacs-mcp-test-parse
                   (neomacs-mcp-sdk-test--run (neomacs-mcp-sdk-test--file "validate.py")
                                              "transcript"))))
      (should (equal (plist-get report :faults) []))
      ;; What is left is not declared, or cancels a request of a legacy server's.
      (should-not (seq-remove (lambda (name)
                                (string-match-p "logging/\\|/message \\|elicitation/\
\\|/cancelled 202[45]" name))
                              (plist-get report :unseen))))))

;;;; Conformance

(defun neomacs-mcp-sdk-test--conform (version)
  "Run the scenarios that protocol VERSION requires, through the bridge."
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-sdk-test--load-fixtures)
    ;; Some scenarios allow half a second, so nothing may be left to load.
    (neomacs-mcp-test-call 'buffer_read :buffer "*scratch*")
    (let ((bridge (neomacs-mcp-sdk-test--start
                   (neomacs-mcp-sdk-test--file "bridge.py") neomacs-mcp-test-relay
                   "--socket" (neomacs-mcp-test-editor-socket neomacs-mcp-test-editor))))
      (should (neomacs-mcp-sdk-test--run
               (concat neomacs-mcp-sdk-test--place "node_modules/.bin/conformance") "server"
               "--url" (neomacs-mcp-test-wait (neomacs-mcp-sdk-test--last-line bridge))
               "--requirements" version "--expected-failures"
               (neomacs-mcp-sdk-test--file (format "excused-%s.yaml" version)))))))

(ert-deftest neomacs-mcp-sdk-conformance-legacy ()
  :tags '(:conformance)
  (neomacs-mcp-sdk-test--conform "2025-11-25"))

(ert-deftest neomacs-mcp-sdk-conformance-modern ()
  :tags '(:conformance)
  (neomacs-mcp-sdk-test--conform "2026-07-28"))

(provide 'neomacs-mcp-sdk-test)
;;; neomacs-mcp-sdk-test.el ends here
