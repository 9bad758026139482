#!/bin/sh
# Byte-compiles lisp/ with $EMACS, warnings as errors, into one flat directory
# under target/, and prints that. Only what has changed is compiled again.
set -eu
cd "$(dirname "$0")/.."

emacs=$(command -v "${EMACS:-emacs}")
out=$PWD/target/lisp-$(printf %s "$emacs" | cksum | cut -d ' ' -f 1)
mkdir -p "$out"

sources=$(find lisp -name 'neomacs-mcp*.el')
for copy in "$out"/*.el; do
    case $sources in *"/${copy##*/}"*) ;; *) rm -f "$copy" "${copy}c" ;; esac
done
for source in $sources; do
    copy=$out/${source##*/}
    cmp -s "$source" "$copy" && continue
    cp "$source" "$copy"
    rm -f "${copy}c"
    # Other files hold expansions of its macros and accessors.
    if grep -qE '^\((defmacro|defsubst|cl-defstruct)' "$source"; then
        rm -f "$out"/*.elc
    fi
done

set --
for copy in "$out"/*.el; do
    [ -e "${copy}c" ] || set -- "$@" "$copy"
done
[ $# -eq 0 ] || "$emacs" -Q --batch -L "$out" \
    --eval '(setq byte-compile-error-on-warn t native-comp-jit-compilation nil)' \
    -f batch-byte-compile "$@" >&2
echo "$out"
