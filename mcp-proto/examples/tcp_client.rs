//! An HTTP client on bare `TcpStream`s, in one thread: `tcp_client URL TOOL JSON`.
//!
//! It only moves bytes. Revisions, sessions, event streams, redirects and deadlines are the core's.

use std::collections::BTreeMap;
use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use mcp_proto::client::{
    Client, Config, Endpoint, Event, ExchangeEnd, ExchangeId, HttpAction, HttpRequest, Request,
};
use mcp_proto::codec::http1::{Decoder, Part, ResponseHead, write_request_head};
use mcp_proto::{Bytes, Error, ErrorKind, Instant, Json, Object};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [url, tool, arguments] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: tcp_client URL TOOL JSON".into());
    };
    let mut driver = Driver::new(Client::over_http(Config::new(), &Endpoint::new(url))?);
    let result = driver.call(Request::call_tool(tool, arguments.parse::<Json>()?));
    driver.close();
    println!("{}", result?.text());
    Ok(())
}

pub(crate) struct Driver {
    client: Client,
    started: std::time::Instant,
    exchanges: BTreeMap<ExchangeId, Exchange>,
}

impl Driver {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, started: std::time::Instant::now(), exchanges: BTreeMap::new() }
    }

    pub(crate) fn call<T: From<Object>>(&mut self, request: Request<T>) -> Result<T, Error> {
        let call = self.client.call(self.now(), request)?;
        loop {
            match self.client.poll_event() {
                Some(Event::Finished(id, result)) if id == call => return result.map(T::from),
                Some(_) => {}
                None => self.turn(),
            }
        }
    }

    /// Ends the session, if the server keeps one.
    pub(crate) fn close(mut self) {
        self.client.close(self.now(), None);
        while !self.client.is_closed() {
            self.turn();
        }
    }

    fn turn(&mut self) {
        while let Some(action) = self.client.poll_http() {
            match action {
                HttpAction::Start(id, request) => match Exchange::start(&request) {
                    Ok(exchange) => drop(self.exchanges.insert(id, exchange)),
                    Err(error) => self.client.handle_end(self.now(), id, ExchangeEnd::NotSent(error)),
                },
                HttpAction::Abort(id) => drop(self.exchanges.remove(&id)),
            }
        }
        // std cannot wait on several sockets. With `poll` or `mio`, wait on them until `poll_timeout`.
        std::thread::sleep(Duration::from_millis(1));
        let now = self.now();
        self.exchanges.retain(|&id, exchange| {
            let end = exchange.advance(&mut self.client, now, id);
            let Some(end) = end.unwrap_or_else(|error| Some(ExchangeEnd::Broken(error))) else { return true };
            self.client.handle_end(now, id, end);
            false
        });
        self.client.handle_timeout(now);
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.started.elapsed()
    }
}

/// One request and its response, on a connection of their own.
struct Exchange {
    socket: TcpStream,
    unsent: Bytes,
    decoder: Decoder<ResponseHead>,
}

impl Exchange {
    fn start(request: &HttpRequest) -> Result<Self, Error> {
        let (url, body) = (request.url(), request.body());
        if url.is_https() {
            return Err(Error::new(ErrorKind::Tls, "this client has no TLS"));
        }
        // Connecting blocks, so no deadline can cut it short. `mio` connects without blocking.
        let socket = TcpStream::connect((url.host(), url.port()))
            .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))
            .map_err(|cause| Error::new(ErrorKind::Connect, "cannot connect").with_source(cause))?;
        let mut unsent = Vec::new();
        write_request_head(&mut unsent, request.method(), url, request.headers(), body.len());
        unsent.extend_from_slice(body);
        Ok(Self { socket, unsent: unsent.into(), decoder: Decoder::new(64 << 10) })
    }

    /// Writes and reads what it can without waiting.
    fn advance(
        &mut self,
        client: &mut Client,
        now: Instant,
        id: ExchangeId,
    ) -> Result<Option<ExchangeEnd>, Error> {
        // A server may answer before it has read everything, so only a failed read ends the exchange.
        self.unsent = self.unsent.slice(self.socket.write(&self.unsent).unwrap_or(0)..);
        let mut buffer = [0; 64 << 10];
        let mut input = match self.socket.read(&mut buffer) {
            Ok(0) if self.decoder.finish()?.is_some() => return Ok(Some(ExchangeEnd::Complete)),
            Ok(0) => return Err(Error::new(ErrorKind::Disconnected, "the server hung up")),
            Ok(length) => Bytes::copy_from_slice(&buffer[..length]),
            Err(cause) if matches!(cause.kind(), WouldBlock | Interrupted) => Bytes::new(),
            Err(cause) => return Err(Error::new(ErrorKind::Disconnected, "cannot read").with_source(cause)),
        };
        while let Some(part) = self.decoder.next(&mut input)? {
            match part {
                Part::Head(head) => client.handle_head(now, id, head.status(), head.headers().iter()),
                Part::Data(piece) => client.handle_body(now, id, piece),
                Part::End => return Ok(Some(ExchangeEnd::Complete)),
            }
        }
        Ok(None)
    }
}
