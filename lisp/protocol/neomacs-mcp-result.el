;;; neomacs-mcp-result.el --- Make the result of a tool  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns what a handler returns into MCP content, within the size limits.
;; The text of every tool, resource and prompt is redacted here, before it is
;; cut, so that no handler has to remember that.
;;
;; Long text is cut to a page.  The whole is kept for a while under a name
;; that `neomacs_buffer_read' takes, so every tool pages in the same way and
;; none has to run twice.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-json)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-redact)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-result--max-image-bytes (* 8 1024 1024)
  "The largest image in a result.")

(defconst neomacs-mcp-result--max-pixels (* 32 1000 1000)
  "The most pixels of a PNG in a result.")

(defconst neomacs-mcp-result--kept-count 4
  "How many cut results are kept.")

(defconst neomacs-mcp-result--kept-chars (* 8 1024 1024)
  "How many characters of a cut result are kept.")

(defvar neomacs-mcp-result--kept nil
  "The cut results, newest first, as an alist of name and text.")

(defvar neomacs-mcp-result--serial 0
  "The number of results that have been cut.")

(cl-defstruct (neomacs-mcp-result--content
               (:constructor neomacs-mcp-result--content (parts)) (:copier nil))
  "What the function `neomacs-mcp-content' returns."
  parts)

(defun neomacs-mcp-content (&rest parts)
  "Return a result of PARTS, which is redacted but not cut to a page.
A part is a string, or a plist of MCP content such as `neomacs-mcp-image'.

This is part of the API."
  (neomacs-mcp-result--content parts))

(defun neomacs-mcp-result--png-pixels (data)
  "Return the number of pixels of the PNG in DATA, or 0 if it is none."
  (if (and (string-prefix-p "\211PNG" data) (> (length data) 24))
      (cl-flet ((word (at) (cl-loop for byte across (substring data at (+ at 4))
                                    for value = byte then (+ (* value 256) byte)
                                    finally return value)))
        (* (word 16) (word 20)))
    0))

(defun neomacs-mcp-image (data &optional mime-type)
  "Return a part for `neomacs-mcp-content': the image whose bytes are DATA.
MIME-TYPE defaults to that of PNG.

This is part of the API."
  (when (or (> (length data) neomacs-mcp-result--max-image-bytes)
            (> (neomacs-mcp-result--png-pixels data)
               neomacs-mcp-result--max-pixels))
    (neomacs-mcp-fail "The image is past the limit of 8 MiB or 32 megapixels.  \
Make it smaller."))
  (list :type "image" :data (base64-encode-string data t)
        :mimeType (or mime-type "image/png")))

(defun neomacs-mcp-result-kept (name)
  "Return the text of the cut result NAME, or nil if NAME is no such name."
  (when (string-prefix-p "neomacs://result/" name)
    (or (cdr (assoc name neomacs-mcp-result--kept))
        (neomacs-mcp-fail "%s is not kept in this editor.  Pass its instance, \
or make the call again."
                          (neomacs-mcp-print-shorten name 80)))))

(defun neomacs-mcp-result--forget ()
  "Forget the cut results."
  (setq neomacs-mcp-result--kept nil))

(defun neomacs-mcp-result--keep (text)
  "Keep TEXT for `neomacs-mcp-result-kept', and return its name."
  (let ((name (format "neomacs://result/%s/%d" neomacs-mcp-instance
                      (cl-incf neomacs-mcp-result--serial))))
    (when (> (length text) neomacs-mcp-result--kept-chars)
      (setq text (concat (substring text 0 neomacs-mcp-result--kept-chars)
                         "\n[Cut: the rest was not kept. Ask for less.]")))
    (push (cons name text) neomacs-mcp-result--kept)
    (nbutlast neomacs-mcp-result--kept
              (- (length neomacs-mcp-result--kept)
                 neomacs-mcp-result--kept-count))
    (add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-result--forget)
    name))

(defun neomacs-mcp-result--page (text bytes)
  "Return the first BYTES bytes of TEXT, and how to go on if there is more."
  (let ((head (neomacs-mcp-print-head text bytes)))
    (if (eq head text)
        text
      (let ((end (length head)))
        (while (and (> end 0) (/= (aref head (1- end)) ?\n))
          (setq end (1- end)))
        (when (< end (/ (length head) 2))
          (setq end (length head)))
        (format "%s\n[Cut: %d bytes in all. Go on with neomacs_buffer_read \
buffer=%s start=%d instance=%s]"
                (substring head 0 end) (string-bytes text)
                (neomacs-mcp-result--keep text) (1+ end)
                neomacs-mcp-instance)))))

(defsubst neomacs-mcp-result-part (part)
  "Return PART, a string or MCP content, as MCP content."
  (if (stringp part) (list :type "text" :text part) part))

(defun neomacs-mcp-result--redact (part)
  "Return PART, a string or MCP content, without the secrets in its text."
  (if (stringp part)
      (neomacs-mcp-redact part)
    (cl-loop for (key value) on part by #'cddr
             collect key
             collect (if (memq key '(:text :resource))
                         (neomacs-mcp-result--redact value)
                       value))))

(defun neomacs-mcp-result-parts (value bytes)
  "Return the parts of VALUE, which a handler returned, in pages of BYTES.
They are as `neomacs-mcp-content' takes them."
  (if (neomacs-mcp-result--content-p value)
      (mapcar #'neomacs-mcp-result--redact
              (neomacs-mcp-result--content-parts value))
    (list (neomacs-mcp-result--page
           (neomacs-mcp-redact
            (if (stringp value) value (neomacs-mcp-json-text value)))
           bytes))))

(defun neomacs-mcp-result-content (value)
  "Return a list of MCP content for VALUE, which a resource or prompt gave."
  (let ((parts (mapcar #'neomacs-mcp-result-part
                       (neomacs-mcp-result-parts
                        (if (or (stringp value)
                                (neomacs-mcp-result--content-p value))
                            value
                          (neomacs-mcp-fail "The function behind this returned \
a %s, not a string." (type-of value)))
                        neomacs-mcp-print-page-bytes))))
    (dolist (part parts parts)
      (when (> (string-bytes (or (plist-get part :text) ""))
               neomacs-mcp-print-max-page-bytes)
        (neomacs-mcp-fail "The text is past the limit of 2 MiB.")))))

(provide 'neomacs-mcp-result)
;;; neomacs-mcp-result.el ends here
