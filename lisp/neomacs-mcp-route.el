;;; neomacs-mcp-route.el --- Send a call to the editor that it names  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A call names its editor by `instance', so that an agent cannot act on a
;; restarted editor unawares.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-registry)
(eval-when-compile (require 'subr-x))

(defun neomacs-mcp-route-here-p (tool arguments)
  "Return non-nil if a call of TOOL with ARGUMENTS is for this editor."
  (let ((instance (neomacs-mcp-json-get arguments "instance")))
    (or (not (neomacs-mcp-tool-declared tool))
        (equal instance neomacs-mcp-instance)
        (and (not instance) (neomacs-mcp-tool-read-only-p tool)))))

(defun neomacs-mcp-route (_request arguments)
  "Fail a call whose ARGUMENTS do not name this editor."
  (neomacs-mcp-fail
   "%s  Live instances: %s."
   (if-let* ((instance (neomacs-mcp-json-get arguments "instance")))
       (format "No live editor has the instance %s; it may have been restarted, \
so look at its state again." (neomacs-mcp-print instance 80))
     "This tool can change things, so it requires the argument instance.")
   neomacs-mcp-instance))

(provide 'neomacs-mcp-route)
;;; neomacs-mcp-route.el ends here
