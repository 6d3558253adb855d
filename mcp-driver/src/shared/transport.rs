//! What the shared client needs of a transport.
//!
//! The public plug-in traits take handles that hold a [`SharedClient`], so they are in the layer above. The builder
//! adapts them to these traits.

use std::sync::Arc;

use mcp_proto::client::{ExchangeId, HttpRequest};

use super::SharedClient;

/// Starts a client's HTTP exchanges. It is called with no lock held.
pub(crate) trait ExchangeStarter: Send + Sync {
    /// Returns without blocking.
    fn start(self: Arc<Self>, client: &SharedClient, id: ExchangeId, request: HttpRequest);

    /// May block until the exchange ends.
    fn run_inline(self: Arc<Self>, client: &SharedClient, id: ExchangeId, request: HttpRequest);
}

/// An exchange that the machine has asked for, and that is not yet started.
pub(crate) struct NewExchange {
    pub(super) starter: Arc<dyn ExchangeStarter>,
    pub(super) id: ExchangeId,
    pub(super) request: HttpRequest,
}

impl NewExchange {
    pub(super) fn start(self, client: &SharedClient) {
        self.starter.start(client, self.id, self.request);
    }

    pub(crate) fn run_inline(self, client: &SharedClient) {
        self.starter.run_inline(client, self.id, self.request);
    }
}

/// Opens a client's channels.
pub(crate) trait Connector: Send + Sync {
    /// Opens the channel with this number, and reports a failure as its end. It is called with no lock held.
    fn open(self: Arc<Self>, client: &SharedClient, generation: u64);

    /// Whether a process is at the other end, so that the channel is ended with a [`Signal`].
    fn starts_process(&self) -> bool;
}

/// How to stop a server's process.
#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Terminate,
    Kill,
}

/// Sends a signal to the process that it owns. It is called and dropped with no lock held.
pub(crate) type ProcessHandle = Arc<dyn Fn(Signal) + Send + Sync>;
