//! Ctrl-C, SIGTERM and SIGHUP: the command gets a moment to end in order, and then the process ends anyway.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, process, thread};

/// Closing a client or a server takes 5 s at most, unless its log waits for a reader.
const STOP_TIMEOUT: Duration = Duration::from_secs(6);
/// How long the main thread then has to say what happened. It cannot while its output waits for a reader.
const REPORT_GRACE: Duration = Duration::from_secs(1);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether a signal has come.
pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::SeqCst)
}

/// Whether this is a background job, which a signal stops if it reads its terminal.
pub fn is_in_background() -> bool {
    #[cfg(unix)]
    return rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|it| it != rustix::process::getpgrp());
    #[cfg(not(unix))]
    false
}

/// Runs `stop` on a thread of its own for the first two signals. Its argument says whether this is the second.
pub fn on_signal(stop: impl Fn(bool) + Send + Sync + 'static) -> io::Result<()> {
    let (stop, mut count) = (Arc::new(stop), 0_u8);
    listen(move || {
        count = count.saturating_add(1);
        if count > 2 {
            return;
        }
        let (stop, is_repeated) = (Arc::clone(&stop), IS_INTERRUPTED.swap(true, Ordering::SeqCst));
        exit_after(|| thread::sleep(STOP_TIMEOUT));
        exit_after(move || {
            stop(is_repeated);
            thread::sleep(REPORT_GRACE);
        });
    })
}

fn exit_after(work: impl FnOnce() + Send + 'static) {
    let started = thread::Builder::new().spawn(|| {
        work();
        process::exit(1)
    });
    if started.is_err() {
        process::exit(1);
    }
}

#[cfg(unix)]
fn listen(mut handler: impl FnMut() + Send + 'static) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    // A signal that came in ignored stays so: nohup ignores SIGHUP, and a script ignores SIGINT for `mcpctl &`.
    // Only Linux tells which those are without `unsafe`. Elsewhere SIGHUP is left as it came.
    let ignored = ignored_signals().unwrap_or(1 << (SIGHUP - 1));
    let wanted = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| ignored & (1 << (signal - 1)) == 0);
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    thread::Builder::new().spawn(move || signals.forever().for_each(|_| handler())).map(drop)
}

/// A bit for each signal, with signal 1 in the lowest.
#[cfg(unix)]
fn ignored_signals() -> Option<u128> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u128::from_str_radix(mask.trim(), 16).ok()
}

#[cfg(windows)]
fn listen(handler: impl FnMut() + Send + 'static) -> io::Result<()> {
    ctrlc::set_handler(handler).map_err(io::Error::other)
}
