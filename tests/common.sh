# Sourced by the scripts that run other people's programs. Installs them under $MCP_TOOLS, once.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
target=${CARGO_TARGET_DIR:-$PWD/target}
tools=${MCP_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/mcp-rust-tools}
published=(mcp-proto mcp-llm mcp-driver mcp-transport-blocking mcp-transport-tokio mcp-openai mcp-redis mcp-cli mcp-ragflow)
scratch=$(mktemp -d)
started=()
mkdir -p "$tools"
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# need_node: puts Node 22 or later on the PATH.
need_node() {
    export PATH=$tools/node/bin:$PATH
    node -e 'process.exit(+(parseInt(process.versions.node) < 22))' 2>/dev/null && return
    need_conda node nodejs=22.22.3
}

# need_npm NAME PACKAGE@VERSION...: installs the packages in $tools/NAME/node_modules.
need_npm() {
    local folder=$tools/$1
    shift
    need_node
    [[ $(cat "$folder/installed" 2>/dev/null) == "$*" ]] && return
    rm -rf "$folder"
    npm install --silent --no-audit --no-fund --ignore-scripts --save-exact --prefix "$folder" "$@"
    echo "$*" >"$folder/installed"
}

# need_python NAME PACKAGE==VERSION...: installs the packages for $tools/NAME/bin/python.
need_python() {
    local folder=$tools/$1
    shift
    [[ $(cat "$folder/installed" 2>/dev/null) == "$*" ]] && return
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$folder/installed"
}

# need_conda NAME PACKAGE=VERSION...: installs conda-forge's packages in $tools/NAME.
need_conda() {
    local folder=$tools/$1
    shift
    [[ $(cat "$folder/installed" 2>/dev/null) == "$*" ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "This needs $*. Install micromamba, with which this script gets it." >&2
        return 1
    fi
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$@" >/dev/null
    echo "$*" >"$folder/installed"
    hash -r
}

# need_crate NAME VERSION [OPTION...]: puts the crate's programs on the PATH. The options are `cargo install`'s.
need_crate() {
    export PATH=$tools/$1-$2/bin:$PATH
    compgen -G "$tools/$1-$2/bin/*" >/dev/null && return
    CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --root "$tools/$1-$2" \
        --target-dir "$scratch/$1" "$1@$2" "${@:3}"
}

# need_installed PROGRAM PACKAGE...: installs Debian's packages on this machine if the program is missing. That needs root.
need_installed() {
    command -v "$1" >/dev/null && return
    if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
        echo "$1 is missing. Debian and Ubuntu have it in: ${*:2}" >&2
        return 1
    fi
    apt-get --quiet=2 update
    DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 install --no-install-recommends "${@:2}" >/dev/null
}

# need_rust_source: puts a Rust on the PATH that has the source of its standard library, and the build for WebAssembly.
need_rust_source() {
    local version=1.96.0
    need_conda "rust-$version" {rust,rust-src,rust-std-wasm32-unknown-unknown}=$version
    export PATH=$tools/rust-$version/bin:$PATH
    hash -r
}

# build_standard_library TRIPLE CRATE,...: builds those for a target that conda-forge lacks, and puts them where
# rustup would.
build_standard_library() {
    local library
    library=$(rustc --print target-libdir --target "$1")
    mkdir -p "$scratch/empty/src"
    echo '#![no_std]' >"$scratch/empty/src/lib.rs"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$scratch/empty/Cargo.toml"
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Cembed-bitcode=yes cargo build --quiet --release "-Zbuild-std=$2" \
        --manifest-path "$scratch/empty/Cargo.toml" --target-dir "$scratch/built" --target "$1"
    rm "$scratch/built/$1"/release/deps/libempty-*
    mkdir -p "$library"
    cp "$scratch/built/$1"/release/deps/*.{rlib,rmeta} "$library"
}

# need_wasm_bindgen: puts `wasm-bindgen` on the PATH, in the version of the crate that the examples lock.
need_wasm_bindgen() {
    local package
    package=$(cargo pkgid --manifest-path examples/Cargo.toml wasm-bindgen)
    need_crate wasm-bindgen-cli "${package##*@}" --no-default-features --bin wasm-bindgen
}

# need_nginx: puts nginx on the PATH.
need_nginx() {
    PATH=$PATH:/usr/sbin:$tools/nginx/usr/sbin
    command -v nginx >/dev/null && return
    need_debian nginx nginx
}

# need_valkey: puts valkey-server and valkey-cli on the PATH.
need_valkey() {
    need_conda valkey valkey-server=9.1.0
    export PATH=$PATH:$tools/valkey/bin
}

# need_debian NAME PACKAGE...: unpacks Debian's packages in $tools/NAME, which needs no root and starts no service.
need_debian() {
    local folder=$tools/$1 package
    shift
    [[ $(cat "$folder/installed" 2>/dev/null) == "$*" ]] && return
    local apt=(apt-get --quiet=2 -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache")
    mkdir -p "$scratch"/{lists,cache/archives}/partial
    (cd "$scratch" && "${apt[@]}" update && "${apt[@]}" download "$@")
    rm -rf "$folder"
    for package; do dpkg-deb --extract "$scratch/$package"_*.deb "$folder"; done
    echo "$*" >"$folder/installed"
}

# features PACKAGE: its public features.
features() {
    sed -n '/^\[features/,/^\[[^f]/s/^\([a-z0-9][a-z0-9_-]*\) = .*/\1/p' "$1/Cargo.toml" | grep -vx default
}

# start_server PROGRAM: runs one of our servers on a free port until the script ends, and sets $url.
start_server() {
    start_listener "$1" 127.0.0.1:0
}

# start_bridge ARGUMENT...: the same for `mcpctl bridge`.
start_bridge() {
    start_listener mcpctl bridge --listen 127.0.0.1:0 "$@"
}

# start_listener PROGRAM ARGUMENT...: runs a program of ours until the script ends, and sets $url to its first line.
start_listener() {
    local output
    output=$(mktemp -p "$scratch")
    "$target/debug/$1" "${@:2}" >"$output" &
    started+=($!)
    for _ in {1..300}; do
        read -r url <"$output" && return
        sleep 0.1
    done
    echo "$1 did not start" >&2
    return 1
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# await_port PORT: waits until something listens there.
await_port() {
    for _ in {1..600}; do
        (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return
        sleep 0.1
    done
    echo "nothing listens on port $1" >&2
    return 1
}
