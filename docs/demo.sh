#!/bin/sh
# Builds the relay, and holds a session with a headless Emacs through it.
set -eu
cd "$(dirname "$0")/.."
. tests/common.sh

if ! command -v "${EMACS:-emacs}" >/dev/null; then
    if command -v brew >/dev/null; then
        say "There is no Emacs: installing it with brew"
        brew install emacs
    else
        say "There is no Emacs"
        install_debian emacs-nox
    fi
fi
build_relay

home=$(mktemp -d)
mkfifo "$home/requests" "$home/replies"
HOME=$home "$NEOMACS_MCP_RELAY" --headless <"$home/requests" >"$home/replies" &
trap 'exec 3>&-; wait; rm -rf "$home"' EXIT
exec 3>"$home/requests" 4<"$home/replies"

id=0
# Usage: ask TITLE METHOD PARAMS EXPECTED
ask() {
    say "$1"
    id=$((id + 1))
    request="{\"jsonrpc\":\"2.0\",\"id\":$id,\"method\":\"$2\",\"params\":$3}"
    printf '%s\n' "$request" >&3
    printf '> %s\n' "$request"
    read -r reply <&4
    printf '< %s\n' "$reply"
    case $reply in
    *"$4"*) ;;
    *) echo "Expected $4 in that reply" >&2 && exit 1 ;;
    esac
}
# Usage: call TITLE TOOL ARGUMENTS EXPECTED
call() {
    ask "$1" tools/call \
        "{\"name\":\"neomacs_$2\",\"arguments\":{$3,\"instance\":\"$instance\"}}" "$4"
}

ask "Which editor is this?" tools/call '{"name":"neomacs_identity"}' instance
instance=$(printf '%s\n' "$reply" | sed 's/^[^\\]*\\"instance\\":\\"\([a-z0-9]*\).*/\1/')
call "Evaluate Lisp" eval '"code":"(+ 1 2)"' '"text":"3"'
call "Type into a buffer" eval '"code":"(insert \"Hello, wrold\")","buffer":"*scratch*"' nil
call "Edit it" edit '"edits":[{"buffer":"*scratch*","old":"wrold","new":"world"}]' change
call "Read the unsaved text" buffer_read '"buffer":"*scratch*"' 'Hello, world'
call "A wait without end meets its deadline" eval '"code":"(sleep-for 600)","timeout":0.5' deadline
call "A prompt comes back as data" eval '"code":"(y-or-n-p \"Go on?\")"' 'Go on?'
