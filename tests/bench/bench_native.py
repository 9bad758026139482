"""Calls, once Emacs has compiled both packages natively"""

from pathlib import Path

from bench_calls import PEER, Peer, greet, one_call, pipelined, reads
from harness import EMACS, ROOT, Editor, lisp_string, wait_for

# Emacs's defaults, but with a cache that outlasts the run and the compiler that came with it.
JIT = (
    f"(progn (push {lisp_string(ROOT / 'target/eln')} native-comp-eln-load-path)"
    f' (setenv "PATH" (concat {lisp_string(Path(EMACS).parent)} ":" (getenv "PATH"))))'
)
COMPILING = '(seq-some (lambda (p) (string-prefix-p "Compiling" (process-name p))) (process-list))'


def await_compiler(editor: Editor, function: str) -> None:
    wait_for(lambda: editor.person(f"(sleep-for 0.2) {COMPILING}") == "nil", seconds=1200)
    assert editor.person(f"(subrp (symbol-function '{function}))") == "t"


def run() -> None:
    with Editor(compiler=JIT) as editor, Editor(start=False, compiler=JIT) as other:
        peer = Peer(other) if PEER else None
        client = greet(editor.connect())
        await_compiler(editor, "neomacs-mcp-endpoint-accept")
        assert editor.person('(get-buffer "*Warnings*")') == "nil"
        if peer:
            await_compiler(other, "mcp-server-start-unix")
        one_call(editor, client, peer)
        pipelined(client, peer)
        reads(editor, client, peer)
