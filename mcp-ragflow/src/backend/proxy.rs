//! Reaches RAGFlow through the proxy that the usual variables name.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, FutureExt, TryFutureExt};
use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::BaseUrl;

type BoxError = Box<dyn Error + Send + Sync>;

/// An HTTP proxy. It has no `Debug` or `Display`, as it may hold a password.
#[derive(Clone)]
pub struct Proxy(Intercept);

impl Proxy {
    /// The proxy for `base_url`, if any. As in the library's clients, loopback is reached directly.
    pub fn choose(base_url: &BaseUrl, variables: &HashMap<String, String>) -> Result<Option<Self>, String> {
        let variable = |name: &str| {
            let found =
                variables.get_key_value(name).or_else(|| variables.get_key_value(&name.to_uppercase()));
            found.map(|(name, value)| (name, value.trim())).filter(|(_, value)| !value.is_empty())
        };
        let own = if base_url.is_https() { "https_proxy" } else { "http_proxy" };
        let Some((name, proxy)) = variable(own).or_else(|| variable("all_proxy")) else { return Ok(None) };
        let url: Uri = base_url.to_string().parse().map_err(|error| format!("{base_url}: {error}"))?;

        // The matcher answers `None` for an exempt host and for a malformed proxy alike, so ask about each alone.
        let exemptions = variable("no_proxy").map_or("", |(_, list)| list);
        let is_exempt =
            Matcher::builder().all("http://proxy").no(exemptions).build().intercept(&url).is_none();
        if is_exempt || exemptions == "*" || is_loopback(&url) {
            return Ok(None);
        }
        match Matcher::builder().all(proxy).build().intercept(&url) {
            Some(proxy) if proxy.uri().scheme_str() == Some("http") => Ok(Some(Self(proxy))),
            _ => Err(format!(
                "{name} must be a URL such as http://proxy:3128, or else list RAGFlow in NO_PROXY"
            )),
        }
    }

    /// Where the proxy is, without its credentials.
    pub fn url(&self) -> &Uri {
        self.0.uri()
    }

    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        self.0.basic_auth().cloned()
    }
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

/// Opens connections for the pool: to RAGFlow, to a proxy that forwards HTTP, or through a tunnel for HTTPS.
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
        let stream = |is_forwarded| move |tcp| Stream { tcp, is_forwarded };
        match &self.proxy {
            None => self.tcp.call(url).map_ok(stream(false)).err_into().boxed(),
            Some(proxy) if url.scheme_str() == Some("http") => {
                self.tcp.call(proxy.url().clone()).map_ok(stream(true)).err_into().boxed()
            }
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.url().clone(), self.tcp.clone());
                if let Some(authorization) = proxy.authorization() {
                    tunnel = tunnel.with_auth(authorization);
                }
                tunnel.call(url).map_ok(stream(false)).err_into().boxed()
            }
        }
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
        Ok(proxy.map(|proxy| proxy.url().host().unwrap().into()))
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
        for proxy in ["socks5://me:secret@proxy", "ftp://proxy", "http://me:secret@pro xy"] {
            let why = chosen("http://a.test", &[("ALL_PROXY", proxy)]).unwrap_err();
            assert!(why.starts_with("ALL_PROXY must") && !why.contains("secret"), "{why}");
        }
    }
}
