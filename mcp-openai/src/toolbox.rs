//! The tools of several servers under one set of names.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind, Json};

use crate::name::function_name;
use crate::words::{names, shortened};
use crate::{Api, Change, ChangeKind, Function, Options, ToolCall};

/// The most tools that Chat Completions takes in a request.
const MAX_CHAT_TOOLS: usize = 128;

type Filter = dyn Fn(&str, &Tool) -> bool + Send + Sync;

/// Offers the tools of any number of servers to a model, and routes its calls back.
///
/// A function is named `server__tool`. If the API would refuse that name, it is made valid and ends in a digest
/// of the original. So a name stays the same whichever other servers and tools come and go.
pub struct Toolbox {
    options: Options,
    filters: Vec<Box<Filter>>,
    /// By name, so that requests do not depend on which server answered first.
    servers: BTreeMap<String, Vec<Entry>>,
}

#[derive(Debug)]
struct Entry {
    tool: String,
    function: Function,
}

/// Where a call goes, and with what.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    server: String,
    tool: String,
    arguments: Json,
}

impl Toolbox {
    /// An empty toolbox that converts tools with these options.
    pub fn new(options: Options) -> Self {
        Self { options, filters: Vec::new(), servers: BTreeMap::new() }
    }

    /// From now on [`add`](Self::add) takes only the tools for which `keep(server, tool)` holds. The others are
    /// neither offered nor routed to. With several filters, a tool has to pass all.
    #[must_use]
    pub fn with_filter(mut self, keep: impl Fn(&str, &Tool) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(keep));
        self
    }

    /// Sets a server's tools, in place of any that it had. Those of the server `""` get no prefix.
    ///
    /// A tool that is not [visible to models](Tool::is_visible_to_model) is neither offered nor routed to.
    /// Returns an error for each other tool that had to be left out; the rest are not affected.
    pub fn add(&mut self, server: &str, tools: impl IntoIterator<Item = Tool>) -> Vec<Error> {
        self.remove(server);
        let mut taken: BTreeSet<String> = self.functions().map(|function| function.name().into()).collect();
        let (mut entries, mut errors, mut listed) = (Vec::new(), Vec::new(), BTreeSet::new());
        // A call goes by name, so a name that is listed twice is hidden if either of its tools is.
        let (tools, hidden): (Vec<_>, Vec<_>) = tools.into_iter().partition(Tool::is_visible_to_model);
        let hidden: BTreeSet<&str> = hidden.iter().map(Tool::name).collect();
        let is_kept =
            |tool: &Tool| !hidden.contains(tool.name()) && self.filters.iter().all(|keep| keep(server, tool));
        for tool in tools.into_iter().filter(is_kept) {
            if !listed.insert(String::from(tool.name())) {
                let message =
                    format!("the tool {:?} is listed twice; the first is used", shortened(tool.name()));
                errors.push(Error::new(ErrorKind::Protocol, message));
                continue;
            }
            match self.convert(server, &tool, &taken) {
                Ok(function) => {
                    taken.insert(function.name().into());
                    entries.push(Entry { tool: tool.name().into(), function });
                }
                Err(error) => errors.push(error),
            }
        }
        self.servers.insert(server.into(), entries);
        errors
    }

    fn convert(&self, server: &str, tool: &Tool, taken: &BTreeSet<String>) -> Result<Function, Error> {
        let mut candidates = (0..).map(|salt| function_name(server, tool.name(), salt, &self.options));
        let name = candidates.find(|name| !taken.contains(name)).unwrap_or_default();
        let mut function = Function::named(tool, &name, &self.options)?;
        if name != tool.name() {
            let detail = format!("{:?} is offered as {name:?}", shortened(tool.name()));
            function.note(Change::new(ChangeKind::Renamed, "name", detail));
        }
        Ok(function)
    }

    /// Takes a server's tools out.
    pub fn remove(&mut self, server: &str) {
        self.servers.remove(server);
    }

    /// Every function: by the server's name, then as the server listed them.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.entries().map(|(_, entry)| &entry.function)
    }

    /// The server and the tool behind a function's name.
    pub fn origin(&self, function: &str) -> Option<(&str, &str)> {
        self.find(function).map(|(server, entry)| (server, entry.tool.as_str()))
    }

    /// The `tools` of a request, or an error if there are more than the API takes.
    pub fn definitions(&self, api: Api) -> Result<Vec<Json>, Error> {
        let limit =
            self.options.max_tools.unwrap_or(if api == Api::Chat { MAX_CHAT_TOOLS } else { usize::MAX });
        let count = self.functions().count();
        if count > limit {
            let message =
                format!("there are {count} tools, and a request takes at most {limit}: filter some out");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(self.functions().map(|function| function.definition(api)).collect())
    }

    /// Finds a call's server and tool, and decodes its arguments. The error is meant for the model.
    pub fn route(&self, call: &ToolCall) -> Result<Route, Error> {
        let (server, entry) = self.find(call.name()).ok_or_else(|| self.unknown(call.name()))?;
        if call.is_cut_short() {
            let name = call.name();
            let message = format!(
                "the reply ended before the arguments for `{name}` did. Call it again, more briefly."
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let arguments = entry.function.decode(call.arguments())?;
        Ok(Route { server: server.into(), tool: entry.tool.clone(), arguments })
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.servers.iter().flat_map(|(server, entries)| entries.iter().map(|entry| (server.as_str(), entry)))
    }

    fn find(&self, function: &str) -> Option<(&str, &Entry)> {
        self.entries().find(|(_, entry)| entry.function.name() == function)
    }

    /// Lists the likeliest functions first, as the list may be cut.
    fn unknown(&self, name: &str) -> Error {
        let name = shortened(name);
        let words = || name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let mut known: Vec<&str> = self.functions().map(Function::name).collect();
        known.sort_by_cached_key(|known| words().filter(|word| !known.contains(word)).count());
        let advice = if known.is_empty() {
            "No tools are offered".into()
        } else {
            format!("Use one of {}", names(known))
        };
        Error::new(ErrorKind::Invalid, format!("there is no tool named `{name}`. {advice}."))
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox")
            .field("options", &self.options)
            .field("servers", &self.servers)
            .finish_non_exhaustive()
    }
}

impl Route {
    /// The server, as it was named in [`Toolbox::add`].
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The tool's own name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments as the tool expects them.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }
}
