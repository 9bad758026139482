"""Key to screen: percentiles in place of medians"""

import subprocess
import sys

from harness import RELAY, Editor, key_to_screen, milliseconds, percentile, row

KEYS = 500
FLOOD = "import sys\nwhile True: sys.stdout.buffer.write(sys.argv[1].encode() * 100)"


def under_load(editor: Editor, line: bytes, replies: int) -> list[float]:
    """Types while a client sends a line without end, and its replies go to a stream."""
    source = subprocess.Popen([sys.executable, "-c", FLOOD, line.decode()], stdout=subprocess.PIPE)
    relay = subprocess.Popen(
        [RELAY, "--socket", editor.socket], stdin=source.stdout, stdout=replies, env=editor.env
    )
    try:
        return key_to_screen(editor, KEYS)
    finally:
        for process in (source, relay):
            process.kill()
            process.wait()


def run() -> None:
    with Editor(terminal=True) as editor:
        client = editor.connect()
        client.call("identity")
        idle = key_to_screen(editor, KEYS)
        for work, code, replies in (
            ("A flood of short calls", "(+ 1 2)", subprocess.DEVNULL),
            ("A client that does not read", "(make-string 30000 ?x)", subprocess.PIPE),
        ):
            busy = under_load(editor, client.line("eval", code=code), replies)
            for percent in (90, 99):
                ours, theirs = percentile(busy, percent), percentile(idle, percent)
                more = f"{(ours - theirs) * 1000:+.1f} ms"
                label = f"{work}, {percent}th"
                row(label, f"{milliseconds(ours)} ms", "idle", f"{milliseconds(theirs)} ms", more)
