use alloc::boxed::Box;
use core::fmt;
use core::time::Duration;

/// The randomness and the calendar of a [`Service`](super::Service), which reads neither by itself.
///
/// `mcp_driver::server::system_environment` gives the operating system's.
pub struct Environment {
    pub(super) seed: [u8; 32],
    pub(super) unix_time: Box<dyn Fn() -> Duration + Send + Sync>,
}

impl Environment {
    /// `seed` must be **random and secret**, and differ in each process, also after a snapshot is restored.
    /// The ids of sessions and tasks come from it, and so does the key that signs request state unless the
    /// options [give one](crate::server::ServerOptions::with_state_key).
    ///
    /// `unix_time` gives the time since 1970. It dates tasks and request state, which other replicas must be
    /// able to judge. A lone device without a calendar may give the time since it started.
    pub fn new(seed: [u8; 32], unix_time: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        Self { seed, unix_time: Box::new(unix_time) }
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}
