"""Debugging Emacs itself"""

import json
import time
from functools import partial

from harness import Client, Editor, compare, milliseconds, request, row

SOURCE = '(defun bench-{0} (a b)\n  "Add A, B and {0}."\n  (+ a b {0}))\n'
TEST = "(ert-deftest bench-{0} () (should (< (% {0} 10) 9)))\n"


def list_tools(client: Client) -> int:
    count, params = 0, {}
    while True:
        reply = json.loads(client.exchange(request("tools/list", params)))
        while "id" not in reply:
            reply = json.loads(client.output.readline())
        count += len(reply["result"]["tools"])
        if "nextCursor" not in reply["result"]:
            return count
        params = {"cursor": reply["result"]["nextCursor"]}


def looking(editor: Editor, client: Client) -> None:
    for kind, name, command in [
        ("function", "find-file", "describe-function"),
        ("variable", "auto-mode-alist", "describe-variable"),
        ("hook", "find-file-hook", "describe-variable"),
        ("face", "mode-line", "describe-face"),
        ("keymap", "global-map", "describe-keymap"),
        ("mode", "lisp-interaction-mode", "describe-function"),
    ]:
        lisp = f"(save-window-excursion ({command} '{name}) nil)"
        compare(
            f"describe {kind}",
            partial(client.call, "describe", kind=kind, name=name),
            {command: partial(editor.person, lisp)},
        )
    compare("key_lookup", partial(client.call, "key_lookup", keys="C-x C-f"), {})
    compare("contrast", partial(client.call, "contrast", foreground="red", background="tan"), {})
    trace = partial(client.call, "instrument", action="trace", function="string-pad")
    compare("instrument, trace", trace, {})
    client.call("instrument", action="untrace")
    if editor.person('(require \'info) (and (Info-find-file "elisp" t) t)') == "t":
        node = partial(client.call, "describe", kind="info", name="(elisp)Hooks")
        lisp = '(save-window-excursion (info "(elisp)Hooks") (kill-buffer))'
        compare("describe info", node, {"info": partial(editor.person, lisp)})
    if editor.person("(fboundp 'x-export-frames)") == "t":
        framed = json.loads(client.call("spawn", display="xvfb"))["instance"]
        export = partial(client.call, "eval", instance=framed, code="(x-export-frames nil 'png) 1")
        png = partial(client.call, "screenshot", instance=framed)
        compare("screenshot as PNG", png, {"x-export-frames": export})
        client.call("spawn_kill", target=framed)


def growing(editor: Editor, client: Client, scale: int) -> None:
    count = 1000 * scale
    file = editor.write(f"lisp/many{scale}.el", "".join(map(SOURCE.format, range(count))))
    editor.person(f'(add-to-list \'load-path "~/lisp") (load "{file}" nil t)')
    source = partial(client.call, "describe", kind="source", name=f"bench-{count - 1}")
    compare(f"describe source, last of {count:,} functions", source, {})

    editor.person(f'(find-file "{file}") (goto-char (point-max))')
    compare(f"screenshot as text, {3 * count:,} lines", partial(client.call, "screenshot"), {})

    bind = "(define-key big (vector (/ i 100) (+ 256 (% i 100))) 'ignore)"
    editor.person(f"(setq big (make-sparse-keymap)) (dotimes (i {1000 * scale}) {bind})")
    keymap = partial(client.call, "describe", kind="keymap", name="big")
    compare(f"describe keymap, {1000 * scale:,} keys", keymap, {}, runs=3)

    tests = editor.write("many-test.el", "".join(map(TEST.format, range(100 * scale))))
    # Before Emacs 30, ERT sees only errors that would enter the debugger.
    run_all = "(condition-case nil (ert-run-tests t 'ignore) ((debug error)))"
    bare = f'(load "{tests}" nil t) {run_all} nil'
    compare(
        f"ert, {100 * scale:,} tests",
        partial(client.call, "ert", load=tests),
        {"load and ert-run-tests": partial(editor.person, bare)},
        runs=3,
    )

    client.call("instrument", action="trace", function="bench-1")
    calls = partial(editor.person, f"(dotimes (i {100 * scale}) (bench-1 i i))")
    editor.person("(trace-function-background 'bench-2)")
    bare_calls = partial(editor.person, f"(dotimes (i {100 * scale}) (bench-2 i i))")
    compare(f"{100 * scale:,} traced calls", calls, {"trace.el": bare_calls}, runs=3)
    client.call("instrument", action="untrace")

    lisp = f'(dotimes (i {200 * scale}) (with-current-buffer (generate-new-buffer "b")'
    editor.person(f'{lisp} (setq buffer-file-name (format "%sp/d%d/f%d.c" "~/" (% i 50) i))))')
    compare(f"buffer_list, {200 * scale:,} more files", partial(client.call, "buffer_list"), {})


def apropos(editor: Editor, client: Client) -> None:
    symbols = "(let ((count 0)) (mapatoms (lambda (_) (setq count (1+ count)))) count)"
    command = '(save-window-excursion (apropos "frame.*size") nil)'
    for factor in (0, 9):
        more = factor * int(editor.person(symbols))
        editor.person(f'(dotimes (i {more}) (fset (intern (format "filler-%d" i)) (quote car)))')
        compare(
            f"apropos, {int(editor.person(symbols)):,} symbols",
            partial(client.call, "apropos", pattern="frame.*size"),
            {"apropos": partial(editor.person, command)},
            runs=5,
        )


def run() -> None:
    with Editor() as editor:
        client = editor.connect()
        looking(editor, client)
        for scale in (1, 10):
            growing(editor, client, scale)
    with Editor() as editor:
        apropos(editor, editor.connect())
    with Editor() as editor:
        editor.person("(setq neomacs-mcp-obarray-tools t)")
        client = editor.connect()
        client.call("identity")
        start = time.perf_counter()
        work = f"list {list_tools(client):,} tools, obarray on"
        row(f"{work}, the first time", f"{milliseconds(time.perf_counter() - start)} ms")
        compare(work, partial(list_tools, client), {})
        compare("call one of them", partial(client.call, "fn_string_to_number", string="1"), {})
