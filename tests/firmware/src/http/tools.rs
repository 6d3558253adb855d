//! The tools, written as on any other machine.

use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

use mcp_proto::server::{Context, Failure, Router, Structured};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::board;

#[derive(Default)]
struct Counter(AtomicI32);

#[derive(Deserialize, JsonSchema)]
struct Count {
    /// What to add.
    by: i32,
}

#[derive(Serialize, JsonSchema)]
struct Status {
    counter: i32,
    heap_used: usize,
}

pub fn router() -> Router {
    Router::new()
        .with_state(Counter::default())
        .tool("count", "Add to the board's counter, and get its new value", count)
        .tool("status", "Read the board's counter and the bytes of heap in use", status)
}

fn count(Count { by }: Count, cx: Context) -> Result<i32, Failure> {
    let Counter(counter) = cx.state()?;
    let before = counter.fetch_update(Relaxed, Relaxed, |value| value.checked_add(by));
    Ok(before.map_err(|_| "the counter would overflow")? + by)
}

async fn status((): (), cx: Context) -> Result<Structured<Status>, Failure> {
    let Counter(counter) = cx.state()?;
    Ok(Structured(Status { counter: counter.load(Relaxed), heap_used: board::heap_used() }))
}
