//! The three ways through a proxy. Tunnels and SOCKS are ureq's.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use mcp_driver::errors;
use mcp_driver::http::{Network, Proxy, ProxyProtocol, resolve, socks_destination};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, NextTimeout, SocksConnector, Transport,
};

use super::resolver::FixedResolver;
use super::socket::{ReadAfterHangUp, time_left};
use crate::sync::lock;
use crate::{Error, Url};

/// Asks an HTTP proxy for a tunnel, on a connection that is open already.
pub(super) fn tunnel(
    to_proxy: Box<dyn Transport>,
    proxy: &Proxy,
    url: &Url,
    details: &ConnectionDetails<'_>,
) -> Result<Box<dyn Transport>, Error> {
    let (config, to_proxy) = (config(proxy)?, Mutex::new(Some(to_proxy)));
    let mut details = with_config(details, &config);
    details.run_connector = Arc::new(move |_| lock(&to_proxy).take().ok_or(ureq::Error::ConnectionFailed));
    run(&ConnectProxyConnector::default(), &details).map_err(|cause| match refusal_status(&cause) {
        Some(status) => proxy.status_error(url, status),
        None => errors::tunnel(url.host(), cause),
    })
}

/// ureq gives it only in words, as "proxy server responded 403/403".
fn refusal_status(error: &ureq::Error) -> Option<u16> {
    let ureq::Error::ConnectProxyFailed(words) = error else { return None };
    words.rsplit_once('/')?.1.parse().ok()
}

/// Asks a SOCKS proxy for a tunnel. ureq opens the connection itself, and takes none of ours.
pub(super) fn socks(
    network: &Network,
    proxy: &Proxy,
    url: &Url,
    details: &ConnectionDetails<'_>,
) -> Result<Box<dyn Transport>, Error> {
    let (host, port) = (proxy.url().host(), proxy.url().port());
    let addresses: Vec<SocketAddr> = resolve(network, host, port).map_err(errors::of_proxy)?;
    let uri: Uri =
        format!("http://{}", socks_destination(network, proxy, url)).parse().map_err(errors::request)?;
    let (config, resolver) = (config(proxy)?, FixedResolver(addresses));
    let details = ConnectionDetails { uri: &uri, resolver: &resolver, ..with_config(details, &config) };
    match run(&SocksConnector::default(), &details).map_err(ureq::Error::into_io) {
        Ok(tunnel) => Ok(Box::new(ReadAfterHangUp(tunnel))),
        Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
            Err(errors::of_proxy(errors::connect(host, port, cause)))
        }
        Err(cause) => Err(errors::tunnel(url.host(), cause)),
    }
}

fn run(
    connector: &impl Connector,
    details: &ConnectionDetails<'_>,
) -> Result<Box<dyn Transport>, ureq::Error> {
    Ok(Box::new(connector.connect(details, None)?.ok_or(ureq::Error::ConnectionFailed)?))
}

fn with_config<'a>(details: &ConnectionDetails<'a>, config: &'a Config) -> ConnectionDetails<'a> {
    ConnectionDetails {
        config,
        addrs: details.resolver.empty(),
        now: (details.current_time)(),
        timeout: time_left(details),
        current_time: details.current_time.clone(),
        run_connector: details.run_connector.clone(),
        register_shutdown: details.register_shutdown.clone(),
        ..*details
    }
}

fn config(proxy: &Proxy) -> Result<Config, Error> {
    let url = proxy.url();
    let host = if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let protocol = match proxy.protocol() {
        ProxyProtocol::Http => ureq::ProxyProtocol::Http,
        ProxyProtocol::Socks4 => ureq::ProxyProtocol::Socks4A,
        ProxyProtocol::Socks5 => ureq::ProxyProtocol::Socks5h,
    };
    let mut builder = ureq::Proxy::builder(protocol).host(&host).port(url.port());
    if let Some((user, password)) = proxy.credentials() {
        builder = builder.username(&user).password(&password);
    }
    let proxy = builder.build().map_err(|cause| errors::of_proxy(errors::request(cause)))?;
    Ok(Config::builder().proxy(Some(proxy)).build())
}

/// A connection to a proxy that forwards requests. It makes each target a whole URL, which ureq cannot.
pub(super) struct Forwarding {
    to_proxy: Box<dyn Transport>,
    url: Url,
    /// ureq writes one whole request, and then reads.
    is_within_request: bool,
}

impl Forwarding {
    pub(super) fn new(to_proxy: Box<dyn Transport>, url: &Url) -> Self {
        Self { to_proxy, url: url.clone(), is_within_request: false }
    }
}

impl Transport for Forwarding {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.to_proxy.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        if std::mem::replace(&mut self.is_within_request, true) {
            return self.to_proxy.transmit_output(amount, timeout);
        }
        let output = self.to_proxy.buffers().output();
        let target = output[..amount].iter().position(|&byte| byte == b' ').map_or(0, |space| space + 1);
        let head = [&output[..target], self.url.origin().as_bytes(), &output[target..amount]].concat();
        for piece in head.chunks(output.len()) {
            self.to_proxy.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.to_proxy.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.is_within_request = false;
        self.to_proxy.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.to_proxy.is_open()
    }
}

impl fmt::Debug for Forwarding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forwarding").finish_non_exhaustive()
    }
}
