#!/bin/sh
# Writes tools.md and footprint.md from the declarations in the Lisp.
set -eu
cd "$(dirname "$0")/.."
lisp=$(tests/compile.sh)
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
HOME=$home "${EMACS:-emacs}" -Q --batch -L "$lisp" -l tests/lisp/support/neomacs-mcp-reference.el \
    -f neomacs-mcp-reference-write
