"""Reading, editing and undoing in live buffers."""

import itertools
import os
import re
from collections.abc import Callable, Iterator

from harness import Client, Editor, compare, lisp_string

KB, MB = 1 << 10, 1 << 20


def source(size: int, end: str = "\n") -> str:
    """Numbered lines of mixed ASCII and CJK, of at most `size` bytes in all."""
    line = '  value_{0:07} = lookup(table, "名前と住所", {1:03})  # 検索する' + end
    lines = size // len(line.format(0, 0).encode())
    return "".join(line.format(index, index % 997) for index in range(lines))


def visit(editor: Editor, name: str, text: str) -> str:
    file = editor.write(name, text)
    editor.person(f"(find-file-noselect {lisp_string(file)} t) nil")
    return file


def repeated(client: Client, tool: str, **arguments: object) -> Callable[[], bytes]:
    client.call(tool, **arguments)
    line = client.line(tool, **arguments)
    return lambda: client.exchange(line)


def reading(editor: Editor, client: Client) -> None:
    for label, size, runs in ("1 KB", KB, 1000), ("64 KB", 64 * KB, 400), ("1 MB", MB, 60):
        file = visit(editor, f"read{size}", source(size))
        work = repeated(client, "buffer_read", buffer=file, max_bytes=2 * MB)
        compare(f"`buffer_read`, {label}", work, {}, runs)
        editor.person(f'(with-current-buffer "read{size}" (ruby-mode) (font-lock-ensure) nil)')
        compare(f"`buffer_read`, {label} with faces", work, {}, runs)


def edit_and_undo(client: Client, file: str, text: str, number: int, by_line: bool) -> None:
    lines = text.count("value_")
    places = [(index * 7919 + lines // 2) % lines for index in range(number)]
    edits = [
        {"old": f"value_{at:07}", "new": f"result_{at}", "line": at + 1 if by_line else None}
        for at in places
    ]
    report = client.call("edit", buffer=file, edits=edits)
    client.call("undo", change=re.findall(r"\w+", report[:20])[1])


def editing(editor: Editor, client: Client) -> None:
    texts = {"1 MB": source(MB), "10 MB": source(10 * MB), "one 1 MB line": source(MB, " ")}
    for serial, (label, text) in enumerate(texts.items()):
        file = visit(editor, f"edit{serial}", text)
        place = {"line": text.count("\n") // 2} if "\n" in text else {"start": len(text) // 2}
        work = repeated(client, "buffer_read", buffer=file, **place)
        compare(f"`buffer_read`, a page from the middle of {label}", work, {}, 40)
        cases = [(1, False), (100, False), (1000, False), (1000, True)]
        for number, by_line in cases if "\n" in text else cases[:3]:
            compare(
                f"`edit` and `undo`, {number:,} by {'line' if by_line else 'text'} in {label}",
                lambda a=(file, text, number, by_line): edit_and_undo(client, *a),
                {},
                20 if number == 1 else 3 if by_line or number == 100 else 1,
            )


def rewriting(editor: Editor, client: Client) -> None:
    editor.person("(setq neomacs-mcp-timeout 50)")
    for label, size, runs in ("100 KB", 100 * KB, 9), ("1 MB", MB, 3):
        text = source(size)
        file = visit(editor, f"rewrite{size}", text)
        texts = itertools.cycle([text.replace("value_0000500", "other"), text])

        def every(file: str = file) -> None:
            edits = [{"old": "lookup", "new": "find", "all": True}]
            client.call("undo", change=client.call("edit", buffer=file, edits=edits).split()[1])

        def save(file: str = file) -> None:
            client.call("edit", buffer=file, edits=[{"new": "#"}])
            client.call("buffer_manage", action="save", buffer=file)

        def revert(file: str = file, texts: Iterator[str] = texts) -> None:
            editor.write(file, next(texts))
            client.call("buffer_manage", action="revert", buffer=file)

        compare(f"`edit` and `undo`, a word on every line of {label}", every, {}, runs)
        compare(f"`edit` and `buffer_manage` save, {label}", save, {}, runs)
        compare(f"`buffer_manage` revert, {label}", revert, {}, runs)

        def merge(file: str = file, texts: Iterator[str] = texts) -> None:
            editor.write(file, next(texts))
            assert "CONFLICT" not in client.call("buffer_read", buffer=file, count=1)

        client.call("edit", buffer=file, edits=[{"new": "unsaved"}])
        compare(f"Merging a changed file with unsaved text, {label}", merge, {}, runs)


def large(editor: Editor, client: Client) -> None:
    log = editor.write("logs/big.log", source(MB) * 100)
    editor.write("logs/.git/HEAD", "")
    file = visit(editor, "logs/code.txt", source(10 * MB))

    def tail() -> None:
        os.utime(log)
        client.call("buffer_read", buffer=log, tail=20)

    def every() -> None:
        edits = [{"old": "lookup", "new": "find", "all": True}]
        client.call("undo", change=client.call("edit", buffer=file, edits=edits).split()[1])

    compare("`buffer_read`, `tail` of a closed 100 MB log", tail, {}, 3)
    work = repeated(client, "buffer_read", buffer=log, line=700_000)
    compare("`buffer_read`, a further page of that", work, {})
    compare("`edit` and `undo`, 150,000 matches", every, {}, 3)


def listing(editor: Editor, client: Client) -> None:
    opened = 0
    for total in 200, 2000:
        for index in range(opened, total):
            visit(editor, f"tree/part{index % 50}/file{index}", "text\n")
        opened = total
        work = repeated(client, "buffer_list", max_bytes=2 * MB)
        compare(f"`buffer_list`, {total:,} file buffers", work, {})
        work = repeated(client, "buffer_read", buffer="~/tree/part0/file0")
        compare(f"`buffer_read` by path, {total:,} file buffers", work, {}, 200)


def run() -> None:
    for part in reading, editing, rewriting, large, listing:
        with Editor() as editor:
            part(editor, editor.connect())
