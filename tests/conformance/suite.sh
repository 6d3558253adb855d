# Sourced after common.sh. Installs the official conformance suite, and runs it. A run that fails sets $failed.

need_npm conformance @modelcontextprotocol/conformance@0.2.0-alpha.12
suite=$tools/conformance/node_modules/@modelcontextprotocol/conformance
revisions=(2025-11-25 2026-07-28)
failed=0

# judge SIDE DRIVER REVISION UNSUPPORTED ARGUMENT...: one run of the suite.
judge() {
    local side=$1 driver=$2 revision=$3 unsupported=$4 results=$target/conformance/$1-$2-$3
    shift 4
    rm -rf "$results"
    mkdir -p "$results"
    timeout 900 node "$suite/dist/index.js" "$side" "$@" --requirements "$revision" -o "$results" \
        >"$results/log" 2>&1 || true
    python3 tests/conformance/judge.py "$side" "$suite/requirements/$revision.yaml" "$results" \
        --label "$side, $driver, $revision" --unsupported "$unsupported" || failed=1
}

# judge_server DRIVER: runs the server scenarios of each revision on conformance-server-DRIVER.
judge_server() {
    start_server "conformance-server-$1"
    judge_url "$1"
}

# judge_url NAME [UNSUPPORTED]: runs them on the server at $url.
judge_url() {
    local revision
    for revision in "${revisions[@]}"; do
        # The suite always skips tasks-status-notifications.
        judge server "$1" "$revision" "tasks-status-notifications${2:+|$2}" --url "$url"
    done
}
