use std::future::poll_fn;
use std::task::Poll;

use bytes::Bytes;

use super::Hub;
use crate::client::Client;
use crate::{Error, Instant};

/// Joins a hub to one stream or process. Once that has been replaced, the link does nothing.
#[derive(Clone, Debug)]
pub struct Link {
    hub: Hub,
    generation: u64,
}

impl Hub {
    /// The link of a client on a stream that was open already.
    pub fn link(&self) -> Link {
        Link::new(self.clone(), 0)
    }
}

impl Link {
    pub(super) fn new(hub: Hub, generation: u64) -> Self {
        Self { hub, generation }
    }

    /// Waits for bytes to write. `None` means that the writer is to be closed.
    pub async fn next_output(&self) -> Option<Bytes> {
        poll_fn(|cx| {
            self.hub.update(|state| {
                if state.generation != self.generation || state.is_input_closed {
                    return Poll::Ready(None);
                }
                let output = state.client.poll_transmit();
                if output.is_none() {
                    state.writer = Some(cx.waker().clone());
                    return Poll::Pending;
                }
                Poll::Ready(output)
            })
        })
        .await
    }

    /// Reports bytes that were read.
    pub fn input(&self, bytes: Bytes) {
        self.feed(|client, now| client.handle_input(now, bytes));
    }

    /// Reports bytes of the process's stderr.
    pub fn stderr(&self, output: &[u8]) {
        if tracing::enabled!(target: "mcp::stderr", tracing::Level::DEBUG) {
            let text = self.hub.peek(|state| state.client.secrets().mask_bytes(output));
            text.lines().for_each(|line| tracing::debug!(target: "mcp::stderr", "{line}"));
        }
        self.feed(|client, now| client.handle_stderr(now, output));
    }

    /// Reports the end of the stream or process.
    pub fn ended(&self, cause: Error) {
        self.hub.update(|state| {
            if state.generation == self.generation {
                (state.generation, state.is_input_closed) = (state.generation + 1, true);
                state.client.handle_disconnect(state.now, cause);
            }
        });
    }

    /// Whether reading on is of any use.
    pub fn is_current(&self) -> bool {
        self.hub.peek(|state| state.generation == self.generation && !state.is_over())
    }

    fn feed(&self, work: impl FnOnce(&mut Client, Instant)) {
        self.hub.update(|state| {
            if state.generation == self.generation {
                work(&mut state.client, state.now);
            }
        });
    }
}
