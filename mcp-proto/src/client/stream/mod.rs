//! The binding for one stream that carries every message: stdio, a socket, a UART or a WebSocket.

mod command;
mod framing;
mod process;

use alloc::format;
use alloc::vec::Vec;
use core::time::Duration;

use bytes::Bytes;
pub use command::Command;
use framing::Framing;
use process::Process;
pub use process::ProcessAction;

use super::engine::{Engine, Signal, TransportKind};
use crate::codec::{BoundedBuffer, Frame};
use crate::{Error, ErrorKind, Instant};

/// Waiting lines are joined up to this size, for fewer writes.
const WRITE_SIZE: usize = 16 * 1024;

pub(super) struct Stream {
    framing: Framing,
    /// Missing if the stream is not ours to start and stop.
    process: Option<Process>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// Cancellations are still to be written, until this moment.
    Flushing(Instant),
    /// Nothing more is read or written. The process may have yet to exit.
    Closed,
}

impl Stream {
    pub(super) fn new(engine: &Engine) -> Self {
        let process = (engine.transport != TransportKind::Stream).then(Process::default);
        Self { framing: Framing::new(engine.config.limits.message_size), process, state: State::Open }
    }

    fn is_up(&self) -> bool {
        self.state != State::Closed && self.process.as_ref().is_none_or(Process::is_running)
    }

    pub(super) fn handle_input(&mut self, engine: &mut Engine, mut input: Bytes) {
        while self.is_up()
            && let Some(line) = self.framing.next(&mut input)
        {
            self.receive(engine, line);
        }
        if engine.is_connecting() {
            engine.handshake_fault = self.framing.fault().map(|fault| Error::new(ErrorKind::Protocol, fault));
        }
    }

    pub(super) fn handle_message(&mut self, engine: &mut Engine, message: Bytes) {
        let mut buffer = BoundedBuffer::new(engine.config.limits.message_size);
        let frames = buffer.push(message).into_iter().chain([buffer.finish()]);
        for frame in frames.filter(|_| self.is_up()) {
            engine.receive(frame, None);
        }
    }

    fn receive(&mut self, engine: &mut Engine, line: Frame) {
        let (false, Frame::Whole(noise)) = (engine.receive(line.clone(), None), line) else { return };
        if engine.is_connecting() {
            self.framing.note_noise(&noise);
        }
        // Programs print their usage and their fatal errors on stdout too.
        if self.process.is_some() {
            engine.stderr_tail.note(&noise);
            engine.stderr_tail.note(b"\n");
        }
    }

    pub(super) fn handle_disconnect(&mut self, engine: &mut Engine, cause: Error) {
        if let Some(line) = self.framing.finish().filter(|_| self.is_up()) {
            self.receive(engine, line);
        }
        match &mut self.process {
            Some(process) => process.handle_exit(engine, cause),
            None => {
                engine.end(cause);
                self.state = State::Closed;
            }
        }
    }

    pub(super) fn has_transmit(&self, engine: &Engine) -> bool {
        self.is_up() && (engine.has_outgoing() || self.state != State::Open)
    }

    pub(super) fn poll_message(&mut self, engine: &mut Engine) -> Option<Vec<u8>> {
        let message = self.next_message(engine);
        // The driver asks again only when it has written all that it got.
        if message.is_none() && matches!(self.state, State::Flushing(_)) {
            self.shut_down();
        }
        message
    }

    pub(super) fn poll_transmit(&mut self, engine: &mut Engine) -> Option<Vec<u8>> {
        let mut lines = self.poll_message(engine)?;
        lines.push(b'\n');
        while lines.len() < WRITE_SIZE
            && let Some(message) = self.next_message(engine)
        {
            lines.extend_from_slice(&message);
            lines.push(b'\n');
        }
        Some(lines)
    }

    fn next_message(&self, engine: &mut Engine) -> Option<Vec<u8>> {
        if !self.is_up() {
            return None;
        }
        engine.poll_notice().or_else(|| engine.poll_request().map(|(_, body)| body))
    }

    pub(super) fn poll_process(&mut self) -> Option<ProcessAction> {
        self.process.as_mut()?.poll_action()
    }

    /// A later call can bring each step forward, and never puts one off.
    pub(super) fn close(&mut self, engine: &Engine, timeout: Option<Duration>) {
        let deadline = engine.now + timeout.unwrap_or(engine.config.close_timeout());
        if let Some(process) = &mut self.process {
            process.stop_by(engine.now, deadline);
        }
        let flush = engine.now + (deadline - engine.now) / 5;
        match self.state {
            State::Open if !self.is_up() => self.shut_down(),
            State::Open => self.state = State::Flushing(flush),
            State::Flushing(earlier) => self.state = State::Flushing(flush.min(earlier)),
            State::Closed => {}
        }
    }

    fn shut_down(&mut self) {
        self.state = State::Closed;
        if let Some(process) = &mut self.process {
            process.close_input();
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state == State::Closed && self.process.as_ref().is_none_or(Process::is_gone)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let flushing = if let State::Flushing(until) = self.state { Some(until) } else { None };
        flushing.into_iter().chain(self.process.as_ref().and_then(Process::poll_timeout)).min()
    }

    pub(super) fn handle_timeout(&mut self, engine: &mut Engine) {
        if matches!(self.state, State::Flushing(until) if until <= engine.now) {
            self.shut_down();
        }
        if let Some(process) = &mut self.process {
            process.handle_timeout(engine.now);
        }
    }

    /// Acts on the engine's signals, and starts the process when a handshake needs it.
    pub(super) fn sync(&mut self, engine: &mut Engine) {
        let Some(process) = &mut self.process else { return engine.signals.clear() };
        if engine.signals.drain(..).any(|signal| signal == Signal::Reset) {
            process.kill(engine.now);
        }
        if engine.is_connecting() && process.is_gone() {
            self.framing = Framing::new(engine.config.limits.message_size);
            if let Err(last_exit) = process.start(engine) {
                let limit = engine.config.limits.restarts;
                let message = format!("the limit of {limit} restarts a minute is reached");
                let mut error = Error::new(ErrorKind::Limit, message);
                if let Some(cause) = last_exit {
                    error = error.with_source(cause);
                }
                engine.fail_handshake(error);
                engine.signals.clear();
            }
        }
    }
}
