//! The runs that need no socket, only an optimised build.

use std::thread;
use std::time::Duration;

use mcp_simulation::workloads::WORKLOADS;
use mcp_simulation::{Tally, simulate};

use crate::usage::processor_time;

const BATCH: usize = 10_000;

pub fn simulation(runs: usize, seed: usize) -> String {
    // Batches have seeds of their own, so the runs are the same on any number of threads.
    let batches: Vec<_> =
        (0..runs).step_by(BATCH).map(|start| (seed * runs + start, BATCH.min(runs - start))).collect();
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let mut total = Tally::default();
    thread::scope(|scope| {
        let play = |share: &[(usize, usize)]| -> Vec<Tally> {
            let stop = |failure| -> Tally {
                eprintln!("{failure}");
                std::process::exit(1)
            };
            share
                .iter()
                .map(|&(seed, runs)| simulate(seed as u64, runs as u32).unwrap_or_else(stop))
                .collect()
        };
        let shares = batches.chunks(batches.len().div_ceil(threads));
        let workers: Vec<_> = shares.map(|share| scope.spawn(move || play(share))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).for_each(|tally| total.add(&tally));
    });
    format!("{total:?}")
}

/// Work that grew with the square of the input would take a hundred times as long.
pub fn scaling() -> String {
    let ratios = WORKLOADS.map(|(name, work, size)| {
        // The best of several tries is the one whose caches were least disturbed.
        let best = |size| -> Duration {
            let time = |_| {
                let start = processor_time();
                work(size);
                processor_time() - start
            };
            (0..7).map(time).min().unwrap()
        };
        (name, best(size).div_duration_f64(best(size / 10)))
    });
    let report = ratios.map(|(name, ratio)| format!("{name} {ratio:.1}")).join(", ");
    assert!(ratios.iter().all(|&(_, ratio)| ratio < 25.0), "ten times the input costs too much: {report}");
    format!("ten times the input takes this many times as long: {report}")
}
