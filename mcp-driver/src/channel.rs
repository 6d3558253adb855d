use std::fmt;
use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use mcp_proto::client::Client as Machine;

use crate::shared::SharedClient;
use crate::sync::lock;
use crate::{Bytes, Error, Instant, errors};

/// A longer line of a process's stderr is logged in pieces.
const MAX_STDERR_LINE: usize = 64 << 10;

/// The client's end of one connection that carries every message: a socket, a WebSocket or a process's pipes.
///
/// A transport copies in both directions side by side, and reports the end:
///
/// | It carries | Out | In |
/// |---|---|---|
/// | Bytes, one message a line | [`next_bytes`](Self::next_bytes) | [`handle_input`](Self::handle_input) |
/// | Whole messages | [`next_message`](Self::next_message) | [`handle_message`](Self::handle_message) |
///
/// Clones share the connection, and dropping the last one ends it. Once it has ended, a channel does
/// nothing: a client that connects again makes a new one.
#[derive(Clone)]
pub struct Channel(Arc<Connection>);

struct Connection {
    client: SharedClient,
    /// Which of the client's connections this is.
    generation: u64,
    /// The start of a line of stderr. It waits for the rest, as a secret that is cut in two could not be masked.
    stderr_line: Mutex<Vec<u8>>,
}

impl Channel {
    pub(crate) fn new(client: SharedClient, generation: u64) -> Self {
        Self(Arc::new(Connection { client, generation, stderr_line: Mutex::default() }))
    }

    /// Waits for lines to write. `None` means that nothing more will come, so close the writing half.
    ///
    /// Ask only when you can write, as until then a call can still end unsent, and from one task at a time.
    /// Dropping the future loses nothing.
    pub async fn next_bytes(&self) -> Option<Bytes> {
        self.next_output(Machine::poll_transmit).await
    }

    /// Like [`next_bytes`](Self::next_bytes), but one message at a time and with no line end. It is UTF-8.
    pub async fn next_message(&self) -> Option<Bytes> {
        self.next_output(Machine::poll_message).await
    }

    /// Takes bytes that were read, cut anywhere.
    pub fn handle_input(&self, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        self.feed(|machine, now| machine.handle_input(now, bytes));
    }

    /// Takes one whole message.
    pub fn handle_message(&self, message: impl Into<Bytes>) {
        let message = message.into();
        self.feed(|machine, now| machine.handle_message(now, message));
    }

    /// Takes what a process wrote to its stderr. It is logged, and its tail explains a crash.
    pub fn handle_stderr(&self, output: &[u8]) {
        if tracing::event_enabled!(target: "mcp::stderr", tracing::Level::DEBUG) {
            self.0.log_stderr(&self.0.take_stderr_lines(output));
        }
        self.feed(|machine, now| machine.handle_stderr(now, output));
    }

    /// Reports the end of the connection. The calls in flight fail with `cause`; see [`errors`].
    pub fn handle_disconnect(&self, cause: Error) {
        self.0.disconnect(cause);
    }

    /// Whether reading on is of any use.
    pub fn is_open(&self) -> bool {
        self.0.client.read(|state| state.is_connected(self.0.generation))
    }

    /// Runs `work`, and gives `None` instead if it has to wait when the channel is no longer open.
    pub async fn while_open<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|cx| {
            // The work goes first, so that a writer can still close its half.
            if let Poll::Ready(output) = work.as_mut().poll(cx) {
                return Poll::Ready(Some(output));
            }
            self.0.client.poll_end(cx, |state| !state.is_connected(self.0.generation)).map(|()| None)
        })
        .await
    }

    async fn next_output(&self, poll: fn(&mut Machine) -> Option<Bytes>) -> Option<Bytes> {
        poll_fn(|cx| {
            let mut waker = Some(cx.waker().clone());
            self.0.client.update(|state| {
                if state.channel.generation != self.0.generation || state.channel.is_output_closed {
                    return Poll::Ready(None);
                }
                let Some(output) = poll(&mut state.machine) else {
                    mem::swap(&mut state.channel.writer, &mut waker);
                    return Poll::Pending;
                };
                Poll::Ready(Some(output))
            })
        })
        .await
    }

    fn feed(&self, work: impl FnOnce(&mut Machine, Instant)) {
        self.0.client.update(|state| {
            if state.channel.generation == self.0.generation {
                work(&mut state.machine, state.now);
            }
        });
    }
}

impl Connection {
    /// Adds to the unfinished line of stderr, and takes out what is ready for the log.
    fn take_stderr_lines(&self, output: &[u8]) -> Vec<u8> {
        let mut line = lock(&self.stderr_line);
        let end = output.iter().rposition(|&byte| byte == b'\n').map(|at| line.len() + at + 1);
        line.extend_from_slice(output);
        let end = end.unwrap_or(if line.len() > MAX_STDERR_LINE { line.len() } else { 0 });
        line.drain(..end).collect()
    }

    fn log_stderr(&self, lines: &[u8]) {
        if lines.is_empty() {
            return;
        }
        let masked = self.client.read(|state| state.machine.mask(lines));
        for line in masked.lines() {
            tracing::debug!(target: "mcp::stderr", "{line}");
        }
    }

    fn disconnect(&self, cause: Error) {
        self.client.update(|state| {
            if state.channel.generation == self.generation {
                state.disconnect(cause);
            }
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let last_line = mem::take(&mut *lock(&self.stderr_line));
        self.log_stderr(&last_line);
        self.disconnect(errors::broken("its transport stopped"));
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").finish_non_exhaustive()
    }
}
