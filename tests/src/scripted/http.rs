//! The scripted server on loopback.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::Value;

use super::{Log, PATIENCE, answer};

/// Something that happened at the server.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// An HTTP method, or `HANGUP` when the client left a call that had no answer.
    pub verb: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub message: Value,
    pub connection: usize,
}

/// A server that lives as long as the test's process. It also tunnels, as a proxy does.
///
/// The path `/silent` is never answered, `/deaf` ignores DELETE, and `/status/N` answers N, as does the
/// tool `status`.
pub struct Web {
    pub port: u16,
    pub seen: Arc<Log<Seen>>,
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let (seen, heard) = (web.seen.clone(), Arc::new(Log::default()));
        thread::spawn(move || {
            for (number, socket) in listener.incoming().map_while(Result::ok).enumerate() {
                let (seen, heard) = (seen.clone(), heard.clone());
                thread::spawn(move || converse(number, &socket, &seen, &heard));
            }
        });
        web
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Waits for the `count`th request with this HTTP verb or JSON-RPC method.
    pub fn wait_for(&self, count: usize, what: &str) -> Seen {
        self.seen.wait_for(count, |seen| seen.verb == what || seen.message["method"] == what)
    }
}

fn converse(
    connection: usize,
    mut socket: &TcpStream,
    seen: &Log<Seen>,
    heard: &Log<Value>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE * 2))?;
    let mut reader = BufReader::new(socket);
    loop {
        let request = Seen { connection, ..read_request(&mut reader)? };
        seen.push(request.clone());
        heard.push(request.message.clone());
        let params = &request.message["params"];
        let asked_for = params["arguments"]["status"].as_u64().filter(|_| params["name"] == "status");
        let status = match (&*request.verb, &*request.target) {
            ("CONNECT", target) => return tunnel(socket, target),
            (_, "/silent") | ("DELETE", "/deaf") => return io::copy(&mut reader, &mut io::sink()).map(drop),
            (_, path) if path.starts_with("/status/") => path["/status/".len()..].parse().ok(),
            ("GET", _) => Some(405),
            _ if request.message["id"].is_null() || request.message["method"].is_null() => Some(202),
            _ => asked_for,
        };
        if let Some(status) = status {
            socket.write_all(format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").as_bytes())?;
            continue;
        }
        let session = format!("Mcp-Session-Id: session-{connection}");
        if !matches!(params["name"].as_str(), Some("report" | "ask" | "hang")) {
            answer(&request.message, heard, &|reply| {
                let (body, mut socket) = (reply.to_string(), socket);
                let head = format!(
                    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n{session}\r\nContent-Length: {}",
                    body.len()
                );
                drop(socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()));
            });
            continue;
        }
        socket
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")?;
        answer(&request.message, heard, &|message| {
            drop({ socket }.write_all(format!("data: {message}\n\n").as_bytes()))
        });
        if params["name"] == "hang"
            && !matches!(reader.read(&mut [0]), Err(error) if error.kind() == io::ErrorKind::WouldBlock)
        {
            seen.push(Seen { verb: "HANGUP".into(), ..Seen::default() });
        }
        return Ok(());
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Seen> {
    let head: Vec<String> =
        reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(String::from);
    let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, String> =
        fields.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let (verb, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    Ok(Seen {
        verb,
        target,
        headers,
        message: serde_json::from_slice(&body).unwrap_or_default(),
        connection: 0,
    })
}

/// Tunnels to the target's port on loopback, whatever its host. The host `forbidden.test` is refused.
fn tunnel(mut socket: &TcpStream, target: &str) -> io::Result<()> {
    let (host, port) = target.rsplit_once(':').unwrap();
    if host == "forbidden.test" {
        return socket.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
    }
    let upstream = TcpStream::connect(("127.0.0.1", port.parse().unwrap()))?;
    socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    thread::scope(|scope| {
        scope.spawn(|| relay(socket, &upstream));
        relay(&upstream, socket)
    })
}

/// Copies until `from` ends, and then ends `to`.
fn relay(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    let copied = io::copy(&mut from, &mut to);
    to.shutdown(Shutdown::Write).and(copied.map(drop))
}
