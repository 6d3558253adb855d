//! The plug-in. It only moves bytes, so it serves every revision, and OAuth too.

use mcp_transport_tokio::Cause;
use mcp_transport_tokio::plug_ins::{ExchangeEnd, HttpClient, HttpRequest, ResponseSink, errors};
use tokio::runtime::Handle;

/// It keeps the default `configure`, so an endpoint with network settings of its own is refused. Set those
/// on reqwest's builder.
#[derive(Clone)]
pub struct Reqwest {
    client: reqwest::Client,
    runtime: Handle,
}

impl Reqwest {
    /// Takes the program's settings, and switches off what the duties of an `HttpClient` forbid.
    pub fn new(settings: reqwest::ClientBuilder) -> reqwest::Result<Self> {
        let settings = settings.redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
        let client = settings.no_gzip().no_brotli().no_deflate().no_zstd().build()?;
        Ok(Self { client, runtime: Handle::current() })
    }

    async fn exchange(&self, request: HttpRequest, sink: &ResponseSink) -> Result<(), ExchangeEnd> {
        let failure = |cause: reqwest::Error| {
            // A URL's path and query may hold a key.
            let (url, cause) = (request.url(), cause.without_url());
            if cause.is_connect() {
                ExchangeEnd::NotSent(errors::connect(url.host(), url.port(), cause))
            } else {
                ExchangeEnd::Broken(errors::broken(cause))
            }
        };
        let converted =
            self.convert(&request).map_err(|cause| ExchangeEnd::NotSent(errors::request(cause)))?;
        let mut response = self.client.execute(converted).await.map_err(failure)?;
        let headers = response.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        sink.head(response.status().as_u16(), headers);
        while let Some(piece) = response.chunk().await.map_err(failure)? {
            sink.body(piece);
        }
        Ok(())
    }

    fn convert(&self, request: &HttpRequest) -> Result<reqwest::Request, Cause> {
        let mut builder = self.client.request(request.method().parse()?, request.url().as_str());
        for (name, value) in request.headers().iter() {
            builder = builder.header(name, value);
        }
        Ok(builder.body(request.body().clone()).build().map_err(reqwest::Error::without_url)?)
    }
}

impl HttpClient for Reqwest {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        let http = self.clone();
        self.runtime.spawn(async move {
            // An abort drops the exchange, and reqwest then hangs up.
            if let Some(outcome) = response.unless_aborted(http.exchange(request, &response)).await {
                response.end(outcome.err().unwrap_or(ExchangeEnd::Complete));
            }
        });
    }
}
