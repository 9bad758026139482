#!/bin/sh
# Installs the official MCP SDKs for Python and TypeScript, the conformance
# suite, and the linter for the JavaScript that drives the SDK.
set -eu
place=${NEOMACS_MCP_TEST_TOOLS:?}/sdks
python='mcp==2.4.1'
node='@modelcontextprotocol/client@2.6.0 @modelcontextprotocol/core@2.6.0
      @modelcontextprotocol/conformance@0.2.0-alpha.12 oxlint@1.100.0'

[ "$(cat "$place/installed" 2>/dev/null)" != "$python $node" ] || exit 0
rm -rf "$place"
python3 -m venv "$place/python"
"$place/python/bin/pip" install --quiet --disable-pip-version-check "$python"
# shellcheck disable=SC2086 # One word for each package.
npm install --prefix "$place" --silent --ignore-scripts --no-audit --no-fund $node
printf %s "$python $node" >"$place/installed"
