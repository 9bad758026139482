"""A soak of 100,000 mixed requests from 32 clients"""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import Client, Editor, request, row, wait_for

CLIENTS = 32
REQUESTS = 100_000
BURST = 25
STATE = """
(progn (garbage-collect)
  (list (length (process-list)) (length (buffer-list))
        (seq-count (lambda (timer) (string-search "neomacs" (format "%S" timer)))
                   (append timer-list timer-idle-list))
        (/ (apply #'+ (mapcar (lambda (kind) (* (nth 1 kind) (nth 2 kind)))
                              (seq-remove (lambda (kind) (eq (car kind) 'heap))
                                          (garbage-collect))))
           1024)))"""


def mixed_line(client: Client, chance: random.Random, number: int) -> bytes:
    if chance.random() < 0.1:
        return request(
            chance.choice(["ping", "tools/list", "resources/list", "no/such"]), {}, number
        )
    if chance.random() < 0.2:
        return client.line(chance.choice(["buffer_read", "buffer_list", "context"]), number)
    codes = ["(+ 1 2)", "(make-string 20000 ?x)", "(car 1)", "(read-key)", "(top-level)"]
    code = chance.choices(codes, [80, 10, 4, 3, 3])[0]
    return client.line("eval", number, code=code)


def converse(editor: Editor, seed: int, count: int, lock: threading.Lock) -> tuple[int, int]:
    """Sends requests in bursts. Returns how many were answered, and how many abandoned."""
    chance = random.Random(seed)
    client = None
    answered = abandoned = 0
    while answered + abandoned < count:
        with lock:
            client = client or editor.connect()
        client.send(b"".join(mixed_line(client, chance, n) for n in range(BURST)))
        if chance.random() < 0.03:
            client.close()
            client, abandoned = None, abandoned + BURST
            continue
        owed = set(range(BURST))
        while owed:
            if "id" in (reply := json.loads(client.output.readline())):
                owed.remove(reply["id"])
        answered += BURST
    if client:
        client.close()
    return answered, abandoned


def soak(editor: Editor, requests: int) -> tuple[int, int, list[str]]:
    lock = threading.Lock()
    with ThreadPoolExecutor(CLIENTS) as pool:
        counts = list(
            pool.map(lambda seed: converse(editor, seed, requests // CLIENTS, lock), range(CLIENTS))
        )
    wait_for(lambda: editor.person("neomacs-mcp-clients") == "nil")
    wait_for(lambda: editor.person(STATE).split()[2] == "0")
    answered, abandoned = (sum(column) for column in zip(*counts, strict=True))
    return answered, abandoned, editor.person(STATE).strip("()").split()


def run() -> None:
    with Editor() as editor:
        *_, before = soak(editor, REQUESTS // 10)
        answered, abandoned, after = soak(editor, REQUESTS)
        row("Requests answered once", f"{answered:,}", "sent by killed clients", f"{abandoned:,}")
        names = ("Processes", "Buffers", "Timers", "Live Lisp data, KB")
        for name, first, last in zip(names, before, after, strict=True):
            row(name, last, "after a warm-up", first)
