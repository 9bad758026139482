;;; neomacs-mcp-init.el --- Debug an init file for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_init_lint', `neomacs_init_profile' and
;; `neomacs_init_bisect'.  Each is a job.

;;; Code:

(require 'neomacs-mcp-init-file)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-reader)
(require 'neomacs-mcp-tool)
(require 'seq)

(declare-function neomacs-mcp-init-check-bisect "neomacs-mcp-init-check")
(declare-function neomacs-mcp-init-check-lint "neomacs-mcp-init-check")
(declare-function neomacs-mcp-init-check-profile "neomacs-mcp-init-check")
(declare-function neomacs-mcp-init-trial-begin "neomacs-mcp-init-trial")

(defun neomacs-mcp-init--run (action file seconds wait function)
  "Start a job that does ACTION on FILE, and wait for it for WAIT seconds.
FUNCTION does the work, in probes that have SECONDS each."
  (require 'neomacs-mcp-init-check)
  (let* ((config (neomacs-mcp-init-file file))
         (job (neomacs-mcp-job-start (format "%s %s" action (plist-get config :file))
                                     (seq-filter #'stringp config))))
    (neomacs-mcp-init-trial-begin job config seconds function)
    (neomacs-mcp-job-await job wait)))

(neomacs-mcp-define-tool "neomacs_init_lint"
    (destructive open-world "Lint an init file")
  "Byte-compiler findings for an init file (default: the user's), from a \
separate Emacs. A job, like neomacs_run."
  ((file string)
   (probe-timeout number :absent 20 :minimum 1)
   (wait number :absent 45 :minimum 0 :maximum 50))
  (neomacs-mcp-init--run 'lint file probe-timeout wait #'neomacs-mcp-init-check-lint))

(neomacs-mcp-define-tool "neomacs_init_profile"
    (destructive open-world "Profile an init file")
  "Load an init file (default: the user's) in a separate Emacs: total time, \
slowest forms with lines, CPU hot spots. A job."
  ((file string)
   (probe-timeout number :absent 20 :minimum 1)
   (wait number :absent 45 :minimum 0 :maximum 50))
  (neomacs-mcp-init--run 'profile file probe-timeout wait #'neomacs-mcp-init-check-profile))

(neomacs-mcp-define-tool "neomacs_init_bisect"
    (destructive open-world "Bisect an init file")
  "Find the first form of an init file (default: the user's) that fails, \
hangs or makes predicate hold, in separate Emacs probes. A job."
  ((file string)
   (predicate string "Lisp, non-nil when bad")
   (probe-timeout number "Seconds until a hang; default 20" :absent 20 :minimum 1)
   (max-probes integer :absent 20 :minimum 2)
   (wait number :absent 45 :minimum 0 :maximum 50))
  (let ((form (and predicate (macroexp-progn (neomacs-mcp-reader-forms predicate)))))
    (neomacs-mcp-init--run 'bisect file probe-timeout wait
                           (lambda () (neomacs-mcp-init-check-bisect form max-probes)))))

(provide 'neomacs-mcp-init)
;;; neomacs-mcp-init.el ends here
