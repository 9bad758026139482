;;; neomacs-mcp-keymap.el --- Explain keymaps  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Finds out which keymaps are active in the current buffer and why, and lists
;; what a keymap binds.  `neomacs_key_lookup' and `neomacs_describe' use this.

;;; Code:

(require 'neomacs-mcp-base)
(require 'neomacs-mcp-introspect)
(require 'neomacs-mcp-print)
(require 'neomacs-mcp-slice)
(require 'seq)
(require 'subr-x)

(defun neomacs-mcp-keymap-parse-keys (text)
  "Return the vector of events that TEXT stands for, as in `kbd'."
  (let ((keys (and (<= (length text) 200)
                   (not (string-match-p "[0-9][0-9]\\*" text)) ; A repeat count.
                   (ignore-errors (read-kbd-macro text t)))))
    (if (> (length keys) 0)
        keys
      (neomacs-mcp-fail "%s is not one key sequence.  Write it as in \"C-c \
C-c\" or \"M-<f5>\"."
                        (neomacs-mcp-print text 200)))))

(defun neomacs-mcp-keymap-binding-text (binding)
  "Return a short text for BINDING, the value of a key.  It is not redacted."
  (cond ((and (consp binding) (keymapp binding)) "a prefix")
        ((symbolp binding)
         (format "%s%s" binding (if (keymapp binding) " (a prefix)" "")))
        ((and (arrayp binding) (not (functionp binding))) "a keyboard macro")
        (t (neomacs-mcp-introspect-brief binding))))

(defun neomacs-mcp-keymap-key-binding (map keys)
  "Return what MAP binds KEYS to, or nil."
  (let ((binding (lookup-key map keys t)))
    (unless (numberp binding) binding)))

(defun neomacs-mcp-keymap--of (symbol)
  "Return the keymap of SYMBOL, a variable, prefix command or mode, or nil."
  (seq-find (lambda (map) (eq (car-safe map) 'keymap))
            (mapcar #'indirect-function
                    (list (neomacs-mcp-introspect-bound-value symbol) symbol
                          (neomacs-mcp-introspect-bound-value
                           (intern-soft (format "%s-map" symbol)))))))

(defun neomacs-mcp-keymap-named (name)
  "Return the keymap that the string NAME stands for, or fail the call."
  (neomacs-mcp-keymap--of
   (neomacs-mcp-introspect-symbol name #'neomacs-mcp-keymap--of "keymap")))

;;;; Active maps

(defun neomacs-mcp-keymap--mode-roles (alist role)
  "Return (MAP . TEXT) for each mode in ALIST that is on.
TEXT is the string ROLE followed by the name of the mode."
  (mapcan (pcase-lambda (`(,mode . ,map))
            (when (and (symbolp mode) (neomacs-mcp-introspect-bound-value mode))
              (list (cons (indirect-function map) (format "%s %s" role mode)))))
          (seq-filter #'consp alist)))

(defun neomacs-mcp-keymap--roles ()
  "Return an alist of the maps that may be active, and why they would be."
  `((,overriding-terminal-local-map . "overriding-terminal-local-map")
    (,overriding-local-map . "overriding-local-map")
    ,@(mapcan (lambda (alist)
                (neomacs-mcp-keymap--mode-roles
                 (if (symbolp alist) (symbol-value alist) alist)
                 "emulation map of"))
              emulation-mode-map-alists)
    ,@(neomacs-mcp-keymap--mode-roles minor-mode-overriding-map-alist
                                      "overriding map of minor mode")
    ,@(neomacs-mcp-keymap--mode-roles minor-mode-map-alist "minor mode")
    (,(current-local-map) . ,(format "major mode %s" major-mode))
    (,(current-global-map) . "global")))

(defun neomacs-mcp-keymap-active ()
  "Return the maps that are active at point, strongest first, with their roles.
Each element is a cons of the map and a text."
  (let ((roles (neomacs-mcp-keymap--roles)))
    (mapcar (lambda (map)
              (cons map (or (cdr (assq map roles))
                            (if (cdr (get-char-property-and-overlay
                                      (point) 'keymap))
                                "overlay at point"
                              "text at point"))))
            (current-active-maps t))))

(defun neomacs-mcp-keymap-namer ()
  "Return a function that maps a keymap to the variable that holds it, if any."
  (let ((names nil))
    (mapatoms (lambda (symbol)
                (when (and (boundp symbol)
                           (eq (car-safe (symbol-value symbol)) 'keymap)
                           (eq (indirect-variable symbol) symbol))
                  (push (cons (symbol-value symbol) symbol) names))))
    ;; Such variables as `widget-global-map' only borrow a map.
    (setq names (seq-sort-by (lambda (name) (length (symbol-name (cdr name))))
                             #'< names))
    (lambda (map) (cdr (assq map names)))))

;;;; Listing bindings

(defconst neomacs-mcp-keymap--max-bindings 10000
  "The most bindings in a list.  Sorting more would hold up the user's keys.")

(defun neomacs-mcp-keymap--entries (map prefix outer)
  "Return (EVENT MAP PREFIX OUTER) for each event that MAP binds, but no menus.
MAP is under the keys PREFIX, and OUTER has the maps that lead to it.  An
event that is a cons stands for a range of characters."
  (let ((events nil))
    (map-keymap (lambda (event _)
                  ;; In the menu of kills, the events are the kills themselves.
                  (unless (or (stringp event) (memq event '(menu-bar tool-bar)))
                    (push (copy-tree event) events)))
                map)
    (let ((rest (list map prefix outer)))
      (mapcar (lambda (event) (cons event rest)) (delete-dups events)))))

(defun neomacs-mcp-keymap--expand (event map prefix outer)
  "Return the line for EVENT, or else a list of the entries beneath it.
MAP, PREFIX and OUTER are as for `neomacs-mcp-keymap--entries'."
  (let* ((keys (vconcat prefix (list (or (car-safe event) event))))
         (binding (lookup-key map (substring keys -1))))
    (cond ((not binding) nil)
          ((and (keymapp binding) (not (autoloadp (indirect-function binding)))
                (not (memq binding outer)) (< (length outer) 6))
           (neomacs-mcp-keymap--entries binding keys (cons binding outer)))
          (t (concat (key-description keys)
                     (and (consp event)
                          (concat " .. " (single-key-description (cdr event))))
                     "\t" (neomacs-mcp-keymap-binding-text binding))))))

(defun neomacs-mcp-keymap-list (map prefix &optional command)
  "Answer with a line for each binding in MAP, which is under the keys PREFIX.
If COMMAND is non-nil, list only the keys that are bound to it."
  (let ((entries (neomacs-mcp-keymap--entries map prefix nil))
        (buffer (current-buffer))
        (ending (if command (format "\t%s" command) ""))
        (room neomacs-mcp-keymap--max-bindings)
        (lines nil))
    (neomacs-mcp-slice-while
     (lambda ()
       (pcase (and entries (with-current-buffer buffer
                             (apply #'neomacs-mcp-keymap--expand
                                    (pop entries))))
         ((and (pred stringp) line)
          (when (string-suffix-p ending line)
            (push line lines)
            (setq room (1- room))))
         (more (setq entries (nconc more entries))))
       (and entries (> room 0)))
     (lambda (_)
       (neomacs-mcp-introspect-lines
        (and entries "[Cut: these are only some of the keys. Pass a prefix.]")
        (or (sort lines #'string<) "It binds no keys."))))))

(provide 'neomacs-mcp-keymap)
;;; neomacs-mcp-keymap.el ends here
