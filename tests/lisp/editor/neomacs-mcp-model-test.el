;;; neomacs-mcp-model-test.el --- A user and agents against a model  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The buffer has a line for each agent, and the user's text below those.  So
;; each edit or undo of an agent shifts all that the user works on.  In each
;; round the user starts something, agents call, and the user finishes.

;;; Code:

(require 'neomacs-mcp-test-editing)

(defun neomacs-mcp-model-test--insert (text position new)
  "Return TEXT with NEW inserted at the index POSITION."
  (concat (substring text 0 position) new (substring text position)))

(defun neomacs-mcp-model-test--action (text)
  "Return a random action of the user on TEXT, which has a \"cat\".
That is a list of the keys that start it, a form that is then true, the
keys that finish it, and the resulting text."
  (let* ((back (random (min 20 (length text))))
         (position (- (length text) back))
         (go (format "M-> C-u %d C-b " back)))
    (pcase (random 5)
      (0 (list (concat go "x y") nil "z"
               (neomacs-mcp-model-test--insert text position "xyz")))
      (1 (let* ((answers nil)
                (new (replace-regexp-in-string
                      "cat" (lambda (_)
                              (push (if (zerop (random 2)) "y" "n") answers)
                              (if (equal (car answers) "y") "wolf" "cat"))
                      text t t)))
           (list "M-< M-% cat RET wolf RET" '(eq (bound-and-true-p asking) 'replace)
                 (string-join (nreverse answers) " ") new)))
      (2 (list "M-< C-s c" 'isearch-mode "at RET s"
               (neomacs-mcp-model-test--insert text (+ 3 (string-search "cat" text)) "s")))
      (3 (list (concat go "C-t p") '(minibufferp) "q RET"
               (neomacs-mcp-model-test--insert text position "pq")))
      (4 (list (concat go "C-\\ o") '(bound-and-true-p quail-translating) "e C-\\"
               (neomacs-mcp-model-test--insert text position "ö"))))))

(cl-defstruct (neomacs-mcp-model-test--agent (:copier nil))
  "An agent with its RELAY, whose line starts with ANCHOR."
  relay anchor
  (words nil :documentation "Its words, first in the line first, with their changes."))

(defun neomacs-mcp-model-test--call (agent word)
  "Have AGENT start to add WORD, or to undo an edit.
Return a function that waits for the reply, which must be a success."
  (let* ((neomacs-mcp-test-client (neomacs-mcp-model-test--agent-relay agent))
         (anchor (neomacs-mcp-model-test--agent-anchor agent))
         (words (neomacs-mcp-model-test--agent-words agent))
         (undone (and words (zerop (random 3)) (nth (random (length words)) words)))
         (id (if undone
                 (neomacs-mcp-test-begin-call 'undo :change (cdr undone))
               (neomacs-mcp-test-begin-call
                'edit :buffer "model" :edits `[(:old ,anchor :new ,(concat anchor word))]))))
    (lambda ()
      (let* ((neomacs-mcp-test-client (neomacs-mcp-model-test--agent-relay agent))
             (change (neomacs-mcp-test-change-id
                      (neomacs-mcp-test-text (neomacs-mcp-test-receive id)))))
        (setf (neomacs-mcp-model-test--agent-words agent)
              (if undone (remq undone words) (cons (cons word change) words)))))))

(defun neomacs-mcp-model-test--whole (agents text)
  "Return what the buffer should hold for AGENTS and the user's TEXT."
  (concat (mapconcat (lambda (agent)
                       (concat (neomacs-mcp-model-test--agent-anchor agent)
                               (mapconcat #'car (neomacs-mcp-model-test--agent-words agent) "")
                               "\n"))
                     agents "")
          text))

(defun neomacs-mcp-model-test--round (agents text round)
  "Play the ROUND with AGENTS on the user's TEXT, and return the new text."
  (neomacs-mcp-test-type "M-> SPC cat")
  (pcase-let ((`(,start ,state ,finish ,new)
               (neomacs-mcp-model-test--action (concat text " cat"))))
    (ert-info ((format "Round %d: %s, %s" round start finish))
      (neomacs-mcp-test-type start)
      (when state
        (neomacs-mcp-test-wait (neomacs-mcp-test-person `(and ,state t))))
      (let ((replies (cl-loop for agent in agents
                              unless (zerop (random 4))
                              collect (neomacs-mcp-model-test--call
                                       agent (string (+ ?一 round) (+ ?一 round))))))
        (when state
          (neomacs-mcp-test-wait
           (= (neomacs-mcp-test-person '(length neomacs-mcp-postpone--calls))
              (length replies))))
        (neomacs-mcp-test-type (concat finish " C-o"))
        (mapc #'funcall replies))
      (neomacs-mcp-test-wait (= (neomacs-mcp-test-person 'rounds) (1+ round)))
      (should (equal (neomacs-mcp-test-contents "model")
                     (neomacs-mcp-model-test--whole agents new))))
    new))

(ert-deftest neomacs-mcp-model-user-and-agents-share-a-buffer ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (let ((agents (mapcar (lambda (anchor)
                            (let ((neomacs-mcp-test-client (neomacs-mcp-test-connect)))
                              (neomacs-mcp-test-request "ping")
                              (make-neomacs-mcp-model-test--agent
                               :relay neomacs-mcp-test-client :anchor anchor)))
                          '("1:" "2:" "3:")))
          (text "the text of the user"))
      (neomacs-mcp-test-fill "model" (neomacs-mcp-model-test--whole agents text))
      (neomacs-mcp-test-person
       '(switch-to-buffer "model")
       '(setq default-input-method "german-postfix" rounds 0)
       '(advice-add 'replace-highlight :before (lambda (&rest _) (setq asking 'replace)))
       '(global-set-key "\C-o" (lambda () (interactive) (setq rounds (1+ rounds) asking nil)))
       '(global-set-key "\C-t" (lambda (position text)
                                 (interactive (list (point) (read-string "Text: ")))
                                 (goto-char position)
                                 (insert text)))
       nil)
      (random (or (getenv-internal "NEOMACS_MCP_TEST_SEED" initial-environment) "model"))
      (dotimes (round 60)
        (setq text (neomacs-mcp-model-test--round agents text round))))))

(provide 'neomacs-mcp-model-test)
;;; neomacs-mcp-model-test.el ends here
