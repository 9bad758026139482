"""A language server whose races are scripted.

The file `script` in its directory lists its habits. The word `bad` is an error, and every other
word a symbol. A task that it reports lasts until the file `go` exists, and so long it reads
nothing after a text with the word `deaf`.
"""

import json
import re
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HABITS = Path("script").read_text().split()
texts: dict[str, str] = {}
versions: dict[str, int] = {}
published: dict[str, list[Json]] = {}
tasks: set[str] = set()
refused: set[str] = set()
commands: list[int] = []
lock = threading.Lock()


def send(**message: Any) -> None:
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    with lock:
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()


def later(seconds: float, work: Callable[[], None]) -> None:
    timer = threading.Timer(seconds, work)
    timer.daemon = True
    timer.start()


def ranges(text: str, word: str) -> list[Json]:
    return [
        {"start": {"line": n, "character": m.start()}, "end": {"line": n, "character": m.end()}}
        for n, line in enumerate(text.split("\n"))
        for m in re.finditer(word, line)
    ]


def errors(text: str, word: str = "bad") -> list[Json]:
    return [{"range": place, "message": f"{word} word"} for place in ranges(text, word)]


def publish(uri: str, found: list[Json], version: int | None = None) -> None:
    if "mute" in HABITS and published.get(uri, []) == found or "shy" in HABITS and not found:
        return
    published[uri] = found
    params = {"uri": uri, "diagnostics": found}
    send(
        method="textDocument/publishDiagnostics",
        params=params if version is None else {**params, "version": version},
    )


def task(title: str, then: Callable[[], None] = lambda: None) -> None:
    def finish() -> None:
        while not Path("go").exists():
            time.sleep(0.01)
        then()
        tasks.remove(title)
        send(method="$/progress", params={"token": title, "value": {"kind": "end"}})

    tasks.add(title)
    send(method="$/progress", params={"token": title, "value": {"kind": "begin", "title": title}})
    later(0, finish)


def check(uri: str) -> None:
    included = Path("b.fake").read_text() if "includes" in HABITS else ""
    found, version = errors(texts[uri] + included), versions[uri]
    if "pull" in HABITS:
        publish(uri, published.get(uri, []), version)
    elif "staged" in HABITS:
        publish(uri, [])
        publish(uri, found)
    elif "echo" in HABITS and uri in published:
        publish(uri, published[uri])
        later(0.5, lambda: publish(uri, errors(texts[uri])))
    elif "late-clear" in HABITS:
        later(0.3, lambda: publish(uri, found, version))
    elif "reorder" in HABITS:
        publish(uri, [] if found else errors("bad"), version - 1)
        later(0.05, lambda: publish(uri, found, version))
        later(0.06, lambda: publish(uri, [] if found else errors("bad"), version - 1))
    else:
        publish(uri, found, None if {"mute", "echo"} & {*HABITS} else version)


def edit(uri: str, new: str, version: int | None) -> Json:
    edits = [{"range": place, "newText": new} for place in ranges(texts[uri], "name")]
    return {"textDocument": {"uri": uri, "version": version}, "edits": edits}


def actions(uri: str) -> list[Json]:
    def near(name: str) -> str:
        return f"{uri.rsplit('/', 1)[0]}/{name}"

    start = {"line": 0, "character": 0}
    fill = {"range": {"start": start, "end": start}, "newText": "made\n"}
    steps = [
        {"kind": "create", "uri": near("sub/new.fake")},
        {"textDocument": {"uri": near("sub/new.fake"), "version": None}, "edits": [fill]},
        edit(uri, "moved", versions[uri]),
        {"kind": "rename", "oldUri": uri, "newUri": near("c.fake")},
        {"kind": "delete", "uri": near("b.fake")},
    ]
    missing = {"textDocument": {"uri": near("none.fake"), "version": None}, "edits": [fill]}
    inner = {"textDocument": {"uri": near("inner/d.fake"), "version": None}, "edits": [fill]}
    follow = {"title": "Follow", "command": "edit", "arguments": [uri, None]}
    return [
        {"title": "Files", "edit": {"documentChanges": steps}},
        {"title": "Broken", "edit": {"documentChanges": [*steps, missing]}},
        {"title": "Late", "command": "edit", "arguments": [uri, versions[uri] - 1]},
        {"title": "Timely", "command": "edit", "arguments": [uri, versions[uri]]},
        {"title": "Nested", "edit": {"documentChanges": [edit(uri, "outer", None), inner]}},
        {"title": "Both", "edit": {"changes": {uri: [fill]}}, "command": follow},
        {"title": "Other", "command": "edit", "arguments": [near("b.fake"), None]},
    ]


def answer(method: str, params: Json) -> Any:
    uri = params.get("textDocument", {}).get("uri", "")
    match method:
        case "initialize":
            offers = ["definition", "references", "rename", "codeAction"]
            pulls = {"pull", "boasts"} & {*HABITS}
            return {
                "capabilities": {
                    "textDocumentSync": {"openClose": True, "change": 1, "save": True},
                    "executeCommandProvider": {"commands": ["edit"]},
                    **{f"{name}Provider": True for name in offers},
                    **({"diagnosticProvider": {"identifier": "x"}} if pulls else {}),
                }
            }
        case _ if "Indexing" in tasks:
            return None
        case "textDocument/diagnostic" if "pull" in HABITS:
            return {"kind": "full", "items": errors(texts[uri])}
        case "textDocument/references":
            return [{"uri": uri, "range": place} for place in ranges(texts[uri], "name")]
        case "textDocument/rename":
            age = 1 if params["newName"] == "late" else 0
            return {"documentChanges": [edit(uri, params["newName"], versions[uri] - age)]}
        case "textDocument/codeAction":
            return actions(uri)
    return None


def notice(method: str, params: Json) -> None:
    document = params.get("textDocument", {})
    uri = document.get("uri", "")
    match method:
        case "initialized" if "loading" in HABITS:
            task("Indexing")
        case "textDocument/didOpen" | "textDocument/didChange":
            texts[uri] = params.get("contentChanges", [document])[-1]["text"]
            versions[uri] = document["version"]
            check(uri)
            while "deaf" in texts[uri] and not Path("go").exists():
                time.sleep(0.01)
        case "textDocument/didClose":
            later(0.1, lambda: publish(uri, [])) if "late-clear" in HABITS else publish(uri, [])
            published.pop(uri, None)
        case "textDocument/didSave" if "compiles" in HABITS:
            found = errors(texts[uri], "moved")
            later(0.05, lambda: task("cargo check", lambda: publish(uri, found, versions[uri])))
        case "exit":
            sys.exit()


def serve(message: Json) -> None:
    method, params = message.get("method", ""), message.get("params") or {}
    if not method:
        Path("applied").write_text(json.dumps(message["result"]["applied"]))
        send(id=commands.pop(), result=None)
    elif "id" not in message:
        notice(method, params)
    elif method == "workspace/executeCommand":
        uri, version = params["arguments"]
        commands.append(message["id"])
        with Path("commands").open("a") as log:
            log.write("edit\n")
        changes = {"documentChanges": [edit(uri, "commanded", version)]}
        send(id=1, method="workspace/applyEdit", params={"edit": changes})
    elif "modified" in HABITS and method != "initialize" and method not in refused:
        refused.add(method)
        send(id=message["id"], error={"code": -32801, "message": "content modified"})
    elif "boasts" in HABITS and method == "textDocument/diagnostic":
        send(id=message["id"], error={"code": -32601, "message": "Unhandled method"})
    else:
        send(id=message["id"], result=answer(method, params))


if "exits" in HABITS:
    sys.exit("cannot find the toolchain")
while header := sys.stdin.buffer.readline():
    if header.startswith(b"Content-Length:"):
        sys.stdin.buffer.readline()
        serve(json.loads(sys.stdin.buffer.read(int(header.split()[1]))))
