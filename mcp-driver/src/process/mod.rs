//! The plug point for starting a server's program.

#[cfg(feature = "process")]
mod system;

#[cfg(feature = "process")]
pub use system::{EXIT_GRACE, ProcessGroup, system_command};

use crate::{Channel, Command, Error};

/// Starts servers: as child processes, in containers or over ssh.
///
/// The client decides when to start one, when to ask it to stop and when to make it. It has one at a time.
pub trait Launcher: Send + Sync + 'static {
    /// Starts the program without a shell, and returns without waiting for it.
    ///
    /// In the background, copy between `channel` and the program's stdin, stdout and stderr. Close its stdin
    /// when the channel has no more to write. When it has exited and its output is read, call
    /// [`Channel::handle_disconnect`].
    fn launch(&self, command: &Command, channel: Channel) -> Result<Box<dyn Process>, Error>;
}

/// A running server. Both methods return at once, and do nothing if it has ended.
pub trait Process: Send + Sync + 'static {
    /// Asks it and all that it started to end, as SIGTERM does.
    fn terminate(&self);

    /// Ends it and all that it started, as SIGKILL does.
    fn kill(&self);
}
