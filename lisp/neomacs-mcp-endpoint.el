;;; neomacs-mcp-endpoint.el --- All that serves clients  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Loads the methods, the tools and the person's view of them.  This happens when
;; the first client connects.  A package that adds tools can require it.

;;; Code:

(require 'neomacs-mcp)                  ; First, since it extends `load-path'.

(require 'neomacs-mcp-call)
(require 'neomacs-mcp-plain)
(require 'neomacs-mcp-session)

(require 'neomacs-mcp-hook)
(require 'neomacs-mcp-completion)
(require 'neomacs-mcp-buffer-resource)
(require 'neomacs-mcp-workflow)
(require 'neomacs-mcp-stand-in)
(require 'neomacs-mcp-subscribe)
(require 'neomacs-mcp-command)
(require 'neomacs-mcp-context)
(require 'neomacs-mcp-describe)
(require 'neomacs-mcp-diagnostics)
(require 'neomacs-mcp-edit)
(require 'neomacs-mcp-ert)
(require 'neomacs-mcp-eval)
(require 'neomacs-mcp-identity)
(require 'neomacs-mcp-init)
(require 'neomacs-mcp-inspect)
(require 'neomacs-mcp-instrument)
(require 'neomacs-mcp-run)
(require 'neomacs-mcp-key-lookup)
(require 'neomacs-mcp-obarray)
(require 'neomacs-mcp-org-tools)
(require 'neomacs-mcp-read)
(require 'neomacs-mcp-refactor)
(require 'neomacs-mcp-screenshot)
(require 'neomacs-mcp-search)
(require 'neomacs-mcp-configure)
(require 'neomacs-mcp-spawn)
(require 'neomacs-mcp-view)
(require 'neomacs-mcp-xref)
(require 'neomacs-mcp-highlight)
(require 'neomacs-mcp-log)
(require 'neomacs-mcp-pause)
(require 'neomacs-mcp-mode-line)

(provide 'neomacs-mcp-endpoint)
;;; neomacs-mcp-endpoint.el ends here
