#!/bin/sh
# Installs the linter for Python.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/linters
[ ! -x "$place/bin/ruff" ] || exit 0
python3 -m venv --clear "$place"
"$place/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8
