//! One HTTP request, from its head to the head of its response.

use alloc::format;
use core::task::{self, Poll};
use core::time::Duration;
use core::{fmt, mem};

use super::admission::{self, Placement, Route};
use super::dispatch::{Answer, Arrival};
use super::{EVENT_STREAM, EventStream, HttpResponse};
use crate::codec::http1::{RequestHead, ResponseHead};
use crate::codec::jsonrpc::RequestId;
use crate::codec::{Frame, Gather, Headers, header};
use crate::server::machine::{Few, Response, status};
use crate::server::options::Authentication;
use crate::server::service::{Start, contain};
use crate::server::{Job, Principal, Replies, Service};
use crate::{Bytes, ErrorCode, Instant, RpcError};

/// Each this many bytes of a body earn its sender another second.
const SLOWEST_RATE: u64 = 16 << 10;

/// What an [`Exchange`] needs from its driver.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a driver must do every duty")]
pub enum Duty {
    /// Read some of the request's body and report it, or give up at the [deadline](Exchange::deadline).
    /// Then poll again.
    ReadBody,
    /// Start this, do not wait for it, and poll again.
    Spawn(Job),
    /// Send this. The exchange is over, whether or not the body was read.
    Respond(HttpResponse),
    /// Send this head at once, and then what the stream gives. The exchange is over.
    Stream(ResponseHead, EventStream),
}

/// One HTTP request to a [`Service`].
///
/// [`poll`](Self::poll) it and do each [`Duty`]. While it is pending, wait for the waker or the
/// [`deadline`](Self::deadline). When the client hangs up, drop it: that cancels a stateless call, and
/// leaves a session's to go on.
pub struct Exchange {
    service: Service,
    stage: Stage,
    jobs: Few<Job>,
    deadline: Instant,
    /// Headers for whichever response it comes to.
    headers: Headers,
}

enum Stage {
    Authenticating(RequestHead, Route, Authentication),
    Reading(Upload),
    Answering(Answer),
    Over,
}

struct Upload {
    head: RequestHead,
    route: Route,
    principal: Option<Principal>,
    body: Gather,
    started: Instant,
    received: u64,
}

impl Service {
    /// Starts to serve one HTTP request.
    ///
    /// `principal` is the caller, if the host application has authenticated it. An authentication hook has
    /// the last word all the same.
    pub fn exchange(
        &self,
        now: Instant,
        placement: Placement,
        head: RequestHead,
        principal: Option<Principal>,
    ) -> Exchange {
        let options = &self.0.options;
        let mut exchange = Exchange {
            service: self.clone(),
            stage: Stage::Over,
            jobs: Few::default(),
            deadline: now + options.limits.io_timeout,
            headers: admission::cors(options, head.headers()),
        };
        exchange.stage = match (admission::route(options, placement, &head), &options.authenticate) {
            (Err(response), _) => response.into(),
            (Ok(route), None) => exchange.admit(now, head, route, principal),
            (Ok(route), Some(hook)) => match contain(|| hook(&head)) {
                Some(verdict) => Stage::Authenticating(head, route, verdict),
                None => hook_panicked().into(),
            },
        };
        exchange
    }
}

impl Exchange {
    /// The next duty.
    pub fn poll(&mut self, now: Instant, task: &mut task::Context<'_>) -> Poll<Duty> {
        loop {
            if let Some(job) = self.jobs.pop() {
                return Poll::Ready(Duty::Spawn(job));
            }
            let is_late = now >= self.deadline;
            self.stage = match mem::replace(&mut self.stage, Stage::Over) {
                Stage::Authenticating(head, route, mut verdict) => {
                    match contain(|| verdict.as_mut().poll(task)) {
                        Some(Poll::Ready(Ok(principal))) => self.admit(now, head, route, Some(principal)),
                        Some(Poll::Ready(Err(response))) => response.into(),
                        Some(Poll::Pending) if is_late => {
                            HttpResponse::refusal(503, "authentication took too long").into()
                        }
                        Some(Poll::Pending) => {
                            return self.stay(Stage::Authenticating(head, route, verdict), Poll::Pending);
                        }
                        None => hook_panicked().into(),
                    }
                }
                Stage::Reading(_) if is_late => {
                    let limit = self.service.limits().io_timeout;
                    HttpResponse::refusal(408, format!("the body came too slowly for the limit of {limit:?}"))
                        .into()
                }
                reading @ Stage::Reading(_) => return self.stay(reading, Poll::Ready(Duty::ReadBody)),
                Stage::Answering(Answer::Awaited(reader, form, id)) => {
                    match reader.poll_start(task.waker(), form == Replies::Sse) {
                        Poll::Ready(Start::Whole(Some(response))) => reader
                            .link
                            .challenge
                            .get()
                            .cloned()
                            .unwrap_or_else(|| HttpResponse::of(response))
                            .into(),
                        Poll::Ready(Start::Whole(None)) => unanswered(id, form).into(),
                        Poll::Pending if !is_late => {
                            return self
                                .stay(Stage::Answering(Answer::Awaited(reader, form, id)), Poll::Pending);
                        }
                        _ => Stage::Answering(Answer::Stream(EventStream::new(reader, now))),
                    }
                }
                Stage::Answering(Answer::Whole(mut response)) => {
                    response.head.headers.extend(&self.headers);
                    return Poll::Ready(Duty::Respond(response));
                }
                Stage::Answering(Answer::Stream(events)) => {
                    let mut headers = mem::take(&mut self.headers);
                    headers.push(header::CONTENT_TYPE, EVENT_STREAM);
                    headers.push("cache-control", "no-cache, no-transform");
                    headers.push("x-accel-buffering", "no");
                    return Poll::Ready(Duty::Stream(ResponseHead::new(200, headers), events));
                }
                Stage::Over => HttpResponse::refusal(500, "the exchange is over").into(),
            };
        }
    }

    /// When to poll again at the latest.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Takes a piece of the body.
    pub fn handle_body(&mut self, now: Instant, piece: Bytes) {
        let Stage::Reading(upload) = &mut self.stage else { return };
        let limits = self.service.limits();
        upload.received += piece.len() as u64;
        let earned = upload.started + Duration::from_secs(upload.received / SLOWEST_RATE);
        self.deadline = earned.min(now) + limits.io_timeout;
        if upload.body.push(piece).is_some() {
            self.stage = admission::oversized(limits).into();
        }
    }

    /// Notes that the body is complete.
    pub fn handle_body_end(&mut self, now: Instant) {
        self.stage = match mem::replace(&mut self.stage, Stage::Over) {
            Stage::Reading(Upload { head, route, principal, mut body, .. }) => match body.finish() {
                Frame::Whole(body) => self.dispatch(now, head, route, principal, body),
                _ => admission::oversized(self.service.limits()).into(),
            },
            other => other,
        };
    }

    /// Ends the exchange for a body that broke off, with a response in case the client still listens.
    pub fn handle_body_error(&mut self) -> HttpResponse {
        self.stage = Stage::Over;
        HttpResponse::refusal(400, "the body is malformed or was cut short")
    }

    fn admit(
        &mut self,
        now: Instant,
        head: RequestHead,
        route: Route,
        principal: Option<Principal>,
    ) -> Stage {
        if !matches!(route, Route::Post | Route::LegacyMessage) {
            return self.dispatch(now, head, route, principal, Bytes::new());
        }
        let limits = self.service.limits();
        let announced = match admission::check_body(limits, head.headers()) {
            Ok(length) => length,
            Err(response) => return response.into(),
        };
        let mut body = Gather::new(limits.message_size);
        // A length costs nothing to announce, so it reserves only so much.
        body.expect(announced.min(1 << 20));
        self.deadline = now + limits.io_timeout;
        Stage::Reading(Upload { head, route, principal, body, started: now, received: 0 })
    }

    fn dispatch(
        &mut self,
        now: Instant,
        head: RequestHead,
        route: Route,
        principal: Option<Principal>,
        body: Bytes,
    ) -> Stage {
        let arrival =
            Arrival { service: &self.service, now, jobs: &mut self.jobs, reply_headers: &mut self.headers };
        let answer = arrival.dispatch(head, route, principal, body).unwrap_or_else(Answer::Whole);
        self.deadline = now + answer.patience();
        Stage::Answering(answer)
    }

    fn stay(&mut self, stage: Stage, poll: Poll<Duty>) -> Poll<Duty> {
        self.stage = stage;
        poll
    }
}

/// Only notifications and responses get 202. A request that ends without a response was cancelled.
fn unanswered(request: Option<RequestId>, form: Replies) -> HttpResponse {
    match (request, form) {
        (None, _) => HttpResponse::new(202),
        (id, Replies::Json) => {
            let error = RpcError::new(ErrorCode::INTERNAL_ERROR, "the request was cancelled");
            HttpResponse::of(Response::error(id.as_ref(), &error, status::OK))
        }
        _ => HttpResponse::new(200).with_body(EVENT_STREAM, Bytes::new()),
    }
}

fn hook_panicked() -> HttpResponse {
    HttpResponse::refusal(500, "the authentication hook panicked")
}

impl From<HttpResponse> for Stage {
    fn from(response: HttpResponse) -> Self {
        Self::Answering(Answer::Whole(response))
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
