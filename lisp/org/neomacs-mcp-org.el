;;; neomacs-mcp-org.el --- Find Org buffers and headings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the Org tools share: finding the buffer and the entry that the arguments
;; `buffer', `heading' and `line' name.

;;; Code:

(require 'cl-lib)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-code)
(require 'neomacs-mcp-disk)
(require 'neomacs-mcp-line)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-privacy)
(require 'neomacs-mcp-private-file)
(require 'neomacs-mcp-reach)
(require 'neomacs-mcp-visit)
(require 'org)
(require 'seq)
(require 'subr-x)

(defconst neomacs-mcp-org--max-candidates 20
  "The most headings that an error lists.")

;;;; Buffers

(defun neomacs-mcp-org-agenda-files ()
  "Return (FILES . NOTES) for the user's agenda files.
FILES are those that agents may read.  NOTES says why each other is left out."
  (let ((private-p (neomacs-mcp-private-file-predicate))
        (listed (if (stringp org-agenda-files)
                    (org-read-agenda-file-list)
                  org-agenda-files))
        (files nil)
        (notes nil))
    (dolist (file (let ((org-agenda-files (seq-remove #'file-remote-p listed)))
                    (append (org-agenda-files t)
                            (seq-filter #'file-remote-p listed))))
      (cond ((funcall private-p file)
             (push "[A private file is left out.]" notes))
            ((file-remote-p file)
             (push (format "[%s is left out: remote.]" file) notes))
            ((file-readable-p file) (push file files))
            (t (push (format "[%s is left out: not found.]" file) notes))))
    (cons (nreverse files) (nreverse notes))))

(defun neomacs-mcp-org--agenda-file (name)
  "Return the agenda file whose name, without its directory, is NAME.
Return nil if there are several, or if NAME stands for another buffer or file."
  (when (and (stringp name) (not (file-name-directory name))
             (not (neomacs-mcp-buffer-find name)))
    (let ((near (neomacs-mcp-buffer-expand-name name 'noerror))
          (files (seq-filter (lambda (file)
                               (equal (file-name-nondirectory file) name))
                             (car (neomacs-mcp-org-agenda-files)))))
      (and (not (cdr files))
           (or (not near) (file-remote-p near) (not (file-exists-p near)))
           (car files)))))

(defun neomacs-mcp-org-buffer (name)
  "Return the base buffer for NAME, or fail the call if it is not in Org mode.
NAME is as for `neomacs-mcp-visit', or the bare name of an agenda file."
  (let ((buffer (neomacs-mcp-visit (or (neomacs-mcp-org--agenda-file name) name)
                                   (neomacs-mcp-reach-read-only-call-p))))
    (with-current-buffer (or (buffer-base-buffer buffer) buffer)
      (unless (derived-mode-p 'org-mode)
        (neomacs-mcp-fail
         "%s is in %s, not in Org mode.  Pass an Org file as buffer."
         (neomacs-mcp-buffer-label) major-mode))
      (current-buffer))))

(defun neomacs-mcp-org-live (buffer)
  "Return BUFFER, or fail the call if it has been killed meanwhile."
  (if (buffer-live-p buffer) buffer
    (neomacs-mcp-fail "An Org file was closed meanwhile.  Try again.")))

(defmacro neomacs-mcp-org-in (buffer &rest body)
  "Run BODY in BUFFER, widened and with the region inactive."
  (declare (indent 1) (debug t))
  `(with-current-buffer (neomacs-mcp-org-live ,buffer)
     (let ((mark-active nil) (deactivate-mark nil))
       (neomacs-mcp-widened ,@body))))

(defun neomacs-mcp-org-label ()
  "Return the name of this buffer for a reply, marked if its file is newer."
  (concat (neomacs-mcp-buffer-label)
          (and (eq (neomacs-mcp-disk-state) 'newer)
               " (CONFLICT: the file changed on disk too)")))

;;;; Headings

(defun neomacs-mcp-org--plain (title)
  "Return TITLE without statistics cookies, link targets and spare blanks.
Org takes a priority of two digits for a part of the title, so that goes too."
  (string-clean-whitespace
   (replace-regexp-in-string "\\[[0-9]*\\(?:%\\|/[0-9]*\\)\\]\\|\\`\\[#[0-9]+]"
                             "" (org-link-display-format title))))

(defun neomacs-mcp-org--title ()
  "Return the plain title of the heading at point."
  (neomacs-mcp-org--plain (org-no-properties (org-get-heading t t t t))))

(defun neomacs-mcp-org--up ()
  "Move from a heading to its parent, and return nil if it has none.
In Org 9.7, `org-up-heading-safe' would parse all the headings before it."
  (let ((level
         (progn (forward-line 0) (save-excursion (skip-chars-forward "*")))))
    (and (> level 1)
         (re-search-backward (format "^\\*\\{1,%d\\} " (1- level)) nil t))))

(defun neomacs-mcp-org--path (&optional length)
  "Return the outline path of the heading at point.
With LENGTH, stop adding parents once the path is that long.  If it is still
shorter at the top level, start it with a slash."
  (save-excursion
    (let ((path (neomacs-mcp-org--title)))
      (while (and (< (length path) (or length most-positive-fixnum))
                  (neomacs-mcp-org--up))
        (setq path (concat (neomacs-mcp-org--title) "/" path)))
      (if (< (length path) (or length 0)) (concat "/" path) path))))

(defun neomacs-mcp-org--headings-with (words predicate)
  "Return where the headings start that have WORDS and satisfy PREDICATE."
  (let ((regexp (concat org-outline-regexp-bol ".*"
                        (mapconcat #'regexp-quote words ".*")))
        (found nil))
    (goto-char (point-min))
    ;; A plain search is many times faster than one for the regexp.
    (while (search-forward (or (car (last words)) "* ") nil t)
      (forward-line 0)
      (when (and (looking-at-p regexp) (funcall predicate))
        (push (point) found))
      (forward-line))
    (nreverse found)))

(defun neomacs-mcp-org--last-words (path)
  "Return words that the heading at the end of PATH must have."
  (last (split-string (car (last (split-string path "/"))) "[^[:alnum:]]+" t)
        2))

(defun neomacs-mcp-org--with-path (path)
  "Return where the headings start that have the title or outline PATH."
  (let ((case-fold-search nil))
    (neomacs-mcp-org--headings-with
     (neomacs-mcp-org--last-words path)
     (lambda () (and (string-suffix-p (neomacs-mcp-org--title) path)
                     (equal (neomacs-mcp-org--path (length path)) path))))))

(defun neomacs-mcp-org--with-property (property value)
  "Return where the headings start whose own PROPERTY has VALUE."
  (let ((regexp (org-re-property property nil nil value))
        (case-fold-search t)
        (found nil))
    (goto-char (point-min))
    (while (re-search-forward regexp nil t)
      (when (and (equal (org-entry-get nil property) value)
                 (not (org-before-first-heading-p)))
        (cl-pushnew (org-entry-beginning-position) found)))
    (nreverse found)))

(defun neomacs-mcp-org--list (positions)
  "Return a line for each of the headings at POSITIONS, up to a limit."
  (let ((excess (- (length positions) neomacs-mcp-org--max-candidates)))
    (concat (mapconcat (lambda (position)
                         (goto-char position)
                         (format "\nline %d: /%s" (neomacs-mcp-line-at position)
                                 (neomacs-mcp-org--path)))
                       (butlast positions excess) "")
            (and (> excess 0) (format "\nand %d more" excess)))))

(defun neomacs-mcp-org--refuse-missing (heading)
  "Fail the call, because nothing has HEADING."
  (let* ((case-fold-search t)
         (words (neomacs-mcp-org--last-words heading))
         ;; A near miss must not confirm a guess at a secret.
         (plain-p (lambda ()
                    (not (neomacs-mcp-privacy-spans (point)
                                                    (line-end-position)))))
         (near (and words (neomacs-mcp-org--headings-with words plain-p))))
    (neomacs-mcp-fail
     "%s has no heading %s.  Pass a title without keyword and tags, \
a path or an id; neomacs_org_read lists the headings.%s"
     (neomacs-mcp-buffer-label) (neomacs-mcp-print heading 200)
     (if near (concat "  Similar:" (neomacs-mcp-org--list near)) ""))))

(defun neomacs-mcp-org-find (heading)
  "Return the starts of the entries for HEADING: a title, path or id."
  (when (or (not heading) (string-blank-p heading) (> (length heading) 2000))
    (neomacs-mcp-fail "Pass line, or heading: a title, an outline path (A/B) \
or an id, of at most 2,000 characters."))
  (or (neomacs-mcp-org--with-path (neomacs-mcp-org--plain heading))
      (neomacs-mcp-org--with-property "ID" (string-remove-prefix "id:" heading))
      (neomacs-mcp-org--with-property "CUSTOM_ID"
                                      (string-remove-prefix "#" heading))))

(defun neomacs-mcp-org--heading-above (line)
  "Return where the entry starts that has LINE, or nil if LINE is in none."
  (goto-char (neomacs-mcp-line-position line))
  (end-of-line)
  (re-search-backward org-outline-regexp-bol nil t))

(defun neomacs-mcp-org-goto (heading &optional line)
  "Go to the entry with HEADING, or on LINE, in the widened current buffer.
HEADING is a title, path or id.  If both are given, they must agree."
  (let ((found (and (or heading (not line))
                    (or (neomacs-mcp-org-find heading)
                        (neomacs-mcp-org--refuse-missing heading))))
        (picked (and line (neomacs-mcp-org--heading-above line))))
    (cond ((not (or found picked))
           (neomacs-mcp-fail "Line %d of %s is before the first heading."
                             line (neomacs-mcp-buffer-label)))
          ((and found (if line (not (memq picked found)) (cdr found)))
           (neomacs-mcp-fail
            "%s %s in %s.  Pass a longer path, or a line of these:%s"
            (neomacs-mcp-print heading 200)
            (if line (format "is not on line %d" line) "is ambiguous")
            (neomacs-mcp-buffer-label) (neomacs-mcp-org--list found))))
    (goto-char (or picked (car found)))))

(defun neomacs-mcp-org-place ()
  "Return the file, line and outline path of the heading at point."
  (format "%s:%d: %s" (neomacs-mcp-org-label) (neomacs-mcp-line-at (point))
          (neomacs-mcp-org--path)))

;;;; The entry that a call names

(defun neomacs-mcp-org--agenda-entry (line)
  "Return the marker of the entry on LINE of the current agenda buffer."
  (neomacs-mcp-widened
    (goto-char (neomacs-mcp-line-position line))
    (let ((marker (or (org-get-at-bol 'org-hd-marker)
                      (org-get-at-bol 'org-marker))))
      (if (and marker (marker-buffer marker)) marker
        (neomacs-mcp-fail "Line %d of %s is no entry of an open Org file.  \
Pass another line, or a heading." line (buffer-name))))))

(defun neomacs-mcp-org--call-in-agenda-files (heading function)
  "Reply with FUNCTION, called at the one HEADING in the agenda files."
  (let ((found nil))
    (neomacs-mcp-code-each-file
     (lambda (file)
       (neomacs-mcp-org-in (neomacs-mcp-org-buffer file)
         (dolist (position (neomacs-mcp-org-find heading))
           (cl-pushnew (neomacs-mcp-code-marker position) found
                       :test #'equal))))
     (car (neomacs-mcp-org-agenda-files))
     (lambda ()
       (cond ((not found)
              (neomacs-mcp-fail "No agenda file has the heading %s.  Pass \
buffer, or a title without keyword and tags."
                                (neomacs-mcp-print heading 200)))
             ((cdr found)
              (neomacs-mcp-fail
               "%s is ambiguous.  Pass a longer path, or a buffer and line of \
these:%s"
               (neomacs-mcp-print heading 200)
               (mapconcat (pcase-lambda (`(,buffer . ,markers))
                            (neomacs-mcp-org-in buffer
                              (concat "\n" (neomacs-mcp-buffer-label)
                                      (neomacs-mcp-org--list markers))))
                          (seq-group-by #'marker-buffer (nreverse found)) ""))))
       (neomacs-mcp-org-in (marker-buffer (car found))
         (goto-char (car found))
         (funcall function))))))

(defun neomacs-mcp-org--agenda-buffer-p (name)
  "Return non-nil if NAME, or else the user's buffer, is an agenda buffer."
  (when-let* ((buffer (neomacs-mcp-buffer-find name)))
    (eq (buffer-local-value 'major-mode buffer) 'org-agenda-mode)))

(defun neomacs-mcp-org-call-at-entry (buffer heading line function)
  "Reply with FUNCTION, called at the entry that BUFFER, HEADING and LINE name.
LINE may be in an Org buffer or an agenda buffer.  HEADING without an Org
BUFFER is looked for in the agenda files."
  (let ((agenda (neomacs-mcp-org--agenda-buffer-p buffer)))
    (if (and heading (not line) (or agenda (not buffer)))
        (neomacs-mcp-org--call-in-agenda-files heading function)
      (let ((marker (and agenda line
                         (with-current-buffer (neomacs-mcp-buffer-find buffer)
                           (neomacs-mcp-org--agenda-entry line)))))
        (unless (or heading line) (neomacs-mcp-org-find nil))
        (neomacs-mcp-org-in
            (neomacs-mcp-org-buffer (if marker (marker-buffer marker) buffer))
          (neomacs-mcp-org-goto heading
                                (if marker (neomacs-mcp-line-at marker) line))
          (funcall function))))))

(provide 'neomacs-mcp-org)
;;; neomacs-mcp-org.el ends here
