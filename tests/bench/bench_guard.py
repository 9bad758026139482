"""The guard: how late runaway Lisp stops, and what a call pays for it."""

import json
import time

from harness import Client, Editor, row, sample, spread, wait_for

DEADLINE = 0.2
RUNAWAYS = {
    "A busy loop": "(while t)",
    "A loop that inhibits and handles quits": (
        "(let ((inhibit-quit t)) (while t (condition-case nil (while t) (t nil))))"
    ),
    "A loop that allocates": "(let (all) (while t (push (make-string 99 ?x) all)))",
    "An exponential regexp": r'(string-match "\\(a*\\)*\\1b" (make-string 60 ?a))',
    "`sleep-for`": "(sleep-for 600)",
    "`sit-for`": "(sit-for 600)",
    "A wait for a process": (
        '(let ((p (start-process "s" nil "sleep" "600"))) (while t (accept-process-output p)))'
    ),
    "`call-process`": '(call-process "sleep" nil nil nil "600")',
    "`call-process`, ignoring SIGINT": (
        """(call-process "sh" nil nil nil "-c" "trap '' INT; exec sleep 600")"""
    ),
    "A timer of the call's own": "(run-at-time 0 nil (lambda () (while t))) (sleep-for 600)",
    "A loop, and another in its cleanup": "(unwind-protect (while t) (while t))",
}
GUARD_COST = """
    (let ((calls (byte-compile (lambda () (dotimes (_ 1000) (neomacs-mcp-guard #'ignore)))))
          (gc-cons-threshold most-positive-fixnum))
      (/ (car (benchmark-call calls)) 1000))"""


def lateness(client: Client, code: str) -> float:
    """Returns how long after its deadline the reply to `code` arrives."""
    line = client.line("eval", code=code, timeout=DEADLINE)
    start = time.perf_counter()
    reply = client.exchange(line)
    late = time.perf_counter() - start - DEADLINE
    assert "deadline" in json.loads(reply)["result"]["content"][0]["text"], reply
    return late


def run() -> None:
    with Editor() as editor:
        client = editor.connect()
        client.call("identity")
        editor.person("(require 'benchmark)")
        costs = [float(editor.person(GUARD_COST)) for _ in range(21)]
        row("What the guard adds to a call", spread(costs))
        for work, code in RUNAWAYS.items():
            times = [lateness(client, code) for _ in range(9)]
            row(f"Past the deadline: {work[0].lower()}{work[1:]}", spread(times))
    with Editor(terminal=True) as editor:
        client = editor.connect()
        client.call("identity")
        editor.person('(run-at-time 0 nil (lambda () (read-string "Wait: ")))')
        wait_for(lambda: editor.person("(minibuffer-depth)") == "1")
        (times,) = sample([lambda: client.call("eval", code="1")], 201)
        row("A call while the user is at a prompt", spread(times))
