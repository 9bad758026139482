"""The longest wait of a key, in the editor's CPU time, during each tool and hook

Real keys go to a terminal without a pause, while the work of a row runs three times on
fresh input: to load libraries, without garbage collection for the CPU time, and with it
for the clock. `keys:edit,Stop` runs only the rows whose names contain one of those words.
"""

import ctypes
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from harness import Editor, Work, milliseconds, request, row
from workloads import EXEMPT, ROWS, Scene

HEADER = "| Work | Usual input | With collections, by the clock | Ten times that | The same |"
GOALS = {1: 0.016, 10: 0.05}
# The echo goes out twice: Emacs drops a write to the terminal that SIGCHLD interrupts.
PROBE = """(global-set-key [?\\C-^]
  (lambda () (interactive)
    (with-current-buffer (get-buffer-create "typing") (insert "x"))
    (mapc 'send-string-to-terminal
          (make-list 2 (format "<<%f %d %d>>" (float-time (get-internal-run-time))
                               gcs-done num-input-keys))))) nil"""


def listen(editor: Editor) -> SimpleQueue:
    """Binds the key, and returns a queue for the CPU time and collections at each press."""
    echoes: SimpleQueue = SimpleQueue()
    # The thread can outlive the editor, whose descriptor the next editor then gets.
    terminal = os.dup(editor.terminal)

    def read(screen: bytes = b"", last: int = 0) -> None:
        with suppress(OSError), open(terminal, "rb", buffering=0) as stream:
            while more := stream.read(1 << 16):
                screen = screen[-40:] + more
                for used, collections, key in re.findall(rb"<<([\d.]+) (\d+) (\d+)>>", screen):
                    if int(key) > last:
                        last = int(key)
                        echoes.put((float(used), int(collections)))

    Thread(target=read, daemon=True).start()
    editor.person(PROBE)
    return echoes


def longest_waits(editor: Editor, echoes: SimpleQueue, work: Work) -> tuple[float, float, int]:
    """Types until the work is done. Returns the most CPU time, time and collections for a key."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(editor.process.pid, ctypes.byref(clock)) == 0

    def press() -> tuple[float, float, int]:
        start, used = time.perf_counter(), time.clock_gettime(clock.value)
        os.write(editor.terminal, b"\x1e")
        now_used, collections = echoes.get(timeout=60)
        return now_used - used, time.perf_counter() - start, collections

    keys = [press()]
    with ThreadPoolExecutor() as pool:
        done, after = pool.submit(work), 10  # Some work goes on after its answer.
        while after:
            time.sleep(0.002)
            keys.append(press())
            after -= done.done()
        done.result()
    cpu, wall, collected = zip(*keys, strict=True)
    return max(cpu[1:]), max(wall[1:]), max(map(int.__sub__, collected[1:], collected))


def measure(name: str, scale: int) -> list[str]:
    with Editor(terminal=True) as editor:
        echoes, scene, results = listen(editor), Scene(editor, scale), []
        for threshold in (800_000, 1 << 40, 800_000):
            work = scene.prepare(ROWS[name])
            editor.person(f"(garbage-collect) (setq gc-cons-threshold {threshold})")
            results.append(longest_waits(editor, echoes, work))
    (cpu, _, _), (_, wall, collections) = results[1:]
    mark = "**" * (cpu > GOALS[scale])
    return [f"{mark}{milliseconds(cpu)} ms{mark}", f"{milliseconds(wall)} ms, {collections}"]


def check_complete() -> None:
    with Editor() as editor:
        tools = json.loads(editor.connect().exchange(request("tools/list")))["result"]["tools"]
        events = editor.person(
            "(require 'neomacs-mcp-client-hooks) (cdddr (car neomacs-mcp-client-hooks--table))"
        )
    names = {tool["name"].removeprefix("neomacs_") for tool in tools}
    names |= set(re.findall(r"\w+", events))
    if missing := names - EXEMPT - {re.split(r"\W", name)[0] for name in ROWS}:
        raise LookupError(f"No row for {sorted(missing)}")


def run(*words: str) -> None:
    check_complete()
    for name in ROWS:
        if not words or any(word in name for word in words):
            row(name, *measure(name, 1), *measure(name, 10))
