//! The tools of a set of servers, for a model.
//!
//! [`Tools::turn`] gives the definitions for a request, and [`Tools::run`] answers the calls in the model's
//! [`Reply`]. The formats are those of `mcp-llm`, and nothing here talks to a model.
//!
//! ```no_run
//! use mcp_transport_blocking::agent::{Api, Options, Reply, Tools};
//! use mcp_transport_blocking::servers::Servers;
//! # use mcp_transport_blocking::{Error, Json};
//! # fn ask_model(_: &[Json], _: Option<&Json>) -> Result<String, Error> { Ok(String::new()) }
//!
//! # fn run(mut messages: Vec<Json>) -> Result<(), Error> {
//! let mut tools = Tools::new(&Servers::open("mcp.json")?, Options::new());
//! loop {
//!     let turn = tools.turn()?;
//!     let reply = Reply::parse(Api::Chat, &ask_model(&messages, turn.definitions())?)?;
//!     messages.extend_from_slice(reply.messages());
//!     if reply.calls().is_empty() {
//!         break;
//!     }
//!     messages.extend(tools.run(&turn, reply.calls()));
//! }
//! # Ok(()) }
//! ```

use std::future::ready;
use std::time::Duration;

pub use mcp_driver::agent::{
    Api, Assembler, Decision, Invocation, Offer, Options, Outputs, Reply, Selection, ToolCall, Turn,
};

use crate::model::CallToolResult;
use crate::park::block_on;
use crate::servers::Servers;
use crate::{Cause, Error, Json};

/// The tools of one conversation.
///
/// Clone it for another conversation. Clones share the servers, the hooks and the converted tools, and each
/// remembers what it has shown and what its model's searches have found.
#[derive(Clone, Debug)]
pub struct Tools {
    tools: mcp_driver::agent::Tools,
    /// The set closes when the last of these is dropped.
    _servers: Servers,
}

impl Tools {
    /// The tools of these servers, converted for the [API of the options](Options::with_api).
    pub fn new(servers: &Servers, options: Options) -> Self {
        Self { tools: mcp_driver::agent::Tools::new(servers.as_ref(), options), _servers: servers.clone() }
    }

    /// Asks a hook before each call. If it fails or panics, the call is denied.
    ///
    /// A turn's calls are put to it one at a time, and each starts as soon as it is allowed. Several hooks are
    /// asked in order, each about the call as the last one left it, and all have to allow it.
    #[must_use]
    pub fn before_call(
        self,
        hook: impl Fn(Invocation) -> Result<Decision, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self { tools: self.tools.before_call(move |call| ready(hook(call))), ..self }
    }

    /// Shows a hook the outcome of each call of a tool, a denial too. The model gets what the hook returns, or an
    /// error if it panics. Several hooks run in order.
    #[must_use]
    pub fn after_call(
        self,
        hook: impl Fn(Invocation, Result<CallToolResult, Error>) -> Result<CallToolResult, Error>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { tools: self.tools.after_call(move |call, outcome| ready(hook(call, outcome))), ..self }
    }

    /// Gives each call [this much time](crate::Request::with_input_timeout) to wait for a person, beside its timeout.
    #[must_use]
    pub fn with_input_timeout(self, input_timeout: Duration) -> Self {
        Self { tools: self.tools.with_input_timeout(input_timeout), ..self }
    }

    /// Begins the tag of each call with this, so that a server's question says which conversation it is for. A model's
    /// ids can repeat from one conversation to the next.
    #[must_use]
    pub fn with_tag_prefix(self, prefix: impl Into<String>) -> Self {
        Self { tools: self.tools.with_tag_prefix(prefix), ..self }
    }

    /// Changes how results become messages, as to limit their size.
    #[must_use]
    pub fn adjust_outputs(self, adjust: impl FnOnce(Outputs) -> Outputs) -> Self {
        Self { tools: self.tools.adjust_outputs(adjust), ..self }
    }

    /// Chooses the tools of the turns from now on, and forgets what searches have found.
    ///
    /// The selection's filters run at each turn, while clones wait for theirs. So they should only look.
    pub fn select(&mut self, selection: Selection) {
        self.tools.select(selection);
    }

    /// [Refreshes](Servers::refresh) the lists of tools, and gives what the next request shows.
    ///
    /// It fails only if the set is closed, or if the selection pins too many tools.
    pub fn turn(&mut self) -> Result<Turn, Error> {
        block_on(self.tools.turn())
    }

    /// Runs the calls side by side, and gives the messages that answer them. Every call is answered, in order:
    /// one that is unknown, malformed, denied or failed gets an error that the model can act on.
    pub fn run(&mut self, turn: &Turn, calls: &[ToolCall]) -> Vec<Json> {
        block_on(self.tools.run(turn, calls))
    }

    /// Like [`run`](Self::run), but gives each call's outcome, for a program that writes its own messages.
    pub fn results(&mut self, turn: &Turn, calls: &[ToolCall]) -> Vec<Result<CallToolResult, Error>> {
        block_on(self.tools.results(turn, calls))
    }

    /// How many tools have been converted so far. It grows only when a tool is new or has changed.
    #[doc(hidden)]
    pub fn conversions(&self) -> u64 {
        self.tools.conversions()
    }
}
