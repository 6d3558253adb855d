//! Waiting for the browser on loopback (RFC 8252, section 7.3).

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use super::LoginRequest;
use crate::{Cause, Error, ErrorKind, Runtime, Url};

/// How often to look for the browser. Looking needs no runtime's sockets.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Browsers open spare connections and say nothing on them, so several are read side by side.
const CONNECTIONS: usize = 16;
/// Of a request's head, which carries the cookies of every other service on this machine.
const HEAD_LIMIT: usize = 64 * 1024;

/// A port on this machine for the browser to come back to. Clones share it.
#[derive(Clone, Debug)]
pub struct LoopbackRedirect {
    listeners: Arc<[TcpListener]>,
    uri: String,
}

/// A connection that has yet to say what it wants.
struct PendingConnection {
    socket: TcpStream,
    head: Vec<u8>,
}

impl LoopbackRedirect {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub fn bind(port: u16) -> Result<Self, Error> {
        Self::at(&format!("http://127.0.0.1:{port}/callback"))
    }

    /// Listens at a redirect URI on plain HTTP and loopback, such as `http://localhost:8400/oauth/callback`. With no
    /// port or port 0, it picks a free one and puts that in the [`uri`](Self::uri).
    pub fn at(uri: &str) -> Result<Self, Error> {
        let (uri, url) = (uri.trim(), uri.parse::<Url>()?);
        let is_localhost = url.host() == "localhost";
        let address =
            if is_localhost { Some(Ipv4Addr::LOCALHOST.into()) } else { url.host().parse::<IpAddr>().ok() };
        let Some(address) = address.filter(|address| address.is_loopback() && !url.is_https()) else {
            return Err(Error::new(
                ErrorKind::Invalid,
                "only a redirect URI on http:// and loopback can be listened at",
            ));
        };
        // Providers compare the URI letter for letter, so all but the port stays as it is written.
        let start = "http://".len();
        let (head, rest) =
            uri.split_at(uri[start..].find(['/', '?', '#']).map_or(uri.len(), |at| start + at));
        let with_port = head.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let (head, port) = with_port.map_or((head, 0), |(head, _)| (head, url.port()));
        let (listeners, port) = listen(address, is_localhost, port).map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot listen on port {port}")).with_source(cause)
        })?;
        Ok(Self { listeners: listeners.into(), uri: format!("{head}:{port}{rest}") })
    }

    /// The redirect URI, for [`OAuth::login`](super::OAuth::login).
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// Waits until the browser comes back from this login. Other requests are turned away.
    pub async fn wait(&self, runtime: &impl Runtime, login: &LoginRequest) -> Result<String, Cause> {
        let mut pending = VecDeque::new();
        while !login.is_withdrawn() {
            for listener in self.listeners.iter() {
                pending.extend(
                    std::iter::from_fn(|| PendingConnection::accept(listener).ok()).take(CONNECTIONS),
                );
            }
            let mut found = None;
            pending.retain_mut(|connection| connection.serve(login, &mut found));
            if let Some(target) = found {
                return Ok(target);
            }
            pending.drain(..pending.len().saturating_sub(CONNECTIONS));
            runtime.sleep_until(runtime.now() + POLL_INTERVAL).await;
        }
        Err("the login is no longer awaited".into())
    }
}

/// Gives the listeners and their port. A browser may take `localhost` for `::1`, where no other program must get the code.
fn listen(address: IpAddr, also_ipv6: bool, port: u16) -> io::Result<(Vec<TcpListener>, u16)> {
    let mut listeners = vec![TcpListener::bind((address, port))?];
    let port = listeners[0].local_addr()?.port();
    match also_ipv6.then(|| TcpListener::bind((Ipv6Addr::LOCALHOST, port))) {
        Some(Ok(listener)) => listeners.push(listener),
        Some(Err(error)) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
        // The machine may have no IPv6.
        _ => {}
    }
    listeners.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
    Ok((listeners, port))
}

impl PendingConnection {
    fn accept(listener: &TcpListener) -> io::Result<Self> {
        let (socket, _) = listener.accept()?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, head: Vec::new() })
    }

    /// Reads what has come, and answers a whole request. Says whether more is to come.
    fn serve(&mut self, login: &LoginRequest, found: &mut Option<String>) -> bool {
        let room = HEAD_LIMIT.saturating_sub(self.head.len()) as u64;
        let read = (&self.socket).take(room).read_to_end(&mut self.head);
        let head = String::from_utf8_lossy(&self.head);
        if !head.contains("\r\n\r\n") {
            return read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        }
        let target = head.strip_prefix("GET ").and_then(|rest| rest.split(' ').next());
        let target = target.filter(|target| login.is_answered_by(target));
        let _browser_may_have_left = self.socket.write_all(page(target.is_some()).as_bytes());
        if let Some(target) = target {
            found.get_or_insert_with(|| target.into());
        }
        false
    }
}

fn page(is_expected: bool) -> String {
    let (status, text) = match is_expected {
        true => ("200 OK", "You can close this page and return to the application.\n"),
        false => ("404 Not Found", "No login waits for this address.\n"),
    };
    let headers = "content-type: text/plain\r\ncache-control: no-store\r\nconnection: close";
    format!("HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{text}", text.len())
}
