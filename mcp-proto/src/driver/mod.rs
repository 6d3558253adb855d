//! What `mcp-transport-tokio` and `mcp-transport-blocking` share, so that neither has logic of its own.
//!
//! **Not public API.** It changes in any release, and the drivers pin this crate's exact version.
//!
//! A [`Hub`] puts a client behind a lock and hands out futures, which the blocking driver polls with a
//! waker that unparks a thread. It still does no IO: the driver gives it a clock and takes its duties.

mod answering;
#[cfg(feature = "_driver-auth")]
pub mod auth;
mod call;
#[cfg(feature = "config")]
mod connecting;
pub mod errors;
mod hub;
mod link;
mod network;
mod process;
#[cfg(feature = "_driver-server")]
mod server;
mod setup;
mod tool_session;

use std::boxed::Box;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use answering::InputContext;
pub use call::{Canceller, Listener, Pending};
#[cfg(feature = "config")]
pub use connecting::Connecting;
pub use hub::{Duty, Errand, Hub, Io};
pub use link::Link;
pub use network::{DIAL_TIMEOUT, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network, Proxy};
pub use process::{EXIT_PATIENCE, ProcessDuty, std_command};
#[cfg(feature = "_driver-server")]
pub use server::{bind_failure, io_failure, start_service};
pub use setup::Setup;
pub use tool_session::{ToolSession, close_all, open_sessions};

/// A future that a driver runs to its end.
pub type Task<T = ()> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Locks state that stays consistent even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
