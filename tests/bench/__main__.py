"""Usage: python3 tests/bench [PART[:WORD,...]...]

Runs each bench_PART.py, by default all, and prints a table for each. EMACS names
the editor. NEOMACS_MCP_PEER names a byte-compiled copy of rhblind/emacs-mcp-server.
"""

import importlib
import signal
import sys
from pathlib import Path

# Editors are ended as the stack unwinds.
signal.signal(signal.SIGTERM, signal.default_int_handler)
parts = sys.argv[1:] or sorted(
    (file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*.py")),
    key=lambda part: (part != "keys", part),
)
for part in parts:
    name, *words = part.replace(":", ",").split(",")
    module = importlib.import_module(f"bench_{name}")
    print(f"\n### {(module.__doc__ or part).splitlines()[0].rstrip('.')}\n")
    print(getattr(module, "HEADER", "| Work | Median (quartiles) | Against | Its median | Ratio |"))
    print("|---|---|---|---|---|")
    module.run(*words)
