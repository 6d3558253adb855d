//! HTTP/1.1 on a serial port, one request at a time.
//!
//! The port cannot tell when a client comes or goes. So each response asks its client to close, and a request
//! that stops half way is given up after a silence.

use alloc::vec::Vec;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use mcp_proto::codec::http1::{self, Decoder, Framing, Part, RequestHead};
use mcp_proto::server::HttpResponse;
use mcp_proto::server::service::{HttpStep, Job, Peer, Service};
use mcp_proto::{Bytes, Error};

use crate::board::{self, Board};

pub struct Port {
    board: Board,
    service: Service,
    decoder: Decoder<RequestHead>,
    input: Bytes,
    /// Whether the request has been read to its end, or its client has fallen silent.
    is_read: bool,
}

impl Port {
    pub fn new(board: Board, service: Service) -> Self {
        let decoder = Decoder::new(service.limits().head_size());
        Self { board, service, decoder, input: Bytes::new(), is_read: false }
    }

    pub fn serve_request(&mut self) {
        (self.decoder, self.is_read) = (Decoder::new(self.service.limits().head_size()), false);
        let (response, wants_body) = match self.next_part() {
            Ok(Some(Part::Head(head))) => {
                let wants_body = head.method() != "HEAD";
                (self.answer(head), wants_body)
            }
            Ok(_) => return,
            Err(malformed) => (malformed.into(), true),
        };
        // What is left of a refused request must not be taken for the next one.
        while !self.is_read {
            if self.next_part().is_err() {
                self.is_read = !self.read();
            }
        }
        self.input.clear();

        let ((head, body), mut text) = (response.into_parts(), Vec::new());
        http1::write_response_head(&mut text, &head, Framing::Length(body.len() as u64), false);
        self.board.write(&text);
        if wants_body {
            self.board.write(&body);
        }
    }

    fn answer(&mut self, head: RequestHead) -> HttpResponse {
        let mut exchange = self.service.http(self.board.now(), head, Peer::local());
        loop {
            match exchange.poll(self.board.now(), &mut Context::from_waker(Waker::noop())) {
                Poll::Ready(HttpStep::ReadBody) => match self.next_part() {
                    Ok(Some(Part::Data(piece))) => exchange.handle_body(self.board.now(), piece),
                    Ok(Some(Part::End)) => exchange.handle_body_end(self.board.now()),
                    _ => exchange.handle_body_error(),
                },
                Poll::Ready(HttpStep::Run(job)) => run(job),
                Poll::Ready(HttpStep::Respond(response)) => return response,
                Poll::Ready(HttpStep::Stream(..)) => {
                    return HttpResponse::text(406, "this board sends only JSON");
                }
                Poll::Pending => board::sleep(),
            }
        }
    }

    /// `None` after a silence.
    fn next_part(&mut self) -> Result<Option<Part<RequestHead>>, Error> {
        loop {
            let part = self.decoder.next(&mut self.input)?;
            if part.is_some() || !self.read() {
                self.is_read = matches!(part, None | Some(Part::End));
                return Ok(part);
            }
        }
    }

    /// Replaces the input by the next bytes, and says whether any came in time.
    fn read(&mut self) -> bool {
        let deadline = self.board.now() + self.service.limits().io_timeout();
        while self.board.now() < deadline {
            self.input = core::iter::from_fn(|| self.board.try_read()).take(64).collect();
            if !self.input.is_empty() {
                return true;
            }
            board::sleep();
        }
        false
    }
}

/// With nothing else to do meanwhile, each job is polled to its end in place.
fn run(mut job: Job) {
    loop {
        match Pin::new(&mut job).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Some(next)) => job = next,
            Poll::Ready(None) => return,
            Poll::Pending => board::sleep(),
        }
    }
}
