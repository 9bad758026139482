;;; neomacs-mcp-print-test.el --- Bounded printing  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A property of printing.  The tests of `neomacs_eval' have the huge values.

;;; Code:

(require 'cl-lib)
(require 'ert)
(require 'neomacs-mcp-print)

(defun neomacs-mcp-print-test--value (depth)
  "Return a random value of at most DEPTH levels."
  (let ((items (and (> depth 0)
                    (cl-loop repeat (random 5)
                             collect (neomacs-mcp-print-test--value (1- depth))))))
    (pcase (random 8)
      (0 (random 1000))
      (1 (propertize "é\"日" 'face 'bold))
      (2 (vconcat items))
      (3 (apply #'record 'kind items))
      (4 (append items (vector 'tail)))
      (5 (list 'quote items))
      (_ items))))

(ert-deftest neomacs-mcp-print-is-prin1-or-a-marked-start-of-it ()
  (random "values")
  (dotimes (_ 500)
    (let* ((value (neomacs-mcp-print-test--value 4))
           (whole (prin1-to-string value))
           (bytes (1+ (random (* 2 (string-bytes whole)))))
           (text (neomacs-mcp-print value bytes "<cut>")))
      (if (<= (string-bytes whole) bytes)
          (should (equal text whole))
        (should (string-suffix-p "<cut>" text))
        (should (<= (- bytes 3) (- (string-bytes text) 5) bytes))
        (should (string-prefix-p (substring text 0 -5) whole))))))

(provide 'neomacs-mcp-print-test)
;;; neomacs-mcp-print-test.el ends here
