//! Servers and proxies on loopback that behave as some do in the field.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use mcp_tests::scripted::Log;
use serde_json::{Value, json};

/// Gives each connection a thread, until the process ends. Gives the port.
pub fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> u16 {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for socket in listener.incoming().map_while(Result::ok) {
            let serve = serve.clone();
            // A close with unread input drops what has yet to be sent.
            thread::spawn(move || socket.set_nodelay(true).and_then(|()| serve(socket)));
        }
    });
    port
}

/// A request whose body is still unread.
pub struct Head<S> {
    pub text: String,
    pub length: usize,
    pub stream: BufReader<S>,
}

impl<S: Read + Write> Head<S> {
    pub fn read(stream: S) -> io::Result<Self> {
        let (mut stream, mut text) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut text)? > 2 {}
        let text = text.to_ascii_lowercase();
        let length = text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        Ok(Self { text, length: length.unwrap_or(0), stream })
    }

    /// Reads the body, and answers as a stateless server does, but with no length: the connection's end is the
    /// reply's. A tool gives the length of the request. The reply of the tool `cut` lacks its last byte.
    pub fn answer(mut self) -> io::Result<()> {
        let mut body = vec![0; self.length];
        self.stream.read_exact(&mut body)?;
        let request: Value = serde_json::from_slice(&body)?;
        let result = match request["method"].as_str() {
            Some("tools/call") => json!({ "content": [{ "type": "text", "text": self.length.to_string() }] }),
            _ => json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }),
        };
        let reply = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string();
        let reply = &reply[..reply.len() - usize::from(request["params"]["name"] == "cut")];
        self.send(&format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{reply}"
        ))
    }

    pub fn send(&mut self, response: &str) -> io::Result<()> {
        self.stream.get_mut().write_all(response.as_bytes())?;
        self.stream.get_mut().flush()
    }
}

/// A SOCKS proxy that leads to loopback only. Its log has the user, password and host of each tunnel.
/// It refuses the password `wrong` and the host `forbidden.test`.
pub fn socks() -> (u16, Arc<Log<String>>) {
    let log = Arc::new(Log::default());
    let seen = log.clone();
    let port = listen(move |near| {
        let (asked, port, granted) = if take(&near, 1)? == [4] { socks4(&near)? } else { socks5(&near)? };
        if asked.ends_with("forbidden.test") {
            return (&near).write_all(&[5, 2, 0, 1, 0, 0, 0, 0, 0, 0]);
        }
        seen.push(asked);
        let far = TcpStream::connect(("127.0.0.1", u16::from_be_bytes([port[0], port[1]])))?;
        (&near).write_all(granted)?;
        let relay = |mut from: &TcpStream, mut to: &TcpStream| {
            io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write))
        };
        thread::scope(|scope| {
            scope.spawn(|| relay(&near, &far));
            relay(&far, &near)
        })
    });
    (port, log)
}

/// Who asks for which host, the port, and the reply that grants it.
type Asked = (String, Vec<u8>, &'static [u8]);

fn socks4(socket: &TcpStream) -> io::Result<Asked> {
    let text =
        || (0..256).map_while(|_| take(socket, 1).ok().filter(|it| it != &[0])).map(|it| char::from(it[0]));
    let (request, _user) = (take(socket, 7)?, text().count());
    let host = match request[3..] {
        [0, 0, 0, _] => text().collect(),
        _ => ipv4(&request[3..]),
    };
    Ok((host, request[1..3].into(), &[0, 90, 0, 0, 0, 0, 0, 0]))
}

fn socks5(mut socket: &TcpStream) -> io::Result<Asked> {
    let counted = move || take(socket, take(socket, 1)?[0].into());
    let text = move || counted().map(|bytes| String::from_utf8(bytes).unwrap());
    let has_password = counted()?.contains(&2);
    socket.write_all(&[5, if has_password { 2 } else { 0 }])?;
    let mut user = String::new();
    if has_password {
        take(socket, 1)?;
        user = format!("{}:{}@", text()?, text()?);
        socket.write_all(&[1, user.ends_with(":wrong@").into()])?;
    }
    let host = if take(socket, 4)?[3] == 3 { text()? } else { ipv4(&take(socket, 4)?) };
    Ok((user + &host, take(socket, 2)?, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
}

fn ipv4(bytes: &[u8]) -> String {
    IpAddr::from(<[u8; 4]>::try_from(bytes).unwrap()).to_string()
}

fn take(mut socket: &TcpStream, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    socket.read_exact(&mut bytes).map(|()| bytes)
}

/// An address that neither takes a connection nor refuses it, as its queue is full.
#[cfg(target_os = "linux")]
pub struct Silent {
    pub address: std::net::SocketAddr,
    _held: (TcpListener, Vec<TcpStream>),
}

#[cfg(target_os = "linux")]
impl Silent {
    pub fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let (_within, socket) = (runtime.enter(), tokio::net::TcpSocket::new_v4().unwrap());
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(0).unwrap().into_std().unwrap();
        let address = listener.local_addr().unwrap();
        let connect = |_| TcpStream::connect_timeout(&address, std::time::Duration::from_millis(100)).ok();
        let queued: Vec<_> = (0..8).map_while(connect).collect();
        assert!(queued.len() < 8, "the queue does not fill");
        Self { address, _held: (listener, queued) }
    }
}
