"""Jobs, init files and spawned editors"""

import json
import os
import subprocess
import time
from functools import partial

from harness import (
    EMACS,
    NO_JIT,
    Client,
    Editor,
    compare,
    key_to_screen,
    lisp_string,
    milliseconds,
    percentile,
    row,
    spread,
    wait_for,
)


def build(megabytes: int) -> str:
    """A command that prints a build's log, with a warning now and then, and fails."""
    return f"""awk 'BEGIN {{
      for (i = 0; i < {megabytes} * 12500; i++) {{
        printf "[%7d] cc -O2 -Wall -Iinclude -c src/unit%07d.c -o build/unit%07d.o\\n", i, i, i
        if (i % 500 == 0) printf "src/unit%07d.c:%d:5: warning: unused variable\\n", i, i % 90 + 1
      }}
      print "src/last.c:3:1: error: expected a semicolon"; exit 1 }}'"""


def job_id(report: str) -> str:
    return report.split()[1].rstrip(":")


def alone(editor: Editor, command: list[str]) -> None:
    """Runs a program with its output going down a pipe that is drained."""
    with subprocess.Popen(
        command, env=editor.env, cwd=editor.home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout
        while os.read(process.stdout.fileno(), 1 << 16):
            pass


def compile_(editor: Editor, command: str) -> None:
    editor.person(f"(compile {lisp_string(command.replace(chr(10), ';'))}) nil")
    wait_for(lambda: editor.person("(and compilation-in-progress t)") == "nil")


def builds(editor: Editor, client: Client) -> None:
    for work, command, runs in (
        ("`run`, `true`", "true", 20),
        ("`run`, 10 MB of output", build(10), 7),
        ("`run`, 100 MB of output", build(100), 3),
    ):
        compare(
            work,
            partial(client.call, "run", command=command, wait=50),
            {"the program alone": partial(alone, editor, ["sh", "-c", command])},
            runs,
        )
    errors = 'awk \'BEGIN { while (i++ < %d) print "f" i ".c:1:1: error: x" }\''
    for work, command in (
        ("1 MB of output", build(1)),
        ("500 errors", errors % 500),
        ("5,000 errors", errors % 5000),
    ):
        compare(
            f"`run`, {work}",
            partial(client.call, "run", command=command),
            {"`M-x compile`": partial(compile_, editor, command)},
            3,
        )
    job = job_id(client.call("run", command=build(10)))
    compare("`job`, a finished build", partial(client.call, "job", job=job), {}, 40)
    compare(
        "`run` and `job_cancel`",
        lambda: client.call(
            "job_cancel", job=job_id(client.call("run", command="sleep 9", wait=0))
        ),
        {},
    )


def typing() -> None:
    with Editor(terminal=True) as editor:
        client = editor.connect()
        client.call("run", command="true")
        idle = key_to_screen(editor, 100)
        job = job_id(client.call("run", command=f"{build(100)}; sleep 60", wait=0))
        busy = key_to_screen(editor, 100)
        client.call("job_cancel", job=job)
    row("Key to screen during a 100 MB build", spread(busy), "no build", spread(idle))
    worst = [f"{milliseconds(percentile(times, 99))} ms" for times in (busy, idle)]
    row("The same, slowest key of 100", worst[0], "no build", worst[1])


def init_files(editor: Editor, client: Client) -> None:
    editor.write(".emacs.d/elpa/one-1/one-pkg.el", '(define-package "one" "1")')
    editor.write(".emacs.d/elpa/one-1/one-autoloads.el", "")
    for count in (300, 3000):
        forms = [f'(defvar option-{i} {i} "An option.")\n' for i in range(count)]
        forms[count * 2 // 7] = "(setq fill-column 7)\n"
        file = editor.write(".emacs.d/init.el", ";; -*- lexical-binding: t -*-\n" + "".join(forms))
        copy = editor.write("copy.el", "".join(forms))
        for tool, name, flags in (
            ("init_lint", "`batch-byte-compile`", ["-f", "batch-byte-compile", copy]),
            ("init_profile", "a batch load", ["-l", file]),
        ):
            baseline = partial(
                alone, editor, [EMACS, "--batch", "-f", "package-activate-all", *flags]
            )
            compare(f"`{tool}`, {count} forms", partial(client.call, tool), {name: baseline}, 3)
        start = time.perf_counter()
        report = client.call("init_bisect", predicate="(= fill-column 7)")
        took = milliseconds(time.perf_counter() - start)
        probes = report.count("\nProbe ")
        row(f"`init_bisect`, {count} forms", f"{took} ms, {probes} probes")


def spawning(editor: Editor, client: Client) -> None:
    server = editor.home / "bare"

    def bare() -> None:
        command = [EMACS, "-Q", f"--fg-daemon={server}", "--eval", NO_JIT]
        with subprocess.Popen(command, env=editor.env, stderr=subprocess.DEVNULL) as daemon:
            wait_for(server.exists)
            alone(editor, ["emacsclient", "-s", str(server), "--eval", "1"])
            daemon.kill()
        server.unlink()

    spawned: list[str] = []

    def spawn() -> None:
        spawned.append(json.loads(client.call("spawn"))["instance"])

    compare("`spawn`, to its first answer", spawn, {"a bare daemon and `emacsclient`": bare}, 3)
    compare("`spawn_kill`", lambda: client.call("spawn_kill", target=spawned.pop()), {}, 3)


def run() -> None:
    with Editor() as editor:
        client = editor.connect()
        builds(editor, client)
        init_files(editor, client)
        spawning(editor, client)
    typing()
