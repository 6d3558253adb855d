//! One HTTP exchange on its way there and back.

use std::collections::VecDeque;
use std::task::Poll;
use std::time::Duration;

use mcp_proto::client::{Client, ExchangeEnd, ExchangeId, HttpRequest};
use mcp_proto::codec::http1::{RequestHead, ResponseHead};
use mcp_proto::server::service::{EventStream, HttpExchange, HttpStep, Peer};
use mcp_proto::server::{HttpResponse, Principal};
use mcp_proto::{Bytes, Error, ErrorKind, Instant, json};

use crate::authority::Authority;
use crate::host::{Bell, Host};
use crate::plan::{Dice, Fault};

pub struct Wire {
    pub who: usize,
    pub id: ExchangeId,
    pub fault: Fault,
    far_end: FarEnd,
    /// What is on its way to the client, and when it gets there.
    back: VecDeque<(Instant, Arrival)>,
    /// Whether the client's end is still open. A request that is under way arrives all the same.
    is_heard: bool,
    bell: Bell,
}

enum FarEnd {
    Travelling(Instant, HttpRequest),
    Asking(Box<HttpExchange>, Bytes),
    Streaming(EventStream),
    Gone,
}

enum Arrival {
    Head(ResponseHead),
    Body(Bytes),
    End(ExchangeEnd),
}

pub fn lost() -> Error {
    Error::new(ErrorKind::Disconnected, "the connection was lost")
}

impl Wire {
    pub fn new(now: Instant, who: usize, id: ExchangeId, request: HttpRequest, fault: Fault) -> Self {
        let delay = if let Fault::SlowRequest(delay) = fault { delay } else { 0 };
        let far_end = FarEnd::Travelling(now + Duration::from_millis(delay), request);
        let mut wire =
            Self { who, id, fault, far_end, back: VecDeque::new(), is_heard: true, bell: Bell::rung() };
        match fault {
            Fault::NotSent => wire.end(now, ExchangeEnd::NotSent(Error::new(ErrorKind::Connect, "refused"))),
            Fault::LostRequest => wire.end(now, ExchangeEnd::Broken(lost())),
            Fault::Refused(status) => wire.respond(now, HttpResponse::text(status, "no"), &mut Dice(0)),
            _ => {}
        }
        wire
    }

    /// The client hangs up.
    pub fn abort(&mut self) {
        self.is_heard = false;
        self.back.clear();
        self.bell.ring();
    }

    /// The connection breaks. What is already on its way back still arrives.
    pub fn cut(&mut self, now: Instant) {
        if self.fault == Fault::Silence {
            self.fault = Fault::None;
        }
        self.end(now, ExchangeEnd::Broken(lost()));
    }

    /// A connection that has lost bytes cannot be made whole, so it breaks.
    pub fn stop_faults(&mut self, now: Instant) {
        if std::mem::replace(&mut self.fault, Fault::None) == Fault::Silence {
            self.cut(now);
        }
    }

    pub fn is_over(&self) -> bool {
        !self.is_heard && matches!(self.far_end, FarEnd::Gone)
    }

    pub fn wake(&self) -> Option<Instant> {
        self.far_wake().into_iter().chain(self.back.front().map(|(at, _)| *at)).min()
    }

    fn far_wake(&self) -> Option<Instant> {
        match &self.far_end {
            FarEnd::Travelling(at, _) => Some(*at),
            FarEnd::Asking(exchange, _) => Some(exchange.deadline()),
            FarEnd::Streaming(events) => Some(events.deadline()),
            FarEnd::Gone => None,
        }
    }

    /// Does the server's side. Says whether anything was due.
    pub fn serve(
        &mut self,
        now: Instant,
        host: &mut Host,
        mut gate: Option<&mut Authority>,
        dice: &mut Dice,
    ) -> bool {
        if !self.bell.take() && self.far_wake().is_none_or(|at| at > now) {
            return false;
        }
        loop {
            match &mut self.far_end {
                FarEnd::Travelling(at, request) if *at <= now => {
                    let intercepted = gate.as_mut().and_then(|gate| gate.intercept(self.who, request));
                    match intercepted.or_else(|| refusal_of_older_server(host, request)) {
                        Some(response) => self.respond(now, response, dice),
                        None => {
                            let headers = request.headers().iter().chain([("host", &b"localhost"[..])]);
                            let head = RequestHead::new(request.method(), request.url().target(), headers);
                            let peer = Peer::local().with_principal(Principal::new(self.who.to_string()));
                            let exchange = host.service().http(now, head, peer);
                            self.far_end = FarEnd::Asking(exchange.into(), request.body().clone());
                        }
                    }
                }
                FarEnd::Asking(exchange, body) => match exchange.poll(now, &mut self.bell.task()) {
                    Poll::Ready(HttpStep::ReadBody) => {
                        dice.cut(body.clone()).into_iter().for_each(|piece| exchange.handle_body(now, piece));
                        exchange.handle_body_end(now);
                    }
                    Poll::Ready(HttpStep::Run(job)) => {
                        host.spawn(job);
                        host.run_jobs();
                    }
                    Poll::Ready(HttpStep::Respond(response)) => {
                        let (head, body) = response.into_parts();
                        self.note_session(host, &head);
                        self.respond_with(now, head, body, dice);
                    }
                    Poll::Ready(HttpStep::Stream(head, events)) => {
                        self.note_session(host, &head);
                        self.far_end = FarEnd::Streaming(events);
                        self.send_head(now, head);
                    }
                    Poll::Pending => break,
                },
                FarEnd::Streaming(events) => match events.poll_next(now, &mut self.bell.task()) {
                    Poll::Ready(Some(bytes)) => self.send_body(now, bytes, dice),
                    Poll::Ready(None) => self.end(now, ExchangeEnd::Complete),
                    Poll::Pending => break,
                },
                FarEnd::Travelling(..) | FarEnd::Gone => return true,
            }
        }
        if !self.is_heard {
            self.far_end = FarEnd::Gone;
        }
        true
    }

    /// Hands the client the next thing that has arrived, if anything has.
    pub fn deliver(&mut self, now: Instant, client: &mut Client) -> bool {
        if self.back.front().is_none_or(|(at, _)| *at > now) {
            return false;
        }
        match self.back.pop_front().unwrap().1 {
            Arrival::Head(head) => client.handle_head(now, self.id, head.status(), head.headers().iter()),
            Arrival::Body(piece) => client.handle_body(now, self.id, piece),
            Arrival::End(end) => {
                client.handle_end(now, self.id, end);
                self.abort();
            }
        }
        true
    }

    fn note_session(&self, host: &mut Host, head: &ResponseHead) {
        host.sessions.extend(head.headers().get("mcp-session-id").map(|id| (self.who, id.into())));
    }

    fn respond(&mut self, now: Instant, response: HttpResponse, dice: &mut Dice) {
        let (head, body) = response.into_parts();
        self.respond_with(now, head, body, dice);
    }

    fn respond_with(&mut self, now: Instant, head: ResponseHead, body: Bytes, dice: &mut Dice) {
        self.send_head(now, head);
        self.send_body(now, body, dice);
        self.end(now, ExchangeEnd::Complete);
    }

    fn send_head(&mut self, now: Instant, head: ResponseHead) {
        match self.fault {
            Fault::Gateway(status) => {
                self.send(now, Arrival::Head(HttpResponse::new(status).into_parts().0));
                self.end(now, ExchangeEnd::Complete);
            }
            Fault::Cut { after: 0..40, .. } => self.cut(now),
            _ => self.send(now, Arrival::Head(head)),
        }
    }

    fn send_body(&mut self, now: Instant, mut bytes: Bytes, dice: &mut Dice) {
        if let Fault::Cut { after, .. } = &mut self.fault {
            bytes.truncate(*after);
            *after -= bytes.len();
        }
        dice.cut(bytes).into_iter().for_each(|piece| self.send(now, Arrival::Body(piece)));
        if let Fault::Cut { after: 0, looks_whole } = self.fault {
            self.end(now, if looks_whole { ExchangeEnd::Complete } else { ExchangeEnd::Broken(lost()) });
        }
    }

    fn end(&mut self, now: Instant, end: ExchangeEnd) {
        self.far_end = FarEnd::Gone;
        self.send(now, Arrival::End(end));
    }

    fn send(&mut self, now: Instant, arrival: Arrival) {
        let delay = if let Fault::SlowReply(delay) = self.fault { delay } else { 0 };
        if self.is_heard && self.fault != Fault::Silence {
            self.back.push_back((now + Duration::from_millis(delay), arrival));
        }
    }
}

fn refusal_of_older_server(host: &Host, request: &HttpRequest) -> Option<HttpResponse> {
    (host.is_older && request.headers().get("mcp-protocol-version") == Some("2026-07-28")).then(|| {
        HttpResponse::json(400, json!({"id": null, "error": {"code": -32000, "message": "not initialized"}}))
    })
}
