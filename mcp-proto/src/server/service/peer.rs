#[cfg(feature = "tracing")]
use alloc::sync::Arc;
use core::net::IpAddr;
#[cfg(feature = "tracing")]
use core::net::SocketAddr;

#[cfg(feature = "tracing")]
use tracing::Level;

use crate::server::Principal;
#[cfg(feature = "tracing")]
use crate::watch::is_wanted;

/// What the transport knows about a client: where it came in, and who it is if you have authenticated it.
///
/// Where it came in matters only over HTTP. It decides whether a foreign `Host` is a sign of DNS rebinding.
#[derive(Clone, Debug)]
#[must_use]
pub struct Peer {
    pub(super) placement: Placement,
    pub(super) principal: Option<Principal>,
    pub(super) address: ClientAddress,
}

/// Where the server takes requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Placement {
    Local,
    Network,
    Mounted,
}

/// A client's address, kept only while a subscriber may want it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClientAddress(#[cfg(feature = "tracing")] pub(crate) Option<Arc<SocketAddr>>);

impl Peer {
    /// A client on a stream, a Unix socket or loopback.
    ///
    /// It may name a loopback host or an [allowed](crate::server::ServerOptions::with_allowed_host) one.
    pub fn local() -> Self {
        Self::at(Placement::Local)
    }

    /// A client of a listener that is bound to `address`, which is **the server's own** and not the client's.
    ///
    /// On loopback this is [`local`](Self::local). Other machines reach any other address under names that the
    /// server cannot know, so any host is served until one is listed.
    pub fn bound_to(address: IpAddr) -> Self {
        let is_local = address.to_canonical().is_loopback();
        Self::at(if is_local { Placement::Local } else { Placement::Network })
    }

    /// A client of another application that the service is mounted in, with the prefix taken off each path.
    ///
    /// That application may listen on loopback, so hosts are checked as for [`local`](Self::local). The path
    /// `/` is an MCP endpoint too.
    pub fn mounted() -> Self {
        Self::at(Placement::Mounted)
    }

    /// Says who the client is. Handlers see the principal, and sessions and tasks belong to it.
    ///
    /// Over HTTP an [authentication hook](crate::server::ServerOptions::with_authentication) still runs, and
    /// has the last word. On a stream no hook runs, but the principal must hold the scopes that a
    /// [`ProtectedResource`](crate::server::ProtectedResource) asks for.
    pub fn with_principal(self, principal: Principal) -> Self {
        Self { principal: Some(principal), ..self }
    }

    /// Says where the client is, for spans and events. No decision depends on it.
    #[cfg(feature = "tracing")]
    pub fn with_client_address(self, address: SocketAddr) -> Self {
        Self { address: ClientAddress(is_wanted(Level::WARN).then(|| Arc::new(address))), ..self }
    }

    fn at(placement: Placement) -> Self {
        Self { placement, principal: None, address: ClientAddress::default() }
    }
}
