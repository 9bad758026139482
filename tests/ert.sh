#!/bin/sh
# Usage: tests/ert.sh [-s REGEXP] [FILE...]
# Compiles the Lisp with $EMACS, warnings as errors, and runs the ERT files on
# it: by default all of them, or the tests whose names match REGEXP.
set -eu
cd "$(dirname "$0")/.."
root=$PWD

selector=t
if [ "${1-}" = -s ]; then
    selector="\"$2\""
    shift 2
fi
[ $# -gt 0 ] || set -- tests/lisp/*-test.el tests/lisp/*/*-test.el

EMACS=$(command -v "${EMACS:-emacs}")
# Where tests/install.sh puts the SDKs and language servers.
NEOMACS_MCP_TEST_TOOLS=${NEOMACS_MCP_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/neomacs-mcp-test}
HOME=$(mktemp -d)
export EMACS HOME NEOMACS_MCP_TEST_TOOLS
trap 'rm -rf "$HOME"' EXIT

lisp=$(tests/compile.sh)
for file; do
    shift
    set -- "$@" -l "$file"
done

# A write to a relay that has ended must be an error, not the end of Emacs.
trap '' PIPE
"$EMACS" -Q --batch -L "$lisp" -L "$root/tests/lisp/support" \
    --eval '(setq native-comp-deferred-compilation nil native-comp-jit-compilation nil
                  gc-cons-threshold 32000000
                  ert-batch-backtrace-right-margin 120 ert-batch-print-length 50)' \
    "$@" --eval "(kill-emacs
      (let ((stats (ert-run-tests-batch $selector)))
        (if (and (> (ert-stats-total stats) 0)
                 (zerop (ert-stats-completed-unexpected stats)))
            0 1)))" </dev/null
