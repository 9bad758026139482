#!/bin/sh
# Unpacks and compiles Debian's lsp-mode and its libraries, for every Emacs.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/lsp-mode
[ ! -e "$place/lsp-mode.elc" ] || exit 0

mkdir -p "$place"
cd "$place"
apt-get download -qq elpa-lsp-mode elpa-dash elpa-f elpa-ht elpa-lv elpa-markdown-mode elpa-s \
    elpa-spinner
for package in ./*.deb; do dpkg-deb --extract "$package" packages; done
cp packages/usr/share/emacs/site-lisp/elpa-src/*/*.el .
/usr/bin/emacs -Q --batch -L . --eval '(setq byte-compile-warnings nil)' -f batch-byte-compile \
    dash.el s.el f.el ht.el markdown-mode.el lsp-protocol.el lsp-diagnostics.el lsp-mode.el
