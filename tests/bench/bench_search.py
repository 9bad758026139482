"""How long a key waits during a search of a large project"""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import Editor, key_to_screen, milliseconds, row


def run() -> None:
    for count in (10_000, 100_000):
        with Editor(terminal=True) as editor, ThreadPoolExecutor() as pool:
            for index in range(count):
                editor.write(f"p/part{index // 100}/file{index}.py", "common = 1\n")
            subprocess.run(["git", "init", "-q", "p"], cwd=editor.home, env=editor.env, check=True)
            file = "~/p/part0/file0.py"
            editor.person(f'(find-file "{file}") nil')
            client = editor.connect()
            for tool, word, arguments in (
                ("search", "pattern", {"scope": "project"}),
                ("xref", "symbol", {"what": "references"}),
            ):
                client.call(tool, buffer=file, **arguments, **{word: "absent"})
                call = pool.submit(client.call, tool, buffer=file, **arguments, **{word: "common"})
                waits = []
                while not call.done():
                    waits += key_to_screen(editor, 20)
                call.result()
                work = f"Slowest key during `{tool}`, a word in each of {count:,} files"
                row(work, f"{milliseconds(max(waits))} ms")
