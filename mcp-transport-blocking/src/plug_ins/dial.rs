//! Sets ureq up to do no more than move bytes, and makes its connections.
//!
//! All use of its `unversioned` API is here, and in `proxy`, `resolver`, `socket` and `tls`.

use std::cell::Cell;
use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mcp_driver::errors;
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
use mcp_driver::http::rustls_0_23::Tls;
use mcp_driver::http::{
    DIAL_TIMEOUT, ExchangeEnd, IDLE_TIMEOUT, Network, NetworkSetting, Proxy, ProxyProtocol, proxy_for,
    resolve,
};
use ureq::Agent;
use ureq::config::Config;
use ureq::unversioned::transport::{ConnectionDetails, Connector, Transport};

use super::exchange_end::ended;
use super::proxy::{self, Forwarding};
use super::race;
use super::resolver::FixedResolver;
use super::socket::{Socket, time_left};
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
use super::tls;
use crate::{Error, Url};

thread_local! {
    /// Nothing interrupts a lookup or a connect, so a caller with a deadline must leave them to a worker.
    pub(super) static MAY_DIAL: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug)]
pub(super) struct Dialer {
    network: Network,
    #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
    tls: Tls,
}

/// Makes the connections of one agent, which all go to the origin of `url`.
#[derive(Debug)]
struct Route {
    dialer: Arc<Dialer>,
    url: Url,
    proxy: Option<Proxy>,
}

#[allow(clippy::derivable_impls, reason = "that holds only without TLS")]
impl Default for Dialer {
    fn default() -> Self {
        Self {
            network: Network::default(),
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            tls: Tls::new(tls::provider()),
        }
    }
}

impl Dialer {
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        network.allow_only(&[
            NetworkSetting::ClientCertificate,
            NetworkSetting::Proxy,
            NetworkSetting::Resolver,
            NetworkSetting::RootCertificates,
            #[cfg(unix)]
            NetworkSetting::UnixSocket,
        ])?;
        Ok(Self {
            network: network.clone(),
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            tls: Tls::for_network(tls::provider(), network)?,
        })
    }

    /// An agent for the origin of `url`. If its connections end at a proxy that forwards requests, gives that too.
    pub(super) fn agent(self: &Arc<Self>, url: &Url) -> Result<(Agent, Option<Proxy>), Error> {
        let proxy = proxy_for(&self.network, url)?;
        let forwarder = proxy.clone().filter(|proxy| proxy.forwards(url));
        let mut config = Config::builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .accept_encoding("")
            .timeout_connect(Some(DIAL_TIMEOUT))
            .max_idle_age(IDLE_TIMEOUT)
            .proxy(None);
        if forwarder.is_some() {
            // `Forwarding` would take a read between a head and its body for the end of the request.
            config = config.timeout_await_100(Some(Duration::ZERO));
        }
        let route = Route { dialer: self.clone(), url: url.clone(), proxy };
        // ureq resolves the host for every request, even on a pooled connection. We do when connecting.
        Ok((Agent::with_parts(config.build(), route, FixedResolver(Vec::new())), forwarder))
    }
}

impl Connector for Route {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        _: Option<()>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        self.dial(details).map(Some).map_err(|error| ended(ExchangeEnd::NotSent(error)))
    }
}

impl Route {
    fn dial(&self, details: &ConnectionDetails<'_>) -> Result<Box<dyn Transport>, Error> {
        let (url, network) = (&self.url, &self.dialer.network);
        if !MAY_DIAL.get() {
            return Err(errors::connect(url.host(), url.port(), io::Error::from(io::ErrorKind::WouldBlock)));
        }
        #[cfg(unix)]
        if let Some(path) = network.unix_socket_for(url) {
            return std::os::unix::net::UnixStream::connect(path)
                .and_then(|socket| Socket::Unix(socket).into_transport(details))
                .map_err(|cause| errors::connect_unix(path, cause));
        }
        let Some(proxy) = &self.proxy else { return self.open(url, details) };
        let to_proxy = || self.open(proxy.url(), details).map_err(errors::of_proxy);
        let tunnel = match proxy.protocol() {
            ProxyProtocol::Http if proxy.forwards(url) => {
                return Ok(Box::new(Forwarding::new(to_proxy()?, url)));
            }
            ProxyProtocol::Http => proxy::tunnel(to_proxy()?, proxy, url, details)?,
            ProxyProtocol::Socks4 | ProxyProtocol::Socks5 => proxy::socks(network, proxy, url, details)?,
        };
        self.secure(url, tunnel, details)
    }

    /// Connects directly.
    fn open(&self, url: &Url, details: &ConnectionDetails<'_>) -> Result<Box<dyn Transport>, Error> {
        let addresses = resolve(&self.dialer.network, url.host(), url.port())?;
        let transport = race::connect(&addresses, Instant::now() + *time_left(details).after)
            .and_then(|socket| Socket::Tcp(socket).into_transport(details))
            .map_err(|cause| errors::connect(url.host(), url.port(), cause))?;
        self.secure(url, transport, details)
    }

    #[cfg_attr(not(any(feature = "ring", feature = "aws-lc-rs")), allow(unused_variables))]
    fn secure(
        &self,
        url: &Url,
        transport: Box<dyn Transport>,
        details: &ConnectionDetails<'_>,
    ) -> Result<Box<dyn Transport>, Error> {
        match url.is_https() {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            true => tls::connect(self.dialer.tls.peer(url)?, transport, details),
            #[cfg(not(any(feature = "ring", feature = "aws-lc-rs")))]
            true => Err(errors::tls(url.host(), "HTTPS needs the driver's feature `ring` or `aws-lc-rs`")),
            false => Ok(transport),
        }
    }
}

/// Whether a request failed only because no connection was open and this thread may not make one.
pub(super) fn needs_dial(error: &Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::WouldBlock)
}
