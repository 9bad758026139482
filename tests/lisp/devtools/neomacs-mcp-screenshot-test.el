;;; neomacs-mcp-screenshot-test.el --- Tests of screenshots and contrast  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The text rendering is compared with what a terminal emulator shows.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-screenshot-test--rows (text)
  "Return the rows of TEXT, without the space at their ends.
From Emacs 29 on, the display pads parts of the mode line, so there a run
of spaces or dashes counts as one."
  (mapcar (lambda (row)
            (if (and (>= emacs-major-version 29) (string-search "-UUU:" row))
                (replace-regexp-in-string "\\([- ]\\)\\1+" "\\1" row)
              (string-trim-right row)))
          (split-string (string-trim-right text) "\n")))

(defun neomacs-mcp-screenshot-test--compare (&rest forms)
  "Check that after the person's FORMS, the rendering is what the terminal has."
  (apply #'neomacs-mcp-test-person
         '(menu-bar-mode -1) '(delete-other-windows)
         '(switch-to-buffer (generate-new-buffer "scene"))
         '(setq-local mode-line-misc-info nil) ; Its sign of agents comes and goes.
         `(,@forms (message "Ready in %s" (buffer-name)) (redraw-display)))
  (let* ((reply (neomacs-mcp-test-call 'screenshot :format "text"))
         (rows (neomacs-mcp-screenshot-test--rows
                (substring reply 0 (string-search "\n\nWindow at" reply))))
         (screen (lambda () (neomacs-mcp-screenshot-test--rows (neomacs-mcp-test-screen)))))
    (neomacs-mcp-test-await (lambda () (equal (funcall screen) rows)) reply)))

(ert-deftest neomacs-mcp-screenshot-is-what-the-terminal-shows ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-screenshot-test--compare
     '(insert "a\tb\^A café\n" (make-string 200 ?x) "\n" (make-string 79 ?y) "\nend")
     '(setq header-line-format '("left" #(" " 0 1 (display (space :align-to 20))) "right")))
    (neomacs-mcp-screenshot-test--compare
     '(insert "* One\nhidden\n* Two\nshown " (propertize "gone" 'invisible 'outline)
              (propertize "old" 'display "new") "\n")
     '(outline-minor-mode) '(goto-char 1) '(outline-hide-subtree)
     '(let ((overlay (make-overlay 16 19)))
        (overlay-put overlay 'before-string "<") (overlay-put overlay 'after-string ">\nnote")))
    (neomacs-mcp-screenshot-test--compare
     '(dotimes (line 99) (insert (make-string line ?z) "\n")) '(goto-char 800)
     '(setq mode-line-format "%b line %l%-")
     '(split-window-right) '(set-window-hscroll (split-window-below) 5))
    (neomacs-mcp-screenshot-test--compare
     '(dotimes (_ 40) (insert "several words ")) '(insert "\nnext\n")
     '(setq word-wrap t wrap-prefix "> " display-line-numbers t))
    (random "screen")
    (dotimes (_ 5)
      (neomacs-mcp-screenshot-test--compare
       `(insert ,(concat (mapcar (lambda (_) (seq-random-elt "abcdefghijklmnopqrstuvwxyz    \n"))
                                 (make-list 3000 nil))))
       `(setq truncate-lines ,(zerop (random 2))) `(goto-char ,(1+ (random 3000)))))))

(ert-deftest neomacs-mcp-screenshot-keeps-secrets ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person
     `(find-file ,(neomacs-mcp-test-write-file ".env" "hunter2"))
     '(setq header-line-format '(:eval (buffer-string)))
     '(set-window-buffer (split-window-right) "*Messages*")
     '(message "%s sk-hunter2hunter2hunter2" (make-string 25 ?.)))
    (should-not (string-search "hunt" (neomacs-mcp-test-expect
                                       (neomacs-mcp-test-call 'screenshot)
                                       "[private]" "... [redacted]")))
    (neomacs-mcp-test-type "C-s hunt")
    (neomacs-mcp-test-await-screen "I-search: hunt")
    (should-not (string-search "hunt" (neomacs-mcp-test-call 'screenshot)))
    (neomacs-mcp-test-type "RET")
    (neomacs-mcp-test-wait (not (neomacs-mcp-test-person 'isearch-mode)))
    (neomacs-mcp-test-person '(switch-to-buffer "*scratch*")
                             '(run-at-time 0 nil #'read-string "Password: " "hunter2") nil)
    (neomacs-mcp-test-await-screen "Password: hunter2")
    (should-not (string-search "hunt" (neomacs-mcp-test-call 'screenshot)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'screenshot :format "png") "graphical")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'screenshot :frame "9") "1 \"")))

(ert-deftest neomacs-mcp-screenshot-shows-a-prompt ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-type "M-x abc")
    (neomacs-mcp-test-await-screen "M-x abc")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'screenshot) "\nM-x abc\n")
    (neomacs-mcp-test-person '(message "token=hunter2"))
    (neomacs-mcp-test-await-screen "hunter2")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'screenshot) "M-x abc [token=[redacted]]")))

(defconst neomacs-mcp-screenshot-test--dim-mode-line
  '(progn (defface dim '((t :foreground "#777777")) "Dim.")
          (set-face-attribute 'mode-line nil :background "#888888" :inverse-video nil)
          (setq-default mode-line-modified
                        '(:eval (if (buffer-modified-p) (propertize "EDITED" 'face 'dim) "")))
          (insert "typed"))
  "A form after which a modified buffer's mode line is hard to read.")

(ert-deftest neomacs-mcp-screenshot-and-contrast-find-a-wrong-colour ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-test-person neomacs-mcp-screenshot-test--dim-mode-line)
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'screenshot)
                             "\"EDITED\" has the face dim" "mode line face mode-line")
    (should (equal (neomacs-mcp-test-call 'contrast :face "dim mode-line")
                   "1.26:1, fails WCAG (AA needs 4.5:1): #777777 (dim) on #888888 (mode-line)"))))

(ert-deftest neomacs-mcp-screenshot-png ()
  (skip-unless (and (featurep 'x) (fboundp 'x-export-frames)))
  (neomacs-mcp-test-with-editor ()
    (let* ((server (neomacs-mcp-test-own
                    (make-process :name "Xvfb" :connection-type 'pipe :sentinel #'ignore
                                  :command '("Xvfb" "-displayfd" "1" "-noreset" "-nolisten" "tcp")
                                  :buffer (generate-new-buffer "Xvfb"))))
           (display (with-current-buffer (process-buffer server)
                      (neomacs-mcp-test-wait (progn (goto-char (point-min))
                                                    (re-search-forward "^\\([0-9]+\\)\n" nil t)))
                      (concat ":" (match-string 1)))))
      (neomacs-mcp-test-person `(select-frame (make-frame-on-display ,display))
                               neomacs-mcp-screenshot-test--dim-mode-line)
      (neomacs-mcp-test-wait (neomacs-mcp-test-person '(eq (frame-visible-p (selected-frame)) t)))
      (let* ((content (neomacs-mcp-test-get
                       (neomacs-mcp-test-receive (neomacs-mcp-test-begin-call 'screenshot))
                       :result :content))
             (png (base64-decode-string (neomacs-mcp-test-get content 0 :data))))
        (should (string-prefix-p "\211PNG" png))
        (should (> (length png) 2000))
        (neomacs-mcp-test-expect (neomacs-mcp-test-get content 1 :text) "has the face dim"))
      (neomacs-mcp-test-expect (neomacs-mcp-test-call 'screenshot :format "text") "typed" "EDITED")
      (pcase-dolist (`(,form ,cause)
                     '(((message "token=hunter2") "a secret in the echo area")
                       ((progn (message nil) (switch-to-buffer "*Messages*") (goto-char 1))
                        "a secret in *Messages*")
                       ((find-file "~/.netrc") "the private buffer .netrc")))
        (neomacs-mcp-test-person form nil)
        (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'screenshot) cause))
      (signal-process server 'term)     ; So that it removes its socket.
      (neomacs-mcp-test-wait (not (process-live-p server))))))

(ert-deftest neomacs-mcp-contrast ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,foreground ,background ,result)
                   '(("black" "White" "21.00:1, AAA") ("#767676" "#fff" "4.54:1, AA ")
                     ("#777777" "#ffffff" "4.47:1, AA for large") ("dark red" "#8b0000" "1.00:1")))
      (neomacs-mcp-test-expect
       (neomacs-mcp-test-call 'contrast :foreground foreground :background background) result))
    (neomacs-mcp-test-person
     '(defface flipped '((t :foreground "#000000" :background "#000000" :inverse-video t)) "")
     '(face-remap-add-relative 'flipped :background "#ffffff"))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'contrast :face "flipped")
                             "21.00:1, AAA: #ffffff (flipped remapped in this buffer) on #000000")
    (neomacs-mcp-test-expect
     (neomacs-mcp-test-call-error 'contrast :foreground "#12" :background "red") "not a colour")
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'contrast :face "default")
                             "terminal's own")))

(ert-deftest neomacs-mcp-screenshot-shows-candidates-once ()
  (neomacs-mcp-test-with-editor (:terminal t)
    ;; Vertico and its like show them in this way.
    (neomacs-mcp-screenshot-test--compare
     '(insert "Prompt: ")
     '(overlay-put (make-overlay (point) (point)) 'after-string " \none\ntwo\n"))))

(provide 'neomacs-mcp-screenshot-test)
;;; neomacs-mcp-screenshot-test.el ends here
