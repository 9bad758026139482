"""Org tools, against the Org function that does their work."""

import datetime
import itertools
from collections.abc import Iterator

from bench_code import collect
from harness import Client, Editor, compare, lisp_string

WHOLE = 2 * 1024 * 1024


def outline(headings: int) -> str:
    """Projects of ten headings, with tags, dates over a year, bodies and a few tables."""
    today = datetime.datetime.now().astimezone().date()
    lines = []
    for number in range(headings):
        if number % 10 == 0:
            lines.append(f"* Project {number} :area{number % 7}:")
        else:
            lines.append(f"** TODO Task {number}")
        if number % 5 == 1:
            day = today + datetime.timedelta(days=number * 7 % 365)
            lines.append(f"SCHEDULED: <{day:%Y-%m-%d %a}>")
        lines.append(f"Some notes on number {number}.")
        if number % 100 == 2:
            lines += [f"| row {row} | {row * number} |" for row in range(10)]
    return "\n".join(lines) + "\n"


def measure(editor: Editor, client: Client, headings: int) -> None:
    file = editor.write("tasks.org", outline(headings))
    editor.person(f"(setq org-agenda-files (list {lisp_string(file)}))")
    editor.person(f"(find-file {lisp_string(file)}) nil")
    title = f"Task {headings - 5}"

    def org(lisp: str) -> str:
        """Runs Lisp through the relay too, so that only the work differs."""
        return client.call("eval", buffer=file, code=f"(save-excursion {lisp} nil)", timeout=50)

    def at(heading: str) -> str:
        return f"(org-find-exact-headline-in-buffer {lisp_string(heading)} nil t)"

    def read(name: str, function: str, lisp: str, **arguments: object) -> None:
        collect(editor)
        compare(
            f"org_read {name}, {headings:,} headings",
            lambda: client.call("org_read", buffer=file, max_bytes=WHOLE, **arguments),
            {function: lambda: org(lisp)},
            runs={"agenda": 5, "headings": 9, "match": 9}.get(name, 19),
        )

    def edit(action: str, values: Iterator[str], function: str, lisp: str) -> None:
        def theirs() -> str:
            value = next(values)
            form = lisp.format(value=lisp_string(value), place=at(value))
            return org(f"(goto-char {at(title)}) {form}")

        collect(editor)
        compare(
            f"org_edit {action}, {headings:,} headings",
            lambda: client.call(
                "org_edit", action=action, buffer=file, heading=title, value=next(values)
            ),
            {function: theirs},
            runs=39,
        )

    entries = "(org-map-entries #'org-heading-components {})"
    read("headings", "org-map-entries", entries.format("t"))
    read("match", "org-map-entries", entries.format('"area3"'), match="area3")
    read("entry", "org-get-entry", f"(goto-char {at(title)}) (org-get-entry)",
         what="entry", heading=title)  # fmt: skip
    read("table", "org-table-map-tables", "(org-table-map-tables #'org-table-to-lisp t)",
         what="table")  # fmt: skip
    read("agenda", "org-agenda-list",
         "(save-window-excursion (org-agenda-list nil nil 7))", what="agenda")  # fmt: skip

    edit("todo", itertools.cycle(["DONE", "TODO"]), "org-todo", "(org-todo {value})")
    edit("schedule", itertools.cycle(["+1d", "+2d"]), "org-schedule", "(org-schedule nil {value})")
    edit("tags", itertools.cycle(["a", "b"]), "org-set-tags", "(org-set-tags {value})")
    parents = itertools.cycle([f"Project {headings - 10}", f"Project {headings - 20}"])
    edit(
        "refile",
        parents,
        "org-refile",
        "(org-refile nil nil (list nil buffer-file-name nil {place}))",
    )
    target = f"(file+headline {lisp_string(file)} {lisp_string(title)})"
    editor.person(
        f'(setq org-capture-templates \'(("t" "" entry {target} "* %i" :immediate-finish t :no-save t)))'
    )
    edit("capture", itertools.repeat("Idea"), "org-capture", '(org-capture-string {value} "t")')


def run() -> None:
    for headings in (1_000, 10_000):
        with Editor() as editor:
            editor.person("(require 'org-agenda) (require 'org-capture) (require 'org-refile)")
            measure(editor, editor.connect(), headings)
