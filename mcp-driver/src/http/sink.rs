use std::fmt;
use std::mem;
use std::task::{Context, Poll};

use mcp_proto::client::ExchangeId;

use super::ExchangeEnd;
use crate::shared::SharedClient;
use crate::sync::run_until;
use crate::{Bytes, errors};

/// Where an [`HttpClient`](super::HttpClient) reports one response: its head, its body, and then its end.
///
/// Dropping it before the end reports a broken exchange. After an abort, reports are ignored.
///
/// ```
/// # use mcp_driver::http::{ExchangeEnd, HttpRequest, ResponseSink};
/// # async fn exchange(_: HttpRequest, _: &ResponseSink) -> ExchangeEnd { ExchangeEnd::Complete }
/// // The body of a task that `HttpClient::start` spawns.
/// async fn run(request: HttpRequest, response: ResponseSink) {
///     if let Some(end) = response.unless_aborted(exchange(request, &response)).await {
///         response.end(end);
///     }
/// }
/// ```
pub struct ResponseSink {
    client: SharedClient,
    id: ExchangeId,
    has_ended: bool,
}

impl ResponseSink {
    pub(crate) fn new(client: SharedClient, id: ExchangeId) -> Self {
        Self { client, id, has_ended: false }
    }

    /// Reports the status and the headers.
    pub fn head<'a>(&self, status: u16, headers: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
        // The iterator is the plug-in's code, so it runs before the lock is taken. Usual heads fit the array.
        let (mut headers, mut first, mut count) = (headers.into_iter().fuse(), [("", &b""[..]); 24], 0);
        for (slot, header) in first.iter_mut().zip(&mut headers) {
            (*slot, count) = (header, count + 1);
        }
        let rest: Vec<_> = headers.collect();
        let headers = first[..count].iter().chain(&rest).copied();
        self.client.feed(|machine, now| machine.handle_head(now, self.id, status, headers));
    }

    /// Reports a piece of the body, cut anywhere and without the framing of chunks.
    pub fn body(&self, piece: impl Into<Bytes>) {
        let piece = piece.into();
        self.client.feed(|machine, now| machine.handle_body(now, self.id, piece));
    }

    /// Reports how the exchange ended.
    pub fn end(mut self, end: ExchangeEnd) {
        self.report_end(end);
    }

    /// Whether the client no longer wants this exchange.
    pub fn is_aborted(&self) -> bool {
        self.client.read(|state| !state.exchanges.contains_key(&self.id))
    }

    /// Runs `work`, and drops it and gives `None` if the exchange is aborted first.
    pub fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        run_until(|cx| self.poll_aborted(cx), work)
    }

    /// Has `hang_up` called if the exchange is aborted before its end, and at once if it was already.
    /// It is for stacks that block. It may run on any thread, and must not block itself.
    pub fn on_abort(&self, hang_up: impl FnOnce() + Send + 'static) {
        let hang_up: Box<dyn FnOnce() + Send> = Box::new(hang_up);
        let too_late = self.client.read(|state| match state.exchanges.get_mut(&self.id) {
            Some(exchange) => {
                exchange.add_hang_up(hang_up);
                None
            }
            None => Some(hang_up),
        });
        if let Some(hang_up) = too_late {
            hang_up();
        }
    }

    fn poll_aborted(&self, cx: &Context<'_>) -> Poll<()> {
        let mut waker = Some(cx.waker().clone());
        self.client.read(|state| {
            let Some(exchange) = state.exchanges.get_mut(&self.id) else { return Poll::Ready(()) };
            mem::swap(&mut exchange.waker, &mut waker);
            Poll::Pending
        })
    }

    fn report_end(&mut self, end: ExchangeEnd) {
        self.has_ended = true;
        let _dropped_after_unlocking = self.client.update(|state| {
            state.machine.handle_end(state.now, self.id, end);
            state.exchanges.remove(&self.id)
        });
    }
}

impl Drop for ResponseSink {
    fn drop(&mut self) {
        if !self.has_ended {
            self.report_end(ExchangeEnd::Broken(errors::broken("the HTTP client gave up the exchange")));
        }
    }
}

impl fmt::Debug for ResponseSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResponseSink").field(&self.id).finish()
    }
}
