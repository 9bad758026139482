;;; neomacs-mcp-privacy.el --- Decide what agents may see of a buffer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A private buffer or variable is withheld whole.  The text of a file in the
;; agent's own project is given as it is, since the agent can read that anyway
;; and has to match it in edits.  All other text is redacted.
;;
;; None of this restricts code that an agent runs, such as that of
;; `neomacs_eval'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-diff)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-protocol)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-redact)
(require 'neomacs-mcp-request)
(require 'neomacs-mcp-secret)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(declare-function org-at-heading-p "org")
(declare-function org-end-of-meta-data "org")
(declare-function xref-item-location "xref")
(declare-function xref-location-group "xref")

(defun neomacs-mcp-privacy-print-variable (symbol value bytes)
  "Return VALUE of the variable SYMBOL in about BYTES bytes, without secrets."
  (if (and (neomacs-mcp-secret-private-variable-p symbol value)
           (not (or (booleanp value) (and (symbolp value) (fboundp value))
                    (and (numberp value)
                         (string-suffix-p "tokens" (symbol-name symbol))))))
      neomacs-mcp-redact-placeholder
    (neomacs-mcp-redact (neomacs-mcp-print value bytes))))

;;;; Buffers

(defconst neomacs-mcp-privacy--buffer-names
  (rx bos (or " plstore"
              (seq (? " ") "*"
                   (or "epg" "key*" "keys*" "select keys" "tramp/"
                       "debug tramp/" "plstore" "auth-source" "password-store"
                       "kill ring" "secrets*" "echo area" "server*"
                       "code-conver" "url-debug*" "url cookies*"
                       "ediff-diff" "ediff-fine-diff"))))
  "Regexp for the names of buffers through which secrets pass.")

(defun neomacs-mcp-privacy-secret-prompt-p (prompt)
  "Return non-nil if the string PROMPT asks for a secret."
  (let ((case-fold-search t))
    (string-match-p "pass\\(?:word\\| ?phrase\\|code\\)\\|\\<pin\\>\\|token\
\\|secret\\|api.key\\|kill.ring" prompt)))

(defun neomacs-mcp-privacy--password-prompt-p ()
  "Return non-nil if the current buffer, a minibuffer, reads a secret."
  (or (bound-and-true-p read-passwd-mode)
      (and (boundp 'read-passwd-map) (eq (current-local-map) read-passwd-map))
      (neomacs-mcp-privacy-secret-prompt-p
       (buffer-substring (point-min) (minibuffer-prompt-end)))))

(defun neomacs-mcp-privacy--private-help-p ()
  "Return non-nil if the current help buffer describes a private variable."
  (let ((subject (cadr (bound-and-true-p help-xref-stack-item))))
    (and (symbolp subject) (boundp subject) (symbol-value subject)
         (neomacs-mcp-secret-private-variable-p subject
                                                (symbol-value subject)))))

(defun neomacs-mcp-privacy--decrypted-p ()
  "Return non-nil if the current buffer has an entry of org-crypt in clear."
  (when (and (featurep 'org-crypt) (derived-mode-p 'org-mode))
    (neomacs-mcp-widened
      (goto-char (point-min))
      (save-match-data
        (let ((tag (format ":%s:" (bound-and-true-p org-crypt-tag-matcher)))
              (found (text-property-not-all 1 (point-max) 'org-crypt-text nil)))
          (while (and (not found) (search-forward tag nil t))
            (when (org-at-heading-p)
              (org-end-of-meta-data t)
              (setq found (not (looking-at-p "[ \t\n]*\
\\(?:-----BEGIN PGP MESSAGE\\|\\'\\)")))))
          found)))))

(defun neomacs-mcp-privacy--private-visit-p (private-file-p)
  "Return non-nil if the current buffer's file satisfies PRIVATE-FILE-P."
  (or (funcall private-file-p buffer-file-name)
      ;; The text came from there, wherever a link leads by now.
      (and buffer-file-truename
           (not (string-suffix-p (string-remove-prefix "~" buffer-file-truename)
                                 buffer-file-name))
           (funcall private-file-p buffer-file-truename))))

(defun neomacs-mcp-privacy--listed (property function)
  "Return what FUNCTION gives for the values of the text PROPERTY, each once."
  (neomacs-mcp-widened
    (delete-dups (cl-loop for start = 1
                          then (next-single-property-change start property)
                          while start
                          for value = (get-text-property start property)
                          when value collect (funcall function value)))))

(defun neomacs-mcp-privacy--compared (control)
  "Return the buffers of files in the Ediff session with the buffer CONTROL."
  (when (buffer-live-p control)
    (cl-loop for variable in '(ediff-buffer-A ediff-buffer-B ediff-buffer-C
                                              smerge-ediff-buf)
             for buffer = (cdr-safe (assq variable
                                          (buffer-local-variables control)))
             when (and (buffer-live-p buffer) (buffer-file-name buffer))
             collect buffer)))

(defun neomacs-mcp-privacy--sources ()
  "Return the buffers and files of which the current buffer quotes lines.
One that is gone is a killed buffer, or nil."
  (cond ((derived-mode-p 'occur-mode 'occur-edit-mode)
         (nth 2 (bound-and-true-p occur-revert-arguments)))
        ((bound-and-true-p org-src--beg-marker)
         (list (marker-buffer (symbol-value 'org-src--beg-marker))))
        ((derived-mode-p 'diff-mode)    ; As from `diff-buffer-with-file'.
         (neomacs-mcp-widened
           (goto-char 1)
           (save-match-data
             (cl-loop while (re-search-forward
                             "^[-+*]\\{3\\} \\(?:#<buffer \\(.+\\)>\\|\
.*/buffer-content-\\)" 2000 t)
                      if (match-string 1) collect (get-buffer it)
                      ;; A diff without --label does not say which it is.
                      else append (seq-filter #'buffer-file-name
                                              (buffer-list))))))
        ((derived-mode-p 'org-agenda-mode)
         (neomacs-mcp-privacy--listed 'org-marker #'marker-buffer))
        ((derived-mode-p 'xref--xref-buffer-mode)
         (neomacs-mcp-privacy--listed
          'xref-item
          (lambda (item) (xref-location-group (xref-item-location item)))))
        ((string-prefix-p "FILE=" (buffer-name)) ; From `ediff-current-file'.
         (list (string-remove-prefix "FILE=" (buffer-name))))
        (t (mapcan #'neomacs-mcp-privacy--compared
                   (bound-and-true-p ediff-this-buffer-ediff-sessions)))))

(defun neomacs-mcp-privacy-private-buffer-p (buffer &optional file-predicate)
  "Return non-nil if the text of BUFFER is private.
For many buffers, pass one `neomacs-mcp-private-file-predicate' as
FILE-PREDICATE."
  (with-current-buffer buffer
    (cond
     ((neomacs-mcp-secret-user-match-p (buffer-name)))
     ((buffer-base-buffer)
      (neomacs-mcp-privacy-private-buffer-p (buffer-base-buffer)
                                            file-predicate))
     ((or (eq major-mode 'authinfo-mode) (local-variable-p 'epa-file-encrypt-to)
          (neomacs-mcp-privacy--decrypted-p)))
     (buffer-file-name
      (neomacs-mcp-privacy--private-visit-p
       (or file-predicate (neomacs-mcp-private-file-predicate))))
     ((when-let* ((file (or (bound-and-true-p magit-buffer-file-name)
                            (bound-and-true-p vc-annotate-parent-file))))
        (neomacs-mcp-private-file-p file)))
     ((when-let* ((sources (remq buffer (neomacs-mcp-privacy--sources)))
                  (private-p (or file-predicate
                                 (neomacs-mcp-private-file-predicate))))
        (seq-some (lambda (source)
                    (cond ((stringp source) (funcall private-p source))
                          ;; Nothing tells any more that it was not private.
                          ((not (buffer-live-p source)))
                          (t (neomacs-mcp-privacy-private-buffer-p
                              source private-p))))
                  sources)))
     ((minibufferp) (neomacs-mcp-privacy--password-prompt-p))
     ((memq major-mode '(dired-mode wdired-mode))
      (funcall (or file-predicate #'neomacs-mcp-private-file-p)
               default-directory))
     ((eq major-mode 'help-mode) (neomacs-mcp-privacy--private-help-p))
     (t (string-match-p neomacs-mcp-privacy--buffer-names
                        (downcase (buffer-name)))))))

(defun neomacs-mcp-privacy-refuse (name)
  "Fail the call, because NAME is private."
  (neomacs-mcp-fail "%s is private: it may hold secrets, so tools leave it \
alone.  Ask the user for what you need from it." name))

;;;; Quoting

(defvar-local neomacs-mcp-privacy-original nil
  "In a temporary copy, the file whose text it holds.
The value t means that the text needs no redaction.")

(defun neomacs-mcp-privacy-open-p (&optional source)
  "Return non-nil if the text of SOURCE needs no redaction.
SOURCE is a file or a buffer, by default the current one."
  (if (stringp source)
      (and (not (file-remote-p source))
           (neomacs-mcp-reach-own-p (file-truename source)))
    (with-current-buffer (or source (current-buffer))
      (cond ((buffer-base-buffer)
             (neomacs-mcp-privacy-open-p (buffer-base-buffer)))
            (buffer-file-truename
             (and (not (file-remote-p buffer-file-truename))
                  (neomacs-mcp-reach-own-p
                   (expand-file-name buffer-file-truename))))
            ((stringp neomacs-mcp-privacy-original)
             (neomacs-mcp-privacy-open-p neomacs-mcp-privacy-original))
            (t neomacs-mcp-privacy-original)))))

(defun neomacs-mcp-privacy-spans (start end)
  "Return the spans between START and END that the agent must not see.
See `neomacs-mcp-redact-spans'.  The caller refuses a private buffer."
  (unless (neomacs-mcp-privacy-open-p)
    (neomacs-mcp-redact-spans start end)))

(defun neomacs-mcp-privacy-withheld-p (position)
  "Return non-nil if a read-only call must not reveal the text at POSITION.
That is so in a secret and at its end, where it is the symbol at point."
  (and (neomacs-mcp-reach-read-only-call-p)
       (neomacs-mcp-privacy-spans (1- position) (1+ position))))

(defun neomacs-mcp-privacy-quote (start end)
  "Return the text from START to END, as the agent may see it.
The range may cut through a secret, and the result may be cut further."
  (neomacs-mcp-redact-exempt
   (neomacs-mcp-redact-substring
    start end (if (neomacs-mcp-privacy-private-buffer-p (current-buffer))
                  (list (cons start end))
                (neomacs-mcp-privacy-spans start end)))))

(defun neomacs-mcp-privacy-from (text source)
  "Return TEXT, which comes from the buffer or file SOURCE, for use in a reply.
It is redacted unless SOURCE is in the agent's project.  If SOURCE is
private, return only the placeholder."
  (neomacs-mcp-redact-exempt
   (copy-sequence
    (cond ((if (stringp source)
               (neomacs-mcp-private-file-p source)
             (neomacs-mcp-privacy-private-buffer-p source))
           neomacs-mcp-redact-placeholder)
          ((neomacs-mcp-privacy-open-p source) text)
          (t (neomacs-mcp-redact text))))))

(defun neomacs-mcp-privacy--redact-side (lines sign)
  "Redact those LINES of a diff that start with SIGN, by changing the list.
The current buffer has that side's whole text, in which a secret shows."
  (neomacs-mcp-widened
    (goto-char 1)
    (cl-loop
     with number = 1
     with header = (concat "\\`@@.* [" sign "]\\([0-9]+\\)")
     for cell on lines
     for line = (car cell)
     do (cond
         ((string-match header line)
          (let ((next (max 1 (string-to-number (match-string 1 line)))))
            (forward-line (- next number))
            (setq number next)))
         ((string-prefix-p sign line)
          (let ((start (point)) (end (line-end-position)))
            (when-let* ((spans (neomacs-mcp-redact-spans start end)))
              (setcar cell (concat sign (neomacs-mcp-print-shorten
                                         (neomacs-mcp-redact-substring
                                          start end spans)
                                         1000)))))
          (forward-line)
          (setq number (1+ number)))))))

(defun neomacs-mcp-privacy-diff (hunks)
  "Return `neomacs-mcp-diff' for HUNKS, as the agent may see it.
The caller refuses a private buffer."
  (neomacs-mcp-redact-exempt
   (if (neomacs-mcp-privacy-open-p)
       (neomacs-mcp-diff hunks)
     (let ((lines (split-string (neomacs-mcp-diff hunks) "\n"))
           (old (neomacs-mcp-hunk-patch (neomacs-mcp-whole-text) 1 hunks)))
       (neomacs-mcp-privacy--redact-side lines "+")
       (with-temp-buffer
         (insert old)
         (neomacs-mcp-privacy--redact-side lines "-"))
       (neomacs-mcp-redact (string-join lines "\n"))))))

;;;; Writing the placeholder

(defun neomacs-mcp-privacy--placeholder-given-p ()
  "Return non-nil if the arguments of the current request have the placeholder."
  (named-let given-p ((value (and neomacs-mcp-request-current
                                  (neomacs-mcp-protocol-param
                                   neomacs-mcp-request-current "arguments"))))
    (cond ((stringp value) (string-search neomacs-mcp-redact-placeholder value))
          ((hash-table-p value) (given-p (vconcat (hash-table-values value))))
          ((vectorp value) (seq-some #'given-p value)))))

(defun neomacs-mcp-privacy--secret-at-stake-p (old new open)
  "Return non-nil if the text OLD has a secret that NEW may have lost.
Unless it is OPEN, any secret counts: the agent may be moving it in steps."
  (with-temp-buffer
    (insert old)
    (cl-loop for (start . end) in (neomacs-mcp-redact-spans 1 (point-max))
             for secret = (buffer-substring start end)
             thereis (not (or (string-search neomacs-mcp-redact-placeholder
                                             secret)
                              (and open (string-search secret new)))))))

(defun neomacs-mcp-privacy-check-placeholder (outcomes)
  "Fail the call if its agent has put the placeholder in place of a secret.
OUTCOMES is a list with (BUFFER HUNKS) for each buffer that was changed."
  (when (neomacs-mcp-privacy--placeholder-given-p)
    (cl-loop
     with regexp = (regexp-quote neomacs-mcp-redact-placeholder)
     for (buffer hunks) in outcomes
     for new = (with-current-buffer buffer (neomacs-mcp-whole-text))
     for old = (if (consp hunks) (neomacs-mcp-hunk-patch new 1 hunks) new)
     sum (- (length (split-string new regexp))
            (length (split-string old regexp)))
     into added
     collect (list old new (neomacs-mcp-privacy-open-p buffer)) into texts
     finally
     (when (and (> added 0)
                (cl-loop for text in texts thereis
                         (apply #'neomacs-mcp-privacy--secret-at-stake-p text)))
       (neomacs-mcp-fail "%s only stands for a secret, and writing it would \
destroy that.  Edit the text around the secret."
                         neomacs-mcp-redact-placeholder)))))

(provide 'neomacs-mcp-privacy)
;;; neomacs-mcp-privacy.el ends here
