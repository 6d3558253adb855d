//! `mcpctl servers`: tries every entry of a config file at once.

use mcp_transport_blocking::config::{Entry, ServerConfig};
use mcp_transport_blocking::model::ListToolsResult;
use mcp_transport_blocking::{Call, Client, Error, ErrorCode, Json, Object, Request, Target};

use crate::config::LoadedConfig;
use crate::failure::Failure;
use crate::options::Options;
use crate::{connect, credentials, output};

enum State {
    Disabled,
    Invalid(Error),
    Failed(Error),
    Ready { tools: usize, protocol: String, program: String },
}

/// A server that is being asked for its tools.
struct Probe {
    server: ServerConfig,
    client: Client,
    tools: Call<ListToolsResult>,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let config = LoadedConfig::for_all_servers(options)?;
    let entries = config.file.entries();
    let probes: Vec<_> = entries.iter().map(|entry| probe(&config, entry, options)).collect();
    let clients: Vec<Client> = probes.iter().flatten().map(|probe| probe.client.clone()).collect();
    connect::close_on_interrupt(clients.clone());

    let states: Vec<State> =
        probes.into_iter().map(|probe| probe.map_or_else(|state| state, outcome)).collect();
    let printed = print(entries, &states, options.json);
    connect::close_all(&clients, Client::close);
    printed?;
    match states.iter().filter(|state| matches!(state, State::Invalid(_) | State::Failed(_))).count() {
        0 => Ok(()),
        failed => Err(Failure::Other(format!("{failed} of {} servers cannot be used", states.len()))),
    }
}

fn probe(config: &LoadedConfig, entry: &Entry, options: &Options) -> Result<Probe, State> {
    if !entry.is_enabled() {
        return Err(State::Disabled);
    }
    let server = config.server(entry).map_err(State::Invalid)?;
    let target = match server.target().clone() {
        Target::Http(endpoint) => options.network.apply(endpoint).map_err(State::Invalid)?.into(),
        target => target,
    };
    // An entry's own timeout is for its tools' work, and may be many minutes.
    let client =
        credentials::client(connect::config(options, None), target, Some(&server)).map_err(State::Failed)?;
    let tools = client.start(Request::list_tools()).map_err(State::Failed)?;
    Ok(Probe { server, client, tools })
}

fn outcome(Probe { server, client, tools }: Probe) -> State {
    let has_none = |error: &Error| error.rpc().is_some_and(|rpc| rpc.code() == ErrorCode::METHOD_NOT_FOUND);
    let (tools, info) = match (tools.wait(), client.server()) {
        (Err(error), info) if info.is_none() || !has_none(&error) => return State::Failed(error),
        (tools, info) => (tools.unwrap_or_default(), info),
    };
    let (protocol, program) = info.map_or_else(Default::default, |info| {
        let program = format!("{} {}", info.implementation().name(), info.implementation().version());
        (info.protocol_version().as_str().into(), program.trim().into())
    });
    let tools = tools.tools().iter().filter(|tool| server.allows_tool(tool.name())).count();
    State::Ready { tools, protocol, program }
}

fn print(entries: &[Entry], states: &[State], json: bool) -> Result<(), Failure> {
    let pairs = entries.iter().zip(states);
    if json {
        return output::json(pairs.map(|(entry, state)| state.to_json(entry.name())).collect::<Vec<_>>());
    }
    if entries.is_empty() {
        output::note("the file lists no servers");
        return Ok(());
    }
    let rows: Vec<_> = pairs.map(|(entry, state)| (entry.name(), state.word(), state.detail())).collect();
    let rows = rows.iter().map(|(name, word, detail)| [*name, word, detail]);
    output::table([["NAME", "STATE", "DETAIL"]].into_iter().chain(rows))
}

impl State {
    fn word(&self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::Invalid(_) => "invalid",
            Self::Failed(_) => "failed",
            Self::Ready { .. } => "ok",
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::Disabled => String::new(),
            Self::Invalid(error) | Self::Failed(error) => error.to_string(),
            Self::Ready { tools, protocol, program } => {
                format!("{tools} tool{}, {protocol}, {program}", if *tools == 1 { "" } else { "s" })
            }
        }
    }

    fn to_json(&self, name: &str) -> Json {
        let row = Object::new().with("name", name).with("state", self.word());
        Json::from(match self {
            Self::Disabled => row,
            Self::Invalid(error) | Self::Failed(error) => row.with("error", error.to_string()),
            Self::Ready { tools, protocol, program } => {
                row.with("tools", *tools as u64).with("protocol", &**protocol).with("server", &**program)
            }
        })
    }
}
