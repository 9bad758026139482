#!/bin/sh
# Installs what the tests need, lints everything, and runs all the tests: ERT on
# Emacs 28 and 30, or on $EMACS alone if that is set.
set -eu
cd "$(dirname "$0")/.."
. tests/common.sh

export NEOMACS_MCP_TEST_TOOLS="${NEOMACS_MCP_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/neomacs-mcp-test}"
export PYTHONDONTWRITEBYTECODE=1
tools=$NEOMACS_MCP_TEST_TOOLS
oldest=/usr/bin/emacs
newest=$tools/emacs-30/bin/emacs

if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba, to install Emacs 30 and Node.js from conda-forge" >&2
    exit 1
fi
install_debian emacs-nox emacs-el elpa-package-lint elpa-flycheck elpa-evil clangd git gcc perl \
    python3-venv busybox ripgrep shellcheck procps xvfb xauth fonts-dejavu-core \
    elpa-magit elpa-hydra elpa-perspective elpa-vterm gdb sqlite3
say "Installing under $tools"
# An image may have all of those, and no lists for `apt-get download`.
apt-cache show elpa-eglot >/dev/null 2>&1 || as_root apt-get update -qq
mkdir -p "$tools"
for script in tests/install/*.sh; do sh "$script"; done
build_relay

say Linting
cargo fmt --check
cargo clippy --quiet --all-targets --locked -- -D warnings
shellcheck -x .ci/run docs/*.sh tests/*.sh tests/install/*.sh
"$tools/linters/bin/ruff" check --quiet --no-cache tests
"$tools/linters/bin/ruff" format --quiet --no-cache --check tests
(
    PATH=$tools/sdks/node/bin:$tools/sdks/node_modules/.bin:$PATH
    oxlint --deny-warnings tests/sdk src
    tsc --strict --noEmit --target es2022 --types '' src/assets/*.ts
)
EMACS=$oldest tests/lint.sh

say "Testing the relay"
EMACS=${EMACS:-$oldest} cargo test --quiet --locked

if [ -n "${EMACS-}" ]; then set -- "$EMACS"; else set -- "$oldest" "$newest"; fi
say "Testing the Lisp on $*"
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
# Tests often wait, so each editor runs two halves of the files at once.
runs=
for editor; do
    EMACS=$editor tests/compile.sh >/dev/null
    for half in 0 1; do
        files=$(find tests/lisp -name '*-test.el' | sort | awk "NR % 2 == $half")
        # shellcheck disable=SC2086 # One word for each file.
        { "$editor" --version | head -n 1 && EMACS=$editor tests/ert.sh $files; } \
            >"$(mktemp "$logs/XXXXXX")" 2>&1 &
        runs="$runs $!"
    done
done
status=0
for run in $runs; do wait "$run" || status=1; done
cat "$logs"/*

count() { cat "$logs"/* | grep -aciE "^ +$1 +[0-9]+/" || :; }
printf '\n%s passed, %s failed, %s skipped\n' "$(count passed)" "$(count FAILED)" "$(count SKIPPED)"
exit $status
