//! Runs one side on the system's allocator.

fn main() {
    mcp_benches::sides::run(|| 0);
}
