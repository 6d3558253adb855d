//! Reads and writes on a stream that may be interrupted, time out or not block.

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock, WriteZero};
use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

/// Between two tries. `Read` and `Write` offer no way to wait until a stream is ready.
const PAUSE: Duration = Duration::from_millis(2);

/// Tries again while the stream is not ready and `may_wait`, which is given the time waited so far.
pub(crate) fn until_ready<T>(
    may_wait: impl Fn(Duration) -> bool,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let mut since = None;
    loop {
        match attempt() {
            Err(error) if error.kind() == Interrupted => {}
            Err(error)
                if matches!(error.kind(), TimedOut | WouldBlock)
                    && may_wait(since.get_or_insert_with(Instant::now).elapsed()) =>
            {
                thread::sleep(PAUSE);
            }
            outcome => return outcome,
        }
    }
}

/// Writes and flushes `bytes`. `may_wait` is given the time since the stream last took any.
pub(crate) fn write_all(
    mut writer: impl Write,
    mut bytes: &[u8],
    may_wait: impl Fn(Duration) -> bool,
) -> io::Result<()> {
    while !bytes.is_empty() {
        match until_ready(&may_wait, || writer.write(bytes))? {
            0 => return Err(WriteZero.into()),
            length => bytes = bytes.get(length..).unwrap_or_default(),
        }
    }
    until_ready(may_wait, || writer.flush())
}
