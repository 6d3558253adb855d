//! What a process holds, as Linux reports it.

use std::fs;
use std::time::Duration;

/// How long this thread has run, which other work on the machine does not add to.
pub fn processor_time() -> Duration {
    // Brings the kernel's count up to date.
    std::thread::yield_now();
    let counts = fs::read_to_string("/proc/thread-self/schedstat").expect("the soak needs Linux's /proc");
    Duration::from_nanos(counts.split(' ').next().unwrap().parse().unwrap())
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub resident_kib: i64,
    pub threads: usize,
    pub descriptors: usize,
    /// Those that have ended and were not reaped count too.
    pub children: usize,
}

impl Usage {
    pub fn own() -> Self {
        Self::of(std::process::id())
    }

    pub fn of(process: u32) -> Self {
        let field = |process: &str, name: &str| -> Option<i64> {
            let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
            status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
        };
        let entries = |folder: &str| fs::read_dir(folder).expect("the soak needs Linux's /proc").flatten();
        let is_child = |entry: &fs::DirEntry| {
            field(&entry.file_name().to_string_lossy(), "PPid:") == Some(process.into())
        };
        Self {
            resident_kib: field(&process.to_string(), "VmRSS:").unwrap(),
            threads: entries(&format!("/proc/{process}/task")).count(),
            descriptors: entries(&format!("/proc/{process}/fd")).count(),
            children: entries("/proc").filter(is_child).count(),
        }
    }

    pub fn holds_more_than(self, before: Self) -> bool {
        self.threads > before.threads
            || self.descriptors > before.descriptors
            || self.children > before.children
    }
}
