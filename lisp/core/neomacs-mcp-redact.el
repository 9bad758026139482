;;; neomacs-mcp-redact.el --- Find secrets in text and hide them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A secret is recognized by its value, its shape, its label, or by being in a
;; diff of a private file.  A "span" is the (START . END) of one in a buffer.
;;
;; Every reply passes through `neomacs-mcp-redact' as it leaves, so a tool need
;; do nothing, unless it cuts text: a part of a secret cannot be recognized.
;; Such a tool quotes with `neomacs-mcp-privacy-quote'.

;;; Code:

(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-secret)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-redact-placeholder "[redacted]"
  "What stands in place of a secret.")

(defconst neomacs-mcp-redact--margin 10000
  "The most characters of a secret that has several lines.")

;;;; Shapes and labels

;; `string-search' is three times as fast as `search-forward', and that many
;; times faster than a regexp, so each rule starts with a string.  Each loop in
;; a regexp is over one set of characters, and what follows is outside that
;; set.  Any other loop overflows the matcher on a long line.

(defconst neomacs-mcp-redact--rules
  `((neomacs-mcp-redact--labeled
     "pass" "Pass" "PASS" "ecret" "ECRET" "oken" "OKEN" "redential" "REDENTIAL"
     "uth" "UTH" "key" "Key" "KEY" "pwd" "Pwd" "PWD")
    (neomacs-mcp-redact--option " -")
    (neomacs-mcp-redact--token
     "sk-" "sk_" "rk_live_" "github_pat_" "glpat-" "xox" "AIza" "eyJ" "gh"
     "hf_" "npm_" "AKIA" "ASIA")
    (neomacs-mcp-redact--private-key "PRIVATE KEY")
    ((,(rx "://" (or (seq (* (not (any "/:@ \n"))) ":"
                          (group-n 1 (** 1 2000 (not (any "/ \n")))) "@")
                     (seq (group-n 1 (** 16 2000 (any "-a-z0-9_"))) "@")
                     (seq (or "hooks.slack.com/services/"
                              "discord.com/api/webhooks/")
                          (group-n 1 (any "-a-z0-9_/")))))
      . "-A-Za-z0-9_/")
     "://")
    (("earer \\([-a-z0-9_.~+/=]\\{8\\}\\)" . "-A-Za-z0-9_.~+/=")
     "earer " "EARER ")
    ;; A line of such a file, as grep prints it.
    ((,(rx ".env" (? (or "rc" (seq "." (repeat 1 20 alpha))))
           (any ":-") (? (repeat 1 9 digit) (any ":-"))
           (repeat 1 99 (any "a-z0-9_ ")) "=" (group nonl))
      . "^\n")
     ".env"))
  "How to find secrets, as a list of (RULE STRING...).
RULE is tried at each place where one of the STRINGs starts.
It is a function that returns the span of the secret, or nil.  Or it is
\(REGEXP . CHARACTERS): the secret is group 1, and any CHARACTERS after it.")

(defconst neomacs-mcp-redact--token-regexp
  (rx (or (seq (or "sk-" "sk_live_" "sk_test_" "rk_live_" "github_pat_" "glpat-"
                   "AIza" "eyJ" (seq "xox" alpha "-"))
               (= 16 (any "-a-z0-9_.")))
          (seq (or (seq "gh" (any "pousr") "_") "hf_" "npm_" "AKIA" "ASIA")
               (= 16 (any "a-z0-9")))))
  "Regexp for the start of a token that its issuer has given a prefix.")

(defun neomacs-mcp-redact--run (characters)
  "Move over CHARACTERS, as `skip-chars-forward' does, and return their span."
  (cons (point) (progn (skip-chars-forward characters) (point))))

(defun neomacs-mcp-redact--token ()
  "Return the span of the token that starts at point, or nil."
  (and (not (<= ?a (downcase (preceding-char)) ?z))
       (looking-at-p neomacs-mcp-redact--token-regexp)
       (neomacs-mcp-redact--run "-A-Za-z0-9_.")))

(defun neomacs-mcp-redact--private-key ()
  "Return the span of the private key whose first line point is in, or nil.
Its lines may be indented, quoted, or part of a diff."
  (when (and (looking-at "PRIVATE KEY[A-Z ]\\{0,9\\}-----")
             (string-search "BEGIN " (buffer-substring
                                      (max (point-min) (- (point) 26))
                                      (point))))
    (let ((start (goto-char (match-end 0))))
      (if (search-forward "-----" (+ start neomacs-mcp-redact--margin) t)
          (cons start (match-beginning 0))
        (neomacs-mcp-redact--run "-A-Za-z0-9+/= \t\r\n\\\\")))))

(defconst neomacs-mcp-redact--value-regexp
  (let ((quote '(? (? "\\") (any "\"'")))
        (sign '(seq (** 0 40 blank) (or "=>" ":=" "=" ":") (** 0 40 blank))))
    (rx-to-string
     `(or (seq ,quote (? "]")
               (or ,sign " . " ", " (** 1 80 (any " \t\n"))
                   (seq ": " (** 1 20 (any "&a-z")) " = ")) ; With a type.
               (? "#(") (? "\\") (group-n 1 "\"") (not (any " \")\n")))
          (seq ,quote (? "]") ,sign (group-n 1 "'"))
          (seq (or ,sign ">")
               (group-n 2 (? (or "Basic " "Bearer " "Token "
                                 (seq (any "|>") (? "-") "\n" (+ " "))))))
          (group-n 3 " "))
     t))
  "Regexp for what is between a label and its value.
Group 1 is an opening quote, group 2 precedes a bare value, and group 3
is a mere space.")

(defun neomacs-mcp-redact--quoted (quote)
  "Return the span from point to the closing QUOTE or the end of the line."
  (let ((start (point)) (others (string ?^ quote ?\n)))
    (while (progn (skip-chars-forward others)
                  (and (eq (char-before) ?\\) (eq (char-after) quote)))
      (forward-char))
    (cons start (point))))

(defun neomacs-mcp-redact--code-p ()
  "Return non-nil if the unquoted value at point is only code."
  (or (looking-at-p
       (rx (or (any ":=<") (seq "$" (any "{("))
               (seq (or "self." "this." "process.env.") (any "a-z_"))
               (seq "%" (any "sr") (any " \"'\n"))
               (seq (or "true" "false" "nil" "null" "none" "str" "string")
                    (or eol (any " ,;)")))
               (seq (** 0 60 (any "a-z_.")) (any "[({") (any "\n\"')")))))
      ;; A password may have a bracket too, but seldom closes it.
      (and (or (eq (char-before) ?\s) (memq (char-after) '(?\[ ?\( ?{)))
           (looking-at-p (rx (** 0 60 (any "a-z_.")) (any "[({")
                             (** 0 200 (not (any "])}\n"))) (any "])}"))))))

(defun neomacs-mcp-redact--bare ()
  "Return the span of the unquoted value at point, unless that is only code."
  (unless (neomacs-mcp-redact--code-p)
    (let ((start (point)))
      (skip-chars-forward "^ \t\r\n\"")
      (skip-chars-backward "]),;'" start)
      (cons start (point)))))

(defconst neomacs-mcp-redact--options
  `(("mysql\\|mariadb" . "p")
    ("sshpass\\|mongo\\| login" . "p ?")
    ("redis-cli" . "a ")
    ("curl" . ,(rx (or "u" "-user" "-proxy-user") (? (any " =")) (? (any "\"'"))
                   (** 0 99 (not (any " :\n"))) ":")))
  "The options that take a password, as an alist of two regexps.
They match the program, and all between the dash and the password.")

(defun neomacs-mcp-redact--option ()
  "Return the span of the password in the option after point, or nil."
  (when (memq (char-after (+ (point) 2)) '(?p ?a ?u ?-))
    (seq-some
     (pcase-lambda (`(,program . ,option))
       (when-let* (((looking-at (concat " -" option)))
                   (value (match-end 0))
                   ((looking-back (format "\\(?:%s\\)\\(?:[^\n|;]\\|\\\\\n\\)*"
                                          program)
                                  (max (point-min) (- (point) 500)))))
         (goto-char value)
         (if (not (memq (char-after) '(?\" ?\')))
             (neomacs-mcp-redact--run "^ \t\r\n\"'")
           (forward-char)
           (neomacs-mcp-redact--quoted (char-before)))))
     neomacs-mcp-redact--options)))

(defun neomacs-mcp-redact--prompt-p (name start)
  "Return non-nil if the label NAME, at START, only asks for a secret.
It may end a prompt, or be a function that takes one.  Point is after the
quote that follows it."
  (or (looking-at-p ")$\\|, ")
      (and (eq (char-before start) ?\() (fboundp (intern-soft name))
           (string-match-p "\\(?:\\`\\|-\\)\\(?:read\\|get\\)\\(?:-\\|\\'\\)"
                           name))))

(defun neomacs-mcp-redact--labeled ()
  "Return the span of the secret that the name around point labels, or nil."
  (let* ((letters "-A-Za-z0-9_")
         (start (progn (skip-chars-backward letters (- (point) 60)) (point)))
         (end (progn (skip-chars-forward letters (+ start 120)) (point))))
    (when (looking-at neomacs-mcp-redact--value-regexp)
      (let ((quote (match-end 1)) (bare (match-end 2))
            (name (downcase (buffer-substring-no-properties start end))))
        (goto-char (or quote (match-end 0)))
        (when (cond ((and quote (neomacs-mcp-redact--prompt-p name start)) nil)
                    ;; What code puts in an attribute is a string or a name.
                    ((and bare (member (buffer-substring
                                        (max (point-min) (- start 5)) start)
                                       '("self." "this.")))
                     nil)
                    ((not (or quote bare))
                     (or (member name '("--password" "--token" "--api-key"))
                         (and (equal name "password")
                              (save-excursion
                                (goto-char start)
                                (looking-back "\\(?:login\\|user\\) [^ \n]+ "
                                              (max (point-min)
                                                   (- start 99)))))))
                    ;; Compilers and tests use these words in other senses.
                    ((equal name "token")
                     (or (eq (char-after end) ?=)
                         (looking-at-p "[^ \"\n]\\{6\\}")))
                    ((equal name "pass") (not (eq (char-after end) ?:)))
                    ((string-suffix-p "tokens" name) quote)
                    ((neomacs-mcp-secret-label-p
                      (buffer-substring-no-properties start end)))
                    ;; Most things that are called a key are no secret.
                    ((string-suffix-p "key" name)
                     (and (looking-at-p "[-a-z0-9_+/=]\\{16\\}")
                          (or quote (looking-at-p "[-a-z_+/=]*[0-9]")))))
          (if quote
              (neomacs-mcp-redact--quoted (char-before))
            (neomacs-mcp-redact--bare)))))))

(defun neomacs-mcp-redact--known (secret)
  "Return the span of SECRET if it is at point, even if an ellipsis cuts it."
  (let ((start (point)) (index 0))
    (while (and (< index (length secret))
                (eq (char-after) (aref secret index)))
      (forward-char)
      (setq index (1+ index)))
    (and (or (= index (length secret)) (looking-at-p "…\\|\\.\\.\\."))
         (cons start (point)))))

(defun neomacs-mcp-redact--search (string rule text)
  "Return the spans that RULE finds where STRING is in the current buffer.
RULE is as in `neomacs-mcp-redact--rules'.  TEXT is the buffer's text."
  (let ((index 0) (spans nil))
    (while (setq index (string-search string text index))
      (goto-char (+ (point-min) index))
      (let ((span (cond ((functionp rule) (funcall rule))
                        ((looking-at (car rule))
                         (goto-char (match-end 1))
                         (skip-chars-forward (cdr rule))
                         (cons (match-beginning 1) (point))))))
        (when span (push span spans))
        (setq index (max (+ index (length string))
                         (if span (- (cdr span) (point-min)) 0)))))
    spans))

(defun neomacs-mcp-redact--user-spans (regexp)
  "Return the spans of the matches for REGEXP in the current buffer."
  (goto-char (point-min))
  (let ((case-fold-search nil) (spans nil))
    (while (and (not (eobp)) (re-search-forward regexp nil t))
      (if (= (match-beginning 0) (point))
          (or (eobp) (forward-char))
        (push (cons (match-beginning 0) (point)) spans)))
    spans))

(defun neomacs-mcp-redact--scan (secrets)
  "Return the spans in the current buffer of SECRETS, and of what looks secret."
  (let ((spans (mapcan #'neomacs-mcp-redact--user-spans
                       (default-value 'neomacs-mcp-private-regexps)))
        (text (buffer-substring-no-properties (point-min) (point-max))))
    (dolist (secret secrets)
      (setq spans (nconc (neomacs-mcp-redact--search
                          (substring secret 0 neomacs-mcp-secret-shortest)
                          (lambda () (neomacs-mcp-redact--known secret))
                          text)
                         spans)))
    (pcase-dolist (`(,rule . ,strings) neomacs-mcp-redact--rules)
      (dolist (string strings)
        (setq spans (nconc (neomacs-mcp-redact--search string rule text)
                           spans))))
    spans))

;;;; Terminals

(defun neomacs-mcp-redact--wraps ()
  "Return the positions of the newlines at which a terminal has wrapped lines."
  (when (memq major-mode '(term-mode vterm-mode eat-mode))
    (goto-char (point-min))
    (let ((wraps nil))
      (while (search-forward "\n" nil t)
        ;; Each terminal package has its own name for the property.
        (when (seq-some (lambda (item)
                          (and (symbolp item)
                               (string-search "wrap" (symbol-name item))))
                        (text-properties-at (1- (point))))
          (push (1- (point)) wraps)))
      (nreverse wraps))))

(defun neomacs-mcp-redact--scan-unwrapped (secrets wraps)
  "Do as `neomacs-mcp-redact--scan' with SECRETS, ignoring newlines at WRAPS."
  (let ((text (buffer-substring-no-properties (point-min) (point-max)))
        (offset (1- (point-min))))
    (with-temp-buffer
      (insert text)
      (dolist (wrap (reverse wraps))
        (delete-region (- wrap offset) (- wrap offset -1)))
      (let ((restore (lambda (position)
                       (while (and wraps (< (car wraps) (+ position offset)))
                         (setq wraps (cdr wraps) offset (1+ offset)))
                       (+ position offset))))
        (mapcar (pcase-lambda (`(,start . ,end))
                  (cons (funcall restore start) (funcall restore end)))
                (neomacs-mcp-redact--merge
                 (neomacs-mcp-redact--scan secrets)))))))

;;;; Lines of private files

(defconst neomacs-mcp-redact--header-regexp
  (rx bol (or (seq (or "--- " "*** ") (group-n 1 (+ nonl))
                   "\n" (or "+++ " "--- ") (group-n 2 (+ nonl)))
              ;; Magit's.
              (seq (or "modified" "new file" "deleted" "renamed" "unmerged")
                   "  " (group-n 1 (+ nonl))))
      "\n")
  "Regexp for the lines that name the files of a diff, in groups 1 and 2.")

(defun neomacs-mcp-redact--private-header-p (private-p)
  "Return non-nil if the header just matched names a file that is PRIVATE-P."
  (seq-some (lambda (name)
              (or (funcall private-p name)
                  (and (string-match-p "\\`[a-z]/." name) ; Git's prefix.
                       (funcall private-p (substring name 2)))))
            (save-match-data
              (split-string (concat (match-string-no-properties 1) "\t"
                                    (match-string-no-properties 2))
                            "[\t\r\0]\\| -> " t "[ \"]+"))))

(defun neomacs-mcp-redact--diff-spans (from to)
  "Return the spans of lines in diffs of private files, between FROM and TO."
  (let ((limit (max (point-min) (- from 1000000))) (spans nil))
    (when (seq-some (lambda (hunk)
                      (goto-char to)
                      (search-backward hunk limit t))
                    '("\n@@" "\n***************"))
      (goto-char from)
      (re-search-backward neomacs-mcp-redact--header-regexp limit t)
      (let ((private-p (neomacs-mcp-private-file-predicate)))
        (while (and (< (point) to)
                    (re-search-forward neomacs-mcp-redact--header-regexp to t))
          (when (neomacs-mcp-redact--private-header-p private-p)
            (while (and (< (point) to)
                        (not (looking-at-p neomacs-mcp-redact--header-regexp))
                        ;; The end of a hunk's first line quotes the file too.
                        (looking-at "\\(?:@@+[-+, 0-9]*@+\\|[-+ !*\\]\\|$\
\\|\\(?:old\\|new\\|deleted\\) \\(?:file \\)?mode\\)\\(.*\\)"))
              (push (cons (match-beginning 1) (match-end 1)) spans)
              (forward-line))))))
    spans))

(defun neomacs-mcp-redact--grep-spans (from to)
  "Return the spans of private files' lines from `grep', between FROM and TO."
  (when (derived-mode-p 'compilation-mode 'comint-mode 'eshell-mode
                        'shell-command-mode 'term-mode 'vterm-mode 'eat-mode)
    (goto-char from)
    (let ((private-p (neomacs-mcp-private-file-predicate))
          (last nil) (private nil) (spans nil))
      (while (re-search-forward
              (rx bol (group (** 1 1000 (not (any ":\0\n"))))
                  (or (seq (any ":\0") (+ digit) (any "-:="))
                      (seq "-" (+ digit) "-")))
              to t)
        (unless (equal last (setq last (match-string-no-properties 1)))
          (setq private (funcall private-p last)))
        (when private
          (push (neomacs-mcp-redact--run "^\n") spans)))
      spans)))

;;;; Spans

(defun neomacs-mcp-redact--merge (spans)
  "Return SPANS in order, joined where they overlap, and without empty ones."
  (let ((merged nil))
    (dolist (span (sort spans #'car-less-than-car) (nreverse merged))
      (cond ((>= (car span) (cdr span)))
            ((and merged (<= (car span) (cdar merged)))
             (setcdr (car merged) (max (cdr span) (cdar merged))))
            (t (push span merged))))))

(defun neomacs-mcp-redact--find (from to secrets)
  "Return the spans between FROM and TO.  SECRETS is the list of known ones."
  (if (not case-fold-search)
      (let ((case-fold-search t)) (neomacs-mcp-redact--find from to secrets))
    (let ((search-spaces-regexp nil))
      (save-match-data
        (with-case-table ascii-case-table
          (neomacs-mcp-redact--merge
           (nconc (neomacs-mcp-redact--diff-spans from to)
                  (neomacs-mcp-redact--grep-spans from to)
                  (save-restriction
                    (narrow-to-region from to)
                    (if-let* ((wraps (neomacs-mcp-redact--wraps)))
                        (neomacs-mcp-redact--scan-unwrapped secrets wraps)
                      (neomacs-mcp-redact--scan secrets))))))))))

(defun neomacs-mcp-redact--find-around (start end secrets)
  "Do as `neomacs-mcp-redact--find', with the text around START and END too.
SECRETS is the list of known secrets."
  (save-excursion
    (save-restriction
      (widen)
      (neomacs-mcp-redact--find
       (progn (goto-char (- start neomacs-mcp-redact--margin))
              (forward-line 0)
              (point))
       (progn (goto-char (+ end neomacs-mcp-redact--margin))
              (forward-line)
              (point))
       secrets))))

(defvar neomacs-mcp-redact--last-secrets nil
  "The last search of a buffer, as (STATE START END SPANS).
A search for lines asks about the same text over and over.")

(defun neomacs-mcp-redact-spans (start end)
  "Return the spans of the secrets that reach between START and END, in order.
The text around counts too, regardless of narrowing."
  (pcase-let* ((secrets (neomacs-mcp-secret-values))
               (state (list (current-buffer) (buffer-chars-modified-tick)
                            secrets
                            (default-value 'neomacs-mcp-private-regexps)
                            (default-value 'neomacs-mcp-private-files)))
               (`(,last ,from ,to ,spans) neomacs-mcp-redact--last-secrets))
    (unless (and (equal state last) (<= from start end to))
      (setq from (- start 1000)
            to (max end (+ start neomacs-mcp-redact--margin))
            spans (neomacs-mcp-redact--find-around from to secrets)
            neomacs-mcp-redact--last-secrets
            (list (copy-tree state) from to spans)))
    (seq-filter (lambda (span) (and (< (car span) end) (> (cdr span) start)))
                spans)))

(defun neomacs-mcp-redact-substring (start end spans)
  "Return the text from START to END, with a placeholder for each of SPANS.
SPANS are in order.  The text keeps its number of lines."
  (let ((parts nil))
    (pcase-dolist (`(,from . ,to) spans)
      (when (and (< from end) (> to start))
        (setq from (max from start) to (min to end))
        (push (buffer-substring-no-properties start from) parts)
        (push neomacs-mcp-redact-placeholder parts)
        (push (seq-filter (lambda (char) (eq char ?\n))
                          ;; On Neomacs, an index in a string takes linear time.
                          (string-to-list (buffer-substring from to)))
              parts)
        (setq start to)))
    (let ((rest (buffer-substring-no-properties start end)))
      (if parts (apply #'concat (nreverse (cons rest parts))) rest))))

;;;; Strings

(defun neomacs-mcp-redact-exempt (text)
  "Mark the string TEXT as one that `neomacs-mcp-redact' leaves alone.
This changes and returns TEXT.  The mark is a text property, so it
survives `concat', `format' and `substring'.

This is part of the API."
  (put-text-property 0 (length text) 'neomacs-mcp-redact-exempt t text)
  text)

(defun neomacs-mcp-redact--string (text secrets)
  "Return TEXT without SECRETS, and without what else looks secret.
The current buffer is erased."
  (erase-buffer)
  (insert text)
  (neomacs-mcp-redact-substring
   1 (point-max) (neomacs-mcp-redact--find 1 (point-max) secrets)))

(defun neomacs-mcp-redact (text)
  "Return TEXT without the secrets in it.  It keeps its number of lines.
Parts that `neomacs-mcp-redact-exempt' has marked stay as they are."
  (if (not (text-property-any 0 (length text) 'neomacs-mcp-redact-exempt nil
                              text))
      text
    (let ((secrets (neomacs-mcp-secret-values)) (start 0) (parts nil))
      (with-temp-buffer
        (while (< start (length text))
          (let ((end (next-single-property-change
                      start 'neomacs-mcp-redact-exempt text (length text))))
            (push (if (get-text-property start 'neomacs-mcp-redact-exempt text)
                      (substring text start end)
                    (neomacs-mcp-redact--string
                     (substring-no-properties text start end) secrets))
                  parts)
            (setq start end))))
      (apply #'concat (nreverse parts)))))

(provide 'neomacs-mcp-redact)
;;; neomacs-mcp-redact.el ends here
