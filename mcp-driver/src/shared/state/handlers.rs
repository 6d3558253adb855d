//! Running the application's handlers for a server's requests.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use mcp_proto::client::{InputCall, InputId};

use super::State;
use crate::model::{InputRequest, ServerInfo};
use crate::shared::{SharedClient, WeakClient};
use crate::sync::{catch_async_panic, run_until};
use crate::{BoxFuture, ErrorCode, Json, RpcError};

/// How much of a method's name is sent back in an error.
const QUOTED_CHARACTERS: usize = 200;

/// Gives `None` for a request that is not of its kind.
pub(crate) type Handler =
    Arc<dyn Fn(InputRequest, InputContext) -> Option<BoxFuture<Result<Json, RpcError>>> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Handlers {
    pub(crate) by_method: BTreeMap<String, Handler>,
    pub(crate) entry_name: Option<Arc<str>>,
}

#[derive(Default)]
pub(super) struct RunningHandler {
    is_withdrawn: bool,
    waker: Option<Waker>,
}

/// Who asks a client's handler, and whether the answer is still wanted.
#[derive(Clone, Debug)]
pub struct InputContext {
    client: WeakClient,
    id: InputId,
    entry_name: Option<Arc<str>>,
    call: Option<InputCall>,
}

impl InputContext {
    /// What the server says of itself, unless it asks before it has said.
    pub fn server(&self) -> Option<ServerInfo> {
        self.client.upgrade()?.server()
    }

    /// The server's name in the config file that the client was made from, which the server cannot choose.
    pub fn entry_name(&self) -> Option<&str> {
        self.entry_name.as_deref()
    }

    /// The call that the request belongs to. `None` means that this cannot be known, as with a server on stdio
    /// whose revision is older than 2026-07-28.
    pub fn call(&self) -> Option<&InputCall> {
        self.call.as_ref()
    }

    /// Whether nobody waits for the answer any more, so that a prompt can be closed.
    pub fn is_withdrawn(&self) -> bool {
        self.client
            .upgrade()
            .is_none_or(|client| client.read(|state| state.wanted_handler(self.id).is_none()))
    }
}

impl State {
    pub(super) fn start_handler(&mut self, id: InputId, request: InputRequest) {
        let Some(Handlers { by_method, entry_name }) = self.plug_ins.as_ref().map(|it| &it.handlers) else {
            return;
        };
        let Some(handler) = by_method.get(request.method()) else {
            return self.machine.answer(self.now, id, Err(no_handler(request.method())));
        };
        // A plain function cannot be stopped, so its runs outlive the requests that the core counts.
        let limit = self.limits.inputs();
        if self.running_handlers.len() >= limit {
            let error = failed(format!("the limit of {limit} running handlers is reached"));
            return self.machine.answer(self.now, id, Err(error));
        }
        self.running_handlers.insert(id, RunningHandler::default());
        let (handler, entry_name, call) = (handler.clone(), entry_name.clone(), self.machine.input_call(id));
        self.effects.run_later(move |client| {
            let context = InputContext { client: client.downgrade(), id, entry_name, call };
            let task = Box::pin(run(client.clone(), handler, request, context));
            if let Err(error) = client.runtime().spawn(task) {
                answer(client, id, Err(failed(error.to_string())));
            }
        });
    }

    pub(super) fn withdraw_handler(&mut self, id: InputId) {
        if let Some(running) = self.running_handlers.get_mut(&id) {
            running.is_withdrawn = true;
            self.effects.wake(&mut running.waker);
        }
    }

    fn wanted_handler(&mut self, id: InputId) -> Option<&mut RunningHandler> {
        self.running_handlers.get_mut(&id).filter(|running| !running.is_withdrawn)
    }
}

/// Runs a handler until it answers, panics or is no longer needed.
async fn run(client: SharedClient, handler: Handler, request: InputRequest, context: InputContext) {
    let id = context.id;
    let work = catch_async_panic(async move {
        let method = request.method().to_owned();
        handler(request, context).ok_or_else(|| no_handler(&method))?.await
    });
    let outcome = match run_until(|cx| poll_withdrawn(&client, id, cx), work).await {
        Some(Some(outcome)) => outcome,
        Some(None) => Err(failed("the client's handler panicked".into())),
        None => Err(failed("withdrawn".into())),
    };
    answer(&client, id, outcome);
}

fn poll_withdrawn(client: &SharedClient, id: InputId, cx: &Context<'_>) -> Poll<()> {
    let mut waker = Some(cx.waker().clone());
    client.read(|state| {
        let Some(running) = state.wanted_handler(id) else { return Poll::Ready(()) };
        mem::swap(&mut running.waker, &mut waker);
        Poll::Pending
    })
}

fn answer(client: &SharedClient, id: InputId, outcome: Result<Json, RpcError>) {
    let _dropped_after_unlocking = client.update(|state| {
        state.machine.answer(state.now, id, outcome);
        state.running_handlers.remove(&id)
    });
}

fn no_handler(method: &str) -> RpcError {
    let method: String = method.chars().take(QUOTED_CHARACTERS).collect();
    RpcError::new(ErrorCode::METHOD_NOT_FOUND, format!("the client has no handler for {method:?}"))
}

fn failed(why: String) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why)
}
