#!/bin/sh
# Installs a language server and a tree-sitter grammar for Python.
set -eu
place=$NEOMACS_MCP_TEST_TOOLS/python-code
[ ! -e "$place/grammars" ] || exit 0

python3 -m venv --clear "$place"
"$place/bin/pip" install --quiet \
    python-lsp-server==1.15.0 pyflakes==4.1.0 tree-sitter-python==0.21.0

# The Python extension holds the grammar. Emacs looks for it under this name.
mkdir "$place/grammars"
for suffix in so dylib; do
    ln -s "$place"/lib/python*/site-packages/tree_sitter_python/_binding.abi3.so \
        "$place/grammars/libtree-sitter-python.$suffix"
done
