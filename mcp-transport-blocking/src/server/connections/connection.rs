//! One HTTP/1.1 connection: it feeds each request to an exchange and writes what comes out.

use std::io::{self, Read};
use std::net::Shutdown;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::{Duration, SystemTime};

use mcp_proto::codec::Headers;
use mcp_proto::codec::http1::{self, Decoder, Framing, Part, RequestHead, ResponseHead};
use mcp_proto::server::service::{EventStream, HttpExchange, HttpStep, Job, Peer};
use mcp_proto::{Bytes, Error, Instant};

use super::{Connections, Slot};
use crate::retry;
use crate::server::{now, poll_once};

const BUFFER_SIZE: usize = 32 << 10;
/// How often a thread that waits for output looks whether its client is still there.
const HANG_UP_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// How long a client may go on sending a request that was refused, so that it gets to read the refusal.
const LINGER: Duration = Duration::from_secs(2);

pub(super) struct Connection {
    connections: Arc<Connections>,
    slot: Arc<Slot>,
    peer: Peer,
    decoder: Decoder<RequestHead>,
    buffer: Box<[u8]>,
    input: Bytes,
    output: Vec<u8>,
    /// Kept here while a handler runs, for whichever thread goes on.
    request: Option<Request>,
}

struct Request {
    exchange: HttpExchange,
    wants_continue: bool,
    is_read: bool,
    is_head: bool,
    keeps_alive: bool,
    stream_framing: Framing,
}

/// Why a connection ends.
enum End {
    Closed,
    /// The client may still be sending.
    Unread,
    Malformed(Error),
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

impl Connection {
    pub(super) fn new(connections: Arc<Connections>, slot: Arc<Slot>) -> Box<Self> {
        let (limits, socket) = (connections.service.limits(), &slot.socket);
        // Reads and writes wake now and then to look at their deadline, which spares a system call for each.
        let tick = (limits.io_timeout() / 4).clamp(Duration::from_millis(1), Duration::from_secs(1));
        // Otherwise each event of a stream would wait for the last one's acknowledgement.
        let _fails_on_a_unix_socket = socket.set_tcp_nodelay(true);
        mcp_driver::http::keep_alive(socket);
        let configured =
            socket.set_read_timeout(Some(tick)).and_then(|()| socket.set_write_timeout(Some(tick)));
        if configured.is_err() {
            let _may_be_closed = socket.shutdown(Shutdown::Both);
        }
        let (decoder, buffer) = (Decoder::new(limits.head_size()), vec![0; BUFFER_SIZE].into());
        Box::new(Self {
            peer: connections.peer_on(socket),
            connections,
            slot,
            decoder,
            buffer,
            input: Bytes::new(),
            output: Vec::new(),
            request: None,
        })
    }

    /// Serves requests until the connection ends or another thread takes it over.
    pub(super) fn serve(mut self: Box<Self>) {
        let (connections, slot) = (Arc::clone(&self.connections), Arc::clone(&self.slot));
        let end = loop {
            match self.advance() {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(job)) => match connections.run(&slot, self, job) {
                    Some(connection) => self = connection,
                    None => return,
                },
                Err(end) => break end,
            }
        };
        let _may_have_left = match end {
            End::Closed => Ok(()),
            End::Unread => self.linger(),
            End::Malformed(error) => {
                self.send(connections.refuse(&slot.socket, error), false, false).and_then(|()| self.linger())
            }
        };
    }

    /// Takes a request as far as its next job, or its end.
    fn advance(&mut self) -> Result<ControlFlow<Job>, End> {
        let mut request = match self.request.take() {
            Some(request) => request,
            None => self.read_head()?,
        };
        loop {
            match poll_once(|task| request.exchange.poll(now(), task)) {
                Poll::Pending => self.wait(request.exchange.deadline())?,
                Poll::Ready(HttpStep::ReadBody) => self.read_body(&mut request)?,
                Poll::Ready(HttpStep::Run(job)) => {
                    self.request = Some(request);
                    return Ok(ControlFlow::Break(job));
                }
                Poll::Ready(HttpStep::Respond(response)) => {
                    let (head, body) = response.into_parts();
                    let keep_alive = self.can_keep_alive(&mut request) && head.keeps_alive();
                    self.send((head, body), request.is_head, keep_alive)?;
                    return self.finish_request(&request, keep_alive);
                }
                Poll::Ready(HttpStep::Stream(head, events)) => {
                    let keep_alive = self.can_keep_alive(&mut request);
                    self.stream(head, events, request.stream_framing, keep_alive)?;
                    return self.finish_request(&request, keep_alive);
                }
            }
        }
    }

    fn read_head(&mut self) -> Result<Request, End> {
        let deadline = now() + self.connections.service.limits().io_timeout();
        if self.connections.is_draining() {
            return Err(End::Closed);
        }
        let Some(Part::Head(head)) = self.next_part(deadline)? else { return Err(End::Closed) };
        if !self.slot.begin_request() {
            return Err(End::Closed);
        }
        Ok(Request {
            wants_continue: head.expects_continue(),
            is_read: false,
            is_head: head.method() == "HEAD",
            keeps_alive: head.keeps_alive(),
            stream_framing: head.stream_framing(),
            exchange: self.connections.service.http(now(), head, self.peer.clone()),
        })
    }

    fn read_body(&mut self, request: &mut Request) -> Result<(), End> {
        if std::mem::take(&mut request.wants_continue) {
            http1::write_response_head(
                &mut self.output,
                &ResponseHead::new(100, Headers::new()),
                Framing::Length(0),
                true,
            );
            self.flush()?;
        }
        match self.next_part(request.exchange.deadline())? {
            Some(Part::Data(piece)) => request.exchange.handle_body(now(), piece),
            Some(Part::End | Part::Head(_)) => {
                request.is_read = true;
                request.exchange.handle_body_end(now());
            }
            None => {}
        }
        Ok(())
    }

    /// `None` at the deadline.
    fn next_part(&mut self, deadline: Instant) -> Result<Option<Part<RequestHead>>, End> {
        loop {
            if let Some(part) = self.decoder.next(&mut self.input).map_err(End::Malformed)? {
                return Ok(Some(part));
            }
            if now() >= deadline {
                return Ok(None);
            }
            self.read()?;
        }
    }

    /// Adds what has come, which may be nothing.
    fn read(&mut self) -> io::Result<()> {
        use io::ErrorKind::{Interrupted, TimedOut, UnexpectedEof, WouldBlock};
        match (&self.slot.socket).read(&mut self.buffer) {
            Ok(0) => return Err(UnexpectedEof.into()),
            Ok(length) => self.input = [&self.input[..], &self.buffer[..length]].concat().into(),
            Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Waits for a wake-up, for a while. Fails if the client has hung up.
    fn wait(&mut self, deadline: Instant) -> io::Result<()> {
        if self.input.len() < BUFFER_SIZE {
            self.slot.socket.set_nonblocking(true)?;
            self.read()?;
            self.slot.socket.set_nonblocking(false)?;
        }
        thread::park_timeout((deadline - now()).min(HANG_UP_CHECK_INTERVAL));
        Ok(())
    }

    /// Skips the part of an unwanted body that has arrived, and says whether another request can follow.
    fn can_keep_alive(&mut self, request: &mut Request) -> bool {
        while !request.is_read
            && let Ok(Some(part)) = self.decoder.next(&mut self.input)
        {
            request.is_read = matches!(part, Part::End);
        }
        request.is_read && request.keeps_alive && !self.connections.is_draining()
    }

    fn finish_request(&self, request: &Request, keep_alive: bool) -> Result<ControlFlow<Job>, End> {
        match (keep_alive, request.is_read) {
            (true, _) => self.slot.await_request(),
            (false, true) => return Err(End::Closed),
            (false, false) => return Err(End::Unread),
        }
        Ok(ControlFlow::Continue(()))
    }

    fn send(
        &mut self,
        (head, body): (ResponseHead, Bytes),
        is_head: bool,
        keep_alive: bool,
    ) -> io::Result<()> {
        self.write_head(head, Framing::Length(body.len() as u64), keep_alive);
        // A small body shares the head's packet, and a large one is not copied.
        let (start, rest) =
            if is_head { Default::default() } else { body.split_at(body.len().min(BUFFER_SIZE)) };
        self.output.extend_from_slice(start);
        self.flush()?;
        self.write(rest)
    }

    fn stream(
        &mut self,
        head: ResponseHead,
        mut events: EventStream,
        framing: Framing,
        keep_alive: bool,
    ) -> io::Result<()> {
        let is_chunked = framing == Framing::Chunked;
        self.write_head(head, framing, keep_alive);
        loop {
            match poll_once(|task| events.poll_next(now(), task)) {
                Poll::Ready(Some(bytes)) if is_chunked => http1::write_chunk(&mut self.output, &bytes),
                Poll::Ready(Some(bytes)) => self.output.extend_from_slice(&bytes),
                Poll::Ready(None) => break,
                Poll::Pending => self.flush().and_then(|()| self.wait(events.deadline()))?,
            }
            if self.output.len() >= BUFFER_SIZE {
                self.flush()?;
            }
        }
        if is_chunked {
            http1::write_last_chunk(&mut self.output);
        }
        self.flush()
    }

    fn write_head(&mut self, head: ResponseHead, framing: Framing, keep_alive: bool) {
        let (status, mut headers) = (head.status(), head.into_headers());
        let _always_valid = headers.append("date", httpdate::fmt_http_date(SystemTime::now()));
        http1::write_response_head(
            &mut self.output,
            &ResponseHead::new(status, headers),
            framing,
            keep_alive,
        );
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write(&self.output)?;
        self.output.clear();
        self.output.shrink_to(2 * BUFFER_SIZE);
        Ok(())
    }

    /// Fails once the client has read nothing for the `io_timeout`.
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let timeout = self.connections.service.limits().io_timeout();
        retry::write_all(&self.slot.socket, bytes, |waited| waited < timeout)
    }

    /// Closing on unread input would reset the connection, and could take the response with it.
    fn linger(&mut self) -> io::Result<()> {
        self.slot.socket.shutdown(Shutdown::Write)?;
        let deadline = now() + LINGER;
        while now() < deadline {
            self.input.clear();
            self.read()?;
        }
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A thread that still runs a handler holds the socket too.
        let _may_be_closed = self.slot.socket.shutdown(Shutdown::Both);
        self.connections.remove(&self.slot);
    }
}
