"""Key to screen, at the 90th percentile"""

import subprocess
import sys

from harness import RELAY, Editor, key_to_screen, milliseconds, percentile, row

FLOOD = "import sys\nwhile True: sys.stdout.buffer.write(sys.argv[1].encode() * 100)"


def under_load(editor: Editor, line: bytes, replies: int) -> float:
    """Types while a client sends a line without end, and its replies go to a stream."""
    source = subprocess.Popen([sys.executable, "-c", FLOOD, line.decode()], stdout=subprocess.PIPE)
    relay = subprocess.Popen(
        [RELAY, "--socket", editor.socket], stdin=source.stdout, stdout=replies, env=editor.env
    )
    try:
        return percentile(key_to_screen(editor), 90)
    finally:
        for process in (source, relay):
            process.kill()
            process.wait()


def run() -> None:
    with Editor(terminal=True) as editor:
        client = editor.connect()
        client.call("identity")
        idle = percentile(key_to_screen(editor), 90)
        for work, code, replies in (
            ("A flood of short calls", "(+ 1 2)", subprocess.DEVNULL),
            ("A client that does not read", "(make-string 30000 ?x)", subprocess.PIPE),
        ):
            busy = under_load(editor, client.line("eval", code=code), replies)
            more = f"{(busy - idle) * 1000:+.1f} ms"
            row(work, f"{milliseconds(busy)} ms", "idle", f"{milliseconds(idle)} ms", more)
