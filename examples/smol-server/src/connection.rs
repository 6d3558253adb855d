//! One HTTP/1.1 connection, on the codec of `mcp-proto`, since hyper would bring in tokio.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::time::{Duration, SystemTime};

use mcp_proto::codec::Headers;
use mcp_proto::codec::http1::{self, Decoder, Framing, Part, RequestHead, ResponseHead};
use mcp_proto::server::HttpResponse;
use mcp_proto::server::service::{EventStream, HttpStep, Peer, Service};
use mcp_proto::{Bytes, Error};
use smol::channel::Receiver;
use smol::future::{pending, yield_now};
use smol::net::TcpStream;
use smol::prelude::*;

use crate::runtime::{before, now, poll_with_deadline, spawn_job};

const BUFFER_SIZE: usize = 16 << 10;
/// How long a client may go on sending after the last response.
const LINGER: Duration = Duration::from_secs(2);

pub struct Connection {
    service: Service,
    peer: Peer,
    socket: TcpStream,
    /// Closes when the server stops.
    stopping: Receiver<Infallible>,
    decoder: Decoder<RequestHead>,
    input: Bytes,
}

impl Connection {
    pub fn new(service: Service, peer: Peer, socket: TcpStream, stopping: Receiver<Infallible>) -> Self {
        let decoder = Decoder::new(service.limits().head_size());
        Self { service, peer, socket, stopping, decoder, input: Bytes::new() }
    }

    pub async fn serve(mut self) {
        // An error means that the client has left or stalled, so there is nobody to tell.
        _ = self.serve_requests().await;
    }

    async fn serve_requests(&mut self) -> io::Result<()> {
        self.socket.set_nodelay(true)?;
        loop {
            let (deadline, stopping) = (now() + self.service.limits().io_timeout(), self.stopping.clone());
            let next = before(deadline, self.next_part()).or(async { stopping.recv().await.ok().and(None) });
            let keeps_alive = match next.await.transpose()? {
                Some(Ok(Part::Head(head))) => self.serve_request(head).await?,
                Some(Err(malformed)) => self.send(malformed.into(), true, false).await?,
                _ => return Ok(()),
            };
            if !keeps_alive {
                return self.close().await;
            }
        }
    }

    /// Says whether another request may follow.
    async fn serve_request(&mut self, head: RequestHead) -> io::Result<bool> {
        let (wants_body, framing) = (head.method() != "HEAD", head.stream_framing());
        let (keeps_alive, mut expects_continue) = (head.keeps_alive(), head.expects_continue());
        let mut exchange = self.service.http(now(), head, self.peer.clone());
        let mut is_read = false;
        loop {
            let step = poll_with_deadline(|task| (exchange.poll(now(), task), exchange.deadline()));
            match self.while_connected(step).await? {
                HttpStep::ReadBody => {
                    if std::mem::take(&mut expects_continue) {
                        self.write_head(ResponseHead::new(100, Headers::new()), framing, true).await?;
                    }
                    match before(exchange.deadline(), self.next_part()).await.transpose()? {
                        Some(Ok(Part::Data(piece))) => exchange.handle_body(now(), piece),
                        Some(Ok(_end)) => {
                            is_read = true;
                            exchange.handle_body_end(now());
                        }
                        Some(Err(_malformed)) => exchange.handle_body_error(),
                        None => {}
                    }
                }
                HttpStep::Run(job) => spawn_job(job),
                HttpStep::Respond(response) => {
                    let keeps_alive = keeps_alive && self.can_go_on(is_read);
                    return self.send(response, wants_body, keeps_alive).await;
                }
                HttpStep::Stream(head, events) => {
                    let keeps_alive = keeps_alive && self.can_go_on(is_read);
                    self.write_head(head, framing, keeps_alive).await?;
                    self.stream(events, framing).await?;
                    return Ok(keeps_alive);
                }
            }
        }
    }

    /// A body that the service did not read is in the way of the next request, unless it is empty.
    fn can_go_on(&mut self, is_read: bool) -> bool {
        !self.stopping.is_closed()
            && (is_read || matches!(self.decoder.next(&mut self.input), Ok(Some(Part::End))))
    }

    async fn next_part(&mut self) -> io::Result<Result<Part<RequestHead>, Error>> {
        loop {
            match self.decoder.next(&mut self.input).transpose() {
                Some(part) => return Ok(part),
                None => self.read().await?,
            }
        }
    }

    /// Fails if the client hangs up first. The caller then drops the exchange, which is how the service learns.
    async fn while_connected<T>(&mut self, work: impl Future<Output = T>) -> io::Result<T> {
        let hang_up = async {
            while self.input.len() < BUFFER_SIZE {
                self.read().await?;
            }
            pending().await
        };
        async { Ok(work.await) }.or(hang_up).await
    }

    async fn read(&mut self) -> io::Result<()> {
        // A client whose bytes are always ready must not keep the executor to itself.
        yield_now().await;
        let mut buffer = vec![0; BUFFER_SIZE];
        match self.socket.read(&mut buffer).await? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            length => self.input = [&self.input, &buffer[..length]].concat().into(),
        }
        Ok(())
    }

    /// Says whether another request may follow.
    async fn send(&mut self, response: HttpResponse, with_body: bool, keeps_alive: bool) -> io::Result<bool> {
        let (head, body) = response.into_parts();
        let keeps_alive = keeps_alive && head.keeps_alive();
        self.write_head(head, Framing::Length(body.len() as u64), keeps_alive).await?;
        if with_body {
            self.write(&body).await?;
        }
        Ok(keeps_alive)
    }

    async fn stream(&mut self, mut events: EventStream, framing: Framing) -> io::Result<()> {
        loop {
            let next = poll_with_deadline(|task| (events.poll_next(now(), task), events.deadline()));
            let (next, mut output) = (self.while_connected(next).await?, Vec::new());
            match (&next, framing) {
                (Some(bytes), Framing::Chunked) => http1::write_chunk(&mut output, bytes),
                (None, Framing::Chunked) => http1::write_last_chunk(&mut output),
                (Some(bytes), _) => output.extend_from_slice(bytes),
                (None, _) => {}
            }
            self.write(&output).await?;
            if next.is_none() {
                return Ok(());
            }
        }
    }

    async fn write_head(
        &mut self,
        head: ResponseHead,
        framing: Framing,
        keeps_alive: bool,
    ) -> io::Result<()> {
        let (status, mut headers, mut output) = (head.status(), head.into_headers(), Vec::new());
        if status >= 200 {
            headers.append("date", httpdate::fmt_http_date(SystemTime::now())).map_err(io::Error::other)?;
        }
        http1::write_response_head(&mut output, &ResponseHead::new(status, headers), framing, keeps_alive);
        self.write(&output).await
    }

    async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(BUFFER_SIZE) {
            let deadline = now() + self.service.limits().io_timeout();
            let written = before(deadline, self.socket.write_all(piece)).await;
            written.unwrap_or(Err(ErrorKind::TimedOut.into()))?;
        }
        Ok(())
    }

    /// Closing on unread input would reset the connection, and could take the response with it.
    async fn close(&mut self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)?;
        let deadline = now() + LINGER;
        while now() < deadline {
            self.input.clear();
            before(deadline, self.read()).await.transpose()?;
        }
        Ok(())
    }
}
