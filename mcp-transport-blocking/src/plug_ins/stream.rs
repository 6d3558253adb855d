//! Copies bytes between a channel and a reader and writer.

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock, WriteZero};
use std::io::{self, Read, Write};
use std::thread;
use std::time::Duration;

use mcp_driver::{Channel, errors};

use super::runtime::spawn;
use crate::park::block_on;
use crate::{Bytes, Error};

const READ_SIZE: usize = 64 * 1024;
/// Between two tries on a stream that does not block. `Read` and `Write` offer no way to wait for it.
const RETRY_PAUSE: Duration = Duration::from_millis(2);

pub(crate) fn start(
    channel: Channel,
    reader: impl Read + Send + 'static,
    writer: impl Write + Send + 'static,
) -> Result<(), Error> {
    let writing = channel.clone();
    spawn("mcp-write", move || {
        if let Err(cause) = write(&writing, writer) {
            writing.handle_disconnect(errors::broken(cause));
        }
    })?;
    spawn("mcp-read", move || {
        let outcome = read(&channel, reader, |bytes| channel.handle_input(Bytes::copy_from_slice(bytes)));
        channel.handle_disconnect(outcome.map_or_else(errors::broken, |()| errors::ended()));
    })
}

/// Reads until the end, or until nobody listens.
pub(super) fn read(channel: &Channel, mut reader: impl Read, report: impl Fn(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; READ_SIZE];
    while channel.is_open() {
        match retry(channel, || reader.read(&mut buffer))? {
            0 => break,
            length => report(&buffer[..length]),
        }
    }
    Ok(())
}

pub(super) fn write(channel: &Channel, mut writer: impl Write) -> io::Result<()> {
    while let Some(bytes) = block_on(channel.next_bytes()) {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            match retry(channel, || writer.write(rest))? {
                0 => return Err(WriteZero.into()),
                length => rest = rest.get(length..).unwrap_or_default(),
            }
        }
        retry(channel, || writer.flush())?;
    }
    Ok(())
}

/// Tries again while the stream is only not ready. The client's own deadlines bound the wait.
fn retry<T>(channel: &Channel, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == Interrupted => {}
            Err(error) if matches!(error.kind(), TimedOut | WouldBlock) && channel.is_open() => {
                thread::sleep(RETRY_PAUSE);
            }
            outcome => return outcome,
        }
    }
}
