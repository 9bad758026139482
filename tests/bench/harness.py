"""Real editors and relays for the benchmark, and the table that it prints."""

import json
import os
import pty
import shutil
import socket
import statistics
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[2]
EMACS = shutil.which(os.environ.get("EMACS", "emacs")) or "emacs"
RELAY = os.environ.get("NEOMACS_MCP_RELAY", str(ROOT / "target/release/neomacs-mcp"))
TOOLS = Path(os.environ.get("NEOMACS_MCP_TEST_TOOLS", Path.home() / ".cache/neomacs-mcp-test"))
NO_JIT = "(setq native-comp-deferred-compilation nil native-comp-jit-compilation nil)"

Work = Callable[[], object]


@cache
def compiled_lisp() -> str:
    return subprocess.check_output([ROOT / "tests/compile.sh"], text=True).strip()


def lisp_string(text: object) -> str:
    return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def request(method: str, params: object = None, number: int = 1) -> bytes:
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}
    return json.dumps(message, ensure_ascii=False).encode() + b"\n"


def wait_for(condition: Callable[[], Any], seconds: int = 60) -> Any:
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(condition)
        time.sleep(0.001)
    return value


class Client:
    """A program that speaks lines on its standard input and output."""

    def __init__(self, command: list[str], env: dict[str, str], instance: str = "") -> None:
        self.instance = instance
        self.process = subprocess.Popen(
            command,
            env=env,
            cwd=env.get("HOME"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=1 << 16,
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def send(self, data: bytes) -> None:
        self.input.write(data)
        self.input.flush()

    def exchange(self, line: bytes) -> bytes:
        self.send(line)
        return self.output.readline()

    def line(self, tool: str, number: int = 1, **arguments: object) -> bytes:
        arguments.setdefault("instance", self.instance)
        return request("tools/call", {"name": f"neomacs_{tool}", "arguments": arguments}, number)

    def call(self, tool: str, **arguments: object) -> str:
        """Calls a tool, which must succeed, and returns its text."""
        reply = json.loads(self.exchange(self.line(tool, **arguments)))
        while "id" not in reply:
            reply = json.loads(self.output.readline())
        if "error" in reply or reply["result"]["isError"]:
            raise RuntimeError(f"{tool}: {str(reply)[:2000]}")
        return reply["result"]["content"][0].get("text", "")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Editor:
    """An editor in a temporary HOME: a daemon, or a frame on the pty `terminal`."""

    def __init__(
        self,
        terminal: bool = False,
        start: bool = True,
        home: Path | None = None,
        compiler: str = NO_JIT,
    ):
        self.owns_home = home is None
        self.home = home or Path(tempfile.mkdtemp(prefix="nm", dir="/tmp")).resolve()
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": tempfile.mkdtemp(prefix=".", dir=self.home),
            "PATH": os.environ["PATH"],
            "EMACS": EMACS,
            "LANG": "C.UTF-8",
            "TERM": "vt100",
        }
        self.clients: list[Client] = []
        place = Path(tempfile.mkdtemp(prefix=".", dir=self.home))
        self.server = str(place / "server")
        console = place / "console"
        self.terminal, stream = pty.openpty() if terminal else (-1, subprocess.DEVNULL)
        if terminal:
            termios.tcsetwinsize(self.terminal, (24, 80))
        self.process = subprocess.Popen(
            [EMACS, "-Q", "-nw" if terminal else f"--fg-daemon={self.server}", "--eval", compiler]
            + ["-L", compiled_lisp(), "-l", "neomacs-mcp"]
            + ["-l", str(ROOT / "tests/lisp/support/neomacs-mcp-test-console.el"), "--eval"]
            + [f"(run-at-time 0 nil 'neomacs-mcp-test-console-start {lisp_string(console)})"],
            env=self.env,
            cwd=self.home,
            stdin=stream,
            stdout=stream,
            stderr=stream,
            preexec_fn=(lambda: os.login_tty(0)) if terminal else None,  # noqa: PLW1509
        )
        link = socket.socket(socket.AF_UNIX)
        wait_for(lambda: link.connect_ex(str(console)) == 0)
        self.console = link.makefile("rw", encoding="utf-8", newline="\n")
        self.instance = self.person("neomacs-mcp-instance").strip('"')
        self.socket = self.person("(neomacs-mcp-start)").strip('"') if start else ""

    def person(self, lisp: str) -> str:
        """Evaluates forms outside the endpoint, and returns the printed value."""
        self.console.write(f"(progn {' '.join(lisp.splitlines())})\n")
        self.console.flush()
        answer = self.console.readline()
        if not answer.startswith("(value "):
            raise RuntimeError(f"{lisp}: {answer}")
        return answer[len("(value ") : -2]

    def run(self, command: list[str]) -> Client:
        self.clients.append(Client(command, self.env, self.instance))
        return self.clients[-1]

    def connect(self) -> Client:
        return self.run([RELAY, "--socket", self.socket])

    def write(self, name: str, text: str) -> str:
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return str(file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self.clients:
            client.close()
        self.process.kill()
        self.process.wait()
        if self.terminal >= 0:
            os.close(self.terminal)
        if self.owns_home:
            shutil.rmtree(self.home, ignore_errors=True)


def key_to_screen(editor: Editor, keys: int = 200) -> list[float]:
    """Types on the editor's terminal, and returns how long each key took to show."""
    editor.person('(switch-to-buffer "typing") (erase-buffer)')
    times = []
    for index in range(keys):
        # These two appear in no escape sequence and in no mode line.
        key = b"&~"[index % 2 : index % 2 + 1]
        time.sleep(0.01)
        start = time.perf_counter()
        os.write(editor.terminal, key)
        while key not in os.read(editor.terminal, 1 << 16):
            pass
        times.append(time.perf_counter() - start)
    return times


def sample(works: list[Work], runs: int) -> list[list[float]]:
    """Times the works in turn, in short blocks, so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in works]
    block = max(1, runs // 20)
    for work in works:
        work()
    for _ in range(runs // block):
        for work, series in zip(works, times, strict=True):
            for _ in range(block):
                start = time.perf_counter()
                work()
                series.append(time.perf_counter() - start)
    return times


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g}" if seconds < 0.1 else f"{seconds * 1000:.0f}"


def percentile(times: list[float], percent: int) -> float:
    return sorted(times)[min(len(times) - 1, len(times) * percent // 100)]


def spread(times: list[float]) -> str:
    low, middle, high = (milliseconds(percentile(times, percent)) for percent in (25, 50, 75))
    return f"{middle} ms ({low}–{high})"


def row(work: str, ours: str, against: str = "", theirs: str = "", ratio: str = "") -> None:
    print(f"| {work} | {ours} | {against} | {theirs} | {ratio} |", flush=True)


def compare(work: str, ours: Work, against: dict[str, Work], runs: int = 9) -> None:
    """Prints a row for each baseline; the ratio is our median over its median."""
    mine, *others = sample([ours, *against.values()], runs)
    if not against:
        row(work, spread(mine))
    for name, theirs in zip(against, others, strict=True):
        ratio = statistics.median(mine) / statistics.median(theirs)
        row(work, spread(mine), name, spread(theirs), f"{ratio:.2f}")
