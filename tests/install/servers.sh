#!/bin/sh
# Installs the language servers for TypeScript and typed Python.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/servers
servers='typescript-language-server@5.3.0 typescript@5.9.3 basedpyright@1.40.1'

[ "$(cat "$place/installed" 2>/dev/null)" != "$servers" ] || exit 0
PATH=$NEOMACS_MCP_TEST_TOOLS/sdks/node/bin:$PATH
# shellcheck disable=SC2086 # One word for each package.
npm install --prefix "$place" --silent --ignore-scripts --no-audit --no-fund $servers
printf %s "$servers" >"$place/installed"
