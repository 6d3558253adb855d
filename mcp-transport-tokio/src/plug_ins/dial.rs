//! Makes a connection: name resolution, TCP, a proxy's tunnel and TLS.

use std::net::SocketAddr;

use mcp_driver::errors;
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
use mcp_driver::http::rustls_0_23::Tls;
use mcp_driver::http::{
    DIAL_TIMEOUT, ExchangeEnd, Network, NetworkSetting, Proxy, ProxyProtocol, proxy_for, resolve,
};
use tokio::time::timeout;

use super::proxy;
use super::socket::{self, Socket};
#[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
use super::tls;
use crate::{Error, Url};

pub(super) struct Dialer {
    network: Network,
    #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
    tls: Tls,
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

    /// Gives a connection for the origin of `url`. If it ends at a proxy that forwards requests, gives that too.
    pub(super) async fn dial(&self, url: &Url) -> Result<(Socket, Option<Proxy>), Error> {
        let proxy = proxy_for(&self.network, url)?;
        let socket = match timeout(DIAL_TIMEOUT, self.connect_through(url, proxy.as_ref())).await {
            Ok(outcome) => outcome?,
            Err(late) if proxy.is_some() => return Err(errors::tunnel(url.host(), late)),
            Err(late) => return Err(errors::connect(url.host(), url.port(), late)),
        };
        Ok((socket, proxy.filter(|proxy| proxy.forwards(url))))
    }

    /// How an exchange ends whose new connection failed before the response.
    pub(super) fn unanswered(&self, url: &Url, cause: hyper::Error) -> ExchangeEnd {
        match url.is_https() {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            true => self.tls.peer(url).map_or_else(ExchangeEnd::Broken, |peer| peer.unanswered(cause)),
            _ => ExchangeEnd::Broken(errors::broken(cause)),
        }
    }

    async fn connect_through(&self, url: &Url, proxy: Option<&Proxy>) -> Result<Socket, Error> {
        #[cfg(unix)]
        if let Some(path) = self.network.unix_socket_for(url) {
            return socket::connect_unix(path).await.map_err(|cause| errors::connect_unix(path, cause));
        }
        let Some(proxy) = proxy else { return self.open(url).await };
        let to_proxy = async || self.open(proxy.url()).await.map_err(errors::of_proxy);
        let tunnel = match proxy.protocol() {
            ProxyProtocol::Http if proxy.forwards(url) => return to_proxy().await,
            ProxyProtocol::Http => proxy::tunnel(to_proxy().await?, proxy, url).await?,
            #[cfg(feature = "socks")]
            ProxyProtocol::Socks4 | ProxyProtocol::Socks5 => {
                let tunnel = proxy::socks::tunnel(to_proxy().await?, &self.network, proxy, url).await;
                tunnel.map_err(|cause| errors::tunnel(url.host(), cause))?
            }
            #[cfg(not(feature = "socks"))]
            ProxyProtocol::Socks4 | ProxyProtocol::Socks5 => return Err(proxy::no_socks(url)),
        };
        self.secure(url, tunnel).await
    }

    /// Connects directly.
    async fn open(&self, url: &Url) -> Result<Socket, Error> {
        let connected = socket::connect(self.resolve(url).await?).await;
        self.secure(url, connected.map_err(|cause| errors::connect(url.host(), url.port(), cause))?).await
    }

    async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, Error> {
        // An address needs no lookup, and so no thread, unless a resolver is to check it.
        if let (Ok(ip), false) = (url.host().parse(), self.network.has(NetworkSetting::Resolver)) {
            return Ok(vec![SocketAddr::new(ip, url.port())]);
        }
        let (network, name) = (self.network.clone(), url.clone());
        let lookup = move || resolve(&network, name.host(), name.port());
        tokio::task::spawn_blocking(lookup)
            .await
            .map_err(|cause| errors::connect(url.host(), url.port(), cause))?
    }

    async fn secure(&self, url: &Url, socket: Socket) -> Result<Socket, Error> {
        match url.is_https() {
            #[cfg(any(feature = "ring", feature = "aws-lc-rs"))]
            true => tls::connect(&self.tls, url, socket).await,
            #[cfg(not(any(feature = "ring", feature = "aws-lc-rs")))]
            true => Err(errors::tls(url.host(), "HTTPS needs the driver's feature `ring` or `aws-lc-rs`")),
            false => Ok(socket),
        }
    }
}
