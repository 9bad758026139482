;;; neomacs-mcp-spawn.el --- Other editors for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_spawn' and `neomacs_spawn_kill'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-init-file)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-route)
(require 'neomacs-mcp-spawned)
(require 'neomacs-mcp-tool)
(require 'neomacs-mcp-wait)

(defun neomacs-mcp-spawn--check-display (display)
  "Fail the call unless an editor can be started on DISPLAY."
  (cond ((eq display 'none))
        ((not (fboundp 'x-create-frame))
         (neomacs-mcp-fail
          "This Emacs was built without graphics.  Use display none."))
        ((eq display 'xvfb) (neomacs-mcp-spawned-find-xvfb))
        ((and (eq display 'inherit) (not (featurep 'ns))
              (not (getenv "DISPLAY")) (not (getenv "WAYLAND_DISPLAY")))
         (neomacs-mcp-fail "This editor has no display to inherit.  Use \
display xvfb or none."))))

(neomacs-mcp-define-tool "neomacs_spawn"
    (destructive open-world "Start an editor")
  "Start a scratch Emacs, or attach the user's daemon. Returns its identity; \
pass that instance to any tool. It is ended when long idle."
  ((init string "Init file; default none")
   (display (enum none inherit xvfb) "xvfb allows PNG screenshots")
   (attach string "Server name")
   (timeout number :absent 40))
  (cond ((neomacs-mcp-route-arrived-p)
         (neomacs-mcp-fail "Calls could not reach an editor that this one \
starts.  Pass the instance that neomacs_identity gives without arguments."))
        ((not attach)
         (setq display
               (or display (default-value 'neomacs-mcp-spawned-display)))
         (neomacs-mcp-spawn--check-display display)
         (neomacs-mcp-spawned-editor (and init (neomacs-mcp-init-file init))
                                     display timeout))
        ((or init display)
         (neomacs-mcp-fail
          "A daemon has its own init and display.  Pass attach alone."))
        ((not (string-match-p "\\`[^\0]\\{1,200\\}\\'" attach))
         (neomacs-mcp-fail "%s cannot be the name of a server."
                           (neomacs-mcp-print attach 200)))
        (t (neomacs-mcp-spawned-attach attach timeout))))

(neomacs-mcp-define-tool "neomacs_spawn_kill" (destructive "End an editor")
  "End a spawned editor, or let go of an attached one. instance is the host's."
  ((target string "Its instance" :required t))
  (let ((editor (neomacs-mcp-spawned-find target)))
    (unless editor
      (neomacs-mcp-fail "%s is not an editor that %s has spawned or attached, \
and no other is ever ended.  Those are: %s."
                        (neomacs-mcp-print target 80) neomacs-mcp-instance
                        (neomacs-mcp-spawned-ids)))
    (neomacs-mcp-spawned-end editor)
    (neomacs-mcp-wait-until
     (lambda () (not (process-live-p (neomacs-mcp-spawned-process editor))))
     (lambda ()
       (format (if (neomacs-mcp-spawned-server editor)
                   "Let go of %s, which keeps running."
                 "Ended %s.")
               target)))))

(provide 'neomacs-mcp-spawn)
;;; neomacs-mcp-spawn.el ends here
