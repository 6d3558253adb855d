//! Hands each exchange to the HTTP client, after the application has added its headers and its DPoP proof.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_proto::client::{ExchangeEnd, ExchangeId, HttpRequest};

use crate::shared::SharedClient;
use crate::shared::transport::ExchangeStarter;
use crate::sync::{catch_async_panic, catch_panic, checked};
use crate::{BoxFuture, Cause, Error, ErrorKind, HttpClient, ResponseSink};

/// An HTTP client that answers before `start` returns begins the next page's exchange inside the last one's.
/// Past this depth a task takes over, so that a long list cannot overflow the stack.
const MAX_NESTED_STARTS: u8 = 8;

checked::thread_local!(static NESTED_STARTS: Cell<u8> = const { Cell::new(0) });

pub(super) type HeaderCallback = Arc<dyn Fn() -> BoxFuture<Result<String, Cause>> + Send + Sync>;

pub(super) struct HttpPlugIns {
    pub(super) client: Box<dyn HttpClient>,
    /// By the header's name, in lower case.
    pub(super) header_callbacks: BTreeMap<String, HeaderCallback>,
    #[cfg(feature = "auth")]
    pub(super) proof_signer: Option<crate::auth::ProofSigner>,
}

impl ExchangeStarter for HttpPlugIns {
    fn start(self: Arc<Self>, client: &SharedClient, id: ExchangeId, request: HttpRequest) {
        let depth = NESTED_STARTS.with(Cell::get);
        if self.needs_callbacks(&request) || depth >= MAX_NESTED_STARTS {
            return self.start_in_task(client, id, request);
        }
        let response = ResponseSink::new(client.clone(), id);
        NESTED_STARTS.with(|starts| starts.set(depth + 1));
        // A panic drops the sink, which fails the exchange.
        catch_panic(|| self.client.start(request, response));
        NESTED_STARTS.with(|starts| starts.set(depth));
    }

    fn run_inline(self: Arc<Self>, client: &SharedClient, id: ExchangeId, request: HttpRequest) {
        if self.needs_callbacks(&request) {
            return self.start_in_task(client, id, request);
        }
        let response = ResponseSink::new(client.clone(), id);
        catch_panic(|| self.client.run_inline(request, response));
    }
}

impl HttpPlugIns {
    /// Whether the request has to wait for async code of the application.
    fn needs_callbacks(&self, request: &HttpRequest) -> bool {
        #[cfg(feature = "auth")]
        if request.proof_to_sign().is_some() {
            return true;
        }
        self.needs_headers(request)
    }

    /// The application's headers never go to an authorization server.
    fn needs_headers(&self, request: &HttpRequest) -> bool {
        !self.header_callbacks.is_empty() && !request.is_for_oauth()
    }

    fn start_in_task(self: Arc<Self>, client: &SharedClient, id: ExchangeId, mut request: HttpRequest) {
        let own_client = client.clone();
        let task = async move {
            let response = ResponseSink::new(own_client.clone(), id);
            match response.unless_aborted(self.fill_headers(&own_client, &mut request)).await {
                Some(Ok(())) => _ = catch_panic(|| self.client.start(request, response)),
                Some(Err(error)) => response.end(ExchangeEnd::NotSent(error)),
                None => {}
            }
        };
        if let Err(error) = client.runtime().spawn(Box::pin(task)) {
            ResponseSink::new(client.clone(), id).end(ExchangeEnd::NotSent(error));
        }
    }

    async fn fill_headers(&self, client: &SharedClient, request: &mut HttpRequest) -> Result<(), Error> {
        #[cfg(feature = "auth")]
        crate::auth::sign_proof(self.proof_signer.as_ref(), request).await?;
        if !self.needs_headers(request) {
            return Ok(());
        }
        for (name, callback) in &self.header_callbacks {
            let value = catch_async_panic(async { callback().await }).await;
            let value = value.unwrap_or_else(|| Err("it panicked".into())).map_err(|cause| {
                let message = format!("the callback for the header {name} failed");
                Error::new(ErrorKind::Unauthorized, message).with_source(cause)
            })?;
            client.read(|state| state.machine.fill_header(request, name, &value))?;
        }
        Ok(())
    }
}
