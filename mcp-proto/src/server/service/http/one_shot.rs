//! One request to one response, for hosts that have no timer, no spawner and no streaming.

use alloc::vec::Vec;
use core::future::poll_fn;
use core::pin::Pin;
use core::task::{self, Poll, ready};

use super::{HttpExchange, HttpStep, Mode};
use crate::codec::http1::RequestHead;
use crate::server::HttpResponse;
use crate::server::service::{Job, Peer, Service};
use crate::{Bytes, Instant};

impl Service {
    /// Answers one HTTP request with one whole response, as Lambda, Workers and WASI want it.
    ///
    /// The handlers run inside this future, so it needs no [`Timer`](crate::server::service::Timer) and no
    /// spawner, and a plain handler blocks whoever polls it. Dropping the future cancels the call. The service
    /// reads no clock here, so time limits are the host's.
    ///
    /// Every check of [`http`](Self::http) applies, but nothing outlasts the response, whatever the options say:
    ///
    /// - Replies are JSON, so progress and log messages are dropped.
    /// - Clients from before 2026-07-28 get no session, and cannot be asked for input.
    /// - `subscriptions/listen`, `GET` streams and HTTP+SSE are refused.
    /// - A tool that prefers a task runs as a plain call, and one that requires a task fails.
    ///
    /// If the rounds of one call may reach different processes, give them all one
    /// [state key](crate::server::ServerOptions::with_state_key).
    pub async fn respond(
        &self,
        now: Instant,
        head: RequestHead,
        peer: Peer,
        body: impl Into<Bytes>,
    ) -> HttpResponse {
        let mut exchange = HttpExchange::new(self, now, head, peer, Mode::OneShot);
        let (mut body, mut jobs) = (Some(body.into()), Vec::new());
        poll_fn(|task| {
            jobs.retain_mut(|job| poll_chain(job, task).is_pending());
            loop {
                match ready!(exchange.poll(now, task)) {
                    HttpStep::ReadBody => match body.take() {
                        Some(body) => exchange.handle_body(now, body),
                        None => exchange.handle_body_end(now),
                    },
                    HttpStep::Run(mut job) => {
                        if poll_chain(&mut job, task).is_pending() {
                            jobs.push(job);
                        }
                    }
                    HttpStep::Respond(response) => return Poll::Ready(response),
                    HttpStep::Stream(..) => {
                        return Poll::Ready(HttpResponse::refusal(500, "this server cannot stream"));
                    }
                }
            }
        })
        .await
    }
}

/// Polls a job, and each one that follows it in its place.
fn poll_chain(job: &mut Job, task: &mut task::Context<'_>) -> Poll<()> {
    while let Some(next) = ready!(Pin::new(&mut *job).poll(task)) {
        *job = next;
    }
    Poll::Ready(())
}
