//! The plug point for an HTTP stack.

mod dial;
mod proxy;
#[cfg(feature = "rustls-0-23")]
pub mod rustls_0_23;
mod sink;

use std::time::Duration;

#[cfg(feature = "keepalive")]
pub use dial::keep_alive;
pub use dial::{ATTEMPT_DELAY, DIAL_TIMEOUT, KEEPALIVE_INTERVAL, is_hang_up, resolve};
pub use mcp_proto::client::{ExchangeEnd, HttpRequest, Network, NetworkSetting, Pem, Proxy, ProxyProtocol};
pub use proxy::{proxy_for, socks_destination};
pub use sink::ResponseSink;

use crate::Error;

/// How long to keep an idle connection. Load balancers drop them after a minute, often in silence.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// How many idle connections a client should keep for later calls.
pub const IDLE_CONNECTIONS: usize = 64;

/// Sends HTTP requests and reports their responses, with no opinion on either. OAuth uses it too.
///
/// Its duties, which the feature `test-kit` checks:
///
/// - **Send each request once**, as it is, with `Host` and `Content-Length` added. A tool may not be safe
///   to run twice, so never retry what may have been written.
/// - **Follow no redirect**, decode no `Content-Encoding`, and set no deadline on a response.
/// - **Report every response**, whatever its status, and its body as it arrives. A server may refuse a request
///   and hang up before it is all written, so read on after a write has failed. Only a proxy's own
///   [refusal](Proxy::refusal) is no response.
/// - **Run exchanges side by side.** An event stream stays open while other requests come and go.
/// - **Hang up when an exchange is aborted.** In revision 2026-07-28 that is how a call is cancelled.
/// - **Say [`NotSent`](ExchangeEnd::NotSent) only if no byte was written.** If in doubt, say
///   [`Broken`](ExchangeEnd::Broken).
pub trait HttpClient: Send + Sync + 'static {
    /// Starts an exchange, and returns without blocking. It may be called from any thread.
    fn start(&self, request: HttpRequest, response: ResponseSink);

    /// Like [`start`](Self::start), on a thread that would only wait for this exchange. It may block for
    /// as long as an abort can interrupt it, which spares two hand-offs between threads.
    fn run_inline(&self, request: HttpRequest, response: ResponseSink) {
        self.start(request, response);
    }

    /// Takes on an endpoint's network settings. It is called once, on the clone that a new client will use.
    ///
    /// Ignoring a resolver or a proxy would send requests where the application forbade it, so the default
    /// refuses every setting. Name those that you honour in [`Network::allow_only`].
    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        network.allow_only(&[])
    }
}
