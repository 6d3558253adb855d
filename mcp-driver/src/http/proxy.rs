//! What every plug-in needs to go through a proxy.

use super::{Network, Proxy, ProxyProtocol, resolve};
use crate::{Error, Url, errors};

/// How squid says that it did not pass a request on.
const SQUID_REFUSALS: [&[u8]; 3] = [b"ERR_ACCESS_DENIED", b"ERR_CONNECT_FAIL", b"ERR_DNS_FAIL"];

/// The proxy to reach `url` through, by the endpoint's settings and the process's environment.
pub fn proxy_for(network: &Network, url: &Url) -> Result<Option<Proxy>, Error> {
    network.proxy_for(url, |name| std::env::var(name).ok())
}

/// The origin to ask a SOCKS proxy for. It may block.
///
/// It has an address if the client is to resolve names. A name that is unknown here is left to the proxy.
pub fn socks_destination(network: &Network, proxy: &Proxy, url: &Url) -> String {
    let found = (!proxy.resolves_names()).then(|| resolve(network, url.host(), url.port()).ok());
    let addresses = found.flatten().unwrap_or_default();
    // A proxy takes only one address, and more of them can reach IPv4. SOCKS 4 has no other kind.
    let any = addresses.first().filter(|_| proxy.protocol() == ProxyProtocol::Socks5);
    match addresses.iter().find(|address| address.is_ipv4()).or(any) {
        Some(address) => format!("http://{address}"),
        None if url.host().contains(':') => format!("http://[{}]:{}", url.host(), url.port()),
        None => format!("http://{}:{}", url.host(), url.port()),
    }
}

/// The error, if the response to a [forwarded](Proxy::forwards) request is the proxy's own refusal. The server
/// has then seen nothing, and the status must not be taken for its answer.
pub fn proxy_refusal<'a>(
    url: &Url,
    status: u16,
    headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> Option<Error> {
    let is_from_squid = |(name, value): (&str, &[u8])| {
        name.eq_ignore_ascii_case("x-squid-error")
            && SQUID_REFUSALS.iter().any(|code| value.starts_with(code))
    };
    let is_refusal = status == 407 || status >= 400 && headers.into_iter().any(is_from_squid);
    is_refusal.then(|| errors::proxy_status(url.host(), status))
}
