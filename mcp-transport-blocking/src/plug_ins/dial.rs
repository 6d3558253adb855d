//! Sets ureq up to do no more than move bytes. All use of its `unversioned` API is here, in `tls` and in `unix`.

use std::cell::Cell;
use std::io;

use mcp_driver::errors;
use mcp_driver::http::{DIAL_TIMEOUT, IDLE_TIMEOUT, Network, NetworkSetting, Proxy, proxy_for, resolve};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, ProxyProtocol};

use crate::{Error, Url};

/// As many as ureq takes.
const ADDRESSES: usize = 16;

thread_local! {
    /// Nothing interrupts a lookup or a connect, so a caller with a deadline must leave them to a worker.
    pub(super) static MAY_DIAL: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Default)]
pub(super) struct Dialer {
    network: Network,
    #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
    roots: mcp_driver::http::Roots,
}

impl Dialer {
    pub(super) fn new(network: &Network) -> Result<Self, Error> {
        network.allow_only(&[
            NetworkSetting::Proxy,
            NetworkSetting::Resolver,
            NetworkSetting::RootCertificates,
            #[cfg(unix)]
            NetworkSetting::UnixSocket,
        ])?;
        Ok(Self {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            roots: mcp_driver::http::Roots::new(network)?,
            network: network.clone(),
        })
    }

    /// An agent for the origin of `url`.
    pub(super) fn agent(&self, url: &Url) -> Result<Agent, Error> {
        let proxy = proxy_for(&self.network, url)?;
        let config = Config::builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .accept_encoding("")
            .timeout_connect(Some(DIAL_TIMEOUT))
            .max_idle_age(IDLE_TIMEOUT)
            .proxy(proxy.as_ref().map(tunnel_through).transpose()?);
        let config = match url.is_https() || proxy.is_some_and(|proxy| proxy.url().is_https()) {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            true => config.tls_config(super::tls::config(&self.roots)),
            #[cfg(not(any(feature = "ring", feature = "aws-lc-rs")))]
            true => {
                return Err(errors::tls(
                    url.host(),
                    "HTTPS needs the driver's feature `ring` or `aws-lc-rs`",
                ));
            }
            false => config,
        };
        let connector = ResolvingConnector {
            network: self.network.clone(),
            #[cfg(unix)]
            unix_socket: self.network.unix_socket_for(url).map(Into::into),
            inner: DefaultConnector::new(),
        };
        Ok(Agent::with_parts(config.build(), connector, NoLookup))
    }
}

fn tunnel_through(proxy: &Proxy) -> Result<ureq::Proxy, Error> {
    let url = proxy.url();
    let host = if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let protocol = if url.is_https() { ProxyProtocol::Https } else { ProxyProtocol::Http };
    let mut builder = ureq::Proxy::builder(protocol).host(&host).port(url.port());
    if let Some((user, password)) = proxy.credentials() {
        builder = builder.username(&user).password(&password);
    }
    builder.build().map_err(|cause| errors::tunnel(url.host(), cause))
}

/// Gives the error back unless it arose before the request was written.
pub(super) fn not_sent(error: ureq::Error) -> Result<Error, ureq::Error> {
    match error {
        ureq::Error::Other(cause) => cause.downcast().map(|error| *error).map_err(ureq::Error::Other),
        other => Err(other),
    }
}

/// ureq resolves the host for every request, even on a pooled connection. We do when connecting.
#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

/// Resolves, connects, and marks its errors as ours so that [`not_sent`] knows them.
#[derive(Debug)]
struct ResolvingConnector {
    network: Network,
    #[cfg(unix)]
    unix_socket: Option<std::path::PathBuf>,
    inner: DefaultConnector,
}

impl Connector for ResolvingConnector {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        _: Option<()>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        self.dial(details).map_err(|error| ureq::Error::Other(error.into()))
    }
}

impl ResolvingConnector {
    fn dial(&self, details: &ConnectionDetails<'_>) -> Result<Option<Box<dyn Transport>>, Error> {
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = details.uri.port_u16().unwrap_or(if details.needs_tls() { 443 } else { 80 });
        if !MAY_DIAL.get() {
            return Err(errors::connect(host, port, "no connection is open"));
        }
        #[cfg(unix)]
        if let Some(path) = &self.unix_socket {
            let connected = super::unix::connect(path, details);
            return connected.map(Some).map_err(|cause| errors::connect_unix(path, cause.into_io()));
        }
        let mut addrs = NoLookup.empty();
        // With a proxy, ureq comes back here to connect to that.
        if details.config.proxy().is_none() {
            for address in resolve(&self.network, host, port)?.into_iter().take(ADDRESSES) {
                addrs.push(address);
            }
        }
        let resolved = ConnectionDetails {
            addrs,
            current_time: details.current_time.clone(),
            run_connector: details.run_connector.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        };
        self.inner.connect(&resolved, None).map_err(|error| match not_sent(error) {
            Ok(of_proxy) => of_proxy,
            Err(ureq::Error::ConnectProxyFailed(why)) => errors::tunnel(host, why),
            Err(ureq::Error::Io(cause)) if details.needs_tls() && is_after_connecting(&cause) => {
                errors::tls(host, cause)
            }
            Err(cause @ (ureq::Error::Io(_) | ureq::Error::Timeout(_))) => {
                errors::connect(host, port, cause.into_io())
            }
            Err(cause) if details.needs_tls() => errors::tls(host, cause),
            Err(cause) => errors::connect(host, port, cause),
        })
    }
}

fn is_after_connecting(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), InvalidData | UnexpectedEof | ConnectionReset | BrokenPipe)
}
