//! `--allow` and `--deny`. They go by names alone, so unlike a tool filter they need no list to judge a call.

use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::model::ListToolsResult;
use mcp_transport_blocking::server::{AnyReply, Context, Failure, Middleware, Next};
use wildmatch::WildMatch;

use super::Flags;
use crate::output::shorten;

pub struct Patterns {
    allow: Vec<WildMatch>,
    deny: Vec<WildMatch>,
    /// An entry has tools of its own that it includes or excludes.
    entry: Option<ServerConfig>,
}

impl Patterns {
    /// `None` if every tool passes.
    pub fn new(flags: &Flags, entry: Option<&ServerConfig>) -> Option<Self> {
        let compile = |patterns: &[String]| patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let patterns =
            Self { allow: compile(&flags.allow), deny: compile(&flags.deny), entry: entry.cloned() };
        (!patterns.allow.is_empty() || !patterns.deny.is_empty() || entry.is_some()).then_some(patterns)
    }

    fn passes(&self, name: &str) -> bool {
        let matches = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(name));
        let is_of_entry = self.entry.as_ref().is_none_or(|entry| entry.allows_tool(name));
        is_of_entry && (self.allow.is_empty() || matches(&self.allow)) && !matches(&self.deny)
    }
}

impl Middleware for Patterns {
    async fn handle(&self, cx: Context, next: Next) -> Result<AnyReply, Failure> {
        let name = cx.request().name();
        if cx.request().method() == "tools/call" && !self.passes(&name) {
            return Err(Failure::invalid_params(format!("Unknown tool: {}", shorten(&name, 200))));
        }
        let mut reply = next.run(cx.clone()).await?;
        if let Some(list) = reply.get_mut::<ListToolsResult>() {
            let tools: Vec<_> =
                list.tools().iter().filter(|tool| self.passes(tool.name())).cloned().collect();
            *list = std::mem::take(list).with_tools(tools);
        }
        Ok(reply)
    }
}
