//! Each limit at its edge and far beyond it, under a cap on memory and time.

mod budget;
mod client;
mod memory;
mod server;

use std::sync::mpsc;
use std::time::Duration;

use mcp_simulation::workloads::WORKLOADS;

const MIB: usize = 1 << 20;

/// Runs `work`, and fails if it ever holds more than `bytes` of heap or seems to hang.
fn capped(bytes: usize, work: impl FnOnce() + Send + 'static) {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(allocation_counter::measure(work).bytes_max));
    let peak = receiver.recv_timeout(Duration::from_secs(300)).expect("the work failed or hangs");
    assert!(peak <= bytes as u64, "it held {peak} bytes, and may hold {bytes}");
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

/// The soak does the same with time, which a test cannot measure on a loaded machine.
#[test]
fn ten_times_the_input_allocates_about_ten_times_as_much() {
    for (name, work, size) in WORKLOADS {
        let [small, large] = [size / 10, size].map(|size| allocation_counter::measure(|| work(size)));
        assert!(large.bytes_total <= small.bytes_total * 15, "{name}: {small:?} and {large:?}");
        assert!(large.count_total <= small.count_total * 15, "{name}: {small:?} and {large:?}");
        assert_eq!(large.bytes_current, 0, "{name}: something is never freed");
    }
}
