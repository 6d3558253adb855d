//! The failures of IO, in the same words on both drivers.

use std::boxed::Box;
use std::{format, io, process::ExitStatus};

use crate::client::Command;
use crate::{Error, ErrorKind};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// No connection to a host or proxy could be made.
pub fn connect(host: &str, port: u16, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Connect, format!("cannot connect to {host} on port {port}")).with_source(cause)
}

/// A proxy gave no tunnel.
pub fn tunnel(host: &str, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Connect, format!("the proxy gave no tunnel to {host}")).with_source(cause)
}

/// The TLS handshake failed.
pub fn tls(host: &str, cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Tls, format!("TLS with {host} failed")).with_source(cause)
}

/// The driver was built without TLS.
pub fn no_tls() -> Error {
    Error::new(ErrorKind::Tls, "HTTPS needs the driver's feature `ring` or `aws-lc-rs`")
}

/// Extra roots could not be read.
pub fn roots(cause: impl Into<Cause>) -> Error {
    Error::new(ErrorKind::Invalid, "the root certificates are not valid PEM").with_source(cause)
}

/// The HTTP library refused a request that the core made.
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
pub fn spawn(command: &Command, cause: io::Error) -> Error {
    let place = command.get_current_dir().map(|directory| format!(" in {directory:?}")).unwrap_or_default();
    Error::new(ErrorKind::Spawn, format!("cannot start {:?}{place}", command.get_program()))
        .with_source(cause)
}

/// A process ended.
pub fn exited(status: io::Result<ExitStatus>) -> Error {
    let how = status.map(|status| format!(" ({status})")).unwrap_or_default();
    Error::new(ErrorKind::Disconnected, format!("the server's process ended{how}"))
}

/// The driver was built without child processes.
pub fn no_processes() -> Error {
    Error::new(ErrorKind::Spawn, "starting a server needs the driver's feature `process`")
}
