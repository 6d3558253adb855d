//! The failures that plug-ins report, so that each has the same kind and words on every driver.

use std::io;
use std::process::ExitStatus;

use crate::{Cause, Command, Error, ErrorKind, Remedy};

/// A host's name gave no address.
pub fn dns(host: &str, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Dns, format!("cannot resolve the host {host}")).with_source(cause)
}

/// No connection to a host or proxy could be made.
pub fn connect(host: &str, port: u16, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Connect, format!("cannot connect to {host} on port {port}")).with_source(cause)
}

/// No connection to a Unix socket could be made.
pub fn connect_unix(path: &std::path::Path, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Connect, format!("cannot connect to the socket {path:?}")).with_source(cause)
}

/// The proxy itself could not be reached, for the reason that `error` gives.
pub fn of_proxy(error: Error) -> Error {
    let remedy = error.remedy().filter(|remedy| *remedy == Remedy::RootCertificates).unwrap_or(Remedy::Proxy);
    Error::new(error.kind(), "cannot reach the proxy").with_source(error).with_remedy(remedy)
}

/// A proxy gave no tunnel.
pub fn tunnel(host: &str, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Connect, format!("the proxy gave no tunnel to {host}"))
        .with_source(cause)
        .with_remedy(Remedy::Proxy)
}

/// The TLS handshake failed, or there is no TLS to make it with.
pub fn tls(host: &str, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Tls, format!("TLS with {host} failed")).with_source(cause)
}

/// The HTTP library refused a request before sending it.
pub fn request(cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Invalid, "cannot write the HTTP request").with_source(cause)
}

/// A connection or stream failed while in use.
pub fn broken(cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Disconnected, "the connection to the server broke").with_source(cause)
}

/// A stream reached its end.
pub fn ended() -> Error {
    Error::new(ErrorKind::Disconnected, "the server closed the stream")
}

/// A process could not be started.
pub fn spawn(command: &Command, cause: impl Into<Cause>) -> Error {
    let place = command.get_current_dir().map(|directory| format!(" in {directory:?}")).unwrap_or_default();
    Error::new(ErrorKind::Spawn, format!("cannot start {:?}{place}", command.get_program()))
        .with_source(cause)
}

/// A process ended.
pub fn exited(status: io::Result<ExitStatus>) -> Error {
    let how = status.map(|status| format!(" ({status})")).unwrap_or_default();
    Error::new(ErrorKind::Disconnected, format!("the server's process ended{how}"))
}

/// A server cannot listen. An address that does not parse is the caller's mistake.
pub fn bind(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidInput => {
            Error::new(ErrorKind::Invalid, "the address must be a host and a port, such as 127.0.0.1:8000")
                .with_source(cause)
        }
        _ => io("cannot listen at the address", cause),
    }
}

/// What else could not be done, and why.
pub fn io(what: &str, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Io, what).with_source(cause)
}
