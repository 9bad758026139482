"""Usage: python3 tests/bench [PART...]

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
    file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*.py")
)
for part in parts:
    module = importlib.import_module(f"bench_{part}")
    print(f"\n### {(module.__doc__ or part).splitlines()[0].rstrip('.')}\n")
    print("| Work | Median (quartiles) | Against | Its median | Ratio |\n|---|---|---|---|---|")
    module.run()
