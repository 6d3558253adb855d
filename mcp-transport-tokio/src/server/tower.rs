use std::convert::Infallible;
use std::future::ready;
use std::pin::Pin;
use std::sync::{Arc, Once};
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response};
use http_body::Body;
use mcp_proto::Error;
use mcp_proto::server::service::{Peer, Service};

use super::exchange::{self, ResponseBody};
use super::runtime;

/// An MCP server as a tower service. Clones share it.
///
/// `axum::Router::nest_service("/tools", service)` serves `/tools/mcp` and `/tools` itself, and legacy
/// clients at `/tools/sse`. A [`Principal`](super::Principal) that your middleware puts in a request's
/// extensions reaches the handlers.
///
/// The service cannot see where the application listens, so it serves only loopback hosts until
/// [`with_allowed_host`](super::ServerOptions::with_allowed_host) names others. Limits on connections, and
/// time limits on heads and writes, are the application's.
#[derive(Clone, Debug)]
pub struct HttpService {
    service: Service,
    timer_started: Arc<Once>,
}

impl HttpService {
    pub(super) fn new(service: Service) -> Self {
        Self { service, timer_started: Arc::new(Once::new()) }
    }

    /// Refuses new calls, ends idle streams, and lets the calls in flight finish.
    ///
    /// After `grace` it ends the sessions and their calls, and the error says so. A stateless call ends when
    /// the application drops its connection.
    pub async fn shutdown(&self, grace: Duration) -> Result<(), Error> {
        runtime::drain_then_abort(&self.service, grace, ready(())).await
    }
}

impl<B: Body + Send + 'static> tower_service::Service<Request<B>> for HttpService {
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        // Only now is there sure to be a runtime.
        self.timer_started.call_once(|| drop(tokio::spawn(runtime::run_timer(self.service.timer()))));
        Box::pin(exchange::answer(&self.service, Peer::mounted(), request, None))
    }
}
