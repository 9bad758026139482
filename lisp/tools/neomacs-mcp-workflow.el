;;; neomacs-mcp-workflow.el --- The built-in prompts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The prompt `workflow' says how to work in a shared editor, and `debug_init'
;; which tools find which fault of a configuration.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-prompt)
(require 'neomacs-mcp-result)

(defun neomacs-mcp-workflow--for-access (text)
  "Return the steps in TEXT, with a word on what to do under read-only access."
  (if (default-value 'neomacs-mcp-full-access)
      text
    (concat text "\n\nFor now I allow only the read-only tools.  Where a step \
needs another, tell me what to open, change or run, and I will do it.")))

(neomacs-mcp-register-prompt
 "workflow" "How to work in this editor" nil
 (lambda ()
   (neomacs-mcp-content (neomacs-mcp-workflow--for-access "\
You share this Emacs with me, and I may be typing in it while you work.

1. Start with neomacs_context: it gives what I am looking at, my selection, \
and the instance id that tools which change things require.
2. My buffers may hold unsaved text, so read with neomacs_buffer_read and \
search with neomacs_search instead of going to the disk. Find your way with \
neomacs_symbols, neomacs_xref and neomacs_inspect.
3. Change text with neomacs_edit, with related edits in one call: they apply \
together or not at all, and I can undo them in one step. Read the diff in the \
reply. neomacs_undo takes a change back.
4. Nothing is saved unless you ask. Save before a build or test reads the \
file. If a buffer and its file have both changed, ask me which to keep.
5. Check your work with neomacs_diagnostics, and run builds with neomacs_run.
6. Leave my windows and cursor alone, except to show me something with \
neomacs_show.
7. Keep neomacs_eval for what no other tool does. It holds the editor while it \
runs, and a prompt comes back as an error."))))

(neomacs-mcp-register-prompt
 "debug_init" "Find what in the Emacs configuration is broken or slow"
 '(("symptom" "What goes wrong"))
 (lambda (symptom)
   (neomacs-mcp-workflow--for-access
    (format "Find the cause of a fault in my Emacs configuration.
Symptom: %s
Init file: %s
Emacs: %s

1. Look first.  Read *Warnings* and *Messages* with neomacs_buffer_read.  For \
a key use neomacs_key_lookup; for a setting, hook or advice, neomacs_describe; \
for colours, neomacs_screenshot and neomacs_contrast.
2. If startup is slow, neomacs_init_profile gives the time of each form.
3. If it fails, hangs or leaves a wrong setting, neomacs_init_bisect finds the \
first form to blame; its predicate is Lisp that is non-nil when things are \
bad.  neomacs_init_lint gives the compiler's findings.
4. Experiment in a scratch editor from neomacs_spawn, not in mine.  \
neomacs_instrument traces a function there.
5. Tell me the cause, with its file and lines, and propose the smallest fix.  \
Once I agree, make it with neomacs_edit, check it in a new scratch editor, and \
end the scratch editors with neomacs_spawn_kill."
            (if (member symptom '(nil "")) "ask me" symptom)
            (or user-init-file "none was loaded") emacs-version))))

(provide 'neomacs-mcp-workflow)
;;; neomacs-mcp-workflow.el ends here
