use super::Command;
#[cfg(feature = "http")]
use super::Endpoint;

/// Where a server is. A string converts to a URL, and never to a command.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target {
    /// A server on HTTP.
    #[cfg(feature = "http")]
    Http(Endpoint),
    /// A program to start, which speaks on its stdin and stdout.
    Process(Command),
}

impl From<Command> for Target {
    fn from(command: Command) -> Self {
        Self::Process(command)
    }
}

#[cfg(feature = "http")]
impl From<Endpoint> for Target {
    fn from(endpoint: Endpoint) -> Self {
        Self::Http(endpoint)
    }
}

#[cfg(feature = "http")]
macro_rules! target_from_url {
    ($($type:ty),*) => {$(
        impl From<$type> for Target {
            fn from(url: $type) -> Self {
                Self::Http(Endpoint::new(&url))
            }
        }
    )*};
}

#[cfg(feature = "http")]
target_from_url!(&str, alloc::string::String, &alloc::string::String);
