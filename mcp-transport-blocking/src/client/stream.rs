//! Copies bytes between a link and a reader and writer.

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{self, Read, Write};

use mcp_proto::Bytes;
use mcp_proto::driver::{Link, errors};

use super::duties::spawn;
use crate::Error;
use crate::park::block_on;

const READ_SIZE: usize = 64 * 1024;

pub(super) fn start(
    link: Link,
    reader: impl Read + Send + 'static,
    writer: impl Write + Send + 'static,
) -> Result<(), Error> {
    let writing = link.clone();
    spawn("mcp-write", move || {
        write(&writing, writer).unwrap_or_else(|cause| writing.ended(errors::broken(cause)))
    })?;
    spawn("mcp-read", move || {
        let outcome = read(&link, reader, |bytes| link.input(Bytes::copy_from_slice(bytes)));
        link.ended(outcome.map_or_else(errors::broken, |()| errors::ended()));
    })
}

/// Reads until the end, or until nobody listens.
pub(super) fn read(link: &Link, mut reader: impl Read, report: impl Fn(&[u8])) -> io::Result<()> {
    let mut buffer = vec![0; READ_SIZE];
    while link.is_current() {
        match reader.read(&mut buffer) {
            Ok(0) => break,
            Ok(length) => report(&buffer[..length]),
            Err(error) if matches!(error.kind(), Interrupted | TimedOut | WouldBlock) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(super) fn write(link: &Link, mut writer: impl Write) -> io::Result<()> {
    while let Some(bytes) = block_on(link.next_output()) {
        writer.write_all(&bytes)?;
        writer.flush()?;
    }
    Ok(())
}
