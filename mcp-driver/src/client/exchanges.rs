//! Starting and aborting HTTP exchanges.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use mcp_proto::client::{CallId, ExchangeEnd, ExchangeId, HttpAction, HttpRequest};

use super::effects::Effects;
use super::shared::SharedClient;
use super::state::State;
use crate::sync::{catch_async_panic, catch_panic};
use crate::{BoxFuture, Cause, Error, ErrorKind, HttpClient, ResponseSink};

/// An HTTP client that answers before `start` returns begins the next page's exchange inside the last one's.
/// Past this depth a task takes over, so that a long list cannot overflow the stack.
const MAX_NESTED_STARTS: u8 = 8;

thread_local!(static NESTED_STARTS: Cell<u8> = const { Cell::new(0) });

pub(super) type HeaderCallback = Arc<dyn Fn() -> BoxFuture<Result<String, Cause>> + Send + Sync>;

pub(super) struct HttpPlugIns {
    pub(super) client: Box<dyn HttpClient>,
    /// By the header's name, in lower case.
    pub(super) header_callbacks: BTreeMap<String, HeaderCallback>,
    #[cfg(feature = "auth")]
    pub(super) proof_signer: Option<crate::auth::ProofSigner>,
}

/// Who is to hear of an abort.
#[derive(Default)]
pub(crate) struct OpenExchange {
    pub(crate) waker: Option<Waker>,
    hang_up: Option<Box<dyn FnOnce() + Send>>,
}

/// An exchange that the HTTP client has yet to hear of.
pub(super) struct NewExchange {
    plug_ins: Arc<HttpPlugIns>,
    id: ExchangeId,
    request: HttpRequest,
}

impl State {
    pub(super) fn on_http(&mut self, action: HttpAction) {
        match action {
            HttpAction::Start(id, request) => {
                if let Some(exchange) = self.open_exchange(id, request) {
                    self.effects.start_exchange(exchange);
                }
            }
            HttpAction::Abort(id) => {
                if let Some(exchange) = self.exchanges.remove(&id) {
                    exchange.abort(&mut self.effects);
                }
            }
        }
    }

    /// Passes on the actions that are due, up to the exchange that carries `call`.
    pub(super) fn take_exchange_of(&mut self, call: CallId) -> Option<NewExchange> {
        loop {
            match self.machine.poll_http()? {
                HttpAction::Start(id, request) if request.call() == Some(call) => {
                    return self.open_exchange(id, request);
                }
                other => self.on_http(other),
            }
        }
    }

    fn open_exchange(&mut self, id: ExchangeId, request: HttpRequest) -> Option<NewExchange> {
        let plug_ins = self.plug_ins.as_ref()?.http.clone()?;
        self.exchanges.insert(id, OpenExchange::default());
        Some(NewExchange { plug_ins, id, request })
    }
}

impl OpenExchange {
    pub(crate) fn add_hang_up(&mut self, hang_up: Box<dyn FnOnce() + Send>) {
        self.hang_up = Some(match self.hang_up.take() {
            None => hang_up,
            Some(earlier) => Box::new(move || {
                earlier();
                hang_up();
            }),
        });
    }

    pub(super) fn abort(mut self, effects: &mut Effects) {
        effects.wake(&mut self.waker);
        if let Some(hang_up) = self.hang_up {
            effects.run_later(|_| _ = catch_panic(hang_up));
        }
    }
}

impl NewExchange {
    pub(super) fn start(self, client: &SharedClient) {
        let depth = NESTED_STARTS.get();
        if self.needs_application() || depth >= MAX_NESTED_STARTS {
            return self.start_in_task(client);
        }
        let response = ResponseSink::new(client.clone(), self.id);
        NESTED_STARTS.set(depth + 1);
        // A panic drops the sink, which fails the exchange.
        catch_panic(|| self.plug_ins.client.start(self.request, response));
        NESTED_STARTS.set(depth);
    }

    pub(super) fn run_inline(self, client: &SharedClient) {
        if self.needs_application() {
            return self.start_in_task(client);
        }
        let response = ResponseSink::new(client.clone(), self.id);
        catch_panic(|| self.plug_ins.client.run_inline(self.request, response));
    }

    fn needs_application(&self) -> bool {
        #[cfg(feature = "auth")]
        if self.request.proof_to_sign().is_some() {
            return true;
        }
        self.needs_headers()
    }

    /// The application's headers never go to an authorization server.
    fn needs_headers(&self) -> bool {
        !self.plug_ins.header_callbacks.is_empty() && !self.request.is_for_oauth()
    }

    fn start_in_task(mut self, client: &SharedClient) {
        let (id, own_client) = (self.id, client.clone());
        let task = async move {
            let response = ResponseSink::new(own_client.clone(), id);
            match response.unless_aborted(self.fill_headers(&own_client)).await {
                Some(Ok(())) => _ = catch_panic(|| self.plug_ins.client.start(self.request, response)),
                Some(Err(error)) => response.end(ExchangeEnd::NotSent(error)),
                None => {}
            }
        };
        if let Err(error) = client.runtime().spawn(Box::pin(task)) {
            ResponseSink::new(client.clone(), id).end(ExchangeEnd::NotSent(error));
        }
    }

    async fn fill_headers(&mut self, client: &SharedClient) -> Result<(), Error> {
        #[cfg(feature = "auth")]
        crate::auth::sign_proof(self.plug_ins.proof_signer.as_ref(), &mut self.request).await?;
        if !self.needs_headers() {
            return Ok(());
        }
        for (name, callback) in &self.plug_ins.header_callbacks {
            let value = catch_async_panic(async { callback().await }).await;
            let value = value.unwrap_or_else(|| Err("it panicked".into())).map_err(|cause| {
                let message = format!("the callback for the header {name} failed");
                Error::new(ErrorKind::Unauthorized, message).with_source(cause)
            })?;
            client.read(|state| state.machine.fill_header(&mut self.request, name, &value))?;
        }
        Ok(())
    }
}
