//! The state of the connection, from which a catalogue tells whether a server's lists may have changed.

use super::{Engine, Phase, TransportKind};
use crate::Error;

/// The state of a client's connection. While it stays equal, no connection was made or lost, and notifications
/// neither began nor ceased to be able to arrive. Nor did the headers or the login change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub(in crate::client) connections: u64,
    pub(in crate::client) losses: u64,
    pub(in crate::client) header_changes: u64,
    pub(in crate::client) is_ready: bool,
    /// Whether one stream carries every message.
    pub(in crate::client) is_stream: bool,
    /// Whether a change of the tools, the prompts and the resources was promised and could arrive now.
    pub(in crate::client) reported_lists: [bool; 3],
    /// Whether the stream for those is being opened.
    pub(in crate::client) is_opening: bool,
}

/// The state of the stream on which a server sends what belongs to no call.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::client) enum Listening {
    No,
    Opening,
    Yes,
}

/// Counts the changes of the connection, so that a [`Link`] differs even if its state is the same again.
#[derive(Default)]
pub(super) struct History {
    connections: u64,
    losses: u64,
    header_changes: u64,
    #[cfg(feature = "config")]
    last_loss: Option<Error>,
}

impl History {
    pub(super) fn on_connected(&mut self) {
        self.connections += 1;
    }

    pub(super) fn on_lost(&mut self, _error: &Error) {
        self.losses += 1;
        #[cfg(feature = "config")]
        self.last_loss.replace(_error.clone());
    }
}

impl Engine {
    /// `get_stream` is that of a session on Streamable HTTP.
    pub(in crate::client) fn link(&self, get_stream: Listening) -> Link {
        let is_ready = matches!(self.phase, Phase::Ready);
        let is_stream = self.transport != TransportKind::StreamableHttp;
        let (listening, promised) = match &self.server {
            Some(_) if is_ready && self.is_stateless() => self.subscriptions.listening(),
            Some(server) if is_ready => {
                let offered = server.capabilities();
                let promised = [offered.tools(), offered.prompts(), offered.resources()].map(|settings| {
                    settings.is_some_and(|settings| settings.read("listChanged") == Some(true))
                });
                (if is_stream { Listening::Yes } else { get_stream }, promised)
            }
            _ => (Listening::No, [false; 3]),
        };
        Link {
            connections: self.history.connections,
            losses: self.history.losses,
            header_changes: self.history.header_changes,
            is_ready,
            is_stream,
            reported_lists: promised.map(|is_promised| is_promised && listening == Listening::Yes),
            is_opening: listening == Listening::Opening,
        }
    }

    /// Whether the application has a call open.
    #[cfg(feature = "http")]
    pub(in crate::client) fn is_awaited(&self) -> bool {
        self.open_calls > 0
    }

    #[cfg(feature = "http")]
    pub(in crate::client) fn on_header_changed(&mut self) {
        self.history.header_changes += 1;
    }

    #[cfg(feature = "config")]
    pub(in crate::client) fn last_loss(&self) -> Option<Error> {
        self.history.last_loss.clone().map(|error| self.secrets.mask_error(error))
    }
}
