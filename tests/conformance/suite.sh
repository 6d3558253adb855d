# Sourced after common.sh. Installs the official conformance suite, and runs it. A run that fails sets $failed.

need_npm conformance @modelcontextprotocol/conformance@0.2.0-alpha.12
suite=$tools/conformance/node_modules/@modelcontextprotocol/conformance
failed=0

# judge SIDE NAME SUBJECT [OPTION...]: runs the scenarios of one side on a URL or a command. The options are judge.py's.
judge() {
    python3 tests/conformance/judge.py "$suite" "$1" "$3" "$target/conformance/$1-$2" "${@:4}" || failed=1
}

# judge_server DRIVER: runs every server scenario on conformance-server-DRIVER.
judge_server() {
    start_server "conformance-server-$1"
    judge server "$1" "$url"
}

# judge_url NAME [OPTION...]: runs those that the suite's requirements files list on the server at $url.
judge_url() {
    judge server "$1" "$url" --requirements "${@:2}"
}
