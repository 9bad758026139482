;;; neomacs-mcp-watch.el --- Notice what a turn does on disk  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An agent's own tools write to the disk behind the editor's back.  While a
;; turn runs, a watch keeps the last known snapshot of each file, and records a
;; step when the file differs from that.  The step is the agent's only if one of
;; its tools was running at the time of the write, and Emacs did not make it.
;;
;; In a Git checkout `git status' names the files to look at: at each end of the
;; turn, and soon after each command, before the user can change them again.
;; Those that it lists at the start are read, those that it ignores then are
;; unknown, and the others are known by their commit.

;;; Code:

(require 'neomacs-mcp-author)
(require 'neomacs-mcp-base)
(require 'neomacs-mcp-buffer)
(require 'neomacs-mcp-checkout)
(require 'neomacs-mcp-claim)
(require 'neomacs-mcp-footprint)
(require 'neomacs-mcp-scheduler)
(require 'neomacs-mcp-snapshot)
(require 'neomacs-mcp-sync)
(require 'neomacs-mcp-turn)
(require 'seq)
(require 'subr-x)
(eval-when-compile (require 'cl-lib))

(defconst neomacs-mcp-watch--max-bytes (* 32 1024 1024)
  "How much one pass over a checkout reads.")

(defconst neomacs-mcp-watch--max-reads 2000
  "How many files are read when a turn starts.")

(defconst neomacs-mcp-watch--max-checks 100
  "How many known files are looked at before each shell command.")

(defconst neomacs-mcp-watch--delay 0.2
  "Seconds after a command at which the checkouts are looked at.")

(cl-defstruct (neomacs-mcp-watch (:constructor neomacs-mcp-watch--make)
                                 (:conc-name neomacs-mcp-watch--)
                                 (:copier nil))
  "What is known of the disk during TURN."
  turn
  (known (make-hash-table :test #'equal) :documentation "Snapshots by name.")
  (checkouts nil :documentation "\
An alist of roots and their commits at the start.
The commit is t while Git works or if it failed, and nil if there is none.")
  (directories nil :documentation "Where the agent has been.")
  (unwatched nil :documentation "The directories that are not seen in full.")
  (nested nil :documentation "The untracked repositories in the checkouts.")
  (untracked (make-hash-table :test #'equal) :documentation "\
The directories in which Git tracked nothing at the start, empty ones too.")
  (ignored (make-hash-table :test #'equal) :documentation "\
The files and directories that were there at the start, but not for Git.")
  (busy 0 :documentation "How many passes over checkouts are under way.")
  (runs nil :documentation "The claims of tools that may write, newest first.")
  (doubts (make-hash-table :test #'equal) :documentation "\
For each file, the steps that only a claim in doubt explains, last first.
Each is (TIME GONE FROM TO), as for `neomacs-mcp-claim-strength'.")
  (scanned 0 :documentation "When the last complete scan began.")
  (timer nil :documentation "The timer of the next scan."))

(defvar neomacs-mcp-watch--all nil
  "The watches of the turns that run, or are being finished.")

(defun neomacs-mcp-watch--of (turn)
  "Return the watch of TURN, or nil."
  (seq-find (lambda (watch) (eq (neomacs-mcp-watch--turn watch) turn))
            neomacs-mcp-watch--all))

;;;; Who wrote a file

(defun neomacs-mcp-watch-question-runs (turn time)
  "Note that from TIME on, the tools of TURN that have not ended may not run."
  (when-let* ((watch (neomacs-mcp-watch--of turn)))
    (dolist (run (neomacs-mcp-watch--runs watch))
      (neomacs-mcp-claim-question run time))))

(defun neomacs-mcp-watch--record (watch step)
  "Record STEP in the turn of WATCH, or keep it among its doubts."
  (pcase-let* ((`(,time ,gone ,from ,to) step)
               (file (neomacs-mcp-snapshot-file to))
               (doubts (neomacs-mcp-watch--doubts watch))
               (last (car (gethash file doubts))))
    (cond ((seq-some (lambda (run)
                       (and (neomacs-mcp-claim-sure-p run time)
                            (neomacs-mcp-claim-strength run file time gone)))
                     (neomacs-mcp-watch--runs watch))
           (remhash file doubts)        ; They could not be put before this.
           (neomacs-mcp-turn-record (neomacs-mcp-watch--turn watch) from to))
          ((eq from (nth 3 last))
           (setcar (gethash file doubts) (list time gone (nth 2 last) to)))
          (t (push step (gethash file doubts))))))

(defun neomacs-mcp-watch--reconsider (watch)
  "Record those doubts of WATCH whose runs now count."
  (let ((doubts (neomacs-mcp-watch--doubts watch)))
    (dolist (file (hash-table-keys doubts))
      (dolist (step (prog1 (reverse (gethash file doubts))
                      (remhash file doubts)))
        (neomacs-mcp-watch--record watch step)))))

(defun neomacs-mcp-watch-begin-run (turn key files time)
  "Note that the tool that KEY stands for starts in TURN at TIME.
It may write FILES, a list of true names, or any file if that is t."
  (let ((watch (neomacs-mcp-watch--of turn)))
    (if (listp files)
        (mapc #'neomacs-mcp-watch-look files)
      (cl-loop for known being the hash-values of
               (neomacs-mcp-watch--known watch)
               repeat neomacs-mcp-watch--max-checks
               when (neomacs-mcp-snapshot-stamp known)
               do (neomacs-mcp-watch-look (neomacs-mcp-snapshot-file known))))
    (push (neomacs-mcp-claim-make :key key :files files :start time)
          (neomacs-mcp-watch--runs watch))))

(defun neomacs-mcp-watch-end-run (turn key time &optional seconds)
  "Note that the tool that KEY stands for in TURN has ended at TIME.
It ran for SECONDS, if that is known.  Return nil if its start was not noted."
  (when-let* ((watch (neomacs-mcp-watch--of turn))
              (run (seq-find (lambda (run)
                               (and (not (neomacs-mcp-claim-end run))
                                    (equal (neomacs-mcp-claim-key run) key)))
                             (neomacs-mcp-watch--runs watch))))
    (when (neomacs-mcp-claim-any-p run)
      (neomacs-mcp-watch--scan-soon watch))
    (neomacs-mcp-claim-confirm run time seconds)
    (neomacs-mcp-watch--reconsider watch)
    t))

(defun neomacs-mcp-watch-add-claim (claim)
  "Have all watches heed CLAIM, which is that of a program of the user's."
  (dolist (watch neomacs-mcp-watch--all)
    (push claim (neomacs-mcp-watch--runs watch))))

(defun neomacs-mcp-watch-note-program (start place)
  "Note that the user has had a program run from START until now.
PLACE is the true name of a directory in which it worked."
  (dolist (watch neomacs-mcp-watch--all)
    (when (neomacs-mcp-watch--has-p watch place)
      (unless (seq-every-p #'neomacs-mcp-claim-end
                           (neomacs-mcp-watch--runs watch))
        (push (neomacs-mcp-claim-make :key 'user :files t :start start
                                      :end (float-time))
              (neomacs-mcp-watch--runs watch)))
      (neomacs-mcp-watch--scan-soon watch))))

(defun neomacs-mcp-watch-writing-p (&optional turn)
  "Return non-nil if a tool that may write files runs, in TURN if non-nil."
  (cl-loop for watch in neomacs-mcp-watch--all
           for own = (neomacs-mcp-watch--turn watch)
           thereis (and (eq (or turn own) own)
                        (not (seq-every-p #'neomacs-mcp-claim-end
                                          (neomacs-mcp-watch--runs watch))))))

(defun neomacs-mcp-watch-writer (file &optional sure)
  "Return the turn whose tool last wrote FILE, a true name, or nil if none did.
Of several programs that ran then, one that names FILE wins, or the latest.
With SURE, a write in the instant before a tool started does not count."
  (when neomacs-mcp-watch--all
    (let ((time (neomacs-mcp-claim-time file))
          (gone (not (or (file-exists-p file) (file-symlink-p file))))
          (best nil) (writer nil))
      (dolist (watch neomacs-mcp-watch--all writer)
        (dolist (run (neomacs-mcp-watch--runs watch))
          (when-let* ((claim (neomacs-mcp-claim-strength
                              run file time
                              (and gone (neomacs-mcp-watch--scanned watch))))
                      ((or (not best) (> claim best)))
                      ((or (not sure)
                           (>= time (neomacs-mcp-claim-start run))))
                      ((or (listp (neomacs-mcp-claim-files run))
                           (neomacs-mcp-watch--within-p watch file))))
            (setq best claim
                  writer (and (not (neomacs-mcp-claim-user-p run))
                              (neomacs-mcp-watch--turn watch)))))))))

(defun neomacs-mcp-watch--has-p (watch file)
  "Return non-nil if FILE is where the agent of WATCH has worked."
  (seq-some (lambda (place) (string-prefix-p place file))
            (nconc (mapcar #'car (neomacs-mcp-watch--checkouts watch))
                   (neomacs-mcp-watch--directories watch))))

(defun neomacs-mcp-watch--within-p (watch file)
  "Return non-nil unless FILE is only where an agent other than WATCH's works."
  (or (neomacs-mcp-watch--has-p watch file)
      (not (seq-some (lambda (other) (neomacs-mcp-watch--has-p other file))
                     neomacs-mcp-watch--all))))

;;;; Looking at one file

(defun neomacs-mcp-watch-checkout (name)
  "Return the root of the Git checkout that has the file or directory NAME."
  (when-let* ((root (locate-dominating-file name ".git")))
    (file-truename root)))

(defun neomacs-mcp-watch--parent (watch file root)
  "Return the directory above FILE below which WATCH knew of no empty one.
FILE is in the checkout at ROOT."
  (seq-find (lambda (name) (gethash name (neomacs-mcp-watch--untracked watch)))
            (neomacs-mcp-snapshot-parents file root) root))

(defun neomacs-mcp-watch--ignored-p (watch file root)
  "Return non-nil if FILE is in what Git ignored at ROOT when WATCH began."
  (seq-some (lambda (name) (gethash name (neomacs-mcp-watch--ignored watch)))
            (cons file (neomacs-mcp-snapshot-parents file root))))

(defun neomacs-mcp-watch--buffer (file root)
  "Return the buffer of FILE.  If Git has listed it in ROOT, be quick."
  (if root (get-file-buffer file) (neomacs-mcp-buffer-visiting file)))

(defun neomacs-mcp-watch--with-copied (before now buffer)
  "Return the snapshot BEFORE, with the unsaved lines of BUFFER that NOW has.
An agent is told of those, and may write them with its own.  They stay the
user's.  BUFFER may be nil."
  (if-let* (((and buffer (buffer-modified-p buffer)))
            (old (neomacs-mcp-snapshot-mergeable before))
            (new (neomacs-mcp-snapshot-mergeable now))
            (text (with-current-buffer buffer
                    (neomacs-mcp-sync-with-copied old new))))
      (neomacs-mcp-snapshot-with-text before text)
    before))

(defun neomacs-mcp-watch--original (watch file root)
  "Return a snapshot of FILE from before WATCH began.
ROOT, if non-nil, is the checkout in which Git has listed it."
  (let ((checkout (assoc (or root (neomacs-mcp-watch-checkout file))
                         (neomacs-mcp-watch--checkouts watch)))
        (buffer (neomacs-mcp-watch--buffer file root)))
    (neomacs-mcp-snapshot-make
     :file file
     :parent (and checkout (neomacs-mcp-watch--parent watch file (car checkout)))
     :commit (and checkout (not (eq (cdr checkout) t))
                  (not (neomacs-mcp-watch--ignored-p watch file (car checkout)))
                  (list (car checkout) (cdr checkout)))
     :decoded (and buffer (not (verify-visited-file-modtime buffer))
                   (with-current-buffer buffer (neomacs-mcp-sync-base))))))

(defun neomacs-mcp-watch-look (file &optional limit root carrier)
  "Record in its writer's turn how FILE has changed since the last look.
FILE is a true name.  Read no more than LIMIT bytes, and return how many
were read.  ROOT, if non-nil, is the checkout in which Git has listed it.
CARRIER, if non-nil, is a directory with which it came to its name, or a link
that has replaced its directory."
  (if (seq-every-p (lambda (watch)
                     (when-let* ((known (gethash
                                         file
                                         (neomacs-mcp-watch--known watch))))
                       (neomacs-mcp-snapshot-current-p known)))
                   neomacs-mcp-watch--all)
      0
    (let ((now (if (and carrier (file-symlink-p carrier))
                   (neomacs-mcp-snapshot-make
                    :file file :absent t :parent (file-name-directory carrier))
                 (neomacs-mcp-snapshot-read file limit))))
      (when-let* ((turn (neomacs-mcp-watch-writer (or carrier file)))
                  (watch (neomacs-mcp-watch--of turn))
                  (before (or (gethash file (neomacs-mcp-watch--known watch))
                              (neomacs-mcp-watch--original watch file root)))
                  ((neomacs-mcp-snapshot-differ-p before now))
                  ((or (neomacs-mcp-snapshot-known-p before)
                       (and (not (neomacs-mcp-snapshot-absent now))
                            (neomacs-mcp-watch-writer file 'sure)))))
        (neomacs-mcp-watch--record
         watch (list (neomacs-mcp-claim-time (or carrier file))
                     (and (neomacs-mcp-snapshot-absent now)
                          (neomacs-mcp-watch--scanned watch))
                     (neomacs-mcp-watch--with-copied
                      before now (neomacs-mcp-watch--buffer file root))
                     now)))
      (neomacs-mcp-watch--learn now)
      (length (neomacs-mcp-snapshot-bytes now)))))

(defun neomacs-mcp-watch--learn (snapshot)
  "Make SNAPSHOT what all watches know of its file."
  (dolist (watch neomacs-mcp-watch--all)
    (puthash (neomacs-mcp-snapshot-file snapshot) snapshot
             (neomacs-mcp-watch--known watch))))

(defun neomacs-mcp-watch-note-write (file)
  "Note that FILE was written or deleted by the editor, and not by an agent.
To keep what an agent did to it before, first call `neomacs-mcp-watch-look'."
  (when (and neomacs-mcp-watch--all
             (or (not (string-match-p neomacs-mcp-checkout-litter file))
                 (get-file-buffer file)))
    (neomacs-mcp-watch--learn (neomacs-mcp-snapshot-read file))))

(defun neomacs-mcp-watch-buffer-file ()
  "Return the true name of the current buffer's file, if it is local."
  (and buffer-file-name (not (file-remote-p buffer-file-name))
       (file-truename buffer-file-name)))

(defun neomacs-mcp-watch-active-p (&optional file)
  "Return non-nil if a turn is being watched, where FILE is if non-nil."
  (seq-some (lambda (watch)
              (or (not file) (neomacs-mcp-watch--has-p watch file)))
            neomacs-mcp-watch--all))

;;;; Looking at a checkout

(defun neomacs-mcp-watch--begin-checkout (watch root)
  "Have WATCH note the commit and the changed files of the checkout at ROOT."
  (let ((checkout (cons root t))
        (known (neomacs-mcp-watch--known watch))
        (ignored (neomacs-mcp-watch--ignored watch))
        (room neomacs-mcp-watch--max-bytes)
        (reads 0))
    (puthash (concat root ".git/") t ignored)
    (push checkout (neomacs-mcp-watch--checkouts watch))
    (cl-incf (neomacs-mcp-watch--busy watch) 2)
    (neomacs-mcp-checkout-status
     root
     (lambda (file)
       (cond
        ((directory-name-p file) (puthash file t ignored))
        ((not (gethash file known))
         (let ((snapshot
                (if (or (> (cl-incf reads) neomacs-mcp-watch--max-reads)
                        (eq (neomacs-mcp-watch-writer file)
                            (neomacs-mcp-watch--turn watch)))
                    (neomacs-mcp-snapshot-make :file file)
                  (neomacs-mcp-snapshot-read file room))))
           (cl-decf room (length (neomacs-mcp-snapshot-bytes snapshot)))
           (puthash file snapshot known)))))
     (lambda (commit)
       (setcdr checkout commit)
       (when (or (eq commit t) (> reads neomacs-mcp-watch--max-reads))
         (push root (neomacs-mcp-watch--unwatched watch)))
       (cl-decf (neomacs-mcp-watch--busy watch)))
     ignored)
    (neomacs-mcp-checkout-untracked
     root (neomacs-mcp-watch--untracked watch)
     (lambda () (cl-decf (neomacs-mcp-watch--busy watch))))))

(defun neomacs-mcp-watch-include (turn directory)
  "Watch the disk for TURN, and in full the checkout that has DIRECTORY."
  (let ((watch (or (neomacs-mcp-watch--of turn)
                   (car (push (neomacs-mcp-watch--make :turn turn)
                              neomacs-mcp-watch--all)))))
    (unless (member directory (neomacs-mcp-watch--directories watch))
      (push directory (neomacs-mcp-watch--directories watch))
      (neomacs-mcp-footprint-hold watch)
      (let ((root (neomacs-mcp-watch-checkout directory)))
        (cond ((not root) (push directory (neomacs-mcp-watch--unwatched watch)))
              ((not (assoc root (neomacs-mcp-watch--checkouts watch)))
               (neomacs-mcp-watch--begin-checkout watch root)))))))

(defun neomacs-mcp-watch-ready-p (turn)
  "Return non-nil unless Git is at work for TURN."
  (let ((watch (neomacs-mcp-watch--of turn)))
    (or (not watch) (and (zerop (neomacs-mcp-watch--busy watch))
                         (not (neomacs-mcp-turn-end turn))))))

(defun neomacs-mcp-watch--carrier (watch file root lost)
  "Return the directory that seems to have been moved with FILE in it, or nil.
A move leaves the times of the files in it alone, so they cannot tell who
brought them.  FILE is in the checkout at ROOT of WATCH.  The table LOST has
the relative names of the files in the directories that have gone from there."
  (when-let* ((attributes (ignore-error file-error (file-attributes file)))
              (latest (float-time
                       (file-attribute-status-change-time attributes))))
    (let* ((known (gethash file (neomacs-mcp-watch--known watch)))
           (new (or (not known) (neomacs-mcp-snapshot-absent known)))
           ;; It is older than the last look, which found another file there.
           (old (and (< (+ latest neomacs-mcp-snapshot-clock-tick)
                        (max (neomacs-mcp-watch--scanned watch)
                             (neomacs-mcp-turn-start
                              (neomacs-mcp-watch--turn watch))))
                     (if new
                         (not (neomacs-mcp-watch--ignored-p watch file root))
                       (not (member (neomacs-mcp-snapshot-inode known)
                                    (list nil (file-attribute-inode-number
                                               attributes)))))))
           (carrier nil))
      ;; A directory within the moved one may be newer than FILE too.
      (dolist (parent (neomacs-mcp-snapshot-parents file root) carrier)
        (when-let* (((or old (and new (gethash (substring file (length parent))
                                               lost))))
                    (name (directory-file-name parent))
                    (time (neomacs-mcp-claim-time name))
                    ((> time latest)))
          (setq carrier name latest time))))))

(defun neomacs-mcp-watch--scan-checkout (watch checkout then)
  "Look at what may have changed in CHECKOUT of WATCH, and then call THEN."
  (pcase-let* ((`(,root . ,start) checkout)
               (turn (neomacs-mcp-watch--turn watch))
               (room neomacs-mcp-watch--max-bytes)
               (lost (make-hash-table :test #'equal))
               (files nil))
    (cl-labels
        ((note-lost (file)
           (cl-loop for parent in (neomacs-mcp-snapshot-parents file root)
                    until (file-directory-p parent)
                    do (puthash (substring file (length parent)) t lost)))
         (look (file)
           (let* ((known (gethash file (neomacs-mcp-watch--known watch)))
                  (carrier
                   (or (neomacs-mcp-snapshot-link-above file root)
                       (neomacs-mcp-watch--carrier watch file root lost))))
             ;; What the user has changed is the start of the agent's next step.
             (when (or (eq (neomacs-mcp-watch-writer (or carrier file)) turn)
                       (and (not (neomacs-mcp-turn-end turn))
                            (or (not known)
                                (neomacs-mcp-snapshot-known-p known))))
               (cl-decf room (neomacs-mcp-watch-look file room root carrier)))))
         (each (function left next)
           (while (and left (progn (funcall function (pop left))
                                   (neomacs-mcp-scheduler-time-left-p))))
           (if left
               (neomacs-mcp-scheduler-add (lambda () (each function left next)))
             (funcall next))))
      (neomacs-mcp-checkout-status
       root (lambda (file)
              (if (directory-name-p file)
                  (cl-pushnew file (neomacs-mcp-watch--nested watch)
                              :test #'equal)
                (push file files)))
       (lambda (commit)
         (when (eq commit t)
           (cl-pushnew root (neomacs-mcp-watch--unwatched watch) :test #'equal))
         ;; What the agent has committed or put back is clean by now.
         (setq files
               (nconc (nreverse files)
                      (seq-filter (apply-partially #'string-prefix-p root)
                                  (hash-table-keys
                                   (neomacs-mcp-watch--known watch)))
                      (neomacs-mcp-checkout-committed root start commit)))
         (each #'note-lost files (lambda () (each #'look files then))))))))

(defun neomacs-mcp-watch-scan (turn then)
  "Bring the record of TURN up to date with the disk, and then call THEN.
That happens later, from a timer, if Git has to be asked."
  (let ((watch (neomacs-mcp-watch--of turn)))
    ;; No client reports an approval, nor the end of a tool that the user stops.
    (when (and watch
               (eq (neomacs-mcp-author-state (neomacs-mcp-turn-author turn))
                   'waiting))
      (neomacs-mcp-claim-trust-latest (neomacs-mcp-watch--runs watch))
      (neomacs-mcp-watch--reconsider watch))
    ;; Only a tool such as a shell writes files that it does not name.
    (if (and watch
             (cl-loop for run in (neomacs-mcp-watch--runs watch)
                      thereis (and (neomacs-mcp-claim-any-p run)
                                   (> (or (neomacs-mcp-claim-end run)
                                          1.0e+INF)
                                      (neomacs-mcp-watch--scanned watch)))))
        (neomacs-mcp-watch--scan watch then)
      (funcall then))))

(defun neomacs-mcp-watch--unseen-repositories (watch)
  "Return the nested repositories of WATCH in which its agent has not been.
As with submodules, they alone make no turn worth a review."
  (and (neomacs-mcp-turn-changed-p (neomacs-mcp-watch--turn watch))
       (seq-remove (lambda (root)
                     (assoc root (neomacs-mcp-watch--checkouts watch)))
                   (neomacs-mcp-watch--nested watch))))

(defun neomacs-mcp-watch--note-unwatched (watch)
  "If a command has run in the turn of WATCH, note where it was not seen."
  (let ((turn (neomacs-mcp-watch--turn watch)))
    (when (seq-some (lambda (run)
                      (and (neomacs-mcp-claim-any-p run)
                           (not (neomacs-mcp-claim-user-p run))))
                    (neomacs-mcp-watch--runs watch))
      (setf (neomacs-mcp-turn-unwatched turn)
            (append
             (mapcar #'abbreviate-file-name
                     (append (neomacs-mcp-watch--unwatched watch)
                             (neomacs-mcp-watch--unseen-repositories watch)))
             (and (neomacs-mcp-turn-changed-p turn)
                  (cl-loop for (root) in (neomacs-mcp-watch--checkouts watch)
                           thereis (file-exists-p (concat root ".gitmodules")))
                  '("submodules")))))))

(defun neomacs-mcp-watch--note-doubts (watch)
  "Note in the turn of WATCH the checkouts of the files that stay in doubt."
  (cl-loop with turn = (neomacs-mcp-watch--turn watch)
           for file being the hash-keys of (neomacs-mcp-watch--doubts watch)
           do (cl-pushnew (abbreviate-file-name
                           (or (seq-find
                                (lambda (root) (string-prefix-p root file))
                                (mapcar #'car
                                        (neomacs-mcp-watch--checkouts watch)))
                               file))
                          (neomacs-mcp-turn-unwatched turn) :test #'equal)))

(defun neomacs-mcp-watch--scan (watch then)
  "Look at the checkouts of WATCH, and then call THEN."
  (let ((start (float-time))
        (checkouts (neomacs-mcp-watch--checkouts watch)))
    (cl-labels ((next ()
                  (if checkouts
                      (neomacs-mcp-watch--scan-checkout
                       watch (pop checkouts) #'next)
                    (cl-callf max (neomacs-mcp-watch--scanned watch) start)
                    (neomacs-mcp-watch--note-unwatched watch)
                    (neomacs-mcp-watch--note-doubts watch)
                    (funcall then))))
      (next))))

(defun neomacs-mcp-watch--scan-soon (watch)
  "Scan the checkouts of WATCH in a moment, and never twice at once."
  (cl-labels
      ((scan ()
         (setf (neomacs-mcp-watch--timer watch) nil)
         (cond ((or (not (memq watch neomacs-mcp-watch--all))
                    (neomacs-mcp-turn-end (neomacs-mcp-watch--turn watch))))
               ((> (neomacs-mcp-watch--busy watch) 0)
                (neomacs-mcp-watch--scan-soon watch))
               (t (cl-incf (neomacs-mcp-watch--busy watch))
                  (neomacs-mcp-watch--scan
                   watch
                   (lambda () (cl-decf (neomacs-mcp-watch--busy watch))))))))
    (when (neomacs-mcp-watch--timer watch)
      (cancel-timer (neomacs-mcp-watch--timer watch)))
    (when (neomacs-mcp-watch--checkouts watch)
      (setf (neomacs-mcp-watch--timer watch)
            (run-at-time neomacs-mcp-watch--delay nil
                         #'neomacs-mcp-scheduler-add #'scan)))))

(defun neomacs-mcp-watch-finish (turn time then)
  "End TURN at TIME, complete its record, and then call THEN."
  (setf (neomacs-mcp-turn-end turn) time)
  (let ((watch (neomacs-mcp-watch--of turn)))
    (dolist (run (and watch (neomacs-mcp-watch--runs watch)))
      (unless (neomacs-mcp-claim-end run)
        (setf (neomacs-mcp-claim-end run) time)))
    (neomacs-mcp-watch-scan
     turn (lambda ()
            (setq neomacs-mcp-watch--all (delq watch neomacs-mcp-watch--all))
            (neomacs-mcp-footprint-release watch)
            ;; A later turn may have begun while this one seemed empty.
            (let ((author (neomacs-mcp-turn-author turn)))
              (when (and (neomacs-mcp-turn-reviewable-p turn)
                         (neomacs-mcp-author-turns author)
                         (not (memq turn (neomacs-mcp-author-turns author))))
                (push turn (cdr (neomacs-mcp-author-turns author)))))
            (funcall then)))))

(defun neomacs-mcp-watch--stop ()
  "Stop watching."
  (mapc #'neomacs-mcp-footprint-release neomacs-mcp-watch--all)
  (setq neomacs-mcp-watch--all nil))

(add-hook 'neomacs-mcp-stop-hook #'neomacs-mcp-watch--stop)

(provide 'neomacs-mcp-watch)
;;; neomacs-mcp-watch.el ends here
