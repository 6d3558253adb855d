//! Running the application's handlers for a server's requests.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::format;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::string::{String, ToString};
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::hub::{State, WeakHub, wake};
use super::{Duty, Hub, Task};
use crate::client::InputId;
use crate::model::{InputRequest, ServerInfo};
use crate::{ErrorCode, Json, RpcError};

pub(super) type Handler =
    Arc<dyn Fn(InputRequest, InputContext) -> Option<Task<Result<Json, RpcError>>> + Send + Sync>;

/// Who asks a client's handler, and whether the answer is still wanted.
#[derive(Clone, Debug)]
pub struct InputContext {
    hub: WeakHub,
    id: InputId,
    entry_name: Option<Arc<str>>,
}

/// The handlers, and those of their runs that have not ended.
pub(super) struct Answering {
    pub(super) handlers: BTreeMap<String, Handler>,
    pub(super) entry_name: Option<Arc<str>>,
    pub(super) running: BTreeMap<InputId, Run>,
    pub(super) limit: usize,
    #[cfg(feature = "_driver-auth")]
    pub(super) auth: super::auth::Authorizing,
}

#[derive(Default)]
pub(super) struct Run {
    is_withdrawn: bool,
    waker: Option<Waker>,
}

impl InputContext {
    /// What the server says of itself, unless it asks before it has said.
    pub fn server(&self) -> Option<ServerInfo> {
        self.hub.upgrade()?.server()
    }

    /// The server's name in the config file that the client was made from, which the server cannot choose.
    pub fn entry_name(&self) -> Option<&str> {
        self.entry_name.as_deref()
    }

    /// Whether nobody waits for the answer any more, so that a prompt can be closed.
    pub fn is_withdrawn(&self) -> bool {
        let is_wanted =
            |state: &mut State| state.answering.running.get(&self.id).is_some_and(|run| !run.is_withdrawn);
        !self.hub.upgrade().is_some_and(|hub| hub.peek(is_wanted))
    }
}

impl Answering {
    pub(super) fn withdraw(&mut self, id: InputId) {
        if let Some(run) = self.running.get_mut(&id) {
            run.is_withdrawn = true;
            wake(&mut run.waker);
        }
    }

    pub(super) fn take_handlers(&mut self) -> impl Sized + use<> {
        let handlers = std::mem::take(&mut self.handlers);
        #[cfg(feature = "_driver-auth")]
        let handlers = (handlers, std::mem::take(&mut self.auth));
        handlers
    }
}

impl State {
    pub(super) fn start_answering(&mut self, hub: &Hub, id: InputId, request: InputRequest) {
        let Answering { handlers, entry_name, running, limit, .. } = &mut self.answering;
        let started = match handlers.get(request.method()).cloned() {
            None => Err(no_handler(request.method())),
            // A plain function cannot be stopped, so runs outlive the requests that the core counts.
            Some(_) if running.len() >= *limit => {
                Err(failed(format!("the limit of {limit} running handlers is reached")))
            }
            Some(handler) => {
                running.insert(id, Run::default());
                let context = InputContext { hub: hub.downgrade(), id, entry_name: entry_name.clone() };
                let task = Box::pin(answer(hub.clone(), handler, request, context));
                self.perform(hub, Duty::Run(task)).map_err(|error| failed(error.to_string()))
            }
        };
        if let Err(error) = started {
            self.answering.running.remove(&id);
            self.client.answer(self.now, id, Err(error));
        }
    }
}

/// Runs a handler until it answers, panics or is no longer needed.
async fn answer(hub: Hub, handler: Handler, request: InputRequest, context: InputContext) {
    let id = context.id;
    let mut work = Box::pin(async move {
        let method = request.method().to_string();
        handler(request, context).ok_or_else(|| no_handler(&method))?.await
    });
    let outcome = poll_fn(|cx| {
        let is_needed = hub.peek(|state| {
            let run = state.answering.running.get_mut(&id).filter(|run| !run.is_withdrawn);
            run.map(|run| run.waker = Some(cx.waker().clone())).is_some()
        });
        if !is_needed {
            return Poll::Ready(Err(failed("withdrawn".into())));
        }
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)))
            .unwrap_or_else(|_| Poll::Ready(Err(failed("the client's handler panicked".into()))))
    })
    .await;
    hub.update(|state| {
        state.answering.running.remove(&id);
        state.client.answer(state.now, id, outcome);
    });
}

fn no_handler(method: &str) -> RpcError {
    RpcError::new(
        ErrorCode::METHOD_NOT_FOUND,
        format!("the client has no handler for {}", crate::base::excerpt(method.as_bytes())),
    )
}

fn failed(why: String) -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why)
}
