;;; neomacs-mcp-pause.el --- Hold agents off  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The command `neomacs-mcp-pause'.  Agents stay connected, and learn why their
;; calls fail.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-client)
(require 'neomacs-mcp-mode-line)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-wait)

(defun neomacs-mcp-pause--refuse ()
  "Fail a request that has not started."
  (neomacs-mcp-fail "The user has paused agents in this editor, so nothing was \
done.  Wait until they resume (M-x neomacs-mcp-pause)."))

(defun neomacs-mcp-pause--cut-short ()
  "Fail a call that was waiting when the user paused agents."
  (neomacs-mcp-fail "The user paused agents while this call waited.  Check \
what it did once they resume (M-x neomacs-mcp-pause)."))

(defun neomacs-mcp-pause--interrupt (request)
  "Fail REQUEST if it waits, since it could change things when it goes on."
  (let ((wait (neomacs-mcp-request-wait request))
        (turn (assq request (neomacs-mcp-client-resumed
                             (neomacs-mcp-request-client request)))))
    (cond (turn (setcdr turn #'neomacs-mcp-pause--cut-short))
          ((neomacs-mcp-wait-p wait)
           (neomacs-mcp-resume wait #'neomacs-mcp-pause--cut-short)))))

(defun neomacs-mcp-pause--end ()
  "End the pause."
  (neomacs-mcp-pause -1))

;;;###autoload
(define-minor-mode neomacs-mcp-pause
  "Pause agents: their calls get an error at once, and no file is followed."
  :global t
  :group 'neomacs-mcp
  (if neomacs-mcp-pause
      (add-hook 'neomacs-mcp-protocol-admit-hook #'neomacs-mcp-pause--refuse)
    (remove-hook 'neomacs-mcp-protocol-admit-hook #'neomacs-mcp-pause--refuse))
  (when neomacs-mcp-pause
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-pause--end)
    (mapc #'neomacs-mcp-pause--interrupt
          (neomacs-mcp-mode-line-calls-under-way)))
  (neomacs-mcp-mode-line-update)
  (when (called-interactively-p 'any)
    (message (if neomacs-mcp-pause "Agents are paused" "Agents may go on"))))

(provide 'neomacs-mcp-pause)
;;; neomacs-mcp-pause.el ends here
