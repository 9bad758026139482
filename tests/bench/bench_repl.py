"""A REPL, against Lisp that sends the input and blocks until the prompt."""

from functools import partial

from harness import Editor, compare, lisp_string


def run() -> None:
    with Editor() as editor:
        editor.write(".bashrc", "PS1='me$ '\n")
        editor.person('(setq explicit-shell-file-name "/bin/bash") (shell) nil')
        client = editor.connect()
        client.call("repl", buffer="*shell*")
        for command in ("true", "sleep 0.1", "seq 5000"):
            blocking = f"""(progn (goto-char (point-max)) (insert {lisp_string(command)})
                (comint-send-input)
                (while (not (looking-back "me[$] " (- (point) 4)))
                  (accept-process-output nil 0.001) (goto-char (point-max))))"""
            compare(
                f"repl, {command}",
                partial(client.call, "repl", buffer="*shell*", input=command),
                {"blocking": partial(client.call, "eval", buffer="*shell*", code=blocking)},
            )
