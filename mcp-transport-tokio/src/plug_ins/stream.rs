//! Copies bytes between a channel and a reader and writer.

use std::io;
use std::pin::pin;

use bytes::Bytes;
use mcp_driver::{Channel, errors};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const READ_SIZE: usize = 64 * 1024;

pub(crate) fn start(
    channel: Channel,
    reader: impl AsyncRead + Send + 'static,
    writer: impl AsyncWrite + Send + 'static,
) {
    let writing = channel.clone();
    tokio::spawn(async move {
        if let Some(Err(cause)) = writing.while_open(write(&writing, writer)).await {
            writing.handle_disconnect(errors::broken(cause));
        }
    });
    tokio::spawn(async move {
        let reading = read(reader, |bytes| channel.handle_input(Bytes::copy_from_slice(bytes)));
        if let Some(outcome) = channel.while_open(reading).await {
            channel.handle_disconnect(outcome.map_or_else(errors::broken, |()| errors::ended()));
        }
    });
}

pub(super) async fn read(reader: impl AsyncRead, report: impl Fn(&[u8])) -> io::Result<()> {
    let (mut reader, mut buffer) = (pin!(reader), Vec::with_capacity(READ_SIZE));
    while reader.read_buf(&mut buffer).await? > 0 {
        report(&buffer);
        buffer.clear();
    }
    Ok(())
}

pub(super) async fn write(channel: &Channel, writer: impl AsyncWrite) -> io::Result<()> {
    let mut writer = pin!(writer);
    while let Some(bytes) = channel.next_bytes().await {
        writer.write_all(&bytes).await?;
        writer.flush().await?;
    }
    writer.shutdown().await
}
