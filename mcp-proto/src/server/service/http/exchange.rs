//! One HTTP request, from its head to the head of its response.
//!
//! ```text
//! Authenticating ─► Reading ─► Answering ─► Over
//! ```
//!
//! A request skips the stages that it does not need, and any refusal goes straight to `Answering`.

use core::task::{self, Poll, Waker, ready};
use core::{fmt, mem};

use super::admission::{Operation, Routed};
use super::dispatch::{Admitted, Answer, Dispatcher, unanswered};
use super::upload::{Upload, UploadStep};
use super::{EVENT_STREAM, EventStream, Mode, admission, upload};
use crate::codec::http1::{RequestHead, ResponseHead};
use crate::codec::{Headers, header};
use crate::server::machine::SmallQueue;
use crate::server::service::budget::Reservation;
use crate::server::service::options::Authentication;
use crate::server::service::session::ReplyForm;
use crate::server::service::{Job, Peer, Service};
use crate::server::sync::catch_panic;
use crate::server::{HttpResponse, Replies};
use crate::{Bytes, Instant};

/// What an [`HttpExchange`] needs from its driver.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a driver must take every step")]
pub enum HttpStep {
    /// Read some of the request's body and report it with [`handle_body`](HttpExchange::handle_body),
    /// [`handle_body_end`](HttpExchange::handle_body_end) or
    /// [`handle_body_error`](HttpExchange::handle_body_error). If nothing comes by the
    /// [`deadline`](HttpExchange::deadline), report nothing. Then poll again.
    ReadBody,
    /// Start this job, and poll again without waiting for it.
    Run(Job),
    /// Send this. The exchange is over, whether or not the body was read.
    Respond(HttpResponse),
    /// Send this head at once, and then what the stream gives. The exchange is over.
    Stream(ResponseHead, EventStream),
}

/// One HTTP request to a [`Service`].
///
/// [`poll`](Self::poll) it and take each [`HttpStep`]. While it is pending, wait for the waker or the
/// [`deadline`](Self::deadline). When the client hangs up, drop it: that cancels a stateless call, and leaves a
/// session's to go on.
///
/// The driver frames the response, and leaves its body out for a `HEAD` request.
pub struct HttpExchange {
    service: Service,
    mode: Mode,
    stage: Stage,
    jobs: SmallQueue<Job>,
    deadline: Instant,
    /// Headers for whichever response it comes to.
    headers: Headers,
}

enum Stage {
    /// The application's hook has not yet said who is calling. No body is read for a stranger.
    Authenticating(Admitted, Authentication),
    /// The body is coming in, or waits for room in the body budget.
    Reading(Admitted, Upload),
    /// The request is dispatched or refused, and the driver has not yet been given the response's head.
    Answering(Answer),
    /// The driver has its last step. This also stands in while one stage is turned into the next.
    Over,
}

impl Service {
    /// Starts to serve one HTTP request, of which only the head has been read.
    pub fn http(&self, now: Instant, head: RequestHead, peer: Peer) -> HttpExchange {
        HttpExchange::new(self, now, head, peer, Mode::Full)
    }
}

impl HttpExchange {
    pub(super) fn new(service: &Service, now: Instant, head: RequestHead, peer: Peer, mode: Mode) -> Self {
        let options = &service.0.options;
        let mut exchange = Self {
            service: service.clone(),
            mode,
            stage: Stage::Over,
            jobs: SmallQueue::default(),
            deadline: now + options.limits.io_timeout,
            headers: admission::cors(options, head.headers()),
        };
        let Peer { placement, principal, address } = peer;
        exchange.stage = match admission::route(options, mode, placement, &head) {
            Ok(Routed::To(route)) => exchange.authenticate(now, Admitted { head, route, principal, address }),
            Ok(Routed::Answered(response)) => response.into(),
            Err(response) => {
                service.watch_http_refusal(&response, head.headers(), principal.as_ref(), &address);
                response.into()
            }
        };
        exchange
    }

    /// The next step.
    pub fn poll(&mut self, now: Instant, task: &mut task::Context<'_>) -> Poll<HttpStep> {
        loop {
            if let Some(job) = self.jobs.pop() {
                return Poll::Ready(HttpStep::Run(job));
            }
            match self.stage {
                Stage::Authenticating(..) => ready!(self.poll_authentication(now, task)),
                Stage::Reading(..) => {
                    if let Some(step) = self.poll_upload(now, task.waker()) {
                        return step;
                    }
                }
                Stage::Answering(_) | Stage::Over => {
                    if let Some(step) = self.poll_answer(now, task) {
                        return step;
                    }
                }
            }
        }
    }

    /// When to poll again at the latest. It may be centuries away, so take care that adding it to a system
    /// clock does not overflow.
    pub fn deadline(&self) -> Instant {
        match &self.stage {
            Stage::Reading(_, upload) => upload.deadline,
            _ => self.deadline,
        }
    }

    /// Takes a piece of the body, without any chunk framing.
    pub fn handle_body(&mut self, now: Instant, piece: impl Into<Bytes>) {
        let piece = piece.into();
        if let Stage::Reading(_, upload) = &mut self.stage {
            upload.handle_piece(now, piece, self.service.limits());
        }
    }

    /// Notes that the body is complete. This parses it, which takes a while for megabytes.
    pub fn handle_body_end(&mut self, now: Instant) {
        if let Stage::Reading(_, upload) = &mut self.stage {
            upload.handle_end();
            // If the body has to wait for the budget, the next `poll` registers the real waker.
            self.poll_upload(now, Waker::noop());
        }
    }

    /// Notes that the body broke off or was malformed. The next step is a refusal, in case the client listens.
    pub fn handle_body_error(&mut self) {
        if let Stage::Reading(request, _) = &self.stage {
            let response = HttpResponse::refusal(400, "the body is malformed or was cut short");
            self.stage = request.refuse(&self.service, response);
        }
    }

    fn authenticate(&mut self, now: Instant, request: Admitted) -> Stage {
        let Some(hook) = &self.service.0.options.authenticate else {
            return self.start_reading(now, request);
        };
        match catch_panic(|| hook(&request.head)) {
            Some(authentication) => Stage::Authenticating(request, authentication),
            None => request.refuse(&self.service, hook_panicked()),
        }
    }

    /// Ready once the exchange has moved to its next stage.
    fn poll_authentication(&mut self, now: Instant, task: &mut task::Context<'_>) -> Poll<()> {
        let Stage::Authenticating(_, authentication) = &mut self.stage else { return Poll::Ready(()) };
        let verdict = match catch_panic(|| authentication.as_mut().poll(task)) {
            Some(Poll::Ready(verdict)) => verdict,
            Some(Poll::Pending) if now < self.deadline => return Poll::Pending,
            Some(Poll::Pending) => Err(HttpResponse::refusal(503, "authentication took too long")),
            None => Err(hook_panicked()),
        };
        if let Stage::Authenticating(request, _) = mem::replace(&mut self.stage, Stage::Over) {
            self.stage = match verdict {
                Ok(principal) => self.start_reading(now, Admitted { principal: Some(principal), ..request }),
                Err(response) => request.refuse(&self.service, response),
            };
        }
        Poll::Ready(())
    }

    fn start_reading(&mut self, now: Instant, request: Admitted) -> Stage {
        if !matches!(request.route, Operation::Post | Operation::LegacyMessage) {
            return self.dispatch(now, request, Bytes::new(), Reservation::default());
        }
        let limits = self.service.limits();
        match admission::check_body(limits, request.head.headers()) {
            Ok(announced) => Stage::Reading(request, Upload::new(now, announced, limits)),
            Err(response) => request.refuse(&self.service, response),
        }
    }

    /// Gives what the driver must do for the body, or `None` once the exchange has moved to its next stage.
    fn poll_upload(&mut self, now: Instant, waker: &Waker) -> Option<Poll<HttpStep>> {
        let Stage::Reading(request, upload) = &mut self.stage else { return None };
        let step = match upload.poll(now, &self.service, waker) {
            Poll::Ready(step) => step,
            Poll::Pending if self.mode == Mode::OneShot => upload::over_budget(&self.service),
            Poll::Pending => return Some(Poll::Pending),
        };
        match step {
            UploadStep::Read => return Some(Poll::Ready(HttpStep::ReadBody)),
            UploadStep::Refuse(response) => self.stage = request.refuse(&self.service, response),
            UploadStep::Complete(body, reservation) => {
                if let Stage::Reading(request, _) = mem::replace(&mut self.stage, Stage::Over) {
                    self.stage = self.dispatch(now, request, body, reservation);
                }
            }
        }
        None
    }

    fn dispatch(&mut self, now: Instant, request: Admitted, body: Bytes, reservation: Reservation) -> Stage {
        let answer = self.dispatcher(now).dispatch(request, body, reservation);
        self.deadline = now + answer.head_timeout();
        Stage::Answering(answer)
    }

    /// Gives the exchange's last step, or `None` once the answer has changed its form.
    fn poll_answer(&mut self, now: Instant, task: &mut task::Context<'_>) -> Option<Poll<HttpStep>> {
        let answer = match mem::replace(&mut self.stage, Stage::Over) {
            Stage::Answering(answer) => answer,
            _ => Answer::Whole(HttpResponse::refusal(500, "the exchange is over")),
        };
        let next = match answer {
            Answer::Undecided(reader, form, id) => match reader.poll_form(task.waker(), form == Replies::Sse)
            {
                Poll::Ready(ReplyForm::Whole(Some(response))) => {
                    let challenge = reader.session.challenge.get();
                    Answer::Whole(
                        challenge.map_or_else(|| HttpResponse::of(response), |challenge| *challenge),
                    )
                }
                Poll::Ready(ReplyForm::Whole(None)) => Answer::Whole(unanswered(id, form)),
                Poll::Pending if now < self.deadline => {
                    self.stage = Stage::Answering(Answer::Undecided(reader, form, id));
                    return Some(Poll::Pending);
                }
                _ => Answer::Stream(EventStream::new(reader, now)),
            },
            #[cfg(feature = "replicas")]
            Answer::Waiting(mut waiting) => {
                let Poll::Ready(continuation) = waiting.as_mut().poll(task) else {
                    self.stage = Stage::Answering(Answer::Waiting(waiting));
                    return Some(Poll::Pending);
                };
                let answer = continuation(self.dispatcher(now));
                self.deadline = now + answer.head_timeout();
                answer
            }
            Answer::Whole(mut response) => {
                response.head.headers.extend(&self.headers);
                response.body = self.service.0.budget.count(response.body);
                return Some(Poll::Ready(HttpStep::Respond(response)));
            }
            Answer::Stream(events) => {
                let mut headers = mem::take(&mut self.headers);
                headers.push(header::CONTENT_TYPE, EVENT_STREAM);
                headers.push("cache-control", "no-cache, no-transform");
                // So that proxies pass events on at once (2026-07-28, Streamable HTTP, "Receiving Messages").
                headers.push("x-accel-buffering", "no");
                return Some(Poll::Ready(HttpStep::Stream(ResponseHead::new(200, headers), events)));
            }
        };
        self.stage = Stage::Answering(next);
        None
    }

    fn dispatcher(&mut self, now: Instant) -> Dispatcher<'_> {
        let Self { service, mode, jobs, headers, .. } = self;
        Dispatcher { service, mode: *mode, now, jobs, reply_headers: headers }
    }
}

fn hook_panicked() -> HttpResponse {
    HttpResponse::refusal(500, "the authentication hook panicked")
}

impl Admitted {
    fn refuse(&self, service: &Service, response: HttpResponse) -> Stage {
        service.watch_http_refusal(&response, self.head.headers(), self.principal.as_ref(), &self.address);
        response.into()
    }
}

impl From<HttpResponse> for Stage {
    fn from(response: HttpResponse) -> Self {
        Self::Answering(Answer::Whole(response))
    }
}

impl fmt::Debug for HttpExchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpExchange").field("deadline", &self.deadline()).finish_non_exhaustive()
    }
}
