;;; neomacs-mcp-jsonc.el --- Reading and editing JSON configuration  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Adds and removes elements in a buffer of JSON by editing its text, so that
;; the rest keeps its layout, order, comments and spelling of numbers.
;;
;; Atoms are read by json.el, because the native parser refuses things that
;; clients do write: half a surrogate pair, and in Emacs 28 also "\u0000".

;;; Code:

(require 'cl-lib)
(require 'json)
(require 'neomacs-mcp-dotfile)

(defconst neomacs-mcp-jsonc--syntax
  (let ((table (make-syntax-table)))
    (modify-syntax-entry ?/ ". 124b" table)
    (modify-syntax-entry ?* ". 23" table)
    (modify-syntax-entry ?\n "> b" table)
    table)
  "Syntax of JSON with comments, which Gemini CLI allows.")

(cl-defstruct (neomacs-mcp-jsonc--node (:constructor neomacs-mcp-jsonc--node)
                                       (:conc-name neomacs-mcp-jsonc--)
                                       (:copier nil))
  "A value in the buffer.
It runs from START, which is that of its KEY if it has one, to END.
OPEN is where the value itself begins."
  key start open end value children)

;;;; Reading

(defun neomacs-mcp-jsonc--next ()
  "Move over blanks and comments, and return the character that follows."
  (forward-comment (buffer-size))
  (char-after))

(defun neomacs-mcp-jsonc--expect (char)
  "Move over CHAR, which must come next."
  (unless (eql (neomacs-mcp-jsonc--next) char)
    (signal 'json-error nil))
  (forward-char))

(defun neomacs-mcp-jsonc--read-atom ()
  "Read the string, number or keyword at point, as the native parser would."
  (let ((json-false :false) (json-null :null))
    ;; Emacs 28 also moves over the blanks after a keyword.
    (prog1 (json-read) (skip-chars-backward " \t\r\n"))))

(defun neomacs-mcp-jsonc--read-children (close)
  "Read the nodes of the container at point, up to the character CLOSE."
  (forward-char)
  (let (children)
    (while (not (eql (neomacs-mcp-jsonc--next) close))
      (when children
        (neomacs-mcp-jsonc--expect ?,))
      (push (neomacs-mcp-jsonc--read-node (eql close ?\})) children))
    (forward-char)
    (nreverse children)))

(defun neomacs-mcp-jsonc--read-node (keyed)
  "Read the value at point, after its key if KEYED."
  (neomacs-mcp-jsonc--next)
  (let* ((start (point))
         (key (when keyed
                (prog1 (json-read-string) (neomacs-mcp-jsonc--expect ?:))))
         (opener (neomacs-mcp-jsonc--next))
         (open (point))
         (children (pcase opener
                     (?\{ (neomacs-mcp-jsonc--read-children ?\}))
                     (?\[ (neomacs-mcp-jsonc--read-children ?\]))))
         (value (pcase opener
                  (?\{ (let ((table (make-hash-table :test #'equal)))
                         (dolist (child children table)
                           (puthash (neomacs-mcp-jsonc--key child)
                                    (neomacs-mcp-jsonc--value child) table))))
                  (?\[ (vconcat (mapcar #'neomacs-mcp-jsonc--value children)))
                  (_ (neomacs-mcp-jsonc--read-atom)))))
    (neomacs-mcp-jsonc--node :key key :start start :open open :end (point)
                             :value value :children children)))

(defun neomacs-mcp-jsonc--root ()
  "Read this buffer, which must hold one JSON object."
  (goto-char (point-min))
  (with-syntax-table neomacs-mcp-jsonc--syntax
    (condition-case nil
        (progn
          (save-excursion (neomacs-mcp-jsonc--expect ?\{))
          (prog1 (neomacs-mcp-jsonc--read-node nil)
            (when (neomacs-mcp-jsonc--next)
              (signal 'json-error nil))))
      (error (error "Not a JSON object: see line %d" (line-number-at-pos))))))

(defun neomacs-mcp-jsonc--blank-p ()
  "Return non-nil if there is only white space in this buffer."
  (string-blank-p (buffer-string)))

(defun neomacs-mcp-jsonc-read-file (file)
  "Return the object in FILE as a hash table; nil if FILE is missing or blank."
  (with-temp-buffer
    (neomacs-mcp-dotfile-insert file)
    (unless (neomacs-mcp-jsonc--blank-p)
      ;; The state of Claude Code can be megabytes.
      (pcase (ignore-errors (json-parse-string (buffer-string)))
        ((and (pred hash-table-p) object) object)
        (_ (condition-case error
               (neomacs-mcp-jsonc--value (neomacs-mcp-jsonc--root))
             (error (error "Cannot read %s: %s" file
                           (error-message-string error)))))))))

(defun neomacs-mcp-jsonc--trail (keys &optional opener)
  "Return the nodes on the way to the value at KEYS, innermost first.
The last is the root.  The trail is short if a key is missing.  The value
must start with the character OPENER, by default that of an array."
  (let ((trail (list (neomacs-mcp-jsonc--root))))
    (cl-loop for (key . deeper) on keys
             ;; Of two equal keys, the later one counts.
             for node = (cl-find key (neomacs-mcp-jsonc--children (car trail))
                                 :key #'neomacs-mcp-jsonc--key :test #'equal
                                 :from-end t)
             while node
             for wanted = (if deeper ?\{ (or opener ?\[))
             unless (eql (char-after (neomacs-mcp-jsonc--open node)) wanted)
             do (error "The value of %S on line %d is not %s" key
                       (line-number-at-pos (neomacs-mcp-jsonc--open node))
                       (pcase wanted
                         (?\{ "an object") (?\[ "an array") (_ "a string")))
             do (push node trail))
    trail))

;;;; Editing

(defun neomacs-mcp-jsonc--indentation (position)
  "Return the white space that begins the line at POSITION."
  (save-excursion
    (goto-char position)
    (buffer-substring (line-beginning-position)
                      (progn (back-to-indentation) (point)))))

(defun neomacs-mcp-jsonc--step ()
  "Return one level of this buffer's indentation."
  (save-excursion
    (goto-char (point-min))
    (if (re-search-forward "^\\([ \t]+\\)\"" nil t) (match-string 1) "  ")))

(defun neomacs-mcp-jsonc--encode (key value indentation)
  "Return VALUE, after KEY if that is non-nil, for a line with INDENTATION.
If INDENTATION is nil, keep it on one line."
  (let ((json-encoding-pretty-print indentation)
        (json-encoding-default-indentation (neomacs-mcp-jsonc--step)))
    (concat (and key (concat (json-encode key) (if indentation ": " ":")))
            (string-replace "\n" (concat "\n" indentation)
                            (json-encode value)))))

(defun neomacs-mcp-jsonc--append (parent key value)
  "Put VALUE, with KEY if that is non-nil, at the end of the node PARENT."
  (let ((open (neomacs-mcp-jsonc--open parent))
        (last (car (last (neomacs-mcp-jsonc--children parent)))))
    (if last
        (let* ((start (neomacs-mcp-jsonc--start last))
               (indentation
                (and (string-search "\n" (buffer-substring open start))
                     (neomacs-mcp-jsonc--indentation start))))
          (goto-char (neomacs-mcp-jsonc--end last))
          (insert "," (if indentation (concat "\n" indentation) "")
                  (neomacs-mcp-jsonc--encode key value indentation)))
      (let* ((outer (neomacs-mcp-jsonc--indentation open))
             (inner (concat outer (neomacs-mcp-jsonc--step))))
        (goto-char (1+ open))
        (insert "\n" inner (neomacs-mcp-jsonc--encode key value inner))
        (unless (looking-at-p "[ \t]*\n")
          (insert "\n" outer))))))

(defun neomacs-mcp-jsonc--comments (start end)
  "Return the comments from START to END, where no value is, or else nil.
They come with the blanks around them, but without the comma."
  (when (string-search "/" (buffer-substring start end))
    (goto-char start)
    (with-syntax-table neomacs-mcp-jsonc--syntax
      (if (eql (neomacs-mcp-jsonc--next) ?,)
          (concat (buffer-substring start (point))
                  (buffer-substring (1+ (point)) end))
        (buffer-substring start end)))))

(defun neomacs-mcp-jsonc--sole-p (parent child)
  "Return non-nil if PARENT holds nothing but CHILD, not even a comment."
  (string-blank-p
   (concat (buffer-substring (1+ (neomacs-mcp-jsonc--open parent))
                             (neomacs-mcp-jsonc--start child))
           (buffer-substring (neomacs-mcp-jsonc--end child)
                             (1- (neomacs-mcp-jsonc--end parent))))))

(defun neomacs-mcp-jsonc--delete (parent child)
  "Delete the node CHILD from PARENT, with its comma but with no comment."
  (let* ((siblings (neomacs-mcp-jsonc--children parent))
         (before (cadr (memq child (reverse siblings))))
         (after (cadr (memq child siblings)))
         (inside (1+ (neomacs-mcp-jsonc--open parent)))
         (start (neomacs-mcp-jsonc--start child))
         (end (neomacs-mcp-jsonc--end child))
         (kept nil))
    (cond ((neomacs-mcp-jsonc--sole-p parent child)
           (setq start inside end (1- (neomacs-mcp-jsonc--end parent))))
          (after
           (setq kept (neomacs-mcp-jsonc--comments
                       end (neomacs-mcp-jsonc--start after))
                 end (neomacs-mcp-jsonc--start after)))
          (t (let ((from (if before (neomacs-mcp-jsonc--end before) inside)))
               (setq kept (neomacs-mcp-jsonc--comments from start)
                     start from))))
    (delete-region start end)
    (when kept
      (goto-char start)
      (insert (cond (after (string-trim-left kept))
                    ;; Something must still end the line of a comment.
                    ((looking-at-p "\n") (string-trim-right kept))
                    (t kept))))))

(defun neomacs-mcp-jsonc-elements (keys)
  "Return the elements of the array at KEYS in this buffer, as a list."
  (unless (neomacs-mcp-jsonc--blank-p)
    (let ((trail (neomacs-mcp-jsonc--trail keys)))
      (when (length> trail (length keys))
        (append (neomacs-mcp-jsonc--value (car trail)) nil)))))

(defun neomacs-mcp-jsonc--create (trail keys value)
  "Put VALUE at KEYS, to which the TRAIL is short."
  (let ((missing (nthcdr (1- (length trail)) keys)))
    (dolist (key (reverse (cdr missing)))
      (setq value (list (cons key value))))
    (neomacs-mcp-jsonc--append (car trail) (car missing) value)))

(defun neomacs-mcp-jsonc--ensure-root ()
  "Give this buffer an empty object if it is blank."
  (when (neomacs-mcp-jsonc--blank-p)
    (erase-buffer)
    (insert "{}\n")))

(defun neomacs-mcp-jsonc-add (keys value)
  "Append VALUE to the array at KEYS in this buffer, creating it if need be.
VALUE is anything that `json-encode' takes."
  (neomacs-mcp-jsonc--ensure-root)
  (let ((trail (neomacs-mcp-jsonc--trail keys)))
    (if (length> trail (length keys))
        (neomacs-mcp-jsonc--append (car trail) nil value)
      (neomacs-mcp-jsonc--create trail keys (vector value)))))

(defun neomacs-mcp-jsonc-set (keys string)
  "Make STRING the value at KEYS in this buffer, creating it if need be."
  (neomacs-mcp-jsonc--ensure-root)
  (let ((trail (neomacs-mcp-jsonc--trail keys ?\")))
    (if (not (length> trail (length keys)))
        (neomacs-mcp-jsonc--create trail keys string)
      (goto-char (neomacs-mcp-jsonc--open (car trail)))
      (delete-region (point) (neomacs-mcp-jsonc--end (car trail)))
      (insert (json-encode string)))))

(defun neomacs-mcp-jsonc--prune (node trail)
  "Delete NODE, and those of its containers in TRAIL that this leaves empty."
  (while (and (cdr trail) (neomacs-mcp-jsonc--sole-p (car trail) node))
    (setq node (pop trail)))
  (neomacs-mcp-jsonc--delete (car trail) node))

(defun neomacs-mcp-jsonc-delete (keys)
  "Delete the object at KEYS in this buffer, and containers left empty."
  (let ((trail (neomacs-mcp-jsonc--trail keys ?\{)))
    (when (length> trail (length keys))
      (neomacs-mcp-jsonc--prune (car trail) (cdr trail)))))

(defun neomacs-mcp-jsonc-remove (keys predicate)
  "From the array at KEYS in this buffer, delete what satisfies PREDICATE.
A container that this leaves empty goes too."
  (let (index)
    (while (setq index (cl-position-if predicate
                                       (neomacs-mcp-jsonc-elements keys)))
      (let ((trail (neomacs-mcp-jsonc--trail keys)))
        (neomacs-mcp-jsonc--prune
         (nth index (neomacs-mcp-jsonc--children (car trail))) trail)))))

(provide 'neomacs-mcp-jsonc)
;;; neomacs-mcp-jsonc.el ends here
