;;; neomacs-mcp-protocol-test.el --- The two eras  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The choice of era, the handshake, error codes, version gating and pages.

;;; Code:

(require 'neomacs-mcp-test-eras)

(defconst neomacs-mcp-protocol-test--lists
  '("tools/list" "prompts/list" "resources/list" "resources/templates/list")
  "The methods that list.")

(ert-deftest neomacs-mcp-protocol-handshake-agrees-on-a-version ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,asked . ,agreed)
                   '(("2024-11-05") ("2025-03-26") ("2025-06-18") ("2025-11-25")
                     ("2026-07-28" . "2025-11-25") ("1999" . "2025-11-25")))
      (let ((result (neomacs-mcp-test-initialize asked)))
        (should (equal (plist-get result :protocolVersion) (or agreed asked)))
        (should (equal (neomacs-mcp-test-get result :serverInfo :name) "neomacs-mcp"))
        (should (eq (neomacs-mcp-test-get result :capabilities :resources :subscribe) t))
        (dolist (list '(:tools :prompts :resources))
          (should (eq (neomacs-mcp-test-get result :capabilities list :listChanged) t)))
        (should-not (plist-member result :resultType))))
    (neomacs-mcp-test-refusal -32602 "initialize")
    (neomacs-mcp-test-send (neomacs-mcp-test-line nil "notifications/initialized")
                           (neomacs-mcp-test-line 0 "ping"))
    (should (equal (neomacs-mcp-test-next-line neomacs-mcp-test-client)
                   "{\"jsonrpc\":\"2.0\",\"id\":0,\"result\":{}}"))))

(ert-deftest neomacs-mcp-protocol-instructions-stand-alone-at-250-characters ()
  (neomacs-mcp-test-with-editor ()
    (let ((text (plist-get (neomacs-mcp-test-initialize) :instructions)))
      (should (string-suffix-p
               (concat (neomacs-mcp-test-editor-instance neomacs-mcp-test-editor) ".")
               (car (split-string (substring text 0 250) "\n"))))
      (should (equal text (plist-get (neomacs-mcp-test-result "server/discover"
                                                              (neomacs-mcp-test-modern))
                                     :instructions))))))

(ert-deftest neomacs-mcp-protocol-era-is-chosen-for-each-request ()
  (neomacs-mcp-test-with-editor ()
    (dotimes (_ 2)
      (should (equal (plist-get (neomacs-mcp-test-result "server/discover"
                                                         (neomacs-mcp-test-modern))
                                :supportedVersions)
                     ["2026-07-28" "2025-11-25" "2025-06-18" "2025-03-26" "2024-11-05"]))
      (dolist (params '(nil (:_meta (:progressToken 1)) (:_meta :null)
                            (:_meta (:io.modelcontextprotocol/clientInfo (:name "x")))))
        (should-not (plist-member (neomacs-mcp-test-result "tools/list" params) :resultType))
        (neomacs-mcp-test-refusal -32602 "server/discover" params))
      (neomacs-mcp-test-initialize))))

(ert-deftest neomacs-mcp-protocol-modern-metadata-is-checked ()
  (neomacs-mcp-test-with-editor ()
    (cl-flet ((meta (version capabilities)
                    `(:_meta (,@(and version `(:io.modelcontextprotocol/protocolVersion
                                               ,version))
                              ,@(and capabilities `(:io.modelcontextprotocol/clientCapabilities
                                                    ,capabilities))))))
      (dolist (params (list (meta "2026-07-28" nil) (meta nil '(:roots nil))
                            (meta 7 '(:roots nil)) (meta "2026-07-28" [])))
        (neomacs-mcp-test-refusal -32602 "tools/list" params))
      (dolist (version '("2099-01-01" "2025-11-25"))
        (let ((refusal (plist-get (neomacs-mcp-test-request "tools/list" (meta version nil))
                                  :error)))
          (should (equal (plist-get refusal :code) -32022))
          (should (equal (neomacs-mcp-test-get refusal :data :requested) version))
          (should (equal (neomacs-mcp-test-get refusal :data :supported 0) "2026-07-28")))))))

(ert-deftest neomacs-mcp-protocol-modern-results-say-what-they-are ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,cacheable ,method . ,params)
                   `(,@(mapcar (lambda (method) (list t method))
                               (cons "server/discover" neomacs-mcp-protocol-test--lists))
                     (t "resources/read" :uri "neomacs://buffers")
                     (nil "prompts/get" :name "workflow")
                     (nil "tools/call" :name "neomacs_buffer_list")
                     (nil "tools/call" :name "neomacs_eval")))
      (let ((result (neomacs-mcp-test-result method (apply #'neomacs-mcp-test-modern params))))
        (should (equal (plist-get result :resultType) "complete"))
        (should (neomacs-mcp-test-get result :_meta :io.modelcontextprotocol/serverInfo :name))
        (should (equal (list (plist-get result :ttlMs) (plist-get result :cacheScope))
                       (if cacheable '(0 "private") '(nil nil))))))))

(ert-deftest neomacs-mcp-protocol-error-codes ()
  (neomacs-mcp-test-with-editor ()
    (dolist (method '("initialize" "ping" "logging/setLevel" "resources/subscribe"
                      "resources/unsubscribe" "unknown"))
      (neomacs-mcp-test-refusal -32601 method (neomacs-mcp-test-modern)))
    (dolist (method '("logging/setLevel" "tasks/list" "unknown"))
      (neomacs-mcp-test-refusal -32601 method))
    (neomacs-mcp-test-refusal -32602 "subscriptions/listen" '(:notifications nil))
    (neomacs-mcp-test-refusal -32602 "tools/list" [1])
    (dolist (era (list #'list #'neomacs-mcp-test-modern))
      (pcase-dolist (`(,method . ,params)
                     '(("tools/call" :name "unknown") ("tools/call" :name 1)
                       ("tools/call" :name "neomacs_identity" :arguments [])
                       ("prompts/get" :name "unknown") ("prompts/get" :name [])
                       ("resources/read" :uri 1) ("completion/complete" :ref 1)))
        (neomacs-mcp-test-refusal -32602 method (apply era params)))
      ;; A model can correct its arguments, so that is a result.
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-text
        (neomacs-mcp-test-request "tools/call" (funcall era :name "neomacs_buffer_read"
                                                        :arguments '(:line "x")))
        t)
       "line"))
    (neomacs-mcp-test-refusal -32002 "resources/read" '(:uri "neomacs://none"))
    (neomacs-mcp-test-refusal -32602 "resources/read"
                              (neomacs-mcp-test-modern :uri "neomacs://none"))))

(ert-deftest neomacs-mcp-protocol-keeps-to-the-agreed-version ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person `(push ,neomacs-mcp-test-directory load-path)
                             '(require 'neomacs-mcp-test-fixtures))
    (cl-flet ((type (tool &optional (era #'list))
                    (neomacs-mcp-test-get
                     (neomacs-mcp-test-result "tools/call" (funcall era :name tool))
                     :content 0 :type)))
      (pcase-dolist (`(,version ,annotated ,audio ,link)
                     '(("2025-06-18" t "audio" "resource_link") ("2025-03-26" t "audio" "text")
                       ("2024-11-05" nil "text" "text")))
        (should (eq (not (plist-member (plist-get (neomacs-mcp-test-initialize version)
                                                  :capabilities)
                                       :completions))
                    (not annotated)))
        (should (eq (not (plist-member (neomacs-mcp-test-get
                                        (neomacs-mcp-test-result "tools/list") :tools 0)
                                       :annotations))
                    (not annotated)))
        (should (equal (type "test_audio_content") audio))
        (should (equal (type "test_resource_link") link)))
      ;; A modern request takes nothing from an earlier one.
      (should (equal (type "test_audio_content" #'neomacs-mcp-test-modern) "audio")))))

(ert-deftest neomacs-mcp-protocol-gemini-gets-no-bare-json-but-objects ()
  (neomacs-mcp-test-with-editor ()
    (should (equal (neomacs-mcp-test-call 'eval :code "3") "3"))
    (neomacs-mcp-test-result "initialize" '(:protocolVersion
                                            "2025-06-18"
                                            :clientInfo (:name "gemini-cli-mcp-client")))
    (dolist (printed '("3" "1.5" "\"a\"" "[1]" "true" "false"))
      (should (equal (neomacs-mcp-test-call 'eval :code (concat "'" printed))
                     (concat "=> " printed))))
    (should (equal (neomacs-mcp-test-call 'eval :code "'(1 2)") "(1 2)"))
    (should (string-prefix-p "{" (neomacs-mcp-test-call 'identity)))))

(ert-deftest neomacs-mcp-protocol-takes-no-nameless-client-for-gemini ()
  (neomacs-mcp-test-with-editor ()
    (should (equal (neomacs-mcp-test-text
                    (neomacs-mcp-test-request
                     "tools/call"
                     `(:_meta (:progressToken ,(make-string 36 ?a))
                              ,@(neomacs-mcp-test-call-params 'eval :code "(+ 1 2)"))))
                   "3"))))

(ert-deftest neomacs-mcp-protocol-lists-come-in-pages ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-test-person
     '(dotimes (index 200)
        (let ((name (format "many%03d" (% (* index 7) 200))))
          (neomacs-mcp-register-tool name "" '(:type "object") #'ignore)
          (neomacs-mcp-register-prompt name "" nil #'ignore)
          (neomacs-mcp-register-resource (concat "x:" name) name "" #'ignore)
          (neomacs-mcp-register-resource (concat "x:" name "/{y}") name "" #'ignore))))
    (dolist (method neomacs-mcp-protocol-test--lists)
      (let (names cursor)
        (while (let ((page (neomacs-mcp-test-result method (and cursor (list :cursor cursor)))))
                 (should (<= 1 (length (cadr page)) 100))
                 (setq names (append names (neomacs-mcp-test-column (cadr page) :name))
                       cursor (plist-get page :nextCursor))))
        (should (equal (seq-filter (lambda (name) (string-prefix-p "many" name)) names)
                       (cl-loop for index below 200 collect (format "many%03d" index)))))
      (dolist (cursor '("" "x" "-1" "9999" 100))
        (neomacs-mcp-test-refusal -32602 method (list :cursor cursor))))))

(provide 'neomacs-mcp-protocol-test)
;;; neomacs-mcp-protocol-test.el ends here
