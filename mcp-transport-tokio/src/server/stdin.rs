//! Standard input, read on a thread of its own.
//!
//! tokio's is read on the blocking pool, which a runtime waits for as it shuts down. A server whose output is
//! closed would then live until its input ended too.

use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;

use bytes::Bytes;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc;

pub(super) struct Stdin {
    pieces: mpsc::Receiver<io::Result<Bytes>>,
    unread: Bytes,
}

impl Stdin {
    pub(super) fn start() -> io::Result<Self> {
        let (sender, pieces) = mpsc::channel(1);
        thread::Builder::new().name("mcp-server-input".into()).spawn(move || read(&sender))?;
        Ok(Self { pieces, unread: Bytes::new() })
    }
}

fn read(sender: &mpsc::Sender<io::Result<Bytes>>) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let piece = match io::stdin().read(&mut buffer) {
            Ok(0) => return,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.map(|length| Bytes::copy_from_slice(&buffer[..length])),
        };
        if sender.blocking_send(piece).is_err() {
            return;
        }
    }
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            self.unread = ready!(self.pieces.poll_recv(task)).transpose()?.unwrap_or_default();
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}
