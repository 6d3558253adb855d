//! What a stretch of work cost.

use std::fs::DirEntry;
use std::io;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Times are in microseconds a call, and memory in KiB.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
    pub median: f64,
    pub p99: f64,
    pub allocations: f64,
    pub memory: f64,
}

impl Cost {
    /// The times of calls that took `wall` together, and these latencies each.
    pub fn of(wall: Duration, mut latencies: Vec<Duration>) -> Self {
        latencies.sort_unstable();
        let percentile = |share: usize| micros(latencies[latencies.len() * share / 100]);
        Self {
            wall: micros(wall) / latencies.len() as f64,
            median: percentile(50),
            p99: percentile(99),
            ..Self::default()
        }
    }
}

/// Measures this process.
pub struct Meter {
    count_allocations: fn() -> usize,
    allocations: usize,
    cpu: Duration,
    start: Instant,
}

impl Meter {
    pub fn start(count_allocations: fn() -> usize) -> Self {
        Self { count_allocations, allocations: count_allocations(), cpu: own_cpu(), start: Instant::now() }
    }

    pub fn stop(self, latencies: Vec<Duration>) -> Cost {
        let calls = latencies.len() as f64;
        Cost {
            cpu: micros(own_cpu() - self.cpu) / calls,
            allocations: ((self.count_allocations)() - self.allocations) as f64 / calls,
            memory: memory(std::process::id(), "VmHWM"),
            ..Cost::of(self.start.elapsed(), latencies)
        }
    }
}

pub fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

fn own_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}

/// The time that the living threads of another process have run.
pub fn cpu(process: u32) -> Duration {
    let of_thread = |thread: io::Result<DirEntry>| {
        let counts = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        Some(Duration::from_nanos(counts.split(' ').next()?.parse().unwrap()))
    };
    std::fs::read_dir(format!("/proc/{process}/task")).unwrap().filter_map(of_thread).sum()
}

/// User and system time of the processes that this one has waited for.
pub fn cpu_of_children() -> Duration {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(13);
    let ticks: u64 = fields.take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum();
    Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}

/// `VmRSS` or `VmHWM`.
pub fn memory(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status
        .lines()
        .find(|line| line.starts_with(field))
        .unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}
