//! How to reach a host: proxies, trust roots and name resolution.

use std::net::{IpAddr, SocketAddr};
use std::string::String;
use std::sync::Arc;
use std::time::Duration;
use std::vec::Vec;
use std::{fmt, format, io};

use bytes::Bytes;

use crate::client::Endpoint;
use crate::client::http::basic_authorization;
use crate::codec::{Url, is_loopback};
use crate::{Error, ErrorKind};

/// Bounds one attempt to connect, with its tunnel and TLS, even if no call waits for it any more.
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(30);
/// Load balancers drop idle connections after a minute, often in silence.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// How many connections a client keeps for later calls.
pub const IDLE_CONNECTIONS: usize = 64;

type Resolver = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;

/// The settings of an [`Endpoint`] that only a driver can act on.
#[derive(Clone, Default)]
pub struct Network {
    proxy: Choice,
    roots: Vec<Bytes>,
    resolver: Option<Resolver>,
}

#[derive(Clone, Default)]
enum Choice {
    #[default]
    FromEnvironment,
    Direct,
    Always(Proxy),
}

/// An HTTP proxy, which is asked for a tunnel with `CONNECT`.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy(Url);

/// Settings that the two drivers act on.
impl Endpoint {
    /// Sends everything through this HTTP proxy, loopback included.
    ///
    /// By default `https_proxy`, `http_proxy`, `all_proxy` and `no_proxy` decide, in either case, and
    /// loopback is reached directly.
    #[must_use]
    pub fn with_proxy(self, url: &str) -> Self {
        self.unless_failed(Proxy::parse(url, "the proxy"), |endpoint, proxy| {
            endpoint.network.proxy = Choice::Always(proxy)
        })
    }

    /// Ignores the proxy variables.
    #[must_use]
    pub fn without_proxy(mut self) -> Self {
        self.network.proxy = Choice::Direct;
        self
    }

    /// Trusts the certificates in this PEM text, besides the system's.
    #[must_use]
    pub fn with_root_certificates(mut self, pem: impl Into<Bytes>) -> Self {
        self.network.roots.push(pem.into());
        self
    }

    /// Decides which addresses a host and port are reached at, for applications that connect to their
    /// users' URLs. It is asked before every new connection, for addresses in URLs too, and may block.
    ///
    /// A proxy would resolve names behind its back, so the proxy variables are then ignored.
    ///
    /// ```
    /// # use std::{io, net::{SocketAddr, ToSocketAddrs}};
    /// # use mcp_proto::client::Endpoint;
    /// let endpoint = Endpoint::new("https://example.com/mcp").with_resolver(|host, port| {
    ///     let addresses: Vec<SocketAddr> = (host, port).to_socket_addrs()?.collect();
    ///     if addresses.iter().any(|address| address.ip().to_canonical().is_loopback()) {
    ///         return Err(io::Error::other("this machine is off limits"));
    ///     }
    ///     Ok(addresses)
    /// });
    /// ```
    #[must_use]
    pub fn with_resolver(
        mut self,
        resolve: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.network.resolver = Some(Arc::new(resolve));
        self
    }
}

impl Network {
    pub(super) fn checked(self) -> Result<Self, Error> {
        if self.resolver.is_some() && matches!(self.proxy, Choice::Always(_)) {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a resolver cannot vet what a proxy resolves: set only one of them",
            ));
        }
        Ok(self)
    }

    /// The extra roots, as `parse` finds them in each PEM text.
    pub fn roots<T>(&self, parse: impl Fn(&[u8]) -> Result<Vec<T>, Error>) -> Result<Vec<T>, Error> {
        self.roots.iter().try_fold(Vec::new(), |mut all, pem| {
            let found = Some(parse(pem)?).filter(|found| !found.is_empty());
            all.extend(found.ok_or_else(|| super::errors::roots("no certificate was found"))?);
            Ok(all)
        })
    }

    /// The address of a host that needs no lookup and no vetting.
    pub fn literal(&self, host: &str, port: u16) -> Option<SocketAddr> {
        Some(SocketAddr::new(host.parse().ok().filter(|_| self.resolver.is_none())?, port))
    }

    /// Asks the application's resolver if there is one, and `system` if not.
    pub fn resolve<I: Iterator<Item = SocketAddr>>(
        &self,
        host: &str,
        port: u16,
        system: impl FnOnce(&(&str, u16)) -> io::Result<I>,
    ) -> Result<Vec<SocketAddr>, Error> {
        let found = match &self.resolver {
            Some(resolver) => std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| resolver(host, port)))
                .unwrap_or_else(|_| Err(io::Error::other("the resolver panicked"))),
            None => system(&(host, port)).map(Iterator::collect),
        };
        let error = || Error::new(ErrorKind::Dns, format!("cannot resolve the host {host}"));
        Some(found.map_err(|cause| error().with_source(cause))?)
            .filter(|found| !found.is_empty())
            .ok_or_else(error)
    }

    /// The proxy to reach `url` through. `variable` reads the environment.
    pub fn proxy_for(
        &self,
        url: &Url,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Proxy>, Error> {
        match &self.proxy {
            Choice::Always(proxy) => return Ok(Some(proxy.clone())),
            Choice::FromEnvironment if self.resolver.is_none() && !is_loopback(url.host()) => {}
            _ => return Ok(None),
        }
        let read = |name: &str| {
            // Under CGI, any visitor can set HTTP_PROXY with a header.
            let trusts_capitals = name != "http_proxy" || variable("REQUEST_METHOD").is_none();
            let capitals = || variable(&name.to_ascii_uppercase()).filter(|_| trusts_capitals);
            variable(name).or_else(capitals).filter(|value| !value.trim().is_empty())
        };
        if read("no_proxy")
            .is_some_and(|list| list.split([',', ' ']).any(|entry| is_exempt(url, entry.trim())))
        {
            return Ok(None);
        }
        let names = [if url.is_https() { "https_proxy" } else { "http_proxy" }, "all_proxy"];
        names.into_iter().find_map(|name| Some(Proxy::parse(&read(name)?, name))).transpose()
    }
}

/// Whether an entry of `no_proxy` covers `url`: `*`, a domain, an address or a network, with or without a port.
fn is_exempt(url: &Url, entry: &str) -> bool {
    let (pattern, port) = match entry.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
        _ => (entry, None),
    };
    if pattern.is_empty() || port.is_some_and(|port| port.parse() != Ok(url.port())) {
        return false;
    }
    let (network, prefix) = pattern.split_once('/').unwrap_or((pattern, "128"));
    let bits = |ip: IpAddr| match ip {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96, false),
        IpAddr::V6(ip) => (ip.to_bits(), true),
    };
    match (
        url.host().parse().map(bits),
        network.trim_matches(['[', ']']).parse().map(bits),
        prefix.parse::<u32>(),
    ) {
        _ if pattern == "*" => true,
        (Ok((host, a)), Ok((network, b)), Ok(prefix)) => a == b && (host ^ network).leading_zeros() >= prefix,
        (Ok(_), ..) => false,
        _ => {
            let domain = pattern.trim_start_matches(['*', '.']).trim_end_matches('.').to_ascii_lowercase();
            let rest = url.host().trim_end_matches('.').strip_suffix(&domain);
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    }
}

impl Proxy {
    fn parse(text: &str, setting: &str) -> Result<Self, Error> {
        let url = if text.contains("://") { text.parse() } else { format!("http://{}", text.trim()).parse() };
        url.map(Self)
            .map_err(|error: Error| error.reworded(|why| format!("{setting} must name an HTTP proxy: {why}")))
    }

    /// Where the proxy is.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Its user name and password.
    pub fn credentials(&self) -> Option<(String, String)> {
        self.0.credentials()
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<String> {
        self.credentials().map(|(user, password)| basic_authorization(&user, &password))
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(endpoint: Endpoint, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| String::from(*value))
        };
        let proxy = endpoint.network.proxy_for(endpoint.url().unwrap(), variable).unwrap();
        proxy.map(|proxy| proxy.url().host().into())
    }

    #[test]
    fn variables_apply_by_scheme_and_never_to_loopback() {
        let all = [
            ("HTTPS_PROXY", "secure:3128"),
            ("http_proxy", "http://plain"),
            ("HTTP_PROXY", "second"),
            ("ALL_PROXY", "any"),
        ];
        for (url, variables, proxy) in [
            ("https://a.test", &all[..], Some("secure")),
            ("http://a.test", &all, Some("plain")),
            ("https://a.test", &all[1..], Some("any")),
            ("http://a.test", &all[..1], None),
            ("http://a.test", &[("HTTP_PROXY", "visitor"), ("REQUEST_METHOD", "GET")], None),
            ("http://localhost:1", &all, None),
            ("https://127.8.0.1", &all, None),
            ("http://[::1]", &all, None),
        ] {
            assert_eq!(chosen(Endpoint::new(url), variables).as_deref(), proxy, "{url}");
        }
        assert_eq!(chosen(Endpoint::new("http://a.test").without_proxy(), &all), None);
        assert_eq!(chosen(Endpoint::new("http://a.test").with_resolver(|_, _| Ok(Vec::new())), &all), None);
    }

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        for (host, list, is_exempt) in [
            ("api.a.test", "other.test, .A.test", true),
            ("a.test", "*.a.test", true),
            ("nota.test", "a.test", false),
            ("a.test:81", "a.test:81", true),
            ("a.test", "a.test:81", false),
            ("a.test", "*", true),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.8/30,2.7", false),
            ("[2001:db8::1]", "2001:db8::/32", true),
            ("[2001:db8::1]:81", "[2001:db8::1]:81", true),
        ] {
            let proxy =
                chosen(Endpoint::new(&format!("http://{host}")), &[("all_proxy", "p"), ("NO_PROXY", list)]);
            assert_eq!(proxy.is_none(), is_exempt, "{host} in {list}");
        }
    }
}
