//! One byte stream, to a process or over a socket.

use std::collections::VecDeque;
use std::task::Poll;
use std::time::Duration;

use mcp_proto::client::Client;
use mcp_proto::server::service::{Peer, StreamInput, StreamOutput, StreamStep};
use mcp_proto::{Bytes, Instant};

use crate::host::{Bell, Host};
use crate::plan::{Dice, Fault};
use crate::wire::lost;

/// Bytes in order, each with the time of its arrival. `None` is the end.
type Lane = VecDeque<(Instant, Option<Bytes>)>;

pub struct Duct {
    server: Option<(StreamInput, StreamOutput)>,
    there: Lane,
    back: Lane,
    /// The fault of the last write also strikes what the server writes next.
    fault: Fault,
    bell: Bell,
}

impl Duct {
    pub fn new(now: Instant, host: &Host) -> Self {
        let server = Some(host.service().stream(now, Peer::local()).unwrap());
        Self { server, there: Lane::new(), back: Lane::new(), fault: Fault::None, bell: Bell::rung() }
    }

    pub fn write(&mut self, now: Instant, bytes: Bytes, fault: Fault, dice: &mut Dice) {
        self.fault = fault;
        let delay = Duration::from_millis(if let Fault::SlowRequest(delay) = fault { delay } else { 0 });
        let [start, rest] = dice.cut(bytes);
        self.there.extend([
            (now + delay, Some(start)),
            (now + delay, Some(rest).filter(|_| fault != Fault::LostRequest)),
        ]);
    }

    pub fn close_input(&mut self, now: Instant) {
        self.there.push_back((now, None));
    }

    /// The process dies, or the socket breaks.
    pub fn cut(&mut self, now: Instant) {
        self.there.clear();
        self.back.extend(self.server.take().map(|_| (now, None)));
    }

    pub fn stop_faults(&mut self) {
        self.fault = Fault::None;
    }

    pub fn is_over(&self) -> bool {
        self.server.is_none() && self.back.is_empty()
    }

    pub fn wake(&self) -> Option<Instant> {
        let there = self.there.front().filter(|_| self.server.is_some());
        there.into_iter().chain(self.back.front()).map(|(at, _)| *at).min()
    }

    /// Does the server's side. Says whether anything was due.
    pub fn serve(&mut self, now: Instant, host: &mut Host, dice: &mut Dice) -> bool {
        let Some((pipe, output)) = &mut self.server else { return false };
        while self.there.front().is_some_and(|(at, _)| *at <= now) {
            self.bell.ring();
            match self.there.pop_front().unwrap().1 {
                Some(bytes) => pipe.handle_input(bytes),
                None => {
                    pipe.handle_input_end();
                    self.there.clear();
                }
            }
        }
        if !self.bell.take() {
            return false;
        }
        while let Poll::Ready(StreamStep::Run(job)) = pipe.poll(now, &mut self.bell.task()) {
            host.spawn(job);
        }
        while let Poll::Ready(lines) = output.poll_transmit(&mut self.bell.task()) {
            let delay =
                Duration::from_millis(if let Fault::SlowReply(delay) = self.fault { delay } else { 0 });
            let room = if let Fault::Cut { after, .. } = self.fault { after } else { usize::MAX };
            let is_last = lines.as_ref().is_none_or(|lines| lines.len() > room);
            let mut lines = lines.unwrap_or_default();
            lines.truncate(room);
            self.back.extend(dice.cut(lines).map(|piece| (now + delay, Some(piece))));
            if is_last {
                self.cut(now);
                break;
            }
        }
        true
    }

    /// Hands the client the next thing that has arrived, if anything has.
    pub fn deliver(&mut self, now: Instant, client: &mut Client) -> bool {
        if self.back.front().is_none_or(|(at, _)| *at > now) {
            return false;
        }
        match self.back.pop_front().unwrap().1 {
            Some(piece) => client.handle_input(now, piece),
            None => client.handle_disconnect(now, lost()),
        }
        true
    }
}
