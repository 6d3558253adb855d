//! A proxy as its URL describes it, and the hosts that `no_proxy` exempts.

use alloc::format;
use alloc::string::String;
use core::net::IpAddr;

use crate::codec::{Url, basic_authorization};
use crate::{Error, ErrorKind, Remedy};

/// RFC 1928, section 3.
const SOCKS_PORT: u16 = 1080;
/// How squid says that it did not pass a request on.
const SQUID_REFUSALS: [&[u8]; 3] = [b"ERR_ACCESS_DENIED", b"ERR_CONNECT_FAIL", b"ERR_DNS_FAIL"];

/// An HTTP or SOCKS proxy.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy {
    url: Url,
    protocol: ProxyProtocol,
    resolves_names: bool,
}

/// How a [`Proxy`] is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "an HTTP client must speak or refuse each")]
pub enum ProxyProtocol {
    /// It [forwards](Proxy::forwards) a request, or is asked for a tunnel with `CONNECT`.
    Http,
    /// SOCKS 4, or 4a for a name.
    Socks4,
    /// SOCKS 5 (RFC 1928), with a password if it has one (RFC 1929).
    Socks5,
}

impl Proxy {
    /// Reads a URL with curl's schemes. `socks://` is what GNOME puts into `all_proxy`.
    pub(super) fn parse(text: &str, setting: &str) -> Result<Self, Error> {
        let wrong = |why: &str| {
            Error::new(ErrorKind::Invalid, format!("{setting} must name an HTTP or SOCKS proxy: {why}"))
                .with_remedy(Remedy::Proxy)
        };
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let (scheme, protocol, resolves_names) = match &*scheme.to_ascii_lowercase() {
            "http" => ("http", ProxyProtocol::Http, true),
            "https" => ("https", ProxyProtocol::Http, true),
            "socks4" => ("http", ProxyProtocol::Socks4, false),
            "socks4a" => ("http", ProxyProtocol::Socks4, true),
            "socks5" => ("http", ProxyProtocol::Socks5, false),
            "socks5h" | "socks" => ("http", ProxyProtocol::Socks5, true),
            _ => return Err(wrong("its scheme is none of http, https, socks5, socks5h, socks4 and socks4a")),
        };
        let rest = rest.trim_end_matches('/');
        let has_port = rest.rsplit(['@', ']']).next().is_some_and(|end| end.contains(':'));
        let url = match protocol == ProxyProtocol::Http || has_port {
            true => format!("{scheme}://{rest}"),
            false => format!("{scheme}://{rest}:{SOCKS_PORT}"),
        };
        let advice = if rest.contains('@') { "; percent-encode each @, / and # in its password" } else { "" };
        let url = url.parse().map_err(|error: Error| wrong(&format!("{error}{advice}")))?;
        Ok(Self { url, protocol, resolves_names })
    }

    /// Where the proxy is. The scheme is `https` if it is reached with TLS, and else `http`, also for SOCKS.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// How it is spoken to.
    pub fn protocol(&self) -> ProxyProtocol {
        self.protocol
    }

    /// Whether it is to look up the server's name. With `socks4://` and `socks5://`, the client does.
    pub fn resolves_names(&self) -> bool {
        self.resolves_names
    }

    /// Whether a request for `url` goes to the proxy itself, with the whole URL as its target (RFC 9112,
    /// section 3.2.2). That holds for plain HTTP, as proxies commonly tunnel only to port 443.
    pub fn forwards(&self, url: &Url) -> bool {
        self.protocol == ProxyProtocol::Http && !url.is_https()
    }

    /// The error, if this response to a [forwarded](Self::forwards) request is the proxy's own refusal. The server
    /// has then seen nothing, so end the exchange as not sent, and do not report the response.
    pub fn refusal<'a>(
        &self,
        url: &Url,
        status: u16,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Option<Error> {
        let is_from_squid = |(name, value): (&str, &[u8])| {
            name.eq_ignore_ascii_case("x-squid-error")
                && SQUID_REFUSALS.iter().any(|code| value.starts_with(code))
        };
        let is_refusal =
            self.forwards(url) && (status == 407 || status >= 400 && headers.into_iter().any(is_from_squid));
        is_refusal.then(|| self.status_error(url, status))
    }

    /// The error for a status with which the proxy itself refuses, such as any but a success in answer to `CONNECT`.
    pub fn status_error(&self, url: &Url, status: u16) -> Error {
        let what = match status {
            401 | 407 => {
                "wants another user name and password in its URL, or NTLM or Negotiate, which are not supported, to reach"
            }
            403 => "does not allow access to",
            _ => "did not reach",
        };
        Error::new(ErrorKind::Connect, format!("the proxy {what} {} (HTTP {status})", url.host()))
            .with_remedy(Remedy::Proxy)
    }

    /// Its user name and password.
    pub fn credentials(&self) -> Option<(String, String)> {
        self.url.credentials()
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<String> {
        self.credentials().map(|(user, password)| basic_authorization(&user, &password))
    }
}

/// Whether an entry of `no_proxy` covers `url`: `*`, a domain, an address or a network, with or without a port.
pub(super) fn is_exempt(url: &Url, entry: &str) -> bool {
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

#[cfg(test)]
mod tests {
    use super::ProxyProtocol::{Http, Socks4, Socks5};
    use super::*;

    #[test]
    fn a_scheme_gives_the_protocol_the_port_and_who_resolves() {
        for (text, protocol, port, resolves_names) in [
            (" proxy:3128 ", Http, 3128, true),
            ("HTTPS://proxy/", Http, 443, true),
            ("socks4://proxy:80", Socks4, 80, false),
            ("socks4a://[::1]", Socks4, 1080, true),
            ("socks5://me:secret@proxy/", Socks5, 1080, false),
            ("SOCKS5H://[::1]:9050", Socks5, 9050, true),
            ("socks://proxy:1/", Socks5, 1, true),
        ] {
            let proxy = Proxy::parse(text, "it").unwrap();
            assert_eq!(
                (proxy.protocol, proxy.url.port(), proxy.resolves_names),
                (protocol, port, resolves_names)
            );
            assert!(!format!("{proxy:?}").contains("secret"));
        }
        for text in ["ftp://me:secret@proxy", "socks5://me:secret@pro xy", "socks5://"] {
            let why = format!("{}", Proxy::parse(text, "all_proxy").unwrap_err());
            assert!(why.starts_with("all_proxy must") && !why.contains("secret"), "{why}");
        }
    }
}
