//! What a server takes from the system, a router that forwards, and the caller of a server under test.

#[cfg(feature = "skills-folder")]
mod skills;
mod test_caller;

use std::io;
use std::time::SystemTime;

use mcp_proto::server::service::{Environment, Service};
use mcp_proto::server::{Router, ServerOptions};

#[cfg(feature = "skills-folder")]
pub use skills::read_skills;
pub use test_caller::TestCaller;

pub use crate::client::forward::{Forwarder, SessionClients};
use crate::model::Implementation;
use crate::{Error, ErrorKind};

/// Starts a service on the system's randomness and calendar.
pub fn start_service(
    implementation: Implementation,
    router: Router,
    options: ServerOptions,
) -> Result<Service, Error> {
    Service::new(implementation, router, options, system_environment()?)
}

/// The operating system's randomness and calendar, for [`Service::new`].
pub fn system_environment() -> Result<Environment, Error> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|cause| io_failure("the system gives no random numbers", cause))?;
    Ok(Environment::new(seed, || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
}

/// Why a server cannot listen. An address that does not parse is the caller's mistake.
pub fn bind_failure(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidInput => {
            Error::new(ErrorKind::Invalid, "the address must be a host and a port, such as 127.0.0.1:8000")
                .with_source(cause)
        }
        _ => io_failure("cannot listen at the address", cause),
    }
}

/// What a server could not do, and why.
pub fn io_failure(what: &str, cause: impl core::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Io, what).with_source(cause)
}
