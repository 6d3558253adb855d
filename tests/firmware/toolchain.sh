# Sourced after common.sh. Finds or installs what it takes to build for, and run on, machines with no OS.

triples=(thumbv7m-none-eabi thumbv6m-none-eabi wasm32-unknown-unknown)

has_targets() {
    local triple
    for triple in "${triples[@]}"; do
        compgen -G "$(rustc --print target-libdir --target "$triple")/liballoc-*.rlib" >/dev/null || return 1
    done
}

# need_targets: puts a Rust that has all of $triples on the PATH.
need_targets() {
    has_targets && return
    local version=1.96.0 triple
    local folder=$tools/rust-$version
    export PATH=$folder/bin:$PATH
    has_targets && return
    echo "Rust's targets are missing. \`rustup target add ${triples[*]}\` would spare this step." >&2
    need_conda "rust-$version" {rust,rust-src,rust-std-wasm32-unknown-unknown}=$version

    # conda-forge has no `core` for Cortex-M. Built once and put in place, it serves as rustup's does.
    mkdir -p "$scratch/empty/src"
    echo '#![no_std]' >"$scratch/empty/src/lib.rs"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$scratch/empty/Cargo.toml"
    for triple in thumbv7m-none-eabi thumbv6m-none-eabi; do
        RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Cembed-bitcode=yes cargo build --quiet --release -Zbuild-std=core,alloc \
            --manifest-path "$scratch/empty/Cargo.toml" --target-dir "$scratch/built" --target "$triple"
        mkdir -p "$folder/lib/rustlib/$triple/lib"
        cp "$scratch/built/$triple"/release/deps/lib{compiler_builtins,core,alloc}-*.{rlib,rmeta} \
            "$folder/lib/rustlib/$triple/lib"
    done
}

need_qemu() {
    command -v qemu-system-arm >/dev/null && return
    echo "qemu-system-arm is missing. Debian and Ubuntu have a package of that name; Homebrew's is qemu." >&2
    return 1
}
