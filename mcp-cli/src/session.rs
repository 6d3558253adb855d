//! A client for the length of one command, with the server's log shown and its forms answered.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use clap::Args;
use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::model::{LogLevel, LogMessage, Notification};
use mcp_transport_blocking::{Client, ClientBuilder, Config, Target};

use crate::failure::Failure;
use crate::forms::Forms;
use crate::options::Options;
use crate::output::{note, shorten};
use crate::{config, connect, credentials};

/// How long a person may take over a call's forms. That does not count against `--timeout`.
pub const INPUT_TIMEOUT: Duration = Duration::from_secs(3600);

/// From the least severe to the most, and then `off`.
pub const LOG_LEVELS: [&str; 9] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency", "off"];

#[derive(Args, Default)]
#[group(skip)]
pub struct Flags {
    /// Fill in the server's forms with this, or say accept, decline or cancel; may be repeated
    #[arg(long = "answer", value_name = "NAME=VALUE")]
    answers: Vec<String>,
    /// Ask for the server's log messages from this level up [default: show those that it sends unasked]
    #[arg(long, value_name = "LEVEL", value_parser = LOG_LEVELS)]
    log_level: Option<String>,
}

/// SERVER, as the command line and the config file describe it.
pub struct Server<'a> {
    pub target: Target,
    pub entry: Option<ServerConfig>,
    pub options: &'a Options,
}

impl<'a> Server<'a> {
    pub fn find(server: &str, options: &'a Options) -> Result<Self, Failure> {
        let entry = config::find(server, options)?;
        Ok(Self { target: connect::target(server, entry.as_ref(), options)?, entry, options })
    }

    pub fn allows_tool(&self, tool: &str) -> bool {
        self.entry.as_ref().is_none_or(|entry| entry.allows_tool(tool))
    }

    pub fn require_tool(&self, tool: &str) -> Result<(), Failure> {
        let excluded =
            || Failure::Usage(format!("the server's entry in the config excludes the tool {tool}"));
        self.allows_tool(tool).then_some(()).ok_or_else(excluded)
    }

    pub fn config(&self) -> Config {
        connect::config(self.options, self.entry.as_ref().and_then(ServerConfig::timeout))
    }

    /// Runs a command and closes the client. The client connects at its first call, so one timeout covers both.
    pub fn run(&self, command: impl FnOnce(&Client) -> Result<(), Failure>) -> Result<(), Failure> {
        self.run_with(credentials::builder(self.config()), command)
    }

    /// Like [`run`](Self::run), for a command during which the server may log and ask.
    pub fn run_interactive(
        &self,
        flags: &Flags,
        command: impl FnOnce(&Client) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let level = flags.log_level.as_deref();
        let forms = Forms::new(&flags.answers)?.map(Arc::new);
        let mut builder = credentials::builder(with_log_level(self.config(), level));
        if let Some(forms) = forms.clone() {
            builder = builder.on_elicitation(move |form, context| Ok(forms.answer(&form, &context)));
        }
        let outcome = self.run_with(builder, |client| showing_log(client, level, command));
        match forms.as_deref().map(Forms::cancel_reason) {
            None => outcome.map_err(Failure::without_forms),
            Some(None) => outcome,
            Some(Some(why)) => Err(Failure::Form(why.into())),
        }
    }

    pub fn run_with(
        &self,
        builder: ClientBuilder,
        command: impl FnOnce(&Client) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let client = builder.build(credentials::with_stored(self.target.clone(), self.entry.as_ref()))?;
        connect::close_on_interrupt(vec![client.clone()]);
        let outcome = command(&client);
        client.close();
        outcome
    }
}

pub fn with_log_level(config: Config, level: Option<&str>) -> Config {
    match level {
        None | Some("off") => config,
        Some(level) => config.with_log_level(LogLevel::from(level)),
    }
}

/// Runs a command and closes the client, which ends the log.
fn showing_log(
    client: &Client,
    level: Option<&str>,
    command: impl FnOnce(&Client) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let notifications = client.notifications();
    let show = |notification| match notification {
        Notification::Log(message) if is_wanted(&message, level) => note(&describe_log(&message, client)),
        _ => {}
    };
    thread::scope(|scope| {
        let _the_command_works_without_it =
            thread::Builder::new().spawn_scoped(scope, || notifications.for_each(show));
        let outcome = command(client);
        client.close();
        outcome
    })
}

/// Servers also send what is below the level that was asked for.
pub fn is_wanted(message: &LogMessage, least: Option<&str>) -> bool {
    let rank = |level| LOG_LEVELS.iter().position(|known| *known == level);
    least != Some("off") && rank(message.level().as_str()).is_none_or(|own| Some(own) >= least.and_then(rank))
}

pub fn describe_log(message: &LogMessage, client: &Client) -> String {
    let mask = |text: &str| client.as_ref().mask(text);
    let source = mask(&format!("{} {}", message.level(), message.logger().unwrap_or_default()));
    let text = message.data().to_str().unwrap_or_else(|| message.data().as_text().into());
    format!("log {}: {}", shorten(&source, 100), mask(&text))
}
