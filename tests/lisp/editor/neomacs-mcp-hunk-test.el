;;; neomacs-mcp-hunk-test.el --- Properties of hunks and diffs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Code:

(require 'neomacs-mcp-diff)
(require 'neomacs-mcp-hunk)
(require 'neomacs-mcp-undo-list)
(require 'neomacs-mcp-merge)
(require 'neomacs-mcp-test-helper)

(defun neomacs-mcp-hunk-test--text (pieces)
  "Return a random text of up to PIECES pieces."
  (mapconcat (lambda (_) (seq-random-elt '("a" "b" "foo" "日本" " " "(" "\n" "\n" "x1")))
             (make-list (random (1+ pieces)) nil) ""))

(defun neomacs-mcp-hunk-test--scribble ()
  "Make a random change in the current buffer."
  (let* ((start (1+ (random (point-max))))
         (end (min (point-max) (+ start (random 6)))))
    (goto-char start)
    (pcase (random 4)
      (0 (combine-change-calls start end (delete-region start end) (insert "c\n")))
      (1 (upcase-region start end))
      (_ (delete-region start end)
         (insert (neomacs-mcp-hunk-test--text 3))))))

(defun neomacs-mcp-hunk-test--patch (text diff)
  "Return TEXT with DIFF applied, checking both line numbers of each block."
  (let ((old (neomacs-mcp-compare-split-lines text)) (new nil) (passed 0))
    (dolist (line (neomacs-mcp-compare-split-lines
                   (string-replace "\n\\ No newline at end of file" "$"
                                   (concat diff "\n"))))
      (let ((body (string-replace "$\n" "" (substring line 1))))
        (pcase (aref line 0)
          (?- (should (equal body (pop old))) (cl-incf passed))
          (?+ (push body new))
          (_ (should (string-match "-\\([0-9]+\\)\\(,0\\)?.* \\+\\([0-9]+\\)\\(,0\\)?" line))
             (cl-flet ((skip (group) (- (string-to-number (match-string group line))
                                        (if (match-beginning (1+ group)) 0 1))))
               (while (< passed (skip 1))
                 (push (pop old) new)
                 (cl-incf passed))
               (should (= (length new) (skip 3))))))))
    (apply #'concat (append (nreverse new) old))))

(ert-deftest neomacs-mcp-hunks-replace-any-text ()
  (random "replace")
  (dotimes (_ 1000)
    (with-temp-buffer
      (let ((new (neomacs-mcp-hunk-test--text 30)))
        (insert "<" (neomacs-mcp-hunk-test--text 30) ">")
        (neomacs-mcp-hunk-apply
         (neomacs-mcp-hunk-differences 2 (buffer-substring 2 (1- (point-max))) new))
        (should (equal (buffer-string) (concat "<" new ">")))))))

(ert-deftest neomacs-mcp-hunks-touch-only-what-differs ()
  (pcase-dolist (`(,from ,to . ,hunks)
                 '(("one two three" "ONE two THREE" (1 "one" "ONE") (9 "three" "THREE"))
                   ("foo3\n" "foo2\nfoo3\n" (1 "" "foo2\n"))
                   ("a\nb\nc\nd\n" "b\nc\nd\na\n" (1 "a\n" "") (9 "" "a\n"))
                   ("x\nx\n" " x\n x\n" (1 "" " ") (3 "" " "))
                   ("f\n\ng\n" "n\n\nm\n\nf\n\ng\n" (1 "" "n\n\nm\n\n"))))
    (should (equal (neomacs-mcp-hunk-differences 1 from to) hunks))))

(ert-deftest neomacs-mcp-hunks-of-a-rewrite-are-few-and-keep-markers ()
  (cl-flet ((text (word)
              (mapconcat (lambda (line) (format "(é %s %d) ; end\n" word line))
                         (number-sequence 1 1200) "")))
    (pcase-dolist (`(,base ,mine ,theirs)
                   (list (list (text "old") (text "old") (text "newer"))
                         (list (concat "a\n\n" (text "old"))
                               (concat "typed\na\n\n" (text "old"))
                               (concat "a\n\n" (text "newer")))))
      (dolist (hunks (list (car (neomacs-mcp-merge-hunks base mine theirs))
                           (neomacs-mcp-hunk-differences
                            1 mine (neomacs-mcp-merge base mine theirs))))
        (with-temp-buffer
          (insert mine)
          (buffer-enable-undo)
          (search-backward " 900)")
          (let ((marker (copy-marker (- (point) 300)))
                (line (line-number-at-pos (- (point) 300))))
            (should (< (length hunks) 300))
            (neomacs-mcp-hunk-apply hunks)
            (should (equal (buffer-string) (string-replace "old" "newer" mine)))
            (should (looking-at-p " 900)"))
            (should (= (line-number-at-pos marker) line))))))))

(defun neomacs-mcp-hunk-test--rows (format from to)
  "Return the text that FORMAT makes of each number FROM one TO another."
  (mapconcat (apply-partially #'format format) (number-sequence from to) ""))

(ert-deftest neomacs-mcp-hunks-of-large-texts-keep-places ()
  (cl-flet ((rows (&rest arguments) (apply #'neomacs-mcp-hunk-test--rows arguments)))
    (pcase-dolist (`(,from ,to ,slack)
                   `(;; Rows that move, although their number stays.
                     (,(rows "%06d,é,row\n" 1 3000) ,(rows "%06d,é,row\n" 301 3300) 0)
                     (,(rows "%06d,é,row\n" 1 3000) ,(rows "%06d,é,row\n" 2 3001) 0)
                     (,(rows "%06d,é,row\r\n" 1 3000) ,(rows "\t%06d,é,line\r\n" 1 3000) 0)
                     ;; Few lines, with too many words to compare them all.
                     (,(rows "old %06d old;" 1800 2200) ,(rows "new %06d newer;" 1800 2200) 0)
                     ;; No line stays, and neither does their number.
                     (,(rows "a %06d b\n" 1 3000) ,(rows "c %06d d\nmore\n" 1 3000) 10)))
      (with-temp-buffer
        (insert from)
        (buffer-enable-undo)
        (search-backward "002000")
        (forward-char 3)
        (neomacs-mcp-hunk-apply (neomacs-mcp-hunk-differences 1 from to))
        (should (equal (buffer-string) to))
        (should (<= (abs (- (- (point) 4) (string-search "002000" to))) (* slack 16)))
        (neomacs-mcp-hunk-apply (neomacs-mcp-undo-list-hunks-back-to nil (length from)))
        (should (equal (buffer-string) from))))))

(ert-deftest neomacs-mcp-hunks-of-large-texts-merge-as-those-of-small-ones ()
  (random "large")
  (dotimes (_ 40)
    (let* ((unit "def f%1$d(x):\n    y = %1$d * x\n    return y\n\n")
           (at (+ 2 (random 990)))
           (head (neomacs-mcp-hunk-test--rows unit 1 at))
           (tail (neomacs-mcp-hunk-test--rows unit (1+ at) 1000))
           (copy (neomacs-mcp-hunk-test--rows unit (max 1 (- at (random 60))) at))
           (mine (concat head "typed\n" copy tail)))
      (pcase-dolist (`(,theirs ,merged)
                     `((,(concat "top\n" mine "end") ,(concat "top\n" mine "end"))
                       (,(string-replace "y" "é" (concat head tail))
                        ,(concat (string-replace "y" "é" head) "typed\n" copy
                                 (string-replace "y" "é" tail)))))
        (should (equal (neomacs-mcp-merge (concat head tail) mine theirs) merged))))))

(ert-deftest neomacs-mcp-hunks-of-large-texts-keep-any-typing ()
  (random "typing")
  (dotimes (_ 30)
    (let* ((row (seq-random-elt
                 `("%d: old é\n" "%06d:,old,名前\r\n" "{\n%d: f(old)\n}\n\n"
                   ,(concat "%d:" (apply #'concat (make-list 9 " old or long")) "\n"))))
           (size (+ 300 (random 1500)))
           (base (neomacs-mcp-hunk-test--rows row 1 size))
           (places (mapcar (lambda (_) (format "%d:" (+ 100 (random (- size 100))))) '(1 2 3)))
           (rewrite (lambda (text) (string-replace "old" "newer" text)))
           (hunks (neomacs-mcp-hunk-differences 1 base (funcall rewrite base))))
      (with-temp-buffer
        (insert base)
        (buffer-enable-undo)
        (dolist (place places)
          (goto-char 1)
          (search-forward place)
          (backward-char 2)
          (insert "0"))
        (let* ((mine (buffer-string)) (both (funcall rewrite mine)) (line (line-number-at-pos)))
          (ert-info ((format "%S" (list row size places)))
            (should (equal (neomacs-mcp-merge base mine (funcall rewrite base)) both))
            (neomacs-mcp-hunk-apply (neomacs-mcp-undo-list-carry-hunks hunks nil (length base)))
            (should (equal (buffer-string) both))
            (should (= (line-number-at-pos) line))
            (should (eq (char-before) ?0))))))))

(ert-deftest neomacs-mcp-hunks-spare-a-common-line-between-two-changes ()
  (should (equal (neomacs-mcp-compare-texts
                  "a\n}\nf\nb\n}\n" "A\n}\nf\nB\n}\nc\n" 'line)
                 '((1 "a\n" "A\n") (7 "b\n" "B\n") (11 "" "c\n")))))

(ert-deftest neomacs-mcp-hunks-on-adjoining-lines-are-one-block ()
  (with-temp-buffer
    (insert "A\nB\nc\nD\n")
    (should (equal (neomacs-mcp-diff '((1 "A" "a") (3 "B" "b") (7 "D" "d")))
                   "@@ -1,2 +1,2 @@\n-a\n-b\n+A\n+B\n@@ -4 +4 @@\n-d\n+D"))))

(ert-deftest neomacs-mcp-hunks-follow-the-undo-list ()
  (random "undo list")
  (dotimes (_ 1000)
    (with-temp-buffer
      (buffer-enable-undo)
      (insert "." (neomacs-mcp-hunk-test--text 40))
      (let ((before (buffer-string)) (tail buffer-undo-list))
        (undo-boundary)
        (dotimes (_ (random 8))
          (neomacs-mcp-hunk-test--scribble))
        (let ((after (buffer-string))
              (hunks (neomacs-mcp-undo-list-hunks-back-to tail (length before))))
          (when hunks
            (should (equal (neomacs-mcp-hunk-test--patch before (neomacs-mcp-diff hunks))
                           after)))
          (neomacs-mcp-hunk-apply hunks)
          (should (equal (buffer-string) before))
          (neomacs-mcp-hunk-apply (neomacs-mcp-hunk-invert hunks))
          (should (equal (buffer-string) after)))))))

(provide 'neomacs-mcp-hunk-test)
;;; neomacs-mcp-hunk-test.el ends here
