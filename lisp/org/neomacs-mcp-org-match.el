;;; neomacs-mcp-org-match.el --- Test headings against a tags match  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Org makes the matcher for the argument `match', but the headings are fed to
;; it here, one at a time.  `org-map-entries' would scan a whole file at once,
;; while the user's keys wait.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-secret)
(require 'org)
(require 'seq)

(rx-define neomacs-mcp-org-match--literal
  (or (seq "{" (+ (not "}")) "}") (seq ?\" (* (not ?\")) ?\")))

(defconst neomacs-mcp-org-match--regexp
  (rx-let ((braced (seq "{" (+ (not "}")) "}"))
           (name (+ (or (any alnum "_@#%") (seq "\\" nonl))))
           (number (seq (? "-") (+ (any digit "."))
                        (? (any "eE") (? (any "-+")) (+ digit))))
           (operator (or (seq (any "<=>") (? "=")) "<>" "!=" "/="))
           (value (or neomacs-mcp-org-match--literal number))
           (term (or braced (seq name (? operator (? "*") value))))
           (terms (seq (* (any "-+:")) term
                       (* (+ (any "-+:&|")) term) (? ":"))))
    (rx bos (or terms (seq (? terms) "/" (? (group "!")) (? terms))) eos))
  "Regexp for a tags match.  Org ignores whatever it cannot parse in one.
Group 1 is the mark that asks for unfinished tasks only.")

(defun neomacs-mcp-org-match-check (match)
  "Fail the call unless MATCH is nil, or a tags and property match of Org."
  (cond ((not match))
        ((or (> (length match) 2000)
             (not (string-match-p neomacs-mcp-org-match--regexp match)))
         (neomacs-mcp-fail "%s is no tags match of Org.  Write it without \
spaces and parentheses, in at most 2,000 characters, like \
work+urgent-home|TODO=\"NEXT\"."
                           (neomacs-mcp-print match 200)))
        ;; Repeated matches could spell out the value of such a property.
        ((seq-some #'neomacs-mcp-secret-name-p
                   (butlast (split-string match "[!/]?[=<>]")))
         (neomacs-mcp-fail
          "That property may hold a secret.  Match another."))))

(defun neomacs-mcp-org-match--portable (match)
  "Return MATCH with each operator in the spelling that every Org knows.
Org before 9.7 would misread the others."
  (when (string-match-p "LEVEL[!/<=>]+[0-9]*[.eE]" match)
    (neomacs-mcp-fail "A LEVEL is compared with a whole number."))
  (replace-regexp-in-string
   (rx (or neomacs-mcp-org-match--literal (seq "\\" nonl)
           (group (any "!/") "=") (group "*")))
   (lambda (text)
     (when (and (match-beginning 2)
                (save-match-data (version< (org-version) "9.7")))
       (neomacs-mcp-fail "An operator with * needs Org 9.7.  Leave it out."))
     (if (match-beginning 1) "<>" text))
   match t t))

(defun neomacs-mcp-org-match-predicate (match)
  "Return a function that tests the heading at point against MATCH.
It gets the heading's tags, with the inherited ones.  It is valid only in
the current buffer, whose tag groups it uses."
  (string-match neomacs-mcp-org-match--regexp match)
  (let* ((unfinished (match-beginning 1))
         ;; Given that mark, Org would remember it for later matches.
         (plain (if unfinished (replace-match "" t t match 1) match))
         (matcher (cdr (org-make-tags-matcher
                        (neomacs-mcp-org-match--portable plain)))))
    (lambda (tags)
      (let* ((case-fold-search nil)
             (level (save-excursion (skip-chars-forward "*")))
             (todo (and (looking-at org-todo-line-regexp)
                        (match-string-no-properties 2))))
        (and (or (not unfinished) (member todo org-not-done-keywords))
             (let ((case-fold-search t) (org-trust-scanner-tags t)
                   (org-scanner-tags tags))
               (save-excursion
                 (funcall matcher todo tags (org-reduced-level level)))))))))

(defun neomacs-mcp-org-match-scanner (match)
  "Return a function that tests the heading at point against MATCH.
It must be called at each heading of the current buffer in turn, since it
keeps track of the tags that they inherit."
  (let ((predicate (neomacs-mcp-org-match-predicate match))
        (parents (list (cons 0 (org-remove-uninherited-tags org-file-tags)))))
    (lambda ()
      (let ((level (save-excursion (skip-chars-forward "*")))
            (own (and (looking-at org-tag-line-re)
                      (split-string (match-string-no-properties 2) ":" t))))
        (while (>= (caar parents) level) (pop parents))
        (let ((inherited (cdar parents)))
          (push (cons level
                      (append inherited (org-remove-uninherited-tags own)))
                parents)
          (funcall predicate (append inherited own)))))))

(provide 'neomacs-mcp-org-match)
;;; neomacs-mcp-org-match.el ends here
