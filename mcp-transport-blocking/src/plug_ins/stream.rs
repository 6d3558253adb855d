//! Copies bytes between a channel and a reader and writer.

use std::io::{self, Read, Write};

use mcp_driver::{Channel, errors};

use super::runtime::spawn;
use crate::park::block_on;
use crate::{Bytes, Error, retry};

pub(super) const READ_SIZE: usize = 64 * 1024;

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
        match retry::until_ready(|_| channel.is_open(), || reader.read(&mut buffer))? {
            0 => break,
            length => report(&buffer[..length]),
        }
    }
    Ok(())
}

pub(super) fn write(channel: &Channel, mut writer: impl Write) -> io::Result<()> {
    while let Some(bytes) = block_on(channel.next_bytes()) {
        // The client's own deadlines bound the wait.
        retry::write_all(&mut writer, &bytes, |_| channel.is_open())?;
    }
    Ok(())
}
