# Sourced after common.sh. Finds or installs what it takes to build for, and run on, machines with no OS.

triples=(thumbv7m-none-eabi thumbv6m-none-eabi wasm32-unknown-unknown)

has_targets() {
    local triple
    for triple in "${triples[@]}"; do
        compgen -G "$(rustc --print target-libdir --target "$triple")/liballoc-*.rlib" >/dev/null || return 1
    done
}

# features_without FEATURE...: the core's features that need none of these.
features_without() {
    cargo metadata --no-deps --format-version 1 | python3 tests/firmware/features.py "$@"
}

# need_targets: puts a Rust that has all of $triples on the PATH, and sets cargo up for them.
need_targets() {
    # A program for a chip without atomics says how portable-atomic may do without them. A library cannot.
    export CARGO_TARGET_THUMBV6M_NONE_EABI_RUSTFLAGS="--cfg portable_atomic_unsafe_assume_single_core"
    has_targets && return
    need_rust_source
    has_targets && return
    echo "Rust's targets are missing. \`rustup target add ${triples[*]}\` would spare this step." >&2
    build_standard_library thumbv7m-none-eabi core,alloc
    build_standard_library thumbv6m-none-eabi core,alloc
}
