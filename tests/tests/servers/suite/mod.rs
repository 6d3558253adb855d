#[cfg(target_os = "linux")]
mod fleet;
mod reloading;
mod set;
mod tools;

use mcp_tests::scripted::PATIENCE;

use super::driver::agent::*;
use super::driver::config::{ServerConfig, Variables};
use super::driver::servers::*;
use super::driver::*;
use super::{answer, next_after, wait};
use crate::support::*;

const SCRIPTED: &str = env!("CARGO_BIN_EXE_scripted-server");

/// A busy machine must not make a turn go on without a server.
fn patient() -> ServersConfig {
    ServersConfig::new().with_timing(Timing::new().with_max_wait(PATIENCE))
}

fn start(config: ServersConfig) -> Servers {
    wait(Client::builder().start_servers(config)).unwrap()
}

/// Waits for a catalogue of which this holds, without asking for anything.
#[track_caller]
fn until(servers: &Servers, holds: impl Fn(&Catalogue) -> bool) -> Catalogue {
    let mut catalogue = servers.catalogue();
    while !holds(&catalogue) {
        catalogue = next_after(servers, &catalogue).unwrap_or_else(|| panic!("it stays at {catalogue:?}"));
    }
    catalogue
}

fn refresh(servers: &Servers) -> Catalogue {
    wait(servers.refresh(&[List::Tools])).unwrap()
}

fn states(catalogue: &Catalogue) -> Vec<(&str, State)> {
    catalogue.servers().map(|server| (server.name(), server.state())).collect()
}

fn lines(changes: &[CatalogueChange]) -> Vec<String> {
    changes.iter().map(CatalogueChange::to_string).collect()
}

fn shown(turn: &Turn) -> Vec<&str> {
    turn.offer().functions().map(|function| function.name()).collect()
}

/// Each outcome as text. A call's id is its position.
fn run(tools: &mut Tools, turn: &Turn, calls: &[(&str, &str)]) -> Vec<String> {
    let calls =
        calls.iter().zip(0..).map(|((name, arguments), id)| ToolCall::new(id.to_string(), *name, *arguments));
    let outcomes = wait(tools.results(turn, &Vec::from_iter(calls))).into_iter();
    outcomes
        .map(|outcome| outcome.map_or_else(|error| format!("error: {error}"), |it| it.text().into()))
        .collect()
}
