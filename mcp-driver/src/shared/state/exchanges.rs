//! The HTTP exchanges that are open, and how they are aborted.

use std::task::Waker;

use mcp_proto::client::{CallId, ExchangeId, HttpAction, HttpRequest};

use super::State;
use crate::shared::effects::Effects;
use crate::shared::transport::NewExchange;
use crate::sync::catch_panic;

/// The task to wake and the function to call if an exchange is aborted.
#[derive(Default)]
pub(crate) struct OpenExchange {
    pub(crate) waker: Option<Waker>,
    hang_up: Option<Box<dyn FnOnce() + Send>>,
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
    pub(crate) fn take_exchange_of(&mut self, call: CallId) -> Option<NewExchange> {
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
        let starter = self.plug_ins.as_ref()?.http.clone()?;
        self.exchanges.insert(id, OpenExchange::default());
        Some(NewExchange { starter, id, request })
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
