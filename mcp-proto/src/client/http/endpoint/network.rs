//! How to reach a host: proxies, certificates, name resolution and Unix sockets.
//!
//! These are only settings. The HTTP client acts on them.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::net::SocketAddr;
use std::io::{Error as IoError, Result as IoResult};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::Endpoint;
use super::proxy::{Proxy, is_exempt};
use crate::codec::{Url, is_loopback};
use crate::{Error, ErrorKind};

type Resolver = Arc<dyn Fn(&str, u16) -> IoResult<Vec<SocketAddr>> + Send + Sync>;

/// The settings of an [`Endpoint`] that only an HTTP client can act on.
#[derive(Clone, Default)]
pub struct Network {
    proxy: ProxyChoice,
    roots: Vec<Pem>,
    client_certificate: Option<Arc<ClientCertificate>>,
    resolver: Option<Resolver>,
    /// With the URL whose origin it serves.
    unix_socket: Option<(Url, PathBuf)>,
}

/// A kind of setting in a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NetworkSetting {
    /// [`Endpoint::with_proxy`] or [`Endpoint::without_proxy`].
    Proxy,
    /// [`Endpoint::with_root_certificates`].
    RootCertificates,
    /// [`Endpoint::with_resolver`].
    Resolver,
    /// [`Endpoint::with_unix_socket`].
    UnixSocket,
    /// [`Endpoint::with_client_certificate`].
    ClientCertificate,
}

/// Certificates or a private key in PEM form. `Debug` does not show the text.
#[derive(Clone)]
#[allow(clippy::exhaustive_enums, reason = "an HTTP client must read each")]
pub enum Pem {
    /// The text itself.
    Text(Bytes),
    /// A file that a config entry names, for the HTTP client to read.
    File(PathBuf),
}

struct ClientCertificate {
    /// The URL whose origin may see it.
    server: Url,
    chain: Pem,
    key: Pem,
}

#[derive(Clone, Default)]
enum ProxyChoice {
    #[default]
    FromEnvironment,
    Direct,
    Always(Proxy),
}

/// Settings that the HTTP client acts on. One that cannot honour a setting refuses the endpoint.
impl Endpoint {
    /// Sends everything through this proxy, loopback included. Its scheme is `http`, `https`, `socks5`,
    /// `socks5h`, `socks4` or `socks4a`.
    ///
    /// By default `https_proxy`, `http_proxy`, `all_proxy` and `no_proxy` decide, in either case, and
    /// loopback is reached directly.
    #[must_use]
    pub fn with_proxy(self, url: &str) -> Self {
        self.unless_failed(Proxy::parse(url, "the proxy"), |endpoint, proxy| {
            if let Some((_, password)) = proxy.credentials() {
                endpoint.secrets.add(&password);
            }
            endpoint.network.proxy = ProxyChoice::Always(proxy);
        })
    }

    /// Ignores the proxy variables.
    #[must_use]
    pub fn without_proxy(mut self) -> Self {
        self.network.proxy = ProxyChoice::Direct;
        self
    }

    /// Trusts the certificates in this PEM text, besides the system's. Each is an authority's, or a server's own.
    #[must_use]
    pub fn with_root_certificates(self, pem: impl Into<Bytes>) -> Self {
        self.with_roots(Pem::Text(pem.into()))
    }

    pub(crate) fn with_roots(mut self, pem: Pem) -> Self {
        self.network.roots.push(pem);
        self
    }

    /// Presents this certificate, with any intermediate ones, if the server asks for one. Both texts are PEM,
    /// and may be the same. The key must not be encrypted.
    ///
    /// A certificate tells who you are, so only the origin of the endpoint's URL gets it: no proxy does, and
    /// no other host that a redirect or OAuth leads to.
    #[must_use]
    pub fn with_client_certificate(self, certificate: impl Into<Bytes>, key: impl Into<Bytes>) -> Self {
        self.with_client_pem(Pem::Text(certificate.into()), Pem::Text(key.into()))
    }

    pub(crate) fn with_client_pem(self, chain: Pem, key: Pem) -> Self {
        let server = self.url().and_then(|url| match url.is_https() {
            true => Ok(url.clone()),
            false => Err(invalid("a client certificate needs TLS, so the URL must start with https://")),
        });
        self.unless_failed(server, |endpoint, server| {
            endpoint.network.client_certificate = Some(Arc::new(ClientCertificate { server, chain, key }));
        })
    }

    /// Decides which addresses a host and port are reached at, for applications that connect to their
    /// users' URLs. It is asked before every new connection, for addresses in URLs too, and may block.
    ///
    /// A proxy would resolve names behind its back, so the proxy variables are then ignored. Resolvers add
    /// up, as each may be a guard: only an address that all of them give is used.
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
        resolve: impl Fn(&str, u16) -> IoResult<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.network.resolver = Some(match self.network.resolver.take() {
            None => Arc::new(resolve),
            Some(earlier) => Arc::new(move |host, port| {
                let (allowed, mut addresses) = (earlier(host, port)?, resolve(host, port)?);
                addresses.retain(|address| allowed.contains(address));
                if addresses.is_empty() {
                    return Err(IoError::other("the endpoint's resolvers agree on no address"));
                }
                Ok(addresses)
            }),
        });
        self
    }

    /// Reaches the server through the Unix socket at this path, in plain HTTP. The URL still gives the
    /// `Host` header and the path. Other hosts, such as an authorization server, are reached as usual.
    #[must_use]
    pub fn with_unix_socket(self, path: impl Into<PathBuf>) -> Self {
        let url = self.url().and_then(|url| match url.is_https() {
            true => Err(invalid("a Unix socket carries plain HTTP, so the URL must start with http://")),
            false => Ok(url.clone()),
        });
        self.unless_failed(url, |endpoint, url| endpoint.network.unix_socket = Some((url, path.into())))
    }

    /// These settings, for an HTTP client to act on. It fails if they contradict each other.
    pub fn network(&self) -> Result<&Network, Error> {
        if self.network.has(NetworkSetting::Resolver) && matches!(self.network.proxy, ProxyChoice::Always(_))
        {
            return Err(invalid("a resolver cannot check what a proxy resolves: set only one of them"));
        }
        Ok(&self.network)
    }
}

impl Network {
    /// Whether the endpoint has this setting.
    pub fn has(&self, setting: NetworkSetting) -> bool {
        match setting {
            NetworkSetting::Proxy => !matches!(self.proxy, ProxyChoice::FromEnvironment),
            NetworkSetting::RootCertificates => !self.roots.is_empty(),
            NetworkSetting::Resolver => self.resolver.is_some(),
            NetworkSetting::UnixSocket => self.unix_socket.is_some(),
            NetworkSetting::ClientCertificate => self.client_certificate.is_some(),
        }
    }

    /// Fails if the endpoint has any other setting, also one that a later release adds.
    pub fn allow_only(&self, honoured: &[NetworkSetting]) -> Result<(), Error> {
        for (setting, words) in [
            (NetworkSetting::Proxy, "choice of proxy"),
            (NetworkSetting::RootCertificates, "root certificates"),
            (NetworkSetting::Resolver, "resolver"),
            (NetworkSetting::UnixSocket, "Unix socket"),
            (NetworkSetting::ClientCertificate, "client certificate"),
        ] {
            if self.has(setting) && !honoured.contains(&setting) {
                return Err(invalid(format!("the HTTP client cannot honour the endpoint's {words}")));
            }
        }
        Ok(())
    }

    /// The certificates to trust besides the system's.
    pub fn root_certificates(&self) -> impl Iterator<Item = &Pem> {
        self.roots.iter()
    }

    /// The client's certificate and its key. Only [some hosts](Self::presents_certificate_to) may see them.
    pub fn client_certificate(&self) -> Option<(&Pem, &Pem)> {
        self.client_certificate.as_ref().map(|it| (&it.chain, &it.key))
    }

    /// Whether there is a client certificate that the host of `url` may see.
    pub fn presents_certificate_to(&self, url: &Url) -> bool {
        self.client_certificate.as_ref().is_some_and(|it| it.server.origin() == url.origin())
    }

    /// Asks the endpoint's resolver, which may block. `None` means that it has none.
    pub fn resolve(&self, host: &str, port: u16) -> Option<IoResult<Vec<SocketAddr>>> {
        Some(self.resolver.as_ref()?(host, port))
    }

    /// The Unix socket to reach `url` through. It goes before any proxy or resolver.
    pub fn unix_socket_for(&self, url: &Url) -> Option<&Path> {
        let (server, path) = self.unix_socket.as_ref()?;
        (server.origin() == url.origin()).then_some(path)
    }

    /// The proxy to reach `url` through. `variable` reads the environment.
    pub fn proxy_for(
        &self,
        url: &Url,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Proxy>, Error> {
        match &self.proxy {
            _ if self.unix_socket_for(url).is_some() => return Ok(None),
            ProxyChoice::Always(proxy) => return Ok(Some(proxy.clone())),
            ProxyChoice::FromEnvironment if self.resolver.is_none() && !is_loopback(url.host()) => {}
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

fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, why)
}

impl fmt::Debug for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(_) => f.write_str("Text(…)"),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
        }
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
    fn a_second_resolver_narrows_the_first() {
        let address = |last| SocketAddr::from(([192, 0, 2, last], 80));
        let resolve = |first: &'static [u8], second: &'static [u8]| {
            let gives =
                |lasts: &'static [u8]| move |_: &str, _| Ok(lasts.iter().copied().map(address).collect());
            let endpoint =
                Endpoint::new("http://a.test").with_resolver(gives(first)).with_resolver(gives(second));
            endpoint.network.resolve("a.test", 80).unwrap().ok()
        };
        assert_eq!(resolve(&[1, 2], &[2, 3]), Some([address(2)].into()));
        assert_eq!(resolve(&[], &[1]), None);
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
