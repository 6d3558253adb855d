//! A converted tool, the form that it has in one request, and the way from a call back to it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind, Json};

use crate::words::{quoted_list, shortened};
use crate::{Change, ChangeKind, Function, Options, Shared, ToolCall};

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) server: String,
    pub(super) tool: Shared<Tool>,
    function: Function,
    /// The plain form of a strict function, for a request whose budget has no room for it.
    fallback: Option<Function>,
}

/// An entry in one request, whose budget decides between its strict and its plain form.
#[derive(Debug)]
pub(super) struct Shown {
    pub(super) entry: Shared<Entry>,
    is_in_budget: bool,
}

/// Where a call goes, and with what.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    server: String,
    tool: Shared<Tool>,
    arguments: Json,
}

impl Entry {
    pub(super) fn new(server: &str, tool: &Tool, name: &str, options: &Options) -> Result<Self, Error> {
        let mut function = Function::named(tool, name, options)?;
        let mut fallback = None;
        if function.is_strict() && options.rules().budget().is_some() {
            let plain = fallback.insert(Function::named(tool, name, &options.clone().with_strict(false))?);
            let detail = "not strict, because other tools use up the request's budget for strict ones";
            plain.prepend_change(Change::new(ChangeKind::NotStrict, "#", detail));
        }
        if name != tool.name() {
            let detail = format!("{:?} is offered as {name:?}", shortened(tool.name()));
            for function in fallback.iter_mut().chain([&mut function]) {
                function.prepend_change(Change::new(ChangeKind::Renamed, "name", detail.as_str()));
            }
        }
        Ok(Self { server: server.into(), tool: Shared::new(tool.clone()), function, fallback })
    }

    pub(super) fn name(&self) -> &str {
        self.function.name()
    }
}

pub(super) fn are_same(a: &[Shared<Entry>], b: &[Shared<Entry>]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| Shared::ptr_eq(a, b))
}

/// Chooses which tools of a request are strict: the preferred ones, and then those that use least of the budget.
/// A tool without parameters has nothing to gain, so it comes last.
pub(super) fn within_budget(
    entries: &[Shared<Entry>],
    is_preferred: impl Fn(usize) -> bool,
    options: &Options,
) -> Vec<Shown> {
    let mut shown: Vec<_> =
        entries.iter().map(|entry| Shown { entry: entry.clone(), is_in_budget: false }).collect();
    let Some(mut left) = options.rules().budget() else { return shown };
    let mut strict: Vec<_> = entries
        .iter()
        .enumerate()
        .filter_map(|(index, entry)| Some((index, entry.function.cost()?)))
        .collect();
    strict.sort_by_key(|&(index, cost)| {
        (!is_preferred(index), !entries[index].function.has_parameters(), cost.unions + cost.optional)
    });
    for (index, cost) in strict {
        if let Some(rest) = left.minus(cost) {
            (left, shown[index].is_in_budget) = (rest, true);
        }
    }
    shown
}

impl Shown {
    pub(super) fn function(&self) -> &Function {
        self.entry.fallback.as_ref().filter(|_| !self.is_in_budget).unwrap_or(&self.entry.function)
    }
}

pub(super) fn route(shown: &[Shown], call: &ToolCall) -> Result<Route, Error> {
    let found = shown.iter().find(|shown| shown.entry.name() == call.name());
    let found = found.ok_or_else(|| unknown(shown, call.name()))?;
    let arguments = decode(found.function(), call)?;
    Ok(Route { server: found.entry.server.clone(), tool: found.entry.tool.clone(), arguments })
}

pub(super) fn decode(function: &Function, call: &ToolCall) -> Result<Json, Error> {
    if call.is_cut_short() {
        let name = call.name();
        let message =
            format!("the reply ended before the arguments for `{name}` did. Call it again, more briefly.");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    function.decode(call.arguments())
}

/// Lists the likeliest functions first, as the list may be cut.
fn unknown(shown: &[Shown], name: &str) -> Error {
    let name = shortened(name);
    let words = || name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut known: Vec<&str> = shown.iter().map(|shown| shown.entry.name()).collect();
    known.sort_by_cached_key(|known| words().filter(|word| !known.contains(word)).count());
    let advice = if known.is_empty() {
        "No tools are offered".into()
    } else {
        format!("Use one of {}", quoted_list(known))
    };
    Error::new(ErrorKind::Invalid, format!("there is no tool named `{name}`. {advice}."))
}

impl Route {
    /// The server, as it was named in [`Toolbox::add`](crate::Toolbox::add).
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The tool's own name.
    pub fn tool(&self) -> &str {
        self.tool.name()
    }

    /// The tool as its server listed it, with its annotations.
    pub fn original(&self) -> &Tool {
        &self.tool
    }

    /// The arguments as the tool expects them.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }
}
