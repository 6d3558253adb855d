//! Waiting for the browser on loopback (RFC 8252).

use std::collections::VecDeque;
use std::format;
use std::io::{self, Read, Write};
use std::string::String;
use std::time::Duration;
use std::vec::Vec;

use crate::client::auth::LoginRequest;

/// How often a driver looks for the browser.
pub const REDIRECT_POLL: Duration = Duration::from_millis(20);
/// Browsers open spare connections and say nothing on them, so several are read side by side.
const CONNECTIONS: usize = 16;
/// Of a request's head, which carries the cookies of every other service on this machine.
const HEAD_LIMIT: usize = 64 * 1024;

/// The redirect URI of a listener on this port.
pub fn redirect_uri(port: u16) -> String {
    format!("http://127.0.0.1:{port}/callback")
}

/// The connections that have yet to say what they want.
#[derive(Debug)]
pub struct Visitors<S>(VecDeque<(S, Vec<u8>)>);

impl<S> Default for Visitors<S> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<S: Read + Write> Visitors<S> {
    /// Serves whoever has come, on sockets that do not block. Gives the target of this login's request.
    pub fn serve(&mut self, login: &LoginRequest, accept: impl Fn() -> io::Result<S>) -> Option<String> {
        self.0.extend(std::iter::from_fn(|| accept().ok()).take(CONNECTIONS).map(|it| (it, Vec::new())));
        let mut found = None;
        self.0.retain_mut(|(socket, head)| {
            let room = HEAD_LIMIT.saturating_sub(head.len()) as u64;
            let read = Read::by_ref(socket).take(room).read_to_end(head);
            if memchr::memmem::find(head, b"\r\n\r\n").is_none() {
                return read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
            }
            let line = String::from_utf8_lossy(head);
            let target = line.strip_prefix("GET ").and_then(|rest| rest.split(' ').next());
            let target = target.filter(|target| login.is_answered_by(target));
            let _browser_may_have_left = socket.write_all(page(target.is_some()).as_bytes());
            found = found.take().or(target.map(String::from));
            false
        });
        self.0.drain(..self.0.len().saturating_sub(CONNECTIONS));
        found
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
