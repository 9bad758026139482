"""Code tools, against the Emacs functions that do their work."""

import subprocess
from functools import partial

from harness import RELAY, TOOLS, Client, Editor, compare, lisp_string, request, wait_for

PAGE = 2 << 20


def collect(editor: Editor) -> None:
    """Collects garbage now, and not within the next row.

    One collection takes longer than most of these calls, so chance would decide the row.
    """
    editor.person("(setq gc-cons-threshold (ash 1 29)) (garbage-collect) nil")


def project(editor: Editor, name: str, files: dict[str, str]) -> Client:
    """Writes a Git project, visits its first file, and returns an agent started there."""
    paths = [editor.write(f"{name}/{file}", text) for file, text in files.items()]
    subprocess.run(["git", "init", "-q", editor.home / name], env=editor.env, check=True)
    editor.person(f"(switch-to-buffer (find-file-noselect {lisp_string(paths[0])})) nil")
    return editor.run(["env", "-C", str(editor.home / name), RELAY, "--socket", editor.socket])


def versus(editor: Editor, agent: Client, work: str, tool: str, lisp: str, **args: object) -> None:
    """Times a tool against Lisp that runs through the same relay."""
    collect(editor)
    compare(
        work,
        partial(agent.call, tool, max_bytes=PAGE, timeout=50, **args),
        {lisp.strip("(").split()[0].strip(")"): baseline(editor, agent, lisp)},
        runs=19,
    )


def baseline(editor: Editor, agent: Client, lisp: str) -> partial[str]:
    editor.person(f"(defalias 'baseline (byte-compile (lambda () (save-excursion {lisp}) nil)))")
    return partial(agent.call, "eval", code="(baseline)", timeout=50)


def diagnostics(editor: Editor, count: int) -> None:
    agent = project(editor, f"notes{count}", {"a.txt": "some text with a flaw in it\n" * count})
    editor.person("""
        (setq-local flymake-diagnostic-functions
          (list (lambda (report &rest _)
            (funcall report (mapcar (lambda (at) (flymake-make-diagnostic
                                      (current-buffer) at (+ at 4) :warning "A flaw"))
                                    (number-sequence 18 (point-max) 28))))))
        (flymake-mode 1)""")
    check = "(flymake-start) (flymake-diagnostics)"
    versus(editor, agent, f"diagnostics, {count:,} findings", "diagnostics", check)
    read = request("resources/read", {"uri": "neomacs://diagnostics"})
    compare(f"neomacs://diagnostics, {count:,} more findings", partial(agent.exchange, read), {})


def lisp_project(editor: Editor, size: int) -> None:
    def text(file: int, count: int) -> str:
        return "".join(f"(defun f{file}-{n} (x)\n  (car x))\n\n" for n in range(count))

    files = {f"f{n}.el": text(n, 100) + "(shared 1)\n" * (n % 5 == 0) for n in range(size)}
    agent = project(
        editor, f"lisp{size}", {"a.el": "(shared 0)\n" + text(size, size * 10), **files}
    )
    editor.person("(require 'xref) (require 'imenu)")
    definitions = partial(agent.call, "symbols", query="-7", max_bytes=PAGE, timeout=50)
    collect(editor)
    compare(f"symbols by query, {size} Lisp files", definitions, {})
    outline = "(imenu-default-create-index-function)"
    versus(editor, agent, f"symbols, {size * 10:,} in Lisp", "symbols", outline)
    closed = str(editor.home / f"lisp{size}" / "f0.el")
    visit = f"(with-current-buffer (find-file-noselect {lisp_string(closed)}) {outline} "
    work = f"symbols, a closed file among {size}"
    versus(editor, agent, work, "symbols", visit + "(kill-buffer))", buffer=closed)
    search = '(xref-references-in-directory "shared" default-directory)'
    work = f"xref references, {size} Lisp files"
    versus(editor, agent, work, "xref", search, what="references", symbol="shared")


def changing(
    editor: Editor, agent: Client, work: str, name: str, lisp: str, **args: object
) -> None:
    """Times `refactor` against Lisp, each followed by putting the text back."""
    editor.person("(setq original (buffer-string)) nil")
    restore = partial(editor.person, "(erase-buffer) (insert original) (goto-char 5) nil")
    ours = partial(agent.call, "refactor", timeout=50, max_bytes=PAGE, **args)
    theirs = baseline(editor, agent, lisp)
    collect(editor)
    compare(
        f"refactor, {work}", lambda: (ours(), restore()), {name: lambda: (theirs(), restore())}, 9
    )


def c_changes(editor: Editor, agent: Client, buffer: str, count: int) -> None:
    change = partial(changing, editor, agent, buffer=buffer)
    editor.person('(goto-char (point-max)) (insert "int last = 1")')
    fix = """(eglot-execute (eglot-current-server) (let (actions)
        (while (not (setq actions (eglot-code-actions (- (point-max) 12) (point-max) "quickfix")))
          (sleep-for 0.002) (flymake-start))
        (elt actions 0)))"""
    work = f"code_action, {count:,} lines, clangd"
    change(work, "eglot-execute", fix, action="code_action", line=count + 2, value="insert")
    editor.person('(goto-char 1) (while (search-forward "{ " nil t) (insert " "))')
    change(f"format {count:,} lines, clangd", "eglot-format", "(eglot-format)", action="format")
    todo = '(goto-char 1) (insert "TODO: x" 10) (comment-region 1 (point))'
    change(f"todo, {count:,} lines", "comment-region", todo, action="todo", line=1, value="x")


def renaming(editor: Editor, agent: Client, buffer: str, count: int, command: str) -> None:
    def rename() -> None:
        for value in ("bbb", "aaa"):
            agent.call("refactor", action="rename", buffer=buffer, line=1, column=5, value=value)

    twice = f"""(dolist (name '("bbb" "aaa")) (goto-char 5) ({command} name))"""
    collect(editor)
    work = f"refactor, rename {count:,} uses and back, clangd"
    compare(work, rename, {command: baseline(editor, agent, twice)}, runs=7)


def checking(editor: Editor, agent: Client) -> None:
    """Times an edit and its findings against Eglot, which is spared its idle time."""
    flaw = "(save-excursion (goto-char (point-min)) (insert (format FLAW (gensym))))"
    flaw = flaw.replace("FLAW", lisp_string("int %s = stray;\n"))
    wait = f"""(let ((before (flymake-diagnostics)))
        {flaw} (eglot--signal-textDocument/didChange)
        (while (length= (flymake-diagnostics) (length before))
          (accept-process-output nil 0.001)))"""

    def ours() -> None:
        agent.call("eval", code=flaw)
        agent.call("diagnostics", timeout=50)

    collect(editor)
    compare(
        "diagnostics after an edit, clangd", ours, {"Flymake": baseline(editor, agent, wait)}, 7
    )


def c_project(editor: Editor, count: int) -> None:
    callers = "".join(f"int f{n}(int x) {{ return aaa(x) + {n}; }}\n" for n in range(count))
    name = f"c{count}.c"
    agent = project(editor, f"c{count}", {name: "int aaa(int x);\n" + callers})
    editor.person("""(require 'eglot) (setq eglot-sync-connect nil eglot-confirm-server-edits nil)
        (call-interactively 'eglot) (goto-char 5)""")
    wait_for(lambda: editor.person("(eglot-managed-p)") == "t")
    agent.call("diagnostics", timeout=50)
    versus(editor, agent, f"symbols, {count:,} from clangd", "symbols", "(eglot-imenu)")
    for what in ("definitions", "references"):
        work, find = f"xref {what}, {count:,} lines, clangd", f'(xref-backend-{what} \'eglot "")'
        versus(editor, agent, work, "xref", find, what=what)
    hover = """(jsonrpc-request (eglot-current-server) :textDocument/hover
        `(:textDocument (:uri ,(eglot-path-to-uri buffer-file-name))
          :position (:line 0 :character 4)))
        (add-log-current-defun) (bounds-of-thing-at-point 'defun)
        (font-lock-ensure 1 16)"""
    versus(editor, agent, f"inspect, {count:,} lines, clangd", "inspect", hover)
    renaming(editor, agent, name, count, "eglot-rename")
    c_changes(editor, agent, name, count)
    checking(editor, agent)


def lsp_mode(editor: Editor, count: int) -> None:
    callers = "".join(f"int f{n}(int x) {{ return aaa(x) + {n}; }}\n" for n in range(count))
    agent = project(editor, "lsp", {"a.c": "int aaa(int x);\n" + callers})
    editor.person(f"""(push {lisp_string(str(TOOLS / "lsp-mode"))} load-path)
        (setq lsp-client-packages '(lsp-clangd) lsp-auto-guess-root t lsp-enable-snippet nil)
        (require 'lsp-mode) (require 'lsp-diagnostics)
        (setq lsp-configure-hook '(lsp-diagnostics--enable) lsp-auto-configure nil)
        (require 'lsp-clangd) (lsp) (goto-char 5)""")
    agent.call("diagnostics", timeout=50)
    rows = partial(versus, editor, agent)
    rows(f"symbols, {count:,}, lsp-mode", "symbols", "(lsp--imenu-create-index)")
    for what in ("definitions", "references"):
        find = f"(xref-backend-{what} 'xref-lsp (xref-backend-identifier-at-point 'xref-lsp))"
        rows(f"xref {what}, {count:,} lines, lsp-mode", "xref", find, what=what)
    renaming(editor, agent, "a.c", count, "lsp-rename")
    editor.person('(goto-char 1) (while (search-forward "{ " nil t) (insert " "))')
    work, lisp = f"format {count:,} lines, lsp-mode", "(lsp-format-buffer)"
    changing(editor, agent, work, "lsp-format-buffer", lisp, buffer="a.c", action="format")


def run() -> None:
    with Editor() as editor:
        if editor.person("(>= emacs-major-version 30)") == "t":
            lsp_mode(editor, 30)
    with Editor() as editor:
        for scale in (1, 10):
            diagnostics(editor, 500 * scale)
            lisp_project(editor, 30 * scale)
            if editor.person("(>= emacs-major-version 30)") == "t":
                c_project(editor, 30 * scale)
