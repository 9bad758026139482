;;; neomacs-mcp-init.el --- Debug an init file for an agent  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_init_lint', `neomacs_init_profile' and
;; `neomacs_init_bisect'.  Each is a job that starts the configuration in other
;; Emacs processes, called probes.  The parts are:
;;
;;   init-file    which files to load
;;   init-trial   which probes to run, and the report
;;   init-probe   in a probe: starting up form by form, and profiling
;;   init-lint    in a probe: compiling
;;   init-org     in a probe: finding a form in the Org file that it came from

;;; Code:

(require 'neomacs-mcp-init-file)
(require 'neomacs-mcp-job)
(require 'neomacs-mcp-reader)
(require 'neomacs-mcp-tool)
(require 'seq)

(declare-function neomacs-mcp-init-trial-bisect "neomacs-mcp-init-trial")
(declare-function neomacs-mcp-init-trial-lint "neomacs-mcp-init-trial")
(declare-function neomacs-mcp-init-trial-profile "neomacs-mcp-init-trial")

(defun neomacs-mcp-init--run (action file seconds wait &rest call)
  "Start a job that does ACTION on FILE, and wait for it for WAIT seconds.
CALL is the function that does the work, and its arguments.  Each of its
probes may take SECONDS."
  (require 'neomacs-mcp-init-trial)
  (let* ((config (neomacs-mcp-init-file file))
         (job (neomacs-mcp-job-start
               (format "%s %s" action (plist-get config :file))
               (seq-filter #'stringp config))))
    (dlet ((neomacs-mcp-init-trial-series
            (list :job job :config config :seconds seconds :probes 0
                  :environment process-environment)))
      (apply call))
    (neomacs-mcp-job-await job wait)))

(neomacs-mcp-define-tool "neomacs_init_lint"
    (destructive open-world "Lint an init file")
  "Start an init file (default: the user's) in a separate Emacs and compile it \
and its modules for warnings. A job, like neomacs_run."
  ((file string)
   (probe-timeout number :absent 20 :minimum 1)
   (wait number :absent 45 :minimum 0 :maximum 50))
  (neomacs-mcp-init--run 'lint file probe-timeout wait
                         #'neomacs-mcp-init-trial-lint))

(neomacs-mcp-define-tool "neomacs_init_profile"
    (destructive open-world "Profile an init file")
  "Load an init file (default: the user's) in a separate Emacs: total time, \
slowest forms with lines, CPU hot spots. A job."
  ((file string)
   (hot-spots integer "How many" :absent 10 :minimum 1 :maximum 1000)
   (probe-timeout number :absent 20 :minimum 1)
   (wait number :absent 45 :minimum 0 :maximum 50))
  (neomacs-mcp-init--run 'profile file probe-timeout wait
                         #'neomacs-mcp-init-trial-profile hot-spots))

(neomacs-mcp-define-tool "neomacs_init_bisect"
    (destructive open-world "Bisect an init file")
  "Find the first form of an init file (default: the user's), its modules or \
Org source that fails, hangs or makes predicate hold, in separate Emacs \
probes. A job."
  ((file string)
   (predicate string "Lisp, non-nil when bad")
   (probe-timeout number "Seconds until a hang; default 20" :absent 20
                  :minimum 1)
   (max-probes integer :absent 20 :minimum 2)
   (wait number :absent 45 :minimum 0 :maximum 50))
  (neomacs-mcp-init--run
   'bisect file probe-timeout wait #'neomacs-mcp-init-trial-bisect
   (and predicate (macroexp-progn (neomacs-mcp-reader-forms predicate)))
   max-probes))

(provide 'neomacs-mcp-init)
;;; neomacs-mcp-init.el ends here
