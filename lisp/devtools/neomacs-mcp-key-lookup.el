;;; neomacs-mcp-key-lookup.el --- Say what a key does  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tool `neomacs_key_lookup'.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-keymap)
(require 'neomacs-mcp-tool)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

;;;; Translation

(defun neomacs-mcp-key-lookup--translate (map keys)
  "Return KEYS as the translation MAP rewrites them.
If a function would decide that, return the function instead."
  (cl-flet ((then (done end)
              (let ((rest (neomacs-mcp-key-lookup--translate
                           map (substring keys end))))
                (if (functionp rest) rest (vconcat done rest)))))
    (cl-loop for end from 1 to (length keys)
             for translation = (neomacs-mcp-keymap-key-binding
                                map (substring keys 0 end))
             when (functionp translation) return translation
             when (arrayp translation)
             return (then (listify-key-sequence translation) end)
             finally
             return (if (equal keys []) keys (then (substring keys 0 1) 1)))))

(defun neomacs-mcp-key-lookup--translations (keys)
  "Return (TRANSLATED . LINES) for KEYS, with a line for each translation map."
  (let ((lines nil))
    (dolist (variable '(input-decode-map local-function-key-map
                                         key-translation-map))
      (let ((result (neomacs-mcp-key-lookup--translate
                     (symbol-value variable) keys)))
        (push (format "  %s: %s" variable
                      (cond ((equal result keys) "no change")
                            ((and (eq variable 'local-function-key-map)
                                  (key-binding keys))
                             "not used, since the key is bound")
                            ((functionp result)
                             (format "decided by %s, which was not run"
                                     (neomacs-mcp-introspect-brief result)))
                            (t (format "%s becomes %s" (key-description keys)
                                       (key-description (setq keys result))))))
              lines)))
    (when-let* (((not (key-binding keys t)))
                (last (aref keys (1- (length keys))))
                ((memq 'shift (event-modifiers last)))
                (plain (vconcat (substring keys 0 -1)
                                (list (event-convert-list
                                       `(,@(remq 'shift (event-modifiers last))
                                         ,(event-basic-type last))))))
                ((key-binding plain)))
      (push (format "  unbound with shift, so it becomes %s"
                    (key-description plain))
            lines)
      (setq keys plain))
    (cons keys (nreverse lines))))

;;;; Bindings

(defun neomacs-mcp-key-lookup--reach (map keys)
  "Return the start of KEYS that MAP binds to a command, or else KEYS."
  (let ((length (lookup-key map keys t)))
    (if (and (numberp length)
             (neomacs-mcp-keymap-key-binding map (substring keys 0 length)))
        (substring keys 0 length)
      keys)))

(defun neomacs-mcp-key-lookup--rows (active keys name-of)
  "Return (LINE . BINDING) for each binding of KEYS in a map and its parents.
ACTIVE is (MAP . ROLE).  NAME-OF is from `neomacs-mcp-keymap-namer'."
  (let ((map (car active)) (rows nil))
    (while map
      (let* ((reach (neomacs-mcp-key-lookup--reach map keys))
             (binding (neomacs-mcp-keymap-key-binding map reach))
             (parent (keymap-parent map)))
        (when (and binding
                   (not (and parent (eq binding (lookup-key parent reach t)))))
          (push (cons (format
                       "%s in %s (%s%s)%s"
                       (neomacs-mcp-keymap-binding-text binding)
                       (or (funcall name-of map) "an unnamed map")
                       (if (eq map (car active)) "" "inherited, ") (cdr active)
                       (if (eq reach keys) ""
                         (format ", at %s already" (key-description reach))))
                      binding)
                rows))
        (setq map parent)))
    (nreverse rows)))

(defun neomacs-mcp-key-lookup--all-rows (keys name-of)
  "Return (LINE . BINDING) for each active binding of KEYS, strongest first.
NAME-OF is from `neomacs-mcp-keymap-namer'."
  (mapcan (lambda (active) (neomacs-mcp-key-lookup--rows active keys name-of))
          (neomacs-mcp-keymap-active)))

(defun neomacs-mcp-key-lookup--explain (typed)
  "Return the lines that say what the keys TYPED do in the current buffer."
  (pcase-let* ((`(,keys . ,steps) (neomacs-mcp-key-lookup--translations typed))
               (name-of (neomacs-mcp-keymap-namer))
               (rows (neomacs-mcp-key-lookup--all-rows keys name-of))
               (bound (key-binding keys t t))
               (remapped (and (symbolp bound) (command-remapping bound))))
    (list (format "%s in %s %s" (key-description typed) (buffer-name)
                  (cond ((not bound) (if rows
                                         "is cut short by a shorter key"
                                       "is undefined"))
                        ((keymapp bound) "is a prefix")
                        (t (concat "runs " (neomacs-mcp-keymap-binding-text
                                            (or remapped bound))))))
          (and rows (concat "Wins: " (caar rows)))
          ;; Prefixes merge, down to the first binding that is no prefix.
          (let ((merged (keymapp (cdar rows))))
            (mapcar (pcase-lambda (`(,line . ,binding))
                      (setq merged (and merged (keymapp binding)))
                      (concat (if merged "Merged with: " "Shadowed: ") line))
                    (cdr rows)))
          (and remapped (concat "Remapped to: "
                                (caar (neomacs-mcp-key-lookup--all-rows
                                       (vector 'remap bound) name-of))))
          "Translation:" steps)))

(defun neomacs-mcp-key-lookup--typable-p (keys)
  "Return nil if KEYS stand for a remapping, or for an entry in the kill menu."
  (not (or (seq-some #'stringp keys) (eq (aref keys 0) 'remap))))

(defun neomacs-mcp-key-lookup--where (command)
  "Return the lines that give the keys of COMMAND in the current buffer."
  (let* ((maps (current-active-maps t))
         (remapped (command-remapping command))
         (lines
          (mapcar
           (lambda (keys)
             (let ((winner (key-binding keys t)))
               (concat (key-description keys)
                       (unless (or (eq winner command) (numberp winner))
                         (format " (%s: it %s)"
                                 (if remapped "remapped" "shadowed")
                                 (if winner
                                     (concat "runs "
                                             (neomacs-mcp-keymap-binding-text
                                              winner))
                                   "is undefined"))))))
           (seq-filter
            #'neomacs-mcp-key-lookup--typable-p
            (delete-dups
             (append (where-is-internal command maps)
                     (mapcan (lambda (map)
                               (where-is-internal command (list map) nil nil t))
                             maps)))))))
    (if lines
        (cons (format "Keys of %s in %s:" command (buffer-name)) lines)
      (format "%s is on no key in %s." command (buffer-name)))))

(defun neomacs-mcp-key-lookup--explain-in (name keys)
  "Return the lines that say what KEYS do in the keymap NAME, active or not."
  (let ((rows (neomacs-mcp-key-lookup--rows
               (cons (neomacs-mcp-keymap-named name) "named") keys
               (neomacs-mcp-keymap-namer))))
    (cons (format "%s in %s%s" (key-description keys) name
                  (if rows ":" " is undefined"))
          (mapcar #'car rows))))

(defun neomacs-mcp-key-lookup--where-in (name command)
  "Return the lines that give the keys of COMMAND in the keymap NAME."
  (if-let* ((keys (seq-filter
                   #'neomacs-mcp-key-lookup--typable-p
                   (where-is-internal
                    command (list (neomacs-mcp-keymap-named name))))))
      (cons (format "Keys of %s in %s:" command name)
            (mapcar #'key-description keys))
    (format "%s is on no key in %s." command name)))

(defun neomacs-mcp-key-lookup--crowded-p (command map)
  "Return non-nil if MAP binds COMMAND too often for `where-is-internal'.
That compares each key that it finds with all the others."
  (let ((count 0))
    (pcase-dolist (`(,_ . ,submap) (accessible-keymaps map))
      (map-keymap (lambda (_event binding)
                    (when (eq binding command) (setq count (1+ count))))
                  submap))
    (> count 500)))

(defun neomacs-mcp-key-lookup--keys (command name)
  "Answer with the keys of COMMAND in the keymap NAME, or in the active ones."
  (let ((map (if name
                 (neomacs-mcp-keymap-named name)
               (make-composed-keymap (current-active-maps t)))))
    (if (neomacs-mcp-key-lookup--crowded-p command map)
        (neomacs-mcp-keymap-list map [] command)
      (neomacs-mcp-introspect-lines
       (if name
           (neomacs-mcp-key-lookup--where-in name command)
         (neomacs-mcp-key-lookup--where command))))))

(neomacs-mcp-define-tool "neomacs_key_lookup" (read-only "Look up keys")
  "What keys run at point in a buffer: the map that wins, bindings it shadows, \
and translations. Or, given command, all its keys."
  ((keys string "As in C-c C-c")
   (command string)
   (buffer string)
   (keymap string "Look only in this one"))
  (when (eq (not keys) (not command))
    (neomacs-mcp-fail "Pass either keys or command."))
  (set-buffer (neomacs-mcp-introspect-inspected-buffer buffer))
  (if command
      (neomacs-mcp-key-lookup--keys
       (neomacs-mcp-introspect-symbol command #'fboundp "command") keymap)
    (setq keys (neomacs-mcp-keymap-parse-keys keys))
    (neomacs-mcp-introspect-lines
     (if keymap
         (neomacs-mcp-key-lookup--explain-in keymap keys)
       (neomacs-mcp-key-lookup--explain keys)))))

(provide 'neomacs-mcp-key-lookup)
;;; neomacs-mcp-key-lookup.el ends here
