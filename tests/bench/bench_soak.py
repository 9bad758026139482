"""Soaks: 100,000 mixed requests from 32 clients, rounds of every tool, and turns"""

import json
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench_hooks import hook
from harness import RELAY, Client, Editor, lisp_string, request, row, wait_for

CLIENTS = 32
REQUESTS = 100_000
BURST = 25
ROUNDS = 150
TURNS = 250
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
                assert "result" in reply or "no/such" in reply["error"]["message"], reply
        answered += BURST
    if client:
        client.close()
    return answered, abandoned


def settled_state(editor: Editor) -> list[str]:
    wait_for(lambda: editor.person("neomacs-mcp-session-clients") == "nil")
    wait_for(lambda: editor.person(STATE).split()[2] == "0")
    return editor.person(STATE).strip("()").split()


def report_growth(before: list[str], after: list[str]) -> None:
    names = ("Processes", "Buffers", "Timers", "Live Lisp data, KB")
    for name, first, last in zip(names, before, after, strict=True):
        row(name, last, "after a warm-up", first)


def crowd(editor: Editor, requests: int) -> list[int]:
    lock = threading.Lock()
    with ThreadPoolExecutor(CLIENTS) as pool:
        counts = pool.map(
            lambda seed: converse(editor, seed, requests // CLIENTS, lock), range(CLIENTS)
        )
        return [sum(column) for column in zip(*counts, strict=True)]


def use_every_tool(client: Client, heavy: bool) -> set[str]:
    """Calls each tool, and takes back what it did. Returns the names that it called."""
    called = set()

    def call(tool: str, **arguments: object) -> str:
        called.add(f"neomacs_{tool}")
        return client.call(tool, **arguments)

    def take_back(report: str) -> None:
        call("undo", change=report.split()[1])

    for tool in ("identity", "context", "buffer_list", "buffer_read", "screenshot"):
        call(tool)
    for tool in ("symbols", "inspect", "diagnostics"):
        call(tool, buffer="main.el")
    call("eval", code="(+ 1 2)")
    call("search", pattern="thing")
    call("xref", what="references", symbol="thing", buffer="main.el")
    take_back(call("edit", edits=[{"buffer": "main.el", "old": "(thing)", "new": "(list)"}]))
    take_back(call("refactor", action="rename", buffer="main.el", symbol="thing", value="item"))
    take_back(call("org_edit", action="todo", buffer="plan.org", heading="Task", value="DONE"))
    call("org_read", buffer="plan.org")
    call("command", name="forward-line", prefix=0, buffer="main.el")
    for action in ("create", "kill"):
        call("buffer_manage", action=action, buffer="notes")
    call("show", buffer="plan.org")
    call("layout", action="close_others")
    call("settings", highlight=True)
    call("describe", kind="function", name="find-file")
    call("apropos", pattern="find-file")
    call("key_lookup", keys="C-x C-f")
    call("contrast", foreground="#000000", background="#ffffff")
    for action in ("trace", "untrace"):
        call("instrument", action=action, function="soak-subject")
    call("repl", buffer="*shell*", input="true")
    call("ert", selector="soak-test")
    job = call("run", command="sleep 60", wait=0).split()[1].rstrip(":")
    call("job_cancel", job=job)
    call("job", job=job)
    if heavy:
        for tool in ("init_lint", "init_profile"):
            call(tool, file="init.el")
        call("init_bisect", file="init.el", predicate="(boundp 'b)")
        call("spawn_kill", target=json.loads(call("spawn"))["instance"])
    return called


def rounds(editor: Editor, count: int) -> int:
    client = editor.run(["sh", "-c", 'cd project && exec "$@"', "-", RELAY])
    listed = json.loads(client.exchange(request("tools/list")))["result"]["tools"]
    called = set().union(*(use_every_tool(client, n % 50 == 0) for n in range(count)))
    assert called == {tool["name"] for tool in listed}
    client.close()
    return len(called)


def open_project(editor: Editor) -> None:
    editor.write("project/init.el", "(setq a 1)\n(setq b 2)\n")
    editor.write("project/other.el", "(defun thing () 1)\n")
    files = {"plan.org": "* TODO Task\n", "main.el": "(defun main () (thing))\n"}
    subprocess.check_call(["git", "init", "-q", "project"], cwd=editor.home, env=editor.env)
    for name, text in files.items():
        editor.person(f"(find-file {lisp_string(editor.write(f'project/{name}', text))}) nil")
    editor.write(".bashrc", "PS1='me$ '\n")
    editor.person('(setq explicit-shell-file-name "/bin/bash") (save-window-excursion (shell)) nil')
    editor.person(
        "(require 'ert) (defun soak-subject () t) (eval '(ert-deftest soak-test () (should t)))"
        "(setq-local flymake-diagnostic-functions '(elisp-flymake-checkdoc)) (flymake-mode)"
    )


def take_turn(editor: Editor, session: str, number: int) -> None:
    """A turn through hooks, beside typing. Most are reviewed, and some taken back."""
    event = partial(hook, editor, editor.home / "project", session=session)
    main = str(editor.home / "project/main.el")
    event("UserPromptSubmit")()
    editor.person('(set-buffer "main.el") (goto-char 1) (insert ";; typed\\n")')
    event("PostToolUse", "Read", file_path=main)()
    event("PreToolUse", "Bash", command="make")()
    for name in ("main.el", "other.el"):
        editor.write(f"project/{name}", f"(defun main ())\n\n(setq turn {number})\n")
    event("PostToolUse", "Bash", command="make")()
    event("Stop")()
    if number % 5:
        editor.person("(neomacs-mcp-review)")
        wait_for(lambda: editor.person('(set-buffer "*MCP review*") (> (buffer-size) 99)') == "t")
        editor.person(
            '(set-buffer "*MCP review*") (goto-char (point-max))'
            '(neomacs-mcp-review-comment "Why?") (neomacs-mcp-review-reject)'
        )
    editor.person('(set-buffer "main.el") (revert-buffer t t t) (setq buffer-undo-list nil)')


def turns(editor: Editor, first: int) -> None:
    """Each agent has two turns, and leaves before it has heard of the second."""
    for number in range(first, first + TURNS):
        session = str(number // 2)
        take_turn(editor, session, number)
        if number % 2:
            hook(editor, editor.home / "project", "SessionEnd", session=session)()
    editor.person('(kill-buffer "*Messages*") (message "")')


def run() -> None:
    with Editor() as editor:
        crowd(editor, REQUESTS // 10)
        before = settled_state(editor)
        answered, abandoned = crowd(editor, REQUESTS)
        row("Requests answered once", f"{answered:,}", "sent by killed clients", f"{abandoned:,}")
        report_growth(before, settled_state(editor))
    with Editor() as editor:
        open_project(editor)
        rounds(editor, ROUNDS)
        before = settled_state(editor)
        row(f"Tools called in {ROUNDS} rounds", str(rounds(editor, ROUNDS)))
        report_growth(before, settled_state(editor))
    with Editor() as editor:
        open_project(editor)
        editor.person("(flymake-mode -1)")
        turns(editor, 0)
        before = settled_state(editor)
        turns(editor, TURNS)
        row("Turns through hooks, most of them reviewed", str(TURNS))
        report_growth(before, settled_state(editor))
