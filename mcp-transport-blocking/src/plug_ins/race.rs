//! Connects to the first of a host's addresses that answers.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::time::Instant;

use mcp_driver::http::ATTEMPT_DELAY;

use super::runtime::spawn;

/// Tries the next address whenever one fails or is slow (RFC 8305, section 5). ureq would wait for each in turn.
///
/// Nothing interrupts a connect, so the thread of an address that stays silent lasts until the deadline.
pub(super) fn connect(addresses: &[SocketAddr], deadline: Instant) -> io::Result<TcpStream> {
    if let [only] = addresses {
        return attempt(only, deadline);
    }
    let (report, outcomes) = mpsc::channel();
    let mut failure = io::Error::from(io::ErrorKind::NotFound);
    for &address in addresses {
        let report = report.clone();
        spawn("mcp-connect", move || drop(report.send(attempt(&address, deadline))))
            .map_err(io::Error::other)?;
        match outcomes.recv_timeout(ATTEMPT_DELAY) {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(cause)) => failure = cause,
            Err(_slow) => {}
        }
    }
    drop(report);
    outcomes.iter().find_map(|outcome| outcome.map_err(|cause| failure = cause).ok()).ok_or(failure)
}

fn attempt(address: &SocketAddr, deadline: Instant) -> io::Result<TcpStream> {
    let left = deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
    TcpStream::connect_timeout(address, left)
}
