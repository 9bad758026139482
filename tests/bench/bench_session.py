"""Working in the editor: context, show, layout, command, search and settings"""

import subprocess
from functools import partial
from pathlib import Path

from harness import Client, Editor, compare, lisp_string, request

LINE = "    total = compute(alpha, beta) + offset  # an ordinary line\n"
LIST_FILES = "git ls-files -z --cached --others --exclude-standard"


def in_one_buffer(editor: Editor, client: Client, size: str, text: str) -> None:
    file = editor.write(f"{size}.txt", text + "needle\n")
    editor.person(
        f"(switch-to-buffer (find-file-noselect {lisp_string(file)} t))"
        "(goto-char (point-max)) (push-mark 1 t t)"
    )
    line = text.count("\n") + 1
    works = {
        "context, all selected": partial(client.call, "context", include=["windows", "marks"]),
        "neomacs://session": partial(
            client.exchange, request("resources/read", {"uri": "neomacs://session"})
        ),
        "search for one line": partial(client.call, "search", pattern="needle", buffer=file),
        "search by regexp": partial(
            client.call, "search", pattern=r"\bne+dle$", regexp=True, buffer=file
        ),
        "command that inserts": partial(client.call, "command", keys="x", buffer=file),
        "command at the last line": partial(
            client.call, "command", name="forward-char", line=line, buffer=file
        ),
        "show the last line": partial(client.call, "show", line=line, buffer=file, focus=True),
        "layout, set a mark": partial(client.call, "layout", action="set_mark", line=line),
    }
    for name, work in works.items():
        compare(f"{name}, {size}", work, {})
    editor.person("(set-buffer-modified-p nil) (kill-buffer)")


def in_many_buffers(editor: Editor, client: Client, count: int) -> None:
    for index in range(count):
        editor.write(f"many/{index}.txt", LINE * 50)
    editor.person(
        f'(dotimes (i {count}) (unless (get-buffer (format "%d.txt" i))'
        '  (with-current-buffer (get-buffer-create (format "%d.txt" i))'
        '    (insert-file-contents (format "~/many/%d.txt" i) t))))'
    )
    works = {
        "context": partial(client.call, "context"),
        "search": partial(client.call, "search", pattern="needle", scope="buffers"),
        "command": partial(
            client.call, "command", name="replace-string", answers=["x", "y"], buffer="7.txt"
        ),
        "run": partial(client.call, "run", command="true", directory="many"),
        "show": partial(client.call, "show", buffer="7.txt", line=9),
        "layout": partial(client.call, "layout", action="close_others"),
    }
    for name, work in works.items():
        compare(f"{name}, {count:,} buffers", work, {})


def shell(command: str, directory: Path, editor: Editor) -> None:
    subprocess.run(
        command, shell=True, cwd=directory, env=editor.env, stdout=subprocess.DEVNULL, check=False
    )


def in_project(editor: Editor, client: Client, count: int) -> None:
    root = editor.home / str(count)
    for index in range(count):
        text = LINE * 40 + ("needle = 1\n" if index % (count // 20) == 0 else "")
        editor.write(f"{count}/part{index // 100}/file{index}.py", text)
    shell("git init -q && git add --intent-to-add .", root, editor)
    editor.person(f'(find-file "~/{count}/part0/file1.py")')
    for name, ours, theirs in (
        ("text", {"pattern": "needle"}, "needle"),
        (
            "regexp",
            {"pattern": r"\(needle\|pin\) = [0-9]+", "regexp": True},
            "(needle|pin) = [0-9]+",
        ),
    ):
        compare(
            f"search for {name}, project of {count:,} files",
            partial(client.call, "search", **ours),
            {
                "rg": partial(shell, f"rg -n '{theirs}' .", root, editor),
                "git ls-files, rg": partial(
                    shell, f"{LIST_FILES} | xargs -0 rg -n '{theirs}'", root, editor
                ),
            },
            runs=3 if count > 5_000 else 9,
        )


def run() -> None:
    with Editor() as editor:
        client = editor.connect()
        compare("settings, set one", partial(client.call, "settings", highlight=True), {})
        in_one_buffer(editor, client, "1 MB", LINE * (10**6 // len(LINE)))
        in_one_buffer(editor, client, "10 MB", LINE * (10**7 // len(LINE)))
        in_one_buffer(editor, client, "1 MB line", "word " * 200_000)
        for count in (5_000, 50_000):
            in_project(editor, client, count)
        for count in (200, 2_000):
            in_many_buffers(editor, client, count)
