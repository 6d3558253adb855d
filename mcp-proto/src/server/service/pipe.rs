//! A byte stream with one message a line, such as stdio.

use alloc::sync::Arc;
use core::task::{self, Poll};
use core::time::Duration;

use super::{Caller, Job, Link, LinkKind, Reader, Service};
use crate::codec::{Frame, Lines};
use crate::server::machine::{Few, Lane, Session};
use crate::{Bytes, Error, ErrorKind, Instant};

/// How long a pipe stops reading for lack of a free call before it refuses requests instead. It has to read
/// on some time, or a cancellation could never get through.
const PATIENCE: Duration = Duration::from_secs(1);

/// The reading half of a byte stream that a [`Service`] serves.
///
/// It stops asking for input while the client does not read, so a pipe holds a bounded amount.
#[derive(Debug)]
pub struct Pipe {
    service: Service,
    link: Arc<Link>,
    caller: Arc<Caller>,
    lines: Lines,
    input: Bytes,
    jobs: Few<Job>,
    stalled_since: Option<Instant>,
    has_ended: bool,
}

/// What a [`Pipe`] needs from its driver.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a driver must do every duty")]
pub enum PipeDuty {
    /// Read once, and report with [`Pipe::handle_input`] or [`Pipe::handle_end`].
    Read,
    /// Start this, and do not wait for it.
    Spawn(Job),
    /// Nothing more. The [`PipeOutput`] ends after the calls in flight.
    Done,
}

/// The writing half. Dropping it cancels the calls in flight.
#[derive(Debug)]
pub struct PipeOutput(Reader);

impl Service {
    /// Starts to serve one byte stream. Fails once the service drains.
    pub fn pipe(&self, now: Instant) -> Result<(Pipe, PipeOutput), Error> {
        let closed = || Error::new(ErrorKind::Closed, "the server is shutting down");
        let link = Link::new(LinkKind::Pipe, None, Session::default(), now);
        let output = Reader::attach(self.clone(), Arc::clone(&link), Lane::MAIN, None).ok_or_else(closed)?;
        self.0.registry.insert(&link, self.limits()).map_err(|_| closed())?;
        let pipe = Pipe {
            service: self.clone(),
            link,
            caller: Arc::default(),
            lines: Lines::new(self.limits().message_size),
            input: Bytes::new(),
            jobs: Few::default(),
            stalled_since: None,
            has_ended: false,
        };
        Ok((pipe, PipeOutput(output)))
    }
}

impl Pipe {
    /// The next duty.
    pub fn poll(&mut self, now: Instant, task: &mut task::Context<'_>) -> Poll<PipeDuty> {
        loop {
            if let Some(job) = self.jobs.pop() {
                return Poll::Ready(PipeDuty::Spawn(job));
            }
            let mut state = self.link.lock();
            if state.is_closed || state.closes_at.is_some() {
                return Poll::Ready(PipeDuty::Done);
            }
            self.stalled_since = self.service.is_saturated().then(|| self.stalled_since.unwrap_or(now));
            if state.is_backed_up(&self.service)
                || self.stalled_since.is_some_and(|since| now - since < PATIENCE)
            {
                state.intake = Some(task.waker().clone());
                return Poll::Pending;
            }
            drop(state);
            match self.lines.next(&mut self.input).or_else(|| self.has_ended.then(|| self.lines.finish())?) {
                Some(frame) => self.receive(now, frame),
                None if self.has_ended => self.link.update(&self.service, |state| {
                    state.session.close_input(&self.service.0.identity);
                    state.wind_down(&self.service.0.identity);
                    state.closes_at = Some(now + self.service.limits().exit_timeout);
                }),
                None => return Poll::Ready(PipeDuty::Read),
            }
        }
    }

    /// Takes bytes that were read, cut anywhere.
    pub fn handle_input(&mut self, input: Bytes) {
        self.input = if self.input.is_empty() { input } else { [&self.input[..], &input].concat().into() };
    }

    /// Notes that the input has ended. Calls in flight get the
    /// [`exit_timeout`](crate::server::Limits::with_exit_timeout) to finish.
    pub fn handle_end(&mut self) {
        self.has_ended = true;
    }

    fn receive(&mut self, now: Instant, frame: Frame) {
        let service = &self.service;
        self.jobs = self.link.receive(service, now, &self.caller, |state| {
            let calls = state.session.calls_in_flight();
            state.session.handle_frame(&service.0.identity, service.limits(), frame);
            // A cancelled call frees its place in a moment, which is worth waiting for.
            self.stalled_since.take_if(|_| state.session.calls_in_flight() < calls);
        });
    }
}

impl PipeOutput {
    /// The next whole lines to write, or `None` when the pipe is done.
    pub fn poll_transmit(&mut self, task: &mut task::Context<'_>) -> Poll<Option<Bytes>> {
        let lines = self.0.poll_read(task.waker(), |out, _, message| {
            out.reserve(message.len() + 1);
            out.extend_from_slice(message);
            out.push(b'\n');
        });
        lines.map(|lines| lines.map(Into::into))
    }
}
