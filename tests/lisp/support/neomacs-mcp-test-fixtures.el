;;; neomacs-mcp-test-fixtures.el --- What the conformance suite expects  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools, resources and prompts that the scenarios describe, registered
;; as any package would.  The editor under test loads this file.

;;; Code:

(require 'neomacs-mcp-prompt)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-resource)
(require 'neomacs-mcp-wait)

(defconst neomacs-mcp-test-fixtures--png
  (base64-decode-string "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8\
z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==")
  "An image of one pixel.")

(defun neomacs-mcp-test-fixtures--tool (name function)
  "Register the tool NAME, which calls FUNCTION without arguments."
  (neomacs-mcp-register-tool name "A fixture" '(:type "object")
                             (lambda (_arguments) (funcall function))))

(defun neomacs-mcp-test-fixtures--embed (uri)
  "Return content that embeds a resource at URI."
  `(:type "resource" :resource (:uri ,uri :mimeType "text/plain" :text "Embedded")))

(defun neomacs-mcp-test-fixtures--progress ()
  "Report progress three times."
  (dolist (done '(0 50 100) "Done")
    (neomacs-mcp-progress nil done 100)))

(defun neomacs-mcp-test-fixtures--need-sampling ()
  "Refuse as a tool does that needs a capability which the client lacks."
  (neomacs-mcp-refuse -32021 "This needs sampling"
                      '(:requiredCapabilities (:sampling nil))))

(let ((image (neomacs-mcp-image neomacs-mcp-test-fixtures--png))
      (embedded (neomacs-mcp-test-fixtures--embed "test://embedded-resource")))
  (pcase-dolist (`(,name . ,parts)
                 `(("test_simple_text" "Text")
                   ("test_logging_tool" "Text")
                   ("test_streaming_elicitation" "Text")
                   ("test_image_content" ,image)
                   ("test_audio_content"
                    (:type "audio" :data "UklGRg==" :mimeType "audio/wav"))
                   ("test_resource_link"
                    (:type "resource_link" :uri "test://static-text" :name "text"))
                   ("test_embedded_resource" ,embedded)
                   ("test_multiple_content_types" "Text" ,image ,embedded)))
    (neomacs-mcp-test-fixtures--tool name (lambda () (apply #'neomacs-mcp-content parts))))
  (neomacs-mcp-register-prompt "test_prompt_with_image" "A fixture" nil
                               (lambda () (neomacs-mcp-content image "Look at it."))))

(neomacs-mcp-test-fixtures--tool "test_error_handling" (lambda () (error "On purpose")))
(neomacs-mcp-test-fixtures--tool "test_tool_with_progress"
                                 #'neomacs-mcp-test-fixtures--progress)
(neomacs-mcp-test-fixtures--tool "test_missing_capability"
                                 #'neomacs-mcp-test-fixtures--need-sampling)
(neomacs-mcp-test-fixtures--tool
 "test_trigger_tool_change"
 (lambda () (neomacs-mcp-test-fixtures--tool "test_added" #'ignore) "Done"))
(neomacs-mcp-test-fixtures--tool
 "test_trigger_prompt_change"
 (lambda () (neomacs-mcp-register-prompt "test_added" "A fixture" nil #'string) "Done"))
(neomacs-mcp-register-tool
 "json_schema_2020_12_tool" "A fixture"
 '(:$schema "https://json-schema.org/draft/2020-12/schema" :type "object"
            :$defs (:address (:$anchor "addressDef" :type "object"))
            :properties (:address (:$ref "#/$defs/address"))
            :allOf [(:anyOf [(:required ["phone"]) (:required ["email"])])]
            :if (:required ["address"]) :then (:required ["phone"]) :else (:required ["email"])
            :additionalProperties :false)
 #'ignore)

(neomacs-mcp-register-resource "test://static-text" "text" "A fixture" (lambda () "Text"))
(neomacs-mcp-register-resource "test://watched-resource" "watched" "A fixture"
                               (lambda () "Text"))
(neomacs-mcp-register-resource
 "test://static-binary" "binary" "A fixture"
 (lambda () (neomacs-mcp-content (neomacs-mcp-blob neomacs-mcp-test-fixtures--png)))
 :mime-type "image/png")
(neomacs-mcp-register-resource "test://template/{id}/data" "template" "A fixture"
                               (lambda (id) (concat "Data for " id)))

(neomacs-mcp-register-prompt "test_simple_prompt" "A fixture" nil (lambda () "Text"))
(neomacs-mcp-register-prompt
 "test_prompt_with_arguments" "A fixture"
 `(("arg1" "First" :required t :complete ,(lambda () '("paris" "park" "rome")))
   ("arg2" "Second"))
 (lambda (first second) (format "arg1='%s', arg2='%s'" first second)))
(neomacs-mcp-register-prompt
 "test_prompt_with_embedded_resource" "A fixture" '(("resourceUri" "A URI" :required t))
 (lambda (uri) (neomacs-mcp-content (neomacs-mcp-test-fixtures--embed uri) "Read it.")))

(provide 'neomacs-mcp-test-fixtures)
;;; neomacs-mcp-test-fixtures.el ends here
