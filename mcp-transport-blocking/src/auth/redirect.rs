use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use mcp_proto::driver::auth::{REDIRECT_POLL, Visitors, redirect_uri};

use super::{Cause, LoginRequest};
use crate::{Error, ErrorKind};

/// A port on this machine for the browser to come back to. Clones share it.
#[derive(Clone, Debug)]
pub struct LoopbackRedirect {
    listener: Arc<TcpListener>,
    uri: String,
}

impl LoopbackRedirect {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub fn bind(port: u16) -> Result<Self, Error> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|listener| {
            listener.set_nonblocking(true)?;
            Ok(Self { uri: redirect_uri(listener.local_addr()?.port()), listener: listener.into() })
        });
        bound.map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot listen on port {port}")).with_source(cause)
        })
    }

    /// The redirect URI, for [`OAuth::login`](super::OAuth::login).
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// Waits until the browser comes back from this login. Other requests are turned away.
    pub fn wait(&self, login: &LoginRequest) -> Result<String, Cause> {
        let accept =
            || self.listener.accept().and_then(|(socket, _)| socket.set_nonblocking(true).map(|()| socket));
        let mut visitors = Visitors::default();
        while !login.is_withdrawn() {
            if let Some(url) = visitors.serve(login, accept) {
                return Ok(url);
            }
            std::thread::sleep(REDIRECT_POLL);
        }
        Err("the login is no longer awaited".into())
    }
}
