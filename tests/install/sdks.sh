#!/bin/sh
# Installs the official MCP SDKs for Python and TypeScript, the conformance
# suite, and the checkers for JavaScript and TypeScript.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/sdks
runtime='nodejs=22.22.3' # The conformance suite needs 22.
python='mcp==2.4.1'
node='@modelcontextprotocol/client@2.6.0 @modelcontextprotocol/core@2.6.0
      @modelcontextprotocol/conformance@0.2.0-alpha.12 oxlint@1.100.0 typescript@7.1.2'

[ "$(cat "$place/installed" 2>/dev/null)" != "$runtime $python $node" ] || exit 0
rm -rf "$place"
python3 -m venv "$place/python"
"$place/python/bin/pip" install --quiet --disable-pip-version-check "$python"
micromamba create --quiet --yes --prefix "$place/node" --channel conda-forge "$runtime"
PATH=$place/node/bin:$PATH
# shellcheck disable=SC2086 # One word for each package.
npm install --prefix "$place" --silent --ignore-scripts --no-audit --no-fund $node
printf %s "$runtime $python $node" >"$place/installed"
