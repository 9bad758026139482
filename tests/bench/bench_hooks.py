"""The hooks of coding clients."""

import json
import subprocess
from functools import partial
from itertools import count
from pathlib import Path

from harness import EMACS, RELAY, Editor, Work, compare, lisp_string


def hook(
    editor: Editor, directory: Path, name: str, tool: str = "", session: str = "s", **arguments: str
) -> Work:
    event = {"hook_event_name": name, "session_id": session, "cwd": str(directory)}
    payload = json.dumps(event | {"tool_name": tool, "tool_input": arguments}).encode()
    return partial(
        subprocess.run,
        [RELAY, "hook"],
        env=editor.env,
        input=payload,
        check=True,
        stdout=subprocess.DEVNULL,
    )


def events() -> None:
    with Editor() as editor:
        editor.connect().call("identity")
        text = "".join(f"line {number}\n" for number in range(1000))
        files = [editor.write(f"project/{number}.txt", text) for number in range(200)]
        for file in files:
            editor.person(f"(find-file {lisp_string(file)}) nil")
        editor.person('(insert "typed")')
        event = partial(hook, editor, editor.home / "project")
        edit = {"file_path": files[-1], "old_string": "line 999", "new_string": "x"}
        bare = partial(subprocess.run, [EMACS, "-Q", "--batch"], env=editor.env, check=True)
        serial = count()

        def around(tool: str, **arguments: str) -> tuple[Work, Work]:
            return event("PreToolUse", tool, **arguments), event("PostToolUse", tool, **arguments)

        def write() -> None:
            Path(files[-1]).write_text(f"{text}{next(serial)}\n")

        def nothing() -> None:
            pass

        for work, (before, after), tool in [
            ("a read", around("Read", file_path=files[0]), nothing),
            ("a read of unsaved text", around("Read", file_path=files[-1]), nothing),
            ("a shell command", around("Bash", command="make"), nothing),
            ("an edit beside unsaved text", around("Edit", **edit), write),
            ("a write of 100 KB", around("Write", file_path=files[0], content=text * 11), nothing),
        ]:
            compare(
                f"Both hooks of {work}, 200 buffers",
                lambda steps=(before, tool, after): [step() for step in steps],
                {"Two of `emacs -Q --batch`": lambda: (bare(), bare())},
                runs=40,
            )


def turns() -> None:
    with Editor() as editor:
        editor.connect().call("identity")
        root = editor.home / "project"
        for number in range(50_000):
            editor.write(f"project/{number % 500}/{number}.txt", "text\n")
        git = partial(subprocess.run, cwd=root, env=editor.env, check=True, capture_output=True)
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.org"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "all"]):
            git(["git", *words])
        event = partial(hook, editor, root)
        steps = [
            event("UserPromptSubmit"),
            event("PreToolUse", "Bash", command="make"),
            partial(editor.write, "project/0/0.txt", "other\n"),
            event("PostToolUse", "Bash", command="make"),
            event("Stop"),
        ]
        status = partial(git, ["git", "status"])
        compare(
            "Start and end of a turn with a shell command, 50,000 files",
            lambda: [step() for step in steps],
            {"Two of `git status`": lambda: (status(), status())},
        )


def run() -> None:
    events()
    turns()
