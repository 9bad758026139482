;;; neomacs-mcp-org-capture.el --- Capture text into Org  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The action `capture' of `neomacs_org_edit'.
;;
;; Org expands a template more than once, and would run any %(...) in the text.
;; So the template gets a placeholder character instead, which is replaced with
;; the text in the capture buffer, just before the capture is finalized.
;;
;; The reply shows what was added, so %c and %x never give the user's kill ring
;; or clipboard.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-org)
(require 'neomacs-mcp-org-change)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-visit)
(require 'org-capture)
(require 'org-clock)
(require 'org-id)

(defconst neomacs-mcp-org-capture--slot "\U0010FFFD"
  "The placeholder for the text in a template: a private-use character.")

(defconst neomacs-mcp-org-capture--percent "\U0010FFFC"
  "The placeholder for a percent sign in a link, which Org would expand.")

(defconst neomacs-mcp-org-capture--overrides
  '(:no-save t :immediate-finish nil :jump-to-captured nil :kill-buffer nil
             :clock-in nil :unnarrowed nil)
  "Properties that override those of a template.")

;;;; Placing the text

(defun neomacs-mcp-org-capture--insert (text indentation)
  "Insert TEXT, with INDENTATION before each line that it starts.
If Org would take such a line for a heading or for Lisp, indent them."
  (let* ((started (concat (if (bolp) "\n" "") text))
         (indentation (if (and (equal indentation "") (derived-mode-p 'org-mode)
                               (string-match-p
                                "\n\\(?:\\*+ \\|&?%%(\\)" started))
                          "  "
                        indentation))
         (indented (replace-regexp-in-string "\\(\n\\)."
                                             (concat "\n" indentation)
                                             started t t 1)))
    (insert (substring indented (- (length started) (length text))))))

(defun neomacs-mcp-org-capture--append (text)
  "Add TEXT, unless it is nil, to the body of the entry that is being captured."
  (when text
    (goto-char (if (and (derived-mode-p 'org-mode)
                        (not (org-before-first-heading-p)))
                   (min (point-max) (org-entry-end-position))
                 (point-max)))
    (skip-chars-backward " \t\n")
    (end-of-line)
    (neomacs-mcp-org-capture--insert (concat "\n" text) "")))

(defun neomacs-mcp-org-capture--fill (text)
  "Insert TEXT at point, adapted to the table, heading or list that is there."
  (let ((break (string-search "\n" text))
        (org-p (derived-mode-p 'org-mode)))
    (cond ((org-match-line org-table-line-regexp)
           (insert (string-replace "|" "\\vert{}"
                                   (string-replace "\n" " " text))))
          ((and org-p (or (org-at-heading-p) (org-at-property-p)))
           (insert (substring text 0 break))
           (when (org-at-heading-p) (org-align-tags))
           (neomacs-mcp-org-capture--append
            (and break (substring text (1+ break)))))
          (t (neomacs-mcp-org-capture--insert
              text (make-string (if (and org-p (org-at-item-p))
                                    (org-list-item-body-column
                                     (line-beginning-position))
                                  (current-indentation))
                                ?\s))))))

(defun neomacs-mcp-org-capture--place (text)
  "Put TEXT into the capture buffer, which is current."
  (goto-char (point-min))
  (while (search-forward neomacs-mcp-org-capture--percent nil t)
    (replace-match "%"))
  (let ((slots (progn (goto-char (point-min))
                      (cl-loop while (search-forward
                                      neomacs-mcp-org-capture--slot nil t)
                               do (replace-match "")
                               collect (point-marker)))))
    (dolist (slot (cdr slots))
      (goto-char slot)
      (neomacs-mcp-org-capture--fill (car (split-string text "\n"))))
    (goto-char (or (car slots) (point-min)))
    (cond (slots (neomacs-mcp-org-capture--fill text))
          ((equal text ""))
          ((memq (org-capture-get :type) '(entry plain))
           (neomacs-mcp-org-capture--append text))
          (t (neomacs-mcp-fail "That template has no place (%%? or %%i) for \
the text.  Use another, or capture under a heading.")))))

;;;; Templates and targets

(defun neomacs-mcp-org-capture--template (key)
  "Return the user's template with KEY.  For nil, return one for a plain entry."
  (let ((templates (seq-filter #'cddr (org-capture-upgrade-templates
                                       org-capture-templates))))
    (cond ((not key) '("" "" entry nil "* %?"))
          ((assoc key templates))
          (t (neomacs-mcp-fail "There is no template %s.  The keys are: %s."
                               (neomacs-mcp-print key 80)
                               (if templates
                                   (mapconcat #'car templates " ")
                                 "none"))))))

(defun neomacs-mcp-org-capture--visit (file)
  "Return a buffer for FILE, which Org would create if it is missing."
  (cond ((or (file-exists-p file) (neomacs-mcp-buffer-visiting file))
         (neomacs-mcp-visit file))
        ((neomacs-mcp-private-file-p file) (neomacs-mcp-privacy-refuse file))
        (t (neomacs-mcp-visit-open file))))

(defun neomacs-mcp-org-capture--target-buffer (target)
  "Return the buffer of a template's TARGET, if that can be told beforehand."
  (pcase target
    (`(clock) (and (org-clocking-p) (neomacs-mcp-visit (org-clocking-buffer))))
    (`(id ,id)
     (when-let* ((place (org-id-find id))) (neomacs-mcp-visit (car place))))
    (`(,(pred (lambda (kind) (string-prefix-p "file" (symbol-name kind))))
       ,file . ,_)
     (neomacs-mcp-org-capture--visit
      (expand-file-name (org-capture-expand-file file))))))

(defun neomacs-mcp-org-capture--origin (buffer line)
  "Return a marker at LINE of BUFFER, or else at the user's point.
Return nil if that is private."
  (if line
      (neomacs-mcp-code-in buffer
        (neomacs-mcp-code-marker (neomacs-mcp-line-position line)))
    (unless (neomacs-mcp-privacy-private-buffer-p (current-buffer))
      (neomacs-mcp-code-marker))))

(defun neomacs-mcp-org-capture--store-link (origin)
  "Have Org store a link to the marker ORIGIN, without making an id there."
  (let* ((org-id-link-to-org-use-id (and org-id-link-to-org-use-id
                                         'use-existing))
         (link (neomacs-mcp-org-in (marker-buffer origin)
                 (goto-char origin)
                 (ignore-errors (org-store-link nil)))))
    (org-link-add-props
     :annotation (replace-regexp-in-string "\\(%\\)[?^\\]"
                                           neomacs-mcp-org-capture--percent
                                           (or link "") t t 1))))

(defun neomacs-mcp-org-capture--replace (escape new form)
  "Return the template FORM with NEW for each match of the regexp ESCAPE.
Org sees no escape after a backslash, or in the format of a time."
  (let ((case-fold-search nil))
    (replace-regexp-in-string (concat "\\(\\\\.\\|%<[^>\n]+>\\)\\|" escape)
                              (lambda (match)
                                (if (match-beginning 1) match new))
                              form t t)))

(defun neomacs-mcp-org-capture--form (form origin)
  "Return the text FORM of a template, with the placeholder for the text.
That replaces %?, or else %c or %x.  If ORIGIN is nil, remove %f and %F."
  (let ((place (seq-find (lambda (escape)
                           (not (equal form (neomacs-mcp-org-capture--replace
                                             escape "" form))))
                         '("%\\?" "%i" "%[cx]"))))
    (when (and place (not (equal place "%i"))) ; Org fills that one itself.
      (setq form (neomacs-mcp-org-capture--replace
                  place neomacs-mcp-org-capture--slot form)))
    ;; %A would ask for the link's description.
    (neomacs-mcp-org-capture--replace
     "%A" "%a"
     (if origin form (neomacs-mcp-org-capture--replace "%[fF]" "" form)))))

(defun neomacs-mcp-org-capture--run (template target text origin)
  "Capture TEXT through TEMPLATE at TARGET, and return its marker.
ORIGIN is nil, or the marker of the place that the capture is made from."
  (dlet ((org-capture-plist nil)
         (org-capture-last-stored-marker (make-marker))
         (org-capture-use-agenda-date nil)
         (org-capture-link-is-already-stored t)
         (org-store-link-plist nil))
    (org-capture-set-plist template)
    (org-capture-get-template)
    (let* ((form (neomacs-mcp-org-capture--form
                  (org-capture-get :template) origin))
           (slot neomacs-mcp-org-capture--slot)
           (org-capture-initial (if (string-search slot form) "" slot))
           (org-capture-entry `(,@(seq-take template 3) ,target ,form
                                ,@neomacs-mcp-org-capture--overrides
                                ,@(nthcdr 5 template))))
      (when (and origin (string-match-p "%[alLfF:]" form))
        (neomacs-mcp-org-capture--store-link origin)
        (set-buffer (marker-buffer origin)))
      (org-capture)
      ;; A function may have chosen any buffer.
      (neomacs-mcp-visit (buffer-base-buffer))
      (neomacs-mcp-org-capture--place text)
      (org-capture-finalize)
      org-capture-last-stored-marker)))

(defun neomacs-mcp-org-capture--call-tidily (function)
  "Call FUNCTION, and kill the buffers of a capture that it leaves unfinished."
  (when (and (get-buffer "*Capture*") (active-minibuffer-window))
    (neomacs-mcp-fail
     "The user is filling in a capture template.  Try again later."))
  (let ((before (buffer-list)))
    (unwind-protect (funcall function)
      (dolist (buffer (buffer-list))
        (when (and (string-match-p "\\`\\(?:\\*Capture\\*\\'\\|CAPTURE-\\)"
                                   (buffer-name buffer))
                   (not (memq buffer before)))
          (kill-buffer buffer))))))

(defun neomacs-mcp-org-capture--target-here (under-entry)
  "Return a capture target for the end of this buffer, or UNDER-ENTRY at point."
  (let ((place (neomacs-mcp-code-marker)))
    `(function ,(lambda ()
                  (set-buffer (marker-buffer place))
                  (goto-char (if under-entry place (point-max)))
                  (unless (bolp) (insert "\n"))))))

(cl-defun neomacs-mcp-org-capture
    (text &key buffer heading line template note save script)
  "Capture TEXT, and return the reply.
It goes through the TEMPLATE with that key, or under the entry at BUFFER,
HEADING and LINE, or both.  With TEMPLATE and no HEADING, LINE is the place
that the template links to.  NOTE, SAVE and SCRIPT are as for
`neomacs-mcp-org-change'."
  (setq text (string-trim (string-replace "\r\n" "\n" text) "\n+"))
  (unless (or buffer heading line template)
    (neomacs-mcp-fail "Pass a heading, a buffer or a template."))
  (when (and (equal text "") (not template))
    (neomacs-mcp-fail "Pass the text to capture as value."))
  (let* ((entry (neomacs-mcp-org-capture--template template))
         (origin (and template
                      (neomacs-mcp-org-capture--origin
                       buffer (and (not heading) line))))
         (capture (lambda (target)
                    (neomacs-mcp-org-change
                     (lambda ()
                       (neomacs-mcp-org-capture--call-tidily
                        (lambda ()
                          (neomacs-mcp-org-capture--run
                           entry target text origin))))
                     note save script)))
         (here (lambda (under-entry)
                 (neomacs-mcp-buffer-check-writable)
                 (funcall capture
                          (neomacs-mcp-org-capture--target-here under-entry)))))
    (cond ((or heading (and line (not template)))
           (neomacs-mcp-org-call-at-entry buffer heading line
                                          (lambda () (funcall here t))))
          ((not template)
           (neomacs-mcp-org-in (neomacs-mcp-org-buffer buffer)
             (funcall here nil)))
          (t (let ((known (neomacs-mcp-org-capture--target-buffer
                           (nth 3 entry))))
               (neomacs-mcp-org-in (or known (current-buffer))
                 (when known (neomacs-mcp-buffer-check-writable))
                 (funcall capture (nth 3 entry))))))))

(provide 'neomacs-mcp-org-capture)
;;; neomacs-mcp-org-capture.el ends here
