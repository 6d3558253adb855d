use alloc::format;
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use super::{Middleware, Next};
use crate::server::{AnyReply, Context, Failure};

/// Fails a request whose handler takes too long. From a tool that is a tool error, which the model reads.
///
/// An async handler is dropped. A plain one cannot be stopped: the client gets its answer on time, and the handler
/// keeps its place among the calls in flight until it returns, so a long one should look at
/// [`Context::is_cancelled`].
///
/// The time for which a client thinks about a question does not count. A task is limited by its time to live
/// instead, and under [`Service::respond`](crate::server::service::Service::respond) time limits are the host's.
#[derive(Clone, Debug)]
pub struct Timeout(Duration);

impl Timeout {
    /// Allows each run of a handler this long.
    pub fn new(limit: Duration) -> Self {
        Self(limit)
    }
}

impl Middleware for Timeout {
    async fn handle(&self, cx: Context, next: Next) -> Result<AnyReply, Failure> {
        if cx.run.is_task() {
            return next.run(cx).await;
        }
        // Routers are asked for their lists in turn, so an earlier one may have used up its own limit by now.
        let (mut rest, mut expiry) =
            (pin!(next.run(cx.clone())), pin!(cx.sleep_until(cx.latest_time() + self.0)));
        poll_fn(|task| match rest.as_mut().poll(task) {
            Poll::Pending => expiry.as_mut().poll(task).map(|()| Err(self.failure())),
            outcome => outcome,
        })
        .await
    }
}

impl Timeout {
    fn failure(&self) -> Failure {
        Failure::new(format!("the call took longer than the server's limit of {:?}", self.0))
    }
}
