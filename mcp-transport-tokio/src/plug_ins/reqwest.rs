//! Runs HTTP exchanges on reqwest, with all that it would do of its own accord switched off.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use mcp_driver::errors;
use mcp_driver::http::rustls_0_23::{Tls, TlsPeer};
use mcp_driver::http::{
    DIAL_TIMEOUT, ExchangeEnd, HttpClient, HttpRequest, IDLE_CONNECTIONS, IDLE_TIMEOUT, KEEPALIVE_INTERVAL,
    Network, NetworkSetting, Proxy, ProxyProtocol, ResponseSink, proxy_for,
};

use super::http::ends_body;
use super::task_sink::TaskSink;
use super::{TokioRuntime, tls};
use crate::sync::lock;
use crate::{Cause, Error, ErrorKind, Url};

/// HTTP/2 and HTTP/1.1 on reqwest. It runs on the runtime that its client is made in.
///
/// HTTP/2 is used with each HTTPS server that offers it, and all calls then share one connection.
///
/// It honours an endpoint's proxy, certificates and Unix socket. It refuses an endpoint with a
/// [resolver](crate::Endpoint::with_resolver), as reqwest would not ask that about an address in a URL, and a
/// client certificate together with an `https://` proxy, as reqwest would present it to the proxy too.
///
/// ```no_run
/// use mcp_transport_tokio::Client;
/// use mcp_transport_tokio::plug_ins::ReqwestClient;
///
/// # async fn run() -> Result<(), mcp_transport_tokio::Error> {
/// let client = Client::builder().http_client(ReqwestClient::new()).connect("https://example.com/mcp").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ReqwestClient(Arc<Pools>);

struct Pools {
    runtime: TokioRuntime,
    network: Network,
    tls: Tls,
    /// reqwest sets a Unix socket or a proxy for a whole client, and OAuth's hosts may need another route
    /// than the server. An endpoint has only a few.
    by_route: Mutex<Vec<(Route, reqwest::Client)>>,
}

/// How a URL is reached.
#[derive(PartialEq)]
struct Route {
    unix_socket: Option<PathBuf>,
    proxy: Option<Proxy>,
    presents_certificate: bool,
}

impl ReqwestClient {
    /// A client with no connections yet.
    pub fn new() -> Self {
        Self::with_settings(Network::default(), Tls::new(tls::provider()))
    }

    fn with_settings(network: Network, tls: Tls) -> Self {
        Self(Arc::new(Pools { runtime: TokioRuntime::current(), network, tls, by_route: Mutex::default() }))
    }
}

impl Default for ReqwestClient {
    fn default() -> Self {
        Self::new()
    }
}

impl HttpClient for ReqwestClient {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        let runtime = match self.0.runtime.handle() {
            Ok(runtime) => runtime,
            Err(error) => return response.end(ExchangeEnd::NotSent(error)),
        };
        let (pools, response) = (self.0.clone(), TaskSink::new(response));
        runtime.spawn(async move {
            let Some(sink) = response.get() else { return };
            // Dropping the exchange closes its HTTP/1.1 connection, or resets its HTTP/2 stream.
            let outcome = sink.unless_aborted(pools.exchange(request, sink)).await;
            response.finish(outcome);
        });
    }

    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        network.allow_only(&[
            NetworkSetting::ClientCertificate,
            NetworkSetting::Proxy,
            NetworkSetting::RootCertificates,
            #[cfg(unix)]
            NetworkSetting::UnixSocket,
        ])?;
        *self = Self::with_settings(network.clone(), Tls::for_network(tls::provider(), network)?);
        Ok(())
    }
}

impl Pools {
    async fn exchange(&self, request: HttpRequest, sink: &ResponseSink) -> Result<(), ExchangeEnd> {
        let url = request.url().clone();
        let route = self.route(&url).map_err(ExchangeEnd::NotSent)?;
        let proxy = route.proxy.clone();
        let client = self.client_for(route, &url).map_err(ExchangeEnd::NotSent)?;
        let request = for_reqwest(request).map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
        let mut response = client.execute(request).await.map_err(|cause| self.failure(&url, cause))?;
        let status = response.status().as_u16();
        let headers = || response.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        if let Some(refusal) = proxy.and_then(|proxy| proxy.refusal(&url, status, headers())) {
            return Err(ExchangeEnd::NotSent(refusal));
        }
        sink.head(status, headers());
        let is_http1 = response.version() < reqwest::Version::HTTP_2;
        loop {
            match response.chunk().await {
                Ok(Some(piece)) => sink.body(piece),
                Ok(None) => return Ok(()),
                Err(cause) if is_http1 && ends_body(response.headers(), &cause) => return Ok(()),
                Err(cause) => return Err(ExchangeEnd::Broken(errors::broken(cause.without_url()))),
            }
        }
    }

    fn route(&self, url: &Url) -> Result<Route, Error> {
        let route = Route {
            unix_socket: self.network.unix_socket_for(url).map(PathBuf::from),
            proxy: proxy_for(&self.network, url)?,
            presents_certificate: self.network.presents_certificate_to(url),
        };
        match &route.proxy {
            Some(proxy) if proxy.url().is_https() && route.presents_certificate => Err(Error::new(
                ErrorKind::Invalid,
                "reqwest cannot keep a client certificate from an HTTPS proxy",
            )),
            #[cfg(not(feature = "socks"))]
            Some(proxy) if proxy.protocol() != ProxyProtocol::Http => Err(super::proxy::no_socks(url)),
            _ => Ok(route),
        }
    }

    fn client_for(&self, route: Route, url: &Url) -> Result<reqwest::Client, Error> {
        let mut clients = lock(&self.by_route);
        if let Some((_, client)) = clients.iter().find(|(known, _)| *known == route) {
            return Ok(client.clone());
        }
        let client = Self::build(&route, &self.tls.peer(url)?).map_err(errors::request)?;
        clients.push((route, client.clone()));
        Ok(client)
    }

    fn build(route: &Route, peer: &TlsPeer) -> Result<reqwest::Client, Cause> {
        let mut tls = Arc::unwrap_or_clone(peer.config());
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .connect_timeout(DIAL_TIMEOUT)
            .tcp_keepalive(KEEPALIVE_INTERVAL)
            .tcp_keepalive_interval(KEEPALIVE_INTERVAL)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(IDLE_CONNECTIONS)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            // Each of these is on as soon as any crate in the build asks for its feature. Cookies are not.
            .no_gzip()
            .no_brotli()
            .no_deflate()
            .no_zstd()
            .no_hickory_dns();
        if let Some(proxy) = &route.proxy {
            builder = builder.proxy(through(proxy)?);
        }
        #[cfg(unix)]
        if let Some(path) = &route.unix_socket {
            builder = builder.unix_socket(path.as_path());
        }
        Ok(builder.build()?)
    }

    /// Says how far a request got, with the kinds of error that [`HyperClient`](super::HyperClient) gives.
    fn failure(&self, url: &Url, cause: reqwest::Error) -> ExchangeEnd {
        // A URL's path and query may hold a key.
        let cause = cause.without_url();
        if cause.is_builder() {
            return ExchangeEnd::NotSent(errors::request(cause));
        }
        let peer = self.tls.peer(url);
        if !cause.is_connect() {
            return peer.map_or_else(ExchangeEnd::Broken, |peer| peer.unanswered(cause));
        }
        ExchangeEnd::NotSent(match self.route(url) {
            _ if TlsPeer::is_from_tls(&cause) => peer.map_or_else(|error| error, |peer| peer.failure(cause)),
            Ok(Route { unix_socket: Some(path), .. }) => errors::connect_unix(&path, cause),
            Ok(Route { proxy: Some(proxy), .. }) if cause.is_dns() => {
                errors::of_proxy(errors::dns(proxy.url().host(), cause))
            }
            Ok(Route { proxy: Some(_), .. }) => errors::tunnel(url.host(), cause),
            _ if cause.is_dns() => errors::dns(url.host(), cause),
            _ => errors::connect(url.host(), url.port(), cause),
        })
    }
}

fn for_reqwest(request: HttpRequest) -> Result<reqwest::Request, Cause> {
    let mut converted = reqwest::Request::new(request.method().parse()?, request.url().as_str().parse()?);
    for (name, value) in request.headers().iter() {
        converted
            .headers_mut()
            .try_append(reqwest::header::HeaderName::try_from(name)?, value.try_into()?)?;
    }
    *converted.body_mut() = Some(request.body().clone().into());
    Ok(converted)
}

fn through(proxy: &Proxy) -> Result<reqwest::Proxy, Cause> {
    let url = proxy.url();
    let scheme = match (proxy.protocol(), proxy.resolves_names()) {
        (ProxyProtocol::Http, _) => {
            let through = reqwest::Proxy::all(url.origin())?;
            let Some(value) = proxy.authorization() else { return Ok(through) };
            let mut value = reqwest::header::HeaderValue::try_from(value)?;
            value.set_sensitive(true);
            return Ok(through.custom_http_auth(value));
        }
        (ProxyProtocol::Socks4, false) => "socks4",
        (ProxyProtocol::Socks4, true) => "socks4a",
        (ProxyProtocol::Socks5, false) => "socks5",
        (ProxyProtocol::Socks5, true) => "socks5h",
    };
    let host = if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().into() };
    let through = reqwest::Proxy::all(format!("{scheme}://{host}:{}", url.port()))?;
    Ok(proxy
        .credentials()
        .iter()
        .fold(through, |through, (user, password)| through.basic_auth(user, password)))
}

impl fmt::Debug for ReqwestClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReqwestClient").finish_non_exhaustive()
    }
}
