;;; neomacs-mcp-settings-test.el --- Tests of the remembered settings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_settings' and its file.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defconst neomacs-mcp-settings-test--file ".local/state/neomacs-mcp/settings.json"
  "The settings file, in HOME.")

(defun neomacs-mcp-settings-test--restart ()
  "Go on with a new editor in the same HOME."
  (setq neomacs-mcp-test-editor (neomacs-mcp-test-start-editor)
        neomacs-mcp-test-client nil))

(defun neomacs-mcp-settings-test--store (text &optional coding)
  "Write TEXT in CODING to the settings file."
  (neomacs-mcp-test-write-file neomacs-mcp-settings-test--file text coding))

(defun neomacs-mcp-settings-test--stored ()
  "Return the text of the settings file."
  (neomacs-mcp-test-read-file neomacs-mcp-settings-test--file))

(ert-deftest neomacs-mcp-settings-are-remembered ()
  (neomacs-mcp-test-with-editor ()
    (should (equal (neomacs-mcp-test-call 'settings)
                   "{\"highlight\":true,\"follow\":false}"))
    (should-not (file-exists-p neomacs-mcp-settings-test--file))
    (neomacs-mcp-test-call 'settings :follow t)
    (should (equal (neomacs-mcp-settings-test--stored)
                   "{\"version\":1,\"follow\":true}\n"))
    (neomacs-mcp-test-call 'settings :highlight :false)
    (should (equal (directory-files ".local/state/neomacs-mcp" nil "settings")
                   '("settings.json")))
    (neomacs-mcp-settings-test--restart)
    (should (equal (neomacs-mcp-test-call 'settings)
                   "{\"highlight\":false,\"follow\":true}"))))

(ert-deftest neomacs-mcp-settings-yield-to-the-configuration ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-settings-test--store "{\"version\":1,\"follow\":true}")
    (neomacs-mcp-test-person '(setq neomacs-mcp-follow nil))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'settings) "\"follow\":false")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'settings :follow t)
                             "\"follow\":true" "wins after a restart")))

(ert-deftest neomacs-mcp-settings-keep-a-link-and-what-others-wrote ()
  (neomacs-mcp-test-with-editor ()
    (make-symbolic-link
     (neomacs-mcp-test-write-file "dot/é.json"
                                  "{\n\"version\": 1,\n\"follow\": true,\"x\": \"é\"}"
                                  'utf-8-with-signature-dos)
     neomacs-mcp-settings-test--file)
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'settings :highlight :false)
                             "\"follow\":true")
    (neomacs-mcp-test-expect (neomacs-mcp-test-read-file "dot/é.json") "\"version\":1"
                             "\"follow\":true" "\"x\":\"é\"" "\"highlight\":false")))

(ert-deftest neomacs-mcp-settings-leave-a-newer-file-alone ()
  (neomacs-mcp-test-with-editor ()
    (let ((newer "{\"version\":2,\"follow\":true}"))
      (neomacs-mcp-settings-test--store newer)
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'settings)
                               "\"follow\":false" "newer")
      (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'settings :follow t)
                               "not remembered" "newer")
      (should (neomacs-mcp-test-person 'neomacs-mcp-follow))
      (should (equal (neomacs-mcp-settings-test--stored) newer)))))

(ert-deftest neomacs-mcp-settings-set-a-damaged-file-aside ()
  (neomacs-mcp-test-with-editor ()
    (dolist (damaged '("(setq evaluated t)" "" "[]" "{\"follow\":true}"
                       "{\"version\":1,\"fol" "{\"version\":1,\"follow\":\"no\"}"))
      (neomacs-mcp-settings-test--store damaged)
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'settings) "damaged")
      (let ((reply (neomacs-mcp-test-call 'settings :follow :false)))
        (should (string-match "kept as \\(.*\\)\\.$" reply))
        (should (equal (neomacs-mcp-test-read-file (match-string 1 reply)) damaged)))
      (should (equal (neomacs-mcp-settings-test--stored)
                     "{\"version\":1,\"follow\":false}\n")))
    (should-not (neomacs-mcp-test-person '(boundp 'evaluated)))))

(provide 'neomacs-mcp-settings-test)
;;; neomacs-mcp-settings-test.el ends here
