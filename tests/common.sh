# shellcheck shell=sh
# What demo.sh and run.sh share. It is sourced from the root of the checkout.

say() { printf '\n== %s\n' "$*"; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
install_debian() {
    missing=
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This needs Debian's apt-get, to install:$missing" >&2
        exit 1
    fi
    say "Installing with apt-get:$missing"
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # One word for each package.
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends $missing >/dev/null
}

build_relay() {
    if ! cargo=$(command -v cargo); then
        echo "This needs Rust 1.89 or later: https://rustup.rs" >&2
        exit 1
    fi
    # Under another HOME, rustup would not find the toolchain that it came with.
    beside=${cargo%/.cargo/bin/cargo}/.rustup
    [ ! -d "$beside" ] || export RUSTUP_HOME="${RUSTUP_HOME:-$beside}"
    say "Building the relay"
    cargo build --quiet --release --locked --target-dir target
    export NEOMACS_MCP_RELAY="${NEOMACS_MCP_RELAY:-$PWD/target/release/neomacs-mcp}"
}
