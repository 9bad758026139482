;;; neomacs-mcp-setup.el --- The setup subcommand  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `neomacs-mcp setup' installs the Lisp and registers the relay with clients.
;; Each step first looks at what is there, so a second run changes nothing, and
;; a step that fails does not hold up the others.

;;; Code:

(require 'json)
(require 'neomacs-mcp-cli)
(require 'neomacs-mcp-client-config)
(require 'neomacs-mcp-client-hooks)
(require 'neomacs-mcp-dotfile)
(require 'neomacs-mcp-install)
(require 'neomacs-mcp-settings)

(defvar neomacs-mcp-setup--attended nil
  "Non-nil if the user is at a terminal and can answer questions.")

(defun neomacs-mcp-setup--client (name)
  "Return the client called NAME."
  (let ((clients (neomacs-mcp-client-config-all)))
    (or (cl-find name clients
                 :key #'neomacs-mcp-client-config-name :test #'equal)
        (user-error "Unknown client %S; setup knows %s" name
                    (mapconcat #'neomacs-mcp-client-config-name
                               clients ", ")))))

(defun neomacs-mcp-setup--options (words)
  "Return an alist of the options in WORDS.  That of `client' lists clients."
  (let (options names)
    (while words
      (pcase (pop words)
        ((and (or "--init" "--allow-all" "--dry-run" "--remove") flag)
         (push (cons (intern (substring flag 2)) t) options))
        ((and (pred (string-prefix-p "--client=")) word)
         (setq words `("--client" ,(string-remove-prefix "--client=" word)
                       ,@words)))
        ("--client"
         (let ((more (split-string (or (pop words) "") "[, ]" t)))
           (unless more (user-error "Option --client needs a value"))
           (setq names (delete-dups (append names more)))))
        (word (user-error "Unexpected argument %s; see `neomacs-mcp --help'"
                          word))))
    (cons (cons 'client (mapcar #'neomacs-mcp-setup--client names)) options)))

(defun neomacs-mcp-setup--ask (question default)
  "Ask QUESTION if someone is there and it matters, or else return DEFAULT."
  (if (and neomacs-mcp-setup--attended (not neomacs-mcp-dotfile-dry-run))
      (y-or-n-p question)
    default))

(defun neomacs-mcp-setup--offer (file purpose lines edit agreed)
  "Show LINES that serve PURPOSE in FILE, and have the function EDIT add them.
Ask first, unless the user has AGREED."
  (neomacs-mcp-cli-say "\nThese lines in %s %s:\n\n%s\n"
                       (abbreviate-file-name file) purpose lines)
  (if (or agreed (neomacs-mcp-setup--ask "Add them?" nil))
      (neomacs-mcp-dotfile-edit file purpose edit)
    (neomacs-mcp-cli-say "Add them yourself, or run setup again with --init.")))

(defun neomacs-mcp-setup--init (agreed)
  "Show the lines for the init file, and add them if AGREED or on request."
  (let ((file (neomacs-mcp-install-init-file)))
    (unless (neomacs-mcp-install-starts-p file)
      (neomacs-mcp-setup--offer file "start the endpoint"
                                neomacs-mcp-install-lines
                                #'neomacs-mcp-install-append-lines agreed))
    (when (neomacs-mcp-install-rival file)
      (neomacs-mcp-setup--offer
       file "put this package before the editor's own neomacs-mcp"
       (concat ";; Before the first use of neomacs-mcp:\n"
               neomacs-mcp-install-precedence-line)
       #'neomacs-mcp-install-take-precedence agreed))))

(defun neomacs-mcp-setup--tell (client program wanted)
  "Have PROGRAM, which is CLIENT, add our entry if WANTED, or else remove it."
  (let ((arguments (neomacs-mcp-client-config-arguments client wanted))
        ;; Away from the configuration of whatever project the user is in.
        (default-directory (expand-file-name "~/")))
    (neomacs-mcp-dotfile-change
        (concat "run " (neomacs-mcp-client-config-shell-command
                        (cons (neomacs-mcp-client-config-name client)
                              arguments)))
      ;; Codex refuses a CODEX_HOME that does not exist.
      (make-directory (neomacs-mcp-client-config-directory client) t)
      (neomacs-mcp-dotfile-keeping-form
       (neomacs-mcp-client-config-file client)
       (lambda () (neomacs-mcp-cli-run (cons program arguments)))))))

(defun neomacs-mcp-setup--register (client wanted)
  "Give CLIENT a current entry for this program if WANTED, or else none."
  (let ((entry (neomacs-mcp-client-config-entry client))
        (program (neomacs-mcp-client-config-program client)))
    (cond ((plist-get entry :custom)
           (neomacs-mcp-cli-say
            "Your own entry for neomacs in %s was left alone."
            (abbreviate-file-name (neomacs-mcp-client-config-file client))))
          ((and program (xor wanted entry))
           (neomacs-mcp-setup--tell client program wanted))
          ((if wanted (not (neomacs-mcp-client-config-current-p entry)) entry)
           (neomacs-mcp-client-config-write-entry client wanted)))))

(defun neomacs-mcp-setup--configure (client level)
  "Bring CLIENT to LEVEL: `all', `read-only', or nil to take everything back."
  (neomacs-mcp-cli-attempt
    (neomacs-mcp-setup--register client level)
    (neomacs-mcp-client-hooks-configure client level)
    (funcall (neomacs-mcp-client-config-allow client)
             (neomacs-mcp-client-config-directory client) level)
    (when (and level (equal (neomacs-mcp-client-config-name client) "codex"))
      (neomacs-mcp-cli-say "%s" neomacs-mcp-client-hooks-trust))))

(defun neomacs-mcp-setup--follow ()
  "Turn `neomacs-mcp-follow' on, unless the user has chosen a value."
  (unless (or (neomacs-mcp-settings-stored-p 'neomacs-mcp-follow)
              (neomacs-mcp-install-mentions-p (neomacs-mcp-install-init-file)
                                              "neomacs-mcp-follow"))
    (neomacs-mcp-dotfile-change "turn on follow, which shows the files that \
agents edit; set neomacs-mcp-follow to nil to turn it off"
      (neomacs-mcp-settings-change '((neomacs-mcp-follow . t))))))

(defun neomacs-mcp-setup--choose-clients ()
  "Return the installed clients that the user wants, or say that none is."
  (let ((found (seq-filter #'neomacs-mcp-client-config-installed-p
                           (neomacs-mcp-client-config-all))))
    (unless found
      (neomacs-mcp-cli-say
       "No known client was found.  Most others take this entry:\n\n%s\n"
       (let ((entry (list :command neomacs-mcp-cli-program
                          :env (neomacs-mcp-client-config-environment))))
         (json-encode `(:mcpServers (:neomacs ,entry))))))
    (seq-filter (lambda (client)
                  (neomacs-mcp-setup--ask
                   (format "Set up %s?" (neomacs-mcp-client-config-name client))
                   t))
                found)))

(defun neomacs-mcp-setup--install (clients init level)
  "Install the Lisp, and bring CLIENTS, or else those found, to LEVEL.
INIT means that the user agrees to a change of the init file."
  (neomacs-mcp-cli-attempt (neomacs-mcp-install-lisp))
  (neomacs-mcp-cli-attempt (neomacs-mcp-setup--init init))
  (when-let* ((clients (or clients (neomacs-mcp-setup--choose-clients))))
    (dolist (client clients)
      (neomacs-mcp-setup--configure client level))
    (neomacs-mcp-cli-attempt (neomacs-mcp-setup--follow))))

(defun neomacs-mcp-setup--remove (clients)
  "Take back what setup did for CLIENTS, or all that it did if there are none."
  (dolist (client (or clients (neomacs-mcp-client-config-all)))
    (neomacs-mcp-setup--configure client nil))
  (unless clients
    (neomacs-mcp-cli-attempt
      (neomacs-mcp-install-remove-lines (neomacs-mcp-install-init-file))
      (neomacs-mcp-install-remove-lisp))))

(defun neomacs-mcp-setup--run (options)
  "Do what the alist OPTIONS asks for, and say what comes next."
  (let-alist options
    (let ((neomacs-mcp-dotfile-dry-run .dry-run)
          (neomacs-mcp-dotfile-changed nil))
      (if .remove
          (neomacs-mcp-setup--remove .client)
        (neomacs-mcp-setup--install .client .init
                                    (if .allow-all 'all 'read-only)))
      (cond ((/= neomacs-mcp-cli-status 0))
            ((not neomacs-mcp-dotfile-changed)
             (neomacs-mcp-cli-say "Nothing to change."))
            ((not (or .dry-run .remove))
             (neomacs-mcp-cli-say
              "Now restart Emacs and your clients."))))))

(defun neomacs-mcp-setup (mode &rest words)
  "Run setup with the options in WORDS.
It asks questions if MODE is \"attended\"."
  (let ((neomacs-mcp-setup--attended (equal mode "attended")))
    (condition-case result (neomacs-mcp-setup--options words)
      (user-error (neomacs-mcp-cli-fail (error-message-string result) 2))
      (:success (neomacs-mcp-setup--run result)))))

(provide 'neomacs-mcp-setup)
;;; neomacs-mcp-setup.el ends here
