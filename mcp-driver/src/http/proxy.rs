//! What every plug-in needs to go through a proxy.

use super::{Network, Proxy, ProxyProtocol, resolve};
use crate::{Error, Url};

/// The proxy to reach `url` through, by the endpoint's settings and the process's environment.
pub fn proxy_for(network: &Network, url: &Url) -> Result<Option<Proxy>, Error> {
    network.proxy_for(url, |name| std::env::var(name).ok())
}

/// The `host:port` to ask a SOCKS proxy for, with an IPv6 address in brackets. It may block.
///
/// It has an address if the client is to resolve names. A name that is unknown here is left to the proxy.
pub fn socks_destination(network: &Network, proxy: &Proxy, url: &Url) -> String {
    let found = (!proxy.resolves_names()).then(|| resolve(network, url.host(), url.port()).ok());
    let addresses = found.flatten().unwrap_or_default();
    // A proxy takes only one address, and more of them can reach IPv4. SOCKS 4 has no other kind.
    let any = addresses.first().filter(|_| proxy.protocol() == ProxyProtocol::Socks5);
    match addresses.iter().find(|address| address.is_ipv4()).or(any) {
        Some(address) => address.to_string(),
        None if url.host().contains(':') => format!("[{}]:{}", url.host(), url.port()),
        None => format!("{}:{}", url.host(), url.port()),
    }
}
