use super::{Cause, LoginRequest};
use crate::Error;
use crate::plug_ins::{ThreadRuntime, block_on};

/// A port on this machine for the browser to come back to. Clones share it.
#[derive(Clone, Debug)]
pub struct LoopbackRedirect(mcp_driver::auth::LoopbackRedirect);

impl LoopbackRedirect {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub fn bind(port: u16) -> Result<Self, Error> {
        mcp_driver::auth::LoopbackRedirect::bind(port).map(Self)
    }

    /// Listens at a redirect URI on plain HTTP and loopback, such as `http://localhost:8400/oauth/callback`. With no
    /// port or port 0, it picks a free one and puts that in the [`uri`](Self::uri).
    pub fn at(uri: &str) -> Result<Self, Error> {
        mcp_driver::auth::LoopbackRedirect::at(uri).map(Self)
    }

    /// The redirect URI, for [`OAuth::login`](super::OAuth::login).
    pub fn uri(&self) -> &str {
        self.0.uri()
    }

    /// Waits until the browser comes back from this login. Other requests are turned away.
    pub fn wait(&self, login: &LoginRequest) -> Result<String, Cause> {
        block_on(self.0.wait(&ThreadRuntime::new(), login))
    }
}
