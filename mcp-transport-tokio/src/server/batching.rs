//! Groups the writes of many connections.
//!
//! A write to a socket runs so much of the kernel that it empties the processor's caches. If each task yields before
//! it writes, many requests are answered and then many responses written, at two thirds of the cost a call.

use std::cell::Cell;
use std::future::poll_fn;
use std::mem;
use std::task::Poll;

/// After a yield during which no other request advanced, this many requests do not yield.
const YIELDS_TO_SKIP: u8 = 7;

thread_local! {
    /// Counts the starts and ends of yields on this thread, by which a task sees whether others ran meanwhile.
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static SKIPS_LEFT: Cell<u8> = const { Cell::new(0) };
}

/// Lets the other tasks that are ready go first, as long as other requests are among them.
pub(super) async fn yield_if_busy() {
    let count_step = || STEPS.replace(STEPS.get().wrapping_add(1));

    let own_step = count_step();
    if let Some(left) = SKIPS_LEFT.get().checked_sub(1) {
        return SKIPS_LEFT.set(left);
    }
    // tokio's `yield_now` would add a system call.
    let mut has_yielded = false;
    poll_fn(|task| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
    let was_alone = count_step() == own_step.wrapping_add(1);
    SKIPS_LEFT.set(if was_alone { YIELDS_TO_SKIP } else { 0 });
}
