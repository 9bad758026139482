;;; neomacs-mcp-endpoint.el --- All that serves clients  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Loads the methods, the tools and the person's view of them.  This happens when
;; the first client connects.  A package that adds tools can require it.

;;; Code:

(require 'neomacs-mcp-call)
(require 'neomacs-mcp-plain)
(require 'neomacs-mcp-session)

(require 'neomacs-mcp-hook)
(require 'neomacs-mcp-methods-complete)
(require 'neomacs-mcp-methods-editor)
(require 'neomacs-mcp-methods-prompts)
(require 'neomacs-mcp-methods-stand-in)
(require 'neomacs-mcp-methods-subscribe)
(require 'neomacs-mcp-tools-command)
(require 'neomacs-mcp-tools-context)
(require 'neomacs-mcp-tools-describe)
(require 'neomacs-mcp-tools-diagnostics)
(require 'neomacs-mcp-tools-edit)
(require 'neomacs-mcp-tools-ert)
(require 'neomacs-mcp-tools-eval)
(require 'neomacs-mcp-tools-identity)
(require 'neomacs-mcp-tools-init)
(require 'neomacs-mcp-tools-inspect)
(require 'neomacs-mcp-tools-instrument)
(require 'neomacs-mcp-tools-job)
(require 'neomacs-mcp-tools-keys)
(require 'neomacs-mcp-tools-obarray)
(require 'neomacs-mcp-tools-org)
(require 'neomacs-mcp-tools-read)
(require 'neomacs-mcp-tools-refactor)
(require 'neomacs-mcp-tools-screen)
(require 'neomacs-mcp-tools-search)
(require 'neomacs-mcp-tools-settings)
(require 'neomacs-mcp-tools-spawn)
(require 'neomacs-mcp-tools-view)
(require 'neomacs-mcp-tools-xref)
(require 'neomacs-mcp-ui-highlight)
(require 'neomacs-mcp-ui-log)
(require 'neomacs-mcp-ui-pause)
(require 'neomacs-mcp-ui-sign)

(provide 'neomacs-mcp-endpoint)
;;; neomacs-mcp-endpoint.el ends here
