use core::time::Duration;

use crate::Bytes;
use crate::codec::jsonrpc::{Decoder, Malformed, Packet};

/// Declares each limit once: its field, its default and its builder.
macro_rules! limits {
    ($($(#[doc = $doc:literal])* $(@$feature:literal)? $field:ident / $setter:ident: $type:ty = $default:expr,)*) => {
        /// What a client may cost the server. Past a limit it gets an error that names the limit.
        #[derive(Clone, Debug)]
        pub struct Limits {
            $($(#[cfg(feature = $feature)])? pub(crate) $field: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($(#[cfg(feature = $feature)])? $field: $default,)* }
            }
        }

        impl Limits {
            /// The defaults.
            pub fn new() -> Self {
                Self::default()
            }
        $(
            $(#[doc = $doc])*
            $(#[cfg(feature = $feature)])?
            #[must_use]
            pub fn $setter(mut self, limit: $type) -> Self {
                self.$field = limit;
                self
            }
        )*}
    };
}

limits! {
    /// The bytes of one request. The default is 16 MiB.
    message_size / with_message_size: usize = 16 << 20,
    /// The levels of nesting in a request. The default is 128.
    depth / with_depth: usize = 128,
    /// The object members and array items of a request, at all levels together. A small heap needs this
    /// limit. By default there is none.
    items / with_items: usize = usize::MAX,
    /// The bytes that reading a request may take beyond 20 times its text, arguments that are decoded as a
    /// `serde_json::Value` included. Only very many tiny values come near it. The default is 32 MiB. It does not
    /// apply on targets without an operating system.
    memory_allowance / with_memory_allowance: usize = 32 << 20,
    /// The messages of one batch. The default is 128.
    batch / with_batch: usize = 128,
    /// The calls in flight. The default is 1,024.
    calls / with_calls: usize = 1024,
    /// The bytes kept of what a client says of itself, and again of its subscriptions. The default is
    /// 64 KiB.
    client_state / with_client_state: usize = 64 << 10,
    /// How often one call may ask a client for input. The default is 32.
    input_rounds / with_input_rounds: usize = 32,
    /// How long a client may take to give that input. The default is 10 minutes.
    input_timeout / with_input_timeout: Duration = Duration::from_secs(600),
    /// How long calls in flight get to finish once a byte stream's input has ended. The default is 5 seconds.
    @"router-alloc" exit_timeout / with_exit_timeout: Duration = Duration::from_secs(5),
    /// The bytes of all the large requests and responses that the server holds, over all clients. A request
    /// that does not fit waits for the [`io_timeout`](Self::with_io_timeout), and is then refused. Messages of
    /// up to 16 KiB are not counted. The default is 64 MiB, and it is never less than twice the
    /// [`message_size`](Self::with_message_size).
    @"router-alloc" body_budget / with_body_budget: usize = 64 << 20,
    /// The open connections of a stand-alone HTTP server. The default is 32,768.
    @"router-alloc" connections / with_connections: usize = 32_768,
    /// The open connections of a server that spends a thread on each. The default is 512.
    @"router-alloc" connection_threads / with_connection_threads: usize = 512,
    /// The bytes of an HTTP request's line and headers. The default is 64 KiB.
    @"router-alloc" head_size / with_head_size: usize = 64 << 10,
    /// The open sessions. The default is 16,384.
    @"router-alloc" sessions / with_sessions: usize = 16_384,
    /// How long a session lives without a request or an open stream. The default is 30 minutes.
    @"router-alloc" session_timeout / with_session_timeout: Duration = Duration::from_secs(1800),
    /// The open `subscriptions/listen` streams over HTTP. The default is 16,384.
    @"router-alloc" listeners / with_listeners: usize = 16_384,
    /// The bytes that may wait for a slow reader, past which notifications are dropped, and the bytes that
    /// a session keeps for resumption. The default is 4 MiB.
    @"router-alloc" backlog / with_backlog: usize = 4 << 20,
    /// How long a session keeps a finished call's stream for resumption. The default is 5 minutes.
    @"router-alloc" resume_timeout / with_resume_timeout: Duration = Duration::from_secs(300),
    /// How long an HTTP peer may keep the server waiting: for a request's head, for more of its body, or to
    /// read the reply. A body must also average 16 KiB a second after this long. The default is 30 seconds.
    @"router-alloc" io_timeout / with_io_timeout: Duration = Duration::from_secs(30),
    /// How long a replica waits for its [shared store](crate::server::ServerOptions::with_shared_store), and half of
    /// how long it waits for another replica. Either wait may take a second more. The default is 1 second.
    @"replicas" store_timeout / with_store_timeout: Duration = Duration::from_secs(1),
}

impl Limits {
    /// Parses a client's message within these limits.
    pub(crate) fn decode(&self, message: Bytes) -> Result<Packet, Malformed> {
        let decoder = Decoder::new().with_depth(self.depth).with_batch(self.batch).with_items(self.items);
        decoder.with_memory_allowance(self.memory_allowance).strict().decode(message)
    }
}

#[cfg(feature = "router-alloc")]
impl Limits {
    /// See [`with_message_size`](Self::with_message_size). A transport that gathers whole messages enforces it too.
    pub fn message_size(&self) -> usize {
        self.message_size
    }

    /// See [`with_connections`](Self::with_connections). A driver enforces it.
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// See [`with_connection_threads`](Self::with_connection_threads). A driver enforces it.
    pub fn connection_threads(&self) -> usize {
        self.connection_threads
    }

    /// See [`with_head_size`](Self::with_head_size). A driver enforces it.
    pub fn head_size(&self) -> usize {
        self.head_size
    }

    /// See [`with_io_timeout`](Self::with_io_timeout). A driver enforces it on heads and on writes.
    pub fn io_timeout(&self) -> Duration {
        self.io_timeout
    }
}
