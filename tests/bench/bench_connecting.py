"""Connecting, subcommands, routing and resources."""

import subprocess
from functools import partial

from harness import EMACS, RELAY, Client, Editor, compare, request, wait_for

HANDSHAKE = request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
LIST = request("tools/list")


def ask(client: Client, line: bytes) -> None:
    reply = client.exchange(line)
    while b'"id"' not in reply[:40]:
        reply = client.output.readline()
    if b'"result"' not in reply[:40] or b'"isError":true' in reply[-200:]:
        raise RuntimeError(reply[:2000])


def launch(editor: Editor, *arguments: str) -> None:
    """Launches a relay, waits for the tools, and leaves it to end in its own time."""
    client = editor.run([RELAY, *arguments])
    ask(client, HANDSHAKE)
    ask(client, LIST)
    client.process.kill()


def fill_cache(editor: Editor) -> None:
    """The first stand-in unpacks the Lisp, and compiles it in the background."""
    first = editor.run([RELAY])
    ask(first, LIST)
    wait_for(lambda: all(file.with_suffix(".elc").exists() for file in editor.home.rglob("*.el")))
    first.close()


def launching() -> None:
    with Editor() as editor:
        compare(
            "Launch to tool list, editor found by discovery",
            partial(launch, editor),
            {"With `--socket`": partial(launch, editor, "--socket", editor.socket)},
            runs=100,
        )
    with Editor(start=False) as editor:
        fill_cache(editor)
        bare = partial(subprocess.run, [EMACS, "-Q", "--batch"], env=editor.env, check=True)
        compare(
            "Launch to tool list, stand-in",
            partial(launch, editor),
            {"`emacs -Q --batch`": bare},
            runs=20,
        )
        editor.person("(neomacs-mcp-start)")
        # With no client on PATH, none is run.
        env = editor.env | {"PATH": str(editor.home / "bin")}
        for words in [
            ["list"],
            ["call", "eval", '{"code": "1"}'],
            ["open", editor.write("file", "")],
            ["doctor"],
            ["setup", "--dry-run"],
        ]:
            command = partial(
                subprocess.run, [RELAY, *words], env=env, check=True, capture_output=True
            )
            compare(f"Subcommand `{words[0]}`", command, {"`emacs -Q --batch`": bare}, runs=5)


def routing() -> None:
    with Editor(start=False) as host:
        fill_cache(host)
        stand_in = host.run([RELAY])
        ask(stand_in, LIST)
        host.socket = host.person("(neomacs-mcp-start)").strip('"')
        with Editor(home=host.home) as other:
            direct, routed = other.connect(), host.connect()
            for work, code, runs in [
                ("`(+ 1 2)`", "(+ 1 2)", 600),
                ("30 KB result", "(make-string 30000 ?a)", 100),
                ("300 KB result", "(make-string 300000 ?a)", 20),
            ]:
                line = direct.line("eval", code=code, max_bytes=1 << 20)
                for way, client in [("Routed", routed), ("Through the stand-in", stand_in)]:
                    against = {"Direct": partial(ask, direct, line)}
                    compare(f"{way}, {work}", partial(ask, client, line), against, runs)


def subscribe_and_leave(editor: Editor, count: int) -> None:
    client = editor.connect()
    for index in range(count):
        ask(client, request("resources/subscribe", {"uri": f"neomacs://buffer/{index}"}))
    client.close()


def resources() -> None:
    with Editor() as editor:
        client = editor.connect()
        compare("`identity`", partial(ask, client, client.line("identity")), {}, runs=100)
        for name in ("workflow", "debug_init"):
            line = request("prompts/get", {"name": name})
            compare(f"Prompt `{name}`", partial(ask, client, line), {}, runs=20)
        for count in (25, 250):
            work = partial(subscribe_and_leave, editor, count)
            compare(f"Connect, subscribe to {count} buffers, leave", work, {}, runs=5)
        for size in (100, 1000):
            editor.person(f"""
                (dotimes (i {size})
                  (with-current-buffer (get-buffer-create (format "file%d" i))
                    (setq buffer-file-name (expand-file-name (buffer-name))))
                  (message "Message number %d of the session" i))
                (with-current-buffer (get-buffer-create "text")
                  (erase-buffer)
                  (dotimes (i {size * 10}) (insert (format "Line %d of the text\\n" i))))""")
            for name, amount in [
                ("buffers", f"{size} buffers"),
                ("messages", f"{size} lines"),
                ("buffer/text", f"{size * 10} lines"),
            ]:
                line = request("resources/read", {"uri": f"neomacs://{name}"})
                compare(f"Read `{name}`, {amount}", partial(ask, client, line), {}, runs=20)
            reference = {"type": "ref/resource", "uri": "neomacs://buffer/{name}"}
            line = request(
                "completion/complete",
                {"ref": reference, "argument": {"name": "name", "value": "file1"}},
            )
            compare(f"Complete a name, {size} buffers", partial(ask, client, line), {}, runs=20)


def run() -> None:
    launching()
    routing()
    resources()
