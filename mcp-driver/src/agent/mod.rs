//! The tools of a set of servers, for a model.
//!
//! [`Tools::turn`] gives the definitions for a request, and [`Tools::run`] answers the calls in the model's
//! [`Reply`]. The formats are those of `mcp-llm`, and nothing here talks to a model.

mod converted;
mod invocation;
mod run;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use converted::ConvertedTools;
pub use invocation::{Decision, Invocation};
pub use mcp_llm::{Api, Assembler, Offer, Options, Outputs, Reply, Selection, ToolCall};

use crate::model::CallToolResult;
use crate::servers::{Catalogue, CatalogueChange, List, Servers};
use crate::sync::lock;
use crate::{BoxFuture, Cause, Error, Json};

type Outcome = Result<CallToolResult, Error>;
type BeforeHook = Arc<dyn Fn(Invocation) -> BoxFuture<Result<Decision, Cause>> + Send + Sync>;
type AfterHook = Arc<dyn Fn(Invocation, Outcome) -> BoxFuture<Outcome> + Send + Sync>;

/// The tools of one conversation.
///
/// Clone it for another conversation. Clones share the servers, the hooks and the converted tools, and each
/// remembers what it has shown and what its model's searches have found.
#[derive(Clone)]
pub struct Tools {
    servers: Servers,
    converted: Arc<Mutex<ConvertedTools>>,
    selection: Selection,
    /// That of the last turn.
    shown: Catalogue,
    before: Vec<BeforeHook>,
    after: Vec<AfterHook>,
    input_timeout: Duration,
    tag_prefix: String,
    /// Empty, with the settings for each turn's.
    outputs: Outputs,
}

/// What one request shows the model. Its calls are resolved against this, whatever has changed since.
#[derive(Clone, Debug)]
pub struct Turn {
    offer: Offer,
    catalogue: Catalogue,
    changes: Vec<CatalogueChange>,
    skipped: Vec<(String, Error)>,
}

/// Settings.
impl Tools {
    /// The tools of these servers, converted for the [API of the options](Options::with_api).
    pub fn new(servers: &Servers, options: Options) -> Self {
        Self {
            servers: servers.clone(),
            outputs: Outputs::new(options.api()),
            converted: Arc::new(Mutex::new(ConvertedTools::new(options))),
            selection: Selection::new(),
            shown: Catalogue::default(),
            before: Vec::new(),
            after: Vec::new(),
            input_timeout: Duration::ZERO,
            tag_prefix: String::new(),
        }
    }

    /// Asks a hook before each call. If it fails or panics, the call is denied.
    ///
    /// A turn's calls are put to it one at a time, and each starts as soon as it is allowed. Several hooks are
    /// asked in order, each about the call as the last one left it, and all have to allow it.
    #[must_use]
    pub fn before_call<F>(mut self, hook: impl Fn(Invocation) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Decision, Cause>> + Send + 'static,
    {
        self.before.push(Arc::new(move |call| Box::pin(hook(call))));
        self
    }

    /// Shows a hook the outcome of each call of a tool, a denial too. The model gets what the hook returns, or an
    /// error if it panics. Several hooks run in order.
    #[must_use]
    pub fn after_call<F>(
        mut self,
        hook: impl Fn(Invocation, Result<CallToolResult, Error>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<CallToolResult, Error>> + Send + 'static,
    {
        self.after.push(Arc::new(move |call, outcome| Box::pin(hook(call, outcome))));
        self
    }

    /// Gives each call [this much time](crate::Request::with_input_timeout) to wait for a person, beside its timeout.
    #[must_use]
    pub fn with_input_timeout(self, input_timeout: Duration) -> Self {
        Self { input_timeout, ..self }
    }

    /// Begins the tag of each call with this, so that a server's question says which conversation it is for. A model's
    /// ids can repeat from one conversation to the next.
    #[must_use]
    pub fn with_tag_prefix(self, prefix: impl Into<String>) -> Self {
        Self { tag_prefix: prefix.into(), ..self }
    }

    /// Changes how results become messages, as to limit their size.
    #[must_use]
    pub fn adjust_outputs(self, adjust: impl FnOnce(Outputs) -> Outputs) -> Self {
        Self { outputs: adjust(self.outputs), ..self }
    }

    /// Chooses the tools of the turns from now on, and forgets what searches have found.
    ///
    /// The selection's filters run at each turn, while clones wait for theirs. So they should only look.
    pub fn select(&mut self, selection: Selection) {
        self.selection = selection;
    }
}

/// Turns.
impl Tools {
    /// [Refreshes](Servers::refresh) the lists of tools, and gives what the next request shows.
    ///
    /// It fails only if the set is closed, or if the selection pins too many tools.
    pub async fn turn(&mut self) -> Result<Turn, Error> {
        let catalogue = self.servers.refresh(&[List::Tools]).await?;
        let mut converted = lock(&self.converted);
        let catalogue = converted.follow(catalogue);
        let (offer, skipped) = (converted.offer(&self.selection)?, converted.skipped());
        drop(converted);
        let changes = catalogue.changes_since(&self.shown);
        self.shown = catalogue.clone();
        Ok(Turn { offer, catalogue, changes, skipped })
    }

    /// Runs the calls side by side, and gives the messages that answer them. Every call is answered, in order:
    /// one that is unknown, malformed, denied or failed gets an error that the model can act on.
    ///
    /// Dropping the future cancels the calls.
    pub async fn run(&mut self, turn: &Turn, calls: &[ToolCall]) -> Vec<Json> {
        let mut outputs = self.outputs.clone();
        for (call, outcome) in calls.iter().zip(self.results(turn, calls).await) {
            outputs.push(call, &outcome);
        }
        outputs.finish()
    }

    /// Like [`run`](Self::run), but gives each call's outcome, for a program that writes its own messages.
    pub async fn results(&mut self, turn: &Turn, calls: &[ToolCall]) -> Vec<Result<CallToolResult, Error>> {
        let mut started = Vec::new();
        for call in calls {
            started.push(self.start(&turn.offer, call).await);
        }
        let mut outcomes = Vec::new();
        for call in started {
            outcomes.push(self.finish(call).await);
        }
        outcomes
    }

    /// How many tools have been converted so far. It grows only when a tool is new or has changed.
    #[doc(hidden)]
    pub fn conversions(&self) -> u64 {
        lock(&self.converted).conversions()
    }
}

impl Turn {
    /// The request's `tools`, or `None` if there are none: some APIs refuse an empty list.
    pub fn definitions(&self) -> Option<&Json> {
        self.offer.definitions()
    }

    /// The functions that are shown.
    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    /// The servers that they come from.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// What has changed since the conversation's last turn. In its first, everything is new.
    pub fn changes(&self) -> &[CatalogueChange] {
        &self.changes
    }

    /// Why tools could not be converted, each with its server's name. They are left out.
    pub fn skipped(&self) -> &[(String, Error)] {
        &self.skipped
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools")
            .field("servers", &self.servers)
            .field("selection", &self.selection)
            .finish_non_exhaustive()
    }
}
