;;; neomacs-mcp-lsp-check.el --- Get a server's findings for the present text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A server that offers it is asked for its diagnostics.  For any other, a
;; check waits until it has published a list for the present text:
;;
;; - A list without a version may be the first of several.  It counts once the
;;   server has twice answered a request and kept quiet, and then answered a
;;   third.  The second may wait behind a check, whose list is held back for a
;;   moment, as by typescript-language-server.
;; - Some servers do not publish a list that is unchanged.  After a short
;;   silence the document is opened anew, which makes them.  If lists have no
;;   version, that is done at once, as waiting would prove nothing.
;; - A few never publish an empty list.  Silence for three times as long as
;;   their slowest check ends the wait, but does not count as clean.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-lsp-client)
(require 'neomacs-mcp-lsp-server)
(require 'neomacs-mcp-lsp-text)
(require 'neomacs-mcp-lsp-traffic)
(require 'seq)
(require 'subr-x)

(cl-defstruct (neomacs-mcp-lsp-check
               (:constructor neomacs-mcp-lsp-check--make) (:copier nil))
  "One check of the current buffer's text by a server."
  server record
  (document nil :documentation "The LSP identifier of the document.")
  (stale nil :documentation "Whether the document is yet to be opened anew.")
  (basis nil :documentation "The state of RECORD that STEPS were chosen for.")
  (steps nil :documentation "What is left to do: symbols, and seconds to wait.")
  (until nil :documentation "When the step under way ends.")
  (pulled nil :documentation "The diagnostics that the server was asked for.")
  (failure nil :documentation "The error with which it refused that."))

(defun neomacs-mcp-lsp-check--pulls-p (server)
  "Return non-nil if SERVER offers to be asked for diagnostics."
  (neomacs-mcp-lsp-server-offers-p server "textDocument/diagnostic"))

(defun neomacs-mcp-lsp-check--probe (check then)
  "Call THEN when the server of CHECK has read the text that it was sent."
  (let ((server (neomacs-mcp-lsp-check-server check)))
    (neomacs-mcp-lsp-server-request
     server (or (seq-find (lambda (method)
                            (neomacs-mcp-lsp-server-offers-p server method))
                          '("textDocument/definition" "textDocument/hover"))
                "$/neomacs-mcp/ping")
     `(:textDocument ,(neomacs-mcp-lsp-check-document check)
                     :position (:line 0 :character 0))
     then)))

(defun neomacs-mcp-lsp-check--announce-save (check)
  "Tell the server of CHECK if the buffer's file was written behind its back.
rust-analyzer runs the compiler only then."
  (let* ((server (neomacs-mcp-lsp-check-server check))
         (sync (neomacs-mcp-lsp-server-capability server :textDocumentSync)))
    (when (and (not (buffer-modified-p)) (consp sync) (plist-member sync :save)
               (not (eq (plist-get sync :save) :json-false))
               (consp (visited-file-modtime))
               (< (neomacs-mcp-lsp-server-saved server)
                  (min (float-time (visited-file-modtime)) (float-time))))
      (neomacs-mcp-lsp-server-notify
       server "textDocument/didSave"
       `(:textDocument ,(neomacs-mcp-lsp-check-document check))))))

(defun neomacs-mcp-lsp-check-start (server wary)
  "Have SERVER check the current buffer, and return the check.
If WARY, do not rely on findings from before the current request."
  (let* ((document (neomacs-mcp-lsp-server-document server))
         (record (neomacs-mcp-lsp-traffic-of server document))
         (check (neomacs-mcp-lsp-check--make
                 :server server :record record
                 :document (list :uri (plist-get document :uri)))))
    (cond ((neomacs-mcp-lsp-check--pulls-p server)
           (neomacs-mcp-lsp-check--announce-save check))
          ((not (neomacs-mcp-lsp-traffic-version record))
           (neomacs-mcp-lsp-traffic-reopen server))
          (t (setf (neomacs-mcp-lsp-check-stale check)
                   (or (neomacs-mcp-lsp-traffic-outdated record)
                       (and wary (not (neomacs-mcp-lsp-traffic-fresh-p
                                       record)))))))
    (unless (neomacs-mcp-lsp-server-answered server)
      (neomacs-mcp-lsp-check--probe check #'ignore))
    check))

(defun neomacs-mcp-lsp-check--plan (check)
  "Return the steps after which the findings of CHECK are known."
  (let* ((server (neomacs-mcp-lsp-check-server check))
         (record (neomacs-mcp-lsp-check-record check))
         (doubt (neomacs-mcp-lsp-traffic-doubt record))
         (slowest (neomacs-mcp-lsp-server-slowest server)))
    (cond ((neomacs-mcp-lsp-check--pulls-p server) '(pull))
          ;; A check that is under way must end first: its list has no mark.
          ((neomacs-mcp-lsp-check-stale check) '(probe reopen))
          ((neomacs-mcp-lsp-traffic-heard record)
           `(,@(and (> doubt 0) `(probe ,doubt probe 0.07 probe))
             ;; gopls publishes its slower analyses a second later, and answers
             ;; this without offering it.  That can only add findings.
             ,@(and (not (neomacs-mcp-lsp-server-never-pulls server)) '(pull))))
          ((not (neomacs-mcp-lsp-traffic-opened record))
           `(probe ,(if (neomacs-mcp-lsp-server-lowest server)
                        (neomacs-mcp-lsp-server-reaction server)
                      0)
                   reopen))
          ((and slowest (not (neomacs-mcp-lsp-server-greets server)))
           `(probe ,(max 0.7 (* 3 slowest))))
          (t '(1.0e+INF)))))

(defun neomacs-mcp-lsp-check--take-pulled (check result err)
  "Record in CHECK the RESULT or error ERR of asking for diagnostics."
  (let ((server (neomacs-mcp-lsp-check-server check)))
    (cond ((not err)
           (setf (neomacs-mcp-lsp-check-pulled check)
                 (append (plist-get result :items) nil)
                 (neomacs-mcp-lsp-traffic-pulled
                  (neomacs-mcp-lsp-check-record check))
                 (neomacs-mcp-lsp-check-pulled check)))
          ((neomacs-mcp-lsp-server-retry-p err)
           (cl-callf2 append '(0.05 pull) (neomacs-mcp-lsp-check-steps check)))
          ;; MethodNotFound.  VS Code's servers for JSON, CSS and HTML make the
          ;; offer to every client, but publish to one that does not ask for it.
          ((and (eql (plist-get err :code) -32601)
                (neomacs-mcp-lsp-server-capability server :diagnosticProvider))
           (setf (neomacs-mcp-lsp-server-never-pulls server) t
                 (neomacs-mcp-lsp-check-stale check) t
                 (neomacs-mcp-lsp-check-basis check) nil))
          ((neomacs-mcp-lsp-check--pulls-p server)
           (setf (neomacs-mcp-lsp-check-failure check) err))
          (t (setf (neomacs-mcp-lsp-server-never-pulls server) t)))))

(defun neomacs-mcp-lsp-check--step (check step)
  "Begin STEP of CHECK."
  (let* ((server (neomacs-mcp-lsp-check-server check))
         (basis (neomacs-mcp-lsp-check-basis check))
         (answered (lambda (result err)
                     (when (eq basis (neomacs-mcp-lsp-check-basis check))
                       (when (eq step 'pull)
                         (neomacs-mcp-lsp-check--take-pulled check result err))
                       (setf (neomacs-mcp-lsp-check-until check) 0)))))
    (setf (neomacs-mcp-lsp-check-until check)
          (if (numberp step) (+ (float-time) step) 1.0e+INF))
    (pcase step
      ('probe (neomacs-mcp-lsp-check--probe check answered))
      ('reopen (setf (neomacs-mcp-lsp-check-stale check) nil)
               (neomacs-mcp-lsp-traffic-reopen server))
      ('pull (neomacs-mcp-lsp-server-request
              server "textDocument/diagnostic"
              `(:textDocument ,(neomacs-mcp-lsp-check-document check))
              answered)))))

(defun neomacs-mcp-lsp-check-advance (check)
  "Go on with CHECK.  Return a phrase for why it is not done, or nil if it is."
  (let* ((server (neomacs-mcp-lsp-check-server check))
         (record (neomacs-mcp-lsp-check-record check))
         (busy (neomacs-mcp-lsp-server-busy server t))
         (basis (list (neomacs-mcp-lsp-traffic-sent record)
                      (neomacs-mcp-lsp-traffic-heard record)
                      (neomacs-mcp-lsp-server-calm-at server))))
    (neomacs-mcp-lsp-server-check-alive server)
    (when-let* ((err (neomacs-mcp-lsp-check-failure check)))
      (neomacs-mcp-fail "The language server %s refused: %s"
                        (neomacs-mcp-lsp-server-name server)
                        (plist-get err :message)))
    (cond (busy (setf (neomacs-mcp-lsp-check-basis check) nil) busy)
          ((not (equal basis (neomacs-mcp-lsp-check-basis check)))
           (setf (neomacs-mcp-lsp-check-basis check) basis
                 (neomacs-mcp-lsp-check-until check) 0
                 (neomacs-mcp-lsp-check-steps check)
                 (neomacs-mcp-lsp-check--plan check))
           (neomacs-mcp-lsp-check-advance check))
          ((< (float-time) (neomacs-mcp-lsp-check-until check)) "slow or stuck")
          ((neomacs-mcp-lsp-check-steps check)
           (neomacs-mcp-lsp-check--step
            check (pop (neomacs-mcp-lsp-check-steps check)))
           (neomacs-mcp-lsp-check-advance check))
          (t (setf (neomacs-mcp-lsp-traffic-doubt record) 0)
             nil))))

(defun neomacs-mcp-lsp-check-caveat (check)
  "Return why the findings of CHECK, which is done, may not hold, or nil.
That is `silent' if the server has said nothing of the present text,
`earlier' if it did so before the current request, or `idle' if it shows no
sign of checking at all."
  (let ((record (neomacs-mcp-lsp-check-record check))
        (server (neomacs-mcp-lsp-check-server check)))
    (cond ((neomacs-mcp-lsp-check--pulls-p server) nil)
          ;; Without settings, VS Code's servers publish only empty lists.
          ((and (neomacs-mcp-lsp-server-capability server :diagnosticProvider)
                (not (neomacs-mcp-lsp-server-has-found server)))
           'idle)
          ((not (neomacs-mcp-lsp-traffic-heard record)) 'silent)
          ((not (neomacs-mcp-lsp-traffic-fresh-p record)) 'earlier))))

(defun neomacs-mcp-lsp-check--join (server record pulled published)
  "Return the diagnostics that SERVER has for the current buffer and its RECORD.
They are those PULLED and PUBLISHED, each a list or `none'.  What a server
publishes besides its answers is about the saved file."
  (delete-dups
   (append (and (listp pulled) pulled)
           (and (listp published)
                (not (and (listp pulled) (neomacs-mcp-lsp-check--pulls-p server)
                          (or (buffer-modified-p)
                              (neomacs-mcp-lsp-traffic-edited record))))
                published)
           nil)))

(defun neomacs-mcp-lsp-check-diagnostics (check)
  "Return the LSP diagnostics of CHECK, which is done, in its buffer."
  (let ((record (neomacs-mcp-lsp-check-record check)))
    (setf (neomacs-mcp-lsp-traffic-reported record)
          (neomacs-mcp-lsp-traffic-diagnostics record))
    (neomacs-mcp-lsp-check--join (neomacs-mcp-lsp-check-server check) record
                                 (neomacs-mcp-lsp-check-pulled check)
                                 (neomacs-mcp-lsp-traffic-reported record))))

(defun neomacs-mcp-lsp-check-last (server)
  "Return (WHOLE . DIAGNOSTICS), which SERVER last gave for the current buffer.
WHOLE is nil if its client may know of more, as when that has asked since."
  (let* ((record (neomacs-mcp-lsp-traffic-of
                  server (neomacs-mcp-lsp-client-document
                          (neomacs-mcp-lsp-server-connection server))))
         (pulled (neomacs-mcp-lsp-traffic-pulled record))
         (published (neomacs-mcp-lsp-traffic-reported record)))
    (cons (listp (if (neomacs-mcp-lsp-check--pulls-p server) pulled published))
          (neomacs-mcp-lsp-check--join server record pulled published))))

(defun neomacs-mcp-lsp-check-standing (check)
  "Return the message of a finding in the saved file that may still hold.
It is from another program than CHECK's server, on a line that the current
buffer still has."
  (let ((name (neomacs-mcp-lsp-server-name
               (neomacs-mcp-lsp-check-server check)))
        (found (neomacs-mcp-lsp-traffic-diagnostics
                (neomacs-mcp-lsp-check-record check)))
        (text (concat "\n" (neomacs-mcp-whole-text) "\n"))
        (file buffer-file-name))
    (with-temp-buffer
      (when found (ignore-error file-error (insert-file-contents file)))
      (cl-loop
       with locate = (neomacs-mcp-lsp-text-locator nil)
       for diagnostic in found
       do (funcall locate (plist-get (plist-get diagnostic :range) :start))
       when (and (memql (plist-get diagnostic :severity) '(nil 1 2))
                 (not (equal (plist-get diagnostic :source) name))
                 (not (and (bolp) (eolp)))
                 (string-search
                  (format "\n%s\n" (buffer-substring (line-beginning-position)
                                                     (line-end-position)))
                  text))
       return (plist-get diagnostic :message)))))

(provide 'neomacs-mcp-lsp-check)
;;; neomacs-mcp-lsp-check.el ends here
