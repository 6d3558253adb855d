//! Runs HTTP exchanges on reqwest, with all that it would do of its own accord switched off.

use std::error::Error as StdError;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use mcp_driver::errors;
use mcp_driver::http::{
    DIAL_TIMEOUT, ExchangeEnd, HttpClient, HttpRequest, IDLE_CONNECTIONS, IDLE_TIMEOUT, Network,
    NetworkSetting, Proxy, ResponseSink, Roots, proxy_for,
};

use super::{TokioRuntime, tls};
use crate::sync::lock;
use crate::{Cause, Error, Url};

/// HTTP/2 and HTTP/1.1 on reqwest. It runs on the runtime that its client is made in.
///
/// HTTP/2 is used with each HTTPS server that offers it, and all calls then share one connection.
///
/// It honours an endpoint's proxy, root certificates and Unix socket. A proxy is asked for a tunnel only for
/// HTTPS, and is handed other requests as they are. It refuses an endpoint with a
/// [resolver](crate::Endpoint::with_resolver), as reqwest would not ask that about an address in a URL.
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
    roots: Roots,
    /// reqwest sets a Unix socket or a proxy for a whole client, and OAuth's hosts may need another route
    /// than the server. An endpoint has only a few.
    by_route: Mutex<Vec<(Route, reqwest::Client)>>,
}

/// How a URL is reached.
#[derive(PartialEq)]
struct Route {
    unix_socket: Option<PathBuf>,
    proxy: Option<Proxy>,
    uses_tls: bool,
}

impl ReqwestClient {
    /// A client with no connections yet.
    pub fn new() -> Self {
        Self::with_settings(Network::default(), Roots::default())
    }

    fn with_settings(network: Network, roots: Roots) -> Self {
        Self(Arc::new(Pools { runtime: TokioRuntime::current(), network, roots, by_route: Mutex::default() }))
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
        let pools = self.0.clone();
        runtime.spawn(async move {
            // Dropping the exchange closes its HTTP/1.1 connection, or resets its HTTP/2 stream.
            if let Some(outcome) = response.unless_aborted(pools.exchange(request, &response)).await {
                response.end(outcome.err().unwrap_or(ExchangeEnd::Complete));
            }
        });
    }

    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        network.allow_only(&[
            NetworkSetting::Proxy,
            NetworkSetting::RootCertificates,
            #[cfg(unix)]
            NetworkSetting::UnixSocket,
        ])?;
        *self = Self::with_settings(network.clone(), Roots::new(network)?);
        Ok(())
    }
}

impl Pools {
    async fn exchange(&self, request: HttpRequest, sink: &ResponseSink) -> Result<(), ExchangeEnd> {
        let url = request.url().clone();
        let client = self.client_for(&url).map_err(ExchangeEnd::NotSent)?;
        let request = for_reqwest(request).map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
        let mut response = client.execute(request).await.map_err(|cause| self.failure(&url, cause))?;
        sink.head(
            response.status().as_u16(),
            response.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes())),
        );
        let broken = |cause: reqwest::Error| ExchangeEnd::Broken(errors::broken(cause.without_url()));
        while let Some(piece) = response.chunk().await.map_err(broken)? {
            sink.body(piece);
        }
        Ok(())
    }

    fn route(&self, url: &Url) -> Result<Route, Error> {
        let proxy = proxy_for(&self.network, url)?;
        Ok(Route {
            unix_socket: self.network.unix_socket_for(url).map(PathBuf::from),
            uses_tls: url.is_https() || proxy.as_ref().is_some_and(|proxy| proxy.url().is_https()),
            proxy,
        })
    }

    fn client_for(&self, url: &Url) -> Result<reqwest::Client, Error> {
        let route = self.route(url)?;
        let find = |clients: &[(Route, reqwest::Client)]| {
            clients.iter().find(|(known, _)| *known == route).map(|(_, client)| client.clone())
        };
        if let Some(client) = find(&lock(&self.by_route)) {
            return Ok(client);
        }
        // This may read the system's roots from disk, so the lock is not held. The first to finish wins.
        let built = self.build(&route).map_err(errors::request)?;
        let mut clients = lock(&self.by_route);
        Ok(find(&clients).unwrap_or_else(|| {
            clients.push((route, built.clone()));
            built
        }))
    }

    fn build(&self, route: &Route) -> Result<reqwest::Client, Cause> {
        let mut tls = tls::client_config(route.uses_tls.then(|| self.roots.iter()).into_iter().flatten())?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .connect_timeout(DIAL_TIMEOUT)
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
            let mut through = reqwest::Proxy::all(proxy.url().origin())?;
            if let Some(value) = proxy.authorization() {
                let mut value = reqwest::header::HeaderValue::try_from(value)?;
                value.set_sensitive(true);
                through = through.custom_http_auth(value);
            }
            builder = builder.proxy(through);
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
        if !cause.is_connect() {
            return ExchangeEnd::Broken(errors::broken(cause));
        }
        ExchangeEnd::NotSent(match self.route(url) {
            _ if is_from_tls(&cause) => errors::tls(url.host(), cause),
            Ok(Route { unix_socket: Some(path), .. }) => errors::connect_unix(&path, cause),
            Ok(Route { proxy: Some(proxy), .. }) if cause.is_dns() => errors::dns(proxy.url().host(), cause),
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

fn is_from_tls(error: &(dyn StdError + 'static)) -> bool {
    // The `source` of an `io::Error` skips the error that it wraps.
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => is_from_tls(wrapped),
        None => error.is::<rustls::Error>() || error.source().is_some_and(is_from_tls),
    }
}

impl fmt::Debug for ReqwestClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReqwestClient").finish_non_exhaustive()
    }
}
