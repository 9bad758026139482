#!/bin/sh
# Unpacks Debian's Eglot for Emacs 28, which has none. It lacks the same public
# functions as the Eglot of Emacs 29. Installed, it would hide that of Emacs 30.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/eglot
[ ! -e "$place/eglot.elc" ] || exit 0

mkdir -p "$place"
cd "$place"
apt-get download -qq elpa-eglot
dpkg-deb --extract elpa-eglot_*.deb package
cp package/usr/share/emacs/site-lisp/elpa-src/eglot-*/eglot.el .
/usr/bin/emacs -Q --batch --eval '(setq byte-compile-warnings nil)' -f batch-byte-compile eglot.el
