//! What a server takes from the system, a router that forwards, and the caller of a server under test.

#[cfg(feature = "skills-folder")]
mod skills;
mod test_caller;

use std::time::SystemTime;

use mcp_proto::server::service::{Environment, Service};
use mcp_proto::server::{Router, ServerOptions};

#[cfg(feature = "skills-folder")]
pub use skills::read_skills;
pub use test_caller::TestCaller;

pub use crate::client::forward::{Forwarder, SessionClients};
use crate::model::Implementation;
use crate::{Error, errors};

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
    getrandom::fill(&mut seed).map_err(|cause| errors::io("the system gives no random numbers", cause))?;
    Ok(Environment::new(seed, || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
}
