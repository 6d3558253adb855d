//! Pooled HTTP and HTTPS.

use std::error::Error as _;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use mcp_transport_tokio::Object;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::Semaphore;

use super::proxy::{Connector, Proxy};
use super::url::Route;
use super::{BaseUrl, Error, Key, reply, trace, with_causes};

/// The requests in flight. Others wait, within their timeout.
const CONNECTIONS: usize = 256;
const REPLY_MIB: usize = 32;
/// The silence before each TCP probe, as in the library's clients.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub struct Backend {
    base_url: BaseUrl,
    timeout: Duration,
    client: Client<HttpsConnector<Connector>, Full<Bytes>>,
    /// For a proxy that forwards requests. A tunnel has its own, which RAGFlow must not see.
    proxy_authorization: Option<HeaderValue>,
    permits: Semaphore,
}

impl Backend {
    pub fn new(base_url: BaseUrl, proxy: Option<Proxy>, timeout: Duration) -> Result<Self, String> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_connect_timeout(Some(Duration::from_secs(10)));
        let proxy_authorization =
            proxy.as_ref().filter(|proxy| proxy.forwards()).and_then(Proxy::authorization);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls(&base_url)?)
            .https_or_http()
            .enable_http1()
            .wrap_connector(Connector { tcp, proxy });
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(30))
            .pool_max_idle_per_host(CONNECTIONS)
            .build(connector);
        Ok(Self { base_url, timeout, client, proxy_authorization, permits: Semaphore::new(CONNECTIONS) })
    }

    /// Posts `body`, or without one gets the route. Gives the members of a reply that reports success.
    pub(super) async fn call(&self, key: &Key, route: Route, body: Option<Bytes>) -> Result<Object, Error> {
        let exchange = tokio::time::timeout(self.timeout, self.exchange(key, route, body));
        let response = exchange.await.unwrap_or_else(|_| {
            Err(self.failure(format!("timed out: no answer within {} s", self.timeout.as_secs_f64())))
        })?;
        reply::parse(&response, key).map_err(|error| match error {
            Error::Failed(why) => self.failure(why),
            // In host mode this is the failed login.
            refusal if refusal.is_key_rejected() => {
                tracing::warn!("{refusal}");
                refusal
            }
            refusal => refusal,
        })
    }

    /// Makes the error, and logs it too, as only the operator can fix it.
    pub fn failure(&self, what: String) -> Error {
        tracing::warn!("RAGFlow at {} {what}", self.base_url);
        Error::Failed(format!("RAGFlow {what}"))
    }

    async fn exchange(&self, key: &Key, route: Route, body: Option<Bytes>) -> Result<Response<Bytes>, Error> {
        let request = self.request(key, &route, body)?;
        let _permit = self.permits.acquire().await;
        let response = match self.client.request(request.clone()).await {
            // The backend may have closed an idle connection just then. No request changes anything.
            Err(error) if !error.is_connect() => self.client.request(request).await,
            other => other,
        };
        let response = response.map_err(|error| {
            let what = if error.is_connect() { "cannot be reached" } else { "gave no HTTP reply" };
            self.failure(format!("{what}: {}", with_causes(error.source().unwrap_or(&error))))
        })?;
        let (head, body) = response.into_parts();
        match Limited::new(body, REPLY_MIB << 20).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(self.failure(format!("sent a reply past the limit of {REPLY_MIB} MiB")))
            }
            Err(error) => Err(self.failure(format!("broke off its reply: {}", with_causes(&*error)))),
        }
    }

    fn request(&self, key: &Key, route: &Route, body: Option<Bytes>) -> Result<Request<Full<Bytes>>, Error> {
        let mut request = trace::add_headers(Request::builder())
            .uri(self.base_url.join(route)?)
            .header(AUTHORIZATION, format!("Bearer {}", key.reveal()))
            .header(ACCEPT, HeaderValue::from_static("application/json"))
            .header(USER_AGENT, concat!("ragflow-mcp-server/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &self.proxy_authorization {
            request = request.header(PROXY_AUTHORIZATION, authorization);
        }
        if body.is_some() {
            request = request.method(Method::POST).header(CONTENT_TYPE, "application/json");
        }
        let request = request.body(Full::new(body.unwrap_or_default()));
        request.map_err(|error| Error::Failed(format!("The request cannot be sent: {error}")))
    }
}

#[allow(deprecated, reason = "rustls marks ring so, for its lack of post-quantum key exchange")]
fn tls(base_url: &BaseUrl) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    if base_url.is_https() {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            return Err("HTTPS needs root certificates: install the system's, or set SSL_CERT_FILE".into());
        }
    }
    let config = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| format!("cannot set up TLS: {error}"))?;
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}
