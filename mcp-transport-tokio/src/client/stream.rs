//! Copies bytes between a link and a reader and writer.

use std::io;
use std::pin::pin;

use bytes::Bytes;
use mcp_proto::driver::{Hub, Link, errors};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::duties::until;

const READ_SIZE: usize = 64 * 1024;

pub(super) fn start(
    hub: &Hub,
    reader: impl AsyncRead + Send + 'static,
    writer: impl AsyncWrite + Send + 'static,
) {
    let (own_hub, link) = (hub.clone(), hub.link());
    tokio::spawn(async move {
        if let Some(Err(cause)) = until(own_hub.closed(), write(&link, writer)).await {
            link.ended(errors::broken(cause));
        }
    });
    let (hub, link) = (hub.clone(), hub.link());
    tokio::spawn(async move {
        let reading = read(reader, |bytes| link.input(Bytes::copy_from_slice(bytes)));
        if let Some(outcome) = until(hub.closed(), reading).await {
            link.ended(outcome.map_or_else(errors::broken, |()| errors::ended()));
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

pub(super) async fn write(link: &Link, writer: impl AsyncWrite) -> io::Result<()> {
    let mut writer = pin!(writer);
    while let Some(bytes) = link.next_output().await {
        writer.write_all(&bytes).await?;
        writer.flush().await?;
    }
    writer.shutdown().await
}
