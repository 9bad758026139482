"""Work for each tool and hook. Sizes are those of a usual input, and grow with the scale."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench_hooks import hook
from harness import TOOLS, Editor, Work, lisp_string, wait_for

# Five lines each.
UNITS = {
    "py": "def compute_{0}(value):\n    if value > {0}:\n        value += 1\n    return value\n\n",
    "c": "int compute_{0}(int value) {{\nif (value > {0})\nvalue += 1;\nreturn value;\n}}\n",
    "el": '(defun compute-{0} (value)\n  "Add {0} to VALUE."\n  (+ value\n     {0}))\n\n',
    "org": "* TODO Task {0} :work:\nSCHEDULED: <2020-01-01 Wed>\n** Part {0}\n| a | {0} |\n\n",
    "env": "HOST_{0}=example.org\npassword = hunter{0}x\nurl=https://a:b{0}@c.org\n# token\n\n",
}


class Scene:
    """An editor, a client, and a new directory for each run."""

    def __init__(self, editor: Editor, scale: int) -> None:
        self.editor, self.scale, self.runs = editor, scale, 0
        self.client = editor.connect()
        self.root = editor.home

    def prepare(self, make: Callable[["Scene"], Work]) -> Work:
        self.runs += 1
        self.root = self.editor.home / f"run{self.runs}"
        self.root.mkdir()
        self.git("init")
        self.lisp(f"(find-file {lisp_string(self.write('README', ''))})")  # Puts it in reach.
        return make(self)

    def git(self, *words: str) -> None:
        command = ["git", "-c", "user.name=b", "-c", "user.email=b@example.org", *words]
        subprocess.run(command, cwd=self.root, env=self.editor.env, check=True, capture_output=True)

    def tool(self, tool: str, /, **arguments: object) -> Callable[[], str]:
        return partial(self.client.call, tool, **arguments)

    def lisp(self, code: str, value: str = "") -> str:
        self.editor.person(f"{code} nil")
        return value

    def write(self, name: str, text: str) -> str:
        return self.editor.write(str(self.root / name), text)

    def text(self, kind: str, lines: int) -> str:
        return "".join(map(UNITS[kind].format, range(lines // 5)))

    def closed(self, kind: str = "py", lines: int = 2000) -> str:
        return self.write(f"main.{kind}", self.text(kind, lines * self.scale))

    def open(self, kind: str = "py", lines: int = 2000) -> str:
        file = self.closed(kind, lines)
        return self.lisp(f"(find-file {lisp_string(file)})", file)

    def unsaved(self) -> str:
        file = self.open()
        return self.lisp('(insert "# Typed.\\n")', file)

    def project(self, files: int = 2000, lines: int = 20) -> str:
        text = self.text("py", lines)
        names = [self.write(f"{n % 50}/f{n}.py", text) for n in range(files * self.scale)]
        return self.lisp(f"(find-file {lisp_string(names[0])})", names[0])

    def buffers(self, count: int = 200) -> str:
        """Visits that many files, but in no mode, which would take minutes."""
        self.lisp("(dolist (b (buffer-list)) (if (buffer-file-name b) (kill-buffer b)))")
        first = self.project(count)
        visit = "(set-buffer (create-file-buffer f)) (insert-file-contents f t)"
        visit += " (setq default-directory (file-name-directory f))"
        visit += " (setq buffer-file-truename (abbreviate-file-name f))"
        files = f'(directory-files-recursively "{self.root}" "f[1-9].*py")'
        return self.lisp(f"(dolist (f {files}) {visit})", first)

    def library(self) -> str:
        file = self.closed("el")
        return self.lisp(f'(add-to-list \'load-path "{self.root}") (load "{file}" nil t)', file)

    def edit(self, file: str, **edit: object) -> Callable[[], str]:
        return self.tool("edit", buffer=file, edits=[edit])

    def hook(self, event: str, tool: str = "", **arguments: str) -> Work:
        return hook(self.editor, self.root, event, tool, **arguments)

    def turn(self, file: str, until: str, everywhere: bool = False) -> Work:
        """Plays a turn whose shell command rewrites most lines, and returns its step `until`."""

        def rewrite() -> None:
            for path in self.root.glob("*/*.py") if everywhere else [Path(file)]:
                path.write_text(path.read_text().replace("value", "number"))

        self.git("add", ".")
        self.git("commit", "-m", "all")
        for event in ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"):
            chosen = until.startswith(event) or event == "Stop" and until != "review"
            steps = [rewrite] * (event == "PostToolUse")
            steps.append(self.hook(until if chosen else event, "Bash", command="make"))
            if chosen:
                return partial(each, *steps)
            each(*steps)
        return self.review

    def review(self) -> None:
        self.lisp("(run-at-time 0 nil 'neomacs-mcp-review)")
        whole = f"""(sleep-for 0.001) (and (get-buffer "*MCP review*")
          (with-current-buffer "*MCP review*" (and neomacs-mcp-review--turn
            (string-search "run{self.runs}" default-directory) t)))"""
        wait_for(lambda: self.editor.person(whole) == "t")


def each(*steps: Work) -> None:
    for step in steps:
        step()


def shell(s: Scene) -> str:
    s.editor.write(".bashrc", "PS1='me$ '\n")
    s.lisp('(setq explicit-shell-file-name "/bin/bash") (shell)')
    return "*shell*"


def build(s: Scene) -> str:
    lines = 'print "cc -O2 -c unit" i ".c"; if (i % 50 == 0) print "unit" i ".c:1:1: error: x"'
    return f"awk 'BEGIN {{ while (i++ < {10_000 * s.scale}) {{ {lines} }} }}'"


def job(s: Scene, rest: str) -> str:
    return s.tool("run", command=f"{build(s)}; {rest}", wait=0)().split()[1].rstrip(":")


def keymap(s: Scene) -> str:
    bind = "(define-key big (vector (/ i 100) (+ 256 (% i 100))) 'ignore)"
    s.lisp("(setq big (make-sparse-keymap))")
    return s.lisp(f"(dotimes (i {1000 * s.scale}) {bind})", "big")


def symbols(s: Scene, value: str) -> str:
    """Interns new symbols in place of those of the last run."""
    old, new = (f'(format "v{run}-%d" i)' for run in (s.runs - 1, s.runs))
    swap = f"(unintern {old} obarray) (set (intern {new}) i)"
    return s.lisp(f"(dotimes (i {30_000 * s.scale}) {swap})", value)


def tests(s: Scene) -> str:
    """Loads tests beforehand, since that runs the person's own code. Returns their selector."""
    test = "(ert-deftest t-{0} () (should (< (% {0} 10) 9)))\n"
    file = s.write("tests.el", "".join(map(test.format, range(50 * s.scale))))
    return s.lisp(f"(load {lisp_string(file)} nil t)", "^t-")


def checked(s: Scene) -> str:
    file = s.open()
    one = '(flymake-make-diagnostic (current-buffer) (* i 70) (+ 5 (* i 70)) :error "Wrong")'
    report = f"(funcall report (mapcar (lambda (i) {one}) (number-sequence 1 {400 * s.scale})))"
    backend = f"(defun check (report &rest _) {report})"
    return s.lisp(
        f"{backend} (setq-local flymake-diagnostic-functions '(check)) (flymake-mode) (flymake-start)",
        file,
    )


def served(s: Scene) -> str:
    """Opens a C file in which each function calls one other, under Eglot and clangd."""
    unit = "int f{0}(int x)\n{{\n  return shared(x + {0});\n}}\n\n"
    text = "int shared(int x);\n" + "".join(map(unit.format, range(400 * s.scale)))
    file = s.write("main.c", text)
    s.lisp(f"(add-to-list 'load-path \"{TOOLS / 'eglot'}\" t) (require 'eglot)")
    s.lisp(f"(find-file {lisp_string(file)}) (call-interactively 'eglot)")
    s.tool("diagnostics", buffer=file, timeout=50)()
    return file


def rewrite(s: Scene) -> Work:
    file = s.open()
    old = Path(file).read_text()
    return s.edit(file, old=old, new=old.replace("value", "number"))


def scattered(s: Scene) -> Work:
    files = [s.write(f"f{n}.py", s.text("py", 200)) for n in range(10 * s.scale)]
    return s.tool("edit", edits=[{"buffer": file, **ONE} for file in files])


def stale(s: Scene) -> str:
    file = Path(s.unsaved())
    file.write_text(file.read_text().replace("value", "number"))
    return str(file)


ALL = {"old": "value", "new": "number", "all": True}
ONE = {"old": "value > 7:", "new": "value < 7:"}
EXEMPT = {"eval", "command"}

# A name starts with that of its tool or event.
ROWS: dict[str, Callable[[Scene], Work]] = {
    "apropos, 30,000 more symbols": lambda s: s.tool("apropos", pattern=symbols(s, "e")),
    "buffer_list, 200 buffers": lambda s: s.buffers() and s.tool("buffer_list"),
    "buffer_manage, open 2,000 lines": lambda s: s.tool(
        "buffer_manage", action="open", buffer=s.closed()
    ),
    "buffer_manage, save": lambda s: s.tool("buffer_manage", action="save", buffer=s.unsaved()),
    "buffer_manage, revert": lambda s: s.tool(
        "buffer_manage", action="revert", buffer=stale(s), force=True
    ),
    "buffer_read, 2,000 lines": lambda s: s.tool("buffer_read", buffer=s.open()),
    "buffer_read, closed": lambda s: s.tool("buffer_read", buffer=s.closed()),
    "buffer_read, a symbol": lambda s: s.tool("buffer_read", buffer=s.open(), symbol="compute_399"),
    "buffer_read, full of secrets": lambda s: s.tool(
        "buffer_read", buffer=s.write("notes.txt", s.text("env", 2000 * s.scale))
    ),
    "buffer_read, tail of a 10 MB log": lambda s: s.tool(
        "buffer_read", buffer=s.write("log", "a line of a log, é\n" * 500_000 * s.scale), tail=50
    ),
    "buffer_read, merging most lines": lambda s: s.tool("buffer_read", buffer=stale(s), count=9),
    "context, 200 buffers": lambda s: s.buffers() and s.tool("context", include=["windows"]),
    "contrast": lambda s: s.tool("contrast", foreground="red", background="tan"),
    "describe, a function": lambda s: s.tool("describe", kind="function", name="find-file"),
    "describe, a keymap of 1,000": lambda s: s.tool("describe", kind="keymap", name=keymap(s)),
    "describe, a mode": lambda s: s.tool("describe", kind="mode", buffer=s.open("org")),
    "describe, source": lambda s: (
        s.library() and s.tool("describe", kind="source", name="compute-399")
    ),
    "diagnostics, 400 findings": lambda s: s.tool("diagnostics", buffer=checked(s)),
    "diagnostics, 200 buffers": lambda s: s.tool(
        "diagnostics", buffer=s.buffers(), scope="project"
    ),
    "edit, one of 2,000 lines": lambda s: s.edit(s.open(), **ONE),
    "edit, closed, and save": lambda s: s.tool("edit", buffer=s.closed(), edits=[ONE], save=True),
    "edit, 10 closed files": scattered,
    "edit, all of 1,600 matches": lambda s: s.edit(s.open(), **ALL),
    "edit, rewriting 2,000 lines": rewrite,
    "ert, 50 tests": lambda s: s.tool("ert", selector=tests(s)),
    "identity, after 30,000 new symbols": lambda s: partial(
        each, s.tool("eval", code=symbols(s, '(make-symbol "a")')), s.tool("identity")
    ),
    "init_bisect, 500 lines": lambda s: s.tool(
        "init_bisect", file=s.closed("el", 500), predicate="(fboundp 'compute-70)"
    ),
    "init_lint": lambda s: s.tool("init_lint", file=s.closed("el", 500)),
    "init_profile": lambda s: s.tool("init_profile", file=s.closed("el", 500)),
    "inspect, Python": lambda s: s.tool("inspect", buffer=s.open(), line=2000 * s.scale - 1),
    "inspect, C": lambda s: s.tool("inspect", buffer=s.open("c"), line=2000 * s.scale - 1),
    "instrument": lambda s: s.tool("instrument", action="trace", function="string-pad"),
    "job, 10,000 lines": lambda s: s.tool("job", job=job(s, "true"), all=True),
    "job_cancel": lambda s: s.tool("job_cancel", job=job(s, "sleep 60")),
    "key_lookup, 1,000 keys": lambda s: s.tool("key_lookup", command="ignore", keymap=keymap(s)),
    "layout, fold 2,000 lines": lambda s: s.tool("layout", action="fold", buffer=s.open("el")),
    "org_edit, 800 headings": lambda s: s.tool(
        "org_edit", action="todo", buffer=s.open("org"), heading="Task 399", value="DONE"
    ),
    "org_read, a match": lambda s: s.tool("org_read", buffer=s.open("org"), match="work"),
    "org_read, an agenda of 800 headings": lambda s: s.tool(
        "org_read", what=s.lisp(f'(setq org-agenda-files \'("{s.open("org")}"))', "agenda")
    ),
    "refactor, format 500 lines of C": lambda s: s.tool(
        "refactor", action="format", buffer=s.open("c", 500), timeout=50
    ),
    "refactor, rename in 30 files": lambda s: s.tool(
        "refactor", action="rename", buffer=s.project(30), symbol="compute_1", value="other"
    ),
    "refactor, rename 1,600 places": lambda s: s.tool(
        "refactor", action="rename", buffer=s.open(), symbol="value", value="other", save=True
    ),
    "refactor, rename 400 places by clangd": lambda s: s.tool(
        "refactor", action="rename", buffer=served(s), symbol="shared", value="other"
    ),
    "repl, 1,000 lines": lambda s: s.tool("repl", buffer=shell(s), input=f"seq {s.scale}000"),
    "run, 10,000 lines": lambda s: s.tool("run", command=build(s)),
    "screenshot": lambda s: s.open() and s.tool("screenshot"),
    "search, 2,000 lines": lambda s: s.tool("search", buffer=s.open(), pattern="value"),
    "search, 200 buffers": lambda s: s.buffers() and s.tool("search", scope="buffers", pattern="z"),
    "search, 2,000 files": lambda s: s.tool(
        "search", buffer=s.project(), scope="project", pattern="value"
    ),
    "settings": lambda s: s.tool("settings", highlight=s.runs % 2 == 0),
    "show, 100 places": lambda s: s.tool(
        "show", locations=[{"buffer": s.closed(), "line": 9, "text": "x"}] * 100 * s.scale
    ),
    "spawn": lambda s: s.tool("spawn"),
    "spawn_kill": lambda s: s.tool("spawn_kill", target=json.loads(s.tool("spawn")())["instance"]),
    "symbols, Python": lambda s: s.tool("symbols", buffer=s.open()),
    "symbols, C": lambda s: s.tool("symbols", buffer=s.open("c")),
    "symbols, Org": lambda s: s.tool("symbols", buffer=s.open("org")),
    "symbols, 200 files": lambda s: s.tool("symbols", buffer=s.project(200), query="compute_1"),
    "symbols, a query in C": lambda s: s.tool("symbols", buffer=s.open("c"), query="compute_1"),
    "undo, 1,600 matches": lambda s: s.tool("undo", change=s.edit(s.open(), **ALL)().split()[1]),
    "xref, 2,000 files": lambda s: s.tool(
        "xref", what="references", buffer=s.project(), symbol="value"
    ),
    "xref, 400 callers from clangd": lambda s: s.tool(
        "xref", what="callers", buffer=served(s), symbol="shared"
    ),
    "UserPromptSubmit, 200 buffers": lambda s: s.turn(s.buffers(), "UserPromptSubmit"),
    "PreToolUse, 200 buffers": lambda s: s.turn(s.buffers(), "PreToolUse"),
    "PreToolUse, a write of 2,000 lines": lambda s: s.hook(
        "PreToolUse", "Write", file_path=s.unsaved(), content=s.text("c", 2000 * s.scale)
    ),
    "PermissionRequest": lambda s: s.hook("PermissionRequest", "Bash", command="make"),
    "PostToolUse, a read": lambda s: s.hook("PostToolUse", "Read", file_path=s.unsaved()),
    "PostToolUse, most of 2,000 lines": lambda s: s.turn(s.open(), "PostToolUse"),
    "PostToolUse, merging those": lambda s: s.turn(s.unsaved(), "PostToolUse"),
    "PostToolUseFailure, 200 buffers": lambda s: s.turn(s.buffers(), "PostToolUseFailure", True),
    "Stop, 200 files changed": lambda s: s.turn(s.project(200), "Stop", True),
    "StopFailure, 200 buffers": lambda s: s.turn(s.buffers(), "StopFailure"),
    "Interrupt, 2,000 files": lambda s: s.turn(s.project(), "Interrupt"),
    "SessionEnd, most of 2,000 lines": lambda s: s.turn(s.closed(), "SessionEnd"),
    "review, 20 files": lambda s: s.turn(s.project(20, 100), "review", True),
    "review, most of 2,000 lines": lambda s: s.turn(s.open(), "review"),
}
