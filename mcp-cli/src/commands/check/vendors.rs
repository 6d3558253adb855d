//! The tools that a model's vendor would refuse as they are, by what `mcp-llm` has to change in them.

use std::collections::BTreeMap;

use mcp_llm::{Api, Change, ChangeKind, Options, Toolbox};
use mcp_transport_blocking::Client;
use mcp_transport_blocking::model::Tool;

use super::Report;

const VENDORS: [(Api, &str); 3] =
    [(Api::Chat, "OpenAI"), (Api::Anthropic, "Claude"), (Api::Gemini, "Gemini")];

pub fn check(tools: &[Tool], client: &Client, report: &Report) {
    let mask = |text: &str| client.as_ref().mask(text);
    // A change that several vendors need is one finding.
    let mut changes = BTreeMap::<_, (Vec<&str>, bool)>::new();
    for (api, vendor) in VENDORS {
        let mut toolbox = Toolbox::new(Options::new().with_api(api));
        for error in toolbox.add("", tools.to_vec()) {
            report.error("tools", &mask(&format!("for {vendor}: {error}")));
        }
        if let Err(error) = toolbox.definitions(api) {
            report.warning("tools", &format!("for {vendor}: {error}"));
        }
        for function in toolbox.functions() {
            let tool = toolbox.origin(function.name()).map_or(function.name(), |(_, tool)| tool);
            // What is dropped, such as `$schema`, constrains nothing.
            for change in function.changes().iter().filter(|change| change.kind() != ChangeKind::Dropped) {
                let (vendors, is_error) = changes.entry((tool.to_owned(), change.to_string())).or_default();
                vendors.push(vendor);
                *is_error |= is_refused(change, api);
            }
        }
    }
    for ((tool, change), (vendors, is_error)) in changes {
        let (subject, message) =
            (format!("tool {tool:?}"), format!("rewritten for {}: {change}", vendors.join(", ")));
        let add = if is_error { Report::error } else { Report::warning };
        add(report, &mask(&subject), &mask(&message));
    }
    let is_unexplained = |tool: &&Tool| tool.description().is_none_or(|words| words.trim().is_empty());
    for tool in tools.iter().filter(|tool| tool.is_visible_to_model()).filter(is_unexplained) {
        report.warning(
            &mask(&format!("tool {:?}", tool.name())),
            "it has no description to tell a model when to use it",
        );
    }
}

/// Google lists the keywords that Gemini supports, and does not say that it refuses the others.
fn is_refused(change: &Change, api: Api) -> bool {
    match change.kind() {
        ChangeKind::Renamed => true,
        ChangeKind::Repaired | ChangeKind::Encoded => api != Api::Gemini,
        _ => false,
    }
}
