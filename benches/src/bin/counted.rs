//! Runs one side and counts its allocations, which would slow down whoever makes more of them.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    mcp_benches::sides::run(|| ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations);
}
