"""Calls, reads and launch"""

import os
import random
import subprocess
import threading
import time
from pathlib import Path

from harness import (
    EMACS,
    NO_JIT,
    RELAY,
    Client,
    Editor,
    Work,
    compare,
    compiled_lisp,
    lisp_string,
    percentile,
    request,
    row,
    spread,
)

PEER = os.environ.get("NEOMACS_MCP_PEER")
HANDSHAKE = request(
    "initialize",
    {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "bench", "version": "1"},
    },
)
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'


def greet(client: Client) -> Client:
    client.exchange(HANDSHAKE)
    client.send(INITIALIZED)
    return client


def checked(client: Client, line: bytes, expected: bytes) -> Work:
    """Returns the exchange of a line, having seen that it gives the right reply."""
    assert expected in client.exchange(line)
    return lambda: client.exchange(line)


class Peer:
    """The peer, in an editor of its own, so that neither side collects the other's garbage."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        socket = editor.home / "peer.sock"
        editor.person(
            f"(add-to-list 'load-path {lisp_string(PEER)}) (require 'mcp-server)"
            "(setq mcp-server-security-allowed-dangerous-functions '(with-current-buffer))"
            f"(mcp-server-start-unix nil {lisp_string(socket)}) nil"
        )
        self.command = ["socat", "-", f"UNIX-CONNECT:{socket}"]
        self.client = greet(editor.run(self.command))

    @staticmethod
    def line(code: str, number: int = 1) -> bytes:
        params = {"name": "eval-elisp", "arguments": {"expression": code}}
        return request("tools/call", params, number)


def bare_echo(editor: Editor) -> Client:
    socket = lisp_string(editor.home / "echo.sock")
    editor.person(
        f'(make-network-process :name "echo" :server t :family \'local :service {socket}'
        " :coding 'binary :filter #'process-send-string) nil"
    )
    return editor.run([RELAY, "--socket", str(editor.home / "echo.sock")])


def one_call(editor: Editor, client: Client, peer: Peer | None) -> None:
    line = client.line("eval", code="(+ 1 2)")
    ours = checked(client, line, b'"3"')
    against = {"a bare echo": checked(bare_echo(editor), line, line)}
    if peer:
        against["the peer"] = checked(peer.client, peer.line("(+ 1 2)"), b'"3"')
    compare("One trivial call", ours, against, runs=4000)
    command = [str(Path(EMACS).with_name("emacsclient")), "-s", editor.server, "-e", "(+ 1 2)"]
    compare(
        "One trivial call",
        ours,
        {"`emacsclient --eval`": lambda: subprocess.check_output(command, env=editor.env)},
        runs=400,
    )


def pipeline(client: Client, lines: list[bytes]) -> Work:
    data = b"".join(lines)

    def work() -> None:
        writer = threading.Thread(target=client.send, args=(data,))
        writer.start()
        for _ in lines:
            assert b'"3"' in client.output.readline()
        writer.join()

    return work


def pipelined(client: Client, peer: Peer | None) -> None:
    numbers = range(1000)
    against = {}
    if peer:
        against["the peer"] = pipeline(peer.client, [peer.line("(+ 1 2)", n) for n in numbers])
    ours = pipeline(client, [client.line("eval", n, code="(+ 1 2)") for n in numbers])
    compare("1,000 pipelined calls", ours, against, runs=19)


def launch_to_list(editor: Editor, command: list[str], expected: bytes = b"inputSchema") -> Work:
    def work() -> None:
        client = greet(Client(command, editor.env))
        assert expected in client.exchange(request("tools/list"))
        client.close()

    return work


def launch(editor: Editor, peer: Peer | None) -> None:
    echo = [RELAY, "--socket", str(editor.home / "echo.sock")]
    against = {"a bare echo": launch_to_list(editor, echo, b"method")}
    if peer:
        against["the peer"] = launch_to_list(peer.editor, peer.command)
    ours = launch_to_list(editor, [RELAY, "--socket", editor.socket])
    compare("Launch to tool list", ours, against, runs=200)


def mixed_text(size: int) -> str:
    words = ["buffer", "(let", '"text")', "the", "of", "日本語", "编辑器", "한글", "x\n", "line\n"]
    text = " ".join(random.Random(size).choices(words, k=size // 4))
    return text.encode()[:size].decode(errors="ignore")


def reads(editor: Editor, client: Client, peer: Peer | None) -> None:
    for label, size, runs in (("64 KB", 1 << 16, 400), ("1 MB", 1 << 20, 39)):
        text = mixed_text(size)
        for side in [editor, peer.editor] if peer else [editor]:
            side.person(f"(find-file {lisp_string(side.write(f'{size}.txt', text))}) nil")
        line = client.line("buffer_read", buffer=f"{size}.txt", max_bytes=size)
        assert client.call("buffer_read", buffer=f"{size}.txt", max_bytes=size).endswith(text)
        against = {}
        if peer:
            code = (
                f'(with-current-buffer "{size}.txt" (buffer-substring-no-properties 1 (point-max)))'
            )
            against["the peer"] = checked(peer.client, peer.line(code), "日本語".encode())
        compare(f"Read {label}", checked(client, line, "日本語".encode()), against, runs)
    # A search for secrets is remembered, so these reads take turns.
    lines = [
        client.line("buffer_read", buffer=f"{size}.txt", max_bytes=1 << 16)
        for size in (1 << 16, 1 << 20)
    ]
    first, second = (checked(client, line, "日本語".encode()) for line in lines)
    compare("Read and redact 2 x 64 KB anew", lambda: (first(), second()), {}, 100)


def large_request(client: Client, peer: Peer | None) -> None:
    code = f'(length "{"x" * (1 << 20)}")'
    against = {"the peer": checked(peer.client, peer.line(code), b"1048576")} if peer else {}
    compare("A 1 MB request", checked(client, client.line("eval", code=code), b"1048576"), against)


def resident_kb(client: Client) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(client.process.pid)]))


def memory(client: Client, peer: Peer | None) -> None:
    ours = resident_kb(client)
    if peer:
        theirs = resident_kb(peer.client)
        row("The relay's memory", f"{ours} KB", "`socat`", f"{theirs} KB", f"{ours / theirs:.2f}")
    else:
        row("The relay's memory", f"{ours} KB")


def start_up(editor: Editor) -> None:
    timed = (
        "(let ((start (float-time))) (require 'neomacs-mcp) (neomacs-mcp-start)"
        " (princ (- (float-time) start)))"
    )
    command = [EMACS, "-Q", "--batch", "--eval", NO_JIT, "-L", compiled_lisp(), "--eval", timed]
    ours, bare = [], []
    for _ in range(21):
        ours.append(float(subprocess.check_output(command, env=editor.env)))
        start = time.perf_counter()
        subprocess.check_call([EMACS, "-Q", "--batch"], env=editor.env)
        bare.append(time.perf_counter() - start)
    ratio = percentile(ours, 50) / percentile(bare, 50)
    row("Load and start", spread(ours), "`emacs -Q --batch`", spread(bare), f"{ratio:.2f}")


def run() -> None:
    with Editor() as editor, Editor(start=False) as other:
        peer = Peer(other) if PEER else None
        client = greet(editor.connect())
        client.call("identity")
        one_call(editor, client, peer)
        pipelined(client, peer)
        launch(editor, peer)
        reads(editor, client, peer)
        large_request(client, peer)
        memory(client, peer)
        start_up(editor)
