;;; neomacs-mcp-test-console.el --- The tests' own door into an editor  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Loaded into each editor under test.  It evaluates forms for the tests as the
;; person would, outside the endpoint and its guard, so that what a tool did is
;; never judged by a tool.

;;; Code:

(defun neomacs-mcp-test-console--evaluate (process form)
  "Evaluate FORM in the selected window's buffer, and answer PROCESS."
  (let ((result (condition-case err
                    (with-current-buffer (window-buffer)
                      (list 'value (eval form t)))
                  (error (list 'error (error-message-string err)))))
        (print-length nil)
        (print-level nil)
        (print-escape-newlines t))
    (process-send-string process (concat (prin1-to-string result) "\n"))))

(defun neomacs-mcp-test-console--filter (process text)
  "Take TEXT from PROCESS, which sends one form on one line."
  (process-put process 'pieces (cons text (process-get process 'pieces)))
  (when (string-suffix-p "\n" text)
    (let ((form (read (apply #'concat (nreverse (process-get process 'pieces))))))
      (process-put process 'pieces nil)
      (neomacs-mcp-test-console--evaluate process form))))

(defun neomacs-mcp-test-console-start (path)
  "Listen for forms at PATH."
  (make-network-process :name "console" :server t :family 'local :service path
                        :coding 'utf-8-emacs-unix :noquery t :sentinel #'ignore
                        :filter #'neomacs-mcp-test-console--filter))

(provide 'neomacs-mcp-test-console)
;;; neomacs-mcp-test-console.el ends here
