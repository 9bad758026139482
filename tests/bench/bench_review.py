"""The review of a turn."""

import os
import subprocess
import time
from contextlib import suppress
from functools import partial
from threading import Thread

from bench_hooks import hook
from harness import Editor, row, spread, wait_for

# Opens the review, and notes the time until it is whole and the longest wait of a key.
OPEN = """(require 'neomacs-mcp-review)
(setq took nil longest 0 start (float-time) last start)
(neomacs-mcp-review)
(defun look ()
  (setq longest (max longest (- (float-time) last)) last (float-time))
  (if (buffer-local-value 'neomacs-mcp-review--turn (get-buffer "*MCP review*"))
      (progn (redisplay t) (setq took (- (float-time) start)))
    (run-at-time 0 nil #'look)))
(look) nil"""


def drain(editor: Editor) -> None:
    with suppress(OSError):
        while os.read(editor.terminal, 1 << 16):
            pass


def review(files: int, lines: int) -> None:
    """Each of the files has 300 lines, of which a shell command changes some."""
    with Editor(terminal=True) as editor:
        Thread(target=drain, args=(editor,), daemon=True).start()
        editor.connect().call("identity")
        root = editor.home / "project"

        def write(version: int) -> None:
            for file in range(files):
                text = "".join(
                    f"value_{file}_{line} = {version if line % 60 < lines // files // 5 else 0}\n"
                    for line in range(300)
                )
                editor.write(f"project/{file}.py", text)

        write(0)
        git = partial(subprocess.run, cwd=root, env=editor.env, check=True, capture_output=True)
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.org"]
        git(["git", "init"])
        event = partial(hook, editor, root)
        totals, waits = [], []
        for version in range(1, 8):
            git(["git", "add", "."])
            git(["git", *identity, "commit", "-m", "all"])
            event("UserPromptSubmit")()
            event("PreToolUse", "Bash", command="make")()
            write(version)
            event("PostToolUse", "Bash", command="make")()
            event("Stop")()
            editor.person(OPEN)
            # A wait in the editor would run within a step of the review, and count as its time.
            wait_for(lambda: time.sleep(0.05) or editor.person("took") != "nil")
            assert f"+{lines} -{lines}" in editor.person("(buffer-substring-no-properties 1 99)")
            totals.append(float(editor.person("took")))
            waits.append(float(editor.person("longest")))
        work = f"{lines:,} changed lines in {files} files"
        row(f"Open the review of {work}", spread(totals))
        row("Its longest step, for which a key waits", spread(waits))


def run() -> None:
    review(2, 50)
    review(200, 5000)
