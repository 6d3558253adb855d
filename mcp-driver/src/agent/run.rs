//! Taking one call through the hooks and to its server.

use mcp_llm::Route;

use super::{Decision, Invocation, Offer, Outcome, ToolCall, Tools};
use crate::model::CallToolResult;
use crate::servers::{List, Listing};
use crate::sync::{catch_async_panic, catch_panic};
use crate::{Call, Error, ErrorKind};

pub(super) enum Started {
    /// It is a search, or no tool can be called with it.
    Answered(Outcome),
    /// It is on its way, unless it was denied or could not be sent.
    Routed(Box<Invocation>, Result<Call<CallToolResult>, Error>),
}

impl Tools {
    pub(super) async fn start(&mut self, offer: &Offer, call: &ToolCall) -> Started {
        if let Some(found) = offer.search(call, &mut self.selection) {
            return Started::Answered(found);
        }
        let mut invocation = match offer.route(call) {
            Ok(route) => {
                let has_changed = self.has_changed(&route);
                Invocation::new(call.id(), route, has_changed)
            }
            Err(error) => return Started::Answered(Err(error)),
        };
        let sent = self.ask_hooks(&mut invocation).await.and_then(|()| self.send(&invocation));
        Started::Routed(Box::new(invocation), sent)
    }

    fn has_changed(&self, route: &Route) -> bool {
        let catalogue = self.servers.catalogue();
        let tools = catalogue.server(route.server()).map_or(&[][..], |server| server.lists().tools());
        tools.iter().any(|tool| tool.name() == route.tool() && tool != route.original())
    }

    async fn ask_hooks(&self, invocation: &mut Invocation) -> Result<(), Error> {
        for hook in &self.before {
            let decision = catch_async_panic(async { hook(invocation.clone()).await }).await;
            match decision.unwrap_or_else(|| Err("it panicked".into())) {
                Ok(Decision(Ok(allowed))) => *invocation = allowed,
                Ok(Decision(Err(reason))) => return Err(denied(&reason)),
                // The cause is the application's own, and not for the model to read.
                Err(cause) => {
                    tracing::warn!(target: "mcp", "the hook before {invocation:?} failed: {cause}");
                    return Err(denied("it could not be checked"));
                }
            }
        }
        Ok(())
    }

    /// The call goes to the entry's present client, as the entry may have changed while the model was thinking.
    fn send(&self, invocation: &Invocation) -> Result<Call<CallToolResult>, Error> {
        let (server, tool) = (invocation.server(), invocation.tool().name());
        if !self.servers.catalogue().server(server).is_some_and(|server| still_allows(server, tool)) {
            return Err(Error::new(ErrorKind::Invalid, "the tool is no longer available"));
        }
        let request = catch_panic(|| invocation.request(&self.tag_prefix, self.input_timeout));
        self.servers.client(server)?.start(request.ok_or_else(|| denied("it could not be prepared"))?)
    }

    pub(super) async fn finish(&self, started: Started) -> Outcome {
        let (invocation, mut outcome) = match started {
            Started::Answered(outcome) => return outcome,
            Started::Routed(invocation, Err(error)) => (invocation, Err(error)),
            Started::Routed(invocation, Ok(call)) => {
                let report =
                    |error: &Error| self.servers.report_error(invocation.server(), List::Tools, error);
                let outcome = call.await.inspect_err(report);
                (invocation, outcome)
            }
        };
        for hook in &self.after {
            // The hook may be there to keep something from the model, so no result gets past a panic.
            let checked = catch_async_panic(async { hook((*invocation).clone(), outcome).await }).await;
            outcome = checked.unwrap_or_else(|| Err(withheld()));
        }
        outcome
    }
}

/// A tool that is only missing from the list is left to its server, which may be back by now.
fn still_allows(server: &Listing, tool: &str) -> bool {
    let is_hidden = server.lists().tools().iter().any(|it| it.name() == tool && !it.is_visible_to_model());
    !is_hidden && server.config().is_some_and(|config| config.allows_tool(tool))
}

fn denied(reason: &str) -> Error {
    Error::new(ErrorKind::Denied, format!("the call was denied: {reason}"))
}

fn withheld() -> Error {
    Error::new(ErrorKind::Denied, "the result was withheld, as it could not be checked")
        .with_delivery(crate::Delivery::MaybeRan)
}
