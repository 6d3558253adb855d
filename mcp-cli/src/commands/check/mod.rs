//! `mcpctl check`: what will break for a server's users. It lists all that the server offers, and calls no tool.

mod messages;
mod report;
mod shapes;
mod stdout;
mod vendors;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use mcp_transport_blocking::model::{Feature, ServerInfo};
use mcp_transport_blocking::plug_ins::ThreadRuntime;
use mcp_transport_blocking::{Client, Error, ErrorCode, ErrorKind, Request, Target};
use messages::Messages;
use report::Report;

use crate::failure::Failure;
use crate::session::Server;
use crate::{connect, log, signals};

/// Some servers never answer a method that they do not know.
const UNKNOWN_METHOD_TIMEOUT: Duration = Duration::from_secs(5);

pub fn run(server: &Server<'_>) -> Result<(), Failure> {
    let report = Report::default();
    observe_log(&report);
    let outcome = match &server.target {
        Target::Process(_) => {
            let builder = mcp_driver::Client::builder().config(server.config());
            let builder = builder.launcher(stdout::Reader::new(report.clone()));
            let client = Client::from(builder.build(ThreadRuntime::new(), server.target.clone())?);
            connect::close_on_interrupt(vec![client.clone()]);
            let outcome = examine(&client, &report);
            client.close();
            outcome
        }
        _ => server.run(|client| examine(client, &report)),
    };
    report.print(outcome, server.options.json)
}

/// The client accepts many faulty messages, so the rules are applied to its wire log, where secrets are masked already.
fn observe_log(report: &Report) {
    let (report, messages) = (report.clone(), Mutex::new(Messages::default()));
    log::observe(move |line| {
        let mut messages = messages.lock().unwrap_or_else(PoisonError::into_inner);
        match line {
            log::Line::Sent(text) => messages.sent(text),
            log::Line::Received(text) => messages.received(text, &report),
            log::Line::Warning(words) if words.starts_with("skipped") => report.error("output", words),
            log::Line::Warning(words) => report.warning("connection", words),
        }
    });
}

fn examine(client: &Client, report: &Report) -> Result<(), Failure> {
    let info = client.send(Request::connect())?;
    lists(client, &info, report)?;
    if info.protocol_version().has(Feature::Sessions) {
        answered("ping", client.send(Request::ping()), report)?;
    }
    // This comes last, as it ends some servers.
    let unknown = client.send(Request::custom("mcpctl/unknown", ()).with_timeout(UNKNOWN_METHOD_TIMEOUT));
    match unknown {
        Err(error) if signals::is_interrupted() => return Err(error.into()),
        Err(error) if is_not_found(&error) => {}
        Err(error) => {
            report.warning("an unknown method", &format!("it should get the error -32601: {error}"))
        }
        Ok(_) => report.warning("an unknown method", "it should get the error -32601, and got a result"),
    }
    Ok(())
}

fn lists(client: &Client, info: &ServerInfo, report: &Report) -> Result<(), Failure> {
    let offers = info.capabilities();
    let tools = match offers.tools() {
        Some(_) => answered("tools/list", client.list_tools(), report)?,
        None => client
            .send(Request::list_tools().with_timeout(UNKNOWN_METHOD_TIMEOUT))
            .ok()
            .map(|it| it.into_tools()),
    };
    let tools = tools.unwrap_or_default();
    if offers.tools().is_none() && !tools.is_empty() {
        report.error(
            "capabilities",
            "the server has tools and does not declare `tools`, so clients do not ask",
        );
    }
    vendors::check(&tools, client, report);
    if offers.prompts().is_some() {
        answered("prompts/list", client.list_prompts(), report)?;
    }
    if offers.resources().is_some() {
        answered("resources/list", client.list_resources(), report)?;
        match client.list_resource_templates() {
            Err(error) if is_not_found(&error) => {}
            templates => drop(answered("resources/templates/list", templates, report)?),
        }
    }
    Ok(())
}

/// A request that fails is a finding, unless the cause is on this side.
fn answered<T>(method: &str, result: Result<T, Error>, report: &Report) -> Result<Option<T>, Failure> {
    match result {
        Err(error) if signals::is_interrupted() || error.kind() == ErrorKind::Unauthorized => {
            Err(error.into())
        }
        result => Ok(result.inspect_err(|error| report.error(method, &format!("it fails: {error}"))).ok()),
    }
}

fn is_not_found(error: &Error) -> bool {
    error.rpc().is_some_and(|rpc| rpc.code() == ErrorCode::METHOD_NOT_FOUND)
}
