//! What one request offers.

use alloc::format;
use alloc::vec::Vec;
use core::fmt;

use mcp_proto::model::CallToolResult;
use mcp_proto::{Error, ErrorKind, Json, Object};

use super::entry::{self, Route, Shown};
use super::names::NameTable;
use super::search;
use super::selection::{Choice, Selection};
use crate::{Api, Function, Options, Shared, ToolCall};

/// The tools of one request, from [`Toolbox::offer`](crate::Toolbox::offer). It never changes, so the model's calls
/// are read against the definitions that it was shown. A clone is cheap.
#[derive(Clone)]
pub struct Offer(Shared<Contents>);

struct Contents {
    api: Api,
    choice: Choice,
    shown: Vec<Shown>,
    /// The search tool, if some tools are left to it.
    search: Option<Function>,
    tools: Json,
}

impl Offer {
    pub(super) fn new(choice: Choice, names: &NameTable, options: &Options) -> Result<Self, Error> {
        let shown = entry::within_budget(&choice.shown, |index| choice.is_pinned[index], options);
        let search =
            if choice.hidden.is_empty() { None } else { Some(search::function(&choice, names, options)?) };
        let tools = tools(options.api, shown.iter().map(Shown::function).chain(&search)).into();
        Ok(Self(Shared::new(Contents { api: options.api, choice, shown, search, tools })))
    }

    pub(super) fn is_for(&self, choice: &Choice) -> bool {
        self.0.choice == *choice
    }

    /// The API that it is for.
    pub fn api(&self) -> Api {
        self.0.api
    }

    /// The request's `tools`, an array. With `None`, leave that member out, as some APIs refuse an empty one.
    pub fn definitions(&self) -> Option<&Json> {
        (!self.0.shown.is_empty()).then_some(&self.0.tools)
    }

    /// The functions in the [`definitions`](Self::definitions). The search tool, if there is one, is the last.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.0.shown.iter().map(Shown::function).chain(&self.0.search)
    }

    /// Answers a call of the search tool, and gives `None` for any other call. What it finds is in the next offer
    /// for this `selection`. The error is meant for the model.
    pub fn search(
        &self,
        call: &ToolCall,
        selection: &mut Selection,
    ) -> Option<Result<CallToolResult, Error>> {
        let function = self.0.search.as_ref().filter(|search| search.name() == call.name())?;
        Some(entry::decode(function, call).and_then(|it| search::answer(&self.0.choice, &it, selection)))
    }

    /// Finds a call's server and tool, and decodes its arguments. The error is meant for the model.
    /// A call of the search tool has no server: pass each call to [`search`](Self::search) first.
    pub fn route(&self, call: &ToolCall) -> Result<Route, Error> {
        let name = call.name();
        let message = match self.0.search.as_ref().map(Function::name) {
            Some(search) if search == name => format!("`{search}` is not answered by this program."),
            Some(search) if self.0.choice.hidden.iter().any(|entry| entry.name() == name) => {
                format!("`{name}` is not loaded. Call `{search}` with its name, and then call it again.")
            }
            _ => return entry::route(&self.0.shown, call),
        };
        Err(Error::new(ErrorKind::Invalid, message))
    }
}

/// The items of a request's `tools`.
pub(super) fn tools<'a>(api: Api, functions: impl Iterator<Item = &'a Function>) -> Vec<Json> {
    let definitions: Vec<Json> = functions.map(|function| function.definition(api)).collect();
    if api == Api::Gemini && !definitions.is_empty() {
        return Vec::from([Object::new().with("functionDeclarations", definitions).into()]);
    }
    definitions
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer")
            .field("api", &self.0.api)
            .field("functions", &Vec::from_iter(self.functions().map(Function::name)))
            .finish_non_exhaustive()
    }
}
