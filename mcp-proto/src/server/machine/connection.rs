use alloc::vec::Vec;

use super::{Event, Failure, Identity, Output, Reply, Request, Session};
use crate::codec::{Frame, Lines, PartialEnvelope};
use crate::model::{LogMessage, Notification, Progress};
use crate::server::Limits;
use crate::{Bytes, Instant};

/// The server's side of one byte stream or message channel, in every revision.
///
/// It answers discovery, the handshake, pings, log levels and subscriptions itself, refuses what is
/// malformed, and hands every other request to you. It does no IO and needs neither std nor atomics.
///
/// Methods may be called in any order. After any of them, drain [`poll_event`](Self::poll_event) and one of
/// [`poll_transmit`](Self::poll_transmit) and [`poll_message`](Self::poll_message). Output waits without a
/// bound, so stop reading while you cannot write.
///
/// ```
/// use mcp_proto::model::{CallToolResult, Capabilities, Implementation, ListToolsResult, Tool};
/// use mcp_proto::server::{Connection, Event, Failure, Identity, Limits};
/// use mcp_proto::{Instant, Object};
///
/// let tools = Capabilities::default().with_tools(Object::new());
/// let identity = Identity::new(Implementation::new("board", "1.0"), tools);
/// let mut connection = Connection::new(identity, Limits::default().with_message_size(2048));
/// # let received = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"blink","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}
/// # "#;
/// # let (now, mut sent) = (Instant::ZERO, Vec::new());
///
/// connection.handle_input(now, received);
/// while let Some(event) = connection.poll_event() {
///     let Event::Request(request) = event else { continue };
///     match (request.method(), &*request.name()) {
///         ("tools/list", _) => {
///             let tools = ListToolsResult::default().with_tools([Tool::new("blink")]);
///             connection.respond(now, &request, Ok(tools))
///         }
///         ("tools/call", "blink") => connection.respond(now, &request, Ok(CallToolResult::new(["done"]))),
///         ("tools/call", _) => connection.fail(now, &request, Failure::invalid_params("Unknown tool")),
///         (method, _) => connection.fail(now, &request, Failure::method_not_found(method)),
///     }
/// }
/// while let Some(bytes) = connection.poll_transmit() {
///     sent.extend(bytes);
/// }
/// # assert!(String::from_utf8(sent).unwrap().contains("done"));
/// ```
#[derive(Debug)]
pub struct Connection {
    identity: Identity,
    limits: Limits,
    lines: Lines,
    session: Session,
}

impl Connection {
    /// A connection that has heard nothing yet.
    pub fn new(identity: Identity, limits: Limits) -> Self {
        Self { identity, lines: Lines::new(limits.message_size), limits, session: Session::default() }
    }

    /// Takes bytes of a stream with one message a line, cut anywhere.
    pub fn handle_input(&mut self, now: Instant, input: &[u8]) {
        self.session.set_time(now);
        let mut input = Bytes::copy_from_slice(input);
        while let Some(frame) = self.lines.next(&mut input) {
            self.session.handle_frame(&self.identity, &self.limits, frame);
        }
    }

    /// Takes one whole message, from a transport that has its own framing.
    pub fn handle_message(&mut self, now: Instant, message: impl Into<Bytes>) {
        self.session.set_time(now);
        let frame = match message.into() {
            message if message.len() > self.limits.message_size => {
                Frame::Skipped(PartialEnvelope::of(&message))
            }
            message => Frame::Whole(message),
        };
        self.session.handle_frame(&self.identity, &self.limits, frame);
    }

    /// Notes that the client will send nothing more. Subscriptions end; calls can still be answered.
    pub fn handle_input_end(&mut self, now: Instant) {
        self.session.set_time(now);
        if let Some(frame) = self.lines.finish() {
            self.session.handle_frame(&self.identity, &self.limits, frame);
        }
        self.session.close_input(&self.identity);
    }

    /// Fails the calls whose client took too long to give input.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.session.handle_timeout(&self.identity, now);
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). Never, for a server that asks for no input.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.session.poll_timeout()
    }

    /// The next thing to act on.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.session.events.pop()
    }

    /// The next line to write to a byte stream.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        let mut line = self.next_message()?;
        line.reserve_exact(1);
        line.push(b'\n');
        Some(line.into())
    }

    /// The next message to send over a transport that has its own framing.
    pub fn poll_message(&mut self) -> Option<Bytes> {
        self.next_message().map(Into::into)
    }

    /// Answers a request, or asks for input if that is the failure.
    ///
    /// A stateless client sends only its latest answers and this machine signs no state, so such a call can
    /// have one round of input.
    pub fn respond(&mut self, now: Instant, request: &Request, outcome: Result<impl Reply, Failure>) {
        self.session.set_time(now);
        let handler_result = request.conclude(&self.identity, outcome);
        self.session.finish(&self.identity, &self.limits, request.call, handler_result);
    }

    /// [`respond`](Self::respond) with a failure.
    pub fn fail(&mut self, now: Instant, request: &Request, failure: Failure) {
        self.respond(now, request, Err::<crate::Object, _>(failure));
    }

    /// Says how far a call has come, if its client asked to know and the amount has risen.
    pub fn progress(&mut self, now: Instant, request: &Request, progress: Progress) {
        self.session.set_time(now);
        self.session.progress(request, progress);
    }

    /// Sends a log message about a call, if the server declares `logging` and the client wants that severity.
    pub fn log(&mut self, now: Instant, request: &Request, message: LogMessage) {
        self.session.set_time(now);
        if self.identity.capabilities.logging.is_some() {
            self.session.log(request, &message);
        }
    }

    /// Announces a change, if the server declares that it does and the client has asked to hear of it.
    pub fn notify(&mut self, now: Instant, notification: Notification) {
        self.session.set_time(now);
        self.session.notify(&self.identity, &notification);
    }

    /// Whether no call is in flight.
    pub fn is_idle(&self) -> bool {
        self.session.is_idle()
    }

    /// Ends subscriptions, fails the calls in flight and refuses further requests.
    pub fn close(&mut self, now: Instant) {
        self.session.set_time(now);
        self.session.close(&self.identity, "the server closed the connection");
    }

    fn next_message(&mut self) -> Option<Vec<u8>> {
        loop {
            match self.session.output.pop()?.1 {
                Output::Notification(text) | Output::Essential(text) => return Some(text),
                Output::End(Some(response)) => return Some(response.text),
                Output::End(None) => {}
                #[cfg(all(feature = "router-alloc", feature = "tracing"))]
                Output::Note(_) => {}
            }
        }
    }
}
