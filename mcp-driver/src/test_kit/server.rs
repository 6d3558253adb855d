//! A server on loopback that misbehaves as the called tool's name says.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use mcp_proto::codec::http1::{Decoder, Part, RequestHead};

use super::TIMEOUT;
use crate::sync::lock;
use crate::{Bytes, Json, Object, json};

pub(super) struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    seen: Mutex<Seen>,
    changed: Condvar,
    is_dropped: AtomicBool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub(super) connections: usize,
    pub(super) calls: usize,
    /// Calls that were left open, and that the client hung up on.
    pub(super) hang_ups: usize,
}

impl Server {
    pub(super) fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self { address: listener.local_addr()?, shared: Arc::default() };
        let shared = server.shared.clone();
        thread::spawn(move || {
            while let Ok((socket, _)) = listener.accept()
                && !shared.is_dropped.load(Ordering::Relaxed)
            {
                shared.note(|seen| seen.connections += 1);
                let shared = shared.clone();
                thread::spawn(move || serve(&socket, &shared));
            }
        });
        Ok(server)
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub(super) fn seen(&self) -> Seen {
        *lock(&self.shared.seen)
    }

    /// Says whether it came true in time.
    pub(super) fn wait_until(&self, is_true: impl Fn(&Seen) -> bool) -> bool {
        drop(self.shared.changed.wait_timeout_while(lock(&self.shared.seen), TIMEOUT, |seen| !is_true(seen)));
        is_true(&self.seen())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, Ordering::Relaxed);
        let _ends_the_accepting_thread = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn note(&self, change: impl FnOnce(&mut Seen)) {
        change(&mut lock(&self.seen));
        self.changed.notify_all();
    }
}

fn serve(mut socket: &TcpStream, shared: &Shared) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TIMEOUT * 3))?;
    loop {
        let (head, message) = read_request(socket)?;
        let params: Object = message.get("params").and_then(Json::to_object).unwrap_or_default();
        let arguments: Object = params.get("arguments").and_then(Json::to_object).unwrap_or_default();
        let text = |name| arguments.get(name).and_then(Json::to_str).unwrap_or_default();
        let reply =
            |result| json!({ "jsonrpc": "2.0", "id": message.get("id"), "result": result }).to_string();
        let Some(tool) = params.get("name").and_then(Json::to_str) else {
            let discovered = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } });
            respond(socket, "200 OK", &reply(discovered))?;
            continue;
        };
        shared.note(|seen| seen.calls += 1);
        match &*tool {
            "echo" => {
                let header = |name| head.headers().get(name).unwrap_or_default();
                let text = format!("{} {} {}", header("x-test"), header("accept-encoding"), text("text"));
                respond(socket, "200 OK", &reply(json!({ "content": [{ "type": "text", "text": text }] })))?;
            }
            "status" => {
                respond(socket, &format!("{} Test\r\nLocation: {}", text("code"), text("location")), "")?
            }
            "cut" => return write!(socket, "HTTP/1.1 200 OK\r\n{JSON}\r\nContent-Length: 100\r\n\r\n{{"),
            "progress" => {
                let token = params.get("_meta").and_then(Json::to_object).unwrap_or_default();
                let params = json!({ "progressToken": token.get("progressToken"), "progress": 1 });
                let report =
                    json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
                write!(
                    socket,
                    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {report}\n\n"
                )?;
                return await_hang_up(socket, shared);
            }
            "silence" => return await_hang_up(socket, shared),
            // The request was read, and the connection closes with no answer.
            _ => return Ok(()),
        }
    }
}

const JSON: &str = "Content-Type: application/json";

fn respond(mut socket: &TcpStream, status: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    socket.write_all(
        format!("HTTP/1.1 {status}\r\n{JSON}\r\nContent-Length: {length}\r\n\r\n{body}").as_bytes(),
    )
}

fn await_hang_up(mut socket: &TcpStream, shared: &Shared) -> io::Result<()> {
    match socket.read(&mut [0]) {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {}
        _ => shared.note(|seen| seen.hang_ups += 1),
    }
    Ok(())
}

fn read_request(mut socket: &TcpStream) -> io::Result<(RequestHead, Object)> {
    let (mut decoder, mut buffer) = (Decoder::<RequestHead>::new(64 * 1024), [0; 16 * 1024]);
    let (mut head, mut body) = (None, Vec::new());
    loop {
        let mut input = match socket.read(&mut buffer)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => Bytes::copy_from_slice(&buffer[..length]),
        };
        while let Some(part) = decoder.next(&mut input).map_err(io::Error::other)? {
            match part {
                Part::Head(read) => head = Some(read),
                Part::Data(piece) => body.extend_from_slice(&piece),
                Part::End => {
                    let message = Json::parse(body).ok().and_then(|json| json.to_object());
                    return Ok((head.ok_or(io::ErrorKind::InvalidData)?, message.unwrap_or_default()));
                }
            }
        }
    }
}
