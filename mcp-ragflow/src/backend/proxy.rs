//! Reaches RAGFlow through the proxy that the usual variables name.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, FutureExt};
use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use mcp_driver::Url;
use mcp_driver::http::{Network, ProxyProtocol, socks_destination};
use tokio::net::TcpStream;
use tower_service::Service;

use super::BaseUrl;

type BoxError = Box<dyn Error + Send + Sync>;

/// The proxy for one URL.
#[derive(Clone)]
pub struct Proxy {
    proxy: mcp_driver::http::Proxy,
    ragflow: Url,
}

impl Proxy {
    /// The proxy for `base_url`, if any, chosen as the library's clients choose theirs.
    pub fn choose(base_url: &BaseUrl, variables: &HashMap<String, String>) -> Result<Option<Self>, String> {
        let ragflow: Url = base_url.to_string().parse().map_err(|error| format!("{base_url}: {error}"))?;
        let why = match Network::default().proxy_for(&ragflow, |name| variables.get(name).cloned()) {
            Ok(Some(proxy)) if proxy.url().is_https() => "an https:// proxy is not supported".into(),
            Ok(proxy) => return Ok(proxy.map(|proxy| Self { proxy, ragflow })),
            Err(error) => error.to_string(),
        };
        Err(format!("{why}; give a URL such as http://proxy:3128, or else list RAGFlow in NO_PROXY"))
    }

    /// Where the proxy is, without its credentials.
    pub fn url(&self) -> String {
        let url = self.proxy.url();
        match self.proxy.protocol() {
            ProxyProtocol::Http => url.as_str().into(),
            ProxyProtocol::Socks4 | ProxyProtocol::Socks5 => format!("socks://{}", url.authority()),
        }
    }

    /// Whether it gets each request itself, and gives no tunnel.
    pub(super) fn forwards(&self) -> bool {
        self.proxy.forwards(&self.ragflow)
    }

    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::try_from(self.proxy.authorization()?).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    async fn connect(self, mut tcp: HttpConnector, url: Uri) -> Result<TokioIo<TcpStream>, BoxError> {
        let address: Uri = self.proxy.url().origin().parse()?;
        let (protocol, credentials) = (self.proxy.protocol(), self.proxy.credentials());
        if self.forwards() {
            return Ok(tcp.call(address).await?);
        }
        if protocol == ProxyProtocol::Http {
            let mut tunnel = Tunnel::new(address, tcp);
            if let Some(authorization) = self.authorization() {
                tunnel = tunnel.with_auth(authorization);
            }
            return Ok(tunnel.call(url).await?);
        }
        let lookup = move || socks_destination(&Network::default(), &self.proxy, &self.ragflow);
        let destination = format!("http://{}", tokio::task::spawn_blocking(lookup).await?).parse()?;
        Ok(match (protocol, credentials) {
            (ProxyProtocol::Socks4, _) => SocksV4::new(address, tcp).call(destination).await?,
            (_, None) => SocksV5::new(address, tcp).call(destination).await?,
            (_, Some((user, password))) => {
                SocksV5::new(address, tcp).with_auth(user, password).call(destination).await?
            }
        })
    }
}

/// Opens connections for the pool: to RAGFlow, to a proxy that forwards HTTP, or through a tunnel.
#[derive(Clone)]
pub(super) struct Connector {
    pub tcp: HttpConnector,
    pub proxy: Option<Proxy>,
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let Self { mut tcp, proxy } = self.clone();
        let connecting = async move {
            Ok(match proxy {
                None => Stream { is_forwarded: false, tcp: tcp.call(url).await? },
                Some(proxy) => Stream { is_forwarded: proxy.forwards(), tcp: proxy.connect(tcp, url).await? },
            })
        };
        connecting.boxed()
    }
}

/// A connection that tells hyper whether requests need their whole URL (RFC 9112, section 3.2.2).
pub(super) struct Stream {
    tcp: TokioIo<TcpStream>,
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.tcp.connected().proxy(self.is_forwarded)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let proxy = Proxy::choose(&BaseUrl::new(url).unwrap(), &variables)?;
        Ok(proxy.map(|proxy| proxy.proxy.url().host().into()))
    }

    #[test]
    fn variables_apply_by_scheme_and_not_to_loopback_or_exempt_hosts() {
        let all = [
            ("HTTPS_PROXY", "secure:1"),
            ("http_proxy", "plain"),
            ("HTTP_PROXY", "second"),
            ("ALL_PROXY", "any"),
        ];
        for (url, variables, proxy) in [
            ("https://a.test", &all[..], Some("secure")),
            ("http://a.test", &all, Some("plain")),
            ("https://a.test", &all[1..], Some("any")),
            ("http://a.test", &all[..1], None),
            ("http://localhost:1", &all, None),
            ("http://[::1]:1", &all, None),
            ("http://rag.a.test", &[all[3], ("NO_PROXY", "b.test, .a.test")], None),
            ("http://192.0.2.7", &[all[3], ("no_proxy", "192.0.2.0/24")], None),
            ("http://192.0.2.7", &[("all_proxy", "socks5://any"), ("no_proxy", "*")], None),
        ] {
            assert_eq!(chosen(url, variables).unwrap().as_deref(), proxy, "{url}");
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
        for proxy in ["https://me:secret@proxy", "ftp://proxy", "http://me:secret@pro xy"] {
            let why = chosen("http://a.test", &[("ALL_PROXY", proxy)]).unwrap_err();
            assert!(why.starts_with("all_proxy must") || why.starts_with("an https:// proxy"), "{why}");
            assert!(why.contains("NO_PROXY") && !why.contains("secret"), "{why}");
        }
    }
}
