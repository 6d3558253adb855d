//! `mcpctl watch`: a line for each notification.

use clap::Args;
use mcp_transport_blocking::model::{Notification, Subscription};
use mcp_transport_blocking::{Client, ErrorCode, Json, Object, Request};

use super::Outcome;
use crate::failure::Failure;
use crate::output::{self, note, shorten};
use crate::session::{self, LOG_LEVELS, Server};
use crate::{credentials, signals};

#[derive(Args)]
#[group(skip)]
pub struct Flags {
    /// Also watch these resources
    #[arg(value_name = "URI")]
    uris: Vec<String>,
    /// End after this many notifications [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Ask for the server's log messages from this level up
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = LOG_LEVELS)]
    log_level: String,
}

pub fn run(server: &Server<'_>, flags: &Flags) -> Outcome {
    let level = Some(&*flags.log_level);
    server.run_with(credentials::builder(session::with_log_level(server.config(), level)), |client| {
        // A new connection reports every list as changed. Connecting first keeps those reports out of the output.
        client.send(Request::connect())?;
        let notifications = client.notifications();
        subscribe(client, &flags.uris)?;
        let is_wanted =
            |it: &Notification| !matches!(it, Notification::Log(it) if !session::is_wanted(it, level));
        let mut left = flags.count;
        let mut notifications = notifications.filter(is_wanted);
        while left != Some(0) && !output::is_stdout_closed() {
            match notifications.next() {
                Some(notification) => output::text(&line(notification, client, server.options.json))?,
                None if signals::is_interrupted() => break,
                None => return Err(Failure::Other("the connection to the server has ended".into())),
            }
            left = left.map(|left| left - 1);
        }
        Ok(())
    })
}

/// Asks for every change, and says which the server will report.
fn subscribe(client: &Client, uris: &[String]) -> Outcome {
    let lists = Subscription::lists();
    let agreed =
        match client.send(Request::subscribe(if uris.is_empty() { lists } else { lists.with_uris(uris) })) {
            Err(error) if error.rpc().is_some_and(|rpc| rpc.code() == ErrorCode::METHOD_NOT_FOUND) => {
                Subscription::default()
            }
            agreed => agreed?,
        };
    if let Some(uri) = uris.iter().find(|uri| !agreed.uris().contains(uri)) {
        return Err(Failure::Other(format!("the server does not report changes of {uri}")));
    }
    let lists = [(agreed.tools(), "tools"), (agreed.prompts(), "prompts"), (agreed.resources(), "resources")];
    let lists = lists.into_iter().filter(|(is_agreed, _)| *is_agreed == Some(true)).map(|(_, name)| name);
    match lists.chain(uris.iter().map(String::as_str)).collect::<Vec<_>>() {
        all if all.is_empty() => note("watching, although the server promises no changes"),
        all => note(&format!("watching {}", all.join(", "))),
    }
    Ok(())
}

fn line(notification: Notification, client: &Client, json: bool) -> String {
    let method = notification.method().to_owned();
    let (params, words): (Json, _) = match notification {
        Notification::ToolsChanged(it) => (it.into(), Some("tools changed".into())),
        Notification::PromptsChanged(it) => (it.into(), Some("prompts changed".into())),
        Notification::ResourcesChanged(it) => (it.into(), Some("resources changed".into())),
        Notification::ResourceUpdated(it) => (it.clone().into(), Some(format!("updated {}", it.uri()))),
        Notification::Log(it) => (it.clone().into(), Some(session::describe_log(&it, client))),
        Notification::Custom(_, params) => (params.into(), None),
        _ => (Object::new().into(), None),
    };
    let line = match words {
        // In JSON, a line break can only be space between values.
        _ if json => Json::from(Object::new().with("method", method).with("params", params))
            .as_text()
            .replace(['\r', '\n'], ""),
        Some(words) => words,
        None => format!("notification {method} {params}"),
    };
    let line = client.as_ref().mask(&line);
    if json { line } else { shorten(&line, usize::MAX) }
}
