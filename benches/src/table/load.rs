//! The load on servers: raw HTTP/1.1 on one thread, so that it takes little from the server's cores.

use std::io::Write;
use std::time::{Duration, Instant};

use memchr::memmem::find;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::wire::{self, MEDIA_TYPES, META, VERSION};
use crate::work::{self, Ask};

pub struct Connection {
    socket: TcpStream,
    headers: String,
    ask: Ask,
    /// The last member of a request's parameters.
    meta: &'static str,
    calls: usize,
    buffer: Vec<u8>,
}

impl Connection {
    async fn open(address: &str, headers: impl IntoIterator<Item = (&'static str, &'static str)>) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let lines = headers.into_iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let headers = format!("POST /mcp HTTP/1.1\r\nhost: {address}\r\n{}", lines.collect::<String>());
        Self { socket, headers, ask: Ask::Word, meta: META, calls: 0, buffer: Vec::new() }
    }

    pub async fn stateless(address: &str, ask: Ask) -> Self {
        Self { ask, ..Self::open(address, wire::headers(ask)).await }
    }

    pub async fn in_session(address: &str) -> Self {
        let mut connection = Self::open(address, MEDIA_TYPES).await;
        let params = r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1.0"}}"#;
        let response = connection
            .post(&format!(r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{params}}}"#))
            .await;
        let session = header(response, "mcp-session-id").unwrap().to_owned();
        connection.headers += &format!("mcp-protocol-version: 2025-11-25\r\nmcp-session-id: {session}\r\n");
        connection.post(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        Self { meta: r#""_meta":{}"#, ..connection }
    }

    /// A stream that has been acknowledged, and on which nothing more comes.
    pub async fn listening(address: &str) -> Self {
        let headers = MEDIA_TYPES.into_iter().chain([VERSION, ("mcp-method", "subscriptions/listen")]);
        let mut connection = Self::open(address, headers).await;
        let params = format!(r#"{{"notifications":{{"toolsListChanged":true}},{META}}}"#);
        connection
            .send(&format!(r#"{{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{params}}}"#))
            .await;
        connection.read_until(|response| find(response, b"acknowledged").is_some()).await;
        connection
    }

    async fn call(&mut self) -> Duration {
        self.calls += 1;
        let (id, start) = (self.calls, Instant::now());
        let (expected, least_size) = match self.ask {
            Ask::Word | Ask::Prose(_) => (format!(r#""text":"word-{id}""#), 0),
            Ask::Image => (r#""data":"iVBOR"#.into(), work::IMAGE_SIZE),
            Ask::Search => (format!(r#""number":{id}"#), 16_000),
            Ask::List => (r#""name":"tool_"#.into(), 500 * work::TOOL_COUNT),
        };
        let response = self.post(&wire::request(self.ask, id, self.meta)).await;
        let has = |part: &str| find(response, part.as_bytes()).is_some();
        let is_right = has(&expected) && has(&format!(r#""id":{id},"#)) && response.len() > least_size;
        assert!(is_right, "{:.1000}", String::from_utf8_lossy(response));
        start.elapsed()
    }

    async fn post(&mut self, body: &str) -> &[u8] {
        self.send(body).await;
        self.read_until(|response| match (find(response, b"\r\n\r\n"), header(response, "content-length")) {
            (Some(end), Some(length)) => response.len() >= end + 4 + length.parse::<usize>().unwrap(),
            _ => response.ends_with(b"\r\n0\r\n\r\n"),
        })
        .await
    }

    async fn send(&mut self, body: &str) {
        self.buffer.clear();
        write!(
            &mut self.buffer as &mut dyn Write,
            "{}content-length: {}\r\n\r\n{body}",
            self.headers,
            body.len()
        )
        .unwrap();
        self.socket.write_all(&self.buffer).await.unwrap();
    }

    async fn read_until(&mut self, is_complete: impl Fn(&[u8]) -> bool) -> &[u8] {
        self.buffer.clear();
        while !is_complete(&self.buffer) {
            self.buffer.reserve(4096);
            assert_ne!(self.socket.read_buf(&mut self.buffer).await.unwrap(), 0);
        }
        &self.buffer
    }
}

fn header<'a>(response: &'a [u8], wanted: &str) -> Option<&'a str> {
    let head = std::str::from_utf8(&response[..find(response, b"\r\n\r\n")?]).ok()?;
    head.lines()
        .filter_map(|line| line.split_once(": "))
        .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
        .map(|(_, value)| value)
}

/// Makes `calls` in all, one at a time on each connection, and gives their latencies.
pub async fn call(connections: &mut Vec<Connection>, calls: usize) -> Vec<Duration> {
    let (each, mut lanes, mut all) = (calls / connections.len(), JoinSet::new(), Vec::new());
    for mut connection in connections.drain(..) {
        lanes.spawn(async move {
            let mut latencies = Vec::with_capacity(each);
            for _ in 0..each {
                latencies.push(connection.call().await);
            }
            (connection, latencies)
        });
    }
    for (connection, latencies) in lanes.join_all().await {
        connections.push(connection);
        all.extend(latencies);
    }
    all
}
