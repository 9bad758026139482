;;; neomacs-mcp-view-test.el --- Show places and arrange windows  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools `neomacs_show' and `neomacs_layout', and what the tools that work
;; in the editor leave as it was.

;;; Code:

(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-view-test--files ()
  "Write the files a and b, each of three lines, and have the person open a."
  (neomacs-mcp-test-write-file "b" "b1\nb2\nb3\n")
  (neomacs-mcp-test-person `(find-file ,(neomacs-mcp-test-write-file "a" "a1\na2\na3\n"))))

(defun neomacs-mcp-view-test--windows ()
  "Return the buffer and point of each window, the selected one first."
  (neomacs-mcp-test-person
   '(mapcar (lambda (window) (list (buffer-name (window-buffer window)) (window-point window)))
            (window-list nil 'never))))

(defun neomacs-mcp-view-test--layout (action &rest arguments)
  "Call the layout tool with ACTION and ARGUMENTS, and return its text."
  (apply #'neomacs-mcp-test-call 'layout :action action arguments))

(ert-deftest neomacs-mcp-view-shows-a-place-and-takes-focus-only-when-asked ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-view-test--files)
    (neomacs-mcp-test-call 'show :line 3 :end_line 3)
    (should (equal (neomacs-mcp-view-test--windows) '(("a" 1) ("a" 7))))
    (should-not (neomacs-mcp-test-person '(mark t)))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'show :buffer "b" :line 2 :column 2)
                             "b:2:2 in window 2.")
    (neomacs-mcp-test-type "x")
    (neomacs-mcp-test-await-screen "xa1")
    (should (equal (neomacs-mcp-view-test--windows) '(("a" 2) ("b" 5))))
    (neomacs-mcp-test-call 'show :buffer "b" :line 1 :end_line 2 :focus t)
    (neomacs-mcp-test-expect (neomacs-mcp-test-call 'context) "2 lines:\nb1\nb2")
    (neomacs-mcp-test-type "y M-x")
    (neomacs-mcp-test-await-screen "yb1")
    (neomacs-mcp-test-wait (neomacs-mcp-test-person '(minibufferp)))
    (pcase-dolist (`(,arguments ,error)
                   '(((:buffer "a" :focus t) "in a prompt") ((:line 9) "no line 9")
                     ((:line 2 :end_line 1) "end_line") ((:buffer "c") "no file")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error 'show arguments) error))))

(ert-deftest neomacs-mcp-view-lists-places-for-next-error ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-view-test--files)
    (neomacs-mcp-test-call 'show :locations [(:buffer "b" :line 2 :text "100% wrong")
                                             (:line 3 :column 2)])
    (neomacs-mcp-test-await-screen "~/b:2:1: 100% wrong")
    (should-not (neomacs-mcp-test-person '(get-buffer "b")))
    (pcase-dolist (`(,keys ,screen) '(("M-g n x" "xb2") ("M-g n y" "ay3") ("M-g p z" "zxb2")))
      (neomacs-mcp-test-type keys)
      (neomacs-mcp-test-await-screen screen))))

(ert-deftest neomacs-mcp-view-arranges-windows-and-tabs ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (neomacs-mcp-view-test--files)
    (neomacs-mcp-view-test--layout "split_right" :buffer "b")
    (neomacs-mcp-view-test--layout "split_below" :window 2)
    (neomacs-mcp-test-expect
     (neomacs-mcp-view-test--layout "resize" :window 3 :width 30 :height 6) "3: b, 30x6")
    (should (equal (neomacs-mcp-view-test--windows) '(("a" 1) ("b" 1) ("b" 1))))
    (neomacs-mcp-view-test--layout "close" :window 2)
    (neomacs-mcp-view-test--layout "select" :buffer "b")
    (should (equal (neomacs-mcp-view-test--windows) '(("b" 1) ("a" 1))))
    (neomacs-mcp-test-expect (neomacs-mcp-view-test--layout "tab_new" :name "new")
                             "tab 2: new, current")
    (neomacs-mcp-view-test--layout "tab_select" :name "1")
    (neomacs-mcp-view-test--layout "tab_rename" :name "old")
    (neomacs-mcp-view-test--layout "tab_close" :name "new")
    (neomacs-mcp-view-test--layout "close_others" :buffer "a")
    (should (equal (neomacs-mcp-view-test--windows) '(("a" 1))))
    (should (equal (neomacs-mcp-test-person
                    '(mapcar (lambda (tab) (alist-get 'name tab)) (tab-bar-tabs)))
                   '("old")))
    (pcase-dolist (`(,arguments ,error)
                   '(((:action "close") "sole ordinary window") ((:action "resize") "width or height")
                     ((:action "resize" :width 9) "Cannot resize")
                     ((:action "select" :window 0) "no such window")
                     ((:action "tab_select" :name "7") "no tab 7")
                     ((:action "set_register") "one character")))
      (neomacs-mcp-test-expect (apply #'neomacs-mcp-test-call-error 'layout arguments)
                               error))))

(ert-deftest neomacs-mcp-view-folds-and-shows-what-is-folded ()
  (neomacs-mcp-test-with-editor ()
    (pcase-dolist (`(,name ,text) '(("f.org" "* one\nbody\n* two\nbody\n")
                                    ("f.outline" "* one\nbody\n* two\nbody\n")
                                    ("f.el" "(one\n body)\n(two\n body)\n")))
      (ert-info (name)
        (neomacs-mcp-test-person '(push '("\\.outline" . outline-mode) auto-mode-alist)
                                 `(find-file-noselect ,(neomacs-mcp-test-write-file name text)))
        (pcase-dolist (`(,tool ,arguments ,hidden)
                       '((layout (:action "fold" :line 3) (nil t))
                         (layout (:action "unfold" :line 3) (nil nil))
                         (layout (:action "fold") (t t)) (show (:line 2 :column 2) (nil t))
                         (layout (:action "unfold") (nil nil))))
          (apply #'neomacs-mcp-test-call tool :buffer name arguments)
          (should (equal (neomacs-mcp-test-person
                          `(with-current-buffer ,name
                             (list (and (invisible-p 8) t) (and (invisible-p 19) t))))
                         hidden)))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'layout :action "fold" :line 1
                                                          :buffer "*Messages*")
                             "to fold")))

(ert-deftest neomacs-mcp-view-sets-marks-and-jumps ()
  (neomacs-mcp-test-with-editor ()
    (neomacs-mcp-view-test--files)
    (neomacs-mcp-test-call 'show :line 2 :focus t)
    (neomacs-mcp-test-call 'show :buffer "b" :line 3 :focus t)
    (pcase-dolist (`(,action ,place) '(("back" ("a" 4)) ("back" ("a" 1)) ("forward" ("a" 4))
                                       ("forward" ("b" 7))))
      (neomacs-mcp-view-test--layout action)
      (should (equal (neomacs-mcp-view-test--windows) (list place))))
    (neomacs-mcp-test-expect (neomacs-mcp-test-call-error 'layout :action "forward") "no later")
    (neomacs-mcp-view-test--layout "set_mark" :line 2 :column 2)
    (neomacs-mcp-view-test--layout "set_register" :name "r" :buffer "a" :line 3)
    (should (equal (neomacs-mcp-test-person
                    '(list (point) (mark t) mark-active (marker-position (get-register ?r))))
                   '(7 5 nil 7)))))

(ert-deftest neomacs-mcp-view-is-unchanged-by-work-on-another-file ()
  (neomacs-mcp-test-with-editor (:terminal t)
    (should (zerop (call-process "git" nil nil nil "init")))
    (neomacs-mcp-view-test--files)
    (neomacs-mcp-test-person '(set-window-buffer (split-window) "*scratch*")
                             '(narrow-to-region 4 9))
    (neomacs-mcp-test-type "C-@ C-f C-f")
    (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person '(point)) 6))
    (let* ((state '(list (mapcar (lambda (window)
                                   (list (window-edges window) (window-start window)
                                         (window-point window)
                                         (format "%s" (list (window-buffer window)
                                                            (window-prev-buffers window)))))
                                 (window-list))
                         (mark) mark-active deactivate-mark (point-min) (point-max)
                         kill-ring last-command (current-message) minibuffer-history
                         (seq-remove (lambda (name) (string-match-p "\\`[ b]" name))
                                     (mapcar #'buffer-name (buffer-list)))))
           (before (neomacs-mcp-test-person state)))
      (dolist (call '((context :include ["windows" "marks" "registers" "bookmarks" "jumps"])
                      (search :pattern "b2") (search :pattern "a" :scope "buffers")
                      (command :buffer "b" :name "replace-string" :answers ["b" "c"])
                      (command :buffer "b" :keys "C-x 1 C-x h")
                      (command :buffer "*scratch*" :name "what-line")
                      (layout :action "set_mark" :buffer "b" :line 1)))
        (ert-info ((format "%S" call))
          (apply #'neomacs-mcp-test-call call)
          (should (equal (neomacs-mcp-test-person state) before))))
      (neomacs-mcp-test-type "C-f")
      (neomacs-mcp-test-wait (equal (neomacs-mcp-test-person '(point)) 7))
      (should (neomacs-mcp-test-person 'mark-active)))))

(provide 'neomacs-mcp-view-test)
;;; neomacs-mcp-view-test.el ends here
