#!/bin/sh
# Usage: tests/lint.sh [FILE...]
# Lints Lisp files, by default all of them, with $EMACS.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- lisp/*.el lisp/*/*.el tests/lisp/*.el tests/lisp/*/*.el

EMACS=$(command -v "${EMACS:-emacs}")
HOME=$(mktemp -d)
export EMACS HOME
trap 'rm -rf "$HOME"' EXIT
lisp=$(tests/compile.sh)
support=tests/lisp/support

# One process for each file, so that a missing `require' shows.
printf '%s\n' "$@" | xargs -P 2 -n 1 "$EMACS" -Q --batch -L "$lisp" -L "$support" \
    -l neomacs-mcp-lint -f neomacs-mcp-lint-compile
"$EMACS" -Q --batch -L "$lisp" -L "$support" -l neomacs-mcp-lint -f neomacs-mcp-lint-style "$@"
