#!/bin/sh
# Installs Emacs 30, with GTK, tree-sitter and native compilation.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/emacs-30
[ -x "$place/bin/emacs" ] ||
    micromamba create --quiet --yes --prefix "$place" --channel conda-forge emacs=30.2
